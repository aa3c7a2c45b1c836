"""Any labelled or unlabelled table as a float64 DataFrame, with errors that name the column and date."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from jaxtyping import Bool

from jaxkelly.core.errors import InputError

type Table = Any
"""A pandas, Polars or Arrow table or column, or an array, with time down the rows."""

MAX_ROWS = 10_000_000
MAX_COLUMNS = 50_000


def is_labelled(table: Table) -> bool:
    """Whether `table` has column names, so that results are pandas objects."""
    return nw.dependencies.is_into_dataframe(table) or nw.dependencies.is_into_series(table)


def to_pandas(table: Table, argument_name: str) -> pd.DataFrame | pd.Series:
    """Convert a labelled table to pandas. One from a library without an index is indexed by its date column."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table
    frame = nw.from_native(table, eager_only=True, allow_series=True)
    if isinstance(frame, nw.Series):
        return frame.to_pandas()
    date_columns = [name for name, dtype in frame.schema.items() if dtype in (nw.Date, nw.Datetime)]
    if len(date_columns) > 1:
        raise InputError(f"{argument_name} must have at most one date column, got {listed(date_columns)}.")
    converted = frame.to_pandas()
    return converted.set_index(pd.DatetimeIndex(converted.pop(*date_columns))) if date_columns else converted


def like(frame: pd.DataFrame | pd.Series, labelled: bool) -> Table:
    """The result in the kind that the caller gave."""
    return frame if labelled else frame.to_numpy(copy=True)


def show(label: Any) -> str:
    """A row's label for a message: a date, or 'row 7'."""
    if isinstance(label, pd.Timestamp):
        return str(label.date()) if label == label.normalize() else str(label)
    return f"row {label}" if isinstance(label, int | np.integer) else str(label)


def refuse_cells(frame: pd.DataFrame, is_bad: Bool[np.ndarray, "rows columns"], what: str, why: str) -> None:
    """Raise on the earliest bad cell, if there is one."""
    if is_bad.any():
        row, column = np.unravel_index(np.argmax(is_bad), is_bad.shape)
        value = frame.iat[row, column]
        shown = repr(value) if isinstance(value, str) else "missing" if pd.isna(value) else value
        raise InputError(f"{what}: column {frame.columns[column]!r} at {show(frame.index[row])} is {shown}. {why}")


def as_frame(table: Table, what: str) -> pd.DataFrame:
    """A table of numbers with distinct column names. A 1-D table is one column."""
    table = to_pandas(table, what) if is_labelled(table) else table
    try:
        frame = pd.DataFrame(table if is_labelled(table) else np.asanyarray(table))  # pandas fills masks with NaN.
    except ValueError:
        raise InputError(
            f"{what} must be a DataFrame or an array of rows by columns. Collect a lazy frame first."
        ) from None
    if len(frame) > MAX_ROWS or frame.shape[1] > MAX_COLUMNS:
        raise InputError(f"{what}: {frame.shape} is past the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns.")
    if frame.columns.has_duplicates:
        raise InputError(f"{what}: column {frame.columns[frame.columns.duplicated()][0]!r} appears twice.")
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "mMc":
            raise InputError(f"{what}: column {frame.columns[position]!r} holds {dtype}. Dates belong in the index.")
        if dtype.kind not in "fiub":
            column = frame.iloc[:, [position]]
            is_text = column.notna() & column.apply(pd.to_numeric, errors="coerce").isna()
            refuse_cells(column, is_text.to_numpy(), what, "That is not a number.")
    converted = pd.DataFrame(frame.to_numpy(np.float64, na_value=np.nan), frame.index, frame.columns, copy=False)
    converted.attrs = table.attrs if is_labelled(table) else {}  # The reader records there when series become known.
    return converted


def check_order(index: pd.Index, what: str) -> None:
    """Refuse missing, repeated or unsorted dates."""
    if isinstance(index, pd.MultiIndex):
        raise InputError(f"{what} must have one row per date, not a MultiIndex.")
    if index.hasnans:
        raise InputError(f"{what}: data row {np.argmax(index.isna()) + 1} has no date.")
    if index.has_duplicates:
        raise InputError(f"{what}: duplicate date {show(index[index.duplicated()][0])}.")
    if not index.is_monotonic_increasing:
        row = np.argmax(index[1:] < index[:-1])
        raise InputError(f"{what}: dates are not sorted: {show(index[row + 1])} comes after {show(index[row])}.")


def match_columns(frame: pd.DataFrame, names: pd.Index, what: str, by_name: bool) -> pd.DataFrame:
    """The columns `names`, in that order: by name where both sides have names, and otherwise by position."""
    if not by_name:
        if frame.shape[1] != len(names):
            raise InputError(f"{what}: expected {len(names)} columns, not {frame.shape[1]}.")
        return frame.set_axis(names, axis=1)
    absent = [name for name in names if name not in frame.columns]
    if absent:
        raise InputError(f"{what}: no column named {listed(absent)}.")
    return frame[names]


def match_rows(frame: pd.DataFrame, index: pd.Index, what: str, by_name: bool) -> pd.DataFrame:
    """The rows `index`: by date where both sides have dates, and otherwise by position."""
    if not by_name:
        if len(frame) != len(index):
            raise InputError(f"{what} are misaligned: expected {len(index)} rows, not {len(frame)}.")
        return frame.set_axis(index)
    if frame.index.equals(index):
        return frame
    check_order(frame.index, what)
    absent = index[~index.isin(frame.index)]
    if len(absent):
        raise InputError(
            f"{what} are misaligned: they have no row for {show(absent[0])} ({len(absent)} of {len(index)} rows "
            "are absent). Reindex them; missing values may be NaN."
        )
    return frame.loc[index]


def listed(names: Sequence[Any], most: int = 8) -> str:
    """Names for a message."""
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")
