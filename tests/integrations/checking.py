"""The oracle is the framework itself: what its own steps did, in a run without a tracker."""

import numpy as np
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).double().cpu()


def seen_by_probe(probe):
    order = [name for name in probe.objective.replay.live if name in probe.params]
    vectors = {"weights": probe.params, "grad": probe.grad, "update": probe.update}
    row = {key: flat(vector[name] for name in order) for key, vector in vectors.items()}
    return row | {"loss": probe.loss, "lr": probe.lr}


def trained(model):
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


class Steps(list):
    """Each update's weights, gradient, learning rate and change."""

    def before_update(self, model, optimizer, scale=1):
        grads = (torch.zeros_like(p) if p.grad is None else p.grad for p in trained(model))
        lr = optimizer.param_groups[0]["lr"]
        self.append({"weights": flat(trained(model)), "grad": flat(grads) / scale, "lr": lr})

    def after_update(self, model):
        if self and "update" not in self[-1]:
            self[-1]["update"] = flat(trained(model)) - self[-1]["weights"]


def assert_rows_are_the_steps(run, steps, every=1, tolerance=1e-5):
    rows = run["seen"]
    assert list(rows["step"]) == list(range(0, len(steps), every))
    for index, step in enumerate(steps[::every]):
        assert np.array_equal(rows["weights"][index], step["weights"])
        assert rows["lr"][index] == step["lr"]
        for key in ("grad", "update"):
            gap = np.linalg.norm(rows[key][index] - step[key].numpy())
            assert gap <= tolerance * step[key].norm(), (key, index)
    assert list(run["train"]["step"]) == list(range(len(steps)))
    assert list(run["train"]["lr"]) == [step["lr"] for step in steps]
    np.testing.assert_allclose(rows["loss"], run["train"]["loss"][::every], rtol=tolerance)
    assert run.status == "finished" and not run.warnings


def assert_same_rows(run, other):
    assert run.keys() == other.keys()
    for group in run:
        for field in run[group]:
            np.testing.assert_array_equal(
                run[group][field], other[group][field], f"{group}/{field}"
            )


def tensorboard_scalars(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }
