"""One online rule on one table of returns: its result, which can be saved and resumed."""

from dataclasses import dataclass, field
from typing import Self

import equinox as eqx
import numpy as np
import pandas as pd
from jaxtyping import PyTree

from jaxkelly.backtest.accounts import compute_ledger, net_log_growth
from jaxkelly.backtest.playing import Market, Weights, play_rows
from jaxkelly.backtest.return_checks import check_simple_returns
from jaxkelly.core.errors import InputError
from jaxkelly.core.ledger import Ledger
from jaxkelly.core.settings import describe, rebuild
from jaxkelly.data.tables import Table, as_frame, is_labelled, like, listed, match_columns, show
from jaxkelly.data.universe import SETTLE_AFTER
from jaxkelly.engine.devices import compute_on_host
from jaxkelly.online.base import OnlineRule, check_rule, play
from jaxkelly.online.universal import Universal
from jaxkelly.storage.archive import Archive, write_archive
from jaxkelly.storage.atomic import File
from jaxkelly.storage.labels import decode_labels, encode_labels
from jaxkelly.storage.pytrees import fill, named_arrays


class RuinError(InputError):
    """A rule lost everything."""


@dataclass(frozen=True, eq=False)
class OnlineRun:
    """The result of `run_online`.

    Attributes:
        weights: Row t earns row t of the returns, and was chosen before it. A halted position stays in it.
        next_weights: The same for the row after the last.
        log_wealth: The log of final wealth, from 1 and before costs.
        state: The rule's state after the last row.
    """

    weights: Table = field(repr=False)
    next_weights: Table
    log_wealth: float
    rule: OnlineRule
    state: PyTree = field(repr=False)
    market: Market = field(repr=False)
    targets: Weights = field(repr=False)

    @classmethod
    def of(cls, rule: OnlineRule, market: Market, targets: Weights, state: PyTree) -> Self:
        """Score a rule's weights."""
        frame, (returns, tradable, _) = market.frame, market.universe
        if tradable.all():  # With nothing to carry, the ledger's growth is a dot product.
            held, growth = targets, np.vecdot(targets[:-1], 1 + returns)
        else:
            held, _, growth = map(np.asarray, _accounts(market, targets))
            growth = growth[:-1]
        if not growth.all():
            date = show(frame.index[int(growth.argmin())])
            is_repriced = market.universe.repriced[int(growth.argmin())].any()
            reason = "a settled asset was priced again at a loss" if is_repriced else "all that it held returned -1"
            raise RuinError(f"{type(rule).__name__} is ruined at {date}: {reason}.")
        weights = like(pd.DataFrame(held[:-1], frame.index, frame.columns, copy=market.labelled), market.labelled)
        next_weights = like(pd.Series(held[-1], frame.columns, copy=True), market.labelled)
        return cls(weights, next_weights, float(np.log(growth).sum()), rule, state, market, targets)

    @property
    def effective_sample_size(self) -> float | None:
        """What the samples of a `Universal` are worth after the last row; None where nothing is sampled."""
        return self.rule.effective_sample_size(self.state) if isinstance(self.rule, Universal) else None

    def log_growth(self, cost_bps: float = 0.0) -> Table:
        """The change in log wealth over each row, net of the cost of its trade."""
        return self._by_row(net_log_growth(_accounts(self.market, self.targets), cost_bps)[:-1])

    def turnover(self) -> Table:
        """sum |target - drifted| before each row. The first purchase is 1."""
        return self._by_row(_accounts(self.market, self.targets).turnover[:-1])

    def regret_bound(self) -> Table:
        """After each row, the proven limit on regret; NaN where no theorem covers the settings and the market."""
        returns, tradable, _ = self.market.universe
        bound = self.rule.regret_bound(1 + returns)
        # The theorems assume a fixed universe. Rows before it opens, such as the first of `pct_change`, earn nothing.
        is_open = np.logical_or.accumulate(tradable[:-1].any(axis=1))
        is_fixed = np.logical_and.accumulate(tradable[:-1].all(axis=1) | ~is_open)
        return self._by_row(np.where(is_fixed, np.nan if bound is None else bound, np.nan))

    def resume(self, returns: Table) -> Self:
        """The run over the old rows and then these, of which only the new ones are played."""
        old = self.market.frame
        is_one_row = np.ndim(returns) == 1 and old.shape[1] > 1  # such as `returns.iloc[-1]`
        later = as_frame(returns, "returns").T if is_one_row else as_frame(returns, "returns")
        by_name = self.market.labelled and is_labelled(returns)
        unknown = [name for name in later.columns if name not in old.columns]
        if by_name and unknown:
            raise InputError(f"returns: the run has no asset {listed(unknown)}. Include it from the start, as NaN.")
        later = match_columns(later, old.columns, "returns", by_name)
        check_simple_returns(later, "returns", history=old)
        joined = pd.concat([old, later.set_axis(_continued(old.index, later.index))])
        market = Market.of(joined, self.market.settle_after)._replace(labelled=self.market.labelled)
        name, universe = type(self.rule).__name__, market.universe
        targets, state = play_rows(name, self.rule, universe.returns, universe.listed, self.state, start=len(old))
        return self.of(self.rule, market, np.concatenate([self.targets[:-1], targets]), state)

    def save(self, path: File) -> None:
        """Write the rule, its state and the history to one file that `jk.load` opens."""
        rule, frame = describe(self.rule), self.market.frame
        rebuild(rule)  # Refuse now what could not be opened later.
        record = {
            "rule": rule,
            "rows": encode_labels(frame.index),
            "assets": encode_labels(frame.columns),
            "settle_after": int(self.market.settle_after),
            "labelled": self.market.labelled,
        }
        arrays = {"returns": frame.to_numpy(), "targets": self.targets, **named_arrays({"state": self.state})}
        write_archive(path, Archive("online run", record, arrays))

    @classmethod
    def restore(cls, archive: Archive) -> Self:
        """The inverse of `save`, which `jk.load` calls."""
        record, arrays = archive.record, dict(archive.arrays)
        frame = pd.DataFrame(arrays.pop("returns"), decode_labels(record["rows"]), decode_labels(record["assets"]))
        market = Market.of(frame, record["settle_after"])._replace(labelled=record["labelled"])
        rule, targets = rebuild(record["rule"]), arrays.pop("targets")
        with compute_on_host("float64"):
            outline = eqx.filter_eval_shape(play, rule, rule.init(frame.shape[1]), market.universe.returns[:1])[1]
        return cls.of(rule, market, targets, fill({"state": outline}, arrays)["state"])

    def _by_row(self, values: Table) -> Table:
        return like(pd.Series(values, self.market.frame.index), self.market.labelled)


def run_online(rule: OnlineRule, returns: Table, *, settle_after: int = SETTLE_AFTER) -> OnlineRun:
    """Run a rule over simple returns (rows x assets) in float64, rebalancing on every row.

    A return is NaN where the period ended without a price. A position in that asset is carried, and is settled at its
    last price after `settle_after` such rows. If the asset is priced again, the difference is booked on that row.
    Prices and price relatives are refused.
    """
    check_rule("rule", rule)
    market = Market.from_input(returns, settle_after)
    played = play_rows(type(rule).__name__, rule, market.universe.returns, market.universe.listed)
    return OnlineRun.of(rule, market, *played)


def _accounts(market: Market, targets: Weights) -> Ledger:
    """The ledger, with one more row that has no return and holds the next weights."""
    return compute_ledger(targets, np.arange(len(targets)), market.universe)


def _continued(old: pd.Index, later: pd.Index) -> pd.Index:
    """The labels of later rows. Rows that are only numbered from zero go on counting."""
    if old.dtype.kind == "i" and later.equals(pd.RangeIndex(len(later))):
        return later + old[-1] + 1
    try:
        if later.empty or later[0] > old[-1]:
            return later
    except TypeError:
        raise InputError(f"returns: label the rows like those of the run, which ends at {show(old[-1])}.") from None
    raise InputError(f"returns: they start at {show(later[0])}, and the run has already played {show(old[-1])}.")
