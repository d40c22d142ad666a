"""The user edits their model after it was trained."""

import errno
import fcntl
import shutil
import sys
from pathlib import Path

import h5py
import pytest

from landscape.cli.main import main
from landscape.experiment import own_code
from landscape.results.run import read_run

NET = """
from pathlib import Path
from torch import nn
from edited_parts import activation

def net(input_shape, outputs):
    return nn.Sequential(nn.Linear(input_shape[0], 4), activation(), nn.Linear(4, outputs))

def gate(probe):
    assert probe.step < 4 or not Path("fail").exists()
    return 0
"""
TANH = "from torch.nn import Tanh as activation\n"
EDITS = {
    "comment": "# The same.\n" + TANH,
    "harmless": TANH + "unused = 1\n",
    "network": TANH.replace("Tanh", "ReLU"),
    "shape": TANH.replace("Tanh", "PReLU"),
}
RUN = (
    "run model._target_=edited_net.net data=regression optimizer.lr=1e-4 train.steps=6 metrics=[] "
    "+metrics.gate._target_=edited_net.gate measure.every=2 checkpoint.every=3 snapshots.every=4"
)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("edited_net.py").write_text(NET)
    edit(TANH)
    yield
    edit(TANH)


def edit(text):
    Path("edited_parts.py").write_text(text)
    for name in ("edited_net", "edited_parts"):
        sys.modules.pop(name, None)


def result():
    (path,) = Path("runs").glob("*/*/run.h5")
    return path


@pytest.mark.parametrize("kind", EDITS)
def test_the_commands_on_a_finished_run_notice(kind, capsys):
    assert main(RUN.split()) == 0
    with h5py.File(result(), "r+") as file:
        file["train"].attrs["note"] = "mine"
    edit(EDITS[kind])
    refused = kind in ("network", "shape")
    for line, status in [
        (RUN, 0),
        ("measure runs metrics=[loss_landscape]", 2 * refused),
        ("surface runs points=2 dimensions=1 batches=1", 2 * refused),
    ]:
        capsys.readouterr()
        assert main(line.split()) == status
        assert ("edited_parts has changed" in capsys.readouterr().err) == (kind != "comment")
    with h5py.File(result()) as file:
        assert ("loss_landscape" in file, file["train"].attrs["note"]) == (not refused, "mine")


@pytest.mark.filterwarnings("ignore::landscape.MismatchWarning")
@pytest.mark.parametrize("recorded", [True, False], ids=["digests", "an older run"])
def test_a_resume_splices_no_two_networks(recorded, capsys, monkeypatch):
    if not recorded:
        monkeypatch.setattr(own_code, "digests", lambda targets: {})
    Path("fail").touch()
    assert main(RUN.split()) == 1
    Path("fail").unlink()
    before = result().read_bytes()
    edit(EDITS["network"])
    assert main(RUN.split()) == 1
    assert "not the network that the run trained" in capsys.readouterr().err
    assert result().read_bytes() == before

    edit(EDITS["harmless"])
    assert main(RUN.split()) == 0
    expected = ("the code of edited_parts changed before the run was resumed at step 3",)
    assert read_run(result()).warnings == (expected if recorded else ())


def test_relative_imports_are_followed():
    Path("edited_package/inner").mkdir(parents=True)
    Path("edited_package/__init__.py").write_text("from .inner.a import net")
    Path("edited_package/inner/a.py").write_text("def net():\n    from .. import b")
    for name in ("b", "unused"):
        Path(f"edited_package/{name}.py").write_text("import torch")
    sys.path.append(str(Path.cwd()))
    found = own_code.digests(("edited_package.net",))
    assert list(found) == ["edited_package", "edited_package.b", "edited_package.inner.a"]


def test_no_command_takes_another_runs_file_for_the_folders_own(capsys):
    assert main([*RUN.split(), "seed=0,1"]) == 0
    first, second = sorted(Path("runs").glob("*/*/run.h5"))
    shutil.copy(first, second)
    for line, status in [(f"{RUN} seed=1", 1), (f"measure {second} metrics=[loss_landscape]", 2)]:
        assert main(line.split()) == status
        assert "belongs to another run" in capsys.readouterr().err
    assert first.read_bytes() == second.read_bytes()


def test_without_flock_a_sweep_is_refused_and_its_runs_can_be_read(monkeypatch, capsys):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    assert main(RUN.split()) == 0
    monkeypatch.setattr(fcntl, "flock", unsupported)
    assert (main([*RUN.split(), "seed=1"]), main(["status"])) == (2, 0)
    shown = capsys.readouterr()
    assert "has no flock" in shown.err and shown.out.endswith("1 finished\n")
