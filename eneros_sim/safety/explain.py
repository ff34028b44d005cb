"""The words and numbers of an objection. They are built only when somebody reads the verdict."""

from collections.abc import Sequence
from typing import NamedTuple

from eneros_sim.analysis.finding import Finding
from eneros_sim.analysis.findings import breaches, case_findings, shown_value
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.safety.actions import Action, element_of
from eneros_sim.safety.verdict import plan_text


class Detail(NamedTuple):
    message: str
    element: str | None = None
    contingency: str | None = None
    before: float | None = None
    after: float | None = None
    limit: float | None = None
    unit: str | None = None


def no_solution() -> Detail:
    return Detail(
        "Under the plan the power flow has no solution (voltage or frequency collapse): make a smaller change."
    )


def emergency(screener: Screener, before: Screen, after: Screen, reading: int) -> Detail:
    finding = breaches(screener, after, emergency=True)[reading]
    return _compared("The plan goes past an emergency limit", finding, shown_value(screener.grid, before, reading))


def severity(screener: Screener, before: Screen, after: Screen, most_points: float) -> Detail:
    headline = (
        f"The plan adds to the violations ({before.severity_points:.2f} to {after.severity_points:.2f} points, "
        f"at most {most_points:.2f})"
    )
    reading, finding = _most_worsened(screener, before, after, 0)
    return _compared(headline, finding, shown_value(screener.grid, before, reading))


def worst_violation(screener: Screener, before: Screen, after: Screen) -> Detail:
    reading, finding = next(iter(breaches(screener, after, emergency=False).items()))
    return _compared("The plan makes the worst violation worse", finding, shown_value(screener.grid, before, reading))


def load_cut_off(screener: Screener, before: Screen, load: int) -> Detail:
    name, served_mw = screener.grid.loads.names[load], float(before.served_mw[load])
    message = f"The plan cuts off {name} ({served_mw:.4g} MW): keep it fed, and drop load only with LoadShed."
    return Detail(message, name, before=served_mw, after=0.0, unit="MW")


def shed_too_much(screener: Screener, shed_points: float, most_points: float) -> Detail:
    shed_mw, most_mw = shed_points * screener.point_mw, most_points * screener.point_mw
    message = f"The plan sheds {shed_mw:.4g} MW, but the violations that it removes justify at most {most_mw:.4g} MW."
    return Detail(message, before=0.0, after=shed_mw, limit=most_mw, unit="MW")


def n1(screener: Screener, before: Screen, after: Screen, headline: str) -> Detail:
    """The outage that the plan worsens most; where it worsens none, the worst that remains."""
    rise = after.outage_points - before.outage_points
    worsens = rise.max() > 0.01
    case = int((rise if worsens else after.outage_points).argmax())
    if not worsens:
        headline += ", as it takes frequency or flows the wrong way"
    finding = case_findings(screener, after, case)[0]
    if finding.element is None:
        return _compared(headline, finding, float(before.lost_mw[case]) if finding.kind == "lost_load" else None)
    reading, finding = _most_worsened(screener, before, after, case)
    return _compared(headline, finding, shown_value(screener.grid, before, reading, case))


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


def _most_worsened(screener: Screener, before: Screen, after: Screen, case: int) -> tuple[int, Finding]:
    earlier = breaches(screener, before, case, emergency=case > 0) if before.flows(case).solved else {}
    return max(
        breaches(screener, after, case, emergency=case > 0).items(),
        key=lambda item: item[1].points - (earlier[item[0]].points if item[0] in earlier else 0.0),
    )


def _compared(headline: str, finding: Finding, before: float | None) -> Detail:
    otherwise = "" if before is None else f", against {finding.quantity(before)} without the plan"
    message = f"{headline}: {finding}{otherwise}."
    return Detail(message, finding.element, finding.contingency, before, finding.value, finding.limit, finding.unit)
