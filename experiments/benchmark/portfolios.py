"""The cells of the online rules, Constant Kelly and the QP layer. A size reads rows x assets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from isolated_peers import build_cvxpy_layer, prepare_cvxpy_kelly, prepare_layer, prepare_universal_portfolios
from timing import Cell, Work

import jaxkelly as jk

# Each rule: the peer's name for it, the target, and whether the two define it alike.
RULES = {
    "ONS": ("ONS", 50, False),
    "Universal": ("UP", 10, True),
    "EG": ("EG", 5, True),
    "PAMR": ("PAMR", 5, True),
    "OLMAR": ("OLMAR", 5, False),
    "Anticor": ("Anticor", 5, False),
    "BuyAndHold": ("BAH", 5, True),
    "ConstantRebalanced": ("CRP", 5, True),
    "best_constant": ("BCRP", 5, True),
}


def generated(n_rows: int, n_assets: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(0.0004, 0.008, (n_rows, 1)) + rng.normal(0, 0.015, (n_rows, n_assets)))


def rule(name: str, returns: pd.DataFrame) -> Work:
    kind = getattr(jk, name)
    run = partial(kind, returns) if name == "best_constant" else partial(jk.run_online, kind(), returns)
    return Work(run, lambda result: result.log_wealth)


def constant_kelly(returns: pd.DataFrame) -> Work:
    features = returns.iloc[:, :1]
    run = partial(jk.fit, jk.ConstantKelly(), features, returns)
    return Work(run, lambda model: np.log1p(returns @ model.predict(features).iloc[0]).sum())


def problems(batch: int, n_assets: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Monthly means, factors F of the covariances F'F, and returns. About half of the assets are held."""
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 0.05, (batch, 60, n_assets)) + rng.normal(0, 0.03, (batch, 60, 1))
    factors = np.linalg.cholesky(samples.mT @ samples / 60, upper=True)
    return rng.normal(0.006, 0.001, (batch, n_assets)), factors, samples[:, 0]


def quadratic_kelly(fixed: np.ndarray | None, n_assets: int) -> Callable:
    import jax

    solve = jk.quadratic_kelly
    return jax.vmap(lambda mean, factor=fixed: solve(mean, factor.T @ factor))


def online(file: Path | None) -> list[Cell]:
    data = partial(pd.read_csv, file) if file else partial(generated, 5651, 36)
    return [
        Cell(
            name,
            data,
            partial(rule, name),
            partial(prepare_universal_portfolios, theirs, is_alike),
            target,
            is_peer_isolated=True,
        )
        for name, (theirs, target, is_alike) in RULES.items()
    ]


CVXPY = [
    Cell(
        f"{name}, 4,200 x 8",
        partial(generated, 4200, 8),
        side,
        prepare_cvxpy_kelly,
        50,
        tolerance=1e-4,
        is_peer_isolated=True,
    )
    for name, side in [("best_constant", partial(rule, "best_constant")), ("fit, ConstantKelly", constant_kelly)]
]
LAYERS = [
    Cell(
        f"quadratic_kelly, 256 x 8, gradient in {name}",
        partial(problems, 256, 8),
        *(partial(prepare_layer, make, is_fixed) for make in (quadratic_kelly, build_cvxpy_layer)),
        target=20,
        tolerance=0.005,
        peer_compiles=True,
        is_peer_isolated=True,
    )
    for name, is_fixed in [("means", True), ("means and covariances", False)]
]
WIDE = [
    Cell(f"{name}, 5,000 x 500", partial(generated, 5000, 500), partial(rule, name))
    for name in ("ONS", "Universal", "Anticor", "OLMAR")
]
