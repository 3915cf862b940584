"""Adds up gcov's counts for each header over every object in a build folder.

Usage: coverage.py BUILD HEADER...   Fails if one is under 95% of its lines or branches.

The failing side of an assert is no branch here: a test that took it would have found a bug.
"""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

GOAL = 95.0
Line = int
Branch = tuple[Line, int]  # and which of that line's branches


class Counts:
    def __init__(self) -> None:
        self.lines: Counter[Line] = Counter()
        self.branches: Counter[Branch] = Counter()


def read_counts(build: Path) -> dict[str, Counts]:
    counts: dict[str, Counts] = defaultdict(Counts)
    for notes in build.rglob("*.gcno"):
        report = subprocess.run(["gcov", "-b", "--json-format", "--stdout", str(notes)],
                                capture_output=True, check=True).stdout
        for file in json.loads(report)["files"]:
            header = counts[Path(file["file"]).name]
            for line in file["lines"]:
                header.lines[line["line_number"]] += line["count"]
                for index, branch in enumerate(line["branches"]):
                    header.branches[line["line_number"], index] += branch["count"]
    return counts


def ranges(lines: list[Line], missed: set[Line]) -> str:
    runs = [list(run) for is_missed, run in groupby(lines, missed.__contains__) if is_missed]
    return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def main() -> int:
    counts = read_counts(Path(sys.argv[1]))
    status = 0
    for header in sys.argv[2:]:
        lines, branches = counts[header].lines, counts[header].branches
        for kind, total, missed in [
            ("lines", len(lines), [line for line, count in lines.items() if not count]),
            ("branches", len(branches), [at[0] for at, count in branches.items() if not count]),
        ]:
            percent = 100 * (total - len(missed)) / max(total, 1)
            print(f"{header}: {percent:.1f}% of {total} {kind}; "
                  f"missed at: {ranges(sorted(lines), set(missed))}")
            status |= percent < GOAL
    return status


if __name__ == "__main__":
    sys.exit(main())
