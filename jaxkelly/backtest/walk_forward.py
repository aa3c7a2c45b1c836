"""The walk-forward study: check everything, collect each strategy's targets, and score them alike."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxkelly.backtest.accounts import partial_moves
from jaxkelly.backtest.checkpoints import Checkpoints
from jaxkelly.backtest.decisions import Decisions
from jaxkelly.backtest.fit import warn_if_unsplit
from jaxkelly.backtest.limits import for_market
from jaxkelly.backtest.refits import Course, follow
from jaxkelly.backtest.schedule import Schedule
from jaxkelly.backtest.strategies import check_history, rule_targets, table_targets
from jaxkelly.backtest.study import Study
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_real, describe, refuse_class
from jaxkelly.data.calendar import rows_per_year
from jaxkelly.data.cash import find_cash_asset
from jaxkelly.data.market import as_features, as_prices
from jaxkelly.data.synchrony import check_synchronous
from jaxkelly.data.tables import Table, is_labelled, listed, match_rows
from jaxkelly.data.universe import SETTLE_AFTER
from jaxkelly.engine.fits import check_seed
from jaxkelly.features import standard
from jaxkelly.learners.base import Learner
from jaxkelly.online.base import OnlineRule
from jaxkelly.storage.atomic import File


def walk_forward(
    strategies: Mapping[str, Learner | OnlineRule | Table],
    prices: Table,
    features: Table | Mapping[str, Table] | None = None,
    start: Any = None,
    horizon: int | None = None,
    every: int | None = None,
    refit_every: int = 1,
    seed: int = 0,
    *,
    window: int | None = None,
    delay: int = 0,
    settle_after: int = SETTLE_AFTER,
    cash: Hashable | None = "auto",
    periods_per_year: float | None = None,
    progress: bool | None = None,
    resume: File | Checkpoints | None = None,
) -> Study:
    """Run strategies through history, each decision seeing only rows up to its own.

    Args:
        strategies: By name: a learner, an online rule, or a table of target weights made elsewhere.
            An online rule starts at the first decision, and sees the returns between decisions.
        prices: Dates x assets. An asset cannot be traded on a row where its price is NaN.
        features: One row for each date of the prices. None builds `features.standard(prices)`.
            A dict gives each strategy that it names its own, and the others the standard set.
        start: The first decision is the first row on or after this date, or this row number. The
            default is two years in: row 504 of daily data.
        horizon: Rows that a label spans; by default 20 trading days. Row t trains a decision at d only if
            t + horizon <= d.
        every: Rows between decisions; by default 21 trading days.
        refit_every: Decisions between refits.
        seed: Fixes every random choice.
        window: Train on this many of the latest labelled rows. None uses them all.
        delay: Rows between a decision and its trade.
        settle_after: Rows without a price after which a position is settled at its last one.
        cash: The asset that Sharpe ratios are measured over. "auto" takes one named "cash" in any letter
            case, unless its annualized downside deviation is 2% or more; None takes a return of zero.
        periods_per_year: Rows in a year. By default it follows from the dates, or is 252 without them.
        progress: Whether to draw a progress bar on stderr. By default it is drawn in a terminal.
        resume: A folder that keeps each finished refit. A later call takes from it the refits whose data,
            settings, seed and code are unchanged. Nothing in it is removed.
    """
    _check_strategies(strategies)
    check_seed(seed)
    frame, labelled = as_prices(prices), is_labelled(prices)
    check_synchronous(frame)
    schedule = Schedule.on(frame.index, start, horizon, every, refit_every, window, delay, settle_after)
    schedule.check_trades(frame.index, start)
    periods_per_year = rows_per_year(frame.index, schedule.first) if periods_per_year is None else periods_per_year
    check_real("periods_per_year", periods_per_year, above=0)
    cash = find_cash_asset(cash, frame, periods_per_year)

    learners = {name: for_market(name, s, frame, schedule) for name, s in strategies.items() if isinstance(s, Learner)}
    for name, learner in learners.items():
        check_history(name, learner, schedule, frame)
    inputs = features_of_each(learners, strategies, features, frame, labelled)

    targets = {}
    for name, strategy in strategies.items():
        if isinstance(strategy, OnlineRule):
            targets[name] = rule_targets(name, strategy, frame, schedule)
        elif name not in learners:
            targets[name] = table_targets(name, strategy, frame, schedule, labelled)
    courses = [Course(name, learner, inputs[name].to_numpy(), schedule, seed) for name, learner in learners.items()]
    importances = {}
    for course, learned in follow(courses, frame, resume, progress):
        targets[course.name] = partial_moves(learned.targets, course.learner.moves, frame.to_numpy(), schedule)
        warn_if_unsplit(course.name, learned.has_split)
        if learned.importances is not None:
            importances[course.name] = pd.Series(learned.importances, inputs[course.name].columns)
    settings = {name: describe(s) if isinstance(s, Learner | OnlineRule) else "table" for name, s in strategies.items()}
    targets = {name: targets[name] for name in strategies}
    return Study(
        Decisions(frame.copy(), schedule, settings, targets, importances, cash, periods_per_year, seed, labelled)
    )


def features_of_each(
    learners: Collection[str], strategies: Collection[str], features: Any, prices: pd.DataFrame, labelled: bool
) -> dict[str, pd.DataFrame]:
    """Each learner's checked features, on the rows of the prices."""
    given = features if isinstance(features, Mapping) else dict.fromkeys(strategies, features)
    unknown = [name for name in given if name not in strategies]
    if unknown:
        raise InputError(f"features: there is no strategy named {listed(unknown)}.")
    prepared: dict[int, pd.DataFrame] = {}  # by identity, so that strategies with one table share one copy
    for table in given.values():
        if table is not None and id(table) not in prepared:
            by_date = labelled and is_labelled(table)
            prepared[id(table)] = match_rows(as_features(table), prices.index, "features", by_date)
    if any(given.get(name) is None for name in learners):
        prepared[id(None)] = standard(prices)
    return {name: prepared[id(given.get(name))] for name in learners}


def _check_strategies(strategies: Any) -> None:
    if not isinstance(strategies, Mapping) or not strategies:
        raise InputError('strategies must be a dict with at least one entry, such as {"1/N": jk.EqualWeight()}.')
    for name, strategy in strategies.items():
        refuse_class(f"strategy {name!r}", strategy)
        if not isinstance(strategy, Learner | OnlineRule | pd.DataFrame | np.ndarray):
            raise InputError(
                f"strategy {name!r} must be a learner, an online rule or a table of weights, "
                f"not a {type(strategy).__name__}."
            )
