"""Draw scripts on comparisons, side by side on the machine's cores, and save them."""

import io
import traceback
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from landscape.analysis import Comparison, MissingRuns
from landscape.forking import side_by_side
from landscape.plotting import Script, Sheet

# A sheet escapes the text that is no mathematics.
_STYLE: list[Any] = [
    "default",
    str(files("landscape.plotting") / "paper.mplstyle"),
    {"text.parse_math": True},
]
_FEWEST_JOBS_PER_WORKER = 3


@dataclass(frozen=True, eq=False)
class FigureJob:
    """A script, the runs to draw it on, and the footnote's words for those."""

    script: Script
    comparison: Comparison
    description: str


@dataclass(frozen=True)
class Drawing:
    """The files' contents by suffix; or what the comparison lacks; or how the script failed."""

    files: dict[str, bytes] = field(default_factory=dict)
    arms: tuple[int, ...] = ()
    """Which of the comparison's arms it shows."""
    lacks: str | None = None
    error: str | None = None


def sheet_of(job: FigureJob) -> Sheet:
    """The finished figure, before it is laid out and saved."""
    with matplotlib.style.context(_STYLE):
        sheet = Sheet(job.comparison, job.script.width)
        job.script.draw(sheet, job.comparison)
        if not sheet.figure.axes:
            raise MissingRuns("has nothing to show")
        sheet.finish(job.description, job.script.footnote)
    return sheet


def draw(job: FigureJob) -> Drawing:
    """The job's files, or why there are none."""
    try:
        with warnings.catch_warnings(), matplotlib.style.context(_STYLE):
            warnings.filterwarnings("ignore", "Data has no positive values")
            sheet = sheet_of(job)
            sheet.figure.set_dpi(matplotlib.rcParams["savefig.dpi"])
            png, pdf = io.BytesIO(), io.BytesIO()
            # Laid out once for both files, which is most of the cost.
            sheet.figure.get_layout_engine().execute(sheet.figure)  # type: ignore[union-attr]
            sheet.figure.set_layout_engine(None)
            sheet.figure.savefig(png, format="png")
            _pin_labels(sheet.figure)
            sheet.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    except MissingRuns as missing:
        return Drawing(lacks=str(missing))
    except Exception as error:  # one figure's fault must not cost the others
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Drawing(error=f"{type(error).__name__}: {error} (in {place.name})")
    shown = tuple(index for index, arm in enumerate(job.comparison.arms) if arm in sheet.arms)
    caption = {} if job.script.footnote else {"txt": f"{sheet.caption}\n".encode()}
    return Drawing({"png": png.getvalue(), "pdf": pdf.getvalue(), **caption}, shown)


def _pin_labels(figure: Figure) -> None:
    """Leave the axis labels where they were drawn, which spares measuring every tick again."""
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            place = (axis.label.get_transform() - ax.transAxes).transform(axis.label.get_position())
            axis.set_label_coords(*place)


def draw_all(jobs: Sequence[FigureJob]) -> list[Drawing]:
    """`draw` of each job, in their order."""
    return side_by_side(draw, jobs, _FEWEST_JOBS_PER_WORKER)
