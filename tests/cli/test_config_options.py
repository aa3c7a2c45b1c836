"""Which settings of a configuration file reach a command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxkelly as jk
from tests.support import random_prices

PRICES = random_prices()
STUDY = "study --config study.toml --strategies equal-weight --start 2016-01-04 --out out"


def read_run_record():
    return json.loads(Path("out/run.json").read_text())


def test_reading_options_do_not_carry_over_to_a_replacement_file(cli):
    (100 * PRICES.pct_change()[1:]).to_csv("returns.csv")
    nav = pd.DataFrame({name: 1.0004 ** np.arange(len(PRICES)) for name in "XY"}, PRICES.index)
    nav.to_csv("nav.csv")
    Path("study.toml").write_text('[data]\nprices = "returns.csv"\npercent_returns = true\ncolumn = ["A", "B"]')
    summary = cli.run_json(f"{STUDY} nav.csv")["summary"][0]
    assert summary["annual_return"] == pytest.approx(1.0004**252 - 1, rel=0.05)
    assert read_run_record()["reading"] == {}
    for arguments in ("", "./returns.csv"):
        cli.run(f"{STUDY} {arguments}")
        assert read_run_record()["reading"] == {"percent_returns": True, "column": ["A", "B"]}


def test_options_without_files_describe_the_files_on_the_command_line(cli):
    PRICES.pct_change()[1:].to_csv("returns.csv")
    Path("study.toml").write_text("data.returns = true")
    cli.run(f"{STUDY} returns.csv")


def test_each_configured_file_keeps_its_options_when_another_is_replaced(cli):
    for name, table in {"prices": PRICES, "context": PRICES[["A"]]}.items():
        duplicated = pd.concat([table, 1.01 * table[-1:]])
        duplicated.to_csv(f"{name}.csv")
        duplicated.to_csv(f"other_{name}.csv")
    PRICES.to_csv("clean.csv")
    pd.Series(2.0, PRICES.index, name="rate").to_csv("yield.csv")
    Path("study.toml").write_text(
        '[data]\nprices = "prices.csv"\ncontext = "context.csv"\nduplicates = "last"\ncash_yield = "yield.csv"'
    )
    assert "other_prices.csv" in cli.get_error(f"{STUDY} other_prices.csv")
    assert "other_context.csv" in cli.get_error(f"{STUDY} --context other_context.csv")
    assert "4 assets" in cli.run(f"{STUDY} clean.csv").stdout
    assert "Give --duplicates" in cli.get_error("search clean.csv --config study.toml --start 2016-06-01")


@pytest.mark.parametrize(("setting", "option"), [("settle_after = 30", ""), ("", "--settle-after 30")])
def test_a_search_scores_labels_under_settle_after(cli, setting, option):
    prices = pd.DataFrame(100.0, PRICES.index, ["A", "B"])
    prices.iloc[200:215, 0], prices.iloc[215, 0], prices.iloc[216:, 0] = np.nan, 80.0, 60.0
    prices.to_csv("prices.csv")
    Path("base.toml").write_text(
        'strategies.mine.settings = { type = "Fractional", learner = { type = "EqualWeight" } }\n'
        f"[walk_forward]\n{setting}"
    )
    options = f"--start {PRICES.index[400].date()} --trials 1 --max-features 0 --pool standard --out study.toml"
    cli.run(f"search prices.csv --config base.toml {options} {option}")
    config = jk.StudyConfig.load("study.toml")
    # Of 380 labels of 20 rows, A loses 20% in that of row 195, 40% in those of rows 196 to 199 and 25% in row 215's.
    expected = np.log1p(-np.array([0.2, 0.4, 0.4, 0.4, 0.4, 0.25]) / 2).sum() / 380
    assert config.selections["mine"].baseline == pytest.approx(expected)
    assert config.walk_forward["settle_after"] == 30
