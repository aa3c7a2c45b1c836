"""The one ledger that scores every strategy. It is pure JAX, and differentiable in all its floats."""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxkelly.core.moves import Moves, execute_trade

type Weights = Float[Array, " assets"]
type Mask = Bool[Array, " assets"]
type Scalar = Float[Array, ""]

_MAX_ROUNDING_ERROR = 1e-5


class Ledger(NamedTuple):
    """What happened on each row: first its trade, and then its return."""

    holdings: Float[Array, "rows assets"]
    """The weights after the trade. `1 - sum(holdings)` is cash, which earns nothing and may be negative."""
    turnover: Float[Array, " rows"]
    """sum |target - drifted|. The first purchase of a fully invested portfolio is 1."""
    growth: Float[Array, " rows"]
    """The factor by which the row's return multiplies wealth, before costs. It is 0 on the row of a ruin."""

    def log_growth(self, cost_bps: ArrayLike = 0.0) -> Float[Array, " rows"]:
        """The change in log wealth over each row, net of its trade's cost."""
        return jnp.log(self.growth) + jnp.log1p(-jnp.minimum(self.turnover * cost_bps / 10_000, 1))


class _Account(NamedTuple):
    """The state between rows, in fractions of wealth.

    Attributes:
        positions: The drifted weights.
        cash: The rest of wealth. It is carried, because `1 - sum(positions)` loses precision as prices fall.
        unallocated_cash: The part of `cash` that no target asked for: the initial wealth and settlements.
        claims: The value at which each position was settled, until its asset is priced again.

    The last two are None, and are not compiled, in a run without `moves` or without `repriced`.
    """

    positions: Weights
    cash: Scalar
    unallocated_cash: Scalar | None
    claims: Weights | None


def run_ledger(
    targets: Float[Array, "rows assets"],
    returns: Float[Array, "rows assets"],
    trades: Bool[Array, " rows"] | None = None,
    tradable: Bool[Array, "rows assets"] | None = None,
    halted: Bool[Array, "rows assets"] | None = None,
    moves: Moves | None = None,
    repriced: Bool[Array, "rows assets"] | None = None,
) -> Ledger:
    """Trade to `targets[t]` where `trades[t]`, and then earn `returns[t]`.

    A row multiplies wealth by `1 + holdings @ returns`, so weights may be negative and need not sum to one. The
    account starts in cash, and holdings drift between trades. Wealth of zero or less is ruin: growth is 0.

    Args:
        targets: The weights to trade to. Weight on an untradable asset goes pro rata to the tradable assets of the
            same sign.
        returns: Simple returns from each row to the next.
        trades: The rows on which to trade; by default all.
        tradable: The assets that can be traded; by default all that are not `halted`.
        halted: The untradable assets whose positions are carried. A position in any other untradable asset is
            settled into cash, and its returns are ignored except where `repriced`.
        moves: The fraction of the distance to its target that a trade covers, and the largest weight that it leaves.
        repriced: Where `returns[t]` runs from the price at which a position was settled to the asset's next price.
            The settled value times that return is added to cash.

    Returns:
        The holdings, turnover and growth of each row.
    """
    chex.assert_rank(targets, 2)
    chex.assert_equal_shape([array for array in (targets, returns, tradable, halted, repriced) if array is not None])
    dtype = jnp.result_type(targets, returns, float)
    zeros, one = jnp.zeros(targets.shape[1], dtype), jnp.ones((), dtype)
    if halted is not None:
        tradable = ~halted if tradable is None else tradable & ~halted

    def step(account: _Account, row: tuple[Array, ...]) -> tuple[_Account, Ledger]:
        target, row_returns, trade, tradable, halted, repriced = row
        listed_returns = row_returns
        if tradable is not None:
            is_listed = tradable if halted is None else tradable | halted
            account, listed_returns = _settle_positions(account, is_listed), jnp.where(is_listed, row_returns, 0)
        rebalance = partial(_trade_account, account, target, tradable, halted, moves)
        traded, turnover = rebalance() if trade is None else lax.cond(trade, rebalance, lambda: (account, 0 * one))
        account, growth = _earn_returns(traded, listed_returns, row_returns, repriced)
        return account, Ledger(traded.positions, turnover, growth)

    account = _Account(zeros, one, None if moves is None else one, None if repriced is None else zeros)
    rows = jnp.asarray(targets, dtype), jnp.asarray(returns, dtype), trades, tradable, halted, repriced
    # Recomputing a row in the backward pass is faster than storing its intermediate values.
    return lax.scan(jax.checkpoint(step, prevent_cse=False), account, rows)[1]


def _settle_positions(account: _Account, is_listed: Mask) -> _Account:
    """Convert the positions in unlisted assets to cash, and record them as claims."""
    settled = jnp.where(is_listed, 0, account.positions)
    claims = None if account.claims is None else jnp.where(is_listed, 0, account.claims + settled)
    account = account._replace(positions=jnp.where(is_listed, account.positions, 0), claims=claims)
    return _add_cash(account, jnp.sum(settled))


def _add_cash(account: _Account, amount: Scalar) -> _Account:
    """Add `amount` to the cash, as unallocated cash."""
    unallocated_cash = None if account.unallocated_cash is None else account.unallocated_cash + amount
    return account._replace(cash=account.cash + amount, unallocated_cash=unallocated_cash)


def _trade_account(
    account: _Account, target: Weights, tradable: Mask | None, halted: Mask | None, moves: Moves | None
) -> tuple[_Account, Scalar]:
    """Trade toward `target`, and return the account with the turnover."""
    positions = execute_trade(target, account.positions, account.unallocated_cash, tradable, halted, moves)
    cash = 1 - jnp.sum(positions)
    # A balance within rounding error of zero is zero, so that a total loss is exactly ruin. Its derivative remains.
    tolerance = min(4 * target.size * float(jnp.finfo(cash.dtype).eps), _MAX_ROUNDING_ERROR)
    cash -= lax.stop_gradient(jnp.where(jnp.abs(cash) <= tolerance, cash, 0))
    unallocated_cash = None
    if moves is not None:
        # Cash stays unallocated until there is a tradable position to invest it in or to repay it from.
        is_invested = positions != 0 if tradable is None else tradable & (positions != 0)
        unallocated_cash = jnp.where(jnp.any(is_invested), 0, cash)
    change = positions - account.positions
    # sign(x) x is |x| with a derivative of zero where nothing trades.
    return _Account(positions, cash, unallocated_cash, account.claims), jnp.sum(jnp.sign(change) * change)


def _earn_returns(
    account: _Account, listed_returns: Float[Array, " assets"], returns: Float[Array, " assets"], repriced: Mask | None
) -> tuple[_Account, Scalar]:
    """Apply one row of returns, and return the account as fractions of its new wealth, with the growth."""
    profit = jnp.sum(account.positions * listed_returns)
    account = account._replace(positions=account.positions * (1 + listed_returns))
    if repriced is not None and account.claims is not None:
        difference = jnp.sum(account.claims * jnp.where(repriced, returns, 0))
        account = _add_cash(account._replace(claims=jnp.where(repriced, 0, account.claims)), difference)
        profit += difference
    wealth = jnp.sum(account.positions) + account.cash
    # The two are equal up to rounding. The error of `wealth` has a bias that would compound over the rows, and
    # `1 + profit` cancels in a large loss.
    growth = jnp.where(profit > -0.5, 1 + profit, wealth)
    # After a ruin the account restarts in cash, so that later rows are finite. Cumulative growth stays 0.
    is_ruined = wealth <= 0
    divisor = jnp.where(is_ruined, jnp.inf, wealth)
    account = _add_cash(jax.tree.map(lambda leaf: leaf / divisor, account), is_ruined.astype(wealth.dtype))
    return account, jnp.where(is_ruined, 0, growth)
