"""Which of a model's parameters are which, for optimisers that treat them differently."""

from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.errors import InputError
from landscape.probing.layers.normalisers import is_normaliser


def biases_and_norms(model: nn.Module) -> dict[str, Tensor]:
    """By name: the biases, the normalisers' parameters, and any other vector or scalar."""
    in_norms = {
        id(parameter)
        for module in model.modules()
        if any(p.ndim > 1 for p in module.parameters(recurse=False)) and is_normaliser(module)
        for parameter in module.parameters()
    }
    return {
        name: parameter
        for name, parameter in model.named_parameters()
        if parameter.ndim < 2 or id(parameter) in in_norms or name.endswith("bias")
    }


def hidden_weights(model: nn.Module, outputs: int | None = None) -> list[str]:
    """The names of the weight matrices and filters, less those of embeddings and of the head.

    The head is the last of them with `outputs` rows, or else the last of all.
    """
    others = biases_and_norms(model)
    tables = (m for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag))
    embeddings = {id(parameter) for table in tables for parameter in table.parameters()}
    weights = {name: p for name, p in model.named_parameters() if name not in others}
    fitting = [name for name, weight in weights.items() if len(weight) == outputs]
    head = (fitting or list(weights))[-1:]
    return [
        name
        for name, weight in weights.items()
        if name not in head and id(weight) not in embeddings and "embed" not in name
        if 1 < len(weight) < weight.numel()  # a class token, or a gain for each channel
    ]


def spare_from_decay(optimizer: Optimizer, model: nn.Module) -> None:
    """Move the model's `biases_and_norms` into groups of the optimiser that have no decay."""
    if not any("weight_decay" in group for group in optimizer.param_groups):
        raise InputError(
            f"train.decay_biases_and_norms=false, but {type(optimizer).__name__}'s groups have no "
            "weight_decay to switch off"
        )
    spared = set(map(id, biases_and_norms(model).values()))
    for group in [group for group in optimizer.param_groups if group.get("weight_decay")]:
        is_spared = [id(parameter) in spared for parameter in group["params"]]
        if all(is_spared):
            group["weight_decay"] = 0.0
        elif any(is_spared):
            undecayed = group | {"weight_decay": 0.0}
            for key in group.keys() & {"params", "param_names"}:
                pairs = list(zip(group[key], is_spared, strict=True))
                group[key] = [item for item, moves in pairs if not moves]
                undecayed[key] = [item for item, moves in pairs if moves]
            optimizer.param_groups.append(undecayed)
