"""Bets on outcomes of which exactly one happens (Kelly 1956)."""

from typing import Annotated, Any

from jaxkelly.betting.formula import formula, namespace
from jaxkelly.betting.kinds import Kind, PerBet, Stakes

type Chances = Annotated[Any, Kind(("bets",), at_least=0, sums_to_one=True)]
type GrossOdds = Annotated[Any, Kind(("bets",), at_least=1)]


@formula
def horse_race(probabilities: Chances, odds: GrossOdds, *, cash: bool = True) -> Stakes:
    """The growth-optimal stakes. At fair odds many are optimal, and this gives the smallest.

    Args:
        probabilities: Each horse's chance of winning, along the last axis.
        odds: Gross (decimal) odds, what a unit stake pays back with the stake included.
        cash: Whether wealth may be kept back. If not, the stakes are the probabilities.
    """
    xp = namespace(odds)
    kept = _best_cash(probabilities, odds) if cash else xp.zeros_like(odds[..., :1])
    is_backed = probabilities * odds > kept
    stakes = xp.where(is_backed, probabilities - kept / odds, 0)
    wealth = xp.where(is_backed, probabilities * odds, kept)
    growth = xp.sum(probabilities * xp.log(xp.where(wealth > 0, wealth, 1)), axis=-1)
    return Stakes(stakes, kept[..., 0], growth)


def _best_cash(probabilities: Any, odds: Any) -> Any:
    """Backing the k best horses keeps (1 - their chance) / (1 - their 1/odds), and the optimum keeps least."""
    xp = namespace(odds)
    order = xp.argsort(-probabilities * odds, axis=-1)
    chances, prices = (xp.take_along_axis(values, order, axis=-1) for values in (probabilities, 1 / odds))
    chance_left = xp.flip(xp.cumulative_sum(xp.flip(chances, -1), axis=-1, include_initial=True), -1)
    book_left = 1 - xp.cumulative_sum(prices, axis=-1, include_initial=True)
    is_open = book_left > odds.shape[-1] * xp.finfo(odds.dtype).eps  # A fair book ends at 0 / rounding.
    kept = xp.where(is_open, chance_left / xp.where(is_open, book_left, 1), 1)
    # Backing nothing keeps exactly 1, however the chances' sum was rounded.
    return xp.min(kept[..., 1:], axis=-1, keepdims=True, initial=1)


@formula
def implied_probabilities(odds: GrossOdds) -> PerBet:
    """1 / odds, scaled to sum to one, which removes the bookmaker's margin in proportion."""
    return 1 / odds / namespace(odds).sum(1 / odds, axis=-1, keepdims=True)
