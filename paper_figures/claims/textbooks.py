"""What textbooks say about batch normalisation."""

from functools import partial

from landscape.analysis import (
    Across,
    Caveat,
    Claim,
    Joint,
    Pick,
    Setup,
    Test,
    difference,
    level,
    ratio,
)
from landscape.analysis.statistics import (
    final_test_accuracy,
    largest_good_rate,
    largest_usable_rate,
)
from landscape.paper_figures.claims import textbook_statistics as f
from landscape.paper_figures.claims.santurkar import steps_to_plain_accuracy


def bn_and_plain(setup: Setup) -> tuple[Pick, Pick]:
    return setup.arm(norm="batch"), setup.arm(norm="none")


_SIGMOIDS = bn_and_plain(f.SIGMOID)
_RATES = bn_and_plain(f.LEARNING_RATE)
_SMALL_BN = f.SMALL_BATCH.arm(norm="batch")
_LATE_SATURATION = partial(f.SATURATED.median, start=0.5)
_Beside = partial(Test, decides=False, remark=f.AFTER_ITS_RUNS)

CLAIMS = [
    Claim(
        "N1",
        "BN keeps a sigmoid net out of saturation and trains it faster",
        [
            Test(
                "Saturated share over the second half, BN",
                level(_LATE_SATURATION, _SIGMOIDS[0]),
                below=0.05,
            ),
            Test(
                "Saturated share over the second half, BN − plain",
                difference(_LATE_SATURATION, *_SIGMOIDS),
                below=0,
            ),
            Test(
                "Steps to the plain net's final training accuracy, BN ÷ plain",
                ratio(Joint(steps_to_plain_accuracy), *_SIGMOIDS),
                below=1,
            ),
            *(
                _Beside(
                    f"Saturated share of the {name} layer over the second half, plain",
                    level(partial(f.late_saturation, layer=layer), _SIGMOIDS[1]),
                    above=0.05,
                )
                for name, layer in {"first": 0, "last": -1}.items()
            ),
        ],
        figures=["sigmoid_saturation"],
        caveats=[
            "Both nets have one learning rate, untuned, so a plain net at its best may be faster.",
            Caveat("In the reference runs only the plain net's first layer saturates.", "laptop"),
        ],
    ),
    Claim(
        "N2",
        "BN reduces the drift of activation distributions",
        [
            Test(
                f"Drift of each unit's {moment} in the last hidden layer, BN ÷ plain",
                ratio(partial(f.mean_drift, moment=moment), *_SIGMOIDS),
                below=1,
            )
            for moment in ("mean", "deviation")
        ],
        figures=["activation_drift"],
        caveats=[
            "Drift is measured after BN, where only γ and β can move it, so the claim holds almost "
            "by construction. It says nothing of the drift of BN's input.",
            "Both nets have one learning rate, untuned.",
        ],
    ),
    Claim(
        "N3",
        "BN raises the largest usable learning rate, "
        "and needs fewer steps with each net at its own best rate",
        [
            Test(
                "Largest usable learning rate, BN ÷ plain",
                ratio(Across("optimizer.lr", largest_usable_rate), *_RATES),
                above=1,
            ),
            Test(
                f"Steps to {f.TARGET_ACCURACY:.0%} training accuracy at the best rate, BN ÷ plain",
                ratio(Across("optimizer.lr", f.fewest_steps), *_RATES),
                below=1,
                paper="on ImageNet, 1/2.3; 1/14 with a higher rate and other changes",
            ),
            _Beside(
                "Largest learning rate within 0.05 of the net's best accuracy, BN ÷ plain",
                ratio(Across("optimizer.lr", largest_good_rate), *_RATES),
                above=1,
            ),
        ],
        figures=["usable_rates"],
        caveats=[
            "“Usable” only means 0.05 above chance: one reference run at 39% accuracy counts. The "
            "test beside the verdict is stricter.",
            "The grid's learning rates are a factor of 2 apart, and the intervals leave that out.",
        ],
    ),
    Claim(
        "N4",
        "BN makes training less sensitive to the scale of the initial weights",
        [
            Test(
                "Best − worst test accuracy over the scales, BN − plain",
                difference(
                    Across("model.init_scale", f.accuracy_range), *bn_and_plain(f.INIT_SCALE)
                ),
                below=0,
            )
        ],
        figures=["initial_scale"],
        caveats=[
            Caveat(
                "In the reference runs it rests mostly on one scale: the plain net diverges with "
                "weights × 8.",
                "laptop",
            )
        ],
    ),
    Claim(
        "N5",
        "Small batches (2 to 16) hurt BN more than layer, group or instance normalisation",
        [
            Test(
                f"Test accuracy lost at the small batches, BN − {norm} norm",
                difference(
                    Across("train.batch_size", f.small_batch_cost),
                    _SMALL_BN,
                    f.SMALL_BATCH.arm(norm=norm),
                ),
                above=0,
            )
            for norm in ("layer", "group", "instance")
        ]
        + [
            _Beside(
                "Test accuracy lost at the small batches, BN",
                level(Across("train.batch_size", f.small_batch_cost), _SMALL_BN),
                above=0,
            ),
            _Beside(
                "Test accuracy at the smallest batch, BN − layer norm",
                difference(
                    Across("train.batch_size", f.accuracy_at_smallest_batch),
                    _SMALL_BN,
                    _SMALL_BN.but(norm="layer"),
                ),
                below=0,
            ),
        ],
        figures=["small_batches"],
        caveats=[
            Caveat(
                "Do not cite this verdict. In the reference runs BN loses only 0.01, and is no "
                "worse than the others at batch 2. It holds because their runs at batch 32, of 150 "
                "steps, are undertrained.",
                "laptop",
                undermines=True,
            )
        ],
    ),
    Claim(
        "N6",
        "BN before or after the nonlinearity makes little difference",
        [
            Test(
                "Test accuracy, after − before",
                difference(final_test_accuracy, f.BN_AFTER, f.BN),
                above=-0.01,
                below=0.01,
                needs_learning=True,  # two dead nets agree too
            )
        ],
        figures=["bn_placement"],
    ),
    Claim(
        "N7",
        "BN's batch noise regularises: "
        "smaller normalisation groups at a fixed batch narrow the train-test gap",
        [
            Test(
                f"Test − training loss in eval mode, groups of {size} − whole batch",
                difference(f.generalisation_gap, ghost, f.BN),
                below=0,
            )
            for size, ghost in f.GHOSTS.items()
        ]
        + [
            _Beside(
                f"Test loss over the last fifth, groups of {size} − whole batch",
                difference(f.late_test_loss, ghost, f.BN),
                below=0,
            )
            for size, ghost in f.GHOSTS.items()
        ],
        figures=["batch_noise"],
        caveats=[
            Caveat(
                "In the reference runs smaller groups narrow the gap by underfitting: the test "
                "loss gets worse. This net overfits too little to show regularisation.",
                "laptop",
                undermines=True,
            )
        ],
    ),
    Claim(
        "N8",
        "Stale running statistics, after few steps or a shift in the data, open a gap between "
        "train and eval mode, and recomputing them closes it",
        [
            test
            for shifted, when in {False: "after few steps", True: "on shifted data"}.items()
            for test in (
                Test(
                    f"Eval − train loss {when}",
                    level(partial(f.stale_gap, shifted=shifted), f.BN),
                    above=0.05,
                ),
                Test(
                    f"Share of that gap left by recomputing, {when}",
                    level(partial(f.share_left, shifted=shifted), f.BN),
                    below=0.5,
                ),
            )
        ],
        figures=["stale_statistics"],
    ),
    Claim(
        "N9",
        "Dropout before BN shifts the variance between train and eval mode; "
        "after the last BN it does not",
        [
            Test(
                "Eval-mode ÷ running variance at the last BN, dropout before it",
                level(f.variance_ratio, f.DROPOUT_HIDDEN),
                below=0.9,
            ),
            Test(
                "Eval-mode ÷ running variance at the last BN, dropout after it",
                level(f.variance_ratio, f.DROPOUT_HEAD),
                above=0.9,
                below=1.1,
            ),
        ],
        figures=["dropout_and_bn"],
    ),
]
