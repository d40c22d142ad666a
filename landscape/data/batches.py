"""Batches as a pure function of seed and step."""

from collections.abc import Iterator
from numbers import Integral

import torch
from torch import Tensor

from landscape.data.augment import crop_and_flip, draw_crops
from landscape.data.dataset import Dataset, Split
from landscape.data.masking import PADDING, MaskedBytes, hide
from landscape.data.memory import in_words
from landscape.data.seeding import generator
from landscape.errors import InputError
from landscape.token_counts import note_real_tokens

Batch = tuple[Tensor, Tensor]


class Batches:
    """`batches[step]` is that step's (inputs, targets), whatever was asked for before it.

    Each epoch is a fresh permutation whose last, partial batch is dropped. Random numbers are
    drawn on the host once an epoch, so every device sees the same batches and no step waits for
    a copy. A batch is always a new tensor, which the caller may edit. Text has other bytes
    hidden in each epoch, and always the same ones in the fixed batch and the test split.
    """

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int,
        seed: int,
        augment: bool = False,
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        _check_size(batch_size)
        if batch_size > len(dataset.train):
            raise InputError(
                f"a batch of {batch_size:,} is larger than the data: "
                f"{dataset.name} has {len(dataset.train):,} training examples. "
                "In a config, lower train.batch_size"
            )
        if augment and dataset.pixels is None:
            raise InputError(f"augmentation crops and flips images, and {dataset.name} has none")
        self.batch_size, self.seed, self.augment = batch_size, seed, augment
        self.device, self.dtype = torch.device(device), dtype
        self.steps_per_epoch = len(dataset.train) // batch_size

        self._dataset = dataset
        self._standardise = _Standardise(dataset, self.device, dtype) if dataset.pixels else None
        self._train = self._on_device(dataset.train)
        self._held_out = {name: self._on_device(split) for name, split in dataset.held_out.items()}
        self._fixed_rows = self._sent(self._permutation(seed=0, purpose="fixed")[:batch_size])
        is_text = isinstance(dataset.task, MaskedBytes)
        self._line_lengths = (dataset.train.inputs != PADDING).sum(1) if is_text else None
        self._plan(epoch=0)

    def __getitem__(self, step: int) -> Batch:
        if step < 0:
            raise IndexError(f"steps count from 0, not {step}")
        epoch, position = divmod(step, self.steps_per_epoch)
        redraws = self.augment or self._masks is not None or not self._is_full_batch
        if epoch != self._epoch and redraws:
            self._plan(epoch)
        span = slice(position * self.batch_size, (position + 1) * self.batch_size)
        crops = self._crops[span] if self.augment else None
        batch = self._cut(self._train, self._order[span], self._masks, crops)
        if self._line_lengths is not None:
            count = int(self._line_lengths[self._order_on_host[span]].sum())
            note_real_tokens(batch[0], PADDING, count)
        return batch

    def fixed(self) -> Batch:
        """One unaugmented training batch, the same for every seed."""
        masks = self._draw_masks(self._dataset.train, seed=0, purpose="fixed masks")
        return self._cut(self._train, self._fixed_rows, masks)

    def fresh(self, step: int) -> Iterator[Batch]:
        """An epoch that is drawn as training's are, but for this step's metrics alone."""
        order = self._sent(self._permutation(self.seed, "fresh order", step))
        masks = self._draw_masks(self._dataset.train, self.seed, "fresh masks", step)
        draws = generator(self.seed, "fresh crops", step)
        for rows in order.split(self.batch_size)[: self.steps_per_epoch]:
            crops = self._sent(draw_crops(draws, len(rows))) if self.augment else None
            yield self._cut(self._train, rows, masks, crops)

    def test(self, size: int, split: str = "test") -> Iterator[Batch]:
        """The whole `test` or `validation` split, if there is one, in order and in chunks."""
        _check_size(size)
        if (examples := self._held_out.get(split)) is not None:
            masks = self._draw_masks(self._dataset.held_out[split], 0, f"{split} masks")
            for rows in torch.arange(len(examples), device=self.device).split(size):
                yield self._cut(examples, rows, masks)

    @property
    def _is_full_batch(self) -> bool:
        return self.batch_size == len(self._train)

    def _plan(self, epoch: int) -> None:
        self._order_on_host = self._permutation(self.seed, "order", epoch)
        self._order = self._sent(self._order_on_host)
        if self.augment:
            crops = draw_crops(generator(self.seed, "crops", epoch), len(self._train))
            self._crops = self._sent(crops)
        self._masks = self._draw_masks(self._dataset.train, self.seed, "masks", epoch)
        self._epoch = epoch

    def _draw_masks(
        self, split: Split | None, seed: int, purpose: str, epoch: int = 0
    ) -> Tensor | None:
        task = self._dataset.task
        if split is None or not isinstance(task, MaskedBytes):
            return None
        return self._sent(task.draw(generator(seed, purpose, epoch), split.inputs))

    def _permutation(self, seed: int, purpose: str, epoch: int = 0) -> Tensor:
        order = torch.from_numpy(generator(seed, purpose, epoch).permutation(len(self._train)))
        # Shuffling a full batch would only add rounding noise to a deterministic loss.
        return order.sort().values if self._is_full_batch else order

    def _sent(self, values: Tensor) -> Tensor:
        """A copy from ordinary memory, or a blocking one, would wait for the GPU's queue."""
        if self.device.type == "cuda":
            values = values.pin_memory()
        return values.to(self.device, non_blocking=True)

    def _cut(
        self, split: Split, rows: Tensor, masks: Tensor | None, crops: Tensor | None = None
    ) -> Batch:
        inputs, targets = split.inputs.index_select(0, rows), split.targets.index_select(0, rows)
        if masks is not None:
            return hide(inputs, masks.index_select(0, rows))
        if crops is not None:
            inputs = crop_and_flip(inputs, crops)
        if self._standardise:
            return self._standardise(inputs).permute(0, 3, 1, 2), targets
        return self._cast(inputs), self._cast(targets)

    def _cast(self, values: Tensor) -> Tensor:
        return values.to(self.dtype) if values.is_floating_point() else values

    def _on_device(self, split: Split) -> Split:
        """Images are kept as N × H × W × C, so that batches come out channels_last for free."""
        inputs = split.inputs.permute(0, 2, 3, 1) if self._standardise else split.inputs
        try:
            return Split(inputs.contiguous().to(self.device), split.targets.to(self.device))
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"the data needs {in_words(inputs.nbytes)} on {self.device}, more than is free"
            ) from error


class _Standardise:
    """Takes N × H × W × C images to mean 0 and deviation 1 in each channel."""

    def __init__(self, dataset: Dataset, device: torch.device, dtype: torch.dtype) -> None:
        assert dataset.pixels is not None
        _, height, width = dataset.input_shape
        std = [value or 1.0 for value in dataset.pixels.std]  # a constant channel becomes 0
        precision = torch.promote_types(dtype, torch.float32)
        # Full-size operands vectorise; broadcasting over three channels does not.
        self.mean, self.std = (
            torch.tensor(values, dtype=precision, device=device).repeat(height, width, 1)
            for values in (dataset.pixels.mean, std)
        )
        self.dtype = dtype

    def __call__(self, images: Tensor) -> Tensor:
        return images.to(self.mean.dtype, copy=True).sub_(self.mean).div_(self.std).to(self.dtype)


def _check_size(size: int) -> None:
    if not isinstance(size, Integral) or size < 1:
        raise InputError(f"a batch size is a whole number from 1 up, not {size!r}")
