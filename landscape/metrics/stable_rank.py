import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from landscape.metrics.by_site import BySite, first_tensor
from landscape.probing import Probe
from landscape.results import labelled


class StableRank(BySite):
    """How many directions a batch's activations span.

    `rank` = tr K / ‖K‖₂, for the Gram matrix K of a layer's outputs, with each example's
    scaled to length 1 (Lubana et al., arXiv 2106.05956).

    It is 1 if all examples point one way, and at most their number. So it is taken within each
    batch, and averaged over batches by their examples, which must lie along the first axis.
    """

    def __call__(self, probe: Probe) -> dict[str, Any]:
        sites = self.sites(probe)
        sums: dict[str, float] = defaultdict(float)
        examples: dict[str, int] = defaultdict(int)

        def note(label: str, module: nn.Module, output: Any) -> None:
            rows = first_tensor(label, output).detach()
            sums[label] += len(rows) * _stable_rank(rows.reshape(len(rows), -1).double())
            examples[label] += len(rows)

        probe.forward(after=note, modules=sites)
        ranks = [sums[label] / examples[label] if examples[label] else math.nan for label in sites]
        return {"rank": labelled(ranks, layer=list(sites))}


def _stable_rank(rows: Tensor) -> float:
    """An example whose output is 0 stays 0."""
    if not rows.isfinite().all():
        return math.nan
    rows = nn.functional.normalize(rows, eps=torch.finfo(rows.dtype).tiny)
    gram = rows @ rows.T if len(rows) <= rows.shape[1] else rows.T @ rows  # the same eigenvalues
    return float(gram.trace() / torch.linalg.eigvalsh(gram)[-1])
