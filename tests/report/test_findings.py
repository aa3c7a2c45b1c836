import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from jaxkelly.report.findings import Findings
from jaxkelly.report.verdict import sentences
from tests.support import random_prices

PRICES = random_prices()


def run(strategies, prices=PRICES, start=100):
    return jk.walk_forward(strategies, prices, start=start, every=10)


def fixed(*weights):
    return PRICES * 0 + list(weights)


@pytest.mark.parametrize(
    ("strategies", "baseline"),
    [
        ({"a": fixed(1, 0, 0), "naive": jk.EqualWeight()}, "naive"),
        ({"a": fixed(1, 0, 0), 0: fixed(1 / 3, 1 / 3, 1 / 3)}, 0),
        ({"a": fixed(1, 0, 0), ("b", 2): jk.EqualWeight(), ("b", 3): fixed(0, 1, 0)}, ("b", 2)),
        ({"a": fixed(1, 0, 0), "equal-weight": fixed(0, 1, 0)}, "1/N"),
        ({"a": fixed(1, 0, 0), "1/N": fixed(0, 1, 0)}, "1/N (added)"),
    ],
)
def test_one_over_n_is_known_by_what_it_holds(strategies, baseline):
    study = run(strategies)
    findings = Findings(study, [0, 10])
    assert findings.baseline == baseline
    assert list(study.weights) == list(strategies)
    expected = run({"a": fixed(1, 0, 0), "b": jk.EqualWeight()}).compare("a", "b", 10)
    for table in (findings.against.net, study.compare_all(cost_bps=10)):
        assert_allclose(table.loc["a", ["low", "high"]].astype(float), [expected.low, expected.high])


def test_the_added_one_over_n_follows_listings_and_halts():
    prices = PRICES.copy()
    prices.iloc[:150, 2] = prices.iloc[198:203, 0] = prices.iloc[300:, 1] = np.nan
    added = run({"a": fixed(1, 0, 0)}, prices).with_baseline()
    assert_allclose(added.wealth(10)["1/N"], run({"it": jk.EqualWeight()}, prices).wealth(10)["it"], rtol=1e-12)


def test_the_verdict_names_clear_winners_and_losers():
    prices = PRICES.assign(A=PRICES["A"] * 1.01 ** np.arange(420))
    strategies = {"up": fixed(1, 0, 0), "down": fixed(0, 1, 0), "b": jk.EqualWeight(), "same": fixed(*[1 / 3] * 3)}
    first, second = Findings(run(strategies, prices), [10, 0]).verdict()
    assert first == "At 10 bp, up is distinguishably better than 1/N, and down is worse."
    assert "The best, up," in second
    assert "corrected for 3 comparisons" in second


def test_the_luckiest_of_many_is_not_called_a_winner():
    rng = np.random.default_rng(0)
    study = run({i: pd.DataFrame(rng.dirichlet([1] * 3, 420), PRICES.index, PRICES.columns) for i in range(60)})
    findings = Findings(study, 0)
    assert (findings.against.net["low"] > 0).any()
    assert findings.verdict()[0] == "At 0 bp, no strategy is distinguishable from 1/N."
    assert study.block_sensitivity(strategies=[3], blocks=[2, 4])["block"].tolist() == [2, 4]


def test_a_verdict_that_depends_on_the_cost_says_so():
    flipping = pd.DataFrame(np.eye(3)[np.arange(420) // 10 % 3], PRICES.index, PRICES.columns)
    first, second = Findings(run({"a": flipping}), [0, 500]).verdict()
    assert first == "At 500 bp, no strategy is distinguishably better than 1/N, and a is worse."
    assert "At 0 bp, a is not distinguishable from 1/N." in second


def test_twins_are_paired_by_their_settings():
    strategies = {"a": jk.ConstantKelly(), "b": jk.ConstantKelly(jk.ArgmaxCrossEntropy()), "c": jk.EqualWeight()}
    study = jk.walk_forward(strategies, PRICES, PRICES, start=100, every=10, refit_every=99)
    table = Findings(study, 0).comparisons().set_index("comparison")
    assert list(table.index) == ["a - b", "a - c", "b - c"]
    assert_allclose(table.loc["a - b", "difference"], study.compare("a", "b").difference)


def test_deployed_growth_is_in_the_units_of_the_selection_score():
    prices = PRICES.assign(A=1.001 ** np.arange(420))
    findings = Findings(run({"a": fixed(1, 0, 0)}, prices), 10, 0, {"a": SimpleNamespace(score=0.05, n_trials=1200)})
    [row] = findings.record()["selection"]
    assert_allclose([row["deployed"], row["gap"]], [20 * np.log(1.001), 20 * np.log(1.001) - 0.05])
    assert findings.sections()[-1].rows[1][:5] == ["a", "1,200", "5.00", "2.00", "-3.00"]
    assert "best of 1,200 trials" in findings.verdict()[-1]


def test_ruin_is_said_and_the_rest_are_still_compared():
    prices = PRICES.assign(A=PRICES["A"].where(np.arange(420) < 205, 0))
    record = Findings(run({"a": fixed(1, 0, 0), "b": fixed(0, 1, 0)}, prices), 0).record()
    assert "ruin aside" in record["verdict"][0]
    assert "a lost all its wealth." in record["verdict"]
    assert [row["comparison"] for row in record["comparisons"]] == ["b - 1/N"]
    assert json.loads(json.dumps(record, allow_nan=False))["summary"][1]["log_growth"] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cost_bps": []}, "empty"),
        ({"cost_bps": [0, -1]}, "cost_bps"),
        ({"selections": {"z": None}}, "no strategy 'z'"),
        ({"selections": {"trees": 0.1}}, "score of 'trees'"),
    ],
)
def test_bad_options_are_refused(study, options, cause):
    with pytest.raises(jk.InputError, match=cause):
        study.to_markdown(**options)


def test_the_verdict_says_when_a_table_of_weights_ends_early():
    prices = random_prices()
    table = prices.iloc[:340] * 0 + 1 / 3
    with pytest.warns(UserWarning, match="table"):
        study = jk.walk_forward({"table": table, "1/N": jk.EqualWeight()}, prices, start=300)
    [note] = study.notes
    assert note in sentences(Findings(study, [0.0], 0))
