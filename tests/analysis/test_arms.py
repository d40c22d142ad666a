from dataclasses import replace

import numpy as np
import pytest

from landscape.analysis import group_arms
from landscape.analysis.comparisons import ANY
from landscape.analysis.labels import describe, labels_of
from landscape.analysis.loading import with_divergence, with_standard_names
from landscape.paper_figures.claims.setups import VGG
from tests.analysis.made_up import metrics, own_loop, run, seeds, table


def labels(*runs):
    return list(labels_of(group_arms(runs)).values())


def changed(made, **sections):
    return replace(made, config=made.config | sections, provenance={"arm": str(sections)})


def test_a_run_found_twice_counts_once():
    partial = run("none", 0, status="interrupted")
    arms = group_arms([partial, *seeds("none"), *seeds("none", experiment="demo")])
    assert [(len(arm.runs), len(arm.unfinished)) for arm in arms] == [(3, 0)]
    assert len(VGG.comparisons(arms)) == 1


@pytest.mark.parametrize(
    ("configs", "sizes"),
    [
        ([{}, {}], [1, 1]),
        ([{"lr": 1}, {"lr": 1}], [1, 1]),
        ([{"seed": 0}, {"seed": 0}], [1, 1]),
        ([{"seed": 0, "lr": 1}, {"seed": 1, "lr": 2}], [1, 1]),
        ([{"seed": 0, "scale": 1}, {"seed": 1, "scale": 2}], [1, 1]),
        ([{"seed": 0, "lr": 1}, {"lr": 1.0, "seed": 1}], [2]),
    ],
)
def test_own_loops_are_pooled_only_if_they_differ_in_the_seed_alone(configs, sizes):
    arms = group_arms(own_loop(f"{n}.h5", config) for n, config in enumerate(configs))
    assert [len(arm.runs) for arm in arms] == sizes


def test_own_loops_that_probed_differently_are_not_pooled():
    first, second = (own_loop(f"{s}.h5", {"seed": s}, **metrics(1, ["a"])) for s in (0, 1))
    second["beta_smoothness"].attrs["multiples"] = [1]
    assert len(group_arms([first, second])) == 2


def test_labels_name_what_differs():
    assert labels(run(), run("batch", noise="paper"), run("linf")) == ["Plain", "BN + noise", "ℓ∞"]
    assert labels(run(lr=0.1), run(lr=0.10000001)) == ["Plain, lr 0.1", "Plain, lr 0.10000001"]
    eps = [changed(run(), norm={"name": "batch", "eps": eps}) for eps in (0.1, 0.2)]
    assert labels(run(), *eps) == ["Plain", "BN, norm.eps 0.1", "BN, norm.eps 0.2"]
    every = [changed(run(), metrics={"beta": {"every": n}}) for n in (1, 2)]
    assert labels(*every) == ["Plain, metrics.beta.every 1", "Plain, metrics.beta.every 2"]


def test_a_tuned_value_is_shown_once_even_if_all_arms_share_it():
    def tuned(*runs):
        for made in runs:
            made.provenance["tuned"] = ["optimizer.lr"]
        return labels(*runs)

    assert tuned(run(), run("batch")) == ["Plain, lr 0.1", "BN, lr 0.1"]
    assert tuned(run(), run("batch", lr=1)) == ["Plain, lr 0.1", "BN, lr 1"]


def test_another_librarys_model_is_labelled_by_its_name():
    def model(norm, **node):
        made = run(norm)
        made.config["norm"]["_target_"] = "landscape.models.batch_norm" if norm == "batch" else None
        made.config["model"], made.provenance["arm"] = node, str((norm, node))
        return made

    def timm(name, norm=None):
        return model(norm, name="create_model", _target_="timm.create_model", model_name=name)

    vision = model(None, name="resnet18", _target_="torchvision.models.resnet18")
    assert labels(timm("vit_tiny"), timm("resnet10t"), vision) == [
        "vit_tiny",
        "resnet10t",
        "resnet18",
    ]
    assert labels(timm("a", "batch"), timm("b", "batch")) == ["BN, a", "BN, b"]
    (comparison,) = ANY.comparisons(
        group_arms([timm("vit_tiny", "none"), timm("vit_tiny", "batch")])
    )
    assert describe(comparison).startswith("vit_tiny, ")


def test_own_loops_are_named_by_label_config_or_file():
    named = own_loop("x.h5", {"label": "Mine", "lr": 3})
    assert labels(named, own_loop("a/run.h5"), own_loop("b.h5")) == ["Mine", "a", "b"]
    assert labels(own_loop("a.h5", {"lr": 1}), own_loop("b.h5", {"lr": 2})) == ["lr 1", "lr 2"]
    assert len(set(labels(own_loop("a/x.h5"), own_loop("b/x.h5")))) == 2


def test_studies_that_read_alike_are_told_apart():
    runs = [run(), run()]
    for made, size in zip(runs, (32, 64), strict=True):
        made.config["train"]["batch_size"] = made.provenance["arm"] = size
    studies = VGG.comparisons(group_arms(runs))
    outline = "VGG-11 of width 8, made-up, 400 steps, laptop scale"
    assert [describe(s, studies) for s in studies] == [f"{outline}, batch {n}" for n in (32, 64)]


def test_metrics_are_recognised_by_class_and_not_by_name():
    beta = metrics(1, ["a"])["beta_smoothness"]
    renamed = with_standard_names(own_loop("x.h5", b=beta, activations=table([0], value=1)))
    assert sorted(renamed) == ["activations (own)", "beta_smoothness"]


def test_an_own_loop_whose_loss_stays_non_finite_has_diverged():
    def ending(*losses):
        train = table(range(len(losses)), loss=np.array(losses))
        judged = with_divergence(own_loop("x.h5", train=train))
        return judged.status, judged["train"].step[-1]

    assert ending(1, np.inf, 1, 9, np.inf, np.nan, np.nan) == ("diverged", 4)
    assert ending(1, np.inf, 1) == ("finished", 2)


def test_a_label_gives_the_place_of_dropout_only_where_there_is_some():
    runs = [run("batch") for _ in range(3)]
    for made, share, place in zip(runs, (0, 0.5, 0.5), ("hidden", "hidden", "head"), strict=True):
        made.config["model"] |= {"dropout": share, "dropout_at": place}
        made.provenance["arm"] += f"{share}{place}"
    expected = {"BN, dropout 0", "BN, dropout 0.5, at hidden", "BN, dropout 0.5, at head"}
    assert set(labels_of(group_arms(runs)).values()) == expected
