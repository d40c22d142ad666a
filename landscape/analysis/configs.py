"""Compare configs, as flat dicts with dotted keys."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from landscape.results.configs import flatten as flatten

# These cannot change a number, or change it only as other hardware does.
KEYS_OF_WHERE_AND_HOW = ("device", "threads", "checkpoint", "snapshots", "experiment", "scale")
KEYS_OUTSIDE_THE_ARM = (*KEYS_OF_WHERE_AND_HOW, "seed")


def without(config: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """The config without these keys, and without everything below them."""
    prefixes = tuple(f"{key}." for key in keys)
    return {key: value for key, value in config.items() if not f"{key}.".startswith(prefixes)}


def differing_keys(configs: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys whose value is not the same in all configs. An absent key counts as `None`."""
    keys = dict.fromkeys(key for config in configs for key in config)
    return [key for key in keys if len({signature(c.get(key)) for c in configs}) > 1]


def signature(value: Any) -> str:
    """Equal for equal JSON values, whatever the order of keys or the spelling of numbers."""
    if value is None or type(value) in (str, bool, int, float):
        return _scalar_signature(value)
    return _signature(value)


def _signature(value: Any) -> str:
    return json.dumps(json.loads(json.dumps(value), parse_float=_number), sort_keys=True)


_scalar_signature = lru_cache(maxsize=4096, typed=True)(_signature)


def _number(text: str) -> float:
    return int(float(text)) if float(text).is_integer() else float(text)
