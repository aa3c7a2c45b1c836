"""The files of a study's output folder."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from jaxkelly import __version__
from jaxkelly.backtest.load import STUDY_FILE
from jaxkelly.core.batching import current_device
from jaxkelly.report.findings import Findings
from jaxkelly.report.markup import to_latex, to_markdown
from jaxkelly.report.page import render_page
from jaxkelly.report.spreadsheet import csv_text
from jaxkelly.storage.atomic import File, replacing_in
from jaxkelly.storage.run_record import RUN_FILE, check_run_directory, write_run_record

FILES = (
    "summary.csv",
    "comparisons.csv",
    "weights.csv",
    "wealth.csv",
    RUN_FILE,
    "report.html",
    "tables.md",
    "tables.tex",
    STUDY_FILE,
)


def write_folder(
    folder: Path, findings: Findings, run: Mapping[str, Any], notes: Sequence[str], input_paths: Iterable[File] = ()
) -> None:
    """Write a study's files through a staging directory, so that a failure leaves earlier results intact.

    `report.html` is made to be shared, so it shows only the last component of each of `input_paths`.
    """
    study, sections = findings.study, findings.sections()
    page_notes, page_run = _strip_directories([list(notes), run], sorted(map(str, input_paths), key=len, reverse=True))
    texts = {
        "summary.csv": csv_text(findings.summary()),
        "comparisons.csv": csv_text(findings.comparisons()),
        "weights.csv": csv_text(_stacked(study.weights, "strategy")),
        "wealth.csv": csv_text(_stacked({cost: study.wealth(cost) for cost in findings.costs}, "cost_bps")),
        "report.html": render_page(findings, page_notes, page_run),
        "tables.md": to_markdown(sections),
        "tables.tex": to_latex(sections),
    }
    check_run_directory(folder, "study", FILES)  # A file may have appeared during the fits.
    with replacing_in(folder) as staging_directory:
        study.save(staging_directory / STUDY_FILE)
        for name, text in texts.items():
            (staging_directory / name).write_text(text, encoding="utf-8")
        write_run_record(staging_directory, "study", run)


def environment() -> dict[str, Any]:
    """The versions and the device that a run used."""
    libraries = {name: version(name) for name in ("jax", "jaxlib", "equinox", "optax", "numpy", "pandas")}
    device = current_device()
    return {
        "versions": {"jaxkelly": __version__, "python": platform.python_version(), **libraries},
        "device": {"platform": device.platform, "kind": device.device_kind},
    }


def _strip_directories(value: Any, paths: Sequence[str]) -> Any:
    """Replace each of `paths` by its last component in every string of a nested `value`."""
    if isinstance(value, Mapping):
        return {key: _strip_directories(item, paths) for key, item in value.items()}
    if isinstance(value, list):
        return [_strip_directories(item, paths) for item in value]
    if isinstance(value, str):
        for path in map(Path, paths):
            if len(path.parts) > 1:
                value = value.replace(str(path.expanduser()), path.name).replace(str(path), path.name)
    return value


def _stacked(tables: Mapping[Any, pd.DataFrame], key: str) -> pd.DataFrame:
    return pd.concat(tables, names=[key, "date"]).swaplevel().reset_index(allow_duplicates=True)
