"""Every layer and loss of torch.nn has a Hessian that matches finite differences, or is refused."""

import copy
import inspect
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations
from torch.utils.checkpoint import checkpoint

from landscape.models.image_batch_norm import ImageBatchNorm
from landscape.probing.curvature import hessian_check
from tests.metrics.dense_hessian import DRAWS, probe_of
from tests.probing.cases import mismatches


def shape(dimensions):
    return (3, 4, *[4] * dimensions)


def family(name, *args, dimensions=(1, 2, 3), **options):
    kinds = {f"{name}{n}d": n for n in dimensions}
    return {k: (partial(getattr(nn, k), *args, **options), shape(n)) for k, n in kinds.items()}


def on_rows(**layers):
    return {name: (make, (5, 4)) for name, make in layers.items()}


class Calling(nn.Module):
    def __init__(self, call, *inner):
        super().__init__()
        self.call, self.inner = call, nn.ModuleList(inner)

    def forward(self, x):
        return self.call(*self.inner, x)


def twice(make):
    return lambda: Calling(lambda inner, x: inner(x, x.cos()), make())


def unpooling(n):
    pool = getattr(nn, f"MaxPool{n}d")(2, return_indices=True)
    return lambda: Calling(lambda undo, x: undo(*pool(x)), getattr(nn, f"MaxUnpool{n}d")(2))


def looking_up(make, *arguments, weighted=False):
    def call(table, x):
        weights = {"per_sample_weights": x.flatten()[:6]} if weighted else {}
        return table(*map(torch.tensor, arguments), **weights).sum(0) * x

    return lambda: Calling(call, make())


def scoring(loss, *targets, prepare=lambda x: x):
    return lambda: Calling(
        lambda f, x: f(prepare(x), *(t(x) if callable(t) else torch.tensor(t) for t in targets)),
        loss(),
    )


def share(x):
    return torch.linspace(0.1, 0.9, x.numel(), dtype=x.dtype).view(x.shape)


def sign(x):
    return (share(x) - 0.51).sign()


def penalised(make):
    def call(inner, x):
        (slope,) = torch.autograd.grad(inner(x).sin().sum(), x, create_graph=True)
        return slope

    return lambda: Calling(call, make())


PLAIN = """
    CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid Mish PReLU
    ReLU ReLU6 RReLU SELU SiLU Sigmoid Softplus Softshrink Softsign Tanh Tanhshrink Identity
    Flatten Dropout AlphaDropout FeatureAlphaDropout
"""
LABELS, LOGS = [0, 1, 2, 3, 1], partial(torch.log_softmax, dim=-1)
TOKENS, IMAGES, BAGS = (3, 2, 4), shape(2), ([1, 2, 2, 0, 3, 1], [0, 2, 2])
SIZES = (4, 2, 6, 0.0)

CASES = {
    **on_rows(**{name: getattr(nn, name) for name in PLAIN.split()}),
    **on_rows(**{n: partial(getattr(nn, n), -1) for n in ("Softmax", "Softmin", "LogSoftmax")}),
    **family("Conv", 4, 2, 2),
    **family("ConvTranspose", 4, 2, 2),
    **family("BatchNorm", 4),
    **family("InstanceNorm", 4, affine=True),
    **family("Dropout", 0.3),
    **{
        k: v
        for name in ("Max", "Avg", "AdaptiveMax", "AdaptiveAvg")
        for k, v in family(f"{name}Pool", 2).items()
    },
    **family("LPPool", 2, 2),
    **family("FractionalMaxPool", 2, 2, dimensions=(2, 3)),
    **{
        k: v
        for name in ("Zero", "Reflection", "Replication", "Circular")
        for k, v in family(f"{name}Pad", 1).items()
    },
    **family("ConstantPad", 1, 0.5),
    **{f"MaxUnpool{n}d": (unpooling(n), shape(n)) for n in (1, 2, 3)},
    **{n: (partial(getattr(nn, n), 4, 3, 2), TOKENS) for n in ("RNN", "GRU", "LSTM")},
    **on_rows(
        **{n: partial(getattr(nn, n), 4, 3) for n in ("RNNCell", "GRUCell", "LSTMCell", "Linear")}
    ),
    **{
        name: (make, IMAGES)
        for name, make in {
            "Softmax2d": nn.Softmax2d,
            "GroupNorm": partial(nn.GroupNorm, 2, 4),
            "LocalResponseNorm": partial(nn.LocalResponseNorm, 2, 0.5),
            "CrossMapLRN2d": partial(nn.CrossMapLRN2d, 3, 0.5),
            "ChannelShuffle": partial(nn.ChannelShuffle, 2),
            "PixelShuffle": partial(nn.PixelShuffle, 2),
            "PixelUnshuffle": partial(nn.PixelUnshuffle, 2),
            "Unfold": partial(nn.Unfold, 2),
            "Upsample": partial(nn.Upsample, 6, mode="bicubic"),
            "UpsamplingNearest2d": partial(nn.UpsamplingNearest2d, 6),
            "UpsamplingBilinear2d": partial(nn.UpsamplingBilinear2d, 6),
            "grid_sample": lambda: Calling(
                lambda x: functional.grid_sample(x, x[..., :2].tanh(), align_corners=True)
            ),
            "BN under a penalty": penalised(partial(nn.BatchNorm2d, 4)),
            "our BN under a penalty": penalised(partial(ImageBatchNorm, 4)),
            "InstanceNorm under a penalty": penalised(partial(nn.InstanceNorm2d, 4, affine=True)),
            "GroupNorm under a penalty": penalised(partial(nn.GroupNorm, 2, 4)),
        }.items()
    },
    "Fold": (partial(nn.Fold, 3, 2), shape(1)),
    "MultiheadAttention": (
        lambda: Calling(
            lambda f, x: f(x, x, x, need_weights=False)[0], nn.MultiheadAttention(4, 2, 0.2)
        ),
        TOKENS,
    ),
    "TransformerEncoderLayer": (partial(nn.TransformerEncoderLayer, *SIZES), TOKENS),
    "TransformerDecoderLayer": (twice(partial(nn.TransformerDecoderLayer, *SIZES)), TOKENS),
    "Transformer": (twice(partial(nn.Transformer, 4, 2, 1, 1, 6, batch_first=True)), TOKENS),
    "attention with a masked row": (
        lambda: Calling(
            lambda x: functional.scaled_dot_product_attention(
                x, x, x, torch.ones(4, 4).tril(-1) > 0
            )
        ),
        IMAGES,
    ),
    "CTCLoss": (scoring(nn.CTCLoss, [[1, 1], [2, 0]], [4, 3], [2, 1], prepare=LOGS), (4, 2, 4)),
    "CTC of joined, empty and impossible targets": (
        scoring(
            partial(nn.CTCLoss, 3, "sum", True), [1, 2, 1, 1, 1], [4, 2, 4], [2, 0, 3], prepare=LOGS
        ),
        (4, 3, 4),
    ),
    "CTC of one sequence": (scoring(nn.CTCLoss, [1, 2], 5, 2, prepare=LOGS), (5, 4)),
    **on_rows(
        Threshold=partial(nn.Threshold, 0.1, 0.3),
        Unflatten=partial(nn.Unflatten, 1, (2, 2)),
        LayerNorm=partial(nn.LayerNorm, 4),
        RMSNorm=partial(nn.RMSNorm, 4),
        Bilinear=twice(partial(nn.Bilinear, 4, 4, 2)),
        CosineSimilarity=twice(nn.CosineSimilarity),
        PairwiseDistance=twice(nn.PairwiseDistance),
        cdist=lambda: Calling(lambda x: torch.cdist(x, x)),
        pdist=lambda: Calling(functional.pdist),
        hardsigmoid_in_place=partial(nn.Hardsigmoid, inplace=True),
        weight_norm=lambda: parametrizations.weight_norm(nn.Linear(4, 3)),
        spectral_norm=lambda: parametrizations.spectral_norm(nn.Linear(4, 3)).eval(),
        layer_norm_under_a_penalty=penalised(partial(nn.LayerNorm, 4)),
        checkpoint_under_a_penalty=penalised(
            lambda: Calling(partial(checkpoint, use_reentrant=False), nn.LayerNorm(4))
        ),
        rms_norm_under_a_penalty=penalised(partial(nn.RMSNorm, 4)),
        Embedding=looking_up(partial(nn.Embedding, 4, 4), BAGS[0]),
        sparse_embedding=looking_up(partial(nn.Embedding, 4, 4, sparse=True), BAGS[0]),
        EmbeddingBag=looking_up(partial(nn.EmbeddingBag, 4, 4, padding_idx=0), *BAGS),
        largest_of_a_bag=looking_up(partial(nn.EmbeddingBag, 4, 4, mode="max"), [[1, 2], [3, 3]]),
        weighted_bags=looking_up(
            partial(nn.EmbeddingBag, 4, 4, mode="sum", sparse=True), *BAGS, weighted=True
        ),
        **{
            n: scoring(getattr(nn, n), share)
            for n in [
                "L1Loss",
                "MSELoss",
                "SmoothL1Loss",
                "HuberLoss",
                "BCEWithLogitsLoss",
                "PoissonNLLLoss",
                "MultiLabelSoftMarginLoss",
            ]
        },
        **{n: scoring(getattr(nn, n), sign) for n in ("SoftMarginLoss", "HingeEmbeddingLoss")},
        BCELoss=scoring(nn.BCELoss, share, prepare=torch.sigmoid),
        KLDivLoss=scoring(partial(nn.KLDivLoss, reduction="sum"), share, prepare=LOGS),
        NLLLoss=scoring(nn.NLLLoss, LABELS, prepare=LOGS),
        CrossEntropyLoss=scoring(partial(nn.CrossEntropyLoss, label_smoothing=0.1), LABELS),
        GaussianNLLLoss=scoring(nn.GaussianNLLLoss, share, torch.exp),
        MarginRankingLoss=scoring(nn.MarginRankingLoss, torch.cos, sign),
        CosineEmbeddingLoss=scoring(nn.CosineEmbeddingLoss, torch.cos, [1, -1, 1, -1, 1]),
        MultiMarginLoss=scoring(partial(nn.MultiMarginLoss, 2, 1.5, torch.rand(4)), LABELS),
        MultiLabelMarginLoss=scoring(nn.MultiLabelMarginLoss, [[3, 0, -1, 1]] * 5),
        TripletMarginLoss=scoring(nn.TripletMarginLoss, torch.cos, torch.exp),
        TripletMarginWithDistanceLoss=scoring(
            nn.TripletMarginWithDistanceLoss, torch.cos, torch.exp
        ),
        AdaptiveLogSoftmaxWithLoss=scoring(
            partial(nn.AdaptiveLogSoftmaxWithLoss, 4, 4, [2]), LABELS
        ),
        LinearCrossEntropyLoss=scoring(lambda: nn.LinearCrossEntropyLoss(4, 4), LABELS),
    ),
    "cross entropy of images": (
        scoring(nn.CrossEntropyLoss, lambda x: (4 * share(x[:, 0])).long()),
        IMAGES,
    ),
}
CASES = {
    name: case
    for name, case in CASES.items()
    if name[0].islower() or " " in name or hasattr(nn, name)
}

NOT_LAYERS = """
    Module Container Sequential ModuleList ModuleDict ParameterList ParameterDict DataParallel
    RNNBase RNNCellBase NLLLoss2d SyncBatchNorm TransformerEncoder TransformerDecoder
"""


def test_the_walk_leaves_out_no_layer():
    kinds = inspect.getmembers(nn, lambda k: inspect.isclass(k) and issubclass(k, nn.Module))
    names = {name for name, _ in kinds if not name.startswith("Lazy")}
    assert names - set(NOT_LAYERS.split()) <= CASES.keys()


def loss_fn(model, x):
    output = model(x)
    return (output[0] if isinstance(output, tuple) else output).sin().sum()


def problem(make, size):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 4), make()).double()
    vector = {name: torch.randn_like(weight) for name, weight in model.named_parameters()}
    return model, torch.randn(size, dtype=torch.float64), vector


def finite_difference(model, x, vector):
    gradients = []
    for step in (1e-6, -1e-6):
        moved = copy.deepcopy(model)
        for name, weight in moved.named_parameters():
            weight.data += step * vector[name]
        torch.manual_seed(DRAWS)
        found = torch.autograd.grad(
            loss_fn(moved, x), list(moved.parameters()), materialize_grads=True
        )
        gradients.append([part.to_dense() for part in found])
    return {n: (a - b) / 2e-6 for n, a, b in zip(vector, *gradients, strict=True)}


@pytest.mark.parametrize("name", CASES)
def test_layer_or_loss(name):
    model, x, vector = problem(*CASES[name])
    probe = probe_of(model, [x], loss_fn)
    with mismatches() as warnings:
        product = probe.hvp(vector)
    if name == "CrossMapLRN2d":  # torch's gradient of it is that of no function
        assert "symmetric" in warnings[0]
        return
    expected = finite_difference(model, x, vector)
    torch.testing.assert_close(dict(product), expected, rtol=1e-5, atol=1e-6)
    assert not warnings


@pytest.mark.parametrize("name", ["LSTM", "GELU", "Conv2d", "GroupNorm", "TransformerEncoderLayer"])
def test_kernels_that_only_float32_has(name):
    model, x, vector = problem(*CASES[name])
    expected = finite_difference(model, x, vector)
    product = probe_of(model.float(), [x.float()], loss_fn).hvp(vector)
    torch.testing.assert_close(dict(product), expected, rtol=1e-3, atol=1e-3, check_dtype=False)


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        return 3 * g * ctx.saved_tensors[0] ** 2


class CubeOnce(Cube):
    backward = staticmethod(torch.autograd.function.once_differentiable(Cube.backward))


class HiddenCube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.slope = 3 * x.detach() ** 2
        return x**3

    @staticmethod
    def backward(ctx, g):
        return g * ctx.slope


class InFloat32(Cube):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.from_numpy(x.numpy().astype("float32") ** 3).to(x)


def with_a_hook(x):
    x = x.clone()
    x.register_hook(lambda g: g * g.detach().cos())
    return x


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("function", "suspect"),
    [
        (CubeOnce.apply, "CubeOnce"),
        (HiddenCube.apply, "HiddenCube"),
        (lambda x: x + 0.01 * HiddenCube.apply(x), "HiddenCube"),
        (with_a_hook, "a hook"),
        (Cube.apply, None),
        (lambda x: Cube.apply(x) / torch.no_grad()(torch.norm)(x), None),
        (InFloat32.apply, None),
        (lambda x: Cube.apply(x.relu()) * x.detach(), None),
    ],
)
def test_an_operation_that_was_never_met_is_checked(function, suspect, dtype):
    model, x, vector = problem(lambda: Calling(function), (5, 4))
    with mismatches() as warnings:
        probe_of(model.to(dtype), [x.to(dtype)], loss_fn).curvature(method="exact") @ vector
    assert [suspect in text for text in warnings] == ([True] if suspect else [])


def test_the_usual_layers_are_spared_the_check(monkeypatch):
    monkeypatch.setattr(hessian_check, "error_of", lambda *a: pytest.fail(str(a[0].suspects)))
    for name in ("TransformerEncoderLayer", "BatchNorm2d", "Conv2d", "CrossEntropyLoss"):
        model, x, vector = problem(*CASES[name])
        assert probe_of(model, [x], loss_fn).hvp(vector).keys() == vector.keys()


@pytest.mark.parametrize("wrap", [nn.utils.spectral_norm, parametrizations.spectral_norm])
def test_the_check_allows_for_spectral_norms_power_iteration(wrap):
    model, x, vector = problem(lambda: nn.Sequential(wrap(nn.Linear(4, 4)), nn.Mish()), (5, 4))
    with mismatches() as warnings:
        (probe := probe_of(model, [x], loss_fn)).hvp(vector)
    assert probe.context.facts.checked_operations and not warnings
