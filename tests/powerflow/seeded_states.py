"""Seeded states and grids that reach reactive limits, islands, saturated governors and collapse."""

from dataclasses import replace

import numpy as np
import pandapower as pp

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.powerflow.engine import NO_OUTAGE, Cases

TOLERANCES = {
    "voltage_pu": 1e-6,
    "deviation_hz": 1e-4,
    "branch_mva": 1e-3,
    "branch_mw": 1e-3,
    "generator_mw": 1e-3,
    "generator_mvar": 1e-3,
}


def every_outage(grid):
    return np.arange(NO_OUTAGE, len(grid.branches) + len(grid.generators))


def base_cases(grid, outages=(NO_OUTAGE,), **changes):
    """The grid as it was loaded, as one state. A change gives that state's row of a field."""
    feeds, units = grid.feeds, grid.generators
    load, bus = feeds.load[feeds.closed], feeds.bus[feeds.closed]
    fields = {
        "branch_on": grid.branches.closed,
        "generator_on": units.closed,
        "setpoint_mw": units.setpoint_mw,
        "setpoint_vm_pu": units.setpoint_vm_pu,
        "load_mw": np.bincount(bus, grid.loads.p_mw[load], len(grid.buses)),
        "load_mvar": np.bincount(bus, grid.loads.q_mvar[load], len(grid.buses)),
    }
    rows = {name: np.array([changes.pop(name, row)], row.dtype) for name, row in fields.items()}
    return Cases(**rows, outages=np.array(outages), **changes)


def seeded_cases(grid, seeds, outages=(NO_OUTAGE,)):
    """One state for each seed, from barely disturbed to far past what the grid can carry."""
    rows = zip(*(_draw(grid, np.random.default_rng(seed)) for seed in seeds), strict=True)
    return Cases(*map(np.array, rows), np.array(outages))


def _draw(grid, rng):
    base, units, stress = base_cases(grid), grid.generators, rng.uniform()
    level = 1 + stress * rng.uniform(-0.7, 1.1)
    load = level * rng.lognormal(0, 0.3 * stress, len(grid.buses)) * (rng.random(len(grid.buses)) > 0.1 * stress)
    setpoint_mw = units.setpoint_mw * level * rng.lognormal(0, 0.5 * stress, len(units))
    return (
        grid.branches.closed & (rng.random(len(grid.branches)) > 0.2 * stress),
        units.closed & (rng.random(len(units)) > 0.2 * stress),
        setpoint_mw.clip(units.min_mw, units.max_mw),
        units.setpoint_vm_pu + stress * rng.uniform(-0.07, 0.04, len(units)),
        base.load_mw[0] * load,
        base.load_mvar[0] * load * (1 + stress * rng.uniform(-0.5, 1.0)),
    )


def with_units(net, damping_per_hz=0.0, **columns):
    """The net as a classic grid, but for these columns of its generators, in the order of their buses."""
    grid = load_grid(net, classic=True)
    count = len(grid.generators)
    columns = {
        name: np.broadcast_to(values, count).astype(getattr(grid.generators, name).dtype)
        for name, values in columns.items()
    }
    frequency = replace(grid.frequency, load_damping_per_hz=damping_per_hz)
    return replace(grid, generators=replace(grid.generators, **columns), frequency=frequency)


def seeded_grid(seed):
    """A small meshed grid with parallel lines, shared buses, a phase shifter and a 150-degree transformer."""
    rng = np.random.default_rng(seed)
    count, net = int(rng.integers(3, 10)), pp.create_empty_network(sn_mva=100)
    pp.create_buses(net, count, 110)
    pairs = [(rng.integers(bus), bus) for bus in range(1, count)]
    pairs += [rng.choice(count, 2, replace=False) for _ in range(count // 2)]
    pp.create_lines_from_parameters(net, *np.array(pairs).T, rng.uniform(10, 60, len(pairs)), 0.1, 0.4, 9, 1)
    low, shifted = pp.create_bus(net, 20), rng.choice(count, 2, replace=False)
    pp.create_transformer_from_parameters(net, rng.integers(count), low, 63, 110, 20.5, 0.4, 12, 20, 0.1, 150)
    pp.create_transformer_from_parameters(net, *shifted, 100, 110, 110, 0.3, 15, 0, 0, rng.uniform(-8, 8))
    load_mw = rng.uniform(5, 35, count + 1)
    pp.create_loads(net, net.bus.index, load_mw, load_mw * rng.uniform(0, 0.4, count + 1))
    pp.create_sgen(net, rng.integers(count), 8, -1)
    pp.create_shunt(net, rng.integers(count), rng.uniform(-10, 10), 0.2)
    units = int(rng.integers(2, 6))
    size_mw = rng.dirichlet(np.full(units, 4.0)) * 1.6 * load_mw.sum()
    pp.create_ext_grid(net, 0, 1.03)
    pp.create_gens(net, rng.integers(count + 1, size=units - 1), 0.0, vm_pu=1.03)
    grid = with_units(
        net,
        damping_per_hz=rng.choice([0.0, 0.01, 0.02]),
        setpoint_mw=0.6 * size_mw,
        min_mw=0.1 * size_mw,
        max_mw=size_mw,
        min_mvar=-0.25 * size_mw,
        max_mvar=0.5 * size_mw,
        droop_mw_per_hz=0.4 * size_mw * (rng.random(units) > 0.15),
        stiff=(np.arange(units) < rng.choice([0, 0, 1, 2])),
    )
    # Two stiff units share angle 0, which no flow can meet across the 150-degree transformer.
    return replace(
        grid, generators=replace(grid.generators, stiff=grid.generators.stiff & (grid.generators.bus != low))
    )


def disagreements(one, other):
    """Each (state, outage, field) in which two engines' flows differ."""
    differs = {"solved": one.solved != other.solved, "island": (one.island != other.island).any(axis=2)}
    for field, tolerance in TOLERANCES.items():
        close = (abs(getattr(one, field) - getattr(other, field)) <= tolerance).all(axis=2)
        differs[field] = ~close & ~differs["solved"]
    return [
        (int(state), int(outage), field) for field, where in differs.items() for state, outage in np.argwhere(where)
    ]
