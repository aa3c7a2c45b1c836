"""The tree engine against the brute-force reference."""

import dataclasses
from typing import cast

import jax
import numpy as np
from jaxtyping import Array

from jaxkelly.core.errors import InputError
from jaxkelly.core.programs import jit_current_code
from jaxkelly.core.settings import check_instance
from jaxkelly.engine.devices import compute_on_host
from jaxkelly.engine.fits import Job, check_seed, run_jobs
from jaxkelly.learners.kellyboost import KellyBoost, TreePolicy
from jaxkelly.losses.base import Loss
from jaxkelly.verification.reference_tree import Reference
from jaxkelly.verification.results import Check, Verification

TOLERANCE = 1e-10
_ROWS, _ASSETS, _MOST_ROUNDS, _DEEPEST = 60, 3, 5, 4


def verify_trees(learner: KellyBoost, *, seed: int = 0) -> Verification:
    """Fit a small problem with the engine in float64 and by brute force, and compare every tree.

    The problem has missing values, tied values, tied features, and weights that include zeros. The
    learner is cut to five rounds and depth four, with a bin for each value and no subsampling.
    """
    check_instance("learner", learner, kind=KellyBoost)
    check_seed(seed)
    if learner.n_rounds == 0 or 2 * learner.min_leaf_size > _ROWS // 2:
        raise InputError(f"There is no split to verify without rounds, or with min_leaf_size over {_ROWS // 4}.")
    learner = dataclasses.replace(
        learner,
        n_rounds=min(learner.n_rounds, _MOST_ROUNDS),
        max_depth=min(learner.max_depth, _DEEPEST),
        max_bin=_ROWS,
        subsample=1.0,
        colsample=1.0,
        initial_weights=None,
        dtype="float64",
    )
    features, returns, row_weight = awkward_rows(seed)
    job = Job("KellyBoost", learner, features, returns, row_weight, seed, stream=0)
    [(_, ours)] = run_jobs([job], lambda _, policy: cast(TreePolicy, policy).forest.trees)

    def derivatives(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with compute_on_host("float64"):
            return jax.device_get(_autodiff(learner.loss, *jax.device_put((logits, returns))))

    settings = [getattr(learner, field.name) for field in dataclasses.fields(Reference)[2:]]
    theirs = Reference(features, row_weight, *settings).boost(derivatives, np.zeros_like(returns))
    feature, threshold, missing_left, gain = np.array([tree.splits for tree in theirs]).transpose(2, 0, 1)
    leaves = np.array([tree.leaves for tree in theirs])
    # Two thresholds are the same split if they send every value the same way.
    values = features[row_weight > 0].T
    n_left, expected = (np.sum(values[f] < t[..., None], -1) for f, t in [ours[:2], (feature.astype(int), threshold)])
    differs = (ours.feature != feature) | (n_left != expected) | (ours.missing_left != missing_left)

    def worst(name: str, errors: np.ndarray, part: str) -> Check:
        tree, position = np.unravel_index(np.argmax(errors), errors.shape)[:2]
        return Check(name, float(errors.max()), TOLERANCE, f"tree {tree}, {part} {position}")

    subject = (
        f"KellyBoost({type(learner.loss).__name__}, curvature={learner.curvature}, "
        f"leaf_solver={learner.leaf_solver}, separate_trees={learner.separate_trees})"
    )
    checks = (
        worst(f"{np.count_nonzero(gain)} splits against brute force", differs, "node"),
        worst("gains against brute force", np.abs(ours.gain - gain) / max(1, gain.max()), "node"),
        worst("leaves against brute force", np.abs(ours.leaves - leaves) / max(1, np.abs(leaves).max()), "leaf"),
    )
    return Verification(subject, checks)


def awkward_rows(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, returns and row weights."""
    rng = np.random.default_rng(seed)
    smooth, coarse = rng.normal(size=_ROWS), rng.integers(4, size=_ROWS)
    gappy = np.where(rng.random(_ROWS) < 0.3, np.nan, rng.integers(6, size=_ROWS))
    features = np.column_stack([smooth, coarse, gappy, coarse, -gappy, np.ones(_ROWS), np.full(_ROWS, np.nan)])
    signal = np.column_stack([smooth, coarse - 1.5, 2 * np.isnan(gappy)])
    returns = np.expm1(0.05 * signal + 0.1 * rng.normal(size=(_ROWS, _ASSETS)))
    return features, returns, rng.uniform(0.2, 3, _ROWS) * (rng.random(_ROWS) > 0.15)


@jit_current_code
def _autodiff(loss: Loss, logits: Array, returns: Array) -> tuple[Array, Array]:
    return jax.vmap(jax.grad(loss))(logits, returns), jax.vmap(jax.hessian(loss))(logits, returns)
