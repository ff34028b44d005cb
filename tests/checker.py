"""The gateway's physical rules over a loop of plain `runpp`. It imports nothing of ours, and reads a grid only as data.

It knows grids with at most one unit on a bus and no infeed, and plans that pass the device check and the interlocks.
"""

import copy
from functools import cache, cached_property

import networkx as nx
import numpy as np
import pandapower as pp

SLACK_POINTS = 1e-3  # this loop's own error


class Case:
    """One state of the grid, or that state under a plan."""

    def __init__(self, grid, state, plan=(), near=None):
        """Each search for a balance starts where that of `near` ended for the same outage, which saves most of it."""
        self.grid, units = grid, grid.generators
        self.rested, self.hints = {}, near.rested if near else {}
        self.closed = dict(zip(grid.switches.names, state.closed, strict=True))
        self.faulted = {name for name, bad in zip(grid.branches.names, state.faulted_branch, strict=True) if bad}
        self.set_mw, self.set_pu, self.shed = (
            state.setpoint_mw.copy(),
            state.setpoint_vm_pu.copy(),
            state.shed_mw.copy(),
        )
        for action in plan:
            if action.type == "GeneratorSetpoint":
                self.set_mw[units.names.index(action.generator)] = action.p_mw
            elif action.type == "VoltageSetpoint":
                self.set_pu[units.names.index(action.generator)] = action.vm_pu
            elif action.type == "LoadShed":
                self.shed[grid.loads.names.index(action.load)] = action.p_mw
            else:
                self.closed[action.switch] = action.closed
        self.load_mw = state.demand_mw - self.shed
        self.load_mvar = state.demand_mvar * self.load_mw / state.demand_mw
        self.unmetered = 1 + state.imbalance_mw / state.demand_mw.sum()
        self.load_bus = np.full(len(grid.loads), -1)
        for name, load, bus in zip(grid.feeds.names, grid.feeds.load, grid.feeds.bus, strict=True):
            if self.closed[name]:
                self.load_bus[load] = bus

    def islands(self, on):
        """The sets of buses that have both a unit and a load."""
        grid, graph = self.grid, nx.empty_graph(len(self.grid.buses))
        ends = zip(grid.branches.names, grid.branches.from_bus, grid.branches.to_bus, strict=True)
        graph.add_edges_from((first, second) for name, first, second in ends if name in on)
        fed = {bus for name, bus in zip(grid.generators.names, grid.generators.bus, strict=True) if name in on}
        loaded = set(self.load_bus[self.load_mw != 0])
        return [sorted(part) for part in nx.connected_components(graph) if part & fed and part & loaded]

    def solve(self, outage=None):
        """Readings by (kind, position), and served MW by load; None where there is no solution."""
        grid, units, net = self.grid, self.grid.generators, _net_of(self.grid)
        on = {name for name, closed in self.closed.items() if closed} - self.faulted - {outage}
        islands = self.islands(on)
        live = [bus for buses in islands for bus in buses]
        net.bus["in_service"] = net.bus.index.isin(live)
        for name, (table, index) in zip(grid.branches.names, grid.branch_rows, strict=True):
            net[table].at[index, "in_service"] = name in on
        served, running = np.isin(self.load_bus, live), np.isin(units.names, list(on)) & np.isin(units.bus, live)
        net.load["bus"], net.load["in_service"], net.load["q_mvar"] = self.load_bus.clip(0), served, self.load_mvar
        hz = self.balance(net, islands, running, outage) if islands else np.zeros(len(grid.buses))
        if hz is None:
            return None
        readings = {("voltage", bus): net.res_bus.vm_pu[bus] for bus in live}
        readings |= {("frequency", buses[0]): hz[buses[0]] for buses in islands}
        for at, (table, index) in enumerate(grid.branch_rows):
            if grid.branches.names[at] in on and grid.branches.from_bus[at] in live:
                row, ends = net[f"res_{table}"].loc[index], ("hv", "lv") if table == "trafo" else ("from", "to")
                readings["thermal", at] = max(np.hypot(row[f"p_{end}_mw"], row[f"q_{end}_mvar"]) for end in ends)
        return readings, self.load_mw * served

    def balance(self, net, islands, running, outage):
        """Find each island's frequency from its losses, and hold units to their reactive limits, until both rest."""
        units, hz = self.grid.generators, np.zeros(len(self.grid.buses))
        limit, losses_mw = np.zeros(len(units)), [0.02 * self.drawn_mw(0, buses) for buses in islands]
        if hint := self.hints.get(key := (outage, str(islands))):
            limit, losses_mw = hint[0].copy(), hint[1]
        for _ in range(40):
            holds, slack = running & (limit == 0), np.zeros(len(units), bool)
            for buses, loss_mw in zip(islands, losses_mw, strict=True):
                here = running & np.isin(units.bus, buses)
                if not (here & holds).any():
                    return None
                slack[np.argmax(units.max_mw * (here & holds))] = True
                trial_hz = np.linspace(10, -10, 20001)
                surplus_mw = self.unit_mw(trial_hz[:, None])[:, here].sum(axis=1) - self.drawn_mw(trial_hz, buses)
                hz[buses] = np.interp(loss_mw, surplus_mw, trial_hz)
            p_mw = self.unit_mw(hz[units.bus])
            net.load["p_mw"] = self.load_mw * self.unmetered * self.damping(hz[self.load_bus])
            net.gen["p_mw"], net.gen["vm_pu"], net.gen["in_service"], net.gen["slack"] = p_mw, self.set_pu, holds, slack
            net.sgen["p_mw"], net.sgen["in_service"] = p_mw, running & ~holds
            net.sgen["q_mvar"] = np.where(limit > 0, units.max_mvar, units.min_mvar)
            try:
                pp.runpp(net, init="flat", numba=True, lightsim2grid=False, check_connectivity=False, max_iteration=15)
            except pp.LoadflowNotConverged:
                return None
            missing_mw = np.where(slack, net.res_gen.p_mw - p_mw, 0)
            losses_mw = np.add(losses_mw, [missing_mw[np.isin(units.bus, buses)].sum() for buses in islands])
            mvar, over_pu = net.res_gen.q_mvar.to_numpy(), net.res_bus.vm_pu.to_numpy()[units.bus] - self.set_pu
            beyond_mvar = np.where(holds, mvar - mvar.clip(units.min_mvar, units.max_mvar), 0)
            worst, released = np.argmax(abs(beyond_mvar)), running & (limit * over_pu > 1e-7)
            if released.any():
                limit[released] = 0
            elif beyond_mvar[worst]:  # one at a time: units that fight each other look as if all were at a limit
                limit[worst] = np.sign(beyond_mvar[worst])
            elif abs(missing_mw).max() < 1e-3:
                self.rested[key] = limit, losses_mw
                return hz if abs(hz).max() < 10 else None
        return None

    def unit_mw(self, hz):
        units = self.grid.generators
        return (self.set_mw - units.max_mw * hz / (0.05 * 50)).clip(units.min_mw, units.max_mw)

    def damping(self, hz):
        return 1 + self.grid.frequency.load_damping_per_hz * hz

    def drawn_mw(self, hz, buses):
        return self.load_mw[np.isin(self.load_bus, buses)].sum() * self.unmetered * self.damping(hz)

    def points(self, readings, emergency):
        """Points past a limit by reading, negative below the lower one."""
        found, branches = {}, self.grid.branches
        for (kind, at), value in readings.items():
            low, high, point = {
                "thermal": lambda at: (
                    0,
                    branches.rating_mva[at] * (1.2 if emergency else 1),
                    branches.rating_mva[at] / 10,
                ),
                "voltage": lambda at: (0.9, 1.1, 0.02) if emergency else (0.95, 1.06, 0.02),
                "frequency": lambda at: (-1, 1, 0.1) if emergency else (-0.05, 0.05, 0.1),
            }[kind](at)
            found[kind, at] = (value - np.clip(value, low, high)) / point
        return found

    @cached_property
    def present(self):
        return self.solve()

    @cached_property
    def violations(self):
        return np.abs([0, *self.points(self.present[0], emergency=False).values()])

    @cached_property
    def drift(self):
        return sum(min(abs(hz), 0.05) / 0.1 for (kind, _), hz in self.present[0].items() if kind == "frequency")

    @cached_property
    def n1(self):
        return sum(self.outage_points())

    def outage_points(self):
        for name in self.grid.generators.names + self.grid.branches.names:
            if self.closed[name] and name not in self.faulted:
                if (result := self.solve(name)) is None:
                    yield 10
                else:
                    past = sum(map(abs, self.points(result[0], emergency=True).values()))
                    yield min(10, past + (self.present[1] - result[1]).sum() / 5)


def present_rules_broken(nothing, plan, by=SLACK_POINTS):
    if plan.present is None:
        return {"solves"}
    gained_mw, restored = plan.present[1] - nothing.present[1], _restored_points(nothing, plan)
    before, after = (case.points(case.present[0], emergency=True) for case in (nothing, plan))
    s0, s1 = nothing.violations, plan.violations
    cut_off = ((gained_mw < 0) & (plan.present[1] < plan.load_mw)).any()
    excess = {
        "emergency": max(0, 0, *(abs(now) - max(0, np.sign(now) * before.get(key, 0)) for key, now in after.items())),
        "severity": s1.sum() - max(s0.sum(), 0.1) - restored,
        "worst_violation": s1.max() - max(s0.max(), 0.1) - restored,
        "load_cut_off": cut_off,
        "shed_too_much": 0 if cut_off else -gained_mw.clip(max=0).sum() - 25 * max(s0.sum() - s1.sum(), 0),
    }
    return {rule for rule, amount in excess.items() if amount > by}


def n1_excess_points(nothing, plan):
    """How far N is past what the two N-1 rules allow; negative where it is within."""
    restored = _restored_points(nothing, plan)
    gain = nothing.violations.sum() - plan.violations.sum() + restored + nothing.drift - plan.drift
    most = max(0.1, nothing.n1 + 10 * gain)
    return plan.n1 - (min(most, 0.1 + 10 * restored) if nothing.n1 <= 0.1 else most)


def added_risk_points(rest, plan):
    """The risk that a plan has over the same plan without one part, less the load that this part restores."""
    gained_mw = plan.present[1].sum() - rest.present[1].sum()
    risks = [case.n1 + 10 * (case.violations.sum() + case.drift) for case in (rest, plan)]
    return risks[1] - risks[0] - 10 * gained_mw / (5 if gained_mw > 0 else 25)


def _restored_points(nothing, plan):
    return (plan.present[1] - nothing.present[1]).clip(0).sum() / 5


@cache
def _net_of(grid):
    """Each unit is there twice: as a gen while it holds its voltage, and as an sgen at a reactive limit."""
    net = copy.deepcopy(grid.net)
    pp.create_sgens(net, grid.generators.bus, 0.0)
    return net
