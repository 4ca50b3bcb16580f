"""PyTorch's side of the benchmark. It takes measure.cpp's `unet` and `dense` arguments, and prints milliseconds.

python peer.py (contiguous | channels_last) unet BATCH D H W WIDTH...
python peer.py both dense TRANSPOSED IN OUT KERNEL STRIDE PADDING DILATION GROUPS BATCH D H W
"""

import sys

import torch
from timing import median_ms
from unet import UNet3d, segmentation_loss

LAYOUTS = {"contiguous": torch.contiguous_format, "channels_last": torch.channels_last_3d}


def unet_ms(layout: torch.memory_format, numbers: list[int]) -> float:
    batch, size, widths = numbers[0], numbers[1:4], numbers[4:]
    net = UNet3d(1, 3, widths).to(memory_format=layout)
    sgd = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9, nesterov=True)
    images = torch.randn(batch, 1, *size)
    labels = torch.randint(3, (batch, *size))

    def step() -> None:
        loss = segmentation_loss(net(images), labels)
        sgd.zero_grad()
        loss.backward()
        sgd.step()

    return median_ms(step)


def layer_ms(layout: torch.memory_format, numbers: list[int]) -> float:
    transposed, inputs, outputs, kernel, stride, padding, dilation, groups, batch, *size = numbers
    make = torch.nn.ConvTranspose3d if transposed else torch.nn.Conv3d
    layer = make(inputs, outputs, kernel, stride, padding, dilation=dilation, groups=groups).to(memory_format=layout)
    x = torch.randn(batch, inputs, *size).contiguous(memory_format=layout).requires_grad_()
    dy = torch.randn_like(layer(x))
    return median_ms(lambda: torch.autograd.grad(layer(x), [x, *layer.parameters()], dy))


def main() -> None:
    name, kind, *words = sys.argv[1:]
    measure = unet_ms if kind == "unet" else layer_ms
    layouts = LAYOUTS.values() if name == "both" else [LAYOUTS[name]]
    print(min(measure(layout, [int(word) for word in words]) for layout in layouts))


if __name__ == "__main__":
    main()
