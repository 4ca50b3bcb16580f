"""Writes optimizers.safetensors: PyTorch's results for the cases of tests/optim/optimizer_test.cpp."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, optim
from torch.optim import lr_scheduler as schedules

OPTIMIZERS: dict[str, Callable[[list[Tensor]], optim.Optimizer]] = {
    "SGD": optim.SGD,
    "SGDDampened": partial(optim.SGD, lr=0.1, momentum=0.8, dampening=0.3, weight_decay=0.2),
    "SGDNesterov": partial(optim.SGD, lr=0.1, momentum=0.8, weight_decay=0.2, nesterov=True),
    "Adam": optim.Adam,
    "AdamAmsgrad": partial(optim.Adam, lr=0.1, betas=(0.7, 0.5), eps=0.01, weight_decay=0.2, amsgrad=True),
    "AdamW": optim.AdamW,
    "AdamWGroups": lambda p: optim.AdamW([{"params": p[:1], "lr": 0.3}, {"params": p[1:], "weight_decay": 0}], lr=0.1),
    "RMSprop": optim.RMSprop,
    "RMSpropMomentum": partial(optim.RMSprop, alpha=0.8, eps=0.01, weight_decay=0.2, momentum=0.5),
    "RMSpropCentered": partial(optim.RMSprop, alpha=0.8, centered=True),
    "RMSpropBoth": partial(optim.RMSprop, alpha=0.8, momentum=0.5, centered=True),
    "Adagrad": optim.Adagrad,
    "AdagradDecayed": partial(optim.Adagrad, lr=0.1, lr_decay=0.3, weight_decay=0.2, initial_accumulator_value=0.5),
}

SCHEDULES: dict[str, Callable[[optim.Optimizer], schedules.LRScheduler]] = {
    "PolynomialLR": partial(schedules.PolynomialLR, total_iters=8, power=0.9),
    "StepLR": partial(schedules.StepLR, step_size=3),
    "MultiStepLR": partial(schedules.MultiStepLR, milestones=[2, 7], gamma=0.5),
    "ExponentialLR": partial(schedules.ExponentialLR, gamma=0.8),
    "CosineAnnealingLR": partial(schedules.CosineAnnealingLR, T_max=8, eta_min=0.01),
    "LinearLR": schedules.LinearLR,
    "LambdaLR": partial(schedules.LambdaLR, lr_lambda=lambda t: 1 / (1 + t)),
    "SequentialLR": lambda o: schedules.SequentialLR(
        o, [schedules.LinearLR(o, 0.1, total_iters=3), schedules.CosineAnnealingLR(o, 9)], [3]
    ),
}


def optimize(make: Callable[[list[Tensor]], optim.Optimizer], start: Tensor, gradients: Tensor) -> Tensor:
    """Each row of `start` is a parameter. The second gets no gradient in steps 0 and 3."""
    parameters = [row.clone().requires_grad_() for row in start]
    optimizer = make(parameters)
    for step, (first, second) in enumerate(gradients):
        parameters[0].grad = first.clone()
        parameters[1].grad = None if step % 3 == 0 else second.clone()
        optimizer.step()
    return torch.stack(parameters).detach()


def rates(make: Callable[[optim.Optimizer], schedules.LRScheduler]) -> Tensor:
    optimizer = optim.SGD([torch.zeros(1)], lr=0.5)
    schedule = make(optimizer)
    seen = []
    for _ in range(12):
        seen.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        schedule.step()
    return torch.tensor(seen)


def main() -> None:
    torch.manual_seed(0)
    start, gradients = torch.randn(2, 11).double(), torch.randn(6, 2, 11).double()
    torch.set_default_dtype(torch.float64)
    tensors = {"start": start, "gradients": gradients}
    tensors |= {name: optimize(make, start, gradients) for name, make in OPTIMIZERS.items()}
    tensors |= {name: rates(make) for name, make in SCHEDULES.items()}
    save_file(tensors, Path(__file__).with_suffix(".safetensors"))


if __name__ == "__main__":
    main()
