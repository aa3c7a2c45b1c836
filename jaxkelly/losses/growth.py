"""Negative log growth and CRRA utility of a softmax portfolio.

With weights s, returns y, R = 1 + s'y and a = s (y - s'y), both losses have

    g = -a / R^gamma
    H = diag(g) - s g' - g s' + gamma R^(gamma - 1) g g'

where log growth is gamma = 1.
"""

from typing import NamedTuple, Self

import chex
import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxkelly.core.settings import real
from jaxkelly.losses.base import Loss, Row, Scalar, Square, allocate, mask_returns


class _Portfolio(NamedTuple):
    weights: Row
    net: Scalar  # s'y
    gross: Scalar  # R
    slope: Row  # a / R, the derivative of ln R


def _hold(logits: Row, returns: Row) -> _Portfolio:
    chex.assert_rank([logits, returns], 1)
    chex.assert_equal_shape([logits, returns])
    weights, returns = allocate(logits), mask_returns(logits, returns, 0.0)
    # Measured from the worst return, R is a sum of non-negative terms and keeps its digits near ruin.
    worst = jnp.min(lax.stop_gradient(returns))
    above = returns - worst
    surplus = jnp.sum(weights * above)
    gross = (1 + worst) + surplus
    return _Portfolio(weights, worst + surplus, gross, weights * (above - surplus) / gross)


def _log_growth(held: _Portfolio) -> Scalar:
    near_ruin = held.gross < 0.5
    return jnp.where(near_ruin, jnp.log(held.gross), jnp.log1p(jnp.where(near_ruin, 0.0, held.net)))


def _diagonal(held: _Portfolio, gamma: Scalar | float) -> Row:
    """The diagonal of `_hessian`."""
    return held.slope * (gamma * held.slope + 2 * held.weights - 1)


def _hessian(held: _Portfolio, gamma: Scalar | float) -> Square:
    """H without its factor R^(1 - gamma)."""
    cross = jnp.outer(held.weights, held.slope)
    return gamma * jnp.outer(held.slope, held.slope) + (cross + cross.T) - jnp.diag(held.slope)


class LogGrowth(Loss):
    """-ln(1 + w'y): the Kelly objective."""

    def __call__(self, logits: Row, returns: Row) -> Scalar:
        return -_log_growth(_hold(logits, returns))

    def gradient(self, logits: Row, returns: Row) -> Row:
        return -_hold(logits, returns).slope

    def hessian_diagonal(self, logits: Row, returns: Row) -> Row:
        return _diagonal(_hold(logits, returns), 1.0)

    def hessian(self, logits: Row, returns: Row) -> Square:
        return _hessian(_hold(logits, returns), 1.0)


class CRRA(Loss):
    """-(R^(1 - gamma) - 1) / (1 - gamma), smooth and differentiable in gamma through gamma = 1.

    gamma = 0 is the mean return, 1 is log growth, and larger values are more cautious.
    """

    gamma: float = real(3.0, at_least=0)

    def __call__(self, logits: Row, returns: Row) -> Scalar:
        growth = _log_growth(_hold(logits, returns))
        u = (1 - self._gamma(growth)) * growth
        # expm1(u) / u, by its series wherever the quotient's derivatives would lose digits.
        is_small = jnp.abs(u) < 0.1
        small, large = jnp.where(is_small, u, 0.0), jnp.where(is_small, 1.0, u)
        series = jnp.ones_like(u)
        for order in range(12, 1, -1):
            series = 1 + series * small / order
        # Far below zero the derivative of expm1, taken as expm1 + 1, rounds to nothing.
        grown = jnp.where(large < -1, jnp.exp(large) - 1, jnp.expm1(large))
        return -growth * jnp.where(is_small, series, grown / large)

    def gradient(self, logits: Row, returns: Row) -> Row:
        held = _hold(logits, returns)
        return -self._factor(held) * held.slope

    def hessian_diagonal(self, logits: Row, returns: Row) -> Row:
        held = _hold(logits, returns)
        return self._factor(held) * _diagonal(held, self._gamma(held.gross))

    def hessian(self, logits: Row, returns: Row) -> Square:
        held = _hold(logits, returns)
        return self._factor(held) * _hessian(held, self._gamma(held.gross))

    def hard_settings(self) -> dict[str, Self]:
        gammas = [1.0, 1 + 1e-12, 1 - 1e-9, 1 + 1e-6, 1 - 1e-3]
        return {f"gamma = {gamma!r}": eqx.tree_at(lambda loss: loss.gamma, self, np.float64(gamma)) for gamma in gammas}

    def _gamma(self, like: Scalar) -> Scalar:
        return jnp.asarray(self.gamma, like.dtype)

    def _factor(self, held: _Portfolio) -> Scalar:
        return held.gross ** (1 - self._gamma(held.gross))
