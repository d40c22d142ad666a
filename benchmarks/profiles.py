"""How much of some work is convolutions and matrix products, which we cannot shorten."""

import statistics
from collections.abc import Callable

from torch.profiler import profile
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import report, seconds

UNCHECKED_FROM = 9  # the seven measurements from this one on have no extra pass for a check
_PRODUCTS = ("mm", "addmm", "bmm", "mkldnn_convolution", "convolution_backward")
_ROUNDS = 3


def report_products(title: str, work: Callable[[], object]) -> None:
    """On a CPU. The whole time is taken apart from the profiler, which slows Python down."""
    whole = statistics.median(seconds(work) for _ in range(_ROUNDS))
    with profile() as profiler:
        for _ in range(_ROUNDS):
            work()
    events = [e for e in profiler.key_averages() if e.key.removeprefix("aten::") in _PRODUCTS]
    products = sum(event.self_cpu_time_total for event in events) / 1e6 / _ROUNDS
    with FlopCounterMode(display=False) as counter:
        work()
    times = f"{products * 1e3:,.1f} of {whole * 1e3:,.1f} ms"
    report(f"  {title}: in products", f"{times}; {counter.get_total_flops() / 1e9:,.2f} GFLOP")
