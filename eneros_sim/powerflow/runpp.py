"""The referee: pandapower's `runpp`, with frequency and reactive limits settled in a loop around it.

It shares only the search for islands with the fast engine, and ignores `start_pu`.
"""

import threading
import warnings
from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.adjusted import solve_adjusted
from eneros_sim.powerflow.engine import (
    COLLAPSE_VM_PU,
    DEAD,
    LIMIT_MARGIN_PU,
    MAX_DEVIATION_HZ,
    MAX_LIMIT_ROUNDS,
    Cases,
    Flows,
    SharedEngine,
    checked,
)
from eneros_sim.powerflow.islands import energised_islands, wiring_of
from eneros_sim.powerflow.runpp_copies import Copies, Variants, no_solutions
from eneros_sim.powerflow.runpp_nose import seek_balance

_BUSES_IN_ONE_NET = 4000
_MOST_PASSES = 200
_BISECTIONS = 48
_BALANCED_PU = 2e-8
_NEARLY_BALANCED_PU = 2e-3  # close enough to tell which reactive limits bind
_UNLIMITED_MVAR = 1e11

_WARNING_FILTERS = threading.Lock()  # they belong to the process, so one thread at a time may change them


class PandapowerEngine(SharedEngine):
    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        self._wiring = wiring_of(grid)
        self._copies = Copies(grid)

    def solve(self, cases: Cases) -> Flows:
        grid, cases = self._grid, checked(self._grid, cases)
        if cases.adjustments:
            return solve_adjusted(grid, cases, PandapowerEngine)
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
        released = np.zeros(count, bool)
        for releases in (True, False):
            for first in range(0, len(waiting), size):
                chosen = waiting[first : first + size]
                batch = _Batch(grid, cases, chosen, flows.island[chosen], releases=releases)
                with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):  # a collapse brings singular matrices
                    results = batch.settle(self._copies)
                for whole, part in zip(flows, results, strict=True):
                    whole[chosen] = part
                released[chosen] = batch.released
            waiting = np.flatnonzero(released & ~flows.solved)
        return Flows._make(field.reshape(states, outages, *field.shape[1:]) for field in flows)


class _Batch:
    """Some cases on their way to a steady state. Arrays are by [case, bus] or [case, unit].

    What belongs to an island is repeated at each of its buses.
    """

    def __init__(self, grid: Grid, cases: Cases, chosen: Ints, island: Ints, *, releases: bool) -> None:
        units, branches = grid.generators, len(grid.branches)
        state, outage = chosen // len(cases.outages), cases.outages[chosen % len(cases.outages), None]
        self.grid, self.island, self.energised = grid, island, island != DEAD
        from_bus, to_bus, self.unit_bus = (each[state] for each in cases.terminals_on(grid))
        self.ends = np.stack([from_bus, to_bus], axis=-1)
        self.branch_on = cases.branch_on[state] & (np.arange(branches) != outage)
        self.branch_on &= np.take_along_axis(self.energised, from_bus, axis=1)
        self.on = cases.generator_on[state] & (branches + np.arange(len(units)) != outage)
        self.on &= self.at_units(self.energised)
        self.load_mw, self.load_mvar = cases.load_mw[state], cases.load_mvar[state]
        self.setpoint_mw, injections = cases.setpoint_mw[state], cases.injections
        self.injection_mva = (injections.p_mw + 1j * injections.q_mvar)[state] if injections else 0j

        self.running, self.stiff = self.by_bus(1.0), self.by_bus(units.stiff)
        self.droops = self.energised & (self.by_island(self.stiff) == 0)
        self.setpoint_vm_pu = self.by_bus(cases.setpoint_vm_pu[state]) / np.maximum(self.running, 1)
        self.unit_min_mvar = np.maximum(np.where(units.stiff, -np.inf, units.min_mvar), -_UNLIMITED_MVAR)
        self.unit_max_mvar = np.minimum(np.where(units.stiff, np.inf, units.max_mvar), _UNLIMITED_MVAR)
        self.min_mvar, self.max_mvar = self.by_bus(self.unit_min_mvar), self.by_bus(self.unit_max_mvar)
        self.at_min, self.at_max = np.zeros((2, *island.shape), bool)
        self.releases, self.released = releases, np.zeros(len(island), bool)  # of buses at their minimum, by rule 2
        self.now = no_solutions(self.energised, self.branch_on)
        self.losses_mw = -self.by_island(grid.buses.fixed_injection_mva.real)  # all that we do not set, in fact
        self.guess_losses(np.ones(len(island), bool), self.losses_mw)

    def by_bus(self, values: Any) -> Floats:
        """The sum over each bus's running units."""
        return self._sum_at(self.unit_bus, np.where(self.on, values, 0.0))

    def at_units(self, by_bus: Any) -> Any:
        return np.take_along_axis(by_bus, self.unit_bus, axis=1)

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
        count, secant = len(self.island), _Secant(self.losses_mw)
        active, solved = np.ones(count, bool), np.zeros(count, bool)
        rounds, failures = np.zeros((2, count), int)
        has_second_chance = self.droops.any(axis=1) & (not self.grid.unmodelled)
        for _ in range(_MOST_PASSES):
            if (fragile := active & (failures > 0)).any():
                active &= ~fragile | self.start_near_nose(copies, fragile)
            if not active.any():
                break
            flowing, missing_mw = self.run(copies, active)
            error_pu = abs(missing_mw).max(axis=1) / self.grid.base_mva
            switched = self.switch_limits(flowing & (error_pu < _NEARLY_BALANCED_PU))
            solved |= flowing & ~switched & (error_pu < _BALANCED_PU)
            rounds += switched
            failures += active & ~flowing
            active &= ~solved & (failures <= has_second_chance) & (rounds < MAX_LIMIT_ROUNDS)
            active &= ((self.by_island(self.holds_voltage()) > 0) | ~self.energised).all(axis=1)
            self.guess_losses(active & (failures == 0), secant.improve(self.losses_mw, missing_mw, switched))
        return self.flows(solved & (abs(self.deviation_hz) < MAX_DEVIATION_HZ - 1e-9).all(axis=1))

    def run(self, copies: Copies, active: Bools) -> tuple[Bools, Floats]:
        """Solve the active cases as they stand. Returns which have a flow, and the power that each island misses."""
        variants = self.variants()
        # A slack's power must be known more finely than the balance that it measures.
        found = copies.solve(variants.only(active), tolerance_pu=1e-9 if self.droops.any() else 1e-8)
        flowing = active.copy()
        flowing[active] = found.converged & ((abs(found.voltage_pu) > COLLAPSE_VM_PU) | ~self.energised[active]).all(1)
        for whole, part in zip(self.now, found, strict=True):
            whole[flowing] = part[flowing[active]]
        found_mw = self.by_island(self.now.generation_mva.real - variants.load_mva.real)
        return flowing, np.where(self.droops, found_mw - self.losses_mw, 0.0)

    def start_near_nose(self, copies: Copies, chosen: Bools) -> Bools:
        """Move the chosen cases' losses and voltages to their steady state, and return which of them have one."""
        model, variant, bus = copies.model_of(self.variants().only(chosen))
        place, before_mw = (np.flatnonzero(chosen)[variant], bus), self.surplus_mw(self.deviation_hz)

        def gain_mw(shift_hz: Floats) -> Floats:
            shifted_hz = self.deviation_hz.copy()
            shifted_hz[place] += shift_hz
            return self.surplus_mw(shifted_hz) - before_mw

        island, found = variant * len(self.grid.buses) + self.island[place], chosen.copy()
        found[place[0]], self.now.voltage_pu[place], shift_hz = seek_balance(
            model, variant, island, self.droops[place], lambda shift_hz: gain_mw(shift_hz)[place] / self.grid.base_mva
        )
        self.guess_losses(found, self.by_island(before_mw + gain_mw(shift_hz)))
        return found

    def guess_losses(self, chosen: Bools, losses_mw: Floats) -> None:
        """Set the chosen cases' losses, and by bisection the frequency that covers them, or else the nearest bound."""
        self.losses_mw = np.where(chosen[:, None], losses_mw, self.losses_mw)
        self.deviation_hz, step_hz = np.zeros(self.island.shape), MAX_DEVIATION_HZ * self.droops
        for _ in range(_BISECTIONS if self.droops.any() else 0):
            step_hz = step_hz / 2
            self.deviation_hz += np.sign(self.by_island(self.surplus_mw(self.deviation_hz)) - self.losses_mw) * step_hz

    def surplus_mw(self, deviation_hz: Floats) -> Floats:
        return self.by_bus(self.unit_mw(deviation_hz)) - self.net_load_mva(deviation_hz).real

    def unit_mw(self, deviation_hz: Floats) -> Floats:
        units = self.grid.generators
        asked_mw = self.setpoint_mw - units.droop_mw_per_hz * self.at_units(deviation_hz)
        output_mw = np.where(self.at_units(self.droops), asked_mw.clip(units.min_mw, units.max_mw), self.setpoint_mw)
        return np.where(self.on & ~units.stiff, output_mw, 0.0)

    def net_load_mva(self, deviation_hz: Floats) -> Complexes:
        damped_mw = self.load_mw * (1 + self.grid.frequency.load_damping_per_hz * deviation_hz)
        return np.asarray(damped_mw + 1j * self.load_mvar - self.injection_mva)

    def holds_voltage(self) -> Bools:
        return np.asarray((self.running > 0) & ~self.at_min & ~self.at_max)

    def variants(self) -> Variants:
        holds = self.holds_voltage()
        limit_mvar = np.where(self.at_max, self.max_mvar, np.where(self.at_min, self.min_mvar, 0.0))
        return Variants(
            branch_on=self.branch_on,
            ends=self.ends,
            energised=self.energised,
            load_mva=self.net_load_mva(self.deviation_hz),
            generation_mva=self.by_bus(self.unit_mw(self.deviation_hz)) + 1j * limit_mvar,
            setpoint_vm_pu=self.setpoint_vm_pu,
            holds_voltage=holds,
            slack=(self.stiff > 0) | self.strongest(holds & self.droops),
            start_pu=self.now.voltage_pu,
        )

    def strongest(self, candidates: Bools) -> Bools:
        """In each island, the candidate with the most droop."""
        case, bus = np.nonzero(candidates)
        order = np.argsort(-self.by_bus(self.grid.generators.droop_mw_per_hz)[case, bus], kind="stable")
        _, first = np.unique((case * candidates.shape[1] + self.island[case, bus])[order], return_index=True)
        chosen = np.zeros_like(candidates)
        chosen[case[order[first]], bus[order[first]]] = True
        return chosen

    def switch_limits(self, ready: Bools) -> Bools:
        """Play one round of the rule in `powerflow.engine` in the ready cases, and return those that changed."""
        holds, margin_mvar = self.holds_voltage(), LIMIT_MARGIN_PU * self.grid.base_mva
        mvar, excess_pu = self.now.generation_mva.imag, abs(self.now.voltage_pu) - self.setpoint_vm_pu
        flip_min = (holds & (mvar < self.min_mvar - margin_mvar)) | (self.at_min & (excess_pu < -LIMIT_MARGIN_PU))
        flip_max = (holds & (mvar > self.max_mvar + margin_mvar)) | (self.at_max & (excess_pu > LIMIT_MARGIN_PU))
        flip_min &= ready[:, None]
        flip_max &= (ready & ~flip_min.any(axis=1))[:, None]
        freed = self.at_min & (flip_max & holds).any(axis=1, keepdims=True) & self.releases
        self.released |= freed.any(axis=1)
        self.at_min = self.at_min ^ flip_min ^ freed
        self.at_max = self.at_max ^ flip_max
        return np.asarray((flip_min | flip_max).any(axis=1))

    def flows(self, solved: Bools) -> Flows:
        units = self.grid.generators
        unit_mw = self.unit_mw(self.deviation_hz)
        stiff_mw = (self.now.generation_mva.real - self.by_bus(unit_mw)) / np.maximum(self.stiff, 1)
        reference = np.take_along_axis(self.now.voltage_pu, np.maximum(self.island, 0), axis=1)
        results = (
            self.now.voltage_pu * np.exp(-1j * np.angle(reference) * self.droops),
            self.deviation_hz,
            self.now.branch_mva,
            self.now.branch_mw,
            np.where(self.on & units.stiff, self.at_units(stiff_mw), unit_mw),
            self.unit_mvar(self.now.generation_mva.imag),
        )
        return Flows._make([solved, self.island, *(np.where(solved[:, None], field, 0.0) for field in results)])

    def unit_mvar(self, bus_mvar: Floats) -> Floats:
        """The units of a bus share its reactive power by their room in that direction."""
        idle_mvar = np.clip(0.0, self.unit_min_mvar, self.unit_max_mvar)
        extra_mvar = self.at_units(bus_mvar - self.by_bus(idle_mvar))
        room_mvar = abs(np.where(extra_mvar > 0, self.unit_max_mvar, self.unit_min_mvar) - idle_mvar)
        all_room_mvar = self.at_units(self.by_bus(room_mvar))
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
