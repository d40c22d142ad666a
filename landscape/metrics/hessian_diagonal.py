from dataclasses import dataclass
from typing import Any, ClassVar

from landscape.metrics.curvature import RandomisedCurvature
from landscape.metrics.settings import check_count
from landscape.probing import Probe
from landscape.probing.placement.vectors import unflatten
from landscape.results import labelled


@dataclass
class HessianDiagonal(RandomisedCurvature):
    """The Hessian's diagonal, as the mean of z ⊙ Hz over `samples` vectors z of random signs.

    The field `diagonal.NAME` is its part for parameter NAME, so a row is as large as the model. An
    entry's standard error is the norm of the rest of its row of H, over √`samples`.
    """

    reads_gradient: ClassVar[bool] = False
    samples: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("samples", self.samples)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        hessian, generator = self.operator(probe), self.generator(probe)
        mean, product = hessian.empty().zero_(), hessian.empty()
        for _ in range(self.samples):
            hessian.add_to(product.zero_(), signs := hessian.signs(generator))
            mean.addcmul_(signs, product, value=1 / self.samples)
            del signs
        return {
            f"diagonal.{name}": labelled(
                part, **dict.fromkeys(f"{name}_axis{index}" for index in range(part.ndim))
            )
            for name, part in unflatten(mean, hessian.params).items()
        }
