"""Tables in memory give the same results from every library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import jaxkelly as jk
from tests.support import TREES, random_prices, training_rows

PRICES = random_prices()
CONVERTERS = {
    "polars": lambda frame: pl.from_pandas(frame.reset_index()),
    "polars dates": lambda frame: pl.from_pandas(frame.reset_index()).with_columns(pl.col("date").dt.date()),
    "arrow": lambda frame: pa.Table.from_pandas(frame.reset_index()),
    "arrow dates": lambda frame: pa.Table.from_pandas(frame.reset_index().assign(date=frame.index.date)),
}


def run_equal_weight(prices):
    return jk.walk_forward({"equal": jk.EqualWeight()}, prices, start=300)


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_a_date_column_is_the_index(convert):
    prices = PRICES.mask((np.arange(len(PRICES)) < 350)[:, None] & (PRICES.columns == "C"))
    actual, expected = run_equal_weight(convert(prices)), run_equal_weight(prices)
    pd.testing.assert_frame_equal(actual.summary(), expected.summary())
    pd.testing.assert_frame_equal(
        actual.weights["equal"], expected.weights["equal"], check_index_type=False, check_freq=False
    )


def test_two_date_columns_are_refused():
    with pytest.raises(jk.InputError, match="at most one date column, got 'date', 'settled'"):
        run_equal_weight(CONVERTERS["polars"](PRICES.assign(settled=PRICES.index)))


def test_polars_features_are_matched_by_name():
    features, returns = training_rows()
    features = pd.DataFrame(features).add_prefix("feature")
    model = jk.fit(TREES, features, pd.DataFrame(returns))
    assert_array_equal(model.predict(pl.from_pandas(features.iloc[:, ::-1])), model.predict(features))


@pytest.mark.parametrize("dtype", [float, int])
def test_masked_values_are_missing(dtype):
    prices, mask = (100 * PRICES).to_numpy(dtype), np.zeros(PRICES.shape, bool)
    mask[:350, 2] = True
    actual = run_equal_weight(np.ma.array(prices, mask=mask)).weights["equal"]
    assert_array_equal(actual, run_equal_weight(np.where(mask, np.nan, prices)).weights["equal"])
    assert actual[0].tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("date_format", ["%Y%m", "%Y%m%d"])
def test_dates_written_as_numbers_are_refused(date_format):
    dates = pd.date_range("1980-01-31", periods=len(PRICES), freq="ME").strftime(date_format).astype(int)
    with pytest.raises(jk.InputError, match=f"index holds dates as numbers.*'{date_format}'"):
        run_equal_weight(PRICES.set_axis(dates))
    with pytest.raises(jk.InputError, match=f"'day' holds dates as numbers.*'{date_format}'"):
        run_equal_weight(PRICES.reset_index(drop=True).assign(day=dates))


def test_whole_prices_in_the_range_of_dates_are_prices():
    assert run_equal_weight((2000 * PRICES).round()).weights["equal"].shape[1] == 3
