"""Cells as numbers: missing marks, decimal marks, thousands, currency and percent signs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxkelly.core.errors import InputError
from jaxkelly.data.read.options import spell

MISSING = frozenset(
    {"", ".", "..", "-", "--", "---", "\u2013", "\u2014", "?", "na", "n/a", "n.a.", "n.a", "nd", "nan", "<na>", "null"}
    | {"none", "nil", "missing", "\\n", "#na", "#n/a", "#n/a n/a", "#n/a field not applicable", "#n/a invalid security"}
)
_MISSING = pa.array(sorted(MISSING))
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩]|USD|EUR|GBP|JPY|CHF|CAD|AUD)"
_SPACE = " \u00a0\u202f"
_NUMBER = (
    f"^[-+\u2212(]? ?(?:{_CURRENCY} ?)?[-(]?[.,]?[0-9][0-9.,'\u2019{_SPACE}]*(?:[eE][-+]?[0-9]+)?"
    f"(?:%|{_CURRENCY})?[)]?$"
)
_IS_NUMBER = re.compile(_NUMBER)
_STORED = r"^-?\d+\.\d+e-?\d+%?$"


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in some spelling. A dotted date does too."""
    return bool(_IS_NUMBER.match(cell))


def is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def are_floats(cells: pa.Array) -> bool:
    """Whether a column holds numbers as its file stored them, and not text."""
    return cells.type == pa.float64()


def first_match(cells: pa.Array, pattern: str = _NUMBER) -> int | None:
    """The first cell that matches. The top of a column usually answers."""
    matches = (pc.match_substring_regex(part.cast(pa.string()), pattern) for part in (cells[:64], cells))
    return next((row for is_match in matches if (row := pc.index(is_match, True).as_py()) >= 0), None)


def is_filled(cells: pa.Array) -> np.ndarray:
    """Which cells hold more than a missing mark."""
    if are_floats(cells):
        return ~np.isnan(cells.to_numpy())
    return ~pc.is_in(pc.ascii_lower(cells.fill_null("")), _MISSING).to_numpy(zero_copy_only=False)


def decimal_mark(columns: Sequence[pa.Array], declared: str | None, separator: str | None) -> str:
    """The mark that some number in the file proves, or else the declared one."""
    # The top of a column usually has a proof, which saves scanning every cell.
    for cells, mark in product(chain((column[:64] for column in columns), columns), ".,"):
        if first_match(cells, _proof(mark)) is not None:
            return mark
    if declared:
        return declared
    for cells in columns:
        # 1.234 is taken as written, unless the file is of a kind that has decimal commas or 998 stands beside it.
        doubts_points = separator == ";" or (separator != "," and first_match(cells, r"^\d{3}$") is not None)
        if (row := first_match(cells, rf"^\D*\d+[,{'.' * doubts_points}]\d{{3}}\D*$")) is not None:
            raise InputError(
                f"{cells[row].as_py()!r} could have a decimal mark or a thousands mark, and no other number settles "
                f"it. Name the decimal mark with {spell('decimal', '.', ',')}."
            )
    return "."


def _proof(mark: str) -> str:
    """Numbers that can only have `mark` as their decimal mark."""
    other = "," if mark == "." else "."
    forms = (
        rf"\d*[{mark}](\d\d?|\d{{4,}})",
        rf"(0|\d{{4,}})[{mark}]\d+",
        rf"\d+([^\d{mark}]\d{{3}})+[{mark}]\d+",
        rf"\d{{1,3}}([{other}]\d{{3}}){{2,}}",
        r"\d+,\d+[eE][-+]?\d+" if mark == "," else r"\d+\.\d+(E-?|[eE]\+)\d+",
    )
    return rf"^[^\d.,]{{0,4}}({'|'.join(forms)})[^\d.,]{{0,4}}$"


def parse_numbers(cells: pa.Array, mark: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, NaN where missing; which cells are not numbers; and which have a percent sign."""
    no_cells = np.zeros(len(cells), bool)
    if are_floats(cells):
        return cells.to_numpy(), no_cells, no_cells
    if not all("0" <= (cell or "") < ":" for cell in pc.min_max(cells).as_py().values()):  # Some start with no digit.
        cells = pc.if_else(is_filled(cells), cells, None)
    if mark == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
        with suppress(pa.ArrowInvalid):  # Plain numbers skip the regular expressions, which take longer than the cast.
            plain = cells if mark == "." else pc.replace_substring(cells, ",", ".")
            return np.asarray(plain.cast(pa.float64())), no_cells, no_cells
    cells = pc.replace_substring(pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-"), "\u2019", "'")
    bare = pc.replace_substring_regex(cells, rf" ?({_CURRENCY}|%) ?", "")
    bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")
    group = "[,' ]" if mark == "." else "[.' ]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    is_valid = pc.match_substring_regex(bare, rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$")
    plain = pc.replace_substring(pc.replace_substring_regex(bare, group, ""), ",", ".")
    numbers = pc.if_else(pc.match_substring_regex(cells, _STORED), bare, pc.if_else(is_valid, plain, None))
    is_invalid, is_percent = pc.and_(cells.is_valid(), numbers.is_null()), pc.ends_with(cells, "%").fill_null(False)
    return np.asarray(numbers.cast(pa.float64())), np.asarray(is_invalid), np.asarray(is_percent)
