"""Newton boosting: rounds are one scan, and each tree grows level by level at fixed shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxkelly.core.batching import SWEEP_BYTES, columns_of, is_wide, sweep
from jaxkelly.core.curvature import diagonal_step, full_step, leaf_sums
from jaxkelly.learners.base import RowWeight
from jaxkelly.learners.trees.binning import Binned
from jaxkelly.learners.trees.fixed_point import Statistics, quantise
from jaxkelly.learners.trees.forest import Forest, Tree
from jaxkelly.learners.trees.newton import Derivatives, Scores
from jaxkelly.learners.trees.settings import TreeSettings
from jaxkelly.learners.trees.splits import Level, Splits, best_separate_splits, best_splits

# With one tree for each output, each may have its own row weights.
type TreeWeight = Float[Array, "*outputs rows"]


class _Sample(NamedTuple):
    """The rows and columns of one round."""

    row_weight: TreeWeight
    columns: Int[Array, " sampled"]
    binned: Binned


def boost(
    settings: TreeSettings,
    binned: Binned,
    derivatives_at: Callable[[Scores], Derivatives],
    start: Float[Array, " outputs"],
    row_weight: TreeWeight,
    key: Array,
    separate: bool = False,
) -> Forest:
    """Boost from `start`. The outputs share one forest or, if `separate`, have one each on a leading axis."""
    n_features, n_rows = binned.codes.shape

    def add_round(scores: Scores, round_index: Int[Array, ""]) -> tuple[Scores, Tree]:
        weight = _sample_rows(settings, row_weight, key, round_index)
        sample = _Sample(weight, *_sample_columns(settings, binned, key, round_index))
        change, tree = (_separate_trees if separate else _shared_tree)(settings, sample, derivatives_at(scores))
        return scores + change.reshape(scores.shape), tree

    scores = jnp.broadcast_to(start[:, None], (start.size, n_rows))
    _, trees = lax.scan(add_round, scores, jnp.arange(settings.n_rounds, dtype=jnp.int32))
    if separate:
        return Forest(n_features, start[:, None], jax.tree.map(lambda part: part.swapaxes(0, 1), trees))
    return Forest(n_features, start, trees)


def _shared_tree(settings: TreeSettings, sample: _Sample, derivatives: Derivatives) -> tuple[Scores, Tree]:
    """One tree for all outputs, and what it adds to their scores."""
    is_live = sample.row_weight > 0
    statistics = quantise(*_weighted(derivatives, sample.row_weight))
    search = partial(best_splits, settings, sample.binned, statistics, is_live)
    level_bytes = settings.estimate_level_bytes(is_live.size, len(sample.columns), len(derivatives.gradient))
    splits, leaf = _grow(settings, search, partial(_descend, sample.binned), is_live.shape, level_bytes)
    return _with_leaves(settings, sample, derivatives, len(derivatives.gradient), statistics, splits, leaf)


def _separate_trees(settings: TreeSettings, sample: _Sample, derivatives: Derivatives) -> tuple[Scores, Tree]:
    """A tree for each output, on a leading axis."""
    weights = jnp.broadcast_to(sample.row_weight, derivatives.gradient.shape)
    parts = _weighted(derivatives, weights)
    statistics = jax.vmap(quantise)(*(part[:, None] for part in parts))
    search = partial(best_separate_splits, settings, sample.binned, quantise(*parts), statistics, weights > 0)
    level_bytes = len(weights) * settings.estimate_level_bytes(weights.shape[1], len(sample.columns), 1)
    descend = partial(sweep, partial(_descend, sample.binned))
    splits, leaves = _grow(settings, search, descend, weights.shape, level_bytes)

    def finish(weight: RowWeight, *tree: Any) -> tuple[Scores, Tree]:
        return _with_leaves(settings, sample._replace(row_weight=weight), derivatives, 1, *tree)

    return sweep(finish, weights, statistics, splits, leaves, jnp.arange(len(weights)))


def _weighted(derivatives: Derivatives, row_weight: TreeWeight) -> list[Scores]:
    weight = jnp.atleast_2d(row_weight)
    return [jnp.where(weight > 0, weight * part, 0.0) for part in (derivatives.gradient, derivatives.curvature)]


def _grow(
    settings: TreeSettings,
    search: Callable[..., Level],
    descend: Callable[[Splits, Array], Array],
    shape: tuple[int, ...],
    level_bytes: int,
) -> tuple[Splits, Int[Array, "*trees rows"]]:
    """The splits in heap order, and the leaf of each row."""
    # Sibling subtraction keeps a whole level's histograms. A CPU would lose as much in cache misses as it saves.
    keep_histograms = is_wide() and level_bytes <= SWEEP_BYTES
    node, levels, histograms = jnp.zeros(shape, jnp.int32), [], None
    for depth in range(settings.max_depth):
        splits, histograms = search(node, 2**depth, histograms, keep_histograms)
        levels.append(splits)
        node = lax.optimization_barrier(descend(splits, node))
    return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), *levels), node


def _descend(binned: Binned, splits: Splits, node: Int[Array, " rows"]) -> Int[Array, " rows"]:
    codes = binned.codes.at[splits.feature].get(mode="promise_in_bounds")
    goes_right = jnp.where(codes == 0, ~splits.missing_left[:, None], codes > splits.last_bin[:, None])
    is_member = jnp.arange(len(codes), dtype=node.dtype)[:, None] == node[None]
    return 2 * node + jnp.any(is_member & goes_right, axis=0)


def _with_leaves(
    settings: TreeSettings,
    sample: _Sample,
    derivatives: Derivatives,
    n_outputs: int,
    statistics: Statistics,
    splits: Splits,
    leaf: Int[Array, " rows"],
    first_output: int | Int[Array, ""] = 0,
) -> tuple[Scores, Tree]:
    """Give a tree its Newton steps for a run of the outputs, and say what they add to those scores."""
    weight, n_leaves = sample.row_weight, 2**settings.max_depth
    if derivatives.hessian is None:
        steps = diagonal_step(*statistics.totals(leaf, n_leaves), settings.reg_lambda)[:, :n_outputs]
    else:
        gradient, hessian = (
            leaf_sums(jnp.where(jnp.broadcast_to(weight > 0, part.shape), part, 0.0), leaf, weight, n_leaves)
            for part in (derivatives.gradient, derivatives.hessian)
        )
        steps = lax.dynamic_slice_in_dim(full_step(gradient, hessian, settings.reg_lambda), first_output, n_outputs, 1)

    leaves = jnp.asarray(settings.learning_rate, steps.dtype) * steps
    threshold = sample.binned.edges[splits.feature, splits.last_bin]
    tree = Tree(sample.columns[splits.feature], threshold, splits.missing_left, splits.gain, leaves)
    return columns_of(leaves.T, leaf), tree


def _sample_rows(settings: TreeSettings, row_weight: TreeWeight, key: Array, round_index: Array) -> TreeWeight:
    def draw() -> TreeWeight:
        luck = jax.random.uniform(jax.random.fold_in(key, 2 * round_index), row_weight.shape, jnp.float32)
        return jnp.where(luck < settings.subsample, row_weight, 0.0)

    return lax.cond(settings.subsample < 1, draw, lambda: row_weight)


def _sample_columns(
    settings: TreeSettings, binned: Binned, key: Array, round_index: Array
) -> tuple[Int[Array, " sampled"], Binned]:
    columns = jnp.arange(len(binned.codes), dtype=jnp.int32)
    n_sampled = max(1, round(settings.colsample * columns.size))
    if n_sampled == columns.size:
        return columns, binned
    columns = jnp.sort(jax.random.permutation(jax.random.fold_in(key, 2 * round_index + 1), columns)[:n_sampled])
    return columns, jax.tree.map(lambda part: part[columns], binned)
