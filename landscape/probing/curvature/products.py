"""Choose how to multiply by a matrix: exactly if that passes its checks, else by a slower way."""

import re
from collections.abc import Callable, Sequence

from torch import nn

from landscape.memory import is_out_of_memory
from landscape.probing.curvature import hessian_check
from landscape.probing.curvature.finite_differences import FiniteDifferences
from landscape.probing.curvature.gauss_newton import gauss_newton
from landscape.probing.curvature.hessian import DoubleBackward
from landscape.probing.facts import ModelFacts
from landscape.probing.notices import Use, listed
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.plain_pass import PlainPass

METHODS = ("auto", "exact", "finite_difference")


class CheckedProducts:
    """The products of a curvature matrix's block for the parameters in `names`.

    If there is no way that passes its checks, the metrics that use them get no number.

    Args:
        tol: The relative accuracy that finite differences must reach.
        outputs: The module that gives the logits, for a matrix other than the Hessian.
    """

    def __init__(
        self,
        plain: PlainPass,
        names: Sequence[str],
        facts: ModelFacts,
        method: str,
        tol: float,
        matrix: str = "hessian",
        outputs: nn.Module | None = None,
    ) -> None:
        if plain.is_saturated:
            plain = plain.in_float64 or plain
        self._plain, self._names, self._facts, self.tol = plain, names, facts, tol
        self._may_fall_back = method == "auto" and matrix == "hessian"
        self._fault: str | None = None
        self._differences: FiniteDifferences | None = None
        self._add: Callable[[Vector, Vector], None]
        if method == "finite_difference":
            self._use_differences()
            return
        try:
            self._use_double_backward()
        except RuntimeError as error:
            self._give_up_double_backward(error)
        if self._fault and self._may_fall_back and not self._differences:
            self._use_differences()
        if outputs is not None and matrix != "hessian":  # it rests on the same second derivatives
            del self._add
            copies = not plain.leaves_weights_alone
            self._add = gauss_newton(plain.objective, names, outputs, copies, matrix)

    @property
    def method(self) -> str:
        """`exact` or `finite_difference`."""
        return "finite_difference" if self._differences else "exact"

    def __call__(self, vector: Vector, out: Vector) -> None:
        """Add the product with `vector` to `out`."""
        self._add(vector, out)
        self.note_use()

    def note_use(self) -> None:
        """Tell the running metric's row how it was computed, and whether it can be trusted."""
        notices = self._facts.notices
        notices.note_use(Use.OTHER_WEIGHTS)
        notices.usage.attrs["method"] = self.method
        failure = self._differences.failure if self._differences else self._fault
        if failure:
            reasons = "; and ".join(dict.fromkeys(filter(None, (self._fault, failure))))
            text = f"the Hessian cannot be trusted: {reasons}"
            notices.fail_running_metric(re.sub(r"[\d.]+%", "", text), text)

    def _use_double_backward(self) -> None:
        plain, facts, block = self._plain, self._facts, tuple(self._names)
        copies = not plain.leaves_weights_alone
        self._add = hessian = DoubleBackward(plain.objective, self._names, plain.at, copies)
        if difference := plain.difference_from(hessian.point):
            self._fault = f"in the pass for second derivatives, {difference}"
        elif unchecked := {
            s for s in hessian.suspects if (s, block) not in facts.checked_operations
        }:
            # A second derivative that is missing shows only in a product.
            hessian_check.times(hessian, {n: plain.objective.values[n] for n in self._names})
            self._fault = _fault(hessian_check.error_of(hessian, plain, self._names), unchecked)
            if not self._fault:
                # Only torch's own operations stay the same from one measurement to the next.
                facts.checked_operations |= {(s, block) for s in unchecked if s.isidentifier()}

    def _give_up_double_backward(self, error: RuntimeError) -> None:
        if is_out_of_memory(error):
            raise error
        missing = re.search(r"derivative for '?(?:aten::)?([\w.]+)'? is not impl", str(error))
        self._fault = f"the loss cannot be differentiated twice ({error!s:.200})"
        if missing:
            self._fault = (
                f"torch has no second derivative of {missing[1].removesuffix('_backward')}"
            )
        if not self._may_fall_back:
            raise ValueError(f"{self._fault}. Take the Hessian with method='auto'") from error

    def _use_differences(self) -> None:
        vars(self).pop("_add", None)  # and its graph
        self._add = self._differences = FiniteDifferences(self._plain, self._names, self.tol)


def _fault(error: float | None, operations: set[str]) -> str | None:
    suspects = listed(sorted(operations))
    if error is None:
        return f"the second derivative of {suspects} could not be checked"
    if not error:
        return None
    return (
        f"its exact products differ by {error:.2%} from finite differences of the gradient, so "
        f"the second derivative is wrong or cut off in one of: {suspects}"
    )
