"""Gradients and curvatures as integers.

Integer sums are exact and do not depend on their order. So a GPU's atomic adds give the same histogram
on every run, equal partitions tie exactly, and an empty child is exactly empty.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, DTypeLike, Float, Int

from jaxkelly.core.batching import VECTOR, is_wide, stored

_HALF_REGISTER = VECTOR // 2
_PARTIAL_SUMS = 4


class Statistics(NamedTuple):
    """Each row's gradients and then its curvatures, as multiples of one `unit` per column."""

    rows: Int[Array, "rows 1 2*lanes"]
    unit: Float[Array, " 2*lanes"]

    def totals(self, group: Int[Array, " rows"], n_groups: int) -> list[Float[Array, "groups lanes"]]:
        """The summed gradient and the summed curvature of each group of rows, as floats."""
        sums = sum_by(group, self.rows, n_groups)
        return jnp.split(sums.astype(self.unit.dtype) * self.unit[None], 2, axis=1)


def n_lanes(n_outputs: int) -> int:
    """The outputs with zero padding, so that a row of statistics fills whole vector registers."""
    if n_outputs < _HALF_REGISTER:
        return 1 << (n_outputs - 1).bit_length()
    return -(-n_outputs // _HALF_REGISTER) * _HALF_REGISTER


def quantise(gradient: Float[Array, "outputs rows"], curvature: Float[Array, "outputs rows"]) -> Statistics:
    """Round to the finest power of two at which no sum of rows can overflow."""
    n_outputs = len(gradient)
    padding = ((0, n_lanes(n_outputs) - n_outputs), (0, 0))
    values = jnp.concatenate([jnp.pad(gradient, padding), jnp.pad(curvature, padding)])
    info = jnp.finfo(values.dtype)
    bound = jnp.maximum(jnp.sum(jnp.abs(values), axis=1), info.tiny * 2.0**info.bits)
    # Clearing the mantissa rounds down to a power of two, so the column sums to under 2^(bits - 2).
    floor = lax.bitcast_convert_type(as_integers(bound) >> info.nmant << info.nmant, values.dtype)
    unit = jnp.where(jnp.isfinite(bound), floor * 2.0 ** (3 - info.bits), jnp.nan)
    return Statistics(jnp.rint(values * (1 / unit)[:, None]).astype(_integer_like(values)).T[:, None], unit)


def sum_rows(
    cell: Int[Array, " rows"], rows: Int[Array, "rows 1 columns"], n_cells: int
) -> Int[Array, "cells columns"]:
    """Add each row to its cell, if it has one. Rows come in XLA's own shape for a scatter, which spares a copy."""
    layout = lax.ScatterDimensionNumbers((1, 2), inserted_window_dims=(), scatter_dims_to_operand_dims=(0,))
    zeros = stored(jnp.zeros((n_cells, rows.shape[-1]), rows.dtype))
    return lax.scatter_add(zeros, cell[:, None], rows, layout, mode="drop")


def sum_by(
    group: Int[Array, " rows"], rows: Int[Array, "rows 1 columns"], n_groups: int
) -> Int[Array, "groups columns"]:
    """The sum of the rows in each group."""
    if is_wide():  # Atomic adds to so few cells would wait for each other.
        is_member = jnp.arange(n_groups, dtype=group.dtype)[:, None] == group[None]
        return jnp.sum(jnp.where(is_member[..., None], rows.swapaxes(0, 1), 0), axis=1, dtype=rows.dtype)
    # Neighbouring rows add to different partial sums, so that no addition waits for the one before.
    cell = group * _PARTIAL_SUMS + (jnp.arange(group.size, dtype=group.dtype) & (_PARTIAL_SUMS - 1))
    sums = sum_rows(cell, rows, n_groups * _PARTIAL_SUMS)
    return jnp.sum(sums.reshape(n_groups, _PARTIAL_SUMS, -1), axis=1, dtype=rows.dtype)


def as_integers(values: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    """The bit patterns of floats. Positive floats keep their order."""
    return lax.bitcast_convert_type(values, _integer_like(values))


def _integer_like(values: Float[Array, "*shape"]) -> DTypeLike:
    return jnp.dtype(f"int{jnp.finfo(values.dtype).bits}")
