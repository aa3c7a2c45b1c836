"""A study as a file: its data, its schedule, and its strategies with how each was chosen."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from jaxkelly.backtest.study import Study
from jaxkelly.backtest.walk_forward import walk_forward
from jaxkelly.core.errors import InputError, within
from jaxkelly.data.calendar import first_row_from
from jaxkelly.data.market import as_prices
from jaxkelly.data.tables import Table, show
from jaxkelly.features.sets import FeatureSet, build, check_feature_set
from jaxkelly.learners.base import Learner
from jaxkelly.online.base import OnlineRule
from jaxkelly.selection.record import Selection
from jaxkelly.selection.syntax import (
    DataFiles,
    check_keys,
    read_settings,
    read_toml,
    read_walk_forward,
    to_toml,
    write_settings,
)
from jaxkelly.storage.atomic import File, replacing


@dataclass(frozen=True)
class StrategyConfig:
    """A strategy, its features as `features.build` takes them, and its selection record if it was searched."""

    settings: Learner | OnlineRule
    features: FeatureSet = None
    selection: Selection | None = None

    def __post_init__(self) -> None:
        check_feature_set("features", self.features)
        if self.features is not None and not isinstance(self.settings, Learner):
            raise InputError("Only a learner takes features.")

    @classmethod
    def from_table(cls, name: str, table: Any) -> Self:
        """Read [strategies.NAME]. Without `settings`, the name must be in the line-up."""
        table = {"settings": table} if isinstance(table, str) else table
        check_keys(table, ("settings", "features", "selection"))
        selection = None
        if "selection" in table:
            keys = [key.name for key in fields(Selection)]
            with within("selection"):
                check_keys(table["selection"], keys, required=keys[:3])
                selection = Selection(**table["selection"])
        return cls(read_settings(table.get("settings", name)), table.get("features"), selection)

    def to_table(self) -> dict[str, Any]:
        """The inverse of `from_table`."""
        selection = self.selection and _without_none(asdict(self.selection))
        return _without_none(
            {"features": self.features, "selection": selection, "settings": write_settings(self.settings)}
        )


@dataclass(frozen=True)
class StudyConfig:
    """The contents of a `study.toml`.

    Attributes:
        walk_forward: Keywords of `jk.walk_forward`.
    """

    strategies: Mapping[str, StrategyConfig] = field(default_factory=dict)
    walk_forward: Mapping[str, Any] = field(default_factory=dict)
    data: DataFiles = field(default_factory=DataFiles)

    @classmethod
    def load(cls, path: File) -> Self:
        """Read a file. It can name a class of your own only if you have imported it."""
        document = read_toml(path)
        with within(path):
            return cls.from_document(document, Path(path).expanduser().parent)

    @classmethod
    def from_document(cls, document: Mapping[str, Any], folder: Path) -> Self:
        """Read the tables of a file in `folder`."""
        check_keys(document, ("data", "walk_forward", "strategies"))
        with within("[data]"):
            data = DataFiles.from_table(document.get("data", {}), folder)
        with within("[walk_forward]"):
            schedule = read_walk_forward(document.get("walk_forward", {}))
        return cls(read_strategies(document.get("strategies", {})), schedule, data)

    def save(self, path: File) -> None:
        """Write a file, with every setting spelled out."""
        text = self.format_toml(Path(path).expanduser().parent)
        with replacing(path) as file:
            file.write(text.encode())

    def format_toml(self, directory: Path) -> str:
        """Return the text of a study file in `directory`, to which its data paths are relative."""
        import tomli_w

        document = {
            "data": self.data.to_table(directory),
            "walk_forward": to_toml(self.walk_forward),
            "strategies": {name: strategy.to_table() for name, strategy in self.strategies.items()},
        }
        return tomli_w.dumps({key: table for key, table in document.items() if table})

    @property
    def selections(self) -> dict[str, Selection]:
        """The record of each searched strategy."""
        return {name: strategy.selection for name, strategy in self.strategies.items() if strategy.selection}

    def start(self, index: pd.Index) -> Any:
        """The first decision, by default the first row after development. An earlier one is refused."""
        start, selections = self.walk_forward.get("start"), self.selections
        if not selections:
            return start
        name = max(selections, key=lambda name: selections[name].first_unseen(index))
        first, end = selections[name].first_unseen(index), show(selections[name].development_end)
        if first == len(index):
            raise InputError(f"{name!r} was chosen on data up to {end}, and the prices have no later row to evaluate.")
        if start is not None and first_row_from(index, start) < first:
            raise InputError(
                f"{name!r} was chosen on data up to {end}, so it cannot be evaluated from {start}. "
                f"Start at {show(index[first])} or later."
            )
        return start if start is not None else first if index.dtype.kind in "fiu" else show(index[first])

    def feature_tables(self, prices: Table, context: Table | None, own: Table | None) -> dict[str, pd.DataFrame]:
        """Each learner's features. A set that several share is built once."""
        built: dict[str, pd.DataFrame] = {}
        tables = {}
        for name, strategy in self.strategies.items():
            if isinstance(strategy.settings, Learner):
                key = repr(strategy.features)
                with within(f"strategy {name!r}"):
                    built[key] = built[key] if key in built else build(strategy.features, prices, context, own)
                tables[name] = built[key]
        return tables

    def run(
        self, prices: Table | None = None, context: Table | None = None, features: Table | None = None, **schedule: Any
    ) -> Study:
        """Run the walk-forward. Tables and keywords that are given here replace the file's."""
        if prices is None and not self.data.prices:
            raise InputError("This configuration names no price file. Pass the prices.")
        prices = self.data.read_prices() if prices is None else prices
        context = self.data.read_table(self.data.context) if context is None else context
        features = self.data.read_table(self.data.features) if features is None else features
        schedule = {**self.walk_forward, **schedule}
        schedule["start"] = StudyConfig(self.strategies, schedule).start(as_prices(prices).index)
        strategies = {name: strategy.settings for name, strategy in self.strategies.items()}
        return walk_forward(strategies, prices, self.feature_tables(prices, context, features), **schedule)


def read_strategies(tables: Any) -> dict[str, StrategyConfig]:
    """Read [strategies]."""
    if not isinstance(tables, Mapping):
        raise InputError("Write each strategy as a table of its own, such as [strategies.kellyboost].")
    strategies = {}
    for name, table in tables.items():
        with within(f"[strategies.{name}]"):
            strategies[name] = StrategyConfig.from_table(name, table)
    return strategies


def _without_none(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value is not None}
