"""One fit, on labelled or unlabelled tables."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from jaxkelly.backtest.limits import check_room
from jaxkelly.core.anchor import place_anchors
from jaxkelly.core.errors import FitWarning, InputError
from jaxkelly.core.settings import check_count, describe, rebuild
from jaxkelly.data.market import as_features, as_returns, is_clean_array
from jaxkelly.data.tables import (
    Table,
    as_frame,
    is_labelled,
    like,
    match_columns,
    match_rows,
    refuse_cells,
    show,
    to_pandas,
)
from jaxkelly.engine.centering import add_offsets, split_offsets
from jaxkelly.engine.devices import compute_on_host
from jaxkelly.engine.fits import Job, check_seed, map_arrays, model_outline, run_jobs
from jaxkelly.engine.predict import Predictor, renormalise, split_gains
from jaxkelly.learners.base import Learner, Model, check_learner
from jaxkelly.storage.archive import Archive, write_archive
from jaxkelly.storage.atomic import File
from jaxkelly.storage.labels import decode_labels, encode_labels
from jaxkelly.storage.pytrees import fill, named_arrays

_OFFSETS_KEY = "feature-offsets"


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A fitted policy with the names of its features and assets.

    Attributes:
        policy: The pure JAX model, which maps one row of features to weights.
        n_rows: The rows of the table that it was fitted on.
        trained_through: The label of the last training row, as text.
        data_end: The label of the row on which that row's return ended, as text, or None if it is unknown.
    """

    learner: Learner
    policy: Model = field(repr=False)
    feature_names: pd.Index
    asset_names: pd.Index
    labelled: bool = field(repr=False)
    n_rows: int
    trained_through: str
    data_end: str | None = None

    def predict(self, features: Table, tradable: Table | None = None) -> Table:
        """Weights, with each row on the simplex. Columns are matched by name, and others are ignored.

        `tradable`, such as `prices > 0`, is true for the assets that each row may hold; by default all.
        """
        if tradable is None and is_clean_array(features, len(self.feature_names)):
            return self._weights(features)
        features = to_pandas(features, "features") if is_labelled(features) else features
        if np.ndim(features) == 1 and len(self.feature_names) > 1:  # one row, such as `features.iloc[-1]`
            weights = self.predict(_as_row(features), None if tradable is None else _as_row(tradable))
            return weights.iloc[0] if is_labelled(features) else weights[0]
        by_name = self.labelled and is_labelled(features)
        frame = pd.DataFrame(features) if by_name else as_frame(features, "features")
        frame = as_features(match_columns(frame, self.feature_names, "features", by_name))
        mask = None if tradable is None else self._mask(tradable, frame.index, is_labelled(features))
        weights = self._weights(frame.to_numpy(), mask)
        return pd.DataFrame(weights, frame.index, self.asset_names, copy=False) if is_labelled(features) else weights

    @property
    def importances(self) -> Table | None:
        """Each feature's share of the total split gain, or None for a model without trees."""
        gains = split_gains(self.policy, self.learner.precision)
        return None if gains is None else like(pd.Series(shares(gains), self.feature_names), self.labelled)

    @property
    def notes(self) -> dict[str, float]:
        """The numbers behind `explain`."""
        with compute_on_host(self.learner.precision):
            return {name: float(value) for name, value in self.policy.notes().items()}

    def explain(self) -> str:
        """How the fit sized its bets and why, for a learner such as `Guarded` that decides that itself."""
        return self.policy.explain(list(map(str, self.feature_names)))

    def save(self, path: File) -> None:
        """Write the model to one file that `jk.load` opens."""
        learner = describe(self.learner)
        try:
            rebuild(learner)
        except InputError as error:
            raise InputError(
                f"Only settings that are numbers, text, arrays or settings can be saved. {error}"
            ) from None
        record = {
            "learner": learner,
            "features": encode_labels(self.feature_names),
            "assets": encode_labels(self.asset_names),
            "labelled": self.labelled,
            "n_rows": self.n_rows,
            "trained_through": self.trained_through,
            "data_end": self.data_end,
        }
        policy, offsets = split_offsets(self.policy)
        arrays = named_arrays(policy) | ({} if offsets is None else {_OFFSETS_KEY: np.array(offsets)})
        write_archive(path, Archive("model", record, arrays))

    @classmethod
    def restore(cls, archive: Archive) -> Self:
        """The inverse of `save`, which `jk.load` calls."""
        _, record, arrays = archive
        learner = rebuild(record["learner"])
        features, assets = decode_labels(record["features"]), decode_labels(record["assets"])
        arrays = dict(arrays)
        offsets = arrays.pop(_OFFSETS_KEY).tolist() if _OFFSETS_KEY in arrays else None
        outline = model_outline(learner, record["n_rows"], len(features), len(assets))
        policy = add_offsets(fill(outline, arrays), offsets)
        training_rows = record["n_rows"], record["trained_through"], record.get("data_end")
        return cls(learner, policy, features, assets, record["labelled"], *training_rows)

    def _weights(self, features: np.ndarray, tradable: np.ndarray | None = None) -> np.ndarray:
        return renormalise(self._predictor(features, tradable), len(self.asset_names), type(self.learner).__name__)

    @cached_property
    def _predictor(self) -> Predictor:
        with compute_on_host(self.learner.precision):  # Converting the arrays once speeds up every later call.
            return Predictor(map_arrays(jax.device_put, self.policy), self.learner.precision)

    def __getstate__(self) -> dict[str, Any]:
        """A copy puts the policy on its own device."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def _mask(self, tradable: Table, index: pd.Index, has_dates: bool) -> np.ndarray:
        frame, named = as_frame(tradable, "tradable"), is_labelled(tradable)
        frame = match_columns(frame, self.asset_names, "tradable", self.labelled and named)
        mask = match_rows(frame, index, "the rows of tradable", has_dates and named).to_numpy() > 0
        if not mask.any(axis=1).all():
            raise InputError(f"No asset is tradable at {show(index[mask.any(axis=1).argmin()])}.")
        check_room(type(self.learner).__name__, self.learner, mask, index)
        return mask


def _as_row(values: Table) -> Table:
    return values.to_frame().T if is_labelled(values) else np.asanyarray(values)[None]


def fit(
    learner: Learner,
    features: Table,
    returns: Table,
    seed: int = 0,
    *,
    horizon: int = 1,
    row_weight: Table | None = None,
) -> FittedModel:
    """Fit a learner.

    Args:
        learner: The settings to fit.
        features: Rows x features. NaN marks a missing value.
        returns: Rows x assets of simple returns. `returns[t]` is the label of `features[t]`, and is NaN
            for an asset that was not tradable on that row.
        seed: Fixes every random choice.
        horizon: How many rows a label spans, for learners that hold rows out.
        row_weight: How much each row counts. Rows of weight zero are erased, and may hold anything.
    """
    check_learner("learner", learner)
    check_seed(seed)
    check_count("horizon", horizon)
    tables = training_tables(features, returns, row_weight)
    return fit_rows(learner.for_horizon(horizon), *tables, seed, stream=0, labelled=is_labelled(features))


def fit_rows(
    learner: Learner,
    inputs: pd.DataFrame,
    labels: pd.DataFrame,
    weight: np.ndarray,
    seed: int,
    stream: int,
    labelled: bool,
) -> FittedModel:
    """`fit`, on tables that are already checked. `seed` and `stream` give the random key."""
    name, learner = type(learner).__name__, place_anchors(learner, labels.columns)
    if np.count_nonzero(weight) < learner.min_rows:
        raise InputError(
            f"Too little history: {name} needs {learner.min_rows} rows, and has {np.count_nonzero(weight)}."
        )

    job = Job(name, learner, inputs.to_numpy(), labels.to_numpy(), weight, seed, stream)
    [(_, policy)] = run_jobs([job], lambda _, policy: policy)
    last = show(labels.index[np.flatnonzero(weight)[-1]]) if weight.any() else ""
    model = FittedModel(learner, policy, inputs.columns, labels.columns, labelled, len(labels), last)
    model._weights(job.features[np.flatnonzero(weight)[:1]])  # A fit that went wrong is an error here, not later.
    warn_if_unsplit(name, [split_gains(policy, learner.precision)])
    return model


def training_tables(
    features: Table, returns: Table, row_weight: Table | None
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Features, returns and weights on the same rows. Only rows of positive weight have their values checked."""
    labels = as_frame(returns, "returns")
    by_date = is_labelled(returns) and is_labelled(features)
    inputs = match_rows(as_frame(features, "features"), labels.index, "features", by_date)
    weight = np.ones(len(labels)) if row_weight is None else row_weights(row_weight, returns, labels.index)
    if not weight.any():
        raise InputError("Too little history: there is no row with a positive weight.")
    live = slice(None) if weight.all() else weight > 0
    as_returns(labels.iloc[live])
    as_features(inputs.iloc[live])
    is_unlabelled = np.isnan(labels.to_numpy()).all(axis=1) & (weight > 0)
    refuse_cells(labels, is_unlabelled[:, None], "returns", 'So are all on that row: use dropna(how="all").')
    return inputs, labels, weight


def shares(gains: np.ndarray) -> np.ndarray:
    """Gains as shares of their total; all zero if nothing was gained."""
    return gains / (gains.sum() or 1.0)


def warn_if_unsplit(name: str, gains_of_fits: list[np.ndarray | None]) -> None:
    """Say so if a model has trees and none of them splits."""
    n_unsplit = sum(gains is not None and not gains.any() for gains in gains_of_fits)
    if n_unsplit:
        warnings.warn(
            f"{name}: no tree split in {n_unsplit} of {len(gains_of_fits)} fits, so those weights ignore the "
            "features. Check that the features vary, and min_leaf_size and min_split_gain.",
            FitWarning,
            stacklevel=3,
        )


def row_weights(row_weight: Table, returns: Table, index: pd.Index) -> np.ndarray:
    """Checked weights on the rows of the returns, by date if both have dates."""
    by_date = is_labelled(row_weight) and is_labelled(returns)
    frame = match_rows(as_frame(row_weight, "row_weight"), index, "row weights", by_date)
    values = match_columns(frame, pd.Index([0]), "row_weight", by_name=False).to_numpy()
    refuse_cells(frame, ~(np.isfinite(values) & (values >= 0)), "row_weight", "It must be finite and at least 0.")
    return values[:, 0]
