"""A small drawing surface for boxes in three dimensions, and the saving of its frames as a GIF."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
Point = tuple[float, float]
Voxel = Sequence[float]  # depth, height, width: depth runs down the page, and height towards the viewer

# The colours of voxgrad's other figures, which stay apart for colour-blind readers.
INK: Colour = (30, 30, 30)
GREY: Colour = (150, 150, 150)
PALE: Colour = (240, 240, 240)
WHITE: Colour = (255, 255, 255)
BLUE: Colour = (86, 180, 233)
ORANGE: Colour = (230, 159, 0)
GREEN: Colour = (70, 195, 150)
RED: Colour = (200, 70, 0)

OVERSAMPLING = 2  # Pillow draws hard edges, so everything is drawn larger and then reduced


def mix(a: Colour, b: Colour, share_of_b: float) -> Colour:
    red, green, blue = (round(x + (y - x) * share_of_b) for x, y in zip(a, b, strict=True))
    return red, green, blue


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype("DejaVuSans.ttf", size * OVERSAMPLING)


@dataclass
class Camera:
    """A parallel projection from above and to the right, which puts the voxel position `middle` at `centre`."""

    centre: Point
    middle: Voxel
    scale: float
    turn: float = math.radians(28)
    tilt: float = math.radians(28)

    def __call__(self, d: float, h: float, w: float) -> Point:
        d, h, w = d - self.middle[0], h - self.middle[1], w - self.middle[2]
        across = w * math.cos(self.turn) - h * math.sin(self.turn)
        nearness = w * math.sin(self.turn) + h * math.cos(self.turn)
        down = d * math.cos(self.tilt) + nearness * math.sin(self.tilt)
        return self.centre[0] + self.scale * across, self.centre[1] + self.scale * down


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width * OVERSAMPLING, height * OVERSAMPLING), WHITE)
        self.height = height
        self.pen = ImageDraw.Draw(self.image)

    @staticmethod
    def enlarged(points: Sequence[Point]) -> list[Point]:
        return [(x * OVERSAMPLING, y * OVERSAMPLING) for x, y in points]

    def text(self, at: Point, words: str, size: int = 15, colour: Colour = INK, anchor: str = "mm") -> None:
        self.pen.text(self.enlarged([at])[0], words.replace(" -", " −"), colour, font(size), anchor)

    def line(self, points: Sequence[Point], colour: Colour = GREY, width: int = 2) -> None:
        self.pen.line(self.enlarged(points), colour, width)

    def polygon(self, points: Sequence[Point], fill: Colour, outline: Colour | None = None) -> None:
        self.pen.polygon(self.enlarged(points), fill, outline)

    def box(self, camera: Camera, corner: Voxel, size: Voxel, colour: Colour, edge: float = 0.45) -> None:
        """The three faces of a box that the camera sees. Boxes must be drawn from the far ones to the near ones."""
        d, h, w = corner
        bottom, front, right = d + size[0], h + size[1], w + size[2]
        top_face = [(d, h, w), (d, h, right), (d, front, right), (d, front, w)]
        front_face = [(d, front, w), (d, front, right), (bottom, front, right), (bottom, front, w)]
        right_face = [(d, h, right), (d, front, right), (bottom, front, right), (bottom, h, right)]
        for face, shade in ((top_face, 0), (front_face, 0.14), (right_face, 0.3)):
            fill = mix(colour, INK, shade)
            self.polygon([camera(*point) for point in face], fill, mix(fill, INK, edge))

    def finished(self) -> Image.Image:
        return self.image.reduce(OVERSAMPLING)


def far_to_near(shape: Sequence[int]) -> list[tuple[int, int, int]]:
    """Every index of a volume, in an order in which no voxel comes after one that hides it."""
    return [(d, h, w) for d in reversed(range(shape[0])) for h in range(shape[1]) for w in range(shape[2])]


def save_gif(frames: list[Canvas], milliseconds: int, path: Path) -> None:
    """To keep the file small, all frames share one palette, and an unchanged pixel is left transparent."""
    images = [frame.finished() for frame in frames]
    clear = 127
    palette = Image.fromarray(np.vstack([np.asarray(image) for image in images])).quantize(clear, Image.MAXCOVERAGE)
    indices = np.asarray(palette).reshape(len(images), images[0].height, images[0].width)
    changes = np.where(indices[1:] == indices[:-1], clear, indices[1:]).astype(np.uint8)
    pages = [Image.fromarray(pixels, "P") for pixels in [indices[0], *changes]]
    for page in pages:
        page.putpalette(palette.getpalette()[: 3 * clear] + [255, 0, 255])
    durations = [milliseconds] * (len(pages) - 1) + [3000]
    pages[0].save(
        path,
        save_all=True,
        append_images=pages[1:],
        duration=durations,
        loop=0,
        transparency=clear,
        disposal=1,
        optimize=False,
    )
