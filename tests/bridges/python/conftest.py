import collections

import pytest
import torch
import voxgrad.torch


@pytest.fixture(autouse=True)
def _start_afresh():
    torch.manual_seed(0)
    yield
    voxgrad.torch.disable()


@pytest.fixture
def served(monkeypatch):
    """Counts, by the operator's name, the calls that voxgrad has not left to PyTorch."""
    from voxgrad.torch._overrides import KERNELS

    counts = collections.Counter()
    for name, kernel in KERNELS.items():

        def counting(*args, name=name, kernel=kernel, **keywords):
            result = kernel(*args, **keywords)
            if result is not None:
                counts[name] += 1
            return result

        monkeypatch.setitem(KERNELS, name, counting)
    return counts
