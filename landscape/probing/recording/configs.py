"""Turn the `config` that a user passes into what a result file holds."""

import dataclasses
import hashlib
import inspect
import json
from argparse import Namespace
from collections.abc import Mapping, Sequence, Set
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.errors import InputError
from landscape.results.secrets import secrets_in, without_secrets
from landscape.results.writer import as_json

_DEEPEST_OBJECT = 4  # objects within objects; further in, the type stands for the whole
_LARGEST_ARRAY = 1000


def stored_config(config: Any) -> tuple[dict[str, Any], dict[str, str], set[str]]:
    """The config, a digest for each key of which a part is left out, and the secrets in it.

    Files get shared, so they hold no folders and no private attributes. The digests keep runs that
    differ only there from being pooled.
    """
    try:
        settings = _settings_of(config)
        shown, whole = (_Converter(private).plain(settings) for private in (False, True))
    except InputError:
        raise
    except Exception as error:  # such as OmegaConf's, for a value that is missing
        raise InputError(f"config cannot be stored: {type(error).__name__}: {error}") from error
    secrets = secrets_in(whole)
    shown, whole = as_json(without_secrets(shown, secrets)), without_secrets(whole, secrets)
    texts = {key: json.dumps(value) for key, value in whole.items()}
    digests = {k: _digest(t.encode()) for k, t in texts.items() if t != json.dumps(shown[k])}
    return shown, digests, secrets


def _settings_of(config: Any) -> Mapping[Any, Any]:
    if config is None or isinstance(config, Mapping):
        return config or {}
    for method in ("to_dict", "model_dump", "_asdict", "as_dict"):
        if callable(getattr(config, method, None)) and not isinstance(config, type):
            return getattr(config, method)()
    if settings := {k: v for k, v in _attributes(config).items() if not k.startswith("_")}:
        return settings
    if isinstance(config, Namespace | SimpleNamespace):
        return {}
    raise InputError(
        "config must be a dict, or an object with settings such as an argparse.Namespace or a "
        f"dataclass, not {type(config).__name__}"
    )


@dataclasses.dataclass(frozen=True)
class _Converter:
    with_private: bool
    depth: int = 0

    def plain(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return value.value if isinstance(value, str | int) else value.name
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, PurePath):
            return str(value) if self.with_private else value.name
        if isinstance(value, Tensor | np.ndarray | np.generic):
            return self._array(value)
        if isinstance(value, Mapping):
            return {_key(key): self.plain(item) for key, item in value.items()}
        if isinstance(value, Set):
            return sorted(map(self.plain, value), key=str)
        if isinstance(value, Sequence) and not isinstance(value, bytes):
            return [self.plain(item) for item in value]
        if isinstance(value, Namespace | SimpleNamespace):
            return self.plain(vars(value))
        return self._object(value)

    def _array(self, array: Any) -> Any:
        if isinstance(array, Tensor):
            array = (
                array.detach().cpu().double().numpy() if array.numel() > _LARGEST_ARRAY else array
            )
        if isinstance(array, np.ndarray) and array.size > _LARGEST_ARRAY:
            return f"array {_digest(array.tobytes())}"
        return self.plain(array.tolist())

    def _object(self, value: Any) -> Any:
        if inspect.isfunction(value) and self.with_private:  # two lambdas have one name
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            known = (*value.__code__.co_consts, *held, *(value.__defaults__ or ()))
            numbers = [repr(part) for part in known if isinstance(part, Number | str)]
            return [value.__name__, value.__code__.co_code.hex(), value.__code__.co_names, numbers]
        if isinstance(name := getattr(value, "__name__", None), str):
            return name
        if isinstance(value, nn.Module):  # its weights are no setting
            return " ".join(repr(value).split())
        if isinstance(value, partial):
            settings = {"function": value.func, "arguments": value.args, **value.keywords}
        else:
            settings = value.defaults if isinstance(value, Optimizer) else _attributes(value)
        settings = {k: v for k, v in settings.items() if self.with_private or k[0] != "_"}
        if settings and self.depth < _DEEPEST_OBJECT:
            inner = dataclasses.replace(self, depth=self.depth + 1)
            return {"class": type(value).__name__, **inner.plain(settings)}
        return type(value).__name__ if " at 0x" in (text := str(value)) else text


def _attributes(value: Any) -> dict[str, Any]:
    """With a class's own defaults, as `class Config: lr = 0.1` has them."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    kind = value if isinstance(value, type) else type(value)
    found = {}
    for name, default in (pair for base in kind.__mro__[::-1] for pair in vars(base).items()):
        if name.startswith("_") or kind.__module__ == "builtins":
            continue
        if inspect.ismemberdescriptor(default) and hasattr(value, name):  # a slot
            found[name] = getattr(value, name)
        elif not hasattr(default, "__get__"):
            found[name] = default
    return found if isinstance(value, type) else found | getattr(value, "__dict__", {})


def _key(key: Any) -> str:
    return json.dumps(key) if key is None or isinstance(key, int | float) else str(key)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]
