"""A scenario that cannot be judged gives one line with its file, field and value."""

import json

import pytest

from eneros_sim.errors import InputError
from eneros_sim.runs.preflight import prepare
from eneros_sim.scenario.suites import load_suite

OUTAGE = {"type": "GenOutage", "generator": "G3"}
RULE = {"name": "own", "role": "dispatch", "event": "GenOutage", "keywords": ["unit"]}


def setpoint(generator, p_mw):
    return {"type": "GeneratorSetpoint", "generator": generator, "p_mw": p_mw}


PROBLEMS = [
    ({"role": "dispach"}, "role: unknown role 'dispach'; did you mean 'dispatch'?"),
    ({"grid": "ieee15"}, "grid: unknown grid 'ieee15'"),
    ({"grid": "gone.m"}, "grid: there is no grid file"),
    ({"format": 2}, "format: this release reads format 1, found 2"),
    ({"steps": 0}, "steps: Input should be greater than or equal to 1 (found 0)"),
    ({"step": 3}, "unknown field 'step'; did you mean 'steps'?"),
    ({"events": []}, "events: "),
    ({"events": [{"type": "GenOutag"}]}, "events[0]: type: unknown event 'GenOutag'; did you mean 'GenOutage'?"),
    ({"events": [{"type": "GenOutage"}]}, "events[0].generator: Field required"),
    (
        {"events": [{"type": "GenOutage", "generater": "G3"}]},
        "events[0]: unknown field 'generater'; did you mean 'generator'?",
    ),
    ({"events": [OUTAGE | {"generator": "G33"}]}, "events[0].generator: unknown generator 'G33'; did you mean 'G3'?"),
    ({"events": [OUTAGE | {"step": 6}]}, "events[0].step: 6 is past the last step, 5"),
    ({"events": [{"type": "LineTrip", "line": "L4-2"}]}, "events[0].line: unknown line 'L4-2'; did you mean 'L2-4'?"),
    ({"events": [{"type": "LineTrip", "line": "L2-4", "failed_breaker_at": "B9"}]}, "'B9' is not an end of L2-4"),
    (
        {"events": [{"type": "LoadChange", "load": "D11", "delta_mw": -9}]},
        "delta_mw: -9 MW does not fit a load of 3.5 MW",
    ),
    ({"events": [{"type": "LoadChange", "delta_mw": "a lot"}]}, "(found 'a lot')"),
    ({"events": [{"type": "LoadChange", "delta_mw": float("nan")}]}, "events[0].delta_mw: Input should be a finite"),
    ({"events": [{"type": "FreqDeviation", "surplus_mw": 900}]}, "events[0].surplus_mw: 900 MW exceeds the whole load"),
    ({"events": [{"type": "BusFault", "bus": "B9"}]}, "events[0].type: no expectation rule covers 'BusFault'"),
    ({"events": [{"type": "LoadChange", "delta_mw": 1}]}, "events: doing nothing resolves the scenario"),
    ({"events": [{"type": "LoadChange", "delta_mw": 2000}]}, "events: the grid blacks out under the reference too"),
    ({"start": {"setpoints_mw": {"G2": 500}}}, "start.setpoints_mw.G2: 500 is outside 10 to 100"),
    ({"start": {"loads_mw": {"D7": 5}}}, "start.loads_mw: unknown load 'D7'"),
    ({"start": {"load_mw": {}}}, "start: unknown field 'load_mw'; did you mean 'loads_mw'?"),
    ({"scored": False}, "scored: it is false, but doing nothing does not resolve"),
    ({"expectations": [RULE | {"actions": ["Setpoint"]}]}, "expectations[0].actions: unknown action 'Setpoint'"),
    ({"expectations": [RULE | {"event": "LineTrip"}]}, "expectations[0]: its role, event and trend match no event"),
    (
        {"expectations": [RULE | {"amount": {"measure": "balance", "leest": 1}}]},
        "amount: unknown field 'leest'; did you mean 'least'?",
    ),
    (
        {"expectations": [RULE | {"amount": {"measure": "balance", "least": 2, "most": 1}}]},
        "most, 1, is below least, 2",
    ),
    ({"witness": [[setpoint("G2", 51) | {"mw": 1}]]}, "witness[0][0]: unknown field 'mw'; did you mean 'p_mw'?"),
    ({"witness": [[setpoint("G2", 99)]]}, "witness[0]: the gateway rejects it. G2 cannot go to 99 MW"),
    ({"witness": [[setpoint("G2", 51)]]}, "witness: it does not resolve the scenario"),
]


def prepared(path, **changes):
    path.write_text(json.dumps({"role": "dispatch", "events": [OUTAGE]} | changes))
    return prepare(load_suite(path).entries[0], "fast")


@pytest.mark.parametrize(("changes", "message"), PROBLEMS, ids=lambda value: value if isinstance(value, str) else "")
def test_the_line_names_the_file_the_field_and_the_value(tmp_path, changes, message):
    with pytest.raises(InputError) as caught:
        prepared(tmp_path / "mine.json", **changes)
    line = str(caught.value)
    assert line.startswith(f"{tmp_path / 'mine.json'}: ") and "\n" not in line
    assert message in line


def test_a_role_and_an_event_are_enough_and_the_oracle_supplies_the_reference(tmp_path):
    problem = prepared(tmp_path / "my first (copy).json")
    assert problem.scenario.id == "my-first-copy"
    assert problem.references.standing(problem.references.reference).score == 100
    assert not problem.references.resolved(problem.references.nothing)
