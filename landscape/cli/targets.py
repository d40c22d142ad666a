"""Call what a `_target_` names, with mistakes reported by their config key."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from hydra._internal.utils import _locate
from hydra.utils import instantiate

from landscape.errors import InputError

_NOT_ARGUMENTS = ("name", "_target_", "_partial_")


def bound(key: str, node: Mapping[str, Any], *positional: Any, **offered: Any) -> partial[Any]:
    """The target with the node's arguments, and those of `offered` that it names.

    `positional` stands for what the caller will add, and serves to check the signature.
    """
    target = locate(key, node["_target_"])
    arguments = {name: _built(value) for name, value in node.items() if name not in _NOT_ARGUMENTS}
    arguments = {name: offered[name] for name in offered if accepts(target, name)} | arguments
    try:
        inspect.signature(target).bind(*positional, **arguments)
    except TypeError as error:
        raise InputError(f"{key}: {node['_target_']} cannot be called: {error}") from None
    _refuse_quoted_numbers(key, target, arguments)
    return partial(target, **arguments)


def accepts(target: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(target).parameters


def locate(key: str, path: Any) -> Callable[..., Any]:
    try:
        target = _locate(str(path))
    except (ImportError, ValueError) as error:
        cause = error.__cause__ or error
        raise InputError(
            f"{key}._target_: cannot import {path!r} ({type(cause).__name__}: {cause}). It must "
            "be module.callable, with the module installed or in the working directory"
        ) from None
    if not callable(target):
        raise InputError(f"{key}._target_: {path!r} is not callable")
    return target


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """Report a constructor's complaint about its arguments as a mistake in `key`."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{key}: {error}") from error


def _refuse_quoted_numbers(key: str, target: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """The target's own complaint would be about comparing a str, and name no key."""
    for name, parameter in inspect.signature(target).parameters.items():
        value = given.get(name)
        is_quoted = isinstance(value, str) and re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", value)
        if is_quoted and type(parameter.default) in (int, float):
            raise InputError(f"{key}.{name} is the text {value!r}; write it without quotes")


def _built(value: Any) -> Any:
    nested = isinstance(value, dict) and "_target_" in value
    return instantiate(value, _convert_="all") if nested else value
