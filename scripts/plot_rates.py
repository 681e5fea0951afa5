"""Draws the README's plot of tokens a second against context, from the table in docs/performance.md.

Usage: plot_rates.py docs/performance.md >docs/rates.svg
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

MODEL, WEIGHTS = "Llama 3 8B", "Bfp8_b"
WIDTH, HEIGHT = 640, 320
LEFT, RIGHT, TOP, BOTTOM = 56, 610, 44, 270
RATE_STEP, CONTEXT_STEPS = 10, 4
OURS, LIMIT = "#1a5fb4", "#777"


@dataclass(order=True)
class Point:
    context: float
    rate: float
    limit: float


def decoding_rows(page: str) -> Iterator[dict[str, str]]:
    """Of the first table under that heading."""
    (table,) = re.findall(r"^## Decoding.*?((?:^\|[^\n]*\n)+)", page, flags=re.DOTALL | re.MULTILINE)[:1]
    names, _, *rows = ([cell.strip(" *`") for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return (dict(zip(names, row, strict=True)) for row in rows)


def points_of(page: str) -> list[Point]:
    rows = [row for row in decoding_rows(page) if (row["Model"], row["Weights"]) == (MODEL, WEIGHTS)]
    return sorted(
        Point(*(float(row[name].replace(",", "")) for name in ("Context", "Tokens/s", "Limit"))) for row in rows
    )


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def plot(points: list[Point]) -> Iterator[str]:
    most_context = points[-1].context
    most_rate = (int(points[0].limit) // RATE_STEP + 1) * RATE_STEP

    def x_of(context: float) -> float:
        return LEFT + (RIGHT - LEFT) * context / most_context

    def y_of(rate: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * rate / most_rate

    def line(rates: list[float], style: str) -> str:
        path = " ".join(
            f"{x_of(point.context):.1f},{y_of(rate):.1f}" for point, rate in zip(points, rates, strict=True)
        )
        return f'<polyline points="{path}" fill="none" stroke-width="2" {style}/>'

    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}"'
    yield 'font-family="sans-serif" font-size="13">'
    yield f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>'
    yield text(WIDTH / 2, 22, f"Tokens a second, {MODEL} in {WEIGHTS} on a p150a. Modelled: no card was used")
    for rate in range(0, most_rate + 1, RATE_STEP):
        yield f'<path d="M{LEFT} {y_of(rate):.1f}H{RIGHT}" stroke="#e4e4e4"/>'
        yield text(LEFT - 8, y_of(rate) + 4, str(rate), "end")
    for step in range(CONTEXT_STEPS + 1):
        context = most_context * step / CONTEXT_STEPS
        yield text(x_of(context), BOTTOM + 18, f"{context:,.0f}")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 40, "Tokens of context")
    yield line([point.limit for point in points], f'stroke="{LIMIT}" stroke-dasharray="5 4"')
    yield line([point.rate for point in points], f'stroke="{OURS}"')
    for point in points:
        yield f'<circle cx="{x_of(point.context):.1f}" cy="{y_of(point.rate):.1f}" r="3.5" fill="{OURS}"/>'
    yield text(RIGHT, y_of(points[-1].limit) - 40, "the limit of DRAM's peak rate", "end", LIMIT)
    yield text(RIGHT, y_of(points[-1].rate) + 22, "libfttt, modelled", "end", OURS)
    yield "</svg>"


if __name__ == "__main__":
    print("\n".join(plot(points_of(Path(sys.argv[1]).read_text()))))
