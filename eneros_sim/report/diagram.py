"""A state's one-line diagram as text, as pixels or as a file."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from eneros_sim.analysis.screen import Screen
from eneros_sim.errors import InputError, shown
from eneros_sim.grid.model import Grid
from eneros_sim.report.layout import CHAR_PX, FONT_PX, ROW_PX, layout_of
from eneros_sim.report.styles import INKS, LEGEND, PENS, caption, key_of, style_of
from eneros_sim.report.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_TYPES = (".png", ".svg", ".pdf")
_DPI = 72  # one point is one pixel
_LINE_PX = 20
_LEAST_WIDTH_PX = 680
_MOST_PIXELS_A_SIDE = 5000


def as_text(grid: Grid, screen: Screen) -> str:
    layout, style = layout_of(grid), style_of(grid, screen)
    cell = np.array([CHAR_PX, ROW_PX])
    page = np.full((layout.height // ROW_PX + 1, layout.width // CHAR_PX + 1), " ")
    for shape, pen in zip(layout.shapes, style.pens, strict=True):
        points = (shape.points // cell).astype(int)
        if shape.part in ("branch", "tie") and PENS[pen].char:
            for start, end in pairwise(points):
                columns, rows = np.linspace(start, end, np.abs(end - start).max() + 1).round().astype(int).T
                page[rows, columns] = PENS[pen].char
    for label, ink, text in zip(layout.labels, style.inks, style.texts, strict=True):
        if label.part not in ("branch", "terminal"):
            text = f"[{text}{'!' if ink in ('warning', 'emergency') else ']'}"
        column = int(label.x // CHAR_PX) - len(text) // 2
        page[int(label.y // ROW_PX), column : column + len(text)] = list(text)
    lines = [printable(caption(grid, screen)), *("".join(row).rstrip() for row in page)]
    return "\n".join(lines).rstrip() + "\n"


def as_pixels(grid: Grid, screen: Screen) -> NDArray[np.uint8]:
    """[row, column, RGB]. A grid's frames all have one size."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(_figure(grid, screen))
    pixels, (width, height) = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
    return np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[..., :3].copy()


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in PICTURE_TYPES:
        raise InputError(f"plot: {shown(path.name)} must end in {', '.join(PICTURE_TYPES)}")


def save_diagram(grid: Grid, screen: Screen, path: Path) -> None:
    """The file's suffix picks PNG, SVG or PDF."""
    check_picture_path(path)
    figure = _figure(grid, screen)
    try:
        figure.savefig(path, dpi=min(2 * _DPI, _MOST_PIXELS_A_SIDE / max(figure.get_size_inches())))
    except OSError as error:
        raise InputError(f"plot: cannot write {path}: {error.strerror}") from None


def _figure(grid: Grid, screen: Screen) -> Figure:
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure

    layout, style = layout_of(grid), style_of(grid, screen)
    legends = [legend for legend in (LEGEND, key_of(grid)) if legend]
    head_px = _LINE_PX * (len(legends) + 1) + 8
    width, height = max(layout.width, _LEAST_WIDTH_PX), layout.height + head_px
    figure = Figure((width / _DPI, height / _DPI), _DPI * min(1, _MOST_PIXELS_A_SIDE / max(width, height)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(layout.height, -head_px))
    axes.set_axis_off()
    pens = [PENS[name] for name in style.pens]
    axes.add_collection(
        PolyCollection(
            [shape.points for shape in layout.shapes],
            closed=False,
            edgecolors=[pen.stroke for pen in pens],
            facecolors=[pen.fill for pen in pens],
            linewidths=[pen.width for pen in pens],
            linestyles=[(0, [px / pen.width for px in pen.dash]) if pen.dash else "solid" for pen in pens],
        ),
        autolim=False,
    )

    def write(x: float, y: float, ink_name: str, text: str, align: str = "center") -> None:
        ink = INKS[ink_name]
        axes.text(
            x,
            y,
            text,
            ha=align,
            va="center_baseline",
            color=ink.colour,
            parse_math=False,
            fontproperties={"family": "monospace", "size": FONT_PX, "weight": "bold" if ink.bold else "normal"},
            bbox=None if ink.ground == "none" else {"facecolor": ink.ground, "edgecolor": "none", "pad": 0.5},
        )

    for label, ink, text in zip(layout.labels, style.inks, style.texts, strict=True):
        write(label.x, label.y, ink, text)
    write(16, 14 - head_px, "name", printable(caption(grid, screen)), "left")
    for line, legend in enumerate(legends, 1):
        x = 16
        for ink, meaning in legend.items():
            write(x, 14 - head_px + line * _LINE_PX, ink, meaning, "left")
            x += CHAR_PX * (len(meaning) + 2)
    return figure
