"""The date on which `allocate` decides."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxkelly as jk
from tests.support import random_prices

PRICES = random_prices(700, 4)
DATES = PRICES.index.strftime("%Y-%m-%d")
ALLOCATE = "allocate --strategy equal-weight"


def write_downloads(missing_row_counts, prices=PRICES):
    """Write one file for each asset, without that many of its last rows, and the same prices as one joined file."""
    Path("downloads").mkdir()
    columns = [prices[asset][: len(prices) - count] for asset, count in zip(prices, missing_row_counts, strict=True)]
    for column in columns:
        column.rename("Close").to_csv(f"downloads/{column.name}.csv")
    pd.concat(columns, axis=1, sort=True).to_csv("joined.csv")


@pytest.mark.parametrize(
    ("missing_row_counts", "path"),
    [
        *(((count, count, count, 0), path) for count in (1, 10, 40, 400) for path in ("downloads", "joined.csv")),
        ((10, 10, 0, 0), "joined.csv"),
        ((100, 100, 0, 0), "downloads"),
        ((40, 25, 10, 0), "downloads"),
        ((3, 0, 0, 0), "downloads"),
        ((10, 0, 0, 0), "downloads"),
    ],
)
def test_weights_are_for_the_last_common_date(cli, missing_row_counts, path):
    write_downloads(missing_row_counts)
    result = cli.run_json(f"{ALLOCATE} {path}")
    assert result["date"] == DATES[-1 - max(missing_row_counts)]
    assert result["weights"] == pytest.approx(dict.fromkeys("ABCD", 1 / 4))
    assert f"end at {DATES[-1]}" in result["notes"][0]


def test_a_cash_yield_does_not_count_as_a_current_download(cli):
    write_downloads((10, 0), PRICES[["A", "B"]])
    pd.Series(5.0, PRICES.index, name="rate").to_csv("yield.csv")
    assert cli.run_json(f"{ALLOCATE} joined.csv --cash-yield yield.csv")["date"] == DATES[-11]


@pytest.mark.parametrize(
    ("missing_row_counts", "path"),
    [((20, 0, 0, 0), "joined.csv"), ((100, 0, 0, 0), "downloads"), ((400, 400, 0, 0), "joined.csv")],
)
def test_a_delisting_does_not_move_the_date(cli, missing_row_counts, path):
    write_downloads(missing_row_counts)
    result = cli.run_json(f"{ALLOCATE} {path}")
    assert (result["date"], result["weights"]["A"]) == (DATES[-1], 0)


def test_a_bankruptcy_does_not_move_the_date(cli):
    prices = PRICES[["A", "B"]].copy()
    prices.iloc[-21, 0] = 0
    write_downloads((20, 0), prices)
    assert cli.run_json(f"{ALLOCATE} downloads")["date"] == DATES[-1]


def test_a_recent_delisting_among_many_files_does_not_move_the_date(cli):
    write_downloads([20, *[0] * 19], pd.DataFrame(np.ones((700, 20)), PRICES.index).add_prefix("T"))
    assert cli.run_json(f"{ALLOCATE} downloads")["date"] == DATES[-1]


def test_files_that_may_be_stale_or_delisted_need_a_date(cli):
    write_downloads((400, 400, 0, 0))
    assert f"give --date {DATES[-1]}" in cli.get_error(f"{ALLOCATE} downloads")
    assert cli.run_json(f"{ALLOCATE} downloads --date {DATES[-1]}")["weights"]["D"] == 0.5


def test_a_searched_strategy_cannot_decide_within_its_development_segment(cli):
    PRICES.to_csv("prices.csv")
    PRICES[:400].to_csv("old.csv")
    selection = f"{{ score = 0, n_trials = 1, development_end = {DATES[400]} }}"
    Path("study.toml").write_text(f'strategies.mine = {{ settings = "equal-weight", selection = {selection} }}')
    for arguments in (f"prices.csv --date {DATES[399]}", "old.csv"):
        assert f"chosen on data up to {DATES[400]}" in cli.get_error(f"allocate --config study.toml {arguments}")
    cli.run(f"allocate --config study.toml prices.csv --date {DATES[400]}")
    cli.run(f"{ALLOCATE} --config study.toml old.csv")


@pytest.mark.parametrize("horizon", [5, 20, 60])
def test_a_model_cannot_decide_before_its_last_label_ended(cli, horizon):
    PRICES.to_csv("prices.csv")
    PRICES[:300].to_csv("old.csv")
    cli.run(f"allocate prices.csv --strategy constant-kelly --horizon {horizon} --date {DATES[400]} --save model.jk")
    for row in (100, 380, 399):
        error = cli.get_error(f"allocate prices.csv --model model.jk --date {DATES[row]}")
        assert f"trained on data up to {DATES[400]}" in error
    assert "trained on data up to" in cli.get_error("allocate old.csv --model model.jk")
    cli.run(f"allocate prices.csv --model model.jk --date {DATES[400]}")


def test_a_model_without_a_recorded_end_is_assumed_to_have_the_default_horizon(cli):
    PRICES.to_csv("prices.csv")
    replace(jk.fit_latest(jk.ConstantKelly(), PRICES[:401]), data_end=None).save("model.jk")
    assert f"up to {DATES[400]}" in cli.get_error(f"allocate prices.csv --model model.jk --date {DATES[399]}")
    cli.run(f"allocate prices.csv --model model.jk --date {DATES[400]}")


def test_a_stale_context_is_refused(cli):
    PRICES.to_csv("prices.csv")
    PRICES[["A"]][:200].to_csv("context.csv")
    assert "context.csv" in cli.get_error(f"{ALLOCATE} prices.csv --context context.csv")
    cli.run(f"{ALLOCATE} prices.csv --context context.csv --date {DATES[199]}")
