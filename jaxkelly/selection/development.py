"""The development segment: the only rows that a search is handed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxkelly.backtest.schedule import HORIZON
from jaxkelly.core.anchor import place_anchors
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_count
from jaxkelly.data.calendar import Frequency, as_dates, first_row_from, rows_as_of
from jaxkelly.data.market import as_context, as_prices
from jaxkelly.data.tables import Table, as_frame, check_order, is_labelled, match_rows, show
from jaxkelly.data.universe import SETTLE_AFTER, forward_returns
from jaxkelly.features.sets import build
from jaxkelly.learners.base import Learner


class Development(NamedTuple):
    """The rows whose labels are complete before the evaluation starts.

    Attributes:
        end: The last date that they saw, or that row's number.
    """

    features: pd.DataFrame
    labels: np.ndarray
    assets: pd.Index
    horizon: int
    end: str | int

    def prepare(self, learner: Learner) -> Learner:
        """The learner to fit on these rows: it knows the horizon, and its anchors are in column order."""
        return place_anchors(learner.for_horizon(self.horizon), self.assets)


def cut(
    prices: Table,
    context: Table | None,
    features: Any,
    start: Any,
    horizon: int | None,
    settle_after: int = SETTLE_AFTER,
) -> Development:
    """Drop every row from `start` on, and only then build features and labels."""
    whole, labelled = as_frame(prices, "prices"), is_labelled(prices)
    check_order(whole.index, "prices")
    horizon = Frequency.of(whole.index).rows(HORIZON) if horizon is None else horizon
    check_count("horizon", horizon)
    frame = whole.iloc[: len(whole) if start is None else first_row_from(whole.index, start)]
    if len(frame) <= horizon:
        raise InputError(
            f"Too little history: the development segment has {len(frame)} rows, and a label spans {horizon}. "
            "Choose a later start."
        )
    frame = as_prices(frame)
    if frame.shape[1] < 2:
        raise InputError("A search needs at least two assets: with one, every choice gives the same portfolio.")
    if context is not None:
        context = as_context(context, whole.index, labelled)
        context = context.iloc[: max(1, rows_as_of(context.index, frame.index[-1:], "context")[0] + 1)]

    if is_labelled(features) or isinstance(features, np.ndarray):
        if context is not None:
            raise InputError("The context feeds the built-in features, which a table of features replaces. Give one.")
        by_date = labelled and is_labelled(features)
        own = match_rows(as_frame(features, "features"), (frame if by_date else whole).index, "features", by_date)
        table = build("own", frame, own=own.iloc[: len(frame)])
    else:
        table = build(features, frame, context)
    last = as_dates(frame.index, "prices")[-1]
    end = (str(last) if last.tz else show(last)) if isinstance(last, pd.Timestamp) else np.asarray(last).item()
    labels = forward_returns(frame.to_numpy(), horizon, settle_after)
    return Development(table.iloc[:-horizon], labels, frame.columns, horizon, end)
