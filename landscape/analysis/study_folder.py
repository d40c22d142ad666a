"""A study is a folder with a `landscape.toml`. This reads what that file declares."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args, get_origin

from landscape.errors import InputError, read_errors

MARKER = "landscape.toml"
_BUILT_IN = "landscape.paper_figures"


@dataclass(frozen=True, eq=False)
class StudyFolder:
    """A study's folder, and the keys of its `landscape.toml`, which must have these types."""

    path: Path
    title: str | None = None
    first_experiment: str | None = None
    """The one to suggest where there are no runs."""
    scales: Sequence[str] = ()
    """From the smallest to the largest, whose verdict leads."""
    series: Sequence[str] = ()
    """The order of the claims, by the letters before their number."""
    command_keys: Sequence[str] = ("train.steps",)
    """The config keys that a report's commands repeat."""
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By config key, the words for its values. Together they name a kind of arm."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Short names for other config keys."""
    only_with: Mapping[str, str] = field(default_factory=dict)
    """Keys that a label leaves out while another key is 0 or false."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """By kind of arm, in the order of a legend."""
    groups: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The groups that the study's general figures show, with each one's metric and one field."""
    package: str | None = None
    """The name under which the folder is imported, if it is an installed package."""

    @property
    def is_built_in(self) -> bool:
        """Whether it is the study that comes with landscape."""
        return self.package == _BUILT_IN

    @property
    def options(self) -> list[str]:
        """What a command needs to find this study from the working directory."""
        here = Path.cwd()
        is_default = self.path == here or (self.is_built_in and not (here / MARKER).is_file())
        return [] if is_default else [f"--study={os.path.relpath(self.path)}"]

    def words_for(self, key: str, value: Any) -> str | None:
        """The entry for the value, or else the first `/regular expression/` that it matches."""
        text = str(value).lower() if isinstance(value, bool) else str(value)
        for entry, words in self.labels[key].items():
            if entry == text or (type(value) in (int, float) and _number(entry) == value):
                return words
        for entry, words in self.labels[key].items():
            if _is_pattern(entry) and (match := re.fullmatch(entry[1:-1], text)):
                filled = match.expand(words)
                return filled[:1].upper() + filled[1:]
        return None


def find_study(folder: str | os.PathLike[str] | None = None) -> StudyFolder:
    """The study in `folder`. By default the working directory's, and else the built-in one."""
    if folder is None and not Path(MARKER).is_file():
        return built_in_study()
    path = Path(folder or ".").expanduser().resolve()
    path = path.parent if path.name == MARKER else path
    if not (path / MARKER).is_file():
        raise InputError(f"{folder} is no study: it has no {MARKER}. Make one with: landscape new")
    return _read(path / MARKER)


@cache
def built_in_study() -> StudyFolder:
    """The study on batch normalisation that comes with landscape."""
    return _read(Path(str(files(_BUILT_IN) / MARKER)))


def _read(file: Path) -> StudyFolder:
    kinds = {each.name: each.type for each in fields(StudyFolder) if each.name != "path"}
    with read_errors(file):
        declared = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        for key, value in declared.items():
            if key not in kinds:
                close = difflib.get_close_matches(key, kinds, n=1)
                hint = "".join(f"; did you mean {name!r}?" for name in close)
                raise ValueError(f"unknown key {key!r}{hint}")
            _check_type(key, value, kinds[key])
        for colour in declared.get("colours", {}).values():
            if not re.fullmatch(r"#[0-9a-fA-F]{6}", colour):
                raise ValueError(f'colours must be like "#0072B2", not {colour!r}')
        for table in declared.get("labels", {}).values():
            for entry in filter(_is_pattern, table):
                re.sub(entry[1:-1], table[entry], "")  # raises if either is malformed
    return StudyFolder(file.parent, **declared)


def _check_type(key: str, value: Any, kind: Any) -> None:
    container, parts = get_origin(kind), get_args(kind)
    if container is Mapping:
        if not isinstance(value, dict):
            raise ValueError(f"{key} must be a table")
        for name, item in value.items():
            _check_type(f"{key}.{name}", item, parts[1])
    elif container in (Sequence, tuple):
        count = f"{len(parts)} " * (container is tuple)
        is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
        if not is_texts or (count and len(value) != len(parts)):
            raise ValueError(f"{key} must be a list of {count}texts")
    elif not isinstance(value, str):
        hint = "; put a key that has a dot in quotes" * isinstance(value, dict)
        raise ValueError(f"{key} must be text{hint}")


def _is_pattern(entry: str) -> bool:
    return len(entry) > 2 and entry[0] == entry[-1] == "/"


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
