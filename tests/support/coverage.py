"""Adds up gcov's counts for each header over every object in a build folder.

Usage: coverage.py BUILD HEADER...   Ends with status 1 if one is under 95% of its lines.
"""

import json
import subprocess
import sys
from collections import defaultdict
from itertools import groupby
from pathlib import Path

GOAL = 95.0


def line_counts(build: Path) -> dict[str, dict[int, int]]:
    counts: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for notes in build.rglob("*.gcno"):
        report = subprocess.run(["gcov", "--json-format", "--stdout", str(notes)],
                                capture_output=True, check=True).stdout
        for file in json.loads(report)["files"]:
            for line in file["lines"]:
                counts[Path(file["file"]).name][line["line_number"]] += line["count"]
    return counts


def missed_ranges(lines: dict[int, int]) -> str:
    runs = [list(run) for missed, run in groupby(sorted(lines), lambda n: not lines[n]) if missed]
    return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def main() -> int:
    counts = line_counts(Path(sys.argv[1]))
    status = 0
    for header in sys.argv[2:]:
        lines = counts[header]
        percent = 100 * sum(count > 0 for count in lines.values()) / max(len(lines), 1)
        print(f"{header}: {percent:.1f}% of {len(lines)} lines; not run: {missed_ranges(lines)}")
        status |= percent < GOAL
    return status


if __name__ == "__main__":
    sys.exit(main())
