"""The warnings that result files hold about their own numbers."""

from collections import defaultdict
from collections.abc import Sequence

from landscape.analysis.arms import Arm, seed_of
from landscape.analysis.labels import labels_of


def warnings_of(arms: Sequence[Arm]) -> list[str]:
    """Each warning once, after the arms and seeds whose files hold it."""
    seeds: dict[str, dict[Arm, list[str]]] = defaultdict(dict)
    for arm in arms:
        for run in (*arm.runs, *arm.unfinished):
            for text in run.warnings:
                named = seeds[text].setdefault(arm, [])
                named += [] if seed_of(run) is None else [str(seed_of(run))]
    labels = labels_of(arms, brief=True) if seeds else {}
    return [
        f"Warning from {'; '.join(_runs(labels[arm], own) for arm, own in by_arm.items())}: {text}"
        for text, by_arm in seeds.items()
    ]


def _runs(label: str, seeds: list[str]) -> str:
    return f"{label}, seed{'s' * (len(seeds) > 1)} {', '.join(seeds)}" if seeds else label
