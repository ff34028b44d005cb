import os
import signal
import threading

import distributed
import pytest

from eneros_sim import ProviderError
from tests.quick import evaluate
from tests.running import FEW, ONE, expert_reply, intact, scores


def test_a_cluster_that_loses_a_worker_gives_a_local_runs_scores(serve, out, clean_scores, tmp_path, monkeypatch):
    killed = threading.Event()

    def answer(prompt):
        with server.lock:
            if len(server.answered) >= 4 and not killed.is_set():
                killed.set()
                busy = next(address for address, tasks in client.processing().items() if tasks)
                os.kill(pids[busy], signal.SIGKILL)
        return expert_reply(prompt)

    server = serve(answer)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        pids, address = client.run(os.getpid), cluster.scheduler_address
        evaluate("openai/stand-in", scenario=FEW, out=out, scheduler=address)
        assert killed.is_set() and scores(out) == clean_scores and intact(out)

        evaluate(lambda prompt: '{"actions": []}', scenario=ONE, out=tmp_path / "own", scheduler=address)
        assert scores(tmp_path / "own") == [(ONE, 0, 0, False, None)]

        serve()  # the workers still have the first server's address
        with pytest.raises(ProviderError, match="the same OPENAI_BASE_URL"):
            evaluate("openai/stand-in", scenario=ONE, scheduler=address)
