"""Build a resolved config into objects."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import torch
from torch import nn

from landscape.data import Batches, Dataset, with_validation
from landscape.errors import InputError
from landscape.experiment import own_code
from landscape.experiment.targets import accepts, bound, config_errors, locate
from landscape.probing import Measure
from landscape.results.rows import check_name
from landscape.training.attempt import BuiltRun
from landscape.training.attributes import disposable_globals
from landscape.training.device import choose_device, prepare_device, seed_everything
from landscape.training.learner import Learner
from landscape.training.loop import Timetable
from landscape.training.own_noise import feeds_noise_to_statistics

Config = dict[str, Any]
_WEIGHTS, _TRAINING = range(2)


def build_setup(config: Config, fingerprint: str) -> BuiltRun:
    timetable = Timetable(
        config["train"]["steps"],
        test_every=config["test"]["every"],
        checkpoint_every=config["checkpoint"]["every"],
        snapshot_every=config["snapshots"]["every"],
    )
    metrics = build_metrics(config["metrics"])
    return BuiltRun(
        build_learner(config, fingerprint, metrics), metrics, config["measure"]["every"], timetable
    )


def build_learner(config: Config, fingerprint: str, metrics: Mapping[str, Measure] = {}) -> Learner:
    """The learner before its first step, with the random generators seeded."""
    dataset = load_data(config["data"], config["seed"])
    if dataset.fingerprint != fingerprint:
        raise InputError(f"the data ({dataset.name}) has changed since this run was planned")
    device, dtype, train = choose_device(config["device"]), _dtype(config), config["train"]
    prepare = partial(prepare_device, device, train["deterministic"], train.get("tf32", False))
    prepare()
    seed_everything(config["seed"], _WEIGHTS)
    model = build_model(config, dataset).to(device, dtype)
    optimizer = build_optimizer(config, model)
    prepare(model)
    batches = Batches(dataset, train["batch_size"], config["seed"], train["augment"], device, dtype)
    own_modules = list(own_code.digests(own_code.own_targets(config | {"data": {}})))
    with disposable_globals(own_modules):
        is_own = bool(own_code.own_targets(config["model"]))
        if config["noise"].get("_target_") or (
            is_own and feeds_noise_to_statistics(model, batches.fixed()[0])
        ):
            model.adds_noise = True  # type: ignore[assignment]
    # Afresh, so that noise and dropout do not depend on how an arm's weights were drawn.
    seed_everything(config["seed"], _TRAINING)
    callables = {name: measure.metric for name, measure in metrics.items()}
    parts = (model, optimizer, build_schedule(config), dataset, batches)
    return Learner(*parts, train["compile"], own_modules, callables)


def load_data(node: Config, run_seed: int = 0) -> Dataset:
    """A factory that names `run_seed` gets it. Any other is called once for all seeds."""
    if accepts(locate("data", node["_target_"]), "run_seed"):
        node = {"run_seed": run_seed} | node
    return _load_data(json.dumps(node, sort_keys=True))


@lru_cache(maxsize=1)
def _load_data(text: str) -> Dataset:
    node = json.loads(text)
    share = node.pop("validation", None)
    if share is not None and accepts(locate("data", node["_target_"]), "validation"):
        node["validation"], share = share, None  # a user's factory that makes the split itself
    dataset = bound("data", node)()
    if not isinstance(dataset, Dataset):
        raise InputError(f"data._target_ must return a landscape.data.Dataset, not {type(dataset)}")
    if share is not None and not (type(share) in (int, float) and 0 <= share < 1):
        raise InputError(f"data.validation must be a share, from 0 to below 1, not {share!r}")
    return with_validation(dataset, share) if share else dataset


forget_data = _load_data.cache_clear


def model_factory(config: Config, dataset: Dataset) -> Callable[[], Any]:
    """The factory gets those of the data's properties, `norm`, `noise` and `first_batch` that it
    names. The last is step 0's inputs and targets, on the CPU, where the model is built.
    """
    norm = bound("norm", config["norm"], 1, 0) if config["norm"].get("_target_") else None
    noise = bound("noise", config["noise"]) if config["noise"].get("_target_") else None
    shapes = {"input_shape": dataset.input_shape, "outputs": dataset.outputs}
    offered: Config = {"padding_token": dataset.padding_token, "norm": norm, "noise": noise}
    if accepts(locate("model", config["model"]["_target_"]), "first_batch"):
        size, augment = config["train"]["batch_size"], config["train"]["augment"]
        offered["first_batch"] = Batches(dataset, size, config["seed"], augment)[0]
    factory = bound("model", config["model"], **shapes, **offered)
    built_in = config["model"]["_target_"].startswith("landscape.")
    if built_in and dataset.padding_token is not None and "padding_token" not in factory.keywords:
        raise InputError(f"model={config['model']['name']} cannot read text; use model=transformer")
    return factory


def build_model(config: Config, dataset: Dataset) -> nn.Module:
    model = model_factory(config, dataset)()
    if not isinstance(model, nn.Module):
        raise InputError(f"model._target_ must return an nn.Module, not {type(model)}")
    return model.train() if not model.training else model


def build_optimizer(config: Config, model: nn.Module) -> torch.optim.Optimizer:
    node = config["optimizer"] | {"lr": float(config["optimizer"]["lr"])}
    with config_errors("optimizer"):
        return bound("optimizer", node, [])(model.parameters())


def build_schedule(config: Config) -> Callable[[int], float]:
    schedule = bound("schedule", config["schedule"], 0, steps=config["train"]["steps"])
    with config_errors("schedule"):
        schedule(0)
    return schedule


def build_metrics(nodes: dict[str, Config]) -> dict[str, Measure]:
    return {name: _build_metric(name, dict(node)) for name, node in nodes.items()}


def _build_metric(name: str, node: Config) -> Measure:
    key = f"metrics.{name}"
    options = {option: node.pop(option) for option in ("every", "mode", "batch") if option in node}
    with config_errors(key):
        check_name(name, "a metric")
        if isinstance(locate(key, node["_target_"]), type):
            return Measure(bound(key, node)(), **options)
        function: partial[Any] = bound(key, node, "probe")
        return Measure(function, **options)


def _dtype(config: Config) -> torch.dtype:
    return getattr(torch, config["dtype"])
