import asyncio
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from eneros_sim import Decision, InputError, LlmAgent
from eneros_sim.runs.storage.reader import read_transcripts
from eneros_sim.shipped import AGENTS
from tests.quick import command, evaluate
from tests.running import FEW, ONE, contents, expert_reply, intact, lines, scores, wait_until

DOCS = Path(__file__).parents[3] / "docs"
KEY = "sk-a-made-up-key-0123456789"


def write(text, name="mine.py"):
    Path(name).write_text(text)
    return name


def turns(out):
    return [turn for transcript in read_transcripts(out) for turn in transcript.turns]


def test_the_agent_in_the_docs_runs_from_another_folder_with_one_command(out):
    code = re.search(r"```python\n(.*?)```", (DOCS / "agents.md").read_text(), re.S)[1]
    assert len(code.splitlines()) < 20 and code in (AGENTS / "balancer.py").read_text()
    arguments = ["run", "--agent", f"{write(code)}:Balancer", "--scenario", "over-frequency-01", "--out", "run"]
    done = subprocess.run([sys.executable, "-m", "eneros_sim", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert lines(out)[0]["passed"] and intact(out)


def test_each_way_of_failing_costs_that_decision_only(out, capfd, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", KEY)
    write(
        """
import os, signal, sys, time

class Unruly:
    def decide(self, situation):
        print("hello from", situation.step)
        os.write(1, b"raw bytes")
        assert sys.stdin.read() == "" and "ENEROS_AUDIT_KEY" not in os.environ
        match situation.step:
            case 0: raise OSError(f"{__file__} refused {os.environ['MY_API_KEY']} \\ud800")
            case 1: sys.exit(7)
            case 2: os.kill(os.getpid(), signal.SIGKILL)
            case 3: time.sleep(1000)
            case 4: return object()
        return {"rationale": "still here", "actions": []}
"""
    )
    Path("suite").mkdir()
    source = (AGENTS.parent / "scenarios" / "semantic-20" / "line-trip-01.json").read_text()
    write(re.sub(r'"steps": \d+', '"steps": 6', source), "suite/one.json")
    run = evaluate("mine.py:Unruly", "suite", out=out, decision_timeout_s=3)
    reasons = [turn.verdict.reason for turn in turns(out)]
    for reason, expected in zip(reasons, ["OSError", "SystemExit", "signal 9", "in 3 s", "got object"], strict=False):
        assert expected in reason
    assert turns(out)[5].decision.rationale == "still here"
    assert (run.summary.tally.agent_errors, run.summary.errors) == (5, 0)
    printed, stored = capfd.readouterr(), b"".join(contents(out).values()).decode()
    assert "hello from 5" in printed.err and "Traceback" in printed.err and not printed.out
    assert KEY not in stored + printed.err and str(Path.cwd()) not in stored
    assert command("replay", out) == 0


def test_an_async_class_from_a_notebook_previews_in_one_reused_process(out):
    class Careful:  # local, as a notebook's class is: no other process can import it
        def __init__(self, note):
            self.note, self.calls = note, 0

        async def decide(self, situation):
            from eneros_sim import BudgetSpent

            self.calls += 1
            plan = [{"type": "EmergencyOverride", "reason": "a preview"}]
            verdicts = await asyncio.gather(*(asyncio.to_thread(situation.simulate, plan) for _ in range(2)))
            try:
                situation.simulate([])
            except BudgetSpent:
                seen = [os.getpid(), self.calls, self.note, verdicts[1].objections[0].rule]
                return Decision(trace=[*seen, "eneros_sim.episode.episode" in sys.modules])

    async def cell():
        return evaluate(Careful, scenario=ONE, repeats=2, budget=2, out=out, agent_args={"note": KEY[:6]})

    summary = asyncio.run(cell()).summary
    for transcript in read_transcripts(out):
        traces = [turn.decision.trace for turn in transcript.turns]
        assert [trace[1:] for trace in traces] == [[n + 1, KEY[:6], "override", False] for n in range(len(traces))]
    (pid,) = {turn.decision.trace[0] for turn in turns(out)}
    assert pid != os.getpid() and not psutil.pid_exists(pid)
    assert summary.tally.previews == 2 * summary.tally.decisions
    assert summary.agent_args["note"].startswith("hidden:")
    assert command("replay", out) == 0


def test_a_wrapped_function_is_recorded_resumed_and_replayed(out, clean_scores, clean_run):
    (Path.cwd() / "replies.txt").touch()
    replies = {call["request"]["messages"][0]["content"]: call["reply"]["text"] for call in clean_calls(clean_run)}
    write(
        f"""
from eneros_sim import ProviderError
async def ask(prompt, log):
    with open(log, "a+") as file:
        file.write(".")
        if file.tell() == 3:
            raise ProviderError("my server is down")
    return {replies!r}[prompt]
"""
    )
    arguments = ["run", "--agent", "mine.py:ask", "--agent-arg", "log=replies.txt", "--out", out]
    arguments += [part for name in FEW for part in ("--scenario", name)]
    assert command(*arguments) == 3
    assert command(*arguments, "--workers", 2) == 0
    assert scores(out) == clean_scores
    assert len(Path("replies.txt").read_text()) == len(lines(out, "calls.jsonl")) + 1
    Path("mine.py").unlink()
    assert command("replay", out) == 0


def clean_calls(clean_run):
    return lines(clean_run.folder, "calls.jsonl")


def test_the_calls_of_an_llm_agent_inside_a_users_agent_are_recorded(out, clean_scores, clean_run):
    class Wrapper:
        def __init__(self):
            self.model = LlmAgent(expert_reply)

        def decide(self, situation):
            return self.model.decide(situation)

    evaluate(Wrapper, scenario=FEW, out=out, in_process=True)
    assert scores(out) == clean_scores
    assert len(lines(out, "calls.jsonl")) == len(clean_calls(clean_run))


def test_a_template_is_used_copied_and_never_run_by_replay(out):
    write('Be brief.\n{% include situation.role ~ ".jinja" %}', "brief.jinja")
    agent = LlmAgent(lambda prompt: expert_reply(prompt.removeprefix("Be brief.\n")), "brief.jinja")
    assert evaluate(agent, scenario=ONE, out=out, in_process=True).summary.passed == 1
    assert turns(out)[0].prompt.startswith("Be brief.\nYou are")
    Path("brief.jinja").unlink()
    (out / "template.jinja").write_text("{{ 1 / 0 }}")
    assert command("replay", out) == 0


@pytest.mark.parametrize("text", ["{{ situation.nope }}", "{% if %}", None])
def test_a_wrong_template_exits_2_before_any_call(text, serve, out, capsys):
    server = serve()
    if text:
        write(text, "t.jinja")
    assert command("run", "--agent", "ollama/stand-in", "--template", "t.jinja", "--limit", 1, "--out", out) == 2
    assert "t.jinja" in capsys.readouterr().err and not server.chats and not out.exists()


def test_an_entry_point_names_an_agent(out, monkeypatch, tmp_path):
    write("def hold(situation):\n    return {'actions': []}\n", "plug_in.py")
    Path("plug_in-1.0.dist-info").mkdir()
    write("Name: plug-in\nVersion: 1.0\n", "plug_in-1.0.dist-info/METADATA")
    write("[eneros_sim.agents]\nholder = plug_in:hold\n", "plug_in-1.0.dist-info/entry_points.txt")
    monkeypatch.syspath_prepend(tmp_path)
    summary = evaluate("holder", scenario=ONE, out=out).summary
    assert (summary.agent, summary.score.mean, summary.tally.agent_errors) == ("holder", 0, 0)


WRONG = """
class Good:
    def __init__(self, gain=1):
        assert gain > 0, "gain must be positive"
    def decide(self, situation): ...
class Mute: ...
ready = Good()
def ask(text): ...
def model(prompt): ...
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["wrong.py:Goood"], "did you mean 'Good'"),
        (["wrong.py:Good", "--agent-arg", "gian=2"], "'gian'; it takes gain"),
        (["wrong.py:Good", "--agent-arg", "gain=-1"], "gain must be positive"),
        (["wrong.py:Mute"], "no method decide"),
        (["wrong.py:ready"], "give a class or a factory"),
        (["wrong.py:ask"], "must be named prompt"),
        (["wrong.py:model", "--tools"], "cannot call tools"),
        (["wrong.py"], "wrong.py:MyAgent"),
        (["gone.py:Good"], "no file"),
        (["no_such_module:Good"], "ModuleNotFoundError"),
        (["exprt"], "did you mean 'expert'"),
        (["expert", "--tools"], "does not take tools"),
    ],
)
def test_a_wrong_agent_exits_2_before_anything_runs(arguments, expected, out, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    write(WRONG, "wrong.py")
    assert command("run", "--in-process", "--out", out, "--agent", *arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected in line and not out.exists()


@pytest.mark.parametrize(("code", "expected"), [("class A(", "SyntaxError"), ("import os; os._exit(5)", "code 5")])
def test_a_file_that_breaks_its_process_exits_2(code, expected, out, capsys):
    assert command("run", "--agent", f"{write(code)}:A", "--out", out) == 2
    assert expected in capsys.readouterr().err and not out.exists()


def test_what_cannot_be_pickled_is_refused_with_the_way_round():
    with Path(write("")).open("a") as file, pytest.raises(InputError, match="in_process=True"):
        evaluate(lambda prompt: file.name)


def nested(levels):
    return [nested(levels - 1)] if levels else []


@pytest.mark.parametrize(
    ("answer", "forfeited"),
    [
        (lambda: Decision.model_construct(rationale="half \ud83d pair", actions=[]), False),
        (lambda: {"rationale": "x" * 70_000_000, "actions": []}, False),
        (lambda: {"actions": [{"type": "LogMessage", "message": "\udc00" * 200_000}]}, False),
        (lambda: {"actions": [], "trace": {"\ud800": nested(240)}}, False),
        (lambda: {"actions": [{"type": "LogMessage", "message": "x" * 99_000}] * 1000}, True),
        (lambda: {"actions": [{"type": "GeneratorSetpoint", "generator": "G2", "p_mw": float("nan")}]}, True),
        (lambda: {"actions": [], "usage": {"input": 10**400}}, True),
        (lambda: None, True),
    ],
)
def test_no_answer_or_preview_can_kill_a_run(answer, forfeited, out):
    def decide(situation):
        if situation.step:
            return Decision()
        situation.simulate(answer())
        return answer()

    summary = evaluate(decide, scenario=ONE, out=out, in_process=True, price_input=1, price_output=1).summary
    assert summary.tally.agent_errors == forfeited and summary.gates["C2"].met
    assert intact(out) and command("replay", out) == 0
    assert sum(map(len, contents(out).values())) < 5_000_000


def test_a_hung_agent_does_not_outlive_a_run_that_is_killed():
    write("import os, time\ndef hang(situation):\n    os.mkdir(f'pid-{os.getpid()}')\n    time.sleep(600)\n")
    arguments = ["run", "--agent", "mine.py:hang", "--limit", "1"]
    with subprocess.Popen([sys.executable, "-m", "eneros_sim", *arguments], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: any(Path().glob("pid-*")))
            child = psutil.Process(int(next(Path().glob("pid-*")).name[4:]))
        finally:
            process.kill()

    def gone():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(gone, 60)


def test_a_file_that_is_edited_during_the_run_does_not_play_on(out):
    write("import os\ndef edit(situation):\n    print('#', file=open(__file__, 'a'), flush=True)\n    os._exit(1)\n")
    (episode,) = evaluate("mine.py:edit", scenario=ONE, out=out).episodes
    assert "file has changed" in episode.error


def test_a_class_from_a_module_that_was_loaded_by_its_path_reaches_its_process(out, monkeypatch):
    code = """
HOLD = {"rationale": "held", "actions": []}

class Holder:
    def decide(self, situation):
        return HOLD
"""
    spec = importlib.util.spec_from_file_location("on_no_path", write(code))
    monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    evaluate(module.Holder, scenario=ONE, out=out)
    assert {turn.decision.rationale for turn in turns(out)} == {"held"}
