"""The as-of rule for context series. Expected dates are read from a calendar."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jaxkelly as jk
from jaxkelly.cli.inputs import Inputs
from jaxkelly.cli.market import Market
from jaxkelly.data.context import CLOSING_HOURS, PERIOD_COLUMNS

WEEKDAYS = pd.bdate_range("2019-01-01", "2022-12-30")


def make_session_times(step, zone=None):
    times = pd.date_range("2021-03-08 09:30", "2021-03-20", freq=step, tz=zone)
    return times[(times.day_of_week < 5) & np.isin(np.arange(len(times)), times.indexer_between_time("09:30", "15:50"))]


def make_context(timestamps):
    return pd.DataFrame({"x": np.arange(len(timestamps), dtype=float)}, timestamps)


def compute_levels(price_times, context):
    return jk.features.standard(pd.DataFrame({"A": 1.0}, price_times), context)["x:level"]


@pytest.mark.parametrize(
    ("frequency", "date", "expected"),
    [
        ("B", "2020-04-01", "2020-04-01"),
        ("BME", "2020-04-30", "2020-04-30"),
        ("W-FRI", "2020-04-03", "2020-04-03"),
        ("W-MON", "2020-04-06", "2020-04-13"),
        ("W-SUN", "2020-04-05", "2020-04-13"),
        ("W-SAT", "2020-04-04", "2020-04-10"),
        ("MS", "2020-04-01", "2020-06-01"),
        ("BMS", "2020-08-03", "2020-09-30"),
        ("QS", "2020-04-01", "2020-08-31"),
        ("YS", "2020-01-01", "2021-06-30"),
    ],
)
def test_a_value_is_first_seen_when_it_can_have_been_published(frequency, date, expected):
    context = make_context(pd.date_range(WEEKDAYS[0], WEEKDAYS[-1], freq=frequency))
    assert (compute_levels(WEEKDAYS, context) == context.loc[date, "x"]).idxmax() == pd.Timestamp(expected)


def test_a_monthly_period_index_is_a_statistical_release():
    context = make_context(pd.period_range("2020-01", "2022-12", freq="M"))
    assert (compute_levels(WEEKDAYS, context) == 3).idxmax() == pd.Timestamp("2020-06-01")


def test_each_column_has_its_own_frequency():
    monthly = make_context(pd.date_range("2019-01-01", periods=48, freq="MS"))
    context = pd.concat([monthly, make_context(WEEKDAYS).add_prefix("daily_")], axis=1, sort=True)
    features = jk.features.standard(pd.DataFrame({"A": 1.0}, WEEKDAYS), context)
    assert features.loc["2019-04-01", "x:level"] == 1
    assert_array_equal(features["daily_x:level"], np.arange(len(WEEKDAYS)))


def test_a_closure_does_not_delay_a_daily_series():
    days = WEEKDAYS.drop(pd.bdate_range("2020-09-15", "2020-09-18"))
    assert_array_equal(compute_levels(days, make_context(days)), np.arange(len(days)))


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("hour", [0, 9.5, 16])
def test_intraday_rows_see_the_previous_days_close(zone, hour):
    days = (pd.bdate_range("2021-03-05", "2021-03-19") + pd.Timedelta(hours=hour)).tz_localize(zone)
    assert_array_equal(compute_levels(make_session_times("10min", zone), make_context(days)), np.repeat(range(10), 39))


def test_a_local_midnight_converted_to_utc_keeps_its_date_beside_intraday_rows():
    days = pd.bdate_range("2021-03-05", "2021-03-19", tz="Europe/Berlin").tz_convert("UTC")
    levels = compute_levels(make_session_times("10min", "Europe/Berlin"), make_context(days))
    assert_array_equal(levels, np.repeat(range(10), 39))


@pytest.mark.parametrize(
    ("frequency", "date", "expected"), [("ME", "2020-04-30", "2020-06-01"), ("QE", "2020-06-30", "2020-08-31")]
)
def test_a_column_recorded_as_named_periods_is_a_statistical_release(frequency, date, expected):
    context = make_context(pd.date_range(WEEKDAYS[0], WEEKDAYS[-1], freq=frequency))
    context.attrs[PERIOD_COLUMNS] = ["x"]
    assert (compute_levels(WEEKDAYS, context) == context.loc[date, "x"]).idxmax() == pd.Timestamp(expected)


@pytest.mark.parametrize(("context_hour", "expected"), [(7, [0, 1, 2]), (15.5, [0, 1, 2]), (20, [np.nan, 0, 1])])
def test_a_series_recorded_as_closing_later_is_seen_on_the_next_row(context_hour, expected):
    prices, context = pd.DataFrame({"A": 1.0}, WEEKDAYS[:3]), make_context(WEEKDAYS[:3])
    prices.attrs[CLOSING_HOURS], context.attrs[CLOSING_HOURS] = {"A": 15.5}, {"x": context_hour}
    assert_array_equal(jk.features.standard(prices, context)["x:level"], expected)


def test_an_hourly_bar_is_seen_after_its_hour_and_a_bar_of_equal_length_on_its_own_row():
    times = make_session_times("10min")
    levels = compute_levels(times, make_context(make_session_times("1h")))
    assert_array_equal(levels[:13], [np.nan] * 6 + [0] * 6 + [1])
    assert_array_equal(compute_levels(times, make_context(times)), np.arange(len(times)))


def test_daily_rows_see_intraday_bars_that_ended_by_the_start_of_their_day():
    context = make_context(pd.date_range("2021-03-08", periods=20, freq="12h"))
    assert_array_equal(compute_levels(pd.bdate_range("2021-03-08", periods=3), context), [np.nan, 1, 3])


def test_a_weekly_row_dated_on_sunday_sees_fridays_daily_value_and_its_own_weeks_value():
    sundays, days = pd.date_range("2021-01-10", periods=4, freq="W-SUN"), pd.date_range("2021-01-04", periods=28)
    assert_array_equal(compute_levels(sundays, make_context(days)), [4, 11, 18, 25])
    assert_array_equal(compute_levels(sundays, make_context(sundays - pd.Timedelta(days=6))), [0, 1, 2, 3])


def test_closes_in_two_time_zones_are_compared_as_instants():
    days = pd.bdate_range("2021-03-08", periods=4) + pd.Timedelta(hours=16)
    tokyo, new_york = days.tz_localize("Asia/Tokyo"), days.tz_localize("America/New_York")
    assert_array_equal(compute_levels(tokyo, make_context(new_york)), [np.nan, 0, 1, 2])
    assert_array_equal(compute_levels(new_york, make_context(tokyo)), [0, 1, 2, 3])


def test_appending_rows_of_another_frequency_changes_no_earlier_row():
    months, days = pd.date_range("2019-01-01", "2020-06-01", freq="MS"), pd.bdate_range("2020-07-01", "2022-12-30")
    past = pd.bdate_range("2019-01-01", "2020-06-30")
    assert_array_equal(
        compute_levels(WEEKDAYS, make_context(months.append(days)))[past], compute_levels(past, make_context(months))
    )


def test_an_array_is_matched_by_position_without_delay():
    prices = pd.DataFrame({"A": 1.0}, pd.date_range("2019-01-01", periods=12, freq="MS"))
    assert_array_equal(jk.features.standard(prices, np.arange(12.0))["0:level"], np.arange(12))


def test_a_stale_value_becomes_missing():
    levels = compute_levels(WEEKDAYS, make_context(pd.bdate_range("2020-01-01", "2020-06-03")))
    assert levels.last_valid_index() == pd.Timestamp("2020-07-06")  # 31 days and two gaps of one day later.


def test_a_context_that_is_two_years_stale_is_refused():
    context = make_context(pd.bdate_range("2019-01-01", "2020-12-31"))
    with pytest.raises(jk.InputError, match=r"context.*stale.*2020-12-31.*2022-12-30"):
        jk.features.build("standard", pd.DataFrame({"A": 1.0}, WEEKDAYS), context)


def test_a_command_names_each_stale_series_and_accepts_a_lagged_release(tmp_path):
    pd.DataFrame({"A": 1.0}, WEEKDAYS).to_csv(tmp_path / "prices.csv")
    make_context(pd.date_range("2019-01-01", "2022-10-01", freq="MS")).to_csv(tmp_path / "current.csv")
    make_context(WEEKDAYS[:-60]).add_prefix("stale_").to_csv(tmp_path / "stale.csv")
    Market.read(Inputs(), [tmp_path / "prices.csv"], [tmp_path / "current.csv"], None).check_context_not_expired()
    market = Market.read(Inputs(), [tmp_path / "prices.csv"], [tmp_path / "current.csv", tmp_path / "stale.csv"], None)
    assert market.notes()[-1].endswith(": 'stale_x'.")
    with pytest.raises(jk.InputError, match="'stale_x' is stale"):
        market.check_context_not_expired()


@pytest.mark.parametrize(
    ("frequency", "date", "expected"),
    [
        ("MS", "2020-04-01", "2020-04-30"),
        ("BMS", "2020-08-03", "2020-08-31"),
        ("BME", "2020-04-30", "2020-04-30"),
        ("QS", "2020-04-01", "2020-06-30"),
        ("W-MON", "2020-04-06", "2020-04-13"),
        ("W-WED", "2020-04-01", "2020-04-07"),
        ("W-FRI", "2020-04-03", "2020-04-03"),
    ],
)
def test_a_bar_in_a_file_is_first_seen_at_its_periods_end(tmp_path, frequency, date, expected):
    closes = make_context(pd.date_range(WEEKDAYS[0], WEEKDAYS[-1], freq=frequency))["x"] + 100
    bars = pd.DataFrame({"Open": closes - 1, "High": closes + 1, "Low": closes - 2, "Close": closes})
    bars.to_csv(tmp_path / "x.csv", index_label="Date")
    make_context(make_session_times("1h")).add_prefix("intraday_").to_csv(tmp_path / "intraday.csv")
    levels = compute_levels(WEEKDAYS, jk.read_table(tmp_path))
    assert (levels == closes[date]).idxmax() == pd.Timestamp(expected)


@pytest.mark.parametrize("in_utc", [False, True])
@pytest.mark.parametrize("hour", [0, 16])
@pytest.mark.parametrize(
    ("price_zone", "context_zone", "delay"),
    [
        ("Europe/Berlin", "America/New_York", 1),
        ("Asia/Tokyo", "Europe/Berlin", 1),
        ("America/New_York", "Europe/Berlin", 0),
        ("America/New_York", "America/New_York", 0),
    ],
)
def test_a_file_that_closes_later_is_seen_on_the_next_row(tmp_path, price_zone, context_zone, delay, hour, in_utc):
    for name, zone in {"A": price_zone, "x": context_zone}.items():
        times = (WEEKDAYS + pd.Timedelta(hours=hour)).tz_localize(zone)
        values = pd.Series(np.arange(len(times)) + 100.0, times.tz_convert("UTC") if in_utc else times, name=name)
        values.to_csv(tmp_path / f"{name}.csv", index_label="date")
    expected = pd.Series(np.arange(len(WEEKDAYS)) + 100.0).shift(delay)
    features = jk.features.standard(jk.read_prices(tmp_path / "A.csv"), jk.read_table(tmp_path / "x.csv"))
    assert_array_equal(features["x:level"], expected)
    market = Market.read(Inputs(), [tmp_path / "A.csv"], [tmp_path / "x.csv"], None)
    assert_array_equal(market.features()["x:level"], expected)


def test_a_file_of_named_months_is_a_statistical_release(tmp_path):
    make_context(pd.period_range("2020-01", "2022-12", freq="M")).to_csv(tmp_path / "x.csv", index_label="date")
    assert (compute_levels(WEEKDAYS, jk.read_table(tmp_path / "x.csv")) == 3).idxmax() == pd.Timestamp("2020-06-01")
