"""One forecaster in front of quadratic Kelly, trained for its forecasts or for its decisions."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxkelly.core.anchor import anchor_logits, anchor_weights
from jaxkelly.core.quadratic_kelly import quadratic_kelly
from jaxkelly.core.settings import check_instance, checked, choice, count, real
from jaxkelly.learners.base import FeatureRow, Features, Learner, Model, Returns, RowWeight, Tradable, Weights
from jaxkelly.learners.mlp import MLP, Network
from jaxkelly.learners.moments import Scaler, mean_and_scale, recent_covariance, with_unseen_filled
from jaxkelly.learners.objective import Logits, PerRow, Rows
from jaxkelly.losses.base import Masked, Row, Scalar, check_scalar_valued

# A loss takes logits, and the layer gives exact zeros.
_FLOOR = 1e-10


class LayerPolicy(Model):
    """`quadratic_kelly` of a network's forecasts."""

    scaler: Scaler
    network: Network
    start: Row
    unit: Row
    risk: Float[Array, "assets assets"]

    def forecast(self, features: FeatureRow) -> Row:
        """The expected return of each asset, as the layer is told it."""
        return self.start + self.unit * self.network(self.scaler(features))

    def __call__(self, features: FeatureRow) -> Weights:
        return quadratic_kelly(self.forecast(features), self.risk)

    def among(self, features: FeatureRow, tradable: Tradable) -> Weights:
        return quadratic_kelly(self.forecast(features), self.risk, tradable)


class Forecaster(Learner):
    """A network forecasts returns, and `quadratic_kelly` turns them into weights. It trains in float64.

    Attributes:
        train_on: "squared_error" fits the returns, starting from their means. "decisions" trains end to end:
            it minimises the network's `loss` of the weights through the layer, starting from the forecasts
            that give 1/N.
        network: Gives the layers, the optimiser's settings and the loss. By default it is linear. If it has
            `initial_weights`, either kind of training starts from the forecasts that give them.
        covariance_window: How many of the latest training rows give the covariance C.
        risk_aversion: Multiplies C; 1 is Kelly to second order.
    """

    train_on: str = choice("decisions", "squared_error")
    network: MLP = checked(partial(check_instance, kind=MLP), default=MLP(hidden=(), n_steps=300, learning_rate=0.03))
    covariance_window: int = count(756, at_least=2)
    risk_aversion: float = real(1.0, above=0)

    @property
    def precision(self) -> str:
        return "float64"

    @property
    def padding_is_cheap(self) -> bool:
        return self.network.padding_is_cheap

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        systems = 64 * (self.network.batch_size or n_rows) * n_assets**2 * (self.train_on == "decisions")
        return self.network.workspace(n_rows, n_features, n_assets, wide) + systems

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> LayerPolicy:
        chex.assert_equal_shape_prefix([features, returns, row_weight], 1)
        n_assets, loss = returns.shape[1], self.network.loss
        risk = self.risk_aversion * recent_covariance(returns, row_weight, self.covariance_window)
        if self.train_on == "decisions":
            check_scalar_valued(loss, n_assets)
            # In this unit an output moves the weights about as far as a logit would.
            spread = jnp.mean(jnp.diagonal(risk)) - jnp.mean(risk)
            start, unit = jnp.mean(risk, axis=1), jnp.full(n_assets, jnp.where(spread > 0, spread, 1) / n_assets)
        else:
            mean, unit = mean_and_scale(returns, row_weight)
            start = with_unseen_filled(mean, returns, row_weight)
        if self.network.initial_weights is not None:
            initial_weights = anchor_weights(self.network.initial_weights, n_assets, risk.dtype, "initial_weights")
            # Weights w are optimal for the forecasts `risk @ w` plus any constant, which here keeps their mean.
            forecasts = risk @ jnp.exp(anchor_logits(initial_weights))
            start = forecasts + jnp.mean(start - forecasts)
            # A constant return has a scale of 0, which would keep its forecast at `start`.
            unit = jnp.where(unit > 0, unit, jnp.max(unit))

        def of_decision(outputs: Row, returns: Row) -> Scalar:
            weights = quadratic_kelly(start + unit * outputs, risk, ~jnp.isnan(returns))
            return Masked(loss)(jnp.log(weights + _FLOOR), returns)

        def squared_error(outputs: Row, returns: Row) -> Scalar:
            standard = (returns - start) / jnp.where(unit > 0, unit, 1.0)
            return jnp.sum(jnp.where(jnp.isnan(returns), 0.0, outputs - standard) ** 2)

        def batch_loss(outputs_at: Logits, rows: Rows, weight: PerRow) -> Scalar:
            of_row = of_decision if self.train_on == "decisions" else squared_error
            return jnp.average(jax.vmap(of_row)(outputs_at(rows), returns[rows]), weights=weight)

        return LayerPolicy(*self.network.descend(batch_loss, features, n_assets, row_weight, key), start, unit, risk)
