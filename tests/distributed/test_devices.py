"""What only several GPUs would show, with stand-ins for them."""

from contextlib import contextmanager

import torch
from torch import distributed

from landscape.probing.placement.ranks import Group


def test_objects_are_sent_from_the_ranks_own_gpu(monkeypatch):
    current, used = [torch.device("cuda:0")], []

    @contextmanager
    def on(device):
        current.append(device)
        yield
        current.pop()

    def gather(received, data, group):
        used.append(current[-1])
        received[:] = [data] * len(received)

    monkeypatch.setattr(torch.cuda, "device", on)
    monkeypatch.setattr(Group, "meet", lambda *_: None)
    for name, number in {"get_rank": 1, "get_global_rank": 1, "get_world_size": 2}.items():
        monkeypatch.setattr(distributed, name, lambda *_, number=number: number)
    monkeypatch.setattr(distributed, "all_gather_object", gather)
    monkeypatch.setattr(distributed, "broadcast_object_list", lambda *_: used.append(current[-1]))
    ranks = Group(None, own := torch.device("cuda:1"))
    assert ranks.each("a") == ["a", "a"] and ranks.sent_by(1, torch.ones(1)).is_cpu
    assert used == [own, own]
