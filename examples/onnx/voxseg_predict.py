"""Does what `voxseg predict` does, with ONNX Runtime and a model that `voxseg export` wrote.

    pip install nibabel onnxruntime
    python voxseg_predict.py MODEL.onnx MASK.nii.gz SCAN.nii.gz [the files of further channels]

The numbers in the comments are those of the steps in voxseg/docs/export.md.
"""

import itertools
import json
import sys
from collections.abc import Sequence
from typing import Any

import nibabel
import numpy as np
import onnxruntime
from nibabel import orientations


def sample_of(x: np.ndarray) -> np.ndarray:
    """The voxels that statistics are taken from."""
    i = np.arange(2**17)
    return x.ravel() if x.size <= i.size else x.ravel()[i * x.size // i.size + i * 7919 % (x.size // i.size)]


def normalized(x: np.ndarray, channel: dict[str, Any]) -> np.ndarray:
    match channel["normalization"]:
        case "none":
            return x
        case "rgb":
            return x / 255
        case "min_max":
            return (x - x.min()) / (np.ptp(x) or 1)
        case "window":
            low, high = channel["window"]
            return (x.clip(low, high) - low) * 4 / (high - low)
        case "per_case_log":
            sample = sample_of(x)
            low, high = np.percentile(sample, [0.5, 99.5])
            tissue = np.percentile(sample, 50 + 50 * np.mean(sample <= sample.clip(low, high).mean()))
            x = np.arcsinh(4 * (x - low) / (tissue - low)) if low < tissue else x
    sample = sample_of(x)
    low, high = np.percentile(sample, [0.5, 99.5])
    sample = sample.clip(low, high) if low < high else sample
    z = (x - sample.mean()) / (sample.std() or 1)
    return np.sign(z) * (np.minimum(abs(z), 3) + np.log1p(np.maximum(abs(z) - 3, 0)))


def resized(x: np.ndarray, sizes: Sequence[int], averages: bool) -> np.ndarray:
    """Interpolates (C, D, H, W) linearly. If it `averages`, the tent is widened along an axis that shrinks."""
    for axis, (old, new) in enumerate(zip(x.shape[1:], sizes, strict=True), 1):
        centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
        weights = np.maximum(1 - abs(np.arange(old) - centres) / (max(old / new, 1) if averages else 1), 0)
        x = np.moveaxis(np.tensordot(weights / weights.sum(1, keepdims=True), x, (1, axis)), 0, axis)
    return x


def window_starts(size: int, patch: int, overlap: float) -> list[int]:
    steps = -(-(size - patch) // max(1, int(patch * (1 - overlap))))
    return [(size - patch) * i // max(steps, 1) for i in range(steps + 1)]


def probabilities_of(x: np.ndarray, session: onnxruntime.InferenceSession, plan: dict[str, Any]) -> np.ndarray:
    patch = plan["patch_size"]
    lacking = np.maximum(np.subtract(patch, x.shape[1:]), 0)
    padded = np.pad(x, [(0, 0), *((n // 2, n - n // 2) for n in lacking)]).astype(np.float32)
    d, h, w = (np.exp(-(((np.arange(n) - (n - 1) / 2) / (n / 8)) ** 2) / 2) for n in patch)
    weights = d[:, None, None] * h[:, None] * w
    sums = np.zeros((len(plan["classes"]), *padded.shape[1:]), np.float32)
    starts = (window_starts(size, n, plan["overlap"]) for size, n in zip(padded.shape[1:], patch, strict=True))
    for corner in itertools.product(*starts):
        window = (slice(None), *map(slice, corner, np.add(corner, patch)))
        logits = session.run(None, {"image": padded[window][None]})[0][0]
        powers = np.exp(logits - logits.max(0))
        sums[window] += weights * powers / powers.sum(0)
    inside = (slice(None), *map(slice, lacking // 2, lacking // 2 + x.shape[1:]))
    return (sums / sums.sum(0))[inside]


def largest_piece(mask: np.ndarray) -> np.ndarray:
    """Floods each piece from its first voxel, one layer of neighbours at a time."""
    padded = np.pad(mask, 1).copy("C")
    is_left, largest = padded.ravel(), np.zeros(0, int)
    neighbours = np.array(list(itertools.product((-1, 0, 1), repeat=3))) @ padded.strides
    for first in np.flatnonzero(is_left):
        layers = [np.array([first])] if is_left[first] else []
        while layers and layers[-1].size:
            is_left[layers[-1]] = False
            near = (layers[-1][:, None] + neighbours).ravel()
            layers.append(np.unique(near[is_left[near]]))
        largest = np.concatenate(layers) if sum(map(len, layers)) > largest.size else largest
    padded.flat[largest] = True
    return padded[1:-1, 1:-1, 1:-1]


def main(model: str, mask_path: str, *scan_paths: str) -> None:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    plan = json.loads(session.get_modelmeta().custom_metadata_map["voxseg.plan"])

    # 1. Read and orient
    files: list[Any] = [nibabel.load(path) for path in scan_paths]
    stored, wanted = orientations.io_orientation(files[0].affine), orientations.axcodes2ornt(plan["axes"])
    turn = orientations.ornt_transform(stored, wanted)
    volumes = [file.as_reoriented(turn) for file in files]
    image = np.concatenate([np.moveaxis(v.get_fdata().reshape(*v.shape[:3], -1), 3, 0) for v in volumes])
    image = np.stack([np.where(np.isfinite(x), x, x[np.isfinite(x)].min()) for x in image])

    # 2. Normalise, and 3. resample
    image = np.stack([normalized(x, channel) for x, channel in zip(image, plan["channels"], strict=True)])
    millimetres = {"meter": 1000, "micron": 0.001}.get(files[0].header.get_xyzt_units()[0], 1)
    ratios = nibabel.affines.voxel_sizes(volumes[0].affine) * millimetres / plan["spacing"]
    grid = np.where(abs(ratios - 1) < 0.02, image.shape[1:], np.maximum(ratios * image.shape[1:] + 0.5, 1).astype(int))

    # 4. and 5. Slide the network over the scan, and 6. go back to the scan's own voxels
    probabilities = probabilities_of(resized(image, grid.tolist(), averages=True), session, plan)
    classes = resized(probabilities, image.shape[1:], averages=False).argmax(0)

    # 7. Keep the largest piece of some classes
    for number, item in enumerate(plan["classes"]):
        if number > 0 and item["keep_largest"]:
            classes[(classes == number) & ~largest_piece(classes == number)] = 0

    # 8. Write the dataset's labels, in the scan's own orientation
    labels = np.array([item["label"] for item in plan["classes"]], np.int32)[classes]
    mask = orientations.apply_orientation(labels, orientations.ornt_transform(wanted, stored))
    nibabel.save(nibabel.Nifti1Image(mask, files[0].affine, files[0].header, dtype=np.int32), mask_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
