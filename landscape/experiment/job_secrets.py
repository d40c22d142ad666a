"""A run's folder holds no secret. Its workers get each from an environment variable."""

import copy
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from landscape.errors import InputError
from landscape.results.secrets import without_secrets

Place = list[str | int]
"""The keys and indices that lead to a value of a config."""


def hide(
    config: dict[str, Any], run_hash: str
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """The config without its secrets, what `reveal` needs, and the variables to set for it."""
    hidden, places, variables = without_secrets(config), [], {}
    for place, value in _differences(config, hidden, []):
        name = next((name for name, text in os.environ.items() if text == value), None)
        if name is None:
            name = re.sub(
                r"\W", "_", "_".join(map(str, ["LANDSCAPE", run_hash, *place, "SECRET"])).upper()
            )
        variables[name] = value if isinstance(value, str) else json.dumps(value)
        places.append({"place": place, "variable": name, "type": type(value).__name__})
    return hidden, {"secrets": places} if places else {}, variables


def reveal(job: Mapping[str, Any]) -> dict[str, Any]:
    """The job's config, with its secrets from the environment."""
    config = copy.deepcopy(job["config"])
    for secret in job.get("secrets", ()):
        *parents, last = secret["place"]
        if (text := os.environ.get(secret["variable"])) is None:
            key = ".".join(map(str, secret["place"]))
            raise InputError(
                f"{key} is a secret, and was not stored; export it as {secret['variable']}"
            )
        node = config
        for key in parents:
            node = node[key]
        node[last] = text if secret["type"] == "str" else json.loads(text)
    return config


@contextmanager
def exported(variables: Mapping[str, str]) -> Iterator[None]:
    """Have these variables in the environment for as long as the block runs."""
    new = variables.keys() - os.environ.keys()
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in new:
            os.environ.pop(name, None)


def _differences(whole: Any, hidden: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(hidden, dict | list):
        for key in hidden if isinstance(hidden, dict) else range(len(hidden)):
            yield from _differences(whole[key], hidden[key], [*place, key])
    elif isinstance(hidden, str) and whole != hidden:
        yield place, whole
