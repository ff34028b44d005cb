"""Reads an operation prompt back into the task that the expert uses."""

import re

from pydantic import JsonValue

from eneros_sim.roles.operation.task import OperationView
from eneros_sim.roles.prompt_readers import signed_values

_ORDER = re.compile(r"^Order, (?P<goal>\w+) (?P<branch>\S+) \((?P<progress>done|not done)\): (?P<devices>.*)\.$", re.M)
_STUDY = re.compile(
    r"^Study .*: violations (?P<severity_points>\S+) points .*, N-1 risk (?P<n1_points>\S+) points "
    r"\(at most (?P<most_n1_points>\S+)\)",
    re.M,
)


def read_task(prompt: str) -> dict[str, JsonValue]:
    orders = [
        {
            **found.groupdict(),
            "done": found["progress"] == "done",
            "devices": [_device(prompt, *pair.split()) for pair in found["devices"].split(", ")],
        }
        for found in _ORDER.finditer(prompt)
    ]
    found = _STUDY.search(prompt)
    effects = {"severity_per_mw": _effects(prompt, "violations"), "n1_per_mw": _effects(prompt, "N-1 risk")}
    return OperationView.model_validate({"orders": orders, "study": found and found.groupdict() | effects}).model_dump()


def _device(prompt: str, name: str, position: str) -> dict[str, object]:
    alarm = "".join(re.findall(rf"^Alarm: {re.escape(name)} (.*)", prompt, re.M))
    return {
        "name": name,
        "closed": position == "closed",
        "alarm": "blocked" if "blocked" in alarm else "by_hand" if alarm else None,
        "crew_steps": next(iter(re.findall(r"(\d+) step", alarm)), 0),
        "crew_sent": "The crew" in alarm,
    }


def _effects(prompt: str, label: str) -> dict[str, str]:
    line = "".join(re.findall(rf"^  {label} per \+1 MW: (.*)", prompt, re.M))
    return signed_values(line)
