import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from landscape.metrics.batch_sharpness import BatchSharpness
from landscape.metrics.sampling import comparable_samples
from landscape.metrics.settings import check_count
from landscape.probing import Probe


@dataclass
class ExpectedBatchSharpness(BatchSharpness):
    """The mean of gᵀHg / gᵀg over batches, each with its own g and H (arXiv 2412.20553).

    The fields are `value` and its `standard_error`. It depends on the size of the batches, whose
    mean is `batch_size`. `samples` is their number: see `Probe.samples`.
    """

    samples: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.samples is not None:
            check_count("samples", self.samples, least=2)

    @np.errstate(invalid="ignore")
    def __call__(self, probe: Probe) -> dict[str, Any]:
        term, samples = super().__call__, comparable_samples(probe, self.samples)
        values, sizes = np.array([(float(term(each)["value"]), each.size) for each in samples]).T
        mean = np.average(values, weights=sizes)
        shares = (values - mean) * sizes / sizes.mean()
        error = shares.std(ddof=1) / math.sqrt(len(values))
        return {"value": mean, "standard_error": error, "batch_size": sizes.mean()}
