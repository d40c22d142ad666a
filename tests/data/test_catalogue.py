import dataclasses
from pathlib import Path

import numpy as np
import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf
from scipy import stats

from landscape.data import cifar10, cifar100, fashion_mnist, fashion_sample, regression
from landscape.data.dataset import PixelStatistics
from landscape.data.image_files import published
from landscape.data.image_files.decoded import Decoded
from tests.data.writers import (
    arrays,
    assert_holds,
    cifar_arrays,
    pack,
    refusal,
    write_cifar,
    write_folders,
    write_idx,
    write_npz,
)

CONF = Path(__file__).parents[2] / "conf" / "data"


def test_the_bundled_sample(sample):
    assert sample.name == "Fashion-MNIST (6,000-image sample)"
    assert (sample.input_shape, sample.outputs, sample.chance) == ((1, 28, 28), 10, 0.1)
    assert sample.train.targets.bincount().tolist() == [600] * 10
    assert sample.test.targets.bincount().tolist() == [100] * 10
    assert sample.train.targets[:8].tolist() == [9, 0, 0, 3, 0, 2, 7, 2]  # as published
    assert sample.test.targets[:8].tolist() == [9, 2, 1, 1, 6, 1, 4, 6]
    assert sample.train.inputs[0].sum() == 76247


def test_regression_is_linear_and_gaussian():
    dataset = regression()
    x, y = dataset.train.inputs.numpy(), dataset.train.targets.numpy()
    matrix = np.linalg.lstsq(x, y)[0]
    np.testing.assert_allclose(x @ matrix, y, atol=1e-12)
    assert x.shape == y.shape == (1000, 10)
    assert stats.kstest(x.ravel(), "norm").pvalue > 0.01
    assert stats.kstest(matrix.ravel(), "norm").pvalue > 0.01
    assert (dataset.outputs, dataset.test, dataset.chance) == (10, None, None)
    assert dataset.fingerprint == "fc27b26fae75f380" != regression(seed=1).fingerprint
    assert "leave out data.path" in refusal("somewhere", regression)


@pytest.mark.parametrize(
    ("group", "write"),
    [
        ("fashion_sample", None),
        ("regression", None),
        ("fashion_sample", lambda root: write_folders(root, arrays())),
        ("images", lambda root: write_folders(root, arrays())),
        ("fashion_mnist", lambda root: write_idx(root, arrays((28, 28, 1)))),
        ("cifar10", lambda root: write_cifar(root, cifar_arrays(), "binary")),
        ("cifar100", lambda root: write_cifar(root, cifar_arrays(100), "binary")),
    ],
)
def test_every_config_builds_and_is_named_for_its_contents(tmp_path, group, write):
    config = OmegaConf.load(CONF / f"{group}.yaml")
    assert config.pop("name") == group
    config.path = write and str(write(tmp_path))
    assert instantiate(config).name.startswith("Custom data") == bool(write)


def test_the_default_group_with_a_path_says_what_it_read(tmp_path):
    dataset = fashion_sample(write_folders(tmp_path, arrays(), suffix=".jpg"))
    assert dataset.name == "Custom data (12 JPEG images of 5×6, 3 classes)"


def test_a_torchvision_root_gives_each_group_its_own_data(tmp_path, caplog):
    ten, hundred, fashion = cifar_arrays(), cifar_arrays(100), arrays((28, 28, 1))
    pack(write_cifar(tmp_path / "cifar-10-python", ten, "python2"), "gztar")
    write_cifar(tmp_path / "cifar-10-batches-py", ten, "python2")
    pack(write_cifar(tmp_path / "cifar-100-python", hundred, "python2"), "gztar")
    write_idx(tmp_path / "FashionMNIST" / "raw", fashion)
    write_idx(tmp_path / "FashionMNIST" / "raw", fashion, ".gz")
    write_idx(tmp_path / "MNIST" / "raw", arrays((28, 28, 1), seed=1))

    assert_holds(cifar10(tmp_path), ten)
    assert_holds(cifar100(tmp_path), hundred)
    assert_holds(fashion_mnist(tmp_path), fashion)
    assert "is not the published CIFAR-10" in caplog.text
    assert "holds 3 data sets" in refusal(tmp_path)


def test_another_kind_of_data_is_refused(tmp_path):
    hundred = write_cifar(tmp_path / "a", cifar_arrays(100), "binary")
    assert "100 classes), not CIFAR-10" in refusal(hundred, cifar10)
    assert "not Fashion-MNIST" in refusal(write_npz(tmp_path, arrays()), fashion_mnist)


@pytest.mark.parametrize(
    ("shift", "changes", "name"),
    [
        (0, {}, "CIFAR-10"),
        (0.04, {"jpeg": True}, "CIFAR-10 (JPEG re-encoding)"),
        (0.04, {}, "CIFAR-10 (altered pixels)"),
        (10, {}, "Custom data (50,000 images of 32×32, 10 classes)"),
        (
            0,
            {"labels": [np.arange(50_000) % 10]},
            "Custom data (50,000 images of 32×32, 10 classes)",
        ),
    ],
)
def test_only_the_published_contents_earn_the_name(shift, changes, name):
    mean = np.array([125.30691805, 122.95039414, 113.86538318]) + shift
    data = Decoded(
        images=[np.broadcast_to(0, (count, 32, 32, 3)) for count in (50_000, 10_000)],
        labels=[np.arange(count) % 10 for count in (50_000, 10_000)],
        classes=10,
        jpeg=False,
        fingerprint="",
        statistics=PixelStatistics(tuple(mean), (63, 62, 67)),
    )
    assert published.caption(dataclasses.replace(data, **changes)) == name
