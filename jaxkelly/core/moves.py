"""The weights that one trade reaches, given untradable assets, a cap and a pace."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

type Weights = Float[Array, " assets"]
type Mask = Bool[Array, " assets"]
type Scalar = Float[Array, ""]

_CRUMB = 1e-12


def cap_weights(weights: Weights, cap: ArrayLike, tradable: Mask) -> Weights:
    """Cut weights to `cap`, and give the excess to the other tradable assets: pro rata, or equally if none is held.

    A cap below one over their number cannot be met, and gives them equal weights.
    """
    # A little under the cap, so that renormalising in a higher precision does not carry a weight past it.
    below = jnp.asarray(cap, weights.dtype) * (1 - 16 * jnp.finfo(weights.dtype).eps)
    limit = jnp.maximum(below, 1 / jnp.maximum(jnp.sum(tradable, dtype=weights.dtype), 1))
    wanted = jnp.where(tradable, weights + _CRUMB, 0)
    rest = lax.cumsum(jnp.sort(wanted)[::-1], reverse=True)
    room = 1 - limit * jnp.arange(weights.size, dtype=weights.dtype)
    scale = jnp.max(jnp.where(rest > 0, room / jnp.where(rest > 0, rest, 1), 0))
    return jnp.where(jnp.max(weights) <= below, weights, jnp.minimum(limit, scale * wanted))


class Moves(NamedTuple):
    """Trade `pace` of the way to each target, and further where a weight would exceed `cap`."""

    pace: ArrayLike
    cap: float | None = None


def execute_trade(
    target: Weights,
    holdings: Weights,
    unallocated_cash: Scalar | None,
    tradable: Mask | None,
    halted: Mask | None,
    moves: Moves | None,
) -> Weights:
    """Compute the weights after a trade from `holdings` toward `target`, all as fractions of wealth.

    Args:
        target: The requested weights. They may be negative, and need not sum to one.
        holdings: The weights before the trade, including price drift.
        unallocated_cash: Cash that is invested in full whatever the pace, or repaid in full if it is negative.
            It may be None without `moves`.
        tradable: The assets that can be bought and sold. None means all.
        halted: The untradable assets whose holdings stay as they are. None means none.
        moves: The pace and the cap. None trades all the way.
    """
    frozen = jnp.zeros_like(holdings) if halted is None else jnp.where(halted, holdings, 0)
    weights = target if tradable is None else _redistribute_target(target, frozen, tradable)
    if moves is not None:
        assert unallocated_cash is not None
        tradable = jnp.ones(target.shape, bool) if tradable is None else tradable
        free_wealth = jnp.maximum(1 - jnp.sum(frozen), 0)
        current = _allocate_cash(jnp.where(tradable, holdings, 0), unallocated_cash, weights, free_wealth)
        weights += jnp.asarray(1 - moves.pace, weights.dtype) * (current - weights)
        if moves.cap is not None:
            cap = jnp.asarray(moves.cap, weights.dtype)
            weights = lax.cond(jnp.max(weights) > cap, _cap_long_weights, lambda *_: weights, weights, cap, tradable)
    return frozen + weights


def _redistribute_target(target: Weights, frozen: Weights, tradable: Mask) -> Weights:
    """Compute the tradable weights that, with `frozen`, have the total long and short exposure of `target`.

    Each side is scaled pro rata. If `target` has no weight on any tradable asset, they share its net exposure equally.
    """
    target = jnp.where(jnp.isnan(target) & ~tradable, 0, target)
    selected = jnp.where(tradable, target, 0)
    sides = [side for weights in (target, frozen, selected) for side in _split_sides(weights)]
    totals = _sum_rows(jnp.stack([*sides, tradable.astype(target.dtype)]))
    target_long, target_short, frozen_long, frozen_short, selected_long, selected_short, tradable_count = totals
    long_budget = jnp.where(target_long < frozen_long, 0, target_long - frozen_long)
    short_budget = jnp.where(target_short < frozen_short, 0, target_short - frozen_short)
    long_scale, short_scale = (
        jnp.where(total > 0, budget / jnp.where(total > 0, total, 1), 1)
        for budget, total in ((long_budget, selected_long), (short_budget, selected_short))
    )
    scaled = selected * jnp.where(target < 0, short_scale, long_scale)
    equal_weight = (long_budget - short_budget) / jnp.maximum(tradable_count, 1)
    is_empty = (selected_long + selected_short == 0) & (tradable_count < target.size)
    return jnp.where(tradable, jnp.where(is_empty, equal_weight, scaled), 0)


def _sum_rows(values: Float[Array, "rows assets"]) -> Float[Array, " rows"]:
    """Sum each row. A matrix-vector product is faster on a CPU, but a GPU may compute it in reduced precision."""
    return lax.platform_dependent(
        values, cpu=lambda values: values @ jnp.ones_like(values[0]), default=lambda values: jnp.sum(values, axis=1)
    )


def _split_sides(weights: Weights) -> tuple[Weights, Weights]:
    """Split weights into their long part and the absolute value of their short part."""
    return jnp.where(weights < 0, 0, weights), jnp.where(weights < 0, -weights, 0)


def _allocate_cash(holdings: Weights, cash: Scalar, target: Weights, free_wealth: Scalar) -> Weights:
    """Invest positive `cash` in the proportions of `target`, or repay negative `cash` by selling pro rata."""
    is_debt = cash < 0
    denominator = jnp.where(is_debt, free_wealth - cash, jnp.maximum(free_wealth, cash))
    share = cash / jnp.where(denominator > 0, denominator, 1)
    return holdings + share * jnp.where(is_debt, holdings, target)


def _cap_long_weights(weights: Weights, cap: Scalar, tradable: Mask) -> Weights:
    """Cut long weights to `cap`, and give the excess to the other long assets. What they cannot take is cash."""
    is_long = tradable & (weights >= 0)
    long_weights = jnp.where(is_long, weights, 0)
    total = jnp.maximum(jnp.sum(long_weights), cap)
    return jnp.where(
        is_long, jnp.minimum(total * cap_weights(long_weights / total, cap / total, is_long), cap), weights
    )
