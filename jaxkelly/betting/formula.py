"""One formula for NumPy, pandas and JAX.

A function under `@formula` is written on arrays, with `namespace(array)` in place of `np` or `jnp`.
If the caller gave any JAX array, it runs on JAX in that precision, and traces. Otherwise it runs on NumPy in
float64, with nothing to compile. This module imports neither JAX nor pandas: a caller who holds their objects has.
"""

__lazy_modules__ = ["jaxkelly.core.batching"]

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np

from jaxkelly.betting.kinds import Kind, kinds_of
from jaxkelly.core.batching import get_host_device
from jaxkelly.core.errors import InputError, NumericalError

type Labels = dict[str | int, Any]
"""A pandas index for each named axis, and for each batch axis counted from the right."""


def namespace(array: Any) -> Any:
    """`numpy` or `jax.numpy`, whichever `array` belongs to."""
    return array.__array_namespace__()


def is_traced(value: Any) -> bool:
    """Whether `value` is under a JAX transformation, and so cannot be checked."""
    return any(isinstance(leaf, sys.modules["jax"].core.Tracer) for leaf in _jax_arrays(value))


@contextmanager
def float64() -> Iterator[None]:
    """Run any JAX code within in float64 on the CPU, and let NumPy reach infinities quietly, as JAX does."""
    with np.errstate(all="ignore"), ExitStack() as stack:
        if jax := sys.modules.get("jax"):
            stack.enter_context(jax.enable_x64(True))
            stack.enter_context(jax.default_device(get_host_device()))
        yield


def formula[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Check, align and broadcast the arguments that have a `Kind`, and return results of the type given."""
    signature, kinds = inspect.signature(function), kinds_of(function.__annotations__)
    result_kind = kinds.pop("return", Kind())

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = bound.arguments
        omitted = {name for name in kinds if arguments[name] is None and signature.parameters[name].default is None}
        labels: Labels = {}
        given = {name: _align(name, arguments[name], kinds[name], labels) for name in kinds if name not in omitted}
        arrays = {name: value if is_traced(value) else kinds[name].read(name, value) for name, value in given.items()}
        if on_jax := _jax_arrays(list(given.values())):
            xp = namespace(on_jax[0])
            arrays = {name: xp.asarray(value, xp.result_type(*on_jax, 0.0)) for name, value in arrays.items()}
        with nullcontext() if on_jax else float64():
            result: Any = function(**arguments | _broadcast(arrays, kinds))  # type: ignore[call-arg, arg-type]
        if on_jax:
            return result
        if not isinstance(result, tuple):
            return _restore(function.__name__, result, result_kind, labels)
        fields = zip(result, kinds_of(type(result).__annotations__).values(), strict=True)
        return type(result)(*(_restore(function.__name__, field, kind, labels) for field, kind in fields))

    return call


def _jax_arrays(value: Any) -> list[Any]:
    jax = sys.modules.get("jax")
    return [leaf for leaf in jax.tree.leaves(value) if isinstance(leaf, jax.Array)] if jax else []


def _axes(kind: Kind, ndim: int) -> list[str | int]:
    return [*range(len(kind.axes) - ndim, 0), *kind.axes][:ndim]


def _align(name: str, value: Any, kind: Kind, labels: Labels) -> Any:
    """Put a pandas argument in the order of the earlier ones, and note its labels."""
    for position, index in enumerate(getattr(value, "axes", ())):
        wanted: Any = labels.setdefault(_axes(kind, value.ndim)[position], index)
        if index.equals(wanted):
            continue
        if odd := [*index[~index.isin(wanted)], *wanted[~wanted.isin(index)]]:
            raise InputError(f"{name} is matched to the other arguments by label, and only one has {odd[0]!r}.")
        if repeated := [*index[index.duplicated()], *wanted[wanted.duplicated()]]:
            raise InputError(f"{name} is matched to the other arguments by label, and {repeated[0]!r} appears twice.")
        value = value.take(index.get_indexer(wanted), axis=position)
    return value


def _broadcast(arrays: dict[str, Any], kinds: dict[str, Kind]) -> dict[str, Any]:
    """Give all arrays one batch shape. A single number also spreads along a named axis."""
    shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
    mismatch = InputError(f"The shapes do not match: {shapes}.")
    sizes: dict[str, int] = {}
    batches = []
    for name, array in arrays.items():
        axes = kinds[name].axes
        if array.ndim == 0 and all(axis in sizes for axis in axes) and not kinds[name].sums_to_one:
            continue
        n_batch = array.ndim - len(axes)
        if n_batch < 0 or 0 in array.shape[n_batch:]:
            raise InputError(f"{name} must have the shape ({', '.join(axes)}), not {array.shape}.")
        if any(sizes.setdefault(axis, size) != size for axis, size in zip(axes, array.shape[n_batch:], strict=True)):
            raise mismatch
        batches.append(array.shape[:n_batch])
    try:
        batch = np.broadcast_shapes(*batches)
    except ValueError:
        raise mismatch from None

    def spread(array: Any, kind: Kind) -> Any:
        exact = array / array.sum(axis=-1, keepdims=True) if kind.sums_to_one else array
        return namespace(array).broadcast_to(exact, (*batch, *(sizes[axis] for axis in kind.axes)))

    return {name: spread(array, kinds[name]) for name, array in arrays.items()}


def _restore(source: str, result: Any, kind: Kind, labels: Labels) -> Any:
    array = np.array(result)
    if np.isnan(array).any():
        raise NumericalError(f"{source} found no answer in float64. Its inputs may be too extreme.")
    if array.ndim == 0:
        return array.item()
    if not labels or array.ndim > 2:
        return array
    indices = [labels.get(axis) for axis in _axes(kind, array.ndim)]
    kept = [
        index if index is not None and len(index) == n else None for index, n in zip(indices, array.shape, strict=True)
    ]
    pandas = sys.modules["pandas"]
    return (pandas.Series if array.ndim == 1 else pandas.DataFrame)(array, *kept)
