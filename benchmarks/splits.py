"""Hold split substations against Grid2Op: the same splits of its 14-bus grid must give its own flows.

    pip install -e ".[bench]"
    python benchmarks/splits.py [--splits 200] [--seed 0]

Each trial takes one step of Grid2Op's own series, and splits one to three substations at random. Grid2Op reports single
precision. Exits 1 if any flow or voltage differs by more than that explains.
"""

import argparse
import warnings

import grid2op
import numpy as np
import pandapower
from grid2op.Parameters import Parameters

from eneros_sim import SetBusbar, load_grid
from eneros_sim.analysis.screen import PRESENT_ONLY, Screener
from eneros_sim.grid.overlay import with_second_busbars
from eneros_sim.safety.devices import drafted

MOST_MW, MOST_PU = 1e-3, 1e-6


def grid2op_environment():
    """With no rule or protection of its own, so that every split is solved as it stands."""
    parameters = Parameters()
    parameters.NO_OVERFLOW_DISCONNECTION, parameters.MAX_SUB_CHANGED, parameters.NB_TIMESTEP_COOLDOWN_SUB = True, 99, 0
    return grid2op.make("l2rpn_case14_sandbox", test=True, param=parameters)


def our_flows(screener, env, seen):
    """Grid2Op's injections and busbars, on our grid. Its lines are in our order, and our units are sorted by bus."""
    grid, state, units = screener.grid, screener.base.state.copy(), np.argsort(env.gen_to_subid, kind="stable")
    state.setpoint_mw, state.demand_mw, state.demand_mvar = seen.gen_p[units], seen.load_p, seen.load_q
    state.setpoint_vm_pu = (seen.gen_v / env.backend.prod_pu_to_kv)[units]
    terminals = [
        (grid.branches.names, env.line_or_to_subid, seen.line_or_bus),
        (grid.branches.names, env.line_ex_to_subid, seen.line_ex_bus),
        (grid.generators.names, env.gen_to_subid[units], seen.gen_bus[units]),
        (grid.loads.names, env.load_to_subid, seen.load_bus),
    ]
    plan = [
        SetBusbar(element=name, substation=f"B{substation}", busbar=busbar)
        for columns in terminals
        for name, substation, busbar in zip(*columns, strict=True)
    ]
    draft = drafted(
        screener, screener.screen(state, outages=PRESENT_ONLY), sorted(plan, key=lambda move: move.substation)
    )
    return screener.screen(draft.state, outages=PRESENT_ONLY)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    env, rng = grid2op_environment(), np.random.default_rng(options.seed)
    filed = load_grid(pandapower.from_json(env._init_grid_path), classic=True)
    screener = Screener(with_second_busbars(filed, filed.buses.names))
    differences, given_up, ended = {}, 0, True
    while len(differences) < options.splits:
        if ended:
            env.reset(seed=int(rng.integers(1 << 30)))
        busbars, chosen = np.ones(env.dim_topo, int), rng.choice(np.flatnonzero(env.sub_info > 3), rng.integers(1, 4))
        there = np.isin(env._topo_vect_to_sub, chosen)
        busbars[there] = rng.integers(1, 3, there.sum())
        seen, _, ended, _ = env.step(env.action_space({"set_bus": busbars}))
        given_up += ended  # it ends an episode in which any load or unit is cut off
        if not ended and busbars.max() == 2:
            ours = our_flows(screener, env, seen)
            apart_pu = ours.vm_pu[ours.state.from_bus] - seen.v_or / env.backend.lines_or_pu_to_kv
            differences[busbars.tobytes()] = abs(ours.branch_mw - seen.p_or).max(), abs(apart_pu).max()
    most_mw, most_pu = np.max([*differences.values()], axis=0)
    print(f"{len(differences)} different splits: flows within {most_mw:.1e} MW, voltages within {most_pu:.1e} pu.")
    print(f"Grid2Op gave no flows for {given_up} others.")
    return int(not (most_mw <= MOST_MW and most_pu <= MOST_PU))


if __name__ == "__main__":
    raise SystemExit(main())
