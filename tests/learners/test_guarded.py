"""Guarded on markets whose answer is known. Most fits share one shape, and so one compilation."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.learners.bayes.forecast import Sample
from jaxkelly.learners.bayes.trust import weigh_evidence
from jaxkelly.learners.blocks import purge, time_blocks
from jaxkelly.learners.tilt import Tilt

N_ROWS = 3000


def market_of(signal="mixed", strength=0.3, **settings):
    return jk.synthetic.market(signal, strength, n_rows=N_ROWS + 1000, n_assets=4, n_features=6, **settings)


def fitted(market, change=lambda features, returns: None, n_labelled=N_ROWS, learner=None):
    """The horizon is left at 1, as a caller might, so the overlap has to be found in the labels."""
    features, returns = (table[:N_ROWS].copy() for table in market.training_rows(horizon=20))
    change(features, returns)
    return jk.fit(learner or jk.Guarded(), features, returns, row_weight=np.arange(N_ROWS) >= N_ROWS - n_labelled)


def later(market):
    return market.features.iloc[N_ROWS + 20 :: 21]


def share_of_oracle(market, weights):
    return 1 - market.regret(weights).mean() / market.regret(0 * weights + 0.25).mean()


@pytest.mark.parametrize("signal", ["linear", "threshold", "interaction"])
def test_it_finds_a_strong_signal_and_names_its_features(signal):
    model = fitted(market := market_of(signal))
    assert share_of_oracle(market, model.predict(later(market))) > 0.75
    assert model.policy.notes()["trust"] > 0.9
    assert "x0" in model.policy.explain(model.feature_names)


def test_it_loses_little_without_a_signal_though_not_told_the_horizon():
    edges = []
    for seed in range(8):
        model = fitted(market := market_of("none", seed=seed))
        weights = model.predict(later(market))
        edges.append(np.mean(market.regret(0 * weights + 0.25, cost_bps=10) - market.regret(weights, cost_bps=10)))
        assert 16 < model.policy.notes()["span"] < 24
    assert np.mean(edges) > -2e-4  # Plain trees lose about 1e-3.


def test_it_withdraws_from_a_signal_that_has_died():
    model = fitted(market_of(dies_at=2200))
    notes = model.policy.notes()
    assert notes["evidence"] > 2  # Over the whole window, the forecast did well.
    assert notes["trust"] < 0.05


def test_the_distance_that_it_reports_is_the_one_that_it_moves():
    model = fitted(market := market_of(strength=0.12))
    moved = (model.predict(market.features[:N_ROWS]) - 0.25).abs().sum(axis=1).mean() / 2
    assert moved > 0.2
    assert_allclose(model.policy.notes()["distance"], moved, atol=0.03)


def test_costs_that_would_eat_the_edge_keep_it_at_the_anchor():
    model = fitted(market := market_of(), learner=jk.Guarded(cost_bps=2000))
    assert model.policy.notes()["trust"] > 0.9
    assert_allclose(model.predict(later(market)), 0.25, atol=1e-12)


@pytest.mark.parametrize("n_labelled", [1, 150])
def test_a_short_history_gives_the_anchor_and_says_so(n_labelled):
    model = fitted(market := market_of(strength=1.0), n_labelled=n_labelled)
    assert_allclose(model.predict(later(market)), 0.25, atol=1e-12)
    assert "stays at its anchor" in model.policy.explain(model.feature_names)


def test_gaps_and_useless_features_do_not_hide_the_signal():
    def spoil(features, returns):
        returns.iloc[:1000, 0] = np.nan
        features.iloc[:300, 0], features["x4"], features["x5"] = np.nan, np.nan, 1.0
        features["x1"] = 1e20 * np.exp(3 * features["x1"])

    model, features = fitted(market := market_of(), spoil), later(market)
    features = features.assign(x1=1e20 * np.exp(3 * features["x1"]))
    assert share_of_oracle(market, model.predict(features)) > 0.75
    tradable = pd.DataFrame(True, features.index, market.prices.columns).assign(asset0=False)
    assert_array_equal(model.predict(features, tradable)["asset0"], 0)


def test_returns_that_never_differ_give_the_anchor():
    def flatten(features, returns):
        returns.iloc[:] = 0.01

    assert_allclose(fitted(market := market_of(), flatten).predict(later(market)), 0.25, atol=1e-12)


def test_it_is_saved_with_its_explanation(tmp_path):
    model = fitted(market := market_of())
    model.save(tmp_path / "guarded.jk")
    loaded = jk.load(tmp_path / "guarded.jk")
    assert_array_equal(loaded.predict(later(market)), model.predict(later(market)))
    assert loaded.policy.explain(model.feature_names) == model.policy.explain(model.feature_names)


def test_among_many_features_it_leaves_a_cash_anchor_for_the_one_that_matters():
    market = jk.synthetic.market("linear", 0.6, n_rows=2500, n_assets=3, n_features=300, half_life=40, cash_rate=0.0)
    features, returns = market.training_rows(horizon=20)
    model = jk.fit(jk.Guarded([0, 0, 0, 1], n_effects=3, n_folds=3), features.iloc[:, ::-1], returns, horizon=20)
    assert "x0" in model.policy.explain(model.feature_names)
    assert (
        market.regret(model.predict(features[::21])).mean()
        < 0.2 * market.regret(np.tile([0, 0, 0, 1], (100, 1))).mean()
    )
    assert model.predict(features.iloc[0] * np.nan).sum() == pytest.approx(1)


@pytest.mark.parametrize("anchor", ["equal", (1.0,) + (0.0,) * 79])
def test_the_tilt_over_many_assets_is_quadratic_kelly_and_without_a_forecast_the_anchor(anchor, x64):
    rng = np.random.default_rng(0)
    returns = rng.normal(size=(60, 3)) @ rng.normal(0, 0.03, (3, 80)) + rng.normal(0, 0.02, (60, 80))
    tilt = jax.jit(Tilt.fit, static_argnums=0)(anchor, 1.5, returns, np.ones(60))
    weights_for, everything = jax.jit(Tilt.__call__), np.ones(80, bool)
    assert_allclose(weights_for(tilt, np.zeros(80), everything), tilt.anchor, atol=1e-9)
    for size in (1e-16, 1e-12, 1e-6, 1e-3, 1e-1):
        weights = weights_for(tilt, forecast := rng.normal(0, size, 80), everything)
        slope = forecast - tilt.risk @ (weights - tilt.anchor)
        assert_allclose(slope[weights > 0], slope.max(), atol=1e-10)


def generate_noise_labels(seed, asset_count, volatility_ratio=1.0):
    """Generate every fifth 20-row label of 2,000 rows of random walks, so that a label spans 4 of the 400 rows."""
    shocks = np.random.default_rng(seed).normal(0, 0.02, (403, asset_count))
    shocks *= np.geomspace(1, volatility_ratio, asset_count)
    return np.lib.stride_tricks.sliding_window_view(shocks, 4, axis=0).sum(axis=2, dtype=np.float32)


@jax.jit
def compute_mean_statistics(labels):
    """Compute the sample mean's chi-square per degree, the degrees, and the held-out evidence of training means."""
    row_weight, span = jnp.ones(len(labels)), jnp.float32(4)
    sample, block = Sample.of(labels, row_weight, span), time_blocks(row_weight, 5)
    mean = (sample.share @ sample.spread)[None]
    chi_square = sample.noise.product(mean, mean)[0] / jnp.sum(sample.row_variance)
    training_weights = jax.vmap(lambda fold: purge(row_weight, block == fold, span))(jnp.arange(5))
    training_means = training_weights @ labels / jnp.sum(training_weights, axis=1, keepdims=True)
    # At this scale the quadratic term of the likelihood ratio is negligible, and its sign is that of the correlation.
    evidence, _ = weigh_evidence(1e-3 * training_means[block], sample)
    return chi_square / sample.noise.degrees, sample.noise.degrees, evidence


@pytest.mark.parametrize("volatility_ratio", [1, 5])
@pytest.mark.parametrize("asset_count", [50, 300])
def test_sample_mean_of_noise_is_neither_significant_nor_confirmed_by_held_out_rows(asset_count, volatility_ratio):
    statistics = [
        compute_mean_statistics(generate_noise_labels(seed, asset_count, volatility_ratio)) for seed in range(20)
    ]
    chi_square_per_degree, _, evidence = np.transpose(statistics)
    assert 0.7 < chi_square_per_degree.mean() < 1.15
    assert np.count_nonzero(evidence > 0) <= 15


@pytest.mark.parametrize("asset_count", [50, 300, 1000])
def test_independent_assets_have_one_degree_of_freedom_each(asset_count):
    chi_square_per_degree, degrees, _ = compute_mean_statistics(generate_noise_labels(0, asset_count))
    assert 0.7 * asset_count < degrees < asset_count
    assert abs(chi_square_per_degree - 1) < 3 * np.sqrt(2 / degrees)


@pytest.mark.parametrize("asset_count", [50, 300])
def test_strong_signal_is_not_absorbed_by_the_noise_estimate(asset_count):
    term = np.repeat(np.tile([1, -1], 4), 50).astype(np.float32)
    pattern = np.resize(np.float32([0.04, -0.04]), asset_count)
    labels = generate_noise_labels(0, asset_count) + np.outer(term, pattern)
    chi_square_per_degree, _, _ = compute_mean_statistics(term[:, None] * labels)
    assert chi_square_per_degree > 3


def fit_wide_market(signal, seed):
    market = jk.synthetic.market(signal, 0.08, n_rows=3000, n_assets=50, n_features=3, seed=seed)
    features, returns = market.training_rows(horizon=20)
    return market, jk.fit(jk.Guarded(), features[:2000], returns[:2000], horizon=20)


def test_wide_noise_market_keeps_weights_near_the_anchor():
    distances = [fit_wide_market("none", seed)[1].notes["distance"] for seed in range(10)]
    assert max(distances) <= 0.1


def test_weak_signal_in_a_wide_market_earns_a_large_share_of_the_oracle():
    regrets = []
    for seed in range(4):
        market, model = fit_wide_market("mixed", seed)
        weights = model.predict(market.features[2020::21])
        regrets.append([market.regret(weights).mean(), market.regret(0 * weights + 1 / 50).mean()])
    regret, anchor_regret = np.mean(regrets, axis=0)
    assert regret < 0.7 * anchor_regret
