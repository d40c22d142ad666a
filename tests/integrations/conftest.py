import os
from importlib.util import find_spec

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"

if not all(map(find_spec, ["accelerate", "lightning", "peft", "tensorboard", "transformers"])):
    pytest.skip("`make test-frameworks` installs what these need", allow_module_level=True)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("error::landscape.MismatchWarning"))
