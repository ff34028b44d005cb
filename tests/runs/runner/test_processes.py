"""Whatever an agent starts ends with the run."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from eneros_sim.runs.storage.reader import read_transcripts
from tests.quick import evaluate
from tests.running import ONE, wait_until

AGENT = """
import multiprocessing, os, signal, subprocess, time

def note(pid):
    with open("pids", "a") as file:
        print(pid, file=file)

def starts(situation, then_wait_s=0):
    if not situation.step:
        note(subprocess.Popen(["sleep", "600"]).pid)
        note(subprocess.Popen(["/bin/sleep", "600"], start_new_session=True, env={}).pid)
        daemon = "sleep 600 >/dev/null 2>&1 & echo $!"
        note(int(subprocess.check_output(daemon, shell=True, start_new_session=True)))
        time.sleep(then_wait_s)
    return {"actions": []}

def dies(situation):
    if not situation.step:
        pool = multiprocessing.get_context("fork").Pool(2)
        pool.map_async(time.sleep, [600, 600], 1)
        for worker in multiprocessing.active_children():
            note(worker.pid)
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)
    return {"actions": []}
"""


def started():
    return [int(pid) for pid in Path("pids").read_text().split()]


def survivors():
    found = []
    for pid in started():
        with suppress(psutil.NoSuchProcess):
            found += [process] if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE else []
    return found


@pytest.fixture(autouse=True)
def agent(elsewhere):
    Path("mine.py").write_text(AGENT)
    Path("pids").touch()
    yield
    for process in survivors():
        process.kill()


def test_after_a_run_that_ends_well():
    evaluate("mine.py:starts", scenario=ONE)
    assert len(started()) == 3
    wait_until(lambda: not survivors(), 10)


@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_after_a_run_that_is_ended(how):
    arguments = ["run", "--agent", "mine.py:starts", "--agent-arg", "then_wait_s=600", "--scenario", ONE]
    with subprocess.Popen([sys.executable, "-m", "eneros_sim", *arguments], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: len(started()) == 3)
        finally:
            getattr(process, how)()
    wait_until(lambda: not survivors(), 20)


def test_an_agent_that_dies_with_a_pool_is_known_dead_before_its_deadline(out):
    evaluate("mine.py:dies", scenario=ONE, out=out, decision_timeout_s=30)
    (transcript,) = read_transcripts(out)
    assert "was ended by signal 9" in transcript.turns[0].verdict.reason and len(started()) == 2
    wait_until(lambda: not survivors(), 10)
