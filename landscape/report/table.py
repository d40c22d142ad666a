"""The verdicts as Markdown."""

import re
from collections.abc import Sequence

from landscape.report.records import Record
from landscape.report.wording import estimate, tally, threshold


def markdown(claims: Sequence[Record]) -> str:
    """A table of the verdicts, one of the tests behind them, and the tests' notes."""
    verdicts = [
        [claim["id"], claim["claim"], claim["verdict"], tally(claim), "; ".join(claim["settings"])]
        for claim in claims
    ]
    tests = [
        (claim["id"], test) for claim in claims if claim["settings"] for test in claim["tests"]
    ]
    several = len({claim["id"] for claim in claims}) < len(claims)
    rows = [
        [
            id,
            f"{(several and test['setting']) or test['setup']}: {test['test']}",
            estimate(test),
            threshold(test),
            test["paper"] or "",
            str(test["seeds"]),
            test["verdict"],
        ]
        for id, test in tests
    ]
    notes = [
        f"- {_text(id)}, {_text(test['setup'])}, {_text(test['test'])}. {_text(note)}"
        for id, test in tests
        for note in test["notes"]
    ]
    parts = [
        _table(["id", "claim", "verdict", "tests", "runs"], verdicts),
        _table(["id", "test", "ours [95%]", "threshold", "paper", "seeds", "outcome"], rows),
        "\n".join(dict.fromkeys(notes)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _text(text: str) -> str:
    """Whatever would be markup is escaped; "< 1" and "[0.1, 0.2]" are none."""
    return re.sub(r"[\\`*_|&~$]|<(?! )|(?<=\])[(\[]", r"\\\g<0>", " ".join(text.split()))
