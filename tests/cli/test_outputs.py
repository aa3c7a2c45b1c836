"""A command replaces only its own earlier output."""

import json
from pathlib import Path

import pandas as pd
import pytest

import jaxkelly as jk
from jaxkelly.cli import study as study_module
from jaxkelly.report.files import FILES
from tests.support import random_prices

STUDY = "study prices.csv --strategies equal-weight --start 2016-01-04"
ABLATE = "ablate grid.toml prices.csv"
SEARCH = "search prices.csv --config base.toml --start 2016-06-01 --trials 1 --max-features 0 --pool standard"
ALLOCATE = "allocate prices.csv --strategy equal-weight"
BASE_CONFIG = 'strategies.mine.settings = { type = "Fractional", learner = { type = "EqualWeight" } }\n'


@pytest.fixture(autouse=True)
def input_files(cli):
    random_prices().to_csv("prices.csv")
    Path("base.toml").write_text(BASE_CONFIG)
    Path("grid.toml").write_text(BASE_CONFIG + "walk_forward.start = 300\ngrid.fraction = [0, 1]")


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused_without_writes(cli, command_line, message):
    expected = read_tree()
    assert message in cli.get_error(command_line)
    assert read_tree() == expected


@pytest.mark.parametrize(("command", "name"), [*((STUDY, name) for name in FILES), (ABLATE, "growth.csv")])
def test_a_users_file_in_the_output_directory_is_refused_before_any_fit(cli, monkeypatch, command, name):
    monkeypatch.setattr(study_module, "walk_forward", None)
    monkeypatch.setattr("jaxkelly.ablation.ablate", None)
    Path("out").mkdir()
    Path("out", name).write_text('{"versions": {}}')
    assert_refused_without_writes(cli, f"{command} --out out", f"{name} exists, and was not written by")


@pytest.mark.parametrize(("command", "other_command"), [(STUDY, ABLATE), (ABLATE, STUDY)])
def test_a_directory_is_replaced_only_by_the_same_command(cli, command, other_command):
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    cli.run(f"{command} --out out")
    cli.run(f"{command} --out out")
    assert Path("out/notes.txt").read_text() == "mine"
    assert_refused_without_writes(cli, f"{other_command} --out out", f"output of jaxkelly {command.split()[0]}")

    record = json.loads(Path("out/run.json").read_text())
    del record["command"], record["outputs"]  # The format of 0.3.0.
    Path("out/run.json").write_text(json.dumps(record))
    assert_refused_without_writes(cli, f"{other_command} --out out", f"output of jaxkelly {command.split()[0]}")
    cli.run(f"{command} --out out")


def test_an_edited_result_is_not_replaced(cli):
    cli.run(f"{STUDY} --out out")
    Path("out/tables.tex").write_text("my caption")
    assert_refused_without_writes(cli, f"{STUDY} --out out", "tables.tex was modified")


def test_a_file_created_during_the_fits_is_not_replaced(cli, monkeypatch):
    def create_file_and_fit(*arguments, **options):
        Path("out/weights.csv").write_text("mine")
        return jk.walk_forward(*arguments, **options)

    monkeypatch.setattr(study_module, "walk_forward", create_file_and_fit)
    assert "weights.csv exists" in cli.get_error(f"{STUDY} --out out")
    assert Path("out/weights.csv").read_text() == "mine"


def test_search_replaces_only_its_unmodified_file(cli):
    Path("mine.toml").write_text(BASE_CONFIG)
    assert_refused_without_writes(cli, f"{SEARCH} --out mine.toml", "mine.toml exists")
    cli.run(f"{SEARCH} --out study.toml")
    cli.run(f"{SEARCH} --out study.toml")
    Path("study.toml").write_text(Path("study.toml").read_text().replace("seed = 0", "seed = 1"))
    assert_refused_without_writes(cli, f"{SEARCH} --out study.toml", "study.toml exists")


def test_allocate_replaces_only_a_model(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("mine.csv").write_text("a,b\n1,2\n")
    cli.run(f"{STUDY} --out out")
    for path in ("mine.csv", "~/mine.csv", "out/study.jk", "out"):
        assert_refused_without_writes(cli, f"{ALLOCATE} --save {path}", "is not a saved model")
    Path("model.jk").touch()
    cli.run(f"{ALLOCATE} --save model.jk")
    cli.run(f"{ALLOCATE} --save model.jk")


@pytest.mark.parametrize("extension", ["png", "pdf", "svg"])
def test_a_plot_replaces_only_a_plot_from_the_same_command(cli, extension):
    Path(f"mine.{extension}").write_text("mine")
    assert_refused_without_writes(cli, f"bet single 0.6 --plot mine.{extension}", "is not a figure from jaxkelly bet")
    cli.run(f"bet single 0.6 --plot plot.{extension}")
    cli.run(f"bet single 0.7 --plot plot.{extension}")
    assert_refused_without_writes(cli, f"online prices.csv --plot plot.{extension}", "from jaxkelly online")


@pytest.mark.parametrize(
    "command_line", [f"{STUDY} --out out", f"{ABLATE} --out out", f"{SEARCH} --out s.toml", f"{ALLOCATE} --save m.jk"]
)
def test_a_concurrent_run_with_the_same_output_is_refused(cli, monkeypatch, command_line):
    read_market, errors = study_module.Market.read, []

    def start_second_run(*arguments):
        monkeypatch.setattr(study_module.Market, "read", read_market)
        errors.append(cli.get_error(command_line))
        return read_market(*arguments)

    monkeypatch.setattr(study_module.Market, "read", start_second_run)
    cli.run(command_line)
    assert "locked by another run" in errors[0]
    assert not list(Path().rglob("*.lock"))


def test_the_report_names_input_files_without_their_directories(cli, tmp_path):
    directory = tmp_path / "private, client"
    directory.mkdir()
    prices = random_prices()
    prices.to_csv(directory / "funds.csv")
    prices[["A"]].to_csv(directory / "macro.csv")
    pd.Series(2.0, prices.index, name="rate").to_csv(directory / "yield.csv")
    options = f"--context '{directory}/macro.csv' --cash-yield '{directory}/yield.csv:rate' --strategies equal-weight"
    cli.run(f"study '{directory}/funds.csv' {options} --start 2016-01-04 --out out")
    page = Path("out/report.html").read_text()
    assert "private" not in page
    assert tmp_path.name not in page
    assert all(f"<dd>{name}</dd>" in page for name in ("funds.csv", "macro.csv", "yield.csv:rate"))
