"""The recommended allocator: it leaves its anchor only as far as its own training window justifies."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import NamedTuple, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxkelly.core.anchor import Anchor, anchor_setting
from jaxkelly.core.batching import estimate_sweep_bytes
from jaxkelly.core.settings import count, real
from jaxkelly.learners.base import FeatureRow, Features, Learner, Model, Returns, RowWeight, Tradable, Weights
from jaxkelly.learners.bayes.forecast import Forecast, Sample, fit_forecast, forecast_workspace
from jaxkelly.learners.bayes.noise import ratio
from jaxkelly.learners.bayes.trust import weigh_evidence
from jaxkelly.learners.blocks import label_span, latest_rows, purge, thin, time_blocks
from jaxkelly.learners.objective import with_horizon
from jaxkelly.learners.tilt import Tilt, estimate_solve_bytes

Number = Float[Array, ""]

_ROWS_PER_LABEL = 4
_FEWEST_LABELS = 12
_N_TRIAL_TRADES = 128


class Sizing(NamedTuple):
    """How a fit sized its bets.

    Attributes:
        distance: The mean share of wealth that it moves off the anchor, over its training window.
        fraction: The share of the forecast that it bets on: `trust` times `after_costs`.
        trust: The chance that the forecast is real and still holds, judged on held-out blocks.
        after_costs: The share of the forecast's edge that trading would leave.
        evidence: The log likelihood ratio of the held-out forecasts against no forecast.
        n_labels: How many independent labels the window is worth.
        span: The rows that a label was taken to span.
    """

    distance: Number
    fraction: Number
    trust: Number
    after_costs: Number
    evidence: Number
    n_labels: Number
    span: Number


class GuardedPolicy(Model):
    """The anchor, tilted by a fraction of a forecast."""

    forecast: Forecast
    tilt: Tilt
    sizing: Sizing

    def __call__(self, features: FeatureRow) -> Weights:
        return self.among(features, jnp.ones(self.tilt.anchor.shape, bool))

    def among(self, features: FeatureRow, tradable: Tradable) -> Weights:
        return self.tilt(self.sizing.fraction * self.forecast(features[None])[0], tradable)

    def notes(self) -> dict[str, Number]:
        return self.sizing._asdict()

    def explain(self, feature_names: Sequence[str]) -> str:
        sizing, relevance = self.sizing, np.asarray(self.forecast.relevance)
        if sizing.n_labels < _FEWEST_LABELS:
            return (
                f"It stays at its anchor: its history is worth {int(sizing.n_labels)} independent labels, "
                f"and it needs {_FEWEST_LABELS}."
            )
        leading = [
            feature_names[int(self.forecast.columns[i])] for i in np.argsort(-relevance)[:3] if relevance[i] > 0.5
        ]
        return (
            f"It moves {sizing.distance:.0%} of wealth off its anchor on average, betting on {sizing.fraction:.0%} of "
            f"its forecast. On held-out blocks of its {sizing.n_labels:.0f} independent labels, the forecast's log "
            f"likelihood ratio against none is {sizing.evidence:+.1f}, and the chance that it still holds is put at "
            f"{sizing.trust:.0%}. Trading costs would leave {sizing.after_costs:.0%} of its edge. "
        ) + (f"It rests most on {', '.join(map(str, leading))}." if leading else "No feature stands out from noise.")


class Guarded(Learner):
    """Bets on a sparse forecast as far as held-out evidence and trading costs allow, and otherwise holds an anchor.

    The forecast averages over thresholds, slopes and pairs of features by their evidence. It is refitted
    without each of `n_folds` purged blocks of time, and those forecasts say whether it is real and still
    holds. Rows must be in time order. Nothing in it is random.

    Attributes:
        anchor: "equal" for 1/N, an asset's name such as "cash", or weights by name or in column order.
        risk_aversion: Multiplies the variance of a move off the anchor. Higher moves less.
        cost_bps: The cost of a unit of turnover, in basis points, for one trade per label.
        n_effects: The most effects that the forecast can hold.
        n_folds: Blocks of time to hold out.
        horizon: The rows that a label spans. `jk.fit` and `jk.walk_forward` set it. If it is 1,
            or under a third of the labels' own overlap, that overlap is used.
    """

    anchor: Anchor = anchor_setting()
    _: KW_ONLY
    risk_aversion: float = real(1.5, above=0)
    cost_bps: float = real(10.0, at_least=0, at_most=2500)
    n_effects: int = count(6, at_most=100)
    n_folds: int = count(5, at_least=2, at_most=100)
    horizon: int = count(1)

    def for_horizon(self, horizon: int) -> Self:
        return with_horizon(self, horizon)

    @property
    def precision(self) -> str:
        return "float64"

    @property
    def padding_is_cheap(self) -> bool:
        return False

    @property
    def needs_centering(self) -> bool:
        return True

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        one_fold = forecast_workspace(n_rows // self._stride(n_rows), n_features, n_assets, self.n_effects)
        trials = estimate_sweep_bytes(2 * _N_TRIAL_TRADES, estimate_solve_bytes(n_assets), wide)
        return super().workspace(n_rows, n_features, n_assets, wide) + one_fold + trials

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> GuardedPolicy:
        chex.assert_equal_shape_prefix([features, returns, row_weight], 1)
        span, stride = label_span(returns, row_weight, self.horizon), self._stride(row_weight.size)
        block = time_blocks(row_weight, self.n_folds)
        # Labels a few rows apart are almost the same, so a few rows for each label lose nothing.
        rows, weight = thin(row_weight / jnp.max(row_weight), stride)
        inputs, labels, weight, thin_span = (
            part.astype(jnp.float32) for part in (features[rows], returns[rows], weight, span / stride)
        )

        def without(fold: Array) -> tuple[Forecast, Returns]:
            is_kept = purge(row_weight, block == fold, span)[rows] > 0
            forecast = fit_forecast(inputs, Sample.of(labels, weight * is_kept, thin_span), self.n_effects)
            return forecast, forecast(inputs)

        # The last fold has no block, and is the fit on every row. One at a time, as each fills a device.
        fits, forecasts = lax.map(without, jnp.arange(self.n_folds + 1))
        sample = Sample.of(labels, weight, thin_span)
        evidence, trust = weigh_evidence(forecasts[block[rows], jnp.arange(rows.size)], sample)
        trust = jnp.where(sample.noise.n_labels < _FEWEST_LABELS, 0, trust)

        tilt = Tilt.fit(self.anchor, self.risk_aversion, returns, row_weight)
        trial = _trial_trades(weight, thin_span)
        expected, tradable = forecasts[-1][trial].astype(returns.dtype), ~jnp.isnan(labels[trial])
        after_costs = self._after_costs(tilt.moves(expected, tradable), expected)
        fraction = trust * after_costs
        distance = jnp.mean(jnp.sum(jnp.abs(tilt.moves(fraction * expected, tradable)), axis=1)) / 2
        sizing = Sizing(distance, fraction, trust, after_costs, evidence, sample.noise.n_labels, span)
        return GuardedPolicy(jax.tree.map(lambda part: part[-1], fits), tilt, sizing)

    def _stride(self, n_rows: int) -> int:
        return max(1, min(self.horizon // _ROWS_PER_LABEL, n_rows))

    def _after_costs(self, moves: Returns, expected: Returns) -> Number:
        before, after = jnp.split(moves, 2)
        cost = self.cost_bps / 10_000 * jnp.mean(jnp.sum(jnp.abs(after - before), axis=1))
        edge = jnp.mean(jnp.sum(moves * expected, axis=1))
        return jnp.maximum(ratio(edge - cost, edge), 0)


def _trial_trades(row_weight: RowWeight, span: Number) -> Array:
    """Training rows spread evenly over the window, preceded by the rows of one label earlier."""
    rank = jnp.cumsum(row_weight > 0, dtype=jnp.int32)
    wanted = 1 + jnp.arange(1, 2 * _N_TRIAL_TRADES, 2) * rank[-1] // (2 * _N_TRIAL_TRADES)
    after = jnp.searchsorted(rank, wanted)
    before = latest_rows(row_weight)[jnp.maximum(after - jnp.round(span).astype(after.dtype), 0)]
    return jnp.concatenate([jnp.where(before < 0, after, before), after])
