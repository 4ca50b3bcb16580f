"""What each story in playground/presets.js says of a whole run, and of the run after the change that it offers."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median


@dataclass(repr=False)
class Run:
    """What a program printed: the loss of each step, and the loss and the Dice score on the unseen scan at the end."""

    losses: list[float]
    unseen_loss: float
    dice: float

    @property
    def late_loss(self) -> float:
        return median(self.losses[-20:])

    def __repr__(self) -> str:
        return f"loss {self.losses[0]:.3g} to {self.late_loss:.3g}, unseen {self.unseen_loss:.3g}, Dice {self.dice:.3g}"


def learns(run: Run) -> bool:
    return run.dice > 0.9


def guesses(run: Run) -> bool:
    """Finding the shapes and calling them all alike scores about 0.33, and a toss of a coin for each about 0.5."""
    return 0.25 < run.dice < 0.7


CLAIMS: dict[str, Callable[[Run, Run], bool]] = {
    "default": lambda run, then: learns(run) and guesses(then),
    "voxels": lambda run, then: learns(run) and learns(then),
    "tape": lambda run, then: run.dice > 0.8 and learns(then),
    "features": lambda run, then: learns(run) and abs(then.dice - run.dice) < 0.02,
    "gradients": lambda run, then: learns(run) and learns(then),
    "upsampling": lambda run, then: run.dice > then.dice,
    "one-layer": lambda run, then: guesses(run) and learns(then),
    "connections": lambda run, then: learns(run) and learns(then),
    "shallow": lambda run, then: guesses(run) and learns(then),
    "unet": lambda run, then: learns(run) and guesses(then),
    "no-skips": lambda run, then: 1 - run.dice > 2 * (1 - then.dice),
    "rate-too-high": lambda run, then: max(run.losses) > 2 * run.losses[0] and run.dice < 0.5 and learns(then),
    "rate-too-low": lambda run, then: 0.75 < run.late_loss / run.losses[0] < 0.9 and run.dice < 0.5 and learns(then),
    "no-momentum": lambda run, then: run.late_loss > 3 * then.late_loss and not learns(run) and learns(then),
    "no-norm": lambda run, then: run.dice < 0.1 and then.dice > 0.8,
    "overfitting": lambda run, then: run.unseen_loss > 10 * run.late_loss and then.unseen_loss < 3 * then.late_loss,
}
