"""Even-money bets whose chance is learned from a Beta prior. The default prior is Krichevsky and Trofimov's."""

__lazy_modules__ = ["jax.scipy.special", "scipy.special"]

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from jax.scipy.special import betaln as jax_betaln
from scipy.special import betaln as scipy_betaln

from jaxkelly.betting.formula import formula, namespace
from jaxkelly.betting.kinds import Kind, NonNegative, Positive, Real
from jaxkelly.betting.single import kelly_fraction, weighted_log1p


@formula
def bayes_stake(
    wins: NonNegative,
    losses: NonNegative,
    prior_wins: Positive = 0.5,
    prior_losses: Positive = 0.5,
    *,
    odds: Positive = 1.0,
    loss: Positive = 1.0,
) -> Real:
    """The Kelly stake at the posterior mean. A negative stake backs the other side."""
    p = (prior_wins + wins) / (prior_wins + wins + prior_losses + losses)
    return kelly_fraction(p, odds, loss=loss, two_sided=True)


@formula
def bayes_log_wealth(
    wins: NonNegative, losses: NonNegative, prior_wins: Positive = 0.5, prior_losses: Positive = 0.5
) -> Real:
    """ln F after staking `bayes_stake` throughout, in any order: F = 2^n B(A + wins, B + losses) / B(A, B)."""
    betaln = scipy_betaln if namespace(wins) is np else jax_betaln
    evidence = betaln(prior_wins + wins, prior_losses + losses) - betaln(prior_wins, prior_losses)
    return (wins + losses) * math.log(2) + evidence


@formula
def best_fixed_log_wealth(wins: NonNegative, losses: NonNegative) -> Real:
    """Log wealth of the best signed stake in hindsight, (wins - losses) / n."""
    stake = (wins - losses) / namespace(wins).where(wins + losses > 0, wins + losses, 1)
    return weighted_log1p(wins, stake) + weighted_log1p(losses, -stake)


class WorstCase(NamedTuple):
    """The worst number of wins, its wealth factor, and the largest multiple of capital that survives it."""

    wins: Real
    wealth: Real
    safe_multiple: Real


@formula
def bayes_worst_case(
    n_bets: Annotated[Any, Kind(at_least=0, whole=True)], prior_wins: Positive = 0.5, prior_losses: Positive = 0.5
) -> WorstCase:
    """The least that Bayes-Kelly can end with, which is when the posterior ends closest to even."""
    xp = namespace(n_bets)
    wins = xp.clip(xp.floor((n_bets + prior_losses - prior_wins + 1) / 2), 0, n_bets)
    wealth = xp.minimum(xp.exp(bayes_log_wealth(wins, n_bets - wins, prior_wins, prior_losses)), 1)
    return WorstCase(wins, wealth, 1 / (1 - wealth))
