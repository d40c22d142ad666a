"""What users are told: errors as one message without a traceback, and doubts as warnings."""


class InputError(ValueError):
    """Something that the user typed, or a file that they pointed to, cannot be used."""


class MismatchWarning(UserWarning):
    """A number may not be what it claims to be. The result file notes this too."""
