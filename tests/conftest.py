import os

# Before torch loads, and for subprocesses too: the tests run side by side on few cores.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANDSCAPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("LANDSCAPE_CONFIG_DIR", raising=False)
        yield
