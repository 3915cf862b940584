"""Plants small bugs in a copy of a header, one at a time, and says which its C tests catch.

What the plain build misses is tried again, optimised and under the sanitizers.
Bug N of a seed is the same for as long as the header is; one that does not compile is not counted.
A survivor needs a test, unless the change makes no difference that a program could see.
"""

import argparse
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

TESTS = Path(__file__).resolve().parents[1]
CHANGES = [
    (r" == ", " != "), (r" != ", " == "), (r" < ", " <= "), (r" <= ", " < "), (r" > ", " >= "),
    (r" >= ", " > "), (r" && ", " || "), (r" \|\| ", " && "), (r" \+ ", " - "), (r" - ", " + "),
    (r" \+= ", " -= "), (r" -= ", " += "), (r" [+-] 1\b", ""), (r"\btrue\b", "false"),
    (r"\bfalse\b", "true"), (r"\bif \(!", "if ("), (r"\bif \(", "if (0 && "),
    (r"^ +\w+(->|\.|\[|__\w+\().*;$", ";"),
]


def compiled_lines(header: Path) -> Iterator[int]:
    """The indices of the lines that hold code on this platform."""
    output = subprocess.run(["cc", "-E", f"-D{header.stem.upper()}_IMPLEMENTATION", str(header)],
                            capture_output=True, text=True, check=True).stdout
    inside, number = False, 0
    for line in output.splitlines():
        if marker := re.match(r'# (\d+) "(.*)"', line):
            inside, number = marker[2] == str(header), int(marker[1]) - 1
            continue
        if inside and line.strip():
            yield number
        number += 1


def possible_bugs(header: Path, lines: list[str]) -> Iterator[tuple[int, str]]:
    for number in sorted(set(compiled_lines(header))):
        line = lines[number]
        if not line.startswith(" ") or "_ASSERT" in line:
            continue
        code = re.sub(r'"(\\.|[^"])*"|/\*.*', lambda text: "_" * len(text[0]), line)
        for pattern, replacement in CHANGES:
            for found in re.finditer(pattern, code):
                yield number, line[:found.start()] + replacement + line[found.end():]


def verdict(topic: str, work: Path, sanitize: str, seconds: float) -> str:
    """Builds and runs the tests one by one against the header in work, until one fails."""
    folder = work / ("sanitized" if sanitize else "plain")
    for source in sorted((TESTS / topic).glob("test_*.c")):
        program = folder / topic / source.stem
        build = ["make", "-s", f"HEADERS={work}", f"BUILD={folder}", f"SANITIZE={sanitize}",
                 f"CFLAGS=-O{int(bool(sanitize))} -w", str(program)]
        if subprocess.run(build, cwd=TESTS, capture_output=True).returncode:
            return "does not compile"
        try:
            if subprocess.run([program], cwd=TESTS, capture_output=True, timeout=seconds,
                              env={**os.environ, "TMPDIR": str(work)}).returncode:
                return f"caught by {source.name}"
        except subprocess.TimeoutExpired:
            return f"caught by {source.name}, which hangs"
    return "SURVIVED"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topic", choices=["arena", "pool", "handle", "assetcache"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the bugs to plant")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=60, help="after which a test hangs")
    parser.add_argument("--work", type=Path, help="a folder in which to keep the build")
    options = parser.parse_args()

    header = TESTS.parent / f"{options.topic}.h"
    lines = header.read_text().split("\n")
    bugs = list(possible_bugs(header, lines))
    random.Random(options.seed).shuffle(bugs)
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)

        def attempt(text: list[str]) -> str:
            (work / header.name).write_text("\n".join(text))
            result = verdict(options.topic, work, "", options.seconds)
            if result != "SURVIVED":
                return result
            return verdict(options.topic, work, "address,undefined", options.seconds)

        if (result := attempt(lines)) != "SURVIVED":
            raise SystemExit(f"the tests fail with no bug planted: {result}")
        results = []
        for index in options.only or range(1, len(bugs) + 1):
            number, changed = bugs[index - 1]
            result = attempt(lines[:number] + [changed] + lines[number + 1:])
            if result == "does not compile":
                continue
            results.append(result)
            print(f"bug {index}, {header.name}({number + 1}): {result}\n"
                  f"  - {lines[number].strip()}\n  + {changed.strip()}", flush=True)
            if len(results) == options.count:
                break
        print(f"{len(results) - results.count('SURVIVED')} of {len(results)} caught")


if __name__ == "__main__":
    main()
