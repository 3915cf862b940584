/* The whole public API of pool.h, as released. Add to this file; never change or remove a line. */
#include "pool.h"

#include "check.h"
#include "hooks.h"

#include <string.h>

static TestAlloc backing;
static TestLog logged;
static int events, inits, locks;

static void on_trace(void *user, int event, const char *owner, const void *ptr, size_t size,
                     size_t align, const char *file, int line)
{
    (void)event, (void)owner, (void)ptr, (void)size, (void)align, (void)file, (void)line;
    ++*(int *)user;
}

static void on_item(void *user, void *item)
{
    *(int *)user += *(int *)item;
}

static void on_lock(void *user, bool take)
{
    *(int *)user += take;
}

static PoolAllocFn *const alloc_hook = test_alloc;
static PoolLogFn *const log_hook = test_log;
static PoolTraceFn *const trace_hook = on_trace;
static PoolItemFn *const item_hook = on_item;
static PoolLockFn *const lock_hook = on_lock;

TEST(the_version_is_at_least_1_0_0)
{
    CHECK_EQ(POOL_VERSION_MAJOR, 1);
    CHECK(POOL_VERSION_MINOR + POOL_VERSION_PATCH >= 0);
}

TEST(the_pool_of_1_0_0_works)
{
    static char memory[4096];
    const int one = 1;
    Pool pool;
    PoolDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.name = "released";
    desc.item_size = desc.item_align = sizeof(int);
    desc.capacity = desc.max_capacity = 4;
    desc.debug = true;
    desc.alloc = alloc_hook, desc.alloc_user = &backing;
    desc.log = log_hook, desc.log_user = &logged;
    desc.trace = trace_hook, desc.trace_user = &events;
    desc.item_template = &one;
    desc.item_init = item_hook, desc.item_init_user = &inits;
    desc.buffer = memory, desc.buffer_size = pool_buffer_size(&desc);
    CHECK(pool_init(&pool, &desc));

    PoolCheckpoint start = pool_checkpoint(&pool, "start");
    pool_break_on(&pool, 100);
    void *first = pool_alloc(&pool), *second = pool_calloc(&pool);
    CHECK(pool_alloc_at(&pool, "a.c", 1) && pool_calloc_at(&pool, "a.c", 2) && inits == 2);
    CHECK(pool_valid(&pool, first) && pool_item(&pool, pool_index(&pool, first)) == first);
    CHECK(pool_free(&pool, first) && pool_free_at(&pool, second, "a.c", 3));
    CHECK(pool_index(&pool, first) == POOL_NO_INDEX && pool_count(&pool) == 2);
    PoolIter iter = pool_iter(&pool);
    CHECK(pool_next(&iter) && pool_check(&pool) && pool_report_leaks(&pool, start) == 2);
    PoolStats stats = pool_stats(&pool);
    CHECK(stats.count == 2 && stats.peak == 4 && stats.capacity == 4 && stats.bytes > 0);
    pool_reset(&pool);
    pool_reset_at(&pool, "a.c", 4);
    pool_trim(&pool, 0);
    pool_destroy(&pool);
    CHECK_EQ(events, 9);
}

TEST(the_heap_of_1_0_0_works)
{
    PoolHeap heap;
    PoolHeapDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.name = "released";
    desc.buffer = NULL, desc.buffer_size = 0;
    desc.debug = true;
    desc.alloc = alloc_hook, desc.alloc_user = &backing;
    desc.log = log_hook, desc.log_user = &logged;
    desc.trace = trace_hook, desc.trace_user = &events;
    desc.lock = lock_hook, desc.lock_user = &locks;
    desc.passthrough = false;
    CHECK(pool_heap_init(&heap, &desc) && pool_heap_configure(&heap, &desc));

    PoolCheckpoint start = pool_heap_checkpoint(&heap, "start");
    pool_heap_break_on(&heap, 100);
    void *first = pool_heap_realloc(&heap, pool_heap_alloc(&heap, 1, 0), 20, 0);
    void *second = pool_heap_alloc_at(&heap, 1, 0, "a.c", 1);
    second = pool_heap_realloc_at(&heap, second, 20, 0, "a.c", 2);
    second = pool_heap_allocator(&heap, second, 20, 30, 0);
    CHECK(pool_heap_valid(&heap, first) && pool_heap_usable_size(&heap, second) >= 30);
    CHECK(pool_heap_check(&heap) && pool_heap_report_leaks(&heap, start) == 2);
    PoolHeapStats stats = pool_heap_stats(&heap);
    CHECK(stats.count == 2 && stats.used >= 50 && stats.peak >= stats.used);
    CHECK(stats.capacity == stats.used + stats.free && stats.largest_free > 0);
    CHECK(stats.fragmentation < 1);
    CHECK(pool_heap_free(&heap, first) && pool_heap_free_at(&heap, second, "a.c", 3));
    pool_heap_trim(&heap, 0);
    pool_heap_destroy(&heap);
    CHECK(backing.blocks == 0 && locks > 0);
}

static size_t on_stack(void *user, void **addresses, size_t max)
{
    addresses[0] = user;
    return max > 0;
}

static void on_block(void *user, const PoolBlock *block)
{
    CHECK(block->ptr && block->serial && block->depth == 1 && block->stack[0] == &events);
    *(size_t *)user += block->file && block->line ? block->size : 0;
}

static PoolStackFn *const stack_hook = on_stack;
static PoolWalkFn *const walk_hook = on_block;

TEST(the_heap_of_1_1_0_works)
{
    PoolHeap heap;
    PoolHeapDesc desc;
    size_t bytes = 0;
    memset(&desc, 0, sizeof desc);
    desc.debug = desc.shared = true;
    desc.stack = stack_hook, desc.stack_user = &events;
    CHECK(pool_heap_init(&heap, &desc) && pool_sizeof("PoolHeap") == sizeof heap);
    CHECK(pool_heap_calloc(&heap, 2, 3, 0) && pool_heap_calloc_at(&heap, 4, 5, 0, "a.c", 1));
    pool_heap_walk(&heap, walk_hook, &bytes);
    pool_heap_reset(&heap);
    pool_heap_reset_at(&heap, "a.c", 2);
    CHECK(bytes == 20 && pool_heap_stats(&heap).count == 0);
    pool_heap_destroy(&heap);
}

TEST(the_ranges_of_1_1_0_work)
{
    PoolRanges ranges;
    PoolRangesDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.name = "released";
    desc.size = 100, desc.capacity = 2;
    desc.alloc = alloc_hook, desc.alloc_user = &backing;
    desc.log = log_hook, desc.log_user = &logged;
    desc.trace = trace_hook, desc.trace_user = &events;
    CHECK(pool_ranges_init(&ranges, &desc) && pool_ranges_grow(&ranges, 200));

    PoolRange first = pool_ranges_alloc(&ranges, 10, 0), second = pool_ranges_alloc(&ranges, 9, 36);
    CHECK(second.offset == 36 && second.size == 9 && second.ticket != 0);
    CHECK(pool_ranges_free(&ranges, first) && pool_ranges_free_after(&ranges, second, 1));
    PoolRangesStats stats = pool_ranges_stats(&ranges);
    CHECK(stats.count == 1 && stats.used == 9 && stats.peak == 19);
    CHECK(stats.size == 200 && stats.largest_free == 155 && pool_ranges_retire(&ranges, 1) == 1);
    pool_ranges_destroy(&ranges);
    CHECK_EQ(backing.blocks, 0);
}

TEST(the_heap_of_1_2_0_works)
{
    PoolHeap heap;
    PoolHeapDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.debug = desc.shared = true;
    desc.log = log_hook, desc.log_user = &logged;
    CHECK(pool_heap_init(&heap, &desc) && pool_heap_report_growth(&heap) == 0);
    pool_heap_lock(&heap, true);
    void *block = pool_heap_alloc(&heap, 24, 0);
    pool_heap_lock(&heap, false);
    CHECK(pool_heap_report_growth(&heap) == 24 && pool_heap_free(&heap, block));
    pool_heap_destroy(&heap);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_version_is_at_least_1_0_0);
    RUN(the_pool_of_1_0_0_works);
    RUN(the_heap_of_1_0_0_works);
    RUN(the_heap_of_1_1_0_works);
    RUN(the_ranges_of_1_1_0_work);
    RUN(the_heap_of_1_2_0_works);
    return check_end();
}
