"""Stable tables as guests in a process: under its limits, in great numbers, and leak-checked."""

import os
import sys

from check import CC, ROOT, Skip, main, run, test, tool

HEADERS = os.environ.get("HEADERS", ROOT)


def build(folder, text, *flags, compiler=CC):
    if sys.platform != "linux":
        raise Skip("needs Linux's limits and /proc")
    (folder / "main.c").write_text(text)
    run(*compiler.split(), f"-I{HEADERS}", "-DHANDLE_IMPLEMENTATION", *flags, "main.c", "-o",
        "main", cwd=folder)
    return folder / "main"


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
    program = build(folder, LIMITED)
    for limit in "addresses", "data":
        assert run(program, limit).stdout == "32768"


CROWD = r"""
#include "handle.h"
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

/* Arguments: tables, ids in each, and a limit on addresses in MiB or 0. Prints the mappings. */
int main(int argc, char **argv)
{
    struct rlimit limit = {(rlim_t)atoi(argv[3]) << 20, (rlim_t)atoi(argv[3]) << 20};
    if (argc < 4 || (limit.rlim_cur && setrlimit(RLIMIT_AS, &limit))) return 1;
    HandleTable *tables = calloc(atoi(argv[1]), sizeof *tables);
    for (int i = 0; i < atoi(argv[1]); i++) {
        if (!handle_table_init(&tables[i], &(HandleTableDesc){.item_size = 8, .stable = true}))
            return 2;
        for (int left = atoi(argv[2]); left > 0; left--)
            if (!handle_table_add(&tables[i], NULL).bits) return 3;
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) putchar(c);
    return malloc(300 << 20) ? 0 : 4;
}
"""


@test
def stable_tables_leave_the_addresses_and_mappings_to_the_rest_of_the_program(folder):
    program = build(folder, CROWD)
    for tables, ids, limit in (2, 1, 2048), (20000, 20, 0), (20, 10000, 0), (8, 100000, 2048):
        rows = run(program, str(tables), str(ids), str(limit)).stdout.splitlines()
        spans = [[int(end, 16) for end in row.split()[0].split("-")] for row in rows]
        assert len(spans) < 100 and sum(end - start for start, end in spans) < 128 << 20


OWNER = r"""
#include "handle.h"
#include <stdlib.h>

static HandleTable table;

/* With an argument, some of the blocks do leak. */
int main(int argc, char **argv)
{
    if (!handle_table_init(&table, &(HandleTableDesc){.item_size = 8, .stable = true})) return 1;
    for (int i = 0; i < 200000; i++) {
        void *owned = i % 1000 ? NULL : malloc(8);
        handle_table_add(&table, argc > 1 && i < 10000 ? NULL : &owned);
    }
    return 0;
}
"""


@test
def the_leak_sanitizer_alone_sees_what_stable_items_own_and_finds_real_leaks(folder):
    program = build(folder, OWNER, "-fsanitize=leak", compiler=tool("gcc"))
    assert run(program).stderr == ""
    assert "80 byte(s) leaked in 10 allocation" in run(program, "leak", status=None).stderr


main()
