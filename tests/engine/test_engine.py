import re
import threading
from unittest import mock

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.engine import fits
from jaxkelly.engine.compiled import cache_programs
from jaxkelly.engine.devices import count_threads
from jaxkelly.engine.fits import Job, run_jobs
from jaxkelly.engine.padding import padded_length
from tests.support import LEARNERS, random_prices, training_rows


def test_refits_and_continuous_settings_do_not_recompile(monkeypatch):
    class Counted(jk.MLP):
        """A user's class, whose code is traced again in each run."""

    compile_fit = mock.Mock(wraps=fits.compile_fit.__wrapped__)
    monkeypatch.setattr(fits, "compile_fit", cache_programs(compile_fit))
    for gamma, rate in [(2, 0.01), (3.5, 0.02)]:
        learner = Counted(jk.CRRA(gamma), hidden=(), n_steps=2, learning_rate=rate)
        study = jk.walk_forward({"it": learner}, random_prices(), start=120, every=6)
        assert len(study.schedule.refits) == 50
    assert compile_fit.call_count == 1


def test_growing_tree_windows_share_a_few_lengths():
    lengths = []

    class Counted(jk.EqualWeight):
        padding_is_cheap = False

        def fit(self, features, *arguments):
            lengths.append(len(features))
            return super().fit(features, *arguments)

    jk.walk_forward({"it": Counted()}, random_prices(5900), start=2500)
    assert sorted(set(lengths)) == [3072, 4096, 6144]


def test_full_batch_networks_are_padded_to_closer_lengths():
    committee = jk.Committee(jk.MLP(batch_size=None))
    assert {padded_length(committee, n_rows) for n_rows in range(4096, 8193)} == {4096, 5120, 6144, 7168, 8192}


@pytest.mark.parametrize("name", ["mlp", "kellyboost", "two-stage"])
def test_refits_that_share_a_launch_give_the_cpus_weights(name):
    def run():
        return jk.walk_forward({name: LEARNERS[name]}, random_prices(), start=300, refit_every=2).weights[name]

    looped = run()
    with jk.wide_batching(True):
        assert_allclose(run(), looped, atol=1e-5)


def test_the_gpus_batching_has_no_loop_over_features_or_bins():
    def n_loops(wide):
        with jk.wide_batching(wide):
            fit = jax.make_jaxpr(lambda *rows: jk.KellyBoost().fit(*rows, jax.random.key(0)))
            program = str(fit(*training_rows(), np.ones(200)))
        return program.count("length=27\n") + program.count("length=264\n")

    assert n_loops(wide=True) == 0 < n_loops(wide=False)


@pytest.mark.parametrize("learner", [jk.KellyBoost(leaf_solver="full"), jk.TwoStage()], ids=["leaves", "simplex"])
def test_no_batch_of_matrices_reaches_lapack_where_it_could_deadlock_the_workers(learner):
    def decide(*rows):
        return jax.vmap(learner.fit(*rows, jax.random.key(0)))(rows[0])

    with jax.default_device("cpu"):
        program = jax.jit(decide).lower(*training_rows(), np.ones(200)).as_text()
    assert set(re.findall(r'@lapack_.*num_batch_dims = "(\d+)"', program)) == {"0"}


def test_every_core_has_a_worker():
    n_workers = count_threads()
    all_present = threading.Barrier(n_workers, timeout=60)
    jobs = [Job("it", jk.EqualWeight(), *training_rows(), np.ones(200), 0, stream) for stream in range(n_workers)]
    assert sorted(place for _, place in run_jobs(jobs, lambda *_: all_present.wait())) == list(range(n_workers))


def test_a_decisions_randomness_depends_on_its_row_and_the_seed_alone():
    def run(start, seed=0):
        return jk.walk_forward({"it": LEARNERS["mlp"]}, random_prices(), start=start, seed=seed).weights["it"]

    assert_array_equal(run(300).iloc[2:], run(342))
    assert not np.array_equal(run(342), run(342, seed=1))


def test_a_fit_past_the_memory_limit_is_refused():
    with pytest.raises(jk.InputError, match="GiB"):
        jk.fit(jk.KellyBoost(n_rounds=100_000, max_depth=12), *training_rows(n_assets=50))
