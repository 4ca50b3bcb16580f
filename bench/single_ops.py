"""PyTorch's side of single_ops.cpp, with the same argument and output."""

import functools
import sys
from collections.abc import Callable

import torch
import torch.nn.functional as F
from timing import median_ms
from torch import Tensor


def positive(*shape: int) -> Tensor:
    values = torch.rand(shape) + 0.5
    if sys.argv[1] == "channels_last" and len(shape) == 5:
        values = values.contiguous(memory_format=torch.channels_last_3d)
    return values.requires_grad_()


def heads(matrix: Tensor) -> Tensor:
    return matrix.view(2, 8, 256, 64)


x, y, w = positive(2, 32, 32, 32, 32), positive(2, 32, 32, 32, 32), positive(32)
a, b = positive(512, 512), positive(512, 512)
tokens, tiny, windows = positive(32768, 32), positive(32768, 3, 3), positive(27, 3, 343, 8)
bias, grid = positive(3, 343, 343), torch.rand(2, 32, 32, 32, 3) * 2 - 1
labels = torch.randint(32, (2, 32, 32, 32))

OPS: dict[str, Callable[[], Tensor]] = {
    "add": lambda: x + y,
    "multiply by a number": lambda: x * 3,
    "divide": lambda: x / y,
    "add a bias": lambda: x + w.view(-1, 1, 1, 1),
    "maximum": lambda: torch.maximum(x, y),
    "where": lambda: torch.where(x > y, x, y),
    "exp": lambda: torch.exp(x),
    "log": lambda: torch.log(x),
    "sqrt": lambda: torch.sqrt(x),
    "sin": lambda: torch.sin(x),
    "round": lambda: torch.round(x),
    "abs": lambda: torch.abs(x),
    "relu": lambda: torch.relu(x),
    "sigmoid": lambda: torch.sigmoid(x),
    "tanh": lambda: torch.tanh(x),
    "leaky_relu": lambda: F.leaky_relu(x),
    "elu": lambda: F.elu(x),
    "gelu": lambda: F.gelu(x),
    "silu": lambda: F.silu(x),
    "softplus": lambda: F.softplus(x),
    "dropout": lambda: F.dropout(x),
    "dropout3d": lambda: F.dropout3d(x),
    "pow": lambda: x**1.5,
    "clamp": lambda: x.clamp(0.6, 1.2),
    "prelu": lambda: F.prelu(x, w),
    "softmax": lambda: x.softmax(1),
    "log_softmax": lambda: x.log_softmax(1),
    "sum": lambda: x.sum(),
    "mean over voxels": lambda: x.mean((2, 3, 4)),
    "sum over channels": lambda: x.sum(1),
    "var": lambda: x.var((2, 3, 4)),
    "norm": lambda: x.norm(),
    "amax": lambda: x.amax(1),
    "argmax": lambda: x.argmax(1),
    "cumsum": lambda: x.cumsum(2),
    "topk": lambda: x.topk(3, 1).values,
    "gather": lambda: x.gather(1, labels.unsqueeze(1)),
    "one_hot": lambda: F.one_hot(labels, 32),
    "instance_norm": lambda: F.instance_norm(x, weight=w, bias=w),
    "group_norm": lambda: F.group_norm(x, 8, w, w),
    "batch_norm": lambda: F.batch_norm(x, None, None, w, w, training=True),
    "layer_norm": lambda: F.layer_norm(x, (32, 32, 32)),
    "max_pool3d": lambda: F.max_pool3d(x, 2),
    "avg_pool3d": lambda: F.avg_pool3d(x, 2),
    "adaptive_avg_pool3d": lambda: F.adaptive_avg_pool3d(x, 1),
    "nearest upsampling": lambda: F.interpolate(x, 48),
    "linear upsampling": lambda: F.interpolate(x, 48, mode="trilinear"),
    "pad": lambda: F.pad(x, [1] * 6),
    "cat": lambda: torch.cat([x, y], 1),
    "stack": lambda: torch.stack([x, y]),
    "flip": lambda: x.flip(4),
    "roll": lambda: x.roll(3, 3),
    "contiguous": lambda: x.contiguous() * 1,
    "cross_entropy": lambda: F.cross_entropy(x, labels),
    "mse_loss": lambda: F.mse_loss(x, y),
    "l1_loss": lambda: F.l1_loss(x, y),
    "binary cross-entropy": lambda: F.binary_cross_entropy_with_logits(x, y.detach()),
    "matmul 512": lambda: a @ b,
    "matmul 16 of 128": lambda: a.view(16, 128, 128) @ b.view(16, 128, 128),
    "linear, batch 8": lambda: F.linear(a[:8], b),
    "attention": lambda: F.scaled_dot_product_attention(heads(a), heads(b), heads(b)),
    "attention in windows": lambda: F.scaled_dot_product_attention(windows, windows, windows),
    "attention with a bias": lambda: F.scaled_dot_product_attention(windows, windows, windows, bias),
    "matmul 32768 of 3": lambda: tiny @ tiny,
    "matmul of depth 8": lambda: windows @ windows.transpose(2, 3),
    "matrix times vector": lambda: tokens @ w,
    "linear of tokens": lambda: F.linear(tokens, a[:32, :32], w),
    "layer_norm of tokens": lambda: F.layer_norm(tokens, (32,), w, w),
    "softmax of rows": lambda: bias.softmax(-1),
    "index_select": lambda: tokens.index_select(0, labels.view(-1)),
    "sort": lambda: a.sort().values,
    "reflecting pad": lambda: F.pad(x, [1] * 6, mode="reflect"),
    "grid_sample": lambda: F.grid_sample(x[:, :2], grid, align_corners=False),
}


def work(op: Callable[[], Tensor], dy: Tensor) -> None:
    for leaf in (x, y, w, a, b, tokens, tiny, windows, bias):
        leaf.grad = None
    result = op()
    if result.requires_grad:
        result.backward(dy)


for name, op in OPS.items():
    print(median_ms(functools.partial(work, op, torch.ones_like(op())), 50), name, sep="\t")
