"""Read other checkpoints of the probe's model, and take the loss at weights made from them."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from landscape.metrics.checkpoint_files import ADAPTERS, load, weight_files
from landscape.metrics.filters import owner_of
from landscape.probing import Probe
from landscape.probing.notices import listed

Checkpoint = nn.Module | Mapping[str, Any] | str | PathLike[str]
"""A model, its `state_dict`, a file of one, or a Hugging Face folder. A dict may have the weights
under the key `model` or `state_dict`.
"""
State = dict[str, Tensor]


def own_state(probe: Probe) -> State:
    """The floating-point parameters and buffers of the `state_dict`; a tied one once."""
    with probe.model() as model:
        saved = {_plain(name) for name in model.state_dict()}
        # A quantised weight is the live one, and stays as it is.
        saved -= probe.objective.replay.live.keys() - probe.objective.values.keys()
        return {name: part.detach() for name, part in _tensors(model).items() if name in saved}


def is_parameter(probe: Probe, name: str) -> bool:
    """Whether this name of a `State` is a parameter's, and not a buffer's."""
    return isinstance(getattr(owner_of(probe, name), name.rpartition(".")[2]), nn.Parameter)


def read_state(checkpoint: Checkpoint, probe: Probe, like: State) -> State:
    """Its tensors under the names of `like`, which is the probe's `own_state`."""
    found: Any = checkpoint
    if isinstance(found, str | PathLike):
        found = _from_disk(Path(found).expanduser(), probe, like)
    state = _named_like(found, probe.objective.tracked.model)
    if missing := [name for name in like if name not in state]:
        raise ValueError(f"the other checkpoint lacks {listed(missing)}; it has {listed(state)}")
    for name, part in like.items():
        if state[name].shape != part.shape:
            shapes = tuple(state[name].shape), tuple(part.shape)
            raise ValueError(
                f"the other checkpoint's {name} has shape {shapes[0]}, not {shapes[1]}"
            )
    return {name: state[name].detach() for name in like}


def loss_of(probe: Probe, state: State, recompute: bool) -> tuple[float, bool]:
    """The loss with these tensors, and whether running statistics were recomputed for it.

    They are not in train mode, which does not read them.
    """
    with probe.model() as model:
        tensors = _tensors(model)
        for name, part in state.items():
            tensors[name].detach().copy_(part)
        recompute = recompute and probe.mode != "train"
        recomputed = recompute and probe.recompute_statistics()
        return sum(float(loss.detach()) for loss in probe.losses()), recomputed


def _from_disk(path: Path, probe: Probe, like: State) -> Any:
    found, model = load(files := weight_files(path)), probe.objective.tracked.model
    if files[0].name in ADAPTERS:
        return _with_adapter(found, model, like)
    is_whole = like.keys() <= _named_like(found, model).keys()
    if is_whole or not (hasattr(model, "from_pretrained") and (path / "config.json").is_file()):
        return found
    # Transformers renames and fuses some weights as it loads them, such as those of experts.
    with probe.objective.replay.random_state.replayed():
        kind: Any = type(model)
        other, report = kind.from_pretrained(path, local_files_only=True, output_loading_info=True)
    return {n: w for n, w in other.state_dict().items() if n not in report["missing_keys"]}


def _with_adapter(saved: State, model: nn.Module, like: State) -> State:
    """The model's own weights, but for the adapter's, which are saved without its name."""
    adapter = getattr(model, "active_adapter", "default")
    names = {n.replace(".modules_to_save", "").replace(f".{adapter}", ""): n for n in like}
    if unknown := [name for name in saved if name not in names]:
        raise ValueError(
            f"the other checkpoint is an adapter, and the model lacks {listed(unknown)}"
        )
    own = {name: part for name, part in like.items() if f".{adapter}" not in name}
    return own | {names[name]: part for name, part in saved.items()}


def _named_like(found: Any, model: nn.Module) -> State:
    """With every name of a tied weight, of which a file may hold only one."""
    if isinstance(found, nn.Module):
        found = found.state_dict()
    if not isinstance(found, Mapping):
        raise TypeError(f"a checkpoint is a model, a state_dict or a file, not {type(found)}")
    for key in ("model", "state_dict"):
        found = found[key] if isinstance(found.get(key), Mapping) else found
    state, firsts = {_plain(name): part for name, part in found.items()}, dict[int, str]()
    for name, parameter in model.named_parameters(remove_duplicate=False):
        first = firsts.setdefault(id(parameter), name := _plain(name))
        if name in state:
            state.setdefault(first, state[name])
    return state


def _tensors(model: nn.Module) -> State:
    every = (*model.named_parameters(), *model.named_buffers())
    return {_plain(name): part for name, part in every if part.is_floating_point()}


def _plain(name: str) -> str:
    return name.replace("_orig_mod.", "")  # which torch.compile adds
