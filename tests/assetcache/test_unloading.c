/* When what nobody holds goes: the delay, the budget, and the limits on one update. */
#include "rig.h"

#include <math.h>

static void load_and_release(const char *names, const char *text)
{
    for (; *names; names++) {
        char path[2] = {*names, 0};
        world_put(path, text);
        world_release(world_ready(path));
    }
    world_clear_events();
}

TEST(an_asset_unloads_when_the_delay_after_its_last_release_is_up)
{
    static const double delays[][2] = {{0, 3}, {10, 10}};
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        world_describe(-1);
        world.desc.unload_delay = delays[i][0];
        world_open();
        world_update(50);
        load_and_release("a", "");
        world_update(delays[i][1] - 0.25);
        CHECK_EVENTS("");
        world_update(0.25);
        CHECK_EVENTS("unload:a ");
        CHECK_EQ(world_count(), 0);
        world_end();
    }
}

TEST(a_negative_delay_unloads_in_the_next_update)
{
    world_describe(-1);
    world.desc.unload_delay = -1;
    world_open();
    load_and_release("ab", "");
    CHECK_EQ(world_count(), 2);
    world_update(0);
    CHECK_EVENTS("unload:a unload:b ");
    world_end();
}

TEST(an_acquire_revives_an_asset_and_its_delay_starts_again)
{
    world_start(-1);
    load_and_release("ab", "");
    world_update(2);
    world_release(world_acquire("a"));
    world_update(2);
    CHECK_EVENTS("unload:b ");
    world_update(1);
    CHECK_EVENTS("unload:a ");
    world_end();
}

TEST(a_dt_that_is_negative_endless_or_no_number_does_not_break_time)
{
    world_start(-1);
    load_and_release("a", "");
    world_update(-100), world_update(NAN), world_update(2);
    CHECK_EVENTS("");
    world_update(1);
    CHECK_EVENTS("unload:a ");
    world_update(INFINITY);
    load_and_release("a", "");
    world_update(2);
    CHECK_EVENTS("");
    world_update(1);
    CHECK_EVENTS("unload:a ");
    world_end();
}

TEST(dependencies_go_right_after_their_dependent_with_no_second_delay)
{
    world_start(-1);
    world_put("b", "need:c");
    world_put("c", "");
    load_and_release("a", "need:b");
    world_update(1);
    load_and_release("z", "");
    world_update(2);
    CHECK_EVENTS("unload:a unload:b unload:c ");
    world_end();
}

TEST(the_budget_evicts_the_oldest_first_and_before_the_newcomer_is_finished)
{
    world_describe(-1);
    world.desc.memory_budget = 30;
    world.desc.unload_delay = INFINITY;
    world_open();
    load_and_release("abc", "cost:10");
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
    load_and_release("abc", "cost:10");
    assetcache_set_budget(world.cache, 15);
    CHECK(world_count() == 3 && assetcache_stats(world.cache).budget == 15);
    world_update(0);
    CHECK_EVENTS("unload:a unload:b ");
    assetcache_set_budget(world.cache, 0);
    load_and_release("d", "cost:99");
    world_update(0);
    CHECK_EQ(world_count(), 2);
    world_end();
}

TEST(an_update_unloads_no_more_than_its_count)
{
    world_describe(-1);
    world.desc.max_unloads = 2;
    world_open();
    load_and_release("abcde", "");
    world_update(3);
    CHECK_EVENTS("unload:a unload:b ");
    CHECK_EQ(world_count(), 3);
    world_update(0);
    CHECK_EVENTS("unload:c unload:d ");
    load_and_release("fg", "");
    assetcache_purge(world.cache);
    CHECK_EVENTS("unload:e unload:f unload:g ");
    world_end();
}

TEST(an_update_unloads_no_more_than_its_bytes_but_always_one_asset)
{
    world_describe(-1);
    world.desc.max_unload_bytes = 20;
    world_open();
    load_and_release("abc", "cost:10");
    load_and_release("d", "cost:99");
    load_and_release("e", "cost:1");
    world_update(3);
    CHECK_EVENTS("unload:a unload:b ");
    world_update(0);
    CHECK_EVENTS("unload:c ");
    world_update(0);
    CHECK_EVENTS("unload:d ");
    world_update(0);
    CHECK_EVENTS("unload:e ");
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
    load_and_release("b", "");
    assetcache_purge(world.cache);
    CHECK_EQ(world.live, 1);
    world_end();
}

static void release_own_ref(void *data, void *user)
{
    (void)user;
    world_release(*(AssetRef *)data);
}

TEST(an_unload_may_release_refs_and_the_same_purge_or_destroy_takes_those_too)
{
    world_start(-1);
    world_put("a", "");
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.unload = release_own_ref;
    AssetType owners = assetcache_register(world.cache, &desc);
    AssetRef own = world_ready("a");
    world_release(assetcache_insert(world.cache, owners, "owner", &own, 0));
    assetcache_purge(world.cache);
    CHECK_EQ(world_count(), 0);
    own = world_acquire("a");
    world_release(assetcache_insert(world.cache, owners, "owner", &own, 0));
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_asset_unloads_when_the_delay_after_its_last_release_is_up);
    RUN(a_negative_delay_unloads_in_the_next_update);
    RUN(an_acquire_revives_an_asset_and_its_delay_starts_again);
    RUN(a_dt_that_is_negative_endless_or_no_number_does_not_break_time);
    RUN(dependencies_go_right_after_their_dependent_with_no_second_delay);
    RUN(the_budget_evicts_the_oldest_first_and_before_the_newcomer_is_finished);
    RUN(held_assets_are_never_evicted_and_their_excess_is_reported_once_each_time);
    RUN(a_new_budget_takes_effect_in_the_next_update);
    RUN(an_update_unloads_no_more_than_its_count);
    RUN(an_update_unloads_no_more_than_its_bytes_but_always_one_asset);
    RUN(data_that_is_discarded_before_its_finish_counts_with_its_cost);
    RUN(replaced_and_unloaded_data_is_kept_for_more_updates);
    RUN(an_unload_may_release_refs_and_the_same_purge_or_destroy_takes_those_too);
    return check_end();
}
