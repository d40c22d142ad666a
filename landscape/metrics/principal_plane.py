from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass
from itertools import combinations, product
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import nn

from landscape.metrics.other_weights import (
    Checkpoint,
    State,
    is_parameter,
    loss_of,
    own_state,
    read_state,
)
from landscape.metrics.settings import check_count
from landscape.probing import Probe
from landscape.probing.placement.vectors import distance
from landscape.results import labelled

_MARGIN = 0.2  # of the path's span, on each side
_FLAT = 1e-12  # a share of the variance that is only rounding


@dataclass
class PrincipalPlane:
    """The loss on the plane that fits a `path` of checkpoints best, and the path's place on it.

    The plane goes through the path's mean along its first two principal components, which explain
    the shares `explained` of its variance. `loss` (x, y) is on a grid, at the distances `grid_x`
    and `grid_y` from the mean. Each checkpoint has `path_x`, `path_y`, its real `path_loss`, and
    `plane_loss` at its projection: where those two differ, the contours mislead.

    `path` is a list, or a dict by step. Running statistics are recomputed at every point. With
    `recompute=False`, the plane has the path's mean ones. `recomputed` says which.
    """

    path: InitVar[Sequence[Checkpoint] | Mapping[int, Checkpoint]]
    points: int = 21
    recompute: bool = True

    def __post_init__(self, path: Sequence[Checkpoint] | Mapping[int, Checkpoint]) -> None:
        check_count("points", self.points, least=2)
        if isinstance(path, str | PathLike | nn.Module) or len(path) < 3:
            raise ValueError("path must list three or more checkpoints, in order")
        self._path = dict(path) if isinstance(path, Mapping) else dict(enumerate(path))

    def precheck(self, probe: Probe) -> None:
        """Raise if a checkpoint does not fit the model."""
        like = own_state(probe)
        for checkpoint in self._path.values():
            read_state(checkpoint, probe, like)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        like = own_state(probe)
        path = [read_state(checkpoint, probe, like) for checkpoint in self._path.values()]
        weights = [name for name in like if is_parameter(probe, name)]
        places, explained = _principal_components([{n: w[n] for n in weights} for w in path])
        to_mean = _mixed_moves(path, np.full(len(path), 1 / len(path)), like)
        mean = {name: move.add_(path[0][name].to(move)) for name, move in to_mean.items()}
        u, v = (_mixed_moves(path, column / (column @ column), like) for column in places.T)

        def on_plane(x: float, y: float) -> float:
            state = mean | {name: mean[name] + x * u[name] + y * v[name] for name in weights}
            return loss_of(probe, state, self.recompute)[0]

        xs, ys = (self._ticks(column) for column in places.T)
        grid = np.reshape([on_plane(x, y) for x, y in product(xs, ys)], (self.points, -1))
        real, recomputed = zip(*(loss_of(probe, w, self.recompute) for w in path), strict=True)
        by_checkpoint = {
            "path_x": places[:, 0],
            "path_y": places[:, 1],
            "path_loss": real,
            "plane_loss": [on_plane(x, y) for x, y in places.tolist()],
        }
        return {
            "loss": labelled(grid, x=None, y=None),
            "grid_x": labelled(xs, x=None),
            "grid_y": labelled(ys, y=None),
            **{key: labelled(v, checkpoint=list(self._path)) for key, v in by_checkpoint.items()},
            "explained": labelled(explained, component=[1, 2]),
            "recomputed": recomputed[0],
        }

    def _ticks(self, places: np.ndarray) -> list[float]:
        margin = _MARGIN * np.ptp(places)
        return np.linspace(places.min() - margin, places.max() + margin, self.points).tolist()


def _principal_components(path: list[State]) -> tuple[np.ndarray, np.ndarray]:
    """Each checkpoint's two coordinates, and their shares of the variance, from distances alone."""
    squares = np.zeros((len(path), len(path)))
    for i, j in combinations(range(len(path)), 2):
        other = {name: part.to(path[i][name].device) for name, part in path[j].items()}
        squares[i, j] = squares[j, i] = float(distance(path[i], other)) ** 2
    if not np.isfinite(squares).all():
        raise ValueError("a checkpoint of the path has weights that are not finite; leave it out")
    centring = np.eye(len(path)) - 1 / len(path)
    values, vectors = np.linalg.eigh(-centring @ squares @ centring / 2)
    if not values[-2] > _FLAT * values[-1] > 0:
        raise ValueError(
            "the path is a point or a straight line, and has no plane. If you kept state_dict()s "
            "during training, deepcopy each: they share the model's memory"
        )
    places = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1])
    return places * np.where(places[0] > 0, -1, 1), values[:-3:-1] / values.sum()


def _mixed_moves(path: list[State], shares: np.ndarray, like: State) -> State:
    """Σ shareᵢ·(wᵢ − w₀)"""
    mixed = {}
    for name, part in like.items():
        first = path[0][name].to(part)
        mixed[name] = torch.zeros_like(first)
        for state, share in zip(path, shares.tolist(), strict=True):
            mixed[name].add_(state[name].to(part) - first, alpha=share)
    return mixed
