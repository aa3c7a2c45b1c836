"""Histograms of one feature: for each node and bin, the sums over its rows, and their cumulative sums over bins."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from jaxkelly.core.batching import VECTOR, is_wide, running_sums
from jaxkelly.learners.trees.fixed_point import sum_rows


class Sums(NamedTuple):
    """The summed gradients and then curvatures of some rows, and the row count if `min_leaf_size` needs it."""

    statistics: Int[Array, "*cells 2*lanes"]
    size: Int[Array, "*cells searches"] | None


class SmallerChildren(NamedTuple):
    """The rows of the smaller child of each parent node. They are at most half of all rows.

    Attributes:
        is_right: Whether each parent's smaller child is the right one.
        row_indices: Those rows, followed by padding.
        parent: The parent of each of those rows. Padding has the number of parents.
    """

    is_right: Bool[Array, " parents"]
    row_indices: Int[Array, " half"]
    parent: Int[Array, " half"]

    @classmethod
    def select(cls, node: Int[Array, " rows"], node_count: int) -> Self:
        """Select from each row's `node`, which is `node_count` for a row that does not count."""
        row_count, parent_count = node.size, node_count // 2
        is_member = node[None] == jnp.arange(node_count, dtype=node.dtype)[:, None]
        left_size, right_size = jnp.sum(is_member, axis=1, dtype=node.dtype).reshape(-1, 2).T
        is_right = right_size < left_size
        is_selected = (node < node_count) & (is_right.at[node // 2].get(mode="clip") == (node % 2 == 1))
        keys = jnp.where(is_selected, node // 2, parent_count), jnp.arange(row_count, dtype=node.dtype)
        parent, row_indices = lax.sort(keys, num_keys=2, is_stable=False)
        return cls(is_right, row_indices[: row_count // 2], parent[: row_count // 2])

    def take(self, rows: Int[Array, "rows ..."]) -> Int[Array, "half ..."]:
        """Gather the selected rows."""
        return rows.at[self.row_indices].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def split(self, nodes: Sums) -> tuple[Sums, Sums]:
        """Split the sums of a level's nodes into those of each parent's smaller child and of its larger one."""

        def select_child(is_right: Bool[Array, " parents"]) -> Sums:
            return jax.tree.map(lambda sums: jnp.where(is_right[:, None], sums[1::2], sums[::2]), nodes)

        return select_child(self.is_right), select_child(~self.is_right)

    def merge[Nodes](self, smaller: Nodes, larger: Nodes) -> Nodes:
        """Invert `split`, for any pytrees whose arrays have a leading axis over the parents."""

        def interleave(smaller: Array, larger: Array) -> Array:
            is_smaller = self.is_right[:, None] == np.array([[False, True]])
            is_smaller = jnp.expand_dims(is_smaller, tuple(range(2, smaller.ndim + 1)))
            return lax.collapse(jnp.where(is_smaller, smaller[:, None], larger[:, None]), 0, 2)

        return jax.tree.map(interleave, smaller, larger)


def count_bins(max_bin: int) -> int:
    """Count a histogram's bins: one for missing values, `max_bin`, and at least one empty bin of padding.

    The padding fills the last vector, since a CPU would sum a remainder's gains in another order and so break ties.
    """
    return -(-(max_bin + 2) // VECTOR) * VECTOR


def build_histograms(
    rows: Sums, codes: Int[Array, " rows"], node: Int[Array, " rows"], node_count: int, bin_count: int
) -> Sums:
    """Build histograms of nodes x bins x columns. A row whose node is `node_count` is skipped."""
    cell = node * bin_count + codes.astype(node.dtype)
    cells = jax.tree.map(lambda columns: sum_rows(cell, columns, node_count * bin_count), rows)
    return jax.tree.map(lambda sums: sums.reshape(node_count, bin_count, -1), cells)


def accumulate_bins(histograms: Int[Array, "nodes bins columns"]) -> Int[Array, "nodes bins columns"]:
    """Compute the cumulative sums over each node's bins."""
    if not is_wide():  # One loop serves all nodes, and the earlier nodes' sums are subtracted afterwards.
        sums = running_sums(lax.collapse(histograms, 0, 2)).reshape(histograms.shape)
        return sums - jnp.pad(sums[:-1, -1:], ((1, 0), (0, 0), (0, 0)))
    # A GPU's `cumsum` writes two full-size arrays. Offsets of blocks plus sums within blocks write one.
    blocks = histograms.reshape(len(histograms), -1, VECTOR, histograms.shape[-1])
    totals = lax.optimization_barrier(jnp.sum(blocks, axis=2, keepdims=True, dtype=blocks.dtype))
    is_earlier = np.tri(blocks.shape[1], k=-1, dtype=bool)[None, ..., None]
    offsets = jnp.sum(jnp.where(is_earlier, totals.swapaxes(1, 2), 0), axis=2, keepdims=True, dtype=blocks.dtype)
    padding = (0, 0), (0, 0), (VECTOR - 1, 0), (0, 0)
    within_block = lax.reduce_window(blocks, 0, lax.add, (1, 1, VECTOR, 1), (1, 1, 1, 1), padding)
    return lax.optimization_barrier((lax.optimization_barrier(offsets) + within_block).reshape(histograms.shape))
