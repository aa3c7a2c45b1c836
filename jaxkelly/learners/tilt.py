"""Quadratic Kelly about an anchor."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Bool

from jaxkelly.core.anchor import Anchor, anchor_weights
from jaxkelly.core.batching import factorise, sweep
from jaxkelly.core.definite import Matrix, Sides, solve_definite
from jaxkelly.core.mask import restrict
from jaxkelly.core.simplex import solve_qp
from jaxkelly.learners.base import Returns, RowWeight, Tradable, Weights
from jaxkelly.learners.blocks import relative
from jaxkelly.learners.moments import covariance

# Added to each variance, as a share of their mean: between near twins, a tiny forecast would move everything.
_RIDGE = 0.5
# From this size OpenBLAS factorises on several threads, which is a hundred times slower while the cores are busy.
_THREADED = 64


class Tilt(NamedTuple):
    """The long-only weights anchor + d that maximise d'forecast - d'risk d / 2. No forecast gives the anchor."""

    anchor: Weights
    risk: Matrix

    @classmethod
    def fit(cls, anchor: Anchor, risk_aversion: float, returns: Returns, row_weight: RowWeight) -> Self:
        n_assets, spread = returns.shape[1], covariance(relative(returns), row_weight)
        ridge = _RIDGE * jnp.trace(spread) / n_assets
        risk = spread + jnp.where(ridge > 0, ridge, 1) * jnp.eye(n_assets, dtype=returns.dtype)
        return cls(anchor_weights(anchor, n_assets, returns.dtype), risk_aversion * risk)

    def __call__(self, forecast: Weights, tradable: Tradable) -> Weights:
        # Row by row on a CPU: a batch would hold a matrix for each row, and wait for its slowest.
        return factorise(_solve, self.risk, restrict(self.anchor, tradable), forecast, tradable)

    def moves(self, forecasts: Returns, tradable: Bool[Array, "rows assets"]) -> Returns:
        """Each row's weights less the anchor's."""

        def compute_move(forecast: Weights, mask: Tradable) -> Weights:
            return self(forecast, mask) - restrict(self.anchor, mask)

        return sweep(compute_move, forecasts, tradable, item_bytes=estimate_solve_bytes(self.anchor.size))


def estimate_solve_bytes(asset_count: int) -> int:
    """Estimate the bytes that solving for one row's weights needs."""
    return 64 * asset_count**2


def _solve(risk: Matrix, anchor: Weights, forecast: Weights, tradable: Tradable) -> Weights:
    solve = solve_definite if forecast.size < _THREADED else _iterate
    return solve_qp(risk, risk @ anchor + forecast, support=anchor > 0, allowed=tradable, solve=solve)


def _iterate(matrix: Matrix, sides: Sides) -> Sides:
    """Conjugate gradients, which the ridge makes converge in a few dozen steps."""
    return cg(lambda solution: matrix @ solution, sides, tol=jnp.finfo(sides.dtype).eps)[0]
