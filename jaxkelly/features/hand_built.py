"""The hand-built features of Li (2026)."""

import numpy as np
import pandas as pd

from jaxkelly.data.calendar import Frequency
from jaxkelly.data.context import align_context
from jaxkelly.data.market import as_prices
from jaxkelly.data.tables import Table
from jaxkelly.data.universe import carry
from jaxkelly.features.rolling import (
    RATIO_TOLERANCE,
    SCORE_TOLERANCE,
    compute_difference_tolerance,
    compute_rolling_moments,
    remove_rounding_noise,
)

_SHORTEST_WINDOW = 3


def standard(prices: Table, context: Table | None = None) -> pd.DataFrame:
    """Nine features per asset and seven per context series, named like `AAPL:momentum_21`.

    Windows span one to twelve months at the frequency of the prices, and the names give them in rows. A
    feature is NaN until its window is full. Through a halt, it sees the last price.

    Args:
        prices: Dates x assets.
        context: Series that are not traded, such as yields or VIX. They may be zero or negative, and on
            another calendar: each row takes their latest value that was known by then, unless it has expired.
    """
    frame = as_prices(prices)
    frequency = Frequency.of(frame.index)
    blocks = [_named(_of_prices(pd.DataFrame(carry(frame.to_numpy()), frame.index, frame.columns), frequency))]
    if context is not None:
        blocks.append(_named(_of_context(align_context(context, prices, frame.index), frequency)))
    return pd.concat(blocks, axis=1).replace([np.inf, -np.inf], np.nan)


def _of_prices(prices: pd.DataFrame, frequency: Frequency) -> dict[str, pd.DataFrame]:
    returns = prices / prices.shift() - 1
    month, quarter, long, year = (frequency.rows(days, _SHORTEST_WINDOW) for days in (21, 63, 200, 252))
    short = frequency.rows(50)
    ratios = {
        **{f"momentum_{rows}": prices / prices.shift(rows) - 1 for rows in map(frequency.rows, (21, 63, 126, 252))},
        **{f"volatility_{rows}": _compute_moments(returns, rows)[1] for rows in (month, max(quarter, 2 * month))},
        f"average_{short}_over_{long}": _compute_moments(prices, short)[0] / _compute_moments(prices, long)[0] - 1,
        f"drawdown_{year}": prices / prices.rolling(year).max() - 1,
    }
    features = {name: _remove_noise(ratio, RATIO_TOLERANCE) for name, ratio in ratios.items()}
    return features | {f"zscore_{quarter}": _compute_zscore(prices, quarter)}


def _of_context(series: pd.DataFrame, frequency: Frequency) -> dict[str, pd.DataFrame]:
    quarter, year = (frequency.rows(days, _SHORTEST_WINDOW) for days in (63, 252))
    # Differences and ranks only: a yield can be zero or negative, so ratios and logs would mislead.
    differences = {
        **{f"change_{rows}": series.diff(rows) for rows in map(frequency.rows, (21, 63, 252))},
        f"change_volatility_{quarter}": _compute_moments(series.diff(), quarter)[1],
    }
    tolerance = compute_difference_tolerance(series.to_numpy())
    return {
        "level": series,
        **{name: _remove_noise(difference, tolerance) for name, difference in differences.items()},
        f"level_zscore_{quarter}": _compute_zscore(series, quarter),
        f"percentile_{year}": series.rolling(year).rank(pct=True),
    }


def _compute_moments(values: pd.DataFrame, window: int) -> list[pd.DataFrame]:
    moments = compute_rolling_moments(values.to_numpy(), window)
    return [pd.DataFrame(moment, values.index, values.columns, copy=False) for moment in moments]


def _compute_zscore(values: pd.DataFrame, window: int) -> pd.DataFrame:
    mean, deviation = _compute_moments(values, window)
    return _remove_noise((values - mean) / deviation.where(deviation > RATIO_TOLERANCE * mean.abs()), SCORE_TOLERANCE)


def _remove_noise(values: pd.DataFrame, tolerance: float | np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(remove_rounding_noise(values.to_numpy(), tolerance), values.index, values.columns, copy=False)


def _named(features: dict[str, pd.DataFrame]) -> pd.DataFrame:
    named = [frame.set_axis([f"{series}:{name}" for series in frame], axis=1) for name, frame in features.items()]
    return pd.concat(named, axis=1)
