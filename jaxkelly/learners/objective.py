"""What training minimises when rows are not scored alone: a worst case over them, and trades between them."""

import abc
from collections.abc import Callable
from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxkelly.core.ledger import run_ledger
from jaxkelly.learners.base import Features, Learner, Model, Returns, RowWeight
from jaxkelly.learners.blocks import latest_rows
from jaxkelly.learners.worst_case import worst_case
from jaxkelly.losses.base import Loss, Masked, Scalar, allocate, tradable_only

type Rows = Int[Array, " batch"] | slice
type Logits = Callable[[Rows], Float[Array, "batch assets"]]
type PerRow = Float[Array, " batch"]

ALL_ROWS = slice(None)


class Objective(eqx.Module):
    """How a `Trainable` turns its loss into one number. A part that is None is not even compiled.

    Attributes:
        radius: Take the worst mean within this KL divergence of the row weights.
        cost_bps: Charge each row for the trade that reaches its weights.
        horizon: The rows between trades, which a label spans.
    """

    radius: ArrayLike | None = None
    cost_bps: ArrayLike | None = None
    horizon: int = eqx.field(default=1, static=True)

    def on(self, loss: Loss, returns: Returns, row_weight: RowWeight) -> "Problem":
        """This objective for one loss on one training window."""
        earlier = None if self.cost_bps is None else _earlier_rows(row_weight, self.horizon)
        return Problem(self, Masked(loss), returns, earlier)


class Problem(eqx.Module):
    """An objective with its data. Its methods take a policy as a function from rows to their logits."""

    objective: Objective
    loss: Masked
    returns: Returns
    earlier: Int[Array, " rows"] | None

    def mean(self, logits_at: Logits, rows: Rows, weight: PerRow) -> Scalar:
        """The objective over `rows`, each of which counts `weight` times."""
        losses = self.losses(logits_at, rows)
        return self.reweigh(losses, weight) @ losses / jnp.sum(weight)

    def losses(self, logits_at: Logits, rows: Rows) -> PerRow:
        """Each row's loss, with the charge for its trade."""
        logits = logits_at(rows)
        losses = jax.vmap(self.loss)(logits, self.returns[rows])
        return losses if self.earlier is None else losses + self.charges(logits_at(self.earlier[rows]), logits, rows)

    def reweigh(self, losses: PerRow, weight: PerRow) -> PerRow:
        """The weights under which the objective is the plain mean of `losses`."""
        return weight if self.objective.radius is None else worst_case(losses, weight, self.objective.radius)

    def charges(self, before: Returns, after: Returns, rows: Rows) -> PerRow:
        """The log wealth that each row pays to trade from its earlier row's logits, once their weights have drifted."""
        assert self.earlier is not None
        earlier, cost_bps = self.earlier[rows], jnp.asarray(self.objective.cost_bps, self.returns.dtype)

        # A trade resets the holdings, so two rows of the ledger settle it, and any batch of rows can be drawn.
        def charge(logits: Float[Array, "2 assets"], returns: Float[Array, "2 assets"]) -> Scalar:
            targets = jax.vmap(allocate)(tradable_only(logits, returns)[0])
            ledger = run_ledger(targets, returns, tradable=~jnp.isnan(returns))
            return -jnp.log1p(-ledger.turnover[1] * cost_bps / 10_000)

        pairs = [jnp.stack(pair, axis=1) for pair in [(before, after), (self.returns[earlier], self.returns[rows])]]
        return jnp.where(earlier >= 0, jax.vmap(charge)(*pairs), 0.0)


def _earlier_rows(row_weight: RowWeight, horizon: int) -> Int[Array, " rows"]:
    """The row that each row trades from, or -1: the latest training row whose label has ended.

    Labels overlap, so the rows form `horizon` interleaved accounts. A row's holdings are sold once: of
    the rows after a gap, only the first trades from the row before the gap.
    """
    n_rows, is_live = row_weight.size, row_weight > 0
    latest = latest_rows(row_weight)
    previous, earlier = (jnp.pad(latest, (min(lag, n_rows), 0), constant_values=-1)[:n_rows] for lag in (1, horizon))
    return jnp.where(is_live & (previous < earlier + horizon), earlier, -1)


class Trainable(Learner):
    """A learner that descends the gradient of a loss, and so can be given an `Objective`."""

    @abc.abstractmethod
    def train(
        self, objective: Objective, features: Features, returns: Returns, row_weight: RowWeight, key: Array
    ) -> Model:
        """As `fit`, for this objective."""

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> Model:
        return self.train(Objective(), features, returns, row_weight, key)


def with_horizon[Horizoned: Learner](learner: Horizoned, horizon: int) -> Horizoned:
    """Set a learner's `horizon`. One row is also what `jk.fit` passes when it is not told, and changes nothing."""
    return learner if horizon == 1 else replace(learner, horizon=horizon)  # type: ignore[call-arg]
