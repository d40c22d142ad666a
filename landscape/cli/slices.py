"""Read a loss slice's settings as they are typed, and compute it with a bar."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from landscape.errors import InputError
from landscape.experiment.checks import number
from landscape.experiment.stored import Access
from landscape.experiment.surface_job import Slice
from landscape.experiment.surfaces import begin_surface
from landscape.results.folder import RunFolder

_KEYS_OUTSIDE_THE_SLICE = {"step": None, "device": "auto", "data.path": None}
_WORDS = {"null": None, "true": True, "false": False}
_LOG_LINES = 10


def parse_slice(overrides: Sequence[str], only: Sequence[str] = ()) -> tuple[Slice, dict[str, Any]]:
    """The slice, and the keys that say where it is computed. `only` limits the keys."""
    known = only or [*(field.name for field in fields(Slice)), *_KEYS_OUTSIDE_THE_SLICE]
    given: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or key not in known:
            raise InputError(f"cannot read {override!r}; write KEY=VALUE with: {', '.join(known)}")
        given[key] = _WORDS.get(text, text if key == "data.path" else number(text))
    place = {key: given.pop(key, default) for key, default in _KEYS_OUTSIDE_THE_SLICE.items()}
    try:
        return Slice(**given), place
    except ValueError as error:
        raise InputError(str(error)) from None


def compute_slice(
    folder: RunFolder, settings: Slice, place: dict[str, Any], access: Access
) -> Path:
    """Compute what is left of the run's slice, and return its file."""
    job, start, points = begin_surface(
        folder, settings, place["step"], place["device"], place["data.path"], access
    )
    with closing(points):
        _show_progress(points, folder.path.name, start, len(job.places))
    return job.path


def _show_progress(points: Iterator[None], name: str, start: int, total: int) -> None:
    """A bar on a terminal, and a few plain lines elsewhere."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(name), completed=start, total=total)
        for done, _ in enumerate(points, start + 1):
            bar.advance(task)
            if not console.is_terminal and done % math.ceil(total / _LOG_LINES) == 0:
                console.out(f"{name}: {done} of {total} points", highlight=False)
