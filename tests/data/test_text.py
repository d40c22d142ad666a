import math
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from landscape.data import Batches, MaskedBytes, text
from landscape.data.lines import cut
from landscape.data.masking import HIDDEN, PADDING, UNSCORED
from landscape.errors import InputError
from landscape.training.learner import Learner

LINES = [f"café {number} " + "la " * (number % 9) + "end" for number in range(300)]
PLAIN = "\n".join(LINES)


@pytest.fixture
def read(tmp_path):
    def read(content=PLAIN, **options):
        path = tmp_path / "book.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return text(path, **options)

    return read


def decoded(lines):
    return [bytes(line.tolist()).rstrip(b"\xff").decode() for line in lines]


def test_the_splits_share_out_the_lines(read):
    data = read()
    assert sorted(decoded(data.train.inputs) + decoded(data.test.inputs)) == sorted(LINES)
    assert (len(data.train), len(data.test), data.input_shape) == (270, 30, (64,))
    assert data.name == "Custom text (300 lines)"
    training = "".join(decoded(data.train.inputs)).encode()
    assert data.chance == training.count(b" ") / len(training)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n") + "\r\n",
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", " \n\n\t"),
        PLAIN.replace(" ", "\u00a0"),
        PLAIN.replace("é", "e\u0301"),
        PLAIN + "\nx\n" + PLAIN,
    ],
    ids=["bom", "crlf", "cr", "blanks", "no-break spaces", "decomposed", "repeats"],
)
def test_the_way_of_saving_changes_nothing(read, content):
    assert read(content).fingerprint == read().fingerprint != read(PLAIN + "!").fingerprint


def test_long_lines_are_wrapped_at_spaces_and_long_words_are_split():
    assert cut("to be or not abcdefghijk so", 5) == b"to be|or|not|abcde|fghij|k so".split(b"|")


@given(st.lists(st.text("abé字", min_size=2, max_size=3), unique=True), st.integers(9, 30))
def test_wrapping_loses_no_word(words, length):
    lines = cut(" ".join(words), length)
    assert b" ".join(lines).decode().split() == words
    assert all(len(line) <= length for line in lines)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"one\ntwo\ncaf\xe9\n", {}, "line 3 is not UTF-8"),
        (PLAIN.encode("utf-16"), {}, "line 1 is not UTF-8"),
        (PLAIN.replace("é", "e").encode("utf-16-le"), {}, "NUL bytes"),
        ("", {}, "has 0 different lines"),
        (PLAIN, {"length": 1}, "data.length"),
        (PLAIN, {"hide": 15}, "data.hide"),
    ],
    ids=["latin-1", "utf-16", "utf-16 unmarked", "empty", "length", "hide"],
)
def test_mistakes_are_named(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_folder_or_a_missing_file_is_named(tmp_path):
    for path in (tmp_path, tmp_path / "absent.txt"):
        with pytest.raises(InputError, match=f"cannot read .*{path.name}"):
            text(path)
    with pytest.raises(InputError, match="data=text takes one UTF-8 file, not a folder"):
        text(tmp_path)


def test_the_default_text_names_its_python_and_hashes_its_contents(monkeypatch):
    from pydoc_data.topics import topics

    data = text()
    assert data.name.startswith(f"Python 3.{sys.version_info.minor} reference (")
    monkeypatch.setitem(topics, "assert", "Another release words this differently.")
    assert text().fingerprint != data.fingerprint


def test_exactly_the_hidden_bytes_are_scored(read):
    data = read(hide=0.3)
    inputs, targets = Batches(data, 270, seed=0)[0]
    lines, hidden = data.train.inputs.long(), inputs == HIDDEN
    assert torch.equal(hidden, targets != UNSCORED)
    assert torch.equal(torch.where(hidden, targets, inputs), lines)
    assert not hidden[lines == PADDING].any()
    assert hidden.sum() / (lines != PADDING).sum() == pytest.approx(0.3, abs=0.02)


def test_every_line_has_something_to_fill_in(read):
    inputs, targets = Batches(read(hide=1e-9), 270, seed=0)[0]
    assert ((inputs == HIDDEN).sum(1) == 1).all() and (targets != PADDING).all()


def test_masks_follow_from_seed_and_step_but_for_the_test_and_the_fixed_batch(read):
    one, again, other = (Batches(read(), 270, seed) for seed in (0, 0, 1))
    steps = [one[step][0] for step in range(3)]
    assert torch.equal(again[2][0], steps[2]) and torch.equal(again[0][0], steps[0])
    assert not torch.equal(steps[0], steps[1]) and not torch.equal(other[0][0], steps[0])
    assert torch.equal(one.fixed()[0], other.fixed()[0])
    assert torch.equal(next(one.test(30))[0], torch.cat([inputs for inputs, _ in other.test(7)]))


def test_the_loss_is_a_mean_over_hidden_bytes_alone():
    task, nan = MaskedBytes(0.15, outputs=2), [math.nan] * 2
    outputs = torch.tensor([[[1, 3], [4, 1]], [[1, 9], nan]], dtype=torch.float64).log()
    targets = torch.tensor([[1, 1], [1, UNSCORED]])
    expected = -(math.log(0.75) + math.log(0.2) + math.log(0.9)) / 3
    assert task.loss(outputs, targets).item() == pytest.approx(expected, rel=1e-14)
    assert task.accuracy(outputs, targets).item() == 2 / 3


def test_the_test_loss_weighs_every_hidden_byte_equally(read, monkeypatch):
    monkeypatch.setattr("landscape.training.learner._TEST_CHUNK", 4)
    torch.manual_seed(0)
    data, model = read(), nn.Embedding(256, 256).double()
    batches = Batches(data, 8, seed=0)
    learner = Learner(model, torch.optim.SGD(model.parameters()), lambda _: 1, data, batches)
    ((inputs, targets),) = batches.test(30)
    expected = nn.functional.cross_entropy(model(inputs).transpose(1, 2), targets)
    assert learner.test()["loss"].item() == pytest.approx(expected.item(), rel=1e-13)
