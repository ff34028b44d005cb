"""Random steps in the numeric environments: no exception, NaN or growth in memory, and no unsafe plan approved.

    python benchmarks/soak.py [--steps 1000000] [--grid ieee14]

pandapower solves a uniform sample of the approved plans again, with every outage. Exits 1 on any finding.
"""

import argparse
import gc
import resource
import sys
from itertools import product

import gymnasium
import numpy as np

import eneros_sim
from eneros_sim.analysis.screen import Screener
from eneros_sim.safety.rules import Change, broken_rules

MOST_GROWTH_MB = 20
WARM_UP_SHARE = 0.1
ENV_IDS = ("EnerOS/Dispatch-v0", "EnerOS/Switching-v0")


def random_action(env, rng):
    """Moves of every size from a hundredth of a ramp up, and switching that one time in five ignores the mask."""
    if isinstance(env.action_space, gymnasium.spaces.Box):
        return rng.uniform(-1, 1, env.action_space.shape) * 10 ** rng.uniform(-2, 0)
    return rng.integers(env.action_space.n) if rng.random() < 0.2 else rng.choice(np.flatnonzero(env.action_masks()))


def peak_mb():
    gc.collect()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def soak(envs, steps, sample_size, rng):
    """Returns the count and a sample of the approved plans, and the growth of peak memory after the warm-up."""
    approved, sample, warm_mb = 0, [], 0.0
    for number in range(steps):
        env = envs[number % len(envs)]
        observation, reward, terminated, truncated, info = env.step(random_action(env, rng))
        figures = [reward, info["severity_points"], info["n1_points"], info["unserved_mw"]]
        if observation not in env.observation_space or not np.isfinite(figures).all():
            sys.exit(f"step {number}: a value is not finite, or outside its space: {figures}, {observation}")
        review = env.last_step.review
        if review.approved and review.after is not review.before:
            approved += 1
            slot = len(sample) if len(sample) < sample_size else rng.integers(approved)
            if slot < sample_size:
                sample[slot : slot + 1] = [(review.before.state, review.after.state)]
        if terminated or truncated:
            env.reset()
        if number == int(WARM_UP_SHARE * steps):
            warm_mb = peak_mb()
        if (number + 1) % max(steps // 10, 1) == 0:
            print(f"{number + 1:,} steps, peak memory {peak_mb():.0f} MB", file=sys.stderr)
    return approved, sample, peak_mb() - warm_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--grid", default="ieee14")
    parser.add_argument("--sample", type=int, default=100, help="approved plans for pandapower to judge")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    envs = [gymnasium.make(name, grid=options.grid, day=day).unwrapped for name, day in product(ENV_IDS, (False, True))]
    for number, env in enumerate(envs):
        env.reset(seed=len(envs) * options.seed + number)
    approved, sample, growth_mb = soak(envs, options.steps, options.sample, np.random.default_rng(options.seed))

    referee = Screener(eneros_sim.load_grid(options.grid), "pandapower")
    unsafe = sum(bool(broken_rules(Change.between(referee, *referee.screen_all(states)))) for states in sample)
    print(f"{options.steps:,} steps on {options.grid} with no exception and no NaN.")
    print(f"Peak memory grew by {growth_mb:.1f} MB after the warm-up (at most {MOST_GROWTH_MB}).")
    print(f"{approved:,} plans were approved and changed the grid; pandapower finds {unsafe} of {len(sample)} unsafe.")
    sys.exit(unsafe > 0 or not sample or growth_mb > MOST_GROWTH_MB)


if __name__ == "__main__":
    main()
