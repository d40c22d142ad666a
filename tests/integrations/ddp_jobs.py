"""What each rank runs under torchrun: `python -m tests.integrations.ddp_jobs FRAMEWORK FOLDER`."""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from torch import distributed, nn
from torch.utils.data import DistributedSampler, Subset

from landscape import MetricError, MismatchWarning, open_run
from landscape.metrics import ActivationStats, BetaSmoothness, CovariateShift, Sharpness
from tests.integrations.checking import (
    assert_rows_are_the_steps,
    assert_same_rows,
    seen_by_probe,
    tensorboard_scalars,
)
from tests.probing.loops import assert_identical

SEEN = {"seen": seen_by_probe}
CURVATURE = {"sharpness": Sharpness(), "beta": BetaSmoothness([1]), "shift": CovariateShift()}
ACTIVATIONS = {"activations": ActivationStats(per_channel=False)}


def fails_on_rank_one(probe):
    if probe.step == 1 and distributed.get_rank() == 1:
        raise OSError("only here")
    return probe.loss


def read(path):
    distributed.barrier()
    return open_run(path)


def deterministic_lightning(path, batch_size, **options):
    from landscape.integrations.lightning import LandscapeCallback
    from tests.integrations.lightning_runs import Classifier, Examples, fit

    make = partial(Classifier, dropout=0, norm=nn.LayerNorm)
    examples = Examples(noise=0)
    if "strategy" not in options:  # the order in which Lightning deals them out to the ranks
        examples = Subset(examples, list(DistributedSampler(examples, num_replicas=1, rank=0)))
    options |= {"examples": examples, "accumulate_grad_batches": 3}
    fit(LandscapeCallback(CURVATURE, 1, path), make=make, batch_size=batch_size, **options)


def deterministic_transformers(path, batch_size, **options):
    from landscape.integrations.transformers import track
    from tests.integrations.trainer_runs import gpt, make_trainer, sequences

    options |= {"per_device_train_batch_size": batch_size, "max_steps": 2, "optim": "sgd"}
    data = {"train_dataset": sequences(48)}
    trainer = make_trainer(path.parent, partial(gpt, 0), extras=data, **options)
    track(trainer, CURVATURE | ACTIVATIONS, 1, path)
    trainer.train()


def in_lightning():
    from lightning.pytorch.callbacks import ModelCheckpoint

    from landscape.integrations.lightning import LandscapeCallback
    from tests.integrations.lightning_runs import Classifier, Examples, fit, outcome

    ddp = {"strategy": "ddp", "devices": 2}
    run = partial(fit, **ddp, accumulate_grad_batches=3, gradient_clip_val=0.01, max_epochs=2)
    tracked, untracked = run(LandscapeCallback(SEEN, 1, "run.h5")), run()
    assert_identical(outcome(tracked), outcome(untracked))
    assert_rows_are_the_steps(read("run.h5"), untracked.steps)
    shown = [step for step, row in tracked.logger.rows if "landscape/seen/loss" in row]
    assert shown == ([] if distributed.get_rank() else [0, 1, 2, 3])

    deterministic_lightning(Path("two.h5"), 4, **ddp)

    again = partial(run, make=partial(Classifier, dropout=0), examples=Examples(noise=0))
    again(LandscapeCallback(SEEN, 1, "whole.h5"))
    with pytest.raises(FileExistsError, match="resume from a checkpoint"):
        again(LandscapeCallback(SEEN, 1, "whole.h5"))
    again(LandscapeCallback(SEEN, 1, "parts.h5"), ModelCheckpoint("saved", "model"), max_epochs=1)
    again(LandscapeCallback(SEEN, 1, "parts.h5"), ckpt_path="saved/model.ckpt")
    assert_same_rows(read("parts.h5"), read("whole.h5"))

    with pytest.raises(MetricError, match="only here"):
        run(LandscapeCallback({"bad": fails_on_rank_one}, 1, "failed.h5"))
    assert read("failed.h5").status == "failed"


def in_transformers():
    from landscape.integrations.transformers import track
    from tests.integrations.trainer_runs import make_trainer, outcome

    def run(path=None, metrics=SEEN, checkpoint=None, **options):
        trainer = make_trainer("output", ddp_backend="gloo", num_train_epochs=2, **options)
        if path:
            track(trainer, metrics, 1, path)
        trainer.train(checkpoint)
        assert isinstance(trainer.model_wrapped, nn.parallel.DistributedDataParallel)
        return trainer

    for averaged in (True, False):
        options = {"average_tokens_across_devices": averaged, "activation_checkpointing": averaged}
        expected = outcome(untracked := run(**options))
        assert_identical(outcome(run(f"{averaged}.h5", SEEN | ACTIVATIONS, **options)), expected)
        assert_rows_are_the_steps(result := read(f"{averaged}.h5"), untracked.witness.steps)
        logged = [logs["loss"] for logs in expected["history"] if "loss" in logs]
        np.testing.assert_allclose(result["train"]["loss"], logged, rtol=1e-6)

    deterministic_transformers(Path("two.h5"), 4, ddp_backend="gloo")

    run("whole.h5", save_strategy="steps", save_steps=2, report_to="tensorboard")
    whole = read("whole.h5")
    (board,) = Path("output/runs").iterdir()
    assert [step for step, _ in tensorboard_scalars(board)["train/landscape/seen/loss"]] == [
        0,
        1,
        2,
        3,
    ]
    run("whole.h5", checkpoint="output/checkpoint-2")
    assert_same_rows(resumed := read("whole.h5"), whole)
    assert [resume["step"] for resume in resumed.provenance["resumes"]] == [2]

    with pytest.raises(MetricError, match="only here"):
        run("failed.h5", {"bad": fails_on_rank_one})
    assert read("failed.h5").status == "failed"


if __name__ == "__main__":
    warnings.simplefilter("error", MismatchWarning)
    os.chdir(sys.argv[2])
    {"lightning": in_lightning, "transformers": in_transformers}[sys.argv[1]]()
    distributed.barrier()
