"""Prices and price relatives are not accepted as returns."""

import numpy as np
import pytest

import jaxkelly as jk
from jaxkelly.backtest.online_run import OnlineRun
from jaxkelly.backtest.playing import Market, play_rows
from tests.support import random_prices

PRICES = random_prices(60)
RETURNS = PRICES.pct_change()
INVALID_TABLES = {
    "prices": PRICES,
    "three rows of prices": PRICES[:3],
    "low prices": PRICES / 1000,
    "prices with gaps and a zero": PRICES.assign(A=PRICES["A"][10:], B=PRICES["B"] * (np.arange(60) < 50)),
    "relatives": 1 + RETURNS,
    "relatives with cash": (1 + RETURNS).assign(C=1.0).to_numpy(),
    "one column of prices": RETURNS.assign(B=PRICES["B"]),
    "one column of relatives": RETURNS.assign(B=1 + RETURNS["B"]),
}
VALID_TABLES = {
    "small gains": RETURNS.abs(),
    "constant interest": np.full((60, 2), 0.02),
    "cash and a stock that doubles": np.tile([0.0, 1.0], (60, 1)),
    "a coin that always wins": np.tile([1.0, -1.0], (60, 1)),
    "a race": 3 * np.eye(3)[np.arange(60) % 3] - 1,
}


@pytest.mark.parametrize("name", INVALID_TABLES)
@pytest.mark.parametrize(
    "entry_point",
    [
        lambda table: jk.run_online(jk.EG(), table),
        lambda table: jk.run_online_grid([jk.EG()], table),
        jk.best_constant,
        jk.best_asset,
    ],
)
def test_prices_and_relatives_are_refused(entry_point, name):
    with pytest.raises(jk.InputError, match=r"not simple returns\. Pass prices\.pct_change\(\)"):
        entry_point(INVALID_TABLES[name])


@pytest.mark.parametrize("name", VALID_TABLES)
def test_unusual_returns_are_accepted(name):
    assert np.isfinite(jk.best_constant(VALID_TABLES[name]).log_wealth)


@pytest.mark.parametrize("later_rows", [PRICES[50:], PRICES.iloc[50], 1 + RETURNS.iloc[50]])
def test_resume_refuses_prices_and_relatives(later_rows):
    with pytest.raises(jk.InputError, match="not simple returns"):
        jk.run_online(jk.EG(), RETURNS[:50]).resume(later_rows)


def test_a_saved_run_opens_whatever_its_history(tmp_path):
    market = Market.of(1 + RETURNS[1:])
    run = OnlineRun.of(jk.EG(), market, *play_rows("EG", jk.EG(), market.universe.returns, None))
    run.save(tmp_path / "run.jk")
    assert jk.load(tmp_path / "run.jk").log_wealth == run.log_wealth
