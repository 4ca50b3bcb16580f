"""Writes layers.safetensors: PyTorch's results for the layers that tests/layers/pytorch_test.cpp builds.

Each case runs once in training mode, forward and backward, and then once in eval mode. Inputs are float32 numbers,
and results are computed in float64 and rounded.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

VOLUME = (2, 2, 2, 3, 4)
IMAGE = (2, 2, 5, 4)
FEATURES = (3, 4)


class Bias(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias.view(-1, 1, 1, 1)


class WiredConv2d(nn.Conv2d):
    """A connection table is a mask on the weight."""

    connections: Tensor

    def __init__(self, table: list[list[int]], kernel_size: int) -> None:
        super().__init__(len(table), len(table[0]), kernel_size)
        self.register_buffer("connections", torch.tensor(table, dtype=torch.bool))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight * self.connections.T[:, :, None, None], self.bias)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int, int], stride: tuple[int, int, int]) -> None:
        super().__init__()
        self.conv1 = nn.Conv3d(inputs, outputs, kernel, stride, (kernel[0] // 2, 1, 1), bias=False)
        self.norm1 = nn.InstanceNorm3d(outputs, affine=True)
        self.conv2 = nn.Conv3d(outputs, outputs, kernel, 1, "same", bias=False)
        self.norm2 = nn.InstanceNorm3d(outputs, affine=True)

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(self.norm2(self.conv2(F.leaky_relu(self.norm1(self.conv1(x))))))


class ThickSliceUNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList([Block(1, 2, (1, 3, 3), (1, 1, 1)), Block(2, 3, (3, 3, 3), (1, 2, 2))])
        self.up = nn.ModuleList([nn.ConvTranspose3d(3, 2, (1, 2, 2), (1, 2, 2))])
        self.decoder = nn.ModuleList([Block(4, 2, (1, 3, 3), (1, 1, 1))])
        self.head = nn.Conv3d(2, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skip = self.encoder[0](x)
        y: Tensor = self.head(self.decoder[0](torch.cat([self.up[0](self.encoder[1](skip)), skip], 1)))
        return y


CASES: dict[str, tuple[nn.Module, Sequence[int]]] = {
    "Conv3d": (nn.Conv3d(2, 4, (1, 2, 3), stride=(1, 1, 2), padding=(0, 1, 1), groups=2), VOLUME),
    "ConvTranspose3d": (nn.ConvTranspose3d(2, 1, 2, stride=2, padding=1, output_padding=(1, 0, 0)), VOLUME),
    "Conv2d": (nn.Conv2d(2, 3, (2, 3), padding=(0, 1), dilation=(2, 1), bias=False), IMAGE),
    "Conv2dWired": (WiredConv2d([[1, 0, 1], [0, 1, 1]], 3), IMAGE),
    "ConvTranspose2d": (nn.ConvTranspose2d(2, 1, 3, stride=(1, 2), padding=1), IMAGE),
    "Linear": (nn.Linear(4, 2), FEATURES),
    "Bias": (Bias(2), VOLUME),
    "InstanceNorm3d": (nn.InstanceNorm3d(2), VOLUME),
    "InstanceNorm2d": (nn.InstanceNorm2d(2, eps=0.1, affine=True), IMAGE),
    "GroupNorm": (nn.GroupNorm(2, 4), (2, 4, 1, 2, 3)),
    "BatchNorm3d": (nn.BatchNorm3d(2), VOLUME),
    "BatchNorm3dReLU": (nn.Sequential(nn.BatchNorm3d(2, momentum=0.3, affine=False), nn.ReLU()), VOLUME),
    "BatchNorm2d": (nn.BatchNorm2d(2, track_running_stats=False), IMAGE),
    "BatchNorm1d": (nn.BatchNorm1d(4), FEATURES),
    "ReLU": (nn.ReLU(), FEATURES),
    "LeakyReLU": (nn.LeakyReLU(), FEATURES),
    "PReLU": (nn.PReLU(4), FEATURES),
    "ELU": (nn.ELU(0.5), FEATURES),
    "GELU": (nn.GELU(), FEATURES),
    "SiLU": (nn.SiLU(), FEATURES),
    "Sigmoid": (nn.Sigmoid(), FEATURES),
    "Tanh": (nn.Tanh(), FEATURES),
    "Softmax": (nn.Softmax(1), FEATURES),
    "LogSoftmax": (nn.LogSoftmax(0), FEATURES),
    "MaxPool3d": (nn.MaxPool3d(2, ceil_mode=True), VOLUME),
    "AvgPool3d": (nn.AvgPool3d(2, padding=1), VOLUME),
    "AdaptiveAvgPool3d": (nn.AdaptiveAvgPool3d((1, 2, 3)), VOLUME),
    "AdaptiveMaxPool3d": (nn.AdaptiveMaxPool3d(1), VOLUME),
    "MaxPool2d": (nn.MaxPool2d(3, stride=1), IMAGE),
    "AvgPool2d": (nn.AvgPool2d(2), IMAGE),
    "AdaptiveAvgPool2d": (nn.AdaptiveAvgPool2d(2), IMAGE),
    "AdaptiveMaxPool2d": (nn.AdaptiveMaxPool2d((2, 3)), IMAGE),
    "Upsample": (nn.Upsample(scale_factor=2, mode="trilinear"), (1, 1, 2, 2, 3)),
    "Flatten": (nn.Flatten(), (2, 2, 3)),
    "Unflatten": (nn.Unflatten(1, (-1, 2)), FEATURES),
    "Identity": (nn.Identity(), FEATURES),
    "UNet3d": (ThickSliceUNet(), (1, 1, 2, 4, 6)),
}


def run(layer: nn.Module, shape: Sequence[int]) -> dict[str, Tensor]:
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    results = {f"before/{name}": value.clone() for name, value in layer.state_dict().items()}
    layer.double()
    x = torch.randn(*shape).double().requires_grad_()
    y = layer(x)
    dy = torch.randn(y.shape).double()
    dx, *gradients = torch.autograd.grad(y, [x, *layer.parameters()], dy)
    results |= {"x": x, "y": y, "dy": dy, "dx": dx, "eval": layer.eval()(x)}
    results |= {f"grad/{name}": grad for (name, _), grad in zip(layer.named_parameters(), gradients, strict=True)}
    results |= {f"after/{name}": value for name, value in layer.named_buffers()}
    return results


def main() -> None:
    tensors = {}
    for case, (layer, shape) in CASES.items():
        torch.manual_seed(0)
        for name, value in run(layer, shape).items():
            tensors[f"{case}/{name}"] = (value.float() if value.is_floating_point() else value).detach().clone()
    save_file({name: value.contiguous() for name, value in tensors.items()}, Path(__file__).with_suffix(".safetensors"))


if __name__ == "__main__":
    main()
