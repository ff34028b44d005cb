"""The referee: pandapower's `runpp`, with frequency and reactive limits settled in a loop around it.

It shares no admittance and no equation with the fast engine, and ignores `start_pu`.
"""

from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.physics.engine import (
    COLLAPSE_VM_PU,
    DEAD,
    LIMIT_MARGIN_PU,
    MAX_DEVIATION_HZ,
    MAX_LIMIT_ROUNDS,
    Cases,
    Flows,
    checked,
)
from eneros_sim.physics.engines import make_engine
from eneros_sim.physics.islands import energised_islands, wiring_of
from eneros_sim.physics.runpp_copies import Copies, Solutions, Variants

_BUSES_IN_ONE_NET = 4000
_MOST_PASSES = 200
_BISECTIONS = 48
_BALANCED_PU = 2e-8
_NEARLY_BALANCED_PU = 2e-3  # close enough to tell which reactive limits bind
_UNLIMITED_MVAR = 1e11


class PandapowerEngine:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._wiring = wiring_of(grid)
        self._copies = Copies(grid)

    def __reduce__(self) -> tuple[Any, ...]:
        return make_engine, (self._grid, "pandapower")

    def solve(self, cases: Cases) -> Flows:
        grid, cases = self._grid, checked(self._grid, cases)
        island = energised_islands(self._wiring, cases)
        states, outages, buses = island.shape
        count, widths = states * outages, [buses, *[len(grid.branches)] * 2, *[len(grid.generators)] * 2]
        flows = Flows(
            (island == DEAD).all(axis=2).ravel(),
            island.reshape(count, buses),
            np.zeros((count, buses), complex),
            *(np.zeros((count, width)) for width in widths),
        )
        waiting = np.flatnonzero(~flows.solved)
        # Elements that our tables lack may refer to each other in ways that a copy would not keep.
        size = 1 if grid.unmodelled else max(1, _BUSES_IN_ONE_NET // buses)
        for first in range(0, len(waiting), size):
            chosen = waiting[first : first + size]
            results = _Batch(grid, cases, chosen, flows.island[chosen]).settle(self._copies)
            for whole, part in zip(flows, results, strict=True):
                whole[chosen] = part
        return Flows._make(field.reshape(states, outages, *field.shape[1:]) for field in flows)


class _Batch:
    """Some cases on their way to a steady state. Arrays are by [case, bus] or [case, unit].

    What belongs to an island is repeated at each of its buses.
    """

    def __init__(self, grid: Grid, cases: Cases, chosen: Ints, island: Ints) -> None:
        units, branches = grid.generators, len(grid.branches)
        state, outage = chosen // len(cases.outages), cases.outages[chosen % len(cases.outages), None]
        self.grid, self.island, self.energised = grid, island, island != DEAD
        self.branch_on = cases.branch_on[state] & (np.arange(branches) != outage)
        self.branch_on &= self.energised[:, grid.branches.from_bus]
        self.on = cases.generator_on[state] & (branches + np.arange(len(units)) != outage)
        self.on &= self.energised[:, units.bus]
        self.load_mw, self.load_mvar = cases.load_mw[state], cases.load_mvar[state]
        self.setpoint_mw = cases.setpoint_mw[state]

        self.running, self.stiff = self.by_bus(1.0), self.by_bus(units.stiff)
        self.droops = self.energised & (self.by_island(self.stiff) == 0)
        self.setpoint_vm_pu = self.by_bus(cases.setpoint_vm_pu[state]) / np.maximum(self.running, 1)
        self.unit_min_mvar = np.maximum(np.where(units.stiff, -np.inf, units.min_mvar), -_UNLIMITED_MVAR)
        self.unit_max_mvar = np.minimum(np.where(units.stiff, np.inf, units.max_mvar), _UNLIMITED_MVAR)
        self.min_mvar, self.max_mvar = self.by_bus(self.unit_min_mvar), self.by_bus(self.unit_max_mvar)
        self.at_min, self.at_max = np.zeros((2, *island.shape), bool)

    def by_bus(self, values: Any) -> Floats:
        """The sum over each bus's running units."""
        return self._sum_at(self.grid.generators.bus, np.where(self.on, values, 0.0))

    def by_island(self, values: Any) -> Floats:
        """The sum over each bus's island."""
        lowest = np.maximum(self.island, 0)
        totals = self._sum_at(lowest, np.where(self.energised, values, 0.0))
        return np.where(self.energised, np.take_along_axis(totals, lowest, axis=1), 0.0)

    def _sum_at(self, bus: Ints, values: Floats) -> Floats:
        count, buses = self.island.shape
        place = np.arange(count)[:, None] * buses + bus
        return np.bincount(place.ravel(), values.ravel(), count * buses).astype(float).reshape(count, buses)

    def settle(self, copies: Copies) -> Flows:
        """Guess each island's losses, find the frequency that covers them, and let a slack show what is missing."""
        base_mva, count = self.grid.base_mva, len(self.island)
        losses_mw = np.zeros(self.island.shape) - self.by_island(self.grid.buses.fixed_injection_mva.real)
        secant = _Secant(losses_mw)
        active, solved, rounds = np.ones(count, bool), np.zeros(count, bool), np.zeros(count, int)
        voltage, generation = np.zeros((2, *self.island.shape), complex)
        now = Solutions(active.copy(), voltage, generation, *np.zeros((2, *self.branch_on.shape)))
        for _ in range(_MOST_PASSES):
            deviation_hz = self.frequency_for(losses_mw)
            variants = self.variants(deviation_hz, now)
            tolerance_pu = 1e-9 if self.droops.any() else 1e-8
            found = copies.solve(Variants._make(field[active] for field in variants), tolerance_pu)
            for whole, part in zip(now, found, strict=True):
                whole[active] = part
            active &= now.converged & ((abs(now.voltage_pu) > COLLAPSE_VM_PU) | ~self.energised).all(axis=1)

            found_mw = self.by_island(now.generation_mva.real - variants.load_mva.real)
            missing_mw = np.where(self.droops, found_mw - losses_mw, 0.0)
            error_pu = abs(missing_mw).max(axis=1) / base_mva
            switched = self.switch_limits(now, active & (error_pu < _NEARLY_BALANCED_PU))
            rounds += switched
            finished = active & ~switched & (error_pu < _BALANCED_PU)
            solved |= finished & (abs(deviation_hz) < MAX_DEVIATION_HZ - 1e-9).all(axis=1)
            controlled = (self.by_island(self.holds_voltage()) > 0) | ~self.energised
            active &= ~finished & controlled.all(axis=1) & (rounds < MAX_LIMIT_ROUNDS)
            if not active.any():
                break
            losses_mw = np.where(active[:, None], secant.improve(losses_mw, missing_mw, switched), losses_mw)
        return self.flows(solved, deviation_hz, now)

    def unit_mw(self, deviation_hz: Floats) -> Floats:
        units = self.grid.generators
        asked_mw = self.setpoint_mw - units.droop_mw_per_hz * deviation_hz[:, units.bus]
        output_mw = np.where(self.droops[:, units.bus], asked_mw.clip(units.min_mw, units.max_mw), self.setpoint_mw)
        return np.where(self.on & ~units.stiff, output_mw, 0.0)

    def damped_load_mw(self, deviation_hz: Floats) -> Floats:
        return self.load_mw * (1 + self.grid.frequency.load_damping_per_hz * deviation_hz)

    def frequency_for(self, losses_mw: Floats) -> Floats:
        """The deviation at which the units cover load and losses, by bisection, or the bound that comes nearest."""
        deviation_hz, step_hz = np.zeros(self.island.shape), MAX_DEVIATION_HZ * self.droops
        for _ in range(_BISECTIONS if self.droops.any() else 0):
            surplus_mw = self.by_island(self.by_bus(self.unit_mw(deviation_hz)) - self.damped_load_mw(deviation_hz))
            step_hz = step_hz / 2
            deviation_hz += np.sign(surplus_mw - losses_mw) * step_hz
        return deviation_hz

    def holds_voltage(self) -> Bools:
        return (self.running > 0) & ~self.at_min & ~self.at_max

    def variants(self, deviation_hz: Floats, before: Solutions) -> Variants:
        holds = self.holds_voltage()
        limit_mvar = np.where(self.at_max, self.max_mvar, np.where(self.at_min, self.min_mvar, 0.0))
        return Variants(
            branch_on=self.branch_on,
            energised=self.energised,
            load_mva=self.damped_load_mw(deviation_hz) + 1j * self.load_mvar,
            generation_mva=self.by_bus(self.unit_mw(deviation_hz)) + 1j * limit_mvar,
            setpoint_vm_pu=self.setpoint_vm_pu,
            holds_voltage=holds,
            slack=(self.stiff > 0) | self.strongest(holds & self.droops),
            start_pu=before.voltage_pu,
        )

    def strongest(self, candidates: Bools) -> Bools:
        """In each island, the candidate with the most droop."""
        case, bus = np.nonzero(candidates)
        order = np.argsort(-self.by_bus(self.grid.generators.droop_mw_per_hz)[case, bus], kind="stable")
        _, first = np.unique((case * candidates.shape[1] + self.island[case, bus])[order], return_index=True)
        chosen = np.zeros_like(candidates)
        chosen[case[order[first]], bus[order[first]]] = True
        return chosen

    def switch_limits(self, now: Solutions, ready: Bools) -> Bools:
        """Play one round of the rule in `physics.engine` in the ready cases, and return those that changed."""
        holds, margin_mvar = self.holds_voltage(), LIMIT_MARGIN_PU * self.grid.base_mva
        mvar, excess_pu = now.generation_mva.imag, abs(now.voltage_pu) - self.setpoint_vm_pu
        flip_min = (holds & (mvar < self.min_mvar - margin_mvar)) | (self.at_min & (excess_pu < -LIMIT_MARGIN_PU))
        flip_max = (holds & (mvar > self.max_mvar + margin_mvar)) | (self.at_max & (excess_pu > LIMIT_MARGIN_PU))
        flip_min &= ready[:, None]
        flip_max &= (ready & ~flip_min.any(axis=1))[:, None]
        self.at_min = (self.at_min ^ flip_min) & ~(flip_max & holds).any(axis=1, keepdims=True)
        self.at_max = self.at_max ^ flip_max
        return np.asarray((flip_min | flip_max).any(axis=1))

    def flows(self, solved: Bools, deviation_hz: Floats, now: Solutions) -> Flows:
        units = self.grid.generators
        unit_mw = self.unit_mw(deviation_hz)
        stiff_mw = (now.generation_mva.real - self.by_bus(unit_mw)) / np.maximum(self.stiff, 1)
        reference = np.take_along_axis(now.voltage_pu, np.maximum(self.island, 0), axis=1)
        results = (
            now.voltage_pu * np.exp(-1j * np.angle(reference) * self.droops),
            deviation_hz,
            now.branch_mva,
            now.branch_mw,
            np.where(self.on & units.stiff, stiff_mw[:, units.bus], unit_mw),
            self.unit_mvar(now.generation_mva.imag),
        )
        return Flows._make([solved, self.island, *(np.where(solved[:, None], field, 0.0) for field in results)])

    def unit_mvar(self, bus_mvar: Floats) -> Floats:
        """The units of a bus share its reactive power by their room in that direction."""
        bus, idle_mvar = self.grid.generators.bus, np.clip(0.0, self.unit_min_mvar, self.unit_max_mvar)
        extra_mvar = (bus_mvar - self.by_bus(idle_mvar))[:, bus]
        room_mvar = abs(np.where(extra_mvar > 0, self.unit_max_mvar, self.unit_min_mvar) - idle_mvar)
        all_room_mvar = self.by_bus(room_mvar)[:, bus]
        mvar = idle_mvar + extra_mvar * room_mvar / np.where(all_room_mvar > 0, all_room_mvar, 1.0)
        return np.where(self.on, mvar.clip(self.unit_min_mvar, self.unit_max_mvar), 0.0)


class _Secant:
    """The secant method on each island's guess of its losses. What is missing falls by about 1 MW for each MW added."""

    def __init__(self, guess_mw: Floats) -> None:
        self._guess_mw, self._missing_mw, self._fall = guess_mw, np.zeros_like(guess_mw), np.ones_like(guess_mw)

    def improve(self, guess_mw: Floats, missing_mw: Floats, switched: Bools) -> Floats:
        moved_mw = guess_mw - self._guess_mw
        fall = np.divide(self._missing_mw - missing_mw, moved_mw, out=self._fall, where=abs(moved_mw) > 1e-9)
        self._fall, self._missing_mw = fall.clip(0.2, 5.0), missing_mw
        better_mw = guess_mw + missing_mw / self._fall
        # A switch of limits changes the losses by itself, so the next pair of points would not give a slope.
        self._guess_mw = np.where(switched[:, None], better_mw, guess_mw)
        return better_mw
