"""Numbers and thresholds as the page and the table print them."""

from collections import Counter
from collections.abc import Sequence

from landscape.report.records import Record


def number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "undefined"
    text = f"{value:.0f}" if 10**digits <= abs(value) < 1e6 else f"{value:.{digits}g}"
    return text.replace("-", "−")


def estimate(test: Record) -> str:
    """With enough digits that an end of the interval never reads as equal to the threshold."""
    if not test["seeds"]:
        return ""
    if test["low"] is None or test["high"] is None:
        return number(test["estimate"])
    if test["low"] == test["high"]:  # as on a grid: an interval of no width would claim too much
        return f"{number(test['estimate'])} in every seed"
    ends = (test["low"], test["high"])
    pairs = [(end, limit) for end in ends for limit in limits(test) if end != limit]
    digits = next(
        (n for n in range(3, 9) if all(number(a, n) != number(b, n) for a, b in pairs)), 9
    )
    middle, low, high = (number(value, digits) for value in (test["estimate"], *ends))
    return f"{middle} [{low}, {high}]"


def threshold(test: Record) -> str:
    sign = {"below": "< ", "above": "> ", "between": ""}[test["side"]]
    return sign + " to ".join(map(number, limits(test)))


def by_network(claim: Record) -> str:
    """`VGG: holds; DLN: inconclusive`."""
    verdicts = claim["by_network"].items() if claim["settings"] else ()
    return "; ".join(f"{network}: {verdict}" for network, verdict in verdicts)


def seeds(test: Record) -> str:
    """`3`, or `3 of 5` while planned runs are missing."""
    interim = test["seeds"] < (test["planned_seeds"] or 0)
    return f"{test['seeds']} of {test['planned_seeds']}" if interim else str(test["seeds"])


def caveats(claim: Record) -> list[str]:
    """Where other runs disagree, then the claim's caveats."""
    return [other["text"] for other in claim["disagreements"]] + claim["caveats"]


def usual_source(headlines: Sequence[Record]) -> str | None:
    """The runs that most of the headlines' numbers come from, which are then named only once."""
    sources = Counter(passage["source"] for own in headlines for passage in own["passages"])
    return max(sources, key=sources.__getitem__, default=None)


def unusual_part(source: str, usual: str) -> str:
    """Only the number of seeds, if nothing else differs."""
    setting, _, seed_count = source.rpartition("; ")
    return seed_count if setting == usual.rpartition("; ")[0] else source


def scale_limits(headlines: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(limit for headline in headlines for limit in headline["limits"]))


def remarks(claim: Record) -> list[str]:
    """The tests' remarks, each once: a test refers to one by its number."""
    return list(dict.fromkeys(test["remark"] for test in claim["tests"] if test["remark"]))


def limits(test: Record) -> list[float]:
    return test["threshold"] if test["side"] == "between" else [test["threshold"]]
