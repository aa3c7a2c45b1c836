"""Late listings, halts and delistings. Expected wealth is worked out by hand, in shares and prices."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.data.universe import Universe, forward_returns
from jaxkelly.losses.base import Masked
from tests.support import LEARNERS, MeanVariance, dated, random_prices

NA = np.nan
STRATEGIES = {**LEARNERS, "ons": jk.ONS()}


def equal_weight(prices, **settings):
    return jk.walk_forward({"it": jk.EqualWeight()}, dated(prices), start=0, horizon=1, **settings)


def test_a_halted_position_is_carried_and_its_move_booked_when_prices_resume():
    study = equal_weight([[1, 1], [1, 1], [2, NA], [3, NA], [3, NA], [3, 4], [3, 4]], every=1)
    assert_allclose(study.wealth()["it"], [1, 1, 1.5, 2, 2, 3.5, 3.5])
    assert_allclose(study.turnover()["it"], [1, 0, 0, 0, 0, 1 / 7], atol=1e-15)
    assert_allclose(study.weights["it"]["B"], [0.5, 0.5, 1 / 3, 0.25, 0.25, 0.5, 0.5])


def test_a_settled_position_books_the_difference_in_cash_when_it_is_priced_again():
    prices = [[1, 1], [1, 3], [1, NA], [1, NA], [1, 9], [2, 18], [2, 18], [2, 36]]
    study = equal_weight(prices, every=6, settle_after=2)
    assert_allclose(study.wealth()["it"], [1, 2, 2, 2, 5, 5.5, 5.5, 8.25])
    assert_allclose(study.turnover()["it"], [1, (0.5 - 1 / 5.5) + 0.5])
    assert_allclose(equal_weight(prices, every=6, settle_after=3).wealth()["it"].iloc[4], 5)


def test_by_default_the_tenth_row_without_a_price_settles():
    weights = equal_weight([[1, 1], *[[1, NA]] * 12], every=1).weights["it"]["B"]
    assert_array_equal(weights, [0.5] * 10 + [0] * 3)


def test_a_date_without_any_price_trades_nothing():
    study = equal_weight([[1, 1], [3, 1], [NA, NA], [3, 2]], every=2)
    assert_allclose(study.wealth()["it"], [1, 2, 2, 2.5])
    assert_allclose(study.weights["it"].iloc[1], [0.75, 0.25])


def test_a_delayed_trade_skips_an_asset_that_has_halted_since_the_decision():
    assert_allclose(equal_weight([[1, 1], [1, NA], [2, 5]], every=5, delay=1).wealth()["it"], [1, 1, 2])


def test_labels_use_the_last_price_and_stop_at_the_first_price_after_a_settlement():
    prices = np.array([[NA, 1, 2, NA, NA, 7, 0, 0, 0, 0]]).T
    assert_allclose(forward_returns(prices, 2, settle_after=2)[:, 0], [NA, 1, 0, NA, NA, -1, NA, NA])
    assert_allclose(forward_returns(prices, 4, settle_after=2)[:3, 0], [NA, 6, 2.5])
    assert_allclose(forward_returns(prices, 4, settle_after=3)[:3, 0], [NA, 6, -1])


def test_a_missing_return_is_not_known_before_its_period_ends():
    universe = Universe.of_returns(np.array([[NA, 0.1, NA, NA, 0.2]]).T)
    assert universe.tradable[:, 0].tolist() == [False, True, True, False, False, True]
    assert universe.halted[:, 0].tolist() == [False, False, False, True, True, False]


@pytest.fixture(scope="module")
def changing():
    prices = random_prices()
    prices.iloc[:330, 0] = prices.iloc[360:, 1] = prices.iloc[200:203, 2] = NA
    prices.iloc[100] = NA
    return prices, jk.walk_forward(STRATEGIES, prices, start=300)


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_holds_only_what_is_listed(changing, name):
    prices, study = changing
    weights = study.weights[name].to_numpy()  # on rows 300, 321, 342, 363, 384 and 405
    assert_allclose(weights.sum(axis=1), 1)
    assert not weights[:2, 0].any()
    assert not weights[4:, 1].any()
    assert weights[2:, 0].any() or name in ("constant-kelly", "two-stage")  # These two may want none of it.
    shares = weights[:-1] / prices.ffill().bfill().to_numpy()[300:405:21]
    rebuilt = (shares * prices.ffill().fillna(0).to_numpy()[321::21]).sum(axis=1).prod()
    assert_allclose(study.wealth()[name].iloc[105], rebuilt, rtol=1e-12)


def test_no_decision_knows_whether_a_halt_will_end(changing):
    prices, study = changing
    resumed = prices.copy()
    resumed.iloc[364:, 1] = 500.0
    other = jk.walk_forward(STRATEGIES, resumed, start=300)
    for name in STRATEGIES:
        pd.testing.assert_frame_equal(other.weights[name][:4], study.weights[name][:4], check_exact=True)
    pd.testing.assert_frame_equal(other.wealth(10)[:64], study.wealth(10)[:64], check_exact=True)


@pytest.mark.parametrize("name", ["equal-weight", "constant-kelly", "kellyboost", "two-stage", "ons"])
def test_an_asset_that_has_not_listed_changes_nothing(changing, name):
    prices, study = changing
    features = jk.features.standard(prices)
    without = jk.walk_forward({name: STRATEGIES[name]}, prices.iloc[:330, 1:], features[:330], start=300)
    assert_allclose(without.weights[name], study.weights[name].iloc[:2, 1:], atol=1e-5)


def test_a_model_predicts_among_the_tradable_assets(changing):
    prices, _ = changing
    features, labels = jk.features.standard(prices), (prices.shift(-20) / prices - 1).dropna(how="all")
    model = jk.fit(LEARNERS["tree-argmax"], features, labels)
    kept = model.predict(features[-5:])[["A", "C"]]
    assert_allclose(model.predict(features[-5:], prices > 0)[["A", "C"]], kept.div(kept.sum(axis=1), axis=0), rtol=1e-6)
    with pytest.raises(jk.InputError, match="No asset is tradable at 2015-05-21"):
        model.predict(features, prices > 0)


@pytest.mark.parametrize("loss", [jk.LogGrowth(), jk.CRRA(), jk.ArgmaxCrossEntropy(), MeanVariance()], ids=type)
def test_a_masked_asset_has_zero_derivatives_and_leaves_the_others_as_without_it(loss, x64):
    logits, returns, kept = np.array([0.3, 2.0, -0.1]), np.array([0.1, NA, -0.1]), [0, 2]
    gradient, hessian = np.zeros(3), np.zeros((3, 3))
    gradient[kept] = loss.gradient(logits[kept], returns[kept])
    hessian[np.ix_(kept, kept)] = loss.hessian(logits[kept], returns[kept])
    masked = Masked(loss)
    methods = [jax.grad(masked), masked.gradient, masked.hessian, masked.hessian_diagonal]
    found = jax.jit(lambda *row: [method(*row) for method in methods])(logits, returns)
    for ours, expected in zip(found, [gradient, gradient, hessian, hessian.diagonal()], strict=True):
        assert_allclose(ours, expected, rtol=1e-12)


def test_ledger_gradients_equal_finite_differences_through_a_halt_a_settlement_and_a_repricing(x64):
    prices = np.array([[1, 1, NA], [2, NA, NA], [1, NA, 1], [2, NA, 2], [3, 0.6, 1], [2, 0.9, 3]])
    universe = Universe.of_prices(prices, settle_after=2)
    masks = {"tradable": universe.tradable[:-1], "halted": universe.halted[:-1], "repriced": universe.repriced}
    rng = np.random.default_rng(0)
    # Rows with equal sums would trade nothing beside the halt, where turnover has no derivative.
    targets = rng.uniform(0.2, 0.5, (5, 3))

    @jax.jit
    def compute_log_wealth(targets, returns):
        return jk.run_ledger(targets, returns, **masks).log_growth(10).sum()

    gradients = jax.grad(compute_log_wealth, (0, 1))(targets, universe.returns)
    for direction in rng.normal(size=(3, 2, 5, 3)):
        higher, lower = (
            compute_log_wealth(targets + step * direction[0], universe.returns + step * direction[1])
            for step in (1e-6, -1e-6)
        )
        assert_allclose(np.vdot(gradients, direction), (higher - lower) / 2e-6, rtol=1e-6)
