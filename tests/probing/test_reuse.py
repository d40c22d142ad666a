import numpy as np
import pytest
import torch
from torch import nn

from landscape import Tracker, open_run
from landscape.metrics import CovariateShift, GradientPredictiveness, LossLandscape
from landscape.models import Noise, batch_norm, vgg
from tests.probing.cases import log_of_calls


def tracked(path, reuse, autocast=False, backwards=1):
    """The result, the final weights, and how often the tracker called the loss function."""
    torch.manual_seed(0)
    model = vgg(width=2, norm=batch_norm, noise=Noise)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    calls = log_of_calls()

    def loss_fn(model, batch):
        calls.append(None)
        return nn.functional.cross_entropy(model(batch[0]), batch[1])

    metrics = {"loss": LossLandscape(), "ray": GradientPredictiveness(), "shift": CovariateShift()}
    with Tracker(model, optimizer, loss_fn, metrics, path=path, reuse_step=reuse) as tracker:
        for _ in range(2):
            batch = torch.randn(8, 3, 32, 32), torch.randint(10, (8,))
            with tracker.step(batch):
                optimizer.zero_grad()
                with torch.autocast("cpu", enabled=autocast):
                    loss = nn.functional.cross_entropy(model(batch[0]), batch[1]) / backwards
                for _ in range(backwards):
                    loss.backward(retain_graph=True)
                nn.utils.clip_grad_norm_(model.parameters(), 0.5)
                optimizer.step()
    return open_run(path), model.state_dict(), len(calls)


@pytest.mark.parametrize(
    ("loop", "saved"), [({}, 2), ({"autocast": True}, 0), ({"backwards": 2}, 0)]
)
def test_the_real_pass_is_reused_only_where_it_is_the_same(tmp_path, loop, saved):
    own, weights, calls = tracked(tmp_path / "own.h5", False, **loop)
    reused, same_weights, fewer_calls = tracked(tmp_path / "reused.h5", True, **loop)
    assert calls - fewer_calls == saved
    torch.testing.assert_close(same_weights, weights, rtol=0, atol=0)
    for group, table in own.items():
        for name in table:
            np.testing.assert_array_equal(reused[group][name], table[name], f"{group}/{name}")
