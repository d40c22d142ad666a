"""Find what a study's Python files declare, with no list to keep."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from landscape.analysis.claim import Claim
from landscape.analysis.front_page import FrontPage
from landscape.analysis.importing import import_from_study, run_file
from landscape.analysis.study_folder import MARKER, StudyFolder, built_in_study
from landscape.errors import InputError


def declared_by(study: StudyFolder, name: str) -> dict[Path, Any]:
    """The value of `name` in each file that assigns it, in the study or one folder below.

    No other file is run, so a model's file does not load torch, nor a script start work.
    """
    import_from_study(_loose_folder(study))
    files = sorted([*study.path.glob("*.py"), *study.path.glob("*/*.py")])
    found = {}
    for file in (file for file in files if _belongs(file, study) and assigns(file, name)):
        if study.package:
            parts = file.relative_to(study.path).with_suffix("").parts
            found[file] = getattr(import_module(".".join([study.package, *parts])), name)
        else:
            found[file] = declared_in(file, name, study)
    return found


def assigns(file: Path, name: str) -> bool:
    """Whether the file assigns `name`. It is read as text, so a syntax error hides nothing."""
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    return bool(re.search(rf"^{name}\s*[:=]", text, re.MULTILINE))


def declared_in(file: Path, name: str, study: StudyFolder) -> Any:
    """The value of `name` in a file, which may import the study's files."""
    if name not in (defined := run_file(file, _loose_folder(study))):
        raise InputError(f"{file} must define {name}")
    return defined[name]


def find_claims(
    files: Iterable[str | PathLike[str]] = (), study: StudyFolder | None = None
) -> list[Claim]:
    """The study's claims and those in `files`, by series and number."""
    study = study or built_in_study()
    lists = declared_by(study, "CLAIMS")
    lists |= {file.resolve(): declared_in(file, "CLAIMS", study) for file in map(Path, files)}
    for file, listed in lists.items():
        if not (isinstance(listed, list | tuple) and all(isinstance(c, Claim) for c in listed)):
            raise InputError(f"{file}: CLAIMS must be a list of Claim objects")
    claims = [claim for claims in lists.values() for claim in claims]
    if repeated := [id for id, count in Counter(c.id for c in claims).items() if count > 1]:
        raise InputError(f"two claims have the id {repeated[0]}")

    def order(claim: Claim) -> tuple[int, str, int]:
        series, number = re.findall(r"^(.*?)(\d*)$", claim.id, re.DOTALL)[0]
        return [*study.series, series].index(series), series, int(number or 0)

    return sorted(claims, key=order)


def find_front_page(study: StudyFolder | None = None) -> FrontPage:
    """The study's `FRONT_PAGE`, or an empty one."""
    study = study or built_in_study()
    pages = list(declared_by(study, "FRONT_PAGE").values()) or [FrontPage()]
    if len(pages) > 1 or not isinstance(pages[0], FrontPage):
        raise InputError(f"{study.path} may have one FRONT_PAGE, which must be a FrontPage")
    return replace(pages[0], title=study.title or pages[0].title)


def _loose_folder(study: StudyFolder) -> Path | None:
    return None if study.package else study.path


def _belongs(file: Path, study: StudyFolder) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(study.path).parts)
    in_another = file.parent != study.path and (file.parent / MARKER).exists()
    return file.is_file() and not (hidden or in_another)
