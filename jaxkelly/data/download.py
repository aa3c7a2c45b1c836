"""Daily adjusted closes from Yahoo Finance, through the optional yfinance."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.calendar import as_dates
from jaxkelly.data.market import MAX_ASSETS
from jaxkelly.data.read.names import clean
from jaxkelly.data.read.options import ReadWarning, spell
from jaxkelly.data.tables import listed

_RETRY_DELAYS_SECONDS = (5, 30)
# By name, because yfinance passes on the exceptions of either curl_cffi or requests.
_TRANSIENT_ERRORS = {"Timeout", "TimeoutError", "ConnectionError", "ChunkedEncodingError", "IncompleteRead"}
_YIELD_TICKERS = ("^IRX", "^FVX", "^TNX", "^TYX")
# Yahoo quotes some instruments in hundredths of a currency, which does not change their returns.
_MAJOR_CURRENCIES = {"USX": "USD", "GBp": "GBP", "GBX": "GBP", "ZAc": "ZAR", "ILA": "ILS"}


class Preset(NamedTuple):
    """Tickers, and the yield that a CASH asset earns beside them."""

    tickers: list[str]
    cash_yield: str | None = None


class Quotes(NamedTuple):
    """Closes as dates x tickers, and the currency code of each ticker, or None where Yahoo gives none."""

    closes: pd.DataFrame
    currencies: dict[str, str | None]


PRESETS = {
    "paper": Preset(["VIGRX", "VIVAX", "VUSTX", "VGTSX", "VGENX", "GC=F", "SI=F"], cash_yield="^IRX"),
    "paper-context": Preset(
        [
            *("^GSPC", "SPY", "IWM", "QQQ", "^VIX", "^IRX", "^FVX", "^TNX", "^TYX"),
            *("HG=F", "ZW=F", "ZC=F", "ZS=F", "CL=F", "DX-Y.NYB"),
            *("XLB", "XLF", "XLI", "XLK", "XLP", "XLU", "XLV", "XLY"),
        ]
    ),
}


def download_prices(
    tickers: str | Iterable[str],
    start: Any = None,
    end: Any = None,
    *,
    skip_missing: bool = False,
    progress: Callable[[str], None] | None = None,
) -> pd.DataFrame:
    """Closes adjusted for splits and dividends, as local dates x tickers, NaN where a ticker has none.

    `start` and `end` are included, and default to all history. Today's row is left out, since it may be unfinished.
    A close of 0 is missing, except for a Treasury yield such as ^IRX. A ticker without prices is an error, or a
    warning with `skip_missing`. `progress` is given a line at each step.

    Raises:
        InputError: The tickers are quoted in different currencies, or a request still fails after two retries.
    """
    return download_quotes(tickers, start, end, skip_missing=skip_missing, progress=progress).closes


def download_quotes(
    tickers: str | Iterable[str],
    start: Any = None,
    end: Any = None,
    *,
    skip_missing: bool = False,
    progress: Callable[[str], None] | None = None,
    are_yields: bool = False,
) -> Quotes:
    """Download as `download_prices` does, with each ticker's currency. If `are_yields`, a close of 0 is kept."""
    words = [tickers] if isinstance(tickers, str) else tickers
    symbols = list(dict.fromkeys(" ".join(words).upper().replace(",", " ").split()))
    if not 0 < len(symbols) <= MAX_ASSETS:
        raise InputError(f"Give from 1 to {MAX_ASSETS:,} tickers, not {len(symbols):,}.")
    span = _span(start, end)
    report_progress = progress or (lambda _: None)
    closes, currencies, failures = {}, {}, {}
    with _yfinance() as yfinance:
        for count, symbol in enumerate(symbols, 1):
            position = f"({count} of {len(symbols)})"
            report_progress(f"{clean(symbol)} {position}")
            try:
                history, currency = _fetch_history(yfinance, symbol, span, report_progress)
                closes[symbol] = _select_closes(history, keep_zeros=are_yields or symbol in _YIELD_TICKERS)
                currencies[symbol] = currency
            except yfinance.exceptions.YFRateLimitError:
                raise InputError(
                    f"Yahoo Finance is rate-limiting requests, and stopped at {symbol!r} {position}. "
                    "Try again in a few minutes."
                ) from None
            except Exception as error:  # yfinance passes on whatever its HTTP client or its parsing raises.
                failures[symbol] = clean(str(error))[:200]
                if _is_transient(error):  # The ticker may have prices, so `skip_missing` does not apply.
                    raise InputError(
                        f"The request for {symbol!r} {position} failed {len(_RETRY_DELAYS_SECONDS) + 1} times "
                        f"({type(error).__name__}: {failures[symbol]}). Check the connection, and try again."
                    ) from None
    if failures:
        problem = f"No prices for {listed(list(failures))} ({next(iter(failures.values()))})."
        if not closes:
            raise InputError(f"{problem} Check the tickers, the dates and the connection.")
        if not skip_missing:
            raise InputError(f"{problem} Correct that, or go on without them with {spell('skip_missing')}.")
        warnings.warn(problem, ReadWarning, stacklevel=3)
    check_currencies(currencies)
    return Quotes(pd.concat(closes, axis=1, sort=True).rename_axis("date"), currencies)


def check_currencies(currencies: Mapping[str, str | None]) -> None:
    """Raise `InputError` if the tickers in `currencies` are quoted in more than one currency."""
    tickers_by_currency = defaultdict(list)
    for ticker, currency in currencies.items():
        if currency:
            tickers_by_currency[_MAJOR_CURRENCIES.get(currency, currency)].append(ticker)
    if len(tickers_by_currency) > 1:
        groups = "; ".join(f"{clean(code)}: {listed(tickers, 4)}" for code, tickers in tickers_by_currency.items())
        raise InputError(
            f"The tickers are quoted in different currencies ({groups}), so their returns are not comparable. "
            "Choose listings in one currency. For context series, download one file for each currency."
        )


def _span(start: Any, end: Any) -> dict[str, str]:
    """yfinance leaves out its `end`, and without a `start` or a `period` returns only a month."""
    days = {}
    for name, value in {"start": start, "end": end}.items():
        if value is not None:
            days[name] = as_dates(pd.Index([str(value)]), name)[0].tz_localize(None)
            if pd.isna(days[name]):
                raise InputError(f"{name} must be a date of the form YYYY-MM-DD, not {value!r}.")
    if len(days) == 2 and days["start"] > days["end"]:
        raise InputError(f"start ({start}) is after end ({end}).")
    span = {name: str((day + pd.Timedelta(days=int(name == "end"))).date()) for name, day in days.items()}
    return span if "start" in span else span | {"period": "max"}


@contextmanager
def _yfinance() -> Iterator[Any]:
    """yfinance, set to raise. By default it logs a failure and returns an empty table."""
    try:
        import yfinance
    except ImportError:
        raise InputError("Downloading needs yfinance. Install it with: pip install yfinance") from None
    before, yfinance.config.debug.hide_exceptions = yfinance.config.debug.hide_exceptions, False
    try:
        yield yfinance
    finally:
        yfinance.config.debug.hide_exceptions = before


def _fetch_history(
    yfinance: Any, symbol: str, span: dict[str, str], report_progress: Callable[[str], None]
) -> tuple[pd.DataFrame, str | None]:
    """Fetch one ticker's bars and currency, retrying rate limits and transient network errors.

    `yfinance.download` is not used, because it reports a rate limit as a column of NaN.
    """

    def send_request() -> tuple[pd.DataFrame, str | None]:
        ticker = yfinance.Ticker(symbol)
        history = ticker.history(interval="1d", auto_adjust=True, actions=False, **span)
        return history, ticker.history_metadata.get("currency")

    for delay in _RETRY_DELAYS_SECONDS:
        try:
            return send_request()
        except yfinance.exceptions.YFRateLimitError:
            report_progress(f"Rate-limited; waiting {delay} s.")
        except Exception as error:
            if not _is_transient(error):
                raise
            report_progress(f"{type(error).__name__}; retrying in {delay} s.")
        time.sleep(delay)
    return send_request()


def _is_transient(error: Exception) -> bool:
    """Return whether `error` is a timeout, a connection failure or an HTTP 5xx response."""
    status_code = getattr(getattr(error, "response", None), "status_code", None) or 0
    return status_code >= 500 or any(base.__name__ in _TRANSIENT_ERRORS for base in type(error).__mro__)


def _select_closes(history: pd.DataFrame, keep_zeros: bool) -> pd.Series:
    """Select the closes before today, by local date. Yahoo reports some missing closes as 0."""
    if len(history):
        is_valid = history["Close"].notna() & ((history["Close"] != 0) | keep_zeros)
        history = history[is_valid & (history.index < pd.Timestamp.now(history.index.tz).normalize())]
    if history.empty:
        raise InputError("the reply is empty")
    return history["Close"].tz_localize(None).rename(pd.Timestamp.normalize)
