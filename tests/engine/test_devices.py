import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import equinox as eqx
import jax
import numpy as np
from numpy.testing import assert_allclose

import jaxkelly as jk
from jaxkelly.engine import fits
from jaxkelly.engine.compiled import cache_programs
from jaxkelly.engine.devices import Placement
from jaxkelly.selection.space import with_settings
from tests.support import TREES, random_prices, training_rows

ON_TWO_DEVICES = """
import json, jax, jaxkelly as jk
from jaxkelly.core.batching import current_device
from jaxkelly.engine import fits
from jaxkelly.selection.space import with_settings
from tests.support import TREES, random_prices

used, stack_jobs = set(), fits.stack_jobs
fits.stack_jobs = lambda *batch: used.add(current_device().id) or stack_jobs(*batch)

def run():
    used.clear()
    weights = jk.walk_forward({"it": TREES}, random_prices(), start=300).weights["it"]
    return sorted(used), weights.to_numpy().tolist()

everywhere = run()
with jax.default_device(jax.devices()[1]):
    print(json.dumps([everywhere, run()]))
"""


def test_all_local_devices_are_used_unless_one_is_chosen_and_results_equal_one_devices():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    printed = subprocess.check_output(
        [sys.executable, "-c", ON_TWO_DEVICES], cwd=Path(__file__).parents[2], env=environment, timeout=300
    )
    with jax.default_device("cpu"):
        alone = jk.walk_forward({"it": TREES}, random_prices(), start=300).weights["it"].to_numpy().tolist()
    assert json.loads(printed) == [[[0, 1], alone], [[1], alone]]


def grid_jobs():
    settings = [{"gamma": gamma, "reg_lambda": penalty} for gamma in (1, 2, 5, 9) for penalty in (0.01, 0.1, 1, 10)]
    rows = (*training_rows(), np.ones(200))
    return [fits.Job(str(point), with_settings(TREES, point), *rows, 0, 0, index=0) for point in settings]


def test_with_gpu_batching_continuous_settings_share_a_launch_and_keep_their_own_results(monkeypatch):
    launches, stack_jobs = [], fits.stack_jobs
    monkeypatch.setattr(fits, "stack_jobs", lambda jobs, size: launches.append(jobs) or stack_jobs(jobs, size))
    jobs = grid_jobs()

    def leaves():
        found = dict(fits.run_jobs(jobs, lambda _, model: model.forest.trees.leaves))
        return np.array([found[job] for job in jobs])

    with jk.wide_batching(True):
        batched = leaves()
    assert list(map(len, launches)) == [16]
    with jk.wide_batching(False):
        assert_allclose(batched, leaves(), rtol=1e-3, atol=1e-5)
    assert len(np.unique(batched, axis=0)) == 16


def test_a_batch_of_settings_lowers_for_cuda():
    arrays, static = eqx.partition(fits.stack_jobs(grid_jobs(), 16), eqx.is_array)
    arrays, structure = jax.tree.flatten(arrays)

    def fit(*arrays):
        return jax.tree.leaves(fits.fit_batch(*eqx.combine(structure.unflatten(arrays), static)))

    with Placement(jax.devices()[0], wide=True).computing("float32"):
        exported = jax.export.export(jax.jit(fit), platforms=["cuda"])(*arrays)
    assert exported.platforms == ("cuda",)
    assert {value.shape[0] for value in (*exported.in_avals, *exported.out_avals)} == {16}


def test_ons_lowers_for_cuda():
    rule = jk.ONS()
    with Placement(jax.devices()[0], wide=True).computing("float64"):
        weights = jax.jit(lambda returns: jk.play(rule, rule.init(3), returns)[0])
        exported = jax.export.export(weights, platforms=["cuda"])(training_rows()[1])
    assert exported.out_avals[0].shape == (201, 3)


def test_a_grid_over_sizes_compiles_each_once_and_keeps_only_the_recent_programs(monkeypatch):
    monkeypatch.setattr("jaxkelly.engine.compiled.MOST_PROGRAMS", 2)
    monkeypatch.setattr(fits, "MOST_PROGRAMS", 2)
    compile_fit = mock.Mock(wraps=fits.compile_fit.__wrapped__)
    monkeypatch.setattr(fits, "compile_fit", cache_programs(compile_fit))
    monkeypatch.setattr("jaxkelly.engine.executors.count_threads", lambda: 1)

    class Sized(jk.EqualWeight):
        size: int

    def run(*sizes):
        rows = (*training_rows(), np.ones(200))
        jobs = [fits.Job("it", Sized(size), *rows, 0, stream) for stream in range(2) for size in sizes]
        assert len(list(fits.run_jobs(jobs, lambda *_: None))) == len(jobs)

    run(1, 2, 3)
    run(3, 1)
    assert [call.args[0].fill([]).size for call in compile_fit.call_args_list] == [1, 2, 3, 1]
