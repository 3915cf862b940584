/* A pool's items: getting, freeing, finding and counting them. */
#include "rig.h"

static Pool pool;

static void start(size_t item_size, size_t capacity, size_t max_capacity)
{
    PoolDesc desc = pool_desc(item_size, false);
    desc.capacity = capacity;
    desc.max_capacity = max_capacity;
    CHECK(pool_init(&pool, &desc));
}

TEST(items_stay_put_and_keep_their_contents_while_the_pool_grows)
{
    enum { COUNT = 6000 }; /* past the chunks of the smallest size */
    static size_t *items[COUNT];
    start(1000, 0, 0);
    for (size_t i = 0; i < COUNT; i++) *(items[i] = (size_t *)pool_alloc(&pool)) = i;
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_EQ(*items[i], i);
        CHECK_EQ(pool_index(&pool, items[i]), i);
        CHECK(pool_item(&pool, i) == items[i]);
    }
    CHECK(pool_stats(&pool).capacity <= COUNT + COUNT / 16);
    PoolIter iter = pool_iter(&pool);
    for (size_t i = 0; i < COUNT; i++) CHECK(pool_next(&iter) == items[i]);
    for (size_t i = 0; i < COUNT; i++) CHECK(pool_free(&pool, items[i]));
    finish_pool(&pool);
}

TEST(the_capacity_is_ready_at_init)
{
    start(96, 5000, 0);
    size_t calls = backing.calls;
    CHECK_EQ(pool_stats(&pool).capacity, 5000);
    for (int i = 0; i < 5000; i++) CHECK(pool_alloc(&pool));
    CHECK_EQ(backing.calls, calls);
    CHECK(pool_alloc(&pool) && backing.calls > calls);
    finish_pool(&pool);
}

TEST(a_full_pool_says_no_silently_and_has_room_again_after_a_free)
{
    static const size_t limits[] = {1, 63, 64, 65, 683, 684, 2000};
    for (size_t i = 0; i < 2 * COUNT_OF(limits); i++) {
        void *last = NULL;
        start(96, i % 2, limits[i / 2]);
        for (size_t n = 0; n < limits[i / 2]; n++) CHECK((last = pool_alloc(&pool)) != NULL);
        CHECK(!pool_alloc(&pool) && !pool_calloc(&pool));
        CHECK_EQ(pool_stats(&pool).capacity, limits[i / 2]);
        CHECK(pool_free(&pool, last) && pool_alloc(&pool) == last);
        finish_pool(&pool);
    }
}

TEST(a_steady_state_never_allocates)
{
    static void *items[3000];
    size_t calls = 0;
    start(96, 0, 0);
    for (int round = 0; round < 4; round++) {
        for (size_t i = 0; i < COUNT_OF(items); i++) items[i] = pool_alloc(&pool);
        if (round % 2) pool_reset(&pool);
        else
            for (size_t i = 0; i < COUNT_OF(items); i++) pool_free(&pool, items[i * 7 % 3000]);
        if (round == 0) calls = backing.calls;
    }
    CHECK_EQ(backing.calls, calls);
    CHECK_EQ(pool_stats(&pool).peak, 3000);
    finish_pool(&pool);
}

TEST(calloc_zeroes_a_recycled_item)
{
    start(100, 1, 1);
    void *item = memset(pool_alloc(&pool), 0xFF, 100);
    pool_free(&pool, item);
    CHECK(pool_calloc(&pool) == item && all_bytes_are(item, 100, 0));
    finish_pool(&pool);
}

static void number_item(void *user, void *item)
{
    ((int *)item)[1] = ++*(int *)user;
}

TEST(each_item_starts_as_the_template_and_then_meets_the_callback)
{
    static char memory[2000];
    for (int kind = 0; kind < 4; kind++) {
        int fresh[3] = {7, 8, 9}, made = 0;
        PoolDesc desc = pool_desc(sizeof fresh, kind == 3);
        desc.item_template = kind == 1 ? NULL : fresh;
        desc.item_init = kind == 2 ? NULL : number_item;
        desc.item_init_user = &made;
        desc.capacity = 3;
        if (kind == 3) desc.buffer = memory + 1, desc.buffer_size = pool_buffer_size(&desc);
        CHECK(pool_init(&pool, &desc));
        CHECK_EQ(pool_stats(&pool).bytes, kind == 3 ? desc.buffer_size : backing.bytes);
        fresh[0] = 0; /* the pool has its own copy */
        for (int round = 1; round <= 3; round++) {
            int *item = (int *)pool_alloc(&pool);
            CHECK(kind == 1 || (item[0] == 7 && item[2] == 9));
            CHECK_EQ(item[1], kind == 2 ? 8 : round);
            pool_free(&pool, memset(item, 0xFF, sizeof fresh));
        }
        CHECK(all_bytes_are(pool_calloc(&pool), sizeof fresh, 0));
        finish_pool(&pool);
    }
}

TEST(a_reset_kills_every_item_and_keeps_the_memory_and_the_peak)
{
    static void *items[2000];
    start(96, 0, 0);
    for (size_t i = 0; i < COUNT_OF(items); i++) items[i] = pool_alloc(&pool);
    pool_free(&pool, items[5]);
    PoolStats before = pool_stats(&pool);
    pool_reset(&pool);
    PoolStats after = pool_stats(&pool);
    CHECK(after.count == 0 && after.peak == 2000 && after.bytes == before.bytes);
    for (size_t i = 0; i < COUNT_OF(items); i++) CHECK(!pool_valid(&pool, items[i]));
    for (size_t i = 0; i < COUNT_OF(items); i++) CHECK(pool_alloc(&pool) == items[i]);
    finish_pool(&pool);
}

TEST(a_trim_gives_back_empty_chunks_beyond_what_it_must_keep)
{
    static void *items[10000];
    start(96, 0, 0);
    for (size_t i = 0; i < COUNT_OF(items); i++) items[i] = pool_alloc(&pool);
    size_t full = pool_stats(&pool).capacity;
    for (size_t i = 0; i < COUNT_OF(items); i++)
        if (i != 5000) pool_free(&pool, items[i]);

    pool_trim(&pool, full);
    CHECK_EQ(pool_stats(&pool).capacity, full);
    pool_trim(&pool, 3000);
    CHECK(pool_stats(&pool).capacity >= 3000 && pool_stats(&pool).capacity < 3700);
    pool_trim(&pool, pool_stats(&pool).capacity - 683); /* one chunk, exactly */
    CHECK(pool_stats(&pool).capacity < 3000);
    pool_trim(&pool, 0);
    CHECK(backing.bytes < 80000 && pool_index(&pool, items[5000]) == 5000);

    for (size_t i = 1; i < COUNT_OF(items); i++) CHECK(pool_index(&pool, pool_alloc(&pool)) < full);
    pool_reset(&pool);
    pool_trim(&pool, 0);
    CHECK(backing.bytes == 0 && pool_alloc(&pool));
    finish_pool(&pool);
}

TEST(an_index_that_is_not_live_gives_nothing)
{
    start(96, 10, 0);
    void *item = pool_alloc(&pool);
    static const size_t indices[] = {1, 9, 10, 63, 64, 100000, SIZE_MAX - 1, POOL_NO_INDEX};
    for (size_t i = 0; i < COUNT_OF(indices); i++) CHECK(!pool_item(&pool, indices[i]));
    CHECK_EQ(pool_index(&pool, NULL), POOL_NO_INDEX);
    CHECK_EQ(pool_index(&pool, (char *)item + 1), POOL_NO_INDEX);
    finish_pool(&pool);
}

TEST(the_asked_buffer_size_holds_exactly_that_many_items_at_any_address)
{
    static const size_t counts[] = {1, 2, 100};
    static char memory[40000];
    for (size_t i = 0; i < 6 * 33; i++) {
        PoolDesc desc = pool_desc(136, i % 2);
        desc.capacity = counts[i / 2 % 3];
        desc.buffer_size = pool_buffer_size(&desc);
        desc.buffer = memory + i / 6;
        CHECK(pool_init(&pool, &desc));
        for (size_t n = 0; n < desc.capacity; n++) {
            char *item = (char *)pool_alloc(&pool);
            CHECK(item >= (char *)desc.buffer);
            CHECK(item + 136 <= (char *)desc.buffer + desc.buffer_size);
        }
        CHECK(!pool_alloc(&pool) && backing.calls == 0);
        finish_pool(&pool);
    }
}

TEST(a_buffer_holds_what_fits_up_to_max_capacity_or_else_capacity)
{
    static char memory[10000];
    PoolDesc desc = pool_desc(96, false);
    desc.buffer = memory;
    desc.buffer_size = sizeof memory;
    CHECK(pool_init(&pool, &desc));
    CHECK(pool_stats(&pool).capacity == 102 || pool_stats(&pool).capacity == 103);
    finish_pool(&pool);
    desc.max_capacity = 7;
    CHECK(pool_init(&pool, &desc));
    pool_trim(&pool, 0);
    CHECK_EQ(pool_stats(&pool).capacity, 7);
    finish_pool(&pool);
    desc.capacity = 3;
    CHECK(pool_init(&pool, &desc) && pool_stats(&pool).capacity == 7);
    finish_pool(&pool);
    desc.max_capacity = 0;
    CHECK(pool_init(&pool, &desc) && pool_stats(&pool).capacity == 3);
    finish_pool(&pool);
}

TEST(a_zeroed_or_destroyed_pool_is_empty_and_harmless)
{
    start(8, 0, 0);
    void *item = pool_alloc(&pool);
    pool_destroy(&pool);
    pool_destroy(&pool);
    pool_reset(&pool);
    pool_trim(&pool, 0);
    PoolIter iter = pool_iter(&pool);
    CHECK(!pool_next(&iter) && !pool_valid(&pool, item) && !pool_item(&pool, 0));
    CHECK(pool_free(&pool, NULL) && pool_count(&pool) == 0 && pool_stats(&pool).bytes == 0);
    finish_pool(&pool);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(items_stay_put_and_keep_their_contents_while_the_pool_grows);
    RUN(the_capacity_is_ready_at_init);
    RUN(a_full_pool_says_no_silently_and_has_room_again_after_a_free);
    RUN(a_steady_state_never_allocates);
    RUN(calloc_zeroes_a_recycled_item);
    RUN(each_item_starts_as_the_template_and_then_meets_the_callback);
    RUN(a_reset_kills_every_item_and_keeps_the_memory_and_the_peak);
    RUN(a_trim_gives_back_empty_chunks_beyond_what_it_must_keep);
    RUN(an_index_that_is_not_live_gives_nothing);
    RUN(the_asked_buffer_size_holds_exactly_that_many_items_at_any_address);
    RUN(a_buffer_holds_what_fits_up_to_max_capacity_or_else_capacity);
    RUN(a_zeroed_or_destroyed_pool_is_empty_and_harmless);
    return check_end();
}
