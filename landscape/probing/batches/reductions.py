"""Watch a loss being computed, to see what it is a mean of.

Sums, means, additions and scalings are followed to the end. Any other operation starts afresh, so
the network's own means play no part.
"""

import inspect
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

_KEEPING = {"to", "float", "double", "type", "type_as", "cpu", "cuda", "clone", "contiguous"}
_KEEPING |= {"view", "reshape", "flatten", "squeeze", "unsqueeze", "neg", "detach", "nan_to_num"}
_ADDING = {"add", "radd", "iadd", "sub", "rsub", "isub", "subtract"}
_MULTIPLYING = {"mul", "rmul", "imul", "multiply"}
_DIVIDING = {"div", "idiv", "truediv", "itruediv", "divide", "true_divide"}


class Term(NamedTuple):
    """One summand of a loss: a sum, times `factor`, divided by `mean_of` and by `divisor`."""

    site: int
    """Where in the user's code it was summed. A loop gives several terms of one site."""
    value: Any
    """As it was first seen. A penalty on the weights has the same in every batch."""
    is_sum: bool = True
    """False if it came from an operation that is not followed, such as a square root."""
    mean_of: float | None = None
    """What its first mean divided by."""
    counts_targets: bool = False
    """Whether `mean_of` came from the targets, a mask or a list, and not from a shape."""
    divisor: float = 1.0
    factor: float = 1.0
    is_listed: bool = False
    """Whether it has been through `torch.stack` or Python's `sum`."""
    among: float = 0.0
    """What it was first divided by after that."""

    @property
    def denominator(self) -> float:
        """All that it is divided by."""
        return self.divisor * (1.0 if self.mean_of is None else self.mean_of)


def terms_of(compute: Callable[[], Any]) -> tuple[Any, list[Term]]:
    """The loss that `compute` returns, and its terms."""
    with _Reductions() as watch:
        loss = compute()
    terms = watch.terms(loss) if _is_scalar(loss) else []
    return loss, [term._replace(value=float(term.value)) for term in terms]


class _Reductions(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._followed = WeakTensorKeyDictionary()
        self._unclamped = WeakTensorKeyDictionary()

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs := kwargs or {}))
        if getattr(function, "__name__", "") in ("clamp", "clamp_min") and _is_scalar(result):
            self._unclamped[result] = args[0]  # an empty mask's sum is kept from being 0
        if isinstance(result, Tensor) and result.is_floating_point() and args:
            try:
                terms = self._follow(function, args, kwargs, result)
            except RuntimeError:  # under vmap, a tensor has no value to read
                terms = None
            if terms:
                self._followed[result] = terms
            else:
                self._followed.pop(result, None)  # it may have been changed in place
        return result

    def terms(self, value: Any) -> list[Term]:
        if not isinstance(value, Tensor):
            return []
        if value in self._followed:
            return self._followed[value]
        is_scalar = _is_scalar(value)
        return [Term(_site(), value.detach().sum() if is_scalar else 0.0, not is_scalar)]

    def _follow(self, function: Any, args: Any, kwargs: Any, result: Tensor) -> list[Term] | None:
        name, first = getattr(function, "__name__", "").strip("_"), args[0]
        if name in ("sum", "nansum", "mean", "nanmean"):
            terms = self._summed(first, result)
            if name.endswith("sum") or not first.ndim:
                return terms
            count = (~first.isnan()).sum() if name == "nanmean" else first.numel()
            return _divided(terms, float(count) / max(result.numel(), 1), name == "nanmean")
        if kwargs.get("reduction") in ("mean", "batchmean", "sum"):
            return _of_loss_function(function, args, kwargs, result)
        if name in _KEEPING:
            return self._followed.get(first) if isinstance(first, Tensor) else None
        if name in ("stack", "cat") and all(map(_is_scalar, first)):
            return [term._replace(is_listed=True) for part in first for term in self.terms(part)]
        if len(args) != 2 or kwargs.get("rounding_mode"):
            return None
        if name in _ADDING and _is_scalar(result):
            terms = self.terms(first) + self.terms(args[1])
            starts_list = any(not isinstance(each, Tensor) and each == 0 for each in args)
            is_listed = starts_list or any(t.is_listed and not t.among for t in terms)
            return [term._replace(is_listed=True) for term in terms] if is_listed else terms
        if name in _DIVIDING and _is_number(by := args[1]):
            if getattr(by, "requires_grad", False):
                return _scaled(self.terms(first), float(by.detach().reciprocal()))
            if isinstance(by, Tensor):
                return _divided(self.terms(first), abs(float(self._unclamped.get(by, by))), True)
            return _divided(self.terms(first), abs(by), False)
        return self._product(*args) if name in _MULTIPLYING else None

    def _summed(self, tensor: Tensor, result: Tensor) -> list[Term]:
        """Elements that have only been scaled so far get their site and their value here."""
        site, value = _site(), result.detach().sum()
        return [
            term if isinstance(term.value, Tensor) else term._replace(site=site, value=value)
            for term in self._followed.get(tensor) or [Term(site, value, bool(tensor.ndim))]
        ]

    def _product(self, *operands: Any) -> list[Term] | None:
        def is_loss(each: Any) -> tuple[bool, ...]:
            is_followed = isinstance(each, Tensor) and each in self._followed
            return not _is_number(each), getattr(each, "requires_grad", False), is_followed

        other, loss = sorted(operands, key=is_loss)
        if _is_number(other):
            factor = float(other.detach() if isinstance(other, Tensor) else other)
            return _scaled(self.terms(loss), factor)
        weights = [] if other.requires_grad else self._followed.get(other, [])
        return [term for term in weights if not isinstance(term.value, Tensor)]  # as w / w.sum()


def _of_loss_function(function: Any, args: Any, kwargs: Any, result: Tensor) -> list[Term] | None:
    """The term of one of the losses in `torch.nn.functional`."""
    if not inspect.isfunction(function):
        return None
    given = inspect.signature(function).bind(*args, **kwargs).arguments
    if given.get("size_average") is not None or given.get("reduce") is not None:
        return None
    term, weight = Term(_site(), result.detach().sum()), given.get("weight")
    if given["reduction"] == "sum":
        return [term]
    if given["reduction"] == "batchmean":
        return [term._replace(mean_of=len(args[0]))]
    if "ignore_index" in given and not (target := given["target"]).is_floating_point():
        ignored = -100 if given["ignore_index"] is None else given["ignore_index"]
        scored = target.long()[target.long() != ignored]
        count = len(scored) if weight is None else float(weight.double()[scored].sum())
        return [term._replace(mean_of=count, counts_targets=True)]
    if weight is not None and function.__name__ in ("mse_loss", "l1_loss"):
        return [term._replace(mean_of=float(weight.sum()), counts_targets=True)]
    with torch.no_grad():
        count = function(*args, **kwargs | {"reduction": "none"}).numel()
    return [term._replace(mean_of=count, counts_targets="ignore_index" in given)]


def _divided(terms: list[Term], by: float, is_from_data: bool) -> list[Term]:
    def divided(term: Term) -> Term:
        term = term._replace(among=term.among or by * term.is_listed)
        if term.mean_of is None and isinstance(term.value, Tensor):
            return term._replace(mean_of=by, counts_targets=is_from_data)
        return term._replace(divisor=term.divisor * by)

    return list(map(divided, terms))


def _scaled(terms: list[Term], factor: float) -> list[Term]:
    return [term._replace(factor=term.factor * factor) for term in terms]


def _is_scalar(value: Any) -> bool:
    return isinstance(value, Tensor) and value.numel() == 1


def _is_number(value: Any) -> bool:
    return not isinstance(value, Tensor) or not value.ndim


def _site() -> int:
    """The same on every rank: it hashes only the numbers of the lines inside `terms_of`."""
    places = []
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code is terms_of.__code__:
            break
        places.append(line)
    return hash(tuple(places))
