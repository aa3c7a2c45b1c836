"""Lazy imports, checked in fresh processes, and the declared dependencies."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
FORMAT_1 = ROOT / "tests/storage/format_1"
# `_subclasses` is evaluated twice: before and after every public name is resolved.
PRINT_MISSING_SETTINGS = """
from jaxkelly.core.settings import Settings, _subclasses
defined_classes = set(_subclasses(Settings))
from jaxkelly import *
print(set(_subclasses(Settings)) - defined_classes)
"""


def run_script(script, *arguments, cwd=ROOT):
    command = [sys.executable, "-c", script, *arguments]
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False, timeout=300)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.splitlines()


def test_importing_the_package_loads_no_submodule():
    script = "import sys, jaxkelly; print([name for name in sys.modules if name.startswith(('jax', 'numpy'))])"
    assert run_script(script) == ["['jaxkelly']"]


def test_star_imports_resolve_every_public_name():
    script = """
import types, jaxkelly as jk
from jaxkelly import *
from jaxkelly.betting import *
names = [*jk.__all__, *jk.betting.__all__]
print([name for name in names if isinstance(globals()[name], types.LazyImportType)])
print(set(jk.__all__) - set(dir(jk)), betting.__name__, curvature.__name__)
"""
    assert run_script(script) == ["[]", "set() jaxkelly.betting jaxkelly.core.curvature"]


def test_closed_form_bets_do_not_import_jax():
    script = "import sys, jaxkelly as jk; jk.betting.kelly_fraction(0.6); print('jax' in sys.modules)"
    assert run_script(script) == ["False"]


def test_loading_format_1_files_defines_every_builtin_settings_class():
    script = "import sys, jaxkelly as jk\nfor path in sys.argv[1:]: jk.load(path)"
    assert run_script(script + PRINT_MISSING_SETTINGS, *sorted(FORMAT_1.glob("*.jk"))) == ["set()"]


def test_reading_a_config_defines_every_builtin_settings_class(tmp_path):
    (tmp_path / "study.toml").write_text(
        '[strategies.rule]\nsettings = {type = "PAMR"}\n'
        '[strategies.learner]\nsettings = {type = "SparseLinear", loss = {type = "CRRA"}}\n'
    )
    script = "import sys, jaxkelly as jk\njk.StudyConfig.load(sys.argv[1])"
    assert run_script(script + PRINT_MISSING_SETTINGS, tmp_path / "study.toml") == ["set()"]


def test_worker_threads_import_no_jaxkelly_module():
    """`core.batching` calls `jax.make_user_context` at import, which must not overlap other JAX calls."""
    script = """
import sys, threading, numpy as np, jaxkelly as jk
worker_imports = []

class ImportRecorder:
    def find_spec(self, name, *_):
        if name.startswith("jaxkelly") and threading.current_thread() is not threading.main_thread():
            worker_imports.append(name)

class CustomLoss(jk.Loss):
    def __call__(self, logits, returns):
        return -jk.allocate(logits) @ returns

sys.meta_path.insert(0, ImportRecorder())
prices = np.exp(np.random.default_rng(0).normal(0, 0.01, (300, 3)).cumsum(axis=0))
strategies = {"linear": jk.SparseLinear(loss=CustomLoss()), "equal": jk.EqualWeight(), "eg": jk.EG()}
jk.walk_forward(strategies, prices, prices, start=250, progress=False)
jk.run_online_grid({"eg": jk.EG(), "pamr": jk.PAMR()}, prices[1:] / prices[:-1] - 1)
print(worker_imports)
"""
    assert run_script(script) == ["[]"]


@pytest.mark.parametrize("module", ["jaxkelly", "jaxkelly.cli.study"])
def test_eager_imports_have_no_cycle_and_skip_libraries_that_gpu_images_lack(module):
    """The GPU check runs on interpreters that ignore `__lazy_modules__`."""
    script = f"""
import sys
sys.set_lazy_imports_filter(lambda importer, *_: not importer.startswith("jaxkelly"))
sys.modules |= dict.fromkeys("dask distributed openpyxl optuna python_calamine tomli_w xgboost yfinance".split())
import {module}
print("jaxkelly.report.page" in sys.modules)
"""
    assert run_script(script) == ["True"]


def test_every_entry_of_lazy_modules_matches_an_import():
    for path in (ROOT / "jaxkelly").rglob("*.py"):
        statements = ast.parse(path.read_text("utf-8")).body
        imported = {node.module for node in statements if isinstance(node, ast.ImportFrom)}
        imported |= {alias.name for node in statements if isinstance(node, ast.Import) for alias in node.names}
        for node in statements:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__lazy_modules__":
                assert set(ast.literal_eval(node.value)) <= imported, path


def test_no_requirement_overwrites_an_installed_xgboost():
    """pip treats xgboost-cpu and xgboost as unrelated distributions, although both own the same files."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *(line for lines in extras.values() for line in lines)]
    assert {Requirement(line).name for line in requirements if line.startswith("xgboost")} == {"xgboost"}
    assert [Requirement(line).name for line in extras["xgboost"]] == ["xgboost"]
