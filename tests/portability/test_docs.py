"""The code in the manuals and the README runs, and the tests use all that is public."""

import re
import textwrap

from check import CC, ROOT, main, run, test

HEADERS = ["arena", "pool", "handle", "assetcache"]


def programs(path):
    blocks = re.findall(r"^ *```c\n(.*?)^ *```$", path.read_text(), re.M | re.S)
    return [textwrap.dedent(block) for block in blocks]


@test
def every_piece_of_c_in_the_docs_compiles_and_runs(folder):
    for name in ["README.md"] + [f"{header}.h" for header in HEADERS]:
        assert programs(ROOT / name), f"{name} has no example"
        for number, text in enumerate(programs(ROOT / name)):
            place = folder / f"{name}-{number}"
            place.mkdir()
            (place / "main.c").write_text(text)
            run(CC, "-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}", place / "main.c",
                "-pthread", "-o", place / "main")
            run(place / "main", cwd=place)


def public_names(header):
    text = (ROOT / f"{header}.h").read_text()
    declarations = text[text.index(f"#define {header.upper()}__DECLARED"):
                        text.index(f"#define {header.upper()}__IMPLEMENTED")]
    code = re.sub(r"/\*.*?\*/", "", declarations, flags=re.S)
    prefix = "asset" if header == "assetcache" else header
    names = re.findall(rf"\b{prefix}(?:cache|load)?_\w+(?=\()", code)
    return {name for name in names if "__" not in name}


@test
def the_released_program_of_each_header_uses_every_public_call(folder):
    for header in HEADERS:
        used = set(re.findall(r"\w+", (ROOT / "tests" / header / "test_released.c").read_text()))
        assert len(public_names(header)) > 10
        assert not public_names(header) - used, public_names(header) - used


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
