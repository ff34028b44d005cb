"""Reads a dispatch or self-healing prompt back into the part of a `Situation` that the expert uses.

The `mock` agent answers from this alone, which shows that the prompt holds enough to solve a scenario.
"""

import re

from eneros_sim.observation.situation import Situation

_NUMBER = r"[-+]?[\d.]+(?:e[-+]?\d+)?"
_EFFECTS = {"change per +1 MW": "per_mw", "change per +0.01 pu": "per_centi_pu", "change per MW shed": "per_mw_shed"}
_POINT = {"%": 10.0, "pu": 0.02, "Hz": 0.1}
_KIND = {"%": "thermal", "pu": "voltage", "Hz": "frequency"}


def read_grid_prompt(role: str, prompt: str) -> Situation:
    def rows(pattern: str) -> list[dict[str, str]]:
        return [match.groupdict("") for match in re.finditer(f"^{pattern}$", prompt, re.MULTILINE)]

    band = next(iter(rows(r"Voltage set-points may be (?P<min_vm_pu>[\d.]+?)\.\.(?P<max_vm_pu>[\d.]+) pu\.")), {})
    running = rows(
        r"(?P<name>\S+) (?P<setpoint_mw>\S+), (?P<p_mw>\S+), "
        r"(?P<min_mw>\S+?)\.\.(?P<max_mw>\S+), (?P<setpoint_vm_pu>\S+)"
    )
    infeeds = rows(r"(?P<name>\S+) infeed, (?P<p_mw>\S+), takes the balance, (?P<setpoint_vm_pu>\S+)")
    stopped = rows(r"(?P<name>\S+) (?P<status>open|out) at (?P<bus>\S+)")
    blank = {"bus": "", "setpoint_mw": 0, "p_mw": 0, "min_mw": 0, "max_mw": 0, "setpoint_vm_pu": 1, **band}
    islands = rows(
        r"(?:Grid|Island of (?P<units>.*)): (?P<hz>\S+) Hz, set-points (?P<mw>\S+) MW (?P<side>short|in surplus)\."
    )
    (turn,) = rows(r"Step (?P<step>\d+) of (?P<steps>\d+), try (?P<attempt>\d+)\. Your JSON:")
    return Situation.model_validate(
        {
            "role": role,
            "step": int(turn["step"]) - 1,
            "steps_left": int(turn["steps"]) - int(turn["step"]) + 1,
            "rejections": int(turn["attempt"]) - 1,
            "unit_mw": 10.0 ** (1 - len(islands[0]["mw"].partition(".")[2])) if islands else 1.0,
            "allowed_actions": re.findall(r'^\{"type":"(\w+)"', prompt, re.MULTILINE),
            "radial": "must stay radial:" in prompt,
            "events": [
                {"type": "", "step": int(row["step"]) - 1, "text": row["text"]}
                for row in rows(r"Event at step (?P<step>\d+): (?P<text>.*)")
            ],
            "severity_points": next(iter(re.findall(r"grid severity (\S+) to", prompt)), 0.0),
            "generators": [
                *({**blank, "status": "running", **row} for row in running),
                *({**blank, "status": "infeed", **row} for row in infeeds),
                *({**blank, **row} for row in stopped),
            ],
            "islands": [
                {
                    "name": "",
                    "frequency_hz": row["hz"],
                    "shortfall_mw": float(row["mw"]) * (1 if row["side"] == "short" else -1),
                    "generators": row["units"].split() or [unit["name"] for unit in running + infeeds],
                }
                for row in islands
            ],
            "violations": [
                _violation(row)
                for row in rows(
                    r"- (?:frequency at )?(?P<element>\S+) is at (?P<value>\S+) (?P<unit>\S+) "
                    r"\(limit (?P<limit>\S+) \S+\)"
                    r"(?P<details>(?:\n  .*)*)"
                )
            ],
            "loads": [
                {
                    **row,
                    "shed_mw": row["shed_mw"] or 0,
                    "fed_by": row["fed_by"] or None,
                    "other_feeds": row["others"].split(),
                }
                for row in rows(
                    r"Load (?P<name>\S+): (?P<served_mw>\S+) of (?P<p_mw>\S+) MW served(?:, (?P<shed_mw>\S+) shed)?"
                    r"(?:, closed feed (?P<fed_by>[^\s,]+))?(?:, open feed (?P<others>.+))?\."
                )
            ],
            "faults": [
                {"element": row["element"], "connected_by": row["closed"].split()}
                for row in rows(r"Fault on (?P<element>\S+): (?:isolated|not isolated, (?P<closed>.+) still closed)\.")
            ],
            "dead_areas": [row["buses"].split() for row in rows(r"Dead area: (?P<buses>.+)\.")],
            "branches": [
                {**row, "closed": row["status"] == "closed", "rating_mva": row["rating_mva"] or None}
                for row in rows(
                    r"Branch (?P<name>\S+) \((?P<from_bus>\S+) to (?P<to_bus>\S+)\) is (?P<status>[a-z ]+)"
                    r"(?:, rated (?P<rating_mva>\S+) MVA)?\."
                )
            ],
        }
    )


def signed_values(text: str) -> dict[str, str]:
    """A list such as `G1 +0.2, G2 -0.1`, by name."""
    return dict(re.findall(r"(\S+) ([-+][^\s,]+)", text))


def _violation(row: dict[str, str]) -> dict[str, object]:
    options = []
    violation: dict[str, object] = {
        **row,
        "kind": _KIND[row["unit"]],
        "points": abs(float(row["value"]) - float(row["limit"])) / _POINT[row["unit"]],
    }
    for line in row["details"].strip().splitlines():
        label, _, rest = line.strip().partition(": ")
        if label in _EFFECTS:
            violation[_EFFECTS[label]] = signed_values(rest)
        else:
            value, _, severity = re.findall(_NUMBER, rest)
            toggles = [{"switch": name, "closed": verb == "close"} for verb, name in map(str.split, label.split(", "))]
            options.append({"actions": toggles, "value": value, "severity_points": severity})
    return violation | {"switching": options}
