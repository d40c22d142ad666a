"""Text as padded lines of UTF-8 bytes."""

import re
import sys
import unicodedata
from pathlib import Path

import numpy as np
import torch

from landscape.data.dataset import Dataset, Split, fingerprint
from landscape.data.masking import PADDING, MaskedBytes
from landscape.data.memory import require_memory
from landscape.data.seeding import generator
from landscape.errors import InputError, read_errors

_ONE_TEST_LINE_IN = 10
_WORKING_COPIES = 12  # Python's strings, the array, and each epoch's draws


def text(path: str | Path | None = None, length: int = 64, hide: float = 0.15) -> Dataset:
    """A UTF-8 file, or else Python's reference manual, in lines of at most `length` bytes.

    The file may have a byte-order mark, and any line endings. Lines are composed (NFC) and
    stripped, and each run of white space becomes one space. Long lines are wrapped at spaces, and
    a word that is longer than a line is cut. Empty, one-byte and repeated lines are dropped. The
    test split is the same for every seed.

    Tokens are UTF-8 bytes. 254 marks a hidden byte and 255 padding, and UTF-8 uses neither. Each
    byte is hidden with the probability `hide`, and at least one in each line: afresh in every
    epoch, and once for the test split. The targets of the other bytes are −100. Chance accuracy is
    the share of the commonest byte.
    """
    if type(length) is not int or length < 2:
        raise InputError(f"data.length must be a whole number, 2 or more, not {length!r}")
    if not (isinstance(hide, float) and 0 < hide < 1):
        raise InputError(f"data.hide must lie between 0 and 1, not {hide!r}")
    source = "Python {}.{} reference".format(*sys.version_info) if path is None else "Custom text"
    lines = cut(_reference_manual() if path is None else _read(Path(path).expanduser()), length)
    if len(lines) < _ONE_TEST_LINE_IN:
        raise InputError(
            f"{path or source}: has {len(lines)} different lines of text, "
            f"and at least {_ONE_TEST_LINE_IN} are needed"
        )
    require_memory(_WORKING_COPIES * len(lines) * length, path or source)
    padded = b"".join(line.ljust(length, bytes([PADDING])) for line in lines)
    order = generator(0, "test lines").permutation(len(lines))
    shuffled = np.frombuffer(padded, np.uint8).reshape(-1, length)[order]
    test, train = torch.from_numpy(shuffled).tensor_split([len(lines) // _ONE_TEST_LINE_IN])
    return Dataset(
        name=f"{source} ({len(lines):,} lines)",
        fingerprint=fingerprint(train.numpy(), test.numpy()),
        train=Split(train, train),
        test=Split(test, test),
        task=MaskedBytes(hide),
    )


def cut(content: str, length: int) -> list[bytes]:
    """The different lines of two bytes or more, with single spaces, wrapped at `length` bytes."""
    # As many whole words as fit, or else the start of a word that is longer than a line.
    piece = re.compile(rb"\S.{0,%d}(?= |$)|\S{%d}" % (length - 1, length))
    lines = (" ".join(line.split()) for line in unicodedata.normalize("NFC", content).splitlines())
    pieces = (found for line in lines for found in piece.findall(line.encode()))
    # A repeated line could land in both splits, and a lone byte has no context.
    return [line for line in dict.fromkeys(pieces) if len(line) > 1]


def _read(path: Path) -> str:
    with read_errors(path):
        if path.is_dir():
            raise InputError(f"cannot read {path}: data=text takes one UTF-8 file, not a folder")
        require_memory(_WORKING_COPIES * path.stat().st_size, path)
        try:
            content = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    if "\0" in content:
        raise InputError(f"{path}: holds NUL bytes, as UTF-16 and binary files do; use UTF-8 text")
    return content


def _reference_manual() -> str:
    from pydoc_data.topics import topics

    return "\n".join(topics[name] for name in sorted(topics))
