"""aten::native_batch_norm with the statistics of the batch. PyTorch's instance norm is that too, on one sample.

Its gradient, the norm with running statistics and the group norm are left to PyTorch, which is as fast at those.
"""

import math

import torch
from torch import Tensor

from .. import _kernels
from ._tensors import SMALLEST, empty, is_plain, lend

FEWEST_VOXELS = 2048  # in a channel. Each is a task of its own, which has to repay setting it up


def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor] | None:
    """y, the mean, and the reciprocal of the standard deviation."""
    if not training or x.numel() < SMALLEST or math.prod(x.shape[2:]) < FEWEST_VOXELS or not is_plain(x):
        return None
    channels = x.shape[1:2]
    given = [each for each in (weight, bias, running_mean, running_variance) if each is not None]
    if not eps > 0 or any(each.shape != channels or each.dtype != x.dtype for each in given):
        return None
    y, mean, variance = empty(x.shape), empty(channels), empty(channels)
    _kernels.batch_norm(*lend(x, weight, bias, y, mean, variance), eps=eps)
    count = x.numel() // x.size(1)
    if running_mean is not None:
        running_mean.mul_(1 - momentum).add_(mean, alpha=momentum)
    if running_variance is not None:
        running_variance.mul_(1 - momentum).add_(variance, alpha=momentum * count / (count - 1))
    return y, mean, variance.add_(eps).rsqrt_()


def instance_norm(x: Tensor, *settings: object) -> Tensor | None:
    """PyTorch's own, but that autograd does not know its result as a view. An activation that works in place on a view,
    as nnU-Net's does, costs four more passes over the gradient. Nothing else holds the memory, so that is safe."""
    if not (x.requires_grad and torch.is_grad_enabled()):
        return None
    y = torch.ops.aten.instance_norm.default.decompose(x, *settings)
    return torch.ops.aten._unsafe_view(y, y.shape)
