"""The cells of the command line. Each call starts the program, and only the first finds no compilations cached."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from boosters import Trees, xgboost_walk
from market import Market
from peer_environment import PEER_PYTHON
from tables import saved
from timing import Cell, Work

import jaxkelly as jk

REFIT_EVERY = 6
PEER_ONS = (
    "import sys, pandas; from universal import algos; "
    "algos.ONS().run(pandas.read_csv(sys.argv[1], index_col=0), log_progress=False).total_wealth"
)


def program(arguments: str, path: Path | None, start: tuple[str, ...] = (sys.executable, "-m", "jaxkelly")) -> Work:
    """Every call has a folder of its own, so that no study resumes another."""
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["XDG_CACHE_HOME"] = environment["HOME"] = tempfile.mkdtemp()
    command = [*start, *arguments.split(), *([str(path)] if path else [])]
    call = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
    return Work(lambda: call(cwd=tempfile.mkdtemp()), is_command=True)


def study_inputs() -> tuple[Path, Market, str]:
    """A file, what the command makes of it, and the first decision's date."""
    path = saved("wide CSV", 5200, 8)
    prices = jk.read_prices(path)
    market = Market(prices.to_numpy(), np.ascontiguousarray(jk.features.standard(prices)))
    return path, market, str(prices.index[market.refits(REFIT_EVERY)[0]].date())


def study(inputs: tuple[Path, Market, str]) -> Work:
    path, _, start = inputs
    return program(f"study --strategies kellyboost --start {start} --refit-every {REFIT_EVERY}", path)


def xgboost_study(inputs: tuple[Path, Market, str]) -> Work:
    return xgboost_walk(Trees(), 4, REFIT_EVERY, inputs[1])


STUDY = Cell("jaxkelly study, 96 fits, 5,200 x 72 x 8", study_inputs, study, xgboost_study)
ONLINE = Cell(
    "jaxkelly online, ONS, 5,000 x 30",
    partial(saved, "wide CSV", 5000, 30),
    partial(program, "online --rules ons"),
    partial(program, "", start=(str(PEER_PYTHON), "-c", PEER_ONS)),
)
ALONE = [
    Cell(f"jaxkelly {arguments}", type(None), partial(program, arguments))
    for arguments in ("--help", "bet single 0.6", "allocate", "verify", "study")
]
