"""Each kind of betting result as a `BetReport`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxkelly import betting
from jaxkelly.report.bets import BetReport, Chart

_GROWTH = "Stakes are shares of wealth. Growth is the {} log return of one round."


def odds_forms(decimal: float) -> dict[str, float | str]:
    """One price in every notation."""
    return {
        "decimal_odds": decimal,
        "fractional_odds": betting.to_fractional(decimal),
        "american_odds": betting.to_american(decimal),
        "break_even_chance": 1 / decimal,
    }


def single_report(stake: float, p: float, odds: float, loss: float) -> BetReport:
    """A stake, on the curve of growth against stake."""
    kelly, growth = betting.kelly_fraction(p, odds, loss=loss), betting.growth_rate(stake, p, odds, loss=loss)
    figures = {"stake": stake, "growth": growth, "kelly_stake": kelly, "edge": p * odds - (1 - p) * loss}
    tried = np.linspace(0, min(2.5 * max(stake, kelly) or 0.2 / loss, max(stake, 0.999 / loss)), 200)
    curve = betting.growth_rate(tried, p, odds, loss=loss)
    chart = Chart("line", "stake", "expected log growth", tried, curve, (stake, growth))
    note = _GROWTH.format("expected") + " The edge is the expected profit on a unit stake."
    return BetReport("One bet", figures | {"net_odds": odds, "loss": loss}, {}, note, chart)


def stakes_report(
    title: str, names: Sequence[str], edges: np.ndarray, best: betting.Stakes, is_worst_case: bool = False
) -> BetReport:
    """Several stakes."""
    rows = [
        {"name": name, "edge": edge, "stake": stake}
        for name, edge, stake in zip(names, edges, best.stakes, strict=True)
    ]
    chart = Chart("bar", "", "share of wealth", [*names, "cash"], [*best.stakes, best.cash])
    note = _GROWTH.format("worst expected" if is_worst_case else "expected")
    return BetReport(title, {"cash": best.cash, "growth": best.growth}, {"bets": rows}, note, chart)


def bayes_report(wins: int, losses: int, prior: tuple[float, float]) -> BetReport:
    """A Bayes-Kelly bettor's record, among all records of its length."""
    n_bets, log_wealth = wins + losses, betting.bayes_log_wealth(wins, losses, *prior)
    worst = betting.bayes_worst_case(n_bets, *prior)
    figures = {
        "next_stake": betting.bayes_stake(wins, losses, *prior),
        "wealth": math.exp(log_wealth) if log_wealth < 709 else math.inf,
        "log_wealth": log_wealth,
        "regret": betting.best_fixed_log_wealth(wins, losses) - log_wealth,
        "worst_wins": int(worst.wins),
        "worst_wealth": worst.wealth,
        "safe_multiple": worst.safe_multiple,
    }
    counts = np.unique(np.linspace(0, n_bets, 500).round())
    curve = betting.bayes_log_wealth(counts, n_bets - counts, *prior)
    chart = Chart("line", f"wins of {n_bets}", "log wealth", counts, curve, (wins, log_wealth))
    note = "Wealth starts at 1. A negative stake backs the other side. Regret is against the best fixed stake."
    return BetReport("Bayes-Kelly at even money", figures, {}, note, chart)


def outcomes_report(
    outcomes: betting.Outcomes, rule: dict[str, Any], cap: float | None, n_paths: int | None
) -> BetReport:
    """A distribution of final wealth."""
    figures = {name: getattr(outcomes, name) for name in ("median", "mean", "chance_of_profit", "chance_of_ruin")}
    figures |= {} if cap is None else {"capped_mean": outcomes.capped_mean(cap)}
    figures |= {**rule, "method": "exact" if n_paths is None else "simulated"}
    bands = outcomes.bands([outcomes.start * multiple for multiple in (0.1, 0.5, 1, 2, 5, 10, 100, 1000, 10_000)])
    order = np.argsort(outcomes.wealth)
    wealth, below = outcomes.wealth[order], np.cumsum(outcomes.probability[order])
    shown = slice(np.searchsorted(below, 1e-4), np.searchsorted(below, 1 - 1e-4) + 1)
    wealth, below = np.r_[wealth[shown][0], wealth[shown]], np.r_[0, below[shown]]
    scale = "linear" if wealth[-1] < 20 * outcomes.start else "log" if wealth[0] > 0 else "symlog"
    chart = Chart("step", "final wealth", "chance of ending with no more", wealth, below, x_scale=scale)
    note = f"Wealth starts at {outcomes.start:,.7g}."
    if n_paths:
        note += f" On {n_paths:,} paths, a chance has a standard error of at most {0.5 / n_paths**0.5:.2g}."
    return BetReport("Final wealth", figures, {"bands": [b._asdict() for b in bands if b.probability]}, note, chart)
