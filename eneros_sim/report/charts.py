"""Scores and their intervals as a picture for a page."""

import base64
import io
import warnings
from collections.abc import Collection, Mapping

import matplotlib.style
from matplotlib.figure import Figure

from eneros_sim.report.styles import BLUE, GREY, SLATE
from eneros_sim.report.text import printable
from eneros_sim.scoring.summary import Estimate

_LONGEST_NAME = 28
# A fixed salt and no date, so that one run always gives the same bytes, whatever the user's own settings.
_SETTINGS = {"svg.hashsalt": "eneros", "svg.fonttype": "none", "text.parse_math": False, "font.size": 10}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def interval_chart(scores: Mapping[str, Estimate], highlighted: Collection[str]) -> str | None:
    """One row for each name, as an SVG data URL. None where nothing was scored."""
    rows = {name: estimate for name, estimate in scores.items() if estimate.mean is not None}
    if not rows:
        return None
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        picture = io.BytesIO()
        _figure(rows, highlighted).savefig(picture, format="svg", metadata=_NO_METADATA)
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()


def _figure(rows: Mapping[str, Estimate], highlighted: Collection[str]) -> Figure:
    names = [printable(name if len(name) <= _LONGEST_NAME else "…" + name[-_LONGEST_NAME:]) for name in rows]
    height_in, left = 0.55 + 0.3 * len(rows), 0.04 + 0.0135 * max(map(len, names))
    figure = Figure((6.4, height_in))
    axes = figure.add_axes((left, 0.5 / height_in, 0.97 - left, 1 - 0.52 / height_in))
    for row, (name, estimate) in enumerate(rows.items()):
        colour, marker = (BLUE, "D") if name in highlighted else (SLATE, "o")
        if estimate.low is not None and estimate.high is not None:
            axes.plot([estimate.low, estimate.high], [row, row], color=colour, linewidth=2, marker="|")
        axes.plot(estimate.mean or 0.0, row, color=colour, marker=marker)
    for score in (0, 100):
        axes.axvline(score, color=GREY, linewidth=1, linestyle=":", zorder=0)
    lowest = min(estimate.low if estimate.low is not None else estimate.mean or 0.0 for estimate in rows.values())
    axes.set(xlim=(max(min(lowest, 0), -100) - 5, 115), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel("score, with its 95 % interval (0: doing nothing, 100: the reference)")
    axes.set_yticks(range(len(rows)), names)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure
