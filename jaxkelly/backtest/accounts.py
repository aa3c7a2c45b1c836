"""The ledger for NumPy callers, always in float64."""

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxkelly.backtest.schedule import Schedule
from jaxkelly.backtest.targets import Targets
from jaxkelly.core.ledger import Ledger, run_ledger
from jaxkelly.core.moves import Moves, execute_trade
from jaxkelly.core.settings import check_real
from jaxkelly.data.universe import Mask, Universe
from jaxkelly.engine.devices import compute_on_host

_run_ledger = jax.jit(run_ledger)
_log_growth = jax.jit(Ledger.log_growth)
_execute_trades = jax.jit(jax.vmap(execute_trade, in_axes=(0, 0, 0, 0, 0, None)))


def keep_accounts(
    targets: Float[np.ndarray, "rows assets"],
    returns: Float[np.ndarray, "rows assets"],
    trades: Bool[np.ndarray, " rows"],
) -> Ledger:
    """`run_ledger` on assets that are always tradable, with NumPy arrays in its result."""
    with compute_on_host("float64"):
        return jax.device_get(_run_ledger(targets, returns, trades))


def compute_ledger(
    targets: Float[np.ndarray, "trades assets"],
    trade_rows: Int[np.ndarray, " trades"],
    universe: Universe,
    moves: Moves | None = None,
) -> Ledger:
    """Run the ledger over `universe`, trading to each target on its row, and return NumPy arrays.

    The result has a row for each close. The last has no return, and shows what a trade on it would hold.
    """
    trades = np.isin(np.arange(len(universe.tradable)), trade_rows)
    row_targets = targets[np.maximum(np.cumsum(trades) - 1, 0)]
    returns, repriced = (np.pad(array, ((0, 1), (0, 0))) for array in (universe.returns, universe.repriced))
    # The masks are passed even if every asset is tradable, so that no later gap changes the rounding of earlier rows.
    masks = None if trades.all() else trades, universe.tradable, universe.halted
    with compute_on_host("float64"):
        return jax.device_get(_run_ledger(row_targets, returns, *masks, moves, repriced))


def partial_moves(
    targets: Float[np.ndarray, "decisions assets"],
    moves: Moves | None,
    prices: Float[np.ndarray, "rows assets"],
    schedule: Schedule,
) -> Targets:
    """The weights that each decision stops at on its way to its target, with the cap that its trade must meet.

    Holdings are those of an account that trades without delay, so that no decision needs a later price.
    """
    cap = None if moves is None or moves.cap is None else float(moves.cap)
    if moves is None or moves.pace == 1:
        return Targets(targets, cap=cap)
    universe = Universe.of_prices(prices, schedule.settle_after).since(schedule.first)
    rows = schedule.decisions - schedule.first
    holdings = np.where(universe.tradable, compute_ledger(targets, rows, universe, moves).holdings, 0)[rows]
    total = holdings.sum(axis=1, keepdims=True)
    return Targets(np.divide(holdings, total, out=targets.copy(), where=total > 0), cap=cap)


def attainable_weights(
    targets: Float[np.ndarray, "rows assets"],
    held: Float[np.ndarray, "rows assets"],
    tradable: Mask,
    halted: Mask,
    moves: Moves | None = None,
) -> Float[np.ndarray, "rows assets"]:
    """Compute `execute_trade` for each row, counting all wealth that is not `held` as unallocated cash."""
    if tradable.all() and moves is None:
        return targets
    with compute_on_host("float64"):
        return np.asarray(_execute_trades(targets, held, 1 - held.sum(axis=1), tradable, halted, moves))


def net_log_growth(ledger: Ledger, cost_bps: float) -> Float[np.ndarray, " rows"]:
    """`Ledger.log_growth`, for a ledger of NumPy arrays."""
    check_cost(cost_bps)
    with compute_on_host("float64"):
        return np.asarray(_log_growth(ledger, float(cost_bps)))


def check_cost(cost_bps: float) -> None:
    """Refuse a cost at which one full switch (a turnover of 2) would take most of the wealth."""
    check_real("cost_bps", cost_bps, at_least=0, at_most=2500)
