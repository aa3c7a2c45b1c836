"""Boosted trees by brute force, in plain NumPy, to hold the engine against.

This file shares no code with the engine. It has no bins, histograms or running sums: every threshold
is tried on the raw values, and every sum is taken afresh over the rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

Mask = Bool[np.ndarray, " rows"]
ByRow = Float[np.ndarray, "rows assets"]
Hessians = Float[np.ndarray, "rows assets assets"]


class Split(NamedTuple):
    feature: int
    threshold: float
    missing_left: bool
    gain: float


NO_SPLIT = Split(0, np.inf, True, 0.0)


class ReferenceTree(NamedTuple):
    splits: list[Split]  # level by level, left to right
    leaves: Float[np.ndarray, "leaves assets"]


@dataclass(frozen=True)
class Reference:
    """The rows to fit, and settings that mean what `KellyBoost`'s do."""

    features: Float[np.ndarray, "rows features"]
    row_weight: Float[np.ndarray, " rows"]
    n_rounds: int
    learning_rate: float
    max_depth: int
    reg_lambda: float
    min_leaf_size: int
    min_split_gain: float
    curvature: str
    leaf_solver: str
    separate_trees: bool

    def boost(self, derivatives: Callable[[ByRow], tuple[ByRow, Hessians]], logits: ByRow) -> list[ReferenceTree]:
        """Every tree, given the loss's gradients and Hessians as a function of the logits."""
        trees, assets = [], np.arange(logits.shape[1])
        for _ in range(self.n_rounds):
            gradient, hessian = derivatives(logits)
            if self.curvature == "constant":
                hessian = np.array([np.eye(len(assets)) for _ in gradient])
            elif self.curvature == "gauss_newton":
                hessian = np.array([np.outer(row, row) for row in gradient])
            gradient, hessian = gradient * self.row_weight[:, None], hessian * self.row_weight[:, None, None]
            diagonal = np.abs(np.diagonal(hessian, axis1=1, axis2=2))

            for moved in assets[:, None] if self.separate_trees else [assets]:
                splits, nodes = [], [self.row_weight > 0]
                for _ in range(self.max_depth):
                    level = [self.best_split(rows, gradient[:, moved], diagonal[:, moved]) for rows in nodes]
                    nodes = [side for rows, split in zip(nodes, level, strict=True) for side in self.sides(rows, split)]
                    splits += level
                leaves = np.zeros((len(nodes), len(assets)))
                for leaf, rows in zip(leaves, nodes, strict=True):
                    leaf[moved] = self.learning_rate * self.step(gradient[rows], hessian[rows])[moved]
                    logits = logits + np.outer(rows, leaf)
                trees.append(ReferenceTree(splits, leaves))
        return trees

    def candidates(self) -> Iterator[Split]:
        """Every split, in the order that breaks ties."""
        for feature, values in enumerate(self.features[self.row_weight > 0].T):
            for missing_left in (False, True):
                for threshold in [*np.unique(values[~np.isnan(values)]), np.inf]:
                    yield Split(feature, threshold, missing_left, 0.0)

    def sides(self, rows: Mask, split: Split) -> tuple[Mask, Mask]:
        values = self.features[:, split.feature]
        left = np.where(np.isnan(values), split.missing_left, values < split.threshold)
        return rows & left, rows & ~left

    def best_split(self, rows: Mask, gradient: ByRow, diagonal: ByRow) -> Split:
        def score(rows: Mask) -> float:
            return np.sum(gradient[rows].sum(axis=0) ** 2 / (diagonal[rows].sum(axis=0) + self.reg_lambda))

        best = NO_SPLIT
        for split in self.candidates():
            left, right = self.sides(rows, split)
            if min(left.sum(), right.sum()) >= self.min_leaf_size:
                gain = score(left) + score(right) - score(rows)
                if gain > max(best.gain, self.min_split_gain) + 1e-14 * score(rows):
                    best = split._replace(gain=gain)
        return best

    def step(self, gradient: ByRow, hessian: Hessians) -> Float[np.ndarray, " assets"]:
        if self.leaf_solver == "diagonal":
            curvature = np.diag(np.diag(np.abs(hessian).sum(axis=0)))
        elif self.leaf_solver == "full":
            curvature = absolute(hessian).sum(axis=0)
        else:
            curvature = absolute(hessian.sum(axis=0))
        damped = curvature + self.reg_lambda * np.eye(len(curvature))
        return -np.linalg.pinv(damped, rtol=1e-11) @ gradient.sum(axis=0)


def absolute(matrices: Float[np.ndarray, "*batch n n"]) -> Float[np.ndarray, "*batch n n"]:
    """|M| = V S V', from the singular value decomposition M = U S V'."""
    _, singular, right = np.linalg.svd(matrices)
    return right.mT @ (singular[..., None] * right)
