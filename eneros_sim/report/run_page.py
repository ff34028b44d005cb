"""`report.html`. Each replay is packed on its own, and unpacked only when the reader opens it."""

import base64
import heapq
import json
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.grid.model import Grid
from eneros_sim.report.charts import interval_chart
from eneros_sim.report.episode_view import Data, episode_view
from eneros_sim.report.layout import CHAR_PX, FONT_PX, ROW_PX, layout_of
from eneros_sim.report.page import render_page
from eneros_sim.report.reasons import what_remains, what_was_missed
from eneros_sim.report.styles import INKS, LEGEND, PENS, key_of
from eneros_sim.report.tables import (
    detail_tables,
    estimate_text,
    gates_table,
    remarks,
    results_table,
    scores_table,
    settings_text,
)
from eneros_sim.report.text import printable
from eneros_sim.scenario.suites import Suite
from eneros_sim.scoring.records import EpisodeReader, EpisodeRecord, Transcript
from eneros_sim.scoring.summary import Summary

MOST_REPLAYS = 300
MOST_REPLAY_BYTES = 4_000_000
_DATA_TAG = b'<script id="data" type="application/json">'


class _Replay(BaseModel):
    story: str
    layout: int


class PackedReplays(BaseModel):
    """A page's packed replays, by their episodes' places in the list, and the layouts that they are drawn on."""

    replays: dict[int, _Replay] = {}
    layouts: list[str] = []

    @classmethod
    def of_page(cls, page: Path) -> Self:
        """Those that a page holds; none if it is gone or damaged."""
        try:
            return cls.model_validate_json(page.read_bytes().partition(_DATA_TAG)[2].partition(b"</script>")[0])
        except (OSError, ValidationError):
            return cls()


def run_page(
    summary: Summary,
    episodes: EpisodeReader,
    transcripts: Iterable[Transcript],
    suite: Suite,
    recorded: PackedReplays | None = None,
) -> str:
    """Every episode is listed. Of those in `suite`, as many as fit have a replay, failures first.

    A replay that is `recorded` is taken as it is, and any other is played again.
    """
    replays = _packed_replays(episodes(), transcripts, suite, summary.gateway, recorded or PackedReplays())
    baselines = {name: results.score for name, results in summary.baselines.items() if name != summary.agent}
    data = {
        "episodes": [_row(episode) for episode in episodes()],
        **replays.model_dump(),
        "pens": {name: pen._asdict() for name, pen in PENS.items()},
        "inks": {name: ink._asdict() for name, ink in INKS.items()},
        "type": {"char": CHAR_PX, "row": ROW_PX, "size": FONT_PX},
    }
    return render_page(
        "run.jinja",
        ("elements.js", "diagram.js", "plots.js", "episode.js", "list.js"),
        title=f"{summary.agent} on {summary.suite}",
        summary=summary,
        settings=settings_text(summary),
        score=estimate_text(summary.score),
        remarks=remarks(summary),
        chart=interval_chart({summary.agent: summary.score, **baselines}, [summary.agent]),
        gates=gates_table(summary),
        scores=scores_table(summary, with_roles=False),
        by_role=results_table("By role", "role", summary.by_role),
        by_event=results_table("By event", "event", summary.by_event),
        details=detail_tables(summary),
        legend=[(INKS[ink], meaning) for ink, meaning in LEGEND.items()],
        data=data,
    )


def _row(episode: EpisodeRecord) -> tuple[object, ...]:
    """All that is held of each episode. Most of its texts recur, so they are shared."""
    result = "lost" if episode.error else "passed" if episode.passed else "resolved" if episode.resolved else "failed"
    event = printable(" ".join(filter(None, (episode.event, episode.element))))
    score = None if episode.score is None else round(episode.score, 1)
    why = printable((episode.error or (what_was_missed if episode.resolved else what_remains)(episode))[:300])
    row = (episode.scenario, episode.repeat, episode.role, event, episode.grade or "", score, result, why)
    return tuple(sys.intern(cell) if isinstance(cell, str) else cell for cell in row)


def _packed_replays(
    episodes: Iterable[EpisodeRecord],
    transcripts: Iterable[Transcript],
    suite: Suite,
    mode: str,
    recorded: PackedReplays,
) -> PackedReplays:
    """Episodes and transcripts may be too many to hold, and are read in passing."""
    entries = {entry.scenario.id: entry for entry in suite.entries}
    eligible = ((at, each) for at, each in enumerate(episodes) if not each.error and each.scenario in entries)
    chosen = dict(heapq.nsmallest(MOST_REPLAYS, eligible, key=lambda placed: _failures_first(placed[1])))
    places = {(episode.scenario, episode.repeat): at for at, episode in chosen.items() if at not in recorded.replays}
    stories = {
        at: _packed(episode_view(chosen[at], transcript, entries[transcript.scenario], mode))
        for transcript in transcripts
        if (at := places.get((transcript.scenario, transcript.repeat))) is not None
    }
    replays, room = {at: recorded.replays[at] for at in chosen if at in recorded.replays}, MOST_REPLAY_BYTES
    sources: dict[str, int] = {}
    for at, episode in chosen.items():
        if at in stories and len(stories[at]) <= room:
            room -= len(stories[at])
            layout = sources.setdefault(entries[episode.scenario].grid_source, len(recorded.layouts) + len(sources))
            replays[at] = _Replay(story=stories[at], layout=layout)
    return PackedReplays(
        replays=replays, layouts=[*recorded.layouts, *(_packed(_layout(load_grid(each))) for each in sources)]
    )


def _failures_first(episode: EpisodeRecord) -> tuple[bool, bool, int]:
    return episode.passed, episode.resolved, episode.repeat


def _layout(grid: Grid) -> Data:
    layout = layout_of(grid)
    names = {"branch": grid.branches.names, "tie": grid.feeds.names}
    return {
        "width": layout.width,
        "height": layout.height,
        "key": key_of(grid),
        "shapes": [
            [shape.points.round(1).tolist(), names[shape.part][shape.element] if shape.part in names else ""]
            for shape in layout.shapes
        ],
        "labels": [
            [round(label.x, 1), round(label.y, 1), names["branch"][label.element] if label.part == "branch" else ""]
            for label in layout.labels
        ],
    }


def _packed(data: Data) -> str:
    return base64.b64encode(zlib.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())).decode()
