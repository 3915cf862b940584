/* Under AddressSanitizer, all that is not allocated is poisoned, with debugging on or off. */
#include "rig.h"

#if CHECK_ASAN
#include <sanitizer/asan_interface.h>

static bool poisoned(const char *start, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!__asan_address_is_poisoned(start + i)) return false;
    return true;
}

/* Whether exactly `size` bytes can be used. */
static bool usable(char *start, size_t size)
{
    return !__asan_region_is_poisoned(start, size) && poisoned(start + size, 1);
}

TEST(an_item_is_poisoned_until_it_is_allocated_and_after_a_free_or_reset)
{
    for (size_t i = 0; i < 4; i++) {
        Pool pool;
        PoolDesc desc = pool_desc(i < 2 ? 3 : 100, i % 2);
        desc.item_align = 1;
        CHECK(pool_init(&pool, &desc));
        char *first = (char *)pool_alloc(&pool), *second = (char *)pool_alloc(&pool);
        CHECK(usable(first, desc.item_size) && poisoned(second + desc.item_size, 1000));
        pool_free(&pool, first);
        CHECK(pool_check(&pool) && poisoned(first, desc.item_size));
        CHECK(usable(second, desc.item_size));
        pool_reset(&pool);
        CHECK(poisoned(first, 1000));
        finish_pool(&pool);
    }
}

TEST(a_block_is_poisoned_beyond_its_size_and_after_a_free_or_shrink)
{
    for (size_t i = 0; i < 4; i++) {
        PoolHeap heap;
        PoolHeapDesc desc = heap_desc(i % 2);
        size_t size = i < 2 ? 100 : 5000;
        CHECK(pool_heap_init(&heap, &desc));
        char *block = (char *)pool_heap_alloc(&heap, size, 0);
        CHECK(usable(block, size) && poisoned(block + size, 10000));
        CHECK(pool_heap_realloc(&heap, block, size / 4 * 3, 0) == block);
        CHECK(usable(block, size / 4 * 3) && poisoned(block + size / 4 * 3, 10000));
        pool_heap_free(&heap, block);
        CHECK(pool_heap_check(&heap) && poisoned(block, 10000));
        finish_heap(&heap);
    }
}

TEST(a_buffer_that_was_abandoned_while_poisoned_can_start_a_new_object)
{
    static char memory[100000];
    Pool pool;
    PoolHeap heap;
    PoolDesc items = pool_desc(100, false);
    PoolHeapDesc blocks = heap_desc(false);
    items.buffer = blocks.buffer = memory;
    items.buffer_size = blocks.buffer_size = sizeof memory;
    __asan_poison_memory_region(memory, sizeof memory);
    CHECK(pool_init(&pool, &items) && usable((char *)pool_alloc(&pool), 100));
    CHECK(pool_heap_init(&heap, &blocks) && usable((char *)pool_heap_alloc(&heap, 100, 0), 100));
    pool_heap_destroy(&heap);
}

TEST(a_zeroed_heap_poisons_too)
{
    static PoolHeap heap;
    for (int i = 0; i < 3; i++) {
        char *block = (char *)pool_heap_alloc(&heap, 10, 0);
        CHECK(usable(block, 10) && pool_heap_free(&heap, block) && poisoned(block, 10));
    }
    pool_heap_destroy(&heap);
}
#endif

TEST(destroying_an_object_leaves_its_buffer_usable)
{
    static char memory[5000];
    Pool pool;
    PoolHeap heap;
    PoolDesc items = pool_desc(100, false);
    PoolHeapDesc blocks = heap_desc(false);
    items.buffer = blocks.buffer = memory;
    items.buffer_size = blocks.buffer_size = sizeof memory;
    CHECK(pool_init(&pool, &items) && pool_alloc(&pool));
    pool_destroy(&pool);
    CHECK(all_bytes_are(memset(memory, 1, sizeof memory), sizeof memory, 1));
    CHECK(pool_heap_init(&heap, &blocks) && pool_heap_alloc(&heap, 10, 0));
    pool_heap_destroy(&heap);
    CHECK(all_bytes_are(memset(memory, 2, sizeof memory), sizeof memory, 2));
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
#if CHECK_ASAN
    RUN(an_item_is_poisoned_until_it_is_allocated_and_after_a_free_or_reset);
    RUN(a_block_is_poisoned_beyond_its_size_and_after_a_free_or_shrink);
    RUN(a_buffer_that_was_abandoned_while_poisoned_can_start_a_new_object);
    RUN(a_zeroed_heap_poisons_too);
#endif
    RUN(destroying_an_object_leaves_its_buffer_usable);
    return check_end();
}
