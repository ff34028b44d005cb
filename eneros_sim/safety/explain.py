"""The words and numbers of an objection. They are built only when somebody reads the verdict."""

from collections.abc import Sequence
from itertools import zip_longest
from operator import itemgetter
from typing import NamedTuple

from eneros_sim.analysis.finding import Finding
from eneros_sim.analysis.findings import breaches, case_findings, shown_value, swing_findings
from eneros_sim.analysis.screen import Screen
from eneros_sim.safety.actions import Action, element_of
from eneros_sim.safety.change import Change
from eneros_sim.safety.verdict import plan_text


class Detail(NamedTuple):
    message: str
    element: str | None = None
    contingency: str | None = None
    before: float | None = None
    after: float | None = None
    limit: float | None = None
    unit: str | None = None


def no_solution(change: Change | None = None) -> Detail:
    return Detail(
        "Under the plan the power flow has no solution (voltage or frequency collapse): make a smaller change."
    )


def emergency(change: Change, reading: int | None = None) -> Detail:
    reading = change.emergency_reading if reading is None else reading
    return _compared(
        "The plan goes past an emergency limit",
        change,
        reading,
        breaches(change.screener, change.after, emergency=True)[reading],
    )


def brief_emergency(change: Change) -> Detail:
    return emergency(change, change.tripping_reading)


def severity(change: Change) -> Detail:
    headline = (
        f"The plan adds to the violations ({change.before.severity_points:.2f} to {change.after.severity_points:.2f} "
        f"points, at most {change.most_severity_points:.2f})"
    )
    return _detail(headline, *_most_worsened(change, 0))


def worst_violation(change: Change) -> Detail:
    worst = next(iter(breaches(change.screener, change.after, emergency=False).items()))
    return _compared("The plan makes the worst violation worse", change, *worst)


def load_cut_off(change: Change, load: int | None = None) -> Detail:
    load = change.cut_off_load if load is None else load
    name, served_mw = change.screener.grid.loads.names[load], float(change.before.served_mw[load])
    message = f"The plan cuts off {name} ({served_mw:.4g} MW): keep it fed, and drop load only with LoadShed."
    return Detail(message, name, before=served_mw, after=0.0, unit="MW")


def shed_too_much(change: Change) -> Detail:
    shed_mw, most_mw = change.shed_points * change.screener.point_mw, change.most_shed_points * change.screener.point_mw
    message = f"The plan sheds {shed_mw:.4g} MW, but the violations that it removes justify at most {most_mw:.4g} MW."
    return Detail(message, before=0.0, after=shed_mw, limit=most_mw, unit="MW")


def n1_margin(change: Change) -> Detail:
    points = (
        f"{change.before.n1_points:.2f} to {change.after.n1_points:.2f} points, at most {change.most_n1_points:.2f}"
    )
    return _worst_outage(change, f"The plan leaves more N-1 risk than its benefit allows ({points})")


def n1_secure(change: Change) -> Detail:
    return _worst_outage(change, "The N-1 screen finds no risk now, and that must stay so")


def _worst_outage(change: Change, headline: str) -> Detail:
    """The outage that the plan worsens most; where it worsens none, the worst that remains."""
    before, after = change.before, change.after
    rise = after.outage_points - before.outage_points
    worsens = rise.max() > 0.01
    case = int((rise if worsens else after.outage_points).round(5).argmax())  # so that noise breaks no tie
    if not worsens:
        headline += ", as it takes frequency or flows the wrong way"
    finding = case_findings(change.screener, after, case)[0]
    if finding.kind in ("lost_load", "diverged"):
        return _detail(headline, finding, float(before.lost_mw[case]) if finding.kind == "lost_load" else None)
    return _detail(headline, *_most_worsened(change, case))


def rider(part: Sequence[Action], without: Screen, after: Screen, added_points: float, most_points: float) -> Detail:
    figures = {
        "N-1 risk": (without.n1_points, after.n1_points, "points"),
        "violations": (without.severity_points, after.severity_points, "points"),
        "frequency drift": (without.drift_points, after.drift_points, "points"),
        "unserved load": (without.unserved_mw, after.unserved_mw, "MW"),
    }
    harms = [
        f"{name} from {low:.2f} to {high:.2f} {unit}"
        for name, (low, high, unit) in figures.items()
        if round(high, 2) > round(low, 2)
    ]
    message = f"Leave out {plan_text(part)}: the plan is better without it, since it raises {' and '.join(harms)}."
    return Detail(message, element_of(part[0]), after=added_points, limit=most_points, unit="points")


def _most_worsened(change: Change, case: int) -> tuple[Finding, float | None]:
    """The finding whose points rise most, and its value without the plan."""
    screener, before, after = change.screener, change.before, change.after
    earlier = breaches(screener, before, case, emergency=case > 0) if before.flows(case).solved else {}
    rises = [
        (
            found.points - (earlier[at].points if at in earlier else 0.0),
            found,
            shown_value(screener.grid, before, at, case),
        )
        for at, found in breaches(screener, after, case, emergency=case > 0).items()
    ]
    for found, old in zip_longest(swing_findings(screener, after, case), swing_findings(screener, before, case)):
        if found and found.points:
            rises.append((found.points - old.points, found, old.value) if old else (found.points, found, None))
    return max(rises, key=itemgetter(0))[1:]


def _compared(headline: str, change: Change, reading: int, finding: Finding) -> Detail:
    return _detail(headline, finding, shown_value(change.screener.grid, change.before, reading))


def _detail(headline: str, finding: Finding, before: float | None) -> Detail:
    otherwise = "" if before is None else f", against {finding.quantity(before)} without the plan"
    message = f"{headline}: {finding}{otherwise}."
    return Detail(message, finding.element, finding.contingency, before, finding.value, finding.limit, finding.unit)
