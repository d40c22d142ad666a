"""No number of the findings can go stale unnoticed."""

import csv
import json
from statistics import mean

import pytest
import yaml

from landscape import open_run
from scripts.findings import END, START, update
from scripts.manual.blocks import ROOT

SOURCES = """constants = ["95%"]
[reports."."]
lead = ["S1", "VGG", "Lead at lr 0.1", "holds"]
small = ["S1", "VGG", "Lead", "holds", "laptop"]
[reports.second]
share = ["M1", "VGG", "centring", "holds"]
"""
PAGE = """# Findings
## 1. At lr 0.1, the VGG-16 leads by ?<!--lead--> (95%, ?<!--lead.seeds--> seeds)
Page (2019), [arXiv 1805.11604v3](a-7.md), has ?<!--lead.paper--> in figure 4. ![](images/a.png)
Unlike findings 3 to 5, a small net has ?<!--small.value-->.
"""
README = f"It is 7 times as fast.\n{START}It recovers ?<!--share.value-->.\n{END}Since 3.11.\n"


def record(label, estimate, **changes):
    test = {
        "test": label,
        "setup": "VGG",
        "verdict": "holds",
        "seeds": 5,
        "setting": "VGG-16",
        "paper": None,
    }
    numbers = {
        "estimate": estimate,
        "low": estimate - 0.1,
        "high": estimate + 0.1,
        "after_data": False,
    }
    return test | numbers | {"scale": "workstation"} | changes


def write_reports(root, estimate=0.0652, share=0.896, **changes):
    lead = record("Lead at lr 0.1", estimate, paper="0.997 (19.95 ÷ 20.01)") | changes
    others = [record("Lead at lr 0.1, late", 3), record("Lead at lr 0.1", 4, setup="DLN")]
    built_in = [
        {"id": "S1", "leads": False, "tests": [record("Lead at lr 0.1", 2, scale="laptop")]},
        {"id": "S1", "leads": True, "tests": [*others, lead]},
    ]
    second = [{"id": "M1", "leads": True, "tests": [record("Of centring", share, after_data=True)]}]
    (root / "report/claims.json").write_text(json.dumps(built_in))
    (root / "report/second/claims.json").write_text(json.dumps(second))


@pytest.fixture
def root(tmp_path):
    for folder in ("docs", "scripts", "report/second"):
        (tmp_path / folder).mkdir(parents=True)
    files = {"scripts/findings.toml": SOURCES, "docs/findings.md": PAGE, "README.md": README}
    for name, text in (files | {"report/a.png": "drawn"}).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    write_reports(tmp_path)
    assert update(tmp_path, check=False) == []
    return tmp_path


def read(root, name="docs/findings.md"):
    return (root / name).read_text(encoding="utf-8")


def edit(root, name, old, new):
    assert old in read(root, name)
    (root / name).write_text(read(root, name).replace(old, new), encoding="utf-8")


def test_numbers_and_figures_are_written_in(root):
    assert "by 0.065 [−0.035, 0.17]<!--lead--> (95%, 5<!--lead.seeds--> seeds)" in read(root)
    assert "has 1.0<!--lead.paper-->" in read(root) and "has 2.0<!--small" in read(root)
    assert read(root, "README.md") == README.replace("?", "0.90†")
    assert read(root, "docs/images/a.png") == "drawn"
    edit(root, "docs/findings.md", "[−0.035, 0.17]", "[−0.035,\n0.17]")
    assert update(root, check=True) == []


@pytest.mark.parametrize(
    "change", [{"estimate": 0.5}, {"high": 0.3}, {"seeds": 3}, {"after_data": True}, {"share": 0.7}]
)
def test_a_new_result_fails_the_check_until_it_is_written_in(root, change):
    before = read(root), read(root, "README.md")
    write_reports(root, **change)
    (problem,) = update(root, check=True)
    assert "is stale" in problem and (read(root), read(root, "README.md")) == before
    assert update(root, check=False) == update(root, check=True) == []
    assert (read(root), read(root, "README.md")) != before


@pytest.mark.parametrize(
    "change, message",
    [
        ({"verdict": "inconclusive"}, "mend each sentence"),
        ({"test": "Lead at lr 0.1, early"}, "matches 2"),
        ({"paper": "far above 1"}, "no number of the paper's"),
    ],
)
def test_a_result_that_may_change_a_sentence_is_not_written_in(root, change, message):
    before = read(root)
    write_reports(root, estimate=0.5, **change)
    (problem,) = update(root, check=False)
    assert message in problem and read(root) == before


@pytest.mark.parametrize(
    "name, old, new, message",
    [
        ("docs/findings.md", "0.065", "0.066", "is stale"),
        ("docs/findings.md", "Page", "By 0.42, Page", "has 0.42"),
        ("docs/findings.md", "VGG-16", "VGG-19", "has 19"),
        ("docs/findings.md", "<!--lead-->", "<!--leed-->", "not a name"),
        ("docs/findings.md", ".seeds", ".sheep", "not a part"),
        ("docs/findings.md", "5<!--", "five<!--", "straight after a number"),
        ("docs/findings.md", "a.png", "b.png", "the reports lack"),
        ("README.md", "<!--share.value-->", "", "has 0.90"),
        ("README.md", END, "", "must lie between"),
        ("scripts/findings.toml", "centring", "scaling", "matches 0"),
        ("scripts/findings.toml", "share =", "lead =", "twice"),
        ("scripts/findings.toml", "reports.second", "reports.third", "make figures"),
    ],
)
def test_a_wrong_edit_fails_the_check(root, name, old, new, message):
    edit(root, name, old, new)
    (problem,) = update(root, check=True)
    assert message in problem


def test_a_figure_that_was_not_copied_fails_the_check(root):
    (root / "docs/images/a.png").unlink()
    assert "has not been copied" in update(root, check=True)[0]


def test_what_the_findings_say_of_the_tuning_seeds():
    """No report has these runs, so the page gives them in words."""
    with (ROOT / "studies/mechanisms/tuning_scores.csv").open() as file:
        rows = list(csv.DictReader(file))

    def speed(arm, lr):
        return mean(float(r["speed"]) for r in rows if (r["arm"], float(r["lr"])) == (arm, lr))

    assert abs(speed("vgg_centring", 0.005) - speed("vgg_plain", 0.005)) < 0.01
    best, faster = speed("resnet_plain", 0.005), speed("resnet_plain", 0.02)
    lead = speed("resnet_bn", 0.5) - best
    assert 0 < best - faster < lead / 10
    assert 0.4 < (speed("resnet_bn", 0.02) - faster) / lead < 0.6


@pytest.mark.parametrize("net", ["vgg", "wide", "resnet"])
def test_on_the_ordinary_tuning_seed_bn_keeps_most_of_its_lead_at_the_plain_rate(net):
    tuned = yaml.safe_load(read(ROOT, "studies/mechanisms/centring/tuned/ordinary.yaml"))
    scores = {
        arm["arm"]: {trial["at"]["optimizer.lr"]: trial["by_seed"][100] for trial in arm["trials"]}
        for arm in tuned["arms"]
    }
    plain, bn = (scores[f"arm=ordinary/{net}_{arm}"] for arm in ("plain", "bn"))
    rate = max(plain, key=plain.get)
    assert (bn[rate] - plain[rate]) / (max(bn.values()) - plain[rate]) > 0.5


def test_what_the_findings_say_of_the_course_of_ordinary_training():
    """No claim tests these, so the page gives them in words."""

    def accuracy(arm, rows):
        files = (ROOT / "runs/reference/mechanisms/ordinary").glob(f"{arm}-seed*/run.h5")
        return mean(float(open_run(file)["train"]["accuracy"][rows].mean()) for file in files)

    arms = "plain-lr0.02", "centring-lr0.1", "batch-lr0.05"
    plain, centring, bn = (accuracy(f"VGG-11-{arm}", slice(6750, 8250)) for arm in arms)
    assert 0.28 < (centring - plain) / (bn - plain) < 0.39
    for net in ("VGG-11", "Wide_VGG-11", "ResNet-20"):
        assert accuracy(f"{net}-batch-*", slice(-500, None)) < 0.9
