"""Assets on different calendars. Every price is its day's number, so a value tells its own date."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk

WEEKDAYS = pd.bdate_range("2020-01-01", "2021-06-15")


def day_numbers(dates):
    return pd.Series((dates - pd.Timestamp("2019-01-01")).days, dates, float)


def save(folder, **calendars):
    for name, dates in calendars.items():
        day_numbers(dates).rename(name).to_csv(folder / f"{name}.csv", index_label="date")
    return folder


def shared(folder):
    with pytest.warns(jk.ReadWarning, match="The rows are therefore"):
        return jk.read_prices(folder, calendar="shared")


def test_a_coin_takes_the_trading_days_of_a_stock(tmp_path):
    days = WEEKDAYS.drop("2020-12-25")
    save(tmp_path, COIN=pd.date_range(WEEKDAYS[0], WEEKDAYS[-1]), STOCK=days)
    assert len(jk.read_prices(tmp_path)) == 532
    assert_array_equal(shared(tmp_path).T, [day_numbers(days)] * 2)


def test_a_monthly_fund_makes_a_stock_monthly_up_to_its_last_month(tmp_path):
    ends = pd.date_range("2020-01-01", "2021-06-15", freq="BME")
    save(tmp_path, FUND=ends, STOCK=WEEKDAYS)
    assert_array_equal(shared(tmp_path).T, [day_numbers(ends)] * 2)
    with pytest.warns(jk.ReadWarning, match="once a month.*'FUND'"):
        assert len(jk.read_prices(tmp_path)) == len(WEEKDAYS)


@pytest.mark.parametrize(("early", "late"), [("W-MON", "W-FRI"), ("MS", "ME"), ("BME", "ME")])
def test_one_period_dated_in_two_ways_is_one_row_with_the_later_date(tmp_path, early, late):
    a, b = (pd.date_range("2021-02-01", periods=20, freq=each) for each in (early, late))
    prices = shared(save(tmp_path, A=a, B=b))
    assert list(prices.index) == list(b)
    assert_array_equal(prices.T, [day_numbers(a), day_numbers(b)])


@pytest.mark.parametrize("frequency", ["B", "D", "W-FRI", "ME"])
def test_listings_and_halts_on_one_calendar_lose_no_row(tmp_path, frequency):
    dates = pd.date_range("2020-01-01", periods=60, freq=frequency)
    save(tmp_path, A=dates[:45], B=dates[20:], C=dates.delete([30, 31]))
    assert list(jk.read_prices(tmp_path, calendar="shared").index) == list(dates)


def test_returns_are_compounded_over_the_dates_that_are_dropped(tmp_path):
    days = pd.date_range("2020-01-07", periods=60)
    pd.DataFrame({"COIN": 0.01, "STOCK": np.where(days.day_of_week < 5, -0.01, np.nan)}, days).to_csv(
        tmp_path / "r.csv"
    )
    with pytest.warns(jk.ReadWarning, match="weekends"):
        returns = jk.read_returns(tmp_path / "r.csv", returns=True, calendar="shared")
    assert_allclose(returns.loc["2020-01-13"], [1.01**3 - 1, -0.01])


def test_a_coin_that_fails_on_a_saturday_is_worthless_on_monday(tmp_path):
    save(tmp_path, COIN=pd.date_range("2020-01-01", "2020-03-06"), STOCK=WEEKDAYS)
    with (tmp_path / "COIN.csv").open("a") as file:
        file.write("2020-03-07,0\n")
    assert shared(tmp_path).loc["2020-03-09", "COIN"] == 0


def write_bars(path, dates, closes):
    closes = np.asarray(closes)
    bars = pd.DataFrame({"Open": closes - 1, "High": closes + 1, "Low": closes - 2, "Close": closes}, dates)
    bars.to_csv(path, index_label="Date")


@pytest.mark.parametrize("frequency", ["BMS", "WOM-2WED", "W-MON", "W-WED", "BQS"])
def test_daily_assets_are_sampled_on_a_slow_funds_own_dates(tmp_path, frequency):
    days, fund_dates = (pd.date_range("2019-02-01", "2021-12-31", freq=step) for step in ("B", frequency))
    prices = shared(save(tmp_path, FUND=fund_dates, STOCK=days))[fund_dates[0] :]
    assert list(prices.index) == list(fund_dates)
    assert_array_equal(prices.T, [day_numbers(fund_dates)] * 2)


def test_a_stock_that_is_halted_on_the_funds_date_has_no_price_on_that_row(tmp_path):
    fund_dates = pd.date_range(WEEKDAYS[0], WEEKDAYS[-1], freq="BMS")
    prices = shared(save(tmp_path, FUND=fund_dates, HALTED=WEEKDAYS.drop("2020-07-01"), STOCK=WEEKDAYS))
    assert_array_equal(prices["HALTED"], day_numbers(fund_dates).mask(fund_dates == "2020-07-01"))


def test_a_final_price_between_the_funds_dates_is_booked(tmp_path):
    save(tmp_path, FUND=pd.date_range(WEEKDAYS[0], WEEKDAYS[-1], freq="BMS"), FAILED=WEEKDAYS[:50], STOCK=WEEKDAYS)
    with (tmp_path / "FAILED.csv").open("a") as file:
        file.write("2020-03-11,0\n")
    assert shared(tmp_path).loc["2020-04-01", "FAILED"] == 0


def test_funds_priced_at_opposite_ends_of_the_month_are_refused(tmp_path):
    first_days, last_days = (pd.date_range("2020-01-01", periods=20, freq=step) for step in ("BMS", "BME"))
    save(tmp_path, EARLY=first_days, LATE=last_days)
    with pytest.raises(jk.InputError, match=r"'EARLY'.*'LATE'.*older than the decision"):
        jk.read_prices(tmp_path, calendar="shared")
    with pytest.warns(jk.ReadWarning, match="older than the decision"):
        assert len(jk.read_prices(tmp_path)) == 40


@pytest.mark.parametrize(("start", "end"), [("MS", "BME"), ("BMS", "BME"), ("W-MON", "W-FRI")])
def test_bars_dated_by_their_start_meet_daily_prices_at_their_end(tmp_path, start, end):
    starts, ends = (pd.date_range("2020-06-01", periods=12, freq=step) for step in (start, end))
    write_bars(save(tmp_path, STOCK=WEEKDAYS) / "BARS.csv", starts, day_numbers(ends))
    prices = shared(tmp_path).dropna()
    assert_array_equal(prices.T, [day_numbers(ends)] * 2)
    assert (prices.index >= ends).all()


def test_an_unfinished_bar_is_left_out_beside_daily_prices(tmp_path):
    starts = pd.date_range(WEEKDAYS[0], WEEKDAYS[-1], freq="MS")
    write_bars(save(tmp_path, STOCK=WEEKDAYS) / "BARS.csv", starts, day_numbers(starts))
    assert shared(tmp_path).index[-1] == pd.Timestamp("2021-05-31")


def test_weekly_closes_dated_on_a_monday_holiday_are_labels_of_their_week(tmp_path):
    mondays = pd.date_range("2020-01-06", periods=20, freq="W-MON")
    prices = shared(save(tmp_path, WEEKLY=mondays, STOCK=WEEKDAYS.drop("2020-01-20"))).dropna()
    assert_array_equal(prices["STOCK"], day_numbers(mondays) + 4)


@pytest.mark.parametrize("slow_step", ["1h", "1D"])
def test_assets_with_bars_of_different_lengths_are_refused(tmp_path, slow_step):
    times = {"FAST": "10min", "SLOW": slow_step}
    save(tmp_path, **{name: pd.date_range("2020-01-01", "2020-01-15", freq=step) for name, step in times.items()})
    with pytest.raises(jk.InputError, match="'FAST' and 'SLOW' have different frequencies"):
        jk.read_prices(tmp_path, calendar="shared")
