"""One colour, dash and marker per arm, the same in every figure of a comparison."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from landscape.analysis import Arm
from landscape.analysis.configs import signature
from landscape.analysis.labels import arm_kind, in_order

# Okabe and Ito's palette, with three of Tol's colours; both are safe for colour-blind readers.
PALETTE = (
    *("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444"),
    *("#882255", "#999933", "#332288"),
)
_DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2, 1)), (0, (8, 2)))
_MARKERS = "osD^vP<>X"
_SHADES = (0, -0.35, 0.3, -0.6, 0.5, -0.18)  # towards black, or white


class Look(NamedTuple):
    colour: str
    dash: Any
    marker: str


def looks_of(arms: Sequence[Arm]) -> dict[Arm, Look]:
    """Each kind of arm has its colour; further arms of a kind get a shade and a dash of it.

    Within a kind, the purest look comes first.
    """
    kinds: dict[str, list[Arm]] = defaultdict(list)
    for arm in sorted(in_order(arms), key=_rarity(arms).__getitem__):
        kinds[arm_kind(arm)].append(arm)
    declared = _colours(arms)
    taken = [declared[kind] for kind in kinds if kind in declared]
    spare = [colour for colour in PALETTE if colour not in taken] or list(PALETTE)
    if taken:  # a new kind must not pass for one of the study's first three
        spare.sort(key=list(declared.values())[:3].__contains__)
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
