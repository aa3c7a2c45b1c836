"""A peer's walk-forward, with a process per core, which beats its own threads. Start-up is not timed."""

from collections.abc import Callable
from functools import partial

import numpy as np
from market import EVERY, Market, Rows, mean_growth
from timing import Work, fresh_processes, n_cores

# Fits a committee on one thread, from its features, returns and left-out rows, and gives a function to weights.
Fit = Callable[[Rows, Rows, list[int]], Callable[[Rows], Rows]]

_worker: dict[str, Market] = {}


def peer_walk(fit: Fit, warm_up: Fit, n_members: int, refit_every: int, market: Market) -> Work:
    refits, pool = market.refits(refit_every), fresh_processes(n_cores(), _keep, (market,))
    list(pool.map(partial(_refit, warm_up, 1, 1), [refits[0]] * 4 * n_cores()))
    features, returns = market.window(refits[0])
    return Work(
        lambda: list(pool.map(partial(_refit, fit, n_members, refit_every), reversed(refits))),
        lambda _: mean_growth(fit_refit(fit, n_members, market, refits[0])(features), returns),
        pool,
    )


def _keep(market: Market) -> None:
    _worker["market"] = market


def fit_refit(fit: Fit, n_members: int, market: Market, refit: int) -> Callable[[Rows], Rows]:
    features, returns = market.window(refit)
    left_out = np.random.default_rng(refit).choice(np.arange(1, len(returns) - 1), n_members, replace=False)
    return fit(features, returns, list(left_out))


def _refit(fit: Fit, n_members: int, refit_every: int, refit: int) -> Rows:
    market = _worker["market"]
    return fit_refit(fit, n_members, market, refit)(market.features[refit : refit + EVERY * refit_every : EVERY])
