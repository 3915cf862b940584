/* Fails each allocation in turn. Nothing may be lost, and all must work once memory is back. */
#include "rig.h"

#include <stdio.h>

enum { COUNT = 60 };

/* Called after a failure: it must be the one that was planned. */
static void bring_memory_back(void)
{
    CHECK(backing.failures > 0 && backing.fail_at);
    backing.fail_at = 0;
}

static void use_pool(int kind, size_t fail_at)
{
    static char fresh[30000];
    void *items[COUNT];
    Pool pool;
    PoolDesc desc = pool_desc(sizeof fresh, kind & 1);
    desc.capacity = kind & 2 ? 2 : 0;
    desc.item_template = kind & 4 ? fresh : NULL;
    backing.fail_at = fail_at;
    backing.keep_failing = true;
    if (!pool_init(&pool, &desc)) {
        CHECK_EQ(backing.blocks, 0);
        bring_memory_back();
        CHECK(pool_init(&pool, &desc));
    }
    for (size_t i = 0; i < COUNT; i++) {
        if (!(items[i] = pool_alloc(&pool))) {
            CHECK(pool_count(&pool) == i && pool_stats(&pool).bytes == backing.bytes);
            bring_memory_back();
            CHECK((items[i] = pool_alloc(&pool)) != NULL);
        }
        memset(items[i], (int)i, 100);
    }
    for (size_t i = 0; i < COUNT; i++)
        CHECK(all_bytes_are(items[i], 100, (unsigned char)i) && pool_index(&pool, items[i]) == i);
    finish_pool(&pool);
}

static void *resize_or_retry(PoolHeap *heap, void *block, size_t size)
{
    PoolHeapStats before = pool_heap_stats(heap);
    void *resized = pool_heap_realloc(heap, block, size, 0);
    if (resized) return resized;
    PoolHeapStats after = pool_heap_stats(heap);
    CHECK(after.count == before.count && after.used == before.used && pool_heap_check(heap));
    bring_memory_back();
    CHECK((resized = pool_heap_realloc(heap, block, size, 0)) != NULL);
    return resized;
}

static bool shared;

static void use_heap(int kind, size_t fail_at)
{
    void *blocks[COUNT];
    PoolHeap heap;
    PoolHeapDesc desc = heap_desc(kind & 1);
    desc.passthrough = kind & 2;
    desc.shared = shared;
    backing.fail_at = fail_at;
    backing.keep_failing = kind & 4;
    CHECK(pool_heap_init(&heap, &desc));
    for (size_t i = 0; i < COUNT; i++) {
        blocks[i] = memset(resize_or_retry(&heap, NULL, 100 + i % 7 * 300), (int)i, 100);
        if (i % 10 == 0) blocks[i] = resize_or_retry(&heap, blocks[i], 65000 + i);
        if (i % 20 == 0) CHECK((blocks[i] = pool_heap_realloc(&heap, blocks[i], 100, 0)) != NULL);
    }
    for (size_t i = 0; i < COUNT; i++)
        CHECK(all_bytes_are(blocks[i], 100, (unsigned char)i) && pool_heap_free(&heap, blocks[i]));
    finish_heap(&heap);
}

static void fail_each_allocation(void (*use)(int kind, size_t fail_at))
{
    size_t failed = 0;
    for (int kind = 0; kind < 8; kind++) {
        for (size_t call = 1;; call++, failed++) {
            use(kind, call);
            if (!backing.failures) break; /* the run makes fewer calls than that */
        }
    }
    CHECK(failed > 100);
    printf("failed %u allocations\n", (unsigned)failed);
}

TEST(a_pool_survives_the_failure_of_each_allocation)
{
    fail_each_allocation(use_pool);
}

TEST(a_heap_survives_the_failure_of_each_allocation)
{
    fail_each_allocation(use_heap);
}

TEST(a_shared_heap_survives_the_failure_of_each_allocation)
{
    shared = true;
    fail_each_allocation(use_heap);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_pool_survives_the_failure_of_each_allocation);
    RUN(a_heap_survives_the_failure_of_each_allocation);
    RUN(a_shared_heap_survives_the_failure_of_each_allocation);
    return check_end();
}
