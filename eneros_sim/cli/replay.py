"""`eneros-sim replay`."""

import typer

from eneros_sim.cli import exits, flags
from eneros_sim.cli.outputs import say


def replay(folder: flags.RunFolder) -> None:
    """Work a run's scores out again from its recording, with no server. Exits 1 at the first call that differs."""
    from eneros_sim.cli.terminal import progress_display
    from eneros_sim.llm.recording import ReplayMismatch
    from eneros_sim.runs.replay import replay as replayed
    from eneros_sim.scoring.score import version_difference

    try:
        with progress_display() as progress:
            summary = replayed(folder, progress)
    except ReplayMismatch as mismatch:
        say(f"Differs: {mismatch!s}")
        raise typer.Exit(exits.FAILED) from None
    source = "replies" if summary.harness else "decisions"
    lost = f" {summary.errors} were lost in the run itself, and have no score." if summary.errors else ""
    typer.echo(f"The recorded {source} give the recorded scores in {summary.episodes - summary.errors} episodes.{lost}")
    if difference := version_difference(summary.scoring_version):
        typer.echo(f"They do so although {difference}.")
