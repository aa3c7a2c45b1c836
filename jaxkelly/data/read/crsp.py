"""CRSP's stock files, in which the price is unadjusted and the return has a column of its own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.read.header import Column
from jaxkelly.data.read.names import CRSP_PRICES, CRSP_RETURNS, find, key
from jaxkelly.data.read.options import Options, Source, spell

_MISSING_RETURN_CODES = (-44, -55, -66, -77, -88, -99)
_ADJUSTMENTS = {"return": CRSP_RETURNS, "delisting": ("dlret",), "split": ("cfacpr", "dlycumfacpr")}


def select_crsp_columns(columns: list[Column], field: str, options: Options) -> dict[str, Column]:
    """Select by role the columns that determine an asset's value. Return none unless `field` is one of CRSP's."""
    if key(field) in CRSP_PRICES and not options.are_returns:
        roles = {"price": (key(field),)} | ({} if options.columns else _ADJUSTMENTS)
    elif key(field) in CRSP_RETURNS and (options.are_returns or not options.columns):
        roles = {"return": (key(field),), "delisting": ("dlret",)}
    else:
        return {}
    indices = {role: find([column.name for column in columns], words) for role, words in roles.items()}
    return {role: replace(columns[at], name=f":{columns[at].name}") for role, at in indices.items() if at is not None}


def combine_crsp_fields(fields: dict[str, np.ndarray], options: Options, source: Source) -> np.ndarray:
    """Combine arrays of dates x assets into declared returns, or else into prices that end at the last quote.

    A negative price is a bid-ask midpoint and zero is missing. CRSP has no return after a gap of over ten periods,
    so the ratio of the prices stands for it.
    """
    scale = 100 if options.percent_returns else 1
    missing = np.full_like(next(iter(fields.values())), np.nan)
    returns, delisting = (
        np.where(np.isin(values := fields.get(role, missing) / scale, _MISSING_RETURN_CODES), np.nan, values)
        for role in ("return", "delisting")
    )
    is_delisted, recovery = ~np.isnan(delisting), 1 + np.nan_to_num(delisting)
    if options.are_returns:
        return np.where(is_delisted, scale * ((1 + np.nan_to_num(returns)) * recovery - 1), scale * returns)
    if (returns < -1).any() or (delisting < -1).any():
        raise InputError(f"a return is below -1. If returns are in percent, give {spell('percent_returns')}.")
    quotes, factors = (pd.DataFrame(abs(fields.get(role, missing))).replace(0, np.nan) for role in ("price", "split"))
    if list(fields) == ["price"]:
        return quotes.to_numpy()
    source.is_compounded = "return" in fields or "delisting" in fields
    source.notes.append("Prices are adjusted with CRSP's returns or split factors.")
    adjusted = quotes / factors.ffill().bfill().fillna(1)
    growth = np.where(np.isnan(returns), adjusted / adjusted.ffill().shift(), 1 + returns)
    index = np.nancumprod(growth, axis=0)
    index *= (quotes / np.where(index > 0, index, np.nan)).ffill().fillna(1).to_numpy()[-1]
    return np.where(quotes.notna() | ~np.isnan(returns) | is_delisted, index * np.cumprod(recovery, axis=0), np.nan)
