"""Cells as dates. One order of day and month must fit the whole column, which lenient parsers do not ask."""

import calendar
import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxkelly.core.errors import InputError
from jaxkelly.data.read.grid import Grid, check_size
from jaxkelly.data.read.names import DATES, key
from jaxkelly.data.read.options import DATE_ORDERS, Source, spell
from jaxkelly.data.tables import MAX_ROWS

_SECOND, _HOUR, _DAY = 10**6, 3600 * 10**6, 86_400 * 10**6
_NONE = np.iinfo(np.int64).min
_LOCAL, _UTC, _PERIOD, _SERIAL = range(4)
_MONTHS = {month.name.lower()[:size]: month.value for month in calendar.Month for size in (3, 4, 9)}
_NUMERIC = re.compile(r"\d+(\.\d+)?(e[-+]?\d\d?)?")
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?(?P<day>\w[\w/., -]*?)"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone_name>[a-z]{1,4})?(?:(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)

# Local microseconds in each of DATE_ORDERS, then the UTC offset, then the kind of spelling, such as _PERIOD.
type _Stamp = tuple[int, ...]


def is_date(cell: str) -> bool:
    """Whether a cell is a date in some spelling, which may be a plain number."""
    return _read(cell) is not None


def is_written_date(cell: str) -> bool:
    """Whether a cell is a date that could not be a number."""
    return not _NUMERIC.fullmatch(cell.lower()) and not re.fullmatch(r"[\d ]+(,\d+)?", cell) and is_date(cell)


def are_dates(cells: pa.Array) -> np.ndarray:
    """`is_date` for a column."""
    distinct = cells.unique().drop_null()
    check_size(len(distinct), 1, MAX_ROWS + 1000)
    unusual = distinct.filter(pc.invert(pc.match_substring_regex(distinct, r"^(1[7-9]|2[01])\d\d-\d\d-\d\d")))
    others = pa.array([None, *(cell for cell in unusual.to_pylist() if not is_date(cell))], pa.string())
    return ~pc.is_in(cells, others).to_numpy(zero_copy_only=False)


def format_early_unix_times(cells: pa.Array) -> pa.Array:
    """Rewrite a date column of Unix times that starts before March 1973 in ISO 8601. Return any other unchanged.

    Such a number alone could be a serial day or YYYYMMDD, so the unit is inferred from the whole column.
    """
    top = map(str, cells[:16].to_pylist())
    if not any(re.fullmatch(r"-?\d+", cell) and key(label) in DATES for label, cell in pairwise(top)):
        return cells
    distinct = cells.unique()
    distinct = distinct.filter(pc.match_substring_regex(distinct, r"^-?\d{1,18}$"))
    numbers = distinct.cast(pa.int64()).to_numpy()
    for unit in ("s", "ms", "us", "ns"):
        seconds = np.sort(numbers / (np.timedelta64(1, "s") / np.timedelta64(1, unit)))
        is_continuous = len(seconds) > 1 and 60 <= np.diff(seconds).max() < 400 * 86_400
        if is_continuous and seconds[0] < 10**8 and (seconds[0] < 0 or not (seconds % 900).any()):
            texts = pa.array(np.datetime_as_string(numbers.view(f"M8[{unit}]"), "s", "UTC").tolist())
            return pc.coalesce(texts.take(pc.index_in(cells, distinct)), cells)
    return cells


def parse_dates(
    cells: pa.Array, body: Grid, order: str | None, longest: int, source: Source
) -> tuple[pd.DatetimeIndex, np.ndarray]:
    """The distinct dates in order, and each cell's position among them. No series has over `longest` rows."""
    encoded = cells.dictionary_encode()
    codes = encoded.indices.to_numpy()
    try:
        local = encoded.dictionary.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
        offsets, kinds = np.zeros_like(local), np.full_like(local, _LOCAL)
    except pa.ArrowInvalid:
        first_lines = body.lines[np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))]
        local, offsets, kinds = _spelled(encoded.dictionary.to_pylist(), first_lines, order, source)
    local = local + (kinds == _SERIAL) * body.is_1904 * 1462 * _DAY
    days = local // _DAY * _DAY
    if (days != local).any():
        if min(longest, len(local)) > 1.5 * len(np.unique(days)):
            days = local - offsets
            source.notes.append("Rows are intraday, so times are kept" + (", in UTC." if offsets.any() else "."))
        elif (is_next_day := _find_local_midnights(local, kinds == _UTC) & (offsets <= 0)).any():
            days = days + is_next_day * _DAY
            source.notes.append("Times are midnights of a zone further east, so each such row has the next date.")
        else:
            source.notes.append("Times of day are dropped, and dates stay as written.")
    source.has_period_labels = bool((kinds == _PERIOD).any())
    if not (days % _DAY).any() and (offsets.any() or ((kinds == _UTC) & (local != days)).any()):
        source.closing_hour = _estimate_closing_hour((local - days) / _HOUR, offsets / _HOUR)
    distinct, positions = np.unique(days, return_inverse=True)
    return pd.DatetimeIndex(distinct.view("M8[us]"), name="date"), positions[codes]


def _estimate_closing_hour(hours: np.ndarray, offset_hours: np.ndarray) -> float:
    """Estimate the UTC hour at which daily rows close. A midnight or an opening time stands for 16:00 local time."""
    if offset_hours.any():
        return float((np.maximum(hours, 16) - offset_hours).min())
    # In UTC, a time up to 05:00 is a local midnight, and a later one is a close.
    return float(hours.min() + 16 * (hours.min() <= 5))


def _find_local_midnights(stamps: np.ndarray, is_utc: np.ndarray) -> np.ndarray:
    """Mark the daily stamps that are the next date's midnight in the exchange's zone, such as 23:00 UTC for Berlin.

    Such stamps fall on weekends and never on Fridays, unlike closing times. Where the weekdays cannot tell, a time in
    UTC counts as a midnight unless it is a usual close, because the later date cannot cause look-ahead.
    """
    times, weekdays = stamps % _DAY, (stamps // _DAY + 3) % 7
    is_midnight = np.zeros(len(stamps), bool)
    for time in np.unique(times[(times >= 11 * _HOUR) & (times % (_HOUR // 4) == 0)]):
        counts = np.bincount(weekdays[abs(times - time) <= _HOUR], minlength=7)  # Daylight saving moves it by an hour.
        has_friday, has_weekend = counts[4] > 0, counts[5:].sum() > max(0.05 * counts.sum(), 0.002 * len(stamps))
        is_likely = time >= 22 * _HOUR or (has_weekend and 13 * _HOUR <= time < 20 * _HOUR)
        is_midnight |= (times == time) & (is_utc & is_likely if has_weekend == has_friday else has_weekend)
    return is_midnight


def _spelled(cells: list[str], lines: np.ndarray, order: str | None, source: Source) -> tuple[np.ndarray, ...]:
    def at(row: np.intp) -> str:
        return f"{cells[row]!r} on line {lines[row]}"

    stamps = np.array([_read(cell) or (_NONE,) * 5 for cell in cells], np.int64)
    is_unread, is_period = stamps[:, :3] == _NONE, stamps[:, 4] == _PERIOD
    if is_unread.all(axis=1).any():
        raise InputError(f"{at(is_unread.all(axis=1).argmax())} is not a date.")
    if is_period.any() and not is_period.all():
        raise InputError(f"{at(is_period.argmax())} has no day, unlike {at(is_period.argmin())}.")
    source.notes += ["Each month, quarter or year is dated by its last day."] * bool(is_period.any())
    fits = {name: stamps[:, each] for each, name in enumerate(DATE_ORDERS) if not is_unread[:, each].any()}
    if not fits:
        day_first, month_first = is_unread[:, :2].argmax(axis=0)
        raise InputError(f"the dates mix orders of day and month: {at(day_first)}, but {at(month_first)}.")
    if order not in fits:
        # With two-digit years, taking the day for the year puts a year or more between neighbouring rows.
        near = [name for name, days in fits.items() if len(days) > 2 and np.median(abs(np.diff(days))) < 360 * _DAY]
        candidates = near if near and "ymd" in fits else list(fits)
        # Month starts in the wrong order are a few days of January, and then nothing until the next year.
        max_gaps = {name: np.diff(np.sort(fits[name])).max(initial=0) // _DAY for name in candidates}
        order, *rivals = (name for name in candidates if max_gaps[name] < 350 or min(max_gaps.values()) > 190)
        if rivals := [name for name in rivals if (fits[name] != fits[order]).any()]:
            raise InputError(
                f"the order of day and month is ambiguous in {at((fits[rivals[0]] != fits[order]).argmax())}, and no "
                f"other date settles it. Give {spell('date_order', order, *rivals)}."
            )
    if (stamps[:, :3] != stamps[:, :1]).any():
        source.notes.append(f"Dates are in the order {order}.")
    return fits[order], stamps[:, 3], stamps[:, 4]


@lru_cache(maxsize=2**16)
def _read(cell: str) -> _Stamp | None:
    cell = " ".join(cell.lower().split())
    if _NUMERIC.fullmatch(cell):
        return _from_number(float(cell))
    if len(cell) > 60 or cell.isalpha() or not (written := _WRITTEN.fullmatch(cell)):
        return None
    parts = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|(?<=\d)m(?=\d)|[年月日]", " ", written["day"]))
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) == 2 or "q" in parts:
        return _from_period(parts, "-" in cell)
    days = [_day(**dict(zip(order, parts, strict=True))) for order in DATE_ORDERS if len(parts) == 3]
    if not days or max(days) == _NONE:
        return None
    if len(parts[0]) == 4 or (days.count(_NONE) == 2 and not "".join(parts).isdigit()):
        days = [max(days)] * 3
    hour, minute, second = (float(written[name] or 0) for name in ("hour", "minute", "second"))
    hour = hour % 12 + 12 * (written["half"] == "pm") if written["half"] else hour
    time = round((hour * 3600 + minute * 60 + second) * _SECOND)
    zone = written["zone"] or "+0"
    offset = (int(zone) * 60 + int(zone[0] + (written["zone_minute"] or "0"))) * 60 * _SECOND
    is_utc = not offset and (written["zone"] or written["zone_name"] in ("z", "utc", "gmt"))
    return (*(day + time * (day != _NONE) for day in days), offset, _UTC if is_utc else _LOCAL) if time < _DAY else None


def _from_number(number: float) -> _Stamp | None:
    """YYYY, a spreadsheet's serial day, YYYYMM, YYYYMMDD, or Unix time in seconds down to nanoseconds."""
    digits = f"{number:.0f}"
    if number.is_integer() and len(digits) in (4, 6):
        return _from_period([digits[:4], digits[4:] or "12"], False)
    if number.is_integer() and len(digits) == 8:
        return _read(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}")
    if 10_000 <= number < 80_000:
        return (round((number - 25_569) * 86_400) * _SECOND,) * 3 + (0, _SERIAL)
    per_second = next((unit for unit in (1, 10**3, 10**6, 10**9) if 10**8 <= number / unit < 5 * 10**9), None)
    return (int(number) * _SECOND // per_second,) * 3 + (0, _UTC) if per_second else None


def _from_period(parts: list[str], has_hyphen: bool) -> _Stamp | None:
    """The last day of a month or quarter, so that its value is never dated before it was known."""
    if len(numbers := [part for part in parts if part != "q"]) != 2:
        return None
    year, month = numbers if len(numbers[0]) == 4 and numbers[0].isdigit() else numbers[::-1]
    if "q" in parts:
        month = str(3 * int(month)) if month.isdecimal() else ""
    start = _day(y=year, m=month, d="1")
    if start == _NONE or (len(year) == 2 and not (has_hyphen and month.isalpha())):
        return None
    next_month = np.datetime64(start, "us").astype("M8[M]") + np.timedelta64(1, "M")
    return (int(next_month.astype("M8[us]").astype(np.int64)) - _DAY,) * 3 + (0, _PERIOD)


def _day(y: str, m: str, d: str) -> int:
    with suppress(ValueError):
        year = int(y)
        if len(y) == 2:
            year += 2000 if 2000 + year <= date.today().year + 10 else 1900
        if 1700 <= year < 2200 and len(d) <= 2 and (m in _MONTHS or len(m) <= 2):
            return (date(year, _MONTHS.get(m) or int(m), int(d)) - date(1970, 1, 1)).days * _DAY
    return _NONE
