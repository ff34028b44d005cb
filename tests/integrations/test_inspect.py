import asyncio
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import anyio
import inspect_ai
import pytest
from inspect_ai.model import ModelOutput, ModelUsage, get_model

from eneros_sim import Decision, LlmAgent
from eneros_sim.integrations import __file__ as package_file
from eneros_sim.integrations import inspect_solver
from eneros_sim.integrations.inspect_task import suite
from tests.quick import evaluate
from tests.running import expert_reply
from tests.stand_in import Answer, Raw, StandIn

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


def test_inspect_eval_gives_our_scores_on_semantic_20(tmp_path):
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


def in_process(folder, model, **options):
    return inspect_ai.eval(suite(role="dispatch"), model=model, display="none", log_dir=str(folder), **options)[0]


def means(log):
    return {score.name: score.metrics["mean"].value for score in log.results.scores}


def model_that(before_reply):
    """The expert as one of Inspect's models. Each reply counts as 100 tokens."""

    async def reply(messages, tools, tool_choice, config):
        await before_reply(messages[0].text)
        output = ModelOutput.from_content("expert", expert_reply(messages[0].text))
        output.usage = ModelUsage(input_tokens=90, output_tokens=10, total_tokens=100)
        return output

    return get_model("mockllm/model", custom_outputs=reply, memoize=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def test_41_episodes_at_once_leave_a_thread_for_the_models_call(folder):
    """As on macOS, where a TLS handshake runs in one of anyio's 40 shared threads."""
    waiting, everyone = [], asyncio.Event()

    async def handshake(prompt):
        waiting.append(prompt)
        if len(waiting) == 41:
            everyone.set()
        with anyio.fail_after(120):
            await everyone.wait()
            await anyio.to_thread.run_sync(len, prompt)

    log = in_process(folder, model_that(handshake), limit=1, epochs=41, max_connections=41)
    assert (log.status, log.results.completed_samples, means(log)["cut_short"]) == ("success", 41, 0)


class FirstDecisionOnly:
    def __init__(self):
        self.expert = LlmAgent(expert_reply)

    def decide(self, situation):
        return self.expert.decide(situation) if situation.step == 0 else Decision(rationale="", actions=[])


@pytest.mark.parametrize(
    ("kind", "limit", "like"),
    [
        ("token", 50, "noop"),
        ("token", 150, FirstDecisionOnly),
        ("message", 3, FirstDecisionOnly),
        ("time", 1, "noop"),
        ("working", 1, "noop"),
    ],
)
def test_a_sample_that_a_limit_cuts_short_counts_as_holding_from_there(folder, kind, limit, like):
    ours = evaluate(like, role="dispatch", limit=2, out=folder / "run", workers=1, in_process=True)
    model = model_that(lambda prompt: anyio.sleep(600 if kind in ("time", "working") else 0))
    log = in_process(folder, model, limit=2, **{f"{kind}_limit": limit})
    assert (means(log)["score"], means(log)["cut_short"]) == (pytest.approx(ours.summary.score.mean), 1)
    for sample in log.samples:
        assert sample.limit.type == kind
        assert "the remaining steps were played by holding" in sample.scores["physics"].explanation


def test_a_time_limit_that_passes_between_calls_ends_them_too(folder, monkeypatch):
    play_episode = inspect_solver.play_episode

    def play_late(*arguments):
        time.sleep(2)
        return play_episode(*arguments)

    monkeypatch.setattr(inspect_solver, "play_episode", play_late)
    log = in_process(folder, model_that(lambda prompt: anyio.sleep(0)), limit=1, time_limit=1)
    assert (means(log)["score"], means(log)["cut_short"], log.samples[0].limit.type) == (0, 1, "time")


OUTAGE = Raw(503, {"error": {"message": "overloaded"}}, {"Retry-After-Ms": "1"})
TOO_LONG = Raw(400, {"error": {"message": "too long", "code": "context_length_exceeded"}})


def completion(finish_reason, **message):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", **message}}
    return Raw(200, {"id": "1", "object": "chat.completion", "created": 0, "model": "stand-in", "choices": [choice]})


FAULTS = {
    "Inspect gives up": (OUTAGE, {"max_retries": 0}, "overloaded"),
    "Inspect retries until the time limit": (OUTAGE, {"time_limit": 10}, "had failed"),
    "no room for the first prompt": (TOO_LONG, {}, "context is too small"),
    "broken off": (completion("abort", content='{"rationale": "I'), {}, "unknown reason"),
    "filed as reasoning": (completion("stop", content="", reasoning_content='{"actions": []}'), {}, "as reasoning"),
}


@pytest.mark.parametrize(("fault", "patience", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_of_the_server_is_an_error_and_is_not_scored(folder, fault, patience, cause):
    with StandIn(expert_reply, faults=itertools.repeat(fault)) as server:
        model = get_model("openai-api/local/stand-in", base_url=server.base_url("openai"), api_key="none")
        log = in_process(folder, model, limit=1, **patience)
    (sample,) = log.samples
    assert cause in sample.error.traceback and not sample.scores
