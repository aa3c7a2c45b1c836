import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxkelly as jk
from tests.support import LEARNERS, random_prices

PRICES = random_prices()
CONTEXT = pd.DataFrame({"rate": np.sin(np.arange(90.0))}, pd.date_range("2014-12-27", periods=90, freq="7D"))


def test_the_standard_features_pass_with_context_and_as_arrays():
    assert jk.check_causality(jk.features.standard, PRICES, context=CONTEXT).passed
    assert jk.check_causality(jk.features.standard, PRICES.to_numpy()).passed


@pytest.mark.parametrize(
    ("leaky", "row"),
    [
        (lambda price: price.shift(-1), 0),
        (lambda price: (price - price.mean()) / price.std(), 0),
        (lambda price: price / price.max(), 0),
        (lambda price: price - price.min(), 0),
        (lambda price: price.rank(), 0),
        (lambda price: price.shift(-5) > price, 0),
        (lambda price: price.rolling(21, center=True).mean(), 10),
        (lambda price: price.rolling(50).mean().bfill(), 0),
        (lambda price: price.groupby(price.index.to_period("M")).transform("last"), 0),
        (lambda price: price.where(np.arange(420) < 233, price.shift(-1)), 233),
    ],
    ids=["lead", "scaler", "max", "min", "rank", "sign", "centred", "backfill", "month end", "late"],
)
def test_the_first_leaking_cell_is_named(leaky, row):
    result = jk.check_causality(lambda prices: prices.assign(suspect=leaky(prices["B"])), PRICES)
    assert not result
    assert [(leak.column, leak.date) for leak in result.leaks] == [("suspect", PRICES.index[row])]
    assert f"'suspect' at {PRICES.index[row].date()}" in str(result)


def test_context_joined_from_the_future_is_caught():
    def build(prices, context):
        return context.reindex(prices.index, method="bfill")

    assert jk.check_causality(build, PRICES, context=CONTEXT).leaks[0].column == "rate"


def test_rows_may_be_dropped_and_columns_may_not_be_picked_by_their_future():
    assert jk.check_causality(lambda prices: prices.pct_change(5).dropna(), PRICES).passed
    assert not jk.check_causality(lambda prices: prices[[prices.iloc[-1].idxmax()]], PRICES).passed


@pytest.mark.parametrize("strategy", [LEARNERS["kellyboost"], jk.ONS()], ids=["learner", "rule"])
def test_honest_strategies_pass(strategy):
    assert jk.check_causality(strategy, PRICES, start=300).passed


def test_a_learner_on_a_leaking_feature_has_both_named():
    def features(prices):
        return jk.features.standard(prices).assign(**{"A:momentum_21": prices["A"].shift(-20) / prices["A"]})

    column, decision = jk.check_causality(LEARNERS["kellyboost"], PRICES, features=features, start=300).leaks
    assert (column.column, decision.kind, decision.date) == ("A:momentum_21", "decision", PRICES.index[300])


def test_a_rule_tuned_on_all_the_data_is_caught():
    class Fixed(jk.OnlineRule):
        target: np.ndarray

        def init(self, n_assets):
            return jnp.asarray(self.target)

        def weights(self, state):
            return state

        def update(self, state, returns):
            return state

    result = jk.check_causality(lambda prices: Fixed(np.eye(3)[prices.iloc[-1].argmax()]), PRICES, start=100)
    assert str(result).startswith(f"The decision at {PRICES.index[100].date()} saw the future")


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (PRICES, {}, "function"),
        (jk.ONS, {}, "instance"),
        (jk.ONS(), {"features": PRICES}, "function"),
        (lambda prices: prices * np.random.default_rng().random(), {}, "Two runs"),
        (lambda prices: prices.tail(1), {}, "nothing to check"),
        (lambda prices: prices, {"start": 5}, "start applies to learners"),
        (lambda prices: prices.to_numpy()[1:], {}, "misaligned"),
    ],
)
def test_what_cannot_be_checked_is_refused(subject, options, message):
    with pytest.raises(jk.InputError, match=message):
        jk.check_causality(subject, PRICES, **options)


@pytest.mark.parametrize("fill", ["bfill", "interpolate"])
@pytest.mark.parametrize("is_absent", [False, True], ids=["NaN", "no row"])
def test_a_holiday_filled_from_the_future_is_caught_at_the_first_one(fill, is_absent):
    context = pd.DataFrame({"rate": np.sin(np.arange(420))}, PRICES.index)
    context.iloc[[37, 201]] = np.nan

    def build(prices, context):
        return getattr(context.reindex(prices.index), fill)()

    result = jk.check_causality(build, PRICES, context=context.dropna() if is_absent else context)
    assert result.leaks[0].date == PRICES.index[37]
