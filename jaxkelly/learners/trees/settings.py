"""The settings that every boosted learner shares."""

from dataclasses import KW_ONLY
from functools import partial

import numpy as np

from jaxkelly.core.batching import estimate_sweep_bytes
from jaxkelly.core.settings import check_real, checked, count, real
from jaxkelly.learners.base import Learner
from jaxkelly.learners.trees.fixed_point import n_lanes
from jaxkelly.learners.trees.histograms import count_bins


class TreeSettings(Learner):
    """A learner built on boosted trees.

    Attributes:
        n_rounds: Boosting rounds.
        learning_rate: The share of each leaf's Newton step that is taken.
        max_depth: Levels of splits in a tree.
        reg_lambda: Added to a leaf's summed curvature.
        max_bin: Bins per feature; missing values get one more.
        min_leaf_size: The fewest training rows in a leaf.
        min_split_gain: The gain that a split must exceed.
        subsample: The chance that a row takes part in a round.
        colsample: The share of the features that a round may split on.
    """

    _: KW_ONLY
    n_rounds: int = count(100, at_least=0, at_most=100_000)
    learning_rate: float = real(0.15, above=0)
    max_depth: int = count(3, at_most=12)
    reg_lambda: float = real(1.0, at_least=0)
    max_bin: int = count(256, at_least=2, at_most=4096)
    min_leaf_size: int = count(1)
    min_split_gain: float = real(0.0, at_least=0)
    subsample: float = real(1.0, above=0, at_most=1)
    # Static, because it sets how many histograms are built.
    colsample: float = checked(partial(check_real, above=0, at_most=1), default=1.0, static=True)

    @property
    def padding_is_cheap(self) -> bool:
        return False

    @property
    def needs_centering(self) -> bool:
        return True

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        feature_bytes = self.estimate_feature_bytes(n_rows, n_assets, 2 ** (self.max_depth - 1))
        histograms = estimate_sweep_bytes(n_features, feature_bytes, wide)
        forest = 8 * self.n_rounds * 2**self.max_depth * (n_assets + 4)
        return super().workspace(n_rows, n_features, n_assets, wide) + histograms + forest + n_rows * 2**self.max_depth

    def estimate_feature_bytes(self, row_count: int, output_count: int, node_count: int) -> int:
        """Estimate the bytes that searching one feature needs: row indices, and three copies of the histograms."""
        cell_bytes = 2 * n_lanes(output_count) * np.dtype(self.precision).itemsize
        return 4 * row_count + 3 * node_count * count_bins(self.max_bin) * cell_bytes

    def estimate_level_bytes(self, row_count: int, feature_count: int, output_count: int) -> int:
        """Estimate the bytes that searching all features of a tree's deepest level at once needs."""
        return feature_count * self.estimate_feature_bytes(row_count, output_count, 2 ** (self.max_depth - 1))
