"""`jaxkelly search`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from jaxkelly import selection
from jaxkelly.backtest.schedule import Schedule
from jaxkelly.backtest.validation import EMBARGO_HORIZONS, PurgedBlocks, PurgedKFold
from jaxkelly.cli.configured import chosen_strategies, merge_inputs
from jaxkelly.cli.inputs import Inputs, with_inputs
from jaxkelly.cli.market import AsJson, ContextFiles, FeatureFiles, Horizon, Market, PriceFiles, Seed, SettleAfter
from jaxkelly.cli.outputs import generate_output_path, reserve_file
from jaxkelly.cli.running import Scheduler, running_on
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_choice, describe
from jaxkelly.data.example import EXAMPLE_START
from jaxkelly.data.tables import Table, show
from jaxkelly.data.universe import SETTLE_AFTER
from jaxkelly.features.sets import FeatureSet, build
from jaxkelly.learners.base import Learner
from jaxkelly.report.text import Section, print_sections, visible
from jaxkelly.selection.checksum import add_checksum, has_valid_checksum
from jaxkelly.selection.choose import DEFAULT_TRIALS, MAX_FEATURES
from jaxkelly.selection.space import Space, dimensions, locate
from jaxkelly.selection.syntax import DataFiles, from_toml
from jaxkelly.storage.atomic import check_outputs, replacing


@with_inputs
def search(
    inputs: Inputs,
    prices: PriceFiles = None,
    context: ContextFiles = None,
    features: FeatureFiles = None,
    start: Annotated[
        str | None, Option(help="Where evaluation will start; later rows are not used. [default: 2013 in the example]")
    ] = None,
    config: Annotated[
        Path | None, Option(help="A study.toml with the learners to search, of any kind. Options given here win.")
    ] = None,
    strategies: Annotated[
        str | None, Option(help="Comma-separated learners, of the line-up or from --config. [default: kellyboost]")
    ] = None,
    pool: Annotated[str | None, Option(help="The features: candidates or standard. [default: candidates]")] = None,
    max_features: Annotated[int, Option(min=0, help="The most features to keep; 0 keeps all.")] = MAX_FEATURES,
    vary: Annotated[
        list[str] | None, Option(help="A setting's interval, choices or value: gamma=1:5, max_depth=2,4. Repeatable.")
    ] = None,
    trials: Annotated[
        int | None,
        Option(min=1, help=f"The most trials for each learner. [default: {DEFAULT_TRIALS} without --seconds]"),
    ] = None,
    seconds: Annotated[float | None, Option(help="The most time for each learner, over all resumed runs.")] = None,
    folds: Annotated[int | None, Option(min=2, help=f"Purged folds. [default: {PurgedKFold.n_splits}]")] = None,
    single_rows: Annotated[
        int | None, Option(min=1, metavar="N", help="Hold out one row in N, each alone. The paper has 11.")
    ] = None,
    embargo: Annotated[int | None, Option(help="Rows dropped after each purge. [default: three horizons]")] = None,
    past_only: Annotated[bool, Option("--past-only", help="Train only on rows before the held-out ones.")] = False,
    horizon: Horizon = None,
    settle_after: SettleAfter = None,
    seed: Seed = None,
    out: Annotated[Path | None, Option(help="The TOML file to write. [default: a new one under runs/]")] = None,
    scheduler: Scheduler = None,
    resume: Annotated[Path, Option(help="The folder of finished trials, to resume from.")] = Path("runs/trials"),
    as_json: AsJson = False,
) -> None:
    """Choose settings and features on the rows before --start, and freeze them for `study --config`."""
    file = selection.StudyConfig() if config is None else selection.StudyConfig.load(config)
    chosen = chosen_strategies(file, strategies.split(",") if strategies else file.strategies or ["kellyboost"])
    learners = {name: _learner(name, strategy) for name, strategy in chosen.items()}
    spaces = {name: _space(learner, vary or []) for name, learner in learners.items()}
    given: dict[str, Any] = {"start": start, "horizon": horizon, "settle_after": settle_after, "seed": seed}
    walk = dict(file.walk_forward) | {key: value for key, value in given.items() if value is not None}
    first = walk.pop("start", None)
    inputs, (prices, context, features) = merge_inputs(file.data, inputs, prices, context, features)
    if first is None and prices:
        raise InputError("Give --start, the date from which you will evaluate. The search uses the rows before it.")
    if (pool and features) or (folds and single_rows):
        raise InputError(
            f"Give only one of {'--pool and --features' if pool and features else '--folds and --single-rows'}."
        )
    check_choice("--pool", pool or "candidates", options=("candidates", "standard"))
    files = _build_data_table(inputs, prices, context, features)
    output_path, input_paths = (
        (out or generate_output_path(".toml")).expanduser(),
        [*files.paths, *filter(None, [config])],
    )
    check_outputs([output_path, resume / "search.json"], input_paths)
    with reserve_file(out, "an unmodified file from jaxkelly search", has_valid_checksum):
        market = Market.read(inputs, prices, context, features)

        first = EXAMPLE_START if first is None else first
        schedule = Schedule.on(market.prices.index, first, walk.get("horizon"))
        purge: dict[str, Any] = {
            "horizon": schedule.horizon,
            "embargo": EMBARGO_HORIZONS * schedule.horizon if embargo is None else embargo,
            "past_only": past_only,
        }
        validation = (
            PurgedBlocks(every=single_rows, **purge)
            if single_rows
            else PurgedKFold(folds or PurgedKFold.n_splits, **purge)
        )
        with running_on(scheduler):
            results = {
                name: selection.search(
                    learner,
                    market.prices,
                    _pool(pool or chosen[name].features, market),
                    first,
                    context=market.tables.get("context"),
                    space=spaces[name],
                    max_features=max_features or None,
                    validation=validation,
                    horizon=schedule.horizon,
                    settle_after=walk.get("settle_after", SETTLE_AFTER),
                    n_trials=trials,
                    seconds=seconds,
                    seed=walk.get("seed", 0),
                    resume=resume,
                )
                for name, learner in learners.items()
            }
        frozen = {name: result.freeze(name).strategies[name] for name, result in results.items()}
        study = selection.StudyConfig(frozen, {**walk, **next(iter(results.values())).walk_forward}, files)
        with replacing(output_path) as output_file:
            output_file.write(add_checksum(study.format_toml(output_path.parent)).encode())
    data_warnings = [] if market.is_example else inputs.describe_likely_splits(market.prices, market.sources)
    notes = [*market.notes(), *data_warnings]
    if as_json:
        record = {name: _record(result) for name, result in results.items()}
        typer.echo(json.dumps({"strategies": record, "notes": notes, "out": str(output_path)}, indent=2))
    else:
        print_sections([_section(name, result) for name, result in results.items()], after=notes)
    typer.echo(
        visible(f"Wrote {output_path}. Evaluate it, once, with: jaxkelly study --config {output_path}"), err=True
    )


def _build_data_table(inputs: Inputs, prices: list[Path], context: list[Path], features: list[Path]) -> DataFiles:
    """Build the [data] table of the output file, which has one set of reading options for all its files."""
    price_options = inputs.declared()
    for name, value in inputs.get_table_options().items():
        if (context or features) and value != price_options.get(name):
            raise InputError(
                f"{name} in --config applies only to the files named there, but the study file that search writes "
                f"applies it to every file. Give --{name.replace('_', '-')} for all, or remove it from --config."
            )
    return DataFiles(tuple(prices), tuple(context), tuple(features), price_options, tuple(inputs.confirm_move or ()))


def _learner(name: str, strategy: selection.StrategyConfig) -> Learner:
    if not isinstance(strategy.settings, Learner):
        raise InputError(f"{name} is an online rule, and only learners can be searched.")
    if strategy.selection:
        raise InputError(f"{name} came from a search, so a second score would be inflated. Search the original again.")
    return strategy.settings


def _pool(which: FeatureSet, market: Market) -> FeatureSet | Table:
    """The columns to choose from: by default those of the features file, or else the candidates."""
    own = market.tables.get("features")
    if own is None:
        return which or "candidates"
    return own if which in (None, "own") else build(which, market.prices, own=own)


def _space(learner: Learner, options: list[str]) -> Space:
    """The learner's default space, with each --vary added or put in place of its own."""
    given = dict(map(_parse, options))
    replaced = {locate(learner, name) for name in given}
    usual = {name: of for name, of in selection.default_space(learner).items() if locate(learner, name) not in replaced}
    dimensions(learner, given)
    return usual | given


def _parse(option: str) -> tuple[str, Any]:
    name, _, text = option.partition("=")
    if not text:
        raise InputError(f"--vary takes NAME=LOW:HIGH or NAME=A,B,C, not {option!r}.")
    try:
        values = json.loads(f"[{text.replace(':', ',')}]")
    except ValueError:
        return name, [_value(word) for word in text.split(",")]
    return name, tuple(values) if ":" in text else values


def _value(word: str) -> Any:
    try:
        return json.loads(word)
    except ValueError:
        return from_toml(word)


def _record(result: selection.SearchResult) -> dict[str, Any]:
    chosen = {"settings": dict(result.settings), "features": result.features, "learner": describe(result.learner)}
    return asdict(result.selection) | chosen


def _section(name: str, result: selection.SearchResult) -> Section:
    record, states = result.selection, result.trials["state"].value_counts()
    rows = [
        ["choice", "value"],
        *([key, f"{value:.4g}" if isinstance(value, float) else str(value)] for key, value in result.settings.items()),
        *([f"feature {rank}", column] for rank, column in enumerate(result.features[:MAX_FEATURES], 1)),
        ["features in all", str(len(result.features))],
        ["selection score", f"{100 * record.score:.2f}"],
        ["1/N on the same rows", f"{100 * (record.baseline or 0):.2f}"],
    ]
    note = (
        f"The best of {record.n_trials} trials ({', '.join(f'{n} {state}' for state, n in states.items())}), so expect "
        "less when deployed. Scores are held-out log growth x100 per label, before costs."
    )
    return Section(f"{name}, chosen on data up to {show(record.development_end)}", rows, note)
