"""Rebuilds the shipped suites and the JSON Schema: `python scenarios/make.py [SUITE ...]`.

A new suite is one more line in SUITES. Names given on the command line limit it to those; `schema` is one too.
"""

import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from eneros_sim.runs.new_suite import Recipe, drawn_suite, write_suite
from eneros_sim.scenario.files import readable_json
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.schema import SCHEMA_FILE, scenario_schema
from eneros_sim.scenario.suites import SuiteFile

HERE = Path(__file__).parent


class Shipped(NamedTuple):
    name: str
    grid: str
    mix: str
    count: int
    seed: int
    description: str


SUITES = (
    Shipped("verify-100", "ieee14", "standard", 100, 1,
            "40 dispatch, 40 self-healing and 20 forecast scenarios on IEEE-14."),
    Shipped("hard", "ieee14", "hard", 60, 1, "Six kinds of harder problem on IEEE-14, ten of each."),
    Shipped("calm", "ieee14", "calm", 10, 1, "Unscored cases on IEEE-14 in which the right answer is to do nothing."),
    Shipped("operation", "ieee14", "operation", 24, 1,
            "Switching orders on IEEE-14: release a branch for work or return it, with alarms."),
    Shipped("commitment", "ieee14", "commitment", 24, 1,
            "Dispatch on IEEE-14 that needs a unit started or stopped, or a tap or shunt moved."),
    Shipped("planning", "ieee14", "planning", 24, 1,
            "Day-ahead commitment and dispatch on IEEE-14: clear days, and work on a unit or a branch."),
    Shipped("trading", "ieee14", "trading", 24, 1,
            "One unit's offer in a nodal day-ahead market on IEEE-14: open, congested, and short of fuel."),
    Shipped("maintenance", "ieee14", "maintenance", 24, 1,
            "What to service in the next 14 days on IEEE-14, with one crew or two."),
    Shipped("ieee30", "ieee30", "standard", 40, 1, "Dispatch, self-healing and forecast on IEEE-30."),
    Shipped("ieee118", "ieee118", "standard", 40, 1, "Dispatch, self-healing and forecast on IEEE-118."),
    Shipped("ieee33", "ieee33", "feeder", 40, 1, "Restoration and load transfer on the radial 33-bus feeder."),
    Shipped("flex", "ieee14-flex", "flex", 25, 1, "Problems that need curtailment, storage or a second busbar."),
    Shipped("rts73", "rts73", "standard", 20, 1, "Dispatch, self-healing and forecast on RTS-GMLC."),
)  # fmt: skip

# The first few of each family of verify-100 live in a folder of their own, which verify-100 includes.
SEMANTIC_20 = Counter({
    "line-trip": 2, "load-rise": 1, "load-fall": 1, "over-frequency": 1, "under-frequency": 1, "generator-outage": 2,
    "breaker-failure": 3, "bus-fault": 3, "load-transfer": 2,
    "load-forecast": 2, "solar-forecast": 1, "wind-forecast": 1,
})  # fmt: skip
SEMANTIC_20_ABOUT = "8 dispatch, 8 self-healing and 4 forecast scenarios on IEEE-14, with every rule."


def make(suite: Shipped) -> None:
    drawn = drawn_suite(Recipe(suite.grid, suite.count, suite.seed, suite.mix))
    print(f"{suite.name}: discarded {drawn.discarded}; ruled out {drawn.ruled_out}; ran out {drawn.ran_out}")
    if suite.name != "verify-100":
        replace(suite.name, drawn.scenarios, SuiteFile(description=suite.description))
        return
    first = [each for each in drawn.scenarios if int(each.id.rpartition("-")[2]) <= SEMANTIC_20[each.family]]
    rest = [each for each in drawn.scenarios if each not in first]
    replace("semantic-20", first, SuiteFile(description=SEMANTIC_20_ABOUT))
    replace(suite.name, rest, SuiteFile(description=suite.description, include=("../semantic-20",)))


def make_all() -> None:
    """`all` joins the suites on IEEE-14."""
    include = tuple(f"../{suite.name}" for suite in SUITES if suite.grid == "ieee14")
    replace("all", [], SuiteFile(description="Every scenario on IEEE-14.", include=include))


def replace(name: str, scenarios: list[Scenario], suite_file: SuiteFile) -> None:
    folder = HERE / name
    folder.mkdir(exist_ok=True)
    for old in folder.glob("*.json"):
        old.unlink()
    write_suite(folder, scenarios, suite_file)


def main(wanted: list[str]) -> None:
    known = [*(suite.name for suite in SUITES), "schema"]
    if strange := [name for name in wanted if name not in known]:
        sys.exit(f"unknown suite {strange[0]!r}; choose from {', '.join(known)}")
    for suite in SUITES:
        if suite.name in wanted or not wanted:
            make(suite)
    if wanted != ["schema"]:
        make_all()
    SCHEMA_FILE.write_text(readable_json(scenario_schema()) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
