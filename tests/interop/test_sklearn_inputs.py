import numpy as np
import pandas as pd
import polars as pl
import pytest

import jaxkelly as jk
from jaxkelly.interop.sklearn import KellyEstimator
from tests.support import training_rows

FEATURES, RETURNS = training_rows()


def test_score_ignores_unlabelled_rows_of_weight_zero():
    weight = np.r_[np.linspace(1, 2, 180), np.zeros(20)]
    returns = np.where(weight[:, None] > 0, RETURNS, np.nan)
    estimator = KellyEstimator(jk.EqualWeight()).fit(FEATURES, returns, weight)
    expected = np.average(np.log1p(RETURNS.mean(axis=1)), weights=weight)
    assert estimator.score(FEATURES, returns, weight) == pytest.approx(expected)


def test_the_default_learner_has_a_gamma():
    assert KellyEstimator().set_params(learner__loss__gamma=3).learner == jk.KellyBoost(jk.CRRA(3))


def test_a_polars_date_column_is_not_a_feature_or_an_asset():
    dates = pd.bdate_range("2020-01-01", periods=len(RETURNS), name="date")
    features, returns = (
        pl.from_pandas(pd.DataFrame(values, dates).add_prefix("column").reset_index()) for values in (FEATURES, RETURNS)
    )
    estimator = KellyEstimator(jk.EqualWeight()).fit(features, returns)
    assert estimator.n_features_in_ == FEATURES.shape[1]
    assert estimator.score(features, returns) == pytest.approx(np.log1p(RETURNS.mean(axis=1)).mean())
