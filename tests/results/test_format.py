"""Whatever rows go in come back bit for bit: through `open_run`, plain h5py, and xarray."""

import json
import math
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from landscape.results import RunWriter, labelled, open_run

TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=6)
NAMES = TEXT.filter(lambda name: "/" not in name and name not in ("", ".", "step", "a", "b"))
LABELS = st.one_of(
    st.lists(kind, min_size=1, max_size=3, unique=True)
    for kind in (TEXT, st.integers(-9, 9), st.floats(allow_nan=False))
)
TYPES = st.sampled_from(["float16", "float32", "float64", "int8", "int64", "uint8", "bool"])
SETTINGS = st.dictionaries(
    st.text(max_size=5) | st.sampled_from(["axes", "settings", "mode"]),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
        lambda inner: st.lists(inner, max_size=3),
        max_leaves=3,
    ),
    max_size=3,
)


@st.composite
def groups(draw):
    steps = sorted(draw(st.sets(st.integers(0, 20), min_size=1, max_size=5)))
    labels = {"a": draw(LABELS), "b": draw(LABELS)}
    fields = {}
    for name in draw(st.sets(NAMES, min_size=1, max_size=3)):
        axes = draw(st.sampled_from([(), ("a",), ("b", "a")]))
        shape = (len(steps), *(len(labels[axis]) for axis in axes))
        fields[name] = (draw(arrays(draw(TYPES), shape)), {axis: labels[axis] for axis in axes})
    return steps, fields, draw(SETTINGS)


def identical(found, expected):
    return (found.dtype, found.shape, found.tobytes()) == (
        expected.dtype,
        expected.shape,
        expected.tobytes(),
    )


def assert_holds(run, written):
    assert set(run) == set(written)
    for group, (steps, fields, settings) in written.items():
        assert run[group]["step"].tolist() == steps
        assert json.dumps(run[group].attrs) == json.dumps(settings)
        for name, (values, axes) in fields.items():
            assert identical(run[group][name], values)
            assert {axis: run[group][axis].tolist() for axis in run[group].axes[name]} == axes


@given(st.dictionaries(NAMES, groups(), min_size=1, max_size=2), st.sets(st.integers(0, 20)))
def test_any_rows_come_back_in_every_reader(written, flushes):
    with tempfile.TemporaryDirectory() as place:
        path = Path(place, "run.h5")
        writer = RunWriter(path, {"seed": 1}, {})
        for step in range(21):
            for group, (steps, fields, settings) in written.items():
                if step in steps:
                    index = steps.index(step)
                    row = {name: labelled(v[index], **axes) for name, (v, axes) in fields.items()}
                    writer.add(group, step, row, settings)
            if step in flushes:
                writer.flush()
        writer.flush()
        assert_holds(open_run(path), written)
        writer.finish("finished")
        assert_holds(open_run(path), written)

        with h5py.File(path) as plain, xarray.open_datatree(path, engine="h5netcdf") as tree:
            assert (plain.attrs["format_version"], plain.attrs["status"]) == (1, "finished")
            assert json.loads(tree.attrs["config"]) == {"seed": 1}
            for group, (steps, fields, _) in written.items():
                for name, (values, axes) in fields.items():
                    assert plain[group][name][()].tobytes() == values.tobytes()
                    array = tree.children[group].dataset[name]
                    assert identical(array.values, values)
                    assert array.dims == ("step", *axes)
                    assert {d: array[d].values.tolist() for d in array.dims} == {
                        "step": steps
                    } | axes


@pytest.mark.filterwarnings("ignore:resume_at=")
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(0, 2)), max_size=5))
def test_after_any_history_of_resumes_each_step_has_its_latest_row(history):
    with tempfile.TemporaryDirectory() as place:
        path, expected = Path(place, "run.h5"), []
        for number, (back, forward, ending) in enumerate([(0, 3, 0), *history]):
            start = max(0, len(expected) - back)
            expected[start:] = [number] * forward
            writer = RunWriter(path, {}, {}, resume_at=start)
            for step in range(start, start + forward):
                writer.add("train", step, number)
                if step % 2:
                    writer.flush()
            writer.finish(["failed", "finished"][ending - 1]) if ending else writer.suspend()

            run = open_run(path)
            assert run.status == ["interrupted", "failed", "finished"][ending]
            rows = zip(run["train"].step, run["train"]["value"], strict=True) if run.tables else ()
            assert list(rows) == list(enumerate(expected))


def stored(path, *rows, **options):
    writer = RunWriter(path / "run.h5", {}, {}, **options)
    for step, row in enumerate(rows):
        writer.add("metric", step, row)
        writer.flush()
    writer.finish("finished")
    return open_run(path)["metric"]


def test_special_values_are_kept_and_a_whole_first_value_rounds_nothing(tmp_path):
    values = [0, 0.1, math.nan, math.inf, -math.inf, -0.0, 5e-324]
    assert identical(stored(tmp_path, *values)["value"], np.array(values))


def test_named_parts_may_be_reordered_or_missing(tmp_path):
    table = stored(
        tmp_path, *({"x": parts} for parts in ({"p": 1, "q": 2}, {"q": 4, "p": 3}, {"q": 5}))
    )
    np.testing.assert_array_equal(table["x"], [[1, 2], [3, 4], [math.nan, 5]])


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ({"x": [1, 2, 3]}, "shape"),
        ({"y": [1, 2]}, "fields changed"),
        ({"x": "text"}, "only real numbers"),
        ({"x": 1j}, "only real numbers"),
        ({"a/b": 1}, "cannot name"),
        ({"step": 1}, "different names"),
        ({"x": labelled([1, 2], a=["p\0q", "r"])}, "not valid text"),
        ({"x": labelled([1, 2], a=[math.nan, 1])}, "NaN for a label"),
    ],
)
def test_a_row_that_cannot_be_stored_is_refused_and_spoils_nothing(tmp_path, row, complaint):
    writer = RunWriter(tmp_path / "run.h5", {}, {})
    writer.add("metric", 0, {"x": [1, 2]})
    with pytest.raises(ValueError, match=complaint):
        writer.add("metric", 1, row)
    writer.finish("finished")
    assert open_run(tmp_path)["metric"]["x"].tolist() == [[1, 2]]


def test_a_config_keeps_no_local_path(tmp_path):
    config = {"a": Path("/home/ada/x"), "b": ["/home/ada/y.npz", "~/z/"], "c": "1/2", "d": "/"}
    RunWriter(tmp_path / "run.h5", config, {}).finish("finished")
    assert open_run(tmp_path).config == {"a": "x", "b": ["y.npz", "z"], "c": "1/2", "d": "/"}
