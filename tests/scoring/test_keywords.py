import time

import pytest

from eneros_sim.scoring.keywords import matched_keywords

FORMS = {
    "trip": "trips tripped tripping Tripped TRIP",
    "tripped": "trip tripping",
    "increase": "increases increased increasing",
    "isolate": "isolated isolating isolation isolations",
    "reduce": "reduced reducing reduction reductions",
    "restore": "restored restoration",
    "redispatch": "re-dispatch re\u2011dispatched redispatching Redispatches",
    "re-route": "reroute rerouting re-routed",
    "low": "lower lowest lowered lowering",
    "high": "higher highest",
    "mw": "40MW 12.5MW MW/min (MW)",
    "bus": "buses busses bus's bus4 bus-fault",
    "frequency": "frequencies under-frequency",
    "transfer": "transferred transferring",
    "predict": "predicted prediction predictions",
    "generation": "generate generating",
    "fault": "faulted faulty **fault** _fault_ Fault: 'fault'",
    "open": "opened opening",
    "shed": "sheds shedding",
    "rise": "rose rising",
    "tie": "ties tied",
}
OTHER_WORDS = {
    "low": "flow below allow slow flower",
    "over": "overload recover overall however",
    "under": "understand thunder",
    "line": "decline linear liner lining online baseline",
    "bus": "busy business robust",
    "wind": "window winding windings win rewind",
    "load": "overload download payload",
    "trip": "triple strip stripped",
    "high": "highlight highly",
    "fault": "default",
    "mw": "MWh bmw",
    "generator": "general generation",
    "shed": "she finished",
    "feed": "fee feeder",
    "state": "station stations",
    "G2": "G21 G2.5",
}


@pytest.mark.parametrize(("keyword", "forms"), FORMS.items())
def test_inflections_match(keyword, forms):
    assert [form for form in forms.split() if not matched_keywords(f"So {form} now.", [keyword])] == []


@pytest.mark.parametrize(("keyword", "words"), OTHER_WORDS.items())
def test_other_words_do_not(keyword, words):
    assert [word for word in words.split() if matched_keywords(f"So {word} now.", [keyword])] == []


@pytest.mark.parametrize(
    "prose",
    [
        "GeneratorSetpoint, LoadShed, SwitchToggle and LoadForecast",
        "load_shed, LOAD_SHED, loadShed, _load_shed_ and generator_setpoint",
        '{"type": "LoadShed", "load": "D14", "p_mw": 5}',
        r"{\"generator\": \"G2\", \"p_mw\": 35}",
        "{'switch' : 'L2-4'}",
        "{type: LoadShed, load: D14}",
        "LoadShed(load=D14, p_mw=5)",
        '{"type": "PublishEvent", "topic": "forecast"}',
    ],
)
def test_action_names_and_json_keys_are_not_prose(prose):
    assert matched_keywords(prose, ["load", "generator", "switch", "shed", "load shed", "mw", "forecast"]) == []


def test_prose_around_and_inside_quoted_json_still_counts():
    prose = 'The line tripped: {"load": "D14", "message": "isolating it"}'
    assert matched_keywords(prose, ["isolate", "load", "line", "line"]) == ["isolate", "line"]


@pytest.mark.parametrize(
    ("phrase", "prose", "matches"),
    [
        ("load shed", "Load-shedding is the last resort", True),
        ("tie line", "both tie\nlines", True),
        ("set point", "the setpoints", True),
        ("N-1", "it is N\u22121 secure", True),
        ("L2-4", "I open L2-4.", True),
        ("线路", "这条线路跳闸", True),
        ("L2-4", "I open L24 and L2-40", False),
        ("load shed", "It carries the load. Shed nothing.", False),
        ("tie line", "the line and its tie", False),
        ("", "anything", False),
    ],
)
def test_a_phrase_needs_its_words_in_a_row(phrase, prose, matches):
    assert matched_keywords(prose, [phrase]) == [phrase] * matches


@pytest.mark.parametrize("unit", ["a", "a_", "aB", "Ab", "{", '"a', "a-", " ", "{, ", "AbCd(", "ed"])
def test_long_repetitive_replies_take_linear_time(unit):
    started = time.process_time()
    assert matched_keywords(unit * 30_000 + "}", ["trip", "load shed"]) == []
    assert time.process_time() - started < 2
