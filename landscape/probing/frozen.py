"""A released path, which forwards to `copies` and `snapshot`."""

from landscape.probing.copies import copy_of
from landscape.probing.snapshot import ModuleSnapshot as FrozenModules
from landscape.probing.snapshot import variable_keys

__all__ = ["FrozenModules", "copy_of", "variable_keys"]
