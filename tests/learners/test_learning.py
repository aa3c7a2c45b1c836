"""Learners reach optima that are known in closed form."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize

import jaxkelly as jk
from tests.support import MeanVariance, training_rows

STATES = np.array([[-1.0], [1.0]])
FLEXIBLE = {"trees": jk.KellyBoost, "mlp": jk.MLP}


def two_state_rows(outcomes, counts):
    """Each outcome's returns, repeated as often as `counts[state]` says."""
    features = np.repeat(STATES, np.sum(counts, axis=1), axis=0)
    return features, np.vstack([np.repeat(outcomes, of_state, axis=0) for of_state in counts])


@pytest.mark.parametrize("kind", FLEXIBLE.values(), ids=FLEXIBLE)
def test_a_horse_race_is_bet_in_proportion_to_its_probabilities(kind):
    counts = np.array([[250, 150, 100], [50, 150, 300]])
    model = jk.fit(kind(), *two_state_rows(np.diag([2.5, 3, 6]) - 1, counts))
    assert_allclose(model.predict(STATES), counts / 500, atol=0.01)


@pytest.mark.parametrize("kind", FLEXIBLE.values(), ids=FLEXIBLE)
def test_a_planted_signal_earns_most_of_the_optimal_growth_out_of_sample(kind):
    def sample(n_rows, seed):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(n_rows, 3))
        return features, np.where(features[:, 0] > 0, 0.7, 0.45), rng.random(n_rows)

    features, chance, luck = sample(12_000, seed=0)
    model = jk.fit(kind(), features, np.column_stack([np.where(luck < chance, 0.5, -0.5), 0 * luck]))
    features, chance, _ = sample(2000, seed=1)

    def growth(stake):
        return np.mean(chance * np.log1p(stake / 2) + (1 - chance) * np.log1p(-stake / 2))

    best, constant = growth(np.clip(2 * (2 * chance - 1), 0, 1)), growth(2 * (2 * chance.mean() - 1))
    assert growth(model.predict(features)[:, 0]) - constant > 0.85 * (best - constant)


@pytest.mark.parametrize("kind", [*FLEXIBLE.values(), jk.ConstantKelly], ids=[*FLEXIBLE, "constant"])
@pytest.mark.parametrize(
    ("loss", "stake"),
    [
        (MeanVariance(2.0), 0.2 / 2),  # E[y] / (aversion E[y^2])
        (jk.CRRA(2.0), (1.5**0.5 - 1) / (1.5**0.5 + 1)),
        (jk.ArgmaxCrossEntropy(), 0.6),
    ],
    ids=["own", "crra", "argmax"],
)
def test_any_loss_reaches_its_own_optimum_on_a_coin(kind, loss, stake):
    rows = two_state_rows(np.array([[1.0, 0], [-1, 0]]), [[300, 200], [300, 200]])
    with pytest.warns(jk.FitWarning) if kind is jk.KellyBoost else np.errstate():
        model = jk.fit(kind(loss), *rows)
    assert_allclose(model.predict(STATES)[:, 0], stake, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_constant_kelly_equals_a_general_solver(seed):
    returns = np.random.default_rng(seed).normal(0.002, 0.1, (300, 6))
    peer = minimize(
        lambda weights: -np.log1p(returns @ weights).mean(),
        np.full(6, 1 / 6),
        method="SLSQP",
        bounds=[(0, 1)] * 6,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-15},
    )
    assert_allclose(jk.fit(jk.ConstantKelly(), returns, returns).predict(returns[:1])[0], peer.x, atol=1e-5)


def test_constant_kelly_is_optimal_with_duplicate_assets_and_a_huge_gain():
    returns = np.random.default_rng(0).normal(0, 0.1, (300, 6))
    returns[:, 1], returns[7, 2], returns[9, 2] = returns[:, 0], 1e6, -1
    weights = jk.fit(jk.ConstantKelly(), returns, returns).predict(returns[:1])[0]
    # At the optimum no asset's wealth ratio to the portfolio exceeds 1 on average.
    assert ((1 + returns) / (1 + returns @ weights)[:, None]).mean(axis=0).max() < 1 + 1e-7


def test_constant_weights_under_a_loss_with_a_kink_come_close_to_the_linear_programme():
    class Downside(jk.Loss):
        def __call__(self, logits, returns):
            earned = jk.allocate(logits) @ returns
            return jnp.maximum(-earned, 0) - earned

    returns = np.random.default_rng(0).normal(0.005, 0.05, (500, 5))
    costs, shortfalls = np.r_[-returns.mean(axis=0), np.full(500, 1 / 500)], -np.hstack([returns, np.eye(500)])
    peer = linprog(costs, shortfalls, np.zeros(500), [[1] * 5 + [0] * 500], [1])
    earned = returns @ jk.fit(jk.ConstantKelly(Downside()), returns, returns).predict(returns[:1])[0]
    assert_allclose(np.mean(np.maximum(-earned, 0) - earned), peer.fun, atol=1e-5)


def test_two_stage_holds_the_forecast_mean_over_the_variance():
    features, returns = two_state_rows(np.array([[0.5, 0], [-0.5, 0]]), [[200, 300], [300, 200]])
    order = np.random.default_rng(0).permutation(1000)
    model = jk.fit(jk.TwoStage(covariance_window=400), features[order], returns[order])
    assert_allclose(model.predict(STATES)[:, 0], [0, 0.1 / returns[order][-400:, 0].var()], atol=1e-4)


def test_the_mlps_scaler_uses_the_weighted_training_rows():
    features, returns = training_rows()
    features[:, 1], weight = 7.0, np.arange(len(features)) % 3
    scaler = jk.fit(jk.MLP(n_steps=0), features, returns, row_weight=weight).policy.scaler
    repeated = np.repeat(features, weight, axis=0)
    assert_allclose(scaler.mean, np.nanmean(repeated, axis=0), atol=1e-5)
    assert_allclose(scaler.scale, np.nanstd(repeated, axis=0), rtol=1e-5)


def test_a_committee_averages_members_that_each_lack_one_interior_row():
    features, returns = training_rows(n_rows=6)
    committee = jk.fit(jk.Committee(jk.ConstantKelly(), size=4), features, 8 * returns)
    assert sorted(committee.policy.left_out) == [1, 2, 3, 4]
    members = [
        jk.fit(jk.ConstantKelly(), np.delete(features, row, 0), np.delete(8 * returns, row, 0)).predict(features)
        for row in range(1, 5)
    ]
    assert np.ptp(members, axis=0).max() > 0.01
    assert_allclose(committee.predict(features), np.mean(members, axis=0), atol=1e-8)
