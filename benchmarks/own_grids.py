"""Takes grid files to scored suites through the command line: `python benchmarks/own_grids.py FILE ...`.

For each file it generates 20 scenarios of the standard mix, and runs `oracle` and `noop` on them. It fails if that
takes over five minutes, if a scenario has no score, or if a meshed grid keeps under 9 of the mix's 12 families.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from eneros_sim import load_grid
from eneros_sim.cli import exits

COUNT = 20
MOST_SECONDS = 300
LEAST_MESHED_FAMILIES = 9


def seconds_of(*arguments: object) -> float:
    """A missed gate is no failure here, since `noop` misses them."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "eneros_sim", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (exits.OK, exits.FAILED) or "Traceback" in done.stderr:
        sys.exit(f"eneros-sim {' '.join(map(str, arguments))}\n{done.stderr}")
    return time.perf_counter() - start


def measure(grid: Path, seed: int, folder: Path) -> bool:
    """Prints one row, and returns whether it meets the targets."""
    suite, scores = folder / "suite", {}
    seconds = [seconds_of("generate", "--grid", grid, "--count", COUNT, "--seed", seed, "--out", suite)]
    for agent in ("oracle", "noop"):
        seconds.append(seconds_of("run", "--suite", suite, "--agent", agent, "--out", folder / agent))
        episodes = map(json.loads, (folder / agent / "episodes.jsonl").read_text().splitlines())
        scores[agent] = [episode["score"] for episode in episodes if episode["score"] is not None]
    kept = {file.stem.rpartition("-")[0] for file in suite.glob("*-*.json")}
    ruled_out = json.loads((suite / "suite.json").read_text())["generated"]["ruled_out"]
    cells = [
        f"`{grid.name}`",
        *(f"{each:.0f}" for each in (*seconds, sum(seconds))),
        len(kept),
        *(f"{fmean(each):.0f}" for each in scores.values()),
        ", ".join(ruled_out),
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    all_scored = all(len(each) == COUNT for each in scores.values())
    return (
        all_scored and sum(seconds) <= MOST_SECONDS and (len(kept) >= LEAST_MESHED_FAMILIES or load_grid(grid).radial)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grids", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| grid | generate, s | `oracle`, s | `noop`, s | in all, s | families | `oracle` | `noop` | ruled out |")
    print("|---" * 9 + "|")
    missed = []
    for grid in options.grids:
        with tempfile.TemporaryDirectory() as folder:
            if not measure(grid, options.seed, Path(folder)):
                missed.append(grid.name)
    sys.exit(f"missed a target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
