import contextlib
import json
import time
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from eneros_sim.replies.actions import read_fields
from eneros_sim.replies.parser import LONGEST_REPLY, ReplyError, parse_reply
from eneros_sim.safety.actions import (
    Curtail,
    Decision,
    EmergencyOverride,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    PublishEvent,
    SetBusbar,
    StorageSetpoint,
    SwitchToggle,
    VoltageSetpoint,
)

SET = '{"type": "GeneratorSetpoint", "generator": "G2", "p_mw": 35}'
SHED = '{"type": "LoadShed", "load": "D14", "p_mw": 5}'
LOG = '{"type": "LogMessage", "message": "%s"}'
CLEAN = f'{{"rationale": "why", "actions": [{SET}]}}'
OTHER = f'{{"rationale": "shed", "actions": [{SHED}]}}'
G2 = GeneratorSetpoint(generator="G2", p_mw=35)
OPEN = SwitchToggle(switch="L2-4#2", closed=False)


def setpoint(fields):
    return f'{{"actions": [{{"type": "GeneratorSetpoint", "generator": "G2", {fields}}}]}}'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        f"\ufeff```json\r\n{CLEAN}\r\n```",
        f"L2-5's at 112 % [1], in {{brief}}; band [0.95, 1.06).\n- [ ] check\n{CLEAN}\nThat's all :]",
        f'Outputs now: {{"G2": 50}}. {CLEAN}',
        f"<think>{OTHER} and {{ an open brace</think>{CLEAN}",
        f"<THINKING>{OTHER}</THINKING><answer>{CLEAN}</answer>",
        f"[THINK]{OTHER}[/THINK]{CLEAN}",
        f"<think>I write <reasoning> or </reasoning> {OTHER}</think>{CLEAN}",
        f"{OTHER}\n</think>\n{CLEAN}",
        f"{CLEAN}<think>or {OTHER}",
        f"[Reasoning] It trips.\n{CLEAN}",
        f'{{"rationale": "why", "actions": [{SET},],}}',
        f'{{ // it\'s a plan }}\n"rationale": "why", /* ] */ "actions": [ # one\n{SET}]}}',
        CLEAN.replace('"', "'"),
        "{“rationale”: “why”, “actions”: [{“type”: “GeneratorSetpoint”, “generator”: ‘G2’, “p_mw”: 35}]}",
        "{rationale: 'why', actions: [{type: GeneratorSetpoint, generator: G2, p_mw: 35 MW # less\n}]}",
        f'{{"Reasoning": ["why"], "Plan": {SET}, "confidence": 0.9}}',
        f'{{"decision": {CLEAN}}}',
        f"[{CLEAN}]",
        f"{{{CLEAN}}}",
        f"{CLEAN}\n{CLEAN}",
        f"I will send {SET}, so:\n{CLEAN}",
        f"Draft: {OTHER}\nThat sheds load.\n\n**Final answer:**\n```json\n{CLEAN}\n```",
        f'{{"actions": [...]}}\nHere is the corrected JSON:\n{CLEAN}',
    ],
)
def test_a_decision_is_read_however_it_is_dressed(text):
    assert parse_reply(text) == Decision(rationale="why", actions=[G2])


@pytest.mark.parametrize(
    ("text", "action"),
    [
        (SET, G2),
        (f"[{SET}]", G2),
        ('{"Action": "generator_setpoint", "Gen": "G2", "P_MW": "35"}', G2),
        ('{"action_type": "GENERATOR-SETPOINT", "params": {"generator_id": "G2", "setpointMw": "35.0 MW"}}', G2),
        ('{"name": "GeneratorSetpoint", "arguments": {"name": "G2", "value": 3.5e1, "unit": "MW"}}', G2),
        ('{"GeneratorSetpoint": {"unit": "G2", "target": 35}}', G2),
        ('{"type": "GeneratorSetpoint", "target": "G2", "p\\_mw": 35., "vm_pu": null}', G2),
        (
            '{"type": "VoltageSetpoint", "gen": "G2", "voltage": "1.02 p.u."}',
            VoltageSetpoint(generator="G2", vm_pu=1.02),
        ),
        ("{'type': 'SwitchToggle', 'switch': 'L2-4#2', 'closed': False}", OPEN),
        ("{type: switch_toggle, line: L2-4#2, state: OPEN}", OPEN),
        ('{"type": "SwitchToggle", "switch": "L2-4#2", "open": true}', OPEN),
        ('{"type": "SwitchToggle", "switch": "L2-4#2", "closed": "false"}', OPEN),
        ('{"type": "SwitchToggle", "switch": "D14@B9", "action": "close"}', SwitchToggle(switch="D14@B9", closed=True)),
        ('{"type": "load_shed", "load": "D14", "amount_mw": .5}', LoadShed(load="D14", p_mw=0.5)),
        ("{'type': 'PublishEvent', 'topic': 't', 'values': (1, '2 MW',)}", PublishEvent(topic="t", values=(1, 2))),
        ("{'type': 'LogMessage', 'text': 'G2's \"up\"\n5\\% // }'}", LogMessage(message='G2\'s "up"\n5\\% // }')),
        ('{"type": "LogMessage", "message": "a </think> b"}', LogMessage(message="a </think> b")),
        ('{"type": "LogMessage", "message": "\\ud83d \\u00e9"}', LogMessage(message="? é")),
        ('{"type": "EmergencyOverride", "reason": "now"}', EmergencyOverride(reason="now")),
    ],
)
def test_an_action_is_read_however_it_is_spelt(text, action):
    assert parse_reply(text).actions == [action]


@pytest.mark.parametrize("text", ['{"actions": []}', "[]", "```json\n[ ]\n```", "All is well.\nActions: []"])
def test_doing_nothing_must_be_said(text):
    assert parse_reply(text).actions == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no JSON"),
        ("Set G2 to 35 MW.", "no JSON"),
        ("{}", "no JSON"),
        ("Violations: [] and - [ ] a box", "no JSON"),
        ("Earlier actions: []. Now I shed D14.", "no JSON"),
        ('{"rationale": "all is well"}', '"actions"'),
        ('{"actions": null}', "must be a list"),
        ('{"actions": "none"}', "must be a list"),
        ('{"actions": {}}', 'no "type"'),
        ('{"actions": [,]}', "malformed"),
        (f"<think>{CLEAN}", "only thinking"),
        (f"{CLEAN}</think>", "only thinking"),
        (f'{CLEAN}\nFinal answer: {{"rat', "cut off"),
        (f"{CLEAN}\n{OTHER}", "differ"),
        (f"{CLEAN} If that fails, the revised plan: {OTHER}", "differ"),
        (f"{CLEAN} The final step: {OTHER}", "differ"),
        (f"Final answer: {CLEAN} Or: {OTHER}", "differ"),
        (f"First {SET} and then {SHED}", "differ"),
        (f"First {SET}. Corrected: {SHED}", "differ"),
        (f'{{"actions": [{SET}]}}, {SHED}]}}', "differ"),
        (f'{SET} and {{"generator": "G3", "p_mw": 1}}', 'no "type"'),
        (f'["shed D14", {SET}]', "broken JSON"),
        (f'So: {{"actions": [{LOG % "<think>"}, {SHED}, {LOG % "</think>"}]}}', "no JSON"),
        (f'So: {{"actions": [{SHED}, {{"type": "LogMessage", "message": "</think>"}}, {SET}]}}', "broken JSON"),
        (f'{{"actions": [{SET} {SHED}]}}', "malformed"),
        (f'{{"actions": [{SET}, ...]}}', r"actions\[1\]: an action must be an object"),
        (f'{{"actions": [{SET}], "actions": []}}', "'actions' appears twice"),
        (f'{{"actions": [{SET}], "steps": [{SHED}]}}', "2 lists"),
        (f'{{"actions": [{SET}], "dry_run": true}}', "unknown key 'dry_run'"),
        ('{"type": "GeneratorSetpiont"}', "did you mean 'GeneratorSetpoint'"),
        ('{"type": "GeneratorSetpoint", "action": "LoadShed", "generator": "G2", "p_mw": 1}', "no field 'action'"),
        ('{"type": "GeneratorSetpoint", "generator": "G2"}', "p_mw: Field required"),
        ('{"type": "GeneratorSetpoint", "generator": 2, "p_mw": 1}', "generator: .* string"),
        ('{"type": "LoadShed", "load": "D14", "setpoint_mw": 5}', "no field 'setpoint_mw'"),
        ('{"type": "SwitchToggle", "switch": "L2-4"}', "closed: Field required"),
        ('{"type": "SwitchToggle", "switch": "L2-4", "closed": 0}', "boolean"),
        ('{"type": "SwitchToggle", "switch": "L2-4", "state": true}', "no field 'state'"),
        ('{"type": "SwitchToggle", "switch": "L2-4", "closed": true, "state": "open"}', "given twice"),
        ('{"type": "PublishEvent", "topic": "t", "values": [1, true]}', "finite number"),
        (setpoint('"delta_mw": 5'), "no field 'delta_mw'; it takes generator, p_mw"),
        (setpoint('"Δp_mw": 5'), "no field"),
        (setpoint('"amount": 5'), "no field"),
        (setpoint('"p_mw": 5, "relative": true'), "no field"),
        (setpoint('"p_mw": 5, "P_MW": 6'), "given twice"),
        (setpoint('"p_mw": 5, "params": {"p_mw": 6}'), "given twice"),
        (setpoint('"p_mw": 5, "unit": "kW"'), "wrong unit"),
        (setpoint('"p_mw": +5'), "reads as a change"),
        (setpoint('"p_mw": 1,200'), "malformed"),
        (setpoint('"p_mw": null'), "p_mw"),
        *[(setpoint(f'"p_mw": "{value}"'), "wrong unit") for value in ("35 kW", "35%", "35 pu", "35 MW more")],
        *[
            (setpoint(f'"p_mw": {value}'), "finite number")
            for value in (
                "NaN",
                "-Infinity",
                '"nan"',
                "1e999",
                "9" * 5000,
                "true",
                "50 - 15",
                '"1,200"',
                '"30-35"',
                "[5]",
            )
        ],
    ],
    ids=lambda value: value[:40],
)
def test_doubt_is_an_error_that_says_what_to_mend(text, reason):
    with pytest.raises(ReplyError, match=reason):
        parse_reply(text)


@pytest.mark.parametrize("text", [f'{{"actions": [{SET}, {SHED}], "rationale": "why"}}', f"[{SET}, {SHED}]"])
def test_no_cut_of_a_reply_is_a_plan(text):
    for length in range(len(text)):
        with pytest.raises(ReplyError):
            parse_reply(text[:length])


def test_prose_is_the_rationale_only_when_the_json_gives_none():
    assert parse_reply(f"<think>no</think>A line tripped.\n```json\n[{SET}]\n```\nDone.").rationale == (
        "A line tripped.\nDone."
    )
    assert parse_reply(setpoint('"p_mw": 35, "reason": "less flow"')).rationale == "less flow"
    assert parse_reply(f"Sure! {CLEAN}").rationale == "why"
    assert parse_reply(f"```json\n{SET}\n```").rationale == ""


def test_a_model_cannot_set_usage_or_trace():
    assert parse_reply('{"actions": [], "usage": {"input": 1}, "trace": "x"}') == Decision()


def test_a_new_action_needs_no_parser_change():
    class Bid(BaseModel):
        p_mw: float
        price: float

    class SubmitBids(BaseModel):
        type: Literal["SubmitBids"] = "SubmitBids"
        market: str
        hour: int | None
        bids: tuple[Bid, ...]

    pairs = [("Market_Name", "day"), ("hour", "3"), ("bids", [{"pMW": "5 MW", "price": "20"}])]
    assert read_fields(SubmitBids, pairs)[0] == SubmitBids(market="day", hour=3, bids=(Bid(p_mw=5, price=20),))
    with pytest.raises(ReplyError, match="hour"):
        read_fields(SubmitBids, [("market", "day"), ("hour", 2.5), ("bids", [])])


def test_limits_are_refused_by_name():
    for text, reason in [
        (" " * LONGEST_REPLY + CLEAN, "longer than"),
        ('{"actions": ' + "[" * 100_000, "nested"),
        (f"[{','.join([SET] * 1001)}]", "the most is 1,000"),
    ]:
        with pytest.raises(ReplyError, match=reason):
            parse_reply(text)


@pytest.mark.parametrize("start", ["", '{"actions": ', "{'type': '", '{"type": "LoadShed", "p_mw": "'])
@pytest.mark.parametrize("unit", ["{", "[] ", "{a", " ", "1", "' ", "\\", "/*", "</think>", "a ", "`", "{type:1}"])
def test_repetitive_text_is_read_in_linear_time(start, unit):
    # A quadratic scan of this many characters takes minutes.
    started = time.process_time()
    with pytest.raises(ReplyError):
        parse_reply(start + unit * (60_000 // len(unit)) + '"}')
    assert time.process_time() - started < 2


numbers = st.floats(allow_nan=False, allow_infinity=False)
actions = st.one_of(
    st.builds(GeneratorSetpoint, p_mw=numbers),
    st.builds(SwitchToggle),
    st.builds(LogMessage),
    st.builds(PublishEvent, values=st.lists(numbers, max_size=3).map(tuple)),
)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.text().filter(str.strip), st.lists(actions, max_size=4), st.booleans())
def test_any_decision_survives_a_round_trip(rationale, plan, ascii_only):
    decision = Decision(rationale=rationale, actions=plan)
    text = json.dumps(decision.model_dump(mode="json"), ensure_ascii=ascii_only)
    assert parse_reply(f"Here:\n```json\n{text}\n```") == decision


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.integers(0, 150), st.integers(0, 3), st.text("{}[]()\"'“,:/*#\\ \n", max_size=2))
def test_a_slip_of_the_pen_never_yields_part_of_a_plan(position, dropped, added):
    text = f'{{"actions": [{SET}, {SHED}]}}'
    with contextlib.suppress(ReplyError):
        assert len(parse_reply(text[:position] + added + text[position + dropped :]).actions) == 2


CAP, CHARGE = Curtail(plant="W3", max_mw=20), StorageSetpoint(storage="E14", p_mw=-5)
MOVE = SetBusbar(element="L2-4", substation="B4", busbar=2)


@pytest.mark.parametrize(
    ("fields", "action"),
    [
        ({"type": "curtail", "generator": "W3", "cap_mw": 20}, CAP),
        ({"type": "Curtail", "plant_id": "W3", "limit": "20 MW"}, CAP),
        ({"Curtail": {"name": "W3", "max_p_mw": 20}}, CAP),
        ({"type": "Curtail", "plant": "W3", "max": 20, "unit": "MW"}, CAP),
        ({"type": "storage_setpoint", "battery": "E14", "power_mw": "-5"}, CHARGE),
        ({"type": "StorageSetpoint", "id": "E14", "setpoint": "-5 MW"}, CHARGE),
        ({"type": "set_busbar", "line": "L2-4", "bus": "B4", "busbar": "2"}, MOVE),
        ({"type": "SetBusbar", "name": "L2-4", "substation": "B4", "bus": 2}, MOVE),
        ({"type": "SetBusbar", "branch": "L2-4", "station": "B4", "to": "busbar 2"}, MOVE),
        ({"type": "SetBusbar", "element": "L2-4", "substation": "B4", "busbar": "B4#2"}, MOVE),
    ],
)
def test_plants_storage_and_busbars_are_read_as_models_spell_them(fields, action):
    assert parse_reply(json.dumps({"actions": [fields]})).actions == [action]


@pytest.mark.parametrize("key", ["mw", "p_mw", "amount", "curtail_mw", "value"])
def test_a_number_that_may_be_what_to_take_off_is_not_read_as_the_cap(key):
    with pytest.raises(ReplyError, match="it takes plant, max_mw"):
        parse_reply(json.dumps({"actions": [{"type": "Curtail", "plant": "W3", key: 20}]}))
