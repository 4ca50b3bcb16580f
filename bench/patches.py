"""Augmented patches from one voxgrad worker, beside MONAI on one thread, and the memory of the disk cache.

python patches.py BUILD/bin/patches
"""

import subprocess
import sys
import tempfile
import time

import torch
from monai import transforms as t
from monai.data import MetaTensor

BOTH = ["image", "label"]
MODES = ["bilinear", "nearest"]


def monai_ms() -> float:
    """The foreground is indexed beforehand, and the affine and elastic steps are one resampling."""
    torch.set_num_threads(1)
    label = (torch.rand(1, 16, 16, 16) < 0.1).float()
    for axis in (1, 2, 3):
        label = label.repeat_interleave(8, axis)
    scan = t.FgBgToIndicesd("label")({"image": MetaTensor(torch.randn(1, 128, 128, 128)), "label": MetaTensor(label)})
    indices = {"fg_indices_key": "label_fg_indices", "bg_indices_key": "label_bg_indices"}
    affine = {"rotate_range": (0.3,) * 3, "scale_range": (0.1,) * 3}
    augment = t.Compose(
        [
            t.RandCropByPosNegLabeld(BOTH, "label", (64, 64, 64), **indices),
            t.Rand3DElasticd(BOTH, (5, 7), (50, 150), prob=1, mode=MODES, **affine),
            t.RandScaleIntensityd("image", 0.1, prob=1),
            t.RandShiftIntensityd("image", 0.1, prob=1),
            t.RandGaussianNoised("image", prob=1),
            t.RandAdjustContrastd("image", prob=1),
        ]
    )
    augment(scan)
    patches = 20
    start = time.perf_counter()
    for _ in range(patches):
        augment(scan)
    return 1e3 * (time.perf_counter() - start) / patches


def main() -> None:
    def voxgrad(*arguments: str) -> float:
        return float(subprocess.check_output([sys.argv[1], *arguments]))

    ours, theirs = voxgrad("time"), monai_ms()
    print(f"a patch takes {ours:.1f} ms in voxgrad and {theirs:.1f} ms in MONAI: {theirs / ours:.1f} times as fast")
    for cases in (4, 32):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{cases} cases in a disk cache: at most {voxgrad('memory', str(cases), folder):.0f} MiB")


if __name__ == "__main__":
    main()
