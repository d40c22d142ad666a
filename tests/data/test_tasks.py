import math

import pytest
import torch

from landscape.data import Classification, Regression


def test_classification():
    task = Classification(2)
    outputs = torch.tensor([[1, 3], [4, 1], [1, 9]], dtype=torch.float64).log()
    targets = torch.tensor([1, 1, 1])
    expected = -(math.log(0.75) + math.log(0.2) + math.log(0.9)) / 3
    assert task.loss(outputs, targets).item() == pytest.approx(expected, rel=1e-14)
    assert task.accuracy(outputs, targets).item() == 2 / 3
    assert task.chance(torch.tensor([0, 1, 1, 1])) == 0.75


def test_nan_outputs_are_never_right():
    assert Classification(2).accuracy(torch.full((3, 2), math.nan), torch.zeros(3).long()) == 0


def test_regression_sums_without_a_half():
    task, outputs = Regression(2), torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    assert task.loss(outputs, torch.ones(2, 2)) == 0 + 1 + 4 + 9
    assert task.accuracy(outputs, outputs) is None
    with pytest.raises(ValueError, match=r"\(2, 1\)"):
        task.loss(outputs[:, :1], outputs)
