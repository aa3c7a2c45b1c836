"""The derivatives that a boosting round works from, under each choice of curvature and leaf solver."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxkelly.core.curvature import rectify
from jaxkelly.losses.base import Loss, Masked, Row, Square

CURVATURES = ("exact", "constant", "gauss_newton")
LEAF_SOLVERS = ("diagonal", "full", "full_summed")

# Rows run along the last axis, so that a loss's sums over outputs are vectorised across rows.
type Scores = Float[Array, "outputs rows"]


class Derivatives(NamedTuple):
    """Splits use the gradient and the non-negative `curvature`. Leaves use `hessian` if there is one."""

    gradient: Scores
    curvature: Scores
    hessian: Float[Array, "outputs outputs rows"] | None = None


def loss_derivatives(
    loss: Loss, logits: Scores, returns: Scores, curvature: str = "exact", leaf_solver: str = "diagonal"
) -> Derivatives:
    """Every row's derivatives. `KellyBoost` describes the two choices."""
    loss = Masked(loss)

    def of_row(logits: Row, returns: Row) -> tuple[Row, Row, Square | None]:
        gradient = loss.gradient(logits, returns)
        ones = (~jnp.isnan(returns)).astype(gradient.dtype)
        diagonal, hessian = {
            "exact": (lambda: loss.hessian_diagonal(logits, returns), lambda: loss.hessian(logits, returns)),
            "constant": (lambda: ones, lambda: jnp.diag(ones)),
            "gauss_newton": (lambda: gradient**2, lambda: jnp.outer(gradient, gradient)),
        }[curvature]
        if leaf_solver == "diagonal":
            return gradient, jnp.abs(diagonal()), None
        is_rectified = leaf_solver == "full" and curvature == "exact"  # The other curvatures are never negative.
        return gradient, jnp.abs(diagonal()), rectify(hessian()) if is_rectified else hessian()

    # The barrier stops work on the returns from being hoisted out of the rounds, once for each derivative.
    # XLA would not know the copies to be equal, and would take the softmax twice.
    parts = jax.vmap(of_row, in_axes=1, out_axes=-1)(*lax.optimization_barrier((logits, returns)))
    return Derivatives(*jax.tree.map(lambda part: part.astype(logits.dtype), parts))
