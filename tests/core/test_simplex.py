import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxkelly.core.simplex import make_definite, minimise, solve_qp

pytestmark = pytest.mark.usefixtures("x64")


def by_enumeration(quadratic, linear):
    """The best of the feasible stationary points of every face."""
    n, candidates = len(linear), []
    for size in range(1, n + 1):
        for face in map(list, itertools.combinations(range(n), size)):
            system = np.block([[quadratic[np.ix_(face, face)], np.ones((size, 1))], [np.ones((1, size)), 0]])
            point = np.zeros(n)
            point[face] = np.linalg.solve(system, [*linear[face], 1])[:-1]
            if (point >= 0).all():
                candidates.append(point)
    return min(candidates, key=lambda point: point @ quadratic @ point / 2 - linear @ point)


def test_qp_equals_enumeration_from_any_first_guess():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(60, 6, 6))
    quadratic, linear = factors @ factors.mT + 1e-3 * np.eye(6), rng.normal(0, 3, (60, 6))
    found = jax.vmap(solve_qp)(quadratic, linear, rng.random((60, 6)) < 0.3)
    assert_allclose(found, [by_enumeration(*problem) for problem in zip(quadratic, linear, strict=True)], atol=1e-10)


def test_qp_ends_at_the_optimum_of_ill_conditioned_problems():
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(3000, 12, 12)) * np.logspace(0, -3, 12)
    quadratic, linear = factors @ factors.mT, rng.normal(size=(3000, 12)) * np.logspace(-4, 0, 3000)[:, None]
    points = np.asarray(jax.vmap(solve_qp)(quadratic, linear))
    gradients = np.einsum("pij,pj->pi", quadratic, points) - linear
    assert (points >= 0).all()
    assert ((points * gradients).sum(axis=1) - gradients.min(axis=1)).max() < 1e-8  # bounds the distance in value


@pytest.mark.parametrize(
    ("covariance", "mean", "expected"),
    [
        ([[0.04, 0], [0, 0]], [0.01, 0], [0.25, 0.75]),
        ([[0.04, 0.04, 0], [0.04, 0.04, 0], [0, 0, 0]], [0.01, 0.01, 0], [0.125, 0.125, 0.75]),
        ([[0, 0], [0, 0]], [0.01, 0.02], [0, 1]),
        ([[0, 0], [0, 0]], [0, 0], [0.5, 0.5]),
    ],
    ids=["cash", "duplicates", "no risk", "nothing"],
)
def test_singular_covariances_solve(covariance, mean, expected):
    covariance, mean = jnp.array(covariance, float), jnp.array(mean, float)
    assert_allclose(solve_qp(make_definite(covariance, mean), mean), expected, atol=1e-5)


def test_minimise_finds_the_maximum_likelihood_point():
    counts = jnp.array([90.0, 9.0, 1.0])
    assert_allclose(minimise(lambda point: -counts @ jnp.log(point), jnp.ones(3) / 3), counts / 100, atol=1e-10)


def test_minimise_does_not_pass_off_its_start_when_the_objective_is_nan():
    assert np.isnan(minimise(lambda point: jnp.sum(jnp.log(point - 2)), jnp.ones(3) / 3)).all()
