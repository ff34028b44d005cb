"""What a control room would show: all that an agent sees."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, JsonValue, PrivateAttr

from eneros_sim.analysis.finding import Finding
from eneros_sim.observation.prompt import render_prompt
from eneros_sim.replies.parser import parse_reply
from eneros_sim.safety.actions import Action, AnyAction, Decision
from eneros_sim.safety.verdict import Verdict

FORECAST_STEPS = 12
Actions = Sequence[Action | dict[str, Any]] | Decision


class BudgetSpent(RuntimeError):
    """No preview is left in this step."""


class _View(BaseModel):
    model_config = ConfigDict(frozen=True)


class Notice(_View):
    """An event, or an action of protection."""

    step: int
    type: str
    element: str | None = None
    text: str


class IslandView(_View):
    name: str  # its first bus
    frequency_hz: float
    shortfall_mw: float  # area control error: the MW of set-points to add for nominal frequency
    generators: list[str]
    plants: list[str] = []
    storage: list[str] = []
    inertia_mws: float | None = None  # of its running units; None where the grid gives none, or an infeed holds it


class GeneratorView(_View):
    """`min_mw` and `max_mw` are reachable in this step; both equal the set-point where it cannot be moved."""

    name: str
    bus: str
    status: Literal["running", "infeed", "open", "out"]  # an `open` unit may be closed again, and one that is `out` not
    setpoint_mw: float
    p_mw: float
    min_mw: float
    max_mw: float
    setpoint_vm_pu: float
    min_vm_pu: float | None = None
    max_vm_pu: float | None = None
    q_mvar: float | None = None
    capacity_mw: float | None = None
    inertia_mws: float | None = None
    stopped: bool = False  # it is `open` because it was not committed, and not because it tripped
    spur: str | None = None  # a branch whose loss would leave it to hold a small island's frequency


class PlantView(_View):
    """A wind or solar plant. On a live bus it gives the lower of `available_mw` and `max_mw`."""

    name: str
    bus: str
    kind: str
    p_mw: float
    available_mw: float  # what the weather allows
    max_mw: float  # its cap, which `Curtail` sets
    capacity_mw: float


class StorageView(_View):
    """Positive power discharges. `min_mw` and `max_mw` are what it can hold for the whole of this step."""

    name: str
    bus: str
    setpoint_mw: float
    p_mw: float  # 0 on a dead bus
    min_mw: float
    max_mw: float
    stored_mwh: float
    min_mwh: float
    max_mwh: float
    first_stored_mwh: float  # what is missing of this at the end is paid for
    efficiency: float  # one way


class SubstationView(_View):
    """A substation with two busbars. Each is a bus: the first has the substation's name, and the second ends in #2."""

    name: str
    busbars: dict[str, list[str]]  # the branches, units, feeds, plants and storage on each, open ones too
    cooldown_steps: int = 0  # until it may be rearranged on load again


class LoadView(_View):
    name: str
    p_mw: float  # demand
    served_mw: float
    shed_mw: float
    fed_by: str | None  # the feed that is closed, such as D14@B14
    other_feeds: list[str]


class BranchView(_View):
    name: str
    from_bus: str
    to_bus: str
    closed: bool
    status: Literal["closed", "open", "normally open", "faulted", "out"]
    loading_percent: float = 0.0
    p_mw: float = 0.0  # from `from_bus` towards `to_bus`
    rating_mva: float | None = None
    emergency_percent: float | None = None
    steps_to_trip: int | None = None  # above `emergency_percent`: at 1 it trips unless this step's plan relieves it


class BusView(_View):
    name: str
    vm_pu: float | None  # None when dead


class FaultView(_View):
    element: str
    connected_by: list[str]  # switches that still have to be opened to isolate it


class OutageView(_View):
    """A fault that will be repaired, or planned work. Its times are in steps from now."""

    element: str
    starts_in: int  # 0 once it has begun
    ends_in: int


class ForecastView(_View):
    """What is expected in each of the next steps, which may not be what happens."""

    load_mw: dict[str, list[float]]
    available_mw: dict[str, list[float]]  # by plant

    @property
    def total_load_mw(self) -> list[float]:
        return list(map(sum, zip(*self.load_mw.values(), strict=True)))

    @property
    def total_available_mw(self) -> list[float]:
        return list(map(sum, zip(*self.available_mw.values(), strict=True)))


class SwitchingOption(_View):
    actions: list[AnyAction]
    value: float  # of the violation, afterwards
    severity_points: float  # of the whole grid, afterwards


class Violation(_View):
    """A reading past its normal limit, and what bears on it. Effects are in the violation's own unit."""

    kind: str
    element: str
    value: float
    limit: float
    unit: str
    points: float = 0.0
    text: str = ""
    per_mw: dict[str, float] = {}  # a unit's output raised by 1 MW, with governors taking up the difference
    per_centi_pu: dict[str, float] = {}  # a unit's voltage set-point raised by 0.01 pu
    per_mw_shed: dict[str, float] = {}
    per_mw_curtailed: dict[str, float] = {}  # a plant's output lowered by 1 MW
    per_mw_discharged: dict[str, float] = {}  # a storage unit's power raised by 1 MW
    switching: list[SwitchingOption] = []


class Situation(_View):
    role: str
    step: int = 0  # counted from 0
    steps_left: int = 1  # this one included
    budget_left: int = 0  # previews and rejections that remain in this step
    rejections: int = 0  # in this step so far
    seed: int = 0
    allowed_actions: list[str] = []
    gateway: str = "enforce"  # its mode
    nominal_hz: float = 50.0
    unit_mw: float = 1.0  # what counts as 1 MW in points and costs; smaller on a distribution feeder
    prices: dict[str, float] = {}  # where plants or storage can be moved: the cost of one of each thing
    radial: bool = False
    events: list[Notice] = []
    protection: list[Notice] = []
    last_verdict: Verdict | None = None
    severity_points: float = 0.0
    n1_points: float = 0.0
    n1_outages: int = 0  # of branches and units in service: how many `n1_points` covers
    n1_excluded: int = 0  # and how many it leaves out, which may be those that no dispatch can secure
    violations: list[Violation] = []
    n1_findings: list[Finding] = []
    worst_swings: list[Finding] = []  # the steepest RoCoF and the lowest nadir of any outage, within limits or not
    faults: list[FaultView] = []
    outages: list[OutageView] = []
    forecast: ForecastView | None = None
    dead_areas: list[list[str]] = []  # buses, grouped by what closed branches join
    islands: list[IslandView] = []
    generators: list[GeneratorView] = []
    plants: list[PlantView] = []
    storage: list[StorageView] = []
    substations: list[SubstationView] = []
    loads: list[LoadView] = []
    branches: list[BranchView] = []
    buses: list[BusView] = []
    task: dict[str, JsonValue] = {}  # what the role is shown besides the grid

    _simulate: Callable[[Actions], Verdict] | None = PrivateAttr(default=None)
    _template: Path | None = PrivateAttr(default=None)

    @property
    def n1_caveat(self) -> str:
        """The sentence that must follow any word on N-1, if there is one."""
        if not self.n1_excluded:
            return ""
        outages = f"{self.n1_excluded} of the {self.n1_outages + self.n1_excluded} single outages"
        return f" The screen excludes {outages}, and those may lose load or collapse the grid."

    def bus_of_feed(self, feed: str) -> str:
        """The bus of a feed such as D4@B4, which may be its substation's second busbar."""
        busbars = (pair for substation in self.substations for pair in substation.busbars.items())
        return next((bus for bus, elements in busbars if feed in elements), feed.rpartition("@")[2])

    def attach(self, simulate: Callable[[Actions], Verdict] | None, template: Path | None = None) -> "Situation":
        """A copy whose previews go to `simulate`; with None, one that can be pickled."""
        attached = self.model_copy()
        attached._simulate, attached._template = simulate, template or self._template
        return attached

    def simulate(self, actions: Actions) -> Verdict:
        """Preview a plan: the verdict that submitting it would get. Raises `BudgetSpent` once the budget is."""
        if self._simulate is None:
            raise RuntimeError("this situation is a copy that belongs to no episode, so it cannot preview")
        return self._simulate(actions)

    def to_prompt(self, template: Path | str | None = None) -> str:
        """The situation as text for a model, through the role's template or the Jinja file given."""
        return render_prompt(self, template or self._template)

    @staticmethod
    def parse_reply(text: str) -> Decision:
        """A model's reply as a decision. Raises `ReplyError`, with a reason that the model can act on."""
        return parse_reply(text)


to_prompt = Situation.to_prompt
