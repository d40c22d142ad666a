"""Does training settle at the edge of stability? (arXiv 2103.00065, 2207.14484, 2412.20553)"""

from functools import partial

import numpy as np

from landscape.analysis import Claim, Setup, Test, level
from landscape.analysis.statistics import Series
from landscape.results import Run

EDGE = Setup(
    "Tanh MLP",
    ("optimizer", "train.batch_size", "train.steps", "measure.every"),
    ("edge_of_stability",),
)
RATES = (0.2, 0.25, 0.3)
FULL_BATCH = {
    lr: EDGE.arm({"optimizer.name": "sgd", "train.batch_size": 512}, lr=lr) for lr in RATES
}
ADAM = EDGE.arm({"optimizer.name": "adam"})
MINIBATCH = EDGE.arm({"train.batch_size": 16})

RATIO = Series("stability", "ratio")
BATCH_SHARPNESS = Series("expected_batch_sharpness", "value")
DATA_SHARPNESS = Series("data_sharpness", "largest")
LATE_RATIO = partial(RATIO.median, start=0.5)


def first_ratio(run: Run) -> float:
    return float(RATIO(run["stability"])[0])


def share_at_the_edge(run: Run) -> float:
    late = RATIO(run["stability"])[len(run["stability"].step) // 2 :]
    return float(np.mean((late > 0.9) & (late < 1.25)))


def late_over_threshold(series: Series, run: Run) -> float:
    return series.median(run, start=0.5) * run.config["optimizer"]["lr"] / 2


_PILOT = (
    "The thresholds were fixed first. The set-up was then chosen, for showing the effect, from "
    "three pilots with another seed. With cross-entropy, or larger initial weights, sharpness did "
    "not rise to the edge and settle there so cleanly."
)

_ONE_SETTING = (
    "One learning rate and batch size were run, on a very small net, and the last pilot did not "
    "cover them. A verdict here does not speak for the paper's nets."
)

CLAIMS = [
    Claim(
        "E1",
        "Under full-batch gradient descent, sharpness rises to 2/lr and stays there",
        [
            test
            for lr, arm in FULL_BATCH.items()
            for test in (
                Test(f"First sharpness ÷ (2/lr), lr {lr}", level(first_ratio, arm), below=0.8),
                Test(
                    f"Late sharpness ÷ (2/lr), lr {lr}",
                    level(LATE_RATIO, arm),
                    above=0.95,
                    below=1.15,
                ),
                Test(
                    f"Share of late values from 0.9 to 1.25 times 2/lr, lr {lr}",
                    level(share_at_the_edge, arm),
                    above=0.5,
                ),
            )
        ],
        figures=["stability"],
        caveats=[_PILOT],
    ),
    Claim(
        "E2",
        "Full-batch Adam's stability ratio settles at 1",
        [Test("Late stability ratio", level(LATE_RATIO, ADAM), above=0.9, below=1.1)],
        figures=["stability"],
        caveats=[_PILOT],
    ),
    Claim(
        "E3",
        "Under minibatch SGD, expected batch sharpness reaches 2/lr, and sharpness does not",
        [
            Test(
                "Late expected batch sharpness ÷ (2/lr)",
                level(partial(late_over_threshold, BATCH_SHARPNESS), MINIBATCH),
                above=0.85,
                below=1.15,
            ),
            Test(
                "Late sharpness of all the data ÷ (2/lr)",
                level(partial(late_over_threshold, DATA_SHARPNESS), MINIBATCH),
                below=0.8,
            ),
        ],
        figures=["stability"],
        caveats=[_PILOT, _ONE_SETTING],
    ),
]
