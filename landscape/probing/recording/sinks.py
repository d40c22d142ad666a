"""What the ranks other than 0 have in place of a result file."""

from typing import Any


class AbsentWriter:
    """Takes a `RunWriter`'s calls, and does nothing."""

    unwritten_rows = 0

    def _nothing(self, *args: Any) -> None:
        pass

    add = add_row = warn = note_seconds = flush = finish = suspend = _nothing
