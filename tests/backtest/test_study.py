import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from tests.support import dated, random_prices

PRICES = random_prices().assign(Cash=1.0002 ** np.arange(420))
TARGETS = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(4), 420), PRICES.index, PRICES.columns)


def by_counting_shares(start, every, delay, cost_bps):
    """Wealth and total turnover from an account of shares, which has no notion of drift."""
    shares, idle, wealth, turnover = np.zeros(4), 1.0, [], []
    for row, price in enumerate(PRICES.to_numpy()[start:], start):
        wealth.append(idle + shares @ price)
        if row >= start + delay and (row - delay - start) % every == 0:
            target = TARGETS.to_numpy()[row - delay]
            turnover.append(np.abs(target - shares * price / wealth[-1]).sum())
            shares, idle = target * wealth[-1] * (1 - turnover[-1] * cost_bps / 1e4) / price, 0.0
    return pd.Series(wealth, PRICES.index[start:]), turnover


@pytest.mark.parametrize(("delay", "cost_bps"), [(0, 0), (0, 25), (1, 25), (30, 25)])
def test_wealth_equals_an_account_of_shares(delay, cost_bps):
    study = jk.walk_forward({"it": TARGETS}, PRICES, start=100, delay=delay)
    wealth, turnover = by_counting_shares(100, 21, delay, cost_bps)
    assert_allclose(study.wealth(cost_bps)["it"], wealth, rtol=1e-12)
    assert_allclose(study.turnover()["it"], turnover, rtol=1e-12)


def test_the_summary_follows_from_the_wealth_curve():
    wealth, turnover = by_counting_shares(100, 21, 0, 10)
    returns, years = wealth.pct_change().dropna(), 319 / 252
    expected = {
        "log_growth": np.log(wealth.iloc[-1]) / 16,
        "annual_return": wealth.iloc[-1] ** (1 / years) - 1,
        "volatility": returns.std() * 252**0.5,
        "sharpe": (returns.mean() - 0.0002) / returns.std() * 252**0.5,
        "max_drawdown": (wealth / wealth.cummax() - 1).min(),
        "turnover": sum(turnover) / years,
        "max_weight": TARGETS.iloc[100::21].max(axis=1).mean(),
    }
    summary = jk.walk_forward({"it": TARGETS}, PRICES, start=100).summary(10)
    assert list(summary.columns) == list(expected)
    assert_allclose(summary.loc["it"], list(expected.values()), rtol=1e-9)
    over_zero = jk.walk_forward({"it": TARGETS}, PRICES, start=100, cash=None).summary(10)
    assert_allclose(over_zero["sharpe"], returns.mean() / returns.std() * 252**0.5)


def test_drawdown_counts_a_loss_in_the_first_period():
    study = jk.walk_forward({"it": jk.EqualWeight()}, dated([[1, 1], [0.9, 0.9], [2, 2]]), start=0)
    assert_allclose(study.summary()["max_drawdown"], -0.1)


def test_holding_only_cash_has_no_sharpe_ratio():
    assert jk.walk_forward({"it": TARGETS * 0 + [0, 0, 0, 1]}, PRICES, start=100).summary()["sharpe"].isna().all()


def test_ruin_is_reported_and_not_compared():
    prices = dated([[1, 1], [1, 1], [0, 1], [0, 1], [0, 1]])
    study = jk.walk_forward({"all in": prices * 0 + [1, 0], "1/N": jk.EqualWeight()}, prices, start=0, every=1)
    assert study.wealth()["all in"].tolist() == [1, 1, 0, 0, 0]
    assert study.summary().loc["all in", ["annual_return", "max_drawdown"]].tolist() == [-1, -1]
    with pytest.raises(jk.InputError, match="ruined"):
        study.compare("all in", "1/N")


def test_comparisons_are_paired_and_pool():
    study = jk.walk_forward({"a": TARGETS, "b": jk.EqualWeight(), "c": jk.ONS()}, PRICES, start=100)
    a, b, c = study.summary(10)["log_growth"]
    assert_allclose(study.compare("a", "b", 10).difference, a - b)
    assert_allclose(study.compare(["a", "c"], "b", 10).difference, (a + c) / 2 - b)
    itself = study.compare("a", "a")
    assert (itself.low, itself.high, itself.excludes_zero) == (0, 0, False)
    with pytest.raises(jk.InputError, match="too long"):
        study.compare("a", "b", block=17)
    with pytest.raises(jk.InputError, match="no strategy 'z'"):
        study.compare("a", "z")
    with pytest.raises(jk.InputError, match="cost_bps"):
        study.summary(-1)


def test_the_bootstrap_equals_the_enumeration_of_every_draw():
    values = np.array([3.0, -1.5, 0.25, -2.0, 1.0, -0.35, 0.1])
    blocks = [np.roll(values, -start)[:3] for start in range(7)]
    means = np.array([np.concatenate([a, b, c])[:7].mean() for a in blocks for b in blocks for c in blocks])
    result = jk.block_bootstrap(values, block=3, n_draws=400_000, level=0.8)
    assert_allclose(result.probability, np.mean(means > 0), atol=0.003)
    assert_allclose([result.low, result.high], np.quantile(means, [0.1, 0.9], method="inverted_cdf"), atol=0.01)
