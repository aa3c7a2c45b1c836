"""The workloads of the peers in peer-requirements.txt, which run under the peer environment's interpreter.

That environment lacks jaxkelly and has another pandas version, so this module takes its data as NumPy arrays.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import Work

# The tolerances of cvxpylayers are absolute, so its objective is scaled to about 1.
OBJECTIVE_SCALE = 400

type LayerFactory = Callable[[np.ndarray | None, int], Callable]


def prepare_universal_portfolios(rule_name: str, is_comparable: bool, returns: np.ndarray) -> Work:
    warnings.simplefilter("ignore")
    import pandas as pd
    from universal import algos

    prices = pd.DataFrame(np.cumulative_prod(1 + returns, axis=0, include_initial=True))
    return Work(
        lambda: getattr(algos, rule_name)().run(prices, log_progress=False).total_wealth,
        np.log if is_comparable else None,
    )


def prepare_cvxpy_kelly(returns: np.ndarray) -> Work:
    import cvxpy

    def solve_problem() -> float:
        weights = cvxpy.Variable(returns.shape[1], nonneg=True)
        growth = cvxpy.sum(cvxpy.log((1 + returns) @ weights))
        return cvxpy.Problem(cvxpy.Maximize(growth), [cvxpy.sum(weights) == 1]).solve()

    return Work(solve_problem, float)


def prepare_layer(build_layer: LayerFactory, has_fixed_covariance: bool, data: tuple[np.ndarray, ...]) -> Work:
    """Prepare a QP layer's weights and the gradient of their mean log growth, jitted in float64.

    Both sides of a cell use this function. The score is the sum of squared weights.
    """
    import jax

    jax.config.update("jax_enable_x64", True)
    means, factors, returns = data
    solve = build_layer(factors[0] if has_fixed_covariance else None, means.shape[1])
    parameters = jax.device_put([means] if has_fixed_covariance else [means, factors])

    def compute_growth(parameters: list[Any]) -> tuple[Any, Any]:
        weights = solve(*parameters)
        return jax.numpy.log1p((weights * returns).sum(axis=1)).mean(), weights

    compute_gradient = jax.jit(jax.grad(compute_growth, has_aux=True))
    return Work(lambda: jax.block_until_ready(compute_gradient(parameters)), lambda result: np.sum(result[1] ** 2))


def build_cvxpy_layer(fixed_factor: np.ndarray | None, n_assets: int) -> Callable:
    """Build the layer on Moreau, which is the fastest solver of cvxpylayers and the one that supports `jax.jit`."""
    import cvxpy as cp
    from cvxpylayers.jax import CvxpyLayer

    weights, mean, factor = cp.Variable(n_assets), cp.Parameter(n_assets), cp.Parameter((n_assets, n_assets))
    if fixed_factor is None:
        risk, parameters = cp.sum_squares(factor @ weights), [mean, factor]
    else:
        risk, parameters = cp.quad_form(weights, fixed_factor.T @ fixed_factor), [mean]
    objective = cp.Maximize(OBJECTIVE_SCALE * mean @ weights - OBJECTIVE_SCALE / 2 * risk)
    problem = cp.Problem(objective, [weights >= 0, cp.sum(weights) == 1])
    solve = CvxpyLayer(problem, parameters, [weights], solver="MOREAU")
    return lambda *values: solve(*values)[0]
