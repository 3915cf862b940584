/* POOL_DEBUG, POOL_NO_DEBUG and POOL_NO_OS together, turned on after a plain include. */
#define POOL_STATIC
#include "rig.h"

#define POOL_DEBUG
#define POOL_NO_DEBUG
#define POOL_NO_OS
#define POOL_IMPLEMENTATION
#include "pool.h"

TEST(with_the_layer_compiled_out_debug_costs_no_byte)
{
    PoolHeap heap;
    PoolHeapDesc desc = heap_desc(true);
    PoolDesc debug = pool_desc(16, true), plain = pool_desc(16, false);
    debug.capacity = plain.capacity = 100;
    CHECK_EQ(pool_buffer_size(&debug), pool_buffer_size(&plain));
    CHECK(pool_heap_init(&heap, &desc) && pool_heap_alloc(&heap, 16, 0));
    CHECK_EQ(pool_heap_stats(&heap).used, 16);
    CHECK_EQ(pool_heap_report_leaks(&heap, pool_heap_checkpoint(&heap, "now")), 1);
    CHECK_LOG_HAS("needs desc.debug");
    pool_heap_destroy(&heap);
    CHECK_EQ(logged.lines, 0);
}

TEST(without_the_os_a_shared_heap_is_refused)
{
    PoolHeap heap;
    PoolHeapDesc desc = heap_desc(false);
    desc.shared = true;
    CHECK(!pool_heap_init(&heap, &desc));
    CHECK_LOG_HAS("desc.shared needs the operating system");
}

static int traced_line;

static void note_line(void *user, int event, const char *owner, const void *ptr, size_t size,
                      size_t align, const char *file, int line)
{
    (void)user, (void)event, (void)owner, (void)ptr, (void)size, (void)align;
    traced_line = file && strcmp(file, __FILE__) == 0 ? line : 0;
}

#define CHECK_SITE(call) ((void)(call), CHECK_EQ(traced_line, __LINE__))

TEST(each_call_passes_its_file_and_line)
{
    Pool pool;
    PoolHeap heap;
    PoolDesc items = pool_desc(16, false);
    PoolHeapDesc blocks = heap_desc(false);
    void *ptr;
    items.trace = blocks.trace = note_line;
    CHECK(pool_init(&pool, &items) && pool_heap_init(&heap, &blocks));
    CHECK_SITE(pool_alloc(&pool));
    CHECK_SITE(ptr = pool_calloc(&pool));
    CHECK_SITE(pool_free(&pool, ptr));
    CHECK_SITE(pool_reset(&pool));
    CHECK_SITE(ptr = pool_heap_alloc(&heap, 1, 0));
    CHECK_SITE(ptr = pool_heap_realloc(&heap, ptr, 100, 0));
    CHECK_SITE(pool_heap_free(&heap, ptr));
    CHECK_SITE(pool_heap_calloc(&heap, 2, 3, 0));
    CHECK_SITE(pool_heap_reset(&heap));
    pool_destroy(&pool);
    pool_heap_destroy(&heap);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(with_the_layer_compiled_out_debug_costs_no_byte);
    RUN(without_the_os_a_shared_heap_is_refused);
    RUN(each_call_passes_its_file_and_line);
    return check_end();
}
