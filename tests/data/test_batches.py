import itertools
import random

import numpy as np
import pytest
import torch

from landscape.data import Batches, images, regression
from landscape.errors import InputError
from tests.data.writers import arrays, write_npz

DATA = arrays(classes=23, each=1)  # the label names the image


@pytest.fixture
def dataset(tmp_path):
    return images(write_npz(tmp_path, DATA))


def standardised(pixels):
    mean, std = DATA.x_train.mean(axis=(0, 1, 2)), DATA.x_train.std(axis=(0, 1, 2))
    return np.moveaxis((pixels - mean) / std, -1, -3)


def test_images_are_standardised_with_the_training_statistics(dataset):
    batches = Batches(dataset, 5, seed=0, dtype=torch.float64)
    inputs, labels = batches[7]
    np.testing.assert_allclose(inputs, standardised(DATA.x_train[labels]), atol=1e-13)
    assert inputs.is_contiguous(memory_format=torch.channels_last)

    chunks, labels = zip(*batches.test(10), strict=True)
    assert [len(chunk) for chunk in chunks] == [10, 10, 3]
    assert torch.cat(labels).tolist() == DATA.y_test.tolist()
    np.testing.assert_allclose(torch.cat(chunks), standardised(DATA.x_test), atol=1e-13)


def test_half_precision_rounds_only_the_result(dataset):
    half = Batches(dataset, 5, 0, dtype=torch.bfloat16)[0][0]
    assert torch.equal(half, Batches(dataset, 5, 0)[0][0].bfloat16())


def test_a_constant_channel_becomes_zero(tmp_path):
    x_train = DATA.x_train.copy()
    x_train[..., 1] = 7
    inputs, _ = Batches(images(write_npz(tmp_path, DATA, x_train=x_train)), 5, 0)[0]
    assert (inputs[:, 1] == 0).all()


def test_each_epoch_is_a_fresh_permutation_without_its_remainder(dataset):
    batches = Batches(dataset, 5, seed=0)
    epochs = torch.cat([batches[step][1] for step in range(40)]).view(10, 20).tolist()
    assert all(len(set(epoch)) == 20 for epoch in epochs)
    assert len(set(map(tuple, epochs))) == 10
    assert set(itertools.chain(*epochs)) == set(range(23))


@pytest.mark.parametrize("size", [5, 23])
def test_a_batch_depends_on_seed_and_step_alone(dataset, size):
    forwards, backwards, other = (Batches(dataset, size, seed, augment=True) for seed in (1, 1, 2))
    expected = [forwards[step][0] for step in range(10)]
    for step in reversed(range(10)):
        assert torch.equal(backwards[step][0], expected[step])
        assert not torch.equal(other[step][0], expected[step])
    assert not torch.equal(expected[0], expected[1])


def test_the_order_is_pinned_so_that_old_runs_can_be_repeated(dataset):
    assert Batches(dataset, 5, seed=0)[5][1].tolist() == [12, 20, 2, 18, 13]
    assert Batches(dataset, 5, seed=0, augment=True)[5][1].tolist() == [12, 20, 2, 18, 13]


def test_global_generators_are_left_alone(dataset):
    def states():
        return torch.get_rng_state().tolist(), repr(np.random.get_state()), random.getstate()

    before = states()
    Batches(dataset, 5, 0, augment=True)[9]
    assert states() == before


def test_augmentation_draws_evenly_from_all_crops_and_flips(tmp_path):
    data = arrays((10, 11, 3), classes=20, each=1)
    dataset = images(write_npz(tmp_path, data))
    mean, std = np.array(dataset.pixels.mean), np.array(dataset.pixels.std)
    choices = {}
    for label, image in enumerate(np.pad(data.x_train, [(0, 0), (4, 4), (4, 4), (0, 0)])):
        for top, left, direction in itertools.product(range(9), range(9), (1, -1)):
            crop = image[top : top + 10, left : left + 11][:, ::direction]
            choices[label, crop.tobytes()] = top, left, direction

    batches, drawn = Batches(dataset, 10, 0, augment=True), []
    for step in range(200):
        inputs, labels = batches[step]
        assert inputs.is_contiguous(memory_format=torch.channels_last)
        pixels = (inputs.permute(0, 2, 3, 1).numpy() * std + mean).round().astype(np.uint8)
        drawn += [choices[y, x.tobytes()] for x, y in zip(pixels, labels.tolist(), strict=True)]
    assert len(set(drawn)) == 9 * 9 * 2
    np.testing.assert_allclose(np.mean(drawn, axis=0), [4, 4, 0], atol=0.15)


def test_the_fixed_batch_ignores_seed_and_augmentation(dataset):
    inputs, labels = Batches(dataset, 5, 3, augment=True).fixed()
    assert torch.equal(inputs, Batches(dataset, 5, 4).fixed()[0])
    np.testing.assert_allclose(inputs, standardised(DATA.x_train[labels]), atol=1e-6)
    assert labels.tolist() != [0, 1, 2, 3, 4]  # data sorted by class would give one class


def test_the_full_batch_is_the_data_in_order():
    dataset = regression()
    batches = Batches(dataset, 1000, seed=5)
    inputs, targets = batches[123]
    assert torch.equal(inputs, dataset.train.inputs.float())
    assert torch.equal(targets, dataset.train.targets.float())
    assert list(batches.test(10)) == []


@pytest.mark.parametrize("size", [5, 23, 1000])
def test_editing_a_batch_leaves_the_data_alone(dataset, size):
    batches = Batches(regression() if size == 1000 else dataset, size, 0, dtype=torch.float64)

    def everything():
        return list(itertools.chain(batches[0], batches.fixed(), *batches.test(50)))

    expected = [tensor.clone() for tensor in everything()]
    for tensor in everything():
        tensor.zero_()
    assert all(map(torch.equal, everything(), expected))


def test_a_step_neither_reads_from_the_device_nor_copies_to_it(dataset, monkeypatch):
    batches = Batches(dataset, 5, 0, augment=True, device="meta")  # meta values cannot be read
    monkeypatch.delattr(torch, "from_numpy")
    inputs, labels = batches[3]
    outputs = inputs.flatten(1)[:, :23]
    assert dataset.loss(outputs, labels).is_meta
    assert dataset.accuracy(outputs, labels).is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_gives_the_same_batches_without_waiting(dataset):
    on_cpu, on_cuda = (Batches(dataset, 5, 0, True, device) for device in ("cpu", "cuda"))
    torch.cuda.set_sync_debug_mode("error")
    try:
        inputs, labels = on_cuda[3]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(inputs.cpu(), on_cpu[3][0])
    assert torch.equal(labels.cpu(), on_cpu[3][1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1001, 0), "1,001 is larger than the data.* 1,000 training"),
        ((0, 0), "batch size .* not 0"),
        ((1.5, 0), "batch size .* not 1.5"),
        ((10, -1), "seed .* not -1"),
        ((10, 0, True), "augmentation"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(InputError, match=message):
        Batches(regression(), *arguments)
