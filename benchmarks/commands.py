"""Times every command and public function on a small and a large input. Exits 1 if one misses its bound.

    python benchmarks/commands.py

A command's time is its whole process, start-up included, and its memory the peak of all its processes together.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import gymnasium
import pandapower
import pandapower.networks
import psutil

import eneros_sim

BALANCER = f"{Path(__file__).parents[1] / 'agents' / 'balancer.py'}:Balancer"
# The command, and its bounds in seconds and MB. Later ones read what earlier ones wrote.
COMMANDS = (
    ("run --out first", 45, None, "with nothing compiled"),
    ("--help", 0.5, None, ""),
    ("list", None, None, ""),
    ("check ieee14", None, None, ""),
    ("check ieee118", None, None, ""),
    ("check case1354pegase.json --classic", None, None, ""),
    ("check case9241pegase.json --classic", None, 1000, ""),
    ("run --out small", 15, None, ""),
    ("run --agent mock --out model", None, None, ""),
    ("run --agent BALANCER --out own", None, None, "an agent in a child process"),
    ("run --suite verify-100 --out usual", 30, 600, ""),
    ("run --suite verify-100 --repeats 10 --workers 2 --out large", None, None, ""),
    ("run --suite all --out all", None, None, ""),
    ("run --suite ieee118 --out ieee118", None, None, ""),
    ("generate --grid ieee14 --count 100 --seed 7 --out new", 300, None, ""),
    ("generate --grid ieee118 --count 10 --seed 7 --out new118", None, None, ""),
    ("audit small", None, None, ""),
    ("audit large", None, None, ""),
    ("replay model", None, None, ""),
    ("report large --out large.html", None, None, ""),
    ("compare usual large --out leaders.html", None, None, ""),
)


LARGE_VECTOR = """
import gymnasium, eneros_sim
vector = gymnasium.make_vec("EnerOS/Dispatch-v0", 1024, grid="ieee118")
vector.reset(seed=0)
for _ in range(5):
    vector.step(0.05 * vector.action_space.sample())
"""
MOST_VECTOR_MB = 1500


def measured(arguments, folder):
    """Seconds, and the peak of the proportional set size in MB, which counts a shared page once."""
    own = {"ENEROS_AUDIT_KEY": "a key for this benchmark", "NUMBA_CACHE_DIR": str(folder / "compiled")}
    began, peak = time.perf_counter(), 0
    with (folder / "log").open("w") as log:
        process = psutil.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | own,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
    seconds, output = time.perf_counter() - began, (folder / "log").read_text()
    if process.returncode not in (0, 1) or "Traceback" in output:  # 1 is a missed gate
        sys.exit(f"{arguments} failed:\n{output}")
    return seconds, peak / 2**20


def functions(folder):
    reply = '{"rationale": "x", "actions": [%s]}'
    action = '{"type": "GeneratorSetpoint", "generator": "G2", "p_mw": 35}'
    calls = {
        "parse_reply, 2 actions": lambda: eneros_sim.parse_reply(reply % ",".join([action] * 2)),
        "parse_reply, 500 actions": lambda: eneros_sim.parse_reply(reply % ",".join([action] * 500)),
        "load_grid, case1354pegase, classic": lambda: eneros_sim.load_grid(
            folder / "case1354pegase.json", classic=True
        ),
        "load_results, 20 episodes": lambda: eneros_sim.load_results(folder / "small"),
        "load_results, 1,000 episodes": lambda: eneros_sim.load_results(folder / "large"),
    }
    for grid, envs in (("ieee14", 64), ("ieee118", 8)):
        operator, dispatch = (gymnasium.make(f"EnerOS/{name}-v0", grid=grid) for name in ("Operator", "Dispatch"))
        dispatch.reset(seed=0)
        calls[f"check, {grid}"] = lambda grid=grid: eneros_sim.check(grid)
        calls[f"Operator-v0 reset, with its prompt, {grid}"] = operator.reset
        calls[f"Dispatch-v0 reset, {grid}"] = dispatch.reset
        calls[f"to_pandapower, {grid}"] = dispatch.unwrapped.to_pandapower
        for name, env in (("Operator", operator.unwrapped), ("Dispatch", dispatch.unwrapped)):
            calls[f"{name}-v0 snapshot and restore, {grid}"] = lambda env=env: env.restore(env.snapshot())
        for env_id in eneros_sim.VECTOR_ENVIRONMENTS:
            vector = gymnasium.make_vec(env_id, envs, grid=grid, workers=1)
            vector.reset(seed=0)
            calls[f"a uniformly random step of {envs} {env_id[7:]}, {grid}"] = lambda vector=vector: vector.step(
                vector.action_space.sample()
            )
        for mode in ("enforce", "project"):
            env = gymnasium.make("EnerOS/Dispatch-v0", grid=grid, gateway=mode)
            calls[f"reset and a uniformly random step, {mode}, {grid}"] = lambda env=env: (
                env.reset(),
                env.step(env.action_space.sample()),
            )
    return calls


def median_ms(call):
    call()
    times = []
    while len(times) < 3 or sum(times) < 0.5:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return 1e3 * median(times)


def main():
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for case in ("case1354pegase", "case9241pegase"):
            pandapower.to_json(getattr(pandapower.networks, case)(), str(folder / f"{case}.json"))
        print("| `eneros-sim` | seconds | MB | bound |\n|---|--:|--:|---|")
        for command, most_s, most_mb, note in COMMANDS:
            words = [BALANCER if word == "BALANCER" else word for word in command.split()]
            seconds, mb = measured(["-m", "eneros_sim", *words], folder)
            over = seconds > (most_s or seconds) or mb > (most_mb or mb)
            missed |= over
            bounds = [f"{most} {unit}" for most, unit in ((most_s, "s"), (most_mb, "MB")) if most] + ["MISSED"] * over
            shown = f"`{command.partition(' --out')[0]}`" + (f", {note}" if note else "")
            print(f"| {shown} | {seconds:.1f} | {mb:.0f} | {', '.join(bounds)} |", flush=True)
        print("\n| function | ms |\n|---|--:|")
        for name, call in functions(folder).items():
            print(f"| {name} | {median_ms(call):.3g} |", flush=True)
        _, mb = measured(["-c", LARGE_VECTOR], folder)
    print(f"\n1,024 environments on ieee118 take {mb:.0f} MB (at most {MOST_VECTOR_MB}).")
    sys.exit(missed or mb > MOST_VECTOR_MB)


if __name__ == "__main__":
    main()
