"""Notice a change to tensors that several metrics share."""

from collections.abc import Mapping
from types import MappingProxyType

from torch import Tensor

from landscape.torch_internals import version_of


class ReadOnlyTensors:
    """The tensors that have been handed out, with their versions at that time."""

    def __init__(self) -> None:
        self._versions: dict[int, tuple[Tensor, int]] = {}

    def share(self, tensors: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        """Watch these tensors, and return a view of their dict."""
        for tensor in tensors.values():
            self._versions.setdefault(id(tensor), (tensor, version_of(tensor)))
        return MappingProxyType(tensors)

    def were_modified(self) -> bool:
        """Whether one of them has been changed in place."""
        return any(version_of(tensor) != then for tensor, then in self._versions.values())
