import dataclasses

import jax
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import jaxkelly as jk
from tests.support import TREES, training_rows

FEATURES, RETURNS = training_rows()


def test_the_spectrum_of_the_worked_example(x64):
    hessian = jk.LogGrowth().hessian(np.log([0.5, 0.3, 0.2]), np.array([0.1, -0.05, 0]))
    assert_allclose(jk.curvature.spectrum(hessian), [-0.000589039, 0, 0.016140861], atol=1e-9)


@pytest.mark.parametrize("n_assets", [3, 8, 18])
def test_at_the_start_half_the_cells_are_negative_and_the_mass_is_the_root_of_two_over_k(n_assets):
    returns = np.random.default_rng(0).normal(0, 0.02, (4000, n_assets))
    hessians = jax.vmap(jk.LogGrowth().hessian)(np.zeros_like(returns), returns)
    assert_allclose(jk.curvature.negative_share(hessians).mean(), 0.5, atol=0.02)
    assert_allclose(jk.curvature.off_diagonal_mass(hessians).mean(), (2 / n_assets) ** 0.5, atol=0.002)


def test_rectifying_is_the_root_of_the_square(x64):
    matrix = np.random.default_rng(0).normal(size=(5, 5))
    matrix += matrix.T
    assert_allclose(jk.curvature.rectify(matrix), scipy.linalg.sqrtm(matrix @ matrix), atol=1e-12)


def test_the_full_step_does_not_move_along_the_null_direction():
    hessian, gradient = np.array([[2.0, -2], [-2, 2]]), np.array([1.0, -1])
    assert_allclose(jk.curvature.full_step(gradient, hessian, 0.0), [-0.25, 0.25], rtol=1e-6)
    assert_allclose(jk.curvature.full_step(gradient, -hessian, 1.0), [-0.2, 0.2], rtol=1e-6)


def test_the_traced_steps_are_those_that_the_solvers_take():
    def fit(solver):
        return jk.fit(jk.KellyBoost(n_rounds=1, max_depth=1, leaf_solver=solver, dtype="float64"), FEATURES, RETURNS)

    model = fit("diagonal")
    first, plain = jk.curvature_trace(model, FEATURES, RETURNS).iloc[0], model.policy.forest.trees.leaves[0]
    for solver in ("full", "full_summed"):
        step = fit(solver).policy.forest.trees.leaves[0]
        lengths = np.linalg.norm([plain, step], axis=-1)
        assert_allclose(first[f"cosine_{solver}"], np.mean((plain * step).sum(-1) / lengths.prod(0)))
        assert_allclose(first[f"size_{solver}"], np.mean(lengths[1] / lengths[0]))


@pytest.mark.parametrize("separate_trees", [False, True])
def test_a_round_describes_the_model_before_it(x64, separate_trees):
    weight = np.arange(200) % 3
    learner = dataclasses.replace(TREES, separate_trees=separate_trees)
    model, shorter = (
        jk.fit(dataclasses.replace(learner, n_rounds=n), FEATURES, RETURNS, row_weight=weight) for n in (8, 7)
    )
    last = jk.curvature_trace(model, FEATURES, RETURNS, row_weight=weight).loc[7]
    weights, returns = np.repeat(shorter.predict(FEATURES), weight, 0), np.repeat(RETURNS, weight, 0)
    hessians = np.asarray(jax.vmap(jax.hessian(jk.LogGrowth()))(np.log(weights), returns))
    diagonal = np.diagonal(hessians, axis1=1, axis2=2)
    assert_allclose(last["loss"], -np.log1p((weights * returns).sum(1)).mean(), rtol=1e-5)
    assert_allclose(last["negative_share"], np.mean(diagonal < 0))
    assert_allclose(
        last["off_diagonal_mass"], np.sqrt(1 - (diagonal**2).sum(1) / (hessians**2).sum((1, 2))).mean(), 1e-5
    )
    assert_allclose(last.filter(like="eigenvalue"), np.linalg.eigvalsh(hessians).mean(0), atol=1e-7)


def test_a_committee_is_traced_and_other_models_are_refused():
    trace = jk.curvature_trace(jk.fit(jk.Committee(TREES, 2), FEATURES, RETURNS), FEATURES, RETURNS)
    assert len(trace) == 8
    assert trace["loss"].is_monotonic_decreasing
    with pytest.raises(jk.InputError, match="not EqualWeight"):
        jk.curvature_trace(jk.fit(jk.EqualWeight(), FEATURES, RETURNS), FEATURES, RETURNS)
