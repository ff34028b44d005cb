"""The worked example of docs/method.md is what a run computes."""

import math
import re
from pathlib import Path

import pytest

from eneros_sim.episode.playthrough import play_plans
from eneros_sim.runs.preflight import prepare
from eneros_sim.scenario.suites import load_suite

PAGE = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")


def worked(arithmetic):
    return eval(arithmetic.replace("×", "*"), {"ln": math.log})


def test_the_worked_example_is_true(screener):
    problem = prepare(load_suite("semantic-20").select(ids=("bus-fault-01",)).entries[0], "fast")
    marks, late_switching = problem.references, [[], problem.scenario.witness[0][:2]]
    agent = play_plans(screener, problem.scenario, late_switching).outcome

    for play, outcome in {"nothing": marks.nothing, "reference": marks.reference, "agent": agent}.items():
        cells = re.search(rf"^\| {play} \|(.*)\|$", PAGE, re.MULTILINE)[1].split("|")
        terms = [outcome.cost_terms[term] for term in ("unserved", "n1", "moves", "switching")]
        assert [worked(cell.strip()) for cell in cells] == pytest.approx([*terms, outcome.cost], abs=0.006)

    formula, stated = re.search(r"score = (100 × ln\(\d.*) = (.*)", PAGE).groups()
    standing = marks.standing(agent)
    assert (worked(formula), standing.score) == pytest.approx((float(stated),) * 2, abs=0.05)
    assert standing.resolved and standing.secured
