"""The defaults on a GPU, tested with simulated devices. Fits run on the CPU with a GPU's batching."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.engine import fits
from jaxkelly.engine.devices import Hardware, Placement, usable_devices
from jaxkelly.engine.executors import Threads, executing_on
from jaxkelly.engine.padding import pad_row_weights, pad_windows
from jaxkelly.engine.reservations import reserve_memory
from tests.support import TREES, random_prices, training_rows

GIB = 2**30
NETWORK = jk.MLP(hidden=(8,), n_steps=30)


@dataclass(frozen=True, eq=False)
class SimulatedGpu:
    """The attributes of a GPU. JAX raises if it is asked to compute on one."""

    bytes_limit: int = 60 * GIB
    device_kind: str = "NVIDIA H100 80GB HBM3"
    core_count: int = 132
    platform: str = "gpu"

    def memory_stats(self):
        return {"bytes_limit": self.bytes_limit}


@pytest.fixture
def get_hardware(monkeypatch):
    def get_hardware(**attributes):
        with monkeypatch.context() as patch, jk.wide_batching(True):
            patch.setattr("jaxkelly.engine.devices.current_device", lambda: SimulatedGpu(**attributes))
            return Hardware.current()

    return get_hardware


def use_hardware(hardware):
    executor = Threads()
    executor.hardware = lambda: hardware
    return executing_on(executor)


def build_job(learner, row_count, feature_count, asset_count, index=None):
    tables = (np.broadcast_to(1.0, (row_count, *shape)) for shape in [(feature_count,), (asset_count,), ()])
    return fits.Job("strategy", learner, *tables, 0, 0, index=index)


@pytest.fixture
def launches(monkeypatch):
    """The job count and the batch size of each launch."""
    launches, stack_jobs = [], fits.stack_jobs
    monkeypatch.setattr(
        fits, "stack_jobs", lambda jobs, size: launches.append((len(jobs), size)) or stack_jobs(jobs, size)
    )
    return launches


def test_the_memory_limit_is_the_devices(get_hardware):
    job = build_job(jk.MLP(), 2**20, 1100, 2)
    assert 17 * GIB < fits.plan_launch(job, get_hardware(bytes_limit=60 * GIB)).fit_bytes < 18 * GIB
    with pytest.raises(jk.InputError, match=r"limit on cpu is 16\.0 GiB"):
        fits.plan_launch(job, Hardware())
    with pytest.raises(jk.InputError, match=r"need about 7\.\d GiB.*H100.* is 6\.0 GiB.*JAX_PLATFORMS=cpu"):
        fits.plan_launch(build_job(jk.MLP(), 2**19, 900, 2), get_hardware(bytes_limit=6 * GIB))


@pytest.mark.parametrize(("task_gib", "expected"), [(4, 1), (1, 2)])
def test_launches_on_one_gpu_stay_within_its_memory(task_gib, expected):
    device, active, counts = SimulatedGpu(bytes_limit=6 * GIB), set(), []

    def run_task(index):
        with reserve_memory(device, task_gib * GIB):
            active.add(index)
            time.sleep(0.1)
            counts.append(len(active))
            active.remove(index)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_task, range(4)))
    assert max(counts) == expected


def test_a_task_reserves_its_memory_whichever_executor_runs_it(monkeypatch):
    """A Dask worker calls tasks from its own threads, as this executor does."""

    class UnlimitedThreads(Threads):
        def run(self, tasks):
            with ThreadPoolExecutor(len(tasks)) as pool:
                yield from enumerate(pool.map(lambda task: task(jax.devices()), tasks))

    class LargeFit(jk.EqualWeight):
        def workspace(self, *_):
            return 9 * GIB

    lock, stack_jobs = threading.Lock(), fits.stack_jobs

    def stack_exclusively(jobs, batch_size):
        assert lock.acquire(blocking=False)
        time.sleep(0.05)
        lock.release()
        return stack_jobs(jobs, batch_size)

    monkeypatch.setattr(fits, "stack_jobs", stack_exclusively)
    with executing_on(UnlimitedThreads()):
        assert len(list(fits.run_jobs([build_job(LargeFit(), 10, 2, 2) for _ in range(4)], lambda *_: None))) == 4


def test_running_out_of_memory_names_the_strategy_and_the_likely_cause(monkeypatch):
    def fail_allocation(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    monkeypatch.setattr(fits, "stack_jobs", fail_allocation)
    with pytest.raises(jk.InputError, match=r"EqualWeight: .* out of memory.*another process"):
        jk.fit(jk.EqualWeight(), *training_rows())


@pytest.mark.parametrize(
    "learner",
    [jk.Committee(jk.KellyBoost(), 64), jk.Bagged(jk.KellyBoost(max_depth=8)), jk.TwoStage(), jk.Guarded()],
    ids=lambda learner: type(learner).__name__,
)
def test_a_gpu_needs_at_most_one_gib_more_than_a_cpu(learner, get_hardware):
    job = build_job(learner, 6144, 900, 100, index=100)
    launch = fits.plan_launch(job, get_hardware(bytes_limit=6 * GIB))
    assert launch.fit_bytes <= fits.plan_launch(job, Hardware()).fit_bytes + GIB
    assert launch.batch_size * launch.fit_bytes <= 6 * GIB


@pytest.mark.parametrize("separate_trees", [False, True])
def test_features_and_members_in_groups_give_the_same_weights(separate_trees, monkeypatch):
    class GroupedTrees(jk.KellyBoost):
        """A class of its own, so that no cached program is reused."""

    features, returns = training_rows()
    settings = {"n_rounds": 4, "max_depth": 2, "max_bin": 32, "separate_trees": separate_trees}
    expected = jk.fit(jk.Committee(jk.KellyBoost(**settings), 2), features, returns).predict(features)
    for module in ("core.batching", "learners.trees.boosting"):
        monkeypatch.setattr(f"jaxkelly.{module}.SWEEP_BYTES", 100_000)
    with jk.wide_batching(True):
        learner = jk.Committee(GroupedTrees(**settings), 2)
        assert_allclose(jk.fit(learner, features, returns).predict(features), expected, atol=1e-5)


def test_batch_sizes_follow_the_index_and_the_gpus_model(get_hardware):
    def get_sizes(learner, **attributes):
        jobs = (build_job(learner, 5000, 174, 8, index) for index in (None, 0, 15, 16, 5000))
        return [fits.plan_launch(job, get_hardware(**attributes)).batch_size for job in jobs]

    assert get_sizes(jk.MLP()) == get_sizes(jk.MLP(), bytes_limit=20 * GIB) == [1, 16, 16, 256, 256]
    assert get_sizes(jk.MLP(), core_count=40) == [1, 16, 16, 64, 64]
    assert get_sizes(jk.Committee(jk.KellyBoost())) == [1, 8, 8, 8, 8]


def test_appending_data_changes_no_earlier_decision_in_either_batch_size(get_hardware, launches):
    def run_study(row_count):
        with use_hardware(get_hardware(core_count=2)):
            prices = random_prices()[:row_count]
            return jk.walk_forward({"mlp": NETWORK}, prices, start=300, every=3).weights["mlp"].to_numpy()

    expected = run_study(420)
    assert sorted(launches) == [(16, 16), (24, 64)]
    for row_count, decision_count in [(307, 3), (352, 18)]:
        assert_array_equal(run_study(row_count), expected[:decision_count])


def test_a_refits_position_in_its_batch_does_not_depend_on_later_refits(get_hardware, monkeypatch):
    batches, stack_jobs = [], fits.stack_jobs
    monkeypatch.setattr(fits, "stack_jobs", lambda jobs, size: batches.append(jobs) or stack_jobs(jobs, size))
    with use_hardware(get_hardware()):
        jk.walk_forward({"mlp": NETWORK}, random_prices(), start=300)
    assert [[job.index for job in jobs] for jobs in batches] == [list(range(6))]


def test_only_gpus_of_the_first_model_are_used(monkeypatch):
    devices = [SimulatedGpu(), SimulatedGpu(device_kind="NVIDIA T4"), SimulatedGpu()]
    monkeypatch.setattr(jax, "local_devices", lambda backend: devices)
    assert usable_devices() == devices[::2]


def test_a_batch_holds_only_each_jobs_own_training_rows():
    table, other = np.arange(1.0, 13).reshape(6, 2), np.full((2, 2), -1.0)
    row_weights = pad_row_weights([np.array(weights) for weights in ([0, 1, 1], [1] * 6, [], [1, 1])], 6, "float32")
    padded = pad_windows([table[:3], table, table[:0], other], row_weights)
    assert_array_equal(padded, [table[[1, 1, 2, 1, 1, 1]], table, np.zeros((6, 2)), np.full((6, 2), -1)])


def test_resuming_depends_on_the_model_and_the_batch_size_but_not_on_free_memory(get_hardware, launches, tmp_path):
    def count_refits(**attributes):
        launches.clear()
        with use_hardware(get_hardware(**attributes)):
            jk.walk_forward({"mlp": NETWORK}, random_prices(), start=300, resume=tmp_path)
        return sum(job_count for job_count, _ in launches)

    assert [count_refits(), count_refits(bytes_limit=60 * GIB - 2**21)] == [6, 0]
    assert count_refits(device_kind="NVIDIA H200") == 6
    assert count_refits(bytes_limit=2**24) == 6


def test_fits_are_compiled_with_deterministic_kernels(monkeypatch):
    options = Placement(SimulatedGpu(), wide=True).compiler_options
    assert options == {"xla_gpu_deterministic_ops": True}
    arguments = *build_job(jk.EqualWeight(), 10, 2, 2).program, "float32", 1, Placement(jax.devices()[0], wide=True)
    monkeypatch.setattr(Placement, "compiler_options", options)
    assert fits.compile_fit.__wrapped__(*arguments)
    monkeypatch.setattr(Placement, "compiler_options", {"xla_unknown_option": True})
    with pytest.raises(Exception, match="xla_unknown_option"):
        fits.compile_fit.__wrapped__(*arguments)


def test_sequential_work_runs_on_the_cpu(monkeypatch, launches):
    features, returns = training_rows()
    model, device = jk.fit(TREES, features, returns), SimulatedGpu()
    strategies = {"kelly": jk.Fractional(jk.ConstantKelly()), "ons": jk.ONS(), "equal": jk.EqualWeight()}

    def run_all():
        summary = jk.walk_forward(strategies, random_prices(), start=300).summary()
        return summary, model.predict(features), jk.run_online_grid([jk.ONS(), jk.EG()], returns).log_wealth

    expected = run_all()
    monkeypatch.setattr("jaxkelly.engine.executors.usable_devices", lambda: [device])
    for module in ("core.batching", "engine.devices"):
        monkeypatch.setattr(f"jaxkelly.{module}.current_device", lambda: jax.default_device.value or device)
    for actual, expected_values in zip(run_all(), expected, strict=True):
        assert_array_equal(actual, expected_values)
    assert {batch_size for _, batch_size in launches} == {1}


def trace_training_loop(learner, trip_count):
    """List every equation, at any depth, of the learner's scans of length `trip_count`."""

    def iterate_equations(jaxpr):
        for equation in jaxpr.eqns:
            yield equation
            for inner in jaxprs_in_params(equation.params):
                yield from iterate_equations(inner)

    with jk.wide_batching(True), jax.enable_x64(learner.precision == "float64"):
        program = jax.make_jaxpr(lambda *rows: learner.fit(*rows, jax.random.key(0)))(*training_rows(), np.ones(200))
    [loop] = [equation for equation in iterate_equations(program.jaxpr) if equation.params.get("length") == trip_count]
    return [equation for inner in jaxprs_in_params(loop.params) for equation in iterate_equations(inner)]


def test_a_round_of_depth_three_adds_two_passes_of_rows_to_histograms():
    equations = trace_training_loop(jk.KellyBoost(), trip_count=100)
    update_shapes = [
        equation.invars[2].aval.shape for equation in equations if equation.primitive.name == "scatter-add"
    ]
    assert [shape[:2] for shape in update_shapes] == [(27, 200), (27, 100), (27, 100)]


@pytest.mark.parametrize(("name", "trip_count"), [("kellyboost", 100), ("two-stage", 100), ("mlp", 1000)])
def test_rounds_and_steps_contain_no_inner_loop(name, trip_count):
    equations = trace_training_loop(jk.default_strategies()[name], trip_count)
    assert not {"while", "scan"} & {equation.primitive.name for equation in equations}
