"""From the terms of each batch's loss, the weights under which the batches make one mean."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from landscape.probing.batches.reductions import Term

Column = list[Term]
"""One term of the loss, in each of the batches."""


class Reading(NamedTuple):
    """What one batch and its forward pass have shown."""

    terms: list[Term]
    examples: int | None
    """By the loader's count, or else by the first axis of its tensors."""
    lists: set[int]
    """The loader's count, and the lengths of its lists."""
    shapes: list[tuple[int, ...]]


class Denominators(NamedTuple):
    """What the batches count for, or None if there is not even a guess."""

    sizes: list[float] | None
    doubt: str = ""
    """Why they are only a guess."""


def denominators(readings: Sequence[Reading]) -> Denominators:
    """The number of targets that each loss averages; or of examples, where they all count alike."""
    examples = [float(each.examples or 0) for each in readings]
    guess = examples if all(examples) else None
    are_alike = _is_constant(examples) and all(
        each.shapes == readings[0].shapes for each in readings
    )
    penalties = set(readings[0].terms).intersection(*(each.terms for each in readings))
    varying = [[term for term in each.terms if term not in penalties] for each in readings]
    if is_one_batch := are_alike and not any(varying):
        varying = [_main_term(each.terms) for each in readings]
    columns = list(_columns(varying, readings))
    if not columns or not all(columns):
        return Denominators(guess, "the batches' losses are made of different terms")

    means = [column for column in columns if _is_mean(column, examples)]
    means.sort(key=lambda column: not column[0].counts_targets)
    found = list(map(_sizes, means))
    if other := next((each for each in found if not _are_proportional(each, found[0])), None):
        return Denominators(
            None,
            "the loss adds means with different denominators "
            f"({_listed(found[0])} and {_listed(other)}), which no one weight serves",
        )
    if not means:
        if are_alike and (is_one_batch or all(map(_is_plain_sum, columns))):
            return Denominators(guess, "" if guess else "the loss is no mean over examples")
        divided = [_sizes(column) for column in columns if not _is_constant(_sizes(column))]
        return Denominators(divided[0] if divided else guess, "the loss is not seen to be a mean")
    sizes = found[0]
    if guess and not means[0][0].counts_targets and _are_proportional(sizes, guess):
        sizes = guess
    is_known = len(means) == len(columns) or (are_alike and _is_constant(sizes))
    return Denominators(sizes, "" if is_known else "a part of the loss is not seen to be a mean")


def _main_term(terms: list[Term]) -> list[Term]:
    """With nothing to compare, a penalty cannot be told from the other terms."""
    main = min(terms, key=lambda term: (not term.counts_targets, term.mean_of is None))
    return [term for term in terms if term.site == main.site]


def _columns(varying: list[list[Term]], readings: Sequence[Reading]) -> Iterator[Column]:
    """An empty one stands for terms that cannot be matched."""
    for site in dict.fromkeys(term.site for terms in varying for term in terms):
        loops = [[term for term in terms if term.site == site] for terms in varying]
        if not all(loops):
            yield []
        elif all(map(_is_mean_over_examples, loops, readings)):
            yield [
                loop[0]._replace(mean_of=len(loop), counts_targets=True, divisor=1)
                for loop in loops
            ]
        elif all(_is_constant([term.denominator for term in loop]) for loop in loops):
            yield [loop[0] for loop in loops]
        elif len(set(map(len, loops))) == 1:
            yield from map(list, zip(*loops, strict=True))
        else:
            yield []


def _is_mean_over_examples(loop: list[Term], reading: Reading) -> bool:
    """As `sum(loss(image) for image in images) / len(images)` is, whatever each loss averages."""
    return len(loop) in reading.lists and all(term.among == len(loop) for term in loop)


def _is_mean(column: Column, examples: list[float]) -> bool:
    if not all(term.is_sum for term in column) or not _is_constant([t.factor for t in column]):
        return False
    if column[0].counts_targets or not _is_constant([term.denominator for term in column]):
        return True
    # With more examples and the same denominator, it is a sum over them.
    return column[0].mean_of is not None and _is_constant(examples)


def _is_plain_sum(column: Column) -> bool:
    return all(term.is_sum for term in column) and _is_constant([t.factor for t in column])


def _sizes(column: Column) -> list[float]:
    """Without a constant divisor, such as the number of accumulation steps."""
    if _is_constant([term.divisor for term in column]):
        return [1.0 if term.mean_of is None else float(term.mean_of) for term in column]
    return [term.denominator for term in column]


def _are_proportional(first: Sequence[float], second: Sequence[float]) -> bool:
    pairs = zip(first, second, strict=True)
    one, other = math.fsum(first), math.fsum(second)
    return all(math.isclose(a * other, b * one, rel_tol=1e-6) for a, b in pairs)


def _is_constant(numbers: Sequence[float]) -> bool:
    return all(math.isclose(number, numbers[0], rel_tol=1e-9) for number in numbers)


def _listed(sizes: Sequence[float]) -> str:
    shown = [f"{size:g}" for size in sizes]
    return "[" + ", ".join(shown if len(shown) <= 4 else [*shown[:2], "…", shown[-1]]) + "]"
