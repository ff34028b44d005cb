"""Reads each role's prompt back into the part of a `Situation` that its expert uses.

The `mock` agent answers from this alone, which shows that a prompt holds enough to solve a scenario. A task's numbers
stay text here, since the expert validates the task.
"""

import re
from functools import partial
from typing import Any

from eneros_sim.observation.situation import Situation
from eneros_sim.roles.day.role import numbers_after

Task = dict[str, Any]

_NUMBER = r"[-+]?[\d.]+(?:e[-+]?\d+)?"
_EFFECTS = {"change per +1 MW": "per_mw", "change per +0.01 pu": "per_centi_pu"}
_EFFECTS |= {f"change per MW {how}": f"per_mw_{how}" for how in ("shed", "curtailed", "discharged")}
_POINT = {"%": 10.0, "pu": 0.02, "Hz": 0.1}
_KIND = {"%": "thermal", "pu": "voltage", "Hz": "frequency"}


def read_grid(role: str, prompt: str, task: Task) -> Situation:
    """For the roles that work the present grid."""
    rows = partial(_rows, prompt)
    band = next(iter(rows(r"Voltage set-points may be (?P<min_vm_pu>[\d.]+?)\.\.(?P<max_vm_pu>[\d.]+) pu\.")), {})
    running = rows(
        r"(?P<name>\S+) (?P<setpoint_mw>\S+), (?P<p_mw>\S+), "
        r"(?P<min_mw>\S+?)\.\.(?P<max_mw>\S+), (?P<setpoint_vm_pu>\S+)"
    )
    infeeds = rows(r"(?P<name>\S+) infeed, (?P<p_mw>\S+), takes the balance, (?P<setpoint_vm_pu>\S+)")
    stopped = rows(r"(?P<name>\S+) (?P<status>open|out) at (?P<bus>[^\s,]+)(?P<stopped>, not committed)?")
    spurs = dict(re.findall(r"^(\S+) hangs on (\S+) alone", prompt, re.MULTILINE))
    blank = {"bus": "", "setpoint_mw": 0, "p_mw": 0, "min_mw": 0, "max_mw": 0, "setpoint_vm_pu": 1, **band}
    islands = rows(
        r"(?:Grid|Island of (?P<units>.*)): (?P<hz>\S+) Hz, set-points (?P<mw>\S+) MW (?P<side>short|in surplus)\."
    )
    flexible = _flexibility(prompt)
    sources = {"generators": running + infeeds, "plants": flexible["plants"], "storage": flexible["storage"]}
    (turn,) = rows(r"Step (?P<step>\d+) of (?P<steps>\d+), try (?P<attempt>\d+)\. Your JSON:")
    return Situation.model_validate(
        {
            "role": role,
            "task": task,
            **flexible,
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
                *({**blank, "status": "running", "spur": spurs.get(row["name"]), **row} for row in running),
                *({**blank, "status": "infeed", **row} for row in infeeds),
                *({**blank, **row, "stopped": bool(row["stopped"])} for row in stopped),
            ],
            "islands": [
                {
                    "name": "",
                    "frequency_hz": row["hz"],
                    "shortfall_mw": float(row["mw"]) * (1 if row["side"] == "short" else -1),
                    **{
                        kind: [
                            each["name"] for each in listed if each["name"] in row["units"].split() or len(islands) == 1
                        ]
                        for kind, listed in sources.items()
                    },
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


def _flexibility(prompt: str) -> dict[str, list[dict[str, Any]]]:
    plants = _rows(
        prompt,
        r"Plant (?P<name>\S+) \((?P<kind>\w+) at (?P<bus>\S+)\): gives (?P<p_mw>\S+) of (?P<available_mw>\S+) "
        r"MW available(?:, cap (?P<max_mw>\S+))?, capacity (?P<capacity_mw>\S+)\.",
    )
    storage = _rows(
        prompt,
        r"Storage (?P<name>\S+) \(at (?P<bus>\S+)\): gives (?P<p_mw>\S+) MW, reachable (?P<min_mw>\S+?)\.\."
        r"(?P<max_mw>\S+); holds (?P<stored_mwh>\S+) MWh of (?P<min_mwh>\S+?)\.\.(?P<max_mwh>\S+), "
        r"(?P<first_stored_mwh>\S+) at the start; efficiency (?P<efficiency>\S+) each way\.",
    )
    substations = _rows(
        prompt, r"Substation (?P<name>\S+): (?P<busbars>.*?)(?:; no move on load for (?P<steps>\d+) step\(s\))?\."
    )
    return {
        "plants": [{**row, "max_mw": row["max_mw"] or row["capacity_mw"]} for row in plants],
        "storage": [{**row, "setpoint_mw": row["p_mw"]} for row in storage],
        "substations": [
            {
                "name": row["name"],
                "cooldown_steps": row["steps"] or 0,
                "busbars": {
                    bus: elements.replace(", open feeds", "").removeprefix("nothing").split()
                    for bus, elements in re.findall(r"\((\S+)\) has ([^;]+)", row["busbars"])
                },
            }
            for row in substations
        ],
    }


def read_controls(prompt: str) -> Task:
    units = _rows(
        prompt,
        r"Commitment of (?P<name>\S+): (?P<status>\w+)(?:, ready (?:in|after) (?P<steps>\d+) step\(s\))?"
        r"(?P<may_stop>, may stop)?; range (?P<min_mw>\S+?)\.\.(?P<max_mw>\S+) MW\.",
    )
    steppers = _rows(
        prompt,
        r"(?P<kind>Tap|Shunt) (?P<name>\S+): position (?P<position>\S+), "
        r"reachable (?P<lowest>\S+?)\.\.(?P<highest>-?\d+)(?:; change per \+1: (?P<effects>.*))?\.",
    )
    missed = _rows(prompt, r"Preference: spinning reserve .*; missed by (?P<reserve>\S+)\.")
    return {
        "units": [{**row, "steps": row["steps"] or 0, "may_stop": bool(row["may_stop"])} for row in units],
        "steppers": [
            {**row, "kind": row["kind"].lower(), "per_position": _signed_values(row["effects"])} for row in steppers
        ],
        "missed": next(iter(missed), {}),
    }


def read_operation(prompt: str) -> Task:
    orders = _rows(prompt, r"Order, (?P<goal>\w+) (?P<branch>\S+) \((?P<progress>done|not done)\): (?P<devices>.*)\.")
    studies = _rows(
        prompt,
        r"Study .*: violations (?P<severity_points>\S+) points .*, N-1 risk (?P<n1_points>\S+) points "
        r"\(at most (?P<most_n1_points>\S+)\)\.",
    )
    effects = {
        field: _signed_values(_rest_of_line(prompt, f"  {label} per +1 MW: "))
        for field, label in (("severity_per_mw", "violations"), ("n1_per_mw", "N-1 risk"))
    }
    return {
        "orders": [
            {
                **row,
                "done": row["progress"] == "done",
                "devices": [_device(prompt, *pair.split()) for pair in row["devices"].split(", ")],
            }
            for row in orders
        ],
        "study": {**studies[0], **effects} if studies else None,
    }


def read_forecast(prompt: str) -> Task | None:
    days = []
    for date, weekday, holiday, lines in re.findall(r"(\d{4}-\d\d-\d\d) (\w+)( \(holiday\))?((?:\n  .*)*)", prompt):
        columns = {name: values.split() for name, values in re.findall(r"  (\w+): (.*)", lines)}
        measured = {"mw": columns.pop("mw")} if "mw" in columns else {}
        days.append({"date": date, "weekday": weekday, "holiday": bool(holiday), "weather": columns, **measured})
    headings = _rows(prompt, r"Quantity: (?P<quantity>\w+), \w+ (?P<capacity_mw>\S+) MW.*")
    return {**headings[0], "history": days[:-1], "day": days[-1]} if headings else None


def read_planning(prompt: str) -> Task:
    return {
        "forecast_mw": numbers_after("Load forecast", prompt),
        "units": _rows(
            prompt,
            r"(?P<name>\S+): (?P<min_mw>\S+)\.\.(?P<max_mw>\S+), (?P<ramp_mw_per_h>\S+); "
            r"(?P<cost_per_mwh>\S+), (?P<no_load_cost_per_h>\S+), (?P<start_cost>\S+); "
            r"(?P<min_up_h>\d+), (?P<min_down_h>\d+), (?P<start_h>\d+); (?P<running>on|off) for (?P<for_h>\d+) h",
        ),
        "work": _rows(
            prompt, r"Maintenance: (?P<element>\S+) is out from hour (?P<from_hour>\d+) to (?P<to_hour>\d+)\."
        ),
        "guides": [
            {"load_mw": load, "out": out.split(), "output_mw": dict(re.findall(r"([^\s,]+) ([^\s,]+)", outputs))}
            for load, out, outputs in re.findall(r"^At (\S+) MW(?: without (.*))?: (.*)$", prompt, re.MULTILINE)
        ],
    }


def read_trading(prompt: str) -> Task:
    [plant] = _rows(
        prompt,
        r"Your unit (?P<name>\S+): (?P<min_mw>\S+)\.\.(?P<max_mw>\S+) MW, ramp (?P<ramp_mw_per_h>\S+) MW/h, "
        r"cost (?P<cost_per_mwh>\S+) \$/MWh(?:, fuel for (?P<fuel_mwh>\S+) MWh)?\.",
    )
    return {
        "plant": {**plant, "fuel_mwh": plant["fuel_mwh"] or None},
        "price_cap": numbers_after("Price cap", prompt)[0],
        "out_of_service": re.findall(r"^Out of service: (\S+)$", prompt, re.MULTILINE),
        "rivals": _rows(
            prompt, r"(?P<generator>\S+): (?P<max_mw>\S+) MW, from (?P<first_price>\S+) to (?P<last_price>\S+)"
        ),
        "yesterday_mw": numbers_after("Yesterday's load", prompt),
        "yesterday_prices": numbers_after("Yesterday's price", prompt),
        "forecast_mw": numbers_after("Tomorrow's load", prompt),
    }


def read_maintenance(prompt: str) -> Task:
    assets = _rows(
        prompt,
        r"(?P<name>\S+): (?P<measure>[\w -]+) (?P<reading_before>\S+) to (?P<reading>\S+), (?P<alarms>\d+) alarms; "
        r"failure \$(?P<failure_cost>\S+); service \$(?P<service_cost>\S+), (?P<service_days>\d+) d; "
        r"secure (?P<secure_days>.*)",
    )
    return {
        "crews": numbers_after("Crews", prompt)[0],
        "forecast_peak_mw": numbers_after("Forecast peak", prompt),
        "assets": [
            {**row, "secure_days": [span.split("-") for span in re.findall(r"\d+-\d+", row["secure_days"])]}
            for row in assets
        ],
    }


def _rows(prompt: str, pattern: str) -> list[dict[str, str]]:
    """The named groups of each whole line that matches."""
    return [match.groupdict("") for match in re.finditer(f"^{pattern}$", prompt, re.MULTILINE)]


def _rest_of_line(prompt: str, opening: str) -> str:
    return "".join(re.findall(f"^{re.escape(opening)}(.*)", prompt, re.MULTILINE))


def _device(prompt: str, name: str, position: str) -> dict[str, object]:
    alarm = _rest_of_line(prompt, f"Alarm: {name} ")
    return {
        "name": name,
        "closed": position == "closed",
        "alarm": "blocked" if "blocked" in alarm else "by_hand" if alarm else None,
        "crew_steps": next(iter(re.findall(r"(\d+) step", alarm)), 0),
        "crew_sent": "The crew" in alarm,
    }


def _signed_values(text: str) -> dict[str, str]:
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
            violation[_EFFECTS[label]] = _signed_values(rest)
        else:
            value, _, severity = re.findall(_NUMBER, rest)
            actions = [_switching(words.split()) for words in label.split(", ")]
            options.append({"actions": actions, "value": value, "severity_points": severity})
    return violation | {"switching": options}


def _switching(words: list[str]) -> dict[str, object]:
    """`open L1-2`, or `L2-4 to busbar 2 of B4`."""
    if len(words) == 2:
        return {"type": "SwitchToggle", "switch": words[1], "closed": words[0] == "close"}
    return {"type": "SetBusbar", "element": words[0], "busbar": int(words[3]), "substation": words[5]}
