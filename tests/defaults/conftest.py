import sys

import pytest

from landscape.cli.main import main


@pytest.fixture(autouse=True)
def _empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    forget_modules_in(tmp_path)


def forget_modules_in(folder):
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


@pytest.fixture
def cli(tmp_path, capsys):
    """The exit status and all output. As a new process does, it imports the user's code."""

    def call(*words):
        forget_modules_in(tmp_path)
        try:
            status = main(list(words))
        except SystemExit as ended:
            status = ended.code
        return status, "".join(capsys.readouterr())

    return call
