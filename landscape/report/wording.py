"""Numbers and thresholds as the page and the table print them."""

from landscape.report.records import ClaimRecord, OutcomeRecord


def number(value: float | None, digits: int = 3) -> str:
    """The value to so many significant digits, with a true minus sign."""
    if value is None:
        return "undefined"
    text = f"{value:.0f}" if 10**digits <= abs(value) < 1e6 else f"{value:.{digits}g}"
    return text.replace("-", "−")


def estimate(test: OutcomeRecord) -> str:
    """`0.5 [0.4, 0.6]`, with enough digits that no end reads as equal to the threshold."""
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


def threshold(test: OutcomeRecord) -> str:
    """`< 1`, `> 0` or `0.5 to 2`."""
    sign = {"below": "< ", "above": "> ", "between": ""}[test["side"]]
    return sign + " to ".join(map(number, limits(test)))


def by_network(claim: ClaimRecord) -> str:
    """`VGG: holds; DLN: inconclusive`."""
    verdicts = claim["by_network"].items() if claim["settings"] else ()
    return "; ".join(f"{network}: {verdict}" for network, verdict in verdicts)


def seeds(test: OutcomeRecord) -> str:
    """`3`, or `3 of 5` while planned runs are missing."""
    interim = test["seeds"] < (test["planned_seeds"] or 0)
    return f"{test['seeds']} of {test['planned_seeds']}" if interim else str(test["seeds"])


def caveats(claim: ClaimRecord) -> list[str]:
    """Where other runs disagree, then the claim's caveats."""
    return [other["text"] for other in claim["disagreements"]] + claim["caveats"]


def remarks(claim: ClaimRecord) -> list[str]:
    """The tests' remarks, each once: a test refers to one by its number."""
    return list(dict.fromkeys(test["remark"] for test in claim["tests"] if test["remark"]))


def limits(test: OutcomeRecord) -> list[float]:
    """The test's one or two thresholds."""
    return test["threshold"] if isinstance(test["threshold"], list) else [test["threshold"]]
