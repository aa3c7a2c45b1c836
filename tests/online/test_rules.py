"""What holds for every rule, and each against a plain loop or a published value."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.core.simplex import solve_qp
from tests.support import dated

RULES = {
    "ons": jk.ONS(eta=0.1),
    "eg": jk.EG(0.5),
    "pamr": jk.PAMR(),
    "olmar": jk.OLMAR(),
    "anticor": jk.Anticor(4),
    "kt": jk.KT(),
    "hold": jk.BuyAndHold(),
    "constant": jk.ConstantRebalanced(),
    "universal": jk.Universal(n_samples=400),
    "mixture": jk.Mixture([jk.EG(0.1), jk.BuyAndHold(), jk.EG(3.0)]),
}
RETURNS = np.random.default_rng(0).normal(0, 0.05, (50, 4))
LATE = np.column_stack([RETURNS, np.where(np.arange(50) < 25, np.nan, RETURNS[::-1, 0])])
every_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


@every_rule
def test_weights_rebuild_the_wealth_and_ignore_later_rows(rule):
    run = jk.run_online(rule, RETURNS)
    assert_allclose(np.log1p((run.weights * RETURNS).sum(axis=1)).sum(), run.log_wealth)
    assert_allclose(run.log_growth().sum(), run.log_wealth)
    for row in (0, 20, 32, 49):
        altered = np.vstack([RETURNS[:row], 3 * np.abs(RETURNS[row:])])
        assert_array_equal(jk.run_online(rule, altered).weights[: row + 1], run.weights[: row + 1])


@every_rule
def test_equal_returns_leave_the_weights_alone(rule):
    assert_allclose(jk.run_online(rule, np.tile(RETURNS[:, :1], 4)).weights, 0.25, atol=1e-12)


@every_rule
def test_a_total_loss_and_a_huge_gain_are_survived(rule):
    returns = RETURNS.copy()
    returns[0, 0], returns[30, 1] = -1, 1e9
    assert np.isfinite(jk.run_online(rule, returns).log_wealth)


@every_rule
def test_a_late_listing_changes_nothing_before_it_and_can_be_bought(rule):
    weights = jk.run_online(rule, LATE).weights
    assert not weights[:25, 4].any()
    assert weights[25:, 4].max() > 0.05
    if not isinstance(rule, jk.Universal | jk.KT):  # Their priors span all the columns.
        assert_allclose(weights[:25, :4], jk.run_online(rule, RETURNS).weights[:25], atol=1e-10)


def test_a_rule_with_three_methods_needs_nothing_for_gaps():
    class FollowTheWinner(jk.OnlineRule):
        def init(self, n_assets):
            return jax.numpy.zeros(n_assets)

        def weights(self, state):
            return jax.nn.softmax(state)

        def update(self, state, returns):
            return state + jax.numpy.log1p(returns)

    assert_allclose(jk.run_online(FollowTheWinner(), LATE).weights, jk.run_online(RULES["hold"], LATE).weights)


def test_the_mixture_ends_with_the_mean_wealth_of_its_members():
    wealth = [np.exp(jk.run_online(rule, LATE).log_wealth) for rule in RULES["mixture"].rules]
    assert_allclose(np.exp(jk.run_online(RULES["mixture"], LATE).log_wealth), np.mean(wealth))


def test_blocks_of_the_universal_portfolio_equal_its_definition():
    run = jk.run_online(RULES["universal"], RETURNS)
    samples = run.state.portfolios
    wealth = np.cumprod(np.vstack([np.ones(400), (1 + RETURNS) @ samples.T]), axis=0)
    assert_allclose(np.vstack([run.weights, run.next_weights]), wealth @ samples / wealth.sum(axis=1, keepdims=True))
    assert_allclose(run.effective_sample_size, wealth[-1].sum() ** 2 / (wealth[-1] ** 2).sum())


@pytest.mark.parametrize(("prior", "moment"), [("uniform", 2 / 20), ("jeffreys", 0.75 / 6)])
def test_samples_follow_the_prior(prior, moment, x64):
    samples = np.asarray(jk.Universal(prior, n_samples=100_000).init(4).portfolios)
    assert_allclose((samples**2).mean(), moment, rtol=0.01)


def test_anticor_equals_a_plain_loop():
    logs, weights, expected = np.log1p(RETURNS), np.full(4, 0.25), []
    for seen in range(1, 51):
        expected.append(weights.copy())
        if seen < 8:
            continue
        before, last = logs[seen - 8 : seen - 4], logs[seen - 4 : seen]
        m, claims = np.corrcoef(before.T, last.T)[:4, 4:], np.zeros((4, 4))
        for i, j in np.ndindex(4, 4):
            if last[:, i].mean() > last[:, j].mean() and m[i, j] > 0:
                claims[i, j] = m[i, j] + max(0, -m[i, i]) + max(0, -m[j, j])
        moved = np.array([w * row / (row.sum() or 1) for w, row in zip(weights, claims, strict=True)])
        weights = weights + moved.sum(axis=0) - moved.sum(axis=1)
    assert_allclose(jk.run_online(RULES["anticor"], RETURNS).weights, expected, atol=1e-12)


@pytest.mark.parametrize(("delta", "eta", "spread"), [(0.125, 0.0, 0.3), (1.0, 0.1, 1.5), (30.0, 0.0, 1.0)])
def test_ons_does_not_drift_from_a_fresh_solve_of_its_projection(delta, eta, spread, x64):
    returns = np.expm1(np.random.default_rng(1).normal(0, spread, (20_000, 6)))
    run = jk.run_online(jk.ONS(delta, 1.0, eta), returns)
    g = (1 + returns) / (run.weights * (1 + returns)).sum(axis=1, keepdims=True)
    fresh = jax.jit(solve_qp)(np.eye(6) + g.T @ g, 2 * delta * g.sum(axis=0))
    assert_allclose(run.next_weights, (1 - eta) * np.asarray(fresh) + eta / 6, atol=1e-9)


def test_ons_moves_on_when_all_that_it_holds_leaves():
    returns = np.tile([0.0, 0, 0, -0.5, 0], (50, 1))
    returns[0, 4], returns[30:, 3] = np.nan, np.nan
    run = jk.run_online(jk.ONS(), returns, settle_after=1)
    assert_allclose(run.weights[29], [0, 0, 0, 1, 0], atol=1e-12)
    assert run.next_weights[3] == 0
    assert_allclose(run.next_weights[:3], run.next_weights[0])


def test_a_halted_position_is_carried_and_its_move_is_booked_when_prices_resume():
    run = jk.run_online(jk.ConstantRebalanced(), dated([[0, 0], [0, np.nan], [1, np.nan], [0, np.nan], [0, 0.2]]))
    assert_allclose(run.weights.iloc[3], [2 / 3, 1 / 3])
    assert_allclose(np.exp(run.log_wealth), 1 + 0.6)


def test_buy_and_hold_never_trades_around_a_halt():
    prices = dated([[1, 1], [1, 1], [2, np.nan], [3, np.nan], [3, 8], [1, 16]])
    returns = (prices / prices.ffill().shift() - 1)[1:]
    run, study = (
        jk.run_online(jk.BuyAndHold(), returns),
        jk.walk_forward({"it": jk.BuyAndHold()}, prices, None, 0, 1, 2),
    )
    assert_allclose([np.exp(run.log_wealth), study.wealth()["it"].iloc[-1]], (1 + 16) / 2)
    assert_allclose(run.turnover()[1:], 0, atol=1e-15)
    assert_allclose(jk.run_online(jk.ConstantRebalanced(), returns[:3]).next_weights, [0.75, 0.25])


def test_the_best_asset_earns_the_move_across_a_gap_whether_or_not_it_was_settled():
    returns = np.array([[0.1, 0], [0, np.nan], [0, np.nan], [0, 9]])
    assert_allclose([jk.best_asset(returns, settle_after=n).log_wealth for n in (2, 3)], np.log([10, 10]))


CLASSIC = {
    "hold": (jk.BuyAndHold(), 14.4973, 1.3416, 0.9064, 0.7644),
    "constant": (jk.ConstantRebalanced(), 27.0752, 1.6487, 0.9268, 0.8127),
    "eg": (jk.EG(), 27.0949, 1.6333, 0.9260, 0.8100),
    "pamr": (jk.PAMR(), 5.13843e15, 5.09488, 15.232, 0.68005),
    "olmar": (jk.OLMAR(), 7.21492e16, 15.9435, 14.9353, 2.53723),
    "best asset": (jk.best_asset, 54.1404, 3.7792, 1.5040, 1.1884),
    "best constant": (jk.best_constant, 250.5971, 4.0686, 1.5057, 1.2399),
}


@pytest.mark.parametrize(("column", "name"), list(enumerate(["nyse_o", "sp500", "msci", "djia"], 1)))
def test_wealth_on_the_classic_data_sets(reference_data, column, name):
    returns = pd.read_csv(reference_data / "olps" / f"{name}.csv.gz")
    for what, row in CLASSIC.items():
        result = jk.run_online(row[0], returns) if isinstance(row[0], jk.OnlineRule) else row[0](returns)
        assert np.exp(result.log_wealth) == pytest.approx(row[column], rel=1e-6, abs=5e-5), what


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jk.ConstantRebalanced([0.5, 0.6]), "sum to 1"),
        (lambda: jk.BuyAndHold(pd.Series([0.5, 0.5])), "lose these labels"),
        (lambda: jk.run_online(jk.BuyAndHold([0.5, 0.5]), RETURNS), "2 weights for 4 assets"),
        (lambda: jk.run_online(jk.KT(), RETURNS[:, 0]), "c and -c"),
        (lambda: jk.run_online(jk.Universal(n_samples=10**9), RETURNS), "past the limit"),
        (lambda: jk.Mixture([]), "at least one"),
        (lambda: jk.Mixture([jk.EqualWeight()]), "must be a jk.OnlineRule"),
        (lambda: jk.ONS.guaranteed(4), "either alpha or n_rows"),
        (lambda: jk.ONS.guaranteed(400, n_rows=10), "too few"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(jk.InputError, match=message):
        make()


@pytest.mark.parametrize("name", ["ons", "universal", "olmar"])
def test_the_pure_scan_runs_in_float32_too(name):
    rule = RULES[name]
    weights, _ = jk.play(rule, rule.init(4), RETURNS.astype(np.float32))
    assert weights.dtype == np.float32
    assert_allclose(weights[:-1], jk.run_online(rule, RETURNS).weights, atol=1e-3)


def test_wealth_is_differentiable_in_a_setting(x64):
    def log_wealth(rule):
        return jax.numpy.log1p((jk.play(rule, rule.init(4), RETURNS)[0][:-1] * RETURNS).sum(axis=1)).sum()

    higher, lower = (jk.run_online(jk.EG(0.5 + step), RETURNS).log_wealth for step in (1e-4, -1e-4))
    assert_allclose(jax.jit(jax.grad(log_wealth))(jk.EG(0.5)).eta, (higher - lower) / 2e-4, rtol=1e-6)
