"""`eneros-sim compare`."""

from pathlib import Path
from typing import Annotated

import typer

from eneros_sim.cli import flags
from eneros_sim.cli.outputs import check_output, say, unused, write_output
from eneros_sim.errors import InputError

_MOST_RUNS = 50


def compare(
    folders: Annotated[list[Path], typer.Argument(help="Two or more run folders.", metavar="DIR DIR...")],
    out: Annotated[Path | None, typer.Option(help="The page to write.  [default: a new leaderboard.html]")] = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Rank runs, test their differences scenario by scenario, and write a leaderboard page."""
    if not 2 <= len(folders) <= _MOST_RUNS:
        raise InputError(f"compare takes 2 to {_MOST_RUNS} run folders, but got {len(folders)}")
    out = out or unused(Path("leaderboard.html"))
    check_output("--out", out, overwrite=overwrite)

    from eneros_sim.cli.terminal import print_table
    from eneros_sim.report.leaderboard import METHOD, comparison_tables, leaderboard_page
    from eneros_sim.runs.storage.reader import read_episodes, read_summary
    from eneros_sim.scoring.compare import ComparedRun, mismatches, ranked

    runs = [ComparedRun.of(read_summary(folder), read_episodes(folder)) for folder in folders]
    entrants = ranked(dict(zip(_names([run.summary.agent for run in runs], folders), runs, strict=True)))
    tables = comparison_tables(entrants)
    write_output("--out", out, leaderboard_page(entrants, tables).encode())
    for table in tables:
        print_table(table)
    say(METHOD, *(f"Warning: {line}" for line in mismatches(entrants)), f"Leaderboard: {out}")


def _names(agents: list[str], folders: list[Path]) -> list[str]:
    """The agent, with as much more as tells its runs apart."""
    names = agents
    for extras in ([folder.resolve().name for folder in folders], range(1, len(folders) + 1)):
        names = [
            f"{name} ({extra})" if names.count(name) > 1 else name for name, extra in zip(names, extras, strict=True)
        ]
    return names
