"""What only a whole process shows: resident memory, a reloaded library, and other mallocs."""

import ctypes.util
import os
import re
import sys

from check import CC, ROOT, Skip, main, run, test, tool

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
    program = build(folder, "resident", source.read_text(), "-O1", "-D_GNU_SOURCE", "-pthread")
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
def threads_that_come_and_go_take_little_more_than_on_glibc_and_calloc_takes_nothing(folder):
    mebibytes = resident(folder)
    ours, theirs = mebibytes("threads", "heap"), mebibytes("threads", "malloc")
    assert 20 < ours <= 1.3 * theirs, (ours, theirs)
    assert mebibytes("calloc", "heap") < 8


@test
def many_small_heaps_and_pools_use_up_neither_addresses_nor_mappings(folder):
    program = build(folder, "main", IMPLEMENTATION + """
int main(void) {
    for (int i = 0; i < 3000; i++) {
        PoolHeap *heap = malloc(sizeof *heap);
        Pool *pool = malloc(sizeof *pool);
        if (!pool_heap_init(heap, &(PoolHeapDesc){.shared = i % 2})) return 1;
        if (!pool_init(pool, &(PoolDesc){.item_size = 8}) || !pool_alloc(pool)) return 1;
        for (int n = 0; n < 100; n++) if (!pool_heap_alloc(heap, 900, 0)) return 1;
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int unit; (unit = getc(maps)) != EOF;) putchar(unit);
}""", "-O1", "-pthread")
    maps = re.findall(r"^(\w+)-(\w+)", run(program).stdout, re.M)
    gibibytes = sum(int(end, 16) - int(start, 16) for start, end in maps) >> 30
    assert len(maps) < 1000 and gibibytes < 40, (len(maps), gibibytes)


@test
def taking_the_larger_holes_of_one_bin_is_linear_even_if_smaller_ones_keep_coming(folder):
    (folder / "steps.c").write_text("long steps; void __sanitizer_cov_trace_pc(void) { steps++; }")
    run(tool("gcc"), "-c", "steps.c", cwd=folder)
    (folder / "main.c").write_text("#define POOL_NO_HEAP\n" + IMPLEMENTATION + """
extern long steps;
static PoolRange holes[3][4000];
int main(int argc, char **argv) {
    PoolRanges ranges;
    int count = atoi(argv[1]);
    pool_ranges_init(&ranges, &(PoolRangesDesc){.size = (1057 + 1025 + 1025) * count});
    for (int i = 0; i < 3 * count; i++) {
        holes[i / count][i % count] = pool_ranges_alloc(&ranges, i < count ? 1056 : 1024, 0);
        pool_ranges_alloc(&ranges, 1, 0);
    }
    for (int i = 0; i < 2 * count; i++) pool_ranges_free(&ranges, holes[i / count][i % count]);
    steps = 0;
    for (int i = 0; i < count; i++) {
        if (!pool_ranges_alloc(&ranges, 1056, 0).ticket) return 1;
        if (argc > 2) pool_ranges_free(&ranges, holes[2][i]);
    }
    printf("%ld", steps);
}""")
    run(tool("gcc"), f"-I{HEADERS}", "-fsanitize-coverage=trace-pc", "main.c", "steps.o",
        cwd=folder)
    for more in [], ["with frees"]:
        small, large = (int(run(folder / "a.out", count, *more).stdout) for count in (400, 4000))
        assert 400 < small and large < 12 * small, (small, large)


@test
def under_emscripten_a_worker_gets_the_lock_while_the_main_thread_is_busy(folder):
    (folder / "main.c").write_text(IMPLEMENTATION + """
#include <emscripten.h>
#include <pthread.h>
static PoolHeap heap;
static _Atomic int holding, done;
static void spin(double milliseconds) {
    for (double end = emscripten_get_now() + milliseconds; emscripten_get_now() < end && done < 2;)
        continue;
}
static void dawdle(void *user, const char *line) { holding = 1, spin(300); }
static void *work(void *first) {
    if (first) pool_heap_free(&heap, &heap);
    while (!holding) continue;
    done += pool_heap_alloc(&heap, 8, 0) != NULL;
    return NULL;
}
int main(void) {
    pthread_t threads[2];
    pool_heap_init(&heap, &(PoolHeapDesc){.shared = true, .log = dawdle});
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, work, i ? NULL : &heap);
    spin(20000);
    return done != 2;
}""")
    run(tool("emcc"), f"-I{HEADERS}", "-pthread", "-sPTHREAD_POOL_SIZE=2", "-sEXIT_RUNTIME",
        "main.c", cwd=folder)
    run(tool("node"), "--no-experimental-fetch", "a.out.js", cwd=folder)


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
