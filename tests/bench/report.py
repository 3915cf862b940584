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

LEFT, WIDTH, ROW = 300, 900, 17  # pixels
LEAST, MOST = 0.25, 64.0         # the ratios at the ends of the chart
COLORS = {"met": "#2b7a5b", "tie": "#8a8f98", "missed": "#c8552b"}


class Race(NamedTuple):
    work: str
    name: str
    nanoseconds: float
    ratio: float  # its time over ours
    low: float
    high: float
    target: float
    verdict: str


def parse_race(row: list[str]) -> Race:
    nanoseconds, ratio, low, high, target = map(float, row[3:8])
    return Race(row[0], row[1], nanoseconds, ratio, low, high, target, row[8].lower())


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def by_work(races: list[Race]) -> list[list[Race]]:
    return [list(group) for _, group in groupby(races, lambda race: race.work)]


def is_limit(race: Race) -> bool:
    return race.name.startswith("bare ")


def is_ours(race: Race) -> bool:
    return re.match(r"(arena|pool|handle|assetcache)\.h", race.name) is not None


def cell(races: Iterable[Race]) -> str:
    def one(race: Race) -> str:
        verdict = race.verdict.replace("missed", "**missed**")
        target = f" (target {round(race.target, 2):,g}: {verdict})" if race.target else ""
        return f"{race.name} {digits(race.ratio)}{target}"

    return "<br>".join(map(one, races))


def table(races: list[Race], figures: list[list[str]]) -> str:
    lines = ["| Work | ns per call | Best peer | Limit | Others |",
             "| --- | ---: | --- | --- | --- |"]
    for ours, *rest in by_work(races):
        rest.sort(key=lambda race: race.ratio)
        best = [race for race in rest if not is_limit(race) and not is_ours(race)][:1]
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


def bar(peer: Race, y: int) -> list[str]:
    start, end = sorted([across(1), across(peer.ratio)])
    return [label(24, y, peer.name),
            f'<rect x="{start:.0f}" y="{y - 10}" width="{max(end - start, 1):.0f}" height="11" '
            f'fill="{COLORS[peer.verdict]}"/>',
            f'<path d="M{across(peer.target):.0f} {y - 12}v15" stroke="black" stroke-width="2"/>',
            label(WIDTH - 8, y, digits(peer.ratio) + "x", 'text-anchor="end"')]


def chart(races: list[Race]) -> str:
    """One bar for each peer that has a target."""
    shapes: list[str] = []
    y = 56
    for group in by_work([race for race in races if race.target]):
        y += ROW + 5
        shapes.append(label(8, y, group[0].work, 'font-weight="bold"'))
        for peer in group:
            y += ROW
            shapes += bar(peer, y)
    grid = [label(8, 20, "Each peer's time over ours. Right of 1x, we are faster. "
                         "The black mark is the target; grey ties, orange misses.")]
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
