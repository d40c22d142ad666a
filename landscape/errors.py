"""The errors that are reported to users as one message, without a traceback."""


class InputError(ValueError):
    """Something that the user typed, or a file that they pointed to, cannot be used."""
