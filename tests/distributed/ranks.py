"""Run a function in several real processes, which talk over gloo on loopback."""

import multiprocessing
import os
import pickle
import traceback
from datetime import timedelta

import torch
from torch import distributed

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["torch.distributed.fsdp", "torch._dynamo", "landscape.metrics"])


def _work(rank, count, function, folder, arguments):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    store = f"file://{folder}/store"
    distributed.init_process_group("gloo", store, timedelta(seconds=60), count, rank)
    try:
        outcome = function(rank, folder, *arguments), None
    except Exception:
        outcome = None, traceback.format_exc()
    (folder / f"rank{rank}.pickle").write_bytes(pickle.dumps(outcome))
    if outcome[1] is None:
        distributed.barrier()
    os._exit(0)


def on_ranks(count, function, folder, *arguments):
    """Returns each rank's result. A rank that hangs fails by gloo's timeout."""
    workers = [
        _context.Process(target=_work, args=(rank, count, function, folder, arguments))
        for rank in range(count)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    outcomes = [pickle.loads((folder / f"rank{r}.pickle").read_bytes()) for r in range(count)]
    assert not any(error for _, error in outcomes), "\n".join(e for _, e in outcomes if e)
    return [result for result, _ in outcomes]
