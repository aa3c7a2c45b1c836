"""Feature sets by name, as configuration files spell them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.context import check_context_overlap
from jaxkelly.data.market import as_features, as_prices
from jaxkelly.data.tables import Table, is_labelled, match_rows
from jaxkelly.features.candidates import candidates
from jaxkelly.features.hand_built import standard

type FeatureSet = str | Sequence[str] | None
"""A name in `SET_NAMES`, or a list of columns. None is "own" if there is an own table, and otherwise "standard"."""

SET_NAMES = ("standard", "candidates", "own")


def check_feature_set(name: str, value: Any) -> None:
    """Refuse anything but a `FeatureSet`."""
    is_list = isinstance(value, list | tuple) and value and all(isinstance(column, str) for column in value)
    if not (is_list or value is None or (isinstance(value, str) and value in SET_NAMES)):
        raise InputError(f"{name} must be one of {', '.join(SET_NAMES)}, or a list of column names, not {value!r}.")


def build(which: FeatureSet, prices: Table, context: Table | None = None, own: Table | None = None) -> pd.DataFrame:
    """The features `which`, with a row for each date of the prices.

    Args:
        which: "standard", "candidates", "own", or a list of columns. A column is looked for in `own`, then in
            the standard set, and then among the candidates, of which only the listed ones are computed.
        prices: Dates x assets.
        context: Series that are not traded. They are refused if all were stale a year before the last price.
        own: A table of features made elsewhere. Its column names are read as text.
    """
    check_feature_set("features", which)
    if context is not None:
        check_context_overlap(context, prices)
    if which == "candidates":
        return candidates(prices, context)
    if which == "standard" or (which is None and own is None):
        return standard(prices, context)
    index = as_prices(prices).index
    table = pd.DataFrame(index=index)
    if own is not None:
        by_date = is_labelled(prices) and is_labelled(own)
        table = match_rows(as_features(own), index, "features", by_date)
        table = table.set_axis(table.columns.map(str), axis=1)
    if which is None or which == "own":
        if own is None:
            raise InputError('The features "own" need a table of features, and none was given.')
        return table

    names = list(dict.fromkeys(which))
    found = {name: table[name] for name in names if name in table}
    if len(found) < len(names):
        found = dict(standard(prices, context).filter(names).items()) | found
    if len(found) < len(names):
        found |= dict(candidates(prices, context, columns=[name for name in names if name not in found]).items())
    return pd.DataFrame({name: found[name] for name in names})
