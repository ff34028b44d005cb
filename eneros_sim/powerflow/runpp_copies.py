"""Many variants of a grid as disjoint copies in one pandapower net, because a call of `runpp` costs more than a bus."""

import copy
from typing import Any, NamedTuple

import numpy as np
import pandapower
import pandas as pd

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.grid.io.net_tables import BRANCH_ENDS, BUS_COLUMNS, VOLTAGE_DEPENDENCE
from eneros_sim.grid.model import Grid

# The rest are runpp's defaults, as in the model that `grid.io.admittances` takes from it.
_OPTIONS = {"max_iteration": 15, "numba": False, "lightsim2grid": False, "use_umfpack": False}


class Variants(NamedTuple):
    """Plain power flows of one grid, by [variant, bus] unless noted."""

    branch_on: Bools  # [variant, branch]
    ends: Ints  # [variant, branch, end]: the buses
    energised: Bools
    load_mva: Complexes
    generation_mva: Complexes  # the reactive part counts only where the voltage is not held
    setpoint_vm_pu: Floats
    holds_voltage: Bools
    slack: Bools
    start_pu: Complexes  # all 0 for a start from the DC power flow

    def only(self, chosen: Bools | Ints) -> "Variants":
        return Variants._make(field[chosen] for field in self)


class Solutions(NamedTuple):
    converged: Bools
    voltage_pu: Complexes
    generation_mva: Complexes
    branch_mva: Floats
    branch_mw: Floats


def no_solutions(energised: Bools, branch_on: Bools) -> Solutions:
    by_bus, by_branch = np.zeros(energised.shape, complex), np.zeros(branch_on.shape)
    return Solutions(np.zeros(len(energised), bool), by_bus, by_bus.copy(), by_branch, by_branch.copy())


def loads_by_bus(grid: Grid) -> Any:
    """A load table with one empty load at each bus, which depends on the voltage as pandapower has that bus's do."""
    buses = np.arange(len(grid.buses))
    dependence = grid.net.load.groupby("bus")[VOLTAGE_DEPENDENCE].mean().reindex(buses).astype(float).fillna(0.0)
    return dependence.reset_index(drop=True).assign(
        name=grid.buses.names, bus=buses, p_mw=0.0, q_mvar=0.0, sn_mva=np.nan, scaling=1.0, in_service=True, type="wye"
    )


class Copies:
    def __init__(self, grid: Grid) -> None:
        self._buses, self._rated = len(grid.buses), grid.branches
        self._starts_itself = bool(grid.unmodelled)  # runpp takes no starting point for the buses that it adds
        self._net = copy.deepcopy(grid.net)
        self._net.load = loads_by_bus(grid)
        self._net.gen = self._net.gen.iloc[:0]
        self._attached = [
            name
            for name, table in self._net.items()
            if isinstance(table, pd.DataFrame) and len(table) and table.columns.isin(BUS_COLUMNS).any()
        ]
        self._branches = {}  # by table: for each of its rows, the position of that branch in the grid
        position = {place: branch for branch, place in enumerate(grid.branch_rows)}
        for table in BRANCH_ENDS.keys() & self._attached:
            self._branches[table] = np.array([position[table, index] for index in self._net[table].index])

    def solve(self, variants: Variants, tolerance_pu: float) -> Solutions:
        solutions = no_solutions(variants.energised, variants.branch_on)
        groups = [np.arange(len(variants.energised))]
        while groups:
            group = groups.pop()
            chosen = variants.only(group)
            net = self._combine(chosen)
            if _run(net, None if self._starts_itself else chosen.start_pu.ravel(), tolerance_pu):
                for whole, part in zip(solutions, self._read(net, chosen), strict=True):
                    whole[group] = part
                continue
            if len(group) == 1:
                continue
            mismatch_pu = _mismatch_pu(net, chosen.energised).max(axis=1)
            singular = not np.isfinite(mismatch_pu).all()  # one such copy spoils the linear solution of all
            rest = np.array_split(group, 2) if singular else [group[mismatch_pu < tolerance_pu]]
            groups += [part for part in rest if 0 < len(part) < len(group)]
        return solutions

    def model_of(self, variants: Variants) -> tuple[Any, Ints, Ints]:
        """pandapower's internal model at its starting point, and the variant and bus behind each of its buses."""
        net = self._combine(variants)
        _run(net, variants.start_pu.ravel(), tolerance_pu=np.inf)
        variant, bus = np.nonzero(variants.energised)
        order = np.argsort(net._pd2ppc_lookups["bus"][variant * self._buses + bus])
        return net._ppc["internal"], variant[order], bus[order]

    def _combine(self, variants: Variants) -> Any:
        net, count = copy.copy(self._net), len(variants.energised)
        net.bus = _repeated(net.bus, count, self._buses, in_service=variants.energised.ravel())
        for name in self._attached:
            changes: dict[str, Any] = {}
            if name in self._branches:
                changes = {"in_service": variants.branch_on[:, self._branches[name]].ravel()}
                ends = variants.ends[:, self._branches[name]] + self._buses * np.arange(count)[:, None, None]
                changes |= dict(zip(BRANCH_ENDS[name], ends.reshape(-1, 2).T, strict=True))
            elif name == "load":
                load_mva = (variants.load_mva - variants.generation_mva * ~variants.holds_voltage).ravel()
                changes = {"p_mw": load_mva.real, "q_mvar": load_mva.imag}
            net[name] = _repeated(net[name], count, self._buses, **changes)
        holds = variants.holds_voltage
        for end in ("from", "to") if len(net.dcline) else ():  # runpp allows one set-point on a bus
            bus, column = net.dcline[f"{end}_bus"], f"vm_{end}_pu"
            net.dcline[column] = np.where(holds.ravel()[bus], variants.setpoint_vm_pu.ravel()[bus], net.dcline[column])
        units = {
            "bus": np.flatnonzero(holds),
            "p_mw": variants.generation_mva.real[holds],
            "vm_pu": variants.setpoint_vm_pu[holds],
            "slack": variants.slack[holds],
        }
        net.gen = pd.DataFrame(units | {"scaling": 1.0, "slack_weight": 0.0, "in_service": True, "sn_mva": np.nan})
        return net

    def _read(self, net: Any, variants: Variants) -> Solutions:
        def column(table: str, name: str) -> Any:
            return np.nan_to_num(net[f"res_{table}"][name].to_numpy(float))

        count = len(variants.energised)
        voltage = column("bus", "vm_pu") * np.exp(1j * np.radians(column("bus", "va_degree")))
        generation = variants.generation_mva.copy()
        generation[variants.holds_voltage] = column("gen", "p_mw") + 1j * column("gen", "q_mvar")
        voltage, end_mva = voltage.reshape(count, -1), np.zeros((*variants.branch_on.shape, 2), complex)
        for table, branches in self._branches.items():
            for end, bus_column in enumerate(BRANCH_ENDS[table]):
                side = bus_column.removesuffix("_bus")
                mva = column(table, f"p_{side}_mw") + 1j * column(table, f"q_{side}_mvar")
                end_mva[:, branches, end] = mva.reshape(count, -1)
        branch_mva = self._rated.compared_mva(
            abs(end_mva), abs(voltage)[np.arange(count)[:, None, None], variants.ends]
        )
        return Solutions(np.ones(count, bool), voltage, generation, branch_mva, end_mva[..., 0].real)


def _repeated(table: Any, count: int, buses: int, **changes: Any) -> Any:
    """The table's rows once for each copy, attached to that copy's buses."""
    rows, offset = np.tile(np.arange(len(table)), count), np.repeat(np.arange(count) * buses, len(table))
    columns = {name: column.array.take(rows) for name, column in table.items()}
    moved = {name: table[name].to_numpy(np.int64)[rows] + offset for name in BUS_COLUMNS if name in columns}
    return pd.DataFrame(columns | moved | changes, copy=False)


def _run(net: Any, start_pu: Complexes | None, tolerance_pu: float) -> bool:
    start: dict[str, Any] = {"max_iteration": 30}
    if start_pu is not None:
        warm = start_pu.any()
        start = {
            "init_vm_pu": np.abs(start_pu) if warm else "flat",
            "init_va_degree": np.angle(start_pu, deg=True) if warm else "dc",
        }
    try:
        pandapower.runpp(
            net,
            tolerance_mva=tolerance_pu,  # it is compared with per-unit powers, whatever its name says
            **(_OPTIONS | start),
        )
    except pandapower.LoadflowNotConverged:
        return False
    return True


def _mismatch_pu(net: Any, energised: Bools) -> Floats:
    """How far each bus was from balance when `runpp` gave up, which tells the copies that made it do so."""
    model = net._ppc["internal"]
    error = model["V"] * np.conj(model["Ybus"] @ model["V"]) - model["Sbus"]
    error.real[model["ref"]] = error.imag[model["ref"]] = error.imag[model["pv"]] = 0
    position = net._pd2ppc_lookups["bus"][: energised.size].reshape(energised.shape)
    return np.where(energised, np.maximum(abs(error.real), abs(error.imag)).take(position, mode="clip"), 0.0)
