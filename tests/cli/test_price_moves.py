"""Commands refuse unconfirmed price moves by a factor of 5 or more, and name smaller likely splits."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxkelly as jk
from tests.support import random_prices

PRICES = random_prices()
SPLIT_DATE = "2016-03-01"
CONFIG = 'strategies.mine.settings = { type = "Fractional", learner = { type = "EqualWeight" } }\n'
STUDY = "study prices.csv --strategies equal-weight --start 2016-01-04"
SEARCH = "search prices.csv --config base.toml --start 2016-06-01 --trials 1 --max-features 0 --pool standard"
ALLOCATE = "allocate prices.csv --strategy equal-weight"
COMMANDS = [STUDY, SEARCH, ALLOCATE, "ablate grid.toml prices.csv", "online prices.csv --rules equal-weight"]


@pytest.fixture(autouse=True)
def config_files(cli):
    Path("base.toml").write_text(CONFIG)
    Path("grid.toml").write_text(CONFIG + "walk_forward.start = 300\ngrid.fraction = [0, 1]")


def write_split(factor):
    """Write prices in which A moves by exactly `factor` on `SPLIT_DATE`."""
    row = PRICES.index.get_loc(SPLIT_DATE)
    prices = PRICES.copy()
    prices.iloc[row:, 0] *= factor * PRICES.iloc[row - 1, 0] / PRICES.iloc[row, 0]
    prices.to_csv("prices.csv")
    return prices


@pytest.mark.parametrize("command_line", COMMANDS)
def test_a_large_move_is_refused_until_it_is_confirmed(cli, command_line):
    write_split(10)
    assert f"--confirm-move A:{SPLIT_DATE}" in cli.get_error(command_line)
    assert SPLIT_DATE in cli.get_error(f"{command_line} --confirm-move B:{SPLIT_DATE} --confirm-move A:2016-03-02")
    assert "split" not in cli.run(f"{command_line} --confirm-move A:{SPLIT_DATE}").stdout


@pytest.mark.parametrize("command_line", COMMANDS)
def test_a_smaller_likely_split_is_named(cli, command_line):
    write_split(1 / 2)
    assert f"at {SPLIT_DATE}, which may be an unadjusted 2-for-1 split" in cli.run(command_line).stdout


def test_the_verdict_and_the_report_name_a_likely_split(cli):
    write_split(1 / 4)
    assert "4-for-1 split" in cli.run_json(f"{STUDY} --out out")["verdict"][-1]
    assert "4-for-1 split" in Path("out/report.html").read_text()


@pytest.mark.parametrize("factor", [5, 1 / 5])
def test_the_threshold_is_inclusive(cli, factor):
    write_split(factor)
    assert "factor of 5" in cli.get_error(ALLOCATE)
    write_split(factor**0.999)
    cli.run(ALLOCATE)


def test_each_move_of_a_pence_tick_needs_confirmation(cli):
    shutil.copy(Path(__file__).parent / "cases/pence_tick.csv", "prices.csv")
    command_line = "online prices.csv --rules equal-weight"
    assert "'AAA' goes from 500 to 5 at 2021-03-03" in cli.get_error(command_line)
    assert "from 5 to 500 at 2021-03-04" in cli.get_error(f"{command_line} --confirm-move AAA:2021-03-03")
    log_wealth = cli.run_json(f"{command_line} --confirm-move all")["rules"]["equal-weight"]["log_wealth"]
    assert log_wealth == pytest.approx(np.log((1 + 0.01) / 2 * (1 + 100) / 2))
    assert "--confirm-move AAA:2021-03-04" in cli.run("inspect prices.csv").stdout


def test_a_move_across_a_missing_price_is_refused(cli):
    prices = write_split(100)
    prices.loc[SPLIT_DATE, "A"] = np.nan
    prices.to_csv("prices.csv")
    assert "A:2016-03-02" in cli.get_error(ALLOCATE)


def test_a_move_in_an_undated_file_is_confirmed_by_row(cli):
    Path("prices.csv").write_text("A,B\n10,20\n11,21\n110,22\n111,23\n")
    assert "--confirm-move A:2" in cli.get_error("online prices.csv --rules equal-weight")
    cli.run("online prices.csv --rules equal-weight --confirm-move A:2")


@pytest.mark.filterwarnings("default::jaxkelly.data.read.ReadWarning")
def test_moves_are_measured_before_resampling(cli):
    prices = PRICES.copy()
    prices.loc["2016-03-09", "A"] /= 100
    prices.to_csv("prices.csv")
    pd.Series(1.0, pd.date_range("2015-01-01", "2016-08-01", freq="BME"), name="FUND").to_csv("fund.csv")
    assert "A:2016-03-09" in cli.get_error(f"{ALLOCATE} fund.csv")


def test_returns_a_fall_to_zero_and_python_tables_are_taken_as_given(cli):
    write_split(0)
    cli.run(STUDY)
    prices = write_split(1 / 10)
    jk.walk_forward({"equal": jk.EqualWeight()}, prices, start=300)
    (100 * prices.pct_change()[1:]).to_csv("prices.csv")
    assert "split" not in cli.run(f"{STUDY} --percent-returns").stdout
    assert cli.run_json("inspect prices.csv --percent-returns")["likely_splits"] == []


def test_crsp_returns_are_taken_as_given_and_give_no_share_price(cli):
    rows = ["1,2021-03-01,50,0", "1,2021-03-02,5,-0.9", "2,2021-03-01,20,0", "2,2021-03-02,20,0"]
    Path("prices.csv").write_text("\n".join(["PERMNO,date,PRC,RET", *rows]))
    result = cli.run_json("online prices.csv --rules equal-weight")
    assert (result["rules"]["equal-weight"]["log_wealth"], result["notes"]) == (pytest.approx(np.log(0.55)), [])
    Path("holdings.csv").write_text("asset,shares\n1,10")
    assert "holds returns" in cli.get_error(f"{ALLOCATE} --holdings holdings.csv")


def test_a_confirmation_is_saved_by_search_and_applies_only_to_its_file(cli):
    write_split(10)
    cli.run(f"{SEARCH} --confirm-move A:{SPLIT_DATE} --out study.toml")
    cli.run("allocate --config study.toml")
    shutil.copy("prices.csv", "other.csv")
    assert "factor of 5" in cli.get_error("allocate other.csv --config study.toml")
