"""Times a gated step with a busbar action on ieee14-flex, against steps on ieee14, in one process.

    python benchmarks/busbar_steps.py

Each step is either the first of a short episode, or the next of a day, in which random actions add up to odd grids.
Only `step` is timed, in CPU seconds, and the contenders take turns. It exits 1 if a busbar step takes more than twice a
switching step or a dispatch step.
"""

import argparse
import sys
import time
from itertools import product
from statistics import median

import gymnasium
import numpy as np

import eneros_sim  # noqa: F401 (it registers the environments)

STEPS, MOVE_IN_RAMPS, TARGET = 200, 0.05, 2.0
CONTENDERS = {  # name: environment, grid, and which of its actions are drawn
    "busbar": ("EnerOS/Switching-v0", "ieee14-flex", lambda name: name.endswith(("apart", "merged"))),
    "switching": ("EnerOS/Switching-v0", "ieee14", lambda name: name[0] in "LT"),
    "dispatch": ("EnerOS/Dispatch-v0", "ieee14", None),
}


def step_seconds(env_id, grid, is_drawn, envs, day, seed):
    """For each environment and step, with a random action that the mask allows. Also the share that is approved."""
    options = {"grid": grid, "day": day}
    env = gymnasium.make_vec(env_id, envs, workers=1, **options) if envs > 1 else gymnasium.make(env_id, **options)
    rng, (_, info), seconds, approved = np.random.default_rng(seed), env.reset(seed=seed * envs), 0.0, 0.0
    drawn = is_drawn and np.array([is_drawn(name) for name in env.unwrapped.controls.names])
    steps = STEPS if day or envs == 1 else STEPS // 10
    for _ in range(steps):
        info = info if day else env.reset()[1]
        if is_drawn:
            action = (rng.random(info["action_mask"].shape) * info["action_mask"] * drawn).argmax(axis=-1)
        else:
            action = rng.uniform(-MOVE_IN_RAMPS, MOVE_IN_RAMPS, env.action_space.shape)
        began = time.process_time()
        *_, info = env.step(action)
        seconds += time.process_time() - began
        approved += np.mean(info["approved"])
    env.close()
    return seconds / steps / envs, approved / steps


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=5)
    rounds, worst = parser.parse_args().rounds, 0.0
    print("| environments | episodes | step | µs | approved | the busbar step takes |\n|--:|---|---|--:|--:|--:|")
    for envs, day in product((1, 256), (False, True)):
        timed = [
            {name: step_seconds(*each, envs, day, seed) for name, each in CONTENDERS.items()}
            for seed in range(rounds + 1)
        ][1:]  # the first round compiles
        for name in CONTENDERS:
            seconds, approved = np.median([each[name] for each in timed], axis=0)
            ratio = median(each["busbar"][0] / each[name][0] for each in timed)
            episodes = "a day" if day else "short"
            print(f"| {envs} | {episodes} | {name} | {1e6 * seconds:.0f} | {approved:.0%} | {ratio:.2f}× |")
            worst = max(worst, ratio)
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
