"""A Sphinx extension: show docstrings that are written as plain text, with `code` in backticks."""

import re
from typing import Any

from sphinx.application import Sphinx

_CODE_OR_MARKUP = re.compile(r"`([^`]+)`|([|*]|_(?!\w))")


def as_restructured_text(lines: list[str]) -> list[str]:
    """An indented paragraph is shown as it is, and | * _ are no markup."""
    result: list[str] = []
    for paragraph in "\n".join(lines).split("\n\n"):
        if paragraph.startswith("    "):
            result += ["::", "", *paragraph.splitlines(), ""]
        else:
            result += [*_CODE_OR_MARKUP.sub(_escaped, paragraph).splitlines(), ""]
    return result


def _escaped(found: re.Match[str]) -> str:
    if not found[1]:
        return f"\\{found[2]}"
    follows = found.string[found.end() :][:1]
    return f"``{found[1]}``" + ("" if follows in " \n.,:;)'" else "\\ ")


def _convert(app: Sphinx, kind: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    lines[:] = as_restructured_text(lines) if lines else []


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _convert, priority=400)  # before Napoleon's
