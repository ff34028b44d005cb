"""Doing many tasks at once: in threads where they wait, and in processes where they compute."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from eneros_sim.agents.hosting.child import Child, Failed, serve
from eneros_sim.analysis.outages import cores
from eneros_sim.episode.role import Role, register_role, registered_roles

Task = TypeVar("Task")
Result = TypeVar("Result")

_TRIAL_S = 1.0
_WORTH_A_PROCESS_S = 6.0  # one takes about 2 s to load the solver
_POLL_S = 0.1


def in_threads(workers: Sequence[Callable[[Task], Result]], tasks: Iterable[Task]) -> Generator[Result, None, None]:
    """Each worker takes the next task when it is free. Results come as they finish, and never pile up.

    The threads are daemons, so that Ctrl-C or a refusal need not wait for a call that may take half an hour.
    """
    if len(workers) == 1:
        yield from map(workers[0], tasks)
        return
    waiting, taking, closed = iter(tasks), threading.Lock(), threading.Event()
    finished: queue.Queue[tuple[list[Result], BaseException | None]] = queue.Queue(len(workers))

    def hand_over(results: list[Result], error: BaseException | None = None) -> None:
        while not closed.is_set():
            with suppress(queue.Full):
                finished.put((results, error), timeout=_POLL_S)
                return

    def work(worker: Callable[[Task], Result]) -> None:
        try:
            while not closed.is_set():
                with taking:
                    taken = list(islice(waiting, 1))
                hand_over([worker(task) for task in taken])  # no result says that this worker is done
                if not taken:
                    return
        except BaseException as error:
            hand_over([], error)

    try:
        for worker in workers:
            threading.Thread(target=work, args=(worker,), daemon=True).start()
        busy = len(workers)
        while busy:
            results, error = finished.get()
            if error:
                raise error
            busy -= not results
            yield from results
    finally:
        closed.set()


Compute = Callable[[Callable[[], Any]], Any]  # runs a function that can be pickled, here or elsewhere


def on_cores(
    do: Callable[[Compute, Task], Result], tasks: Iterator[Task], count: int, workers: int | None
) -> Generator[Result, None, None]:
    """With no number of workers, the first tasks show whether more processes would pay for their start."""
    here = partial(do, lambda function: function())
    if workers is None:
        workers, done, started = 1, 0, 0.0
        for done, task in enumerate(tasks, start=1):
            yield here(task)
            started = started or time.monotonic()  # the first task also loads what the rest reuse
            elapsed_s = time.monotonic() - started
            if elapsed_s > _TRIAL_S and done > 1:
                workers = 1 + int(elapsed_s / (done - 1) * (count - done) / _WORTH_A_PROCESS_S)
                if workers > 1:
                    break
        count -= done
    with ExitStack() as stack:
        children = [Child(__name__) for _ in range(min(workers, cores(), count) - 1)]
        for child in children:
            stack.callback(child.close, 0)
        yield from in_threads([here, *(partial(do, partial(_in_child, child)) for child in children)], tasks)


def _in_child(child: Child, function: Callable[[], Any]) -> Any:
    """What a child cannot do is done here. So it costs no result if one is killed, or lacks a script's own events."""
    try:
        return child.ask("call", function, registered_roles()) if child.alive else function()
    except Failed:
        return function()


def call_with(function: Callable[[], Result], roles: list[Role]) -> Result:

    for role in roles:
        register_role(role)
    return function()


def main() -> None:
    serve(lambda channel: {"call": call_with})
