"""Staking rules. A rule is any function from a `Position` to the amount of money to stake."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from jaxkelly.betting.bayes import bayes_stake
from jaxkelly.betting.formula import is_traced, namespace
from jaxkelly.betting.kinds import Kind
from jaxkelly.core.errors import InputError


class Position(NamedTuple):
    """What a bettor knows before a bet. A result is +1 for a win, -1 for a loss and 0 for a bet not yet played."""

    wealth: Any
    wins: Any
    losses: Any
    odds: Any
    loss: Any
    last_stake: Any
    last_result: Any
    results: Any


type Rule = Callable[[Position], Any]
_REAL, _POSITIVE, _NON_NEGATIVE = Kind(), Kind(above=0), Kind(at_least=0)


def check_rule(rule: Any) -> None:
    """Refuse anything that cannot be a rule."""
    if not callable(rule):
        raise InputError(f"rule must be a function, such as fixed_fraction(0.2), not a {type(rule).__name__}.")


def _rule(stake: Callable[..., Any], **settings: tuple[Kind, Any]) -> Rule:
    # The simulator traces a partial's arguments, so one compilation serves every setting.
    read = {name: value if is_traced(value) else kind.read_one(name, value) for name, (kind, value) in settings.items()}
    return partial(stake, **read)


def fixed_fraction(fraction: float, notional: float = 0.0) -> Rule:
    """Stake a share of wealth plus `notional`, capital that the bettor counts but does not have."""
    return _rule(_fixed_fraction, fraction=(_REAL, fraction), notional=(_NON_NEGATIVE, notional))


def _fixed_fraction(at: Position, fraction: Any, notional: Any) -> Any:
    return fraction * (at.wealth + notional)


def bayes_kelly(prior_wins: float = 0.5, prior_losses: float = 0.5, notional: float = 0.0) -> Rule:
    """Stake `bayes_stake`, at the game's odds, of wealth plus `notional`. The rule takes either side."""
    priors = {"prior_wins": (_POSITIVE, prior_wins), "prior_losses": (_POSITIVE, prior_losses)}
    return _rule(_bayes_kelly, **priors, notional=(_NON_NEGATIVE, notional))


def _bayes_kelly(at: Position, prior_wins: Any, prior_losses: Any, notional: Any) -> Any:
    share = bayes_stake(at.wins, at.losses, prior_wins, prior_losses, odds=at.odds, loss=at.loss)
    return _fixed_fraction(at, share, notional)


def progression(first: float, after_win: float = 1.0, after_loss: float = 1.0) -> Rule:
    """Stake `first`, and multiply the stake after each win and each loss. The defaults give a flat stake."""
    factors = {"after_win": (_POSITIVE, after_win), "after_loss": (_POSITIVE, after_loss)}
    return _rule(_progression, first=(_REAL, first), **factors)


def _progression(at: Position, first: Any, after_win: Any, after_loss: Any) -> Any:
    xp = namespace(at.wealth)
    return first * xp.exp(at.wins * xp.log(after_win) + at.losses * xp.log(after_loss))


def martingale(first: float, after_loss: float = 2.0) -> Rule:
    """Stake `first`, multiply the stake after a loss, and go back to `first` after a win."""
    return _rule(_martingale, first=(_REAL, first), after_loss=(_POSITIVE, after_loss))


def _martingale(at: Position, first: Any, after_loss: Any) -> Any:
    return namespace(at.wealth).where(at.last_result < 0, after_loss * at.last_stake, first)
