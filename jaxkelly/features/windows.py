"""Statistics of one series over a trailing window. Each is NaN unless the window is full."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from jaxkelly.features.rolling import (
    RATIO_TOLERANCE,
    SCORE_TOLERANCE,
    compute_difference_tolerance,
    compute_rolling_moments,
    remove_rounding_noise,
)

type Column = Float[np.ndarray, " rows"]
type Block = Float[np.ndarray, "rows columns"]

PERCENTILES = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95)
SHORTEST = 4
"""The fewest rows on which every statistic is defined."""

_CHUNK_CELLS = 2**16
_ROUNDING = 1e-8
_SCORES = "zscore", "skewness", "kurtosis", "hurst"


@dataclass(frozen=True, eq=False)
class Window:
    """A series seen through its last `rows` rows. Prices are compared by ratio, and other series by difference."""

    level: Column
    rows: int
    is_price: bool

    def relative(self, value: Column, base: Column) -> Column:
        """How far `value` lies above `base`."""
        return value / base - 1 if self.is_price else value - base

    def change(self, rows: int) -> Column:
        """The move over the last `rows` rows."""
        return self.relative(self.level, _lagged(self.level, rows))

    def versus(self, statistic: str) -> Column:
        """The level against its window's "max", "min" or "mean"."""
        if statistic == "mean":
            return self.relative(self.level, compute_rolling_moments(self.level, self.rows)[0])
        return self.relative(self.level, getattr(pd.Series(self.level).rolling(self.rows), statistic)().to_numpy())

    def zscore(self) -> Column:
        """The level's distance from its mean, in standard deviations."""
        mean, deviation = compute_rolling_moments(self.level, self.rows)
        return (self.level - mean) / _unless_flat(deviation, mean)

    def hurst(self) -> Column:
        """H such that the spread of moves grows as their length to the power H, from moves of 1 and of q rows."""
        q = round(np.sqrt(self.rows))
        mean, deviation = self.moments[:, :2].T
        long_moves = compute_rolling_moments(self.change(q), self.rows - q + 1)[1]
        return np.log(_unless_flat(long_moves, q * mean) / _unless_flat(deviation, mean)) / np.log(q)

    @cached_property
    def moments(self) -> Block:
        """The mean, standard deviation, skewness and excess kurtosis of one-row moves."""
        return _slide(self.change(1), self.rows, _moments, 4)

    @cached_property
    def level_quantiles(self) -> Block:
        """Quantiles of the level, against today's."""
        return self.relative(self._quantiles(self.level), self.level[:, None])

    @cached_property
    def drift_quantiles(self) -> Block:
        """Quantiles of one-row moves."""
        return self._quantiles(self.change(1))

    @cached_property
    def curvature_quantiles(self) -> Block:
        """Quantiles of the change in one-row moves."""
        return self._quantiles(np.diff(self.change(1), prepend=np.nan))

    def _quantiles(self, values: Column) -> Block:
        return _slide(values, self.rows, _quantiles, len(PERCENTILES))


def statistics(is_price: bool) -> dict[str, Callable[[Window], Column]]:
    """Every statistic, by the name that it has in a column's name."""

    def part(block: str, position: int, window: Window) -> Column:
        return attrgetter(block)(window)[:, position]

    def compute_without_noise(name: str, window: Window) -> Column:
        tolerance = RATIO_TOLERANCE if is_price else compute_difference_tolerance(window.level)
        return remove_rounding_noise(functions[name](window), SCORE_TOLERANCE if name in _SCORES else tolerance)

    functions: dict[str, Callable[[Window], Column]] = {
        "return" if is_price else "change": lambda window: window.change(window.rows),
        "drawdown": lambda window: window.versus("max"),
        "runup": lambda window: window.versus("min"),
        "over_average": lambda window: window.versus("mean"),
        "zscore": Window.zscore,
        **{name: partial(part, "moments", i) for i, name in enumerate(("volatility", "skewness", "kurtosis"), 1)},
        "hurst": Window.hurst,
        **{
            f"{kind}_q{percentile:02}": partial(part, f"{kind}_quantiles", i)
            for kind in ("level", "drift", "curvature")
            for i, percentile in enumerate(PERCENTILES)
        },
    }
    return {name: partial(compute_without_noise, name) for name in functions}


def _slide(values: Column, rows: int, reduce: Callable[[Block], Block], width: int) -> Block:
    """Reduce each window afresh. pandas's running moments centre on the whole series, future included."""
    result = np.full((len(values), width), np.nan)
    if len(values) >= rows:
        windows, step = sliding_window_view(values, rows), max(1, _CHUNK_CELLS // rows)
        for start in range(0, len(windows), step):
            result[rows - 1 + start :][:step] = reduce(windows[start : start + step].copy())
    return result


def _moments(windows: Block) -> Block:
    mean, deviation = windows.mean(axis=1), windows.std(axis=1, ddof=1)
    centred = windows - mean[:, None]
    squares = centred * centred
    spread = _unless_flat(np.sqrt(squares.mean(axis=1)), mean)
    skewness, kurtosis = (squares * centred).mean(axis=1) / spread**3, (squares * squares).mean(axis=1) / spread**4
    return np.column_stack([mean, deviation, skewness, kurtosis - 3])


def _quantiles(windows: Block) -> Block:
    windows.sort(axis=1)
    below, remainder = np.divmod(np.array(PERCENTILES) * (windows.shape[1] - 1), 100)
    quantiles = windows[:, below] + remainder / 100 * (windows[:, below + 1] - windows[:, below])
    return np.where(np.isnan(windows[:, -1:]), np.nan, quantiles)


def _unless_flat(deviation: Column, mean: Column) -> Column:
    """NaN where the spread is only rounding, as it is for cash at a steady rate."""
    return np.where(deviation > _ROUNDING * np.abs(mean), deviation, np.nan)


def _lagged(values: Column, rows: int) -> Column:
    return pd.Series(values).shift(rows).to_numpy()
