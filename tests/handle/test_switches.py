"""What the switches put into an object file and leave out, and the stack that the calls need."""

import os
import re

from check import CC, ROOT, main, run, test, tool

TESTS = ROOT / "tests"


def implementation(folder, *flags, compiler=CC):
    run(*compiler.split(), "-std=c99", "-DHANDLE_IMPLEMENTATION", *flags, "-x", "c", "-c",
        ROOT / "handle.h", "-o", "handle.o", cwd=folder)
    rows = run(tool("nm"), "-g", "-P", folder / "handle.o").stdout.splitlines()
    return {row.split()[0].lstrip("_") for row in rows if row.split()[1] == "T"}


@test
def with_no_inline_every_call_is_a_symbol_that_files_of_both_kinds_link_with(folder):
    released = TESTS / "handle" / "test_released.c"
    calls = set(re.findall(r"\bhandle_\w+(?=\()", released.read_text()))
    assert len(calls) > 50 and calls <= implementation(folder, "-DHANDLE_NO_INLINE")
    for switches in [], ["-DHANDLE_NO_INLINE"], ["-DHANDLE_NO_INLINE", "-DHANDLE_DEBUG"]:
        run(*CC.split(), "-std=c99", *switches, f"-I{ROOT}", f"-I{TESTS / 'support'}", released,
            TESTS / "support" / "check.c", TESTS / "support" / "hooks.c", "handle.o", "-o",
            "released", cwd=folder)
        run(folder / "released")


@test
def no_save_leaves_out_saves_and_snapshots_and_nothing_else(folder):
    assert implementation(folder) - implementation(folder, "-DHANDLE_NO_SAVE") == {
        "handle_table_save", "handle_table_load_at", "handle_map_save", "handle_map_load",
        "handle_table_snapshot", "handle_table_restore"}


@test
def a_minimal_build_has_the_tables_calls_and_no_layers(folder):
    calls = implementation(folder, "-DHANDLE_MINIMAL", "-DHANDLE_NO_INLINE")
    assert {name for name in calls if "__" not in name} == {"handle_id"} | {
        f"handle_table_{name}" for name in "init destroy buffer_size add add_at get valid remove "
        "remove_at clear clear_at count stats iter next index".split()}


@test
def the_deepest_call_fits_in_8_kib_of_stack(folder):
    os.environ["CCACHE_DISABLE"] = "1"  # it does not keep the call graph
    for level in "-O0", "-O2":
        implementation(folder, level, "-fcallgraph-info=su", compiler=tool("gcc"))
        graph = (folder / "handle.ci").read_text()
        frames = dict(re.findall(r'node: { title: "(.*?)" label: ".*?(\d+) bytes', graph))
        edges = re.findall(r'sourcename: "(.*?)" targetname: "(.*?)"', graph)

        def depth(name):  # this would never end if anything recursed
            callees = {target for source, target in edges if source == name}
            return int(frames.get(name, 0)) + max(map(depth, callees), default=0)

        assert 4096 < max(map(depth, frames)) < 8192


main()
