"""`jaxkelly download`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from typer import Argument, Option

from jaxkelly.cli.outputs import reserve_file
from jaxkelly.core.errors import InputError
from jaxkelly.data.cash import cash_from_yield
from jaxkelly.data.download import PRESETS, Preset, check_currencies, download_quotes
from jaxkelly.data.tables import show
from jaxkelly.report.spreadsheet import csv_text
from jaxkelly.report.text import Section, print_sections
from jaxkelly.storage.atomic import replacing


def download(
    tickers: Annotated[
        list[str] | None, Argument(metavar="TICKER...", help="Yahoo Finance symbols, such as SPY or GC=F.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="|".join(PRESETS), help="The paper's legs with cash, or context series for them.")
    ] = None,
    cash_yield: Annotated[
        str | None, Option(metavar="TICKER", help="Add an asset CASH that earns this yield, such as ^IRX.")
    ] = None,
    start: Annotated[str | None, Option(help="The first date, as YYYY-MM-DD. [default: all history]")] = None,
    end: Annotated[str | None, Option(help="The last date. [default: yesterday]")] = None,
    out: Annotated[Path | None, Option(help="The CSV file to write. [default: prices.csv, or PRESET.csv]")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    skip_missing: Annotated[bool, Option("--skip-missing", help="Go on without tickers that have no prices.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print what was fetched as JSON.")] = False,
) -> None:
    """Fetch daily adjusted closes from Yahoo Finance into a CSV file."""
    if not (preset in PRESETS if preset else tickers):
        raise InputError(f"Give tickers, or a --preset from {', '.join(PRESETS)}.")
    chosen = PRESETS[preset] if preset else Preset([])
    target = (out or Path(f"{preset or 'prices'}.csv")).expanduser()
    if target.suffix.lower() != ".csv":
        raise InputError(f"--out must name a .csv file, not {target}.")
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists. Give another --out, or --overwrite to replace it.")

    fetch = partial(download_quotes, end=end, progress=partial(typer.echo, err=True))
    with reserve_file(target, "to be replaced without --overwrite", lambda _: overwrite):
        prices, currencies = fetch([*chosen.tickers, *(tickers or ())], start, skip_missing=skip_missing)
        if rate := cash_yield or chosen.cash_yield:
            if "CASH" in prices:
                raise InputError("CASH is one of the tickers, so a yield cannot add an asset of that name.")
            # The yield starts earlier than the prices, so that one is known on their first date.
            yields = fetch(rate, start and prices.index[0] - pd.Timedelta(days=14), are_yields=True)
            check_currencies(currencies | yields.currencies)
            prices["CASH"] = cash_from_yield(yields.closes, prices.index)
        with replacing(target) as file:
            file.write(csv_text(prices.reset_index()).encode())

    spans = {name: values.dropna().index for name, values in prices.items()}
    rows = [[name, show(dates[0]), show(dates[-1]), len(dates)] for name, dates in spans.items()]
    header = ["name", "first", "last", "values"]
    if as_json:
        series = [dict(zip(header, row, strict=True)) for row in rows]
        typer.echo(json.dumps({"out": str(target), "series": series}, indent=2))
    else:
        print_sections([Section(f"Wrote {target}", [header, *([str(cell) for cell in row] for row in rows)])])
