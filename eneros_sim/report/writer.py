"""A run's two reports. One run always gives the same bytes, since the folder is sealed with them in it."""

from collections.abc import Iterable
from pathlib import Path

from eneros_sim.report.markdown import run_report
from eneros_sim.scenario.suites import Suite
from eneros_sim.scoring.records import EpisodeReader, Transcript
from eneros_sim.scoring.score import SCORING_VERSION
from eneros_sim.scoring.summary import Summary

MARKDOWN, PAGE = "report.md", "report.html"


def write_reports(
    folder: Path, summary: Summary, episodes: EpisodeReader, transcripts: Iterable[Transcript], suite: Suite
) -> None:
    for name, content in reports(summary, episodes, transcripts, suite).items():
        (folder / name).write_bytes(content)


def reports(
    summary: Summary, episodes: EpisodeReader, transcripts: Iterable[Transcript], suite: Suite, page: Path | None = None
) -> dict[str, bytes]:
    """Another scoring version's physics cannot be played again, so such a run keeps the diagrams of its own `page`."""
    from eneros_sim.report.run_page import PackedReplays, run_page  # which loads matplotlib, of no use to a worker

    recorded = PackedReplays.of_page(page) if page and summary.scoring_version != SCORING_VERSION else None
    texts = {MARKDOWN: run_report(summary, episodes()), PAGE: run_page(summary, episodes, transcripts, suite, recorded)}
    return {name: text.encode() for name, text in texts.items()}
