"""Every learner on the GPU: against the CPU, against a second process, and against a shorter history.

Two devices round differently, and one near-tied split or ReLU can then move single weights a lot. So they are
compared on the mean absolute difference. On one device, results must be bit-identical.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from market import Market
from timing import n_cores

import jaxkelly as jk
from gpu.isolation import Result, describe_error, measure_seconds

ROLES = "gpu", "repeat", "cpu"
"""The three processes. Each compiles its own programs."""


class Check(NamedTuple):
    """A run that gives one row for each decision, and the mean difference that it may show between devices."""

    run: Callable[..., np.ndarray]
    tolerance: float


def build_checks(is_small: bool) -> dict[str, Check]:
    """Build a walk-forward of each learner, which gives weights, and an ablation, which gives log growth."""
    n_rounds, n_steps = (5, 50) if is_small else (20, 200)
    trees = jk.KellyBoost(n_rounds=n_rounds)
    strategies = {
        "equal-weight": (jk.EqualWeight(), 1e-12),
        "constant-kelly": (jk.ConstantKelly(), 1e-7),
        "ons": (jk.ONS(), 1e-9),
        "kellyboost": (jk.Committee(trees), 5e-3),
        "tree-argmax": (jk.KellyBoost(jk.ArgmaxCrossEntropy(), n_rounds=n_rounds, subsample=0.8, colsample=0.5), 5e-3),
        "mlp": (jk.MLP(n_steps=n_steps), 5e-3),
        "mlp-argmax": (jk.MLP(jk.ArgmaxCrossEntropy(), n_steps=n_steps), 5e-3),
        "two-stage": (jk.TwoStage(n_rounds=n_rounds), 5e-3),
        "guarded": (jk.Guarded(), 1e-3),
        "bagged-blend": (jk.Fractional(jk.Bagged(trees, size=2)), 5e-3),
        "robust-costs": (jk.Robust(jk.CostAware(jk.KellyBoost(jk.Regularised(), n_rounds=n_rounds))), 5e-3),
        "sparse-linear": (jk.SparseLinear(sparsity=0.5), 1e-4),
        "forecaster": (jk.Forecaster(), 5e-3),
    }
    checks = {name: Check(partial(run_walk_forward, value[0]), value[1]) for name, value in strategies.items()}
    # A decision on every second row gives enough refits for the large batch size, in the shorter history too.
    checks["mlp"] = checks["mlp"]._replace(run=partial(checks["mlp"].run, every=2))
    return checks | {"ablation": Check(partial(run_ablation, trees), 5e-4)}


def run_walk_forward(strategy: Any, market: Market, **schedule: int) -> np.ndarray:
    """Run one strategy, and return its weights."""
    return jk.walk_forward({"strategy": strategy}, *market, progress=False, **schedule).weights["strategy"]


def run_ablation(trees: jk.KellyBoost, market: Market, **schedule: int) -> np.ndarray:
    """Run a grid of 16 settings, and return its log growth without the last period, which may be incomplete."""
    axes = {"gamma": [1, 2, 5, 10], "reg_lambda": [0.1, 1, 10, 100]}
    ablation = jk.ablate(trees, market.prices, axes, market.features, progress=False, **schedule)
    return np.asarray(ablation.log_growth())[:-1]


def run_checks(role: str, names: Sequence[str], is_small: bool) -> Iterator[Result]:
    """Run the checks in `names` as one of `ROLES`. They run concurrently, since most of their time is compilation."""
    import jax

    row_count, feature_count, asset_count = (500, 4, 4) if is_small else (2000, 40, 8)
    market = Market.of(row_count, feature_count, asset_count)
    market = market._replace(features=market.features.copy())
    market.features[:60, ::2] = np.nan
    start = int(0.8 * row_count)
    prefix = Market(*(table[: start + 50] for table in market))
    checks, device = build_checks(is_small), jax.devices("cpu" if role == "cpu" else None)[0]

    def run_check(name: str, market: Market) -> tuple[np.ndarray, float]:
        with jax.default_device(device), jk.wide_batching(role != "cpu"):
            return measure_seconds(
                partial(checks[name].run, market, start=start, refit_every=1 if name == "mlp" else 3)
            )

    with ThreadPoolExecutor(max(1, n_cores() // len(ROLES))) as pool:
        cold_runs = {pool.submit(run_check, name, market): name for name in names}
        for cold_run in as_completed(cold_runs):
            name = cold_runs[cold_run]
            try:
                values, cold_seconds = cold_run.result()
                result = {"name": name, "values": values, "cold_seconds": cold_seconds}
                if role != "repeat":
                    result["warm_seconds"] = run_check(name, market)[1]
                if role == "gpu":
                    result["prefix_values"] = run_check(name, prefix)[0]
                yield result
            except Exception as error:
                yield {"name": name} | describe_error(error)


def compare_results(results: Mapping[str, Result], tolerance: float) -> Result:
    """Judge one check from the result of each of `ROLES`."""
    for role in ROLES:
        if "error" in results[role]:
            return {"passed": False, "error": f"{role}: {results[role]['error']}"}
    values, prefix_values = results["gpu"]["values"], results["gpu"]["prefix_values"]
    repeats = np.array_equal(values, results["repeat"]["values"])
    is_causal = np.array_equal(values[: len(prefix_values)], prefix_values)
    difference = float(np.abs(values - results["cpu"]["values"]).mean())
    passed = repeats and is_causal and difference <= tolerance
    seconds = {name: results["gpu"][name] for name in ("cold_seconds", "warm_seconds")}
    verdict = {"passed": passed, "repeats": repeats, "causal": is_causal, "mean_difference": difference}
    return verdict | seconds | {"cpu_seconds": results["cpu"]["warm_seconds"]}
