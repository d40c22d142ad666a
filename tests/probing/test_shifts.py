import pytest
import torch

from landscape.probing.replay.shifts import Shift


@pytest.mark.parametrize("is_target", [False, True])
def test_all_sizes_types_and_factors_give_the_point_that_is_meant(is_target):
    torch.manual_seed(0)
    sizes = {"small": 7, "other factor": 7, "large": 20_000, "narrow": 7, "wide": 7, "empty": 0}
    starts = {name: torch.randn(size) for name, size in sizes.items()}
    starts["wide"] = starts["wide"].double()
    vector = {name: torch.randn_like(start) for name, start in starts.items()}
    vector["narrow"] = vector["narrow"].bfloat16()
    by = dict.fromkeys(sizes, -0.3) | {"other factor": 2.0}
    shift, outs = Shift(vector, by, is_target), {n: torch.empty_like(s) for n, s in starts.items()}
    shift.write_all({name: (starts[name], outs[name]) for name in sizes})
    for name, start in starts.items():
        toward = vector[name].double() - is_target * start.double()
        torch.testing.assert_close(outs[name], (start + by[name] * toward).to(start.dtype))
        assert outs[name].equal(shift.write(name, start, torch.empty_like(start)))
