"""Every built-in net and metric on a GPU, against the same run on a CPU, in float64."""

import numpy as np
import pytest
import torch

from landscape import open_run
from landscape.cli.main import main
from landscape.experiment.compose import group_options
from tests.training import bench

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

MODELS = {
    "vgg11": "model.width=2 train.augment=true data.path=toy.npz",
    "vgg16": "model.width=2 norm=ghost norm.size=2 optimizer.momentum=0.9 data.path=toy.npz",
    "resnet20": "model.width=2 model.depth=8 norm=group optimizer=adamw data.path=toy.npz",
    "resnet56": "model.width=2 model.depth=8 norm=l1 data.path=toy.npz",
    "mlp": "model.width=4 norm=linf schedule=cosine data.path=toy.npz",
    "dln": "model.depth=2 data=regression norm=layer optimizer.lr=1e-4",
    "transformer": "model.depth=1 model.width=8 norm=batch data.length=16",
}


def numbers_in(table):
    """Rounding decides when Lanczos repeats a node, but not the moments of its density."""
    if not {"eigenvalue", "weight"} <= table.fields.keys():
        return table.fields
    return {k: (table["weight"] * table["eigenvalue"] ** k).sum(-1) for k in range(5)}


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(bench.furnish(tmp_path))

    def run_on(device, line):
        sizes = ["train.batch_size=4", "train.steps=2", "measure.every=1", "dtype=float64"]
        assert main(["run", f"device={device}", f"runs_dir={device}", *sizes, *line.split()]) == 0
        return open_run(next((tmp_path / device).glob("*/*/run.h5")))

    def compare(line):
        cpu, gpu = run_on("cpu", line), run_on("cuda", line)
        assert (gpu.provenance["device"], set(gpu)) == ("cuda", set(cpu))
        for group, table in cpu.items():
            for field, values in numbers_in(table).items():
                found = numbers_in(gpu[group])[field]
                np.testing.assert_allclose(found, values, 1e-6, 1e-9, err_msg=f"{group}/{field}")

    return compare


@pytest.mark.parametrize("model", MODELS)
def test_a_net_has_the_numbers_of_the_cpu(compare, model):
    compare(f"model={model} {MODELS[model]} metrics=[beta_smoothness,covariate_shift,activations]")


@pytest.mark.filterwarnings("ignore:.*did not reach tol")
@pytest.mark.parametrize("metric", group_options()["metrics"])
def test_a_metric_has_the_numbers_of_the_cpu(compare, metric):
    compare(f"model=mlp model.depth=2 model.width=3 data.path=toy.npz metrics=[{metric}]")
