"""Matplotlib figures in one style, in which users' text stays text. No global setting is changed."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, NullFormatter, StrMethodFormatter

from jaxkelly.core.errors import InputError
from jaxkelly.report.text import label, visible
from jaxkelly.storage.atomic import replacing

COLOURS = ("#2b6cb8", "#e8801a", "#2f9e62", "#d1403f", "#8a5fc7", "#17a5b8", "#d667b0", "#9c6b43", "#a8a820")
FORMATS = ("png", "pdf", "svg")
_CREATOR = "jaxkelly {} --plot"

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#8b939c",
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "date.converter": "concise",
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
}
# Matplotlib's own font has no Chinese, Japanese or Korean.
_WIDER_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "WenQuanYi Zen Hei")


class NotebookFigure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


@contextmanager
def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (8, 4.5), **subplots: Any
) -> Iterator[tuple[Figure, Any]]:
    """`with new_figure() as (figure, axes):`, as from `subplots`. No text added in the block is read as mathtext."""
    fonts = [*mpl.rcParams["font.family"], *sorted(set(_WIDER_FONTS).intersection(get_font_names()))]
    with mpl.rc_context(_STYLE | {"font.family": fonts}):
        figure = NotebookFigure(figsize=size, layout="constrained")
        yield figure, figure.subplots(rows, columns, **subplots)
        keep_text(figure)


def keep_text(artist: Artist) -> None:
    """Have all the text that is now in a figure or in one axes drawn as it is written."""
    for axes in artist.findobj(Axes):
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), LogFormatter):  # it writes mathtext
                axis.set_major_formatter(StrMethodFormatter("{x:g}"))
                axis.set_minor_formatter(NullFormatter())
    for text in artist.findobj(Text):
        text.set(text="\n".join(map(visible, text.get_text().split("\n"))), parse_math=False, usetex=False)


def add_legend(axes: Axes, handles: Mapping[Any, Any], **options: Any) -> None:
    """A legend of {name: artist} to the right of the axes. Matplotlib's own drops names that start with `_`."""
    options = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "small", "frameon": False, **options}
    legend = axes.legend(list(handles.values()), ["name"] * len(handles), **options)
    for text, name in zip(legend.get_texts(), handles, strict=True):
        text.set_text(label(name))


def check_figure_path(path: str | Path, command: str | None = None) -> None:
    """Raise `InputError` for a path that `save_figure` would refuse. Call it before computing the figure's data."""
    path = Path(path)
    if path.suffix[1:].lower() not in FORMATS:
        raise InputError(f"{path}: the name of a figure must end in one of .{', .'.join(FORMATS)}.")
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}.")
    try:
        content = path.read_bytes() if command and path.is_file() else b""
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if content and _CREATOR.format(command).encode() not in content:
        raise InputError(
            f"{path} exists, and is not a figure from jaxkelly {command}. Move or delete it, or choose another path."
        )


def save_figure(figure: Figure, path: str | Path, command: str | None = None) -> None:
    """Write a figure in the format of its file extension.

    If `command` is given, it is stored in the file's metadata, and only a figure from that command is replaced.
    """
    check_figure_path(path, command)
    image = io.BytesIO()
    metadata = {"Creator": _CREATOR.format(command)} if command else None
    figure.savefig(image, format=Path(path).suffix[1:].lower(), dpi=150, metadata=metadata)
    with replacing(path) as file:
        file.write(image.getvalue())
