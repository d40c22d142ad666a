import pytest

from landscape.data import fashion_sample


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("LANDSCAPE_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def sample():
    return fashion_sample()
