"""Read overrides as people type them, and expand sweeps."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException

from landscape.errors import InputError
from landscape.experiment import hydra_internals
from landscape.experiment.limits import check_runs
from landscape.experiment.yaml_files import PATH_KEYS, is_slurm_text


def key_of(override: str) -> str:
    """The key, without a + or ~ before it."""
    return override.partition("=")[0].lstrip("+~")


def value_of(override: str) -> Any:
    """The one value that the override sets, as Hydra reads it."""
    return OverridesParser.create().parse_overrides([override])[0].value()


def as_override(key: str, value: Any) -> str:
    """The override that sets `key` to `value`."""
    return f"{key}={_as_typed(value)}"


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_typed, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_as_typed(part)}" for key, part in value.items()) + "}"
    if isinstance(value, str):  # YAML takes 1e-3 for text, and Hydra for a number
        return value if re.fullmatch(r"[\w./+-]+", value, re.ASCII) else quoted(value)
    return "null" if value is None else str(value).lower()


def expand(overrides: Sequence[str], loader: ConfigLoader) -> list[list[str]]:
    """One list of overrides for each combination of the swept values."""
    parser = OverridesParser.create(loader)
    parsed = [_parse(override, parser) for override in _last_of_each(overrides)]
    try:
        check_runs(math.prod(max(1, _count(override)) for override in parsed))
        combinations = hydra_internals.combinations(parsed)
    except HydraException as error:
        raise InputError(str(error)) from None
    if not combinations:
        raise InputError(f"the sweep {' '.join(overrides)} is empty")
    return combinations


def quoted(text: str) -> str:
    """The text as a value in Hydra's grammar, whatever characters it holds."""
    return QuotedString(text, Quote.single).with_quotes()


def _last_of_each(overrides: Sequence[str]) -> list[str]:
    """Of a key that is given twice, the last counts. `+key=1 key=2` adds it, and then sets it."""
    last = {override.partition("=")[0]: index for index, override in enumerate(overrides)}
    return [overrides[index] for index in sorted(last.values())]


def _count(override: Override) -> int:
    """The number of values, found without listing a range."""
    if isinstance(sweep := override.value(), RangeSweep):
        if not sweep.step:
            raise InputError(f"the range of {override.key_or_group} has a step of 0")
        steps = ((sweep.stop or 0) - (sweep.start or 0)) / sweep.step
        return math.ceil(max(0, min(steps, 1e18)))
    return len(list(override.sweep_iterator())) if override.is_discrete_sweep() else 1


def _parse(override: str, parser: OverridesParser) -> Override:
    key, equals, value = override.partition("=")
    if not equals and not override.startswith("~"):
        raise InputError(f"{override!r} is not an override; write KEY=VALUE, with no spaces")
    # Hydra's grammar rejects much that a path may hold: ~, accents, brackets.
    if key_of(override) in PATH_KEYS and value != "null" and value[:1] not in "'\"":
        whole = key_of(override) == "runs_dir" or Path(value).expanduser().exists()
        override = f"{key}={','.join(map(quoted, [value] if whole else value.split(',')))}"
    is_word = re.fullmatch(r"[\w.,:&|+-]+", value) and value.lower() not in (
        "null",
        "true",
        "false",
    )
    if is_word and is_slurm_text(key_of(override)):
        override = f"{key}={quoted(value)}"
    try:
        return parser.parse_overrides([override])[0]
    except HydraException as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"cannot read {override!r} ({reason}); text with special characters needs quotes "
            f"inside the shell's, as in \"{key}='…'\""
        ) from None
