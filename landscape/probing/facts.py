"""What one measurement learns about a model, for the next."""

from dataclasses import dataclass, field

from torch import nn

from landscape.probing.notices import Notices


@dataclass
class ModelFacts:
    """All that outlasts a measurement."""

    notices: Notices = field(default_factory=Notices)
    normalisers: dict[nn.Module, bool] = field(default_factory=dict)
    checked_operations: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    """Those whose second derivatives have been compared with finite differences, by block."""
    watches_weights: bool = True
    """Whether to look for changes to the weights during the pass at w, which reads them all."""
    reads_layers: bool = True
    """Whether to look for the layers during the pass at w, which saves a pass if one asks."""
