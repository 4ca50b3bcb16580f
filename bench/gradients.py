"""Times second derivatives, per-sample gradients, warping and bfloat16 beside PyTorch, and prints a Markdown table.

python gradients.py PATH_OF_THE_GRADIENTS_PROGRAM [JOB...]

Each job here has a twin in gradients.cpp. PyTorch runs in both of its memory layouts, and the faster one counts. The
two sides alternate, and the round with the median ratio is shown.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from peer import LAYOUTS
from timing import median_ms
from torch import Tensor, nn
from torch.nn import functional as F
from unet import UNet3d, segmentation_loss

Work = Callable[[], object]
ROUNDS = 3


def critic_step(layout: torch.memory_format) -> Work:
    layers: list[nn.Module] = [nn.Conv3d(1, 16, 4, 2, 1), nn.LeakyReLU(0.2)]
    for width in (32, 64):
        layers += [nn.Conv3d(width // 2, width, 4, 2, 1), nn.InstanceNorm3d(width, affine=True), nn.LeakyReLU(0.2)]
    critic = nn.Sequential(*layers, nn.Flatten(), nn.Linear(4096, 1)).to(memory_format=layout)
    adam = torch.optim.Adam(critic.parameters(), fused=True)
    real, fake = torch.randn(2, 8, 1, 32, 32, 32)

    def step() -> None:
        between = (real + torch.rand(8, 1, 1, 1, 1) * (fake - real)).requires_grad_()
        (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
        penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
        adam.zero_grad()
        ((critic(fake) - critic(real)).mean() + 10 * penalty).backward()
        adam.step()

    return step


def per_sample_gradients(layout: torch.memory_format) -> Work:
    net = UNet3d(1, 3, [16, 32, 64]).to(memory_format=layout)
    parameters = {name: parameter.detach() for name, parameter in net.named_parameters()}
    images = torch.randn(16, 1, 24, 24, 24)
    labels = torch.randint(3, (16, 24, 24, 24))

    def loss(weights: dict[str, Tensor], image: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(torch.func.functional_call(net, weights, image[None]), label[None])

    return partial(torch.func.vmap(torch.func.grad(loss), (None, 0, 0)), parameters, images, labels)


def warp(layout: torch.memory_format) -> Work:
    x = torch.randn(2, 1, 96, 96, 96).contiguous(memory_format=layout).requires_grad_()
    identity = F.affine_grid(torch.eye(3, 4).expand(2, 3, 4), list(x.shape), align_corners=False)
    grid = (identity + 0.03 * torch.randn_like(identity)).requires_grad_()
    dy = torch.randn_like(x)
    return lambda: torch.autograd.grad(F.grid_sample(x, grid, align_corners=False), [x, grid], dy)


def unet_step(in_bfloat16: bool, layout: torch.memory_format) -> Work:
    net = UNet3d(1, 3, [32, 64, 128, 256]).to(memory_format=layout)
    sgd = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9, nesterov=True)
    images = torch.randn(2, 1, 40, 56, 40)
    labels = torch.randint(3, (2, 40, 56, 40))

    def step() -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bfloat16):
            logits = net(images)
        sgd.zero_grad()
        segmentation_loss(logits.float(), labels).backward()
        sgd.step()

    return step


JOBS: dict[str, Callable[[torch.memory_format], Work]] = {
    "critic": critic_step,
    "per_sample": per_sample_gradients,
    "warp": warp,
    "float32": partial(unet_step, False),
    "bfloat16": partial(unet_step, True),
}


def peer_ms(work: Work) -> float:
    """Without bfloat16 instructions a step of PyTorch's can take minutes. Such a step is timed only once."""
    start = time.perf_counter()
    work()
    once = 1e3 * (time.perf_counter() - start)
    return once if once > 10_000 else median_ms(work)


def main() -> None:
    program, *names = sys.argv[1:]
    print("| job | voxgrad, ms | PyTorch, ms | times as fast | voxgrad's peak, MB |\n| --- | --- | --- | --- | --- |")
    for name in names or JOBS:
        rounds = []
        for _ in range(ROUNDS):
            ours, peak = map(float, subprocess.check_output([program, name]).split())
            rounds.append((ours, min(peer_ms(JOBS[name](layout)) for layout in LAYOUTS.values()), peak))
        ours, theirs, peak = sorted(rounds, key=lambda times: times[1] / times[0])[ROUNDS // 2]
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
