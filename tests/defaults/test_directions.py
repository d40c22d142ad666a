"""By default, probes follow the step that the optimiser really took."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.optim import SGD, Adam

from landscape import experiment, measure
from landscape.analysis import Claim, Setup, Test, group_arms, judge, ratio
from landscape.analysis.statistics import BETA
from landscape.metrics import BetaSmoothness, LossLandscape
from landscape.results import ResultError
from tests.defaults.loops import regression, squared_error, track

ADAM = partial(Adam, lr=0.01)


def clip(model):
    torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)


@pytest.mark.parametrize(
    "loop",
    [
        {"optimizer": ADAM},
        {"optimizer": partial(SGD, lr=0.01, momentum=0.9)},
        {"optimizer": partial(SGD, lr=0.01, weight_decay=0.5)},
        {"before_update": clip},
        {"penalty": lambda step: 1, "check_loss": False},
    ],
)
def test_one_step_along_is_the_next_step_s_loss(loop):
    metrics = {"band": LossLandscape([1]), "own": lambda probe: probe.loss_along(1)}
    run = track(metrics, 4, **loop)
    for found in (run["band"]["loss"][:, 0], run["own"]["value"]):
        np.testing.assert_allclose(found[:-1], run["train"]["loss"][1:], rtol=1e-12)
    assert run["band"].attrs["direction"] == "update"


def test_plain_sgd_keeps_the_bits_of_the_gradient_direction():
    run = track({"default": BetaSmoothness(), "asked": BetaSmoothness(direction="gradient")}, 3)
    assert run["default"]["ratio"].tobytes() == run["asked"]["ratio"].tobytes()
    assert run["default"].attrs["direction"] == "gradient"


def test_a_checkpoint_is_measured_along_its_optimiser_s_update():
    model, batch = regression()
    optimizer = ADAM(model.parameters())
    found = measure(model, squared_error, [batch], {"band": LossLandscape([1])}, optimizer)
    squared_error(model, batch).backward()
    optimizer.step()
    assert found["band"]["loss"][0] == pytest.approx(squared_error(model, batch).item(), rel=1e-12)


def hash_of(*overrides):
    return experiment.plan("model=mlp", *overrides).runs[0].provenance["hash"]


def test_a_hash_changes_only_where_the_numbers_do():
    gradient, update = "measure.direction=gradient", "measure.direction=update"
    assert hash_of() == hash_of(gradient) != hash_of(update)
    for other in ("optimizer=adam", "optimizer.momentum=0.9"):
        assert hash_of(other, gradient) != hash_of(other) == hash_of(other, update)
        assert hash_of(other, "metrics=[sharpness]") == hash_of(
            other, "metrics=[sharpness]", gradient
        )


def test_seeds_that_were_measured_in_different_directions_are_two_arms():
    def run(seed, direction, **loop):
        metrics = {"beta": BetaSmoothness(direction=direction)}
        return track(metrics, 1, seed, path=f"{seed}.h5", config={"seed": seed}, **loop)

    apart = group_arms([run(0, "auto", optimizer=ADAM), run(1, "gradient", optimizer=ADAM)])
    assert sorted(arm.config["direction"] for arm in apart) == ["gradient", "update"]
    assert len(group_arms([run(2, "auto"), run(3, "gradient")])) == 1
    assert len(group_arms([run(4, "auto"), run(5, "auto", before_update=clip)])) == 1


def test_optimisers_are_compared_each_along_its_own_step():
    sizes = ("model=mlp", "model.width=4", "train.steps=1", "metrics=[beta_smoothness]")
    arms = group_arms(experiment.run(*sizes, "optimizer=sgd,adam", "seed=0,1,2"))
    nets = Setup("", varies=("optimizer",))
    quantity = ratio(BETA.median, *(nets.arm({"optimizer.name": name}) for name in ("adam", "sgd")))
    (finding,) = judge(Claim("X", "", [Test("", quantity, above=0, needs_learning=False)]), arms)
    assert finding.verdict == "holds"


def test_a_file_does_not_go_on_in_another_direction():
    track({"beta": BetaSmoothness(direction="gradient")}, optimizer=ADAM)
    with pytest.raises(ResultError, match="direction='gradient'"):
        track({"beta": BetaSmoothness()}, optimizer=ADAM, resume_at=1)
    track({"beta": BetaSmoothness(direction="gradient")}, path="sgd.h5")
    assert len(track({"beta": BetaSmoothness()}, path="sgd.h5", resume_at=1)["beta"].step) == 2
