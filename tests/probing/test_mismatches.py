"""A loop that trains something else than loss_fn is told so, and an honest one is not."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from landscape import MismatchWarning, open_run
from landscape.errors import InputError
from tests.probing.cases import Case, classify, log_of_calls, measured


def trains(case, loss):
    def update():
        case.optimizer.zero_grad()
        loss().backward()
        case.optimizer.step()

    return update


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize(("dtype", "width"), [(torch.float64, 6), (torch.float32, 2000)])
def test_a_penalty_that_loss_fn_lacks(reuse, dtype, width, tmp_path):
    case = Case(tmp_path, dtype=dtype, width=width)
    update = trains(case, lambda: case.loss() + 0.003 * case.model[0].weight.square().sum())
    run = case.track(update, steps=4, reuse_step=reuse)
    (text,) = case.warnings
    assert "most in 0.weight, so" in text and run.warnings == (text,)
    with pytest.warns(MismatchWarning, match="0.weight"):
        open_run(case.path)


def test_a_penalty_of_some_steps_is_found_between_the_full_checks(tmp_path):
    case, strengths = Case(tmp_path), iter([0, 0, 0, 1])
    update = trains(case, lambda: case.loss() + next(strengths) * case.model[0].bias.sum())
    case.track(update, steps=4)
    (text,) = case.warnings
    assert text.startswith("at step 3")


def test_a_mismatch_shows_through_autocast_and_a_scaler(tmp_path):
    case, scaler = Case(tmp_path, dtype=torch.float32), torch.amp.GradScaler("cpu")

    def update():
        with torch.autocast("cpu"):
            loss = case.loss() + case.model[0].weight.square().sum()
        scaler.scale(loss).backward()
        scaler.step(case.optimizer)

    case.track(update)
    assert "most in 0.weight" in case.warnings[0]


def halves(case, cut=6):
    return [tuple(t[part] for t in case.batch) for part in (slice(cut), slice(cut, None))]


def accumulating(case, parts, factors, clip=False):
    def update():
        case.optimizer.zero_grad()
        for part, factor in zip(parts, factors, strict=True):
            (factor * case.loss(part)).backward()
        if clip:
            nn.utils.clip_grad_norm_(case.model.parameters(), 0.01)
        case.optimizer.step()

    return update


def test_unequal_microbatches_need_weights(tmp_path):
    case, factors = Case(tmp_path), [11 / 12, 1 / 12]
    case.track(accumulating(case, halves(case, 11), factors), halves(case, 11))
    assert "need weights=" in case.warnings[0]

    case = Case(tmp_path / "weighted")
    expected = case.expected()
    run = case.track(accumulating(case, halves(case, 11), factors), halves(case, 11), factors)
    np.testing.assert_allclose(measured(run), expected, rtol=1e-9)
    assert not case.warnings


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], "ab", 2, [1, float("nan")]])
def test_weights_that_cannot_be_right(weights, tmp_path):
    case = Case(tmp_path)
    with pytest.raises(InputError, match="share of the loss"):
        case.track(None, halves(case), weights)


@pytest.mark.parametrize("clip", [False, True])
def test_a_sum_of_microbatches_is_not_their_mean(clip, tmp_path):
    case = Case(tmp_path)
    case.track(accumulating(case, halves(case), [1, 1], clip), halves(case))
    assert "is 2 times" in case.warnings[0]


def test_another_network_that_is_updated_in_the_same_block(tmp_path):
    case = Case(tmp_path)
    case.optimizer = torch.optim.SGD(case.model[0].parameters(), 0.1)
    critic = torch.optim.SGD(case.model[2].parameters(), 0.1)

    def update():
        (-case.loss()).backward()
        critic.step()
        case.update()

    case.track(update)
    assert "another network's weights" in case.warnings[0]


class Binary(nn.Linear):
    def forward(self, x):
        self.weight.data = self.weight.latent.sign()
        return super().forward(x)


def test_weights_that_the_forward_pass_overwrites(tmp_path):
    case = Case(tmp_path, Binary(6, 6))
    weight = case.model[1].weight
    weight.latent = weight.data.clone()
    before = copy.deepcopy(case.model.state_dict()), weight.latent.clone()
    loss = case.loss().item()
    case.model.load_state_dict(before[0])

    def update():
        case.update()
        weight.latent.neg_()

    run = case.track(update)
    assert np.isnan(measured(run)).all()
    assert run["loss"]["unchecked.base_loss"][0] == loss and torch.equal(weight.latent, -before[1])
    assert "overwrites 1.weight," in case.warnings[0]


def scaled(case, dtype=torch.bfloat16, clip=False, **options):
    scaler = torch.amp.GradScaler("cpu", **options)

    def update():
        case.optimizer.zero_grad()
        with torch.autocast("cpu", dtype):
            loss = case.loss()
        scaler.scale(loss).backward()
        if clip:
            scaler.unscale_(case.optimizer)
            nn.utils.clip_grad_norm_(case.model.parameters(), 0.01)
        scaler.step(case.optimizer)
        scaler.update()

    return update


def fused(case):
    case.optimizer = torch.optim.Adam(case.model.parameters(), fused=True)
    return scaled(case, init_scale=16)


def with_closure(case):
    def closure():
        case.optimizer.zero_grad()
        (loss := case.loss()).backward()
        return loss

    return lambda: case.optimizer.step(closure)


def evaluating(case, when):
    def evaluate():
        with torch.no_grad():
            case.model.eval()(case.batch[0])

    def update():
        if when == "before":
            evaluate()
        case.model.train().zero_grad()
        loss = case.loss()
        if when == "between":
            evaluate()
        loss.backward()
        if when == "before the update":
            evaluate()
        case.optimizer.step()
        if when == "after":
            evaluate()

    return update


def with_a_pass_that_is_discarded(case):
    def update():
        case.model.eval()(case.batch[0]).sum().backward()
        case.model.train()
        case.optimizer.zero_grad(set_to_none=False)
        case.loss().backward()
        case.optimizer.step()

    return update


def by_hand(case):
    def update():
        weights = list(case.model.parameters())
        for weight, part in zip(weights, torch.autograd.grad(case.loss(), weights), strict=True):
            weight.data -= 0.1 * part

    return update


def within_backward(case):
    case.optimizer = [torch.optim.SGD([weight], 0.1) for weight in case.model.parameters()]
    for each in case.optimizer:
        (weight,) = each.param_groups[0]["params"]
        weight.register_post_accumulate_grad_hook(lambda _, o=each: (o.step(), o.zero_grad())[0])
    return lambda: case.loss().backward()


def drawing_afterwards(case):
    return lambda: (case.update(), torch.rand(3))


def logging_a_gradient_norm(case):
    def update():
        case.optimizer.zero_grad()
        loss = case.loss()
        torch.autograd.grad(3 * loss, case.model[0].weight, retain_graph=True)
        loss.backward()
        case.optimizer.step()

    return update


HONEST = {
    "clipping": lambda case: accumulating(case, [case.batch], [1], clip=True),
    "bfloat16": lambda case: scaled(case, enabled=False),
    "float16 and a scaler": lambda case: scaled(case, torch.float16, init_scale=1024),
    "a scaler and clipping": lambda case: scaled(case, clip=True),
    "a small scale and clipping": lambda case: scaled(case, clip=True, init_scale=4),
    "a scale of 1000": lambda case: scaled(case, init_scale=1000),
    "a scale of 1000 and clipping": lambda case: scaled(case, clip=True, init_scale=1000),
    "a fused optimiser": fused,
    "a closure": with_closure,
    **{
        f"an evaluation {when}": lambda case, when=when: evaluating(case, when)
        for when in ("before", "between", "before the update", "after")
    },
    "a pass that is discarded": with_a_pass_that_is_discarded,
    "an update by hand": by_hand,
    "updates within backward": within_backward,
    "draws after the update": drawing_afterwards,
    "a gradient norm that is logged": logging_a_gradient_norm,
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_loops_get_no_warning(kind, tmp_path):
    middle = (nn.BatchNorm1d(96), nn.ReLU(), nn.Dropout(0.2), nn.Linear(96, 96))
    case = Case(tmp_path, *middle, dtype=torch.float32, width=96)
    run = case.track(HONEST[kind](case), steps=4)
    assert not case.warnings and not run.warnings
    assert run["loss"].attrs["mode"] == "train"


def test_the_checks_call_no_loss_on_unmeasured_steps_and_grow_sparse(tmp_path):
    case, calls = Case(tmp_path), log_of_calls()
    case.loss_fn = lambda model, batch: (calls.append(0), classify(model, batch))[1]
    case.metrics = {"step": lambda probe: probe.step}
    case.track(steps=40, every=2)
    assert len(calls) == 40 + 2 * len([0, 1, 2, 4, 8, 16])


def test_a_label_smoothing_that_only_the_loop_has(tmp_path):
    case = Case(tmp_path, nn.ReLU(), dtype=torch.float32)
    inputs, labels = case.batch
    case.track(
        trains(
            case, lambda: functional.cross_entropy(case.model(inputs), labels, label_smoothing=0.01)
        )
    )
    assert "not the one trained" in case.warnings[0]
