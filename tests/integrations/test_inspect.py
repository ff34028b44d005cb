import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from eneros_sim import evaluate
from eneros_sim.integrations import __file__ as package_file
from tests.running import expert_reply, skip_the_referee
from tests.stand_in import Answer, StandIn

TASK = Path(package_file).with_name("inspect_task.py")


def with_tools(conversation):
    plan = json.loads(expert_reply(conversation.partition("\nOr use the tools")[0] + "\n"))
    return Answer(tool_calls=[("submit", plan) if "[tool]" in conversation else ("simulate", plan)])


def inspect_eval(answer, folder, *more):
    with StandIn(answer) as server:
        environment = os.environ | {"LOCAL_API_KEY": "none", "LOCAL_BASE_URL": server.base_url("openai")}
        environment |= dict.fromkeys(("XDG_DATA_HOME", "XDG_CACHE_HOME"), str(folder))
        arguments = ["eval", str(TASK), "--model", "openai-api/local/stand-in", "--display", "plain"]
        arguments += ["--log-dir", str(folder / "logs"), "--log-format", "json", *more]
        done = subprocess.run(
            [sys.executable, "-m", "inspect_ai", *arguments],
            env=environment,
            cwd=folder,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    (path,) = (folder / "logs").glob("*_*.json")
    log = json.loads(path.read_text())
    assert log["status"] == "success", log.get("error")
    return log, server


def test_inspect_eval_gives_our_scores_on_semantic_20(tmp_path, monkeypatch):
    skip_the_referee(monkeypatch)
    ours = evaluate("mock", out=tmp_path / "run", workers=1)
    log, server = inspect_eval(expert_reply, tmp_path)
    theirs = {sample["id"]: sample["scores"]["physics"]["value"] for sample in log["samples"]}
    assert {name: (marks["score"], marks["passed"]) for name, marks in theirs.items()} == {
        episode.scenario: (episode.score, episode.passed) for episode in ours.episodes
    }
    means = {score["name"]: score["metrics"]["mean"]["value"] for score in log["results"]["scores"]}
    assert means["score"] == pytest.approx(ours.summary.score.mean) and len(theirs) == 20
    assert all('"actions"' in json.dumps(chat.body["response_format"]) for chat in server.chats)


def test_a_model_may_use_our_tools_under_inspect(tmp_path):
    log, _ = inspect_eval(with_tools, tmp_path, "-T", "tools=true", "--limit", "1")
    (sample,) = log["samples"]
    assert sample["scores"]["physics"]["value"]["passed"] == 1
    assert [message["role"] for message in sample["messages"][:4]] == ["user", "assistant", "tool", "assistant"]
