"""Keep an unfinished run quick to open, however many segments it has.

Every 16 segments are also written as one pack, every 16 packs as a larger one, and so on. A pack
only repeats its segments, so a run is whole without it.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from landscape.results import hdf5, segments
from landscape.results.table import concatenate

_FACTOR = 16
_LARGEST = 16 * 2**20  # bytes; beyond that, reading takes longer than opening


def pack_latest(path: Path, count: int, header: hdf5.Header) -> None:
    """Call when the result at `path` has just got its `count`-th segment."""
    for size in _sizes_ending_at(count):
        first = count - size
        sources = segments.with_packs(segments.latest_sources(path, size))
        if sum(source.path.stat().st_size for source in sources) > _LARGEST:
            return
        parts = defaultdict(list)
        for piece in segments.pieces(sources):
            for name, table in piece.items():
                parts[name].append(table)
        tables = {name: concatenate(tables) for name, tables in parts.items()}
        with suppress(OSError):  # a disk that is full will stop the next segment
            hdf5.write_segment(segments.pack_path(path, first, size), header, tables)
            for source in sources:
                if source.path.suffix == segments.PACK_SUFFIX:
                    source.path.unlink()


def drop_beyond(path: Path, count: int) -> None:
    """Packs of segments that were deleted by hand must not stand for the new ones."""
    for first, size in segments.packs_in(segments.folder_of(path)):
        if first + size > count:
            segments.pack_path(path, first, size).unlink()


def _sizes_ending_at(count: int) -> Iterator[int]:
    size = _FACTOR
    while count % size == 0:
        yield size
        size *= _FACTOR
