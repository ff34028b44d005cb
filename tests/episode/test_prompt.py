"""Prompts stay short, however large the grid and its troubles."""

import re

from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session
from eneros_sim.episode.situation import FaultView, Notice
from eneros_sim.runs.preflight import screener_for
from eneros_sim.scenario.model import Scenario
from scenarios.measure import played
from tests.scenario.suites_played import shipped


def most_tokens(prompt):
    """More than SmolLM2's tokenizer spends: one on each digit, sign and space before a digit, and on four letters."""
    return len(re.findall(r"\d|[A-Za-z]{1,4}|\s(?=\d)|\n|[^\w\s]", prompt))


def test_every_ieee118_prompt_is_under_4000_tokens_even_as_a_cascade_runs():
    prompts = [
        each.situation.to_prompt() for problem in shipped("ieee118") for each in played(problem, "noop").attempts
    ]
    assert max(map(most_tokens, prompts)) < 4000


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
