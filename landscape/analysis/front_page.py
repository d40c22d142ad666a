"""What a study tells a reader of its report before the verdicts, declared as data."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from landscape.analysis.claim import Caveat, Claim
from landscape.errors import InputError


@dataclass(frozen=True)
class Quote:
    """A sentence around one test's estimate. It is left out while the test has no runs."""

    claim: str
    test: str
    """The label of one of that claim's tests on the headline's network."""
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
    """Whom a data set is owed to."""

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
    """What a report opens with. A file of the study names it `FRONT_PAGE`."""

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


def check_headlines(front: FrontPage, claims: Sequence[Claim]) -> None:
    """Raise `InputError` if a headline names a claim, a network or a test that there is not."""
    tests = {claim.id: claim.tests for claim in claims}
    for headline in front.headlines:
        for id in (headline.claim, *(quote.claim for quote in headline.quotes)):
            _require(headline, "claim", id, list(tests))
        networks = [test.setup.name for test in tests[headline.claim] if test.decides]
        _require(headline, f"network of {headline.claim}", headline.network, networks)
        for quote in headline.quotes:
            labels = [t.label for t in tests[quote.claim] if t.setup.name == headline.network]
            _require(headline, f"{headline.network} test of {quote.claim}", quote.test, labels)


def _require(headline: Headline, kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known, n=1, cutoff=0)
        hint = "".join(f"; did you mean {other!r}?" for other in close)
        raise InputError(f"the headline {headline.question!r}: {name!r} is no {kind}{hint}")
