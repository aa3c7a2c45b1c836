"""What vendors call their columns. Words are compared by `key`, and each tuple starts with the most wanted."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


DATES = _words(
    "date dates tradedate tradingdate pricedate datadate caldt dlycaldt observationdate asofdate datetime timestamp "
    "mthcaldt sasdate opentime time unix day week month quarter year period dt"
)
TICKERS = _words(
    "permno ticker tickers symbol symbols tic ric security instrument asset assetid isin cusip gvkey secid code id "
    "stock fund company coin pair series seriesid variable name"
)
ADJUSTED = _words(
    "adjclose adjustedclose closeadj closeadjusted adjustedcloseprice adjustedclosingprice adjcloseprice adjprice "
    "adjustedprice adjusted totreturnindexgrossdvds totreturnindexnetdvds totalreturnindex"
)
CRSP_PRICES = _words("dlyprc mthprc dlyclose prc")
CRSP_RETURNS = _words("dlyret mthret ret")
CLOSES = (*ADJUSTED, *_words("close closelast closeprice closingprice pxlast lastprice pxsettle zamkniecie zamknięcie"))
# These could also be tickers, so they do not by themselves make a file one of fields.
PRICES = (*CLOSES, *_words("price last settle settlement nav"), *CRSP_PRICES, "value")
RETURNS = _words("totalreturn ret return returns dailyreturn monthlyreturn simplereturn dlyret mthret value")
BARS = _words(
    "open high low volume vol openprice highprice lowprice pxopen pxhigh pxlow pxvolume otwarcie najwyzszy najnizszy "
    "najwyższy najniższy wolumen"
)
EXTRAS = _words(
    "dividends stocksplits capitalgains change openint per time unix closetime count ignore tradecount quotevolume lop "
    "quoteassetvolume numberoftrades takerbuyvolume takerbuyquotevolume takerbuybaseassetvolume "
    "takerbuyquoteassetvolume adjopen adjhigh adjlow adjvolume divcash splitfactor pxbid pxask marketcap totalvolume"
)
BINANCE = _words(
    "open_time open high low close volume close_time quote_volume count taker_buy_volume taker_buy_quote_volume ignore"
)

_FIELD = r"(?P<field>adj(?:usted)?[._ ]{0,2}close|adjusted|close|open|high|low|volume)"
_INVISIBLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]+")


def clean(name: str) -> str:
    """A name on one line, without control characters or the apostrophe that guards a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", _INVISIBLE.sub(" ", unicodedata.normalize("NFC", name)).strip())


@lru_cache(maxsize=2**16)
def key(name: str) -> str:
    """'Adj Close**', '5. adj close' and 'ADJ_CLOSE (USD)' are one word."""
    return re.sub(r"^\d\. |\((?!adj).*\)$|[\W_]", "", name.casefold())


def split_field(name: str) -> tuple[str, str]:
    """The field and the ticker in 'AAPL.Close', 'Close_AAPL' or "('Close', 'AAPL')", or else the name alone."""
    name = re.sub(r"^\('(.*)', '(.*)'\)$", r"\1 \2", name)
    match = re.fullmatch(rf"(?i)(?P<ticker>.+?)[._ :]{_FIELD}", name)
    match = match or re.fullmatch(rf"(?i){_FIELD}[._ :](?P<ticker>.+)", name)
    return (match["field"], match["ticker"]) if match else (name, "")


def find(names: Sequence[str], words: Sequence[str]) -> int | None:
    """The position of the name that is the most wanted word."""
    indices = {key(name): index for index, name in reversed(list(enumerate(names)))}
    return next((indices[word] for word in words if word in indices), None)
