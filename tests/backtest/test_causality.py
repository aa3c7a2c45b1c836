"""Altering the future leaves earlier decisions bit-identical."""

import numpy as np
import pandas as pd
import pytest

import jaxkelly as jk
from tests.support import LEARNERS, random_prices

STRATEGIES = {**LEARNERS, "ons": jk.ONS()}
LAST_SHARED_ROW = 342  # a decision and a refit


def changed_decisions(strategy, build_features):
    def decide(prices):
        return jk.walk_forward({"it": strategy}, prices, build_features(prices), start=300).weights["it"]

    prices, shocks = random_prices(), np.random.default_rng(1).uniform(2, 5, (420, 3)) ** np.array([1, -1, -1])
    shocks[: LAST_SHARED_ROW + 1] = 1
    before = decide(prices)
    is_changed = ((before != decide(prices * shocks)) | (before != decide(prices / shocks))).any(axis=1)
    return prices.index.get_indexer(before.index[is_changed])


def leaking(prices):
    features = jk.features.standard(prices)
    features.iloc[:, :3] = (prices.shift(-20) / prices - 1).to_numpy()
    return features


@pytest.mark.parametrize("name", STRATEGIES)
def test_no_strategy_sees_the_future(name):
    changed = changed_decisions(STRATEGIES[name], jk.features.standard)
    assert (changed > LAST_SHARED_ROW).all()
    assert changed.size or name == "equal-weight"


@pytest.mark.parametrize("name", ["kellyboost", "tree-argmax", "mlp", "mlp-argmax", "two-stage"])
def test_the_same_check_catches_a_leaking_feature(name):
    assert changed_decisions(STRATEGIES[name], leaking).min() <= LAST_SHARED_ROW


def test_appending_data_changes_no_decision_and_no_wealth():
    prices = random_prices(700)
    short, long = (jk.walk_forward(STRATEGIES, table, start=300, refit_every=4) for table in (prices[:410], prices))
    for name, weights in short.weights.items():
        pd.testing.assert_frame_equal(weights, long.weights[name][: len(weights)], check_exact=True)
    pd.testing.assert_frame_equal(short.wealth(10), long.wealth(10)[:110], check_exact=True)
