"""Find claims and figure scripts, the built-in ones and a user's, with no list to keep."""

import pkgutil
import re
import runpy
from collections import Counter
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from landscape.analysis.claim import Claim
from landscape.analysis.front_page import FrontPage
from landscape.errors import InputError


def declarations(package: str, name: str, files: Iterable[Path] = ()) -> list[Any]:
    """The value of `name` in each module of the package that has one, and in each of `files`."""
    modules = pkgutil.iter_modules(import_module(package).__path__)
    found = [vars(import_module(f"{package}.{module.name}")).get(name) for module in modules]
    return [value for value in found if value is not None] + [
        declared_in(file, name) for file in files
    ]


def find_claims(files: Iterable[Path] = ()) -> list[Claim]:
    """The paper's claims, then the controls, then the others by their id."""
    lists = declarations("landscape.analysis.claims", "CLAIMS", files)
    if not all(isinstance(c, list | tuple) and all(isinstance(x, Claim) for x in c) for c in lists):
        raise InputError("CLAIMS must be a list of Claim objects")
    claims = [claim for claims in lists for claim in claims]
    if repeated := [id for id, count in Counter(c.id for c in claims).items() if count > 1]:
        raise InputError(f"two claims have the id {repeated[0]}")
    return sorted(claims, key=_order)


def find_front_page() -> FrontPage:
    return next(iter(declarations("landscape.analysis.claims", "FRONT_PAGE")), FrontPage())


def declared_in(file: Path, name: str) -> Any:
    if not file.is_file():
        raise InputError(f"{file} does not exist")
    try:
        defined = runpy.run_path(str(file))
    except Exception as error:
        raise InputError(f"{file}: {type(error).__name__}: {error}") from error
    if name not in defined:
        raise InputError(f"{file} must define {name}")
    return defined[name]


def _order(claim: Claim) -> tuple[int, str, int]:
    series, number = re.findall(r"^(.*?)(\d*)$", claim.id, re.DOTALL)[0]
    return {"S": 0, "C": 1, "N": 2}.get(series, 3), series, int(number or 0)
