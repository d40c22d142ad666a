"""The five metrics as their definitions read: a fresh deep copy for every pass, nothing shared.

It uses nothing from `landscape.probing`, so that it can judge it.
"""

import copy
import random

import numpy as np
import torch
from torch import nn

MULTIPLES = (0.5, 1, 2, 4)


def random_state():
    return torch.get_rng_state(), np.random.get_state(), random.getstate()


def set_random_state(state):
    torch.set_rng_state(state[0])
    np.random.set_state(state[1])
    random.setstate(state[2])


def flat(tensors):
    return np.concatenate([tensor.detach().double().numpy().ravel() for tensor in tensors])


def cosine(a, b):
    with np.errstate(invalid="ignore"):
        return a @ b / (np.linalg.norm(a) * np.linalg.norm(b))


class NaiveStep:
    """Made before a step; `note_update` is called after it."""

    def __init__(self, model, optimizer, loss_fn, microbatches):
        self.model, self.loss_fn = copy.deepcopy(model), loss_fn
        self.microbatches, self.draws = copy.deepcopy(microbatches), random_state()
        rates = {p: group["lr"] for group in optimizer.param_groups for p in group["params"]}
        trained = {n: p for n, p in model.named_parameters() if p.requires_grad and p in rates}
        self.rates = {name: float(rates[p]) for name, p in trained.items()}
        self.before = {name: p.detach().clone() for name, p in trained.items()}

    def note_update(self, model):
        self.after = {name: model.get_parameter(name).detach().clone() for name in self.before}

    def at(self, values, prepare=lambda model: None, backward=True):
        model, outside = copy.deepcopy(self.model), random_state()
        model.zero_grad()
        for name, value in values.items():
            model.get_parameter(name).data.copy_(value)
        prepare(model)
        set_random_state(self.draws)
        total = 0
        for batch in copy.deepcopy(self.microbatches):
            loss = self.loss_fn(model, batch) / len(self.microbatches)
            if backward:
                loss.backward()
            total += loss.item()
        set_random_state(outside)
        grads = {name: model.get_parameter(name).grad for name in self.before}
        return total, {
            name: torch.zeros_like(self.before[name]) if grad is None else grad.to_dense()
            for name, grad in grads.items()
        }

    def rays(self, multiples=MULTIPLES, direction="gradient"):
        base, grad = self.at({})
        if direction == "gradient":
            d = {name: self.rates[name] * grad[name] for name in grad}
        else:
            d = {name: self.before[name] - self.after[name] for name in grad}
        points = [self.at({n: w - m * d[n] for n, w in self.before.items()}) for m in multiples]
        g, moved = flat(grad.values()), [flat(grads.values()) for _, grads in points]
        differences = np.array([np.linalg.norm(other - g) for other in moved])
        ratios = differences / (np.abs(multiples) * np.linalg.norm(flat(d.values())))
        return {
            "loss": {"loss": [loss for loss, _ in points], "base_loss": base},
            "gradient": {"difference": differences, "cosine": [cosine(o, g) for o in moved]},
            "beta": {"ratio": ratios, "beta": ratios.max()},
        }

    def call_order(self):
        called = {}

        def watch(model):
            for name, module in model.named_modules():
                module.register_forward_pre_hook(lambda *_, name=name: called.setdefault(name))

        self.at({}, watch)
        return list(called)

    def layers(self):
        """Each layer's weights, and the parameters of the modules that are called before it."""
        layers, earlier = {}, []
        for name in self.call_order():
            module = self.model.get_submodule(name)
            whole = isinstance(module, nn.MultiheadAttention)
            own = dict(module.named_parameters(name, recurse=whole))
            weights = [key for key, parameter in own.items() if parameter.ndim >= 2]
            if weights and "Norm" not in type(module).__name__:
                layers[name] = (weights, list(earlier))
            earlier += own
        return layers

    def shift(self, layers=None):
        """`layers` is as `layers()` gives it, with None for one that has no shift."""
        grad, differences, cosines = self.at({})[1], [], []
        for layer in (layers or self.layers()).values():
            if layer is None or layer[0][0] not in self.before:
                g = shifted = np.array([np.nan])
            else:
                moved = self.at({n: self.after[n] for n in layer[1] if n in self.after})[1]
                g, shifted = (flat(part[name] for name in layer[0]) for part in (grad, moved))
            differences.append(np.linalg.norm(shifted - g))
            cosines.append(cosine(shifted, g))
        return {"difference": differences, "cosine": cosines}

    def activations(self, sites):
        """Each site's outputs, as (channels, samples)."""
        outputs = {site: [] for site in sites}

        def keep(site, output):
            output = (output[0] if isinstance(output, tuple) else output).detach().numpy().copy()
            output = np.moveaxis(output, 1 if output.ndim == 4 else -1, 0)
            outputs[site].append(output.reshape(len(output), -1))

        def watch(model):
            for site in sites:
                hook = lambda _, inputs, output, site=site: keep(site, output)  # noqa: E731
                model.get_submodule(site).register_forward_hook(hook)

        self.at({}, watch, backward=False)  # checkpointing would call the hooks again
        return [np.hstack(outputs[site]) for site in sites]

    def activation_stats(self, sites, following, percentiles, bins):
        now, later = self.activations(sites), following.activations(sites)
        pairs = list(zip(now, later, strict=True))
        return {
            "mean": [a.mean() for a in now],
            "variance": [a.var() for a in now],
            "low": [a.min() for a in now],
            "high": [a.max() for a in now],
            "percentiles": [np.percentile(a, percentiles) for a in now],
            "histogram": [np.histogram(a, bins)[0] for a in now],
            "mean_change": [np.abs(b.mean(1) - a.mean(1)).mean() for a, b in pairs],
            "variance_change": [np.abs(b.var(1) - a.var(1)).mean() for a, b in pairs],
        }
