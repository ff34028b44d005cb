"""A role from outside the package: a fleet of home batteries that holds frequency. `python new_role.py FOLDER`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eneros_sim import Decision, LogMessage, evaluate
from eneros_sim.episode.family import Family
from eneros_sim.episode.role import FunctionAgent, Role, register_role
from eneros_sim.physics.state import Part
from eneros_sim.roles.control.cost import running_cost
from eneros_sim.runs.new_suite import Recipe, generate_suite
from eneros_sim.safety.devices import OwnAction, within
from eneros_sim.scenario.events import FreqDeviation
from eneros_sim.scenario.expectation import Expectation

MOST_MW = 40.0
WEAR_PER_MW = 0.02


@dataclass(frozen=True)
class Fleet(Part):
    p_mw: float = 0.0


def fleet_mw(state):
    return (state.part(Fleet) or Fleet()).p_mw


class FleetPower(OwnAction):
    """Set the fleet's power. Positive discharges."""

    type: Literal["FleetPower"] = "FleetPower"
    p_mw: float

    def carry_out(self, draft):
        p_mw = within("range", "The fleet", self.p_mw, -MOST_MW, MOST_MW, "MW")
        draft.state.imbalance_mw -= p_mw - fleet_mw(draft.state)  # behind the meters, spread over the loads
        draft.state.put(Fleet(p_mw))
        draft.touched = True


def shortage(draw):
    return [FreqDeviation(surplus_mw=-draw.mw(20, 35))]


SUPPORT = Expectation(
    name="support", role="fleet", event="FreqDeviation", keywords=("frequency", "discharge"), actions=("FleetPower",)
)


class FleetRole(Role):
    name = "fleet"
    actions = (FleetPower, LogMessage)
    template = Path(__file__).absolute().with_suffix(".jinja")
    families = (Family("fleet-shortage", shortage, {"fleet": 1}, steps=3, expectations=(SUPPORT,)),)

    def task(self, episode):
        return {"p_mw": fleet_mw(episode.now.state), "most_mw": MOST_MW}

    def cost(self, episode, review, after):
        return running_cost(episode.screener, after) | {"wear": WEAR_PER_MW * abs(fleet_mw(after.state))}

    def resolved(self, outcome, reference, score):
        return outcome.severity_points <= 0.1

    def expert(self, situation):
        p_mw = situation.task["p_mw"] + sum(island.shortfall_mw for island in situation.islands)
        power = FleetPower(p_mw=min(max(p_mw, -MOST_MW), MOST_MW))
        return Decision(rationale="I cover the shortfall, to restore frequency.", actions=[power])

    def oracle(self, episode):
        def cheapest(situation):
            reviews = [episode.review([FleetPower(p_mw=p_mw)]) for p_mw in range(-int(MOST_MW), int(MOST_MW) + 1)]
            approved = [review for review in reviews if review.approved]
            best = min(approved, key=lambda review: sum(self.cost(episode, review, review.after).values()))
            return Decision(rationale="I discharge at the least cost.", actions=best.plan)

        return FunctionAgent(cheapest)


register_role(FleetRole())

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    generate_suite(Recipe("ieee14", count=4, seed=1, mix="fleet"), folder / "suite")
    for agent in ("noop", "expert", "oracle"):
        summary = evaluate(agent, folder / "suite", out=folder / agent, workers=2).summary
        print(f"{agent}: score {summary.score.mean:.0f}, resolved {summary.resolved} of {summary.episodes}")
