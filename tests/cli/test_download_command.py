"""yfinance's own parsing runs on made-up replies. Nothing reaches a network."""

import json
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from typer.testing import CliRunner

import jaxkelly as jk
from jaxkelly.cli import app

yfinance = pytest.importorskip("yfinance")
ReadTimeout = pytest.importorskip("curl_cffi.requests.exceptions").ReadTimeout
DAYS = pd.bdate_range("2024-01-08", periods=3)


def chart(adjusted, days=DAYS, currency="USD"):
    stamps = [int(day.timestamp()) for day in (days + pd.Timedelta("9.5h")).tz_localize("America/New_York")]
    quote = {field: [value and 2 * value for value in adjusted] for field in ("open", "high", "low", "close", "volume")}
    meta = {
        "instrumentType": "ETF",
        "exchangeTimezoneName": "America/New_York",
        "currency": currency,
        "validRanges": [],
    }
    indicators = {"quote": [quote], "adjclose": [{"adjclose": adjusted}]}
    return {"chart": {"error": None, "result": [{"meta": meta, "timestamp": stamps, "indicators": indicators}]}}


@pytest.fixture(autouse=True)
def yahoo(monkeypatch, tmp_path):
    """`replies[ticker]` lists the replies to give in turn; the last is repeated."""
    yahoo = SimpleNamespace(replies={"^IRX": [chart([3.65, 7.3, 50.0])]}, asked=[], waits=[])

    def get(_, url, params=None, **__):
        yahoo.asked.append(params)
        replies = yahoo.replies.get(url.rpartition("/")[2], [chart([10.0, 11.0, 12.0])])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if isinstance(reply, Exception):
            raise reply
        return SimpleNamespace(text="", json=lambda: reply)

    monkeypatch.setattr(yfinance.data.YfData, "get", get)
    monkeypatch.setattr(yfinance.data.YfData, "cache_get", get)
    monkeypatch.setattr(yfinance.data.YfData, "_make_request", lambda *_, **__: pytest.fail("A request got through."))
    monkeypatch.setattr(yfinance.Ticker, "_get_ticker_tz", lambda *_, **__: "America/New_York")
    monkeypatch.setattr("jaxkelly.data.download.time", SimpleNamespace(sleep=yahoo.waits.append))
    monkeypatch.chdir(tmp_path)
    return yahoo


def download(*arguments):
    return CliRunner().invoke(app, ["download", *arguments])


def test_adjusted_closes_on_local_dates_with_gaps_kept(yahoo):
    yahoo.replies["B"] = [chart([None, 5.0, 6.0])]
    assert download("a", "B", "--end", "2024-01-10").exit_code == 0
    prices = jk.read_prices("prices.csv")
    assert (list(prices.index), prices.fillna(0).to_dict("list")) == (list(DAYS), {"A": [10, 11, 12], "B": [0, 5, 6]})
    assert yahoo.asked[0]["period1"] < 0
    assert yfinance.config.debug.hide_exceptions


def test_todays_unfinished_row_is_left_out(yahoo):
    today = pd.Timestamp.now("America/New_York").tz_localize(None).normalize()
    yahoo.replies["A"] = [chart([1.0, 2.0], pd.DatetimeIndex([DAYS[0], today]))]
    assert jk.download_prices("A", end="2100-01-01")["A"].tolist() == [1]


def test_the_preset_is_seven_legs_and_cash():
    record = json.loads(download("--preset", "paper", "--start", "2024-01-08", "--json").stdout)
    prices = jk.read_prices(record["out"])
    assert list(prices) == ["VIGRX", "VIVAX", "VUSTX", "VGTSX", "VGENX", "GC=F", "SI=F", "CASH"]
    assert prices["CASH"].tolist() == pytest.approx([1, 1.0001, 1.0001 * 1.0002], rel=1e-12)


@pytest.mark.parametrize(
    "reply",
    [{"chart": {"result": None, "error": {"description": "No data found"}}}, chart([None] * 3), OSError("No route")],
    ids=["unknown", "empty", "offline"],
)
def test_a_partial_reply_writes_nothing_unless_allowed(yahoo, tmp_path, reply):
    yahoo.replies["B"] = [reply]
    assert "Check the tickers" in download("B", "--skip-missing").stderr
    refused = download("A", "B")
    assert (refused.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "--skip-missing" in refused.stderr
    with pytest.warns(jk.ReadWarning, match="No prices for 'B'"):
        assert list(jk.download_prices(["A", "B"], skip_missing=True)) == ["A"]


def test_a_rate_limit_is_waited_out_and_then_reported(yahoo, tmp_path):
    limit = yfinance.exceptions.YFRateLimitError()
    yahoo.replies |= {"A": [limit, chart([1.0, 2.0, 3.0])], "B": [limit]}
    (tmp_path / "prices.csv").write_text("earlier")
    assert "--overwrite" in download("A").stderr
    refused = download("A", "B", "--overwrite", "--skip-missing")
    assert "rate-limiting requests, and stopped at 'B'" in refused.stderr
    assert (yahoo.waits, (tmp_path / "prices.csv").read_text()) == ([5, 5, 30], "earlier")


@pytest.mark.parametrize("arguments", [["A", "B"], ["B", "--cash-yield", "^IRX"]])
def test_different_currencies_are_refused(yahoo, tmp_path, arguments):
    yahoo.replies["B"] = [chart([1.0, 2.0, 3.0], currency="EUR")]
    result = download(*arguments, "--skip-missing")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "different currencies" in result.stderr
    assert "EUR: 'B'" in result.stderr


def test_cents_and_dollars_are_one_currency(yahoo):
    yahoo.replies["ZW=F"] = [chart([600.0, 610.0, 620.0], currency="USX")]
    assert download("--preset", "paper-context").exit_code == 0


@pytest.mark.parametrize("error", [TimeoutError("timed out"), ReadTimeout("timed out"), ConnectionResetError("reset")])
def test_a_transient_failure_is_retried_and_never_skipped(yahoo, error):
    yahoo.replies |= {"A": [error, error, chart([1.0, 2.0, 3.0])], "B": [error]}
    assert jk.download_prices("A")["A"].tolist() == [1, 2, 3]
    assert yahoo.waits == [5, 30]
    with pytest.raises(jk.InputError, match=r"'B' \(2 of 2\) failed 3 times"):
        jk.download_prices(["A", "B"], skip_missing=True)


def test_a_close_of_zero_is_missing_except_in_a_yield(yahoo):
    for ticker in ("A", "^IRX", "RATE"):
        yahoo.replies[ticker] = [reply := chart([3.65, 2.0, 1.0])]
        reply["chart"]["result"][0]["indicators"]["adjclose"][0]["adjclose"][1] = 0.0
    assert download("A", "B", "--cash-yield", "RATE").exit_code == 0
    prices = jk.read_prices("prices.csv")
    assert prices["A"].isna().tolist() == [False, True, False]
    assert prices["CASH"].tolist() == pytest.approx([1, 1.0001, 1.0001], rel=1e-12)
    assert jk.download_prices("^IRX")["^IRX"].tolist() == [3.65, 0, 1]


def test_without_yfinance_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    assert "pip install yfinance" in download("A").stderr
