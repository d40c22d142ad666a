"""`landscape run tensorboard=true`, read back by TensorBoard's own loader."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from landscape import experiment
from landscape.errors import InputError
from landscape.results import open_run
from landscape.training import attempt, dashboard
from scripts.soak import differences
from tests.training import bench

loading = pytest.importorskip("tensorboard.backend.event_processing.event_file_loader")


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(bench.furnish(tmp_path))


def launch(*overrides):
    (state,) = experiment.plan(*bench.toy(*overrides)).launch().states
    return state.path


def logged(folder):
    found = defaultdict(list)
    for file in sorted((folder / "tensorboard").iterdir()):
        for event in loading.LegacyEventFileLoader(str(file)).Load():
            for value in event.summary.value:
                found[value.tag].append((event.step, value.simple_value))
    return found


def assert_logged_as_stored(folder):
    run, found = open_run(folder), logged(folder)
    layer = run["activations"]["layer"][1]
    for tag, table, values in (
        ("train/loss", run["train"], run["train"]["loss"]),
        ("test/accuracy", run["test"], run["test"]["accuracy"]),
        (f"activations/mean/{layer}", run["activations"], run["activations"]["mean"][:, 1]),
    ):
        assert found[tag] == list(zip(table.step, values.astype(np.float32), strict=True))


def test_logging_changes_neither_the_hash_nor_a_bit():
    plain, watched = launch("runs_dir=plain"), launch("tensorboard=true")
    assert (plain.name, open_run(plain).config) == (watched.name, open_run(watched).config)
    assert differences(plain, watched) == []
    assert not (plain / "tensorboard").exists()
    assert_logged_as_stored(watched)


@pytest.mark.parametrize("at_first", ["true", "false"])
def test_a_resumed_run_has_every_step_once(monkeypatch, at_first):
    def stop(learner, tracker, *others):
        def fail_between_checkpoints():
            assert tracker.next_step < 5

        return train(learner, tracker, *others[:-1], fail_between_checkpoints)

    train = attempt.train
    with monkeypatch.context() as patch:
        patch.setattr(attempt, "train", stop)
        assert open_run(launch(f"tensorboard={at_first}")).status == "failed"
    folder = launch("tensorboard=true")
    assert open_run(folder).provenance["resumes"][0]["step"] == 3
    assert_logged_as_stored(folder)


def test_a_finished_run_is_logged_afterwards_and_again_only_if_it_has_grown():
    folder = launch()
    assert launch("tensorboard=true") == folder
    assert_logged_as_stored(folder)
    files = list((folder / "tensorboard").iterdir())
    launch("tensorboard=true")
    assert list((folder / "tensorboard").iterdir()) == files
    experiment.add_metrics(folder, "metrics=[beta_smoothness]")
    launch("tensorboard=true")
    assert len(logged(folder)["beta_smoothness/beta"]) == 1


def test_without_the_package_nothing_is_begun(monkeypatch):
    monkeypatch.setattr(dashboard, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install tensorboard"):
        launch("tensorboard=true")
    assert not Path("runs").exists()
