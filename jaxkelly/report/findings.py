"""What a study found: the figures behind the verdict, the tables and the page."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from jaxkelly.backtest.accounts import check_cost
from jaxkelly.backtest.bootstrap import block_sensitivity, compare_many
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_count, check_real, describe
from jaxkelly.data.tables import listed
from jaxkelly.losses import ArgmaxCrossEntropy, LogGrowth
from jaxkelly.report import tables, verdict
from jaxkelly.report.text import Section

if TYPE_CHECKING:
    from jaxkelly.backtest.display import Costs
    from jaxkelly.backtest.study import Study

BASELINE = "equal-weight"
GROWTH_AND_ARGMAX = {"kellyboost": "tree-argmax", "mlp": "mlp-argmax"}
MIN_PERIODS = 10
"""A bootstrap of fewer holding periods would look more certain than it is."""

_COLUMNS = ["comparison", "cost_bps", "difference", "low", "high", "probability", "level", "block"]


class Selection(Protocol):
    """The search that chose a strategy."""

    @property
    def score(self) -> float:
        """The chosen trial's mean log growth per label, on the development segment."""

    @property
    def n_trials(self) -> int:
        """How many trials it was the best of."""


class Family:
    """Comparisons that are corrected together, at each cost. A list of names stands for their mean."""

    def __init__(self, study: "Study", sides: Mapping[Any, tuple[Any, Any]], costs: Sequence[float], seed: int) -> None:
        self._seed = seed
        self._differences = {
            cost: pd.DataFrame({name: study.differences(a, b, cost) for name, (a, b) in sides.items()})
            for cost in costs
        }
        self.by_cost = {cost: compare_many(table, seed=seed) for cost, table in self._differences.items()}
        self.net = self.by_cost[costs[-1]]

    @cached_property
    def by_block(self) -> pd.DataFrame:
        """The comparisons at the highest cost, for several block lengths."""
        return block_sensitivity([*self._differences.values()][-1], seed=self._seed)


class Findings:
    """The summaries and comparisons of a study at each cost. The highest cost decides the verdict.

    Attributes:
        study: The study, to which 1/N is added if none of its strategies holds it.
        baseline: The name of 1/N.
        against: Each other strategy minus 1/N, by name, or None if there is nothing to compare.
        objective: Each growth learner minus its argmax twin, and last their pool, or None.
        data_warnings: Paragraphs about suspected errors in the prices, which end the verdict.
    """

    def __init__(
        self,
        study: "Study",
        costs: "Costs",
        seed: int = 0,
        selections: Mapping[str, Selection] | None = None,
        data_warnings: Sequence[str] = (),
    ) -> None:
        self.data_warnings = list(data_warnings)
        costs = _ascending(costs)
        self.study, self.costs, self.selections = study.with_baseline(), costs, dict(selections or {})
        self.baseline: Any = self.study.baseline
        _check_selections(self.selections, list(study.weights))
        self.summaries = {cost: self.study.summary(cost) for cost in costs}
        self.is_long_enough = len(study.schedule.trades) >= MIN_PERIODS
        self.ruined = [name for name, growth in self.summaries[costs[0]]["log_growth"].items() if math.isinf(growth)]

        names = [name for name in self.study.weights if name not in self.ruined and self.is_long_enough]
        against = {name: (name, self.baseline) for name in names if name != self.baseline and self.baseline in names}
        twins = _twins(names, self.study.settings["strategies"])
        objective: dict[str, Any] = {f"{a} - {b}": (a, b) for a, b in twins.items()}
        if len(twins) > 1:
            objective["growth - argmax, pooled"] = (list(twins), list(twins.values()))
        self.against = Family(self.study, against, costs, seed) if against else None
        self.objective = Family(self.study, objective, costs, seed) if objective else None

    def summary(self) -> pd.DataFrame:
        """The summaries as one tidy table: `strategy`, `cost_bps`, and then the metrics."""
        return pd.concat(self.summaries, names=["cost_bps"]).swaplevel().reset_index()

    def comparisons(self) -> pd.DataFrame:
        """Every comparison at every cost, as one tidy table."""
        rows = [
            {"comparison": f"{name}{suffix}", "cost_bps": cost, **table.loc[name]}
            for family, suffix in ((self.objective, ""), (self.against, f" - {self.baseline}"))
            if family
            for name in family.net.index
            for cost, table in family.by_cost.items()
        ]
        return pd.DataFrame(rows, columns=[*_COLUMNS, "p_corrected", "distinguishable"])

    def selection(self) -> pd.DataFrame:
        """For each searched strategy, its score beside what it and 1/N then earned per label, before costs."""
        schedule = self.study.schedule
        n_labels = (schedule.n_rows - 1 - schedule.trades[0]) / schedule.horizon
        deployed = dict(
            zip(self.study.weights, np.asarray(self.study.log_growth()).sum(axis=0) / n_labels, strict=True)
        )
        rows = [
            (name, found.n_trials, found.score, deployed[name], deployed[name] - found.score, deployed[self.baseline])
            for name, found in self.selections.items()
        ]
        return pd.DataFrame(rows, columns=["strategy", "n_trials", "score", "deployed", "gap", "baseline"])

    def record(self) -> dict[str, Any]:
        """Everything for JSON, in which a metric that is not finite becomes null."""
        parts = {"summary": self.summary(), "comparisons": self.comparisons(), "selection": self.selection()}
        return {name: _records(table) for name, table in parts.items()} | {"verdict": self.verdict()}

    def sections(self) -> list[Section]:
        """The tables to show, in order."""
        return [*tables.summaries(self), *tables.comparisons(self), *tables.selection(self)]

    def verdict(self) -> list[str]:
        """The answers in plain sentences, the main one first."""
        return verdict.sentences(self)


def _ascending(costs: "Costs") -> list[float]:
    given = np.ravel(costs).tolist()
    if not given:
        raise InputError("cost_bps must be one cost or several, and is empty.")
    for cost in given:
        check_cost(cost)
    return sorted(set(map(float, given)))


def _check_selections(selections: Mapping[str, Selection], names: Sequence[str]) -> None:
    for name, found in selections.items():
        if name not in names:
            raise InputError(f"selections: there is no strategy {name!r} among {listed(names)}.")
        check_real(f"selections: the score of {name!r}", getattr(found, "score", None))
        check_count(f"selections: n_trials of {name!r}", getattr(found, "n_trials", None))


def _twins(names: Sequence[str], settings: Mapping[str, Any]) -> dict[str, str]:
    """Growth learners and their argmax twins: by the command's names, or by settings that differ in the loss alone."""
    twins = {a: b for a, b in GROWTH_AND_ARGMAX.items() if a in names and b in names}
    for a in names:
        wanted = _with_argmax(settings[a])
        for b in names:
            if settings[b] == wanted != settings[a]:
                twins.setdefault(a, b)
    return twins


def _with_argmax(settings: Any) -> Any:
    if settings == describe(LogGrowth()):
        return describe(ArgmaxCrossEntropy())
    return {key: _with_argmax(value) for key, value in settings.items()} if isinstance(settings, dict) else settings


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    is_absent = table.isna() | table.isin([math.inf, -math.inf])
    return table.astype(object).mask(is_absent, None).to_dict("records")
