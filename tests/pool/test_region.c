/* The addresses that a heap with no alloc hook reserves for its small blocks. This file has its own
   copy of the implementation, whose system calls go through the stand-ins here. */
#include "check.h"

#include <string.h>

#if UINTPTR_MAX > UINT32_MAX
enum { RESERVED = 272 << 20 };

static struct {
    size_t calls, fail_at, reservations;
    size_t others; /* mappings that are not the region */
    char *start;
    size_t size;
    bool committed[272 * 16]; /* for each 64 KiB */
} os;

static bool in_region(const void *ptr)
{
    return (uintptr_t)ptr - (uintptr_t)os.start < os.size;
}

static bool refused(void *at, size_t size, bool commit)
{
    size_t offset = (size_t)((uintptr_t)at - (uintptr_t)os.start);
    CHECK(size > 0 && size % 65536 == 0); /* so any size of page will do */
    if (at) CHECK(os.start && offset % 65536 == 0 && offset + size <= os.size);
    if (++os.calls == os.fail_at) return true;
    if (at) memset(os.committed + offset / 65536, commit, size / 65536);
    return false;
}

static size_t committed(void)
{
    size_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(os.committed); i++) bytes += os.committed[i] ? 65536 : 0;
    return bytes;
}

static void *reserved(void *start, size_t size)
{
    CHECK(!os.start);
    os.reservations++;
    os.size = size;
    return os.start = (char *)start;
}

static void released(void *at)
{
    CHECK(at == os.start);
    os.start = NULL;
    os.size = 0;
    memset(os.committed, 0, sizeof os.committed);
}

#ifdef _WIN32
#include <windows.h>

static void *fake_alloc(void *at, SIZE_T size, DWORD type, DWORD access)
{
    if (!at && (type != MEM_RESERVE || size != RESERVED))
        return os.others++, VirtualAlloc(at, size, type, access);
    if (type != MEM_RESET && refused(at, size, true)) return NULL;
    void *start = VirtualAlloc(at, size, type, access);
    return at ? start : reserved(start, size);
}

static BOOL fake_free(void *at, SIZE_T size, DWORD type)
{
    if (!in_region(at)) os.others--;
    else if (type == MEM_RELEASE) released(at);
    else if (refused(at, size, false)) return FALSE;
    return VirtualFree(at, size, type);
}
#define VirtualAlloc fake_alloc
#define VirtualFree fake_free
#else
#include <sys/mman.h>

static void *fake_mmap(void *at, size_t size, int access, int flags, int file, int offset)
{
    if (access != PROT_NONE || (!at && size != RESERVED))
        return os.others += !at, mmap(at, size, access, flags, file, offset);
    if (refused(at, size, false)) return MAP_FAILED;
    void *start = mmap(at, size, access, flags, file, offset);
    return at ? start : reserved(start, size);
}

static int fake_mprotect(void *at, size_t size, int access)
{
    return refused(at, size, true) ? -1 : mprotect(at, size, access);
}

static int fake_munmap(void *at, size_t size)
{
    if (!in_region(at)) return os.others--, munmap(at, size);
    CHECK_EQ(size, os.size);
    released(at);
    return munmap(at, size);
}
#undef mmap
#define mmap fake_mmap
#define mprotect fake_mprotect
#define munmap fake_munmap

/* A small heap reads how many pages the process has, and a sanitizer takes very many. */
#include <stdlib.h>
#define strtoull(text, end, base) 0
#endif

#define POOL_STATIC
#define POOL_IMPLEMENTATION
#include "rig.h"
#include "system.h"

enum { MIB = 1 << 20 };

static PoolHeap heap;
static char *blocks[300000];

static void start(bool shared, size_t fail_at)
{
    PoolHeapDesc desc = heap_desc(false);
    desc.alloc = NULL;
    desc.shared = shared;
    CHECK(!os.start && pool_heap_init(&heap, &desc));
    os.calls = os.reservations = 0;
    os.fail_at = fail_at;
}

static void fill(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        CHECK((blocks[i] = (char *)pool_heap_alloc(&heap, size, 0)) != NULL);
}

static void empty(size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) CHECK(pool_heap_free(&heap, blocks[i]));
}

static void finish(void)
{
    CHECK(pool_heap_check(&heap) && pool_heap_stats(&heap).count == 0);
    pool_heap_destroy(&heap);
    CHECK(!os.start && !os.others);
    CHECK_STR(logged.text, "");
}

TEST(only_many_small_blocks_with_no_hook_reserve_and_they_commit_what_they_use)
{
    PoolHeapDesc hooked = heap_desc(false);
    CHECK(pool_heap_init(&heap, &hooked));
    fill(1000, 300);
    CHECK(!os.start);
    empty(0, 1000);
    finish();

    start(false, 0);
    fill(100, 5000);
    empty(0, 100);
    pool_heap_trim(&heap, 0);
    fill(100, 300);
    CHECK(!os.start);
    empty(0, 100);
    fill(10000, 300);
    CHECK(os.reservations == 1 && os.size == 272 * MIB && in_region(blocks[9999]));
    CHECK(committed() > 3 * MIB && committed() < 4 * MIB);
    empty(0, 10000);
    finish();
}

TEST(a_heap_goes_on_if_any_reservation_commit_or_decommit_fails)
{
    size_t fail_at = 0;
    do {
        fail_at++;
        start(fail_at % 2, fail_at);
        for (int round = 0; round < 2; round++) {
            fill(3000, 300);
            for (size_t i = 0; i < 3000; i++) memset(blocks[i], 1, 300);
            empty(0, 2999);
            pool_heap_trim(&heap, 0);
            empty(2999, 3000);
        }
        finish();
    } while (os.calls >= fail_at);
    CHECK(fail_at > 50);
}

TEST(small_blocks_go_on_past_the_end_of_the_region)
{
    start(false, 0);
    fill(COUNT_OF(blocks), 960);
    CHECK(in_region(blocks[250000]) && !in_region(blocks[COUNT_OF(blocks) - 1]));
    empty(0, COUNT_OF(blocks));
    finish();
}

TEST(no_address_in_the_region_can_be_freed_but_a_live_blocks)
{
    for (int shared = 0; shared < 2; shared++) {
        start(shared, 0);
        fill(3000, 100);
        empty(1, 3000);
        pool_heap_trim(&heap, 0);
        for (size_t offset = 0; offset < os.size; offset += offset < MIB ? 56 : MIB / 4) {
            if (os.start + offset == blocks[0]) continue;
            CHECK(!pool_heap_free(&heap, os.start + offset));
            CHECK_LOG_HAS("free of");
        }
        empty(0, 1);
        finish();
    }
}

TEST(trimmed_areas_are_decommitted_and_used_again_and_an_empty_heap_gives_up_its_addresses)
{
    start(false, 0);
    void *lasting = pool_heap_alloc(&heap, 8, 0);
    for (int round = 0; round < 4; round++) {
        fill(20000, 200);
        for (size_t i = 0; i < 20000; i++)
            CHECK(!in_region(blocks[i]) || blocks[i] < os.start + 5 * MIB);
        empty(0, 20000);
        pool_heap_trim(&heap, 0);
        CHECK(pool_heap_stats(&heap).capacity <= 65536 && committed() <= 5 * 65536); /* marks */
    }
    CHECK(pool_heap_free(&heap, lasting));
    pool_heap_trim(&heap, 0);
    CHECK(!os.start && !pool_heap_free(&heap, lasting));
    CHECK_LOG_HAS("foreign pointer");
    fill(1000, 200);
    CHECK(os.reservations == 2 && in_region(blocks[999]));
    empty(0, 1000);
    finish();
}

TEST(a_block_of_any_size_is_had_when_empty_areas_of_the_region_might_serve_it)
{
    for (size_t size = 62000; size < 66000; size += 256) {
        start(false, 0);
        fill(3000, 64);
        empty(0, 3000);
        fill(6, size);
        empty(0, 6);
        finish();
    }
}

TEST(a_reset_kills_the_blocks_of_the_region)
{
    start(false, 0);
    fill(2000, 100);
    pool_heap_reset(&heap);
    for (size_t i = 0; i < 2000; i++) {
        CHECK(!pool_heap_free(&heap, blocks[i]));
        CHECK_LOG_HAS("free of");
    }
    finish();
}

static void count_lock(void *user, bool take)
{
    *(int *)user += take;
}

TEST(a_lock_that_is_given_later_is_taken_for_each_free)
{
    int taken = 0;
    start(false, 0);
    fill(10, 100);
    PoolHeapDesc desc = heap_desc(false);
    desc.alloc = NULL;
    desc.lock = count_lock;
    desc.lock_user = &taken;
    CHECK(pool_heap_configure(&heap, &desc));
    empty(0, 10);
    fill(3000, 100); /* the region grows */
    empty(0, 3000);
    CHECK_EQ(taken, 6010);
    finish();
}

static size_t made;

/* One cache line of marks covers a KiB of blocks. Notes whose each KiB is. */
static void claim_kibibytes(void *user)
{
    static void *owners[1 << 13];
    for (size_t end = made + 1000; made < end; made++) {
        CHECK((blocks[made] = (char *)pool_heap_alloc(&heap, 1 + made * 37 % 200, 0)) != NULL);
        if (!in_region(blocks[made])) continue;
        size_t index = (size_t)(blocks[made] - os.start) / 1024;
        CHECK(index < COUNT_OF(owners) && (!owners[index] || owners[index] == user));
        owners[index] = user;
    }
}

static int turn;

static void take_every_other_turn(void *user)
{
    for (int mine = user == &heap; mine < 20; mine += 2) {
        while (test_counter_add(&turn, 0) < mine) test_pause();
        claim_kibibytes(user);
        test_counter_add(&turn, 1);
    }
}

TEST(threads_that_keep_to_themselves_share_no_cache_line_of_marks)
{
    start(true, 0);
    TestThread *other = test_thread_start(take_every_other_turn, &heap);
    take_every_other_turn(&made);
    test_thread_join(other);
    empty(0, made);
    finish();
}

TEST(a_check_notices_a_wild_write_to_the_regions_marks)
{
    start(false, 0);
    fill(1000, 100);
    poke(os.start, 256 * MIB + 1, 9);
    CHECK(!pool_heap_check(&heap));
    CHECK_LOG_HAS("blocks marked, not");
    poke(os.start, 256 * MIB + 1, 0);
    empty(0, 1000);
    finish();
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
#if UINTPTR_MAX > UINT32_MAX
    RUN(only_many_small_blocks_with_no_hook_reserve_and_they_commit_what_they_use);
    RUN(a_heap_goes_on_if_any_reservation_commit_or_decommit_fails);
    RUN(small_blocks_go_on_past_the_end_of_the_region);
    RUN(no_address_in_the_region_can_be_freed_but_a_live_blocks);
    RUN(trimmed_areas_are_decommitted_and_used_again_and_an_empty_heap_gives_up_its_addresses);
    RUN(a_block_of_any_size_is_had_when_empty_areas_of_the_region_might_serve_it);
    RUN(a_reset_kills_the_blocks_of_the_region);
    RUN(a_lock_that_is_given_later_is_taken_for_each_free);
    RUN(threads_that_keep_to_themselves_share_no_cache_line_of_marks);
    RUN(a_check_notices_a_wild_write_to_the_regions_marks);
#endif
    return check_end();
}
