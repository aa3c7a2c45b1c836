import json
import os
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture
def import_part(monkeypatch):
    monkeypatch.syspath_prepend(EXPERIMENTS)
    monkeypatch.syspath_prepend(EXPERIMENTS / "benchmark")
    with mock.patch.dict(os.environ):
        yield lambda name: import_module(f"gpu.{name}")


def test_the_check_passes_and_writes_each_selected_part(tmp_path):
    names = ["ons", "mlp", "paper_walk_forward", "xgboost"]
    command = [
        sys.executable,
        EXPERIMENTS / "gpu_check.py",
        "--quick",
        "--only",
        *names,
        "--json",
        tmp_path / "gpu.json",
    ]
    subprocess.run(command, check=True, timeout=600)
    report = json.loads((tmp_path / "gpu.json").read_text())
    assert {name: check["passed"] for name, check in report["checks"].items()} == {"ons": True, "mlp": True}
    assert report["paper_walk_forward"]["cold_seconds"] > report["paper_walk_forward"]["warm_seconds"]
    assert report["xgboost"]["speedup"] > 0


def test_an_error_a_crash_or_a_hang_loses_only_its_own_part(import_part):
    parts = {
        "error": partial(int, "text"),
        "crash": partial(os._exit, 3),
        "hang": partial(time.sleep, 600),
        "success": partial(list, [{"value": 1}]),
    }
    results = dict(import_part("isolation").run_isolated(parts, deadline=time.monotonic() + 10))
    assert results.pop("error")["error"].startswith("ValueError")
    assert results == {
        "crash": {"error": "The process exited with code 3."},
        "hang": {"error": "The process timed out."},
        "success": {"value": 1},
    }


@pytest.mark.parametrize(
    ("role", "key", "difference", "passed"),
    [
        ("cpu", "values", 1e-4, True),
        ("cpu", "values", 1e-2, False),
        ("cpu", "values", np.nan, False),
        ("repeat", "values", 1e-15, False),
        ("gpu", "prefix_values", 1e-15, False),
    ],
)
def test_only_a_small_difference_from_the_cpu_passes(import_part, role, key, difference, passed):
    agreement = import_part("agreement")
    result = {
        "values": np.full((3, 2), 0.5),
        "prefix_values": np.full((2, 2), 0.5),
        "cold_seconds": 2,
        "warm_seconds": 1,
    }
    results = dict.fromkeys(agreement.ROLES, result) | {role: result | {key: result[key] + difference}}
    assert agreement.compare_results(results, tolerance=1e-3)["passed"] is passed
