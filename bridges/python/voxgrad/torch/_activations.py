"""The activations at which PyTorch is slow: the gradients of GELU and PReLU, and the softmax of attention."""

import torch
from torch import Tensor

from .. import _kernels
from ._tensors import SMALLEST, empty, lend


def serves(x: Tensor, *like_x: Tensor) -> bool:
    return x.numel() >= SMALLEST and all(
        each.dtype == torch.float32 and each.shape == x.shape and each.is_contiguous() for each in (x, *like_x)
    )


def gelu_backward(dy: Tensor, x: Tensor, approximate: str = "none") -> Tensor | None:
    if not serves(x, dy) or approximate != "none":
        return None
    dx = empty(x.shape)
    _kernels.gelu_grad(*lend(dx, x, dy))
    return dx


def prelu_backward(dy: Tensor, x: Tensor, slope: Tensor) -> tuple[Tensor, Tensor] | None:
    """The slope's gradient has the shape of x too. Autograd adds it up."""
    broadcasts = slope.dim() == x.dim() and all(size in (1, x.size(axis)) for axis, size in enumerate(slope.shape))
    if not serves(x, dy) or slope.dtype != x.dtype or not broadcasts:
        return None
    dx, dslope = empty(x.shape), empty(x.shape)
    _kernels.prelu_grad(*lend(dx, x, dy, slope))
    _kernels.slope_grad(*lend(dslope, x, dy))
    return dx, dslope


def softmax(x: Tensor, axis: int, half_to_float: bool) -> Tensor | None:
    """Along the last axis. Under a mask of -100, as in a Swin transformer, PyTorch's results are subnormal numbers,
    which slow down every op that reads them. Ours are zero."""
    if not serves(x) or half_to_float or x.dim() < 3 or axis not in (-1, x.dim() - 1):
        return None
    y = empty(x.shape)
    _kernels.softmax(*lend(y, x), axis=x.dim() - 1)
    return y
