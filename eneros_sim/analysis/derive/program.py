"""Moves set-points as little as it takes to meet limits, by a sequence of linear programs on the AC equations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from eneros_sim.analysis.findings import breaches
from eneros_sim.analysis.linear import LinearProgram
from eneros_sim.analysis.screen import Screen
from eneros_sim.arrays import Bools, Complexes, Floats
from eneros_sim.core.cases import cases_of
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import POINT_OF_RATING, POINT_PU
from eneros_sim.powerflow.engine import DEAD

# Costs, against 1 for moving a tenth of the load or half a per-unit of voltage.
_COST_OF_MARGIN, _COST_OF_OUTAGE_POINT, _COST_OF_PRESENT_POINT, _COST_OF_IMBALANCE = 0.3, 3.0, 100.0, 1e7
_MARGIN_POINTS = 0.5  # sought inside each limit, so that the base case does not sit on it
_FIRM_POINTS = 0.02  # the part of that margin which costs as much as a violation, and takes up the last step's error
_KEPT_LIMIT_WEIGHT = 100.0  # a limit that is met at first is not given up to ease another
_WATCHED_LOADING = 0.7
_MOST_STEPS = 12
_FIRST_STEP_PU, _STEP_SHRINKS_TO = 0.1, 0.6
_SETTLED = 1e-3


class Cut(NamedTuple):
    """A limit after an outage: the sum of weight × base-case value is at most `bound`, in points.

    The values are each branch's MW into its from end, then each unit's MW, then each bus's voltage.
    """

    weights: dict[int, float]
    bound: float


class Movable(NamedTuple):
    """By generator: the set-points that the operating data leave open."""

    mw: Bools
    vm_pu: Bools
    slack: Bools  # the file's slacks, which are the first to take up an imbalance


def broken_limits(present: Screen) -> Bools:
    """By reading, whether it is past a normal limit. Where there is no solution, all are."""
    broken = np.full(len(present.readings), not present.solved)
    broken[list(breaches(present.screener, present, emergency=False) if present.solved else ())] = True
    return broken


def _diagonal(values: Any) -> Any:
    return sparse.diags_array(values, format="csr")


class SuccessiveLp:
    """The unknowns of a step are the changes of angle and voltage by bus, of MW by unit, and the Mvar of each unit."""

    def __init__(self, grid: Grid, present: Screen, movable: Movable) -> None:
        branches, units, flows = grid.branches, grid.generators, present.flows()
        self.grid, self.live = grid, flows.island != DEAD
        self.running = units.closed & self.live[units.bus]
        self.moves_mw, self.moves_vm_pu = self.running & (movable.mw | units.stiff), self.running & movable.vm_pu
        each_bus = sparse.eye_array(len(grid.buses), format="csr")
        self.closed = branches.closed & self.live[branches.from_bus]
        start, end, self.at_bus = each_bus[branches.from_bus], each_bus[branches.to_bus], each_bus[units.bus].T
        y_from = _diagonal(branches.y_ff_pu * self.closed) @ start + _diagonal(branches.y_ft_pu * self.closed) @ end
        y_to = _diagonal(branches.y_tf_pu * self.closed) @ start + _diagonal(branches.y_tt_pu * self.closed) @ end
        self.ends = ((start, y_from), (end, y_to))
        self.buses = (each_bus, start.T @ y_from + end.T @ y_to + _diagonal(grid.buses.shunt_pu))
        self.is_reference = np.isin(np.arange(len(grid.buses)), units.bus[self.running & units.stiff])
        has_reference = np.isin(flows.island, flows.island[self.is_reference])
        self.is_reference |= (flows.island == np.arange(len(grid.buses))) & ~has_reference

        cases = cases_of(grid, [present.state], present.outages)
        self.load_mw = float(np.abs(cases.load_mw).sum()) or grid.base_mva
        self.demand_mva = cases.load_mw[0] + 1j * cases.load_mvar[0] - grid.base_injection_mva
        self.watched = np.zeros(len(branches), bool)
        self.kept = ~broken_limits(present)
        self.voltage_pu = np.where(self.live & present.solved, flows.voltage_pu, 1.0)
        self.mw = np.where(present.solved, flows.generator_mw, units.setpoint_mw) * self.running
        if present.solved and grid.unmodelled:  # what the tables lack stays as it is now
            given_mva = self.at_bus @ (flows.generator_mw + 1j * flows.generator_mvar)
            self.demand_mva = given_mva - self._power(*self.buses)[0]

    def solve(self, cuts: Sequence[Cut]) -> tuple[Floats, Floats]:
        """Each unit's MW and voltage."""
        for step in range(_MOST_STEPS):
            if self._step(cuts, _STEP_SHRINKS_TO**step) < _SETTLED:
                break
        units = self.grid.generators
        return (
            np.where(self.running, self.mw, units.setpoint_mw),
            np.where(self.moves_vm_pu, np.abs(self.voltage_pu)[units.bus], units.setpoint_vm_pu),
        )

    def _power(self, incidence: Any, admittance: Any) -> tuple[Complexes, Any]:
        """S = (C V) conj(Y V) in MVA, and its derivative by the angles and then the magnitudes."""
        voltage = self.voltage_pu
        at_end, current = incidence @ voltage, admittance @ voltage
        change = sparse.hstack([_diagonal(1j * voltage), _diagonal(voltage / np.abs(voltage))], format="csr")
        slope = _diagonal(current.conj()) @ incidence @ change + _diagonal(at_end) @ (admittance @ change).conj()
        return at_end * current.conj() * self.grid.base_mva, slope.tocsr() * self.grid.base_mva

    def _compared_power(self, end: int) -> tuple[Complexes, Any]:
        """The power at one end of each branch as its rating counts it: a current counts as S × rated voltage / |V|."""
        branches, (incidence, admittance) = self.grid.branches, self.ends[end]
        mva, slope = self._power(incidence, admittance)
        vm_pu = incidence @ np.abs(self.voltage_pu)
        weight = np.where(branches.by_current, branches.rated_vm_pu[:, end] / vm_pu, 1.0)
        by_own_voltage = _diagonal(branches.by_current * mva / vm_pu) @ sparse.hstack([0 * incidence, incidence])
        return weight * mva, _diagonal(weight) @ (slope - by_own_voltage)

    def _step(self, cuts: Sequence[Cut], reach: float) -> float:
        """Takes one step, no longer than `reach` times the first, and returns its length in per unit."""
        buses, units = len(self.grid.buses), len(self.grid.generators)
        # A change that costs is split into a rise and a fall.
        priced = np.concatenate([buses + np.unique(self.grid.generators.bus), 2 * buses + np.arange(units)])
        lower, upper = self._bounds(reach)
        cost, least = np.zeros(len(lower)), np.full(len(lower), -np.inf)
        cost[priced], least[priced] = np.where(priced < 2 * buses, 2.0, 10 / self.load_mw), 0.0
        program = LinearProgram()
        rise = program.variables(cost, *np.maximum([lower, upper], least))
        fall = program.variables(cost[priced], *np.maximum([-upper[priced], -lower[priced]], 0))

        (present, room, kept), (outage, outage_room) = self._present_limits(), self._outage_limits(cuts)
        limits = sparse.vstack([present, outage], format="csr")
        past_cost = np.repeat([_COST_OF_PRESENT_POINT, _COST_OF_OUTAGE_POINT], [len(room), len(outage_room)])
        past_cost[np.flatnonzero(kept)] *= _KEPT_LIMIT_WEIGHT
        excess = np.c_[
            program.variables(np.full(len(past_cost), _COST_OF_MARGIN), high=_MARGIN_POINTS - _FIRM_POINTS),
            program.variables(past_cost),
        ]
        high = np.concatenate([room, outage_room]) - _MARGIN_POINTS
        program.constrain((rise, limits), (fall, -limits[:, priced]), (excess, -1), high=high)

        balance, lack = self._balance()
        imbalance = program.variables(np.full((2, len(lack)), _COST_OF_IMBALANCE / self.load_mw))
        program.constrain((rise, balance), (fall, -balance[:, priced]), (imbalance.T, [1, -1]), low=lack, high=lack)

        if (solution := program.solve_with_duals(method="highs-ipm")) is None:
            return 0.0
        change = solution[0][rise]
        change[priced] -= solution[0][fall]
        turn, growth_pu, change_mw, _ = np.split(change, [buses, 2 * buses, 2 * buses + units])
        self.voltage_pu = (np.abs(self.voltage_pu) + growth_pu) * np.exp(1j * (np.angle(self.voltage_pu) + turn))
        self.mw = self.mw + change_mw
        return float(np.abs([turn, growth_pu]).max())

    def _balance(self) -> tuple[Any, Floats]:
        """The units of each live bus give what leaves it."""
        leaving_mva, slope = self._power(*self.buses)
        lack_mva = self.at_bus @ self.mw - self.demand_mva - leaving_mva
        matrix = sparse.block_array([[slope.real, -self.at_bus, None], [slope.imag, None, -self.at_bus]], format="csr")
        live = np.tile(self.live, 2)
        return matrix[live], np.concatenate([lack_mva.real, lack_mva.imag])[live]

    def _present_limits(self) -> tuple[Any, Floats, Bools]:
        """Rows in points, the room that each has left, and whether it was met at first."""
        grid, count = self.grid, len(self.grid.buses)
        ends = [self._compared_power(end) for end in (0, 1)]
        for mva, _ in ends:
            self.watched |= self.closed & (np.abs(mva) > _WATCHED_LOADING * grid.branches.rating_mva)
        rating_mva = grid.branches.rating_mva[self.watched]
        rows, room = [], []
        for mva, slope in ends:
            direction = np.exp(-1j * np.angle(mva[self.watched]))
            rows.append((_diagonal(direction / (POINT_OF_RATING * rating_mva)) @ slope[self.watched]).real)
            room.append((1 - np.abs(mva[self.watched]) / rating_mva) / POINT_OF_RATING)
        vm_pu, magnitudes = np.abs(self.voltage_pu), sparse.eye_array(count, 2 * count, k=count, format="csr")
        for sign, limit_pu in ((1, grid.buses.max_vm_pu), (-1, grid.buses.min_vm_pu)):
            rows.append(sign / POINT_PU * magnitudes[self.live])
            room.append(sign / POINT_PU * (limit_pu - vm_pu)[self.live])
        matrix = sparse.vstack(rows, format="csr")
        matrix.resize(matrix.shape[0], 2 * count + 2 * len(grid.generators))
        kept_branch, kept_bus, _ = np.split(self.kept, [len(grid.branches), len(grid.branches) + count])
        kept = np.concatenate([kept_branch[self.watched]] * 2 + [kept_bus[self.live]] * 2)
        return matrix, np.concatenate(room), kept

    def _outage_limits(self, cuts: Sequence[Cut]) -> tuple[Any, Floats]:
        buses, units = len(self.grid.buses), len(self.grid.generators)
        mva, slope = self._power(*self.ends[0])
        values = np.concatenate([mva.real, self.mw, np.abs(self.voltage_pu)])
        magnitudes = sparse.eye_array(buses, 2 * buses, k=buses)
        slopes = sparse.block_array(
            [[slope.real, None], [None, sparse.eye_array(units, 2 * units)], [magnitudes, None]]
        )
        weights = sparse.dok_array((len(cuts), len(values)))
        for row, cut in enumerate(cuts):
            for column, weight in cut.weights.items():
                weights[row, column] = weight
        return weights.tocsr() @ slopes, np.array([cut.bound for cut in cuts]) - weights.tocsr() @ values

    def _bounds(self, reach: float) -> Floats:
        """[lower or upper, unknown]"""
        units, vm_pu = self.grid.generators, np.abs(self.voltage_pu)
        angle = np.where(self.live & ~self.is_reference, np.inf, 0.0)
        rise_pu = np.where(self.live, _FIRST_STEP_PU * reach, 0.0)
        rise_pu[self.live & ~np.isin(np.arange(len(vm_pu)), units.bus[self.running])] = _FIRST_STEP_PU
        fall_pu = np.minimum(rise_pu, vm_pu / 2)
        held = self.running & ~self.moves_vm_pu
        rise_pu[units.bus[held]] = units.setpoint_vm_pu[held] - vm_pu[units.bus[held]]
        fall_pu[units.bus[held]] = -rise_pu[units.bus[held]]

        reach_mw = reach * (units.max_mw - units.min_mw)
        low_mw, high_mw = ((self.mw + sign * reach_mw).clip(units.min_mw, units.max_mw) - self.mw for sign in (-1, 1))
        unbounded = [[-np.inf], [np.inf]]
        mw = np.where(self.moves_mw, np.where(units.stiff, unbounded, [low_mw, high_mw]), 0.0)
        mvar = np.where(self.running, np.where(units.stiff, unbounded, [units.min_mvar, units.max_mvar]), 0.0)
        return np.hstack([[-angle, angle], [-fall_pu, rise_pu], mw, mvar])
