"""Every figure that some arms can feed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from landscape.analysis import Arm, Study
from landscape.analysis.discovery import declarations, declared_in
from landscape.analysis.labels import describe
from landscape.errors import InputError
from landscape.paper_figures.style import Script
from landscape.report.drawing import Drawing, Job, draw_all
from landscape.report.general import general_jobs


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    job: Job
    files: dict[str, bytes]


@dataclass
class Gallery:
    pictures: list[Picture] = field(default_factory=list)
    lacking: dict[str, list[str]] = field(default_factory=dict)
    """For each command, the figures that wait for its runs."""
    errors: list[str] = field(default_factory=list)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for picture in self.pictures:
            for suffix, content in picture.files.items():
                (folder / f"{picture.name}.{suffix}").write_bytes(content)


def find_scripts(only: Sequence[str] = ()) -> list[Script]:
    """The built-in scripts, or those that `only` names: by name, or as a Python file."""
    scripts = {s.name: s for s in declarations("landscape.paper_figures", "FIGURE")}
    for name in only:
        if name.endswith(".py"):
            scripts[name] = declared_in(Path(name), "FIGURE")
            if not isinstance(scripts[name], Script):
                raise InputError(f"{name}: FIGURE must be a Script")
        elif name not in scripts:
            raise InputError(f"there is no figure {name!r}; there are {', '.join(scripts)}")
    return [scripts[name] for name in dict.fromkeys(only or scripts)]


def draw_gallery(
    arms: Sequence[Arm], only: Sequence[str] = (), everything: bool = False
) -> Gallery:
    """An experiment's own figures first; then the general ones, for the arms that those omit."""
    scripts = find_scripts(only)
    general = [script for script in scripts if not script.all_setups[0].experiments]
    jobs = [job for script in scripts if script not in general for job in _jobs(script, arms)]
    drawings = draw_all(jobs)
    shown = {
        job.study.arms[index]
        for job, drawing in zip(jobs, drawings, strict=True)
        if _is_own_figure(job.study) and not everything
        for index in drawing.arms
    }
    later = general_jobs(general, arms, shown, with_defaults=not only)
    done = list(zip(jobs + later, drawings + draw_all(later), strict=True))
    gallery = Gallery(_pictures([(job, drawing) for job, drawing in done if drawing.files]))
    for job, drawing in done:
        if drawing.error:
            gallery.errors.append(f"{job.script.name} ({job.description}) failed: {drawing.error}")
    for script in scripts:
        for setup in script.all_setups:
            tried = [(j, d) for j, d in done if j.script is script and j.study.setup is setup]
            superseded = script in general and shown
            if all(drawing.lacks for _, drawing in tried) and not superseded:
                scale = tried[0][0].study.scale if tried and script not in general else None
                command = script.command or setup.command(scale)
                gallery.lacking.setdefault(command, []).append(script.name)
    return gallery


def _is_own_figure(study: Study) -> bool:
    """The demo is there to show the general figures, so its overview does not replace them."""
    return study.experiment == study.setup.experiments[0] != "demo"


def _jobs(script: Script, arms: Sequence[Arm]) -> Iterable[Job]:
    for setup in script.all_setups:
        studies = setup.studies(arms)
        yield from (Job(script, study, describe(study, studies)) for study in studies)


def _pictures(done: Sequence[tuple[Job, Drawing]]) -> list[Picture]:
    """A figure that is drawn more than once gets what tells its studies apart into its name."""
    pictures = []
    taken: Counter[str] = Counter()
    for job, drawing in done:
        script, study = job.script, job.study
        peers = [other.study for other, _ in done if other.script.name == script.name]
        parts = [script.name]
        if len(script.all_setups) > 1 or len(set(map(_origin, peers))) > 1:
            parts.append(_origin(study))
        if len({peer.scale for peer in peers if _origin(peer) == _origin(study)}) > 1:
            parts.append(str(study.scale))
        name = re.sub(r"[^\w+-]+", "_", "-".join(parts)).strip("_-")[:80] or "figure"
        while taken[name.lower()]:  # in lower case, as some file systems see it
            taken[name.lower()] += 1
            name = f"{name}-{taken[name.lower()]}"
        taken[name.lower()] += 1
        pictures.append(Picture(name, job, drawing.files))
    return pictures


def _origin(study: Study) -> str:
    return study.experiment or (study.setup.name.lower() if study.setup.experiments else "other")
