"""Fractional Kelly: a fixed share of any learner's bets."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxkelly.core.anchor import Anchor, anchor_setting, anchor_weights
from jaxkelly.core.errors import InputError
from jaxkelly.core.mask import restrict
from jaxkelly.core.moves import Moves, cap_weights
from jaxkelly.core.settings import check_choice, check_real, checked, real
from jaxkelly.learners.base import FeatureRow, Features, Learner, Model, Returns, RowWeight, Tradable, Weights, Wrapper


class BlendPolicy(Model):
    """anchor + fraction (the model's weights - anchor), cut to `cap`, or to a lower `inherited_cap` of the model."""

    model: Model
    anchor: Weights
    fraction: Float[Array, ""]
    cap: Float[Array, ""] | None = None
    inherited_cap: float | None = eqx.field(default=None, static=True)

    def __call__(self, features: FeatureRow) -> Weights:
        return self._blend(self.model(features), jnp.ones(self.anchor.shape, bool))

    def among(self, features: FeatureRow, tradable: Tradable) -> Weights:
        return self._blend(self.model.among(features, tradable), tradable | ~jnp.any(tradable))

    def gains(self) -> FeatureRow | None:
        return self.model.gains()

    def notes(self) -> dict[str, Array]:
        return self.model.notes()

    def explain(self, feature_names: Sequence[str]) -> str:
        own = f"A fixed {float(self.fraction):.0%} follows the learner, and the rest stays at the anchor."
        return f"{own} {self.model.explain(feature_names)}".strip()

    def _blend(self, weights: Weights, tradable: Tradable) -> Weights:
        blend = self.fraction * weights + (1 - self.fraction) * restrict(self.anchor, tradable)
        cap = self.cap if self.inherited_cap is None else self.inherited_cap
        return blend if cap is None else cap_weights(blend, cap, tradable)


class Fractional(Wrapper):
    """Holds `fraction` of a learner's weights, and the rest in an anchor.

    Attributes:
        learner: Any learner.
        fraction: 1 is the learner, and 0 the anchor.
        anchor: "equal" for 1/N, an asset's name such as "cash", or weights by name or in column order.
        cap: The largest weight of any asset, cash included. The excess goes to the others pro rata.
            A lower cap inside `learner` applies to the blend too, unless the anchor exceeds it.
        pace: The share of the way from the drifted holdings to the weights that each trade of a
            walk-forward goes. A fitted model knows no holdings, and predicts where the moves lead.
        start_at_anchor: Train from the anchor's logits instead of 1/N's, by setting the learner's
            `initial_weights`. An anchor that holds zeros is smoothed for this.
    """

    fraction: float = real(0.5, at_least=0, at_most=1)
    anchor: Anchor = anchor_setting()
    _: KW_ONLY
    # Static, so that a cap that cannot be met is refused before anything is computed.
    cap: float | None = checked(partial(check_real, above=0, at_most=1), default=None, static=True, optional=True)
    pace: float = real(1.0, above=0, at_most=1)
    start_at_anchor: bool = checked(partial(check_choice, options=(False, True)), default=False, static=True)

    @property
    def min_assets(self) -> int:
        return max(self.learner.min_assets, math.ceil(min(1 / (self.cap or 1), 1e9) - 1e-9))

    @property
    def moves(self) -> Moves | None:
        inner_pace, inner_cap = self.learner.moves or Moves(1.0)
        pace, cap = self.pace * inner_pace, self.cap
        if inner_cap is not None and (self.fraction == 1 or _get_largest_weight(self.anchor) <= inner_cap):
            cap = min(inner_cap, cap or 1)
        return None if pace == 1 and cap is None else Moves(pace, cap)

    def for_horizon(self, horizon: int) -> Self:
        # Every entry point calls this before a fit. Loading does not, so a saved model with these settings opens.
        inner_cap, anchor_weight = (self.learner.moves or Moves(1.0)).cap, _get_largest_weight(self.anchor)
        if self.cap is None and inner_cap is not None and anchor_weight > inner_cap and self.fraction < 1:
            raise InputError(
                f"Fractional: anchor has a weight of {anchor_weight:g}, above cap={inner_cap:g} of the Fractional "
                f"inside it. Set cap on the outer Fractional: cap={inner_cap:g} limits the whole portfolio, and "
                "cap=1 limits only the inner learner's share."
            )
        return super().for_horizon(horizon)

    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> BlendPolicy:
        n_assets, dtype = returns.shape[1], returns.dtype
        if self.cap is not None and n_assets < self.min_assets:
            raise InputError(f"Fractional: its cap needs at least {self.min_assets} assets, and there are {n_assets}.")
        with jax.ensure_compile_time_eval():
            anchor = anchor_weights(self.anchor, n_assets, dtype)
        learner = _starting_at(self.learner, anchor.tolist()) if self.start_at_anchor else self.learner
        cap = None if self.cap is None else jnp.asarray(self.cap, dtype)
        model = learner.fit(features, returns, row_weight, key)
        return BlendPolicy(model, anchor, jnp.asarray(self.fraction, dtype), cap, self._inherit_cap())

    def _inherit_cap(self) -> float | None:
        """Return the cap inside `learner` if it is lower than `cap` and the anchor meets it, and otherwise None."""
        inner_cap = _find_cap(self.learner)
        if inner_cap is None or inner_cap >= (self.cap or 1):
            return None
        return inner_cap if _get_largest_weight(self.anchor) <= inner_cap else None


def _find_cap(learner: Learner) -> float | None:
    """Find the cap of `learner` through any wrappers. Unlike `moves`, this works while settings are traced."""
    if isinstance(learner, Fractional):
        return learner._inherit_cap() or learner.cap
    return _find_cap(learner.learner) if isinstance(learner, Wrapper) else None


def _get_largest_weight(anchor: Anchor) -> float:
    """Return the anchor's largest weight. "equal" gives 0, because 1/N meets every feasible cap."""
    if isinstance(anchor, str):
        return 0.0 if anchor == "equal" else 1.0
    return max(entry[1] if isinstance(entry, tuple) else entry for entry in anchor)


def _starting_at(learner: Any, weights: list[float]) -> Learner:
    if hasattr(learner, "initial_weights"):
        return replace(learner, initial_weights=weights)
    for field_name in ("learner", "network"):
        if hasattr(learner, field_name):
            return replace(learner, **{field_name: _starting_at(getattr(learner, field_name), weights)})
    raise InputError(f"Fractional: start_at_anchor needs initial_weights, which {type(learner).__name__} lacks.")
