"""Where the rows of an unfinished run lie, and which of them count.

Beside `run.h5`, the folder `run.h5.parts` holds numbered files that are never changed. Each
writer's first one is named like `000012-from-300.h5`: it replaces all earlier rows from step 300
on. An existing `run.h5` comes before them all, unless it was made from them: a copy of a run that
was taken twice keeps the segments that the original has merged and deleted.
"""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from landscape.results import hdf5
from landscape.results.table import Table, same

SUFFIX, PACK_SUFFIX = ".parts", ".pack"
_NAME = re.compile(r"(\d+)(?:-from-(\d+))?\.h5")
_PACK = re.compile(r"(\d+)\+(\d+)\.pack")


@dataclass(frozen=True)
class Source:
    """A file whose rows count below step `until`."""

    path: Path
    until: float = math.inf


def folder_of(path: Path) -> Path:
    return path.with_name(path.name + SUFFIX)


def segment_path(path: Path, number: int, start: int | None) -> Path:
    return folder_of(path) / (
        f"{number:06}.h5" if start is None else f"{number:06}-from-{start}.h5"
    )


def sources_of(path: Path, until: float = math.inf) -> list[Source]:
    """The files that make up the result at `path`, oldest first."""
    folder = folder_of(path)
    segments = _segments_in(folder)
    if segments and path.is_file() and not _continue((folder / n[0] for n in segments), path):
        return [Source(path, until)]
    if [int(name[1]) for name in segments] != list(range(len(segments))):
        raise hdf5.ResultError(f"{folder} is damaged: a segment is missing")
    sources, until = _cut(folder, segments, until)
    # Looked for last, because a writer that finishes adds this file before it drops the segments.
    return [Source(path, until), *sources] if path.is_file() else sources


def latest_sources(path: Path, count: int) -> list[Source]:
    return _cut(folder_of(path), _segments_in(folder_of(path))[-count:], math.inf)[0]


def _cut(folder: Path, segments: list[re.Match[str]], until: float) -> tuple[list[Source], float]:
    """Also the step below which rows from before these segments count."""
    sources = []
    for name in reversed(segments):
        sources.append(Source(folder / name[0], until))
        if name[2] is not None:
            until = min(until, int(name[2]))
    return sources[::-1], until


def _segments_in(folder: Path) -> list[re.Match[str]]:
    return sorted(filter(None, map(_NAME.fullmatch, _names_in(folder))), key=lambda n: int(n[1]))


def _names_in(folder: Path) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        # A Path for each of thousands would take far longer.
        return os.listdir(folder)  # noqa: PTH208
    return []


def pack_path(path: Path, first: int, size: int) -> Path:
    return folder_of(path) / f"{first:06}+{size}{PACK_SUFFIX}"


def packs_in(folder: Path) -> dict[tuple[int, int], Path]:
    """By their first segment, and how many they repeat."""
    names = filter(None, map(_PACK.fullmatch, _names_in(folder)))
    return {(int(name[1]), int(name[2])): folder / name[0] for name in names}


def with_packs(sources: Sequence[Source]) -> list[Source]:
    """The same rows from fewer files."""
    names = (
        _NAME.fullmatch(s.path.name) if s.path.parent.suffix == SUFFIX else None for s in sources
    )
    places = {int(name[1]): place for place, name in enumerate(names) if name}
    packed: list[Source | None] = list(sources)
    packs = packs_in(sources[-1].path.parent) if places else {}
    for (first, size), pack in sorted(packs.items(), key=lambda item: item[0][1]):
        if first in places and (last := places.get(first + size - 1)) is not None:
            packed[places[first] : last + 1] = [Source(pack, sources[last].until)] + [None] * (
                size - 1
            )
    return [source for source in packed if source is not None]


def is_merged(path: Path) -> bool:
    """Whether the result is the one file at `path`."""
    return path.is_file() and len(sources_of(path)) == 1


def _continue(segments: Iterable[Path], merged: Path) -> bool:
    """Whether the segments were begun after the merged file: each writer adds to `resumes`."""
    before = _resumes(merged)
    for segment in segments:
        with suppress(FileNotFoundError, hdf5.ResultError):  # merged just now, or half copied
            after = _resumes(segment)
            return len(after) > len(before) and same(after[: len(before)], before)
    return False


def _resumes(path: Path) -> list[object]:
    with hdf5.opened(path) as file:
        return list(hdf5.read_header(file).provenance.get("resumes", []))


def pieces(
    sources: Iterable[Source], only: Iterable[str] | None = None
) -> Iterator[dict[str, Table]]:
    """The rows that count, one file at a time."""
    for source in with_packs(list(sources)):
        with hdf5.opened(source.path) as file:
            tables = hdf5.read_tables(file, only)
        kept = {name: table.select(table.step < source.until) for name, table in tables.items()}
        yield {name: table for name, table in kept.items() if len(table.step)}
