"""Benchmarks that see the whole table. They are results and not rules, so nothing can run them as strategies."""

from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxkelly.backtest.playing import Market
from jaxkelly.core.errors import InputError, NumericalError
from jaxkelly.core.log_optimal import log_optimal
from jaxkelly.data.tables import Table, like
from jaxkelly.data.universe import SETTLE_AFTER, Universe
from jaxkelly.engine.devices import compute_on_host

Returns = Float[np.ndarray, "rows assets"]
Portfolio = Float[np.ndarray, " assets"]

_FIRST_COLUMNS, _ROW_STEP = 64, 512
_SMALL_GAP, _LARGEST_GAP = 1e-12, 1e-8  # for each row
_log_optimal = jax.jit(log_optimal)


@dataclass(frozen=True, eq=False)
class Hindsight:
    """The best of a family of portfolios, chosen after the last row. Nobody could have held it.

    Attributes:
        weights: One for each asset.
        log_wealth: The log of final wealth, from 1 and before costs.
        gap: A proven limit, up to rounding, on how much more log wealth any of the family has.
    """

    weights: Table
    log_wealth: float
    gap: float


def best_constant(returns: Table, *, settle_after: int = SETTLE_AFTER) -> Hindsight:
    """The constant rebalanced portfolio with the highest final wealth.

    While an asset is not listed, its share is spread equally over those that are. A halted asset counts as
    traded at its last price, and a settled one earns the move to its next price on the row of that price.
    """
    market = Market.from_input(returns, settle_after)
    return _labelled(market, *solve_constant(constant_returns(market.universe)))


def best_asset(returns: Table, *, settle_after: int = SETTLE_AFTER) -> Hindsight:
    """The asset with the highest final wealth. Money in it is idle while it has no price, and then earns the move."""
    market = Market.from_input(returns, settle_after)
    with np.errstate(divide="ignore"):
        log_wealth = np.log1p(market.universe.returns).sum(axis=0)
    log_wealth[~market.universe.tradable.any(axis=0)] = -np.inf
    best = log_wealth.argmax()
    if np.isneginf(log_wealth[best]):
        raise InputError("There is no best asset: each is ruined by a return of -1.")
    return _labelled(market, 1.0 * (np.arange(len(log_wealth)) == best), float(log_wealth[best]), 0.0)


def constant_returns(universe: Universe) -> Returns:
    """What each asset's share of a constant portfolio earns."""
    if universe.tradable.all():
        return universe.returns
    is_listed = universe.listed[:-1] | universe.repriced
    spread = np.sum(universe.returns, axis=1, where=is_listed) / np.maximum(is_listed.sum(axis=1), 1)
    return np.where(is_listed, universe.returns, spread[:, None])


def solve_constant(returns: Returns, length: int | None = None) -> tuple[Portfolio, float, float]:
    """Weights, log wealth and gap. Tables that are padded to one `length` share a compiled program.

    Few assets are ever held, so a wide table is first solved on the most promising, and on more only if the gap
    says so. By Jensen's inequality no portfolio beats w by more than T ln max_k mean(x_k / w'x).
    """
    n_rows, n_assets = returns.shape
    relatives, weights, size = 1 + returns, np.full(n_assets, 1 / n_assets), _FIRST_COLUMNS
    while size < n_assets:
        columns = np.argsort(-_certify(relatives, weights)[1], kind="stable")[:size]
        if relatives[:, columns].any(axis=1).all():
            weights = np.bincount(columns, _solve(returns[:, columns], length or n_rows), n_assets)
            log_wealth, slopes = _certify(relatives, weights)
            if slopes.max() <= _SMALL_GAP:
                return weights, log_wealth, n_rows * max(float(slopes.max()), 0.0)
        size *= 4
    weights = _solve(returns, length or n_rows)
    log_wealth, slopes = _certify(relatives, weights)
    if not slopes.max() <= _LARGEST_GAP:
        raise NumericalError(f"The best constant portfolio was not found: its gap is {n_rows * slopes.max():.3g}.")
    return weights, log_wealth, n_rows * max(float(slopes.max()), 0.0)


def _solve(returns: Returns, length: int) -> Portfolio:
    n_rows, length = len(returns), -(-length // _ROW_STEP) * _ROW_STEP
    padded, share = np.zeros((length, returns.shape[1])), np.zeros(length)
    padded[:n_rows], share[:n_rows] = returns, 1 / n_rows
    with compute_on_host("float64"):
        return np.array(_log_optimal(padded, share))


def _certify(relatives: Returns, weights: Portfolio) -> tuple[float, Portfolio]:
    """Log wealth, and mean(x_k / w'x) - 1 for each asset."""
    growth = relatives @ weights
    return float(np.log(growth).sum()), (1 / growth) @ relatives / len(growth) - 1


def _labelled(market: Market, weights: Portfolio, log_wealth: float, gap: float) -> Hindsight:
    return Hindsight(like(pd.Series(weights, market.frame.columns), market.labelled), log_wealth, gap)
