"""The files that HDF5 works through, which keep it from two faults of its own."""

import io
import os
import struct
from typing import Any


class WaryReader(io.FileIO):
    """Refuses a damaged heap of strings: it has no checksum, and HDF5 can loop on it for ever."""

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        if bytes(buffer[:5]) == b"GCOL\x01":
            self._check_heap(self.tell() - count)
        return count

    def _check_heap(self, start: int) -> None:
        """Its objects must lie end to end. Each has a 16-byte head, as the heap itself has."""
        end, place = start + self._head(start)[1], start + 16
        while place + 16 <= end:
            number, size = self._head(place)
            length = 16 + (size + 7) // 8 * 8 if number else size  # number 0 is the free space
            place += length
            if not length or place > end:
                raise ValueError("its text is garbled")

    def _head(self, place: int) -> tuple[int, int]:
        return struct.unpack("<H6xQ", os.pread(self.fileno(), 16, place).ljust(16, b"\0"))


class PatientWriter(io.FileIO):
    """Holds a write error back until HDF5 has let go: HDF5 can crash on a full disk."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "r+", closefd=False)
        self._error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        return 0 if self._error else super().truncate(size)

    def __exit__(self, *exception: Any) -> None:
        self.close()
        if self._error:
            raise self._error
