"""Learners that ignore the features."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxkelly.core.log_optimal import log_optimal
from jaxkelly.core.mask import restrict
from jaxkelly.core.settings import checked, count
from jaxkelly.core.simplex import minimise
from jaxkelly.learners.base import FeatureRow, Features, Learner, Model, Returns, RowWeight, Weights
from jaxkelly.losses.base import Loss, Masked, Scalar, check_loss, check_scalar_valued
from jaxkelly.losses.growth import LogGrowth

# A loss takes logits, so a weight of zero is scored as this one to keep its derivatives finite.
_FLOOR = 1e-10
# With gaps, weights near zero still matter through their ratios, on the rows that lack the favourite. So the solver's
# point then stands for the logits, and a slight ridge keeps them finite.
_LOGIT_RANGE, _RIDGE = 50, 1e-10


class ConstantPolicy(Model):
    """The same weights for every row."""

    weights: Weights

    def __call__(self, features: FeatureRow) -> Weights:
        return self.weights


class EqualWeight(Learner):
    """1/N."""

    @property
    def precision(self) -> str:
        return "float64"

    @property
    def prefers_cpu(self) -> bool:
        return True

    @property
    def min_rows(self) -> int:
        return 0

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> ConstantPolicy:
        return ConstantPolicy(_uniform(returns))


class ConstantKelly(Learner):
    """The constant weights with the lowest mean `loss` on the training rows: unconditional Kelly.

    Each row is scored on the assets that it has labels for, held in these proportions.

    Attributes:
        loss: What to minimise.
        min_labels: An asset gets no weight until it has this many labels, or half as many as the oldest asset.
            Otherwise a few lucky rows would give a new listing the whole portfolio.
    """

    loss: Loss = checked(check_loss, default=LogGrowth())
    min_labels: int = count(50)

    @property
    def precision(self) -> str:
        return "float64"

    @property
    def prefers_cpu(self) -> bool:
        return True

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> ConstantPolicy:
        check_scalar_valued(self.loss, returns.shape[1])
        share = row_weight / jnp.sum(row_weight)
        if type(self.loss) is not LogGrowth:
            return ConstantPolicy(self._minimise(returns, share))
        return ConstantPolicy(lax.cond(jnp.isnan(jnp.sum(returns)), self._minimise, log_optimal, returns, share))

    def _minimise(self, returns: Returns, share: RowWeight) -> Weights:
        n_labels = jnp.sum(~jnp.isnan(returns) & (share > 0)[:, None], axis=0)
        allowed = n_labels >= jnp.minimum(self.min_labels, jnp.max(n_labels) / 2)
        returns = jnp.where(allowed[None], returns, jnp.nan)
        is_empty = jnp.all(jnp.isnan(returns), axis=1)
        returns, share = jnp.where(is_empty[:, None], 0, returns), jnp.where(is_empty, 0, share)
        has_gaps, start = jnp.any(jnp.isnan(returns) & allowed[None]), restrict(_uniform(returns), allowed)

        def logits_of(point: Weights) -> Weights:
            return jnp.where(has_gaps, _LOGIT_RANGE * jnp.sum(allowed) * (point - start), jnp.log(point + _FLOOR))

        def mean_loss(point: Weights) -> Scalar:
            logits = logits_of(point)
            ridge = jnp.where(has_gaps, _RIDGE, 0) * logits @ logits
            return share @ jax.vmap(Masked(self.loss), in_axes=(None, 0))(logits, returns) + ridge

        best = minimise(mean_loss, start, allowed)
        return jnp.where(has_gaps, jax.nn.softmax(logits_of(best), where=allowed), best)


def _uniform(returns: Returns) -> Weights:
    n_assets = returns.shape[1]
    return jnp.full(n_assets, 1 / n_assets, returns.dtype)
