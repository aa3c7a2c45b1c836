"""Price moves that may be errors in a file, such as an unadjusted split or a quote in pence among pounds.

Prices alone cannot distinguish such an error from a crash, so the user must correct or confirm the move.
"""

import shlex
from collections.abc import Collection

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.read import likely_splits
from jaxkelly.data.tables import show

MAX_FACTOR = 5
CONFIRM_ALL = "all"
_MIN_LOG_MOVE = np.log(MAX_FACTOR) - 1e-12
_MAX_LISTED_MOVES = 5


def describe_large_moves(prices: pd.DataFrame, confirmed_moves: Collection[str]) -> dict[str, str]:
    """Describe each unconfirmed move by `MAX_FACTOR` or more between an asset's consecutive positive prices.

    Returns:
        A description of each move, keyed by the `ASSET:DATE` that confirms it.
    """
    descriptions = {}
    for asset, column in prices.items():
        rows = np.flatnonzero(column.to_numpy() > 0)
        values = column.to_numpy()[rows]
        for index in np.flatnonzero(abs(np.diff(np.log(values))) >= _MIN_LOG_MOVE):
            date, (before, after) = prices.index[rows[index + 1]], values[index : index + 2]
            if not _is_confirmed(asset, date, confirmed_moves):
                description = f"{asset!r} goes from {before:.6g} to {after:.6g} at {show(date)}"
                descriptions[_format_move_id(asset, date)] = description
    return descriptions


def check_price_moves(prices: pd.DataFrame, confirmed_moves: Collection[str]) -> None:
    """Raise `InputError` if `describe_large_moves` finds a move."""
    descriptions = describe_large_moves(prices, confirmed_moves)
    if not descriptions:
        return
    move_ids = list(descriptions)[:_MAX_LISTED_MOVES]
    omitted_count = len(descriptions) - len(move_ids)
    moves = "; ".join(descriptions[move_id] for move_id in move_ids)
    options = " ".join(f"--confirm-move {shlex.quote(move_id)}" for move_id in move_ids)
    if omitted_count:
        moves += f"; and {omitted_count:,} more, which jaxkelly inspect lists"
        options += f", or every move with --confirm-move {CONFIRM_ALL}"
    raise InputError(
        f"{moves}. A move by a factor of {MAX_FACTOR} or more may be an unadjusted split or a change of unit, such as "
        f"pence for pounds. Correct the file, for example by using adjusted closes. If a move is real, confirm it "
        f"with {options}."
    )


def describe_likely_splits(prices: pd.DataFrame, confirmed_moves: Collection[str]) -> list[str]:
    """Return one paragraph that names the unconfirmed likely splits, or an empty list if there are none."""
    splits = [split for split in likely_splits(prices) if not _is_confirmed(split.asset, split.date, confirmed_moves)]
    if not splits:
        return []
    sentences = [str(split) for split in splits[:_MAX_LISTED_MOVES]]
    if omitted_count := len(splits) - len(sentences):
        sentences.append(f"jaxkelly inspect lists {omitted_count:,} more.")
    return [" ".join([*sentences, "The results treat each such move as a real return."])]


def _is_confirmed(asset: object, date: object, confirmed_moves: Collection[str]) -> bool:
    return CONFIRM_ALL in confirmed_moves or _format_move_id(asset, date) in confirmed_moves


def _format_move_id(asset: object, date: object) -> str:
    return f"{asset}:{show(date).removeprefix('row ')}"
