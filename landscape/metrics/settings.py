"""Check the settings that several metrics have."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any


def layer_names(layers: Iterable[str] | None) -> Sequence[str] | None:
    """One name or several, as text: YAML reads the `0` of an `nn.Sequential` as a number."""
    if layers is None:
        return None
    names = tuple(map(str, [layers] if isinstance(layers, str | int) else layers))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"layers must list different module names, or be None, not {layers}")
    return names


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Raise unless a setting is a whole number, `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")


def check_fraction(name: str, value: Any) -> None:
    """Raise unless a setting lies between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}")
