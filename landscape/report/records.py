"""Findings as plain data: what claims.json holds, and what the page and the table are made of."""

import math
from collections.abc import Sequence
from typing import Any

from landscape.analysis import Arm, Finding, Study
from landscape.analysis.claim import Test
from landscape.analysis.labels import describe
from landscape.analysis.outcomes import Outcome
from landscape.report.gallery import Picture

Record = dict[str, Any]


def claim_record(finding: Finding, arms: Sequence[Arm], pictures: Sequence[Picture]) -> Record:
    claim = finding.claim
    return {
        "id": claim.id,
        "claim": claim.text,
        "verdict": finding.verdict,
        "settings": [_setting(study, arms) for study in finding.studies],
        "tests": [_test_record(outcome, arms) for outcome in finding.outcomes],
        "figures": [
            picture.name
            for name in claim.figures
            for picture in pictures
            if picture.job.script.name == name
            and any(set(picture.job.study.arms) & set(study.arms) for study in finding.studies)
        ],
        "commands": list(dict.fromkeys(map(_command, finding.outcomes))),
    }


def _test_record(outcome: Outcome, arms: Sequence[Arm]) -> Record:
    test, study = outcome.test, outcome.study if outcome.values else None
    estimate, low, high = map(_strict, outcome.interval)
    return {
        "test": test.label,
        "setup": test.setup.name,
        "verdict": outcome.verdict,
        "kind": test.quantity.kind,
        "estimate": estimate,
        "low": low,
        "high": high,
        **_threshold(test),
        "seeds": len(outcome.values),
        "values": {str(seed): _strict(value) for seed, value in outcome.values.items()},
        "paper": test.paper,
        "scale": study and study.scale,
        "data": study and study.data,
        "setting": study and _setting(study, arms),
        "notes": list(outcome.notes),
    }


def _threshold(test: Test) -> Record:
    if test.above is None:
        return {"side": "below", "threshold": test.below}
    if test.below is None:
        return {"side": "above", "threshold": test.above}
    return {"side": "between", "threshold": [test.above, test.below]}


def _setting(study: Study, arms: Sequence[Arm]) -> str:
    return describe(
        study, [other for other in study.setup.studies(arms) if not _same(other, study)]
    )


def _same(first: Study, second: Study) -> bool:
    return set(first.arms) == set(second.arms)


def _command(outcome: Outcome) -> str:
    return outcome.study.command() if outcome.study else outcome.test.setup.command()


def _strict(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None  # JSON has no NaN
