"""What the switches put into an object file and leave out, the stack that the calls need, and a
stable table in a process whose memory is limited."""

import re
import sys

from check import CC, ROOT, Skip, main, run, test, tool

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
def the_deepest_call_fits_in_8_kib_of_stack(folder):
    for level in "-O0", "-O2":
        implementation(folder, level, "-fcallgraph-info=su", compiler=tool("gcc"))
        graph = (folder / "handle.ci").read_text()
        frames = dict(re.findall(r'node: { title: "(.*?)" label: ".*?(\d+) bytes', graph))
        edges = re.findall(r'sourcename: "(.*?)" targetname: "(.*?)"', graph)

        def depth(name):  # this would never end if anything recursed
            callees = {target for source, target in edges if source == name}
            return int(frames.get(name, 0)) + max(map(depth, callees), default=0)

        assert 4096 < max(map(depth, frames)) < 8192


LIMITED = r"""
#include "handle.h"
#include <stdio.h>
#include <sys/resource.h>
int main(int argc, char **argv)
{
    struct rlimit limit = {48 << 20, 48 << 20};
    if (argc < 2 || setrlimit(strcmp(argv[1], "addresses") ? RLIMIT_DATA : RLIMIT_AS, &limit))
        return 1;
    HandleTable table;
    HandleTableDesc desc = {.item_size = 1000, .stable = true, .capacity = 1000000};
    if (handle_table_init(&table, &desc)) return 2;
    desc.capacity = 0;
    if (!handle_table_init(&table, &desc)) return 3;
    HandleId first = handle_table_add(&table, NULL);
    void *item = handle_table_get(&table, first);
    while (handle_table_add(&table, NULL).bits) continue;
    if (handle_table_get(&table, first) != item || !handle_table_check(&table)) return 4;
    if (!handle_table_remove(&table, first) || !handle_table_add(&table, NULL).bits) return 5;
    printf("%zu", handle_table_count(&table));
    handle_table_destroy(&table);
    return 0;
}
"""


@test
def a_stable_table_fills_what_memory_there_is_if_it_cannot_reserve_or_commit(folder):
    if sys.platform != "linux":
        raise Skip("needs Linux's limits")
    implementation(folder)
    (folder / "limited.c").write_text(LIMITED)
    run(*CC.split(), f"-I{ROOT}", "limited.c", "handle.o", "-o", "limited", cwd=folder)
    for limit in "addresses", "data":
        assert run(folder / "limited", limit).stdout == "32768"


main()
