"""Read overrides as people type them, and expand sweeps."""

from collections.abc import Sequence
from pathlib import Path

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from landscape.errors import InputError

_PATH_KEYS = ("runs_dir", "data.path")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def expand(overrides: Sequence[str], loader: ConfigLoader) -> list[list[str]]:
    """One list of overrides for each combination of the swept values."""
    keys = [key_of(override) for override in overrides if not override.startswith("~")]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise InputError(f"{repeated} is given twice; to sweep it, write {repeated}=A,B")
    parser = OverridesParser.create(loader)
    parsed = [_parse(override, parser) for override in overrides]
    try:
        batches = BasicSweeper.split_arguments(parsed, max_batch_size=None)
    except HydraException as error:
        raise InputError(str(error)) from None
    combinations = [list(combination) for batch in batches for combination in batch]
    if not combinations:
        raise InputError(f"the sweep {' '.join(overrides)} is empty")
    return combinations


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parse(override: str, parser: OverridesParser) -> Override:
    key, equals, value = override.partition("=")
    if not equals and not override.startswith("~"):
        raise InputError(f"{override!r} is not an override; write KEY=VALUE, with no spaces")
    # Hydra's grammar rejects much that a path may hold: ~, accents, brackets.
    if key_of(override) in _PATH_KEYS and value != "null" and value[:1] not in "'\"":
        whole = key_of(override) == "runs_dir" or Path(value).expanduser().exists()
        override = f"{key}={','.join(map(quoted, [value] if whole else value.split(',')))}"
    try:
        return parser.parse_overrides([override])[0]
    except HydraException as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"cannot read {override!r} ({reason}); text with special characters needs quotes "
            f"inside the shell's, as in \"{key}='…'\""
        ) from None
