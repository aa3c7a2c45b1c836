"""A learner's log growth on rows that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxkelly.backtest.fit import training_tables
from jaxkelly.backtest.schedule import HORIZON
from jaxkelly.backtest.validation import EMBARGO_HORIZONS, PurgedKFold, Rows, purged_rows
from jaxkelly.core.anchor import place_anchors
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_count
from jaxkelly.data.tables import Table, is_labelled, like
from jaxkelly.engine.fits import Job, check_seed, run_jobs
from jaxkelly.engine.predict import Predictor, renormalise
from jaxkelly.learners.base import Learner, Model, check_learner

Labels = Float[np.ndarray, "rows assets"]
Growth = Float[np.ndarray, " test_rows"]


class Fold(NamedTuple):
    """The row numbers of one split."""

    train: Rows
    test: Rows


@dataclass(frozen=True, eq=False)
class FoldJob(Job):
    """A fit, and the rows to score it on."""

    test: Rows


def held_out_growth(
    learner: Learner, features: Table, returns: Table, validation: Any = None, seed: int = 0, *, horizon: int = HORIZON
) -> Table:
    """ln(1 + w'y) on each test row, with w from a model fitted on that split's training rows.

    Args:
        learner: The settings to fit.
        features: Rows x features.
        returns: Rows x assets, in date order. `returns[t]` is the label of `features[t]`, and is NaN
            for an asset that was not tradable on that row.
        validation: A scikit-learn splitter that purges overlapping labels. The default is `PurgedKFold`.
        seed: Fixes every random choice.
        horizon: How many rows a label spans.
    """
    check_learner("learner", learner)
    check_seed(seed)
    inputs, labels, _ = training_tables(features, returns, None)
    learner = place_anchors(learner.for_horizon(horizon), labels.columns)
    values, outcomes = inputs.to_numpy(), labels.to_numpy()
    folds = make_folds(validation, outcomes, horizon, learner)
    jobs = [fold_job(type(learner).__name__, learner, values, outcomes, folds, n, seed) for n in range(len(folds))]
    growth = {job.stream: of_fold for job, of_fold in run_jobs(jobs, fold_growth)}
    rows = np.concatenate([fold.test for fold in folds])
    series = pd.Series(np.concatenate([growth[n] for n in range(len(folds))]), labels.index[rows], name="log_growth")
    return like(series, is_labelled(returns))


def make_folds(validation: Any, labels: Labels, horizon: int, learner: Learner) -> list[Fold]:
    """A splitter's folds. One whose training labels overlap its test labels is refused."""
    check_count("horizon", horizon)
    validation = PurgedKFold(horizon=horizon, embargo=EMBARGO_HORIZONS * horizon) if validation is None else validation
    if isinstance(validation, type | str) or not hasattr(validation, "split"):
        raise InputError(f"validation must be a splitter, such as jk.PurgedKFold(), not {validation!r}.")
    has_label = ~np.isnan(labels).all(axis=1)
    splits = (Fold(*(np.asarray(rows)[has_label[rows]] for rows in split)) for split in validation.split(labels))
    folds = [fold for fold in splits if fold.test.size]
    for train, test in folds:
        if not np.isin(train, purged_rows(len(labels), test, horizon)).all():
            raise InputError(
                f"validation: {validation} trains on labels that overlap its test labels, which span {horizon} rows. "
                f"Use a purged splitter with horizon={horizon}."
            )
        if len(train) < max(learner.min_rows, 1):
            raise InputError(
                f"Too little history: {type(learner).__name__} needs {learner.min_rows} rows, and a split of "
                f"{validation} has {len(train)}."
            )
    if not folds:
        raise InputError(f"validation: {validation} gave no split.")
    return folds


def fold_job(
    name: str, learner: Learner, features: np.ndarray, labels: Labels, folds: Sequence[Fold], number: int, seed: int
) -> FoldJob:
    """A fit on one fold. The engine erases the other rows, and one length serves every fold."""
    weight = np.zeros(len(labels))
    weight[folds[number].train] = 1
    return FoldJob(name, learner, features, labels, weight, seed, number, folds[number].test, index=number)


def fold_growth(job: FoldJob, model: Model) -> Growth:
    """A fitted model's log growth on its job's test rows."""
    labels = job.returns[job.test]
    raw = Predictor(model, job.learner.precision)(job.features[job.test], ~np.isnan(labels))
    return log_growth(renormalise(raw, labels.shape[1], job.name), labels)


def log_growth(weights: Labels, labels: Labels) -> Growth:
    """ln(1 + w'y) of each row."""
    with np.errstate(divide="ignore"):
        return np.log(np.sum(weights * np.nan_to_num(1 + labels), axis=1))
