"""`eneros-sim report`."""

import hashlib
import os
from pathlib import Path
from typing import Annotated

import typer

from eneros_sim.cli import flags
from eneros_sim.cli.outputs import check_output, say, unused, write_output
from eneros_sim.errors import InputError


def report(
    folder: flags.RunFolder,
    out: Annotated[Path | None, typer.Option(help="Write the page to this file, outside the folder.")] = None,
    scenario: Annotated[
        list[str] | None, typer.Option(help="Replay only this scenario; may be repeated.", metavar="ID")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write a table of the episodes to this file.")] = None,
    decisions: Annotated[Path | None, typer.Option(help="Also write a CSV file of prompts and replies.")] = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Show a finished run's results, and build its page again. A file that was sealed is never changed."""
    from eneros_sim.cli.terminal import print_table
    from eneros_sim.report.tables import gates_table, remarks, scores_table
    from eneros_sim.runs.storage.reader import read_summary

    summary = read_summary(folder)
    outputs = {option: path for option, path in (("--out", out), ("--csv", csv), ("--decisions", decisions)) if path}
    for option, path in outputs.items():
        check_output(option, path, overwrite=overwrite)
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise InputError(f"{' and '.join(outputs)}: give each a file of its own")
    lines = [*remarks(summary), f"Report: {_page(folder, out, tuple(scenario or ()))}"]
    if csv or decisions:
        from eneros_sim.runs.storage.dataframe import as_csv, load_results

        if csv:
            write_output("--csv", csv, as_csv(load_results(folder)))
        if decisions:
            write_output("--decisions", decisions, as_csv(load_results(folder, per="decision")))
    print_table(scores_table(summary))
    print_table(gates_table(summary))
    say(*lines)


def _page(folder: Path, out: Path | None, only: tuple[str, ...]) -> Path:
    """The folder's own page if this is the same, and else a new file. One that has gone is put back as sealed."""
    from eneros_sim.audit.chain import LOG_NAME, sealed_files
    from eneros_sim.report.writer import PAGE, reports
    from eneros_sim.runs.storage.reader import SUITE, read_episodes, read_summary, read_transcripts
    from eneros_sim.scenario.suites import load_suite

    suite = load_suite(folder / SUITE).select(ids=only)
    built = reports(read_summary(folder), lambda: read_episodes(folder), read_transcripts(folder), suite, folder / PAGE)
    if not out and not only:
        sealed = sealed_files(folder) if (folder / LOG_NAME).is_file() else None
        for name, content in built.items():
            if (sealed or {}).get(name) == hashlib.sha256(content).hexdigest() and not os.path.lexists(folder / name):
                write_output("DIR", folder / name, content)
        if (folder / PAGE).is_file() and (folder / PAGE).read_bytes() == built[PAGE]:
            return folder / PAGE
    path = out or unused(Path(f"{folder.resolve()}.html"))
    write_output("--out", path, built[PAGE])
    return path
