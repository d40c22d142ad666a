"""Checksummed downloads into the cache."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch

from landscape.data.image_files.cache import cache_folder
from landscape.errors import InputError
from landscape.locks import file_lock

log = logging.getLogger(__name__)

TIMEOUT = 30  # seconds of silence, as behind a firewall that drops packets


@dataclass(frozen=True)
class Download:
    """The files of a published data set, and their place in the cache."""

    folder: str  # in the cache
    address: str
    md5: Mapping[str, str]  # by file name

    def fetch(self) -> Path:
        """The cache's folder, once it holds every file intact."""
        folder = cache_folder() / "downloads" / self.folder
        for name, md5 in self.md5.items():
            file = folder / name
            try:
                # Checked before locking, so that a filled cache can be read-only.
                if not file.exists() or pooch.file_hash(str(file), "md5") != md5:
                    self._retrieve(file, md5)
            except PermissionError as error:
                raise InputError(
                    f"{error.filename or file}: permission denied. Ask its owner to share "
                    f"{folder} (chmod -R), or set LANDSCAPE_CACHE to a folder of your own"
                ) from error
            except (OSError, ValueError) as error:
                damaged = f" The copy in {folder} fails its checksum." if file.is_file() else ""
                raise InputError(
                    f"cannot download {self.address}{name}: {_cause(error)}.{damaged} "
                    "On a machine without internet, set data.path to a local copy, or put "
                    f"{', '.join(self.md5)} in {folder}. One run on a connected machine with "
                    "the same LANDSCAPE_CACHE does that."
                ) from error
        return folder

    def _retrieve(self, file: Path, md5: str) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file_lock(file.parent / ".lock"):
            # pooch skips a file that another job has just fetched, and renames only when verified.
            pooch.retrieve(
                self.address + file.name,
                known_hash=f"md5:{md5}",
                fname=file.name,
                path=file.parent,
                downloader=_download,
            )


def _download(address: str, draft: str, *arguments: Any) -> None:
    Path(draft).unlink()  # pooch made it for its owner alone; a new file follows the umask
    pooch.HTTPDownloader(timeout=TIMEOUT)(address, draft, *arguments)


def _cause(error: BaseException) -> str:
    if type(error) is ValueError:  # how pooch reports a wrong hash
        return "what arrived fails its checksum"
    # The innermost error says "Connection refused"; the outer ones wrap it in lines of detail.
    while inner := error.__cause__ or error.__context__:
        error = inner
    return "the transfer was cut off" if "IncompleteRead" in repr(error) else str(error)
