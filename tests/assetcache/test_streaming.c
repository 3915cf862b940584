/* Priorities, prefetch, levels of detail, progress, and the time that an update may take. */
#include "queues.h"

TEST(loads_and_finishes_go_by_priority_and_then_by_age)
{
    world_start(-1);
    put_empty("abcd");
    AssetRef refs[4];
    refs[0] = ask("a", -1), refs[1] = ask("b", 0), refs[2] = ask("c", 5), refs[3] = ask("d", 0);
    work_all();
    CHECK_EVENTS("load:c load:b load:d load:a ");
    CHECK(assetcache_set_priority(world.cache, refs[3], 1));
    world_update(0);
    CHECK_EVENTS("finish:c finish:d finish:b finish:a ");
    release_all(refs, 4);
    CHECK(!assetcache_set_priority(world.cache, refs[0], 1));
    world_end();
}

TEST(a_load_has_the_highest_priority_that_a_holder_still_asks_for)
{
    world_start(-1);
    put_empty("abcd");
    AssetRef refs[6];
    refs[0] = ask("a", 4), refs[1] = ask("b", 3), refs[2] = ask("c", 2), refs[3] = ask("d", 1);
    refs[4] = ask("d", 9), refs[5] = ask("a", 0);
    world_release(ask("c", 20));
    CHECK(assetcache_set_priority(world.cache, refs[0], -5));
    work_all();
    CHECK_EVENTS("load:d load:b load:c load:a ");
    release_all(refs, 6);
    world_end();
}

TEST(dependencies_take_their_dependents_priority_and_rise_with_it)
{
    for (int raise = 0; raise < 2; raise++) {
        world_describe(-1);
        world.desc.finish_time = 1e-300; /* one step in each update */
        world.clock = 1;
        world_open();
        world_put("a", "need:b");
        world_put("b", "need:c");
        put_empty("cxz");
        AssetRef refs[3];
        refs[0] = ask("a", 2);
        world_update(0), world_update(0);
        CHECK_EVENTS("load:a load:b ");
        refs[1] = ask("x", 5), refs[2] = ask("z", 1);
        world_release(ask("c", 9));
        if (raise) assetcache_set_priority(world.cache, refs[0], 6);
        work_all();
        CHECK_EVENTS(raise ? "load:c load:x load:z " : "load:x load:c load:z ");
        release_all(refs, 3);
        world_end();
    }
}

TEST(a_prefetch_loads_last_with_no_ref_and_then_counts_as_just_released)
{
    world_start(-1);
    world_put("far", "need:b steps:2");
    put_empty("ab");
    AssetId id = assetcache_prefetch(world.cache, world.type, "far", 7);
    AssetRef a = ask("a", -1000);
    world_release(assetcache_retain(world.cache, id, NULL));
    assetcache_purge(world.cache);
    CHECK(assetcache_info(world.cache, id).refs == 0 &&
          assetcache_info(world.cache, id).variant == 7);
    world_update(10), world_update(10), world_update(2);
    CHECK_EVENTS("load:a finish:a load:far load:b finish:b finish:far finish:far ");
    CHECK_EQ(assetcache_prefetch(world.cache, world.type, "far", 7).bits, id.bits);
    world_update(2);
    CHECK_EQ(assetcache_state(world.cache, id), ASSET_READY);
    world_update(1);
    CHECK_EVENTS("unload:far unload:b ");
    assetcache_prefetch(world.cache, world.type, "far", 0); /* and is no leak at destroy */
    world_release(a);
    world_end();
}

static AssetRef ask_level(AssetRef old, uint64_t level)
{
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.variant = level;
    request.replaces = old;
    return world_ask("tree", &request);
}

static uint64_t level_shown(AssetRef ref)
{
    return ((Node *)assetcache_get(world.cache, assetcache_shown(world.cache, ref)))->variant;
}

TEST(changing_level_shows_the_old_one_until_the_new_one_is_ready)
{
    AssetRef ref = {{0}, 0};
    world_start(-1);
    world_put("tree", "steps:2");
    ref = ask_level(ref, 1);
    assetcache_wait(world.cache, ref.id);
    AssetRef first = ref, skipped = ask_level(first, 2);
    world_update(0);
    ref = ask_level(skipped, 3);
    CHECK_EQ(assetcache_state(world.cache, skipped.id), ASSET_CANCELLED);
    world_update(10);
    CHECK(level_shown(ref) == 1 && assetcache_stats(world.cache).refs == 2);
    world_update(0);
    CHECK(level_shown(ref) == 3 && assetcache_ref_state(world.cache, first) == ASSET_NONE);
    ref = ask_level(ref, 1);
    CHECK(level_shown(ref) == 1 && assetcache_stats(world.cache).refs == 1);

    world_put("tree", "bad");
    ref = ask_level(ref, 4);
    CHECK(assetcache_wait(world.cache, ref.id) == ASSET_FAILED && level_shown(ref) == 1);
    world_release(ref);
    CHECK_EQ(assetcache_stats(world.cache).refs, 0);
    world_end();
}

TEST(progress_counts_dependencies_never_falls_and_starts_afresh)
{
    world_describe(-1);
    world.desc.finish_time = 1e-300;
    world.clock = 1;
    world_open();
    world_put("level", "need:a need:b need:c opt:missing");
    put_empty("abcx");
    CHECK(assetcache_progress(world.cache).fraction == 1);
    AssetRef x = world_acquire("x"), level = world_acquire("level");
    for (double last = 0; world_state("level") == ASSET_LOADING; world_update(0)) {
        AssetProgress now = assetcache_progress(world.cache);
        CHECK(now.fraction >= last && now.fraction < 1 && now.done < now.total);
        last = now.fraction;
    }
    AssetProgress progress = assetcache_progress(world.cache);
    CHECK(progress.done == 6 && progress.total == 6 && progress.fraction == 1);
    AssetRef next = world_acquire("y");
    progress = assetcache_progress(world.cache);
    CHECK(progress.done == 0 && progress.total == 1 && progress.fraction == 0);
    world_release(x), world_release(level), world_release(next);
    world_end();
}

static AssetRef sound;

static bool load_a_large_cost(AssetLoad *load)
{
    load->cost = 5000;
    return true;
}

static bool rest_until_the_sound_is_ready(AssetLoad *load)
{
    if (!sound.ticket) sound = world_acquire("s");
    return assetcache_state(world.cache, sound.id) == ASSET_READY || assetload_again(load);
}

TEST(a_finish_that_rests_until_another_asset_is_ready_does_not_use_up_its_room_for_good)
{
    world_describe(-1);
    world.desc.max_loading_bytes = 1000;
    world_open();
    put_empty("as");
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_a_large_cost;
    desc.finish = rest_until_the_sound_is_ready;
    AssetId id = assetcache_prefetch(world.cache, assetcache_register(world.cache, &desc), "a", 0);
    UPDATE_UNTIL(assetcache_state(world.cache, id) == ASSET_READY);
    world_release(sound);
    world_end();
}

TEST(without_memory_a_request_or_a_new_priority_is_refused_and_a_plain_ref_is_not)
{
    static AssetRef refs[256];
    world_start(-1);
    put_empty("a");
    AssetRef plain = world_ready("a");
    for (size_t i = 0; i < COUNT_OF(refs); i++) refs[i] = ask("a", 1);
    world.heap.fail_at = world.heap.calls + 1;
    world.heap.keep_failing = true;
    AssetRequest request = world_request();
    CHECK(!assetcache_request(world.cache, world.type, "a", &request).ticket);
    CHECK(!assetcache_set_priority(world.cache, plain, 1));
    CHECK(assetcache_set_priority(world.cache, refs[0], 2));
    world_release(assetcache_acquire_at(world.cache, world.type, "a", "new.c", 1));
    release_all(refs, COUNT_OF(refs));
    world_release(plain);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(loads_and_finishes_go_by_priority_and_then_by_age);
    RUN(a_load_has_the_highest_priority_that_a_holder_still_asks_for);
    RUN(dependencies_take_their_dependents_priority_and_rise_with_it);
    RUN(a_prefetch_loads_last_with_no_ref_and_then_counts_as_just_released);
    RUN(changing_level_shows_the_old_one_until_the_new_one_is_ready);
    RUN(progress_counts_dependencies_never_falls_and_starts_afresh);
    RUN(a_finish_that_rests_until_another_asset_is_ready_does_not_use_up_its_room_for_good);
    RUN(without_memory_a_request_or_a_new_priority_is_refused_and_a_plain_ref_is_not);
    return check_end();
}
