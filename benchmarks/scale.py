"""The runner's slow checks, each on the real command line. Exits 1 if one misses its bound.

python -m benchmarks.scale kills     # killed at 20 random moments, against a stand-in model
python -m benchmarks.scale workers   # 32 workers against one, at 1 s a call
python -m benchmarks.scale memory    # 10,000 episodes against 1,000
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from tests.running import expert_reply, intact, lines, scores
from tests.stand_in import StandIn

MODEL = ("--agent", "openai/stand-in")
KILL_WORKERS = 4
LEAST_SPEED_UP = 20
MOST_GROWTH = 1.1


def start(out, *arguments, server=None):
    command = [sys.executable, "-m", "eneros_sim", "run", "--out", out, *arguments]
    environment = os.environ | (server.environment() if server else {})
    with out.with_suffix(".log").open("w") as log:
        return subprocess.Popen(map(str, command), env=environment, stdout=log, stderr=log)


def finish(process, out):
    if process.wait() not in (0, 1) or not (out / "summary.json").exists():
        sys.exit(out.with_suffix(".log").read_text())


def same_scores(folder, clean):
    """Two runs that both score nothing would agree too easily."""
    return (
        scores(folder) == scores(clean) and sum(episode["passed"] for episode in lines(clean)) > len(lines(clean)) / 2
    )


def calls(server):
    return Counter(json.dumps(chat.body) for chat in server.chats)


def kills(folder, count=20, seed=0):
    """The moments are spread over the run's calls. Every fifth is in the start-up, the last two in the finish."""
    rng, arguments = random.Random(seed), (*MODEL, "--repeats", 3, "--workers", KILL_WORKERS)
    with StandIn(expert_reply) as server:
        finish(start(folder / "clean", *arguments, server=server), folder / "clean")
        needed = calls(server)
    total = needed.total()
    moments = [*sorted(rng.sample(range(1, total), count - 2)), total, total]
    out, repeats, landed = folder / "killed", [], 0
    with StandIn(expert_reply, delay_s=0.05) as server:
        for number, moment in enumerate(moments, start=1):
            process, before = start(out, *arguments, server=server), calls(server)
            starting = number % 5 == 0 and moment < total
            while process.poll() is None and not _has_reached(out, len(calls(server)), moment, total, starting):
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.2))
            landed += process.poll() is None
            process.kill()
            process.wait()
            repeats.append(len(before & (calls(server) - before)))
        before = calls(server)
        finish(start(out, *arguments, server=server), out)
        repeats.append(len(before & (calls(server) - before)))
    same = same_scores(out, folder / "clean")
    print(f"{landed} kills; {len(lines(out))} episodes; same scores: {same}; audit intact: {intact(out)}")
    print(
        f"{total} calls needed, {sum(repeats)} repeated, at most {max(repeats)} after a kill, {KILL_WORKERS} in flight"
    )
    return landed == count and same and intact(out) and max(repeats) <= KILL_WORKERS


def _has_reached(out, calls_made, moment, total, starting):
    log = out.with_suffix(".log").read_text()
    if starting:
        return "Preflight: 18" in log
    return "Referee" in log if moment == total else "Episodes" in log and calls_made >= moment


def workers(folder, repeats=16):
    """The whole command, start-up and reports included. One worker waits out each call, so needs a second for each."""
    arguments = (*MODEL, "--repeats", repeats)
    with StandIn(expert_reply) as server:
        finish(start(folder / "1", *arguments, server=server), folder / "1")
    with StandIn(expert_reply, delay_s=1) as server:
        started = time.perf_counter()
        finish(start(folder / "32", *arguments, "--workers", 32, server=server), folder / "32")
        seconds = time.perf_counter() - started
    speed_up, same = len(server.chats) / seconds, same_scores(folder / "32", folder / "1")
    print(f"{len(server.chats)} calls in {seconds:.1f} s: at least {speed_up:.1f} times as fast; same scores: {same}")
    return same and speed_up >= LEAST_SPEED_UP


def memory(folder, episodes=10_000):
    """The peak resident size of the process that writes the folder, while it plays and in all."""
    peaks = []
    for count in (episodes // 10, episodes):
        out = folder / str(count)
        process = start(out, "--agent", "mock", "--repeats", count // 20)
        watched, playing_mb, peak_mb = psutil.Process(process.pid), 0, 0
        while process.poll() is None:
            peak_mb = max(peak_mb, watched.memory_info().rss / 1e6)
            playing_mb = playing_mb if "Referee" in out.with_suffix(".log").read_text() else peak_mb
            time.sleep(0.05)
        finish(process, out)
        print(f"{len(lines(out))} episodes: {playing_mb:.0f} MB while playing, {peak_mb:.0f} MB with the reports")
        peaks.append((playing_mb, peak_mb))
    return all(large <= MOST_GROWTH * small for small, large in zip(*peaks, strict=True))


if __name__ == "__main__":
    checks = {"kills": kills, "workers": workers, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("size", type=int, nargs="?", help="the number of kills, repeats or episodes")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as place:
        sys.exit(not checks[given.check](Path(place), *filter(None, [given.size])))
