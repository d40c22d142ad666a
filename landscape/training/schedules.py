"""Learning-rate schedules: the factor on `optimizer.lr` at a step. They keep no state to resume."""

import math
from collections.abc import Sequence


def constant(step: int, steps: int, warmup: float = 0) -> float:
    """Rises linearly over the first `warmup` steps, as every schedule here does.

    Below 1, `warmup` is a share of the run.
    """
    rising = _warmup_steps(warmup, steps)
    return min(1, (step + 1) / rising) if rising else 1


def cosine(step: int, steps: int, warmup: float = 0) -> float:
    """Half a cosine from the end of the warm-up, down to 0 at the end of training."""
    rising = _warmup_steps(warmup, steps)
    progress = max(0, step - rising) / max(1, steps - rising)
    return constant(step, steps, warmup) * (1 + math.cos(math.pi * progress)) / 2


def stepwise(
    step: int, steps: int, at: Sequence[float] = (0.5, 0.75), factor: float = 0.1, warmup: float = 0
) -> float:
    """Multiplied by `factor` at each of the fractions `at` of training."""
    if factor < 0 or not all(0 < fraction < 1 for fraction in at):
        raise ValueError(f"at must list fractions of training, and factor be 0 or more, not {at}")
    return constant(step, steps, warmup) * factor ** sum(step >= f * steps for f in at)


def _warmup_steps(warmup: float, steps: int) -> float:
    if warmup < 0:
        raise ValueError(f"warmup must be 0 or more, not {warmup}")
    return round(warmup * steps) if warmup < 1 else warmup
