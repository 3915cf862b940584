/* A heap's blocks: sizes, alignment, coalescing, resizing and statistics. */
#include "rig.h"

static PoolHeap heap;
static void *blocks[8000];

static void start(PoolHeapDesc desc)
{
    CHECK(pool_heap_init(&heap, &desc));
}

/* Allocates until the heap is full, from blocks[count] on. Returns the new count. */
static size_t exhaust(size_t count, size_t size)
{
    while ((blocks[count] = pool_heap_alloc(&heap, size, 0)) != NULL)
        CHECK(++count < COUNT_OF(blocks));
    return count;
}

static void free_all(size_t count)
{
    while (count > 0) {
        size_t i = random_below(count);
        CHECK(pool_heap_free(&heap, blocks[i]));
        blocks[i] = blocks[--count];
    }
}

TEST(the_default_alignment_suits_any_standard_type)
{
    for (int debug = 0; debug < 2; debug++) {
        start(buffer_heap_desc(300000, debug));
        for (size_t size = 1; size <= 256; size++) {
            blocks[size - 1] = pool_heap_alloc(&heap, size, 0);
            CHECK(blocks[size - 1] && (uintptr_t)blocks[size - 1] % 16 == 0);
        }
        free_all(256);
        finish_heap(&heap);
    }
}

TEST(any_alignment_works_on_the_real_address)
{
    for (int kind = 0; kind < 6; kind++) {
        PoolHeapDesc desc = kind < 2 ? buffer_heap_desc(1 << 20, kind % 2) : heap_desc(kind % 2);
        size_t count = 0;
        desc.passthrough = kind >= 4;
        desc.alloc = NULL;
        start(desc);
        for (size_t align = 1; align <= (kind < 2 ? 1u << 16 : 1u << 21); align *= 2) {
            for (size_t size = 8; size < 3000; size *= 7) {
                void *block = blocks[count++] = pool_heap_alloc(&heap, size, align);
                CHECK(block && (uintptr_t)block % align == 0);
                memset(block, 1, size);
            }
        }
        free_all(count);
        finish_heap(&heap);
    }
}

TEST(zero_bytes_give_a_block_of_its_own)
{
    for (int debug = 0; debug < 2; debug++) {
        start(heap_desc(debug));
        for (size_t i = 0; i < 1000; i++) CHECK((blocks[i] = pool_heap_alloc(&heap, 0, 0)) != NULL);
        CHECK(pool_heap_valid(&heap, blocks[0] = pool_heap_realloc(&heap, blocks[0], 0, 0)));
        free_all(1000);
        finish_heap(&heap);
    }
}

TEST(a_freed_block_serves_its_size_again_in_a_full_heap)
{
    for (int debug = 0; debug < 2; debug++) {
        start(buffer_heap_desc(100000, debug));
        void *large = pool_heap_alloc(&heap, 20000, 0);
        size_t count = exhaust(0, 16);
        CHECK(pool_heap_free(&heap, large));
        CHECK((blocks[count] = pool_heap_alloc(&heap, 20000, 0)) == large);
        free_all(count + 1);
        finish_heap(&heap);
    }
}

TEST(a_run_that_fits_is_found_behind_slightly_shorter_ones)
{
    start(buffer_heap_desc(200000, false));
    for (size_t i = 0; i < 8; i++) {
        blocks[2 * i] = pool_heap_alloc(&heap, i ? 19500 : 20000, 0);
        blocks[2 * i + 1] = pool_heap_alloc(&heap, 2000, 0);
    }
    size_t count = exhaust(16, 2000);
    void *large = blocks[0];
    for (size_t i = 0; i < 16; i += 2) pool_heap_free(&heap, blocks[i]), blocks[i] = NULL;
    CHECK((blocks[0] = pool_heap_alloc(&heap, 20000, 0)) == large);
    free_all(count);
    finish_heap(&heap);
}

TEST(freed_blocks_of_any_size_coalesce_into_one)
{
    for (size_t size = 24; size < 9000; size *= 3) {
        start(buffer_heap_desc(200000, false));
        size_t whole = pool_heap_stats(&heap).largest_free;
        CHECK(whole > 200000 / 100 * 98);
        size_t count = exhaust(0, size);
        CHECK(count * size > 200000 / 100 * 65);
        free_all(count);
        CHECK_EQ(pool_heap_stats(&heap).largest_free, whole);
        CHECK(!pool_heap_alloc(&heap, whole + 1, 0));
        CHECK_EQ(exhaust(0, whole), 1);
        free_all(1);
        finish_heap(&heap);
    }
}

TEST(a_full_heap_lends_a_larger_slot_to_a_small_block)
{
    start(buffer_heap_desc(30000, false));
    size_t count = exhaust(exhaust(0, 208), 16);
    pool_heap_free(&heap, blocks[0]);
    CHECK_EQ(pool_heap_stats(&heap).largest_free, 208);
    CHECK(!pool_heap_alloc(&heap, 16, 32));
    CHECK(pool_heap_alloc(&heap, 16, 0) == blocks[0]);
    free_all(count);
    finish_heap(&heap);
}

TEST(small_sizes_are_rounded_to_16_and_others_to_256)
{
    static const size_t sizes[][2] = {{1, 16}, {16, 16}, {17, 32}, {890, 896}, {1025, 1280}};
    start(buffer_heap_desc(1 << 20, false));
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        void *block = pool_heap_alloc(&heap, sizes[i / 2][0], 0);
        CHECK_EQ(pool_heap_usable_size(&heap, block), sizes[i / 2][1]);
        CHECK_EQ(pool_heap_stats(&heap).used, sizes[i / 2][1]);
        pool_heap_free(&heap, block);
        CHECK_EQ(pool_heap_usable_size(&heap, block), 0);
    }
    finish_heap(&heap);
}

TEST(a_block_grows_and_shrinks_in_place_where_it_can)
{
    for (int debug = 0; debug < 2; debug++) {
        start(buffer_heap_desc(100000, debug));
        void *block = memset(pool_heap_alloc(&heap, 2000, 0), 7, 2000);
        void *next = pool_heap_alloc(&heap, 4096, 0), *wall = pool_heap_alloc(&heap, 2000, 0);
        size_t room = (size_t)((char *)wall - (char *)block) - (debug ? 104 : 0);
        pool_heap_free(&heap, next);
        CHECK(pool_heap_realloc(&heap, block, room, 0) == block && all_bytes_are(block, 2000, 7));
        CHECK(pool_heap_realloc(&heap, block, 2000, 0) == block);
        CHECK(pool_heap_alloc(&heap, 4096, 0) == next);
        void *moved = pool_heap_realloc(&heap, block, 3000, 0);
        CHECK(moved != block && all_bytes_are(moved, 2000, 7));
        CHECK(pool_heap_realloc(&heap, moved, 80000, 0) == moved);
        CHECK_EQ(pool_heap_stats(&heap).peak, pool_heap_stats(&heap).used);
        CHECK(pool_heap_free(&heap, moved) && pool_heap_free(&heap, next));
        CHECK(pool_heap_free(&heap, wall));
        finish_heap(&heap);
    }
}

TEST(a_small_block_stays_in_its_slot_unless_that_is_mostly_wasted)
{
    start(heap_desc(false));
    void *block = pool_heap_alloc(&heap, 200, 0);
    CHECK(pool_heap_realloc(&heap, block, 208, 0) == block);
    CHECK(pool_heap_realloc(&heap, block, 120, 8) == block);
    block = pool_heap_realloc(&heap, block, 20, 0);
    CHECK_EQ(pool_heap_usable_size(&heap, block), 32);
    CHECK(pool_heap_realloc(&heap, block, 9, 0) == block);
    block = pool_heap_realloc(&heap, block, 1, 0);
    CHECK_EQ(pool_heap_usable_size(&heap, block), 16);
    CHECK(pool_heap_realloc(&heap, block, 1, 0) == block);
    pool_heap_free(&heap, block);
    finish_heap(&heap);
}

TEST(a_moving_resize_reads_only_the_old_block)
{
    for (int passthrough = 0; passthrough < 2; passthrough++) {
        PoolHeapDesc desc = heap_desc(false);
        desc.passthrough = passthrough;
        start(desc);
        void *block = memset(pool_heap_alloc(&heap, 16, 0), 9, 16);
        block = pool_heap_realloc(&heap, block, 1 << 20, 0);
        CHECK(all_bytes_are(block, 16, 9) && pool_heap_free(&heap, block));
        finish_heap(&heap);
    }
}

TEST(a_shrink_succeeds_in_a_full_heap)
{
    for (size_t align = 0; align <= 32; align += 32) {
        start(buffer_heap_desc(30000, false));
        blocks[0] = pool_heap_alloc(&heap, 480, align);
        size_t count = exhaust(1, 16);
        CHECK(!pool_heap_realloc(&heap, blocks[0], 481, align));
        CHECK(pool_heap_realloc(&heap, blocks[0], 1, align) == blocks[0]);
        free_all(count);
        finish_heap(&heap);
    }
}

TEST(stats_show_the_holes_between_blocks)
{
    start(buffer_heap_desc(100000, false));
    size_t count = exhaust(exhaust(0, 2048), 256), full = pool_heap_stats(&heap).used;
    for (size_t i = 0; i < 20; i += 2) pool_heap_free(&heap, blocks[i]), blocks[i] = NULL;
    PoolHeapStats stats = pool_heap_stats(&heap);
    CHECK(stats.count == count - 10 && stats.used == full - 20480 && stats.peak == full);
    CHECK(stats.free == stats.capacity - stats.used && stats.largest_free == 2048);
    CHECK(stats.fragmentation > 0.89 && stats.fragmentation < 0.92);
    free_all(count);
    finish_heap(&heap);
}

TEST(the_allocator_hook_allocates_resizes_and_frees)
{
    start(heap_desc(false));
    CHECK(!pool_heap_allocator(&heap, NULL, 0, 0, 0) && backing.calls == 0);
    void *block = memset(pool_heap_allocator(&heap, NULL, 0, 10, 128), 3, 10);
    block = pool_heap_allocator(&heap, block, 10, 9000, 4096);
    CHECK((uintptr_t)block % 4096 == 0 && all_bytes_are(block, 10, 3));
    CHECK(!pool_heap_allocator(&heap, block, 9000, 0, 4096));
    finish_heap(&heap);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_default_alignment_suits_any_standard_type);
    RUN(any_alignment_works_on_the_real_address);
    RUN(zero_bytes_give_a_block_of_its_own);
    RUN(a_freed_block_serves_its_size_again_in_a_full_heap);
    RUN(a_run_that_fits_is_found_behind_slightly_shorter_ones);
    RUN(freed_blocks_of_any_size_coalesce_into_one);
    RUN(a_full_heap_lends_a_larger_slot_to_a_small_block);
    RUN(small_sizes_are_rounded_to_16_and_others_to_256);
    RUN(a_block_grows_and_shrinks_in_place_where_it_can);
    RUN(a_small_block_stays_in_its_slot_unless_that_is_mostly_wasted);
    RUN(a_moving_resize_reads_only_the_old_block);
    RUN(a_shrink_succeeds_in_a_full_heap);
    RUN(stats_show_the_holes_between_blocks);
    RUN(the_allocator_hook_allocates_resizes_and_frees);
    return check_end();
}
