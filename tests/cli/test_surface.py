import shutil

import numpy as np
import pytest
from pytest import approx

from landscape import open_run
from landscape.analysis.comparisons import ANY
from landscape.analysis.loading import load_arms
from landscape.cli.main import main
from landscape.experiment import surface_job
from landscape.paper_figures.loss_surfaces import comparable_slices
from landscape.plotting.metrics.spectral_density import smoothed
from landscape.results import find_results
from landscape.results.folder import RunFolder

TINY = ["train.steps=4", "snapshots.every=3", "metrics=[]"]


def trained(folder, *overrides):
    assert main(["run", f"runs_dir={folder}", *TINY, *overrides]) == 0
    return find_results(folder)[0].parent


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return trained(
        tmp_path_factory.mktemp("runs"), "model.width=2", "train.batch_size=8", "noise=paper"
    )


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


@pytest.fixture
def surface(capsys):
    def compute(run, *overrides):
        capsys.readouterr()
        assert main(["surface", str(run), "points=3", "batches=2", *overrides]) == 0
        return open_run(capsys.readouterr().out.strip())

    return compute


def test_the_centre_is_the_loss_that_training_saw(tmp_path, surface):
    run = trained(
        tmp_path,
        "model=dln",
        "model.depth=3",
        "data=regression",
        "optimizer.lr=1e-6",
        "train.batch_size=1000",
    )
    line = surface(run, "step=3", "dimensions=1")["surface"]
    assert line["x"].tolist() == [-1, 0, 1] and line.attrs["batches"] == 1
    assert line["loss"][1] == approx(open_run(run)["train"]["loss"][3], rel=1e-6)


def test_in_eval_mode_the_centre_is_the_test_score(run, surface):
    as_saved = ("mode=eval", "recompute=false", "split=test", "batches=null")
    line = surface(run, "dimensions=1", *as_saved)["surface"]
    test = open_run(run)["test"]
    assert line.attrs["snapshot"] == test["step"][-1] == 4
    assert line["loss"][1] == approx(test["loss"][-1], rel=1e-5)
    assert line["accuracy"][1] == approx(test["accuracy"][-1])


def test_settings_are_recorded_and_the_run_is_left_alone(run, surface):
    before = (run / "run.h5").read_bytes()
    result = surface(run, "step=0", "biases=moved")
    table = result["surface"]
    assert result.status == "finished" and np.isfinite(table["loss"]).all()
    assert table["y"].reshape(3, 3).tolist() == [[-1, 0, 1]] * 3
    assert table.attrs.items() >= {"mode": "train", "biases": "moved", "gains": "fixed"}.items()
    assert find_results(run) == [run / "run.h5"] and (run / "run.h5").read_bytes() == before
    assert surface(run, "step=0").path != result.path


def test_an_interrupted_slice_goes_on_to_the_same_bits(run, surface, monkeypatch):
    expected = surface(run)["surface"]["loss"]
    shutil.rmtree(run / "surfaces")
    scores, calls = surface_job._scores, []

    def interrupted_once(*arguments):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return scores(*arguments)

    monkeypatch.setattr(surface_job, "_scores", interrupted_once)
    assert main(["surface", str(run), "points=3", "batches=2"]) == 130
    assert surface(run)["surface"]["loss"].tolist() == expected.tolist()
    surface(run)
    assert len(calls) == 9 + 1


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("step=2", "only [0, 3, 4]"),
        ("point=3", "points"),
        ("points=1", "points must"),
        ("mode=test", "mode must"),
        ("extent=nan", "extent must"),
        ("gains=true", "fixed or moved"),
        ("device=tpu", "device must"),
    ],
)
def test_mistakes_are_named(run, capsys, override, message):
    assert main(["surface", str(run), override]) == 2
    assert message in capsys.readouterr().err and not (run / "surfaces").exists()


def test_a_run_without_weights_does_not_stop_the_others(run, capsys):
    bare = shutil.copytree(run, run.with_name("bare"), ignore=shutil.ignore_patterns("*.pt"))
    assert main(["surface", str(run.parent), "points=2", "batches=1"]) == 2
    assert f"{bare}: it has no checkpoint" in capsys.readouterr().err
    assert len(list(run.glob("surfaces/*.h5"))) == 1


def test_the_figures_show_comparable_slices_together(run, surface, tmp_path):
    metrics = "metrics=[sharpness,batch_sharpness,spectral_density]"
    small = ["model.width=1", "train.batch_size=8", "metrics.spectral_density.nodes=4", "norm=none"]
    assert main(["run", f"runs_dir={tmp_path}", "train.steps=4", metrics, *small]) == 0
    assert main(["surface", str(tmp_path), "points=2", "batches=1"]) == 0
    surface(run, "dimensions=1")
    (study,) = ANY.comparisons(load_arms(tmp_path)[0])
    assert [len(slices) for slices in comparable_slices(study)] == [2, 1]
    names = ["loss_surfaces", "hessian_spectrum", "sharpness_and_step_size"]
    assert (
        main(["figures", str(tmp_path), f"--out={tmp_path}", *(f"--only={n}" for n in names)]) == 0
    )
    assert {path.stem for path in tmp_path.glob("*.png")} == set(names)


def test_the_smoothed_density_keeps_its_mass_and_mean():
    grid, density = smoothed(np.array([[-1.0, 3], [0, 5]]), np.array([[0.5, 0.5], [0.9, 0.1]]))
    assert np.trapezoid([density, grid * density], grid) == approx([1, 0.75], rel=1e-4)


def test_a_runs_path_on_its_plane(tmp_path, capsys):
    small = ["model=mlp", "model.width=4", "data=fashion_subset", "train.batch_size=512"]
    folder = trained(tmp_path / "runs", *small, "train.steps=3", "snapshots.every=1")
    assert main(["plane", str(folder), "points=3"]) == 0
    with np.load(folder / "plane.npz") as plane:
        assert list(plane["checkpoint"]) == [0, 1, 2, 3]
        assert plane["path_loss"][:3] == approx(open_run(folder)["train"]["loss"], rel=1e-5)
    assert (folder / "plane.png").exists()
    for step in (0, 1):
        RunFolder(folder).snapshot(step).unlink()
    assert main(["plane", str(folder)]) == 2
    assert "three snapshots" in capsys.readouterr().err
