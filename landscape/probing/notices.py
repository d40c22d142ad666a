"""Tell the user, once for each cause, that a number may not be what it claims to be."""

import warnings
from collections.abc import Callable, Iterable

from landscape.errors import MismatchWarning

_MOST_NAMES = 4


class Notices:
    def __init__(self) -> None:
        self.causes: set[str] = set()
        self.note_in_file: Callable[[str], None] = lambda text: None

    def warn(self, cause: str, text: str) -> None:
        if cause not in self.causes:
            self.causes.add(cause)
            self.note_in_file(text)  # first, as the user may have made warnings errors
            warnings.warn(text, MismatchWarning, stacklevel=2)


def listed(names: Iterable[str]) -> str:
    names = list(names)
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")
