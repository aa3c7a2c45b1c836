"""The methods that show a study. They import `jaxkelly.report`, and so Matplotlib, only when called."""

__lazy_modules__ = [
    "jaxkelly.report.findings",
    "jaxkelly.report.markup",
    "jaxkelly.report.page",
    "jaxkelly.report.plots",
    "matplotlib.axes",
    "matplotlib.figure",
]

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxkelly.report.findings import Findings, Selection
from jaxkelly.report.markup import to_latex, to_markdown
from jaxkelly.report.page import render_card, render_page
from jaxkelly.report.plots import plot_comparisons, plot_drawdown, plot_importances, plot_wealth, plot_weights
from jaxkelly.storage.atomic import File, replacing

type Costs = float | Sequence[float]
type Selections = Mapping[str, Selection] | None

COSTS = (0, 10)


class Display:
    """The report, tables and plots of a `Study`. A plot is drawn on `ax` if one is given."""

    def report(
        self: Any,
        path: File = "report.html",
        cost_bps: Costs = COSTS,
        *,
        selections: Selections = None,
        title: str = "",
        notes: Sequence[str] = (),
    ) -> None:
        """Write one self-contained page. If no strategy holds 1/N, the page adds it.

        Args:
            path: The HTML file.
            cost_bps: One cost or several. The verdict and the charts are net of the highest.
            selections: For strategies that came from a search, by name, an object with its `score` and `n_trials`.
            title: The page's heading.
            notes: Paragraphs to show under the verdict.
        """
        page = render_page(_findings(self, cost_bps, selections), notes, title=title)
        with replacing(path) as file:
            file.write(page.encode())

    def to_latex(self: Any, cost_bps: Costs = COSTS, *, selections: Selections = None) -> str:
        """The report's tables, for a document that uses booktabs."""
        return to_latex(_findings(self, cost_bps, selections).sections())

    def to_markdown(self: Any, cost_bps: Costs = COSTS, *, selections: Selections = None) -> str:
        """The report's tables."""
        return to_markdown(_findings(self, cost_bps, selections).sections())

    def plot_wealth(
        self: Any, cost_bps: float = 0, *, strategies: Sequence[str] | None = None, ax: Axes | None = None
    ) -> Figure:
        """Wealth on a log scale."""
        return plot_wealth(self, cost_bps, strategies, ax)

    def plot_drawdown(
        self: Any, cost_bps: float = 0, *, strategies: Sequence[str] | None = None, ax: Axes | None = None
    ) -> Figure:
        """The fall from the highest wealth so far."""
        return plot_drawdown(self, cost_bps, strategies, ax)

    def plot_weights(self: Any, strategy: str, *, ax: Axes | None = None) -> Figure:
        """One strategy's targets over time. Of many assets, the least held are summed."""
        return plot_weights(self, strategy, ax)

    def plot_comparisons(
        self: Any, baseline: str | None = None, cost_bps: float = 0, *, ax: Axes | None = None, **options: Any
    ) -> Figure:
        """The intervals of `compare_all`. A filled dot is distinguishable after the correction."""
        table = self.compare_all(baseline, cost_bps, **options)
        return plot_comparisons(table, "1/N" if baseline is None else baseline, cost_bps, ax)

    def plot_importances(self: Any, strategy: str, *, most: int = 20, ax: Axes | None = None) -> Figure:
        """The features with the largest shares of a strategy's split gain."""
        return plot_importances(self, strategy, most, ax)

    def _repr_html_(self: Any) -> str:
        return render_card(_findings(self, COSTS))


def _findings(study: Any, cost_bps: Costs, selections: Selections = None) -> Findings:
    return Findings(study, cost_bps, study.settings["seed"], selections)
