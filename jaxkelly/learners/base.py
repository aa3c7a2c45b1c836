"""What every learner and every fitted model provides."""

import abc
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxkelly.core.mask import restrict
from jaxkelly.core.moves import Moves
from jaxkelly.core.settings import Settings, check_instance, checked

type Features = Float[Array, "rows features"]
type Returns = Float[Array, "rows assets"]
type RowWeight = Float[Array, " rows"]
type FeatureRow = Float[Array, " features"]
type Weights = Float[Array, " assets"]
type Tradable = Bool[Array, " assets"]


class Model(eqx.Module):
    """A fitted policy: a pytree of arrays that maps one row of features to weights."""

    @abc.abstractmethod
    def __call__(self, features: FeatureRow) -> Weights:
        """Weights on the simplex. Missing features are NaN."""

    def among(self, features: FeatureRow, tradable: Tradable) -> Weights:
        """Weights on the tradable assets alone. By default they keep their proportions, as in a masked softmax."""
        return restrict(self(features), tradable)

    def gains(self) -> FeatureRow | None:
        """The total gain of the splits on each feature, for models that have trees."""
        return None

    def notes(self) -> dict[str, Float[Array, ""]]:
        """Named numbers that say how the fit sized its bets, for models that decide that themselves."""
        return {}

    def explain(self, feature_names: Sequence[str]) -> str:
        """`notes` in a few sentences, or nothing. This runs on the host, not under `jit`."""
        return ""


class Learner(Settings):
    """Immutable settings and a pure `fit`, which is jitted once and serves many refits."""

    @abc.abstractmethod
    def fit(self, features: Features, returns: Returns, row_weight: RowWeight, key: Array) -> Model:
        """Fit to rows whose label is `returns`.

        Rows of weight zero are padding and must not count. A return is NaN where its asset was not tradable.
        """

    def for_horizon(self, horizon: int) -> Self:
        """The learner to use when a label spans `horizon` rows. One that holds rows out overrides this."""
        return self

    @property
    def precision(self) -> str:
        """The dtype to train and predict in: "float32" or "float64"."""
        return "float32"

    @property
    def min_rows(self) -> int:
        """The fewest training rows that `fit` accepts; zero if it learns nothing from them."""
        return 1

    @property
    def min_assets(self) -> int:
        """The fewest tradable assets that its weights can be spread over."""
        return 1

    @property
    def moves(self) -> Moves | None:
        """How a walk-forward trades toward its weights; None goes all the way."""
        return None

    @property
    def padding_is_cheap(self) -> bool:
        """Whether a fit costs little per row. Its windows are then padded further, and compiled less."""
        return True

    @property
    def lengths_per_doubling(self) -> int:
        """Where padding is not cheap, how many lengths windows are padded to as they double. A power of two."""
        return 2

    @property
    def prefers_cpu(self) -> bool:
        """Whether to fit on the CPU even if there is a GPU, which would wait on the host in each step of a solver."""
        return False

    @property
    def needs_centering(self) -> bool:
        """Whether it reads features in float32 and ignores their origin, so that a large offset must be subtracted."""
        return False

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        """A rough bound on the bytes that one fit needs, with GPU (`wide`) or CPU batching."""
        return 4 * np.dtype(self.precision).itemsize * n_rows * (n_features + 8 * n_assets)


def check_learner(name: str, learner: Any) -> None:
    """Refuse anything but a `Learner`."""
    check_instance(name, learner, kind=Learner)


class Wrapper(Learner):
    """A learner around another, whose needs it shares."""

    learner: Learner = checked(check_learner)

    def for_horizon(self, horizon: int) -> Self:
        return replace(self, learner=self.learner.for_horizon(horizon))

    @property
    def precision(self) -> str:
        return self.learner.precision

    @property
    def min_rows(self) -> int:
        return self.learner.min_rows

    @property
    def min_assets(self) -> int:
        return self.learner.min_assets

    @property
    def moves(self) -> Moves | None:
        return self.learner.moves

    @property
    def padding_is_cheap(self) -> bool:
        return self.learner.padding_is_cheap

    @property
    def lengths_per_doubling(self) -> int:
        return self.learner.lengths_per_doubling

    @property
    def prefers_cpu(self) -> bool:
        return self.learner.prefers_cpu

    @property
    def needs_centering(self) -> bool:
        return self.learner.needs_centering

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        return self.learner.workspace(n_rows, n_features, n_assets, wide)
