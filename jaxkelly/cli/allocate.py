"""`jaxkelly allocate`."""

import json
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from typer import Option

from jaxkelly.backtest.decision_date import find_decision_row
from jaxkelly.backtest.fit import FittedModel
from jaxkelly.backtest.latest import fit_latest, rebalance
from jaxkelly.backtest.lineup import RECOMMENDED, default_strategies
from jaxkelly.backtest.load import load
from jaxkelly.backtest.training_end import check_decision_date, find_training_end
from jaxkelly.cli.configured import chosen_strategies, merge_inputs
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
from jaxkelly.cli.outputs import reserve_file
from jaxkelly.core.errors import InputError, within
from jaxkelly.data.calendar import as_dates, rows_as_of
from jaxkelly.data.holdings import read_holdings
from jaxkelly.data.tables import listed, match_columns, show
from jaxkelly.data.universe import SETTLE_AFTER, Universe
from jaxkelly.features.sets import FeatureSet, build
from jaxkelly.learners.base import Learner
from jaxkelly.report.text import Section, print_sections
from jaxkelly.selection.config import StudyConfig
from jaxkelly.storage.archive import read_archive

_LEARNERS = ", ".join(name for name, strategy in default_strategies().items() if isinstance(strategy, Learner))
_CAUTION = "These are a model's weights, not advice. jaxkelly study shows how it would have done against 1/N."


@with_inputs
def allocate(
    inputs: Inputs,
    prices: PriceFiles = None,
    strategy: Annotated[str | None, Option(help=f"One of {_LEARNERS}. [default: {RECOMMENDED}]")] = None,
    config: Annotated[Path | None, Option(help="A study.toml, such as `search` writes, with the strategy.")] = None,
    model: Annotated[Path | None, Option(help="Use this saved model, and train nothing.")] = None,
    save: Annotated[Path | None, Option(help="Save the model to this file.")] = None,
    holdings: Annotated[
        Path | None, Option(help="A file with the columns asset and value, weight or shares. Adds the trades.")
    ] = None,
    date: Annotated[
        str | None, Option(help="Decide on this date, as YYYY-MM-DD. [default: the last on which most assets trade]")
    ] = None,
    context: ContextFiles = None,
    features: FeatureFiles = None,
    horizon: Horizon = None,
    window: Window = None,
    settle_after: SettleAfter = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Train on all usable history, or load a model, and print the weights for the last date."""
    if model and (strategy or horizon or window or seed):
        raise InputError("--model is already trained, so it takes no --strategy, --horizon, --window or --seed.")
    file = StudyConfig() if config is None else StudyConfig.load(config)
    given = {"horizon": horizon, "window": window, "settle_after": settle_after, "seed": seed}
    settings = {key: value for key, value in file.walk_forward.items() if key in given}
    settings |= {key: value for key, value in given.items() if value is not None}
    inputs, sources = merge_inputs(file.data, inputs, prices, context, features)
    settle_after = settings.get("settle_after", SETTLE_AFTER)
    input_paths = [*chain(*sources), *filter(None, [holdings, config])]
    with reserve_file(save, "a saved model", _is_saved_model, input_paths):
        full_market = Market.read(inputs, *sources)
        market, date_notes = _truncate_market(full_market, inputs, date, settle_after)
        market.check_context_not_expired()
        decision_date = market.prices.index[-1]
        tables = market.prices, market.tables.get("context"), market.tables.get("features")
        held = None
        if holdings:
            quoted_assets = inputs.select_quotes(market.prices, market.sources).columns
            held = read_holdings(holdings, market.prices, quoted_assets, inputs.decimal)

        if model:
            name, fitted = str(model), _load(model, market.prices)
            training_end = find_training_end(fitted, full_market.prices.index)
            check_decision_date(decision_date, training_end, f"{model} was trained")
            with within(f"{model} needs the --context or --features that it was trained with, on the same calendar"):
                table = build(list(map(str, fitted.feature_names)), *tables).set_axis(fitted.feature_names, axis=1)
        else:
            name, learner, feature_set = _strategy(file, strategy)
            if selection := file.selections.get(name):
                check_decision_date(decision_date, selection.development_end, f"{name!r} was chosen")
            table = build(feature_set, *tables)
            fitted = fit_latest(learner, market.prices, table, **settings)
        if save:
            fitted.save(save)
    weights = fitted.predict(table.iloc[[-1]], market.prices.iloc[[-1]] > 0).iloc[0]
    result = weights.to_frame("weight")
    if held is not None:
        result = rebalance(weights, held, market.prices, settle_after, fitted.learner.moves)

    date = show(weights.name)
    data_warnings = [] if market.is_example else inputs.describe_likely_splits(market.prices, market.sources)
    model_notes = _notes(name, fitted, market.prices, table, settle_after)
    notes = [*date_notes, *model_notes, *market.notes(), *data_warnings, _CAUTION]
    if as_json:
        record = {"date": date, "strategy": name, "weights": result["weight"].to_dict()}
        trades = {} if held is None else {"held": result["held"].to_dict(), "trades": result["trade"].to_dict()}
        typer.echo(json.dumps(record | trades | {"sizing": fitted.notes, "notes": notes}, indent=2))
    else:
        print_sections([Section(f"Weights for {date}", _rows(result))], after=notes)


def _truncate_market(market: Market, inputs: Inputs, date: str | None, settle_after: int) -> tuple[Market, list[str]]:
    """Drop the prices after the decision's date. Also return a note if rows were dropped without `--date`."""
    prices, notes = market.prices, []
    if date is None:
        paths = market.files.get("prices", [])
        has_separate_files = len(paths) > 1 or any(path.expanduser().is_dir() for path in paths)
        # An account accrued from a yield has a price on every row, so it says nothing about where the files end.
        assets = prices.drop(columns="CASH") if inputs.cash_yield else prices
        row = find_decision_row(assets, settle_after, has_separate_files)
        if row < len(prices) - 1:
            missing_assets = listed(list(prices.columns[prices.iloc[-1].isna()]), most=4)
            notes = [
                f"The prices end at {show(prices.index[-1])}, without a price for {missing_assets}, so these weights "
                "are for an earlier date. --date can still choose the last one."
            ]
    else:
        [row] = rows_as_of(prices.index, as_dates(pd.Index([date]), "--date"), "--date")
        if row < 0:
            raise InputError(f"--date {date} is before the first price, at {show(prices.index[0])}.")
    return replace(market, tables=market.tables | {"prices": prices.iloc[: row + 1]}), notes


def _strategy(file: StudyConfig, name: str | None) -> tuple[str, Learner, FeatureSet]:
    names = [name] if name else list(file.strategies) or [RECOMMENDED]
    if len(names) > 1:
        raise InputError(f"--config has several strategies. Choose one with --strategy, from {listed(names)}.")
    [(name, chosen)] = chosen_strategies(file, names).items()
    if not isinstance(chosen.settings, Learner):
        raise InputError(f"{name} is an online rule. jaxkelly online --json prints its next weights.")
    return name, chosen.settings, chosen.features


def _is_saved_model(path: Path) -> bool:
    try:
        return read_archive(path).kind == "model"
    except InputError:
        return False


def _load(path: Path, prices: pd.DataFrame) -> FittedModel:
    model = load(path)
    if not isinstance(model, FittedModel):
        raise InputError(f"{path} holds a {type(model).__name__}, not a model. Save one with --save.")
    if not model.labelled:
        raise InputError(f"{path} was fitted on arrays, so it has no names by which to match these files.")
    match_columns(prices.iloc[-1:], model.asset_names, f"The prices lack assets of {path}", by_name=True)
    return model


def _notes(name: str, model: FittedModel, prices: pd.DataFrame, features: pd.DataFrame, settle_after: int) -> list[str]:
    """What was used, and every reason why an asset or a feature took no part."""
    _, [tradable], [halted] = Universe.of_prices(prices.to_numpy(), settle_after).since(-1)
    left_out = {
        "No price on this date, and so not traded (an earlier --date has one)": prices.columns[halted],
        "Not listed on this date, so any holding is settled at its last price": prices.columns[~(tradable | halted)],
        "Unknown to the model, and so not bought": prices.columns.difference(model.asset_names, sort=False),
        "Features without a value on this date": model.feature_names[features.iloc[-1][model.feature_names].isna()],
    }
    trained = [f"{name} was trained on {model.n_rows:,} rows, up to that of {model.trained_through}."] * bool(
        model.n_rows
    )
    trained += filter(None, [model.explain()])
    return trained + [f"{why}: {listed(list(names), most=4)}." for why, names in left_out.items() if len(names)]


def _rows(result: pd.DataFrame) -> list[list[str]]:
    digits = 4 if "held" in result and result["held"].sum() < 10 else 2
    formats = {"weight": ".1%", "held": f",.{digits}f", "target": f",.{digits}f", "trade": f"+z,.{digits}f"}
    body = [[str(asset), *(format(row[name], formats[name]) for name in result)] for asset, row in result.iterrows()]
    return [["asset", *result], *body]
