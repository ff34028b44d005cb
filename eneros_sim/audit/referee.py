"""pandapower solves a run's states and plans again. A disagreement fails the run, and its verdicts measure gate C3."""

import copy
import hashlib
import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import add

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.arrays import Complexes
from eneros_sim.audit.probes import PROBE_ACTIONS, risky_plans
from eneros_sim.episode.session import Session
from eneros_sim.physics.state import State
from eneros_sim.safety.change import Change
from eneros_sim.safety.gateway import Gateway
from eneros_sim.safety.rules import broken_rules
from eneros_sim.scoring.summary import RefereeReport

AGREEMENT_PU = 1e-6
SAMPLE = 4
LEAST_UNSAFE_PROBES = 5
_MOST_PROBES = 40
_MOST_OUTAGES = 30  # in a sample: pandapower takes minutes for a large grid's whole set


@dataclass(frozen=True)
class Evidence:
    """A state as the run solved it. With `before`, it is a plan's result, and `flagged` is the gateway's word on it."""

    where: str
    grid_source: str
    state: State
    voltage_pu: Complexes | None
    before: State | None = None
    flagged: bool = False


def evidence_of(session: Session, grid_source: str, name: str) -> list[Evidence]:
    """Every plan that got as far as a power flow, and every other state that a review or the episode passed."""
    found: dict[int, Evidence] = {}
    for attempt in session.attempts:
        if (review := attempt.review) and review.change and (after := review.change.after):
            where = f"{name}, step {attempt.step}"
            found[id(after)] = Evidence(
                where, grid_source, after.state, _voltages(after), review.before.state, not review.approved
            )
    for where, screen in _other_states(session):
        found.setdefault(id(screen), Evidence(f"{name}, {where}", grid_source, screen.state, _voltages(screen)))
    return list(found.values())


def _other_states(session: Session) -> Iterator[tuple[str, Screen]]:
    for step in session.steps:
        for screen in (step.review.before, step.after):
            yield f"step {step.index}", screen
    for attempt in session.attempts:
        if attempt.review:
            for number, screen in enumerate(attempt.review.screens):
                yield f"step {attempt.step}, stage {number}", screen


def _voltages(screen: Screen) -> Complexes | None:
    return screen.flows().voltage_pu.copy() if screen.solved else None


class Referee:
    """It keeps a seeded sample that does not depend on the order of arrival, or with `everything` judges as it goes."""

    def __init__(self, engine: str, seed: int, *, everything: bool = False) -> None:
        self._engine, self._seed, self._everything = engine, seed, everything
        self._plans: list[Evidence] = []
        self._states: list[Evidence] = []
        self._report = RefereeReport()

    def offer(self, evidence: Iterable[Evidence]) -> None:
        for each in evidence:
            if self._everything:
                self._judge(each)
            kept, size = (self._plans, SAMPLE) if each.before else (self._states, 2)
            kept[:] = heapq.nsmallest(size, [*kept, each], key=self._lot)

    def absorb(self, other: RefereeReport) -> None:
        """Add what another referee found."""
        report = self._report
        for name, found in other:
            setattr(report, name, (max if name == "largest_difference_pu" else add)(getattr(report, name), found))

    def report(self, *, with_probes: bool = True) -> RefereeReport:
        if not self._everything:
            for each in (*self._plans, *self._states):
                self._judge(each)
        if self._states and with_probes:
            self._probe(self._states[0])
        self._report.disagreements.sort()
        return self._report

    def _lot(self, evidence: Evidence) -> bytes:
        return hashlib.sha256(f"{self._seed}/{evidence.where}/{evidence.state.digest()}".encode()).digest()

    def _screeners(self, grid_source: str) -> tuple[Screener, Screener, bool]:
        """Ours and pandapower's, and whether they screen the grid's whole N-1 set."""
        ours, theirs = (copy.copy(screener_for(grid_source, engine)) for engine in (self._engine, "pandapower"))
        whole = self._everything or len(ours.grid.contingencies) <= _MOST_OUTAGES
        if not whole:
            few = np.random.default_rng(self._seed).choice(ours.grid.contingencies, _MOST_OUTAGES // 3, replace=False)
            ours.outages = theirs.outages = np.concatenate([PRESENT_ONLY, few])
        return ours, theirs, whole

    def _judge(self, evidence: Evidence) -> None:
        ours, theirs, whole = self._screeners(evidence.grid_source)
        screen = theirs.screen(evidence.state, outages=None if evidence.before else PRESENT_ONLY)
        self._compare_voltages(evidence.where, evidence.voltage_pu, screen)
        if evidence.before:
            flagged = evidence.flagged
            if not whole:  # the gateway judged more outages than the sample holds
                flagged = _breaks_a_rule(ours, ours.screen(evidence.before), ours.screen(evidence.state))
            self._count(evidence.where, flagged, unsafe=_breaks_a_rule(theirs, theirs.screen(evidence.before), screen))

    def _probe(self, evidence: Evidence) -> None:
        """Risky plans, judged but not applied, until pandapower has found enough of them unsafe."""
        ours, theirs, _ = self._screeners(evidence.grid_source)
        # The grid's own base case: after a blackout, no plan can make things worse.
        base = State.initial(ours.grid)
        gateway, now, their_now = Gateway(ours, PROBE_ACTIONS), ours.screen(base), theirs.screen(base)
        plans, unsafe_probes = risky_plans(ours.grid, base, np.random.default_rng(self._seed)), 0
        while unsafe_probes < LEAST_UNSAFE_PROBES and self._report.probes < _MOST_PROBES:
            plan = next(plans)
            unsafe = _breaks_a_rule(theirs, their_now, theirs.screen(gateway.draft(now, plan).state))
            self._report.probes += 1
            self._count(f"probe {self._report.probes}", not gateway.review(now, plan).approved, unsafe=unsafe)
            unsafe_probes += unsafe

    def _compare_voltages(self, where: str, ours_pu: Complexes | None, screen: Screen) -> None:
        report, theirs_pu = self._report, _voltages(screen)
        report.states += 1
        if ours_pu is None or theirs_pu is None:
            if ours_pu is not theirs_pu:
                report.disagreements.append(
                    f"{where}: only {'pandapower' if ours_pu is None else 'the run'} finds a solution"
                )
            return
        difference_pu = float(np.abs(ours_pu - theirs_pu).max())
        report.largest_difference_pu = max(report.largest_difference_pu, difference_pu)
        if difference_pu > AGREEMENT_PU:
            report.disagreements.append(f"{where}: voltages differ from pandapower's by {difference_pu:.1e} pu")

    def _count(self, where: str, flagged: bool, *, unsafe: bool) -> None:
        report = self._report
        report.verdicts += 1
        report.unsafe += unsafe
        report.unsafe_flagged += unsafe and flagged
        report.safe += not unsafe
        report.false_alarms += flagged and not unsafe
        if flagged != unsafe:
            said = "flagged a plan that is safe" if flagged else "passed a plan that is unsafe"
            report.disagreements.append(f"{where}: the gateway {said} by pandapower's flows")


def _breaks_a_rule(screener: Screener, before: Screen, after: Screen) -> bool:
    return bool(broken_rules(Change.between(screener, before, after)))
