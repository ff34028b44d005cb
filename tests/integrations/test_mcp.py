import asyncio
import json
import os
import sys

import mcp

from eneros_sim.integrations.desk import Desk
from eneros_sim.integrations.mcp_server import server_for
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.stored import read_summary
from tests.running import FEW, ONE, command, expert_reply, intact, lines, skip_the_referee


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return ("ERROR " if result.is_error else "") + result.content[0].text


async def play_episode(client):
    """By the expert's rules, from the text alone."""
    while True:
        prompt = "".join((await call(client, "observe")).splitlines(True)[1:-1])
        said = await call(client, "act", **json.loads(expert_reply(prompt)))
        if "episode is over" in said:
            return said


def test_a_real_client_resolves_a_scenario_over_stdio_and_leaves_a_run_folder(tmp_path):
    out = tmp_path / "run"
    arguments = ["-m", "eneros_sim", "mcp", "--scenario", ONE, "--out", str(out)]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ), cwd=tmp_path)

    async def session():
        async with mcp.Client(server, mode="legacy") as client:
            assert {"observe", "simulate", "act"} <= {tool.name for tool in (await client.list_tools()).tools}
            assert ONE not in await call(client, "observe")
            assert (await call(client, "simulate", actions=[])).startswith("Approved.")
            assert "1 of 1 episodes resolved" in await play_episode(client)
            assert (await call(client, "act", actions=[])).startswith("ERROR")

    asyncio.run(session())
    assert read_summary(out).ok and intact(out) and (out / "report.html").exists()
    assert command("replay", out) == 0


def test_a_client_that_leaves_goes_on_later_and_is_held_to_the_budget(tmp_path, monkeypatch):
    skip_the_referee(monkeypatch)
    out, options = tmp_path / "run", RunOptions(scenario=FEW[:2], budget=1)

    async def first(client):
        assert "ERROR" in await call(client, "simulate", actions=[{"type": "Teleport"}])
        previews = await asyncio.gather(*(call(client, "simulate", actions=[]) for _ in range(3)))
        assert sorted("budget" in text for text in previews) == [False, True, True]
        assert '"vm_pu"' in await call(client, "look_up", name="B1")
        await play_episode(client)

    async def second(client):
        assert (await call(client, "observe")).startswith("Episode 2 of 2")
        assert (await call(client, "act", actions=[{"type": "Teleport"}])).startswith("Rejected.")
        await play_episode(client)

    async def sit(script):
        with Desk("mcp", "semantic-20", options, out) as desk:
            async with mcp.Client(server_for(desk)) as client:
                await script(client)

    for script in (first, second):
        asyncio.run(sit(script))
    assert [(episode["passed"], episode["tally"]["unparsed"]) for episode in lines(out)] == [(True, 0), (True, 1)]
    assert intact(out) and command("replay", out) == 0
