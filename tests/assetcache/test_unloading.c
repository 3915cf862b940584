/* When what nobody holds goes: the delay, the budget, and the limits on one update. */
#include "rig.h"

#include <math.h>

TEST(the_budget_evicts_the_oldest_first_and_before_the_newcomer_is_finished)
{
    world_describe(-1);
    world.desc.memory_budget = 30;
    world.desc.unload_delay = INFINITY;
    world_open();
    world_load_and_release("abc", "cost:10");
    world_release(world_acquire("a"));
    world_update(1e9);
    CHECK_EVENTS("");
    world_put("big", "cost:15");
    AssetRef big = world_acquire("big");
    world_update(0);
    CHECK_EVENTS("load:big unload:b unload:c finish:big ");
    AssetCacheStats stats = assetcache_stats(world.cache);
    CHECK(stats.used == 25 && stats.peak == 30 && stats.budget == 30 && !stats.over_budget);
    world_release(big);
    world_end();
}

TEST(held_assets_are_never_evicted_and_their_excess_is_reported_once_each_time)
{
    world_describe(-1);
    world.desc.memory_budget = 30;
    world_open();
    world_put("a", "cost:1 need:b");
    world_put("b", "cost:40");
    for (int round = 0; round < 2; round++) {
        AssetRef ref = world_ready("a");
        world_update(100), world_update(100);
        CHECK(world_count() == 2 && assetcache_stats(world.cache).over_budget);
        CHECK_LOGGED("held assets cost 41 bytes, over the budget of 30");
        world_release(ref);
        world_update(0);
        CHECK(world_count() == 0 && !assetcache_stats(world.cache).over_budget);
    }
    world_end();
}

TEST(a_new_budget_takes_effect_in_the_next_update)
{
    world_start(-1);
    world_load_and_release("abc", "cost:10");
    assetcache_set_budget(world.cache, 15);
    CHECK(world_count() == 3 && assetcache_stats(world.cache).budget == 15);
    world_update(0);
    CHECK_EVENTS("unload:a unload:b ");
    assetcache_set_budget(world.cache, 0);
    world_load_and_release("d", "cost:99");
    world_update(0);
    CHECK_EQ(world_count(), 2);
    world_end();
}

TEST(data_that_is_discarded_before_its_finish_counts_with_its_cost)
{
    for (int cancelled = 0; cancelled <= 1; cancelled++) {
        world_describe(-1);
        world.desc.max_unload_bytes = 20;
        world_open();
        static const char *const names[] = {"a", "b", "c"};
        AssetRef refs[3];
        for (int i = 0; i < 3; i++) {
            world_put(names[i], cancelled ? "cost:10" : "cost:10 need:missing");
            refs[i] = world_acquire(names[i]);
        }
        while (assetcache_work(world.cache, 0)) continue;
        for (int i = 0; i < 3 && cancelled; i++) world_release(refs[i]);
        world_update(0);
        CHECK_EQ(world.live, 1);
        CHECK_EQ(assetcache_stats(world.cache).unloading, 10);
        world_update(0);
        CHECK_EQ(world.live, 0);
        CHECK_EQ(assetcache_stats(world.cache).unloading, 0);
        for (int i = 0; i < 3 && !cancelled; i++) world_release(refs[i]);
        world_end();
    }
}

TEST(replaced_and_unloaded_data_is_kept_for_more_updates)
{
    world_describe(-1);
    world.desc.keep_updates = 2;
    world_open();
    world_put("a", "cost:10");
    AssetRef ref = world_ready("a");
    for (int replaced = 1; replaced >= 0; replaced--) {
        const Node *old = world_node("a");
        if (replaced) assetcache_reload(world.cache, ref.id);
        else world_release(ref);
        world_update(3);
        assetcache_purge(world.cache);
        world_update(0);
        CHECK(world_node("a") != old && !old->dead);
        CHECK_EQ(assetcache_stats(world.cache).unloading, 10);
        world_update(0);
        CHECK(old->dead && assetcache_stats(world.cache).unloading == 0);
    }
    world_load_and_release("b", "");
    assetcache_purge(world.cache);
    CHECK_EQ(world.live, 1);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_budget_evicts_the_oldest_first_and_before_the_newcomer_is_finished);
    RUN(held_assets_are_never_evicted_and_their_excess_is_reported_once_each_time);
    RUN(a_new_budget_takes_effect_in_the_next_update);
    RUN(data_that_is_discarded_before_its_finish_counts_with_its_cost);
    RUN(replaced_and_unloaded_data_is_kept_for_more_updates);
    return check_end();
}
