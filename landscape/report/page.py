"""The report as one HTML file that needs no other."""

import base64
import io
import math
from collections import Counter
from collections.abc import Sequence

import jinja2
from PIL import Image

from landscape.analysis.front_page import FrontPage
from landscape.analysis.outcomes import FAILS, HOLDS, INCONCLUSIVE, NOT_RUN
from landscape.report import wording
from landscape.report.gallery import Gallery, Picture
from landscape.report.records import Record, command_for


def html(
    claims: Sequence[Record],
    gallery: Gallery,
    *,
    front: FrontPage,
    headlines: Sequence[Record],
    origin: Record,
    left_out: Sequence[str],
    warnings: Sequence[str],
    command: str = "landscape report",
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("landscape.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        seeds=wording.seeds,
        caveats=wording.caveats,
        remarks=wording.remarks,
        estimate=wording.estimate,
        threshold=wording.threshold,
        unusual_part=wording.unusual_part,
        gauge=_gauge,
        embedded=_embedded,
    )
    counts = Counter(claim["verdict"] for claim in claims if claim["leads"])
    # A figure stands under the first claim that it shows, and later ones link to it.
    by_rank = sorted(enumerate(claims), key=lambda pair: not pair[1]["leads"])
    homes = {name: place for place, claim in reversed(by_rank) for name in claim["figures"]}
    return environment.get_template("page.html").render(
        front=front,
        headlines=headlines,
        usual_source=wording.usual_source(headlines),
        limits=wording.scale_limits(headlines),
        origin=origin,
        command=command,
        warnings=warnings,
        claims=claims,
        anchors={claim["id"]: place + 1 for place, claim in enumerate(claims) if claim["leads"]},
        commands=_commands(claims, gallery, front),
        counts={verdict: counts[verdict] for verdict in (HOLDS, FAILS, INCONCLUSIVE, NOT_RUN)},
        pictures={picture.name: picture for picture in gallery.pictures},
        homes=homes,
        lacking=gallery.lacking,
        left_out=[*left_out, *gallery.errors],
    )


def _commands(claims: Sequence[Record], gallery: Gallery, front: FrontPage) -> list[str]:
    """Those of the verdicts, then those of experiments that only a figure shows."""
    commands = [command for claim in claims if claim["settings"] for command in claim["commands"]]
    tested = {word for command in commands for word in command.split()}
    for comparison in (picture.job.comparison for picture in gallery.pictures):
        if comparison.experiment and f"experiment={comparison.experiment}" not in tested:
            commands.append(command_for(comparison, front))
    return list(dict.fromkeys(commands))


def _embedded(picture: Picture) -> Record:
    png = picture.files["png"]
    image = Image.open(io.BytesIO(png))
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return {"source": source, "width": image.width * 2 // 3, "height": image.height * 2 // 3}


def _gauge(test: Record) -> Record | None:
    """Where the interval and the claimed region lie, from 0 to 100."""
    numbers = [test["low"], test["estimate"], test["high"], *wording.limits(test)]
    if None in numbers:
        return None
    if test["kind"] == "ratio" and min(numbers) > 0:
        numbers = list(map(math.log, numbers))
    least, span = min(numbers), max(numbers) - min(numbers)
    low, middle, high, *limits = (12 + 76 * (x - least) / span if span else 50 for x in numbers)
    start, end = {"below": [0, *limits], "above": [*limits, 100], "between": limits}[test["side"]]
    return {"low": low, "middle": middle, "high": high, "start": start, "end": end}
