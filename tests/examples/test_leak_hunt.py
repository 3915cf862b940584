"""Leaks under stb_image, found by function name: examples/leak_hunt."""

import re
from collections import Counter

from check import ROOT, example, main, run, test


def bytes_by_caller(folded):
    """What the functions that play_level calls have leaked."""
    totals: Counter[str] = Counter()
    for line in folded.splitlines():
        found = re.fullmatch(r"leaks;[;\w]*main;play_level;(\w+);decode;stbi_load\S* (\d+)", line)
        assert found, line
        totals[found[1]] += int(found[2])
    return totals


@test
def the_folded_stacks_name_the_functions_that_leak_and_no_other(folder):
    done = run(example("leak_hunt"))
    assert bytes_by_caller(done.stdout) == {"make_thumbnail": 5 * 12, "read_hit_mask": 4}
    stacks = re.findall(r"grew by (\d+) bytes, to (\d+) in \d+ blocks, from the stack 0x",
                        done.stderr)
    assert stacks == [("60", "120"), ("4", "8")], done.stderr


@test
def a_real_picture_leaks_its_pixels(folder):
    path = ROOT / "examples/scene/picture.png"
    head = path.read_bytes()
    pixels = int.from_bytes(head[16:20], "big") * int.from_bytes(head[20:24], "big")
    assert bytes_by_caller(run(example("leak_hunt"), path).stdout) == {
        "make_thumbnail": 5 * 3 * pixels, "read_hit_mask": pixels}


@test
def a_file_that_is_no_picture_is_named(folder):
    (folder / "notes.txt").write_text("hello")
    for name in "notes.txt", "missing.png":
        done = run(example("leak_hunt"), name, cwd=folder, status=1)
        assert done.stderr.startswith(f"{name}: ") and done.stdout == ""
    assert "usage:" in run(example("leak_hunt"), "a", "b", status=2).stderr


main()
