"""What the tests of whole runs share."""

import json
import time

from eneros_sim.audit.damage import verify
from eneros_sim.audit.key import audit_key
from eneros_sim.cli.main import main
from eneros_sim.roles.mock import answer_by_the_experts_rules as expert_reply

__all__ = ["expert_reply"]

ONE = "line-trip-01"
FEW = ("bus-fault-01", "line-trip-01", "load-forecast-01", "load-rise-01")
QUICK_RETRIES = {"retry_wait_s": 0}


def command(*arguments, final_steps=None):
    """The exit code of the command line, run in this process."""
    try:
        main([str(argument) for argument in arguments], final_steps)
    except SystemExit as exit:
        return exit.code


def lines(folder, name="episodes.jsonl"):
    return [json.loads(line) for line in (folder / name).read_text().splitlines()]


def scores(folder):
    return [(e["scenario"], e["repeat"], e["score"], e["passed"], e["error"]) for e in lines(folder)]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def intact(folder):
    return verify(folder, audit_key()) == []


def wait_until(condition, timeout_s=300):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def point_at(monkeypatch, server, key=None):
    for name, value in server.environment(key).items():
        monkeypatch.setenv(name, value)
    return server
