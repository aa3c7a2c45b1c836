"""The best threshold of one feature in each node, from its cumulative histograms.

All outputs share a split. Its gain is the sum over outputs of

    GL^2 / (HL + lambda) + GR^2 / (HR + lambda) - G^2 / (H + lambda)

An option is the last bin that goes left, plus the number of bins if missing values go left too. `Scorer` computes
gains from cumulative sums, and `_select_better` breaks ties. Of the two subclasses, one stores the cumulative sums of
all bins, and the other streams them through a loop.
"""

import abc
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxkelly.core.batching import VECTOR, fuses_loops, is_wide, row_of, stored, sum_runs
from jaxkelly.core.curvature import diagonal_step
from jaxkelly.learners.trees.histograms import Sums, accumulate_bins, count_bins
from jaxkelly.learners.trees.settings import TreeSettings

_INDEX_BYTES = 10  # read and written to find a row's cell


class Best(NamedTuple):
    """The largest gain, if any is positive, and the lowest option that has it."""

    gain: Float[Array, "*nodes"]
    option: Int[Array, "*nodes"]


def _select_better(first: Best, second: Best, is_sorted: bool = False) -> Best:
    """Select the larger gain, and among equal gains the lower option, which is `first`'s if `is_sorted`."""
    is_second = second.gain > first.gain
    if not is_sorted:
        is_second |= (second.gain == first.gain) & (second.option < first.option)
    return jax.tree.map(partial(lax.select, is_second), second, first)


def select_best(candidates: Best, axis: int) -> Best:
    """Reduce `candidates` along `axis`. The result does not depend on the order of the comparisons."""
    no_gain = Best(*(jnp.zeros((), array.dtype) for array in candidates))
    return lax.reduce(candidates, no_gain, _select_better, (axis,))


class _Pair(NamedTuple):
    gradient: Shaped[Array, "*cells lanes"]
    curvature: Shaped[Array, "*cells lanes"]

    @classmethod
    def from_columns(cls, columns: Shaped[Array, "*cells 2*lanes"]) -> Self:
        return cls(*jnp.split(columns, 2, axis=-1))


class _Parent(NamedTuple):
    """What a gain needs from the node that is split."""

    total: _Pair
    unit: _Pair
    score: Float[Array, "*cells lanes"]


class Scorer(abc.ABC):
    """Scores the thresholds of nodes whose rows sum to `totals`.

    One search sums the gains of all lanes. With a search for each lane, each finds a split of its own.
    """

    def __init__(self, settings: TreeSettings, totals: Sums, unit: Float[Array, " 2*lanes"], search_count: int) -> None:
        self.settings, self.totals, self.search_count = settings, totals, search_count
        self.lane_count, self.bin_count = unit.size // 2, count_bins(settings.max_bin)
        total = _Pair.from_columns(totals.statistics)
        units = _Pair.from_columns(jnp.broadcast_to(unit, totals.statistics.shape))
        self.parents = _Parent(total, units, self._compute_score(total, units))

    @abc.abstractmethod
    def accumulate(self, histograms: Sums) -> Sums:
        """Prepare the cumulative histograms that `__call__` reads, as nodes x bins x columns."""

    @abc.abstractmethod
    def __call__(self, cumulative: Sums, has_missing: Bool[Array, ""]) -> Best:
        """Find the best option of each node and search."""

    def _compute_score(self, sums: _Pair, unit: _Pair) -> Float[Array, "*cells lanes"]:
        gradient, curvature = jax.tree.map(lambda integers, unit: integers.astype(unit.dtype) * unit, sums, unit)
        # Dividing last keeps a fused multiply-add from telling a split from its mirror image.
        return -diagonal_step(gradient**2, curvature, lax.stop_gradient(self.settings.reg_lambda))

    def _compute_gains(self, left: _Pair, parent: _Parent) -> Float[Array, "*cells lanes"]:
        right = jax.tree.map(jnp.subtract, parent.total, left)
        return self._compute_score(left, parent.unit) + self._compute_score(right, parent.unit) - parent.score

    def _mask_small_leaves(
        self, gain: Array, left_size: Array | None, node_size: Array | None
    ) -> Float[Array, "*cells searches"]:
        if left_size is None or node_size is None:  # Rows need no counting: an empty child gains exactly nothing.
            return gain
        return jnp.where(jnp.minimum(left_size, node_size - left_size) >= self.settings.min_leaf_size, gain, 0.0)


class _LoopScorer(Scorer):
    """One loop over a node's bins sums, scores and compares, all in registers.

    It skips empty nodes, and sends missing values left only in nodes that have some.
    """

    def __init__(self, settings: TreeSettings, totals: Sums, unit: Float[Array, " 2*lanes"], search_count: int) -> None:
        super().__init__(settings, totals, unit, search_count)
        # The loop is vectorized only over whole registers, so it may read on into the next bin. Those lanes have
        # a unit of zero.
        register = 1 if self.lane_count == 1 else VECTOR if self.lane_count > VECTOR // 2 else VECTOR // 2
        padding = (0, 0), (0, -self.lane_count % register)
        self.padded_parents = jax.tree.map(lambda array: jnp.pad(array, padding), self.parents)

    def accumulate(self, histograms: Sums) -> Sums:
        return histograms  # The loop accumulates them. Storing the sums makes a fit up to 45% slower.

    def __call__(self, cumulative: Sums, has_missing: Bool[Array, ""]) -> Best:
        cells = jax.tree.map(lambda array: lax.collapse(array, 0, 2), cumulative)
        return lax.map(partial(self._search_node, cells), jnp.arange(len(self.parents.score), dtype=jnp.uint32))

    def _search_node(self, cells: Sums, node: Int[Array, ""]) -> Best:
        parent, totals = lax.optimization_barrier(row_of((self.padded_parents, self.totals), node))
        integers, first_cell = cells.statistics.reshape(-1), node * self.bin_count

        def read_cell(cell: Int[Array, ""]) -> tuple[_Pair, Array | None]:
            starts = 2 * cell * self.lane_count, (2 * cell + 1) * self.lane_count
            pair = _Pair(*(lax.dynamic_slice_in_dim(integers, start, parent.score.size) for start in starts))
            return pair, row_of(cells.size, cell)

        def search_direction(missing_left: Int[Array, ""], best: Best) -> Best:
            def search_bin(cell: Int[Array, ""], state: tuple[Any, Best]) -> tuple[Any, Best]:
                left, left_size = jax.tree.map(jnp.add, state[0], read_cell(cell))
                gains = self._compute_gains(left, parent)
                gain = jnp.sum(gains, keepdims=True) if self.search_count == 1 else gains[: self.lane_count]
                option = jnp.broadcast_to(cell - first_cell + missing_left * self.bin_count, gain.shape)
                candidate = Best(self._mask_small_leaves(gain, left_size, totals.size), option)
                return (left, left_size), _select_better(state[1], candidate, is_sorted=True)

            zeros = jax.tree.map(jnp.zeros_like, (parent.total, totals.size))
            end = first_cell + self.settings.max_bin + 1
            return lax.fori_loop(first_cell + 1 - missing_left, end, search_bin, (zeros, best))[1]

        direction_count = _holds_rows(totals) * (1 + _holds_rows(row_of(cells, first_cell)))
        no_gain = Best(jnp.zeros(self.search_count, parent.score.dtype), jnp.zeros(self.search_count, jnp.uint32))
        return lax.fori_loop(jnp.uint32(0), direction_count, search_direction, no_gain)


class _ArrayScorer(Scorer):
    """Each step is one array operation over every bin of every node."""

    def __init__(self, settings: TreeSettings, totals: Sums, unit: Float[Array, " 2*lanes"], search_count: int) -> None:
        super().__init__(settings, totals, unit, search_count)
        self.cell_parents = jax.tree.map(
            lambda array: stored(jnp.repeat(array[:, None], self.bin_count, axis=1)), self.parents
        )

    def accumulate(self, histograms: Sums) -> Sums:
        return jax.tree.map(accumulate_bins, histograms)

    def __call__(self, cumulative: Sums, has_missing: Bool[Array, ""]) -> Best:
        left = _Pair.from_columns(cumulative.statistics), cumulative.size
        first_bin = lax.optimization_barrier(jax.tree.map(lambda sums: sums[:, :1], cumulative))  # one launch, not two
        missing = _Pair.from_columns(first_bin.statistics), first_bin.size
        left = left if is_wide() else lax.optimization_barrier(left)  # A CPU vectorizes over stored halves.
        missing_left = self._score_bins(left, first_option=self.bin_count)

        def add_missing_right() -> Best:
            missing_right = self._score_bins(jax.tree.map(jnp.subtract, left, missing), first_option=0)
            return _select_better(missing_right, missing_left, is_sorted=True)

        if is_wide():  # A batch of features would run both branches of a `cond`.
            return select_best(add_missing_right(), axis=1)
        without_missing = missing_left._replace(option=missing_left.option - self.bin_count)
        return select_best(lax.cond(has_missing, add_missing_right, lambda: without_missing), axis=1)

    def _score_bins(self, left_sums: tuple[_Pair, Array | None], first_option: int) -> Best:
        left, left_size = left_sums
        operands = (left, self.cell_parents) if is_wide() else jax.tree.map(jnp.ravel, (left, self.cell_parents))
        gain = sum_runs(self._compute_gains(*operands), self.lane_count // self.search_count)
        gain = gain.reshape(-1, self.bin_count, self.search_count)
        node_size = None if self.totals.size is None else self.totals.size[:, None]
        options = first_option + lax.broadcasted_iota(jnp.uint32, gain.shape, 1)
        return Best(self._mask_small_leaves(gain, left_size, node_size), options)


def create_scorer(
    settings: TreeSettings, totals: Sums, unit: Float[Array, " 2*lanes"], search_count: int, row_count: int
) -> Scorer:
    """Create the scorer that is fastest on the current device."""
    histogram_bytes = len(totals.statistics) * count_bins(settings.max_bin) * unit.nbytes
    is_fused = fuses_loops(max(histogram_bytes, _INDEX_BYTES * row_count), unit.nbytes)
    return (_LoopScorer if is_fused else _ArrayScorer)(settings, totals, unit, search_count)


def _holds_rows(sums: Sums) -> Int[Array, ""]:
    return jnp.any(sums.statistics != 0 if sums.size is None else sums.size > 0).astype(jnp.uint32)
