import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from eneros_sim import InputError
from eneros_sim.audit.log import read_records
from eneros_sim.runs.open_run import FinalSteps
from tests.quick import command, evaluate
from tests.running import FEW, ONE, contents, expert_reply, intact, lines, scores, wait_until

MODEL = "openai/stand-in"


def stop_after(episodes, out, agent="mock", **options):
    def progress(stage, done, total):
        if stage == "Episodes" and done == episodes:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(agent, scenario=FEW, out=out, progress=progress, **options)


def test_a_killed_run_repeats_only_the_calls_in_flight(serve, out, clean_scores, clean_run):
    released = threading.Event()

    def answer(prompt):
        if len(server.answered) > 7:
            released.wait(300)
        return expert_reply(prompt)

    server = serve(answer)
    arguments = ["run", "--agent", MODEL, "--workers", "2", "--out", str(out)]
    arguments += [part for name in FEW for part in ("--scenario", name)]
    with subprocess.Popen([sys.executable, "-m", "eneros_sim", *arguments], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: len(server.answered) >= 9 or process.poll() is not None)
            assert command(*arguments) == 2, "the folder is in use"
        finally:
            process.kill()
    released.set()
    assert command(*arguments) == 0
    assert scores(out) == clean_scores and intact(out)
    assert len(server.answered) <= clean_run.summary.tally.decisions + 2


@pytest.mark.parametrize("seed", range(6))
def test_a_full_disk_at_any_byte_costs_no_more_than_one_call(seed, serve, out, clean_scores, clean_run, monkeypatch):
    server, room, real_open = serve(), [random.Random(seed).randrange(1, 200_000)], Path.open

    class Filling:
        def __init__(self, file):
            self.file = file

        def write(self, content):
            fitting = content[: room[0]]
            room[0] -= len(fitting)
            self.file.write(fitting)
            if len(fitting) < len(content):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        def __getattr__(self, name):
            return getattr(self.file, name)

        def __enter__(self):
            return self

        def __exit__(self, *error):
            self.file.close()

    def filling_open(path, mode="r", *more, **named):
        file = real_open(path, mode, *more, **named)
        return Filling(file) if path.is_relative_to(out) and mode[0] in "aw" else file

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(Path, "open", filling_open)
        evaluate(MODEL, scenario=FEW, out=out)
    evaluate(MODEL, scenario=FEW, out=out)
    assert scores(out) == clean_scores and intact(out)
    assert len(server.answered) <= clean_run.summary.tally.decisions + 1


def test_a_resumed_run_has_the_summary_of_an_unbroken_one(out, clean_run):
    stop_after(2, out)
    assert len(lines(out)) == 2
    assert evaluate("mock", scenario=FEW, out=out).summary == clean_run.summary
    results = [record for record in read_records(out) if record["kind"] == "result"]
    assert [(each["scenario"], each["score"]) for each in results] == [each[:3:2] for each in scores(out)]


def test_files_that_a_power_cut_left_short_are_played_again(out, clean_scores):
    stop_after(3, out)
    os.truncate(out / "transcripts.jsonl", (out / "transcripts.jsonl").stat().st_size // 2)
    evaluate("mock", scenario=FEW, out=out)
    assert scores(out) == clean_scores and command("replay", out) == 0


@pytest.mark.parametrize("name", ["episodes.jsonl", "calls.jsonl", "audit.jsonl"])
def test_an_edit_while_the_run_was_stopped_is_not_sealed_in(name, out):
    stop_after(2, out)
    (out / name).write_text((out / name).read_text().replace("bus-fault-01", "bus-fault-02", 1))
    before = contents(out)
    with pytest.raises(InputError, match="cannot go on"):
        evaluate("mock", scenario=FEW, out=out)
    assert contents(out) == before


def test_an_edited_call_of_an_unfinished_episode_is_not_served(serve, out, clean_scores):
    serve()
    evaluate(MODEL, scenario=FEW, out=out, max_tokens=1)
    (out / "audit.jsonl").write_bytes(b"".join((out / "audit.jsonl").read_bytes().splitlines(True)[:-1]))
    (pending,) = (out / "progress").iterdir()
    pending.write_text(pending.read_text().replace('\\"closed\\":false', '\\"closed\\":true'))
    evaluate(MODEL, scenario=FEW, out=out)
    assert scores(out) == clean_scores


def test_the_same_command_on_a_finished_folder_changes_no_byte_and_says_so(out, caplog):
    arguments = ("run", "--agent", "noop", "--scenario", ONE, "--out", out)
    assert command(*arguments) == 1
    before, touched = contents(out), out.stat().st_mtime_ns
    assert command(*arguments, "--workers", 2) == 1
    assert "Nothing was played or changed" in caplog.text
    assert (contents(out), out.stat().st_mtime_ns) == (before, touched)


@pytest.mark.parametrize("change", [{"seed": 1}, {"budget": 0}, {"agent": "noop"}, {"scenario": ONE}, {"tools": True}])
def test_the_folder_of_a_different_run_is_refused(change, clean_run):
    before = contents(clean_run.folder)
    with pytest.raises(InputError, match="different run"):
        evaluate(**{"agent": "mock", "scenario": FEW, "out": clean_run.folder} | change)
    assert contents(clean_run.folder) == before


@pytest.mark.parametrize("finished", [True, False])
def test_a_folder_of_scoring_version_1_is_refused_as_that_and_left_alone(finished, out):
    shutil.copytree(Path(__file__).parents[2] / "samples" / "format-1" / "run", out)
    if not finished:
        (out / "summary.json").unlink()
        (out / "audit.jsonl").write_bytes(b"".join((out / "audit.jsonl").read_bytes().splitlines(True)[:-1]))
    before = contents(out)
    for agent in ("mock", "noop"):
        with pytest.raises(InputError, match=r"\(its scoring version is 1, and this run's is 2\)"):
            evaluate(agent, scenario=ONE, out=out, assume_same_agent=True)
    assert contents(out) == before


def test_sigterm_stops_a_run_as_ctrl_c_does(serve, out, clean_scores):
    released = threading.Event()

    def answer(prompt):
        if len(server.answered) > 7:
            released.wait(300)
        return expert_reply(prompt)

    server = serve(answer)
    arguments = ["run", "--agent", MODEL, "--out", str(out), *(part for name in FEW for part in ("--scenario", name))]
    with subprocess.Popen([sys.executable, "-m", "eneros_sim", *arguments], stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: len(server.answered) > 7 or process.poll() is not None)
            process.terminate()
            said = process.communicate(timeout=100)[1].decode()
        finally:
            process.kill()
            released.set()
    assert process.returncode == 143 and f"--out {out}" in said and not (out / ".lock").exists()
    assert command(*arguments) == 0
    assert scores(out) == clean_scores and intact(out)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("name", ["notes.txt", "run.json", "summary.json"])
def test_any_other_folder_exits_2_untouched(name, out):
    out.mkdir()
    (out / name).write_text("mine")
    assert command("run", "--out", out) == 2
    assert command("run", "--out", out / name) == 2
    assert contents(out) == {name: b"mine"}


def test_ctrl_c_exits_130_and_says_how_to_go_on(out, caplog):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    assert command("run", "--scenario", ONE, "--out", out, final_steps=FinalSteps(referee=interrupt)) == 130
    assert f"--out {out}" in caplog.text
