"""The flags that several commands share. None means that a flag was not given, and the settings decide."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eneros_sim.errors import InputError

RunFolder = Annotated[Path, Argument(help="A run folder, or a copy of one.", metavar="DIR")]
Suite = Annotated[str | None, Option(help="A shipped suite, or a folder or file of scenarios.  [default: semantic-20]")]
AgentArg = Annotated[list[str] | None, Option(help="For the agent or its model; may be repeated.", metavar="KEY=VALUE")]
Out = Annotated[
    Path | None, Option(help="The run folder; a stopped run in it is resumed.  [default: a fresh one under runs/]")
]
Role = Annotated[str | None, Option(help="Only this role's scenarios.")]
Scenario = Annotated[list[str] | None, Option(help="Only the scenario with this id; may be repeated.", metavar="ID")]
Limit = Annotated[int | None, Option(help="Only the first N scenarios.", metavar="N")]
Repeats = Annotated[int | None, Option(help="Episodes of each scenario.  [default: 1]")]
Seed = Annotated[int | None, Option(help="Seeds the agents and the referee's sample.  [default: 0]")]
Budget = Annotated[int | None, Option(help="Previews and rejections allowed in a step.  [default: 3]")]
Engine = Annotated[str | None, Option(help="fast or pandapower.  [default: fast]")]
Gateway = Annotated[
    str | None,
    Option(
        help="What becomes of an unsafe plan: enforce rejects it, monitor applies it all the same, "
        "and project applies the nearest safe set-points instead.  [default: enforce]"
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a file that exists.")]


def key_values(pairs: list[str] | None) -> dict[str, object] | None:
    """A value is JSON where it reads as JSON, and else text."""
    options: dict[str, object] = {}
    for number, pair in enumerate(pairs or (), start=1):
        key, equals, text = pair.partition("=")
        if not key or not equals:
            found = f"number {number} has no {'key' if equals else 'equals sign'}"  # its text may be a secret
            raise InputError(f"--agent-arg: expected KEY=VALUE, but {found}")
        try:
            options[key] = {"True": True, "False": False}[text] if text in ("True", "False") else json.loads(text)
        except (ValueError, RecursionError):
            options[key] = text
    return options or None
