"""Learning-rate schedules: the factor on `optimizer.lr` at a step. They keep no state to resume."""

import math
from collections.abc import Sequence


def constant(step: int, steps: int, warmup: int = 0) -> float:
    """Rises linearly over the first `warmup` steps, as every schedule here does."""
    if warmup < 0:
        raise ValueError(f"warmup must be 0 or more, not {warmup}")
    return min(1, (step + 1) / warmup) if warmup else 1


def cosine(step: int, steps: int, warmup: int = 0) -> float:
    """Half a cosine from the end of the warm-up, down to 0 at the end of training."""
    progress = max(0, step - warmup) / max(1, steps - warmup)
    return constant(step, steps, warmup) * (1 + math.cos(math.pi * progress)) / 2


def stepwise(
    step: int, steps: int, at: Sequence[float] = (0.5, 0.75), factor: float = 0.1, warmup: int = 0
) -> float:
    """Multiplied by `factor` at each of the fractions `at` of training."""
    if factor < 0 or not all(0 < fraction < 1 for fraction in at):
        raise ValueError(f"at must list fractions of training, and factor be 0 or more, not {at}")
    return constant(step, steps, warmup) * factor ** sum(step >= f * steps for f in at)
