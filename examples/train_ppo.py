"""Train Stable-Baselines3's PPO on EnerOS/Dispatch-v0, and compare it with two baselines on held-out scenarios.

pip install ".[rl]"
python examples/train_ppo.py
eneros-sim run --agent examples/train_ppo.py:Trained --role dispatch
"""

import argparse
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnvWrapper

import eneros_sim
from eneros_sim.envs.sb3 import VecEnv

ENV_ID = "EnerOS/Dispatch-v0"
MODEL_FILE = "ppo_dispatch.zip"


class Trained(eneros_sim.PolicyAgent):
    """The saved policy as an agent, so that it stands in the same table as any other."""

    def __init__(self, path=MODEL_FILE):
        super().__init__(PPO.load(path, device="cpu"), ENV_ID)


class LogCost(VecEnvWrapper):
    """Costs run from nothing to hundreds a step. On a log scale, a rare cascade does not drown the common case."""

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        return observations, -np.log1p(-rewards), dones, infos


def train(steps, seed):
    model = PPO(
        "MlpPolicy",
        LogCost(VecEnv(ENV_ID, 128, split="train")),
        n_steps=16,
        batch_size=256,
        n_epochs=6,
        gamma=0.6,  # a good move pays off at once
        learning_rate=lambda share_left: 1e-3 * share_left,
        # An action moves every unit. With PPO's usual noise, a whole ramp each, the gateway rejects nearly all of them.
        policy_kwargs={"log_std_init": -1.6, "net_arch": [128, 128]},
        seed=seed,
        device="cpu",
    )
    return model.learn(steps)


def play(policy, episodes):
    """Each held-out episode's cost and whether it ends within limits, and every verdict."""
    env = gymnasium.make(ENV_ID, split="test")
    costs, cleared, approved = np.zeros(episodes), [], []
    for episode in range(episodes):
        observation, _ = env.reset(seed=episode)
        over = False
        while not over:
            observation, reward, terminated, truncated, info = env.step(policy(observation))
            costs[episode] -= reward
            approved.append(info["approved"])
            over = terminated or truncated
        cleared.append(info["severity_points"] <= 0.1 and info["unserved_mw"] < 1)
    return costs, np.mean(cleared), np.mean(approved)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--episodes", type=int, default=200, help="held-out episodes for each policy")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", default=MODEL_FILE)
    options = parser.parse_args()

    torch.set_num_threads(1)
    started = time.perf_counter()
    model = train(options.steps, options.seed)
    model.save(options.out)
    print(f"Trained for {model.num_timesteps} steps in {time.perf_counter() - started:.0f} s.\n")

    actions = model.action_space
    actions.seed(options.seed)
    policies = {
        "ppo": lambda observation: model.predict(observation, deterministic=True)[0],
        "noop": lambda observation: np.zeros(actions.shape),
        "random": lambda observation: actions.sample(),
    }
    results = {name: play(policy, options.episodes) for name, policy in policies.items()}
    print("policy   mean cost   median   more than ppo (95 %)   ends within limits   approved")
    for name, (costs, cleared, approved) in results.items():
        extra = costs - results["ppo"][0]
        margin = 1.96 * extra.std(ddof=1) / np.sqrt(len(extra))
        print(
            f"{name:8} {costs.mean():9.1f} {np.median(costs):8.1f} {extra.mean():15.1f} ± {margin:4.1f}"
            f" {cleared:20.0%} {approved:10.0%}"
        )


if __name__ == "__main__":
    main()
