"""Which code and data a report comes from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from landscape.analysis import Arm
from landscape.git import commit_of

_ROOT = Path(__file__).parents[2]


class CodeUsed(NamedTuple):
    """The versions that trained a run, as far as it recorded them."""

    landscape: str | None
    torch: str | None
    commit: str | None


class DataUsed(NamedTuple):
    """The data that a run was trained on."""

    name: str
    fingerprint: str | None


@dataclass(frozen=True)
class Origin:
    """The landscape that writes a report, and how many of its runs had which code and data."""

    version: str
    commit: str | None
    code: Counter[CodeUsed]
    data: Counter[DataUsed]


def origin(arms: Sequence[Arm]) -> Origin:
    """The origin of a report on the finished runs of these arms."""
    code: Counter[CodeUsed] = Counter()
    data: Counter[DataUsed] = Counter()
    for arm in arms:
        for run in arm.runs:
            versions = run.provenance.get("versions") or {}
            commit = _short(run.provenance.get("git_commit"))
            code[CodeUsed(versions.get("landscape"), versions.get("torch"), commit)] += 1
            if name := arm.data.get("name"):
                data[DataUsed(name, arm.data.get("fingerprint"))] += 1
    return Origin(version("landscape"), _short(_own_commit()), code, data)


def _own_commit() -> str | None:
    """Only a checkout has one. An installed package may lie inside someone else's repository."""
    return commit_of(_ROOT) if (_ROOT / ".git").exists() else None


def _short(commit: str | None) -> str | None:
    if not commit:
        return None
    return commit[:10] + " with uncommitted changes" * commit.endswith("-dirty")
