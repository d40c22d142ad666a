"""What a study tells a reader of its report before the verdicts, declared as data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from landscape.analysis.claim import Caveat


@dataclass(frozen=True)
class Quote:
    """A sentence around one test's estimate. It is left out while the test has no runs."""

    claim: str
    test: str
    """The test's label."""
    sentence: str
    """With `{}` for the estimate. It must be true whatever the number turns out to be."""


@dataclass(frozen=True)
class Headline:
    """A question that one claim's verdict on one network answers, and the numbers around it."""

    question: str
    claim: str
    network: str
    quotes: Sequence[Quote]
    caveats: Sequence[Caveat] = ()
    """Those of the claim's that the answer needs. Each is shown where the verdict has it."""


@dataclass(frozen=True)
class DataSource:
    credit: str
    overrides: str = ""
    """What `landscape run` needs besides `data=`, to read the same files."""


@dataclass(frozen=True)
class Plan:
    """How many seeds were fixed beforehand for the arms with these config values."""

    scale: str
    where: Mapping[str, Any]
    seeds: int


@dataclass(frozen=True)
class FrontPage:
    """A module of claims names it `FRONT_PAGE`."""

    title: str = "Which claims hold?"
    introduction: str = ""
    link: str | None = None
    """The address of the paper that is tested."""
    series: Mapping[str, str] = field(default_factory=dict)
    """The heading for the claims whose id starts with each letter."""
    headlines: Sequence[Headline] = ()
    limits: Mapping[str, str] = field(default_factory=dict)
    """By scale, what a reader must know before the headlines that quote it."""
    data: Mapping[str, DataSource] = field(default_factory=dict)
    """By the name that the runs' provenance gives the data."""
    plans: Sequence[Plan] = ()
    """The first that fits an arm counts. A verdict on fewer seeds is marked as interim."""
    method: str = ""
    """How the nets were trained. It stands above the data and the commands."""
