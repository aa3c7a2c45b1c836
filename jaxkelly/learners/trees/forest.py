"""Fitted trees, and prediction with them."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxkelly.learners.base import FeatureRow

# On these levels every node is tried, which vectorises across rows. Below them each row follows its own path.
_TOP_LEVELS = 3


class Tree(NamedTuple):
    """A complete binary tree in heap order: node i has the children 2i + 1 and 2i + 2.

    A value below `threshold` goes left. A node that does not split has an infinite threshold, sends
    missing values left too, and has no gain.
    """

    feature: Int[Array, "*trees nodes"]
    threshold: Float[Array, "*trees nodes"]
    missing_left: Bool[Array, "*trees nodes"]
    gain: Float[Array, "*trees nodes"]
    leaves: Float[Array, "*trees nodes+1 outputs"]

    def leaf(self, features: FeatureRow) -> Int[Array, ""]:
        """The leaf of one row in one tree."""
        features, depth = jnp.asarray(features, self.threshold.dtype), self.feature.size.bit_length()
        n_top = 2 ** min(depth, _TOP_LEVELS) - 1

        def goes_left(node: int | Int[Array, ""]) -> Bool[Array, ""]:
            value = features[self.feature[node]]
            return (value < self.threshold[node]) | (jnp.isnan(value) & self.missing_left[node])

        def below(node: int) -> Int[Array, ""]:
            if node >= n_top:
                return jnp.int32(node)
            return jnp.where(goes_left(node), below(2 * node + 1), below(2 * node + 2))

        node = below(0)
        for _ in range(depth - _TOP_LEVELS):
            node = 2 * node + 2 - goes_left(node)
        return node - self.feature.size


class Forest(eqx.Module):
    """A start, and trees stacked on a leading axis."""

    n_features: int = eqx.field(static=True)
    start: Float[Array, " outputs"]
    trees: Tree

    def __call__(self, features: FeatureRow) -> Float[Array, " outputs"]:
        """The start plus every tree's leaf, added in training order."""

        def add(total: Float[Array, " outputs"], tree: Tree) -> tuple[Float[Array, " outputs"], None]:
            return total + tree.leaves.at[tree.leaf(features).astype(jnp.uint32)].get(mode="promise_in_bounds"), None

        return lax.scan(add, self.start, self.trees)[0]

    def merged(self) -> "Forest":
        """Stacked forests of one output each, as one forest whose trees take the outputs in turn."""
        n_outputs = len(self.start)
        is_own = jnp.eye(n_outputs, dtype=bool)[:, None, None]
        trees = self.trees._replace(leaves=jnp.where(is_own, self.trees.leaves, 0.0))
        in_turn = jax.tree.map(lambda part: lax.collapse(part.swapaxes(0, 1), 0, 2), trees)
        return Forest(self.n_features, self.start[:, 0], in_turn)

    def gains(self) -> FeatureRow | None:
        """The total gain of the splits on each feature, over any stacked forests; None without trees."""
        if not self.trees.gain.size:
            return None
        is_used = self.trees.feature.reshape(-1, 1) == jnp.arange(self.n_features)[None]
        return jnp.sum(jnp.where(is_used, self.trees.gain.reshape(-1, 1), 0.0), axis=0)
