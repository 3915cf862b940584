/* Blocks of a MiB and more. With no alloc hook, most are mappings of their own. */
#include "rig.h"
#include "system.h"

enum { MIB = 1 << 20 };

static PoolHeap heap;

static void start(bool hooked, bool shared, bool debug)
{
    PoolHeapDesc desc = heap_desc(debug);
    if (!hooked) desc.alloc = NULL;
    desc.shared = shared;
    CHECK(pool_heap_init(&heap, &desc));
}

TEST(capacity_follows_what_is_live_when_large_blocks_are_shrunk_and_kept)
{
    for (int kind = 0; kind < 4; kind++) {
        size_t large = kind < 2 ? 8 * MIB : 100000;
        void *kept[100];
        start(kind % 2, false, kind == 3);
        for (size_t i = 0; i < COUNT_OF(kept); i++) {
            CHECK((kept[i] = pool_heap_alloc(&heap, large, 0)) != NULL);
            kept[i] = pool_heap_realloc(&heap, memset(kept[i], (int)i, 1000), 1000, 0);
            CHECK(kept[i] && all_bytes_are(kept[i], 1000, (unsigned char)i));
        }
        CHECK(pool_heap_stats(&heap).capacity < 2 * large + MIB / 2);
        pool_heap_reset(&heap);
        finish_heap(&heap);
    }
}

/* Only one byte in each stride of a block is used, to save time. */
enum { STRIDE = 100003 };

static void write_marks(char *block, size_t size, char mark)
{
    for (size_t at = 0; at < size; at += STRIDE) block[at] = mark;
    block[size - 1] = mark;
}

static void check_marks(const char *block, size_t size, char mark)
{
    for (size_t at = 0; at < size; at += STRIDE) CHECK_EQ(block[at], mark);
}

static void resize_at_random(void *user)
{
    uint32_t random = (uint32_t)(uintptr_t)user;
    char *blocks[4] = {NULL};
    size_t sizes[4] = {0};
    for (size_t step = 0; step < 120; step++) {
        random = random * 1664525u + 1013904223u;
        size_t at = random >> 30, size = 1 + (random >> 6) % ((size_t)4096 << step % 11);
        size_t align = step % 7 ? 16 : (size_t)1 << (4 + step % 15);
        char mark = (char)(1 + at);
        if (step % 5 == 0) {
            CHECK(pool_heap_free(&heap, blocks[at]));
            CHECK((blocks[at] = (char *)pool_heap_calloc(&heap, 1, size, align)) != NULL);
            check_marks(blocks[at], size, 0);
            CHECK_EQ(blocks[at][size - 1], 0);
        } else {
            CHECK((blocks[at] = (char *)pool_heap_realloc(&heap, blocks[at], size, align)) != NULL);
            check_marks(blocks[at], size < sizes[at] ? size : sizes[at], mark);
        }
        CHECK((uintptr_t)blocks[at] % align == 0);
        write_marks(blocks[at], sizes[at] = size, mark);
        CHECK(pool_heap_usable_size(&heap, blocks[at]) >= size);
        if (step % 16 == 0) pool_heap_trim(&heap, 0);
    }
    for (size_t at = 0; at < COUNT_OF(blocks); at++) CHECK(pool_heap_free(&heap, blocks[at]));
}

TEST(blocks_keep_their_contents_as_they_pass_between_small_and_large)
{
    for (int kind = 0; kind < 6; kind++) {
        start(kind == 0, kind % 2, false);
        resize_at_random((void *)(uintptr_t)random_bits());
        finish_heap(&heap);
    }
}

#if TEST_THREADS
TEST(threads_resize_large_blocks_at_once)
{
    for (int hooked = 0; hooked < 2; hooked++) {
        TestThread *threads[3];
        start(hooked, true, false);
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            threads[i] = test_thread_start(resize_at_random, (void *)(uintptr_t)random_bits());
        for (size_t i = 0; i < COUNT_OF(threads); i++) test_thread_join(threads[i]);
        finish_heap(&heap);
    }
}
#endif

/* A lock that, each time it is released, plays one more thread that starts a resize just then. */
static int depth;
static bool resizing;

static void grow_a_new_block(void)
{
    void *block = pool_heap_alloc(&heap, MIB, 0);
    resizing = true;
    CHECK(block && pool_heap_realloc(&heap, block, 2 * MIB, 0));
}

static void cut_in(void *user, bool take)
{
    (void)user;
    if (take || !resizing) return;
    resizing = false;
    if (++depth < 24) grow_a_new_block();
}

TEST(any_number_of_resizes_can_be_under_way)
{
    PoolHeapDesc desc = heap_desc(false);
    desc.alloc = NULL;
    desc.lock = cut_in;
    CHECK(pool_heap_init(&heap, &desc));
    grow_a_new_block();
    CHECK_EQ(pool_heap_stats(&heap).count, 24);
    pool_heap_reset(&heap);
    finish_heap(&heap);
}

static void add_size(void *user, const PoolBlock *block)
{
    *(size_t *)user += block->size;
}

TEST(a_large_block_is_counted_walked_and_guarded_like_any_other)
{
    for (int shared = 0; shared < 2; shared++) {
        size_t bytes = 0;
        start(false, shared, false);
        char *block = (char *)pool_heap_alloc(&heap, 3 * MIB, 0);
        pool_heap_walk(&heap, add_size, &bytes);
        PoolHeapStats stats = pool_heap_stats(&heap);
        CHECK(bytes >= 3 * MIB && stats.used == bytes && stats.peak == bytes && stats.count == 1);
        CHECK(pool_heap_valid(&heap, block) && !pool_heap_free(&heap, block + MIB));
        CHECK_LOG_HAS("interior pointer");
        CHECK(pool_heap_free(&heap, block) && !pool_heap_free(&heap, block));
        CHECK_LOG_HAS("double free");
        CHECK(!pool_heap_realloc(&heap, block, MIB, 0));
        CHECK_LOG_HAS("realloc after free");
        finish_heap(&heap);
    }
}

TEST(a_full_buffer_looks_at_every_hole_before_it_refuses_an_aligned_block)
{
    static char *blocks[256];
    PoolHeapDesc desc = buffer_heap_desc(MIB, false);
    size_t count = 0;
    CHECK(pool_heap_init(&heap, &desc));
    void *first = pool_heap_alloc(&heap, 4096, 4096);
    while ((blocks[count] = (char *)pool_heap_alloc(&heap, 4096, 0)) != NULL) count++;
    while (pool_heap_alloc(&heap, 16, 0)) continue;
    CHECK(first && count > 200);
    for (size_t i = 1; i < 200; i += 2) CHECK(pool_heap_free(&heap, blocks[i]));
    for (size_t i = 1; i < 200; i += 2) CHECK(pool_heap_alloc(&heap, 4096, 4096));
    CHECK(!pool_heap_alloc(&heap, 4096, 4096));
    pool_heap_reset(&heap);
    finish_heap(&heap);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(capacity_follows_what_is_live_when_large_blocks_are_shrunk_and_kept);
    RUN(blocks_keep_their_contents_as_they_pass_between_small_and_large);
#if TEST_THREADS
    RUN(threads_resize_large_blocks_at_once);
#endif
    RUN(any_number_of_resizes_can_be_under_way);
    RUN(a_large_block_is_counted_walked_and_guarded_like_any_other);
    RUN(a_full_buffer_looks_at_every_hole_before_it_refuses_an_aligned_block);
    return check_end();
}
