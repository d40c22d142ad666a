"""Run the manual's examples, and put their real pictures and outputs into the pages."""

import argparse
import io
import tempfile
from pathlib import Path

from PIL import Image

from scripts.manual.blocks import has_worked_example, pages
from scripts.manual.follow import follow

_DOTS_PER_INCH = 150
_COLOURS = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="default: all")
    for page in [page.absolute() for page in parser.parse_args().pages] or pages():
        if has_worked_example(page):
            print(page.name)
            remake(page)


def remake(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        outcome = follow(page, Path(folder))
    for shown, written in outcome.pictures.items():
        _save_small(written, shown)
    source = page.read_text(encoding="utf-8")
    for block, printed in reversed(outcome.outputs.items()):
        lines = "".join(f"{line.rstrip()}\n" for line in printed.strip("\n").splitlines())
        source = source[: block.span[0]] + lines + source[block.span[1] :]
    page.write_text(source, encoding="utf-8")


def _save_small(png: bytes, target: Path) -> None:
    image = Image.open(io.BytesIO(png)).convert("RGB")
    scale = _DOTS_PER_INCH / image.info["dpi"][0]
    image.thumbnail((scale * image.width, scale * image.height), Image.Resampling.LANCZOS)
    target.parent.mkdir(parents=True, exist_ok=True)
    image.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=2).save(target, optimize=True)


if __name__ == "__main__":
    main()
