/* Random calls on a pool, compared with a plain list of the items that should be live. */
#include "rig.h"

#include <stdlib.h>

enum { ITEMS = 1500, STEPS = 9000 };

typedef struct Item {
    char *ptr;
    size_t index;
    unsigned char fill;
} Item;

static Item items[ITEMS];
static size_t live, peak;

static void allocate(Pool *pool, const PoolDesc *desc)
{
    size_t limit = desc->buffer ? desc->capacity : desc->max_capacity;
    Item *item = &items[live];
    item->ptr = (char *)pool_alloc(pool);
    CHECK_EQ(item->ptr == NULL, limit && live == limit);
    if (!item->ptr) return;
    CHECK_EQ((uintptr_t)item->ptr % (desc->item_align ? desc->item_align : 16), 0);
    item->index = pool_index(pool, item->ptr);
    CHECK(item->index < (limit ? limit : POOL_NO_INDEX));
    item->fill = (unsigned char)random_bits();
    memset(item->ptr, item->fill, desc->item_size);
    if (++live > peak) peak = live;
}

static void release(Pool *pool, const PoolDesc *desc, Item *item)
{
    CHECK(all_bytes_are(item->ptr, desc->item_size, item->fill));
    CHECK(pool_item(pool, item->index) == item->ptr);
    CHECK(pool_free(pool, item->ptr));
    CHECK(!pool_valid(pool, item->ptr) && !pool_item(pool, item->index));
    if (!random_below(8)) {
        CHECK(!pool_free(pool, item->ptr));
        CHECK_LOG_HAS("double free");
    }
    *item = items[--live];
}

/* A pointer near an item is valid only if it is some item's own. */
static void probe(Pool *pool, const PoolDesc *desc, const Item *item)
{
    size_t reach = 2 * desc->item_size + 64;
    void *ptr = (void *)((uintptr_t)item->ptr + random_below(2 * reach) - reach);
    bool expected = false;
    for (size_t i = 0; i < live; i++) expected |= items[i].ptr == ptr;
    CHECK_EQ(pool_valid(pool, ptr), expected);
    if (expected) return;
    CHECK(!pool_free(pool, ptr));
    CHECK_LOG_HAS("free of");
}

static int by_index(const void *a, const void *b)
{
    size_t left = ((const Item *)a)->index, right = ((const Item *)b)->index;
    return (left > right) - (left < right);
}

static void audit(Pool *pool, const PoolDesc *desc)
{
    PoolIter iter = pool_iter(pool);
    qsort(items, live, sizeof *items, by_index);
    for (size_t i = 0; i < live; i++) CHECK(pool_next(&iter) == items[i].ptr);
    CHECK(!pool_next(&iter));
    PoolStats stats = pool_stats(pool);
    CHECK(stats.count == live && stats.peak == peak && stats.capacity >= live);
    CHECK_EQ(stats.bytes, desc->buffer ? desc->buffer_size : backing.bytes);
}

static void compare_with_the_model(const PoolDesc *desc)
{
    Pool pool;
    CHECK(pool_init(&pool, desc));
    live = peak = 0;
    for (size_t step = 0; step < STEPS; step++) {
        bool filling = step / 1500 % 2 == 0;
        if (live < ITEMS && random_below(10) < (filling ? 8u : 1u)) allocate(&pool, desc);
        else if (live && !random_below(10)) probe(&pool, desc, &items[random_below(live)]);
        else if (live) release(&pool, desc, &items[random_below(live)]);
        CHECK_EQ(pool_count(&pool), live);
        if (step % 500 == 0) audit(&pool, desc);
        if (!random_below(100)) pool_trim(&pool, random_below(200));
        if (!random_below(5000)) pool_reset(&pool), live = 0;
    }
    finish_pool(&pool);
}

static const size_t sizes[] = {1, 12, 96, 136, 1000, 5000};

static PoolDesc random_desc(size_t size, bool debug)
{
    PoolDesc desc = pool_desc(size, debug);
    desc.item_align = random_below(3) ? (size_t)1 << random_below(size < 96 ? 3 : 9) : 0;
    return desc;
}

TEST(a_growing_pool_agrees_with_a_model)
{
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        PoolDesc desc = random_desc(sizes[i / 2], i % 2);
        desc.capacity = random_below(2) * random_below(400);
        desc.max_capacity = random_below(2) * (400 + random_below(500));
        compare_with_the_model(&desc);
    }
}

TEST(a_pool_in_a_buffer_agrees_with_a_model)
{
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        PoolDesc desc = random_desc(sizes[i / 2], i % 2);
        size_t skew = random_below(64);
        desc.capacity = 1 + random_below(700);
        desc.buffer_size = pool_buffer_size(&desc);
        char *memory = (char *)malloc(skew + desc.buffer_size);
        CHECK(memory);
        desc.buffer = memory + skew;
        compare_with_the_model(&desc);
        CHECK_EQ(backing.calls, 0);
        free(memory);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_growing_pool_agrees_with_a_model);
    RUN(a_pool_in_a_buffer_agrees_with_a_model);
    return check_end();
}
