"""The result of a walk-forward: target weights, scored by one ledger at any cost."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxkelly.backtest import metrics
from jaxkelly.backtest.accounts import attainable_weights, compute_ledger, net_log_growth
from jaxkelly.backtest.baseline import equal_weight_name, with_equal_weight
from jaxkelly.backtest.bootstrap import Comparison, block_bootstrap, block_sensitivity, compare_many
from jaxkelly.backtest.decisions import Decisions
from jaxkelly.backtest.display import Display
from jaxkelly.core.errors import InputError
from jaxkelly.core.ledger import Ledger
from jaxkelly.core.moves import Moves
from jaxkelly.data.tables import Table, like, listed
from jaxkelly.data.universe import Universe
from jaxkelly.storage.archive import write_archive
from jaxkelly.storage.atomic import File

_ROUNDING = 1e-13


class Study(Display):
    """What `walk_forward` returns.

    Attributes:
        weights: For each strategy, its targets: decisions x assets. A halted position keeps its drifted weight.
            A table that trades on its own dates shows its latest row at each decision.
        notes: Caveats about the results, such as a table of weights that ends before the prices.
        importances: For each strategy with trees, each feature's share of the gain, averaged over refits.
        prices: Dates x assets, as a DataFrame.
        schedule: The rows of the decisions, refits and trades.
        cash: The asset that Sharpe ratios are measured over, if any.
        periods_per_year: Rows in a year.
        settings: The schedule, the seed and each strategy's settings, ready for JSON.
    """

    def __init__(self, decided: Decisions) -> None:
        prices, schedule, labelled = decided.prices, decided.schedule, decided.labelled
        self.prices, self.schedule, self.settings = prices, schedule, decided.settings()
        self.cash, self.periods_per_year = decided.cash, decided.periods_per_year
        self.importances = {name: like(shares, labelled) for name, shares in decided.importances.items()}
        self._decided, self._labelled, self._dates = decided, labelled, prices.index[schedule.first :]
        self._trade_rows, rows = schedule.trades - schedule.first, schedule.decisions - schedule.first
        self.notes = [targets.note for targets in decided.targets.values() if targets.note]

        universe = Universe.of_prices(prices.to_numpy(), schedule.settle_after).since(schedule.first)
        self._cash_returns = 0.0 if self.cash is None else universe.returns[:, prices.columns.get_loc(self.cash)]
        tradable, halted = universe.tradable[rows], universe.halted[rows]
        self.weights, self._max_weight = {}, {}
        self._ledgers: dict[str, Ledger] = {}
        for name, targets in decided.targets.items():
            decision_rows = targets.get_rows(schedule) - schedule.first
            moves = None if targets.cap is None else Moves(1.0, targets.cap)
            ledger = compute_ledger(targets.weights, decision_rows + schedule.delay, universe, moves)
            latest_targets = targets.weights[np.searchsorted(decision_rows, rows, side="right") - 1]
            weights = attainable_weights(latest_targets, np.asarray(ledger.holdings)[rows], tradable, halted, moves)
            self.weights[name] = like(pd.DataFrame(weights, self._dates[rows], prices.columns, copy=True), labelled)
            self._max_weight[name] = float(weights.max(axis=1).mean())
            self._ledgers[name] = jax.tree.map(lambda part: part[:-1], ledger)

    def save(self, path: File) -> None:
        """Write the study, with its prices, to one file that `jk.load` opens."""
        write_archive(path, self._decided.archive())

    def __repr__(self) -> str:
        return f"<Study of {listed(list(self.weights))} over {len(self.schedule.decisions)} decisions>"

    def wealth(self, cost_bps: float = 0) -> Table:
        """Days x strategies, from 1 at the first decision. A date is marked before its own trade."""
        paths = {name: np.cumulative_sum(path, include_initial=True) for name, path in self._paths(cost_bps).items()}
        return like(np.exp(pd.DataFrame(paths, self._dates)), self._labelled)

    def log_growth(self, cost_bps: float = 0) -> Table:
        """Trades x strategies: the change in log wealth from just before each trade to just before the next."""
        growth = {name: self._growth(name, cost_bps) for name in self._ledgers}
        return like(pd.DataFrame(growth, self._dates[self._trade_rows]), self._labelled)

    def turnover(self) -> Table:
        """Trades x strategies: sum |target - drifted|, from each of the schedule's trades to just before the next."""
        traded = {name: np.add.reduceat(ledger.turnover, self._trade_rows) for name, ledger in self._ledgers.items()}
        return like(pd.DataFrame(traded, self._dates[self._trade_rows]), self._labelled)

    def summary(self, cost_bps: float = 0) -> pd.DataFrame:
        """A row of metrics for each strategy, net of costs. `log_growth` is the mean per decision."""
        per_year = self.periods_per_year
        rows = {
            name: {
                "log_growth": path.sum() / len(self._trade_rows),
                "annual_return": metrics.annual_return(path, per_year),
                "volatility": metrics.volatility(np.expm1(path), per_year),
                "sharpe": metrics.sharpe(np.expm1(path) - self._cash_returns, per_year),
                "max_drawdown": metrics.max_drawdown(path),
                "turnover": self._ledgers[name].turnover.mean() * per_year,
                "max_weight": self._max_weight[name],
            }
            for name, path in self._paths(cost_bps).items()
        }
        return pd.DataFrame(list(rows.values()), _strategy_index(rows))

    def compare(
        self,
        a: str | list[str],
        b: str | list[str],
        cost_bps: float = 0,
        *,
        block: int | None = None,
        n_draws: int = 10_000,
        level: float = 0.95,
        seed: int = 0,
    ) -> Comparison:
        """Log growth per decision of `a` minus that of `b`, with a moving-block bootstrap interval.

        A list of names stands for their mean, which pools several pairs. `block` counts decisions.
        """
        differences = np.asarray(self.differences(a, b, cost_bps))
        return block_bootstrap(differences, block=block, n_draws=n_draws, level=level, seed=seed)

    def compare_all(
        self, baseline: str | None = None, cost_bps: float = 0, *, strategies: list[str] | None = None, **options: Any
    ) -> pd.DataFrame:
        """`compare` of each strategy with the baseline, by default 1/N, corrected for their number.

        `jk.compare_many` describes the columns, and takes the options.
        """
        return compare_many(self._against(baseline, strategies, cost_bps), **options)

    def block_sensitivity(
        self, baseline: str | None = None, cost_bps: float = 0, *, strategies: list[str] | None = None, **options: Any
    ) -> pd.DataFrame:
        """`compare_all` at several block lengths, which `blocks` may list."""
        return block_sensitivity(self._against(baseline, strategies, cost_bps), **options)

    def differences(self, a: str | list[str], b: str | list[str], cost_bps: float = 0) -> Table:
        """For each trade, the log growth of `a` minus that of `b`. A list of names stands for their mean."""
        differences = self._mean_growth(a, cost_bps) - self._mean_growth(b, cost_bps)
        # A test is blind to scale, and would find two equal strategies apart by their rounding.
        differences[np.abs(differences) < _ROUNDING] = 0
        return like(pd.Series(differences, self._dates[self._trade_rows]), self._labelled)

    @cached_property
    def baseline(self) -> str | None:
        """The name of the strategy that is 1/N, as `EqualWeight()` or as a table, if there is one."""
        return equal_weight_name(self._decided)

    def with_baseline(self) -> "Study":
        """This study if it has 1/N, and otherwise a copy with 1/N added."""
        return self if self.baseline is not None else Study(with_equal_weight(self._decided))

    def _against(self, baseline: str | None, strategies: list[str] | None, cost_bps: float) -> pd.DataFrame:
        study = self.with_baseline() if baseline is None else self
        base: Any = study.baseline if baseline is None else baseline
        names = [name for name in self.weights if name != base] if strategies is None else strategies
        table = pd.DataFrame({name: study.differences(name, base, cost_bps) for name in names})
        return table.set_axis(_strategy_index(table), axis="columns")

    def _mean_growth(self, side: str | list[str], cost_bps: float) -> Float[np.ndarray, " trades"]:
        growth = []
        for name in side if isinstance(side, list) and side else [side]:
            if name not in list(self._ledgers):
                raise InputError(f"There is no strategy {name!r} among {listed(list(self._ledgers))}.")
            growth.append(self._growth(name, cost_bps))
            if not np.isfinite(growth[-1]).all():
                raise InputError(f"{name} was ruined, so its log growth is -inf and has no interval.")
        return np.mean(growth, axis=0)

    def _growth(self, name: Any, cost_bps: float) -> Float[np.ndarray, " trades"]:
        return np.add.reduceat(net_log_growth(self._ledgers[name], cost_bps), self._trade_rows)

    def _paths(self, cost_bps: float) -> dict[str, Float[np.ndarray, " rows"]]:
        return {name: net_log_growth(ledger, cost_bps) for name, ledger in self._ledgers.items()}


def _strategy_index(names: Iterable[str]) -> pd.Index:
    return pd.Index(list(names), name="strategy", tupleize_cols=False)
