"""Whatever a loss does in its backward pass, the numbers are those of its plain gradient."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.func import hessian, jacrev, vmap
from torch.nn import functional

from landscape import measure, open_run
from landscape.metrics import BetaSmoothness, Sharpness
from landscape.probing import probe_at
from tests.metrics.dense_hessian import dense_hessian, problem
from tests.probing.cases import Case, classify, mismatches


def top(model, loss_fn, batches, **settings):
    """The sharpness, how it was found, and the warnings."""
    with mismatches() as said:
        found = measure(model, loss_fn, batches, {"m": Sharpness(**settings)}, quiet=True)["m"]
    return float(found["largest"]), found.attrs["method"], said


def largest(model, loss):
    return np.linalg.eigvalsh(dense_hessian(model, loss))[-1]


class GradientInForward(torch.autograd.Function):
    """As a fused loss does it, and with `narrow` in float32 alone."""

    @staticmethod
    def forward(ctx, logits, labels, narrow):
        assert not narrow or logits.dtype == torch.float32
        ctx.slope = (logits.softmax(1) - functional.one_hot(labels, 3)) / len(labels)
        return functional.cross_entropy(logits, labels)

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.slope, None, None


class IntoABuffer(GradientInForward):
    @staticmethod
    def backward(ctx, grad):
        return torch.mul(ctx.slope, grad, out=torch.empty_like(ctx.slope)), None, None


def gradient_from_a_hook(model, batch):
    def again(grad):
        with torch.enable_grad():
            classify(model, batch).backward(grad)

    with torch.no_grad():
        loss = classify(model, batch)
    loss.requires_grad_().register_hook(again)
    return loss


WITHOUT_DOUBLE_BACKWARD = {
    "fused": lambda m, b: GradientInForward.apply(m(b[0]), b[1], False),
    "fused in float32": lambda m, b: GradientInForward.apply(m(b[0]), b[1], True),
    "into a buffer": lambda m, b: IntoABuffer.apply(m(b[0]), b[1], False),
    "from a hook": gradient_from_a_hook,
}


@pytest.mark.parametrize("kind", WITHOUT_DOUBLE_BACKWARD)
def test_a_loss_without_a_second_derivative_gets_finite_differences(kind, tmp_path):
    case = Case(tmp_path, dtype=torch.float32)
    expected = largest(case.model, case.loss())
    case.loss_fn, case.metrics = WITHOUT_DOUBLE_BACKWARD[kind], {"m": Sharpness()}
    found = top(case.model, case.loss_fn, [case.batch])
    assert found == (pytest.approx(expected, rel=0.01), "finite_difference", [])
    rows = case.track()["m"]
    assert rows["largest"][0] == pytest.approx(expected, rel=0.01) and not case.warnings
    assert rows.attrs["method"] == "finite_difference"


def test_the_exact_method_gives_no_number_for_it(tmp_path):
    case = Case(tmp_path)
    value, _, (text,) = top(
        case.model, WITHOUT_DOUBLE_BACKWARD["fused"], [case.batch], method="exact"
    )
    assert np.isnan(value) and "GradientInForward" in text


class Joins(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, penalty):
        return logits.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad, grad.new_ones(())


@pytest.mark.parametrize("parts", [1, 3])
def test_a_term_that_joins_in_the_backward_pass_counts_once_in_a_data_set(parts, tmp_path):
    def loss_fn(model, batch):
        logits = model(batch[0])
        return functional.cross_entropy(Joins.apply(logits, logits.square().mean()), batch[1])

    case = Case(tmp_path)
    expected = largest(case.model, case.loss() + case.model(case.batch[0]).square().mean())
    batches = list(zip(*(part.chunk(parts) for part in case.batch), strict=True))
    assert top(case.model, loss_fn, batches, tol=1e-4)[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("second", [hessian, lambda f: jacrev(jacrev(f))])
def test_a_residual_from_torch_func(second):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(1, 4), nn.Tanh(), nn.Linear(4, 1)).double()
    x = torch.rand(6, 1).double()

    def by_hand(h=1e-3):
        return ((model(x + h) - 2 * model(x) + model(x - h)) / h**2 + x).square().mean()

    def loss_fn(model, x):
        return (vmap(second(lambda point: model(point)[0]))(x)[:, 0] + x).square().mean()

    assert top(model, loss_fn, [x])[0] == pytest.approx(largest(model, by_hand()), rel=0.01)


def only_in_float32(otherwise):
    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x if x.dtype == torch.float32 else otherwise(x)

        @staticmethod
        def backward(ctx, grad):
            return 2 * grad

    return lambda m, b: functional.cross_entropy(Kernel.apply(m(b[0])), b[1])


@pytest.mark.parametrize("otherwise", [torch.cos, lambda x: x.view(7, 7)])
def test_a_kernel_that_is_wrong_or_missing_in_float64(otherwise, tmp_path):
    def plain(model, batch):
        return functional.cross_entropy(2 * model(batch[0]), batch[1])

    case = Case(tmp_path, dtype=torch.float32)
    case.loss_fn, case.optimizer.param_groups[0]["lr"] = only_in_float32(otherwise), 1e-7
    expected = largest(case.model, plain(case.model, case.batch))
    assert top(case.model, case.loss_fn, [case.batch]) == (
        pytest.approx(expected, rel=0.01),
        "exact",
        [],
    )
    beta = case.expected(1e-7, plain)[2]
    case.metrics = {"beta": BetaSmoothness([1], "gradient")}
    assert case.track()["beta"]["beta"][0] == pytest.approx(beta, rel=0.01) and not case.warnings


@pytest.mark.parametrize("name", ["batch_norm", "dropout", "attention_dropout"])
def test_finite_differences_agree_with_a_dense_hessian(name):
    net = problem(name)
    vector = torch.randn_like(net.weights)
    product = net.probe().curvature(method="finite_difference", tol=1e-4) @ vector
    torch.testing.assert_close(product, net.product(vector), rtol=1e-4, atol=1e-6)


def test_kinks_that_cannot_be_avoided_give_no_number(tmp_path):
    case = Case(tmp_path, nn.ReLU())
    nn.init.zeros_(case.model[0].bias)
    case.batch[0][:6] = 0  # these sit on the kink
    value, _, (text,) = top(case.model, classify, [case.batch], method="finite_difference")
    assert np.isnan(value) and "kinks" in text


def test_kinks_that_a_short_step_avoids_give_the_linear_pieces_hessian(tmp_path):
    case = Case(tmp_path, nn.ReLU(), dtype=torch.float32, width=16)
    found = top(case.model, classify, [case.batch], method="finite_difference")[0]
    assert found == pytest.approx(largest(case.model, case.loss()), rel=0.01)


def test_a_gradient_that_belongs_to_no_function_gives_no_number(tmp_path):
    def loss_fn(model, batch):
        hidden = model[0](batch[0])
        return 9 * (model[2](hidden) * hidden[:, :3].detach()).mean()

    case = Case(tmp_path)
    value, _, (text,) = top(case.model, loss_fn, [case.batch], method="finite_difference")
    assert np.isnan(value) and "symmetric" in text


def test_a_leaf_outside_the_model_keeps_its_grad(tmp_path):
    case, scale = Case(tmp_path), torch.ones((), requires_grad=True)
    assert probe_at(case.model, lambda m, b: scale * classify(m, b), [case.batch]).grad
    assert scale.grad is None


def test_a_scale_that_is_a_power_of_two_shows_through_clipping(tmp_path):
    def update():
        (128 * case.loss()).backward()
        nn.utils.clip_grad_norm_(case.model.parameters(), 0.01)
        case.optimizer.step()

    case = Case(tmp_path)
    assert np.isnan(case.track(update)["beta"]["beta"]).all()
    assert "is 128 times" in case.warnings[0]


class Drifting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))
        self.calls = 0

    def forward(self, x):
        y = (x - self.mean) * (1 + self.calls)
        self.mean.add_(x.detach().abs().mean())
        self.calls += 1
        return y


def test_each_batch_of_a_data_set_sees_the_checkpoints_own_buffers(tmp_path):
    case = Case(tmp_path, Drifting())
    batches = list(zip(*(part.chunk(3) for part in case.batch), strict=True))
    found = top(case.model, classify, batches, tol=1e-6)[0]
    assert found == pytest.approx(largest(case.model, case.loss()), rel=1e-6)


def test_finite_differences_hold_an_embeddings_padding_row_fixed():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(3, 2, 0), nn.Linear(2, 3), nn.Tanh()).double()
    batch = torch.arange(3), torch.tensor([1, 2, 0])
    found = top(model, classify, [batch], method="finite_difference")[0]
    assert found == pytest.approx(largest(model, classify(model, batch)), rel=0.01)


def test_a_function_that_passed_its_check_is_checked_again(tmp_path):
    def loss_fn(model, batch):
        fused = WITHOUT_DOUBLE_BACKWARD["fused"](model, batch)
        return classify(model, batch) + batch[2] * fused

    case = Case(tmp_path)
    case.loss_fn, case.metrics = loss_fn, {"m": Sharpness()}
    with case.tracker() as tracker:
        for strength in (0, 1):
            expected = largest(case.model, (1 + strength) * classify(case.model, case.batch))
            with tracker.step(batch := (*case.batch, strength)):
                case.optimizer.zero_grad()
                case.loss(batch).backward()
                case.optimizer.step()
    assert open_run(case.path)["m"]["largest"][1] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("method", ["exact", "finite_difference"])
def test_a_saturated_softmax_is_measured_in_float64(method):
    model, batch = nn.Linear(2, 2, bias=False), (torch.eye(2), torch.arange(2))
    model.weight.data = 16.3 * torch.eye(2)
    p = 1 / (1 + np.exp(16.3))  # each example's block has the top eigenvalue 2p(1 − p), over two
    assert top(model, classify, [batch], method=method)[0] == pytest.approx(p * (1 - p), rel=0.01)
