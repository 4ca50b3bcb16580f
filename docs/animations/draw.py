"""draw.py NUMBERS PICTURES: draws the lessons' moving pictures from the files that numbers.cpp wrote into NUMBERS."""

import math
import sys
from collections.abc import Collection, Iterator
from itertools import product
from pathlib import Path

import numpy as np
from canvas import BLUE, GREEN, GREY, INK, ORANGE, PALE, RED, WHITE, Camera, Canvas, Colour, far_to_near, mix, save_gif

Index = tuple[int, ...]
NUMBERS, PICTURES = (Path(argument) for argument in sys.argv[1:3])


def load(name: str) -> np.ndarray:
    return np.load(NUMBERS / f"{name}.npy").squeeze()


def number(value: float) -> str:
    return f"{value + 0:g}".replace("-", "−")


def window(out: Index, kernel: int, stride: int = 1, padding: int = 0, dilation: int = 1) -> list[Index]:
    """The input voxels that one output voxel reads, in the kernel's reading order."""
    return list(product(*([at * stride + k * dilation - padding for k in range(kernel)] for at in out)))


def slices(
    canvas: Canvas, x: float, title: str, values: np.ndarray, lit: Collection[Index], colour: Colour, cell: int = 36
) -> None:
    """A volume with its slices pulled apart, so that every number shows. A NaN is a voxel with no number yet."""
    size = len(values)
    gap = 0.66 * size + 0.35
    camera = Camera(
        (x, canvas.height / 2 - 8), ((size - 1) * gap / 2, size / 2, size / 2), cell, math.radians(20), math.radians(33)
    )
    for h, w in ((0, 0), (0, size), (size, 0), (size, size)):
        canvas.line([camera(0, h, w), camera((size - 1) * gap, h, w)], mix(GREY, WHITE, 0.5))
    for d, h, w in far_to_near(values.shape):
        is_empty = math.isnan(values[d, h, w])
        fill = mix(colour, WHITE, 0.15) if (d, h, w) in lit else WHITE if is_empty else PALE
        canvas.box(camera, (d * gap, h, w), (0.25, 1, 1), fill)
        if not is_empty:
            canvas.text(camera(d * gap, h + 0.5, w + 0.5), number(values[d, h, w]), 13)
    canvas.text((x, 20), title, 16)


def sliding() -> Iterator[Canvas]:
    x, w, y = (load(f"sliding_{name}") for name in "xwy")
    so_far = np.full(y.shape, math.nan)
    for out in np.ndindex(y.shape):
        read = window(out, len(w))
        terms = [(x[at], weight) for at, weight in zip(read, w.flat, strict=True)]
        assert sum(a * b for a, b in terms) == y[out]
        so_far[out] = y[out]
        canvas = Canvas(720, 510)
        slices(canvas, 140, "input x", x, read, BLUE)
        slices(canvas, 365, "kernel w", w, list(np.ndindex(w.shape)), GREEN)
        slices(canvas, 585, "output y", so_far, [out], ORANGE)
        products = " + ".join(f"{number(a)}×{number(b)}" for a, b in terms)
        canvas.text((360, 488), f"y{out} = {products} = {number(y[out])}")
        yield canvas


def spreading(titles: list[str], small: np.ndarray, w: np.ndarray, sums: np.ndarray, stride: int) -> Iterator[Canvas]:
    """Each voxel of `small` adds a multiple of the kernel to a window. `sums` holds the result after each voxel."""
    touched = np.zeros(sums[0].shape, dtype=bool)
    for at, so_far in zip(np.ndindex(small.shape), sums, strict=True):
        written = window(at, len(w), stride)
        touched[tuple(zip(*written, strict=True))] = True
        canvas = Canvas(720, 360 if len(so_far) <= 3 else 560)
        slices(canvas, 110, titles[0], small, [at], ORANGE)
        slices(canvas, 310, titles[1], w, list(np.ndindex(w.shape)), GREEN)
        slices(
            canvas, 565, titles[2], np.where(touched, so_far, math.nan), written, BLUE, 42 if len(so_far) <= 3 else 28
        )
        canvas.text((360, canvas.height - 20), f"{number(small[at])} times the kernel is added to the blue window")
        yield canvas


def weight_gradient() -> Iterator[Canvas]:
    x, dy, sums = (load(f"gradients_{name}") for name in ("x", "dy", "dw"))
    for at, so_far in zip(np.ndindex(dy.shape), sums, strict=True):
        canvas = Canvas(720, 360)
        slices(canvas, 110, "output gradient dy", dy, [at], ORANGE)
        slices(canvas, 345, "input x", x, window(at, len(so_far)), BLUE, 42)
        slices(canvas, 590, "weight gradient dw", so_far, list(np.ndindex(so_far.shape)), GREEN)
        canvas.text((360, 340), f"{number(dy[at])} times the blue window is added to dw")
        yield canvas


def room(canvas: Canvas, camera: Camera, low: int, high: int, colour: Colour) -> None:
    """The floor and the two far walls of a cube of voxels, ruled into cells."""
    for i in range(low, high + 1):
        canvas.line([camera(low, low, i), camera(high, low, i), camera(high, high, i)], colour, 1)
        canvas.line([camera(low, i, low), camera(high, i, low), camera(high, i, high)], colour, 1)
        canvas.line([camera(i, high, low), camera(i, low, low), camera(i, low, high)], colour, 1)


def settings() -> Iterator[Canvas]:
    notes = {"padding": "the grey voxels are zeros", "stride": "the window jumps", "dilation": "the window has gaps"}
    for out in np.ndindex(3, 3, 3):
        canvas = Canvas(780, 470)
        for column, (name, note) in enumerate(notes.items()):
            x, w, y = (load(f"{name}_{part}") for part in "xwy")
            stride, padding, dilation = (int(value) for value in load(f"{name}_settings"))
            read = window(out, len(w), stride, padding, dilation)
            inside = [at for at in read if min(at) >= 0 and max(at) < len(x)]
            assert sum(x[at] * w.flat[read.index(at)] for at in inside) == y[out]

            centre = 130 + 260 * column
            canvas.text((centre, 18), f"{name} {max(stride, padding, dilation)}", 17)
            canvas.text((centre, 40), note, 13)
            camera = Camera((centre, 185), [len(x) / 2] * 3, 154 / (len(x) + 2 * padding))
            room(canvas, camera, -padding, len(x) + padding, mix(GREY, WHITE, 0.5))
            room(canvas, camera, 0, len(x), mix(BLUE, INK, 0.3))
            for at in sorted(read, key=lambda at: (-at[0], at[1], at[2])):
                side = 0.9 if at in inside else 0.45
                canvas.box(camera, [i + (1 - side) / 2 for i in at], [side] * 3, BLUE if at in inside else PALE)

            camera = Camera((centre, 385), [1.5] * 3, 22)
            room(canvas, camera, 0, 3, GREY)
            canvas.box(camera, out, [1] * 3, ORANGE)
            canvas.text((centre, 455), f"{len(x)} × {len(x)} × {len(x)} inputs, 3 × 3 × 3 outputs", 13)
        yield canvas


def tape() -> Iterator[Canvas]:
    entries = [line.split() for line in (NUMBERS / "tape.txt").read_text().splitlines()]
    signs = {"mul": "×", "add": "+", "sub": "−"}
    count = len(entries)
    for moment in range(2 * count + 1):
        is_forward = moment < count
        # The entries that lie on the tape, and the one that is being recorded or run.
        height = moment + 1 if is_forward else min(count, 2 * count + 1 - moment)
        active = moment if is_forward else 2 * count - moment
        canvas = Canvas(720, 380)
        title = "Forward: each operation adds an entry" if is_forward else "Backward: the last entry runs first"
        canvas.text((360, 24), title, 17)
        canvas.text((150, 62), "values", 15, mix(BLUE, INK, 0.4))
        canvas.text((360, 62), "the tape", 15)
        canvas.text((580, 62), "gradients", 15, RED)
        for index, (op, a, a_value, da, b, b_value, db, result, value, dresult) in enumerate(entries[: moment + 1]):
            y = 335 - 66 * index
            canvas.text((150, y), f"{result} = {a_value} {signs[op]} {b_value} = {value}", 16, mix(BLUE, INK, 0.4))
            if index < height:
                colour = PALE if index != active else BLUE if is_forward else ORANGE
                camera = Camera((360, y - 8), (0.5, 0.5, 2.25), 42, math.radians(4), math.radians(22))
                canvas.box(camera, (0, 0, 0), (1.15, 1, 4.5), mix(colour, WHITE, 0.35))
                canvas.text((358, y + 2), f"{result} = {a} {signs[op]} {b}", 16)
            if not is_forward and index >= active:
                given = {f"d{name} = {gradient}": 0 for name, gradient in ((a, da), (b, db)) if gradient != "none"}
                canvas.text((580, y), ",   ".join(given), 16, RED)
            if not is_forward and index == count - 1:
                canvas.text((580, y - 42), f"d{result} = {dresult}", 16, RED)
        yield canvas


def solid(canvas: Canvas, x: float, title: str, colours: np.ndarray, present: np.ndarray) -> None:
    """The voxels that are present, each in its own colour. Those that their neighbours hide are skipped."""
    size = len(present)
    camera = Camera((x, 180), [size / 2] * 3, 5.4)
    for axis, a, b in product(range(3), (0, size), (0, size)):
        canvas.line([camera(*np.insert([a, b], axis, end)) for end in (0, size)], mix(GREY, WHITE, 0.4), 1)
    around = np.pad(present, 1)
    shows = present & ~(around[:-2, 1:-1, 1:-1] & around[1:-1, 2:, 1:-1] & around[1:-1, 1:-1, 2:])
    for at in far_to_near(present.shape):
        if shows[at]:
            canvas.box(camera, at, (1, 1, 1), tuple(colours[at]), edge=0)
    canvas.text((x, 22), title, 16)


def training() -> Iterator[Canvas]:
    image, truth = load("training_image"), load("training_truth")
    palette = np.array([WHITE, ORANGE, BLUE])
    grey = np.repeat((np.clip((image + 0.5) / 2, 0, 1) * 7).round()[..., None] * 36, 3, axis=-1).astype(int)
    cut_open = np.ones(truth.shape, dtype=bool)
    cut_open[:9] = False
    backdrop = Canvas(780, 350)
    solid(backdrop, 130, "a noisy volume, top cut off", grey, cut_open)
    solid(backdrop, 650, "the truth: balls and tubes", palette[truth], truth > 0)
    for prediction, (step, dice) in zip(load("training_predictions"), load("training_scores"), strict=True):
        canvas = Canvas(780, 350)
        canvas.image.paste(backdrop.image)
        solid(canvas, 390, "the network's answer", palette[prediction], prediction > 0)
        canvas.text((390, 332), f"after {step:g} steps: Dice score {dice:.2f}", 15)
        yield canvas


def main() -> None:
    dy, w, dx = (load(f"gradients_{name}") for name in ("dy", "w", "dx"))
    small, kernel, large = (load(f"transposed_{name}") for name in "xwy")
    for name, frames, milliseconds in (
        ("02_tape", tape(), 1500),
        ("04_sliding", sliding(), 900),
        ("04_settings", settings(), 600),
        ("05_input_gradient", spreading(["output gradient dy", "kernel w", "input gradient dx"], dy, w, dx, 1), 1800),
        ("05_weight_gradient", weight_gradient(), 1800),
        ("06_transposed", spreading(["input x", "kernel w", "output y"], small, kernel, large, 2), 1800),
        ("training", training(), 300),
    ):
        save_gif(list(frames), milliseconds, PICTURES / f"{name}.gif")


if __name__ == "__main__":
    main()
