"""The leave-one-row-out committee."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from jaxkelly.core.batching import estimate_sweep_bytes, sweep
from jaxkelly.core.settings import count
from jaxkelly.learners.base import FeatureRow, Features, Learner, Model, Returns, RowWeight, Tradable, Weights, Wrapper


class CommitteePolicy(Model):
    """The mean of the members' weights. Every array in `members` has a leading axis over them.

    `left_out` holds the row, or the blocks, that each member trained without.
    """

    members: Model
    left_out: Int[Array, "members ..."]

    def __call__(self, features: FeatureRow) -> Weights:
        return jnp.mean(eqx.filter_vmap(lambda member: member(features))(self.members), axis=0)

    def among(self, features: FeatureRow, tradable: Tradable) -> Weights:
        return jnp.mean(eqx.filter_vmap(lambda member: member.among(features, tradable))(self.members), axis=0)

    def gains(self) -> FeatureRow | None:
        gains = eqx.filter_vmap(lambda member: member.gains())(self.members)
        return None if gains is None else jnp.mean(gains, axis=0)

    def notes(self) -> dict[str, Array]:
        notes = eqx.filter_vmap(lambda member: member.notes())(self.members)
        return {name: jnp.mean(values) for name, values in notes.items()}


class Committee(Wrapper):
    """Averages the weights of `size` copies of a learner.

    Each member has its own random key, and trains without one row of its own, which is neither the
    first nor the last. One row can tip a near-tied split, and the average damps that noise.
    """

    size: int = count(4, at_most=1024)

    @property
    def min_rows(self) -> int:
        return max(self.learner.min_rows + 1, self.size + 2)

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        return estimate_sweep_bytes(self.size, self.learner.workspace(n_rows, n_features, n_assets, wide), wide)

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> CommitteePolicy:
        is_live = row_weight > 0
        rank = jnp.cumsum(is_live)
        is_interior = is_live & (rank > 1) & (rank < rank[-1])
        row_key, member_key = jax.random.split(key)
        luck = jax.random.uniform(row_key, row_weight.shape, jnp.float32)
        _, left_out = lax.top_k(jnp.where(is_interior, luck, -1.0), self.size)

        return fit_members(self.learner, features, returns, lambda row: row_weight.at[row].set(0), left_out, member_key)


def fit_members(
    learner: Learner,
    features: Features,
    returns: Returns,
    compute_row_weight: Callable[[Array], RowWeight],
    left_out: Int[Array, "members ..."],
    key: Array,
) -> CommitteePolicy:
    """Fit `learner` once for each entry of `left_out`, with its own key and the row weights of that entry."""

    def fit_member(entry: Array, key: Array) -> Model:
        return learner.fit(features, returns, compute_row_weight(entry), key)

    member_bytes = learner.workspace(len(features), features.shape[1], returns.shape[1], wide=True)
    members = sweep(fit_member, left_out, jax.random.split(key, len(left_out)), item_bytes=member_bytes)
    return CommitteePolicy(members, left_out)
