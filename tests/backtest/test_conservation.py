"""The ledger against an independent count of shares and cash."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from jaxkelly.data.universe import forward_returns
from tests.support import dated

ROW_COUNT, ASSET_NAMES = 60, "ABCDEF"


class FeaturesAsWeights(jk.Model, jk.Learner):
    """Request the weights in the decision's row of features."""

    @property
    def precision(self):
        return "float64"

    @property
    def min_rows(self):
        return 0

    def fit(self, features, returns, row_weight, key):
        return self

    def __call__(self, features):
        return features / jnp.sum(features)


def generate_prices(rng, complete_asset_count):
    """Generate random walks with late listings, gaps that end in jumps, delistings and falls to zero."""
    prices = np.exp(np.cumsum(rng.normal(0, 0.04, (ROW_COUNT, len(ASSET_NAMES))), axis=0))
    for column in prices.T[complete_asset_count:]:
        for start in rng.integers(1, ROW_COUNT, 3):
            column[start:] *= rng.uniform(0.2, 2)
            column[start : start + rng.integers(1, 14)] = np.nan
        column[: rng.choice([0, 0, 7])] = np.nan
        if rng.random() < 0.4:
            start = rng.integers(30, ROW_COUNT)
            column[start:] *= rng.choice([0, np.nan])
    return prices


def allocate_values(weights, budget, is_tradable, max_value=np.inf):
    """Split `budget` among the tradable assets in proportion to `weights`, redistributing any excess in rounds."""
    weights = np.where(is_tradable, weights, 0)
    weights = weights if weights.any() else is_tradable * 1.0
    values, is_capped = budget * weights / weights.sum(), np.zeros(len(weights), bool)
    while (values > max_value).any():
        is_capped |= values > max_value
        remainder = budget - max_value * is_capped.sum()
        values = np.where(is_capped, max_value, remainder * weights / weights[~is_capped].sum())
    return values


def count_shares(prices, orders, settle_after, cost_bps=0.0, cap=np.inf, pace=1.0):
    """Return the wealth before each row's trade, for `orders` that map rows to target weights."""
    shares, settled_shares, last_prices, gap_lengths = np.zeros((4, prices.shape[1]))
    cash, wealth_path = 1.0, []
    for row, row_prices in enumerate(prices):
        for asset, price in enumerate(row_prices):
            if np.isnan(price):
                gap_lengths[asset] += 1
                if gap_lengths[asset] == settle_after:
                    cash += shares[asset] * last_prices[asset]
                    shares[asset], settled_shares[asset] = 0, shares[asset]
            else:
                cash += settled_shares[asset] * (price - last_prices[asset])
                settled_shares[asset], last_prices[asset], gap_lengths[asset] = 0, price, 0
        values, is_tradable = shares * last_prices, row_prices > 0
        wealth = cash + values.sum()
        if wealth <= 0:
            return np.pad(wealth_path, (0, len(prices) - row))
        wealth_path.append(wealth)
        if row in orders and is_tradable.any():
            budget = max(wealth - values[~is_tradable].sum(), 0)
            requested = allocate_values(orders[row], budget, is_tradable)
            current = values * is_tradable + allocate_values(orders[row], max(cash, 0), is_tradable)
            blend = pace * requested + (1 - pace) * allocate_values(current, budget, is_tradable)
            purchases = (allocate_values(blend, budget, is_tradable, cap * wealth) - values)[is_tradable]
            shares[is_tradable] += purchases / row_prices[is_tradable]
            # The cost comes out of everything that the account owns and owes, pro rata.
            retained = 1 - cost_bps / 1e4 * np.abs(purchases).sum() / wealth
            shares, settled_shares = retained * shares, retained * settled_shares
            cash = retained * (cash - purchases.sum())
    return np.array(wealth_path)


@pytest.mark.parametrize("seed", range(40))
def test_table_wealth_equals_a_share_count_over_random_listings_halts_and_delays(seed):
    rng = np.random.default_rng(seed)
    prices = generate_prices(rng, complete_asset_count=seed % 2)
    every, delay, settle_after = map(int, rng.integers([1, 0, 1], [8, 5, 11]))
    weights = rng.dirichlet(np.ones(len(ASSET_NAMES)), ROW_COUNT)
    sparse_rows = np.cumsum([0, *rng.integers(2, 6, ROW_COUNT)])
    sparse_rows = [row for row in sparse_rows if row < ROW_COUNT and (prices[row] > 0).any()]
    table = dated(weights, ASSET_NAMES)
    # A row after the last price keeps the sparse table from ending early.
    final_row = table.iloc[-1:].shift(1, freq="B")
    tables = {"daily": table, "sparse": pd.concat([table.iloc[sorted({0, *sparse_rows})], final_row])}
    study = jk.walk_forward(
        tables, dated(prices, ASSET_NAMES), start=0, every=every, delay=delay, settle_after=settle_after
    )
    for name, rows in {"daily": range(0, ROW_COUNT, every), "sparse": [0, *sparse_rows]}.items():
        orders = {row + delay: weights[row] for row in rows}
        assert_allclose(study.wealth(25)[name], count_shares(prices, orders, settle_after, 25), rtol=1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_capped_wealth_equals_a_share_count_over_random_listings_halts_and_delays(seed):
    rng = np.random.default_rng(seed)
    prices, cap = generate_prices(rng, complete_asset_count=3), (0.35, 0.5)[seed % 2]
    delay, settle_after = map(int, rng.integers([0, 1], [5, 11]))
    pace = 1.0 if delay else rng.uniform(0.1, 0.9)
    weights = rng.dirichlet(np.ones(len(ASSET_NAMES)), ROW_COUNT) + 0.01
    strategies = {"capped": jk.Fractional(FeaturesAsWeights(), 1.0, cap=cap, pace=pace)}
    study = jk.walk_forward(strategies, prices, weights, 0, 1, 4, ROW_COUNT, delay=delay, settle_after=settle_after)
    orders = {row + delay: allocate_values(weights[row], 1, prices[row] > 0, cap) for row in range(0, ROW_COUNT, 4)}
    assert_allclose(study.wealth(25)[:, 0], count_shares(prices, orders, settle_after, 25, cap, pace), rtol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_paced_wealth_equals_a_share_count_through_settlements(seed):
    rng = np.random.default_rng(seed)
    prices, pace = generate_prices(rng, complete_asset_count=3), rng.uniform(0.1, 0.9)
    weights = rng.dirichlet(np.ones(len(ASSET_NAMES)), ROW_COUNT) + 0.01
    strategies = {"paced": jk.Fractional(FeaturesAsWeights(), 1.0, cap=0.35, pace=pace)}
    study = jk.walk_forward(strategies, prices, weights, 0, 1, 4, ROW_COUNT, settle_after=2)
    orders = {row: allocate_values(weights[row], 1, prices[row] > 0, 0.35) for row in range(0, ROW_COUNT, 4)}
    assert_allclose(study.wealth()[:, 0], count_shares(prices, orders, 2, 0, 0.35, pace), rtol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_online_wealth_equals_a_share_count_and_resumes_inside_a_gap(seed):
    rng = np.random.default_rng(seed)
    prices, settle_after = dated(generate_prices(rng, complete_asset_count=1), ASSET_NAMES), int(rng.integers(1, 6))
    # Returns cannot show a first price that no return follows.
    prices = prices.mask(prices.notna().cumsum().eq(1) & prices.shift(-1).isna())
    prices = prices.loc[:, prices.notna().cumsum().eq(1).sum() == 1]
    returns = (prices / prices.ffill().shift() - 1)[1:]
    run = jk.run_online(jk.ConstantRebalanced(), returns, settle_after=settle_after)
    orders = dict.fromkeys(range(ROW_COUNT), np.ones(prices.shape[1]))
    expected = count_shares(prices.to_numpy(), orders, settle_after, 25)
    assert_allclose(np.exp(run.log_growth(25).cumsum()), expected[1:], rtol=1e-10)
    resumed = jk.run_online(jk.ConstantRebalanced(), returns[:30], settle_after=settle_after).resume(returns[30:])
    assert_allclose(resumed.log_wealth, run.log_wealth, rtol=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_labels_equal_the_wealth_of_one_position(seed):
    rng = np.random.default_rng(seed)
    prices, horizon, settle_after = generate_prices(rng, 0), int(rng.integers(1, 25)), int(rng.integers(1, 8))
    expected = np.full((ROW_COUNT - horizon, len(ASSET_NAMES)), np.nan)
    for row, asset in np.argwhere(prices[:-horizon] > 0):
        expected[row, asset] = count_shares(prices[row : row + horizon + 1, [asset]], {0: [1.0]}, settle_after)[-1] - 1
    assert_allclose(forward_returns(prices, horizon, settle_after), expected, atol=1e-12)


@pytest.mark.parametrize("every", [1, 5, 100])
@pytest.mark.parametrize("gap_length", [9, 10, 30])
@pytest.mark.parametrize(("next_price", "expected"), [(0.1, 0.55), (0, 0.5), (3, 2)])
def test_the_move_across_a_gap_is_booked_on_the_row_of_the_next_price(next_price, expected, gap_length, every):
    prices = dated([[1, 1], *[[1, np.nan]] * gap_length, [1, next_price], [1, next_price]])
    study = jk.walk_forward({"1/N": jk.EqualWeight()}, prices, start=0, every=every)
    assert_allclose(study.wealth()["1/N"], [1] * (gap_length + 1) + [expected] * 2)


def test_online_results_include_the_move_after_a_settlement():
    returns = np.array([[0, 0], *[[0, np.nan]] * 12, [0, -0.9], [0, 0]])
    run = jk.run_online(jk.ConstantRebalanced(), returns)
    assert_allclose(np.exp(run.log_wealth), 0.55)
    assert_allclose(jk.best_constant(returns).weights, [1, 0], atol=1e-9)
    assert_allclose(jk.best_constant(-returns).log_wealth, np.log(1.9))


def test_a_difference_larger_than_wealth_is_ruin():
    prices = dated([[1, 1], [1, 1], [1, np.nan], [0.25, np.nan], [0.25, 0.1], [0.5, 0.1]])
    study = jk.walk_forward({"1/N": jk.EqualWeight()}, prices, start=0, every=1, settle_after=1)
    assert_allclose(study.wealth(0)["1/N"], [1, 1, 1, 0.25, 0, 0])
    with pytest.raises(jk.InputError, match="ruined at 2020-01-07: a settled asset was priced again"):
        jk.run_online(jk.ConstantRebalanced(), (prices / prices.ffill().shift() - 1)[1:], settle_after=1)


def test_a_mixture_has_the_mean_wealth_of_its_strategies_through_a_settlement():
    prices = dated([[1, 1, 1], *[[1, 1, np.nan]] * 12, [1, 1, 0.2], [2, 1, 0.2], [2, 3, 0.2]], "ABC")
    strategies = {"first": prices.fillna(0) * 0 + [0.5, 0, 0.5], "second": prices.fillna(0) * 0 + [0, 1, 0]}
    weights = jk.walk_forward(strategies, prices, start=0, every=1).weights
    study = jk.walk_forward({"mixture": jk.mix(weights, prices)}, prices, start=0, every=1)
    assert_allclose(study.wealth()["mixture"].iloc[-1], (0.6 * 1.5 + 3) / 2)
