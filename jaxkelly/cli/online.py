"""`jaxkelly online`: online rules on a file, beside the benchmarks of hindsight."""

# Only --plot needs Matplotlib.
__lazy_modules__ = ["jaxkelly.report.figures"]

import json
import math
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from typer import Argument, Option, echo

from jaxkelly.backtest.accounts import check_cost
from jaxkelly.backtest.hindsight import best_asset, best_constant
from jaxkelly.backtest.online_grid import run_online_grid
from jaxkelly.backtest.online_run import OnlineRun
from jaxkelly.backtest.regret import regret
from jaxkelly.cli.inputs import Inputs, with_inputs
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import describe, rebuild
from jaxkelly.data.tables import show
from jaxkelly.data.universe import SETTLE_AFTER
from jaxkelly.online import EG, KT, OLMAR, ONS, PAMR, Anticor, BuyAndHold, ConstantRebalanced, OnlineRule, Universal
from jaxkelly.report.figures import add_legend, check_figure_path, new_figure, save_figure
from jaxkelly.report.text import Section, print_sections

RULES: dict[str, type[OnlineRule]] = {
    "equal-weight": ConstantRebalanced,
    "buy-and-hold": BuyAndHold,
    "ons": ONS,
    "universal": Universal,
    "eg": EG,
    "pamr": PAMR,
    "olmar": OLMAR,
    "anticor": Anticor,
    "kt": KT,
}
_DEFAULT = ",".join(name for name in RULES if name != "kt")
_RULES_HELP = f"From {', '.join(RULES)}, with any settings after colons: eg:eta=0.5,olmar:window=10:eps=5."


@with_inputs
def online(
    inputs: Inputs,
    files: Annotated[list[Path], Argument(help="Prices, or declared returns. Dates are optional.")],
    rules: Annotated[str, Option(help=_RULES_HELP)] = _DEFAULT,
    cost_bps: Annotated[float, Option(help="The cost of trading behind the net wealth, in basis points.")] = 10.0,
    settle_after: Annotated[int, Option(help="Rows without a price before a position is settled.")] = SETTLE_AFTER,
    plot: Annotated[Path | None, Option(help="Draw wealth and regret in this .png, .pdf or .svg file.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Run online portfolio rules on a file, rebalancing on every row."""
    named = {text.strip(): _parse(text.strip()) for text in rules.split(",")}
    check_cost(cost_bps)
    if plot is not None:
        check_figure_path(plot, "online")
    data_warnings = []
    if not (inputs.are_returns or inputs.percent_returns):
        reading = inputs.prices(files, needs_dates=False)
        data_warnings = inputs.describe_likely_splits(reading.table, reading.sources)
    returns = inputs.returns(files)
    grid = run_online_grid(named, returns, settle_after=settle_after)
    runs = {str(name): run for (name, _), run in grid.runs.items()}
    benchmarks = {"best-constant": best_constant(returns, settle_after=settle_after)}
    with suppress(InputError):  # In a race every single asset is ruined.
        benchmarks["best-asset"] = best_asset(returns, settle_after=settle_after)
    best = benchmarks["best-constant"].log_wealth
    results = {
        "rows": len(returns),
        "assets": returns.shape[1],
        "first": show(returns.index[0]),
        "last": show(returns.index[-1]),
        "cost_bps": cost_bps,
        "rules": {name: _record(run, best, cost_bps) for name, run in runs.items()},
        "ruined": {name: ruin for (name, _), ruin in grid.ruins.items()},
        "hindsight": {
            name: {"log_wealth": found.log_wealth, "gap": found.gap, "weights": _by_asset(found.weights)}
            for name, found in benchmarks.items()
        },
        "notes": data_warnings,
    }
    if as_json:
        echo(json.dumps(results, indent=2, allow_nan=False))
    else:
        _print(results)
    if plot is not None:
        _draw(runs, plot)


def _parse(text: str) -> OnlineRule:
    name, *pairs = text.split(":")
    if name in ("best-constant", "best-asset"):
        raise InputError(f"{name} needs hindsight, so it is no rule. It is always shown, in a table of its own.")
    if name not in RULES:
        raise InputError(f"Unknown rule {name!r}. Choose from {', '.join(RULES)}.")
    settings = {key: _value(value) for key, _, value in (pair.partition("=") for pair in pairs)}
    return rebuild(settings | {"type": RULES[name].__name__})


def _value(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _record(run: OnlineRun, best: float, cost_bps: float) -> dict[str, Any]:
    bound = float(run.regret_bound().iloc[-1])
    return {
        "settings": describe(run.rule),
        "log_wealth": run.log_wealth,
        "net_log_wealth": float(run.log_growth(cost_bps).sum()),
        "turnover": float(run.turnover().mean()),
        "regret": best - run.log_wealth,
        "bound": bound if math.isfinite(bound) else None,
        "effective_sample_size": run.effective_sample_size,
        "next_weights": _by_asset(run.next_weights),
    }


def _by_asset(weights: pd.Series) -> dict[str, float]:
    return {str(asset): float(weight) for asset, weight in weights.items()}


def _wealth(log_wealth: float) -> str:
    return f"{math.exp(log_wealth):.4f}" if -5 < log_wealth < 13 else f"{Decimal(log_wealth).exp():.4e}"


def _largest(weights: dict[str, float]) -> str:
    held = sorted((item for item in weights.items() if item[1] >= 0.005), key=lambda item: -item[1])
    return ", ".join(f"{asset} {weight:.0%}" for asset, weight in held[:5]) + (", ..." if len(held) > 5 else "")


def _print(results: dict[str, Any]) -> None:
    rows = [["rule", "wealth", f"net of {results['cost_bps']:g} bps", "turnover a row", "regret", "bound"]]
    notes = [f"{name}: {ruin}" for name, ruin in results["ruined"].items()]
    for name, rule in results["rules"].items():
        wealth = [_wealth(rule[key]) for key in ("log_wealth", "net_log_wealth")]
        bound = "none" if rule["bound"] is None else f"{rule['bound']:.4g}"
        rows.append([name, *wealth, f"{rule['turnover']:.3f}", f"{rule['regret']:.3f}", bound])
        if rule["effective_sample_size"] is not None:
            notes.append(f"{name} is sampled, with an effective sample size of {rule['effective_sample_size']:,.0f}.")
    hindsight = [["benchmark", "wealth", "gap", "largest weights"]] + [
        [name, _wealth(found["log_wealth"]), f"{found['gap']:.1g}", _largest(found["weights"])]
        for name, found in results["hindsight"].items()
    ]
    sections = [
        Section("Online rules", rows, "Wealth starts at 1. Regret is log wealth behind best-constant, before costs."),
        Section("In hindsight", hindsight, "These are chosen after the last row. Nobody could have held them."),
    ]
    span = f"{results['rows']:,} returns of {results['assets']:,} assets, {results['first']} to {results['last']}."
    print_sections(sections, [span], [*notes, *results["notes"]])


def _draw(runs: dict[str, OnlineRun], path: Path) -> None:
    if not runs:
        raise InputError(f"{path} was not drawn: every rule is ruined.")
    curves = regret(runs)
    with new_figure(2, size=(9, 7), sharex=True) as (figure, (above, below)):
        lines, bounds = {}, {}
        for name, run in runs.items():
            (lines[name],) = above.plot(run.log_growth().cumsum())
            below.plot(curves[name]["regret"], color=lines[name].get_color())
        below.set_ylim(*np.multiply(below.get_ylim(), 2))  # A loose bound must not flatten the curves.
        for name in runs:
            if curves[name]["bound"].min() < below.get_ylim()[1]:
                (bounds[f"bound of {name}"],) = below.plot(curves[name]["bound"], "--", color=lines[name].get_color())
        above.set_title("Log wealth, before costs")
        below.set_title("Regret against the best constant portfolio so far")
        add_legend(above, lines | bounds)
    save_figure(figure, path, "online")
