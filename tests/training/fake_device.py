"""An accelerator for machines without one: the CPU's numbers under another device's label.

As on CUDA, an operation on both devices raises, and reading a value waits for the device. No real
kernel, generator or `device.type == "cuda"` branch is reached.
"""

import traceback
from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten
_NEED_VALUES = {
    *(aten._local_scalar_dense, aten.equal, aten.nonzero, aten.masked_select, aten.bincount),
    *(aten._unique2, aten.unique_dim, aten.unique_consecutive, aten.allclose),
}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_COPIES = {aten.copy_, aten._to_copy}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    __slots__ = ("numbers",)
    is_cuda = True

    def __new__(cls, numbers):
        layout = {"strides": numbers.stride(), "storage_offset": numbers.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, numbers.shape, dtype=numbers.dtype, device=DEVICE, **layout
        )
        tensor.numbers = numbers
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _Kernels([]).__torch_dispatch__(operation, types, args, kwargs)

    def __repr__(self):
        return f"OnDevice({self.numbers})"

    def tolist(self):
        return self.cpu().tolist()

    def data_ptr(self):
        return self.numbers.data_ptr()


class _Kernels(TorchDispatchMode):
    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        reads = any(isinstance(tensor, OnDevice) for tensor in tensors)
        writes = kwargs["device"] == DEVICE if kwargs.get("device") else reads
        if not (reads or writes):
            return operation(*args, **kwargs)
        self._apply_rules(operation.overloadpacket, args, kwargs, tensors, reads, writes)

        if operation is aten._efficientzerotensor.default:
            operation = aten.zeros.default
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        args, kwargs = tree_map_only(OnDevice, lambda tensor: tensor.numbers, (args, kwargs))
        result = operation(*args, **kwargs)
        given = {id(getattr(tensor, "numbers", tensor)): tensor for tensor in tensors}

        def labelled(numbers):
            in_place = operation._schema.is_mutable and id(numbers) in given
            return given[id(numbers)] if in_place else OnDevice(numbers)

        return tree_map_only(torch.Tensor, labelled, result) if writes else result

    def _apply_rules(self, kind, args, kwargs, tensors, reads, writes):
        on_host = any(not isinstance(tensor, OnDevice) and tensor.ndim for tensor in tensors)
        indexing = kind in _INDEXING and isinstance(args[0], OnDevice)
        if reads and on_host and kind not in _COPIES and not indexing:
            raise RuntimeError(f"{kind} got tensors on two devices")
        by_mask = indexing and any(i is not None and i.dtype == torch.bool for i in args[1])
        crosses = (on_host and (indexing or kind in _COPIES)) or (reads and not writes)
        if kind in _NEED_VALUES or by_mask or (crosses and not kwargs.get("non_blocking")):
            frames = [
                frame for frame in traceback.extract_stack() if "landscape/" in frame.filename
            ]
            self.waits.append(f"{kind} in {frames[-1].name if frames else 'the test'}")


class _Literals(TorchFunctionMode):
    """These build their tensor below the dispatcher, where the label would leave it empty."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnDevice):
            return torch.tensor(args[1], **{"dtype": args[0].dtype} | kwargs).to(DEVICE)
        return function(*args, **kwargs)


@contextmanager
def fake_device():
    """Yields the list to which each wait for the device adds its operation and function."""
    waits = []
    draws_on_the_cpu = mock.patch("torch.cuda.default_generators", (torch.default_generator,))
    with draws_on_the_cpu, _Kernels(waits), _Literals():
        yield waits
