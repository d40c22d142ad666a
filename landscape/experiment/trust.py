"""A run's folder may come from anyone, so what its job.json names is not called unchecked."""

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import nn, optim

from landscape.errors import InputError
from landscape.experiment.own_code import root_of
from landscape.experiment.targets import locate

_OURS = tuple(
    f"landscape.{name}."
    for name in ("models", "data", "metrics", "training.schedules", "training.muon")
)
_OUR_DATA = tuple(f"landscape.data.{name}." for name in ("catalogue", "lines", "synthetic"))
_TORCH = ("torch.nn.", "torch.optim.")
_ADVICE = "If you trust whoever made this folder, pass --trust"


def is_own_folder(folder: Path, run: Path) -> bool:
    """Whether it lies in the working folder, and did not come together with the run."""
    folder, here = folder.resolve(), Path.cwd().resolve()
    return folder.is_relative_to(here) and not _came_with(run, here, folder.relative_to(here).parts)


def check_targets(config: Mapping[str, Any], run: Path, study: Path | None) -> None:
    """Refuse a config that names more than our targets, torch's, and the user's own code."""
    roots = {folder.resolve() for folder in (Path.cwd(), study) if folder}
    for key, value in _entries({key: config[key] for key in config if key != "metrics"}):
        if isinstance(value, str) and "${" in value:  # it could come to any `_target_`
            raise InputError(f"its job.json has an interpolation in {key}. {_ADVICE}")
        if key.endswith("._target_") and value and not _is_safe(key, str(value), run, roots):
            raise InputError(
                f"its job.json would call {value}, which is not landscape's, a layer or optimiser "
                f"of torch, or in your study or working folder. {_ADVICE}"
            )


def _is_safe(key: str, target: str, run: Path, roots: set[Path]) -> bool:
    def is_own(name: str) -> bool:
        top, found = name.partition(".")[0], root_of(name)
        if (
            found is None
            or found.name in ("site-packages", "dist-packages")
            or top in sys.stdlib_module_names
        ):
            return False
        holders = (root for root in roots if (root / top).is_dir() or (root / f"{top}.py").exists())
        return any(not _came_with(run, root, [top]) for root in holders)

    if not (target.startswith(_OURS + _TORCH) or is_own(target)):
        return False  # before importing it, which runs code too
    # A name can lead on to whatever a module has imported, as `landscape.data.lines.Path` does.
    found = locate(key.removesuffix("._target_"), target)
    home = f"{getattr(found, '__module__', None)}."
    if home.startswith(_TORCH):
        return inspect.isclass(found) and issubclass(found, nn.Module | optim.Optimizer)
    if home.startswith("landscape.data."):
        return home.startswith(_OUR_DATA)
    return home.startswith(_OURS) or is_own(home.removesuffix("."))


def _came_with(run: Path, root: Path, parts: Sequence[str]) -> bool:
    return bool(parts) and run.resolve().is_relative_to(root / parts[0])


def _entries(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict | list):
        for name, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _entries(value, f"{key}.{name}".removeprefix("."))
    else:
        yield key, node
