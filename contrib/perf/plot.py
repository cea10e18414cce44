"""Draws a row as SVG: its figures against the size on logarithmic axes, and the gain below."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator
from itertools import chain

from rows import Line, figure, size_text

# The edges of the plot, in pixels
LEFT, RIGHT, TOP, BOTTOM = 64, 590, 56, 420
MAX_SIZE_LABELS = 8
COLOURS = {"limit": "#777", "braid": "#0b63c5", "stock": "#d9730d", "gain": "#0b63c5"}
OPENING = """\
<svg xmlns="http://www.w3.org/2000/svg" width="720" height="470" viewBox="0 0 720 470" \
font-family="sans-serif" font-size="12" fill="#222">
<rect width="720" height="470" fill="white"/>"""


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    position = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f"<text {position} {style}>{html.escape(words)}</text>"


def polyline(points: list[tuple[float, float]], style: str) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" {style}/>'


def log_share(value: float, low: float, high: float) -> float:
    """Says how far along a logarithmic axis the value lies, from 0 to 1."""
    return math.log(value / low) / math.log(high / low) if high > low else 0.5


def panel(
    xs: list[float], top: int, bottom: int, curves: dict[str, list[float | None]]
) -> Iterator[str]:
    """The axis spans whole powers around the values: of ten, or for the gain of two."""
    is_gain = "gain" in curves
    base, suffix = (2, "x") if is_gain else (10, "")
    logs = [math.log(each, base) for each in chain(*curves.values()) if each and each > 0]
    logs += [0] if is_gain or not logs else []
    grid = [base**power for power in range(math.floor(min(logs)), math.floor(max(logs)) + 2)]

    def y(value: float) -> float:
        return bottom - (bottom - top) * log_share(value, grid[0], grid[-1])

    for value in grid:
        colour = "#777" if is_gain and value == 1 else "#e2e2e2"
        yield polyline([(LEFT, y(value)), (RIGHT, y(value))], f'stroke="{colour}"')
        yield text(LEFT - 8, y(value) + 4, f"{value:.10g}{suffix}", "end")
    for index, name in enumerate(name for name in curves if any(curves[name])):
        points = [(x, y(value)) for x, value in zip(xs, curves[name]) if value and value > 0]
        style = f'stroke="{COLOURS[name]}" stroke-width="2"'
        if name == "limit":
            style += ' stroke-dasharray="5 4"'
        else:
            for cx, cy in points:
                yield f'<circle cx="{cx:.1f}" cy="{cy:.1f}" r="3" fill="{COLOURS[name]}"/>'
        yield polyline(points, style)
        last, legend_y = curves[name][-1], top + 10 + 22 * index
        legend = f"{last:.2f}x" if is_gain and last else f"{name} {figure(last)}"
        yield polyline([(RIGHT + 14, legend_y), (RIGHT + 36, legend_y)], style)
        yield text(RIGHT + 42, legend_y + 4, legend)


def svg(lines: list[Line]) -> str:
    last = lines[-1]
    xs = [LEFT + (RIGHT - LEFT) * log_share(line.size, lines[0].size, last.size) for line in lines]
    curves = {name: [getattr(line, name) for line in lines] for name in ("limit", "braid", "stock")}
    parts = [
        OPENING,
        text(LEFT, 22, f"{last.case} ({last.where})", style='font-size="15" font-weight="bold"'),
        text(LEFT, TOP - 8, last.unit),
        text(RIGHT + 14, TOP - 8, f"at {size_text(last.size)}"),
        *panel(xs, TOP, 290, curves),
        text(LEFT, 322, "Gain over stock"),
        *panel(xs, 330, BOTTOM, {"gain": [line.gain for line in lines]}),
        text((LEFT + RIGHT) / 2, BOTTOM + 40, "Message size", "middle"),
    ]
    for x, line in list(zip(xs, lines))[:: -math.ceil(len(lines) / MAX_SIZE_LABELS)]:
        parts.append(polyline([(x, BOTTOM), (x, BOTTOM + 5)], 'stroke="#777"'))
        parts.append(text(x, BOTTOM + 19, size_text(line.size), "middle"))
    return "\n".join([*parts, "</svg>"])
