"""What the checks have found, and which metrics that concerns."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from landscape.errors import MismatchWarning
from landscape.results.withholding import WITHHELD

_MOST_NAMES = 4


class Use(IntEnum):
    """How much of `loss_fn` a metric relies on. Each level includes those before it."""

    WEIGHTS = 0
    FORWARD_PASS = 1
    LOSS = 2
    OTHER_WEIGHTS = 3


@dataclass
class Usage:
    """What one metric has asked of its probes."""

    use: Use = Use.WEIGHTS
    has_failed: bool = False
    """Whether something that it was given failed a check of its own, as a Hessian can."""
    attrs: dict[str, Any] = field(default_factory=dict)
    """What the probes chose for it, such as a direction. They are stored with its row."""


class Notices:
    """Warns once for each cause, and knows which checks are failing now."""

    def __init__(self) -> None:
        self.note_in_file: Callable[[str], None] = lambda text: None
        self.usage = Usage()
        """That of the metric which is running."""
        self._warned: set[str] = set()
        self._failing: dict[str, Use] = {}

    def warn(self, cause: str, text: str, kind: type[Warning] = MismatchWarning) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            self.note_in_file(text)  # first, as the user may have made warnings errors
            warnings.warn(text, kind, stacklevel=2)

    def fail(self, check: str, use: Use, text: str, cause: str = "") -> None:
        """Until `clear(check)`, withhold the rows of every metric that has this `use`."""
        self._failing[check] = use
        self.warn(check + cause, f"{text}. {WITHHELD}")

    def clear(self, check: str) -> None:
        self._failing.pop(check, None)

    @property
    def is_any_failing(self) -> bool:
        """Whether a check has failed, and not passed since."""
        return bool(self._failing)

    def fail_running_metric(self, cause: str, text: str) -> None:
        self.usage.has_failed = True
        self.warn(cause, f"{text}. {WITHHELD}")

    def note_use(self, use: Use) -> None:
        self.usage.use = max(self.usage.use, use)

    def withholds(self, usage: Usage) -> bool:
        return usage.has_failed or any(usage.use >= use for use in self._failing.values())


def listed(names: Iterable[str]) -> str:
    """The first few names, as text."""
    names = list(names)
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")
