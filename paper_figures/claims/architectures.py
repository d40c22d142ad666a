"""Normalisation in residual networks and transformers."""

import math

from landscape.analysis import Across, Caveat, Claim, Noted, Setup, Test, difference, ratio
from landscape.analysis.statistics import (
    Series,
    budget,
    final_accuracy,
    largest_good_rate,
    largest_usable_rate,
)
from landscape.paper_figures.claims.textbook_statistics import AFTER_ITS_RUNS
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


def early_accuracy(run: Run) -> float:
    """The mean training accuracy over the first fifth. A diverged run scores chance."""
    if run.status == "diverged":
        return final_accuracy(run)
    return float(run["train"]["accuracy"][: math.ceil(budget(run) / 5)].mean(dtype=float))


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
            Test(
                "Training accuracy over the first fifth, γ = 0 − γ = 1",
                difference(early_accuracy, ZERO_GAMMA, BOTH),
                above=0,
                decides=False,
                remark=AFTER_ITS_RUNS,
            ),
        ],
        figures=["skips_and_bn"],
        caveats=[
            Caveat(
                "Do not cite this verdict. In the reference runs the best arm reaches 34% "
                "accuracy, and those without skips or BN diverge or stay near chance at both "
                "learning rates, so no arm has really trained.",
                "laptop",
                undermines=True,
            ),
            Caveat(
                "There, γ = 0 lowers the early loss, mostly by starting lower. Its accuracy is "
                "lower, both early and at the end.",
                "laptop",
            ),
        ],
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
            ),
            Test(
                "Largest learning rate within 0.05 of the net's best accuracy, layer norm ÷ plain",
                ratio(
                    Across("optimizer.lr", largest_good_rate),
                    RATES.arm(norm="layer"),
                    RATES.arm(norm="none"),
                ),
                above=1,
                decides=False,
                remark=AFTER_ITS_RUNS,
            ),
        ],
        figures=["transformer_rates"],
        caveats=[
            "“Usable” only means 0.05 above chance: reference runs at 19% accuracy count, where "
            "chance is 12%. The test beside the verdict is stricter.",
            "The grid's learning rates are a factor of 3 apart, too coarse to see a smaller gain.",
        ],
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
        caveats=[
            "All arms have one learning rate, which may suit one normaliser better than another.",
            "The tests do not show that the dependence on batch-mates causes the loss to differ.",
        ],
    ),
]
