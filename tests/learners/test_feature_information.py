"""Features and bins keep their information."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.engine.centering import compute_offsets
from jaxkelly.learners.trees.binning import bin_features
from tests.support import LEARNERS, TREES, training_rows

FEATURES, RETURNS = training_rows()


@pytest.mark.parametrize("offset", [1e9, -1e12])
@pytest.mark.parametrize("name", ["kellyboost", "mlp", "two-stage"])
def test_shifting_a_feature_changes_no_weight(name, offset, tmp_path):
    features = np.round(FEATURES * 1024) / 1024  # These values survive the shift exactly in float64.
    shifted = features + offset * (np.arange(features.shape[1]) % 2 == 0)
    expected = jk.fit(LEARNERS[name], features, RETURNS).predict(features)
    model = jk.fit(LEARNERS[name], shifted, RETURNS)
    assert np.ptp(expected[:, 0]) > 0.005
    assert_allclose(model.predict(shifted), expected, atol=1e-5)
    model.save(tmp_path / "model.jk")
    assert_array_equal(jk.load(tmp_path / "model.jk").predict(shifted), model.predict(shifted))


def test_two_adjacent_large_integers_are_told_apart():
    features = np.nan_to_num(FEATURES) > 0
    expected = jk.fit(TREES, features, RETURNS).predict(features)
    model = jk.fit(TREES, 20240131.0 + features, RETURNS)
    assert_allclose(model.predict(20240131.0 + features), expected, atol=1e-6)
    assert_allclose(model.policy(20240131.0 + features[0]), expected[0], atol=1e-6)


def test_rounding_error_and_excluded_rows_are_not_centered():
    rng = np.random.default_rng(0)
    features = np.column_stack(
        [0.002 + 1e-16 * rng.normal(size=100), np.r_[rng.normal(size=40), 1e9 + rng.normal(size=60)]]
    )
    assert compute_offsets(features, np.arange(100) < 40) is None


@pytest.mark.parametrize(("low", "high"), [(1, 2), (-2, -1), (-1, 1)])
def test_a_dominant_value_has_one_bin_and_the_others_share_the_rest(low, high):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(4000) < 0.03, rng.uniform(low, high, 4000), 0).astype("float32")
    codes = np.asarray(jax.jit(bin_features, static_argnums=2)(values[:, None], np.ones(4000, bool), 32).codes[0])
    assert set(codes[values == 0]).isdisjoint(codes[values != 0])
    assert len(set(codes)) >= 28


def test_a_rare_warning_feature_is_learned():
    rng = np.random.default_rng(0)
    is_warned = rng.random(2000) < 0.03
    features = np.where(is_warned, rng.uniform(1, 2, 2000), 0)[:, None]
    returns = np.column_stack([np.where(is_warned, -0.1, 0.01), np.zeros(2000)])
    weights = jk.fit(jk.KellyBoost(max_bin=32), features, returns).predict(features)[:, 0]
    assert weights[is_warned].max() < 0.05
    assert weights[~is_warned].min() > 0.95


def test_numpy_rows_and_numpy_settings_are_accepted():
    learner = jk.KellyBoost(n_rounds=np.int64(8), max_depth=np.int64(2), max_bin=32, colsample=np.float64(1))
    model = jk.fit(learner, FEATURES, RETURNS)
    assert learner == TREES
    assert_allclose(model.policy(FEATURES[0]), model.predict(FEATURES[0]), atol=1e-6)


def test_sparse_linear_finishes_under_vmap_in_float32():
    rng = np.random.default_rng(0)
    markets = rng.normal(size=(200, 200, 5)).astype("float32"), rng.normal(0, 0.05, (200, 200, 4)).astype("float32")

    def fit_market(features, returns):
        policy = jk.SparseLinear(max_steps=50).fit(features, returns, np.ones(200, "float32"), jax.random.key(0))
        return policy(features[0])

    assert_allclose(jax.jit(jax.vmap(fit_market))(*markets).sum(axis=1), 1, atol=1e-5)


def test_guarded_learns_from_a_feature_with_a_large_offset():
    features, returns = training_rows(n_rows=500, n_features=4)
    learner = jk.Guarded(n_effects=2, n_folds=2)
    expected = jk.fit(learner, features, returns).predict(features)[:, 0]
    actual = jk.fit(learner, 1e9 + features, returns).predict(1e9 + features)[:, 0]
    assert np.ptp(expected) > 0.5
    assert np.abs(actual - expected).mean() < 0.05


def test_a_curvature_trace_replays_centered_features():
    shifted = 1e9 + np.round(FEATURES * 1024) / 1024
    actual, expected = (
        jk.curvature_trace(jk.fit(TREES, features, RETURNS), features, RETURNS) for features in (shifted, shifted - 1e9)
    )
    assert_allclose(actual["loss"], expected["loss"], rtol=1e-6)
