"""The findings that matter most, in sentences that are filled in from the verdicts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from landscape.analysis.front_page import FrontPage, Headline, Quote
from landscape.analysis.outcomes import FAILS, FEWEST_SEEDS, HOLDS, INCONCLUSIVE, NOT_RUN
from landscape.report import wording
from landscape.report.records import ClaimRecord, OutcomeRecord

_ANSWERS = {HOLDS: "Yes.", FAILS: "No.", INCONCLUSIVE: "These runs cannot tell."}


@dataclass(frozen=True)
class RunsQuoted:
    """The runs that a number comes from."""

    setting: str | None
    seeds: str
    """`5 seeds`, or `3 of 5 seeds`."""

    def __str__(self) -> str:
        return f"{self.setting}; {self.seeds}"

    def beside(self, usual: "RunsQuoted") -> str:
        """Their name where `usual` has been named: only the seeds, if nothing else differs."""
        return self.seeds if self.setting == usual.setting else str(self)


@dataclass(frozen=True)
class Passage:
    """Sentences whose numbers come from the same runs."""

    text: str
    source: RunsQuoted


@dataclass(frozen=True)
class Answer:
    """A `Headline`, filled in."""

    question: str
    verdict: str
    passages: list[Passage]
    limits: list[str]
    claims: list[str]
    """The ids of those that it rests on."""
    caveats: list[str]
    disagreements: list[str]
    awaited: list[str]
    """The claims that it would quote, if they had the runs."""

    @property
    def answer(self) -> str:
        """The verdict as a reply to the question."""
        return _ANSWERS[self.verdict]


def answered(front: FrontPage, claims: Sequence[ClaimRecord]) -> list[Answer]:
    """The headlines that have runs, each from its claims' leading records."""
    leading = {claim["id"]: claim for claim in claims if claim["leads"]}
    return [
        _answer(headline, leading, claims, front.limits)
        for headline in front.headlines
        if leading[headline.claim]["by_network"][headline.network] != NOT_RUN
    ]


def usual_source(answers: Sequence[Answer]) -> RunsQuoted | None:
    """The runs that most of the numbers come from, which are then named only once."""
    sources = Counter(passage.source for answer in answers for passage in answer.passages)
    return max(sources, key=sources.__getitem__, default=None)


def scale_limits(answers: Sequence[Answer]) -> list[str]:
    """What a reader must know before any of the answers, each sentence once."""
    return list(dict.fromkeys(limit for answer in answers for limit in answer.limits))


def _answer(
    headline: Headline,
    leading: dict[str, ClaimRecord],
    claims: Sequence[ClaimRecord],
    limits: Mapping[str, str],
) -> Answer:
    claim = leading[headline.claim]
    quoted = [(quote, _test(quote, headline.network, leading)) for quote in headline.quotes]
    # A number from one or two seeds has no place in a headline, unless nothing better is in.
    most = min(FEWEST_SEEDS, max((test["seeds"] for _, test in quoted), default=0))
    shown = [(quote, test) for quote, test in quoted if test["seeds"] >= max(most, 1)]
    passages = []
    for source, group in groupby(shown, lambda pair: _source(pair[1])):
        sentences = [quote.sentence.format(wording.estimate(test)) for quote, test in group]
        passages.append(Passage(" ".join(sentences), source))
    verdict = claim["by_network"][headline.network]
    absent = [quote.claim for quote, test in quoted if (quote, test) not in shown]
    others = [other for other in claim["disagreements"] if other["network"] == headline.network]
    disagreements = [other["text"] for other in others if not other["too_few_runs"]]
    unfinished = []
    for other in (other for other in others if other["too_few_runs"]):
        if so_far := _sentences_on(other["setting"], headline, claims):
            disagreements.append(f"{other['text']} These are its numbers so far. {so_far}")
        else:
            unfinished.append(other["text"])
    scales = [test["scale"] for _, test in shown]
    return Answer(
        question=headline.question,
        verdict=verdict,
        passages=passages,
        limits=[limits[scale] for scale in scales if scale and scale in limits] + unfinished,
        claims=list(dict.fromkeys([headline.claim, *(quote.claim for quote, _ in shown)])),
        caveats=[own.text for own in headline.caveats if own.text in claim["caveats"]],
        disagreements=disagreements,
        awaited=[f"{id} ({leading[id]['claim']})" for id in dict.fromkeys(absent)],
    )


def _sentences_on(setting: str, headline: Headline, claims: Sequence[ClaimRecord]) -> str:
    """The quotes that have enough seeds on runs which lack an arm, and so cannot lead."""
    tests = {
        (claim["id"], test["test"]): test
        for claim in claims
        for test in claim["tests"]
        if test["setting"] == setting and test["seeds"] >= FEWEST_SEEDS
    }
    return " ".join(
        quote.sentence.format(wording.estimate(tests[quote.claim, quote.test]))
        for quote in headline.quotes
        if (quote.claim, quote.test) in tests
    )


def _test(quote: Quote, network: str, leading: dict[str, ClaimRecord]) -> OutcomeRecord:
    tests = leading[quote.claim]["tests"]
    return {(test["setup"], test["test"]): test for test in tests}[network, quote.test]


def _source(test: OutcomeRecord) -> RunsQuoted:
    count = wording.seeds(test)
    return RunsQuoted(test["setting"], f"{count} seed{'s' * (count != '1')}")
