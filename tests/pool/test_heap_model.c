/* Random calls on a heap, compared with a plain list of the blocks that should be live. */
#include "rig.h"

enum { BLOCKS = 600, STEPS = 12000 };

typedef struct Block {
    char *ptr;
    size_t size, usable;
    unsigned char fill;
} Block;

static Block blocks[BLOCKS];
static size_t live;

static size_t random_size(void)
{
    static const size_t bounds[] = {40, 40, 40, 130, 130, 300, 1100, 1100, 5000};
    return random_below(random_below(150) ? bounds[random_below(COUNT_OF(bounds))] : 150000);
}

static size_t random_align(void)
{
    return random_below(6) ? 0 : (size_t)1 << random_below(13);
}

static void adopt(PoolHeap *heap, Block *block, void *ptr, size_t size, size_t align)
{
    CHECK_EQ((uintptr_t)ptr % (align ? align : 16), 0);
    block->ptr = (char *)ptr;
    block->size = size;
    block->usable = random_below(2) ? pool_heap_usable_size(heap, ptr) : size;
    block->fill = (unsigned char)random_bits();
    CHECK(block->usable >= size);
    memset(ptr, block->fill, block->usable);
}

static void allocate(PoolHeap *heap, Block *block, bool may_fail)
{
    size_t size = random_size(), align = random_align();
    size_t largest = pool_heap_stats(heap).largest_free;
    void *ptr = pool_heap_alloc(heap, size, align);
    if (!ptr) {
        CHECK(may_fail && (align > 16 || size > largest || !largest));
        return;
    }
    adopt(heap, block, ptr, size, align);
    live++;
}

static void resize(PoolHeap *heap, Block *block, bool may_fail)
{
    size_t size = random_below(2) ? random_size() : block->size + random_below(300);
    size_t align = random_align();
    void *ptr = pool_heap_realloc(heap, block->ptr, size, align);
    if (!ptr) {
        CHECK(may_fail && (align > 16 || size > block->size));
        return;
    }
    CHECK(all_bytes_are(ptr, size < block->usable ? size : block->usable, block->fill));
    CHECK(ptr == block->ptr || !pool_heap_valid(heap, block->ptr));
    adopt(heap, block, ptr, size, align);
}

static void release(PoolHeap *heap, Block *block)
{
    CHECK(all_bytes_are(block->ptr, block->usable, block->fill));
    CHECK(pool_heap_free(heap, block->ptr));
    if (!random_below(8)) {
        CHECK(!pool_heap_free(heap, block->ptr));
        CHECK_LOG_HAS("free of");
    }
    block->ptr = NULL;
    live--;
}

/* A pointer near a block is valid only if it is some block's own. */
static void probe(PoolHeap *heap, const Block *block)
{
    uintptr_t offset = random_below(2) ? random_below(80) * 16 : random_below(1280);
    void *ptr = (void *)((uintptr_t)block->ptr + offset - 320);
    bool expected = false;
    for (size_t i = 0; i < BLOCKS; i++) expected |= blocks[i].ptr == ptr;
    CHECK_EQ(pool_heap_valid(heap, ptr), expected);
    if (expected) return;
    CHECK(!pool_heap_free(heap, ptr));
    CHECK_LOG_HAS("free of");
}

static void audit(PoolHeap *heap)
{
    size_t bytes = 0;
    for (size_t i = 0; i < BLOCKS; i++) bytes += blocks[i].ptr ? blocks[i].usable : 0;
    PoolHeapStats stats = pool_heap_stats(heap);
    CHECK(pool_heap_check(heap));
    CHECK(bytes <= stats.used && stats.used <= stats.peak && stats.used <= stats.capacity);
    CHECK(stats.largest_free <= stats.free && stats.fragmentation <= 1);
}

static void compare_with_the_model(PoolHeapDesc desc)
{
    PoolHeap heap;
    CHECK(pool_heap_init(&heap, &desc));
    for (size_t step = 0; step < STEPS; step++) {
        Block *block = &blocks[random_below(BLOCKS)];
        bool filling = step / 2000 % 2 == 0;
        if (!block->ptr) {
            if (filling || !random_below(8)) allocate(&heap, block, desc.buffer != NULL);
        } else if (!random_below(3)) resize(&heap, block, desc.buffer != NULL);
        else if (!random_below(4)) probe(&heap, block);
        else if (!filling || !random_below(3)) release(&heap, block);
        CHECK_EQ(pool_heap_stats(&heap).count, live);
        if (step % 1000 == 0) audit(&heap);
        if (step % 1300 == 0) pool_heap_trim(&heap, random_below(300000));
    }
    for (size_t i = 0; i < BLOCKS; i++)
        if (blocks[i].ptr) release(&heap, &blocks[i]);
    if (desc.buffer) CHECK(pool_heap_stats(&heap).fragmentation == 0);
    pool_heap_trim(&heap, 0);
    if (desc.shared || !desc.alloc) CHECK_EQ(pool_heap_stats(&heap).capacity, 0);
    else CHECK_EQ(backing.bytes, 0);
    finish_heap(&heap);
}

TEST(a_growing_heap_agrees_with_a_model)
{
    for (int debug = 0; debug < 2; debug++) compare_with_the_model(heap_desc(debug));
}

TEST(a_shared_heap_agrees_with_a_model)
{
    PoolHeapDesc desc = heap_desc(false);
    desc.shared = true;
    compare_with_the_model(desc);
}

TEST(a_heap_with_no_alloc_hook_agrees_with_a_model)
{
    for (int shared = 0; shared < 2; shared++) {
        PoolHeapDesc desc = heap_desc(false);
        desc.alloc = NULL;
        desc.shared = shared;
        compare_with_the_model(desc);
    }
}

TEST(a_heap_that_keeps_filling_its_buffer_agrees_with_a_model)
{
    for (int debug = 0; debug < 2; debug++) compare_with_the_model(buffer_heap_desc(200000, debug));
}

TEST(a_passthrough_heap_agrees_with_a_model)
{
    for (int debug = 0; debug < 2; debug++) {
        PoolHeapDesc desc = heap_desc(debug);
        desc.passthrough = true;
        compare_with_the_model(desc);
    }
}

static void total_up(void *user, int event, const char *owner, const void *ptr, size_t size,
                     size_t align, const char *file, int line)
{
    (void)owner, (void)align, (void)file, (void)line;
    uint64_t mix = ((uint64_t)(uintptr_t)ptr + 1) * (size + 1);
    if (event != 'r') *(uint64_t *)user += event == 'a' ? mix : 0 - mix;
}

TEST(each_traced_free_repeats_the_address_and_size_of_its_allocation)
{
    for (int kind = 0; kind < 3; kind++) {
        uint64_t total = 0;
        PoolHeapDesc desc = buffer_heap_desc(200000, kind == 1);
        desc.passthrough = kind == 2;
        desc.trace = total_up;
        desc.trace_user = &total;
        compare_with_the_model(desc);
        CHECK_EQ(total, 0);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_growing_heap_agrees_with_a_model);
    RUN(a_shared_heap_agrees_with_a_model);
    RUN(a_heap_with_no_alloc_hook_agrees_with_a_model);
    RUN(a_heap_that_keeps_filling_its_buffer_agrees_with_a_model);
    RUN(a_passthrough_heap_agrees_with_a_model);
    RUN(each_traced_free_repeats_the_address_and_size_of_its_allocation);
    return check_end();
}
