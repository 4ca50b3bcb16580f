"""Writes ops.safetensors: PyTorch's results and gradients for the cases in tests/ops/cases.cpp, which has their twins.

Run it from anywhere with a Python that has torch and safetensors. Everything is computed in float64, and stored as
float32 to keep the file small.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

SHAPE = (2, 4, 3, 2, 4)


@dataclass
class Inputs:
    x: Tensor
    other: Tensor
    unit: Tensor
    gate: Tensor
    weight: Tensor
    bias: Tensor
    labels: Tensor


def make_inputs() -> Inputs:
    torch.manual_seed(0)
    n, c, *volume = SHAPE
    floats = [torch.randn(SHAPE), torch.randn(SHAPE), torch.rand(SHAPE) * 0.9 + 0.05, torch.randn(n, 1, *volume)]
    floats += [torch.rand(c) + 0.5, torch.randn(c)]
    x, other, unit, gate, weight, bias = (values.double().requires_grad_() for values in floats)
    return Inputs(x, other, unit, gate, weight, bias, torch.randint(c, (n, *volume)))


def per_channel(values: Tensor) -> Tensor:
    return values.reshape(-1, 1, 1, 1)


def dice(i: Inputs, smooth: float, ignored: int, first: int, batch: bool = True) -> Tensor:
    counted = (i.labels != ignored).unsqueeze(1)
    p = i.x.softmax(1) * counted
    truth = F.one_hot(i.labels, SHAPE[1]).movedim(-1, 1) * counted
    axes = (0, 2, 3, 4) if batch else (2, 3, 4)
    return 1 - ((2 * (p * truth).sum(axes) + smooth) / ((p + truth).sum(axes) + smooth))[..., first:].mean()


def focal(i: Inputs, gamma: float) -> Tensor:
    entropy = F.cross_entropy(i.x, i.labels, reduction="none")
    return (1 - torch.exp(-entropy)) ** gamma * entropy


def running_statistics(i: Inputs) -> Tensor:
    mean, variance = i.bias.detach().clone(), i.weight.detach().clone()
    F.batch_norm(i.x, mean, variance, training=True, momentum=0.3)
    return torch.stack([mean, variance])


def image(x: Tensor) -> Tensor:
    return x[:, :, :, 0]


def filters(i: Inputs) -> Tensor:
    """(C, 2, 2, 3), whatever the volume."""
    return i.other[0, :, :2, :2, :3]


def grid(i: Inputs) -> Tensor:
    return i.other[:, :3].movedim(1, -1) * 0.5


def theta(i: Inputs) -> Tensor:
    return i.other[:, :3, 0, 0, :4]


def scores(i: Inputs) -> Tensor:
    return i.gate[..., : SHAPE[3]]


CASES: dict[str, Callable[[Inputs], Tensor]] = {
    "add": lambda i: i.x + i.other,
    "subtract": lambda i: i.gate - per_channel(i.bias),
    "multiply": lambda i: i.gate * i.x,
    "divide": lambda i: i.x / per_channel(i.weight),
    "scalars": lambda i: (2 - -i.x * 3) / 4 + 0.5 / i.unit,
    "maximum": lambda i: torch.maximum(i.x, i.gate),
    "minimum": lambda i: torch.minimum(i.x, i.gate),
    "add_bias": lambda i: i.x + per_channel(i.bias),
    "exp": lambda i: i.x.exp(),
    "log": lambda i: i.unit.log(),
    "sqrt": lambda i: i.unit.sqrt(),
    "pow_whole": lambda i: i.x**3 + i.x**2 + i.unit**-2,
    "pow_fraction": lambda i: i.unit**1.7,
    "abs": lambda i: i.x.abs(),
    "clamp": lambda i: i.x.clamp(-0.5, 0.75),
    "where": lambda i: torch.where((i.unit > 0.3) & ~(i.other <= -1) | (i.labels == 1).unsqueeze(1), i.x, i.gate),
    "one_hot": lambda i: F.one_hot(i.labels),
    "relu": lambda i: i.x.relu(),
    "leaky_relu": lambda i: F.leaky_relu(i.x) + F.leaky_relu(i.x, -0.5),
    "prelu": lambda i: F.prelu(i.x, i.bias),
    "prelu_shared": lambda i: F.prelu(i.x, i.bias[:1]),
    "elu": lambda i: F.elu(i.x, 0.7),
    "gelu": lambda i: F.gelu(i.x),
    "silu": lambda i: F.silu(i.x),
    "sigmoid": lambda i: i.x.sigmoid(),
    "tanh": lambda i: i.x.tanh(),
    "softplus": lambda i: F.softplus(i.x) + F.softplus(i.x, 3, 2),
    "softmax": lambda i: i.x.softmax(1),
    "log_softmax": lambda i: i.x.log_softmax(-2),
    "sum": lambda i: i.unit.sum(),
    "sum_axes": lambda i: i.x.sum((0, 2, 4)),
    "mean": lambda i: i.x.mean(1, keepdim=True),
    "var": lambda i: i.x.var((2, 3, 4)),
    "var_biased": lambda i: i.x.var(0, correction=0, keepdim=True),
    "amax": lambda i: i.x.amax((1, 3)),
    "amin": lambda i: i.x.amin((2, 3, 4), keepdim=True),
    "max_and_min": lambda i: i.x.max() + 2 * i.x.min(),
    "max_along": lambda i: i.x.max(1).values,
    "min_along": lambda i: i.x.min(-1, keepdim=True).values,
    "argmax": lambda i: i.x.argmax(1),
    "argmin": lambda i: i.x.argmin(3, keepdim=True) + i.x.argmin(),
    "instance_norm": lambda i: F.instance_norm(i.x),
    "instance_norm_leaky": lambda i: F.leaky_relu(F.instance_norm(i.x, weight=i.weight, bias=i.bias)),
    "instance_norm_relu": lambda i: F.instance_norm(i.x, weight=i.bias, bias=i.weight, eps=0.1).relu(),
    "group_norm": lambda i: F.group_norm(i.x, 2 - SHAPE[1] % 2, -i.weight, i.bias),
    "batch_norm": lambda i: F.batch_norm(i.x, None, None, i.weight, i.bias, training=True).relu(),
    "batch_norm_eval": lambda i: F.batch_norm(i.x, i.bias.detach(), i.weight.detach(), i.weight, i.bias),
    "batch_norm_running": running_statistics,
    "max_pool3d": lambda i: F.max_pool3d(i.x, 2),
    "max_pool3d_overlap": lambda i: F.max_pool3d(i.x, 3, 2, 1, ceil_mode=True),
    "max_pool3d_dilated": lambda i: F.max_pool3d(i.x, (2, 1, 2), 1, 0, (2, 1, 3)),
    "avg_pool3d": lambda i: F.avg_pool3d(i.x, (3, 2, 3), 2, 1, ceil_mode=True),
    "avg_pool3d_inside": lambda i: F.avg_pool3d(i.x, (3, 2, 3), (1, 2, 2), 1, count_include_pad=False),
    "adaptive_avg_pool3d": lambda i: F.adaptive_avg_pool3d(i.x, (2, 1, 3)),
    "adaptive_avg_pool3d_global": lambda i: F.adaptive_avg_pool3d(i.x, 1),
    "adaptive_max_pool3d": lambda i: F.adaptive_max_pool3d(i.x, (2, 3, 3)),
    "nearest": lambda i: F.interpolate(i.x, scale_factor=(0.7, 1.5, 1.3)),
    "nearest_exact": lambda i: F.interpolate(i.x, (2, 3, 5), mode="nearest-exact"),
    "trilinear": lambda i: F.interpolate(i.x, scale_factor=(0.7, 2, 1.3), mode="trilinear"),
    "trilinear_corners": lambda i: F.interpolate(i.x, (4, 1, 7), mode="trilinear", align_corners=True),
    "bilinear": lambda i: F.interpolate(image(i.x), 5, mode="bilinear"),
    "cat": lambda i: torch.cat([i.gate, i.x], 1),
    "stack": lambda i: torch.stack([i.gate, i.gate * i.gate], 2),
    "split": lambda i: i.x.split(2, 2)[1],
    "chunk": lambda i: i.x.chunk(2, 1)[0],
    "slice_scatter": lambda i: i.x.slice_scatter(i.other[..., :2], -1, 0, 3, 2),
    "flatten": lambda i: i.x.flatten(1, 3),
    "flip": lambda i: i.x.flip((1, -1)),
    "pad_constant": lambda i: F.pad(i.x, (1, -2, 0, 1, -1, 1), value=0.5),
    "pad_reflect": lambda i: F.pad(i.x, (2, -1, 0, 1, 0, 0), "reflect"),
    "pad_replicate": lambda i: F.pad(image(i.x), (0, 3, 1, 0), "replicate"),
    "matmul": lambda i: i.x @ i.gate[0].transpose(-1, -2),
    "matmul_vectors": lambda i: i.weight @ i.x.movedim(1, -2) + i.x.movedim(1, -1) @ i.bias,
    "linear": lambda i: F.linear(i.x, i.other[0, :, 0, 0], i.bias),
    "cross_entropy": lambda i: F.cross_entropy(i.x, i.labels),
    "cross_entropy_options": lambda i: F.cross_entropy(
        i.x, i.labels, i.weight.detach(), ignore_index=1, label_smoothing=0.2
    ),
    "cross_entropy_terms": lambda i: F.cross_entropy(i.x, i.labels, ignore_index=0, reduction="none"),
    "nll_loss": lambda i: F.nll_loss(-i.unit, i.labels, i.weight.detach(), ignore_index=1, reduction="sum"),
    "focal_loss": lambda i: focal(i, 2).mean(),
    "focal_loss_terms": lambda i: focal(i, 0.5),
    "dice_loss": lambda i: dice(i, 1e-5, -100, 1),
    "dice_loss_options": lambda i: dice(i, 1, 1, 0),
    "dice_loss_samples": lambda i: dice(i, 0.1, 2, 1, batch=False),
    "mse_loss": lambda i: F.mse_loss(i.x, i.other),
    "l1_loss": lambda i: F.l1_loss(i.x, i.other, reduction="sum"),
    "binary_cross_entropy": lambda i: F.binary_cross_entropy_with_logits(i.x, i.unit),
    "binary_cross_entropy_options": lambda i: F.binary_cross_entropy_with_logits(
        i.x, (i.other > 0).double(), i.gate.detach(), reduction="none", pos_weight=per_channel(i.weight.detach())
    ),
    "sin_and_cos": lambda i: (3 * i.x).sin() + i.other.cos(),
    "floor_and_round": lambda i: (2 * i.x).floor() * i.other + i.x.round(),
    "std": lambda i: i.x.std((1, 4)),
    "norm": lambda i: i.x.norm(2, 1) + i.x.norm(1, 1) + i.unit.norm(3.5, 1) + i.x.norm(torch.inf, 1),
    "cumsum": lambda i: i.x.cumsum(2),
    "roll": lambda i: i.x.roll((1, -7), (2, -1)) + i.other.roll(5),
    "pad_circular": lambda i: F.pad(i.x, (2, -1, 1, 2, 0, 0), "circular"),
    "gather": lambda i: i.x.gather(1, i.labels.unsqueeze(1)[..., :3]),
    "index_select": lambda i: i.x.index_select(-1, torch.tensor([2, 0, 2])),
    "scatter_add": lambda i: i.x.scatter_add(1, torch.stack([i.labels, 0 * i.labels], 1), i.other[:, :2]),
    "topk": lambda i: i.x.topk(2).values + i.other.topk(2, -1, False).values,
    "topk_indices": lambda i: i.x.topk(3, 1).indices,
    "layer_norm": lambda i: F.layer_norm(i.x.transpose(1, 4), [SHAPE[1]], i.weight, i.bias),
    "layer_norm_planes": lambda i: F.layer_norm(i.x, SHAPE[3:], eps=0.1),
    "attention": lambda i: F.scaled_dot_product_attention(i.x, i.other, i.unit, is_causal=True),
    "attention_masks": lambda i: (
        F.scaled_dot_product_attention(i.x, i.other, i.unit, scores(i) > 0, scale=0.3)
        + F.scaled_dot_product_attention(i.x, i.other, i.unit, scores(i))
    ),
    "grid_sample": lambda i: F.grid_sample(i.x, grid(i), align_corners=False),
    "grid_sample_border": lambda i: F.grid_sample(i.x, grid(i), "bilinear", "border", True),
    "grid_sample_reflection": lambda i: F.grid_sample(i.x, 4 * grid(i), "bilinear", "reflection", False),
    "grid_sample_nearest": lambda i: F.grid_sample(i.x, 4 * grid(i), "nearest", "reflection", True),
    "grid_sample_image": lambda i: F.grid_sample(image(i.x), grid(i)[:, :, 0, :, :2], align_corners=False),
    "affine_grid": lambda i: (
        F.affine_grid(theta(i), [SHAPE[0], 1, 2, 3, 4], False) + F.affine_grid(theta(i), [SHAPE[0], 1, 1, 3, 4], True)
    ),
    "affine_grid_image": lambda i: F.affine_grid(theta(i)[:, :2, :3], [SHAPE[0], 1, 3, 2], False),
    "conv2d": lambda i: F.conv2d(image(i.x)[:, :2], filters(i), i.bias, (1, 2), (1, 2), (2, 1)),
    "conv_transpose2d": lambda i: F.conv_transpose2d(image(i.x), filters(i), None, 2, (0, 1), (1, 0)),
    "max_pool2d": lambda i: F.max_pool2d(image(i.x), 2, ceil_mode=True),
    "avg_pool2d": lambda i: F.avg_pool2d(image(i.x), (2, 3), 1, (1, 0)),
    "adaptive_pool2d": lambda i: F.adaptive_avg_pool2d(image(i.x), (2, 3)) + F.adaptive_max_pool2d(image(i.x), (2, 3)),
}


def named(inputs: Inputs) -> dict[str, Tensor]:
    return {field.name: getattr(inputs, field.name) for field in fields(inputs)}


def main() -> None:
    stored = named(make_inputs())
    for name, case in CASES.items():
        inputs = make_inputs()
        y = stored[f"{name}.y"] = case(inputs)
        if y.requires_grad:
            y.backward(torch.arange(y.numel(), dtype=torch.float64).mul(0.7).cos().reshape(y.shape))
        stored |= {f"{name}.d{role}": x.grad for role, x in named(inputs).items() if x.grad is not None}
    path = Path(__file__).with_suffix(".safetensors")
    save_file({name: values.detach().float().contiguous() for name, values in stored.items()}, path)


if __name__ == "__main__":
    main()
