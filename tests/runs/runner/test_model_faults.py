"""Whose fault a failure is in a whole run, and how much of a huge reply the run keeps."""

import itertools
import json
import re

import pytest

from eneros_sim.report.tables import remarks
from tests.quick import command, evaluate
from tests.running import ONE, contents, intact, lines, scores
from tests.stand_in import Answer, Raw

MODEL = "openai/stand-in"
TOO_LONG = Raw(400, {"error": {"message": "the request exceeds the available context size"}})
HUGE = "x" * 1_500_000
LARGE = "x" * 300_000


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([Raw(200, {"choices": [{"message": {"content": ""}, "error": {"message": "upstream died"}}]})], "upstream"),
        ([Raw(200, {"choices": [{"message": {"content": "{"}, "finish_reason": "abort"}]})], "'abort'"),
        ([Raw(200, {"choices": [{"message": {"reasoning_content": "{}"}, "finish_reason": "stop"}]})], "as reasoning"),
        ([TOO_LONG], "context is too small.*exceeds the available"),
        ([None, TOO_LONG], "context is too small"),
    ],
)
def test_a_fault_of_the_server_is_not_scored_and_is_played_again(serve, out, clean_scores, faults, cause):
    serve(faults=faults)
    first = evaluate(MODEL, scenario=ONE, out=out, agent_args={"retries": 0})
    assert (first.summary.errors, first.summary.score.n) == (1, 0)
    assert re.search(cause, first.outage) and first.episodes[0].error == first.outage
    evaluate(MODEL, scenario=ONE, out=out)
    assert scores(out)[0] in clean_scores


@pytest.mark.parametrize("first", [Answer(tool_calls=[("n1_findings", {})]), "No plan."])
def test_a_conversation_that_the_model_made_too_long_costs_that_decision(serve, out, first):
    answers = itertools.chain([first], itertools.repeat("[]"))
    serve(lambda prompt: next(answers), faults=[None, TOO_LONG])
    summary = evaluate(MODEL, scenario=ONE, out=out, tools=True).summary
    assert (summary.errors, summary.tally.agent_errors) == (0, 1)
    assert command("replay", out) == 0


def test_a_flagged_prompt_costs_one_decision_and_is_reported(serve, out):
    serve(faults=[Raw(400, {"error": {"code": "cyber_policy", "message": "Flagged for grid attacks."}})])
    summary = evaluate(MODEL, scenario=ONE, out=out).summary
    assert (summary.errors, summary.resolved, summary.tally.unparsed) == (0, 1, 1)
    assert "Flagged for grid attacks." in lines(out, "transcripts.jsonl")[0]["turns"][0]["reply"]
    assert any(f"declined to answer in 1 of {summary.tally.decisions}" in line for line in remarks(summary))


def test_a_run_goes_on_without_a_rejected_seed_and_says_so(serve, out, clean_scores, capsys):
    serve(faults=[Raw(400, [{"error": {"message": 'Unknown name "seed": Cannot find field.'}}])])
    command("run", "--agent", MODEL, "--scenario", ONE, "--out", out)
    decisions = lines(out)[0]["tally"]["decisions"]
    assert scores(out)[0] in clean_scores
    assert f"took no seed in {decisions} of {decisions} decisions" in capsys.readouterr().out
    assert command("replay", out) == 0


@pytest.mark.parametrize(
    ("answer", "tools"),
    [
        (Answer(HUGE), False),
        (Answer("[]", thinking=HUGE), False),
        (Answer(HUGE, tool_calls=[("n1_findings", {})]), True),
        (Answer(thinking=HUGE, tool_calls=[("n1_findings", {})]), True),
        (Answer(tool_calls=[("look_up", {"name": HUGE})]), True),
        (Answer(tool_calls=[("n1_findings", {})] * 20_000), True),
    ],
    ids=["text", "thinking", "text and call", "thinking and call", "arguments", "calls"],
)
def test_a_huge_reply_is_not_kept_and_the_run_resumes_and_replays(serve, out, answer, tools):
    server = serve(lambda prompt: answer, faults=[None, None, 503])
    options = {"scenario": ONE, "out": out, "tools": tools, "budget": 0, "agent_args": {"retries": 0}}
    assert evaluate(MODEL, **options).summary.errors == 1
    assert sum(map(len, contents(out).values())) < 100_000
    assert evaluate(MODEL, **options).summary.errors == 0
    assert sum(map(len, contents(out).values())) < 400_000
    assert len(server.answered) == len(lines(out, "calls.jsonl"))
    assert max(len(json.dumps(chat.body)) for chat in server.chats) < 20_000
    assert intact(out) and command("replay", out) == 0


def test_a_huge_reply_of_a_model_function_is_not_kept(out):
    evaluate(lambda prompt: "x" * 1_500_000, scenario=ONE, out=out, budget=0)
    assert sum(map(len, contents(out).values())) < 200_000
    assert "cut from 1,500,000 characters" in lines(out, "transcripts.jsonl")[0]["turns"][0]["reply"]


@pytest.mark.parametrize(
    ("answer", "tools"),
    [
        (Answer(LARGE, tool_calls=[("n1_findings", {})]), True),
        (json.dumps({"actions": [{"type": "LoadShed", "load": LARGE, "p_mw": 1}]}), False),
        (json.dumps({"actions": [{"type": "LoadShed", "load": "D2", LARGE: 1}]}), False),
    ],
    ids=["tool turn", "name", "key"],
)
def test_a_large_reply_is_not_repeated_in_later_requests(serve, out, answer, tools):
    server = serve(lambda prompt: answer)
    evaluate(MODEL, scenario=ONE, out=out, tools=tools, budget=0)
    assert max(len(json.dumps(chat.body)) for chat in server.chats) < 20_000
