"""Read a user's config files as they were meant, where Hydra and YAML 1.1 would not."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from landscape.config_groups import BUILT_IN as BUILT_IN
from landscape.errors import InputError, read_errors
from landscape.experiment.hydra_internals import FolderSource, yaml_loader

PATH_KEYS = ("runs_dir", "data.path")
_SLURM_TEXT = re.compile(
    r"hydra\.launcher\.(account|partition|qos|comment|constraint|exclude|gres|name|setup"
    r"|additional_parameters\.[^.]+)"
)
_GLOBAL_GROUPS = ("experiment", "arm", "scale", "launcher")
# Further in, a key with a dot is data: an override to sweep, or a name in an argument's dict.
_HOLDS_CONFIG_KEYS = re.compile(r"|[^.]+|(metrics|hydra|size)\.[^.]+")
_PACKAGE = re.compile(r"(?:\s*(?:#.*|---.*|%.*)\n)*?\s*(?:---\s+)?#+\s*@package\s+([\w.]+)")
_OCTAL_OR_BASE_60 = re.compile(r"[-+]?(0[\d_]+|[\d_]+(:\d+)+(\.\d*)?)")
_TAG = "tag:yaml.org,2002:"


def is_slurm_text(key: str) -> bool:
    """Whether the value goes to Slurm letter for letter, however like a number it looks."""
    return bool(_SLURM_TEXT.fullmatch(key))


def search_path_entry(folder: Path) -> str:
    """What to put on Hydra's search path, so that `UserConfigSource` reads this folder."""
    UserConfigSource.register()
    return f"{UserConfigSource.scheme()}://{folder}"


def read_mapping(file: Path) -> dict[str, Any]:
    """The keys and values of a YAML file."""
    with read_errors(file):
        return _parse(file.read_text(encoding="utf-8-sig"), file, "")


class UserConfigSource(FolderSource):
    """A folder of a user's config groups, read with this module's rules."""

    @staticmethod
    def scheme() -> str:
        return "landscape"

    def load_config(self, config_path: str) -> ConfigResult:
        name = self.file_name(config_path)
        file = Path(self.path, name)
        try:
            text = file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{file} is not UTF-8; save it as UTF-8") from None
        package = header[1] if (header := _PACKAGE.match(text)) else None
        place = package or name.rpartition("/")[0].replace("/", ".")
        place = "" if place == "_global_" else place
        values = _nested(_parse(text, file, place), file, place)
        if not package and name.split("/")[0] in _GLOBAL_GROUPS and values.keys() - {"defaults"}:
            raise InputError(f"{file} must begin with '# @package _global_'")
        return ConfigResult(
            self.provider, self.full_path(), OmegaConf.create(values), {"package": package}
        )


def _nested(values: dict[Any, Any], file: Path, place: str) -> dict[Any, Any]:
    """`optimizer.lr: 0.5` means what it does on the command line. OmegaConf would keep the dot."""
    nested: dict[Any, Any] = {}
    for key, value in values.items():
        if isinstance(key, str) and "." in key and _HOLDS_CONFIG_KEYS.fullmatch(place):
            key, rest = key.split(".", 1)
            value = {rest: value}
        inner = f"{place}.{key}".removeprefix(".")
        value = _nested(value, file, inner) if isinstance(value, dict) else value
        nested[key] = _joined(nested[key], value, file, inner) if key in nested else value
    return nested


def _joined(one: Any, other: Any, file: Path, key: str) -> dict[Any, Any]:
    if not (isinstance(one, dict) and isinstance(other, dict)):
        raise InputError(f"{file} sets {key} twice")
    both = {
        name: _joined(one[name], other[name], file, f"{key}.{name}") for name in one.keys() & other
    }
    return one | other | both


def _parse(text: str, file: Path, place: str) -> dict[str, object]:
    loader = yaml_loader(text)
    loader.name = str(file)  # for its error messages
    if (root := loader.get_single_node()) is None:
        return {}
    for key, node in _plain_scalars(root, place):
        is_switch = node.tag == f"{_TAG}bool" and ".additional_parameters." in key
        if (is_slurm_text(key) or key in PATH_KEYS) and not is_switch:
            node.tag = node.tag if node.tag == f"{_TAG}null" else f"{_TAG}str"
        elif node.tag != f"{_TAG}str" and _OCTAL_OR_BASE_60.fullmatch(node.value):
            read = loader.construct_object(node)
            if ":" in node.value or read != int(node.value.replace("_", "")):
                raise InputError(
                    f"{file}, line {node.start_mark.line + 1}: YAML reads {node.value} as {read}, "
                    f"for {key}; write a plain decimal number, or put text in quotes"
                )
    values = loader.construct_document(root) or {}
    if not isinstance(values, dict):
        raise InputError(f"{file} must hold keys and values, as in 'seed: 3'")
    return values


def _plain_scalars(node: yaml.Node, key: str) -> Iterator[tuple[str, yaml.ScalarNode]]:
    """Each value that has no quotes, with its dotted key."""
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            yield from _plain_scalars(value, f"{key}.{name.value}".removeprefix("."))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _plain_scalars(item, key)
    elif isinstance(node, yaml.ScalarNode) and not node.style:
        yield key, node
