/* Bad pointers and wild writes, without the debug layer. */
#include "rig.h"

#include <stdlib.h>

/* Reading through any of these would crash, or be seen by a sanitizer. */
static void *foreign_pointer(size_t i)
{
    static const uintptr_t wild[] = {1, 16, 96, 4096, 65536, UINTPTR_MAX, UINTPTR_MAX - 15};
    return i < COUNT_OF(wild) ? (void *)wild[i] : NULL;
}

TEST(a_pool_refuses_dead_interior_and_foreign_pointers)
{
    for (size_t count = 2; count <= 2000; count *= 1000) {
        Pool pool, other;
        PoolDesc desc = pool_desc(96, false);
        CHECK(pool_init(&pool, &desc) && pool_init(&other, &desc));
        char *item = NULL, *theirs = (char *)pool_alloc(&other);
        for (size_t i = 0; i < count; i++) item = (char *)pool_alloc(&pool);

        for (size_t offset = 1; offset < 96; offset++) {
            CHECK(!pool_free(&pool, item + offset));
            CHECK_LOG("pool \"items\": free of interior pointer 0x%llx", ADDRESS(item + offset));
        }
        CHECK(!pool_free(&pool, theirs));
        CHECK_LOG("pool \"items\": free of foreign pointer 0x%llx", ADDRESS(theirs));
        for (size_t i = 0; foreign_pointer(i); i++) {
            CHECK(!pool_free(&pool, foreign_pointer(i)) && !pool_valid(&pool, foreign_pointer(i)));
            CHECK_LOG_HAS("foreign pointer");
        }
        CHECK(pool_free(&pool, item) && !pool_free_at(&pool, item, "game/ai.c", 12));
        CHECK_LOG("game/ai.c(12): pool \"items\": double free of 0x%llx", ADDRESS(item));
        CHECK(pool_free(&pool, NULL) && pool_count(&pool) == count - 1);
        pool_destroy(&other);
        finish_pool(&pool);
    }
}

TEST(the_address_just_past_the_last_item_is_no_item)
{
    Pool pool;
    PoolDesc desc = pool_desc(16, false);
    desc.capacity = 10;
    CHECK(pool_init(&pool, &desc));
    char *past = (char *)pool_alloc(&pool) + 160;
    CHECK(!pool_free(&pool, past) && !pool_valid(&pool, past));
    CHECK_LOG_HAS(" pointer 0x");
    finish_pool(&pool);
}

TEST(a_write_after_free_cannot_damage_a_pool)
{
    Pool pool;
    PoolDesc desc = pool_desc(16, false);
    CHECK(pool_init(&pool, &desc));
    void *first = pool_alloc(&pool), *second = pool_alloc(&pool);
    CHECK(pool_free(&pool, first) && pool_free(&pool, second));
    for (int i = 0; i < 16; i++) poke(first, i, 0x41), poke(second, i, 0x41);
    CHECK(pool_alloc(&pool) == second && pool_alloc(&pool) == first);
    finish_pool(&pool);
}

TEST(a_heap_refuses_dead_interior_and_foreign_pointers)
{
    for (size_t size = 48; size < 500000; size *= 10) {
        PoolHeap heap;
        PoolHeapDesc desc = heap_desc(false);
        CHECK(pool_heap_init(&heap, &desc));
        char *block = (char *)pool_heap_alloc(&heap, size, 0), *theirs = (char *)malloc(1);
        char *other = (char *)pool_heap_alloc(&heap, 100000, 0);

        for (size_t offset = 1; offset < size; offset *= 2) {
            CHECK(!pool_heap_free(&heap, block + offset));
            CHECK_LOG_HAS("interior pointer");
        }
        CHECK(!pool_heap_realloc(&heap, theirs, 10, 0));
        CHECK_LOG("heap \"app\": realloc of foreign pointer 0x%llx", ADDRESS(theirs));
        for (size_t i = 0; foreign_pointer(i); i++) {
            CHECK(!pool_heap_free(&heap, foreign_pointer(i)));
            CHECK_LOG_HAS("free of foreign pointer");
        }
        CHECK(pool_heap_free(&heap, block) && !pool_heap_free(&heap, block));
        CHECK_LOG("heap \"app\": double free of 0x%llx", ADDRESS(block));
        CHECK(!pool_heap_realloc(&heap, block, 10, 0));
        CHECK_LOG("heap \"app\": realloc after free of 0x%llx", ADDRESS(block));
        CHECK(pool_heap_free(&heap, NULL) && pool_heap_free(&heap, other));
        free(theirs);
        finish_heap(&heap);
    }
}

TEST(of_all_addresses_in_a_heap_only_those_of_live_blocks_can_be_freed)
{
    for (int debug = 0; debug < 2; debug++) {
        PoolHeap heap;
        PoolHeapDesc desc = buffer_heap_desc(20000, debug);
        static bool live[20000];
        size_t count = 0;
        CHECK(pool_heap_init(&heap, &desc));
        for (char *block; (block = (char *)pool_heap_alloc(&heap, count * 37 % 700, 0)); count++)
            live[block - (char *)desc.buffer] = true;
        for (size_t offset = 20000; offset-- > 0; live[offset] = false) {
            CHECK_EQ(pool_heap_free(&heap, (char *)desc.buffer + offset), live[offset]);
            CHECK_EQ(logged.lines, !live[offset]);
            test_log_clear(&logged);
        }
        finish_heap(&heap);
    }
}

TEST(an_alignment_that_is_no_power_of_two_is_refused)
{
    static const unsigned alignments[] = {3, 12, 24, 4097};
    PoolHeap heap;
    PoolHeapDesc desc = heap_desc(false);
    CHECK(pool_heap_init(&heap, &desc));
    void *block = pool_heap_alloc(&heap, 8, 0);
    for (size_t i = 0; i < COUNT_OF(alignments); i++) {
        CHECK(!pool_heap_alloc(&heap, 8, alignments[i]));
        CHECK_LOG("heap \"app\": alignment %u is no power of two", alignments[i]);
        CHECK(!pool_heap_realloc(&heap, block, 8, alignments[i]));
        CHECK_LOG("heap \"app\": alignment %u is no power of two", alignments[i]);
    }
    pool_heap_free(&heap, block);
    finish_heap(&heap);
}

/* Flips a bit, checks that the heap notices, and flips it back. */
static void check_noticed(PoolHeap *heap, void *base, ptrdiff_t offset, unsigned char bit)
{
    poke(base, offset, peek(base, offset) ^ bit);
    CHECK(!pool_heap_check(heap));
    CHECK_HAS(logged.text, "damaged bookkeeping");
    poke(base, offset, peek(base, offset) ^ bit);
    test_log_clear(&logged);
    CHECK(pool_heap_check(heap));
}

TEST(a_check_notices_wild_writes_to_a_heap_without_following_them)
{
    PoolHeap heap;
    PoolHeapDesc desc = buffer_heap_desc(20000, false);
    char *blocks[6];
    CHECK(pool_heap_init(&heap, &desc));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = (char *)pool_heap_alloc(&heap, 2048, 0);
    char *tiny = (char *)pool_heap_alloc(&heap, 16, 0);
    for (size_t i = 0; i < COUNT_OF(blocks); i += 2) pool_heap_free(&heap, blocks[i]);

    /* Just before a block that follows a free run, and before the first slot of a slab. */
    for (size_t i = 1; i < COUNT_OF(blocks); i += 2)
        for (ptrdiff_t back = 1; back <= 3 * (ptrdiff_t)sizeof(void *); back++)
            check_noticed(&heap, blocks[i], -back, 0x10);
    for (ptrdiff_t back = 49; back <= 64; back++) check_noticed(&heap, tiny, -back, 0x02);
    pool_heap_destroy(&heap);
}

TEST(a_check_notices_a_wild_write_to_a_pools_bits)
{
    static uint64_t memory[200];
    Pool pool;
    PoolDesc desc = pool_desc(8, false);
    desc.item_align = 8;
    desc.max_capacity = 64;
    desc.buffer = memory;
    desc.buffer_size = sizeof memory;
    CHECK(pool_init(&pool, &desc));
    void *first = pool_alloc(&pool);
    for (ptrdiff_t back = 1; back <= 16 + 2 * (ptrdiff_t)sizeof(void *); back++)
        poke(first, -back, 0);
    CHECK(!pool_check(&pool));
    CHECK_LOG_HAS(" items live, not 1");
    pool_destroy(&pool);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_pool_refuses_dead_interior_and_foreign_pointers);
    RUN(the_address_just_past_the_last_item_is_no_item);
    RUN(a_write_after_free_cannot_damage_a_pool);
    RUN(a_heap_refuses_dead_interior_and_foreign_pointers);
    RUN(of_all_addresses_in_a_heap_only_those_of_live_blocks_can_be_freed);
    RUN(an_alignment_that_is_no_power_of_two_is_refused);
    RUN(a_check_notices_wild_writes_to_a_heap_without_following_them);
    RUN(a_check_notices_a_wild_write_to_a_pools_bits);
    return check_end();
}
