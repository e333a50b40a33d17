"""A figure of panels with fixed margins, which draws several times faster than one laid out to fit."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import MaxNLocator

Painter = Callable[[Axes], Any]

SMALL = 8  # points, for ticks and legends
_DPI = 125
_WIDTH, _HEIGHT = 3.3, 2.6  # of a panel, in inches, as are the margins round it
_LEFT, _RIGHT, _BOTTOM, _TOP = 0.8, 0.75, 0.55, 0.4
_MOST_PANELS = 24


def sheet(rows: Sequence[Sequence[Painter]], extra_width: float = 0.0) -> Figure:
    """A figure with a panel for each painter. Short rows share a line, and what does not fit is counted."""
    longest, total = max(map(len, rows)), sum(map(len, rows))
    columns = longest if longest > 1 else 2 if total == 4 else min(total, 3)
    places = _places(rows, columns)[:_MOST_PANELS]
    across, down = _LEFT + _WIDTH + _RIGHT, _BOTTOM + _HEIGHT + _TOP
    width, height = columns * across + extra_width, (places[-1][0] + 1) * down
    figure = Figure((width, height), _DPI)
    figure.set_layout_engine("none")  # whatever the user's settings say
    FigureCanvasAgg(figure)
    for line, column, paint in places:
        corner = (column * across + _LEFT) / width, (height - (line + 1) * down + _BOTTOM) / height
        paint(_tidied(figure.add_axes((*corner, _WIDTH / width, _HEIGHT / height))))
    if total > len(places):
        figure.text(0.995, 0.003, f"{total - len(places)} more panels are not shown", ha="right", size=SMALL)
    return figure


def _places(rows: Sequence[Sequence[Painter]], columns: int) -> list[tuple[int, int, Painter]]:
    places, start = [], 0
    for row in rows:
        if start % columns + len(row) > columns:
            start = math.ceil(start / columns) * columns
        places += [(*divmod(start + index, columns), paint) for index, paint in enumerate(row)]
        start += len(row)
    return places


def _tidied(panel: Axes) -> Axes:
    panel.tick_params(labelsize=SMALL, length=3)
    panel.ticklabel_format(scilimits=(-3, 4))
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axis.get_offset_text().set_fontsize(SMALL)
    return panel


def plain(text: str, most: int = 48) -> str:
    """A user's text, shortened, such that matplotlib neither reads it as mathematics nor misses a glyph."""
    font = get_font(findfont(FontProperties()))
    text = text if len(text) <= most else text[: most - 1] + "…"
    return "".join(c if font.get_char_index(ord(c)) else "?" for c in text).replace("$", r"\$")


def label(panel: Axes, title: str, across: str, up: str = "") -> None:
    panel.set_title(plain(title), y=1.0, pad=13 if len(title) > 28 else 7, size=10)  # a long one clears "1e-5"
    panel.set_xlabel(plain(across))
    panel.set_ylabel(plain(up, 32))


def legend(panel: Axes, entries: Sequence[tuple[Artist, str]], most: int = 24, **options: Any) -> None:
    handles, texts = [handle for handle, _ in entries], [" " + plain(text, most) for _, text in entries]
    style: dict[str, Any] = {"fontsize": SMALL - 1, "handlelength": 1.3, "handletextpad": 0.3, "labelspacing": 0.25}
    panel.legend(handles, texts, **style | options)


def colour_bar(panel: Axes, colours: ScalarMappable, title: str = "") -> None:
    bar = panel.inset_axes((1.03, 0, 0.04, 1))
    panel.figure.colorbar(colours, bar, ticks=MaxNLocator(5, steps=[1, 2, 5, 10]))
    bar.tick_params(labelsize=SMALL, length=2)
    bar.ticklabel_format(axis="y", scilimits=(-2, 4))
    bar.yaxis.set_offset_position("left")
    bar.yaxis.OFFSETTEXTPAD = 6  # clear of the top tick's label
    bar.yaxis.get_offset_text().set_fontsize(SMALL)
    bar.set_ylabel(title, size=SMALL)
