"""Digests of the user's modules that a config runs. They go into provenance, not the hash."""

import ast
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

_LIBRARIES = ("landscape", "torch")


def own_targets(node: Any) -> tuple[str, ...]:
    """Each `_target_` at any depth that is neither ours nor torch's."""
    if not isinstance(node, dict | list):
        return ()
    parts = node.values() if isinstance(node, dict) else node
    found = {target for part in parts for target in own_targets(part)}
    if isinstance(node, dict) and node.get("_target_"):
        found.add(str(node["_target_"]))
    return tuple(sorted(name for name in found if name.partition(".")[0] not in _LIBRARIES))


def digests(targets: tuple[str, ...]) -> dict[str, str]:
    """By module: those of the targets, and all that they import from the same folder.

    Comments and layout do not count. The imports of an installed package are not followed.
    """
    found: dict[str, str] = {}
    pending = [(root, target) for target in targets if (root := root_of(target))]
    while pending:
        root, name = pending.pop()
        for module, file in _files_along(root, name):
            if module in found:
                continue
            with suppress(SyntaxError, ValueError):  # then nothing that ran has imported it
                tree = ast.parse(file.read_bytes())
                found[module] = hashlib.sha256(ascii(ast.unparse(tree)).encode()).hexdigest()[:10]
                if root.name not in ("site-packages", "dist-packages"):
                    package = module if file.stem == "__init__" else module.rpartition(".")[0]
                    pending += ((root, imported) for imported in _imports(tree, package))
    return dict(sorted(found.items()))


def root_of(target: str) -> Path | None:
    """The folder on `sys.path` that the target is imported from."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(target.partition(".")[0]):
            file = spec.origin if spec.has_location else None  # else it says `frozen` or the like
            place = next(iter(spec.submodule_search_locations or ()), file)
            return Path(place).parent if place else None
    return None


def _files_along(root: Path, name: str) -> Iterator[tuple[str, Path]]:
    """For `a.b.c`, those of the modules `a`, `a.b` and `a.b.c` that there are."""
    parts = name.split(".")
    for length in range(1, len(parts) + 1) if parts[0] not in _LIBRARIES else ():
        stem = root.joinpath(*parts[:length])
        for file in filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))):
            yield ".".join(parts[:length]), file


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
