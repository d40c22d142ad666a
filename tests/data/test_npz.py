import numpy as np
import pytest
import torch

from landscape.data import Batches, images
from tests.data.writers import arrays, assert_holds, refusal, write_npz

DATA = arrays()


def write_converted(folder, x=lambda x: x, y=lambda y: y):
    converted = {key: (x if key[0] == "x" else y)(array) for key, array in DATA._asdict().items()}
    return write_npz(folder, **converted)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.transpose(0, 3, 1, 2),
        lambda x: x / 255,
        lambda x: x.astype(np.float32) / 255,
        lambda x: x.astype(np.float16),
        lambda x: x.astype(">i4"),
        lambda x: np.pad(x, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=255),
        np.asfortranarray,
    ],
)
def test_pixels_in_other_forms(tmp_path, convert):
    assert_holds(images(write_converted(tmp_path, x=convert)), DATA)


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y + 1,
        lambda y: y * 10,
        lambda y: y.astype(np.float32),
        lambda y: y[:, None].astype(np.uint8),
        lambda y: np.eye(3)[y],
        lambda y: np.array(["ant", "bee", "cat"])[y],
        lambda y: np.array([b"2", b"9", b"10"])[y],
    ],
)
def test_labels_in_other_forms(tmp_path, convert):
    dataset = images(write_converted(tmp_path, y=convert))
    assert_holds(dataset, DATA)
    assert dataset.outputs == 3


@pytest.mark.parametrize(
    "keys",
    [
        "X_train Y_train X_val Y_val",
        "train_images train_labels test_images test_labels",
        "trainX trainY testX testY",
        "data targets test_data test_targets",
    ],
)
def test_other_names(tmp_path, keys):
    assert_holds(images(write_npz(tmp_path, **dict(zip(keys.split(), DATA, strict=True)))), DATA)


def test_unused_arrays_are_reported(tmp_path, caplog):
    dataset = images(write_npz(tmp_path, x=DATA.x_train, y=DATA.y_train, x_held=DATA.x_test))
    assert dataset.test is None
    assert "not using x_held" in caplog.text


def test_other_pixel_values_are_not_quantised(tmp_path):
    dataset = images(write_converted(tmp_path, x=lambda x: np.log1p(x, dtype=np.float32)))
    expected = np.log1p(DATA.x_train, dtype=np.float32)
    np.testing.assert_array_equal(dataset.train.inputs.permute(0, 2, 3, 1), expected, strict=True)
    std, mean = torch.std_mean(Batches(dataset, 12, 0)[0][0], dim=(0, 2, 3), correction=0)
    np.testing.assert_allclose([mean, std], [[0] * 3, [1] * 3], atol=1e-5)


def test_an_ambiguous_channel_axis_takes_an_option(tmp_path):
    data = arrays((3, 8, 3))
    file = write_npz(tmp_path, data)
    assert "data.channels" in refusal(file)
    assert_holds(images(file, channels="last"), data)
    np.testing.assert_array_equal(images(file, channels="first").train.inputs, data.x_train)


def test_the_fingerprint_follows_every_pixel_label_and_the_order(tmp_path):
    x_test = DATA.x_test.copy()
    x_test[-1, -1, -1, -1] ^= 1
    backwards = {"x_train": DATA.x_train[::-1], "y_train": DATA.y_train[::-1]}
    fingerprints = set()
    for i, changes in enumerate([{}, {"x_test": x_test}, {"y_test": [0, 1, 1]}, backwards]):
        (tmp_path / str(i)).mkdir()
        fingerprints.add(images(write_npz(tmp_path / str(i), DATA, **changes)).fingerprint)
    assert len(fingerprints) == 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y_train": DATA.y_train[1:]}, "[y_train]: 11 labels, but 12 images"),
        ({"y_train": DATA.y_train + 0.5}, "0.5 is neither"),
        ({"y_train": DATA.y_train * np.nan}, "nan is neither"),
        ({"y_train": DATA.y_train - 1}, "-1 may be a class or may mean unlabelled"),
        ({"y_train": DATA.y_train * 0}, "every training image has the label 0"),
        ({"y_train": np.ones((12, 3))}, "one label per image"),
        ({"y_test": DATA.y_test + 1}, "no training image has the test label 3"),
        ({"y_test": DATA.y_test.astype(object)}, "Object arrays"),
        ({"x_test": DATA.x_test / 255}, "same scale"),
        ({"x_test": DATA.x_test * np.nan}, "[x_test]: some pixels are NaN"),
        ({"x_test": DATA.x_test[:, 1:]}, "test images (5, 5, 3)"),
        ({"x_test": DATA.x_test[:0]}, "shape (0, 6, 5, 3)"),
        ({"x_train": DATA.x_train.reshape(12, -1)}, "shape (12, 90)"),
        ({"images": DATA.x_train}, "expected the arrays x_train and y_train"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, changes, cause):
    message = refusal(write_npz(tmp_path, DATA, **changes))
    assert "data.npz" in message
    assert cause in message


@pytest.mark.parametrize(
    "option", [{"size": 0}, {"size": "32x32"}, {"channels": 1}, {"background": 0}]
)
def test_bad_options(tmp_path, option):
    assert f"data.{next(iter(option))} is" in refusal(write_npz(tmp_path, DATA), **option)


SCALES = {
    "bytes": lambda x: x,
    "16 bits": lambda x: x.astype(np.uint16) * 257,
    "10 bits": lambda x: x.astype(np.uint16) * 4,
    "0 to 1": lambda x: x / 255,
    "-1 to 1": lambda x: x / 127.5 - 1,
    "standardised": lambda x: (x - 128.0) / 60,
}


@pytest.mark.parametrize("train", SCALES)
def test_both_splits_need_one_scale(tmp_path, train):
    x_train, x_test = DATA.x_train.copy(), DATA.x_test.copy()
    x_train.flat[:2] = x_test.flat[:2] = 0, 255
    for test, convert in SCALES.items():
        (folder := tmp_path / test).mkdir()
        file = write_npz(folder, DATA, x_train=SCALES[train](x_train), x_test=convert(x_test))
        assert images(file).test if test == train else "same scale" in refusal(file)
