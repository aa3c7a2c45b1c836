"""The result of an ablation: each point's growth and metrics, compared with any reference and pooled any way."""

# Only `Ablation.plot` needs Matplotlib.
__lazy_modules__ = ["jaxkelly.ablation.plot", "matplotlib.figure"]

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.figure import Figure

from jaxkelly.ablation.grid import SEED, check_axes, point_name, points, position_of
from jaxkelly.ablation.intervals import COLUMNS, Intervals, paired_intervals
from jaxkelly.ablation.plot import draw
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_real

EQUAL_WEIGHT = "equal-weight"

type Labels = Mapping[str, Sequence[Hashable]]
type Reference = Mapping[str, Any] | str | None
type Pool = str | Sequence[str] | None


class Scores(NamedTuple):
    """One point, or with more leading axes a grid of them, at each cost."""

    growth: Float[np.ndarray, "*grid costs decisions"]
    metrics: Float[np.ndarray, "*grid costs metrics"]


class Contrast(NamedTuple):
    """What is compared: the axes that are pooled over, and the reference's position on the others (None is 1/N)."""

    pool: tuple[str, ...]
    position: tuple[int, ...] | None

    @classmethod
    def on(cls, axes: Labels, reference: Reference, pool: Pool) -> Self:
        """Check a reference and a pool. By default seeds are pooled over, if anything else varies."""
        if pool is None:
            pool = [SEED] if SEED in axes and len(axes) > 1 else []
        names = list(pool) if isinstance(pool, list | tuple) else [pool]
        check_axes("pool", axes, names)
        pooled = tuple(axis for axis in axes if axis in names)
        if isinstance(reference, str) and reference == EQUAL_WEIGHT:
            return cls(pooled, None)
        if len(pooled) == len(axes):
            raise InputError(f'pool: over every axis, one row is left. Compare it with reference "{EQUAL_WEIGHT}".')
        position = position_of(axes, {} if reference is None else reference)
        return cls(pooled, tuple(position[axis] for axis in axes if axis not in pooled))


@dataclass(frozen=True, eq=False, repr=False)
class Ablation:
    """What `ablate` returns. Its methods take the arguments of `ablate` again, and fit nothing.

    Attributes:
        axes: The labels on each axis.
        costs: The costs, in basis points, at which every point was scored.
        settings: The grid, the schedule and the strategies, ready for JSON.
    """

    axes: Labels
    costs: Sequence[float]
    reference: Reference
    pool: Pool
    level: float
    settings: dict[str, Any]
    _dates: pd.Index
    _metrics: list[str]
    _scores: Scores
    _equal_weight: Scores
    _known: dict[Hashable, Intervals] = field(default_factory=dict)

    def __repr__(self) -> str:
        sizes = " x ".join(f"{len(labels)} {axis}" for axis, labels in self.axes.items())
        return f"<Ablation of {sizes} over {len(self._dates)} decisions>"

    @cached_property
    def table(self) -> pd.DataFrame:
        """`compare` at each cost: a row for every point, and then the pooled rows."""
        return self._stacked(self.compare)

    @cached_property
    def by_block(self) -> pd.DataFrame:
        """`sensitivity` for the rows of `table`."""
        return self._stacked(self.sensitivity)

    @property
    def equal_weight(self) -> pd.DataFrame:
        """The metrics of 1/N on the same trades, at each cost."""
        return pd.DataFrame(self._equal_weight.metrics, pd.Index(self.costs, name="cost_bps"), self._metrics)

    def compare(self, reference: Reference = None, pool: Pool = None, cost_bps: float | None = None) -> pd.DataFrame:
        """A row for each point, with its metrics and its log growth per decision minus the reference's.

        A pooled row is the mean over the pooled axes, decision by decision. The cost is by default the last.
        """
        contrast, cost = self._contrast(reference, pool), self._cost(cost_bps)
        metrics = pd.DataFrame(self._pooled(self._scores.metrics, contrast, cost), columns=self._metrics)
        return pd.concat([self._keys(contrast, cost), metrics, self._intervals(contrast, cost).table], axis=1)

    def sensitivity(
        self, reference: Reference = None, pool: Pool = None, cost_bps: float | None = None
    ) -> pd.DataFrame:
        """The comparisons of `compare`, with a row for each block length."""
        contrast, cost = self._contrast(reference, pool), self._cost(cost_bps)
        rows = self._keys(contrast, cost).drop(columns="is_reference")
        return rows.join(self._intervals(contrast, cost).by_block.sort_index(kind="stable"), how="right").reset_index(
            drop=True
        )

    def log_growth(self, cost_bps: float | None = None) -> pd.DataFrame:
        """Trades x points, as in `Study.log_growth`."""
        growth = self._pooled(self._scores.growth, Contrast((), None), self._cost(cost_bps))
        return pd.DataFrame(growth.T, self._dates, list(map(point_name, points(self.axes))))

    def plot(self, reference: Reference = None, pool: Pool = None, cost_bps: float | None = None) -> Figure:
        """The rows of `compare`: as intervals if they are few, and otherwise as a map."""
        table = self.compare(reference, pool, cost_bps)
        return draw(table, self.free_axes(reference, pool), self.caption(reference, pool, cost_bps), self.level)

    def free_axes(self, reference: Reference = None, pool: Pool = None) -> Labels:
        """The axes that are not pooled over."""
        return self._free(self._contrast(reference, pool))

    def caption(self, reference: Reference = None, pool: Pool = None, cost_bps: float | None = None) -> str:
        """What `compare` compares, in words."""
        contrast, name = self._contrast(reference, pool), "1/N"
        if contrast.position is not None:
            places = zip(self._free(contrast).items(), contrast.position, strict=True)
            name = point_name({axis: labels[place] for (axis, labels), place in places})
        pooled = f", pooled over {' and '.join(contrast.pool)}" if contrast.pool else ""
        return f"Against {name}, at {self.costs[self._cost(cost_bps)]:g} bp{pooled}"

    def _stacked(self, rows: Any) -> pd.DataFrame:
        pools = dict.fromkeys([(), self._contrast(None, None).pool])
        tables = [rows(pool=pool, cost_bps=cost) for pool in pools for cost in self.costs]
        return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)

    def _contrast(self, reference: Reference, pool: Pool) -> Contrast:
        reference = self.reference if reference is None else reference
        return Contrast.on(self.axes, reference, self.pool if pool is None else pool)

    def _cost(self, cost_bps: float | None) -> int:
        if cost_bps is None:
            return len(self.costs) - 1
        check_real("cost_bps", cost_bps)
        if cost_bps not in self.costs:
            raise InputError(
                f"The points were scored at {list(self.costs)} bp. Give {cost_bps:g} to ablate's cost_bps."
            )
        return self.costs.index(cost_bps)

    def _free(self, contrast: Contrast) -> Labels:
        return {axis: labels for axis, labels in self.axes.items() if axis not in contrast.pool}

    def _pooled(self, values: np.ndarray, contrast: Contrast, cost: int) -> Float[np.ndarray, "rows values"]:
        dimensions = tuple(list(self.axes).index(axis) for axis in contrast.pool)
        return values[..., cost, :].mean(axis=dimensions).reshape(-1, values.shape[-1])

    def _is_reference(self, contrast: Contrast) -> np.ndarray:
        marks = np.zeros([len(labels) for labels in self._free(contrast).values()], bool)
        if contrast.position is not None:
            marks[contrast.position] = True
        return marks.reshape(-1)

    def _keys(self, contrast: Contrast, cost: int) -> pd.DataFrame:
        """The columns that say which row is which. A pooled axis is empty."""
        rows, marks = list(points(self._free(contrast))), self._is_reference(contrast)
        rest = {"pooled_over": " ".join(contrast.pool), "cost_bps": self.costs[cost], "is_reference": marks}
        columns = {}
        for axis, labels in self.axes.items():
            dtype = pd.Series(labels).dtype
            dtype = {"i": "Int64", "b": "boolean"}.get(dtype.kind, dtype)
            name = f"grid_{axis}" if axis in (*rest, *self._metrics, *COLUMNS) else axis
            columns[name] = pd.Series([row.get(axis) for row in rows], dtype=dtype)
        return pd.DataFrame(columns | rest)

    def _intervals(self, contrast: Contrast, cost: int) -> Intervals:
        if (contrast, cost) not in self._known:
            growth, marks = self._pooled(self._scores.growth, contrast, cost), self._is_reference(contrast)
            base = growth[marks] if marks.any() else self._equal_weight.growth[[cost]]
            with np.errstate(invalid="ignore"):  # Both sides may be ruined.
                self._known[contrast, cost] = paired_intervals(growth - base, marks, self.level)
        return self._known[contrast, cost]
