"""The code in the manuals and the README runs, and the tests use all that is public."""

import re

from check import CC, ROOT, main, run, test, tool
from headers import HEADERS, doc_programs, public_calls


def each_runs(folder, name, compiler, output, *runner):
    assert doc_programs(name), f"{name} has no example"
    for number, text in enumerate(doc_programs(name)):
        place = folder / f"{name}-{number}"
        place.mkdir()
        (place / "main.c").write_text(text)
        run(*compiler, "-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}", place / "main.c",
            "-pthread", "-o", place / output)
        run(*runner, place / output, cwd=place, timeout=100)


@test
def every_piece_of_c_in_the_docs_compiles_and_runs(folder):
    for name in ["README.md"] + [f"{header}.h" for header in HEADERS]:
        each_runs(folder, name, [CC], "main")


@test
def the_examples_of_the_cache_run_under_emscripten_with_threads(folder):
    for name in ["README.md", "assetcache.h"]:
        each_runs(folder, name, [tool("emcc"), "-sEXIT_RUNTIME"], "main.js", tool("node"),
                  "--no-experimental-fetch")


@test
def the_released_program_of_each_header_uses_every_public_call(folder):
    for header in HEADERS:
        used = set(re.findall(r"\w+", (ROOT / "tests" / header / "test_released.c").read_text()))
        assert len(public_calls(header)) > 10
        assert not public_calls(header) - used, public_calls(header) - used


@test
def the_version_macros_match_each_first_line_and_each_other(folder):
    versions = set()
    for header in HEADERS:
        text = (ROOT / f"{header}.h").read_text()
        version = ".".join(re.findall(r"#define \w+_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", text))
        assert text.startswith(f"/* {header}.h {version}: ")
        assert "SPDX-License-Identifier: MIT-0" in text[:300]
        versions.add(version)
    assert len(versions) == 1


main()
