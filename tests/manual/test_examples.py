"""Every page's code runs as it is printed, and makes what the page shows."""

import re
from pathlib import Path

import pytest

from landscape.analysis import find_study
from landscape.analysis.labels import labels_of
from landscape.analysis.loading import load_arms
from landscape.cli.main import main
from landscape.plotting.looks import looks_of
from scripts.manual.blocks import DOCS, ROOT, blocks_of, pages, pictures_of
from scripts.manual.follow import commands_of, follow

TUTORIAL = DOCS / "tutorial.md"
WITH_CODE = [page for page in pages() if blocks_of(page)]


def named(page):
    return page.relative_to(ROOT).as_posix()


def words(text):
    """Numbers and hashes may differ on other hardware."""
    return re.sub(r"\b[0-9a-f]{10}\b| *-?\d[\d.]*(e[-+]\d+)? *", "#", text).split()


def check(page, folder):
    outcome = follow(page, folder)
    for shown, printed in outcome.outputs.items():
        assert words(printed) == words(shown.text) != [], "run `make pictures`"
    assert all(picture.path.is_file() for picture in pictures_of(page))
    return outcome


@pytest.mark.filterwarnings("error::landscape.MismatchWarning")
@pytest.mark.parametrize("page", [page for page in WITH_CODE if page != TUTORIAL], ids=named)
def test_a_page_runs(page, tmp_path):
    if page.name == "warnings.md":
        with pytest.warns(UserWarning, match="differs by"):
            check(page, tmp_path)
    else:
        check(page, tmp_path)


def test_the_tutorial_ends_with_a_figure_and_a_table_of_the_tuned_arms(tmp_path, monkeypatch):
    (table,) = check(TUTORIAL, tmp_path).outputs.values()
    monkeypatch.chdir(tmp_path / "optimisers")
    assert table.count(r"\toprule") == 1 and "3 seeds per arm" in table
    assert {file.name for file in Path("figures").iterdir()} == {"beta.pdf", "beta.png", "beta.txt"}
    assert re.search(rb"MediaBox \[ 0 0 234 ", Path("figures/beta.pdf").read_bytes())  # points
    arms, _ = load_arms("runs", find_study())
    looks = {label.partition(", lr")[0]: looks_of(arms)[a] for a, label in labels_of(arms).items()}
    for name, colour in {"SGD": "#D55E00", "AdamW": "#0072B2", "Muon": "#009E73"}.items():
        plain, bn = looks[f"{name}, no norm"], looks[f"{name}, BN"]
        assert plain.colour == bn.colour == colour and plain.dash != bn.dash


def test_the_runs_that_are_too_large_to_try_have_valid_configs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (site,) = (block for block in blocks_of(DOCS / "cluster.md") if block.file)
    Path(site.file).parent.mkdir(parents=True)
    Path(site.file).write_text(site.text)
    skipped = (b for page in WITH_CODE for b in blocks_of(page) if b.is_skipped and b.mark)
    runs = [c[1:] for block in skipped for c in commands_of(block) if c[:2] == ["landscape", "run"]]
    assert any("launcher=site" in run for run in runs)
    one_run = ["arm=bn", "seed=0", "--config-dir=conf", "--show-config"]
    for run in runs:
        assert main([*run, *one_run]) == 0, capsys.readouterr().err


@pytest.mark.parametrize("page", pages(), ids=named)
def test_no_code_escapes_the_tests_unmarked(page):
    blocks = blocks_of(page)
    fences = re.findall(r"(?m)^ *(?:```|~~~)(?!\{|$)", page.read_text(encoding="utf-8"))
    assert len(fences) == len([block for block in blocks if block.language])
    for block in blocks:
        assert block.language in ("python", "sh", "text", "yaml", "toml"), f"line {block.line}"
        if block.language == "python":
            compile(block.text, page, "exec")


def test_a_page_that_is_wrong_fails(tmp_path):
    faults = {
        "```python\n1 / 0\n```": ZeroDivisionError,
        "```sh\nlandscape run no_such_key=1\n```\n![](images/page/a.png)": RuntimeError,
        "![](images/page/never_drawn.png)": FileNotFoundError,
        "```python\nprint('holds')\n```\n<!-- output -->\n```text\nfails\n```": AssertionError,
    }
    for index, (text, error) in enumerate(faults.items()):
        (folder := tmp_path / str(index)).mkdir()
        (page := folder / "page.md").write_text(text)
        with pytest.raises(error):
            check(page, folder)
