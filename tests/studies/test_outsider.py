"""A study that is not ours, from `landscape new` on."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

from landscape import experiment
from landscape.analysis import find_study, group_arms
from landscape.analysis.loading import load_arms
from landscape.cli.main import main
from landscape.plotting.metric_plot import built_in_plots
from landscape.report import drawing, gallery
from tests.analysis.made_up import run, save, seeds
from tests.training import bench

BRIEF = ("experiment=example", "seed=0", "model.activation=relu", "train.steps=2")


@pytest.fixture(autouse=True)
def _place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def study():
    assert main(["new", "my study"]) == 0
    return Path("my study")


@pytest.fixture
def unsaved(monkeypatch):
    blank = Image.new("L", (1, 1))
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: blank.save(file, "png"))
    monkeypatch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
    monkeypatch.setattr(gallery, "draw_all", lambda jobs: list(map(drawing.draw, jobs)))


def claims():
    return {claim["id"]: claim for claim in json.loads(Path("report/claims.json").read_text())}


@pytest.mark.slow
def test_workers_find_a_study_in_another_folder_and_its_commands_work(study, unsaved):
    Path("networks.py").write_text("raise SystemExit('not the study')")
    try:
        assert main(["run", "--study", str(study), *BRIEF, "seed=0,1", "launcher=local"]) == 0
    finally:
        bench.end_pool()
    assert main(["measure", "runs", "+metrics.again._target_=measurements.concentration"]) == 0
    assert main(["report", "--study", str(study)]) == 0
    (command,) = claims()["C1"]["commands"]
    assert main([*shlex.split(command)[1:], "--dry-run"]) == 0
    assert "landscape report &#39;--study=my study&#39;" in Path("report/index.html").read_text()


def test_a_study_may_call_its_experiment_demo_and_a_plain_folder_may_not(
    study, monkeypatch, capsys
):
    monkeypatch.chdir(study)
    Path("conf/experiment/example.yaml").rename("conf/experiment/demo.yaml")
    assert {r.config["model"]["name"] for r in experiment.plan("experiment=demo").runs} == {
        "two_layers"
    }
    Path("landscape.toml").unlink()
    assert main(["run", "experiment=demo", "--show-config"]) == 0
    assert "two_layers" not in capsys.readouterr().out
    assert main(["run", "-cd", "conf", "experiment=demo"]) == 2
    assert "has a built-in config's name" in capsys.readouterr().err


def test_two_studies_in_one_process_keep_their_own_modules(study):
    other = Path(shutil.copytree(study, "other"))
    (other / "measurements.py").write_text("def concentration(probe, top):\n    return -1.0\n")
    values = [
        experiment.run(*BRIEF, f"runs_dir=runs{index}", study=folder)[0]["concentration"]["value"][
            0
        ]
        for index, folder in enumerate([study, other, study])
    ]
    assert values[0] == values[2] > 0 > values[1]


def test_a_studys_legacy_default_keeps_its_finished_runs(study):
    def folder(*overrides):
        return experiment.plan(*BRIEF, *overrides, study=study).runs[0].folder

    model = study / "conf/model/two_layers.yaml"
    whole = model.read_text()
    with_width = folder()
    (study / "conf/legacy_defaults.yaml").write_text("networks.two_layers:model.width: 32")
    source = study / "networks.py"
    source.write_text(source.read_text().replace("int, activation: str", "int = 32, activation=''"))
    declared, wider = folder(), folder("model.width=33")
    model.write_text(whole.replace("width: 32\n", ""))
    experiment.plan("seed=0")  # another study, so that the edited module is read again
    assert folder() == declared not in (with_width, wider)


def test_an_outsider_gets_each_metrics_default_plot_and_may_declare_more(study, unsaved, capsys):
    (study / "mine.py").write_text(
        "from landscape.plotting import MetricPlot\n"
        "PLOT = MetricPlot('BetaSmoothness', lambda sheet, _, group: sheet.panels(), 'Mine')\n"
        "COLUMNS = {'seven': lambda run: 7}\n"
    )
    (study / "script.py").write_text("raise SystemExit('this must not be run')")
    runs = save(seeds("none") + seeds("batch"), Path("runs"))
    drawn = gallery.draw_gallery(load_arms(runs, find_study(study))[0])
    titles = {picture.name: picture.job.script.title for picture in drawn.pictures}
    assert not drawn.errors
    assert titles["metric-beta_smoothness"] == "Mine"
    assert titles["metric-loss_landscape"] == built_in_plots()["LossLandscape"].title
    assert "training_curves" in titles
    assert main(["table", "--study", str(study)]) == 0
    out = capsys.readouterr().out
    assert ("| seven |" in out, "Plain" in out, ", no norm |" in out) == (True, False, True)


def test_loose_files_import_each_other_and_the_command_has_the_config_folder(
    study, unsaved, capsys
):
    (study / "landscape.toml").unlink()
    for name in ("networks.py", "measurements.py"):
        shutil.copy(study / name, name)
    assert main(["run", "-cd", f"{study}/conf", *BRIEF, "model.activation=relu,tanh"]) == 0
    assert main(["report", "--claims", f"{study}/claims.py"]) == 2  # C1 is ours here
    source = study / "claims.py"
    source.write_text(source.read_text().replace('"C1"', '"X1"').replace('s"],', 's", "typo"],'))
    assert main(["report", "--claims", str(source)]) == 0
    assert "X1 names the figure 'typo'" in capsys.readouterr().err
    assert claims()["X1"]["figures"] == ["concentration_curves"]
    assert main([*shlex.split(claims()["X1"]["commands"][0])[1:], "--dry-run"]) == 0
    for name in ("networks", "measurements"):
        del sys.modules[name]


def test_two_lengths_are_told_apart_in_a_figures_name(unsaved):
    runs = [run(), run()]
    runs[1].config["train"]["steps"], runs[1].provenance["arm"] = 800, "longer"
    drawn = gallery.draw_gallery(group_arms(runs), ["edge_of_stability"])
    assert [p.name.rpartition("-")[2] for p in drawn.pictures] == ["steps_400", "steps_800"]


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ('[colors]\na = "#000000"', "did you mean 'colours'?"),
        ('[colours]\na = "reddish"', "colours must be"),
        ('[labels.model.activation]\nrelu = "R"', "put a key that has a dot in quotes"),
        ("[labels.x]\n'/(/' = 'a'", "missing )"),
        ("title = Mine", "line 1"),
        ("title = 1", "title must be text"),
        ("scales = 'cpu'", "scales must be a list of texts"),
        ("[groups]\na = ['Metric']", "groups.a must be a list of 2 texts"),
        ("[labels]\na = 'b'", "labels.a must be a table"),
    ],
)
def test_a_mistake_in_the_marker_is_named(study, capsys, marker, message):
    (study / "landscape.toml").write_text(marker)
    assert main(["report", "--study", str(study)]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert "landscape.toml" in error


def test_a_marker_saved_on_windows_reads_the_same(study):
    before, marker = find_study(study), study / "landscape.toml"
    marker.write_text(marker.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert vars(find_study(study)) == vars(before)


def test_new_overwrites_nothing_and_a_folder_without_a_marker_is_no_study(capsys):
    Path("README.md").write_text("mine")
    assert (main(["new", "."]), main(["figures", "--study", "."])) == (2, 2)
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("README.md", "mine")]
    assert "has no landscape.toml" in capsys.readouterr().err
