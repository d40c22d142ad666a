"""The `layers` setting that several metrics have."""

from collections.abc import Iterable, Sequence


def layer_names(layers: Iterable[str] | None) -> Sequence[str] | None:
    """One name or several, as text: YAML reads the `0` of an `nn.Sequential` as a number."""
    if layers is None:
        return None
    names = tuple(map(str, [layers] if isinstance(layers, str | int) else layers))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"layers must list different module names, or be None, not {layers}")
    return names
