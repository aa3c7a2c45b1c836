"""Decimal, fractional and American odds. Decimal odds are gross; subtract 1 for net odds."""

from fractions import Fraction
from typing import Annotated, Any

from jaxkelly.betting.formula import formula, is_traced, namespace
from jaxkelly.betting.kinds import Kind, Real, refuse
from jaxkelly.core.errors import InputError

_DECIMAL = Kind(above=1)
type DecimalOdds = Annotated[Any, _DECIMAL]


@formula
def from_american(american: Real) -> Real:
    """Decimal odds: +150 wins 150 on a stake of 100, and -200 wins 100 on a stake of 200."""
    xp = namespace(american)
    if not is_traced(american):
        refuse("American odds", american, xp.abs(american) < 100, "at least +100 or at most -100")
    return 1 + xp.where(american > 0, american / 100, -100 / american)


@formula
def to_american(decimal: DecimalOdds) -> Real:
    """American odds, not rounded."""
    return namespace(decimal).where(decimal >= 2, 100 * (decimal - 1), -100 / (decimal - 1))


def to_fractional(decimal: float) -> str:
    """Net odds as text, such as '3/2', in lowest terms and right to about four digits."""
    net = Fraction(float(_DECIMAL.read_one("decimal", decimal))) - 1
    near = net.limit_denominator(10_000) if net >= 1 else 1 / (1 / net).limit_denominator(10_000)
    return f"{near.numerator}/{near.denominator}"


def parse_odds(quote: str) -> float:
    """Decimal odds from a bookmaker's quote: '2.5' (decimal), '3/2' or 'evens' (fractional), '+150' (American)."""
    if not isinstance(quote, str):
        raise InputError(f"{quote!r} is not a possible quote of odds. Give it as text, since '+150' and '150' differ.")
    text = quote.strip().lower().replace("evens", "1/1")
    try:
        if "/" in text:
            profit, stake = map(float, text.split("/"))
            decimal = 1 + profit / stake if stake > 0 else 0
        else:
            decimal = from_american(float(text)) if text.startswith(("+", "-")) else float(text)
        return float(_DECIMAL.read_one("odds", decimal))
    except ValueError:
        raise InputError(
            f"{quote!r} is not a possible quote of odds. Write decimal odds above 1 (2.5, stake included), "
            "fractional odds (3/2), or American odds of at least 100 with their sign (+150, -200)."
        ) from None
