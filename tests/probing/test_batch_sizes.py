"""A data set's loss does not depend on its cut into batches: the oracle is one big batch."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from landscape import Measure, Tracker, measure, open_run
from landscape.errors import InputError
from landscape.metrics import NoiseScale
from landscape.probing.placement.vectors import flatten
from tests.distributed.ranks import on_ranks

CLASSES = torch.tensor([1.0, 5.0, 0.2], dtype=torch.float64)
NUMBERS = {"n": lambda probe: {"loss": probe.loss, "grad": flatten(probe.grad), "size": probe.size}}


def lines(count=11):
    """A model, and lines of 6 tokens, of which line i has i % 6 ignored."""
    torch.manual_seed(0)
    x, y = torch.randn(count, 6, 4).double(), torch.randint(3, (count, 6))
    y[torch.arange(6) < torch.arange(count)[:, None] % 6] = -100
    return nn.Linear(4, 3).double(), (x, y)


def cut(batch, sizes=(5, 4, 2)):
    return list(zip(*(part.split(list(sizes)) for part in batch), strict=True))


def tokens(model, batch, **options):
    return F.cross_entropy(model(batch[0]).mT, batch[1], **options)


def each(model, batch):
    return tokens(model, batch, reduction="none")


def scored(batch):
    return batch[1] >= 0


def chunked(model, batch):
    total = torch.zeros((), dtype=torch.float64)
    for chunk in zip(*(part.split(2) for part in batch), strict=True):
        total += tokens(model, chunk, reduction="sum")
    return total / scored(batch).sum().item()


MEANS = {
    "ignored targets": tokens,
    "class weights": lambda m, b: tokens(m, b, weight=CLASSES),
    "a module": lambda m, b: nn.NLLLoss(ignore_index=1)(m(b[0]).mT, b[1].clamp(min=0)),
    "soft targets": lambda m, b: F.cross_entropy(m(b[0]).mT, b[0][..., :3].softmax(2).mT),
    "a mask's sum": lambda m, b: each(m, b).sum() / scored(b).sum().clamp(min=1),
    "a mask's mean": lambda m, b: each(m, b).mean() / scored(b).double().mean(),
    "normalised weights": lambda m, b: (each(m, b) * (scored(b) / scored(b).sum())).sum(),
    "selected": lambda m, b: each(m, b)[scored(b)].mean(),
    "line by line": lambda m, b: (each(m, b).sum(1) / scored(b).sum(1)).mean(),
    "a loop over lines": lambda m, b: torch.stack(
        [F.cross_entropy(m(x), y) for x, y in zip(*b, strict=True)]
    ).mean(),
    "a loop over time": lambda m, b: sum(m(x).square().mean() for x in b[0].unbind(1)) / 6,
    "chunks": chunked,
    "scaled, with a penalty": lambda m, b: 0.5 * tokens(m, b) / 4 + m.weight.norm() ** 2,
    "two means": lambda m, b: F.mse_loss(m(b[0]), b[0][..., :3]) + m(b[0]).sum(1).abs().mean(),
    "batchmean": lambda m, b: F.kl_div(m(b[0]), b[0][..., :3].exp(), reduction="batchmean"),
    "not followed": lambda m, b: m(b[0]).norm() ** 2 / len(b[0]),
}


def assert_as_whole(model, loss_fn, batches, whole):
    found = measure(model, loss_fn, batches, NUMBERS)["n"]
    loss = loss_fn(model, whole)
    grad = torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(model.parameters()))])
    assert found["loss"] == pytest.approx(loss.item(), rel=1e-7)
    np.testing.assert_allclose(found["grad"], grad, atol=1e-7)
    return found["size"]


@pytest.mark.parametrize("name", MEANS)
def test_any_mean_is_that_of_one_big_batch(name):
    model, whole = lines()
    assert_as_whole(model, MEANS[name], DataLoader(TensorDataset(*whole), 4), whole)


def test_size_counts_targets_or_else_examples():
    model, whole = lines()
    for batches in (cut(whole), [whole]):
        assert assert_as_whole(model, tokens, batches, whole) == scored(whole).sum()
        assert assert_as_whole(model, MEANS["two means"], batches, whole) == 11


@pytest.mark.parametrize("name", ["ignored targets", "a mask's sum"])
def test_a_batch_with_nothing_to_average_is_left_out(name):
    model, whole = lines()
    whole[1][5:9] = -100
    assert_as_whole(model, MEANS[name], cut(whole), whole)


def test_time_may_come_first():
    model, (x, _) = lines()
    loss_fn = lambda m, b: m(b).square().mean(1).mean()  # noqa: E731
    assert_as_whole(model, loss_fn, list(x.transpose(0, 1).split(4, 1)), x.transpose(0, 1))


@pytest.mark.parametrize("size", [1, 3])
def test_images_in_a_list_count_alike_whatever_their_sizes(size):
    model, images = lines()[0], [torch.randn(3, 2 + i, 4).double() for i in range(7)]
    loss_fn = lambda m, b: sum(m(image).square().mean() for image in b) / len(b)  # noqa: E731
    batches = [images[i : i + size] for i in range(0, 7, size)]
    assert assert_as_whole(model, loss_fn, batches, images) == 7


@pytest.mark.parametrize(
    "loss_fn",
    [
        lambda m, b: tokens(m, b) + m(b[0]).square().mean(),
        lambda m, b: tokens(m, b, reduction="sum"),
        lambda m, b: each(m, b).sum() / 128,
        lambda m, b: tokens(m, b) * len(b[0]),
        lambda m, b: m(b[0]).square().mean().sqrt(),
        lambda m, b: (each(m, b).sum() ** 1) * (1 / scored(b).sum()),
    ],
)
def test_a_loss_that_no_weight_is_known_to_fit_is_refused(loss_fn):
    model, whole = lines()
    with pytest.raises(InputError, match="weight="):
        measure(model, loss_fn, cut(whole), NUMBERS)
    found = measure(model, loss_fn, cut(whole), NUMBERS, weight=lambda batch: 1)["n"]["loss"]
    assert found == pytest.approx(np.mean([loss_fn(model, b).item() for b in cut(whole)]))


def test_a_trackers_data_and_its_samples_count_by_tokens(tmp_path):
    model, whole = lines()
    noise = {"noise": NoiseScale()}
    expected = measure(model, tokens, cut(whole), noise, weight=lambda b: scored(b).sum())["noise"]
    assert measure(model, tokens, cut(whole), noise)["noise"]["variance"] == expected["variance"]
    loss, optimizer = tokens(model, whole), torch.optim.SGD(model.parameters(), 0.1)
    chosen, path = {"n": Measure(NUMBERS["n"], batch="data"), **noise}, tmp_path / "run.h5"
    with Tracker(model, optimizer, tokens, chosen, data=cut(whole), path=path) as tracker:  # noqa: SIM117
        with tracker.step(whole):
            tokens(model, whole).backward()
            optimizer.step()
    assert open_run(path)["n"]["loss"][0] == pytest.approx(loss.item())
    assert open_run(path)["noise"]["variance"][0] == pytest.approx(expected["variance"])


def on_shards(rank, folder, size):
    model, whole = lines()
    loader = DataLoader(data := TensorDataset(*whole), size, sampler=DistributedSampler(data))
    found = measure(DistributedDataParallel(model), tokens, loader, NUMBERS)["n"]
    return found["loss"], found["size"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [4, 5])
def test_what_a_distributed_sampler_repeats_counts_once(size, tmp_path):
    model, whole = lines()
    for found in on_ranks(2, on_shards, tmp_path, size):
        assert found == pytest.approx((tokens(model, whole).item(), scored(whole).sum().item()))
