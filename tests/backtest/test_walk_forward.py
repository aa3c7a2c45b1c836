import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.learners.constant import ConstantPolicy
from tests.support import LEARNERS, dated, random_prices

PRICES = random_prices()
EQUAL = {"1/N": jk.EqualWeight()}


class Spy(jk.Learner):
    """Reports in its weights the first and last row that it was given, and the horizon."""

    horizon: int = 0
    precision = "float64"

    def for_horizon(self, horizon):
        return Spy(horizon)

    def fit(self, features, returns, row_weight, key):
        seen = jnp.array([features.min(), features.max(), self.horizon]) / 1000
        return ConstantPolicy(jnp.append(seen, 1 - seen.sum()))


class Untrainable(jk.Learner):
    def fit(self, features, returns, row_weight, key):
        pytest.fail("Training began before the input was refused.")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [(0, 80, 20), (0, 101, 20), (0, 122, 20)]),
        ({"horizon": 1}, [(0, 99, 1), (0, 120, 1), (0, 141, 1)]),
        ({"window": 60}, [(21, 80, 20), (42, 101, 20), (63, 122, 20)]),
        ({"refit_every": 2}, [(0, 80, 20), (0, 80, 20), (0, 122, 20)]),
    ],
)
def test_the_purge_follows_from_the_horizon(settings, expected):
    study = jk.walk_forward({"spy": Spy()}, random_prices(150, 4), np.arange(150), start=100, **settings)
    assert_allclose(1000 * study.weights["spy"].iloc[:, :3], expected)


def test_a_learner_that_needs_no_history_still_gets_the_standard_features():
    widths = []

    class Rule(jk.EqualWeight):
        def fit(self, features, *arguments):
            widths.append(features.shape[1])
            return super().fit(features, *arguments)

    jk.walk_forward({"it": Rule()}, PRICES, start=300)
    assert set(widths) == {3 * 9}


def test_labels_are_returns_over_the_horizon():
    study = jk.walk_forward({"it": jk.ConstantKelly()}, PRICES, start=300, horizon=7)
    labels = (PRICES.shift(-7) / PRICES - 1).iloc[:294]
    assert_allclose(study.weights["it"].iloc[0], jk.fit(jk.ConstantKelly(), labels, labels).predict(labels).iloc[0])


def test_decisions_start_on_the_first_row_from_the_start_date():
    weights = jk.walk_forward(EQUAL, PRICES, start="2016-06-04").weights["1/N"]
    assert weights.index.strftime("%F").tolist() == ["2016-06-06", "2016-07-05", "2016-08-03"]


@pytest.mark.parametrize(
    "index",
    [
        PRICES.index.tz_localize("Asia/Tokyo"),
        PRICES.index.strftime("%F"),
        PRICES.index.date,
        PRICES.index.to_period("D"),
    ],
    ids=["zone", "text", "date", "period"],
)
def test_any_kind_of_date_index_gives_the_same_study(index):
    ours, expected = (jk.walk_forward(EQUAL, table, start="2016-01-04") for table in (PRICES.set_axis(index), PRICES))
    pd.testing.assert_frame_equal(ours.summary(), expected.summary())


def test_numpy_in_gives_numpy_out():
    strategies = {"trees": LEARNERS["kellyboost"], "ons": jk.ONS()}
    arrays, frames = (jk.walk_forward(strategies, table, start=300) for table in (PRICES.to_numpy(), PRICES))
    assert isinstance(arrays.wealth(), np.ndarray)
    assert_array_equal(arrays.weights["trees"], frames.weights["trees"], strict=True)
    assert_allclose(frames.importances["trees"].sum(), 1)


def test_an_online_rule_sees_the_returns_between_decisions():
    study = jk.walk_forward({"ons": jk.ONS()}, PRICES, start=104, every=5)
    run = jk.run_online(jk.ONS(), PRICES.iloc[104::5].pct_change().iloc[1:])
    assert_allclose(np.log(study.wealth()["ons"].iloc[-1]), run.log_wealth, rtol=1e-11)


def test_a_table_of_weights_is_matched_by_name_and_as_of_the_past():
    table = pd.DataFrame({"C": [1, 0], "B": [0, 0.25], "A": [0, 0.75]}, PRICES.index[[10, 322]])
    weights = jk.walk_forward({"mine": table}, PRICES, start=300).weights["mine"]
    assert weights.iloc[:3].to_numpy().tolist() == [[0, 0, 1], [0, 0, 1], [0.75, 0.25, 0]]


def test_a_price_may_fall_to_zero_and_is_not_bought_again():
    prices = PRICES.copy()
    prices.iloc[310:, 1] = 0
    study = jk.walk_forward({**LEARNERS, "ons": jk.ONS()}, prices, start=300)
    assert not any(weights["B"].iloc[1:].any() for weights in study.weights.values())
    expected = (prices.iloc[321] / prices.iloc[300]).mean()
    assert_allclose(study.wealth()["equal-weight"].iloc[21], expected)


def test_the_progress_bar_counts_refits_on_stderr(capsys):
    jk.walk_forward(EQUAL, PRICES, start=300, progress=True)
    printed = capsys.readouterr()
    assert "6/6" in printed.err
    assert not printed.out


def with_cell(value, row=50):
    prices = PRICES.copy()
    prices.iloc[row, 1] = value
    return prices


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prices": with_cell(-1)}, "'B' at 2015-03-12 .*negative"),
        ({"prices": with_cell(np.inf)}, "'B' at 2015-03-12 .*finite"),
        ({"prices": with_cell(0)}, "'B' at 2015-03-13 .*back from zero"),
        ({"prices": PRICES.iloc[::-1]}, "not sorted"),
        ({"prices": PRICES.iloc[[0, 1, 1, *range(2, 420)]]}, "duplicate date 2015-01-02"),
        ({"prices": PRICES.reset_index()}, "'date' .*index"),
        ({"prices": PRICES.set_axis(list("ABA"), axis=1)}, "'A' appears twice"),
        ({"prices": PRICES.assign(D="x")}, "'D' at 2015-01-01 is 'x'"),
        ({"prices": PRICES.iloc[:0]}, "empty"),
        ({"start": 30}, "Too little history.*has 11"),
        ({"start": None}, "Too little history.*default start"),
        ({"start": "2030-01-01"}, "nothing to evaluate"),
        ({"start": "01/02/2016"}, "YYYY-MM-DD"),
        ({"start": 2016}, "a year or a row"),
        ({"window": 5}, "window of 50"),
        ({"features": PRICES.iloc[5:]}, "misaligned.*2015-01-01"),
        ({"features": PRICES.shift(freq="B")}, "misaligned"),
        ({"features": np.ones((419, 2))}, "misaligned.*420 rows, not 419"),
        ({"features": with_cell(np.inf)}, "features: column 'B' at 2015-03-12"),
        ({"horizon": 0}, "horizon"),
        ({"every": 1.5}, "every"),
        ({"refit_every": 0}, "refit_every"),
        ({"delay": -1}, "delay"),
        ({"seed": -1}, "seed"),
        ({"cash": "BILLS"}, "BILLS"),
        ({"extra": jk.MLP}, "instance"),
        ({"extra": "mlp"}, "not a str"),
        ({"extra": PRICES}, "sum to 1"),
        ({"extra": (PRICES * 0 + 1 / 3).iloc[350:]}, "on or before the first decision"),
        ({"extra": dated([[0.5, 0.5]], "AZ")}, "no prices for 'Z'"),
    ],
)
def test_bad_input_is_refused_before_any_training(changes, message):
    arguments = {"prices": PRICES, "start": 300, "extra": jk.ONS()} | changes
    with pytest.raises(jk.InputError, match=message):
        jk.walk_forward({"first": Untrainable(), "extra": arguments.pop("extra")}, **arguments)
