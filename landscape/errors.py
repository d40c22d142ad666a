"""What users are told: errors as one message without a traceback, and doubts as warnings."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something that the user typed, or a file that they pointed to, cannot be used."""


class MismatchWarning(UserWarning):
    """A number may not be what it claims to be. The result file notes this too."""


@contextmanager
def read_errors(where: object) -> Iterator[None]:
    """Report whatever goes wrong inside the block as a fault of this file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # decoders meet damaged bytes with almost any kind of exception
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"cannot read {where}: {cause}") from error
