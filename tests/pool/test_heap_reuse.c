/* A growing heap's caches, zones and holes: memory that one size has left serves another. */
#include "rig.h"

enum { MIB = 1 << 20, MOST = 70000 };

static PoolHeap heap;
static struct {
    char *ptr;
    size_t size;
} blocks[MOST];
static size_t count;

static void start(bool hooked)
{
    PoolHeapDesc desc = heap_desc(false);
    if (!hooked) desc.alloc = NULL;
    CHECK(pool_heap_init(&heap, &desc));
    count = 0;
}

static void add(size_t size, size_t align)
{
    char *ptr = (char *)pool_heap_alloc(&heap, size, align);
    CHECK(ptr && count < MOST && (uintptr_t)ptr % (align ? align : 16) == 0);
    blocks[count].ptr = (char *)memset(ptr, (int)(size % 251), size);
    blocks[count++].size = size;
}

/* Frees all but one in `odds` of the blocks from `first` on, or with odds of 0 every one. */
static void thin_out(size_t first, size_t odds)
{
    for (size_t i = count; i-- > first;) {
        CHECK(all_bytes_are(blocks[i].ptr, blocks[i].size, (unsigned char)(blocks[i].size % 251)));
        if (odds && !random_below(odds)) continue;
        CHECK(pool_heap_free(&heap, blocks[i].ptr));
        blocks[i] = blocks[--count];
    }
}

static void run_phase(size_t size, size_t bytes, size_t odds)
{
    size_t first = count;
    for (size_t done = 0; done < bytes; done += size * 3 / 2)
        add(size + random_below(size), random_below(9) ? 0 : 64);
    thin_out(first, odds);
}

static void count_block(void *user, const PoolBlock *block)
{
    *(size_t *)user += block->size;
}

static void audit(void)
{
    size_t walked = 0, usable = 0;
    pool_heap_walk(&heap, count_block, &walked);
    for (size_t i = 0; i < count; i++) usable += pool_heap_usable_size(&heap, blocks[i].ptr);
    PoolHeapStats stats = pool_heap_stats(&heap);
    CHECK(pool_heap_check(&heap) && stats.count == count);
    CHECK(stats.used == usable && walked == usable);
}

TEST(later_phases_fill_the_holes_between_the_survivors_of_earlier_ones)
{
    for (int kind = 0; kind < 3; kind++) {
        start(kind > 0);
        for (size_t phase = 0; phase < 5; phase++) {
            run_phase(kind < 2 ? 64u << phase : 1024u >> phase, 5 * MIB, 20);
            audit();
        }
        CHECK(pool_heap_stats(&heap).capacity < 13 * MIB); /* with no reuse, over 20 */
        pool_heap_trim(&heap, 0);
        audit();
        thin_out(0, 0);
        pool_heap_trim(&heap, 0);
        CHECK(pool_heap_stats(&heap).capacity == 0 && backing.bytes == 0);
        finish_heap(&heap);
    }
}

static void free_badly_among_holes(bool hooked)
{
    start(hooked);
    run_phase(64, 5 * MIB, 20);
    run_phase(200, 2 * MIB, 2);
    for (size_t i = 0; i < count; i += 5) {
        for (size_t offset = 8; offset < blocks[i].size; offset += 40) {
            CHECK(!pool_heap_free(&heap, blocks[i].ptr + offset));
            CHECK_LOG_HAS("interior pointer");
        }
    }
    for (size_t i = 0; i < count; i++) CHECK(pool_heap_free(&heap, blocks[i].ptr));
    for (size_t i = 0; i < count; i++) {
        CHECK(!pool_heap_free(&heap, blocks[i].ptr));
        CHECK_LOG_HAS("double free");
    }
    finish_heap(&heap);
}

TEST(bad_frees_are_refused_among_the_holes_too)
{
    for (int hooked = 0; hooked < 2; hooked++) free_badly_among_holes(hooked);
}

TEST(phases_that_repeat_stop_asking_for_memory)
{
    size_t calls = 0;
    start(true);
    for (int round = 0; round < 8; round++) {
        if (round == 6) calls = backing.calls;
        for (size_t size = 100; size <= 100000; size *= 10) {
            for (size_t done = 0; done < MIB; done += size) add(size, 0);
            thin_out(0, 0);
        }
    }
    CHECK(backing.calls == calls && backing.peak < 4 * MIB);
    finish_heap(&heap);
}

TEST(small_blocks_that_last_do_not_pin_the_areas_of_large_ones)
{
    start(true);
    for (size_t size = 9 * MIB; size < 20 * MIB; size += 3 * MIB) {
        void *temporary = pool_heap_alloc(&heap, size, 0);
        for (int i = 0; i < 200; i++) add(i % 10 ? 200 : 3000, 0);
        CHECK(temporary && pool_heap_free(&heap, temporary));
        for (int i = 0; i < 200; i++) add(i % 10 ? 200 : 3000, 0);
    }
    pool_heap_trim(&heap, 0);
    CHECK(backing.bytes < 3 * MIB);
    thin_out(0, 0);
    finish_heap(&heap);
}

TEST(at_its_limit_a_heap_serves_any_size_from_any_free_memory)
{
    static const size_t sizes[] = {48, 3000, 200, 40000, 24, 900, 1 << 19, 5000, 100};
    start(true);
    backing.limit = MIB;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *pin = (char *)pool_heap_alloc(&heap, 16, 0);
        for (char *ptr; (ptr = (char *)pool_heap_alloc(&heap, sizes[i], 0)) != NULL; count++) {
            blocks[count].ptr = (char *)memset(ptr, (int)(sizes[i] % 251), sizes[i]);
            blocks[count].size = sizes[i];
        }
        CHECK(count * sizes[i] >= MIB / 2 && pool_heap_free(&heap, pin));
        CHECK(!pool_heap_realloc(&heap, blocks[0].ptr, 2 * MIB, 0));
        audit();
        thin_out(0, 0);
    }
    finish_heap(&heap);
}

TEST(small_blocks_can_borrow_the_end_of_a_large_ones_area)
{
    start(true);
    void *large = pool_heap_realloc(&heap, pool_heap_alloc(&heap, MIB, 0), 40000, 0);
    backing.limit = backing.bytes + 5000;
    for (size_t i = 0; i < 600; i++) add(i % 3 == 0 ? 2000 : i % 3 * 100, 0);
    CHECK(pool_heap_free(&heap, large));
    audit();
    thin_out(0, 0);
    finish_heap(&heap);
}

TEST(the_largest_free_size_can_be_had_without_growing)
{
    start(true);
    for (size_t step = 0; step < 2000; step++) {
        add(random_below((size_t)16 << random_below(13)), 0);
        if (step % 20 == 0) thin_out(0, 2);
        PoolHeapStats stats = pool_heap_stats(&heap);
        CHECK(stats.largest_free <= stats.free);
        if (!stats.largest_free) continue;
        add(stats.largest_free, 0);
        CHECK_EQ(pool_heap_stats(&heap).capacity, stats.capacity);
        if (random_below(4)) thin_out(count - 1, 0);
    }
    thin_out(0, 0);
    finish_heap(&heap);
}

TEST(a_short_run_among_medium_blocks_is_no_room_for_a_small_one)
{
    start(true);
    add(32768, 0), add(30720, 0), add(1280, 0);
    CHECK(pool_heap_stats(&heap).free == 768 && pool_heap_stats(&heap).largest_free == 0);
    thin_out(0, 0);
    finish_heap(&heap);
}

TEST(a_cached_block_is_room_only_for_its_own_class)
{
    start(true);
    add(32768, 0), add(30720, 0), add(1100, 0);
    thin_out(2, 0);
    CHECK_EQ(pool_heap_stats(&heap).largest_free, 1152);
    thin_out(0, 0);
    finish_heap(&heap);
}

TEST(the_statistics_are_exact_whatever_is_cached)
{
    size_t used = 0, peak = 0;
    start(true);
    for (size_t step = 0; step < 6000; step++) {
        if (count && random_below(10) < (step / 1000 % 2 ? 7u : 3u)) {
            used -= pool_heap_usable_size(&heap, blocks[count - 1].ptr);
            thin_out(count - 1, 0);
        } else {
            add(random_below(random_below(4) ? 100 : 3000), 0);
            used += pool_heap_usable_size(&heap, blocks[count - 1].ptr);
        }
        peak = used > peak ? used : peak;
        PoolHeapStats stats = pool_heap_stats(&heap);
        CHECK(stats.count == count && stats.used == used && stats.peak == peak);
    }
    thin_out(0, 0);
    finish_heap(&heap);
}

TEST(a_size_class_wastes_at_most_an_eighth_and_a_page)
{
    start(true);
    for (size_t size = 1; size < 40000; size += 1 + size / 200) {
        add(size, 0);
        size_t usable = pool_heap_usable_size(&heap, blocks[0].ptr);
        CHECK(usable >= size && usable <= size + size / 8 + (size > 1024 ? 255 : 15));
        thin_out(0, 0);
    }
    finish_heap(&heap);
}

TEST(a_check_notices_a_wild_write_to_the_marks)
{
    start(true);
    add(100, 0);
    for (ptrdiff_t back = 2000; back < 4000; back += 100) { /* past the tags of its 64 KiB area */
        poke(blocks[0].ptr, -back, 9);
        CHECK(!pool_heap_check(&heap));
        CHECK_LOG_HAS("blocks marked, not");
        poke(blocks[0].ptr, -back, 0);
    }
    thin_out(0, 0);
    finish_heap(&heap);
}

TEST(a_trim_leaves_the_items_of_a_pool_as_they_were)
{
    static char *items[20000];
    Pool pool;
    PoolDesc desc = pool_desc(100, false);
    desc.alloc = NULL;
    desc.capacity = 15000;
    CHECK(pool_init(&pool, &desc));
    for (size_t i = 0; i < COUNT_OF(items); i++)
        items[i] = (char *)memset(pool_alloc(&pool), 5, 100);
    for (size_t i = 0; i < COUNT_OF(items); i++)
        if (i % 640 != 63 && i % 640 != 256) CHECK(pool_free(&pool, items[i])), items[i] = NULL;
    pool_trim(&pool, 1000);
    for (size_t i = 0; i < COUNT_OF(items); i++)
        CHECK(!items[i] || all_bytes_are(items[i], 100, 5));
    finish_pool(&pool);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(later_phases_fill_the_holes_between_the_survivors_of_earlier_ones);
    RUN(bad_frees_are_refused_among_the_holes_too);
    RUN(phases_that_repeat_stop_asking_for_memory);
    RUN(small_blocks_that_last_do_not_pin_the_areas_of_large_ones);
    RUN(at_its_limit_a_heap_serves_any_size_from_any_free_memory);
    RUN(small_blocks_can_borrow_the_end_of_a_large_ones_area);
    RUN(the_largest_free_size_can_be_had_without_growing);
    RUN(a_short_run_among_medium_blocks_is_no_room_for_a_small_one);
    RUN(a_cached_block_is_room_only_for_its_own_class);
    RUN(the_statistics_are_exact_whatever_is_cached);
    RUN(a_size_class_wastes_at_most_an_eighth_and_a_page);
    RUN(a_check_notices_a_wild_write_to_the_marks);
    RUN(a_trim_leaves_the_items_of_a_pool_as_they_were);
    return check_end();
}
