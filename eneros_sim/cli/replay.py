"""`eneros-sim replay`."""

from pathlib import Path
from typing import Annotated

import typer

from eneros_sim.cli import exits


def replay(folder: Annotated[Path, typer.Argument(help="A run folder, or a copy of one.", metavar="DIR")]) -> None:
    """Work a run's scores out again from its recording, with no server. Exits 1 at the first call that differs."""
    from eneros_sim.cli.terminal import progress_display
    from eneros_sim.llm.recording import ReplayMismatch
    from eneros_sim.report.text import printable
    from eneros_sim.runs.replay import replay as replayed
    from eneros_sim.scoring.score import version_difference

    try:
        with progress_display() as progress:
            summary = replayed(folder, progress)
    except ReplayMismatch as mismatch:
        typer.echo(f"Differs: {printable(str(mismatch))}")
        raise typer.Exit(exits.FAILED) from None
    source = "replies" if summary.harness else "decisions"
    lost = f" {summary.errors} were lost in the run itself, and have no score." if summary.errors else ""
    typer.echo(f"The recorded {source} give the recorded scores in {summary.episodes - summary.errors} episodes.{lost}")
    if difference := version_difference(summary.scoring_version):
        typer.echo(f"They do so although {difference}.")
