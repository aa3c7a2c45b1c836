"""Bagging over purged blocks of time."""

from dataclasses import KW_ONLY
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from jaxkelly.core.batching import estimate_sweep_bytes
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import count
from jaxkelly.learners.base import Features, Returns, RowWeight, Wrapper
from jaxkelly.learners.blocks import label_span, purge, time_blocks
from jaxkelly.learners.committee import CommitteePolicy, fit_members
from jaxkelly.learners.objective import with_horizon


class Bagged(Wrapper):
    """Averages the weights of `size` copies of a learner, each trained on its own stretches of history.

    Neighbouring rows share most of their label, so dropping single rows hides almost nothing from a
    member. Here a member loses whole blocks, and the rows whose labels reach into them.

    Attributes:
        learner: Any learner.
        size: Members.
        n_blocks: The training rows are cut into this many contiguous blocks.
        n_left_out: How many of them each member trains without. Over the members, blocks take turns.
        horizon: The rows that a label spans. `jk.fit` and `jk.walk_forward` set it.
    """

    size: int = count(8, at_most=1024)
    _: KW_ONLY
    n_blocks: int = count(10, at_least=2, at_most=1000)
    n_left_out: int = count(5)
    horizon: int = count(1)

    def __check_init__(self) -> None:
        if isinstance(self.n_left_out, int) and isinstance(self.n_blocks, int) and self.n_left_out >= self.n_blocks:
            raise InputError(f"Bagged: n_left_out must be under n_blocks, {self.n_blocks}, not {self.n_left_out}.")

    def for_horizon(self, horizon: int) -> Self:
        return with_horizon(super().for_horizon(horizon), horizon)

    @property
    def min_rows(self) -> int:
        return self.n_blocks * -(-self.learner.min_rows // (self.n_blocks - self.n_left_out))

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        return estimate_sweep_bytes(self.size, self.learner.workspace(n_rows, n_features, n_assets, wide), wide)

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> CommitteePolicy:
        block, span = time_blocks(row_weight, self.n_blocks), label_span(returns, row_weight, self.horizon)
        block_key, member_key = jax.random.split(key)
        left_out = self._deal(block_key)

        def compute_row_weight(blocks: Array) -> RowWeight:
            is_left_out = jnp.isin(block, blocks)
            purged = purge(row_weight, is_left_out, span)
            # Nothing is scored on the blocks left out, so a history too short to purge loses only variety.
            is_enough = jnp.count_nonzero(purged) >= self.learner.min_rows
            return jnp.where(is_enough, purged, jnp.where(is_left_out, 0.0, row_weight))

        return fit_members(self.learner, features, returns, compute_row_weight, left_out, member_key)

    def _deal(self, key: Array) -> Int[Array, "members left_out"]:
        """Deal blocks from shuffled decks, so that each is left out about equally often."""
        hands = self.n_blocks // self.n_left_out
        decks = jnp.tile(jnp.arange(self.n_blocks, dtype=jnp.int32), (-(-self.size // hands), 1))
        dealt = jax.random.permutation(key, decks, axis=1, independent=True)[:, : hands * self.n_left_out]
        return dealt.reshape(-1, self.n_left_out)[: self.size]
