"""The Hessian's trace in a piecewise linear net, from a few backward passes.

Such a net's output is linear in each single parameter, so H has the diagonal of the Gauss-Newton
matrix. If the loss's curvature in an example's output is Σ λ·ssᵀ, that example adds Σ λ·‖Jᵀs‖².
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from landscape.metrics.example_gradients import AffineCall, AffineCalls
from landscape.probing import Probe, tensors_in
from landscape.probing.curvature.known_operations import unknown_operations
from landscape.probing.tensors.graphs import nodes_of, operation_of

_LINEAR = """
    AccumulateGrad T View UnsafeView ReshapeAlias Alias Clone Permute Transpose Squeeze Unsqueeze
    Slice Cat ConstantPadNd Add Sub Neg Sum Mean AvgPool2D AdaptiveAvgPool2D NativeDropout AsStrided
    Relu LeakyRelu Hardtanh MaxPool2DWithIndices
"""
_PIECEWISE_LINEAR = frozenset(_LINEAR.split())
_AFFINE = {"Addmm", "Mm", "Convolution", "NativeBatchNorm", "CudnnBatchNorm"}

Column = tuple[Tensor, Tensor]
"""Each example's s, as rows, and its λ."""


class _Inapplicable(Exception):
    pass


def exact_traces(
    probe: Probe, passes: int, generator: np.random.Generator
) -> dict[str, np.ndarray] | None:
    """Samples of each parameter's trace, which are all equal unless there are many classes.

    None for any other kind of net or loss. It takes at most `passes` backward passes a batch.
    """
    if probe.objective.ranks.count > 1 or probe.plain_pass.is_saturated:
        return None
    recorder, outputs, count = AffineCalls(), list[Any](), max(2, passes // 2)
    with probe.model() as model, torch.enable_grad():
        present = probe.objective.tracked.named_parameters()
        names = {id(present[name]): name for name in probe.params}
        like = next(iter(probe.params.values()))
        traces = {name: like.new_zeros(count, dtype=torch.float64) for name in probe.params}
        model.register_forward_hook(lambda module, inputs, output: outputs.append(output))
        try:
            for loss in probe.losses(lambda: recorder):
                logits = _checked_logits(loss, outputs, recorder)
                exact, sampled = _columns(loss, logits, passes, count, generator)
                _check_examples_apart(probe, logits, recorder.calls)
                columns: list[Any] = [*((..., each) for each in exact), *enumerate(sampled)]
                for where, (direction, factor) in columns:
                    for parameter, squares in _squares(probe, logits, direction, recorder.calls):
                        if id(parameter) in names:
                            traces[names[id(parameter)]][where] += (factor * squares).sum()
                recorder.calls.clear()
                outputs.clear()
                del loss, logits
        except _Inapplicable:
            return None
    return dict(zip(traces, torch.stack(list(traces.values())).cpu().numpy(), strict=True))


def _checked_logits(loss: Tensor, outputs: list[Any], recorder: AffineCalls) -> Tensor:
    found = [part for part in tensors_in(outputs) if part.requires_grad and part.ndim]
    _require(recorder.is_complete and len(found) == 1 and found[0].ndim == 2)
    (logits,), calls = found, recorder.calls
    inside, every = set(nodes_of(logits)), list(nodes_of(loss))
    kinds = Counter(operation_of(node) for node in inside if not _is_scaling(node))
    _require(kinds.keys() <= _PIECEWISE_LINEAR | _AFFINE and not unknown_operations(loss))
    _require(sum(kinds[kind] for kind in _AFFINE) == len(calls))
    # The loss reaches the net through its output alone, and each parameter through one call.
    entries = {e for node in every if node not in inside for e, _ in node.next_functions}
    _require(entries & inside == {logits.grad_fn})
    leaves = (getattr(e, "variable", None) for node in every for e, _ in node.next_functions)
    used = [
        p for call in calls for p in (call.weight, call.bias) if p is not None and p.requires_grad
    ]
    _require(sorted(id(leaf) for leaf in leaves if leaf is not None) == sorted({*map(id, used)}))
    _require(all(len(call.input) == len(logits) and call.input.ndim > 1 for call in calls))
    return logits


def _is_scaling(node: Any) -> bool:
    """Whether it multiplies or divides by a constant, as dropout does."""
    varies = [earlier is not None for earlier, _ in node.next_functions]
    return operation_of(node) in ("Mul", "Div") and not any(varies[1:])


def _columns(
    loss: Tensor, logits: Tensor, passes: int, count: int, generator: np.random.Generator
) -> tuple[list[Column], list[Column]]:
    """The terms of the loss's curvature that are taken exactly, and `count` samples of the rest."""
    (slope,) = torch.autograd.grad(loss, logits, create_graph=True)
    _require(slope.requires_grad and bool(slope.isfinite().all()))

    def times(direction: Tensor) -> Tensor:
        return torch.autograd.grad(slope, logits, direction, True, materialize_grads=True)[0]

    def signs() -> Tensor:
        return torch.tensor(generator.choice([-1.0, 1.0], logits.shape)).to(logits)

    trial = torch.tensor(generator.standard_normal(logits.shape)).to(logits)
    expected, classes = times(trial), logits.shape[1]
    if classes <= passes:
        units = torch.eye(classes).to(logits)
        blocks = torch.stack([times(unit.expand_as(logits)) for unit in units], 2)
        _require(_agree((blocks @ trial[..., None])[..., 0], expected))
        values, vectors = torch.linalg.eigh(blocks)
        return list(zip(vectors.unbind(2), values.unbind(1), strict=True)), []
    # Cross-entropy has a·Σ pₖ(eₖ − p)(eₖ − p)ᵀ, of which the likeliest classes k are taken exactly.
    p = logits.detach().softmax(1)
    unscaled = p * (trial - (p * trial).sum(1, keepdim=True))
    scale = ((unscaled * expected).sum(1) / unscaled.square().sum(1)).nan_to_num(0, 0, 0)
    _require(_agree(scale[:, None] * unscaled, expected))
    likeliest = p.topk(max(0, passes - count)).indices
    root, zeros = p.sqrt(), torch.zeros_like(p)
    parts = [zeros.scatter(1, k[:, None], 1) * root for k in likeliest.T]
    parts += [root.scatter(1, likeliest, 0) * signs() for _ in range(count)]
    columns = [(part - p * part.sum(1, keepdim=True), scale) for part in parts]
    return columns[:-count], columns[-count:]


def _check_examples_apart(probe: Probe, logits: Tensor, calls: list[AffineCall]) -> None:
    """If each example's gradient comes from its own output alone, it scales with that output's."""
    direction = torch.arange(logits.numel()).sin().to(logits).view(logits.shape)
    factors = torch.linspace(1, 3, len(logits)).to(logits)[:, None]
    plain, scaled = (_backward(probe, logits, d, calls) for d in (direction, factors * direction))
    for one, other in zip(plain, scaled, strict=True):
        if one is not None:
            _require(_agree(other.flatten(1), factors * one.flatten(1), 1e-5))


def _squares(
    probe: Probe, logits: Tensor, direction: Tensor, calls: list[AffineCall]
) -> Iterator[tuple[Tensor | None, Tensor]]:
    for call, g in zip(calls, _backward(probe, logits, direction, calls), strict=True):
        if g is not None:
            yield from zip((call.weight, call.bias), call.squares(g), strict=True)


def _backward(probe: Probe, logits: Tensor, direction: Tensor, calls: list[AffineCall]) -> Any:
    ends = [call.end for call in calls]
    return probe.objective.numerics.gradient([logits], ends, [direction], retain_graph=True)


def _agree(found: Tensor, expected: Tensor, tolerance: float = 1e-3) -> bool:
    return bool((found - expected).norm() <= tolerance * expected.norm())


def _require(condition: object) -> None:
    if not condition:
        raise _Inapplicable
