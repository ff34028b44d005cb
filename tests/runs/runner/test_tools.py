import json

import pytest

from eneros_sim import LlmAgent, ReplyError
from eneros_sim.agents.tools import verdict_text
from eneros_sim.llm.client import Reply, ToolCall
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Job
from eneros_sim.runs.preflight import prepare
from eneros_sim.scenario.suites import load_suite
from tests.quick import command, evaluate
from tests.running import FEW, ONE, expert_reply, lines, scores
from tests.stand_in import Answer
from tests.written_calls import ACTIONS, FORMS, written


def thorough(conversation):
    """Looks around, previews the expert's plan, and submits it."""
    plan = json.loads(expert_reply(conversation.partition("\nOr use the tools")[0] + "\n"))
    if "[tool]" in conversation:
        return Answer(tool_calls=[("submit", plan)])
    looks = [("look_up", {"name": "b4"}), ("n1_findings", {})]
    return Answer(thinking="Let me see.", tool_calls=[*looks, ("simulate", {"actions": plan["actions"]})])


@pytest.mark.parametrize(
    ("provider", "options"), [("ollama", {}), ("openai", {}), ("openai", {"api": "responses"}), ("anthropic", {})]
)
def test_a_model_looks_previews_and_submits_and_the_run_replays(provider, options, serve, out, clean_scores):
    server = serve(thorough)
    summary = evaluate(f"{provider}/stand-in", scenario=FEW, out=out, tools=True, agent_args=options).summary
    assert scores(out) == clean_scores
    assert summary.tally.previews == summary.tally.decisions == len(lines(out, "calls.jsonl")) / 2
    assert '"connected": ["L2-4"' in server.answered[1] and "Afterwards: severity" in server.answered[1]
    assert lines(out, "transcripts.jsonl")[0]["turns"][0]["reply"].startswith("submit(")
    assert command("replay", out) == 0


class Script:
    def __init__(self, *turns):
        self.turns, self.requests = turns, []

    def complete(self, request):
        self.requests.append(request)
        turn = self.turns[min(len(self.requests), len(self.turns)) - 1]
        if isinstance(turn, str):
            return Reply(text=turn)
        return Reply(text="", tool_calls=[ToolCall(id=str(n), name=c[0], arguments=c[1]) for n, c in enumerate(turn)])

    @property
    def results(self):
        return [message.content for message in self.requests[-1].messages if message.role == "tool"]


@pytest.fixture
def session():
    (entry,) = load_suite("semantic-20").select(ids=(ONE,)).entries
    return Job(prepare(entry, "fast"), 0, RunOptions(budget=2)).session()


def test_previews_stop_at_the_budget_and_turns_soon_after(session):
    model = Script([("simulate", {"actions": []})])
    with pytest.raises(ReplyError, match="in 6 turns"):
        LlmAgent(model, tools=True).decide(session.situation())
    assert [text.split()[0] for text in model.results] == ["Approved.", "Approved.", "Error:", "Error:", "Error:"]
    assert model.results[-1].endswith("call submit.") and len(model.requests) == 6


def test_a_wrong_call_is_told_why_and_costs_no_preview(session):
    wrong = [("simulat", {}), ("simulate", '{"actions": ['), ("look_up", {"name": "G7"}), ("look_up", "G2")]
    model = Script(wrong, '{"rationale": "plain JSON will do", "actions": []}')
    assert LlmAgent(model, tools=True).decide(session.situation()).rationale == "plain JSON will do"
    assert all(text.startswith("Error:") for text in model.results) and "'simulate'?" in model.results[0]
    assert session.situation().budget_left == 2


def test_look_up_gives_the_situations_own_reading(session):
    model = Script(
        [("look_up", {"name": "L4-5"})], [("submit", {"actions": '[{"type": "LogMessage", "message": "x"}]'})]
    )
    assert LlmAgent(model, tools=True).decide(session.situation()).actions[0].message == "x"
    (branch,) = [branch for branch in session.situation().branches if branch.name == "L4-5"]
    assert json.loads(model.results[0])["loading_percent"] == pytest.approx(branch.loading_percent, abs=1e-4)


def test_two_different_submissions_are_no_plan(session):
    model = Script([("submit", {"actions": []}), ("submit", {"actions": [{"type": "LogMessage", "message": "x"}]})])
    with pytest.raises(ReplyError, match="several plans"):
        LlmAgent(model, tools=True).decide(session.situation())


@pytest.mark.parametrize("form", FORMS)
def test_a_preview_written_as_text_runs_as_a_preview(session, form):
    model = Script(written(form, "simulate"), written(form, "submit").replace("41", "42"))
    assert LlmAgent(model, tools=True).decide(session.situation()).actions[0].p_mw == 42
    assert session.situation().budget_left == 1
    result = model.requests[1].messages[-1]
    assert (result.role, result.content) == ("user", f"Result of simulate: {verdict_text(session.simulate(ACTIONS))}")


def test_the_free_tools_may_be_written_as_text_too(session):
    model = Script(
        '[look_up("G2"), n1_findings()]', '<tool_call>{"name": "look_up", "arguments": {"name": "B4"}}', "[]"
    )
    assert LlmAgent(model, tools=True).decide(session.situation()).actions == []
    first, second = (request.messages[-1].content for request in model.requests[1:])
    assert '"name": "G2"' in first and "Result of n1_findings: " in first and '"name": "B4"' in second


@pytest.mark.parametrize("tools", [False, True])
def test_a_model_that_only_previews_moves_nothing(serve, out, tools):
    serve(lambda prompt: written("llama tag", "simulate"))
    run = evaluate("openai/stand-in", scenario=ONE, out=out, tools=tools, budget=1)
    assert run.episodes[0].score == 0 and bool(run.summary.tally.previews) == tools
    assert not any(turn["decision"] for turn in lines(out, "transcripts.jsonl")[0]["turns"])
    assert command("replay", out) == 0
