"""Random steps in the numeric environments: no exception, NaN or growth in memory, and no unsafe plan approved.

    python benchmarks/soak.py [--steps 1000000] [--grid ieee14] [--form single|vector]

pandapower solves a random sample of the approved plans again, with every outage. Exits 1 on any finding.
"""

import argparse
import gc
import resource
import sys
from itertools import cycle, product

import gymnasium
import numpy as np

import eneros_sim
from eneros_sim.analysis.screen import Screener
from eneros_sim.physics.state import States
from eneros_sim.safety.change import Change
from eneros_sim.safety.devices import drafted, plan_of
from eneros_sim.safety.rules import broken_rules

MOST_GROWTH_MB = 20
ENV_IDS = ("EnerOS/Dispatch-v0", "EnerOS/Switching-v0")
ENVS = 32  # of each id, with short and with day-long episodes


class Singles(gymnasium.vector.SyncVectorEnv):
    """Single environments, behind the same calls as the native vector form."""

    def __init__(self, env_id, **options):
        super().__init__([lambda: gymnasium.make(env_id, **options).unwrapped] * ENVS)
        self.controls = self.envs[0].controls

    def states(self):
        return [env.now.state for env in self.envs]


def native(env_id, **options):
    return gymnasium.make_vec(env_id, ENVS, workers=1, **options)  # in this process, whose memory is watched


def random_actions(vector, info, rng):
    """Moves of every size from a hundredth of a ramp up, and switching that one time in five ignores the mask."""
    if "action_mask" not in info:
        return rng.uniform(-1, 1, vector.action_space.shape) * 10 ** rng.uniform(-2, 0, (ENVS, 1))
    allowed = info["action_mask"] | (rng.random((ENVS, 1)) < 0.2)
    return (rng.random(allowed.shape) * allowed).argmax(axis=1)


def peak_mb():
    gc.collect()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def soak(vectors, steps, sample_size, rng):
    """Returns the count and a sample of the approved plans, and the growth of peak memory after the first tenth."""
    infos = {vector: vector.reset(seed=int(rng.integers(2**31)))[1] for vector in vectors}
    taken, approved, sample, peaks_mb = 0, 0, [], []
    for vector in cycle(vectors):
        states, actions = vector.states(), random_actions(vector, infos[vector], rng)
        observations, rewards, _, _, info = vector.step(actions)
        infos[vector], taken = info, taken + np.count_nonzero(info.get("_approved", 0))
        figures = [rewards, info["severity_points"], info["n1_points"], info["unserved_mw"]]
        if observations not in vector.observation_space or not np.isfinite(figures).all():
            sys.exit(f"step {taken}: a value is not finite, or outside its space: {figures}, {observations}")
        terms = info.get("cost_terms", {"moves": 0, "switching": 0})
        for env in np.flatnonzero(terms["moves"] + terms["switching"]):
            approved += 1
            slot = len(sample) if len(sample) < sample_size else rng.integers(approved)
            if slot < sample_size:
                commands = vector.controls.commands(vector.controls.checked(actions[env]), States.of([states[env]]))
                sample[slot : slot + 1] = [(states[env], commands)]
        if taken >= steps * (len(peaks_mb) + 1) / 10:
            peaks_mb.append(peak_mb())
            print(f"{taken:,} steps, peak memory {peaks_mb[-1]:.0f} MB", file=sys.stderr)
        if taken >= steps:
            return approved, sample, peak_mb() - peaks_mb[0]
    raise ValueError("there is no environment to step")


def is_unsafe(referee, state, commands):
    before = referee.screen(state)
    after = referee.screen(drafted(referee, before, plan_of(referee.grid, commands, 0)).state)
    return bool(broken_rules(Change.between(referee, before, after)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--grid", default="ieee14")
    parser.add_argument("--form", choices=["single", "vector"], default="single")
    parser.add_argument("--sample", type=int, default=100, help="approved plans for pandapower to judge")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    make = Singles if options.form == "single" else native
    vectors = [make(name, grid=options.grid, day=day) for name, day in product(ENV_IDS, (False, True))]
    approved, sample, growth_mb = soak(vectors, options.steps, options.sample, np.random.default_rng(options.seed))

    referee = Screener(eneros_sim.load_grid(options.grid), "pandapower")
    unsafe = sum(is_unsafe(referee, *each) for each in sample)
    print(f"{options.steps:,} steps on {options.grid} with no exception and no NaN.")
    print(f"Peak memory grew by {growth_mb:.1f} MB after the warm-up (at most {MOST_GROWTH_MB}).")
    print(f"{approved:,} plans were approved and changed the grid; pandapower finds {unsafe} of {len(sample)} unsafe.")
    sys.exit(unsafe > 0 or not sample or growth_mb > MOST_GROWTH_MB)


if __name__ == "__main__":
    main()
