"""Positive definite systems. A matrix that is not definite gives NaN."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float

from jaxkelly.core.batching import factorise

type Matrix = Float[Array, "n n"]
type Sides = Float[Array, "n sides"]
type Solver = Callable[[Matrix, Sides], Sides]

_SMALL = 32


def solve_definite(matrix: Matrix, sides: Sides) -> Sides:
    """Solve by LAPACK, which is fastest for one system. It has no derivative, and `vmap` loops over it on a CPU."""
    return factorise(lambda matrix, sides: cho_solve(cho_factor(matrix, lower=True), sides), matrix, sides)


def solve_batchable(matrix: Matrix, sides: Sides) -> Sides:
    """Solve in a way that suits `vmap` and `grad`. Derivatives are further solves with the same matrix."""
    solve = _eliminate if len(matrix) <= _SMALL else solve_definite
    return lax.custom_linear_solve(lambda x: matrix @ x, sides, lambda _, sides: solve(matrix, sides), symmetric=True)


@custom_vmap
def _eliminate(matrix: Float[Array, "n n *batch"], sides: Float[Array, "n sides *batch"]) -> Array:
    """Gaussian elimination in plain array operations, which never reach LAPACK. A definite matrix needs no pivoting."""
    n = len(matrix)
    index = jnp.arange(n).reshape(n, *[1] * (matrix.ndim - 1))

    def clear_below(k: Array, table: Array) -> Array:
        row = (table[k] / jnp.where(table[k, k] > 0, table[k, k], jnp.nan)[None])[None]
        return jnp.where(index == k, row, table - jnp.where(index > k, table[:, k, None], 0) * row)

    upper = lax.fori_loop(0, n, clear_below, jnp.concatenate([matrix, sides], axis=1))

    def clear_above(solved: Array, k: Array) -> tuple[Array, None]:
        return solved - jnp.where(index < k, upper[:, k, None], 0) * solved[k, None], None

    return lax.scan(clear_above, upper[:, n:], jnp.arange(1, n), reverse=True)[0]


@_eliminate.def_vmap
def _batch_last(size: int, are_batched: list[bool], *operands: Array) -> tuple[Array, bool]:
    """With the batch on the last axis, every operation is vectorised across systems."""
    moved = (
        jnp.moveaxis(operand, 0, -1) if is_batched else jnp.broadcast_to(operand[..., None], (*operand.shape, size))
        for operand, is_batched in zip(operands, are_batched, strict=True)
    )
    return jnp.moveaxis(_eliminate(*moved), -1, 0), True
