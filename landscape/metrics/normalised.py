"""Find the layers whose scale a normaliser removes, by watching one pass."""

from typing import Any

from torch import Tensor, nn

from landscape.probing import Probe
from landscape.torch_internals import AveragePool, Convolution, MaxPool, version_of

_AFFINE = (nn.Linear, Convolution)
# f(c·x) = c·f(x) for c > 0, so a layer's scale passes through these to the normaliser.
_HOMOGENEOUS = (
    nn.ReLU,
    nn.LeakyReLU,
    nn.Identity,
    nn.Flatten,
    nn.Dropout,
    nn.Dropout2d,
    MaxPool,
    AveragePool,
)


def normalised_parameters(probe: Probe) -> list[str]:
    """The weights and biases of the linear and convolutional layers that feed a normaliser."""
    # By id: the tensor, kept so that its id stays its own; its version; the layer that made it.
    outputs: dict[int, tuple[Tensor, int, nn.Module]] = {}
    feeders: dict[nn.Module, nn.Module | None] = {}
    found: set[nn.Module | None] = set()

    def before(name: str, module: nn.Module, inputs: tuple[Any, ...]) -> None:
        tensor, version, layer = outputs.get(id(inputs[0]) if inputs else 0, (None, 0, None))
        feeders[module] = layer if tensor is not None and version_of(tensor) == version else None
        if feeders[module] is not None and probe.is_normaliser(module):
            found.add(feeders[module])

    def after(name: str, module: nn.Module, output: Any) -> None:
        passed_on = feeders[module] if isinstance(module, _HOMOGENEOUS) else None
        layer = module if isinstance(module, _AFFINE) else passed_on
        if layer is not None and isinstance(output, Tensor):
            outputs[id(output)] = (output, version_of(output), layer)

    probe.on(probe.batches[0]).forward(before, after)
    owned = {name for layer in found if layer for name in probe.parameters_of(layer, recurse=False)}
    return [name for name in probe.params if name in owned]
