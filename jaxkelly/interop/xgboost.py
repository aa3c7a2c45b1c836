"""Any `Loss` as an XGBoost objective, for vector-leaf trees whose margins are logits.

matrix = xgboost.DMatrix(features, label=returns)
booster = xgboost.train(parameters(learner), matrix, learner.n_rounds, obj=objective(learner.loss))
weights = predict(booster, features)
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import numpy as np
import pandas as pd

from jaxkelly.core.anchor import anchor_logits, anchor_weights
from jaxkelly.core.errors import InputError, NumericalError
from jaxkelly.core.programs import is_built_in
from jaxkelly.core.settings import check_choice, check_instance
from jaxkelly.data.market import as_returns
from jaxkelly.data.tables import Table, is_labelled, to_pandas
from jaxkelly.engine.devices import compute_on_host
from jaxkelly.learners.kellyboost import KellyBoost
from jaxkelly.learners.trees.newton import CURVATURES, loss_derivatives
from jaxkelly.losses.base import Loss, allocate, check_loss, check_scalar_valued

if TYPE_CHECKING:
    from xgboost import Booster, DMatrix

_built_in_derivatives = eqx.filter_jit(loss_derivatives)
_allocate = jax.jit(jax.vmap(allocate))


def objective(loss: Loss, curvature: str = "exact") -> Callable[[np.ndarray, "DMatrix"], tuple[np.ndarray, np.ndarray]]:
    """The `obj` of `xgboost.train`: gradients and rectified curvatures, times any row weights.

    The matrix's label must be the simple returns, rows x assets.
    """
    check_loss("loss", loss)
    check_choice("curvature", curvature, options=CURVATURES)

    # A user's loss is compiled anew for each objective, in case a global that it reads has changed.
    compute_derivatives = _built_in_derivatives if is_built_in(loss) else eqx.filter_jit(partial(loss_derivatives))

    @lru_cache(maxsize=1)
    def check(matrix: "DMatrix", shape: tuple[int, ...]) -> None:
        if len(shape) != 2 or matrix.get_label().size != np.prod(shape):
            raise InputError("The matrix's label must be the returns, with a column for each of two or more assets.")
        as_returns(matrix.get_label().reshape(shape), "The matrix's label")
        check_scalar_valued(loss, shape[1])

    def derivatives(margins: np.ndarray, matrix: "DMatrix") -> tuple[np.ndarray, np.ndarray]:
        with compute_on_host("float32"):
            check(matrix, margins.shape)
            scores: list[Any] = [margins.T, matrix.get_label().reshape(margins.shape).T]
            found = jax.device_get(compute_derivatives(loss, scores[0], scores[1], curvature))
        weight = matrix.get_weight() if matrix.get_weight().size else np.float32(1)
        gradient, diagonal = (found.gradient * weight).T, (found.curvature * weight).T
        if not (np.isfinite(gradient).all() and np.isfinite(diagonal).all()):
            raise NumericalError(f"The derivatives of {type(loss).__name__} are not finite on these rows.")
        return gradient, diagonal

    return derivatives


def parameters(learner: KellyBoost) -> dict[str, Any]:
    """The parameters under which XGBoost grows the trees that `learner` would, given the same bins.

    Two of XGBoost's defaults would spoil them: its intercept, and a `min_child_weight` that blocks
    splits on curvature of the size of returns.
    """
    check_instance("learner", learner, kind=KellyBoost)
    for name, value in {"leaf_solver": "diagonal", "min_leaf_size": 1}.items():
        if getattr(learner, name) != value:
            raise InputError(f"XGBoost has no counterpart of {name}={getattr(learner, name)!r}.")
    base_score: float | list[float] = 0
    if (weights := learner.initial_weights) is not None:
        with compute_on_host("float64"):
            base_score = anchor_logits(anchor_weights(weights, len(weights), np.float64, "initial_weights")).tolist()
    return {
        "tree_method": "hist",
        "multi_strategy": "one_output_per_tree" if learner.separate_trees else "multi_output_tree",
        "base_score": base_score,
        "min_child_weight": 0,
        "disable_default_eval_metric": True,
        "eta": float(learner.learning_rate),
        "max_depth": learner.max_depth,
        "lambda": float(learner.reg_lambda),
        "gamma": float(learner.min_split_gain),
        "max_bin": learner.max_bin,
        "subsample": float(learner.subsample),
        "colsample_bytree": learner.colsample,
    }


def predict(booster: "Booster", features: Table) -> Table:
    """A booster's weights in float64, from the rounds up to its best one if it was trained with early stopping.

    It does not know the assets' names, so columns are in the label's order.
    """
    features = to_pandas(features, "features") if is_labelled(features) else features
    rounds = 0, getattr(booster, "best_iteration", -1) + 1  # (0, 0) selects all.
    margins = np.asarray(booster.inplace_predict(features, iteration_range=rounds, predict_type="margin"), np.float64)
    with compute_on_host("float64"):
        weights = np.array(_allocate(margins))
    return pd.DataFrame(weights, features.index) if is_labelled(features) else weights
