"""torch's switches for TF32 and cuDNN. They belong to the process, so only those that are on are
touched, and each is put back exactly as it was.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

from landscape.probing.tensors.scopes import ProcessWide, temporarily

_EPS = {"tf32": 2.0**-10, "bf16": 2.0**-7}
_HAS_NEW_SWITCHES = hasattr(torch.backends.cudnn, "conv")  # from torch 2.9
_MATMULS = [("cuda", "matmul"), ("mkldnn", "matmul")]
_ON_CPU = [("mkldnn", "matmul"), ("mkldnn", "conv"), ("mkldnn", "rnn")]
_CUDNN = [("cuda", "conv"), ("cuda", "rnn")]


def product_eps(on_gpu: bool) -> float:
    """The precision to which float32 products are rounded now, or 0 if they are left whole."""
    if not _HAS_NEW_SWITCHES:
        allowed = torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32
        return _EPS["tf32"] if on_gpu and allowed else 0
    switches = [("cuda", "matmul"), *_CUDNN] if on_gpu else _ON_CPU
    return max(_EPS.get(_get(*switch), 0) for switch in switches)


@ProcessWide
@contextmanager
def full_precision_products() -> Iterator[None]:
    """A block in which matrix products and a CPU's kernels keep all of float32."""
    with ExitStack() as undo:
        switches = {*_MATMULS, *_ON_CPU} if _HAS_NEW_SWITCHES else set()
        reduced = [switch for switch in switches if _get(*switch) in _EPS]
        if reduced:
            undo.enter_context(_put_back(list(switches)))
        with suppress(RuntimeError):  # the old switch cannot be read once it was contradicted
            if (old := torch.get_float32_matmul_precision()) != "highest":
                undo.callback(torch.set_float32_matmul_precision, old)
                torch.set_float32_matmul_precision("highest")
        for switch in reduced:
            _set(*switch, "ieee")
        yield


@ProcessWide
@contextmanager
def full_precision_cudnn() -> Iterator[None]:
    """A block in which cuDNN keeps all of float32.

    Only for a model on a GPU: torch cannot go back to cuDNN's defaults, just to their values.
    """
    with ExitStack() as undo:
        if _HAS_NEW_SWITCHES:
            undo.enter_context(_put_back(_CUDNN))
        for switch in _CUDNN if _HAS_NEW_SWITCHES else ():
            # The old switch must go off too, and can be read only while the new ones agree with it.
            _set(*switch, "tf32")
        with suppress(RuntimeError):
            undo.enter_context(temporarily(torch.backends.cudnn, "allow_tf32", False))
        for switch in _CUDNN if _HAS_NEW_SWITCHES else ():
            _set(*switch, "ieee")
        yield


without_cudnn = ProcessWide(lambda: temporarily(torch.backends.cudnn, "enabled", False))


@contextmanager
def _put_back(switches: list[tuple[str, str]]) -> Iterator[None]:
    """A switch that inherits its value goes on inheriting it."""
    parents = [("generic", "all"), *sorted({(backend, "all") for backend, _ in switches})]
    with ExitStack() as undo:
        for parent in parents:
            undo.callback(_set, *parent, _get(*parent))
            _set(*parent, "none")
        own = {switch: _get(*switch) for switch in switches}
    seen = {switch: _get(*switch) for switch in switches}
    try:
        yield
    finally:
        for switch, value in own.items():
            _set(*switch, value)
            if _get(*switch) != seen[switch]:  # cuDNN's default, under a parent that is set
                _set(*switch, "none")


def _get(backend: str, operation: str) -> str:
    return _owner(backend, operation).fp32_precision


def _set(backend: str, operation: str, precision: str) -> None:
    mkldnn: Any = torch.backends.mkldnn
    if (backend, operation) == ("mkldnn", "all"):  # its `fp32_precision` would set the generic one
        mkldnn.set_flags(None, None, None, precision)
    else:
        _owner(backend, operation).fp32_precision = precision


def _owner(backend: str, operation: str) -> Any:
    if backend == "generic":
        return torch.backends
    is_cudnn = backend == "cuda" and operation != "matmul"
    module = getattr(torch.backends, "cudnn" if is_cudnn else backend)
    return module if operation == "all" else getattr(module, operation)
