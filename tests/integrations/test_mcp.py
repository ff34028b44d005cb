import asyncio
import json
import os
import shutil
import sys

import mcp
import pytest

from eneros_sim.integrations.interactive_run import InteractiveRun
from eneros_sim.integrations.mcp_server import server_for
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.storage.access import lock
from eneros_sim.runs.storage.reader import read_summary
from eneros_sim.scenario.suites import load_suite
from eneros_sim.shipped import GRIDS
from tests import quick
from tests.running import FEW, ONE, command, expert_reply, intact, lines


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


def test_a_client_that_leaves_goes_on_later_and_is_held_to_the_budget(tmp_path):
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
        with InteractiveRun("mcp", "semantic-20", options, out, quick.STEPS) as run:
            async with mcp.Client(server_for(run)) as client:
                await script(client)

    for script in (first, second):
        asyncio.run(sit(script))
    assert [(episode["passed"], episode["tally"]["unparsed"]) for episode in lines(out)] == [(True, 0), (True, 1)]
    assert intact(out) and command("replay", out) == 0


def scenario_file(path, **changes):
    (entry,) = load_suite("semantic-20").select(ids=(ONE,)).entries
    path.write_text(json.dumps(json.loads(entry.path.read_text()) | changes))
    return path


@pytest.mark.parametrize("grid", ["ieee14", "mine.json"])
def test_the_handshake_is_answered_before_the_solver_is_compiled(tmp_path, grid):
    shutil.copy(GRIDS / "ieee14.json", tmp_path / "mine.json")
    arguments = ["-m", "eneros_sim", "mcp", "--suite", str(scenario_file(tmp_path / "one.json", grid=grid))]
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=cold, cwd=tmp_path)

    async def tools():
        async with mcp.Client(server, mode="legacy") as client:
            return {tool.name for tool in (await client.list_tools()).tools}

    assert "act" in asyncio.run(tools())
    # Checking a scenario runs only the few lines of `physics.state` that change a load or a switch.
    ours = [path for path in tmp_path.rglob("*.nbc") if not path.parent.name.startswith(("pandapower", "physics"))]
    assert not ours and not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--suite", "semantic-21"], "did you mean 'semantic-20'?"),
        (["--suite", "no-role.json"], "unknown role 'dispatcher'"),
        (["--suite", "no-grid.json"], "gone.json"),
        (["--suite", "bad-grid.json"], "notes.json"),
        (["--out", "."], "is not empty"),
        (["--out", "notes.json/run"], "cannot write"),
        (["--out", "busy"], "in use by a run that is still going"),
    ],
)
def test_bad_input_ends_the_server_before_its_handshake(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    scenario_file(tmp_path / "no-role.json", role="dispatcher")
    scenario_file(tmp_path / "no-grid.json", grid="gone.json")
    scenario_file(tmp_path / "bad-grid.json", grid="notes.json")
    (tmp_path / "notes.json").write_text("[]")
    (tmp_path / "busy").mkdir()
    with lock(tmp_path / "busy"):
        assert command("mcp", *options) == 2
    assert message in capsys.readouterr().err
