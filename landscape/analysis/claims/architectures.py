"""Normalisation in residual networks and transformers."""

import math

from landscape.analysis import Across, Claim, Noted, Setup, Test, difference, ratio
from landscape.analysis.statistics import Series, budget, final_accuracy, largest_usable_rate
from landscape.results import Run

RESNET = Setup("ResNet", ("norm", "model.skips", "model.zero_gamma", "optimizer.lr"), ("resnet",))
RESNET_RATES = (0.025, 0.0025)
BOTH = RESNET.arm(
    {"model.skips": True, "model.zero_gamma": False}, norm="batch", lr=RESNET_RATES[0]
)
ZERO_GAMMA = BOTH.but({"model.zero_gamma": True})
LACKING = {
    "BN only": BOTH.but({"model.skips": False}),
    "skips only": BOTH.but(norm="none"),
    "neither": BOTH.but({"model.skips": False}, norm="none"),
}

RATES = Setup("Transformer", ("norm", "optimizer.lr"), ("transformer_rates",))

PADDED = Setup("Transformer", ("norm", "model.padding"), ("transformer_padding",))
LAYER = PADDED.arm({"model.padding": "excluded"}, norm="layer")
BN = LAYER.but(norm="batch")
PADDED_BN = BN.but({"model.padding": "included"})
DEPENDENCE = Series("batch_dependence", "change")


def early_loss(run: Run) -> float:
    """The mean training loss over the first fifth. A diverged run scores infinity."""
    if run.status == "diverged":
        return Noted(math.inf, "diverged")
    return float(run["train"]["loss"][: math.ceil(budget(run) / 5)].mean(dtype=float))


def last_test_loss(run: Run) -> float:
    """The test loss after the last step. A diverged run scores infinity."""
    if run.status == "diverged":
        return Noted(math.inf, "diverged")
    return float(run["test"]["loss"][-1])


CLAIMS = [
    Claim(
        "N10",
        "A deep net needs both skip connections and BN to train best; "
        "γ = 0 on each block's last BN helps early on",
        [
            *(
                Test(
                    f"Final training accuracy, skips and BN − {name} at lr {lr:g}",
                    difference(final_accuracy, BOTH, arm.but(lr=lr)),
                    above=0,
                )
                for name, arm in LACKING.items()
                for lr in RESNET_RATES
            ),
            Test(
                "Training loss over the first fifth, γ = 0 ÷ γ = 1",
                ratio(early_loss, ZERO_GAMMA, BOTH),
                below=1,
            ),
        ],
        figures=["skips_and_bn"],
    ),
    Claim(
        "N11",
        "Layer normalisation stabilises a transformer: "
        "a larger usable learning rate than with none",
        [
            Test(
                "Largest usable learning rate, layer norm ÷ plain",
                ratio(
                    Across("optimizer.lr", largest_usable_rate),
                    RATES.arm(norm="layer"),
                    RATES.arm(norm="none"),
                ),
                above=1,
            )
        ],
        figures=["transformer_rates"],
    ),
    Claim(
        "N12",
        "On sequences of varying length, BN's dependence on batch-mates and padding makes it "
        "worse than layer normalisation",
        [
            Test(
                "Relative change of the outputs with other batch-mates, BN − layer norm",
                difference(DEPENDENCE.median, BN, LAYER),
                above=0.01,
            ),
            *(
                Test(f"Test loss, {label}", difference(last_test_loss, *pair), above=0)
                for label, pair in {
                    "BN with padding − layer norm": (PADDED_BN, LAYER),
                    "BN without padding − layer norm": (BN, LAYER),
                    "BN with padding − BN without": (PADDED_BN, BN),
                }.items()
            ),
        ],
        figures=["batch_mates"],
    ),
]
