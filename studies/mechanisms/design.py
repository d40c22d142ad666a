"""The arms, and how to find each one's runs at the learning rates that the tuning chose."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import yaml

from landscape.analysis import Pick, Setup

Rate = Literal["own", "plain"]
RATES: dict[Rate, str] = {"own": "its own best rate", "plain": "the plain net's rate"}
RATES_FILE = Path(__file__).parent / "conf" / "rates" / "chosen.yaml"
SEEDS = 5

_PLAIN = {"norm.name": "none", "optimizer.name": "sgd", "schedule.name": "constant"}
_VARIES = ("norm", "optimizer", "schedule", "model.convolutions", "model.branch_scale")


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    plain: Mapping[str, Any]
    """The plain net's config values."""
    arms: Mapping[str, Mapping[str, Any]]
    """By name, how each arm's differ. Its file in `conf/arm/` also has the network's name."""

    @cached_property
    def setup(self) -> Setup:
        return Setup(self.name, _VARIES, ("main",), where={"model._target_": self.target})

    @property
    def target(self) -> str:
        return f"networks.{self.name.lower()}"

    def config_name(self, arm: str) -> str:
        return f"{self.name.lower()}_{arm}"

    def where(self, arm: str) -> dict[str, Any]:
        return {"model._target_": self.target, **self.plain, **self.arms[arm]}

    def pick(self, arm: str, rate: Rate = "own") -> Pick:
        """Until the rates are chosen, it fits no run."""
        lr = CHOSEN.get(self.config_name(arm), {}).get(rate)
        return self.setup.arm(self.where(arm), lr=lr)


def _chosen_rates() -> dict[str, dict[Rate, float]]:
    rates = yaml.safe_load(RATES_FILE.read_text(encoding="utf-8"))["rates"]
    return rates if isinstance(rates, dict) else {}


CHOSEN = _chosen_rates()

VGG = Network(
    "VGG",
    _PLAIN | {"model.convolutions": "plain"},
    {
        "plain": {},
        "bn": {"norm.name": "batch"},
        "warmup": {"schedule.name": "warmup"},
        "standardised_init": {"model.convolutions": "standardised_init"},
        "stopped_mean": {"norm.name": "stopped_mean"},
        "stopped_variance": {"norm.name": "stopped_variance"},
        "stopped_both": {"norm.name": "stopped_both"},
        "centring": {"norm.name": "centring"},
        "scaling": {"norm.name": "scaling"},
        "standardised_weights": {"model.convolutions": "standardised_weights"},
        "projected": {"norm.name": "batch", "optimizer.name": "projected"},
        "rms": {"norm.name": "rms"},
        "dyt": {"norm.name": "dyt"},
    },
)
RESNET = Network(
    "ResNet",
    {**_PLAIN, "model.branch_scale": None},
    {
        "plain": {},
        "bn": {"norm.name": "batch"},
        "scalar_0": {"model.branch_scale": 0},
        "scalar_1": {"model.branch_scale": 1},
    },
)
NETWORKS = (VGG, RESNET)
BOTH_NETS = Setup("Both nets", ("model", "norm", "optimizer", "schedule"), ("main",))
