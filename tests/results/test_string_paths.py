from landscape.results import RunWriter, find_results, open_run, open_runs


def test_a_path_may_be_a_string(tmp_path):
    file = tmp_path / "a.h5"
    writer = RunWriter(str(file), {"seed": 3}, {})
    writer.add("train", 0, {"loss": 1.0})
    writer.finish("finished")
    assert find_results(str(tmp_path)) == [file]
    (found,), problems = open_runs(str(tmp_path))
    assert (found.config, problems) == (open_run(str(file)).config, [])
