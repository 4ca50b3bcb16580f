"""The README's chart: a training step's time and memory, as pairs of bars in an SVG."""

from collections.abc import Mapping
from html import escape

Pairs = Mapping[str, tuple[float, float]]  # by network: voxgrad's figure, then PyTorch's

BLUE, GREY, INK = "#0072b2", "#b0b0b0", "#1f2328"
WIDTH, PANEL, LONGEST, BAR, ROW, TOP = 840, 360, 230, 18, 54, 48


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def panel(left: int, title: str, pairs: Pairs, unit: str) -> list[str]:
    """PyTorch's bars all have one length, so that each pair shows its ratio."""
    shapes = [text(left, 30, title, 'font-weight="bold"')]
    for row, pair in enumerate(pairs.values()):
        for place, (name, colour) in enumerate((("voxgrad", BLUE), ("PyTorch", GREY))):
            y, length = TOP + row * ROW + place * (BAR + 2), LONGEST * pair[place] / max(pair)
            shapes.append(f'<rect x="{left}" y="{y}" width="{length:.0f}" height="{BAR}" fill="{colour}"/>')
            shapes.append(text(left + length + 6, y + 14, f"{name} {pair[place]:.0f} {unit}", 'font-size="13"'))
    return shapes


def draw(times: Pairs, memories: Pairs, caption: str) -> str:
    height = TOP + len(times) * ROW + 22
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        f'font-family="sans-serif" font-size="15" fill="{INK}">',
        f'<rect width="{WIDTH}" height="{height}" rx="8" fill="white"/>',
        *(text(16, TOP + row * ROW + BAR + 6, name) for row, name in enumerate(times)),
        *panel(90, "Time for one training step of UNet3d", times, "ms"),
        *panel(100 + PANEL + 10, "Peak memory of the process", memories, "MB"),
        text(16, height - 12, caption, 'font-size="12"'),
        "</svg>",
    ]
    return "\n".join(shapes) + "\n"
