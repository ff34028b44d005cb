"""`eneros-sim audit`."""

import typer

from eneros_sim.cli import exits, flags

_MOST_SHOWN = 50


def audit(folder: flags.RunFolder) -> None:
    """Check that a run's audit log and files are as they were sealed. Exits 1 on damage or a wrong key."""
    from eneros_sim.audit.damage import verify
    from eneros_sim.audit.key import audit_key
    from eneros_sim.audit.log import read_records

    findings = verify(folder, audit_key(create=False))
    for damage in findings[:_MOST_SHOWN]:
        typer.echo(str(damage))
    if len(findings) > _MOST_SHOWN:
        typer.echo(f"Only the first {_MOST_SHOWN} findings are shown.")
    if findings:
        raise typer.Exit(exits.FAILED)
    records = sum(1 for _ in read_records(folder))
    typer.echo(f"Intact: the log's {records} records and the run's other files are as they were sealed.")
