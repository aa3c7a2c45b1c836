import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from jaxkelly.core.moves import Moves

pytestmark = pytest.mark.usefixtures("x64")


def test_holdings_drift_and_rebalancing_trades_the_difference():
    targets, returns = np.full((3, 2), 0.5), np.array([[0.1, -0.1], [0, 0], [0, 0]])
    ledger = jk.run_ledger(targets, returns, np.array([True, False, True]))
    assert_allclose(ledger.holdings, [[0.5, 0.5], [0.55, 0.45], [0.5, 0.5]])
    assert_allclose(ledger.turnover, [1, 0, 0.1])
    assert_allclose(np.exp(ledger.log_growth(10)), [0.999, 1, 0.9999])


def test_a_ruined_portfolio_has_no_wealth_and_no_nan():
    ledger = jk.run_ledger(np.array([[1.0, 0], [0, 1]]), np.array([[-1.0, 0], [0, 0.5]]))
    assert np.exp(np.cumsum(ledger.log_growth(10))).tolist() == [0, 0]


def test_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    logits, direction, returns = rng.normal(size=(3, 12, 3)) * np.array([1, 1, 0.05])[:, None, None]

    def log_wealth(step):
        targets = jax.vmap(jk.allocate)(logits + step * direction)
        return jk.run_ledger(targets, returns, np.arange(12) % 3 == 1).log_growth(50).sum()

    assert_allclose(jax.grad(log_wealth)(0.0), (log_wealth(1e-6) - log_wealth(-1e-6)) / 2e-6, rtol=1e-7)


@pytest.mark.parametrize(("weights", "expected"), [([0.5, 0], 1.05), ([2, 0], 1.2), ([0.5, -0.5], 1.1), ([0, 0], 1)])
def test_the_remainder_of_the_weights_is_cash(weights, expected):
    assert_allclose(jk.run_ledger(np.array([weights]), np.array([[0.1, -0.1]])).growth, [expected])


@pytest.mark.parametrize("seed", range(10))
def test_long_short_wealth_equals_a_share_count(seed):
    rng = np.random.default_rng(seed)
    targets, returns, trades = rng.normal(0, 0.7, (40, 4)), rng.normal(0, 0.02, (40, 4)), rng.random(40) < 0.3
    prices = np.cumulative_prod(1 + returns, axis=0, include_initial=True)
    shares, cash, expected = np.zeros(4), 1.0, []
    for row in range(40):
        if trades[row]:
            purchases = targets[row] * (cash + shares @ prices[row]) / prices[row] - shares
            shares, cash = shares + purchases, cash - purchases @ prices[row]
        expected.append(cash + shares @ prices[row + 1])
    assert_allclose(np.cumprod(jax.jit(jk.run_ledger)(targets, returns, trades).growth), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ([0.5, 0, 0], [0.5, 0, 0]),
        ([1, -1, 0], [1, -1, 0]),
        ([0.3, 0.2, 0.1], [0.36, 0.24, 0]),
        ([1, -0.25, -0.5], [1, -0.75, 0]),
        ([0.5, 0.5, -1], [0.5, 0.5, 0]),
        ([0, 0, 0.5], [0.25, 0.25, 0]),
        ([0, 0, 0], [0, 0, 0]),
        ([0.5, 0.5, np.nan], [0.5, 0.5, 0]),
    ],
)
def test_weight_on_an_untradable_asset_goes_to_assets_of_the_same_sign(target, expected):
    ledger = jk.run_ledger(np.array([target], float), np.zeros((1, 3)), tradable=np.array([[True, True, False]]))
    assert_allclose(ledger.holdings, [expected])


def test_a_halted_position_counts_toward_the_exposure_of_its_side():
    targets, halted = np.array([[0.25, 0.25, -0.5], [0.1, 0.4, -0.2]]), np.array([[0, 0, 0], [0, 1, 0]], bool)
    assert_allclose(jk.run_ledger(targets, np.zeros((2, 3)), halted=halted).holdings[1], [0.25, 0.25, -0.2])


def test_a_partial_move_keeps_the_cash_that_its_targets_request():
    ledger = jk.run_ledger(np.array([[0.5, 0], [0.5, 0], [0, 0.2]]), np.zeros((3, 2)), moves=Moves(0.5))
    assert_allclose(ledger.holdings, [[0.5, 0], [0.5, 0], [0.25, 0.1]])


@pytest.mark.parametrize(
    ("weights", "returns"), [([3, 0, 0], [-0.5, 0, 0]), ([-1, 0, 0], [2, 0, 0]), ([0.6, 0.3, 0.1], [-1, -1, -1])]
)
def test_wealth_of_zero_or_less_is_ruin(weights, returns):
    ledger = jk.run_ledger(np.array([weights] * 2, float), np.array([returns, [0.1] * 3]))
    assert np.exp(np.cumsum(ledger.log_growth(10))).tolist() == [0, 0]


def test_a_near_total_loss_keeps_its_precision():
    ledger = jk.run_ledger(np.tile([0.6, 0.3, 0.1], (30, 1)), np.full((30, 3), -0.9), np.arange(30) == 0)
    assert_allclose(ledger.growth, 0.1, rtol=1e-12)


@pytest.mark.parametrize("weights", [[0.5, 0.5], [1.0, 0.0], [0.0, 0.0], [2.0, -0.5]])
@pytest.mark.parametrize("tradable", [None, np.ones((1, 2), bool)])
def test_the_gradient_of_growth_in_the_weights_is_the_returns(weights, tradable):
    returns = np.array([[0.1, -0.2]])
    gradient = jax.grad(lambda targets: jk.run_ledger(targets, returns, tradable=tradable).growth[0])
    assert_allclose(gradient(np.array([weights])), returns)


def test_gradients_equal_finite_differences_under_a_cap():
    rng = np.random.default_rng(0)
    targets, returns = rng.dirichlet(np.full(4, 2), 12), rng.normal(0, 0.05, (12, 4))
    direction, halted = rng.normal(size=(12, 4)), rng.random((12, 4)) < 0.1

    @jax.jit
    def compute_log_wealth(step):
        ledger = jk.run_ledger(targets + step * direction, returns, halted=halted, moves=Moves(0.7, 0.4))
        return ledger.log_growth(50).sum()

    expected = (compute_log_wealth(1e-6) - compute_log_wealth(-1e-6)) / 2e-6
    assert_allclose(jax.grad(compute_log_wealth)(0.0), expected, rtol=1e-6)


@pytest.mark.parametrize("sum_error", [0, 1e-7, -3e-6, 5e-5])
def test_float32_rounding_in_the_weights_does_not_compound(sum_error):
    returns = np.random.default_rng(0).normal(0, 0.01, (6000, 36))
    weights = np.full((6000, 36), (1 + sum_error) / 36)
    with jax.enable_x64(False):
        log_wealth = jk.run_ledger(weights.astype(np.float32), returns.astype(np.float32)).log_growth().sum()
    assert_allclose(log_wealth, np.log1p((weights * returns).sum(axis=1)).sum(), atol=3e-5)


def test_float32_wealth_of_ons_on_nyse(reference_data):
    returns, rule = pd.read_csv(reference_data / "olps" / "nyse_o.csv.gz").to_numpy(np.float32), jk.ONS()
    with jax.enable_x64(False):
        weights, _ = jk.play(rule, rule.init(36), returns)
        assert np.exp(jk.run_ledger(weights[:-1], returns).log_growth().sum()) == pytest.approx(109.19, abs=0.01)
