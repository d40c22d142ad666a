"""Which code and data a report comes from."""

import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from landscape.analysis import Arm
from landscape.analysis.front_page import FrontPage
from landscape.report.records import Record

_ROOT = Path(__file__).parents[2]


def origin(arms: Sequence[Arm], front: FrontPage) -> Record:
    runs = [run for arm in arms for run in arm.runs]
    code = Counter(
        (
            (run.provenance.get("versions") or {}).get("landscape"),
            (run.provenance.get("versions") or {}).get("torch"),
            _short(run.provenance.get("git_commit")),
        )
        for run in runs
    )
    data = Counter(
        (arm.data.get("name"), arm.data.get("fingerprint")) for arm in arms for _ in arm.runs
    )
    return {
        "version": version("landscape"),
        "commit": _short(_own_commit()),
        "runs": len(runs),
        "code": [
            {"landscape": landscape, "torch": torch, "commit": commit, "runs": count}
            for (landscape, torch, commit), count in code.most_common()
        ],
        "data": [
            {
                "name": name,
                "fingerprint": fingerprint,
                "runs": count,
                "credit": front.data[name].credit if name in front.data else "",
            }
            for (name, fingerprint), count in data.most_common()
            if name
        ],
    }


def _own_commit() -> str | None:
    """Only a checkout has one. An installed package may lie inside someone else's repository."""
    if not (_ROOT / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=_ROOT, capture_output=True, text=True).stdout.strip()


def _short(commit: str | None) -> str | None:
    if not commit:
        return None
    return commit[:10] + " with uncommitted changes" * commit.endswith("-dirty")
