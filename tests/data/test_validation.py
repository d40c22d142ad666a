import numpy as np
import pytest
import torch

from landscape.data import Batches, images, regression, text, with_validation
from landscape.errors import InputError


@pytest.fixture
def numbered(tmp_path):
    """Each image shows its own index. The classes are sorted, and of unequal sizes."""
    pixels = np.arange(100, dtype=np.uint8).reshape(-1, 1, 1).repeat(4, 1).repeat(4, 2)
    labels = np.repeat([0, 1, 2], [50, 30, 20])
    np.savez(tmp_path / "d.npz", x_train=pixels, y_train=labels, x_test=pixels, y_test=labels)
    return images(tmp_path / "d.npz")


def test_the_split_is_a_fixed_partition_with_each_class_in_proportion(numbered):
    data = with_validation(numbered, 0.2)
    kept, held = (split.inputs[:, 0, 0, 0].tolist() for split in (data.train, data.validation))
    assert sorted(kept + held) == list(range(100))
    assert data.validation.targets.bincount().tolist() == [10, 6, 4]
    assert torch.equal(data.validation.targets, numbered.train.targets[held])
    assert torch.equal(with_validation(numbered, 0.2).validation.inputs, data.validation.inputs)
    assert data.test is numbered.test
    assert data.pixels.mean + data.pixels.std == pytest.approx((np.mean(kept), np.std(kept)))
    others = (numbered, with_validation(numbered, 0.1))
    assert data.fingerprint not in [other.fingerprint for other in others]


def test_a_data_sets_own_split_is_kept(numbered):
    data = with_validation(numbered, 0.2)
    assert with_validation(data, 0.5) is data


@pytest.mark.parametrize("share", [0.001, 0.999])
def test_an_empty_side_is_refused(numbered, share):
    with pytest.raises(InputError, match="of the 100 training examples"):
        with_validation(numbered, share)


@pytest.mark.parametrize("make", [regression, text])
def test_every_seed_is_scored_on_the_same_examples(make):
    data = with_validation(make(), 0.1)
    one, other = (next(Batches(data, 8, seed).test(50, "validation")) for seed in (0, 1))
    assert all(map(torch.equal, one, other))
