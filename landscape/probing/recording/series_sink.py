"""The sink of `measure(path=...)`."""

import math
import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path

import torch

from landscape.probing.metric import Measure
from landscape.probing.probe import Probe
from landscape.probing.recording.provenance import describe_environment
from landscape.probing.recording.sinks import MemorySink
from landscape.probing.replay.objective import Objective
from landscape.results.series import Series
from landscape.results.table import Table

_SAME_LOSS = 1e-4  # relative; another order of batches rounds otherwise


class SeriesSink(MemorySink):
    """Starts with the rows that a file has for the probe's step. Rank 0 adds each new one to it."""

    def __init__(self, path: Path, probe: Probe, measures: Mapping[str, Measure]) -> None:
        super().__init__()
        self._series: Series | None = None
        self._loss, ranks, earlier = math.nan, probe.objective.ranks, None
        if not ranks.rank:
            environment = describe_environment(next(iter(probe.params.values())).device)
            self._series = Series(path, probe.step, _digest(probe.objective), environment)
            settings = {
                name: each.settings() | {"mode": each.mode or probe.mode}
                for name, each in measures.items()
            }
            earlier = self._series.stored(settings), self._series.warnings()
        stored, texts = ranks.sent_by(0, earlier) or ({}, ())
        self._losses = {group: float(loss) for group, (_, loss) in stored.items()}
        self.warnings += texts if stored else ()
        for group, (row, _) in stored.items():
            super().add_row(group, row)

    def note_loss(self, loss: float) -> None:
        """Take the checkpoint's loss, and warn if the file's rows belong to another."""
        self._loss = loss
        for group, stored in self._losses.items() if self._series else ():
            if not math.isclose(loss, stored, rel_tol=_SAME_LOSS) and repr(loss) != repr(stored):
                warnings.warn(
                    f"the file already holds {group!r} for this step, and it is returned as it "
                    f"is. Its loss was {stored:.6g} and is {loss:.6g} now, so the data, the loss "
                    "function or the random draws differ. To measure again, use another name",
                    stacklevel=4,
                )

    def add_row(self, group: str, row: Table, /) -> None:
        super().add_row(group, row)
        if self._series:
            self._series.add(group, self.groups[group].table, self._loss, self.warnings)


def _digest(objective: Objective) -> str:
    """Of the weights and buffers, as this rank holds them."""
    digest = 0
    for tensor in (*objective.values.values(), *objective.replay.snapshot.buffers()):
        part = objective.placement.local(tensor).detach()
        if type(part) is torch.Tensor and part.layout == torch.strided and not part.is_quantized:
            digest = zlib.crc32(part.cpu().reshape(-1).view(torch.uint8).numpy().data, digest)
    return f"{digest:08x}"
