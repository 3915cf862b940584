"""The four headers as a shared library, from Python and from Zig: see examples/bindings."""

import ctypes
import functools
import os
import re
import sys
import tempfile
from pathlib import Path

from check import CC, ROOT, main, run, test
from headers import HEADERS, conda_tool, declarations, public_calls

EXAMPLES = ROOT / "examples"
BUILD = tempfile.TemporaryDirectory()


@functools.cache
def library():
    """Without sanitizers, whose runtime a host such as Python lacks."""
    path = Path(BUILD.name) / "liblifetimes.so"
    clean = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    run("make", "-C", EXAMPLES, f"BUILD={BUILD.name}", "CFLAGS=-O0", "SANITIZE=", path, env=clean)
    return path


@test
def every_public_call_is_a_symbol(folder):
    loaded = ctypes.CDLL(str(library()))
    for header in HEADERS:
        assert len(public_calls(header)) > 40
        missing = [name for name in public_calls(header) if not hasattr(loaded, name)]
        assert not missing, missing


@test
def the_library_knows_the_size_of_every_public_struct(folder):
    checks = ""
    for header in HEADERS:
        names = set(re.findall(r"^(?:typedef )?struct (\w+) \{", declarations(header), re.M))
        public = sorted(name for name in names if "__" not in name)
        assert len(public) > 5
        checks += "".join(f'assert({header}_sizeof("{name}") == sizeof({name}));\n'
                          for name in public)
        checks += f'assert({header}_sizeof("Other") == 0 && {header}_sizeof(NULL) == 0);\n'
    includes = "".join(f'#include "{header}.h"\n' for header in HEADERS)
    (folder / "main.c").write_text(f"#include <assert.h>\n{includes}int main(void) {{{checks}}}")
    run(CC, f"-I{ROOT}", "main.c", library(), "-o", "main", cwd=folder)
    run(folder / "main")


@test
def python_uses_all_four_through_ctypes(folder):
    done = run(sys.executable, EXAMPLES / "bindings/demo.py", library(), EXAMPLES / "scene/assets")
    assert done.stdout.splitlines() == ["pool: one free is True and a second is False",
                                        "table: the orc had 30 health, and now its id is stale",
                                        "cache: the texture starts with b'P3'"]
    assert 'pool "sparks": double free' in done.stderr


@test
def zig_uses_all_four_through_cimport(folder):
    zig = conda_tool("zig")
    run(zig, "fmt", "--check", "bindings/demo.zig", cwd=EXAMPLES)
    lines = run(zig, "run", "bindings/demo.zig", "-I..", "-lc", library(), "-rpath",
                library().parent, "--cache-dir", folder, cwd=EXAMPLES).stderr.splitlines()
    assert "double free" in lines[0]
    assert lines[1:] == ["heap: one free is true and a second is false",
                         "table: the orc has 30 health", "table: its id is valid: false",
                         "cache: the texture starts with P3"]


main()
