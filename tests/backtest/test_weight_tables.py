"""When a table of weights made elsewhere is traded."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from tests.support import random_prices

PRICES = random_prices()


def generate_table(dates):
    return pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(3), len(dates)), dates, PRICES.columns)


def count_shares(table, start, delay=0):
    """Return the wealth path and total turnover of trading each row at the first close on or after its date."""
    orders = {start: table.loc[: PRICES.index[start]].iloc[-1].to_numpy()}
    orders |= {PRICES.index.searchsorted(date): row.to_numpy() for date, row in table.iterrows()}
    shares, cash, wealth, turnover = np.zeros(3), 1.0, [], 0.0
    for row, prices in enumerate(PRICES.to_numpy()[start:], start):
        wealth.append(cash + shares @ prices)
        if row - delay in orders and start + delay <= row < len(PRICES) - 1:
            turnover += np.abs(orders[row - delay] - shares * prices / wealth[-1]).sum()
            shares, cash = orders[row - delay] * wealth[-1] / prices, 0.0
    return wealth, turnover


@pytest.mark.parametrize(("every", "delay"), [(None, 0), (1, 0), (63, 2)])
@pytest.mark.parametrize("frequency", ["BME", "ME", "W-FRI", "QS"])
def test_a_table_of_lower_frequency_is_traded_on_its_own_dates(frequency, every, delay):
    table = generate_table(pd.date_range("2014-01-01", PRICES.index[-1], freq=frequency))
    study = jk.walk_forward({"table": table}, PRICES, start=100, every=every, delay=delay)
    wealth, turnover = count_shares(table, 100, delay)
    assert_allclose(study.wealth()["table"], wealth, rtol=1e-12)
    assert_allclose(study.turnover()["table"].sum(), turnover, rtol=1e-12)
    assert_allclose(study.log_growth()["table"].sum(), np.log(wealth[-1]), rtol=1e-10)
    assert study.notes == []


def test_a_table_that_ends_early_is_reported_and_saved(tmp_path):
    table = generate_table(pd.date_range("2015-01-01", "2015-12-31", freq="BME"))
    with pytest.warns(UserWarning, match="'table' end at 2015-12-31, 159 rows before the prices end at 2016-08-10"):
        study = jk.walk_forward({"table": table}, PRICES, start=100)
    study.save(tmp_path / "study.jk")
    loaded = jk.load(tmp_path / "study.jk")
    assert_allclose(loaded.wealth()["table"], count_shares(table, 100)[0], rtol=1e-12)
    assert loaded.with_baseline().notes == study.notes
    assert "held without trading" in study.notes[0]


def test_a_daily_table_that_ends_early_is_reported():
    with pytest.warns(UserWarning, match="120 rows before .* traded at every later decision"):
        jk.walk_forward({"table": generate_table(PRICES.index[:300])}, PRICES, start=100)


def test_a_table_of_one_row_is_a_constant_allocation():
    table = PRICES * 0 + [0.6, 0.4, 0]
    study = jk.walk_forward({"one row": table[:1], "daily": table}, PRICES, start=100)
    assert_allclose(study.wealth()["one row"], study.wealth()["daily"])


def test_equal_weights_on_other_dates_are_not_the_baseline():
    table = generate_table(pd.date_range("2015-01-01", PRICES.index[-1], freq="BME")) * 0 + 1 / 3
    assert jk.walk_forward({"table": table}, PRICES, start=100).baseline is None


def test_dated_weights_are_not_traded_on_their_own_day_of_intraday_prices():
    times = pd.to_datetime([f"2020-01-0{day} {hour}:00" for day in (6, 7, 8) for hour in (10, 13, 16)])
    prices = pd.DataFrame({"A": 1.0, "B": 2.0 ** np.arange(9)}, times)
    table = pd.DataFrame({"A": [1, 1, 0], "B": [0, 0, 1]}, pd.to_datetime(["2020-01-03", "2020-01-06", "2020-01-07"]))
    assert_allclose(jk.walk_forward({"table": table}, prices, start=0).wealth()["table"], [1] * 7 + [2, 4])
