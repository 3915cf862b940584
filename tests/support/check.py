"""The harness for tests that drive whole programs. It prints the same lines as check.h.

A test is a function under @test, and takes an empty folder of its own. The file ends with main().
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any, Callable, Optional

ROOT = Path(__file__).resolve().parents[2]
CC = os.environ.get("CC", "cc")
Test = Callable[[Path], None]
_tests: list[Test] = []


class Skip(Exception):
    """The test needs something that this machine lacks."""


def test(function: Test) -> Test:
    _tests.append(function)
    return function


def run(*command: object, status: Optional[int] = 0,
        **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a command, with its output captured, and checks its exit status unless that is None."""
    options.setdefault("timeout", 300)
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", **options)
    assert status in (None, done.returncode), \
        f"{done.args} ended with {done.returncode}, not {status}:\n{done.stdout}{done.stderr}"
    return done


def tool(name: str) -> str:
    """The path of an installed program. Skips the test without it."""
    path = shutil.which(name)
    if path is None:
        raise Skip(f"needs {name}")
    return path


def example(name: str, *make_options: str) -> Path:
    """Builds one program of examples/, and gives its path. Skips the test if a library is missing.

    $EXAMPLES_BUILD and $EXAMPLES_FLAGS choose the folder and the sanitizers. With those the cache
    is slow to compile, so every example links with the one in $SANITIZED_CACHE in place of its own.
    """
    build = os.environ.get("EXAMPLES_BUILD", "build")
    clean = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    if cache := os.environ.get("SANITIZED_CACHE"):
        flags = "-Og -g1 -DASSETCACHE__IMPLEMENTED"
        clean.update(CFLAGS=flags, CXXFLAGS=flags, LDFLAGS=shlex.quote(cache))
    made = run("make", "-s", "-C", ROOT / "examples", f"BUILD={build}", f"CC={CC}",
               f"SANITIZE={os.environ.get('EXAMPLES_FLAGS', '')}", *make_options,
               f"{build}/{name}", env=clean)
    path = ROOT / "examples" / build / name
    if not path.exists():
        raise Skip(made.stdout.strip())
    return path


def city() -> Path:
    """The folder of real models, which is not part of the project. Skips the test without it."""
    path = Path(os.environ.get("CITY", ROOT.parent / "shared" / "data" / "city"))
    if not path.is_dir():
        raise Skip("needs KayKit City Builder Bits, as OBJ files, in $CITY")
    return path


def main() -> None:
    failed = False
    for function in _tests:
        if len(sys.argv) > 1 and sys.argv[1] not in function.__name__:
            continue
        try:
            with tempfile.TemporaryDirectory() as folder:
                function(Path(folder))
            print("ok", function.__name__, flush=True)
        except Skip as why:
            print(f"skip {function.__name__}: {why}", flush=True)
        except Exception:
            traceback.print_exc()
            print("FAIL", function.__name__, flush=True)
            failed = True
    sys.exit(failed)
