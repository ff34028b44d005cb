"""Prompts stay short, however large the grid and its troubles, and follow their templates' files."""

import os
import re

import pytest

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session
from eneros_sim.observation.situation import FaultView, Notice
from eneros_sim.scenario.model import Scenario
from scenarios.measure import played
from tests.scenario.suites_played import shipped


def test_each_edit_of_a_template_or_of_what_it_includes_shows_at_once(tmp_path):
    scenario = Scenario(id="fault", role="self_healing", events=[{"type": "BusFault", "bus": "B9"}])
    situation = Session(Episode(screener_for("ieee14", "fast"), scenario)).situation()

    def after_writing(name, text):
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (0, 0))  # as two edits within one tick of the clock leave it
        return situation.to_prompt(tmp_path / "top.jinja")

    assert after_writing("top.jinja", "one") == "one"
    assert after_writing("top.jinja", "two") == "two"
    (tmp_path / "inner.jinja").write_text("{% set word = 'old' %}")
    (tmp_path / "outer.jinja").write_text("{% import 'inner.jinja' as inner %}{% set word = inner.word %}")
    assert after_writing("top.jinja", "{% import 'outer.jinja' as outer %}{{ outer.word }}") == "old"
    assert after_writing("inner.jinja", "{% set word = 'new' %}") == "new"
    assert after_writing("top.jinja", "{% include 'self_healing.jinja' %}") == situation.to_prompt()
    assert after_writing("self_healing.jinja", "mine") == "mine"


def most_tokens(prompt):
    """More than SmolLM2's tokenizer spends: one on each digit, sign and space before a digit, and on four letters."""
    return len(re.findall(r"\d|[A-Za-z]{1,4}|\s(?=\d)|\n|[^\w\s]", prompt))


def test_every_ieee118_prompt_is_under_4000_tokens_even_as_a_cascade_runs():
    prompts = [
        each.situation.to_prompt() for problem in shipped("ieee118") for each in played(problem, "noop").attempts
    ]
    assert max(map(most_tokens, prompts)) < 4000


@pytest.mark.parametrize("suite", ["ieee118", "rts73"])
def test_a_prompt_lists_each_unit_that_it_names_as_a_lever_and_enough_to_cover_the_imbalance(suite):
    named = set()
    for problem in (each for each in shipped(suite) if each.scenario.role == "dispatch"):
        situation = Session(Episode(screener_for(suite, "fast"), problem.scenario)).situation()
        prompt, (island, *_) = situation.to_prompt(), situation.islands
        listed = [unit for unit in situation.generators if re.search(rf"^{unit.name} -?[\d.]+, ", prompt, re.MULTILINE)]
        levers = set(re.findall(r"G[\d#]+", " ".join(re.findall(r"change per \+1 MW.*", prompt))))
        assert levers <= {unit.name for unit in listed}, problem.scenario.id
        room_mw = sum((unit.max_mw if island.shortfall_mw > 0 else unit.min_mw) - unit.setpoint_mw for unit in listed)
        assert abs(room_mw) >= 0.8 * abs(island.shortfall_mw), problem.scenario.id
        named |= levers
    assert len(named) > 10


def test_a_prompt_does_not_grow_with_the_grid():
    faults = [{"type": "BusFault", "bus": f"B{bus}"} for bus in (15, 49, 80)]
    scenario = Scenario(id="storm", grid="ieee118", role="self_healing", events=faults)
    situation = Session(Episode(screener_for("ieee118", "fast"), scenario)).situation()

    def grown(times):
        names = [f"L{number}-1" for number in range(10 * times)]
        lists = {name: value * times for name, value in vars(situation).items() if isinstance(value, list)}
        lists["generators"] = [
            unit.model_copy(update={"name": f"{unit.name}#{n}"}) for n in range(times) for unit in situation.generators
        ]
        lists["generators"] += situation.generators
        lists["dead_areas"] = [names] * times
        lists["faults"] = [FaultView(element="B1", connected_by=names)] * times
        lists["protection"] = [Notice(step=0, type="Protection", text=", ".join(names))] * times
        return situation.model_copy(update=lists).to_prompt()

    assert abs(len(grown(90)) - len(grown(40))) < 10
