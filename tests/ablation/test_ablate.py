import tracemalloc
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.ablation.intervals import paired_intervals
from jaxkelly.backtest import refits
from tests.support import TREES, random_prices

PRICES = random_prices()
FEATURES = jk.features.standard(PRICES)
SCHEDULE = {"start": 300, "every": 4, "refit_every": 15}
BAGGED = replace(TREES, subsample=0.7)


@pytest.fixture(scope="module")
def both():
    """An ablation, and the same points as an ordinary study for each seed."""
    ablation = jk.ablate(BAGGED, PRICES, {"gamma": [1, 3, 9], "seed": [0, 1]}, reference={"gamma": 3}, **SCHEDULE)
    strategies = {str(gamma): replace(BAGGED, loss=jk.CRRA(gamma)) for gamma in (1, 3, 9)}
    strategies["1/N"] = jk.EqualWeight()
    return ablation, [jk.walk_forward(strategies, PRICES, seed=seed, **SCHEDULE) for seed in (0, 1)]


def test_each_row_is_the_ordinary_study_of_its_point(both):
    ablation, studies = both
    table = ablation.table.query("pooled_over == ''").set_index(["gamma", "seed", "cost_bps"])
    assert len(table) == 12
    for (gamma, seed, cost), row in table.iterrows():
        summary = studies[seed].summary(cost).loc[str(gamma)]
        assert_array_equal(row[summary.index], summary)
        assert row["is_reference"] == ((gamma, seed) == (3, 0))
    row, expected = table.loc[9, 0, 10], studies[0].compare("9", "3", cost_bps=10)
    assert_allclose(list(row[["difference", "low", "high"]]), [expected.difference, expected.low, expected.high])
    assert_allclose(ablation.equal_weight.loc[10], studies[0].summary(10).loc["1/N"])


def test_seeds_are_pooled_decision_by_decision_and_the_reference_is_no_comparison(both):
    ablation, studies = both
    growth = sum(study.log_growth(10) for study in studies) / 2
    expected = jk.compare_many(growth[["1", "9"]].sub(growth["3"], axis=0))
    pooled = ablation.table.query("pooled_over == 'seed' and cost_bps == 10")
    assert pooled["seed"].isna().all()
    assert pooled["difference"].iloc[1] == 0
    columns = ["difference", "low", "high", "p_corrected"]
    assert_allclose(pooled[columns].iloc[[0, 2]], expected[columns])

    blocks = ablation.sensitivity().query("gamma == 9")
    assert list(blocks["block"]) == [1, 3, 6]
    assert blocks["low"].iloc[-1] == pytest.approx(jk.block_bootstrap(growth["9"] - growth["3"], block=6).low)
    assert pooled["p_worst_block"].iloc[2] == blocks["p_corrected"].max()


def test_any_axis_can_be_pooled_against_any_reference_afterwards(both):
    ablation, studies = both
    table = ablation.compare(reference="equal-weight", pool="gamma", cost_bps=0)
    assert_allclose(table["difference"], [study.compare(["1", "3", "9"], "1/N").difference for study in studies])
    assert len(ablation.compare(reference="equal-weight", pool=["gamma", "seed"])) == 1


def test_corrected_intervals_hold_together_where_single_ones_do_not():
    rng, is_reference = np.random.default_rng(0), np.zeros(12, bool)
    tables = [paired_intervals(rng.normal(size=(12, 27)), is_reference, 0.9).table for _ in range(20)]
    assert sum(((table["low"] > 0) | (table["high"] < 0)).any() for table in tables) >= 12
    assert sum(((table["low_corrected"] > 0) | (table["high_corrected"] < 0)).any() for table in tables) <= 5


def test_a_real_difference_is_found_and_a_ruined_point_hides_nothing():
    differences = np.random.default_rng(0).normal([[0], [2], [0]], 1, (3, 27))
    differences[2, 5] = -np.inf
    table = paired_intervals(differences, np.zeros(3, bool), 0.95).table
    assert list(table["distinguishable"]) == [False, True, False]
    assert 0 < table["low_corrected"][1] < 2 < table["high_corrected"][1]
    assert table["difference"][2] == -np.inf


def test_feature_sets_schedules_and_losses_are_axes_and_a_loss_goes_in_before_its_gamma():
    sets = {"standard": "standard", "reversed": FEATURES.iloc[::-1].set_axis(FEATURES.index)}
    grid = {"gamma": [7], "loss": [jk.CRRA()], "features": sets, "window": [None, 100]}
    growth = jk.ablate(TREES, PRICES, grid, **SCHEDULE).log_growth(0)
    expected = jk.walk_forward(
        {"it": replace(TREES, loss=jk.CRRA(7))}, PRICES, sets["reversed"], window=100, **SCHEDULE
    )
    assert_array_equal(growth.iloc[:, 3], expected.log_growth()["it"])
    assert growth.columns[3] == "gamma=7, loss=CRRA(gamma=3.0), features=reversed, window=100"
    assert len(growth.T.drop_duplicates()) == 4


def test_strategies_are_an_axis_and_may_be_online_rules_on_arrays():
    strategies, prices = {"trees": TREES, "ons": jk.ONS()}, PRICES.to_numpy()
    table = jk.ablate(strategies, prices, {}, cost_bps=5, **SCHEDULE).table
    assert list(table["strategy"]) == ["trees", "ons"]
    assert_allclose(table["log_growth"], jk.walk_forward(strategies, prices, **SCHEDULE).summary(5)["log_growth"])


def test_64_points_over_gamma_and_lambda_compile_nothing_that_one_point_does_not():
    events = []

    def note(event, *_, **__):
        events.append(event.rpartition("/")[2])

    def n_compilations(gammas, penalties):
        events.clear()
        grid = {"gamma": gammas, "reg_lambda": penalties}
        ablation = jk.ablate(replace(TREES, n_rounds=3, max_bin=5), PRICES, grid, start=300, refit_every=6)
        assert len(ablation.log_growth().T.drop_duplicates()) == len(gammas) * len(penalties)
        return events.count("backend_compile_duration")

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        assert n_compilations([1], [1]) > 0
        assert n_compilations(range(1, 9), np.geomspace(0.01, 10, 8)) == 0
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


def test_memory_does_not_grow_with_refits_or_points(monkeypatch):
    monkeypatch.setattr(refits, "_MOST_REFITS", 30)
    monkeypatch.setattr("jaxkelly.engine.executors.count_threads", lambda: 1)

    def peak(n_points, refit_every):
        tracemalloc.start()
        schedule = SCHEDULE | {"refit_every": refit_every}
        jk.ablate(TREES, PRICES, {"reg_lambda": range(1, 1 + n_points)}, FEATURES, **schedule)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1, 15)
    # One copy of the features for each of the 116 further fits would be 116 times this.
    # Uncollected garbage adds to some runs, and a copy would add to all.
    assert min(peak(12, 3) for _ in range(4)) - peak(2, 15) < 3 * FEATURES.to_numpy().nbytes


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"seed": range(10**12), "gamma": [1, 2]}, {}, "limit of 10,000 points"),
        ({"gama": [1]}, {}, "no setting 'gama'"),
        ({"gamma": 3}, {}, "must be a list"),
        ({"gamma": []}, {}, "one or more"),
        ({"gamma": [1, 1.0]}, {}, "twice"),
        ({"gamma": [1, -1]}, {}, "gamma=-1: CRRA: gamma must be"),
        ({"gamma": [1], "loss.gamma": [2]}, {}, "would undo"),
        ({"gamma": [1], "loss": [jk.ArgmaxCrossEntropy()]}, {}, "no setting 'gamma'"),
        ({"seed": [0, -1]}, {}, "seed must be"),
        ({"every": [5, 21]}, {}, "same trades"),
        ({"window": [300, 10]}, {}, "window=10 needs a window"),
        ({"features": [FEATURES]}, {}, "name them"),
        ({"features": {"short": FEATURES[:50]}}, {}, "misaligned"),
        ({"gamma": [1, 2]}, {"reference": {"gamma": 3}}, "gamma has no value 3"),
        ({"gamma": [1, 2]}, {"pool": "seed"}, "no axis 'seed'"),
        ({"gamma": [1, 2]}, {"pool": "gamma"}, "one row is left"),
        ({"gamma": [1, 2]}, {"cost_bps": [-1]}, "cost_bps"),
        ({"gamma": [1, 2]}, {"start": 417}, "two decisions"),
    ],
)
def test_a_bad_grid_is_refused_before_any_fit(grid, options, message, monkeypatch):
    monkeypatch.delattr(refits, "run_jobs")
    with pytest.raises(jk.InputError, match=message):
        jk.ablate(TREES, PRICES, grid, **SCHEDULE | options)


def test_fits_without_a_split_give_one_warning_for_the_whole_grid():
    with pytest.warns(jk.FitWarning, match="in 4 fits.*'min_split_gain=100', 'min_split_gain=200'") as caught:
        jk.ablate(TREES, PRICES, {"min_split_gain": [0, 100, 200]}, **SCHEDULE)
    assert [warning.category for warning in caught].count(jk.FitWarning) == 1


def test_the_plot_shows_the_tables_differences(both):
    ablation, _ = both
    [axes] = ablation.plot().axes
    dots = pd.DataFrame(np.concatenate([layer.get_offsets() for layer in axes.collections[2:]])).sort_values(1)
    assert_allclose(dots[0], 100 * ablation.compare()["difference"])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["gamma=1", "gamma=3", "gamma=9"]


def test_a_large_grid_is_drawn_as_a_map():
    ablation = jk.ablate(jk.ONS(), PRICES, {"delta": np.linspace(0.1, 1, 8), "beta": [0.5, 1, 2, 4]}, **SCHEDULE)
    expected = ablation.compare().pivot(index="delta", columns="beta", values="difference")
    assert_allclose(ablation.plot().axes[0].images[0].get_array(), 100 * expected)


def test_features_may_be_named_and_a_context_that_a_table_would_hide_is_refused():
    run = partial(
        jk.ablate, jk.EqualWeight(), PRICES, {"seed": [0, 1]}, context=FEATURES.iloc[:, 0].rename("x"), start=300
    )
    assert len(run(["x:level"]).compare()) == 2
    with pytest.raises(jk.InputError, match="no feature 'y:level'"):
        run(["y:level"])
    with pytest.raises(jk.InputError, match="which a table replaces"):
        run(FEATURES)
