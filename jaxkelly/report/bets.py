"""What `jaxkelly bet` shows: figures by name, a table, and curves to plot."""

# Matplotlib takes longer to import than a bet takes to compute.
__lazy_modules__ = ["jaxkelly.report.figures"]

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxkelly.report.figures import new_figure, save_figure
from jaxkelly.report.text import Section, print_sections, visible


class Chart(NamedTuple):
    """Heights over `x`, drawn as a "line", a "step" or a "bar" each. `mark` is a point to ring."""

    style: str
    x_label: str
    y_label: str
    x: Any
    y: Any
    mark: tuple[float, float] | None = None
    x_scale: str = "linear"


class BetReport(NamedTuple):
    """One result. The keys of `figures` and of each of the `tables` rows are those of the JSON."""

    title: str
    figures: Mapping[str, Any]
    tables: Mapping[str, Sequence[Mapping[str, Any]]]
    note: str
    chart: Chart | None = None

    def show(self, as_json: bool, plot: Path | None = None) -> None:
        """Print the result, and draw its chart if there is a file for it."""
        if plot and self.chart:
            _draw(self.title, self.chart, plot)
        if as_json:
            tables = {name: [_finite(row) for row in rows] for name, rows in self.tables.items()}
            print(json.dumps(_finite(self.figures) | tables, indent=2))
            return
        figures = [{"figure": _words(name), "value": value} for name, value in self.figures.items()]
        sections = [_section(name.capitalize(), rows) for name, rows in self.tables.items()]
        print_sections([_section(self.title, figures), *sections], after=[self.note])


def _finite(record: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {name: None if isinstance(value, float) and math.isinf(value) else value for name, value in record.items()}


def _words(name: str) -> str:
    return name.replace("_", " ")


def _section(title: str, rows: Sequence[Mapping[str, Any]]) -> Section:
    def text(value: Any) -> str:
        return f"{value:,.7g}" if isinstance(value, float) else "" if value is None else str(value)

    return Section(title, [list(map(_words, rows[0])), *(list(map(text, row.values())) for row in rows)])


def _draw(title: str, chart: Chart, path: Path) -> None:
    with new_figure() as (figure, axes):
        if chart.style == "bar":
            axes.bar(range(len(chart.x)), chart.y)
            names = list(map(visible, chart.x))
            axes.set_xticks(range(len(names)), names, rotation=90 if sum(map(len, names)) > 70 else 0)
        else:
            axes.plot(chart.x, chart.y, drawstyle="steps-post" if chart.style == "step" else "default")
            axes.set_xscale(chart.x_scale)
        if chart.mark:
            axes.plot(*chart.mark, "o", fillstyle="none", markersize=9)
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set(title=title, xlabel=chart.x_label, ylabel=chart.y_label)
    save_figure(figure, path, "bet")
