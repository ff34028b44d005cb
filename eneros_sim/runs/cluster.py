"""Playing episodes on a Dask cluster. The run folder stays with the process that started the run."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.episode.role import registered_roles
from eneros_sim.errors import InputError, shown
from eneros_sim.extras import require
from eneros_sim.llm.client import ProviderError, ProviderRefusal
from eneros_sim.llm.model_client import ModelClient
from eneros_sim.llm.recording import Call
from eneros_sim.runs.agent_spec import AgentSpec
from eneros_sim.runs.play import Hooks, Job, play_elsewhere
from eneros_sim.runs.result import EpisodeResult
from eneros_sim.runs.workers import call_with

_CONNECT_S = 10
_FIRST_WORKER_S = 600  # a batch queue may take a while to start one


class Cluster:
    def __init__(self, address: str) -> None:
        require("dask", "distributed")
        distributed: Any = import_module("distributed")

        try:
            self._client: Any = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"scheduler: cannot reach {shown(address)} ({error}); start `dask scheduler`") from None
        self._topic = f"eneros-sim-{secrets.token_hex(8)}"
        self._hooks: dict[str, Hooks] = {}
        self._client.subscribe_topic(self._topic, self._on_event)

    def threads(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except TimeoutError:
            raise InputError(f"scheduler: no worker joined in {_FIRST_WORKER_S} s; start `dask worker`") from None
        return sum(self._client.nthreads().values())

    def compute(self, function: Callable[[], Any]) -> Any:
        """Dask gives a dead worker's task to another, and gives up on one that has killed several."""
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        try:
            return self._client.submit(call_with, function, registered_roles(), pure=False).result()
        except (KilledWorker, FutureCancelledError) as error:
            raise ProviderError(f"the cluster lost this task ({type(error).__name__})") from None

    def play(self, job: Job, spec: AgentSpec, hooks: Hooks) -> EpisodeResult:
        name = secrets.token_hex(8)
        self._hooks[name] = hooks
        try:
            hooks_there = partial(_hooks_on_worker, spec, hooks.recorded, self._topic, name)
            return play_elsewhere(self.compute, job, spec, hooks, hooks_there)
        finally:
            del self._hooks[name]

    def close(self, spec: AgentSpec) -> None:
        with suppress(OSError):  # the scheduler may be why the run stops
            if self._client.status == "running":
                self._client.run(spec.release, on_error="ignore")
        self._client.close()

    def _on_event(self, event: tuple[float, tuple[str, int, str, Fingerprints]]) -> None:
        name, at, call, files = event[1]
        if hooks := self._hooks.get(name):
            with suppress(ProviderError):  # a changed agent's call is not kept
                hooks.on_files(files)
                hooks.on_call(at, Call.model_validate_json(call))


def _hooks_on_worker(spec: AgentSpec, recorded: Sequence[Call], topic: str, name: str) -> Hooks:
    """Each call is sent home as it is made, so that a resumed run need not pay for it again."""
    from distributed import get_worker

    worker, client = get_worker(), spec.client
    if isinstance(client, ModelClient) and client.describe() != spec.model_options:
        variable = client.site.url_variable
        raise ProviderRefusal(f"a worker would call {client.describe()['address']}; give each the same {variable}")
    files = spec.files.read_so_far
    return Hooks(recorded, lambda at, call: worker.log_event(topic, (name, at, call.model_dump_json(), files())))
