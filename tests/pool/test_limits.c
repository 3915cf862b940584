/* Contradictory descs, sizes that overflow, and text that is too long or unprintable. */
#include "rig.h"

#define LARGEST ((size_t)1 << (sizeof(size_t) > 4 ? 36 : 30))

static char memory[1000];

static void check_pool_refuses(const PoolDesc *desc, const char *why)
{
    Pool pool;
    memset(&pool, 0xFF, sizeof pool);
    CHECK(!pool_init(&pool, desc));
    CHECK_LOG_HAS(why);
    CHECK_EQ(backing.calls, 0);
    finish_pool(&pool);
}

TEST(a_pool_names_the_field_that_is_wrong)
{
    PoolDesc desc = pool_desc(0, false);
    check_pool_refuses(&desc, "pool \"items\": desc.item_size is 0");
    desc.item_size = LARGEST / 4 + 1;
    check_pool_refuses(&desc, "desc.item_size is too large");
    desc.item_size = 96, desc.item_align = 24;
    check_pool_refuses(&desc, "desc.item_align is no power of two");
    desc.item_align = LARGEST / 2;
    check_pool_refuses(&desc, "desc.item_align is too large");
    desc.item_align = 0, desc.capacity = 11, desc.max_capacity = 10;
    check_pool_refuses(&desc, "desc.capacity is above desc.max_capacity");
    desc.max_capacity = 0, desc.buffer = memory;
    check_pool_refuses(&desc, "desc.buffer needs desc.buffer_size");
    desc.buffer_size = sizeof memory;
    check_pool_refuses(&desc, "desc.buffer_size 1000 holds 9 items, and desc.capacity needs 11");
    desc.capacity = 0, desc.buffer_size = 96;
    check_pool_refuses(&desc, "desc.buffer_size 96 holds 0 items");
    desc.buffer = NULL;
    check_pool_refuses(&desc, "desc.buffer_size needs desc.buffer");
}

static void check_heap_refuses(const PoolHeapDesc *desc, const char *why)
{
    PoolHeap heap;
    memset(&heap, 0xFF, sizeof heap);
    CHECK(!pool_heap_init(&heap, desc));
    CHECK_LOG_HAS(why);
    CHECK(!pool_heap_configure(&heap, desc));
    CHECK_LOG_HAS(why);
    finish_heap(&heap);
}

TEST(a_heap_names_the_field_that_is_wrong)
{
    PoolHeapDesc desc = heap_desc(false);
    desc.buffer_size = 500;
    check_heap_refuses(&desc, "heap \"app\": desc.buffer_size needs desc.buffer");
    desc.buffer = memory;
    check_heap_refuses(&desc, "desc.buffer_size is below the least");
    desc.buffer_size = 2 * LARGEST + 1;
    check_heap_refuses(&desc, "desc.buffer_size is too large");
    desc.buffer_size = 0;
    check_heap_refuses(&desc, "desc.buffer needs desc.buffer_size");
}

TEST(a_capacity_that_overflows_fails_before_anything_is_allocated)
{
    static const size_t capacities[] = {SIZE_MAX, SIZE_MAX / 96 + 1, SIZE_MAX / 2,
                                        LARGEST / 96 + 1};
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        Pool pool;
        PoolDesc desc = pool_desc(96, false);
        desc.capacity = capacities[i];
        CHECK(!pool_init(&pool, &desc) && pool_buffer_size(&desc) == 0 && backing.calls == 0);
        CHECK_LOG_HAS("desc.capacity is too large");
        finish_pool(&pool);
    }
    PoolDesc desc = pool_desc(96, false);
    CHECK(pool_buffer_size(&desc) == 0 && pool_buffer_size(NULL) == 0);
    desc.capacity = LARGEST / 96;
    CHECK(pool_buffer_size(&desc) > LARGEST);
}

TEST(the_largest_sizes_fail_silently_and_the_block_keeps_its_contents)
{
    for (int kind = 0; kind < 8; kind++) {
        PoolHeap heap;
        PoolHeapDesc desc = heap_desc(kind & 1);
        size_t size = kind & 2 ? 40 : 4000;
        desc.passthrough = kind & 4;
        CHECK(pool_heap_init(&heap, &desc));
        void *block = memset(pool_heap_alloc(&heap, size, 0), 6, size);
        size_t calls = backing.calls;
        for (size_t less = 0; less <= 400; less++) {
            CHECK(!pool_heap_alloc(&heap, SIZE_MAX - less, less % 2 * 4096));
            CHECK(!pool_heap_realloc(&heap, block, SIZE_MAX - less, 0));
        }
        CHECK(!pool_heap_alloc(&heap, LARGEST + 1, 0) && !pool_heap_alloc(&heap, 1, LARGEST / 2));
        CHECK(!pool_heap_alloc(&heap, 1, SIZE_MAX / 2 + 1) && backing.calls == calls);
        backing.limit = 1 << 20;
        CHECK(!pool_heap_realloc(&heap, block, LARGEST, LARGEST / 4) && backing.calls > calls);
        CHECK(all_bytes_are(block, size, 6) && pool_heap_free(&heap, block));
        finish_heap(&heap);
    }
}

/* Makes a pool of this name log a line from this file. */
static void log_from(const char *name, const char *file)
{
    Pool pool;
    PoolDesc desc = pool_desc(8, false);
    desc.name = name;
    CHECK(pool_init(&pool, &desc) && !pool_free_at(&pool, memory, file, 1));
    pool_destroy(&pool);
}

TEST(a_name_is_cut_between_characters_and_no_text_can_break_a_line)
{
    char name[70];
    memset(name, 'n', sizeof name);
    memcpy(name + 62, "\xC3\xA9!", 4);
    log_from(name, NULL);
    CHECK_LOG("pool \"%.62s\": free of foreign pointer 0x%llx", name, ADDRESS(memory));
    memcpy(name + 61, "\xC3\xA9!", 4);
    log_from(name, NULL);
    CHECK_LOG("pool \"%.63s\": free of foreign pointer 0x%llx", name, ADDRESS(memory));
    log_from("a\nb\x7F %s\x1F", "c\r\033%n.c");
    CHECK_LOG_HAS("c??%n.c(1): pool \"a?b? %s?\": free");
    log_from(NULL, NULL);
    CHECK_LOG_HAS("pool \"pool\": ");
}

TEST(a_long_path_keeps_its_end)
{
    static char path[5000];
    memset(path, 'p', sizeof path - 1);
    char *kept = path + sizeof path - 1 - 254;
    kept[-2] = '\xC3', kept[-1] = '\xA9';
    log_from("x", path);
    CHECK_LOG("%s(1): pool \"x\": free of foreign pointer 0x%llx", kept, ADDRESS(memory));
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_pool_names_the_field_that_is_wrong);
    RUN(a_heap_names_the_field_that_is_wrong);
    RUN(a_capacity_that_overflows_fails_before_anything_is_allocated);
    RUN(the_largest_sizes_fail_silently_and_the_block_keeps_its_contents);
    RUN(a_name_is_cut_between_characters_and_no_text_can_break_a_line);
    RUN(a_long_path_keeps_its_end);
    return check_end();
}
