import pytest
import torch
from scipy import stats

from landscape.errors import InputError
from landscape.models import Noise


def draws(shape, seed=0, dtype=torch.float64):
    """s and m, recovered from the outputs for 0 and for 1."""
    noise, outputs = Noise(), []
    for value in (0.0, 1.0):
        torch.manual_seed(seed)
        outputs.append(noise(torch.full(shape, value, dtype=dtype)))
    return outputs[1] - outputs[0], outputs[0]


def test_elements_scatter_about_their_channel_as_defined():
    s, m = (part.transpose(0, 1).flatten(1) for part in draws((50, 3, 20, 20)))
    for scales, shifts in zip(s, m, strict=True):
        middle = (shifts.min() + shifts.max()) / 2
        assert stats.kstest(shifts - middle, stats.uniform(-0.1, 0.2).cdf).pvalue > 1e-3
        assert stats.kstest(scales - scales.mean(), stats.norm(0, 0.1).cdf).pvalue > 1e-3
        assert abs(stats.pearsonr(scales, shifts).statistic) < 0.03
        assert abs(stats.pearsonr(scales[1:], scales[:-1]).statistic) < 0.03


def test_channels_scatter_as_defined():
    s, m = draws((2000, 500))
    assert stats.kstest(m.mean(0), stats.uniform(-0.5, 1).cdf).pvalue > 1e-3
    assert stats.kstest(s.mean(0), stats.uniform(1, 0.25).cdf).pvalue > 1e-3
    assert abs(stats.pearsonr(s.mean(0), m.mean(0)).statistic) < 0.15


def test_the_most_extreme_bits_give_finite_noise(monkeypatch):
    class Extremes:
        def __init__(self, seed):
            pass

        def random_raw(self, count):
            return torch.tensor([2**31 - 1, -(2**31)] * count, dtype=torch.int32).numpy().view("u8")

    monkeypatch.setattr("numpy.random.SFC64", Extremes)
    s, _ = draws((4, 2))
    assert s.isfinite().all()


def test_every_call_draws_afresh_and_eval_mode_draws_nothing():
    noise, x = Noise(), torch.randn(8, 4)
    assert not torch.equal(noise(x), noise(x))
    before = torch.get_rng_state()
    assert torch.equal(noise.eval()(x), x)
    assert torch.equal(torch.get_rng_state(), before)


def test_draws_do_not_depend_on_type_or_memory_format():
    x = torch.randn(4, 3, 5, 6)
    outputs = []
    for form in (x, x.double(), x.contiguous(memory_format=torch.channels_last)):
        torch.manual_seed(1)
        outputs.append(Noise()(form).float())
    torch.testing.assert_close(outputs[1], outputs[0])
    torch.testing.assert_close(outputs[2], outputs[0])


def test_a_negative_spread_is_refused():
    with pytest.raises(InputError, match="spread"):
        Noise(spread=-1)
