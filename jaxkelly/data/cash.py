"""The risk-free asset: building it from a yield, and finding it among the prices."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.as_of import check_not_expired, forward_fill_as_of
from jaxkelly.data.calendar import as_dates
from jaxkelly.data.market import as_features
from jaxkelly.data.tables import Table, check_order, listed, refuse_cells

# Annualized. Money-market funds stay below it even without dividend adjustment, and stocks are several times above.
_MAX_DOWNSIDE_DEVIATION = 0.02


def cash_from_yield(yields: Table, dates: pd.Index) -> pd.Series:
    """The price of an account, named CASH, that starts at 1 and earns an annual yield in percent.

    From each date to the next it earns the latest yield known on the first, for the calendar days between
    them over 365. It has no price before the first known yield. Yields that end before `dates` do are refused.
    """
    series, days = as_features(yields, "yields"), as_dates(pd.Index(dates), "dates")
    if series.shape[1] != 1:
        raise InputError(f"yields: expected one column, not {series.shape[1]}.")
    if not isinstance(days, pd.DatetimeIndex):
        raise InputError("A yield accrues by the calendar, so the prices need dates.")
    for what, index in {"yields": series.index, "dates": days}.items():
        check_order(index, what)
    refuse_cells(series, series.to_numpy() <= -100, "yields", "A yield in percent must be above -100.")
    rate = forward_fill_as_of(series, days, "yields").to_numpy()[:, 0] / 100
    if np.isnan(rate).all():
        raise InputError("yields: there is no value on or before the last price that is known by then.")
    check_not_expired(series, days, "yields")
    years = np.asarray((days[1:] - days[:-1]) / pd.Timedelta(days=365))
    price = np.cumulative_prod(1 + np.nan_to_num(rate[:-1]) * years, include_initial=True)
    return pd.Series(np.where(np.isnan(rate), np.nan, price), dates, name="CASH")


def find_cash_asset(cash: Hashable | None, prices: pd.DataFrame, periods_per_year: float) -> Hashable | None:
    """Find the column of `prices` that Sharpe ratios are measured over.

    Args:
        cash: A column name, None for no asset, or "auto" for a column named "cash" in any letter case whose
            annualized downside deviation is below 2%. A riskier column of that name is an ordinary asset.
        prices: Dates x assets.
        periods_per_year: Rows in a year.
    """
    if cash == "auto":
        for name in [name for name in prices.columns if str(name).lower() == "cash"]:
            losses = prices[name].dropna().pct_change().clip(upper=0).fillna(0)
            if np.sqrt((losses**2).mean() * periods_per_year) < _MAX_DOWNSIDE_DEVIATION:
                return name
        return None
    if cash is not None and cash not in prices.columns:
        raise InputError(f"cash: there is no asset {cash!r} among {listed(list(prices.columns))}.")
    return cash
