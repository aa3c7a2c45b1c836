"""`play` for NumPy callers, always in float64."""

from typing import Any, NamedTuple, Self

import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, PyTree

from jaxkelly.backtest.return_checks import check_simple_returns
from jaxkelly.core.programs import jit_current_code
from jaxkelly.core.settings import check_count
from jaxkelly.data.market import as_returns
from jaxkelly.data.tables import Table, check_order, is_labelled
from jaxkelly.data.universe import SETTLE_AFTER, Universe
from jaxkelly.engine.devices import compute_on_host
from jaxkelly.engine.predict import renormalise
from jaxkelly.online.base import OnlineRule, play

Weights = Float[np.ndarray, "rows+1 assets"]

# Compiling a rule takes far longer than running it, and less of LLVM's effort saves a third of that.
_play = jit_current_code(play, compiler_options={"xla_backend_optimization_level": 1})


class Market(NamedTuple):
    """Checked returns, and what can be traded between them."""

    frame: pd.DataFrame
    universe: Universe
    settle_after: int
    labelled: bool

    @classmethod
    def of(cls, returns: Table, settle_after: int = SETTLE_AFTER, what: str = "returns") -> Self:
        """From a caller's table, in which NaN marks a period that ended without a price."""
        check_count("settle_after", settle_after)
        frame = as_returns(returns, what)
        check_order(frame.index, what)
        values = np.array(frame.to_numpy(), order="C")  # a copy, since results keep it
        frame = pd.DataFrame(values, frame.index, frame.columns, copy=False)
        return cls(frame, _universe(values, settle_after), settle_after, is_labelled(returns))

    @classmethod
    def from_input(cls, returns: Table, settle_after: int, argument_name: str = "returns") -> Self:
        """Build the market as `of` does, and refuse prices and price relatives. Saved history skips that check."""
        market = cls.of(returns, settle_after, argument_name)
        check_simple_returns(market.frame, argument_name)
        return market


def _universe(returns: Float[np.ndarray, "rows assets"], settle_after: int) -> Universe:
    is_missing = np.isnan(returns)
    if not is_missing.any():
        tradable = np.ones((len(returns) + 1, returns.shape[1]), bool)
        return Universe(returns, tradable, ~tradable)
    universe = Universe.of_returns(returns, settle_after)
    # A price of zero gives -1 and then no returns. The loser of a race gives -1 too, but runs again.
    universe.tradable[1:-1] &= ~((returns[:-1] == -1) & is_missing[1:])
    return universe


def online_weights(
    name: str,
    rule: OnlineRule,
    returns: Float[np.ndarray, "rows assets"],
    listed: Bool[np.ndarray, "rows+1 assets"] | None = None,
) -> Weights:
    """The rule's weights before each row and after the last, from a fresh state."""
    return play_rows(name, rule, returns, listed)[0]


def play_rows(
    name: str,
    rule: OnlineRule,
    returns: Float[np.ndarray, "rows assets"],
    listed: Bool[np.ndarray, "rows+1 assets"] | None,
    state: PyTree | None = None,
    start: int = 0,
) -> tuple[Weights, PyTree]:
    """The weights from row `start` on and the last state, given the state at that row.

    A halted asset counts as `listed`, so that the rule sees its move when prices resume. The ledger does not trade it.

    Rows before the first unlisted asset use the program without a mask, so no later exit can change their rounding.
    """
    n_assets = returns.shape[1]

    def advance(state: PyTree, *rows: Any) -> tuple[Weights, PyTree]:
        return jax.device_get(_play(rule, state, *rows))

    with compute_on_host("float64"):
        state = rule.init(n_assets) if state is None else state
        if listed is None or listed.all():
            weights, state = advance(state, returns[start:])
        else:
            first_gap, early = max(start, int(listed.all(axis=1).argmin())), []
            if first_gap > start:
                weights, state = advance(state, returns[start:first_gap])
                early = [weights[:-1]]
            weights, state = advance(state, returns[first_gap:], listed[first_gap:])
            weights = np.concatenate([*early, weights])
        return renormalise(np.asarray(weights, np.float64), n_assets, name), state
