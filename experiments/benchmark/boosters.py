"""The peers of the trees, with every advantage that a good user would give them.

XGBoost has vector leaves, one quantile matrix for all members of a committee, and a float32 objective laid out for
NumPy.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from market import Market, Rows, mean_growth
from timing import Work, n_cores
from walks import peer_walk

import jaxkelly as jk

RATE = 0.15


class Trees(NamedTuple):
    """The settings that both sides share."""

    n_rounds: int = 100
    max_depth: int = 3
    max_bin: int = 256

    def growth(self) -> "jk.Learner":
        return jk.KellyBoost(**self._asdict(), learning_rate=RATE)

    def argmax(self) -> "jk.Learner":
        return jk.KellyBoost(jk.ArgmaxCrossEntropy(), **self._asdict(), learning_rate=RATE)

    def two_stage(self) -> "jk.Learner":
        return jk.TwoStage(**self._asdict(), learning_rate=RATE)


def _softmax(logits: Rows) -> Rows:
    """Weights as assets x rows, since NumPy sums over a short last axis slowly."""
    weights = np.ascontiguousarray(logits.T)
    weights = np.exp(weights - weights.max(axis=0))
    return weights / weights.sum(axis=0)


def _boosters(
    trees: Trees, features: Rows, returns: Rows, left_out: list[Any], n_threads: int, device: str = "cpu"
) -> list[Any]:
    import xgboost

    matrix = xgboost.QuantileDMatrix(features, returns, max_bin=trees.max_bin, nthread=n_threads)
    by_asset = np.ascontiguousarray(returns.T, np.float32)
    parameters = {
        "multi_strategy": "multi_output_tree",
        "device": device,
        "tree_method": "hist",
        "max_depth": trees.max_depth,
        "max_bin": trees.max_bin,
        "eta": RATE,
        "lambda": 1.0,
        "min_child_weight": 0,
        "base_score": 0,
        "disable_default_eval_metric": True,
        "nthread": n_threads,
    }

    def objective(rows: Any, logits: Rows, _: object) -> tuple[Rows, Rows]:
        weights = _softmax(logits)
        net = (weights * by_asset).sum(axis=0)
        gradient = weights * (net - by_asset) / (1 + net)
        gradient[:, rows] = 0
        return gradient.T, np.abs(gradient * (1 - 2 * weights + gradient)).T

    return [xgboost.train(parameters, matrix, trees.n_rounds, obj=partial(objective, rows)) for rows in left_out]


def _weights(boosters: list[Any], features: Rows) -> Rows:
    each = [_softmax(booster.inplace_predict(features, predict_type="margin")) for booster in boosters]
    return (sum(each[1:], each[0]) / len(each)).T


def xgboost_fit(trees: Trees, market: Market) -> Work:
    import xgboost  # noqa: F401

    features, returns = market.window()
    return Work(
        lambda: _boosters(trees, features, returns, [slice(0)], n_cores()),
        lambda boosters: mean_growth(_weights(boosters, features), returns),
    )


def xgboost_predict(trees: Trees, n_rows: int, market: Market) -> Work:
    boosters, rows = xgboost_fit(trees, market).run(), market.many_rows(n_rows)
    return Work(lambda: _weights(boosters, rows), lambda weights: np.sum(weights) / n_rows)


def xgboost_walk(trees: Trees, n_members: int, refit_every: int, market: Market) -> Work:
    return peer_walk(partial(fit_committee, trees), partial(fit_committee, Trees(1)), n_members, refit_every, market)


def fit_committee(
    trees: Trees, features: Rows, returns: Rows, left_out: list[int], device: str = "cpu"
) -> Callable[[Rows], Rows]:
    return partial(_weights, _boosters(trees, features, returns, left_out, n_threads=1, device=device))


def lightgbm_fit(trees: Trees, per_asset: bool, market: Market) -> Work:
    """A classifier of the best asset, or a regressor for each asset on one binned data set. Neither is scored."""
    import lightgbm

    features, returns = market.window()
    parameters = {
        "max_depth": trees.max_depth,
        "num_leaves": 2**trees.max_depth,
        "max_bin": trees.max_bin - 1,
        "learning_rate": RATE,
        "lambda_l2": 1.0,
        "min_data_in_leaf": 1,
        "force_col_wise": True,
        "num_threads": n_cores(),
        "verbose": -1,
    } | ({} if per_asset else {"objective": "multiclass", "num_class": returns.shape[1]})
    labels = list(returns.T / returns.std(axis=0)[:, None]) if per_asset else [returns.argmax(axis=1)]

    def run() -> list[Any]:
        rows = lightgbm.Dataset(features, labels[0], params=parameters).construct()
        return [lightgbm.train(parameters, rows.set_label(label), trees.n_rounds) for label in labels]

    return Work(run)
