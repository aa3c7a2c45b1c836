"""`jaxkelly study`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Option

from jaxkelly.backtest.accounts import check_cost
from jaxkelly.backtest.lineup import default_strategies
from jaxkelly.backtest.study import Study
from jaxkelly.backtest.walk_forward import walk_forward
from jaxkelly.cli.configured import REFIT_EVERY, chosen_strategies, merge_inputs
from jaxkelly.cli.inputs import Inputs, with_inputs
from jaxkelly.cli.market import (
    AsJson,
    ContextFiles,
    FeatureFiles,
    Horizon,
    Market,
    PriceFiles,
    Seed,
    SettleAfter,
    Window,
)
from jaxkelly.cli.outputs import reserve_directory
from jaxkelly.cli.running import Scheduler, resuming, running_on
from jaxkelly.data.example import EXAMPLE_START
from jaxkelly.data.tables import show
from jaxkelly.report.files import FILES, environment, write_folder
from jaxkelly.report.findings import BASELINE, Findings
from jaxkelly.report.terminal import print_findings
from jaxkelly.selection.config import StudyConfig
from jaxkelly.selection.syntax import read_walk_forward

_DEFAULTS: dict[str, Any] = {"refit_every": REFIT_EVERY, "seed": 0, "cash": "auto"}


@with_inputs
def study(
    inputs: Inputs,
    prices: PriceFiles = None,
    context: ContextFiles = None,
    features: FeatureFiles = None,
    config: Annotated[
        Path | None, Option(help="A study.toml, such as `search` writes. Options given here win over it.")
    ] = None,
    strategies: Annotated[
        str | None,
        Option(help=f"A comma-separated choice of {', '.join(default_strategies())}, or from --config. [default: all]"),
    ] = None,
    start: Annotated[
        str | None, Option(help="The first decision, as YYYY-MM-DD. [default: two years in; 2013 in the example]")
    ] = None,
    horizon: Horizon = None,
    every: Annotated[int | None, Option(help="Rows between decisions. [default: 21 trading days]")] = None,
    refit_every: Annotated[int | None, Option(help="Decisions between refits; the paper has 1. [default: 12]")] = None,
    window: Window = None,
    delay: Annotated[int | None, Option(help="Rows between a decision and its trade. [default: 0]")] = None,
    settle_after: SettleAfter = None,
    cost_bps: Annotated[float, Option(help="The cost, in basis points of turnover, to show beside zero.")] = 10,
    cash: Annotated[
        str | None, Option(help="The asset for Sharpe ratios, or none. [default: auto, one named cash]")
    ] = None,
    seed: Seed = None,
    out: Annotated[Path | None, Option(help="The output folder. [default: a new one under runs/]")] = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Compare the growth objective with the argmax surrogate, a two-stage forecaster and 1/N. A killed run resumes."""
    file = StudyConfig() if config is None else StudyConfig.load(config)
    given: dict[str, Any] = {
        "start": start,
        "horizon": horizon,
        "every": every,
        "refit_every": refit_every,
        "seed": seed,
        "window": window,
        "delay": delay,
        "settle_after": settle_after,
        "cash": cash,
    }
    given = read_walk_forward({key: value for key, value in given.items() if value is not None})
    schedule = _DEFAULTS | dict(file.walk_forward) | given
    names = (file.strategies or default_strategies()) if strategies is None else strategies.split(",")
    plan = StudyConfig(chosen_strategies(file, [BASELINE, *names]), schedule)
    check_cost(cost_bps)
    inputs, sources = merge_inputs(file.data, inputs, prices, context, features)
    input_paths = [*chain(*sources), *(Path(path) for path in (config, inputs.cash_yield) if path)]
    with reserve_directory(out, "study", FILES, input_paths) as output_directory:
        market = Market.read(inputs, *sources)
        first = plan.start(market.prices.index)
        schedule["start"] = EXAMPLE_START if first is None and market.is_example else first
        own = market.features() if "features" in market.tables else None
        tables = plan.feature_tables(market.prices, market.tables.get("context"), own)

        with running_on(scheduler), resuming(out) as checkpoints:
            chosen = {name: strategy.settings for name, strategy in plan.strategies.items()}
            result = walk_forward(chosen, market.prices, tables, resume=checkpoints, **schedule)
            promised = {
                name: selection.per_label(result.schedule.horizon) for name, selection in plan.selections.items()
            }
            data_warnings = [] if market.is_example else inputs.describe_likely_splits(market.prices, market.sources)
            findings = Findings(result, sorted({0.0, cost_bps}), schedule["seed"], promised, data_warnings)
            notes = [_scope(result, tables), *market.notes()]
            run = {
                "format": 1,
                "settings": result.settings | {"costs_bps": findings.costs},
                "seed": schedule["seed"],
                "features": {name: each.features for name, each in plan.strategies.items() if each.features},
                "selections": {name: asdict(selection) for name, selection in plan.selections.items()},
                "data": market.record(),
                "reading": inputs.declared(),
                "confirmed_moves": inputs.confirm_move,
                "scheduler": scheduler,
                **environment(),
            }
            write_folder(output_directory, findings, run, notes, input_paths)
    if as_json:
        typer.echo(
            json.dumps(findings.record() | {"notes": notes, "out": str(output_directory)}, indent=2, allow_nan=False)
        )
    else:
        print_findings(findings, notes)
    typer.echo(f"Wrote {output_directory / 'report.html'} and the files beside it.", err=True)


def _scope(result: Study, features: Mapping[str, pd.DataFrame]) -> str:
    schedule, prices = result.schedule, result.prices
    learned = [table for name, table in features.items() if name != BASELINE] or features.values()
    n_features = len({column for table in learned for column in table})
    return (
        f"{prices.shape[1]} assets and {n_features} features; {len(schedule.decisions)} decisions and "
        f"{len(schedule.refits)} refits from {show(prices.index[schedule.first])} to {show(prices.index[-1])}. "
        f"Log growth is per decision, and Sharpe is over {'zero' if result.cash is None else result.cash}."
    )
