import pytest

import jaxkelly as jk


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: jk.KellyBoost(n_rounds=-1), "n_rounds"),
        (lambda: jk.KellyBoost(n_rounds=2.5), "whole number"),
        (lambda: jk.KellyBoost(max_depth=40), "max_depth .* 1 to 12"),
        (lambda: jk.KellyBoost(max_bin=1), "max_bin"),
        (lambda: jk.KellyBoost(learning_rate=0), "learning_rate .* above 0"),
        (lambda: jk.KellyBoost(learning_rate="fast"), "learning_rate .*'fast'"),
        (lambda: jk.KellyBoost(reg_lambda=float("nan")), "reg_lambda"),
        (lambda: jk.KellyBoost(subsample=1.5), "subsample .* at most 1"),
        (lambda: jk.KellyBoost(dtype="float16"), "float32, float64"),
        (lambda: jk.KellyBoost(initial_weights=[0.5, 0.6]), "sum to 1"),
        (lambda: jk.KellyBoost(initial_weights={"B": 0.4, "A": 0.6}), "column order"),
        (lambda: jk.KellyBoost(loss=jk.LogGrowth), "parentheses"),
        (lambda: jk.MLP(loss="growth"), "jk.Loss"),
        (lambda: jk.MLP(hidden=(8, 0)), "hidden"),
        (lambda: jk.MLP(batch_size=0), "batch_size"),
        (lambda: jk.TwoStage(colsample=0), "colsample"),
        (lambda: jk.Committee(jk.ONS()), "jk.Learner"),
        (lambda: jk.Committee(jk.MLP(), size=0), "size"),
        (lambda: jk.CRRA(-1), "gamma"),
        (lambda: jk.ONS(beta=0), "beta"),
    ],
)
def test_invalid_settings_are_refused_on_construction(build, message):
    with pytest.raises(jk.InputError, match=message):
        build()


def test_settings_are_immutable():
    with pytest.raises(AttributeError):
        jk.KellyBoost().n_rounds = 5
