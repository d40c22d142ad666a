import csv
import io
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from landscape.analysis import Interval
from landscape.cli.main import main
from landscape.report.arm_table import plus_minus
from tests.analysis.made_up import MEASURED, own_loop, run, save, seeds, table

VALUES = (0.0101, 0.0123, 0.0117)
LABEL = r"=1+1, [a|b] 50% $x_1$ & \input{y} <b>"


@pytest.fixture
def printed(tmp_path, capsys):
    def print_table(runs, form):
        assert main(["table", str(save(runs, tmp_path / form)), "--format", form]) == 0
        return capsys.readouterr().out

    return print_table


def own_runs():
    return [
        own_loop(
            f"{seed}.h5", {"label": LABEL, "seed": seed}, my_size=table(MEASURED, "f", value=v)
        )
        for seed, v in enumerate(VALUES)
    ]


def test_csv_has_the_unrounded_t_interval_and_no_formula(printed):
    (row,) = csv.DictReader(io.StringIO(printed(own_runs(), "csv")))
    expected = (np.mean(VALUES), *stats.ttest_1samp(VALUES, 0).confidence_interval())
    assert [float(row[f"my_size{end}"]) for end in ("", " low", " high")] == pytest.approx(expected)
    assert (row["arm"], row["seeds"]) == (f"'{LABEL}", "3")


def test_text_stays_text_in_markdown_and_latex(printed):
    markdown = printed(own_runs(), "markdown").splitlines()
    assert markdown[0] == r"| arm | seeds | my\_size |"
    assert markdown[2] == r"| =1+1, [a\|b] 50% \$x\_1\$ \& \\input{y} \<b> | 3 | 0.011±0.003 |"
    assert (
        r"=1+1, {[}a\textbar{}b{]} 50\% \$x\_1\$ \& \textbackslash{}input\{y\} "
        r"\textless{}b\textgreater{} & 3 & 0.011$\pm$0.003 \\"
    ) in printed(own_runs(), "latex").splitlines()


def test_the_built_in_labels_are_ascii_in_latex_and_unfinished_runs_do_not_count(printed):
    runs = [*seeds("linf"), replace(run("linf", 3), status="interrupted")]
    text = printed(runs, "latex")
    assert text.isascii()
    assert r"$\ell$$\infty$ & 3 &" in text
    assert r"& $\beta$" in text


@given(st.floats(-7, 7), st.floats(-6, 2), st.sampled_from([1, -1]))
def test_no_number_is_rounded_away(size, relative, sign):
    mean, spread = sign * 10**size, 10 ** (size + relative)
    shown = list(map(float, re.split("±", plus_minus(Interval(mean, math.nan, mean + spread)))))
    assert shown[0] == pytest.approx(mean, abs=0.051 * max(abs(mean), spread))
    assert 0.49 * spread < shown[1] < 2.01 * spread


def test_a_frame_has_a_row_for_each_step_and_label():
    labels = {"head": ["a", "b"], "rank": [1, 2, 3]}
    size = np.arange(12).reshape(2, 2, 3)
    made = replace(
        table([0, 5], "f", labels, value=0),
        fields={"value": np.array([7, 8]), "size": size, "turned": size.transpose(0, 2, 1)},
        axes={"value": (), "size": ("head", "rank"), "turned": ("rank", "head")},
        labels={axis: np.array(values) for axis, values in labels.items()},
    )
    frame = made.to_frame()
    assert list(frame) == ["step", "head", "rank", "value", "size", "turned"]
    assert frame["size"].tolist() == frame["turned"].tolist() == list(range(12))
    assert frame.iloc[10].tolist() == [5, "b", 2, 8, 10, 10]
    assert made.to_frame("value").to_dict("list") == {"step": [0, 5], "value": [7, 8]}
