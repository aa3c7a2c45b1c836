"""Measuring a side of a cell under the interpreter of the peer environment."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from timing import Side, Timing, measure_in_process, pin_cores

# Not `resolve()`: a virtual environment's interpreter is a symbolic link to the base interpreter.
PEER_PYTHON = Path(
    os.environ.get("JAXKELLY_PEER_PYTHON") or Path(__file__).parents[2] / ".venv-peers/bin/python"
).absolute()
ISOLATED_PEERS = "universal-portfolios", "CVXPY", "cvxpylayers"
"""The peers in peer-requirements.txt. Each name is a distribution and a group of cells."""


def measure_isolated(side: Side, data: Any, one_core: bool, compiles: bool) -> Timing:
    """Run `timing.measure`'s measurement under `PEER_PYTHON`. A DataFrame in `data` is passed as a NumPy array."""
    arrays = data.to_numpy() if hasattr(data, "to_numpy") else data
    with pin_cores(one_core):
        return Timing(*_call_isolated("measure", side, arrays, compiles))


def get_isolated_versions() -> list[str]:
    """Return "name version" for each peer that is installed in the peer environment."""
    return _call_isolated("versions", ISOLATED_PEERS) if PEER_PYTHON.exists() else []


def get_versions(names: tuple[str, ...]) -> list[str]:
    """Return "name version" for each of `names` that is installed in the running interpreter."""
    versions = []
    for name in names:
        with suppress(PackageNotFoundError):
            versions.append(f"{name} {version(name)}")
    return versions


def _call_isolated(function_name: str, *arguments: Any) -> Any:
    """Run this file under `PEER_PYTHON`. The result passes through a file, because peers write to stdout."""
    with tempfile.TemporaryDirectory() as directory:
        result_path = Path(directory, "result.json")
        subprocess.run([PEER_PYTHON, __file__, function_name, result_path], input=pickle.dumps(arguments), check=True)
        return json.loads(result_path.read_text())


if __name__ == "__main__":
    function = {"measure": measure_in_process, "versions": get_versions}[sys.argv[1]]
    Path(sys.argv[2]).write_text(json.dumps(function(*pickle.load(sys.stdin.buffer))))
