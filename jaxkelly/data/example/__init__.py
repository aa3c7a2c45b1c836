"""The embedded example. NOTICE, beside this file, has the data's credit and licence."""

from importlib import resources

import pandas as pd

EXAMPLE_START = "2013-01-01"
"""The first decision of the example study: the start of the evaluation segment in Li (2026)."""

EXAMPLE_NOTE = (
    "The example is seven US stocks and cash at zero interest. The stocks are survivors, taken from "
    "a recent S&P 500 list, so the results show the mechanics only. Prices come from skfolio (BSD 3-Clause); "
    "they are stale, and not for investment, trading or commercial use."
)


def example_prices() -> pd.DataFrame:
    """Daily prices of seven US stocks from 1990 to 2022, and a constant `CASH`.

    skfolio's 20 stocks span seven GICS sectors. The rule takes the alphabetically first ticker of each,
    and so ignores returns: AAPL, BAC, BBY, CVX, GE, JNJ and KO. All are survivors.
    """
    with resources.as_file(resources.files(__name__) / "us_stocks.csv.gz") as path:
        return pd.read_csv(path, index_col=0, parse_dates=True).assign(CASH=1.0)
