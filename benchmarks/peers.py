"""Times an N-1 screen and a gated step beside lightsim2grid, Grid2Op and pandapower on one core, and on two cores.

    pip install -e ".[bench]"
    python benchmarks/peers.py

The contenders of a row take turns, and each figure is the median of its rounds. Nothing is downloaded.
"""

import argparse
import logging
import os
import platform
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from importlib.metadata import version
from itertools import cycle
from statistics import median

import grid2op
import gymnasium
import numpy as np
import pandapower
import pandapower.networks
from grid2op.Parameters import Parameters
from lightsim2grid import LightSimBackend
from lightsim2grid.lightsim2grid_cpp import ContingencyAnalysisCPP, LightEnv, Protections
from lightsim2grid.network import init_from_pandapower
from lightsim2grid.rewards import N1ContingencyReward

import eneros_sim
from eneros_sim.generation.day import STEPS_IN_A_DAY
from eneros_sim.powerflow.fast.lanes import LANES
from eneros_sim.powerflow.islands import find_islands

TOLERANCE_PU, MOST_ITERATIONS = 1e-8, 10
ALGORITHMS = ("NRSing_KLUStaticPivot", "NRSing_KLU", "NR_KLU")
SCREENS = {"case14": None, "case118": 4, "case1354pegase": 4}  # case: target
DISPATCH = "EnerOS/Dispatch-v0"
GRID2OP_NAMES = {"ieee14": "l2rpn_case14_sandbox", "ieee118": "l2rpn_wcci_2022_dev"}
STEPS = [  # grid, environments, options, target
    ("ieee14", 256, {"day": True}, 15),
    ("ieee14", 256, {}, 10),
    ("ieee14", None, {}, 6),
    ("ieee118", 8, {"day": True}, 5),
    ("ieee14", 256, {"day": True, "contingencies": []}, 2),
]
MOVE_IN_RAMPS = 0.05


def seconds_each(job, least_s):
    """A job returns how many units of work it did."""
    units, began = 0, time.perf_counter()
    while (elapsed_s := time.perf_counter() - began) < least_s or not units:
        units += job()
    return elapsed_s / units


def fastest(jobs, least_s):
    """The name and job of a peer's best setting."""
    timed = {name: min(seconds_each(job, least_s / 3) for _ in range(3)) for name, job in jobs.items()}
    name = min(timed, key=timed.get)
    return name, jobs[name]


def alternate(jobs, rounds, least_s):
    for job in jobs.values():
        job()  # compiles, and fills the caches
    times = [{name: seconds_each(job, least_s) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: [each[name] for each in times] for name in jobs}


def our_screen(grid):
    """Generator outages and those that split the grid count too, and so does writing out the result."""
    return lambda: len(eneros_sim.check(grid, classic=True).contingencies)


def lightsim_screens(net):
    """It gets only the outages that it solves, so that it is charged for none that it skips or gives up on."""
    model = init_from_pandapower(net)
    start = model.ac_pf(net._ppc["internal"]["V"].copy(), MOST_ITERATIONS, TOLERANCE_PU)

    def analysis(algorithm, outages):
        computer = ContingencyAnalysisCPP(model)
        computer.change_algorithm(algorithm)
        computer.add_multiple_n1(outages)
        computer.compute(start.copy(), MOST_ITERATIONS, TOLERANCE_PU)
        return computer

    def job_for(algorithm):
        every = analysis(algorithm, list(range(len(net.line) + len(net.trafo))))
        outages = np.flatnonzero(np.abs(every.get_voltages()).sum(axis=1) > 0).tolist()
        computer = analysis(algorithm, outages)

        def job():
            computer.compute(start.copy(), MOST_ITERATIONS, TOLERANCE_PU)
            computer.compute_flows()
            return len(outages)

        return job

    return {algorithm: job_for(algorithm) for algorithm in ALGORITHMS}


def pandapower_screen(net, grid):
    """`runpp` with numba, from the last solution, on each line whose loss splits nothing."""
    others = ~np.eye(len(grid.branches), dtype=bool)
    whole = (at for at in cycle(range(len(others))) if not find_islands(grid, others[at]).any())
    lines = cycle([grid.branch_rows[next(whole)] for _ in range(20)])

    def job():
        table, index = next(lines)
        net[table].at[index, "in_service"] = False
        pandapower.runpp(net, init="results", numba=True, lightsim2grid=False)
        net[table].at[index, "in_service"] = True
        return 1

    return job


def our_steps(verdicts, envs, steps, workers=1, **options):
    """`steps` steps in each of `envs` environments, or in a single one for None, with all the resets that they bring.

    A step counts only if its plan was screened. Any other, as in a blackout, costs time and earns nothing.
    """
    if envs:
        env = gymnasium.make_vec(DISPATCH, envs, workers=workers, **options)
    else:
        env = gymnasium.make(DISPATCH, **options)
    env.reset(seed=0)
    moves = np.random.default_rng(0).uniform(-MOVE_IN_RAMPS, MOVE_IN_RAMPS, (997, *env.action_space.shape))
    actions = cycle(moves.astype(np.float32))

    def job():
        approved = rejected = taken = 0
        for _ in range(steps + bool(envs)):  # a vector spends one step on each reset
            _, _, terminated, truncated, info = env.step(next(actions))
            stepped = info.get("_approved", True)
            approved += np.count_nonzero(info["cost_terms"]["moves"])
            rejected += np.count_nonzero(stepped & ~np.asarray(info["approved"]))
            taken += np.count_nonzero(stepped)
            if not envs and (terminated or truncated):
                env.reset()
        verdicts.update(approved=approved, rejected=rejected, unscreened=taken - approved - rejected)
        return approved + rejected

    return job


def light_env_steps(name, algorithm):
    """A day of its own series. It does nothing, solves one power flow a step, and has no limit that trips."""
    env = grid2op.make(name, test=True, backend=LightSimBackend(algo_type=algorithm))
    env.reset(seed=0)
    light, day = LightEnv(env.backend._grid), env.chronics_handler.real_data.data
    series = [each[: STEPS_IN_A_DAY + 1].astype(float) for each in (day.load_p, day.load_q, day.prod_p, day.prod_v)]
    series[-1] /= env.backend.prod_pu_to_kv
    unchanged = [np.full((STEPS_IN_A_DAY + 1, n), np.nan) for n in (env.n_storage, env.n_shunt, env.n_shunt, 0, 0)]
    light.assign_time_series(*series, *unchanged)
    protections = Protections()
    protections.set_thermal_limit_or(np.full(env.n_line, 1e9))
    protections.set_thermal_limit_ex(np.full(env.n_line, 1e9))
    protections.set_max_line_time_step_overflow(np.full(env.n_line, 2, np.int32))
    light.protections = protections

    def job():
        light.reset()
        for _ in range(STEPS_IN_A_DAY):
            if light.step(0)[2]:
                raise RuntimeError(f"LightEnv ended its day early on {name}")
        return STEPS_IN_A_DAY

    return job


def grid2op_step(name, algorithm):
    """It does nothing, which spares it its redispatch solver, and has no forecast, opponent or overload trip."""
    parameters = Parameters()
    parameters.NO_OVERFLOW_DISCONNECTION = True
    options = grid2op.Opponent.get_kwargs_no_opponent()
    options["reward_class"] = N1ContingencyReward(tol=TOLERANCE_PU, nb_iter=MOST_ITERATIONS)
    options["reward_class"]._algo_type = algorithm  # it has no public option
    backend = LightSimBackend(algo_type=algorithm)
    env = grid2op.make(name, test=True, backend=backend, param=parameters, other_rewards={}, **options)
    env.deactivate_forecast()
    env.reset(seed=0)
    reward, nothing = env.get_reward_instance(), env.action_space()

    def job():
        screened_s = reward._timer_compute
        _, _, done, _ = env.step(nothing)
        if done:
            env.reset()
        elif reward._timer_compute == screened_s:
            raise RuntimeError(f"a timed step on {name} ran no N-1 screen")
        return 1

    return job


def print_rows(work, times, targets):
    ours = times.pop("ours")
    for peer, theirs in times.items():
        ratios = [slow / fast for slow, fast in zip(theirs, ours, strict=True)]
        ratio = f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
        target = f"{targets[peer]}×" if targets.get(peer) else ""
        print(f"| {work} | {1e6 * median(ours):,.1f} | {peer} | {1e6 * median(theirs):,.1f} | {ratio} | {target} |")


def time_screen(case, target, rounds, least_s):
    net = getattr(pandapower.networks, case)()
    grid = eneros_sim.load_grid(net, classic=True)
    pandapower.runpp(net, lightsim2grid=False)
    algorithm, lightsim = fastest(lightsim_screens(net), least_s)
    peer = f"lightsim2grid, {algorithm}"
    jobs = {"ours": our_screen(grid), peer: lightsim, "pandapower": pandapower_screen(net, grid)}
    print_rows(f"`check`, {case}, per contingency", alternate(jobs, rounds, least_s), {peer: target})


def time_steps(row, rounds, least_s):
    grid, envs, options, target = row
    name, steps, verdicts = GRID2OP_NAMES[grid], STEPS_IN_A_DAY if "day" in options else 3, Counter()
    if "contingencies" in options:
        algorithm, job = fastest({each: light_env_steps(name, each) for each in ALGORITHMS}, least_s)
        peer = f"LightEnv, {algorithm}"
    else:
        algorithm, job = fastest({each: grid2op_step(name, each) for each in ALGORITHMS}, least_s)
        peer = f"Grid2Op with N-1, {algorithm}"
    times = alternate({"ours": our_steps(verdicts, envs, steps, grid=grid, **options), peer: job}, rounds, least_s)
    approved, unscreened = (verdicts[key] / verdicts.total() for key in ("approved", "unscreened"))
    print_rows(f"{described(row)} ({approved:.0%} approved, {unscreened:.1%} not counted)", times, {peer: target})


def time_workers(row, rounds, least_s):
    grid, envs, options, _ = row
    steps = STEPS_IN_A_DAY if "day" in options else 3
    jobs = {
        name: our_steps(Counter(), envs, steps, workers, grid=grid, **options)
        for name, workers in (("ours", 2), ("one core", 1))
    }
    print_rows(f"{described(row)}, two cores", alternate(jobs, rounds, least_s), {"one core": 1.7})


def described(row):
    grid, envs, options, _ = row
    count, without = f"{envs} environments" if envs else "one environment", ", no N-1" * ("contingencies" in options)
    return f"step, {grid}, {count}, {'day-long' if 'day' in options else '3-step'} episodes{without}"


@contextmanager
def one_core():
    if not hasattr(os, "sched_setaffinity"):
        print("This system cannot hold a process to one core, so large screens may use several.")
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    yield
    os.sched_setaffinity(0, cores)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="the least time of one contender's round")
    parser.add_argument("--only", choices=["screens", "steps", "workers"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    packages = ", ".join(f"{name} {version(name)}" for name in ("numba", "pandapower", "lightsim2grid", "grid2op"))
    print(f"{platform.machine()} with {LANES} lanes, Python {platform.python_version()}, {packages}\n")
    print("| work | ours, µs | peer | theirs, µs | we are faster by | target |\n|---|--:|---|--:|--:|--:|")
    with one_core():
        for case, target in SCREENS.items() if options.only in (None, "screens") else ():
            time_screen(case, target, options.rounds, options.seconds)
        for row in STEPS if options.only in (None, "steps") else ():
            time_steps(row, options.rounds, options.seconds)
    for row in (row for row in STEPS if row[1]) if options.only in (None, "workers") else ():
        time_workers(row, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
