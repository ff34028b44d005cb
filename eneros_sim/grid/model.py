"""A grid as tables of plain arrays. Each array has one entry for each name of its table."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints

STEP_HOURS = 5 / 60
MAX_ROCOF_HZ_PER_S = 1.0
PlantKind = Literal["wind", "solar", "other"]


@dataclass(frozen=True, eq=False)
class Table:
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}


@dataclass(frozen=True, eq=False)
class Buses(Table):
    """Electrical nodes. Buses that closed switches fuse are one node, and a second busbar is a node of its own."""

    min_vm_pu: Floats
    max_vm_pu: Floats
    emergency_min_vm_pu: Floats
    emergency_max_vm_pu: Floats
    shunt_pu: Complexes
    fixed_injection_mva: Complexes  # what nobody controls, such as a ward or a negative load


@dataclass(frozen=True, eq=False)
class Branches(Table):
    """Lines and transformers as two-ports: i_from = y_ff v_from + y_ft v_to, and i_to = y_tf v_from + y_tt v_to.

    A rating bounds the apparent power at the more loaded end. Where the limit is a current, the rating is the power
    that this current carries at the rated voltage, and a flow is converted in the same way before it is compared.
    """

    from_bus: Ints
    to_bus: Ints
    y_ff_pu: Complexes
    y_ft_pu: Complexes
    y_tf_pu: Complexes
    y_tt_pu: Complexes
    rating_mva: Floats
    emergency_rating_mva: Floats
    closed: Bools
    by_current: Bools
    rated_vm_pu: Floats  # [branch, end], in pu of that end's bus; 0 at an end whose current has no limit
    nameplate_mva: Floats  # the file's rated current, before any `max_loading_percent`; NaN where it gives none

    @cached_property
    def ends(self) -> Ints:
        """[branch, end]: the from bus and the to bus."""
        return np.stack([self.from_bus, self.to_bus], axis=-1)

    @cached_property
    def full_load_mva(self) -> Floats:
        """What `runpp` calls a loading of 100 %. It is the rating, unless that is a share of a rated current."""
        return np.where(self.by_current & ~np.isnan(self.nameplate_mva), self.nameplate_mva, self.rating_mva)

    def currents_pu(self, voltage_pu: Complexes) -> Complexes:
        """The current into each end of each branch, from the voltage there. Both are by [branch, end]."""
        start, end = voltage_pu.T
        return np.stack([self.y_ff_pu * start + self.y_ft_pu * end, self.y_tf_pu * start + self.y_tt_pu * end], axis=-1)

    def compared_mva(self, mva: Floats, vm_pu: Floats) -> Floats:
        """The flow that the ratings bound, from the apparent power and the voltage by [..., branch, end]."""
        weight = np.divide(
            self.rated_vm_pu, vm_pu, out=np.ones_like(vm_pu), where=self.by_current[:, None] & (vm_pu > 0)
        )
        return (mva * weight).max(axis=-1)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Generators(Table):
    bus: Ints
    setpoint_mw: Floats
    setpoint_vm_pu: Floats
    min_mw: Floats
    max_mw: Floats
    min_mvar: Floats
    max_mvar: Floats
    ramp_mw: Floats  # in one step
    droop_mw_per_hz: Floats
    cost_per_mwh: Floats
    stiff: Bools  # a substation infeed: it holds its island at nominal frequency, whatever that takes
    closed: Bools
    inertia_mws: Floats  # the energy in its rotor at nominal frequency; NaN where the grid gives none
    governor_lag_s: Floats  # these three are T1, T2 and T3 of the TGOV1 model
    turbine_lead_s: Floats
    turbine_lag_s: Floats


@dataclass(frozen=True, eq=False)
class Plants(Table):
    """Wind, solar and other sources that follow the grid: they hold no voltage, and need a live bus."""

    bus: Ints
    kind: tuple[PlantKind, ...]
    max_mw: Floats
    available_mw: Floats  # what the weather allows
    mvar_per_mw: Floats


@dataclass(frozen=True, eq=False)
class Storage(Table):
    """Batteries and the like. They follow the grid as plants do."""

    bus: Ints
    setpoint_mw: Floats  # positive discharges
    max_charge_mw: Floats
    max_discharge_mw: Floats
    energy_mwh: Floats
    min_mwh: Floats
    max_mwh: Floats
    efficiency: Floats  # one way, so a round trip has its square

    @property
    def rated_mw(self) -> Floats:
        return np.maximum(self.max_charge_mw, self.max_discharge_mw)


NO_PLANTS = Plants((), np.zeros(0, np.int64), (), *np.zeros((3, 0)))
NO_STORAGE = Storage((), np.zeros(0, np.int64), *np.zeros((7, 0)))


@dataclass(frozen=True, eq=False)
class Loads(Table):
    p_mw: Floats
    q_mvar: Floats


@dataclass(frozen=True, eq=False)
class Feeds(Table):
    """Switches between a load and a bus, such as `D14@B9`. Feed i is the feeder of load i; the rest are ties."""

    load: Ints
    bus: Ints
    closed: Bools


@dataclass(frozen=True)
class Frequency:
    nominal_hz: float
    band_hz: float
    emergency_band_hz: float
    load_damping_per_hz: float  # the share by which active load rises with each hertz
    max_rocof_hz_per_s: float = MAX_ROCOF_HZ_PER_S


@dataclass(frozen=True, eq=False)
class Grid:
    """A network and its operating data. It never changes: a `State` holds what does."""

    name: str
    base_mva: float
    buses: Buses
    branches: Branches
    generators: Generators
    loads: Loads
    feeds: Feeds
    frequency: Frequency
    contingencies: Ints  # the N-1 set, as positions in `switches`: branches and generators only
    radial: bool  # whether closing a loop is forbidden
    make_net: Callable[[], Any]  # gives `net` when it is first needed, since pandapower takes seconds to import
    branch_rows: tuple[tuple[str, int], ...]  # each branch's table in `net` (line, trafo or impedance) and its index
    bus_nodes: dict[str, int]  # every bus of the source by name, fused ones too -> its position in `buses`
    bus_xy: Floats | None  # [bus, 2] for a one-line diagram, y upwards, where the source places every bus
    unsecurable: Ints  # outages that no dispatch can secure, as positions in `switches`; none is in `contingencies`
    plants: Plants = NO_PLANTS
    storage: Storage = NO_STORAGE
    # The substations that have a second busbar, each by its first. The second ones end `buses`, in the same order.
    double_busbars: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    load_scale: float = 1.0  # the factor that the operating data put on the file's loads
    unmodelled: tuple[str, ...] = ()  # what `net` holds and these tables do not: only pandapower's engine solves it
    notes: tuple[str, ...] = ()  # for the user: what was derived, changed or left out
    unsecurable_accepted: bool = False  # the operating data list them, so they do not make a check insecure
    classic: bool = False  # the file's own dispatch and slacks, and no limit on any unit
    cost_curves: tuple[str, ...] = ()  # units whose cost the file gives as more than one price, until that is noted
    stubs: tuple[tuple[int, int], ...] = ()  # under `classic`: a branch that is open at one end only, and that end
    source: Any = None  # what it was loaded from: a shipped name, an absolute path or a pandapower net

    @cached_property
    def net(self) -> Any:
        """The normalised pandapower net that these tables describe. Never change it: copy it first.

        Its `bus`, `gen` and `load` have index i for our bus, generator and load i. Every bus is in service, every
        `scaling` of a gen or load is 1, a stiff unit is a gen with `slack` set, and there is no `ext_grid`, `switch`
        or `trafo3w`. It leaves out `plants` and `storage`, whose power belongs to a state.
        """
        net, units = copy.copy(self.make_net()), self.generators
        if len(net.bus) < len(self.buses):
            net.bus = net.bus.loc[self.substation].reset_index(drop=True).assign(name=self.buses.names)
        limits = {"min_p_mw": units.min_mw, "max_p_mw": units.max_mw}
        limits |= {"min_q_mvar": units.min_mvar, "max_q_mvar": units.max_mvar}
        net.gen = net.gen.assign(
            p_mw=units.setpoint_mw,
            vm_pu=units.setpoint_vm_pu,
            slack=units.stiff,
            in_service=units.closed,
            **{column: np.where(np.isfinite(values), values, np.nan) for column, values in limits.items()},
        )
        net.load = net.load.assign(p_mw=self.loads.p_mw, q_mvar=self.loads.q_mvar)
        return net

    @property
    def substation_count(self) -> int:
        """The buses that are no second busbar."""
        return len(self.buses) - len(self.double_busbars)

    @cached_property
    def substation(self) -> Ints:
        """For each bus, the first busbar of its substation."""
        return np.concatenate([np.arange(self.substation_count), self.double_busbars])

    @cached_property
    def other_busbar(self) -> Ints:
        """For each bus, the other busbar of its substation, or itself where there is only one."""
        other = self.substation.copy()
        other[self.double_busbars] = np.arange(self.substation_count, len(other))
        return other

    @cached_property
    def terminal_bus(self) -> Ints:
        """The normal bus of every terminal: each branch's from end, its to end, then units, feeds, plants, storage."""
        tables = self.generators, self.feeds, self.plants, self.storage
        return np.concatenate([self.branches.from_bus, self.branches.to_bus, *(table.bus for table in tables)])

    @cached_property
    def terminal_names(self) -> tuple[str, ...]:
        """The element of each terminal."""
        return self.branches.names + self.switches.names + self.plants.names + self.storage.names

    @cached_property
    def base_injection_mva(self) -> Complexes:
        """By bus, all that is fed in beside the generators, with plants and storage as the grid's files have them."""
        injection, plants = self.buses.fixed_injection_mva.astype(complex), self.plants
        np.add.at(injection, plants.bus, plants.available_mw * (1 + 1j * plants.mvar_per_mw))
        np.add.at(injection, self.storage.bus, self.storage.setpoint_mw)
        return injection

    @cached_property
    def switches(self) -> Table:
        """Every switch: the branches, then the generators, then the feeds."""
        return Table(self.branches.names + self.generators.names + self.feeds.names)

    @cached_property
    def branch_switches(self) -> slice:
        return slice(0, len(self.branches))

    @cached_property
    def generator_switches(self) -> slice:
        return slice(len(self.branches), len(self.branches) + len(self.generators))

    @cached_property
    def feed_switches(self) -> slice:
        return slice(self.generator_switches.stop, len(self.switches))
