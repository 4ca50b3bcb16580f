"""Writes transforms.safetensors: MONAI's results for the cases of tests/data/transforms_test.cpp."""

from pathlib import Path

import numpy as np
import torch
from monai import transforms as t
from monai.data import MetaTensor
from monai.inferers import sliding_window_inference
from safetensors.torch import save_file

BOTH = ["image", "labels"]
MODES = ["bilinear", "nearest"]
# Each takes (d, h, w) to the world. The first is oblique and anisotropic, and the second is sheared too.
AFFINES = {
    "oblique": [[-2.232, 0.27, 0.141, 30], [0.0, -0.36, 0.658, -12], [0.87, 0.693, 0.362, 7], [0, 0, 0, 1]],
    "sheared": [[0, 0, -0.8, 30], [0.9, 1.1, 0.1, -12], [2.3, -0.2, 0, 7], [0, 0, 0, 1]],
}
CASES = {
    "Orientation": t.Orientationd(BOTH, "PIR"),
    "Spacing": t.Spacingd(BOTH, (1.7, 1.3, 0.9), mode=MODES),
    "SpacingZeros": t.Spacingd(BOTH, (-1, 0.7, 1.3), mode=MODES, padding_mode="zeros"),
    "Flip": t.Flipd(BOTH, (0, 2)),
    "SpatialCrop": t.SpatialCropd(BOTH, roi_start=(1, 0, 2), roi_end=(4, 20, 5)),
    "CenterSpatialCrop": t.CenterSpatialCropd(BOTH, (2, 9, 3)),
    "CropForeground": t.CropForegroundd(BOTH, "labels", margin=(0, 2, 1), allow_smaller=False),
    "SpatialPad": t.SpatialPadd(BOTH, (8, 3, 9)),
    "DivisiblePad": t.DivisiblePadd(BOTH, 4),
    "ResizeWithPadOrCrop": t.ResizeWithPadOrCropd(BOTH, (8, 4, 7)),
    "Chain": t.Compose(
        [
            t.Orientationd(BOTH, "SAR"),
            t.Spacingd(BOTH, (1.3, 0.9, 1.7), mode=MODES),
            t.CenterSpatialCropd(BOTH, (4, 4, 20)),
            t.SpatialPadd(BOTH, (6, 7, 2)),
        ]
    ),
    "NormalizeIntensity": t.NormalizeIntensityd("image"),
    "NormalizeNonzero": t.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
    "ScaleIntensityRange": t.ScaleIntensityRanged("image", 0.5, 3, -1, 1, clip=True),
    "Percentiles": t.ScaleIntensityRangePercentilesd("image", 5, 90, 0, 2, clip=True, channel_wise=True),
    "GaussianSmooth": t.GaussianSmoothd("image", (0.3, 1.0, 1.6)),
    "AdjustContrast": t.AdjustContrastd("image", 1.8),
    "BiasField": t.RandBiasFieldd("image", degree=3, coeff_range=(0.1, 0.1), prob=1),
}


def main() -> None:
    torch.manual_seed(0)
    image = (torch.randn(2, 5, 7, 6) + 2).relu()
    image[:, 0, 0] = 0
    labels = torch.zeros(1, 5, 7, 6)
    labels[:, 1:4, 1:5, 2:6] = torch.randint(3, (3, 4, 4))
    tensors = {"image": image, "labels": labels}
    for place, rows in AFFINES.items():
        affine = tensors[f"{place}.affine"] = torch.tensor(rows, dtype=torch.float64)
        for name, transform in CASES.items():
            if place == "sheared" and name not in ("Orientation", "Spacing", "Chain"):
                continue
            sample = {"image": MetaTensor(image.clone(), affine), "labels": MetaTensor(labels.clone(), affine)}
            result = transform(sample)
            tensors[f"{place}.{name}.image"] = result["image"].as_tensor().float()
            tensors[f"{place}.{name}.labels"] = result["labels"].as_tensor()[0].to(torch.uint8)
            tensors[f"{place}.{name}.affine"] = result["image"].affine

    # The same map of voxels for each padding mode. MONAI's matrix acts about the centre.
    matrix = np.array([[0.9, 0.3, 0, 1.2], [-0.3, 1.1, 0.2, -2.1], [0.1, 0, 1.4, 0.4], [0, 0, 0, 1]])
    for mode in ("zeros", "border", "reflection"):
        tensors[f"affine.{mode}"] = t.Affine(affine=matrix, padding_mode=mode, image_only=True)(image).as_tensor()

    for mode in ("constant", "gaussian"):
        tensors[f"window.{mode}"] = sliding_window_inference(
            image[None], (3, 4, 9), 1, lambda x: x[:, :1] - x.mean(), overlap=0.4, mode=mode
        )
    tensors["window.scaled"] = sliding_window_inference(
        image[None],
        (3, 4, 9),
        1,
        lambda x: torch.nn.functional.interpolate(x[:, :1] - x.mean(), (6, 2, 27)),
        overlap=0.4,
        mode="gaussian",
    )
    packed = {name: tensor.contiguous().clone() for name, tensor in tensors.items()}
    save_file(packed, Path(__file__).with_suffix(".safetensors"))


if __name__ == "__main__":
    main()
