"""Hindsight, resuming, grids, mixing and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from typer.testing import CliRunner

import jaxkelly as jk
from jaxkelly.cli import app
from tests.support import dated, random_prices, softmax

RETURNS = np.random.default_rng(0).normal(0, 0.05, (100, 4))
PRICES = random_prices(51, 4)


@pytest.mark.parametrize("kind", ["plain", "duplicates", "huge gain", "worthless", "wide"])
def test_the_best_constant_portfolio_is_feasible_and_its_gap_is_true(kind):
    returns = np.random.default_rng(1).normal(0, 0.3, (100, 90)).clip(-0.9) if kind == "wide" else RETURNS.copy()
    if kind == "duplicates":
        returns[:, 2:] = returns[:, :2]
    returns[50, 0] = {"huge gain": 1e12, "worthless": -1}.get(kind, returns[50, 0])
    best = jk.best_constant(returns)
    growth = (1 + returns) @ best.weights
    assert best.weights.min() >= 0
    assert_allclose([best.weights.sum(), np.log(growth).sum()], [1, best.log_wealth])
    assert 0 <= best.gap < 1e-8
    assert 100 * np.log(((1 + returns) / growth[:, None]).mean(axis=0).max()) <= best.gap + 1e-11


def test_the_best_constant_bet_on_a_race_is_the_share_of_wins():
    returns = 3 * np.repeat(np.eye(4), [90, 9, 1, 0], axis=0) - 1
    assert_allclose(jk.best_constant(returns).weights, [0.9, 0.09, 0.01, 0], atol=1e-12)
    with pytest.raises(jk.InputError, match="no best asset"):
        jk.best_asset(returns)


@pytest.mark.parametrize("benchmark", [jk.best_constant, jk.best_asset])
def test_hindsight_cannot_pose_as_a_strategy(benchmark):
    found = benchmark(PRICES.pct_change().iloc[1:])
    for attempt in (
        lambda: jk.run_online(found, RETURNS),
        lambda: jk.Mixture([found]),
        lambda: jk.walk_forward({"it": found}, PRICES, start=5),
        lambda: jk.walk_forward({"it": found.weights}, PRICES, start=5),
    ):
        with pytest.raises(jk.InputError, match="must be"):
            attempt()


def kelly(returns):
    return jk.fit(jk.ConstantKelly(), np.zeros(len(returns)), returns).predict(np.zeros((1, 1)))[0]


@pytest.mark.parametrize("n_labels", [0, 3])
def test_constant_kelly_waits_for_an_asset_to_have_a_history(n_labels):
    returns = RETURNS.copy()
    returns[:, 3] = [np.nan] * (100 - n_labels) + [0.5] * n_labels
    weights = kelly(returns)
    assert weights[3] == 0
    assert_allclose(weights, jk.best_constant(np.column_stack([RETURNS[:, :3], np.full(100, -0.9)])).weights, atol=1e-6)


@pytest.mark.parametrize("edge", [0.0, 0.3], ids=["ordinary", "a star that delists"])
def test_constant_kelly_with_gaps_minimises_the_loss_of_what_it_can_hold(edge):
    returns = 4 * (RETURNS - RETURNS.mean(axis=0)) + [0, 0.005, 0, edge]
    returns[60:, 3] = np.nan

    def loss(weights):
        held = weights * ~np.isnan(returns)
        return -np.log1p(np.nansum(held * returns, axis=1) / held.sum(axis=1)).mean()

    peer = minimize(lambda logits: loss(softmax(logits)), np.zeros(4), tol=1e-10)
    assert loss(kelly(returns)) == pytest.approx(peer.fun, abs=1e-7)


@pytest.mark.parametrize(
    "rule", [jk.ONS(), jk.Mixture([jk.BuyAndHold([0.1, 0.2, 0.3, 0.4]), jk.Universal(n_samples=8)])]
)
def test_sixty_rows_and_then_forty_from_a_file_equal_a_hundred(rule, tmp_path):
    returns = dated(RETURNS, "ABCD")
    if isinstance(rule, jk.ONS):  # a halt across the cut, and a listing just after it
        returns.iloc[58:62, 0] = returns.iloc[:60, 1] = np.nan
    jk.run_online(rule, returns[:60]).save(tmp_path / "run.jk")
    whole, resumed = jk.run_online(rule, returns), jk.load(tmp_path / "run.jk").resume(returns[60:][list("DCBA")])
    pd.testing.assert_frame_equal(resumed.weights, whole.weights, check_freq=False, rtol=0, atol=1e-14)
    assert_allclose(resumed.log_wealth, whole.log_wealth)
    with pytest.raises(jk.InputError, match="already played"):
        resumed.resume(returns[60:])


def test_the_empty_first_row_of_pct_change_keeps_the_bound_and_one_row_resumes():
    returns = dated(RETURNS, "ABCD")
    returns.iloc[0] = np.nan
    run = jk.run_online(jk.EG(), returns[:-1]).resume(returns.iloc[-1])
    assert run.weights.index.equals(returns.index)
    assert_allclose(run.regret_bound()[1:], jk.EG().regret_bound(1 + RETURNS[1:]))


def test_arrays_resume_too():
    resumed = jk.run_online(jk.ONS(), RETURNS[:50]).resume(RETURNS[50:])
    assert_array_equal(resumed.weights, jk.run_online(jk.ONS(), RETURNS).weights)


def test_a_grid_equals_a_loop_and_outlives_a_ruin():
    rules, markets = [jk.ONS(), jk.ONS(1.0), jk.ONS(eta=0.5)], RETURNS.reshape(2, 50, 4).copy()
    markets[1, :, 0] = [-0.5] * 49 + [-1]
    grid = jk.run_online_grid(rules, markets)
    assert list(grid.ruins) == [(0, 1)]
    assert grid.log_wealth.loc[0, 1] == -np.inf
    assert len(grid.runs) == 5
    for (rule, market), run in grid.runs.items():
        assert_allclose(run.weights, jk.run_online(rules[rule], markets[market]).weights, atol=1e-12)


def test_mixing_tables_of_weights_earns_their_mean_wealth():
    rules = {"eg": jk.EG(0.5), "pamr": jk.PAMR()}
    study = jk.walk_forward(rules, PRICES, start=0, every=1)
    mixed = jk.walk_forward({"mix": jk.mix(study.weights, PRICES)}, PRICES, start=0, every=1)
    assert_allclose(mixed.wealth()["mix"], study.wealth().mean(axis=1))
    assert_allclose(
        np.log(study.wealth()["pamr"].iloc[-1]), jk.run_online(jk.PAMR(), PRICES.pct_change()[1:]).log_wealth
    )


def command(*arguments):
    return CliRunner().invoke(app, ["online", *map(str, arguments)])


def test_the_command_reports_what_the_library_gives(tmp_path):
    PRICES.to_csv(tmp_path / "prices.csv")
    arguments = tmp_path / "prices.csv", "--rules", "eg:eta=0.5,buy-and-hold"
    results = json.loads(command(*arguments, "--json", "--plot", tmp_path / "plot.svg").stdout)
    held = (PRICES.iloc[-1] / PRICES.iloc[0]).agg(["mean", "max"])
    assert_allclose(results["rules"]["buy-and-hold"]["net_log_wealth"], np.log(held["mean"] * 0.999))
    assert_allclose(results["hindsight"]["best-asset"]["log_wealth"], np.log(held["max"]))
    assert results["rules"]["eg:eta=0.5"]["settings"]["eta"] == 0.5
    assert (tmp_path / "plot.svg").stat().st_size
    assert f"{held['mean']:.4f}" in command(*arguments).stdout


def test_the_command_buys_nothing_at_a_price_of_zero(tmp_path):
    PRICES.assign(A=PRICES["A"].where(np.arange(51) < 1, 0)).to_csv(tmp_path / "prices.csv")
    results = json.loads(command(tmp_path / "prices.csv", "--rules", "pamr", "--json").stdout)
    assert results["rules"]["pamr"]["next_weights"]["A"] == 0


@pytest.mark.parametrize(
    ("rules", "message"),
    [("best-asset", "hindsight"), ("nope", "Unknown rule"), ("eg:speed=1", "no setting"), ("eg:eta=x", "eta must be")],
)
def test_the_command_names_a_bad_rule(rules, message):
    result = command("prices.csv", "--rules", rules)
    assert result.exit_code == 2
    assert message in result.stderr
