"""What this study measures beside the library's metrics."""

from typing import Any

from landscape.results import labelled


def unit_moments(probe: Any, module: str, side: str) -> dict[str, Any]:
    """Each unit's mean and variance over the batch, in the `input` or `output` of one module.

    `ActivationStats` has the same fields, but always takes a layer after its normaliser.
    """
    if side not in ("input", "output"):
        raise ValueError(f"side must be input or output, not {side!r}")
    seen = []

    def keep(name: str, _: Any, values: Any) -> None:
        seen.append((values[0] if side == "input" else values).detach().clone())

    hook = {"before" if side == "input" else "after": keep}
    probe.forward(**hook, modules={module: probe.module(module)})
    if len(seen) != 1 or seen[0].ndim != 2:
        raise ValueError(f"{module!r} must be called once, with (examples, units) as its {side}")
    moments = {"channel_mean": seen[0].mean(0), "channel_variance": seen[0].var(0, correction=0)}
    return {
        field: labelled(values[None], layer=[module], channel=None)
        for field, values in moments.items()
    }
