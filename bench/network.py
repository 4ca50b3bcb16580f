"""The peers' side of network.cpp. It prints milliseconds.

python network.py (contiguous | channels_last | onnxruntime | openvino) (train | predict) SHAPE PROGRAM
"""

import io
import sys
from collections.abc import Callable

import torch
from timing import median_ms
from torch import Tensor, nn

MARKS = ("push", "add", "join")


class Network(nn.Module):
    """Runs a program of families.py."""

    def __init__(self, program: str, channels: int, axes: int) -> None:
        super().__init__()
        self.words: list[str] = []
        self.layers = nn.ModuleList()
        tokens, kept = iter(program.split()), []
        for word in tokens:
            layer, width = make_layer(word, lambda: int(next(tokens)), channels, axes)
            if word == "push":
                kept.append(channels)
            elif word in MARKS:
                other = kept.pop()
                width += other if word == "join" else 0
            channels = width
            self.words.append(word)
            self.layers.append(layer)

    def forward(self, x: Tensor) -> Tensor:
        kept = []
        for word, layer in zip(self.words, self.layers, strict=True):
            if word == "push":
                kept.append(x)
            elif word in MARKS:
                x = x + kept.pop() if word == "add" else torch.cat([x, kept.pop()], 1)
            else:
                x = layer(x)
        return x


def make_layer(word: str, number: Callable[[], int], channels: int, axes: int) -> tuple[nn.Module, int]:
    """A layer, and the channels of its output."""

    def kind(name: str) -> Callable[..., nn.Module]:
        return getattr(nn, f"{name}{axes}d")

    match word:
        case "conv":
            width, kernel, stride, groups = number(), number(), number(), number()
            return kind("Conv")(channels, width, kernel, stride, (kernel - stride + 1) // 2, groups=groups), width
        case "up":
            width, kernel = number(), number()
            return kind("ConvTranspose")(channels, width, kernel, 2, kernel // 2 - 1), width
        case "dense":
            width = number()
            return nn.Sequential(kind("AdaptiveAvgPool")(1), nn.Flatten(), nn.Linear(channels, width)), width
        case "groupnorm":
            return nn.GroupNorm(number(), channels), channels
    plain = {
        "batchnorm": kind("BatchNorm")(channels),
        "instancenorm": kind("InstanceNorm")(channels, affine=True),
        "relu": nn.ReLU(inplace=True),
        "leaky": nn.LeakyReLU(inplace=True),
        "gelu": nn.GELU(),
        "silu": nn.SiLU(),
        "pool": kind("MaxPool")(2),
        "double": nn.Upsample(scale_factor=2, mode="trilinear" if axes == 3 else "bilinear"),
    }
    return (nn.Identity() if word in MARKS else plain[word]), channels


def training_ms(net: nn.Module, x: Tensor) -> float:
    adam = torch.optim.Adam(net.parameters(), lr=1e-4, fused=True)
    target = torch.randn_like(net(x).detach())

    def step() -> None:
        adam.zero_grad()
        nn.functional.mse_loss(net(x), target).backward()
        adam.step()

    return median_ms(step)


def prediction_ms(peer: str, net: nn.Module, x: Tensor) -> float:
    net.eval()
    if peer in ("contiguous", "channels_last"):
        with torch.inference_mode():
            return median_ms(lambda: net(x))
    exported = io.BytesIO()
    torch.onnx.export(net, (x,), exported, input_names=["x"], dynamo=False)
    array, threads = x.numpy(), torch.get_num_threads()
    if peer == "onnxruntime":
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(exported.getvalue(), settings, providers=["CPUExecutionProvider"])
        return median_ms(lambda: session.run(None, {"x": array}))

    import openvino

    runtime = openvino.Core()
    hints = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    model = runtime.compile_model(runtime.read_model(exported.getvalue()), "CPU", hints)
    return median_ms(lambda: model(array, share_inputs=True, share_outputs=True))


def main() -> None:
    peer, job, shape, program = sys.argv[1:]
    x = torch.randn([int(size) for size in shape.split("x")])
    net = Network(program, x.size(1), x.dim() - 2)
    if peer == "channels_last":
        layout = torch.channels_last_3d if x.dim() == 5 else torch.channels_last
        net, x = net.to(memory_format=layout), x.contiguous(memory_format=layout)
    print(training_ms(net, x) if job == "train" else prediction_ms(peer, net, x))


if __name__ == "__main__":
    main()
