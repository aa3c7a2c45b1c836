from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from tests.support import training_rows

FEATURES, RETURNS = training_rows(n_features=3)
FEATURES = np.nan_to_num(FEATURES)
RETURNS[:30, 2] = np.nan
TRADABLE = ~np.isnan(RETURNS)
NETWORK = jk.MLP(hidden=(), n_steps=300, batch_size=None, learning_rate=0.05, weight_decay=0)


@pytest.fixture(scope="module")
def models():
    return [jk.fit(jk.Forecaster(aim, NETWORK), FEATURES, RETURNS) for aim in ("squared_error", "decisions")]


def forecasts(model):
    with jax.enable_x64(True):
        return np.asarray(jax.jit(jax.vmap(model.policy.forecast))(FEATURES))


def test_squared_error_gives_least_squares_on_each_assets_own_labels(models):
    design = np.column_stack([np.ones(len(FEATURES)), FEATURES])
    for asset, rows in enumerate(TRADABLE.T):
        expected = design @ np.linalg.lstsq(design[rows], RETURNS[rows, asset])[0]
        assert_allclose(forecasts(models[0])[:, asset], expected, atol=1e-6)


def test_end_to_end_training_has_better_decisions_and_worse_forecasts_on_its_rows(models):
    weights = [model.predict(FEATURES, TRADABLE) for model in models]
    growth = [np.log1p(np.nansum(held * RETURNS, axis=1)).mean() for held in weights]
    errors = [np.nanmean((forecasts(model) - RETURNS) ** 2) for model in models]
    assert growth[1] > growth[0] > np.log1p(np.nanmean(RETURNS, axis=1)).mean()
    assert errors[1] > errors[0]
    assert_array_equal(weights[1][~TRADABLE], 0)


def test_a_saved_model_decides_the_same(models, tmp_path):
    models[1].save(tmp_path / "model.jk")
    assert_array_equal(jk.load(tmp_path / "model.jk").predict(FEATURES), models[1].predict(FEATURES))


@pytest.mark.parametrize("train_on", ["decisions", "squared_error"])
def test_training_starts_from_the_initial_weights_of_the_network(train_on):
    learner = jk.Forecaster(train_on, jk.MLP(hidden=(), n_steps=0, initial_weights=[0.7, 0.2, 0.1]))
    assert_allclose(jk.fit(learner, FEATURES, RETURNS).predict(FEATURES[0]), [0.7, 0.2, 0.1], atol=1e-6)


def test_start_at_anchor_reaches_the_network():
    untrained = jk.Forecaster(network=jk.MLP(hidden=(), n_steps=0))
    model = jk.fit(jk.Fractional(untrained, 1.0, [0, 0, 1], start_at_anchor=True), FEATURES, RETURNS)
    assert_allclose(model.predict(FEATURES[0]), 0.05 / 3 + np.array([0, 0, 0.95]), atol=1e-6)


def test_squared_error_learns_a_constant_return_from_initial_weights():
    learner = jk.Forecaster("squared_error", replace(NETWORK, initial_weights=[0.7, 0.2, 0.1]))
    model = jk.fit(learner, FEATURES, np.where(np.arange(3)[None] == 2, 2.0**-9, RETURNS))
    assert_allclose(forecasts(model)[:, 2], 2.0**-9, atol=1e-6)
