"""The prices, context and features that a command works on, and the options that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from typer import Argument, Option

from jaxkelly.cli.inputs import Inputs
from jaxkelly.core.errors import InputError
from jaxkelly.data.as_of import check_not_expired, find_expired_series
from jaxkelly.data.context import apply_file_timing
from jaxkelly.data.example import EXAMPLE_NOTE, example_prices
from jaxkelly.data.market import as_features
from jaxkelly.data.read import Reading
from jaxkelly.data.read.options import Source
from jaxkelly.data.tables import listed, match_rows
from jaxkelly.data.universe import SETTLE_AFTER
from jaxkelly.features import standard
from jaxkelly.storage.fingerprint import fingerprint

PriceFiles = Annotated[
    list[Path] | None, Argument(help="Files or folders of prices. Without any, the embedded example.")
]
ContextFiles = Annotated[list[Path] | None, Option(help="A file of untraded series for the features. Repeat for more.")]
FeatureFiles = Annotated[list[Path] | None, Option(help="A file of features, in place of the standard set.")]
Horizon = Annotated[int | None, Option(help="Rows that a training label spans. [default: 20 trading days]")]
Window = Annotated[int | None, Option(help="Train on this many of the latest rows. [default: all]")]
SettleAfter = Annotated[
    int | None, Option(help=f"Rows without a price before a position is settled. [default: {SETTLE_AFTER}]")
]
Seed = Annotated[int | None, Option(help="Fixes every random choice. [default: 0]")]
AsJson = Annotated[bool, Option("--json", help="Print the results as JSON.")]


@dataclass(frozen=True)
class Market:
    """Tables and their files, by role: "prices", and "context" or "features" if given."""

    tables: dict[str, pd.DataFrame]
    files: dict[str, list[Path]]
    calendar: str | None = None
    sources: Sequence[Source] = ()

    @classmethod
    def read(
        cls, inputs: Inputs, prices: list[Path] | None, context: list[Path] | None, features: list[Path] | None
    ) -> Self:
        """Without files of prices, the embedded example."""
        if context and features:
            raise InputError("--context feeds the standard features, which --features replaces. Give only one of them.")
        if inputs.cash_yield and not prices:
            raise InputError("--cash-yield adds an asset to your own prices. The example has its cash already.")
        given = {"prices": prices, "context": context, "features": features}
        files = {role: paths for role, paths in given.items() if paths}
        reading = inputs.prices(prices) if prices else Reading(example_prices(), [])
        tables = {"prices": reading.warn()}
        for role in [role for role in files if role != "prices"]:
            table = inputs.table(files[role])
            table = apply_file_timing(table, tables["prices"]) if role == "context" else table
            tables[role] = as_features(table, _joined(files[role]))
        if features and (inputs.are_returns or inputs.percent_returns):
            tables["features"] = _with_row(tables["features"], tables["prices"].index[:1])
        return cls(tables, files, reading.calendar, reading.sources)

    @property
    def prices(self) -> pd.DataFrame:
        """Dates x assets."""
        return self.tables["prices"]

    @property
    def is_example(self) -> bool:
        """Whether the prices are the embedded ones."""
        return "prices" not in self.files

    def features(self) -> pd.DataFrame:
        """The given features on the dates of the prices, or else the standard set."""
        if "features" not in self.tables:
            return standard(self.prices, self.tables.get("context"))
        what = f"{_joined(self.files['features'])}: the features"
        return match_rows(self.tables["features"], self.prices.index, what, by_name=True)

    def check_context_not_expired(self) -> None:
        """Raise an `InputError` if a context series is stale on the last row of the prices."""
        if "context" in self.tables:
            check_not_expired(self.tables["context"], self.prices.index, _joined(self.files["context"]))

    def notes(self) -> list[str]:
        """What a reader of any result should know about the prices."""
        has_gaps = self.prices.columns[self.prices.isna().any()]
        gaps = f"No price on some dates, and so not traded then: {listed(list(has_gaps))}."
        notes = [*filter(None, [self.calendar])] + [gaps] * bool(len(has_gaps))
        context = self.tables.get("context")
        if context is not None and (expired := find_expired_series(context, self.prices.index, "context")):
            notes.append(f"Context series that end early, and are missing once stale: {listed([*expired])}.")
        return notes + [EXAMPLE_NOTE] * self.is_example

    def record(self) -> dict[str, Any]:
        """Each table's source and fingerprint."""
        return {
            role: {"source": _joined(self.files.get(role, [])) or "embedded example", **fingerprint(table)}
            for role, table in self.tables.items()
        }


def _with_row(features: pd.DataFrame, first: pd.Index) -> pd.DataFrame:
    """Compounded returns start on a row of their own, which a file of features on the returns' dates lacks."""
    return features.reindex(features.index.union(first)) if isinstance(first, pd.DatetimeIndex) else features


def _joined(paths: list[Path]) -> str:
    return ", ".join(map(str, paths))
