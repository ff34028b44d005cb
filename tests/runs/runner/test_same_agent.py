"""A folder is resumed or reused only by the agent that began it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from eneros_sim import InputError
from eneros_sim.runs.storage.reader import read_transcripts
from tests.quick import command, evaluate
from tests.running import ONE, contents, intact

AGENT = """
import importlib, runpy, sys
from pathlib import Path
import early

HERE = Path(__file__).parent

def decide(situation):
    from kit.bare import late
    words = [early.WORD, late.WORD, importlib.import_module("by" + "_name").WORD]
    words += [runpy.run_path(str(HERE / "by-path.py"))["WORD"], situation.to_prompt(HERE / "own.jinja")]
    try:
        import optional
    except ImportError:
        pass
    return {"rationale": " ".join(words), "actions": []}
"""
FILES = {
    "mine.py": AGENT,
    **dict.fromkeys(["early.py", "kit/__init__.py", "kit/bare/late.py", "by_name.py", "by-path.py"], "WORD = 'old'\n"),
    "own.jinja": "{% include 'part' ~ '.jinja' %}",
    "part.jinja": "old",
}
SPEC = "my agent/mine.py:decide"


def write(files, folder="my agent"):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def plan(out):
    return json.loads((out / "run.json").read_text())


def rationales(out):
    return [{turn.decision.rationale for turn in transcript.turns} for transcript in read_transcripts(out)]


def stop_after_one(agent, out, **options):
    def progress(stage, done, total):
        if stage == "Episodes" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(agent, scenario=ONE, repeats=2, out=out, progress=progress, **options)


def test_a_change_in_any_file_that_the_agent_read_is_refused_and_no_other(out, tmp_path, monkeypatch):
    write(FILES)
    stop_after_one(SPEC, out)
    before = contents(out)
    for name in [*FILES, "optional.py"]:
        write({name: FILES.get(name, "") + "\n# edited\n"})
        with pytest.raises(InputError, match=rf"{Path(name).stem.replace('__init__', 'kit')}\S* has changed.*--assume"):
            evaluate(SPEC, scenario=ONE, repeats=2, out=out)
        Path("my agent", name).unlink()
        write(FILES)
    assert contents(out) == before and str(tmp_path).encode() not in before["run.json"]

    write({"unused.py": "", "unused.jinja": ""})
    Path("my agent").rename("moved")
    evaluate("moved/mine.py:decide", scenario=ONE, repeats=2, out=out)
    assert rationales(out) == [{"old old old old old"}] * 2 and plan(out)["assumed_same_agent"] == []


@pytest.mark.parametrize("broken", ["def (", "import os; os._exit(1)"])
def test_mending_a_module_that_never_loaded_makes_another_run(broken, out):
    code = "def decide(situation):\n    if not situation.step:\n        import late\n    return {'actions': []}"
    write({"mine.py": code, "late.py": broken})
    assert evaluate(SPEC, scenario=ONE, out=out).summary.tally.agent_errors == 1
    write({"late.py": ""})
    with pytest.raises(InputError, match="module late has changed"):
        evaluate(SPEC, scenario=ONE, out=out)


def test_the_user_may_say_that_it_is_the_same_agent_and_the_run_records_that(out):
    write(FILES)
    stop_after_one(SPEC, out)
    write({"kit/bare/late.py": "WORD = 'newer'"})
    arguments = ("run", "--agent", SPEC, "--scenario", ONE, "--repeats", 2, "--out", out)
    assert command(*arguments, "--assume-same-agent", "--seed", 1) == 2
    assert command(*arguments, "--assume-same-agent") == 1
    assert rationales(out) == [{"old old old old old"}, {"old newer old old old"}] and intact(out)
    assert plan(out)["assumed_same_agent"] == ["on a resume: its module kit.bare.late has changed"]


def test_a_module_that_is_edited_between_two_of_the_agents_processes_stops_the_run(out):
    edits = "import os\nif 'edited' not in globals():\n    open(__file__, 'w').write('edited = 1')\n    os._exit(1)"
    write({"mine.py": "def decide(situation):\n    import late\n    return {'actions': []}", "late.py": edits})
    (episode,) = evaluate(SPEC, scenario=ONE, out=out).episodes
    assert "has changed since the run began (late)" in episode.error


def test_a_function_in_memory_needs_the_users_word(out):
    settings = {"word": "old"}

    def decide(situation):
        return {"rationale": settings["word"], "actions": []}

    stop_after_one(decide, out, in_process=True)
    settings["word"] = "new"
    with pytest.raises(InputError, match=r"file\.py:Name.*choose another folder.*assume_same_agent=True"):
        evaluate(decide, scenario=ONE, repeats=2, out=out, in_process=True)
    evaluate(decide, scenario=ONE, repeats=2, out=out, in_process=True, assume_same_agent=True)
    assert plan(out)["assumed_same_agent"] == ["on a resume: it is an object in memory"]
    with pytest.raises(InputError, match="object in memory"):
        evaluate(decide, scenario=ONE, repeats=2, out=out, in_process=True)


def test_so_does_an_argument_in_memory(out):
    write({"mine.py": "def decide(situation, rule):\n    return {'rationale': rule(), 'actions': []}"})
    evaluate(SPEC, scenario=ONE, out=out, agent_args={"rule": lambda: "old"})
    with pytest.raises(InputError, match="argument rule is an object in memory"):
        evaluate(SPEC, scenario=ONE, out=out, agent_args={"rule": lambda: "new"})


def test_in_process_the_files_count_only_where_no_code_of_the_users_was_loaded_before(out):
    write(FILES)
    script = f"""
from eneros_sim import evaluate
from eneros_sim.runs.open_run import FinalSteps, RefereeReport
steps = FinalSteps(lambda *_: RefereeReport(), lambda *_: None)
for _ in range(2):
    run = evaluate({SPEC!r}, scenario={ONE!r}, repeats=2, workers=2, out="run", in_process=True, final_steps=steps)
    print(run.summary.episodes)
"""
    for _ in range(2):
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert done.stdout == "2\n" and "leave out in_process" in done.stderr
    assert "Nothing was played" in done.stderr and "kit.bare.late" in plan(out)["agent_files"]
