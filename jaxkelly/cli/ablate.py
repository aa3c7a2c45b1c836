"""`jaxkelly ablate`."""

import json
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Argument, Option

from jaxkelly import ablation
from jaxkelly.ablation.config import AblationConfig
from jaxkelly.ablation.grid import FEATURES, point_name, points
from jaxkelly.cli.configured import REFIT_EVERY, merge_inputs
from jaxkelly.cli.inputs import Inputs, with_inputs
from jaxkelly.cli.market import AsJson, ContextFiles, FeatureFiles, Market, PriceFiles
from jaxkelly.cli.outputs import reserve_directory
from jaxkelly.cli.running import Scheduler, resuming, running_on
from jaxkelly.data.example import EXAMPLE_START
from jaxkelly.report.figures import save_figure
from jaxkelly.report.files import environment
from jaxkelly.report.spreadsheet import csv_text
from jaxkelly.report.text import Section, print_sections, visible
from jaxkelly.storage.atomic import replacing_in
from jaxkelly.storage.run_record import RUN_FILE, check_run_directory, write_run_record

FILES = ("ablation.csv", "blocks.csv", "growth.csv", "ablation.png", RUN_FILE)
_MOST_ROWS = 100
_WARNING = "Picking a winner here is tuning on the evaluation segment. To choose settings, use jaxkelly search."


@with_inputs
def ablate(
    inputs: Inputs,
    config: Annotated[Path, Argument(help="A TOML file with a [grid] table.")],
    prices: PriceFiles = None,
    context: ContextFiles = None,
    features: FeatureFiles = None,
    out: Annotated[Path | None, Option(help="The output folder. [default: a new one under runs/]")] = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Run a grid of variants on one walk-forward, and compare each with a reference. A killed run resumes."""
    file = AblationConfig.load(config)
    study = file.study
    inputs, sources = merge_inputs(study.data, inputs, prices, context, features)
    with reserve_directory(out, "ablate", FILES, [config, *chain(*sources)]) as output_directory:
        market = Market.read(inputs, *sources)
        series, own = market.tables.get("context"), market.tables.get("features")
        start = study.start(market.prices.index)
        schedule = {"refit_every": REFIT_EVERY, **study.walk_forward}
        schedule["start"] = EXAMPLE_START if start is None and market.is_example else start

        with resuming(out) as checkpoints:
            with running_on(scheduler):
                result = ablation.ablate(
                    {name: strategy.settings for name, strategy in study.strategies.items()},
                    market.prices,
                    file.grid,
                    own if FEATURES in file.grid else study.feature_tables(market.prices, series, own),
                    context=series,
                    resume=checkpoints,
                    **file.compare,
                    **schedule,
                )
            run = {
                "format": 1,
                "settings": result.settings | {"compare": file.compare},
                "data": market.record(),
                "reading": inputs.declared(),
                "confirmed_moves": inputs.confirm_move,
                "scheduler": scheduler,
                **environment(),
            }
            _write(output_directory, result, run)
    data_warnings = [] if market.is_example else inputs.describe_likely_splits(market.prices, market.sources)
    notes = [_scope(result), *market.notes(), *data_warnings, _WARNING]
    if as_json:
        tables = {"table": _records(result.table), "equal_weight": _records(result.equal_weight.reset_index())}
        typer.echo(json.dumps(tables | {"notes": notes, "out": str(output_directory)}, indent=2, allow_nan=False))
    else:
        print_sections([_section(result, cost) for cost in result.costs], after=notes)
    typer.echo(visible(f"Wrote {output_directory / FILES[0]} and the files beside it."), err=True)


def _write(output_directory: Path, result: ablation.Ablation, run: dict[str, Any]) -> None:
    growth = pd.concat({cost: result.log_growth(cost) for cost in result.costs}, names=["cost_bps", "date"])
    tables = result.table, result.by_block, growth.swaplevel().reset_index(allow_duplicates=True)
    check_run_directory(output_directory, "ablate", FILES)  # A file may have appeared during the fits.
    with replacing_in(output_directory) as staging_directory:
        for name, table in zip(FILES, tables, strict=False):
            (staging_directory / name).write_text(csv_text(table), encoding="utf-8")
        save_figure(result.plot(), staging_directory / "ablation.png")
        write_run_record(staging_directory, "ablate", run)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    is_known = table.notna() & ~table.isin([float("inf"), -float("inf")])
    return table.astype(object).where(is_known, None).to_dict("records")


def _section(result: ablation.Ablation, cost: float) -> Section:
    table = result.compare(cost_bps=cost)
    names = [point_name(point) or "all" for point in points(result.free_axes())]
    rows = [_row(name, row) for name, row in zip(names[:_MOST_ROWS], table.to_dict("records"), strict=False)]
    header = ["point", "log growth", "Sharpe", "turnover", "difference", f"joint {100 * result.level:g}% interval", "p"]
    note = f"The first {_MOST_ROWS} of {len(table):,} rows." if len(table) > _MOST_ROWS else ""
    baseline = [*_row("1/N", result.equal_weight.loc[cost].to_dict())]
    return Section(result.caption(cost_bps=cost), [header, *rows, baseline], note)


def _row(name: str, row: dict[str, Any]) -> list[str]:
    sharpe = "n/a" if pd.isna(row["sharpe"]) else f"{row['sharpe']:.2f}"
    cells = [name, f"{100 * row['log_growth']:.2f}", sharpe, f"{row['turnover']:.1f}"]
    if pd.isna(row.get("p_corrected")):
        return [*cells, "reference" if row.get("is_reference") else "ruin" * ("difference" in row), "", ""]
    interval = f"{100 * row['low_corrected']:+.2f} to {100 * row['high_corrected']:+.2f}"
    return [*cells, f"{100 * row['difference']:+.2f}", interval, f"{row['p_corrected']:.3f}"]


def _scope(result: ablation.Ablation) -> str:
    table = result.compare()
    found, n_compared = table[table["distinguishable"]], table["p_corrected"].count()
    steady = (found["p_worst_block"] <= 1 - result.level).sum()
    return (
        f"Log growth is x100 per decision, over {len(result.log_growth())} decisions. Intervals and p allow for the "
        f"number of comparisons. At {result.costs[-1]:g} bp, {len(found)} of {n_compared} rows are distinguishable "
        f"from the reference{f', {steady} of them at every block length' if len(found) else ''}."
    )
