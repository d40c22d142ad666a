"""Decoded data sets on disk, shared safely between parallel jobs."""

import hashlib
import json
import logging
import os
import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pooch

from landscape.data.dataset import PixelStatistics
from landscape.data.image_files.decoded import Decoded
from landscape.data.memory import require_memory
from landscape.errors import read_errors
from landscape.locks import file_lock

log = logging.getLogger(__name__)

VERSION = 3  # raise it when the same files would decode to other arrays, or be refused


def cache_folder() -> Path:
    """Where downloads and decoded arrays are kept."""
    folder = os.environ.get("LANDSCAPE_CACHE") or pooch.os_cache("landscape")
    return Path(folder).expanduser().absolute()


def entries_folder() -> Path:
    """Where decoded arrays are kept."""
    return cache_folder() / "decoded"


def decode_once(request: str, files: list[Path], decode: Callable[[], Decoded]) -> Decoded:
    """The result of `decode()`, kept under `request` for as long as `files` stay as they are."""
    entry = entries_folder() / f"{_digest((VERSION, request))}.arrays"
    stamp = _digest([_stamp(file) for file in files])
    if decoded := _load(entry, stamp):
        return decoded
    with ExitStack() as stack:
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(file_lock(entry.with_suffix(".lock")))
        except OSError as error:  # read-only
            _warn_uncached(error)
            return decode()
        if decoded := _load(entry, stamp):  # another job finished while this one waited
            return decoded
        decoded = decode()
        _save(entry, stamp, decoded)
        return decoded


def _stamp(file: Path) -> tuple[object, ...]:
    with read_errors(file):
        status = file.stat()
    # Copying tools restore the modification time; none can restore the change time.
    return file.parts[-3:], status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _load(entry: Path, stamp: str) -> Decoded | None:
    # An entry that is missing, damaged (zip has checksums) or too large is left to the decoder.
    with suppress(Exception), entry.open("rb") as stream, np.load(stream) as stored:
        facts, *arrays = stored.files
        stored_stamp, classes, jpeg, fingerprint, (mean, std) = json.loads(stored[facts].item())
        if stored_stamp == stamp:
            require_memory(entry.stat().st_size, entry)
            images = [stored[key] for key in arrays[: len(arrays) // 2]]
            labels = [stored[key] for key in arrays[len(arrays) // 2 :]]
            statistics = PixelStatistics(tuple(mean), tuple(std))
            return Decoded(images, labels, classes, jpeg, fingerprint, statistics)
    return None


def _save(entry: Path, stamp: str, decoded: Decoded) -> None:
    facts = [stamp, decoded.classes, decoded.jpeg, decoded.fingerprint, astuple(decoded.statistics)]
    unfinished = entry.with_suffix(f".{secrets.token_hex(4)}.unfinished")  # there may be no locks
    try:
        with unfinished.open("wb") as stream:
            np.savez(stream, json.dumps(facts), *decoded.images, *decoded.labels)
        unfinished.replace(entry)
    except OSError as error:
        _warn_uncached(error)
        with suppress(OSError):
            unfinished.unlink()


def _warn_uncached(error: Exception) -> None:
    log.warning("Cannot cache the decoded data (%s); set LANDSCAPE_CACHE to another folder", error)
