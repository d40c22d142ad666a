"""Judge a claim from the outcomes of its tests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from landscape.analysis.arms import Arm
from landscape.analysis.claim import Claim
from landscape.analysis.outcomes import FAILS, HOLDS, INCONCLUSIVE, NOT_RUN, Outcome, carry_out
from landscape.analysis.studies import Study


@dataclass(frozen=True)
class Finding:
    """A claim's verdict on one study of each set-up that its tests are about."""

    claim: Claim
    outcomes: Sequence[Outcome]

    @property
    def verdict(self) -> str:
        return _verdict(self.outcomes)

    @property
    def by_network(self) -> dict[str, str]:
        """The verdict from each network's tests alone, by the name of their set-up."""
        names = dict.fromkeys(o.test.setup.name for o in self.outcomes if o.test.decides)
        return {n: _verdict(o for o in self.outcomes if o.test.setup.name == n) for n in names}

    @property
    def studies(self) -> list[Study]:
        fed = (outcome.study for outcome in self.outcomes if outcome.verdict != NOT_RUN)
        return [study for study in dict.fromkeys(fed) if study]


def judge(claim: Claim, arms: Iterable[Arm]) -> list[Finding]:
    """One finding for each study that feeds the claim, the largest first; at least one.

    A test never spans studies. Where a claim has tests on two networks, each study of one goes
    with the other's of the same scale, or else with its largest.
    """
    arms = list(arms)
    outcomes: dict[Study, dict[int, Outcome]] = {}
    idle: dict[int, Outcome] = {}
    feeding: list[list[Study]] = []
    for setup in dict.fromkeys(test.setup for test in claim.tests):
        tests = {index: test for index, test in enumerate(claim.tests) if test.setup is setup}
        studies = setup.studies(arms)
        for study in studies:
            outcomes[study] = {index: carry_out(test, study) for index, test in tests.items()}
        idle |= outcomes[studies[0]] if studies else {i: carry_out(tests[i], None) for i in tests}
        fed = [s for s in studies if any(o.verdict != NOT_RUN for o in outcomes[s].values())]
        feeding += [fed] if fed else []
    choices = dict.fromkeys(
        tuple(_partner(study, others) for others in feeding) for fed in feeding for study in fed
    )
    findings = []
    for choice in choices or [()]:
        chosen = idle | {i: outcome for study in choice for i, outcome in outcomes[study].items()}
        findings.append(Finding(claim, [chosen[index] for index in range(len(claim.tests))]))
    return findings


def _verdict(outcomes: Iterable[Outcome]) -> str:
    verdicts = {outcome.verdict for outcome in outcomes if outcome.test.decides}
    if verdicts in ({HOLDS}, {NOT_RUN}):
        return verdicts.pop()
    return FAILS if FAILS in verdicts else INCONCLUSIVE


def _partner(study: Study, others: list[Study]) -> Study:
    if study in others:
        return study
    return next((other for other in others if other.scale == study.scale), others[0])
