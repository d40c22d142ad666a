"""The findings that matter most, in sentences that are filled in from the verdicts."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from landscape.analysis.front_page import FrontPage, Headline, Quote
from landscape.analysis.outcomes import FAILS, FEWEST_SEEDS, HOLDS, INCONCLUSIVE, NOT_RUN
from landscape.report import wording
from landscape.report.records import Record

_ANSWERS = {HOLDS: "Yes.", FAILS: "No.", INCONCLUSIVE: "These runs cannot tell."}


def answered(front: FrontPage, claims: Sequence[Record]) -> list[Record]:
    """The headlines that have runs, each from its claims' leading records."""
    leading = {claim["id"]: claim for claim in claims if claim["leads"]}
    return [
        _answer(headline, leading, claims, front.limits)
        for headline in front.headlines
        if leading[headline.claim]["by_network"][headline.network] != NOT_RUN
    ]


def _answer(
    headline: Headline,
    leading: dict[str, Record],
    claims: Sequence[Record],
    limits: Mapping[str, str],
) -> Record:
    claim = leading[headline.claim]
    quoted = [(quote, _test(quote, headline.network, leading)) for quote in headline.quotes]
    # A number from one or two seeds has no place in a headline, unless nothing better is in.
    most = min(FEWEST_SEEDS, max(test["seeds"] for _, test in quoted))
    shown = [(quote, test) for quote, test in quoted if test["seeds"] >= max(most, 1)]
    passages = []
    for source, group in groupby(shown, lambda pair: _source(pair[1])):
        sentences = [quote.sentence.format(wording.estimate(test)) for quote, test in group]
        passages.append({"text": " ".join(sentences), "source": source})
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
    return {
        "question": headline.question,
        "answer": _ANSWERS[verdict],
        "verdict": verdict,
        "passages": passages,
        "limits": [limits[test["scale"]] for _, test in shown if test["scale"] in limits]
        + unfinished,
        "claims": list(dict.fromkeys([headline.claim, *(quote.claim for quote, _ in shown)])),
        "caveats": [own.text for own in headline.caveats if own.text in claim["caveats"]],
        "disagreements": disagreements,
        "awaited": [f"{id} ({leading[id]['claim']})" for id in dict.fromkeys(absent)],
    }


def _sentences_on(setting: str, headline: Headline, claims: Sequence[Record]) -> str:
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


def _test(quote: Quote, network: str, leading: dict[str, Record]) -> Record:
    tests = leading[quote.claim]["tests"]
    return {(test["setup"], test["test"]): test for test in tests}[network, quote.test]


def _source(test: Record) -> str:
    return f"{test['setting']}; {wording.seeds(test)} seed{'s' * (wording.seeds(test) != '1')}"
