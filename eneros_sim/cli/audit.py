"""`eneros-sim audit`."""

from pathlib import Path
from typing import Annotated

import typer

from eneros_sim.cli import exits

_MOST_SHOWN = 50


def audit(folder: Annotated[Path, typer.Argument(help="A run folder, or a copy of one.", metavar="DIR")]) -> None:
    """Check that a run's audit log and files are as they were sealed. Exits 1 on damage or a wrong key."""
    from eneros_sim.audit.log import audit_key, read_records, verify

    findings = verify(folder, audit_key(create=False))
    for damage in findings[:_MOST_SHOWN]:
        typer.echo(str(damage))
    if len(findings) > _MOST_SHOWN:
        typer.echo(f"Only the first {_MOST_SHOWN} findings are shown.")
    if findings:
        raise typer.Exit(exits.FAILED)
    records = sum(1 for _ in read_records(folder))
    typer.echo(f"Intact: the log's {records} records and the run's other files are as they were sealed.")
