import pytest

from tests.training import bench


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The toy's job, run to its end with nothing in the way."""
    (job,) = bench.planned(tmp_path_factory.mktemp("reference"), "snapshots.every=8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(job.folder.path.parents[2])
        assert bench.work(job) is None
    return job


@pytest.fixture
def job(reference, tmp_path, monkeypatch):
    """The same job, not yet begun."""
    monkeypatch.chdir(bench.furnish(tmp_path))
    return bench.moved(reference, tmp_path / "runs")
