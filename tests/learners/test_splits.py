"""One level's search against brute force, in each of the layouts that the device and the sizes select."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.core.batching import by_columns
from jaxkelly.learners.trees.binning import bin_features
from jaxkelly.learners.trees.fixed_point import quantise
from jaxkelly.learners.trees.splits import best_separate_splits, best_splits
from jaxkelly.verification.reference_tree import Reference
from jaxkelly.verification.trees import awkward_rows

FEATURES, _, WEIGHT = awkward_rows(seed=1)
ROWS, NODES = len(WEIGHT), 4


@pytest.fixture(params=[True, False], ids=["loop", "array"])
def layout(request, monkeypatch, x64):
    monkeypatch.setattr("jaxkelly.learners.trees.thresholds.fuses_loops", lambda *_: request.param)


def statistics(n_outputs):
    rng = np.random.default_rng(n_outputs)
    signal = np.nan_to_num(FEATURES[:, rng.integers(3, size=n_outputs)].T, nan=4.0)
    return signal - 1.5 + rng.normal(size=signal.shape), rng.random(signal.shape)


def assert_is_brute_force(splits, binned, settings, is_live, node, gradient, curvature):
    reference = Reference(FEATURES, WEIGHT, 1, 1, 1, 1.0, settings.min_leaf_size, 0, "exact", "diagonal", False)
    for index, (feature, last_bin, missing_left, gain) in enumerate(zip(*splits, strict=True)):
        rows = is_live & (node == index)
        expected, codes = reference.best_split(rows, gradient.T, curvature.T), binned.codes[feature]
        assert (feature, missing_left) == (expected.feature, expected.missing_left)
        assert_array_equal(
            rows & np.where(codes == 0, missing_left, codes <= last_bin), reference.sides(rows, expected)[0]
        )
        assert_allclose(gain, expected.gain, rtol=1e-10)


@pytest.mark.parametrize(("n_outputs", "min_leaf_size"), [(2, 1), (9, 4)])
def test_shared_splits_match_brute_force(layout, n_outputs, min_leaf_size):
    settings, is_live = jk.KellyBoost(max_bin=ROWS, min_leaf_size=min_leaf_size), WEIGHT > 0
    node = np.random.default_rng(0).choice(np.int32([0, 1, 3]), ROWS)  # Node 2 is empty.
    parts = [part * is_live for part in statistics(n_outputs)]

    @jax.jit
    def search(features, is_live, node, parts):
        binned = bin_features(features, is_live, ROWS)
        return best_splits(settings, binned, quantise(*parts), is_live, node, NODES)[0], binned

    splits, binned = jax.device_get(search(FEATURES, is_live, node, parts))
    assert (splits.gain > 0).tolist() == [True, True, False, True]
    assert_is_brute_force(splits, binned, settings, is_live, node, *parts)


def test_trees_that_share_a_pass_keep_their_own_rows_and_splits(layout):
    settings, rng, n_trees = jk.KellyBoost(max_bin=ROWS, min_leaf_size=3), np.random.default_rng(0), 9
    is_live = (WEIGHT > 0) & (rng.random((n_trees, ROWS)) < 0.8)
    node, parts = rng.integers(NODES, size=is_live.shape, dtype="int32"), [p * is_live for p in statistics(n_trees)]

    @jax.jit
    def search(features, is_live, node, parts):
        binned = bin_features(features, WEIGHT > 0, ROWS)
        apart = jax.vmap(quantise)(*(part[:, None] for part in parts))
        return best_separate_splits(settings, binned, quantise(*parts), apart, is_live, node, NODES)[0], binned

    splits, binned = jax.device_get(search(FEATURES, is_live, node, parts))
    assert len(np.unique(splits.feature)) > 2
    for tree in range(n_trees):
        own = [part[tree] for part in splits], binned, settings, is_live[tree], node[tree]
        assert_is_brute_force(*own, *(part[[tree]] for part in parts))


@pytest.mark.parametrize("min_leaf_size", [1, 2])
def test_sibling_subtraction_matches_brute_force(x64, min_leaf_size):
    settings, row_mask = jk.KellyBoost(max_bin=ROWS, min_leaf_size=min_leaf_size), WEIGHT > 0
    # The smaller child is on the right in the first pair, on the left in the second, and empty in the third.
    node = np.random.default_rng(0).choice(np.int32([0, 0, 1, 2, 3, 3, 4]), ROWS)
    derivatives = [values * row_mask for values in statistics(3)]

    @jax.jit
    def search(features, row_mask, node, derivatives):
        binned, sums = bin_features(features, row_mask, ROWS), quantise(*derivatives)
        _, parents = best_splits(settings, binned, sums, row_mask, node // 2, 3, keep_histograms=True)
        return best_splits(settings, binned, sums, row_mask, node, 6, parents)[0], binned

    with jk.wide_batching(True):
        splits, binned = jax.device_get(search(FEATURES, row_mask, node, derivatives))
    assert (splits.gain > 0).tolist() == [True] * 5 + [False]
    assert_is_brute_force(splits, binned, settings, row_mask, node, *derivatives)


@pytest.mark.parametrize("n_used", [1, 256, 257, 700])
def test_runs_of_columns_cover_all_that_are_used(n_used):
    table = np.random.default_rng(0).random((3, 700), "float32")
    doubled = jax.jit(by_columns, static_argnums=0)(jax.numpy.add, n_used, table, table)
    assert_array_equal(doubled[:, :n_used], 2 * table[:, :n_used])
