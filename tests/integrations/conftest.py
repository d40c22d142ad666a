import os
from importlib.util import find_spec

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"

NEEDED = ["accelerate", "bitsandbytes", "lightning", "peft", "tensorboard", "transformers", "trl"]
if not all(map(find_spec, NEEDED)):
    pytest.skip("`make test-frameworks` installs what these need", allow_module_level=True)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("error::landscape.MismatchWarning"))
