/* Where a heap's memory comes from and when it goes back: growth, trimming and passthrough. */
#include "rig.h"

static PoolHeap heap;
static void *blocks[20000];

static void start(PoolHeapDesc desc)
{
    CHECK(pool_heap_init(&heap, &desc));
}

static void run_frame(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) CHECK((blocks[i] = pool_heap_alloc(&heap, size, 0)) != NULL);
    for (size_t i = 0; i < count; i++) CHECK(pool_heap_free(&heap, blocks[i]));
}

TEST(a_trim_ends_the_peak_of_one_huge_frame_and_usual_frames_never_allocate)
{
    size_t calls = 0;
    start(heap_desc(false));
    run_frame(16384, 4096);
    for (int frame = 0; frame < 100; frame++) {
        pool_heap_trim(&heap, 256 * 1024);
        run_frame(1024, 64);
        if (frame == 50) calls = backing.calls;
    }
    CHECK(backing.bytes < 1 << 20 && pool_heap_stats(&heap).capacity >= 256 * 1024);
    CHECK_EQ(backing.calls, calls);
    finish_heap(&heap);
}

TEST(a_heap_holds_little_more_than_its_blocks_and_grows_in_few_steps)
{
    for (size_t size = 16; size <= 1024; size *= 4) {
        start(heap_desc(false));
        run_frame(COUNT_OF(blocks), size);
        CHECK(backing.peak < COUNT_OF(blocks) * size / 100 * 113 + 70000);
        CHECK(backing.calls < 140);
        finish_heap(&heap);
    }
}

TEST(a_growing_array_seldom_moves_and_leaves_no_trail_of_areas)
{
    void *array = NULL;
    start(heap_desc(false));
    for (size_t size = 0; size <= 4 << 20; size += 16384)
        CHECK((array = pool_heap_realloc(&heap, array, size, 0)) != NULL);
    CHECK(backing.calls < 40 && backing.peak < 11 << 20);
    pool_heap_free(&heap, array);
    finish_heap(&heap);
}

TEST(a_heap_asks_for_less_when_its_usual_step_is_refused)
{
    start(heap_desc(false));
    void *block = pool_heap_alloc(&heap, 8 << 20, 0);
    backing.limit = backing.bytes + 100000;
    run_frame(1, 100);
    CHECK_EQ(backing.failures, 1);
    pool_heap_free(&heap, block);
    finish_heap(&heap);
}

TEST(an_aligned_request_succeeds_at_every_fill_level_of_an_area)
{
    for (size_t filled = 64000; filled <= 65536; filled += 64) {
        start(heap_desc(false));
        CHECK(pool_heap_alloc(&heap, filled, 0));
        for (size_t align = 64; align <= 1024; align *= 4) {
            void *block = pool_heap_alloc(&heap, 200, align);
            CHECK(block && (uintptr_t)memset(block, 1, 200) % align == 0);
        }
        CHECK(pool_heap_check(&heap));
        pool_heap_destroy(&heap);
        CHECK_EQ(backing.blocks, 0);
    }
}

TEST(a_heap_stays_inside_its_buffer_whatever_its_address_and_size)
{
    static char memory[2048];
    for (size_t skew = 1; skew <= 256; skew++) {
        PoolHeapDesc desc = heap_desc(false);
        char *end = memory + skew + 600 + skew * 37 % 520;
        desc.buffer = memory + skew;
        desc.buffer_size = (size_t)(end - memory) - skew;
        memset(memory, 1, sizeof memory);
        start(desc);
        for (void *block; (block = pool_heap_alloc(&heap, 256, 0)) != NULL;) memset(block, 2, 256);
        CHECK(pool_heap_stats(&heap).count > 0 && backing.calls == 0);
        pool_heap_destroy(&heap);
        CHECK(all_bytes_are(memory, skew, 1));
        CHECK(all_bytes_are(end, (size_t)(memory + sizeof memory - end), 1));
    }
}

/* Fills a buffer with blocks of one size, or with 0 churns sizes until one does not fit. */
static size_t count_that_fits(size_t buffer_size, size_t size)
{
    size_t count = 0, live = 0;
    uint32_t random = 1;
    start(buffer_heap_desc(buffer_size, false));
    for (; size && pool_heap_alloc(&heap, size, 0); count++) continue;
    for (; !size; count++) {
        random = random * 1664525u + 1013904223u;
        size_t i = live && random >> 30 ? (random >> 8) % live : live++;
        void *old = count && i < live - 1 ? blocks[i] : NULL;
        if (!(blocks[i] = pool_heap_realloc(&heap, old, (random >> 12) % (32u << count % 7), 0)))
            break;
    }
    pool_heap_destroy(&heap);
    return count;
}

TEST(what_fitted_a_buffer_in_1_0_0_still_fits_it)
{
    static const size_t buffers[] = {572, 2000, 30000, 1 << 20},
                        sizes[] = {0, 16, 64, 200, 600, 1024, 3000};
    static const size_t counts[][COUNT_OF(sizes)] = {{2, 12, 3, 1, 0, 0, 0},
                                                     {5, 76, 19, 6, 2, 1, 0},
                                                     {159, 1696, 442, 133, 38, 28, 9},
                                                     {9330, 60464, 15870, 4908, 1637, 1007, 335}};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        for (size_t k = 0; k < COUNT_OF(sizes); k++)
            CHECK(count_that_fits(buffers[i], sizes[k]) >= counts[i][k]);
}

TEST(passthrough_makes_each_block_one_exact_allocation_and_leaves_the_buffer_alone)
{
    PoolHeapDesc desc = buffer_heap_desc(1000, false);
    desc.passthrough = true;
    start(desc);
    CHECK(pool_heap_alloc(&heap, 1, 0));
    size_t count = backing.blocks, bytes = backing.bytes;
    void *block = pool_heap_alloc(&heap, 5001, 0);
    CHECK(backing.blocks == count + 1 && backing.bytes == bytes + 5001);
    CHECK(pool_heap_usable_size(&heap, block) == 5001 && pool_heap_stats(&heap).used == 5002);
    CHECK(pool_heap_free(&heap, block) && backing.bytes == bytes);
    CHECK(all_bytes_are(desc.buffer, 1000, 0xA7));
    pool_heap_destroy(&heap);
    CHECK_EQ(backing.blocks, 0);
}

TEST(a_zeroed_heap_works_and_keeps_its_blocks_when_given_a_name_and_log)
{
    PoolHeapDesc desc = heap_desc(false);
    desc.alloc = NULL, desc.alloc_user = NULL;
    memset(&heap, 0, sizeof heap);
    CHECK(pool_heap_stats(&heap).capacity == 0 && !pool_heap_valid(&heap, &heap));
    void *early = memset(pool_heap_alloc(&heap, 100, 0), 5, 100);
    CHECK(pool_heap_configure(&heap, NULL) && pool_heap_configure(&heap, &desc));
    CHECK(all_bytes_are(early, 100, 5) && pool_heap_free(&heap, early));
    CHECK(!pool_heap_free(&heap, early));
    CHECK_LOG("heap \"app\": double free of 0x%llx", ADDRESS(early));
    finish_heap(&heap);
    pool_heap_destroy(&heap);
}

static void ignore(void *user, int event, const char *owner, const void *ptr, size_t size,
                   size_t align, const char *file, int line)
{
    (void)user, (void)event, (void)owner, (void)ptr, (void)size, (void)align, (void)file,
        (void)line;
}

static void *other_alloc(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    return test_alloc(user, ptr, old_size, new_size, align);
}

static void no_lock(void *user, bool take)
{
    (void)user, (void)take;
}

TEST(a_new_desc_cannot_unset_what_bounds_a_heap_or_makes_it_safe)
{
    static const char *const fields[] = {"buffer", "alloc", "lock", "shared"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        PoolHeapDesc desc = i ? heap_desc(false) : buffer_heap_desc(1000, false), only_a_name;
        memset(&only_a_name, 0, sizeof only_a_name);
        only_a_name.name = "renamed";
        if (i != 1) desc.alloc = NULL, desc.alloc_user = NULL;
        if (i == 2) desc.lock = no_lock;
        desc.shared = i == 3;
        start(desc);
        CHECK(!pool_heap_configure(&heap, &only_a_name));
        CHECK_LOG(
            "heap \"app\": desc.%s is unset, but the heap has it; to drop it, destroy and init",
            fields[i]);
        void *block = pool_heap_alloc(&heap, 100, 0);
        CHECK(!pool_heap_configure(&heap, &only_a_name) && !pool_heap_configure(&heap, NULL));
        CHECK_HAS(logged.text, fields[i]);
        test_log_clear(&logged);
        desc.name = "renamed";
        CHECK(pool_heap_configure(&heap, &desc) && pool_heap_free(&heap, block));
        finish_heap(&heap);
    }
}

TEST(what_live_blocks_depend_on_can_change_only_once_they_are_gone)
{
    static const char *const fields[] = {"buffer", "debug", "alloc", "trace", "passthrough"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        PoolHeapDesc desc = i ? heap_desc(i == 1) : buffer_heap_desc(1000, false);
        if (i == 2) desc.alloc = other_alloc;
        if (i == 3) desc.trace = ignore;
        desc.passthrough = i == 4;
        start(heap_desc(false));
        void *block = pool_heap_alloc(&heap, 100, 0);
        CHECK(!pool_heap_configure(&heap, &desc));
        CHECK_LOG("heap \"app\": desc.%s cannot change while blocks are live", fields[i]);
        CHECK(pool_heap_free(&heap, block) && pool_heap_configure(&heap, &desc));
        CHECK_EQ(backing.blocks, 0);
        run_frame(1, 100);
        finish_heap(&heap);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_trim_ends_the_peak_of_one_huge_frame_and_usual_frames_never_allocate);
    RUN(a_heap_holds_little_more_than_its_blocks_and_grows_in_few_steps);
    RUN(a_growing_array_seldom_moves_and_leaves_no_trail_of_areas);
    RUN(a_heap_asks_for_less_when_its_usual_step_is_refused);
    RUN(an_aligned_request_succeeds_at_every_fill_level_of_an_area);
    RUN(a_heap_stays_inside_its_buffer_whatever_its_address_and_size);
    RUN(what_fitted_a_buffer_in_1_0_0_still_fits_it);
    RUN(passthrough_makes_each_block_one_exact_allocation_and_leaves_the_buffer_alone);
    RUN(a_zeroed_heap_works_and_keeps_its_blocks_when_given_a_name_and_log);
    RUN(a_new_desc_cannot_unset_what_bounds_a_heap_or_makes_it_safe);
    RUN(what_live_blocks_depend_on_can_change_only_once_they_are_gone);
    return check_end();
}
