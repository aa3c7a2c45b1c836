"""Many fits of a few learners, compiled once per padded length and spread over the hardware."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxkelly.core.batching import current_device, get_host_device, is_wide
from jaxkelly.core.errors import InputError
from jaxkelly.core.programs import digest_program, find_user_code
from jaxkelly.core.settings import check_count, check_instance
from jaxkelly.engine.centering import add_offsets, compute_offsets, subtract_offsets
from jaxkelly.engine.compiled import MOST_PROGRAMS, Outline, cache_programs
from jaxkelly.engine.devices import Hardware, Placement, compute_on_host
from jaxkelly.engine.executors import current_executor
from jaxkelly.engine.padding import pad_row_weights, pad_windows, padded_length
from jaxkelly.engine.reservations import assign_device, reserve_memory
from jaxkelly.learners.base import Learner, Model
from jaxkelly.losses.base import Loss, check_scalar_valued


@dataclass(frozen=True, eq=False)
class Job:
    """One fit. It holds only its own training window, so later rows cannot reach the learner.

    Its random key comes from `seed` and `stream` (a decision's row), never from its position in a batch.
    `index` is its position in a sequence of fits, such as a walk-forward's refits, and sets its batch size on a GPU.
    A job without one is launched alone.
    """

    name: str
    learner: Learner
    features: Float[np.ndarray, "rows features"]
    returns: Float[np.ndarray, "rows assets"]
    row_weight: Float[np.ndarray, " rows"]
    seed: int
    stream: int
    index: int | None = field(default=None, kw_only=True)

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """The padded rows, the features and the assets."""
        return padded_length(self.learner, len(self.returns)), self.features.shape[1], self.returns.shape[1]

    @property
    def program(self) -> tuple[Any, ...]:
        """Equal for jobs that one compilation serves: they differ in data, seeds and continuous settings alone."""
        outline, settings = Outline.split(self.learner)
        return outline, tuple(setting.dtype for setting in settings), self.shape


class Launch(NamedTuple):
    """How a job is run: on what hardware, in a batch of what size, and with how much memory for each fit."""

    hardware: Hardware
    batch_size: int
    fit_bytes: int


def plan_launch(job: Job, hardware: Hardware) -> Launch:
    """Plan the launch of `job` on an executor that has `hardware`. No other job affects the result."""
    hardware = Hardware() if job.learner.prefers_cpu else hardware
    fit_bytes = job.learner.workspace(*job.shape, hardware.wide)
    hardware.check_memory(job.name, fit_bytes)
    batch_size = hardware.compute_batch_size(fit_bytes, job.learner.padding_is_cheap, job.index)
    return Launch(hardware, batch_size, fit_bytes)


def check_seed(seed: int) -> None:
    """Refuse a seed that does not fit a random key."""
    check_count("seed", seed, at_least=0, at_most=2**32 - 1)


def fit_batch(learners: Learner, features: Array, returns: Array, row_weight: Array, seeds: Array) -> Model:
    """Fit learners and windows stacked on a leading axis; `seeds` holds each one's seed and stream."""

    def fit(learner: Learner, features: Array, returns: Array, row_weight: Array, seeds: Array) -> Model:
        key = jax.random.fold_in(jax.random.key(seeds[0], impl="threefry2x32"), seeds[1])
        model = learner.fit(features, returns, row_weight, key)
        check_instance(f"What {type(learner).__name__}.fit returns", model, kind=Model)
        return model

    batch = (learners, features, returns, row_weight, seeds)
    if is_wide():
        return eqx.filter_vmap(fit)(*batch)
    return map_arrays(lambda array: array[None], fit(*map_arrays(itemgetter(0), batch)))


def stack_jobs(jobs: Sequence[Job], batch_size: int) -> tuple[Any, ...]:
    """Build the arguments of `fit_batch` for jobs of one program. The last job is repeated up to `batch_size`."""
    jobs = [*jobs, *[jobs[-1]] * (batch_size - len(jobs))]
    learners = jax.tree.map(_stack_setting, *(job.learner for job in jobs))
    row_weights = pad_row_weights([job.row_weight for job in jobs], jobs[0].shape[0], jobs[0].learner.precision)
    features = pad_windows([job.features for job in jobs], row_weights)
    returns = pad_windows([job.returns for job in jobs], row_weights)
    return learners, features, returns, row_weights, np.array([(job.seed, job.stream) for job in jobs], np.uint32)


def _stack_setting(*values: Any) -> Any:
    if isinstance(values[0], jax.Array):  # It may be a random key, which NumPy cannot hold.
        return jnp.stack(values)
    return np.stack(values) if eqx.is_array(values[0]) else values[0]


def model_outline(learner: Learner, n_rows: int, n_features: int, n_assets: int) -> Model:
    """The model that a fit would give, with shapes in place of its arrays. Nothing is computed."""
    length = padded_length(learner, n_rows)
    shapes = [(length, n_features), (length, n_assets), (length,)]
    with compute_on_host(learner.precision):
        rows = [jax.ShapeDtypeStruct(shape, learner.precision) for shape in shapes]
        return eqx.filter_eval_shape(learner.fit, *rows, jax.random.key(0, impl="threefry2x32"))


def code_digest(job: Job, wide: bool) -> str:
    """Digest the user code that `job` runs, with the helpers, globals and closures that it reads. Without any, ""."""
    user_code = list(find_user_code(job.learner))
    if not user_code:
        return ""
    _, feature_count, asset_count = job.shape
    features, returns = (np.zeros(count, job.learner.precision) for count in (feature_count, asset_count))

    def differentiate(losses: list[Loss], row: Array) -> Any:
        for loss in losses:
            check_scalar_valued(loss, asset_count)
        return [
            method(*row) for loss in losses for method in (loss, loss.gradient, loss.hessian_diagonal, loss.hessian)
        ]

    def fit_and_predict(batch: tuple[Any, ...], features: Array) -> Any:
        model = map_arrays(itemgetter(0), fit_batch(*batch))
        weights = model(features)  # Their shape is checked later, with a clear message.
        return weights, model.among(features, weights > 0), model.gains()

    with Placement(current_device(), wide).computing(job.learner.precision):
        if all(isinstance(part, Loss) for part in user_code):  # Losses alone trace much faster than a whole fit.
            return digest_program(differentiate, user_code, np.stack([returns, returns]))
        return digest_program(fit_and_predict, stack_jobs([job], batch_size=1), features)


def run_jobs[AnyJob: Job, Result](
    jobs: Sequence[AnyJob], finish: Callable[[AnyJob, Model], Result]
) -> Iterator[tuple[AnyJob, Result]]:
    """Fit every job, and yield `finish(job, model)` in any order. Models hold NumPy arrays.

    `finish` runs beside the fit, so only a few batches of models are in memory at a time. Under `jk.cluster` that is
    in another process, so it must return everything that the caller needs.
    """
    if not jobs:
        return
    executor = current_executor()
    hardware = executor.hardware()
    groups: dict[tuple[Hashable, Launch], list[AnyJob]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: -len(job.returns)):  # Short fits last, so that workers end together.
        groups[job.program, plan_launch(job, hardware)].append(job)

    ranked_batches = []
    for group_index, ((_, launch), group) in enumerate(groups.items()):
        # Programs run in waves that fit the cache. Each program's first batch goes first, so they compile in parallel.
        wave, code_version = group_index // (MOST_PROGRAMS // 2), code_digest(group[0], launch.hardware.wide)
        if launch.batch_size > 1:  # Later refits must not move an earlier one within its batch.
            group.sort(key=lambda job: job.index or 0)
        for start in range(0, len(group), launch.batch_size):
            ranked_batches.append(((wave, start > 0), (group[start : start + launch.batch_size], launch, code_version)))

    batches = [batch for _, batch in sorted(ranked_batches, key=itemgetter(0))]
    for position, results in executor.run([partial(_run_batch, *batch, finish) for batch in batches]):
        yield from zip(batches[position][0], results, strict=True)


def _run_batch[AnyJob: Job, Result](
    jobs: list[AnyJob],
    launch: Launch,
    code_version: str,
    finish: Callable[[AnyJob, Model], Result],
    devices: Sequence[Any],
) -> list[Result]:
    learner = jobs[0].learner
    if learner.prefers_cpu and devices[0].platform != "cpu":
        devices = [get_host_device()]
    offsets = [compute_offsets(job.features, job.row_weight) if learner.needs_centering else None for job in jobs]
    centered_jobs = [
        replace(job, features=subtract_offsets(job.features, offset)) for job, offset in zip(jobs, offsets, strict=True)
    ]
    with assign_device(devices) as device:
        placement = Placement(device, launch.hardware.wide)
        with placement.computing(learner.precision):
            # Compiling precedes the reservation, so that it holds up no other launch.
            program = compile_fit(*jobs[0].program, learner.precision, launch.batch_size, placement, code_version)
            with reserve_memory(device, launch.batch_size * launch.fit_bytes), _explain_out_of_memory(jobs[0], device):
                learners, *arrays = stack_jobs(centered_jobs, launch.batch_size)
                outline, arrays = jax.device_get(program(Outline.split(learners)[1], *arrays))
    models = (outline.fill([array[index, ...] for array in arrays]) for index in range(len(jobs)))
    return list(map(finish, jobs, map(add_offsets, models, offsets)))


@cache_programs
def compile_fit(
    outline: Outline,
    setting_dtypes: tuple[Any, ...],
    shape: tuple[int, int, int],
    precision: str,
    batch_size: int,
    placement: Placement,
    code_version: str = "",
) -> jax.stages.Compiled:
    """Compile `fit_batch` for a `Job.program`. It maps the arrays of `stack_jobs` to `Outline.split(models)`.

    `code_version` is only part of the cache's key.
    """

    def fit_arrays(settings: list[Array], *arrays: Array) -> tuple[Outline, list[Array]]:
        return Outline.split(fit_batch(outline.fill(settings), *arrays))

    sharding = jax.sharding.make_single_device_sharding(placement.device)

    def build_spec(shape: tuple[int, ...], dtype: Any) -> jax.ShapeDtypeStruct:
        dtype = jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
        return jax.ShapeDtypeStruct((batch_size, *shape), dtype, sharding=sharding)

    length, feature_count, asset_count = shape
    setting_shapes = [shape for kind, shape in outline.leaves if kind is None]
    settings = list(map(build_spec, setting_shapes, setting_dtypes))
    tables = [build_spec(shape, precision) for shape in [(length, feature_count), (length, asset_count), (length,)]]
    jitted = jax.jit(fit_arrays, compiler_options=placement.compiler_options)
    return jitted.lower(settings, *tables, build_spec((2,), np.uint32)).compile()


@contextmanager
def _explain_out_of_memory(job: Job, device: Any) -> Iterator[None]:
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise InputError(
            f"{job.name}: {device.device_kind} ran out of memory. Check whether another process holds its memory, "
            "or use fewer rows, features or assets, or a smaller model."
        ) from error


def map_arrays(function: Callable[[Any], Any], tree: PyTree) -> PyTree:
    """Apply `function` to a pytree's arrays, and leave its other leaves."""
    return jax.tree.map(lambda leaf: function(leaf) if eqx.is_array(leaf) else leaf, tree)
