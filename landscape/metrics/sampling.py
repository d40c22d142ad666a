"""What the metrics that compare batches at fixed weights share."""

from collections.abc import Iterator

from landscape.probing import Probe
from landscape.probing.batches.examples import examples_in
from landscape.torch_internals import BatchNormBase


def comparable_samples(probe: Probe, count: int | None) -> Iterator[Probe]:
    """`probe.samples`. BN in train mode computes another function at another batch size, so with
    it, only the batches of the first one's size count.
    """
    has_batch_statistics = probe.mode != "eval" and (
        bool(probe.with_running_statistics)
        or any(isinstance(m, BatchNormBase) for m in probe.modules.values())
    )
    first, taken = None, 0
    for sample in probe.samples(count):
        size = _examples(sample) if has_batch_statistics else 0
        first = size if first is None else first
        if size == first:
            taken += 1
            yield sample
    if taken < 2:
        raise ValueError(
            "it compares batches, and has only one. Give a Tracker data=, such as the training "
            "loader, and give landscape.measure several batches of the training size"
        )


def _examples(sample: Probe) -> float:
    counts = [examples_in(batch, sample.objective.tracked.model) for batch in sample.batches]
    return sum(filter(None, counts)) if all(counts) else sample.size
