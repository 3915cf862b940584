/* The addresses that a heap with no alloc hook reserves for its small blocks. This file has its own
   copy of the implementation, whose system calls go through the stand-ins here. */
#include "check.h"

#if UINTPTR_MAX > UINT32_MAX
static struct {
    size_t calls, fail_at, reservations, committed;
    char *start;
    size_t size;
} os;

static bool refused(void *at, size_t size)
{
    CHECK(size > 0 && size % 65536 == 0); /* so any size of page will do */
    if (at) CHECK(os.start && (size_t)((char *)at - os.start) % 65536 == 0);
    if (at) CHECK((size_t)((char *)at - os.start) + size <= os.size);
    if (++os.calls == os.fail_at) return true;
    if (at) os.committed += size;
    return false;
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
    os.committed = os.size = 0;
}

#ifdef _WIN32
#include <windows.h>

static void *fake_alloc(void *at, SIZE_T size, DWORD type, DWORD access)
{
    if (type != MEM_RESET && refused(at, size)) return NULL;
    void *start = VirtualAlloc(at, size, type, access);
    return at ? start : reserved(start, size);
}

static BOOL fake_free(void *at, SIZE_T size, DWORD type)
{
    released(at);
    return VirtualFree(at, size, type);
}
#define VirtualAlloc fake_alloc
#define VirtualFree fake_free
#else
#include <sys/mman.h>

static void *fake_mmap(void *at, size_t size, int access, int flags, int file, int offset)
{
    return refused(at, size) ? MAP_FAILED
                             : reserved(mmap(at, size, access, flags, file, offset), size);
}

static int fake_mprotect(void *at, size_t size, int access)
{
    return refused(at, size) ? -1 : mprotect(at, size, access);
}

static int fake_munmap(void *at, size_t size)
{
    CHECK_EQ(size, os.size);
    released(at);
    return munmap(at, size);
}
#undef mmap
#define mmap fake_mmap
#define mprotect fake_mprotect
#define munmap fake_munmap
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

static bool in_region(const void *ptr)
{
    return (uintptr_t)ptr - (uintptr_t)os.start < os.size;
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
    CHECK(!os.start);
    CHECK_STR(logged.text, "");
}

TEST(only_small_blocks_of_a_heap_without_a_hook_reserve_and_they_commit_what_they_use)
{
    PoolHeapDesc hooked = heap_desc(false);
    CHECK(pool_heap_init(&heap, &hooked) && pool_heap_free(&heap, pool_heap_alloc(&heap, 8, 0)));
    CHECK(!os.start);
    finish();

    start(false, 0);
    CHECK(pool_heap_free(&heap, pool_heap_alloc(&heap, 5000, 0)) && !os.start);
    fill(10000, 300);
    CHECK(os.reservations == 1 && os.size == 272 * MIB && in_region(blocks[9999]));
    CHECK(os.committed > 3 * MIB && os.committed < 4 * MIB);
    empty(0, 10000);
    finish();
}

TEST(a_heap_goes_on_with_malloc_if_any_reservation_or_commit_fails)
{
    for (size_t fail_at = 1;; fail_at++) {
        size_t outside = 0;
        start(fail_at % 2, fail_at);
        fill(5000, 300);
        for (size_t i = 0; i < 5000; i++) outside += !in_region(memset(blocks[i], 1, 300));
        empty(0, 5000);
        finish();
        CHECK_EQ(outside > 0, os.calls >= fail_at);
        if (!outside) {
            CHECK(fail_at > 20);
            break;
        }
    }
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

TEST(trimmed_areas_are_used_again_and_an_empty_heap_gives_up_its_addresses)
{
    size_t committed = 0;
    start(false, 0);
    void *lasting = pool_heap_alloc(&heap, 8, 0);
    for (int round = 0; round < 4; round++) {
        fill(20000, 200);
        if (round == 0) committed = os.committed;
        empty(0, 20000);
        pool_heap_trim(&heap, 0);
        CHECK(pool_heap_stats(&heap).capacity <= 65536 && os.committed <= committed + 65536);
    }
    CHECK(pool_heap_free(&heap, lasting));
    pool_heap_trim(&heap, 0);
    CHECK(!os.start && !pool_heap_free(&heap, lasting));
    CHECK_LOG_HAS("foreign pointer");
    fill(1, 8);
    CHECK(os.reservations == 2 && in_region(blocks[0]));
    empty(0, 1);
    finish();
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
        size_t index = (size_t)(blocks[made] - os.start) / 1024;
        CHECK(index < COUNT_OF(owners) && (!owners[index] || owners[index] == user));
        owners[index] = user;
    }
}

TEST(threads_that_keep_to_themselves_share_no_cache_line_of_marks)
{
    start(true, 0);
    for (int turn = 0; turn < 10; turn++) {
        claim_kibibytes(&heap);
        test_thread_join(test_thread_start(claim_kibibytes, &made));
    }
    empty(0, made);
    finish();
}

TEST(a_check_notices_a_wild_write_to_the_regions_marks)
{
    start(false, 0);
    fill(1, 100);
    poke(os.start, 256 * MIB + 4000, 9);
    CHECK(!pool_heap_check(&heap));
    CHECK_LOG_HAS("blocks marked, not");
    poke(os.start, 256 * MIB + 4000, 0);
    empty(0, 1);
    finish();
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
#if UINTPTR_MAX > UINT32_MAX
    RUN(only_small_blocks_of_a_heap_without_a_hook_reserve_and_they_commit_what_they_use);
    RUN(a_heap_goes_on_with_malloc_if_any_reservation_or_commit_fails);
    RUN(small_blocks_go_on_past_the_end_of_the_region);
    RUN(no_address_in_the_region_can_be_freed_but_a_live_blocks);
    RUN(trimmed_areas_are_used_again_and_an_empty_heap_gives_up_its_addresses);
    RUN(a_reset_kills_the_blocks_of_the_region);
    RUN(a_lock_that_is_given_later_is_taken_for_each_free);
    RUN(threads_that_keep_to_themselves_share_no_cache_line_of_marks);
    RUN(a_check_notices_a_wild_write_to_the_regions_marks);
#endif
    return check_end();
}
