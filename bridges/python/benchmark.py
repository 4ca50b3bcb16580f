"""Times published networks in PyTorch, with and without voxgrad.torch. It needs MONAI and einops.

Each measurement has a process of its own, so that the peak of its memory can be read.
"""

import argparse
import concurrent.futures
import multiprocessing
import resource
import statistics
import timeit
from collections.abc import Callable

import torch
import voxgrad.torch
from monai.networks import nets

# The name, the size of the input's axes, and the network. DynUNet is MONAI's copy of nnU-Net's architecture.
NETWORKS: dict[str, tuple[int, Callable[[], torch.nn.Module]]] = {
    "DynUNet": (64, lambda: nets.DynUNet(3, 1, 3, [3] * 5, [1, 2, 2, 2, 2], [2] * 4)),
    "BasicUNet": (64, nets.BasicUNet),
    "VNet": (48, nets.VNet),
    "ResNet-18": (64, lambda: nets.resnet18(n_input_channels=1, conv1_t_stride=2)),
}


def measure(name: str, trains: bool, side: str) -> tuple[float, float]:
    """The median seconds of a step, and the process's peak in megabytes."""
    size, make = NETWORKS[name]
    layout = torch.channels_last_3d if side == "channels-last" else torch.contiguous_format
    net = make().train(trains).to(memory_format=layout)
    x = torch.randn(1, 1, size, size, size).to(memory_format=layout)
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    if side == "voxgrad":
        voxgrad.torch.enable()

    def train() -> None:
        optimizer.zero_grad()
        net(x).square().mean().backward()
        optimizer.step()

    seconds = timeit.repeat(train if trains else torch.inference_mode()(lambda: net(x)), number=1, repeat=5)
    return statistics.median(seconds[2:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["train", "predict"])
    parser.add_argument("networks", nargs="*", help=f"any of {', '.join(NETWORKS)}")
    arguments = parser.parse_args()
    for name in arguments.networks or NETWORKS:
        for side in "voxgrad", "contiguous", "channels-last":
            with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, peak = process.submit(measure, name, arguments.job == "train", side).result()
            print(f"{name:10} {side:14} {1000 * seconds:6.0f} ms {peak:6.0f} MB", flush=True)


if __name__ == "__main__":
    main()
