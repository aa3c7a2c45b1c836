"""What a walk-forward decided, and on which prices. A study is scored from this, and saved as this."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd

from jaxkelly.backtest.schedule import Schedule
from jaxkelly.backtest.targets import Targets
from jaxkelly.core.settings import describe
from jaxkelly.data.tables import show
from jaxkelly.storage.archive import Archive
from jaxkelly.storage.labels import decode_labels, encode_labels


@dataclass(frozen=True, eq=False)
class Decisions:
    """Each strategy's settings, targets and feature importances, by its name."""

    prices: pd.DataFrame
    schedule: Schedule
    strategies: Mapping[str, Any]
    targets: Mapping[str, Targets]
    importances: Mapping[str, pd.Series]
    cash: Hashable | None
    periods_per_year: float
    seed: int
    labelled: bool

    def settings(self) -> dict[str, Any]:
        """The arguments of `walk_forward` with their defaults filled in, ready for JSON."""
        given = asdict(self.schedule) | {
            "cash": self.cash,
            "periods_per_year": self.periods_per_year,
            "seed": self.seed,
        }
        return {
            "start": show(self.prices.index[self.schedule.first]),
            **{name: describe(value) for name, value in given.items() if name not in ("n_rows", "first")},
            "strategies": dict(self.strategies),
        }

    def archive(self) -> Archive:
        """Strategies go by position, since their names are the user's text."""
        arrays, strategies = {"prices": self.prices.to_numpy()}, []
        for position, (name, settings) in enumerate(self.strategies.items()):
            targets = self.targets[name]
            arrays[f"targets/{position}"] = targets.weights
            if targets.rows is not None:
                arrays[f"rows/{position}"] = targets.rows
            strategies.append({"settings": settings, "cap": targets.cap, "note": targets.note})
            if name in self.importances:
                arrays[f"importances/{position}"] = self.importances[name].to_numpy()
                strategies[-1]["features"] = encode_labels(self.importances[name].index)
        record = {
            "dates": encode_labels(self.prices.index),
            "assets": encode_labels(self.prices.columns),
            "schedule": {name: describe(value) for name, value in asdict(self.schedule).items()},
            "names": encode_labels(pd.Index(list(self.strategies), object, tupleize_cols=False)),
            "strategies": strategies,
            "cash": None if self.cash is None else self.prices.columns.get_loc(self.cash),
            "periods_per_year": describe(self.periods_per_year),
            "seed": describe(self.seed),
            "labelled": self.labelled,
        }
        return Archive("study", record, arrays)

    @classmethod
    def restore(cls, archive: Archive) -> Self:
        """The inverse of `archive`."""
        _, record, arrays = archive
        prices = pd.DataFrame(arrays["prices"], decode_labels(record["dates"]), decode_labels(record["assets"]))
        strategies, targets, importances = {}, {}, {}
        for position, (name, stored) in enumerate(
            zip(decode_labels(record["names"]), record["strategies"], strict=True)
        ):
            strategies[name], rows = stored["settings"], arrays.get(f"rows/{position}")
            targets[name] = Targets(arrays[f"targets/{position}"], rows, stored.get("cap"), stored.get("note"))
            if "features" in stored:
                importances[name] = pd.Series(arrays[f"importances/{position}"], decode_labels(stored["features"]))
        cash = None if record["cash"] is None else prices.columns[record["cash"]]
        rest = {name: record[name] for name in ("periods_per_year", "seed", "labelled")}
        return cls(prices, Schedule(**record["schedule"]), strategies, targets, importances, cash, **rest)
