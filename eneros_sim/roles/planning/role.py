"""The planning role: commit and dispatch tomorrow's units."""

from collections.abc import Mapping

import numpy as np
from pydantic import JsonValue

from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.observation.prompt import TEMPLATES
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.day.role import ScheduleRole, Study
from eneros_sim.roles.day.task import HOURS, out_at, spans
from eneros_sim.roles.planning.checks import schedule_of, study
from eneros_sim.roles.planning.expert import expert, explained
from eneros_sim.roles.planning.families import FAMILIES
from eneros_sim.roles.planning.oracle import best_plan
from eneros_sim.roles.planning.simulator import DaySimulator
from eneros_sim.roles.planning.task import DayAhead, PlanningView, view_of
from eneros_sim.roles.prompt_readers import read_planning
from eneros_sim.safety.actions import Action, LogMessage
from eneros_sim.safety.day_actions import UnitBlock
from eneros_sim.safety.review import Plan

MOST_COST_AGAINST_REFERENCE = 1.1
_RANDOM_SHARE_RUNNING = 0.8


class PlanningRole(ScheduleRole[DayAhead, UnitBlock]):
    name = "planning"
    actions = (UnitBlock, LogMessage)
    template = TEMPLATES / "planning.jinja"
    families = FAMILIES
    request_kind, order_kind = DayAhead, UnitBlock
    dollars_per_point = 1000.0
    resolved_at_score = 50.0
    expert = staticmethod(expert)
    read_task = staticmethod(read_planning)

    def simulator(self, episode: Episode) -> DaySimulator:
        view = view_of(episode.screener.grid, self.request(episode).task)
        return DaySimulator(episode.screener, episode.now, view)

    def task(self, episode: Episode) -> Mapping[str, JsonValue]:
        return self.simulator(episode).view.model_dump(mode="json")

    def study(self, episode: Episode, orders: list[UnitBlock]) -> Study:
        day = self.simulator(episode)
        return study(day, schedule_of(day, orders))

    def dollars(self, episode: Episode, orders: list[UnitBlock]) -> dict[str, float]:
        day = self.simulator(episode)
        schedule = schedule_of(day, orders) if orders else day.unplanned()
        return day.dollars(schedule, np.array(self.request(episode).actual_mw))

    def resolved(self, outcome: Outcome, reference: Outcome, score: float | None) -> bool:
        """Any secure plan scores well against none, so it must also be nearly as cheap as the reference's."""
        cheap = outcome.cost <= MOST_COST_AGAINST_REFERENCE * reference.cost
        return cheap and super().resolved(outcome, reference, score)

    def random_plan(self, situation: Situation, rng: np.random.Generator) -> list[Action]:
        """Most units run whenever they may, each at a random base point."""
        view, blocks = PlanningView.model_validate(situation.task), list[Action]()
        for unit in view.units:
            may_run = np.array([unit.name not in out_at(view.work, hour) for hour in range(HOURS)])
            may_run[: unit.held_h] &= unit.running
            if rng.random() > _RANDOM_SHARE_RUNNING:
                may_run[unit.held_h :] = False
            p_mw = rng.uniform(unit.min_mw, unit.max_mw)
            blocks += [
                UnitBlock(generator=unit.name, from_hour=first, to_hour=end, p_mw=p_mw) for first, end in spans(may_run)
            ]
        return blocks

    def token_plans(self, situation: Situation) -> list[Plan]:
        """One running unit stays on, or all of them do, at the minimum."""
        running = [unit for unit in PlanningView.model_validate(situation.task).units if unit.running]
        blocks = [UnitBlock(generator=unit.name, from_hour=0, to_hour=HOURS, p_mw=unit.min_mw) for unit in running]
        return [blocks[:1], blocks]

    def oracle(self, episode: Episode) -> Agent:
        return FunctionAgent(lambda _: explained(best_plan(self.simulator(episode)), "at least cost"))


PLANNING = PlanningRole()
