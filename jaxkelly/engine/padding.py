"""Fixed shapes, so that one compilation serves many refits.

A window's padded length depends on that window alone. Appending data therefore never changes the
program that made an earlier decision.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

from jaxkelly.learners.base import Learner

_SHORTEST = 512
_SHORTEST_CHEAP = 2048


def padded_length(learner: Learner, n_rows: int) -> int:
    """By default the next of 512, 1024, 1536, 2048, 3072, 4096, ..., or where rows are cheap of 2048, 8192, ..."""
    if learner.padding_is_cheap:
        length = _SHORTEST_CHEAP
        while length < n_rows:
            length *= 4 if length == _SHORTEST_CHEAP else 2
        return length
    step = max(_SHORTEST, (1 << max(0, (n_rows - 1).bit_length() - 1)) // learner.lengths_per_doubling)
    return max(1, -(-n_rows // step)) * step


def pad_row_weights(row_weights: Sequence[np.ndarray], length: int, dtype: Any) -> Float[np.ndarray, "jobs length"]:
    """Stack the row weights of a batch, padded with zeros to `length`."""
    padded = np.zeros((len(row_weights), length), dtype)
    for index, row_weight in enumerate(row_weights):
        padded[index, : len(row_weight)] = row_weight
    return padded


def pad_windows(
    windows: Sequence[Float[np.ndarray, "rows columns"]], row_weights: Float[np.ndarray, "jobs length"]
) -> Float[ArrayLike, "jobs length columns"]:
    """Stack the windows of a batch, padded to the length and cast to the dtype of `row_weights`.

    A zero weight does not neutralize a NaN. So each row of weight zero is replaced by the window's first training
    row, on which any loss is finite.

    Refits' windows are usually prefixes of one table. It is copied to the device once, and they are gathered there.
    """
    tables: dict[Hashable, np.ndarray] = {}
    keys = [(window.ctypes.data, window.strides, window.dtype) for window in windows]
    for key, window in zip(keys, windows, strict=True):
        tables[key] = max(tables.get(key, window), window, key=len)
    table_count = 1 << (len(tables) - 1).bit_length()  # Each count is a compilation.
    stacked = np.zeros((table_count, row_weights.shape[1] + 1, windows[0].shape[1]), row_weights.dtype)
    with np.errstate(over="ignore"):  # Rows of weight zero may hold anything.
        for index, table in enumerate(tables.values()):
            stacked[index, : len(table)] = table
    table_indices = np.array([list(tables).index(key) for key in keys], np.int32)
    return (_gather_rows if len(windows) == 1 else _gather_rows_on_device)(stacked, table_indices, row_weights > 0)


def _gather_rows(
    tables: Float[Any, "tables length+1 columns"], table_indices: Int[Any, " jobs"], row_mask: Bool[Any, "jobs length"]
) -> Float[Any, "jobs length columns"]:
    xp, length = tables.__array_namespace__(), row_mask.shape[1]
    # A window without any training row gets the last row, which is zero.
    first_row = xp.where(row_mask.any(axis=1), row_mask.argmax(axis=1), length)
    return tables[table_indices[:, None], xp.where(row_mask, xp.arange(length)[None], first_row[:, None])]


_gather_rows_on_device = jax.jit(_gather_rows)
