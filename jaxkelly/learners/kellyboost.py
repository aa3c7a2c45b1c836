"""KellyBoost: boosted trees whose leaves are logits, trained on the allocation's own loss."""

from dataclasses import KW_ONLY
from functools import partial

import chex
import jax.numpy as jnp
from jaxtyping import Array

from jaxkelly.core.anchor import anchor_logits, anchor_weights, check_weights
from jaxkelly.core.batching import by_columns
from jaxkelly.core.settings import check_choice, checked, choice, sequence
from jaxkelly.learners.base import FeatureRow, Features, Model, Returns, RowWeight, Weights
from jaxkelly.learners.moments import last_live_row
from jaxkelly.learners.objective import Objective, Trainable
from jaxkelly.learners.trees.binning import bin_features
from jaxkelly.learners.trees.boosting import boost
from jaxkelly.learners.trees.coupled import couple
from jaxkelly.learners.trees.forest import Forest
from jaxkelly.learners.trees.newton import CURVATURES, LEAF_SOLVERS, Derivatives, Scores, loss_derivatives
from jaxkelly.learners.trees.settings import TreeSettings
from jaxkelly.losses.base import Loss, Row, allocate, check_loss, check_scalar_valued
from jaxkelly.losses.growth import LogGrowth


class TreePolicy(Model):
    """The softmax of a forest's logits."""

    forest: Forest

    def __call__(self, features: FeatureRow) -> Weights:
        return allocate(self.forest(features))

    def gains(self) -> FeatureRow | None:
        return self.forest.gains()


class KellyBoost(TreeSettings, Trainable):
    """The method of Li (2026): all assets share each split, and a leaf steps by -sum(g) / (sum|h| + lambda).

    The absolute value is needed because about half of the growth loss's diagonal curvatures h are
    negative. `TreeSettings` lists the settings of the trees.

    Attributes:
        loss: What to minimise. `ArgmaxCrossEntropy()` gives the surrogate tree.
        curvature: A row's Hessian is the loss's own ("exact"), the identity ("constant"), or g g'
            ("gauss_newton"). Splits are always scored on its rectified diagonal.
        leaf_solver: "diagonal" steps each asset alone. "full" rectifies the eigenvalues of each row's
            Hessian, sums them over the leaf, and solves. "full_summed" sums first and rectifies once,
            which is cheap and takes larger steps.
        separate_trees: Grow one tree per asset in each round, instead of one that all assets share.
        initial_weights: The allocation before the first round, in column order; 1/N by default. One
            that holds zeros, as all-cash does, is smoothed so that every logit can move.
        dtype: The precision of training.
    """

    loss: Loss = checked(check_loss, default=LogGrowth())
    _: KW_ONLY
    curvature: str = choice(*CURVATURES)
    leaf_solver: str = choice(*LEAF_SOLVERS)
    separate_trees: bool = checked(partial(check_choice, options=(False, True)), default=False, static=True)
    initial_weights: tuple[float, ...] | None = sequence(partial(check_weights, at_least=0), None)
    dtype: str = choice("float32", "float64")

    @property
    def precision(self) -> str:
        return self.dtype

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        hessians = 0 if self.leaf_solver == "diagonal" else 24 * n_rows * (n_assets**2 + 2**self.max_depth)
        more_trees = 8 * self.n_rounds * 2**self.max_depth * n_assets**2 * self.separate_trees
        return super().workspace(n_rows, n_features, n_assets, wide) + hessians + more_trees

    def train(
        self, objective: Objective, features: Features, returns: Returns, row_weight: RowWeight, key: Array
    ) -> TreePolicy:
        chex.assert_equal_shape_prefix([features, returns, row_weight], 1)
        check_scalar_valued(self.loss, returns.shape[1])
        of_columns = partial(loss_derivatives, self.loss, curvature=self.curvature, leaf_solver=self.leaf_solver)
        n_used, by_asset = last_live_row(row_weight) + 1, returns.T

        def of_rows(scores: Scores) -> Derivatives:
            return by_columns(of_columns, n_used, scores, by_asset)

        derivatives = partial(couple, objective.on(self.loss, returns, row_weight), row_weight, of_rows)
        binned = bin_features(features, row_weight > 0, self.max_bin)
        forest = boost(self, binned, derivatives, self._start(returns), row_weight, key, self.separate_trees)
        return TreePolicy(forest.merged() if self.separate_trees else forest)

    def _start(self, returns: Returns) -> Row:
        n_assets = returns.shape[1]
        if self.initial_weights is None:
            return jnp.zeros(n_assets, returns.dtype)
        return anchor_logits(anchor_weights(self.initial_weights, n_assets, returns.dtype, "initial_weights"))
