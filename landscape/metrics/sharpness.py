from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from landscape.errors import MismatchWarning
from landscape.memory import total_bytes
from landscape.metrics.curvature import LayerwiseCurvature, RandomisedCurvature
from landscape.metrics.settings import check_count, check_fraction
from landscape.probing import CurvatureOperator, Probe
from landscape.results import labelled
from landscape.results.withholding import WITHHELD, withhold_in
from landscape.spectra.extremes import Search


class ConvergenceWarning(MismatchWarning, RuntimeWarning):
    """An eigenvalue was not found to within `tol`, and reads as NaN."""


@dataclass
class EigenvalueMetric(RandomisedCurvature):
    """The settings of the metrics that search for eigenvalues.

    A value has converged when it is within `tol` of the true one, relative to its size.

    Whatever the Hessian, the chance that an unlucky start makes this untrue is at most `risk`.
    Rounding limits the accuracy of an eigenvalue near zero: its error may be 16 times the machine
    epsilon times the largest eigenvalue in size. After `max_products` Hessian-vector products for
    one eigenvalue, it reads as NaN, `converged` is false, and the estimate is kept in a field such
    as `unchecked.largest`.

    Several eigenvalues, or an eigenvector, come from one run that keeps a copy of the weights for
    each product. Past `max_vectors` of them, by default half of the device's memory, each is found
    by itself, with several times the products and little memory.
    """

    tol: float = 0.01
    risk: float = 0.01
    max_products: int = 200
    max_vectors: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fraction("tol", self.tol)
        check_fraction("risk", self.risk)
        check_count("max_products", self.max_products)
        if self.max_vectors is not None:
            check_count("max_vectors", self.max_vectors)

    def search(self, probe: Probe, operator: CurvatureOperator) -> Search:
        """A search for the operator's eigenvalues, with this metric's settings."""
        fitting = total_bytes(operator.device) // (2 * operator.size * operator.dtype.itemsize)
        limits = self.max_products, self.max_vectors or fitting
        return Search(operator, (self.seed, probe.step), self.tol, self.risk, *limits)

    def certified(
        self, probe: Probe, row: dict[str, Any], converged: Mapping[str, ArrayLike]
    ) -> dict[str, Any]:
        """The row, without the values that rest on an eigenvalue which has not `converged`."""
        if all(np.all(each) for each in converged.values()):
            return row | {"converged": True}
        failed = {name: np.logical_not(each) for name, each in converged.items()}
        withheld = withhold_in(row := row | {"converged": False}, failed)
        if withheld.keys() == row.keys():  # they are NaN anyway
            return row
        probe.warn(
            f"{type(self).__name__} did not reach tol={self.tol} in max_products="
            f"{self.max_products}; its field `converged` shows at which steps. {WITHHELD}",
            ConvergenceWarning,
        )
        return withheld


@dataclass
class Sharpness(EigenvalueMetric, LayerwiseCurvature):
    """The Hessian's extreme eigenvalues.

    `largest`, the algebraically largest eigenvalue λ of the Hessian H, by Lanczos iteration.

    `residual` is ‖Hv − λv‖ for its unit vector v, and `products` counts the Hessian-vector
    products. `smallest=True` adds the fields `smallest` and `smallest_residual`. `top=k` adds `top`
    (rank): the k largest eigenvalues, each as often as it is repeated.
    """

    reads_gradient: ClassVar[bool] = False
    smallest: bool = False
    top: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top is not None:
            check_count("top", self.top)

    def of_block(self, probe: Probe) -> dict[str, Any]:
        search = self.search(probe, self.operator(probe))
        if (self.top or 0) > search.operator.size:
            raise ValueError(f"top={self.top}, but there are {search.operator.size} parameters")
        top = search.top(self.top) if self.top else []
        ends = search.ends(both=self.smallest) if self.smallest or not top else []
        largest = (top or ends)[0]
        row: dict[str, Any] = {"largest": largest.value, "residual": largest.residual}
        converged: dict[str, ArrayLike] = {"largest": largest.converged}
        if self.smallest:
            row |= {"smallest": ends[1].value, "smallest_residual": ends[1].residual}
            converged["smallest"] = ends[1].converged
        if top:
            row["top"] = labelled([each.value for each in top], rank=range(1, len(top) + 1))
            converged["top"] = [each.converged for each in top]
        return self.certified(probe, row | {"products": search.products}, converged)
