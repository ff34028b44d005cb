"""One state of a grid on its layout: a pen for each shape, and an ink and a text for each label.

The colours are Okabe and Ito's, which colour-blind readers tell apart, and every state also has a word or a dash.
"""

from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.faults import switches_on_faults
from eneros_sim.analysis.findings import case_findings
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.grid.model import Grid
from eneros_sim.observation.flexibility import spare_busbars
from eneros_sim.report.layout import VALUE_CHARS, Label, Shape, layout_of, rows_at

BLUE, ORANGE, VERMILION, PURPLE, SLATE, GREY = "#0072b2", "#e69f00", "#c44e00", "#8e2f6b", "#3d4b5c", "#9aa3ad"
GREEN = "#007a59"
_LOOKS = ("normal", "dead", "warning", "emergency", "fault")  # of a bus, the most urgent last
_NOTICEABLE = 1e-4  # of a limit; a voltage that is held exactly at its own may read a hair past it


class Pen(NamedTuple):
    stroke: str
    width: float
    fill: str = "none"
    dash: tuple[int, ...] = ()
    char: str = ""  # in text, for a line


class Ink(NamedTuple):
    colour: str
    ground: str = "none"
    bold: bool = False


PENS = {
    "hidden": Pen("none", 0),
    "normal": Pen(SLATE, 1.4, char="."),
    "warning": Pen(ORANGE, 4, char="*"),
    "emergency": Pen(VERMILION, 6, char="#"),
    "open": Pen(GREY, 1.4, dash=(3, 5)),
    "switched": Pen(BLUE, 2, dash=(3, 5)),
    "fault": Pen(PURPLE, 3, dash=(8, 4), char="x"),
    "dead": Pen(GREY, 1.4, char="."),
    "tie": Pen(BLUE, 2.5, char="~"),
    "arrow": Pen(SLATE, 0.5, SLATE),
    "spare": Pen(GREY, 1, dash=(3, 3)),
    "second": Pen(GREEN, 2),
    "card-normal": Pen("#c5ccd4", 1, "#ffffff"),
    "card-warning": Pen(ORANGE, 2, "#fff1d0"),
    "card-emergency": Pen(VERMILION, 2, "#ffdfc9"),
    "card-dead": Pen(SLATE, 1, "#cfd4da"),
    "card-fault": Pen(PURPLE, 3, "#f3d9e9"),
}
INKS = {
    "plain": Ink("#1c2530"),
    "name": Ink("#1c2530", bold=True),
    "normal": Ink(SLATE, "#ffffff"),
    "warning": Ink("#1c2530", "#ffc94d", True),
    "emergency": Ink("#ffffff", VERMILION, True),
    "open": Ink("#5d6773", "#ffffff"),
    "switched": Ink("#ffffff", BLUE, True),
    "fault": Ink("#ffffff", PURPLE, True),
    "dead": Ink("#ffffff", SLATE, True),
    "spare": Ink("#5d6773"),
    "first": Ink("#1c2530", "#d9dee4", True),
    "second": Ink("#ffffff", GREEN, True),
    "curtailed": Ink("#1c2530", "#bfe3f7", True),
}
LEGEND = {
    "warning": "past its limit",
    "emergency": "past its emergency limit",
    "fault": "fault",
    "switched": "opened, or on its tie",
    "dead": "dead, or not served",
}


class DiagramStyle(NamedTuple):
    pens: list[str]  # for `Layout.shapes`
    inks: list[str]  # for `Layout.labels`
    texts: list[str]


def key_of(grid: Grid) -> dict[str, str]:
    """What the legend adds for equipment that only some grids have, by ink."""
    entries = {
        "second": "on busbar 2" * bool(len(grid.double_busbars)),
        "curtailed": "curtailed" * bool(grid.plants),
        "plain": "plant: MW given/available" * bool(grid.plants),
        "normal": "storage: MW given, and charge" * bool(grid.storage),
    }
    return {ink: meaning for ink, meaning in entries.items() if meaning}


def style_of(grid: Grid, screen: Screen) -> DiagramStyle:
    layout, styler = layout_of(grid), _Styler(grid, screen)
    labels, buses = layout.labels.copy(), rows_at(grid, screen.state)
    for rows in layout.sorted_rows:
        labels[rows] = sorted(labels[rows], key=lambda label: buses[label.part][label.element])
    pens = [
        styler.divider(labels[each.element]) if each.part == "divider" else styler.pen(each) for each in layout.shapes
    ]
    marks = [styler.label(label) for label in labels]
    return DiagramStyle(pens, [ink for ink, _ in marks], [text for _, text in marks])


def frequencies_hz(grid: Grid, screen: Screen) -> list[float]:
    """Of each live island."""
    flows = screen.flows()
    firsts = flows.island == np.arange(len(grid.buses))
    return (grid.frequency.nominal_hz + flows.deviation_hz[firsts]).tolist()  # type: ignore[no-any-return]


def caption(grid: Grid, screen: Screen) -> str:
    if not screen.solved:
        return f"{grid.name}: the power flow has no solution"
    frequency = ", ".join(f"{hz:.2f} Hz" for hz in frequencies_hz(grid, screen)[:4]) or "blackout"
    served, demand = _total(screen.served_mw.sum()), _total(screen.state.demand_mw.sum())
    return f"{grid.name}: {frequency}, {served} of {demand} MW served"


def state_problems(screener: Screener, screen: Screen) -> list[str]:
    """All that is wrong in a state, in words: limits passed, faults still connected and load that is off."""
    grid, state = screener.grid, screen.state
    found = [str(finding) for finding in case_findings(screener, screen) if finding.points > 0.005]
    if connected := [grid.switches.names[at] for at in np.flatnonzero(switches_on_faults(grid, state) & state.closed)]:
        found.insert(0, f"{', '.join(connected)} still closed onto the fault")
    if short := np.flatnonzero(state.demand_mw - screen.served_mw > screener.unit_mw / 100).tolist():
        where = ", ".join(grid.loads.names[at] for at in short) if len(short) <= 5 else f"{len(short)} loads"
        found.insert(0, f"{_total(screen.unserved_mw)} MW not served ({where})")
    return found


class _Styler:
    def __init__(self, grid: Grid, screen: Screen) -> None:
        self.grid, self.screen, self.state, self.flows = grid, screen, screen.state, screen.flows()
        buses, branches, state, mva = grid.buses, grid.branches, screen.state, self.flows.branch_mva
        self.vm_pu = vm_pu = np.abs(self.flows.voltage_pu)
        self.spare = spare_busbars(grid, state)
        self.buses = np.select(
            [
                state.faulted_bus,
                self.spare,
                ~screen.live,
                vm_pu == 0,
                np.maximum(buses.emergency_min_vm_pu - vm_pu, vm_pu - buses.emergency_max_vm_pu) > _NOTICEABLE,
                np.maximum(buses.min_vm_pu - vm_pu, vm_pu - buses.max_vm_pu) > _NOTICEABLE,
            ],
            ["fault", "spare", "dead", "normal", "emergency", "warning"],
            "normal",
        ).tolist()
        closed = state.branch_closed
        self.branches = np.select(
            [
                state.faulted_branch,
                ~closed & branches.closed,
                ~closed,
                ~screen.live[state.from_bus],
                mva > branches.emergency_rating_mva,
                mva > branches.rating_mva * (1 + _NOTICEABLE),
            ],
            ["fault", "switched", "open", "dead", "emergency", "warning"],
            "normal",
        ).tolist()

    def pen(self, shape: Shape) -> str:
        at = shape.element
        if shape.part in ("forward", "backward"):
            onward_mw = self.flows.branch_mw[at] * (1 if shape.part == "forward" else -1)
            return "arrow" if onward_mw > 1e-6 else "hidden"
        if shape.part == "tie":
            return "tie" if self.state.feed_closed[at] else "hidden"
        if shape.part == "branch":
            return str(self.branches[at])
        if shape.part == "bar":
            return str(self.buses[at])
        in_use = [self.buses[bus] for bus in (at, self.grid.other_busbar[at]) if not self.spare[bus]]
        return f"card-{max(in_use, key=_LOOKS.index, default='dead')}"

    def divider(self, below: Label) -> str:
        """A second busbar is drawn above its own row."""
        look = self.buses[below.element] if below.part == "bus" else "hidden"
        return "second" if look == "normal" else str(look)

    def label(self, label: Label) -> tuple[str, str]:
        if label.part == "branch":
            return self._branch(label.element)
        if label.part == "terminal":
            return self._terminal(label.element)
        table, read = {
            "bus": (self.grid.buses, self._bus),
            "unit": (self.grid.generators, self._unit),
            "plant": (self.grid.plants, self._plant),
            "storage": (self.grid.storage, self._storage),
            "load": (self.grid.loads, self._load),
        }[label.part]
        ink, value = read(label.element)
        return ink, table.names[label.element].ljust(label.chars - len(value)) + value

    def _branch(self, at: int) -> tuple[str, str]:
        look, rating_mva = self.branches[at], self.grid.branches.rating_mva[at]
        if word := {"fault": "FAULT", "switched": "open", "open": "open", "dead": "dead"}.get(look):
            out = look == "switched" and self.state.locked_out[at]
            return "open" if look == "dead" else look, "out" if out else word
        if not self.screen.solved:
            return look, ""
        mva = self.flows.branch_mva[at]
        return look, f"{min(100 * mva / rating_mva, 9999):.0f}%" if np.isfinite(rating_mva) else _short(mva)

    def _bus(self, at: int) -> tuple[str, str]:
        look = self.buses[at]
        words, ink = (
            {"fault": "FAULT", "dead": "dead", "spare": "spare"},
            "name" if self.grid.substation[at] == at else "second",
        )
        return ink if look == "normal" else look, words.get(look, f"{self.vm_pu[at]:.3f}" if self.screen.solved else "")

    def _terminal(self, at: int) -> tuple[str, str]:
        """Its busbar, where the second is in use. An open tie is not drawn, and so has no tag."""
        first, tie = self.grid.terminal_bus[at], at - len(self.grid.branches) - self.grid.feed_switches.start
        if self.spare[self.grid.other_busbar[first]] or (tie >= 0 and not self.state.feed_closed[tie]):
            return "plain", ""
        return ("first", "1") if self.state.terminal_bus[at] == first else ("second", "2")

    def _plant(self, at: int) -> tuple[str, str]:
        if not self.screen.live[self.state.plant_bus[at]]:
            return "dead", "off"
        p_mw, available_mw = self.state.plant_mw[at], self.state.available_mw[at]
        return "curtailed" if p_mw < available_mw else "plain", f"{_short(p_mw)}/{_short(available_mw)}"

    def _storage(self, at: int) -> tuple[str, str]:
        charge = f"{self.state.stored_mwh[at] / (self.grid.storage.max_mwh[at] or 1):.0%}"
        if not self.screen.live[self.state.storage_bus[at]]:
            return "dead", f"off {charge}"
        return "plain", f"{_short(self.state.storage_mw[at])} {charge}"

    def _unit(self, at: int) -> tuple[str, str]:
        switch = self.grid.generator_switches.start + at
        if not (self.state.closed[switch] or self.grid.generators.closed[at] or self.state.locked_out[switch]):
            return "spare", "off"
        if not self.state.closed[switch]:
            return "switched", "out" if self.state.locked_out[switch] else "open"
        return "plain", _short(self.flows.generator_mw[at]) if self.screen.solved else ""

    def _load(self, at: int) -> tuple[str, str]:
        demand_mw, served_mw = self.state.demand_mw[at], self.screen.served_mw[at]
        if served_mw < demand_mw * (1 - _NOTICEABLE):
            return "dead", f"{min(100 * served_mw / demand_mw, 99):.0f}%" if served_mw > 0 else "off"
        fed = self.state.feed_closed
        return "plain" if fed[at] else "switched", _short(demand_mw)


def _total(mw: float) -> str:
    return f"{mw:.4g}" if mw < 1000 else f"{mw:,.0f}"


def _short(value: float) -> str:
    """As many digits as fit, up to three."""
    digits = 2 if abs(value) < 1 else 1 if abs(value) < 99.9 else 0
    text = f"{value:.{digits}f}"
    return text if len(text) <= VALUE_CHARS else f"{value / 1000:.0f}k"
