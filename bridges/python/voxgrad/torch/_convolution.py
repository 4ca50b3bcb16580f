"""aten::_convolution and aten::convolution_backward, for images and volumes."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _kernels
from ._tensors import Ints, empty, lend

Grads = tuple[Tensor | None, Tensor | None, Tensor | None]  # of x, the weight and the bias


class Options(NamedTuple):
    stride: Ints
    padding: Ints
    dilation: Ints
    transposed: bool
    output_padding: Ints
    groups: int


class Layer(NamedTuple):
    conv: _kernels.Conv
    output_shape: tuple[int, ...]
    is_faster_forward: bool


def is_faster(weight: Ints, options: Options) -> bool:
    """It is not where the layer is in effect one large matrix product: a patch embedding, or a wide 1x1x1 layer."""
    return max(options.stride) <= 4 and (max(weight[2:]) > 1 or min(weight[:2]) < 256)


def is_faster_forward(x: Ints, weight: Ints, y: Ints, options: Options) -> bool:
    """oneDNN skips the taps that fall on padding, and has no weights to pack for just a few voxels."""
    reaches = [(kernel - 1) * max(options.dilation) + 1 for kernel in weight[2:]]
    is_mostly_padding = not options.transposed and any(map(operator.gt, reaches, x[2:]))
    voxels = min(math.prod(x[2:]), math.prod(y[2:]))
    if is_mostly_padding or x[0] * voxels < 16:
        return False
    return len(x) == 5 or is_faster_on_images(voxels, weight, options)


def is_faster_on_images(pixels: int, weight: Ints, options: Options) -> bool:
    """oneDNN is well tuned for 2-D layers. Where Winograd's algorithm saves little, we gain only on large images."""
    saves_much = max(weight[2:]) > 1 and max(options.stride) == 1 and (options.groups == 1 or weight[1] > 1)
    return saves_much or options.transposed or (pixels >= 2048 and min(weight[:2]) <= 64)


@functools.lru_cache(maxsize=4096)
def resolve(x: Ints, weight: Ints, options: Options) -> Layer | None:
    """None if PyTorch is to do it, or to refuse it in its own words."""
    axes = len(x) - 2
    if axes not in (2, 3) or len(weight) != len(x) or 0 in x or 0 in weight:
        return None

    def in_3d(values: Ints, depth: int) -> Ints:
        return (depth,) * (3 - axes) + tuple(values) * (axes if len(values) == 1 else 1)

    stride, padding, dilation, transposed, output_padding, groups = options
    try:
        conv = _kernels.Conv(
            (*x[:2], *in_3d(x[2:], 1)),
            (*weight[:2], *in_3d(weight[2:], 1)),
            in_3d(stride, 1),
            in_3d(padding, 0),
            in_3d(dilation, 1),
            transposed,
            in_3d(output_padding, 0),
            groups,
        )
    except (RuntimeError, TypeError):
        return None
    if not conv.is_simd or not is_faster(weight, options):
        return None
    y = (*conv.output_shape[:2], *conv.output_shape[-axes:])
    return Layer(conv, y, is_faster_forward(x, weight, y, options))


def plan(x: Tensor, weight: Tensor, settings: Sequence[Any]) -> tuple[Layer, torch.memory_format] | None:
    if x.dtype != weight.dtype or x.dtype not in (torch.float32, torch.bfloat16, torch.float16):
        return None
    options = Options._make([tuple(value) if isinstance(value, list) else value for value in settings[:6]])
    if (layer := resolve(x.shape, weight.shape, options)) is None:
        return None
    # These two are how torch.compile foresees the strides of a result, which its code then relies on.
    backend = torch._C._select_conv_backend(x, weight, None, *options)
    layout = torch._C._conv_determine_backend_memory_format(x, weight, backend)
    # oneDNN takes half precision only on processors that have instructions for it. We would compute in float32.
    is_native_half = x.dtype != torch.float32 and backend == torch._C._ConvBackend.Mkldnn
    return None if is_native_half else (layer, layout)


def may_be_hand_made(weight: Tensor) -> bool:
    """Whether it could be a filter such as the box that dilates a mask, whose results a program compares with zero or
    with whole numbers. The direct algorithm gets those exactly, and Winograd's does not."""
    signs = (weight.size(1) < 5) + (not weight.requires_grad)  # few channels, not trained, and whole numbers
    return signs == 2 or (signs == 1 and not weight[0].frac().any())


def forward(x: Tensor, weight: Tensor, bias: Tensor | None, *settings: object) -> Tensor | None:
    if (planned := plan(x, weight, settings)) is None:
        return None
    (conv, shape, pays), layout = planned
    if not pays or (bias is not None and (bias.shape != shape[1:2] or bias.dtype != x.dtype)):
        return None
    y = empty(shape, x.dtype, layout)
    conv.output(*lend(x, weight, bias, y), direct=may_be_hand_made(weight))
    return y


def backward(dy: Tensor, x: Tensor, weight: Tensor, bias_shape: Ints | None, *settings: Sequence[int]) -> Grads | None:
    if (planned := plan(x, weight, settings)) is None:
        return None
    (conv, shape, _), layout = planned
    if dy.shape != shape or dy.dtype != x.dtype:
        return None
    wants_dx, wants_dweight, wants_dbias = settings[6]
    dx = empty(x.shape, x.dtype, layout) if wants_dx else None
    dweight = empty(weight.shape, x.dtype, layout) if wants_dweight else None
    dbias = empty(shape[1:2], x.dtype) if wants_dbias else None
    conv.grads(*lend(dy, x, weight, dx, dweight, dbias))
    return dx, dweight, dbias
