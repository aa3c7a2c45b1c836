"""Defaults and annual figures follow the dates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from jaxkelly.data.cash import cash_from_yield
from tests.support import random_prices

EQUAL = {"1/N": jk.EqualWeight()}
SUNDAY_TO_THURSDAY = pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu")


@pytest.mark.parametrize(
    ("step", "per_year", "start", "horizon", "every"),
    [
        ("B", 252, 504, 20, 21),
        (SUNDAY_TO_THURSDAY, 252, 504, 20, 21),
        ("D", 365, 730, 29, 30),
        ("W-FRI", 52, 104, 4, 4),
        ("ME", 12, 60, 1, 1),
        ("BMS", 12, 60, 1, 1),
    ],
)
def test_the_schedule_the_features_and_the_year_follow_the_frequency(step, per_year, start, horizon, every):
    dates = pd.DatetimeIndex([*map(pd.Timestamp, pd.date_range("1950-01-01", periods=760, freq=step))])
    prices = pd.DataFrame({"A": 1.1 ** (np.arange(760) / per_year)}, dates)
    study = jk.walk_forward(EQUAL, prices)
    assert (study.schedule.first, study.schedule.horizon, study.schedule.every) == (start, horizon, every)
    assert_allclose(study.summary()["annual_return"], 0.1)
    features = jk.features.standard(prices).iloc[-1]
    assert len(features) == 9
    assert_allclose(features[f"A:momentum_{per_year}"], 0.1)


def test_weekend_rows_that_come_later_move_no_earlier_decision():
    weekdays = random_prices(700)
    later = random_prices(900, seed=1).set_axis(pd.date_range("2018-01-01", periods=900))
    before, after = (jk.walk_forward(EQUAL, prices) for prices in (weekdays, pd.concat([weekdays, later])))
    assert after.weights["1/N"].index[:10].equals(before.weights["1/N"].index)
    assert jk.walk_forward(EQUAL, pd.concat([weekdays, later]), start="2018-01-01").periods_per_year == 365


def test_cash_earns_the_yield_that_was_known_for_the_calendar_days_that_passed():
    yields = pd.Series([3.65, np.nan, -7.3], pd.to_datetime(["2020-01-03", "2020-01-05", "2020-01-07"]))
    cash = cash_from_yield(yields, pd.bdate_range("2020-01-02", "2020-01-08"))
    assert_allclose(cash, [np.nan, 1, 1.0003, 1.0003 * 1.0001, 1.0003 * 1.0001 * 0.9998], rtol=1e-14)


def test_cash_from_the_bill_yield_tracks_the_reference_panel(reference_data):
    legs, context = (jk.read_table(reference_data / "panels" / f"global_{part}.csv.gz") for part in ("legs", "context"))
    assert_allclose(cash_from_yield(context["^IRX"], legs.index), legs["CASH"] / legs["CASH"].iloc[0], rtol=0.01)


@pytest.mark.parametrize(
    "dates",
    [
        pd.bdate_range("2010-01-04", "2018-01-04", freq="C", weekmask="Mon Tue Wed Thu"),
        pd.bdate_range("2010-01-04", "2018-01-04", freq="C", weekmask="Mon Wed Fri"),
        pd.bdate_range("2010-01-04", "2013-12-31").append(pd.bdate_range("2015-01-01", "2018-01-04")),
        pd.bdate_range("1980-01-04", "2013-12-31").append(pd.bdate_range("2015-01-01", "2018-01-04")),
        pd.date_range("1970-01-31", periods=480, freq="ME").delete(slice(200, 212)),
    ],
    ids=["four weekdays", "three weekdays", "one year of 8 missing", "one year of 38 missing", "12 months missing"],
)
def test_the_annual_return_is_per_year_of_elapsed_time(dates):
    prices = pd.DataFrame({"A": 1.1 ** ((dates - dates[0]).days.to_numpy() / 365.25)}, dates)
    assert_allclose(jk.walk_forward(EQUAL, prices).summary()["annual_return"], 0.1, rtol=1e-6)


def test_yields_that_end_before_the_prices_are_refused(tmp_path):
    random_prices(1000).to_csv(tmp_path / "prices.csv")
    pd.Series(2.0, pd.bdate_range("2015-01-01", "2015-10-30"), name="rate").to_csv(tmp_path / "yields.csv")
    with pytest.raises(jk.InputError, match=r"yields\.csv.*'rate' is stale.*2015-10-30"):
        jk.read_prices(tmp_path / "prices.csv", cash_yield=str(tmp_path / "yields.csv"))


def test_a_monthly_average_yield_accrues_only_after_its_publication():
    yields = pd.Series([3.65, 7.3, 10.95], pd.date_range("2020-01-01", periods=3, freq="MS"))
    cash = cash_from_yield(yields, pd.date_range("2020-03-30", "2020-04-01"))
    assert_allclose(cash, [1, 1.0001, 1.0001 * 1.0002], rtol=1e-14)


def test_a_volatile_stock_named_cash_is_not_the_risk_free_asset():
    prices = random_prices(700)
    study = jk.walk_forward(EQUAL, prices.rename(columns={"C": "CASH"}))
    assert study.cash is None
    assert_allclose(study.summary()["sharpe"], jk.walk_forward(EQUAL, prices).summary()["sharpe"])
    assert jk.walk_forward(EQUAL, prices.rename(columns={"C": "CASH"}), cash="CASH").cash == "CASH"


@pytest.mark.parametrize("daily_growth", [1, 1.002, 0.99998])
def test_an_account_named_cash_is_the_risk_free_asset(daily_growth):
    assert jk.walk_forward(EQUAL, random_prices(700).assign(Cash=daily_growth ** np.arange(700))).cash == "Cash"


@pytest.mark.parametrize(
    ("zones", "hours"),
    [
        (("Europe/Berlin", "America/New_York"), (0, 0)),
        (("Europe/Berlin", "America/New_York"), (17.5, 16)),
        (("Europe/London", "UTC"), (0, 0)),
    ],
)
def test_daily_closes_joined_across_time_zones_are_refused(tmp_path, zones, hours):
    prices = random_prices(700, 2)
    columns = [
        prices[name].shift(freq=pd.Timedelta(hours=hour)).tz_localize(zone)
        for name, zone, hour in zip(prices, zones, hours, strict=True)
    ]
    with pytest.raises(jk.InputError, match="different time zones"):
        jk.walk_forward(EQUAL, pd.concat(columns, axis=1, sort=True))
    local = [series.tz_localize(None).rename(pd.Timestamp.normalize) for series in columns]
    assert_allclose(jk.walk_forward(EQUAL, pd.concat(local, axis=1), delay=1).weights["1/N"], 0.5)

    for series in columns:
        series.to_csv(tmp_path / f"{series.name}.csv", index_label="date")
    assert_allclose(jk.walk_forward(EQUAL, jk.read_prices(tmp_path, calendar="shared")).weights["1/N"], 0.5)


def test_a_file_of_closes_joined_across_time_zones_is_refused(tmp_path):
    prices = random_prices(100, 2).shift(freq="16h")
    columns = [prices["A"].tz_localize("Europe/Berlin"), prices["B"].tz_localize("America/New_York")]
    pd.concat(columns, axis=1, sort=True).to_csv(tmp_path / "joined.csv", index_label="date")
    with pytest.raises(jk.InputError, match="different time zones"):
        jk.read_prices(tmp_path / "joined.csv", calendar="shared")


def test_intraday_assets_with_missing_bars_are_accepted():
    prices = random_prices(700).set_axis(pd.date_range("2020-01-01", periods=700, freq="10min"))
    prices.iloc[::7, 0] = prices.iloc[:300, 1] = np.nan
    assert len(jk.walk_forward(EQUAL, prices).weights["1/N"]) == 10
