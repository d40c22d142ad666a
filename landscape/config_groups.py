"""The built-in config groups, listed without Hydra, which `--help` cannot wait for."""

from pathlib import Path

import landscape.conf

BUILT_IN = Path(landscape.conf.__file__).parent


def group_options() -> dict[str, list[str]]:
    """The names that each group can be set to."""
    groups = (group for group in sorted(BUILT_IN.iterdir()) if any(group.glob("*.yaml")))
    return {group.name: sorted(file.stem for file in group.glob("*.yaml")) for group in groups}
