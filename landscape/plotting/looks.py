"""One colour, dash and marker per arm, the same in every figure of a comparison."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from landscape.analysis import Arm
from landscape.analysis.comparisons import MEASURING
from landscape.analysis.configs import differing_keys, signature, without
from landscape.analysis.labels import arm_kind, in_order

# Okabe and Ito's palette, with three of Tol's colours; both are safe for colour-blind readers.
PALETTE = (
    *("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444"),
    *("#882255", "#999933", "#332288"),
)
_DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2, 1)), (0, (8, 2)))
_MARKERS = "osD^vP<>X"
_SHADES = (0, -0.35, 0.3, -0.6, 0.5, -0.18)  # towards black, or white
_KIND = ""  # stands among the config's keys for the kind of arm
_LEAST_OF_A_GRID = 2 / 3


class Look(NamedTuple):
    """How an arm is drawn."""

    colour: str
    dash: Any
    marker: str


def looks_of(arms: Sequence[Arm]) -> dict[Arm, Look]:
    """Each arm's look. Of those with one colour, the purest comes first.

    Arms that vary in two keys get a colour for one and a dash for the other. Otherwise each kind
    of arm has its colour, and further arms of a kind get a shade and a dash of it.
    """
    ordered = sorted(in_order(arms), key=_rarity(arms).__getitem__)
    kinds: dict[str, list[Arm]] = defaultdict(list)
    for arm in ordered:
        kinds[arm_kind(arm)].append(arm)
    declared = _colours(arms)
    taken = [declared[kind] for kind in kinds if kind in declared]
    spare = [colour for colour in PALETTE if colour not in taken] or list(PALETTE)
    if taken:  # a new kind must not pass for one of the study's first three
        spare.sort(key=list(declared.values())[:3].__contains__)
    if grid := _two_keys(ordered, by_kind=len(kinds) > 1 and bool(taken)):
        rows, columns = (list(dict.fromkeys(values)) for values in zip(*grid.values(), strict=True))
        free = cycle(spare if rows[0] in kinds else [*taken, *spare])
        colours = {row: declared.get(row) or next(free) for row in rows}
        return {
            arm: Look(colours[row], dash, marker)
            for column, dash, marker in zip(columns, _DASHES, _MARKERS, strict=False)
            for arm, (row, own) in grid.items()
            if own == column
        }
    if len(kinds) == 1:  # a sweep over something else, for which colours are free
        (variants,) = kinds.values()
        return {arm: _cycled([*taken, *spare], index) for index, arm in enumerate(variants)}
    unknown = [kind for kind in kinds if kind not in declared]
    looks = {}
    for kind, variants in kinds.items():
        turn, place = divmod(unknown.index(kind), len(spare)) if kind in unknown else (0, 0)
        for index, arm in enumerate(variants, start=turn * len(variants)):
            colour = _shade(declared.get(kind, spare[place]), _SHADES[index % len(_SHADES)])
            looks[arm] = Look(
                colour, _DASHES[index % len(_DASHES)], _MARKERS[index % len(_MARKERS)]
            )
    return looks


def _two_keys(arms: Sequence[Arm], by_kind: bool) -> dict[Arm, tuple[str, str]]:
    """If the arms fill most of a grid of two keys: each one's values, for its colour and its dash.

    Other keys may follow from those two, as a tuned rate does. With `by_kind`, one is the kind.
    """
    configs = [without(arm.config, MEASURING) for arm in arms]
    values = {_KIND: list(map(arm_kind, arms))}
    for key in sorted(differing_keys(configs), key=lambda key: not key.endswith(".name")):
        values[key] = [signature(config.get(key)) for config in configs]
    size = {key: len(set(own)) for key, own in values.items()}
    grids = []
    for pair in combinations([key for key in values if 1 < size[key] < len(arms)], 2):
        # Dashes are the harder to tell apart, so they go to the key with fewer values.
        colour, dash = pair if by_kind else sorted(pair, key=lambda key: -size[key])
        cells = list(zip(values[colour], values[dash], strict=True))
        filled = len(arms) / (size[colour] * size[dash])
        fits = size[colour] <= len(PALETTE) and size[dash] <= len(_DASHES)
        if fits and len(set(cells)) == len(arms) and (colour == _KIND or not by_kind):
            grids.append((filled, dict(zip(arms, cells, strict=True))))
    filled, grid = max(grids, key=lambda each: each[0], default=(0, {}))
    return grid if filled >= _LEAST_OF_A_GRID else {}


def _colours(arms: Sequence[Arm]) -> dict[str, str]:
    """By kind of arm, as the study declares them."""
    colours = arms[0].study.colours if arms else {}
    return {kind: colour.upper() for kind, colour in colours.items()}


def _rarity(arms: Sequence[Arm]) -> dict[Arm, int]:
    """Lowest for the arms with the comparison's most usual settings, which get the pure colours."""
    settings = {
        arm: [(k, signature(v)) for k, v in arm.config.items() if not k.startswith("metrics.")]
        for arm in arms
    }
    counts = Counter(setting for own in settings.values() for setting in own)
    return {arm: sum(len(arms) - counts[s] for s in own) for arm, own in settings.items()}


def _cycled(colours: list[str], index: int) -> Look:
    turn, place = divmod(index, len(colours))
    return Look(colours[place], _DASHES[turn % len(_DASHES)], _MARKERS[turn % len(_MARKERS)])


def _shade(colour: str, amount: float) -> str:
    red, green, blue = np.array(to_rgb(colour)) * (1 - abs(amount)) + max(amount, 0)
    return to_hex((red, green, blue))
