"""Which device computes, and the batch sizes and memory limits that follow from it."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Self

import jax

from jaxkelly.core.batching import current_device, get_host_device, is_wide, wide_batching
from jaxkelly.core.errors import InputError

HOST_MEMORY_BYTES = 16 * 2**30
"""The memory limit of a device that reports none, as a CPU does."""

# A launch gets this much memory for each multiprocessor of a GPU, which fits every model. Fits that cost little per
# row, such as minibatch training, use little of their memory in a step, and so need more to saturate the card.
_LAUNCH_BYTES_PER_CORE, _CHEAP_LAUNCH_BYTES_PER_CORE = 24 * 2**20, 96 * 2**20
_DEFAULT_CORE_COUNT = 32
_SMALL_BATCH_SIZE, _LARGE_BATCH_SIZE = 16, 256


class Placement(NamedTuple):
    """A device and its batching. JAX's settings are per thread, so worker threads are given this."""

    device: Any
    wide: bool

    @contextmanager
    def computing(self, precision: str) -> Iterator[None]:
        """Fix every JAX setting that a result depends on, whatever the caller's are."""
        with (
            jax.enable_x64(precision == "float64"),
            jax.default_device(self.device),
            jax.default_matmul_precision("highest"),
            jax.threefry_partitionable(True),
            wide_batching(self.wide),
        ):
            yield

    @property
    def compiler_options(self) -> dict[str, Any]:
        """Options under which every compilation of a program gives bit-identical results.

        By default, XLA selects GPU kernels by timing them, and may add floats in any order.
        """
        return {"xla_gpu_deterministic_ops": True} if self.device.platform == "gpu" else {}


def compute_on_host(precision: str) -> AbstractContextManager[None]:
    """Compute on the CPU. Sequential work, such as the ledger, an online rule or a prediction, is slower on a GPU."""
    return Placement(get_host_device(), wide=False).computing(precision)


class Hardware(NamedTuple):
    """The properties of a device that determine how fits are batched on it.

    Attributes:
        kind: The device's model name.
        wide: Whether fits are batched as on a GPU.
        memory_bytes: The memory that this process may allocate on the device.
        core_count: The multiprocessors of a GPU.
    """

    kind: str = "cpu"
    wide: bool = False
    memory_bytes: int = HOST_MEMORY_BYTES
    core_count: int = _DEFAULT_CORE_COUNT

    @classmethod
    def current(cls) -> Self:
        """The calling thread's device and batching."""
        device = current_device()
        core_count = getattr(device, "core_count", _DEFAULT_CORE_COUNT)
        return cls(device.device_kind, is_wide(), get_memory_limit(device), core_count)

    def compute_batch_size(self, fit_bytes: int, has_cheap_rows: bool, index: int | None) -> int:
        """Compute how many fits of `fit_bytes` each share the launch of the fit at `index` in its sequence.

        Batch size changes rounding, so it must not depend on how many fits follow. The first fits use a small size,
        so that a short study does not pay for a large one. Each size is a compilation, so there are at most two.
        """
        if not self.wide or index is None:
            return 1
        bytes_per_core = _CHEAP_LAUNCH_BYTES_PER_CORE if has_cheap_rows else _LAUNCH_BYTES_PER_CORE
        capacity = min(self.core_count * bytes_per_core, self.memory_bytes) // fit_bytes
        max_size = _SMALL_BATCH_SIZE if index < _SMALL_BATCH_SIZE else _LARGE_BATCH_SIZE
        return min(max_size, 1 << max(0, capacity.bit_length() - 1))

    def check_memory(self, name: str, required_bytes: int) -> None:
        """Raise `InputError` if `required_bytes` exceeds the device's limit."""
        if required_bytes > self.memory_bytes:
            fits_on_host = required_bytes <= HOST_MEMORY_BYTES
            raise InputError(
                f"{name}: one fit would need about {required_bytes / 2**30:,.1f} GiB, and the limit on {self.kind} is "
                f"{self.memory_bytes / 2**30:,.1f} GiB. Use fewer rows, features or assets, or a smaller model."
                + " To fit on the CPU, set JAX_PLATFORMS=cpu."
                * fits_on_host
            )


def get_memory_limit(device: Any) -> int:
    """Get the bytes that this process may allocate on `device`."""
    return (device.memory_stats() or {}).get("bytes_limit", HOST_MEMORY_BYTES)


def usable_devices() -> list[Any]:
    """The device that `jax.default_device` names, or else all local devices of the default one's model.

    Another model would round differently, so results would depend on which device was free.
    """
    selected = jax.default_device.value
    devices = jax.local_devices(backend=selected) if isinstance(selected, str | None) else [selected]
    return [device for device in devices if device.device_kind == devices[0].device_kind]


def count_threads(task_bytes: int = 1) -> int:
    """Count the CPU tasks of `task_bytes` each that can run at once: one per core, as far as the memory allows."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(core_count, HOST_MEMORY_BYTES // task_bytes))
