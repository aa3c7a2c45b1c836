"""Cover's wealth-weighted mixture over tables of weights, such as those that a study's learners gave."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from jaxkelly.backtest.accounts import compute_ledger
from jaxkelly.backtest.playing import online_weights
from jaxkelly.core.errors import InputError
from jaxkelly.data.market import as_prices
from jaxkelly.data.tables import Table, as_frame, check_order, is_labelled, like, match_columns, match_rows, show
from jaxkelly.data.universe import SETTLE_AFTER, Universe
from jaxkelly.engine.predict import is_on_simplex
from jaxkelly.online.fixed import BuyAndHold


def mix(weights: Mapping[str, Table], prices: Table, *, settle_after: int = SETTLE_AFTER) -> Table:
    """Target weights that give each strategy an equal stake, and never move wealth between them.

    A strategy's share at a decision follows from its earlier targets and the prices up to that decision, before costs.

    Args:
        weights: For each strategy, its targets as decisions x assets, such as `study.weights`. All have the same
            dates. Arrays have one row for each row of the prices.
        prices: Dates x assets.
        settle_after: As in `walk_forward`.
    """
    if not isinstance(weights, Mapping) or not weights:
        raise InputError("weights must be a dict of tables with at least one entry, such as study.weights.")
    frame = as_prices(prices)
    labelled = is_labelled(prices) and all(map(is_labelled, weights.values()))
    dates = next(iter(weights.values())).index if labelled else frame.index
    check_order(dates, "weights")
    row_numbers = pd.DataFrame(np.arange(len(frame)), frame.index)
    rows = match_rows(row_numbers, dates, "prices", by_name=True).to_numpy()[:, 0]
    targets = np.stack([_targets(name, table, dates, frame.columns, labelled) for name, table in weights.items()], 1)
    universe = Universe.of_prices(frame.to_numpy(), settle_after)
    row_growth = [compute_ledger(table, rows, universe).growth for table in targets.swapaxes(0, 1)]
    growth = np.multiply.reduceat(np.stack(row_growth, axis=1), rows)[:-1]
    shares = online_weights("The mixture", BuyAndHold(), growth - 1)
    return like(pd.DataFrame(np.einsum("ds,dsa->da", shares, targets), dates, frame.columns), labelled)


def _targets(name: str, table: Table, dates: pd.Index, assets: pd.Index, by_name: bool) -> np.ndarray:
    what = f"the weights of {name!r}"
    targets = match_rows(match_columns(as_frame(table, what), assets, what, by_name), dates, what, by_name).to_numpy()
    is_valid = is_on_simplex(targets)
    if not is_valid.all():
        raise InputError(f"{what} at {show(dates[is_valid.argmin()])} must be present, at least 0, and sum to 1.")
    return targets
