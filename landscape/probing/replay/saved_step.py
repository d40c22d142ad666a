"""The state before a step, which passes put back in place again and again."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from landscape.errors import InputError
from landscape.probing.numerics.conditions import refuse_unsafe_devices
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.shifts import Shift
from landscape.probing.replay.snapshot import Flags, ModuleSnapshot
from landscape.probing.replay.tracked_model import TrackedModel
from landscape.probing.tensors.copies import copy_all
from landscape.probing.tensors.dtypes import clone_at_least
from landscape.probing.tensors.randomness import RandomState
from landscape.probing.tensors.workspace import Workspace

Weights = Vector | Shift
"""Other weights. Parameters that are left out keep their values."""


@dataclass(frozen=True)
class Replay:
    """The weights, the modules' state and the random state that a step began with."""

    tracked: TrackedModel
    live: dict[str, nn.Parameter]
    values: dict[str, Tensor]
    """Every parameter's value before the step, frozen ones included unless they are quantised."""
    snapshot: ModuleSnapshot
    random_state: RandomState
    workspace: Workspace
    statistics: Sequence[tuple[nn.Module, Vector]] = ()
    """Running statistics that take the place of these normalisers' own."""

    @classmethod
    def capture(cls, tracked: TrackedModel, copies: bool = True) -> "Replay":
        """Save the present state. Without `copies`, the weights stay where they are."""
        placement, workspace = tracked.placement, Workspace()
        placement.settle()
        live = tracked.named_parameters()
        if any(map(nn.parameter.is_lazy, live.values())):
            raise InputError("the model has lazy modules; call it once before the first step")
        refuse_unsafe_devices(tracked.model)  # it may have been moved since the last time
        dependencies = tracked.dependencies()
        snapshot = ModuleSnapshot(dependencies, placement, workspace, copies)
        placement.sync_buffers(snapshot.buffers)
        values = {
            n: placement.from_local(snapshot.values[id(p)], p)
            for n, p in live.items()
            if id(p) in snapshot.values
        }
        return cls(tracked, live, values, snapshot, RandomState(dependencies.generators), workspace)

    def with_flags(self, flags: Flags) -> "Replay":
        """The same state with other modes, or other parameters frozen."""
        return replace(self, snapshot=self.snapshot.with_flags(flags))

    def in_mode(self, training: bool) -> "Replay":
        """The model alone changes mode: a teacher that the loss function brings keeps its own."""
        flags = Flags({id(part): training for part in self.tracked.model.modules()})
        return replace(self.with_flags(flags), statistics=())

    def parameters_at(
        self, at: Weights, wrt: Sequence[str], least: torch.dtype, copies: bool = True
    ) -> dict[int, Tensor]:
        """Stand-ins for all parameters, by the id of the live ones. Those in `wrt` get gradients.

        Each is a copy, since a forward pass may change a parameter, as a momentum encoder's does.
        Only a given tensor that is being differentiated goes in as it is. So do the unmoved weights
        without `copies`, which is for a pass that is known to leave them alone.
        """
        placement, values = self.tracked.placement, self.snapshot.values
        moved = {name: id(self.live[name]) for name in (at.vector if isinstance(at, Shift) else at)}
        unmoved = values.keys() - moved.values()
        outs = self.workspace.like(
            values if copies else {k: values[k] for k in moved.values()}, least
        )
        if copies:
            copy_all([(values[key], outs[key]) for key in unmoved])
        else:
            outs |= {key: values[key].data for key in unmoved}
        given = {}
        if isinstance(at, Shift):
            at.write_all({name: (values[key], outs[key]) for name, key in moved.items()})
        else:
            for name, key in moved.items():
                if at[name].requires_grad:
                    given[key] = placement.local(at[name])
                else:
                    outs[key].copy_(placement.local_like(at[name], self.live[name]))
        is_trained = self.snapshot.flags.requires_grad
        parameters = {k: nn.Parameter(out, is_trained[k]) for k, out in outs.items()} | given
        for name in wrt:
            parameters[id(self.live[name])].requires_grad_()
        return parameters

    @contextmanager
    def running(self, parameters: Mapping[int, Tensor], least: torch.dtype) -> Iterator[None]:
        """Put a disposable copy of the state in place, around these parameters."""
        placement = self.tracked.placement
        stand_ins = placement.stand_ins(parameters, self.snapshot.live)
        swapped = self.snapshot.swapped_in(stand_ins, least)
        with self.random_state.replayed(), swapped, placement.bypassed():
            for module, buffers in self.statistics:
                for name, value in buffers.items():
                    setattr(module, name, clone_at_least(value, least))
            yield
