from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import random_prices

CASES = Path(__file__).parent / "cases"
ALLOCATE = "allocate --strategy equal-weight --holdings holdings.csv"
PRICES = random_prices().pipe(lambda prices: 100 * prices / prices.iloc[-1])


@pytest.fixture(autouse=True)
def price_file(cli):
    PRICES.to_csv("prices.csv")


def get_holdings(cli, text, arguments="prices.csv"):
    Path("holdings.csv").write_text(text)
    return {asset: value for asset, value in cli.run_json(f"{ALLOCATE} {arguments}")["held"].items() if value}


def get_error(cli, text, arguments="prices.csv"):
    Path("holdings.csv").write_text(text)
    return cli.get_error(f"{ALLOCATE} {arguments}")


@pytest.mark.parametrize("name", ["holdings_qty.csv", "holdings_footer.csv"])
def test_broker_exports_are_read(cli, name):
    holdings = get_holdings(cli, (CASES / name).read_text(), f"'{CASES}/holdings_prices.csv'")
    assert holdings == {"AAA": 10 * 12, "BBB": 4 * 25}


@pytest.mark.parametrize(
    "text",
    [
        "Instrument,Qty.\nA,60\nCash,4000\n",
        "asset,shares,value\nA,60,\ncash,,4000\n",
        "asset,amount,value\nA,60,6000\ncash,4000,4000\n",
        "Account,K1\n\nSymbol,Quantity,Mkt Val\nA,60,6000\n\ncash,--,4000\nAccount Total,--,10000\n",
        "Account,Symbol,Value\nK1,A,6000\nK1,cash,4000\nTotal,,10000\n",
        "asset,value\nA,6000\ncash,4000\nPrices are delayed by 15 minutes.\n",
    ],
)
def test_preambles_totals_and_footers_are_skipped(cli, text):
    assert get_holdings(cli, text) == pytest.approx({"A": 6000, "Cash" if "Cash" in text else "cash": 4000})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((CASES / "holdings_amount.csv").read_text(), "'Amount' may hold units or money"),
        ("asset,balance\nA,1\n", "'balance' may hold units or money"),
        ("asset,value\nA,1\nB,\n", "line 3 has ''"),
        ("asset,value\nZ,\nA,1\n", "line 2 has ''"),
        ("asset,value\nA,1\n,2\n", "line 3 has the number '2' and no asset"),
        ("asset,shares\nZ,1\n", "no prices for 'Z'"),
        ("asset,value\n", "add up to nothing"),
        ("", "holdings.csv"),
    ],
)
def test_ambiguous_or_incomplete_holdings_are_refused(cli, text, message):
    assert message in get_error(cli, text)


@pytest.mark.parametrize("name", ["cash", "CASH"])
def test_cash_in_a_shares_column_is_money(cli, name):
    text, expected = f"asset,shares\nA,60\n{name},4000\n", pytest.approx({"A": 6000, "CASH": 4000})
    pd.Series(5.0, PRICES.index, name="rate").to_csv("yield.csv")
    assert get_holdings(cli, text, "prices.csv --cash-yield yield.csv") == expected
    PRICES.assign(CASH=1.0002 ** np.arange(len(PRICES))).to_csv("downloaded.csv")
    assert get_holdings(cli, text, "downloaded.csv") == expected


def test_a_stock_named_cash_is_not_money(cli):
    PRICES.rename(columns={"C": "CASH"}).to_csv("prices.csv")
    assert get_holdings(cli, "asset,shares\nCASH,60\ncash,4000\n") == pytest.approx({"CASH": 6000, "cash": 4000})


def test_shares_of_a_riskless_fund_named_cash_are_ambiguous(cli):
    PRICES.assign(CASH=50 * 1.0002 ** np.arange(len(PRICES))).to_csv("prices.csv")
    assert "may be money, or units" in get_error(cli, "asset,shares\nCASH,60\n")


def test_shares_without_a_price_are_refused(cli):
    PRICES.pct_change()[1:].to_csv("returns.csv")
    assert "shares of 'A', because" in get_error(cli, "asset,shares\nA,60\ncash,4000\n", "returns.csv --returns")
    assert get_holdings(cli, "asset,value\nA,6000\ncash,4000\n", "returns.csv --returns") == {"A": 6000, "cash": 4000}
    PRICES.assign(A=PRICES["A"]["2016-01-01":]).to_csv("prices.csv")
    assert "shares of 'A' by 2015-12-01" in get_error(cli, "asset,shares\nA,60\n", "prices.csv --date 2015-12-01")
