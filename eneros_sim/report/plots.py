"""The curves beside an episode's replay, as data for the page to draw."""

from typing import Any

import numpy as np

from eneros_sim.analysis.screen import Screen
from eneros_sim.report.replay import Replay
from eneros_sim.report.styles import frequencies_hz
from eneros_sim.report.text import shortened
from eneros_sim.scenario.events import ForecastRequest
from eneros_sim.scenario.suites import Entry
from eneros_sim.scoring.records import Transcript

Plot = dict[str, Any]
_MOST_CURVES = 8
_POINTS_IN_A_CURVE = range(4, 401)
_LONGEST_TITLE = 60


def grid_plots(agent: Replay, reference: Replay | None) -> list[Plot]:
    """Frequency, loading, voltage and served load over the steps, with their limits, and any plants and storage."""
    grid = agent.screener.grid
    nominal_hz, band_hz, buses = grid.frequency.nominal_hz, grid.frequency.band_hz, grid.buses

    def frequency_hz(screen: Screen) -> float | None:
        return max(frequencies_hz(grid, screen), key=lambda hz: abs(hz - nominal_hz), default=None)

    def loading_percent(screen: Screen) -> float:
        return 100 * float(np.max(screen.flows().branch_mva / grid.branches.rating_mva, initial=0))

    def lowest_pu(screen: Screen) -> float | None:
        return float(np.abs(screen.flows().voltage_pu[screen.live]).min()) if screen.live.any() else None

    quantities: dict[str, tuple[Any, list[float]]] = {
        "Frequency, Hz": (frequency_hz, [nominal_hz - band_hz, nominal_hz + band_hz]),
        "Worst loading, %": (loading_percent, [100]),
        "Lowest voltage, pu": (lowest_pu, [float(np.median(buses.min_vm_pu))]),
        "Served load, MW": (lambda screen: float(screen.served_mw.sum()), []),
    }
    if grid.plants:
        quantities["Plants' output, MW"] = (
            lambda screen: float(screen.state.plant_mw @ screen.live[screen.state.plant_bus]),
            [],
        )
    if grid.storage:
        quantities["Stored energy, MWh"] = (lambda screen: float(screen.state.stored_mwh.sum()), [])
    plots = []
    for title, (read, limits) in quantities.items():
        lines = {
            who: [
                [moment.step + moment.decided, round(value, 3)]
                for moment in replay.moments
                if (value := read(moment.screen)) is not None
            ]
            for who, replay in (("reference", reference), ("agent", agent))
            if replay
        }
        plots.append({"title": title, "axis": "step", "limits": [round(each, 3) for each in limits], "lines": lines})
    return plots


def plan_plots(transcript: Transcript, entry: Entry) -> list[Plot]:
    """Each row of numbers in the last plan, such as a forecast or a unit's schedule, beside the reference's."""
    plans = {
        "reference": [step.reference_plan for step in transcript.steps],
        "agent": [turn.plan for turn in transcript.turns],
    }
    curves: dict[str, dict[str, list[float]]] = {}
    for who, each in plans.items():
        for action in next(filter(None, reversed(each)), []):  # type: ignore[call-overload]
            subject = " ".join(value for value in action.values() if isinstance(value, str))
            for field, values in action.items():
                if _is_curve(values):
                    curves.setdefault(f"{subject}: {field}", {})[who] = values
    requests = [event for event in entry.scenario.events if isinstance(event, ForecastRequest)]
    actual = {"actual": list(requests[-1].actual_mw)} if requests else {}
    return [
        {
            "title": shortened(title, _LONGEST_TITLE),
            "axis": "period",
            "limits": [],
            "lines": {who: list(enumerate(values, start=1)) for who, values in (actual | lines).items()},
        }
        for title, lines in list(curves.items())[:_MOST_CURVES]
    ]


def _is_curve(values: object) -> bool:
    if not isinstance(values, list) or len(values) not in _POINTS_IN_A_CURVE:
        return False
    return all(isinstance(value, int | float) and abs(value) < 1e12 for value in values)
