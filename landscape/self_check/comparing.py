"""Two ways to agree, each with a few words of evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from landscape.torch_internals import keystr, tree_flatten_with_path

Finding = tuple[bool, str]


def bit_for_bit(found: Any, expected: Any) -> Finding:
    """Of two nests of dicts and lists."""
    one, other = (
        {keystr(path): _bits(leaf) for path, leaf in tree_flatten_with_path(nest)[0]}
        for nest in (found, expected)
    )
    if differing := [key for key in other | one if one.get(key) != other.get(key)]:
        return False, f"{len(differing)} values differ, such as {differing[0]}"
    return True, "bit for bit"


def within(tolerance: float, pairs: Mapping[str, tuple[Any, Any]]) -> Finding:
    """Each pair is what was found and what was expected. The error is relative, and NaN fails."""
    errors = {}
    for name, pair in pairs.items():
        found, expected = (_array(value).astype(float).ravel() for value in pair)
        errors[name] = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    worst = list(errors)[int(np.argmax(list(errors.values())))]
    passed = bool(errors[worst] <= tolerance)
    evidence = f"error {errors[worst]:.0e}, limit {tolerance:.0e}"
    return passed, evidence if passed else f"{worst}: {evidence}"


def _bits(value: Any) -> Any:
    if not isinstance(value, torch.Tensor | np.ndarray):
        return repr(value)
    array = _array(value)
    return array.dtype, array.shape, array.tobytes()


def _array(value: Any) -> np.ndarray:
    return value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
