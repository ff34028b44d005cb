"""A run's two reports. One run always gives the same bytes, since the folder is sealed with them in it."""

from collections.abc import Iterable
from pathlib import Path

from eneros_sim.report.markdown import run_report
from eneros_sim.scenario.suites import Suite
from eneros_sim.scoring.records import EpisodeReader, Transcript
from eneros_sim.scoring.summary import Summary

MARKDOWN, PAGE = "report.md", "report.html"


def write_reports(
    folder: Path, summary: Summary, episodes: EpisodeReader, transcripts: Iterable[Transcript], suite: Suite
) -> None:
    for name, content in reports(summary, episodes, transcripts, suite).items():
        (folder / name).write_bytes(content)


def reports(
    summary: Summary, episodes: EpisodeReader, transcripts: Iterable[Transcript], suite: Suite
) -> dict[str, bytes]:
    from eneros_sim.report.run_page import run_page  # which loads matplotlib, of no use to a worker

    texts = {MARKDOWN: run_report(summary, episodes()), PAGE: run_page(summary, episodes, transcripts, suite)}
    return {name: text.encode() for name, text in texts.items()}
