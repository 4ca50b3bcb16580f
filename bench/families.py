"""Networks of several families, as programs for a small stack machine that network.cpp and network.py both run.

conv OUT KERNEL STRIDE GROUPS    up OUT KERNEL (transposed, stride 2)    dense OUT (global mean, then linear)
batchnorm   instancenorm   groupnorm GROUPS      relu   leaky   gelu   silu      pool   double (linear upsampling)
push (keeps the current tensor)      add, join (combine it with the last one that was kept)
"""

from collections.abc import Callable, Sequence


def conv(width: int, kernel: int = 3, stride: int = 1, groups: int = 1) -> str:
    return f"conv {width} {kernel} {stride} {groups}"


def u_shape(widths: Sequence[int], after: str, down: Callable[[int], str], up: Callable[[int], str]) -> str:
    """Each stage is two convolutions, and `after` follows each of them."""

    def stage(width: int) -> str:
        return f"{conv(width)} {after} {conv(width)} {after}"

    encoder = [stage(widths[0]), *(f"push {down(width)} {stage(width)}" for width in widths[1:])]
    decoder = [f"{up(width)} join {stage(width)}" for width in reversed(widths[:-1])]
    return " ".join(encoder + decoder)


def pooling_unet(widths: Sequence[int], after: str = "batchnorm relu") -> str:
    return f"{u_shape(widths, after, lambda _: 'pool', lambda _: 'double')} {conv(2, 1)}"


def strided_unet(widths: Sequence[int], classes: int) -> str:
    body = u_shape(widths, "instancenorm leaky", lambda width: conv(width, 2, 2), lambda width: f"up {width} 2")
    return f"{body} {conv(classes, 1)}"


def resnet(widths: Sequence[int]) -> str:
    words = f"{conv(widths[0], 7, 2)} batchnorm relu pool"
    for i, width in enumerate(widths):
        words += f" {conv(width, 3, 2)} batchnorm relu" if i > 0 else ""
        words += f" push {conv(width)} batchnorm relu {conv(width)} batchnorm add relu"
    return f"{words} dense 10"


def convnext(width: int, kernel: int) -> str:
    def block(c: int) -> str:
        return f"push {conv(c, kernel, groups=c)} groupnorm {c} {conv(2 * c, 1)} gelu {conv(c, 1)} add"

    coarse = f"push {conv(2 * width, 2, 2)} {block(2 * width)} {block(2 * width)} up {width} 2 add"
    return f"{conv(width, 1)} {block(width)} {coarse} {block(width)} {conv(3, 1)}"


def autoencoder(widths: Sequence[int], channels: int) -> str:
    encoder = [f"{conv(width, 4, 2)} batchnorm leaky" for width in widths]
    decoder = [f"up {width} 4 batchnorm relu" for width in reversed(widths[:-1])]
    return " ".join([*encoder, *decoder, f"up {channels} 4"])


FAMILIES = {  # the input's shape, and the program
    "nnU-Net": ("1x1x64x64x64", strided_unet([32, 64, 128, 256], 14)),
    "U-Net, batch norm": ("2x1x48x48x48", pooling_unet([16, 32, 64])),
    "ResNet": ("4x1x64x64x64", resnet([32, 64, 128])),
    "MedNeXt": ("1x1x48x48x48", convnext(32, 5)),
    "autoencoder": ("8x1x32x32x32", autoencoder([32, 64, 128], 1)),
    "2-D U-Net": ("4x1x128x128", pooling_unet([32, 64, 128])),
    "U-Net of 4 to 12 channels": ("2x1x64x64x64", strided_unet([4, 8, 12], 2)),
}
