"""Sharing this process's devices among its threads, whether they belong to a local pool or to a Dask worker."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jaxkelly.engine.devices import get_memory_limit

LAUNCHES_PER_GPU = 2
"""A GPU runs one launch at a time while the next one's inputs are prepared. More would only hold memory."""

_condition = threading.Condition()
_task_counts: Counter[Any] = Counter()
_reservations: defaultdict[Any, list[int]] = defaultdict(list)


@contextmanager
def assign_device(devices: Sequence[Any]) -> Iterator[Any]:
    """Yield the device with the fewest tasks, and count one more on it within this context."""
    with _condition:
        device = min(devices, key=_task_counts.__getitem__)
        _task_counts[device] += 1
    try:
        yield device
    finally:
        with _condition:
            _task_counts[device] -= 1


@contextmanager
def reserve_memory(device: Any, byte_count: int) -> Iterator[None]:
    """Block until `device` has `byte_count` bytes unreserved or is idle, and hold them within this context."""
    is_cpu, memory_limit = device.platform == "cpu", get_memory_limit(device)

    def is_available() -> bool:
        return sum(reserved) + byte_count <= memory_limit and (is_cpu or len(reserved) < LAUNCHES_PER_GPU)

    with _condition:
        reserved = _reservations["cpu" if is_cpu else device]  # All CPU devices share one memory.
        _condition.wait_for(lambda: not reserved or is_available())
        reserved.append(byte_count)
    try:
        yield
    finally:
        with _condition:
            reserved.remove(byte_count)
            _condition.notify_all()
