"""What only a whole process shows: resident memory, a reloaded library, and other mallocs."""

import ctypes.util
import os
import re
import sys

from check import CC, ROOT, Skip, main, run, test

HEADERS = ROOT / "tests" / os.environ.get("HEADERS", "..")
IMPLEMENTATION = '#define POOL_IMPLEMENTATION\n#include "pool.h"\n'


def build(folder, name, text, *flags):
    if sys.platform != "linux":
        raise Skip("needs Linux")
    (folder / f"{name}.c").write_text(text)
    run(CC, "-std=c99", f"-I{HEADERS}", f"{name}.c", "-o", name, *flags, cwd=folder)
    return folder / name


def build_with_sanitizer(folder, text, sanitizer):
    try:
        build(folder, "empty", "int main(void) { return 0; }", f"-fsanitize={sanitizer}")
    except AssertionError:
        raise Skip(f"needs -fsanitize={sanitizer}") from None
    return build(folder, "main", text, f"-fsanitize={sanitizer}")


def resident(folder):
    if not hasattr(ctypes.CDLL(None), "malloc_trim"):
        raise Skip("needs glibc")
    source = ROOT / "tests/pool/programs/resident.c"
    program = build(folder, "resident", source.read_text(), "-O1")
    return lambda *arguments: int(run(program, *arguments).stdout)


@test
def after_a_trim_the_heap_holds_little_more_than_glibc(folder):
    mebibytes = resident(folder)
    for work in "growing buffer", "temporaries", "phases":
        ours, theirs = mebibytes(work, "heap"), mebibytes(work, "malloc")
        assert 20 < ours <= 1.3 * theirs, (work, ours, theirs)


@test
def a_trim_gives_the_system_what_lies_below_a_lasting_malloc_or_between_survivors(folder):
    mebibytes = resident(folder)
    for work in "fill heap", "fill pool", "fill heap, keep a few", "fill pool, keep a few":
        assert mebibytes(work, "heap") < 20, work


@test
def heaps_leave_a_program_that_has_a_limit_its_room(folder):
    program = build(folder, "main", IMPLEMENTATION + """
#include <sys/resource.h>
static PoolHeap heaps[3];
int main(int argc, char **argv) {
    setrlimit(argv[1][0] == 'A' ? RLIMIT_AS : RLIMIT_DATA, &(struct rlimit){600 << 20, 600 << 20});
    for (PoolHeap *heap = heaps; heap < heaps + argc + 1; heap++) {
        for (int i = 0; i < 300000; i++) if (!pool_heap_alloc(heap, 500, 0)) return 1;
        pool_heap_reset(heap);
        for (int i = 0; i < 1000; i++) pool_heap_alloc(heap, 500, 0);
        pool_heap_trim(heap, 0);
    }
    void *volatile large = malloc(400 << 20);
    return large ? 0 : 2;
}""")
    run(program, "AS")
    run(program, "DATA")


GAME = "#define POOL_DEBUG\n" + IMPLEMENTATION + """
void start(Pool *pool, PoolHeap *heap, void **kept, bool debug) {
    pool_init(pool, &(PoolDesc){.name = "sparks", .item_size = 8, .debug = debug});
    pool_heap_init(heap, &(PoolHeapDesc){.debug = debug});
    pool_alloc(pool), pool_heap_alloc(heap, 8, 0);
    pool_free(pool, kept[0] = pool_alloc(pool));
    pool_heap_free(heap, kept[1] = pool_heap_alloc(heap, 8, 0));
}
"""
HOST = IMPLEMENTATION + """
#include <dlfcn.h>
int main(int argc, char **argv) {
    Pool pool;
    PoolHeap heap;
    void *kept[2], *game = dlopen("./game", RTLD_NOW);
    void (*start)(Pool *, PoolHeap *, void **, bool) = dlsym(game, "start");
    start(&pool, &heap, kept, argv[1]);
    if (dlclose(game) || dlopen("./game", RTLD_NOW | RTLD_NOLOAD)) return 2;
    if (pool_free(&pool, kept[0]) || pool_heap_free(&heap, kept[1])) return 3;
    pool_destroy(&pool), pool_heap_destroy(&heap);
    return argc < 0;
}
"""


@test
def objects_outlive_the_library_that_made_them(folder):
    build(folder, "game", GAME, "-shared", "-fPIC")
    host = build(folder, "host", HOST, "-ldl")
    assert re.fullmatch(r'pool "sparks": double free of \w+\nheap "heap": double free of \w+\n',
                        run(host, cwd=folder).stderr)
    log = run(host, "debug", cwd=folder).stderr
    assert len(re.findall(r"allocated at game\.c\(\d+\), freed at game\.c\(\d+\)", log)) == 2, log
    assert len(re.findall(r"game\.c\(\d+\): .* leak #1", log)) == 2, log


@test
def passthrough_blocks_are_aligned_over_any_malloc(folder):
    program = build(folder, "main", IMPLEMENTATION + """
int main(void) {
    PoolHeap heap;
    pool_heap_init(&heap, &(PoolHeapDesc){.passthrough = true});
    for (size_t i = 0; i < 5000; i++)
        if ((uintptr_t)pool_heap_alloc(&heap, i % 100, i % 3 ? 16 : 0) % 16) return 1;
}""", "-O2")
    for name in "jemalloc", "mimalloc":
        library = ctypes.util.find_library(name)
        if not library:
            raise Skip(f"needs lib{name}-dev")
        assert run(program, env={**os.environ, "LD_PRELOAD": library}).stderr == ""


@test
def growing_a_block_in_small_steps_poisons_a_bounded_amount_each_time(folder):
    program = build_with_sanitizer(folder, """
#include <sanitizer/asan_interface.h>
static unsigned long long total;
#define __asan_poison_memory_region(at, n) (total += (n), __asan_poison_memory_region(at, n))
""" + IMPLEMENTATION + """
int main(void) {
    for (int debug = 0; debug < 2; debug++) {
        PoolHeap heap;
        char *block = NULL;
        pool_heap_init(&heap, &(PoolHeapDesc){.debug = debug});
        for (size_t size = 100000; size < 500000; size += 8) {
            block = pool_heap_realloc(&heap, block, size, 0);
            block[0] = block[size - 8] = block[size - 600] = 1;
            if (!__asan_address_is_poisoned(block + size)) return 1;
        }
        pool_heap_free(&heap, block), pool_heap_destroy(&heap);
    }
    printf("%llu", total / 100000);
}""", "address")
    assert int(run(program).stdout) < 2000


@test
def leak_sanitizer_follows_pointers_that_only_a_pool_heap_or_arena_holds(folder):
    source = IMPLEMENTATION + """
#define ARENA_IMPLEMENTATION
#include "arena.h"
static Pool pool;
static PoolHeap heap;
static Arena arena;
int main(void) {
    pool_init(&pool, &(PoolDesc){.item_size = 8});
    arena_init(&arena, &(ArenaDesc){.reserve = 1 << 20});
    for (size_t size = 8; size < 9000000; size *= 10) {
        *(void **)pool_heap_alloc(&heap, size, 0) = malloc(1);
        *(void **)pool_alloc(&pool) = malloc(1);
        *(void **)arena_alloc(&arena, 8, 0) = malloc(1);
    }
}"""
    for sanitizer in "address", "leak":
        run(build_with_sanitizer(folder, source, sanitizer))


main()
