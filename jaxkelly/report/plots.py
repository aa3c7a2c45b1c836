"""A study's charts in Matplotlib. Each draws on the axes given, or on a new figure, and returns the figure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter, StrMethodFormatter

from jaxkelly.core.settings import check_count
from jaxkelly.report import series
from jaxkelly.report.figures import COLOURS, add_legend, keep_text, new_figure
from jaxkelly.report.text import label

if TYPE_CHECKING:
    from jaxkelly.backtest.study import Study


def plot_wealth(study: "Study", cost_bps: float, strategies: Sequence[str] | None, ax: Axes | None) -> Any:
    """Wealth on a log scale."""
    table = _chosen(series.wealth(study, cost_bps), strategies)
    with _drawing(ax, f"Wealth, net of {cost_bps:g} bp", _height(table.shape[1], at_least=4.5)) as axes:
        _lines(axes, study, table)
        axes.set_yscale("log")
        axes.set_yticks(series.wealth_ticks(*axes.get_ylim()))
        axes.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
    return axes.figure


def plot_drawdown(study: "Study", cost_bps: float, strategies: Sequence[str] | None, ax: Axes | None) -> Any:
    """The fall from the highest wealth so far."""
    table = _chosen(series.wealth(study, cost_bps), strategies)
    with _drawing(ax, f"Drawdown, net of {cost_bps:g} bp", _height(table.shape[1], at_least=4.5)) as axes:
        _lines(axes, study, series.drawdown(table))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes.figure


def plot_weights(study: "Study", name: str, ax: Axes | None) -> Any:
    """One strategy's targets, stacked."""
    table, colours = series.holdings(study, name)
    with _drawing(ax, f"Target weights of {label(name)}") as axes:
        layers = axes.stackplot(table.index, table.to_numpy().T, colors=colours, step="post", linewidth=0)
        axes.margins(0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        add_legend(axes, dict(zip(table.columns[::-1], layers[::-1], strict=True)))
    return axes.figure


def plot_comparisons(table: pd.DataFrame, baseline: str, cost_bps: float, ax: Axes | None) -> Any:
    """The rows of `compare_many`. A filled dot is distinguishable after the correction."""
    with _drawing(ax, f"Against {label(baseline)}, net of {cost_bps:g} bp", _height(len(table))) as axes:
        rows = _name_rows(axes, table.index)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.hlines(rows, 100 * table["low"], 100 * table["high"], color=COLOURS[0])
        faces = [COLOURS[0] if is_marked else "white" for is_marked in table["distinguishable"]]
        axes.scatter(100 * table["difference"], rows, facecolors=faces, edgecolors=COLOURS[0], zorder=3)
        axes.set_xlabel(f"Log growth x100 per decision, with its {table['level'].iloc[0]:.0%} interval")
    return axes.figure


def plot_importances(study: "Study", name: str, most: int, ax: Axes | None) -> Any:
    """The features with the largest shares of the split gain."""
    check_count("most", most, at_most=200)
    shares = series.importances(study, name, most)
    with _drawing(ax, f"Share of the split gain of {label(name)}", _height(len(shares))) as axes:
        axes.barh(_name_rows(axes, shares.index), shares, color=COLOURS[0])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return axes.figure


@contextmanager
def _drawing(ax: Axes | None, title: str, height: float = 4.5) -> Iterator[Axes]:
    if ax is None:
        with new_figure(size=(9, height)) as (_, axes):
            axes.set_title(title)
            yield axes
    else:
        ax.set_title(title)
        yield ax
        keep_text(ax)


def _height(n_names: int, at_least: float = 2) -> float:
    return max(at_least, 1.2 + 0.22 * n_names)


def _chosen(table: pd.DataFrame, strategies: Sequence[str] | None) -> pd.DataFrame:
    names = list(table) if strategies is None else [strategies] if isinstance(strategies, str) else list(strategies)
    series.check_names(names, list(table))
    return table[names]


def _lines(axes: Axes, study: "Study", table: pd.DataFrame) -> None:
    styles, lines = series.line_styles(study), {}
    for name in table:
        colour, dashes = styles[name]
        style: dict[str, Any] = {"color": colour} if colour else {"color": "black", "linewidth": 1.8, "zorder": 3}
        [lines[name]] = axes.plot(table.index, table[name].to_numpy(), dashes=dashes, **style)
    axes.margins(x=0)
    add_legend(axes, lines)


def _name_rows(axes: Axes, names: pd.Index) -> range:
    axes.set_yticks(range(len(names)), [label(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")
    return range(len(names))
