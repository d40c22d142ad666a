"""A doubt about the numbers stays with the file."""

import argparse
import warnings

import pytest

from landscape import MismatchWarning, open_run
from landscape.cli.main import main
from landscape.results import ResultError, RunWriter, open_runs

DOUBT, OTHER = "the [red]loss[/red] is not the loop's \N{GREEK SMALL LETTER BETA}", "another"


def doubted(path):
    writer = RunWriter(path, {}, {})
    writer.add("train", 0, {"loss": 1.0})
    writer.flush()
    writer.warn(DOUBT)
    writer.warn(DOUBT)
    return writer


def test_a_warning_is_kept_once_through_a_resume_and_the_merge(tmp_path, capsys):
    doubted(tmp_path / "run.h5").suspend()
    main(["status", str(tmp_path)])
    assert DOUBT in capsys.readouterr().out
    writer = RunWriter(tmp_path / "run.h5", {}, {}, resume_at=1)
    writer.warn(OTHER)
    writer.warn(DOUBT)
    writer.finish("finished")

    with pytest.warns(MismatchWarning, match=OTHER) as issued:
        run = open_run(tmp_path)
    assert (len(issued), run.warnings) == (1, (DOUBT, OTHER))
    assert DOUBT in repr(run)
    with warnings.catch_warnings(action="error"):
        assert open_runs(tmp_path)[0][0].warnings == (DOUBT, OTHER)
    main(["status", str(tmp_path)])
    assert DOUBT in capsys.readouterr().out


def test_starting_over_drops_the_warnings_with_the_rows(tmp_path):
    doubted(tmp_path / "run.h5").suspend()
    RunWriter(tmp_path / "run.h5", {}, {}, resume_at=0).finish("finished")
    assert open_run(tmp_path).warnings == ()


@pytest.mark.parametrize("value", [argparse.Namespace(lr=1), "text", [1], 3, {(1, 2): 3}])
def test_what_would_not_read_back_is_refused_before_anything_is_made(tmp_path, value):
    for config, provenance in ((value, {}), ({}, value)):
        with pytest.raises(ResultError, match="must be a dict"):
            RunWriter(tmp_path / "new" / "run.h5", config, provenance)
    assert not list(tmp_path.iterdir())
