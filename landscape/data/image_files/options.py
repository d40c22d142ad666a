"""The user's answers to what image files leave open."""

from dataclasses import dataclass

from PIL import ImageColor

from landscape.errors import InputError


@dataclass(frozen=True)
class Options:
    """What the user says of images where their files leave it open."""

    size: int | None = None  # resize every image to size × size
    channels: str | None = None  # where the channel axis of an array is
    background: str | None = None  # the colour behind transparent pixels

    def __post_init__(self) -> None:
        if self.size is not None and (type(self.size) is not int or self.size < 1):
            raise InputError(f"data.size is a number of pixels, such as 32, not {self.size!r}")
        if self.channels not in (None, "first", "last"):
            raise InputError(f"data.channels is first or last, not {self.channels!r}")
        if self.background is not None and self.background not in ImageColor.colormap:
            raise InputError(
                f"data.background is a colour's name, such as white, not {self.background!r}"
            )
