/* The pool's core, in a full build and under POOL_MINIMAL. */
#include "rig.h"

enum { ITEMS = 3000 };

static Pool pool;
static size_t *items[ITEMS]; /* each holds its place here; NULL while it is not live */

static void check_walk(void)
{
    size_t live = 0, seen = 0;
    for (size_t i = 0; i < ITEMS; i++) live += items[i] != NULL;
    PoolIter iter = pool_iter(&pool);
    for (size_t *item; (item = (size_t *)pool_next(&iter)) != NULL; seen++)
        CHECK(*item < ITEMS && items[*item] == item);
    CHECK(seen == live && pool_count(&pool) == live);
}

TEST(a_pool_agrees_with_a_list_of_what_should_be_live)
{
    for (size_t align = 8; align <= 512; align *= 8) {
        PoolDesc desc = pool_desc(200, false);
        desc.item_align = align;
        desc.capacity = align == 64 ? 70 : 0;
        CHECK(pool_init(&pool, &desc));
        for (size_t step = 1; step <= 30000; step++) {
            size_t at = random_below(ITEMS), *item = items[at];
            if (item) {
                CHECK(*item == at && pool_valid(&pool, item));
                CHECK(pool_free(&pool, memset(item, 0xFF, 200)) && !pool_valid(&pool, item));
                items[at] = NULL;
            } else {
                items[at] = item = (size_t *)(step % 2 ? pool_alloc(&pool) : pool_calloc(&pool));
                CHECK(item && (uintptr_t)item % align == 0);
                CHECK(step % 2 || all_bytes_are(item, 200, 0));
                *item = at;
            }
            if (step % 10000 == 0) pool_reset(&pool), memset(items, 0, sizeof items);
            if (step % 1000 == 0) check_walk();
        }
        finish_pool(&pool);
    }
}

TEST(each_kind_of_bad_free_is_named_and_refused)
{
    PoolDesc desc = pool_desc(32, false);
    CHECK(pool_init(&pool, &desc));
    char *item = (char *)pool_alloc(&pool);
    CHECK(!pool_free(&pool, item + 8));
    CHECK_LOG("pool \"items\": free of interior pointer 0x%llx", ADDRESS(item + 8));
    CHECK(!pool_free_at(&pool, &desc, "ai.c", 7));
    CHECK_LOG("ai.c(7): pool \"items\": free of foreign pointer 0x%llx", ADDRESS(&desc));
    CHECK(pool_free(&pool, item) && !pool_free(&pool, item) && pool_free(&pool, NULL));
    CHECK_LOG("pool \"items\": double free of 0x%llx", ADDRESS(item));
    finish_pool(&pool);
}

TEST(a_pool_that_is_full_or_out_of_memory_says_no_and_goes_on)
{
    for (size_t call = 0; call < 8; call++) {
        PoolDesc desc = pool_desc(1000, false);
        desc.max_capacity = 400;
        CHECK(pool_init(&pool, &desc));
        backing.fail_at = call;
        while (pool_alloc(&pool)) continue;
        CHECK_EQ(pool_count(&pool) < 400, call > 0);
        while (pool_alloc(&pool)) continue;
        CHECK_EQ(pool_count(&pool), 400);
        finish_pool(&pool);
    }
}

TEST(a_pool_with_no_hooks_grows_and_is_destroyed)
{
    PoolDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.item_size = 100;
    CHECK(pool_init(&pool, &desc));
    for (size_t i = 0; i < ITEMS; i++) CHECK(pool_calloc(&pool));
    CHECK_EQ(pool_count(&pool), ITEMS);
    pool_destroy(&pool);
    CHECK_EQ(pool_count(&pool), 0);
}

TEST(a_desc_that_contradicts_itself_is_named)
{
    PoolDesc desc = pool_desc(0, false);
    CHECK(!pool_init(&pool, &desc));
    CHECK_LOG_HAS("desc.item_size is 0");
    desc.item_size = 8, desc.capacity = 2, desc.max_capacity = 1;
    CHECK(!pool_init(&pool, &desc));
    CHECK_LOG_HAS("desc.capacity is above desc.max_capacity");
}

#ifdef POOL_MINIMAL
static void on_item(void *user, void *item)
{
    (void)user, (void)item;
}

static void on_trace(void *user, int event, const char *owner, const void *ptr, size_t size,
                     size_t align, const char *file, int line)
{
    (void)user, (void)event, (void)owner, (void)ptr, (void)size, (void)align, (void)file,
        (void)line;
}

TEST(a_desc_that_asks_for_a_layer_is_refused_but_debug_is_ignored)
{
    static const char *const fields[] = {"buffer", "item_template", "item_init", "trace"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        PoolDesc desc = pool_desc(8, false);
        if (i == 0) desc.buffer = (void *)items, desc.buffer_size = sizeof items;
        if (i == 1) desc.item_template = &desc;
        if (i == 2) desc.item_init = on_item;
        if (i == 3) desc.trace = on_trace;
        CHECK(!pool_init(&pool, &desc));
        CHECK_LOG("pool \"items\": desc.%s needs a build without POOL_MINIMAL", fields[i]);
    }
    PoolDesc desc = pool_desc(8, true);
    CHECK(pool_init(&pool, &desc) && pool_alloc(&pool));
    pool_destroy(&pool);
    CHECK_EQ(logged.lines, 0);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_pool_agrees_with_a_list_of_what_should_be_live);
    RUN(each_kind_of_bad_free_is_named_and_refused);
    RUN(a_pool_that_is_full_or_out_of_memory_says_no_and_goes_on);
    RUN(a_pool_with_no_hooks_grows_and_is_destroyed);
    RUN(a_desc_that_contradicts_itself_is_named);
#ifdef POOL_MINIMAL
    RUN(a_desc_that_asks_for_a_layer_is_refused_but_debug_is_ignored);
#endif
    return check_end();
}
