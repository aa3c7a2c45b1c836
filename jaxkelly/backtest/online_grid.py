"""Many online rules on many markets, compiled once for each kind of rule and shape of market."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jaxkelly.backtest.online_run import OnlineRun, RuinError
from jaxkelly.backtest.playing import Market, play_rows
from jaxkelly.core.errors import InputError
from jaxkelly.data.tables import Table
from jaxkelly.data.universe import SETTLE_AFTER
from jaxkelly.engine.devices import count_threads
from jaxkelly.online.base import OnlineRule, check_rule

Key = tuple[Hashable, Hashable]


@dataclass(frozen=True, eq=False)
class OnlineGrid:
    """The result of `run_online_grid`.

    Attributes:
        log_wealth: Rules x markets. It is -inf where a rule was ruined.
        runs: Every other run, by (rule, market).
        ruins: When each ruin came, in words, by (rule, market).
    """

    log_wealth: pd.DataFrame
    runs: dict[Key, OnlineRun] = field(repr=False)
    ruins: dict[Key, str]


def run_online_grid(
    rules: Mapping[Any, OnlineRule] | Sequence[OnlineRule],
    markets: Mapping[Any, Table] | Sequence[Table] | Table,
    *,
    settle_after: int = SETTLE_AFTER,
) -> OnlineGrid:
    """`run_online` for every rule on every market, with a thread for each core of the CPU.

    Args:
        rules: By name, or a list, whose names are its positions.
        markets: Tables of simple returns by name; a list of tables, or an array of markets x rows x assets; or one
            table, which is named "returns".
        settle_after: As in `run_online`.
    """
    if not isinstance(markets, Mapping | list | tuple) and np.ndim(markets) != 3:
        markets = {"returns": markets}
    rules = _by_name(rules, "rules")
    for name, rule in rules.items():
        check_rule(f"rule {name!r}", rule)
    checked = {
        key: Market.from_input(table, settle_after, f"market {key!r}")
        for key, table in _by_name(markets, "markets").items()
    }
    keys = [(name, where) for name in rules for where in checked]
    jobs = [(rules[name], checked[where]) for name, where in keys]
    outcomes = dict(zip(keys, _run_all(jobs), strict=True))
    runs = {key: run for key, run in outcomes.items() if isinstance(run, OnlineRun)}
    log_wealth = np.reshape([runs[key].log_wealth if key in runs else -np.inf for key in keys], (len(rules), -1))
    ruins = {key: ruin for key, ruin in outcomes.items() if isinstance(ruin, str)}
    return OnlineGrid(pd.DataFrame(log_wealth, pd.Index(list(rules)), pd.Index(list(checked))), runs, ruins)


def _by_name(items: Any, what: str) -> dict[Any, Any]:
    if not np.iterable(items) or not (named := dict(items if isinstance(items, Mapping) else enumerate(items))):
        raise InputError(f"{what} must be a dict or a list, with at least one entry.")
    return named


def _run_all(jobs: list[tuple[OnlineRule, Market]]) -> list[OnlineRun | str]:
    run_bytes = max(8 * market.frame.shape[1] * (8 * sum(market.frame.shape) + 30_000) for _, market in jobs)
    pool = ThreadPoolExecutor(count_threads(run_bytes))
    try:
        return list(pool.map(_run_rule, *zip(*jobs, strict=True)))
    finally:
        pool.shutdown(cancel_futures=True)


def _run_rule(rule: OnlineRule, market: Market) -> OnlineRun | str:
    """Run `rule` on `market`, and return the run or the description of its ruin."""
    played = play_rows(type(rule).__name__, rule, market.universe.returns, market.universe.listed)
    try:
        return OnlineRun.of(rule, market, *played)
    except RuinError as ruin:
        return str(ruin)
