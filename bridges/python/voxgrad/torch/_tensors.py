"""PyTorch's tensors, on their way to and from the kernels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from .. import _kernels

Ints = Sequence[int]

HUGE = 4 << 20  # bytes
SMALLEST = 1 << 17  # elements. Below this, the way through Python costs more than one pass over them can save


def lend(*tensors: Tensor | None) -> list[Any]:
    """The tensors as the kernels take them, without a copy."""
    return [None if tensor is None else to_dlpack(tensor) for tensor in tensors]


def empty(
    shape: Ints, dtype: torch.dtype = torch.float32, layout: torch.memory_format = torch.contiguous_format
) -> Tensor:
    """A result. It is in PyTorch's own memory, so it can be resized and shared like any other."""
    tensor = torch.empty(shape, dtype=dtype, device="cpu", memory_format=layout)
    if tensor.nbytes >= HUGE:  # faulting in small pages can take as long as the convolution that fills them
        _kernels.advise_huge_pages(to_dlpack(tensor))
    return tensor


def is_plain(x: Tensor) -> bool:
    """Whether x is float32, and has the layout in which PyTorch's norms, pooling and resizing are slow."""
    return x.dtype == torch.float32 and x.is_contiguous() and x.dim() > 2 and x.stride(1) > 1
