"""The decision on the last date: a model fitted on all usable history, and the trades that reach its weights."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from jaxkelly.backtest.accounts import attainable_weights
from jaxkelly.backtest.fit import FittedModel, fit_rows
from jaxkelly.backtest.schedule import Schedule
from jaxkelly.backtest.strategies import check_history
from jaxkelly.core.errors import InputError
from jaxkelly.core.moves import Moves
from jaxkelly.data.market import as_features, as_prices
from jaxkelly.data.synchrony import check_synchronous
from jaxkelly.data.tables import Table, as_frame, is_labelled, like, listed, match_columns, match_rows, show
from jaxkelly.data.universe import SETTLE_AFTER, Universe, forward_returns
from jaxkelly.engine.fits import check_seed
from jaxkelly.engine.predict import is_on_simplex
from jaxkelly.features import standard
from jaxkelly.learners.base import Learner, check_learner


def fit_latest(
    learner: Learner,
    prices: Table,
    features: Table | None = None,
    horizon: int | None = None,
    seed: int = 0,
    *,
    window: int | None = None,
    settle_after: int = SETTLE_AFTER,
) -> FittedModel:
    """The model that `walk_forward`, given these settings, would fit for a decision on the last row."""
    check_learner("learner", learner)
    check_seed(seed)
    frame, labelled = as_prices(prices), is_labelled(prices)
    check_synchronous(frame)
    schedule = Schedule.on(frame.index, horizon=horizon, window=window, settle_after=settle_after)
    schedule = replace(schedule, first=len(frame) - 1)
    learner = learner.for_horizon(schedule.horizon)
    check_history(type(learner).__name__, learner, schedule, frame)
    inputs = standard(frame) if features is None else as_features(features)
    inputs = match_rows(inputs, frame.index, "features", labelled and is_labelled(features))

    rows = schedule.training_rows(schedule.first)
    returns = forward_returns(frame.to_numpy(), schedule.horizon, settle_after)[rows]
    labels, weight = pd.DataFrame(returns, frame.index[rows], frame.columns), ~np.isnan(returns).all(axis=1)
    model = fit_rows(learner, inputs.iloc[rows], labels, weight.astype(float), seed, schedule.first, labelled)
    return replace(model, data_end=show(frame.index[-1]))


def rebalance(
    weights: Table, holdings: Table, prices: Table, settle_after: int = SETTLE_AFTER, moves: Moves | None = None
) -> Table:
    """The trades from `holdings` to `weights` at the last prices, under the ledger's rules for halts.

    Holdings are values in any one unit, such as money or weights. One called "cash" that is not among the
    prices is idle money, and is invested too. Weights and holdings are Series or dicts, or arrays in column order.
    Pass a learner's `moves` to go only as far as its `pace` allows.

    Returns:
        A row per asset: its `weight` afterwards, and `held`, `target` and `trade` in the unit of the holdings.
    """
    labelled, prices = is_labelled(prices), as_prices(prices)
    weights, holdings = _by_asset(weights, prices.columns, "weights"), _by_asset(holdings, prices.columns, "holdings")
    if unknown := [name for name in weights.index if name not in prices.columns]:
        raise InputError(f"weights: there are no prices for {listed(unknown)}.")
    if not is_on_simplex(weights.to_numpy()[None]).all():
        raise InputError("weights must be present, at least 0, and sum to 1.")
    is_idle = ~holdings.index.isin(prices.columns)
    unknown = [name for name in holdings.index[is_idle] if str(name).lower() != "cash"]
    if unknown:
        raise InputError(f"holdings: there are no prices for {listed(unknown)}.")
    for name, value in holdings.items():
        if not 0 <= value < np.inf:
            raise InputError(f"holdings: {name!r} is {value}. Portfolios are long-only, so it must be 0 or more.")
    total, assets = holdings.sum(), prices.columns.append(holdings.index[is_idle])
    if not total > 0:
        raise InputError("holdings: they add up to nothing. List the money to invest as cash.")

    _, tradable, halted = Universe.of_prices(prices.reindex(columns=assets).to_numpy(), settle_after).since(-1)
    if not tradable.any():
        raise InputError(f"No asset has a price at {show(prices.index[-1])}.")
    held, wanted = (series.reindex(assets, fill_value=0).to_numpy(float) for series in (holdings, weights))
    [reached] = attainable_weights(wanted[None], (tradable | halted) * held / total, tradable, halted, moves)
    target = np.where(halted[0], held, reached * total)
    trades = pd.DataFrame({"weight": reached, "held": held, "target": target, "trade": target - held}, assets)
    return like(trades, labelled)


def _by_asset(values: Table, assets: pd.Index, what: str) -> pd.Series:
    """One number for each name, from a Series, a dict, an array, or a table of one row."""
    values = pd.Series(values) if isinstance(values, Mapping) else values
    row = values.to_frame().T if isinstance(values, pd.Series) else values
    frame = as_frame(row if is_labelled(row) else np.atleast_2d(row), what)
    if len(frame) != 1:
        raise InputError(f"{what} must be one row, not {len(frame)}.")
    return (frame if is_labelled(row) else match_columns(frame, assets, what, by_name=False)).iloc[0]
