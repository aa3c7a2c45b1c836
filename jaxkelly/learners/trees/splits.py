"""The best split of every node on one level of a tree.

Ties go to the lowest feature, then to missing values on the right, then to the lowest bin.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxkelly.core.batching import is_wide, largest_fused_step, stored, sweep
from jaxkelly.learners.trees.binning import Binned
from jaxkelly.learners.trees.fixed_point import Statistics, sum_by
from jaxkelly.learners.trees.histograms import (
    SmallerChildren,
    Sums,
    build_histograms,
    count_bins,
)
from jaxkelly.learners.trees.settings import TreeSettings
from jaxkelly.learners.trees.thresholds import Best, create_scorer, select_best

_GROUP_BYTES = 2**19
_MOST_NODES_IN_LANES = 4


class Splits(NamedTuple):
    """Rows go left up to and including `last_bin`. A node that does not split sends every row left."""

    feature: Int[Array, " nodes"]
    last_bin: Int[Array, " nodes"]
    missing_left: Bool[Array, " nodes"]
    gain: Float[Array, " nodes"]


type Level = tuple[Splits, Sums | None]
"""A level's splits, and its cumulative histograms by feature if they are kept for sibling subtraction."""


def best_splits(
    settings: TreeSettings,
    binned: Binned,
    statistics: Statistics,
    is_live: Bool[Array, " rows"],
    node: Int[Array, " rows"],
    n_nodes: int,
    parents: Sums | None = None,
    keep_histograms: bool = False,
) -> Level:
    """Search every feature, bin and direction of missing values, for rows that sit in `node`.

    Given the histograms of the `parents`, only the smaller child of each is built from its rows.
    A CPU takes the nodes of a deep level in groups whose histograms stay in its cache.
    """
    max_bytes = min(_GROUP_BYTES, largest_fused_step(statistics.unit.nbytes)) - 1
    size = 1 << max(0, (max_bytes // (count_bins(settings.max_bin) * statistics.unit.nbytes)).bit_length() - 1)
    if is_wide() or n_nodes <= size:
        return _search(settings, binned, statistics, is_live[None], node, n_nodes, parents, keep_histograms)

    def search_group(first: Int[Array, ""]) -> Level:
        is_member = (node >= first) & (node < first + size)
        return _search(settings, binned, statistics, (is_live & is_member)[None], node - first, size)

    return jax.tree.map(jnp.ravel, lax.map(search_group, jnp.arange(0, n_nodes, size, dtype=node.dtype)))


def best_separate_splits(
    settings: TreeSettings,
    binned: Binned,
    together: Statistics,
    apart: Statistics,
    is_live: Bool[Array, "trees rows"],
    node: Int[Array, "trees rows"],
    n_nodes: int,
    parents: Sums | None = None,
    keep_histograms: bool = False,
) -> Level:
    """`best_splits` for a tree per output, on a leading axis. `apart` stacks the statistics of each output alone.

    One output leaves a CPU's registers nearly empty. So on the top levels, one pass over the rows serves the same node
    of every tree: each tree has a lane of `together`, in which the rows of its other nodes are made zero.
    """
    if is_wide() or n_nodes > min(_MOST_NODES_IN_LANES, len(node)):

        def search_tree(statistics: Statistics, row_mask: Array, node: Array, parents: Sums | None) -> Level:
            return best_splits(settings, binned, statistics, row_mask, node, n_nodes, parents, keep_histograms)

        tree_bytes = len(binned.codes) * settings.estimate_feature_bytes(node.shape[1], 1, n_nodes)
        return sweep(search_tree, apart, is_live, node, parents, item_bytes=tree_bytes)
    (n_trees, n_rows), lanes = node.shape, together.unit.size // 2
    node_of_lane = jnp.pad(jnp.where(is_live, node, -1), ((0, lanes - n_trees), (0, 0)), constant_values=-1)
    node_of_column = stored(jnp.concatenate([node_of_lane, node_of_lane]).T[:, None])

    def of_node(index: Int[Array, ""]) -> Level:
        members = together._replace(rows=stored(jnp.where(node_of_column == index, together.rows, 0)))
        return _search(settings, binned, members, node_of_lane == index, jnp.zeros(n_rows, node.dtype), n_nodes=1)

    return jax.tree.map(lambda part: part.T[:n_trees], lax.map(of_node, jnp.arange(n_nodes, dtype=node.dtype)))


def _search(
    settings: TreeSettings,
    binned: Binned,
    statistics: Statistics,
    is_live: Bool[Array, "searches rows"],
    node: Int[Array, " rows"],
    n_nodes: int,
    parents: Sums | None = None,
    keep_histograms: bool = False,
) -> Level:
    """The splits of each node and then each search. There is one search for all lanes, or one for each."""
    rows = Sums(statistics.rows, is_live.T[:, None].astype(jnp.int32) if settings.min_leaf_size > 1 else None)
    totals = jax.tree.map(lambda columns: sum_by(node, columns, n_nodes), rows)
    create = partial(create_scorer, settings, unit=statistics.unit, search_count=len(is_live), row_count=node.size)
    scorer, bin_count = create(totals), count_bins(settings.max_bin)
    node = jnp.where(is_live.any(axis=0), node, n_nodes)
    if parents is not None:
        children = SmallerChildren.select(node, n_nodes)
        rows = lax.optimization_barrier(jax.tree.map(children.take, rows))
        score_smaller, score_larger = map(create, children.split(totals))

    def search_feature(
        codes: Int[Array, " rows"], has_missing: Bool[Array, ""], parents: Sums | None
    ) -> tuple[Best, Sums | None]:
        if parents is None:
            histograms = scorer.accumulate(build_histograms(rows, codes, node, n_nodes, bin_count))
            best = scorer(histograms, has_missing)
        else:
            codes = lax.optimization_barrier(children.take(codes))  # XLA would write them as 32-bit integers.
            smaller = build_histograms(rows, codes, children.parent, n_nodes // 2, bin_count)
            smaller = scorer.accumulate(smaller)
            larger = jax.tree.map(jnp.subtract, parents, smaller)
            histograms = children.merge(smaller, larger)
            # Scoring the children apart spares a GPU from writing the last level's merged histograms to memory.
            best = children.merge(score_smaller(smaller, has_missing), score_larger(larger, has_missing))
        return jax.tree.map(jnp.ravel, best), histograms if keep_histograms else None

    feature_bytes = settings.estimate_feature_bytes(node.size, scorer.lane_count, n_nodes)
    (gains, options), histograms = sweep(
        search_feature, binned.codes, binned.has_missing, parents, item_bytes=feature_bytes
    )
    gain, feature = select_best(Best(gains, lax.broadcasted_iota(jnp.int32, gains.shape, 0)), axis=0)
    option = options[feature, jnp.arange(feature.size)].astype(jnp.int32)
    rounding = 8 * jnp.finfo(gain.dtype).eps * jnp.sum(scorer.parents.score.reshape(gain.size, -1), axis=1)
    is_split = gain > jnp.maximum(jnp.asarray(settings.min_split_gain, gain.dtype), rounding)
    splits = Splits(
        feature=jnp.where(is_split, feature, 0),
        last_bin=jnp.where(is_split, option % bin_count, settings.max_bin),
        missing_left=~is_split | (option >= bin_count),
        gain=jnp.where(is_split, gain, 0.0),
    )
    return splits, histograms
