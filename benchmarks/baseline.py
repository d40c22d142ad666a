"""The textbook version: stock layers, the default memory format, and one full pass for each
probe point and each layer. It takes g from the training step, as a careful author would."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

_PLANS = {
    11: [1, "pool", 2, "pool", 4, 4, "pool", 8, 8, "pool", 8, 8, "pool"],
    16: [1, 1, "pool", 2, 2, "pool", 4, 4, 4, "pool", 8, 8, 8, "pool", 8, 8, 8, "pool"],
}


def textbook_vgg(depth: int, width: int, like: nn.Module) -> nn.Module:
    """A VGG with BN, with the weights, type and device of `like`."""
    layers: list[nn.Module] = []
    channels = 3
    for entry in _PLANS[depth]:
        if isinstance(entry, int):
            layers.append(nn.Conv2d(channels, channels := entry * width, 3, padding=1, bias=False))
            layers += [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        else:
            layers.append(nn.MaxPool2d(2))
    sample = next(like.parameters())
    net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels, 10))
    net.to(sample.device, sample.dtype)
    net.load_state_dict(dict(zip(net.state_dict(), like.state_dict().values(), strict=True)))
    return net


class Textbook:
    def __init__(self, model: nn.Module, batch: tuple[Tensor, Tensor], lr: float) -> None:
        self.model, self.lr = model, lr
        self.inputs, self.labels = batch[0].contiguous(), batch[1]
        self.optimizer = torch.optim.SGD(model.parameters(), lr=lr)
        self.scratch = copy.deepcopy(model)

    def step(self) -> None:
        self.optimizer.zero_grad()
        cross_entropy(self.model(self.inputs), self.labels).backward()
        self.optimizer.step()

    def measured_step(self, multiples: tuple[float, ...]) -> dict[str, Tensor]:
        before = [p.detach().clone() for p in self.model.parameters()]
        self.step()
        after = [p.detach() for p in self.model.parameters()]
        grads = [p.grad for p in self.model.parameters() if p.grad is not None]
        flat = _flat(grads)
        losses, changes, shifts = [], [], []
        for m in multiples:
            loss, moved = self._pass(
                [w - m * self.lr * g for w, g in zip(before, grads, strict=True)]
            )
            losses.append(loss)
            changes.append((_flat(moved) - flat).norm())
        for index in (index for index, weight in enumerate(before) if weight.ndim > 1):
            _, moved = self._pass(after[:index] + before[index:])
            shifts.append((moved[index] - grads[index]).norm())
        change = torch.stack(changes)
        ratio = change / (change.new_tensor(multiples) * self.lr * flat.norm())
        return {
            "loss": torch.stack(losses),
            "change": change,
            "ratio": ratio,
            "shift": torch.stack(shifts),
        }

    def _pass(self, weights: list[Tensor]) -> tuple[Tensor, tuple[Tensor, ...]]:
        parameters = list(self.scratch.parameters())
        with torch.no_grad():
            for parameter, weight in zip(parameters, weights, strict=True):
                parameter.copy_(weight)
        loss = cross_entropy(self.scratch(self.inputs), self.labels)
        return loss.detach(), torch.autograd.grad(loss, parameters)


def _flat(parts: list[Tensor] | tuple[Tensor, ...]) -> Tensor:
    return torch.cat([part.flatten() for part in parts])
