import itertools
import socket
import threading

import psutil
import pytest

from eneros_sim import InputError, ProviderError
from tests.quick import command, evaluate
from tests.running import FEW, ONE, QUICK_RETRIES, contents, expert_reply, intact, lines, scores
from tests.stand_in import StandIn, one_in

MODEL = "openai/stand-in"
KEY = "sk-a-made-up-key-0123456789"


@pytest.mark.parametrize("provider", ["ollama", "openai", "anthropic"])
def test_one_failed_call_in_five_changes_no_score(provider, serve, out, clean_scores):
    faults = one_in(5, (429, 500, "cut", "stall") if provider == "openai" else ("stall", "half", 503, 429))
    server = serve(faults=faults, stall_s=0.05)
    evaluate(f"{provider}/stand-in", scenario=FEW, out=out, agent_args=QUICK_RETRIES)
    assert scores(out) == clean_scores
    assert len(server.chats) >= len(server.answered) + 3


def test_an_unreachable_server_exits_3_before_anything_runs(monkeypatch, out, capsys):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{held.getsockname()[1]}")
        assert command("run", "--agent", "ollama/any", "--out", out) == 3
    said = capsys.readouterr().err
    assert "ollama serve" in said and "Preflight" not in said
    assert not out.exists()


def test_a_key_that_is_revoked_stops_the_run_at_its_first_refusal(serve, out):
    server = serve(faults=itertools.repeat(401))
    with pytest.raises(ProviderError, match="OPENAI_API_KEY"):
        evaluate(MODEL, scenario=FEW, out=out)
    assert len(server.chats) == 1
    assert not out.exists()


def test_an_outage_is_an_error_of_the_run_and_is_retried_on_resume(serve, out, clean_scores, clean_run):
    server = serve(faults=[None] * 6 + [503])
    arguments = ["run", "--agent", MODEL, "--agent-arg", "retries=0", "--out", out]
    arguments += [part for name in FEW for part in ("--scenario", name)]
    assert command(*arguments) == 3
    (lost,) = [episode for episode in lines(out) if episode["error"]]
    assert "503" in lost["error"] and not lost["passed"] and lost["score"] is None
    assert lost != lines(out)[-1]
    assert not any(episode["tally"]["agent_errors"] for episode in lines(out))
    assert intact(out) and command("replay", out) == 0

    assert command(*arguments) == 0
    assert scores(out) == clean_scores and intact(out)
    assert len(server.answered) == clean_run.summary.tally.decisions
    assert not (out / "progress").exists()


def test_a_provider_that_stays_down_is_not_tried_for_every_episode(serve, out):
    server = serve(faults=itertools.repeat(503))
    run = evaluate(MODEL, limit=8, out=out, agent_args={"retries": 0})
    assert (run.summary.errors, run.summary.passed, run.summary.ok, len(server.chats)) == (8, 0, False, 3)


def test_no_key_and_no_path_reaches_a_file_or_the_terminal(serve, out, capfd, tmp_path):
    serve(key=KEY, faults=itertools.cycle([None, "echo", None, None, None, None, None, None, 500]))
    assert command("run", "--agent", MODEL, "--agent-arg", "retries=0", "--limit", 3, "--out", out) == 3
    stored = b"".join(contents(out).values()).decode()
    assert "[hidden]" in stored
    assert KEY not in stored + "".join(capfd.readouterr())
    assert str(tmp_path) not in stored and __file__.partition("tests")[0] not in stored


def test_workers_overlap_calls_and_change_neither_results_nor_their_order(serve, out, clean_scores):
    together, first_calls = threading.Barrier(len(FEW)), itertools.count()

    def answer(prompt):
        if next(first_calls) < len(FEW):
            together.wait(60)  # passes only if every episode has a call in flight
        return expert_reply(prompt)

    serve(answer)
    evaluate(MODEL, scenario=FEW, out=out, workers=32, agent_args={"retries": 0})
    assert scores(out) == clean_scores and intact(out)


def test_processes_give_the_bytes_that_one_process_gives(tmp_path, monkeypatch):
    from eneros_sim.runs import workers

    monkeypatch.setattr(workers, "cores", lambda: 2)
    asked, ask = [], workers.Child.ask
    monkeypatch.setattr(workers.Child, "ask", lambda *arguments: asked.append(ask(*arguments)) or asked[-1])
    for count in (1, 2):
        evaluate("random", scenario=FEW, repeats=2, out=tmp_path / str(count), workers=count)
    assert asked
    assert contents(tmp_path / "1")["episodes.jsonl"] == contents(tmp_path / "2")["episodes.jsonl"]


def test_a_short_run_starts_no_process(out):
    before, started = set(psutil.Process().children()), set()

    def progress(stage, done, total):
        started.update(set(psutil.Process().children()) - before)

    assert evaluate(scenario=ONE, repeats=4, out=out, progress=progress).summary.resolved == 4
    assert not started


@pytest.mark.parametrize("limit", [{"max_tokens": 1500}, {"max_cost": 0.003, "price_input": 2, "price_output": 2}])
def test_a_limit_stops_at_the_call_that_reaches_it_and_holds_over_resumes(limit, serve, out, clean_scores, clean_run):
    server = serve()
    first = evaluate(MODEL, scenario=FEW, out=out, **limit)
    spent = list(itertools.accumulate(len(f"{p} {expert_reply(p)}".split()) for p in server.answered))
    assert spent[-2] < 1500 <= spent[-1]
    assert first.summary.errors and not first.summary.ok and first.outage is None
    assert "limit" in first.episodes[-1].error

    evaluate(MODEL, scenario=FEW, out=out, **limit)
    assert len(server.answered) == len(spent)
    summary = evaluate(MODEL, scenario=FEW, out=out, price_input=3, price_output=15).summary
    assert scores(out) == clean_scores and len(server.answered) == clean_run.summary.tally.decisions
    assert summary.money == pytest.approx((3 * summary.tokens.input + 15 * summary.tokens.output) / 1e6)


def test_a_limit_on_time_leaves_the_rest_for_later(out, clean_scores):
    assert evaluate("mock", scenario=FEW, out=out, max_time_s=1e-6).summary.errors == len(FEW)
    evaluate("mock", scenario=FEW, out=out)
    assert scores(out) == clean_scores


def test_a_limit_that_cannot_be_held_stops_the_run(out):
    run = evaluate(lambda prompt: expert_reply(prompt), scenario=FEW, out=out, max_tokens=10**6, in_process=True)
    assert "no token counts" in run.episodes[-1].error


def test_money_needs_prices():
    with pytest.raises(InputError, match="price_input"):
        evaluate(max_cost=1)


def test_a_bare_ollama_takes_the_default_model_that_is_installed(serve, out):
    serve(models=["qwen2.5:14b"])
    assert evaluate("ollama", scenario=ONE, out=out).summary.agent == "ollama/qwen2.5:14b"


def test_a_finished_run_needs_no_server(out):
    with StandIn(expert_reply) as server:
        options = {"scenario": ONE, "out": out, "agent_args": {"base_url": server.base_url("openai")}}
        first = evaluate(MODEL, **options)
        seen = len(server.seen)
        assert evaluate(MODEL, **options).summary == first.summary
        assert len(server.seen) == seen
