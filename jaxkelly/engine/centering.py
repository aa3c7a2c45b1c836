"""Centering in float64 the features whose variation a cast to float32 would erase, such as timestamps."""

from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from jaxkelly.learners.base import FeatureRow, Model, Tradable, Weights

# A feature is centered if most of its variation is under this share of its median: half the digits of a float32.
_SMALL_VARIATION = 2.0**-12
# Variation under these bounds is float64's rounding error, which centering would turn into a feature.
_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING = 1e-10, 2.0**-46
_SAMPLED_ROWS = 64


class CenteredPolicy(Model):
    """A policy that was fitted on features minus `offsets`."""

    policy: Model
    offsets: tuple[float, ...] = eqx.field(static=True)

    def __call__(self, features: FeatureRow) -> Weights:
        return self.policy(features - np.array(self.offsets))

    def among(self, features: FeatureRow, tradable: Tradable) -> Weights:
        return self.policy.among(features - np.array(self.offsets), tradable)

    def gains(self) -> FeatureRow | None:
        return self.policy.gains()

    def notes(self) -> dict[str, Array]:
        return self.policy.notes()

    def explain(self, feature_names: Sequence[str]) -> str:
        return self.policy.explain(feature_names)


def compute_offsets(
    features: Float[np.ndarray, "rows features"], row_weight: Float[np.ndarray, " rows"]
) -> tuple[float, ...] | None:
    """Compute each feature's offset from the training rows: its median if it needs centering, and otherwise 0.

    Returns:
        None if no feature needs it.
    """
    rows = np.flatnonzero(row_weight > 0)
    sample = features[rows[:: max(1, len(rows) // _SAMPLED_ROWS)]]
    # A column is examined in full only if the sample leaves it in doubt: at most half of its steps are large.
    far_steps = np.abs(np.diff(sample, axis=0)) > _SMALL_VARIATION * np.abs(sample[1:])
    offsets = np.zeros(features.shape[1])
    for column in np.flatnonzero(2 * far_steps.sum(axis=0) <= len(far_steps)):
        values = features[rows, column]
        values = values[~np.isnan(values)]
        median = np.quantile(values, 0.5, method="lower") if values.size else 0.0
        distances = np.abs(values[values != median] - median)
        rounding = max(_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING * abs(median))
        if distances.size and rounding < np.median(distances) < _SMALL_VARIATION * abs(median):
            offsets[column] = median
    return tuple(offsets.tolist()) if offsets.any() else None


def add_offsets(policy: Model, offsets: Sequence[float] | None) -> Model:
    """Wrap a policy that was fitted on centered features, so that it takes the original ones."""
    return policy if offsets is None else CenteredPolicy(policy, tuple(offsets))


def split_offsets(policy: Model) -> tuple[Model, tuple[float, ...] | None]:
    """Invert `add_offsets`."""
    return (policy.policy, policy.offsets) if isinstance(policy, CenteredPolicy) else (policy, None)


def subtract_offsets(features: np.ndarray, offsets: Sequence[float] | None) -> np.ndarray:
    """Center `features` in float64."""
    return features if offsets is None else features - np.array(offsets)
