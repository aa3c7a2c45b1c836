"""The package as a whole: its import, its experiments, and the examples in its docs."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import jaxkelly as jk
from tests.support import random_prices

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd=ROOT):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, check=False, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_importing_and_running_change_no_jax_setting_and_need_no_other_booster():
    script = """
import sys, jax, numpy, equinox, optax, chex
before = dict(jax.config.values)
import jaxkelly as jk
print(round(jk.run_online(jk.ONS(), numpy.full((5000, 2), 0.02)).log_wealth, 9))
print(all(jax.config.values[name] == value for name, value in before.items()))
print({"xgboost", "lightgbm"} & set(sys.modules))
"""
    assert python("-c", script).split() == ["99.013136481", "True", "set()"]


def test_the_benchmark_runs_and_both_sides_reach_the_same_loss():
    printed = python("experiments/benchmark", "walk_forward, 8 fits")
    assert re.search(r"500 x 3 x 8 \| [\d.]+ m?s \| [\d.]+x \| [\d.]+x \|", printed)


def test_the_reference_lists_every_public_name():
    assert set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text().partition("|")[2])) == set(jk.__all__)


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def test_the_help_loads_no_heavy_library():
    script = "import sys; from jaxkelly.cli import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    assert not {"jax", "numpy", "pandas"} & set(python("-c", script).split())


def examples(path):
    if path.suffix == ".ipynb":
        cells = json.loads(path.read_text())["cells"]
        return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    return re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL)


PAGES = [
    path for path in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")] if examples(path)
]


@pytest.mark.parametrize("path", sorted(PAGES), ids=lambda path: path.name)
def test_the_examples_run_and_print(path, tmp_path):
    assert python("-c", "import matplotlib; matplotlib.use('agg')\n" + "\n".join(examples(path)), cwd=tmp_path)


def test_the_curvature_experiment_writes_its_table_and_plot(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")  # Its many tiny fits are all compilation.
    random_prices(300, 8).to_csv(tmp_path / "prices.csv")
    options = ["--start", "2015-11-01", "--rounds", "3", "--members", "1", "--spacing", "100", "--out", tmp_path]
    printed = python("experiments/curvature.py", tmp_path / "prices.csv", *options)
    assert re.search(r"off-diagonal mass, first round +0\.500 +0\.50\n", printed)
    assert pd.read_csv(tmp_path / "ablation.csv")["growth"].nunique() == 7
    assert (tmp_path / "curvature.png").stat().st_size
