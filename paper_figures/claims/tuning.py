"""How the textbook experiments choose learning rates, and what counts as trained.

At workstation scale, all arms of an experiment were first tried at the same learning rates, with
seed 100, which no verdict uses. Each arm got the one with its best score, the lower in a tie. If
that was at an end of the grid, the grid was extended for all arms. The scores are:

- `sigmoid`, `resnet`: the final training accuracy.
- `learning_rate`: the steps to 82% training accuracy.
- `small_batch`, `batch_noise`: the final test accuracy.
- `transformer_padding`: the final test loss.
"""

from collections.abc import Sequence
from functools import partial

from landscape.analysis import Caveat, Pick, Test, level
from landscape.analysis.claim import Across, Statistic
from landscape.paper_figures.claims.setups import AFTER_THE_SMALL_RUNS

TUNED = "workstation"
SEEDS = 5

# The accuracies from which an arm counts as trained.
TRAINED_MLP = 0.82  # about what a linear model reaches on Fashion-MNIST
TRAINED_RESNET = TRAINED_MLP
TRAINED_TRANSFORMER = 0.36  # three times chance

RESNET_GRID = (0.01, 0.03, 0.1, 0.3)
# The claim on the best rate reads these two out of its sweep over all rates.
FASTEST_RATES = {"none": 0.0625, "batch": 0.125}

Redesigned = partial(Test, remark=AFTER_THE_SMALL_RUNS)

DESIGNED_LATE = Caveat("The set-up was designed after the laptop-scale runs were seen.", TUNED)
DESIGNED_FROM_A_PILOT = Caveat(
    "The set-up was suggested by a pilot run, after the laptop-scale runs were seen.", TUNED
)
ONE_SEED_TUNED = Caveat(
    "Each arm's learning rate is the best of one grid on a single other seed, and the intervals "
    "leave that choice out.",
    TUNED,
)
SHORT_TUNING = Caveat("The runs that chose the learning rates were shorter than these.", TUNED)


def untuned(text: str) -> Sequence[Caveat]:
    """A caveat for the scales at which no learning rate was tuned."""
    return [Caveat(text, scale) for scale in ("demo", "laptop", "paper")]


def has_trained(label: str, statistic: Statistic | Across, arm: Pick, accuracy: float) -> Test:
    """Shows beside a verdict whether an arm got far enough for it to mean something."""
    return Redesigned(label, level(statistic, arm), above=accuracy, decides=False)
