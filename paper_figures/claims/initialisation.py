"""Does BN keep its lead over a plain net whose signal does not shrink with depth?"""

from functools import partial

from landscape.analysis import Caveat, Claim, Joint, Test, difference, ratio
from landscape.analysis.statistics import (
    BAND_WIDTH,
    GRADIENT_CHANGE,
    SMOOTHNESS,
    final_accuracy,
    final_test_accuracy,
)
from landscape.paper_figures.claims.santurkar import steps_to_plain_accuracy
from landscape.paper_figures.claims.setups import (
    BN,
    FROM_A_PILOT,
    HE_PLAIN,
    LP_NORMS,
    NOISY_BN,
    PLAIN,
)

_STEPS = Joint(steps_to_plain_accuracy)
_ONE_RATE = "All arms train at lr 0.1, which was tuned for none of them."

CLAIMS = [
    Claim(
        "C10",
        "BN trains faster and tests better than a plain net with He's initialisation",
        [
            Test(
                "Steps to the He net's final training accuracy, BN ÷ He",
                ratio(_STEPS, BN, HE_PLAIN),
                below=1,
            ),
            Test("Test accuracy, BN − He", difference(final_test_accuracy, BN, HE_PLAIN), above=0),
        ],
        figures=["he_control"],
        caveats=[_ONE_RATE],
    ),
    Claim(
        "C11",
        "Noisy BN trains better than the He net",
        [
            Test(
                "Final training accuracy, noisy BN − He",
                difference(final_accuracy, NOISY_BN, HE_PLAIN),
                above=0,
            )
        ],
        figures=["he_control"],
        caveats=[_ONE_RATE],
    ),
    Claim(
        "C12",
        "BN's landscape is smoother than the He net's",
        [
            *(
                Test(f"{name}, BN ÷ He", ratio(series.median, BN, HE_PLAIN), below=1)
                for name, series in SMOOTHNESS.items()
            ),
            Test(
                "Largest gradient change over the first fifth, BN ÷ He",
                ratio(partial(GRADIENT_CHANGE.median, stop=0.2), BN, HE_PLAIN),
                below=1 / 30,
                decides=False,
            ),
        ],
        figures=["he_control"],
        caveats=[_ONE_RATE],
    ),
    Claim(
        "C13",
        "He's initialisation makes the plain net faster without making it smoother",
        [
            Test(
                "Steps to the plain net's final training accuracy, He ÷ plain",
                ratio(_STEPS, HE_PLAIN, PLAIN),
                below=1,
                remark=FROM_A_PILOT,
            ),
            Test(
                "Largest gradient change, He ÷ plain",
                ratio(GRADIENT_CHANGE.median, HE_PLAIN, PLAIN),
                above=0.8,
                remark=FROM_A_PILOT,
            ),
        ],
        figures=["he_control"],
        caveats=[
            _ONE_RATE,
            Caveat(
                "In the VGG-16's reference runs the He net leads for about a third of training, "
                "then falls a little behind. The test sees only the end.",
                "workstation",
            ),
        ],
    ),
    Claim(
        "C14",
        "ℓ1, ℓ2 and ℓ∞ normalisation also beat the He net",
        [
            test
            for norm, name in LP_NORMS.items()
            for test in (
                Test(
                    f"Final training accuracy, {name} − He",
                    difference(final_accuracy, PLAIN.but(norm=norm), HE_PLAIN),
                    above=0,
                ),
                Test(
                    f"Band width, {name} ÷ He",
                    ratio(BAND_WIDTH.median, PLAIN.but(norm=norm), HE_PLAIN),
                    below=1,
                ),
            )
        ],
        figures=["lp_training", "lp_vgg_landscape", "he_control"],
        caveats=[_ONE_RATE],
    ),
]
