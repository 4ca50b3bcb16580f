"""Puts our kernels in the place of PyTorch's, in its dispatcher.

All but one sit below autograd, autocast and torch.func, which therefore need no code here. Each takes the arguments of
its ATen operator, and returns None to leave the call to PyTorch's own kernel.
"""

import warnings
from collections.abc import Callable

import torch

from .. import _kernels
from . import _activations, _convolution, _norm, _windows

KERNELS: dict[str, Callable[..., object]] = {
    "_convolution": _convolution.forward,  # which `convolution` calls, as traced TorchScript does directly
    "convolution_backward": _convolution.backward,
    "native_batch_norm": _norm.batch_norm,  # which is also the instance norm
    "instance_norm": _norm.instance_norm,
    "max_pool3d_with_indices": _windows.max_pool,
    "upsample_trilinear3d": _windows.upsample,
    "upsample_trilinear3d_backward": _windows.upsample_backward,
    "gelu_backward": _activations.gelu_backward,
    "_prelu_kernel_backward": _activations.prelu_backward,
    "_softmax": _activations.softmax,
}

_library = None


def key_of(name: str) -> str:
    """The instance norm is made of other operators, so it has to be replaced before autograd has seen those."""
    return "AutogradCPU" if name == "instance_norm" else "CPU"


def override(name: str, requests: set[object]) -> Callable[..., object]:
    theirs = torch.library.get_kernel(f"aten::{name}", key_of(name))

    def kernel(keys: torch.DispatchKeySet, *args: object, **keywords: object) -> object:
        if requests:
            # Or else a subclass, such as MONAI's MetaTensor, would run its own code for each shape that we read.
            with torch._C.DisableTorchFunction():
                _kernels.set_num_threads(torch.get_num_threads())
                if (result := KERNELS[name](*args, **keywords)) is not None:
                    return result
        return theirs.call_boxed(keys, *args, **keywords)

    # Below a function that torch.compile has given up on, it would trace this one. `torch.compiler.disable` prevents
    # that too, but takes seconds to import.
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    return kernel


def register(requests: set[object]) -> None:
    """Overrides the kernels, once and for good: another thread may be inside one when it is turned off."""
    global _library
    if _library is not None:
        return
    _library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name in KERNELS:
            _library.impl(name, override(name, requests), key_of(name), with_keyset=True)
