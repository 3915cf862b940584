/* Walking a pool while it changes. */
#include "rig.h"

enum { COUNT = 3000 };

static Pool pool;
static size_t *items[COUNT]; /* NULL once freed */

static void fill(size_t capacity)
{
    PoolDesc desc = pool_desc(200, false);
    desc.capacity = capacity;
    CHECK(pool_init(&pool, &desc));
    for (size_t i = 0; i < COUNT; i++) *(items[i] = (size_t *)pool_alloc(&pool)) = i;
}

static void drop(size_t i)
{
    CHECK(pool_free(&pool, items[i]));
    items[i] = NULL;
}

/* Each step must give the next item that is still live, whatever `disturb` did. */
static void walk_while(void (*disturb)(size_t at))
{
    PoolIter iter = pool_iter(&pool);
    for (size_t i = 0; i < COUNT; i++) {
        if (!items[i]) continue;
        CHECK(pool_next(&iter) == items[i]);
        disturb(i);
    }
    CHECK(!pool_next(&iter) && !pool_next(&iter));
    finish_pool(&pool);
}

TEST(the_current_item_can_be_freed)
{
    fill(0);
    walk_while(drop);
}

static void drop_near_and_far(size_t at)
{
    drop((at + random_below(4)) % COUNT);
    drop(random_below(COUNT));
}

TEST(an_item_that_is_freed_before_its_turn_is_not_visited)
{
    fill(70);
    walk_while(drop_near_and_far);
}

static void drop_a_stretch_and_trim(size_t at)
{
    if (!random_below(100))
        for (size_t i = at > 400 ? at - 400 : 0; i < at + 400 && i < COUNT; i++) drop(i);
    pool_trim(&pool, 0);
}

TEST(a_walk_survives_a_trim_that_takes_its_chunk)
{
    for (size_t capacity = 0; capacity < 200; capacity += 33) {
        fill(capacity);
        walk_while(drop_a_stretch_and_trim);
    }
}

TEST(a_reset_ends_a_walk)
{
    fill(0);
    PoolIter iter = pool_iter(&pool);
    CHECK(pool_next(&iter));
    pool_reset(&pool);
    CHECK(!pool_next(&iter));
    CHECK(pool_alloc(&pool) && !pool_next(&iter));
    finish_pool(&pool);
}

TEST(allocating_during_a_walk_neither_hides_nor_repeats_an_old_item)
{
    size_t expected = 0;
    fill(0);
    PoolIter iter = pool_iter(&pool);
    for (size_t *item; (item = (size_t *)pool_next(&iter)) != NULL;) {
        if (*item == COUNT) continue;
        CHECK_EQ(*item, expected++);
        if (random_below(2)) pool_free(&pool, item);
        *(size_t *)pool_alloc(&pool) = COUNT;
    }
    CHECK_EQ(expected, COUNT);
    finish_pool(&pool);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_current_item_can_be_freed);
    RUN(an_item_that_is_freed_before_its_turn_is_not_visited);
    RUN(a_walk_survives_a_trim_that_takes_its_chunk);
    RUN(a_reset_ends_a_walk);
    RUN(allocating_during_a_walk_neither_hides_nor_repeats_an_old_item);
    return check_end();
}
