import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from tests.support import random_prices

PRICES = random_prices()
CONTEXT = pd.DataFrame({"yield": np.sin(np.arange(600) / 9)}, pd.date_range("2014-12-25", periods=600))


def test_the_last_row_equals_plain_numpy():
    price, level = PRICES["B"].to_numpy(), CONTEXT["yield"].reindex(PRICES.index).to_numpy()
    expected = {
        "B:momentum_63": price[-1] / price[-64] - 1,
        "B:volatility_21": np.std(price[-21:] / price[-22:-1], ddof=1),
        "B:average_50_over_200": price[-50:].mean() / price[-200:].mean() - 1,
        "B:drawdown_252": price[-1] / price[-252:].max() - 1,
        "B:zscore_63": (price[-1] - price[-63:].mean()) / price[-63:].std(ddof=1),
        "yield:level": level[-1],
        "yield:change_21": level[-1] - level[-22],
        "yield:change_volatility_63": np.diff(level[-64:]).std(ddof=1),
        "yield:percentile_252": np.mean(level[-252:] <= level[-1]),
    }
    features = jk.features.standard(PRICES, CONTEXT)
    assert features.shape == (420, 3 * 9 + 7)
    assert_allclose(features.iloc[-1][list(expected)], list(expected.values()), rtol=1e-9)


@pytest.mark.parametrize("n_rows", [1, 100, 300])
def test_a_row_does_not_depend_on_later_rows(n_rows):
    past = jk.features.standard(PRICES[:n_rows], CONTEXT[: PRICES.index[n_rows - 1]])
    pd.testing.assert_frame_equal(past, jk.features.standard(PRICES, CONTEXT)[:n_rows], check_exact=True)


def test_context_on_another_calendar_is_joined_as_of_the_past():
    context = pd.DataFrame({"rate": [0, np.nan, -1]}, pd.to_datetime(["2015-01-03", "2015-01-06", "2015-01-07"]))
    assert_allclose(jk.features.standard(PRICES, context)["rate:level"][:6], [np.nan, np.nan, 0, 0, -1, -1])


def test_constant_and_worthless_assets_give_no_infinities():
    prices = PRICES.assign(CASH=0.1, B=PRICES["B"] * (np.arange(420) < 100))
    features = jk.features.standard(prices)
    assert not np.isinf(features.to_numpy()).any()
    assert features["CASH:zscore_63"].isna().all()


def test_context_without_dates_cannot_be_joined_to_dated_prices():
    with pytest.raises(jk.InputError, match="indexed alike"):
        jk.features.standard(PRICES, CONTEXT.reset_index(drop=True))
