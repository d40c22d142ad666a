"""Numbers and thresholds as the page and the table print them."""

from collections import Counter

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


def tally(claim: Record) -> str:
    """The outcomes behind a verdict, by set-up: `VGG: holds; DLN: 1 holds, 1 fails`."""
    counts: dict[str, Counter[str]] = {}
    for test in claim["tests"] if claim["settings"] else ():
        counts.setdefault(test["setup"], Counter())[test["verdict"]] += 1
    parts = [
        f"{setup}: " + ", ".join(f"{n} " * (len(own) > 1) + verdict for verdict, n in own.items())
        for setup, own in counts.items()
    ]
    return "; ".join(parts)


def limits(test: Record) -> list[float]:
    return test["threshold"] if test["side"] == "between" else [test["threshold"]]
