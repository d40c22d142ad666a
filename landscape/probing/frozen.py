"""A released path, which forwards to `landscape.probing.copies`."""

from landscape.probing.copies import copy_of

__all__ = ["copy_of"]
