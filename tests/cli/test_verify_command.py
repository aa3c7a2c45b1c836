import json
import sys

import pytest
from typer.testing import CliRunner

from jaxkelly.cli import app

MODULE = """
import jaxkelly as jk

class Wrong(jk.LogGrowth):
    def gradient(self, logits, returns):
        return 1.01 * super().gradient(logits, returns)

class NeedsSettings(jk.Loss):
    aversion: float
    def __call__(self, logits, returns):
        return -self.aversion * jk.allocate(logits) @ returns

instance = NeedsSettings(2.0)
"""


@pytest.fixture(autouse=True)
def own_module(tmp_path, monkeypatch):
    (tmp_path / "own_losses.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def verify(arguments=""):
    return CliRunner().invoke(app, ["verify", *arguments.split()], catch_exceptions=False)


def test_the_built_ins_and_every_leaf_solver_pass():
    result = verify("--json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["passed"], len(printed["results"])) == (0, True, 6)
    assert {check["status"] for each in printed["results"] for check in each["checks"]} == {"ok"}


def test_a_wrong_loss_exits_with_one_and_shows_its_row():
    result = verify("--loss own_losses:Wrong --n-assets 3")
    assert result.exit_code == 1
    assert "returns = [" in result.stdout
    assert result.stdout.endswith("FAILED: Wrong()\n")


def test_an_instance_without_closed_forms_passes_and_says_so():
    result = verify("--loss own_losses.py:instance --n-assets 3")
    assert result.exit_code == 0
    assert "no closed form" in result.stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Wrong", "module:Name"),
        ("absent:Wrong", "No module named 'absent'"),
        ("own_losses:Absent", "no attribute 'Absent'"),
        ("own_losses:NeedsSettings", "aversion"),
        ("own_losses:jk", "jk.Loss"),
    ],
)
def test_a_loss_that_cannot_be_loaded_exits_with_two(name, message):
    result = verify(f"--loss {name}")
    assert result.exit_code == 2
    assert message in result.stderr
