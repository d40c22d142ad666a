"""Read a checkpoint's tensors from a file, or from a folder that Hugging Face's libraries saved."""

import json
from pathlib import Path
from typing import Any

import torch

ADAPTERS = ("adapter_model.safetensors", "adapter_model.bin")
"""PEFT's files, which hold only what was trained."""
_NAMES = ("model.safetensors", "pytorch_model.bin", *ADAPTERS)


def weight_files(path: Path) -> list[Path]:
    """The file itself; or a folder's file of weights, or its shards."""
    if not path.is_dir():
        return [path]
    for name in _NAMES:
        if (path / name).is_file():
            return [path / name]
        if (index := path / f"{name}.index.json").is_file():
            shards = json.loads(index.read_text(encoding="utf-8"))["weight_map"].values()
            return [path / Path(shard).name for shard in dict.fromkeys(shards)]
    raise ValueError(f"the folder {path} has no {', '.join(_NAMES)}, nor an index of shards")


def load(files: list[Path]) -> Any:
    """What they hold together. Tensors are mapped, not read, and no code is run."""
    first, *others = map(_load, files)
    for shard in others:
        first |= shard
    return first


def _load(file: Path) -> Any:
    if file.suffix != ".safetensors":
        return torch.load(file, "cpu", weights_only=True, mmap=True)
    try:
        from safetensors.torch import load_file
    except ImportError as error:
        raise ImportError(f"reading {file.name} needs: pip install safetensors") from error
    return load_file(file)
