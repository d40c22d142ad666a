import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


@pytest.fixture(autouse=True)
def _default_switches():
    """Other tests' runs leave theirs behind. cuDNN's kernels must repeat, for the bitwise tests."""
    torch.use_deterministic_algorithms(False)
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=True)
    with cudnn, sdpa_kernel([SDPBackend.CUDNN_ATTENTION, *backends]):
        yield
