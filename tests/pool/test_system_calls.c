/* What a pool or heap asks of Linux and the C library, and when. This file has its own copy of the
   implementation, whose calls go through the stand-ins here. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for madvise */
#endif
#include "check.h"

#if defined(__linux__) && !defined(__EMSCRIPTEN__)
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static struct {
    bool locked;
    size_t mallocs, copied, discarded;
    size_t work, locked_work; /* bytes that were copied, filled, mapped or given back */
    size_t maps, fail_at;
    struct {
        char *start;
        size_t size;
    } mappings[1000];
} calls;

static size_t worked(size_t bytes)
{
    calls.work += bytes;
    if (calls.locked) calls.locked_work += bytes;
    return bytes;
}

static void *fake_mmap(void *at, size_t size, int access, int flags, int file, int offset)
{
    if (!at && ++calls.maps == calls.fail_at) return errno = ENOMEM, MAP_FAILED;
    void *start = mmap(at, access ? worked(size) : size, access, flags, file, offset);
    if (!at && calls.maps < COUNT_OF(calls.mappings))
        calls.mappings[calls.maps].start = (char *)start, calls.mappings[calls.maps].size = size;
    return start;
}

static int fake_madvise(void *at, size_t size, int advice)
{
    bool ours = calls.maps >= COUNT_OF(calls.mappings);
    for (size_t i = 0; i < COUNT_OF(calls.mappings); i++)
        ours |= (uintptr_t)at - (uintptr_t)calls.mappings[i].start < calls.mappings[i].size;
    CHECK(ours);
    calls.discarded += size;
    return madvise(at, worked(size), advice);
}

#undef mmap
#undef memcpy
#undef memset
#define mmap fake_mmap
#define madvise fake_madvise
#define munmap(at, size) munmap(at, worked(size))
#define memcpy(to, from, size) (calls.copied += (size), memcpy(to, from, worked(size)))
#define memset(to, value, size) memset(to, value, worked(size))
#define malloc(size) (calls.mallocs++, malloc(size))
#define pthread_mutex_lock(mutex) (calls.locked = true, pthread_mutex_lock(mutex))
#define pthread_mutex_trylock(mutex) (calls.locked = true, pthread_mutex_trylock(mutex))
#define pthread_mutex_unlock(mutex) (calls.locked = false, pthread_mutex_unlock(mutex))
#define clock() ((clock_t)1) /* a coarse one, between two ticks */

#define POOL_STATIC
#define POOL_IMPLEMENTATION
#include "rig.h"

enum { MIB = 1 << 20 };

static PoolHeap heap;
static void *blocks[20000];

static void note_lock(void *user, bool take)
{
    (void)user;
    calls.locked = take;
}

enum { SHARED, LOCKED, HOOKED, DEBUGGED, KINDS };

static void start(int kind)
{
    PoolHeapDesc desc = heap_desc(kind == DEBUGGED);
    desc.shared = kind == SHARED;
    desc.lock = kind == SHARED ? NULL : note_lock;
    if (kind != HOOKED) desc.alloc = NULL;
    (memset)(&calls, 0, sizeof calls);
    CHECK(pool_heap_init(&heap, &desc));
}

TEST(a_heap_with_no_hook_never_calls_malloc)
{
    for (int kind = 0; kind < KINDS; kind++) {
        start(kind);
        for (size_t i = 0; i < 300; i++) {
            char file[20] = "a long file's name";
            file[0] = (char)('A' + i % 50);
            size_t size = i % 100 ? i * i : 2 * MIB;
            CHECK((blocks[i] = pool_heap_alloc_at(&heap, size, 0, file, 1)) != NULL);
        }
        pool_heap_reset(&heap);
        finish_heap(&heap);
        CHECK_EQ(calls.mallocs, 0);
    }
}

TEST(no_large_range_is_mapped_copied_filled_or_unmapped_under_the_lock)
{
    for (int kind = SHARED; kind <= HOOKED; kind++) {
        start(kind);
        char *block = (char *)pool_heap_calloc(&heap, 1, 40 * MIB, 0);
        CHECK(block && (block[40 * MIB - 1] = 7));
        CHECK((block = (char *)pool_heap_realloc(&heap, block, 80 * MIB, 0)) != NULL);
        CHECK(block[40 * MIB - 1] == 7 && pool_heap_free(&heap, block));
        pool_heap_trim(&heap, 0);

        /* Memory from a hook may hold anything, so its tags must be cleared. */
        CHECK(calls.work > 80 * MIB && calls.locked_work < (kind == HOOKED ? 3 * MIB : MIB / 8));
        finish_heap(&heap);
    }
}

TEST(a_large_calloc_fills_nothing_and_a_large_realloc_copies_nothing)
{
    start(SHARED);
    void *block = pool_heap_calloc(&heap, 64, MIB, 0);
    CHECK(block && calls.work < 65 * MIB);
    CHECK((block = pool_heap_realloc(&heap, block, 200 * MIB, 0)) != NULL);
    CHECK((block = pool_heap_realloc(&heap, block, 50 * MIB, 0)) != NULL);
    CHECK(calls.copied < 1000 && pool_heap_free(&heap, block));
    finish_heap(&heap);
}

TEST(small_calls_do_little_work_after_a_huge_block_is_freed)
{
    for (int kind = LOCKED; kind <= HOOKED; kind++) {
        start(kind);
        CHECK(pool_heap_free(&heap, pool_heap_alloc(&heap, 100 * MIB, 0)));
        size_t held = backing.bytes;
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            calls.work = 0;
            CHECK(pool_heap_alloc(&heap, i % 100 ? 500 : 5000, 0));
            CHECK(calls.work < MIB && backing.bytes >= held);
        }
        pool_heap_reset(&heap);
        finish_heap(&heap);
    }
}

TEST(a_heap_goes_on_if_any_mapping_fails_and_leaves_errno_alone)
{
    size_t fail_at = 0;
    do {
        start(SHARED);
        calls.fail_at = ++fail_at;
        errno = EDOM;
        char *block = NULL;
        for (size_t size = 10; size < 20 * MIB; size *= 3) {
            char *grown = (char *)pool_heap_realloc(&heap, block, size, size % 4 ? 0 : 1 << 16);
            if (!grown) continue;
            CHECK(!block || grown[5] == 7);
            (block = grown)[5] = 7;
        }
        CHECK((block = (char *)pool_heap_realloc(&heap, block, 100, 0)) && block[5] == 7);
        CHECK(pool_heap_free(&heap, block) && errno == EDOM);
        finish_heap(&heap);
    } while (calls.maps >= fail_at);
    CHECK(fail_at > 8);
}

/* Pages from malloc may carry Arm's memory tags, which are lost with the page. */
TEST(a_trim_discards_only_pages_that_were_mapped_for_it)
{
    for (size_t capacity = 0; capacity <= COUNT_OF(blocks); capacity += COUNT_OF(blocks)) {
        Pool pool;
        PoolDesc desc = pool_desc(100, false);
        desc.alloc = NULL;
        desc.capacity = capacity;
        start(LOCKED);
        CHECK(pool_init(&pool, &desc));
        for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = pool_alloc(&pool);
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            if (i % 3000) CHECK(pool_free(&pool, blocks[i]));
        pool_trim(&pool, 0);
        CHECK(!capacity || calls.discarded > MIB);
        finish_pool(&pool);
        finish_heap(&heap);
    }
    for (int kind = SHARED; kind <= HOOKED; kind++) {
        start(kind);
        for (size_t i = 0; i < 1000; i++) blocks[i] = pool_heap_alloc(&heap, 3000, 0);
        for (size_t i = 0; i < 1000; i++)
            if (i % 10) CHECK(pool_heap_free(&heap, blocks[i]));
        pool_heap_trim(&heap, 0);
        CHECK_EQ(calls.discarded > MIB, kind != HOOKED);
        pool_heap_reset(&heap);
        finish_heap(&heap);
    }
}

/* A free of a large block reads the head of the area that shares its 64 KiB, with no lock. */
TEST(in_a_shared_heap_no_mapping_can_start_in_the_last_64_kib_of_an_area)
{
    start(SHARED);
    char *block = (char *)pool_heap_alloc(&heap, MIB / 2, 0);
    size_t i = 0;
    while ((uintptr_t)block - (uintptr_t)calls.mappings[i].start >= calls.mappings[i].size)
        CHECK(++i < COUNT_OF(calls.mappings));
    CHECK(block + MIB / 2 + 65536 <= calls.mappings[i].start + calls.mappings[i].size);
    CHECK(pool_heap_free(&heap, block));
    finish_heap(&heap);
}

static void *one_place(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    static uint64_t memory[1000];
    (void)user, (void)ptr, (void)old_size, (void)align;
    return new_size && new_size <= sizeof memory ? memory : NULL;
}

TEST(ranges_that_are_set_up_within_one_tick_of_clock_refuse_each_others_tickets)
{
    PoolRanges ranges;
    PoolRangesDesc desc = {NULL, 100, 0, one_place, NULL, test_log, &logged, NULL, NULL};
    PoolRange old = {0, 0, 0};
    for (int i = 0; i < 100; i++) {
        CHECK(pool_ranges_init(&ranges, &desc));
        PoolRange range = pool_ranges_alloc(&ranges, 10, 0);
        CHECK(range.ticket && (!i || !pool_ranges_free(&ranges, old)));
        if (i) CHECK_LOG_HAS("foreign ticket");
        old = range;
        pool_ranges_destroy(&ranges);
    }
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
#if defined(__linux__) && !defined(__EMSCRIPTEN__)
    RUN(a_heap_with_no_hook_never_calls_malloc);
    RUN(no_large_range_is_mapped_copied_filled_or_unmapped_under_the_lock);
    RUN(a_large_calloc_fills_nothing_and_a_large_realloc_copies_nothing);
    RUN(small_calls_do_little_work_after_a_huge_block_is_freed);
    RUN(a_heap_goes_on_if_any_mapping_fails_and_leaves_errno_alone);
    RUN(a_trim_discards_only_pages_that_were_mapped_for_it);
    RUN(in_a_shared_heap_no_mapping_can_start_in_the_last_64_kib_of_an_area);
    RUN(ranges_that_are_set_up_within_one_tick_of_clock_refuse_each_others_tickets);
#endif
    return check_end();
}
