"""`eneros-sim mcp`."""

from typing import Annotated

import typer

from eneros_sim.cli import flags
from eneros_sim.extras import require


def mcp(
    suite: flags.Suite = None,
    out: flags.Out = None,
    name: Annotated[str, typer.Option(help="What the report calls the client that plays.")] = "mcp",
    role: flags.Role = None,
    scenario: flags.Scenario = None,
    limit: flags.Limit = None,
    repeats: flags.Repeats = None,
    seed: flags.Seed = None,
    budget: flags.Budget = None,
    engine: flags.Engine = None,
    gateway: flags.Gateway = None,
) -> None:
    """Let an MCP client play a suite over standard input and output (an extra). It leaves a run folder."""
    given = {key: value for key, value in locals().items() if key not in ("out", "name")}
    require("mcp", "mcp")

    from eneros_sim.cli.settings import settings
    from eneros_sim.integrations.interactive_run import InteractiveRun
    from eneros_sim.integrations.mcp_server import server_for
    from eneros_sim.runs.options import RunOptions

    chosen = settings(**given | {"agent": name, "scenario": scenario or None})
    with InteractiveRun(name, chosen.suite, RunOptions.checked(**chosen.options), out) as run:
        server_for(run).run("stdio")
