"""Predict, then optimise: the baseline that decision-focused learning is measured against."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxkelly.core.settings import count, real
from jaxkelly.core.simplex import make_definite, solve_qp
from jaxkelly.learners.base import FeatureRow, Features, Model, Returns, RowWeight, Tradable, Weights
from jaxkelly.learners.moments import mean_and_scale, recent_covariance, with_unseen_filled
from jaxkelly.learners.trees.binning import bin_features
from jaxkelly.learners.trees.boosting import boost
from jaxkelly.learners.trees.forest import Forest
from jaxkelly.learners.trees.newton import Derivatives, Scores
from jaxkelly.learners.trees.settings import TreeSettings


class ForecastPolicy(Model):
    """The weights that maximise mu'w - w'Cw / 2, where one forest per asset forecasts mu."""

    forests: Forest
    mean: Float[Array, " assets"]
    scale: Float[Array, " assets"]
    risk: Float[Array, "assets assets"]

    def forecast(self, features: FeatureRow) -> Float[Array, " assets"]:
        """The expected return of each asset."""
        return self.mean + self.scale * jax.vmap(lambda forest: forest(features)[0])(self.forests)

    def __call__(self, features: FeatureRow) -> Weights:
        return self.among(features, jnp.ones(self.mean.shape, bool))

    def among(self, features: FeatureRow, tradable: Tradable) -> Weights:
        expected = self.forecast(features)
        return solve_qp(make_definite(self.risk, expected), expected, allowed=tradable)

    def gains(self) -> FeatureRow | None:
        return self.forests.gains()


class TwoStage(TreeSettings):
    """A squared-error boosted regressor for each asset, followed by quadratic Kelly on the simplex.

    The regressors fit standardised returns in float32. `TreeSettings` lists their settings. An asset
    without a label yet is expected to earn the mean of the others.

    Attributes:
        covariance_window: How many of the latest training rows give the covariance C.
        risk_aversion: Multiplies C; 1 is Kelly to second order.
    """

    covariance_window: int = count(756, at_least=2)
    risk_aversion: float = real(1.0, at_least=0)

    @property
    def precision(self) -> str:
        return "float64"

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> ForecastPolicy:
        chex.assert_equal_shape_prefix([features, returns, row_weight], 1)
        binned = bin_features(features.astype(jnp.float32), row_weight > 0, self.max_bin)
        mean, scale = mean_and_scale(returns, row_weight)
        targets = ((returns - mean[None]) / jnp.where(scale > 0, scale, 1.0)[None]).T.astype(jnp.float32)
        weights = jnp.where(jnp.isnan(targets), 0.0, row_weight[None]).astype(jnp.float32)

        def derivatives(scores: Scores) -> Derivatives:
            return Derivatives(scores - targets, jnp.ones_like(scores))

        forests = boost(self, binned, derivatives, jnp.zeros(mean.size, jnp.float32), weights, key, separate=True)
        risk = recent_covariance(returns, row_weight, self.covariance_window)
        risk = jnp.asarray(self.risk_aversion, returns.dtype) * risk
        return ForecastPolicy(forests, with_unseen_filled(mean, returns, row_weight), scale, risk)
