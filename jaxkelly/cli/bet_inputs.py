"""Odds, bets and tables of scenarios as they are typed or saved."""

# Only `read_scenarios` needs pandas, which is slow to import.
__lazy_modules__ = ["jaxkelly.data.read.undated"]

from fractions import Fraction
from pathlib import Path

import numpy as np

from jaxkelly.betting import Scenarios, parse_odds
from jaxkelly.betting.kinds import Kind
from jaxkelly.core.errors import InputError, within
from jaxkelly.data.read.undated import read_numbers


def net_odds(quote: str | None, win: float | None) -> float:
    """From --odds or --win; even money if there is neither."""
    if quote is None:
        return 1.0 if win is None else win
    if win is not None:
        raise InputError("Give --odds or --win, not both.")
    return parse_odds(quote) - 1


def read_chance(text: str) -> float:
    """A probability written as 0.25, 25% or 1/4."""
    try:
        chance = float(Fraction(text)) if "/" in text else float(text.removesuffix("%")) / (100 if "%" in text else 1)
    except (ValueError, ArithmeticError):
        raise InputError(f"{text!r} is not a chance. Write it as 0.25, 25% or 1/4.") from None
    return float(Kind(at_least=0, at_most=1).read("A chance", chance))


def read_bets(bets: list[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names, chances and decimal odds of bets written as [NAME=]CHANCE@ODDS."""
    names, chances, decimal = [], [], []
    for number, text in enumerate(bets, start=1):
        name, _, terms = text.rpartition("=")
        try:
            chance, quote = terms.split("@")
        except ValueError:
            raise InputError(f"{text!r} must be CHANCE@ODDS or NAME=CHANCE@ODDS, such as 0.5@3/2.") from None
        names.append(name or str(number))
        with within(repr(text)):
            chances.append(read_chance(chance))
        decimal.append(parse_odds(quote))
    return names, np.array(chances), np.array(decimal)


def read_scenarios(path: Path, decimal: str | None) -> tuple[list[str], Scenarios]:
    """The bets' names and their table. The columns `probability` and `scenario` (a label) are optional."""
    table = read_numbers(path, skip="scenario", decimal=decimal)
    table = table.rename(columns=lambda name: "probability" if name.lower() == "probability" else name)
    returns = table.drop(columns="probability", errors="ignore")
    if returns.empty:
        raise InputError(f"{path} needs a column of returns, and a row for each scenario.")
    chances = table.get("probability", np.full(len(table), 1 / len(table)))
    checked = (
        Kind().read(f"{path}: the return", returns),
        Kind(at_least=0, sums_to_one=True).read(f"{path}: probability", chances),
    )
    return list(returns.columns), Scenarios(*checked)
