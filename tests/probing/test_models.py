"""The three promises, for what ordinary models contain."""

import random
from collections import namedtuple
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations
from torch.utils.checkpoint import checkpoint

from landscape import MetricError, Tracker
from landscape.errors import InputError
from landscape.metrics import ActivationStats, CovariateShift, LossLandscape
from tests.probing.loops import Loop, assert_promises, classify, examples, made


class Net(nn.Module):
    """Its parts are declared in another order than they act in."""

    def __init__(self, middle=lambda net, h: h, **parts):
        super().__init__()
        self.head, self.first, self.norm = nn.Linear(6, 3), nn.Linear(5, 6), nn.BatchNorm1d(6)
        self.middle = middle
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        h = functional.dropout(self.norm(self.first(x)).tanh(), 0.2, self.training)
        return self.head(self.middle(self, h))


def loop_of(model, **options):
    return Loop(model.double(), [[examples(12, 5)] for _ in range(3)], **options)


def square():
    return nn.Linear(6, 6)


def through(net, h):
    return net.inner(h).tanh()


def as_sequences(net, h):
    return net.inner(h.view(4, 3, 6))[0].reshape(12, 6)


def attending(net, h):
    tokens = h.view(4, 3, 6)
    return net.inner(tokens, tokens, tokens)[0].reshape(12, 6)


def counting(net, h):
    net.calls += 1
    net.history.append(h.detach().mean())
    net.average = 0.5 * net.average + h.detach().mean(0)
    return h * (1 + net.calls / 10) + sum(net.history) - net.average


def own_generators(net, h):
    draws = torch.rand(6, generator=net.generator) + net.numpy.random()
    return h * (draws + random.random() + np.random.rand())


def momentum_encoder(net, h):
    net.key.weight.data.lerp_(net.inner.weight.data, 0.3)
    return net.inner(h) + net.key(h)


def checkpointed(reentrant, net, h):
    return checkpoint(net.inner, h, use_reentrant=reentrant)


def noisy_block():
    return nn.Sequential(square(), nn.BatchNorm1d(6), nn.Dropout(0.3))


def with_backward_hook():
    layer = square()
    layer.register_full_backward_hook(lambda module, inward, outward: (inward[0] * -0.5,))
    return layer


def in_eval_mode():
    model = Net()
    model.norm.eval()
    return model


MODELS = {
    "residual": lambda: Net(lambda net, h: h + through(net, h), inner=square()),
    "in place": lambda: Net(lambda net, h: net.inner(h).relu_().clone().mul_(2), inner=square()),
    "called twice": lambda: Net(lambda net, h: through(net, through(net, h)), inner=square()),
    "normaliser called twice": lambda: Net(lambda net, h: net.norm(h)),
    "frozen": lambda: Net(through, inner=square().requires_grad_(False)),
    "unused": lambda: Net(inner=square()),
    "one module in eval mode": in_eval_mode,
    "attention": lambda: Net(attending, inner=nn.MultiheadAttention(6, 2, dropout=0.2)),
    "transformer": lambda: Net(
        lambda net, h: net.inner(h.view(4, 3, 6)).view(12, 6),
        inner=nn.TransformerEncoderLayer(6, 2, 8),
    ),
    "lstm": lambda: Net(as_sequences, inner=nn.LSTM(6, 6, 2, dropout=0.2)),
    "own state": lambda: Net(counting, calls=0, history=[], average=torch.zeros(6)),
    "own generators": lambda: Net(
        own_generators, generator=torch.Generator().manual_seed(1), numpy=np.random.default_rng(1)
    ),
    "weight as a template": lambda: Net(
        lambda net, h: through(net, h.type_as(net.head.weight) + net.head.weight.new_zeros(6)),
        inner=square(),
    ),
    "backward hook": lambda: Net(through, inner=with_backward_hook()),
}


@pytest.mark.parametrize("kind", MODELS)
def test_all_five_metrics(kind, tmp_path):
    assert_promises(lambda: loop_of(MODELS[kind]()), tmp_path / "run.h5")


@pytest.mark.parametrize("reentrant", [False, True])
def test_gradient_checkpointing(reentrant, tmp_path):
    def make():
        return loop_of(Net(partial(checkpointed, reentrant), inner=nn.Sequential(noisy_block())))

    assert_promises(make, tmp_path / "run.h5")


EARLY = ["first.weight", "first.bias", "norm.weight", "norm.bias"]


def three_layers(weights):
    return {
        "first": (["first.weight"], []),
        "inner": (weights, EARLY),
        "head": (["head.weight"], [*EARLY, *weights, "inner.bias"]),
    }


@pytest.mark.parametrize(
    ("wrap", "weights"),
    [
        (parametrizations.weight_norm, [f"parametrizations.weight.original{i}" for i in "01"]),
        (parametrizations.spectral_norm, ["parametrizations.weight.original"]),
    ],
)
def test_a_reparametrised_weight_counts_as_what_is_trained(wrap, weights, tmp_path):
    layers = three_layers([f"inner.{name}" for name in weights])
    make = lambda: loop_of(Net(through, inner=wrap(square())))  # noqa: E731
    assert_promises(make, tmp_path / "run.h5", layers=layers)


def test_tied_weights_have_no_shift_and_count_as_earlier(tmp_path):
    def make():
        model = Net(lambda net, h: net.twin(through(net, h)), inner=square(), twin=square())
        model.twin.weight = model.inner.weight
        return loop_of(model)

    earlier = [*EARLY, "inner.weight", "inner.bias", "twin.bias"]
    layers = {
        "first": (["first.weight"], []),
        "inner": None,
        "twin": None,
        "head": (["head.weight"], earlier),
    }
    assert_promises(make, tmp_path / "run.h5", layers=layers)


def test_a_forward_pass_that_changes_parameters(tmp_path):
    def make():
        return loop_of(Net(momentum_encoder, inner=square(), key=square().requires_grad_(False)))

    # The container reads the weight of `inner` too, which ties it.
    known = three_layers(["inner.weight"])
    layers = {"first": known["first"], "inner": None, "key": None, "head": known["head"]}
    assert_promises(make, tmp_path / "run.h5", layers=layers)


@pytest.mark.parametrize("options", [{"sparse": True}, {"max_norm": 1.0}])
def test_embeddings(options, tmp_path):
    def make():
        model = nn.Sequential(nn.Embedding(9, 4, **options), nn.Flatten(), nn.Linear(8, 3))
        steps = [[(torch.randint(9, (6, 2)), torch.randint(3, (6,)))] for _ in range(3)]
        return Loop(model.double(), steps)

    assert_promises(make, tmp_path / "run.h5")


Targets = namedtuple("Targets", "labels note")


class ReturnsItsLoss(Net):
    def forward(self, features, targets):
        inputs = features["parts"][0].mul_(2) + features["parts"][1]  # changes the batch
        return {"loss": functional.cross_entropy(super().forward(inputs), targets.labels)}


def test_nested_batches_and_a_model_that_returns_the_loss(tmp_path):
    def batch():
        x, y = examples(12, 5)
        return {"features": {"parts": [x, x.sin()]}, "targets": Targets(y, "text")}

    def make():
        steps = [[batch()] for _ in range(3)]
        return Loop(ReturnsItsLoss().double(), steps, lambda net, batch: net(**batch)["loss"])

    assert_promises(make, tmp_path / "run.h5")


def trainable_penalty(model, batch):
    norm = sum(p.square().sum() for p in model.parameters() if p.requires_grad).sqrt()
    return classify(model, batch) + norm


def input_gradient_penalty(model, batch):
    inputs = batch[0].clone().requires_grad_()
    (slope,) = torch.autograd.grad(model(inputs).sum(), inputs, create_graph=True)
    return slope.square().mean()


def feature_penalty(model, batch):
    features = []
    with model[0].register_forward_hook(lambda module, inputs, output: features.append(output)):
        return classify(model, batch) * (1 + features[0].square().mean())


@pytest.mark.parametrize("loss_fn", [trainable_penalty, input_gradient_penalty, feature_penalty])
def test_losses_that_look_inside_a_sequential(loss_fn, tmp_path):
    def make():
        model = nn.Sequential(nn.Linear(5, 6), nn.Tanh(), square(), nn.Tanh(), nn.Linear(6, 3))
        return loop_of(model, loss_fn=loss_fn)

    run = assert_promises(make, tmp_path / "run.h5")
    alone = made(make).track({"loss": lambda probe: probe.loss_at({})}, tmp_path / "loss.h5")
    assert np.array_equal(alone["loss"]["value"], run["loss"]["base_loss"])


def test_a_parameter_of_the_container_counts_where_it_acts(tmp_path):
    def make():
        return loop_of(Net(lambda net, h: h + net.place, place=nn.Parameter(torch.randn(1, 6))))

    layers = {
        "first": (["first.weight"], []),
        "model": (["place"], EARLY),
        "head": (["head.weight"], [*EARLY, "place"]),
    }
    assert_promises(make, tmp_path / "run.h5", layers=layers, sites=["first", "", "head"])


def test_named_layers_that_some_steps_skip_are_nan_there(tmp_path):
    def sometimes(net, h):
        net.calls += 1
        return h if net.calls % 2 else net.narrow(net.wide(h))

    loop = made(
        lambda: loop_of(Net(sometimes, calls=0, wide=nn.Linear(6, 9), narrow=nn.Linear(9, 6)))
    )
    layers = ["wide", "head"]
    metrics = {"shift": CovariateShift(layers), "stats": ActivationStats(layers, per_channel=False)}
    run = loop.track(metrics, tmp_path / "run.h5")
    for values in (run["shift"]["difference"], run["stats"]["mean"]):
        assert np.isnan(values).tolist() == [[True, False], [False, False], [True, False]]


def test_channels_are_followed_through_transpositions(tmp_path):
    class Patches(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.first, self.norm = nn.Conv1d(2, 5, 1), nn.ReLU(), nn.LayerNorm(5)

        def forward(self, x):
            return self.norm(self.first(self.embed(x)).transpose(1, 2))[:, 0, :3]

    def shapes(probe):
        return [part.shape for part in probe.activations(["embed", "first", "norm"]).values()]

    loop = made(lambda: Loop(Patches().double(), [[examples(4, 2, 7)]]))
    assert loop.track({"s": shapes}, tmp_path / "run.h5")["s"]["value"].tolist() == [[[28, 5]] * 3]


def test_a_view_of_a_weight_made_earlier_is_refused(tmp_path):
    model = Net(lambda net, h: h @ net.view, inner=square()).double()
    model.view = model.inner.weight.t()
    with pytest.raises(MetricError, match="made earlier"):
        loop_of(model).track({"loss": LossLandscape()}, tmp_path / "run.h5")


def sharing_memory():
    model = Net(inner=square(), twin=square())
    model.twin.weight.data = model.inner.weight.data.t()
    return model


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (sharing_memory, "share memory"),
        (lambda: nn.DataParallel(Net()), "DDP"),
        (lambda: nn.Linear(2, 2, dtype=torch.complex64), "complex"),
    ],
)
def test_refused_before_a_file_is_made(make, reason, tmp_path):
    model = make()
    with pytest.raises(InputError, match=reason):
        Tracker(model, torch.optim.SGD(model.parameters()), classify, {}, path=tmp_path / "run.h5")
    assert not list(tmp_path.iterdir())


def test_a_model_without_its_wrapper_is_refused_among_several_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    with pytest.raises(InputError, match="multi-process"):
        loop_of(Net()).tracker({}, tmp_path / "run.h5")
