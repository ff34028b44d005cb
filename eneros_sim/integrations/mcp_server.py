"""An interactive run as an MCP server."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from eneros_sim.agents.tools import DESCRIPTIONS
from eneros_sim.integrations.interactive_run import InteractiveRun
from eneros_sim.observation.situation import BudgetSpent
from eneros_sim.replies.parser import ReplyError

_INSTRUCTIONS = (
    "You operate a simulated power grid through a series of episodes. Call observe, preview plans with simulate if you "
    "wish, and commit to each step's plan with act, which also shows what comes next. Go on until the run is finished."
)


def server_for(run: InteractiveRun) -> MCPServer:
    server = MCPServer("eneros-sim", instructions=_INSTRUCTIONS, version=version("eneros-sim"), log_level="WARNING")
    free = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    playing = ToolAnnotations(destructive_hint=False, open_world_hint=False)

    @server.tool(annotations=free, structured_output=False)
    def observe() -> str:
        """Your role, the actions that it may use, and the grid as it stands. It is free."""
        return _answer(run.observe)

    @server.tool(description=DESCRIPTIONS["look_up"], annotations=free, structured_output=False)
    def look_up(name: str) -> str:
        return _answer(run.look_up, name)

    @server.tool(description=DESCRIPTIONS["n1_findings"], annotations=free, structured_output=False)
    def n1_findings() -> str:
        return _answer(run.n1_findings)

    @server.tool(description=DESCRIPTIONS["simulate"], annotations=playing, structured_output=False)
    def simulate(actions: list[dict[str, Any]]) -> str:
        return _answer(run.simulate, actions)

    @server.tool(annotations=playing, structured_output=False)
    def act(actions: list[dict[str, Any]], rationale: str = "") -> str:
        """Commit to this step's plan, in the form that observe shows. No actions holds the grid as it is."""
        return _answer(run.act, rationale, actions)

    return server


def _answer(method: Callable[..., str], *arguments: object) -> str:
    try:
        return method(*arguments)
    except (ValueError, ReplyError, BudgetSpent) as error:
        raise ToolError(str(error)) from None  # the text of any other error is hidden from the model
