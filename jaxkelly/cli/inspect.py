"""`jaxkelly inspect`."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from typer import Argument, Option

from jaxkelly.cli.inputs import Inputs, with_inputs
from jaxkelly.core.errors import InputError
from jaxkelly.data.calendar import rows_per_year
from jaxkelly.data.price_moves import describe_large_moves
from jaxkelly.data.read import Reading, likely_splits, load_prices, load_table
from jaxkelly.data.read.options import Options
from jaxkelly.data.tables import listed, show
from jaxkelly.report.spreadsheet import csv_text
from jaxkelly.report.text import Section, print_sections, visible


@with_inputs
def inspect(
    inputs: Inputs,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Files or folders of prices.")],
    context: Annotated[
        bool, Option("--context", help="Read them as context series or features, which may be negative.")
    ] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the clean table instead: date first, ISO, ascending.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the description as JSON.")] = False,
) -> None:
    """Say how files are read, and flag prices that look unadjusted for a split."""
    if as_csv and as_json:
        raise InputError("Give --csv or --json, not both.")
    options = Options(**inputs.declared())
    reading = load_table(files, options) if context else load_prices(files, options)
    table = reading.table
    kind = "series" if context else "prices compounded from returns" if options.are_returns else "prices"
    quotes = table.iloc[:, :0] if context else inputs.select_quotes(table, reading.sources)
    record = _record(reading, kind, quotes, inputs.confirm_move or [])
    if as_csv:
        for warning in record["warnings"]:
            typer.echo(f"Warning: {visible(warning)}", err=True)
        label = "date" if isinstance(table.index, pd.DatetimeIndex) else "row"
        typer.echo(csv_text(table.reset_index(names=label, allow_duplicates=True)).encode(), nl=False)
    elif as_json:
        typer.echo(json.dumps(record, indent=2, allow_nan=False))
    else:
        _print(record)


def _record(reading: Reading, kind: str, quotes: pd.DataFrame, confirmed_moves: list[str]) -> dict[str, Any]:
    table = reading.table
    splits = [] if quotes.empty else likely_splits(quotes)
    large_moves = [
        f"{description}. Correct it, or confirm it with --confirm-move {shlex.quote(move_id)}."
        for move_id, description in describe_large_moves(quotes, confirmed_moves).items()
    ]
    return {
        "kind": kind,
        "rows": len(table),
        "first": show(table.index[0]),
        "last": show(table.index[-1]),
        "rows_per_year": rows_per_year(table.index) if len(table) > 2 else None,
        "files": [asdict(source) | {"path": str(source.path)} for source in reading.sources],
        "series": [_series(name, values) for name, values in table.items()],
        "likely_splits": [split._asdict() | {"date": show(split.date)} for split in splits],
        "warnings": reading.warnings + [str(split) for split in splits] + large_moves,
    }


def _series(name: str, values: pd.Series) -> dict[str, Any]:
    known = values[np.isfinite(values)]
    record: dict[str, Any] = {"name": name, "values": len(known), "missing": len(values) - len(known)}
    for end, row in {"first": 0, "last": -1}.items():
        record[end] = show(known.index[row]) if len(known) else None
        record[f"{end}_value"] = known.iloc[row] if len(known) else None
    return record


def _print(record: dict[str, Any]) -> None:
    lines = []
    for file in record["files"]:
        found = f", {listed(file['series'], 4)}" if file["series"] else ""
        column = f" from {file['column']!r}" if file["column"] else ""
        lines += [f"{file['path']}: {file['layout']}{found}{column}", *(f"  {note}" for note in file["notes"])]
    rate = f", {record['rows_per_year']:.4g} a year" if record["rows_per_year"] else ""
    title = f"{record['kind'].capitalize()}: {record['rows']:,} rows from {record['first']} to {record['last']}{rate}"
    columns = ("name", "first", "last", "values", "missing", "first_value", "last_value")
    rows = [[column.replace("_", " ") for column in columns]]
    rows += [[_cell(series[column]) for column in columns] for series in record["series"]]
    print_sections([Section(title, rows)], lines, [f"Warning: {warning}" for warning in record["warnings"]])


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
