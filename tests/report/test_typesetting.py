"""Figures and tables as a paper needs them."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import RendererAgg

from landscape.analysis import find_study, group_arms
from landscape.analysis.comparisons import ANY
from landscape.analysis.labels import labels_of
from landscape.analysis.statistics import Series
from landscape.analysis.summary import summarise
from landscape.cli.main import main
from landscape.errors import InputError
from landscape.plotting import Script, curves
from landscape.plotting.looks import looks_of
from landscape.report import drawing, gallery
from tests.analysis.made_up import MEASURED, own_loop, run, save, seeds, table

HOSTILE = r"[a|b] 50% $x_1^$ & \input{y} <b> #~"
OWN_FIGURE = """
from landscape.analysis import Setup
from landscape.errors import InputError
from landscape.plotting import Script

def draw(sheet, comparison):
    sheet.panels()
    for arm in comparison.arms:
        sheet.look(arm)

FIGURE = Script(draw, Setup("Mine", varies=("norm",), experiments=("mine",)), "Mine")
"""


def loops(label, *values, **tables):
    return [
        own_loop(
            f"{len(label)}-{seed}.h5",
            {"label": label, "seed": seed},
            size=table(MEASURED, "f", value=value),
            **tables,
        )
        for seed, value in enumerate(values)
    ]


@pytest.fixture
def printed(tmp_path, capsys):
    """The table of a plain net and of BN, which lie in two folders."""
    plain = save(seeds("none", roughness=0.5), tmp_path / "plain")
    bn = save(seeds("batch", accuracy=0.8), tmp_path / "bn")

    def print_table(*options, status=0):
        assert main(["table", str(plain), str(bn), *options]) == status
        return capsys.readouterr()[bool(status)]

    return print_table


def test_a_table_has_the_chosen_columns_and_the_best_in_bold(printed):
    columns = ["arm=Net", r"β=Largest $\beta_t$ & co", "test_acc=Accuracy (%)"]
    options = [f"--column={column}" for column in columns]
    text = printed("--format=booktabs", *options, "--lowest=β")
    assert text.splitlines()[3:-1] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"Net & Largest $\beta_t$ \& co & Accuracy (\%) \\",
        r"\midrule",
        r"Plain & \textbf{10.0$\pm$0.2} & 0.60$\pm$0.01 \\",
        r"BN & 20.0$\pm$0.5 & \textbf{0.80$\pm$0.02} \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert "3 seeds per arm" in text
    assert "| BN | **20.0±0.5** | **0.80±0.02** |" in printed(*options, "--highest=β")
    assert "| BN | 20.0±0.5 | **0.80±0.02** |" in printed(*options, "--bold")
    head, *_ = csv.reader(io.StringIO(printed("--format=csv", *options)))
    assert [head[0], *head[-3:]] == ["Net", *(f"Accuracy (%){e}" for e in ("", " low", " high"))]


def test_a_tie_is_bold_for_both_and_any_field_can_be_chosen(printed):
    columns = ("--column=train loss", "--column=seeds=n", "--column=beta_smoothness.beta")
    assert printed(*columns, "--bold").splitlines()[:4] == [
        r"| arm | train loss | n | beta\_smoothness: beta |",
        "| --- | --- | --- | --- |",
        "| Plain | **1.12** | 3 | 10.0±0.2 |",
        "| BN | **1.12** | 3 | 20.0±0.5 |",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--column=nope"], "'nope' is no column; there are 'arm', 'seeds', 'train loss'"),
        (["--column=train"], "could be several columns: 'train loss', 'train acc.'"),
        (["--column=validation"], "no arm has 'validation acc.'"),
        (["--column=test", "--lowest=β"], "'β' is not shown"),
        (["--format=csv", "--bold"], "CSV has no bold"),
    ],
)
def test_a_mistake_in_a_tables_options_is_named(printed, options, message):
    assert message in printed(*options, status=2)


@pytest.mark.parametrize("form", ["latex", "booktabs"])
def test_latex_compiles_a_table(form, tmp_path, capsys):
    if not (shutil.which("pdflatex") and _output("kpsewhich", "booktabs.sty")):
        required = os.environ.get("LANDSCAPE_REQUIRE_LATEX") == "1"
        (pytest.fail if required else pytest.skip)("needs pdflatex and booktabs")
    runs = [*seeds("linf"), *seeds("batch"), *loops(HOSTILE, -1, -2), *loops("γ × 2", 1e-9, 2e-9)]
    columns = ["--column=β", r"--column=size=$\|w\|_2$ in %", "--lowest=size", "--lowest=β"]
    assert main(["table", str(save(runs, tmp_path)), "--format", form, *columns]) == 0
    text = capsys.readouterr().out
    assert r"\textbf{$-$1.50$\pm$6.35}" in text
    package = r"\usepackage{booktabs}" * (form == "booktabs")
    page = rf"\documentclass{{article}}{package}\begin{{document}}{text}\end{{document}}"
    (tmp_path / "page.tex").write_text(page, encoding="utf-8")
    log = _output("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "page", cwd=tmp_path)
    assert "Output written on page.pdf" in log, log


def _output(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace").stdout


def test_one_nan_costs_a_step_or_a_seed_and_not_the_column():
    steps = np.arange(len(MEASURED), dtype=float)
    with_gap = np.where(steps == 0, np.nan, steps)  # its median is that of 1 to 19
    train = table(range(4), loss=np.array([1, np.nan, 2, 6]))
    test = table(range(2), accuracy=np.array([0.1, np.nan]))
    (summary,) = summarise(group_arms(loops("A", with_gap, 20, np.nan, train=train, test=test)))
    cells = summary.rows[0].cells
    assert (cells["size"].estimate, cells["train loss"].estimate) == (15, 3)
    assert np.isnan(cells["test acc."].estimate)  # an earlier score is not the final one
    assert summary.notes == [
        "Left out of A: 3 steps at which train loss is NaN.",
        "Left out of A: 1 step at which size is NaN.",
        "Left out of A: seed 2, whose size is NaN.",
    ]


def test_a_studys_column_survives_a_nan_but_not_a_diverged_seed():
    runs = seeds("none")
    runs[0]["loss_landscape"]["loss"][3, 1] = np.nan
    (summary,) = summarise(group_arms([*runs, *seeds("batch"), run("batch", 3, status="diverged")]))
    plain, bn = (row.cells["loss band"].estimate for row in summary.rows)
    assert plain == pytest.approx(3.5) and np.isnan(bn)


def test_a_figure_has_its_width_and_leaves_its_footnote_for_the_caption(tmp_path, capsys):
    folders = [str(save(seeds(norm), tmp_path / norm)) for norm in ("none", "batch")]
    options = ["--only=smoothness", "--width=3.25", "--no-footnote", f"--out={tmp_path}"]
    assert main(["figures", *folders, *options]) == 0
    assert re.search(rb"/MediaBox \[ 0 0 234 ", (tmp_path / "smoothness.pdf").read_bytes())
    assert "3 seeds per arm" in (tmp_path / "smoothness.txt").read_text(encoding="utf-8")
    assert main(["figures", *folders, "--width=nan"]) == 2
    assert "width must be from 1 to 50 inches" in capsys.readouterr().err


def job(draw, runs, **options):
    (comparison,) = ANY.comparisons(group_arms(runs))
    return drawing.FigureJob(Script(draw, ANY, "", **options), comparison, "Some runs")


@pytest.mark.parametrize(
    ("count", "width", "grid"), [(4, 3.25, (2, 2)), (3, 3.25, (3, 1)), (4, 6.75, (1, 4))]
)
def test_a_row_of_panels_wraps_to_the_width(count, width, grid):
    def draw(sheet, _):
        sheet.panels(1, count)
        sheet.figure.set_figwidth(9)

    figure = drawing.sheet_of(job(draw, [run()], width=width, footnote=False)).figure
    assert figure.axes[0].get_gridspec().get_geometry() == grid
    assert (figure.get_figwidth(), figure.get_supxlabel()) == (width, "")


def test_only_an_authors_dollar_signs_are_mathematics(monkeypatch):
    def draw(sheet, comparison):
        (arm,) = comparison.arms
        left, right = sheet.panels(1, 2, sharex=True)
        curves(sheet, left, [arm], Series("size", "value"), r"$\lambda_{\max}$")
        left.set_title(rf"$\eta$ of {labels_of([arm])[arm]}")
        right.set(title=arm.config["note"], xlabel=arm.table("m")["head"][0][-3:])
        right.set_xticks([0, 1], [arm.table("m")["head"][0], r"$\pi$"])
        sheet.key(r"$2/\eta$")

    drawn = set()

    def record(_renderer, _gc, _x, _y, text, _font, _angle, ismath=False, mtext=None):
        drawn.add((text, ismath))

    monkeypatch.setattr(RendererAgg, "draw_text", record)
    (made,) = loops("$x^$", 1, m=table([0], "g", {"head": ["cost $a$"]}, size=(1, "head")))
    made.config["note"] = "$5 or $6"
    assert drawing.draw(job(draw, [made])).error is None
    assert {text for text, is_math in drawn if is_math} == {
        *(r"$\lambda_{\max}$", r"$\eta$ of \$x^\$", r"$\pi$", r"$2/\eta$")
    }
    assert {text for text, is_math in drawn if not is_math} >= {
        *("$x^$", "$5 or $6", "cost $a$", "$a$")
    }


def styles(arms, key):
    """For each value of the key, its arms' colours and dashes."""
    looks = looks_of(arms)
    groups = [[looks[a] for a in arms if a.config[key] == v] for v in {a.config[key] for a in arms}]
    return [(len({x.colour for x in group}), len({x.dash for x in group})) for group in groups]


@pytest.mark.parametrize("rates", [(1, 2, 3, 4, 5, 6), (1, 1, 2, 2, 3, 3), (1, 2, 2, 1, 1, 1)])
def test_two_keys_get_a_colour_and_a_dash_whatever_the_tuned_rates(rates):
    grid = [(name, bn) for name in ("sgd", "adam", "muon") for bn in (False, True)]
    arms = group_arms(
        own_loop(f"{name}{bn}.h5", {"lr": lr, "optimizer": {"name": name}, "bn": bn})
        for (name, bn), lr in zip(grid, rates, strict=True)
    )
    assert styles(arms, "optimizer.name") == [(1, 2)] * 3
    assert styles(arms, "bn") == [(3, 1)] * 2


def test_a_studys_colours_stay_with_its_kinds_and_a_missing_arm_shifts_no_dash():
    arms = group_arms([run(n, lr=lr) for lr in (1, 2, 3) for n in ("none", "batch")][1:])
    assert {look.colour for look in looks_of(arms).values()} == {"#D55E00", "#0072B2"}
    assert sorted(styles(arms, "optimizer.lr")) == [(1, 1), (2, 1), (2, 1)]


@pytest.fixture
def unsaved(monkeypatch):
    """Draws, but leaves out the slow part."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
    monkeypatch.setattr(gallery, "draw_all", lambda jobs: list(map(drawing.draw, jobs)))


def light(**settings):
    made = run(**settings)
    tables = {"train": made["train"], "a size": table(MEASURED, "f", value=1)}
    return replace(made, tables=tables)


def names(*arguments, **options):
    return {picture.name for picture in gallery.draw_gallery(*arguments, **options).pictures}


def test_an_own_figure_removes_no_general_one(tmp_path, unsaved):
    (tmp_path / "mine.py").write_text(OWN_FIGURE)
    arms = group_arms([light(experiment="mine")])
    assert names(arms) == {"training_curves", "metric-a_size"}
    assert names(arms, further=[str(tmp_path / "mine.py")]) == {*names(arms), "mine"}


def test_only_finds_each_figure_that_all_draws(tmp_path, unsaved):
    (tmp_path / "landscape.toml").touch()
    (tmp_path / "own.py").write_text(OWN_FIGURE.replace('"Mine")', '"", replaces_general=True)'))
    runs = [light(experiment="mine"), light(experiment="other", lr=1)]
    arms = group_arms(runs, find_study(tmp_path))
    assert names(arms) == {"own", "training_curves", "metric-a_size"}
    every = names(arms, everything=True)
    assert {"metric-a_size-mine", "training_curves-mine"} < every
    for name in every:
        assert names(arms, [name]) == {name}
    assert names(arms, ["own", "training_curves", "metric-a size"]) == every
    with pytest.raises(InputError, match="there are training_curves-mine, training_curves-other"):
        names(arms, ["training_curves-typo"])


def test_figures_ends_with_what_it_drew(tmp_path, unsaved, capsys):
    command = ["figures", str(save([light(experiment="demo")], tmp_path)), f"--out={tmp_path}"]
    assert main(command) == 0
    hint, _, *drawn = capsys.readouterr().out.splitlines()
    assert "--missing" in hint
    assert [line.split()[0] for line in drawn] == ["training_curves:", "metric-a_size:"]
    assert main([*command, "--missing"]) == 0
    assert "landscape run experiment=dln" in capsys.readouterr().out


def test_the_commands_load_nothing_slow_for_their_help():
    modules = ", ".join(f"landscape.cli.{name}" for name in ("figures", "report", "table"))
    loaded = _output(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)").split()
    assert "landscape.cli.table" in loaded
    assert not {"matplotlib", "scipy", "torch"} & set(loaded)
