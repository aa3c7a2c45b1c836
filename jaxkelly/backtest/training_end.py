"""Refusing a decision that is dated before the end of the data behind its model."""

import pandas as pd

from jaxkelly.backtest.fit import FittedModel
from jaxkelly.backtest.schedule import Schedule
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import describe
from jaxkelly.data.calendar import rows_as_of
from jaxkelly.data.tables import show


def check_decision_date(decision_date: object, data_end: object, subject: str) -> None:
    """Raise `InputError` if `decision_date` precedes `data_end`. Row numbers are not comparable across files.

    Args:
        decision_date: The label of the decision's row.
        data_end: The last date that the strategy saw, as ISO text.
        subject: The start of the message, such as "model.jk was trained".
    """
    end_date = _parse_date(data_end)
    if isinstance(decision_date, pd.Timestamp) and end_date is not None and decision_date.tz_localize(None) < end_date:
        raise InputError(
            f"{subject} on data up to {show(end_date)}, so it cannot decide on {show(decision_date)}. "
            f"Use prices and a --date that reach {show(end_date)}."
        )


def find_training_end(model: FittedModel, dates: pd.Index) -> str | None:
    """Find the date among `dates` on which the model's last training label ended, or None without dates.

    If the model does not record that date, the label's span is taken to be the learner's `horizon` if it has one,
    and otherwise the default for these dates.
    """
    if model.data_end is not None:
        return model.data_end
    label_start = _parse_date(model.trained_through)
    if label_start is None or not isinstance(dates, pd.DatetimeIndex):
        return None
    if label_start > dates[-1].tz_localize(None):
        return model.trained_through
    [row] = rows_as_of(dates.tz_localize(None), pd.Index([label_start]), "trained_through")
    if row < 0:
        return model.trained_through
    horizon = _find_horizon(describe(model.learner)) or Schedule.on(dates).horizon
    return show(dates[min(row + horizon, len(dates) - 1)])


def _find_horizon(settings: object) -> int | None:
    """Find the largest `horizon` at any depth of described settings."""
    if not isinstance(settings, dict):
        return None
    return max(filter(None, [settings.get("horizon"), *map(_find_horizon, settings.values())]), default=None)


def _parse_date(text: object) -> pd.Timestamp | None:
    """Parse ISO text as a local date and time, or return None for anything else."""
    date = pd.to_datetime(text, format="ISO8601", errors="coerce") if isinstance(text, str) else pd.NaT
    return None if pd.isna(date) else date.tz_localize(None)
