"""`ask_rows` on a real Dask cluster."""

import cloudpickle
import dask
import dask.dataframe as dd
import pandas as pd
import psutil
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context

import chatmd_jupyter as cm
from support.steps import Tokens

KEY = "sk-only-in-the-environment"


def test_the_journal_and_the_cap_hold_when_a_worker_is_killed(server, tmp_path, monkeypatch):
    monkeypatch.setenv("ROWS_KEY", KEY)
    server.key = KEY
    server.write_config(models={"chat": {"api_key_env": "ROWS_KEY", "prices": {"input": 0, "output": 100}}})
    frame = dd.from_pandas(pd.DataFrame({"n": [*range(20), 0]}, index=[5] * 10 + [9] * 11), npartitions=2)
    settings = {"schema": int, "journal": tmp_path / "j", "jobs": 2}
    # Three workers start, and this way only the process that they are forked from does their imports.
    forking = dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
    get_mp_context().set_forkserver_preload(["distributed", "dask.dataframe", "openai", "chatmd_jupyter.api.rows"])
    with (
        forking,
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster),
    ):
        graph = []

        def answer(request):
            if request.prompt == "3" and not graph:
                tasks = list(cluster.scheduler.tasks.values())
                graph.extend(cloudpickle.dumps(task.run_spec) for task in tasks)
                for busy in {task.processing_on for task in tasks if task.processing_on and "ask_row" in str(task.key)}:
                    psutil.Process(cluster.workers[busy.name].pid).kill()
            return [request.prompt, Tokens(10, 100)]

        server.default = answer
        capped = cm.ask_rows(frame, "{n}", max_cost=0.105, **settings)
        assert len(capped.left) == 10 and capped.errors == []
        answers = cm.ask_rows(frame, "{n}", **settings).frame.compute()
    assert list(answers["answer"]) == [*range(20), 0] and list(answers.index) == [5] * 10 + [9] * 11
    assert 20 < len(server.requests) <= 22
    assert graph and not any(KEY.encode() in task for task in graph)
