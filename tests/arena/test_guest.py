"""What arenas ask of the system, seen by a program that wraps the calls which they make."""

import sys

from check import CC, ROOT, Skip, main, run, test

PRELUDE = r"""
#define _DEFAULT_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
static long mappings, most_mappings, advice;
static int refuse;
static void *counted_mmap(void *at, size_t size, int access, int flags, int file, int offset)
{
    if (refuse) return MAP_FAILED;
    if (!at && ++mappings > most_mappings) most_mappings = mappings;
    return mmap(at, size, access, flags, file, offset);
}
#undef mmap
#define mmap counted_mmap
#define munmap(at, size) (mappings--, munmap(at, size))
#define madvise(at, size, what) (advice++, madvise(at, size, what))
#define ARENA_IMPLEMENTATION
#include "arena.h"
"""

NO_DISCARD_OF_MALLOCS_PAGES = r"""
int main(void)
{
    for (refuse = 0; refuse < 2; refuse++)
        for (int debug = 0; debug < 2; debug++) {
            Arena arena;
            assert(arena_init(&arena, &(ArenaDesc){.debug = debug}));
            while (arena_stats(&arena).used < 24 << 20) assert(arena_calloc(&arena, 1, 5001, 0));
            assert(refuse ? mappings == 0 : mappings > 0);
            arena_reset(&arena);
            arena_trim(&arena, 0);
            assert(advice == 0 && mappings == 0);
            arena_destroy(&arena);
        }
}
"""

MANY_SMALL_ARENAS = r"""
int main(void)
{
    enum { COUNT = 10000 };
    Arena *arenas = calloc(COUNT, sizeof *arenas);
    assert(arenas && !setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30}));
    for (int i = 0; i < COUNT; i++) assert(arena_calloc(&arenas[i], 1, 100, 0));
    assert(most_mappings == 0 && malloc(300 << 20));
}
"""

A_HUGE_ARENA_OF_SMALL_BLOCKS = r"""
int main(void)
{
    for (size_t block = 16 << 10; block <= 64 << 10; block *= 4) {
        Arena arena;
        assert(arena_init(&arena, &(ArenaDesc){.block_size = block}));
        while (arena_stats(&arena).capacity < 6000 * block) assert(arena_alloc(&arena, 15000, 0));
        assert(block < 64 << 10 ? most_mappings == 0 : most_mappings > 0 && most_mappings <= 4096);
        arena_destroy(&arena);
        assert(mappings == 0);
    }
}
"""

A_POINTER_IN_A_MAPPED_BLOCK = r"""
static Arena arena;
int main(void)
{
    for (int i = 0; i < 1000; i++) {
        void **place = arena_alloc(&arena, 10000, 0);
        assert(place && (*place = malloc(10)));
    }
    assert(mappings > 0);
}
"""


def passes(folder, program, *flags):
    if sys.platform != "linux":
        raise Skip("needs Linux")
    (folder / "main.c").write_text(PRELUDE + program)
    if flags and run(CC, *flags, "-x", "c", "-", "-o", "probe", input="int main(void) {}",
                     cwd=folder, status=None).returncode:
        raise Skip(f"needs {' '.join(flags)}")
    run(CC, "-std=c99", *flags, f"-I{ROOT}", "main.c", "-pthread", "-o", "main", cwd=folder)
    run(folder / "main")


@test
def a_large_arena_unmaps_its_own_pages_and_never_discards_those_of_malloc(folder):
    passes(folder, NO_DISCARD_OF_MALLOCS_PAGES)


@test
def small_arenas_map_nothing_and_leave_the_addresses_to_the_program(folder):
    passes(folder, MANY_SMALL_ARENAS)


@test
def a_huge_arena_of_small_blocks_takes_only_a_part_of_the_mappings(folder):
    passes(folder, A_HUGE_ARENA_OF_SMALL_BLOCKS)


@test
def a_leak_checker_follows_pointers_in_the_blocks_that_an_arena_maps(folder):
    passes(folder, A_POINTER_IN_A_MAPPED_BLOCK, "-fsanitize=leak")


main()
