"""Choose layers by name, or by a pattern such as `blocks.*.attn`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def matches_of(pattern: str, names: Sequence[str]) -> list[str]:
    """The names that fit. A `*` stands for any part of a name between two dots."""
    if pattern in names:
        return [pattern]
    alike = (name for name in names if name and name.count(".") == pattern.count("."))
    return [name for name in alike if fnmatchcase(name, pattern)]
