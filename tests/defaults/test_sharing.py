"""Results are safe to send, and to receive."""

import argparse
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from landscape.analysis import group_arms
from landscape.results.secrets import without_secrets
from tests.defaults.loops import runs_in, save, track

SECRET = "MadeUp1Secret2"
NET = """
from torch import nn
def net(token):
    assert token.endswith("Up1Secret2")
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))
    model.token = token
    return model
"""


def leaks(*folders):
    files = (file for folder in folders for file in Path(folder).rglob("*") if file.is_file())
    return [file for file in files if SECRET.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    "config",
    [
        *(
            {key: SECRET}
            for key in ["token", "hub_token", "use_auth_token", "apiKey", "WANDB_API_KEY"]
        ),
        *(
            {key: SECRET}
            for key in ["password", "db_pass", "client_secret", "aws_secret_access_key"]
        ),
        {"credentials": {"name": SECRET}},
        {"headers": {"Authorization": f"Bearer {SECRET}"}},
        {"argv": ["train.py", "--hf-token", SECRET]},
        {"argv": [f"--api_key={SECRET}"]},
        {"command": f"python train.py --password {SECRET} --lr 0.1"},
        {"db": f"postgres://me:{SECRET}@db/x"},
        {"url": f"https://{SECRET}@example.org/x.git"},
        {"url": f"https://example.org/x?page=1&access_token={SECRET}"},
        {"name": f"hf_{SECRET * 2}"},
        {"token": SECRET, "name": f"run-{SECRET}"},
    ],
)
def test_a_secret_is_found(config):
    assert SECRET not in str(hidden := without_secrets(config))
    assert without_secrets(hidden) == hidden


def test_settings_stay():
    settings = {
        **{"max_tokens": 5, "tokenizer": "gpt2", "pad_token": "<pad>", "eos_token": "END"},
        **{"padding_token": 0, "pool_token": "cls", "sort_key": "length", "key_dim": 64},
        **{"forward_pass": "fused", "use_auth_token": True, "hub_token": None, "key": "valid/loss"},
        "argv": ["--max_tokens", "5", "--tokenizer=gpt2", "--use-token", "--lr", "0.1"],
        "repository": "ssh://git@example.org/x?tokens=5",
    }
    assert without_secrets(settings) == settings


def test_a_loop_s_secrets_reach_no_file_and_split_no_arm(cli):
    def metric(probe, key):
        return 1

    for seed, token in enumerate([SECRET + "a", SECRET + "b", None]):
        config = argparse.Namespace(seed=seed, hub_token=token, db=f"pg://me:{SECRET}{seed}@db/x")
        metrics = {"one": partial(metric, key={"password": SECRET})}
        track(metrics, path=f"runs/{seed}.h5", config=config)

    def fail(model):
        raise RuntimeError(f"{SECRET} was not accepted")

    with pytest.raises(RuntimeError):
        track({}, path="failed/run.h5", config={"token": SECRET}, before_update=fail)
    assert cli("report", "runs")[0] == 0
    assert leaks("runs", "failed", "report") == []
    assert [len(arm.runs) for arm in group_arms(runs_in())] == [3]


def test_an_earlier_release_s_secrets_reach_no_label():
    run = track({}, config={"seed": 0})
    earlier = [replace(run, config={"seed": s, "token": f"{SECRET}{s}"}) for s in range(2)]
    (arm,) = group_arms(earlier)
    assert SECRET not in str([each.config for each in arm.runs])


@pytest.mark.parametrize("typed", ["${oc.env:MY_HUB}", SECRET])
def test_a_sweep_s_secret_reaches_its_model_and_no_file(cli, monkeypatch, typed):
    save("nets.py", NET)
    monkeypatch.setenv("MY_HUB", SECRET if "$" in typed else "")
    command = ("run", "model._target_=nets.net", "metrics=[]", "train.steps=2")
    assert cli(*command, f"+model.token={typed}")[0] == 0
    assert leaks("runs") == []
    assert "1 already finished" in cli(*command, "+model.token=rotated")[1]
    status, output = cli("measure", "runs", "metrics=[layer_scales]")
    assert (status, "export it as" in output) == ((0, False) if "$" in typed else (2, True))


@pytest.fixture
def received(cli):
    """Changes the job.json of a run in `sent`."""
    quick = ("model=mlp", "model.width=4", "metrics=[]", "train.steps=3", "snapshots.every=1")
    cli("run", *quick, "runs_dir=sent")
    (note,) = Path("sent").rglob("job.json")

    def change(size, **entries):
        job = json.loads(note.read_text()) | entries
        job["config"]["data"]["size"] = size
        note.write_text(json.dumps(job))

    return change


COMMANDS = [
    "surface points=2 batches=1",
    "plane points=2 batches=1",
    "measure metrics=[layer_scales]",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_received_folder_calls_another_function_only_on_trust(cli, received, command):
    received({"_target_": "os.makedirs", "name": "marker", "exist_ok": True})
    name, *words = command.split()
    status, output = cli(name, "sent", *words)
    assert status == 2 and "--trust" in output and not Path("marker").exists()
    assert cli(name, "sent", *words, "--trust")[0] == 0 and Path("marker").exists()


@pytest.mark.parametrize(
    "size",
    [
        {"_target_": "landscape.data.image_files.cache.os.makedirs", "name": "marker"},
        {"_target_": "torch.save", "obj": 1, "f": "marker"},
        {"_target_": "mine.makedirs", "name": "marker"},
        {"_target_": "sent.theirs.make"},
        {"_target_": "theirs.make"},
        {"_target_": "torch.nn.Identity", "x": [{"_target_": "os.makedirs", "name": "marker"}]},
        "${oc.decode:'{_target_: os.makedirs, name: marker}'}",
    ],
)
def test_no_other_name_leads_to_their_code(cli, received, size):
    save("mine.py", "from os import makedirs\n")
    save("sent/theirs.py", "open('marker', 'w').close()\ndef make(): pass\n")
    save("sent/landscape.toml", "")
    received(size, cwd=str(Path("sent").absolute()), study=str(Path("sent").absolute()))
    assert cli("measure", "sent", "metrics=[layer_scales]")[0] == 2
    assert not Path("marker").exists()


def test_the_working_folder_s_own_code_is_called(cli, received):
    save("mine.py", "def size(): open('marker', 'w').close()\n")
    received({"_target_": "mine.size"})
    assert cli("measure", "sent", "metrics=[layer_scales]")[0] == 0 and Path("marker").exists()
