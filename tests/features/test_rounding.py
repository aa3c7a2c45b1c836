"""Rounding error is never a feature."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import jaxkelly as jk
from jaxkelly.features.rolling import compute_rolling_moments
from tests.support import LEARNERS, random_prices

PRICES = random_prices(700).assign(CASH=1.0001 ** np.arange(700))


@pytest.mark.parametrize("window", [2, 7, 63, 300])
def test_rolling_moments_equal_a_direct_computation_around_a_collapse_and_a_gap(window):
    values = PRICES.to_numpy()[:300] * np.where(np.arange(300) < 100, 1e7, 1)[:, None]
    values[200, 1] = np.nan
    windows = sliding_window_view(np.pad(values, ((window - 1, 0), (0, 0)), constant_values=np.nan), window, axis=0)
    mean, deviation = compute_rolling_moments(values, window)
    assert_allclose(mean, windows.mean(axis=2), rtol=1e-12)
    assert_allclose(deviation, windows.std(axis=2, ddof=1), rtol=1e-10)


def test_a_zscore_forgets_a_collapse_that_has_left_its_window():
    prices = PRICES.mul(np.where(np.arange(700) < 100, 1e7, 1), axis=0)
    window = prices["A"].to_numpy()[-63:]
    expected = (window[-1] - window.mean()) / window.std(ddof=1)
    assert jk.features.standard(prices)["A:zscore_63"].iloc[-1] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("build_features", [jk.features.standard, jk.features.candidates])
def test_the_features_of_steady_cash_and_of_a_linear_context_are_constant(build_features):
    context = pd.DataFrame({"ramp": 0.1 * np.arange(-300, 400)}, PRICES.index)
    features = build_features(PRICES[["CASH"]], context).drop(columns="ramp:level", errors="ignore")
    assert list(features.columns[features.nunique() > 1]) == []


@pytest.mark.parametrize("name", ["kellyboost", "mlp", "two-stage"])
def test_rescaling_prices_changes_no_weight(name):
    actual, expected = (
        jk.walk_forward({name: LEARNERS[name]}, prices[:500], start=400, refit_every=5).weights[name]
        for prices in (PRICES * [7.3, 0.01, 1, 100], PRICES)
    )
    assert_allclose(actual, expected, atol=1e-5)
