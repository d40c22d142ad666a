"""Two real processes, over gloo on loopback. The ranks make their own checks too."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from landscape import open_run
from tests.integrations import ddp_jobs


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("framework", ["lightning", "transformers"])
def test_two_ranks_measure_what_one_process_does_on_their_joint_batch(framework, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    environment = {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [*torchrun, *address, "-m", ddp_jobs.__name__, framework, tmp_path]
    with subprocess.Popen(command, env=os.environ | environment) as launcher:
        try:
            assert launcher.wait(timeout=500) == 0
        finally:
            launcher.terminate()  # a kill would leave its ranks behind

    getattr(ddp_jobs, f"deterministic_{framework}")(tmp_path / "one.h5", 8)
    one, two = open_run(tmp_path / "one.h5"), open_run(tmp_path / "two.h5")
    fields = {"train": "loss", "sharpness": "largest", "beta": "beta", "shift": "cosine"}
    fields |= {"activations": "variance"} if framework == "transformers" else {}
    for group, field in fields.items():
        assert len(two[group][field]) == 2
        np.testing.assert_allclose(two[group][field], one[group][field], rtol=1e-3, err_msg=group)
