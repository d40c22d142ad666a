"""Every figure that some arms can feed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from landscape.analysis import Arm, Comparison
from landscape.analysis.arms import is_managed
from landscape.analysis.comparisons import ANY
from landscape.analysis.discovery import declared_by, declared_in
from landscape.analysis.labels import describe, telling_settings
from landscape.analysis.study_folder import StudyFolder, built_in_study
from landscape.errors import InputError
from landscape.plotting import Script
from landscape.plotting.training_curves import TRAINING_CURVES
from landscape.report.drawing import Drawing, FigureJob, draw_all
from landscape.report.general import default_scripts, find_plots, general_jobs

_MOST_SETTINGS_IN_A_NAME = 2


@dataclass(frozen=True, eq=False)
class Picture:
    """A drawn figure: the name of its files, and their contents by suffix."""

    name: str
    job: FigureJob
    files: dict[str, bytes]


@dataclass
class Gallery:
    """The figures that were drawn, and what became of the others."""

    pictures: list[Picture] = field(default_factory=list)
    lacking: dict[str, list[str]] = field(default_factory=dict)
    """For each command, the figures that wait for its runs."""
    errors: list[str] = field(default_factory=list)
    names: Sequence[str] = ()
    """Of all scripts, drawn or not."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Write every picture's files into the folder."""
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        for picture in self.pictures:
            for suffix, content in picture.files.items():
                (folder / f"{picture.name}.{suffix}").write_bytes(content)


def find_scripts(study: StudyFolder | None = None) -> dict[str, Script]:
    """The study's scripts and the training curves, by name."""
    scripts = {}
    for file, declared in declared_by(study or built_in_study(), "FIGURE").items():
        script = _checked(declared, file)
        if script.name in scripts:
            raise InputError(f"{file}: another figure is named {script.name!r}; set file_name=")
        scripts[script.name] = script
    scripts.setdefault(TRAINING_CURVES.name, TRAINING_CURVES)
    return scripts


def _checked(declared: object, file: Path) -> Script:
    if not isinstance(declared, Script):
        raise InputError(f"{file}: FIGURE must be a Script")
    return declared


def draw_gallery(
    arms: Sequence[Arm],
    only: Sequence[str] = (),
    everything: bool = False,
    further: Sequence[str | PathLike[str]] = (),
    *,
    width: float | None = None,
    footnote: bool | None = None,
) -> Gallery:
    """An experiment's own figures first; then the general ones, unless those replace them.

    `everything` draws the replaced ones too. `only` chooses among all of these, by a script's name
    or a picture's, and may name Python files. `further` are files with scripts to draw beside the
    study's. `width` and `footnote` override each script's own.
    """
    study = arms[0].study if arms else built_in_study()
    given: dict[str, Any] = {"width": width, "footnote": footnote}
    layout = {option: value for option, value in given.items() if value is not None}
    files = map(Path, [*further, *(name for name in only if name.endswith(".py"))])
    added = {s.name: s for s in (_checked(declared_in(f, "FIGURE", study), f) for f in files)}
    names = [name for name in only if not name.endswith(".py")]
    known = find_scripts(study) | added
    scripts = [
        replace(script, **layout)
        for name, script in known.items()
        if not only or name in added or _may_draw(script, names)
    ]
    plots = find_plots(study)

    def defaults(comparison: Comparison, only_users: bool) -> list[Script]:
        found = default_scripts(comparison, plots, only_users)
        return [replace(s, **layout) for s in found if not only or _may_draw(s, names)]

    general = [script for script in scripts if not script.all_setups[0].experiments]
    jobs = [job for script in scripts if script not in general for job in _jobs(script, arms)]
    drawings = draw_all(jobs)
    shown = {
        job.comparison.arms[index]
        for job, drawing in zip(jobs, drawings, strict=True)
        if _is_own_figure(job) and not (everything or only)
        for index in drawing.arms
    }
    asked_for = [s for s in general if not _comes_with_the_library(s)]
    later = general_jobs(general, arms, shown, defaults, always=asked_for)
    done = list(zip(jobs + later, drawings + draw_all(later), strict=True))
    gallery = Gallery(_pictures([(job, drawing) for job, drawing in done if drawing.files]))
    gallery.names = [*(script.name for script in scripts), *(job.script.name for job in later)]
    for job, drawing in done:
        if drawing.error:
            gallery.errors.append(f"{job.script.name} ({job.description}) failed: {drawing.error}")
    if only:
        if unknown := {*names} - {*gallery.names, *(p.name for p in gallery.pictures)}:
            metrics = (s.name for c in ANY.comparisons(arms) for s in default_scripts(c, plots))
            others = [p.name for p in gallery.pictures if _may_draw(p.job.script, unknown)]
            listed = ", ".join(dict.fromkeys(others or [*known, *metrics]))
            raise InputError(f"there is no figure {min(unknown)!r}; there are {listed}")
        wanted = {*names, *added}
        gallery.pictures = [p for p in gallery.pictures if wanted & {p.name, p.job.script.name}]
    # Whoever brings only their own loop's files is not waiting for our experiments.
    own_loops = bool(arms) and not any(is_managed(arm.example) for arm in arms)
    if own_loops and study.is_built_in and not only:
        scripts = [script for script in scripts if script.name in added]
    for script in scripts:
        for setup in script.all_setups:
            tried = [(j, d) for j, d in done if j.script is script and j.comparison.setup is setup]
            superseded = script in general and script not in asked_for and shown
            if all(drawing.lacks for _, drawing in tried) and not superseded:
                scale = tried[0][0].comparison.scale if tried and script not in general else None
                command = script.command or setup.command(scale, study)
                gallery.lacking.setdefault(command, []).append(script.name)
    return gallery


def _may_draw(script: Script, names: Iterable[str]) -> bool:
    """Whether one of the names is the script's, or could be that of one of its pictures."""
    start = _file_name([script.name])
    return any(
        name == script.name or re.match(rf"{re.escape(start)}_?(-|$)", name) for name in names
    )


def _is_own_figure(job: FigureJob) -> bool:
    is_first = job.comparison.experiment == job.comparison.setup.experiments[0]
    return is_first and job.script.replaces_general


def _comes_with_the_library(script: Script) -> bool:
    """Any other general figure was written by the user, and is never left out."""
    return getattr(script.draw, "__module__", "").startswith("landscape.")


def _jobs(script: Script, arms: Sequence[Arm]) -> Iterable[FigureJob]:
    for setup in script.all_setups:
        comparisons = setup.comparisons(arms)
        yield from (
            FigureJob(script, comparison, describe(comparison, comparisons))
            for comparison in comparisons
        )


def _pictures(done: Sequence[tuple[FigureJob, Drawing]]) -> list[Picture]:
    """A figure that is drawn more than once gets what tells its comparisons apart into its name."""
    pictures = []
    taken: Counter[str] = Counter()
    for job, drawing in done:
        script, comparison = job.script, job.comparison
        peers = [other.comparison for other, _ in done if other.script.name == script.name]
        parts = [script.name]
        if len(script.all_setups) > 1 or len(set(map(_origin, peers))) > 1:
            parts.append(_origin(comparison))
        if len({peer.scale for peer in peers if _origin(peer) == _origin(comparison)}) > 1:
            parts.append(str(comparison.scale))
        rivals = [
            p for p in peers if (_origin(p), p.scale) == (_origin(comparison), comparison.scale)
        ]
        parts += telling_settings(comparison, rivals)[:_MOST_SETTINGS_IN_A_NAME]
        name = _file_name(parts)
        while taken[name.lower()]:  # in lower case, as some file systems see it
            taken[name.lower()] += 1
            name = f"{name}-{taken[name.lower()]}"
        taken[name.lower()] += 1
        pictures.append(Picture(name, job, drawing.files))
    return pictures


def _file_name(parts: Sequence[str]) -> str:
    safe = re.sub(r"([^\w+.-]|(?<!\d)\.|\.(?!\d))+", "_", "-".join(parts))
    return safe.strip("_-")[:80] or "figure"


def _origin(comparison: Comparison) -> str:
    return comparison.experiment or (
        comparison.setup.name.lower() if comparison.setup.experiments else "other"
    )
