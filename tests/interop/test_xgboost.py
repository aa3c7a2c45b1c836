import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose

import jaxkelly as jk
from jaxkelly.interop.xgboost import objective, parameters, predict
from tests.support import MeanVariance, training_rows

FEATURES, RETURNS = training_rows(n_rows=1000, n_features=6, n_assets=8)
BINNED = np.clip(np.floor(4 * FEATURES), -10, 10) + 10


@pytest.mark.parametrize(
    ("learner", "row_weight"),
    [
        (jk.KellyBoost(n_rounds=20), None),
        (jk.KellyBoost(n_rounds=20, reg_lambda=0.3), np.linspace(0.5, 2, 1000)),
        (jk.KellyBoost(jk.CRRA(5.0), n_rounds=20, curvature="gauss_newton"), None),
        (jk.KellyBoost(MeanVariance(), n_rounds=20, max_depth=2), None),
        (jk.KellyBoost(n_rounds=20, max_depth=2, separate_trees=True), None),
        (jk.KellyBoost(n_rounds=10, initial_weights=[0.3, *[0.1] * 7]), None),
    ],
    ids=["growth", "weighted", "gauss-newton", "own loss", "separate", "initial weights"],
)
def test_both_engines_give_the_same_weights_on_binned_features(learner, row_weight):
    matrix = xgboost.DMatrix(BINNED, label=RETURNS, weight=row_weight)
    settings = parameters(learner) | {"nthread": 1}
    booster = xgboost.train(settings, matrix, learner.n_rounds, obj=objective(learner.loss, learner.curvature))
    ours = jk.fit(learner, BINNED, RETURNS, row_weight=row_weight).predict(BINNED)
    assert np.ptp(ours, axis=0).max() > 0.1
    assert_allclose(predict(booster, BINNED), ours, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("label", "message"), [(RETURNS[:, 0], "two or more"), (100 * RETURNS, "below -1")])
def test_a_label_that_is_not_a_table_of_returns_is_refused(label, message):
    with pytest.raises(jk.InputError, match=message):
        xgboost.train(parameters(jk.KellyBoost()), xgboost.DMatrix(BINNED, label=label), 1, obj=objective(jk.CRRA()))


def test_a_setting_that_xgboost_lacks_is_refused():
    with pytest.raises(jk.InputError, match="leaf_solver"):
        parameters(jk.KellyBoost(leaf_solver="full"))


def test_an_early_stopped_booster_predicts_with_its_best_rounds():
    train, held_out = (xgboost.DMatrix(BINNED[rows], label=RETURNS[rows]) for rows in (slice(500), slice(500, None)))
    settings, growth = parameters(jk.KellyBoost()) | {"nthread": 1}, objective(jk.LogGrowth())
    losses = iter([3.0, 2.0, 1.0, 5.0, 5.0])
    stopped = xgboost.train(
        settings,
        train,
        20,
        obj=growth,
        evals=[(held_out, "held_out")],
        custom_metric=lambda *_: ("loss", next(losses)),
        early_stopping_rounds=2,
        verbose_eval=False,
    )
    assert stopped.num_boosted_rounds() == 5
    assert_allclose(predict(stopped, BINNED), predict(xgboost.train(settings, train, 3, obj=growth), BINNED))
