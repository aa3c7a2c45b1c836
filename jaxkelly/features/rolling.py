"""Rolling moments without cancellation, and features without rounding noise. No row depends on a later one."""

import numpy as np
import pandas as pd
from jaxtyping import Float

type Values = Float[np.ndarray, "rows ..."]

RATIO_TOLERANCE = 1e-13
"""A bound on the rounding error of a ratio of prices, or of a difference as a share of its terms."""

SCORE_TOLERANCE = 1e-9
"""The same for a statistic that is divided by a standard deviation."""


@np.errstate(invalid="ignore")  # An infinite value makes its windows NaN.
def compute_rolling_moments(values: Values, window: int) -> tuple[Values, Values]:
    """Compute the mean and the sample standard deviation of the last `window` rows, or NaN if any is missing.

    A running sum keeps the rounding error of a large value long after it has left the window. Here the rows are cut
    into blocks of `window`, so that a window is the end of one block and the start of the next. Both parts are summed
    as differences from the later block's first value, which lies in the window.
    """
    row_count, column_shape = len(values), values.shape[1:]
    padding = [(window, -row_count % window), *[(0, 0)] * len(column_shape)]
    blocks = np.pad(values, padding, constant_values=np.nan).reshape(-1, window, *column_shape)
    origin = blocks[1:, :1]
    start, reversed_end = blocks[1:] - origin, blocks[:-1, :0:-1] - origin

    def sum_windows(start: Values, reversed_end: Values) -> Values:
        sums = start.cumsum(axis=1)
        sums[:, :-1] += reversed_end.cumsum(axis=1)[:, ::-1]
        return sums

    mean = sum_windows(start, reversed_end) / window
    squares = np.maximum(sum_windows(start**2, reversed_end**2) - window * mean**2, 0)
    moments = origin + mean, np.sqrt(squares / max(window - 1, 1))
    mean, deviation = (moment.reshape(-1, *column_shape)[:row_count] for moment in moments)
    return mean, deviation


def remove_rounding_noise(values: Values, tolerance: float | Values) -> Values:
    """Replace values within `tolerance` of zero by zero, and those within it of the row before by that row's.

    Cash at a constant rate has constant features. Their last digits vary, and a learner would fit that variation.
    """
    values = np.where(np.abs(values) <= tolerance, 0.0, values)
    with np.errstate(invalid="ignore"):  # Infinities remain.
        steps = np.abs(np.diff(values, axis=0, prepend=np.nan))
    is_repeat = steps <= tolerance
    if not np.any(steps[is_repeat]):
        return values
    return np.where(
        is_repeat, pd.DataFrame(np.where(is_repeat, np.nan, values)).ffill().to_numpy().reshape(values.shape), values
    )


def compute_difference_tolerance(levels: Values) -> Values:
    """Bound the rounding error of differences between `levels`, from the largest one up to each row."""
    return RATIO_TOLERANCE * np.fmax.accumulate(np.abs(levels), axis=0)
