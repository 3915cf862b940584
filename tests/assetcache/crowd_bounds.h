/* Tests of a crowd's bounds: the cost that is alive, and the loads that one change causes. */
#ifndef CROWD_BOUNDS_H
#define CROWD_BOUNDS_H

#include "crowd_graphs.h"

enum { KIB = 1024 };

static void open_with_the_manuals_budget(size_t cost)
{
    crowd_describe();
    crowd.cost = cost;
    crowd.finish_turns = 500;
    crowd.desc.memory_budget = (size_t)512 << 20;
    crowd.desc.max_loading_bytes = (size_t)32 << 20;
    crowd.desc.unload_delay = HUGE_VAL;
    crowd.desc.finish_time = 0.002;
    crowd.desc.max_unloads = 50;
    crowd.desc.keep_updates = 2;
    crowd_open();
}

TEST(prefetches_wait_for_unloads_in_updates_and_are_dropped_in_a_wait)
{
    enum { COUNT = 5000, COST = 640 * KIB };
    for (int wait = 0; wait < 2; wait++) {
        AssetId last = {0};
        open_with_the_manuals_budget(COST);
        for (int i = 0; i < COUNT; i++)
            last = assetcache_prefetch(crowd.cache, crowd.type, crowd_name(i), 0);
        if (wait) CHECK_EQ(assetcache_wait_all(crowd.cache), ASSET_READY);
        else crowd_settle();
        CHECK_AT_MOST(crowd.held_peak, (512.0 + 32) * MIB + COST);
        CHECK_EQ(assetcache_state(crowd.cache, last), wait ? ASSET_CANCELLED : ASSET_READY);
        CHECK(wait ? crowd.loads > 800 : crowd.loads == COUNT);
        crowd_end();
    }
}

TEST(what_is_held_is_never_delayed_by_the_budget_and_leaves_prefetches_no_room)
{
    open_with_the_manuals_budget(MIB);
    crowd_hold_ready(600);
    CHECK_HAS(crowd.log.text, "over the budget");
    test_log_clear(&crowd.log);
    AssetId extra = assetcache_prefetch(crowd.cache, crowd.type, "600", 0);
    crowd_settle();
    CHECK(assetcache_state(crowd.cache, extra) == ASSET_CANCELLED && crowd.loads == 600);
    crowd_end();
}

TEST(meshes_that_wait_for_one_slow_shader_stay_within_the_loading_limit)
{
    crowd_describe();
    crowd.on_load = need_the_first;
    crowd.cost = MIB;
    crowd.stuck = 0;
    crowd.desc.max_loading_bytes = (size_t)32 * MIB;
    crowd_open();
    for (int i = 1; i <= 600; i++) crowd_hold(i, 0);
    for (int frame = 0; frame < 600; frame++) crowd_frame();
    CHECK_AT_MOST(crowd.held_peak, (32 + 4 + 2) * MIB);
    crowd.stuck = -1;
    crowd_settle();
    CHECK_EQ(crowd.loads, 601);
    crowd_end();
}

TEST(a_long_run_of_misses_and_reloads_grows_nothing_with_updates_or_with_only_waits)
{
    for (int updates = 0; updates < 2; updates++) {
        size_t early = 0;
        crowd_describe();
        crowd.cost = 1000;
        crowd.desc.memory_budget = 100000;
        crowd_open();
        AssetId kept = crowd_hold(0, 0).id;
        for (int i = 1; i <= 6000; i++) {
            AssetRef ref = assetcache_acquire(crowd.cache, crowd.type, crowd_name(i));
            assetcache_reload(crowd.cache, kept);
            assetcache_wait(crowd.cache, ref.id), assetcache_wait(crowd.cache, kept);
            assetcache_release(crowd.cache, ref);
            if (updates) crowd_frame();
            if (i == 2000) early = crowd.resident_peak;
        }
        CHECK_AT_MOST(crowd.resident_peak, early + 4096);
        crowd_end();
    }
}

static void open_watched(void (*on_load)(AssetLoad *load, int number), int count, double time)
{
    size = count;
    crowd_describe();
    crowd.on_load = on_load;
    crowd.file_size = 1;
    crowd.desc.hot_reload = true;
    crowd.desc.finish_time = time;
    crowd.desc.capacity = (size_t)count;
    crowd.desc.max_unloads = 100;
    crowd_open();
}

TEST(a_checkout_of_all_that_a_level_needs_reloads_it_a_few_times_at_most)
{
    open_watched(first_needs_the_rest, 4000, 0);
    crowd.desc.schedule = NULL;
    crowd_hold_ready(1);
    crowd.edits = 1;
    for (int frame = 0; frame < 200; frame++) crowd.edited += 50, crowd_frame();
    AssetId last = assetcache_find(crowd.cache, crowd.type, crowd_name(size - 1), 0);
    CHECK_EQ(assetcache_version(crowd.cache, last), 2);
    CHECK_AT_MOST(assetcache_version(crowd.cache, crowd.refs[0].id), 1 + 3);
    crowd_end();
}

static void read_the_first(AssetLoad *load, int number)
{
    CHECK(number == 0 || assetload_read(load, "0", NULL));
}

TEST(the_readers_of_one_file_never_show_two_versions_of_it)
{
    open_watched(read_the_first, 1000, 0);
    crowd_hold_ready(size);
    crowd.edited = 1, crowd.edits = 1;
    for (int frame = 0; frame < 40; frame++) {
        crowd_frame();
        uint32_t version = assetcache_version(crowd.cache, crowd.refs[0].id);
        for (int i = 0; i < size; i++)
            CHECK_EQ(assetcache_version(crowd.cache, crowd.refs[i].id), version);
    }
    CHECK_EQ(crowd.loads, 2 * size);
    crowd_end();
}

/* Marking the readers of one file is one step, and so is their swap: a few turns for each. */
TEST(finish_time_bounds_the_updates_after_many_saves_or_one_with_many_readers)
{
    enum { COUNT = 8000, TIME = 10 * BUDGET };
    for (int include = 0; include < 2; include++) {
        Longest longest = {0, 0};
        open_watched(include ? read_the_first : NULL, COUNT, TIME / TURNS_PER_SECOND);
        crowd_hold_ready(COUNT);
        crowd.edited = include ? 1 : COUNT;
        for (int frame = 0; frame < 400; frame++) {
            if (frame < 30 && frame % 3 == 0) crowd.edits++; /* it is written in pieces */
            note_turns(&longest, crowd_frame());
        }
        for (int i = 0; i < COUNT; i++)
            CHECK(assetcache_version(crowd.cache, crowd.refs[i].id) > 1);
        CHECK_AT_MOST(crowd.loads, 3 * COUNT);
        CHECK_AT_MOST(longest.first, 1.5 * TIME + (include ? 4.0 * COUNT : 0));
        crowd_end();
    }
}

#endif
