"""One algorithm, two ways to batch it.

A CPU is fastest looping over features or members, so that each histogram stays in cache. A GPU is
fastest with all of them in one launch. Code calls the functions here, and the device decides.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float, Int, PyTree, Shaped

VECTOR = 8  # float32 numbers in a CPU's vector register

SWEEP_BYTES = 2**30
"""The memory within which a GPU vectorizes a `sweep`. It is the same on every card, since it changes rounding."""

# Part of the key of every jit cache, so the two layouts never share a compiled program.
_WIDE = jax.make_user_context(default_value=None)


def wide_batching(enabled: bool) -> AbstractContextManager[Any]:
    """Within this context, on this thread, batch as a GPU does (True) or as a CPU does (False)."""
    return _WIDE(enabled)


def chosen_batching() -> bool | None:
    """What `wide_batching` has set here, or None where the device decides."""
    return _WIDE.value


def current_device() -> Any:
    """The device that JAX would compute on here, which `jax.default_device` changes."""
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str | None) else chosen


def get_host_device() -> Any:
    """Get the CPU device, or the current device if `JAX_PLATFORMS` excludes the CPU."""
    device = current_device()
    if device.platform != "cpu":
        with suppress(RuntimeError):
            return jax.local_devices(backend="cpu")[0]
    return device


def is_wide() -> bool:
    """Whether to batch as a GPU does."""
    return current_device().platform != "cpu" if _WIDE.value is None else _WIDE.value


def largest_fused_step(row_bytes: int) -> int:
    """The bytes from which a CPU's compiler gives a step to its threads, and so fuses no loop over such rows."""
    return 2**20 if row_bytes <= 256 else 2**18


def fuses_loops(step_bytes: int, row_bytes: int) -> bool:
    """Whether a loop over rows becomes one kernel with the steps around it, as it can on a CPU."""
    return not is_wide() and step_bytes < largest_fused_step(row_bytes)


def sweep(function: Callable[..., PyTree], *arguments: PyTree, item_bytes: int = 1) -> PyTree:
    """Map `function` over the leading axis of its arguments. Results that are not arrays pass through.

    A CPU loops over the items. A GPU vectorizes over as many items of `item_bytes` each as fit in `SWEEP_BYTES`.
    """
    static = None

    def arrays_of(items: PyTree) -> PyTree:
        nonlocal static
        arrays, static = eqx.partition(function(*items), eqx.is_array)
        return arrays

    item_count = len(jax.tree.leaves(arguments)[0])
    group_size = _compute_group_size(item_count, item_bytes) if is_wide() else None
    if group_size == item_count:
        stacked = jax.vmap(arrays_of)(arguments)
    else:
        stacked = lax.map(arrays_of, arguments, batch_size=group_size)
    return eqx.combine(stacked, static)


def estimate_sweep_bytes(item_count: int, item_bytes: int, wide: bool) -> int:
    """Estimate the bytes that a `sweep` needs, with a GPU's (`wide`) or a CPU's batching."""
    return item_bytes * (_compute_group_size(item_count, item_bytes) if wide else 1)


def _compute_group_size(item_count: int, item_bytes: int) -> int:
    return min(item_count, max(1, SWEEP_BYTES // item_bytes))


def factorise(routine: Callable[..., PyTree], *operands: Array) -> PyTree:
    """Call a linear-algebra routine on one matrix. On a CPU, `vmap` over this call is a loop.

    jaxlib hands a batch of matrices to its thread pool and waits, on a thread of that pool. With a
    fit on every core, all its threads can end up waiting for ever. Single matrices are not handed on.
    """
    return (sequential_vmap(routine) if current_device().platform == "cpu" else routine)(*operands)


def loop_while[State](condition: Callable[[State], Array], body: Callable[[State], State], state: State) -> State:
    """As `lax.while_loop`, for a `condition` that computes with floats.

    `vmap` evaluates a loop's condition twice. If the two round differently, the loop continues forever for a lane that
    it no longer updates. Here the condition is evaluated once, and carried in the state.
    """

    def advance(carry: tuple[Array, State]) -> tuple[Array, State]:
        state = body(carry[1])
        return condition(state), state

    return lax.while_loop(lambda carry: carry[0], advance, (condition(state), state))[1]


def row_of(tables: PyTree, index: Int[Array, ""]) -> PyTree:
    """One row of each table. An unsigned `index` spares a loop the test for a negative one."""
    return jax.tree.map(lambda table: lax.dynamic_index_in_dim(table, index, keepdims=False), tables)


def running_sums(rows: Shaped[Array, "rows ..."]) -> Shaped[Array, "rows ..."]:
    """The cumulative sum down the rows. On a CPU a plain loop is far faster than `cumsum`."""
    if is_wide():
        return jnp.cumsum(rows, axis=0, dtype=rows.dtype)

    def add(index: Int[Array, ""], sums: Array) -> Array:
        return lax.dynamic_update_index_in_dim(sums, row_of(sums, index - 1) + row_of(sums, index), index, axis=0)

    return lax.fori_loop(jnp.uint32(1), jnp.uint32(len(rows)), add, rows)


def stored(values: Shaped[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """The same values. A CPU computes them in a flat loop of their own, which vectorises best."""
    return values if is_wide() else lax.optimization_barrier(values.reshape(-1)).reshape(values.shape)


def by_columns(function: Callable[..., PyTree], n_used: Int[Array, ""], *tables: Shaped[Array, "few many"]) -> PyTree:
    """`function(*tables)`, where it treats each column alone. Columns after the first `n_used` may come out as 0.

    A CPU takes the columns in runs that stay in its nearest cache.
    """
    n_rows, n_columns = tables[0].shape
    size = 256 if n_rows < 2 * VECTOR else 64
    if is_wide() or n_columns <= size:
        return function(*tables)

    def add_run(index: Int[Array, ""], results: PyTree) -> PyTree:
        start = index * size  # The last run is moved back to fit, both where it is read and where it is written.
        run = function(*(lax.dynamic_slice_in_dim(table, start, size, axis=1) for table in tables))
        return jax.tree.map(lambda whole, part: lax.dynamic_update_slice_in_dim(whole, part, start, -1), results, run)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *tables))
    return lax.fori_loop(jnp.uint32(0), (n_used.astype(jnp.uint32) + size - 1) // size, add_run, zeros)


def columns_of(table: Float[Array, "rows few"], index: Int[Array, " many"]) -> Float[Array, "rows many"]:
    """`table[:, index]`. On a CPU, a product with one-hot columns is faster if the table is narrow."""
    if is_wide() or table.shape[1] > 16:
        return table.at[:, index].get(mode="promise_in_bounds")
    return table @ (jnp.arange(table.shape[1], dtype=index.dtype)[:, None] == index[None]).astype(table.dtype)


def sum_runs(terms: Float[Array, " cells*length"], length: int) -> Float[Array, " cells"]:
    """The sum of each short run of terms."""
    if is_wide() or length == 1:
        return jnp.sum(terms.reshape(-1, length), axis=1)
    # On a CPU, a sum fused with its terms runs one lane at a time. Apart, both are vectorised.
    return stored(terms).reshape(-1, length) @ jnp.ones(length, terms.dtype)
