"""What the charts show, prepared once for the page and for Matplotlib."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, MaxNLocator

from jaxkelly.core.errors import InputError
from jaxkelly.data.tables import listed
from jaxkelly.report.figures import COLOURS

if TYPE_CHECKING:
    from jaxkelly.backtest.study import Study

GREYS = ("#6b737d", "#9aa2ab", "#ccd1d7")
MOST_FEATURES = 10
_DASHES = ((), (5, 2), (1, 2), (7, 2, 1, 2))


def check_names(names: Sequence[Any], known: Sequence[Any], what: str = "strategy") -> None:
    """Refuse a name that the study does not have."""
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no {what} {listed(unknown)}. This study has {listed(known) or 'none'}.")


def line_styles(study: "Study") -> dict[str, tuple[str | None, tuple[int, ...]]]:
    """Each strategy's colour and dashes, the same in every chart. 1/N has no colour: it is drawn in the text's."""
    baseline = study.baseline
    others = [name for name in study.weights if name != baseline]
    turns = {name: divmod(position, len(COLOURS)) for position, name in enumerate(others)}
    styles = {name: (COLOURS[colour], _DASHES[turn % len(_DASHES)]) for name, (turn, colour) in turns.items()}
    return {name: styles.get(name, (None, ())) for name in study.weights}


def wealth(study: "Study", cost_bps: float) -> pd.DataFrame:
    """Times x strategies."""
    return pd.DataFrame(np.asarray(study.wealth(cost_bps)), times(study)[study.schedule.first :], list(study.weights))


def drawdown(wealth: pd.DataFrame) -> pd.DataFrame:
    """The fall from the highest wealth so far."""
    return wealth / wealth.cummax() - 1


def holdings(study: "Study", name: str) -> tuple[pd.DataFrame, list[str]]:
    """Targets at each decision and the last row, and their colours. Of many assets, the least held are summed."""
    check_names([name], list(study.weights))
    table = pd.DataFrame(study.weights[name]).set_axis(times(study)[study.schedule.decisions])
    table = pd.concat([table, table.iloc[-1:].set_axis(times(study)[-1:])])
    if table.shape[1] <= len(COLOURS):
        return table, list(COLOURS[: table.shape[1]])
    means = table.iloc[:-1].mean().round(12)
    largest = means[means > 0].nlargest(len(COLOURS) - 1).index
    others = -np.sort(-table.drop(columns=largest).to_numpy(), axis=1)
    n_others = others.shape[1]
    # Ranked on each date, the others still show how concentrated the portfolio is.
    ranks = {"largest other": 0, "next 9": 1, f"{n_others - 10:,} others": 10}
    if n_others < 20:
        ranks = {f"{n_others} others": 0}
    bands = pd.DataFrame(np.add.reduceat(others, list(ranks.values()), axis=1), table.index, list(ranks))
    return pd.concat([table[largest], bands], axis=1), [*COLOURS[: len(largest)], *GREYS[-len(ranks) :]]


def importances(study: "Study", name: str, most: int = MOST_FEATURES) -> pd.Series:
    """The features with the largest shares of the gain."""
    check_names([name], list(study.importances), "strategy with trees")
    shares = pd.Series(study.importances[name])
    return shares[shares > 0].nlargest(most)


def times(study: "Study") -> pd.Index:
    """Where each row of the prices lies on a chart: at its local date, or else at its number."""
    index = study.prices.index
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None)
    if index.inferred_type in ("date", "datetime"):
        return pd.to_datetime(index, utc=True).tz_localize(None)
    return index if index.dtype.kind in "iuf" else pd.RangeIndex(len(index))


def wealth_ticks(low: float, high: float) -> list[float]:
    """Round values that are well spaced on a log scale."""
    decades = np.log10(high) - np.log10(low)
    if decades < 0.8:
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    else:
        ticks = LogLocator(subs=(1, 2, 5) if decades < 3 else (1,), numticks=9).tick_values(low, high)
    return [tick for tick in ticks if low <= tick <= high]
