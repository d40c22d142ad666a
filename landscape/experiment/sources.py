"""Where a sweep's configs and code come from: a study, a config folder, the built-in groups."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra

from landscape.analysis import StudyFolder
from landscape.analysis.importing import import_from_study
from landscape.errors import InputError
from landscape.experiment.hydra_internals import restart_with
from landscape.experiment.identity import legacy_defaults_in
from landscape.experiment.yaml_files import BUILT_IN, search_path_entry


@dataclass(frozen=True)
class Sources:
    """The user's folders that are searched besides the built-in `conf/`."""

    study: Path | None = None
    """Its `conf/` comes before the built-in groups, so it may use any name."""
    config_dir: Path | None = None
    """It comes after them, so its names must differ from theirs."""

    @classmethod
    def of(cls, config_dir: Path | None, study: StudyFolder | None) -> "Sources":
        """The checked sources of a command; `config_dir` defaults to `LANDSCAPE_CONFIG_DIR`."""
        own = study.path if study and not study.is_built_in else None
        given = config_dir or os.environ.get("LANDSCAPE_CONFIG_DIR")
        folder = Path(given).expanduser().resolve() if given else None
        is_searched_anyway = folder in (BUILT_IN.resolve(), own and own / "conf")
        sources = cls(own, None if is_searched_anyway else folder)
        sources._check()
        return sources

    @cached_property
    def legacy_defaults(self) -> dict[str, Any]:
        """What the folders' own `legacy_defaults.yaml` hold."""
        return legacy_defaults_in(self.folders)

    @contextmanager
    def searched_by_hydra(self) -> Iterator[None]:
        """A block in which `hydra.compose` finds the built-in groups and these folders."""
        with hydra.initialize_config_dir(str(BUILT_IN), "landscape", version_base="1.3"):
            if not self.folders:
                yield
                return
            search_path = GlobalHydra.instance().config_loader().get_search_path()
            built_in = SearchPathQuery(provider="main")
            for folder in self.folders:
                add = search_path.append if folder == self.config_dir else search_path.prepend
                add("landscape", search_path_entry(folder), built_in)
            restart_with(search_path)
            yield

    @property
    def folders(self) -> list[Path]:
        """The folders of config groups that exist."""
        folders = (self.study and self.study / "conf", self.config_dir)
        return [folder for folder in folders if folder and folder.is_dir()]

    def _check(self) -> None:
        if self.config_dir and not self.config_dir.is_dir():
            raise InputError(f"the config folder {self.config_dir} does not exist")
        for folder in self.folders:
            earlier = [BUILT_IN, *self.folders[:-1]] if folder == self.config_dir else []
            for file in folder.glob("*/*.y*ml"):
                if file.suffix == ".yml":
                    raise InputError(f"{file} must end in .yaml, or Hydra will not find it")
                for other in (o for o in earlier if (o / file.relative_to(folder)).exists()):
                    whose = "a built-in config's" if other == BUILT_IN else "a study's config's"
                    raise InputError(f"{file} has {whose} name, which would win; rename it")


def allow_local_imports(folder: str | None = None, study: Path | str | None = None) -> None:
    """Let a `_target_` name a module in the study or the working directory, shadowing nothing."""
    import_from_study(study)
    if (folder := folder or str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
