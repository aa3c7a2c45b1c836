"""The joint choice of a learner's settings and features on a development segment."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from rich.progress import Progress

from jaxkelly.backtest.checkpoints import as_checkpoints
from jaxkelly.backtest.progress import progress_bar
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_count, check_real
from jaxkelly.data.tables import Table
from jaxkelly.data.universe import SETTLE_AFTER
from jaxkelly.engine.fits import check_seed
from jaxkelly.features.sets import FeatureSet
from jaxkelly.learners.base import Learner, check_learner
from jaxkelly.selection.development import Development, cut
from jaxkelly.selection.holdout import Fold, make_folds
from jaxkelly.selection.journal import Journal, identify
from jaxkelly.selection.loop import Budget, run_trials
from jaxkelly.selection.record import Selection
from jaxkelly.selection.result import SearchResult
from jaxkelly.selection.scorer import Scorer
from jaxkelly.selection.screening import rank_columns
from jaxkelly.selection.space import (
    Dimensions,
    Range,
    Space,
    current,
    default_space,
    dimensions,
    with_settings,
)
from jaxkelly.selection.trials import N_FEATURES, Trial, point_of, values_at
from jaxkelly.storage.atomic import File

DEFAULT_TRIALS = 60
MAX_FEATURES = 16


def search(
    learner: Learner,
    prices: Table,
    features: FeatureSet | Table = "candidates",
    start: Any = None,
    *,
    context: Table | None = None,
    space: Space | None = None,
    max_features: int | None = MAX_FEATURES,
    validation: Any = None,
    horizon: int | None = None,
    settle_after: int = SETTLE_AFTER,
    n_trials: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    resume: File | None = None,
    progress: bool | None = None,
) -> SearchResult:
    """Choose settings and features by mean log growth on purged, held-out rows.

    Each fold ranks the features on its own training rows, and a trial takes the best few of them. The chosen
    features are as many from a ranking on all development rows.

    Args:
        learner: Any learner. Settings outside `space` keep their values.
        prices: Dates x assets.
        features: "candidates", "standard", a list of their columns, or a table with a row for each date.
        start: Where evaluation will start. Rows from there on are dropped unread. None uses every row.
        context: Series that are not traded, for "candidates" and "standard".
        space: The settings to vary, such as `{"gamma": (1, 10), "max_depth": [2, 3]}`: a tuple is an interval, and
            a list holds choices. The default is `default_space(learner)`.
        max_features: The most columns to keep. None keeps all, and searches the settings alone.
        validation: A purged splitter. The default is `PurgedKFold`, with an embargo of three horizons.
        horizon: Rows that a label spans; by default 20 trading days.
        settle_after: Rows without a price after which a label's position is settled, as in `walk_forward`.
        n_trials: The most trials; 60 if neither budget is given.
        seconds: The most time, that of earlier runs in `resume` included. Screening and the first four
            trials always finish.
        seed: Fixes every random choice.
        resume: A folder that keeps each finished trial. The same search resumes from it.
        progress: Whether to draw a progress bar on stderr. By default it is drawn in a terminal.
    """
    check_learner("learner", learner)
    check_seed(seed)
    check_count("settle_after", settle_after)
    budget = _budget(n_trials, seconds)
    varied = dimensions(learner, default_space(learner) if space is None else space)
    if N_FEATURES in varied:
        raise InputError(f"space: {N_FEATURES} is the search's own name for how many features it keeps.")
    if max_features is not None:
        check_count("max_features", max_features, at_most=1024)
    elif not varied:
        raise InputError("There is nothing to search: give a space of settings, or max_features.")
    data = cut(prices, context, features, start, horizon, settle_after)
    folds = make_folds(validation, data.labels, data.horizon, data.prepare(learner))
    first = [point_of(varied, {name: current(learner, name) for name in varied})]
    if max_features is not None:
        most = min(max_features, data.features.shape[1])
        varied[N_FEATURES] = Range(1, most, is_whole=True)
        first = [first[0] | {N_FEATURES: n} for n in (4, 2, 8, 1) if n <= most]

    kept = as_checkpoints(resume)
    journal = Journal(kept.folder / f"search-{identify(learner, data, folds, varied, seed)}.json" if kept else None)
    with progress_bar(progress) as bar:
        ranking, of_folds = list(range(data.features.shape[1])), None
        if max_features is not None:
            ranking, *of_folds = _rankings(data, folds, most, journal, bar)
        scorer = Scorer(learner, data, folds, of_folds, seed)
        trials = run_trials(scorer, varied, first, budget, journal, bar)
    return _choose(scorer, varied, ranking, trials, settle_after)


def _choose(
    scorer: Scorer, space: Dimensions, ranking: list[int], trials: Sequence[Trial], settle_after: int
) -> SearchResult:
    data = scorer.data
    scores = {trial.number: trial.score for trial in trials if trial.score is not None}
    values = {trial.number: values_at(space, trial.point) for trial in trials}
    rows = [{"state": trial.state, "score": trial.score, **values[trial.number]} for trial in trials]
    best = max(scores, key=scores.__getitem__)
    settings = values[best]
    columns = ranking[: settings.pop(N_FEATURES, None)]
    schedule = {"horizon": int(data.horizon), "seed": int(scorer.seed)}
    if settle_after != SETTLE_AFTER:
        schedule["settle_after"] = int(settle_after)
    return SearchResult(
        learner=with_settings(scorer.learner, settings),
        settings=settings,
        features=list(data.features.columns[columns]),
        selection=Selection(scores[best], len(trials), data.end, scorer.baseline, int(data.horizon)),
        trials=pd.DataFrame(rows, pd.Index(list(values), name="trial")),
        walk_forward=schedule,
    )


def _budget(n_trials: int | None, seconds: float | None) -> Budget:
    if n_trials is not None:
        check_count("n_trials", n_trials)
    if seconds is not None:
        check_real("seconds", seconds, above=0)
    return Budget(n_trials or (math.inf if seconds else DEFAULT_TRIALS), seconds or math.inf)


def _rankings(data: Development, folds: Sequence[Fold], most: int, journal: Journal, bar: Progress) -> list[list[int]]:
    """The best columns on all development rows, and then on each fold's training rows."""
    labelled, pool = np.flatnonzero(~np.isnan(data.labels).all(axis=1)), data.features.to_numpy()
    task = bar.add_task("Screening", total=len(folds) + 1, completed=len(journal.rankings))
    for rows in [labelled, *(fold.train for fold in folds)][len(journal.rankings) :]:
        journal.rankings.append(rank_columns(pool, data.labels, rows, data.horizon, most))
        if not journal.rankings[0]:
            raise InputError("No feature varies together with the returns on the development segment.")
        journal.save()
        bar.advance(task)
    return journal.rankings
