"""In random mixes of files, altering a value changes no decision that is made before the value was known.

Each generated series records its true known times, which the reader never sees.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import jaxkelly as jk
from jaxkelly.cli.inputs import Inputs
from jaxkelly.cli.market import Market

pytestmark = pytest.mark.filterwarnings("ignore::jaxkelly.ReadWarning")

CLOSING_HOURS = {"Asia/Tokyo": 15, "Europe/Berlin": 17.5, "America/New_York": 16}
CONTEXT_KINDS = ["daily", "weekly_bars", "monthly_bars", "monthly_release", "quarterly_release", "hourly_bars"]
PRICE_MIXES = [
    ["daily"],
    ["ten_minute_bars"],
    ["monthly_bars"],
    ["daily", "monthly_fund"],
    ["daily", "weekly_fund"],
    ["daily", "monthly_bars"],
    ["daily", "weekly_bars"],
]


class Series(NamedTuple):
    timestamps: pd.DatetimeIndex
    known_times: pd.DatetimeIndex
    values: np.ndarray
    is_bars: bool


def generate_series(rng, kind, days, zone, has_zone):
    """Generate a random walk whose timestamps follow the vendor convention `kind`, and name `zone` if `has_zone`."""

    def at_hour(dates, hour):
        return (pd.DatetimeIndex(dates) + pd.Timedelta(hours=hour)).tz_localize(zone)

    code = {"weekly": "W", "monthly": "M", "quarterly": "Q"}.get(kind.split("_")[0], "D")
    groups = days.to_series().groupby(days.to_period(code))
    periods, closing_hour = groups.first().index, CLOSING_HOURS[zone]
    if kind in ("hourly_bars", "ten_minute_bars"):
        minutes = 60 if kind == "hourly_bars" else 10
        opening_times = [day + pd.Timedelta(minutes=minute) for day in days for minute in range(600, 840, minutes)]
        timestamps, known_times = at_hour(opening_times, 0), at_hour(opening_times, minutes / 60)
    elif kind.endswith("release"):
        timestamps = [periods.start_time, periods.astype(str)][rng.integers(2)]
        known_times = at_hour((periods + 1).start_time + pd.Timedelta(days=int(rng.integers(3, 27))), 8.5)
    else:
        trade_dates = groups.first() if kind == "monthly_fund" else groups.last()
        known_times = at_hour(trade_dates, closing_hour)
        dates = periods.start_time if kind.endswith("bars") else pd.DatetimeIndex(trade_dates)
        timestamps = [dates, at_hour(dates, 0), at_hour(dates, closing_hour)][rng.integers(has_zone, 3)]
    values = 100 * np.exp(rng.normal(0, 0.01, len(timestamps)).cumsum())
    return Series(timestamps, known_times, values, kind.endswith("bars"))


def read_market(directory, prices, context):
    paths = {name: directory / f"{name}.csv" for name in prices | context}
    for name, series in (prices | context).items():
        closes = series.values
        bars = {"Open": closes, "High": closes * 1.01, "Low": closes * 0.99, "Close": closes}
        table = pd.DataFrame(bars if series.is_bars else {name: closes}, series.timestamps)
        table.to_csv(paths[name], index_label="Date", float_format="%.6f")
    return Market.read(Inputs(), [paths[name] for name in prices], [paths[name] for name in context], None)


def generate_market(rng, price_kinds):
    zone = str(rng.choice(list(CLOSING_HOURS)))
    start = pd.Timestamp("2015-01-01") + pd.Timedelta(days=int(rng.integers(365)))
    days = pd.bdate_range(start, periods=130 if "ten_minute_bars" in price_kinds else 450)
    # A bar does not say that its period's last weekday was a holiday, so holidays fall on other days.
    days = days.drop(rng.choice(days[(days.day_of_week < 4) & (days.day < 25)], 6))
    has_zones = bool(rng.integers(2))  # Without zones in the files, all markets are in one.
    prices = {f"P{index}": generate_series(rng, kind, days, zone, has_zones) for index, kind in enumerate(price_kinds)}
    context = {}
    for index, kind in enumerate(rng.choice(CONTEXT_KINDS, 3, replace=False)):
        context_zone = str(rng.choice(list(CLOSING_HOURS))) if has_zones else zone
        context[f"C{index}"] = generate_series(rng, str(kind), days, context_zone, has_zones)
    return prices, context


def compute_trade_times(market, prices):
    """Compute each row's earliest true known time, which is when its first trade takes place."""
    columns = []
    for name, series in prices.items():
        times = dict(zip(np.char.mod("%.6f", series.values), series.known_times.tz_convert("UTC"), strict=True))
        columns.append(market.prices[name].dropna().map("{:.6f}".format).map(times))
    return pd.concat(columns, axis=1, sort=True).min(axis=1)


def alter_values(series_by_name, cutoff):
    return {
        name: series._replace(values=np.where(series.known_times > cutoff, 1.5, 1) * series.values)
        for name, series in series_by_name.items()
    }


@pytest.mark.parametrize("seed", range(28))
def test_no_input_of_a_decision_depends_on_a_value_known_after_its_trade(tmp_path, seed):
    rng = np.random.default_rng(seed)
    prices, context = generate_market(rng, PRICE_MIXES[seed % len(PRICE_MIXES)])
    market = read_market(tmp_path, prices, context)
    features, trade_times = market.features(), compute_trade_times(market, prices)
    assert features.filter(like=":level").iloc[-1].notna().any()
    for row in rng.integers(3, len(features) - 1, 3):
        cutoff = trade_times.iloc[row]
        altered = read_market(tmp_path, alter_values(prices, cutoff), alter_values(context, cutoff))
        altered_features = altered.features()
        assert altered.prices[: row + 1].equals(market.prices[: row + 1])
        assert altered_features[: row + 1].equals(features[: row + 1])
        assert not altered_features.equals(features)


def test_no_weight_depends_on_a_value_known_after_its_trade(tmp_path):
    prices, context = generate_market(np.random.default_rng(0), ["daily", "daily"])

    def compute_weights(market):
        schedule = {"start": 300, "every": 1, "refit_every": len(market.prices)}
        learner = jk.MLP(hidden=(), n_steps=5)
        return jk.walk_forward({"model": learner}, market.prices, market.features(), **schedule).weights["model"]

    market = read_market(tmp_path, prices, context)
    cutoff = compute_trade_times(market, prices).iloc[340]
    expected = compute_weights(market)
    actual = compute_weights(read_market(tmp_path, prices, alter_values(context, cutoff)))
    assert actual[:41].equals(expected[:41])
    assert not actual.equals(expected)
