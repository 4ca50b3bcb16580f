"""Runs PyTorch's CPU convolutions, and a few other ops, on voxgrad's kernels. Importing this changes nothing."""

import contextlib
import threading
from collections.abc import Iterator

__all__ = ["disable", "enable", "enabled", "is_enabled"]

# Who wants it on: `enable`, and each `enabled` block that is open on any thread.
_requests: set[object] = set()
_registering = threading.Lock()


def _request(requester: object) -> None:
    # PyTorch has to come first. It makes its OpenMP runtime global, and `_kernels` then binds to that one and not to
    # the wheel's own. With two runtimes, the idle threads of each would spin on the cores that the other needs.
    import torch

    if torch.__version__ < "2.9":
        raise RuntimeError(f"voxgrad.torch needs PyTorch 2.9 or later, but this is {torch.__version__}")
    from . import _overrides

    with _registering:
        _overrides.register(_requests)
    _requests.add(requester)


def enable() -> None:
    """Turns it on, for all threads of the process."""
    _request(enable)


def disable() -> None:
    """Turns it off, for all threads of the process."""
    _requests.clear()


def is_enabled() -> bool:
    return bool(_requests)


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """Keeps it on, for all threads of the process, until the block ends."""
    block = object()
    _request(block)
    try:
        yield
    finally:
        _requests.discard(block)
