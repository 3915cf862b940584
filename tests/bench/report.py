"""Turns the rows that bench.hpp records into a Markdown table and an SVG chart.

Usage: report.py RESULTS FOLDER   writes FOLDER/table.md and FOLDER/chart.svg
"""

import math
import re
import sys
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Iterable, NamedTuple

LEFT, WIDTH, ROW = 560, 1000, 17  # pixels
LEAST, MOST = 0.25, 64.0         # the ratios at the ends of the chart
FASTER, LEVEL, SLOWER = "#2b7a5b", "#8a8f98", "#c8552b"


class Race(NamedTuple):
    work: str
    name: str
    nanoseconds: float
    ratio: float  # its time over ours


def parse_race(row: list[str]) -> Race:
    return Race(row[0], row[1], float(row[3]), float(row[4]))


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def by_work(races: list[Race]) -> list[list[Race]]:
    return [list(group) for _, group in groupby(races, lambda race: race.work)]


def is_limit(race: Race) -> bool:
    return race.name.startswith("bare ")


def is_ours(race: Race) -> bool:
    return re.match(r"(arena|pool|handle|assetcache)\.h", race.name) is not None


def peers(races: Iterable[Race]) -> list[Race]:
    """The fastest first."""
    return sorted((race for race in races if not is_limit(race) and not is_ours(race)),
                  key=lambda race: race.ratio)


def cell(races: Iterable[Race]) -> str:
    return "<br>".join(f"{race.name} {digits(race.ratio)}" for race in races)


def table(races: list[Race], figures: list[list[str]]) -> str:
    lines = ["| Work | ns per call | Best peer | Limit | Others |",
             "| --- | ---: | --- | --- | --- |"]
    for ours, *rest in by_work(races):
        rest.sort(key=lambda race: race.ratio)
        best = peers(rest)[:1]
        limits = [race for race in rest if is_limit(race)]
        others = [race for race in rest if race not in best + limits]
        lines.append(f"| {ours.work} | {digits(ours.nanoseconds)} | {cell(best)} | {cell(limits)} "
                     f"| {cell(others)} |")
    lines += ["", "| Work | Figure | Value |", "| --- | --- | ---: |"]
    for work, group in groupby(figures, lambda row: row[0]):
        for number, (_, name, unit, value) in enumerate(group):
            lines.append(f"| {'' if number else work} | {name} | {digits(float(value))} {unit} |")
    return "\n".join(lines) + "\n"


def across(ratio: float) -> float:
    ratio = min(max(ratio, LEAST), MOST)
    return LEFT + (WIDTH - LEFT - 60) * math.log(ratio / LEAST) / math.log(MOST / LEAST)


def label(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def bar(work: str, peer: Race, y: int) -> list[str]:
    start, end = sorted([across(1), across(peer.ratio)])
    color = FASTER if peer.ratio > 1.1 else SLOWER if peer.ratio < 0.9 else LEVEL
    return [label(8, y, work), label(LEFT - 8, y, peer.name, 'text-anchor="end" fill="#555"'),
            f'<rect x="{start:.0f}" y="{y - 10}" width="{max(end - start, 1):.0f}" height="11" '
            f'fill="{color}"/>',
            label(WIDTH - 8, y, digits(peer.ratio) + "x", 'text-anchor="end"')]


def chart(races: list[Race]) -> str:
    """One bar for each work that has a peer: that of the fastest."""
    shapes: list[str] = []
    y = 56
    for ours, *rest in by_work(races):
        for peer in peers(rest)[:1]:
            y += ROW
            shapes += bar(ours.work, peer, y)
    grid = [label(8, 20, "The fastest peer's time over ours. Right of 1x, we are faster. "
                         "Grey is within a tenth.")]
    for ratio in (LEAST * 2 ** step for step in range(9)):
        grid.append(f'<path d="M{across(ratio):.0f} 54V{y + 6}" stroke="#e4e4e4"/>')
        grid.append(label(across(ratio), 48, f"{ratio:g}x", 'text-anchor="middle"'))
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 14}" '
            'font-family="sans-serif" font-size="12">\n'
            '<rect width="100%" height="100%" fill="white"/>\n'
            + "\n".join(grid + shapes) + "\n</svg>\n")


def main() -> None:
    rows = [line.split("\t") for line in Path(sys.argv[1]).read_text().splitlines()]
    races = [parse_race(row) for row in rows if len(row) > 4]
    folder = Path(sys.argv[2])
    (folder / "table.md").write_text(table(races, [row for row in rows if len(row) == 4]))
    (folder / "chart.svg").write_text(chart(races))
    print(f"\nwrote table.md and chart.svg in {folder}")


if __name__ == "__main__":
    main()
