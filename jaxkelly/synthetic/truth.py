"""A generated market, its oracle, and exact scores for any weights."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from jaxkelly.backtest.accounts import check_cost, keep_accounts
from jaxkelly.backtest.schedule import EVERY, HORIZON
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_count
from jaxkelly.core.simplex import make_definite, solve_qp
from jaxkelly.data.tables import Table, as_frame, check_order, is_labelled, match_columns, show
from jaxkelly.engine.devices import compute_on_host
from jaxkelly.engine.predict import is_on_simplex
from jaxkelly.synthetic.signals import SIGNALS, variance_factor

Rows = Int[np.ndarray, " rows"]
Means = Float[np.ndarray, "rows assets"]


class Law(NamedTuple):
    """How a row's next returns are distributed, given its features. All figures are per row."""

    drift: Float[np.ndarray, " assets"]
    loadings: Float[np.ndarray, "2 assets"]
    covariance: Float[np.ndarray, "assets assets"]
    signal: str
    dies_at: int | None
    memory: float
    volatility_swing: float

    def moments(
        self, drivers: Float[np.ndarray, "rows drivers"], rows: Rows, ahead: int = 0
    ) -> tuple[Means, Float[np.ndarray, " rows"]]:
        """The expected returns `ahead` rows after each of `rows`, and the expected multiple of the covariance."""
        kept = self.memory**ahead
        mean, deviation = kept * drivers.T, np.sqrt(1 - kept**2)
        is_alive = rows + ahead < (np.inf if self.dies_at is None else self.dies_at)
        tilts = np.stack(SIGNALS[self.signal](mean, deviation), axis=1) * is_alive[:, None]
        return self.drift + tilts @ self.loadings, variance_factor(mean[2], deviation, self.volatility_swing)


@jax.jit
def _best_weights(means: Array, factors: Array, covariance: Array) -> Array:
    return jax.lax.map(lambda row: solve_qp(make_definite(row[1] * covariance, row[0]), row[0]), (means, factors))


@dataclass(frozen=True, eq=False)
class Market:
    """What `market` returns.

    Weights held for `every` rows are scored by w'mu - w'Cw / 2, which is expected log growth to second
    order. mu and C are the true moments of those rows given the features at the decision, so the score
    holds none of the returns' noise.

    Attributes:
        prices: Dates x assets.
        features: Dates x features. Only `x0` and `x1` move expected returns, and only `x2` volatility.
    """

    prices: pd.DataFrame
    features: pd.DataFrame
    law: Law
    drivers: Float[np.ndarray, "rows drivers"]

    def __repr__(self) -> str:
        return f"<Market with signal {self.law.signal!r}: {len(self.prices)} rows, {self.prices.shape[1]} assets>"

    def training_rows(self, horizon: int = HORIZON) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Features, and their simple returns over the next `horizon` rows, for `jk.fit`."""
        check_count("horizon", horizon, at_most=len(self.prices) - 1)
        return self.features.iloc[:-horizon], (self.prices.shift(-horizon) / self.prices - 1).iloc[:-horizon]

    def oracle(self, dates: pd.Index | None = None, every: int = EVERY) -> pd.DataFrame:
        """The weights with the highest score before costs, on these dates or on all."""
        dates = self.prices.index if dates is None else pd.Index(dates)
        with compute_on_host("float64"):
            weights = np.asarray(_best_weights(*self._moments(self._rows(dates), every), self.law.covariance))
        return pd.DataFrame(weights, dates, self.prices.columns, copy=True)

    def expected_growth(self, weights: Table, every: int = EVERY, cost_bps: float = 0) -> pd.Series:
        """The score of each row of weights, such as `study.weights[name]`, less the cost of trading to it.

        An array of weights belongs to every `every`-th row, from the first.
        """
        check_cost(cost_bps)
        frame = self._as_weights(weights, every)
        rows, held, prices = self._rows(frame.index), frame.to_numpy(), self.prices.to_numpy()
        means, factors = self._moments(rows, every)
        growth = np.sum(held * (means - factors[:, None] * held @ self.law.covariance / 2), axis=1)
        if cost_bps:
            drift = prices[np.append(rows[1:], rows[-1])] / prices[rows] - 1
            growth += np.log1p(-keep_accounts(held, drift, np.ones(len(rows), bool)).turnover * cost_bps / 10_000)
        return pd.Series(growth, frame.index)

    def regret(self, weights: Table, every: int = EVERY, cost_bps: float = 0) -> pd.Series:
        """The oracle's score minus that of each row of weights. Before costs it is never negative."""
        growth = self.expected_growth(weights, every, cost_bps)
        return self.expected_growth(self.oracle(growth.index, every), every, cost_bps) - growth

    def _moments(self, rows: Rows, every: int) -> tuple[Means, Float[np.ndarray, " rows"]]:
        check_count("every", every, at_most=10_000)
        means, factors = np.zeros((len(rows), self.prices.shape[1])), np.zeros(len(rows))
        for ahead in range(every):
            mean, factor = self.law.moments(self.drivers[rows], rows, ahead)
            means, factors = means + mean, factors + factor
        return means, factors

    def _rows(self, dates: pd.Index) -> Rows:
        rows = self.prices.index.get_indexer(dates)
        if (rows < 0).any():
            raise InputError(f"The market has no date {show(dates[rows.argmin()])}.")
        return rows

    def _as_weights(self, weights: Table, every: int) -> pd.DataFrame:
        frame = match_columns(as_frame(weights, "weights"), self.prices.columns, "weights", is_labelled(weights))
        if not is_labelled(weights):
            check_count("every", every)
            dates = self.prices.index[::every]
            check_count("the number of rows of weights", len(frame), at_most=len(dates))
            frame = frame.set_axis(dates[: len(frame)])
        if frame.empty:
            raise InputError("weights: the table is empty.")
        check_order(frame.index, "weights")
        is_valid = is_on_simplex(frame.to_numpy())
        if not is_valid.all():
            raise InputError(
                f"weights: those at {show(frame.index[is_valid.argmin()])} must be at least 0 and sum to 1."
            )
        return frame
