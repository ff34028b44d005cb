"""Tool calls written as text, in the markup of each family of models."""

import contextlib
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eneros_sim.replies.parser import ReplyError, parse_reply
from eneros_sim.safety.actions import Decision, GeneratorSetpoint
from tests.written_calls import ACTIONS, FORMS, WHY, written

G2 = GeneratorSetpoint(generator="G2", p_mw=41)
PLAN = json.dumps({"rationale": WHY, "actions": ACTIONS})
HOLD = '{"rationale": "I hold.", "actions": []}'


@pytest.mark.parametrize("lead", ["", "L2-5 is overloaded, so I use a tool.\n", "<think>simulate({}) or not</think>"])
@pytest.mark.parametrize("form", FORMS)
def test_a_submit_is_read_and_a_preview_is_no_plan(form, lead):
    assert parse_reply(lead + written(form, "submit")) == Decision(rationale=WHY, actions=[G2])
    with pytest.raises(ReplyError, match="calls 'simulate', which commits to no plan"):
        parse_reply(lead + written(form, "simulate"))


@pytest.mark.parametrize("form", FORMS)
def test_a_submit_stands_beside_a_preview_of_another_plan(form):
    preview, submit = written(form, "simulate").replace("41", "99"), written(form, "submit")
    assert parse_reply(f"{preview}\n{submit}").actions == parse_reply(f"{submit}\n{preview}").actions == [G2]
    with pytest.raises(ReplyError, match="differ"):
        parse_reply(f"{submit}\n{submit.replace('41', '99')}")


@pytest.mark.parametrize("form", FORMS)
def test_no_cut_of_a_preview_is_a_plan(form):
    text = written(form, "simulate")
    for length in range(len(text)):
        with pytest.raises(ReplyError):
            parse_reply(text[:length])


@pytest.mark.parametrize(
    "text",
    [
        f"Let me simulate this plan first:\n```json\n{PLAN}\n```",
        f"{PLAN}\nsimulate()",
        f"actions = {json.dumps(ACTIONS)}\nresult = simulate(actions)",
        f"<function=check_plan>{PLAN}</function>",
        f"<function=simulate> using these values {PLAN}",
        f"preview({PLAN})",
        f"simulate_plan({PLAN})",
        f"simulate: {json.dumps(ACTIONS[0])} {json.dumps(ACTIONS[0])}",
        f'<tool_call>{{"name": "simulate"}}</tool_call>{PLAN}',
    ],
)
def test_what_may_be_meant_as_a_preview_is_not_committed(text):
    with pytest.raises(ReplyError, match="commits to no plan"):
        parse_reply(text)


@pytest.mark.parametrize(
    "text",
    [
        f"I had no turn left to simulate. {PLAN}",
        f"There is no need to simulate:\n{PLAN}",
        f"After using simulate, the plan: {PLAN}",
        f"I simulated this plan: {PLAN}",
        f"Going by n1_findings:\n{PLAN}",
        f"n1_findings() lists nothing (so far).\n{PLAN}",
        f"simulate({HOLD})\nThat leaves the overload. My answer: {PLAN}",
        f"{PLAN}\nsubmit()",
        f"I submit: {PLAN}",
        f"I call submit:\n{written('hermes', 'submit')}",
        f"submit({WHY!r}, {ACTIONS!r})",
        f"[look_up(name='G2'), submit(rationale={WHY!r}, actions={ACTIONS!r})]",
    ],
)
def test_a_plan_is_read_beside_the_name_of_a_tool(text):
    assert parse_reply(text) == Decision(rationale=WHY, actions=[G2])


def test_the_prose_before_a_submit_is_its_rationale_where_it_gives_none():
    text = 'L2-5 tripped.\n<tool_call>{"name": "submit", "arguments": {"actions": []}}</tool_call>'
    assert parse_reply(text) == Decision(rationale="L2-5 tripped.")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"submit(actions=[], actions={ACTIONS!r})", "twice"),
        ('{"name": "submit", "arguments": {"actions": []}, "dry_run": true}', "unknown key 'dry_run'"),
        ("submit(actions=[GeneratorSetpoint('G2', 41)])", "name each argument"),
        ("submit(actions=[GeneratorSetpoint(generator='G2', p_mw=50 - 9)])", "finite number"),
        ("submit(actions=actions)", "must be a list"),
        ("submit(" + "a(" * 5000, "malformed"),
    ],
    ids=lambda value: value[:40],
)
def test_a_doubtful_submit_is_refused(text, reason):
    with pytest.raises(ReplyError, match=reason):
        parse_reply(text)


@settings(derandomize=True, deadline=None, max_examples=600, database=None)
@given(st.sampled_from(list(FORMS)), st.data(), st.integers(0, 2), st.text("{}[]()<>\"',:= \n", max_size=2))
def test_a_slip_of_the_pen_never_changes_a_submitted_plan_into_holding(form, data, dropped, added):
    text = written(form, "submit")
    at = data.draw(st.integers(0, len(text)))
    with contextlib.suppress(ReplyError):
        assert len(parse_reply(text[:at] + added + text[at + dropped :]).actions) == 1


@pytest.mark.parametrize("start", ["", "simulate(", "<function=simulate>", "call:simulate{"])
@pytest.mark.parametrize(
    "unit",
    ["simulate ", "simulate:{}", "submit(", "<function=a>", "<parameter=a>", "<escape>", "a=1,", "<a ", " ", "a"],
)
def test_repetitive_markup_is_read_in_linear_time(start, unit):
    started = time.process_time()
    with pytest.raises(ReplyError):
        parse_reply(start + unit * (100_000 // len(unit)))
    assert time.process_time() - started < 2
