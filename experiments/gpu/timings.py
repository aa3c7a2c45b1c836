"""The timed parts of the GPU check. Each runs alone, in a fresh process, and yields its figures as it measures them."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from boosters import Trees, fit_committee
from market import Market
from networks import Network
from walks import fit_refit

import jaxkelly as jk
from gpu.agreement import run_walk_forward
from gpu.isolation import Result, measure_seconds

_COMMITTEE_SIZE = 4
_SAMPLED_REFITS = 8
_LISTED_KERNELS = 12

type Figures = Iterator[Result]


def build_workload(is_small: bool) -> tuple[Market, Trees, Network]:
    """Build the paper's sizes: 163 refits on 174 features and 8 assets. The small ones only exercise the code."""
    if is_small:
        return Market.of(300, 4, 4), Trees(n_rounds=5), Network(n_steps=50)
    return Market.of(5900, 174, 8), Trees(), Network()


def describe_device() -> Figures:
    """Yield the version of JAX and the name of its default device."""
    import jax

    yield {"jax": jax.__version__, "device": jax.devices()[0].device_kind}


def time_trees(is_small: bool) -> Figures:
    """Time the paper's walk-forward, which fits a committee of four at every decision."""
    market, trees, _ = build_workload(is_small)
    yield {"fits": _COMMITTEE_SIZE * len(market.refits(1))}
    yield from _time_walk_forward(jk.Committee(trees.growth(), _COMMITTEE_SIZE), market)


def time_networks(is_small: bool) -> Figures:
    """Time a walk-forward that fits one MLP at every decision."""
    market, _, network = build_workload(is_small)
    yield {"fits": len(market.refits(1))}
    yield from _time_walk_forward(network.growth(), market)


def _time_walk_forward(learner: jk.Learner, market: Market) -> Figures:
    import jax

    run = partial(run_walk_forward, learner, market, start=market.refits(1)[0])
    with jk.wide_batching(True):
        weights, cold_seconds = measure_seconds(run)
        yield {"cold_seconds": cold_seconds, "mean_largest_weight": float(weights.max(axis=1).mean())}
        warm_seconds = min(measure_seconds(run)[1] for _ in range(2))
        yield {"warm_seconds": warm_seconds}
        if memory_stats := jax.devices()[0].memory_stats():
            yield {"peak_gib": memory_stats["peak_bytes_in_use"] / 2**30}
        if kernel_seconds := _profile_kernels(run):
            slowest = dict(kernel_seconds.most_common(_LISTED_KERNELS))
            yield {"busy_share": kernel_seconds.total() / warm_seconds, "kernel_seconds": slowest}


def _profile_kernels(function: Callable[[], object]) -> Counter[str]:
    """Sum the time of each GPU kernel in one call. They share a stream, so they do not overlap."""
    import jax

    options, kernel_seconds = jax.profiler.ProfileOptions(), Counter()
    options.python_tracer_level = options.host_tracer_level = 0
    with tempfile.TemporaryDirectory() as directory:
        with jax.profiler.trace(directory, profiler_options=options):
            function()
        profile = jax.profiler.ProfileData.from_file(str(next(Path(directory).rglob("*.xplane.pb"))))
        streams = [line for plane in profile.planes if "GPU" in plane.name for line in plane.lines]
        for event in (event for stream in streams if "Stream" in stream.name for event in stream.events):
            if not event.name.startswith(("MemcpyH2D", "MemcpyD2H")):
                kernel_seconds[event.name[:60]] += event.duration_ns / 1e9
    return kernel_seconds


def time_xgboost(is_small: bool, device: str) -> Figures:
    """Time XGBoost's vector-leaf trees on evenly spaced refits of the paper's walk-forward, and scale to all of them.

    One booster leaves a GPU mostly idle, so several threads fit at once. The best thread count is reported.
    """
    import xgboost

    probe = xgboost.train({"device": device}, xgboost.DMatrix(np.eye(2), label=[0, 1]), num_boost_round=1)
    if not json.loads(probe.save_config())["learner"]["generic_param"]["device"].startswith(device):
        raise RuntimeError(f"XGBoost fell back from {device} to the CPU.")
    market, trees, _ = build_workload(is_small)
    refit_rows = market.refits(1)
    sampled_rows = [
        refit_rows[int((index + 0.5) * len(refit_rows) / _SAMPLED_REFITS)] for index in range(_SAMPLED_REFITS)
    ]
    fit_refit(partial(fit_committee, Trees(n_rounds=1), device=device), 1, market, refit_rows[0])
    fit = partial(fit_refit, partial(fit_committee, trees, device=device), _COMMITTEE_SIZE, market)
    seconds_by_threads = {}
    for thread_count in (_SAMPLED_REFITS, 1):
        with ThreadPoolExecutor(thread_count) as pool:
            _, seconds = measure_seconds(lambda: list(pool.map(fit, sampled_rows)))
        seconds_by_threads[thread_count] = seconds * len(refit_rows) / _SAMPLED_REFITS
        figures = {"warm_seconds": min(seconds_by_threads.values()), "seconds_by_threads": seconds_by_threads}
        yield {"version": xgboost.__version__, "sampled_fits": _COMMITTEE_SIZE * _SAMPLED_REFITS} | figures


def time_pytorch(is_small: bool, device: str) -> Figures:
    """Time the MLP's walk-forward as one batched PyTorch model."""
    import torch
    from batched_networks import run_batched_walk_forward

    market, _, network = build_workload(is_small)
    run = partial(run_batched_walk_forward, network, market, market.refits(1), device)
    weights, cold_seconds = measure_seconds(run)
    figures = {"cold_seconds": cold_seconds, "mean_largest_weight": float(np.max(weights, axis=1).mean())}
    yield {"version": str(torch.__version__)} | figures
    yield {"warm_seconds": min(measure_seconds(run)[1] for _ in range(3))}


def time_study(is_small: bool, timeout: float) -> Figures:
    """Time `jaxkelly study` on the example with an empty compilation cache and again with it, and compare weights."""
    options = ["--strategies", "mlp,ons", "--start", "2022-01-01"] if is_small else []
    with tempfile.TemporaryDirectory() as directory:
        # Python 3.12 imports JAX before the command can set its defaults for the cache.
        environment = os.environ | {
            "JAX_COMPILATION_CACHE_DIR": f"{directory}/cache",
            "JAX_ENABLE_COMPILATION_CACHE": "true",
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        for name in ("cold", "cached"):
            command = [sys.executable, "-m", "jaxkelly", "study", "--out", f"{directory}/{name}", *options]
            run = partial(subprocess.run, command, env=environment, cwd=Path(__file__).parents[2], timeout=timeout)
            _, seconds = measure_seconds(partial(run, stdout=subprocess.DEVNULL, check=True))
            timeout -= seconds
            yield {f"{name}_seconds": seconds}
        if len({Path(directory, name, "weights.csv").read_bytes() for name in ("cold", "cached")}) > 1:
            yield {"error": "The weights differ between the cold run and the cached one."}
