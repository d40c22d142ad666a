import copy
from functools import partial

import lightning.pytorch as pl
import numpy as np
import pytest
import pytorch_lightning
import torch
from torch import nn
from torch.utils.data import DataLoader

from landscape import Measure, MetricError, MismatchWarning, open_run
from landscape.errors import InputError
from landscape.integrations.lightning import LandscapeCallback
from landscape.metrics import ActivationStats, CovariateShift, LossLandscape, Sharpness
from tests.integrations.checking import (
    assert_rows_are_the_steps,
    assert_same_rows,
    flat,
    seen_by_probe,
    tensorboard_scalars,
)
from tests.integrations.lightning_runs import Classifier, Examples, ListLogger, fit, outcome
from tests.probing.loops import assert_identical

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:lightning")
SEEN = {"seen": seen_by_probe}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run.h5"


class SkipsABatch(Classifier):
    def training_step(self, batch, batch_idx):
        return None if batch_idx == 1 else super().training_step(batch, batch_idx)


class SetsItsNoise(Classifier):
    def on_train_batch_start(self, batch, batch_idx):
        batch[0].add_(torch.randn_like(batch[0]))
        self.noise = 0.1 * (1 + self.global_step)

    def forward(self, inputs):
        return super().forward(
            inputs + self.noise * torch.randn(inputs.shape, device=inputs.device)
        )


class EndsItsEpochEarly(Classifier):
    def on_train_batch_start(self, batch, batch_idx):
        return -1 if batch_idx == 4 else None


def scaled_precision():
    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    return pl.plugins.MixedPrecision("16-mixed", "cpu", scaler)


ACCUMULATED = {"accumulate_grad_batches": 3}
CASES = {
    "plain": {},
    "a short last group": ACCUMULATED | {"max_epochs": 2},
    "clipping": ACCUMULATED | {"gradient_clip_val": 0.01},
    "validation inside a group": ACCUMULATED | {"val_check_interval": 2, "limit_val_batches": 1},
    "checkpointing": ACCUMULATED | {"make": partial(Classifier, reentrant=False)},
    "re-entrant checkpointing": {"make": partial(Classifier, reentrant=True, norm=nn.LayerNorm)},
    "a skipped microbatch": ACCUMULATED | {"make": SkipsABatch},
    "a group without an update": ACCUMULATED | {"make": EndsItsEpochEarly, "max_epochs": 2},
    "hooks and float64": ACCUMULATED | {"make": SetsItsNoise, "precision": "64-true"},
    "bf16-mixed": ACCUMULATED | {"precision": "bf16-mixed"},
    "bf16-true": {"precision": "bf16-true", "make": partial(Classifier, norm=nn.LayerNorm)},
}


@pytest.mark.parametrize("case", CASES)
def test_it_measures_lightnings_own_steps_and_changes_nothing(case, path):
    metrics = SEEN | {
        "sharpness": Measure(Sharpness(), every=100),
        "shift": CovariateShift(),
        "activations": ActivationStats(),
    }
    Examples.was_copied = False  # weight averaging, in another test, copies the whole module
    options = CASES[case] | {"accelerator": "cuda" if torch.cuda.is_available() else "cpu"}
    tracked = fit(LandscapeCallback(metrics, 1, path), **options, devices=1)
    untracked = fit(**options, devices=1)
    assert_identical(outcome(tracked), outcome(untracked))
    tolerance = 0.1 if "bf16" in case else 1e-5
    assert_rows_are_the_steps(open_run(path), untracked.steps, tolerance=tolerance)
    assert len(untracked.steps) == tracked.global_step
    assert not Examples.was_copied
    assert "run" not in vars(tracked.fit_loop.epoch_loop.automatic_optimization)


def test_a_gradient_scaler_is_seen_through(path):
    options = ACCUMULATED | {"gradient_clip_val": 0.01}
    tracked = fit(LandscapeCallback(SEEN, 1, path), plugins=scaled_precision(), **options)
    untracked = fit(plugins=scaled_precision(), **options)
    assert_identical(outcome(tracked), outcome(untracked))
    assert_rows_are_the_steps(open_run(path), untracked.steps, tolerance=0.02)


def test_a_schedule_of_accumulation_is_followed(path):
    def schedule():
        return pl.callbacks.GradientAccumulationScheduler({0: 4, 1: 2})

    fit(schedule(), LandscapeCallback(SEEN, 2, path), max_epochs=2)
    assert_rows_are_the_steps(open_run(path), fit(schedule(), max_epochs=2).steps, every=2)


def test_lbfgs_is_measured_at_its_first_pass(path):
    make = partial(Classifier, optimizer=partial(torch.optim.LBFGS, max_iter=3))
    tracked = fit(LandscapeCallback(SEEN, 2, path), make=make)
    assert_identical(outcome(tracked), outcome(fit(make=make)))
    assert list(open_run(path)["seen"]["step"]) == [0, 2, 4, 6]


def test_sharpness_is_that_of_the_dense_hessian_of_a_group(path):
    examples = Examples(noise=0)
    make = partial(Classifier, dropout=0)
    callback = LandscapeCallback({"sharpness": Sharpness()}, 1, path)
    fit(callback, make=make, examples=examples, max_steps=1, **ACCUMULATED)
    torch.manual_seed(0)
    model = make().double()
    shapes = {name: p.shape for name, p in model.named_parameters()}

    def loss(vector):
        parts = vector.split([shape.numel() for shape in shapes.values()])
        weights = {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
        total = 0
        for index, (inputs, targets) in zip(range(3), DataLoader(examples, 4), strict=False):
            logits = torch.func.functional_call(model, weights, inputs.double())
            total += nn.functional.cross_entropy(logits, targets)
            total += 0.01 * index * logits.square().mean()
        return total / 3

    hessian = torch.autograd.functional.hessian(loss, flat(model.parameters()))
    largest = torch.linalg.eigvalsh(hessian)[-1]
    np.testing.assert_allclose(open_run(path)["sharpness"]["largest"].item(), largest, rtol=1e-3)


def test_a_step_without_a_loss_has_no_row(path):
    fit(LandscapeCallback(SEEN, 1, path), make=SkipsABatch)
    run = open_run(path)
    assert list(run["seen"]["step"]) == list(run["train"]["step"]) == [0, 2, 3, 4, 5, 6]


def test_the_epoch_in_which_weight_averaging_gathers_statistics_has_no_row(path):
    averaging = pl.callbacks.StochasticWeightAveraging(0.01, swa_epoch_start=1)
    trainer = fit(LandscapeCallback(SEEN, 7, path), averaging, max_epochs=2)
    assert trainer.global_step == 15 and list(open_run(path)["seen"]["step"]) == [0, 7]


def test_a_loss_that_the_module_changes_behind_training_step_is_reported(path):
    class Doubles(Classifier):
        def backward(self, loss):
            (3 * loss).backward()

    with pytest.warns(MismatchWarning, match="is 3 times"):
        fit(LandscapeCallback(SEEN, 1, path), make=Doubles)


def test_the_fixed_batch_is_given_to_training_step(path):
    batch = next(iter(DataLoader(Examples(), 9)))
    metrics = {"fixed": Measure(lambda probe: probe.loss, batch="fixed", mode="eval")}
    fit(LandscapeCallback(metrics, 100, path, fixed_batch=batch), precision="64-true")
    torch.manual_seed(0)
    expected = nn.functional.cross_entropy(
        Classifier().double().eval()(batch[0].double()), batch[1]
    )
    assert open_run(path)["fixed"]["value"].item() == pytest.approx(expected.item(), rel=1e-12)


@pytest.mark.parametrize(("error", "status"), [(OSError, "failed"), (SystemExit, "interrupted")])
def test_resuming_from_a_checkpoint_resumes_the_file(error, status, path):
    class Stops(pl.Callback):
        def on_train_batch_end(self, trainer, *_):
            if trainer.global_step == 5:
                raise error

    def run(path, *callbacks, **options):
        options |= ACCUMULATED | {"examples": Examples(noise=0), "max_epochs": 3}
        make = partial(Classifier, dropout=0)
        fit(LandscapeCallback(SEEN, 2, path), *callbacks, make=make, **options)

    run("whole.h5")
    with pytest.raises(error):
        run(path, Stops(), pl.callbacks.ModelCheckpoint("saved", "model"))
    assert open_run(path).status == status
    assert list(open_run(path)["seen"]["step"]) == [0, 2, 4]
    run(path, ckpt_path="saved/model.ckpt")
    assert_same_rows(open_run(path), open_run("whole.h5"))


def test_a_run_from_the_start_leaves_an_earlier_result_alone(path):
    callback = LandscapeCallback(SEEN, 3, path)
    fit(callback, fast_dev_run=True)
    assert not path.exists()
    fit(copy.deepcopy(callback))
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match="resume from a checkpoint"):
        fit(callback)
    assert path.read_bytes() == before


def test_a_failing_metric_ends_the_run_as_failed(path):
    with pytest.raises(MetricError, match="'bad' failed at step 2"):
        fit(LandscapeCallback({"bad": lambda probe: 1 / (2 - probe.step)}, 1, path))
    run = open_run(path)
    assert run.status == "failed" and list(run["bad"]["step"]) == [0, 1]


def test_measurements_reach_tensorboard_although_another_logger_fails(path):
    class Broken(ListLogger):
        def log_metrics(self, metrics, step=None):
            if any(tag.startswith("landscape/") for tag in metrics):
                raise ConnectionError("no route")

    board = pl.loggers.TensorBoardLogger("board")
    callback = LandscapeCallback({"ray": LossLandscape(multiples=(0.5, 2))}, 3, path)
    with pytest.warns(UserWarning, match="the logger failed on 'ray' at step 0.*no route"):
        fit(callback, logger=[board, Broken(), last := ListLogger()])
    scalars, rows = tensorboard_scalars(board.log_dir), open_run(path)["ray"]
    expected = list(zip([0, 3, 6], rows["loss"][:, 0].astype(np.float32), strict=True))
    assert scalars["landscape/ray/loss/0.5"] == expected
    assert [step for step, row in last.rows if "landscape/ray/base_loss" in row] == [0, 3, 6]
    assert len(scalars["direct"]) == len(scalars["loss_step"]) == 7


def test_it_works_with_the_package_pytorch_lightning(path):
    class Module(pytorch_lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.calls = nn.Linear(5, 3), 0

        def training_step(self, batch):
            self.log("calls", 1.0, on_epoch=True, on_step=False, reduce_fx="sum")
            return nn.functional.cross_entropy(self.layer(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    callback = LandscapeCallback(SEEN, 3, path)
    trainer = pytorch_lightning.Trainer(accelerator="cpu", max_epochs=1, callbacks=callback)
    trainer.fit(Module(), DataLoader(Examples(), 4))
    rows = open_run(path)["seen"]
    np.testing.assert_allclose(rows["update"], -0.1 * rows["grad"], atol=1e-7)
    assert trainer.callback_metrics["calls"] == 7


class Manual(Classifier):
    automatic_optimization = False


class TakesTheIterator(Classifier):
    def training_step(self, dataloader_iter):
        raise AssertionError


class DeepSpeedStrategy(pl.strategies.SingleDeviceStrategy):
    """The real one needs a GPU."""


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"make": Manual}, "manual optimisation"),
        ({"make": TakesTheIterator}, "dataloader_iter"),
        ({"strategy": DeepSpeedStrategy()}, "DeepSpeed"),
    ],
)
def test_what_cannot_be_supported_is_refused_by_name(options, name, path):
    with pytest.raises(InputError, match=name):
        fit(LandscapeCallback(SEEN, 1, path), **options)
    assert not list(path.parent.glob("run*"))


def test_bad_arguments_are_refused_at_once(path):
    with pytest.raises(ValueError, match="every must be"):
        LandscapeCallback(SEEN, every=0)
    with pytest.raises(TypeError, match="must be a dict"):
        LandscapeCallback([Sharpness()])
    with pytest.raises(InputError, match="holds the training loss"):
        LandscapeCallback({"train": Sharpness()})
    with pytest.raises(InputError, match="one LandscapeCallback"):
        fit(LandscapeCallback(SEEN), LandscapeCallback(SEEN))
