"""An interactive run as an MCP server."""

from collections.abc import Callable
from functools import wraps
from importlib.metadata import version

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
    methods: list[Callable[..., str]] = [run.observe, run.look_up, run.n1_findings, run.simulate, run.act]
    for method in methods:
        hints = playing if method in (run.simulate, run.act) else free
        description = DESCRIPTIONS.get(method.__name__)  # else its docstring
        server.add_tool(_as_tool(run, method), description=description, annotations=hints, structured_output=False)
    return server


def _as_tool(run: InteractiveRun, method: Callable[..., str]) -> Callable[..., str]:
    @wraps(method)
    def tool(**arguments: object) -> str:
        try:
            with run.lock:
                return method(**arguments)
        except (ValueError, ReplyError, BudgetSpent) as error:
            raise ToolError(str(error)) from None  # the text of any other error is hidden from the model

    return tool
