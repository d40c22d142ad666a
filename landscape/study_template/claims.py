"""What the study claims. Fix a threshold before you look at the runs."""

from landscape.analysis import Claim, Setup, Test, ratio
from landscape.analysis.statistics import Series

NETS = Setup("MLP", varies=("model.activation",), experiments=("example",))
RELU = NETS.arm({"model.activation": "relu"})
TANH = NETS.arm({"model.activation": "tanh"})
CONCENTRATION = Series("concentration", "value")

CLAIMS = [
    Claim(
        "C1",
        "With ReLU, fewer weights carry the gradient than with tanh",
        [Test("Concentration, ReLU ÷ tanh", ratio(CONCENTRATION.median, RELU, TANH), above=1)],
        figures=["concentration_curves"],
        caveats=["Both nets have the same learning rate, which was not tuned."],
    )
]
