"""Each kind of strategy becomes one table of target weights. A learner's comes from `refits`."""

import warnings

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxkelly.backtest.playing import online_weights
from jaxkelly.backtest.schedule import Schedule
from jaxkelly.backtest.targets import Targets
from jaxkelly.core.errors import InputError
from jaxkelly.data.calendar import as_dates, rows_as_of
from jaxkelly.data.tables import (
    Table,
    as_frame,
    check_order,
    is_labelled,
    listed,
    match_columns,
    match_rows,
    show,
)
from jaxkelly.data.universe import carry, forward_returns
from jaxkelly.engine.predict import is_on_simplex, renormalise
from jaxkelly.learners.base import Learner
from jaxkelly.online.base import OnlineRule

MIN_TRAINING_ROWS = 50
# A table's frequency is read from its first rows alone, so that appending rows changes no earlier trade.
_FREQUENCY_SAMPLE_SIZE = 64


def check_history(name: str, learner: Learner, schedule: Schedule, prices: pd.DataFrame) -> None:
    """Refuse a refit with too few labelled rows."""
    needed = max(learner.min_rows, MIN_TRAINING_ROWS) if learner.min_rows else 0
    if schedule.window is not None and schedule.window < needed:
        raise InputError(f"Too little history: {name} needs a window of {needed} rows, not {schedule.window}.")
    has_label = (prices.to_numpy() > 0).any(axis=1)
    for refit in schedule.refits:
        n_rows = np.count_nonzero(has_label[schedule.training_rows(refit)])
        if n_rows < needed:
            raise InputError(
                f"Too little history: {name} needs {needed} rows with a complete {schedule.horizon}-row label, and the "
                f"decision at {show(prices.index[refit])} has {n_rows}. Use a later start, or more history."
            )


def rule_targets(name: str, rule: OnlineRule, prices: pd.DataFrame, schedule: Schedule) -> Targets:
    """The rule from a fresh state, updated with the returns between decisions."""
    values, rows = prices.to_numpy(), schedule.decisions
    returns = forward_returns(values, schedule.every, schedule.settle_after, held=True)[rows[:-1]]
    is_listed = carry(values, schedule.settle_after)[rows] > 0
    return Targets(online_weights(name, rule, np.nan_to_num(returns), is_listed))


def table_targets(name: str, table: Table, prices: pd.DataFrame, schedule: Schedule, labelled: bool) -> Targets:
    """Convert a table of weights to targets.

    A table with a lower frequency than the prices is traded on its own dates, or on the next date with a price. Any
    other table supplies its latest row at each of the schedule's decisions, so a single row is a constant allocation.
    """
    what, by_name = f"strategy {name!r}", labelled and is_labelled(table)
    frame = as_frame(table, what)
    unknown = [column for column in frame.columns if column not in prices.columns]
    if by_name and unknown:
        raise InputError(f"{what}: there are no prices for {listed(unknown)}.")
    frame = match_columns(frame, prices.columns, what, by_name)
    if not is_labelled(table):
        frame = match_rows(frame, prices.index, f"the weights of {what}", by_name=False)
    check_order(frame.index, what)
    table_rows = rows_as_of(_compute_known_times(frame.index, prices.index, what), prices.index, what)
    if table_rows[schedule.first] < 0:
        raise InputError(f"{what}: no weights on or before the first decision, {show(prices.index[schedule.first])}.")
    update_rows = np.flatnonzero(np.diff(table_rows, prepend=-1))
    intervals = np.diff(update_rows)
    is_sparse = intervals.size > 0 and np.median(intervals[:_FREQUENCY_SAMPLE_SIZE]) > 1
    rows = _find_decision_rows(update_rows, prices, schedule) if is_sparse else schedule.decisions

    weights = frame.to_numpy()[table_rows[rows]]
    weights[np.isnan(weights) & np.isnan(prices.to_numpy()[rows])] = 0
    is_valid = is_on_simplex(weights)
    if not is_valid.all():
        date = show(frame.index[table_rows[rows[is_valid.argmin()]]])
        raise InputError(f"{what}: the weights at {date} must be present, at least 0, and sum to 1.")

    note, trailing_row_count = None, len(prices) - 1 - update_rows[-1]
    # The factor allows for months of different lengths.
    expected_interval = 1.25 * np.median(intervals) if is_sparse else schedule.every
    if len(frame) > 1 and table_rows[-1] == len(frame) - 1 and trailing_row_count > expected_interval:
        treatment = "held without trading" if is_sparse else "traded at every later decision"
        note = (
            f"The weights of {what} end at {show(frame.index[-1])}, {trailing_row_count:,} rows before the prices end "
            f"at {show(prices.index[-1])}. Its last weights are {treatment}, and those rows count in its results."
        )
        warnings.warn(note, stacklevel=3)
    own_rows = None if np.array_equal(rows, schedule.decisions) else rows
    return Targets(renormalise(weights, prices.shape[1], what), own_rows, note=note)


def _compute_known_times(table_index: pd.Index, price_index: pd.Index, argument_name: str) -> pd.Index:
    """Return when each row of a table is known. Beside intraday prices, a date without a time means the day's end."""
    dates, price_times = as_dates(table_index, argument_name), as_dates(price_index[:_FREQUENCY_SAMPLE_SIZE], "prices")
    if not (isinstance(dates, pd.DatetimeIndex) and isinstance(price_times, pd.DatetimeIndex)):
        return dates
    price_dates = price_times.normalize()
    # If the prices have bars at midnight, a midnight in the table is the time of one.
    is_date_only = dates.is_normalized and price_dates.has_duplicates and not (price_times == price_dates).any()
    return dates + pd.DateOffset(days=1) if is_date_only else dates


def _find_decision_rows(
    update_rows: Int[np.ndarray, " updates"], prices: pd.DataFrame, schedule: Schedule
) -> Int[np.ndarray, " decisions"]:
    """Return the schedule's first row, and the first row with a price at or after each later update."""
    open_rows = np.flatnonzero((prices.to_numpy() > 0).any(axis=1))
    indices = np.searchsorted(open_rows, np.maximum(update_rows, schedule.first))
    return np.union1d([schedule.first], open_rows[indices[indices < len(open_rows)]])
