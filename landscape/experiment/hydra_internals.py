"""Every private name of Hydra and OmegaConf that landscape needs. Check them at each upgrade."""

from collections.abc import Sequence
from typing import Any

import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from omegaconf._utils import get_yaml_loader


class FolderSource(FileConfigSource):
    """Hydra's source for a folder of YAML files, as a base for one that reads them otherwise."""

    @classmethod
    def register(cls) -> None:
        """Make Hydra use this class for the entries of a search path that have its scheme."""
        SourcesRegistry.instance().register(cls)

    def file_name(self, config_path: str) -> str:
        """`config_path` with its `.yaml`."""
        return self._normalize_file_name(config_path)


def restart_with(search_path: ConfigSearchPath) -> None:
    """Compose from this search path. `hydra.searchpath` could add only to its end."""
    GlobalHydra.instance().clear()
    Hydra.create_main_hydra2("landscape", search_path)


def combinations(overrides: Sequence[Override]) -> list[list[str]]:
    """One list of overrides for each combination of the swept values, as Hydra's sweeper has it."""
    batches = BasicSweeper.split_arguments(list(overrides), max_batch_size=None)
    return [list(combination) for batch in batches for combination in batch]


def offer_to_resolvers(config: Any) -> Any:
    """Let `${hydra:runtime.cwd}` and the like look at `config`. Returns the one they had before.

    `HydraConfig.set_config` would make the config read-only, and could not be undone.
    """
    holder = HydraConfig.instance()
    before, holder.cfg = holder.cfg, config
    return before


def yaml_loader(text: str) -> yaml.SafeLoader:
    """The loader with which OmegaConf would read `text`, where `1e-3` is a number."""
    return get_yaml_loader()(text)
