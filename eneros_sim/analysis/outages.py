"""Screens a long list of outages in chunks on every core, so that memory does not grow with their number."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.arrays import Ints

Summary = TypeVar("Summary")
Progress = Callable[[int, int], None]  # outages done, and outages in all

_READINGS_IN_A_CHUNK = 1_000_000
_CASES_IN_A_CHUNK = (16, 256)  # whole batches of the fast engine
_MB_FOR_THREADS = 400
_MB_FOR_A_CHUNK, _WORKING_MB_FOR_A_READING = 25, 1.2e-3  # what each thread holds


def screen_outages(
    screener: Screener,
    present: Screen,
    outages: Ints,
    summarise: Callable[[Screen], Summary],
    *,
    threads: bool = True,
    progress: Progress | None = None,
) -> Iterator[Summary]:
    """The summary of each chunk, in order. A chunk's case 0 is the present state."""
    least, most = _CASES_IN_A_CHUNK
    size = int(np.clip(_READINGS_IN_A_CHUNK // len(screener.limits.low) // least * least, least, most)) - 1

    def screened(first: int) -> Summary:
        chunk = np.concatenate([PRESENT_ONLY, outages[first : first + size]])
        return summarise(screener.screen(present.state, near=present, outages=chunk))

    starts = range(0, len(outages), size)
    pool = ThreadPoolExecutor(_thread_count(screener)) if threads and len(starts) > 1 else None
    summaries = (pool.map if pool else map)(screened, starts)
    try:
        for first, summary in zip(starts, summaries, strict=True):
            if progress:
                progress(min(first + size, len(outages)), len(outages))
            yield summary
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _thread_count(screener: Screener) -> int:
    if screener.grid.unmodelled:  # pandapower holds the interpreter's lock, so more threads would gain it nothing
        return 1
    thread_mb = _MB_FOR_A_CHUNK + _WORKING_MB_FOR_A_READING * len(screener.limits.low)
    return max(1, min(cores(), int(_MB_FOR_THREADS / thread_mb)))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
