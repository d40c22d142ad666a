"""What this study measures beside the library's metrics."""

from typing import Any

from landscape.results import labelled


def normaliser_input(probe: Any, layer: str) -> dict[str, Any]:
    """Each unit's mean and variance over the batch, as a linear `layer` hands it on.

    `ActivationStats` has the same fields, but takes them after the layer's normaliser.
    """
    outputs = []

    def keep(name: str, module: Any, output: Any) -> None:
        outputs.append(output.detach().clone())

    probe.forward(after=keep, modules={layer: probe.module(layer)})
    (output,) = outputs
    moments = {"channel_mean": output.mean(0), "channel_variance": output.var(0, correction=0)}
    return {
        field: labelled(values[None], layer=[layer], channel=None)
        for field, values in moments.items()
    }
