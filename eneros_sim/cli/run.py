"""`eneros-sim run`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from eneros_sim.errors import InputError, shown


def run(
    suite: Annotated[str, typer.Option(help="A shipped suite, or a folder or file of scenarios.")] = "semantic-20",
    agent: Annotated[
        str, typer.Option(help="A built-in name, PROVIDER/MODEL, file.py:Class or module:Class.")
    ] = "expert",
    agent_arg: Annotated[
        list[str] | None, typer.Option(help="KEY=VALUE for the agent or its model; may be repeated.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run folder. By default a fresh one under runs/.")] = None,
    role: Annotated[str | None, typer.Option(help="Only this role's scenarios.")] = None,
    scenario: Annotated[list[str] | None, typer.Option(help="Only the scenario with this id; may be repeated.")] = None,
    limit: Annotated[int | None, typer.Option(help="Only the first N scenarios.")] = None,
    repeats: Annotated[int, typer.Option(help="Episodes of each scenario.")] = 1,
    seed: Annotated[int, typer.Option(help="Seeds the agents and the referee's sample.")] = 0,
    budget: Annotated[int, typer.Option(help="Previews and rejections allowed in a step.")] = 3,
    engine: Annotated[str, typer.Option(help="fast or pandapower.")] = "fast",
    gateway: Annotated[str, typer.Option(help="enforce, or monitor to apply plans whatever the verdict.")] = "enforce",
    referee: Annotated[str, typer.Option(help="What pandapower solves again: sample or all.")] = "sample",
    meaning: Annotated[bool, typer.Option(help="Also compare each rationale by embedding (an extra).")] = False,
) -> None:
    """Run an agent on a suite. Exits 0 if every measured gate is met, and 1 if not."""
    from eneros_sim.cli.terminal import print_table, progress_display
    from eneros_sim.report.tables import gates_table, remarks, scores_table
    from eneros_sim.report.text import printable
    from eneros_sim.runs.runner import evaluate

    with progress_display() as progress:
        finished = evaluate(
            agent,
            suite,
            out=out,
            progress=progress,
            agent_args=_key_values(agent_arg or []),
            role=role,
            scenario=scenario or (),
            limit=limit,
            repeats=repeats,
            seed=seed,
            budget=budget,
            engine=engine,
            gateway=gateway,
            referee=referee,
            meaning=meaning,
        )
    print_table(scores_table(finished.summary))
    print_table(gates_table(finished.summary))
    for line in (*remarks(finished.summary), f"Report: {finished.folder / 'report.md'}"):
        typer.echo(printable(line))
    raise typer.Exit(0 if finished.summary.ok else 1)


def _key_values(pairs: list[str]) -> dict[str, object]:
    """A value is JSON where it reads as JSON, and else text."""
    options: dict[str, object] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not key or not equals:
            raise InputError(f"--agent-arg: expected KEY=VALUE, found {shown(pair)}")
        try:
            options[key] = json.loads(text)
        except ValueError:
            options[key] = text
    return options
