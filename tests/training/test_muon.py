import copy

import numpy as np
import pytest
import torch
from torch import nn

from landscape.errors import InputError
from landscape.training.muon import Muon
from landscape.training.parameters import hidden_weights, spare_from_decay


def net():
    torch.manual_seed(0)
    layers = [nn.Conv2d(2, 5, 2), nn.LayerNorm([5, 2, 2]), nn.Flatten(), nn.Linear(20, 24)]
    return nn.Sequential(*layers, nn.Linear(24, 3)).double()


def give_gradients(seed, *models):
    for model in models:
        torch.manual_seed(seed)
        for parameter in model.parameters():
            parameter.grad = torch.randn_like(parameter)


def by_svd(matrix):
    u, s, vt = np.linalg.svd(matrix.reshape(len(matrix), -1), full_matrices=False)
    s = s / np.linalg.norm(s)
    for _ in range(5):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    return (0.2 * max(len(u), vt.shape[1]) ** 0.5 * (u * s) @ vt).reshape(matrix.shape)


def test_hidden_weights_follow_the_formula_and_the_rest_follow_adamw():
    model, twin = net(), net()
    ours = Muon(model, lr=0.1, weight_decay=0.2, momentum=0.9, adamw_lr=0.03)
    adamw = torch.optim.AdamW(twin.parameters(), lr=0.03, weight_decay=0.2)
    hidden = {n: model.get_parameter(n).detach().numpy().copy() for n in ("0.weight", "3.weight")}
    sums = dict.fromkeys(hidden, 0)
    for step in range(3):
        give_gradients(step, model, twin)
        for name in hidden:
            grad = model.get_parameter(name).grad.numpy()
            sums[name] = 0.9 * sums[name] + grad
            hidden[name] = 0.98 * hidden[name] - 0.1 * by_svd(grad + 0.9 * sums[name])
        ours.step()
        adamw.step()
    for name, found in model.named_parameters():
        expected = hidden.get(name, twin.get_parameter(name).detach().numpy())
        np.testing.assert_allclose(found.detach(), expected, atol=1e-12)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")
@pytest.mark.parametrize("scaling", ["original", "match_rms_adamw"])
def test_it_agrees_with_torchs_up_to_bfloat16(scaling):
    model, twin, start = net().float(), net().float(), net().float()[3].weight
    theirs = torch.optim.Muon([twin[3].weight], lr=0.1, weight_decay=0.01, adjust_lr_fn=scaling)
    ours = Muon(model, lr=0.1, scaling=scaling)
    for step in range(2):
        give_gradients(step, model, twin)
        ours.step()
        theirs.step()
    assert (model[3].weight - twin[3].weight).norm() < 0.05 * (twin[3].weight - start).norm()


def test_it_goes_on_from_its_state_dict():
    first = Muon(model := net())
    give_gradients(0, model)
    first.step()
    second = Muon(twin := copy.deepcopy(model))
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    give_gradients(1, model, twin)
    first.step()
    second.step()
    assert all(map(torch.equal, model.parameters(), twin.parameters()))


def test_embeddings_tokens_and_the_head_are_not_hidden():
    layers = {"head": nn.Linear(4, 7), "words": nn.Embedding(9, 4), "body": nn.Linear(4, 4)}
    model = nn.ModuleDict(layers)
    model.token = nn.Parameter(torch.ones(1, 1, 4))
    assert hidden_weights(model, outputs=7) == ["body.weight"]
    assert len(Muon(net(), for_adamw=["0.*"]).param_groups[0]["params"]) == 1
    with pytest.raises(ValueError, match="no parameter's name matches"):
        Muon(net(), for_adamw=["conv*"])


@pytest.mark.parametrize(
    "make",
    [
        lambda model: torch.optim.SGD(model.named_parameters(), lr=0.1, weight_decay=0.5),
        lambda model: torch.optim.AdamW(model.parameters(), lr=0.1, weight_decay=0.5),
        lambda model: Muon(model, lr=0.1, weight_decay=0.5),
    ],
)
def test_without_a_gradient_only_the_weights_decay(make):
    optimizer = make(model := net())
    spare_from_decay(optimizer, model)
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer.step()
    for name, before in net().named_parameters():
        factor = 0.95 if name in ("0.weight", "3.weight", "4.weight") else 1
        torch.testing.assert_close(model.get_parameter(name), factor * before)


def test_an_optimiser_without_decay_is_refused():
    with pytest.raises(InputError, match="no weight_decay"):
        spare_from_decay(torch.optim.Rprop((model := net()).parameters()), model)
