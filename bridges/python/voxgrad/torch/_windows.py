"""Max pooling and trilinear upsampling, which are most of what is left once the convolutions are fast."""

import functools

import torch
from torch import Tensor

from .. import _kernels
from ._tensors import SMALLEST, Ints, empty, is_plain, lend

LONGEST_AXIS = 2048  # the weights of an axis come from a square matrix


def serves(x: Tensor) -> bool:
    return x.dim() == 5 and SMALLEST <= x.numel() < 1 << 31 and is_plain(x)  # the kernel numbers voxels in 32 bits


@functools.lru_cache(maxsize=256)
def pooling(size: Ints, *settings: Ints) -> tuple[_kernels.Windows, Ints] | None:
    """The windows and the size of the output, for a kernel, a stride and a padding."""
    taps = []
    for axis, length in enumerate(size):
        kernel, stride, padding = (setting[axis % len(setting)] for setting in settings)
        if stride < 1 or not 0 <= 2 * padding <= kernel or not 1 <= kernel <= length:
            return None
        starts = range(-padding, length + padding - kernel + 1, stride)
        taps.append([dict.fromkeys(range(max(start, 0), min(start + kernel, length)), 1.0) for start in starts])
    return _kernels.Windows(size, taps), [len(axis) for axis in taps]


def max_pool(
    x: Tensor, kernel: Ints, stride: Ints = (), padding: Ints = (0,), dilation: Ints = (1,), ceil_mode: bool = False
) -> tuple[Tensor, Tensor] | None:
    settings = tuple(kernel), tuple(stride or kernel), tuple(padding)
    if not serves(x) or ceil_mode or set(dilation) != {1} or any(len(each) not in (1, 3) for each in settings):
        return None
    if (planned := pooling(x.shape[2:], *settings)) is None:
        return None
    windows, size = planned
    y, indices = empty((*x.shape[:2], *size)), empty((*x.shape[:2], *size), torch.int64)
    windows.maxima(*lend(x, y, indices))
    return y, indices


@functools.lru_cache(maxsize=256)
def resizing(size: Ints, new_size: Ints, align_corners: bool, *scales: float | None) -> _kernels.Windows | None:
    """The weights are PyTorch's own: along each axis, what its linear interpolation makes of an identity matrix."""
    if len(new_size) != 3 or not all(old <= new <= LONGEST_AXIS for old, new in zip(size, new_size, strict=True)):
        return None
    taps = []
    for old, new, scale in zip(size, new_size, (*scales, None, None, None), strict=False):
        identity = torch.eye(old, dtype=torch.float32, device="cpu")[None]
        matrix = torch.ops.aten.upsample_linear1d(identity, [new], align_corners, scale)[0].T.tolist()
        taps.append([{i: weight for i, weight in enumerate(row) if weight} for row in matrix])
    return _kernels.Windows(size, taps)


def upsample(x: Tensor, size: Ints, align_corners: bool, *scales: float | None) -> Tensor | None:
    if not serves(x) or (windows := resizing(x.shape[2:], tuple(size), align_corners, *scales)) is None:
        return None
    y = empty((*x.shape[:2], *size))
    windows.blend(*lend(x, y))
    return y


def upsample_backward(dy: Tensor, size: Ints, shape: Ints, align_corners: bool, *scales: float | None) -> Tensor | None:
    if not serves(dy) or len(shape) != 5 or dy.shape != (*shape[:2], *size) or min(shape) < 1:
        return None
    if (windows := resizing(tuple(shape[2:]), tuple(size), align_corners, *scales)) is None:
        return None
    dx = empty(shape)
    windows.blend_grad(*lend(dy, dx))
    return dx
