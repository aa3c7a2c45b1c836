"""Anchors by name, caps and partial moves in a walk-forward."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.core.moves import Moves
from jaxkelly.interop.sklearn import KellyEstimator
from tests.support import dated, random_prices

PRICES = random_prices(200).rename(columns={"C": "Cash"})


def study_of(prices=PRICES, delay=0, **settings):
    learner = jk.Fractional(jk.EqualWeight(), **settings)
    return jk.walk_forward({"it": learner}, prices, prices, start=100, every=10, delay=delay)


def test_an_anchor_is_found_by_name():
    assert_allclose(study_of(anchor="cash").weights["it"], [[1 / 6, 1 / 6, 2 / 3]] * 10)
    assert_allclose(study_of(fraction=0, anchor={"B": 0.4, "A": 0.6}).weights["it"], [[0.6, 0.4, 0]] * 10)


def test_each_trade_goes_part_of_the_way_from_the_drifted_holdings():
    study, held, closes = study_of(pace=0.25), [np.full(3, 1 / 3)], PRICES.to_numpy()[100::10]
    traded = [1.0]
    for growth in closes[1:] / closes[:-1]:
        drifted = held[-1] * growth / (held[-1] @ growth)
        held.append(0.75 * drifted + 0.25 / 3)
        traded.append(0.25 * np.abs(drifted - 1 / 3).sum())
    assert_allclose(study.weights["it"], held, rtol=1e-12)
    assert_allclose(study.turnover()["it"], traded, rtol=1e-10)


def test_a_delayed_partial_move_needs_no_later_price():
    changed = PRICES.copy()
    changed.iloc[151:, 0] *= 2
    ours, theirs = (study_of(prices, delay=3, pace=0.25).weights["it"].to_numpy() for prices in (PRICES, changed))
    assert_array_equal(ours[:6], theirs[:6])
    assert theirs[6, 0] > ours[6, 0] + 0.05


def test_a_slow_pace_still_meets_the_cap():
    soaring = PRICES.assign(A=PRICES["A"] * 1.02 ** np.arange(200))
    assert study_of(soaring, pace=0.05).weights["it"].max().max() > 0.5
    assert_allclose(study_of(soaring, pace=0.05, cap=0.4).weights["it"].max().max(), 0.4)


def test_partial_moves_carry_a_halted_position_and_reinvest_a_settled_one():
    gone = PRICES.copy()
    gone.iloc[118:, 0] = np.nan
    weights = jk.walk_forward(
        {"it": jk.Fractional(jk.EqualWeight(), pace=0.5)}, gone, PRICES, start=100, every=10, settle_after=15
    ).weights["it"]
    assert_allclose(weights.sum(axis=1), 1)
    assert (weights["A"].iloc[:4] > 0.25).all()
    assert_allclose(weights.iloc[4:], [[0, 0.5, 0.5]] * 6, atol=0.04)


def test_a_cap_that_the_tradable_assets_cannot_meet_is_refused_with_its_date():
    gone = PRICES.copy()
    gone.iloc[165:, 0] = np.nan
    with pytest.raises(jk.InputError, match=r"needs at least 3 assets, and at 2015-08-27 only 2 .* to 0\.5 or more"):
        study_of(gone, cap=0.4)


def test_the_ledger_is_differentiable_in_the_pace(x64):
    rng = np.random.default_rng(0)
    targets, returns = rng.dirichlet(np.ones(3), 12), rng.normal(0, 0.05, (12, 3))

    @jax.jit
    def growth(pace):
        return jk.run_ledger(targets, returns, moves=Moves(pace)).log_growth(10).sum()

    assert_allclose(jax.grad(growth)(0.3), (growth(0.3 + 1e-6) - growth(0.3 - 1e-6)) / 2e-6, rtol=1e-6)


def test_a_fitted_model_finds_its_anchor_by_name_and_refuses_a_mask_that_breaks_its_cap():
    model = jk.fit(jk.Fractional(jk.EqualWeight(), 0.1, "cash", cap=0.5), PRICES, PRICES * 0)
    assert_allclose(model.predict(PRICES.iloc[0]), [0.25, 0.25, 0.5])
    with pytest.raises(jk.InputError, match="needs at least 2 assets, and at 2015-01-01 only 1"):
        model.predict(PRICES[:1], np.array([[True, False, False]]))


def test_an_ablation_keeps_the_pace():
    learner = jk.Fractional(jk.EqualWeight(), anchor="cash")
    table = jk.ablate(learner, PRICES, {"pace": [0.25, 1.0]}, PRICES, cost_bps=0, start=100, every=10).table
    assert_allclose(table["turnover"].min(), study_of(anchor="cash", pace=0.25).summary()["turnover"])


def test_every_way_to_fit_finds_an_anchor_by_name():
    learner, returns = jk.Fractional(jk.EqualWeight(), 0.0, "cash"), PRICES.pct_change().dropna()
    assert_allclose(jk.fit_latest(learner, PRICES, PRICES).predict(PRICES.iloc[-1]), [0, 0, 1])
    assert_allclose(KellyEstimator(learner).fit(returns, returns).predict(returns[:1]), [[0, 0, 1]])
    assert_allclose(jk.held_out_growth(learner, returns, returns, horizon=1), np.log1p(returns.iloc[:, 2]), atol=1e-12)


def test_a_delayed_trade_meets_the_cap_when_another_asset_has_halted(tmp_path):
    prices = dated([[1, 1, 1, 1], [1, 1, 1, np.nan], [2, 1, 1, 1], [2, 1, 1, 1]], "ABCD")
    learner = jk.Fractional(jk.EqualWeight(), 0.0, [0.4, 0.2, 0.2, 0.2], cap=0.4)
    study = jk.walk_forward({"capped": learner}, prices, prices, start=0, horizon=1, every=2, delay=1)
    study.save(tmp_path / "study.jk")
    for result in (study, jk.load(tmp_path / "study.jk")):
        assert_allclose(result.wealth()["capped"], [1, 1, 1.4, 1.4], atol=1e-5)


@pytest.mark.parametrize(
    "learner",
    [
        jk.Fractional(jk.Fractional(jk.EqualWeight(), cap=0.4), pace=0.05),
        jk.Fractional(jk.Fractional(jk.EqualWeight(), cap=0.4, pace=0.05)),
        jk.Fractional(jk.Committee(jk.Fractional(jk.EqualWeight(), cap=0.4), size=2), cap=0.9, pace=0.05),
        jk.Fractional(jk.Fractional(jk.EqualWeight(), cap=0.4), 1.0, "cash", pace=0.05),
    ],
)
def test_an_inner_cap_bounds_the_trades_of_an_outer_fractional(learner):
    prices = PRICES.assign(A=PRICES["A"] * 1.02 ** np.arange(200))
    study = jk.walk_forward({"nested": learner}, prices, prices, start=100, every=10)
    assert_allclose(study.weights["nested"].max().max(), 0.4)
