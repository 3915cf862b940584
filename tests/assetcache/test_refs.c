/* Ids, refs, the five states, and what a request asks for its own ref. */
#include "rig.h"

static void check_names_nothing(AssetId id)
{
    AssetCache *cache = world.cache;
    CHECK(!assetcache_get(cache, id) && !assetcache_error(cache, id) &&
          !assetcache_path(cache, id));
    CHECK(assetcache_state(cache, id) == ASSET_NONE && assetcache_wait(cache, id) == ASSET_NONE);
    CHECK(assetcache_version(cache, id) == 0 && !assetcache_info(cache, id).type.bits);
    CHECK(!assetcache_reload(cache, id) && !assetcache_retain(cache, id, NULL).ticket);
    CHECK(assetcache_holders(cache, id, NULL, 0) == 0 && assetcache_chain(cache, id, NULL, 0) == 0);
}

TEST(a_stale_null_or_made_up_id_names_nothing)
{
    AssetId null = {0}, ones = {UINT64_MAX};
    world_start(-1);
    check_names_nothing(null);
    world_put("a", "hello");
    AssetRef old = world_ready("a");
    world_release(old);
    assetcache_purge(world.cache);
    check_names_nothing(old.id);
    AssetId unissued = {old.id.bits + (1u << 24)};
    check_names_nothing(unissued);

    AssetRef again = world_ready("a");
    CHECK(again.id.bits != old.id.bits && world_version("a") == 1);
    check_names_nothing(old.id);
    check_names_nothing(null);
    check_names_nothing(ones);
    for (int bit = 0; bit < 64; bit++) {
        AssetId flipped = {again.id.bits ^ (uint64_t)1 << bit};
        check_names_nothing(flipped);
    }
    world_release(again);
    world_end();
}

TEST(a_request_released_before_the_first_update_is_cancelled_and_then_gone)
{
    world_start(-1);
    world_put("big.bin", "data");
    AssetRequest request = world_request();
    AssetRef ref = world_ask("big.bin", &request);
    CHECK(assetcache_progress(world.cache).fraction == 0);
    world_release(ref);
    CHECK_EQ(world_state("big.bin"), ASSET_CANCELLED);
    CHECK(!assetcache_reload(world.cache, ref.id));
    AssetProgress progress = assetcache_progress(world.cache);
    CHECK(progress.done == 1 && progress.total == 1 && progress.fraction == 1);
    world_update(2);
    CHECK_EQ(assetcache_wait(world.cache, ref.id), ASSET_CANCELLED);
    world_update(1);
    CHECK_EQ(assetcache_state(world.cache, ref.id), ASSET_NONE);
    CHECK_EVENTS("");
    world_end();
}

TEST(a_released_ref_cancels_only_its_own_callback)
{
    world_start(-1);
    world_put("a", "hello");
    AssetRequest request = world_request();
    AssetRef kept = world_ask("a", &request);
    world_release(world_ask("a", &request));
    world_update(0);
    world_update(0);
    world_reload("a");
    world_update(0);
    CHECK_EVENTS("load:a finish:a ready:a load:a finish:a unload:a ");
    world_release(kept);
    world_end();
}

TEST(callbacks_run_from_update_alone_in_the_order_that_they_fell_due)
{
    world_start(-1);
    world_put("a", "hello");
    AssetRequest request = world_request();
    AssetRef first = world_ask("a", &request), missing = world_ask("b", &request);
    assetcache_wait(world.cache, first.id);
    assetcache_wait(world.cache, missing.id);
    AssetRef bad = world_ask("..", &request);
    AssetRef late = assetcache_retain(world.cache, first.id, &request);
    world_release(world_ask("a", &request));
    assetcache_purge(world.cache);
    CHECK_EVENTS("load:a finish:a ");
    world_update(0);
    CHECK_EVENTS("ready:a failed:b failed:.. ready:a ");
    world_release(first), world_release(missing), world_release(bad), world_release(late);
    world_end();
}

static void ask_again(void *user, AssetRef ref, AssetState state)
{
    AssetRequest request = world_request();
    request.done = ask_again;
    request.user = user;
    CHECK_EQ(state, ASSET_READY);
    if (++*(int *)user < 3) world_ask("a", &request);
    world_release(ref);
}

TEST(a_callback_may_acquire_and_release_and_what_it_asks_for_waits_an_update)
{
    int calls = 0;
    world_start(-1);
    world_put("a", "hello");
    AssetRequest request = world_request();
    request.done = ask_again;
    request.user = &calls;
    world_ask("a", &request);
    for (int frame = 1; frame <= 3; frame++) {
        world_update(0);
        CHECK_EQ(calls, frame);
    }
    CHECK_EQ(assetcache_stats(world.cache).refs, 0);
    world_end();
}

TEST(a_timeout_fails_one_ref_and_the_load_goes_on)
{
    world_start(-1);
    world_put("a", "steps:4");
    AssetRequest request = world_request();
    request.timeout = 2;
    world_update(100);
    AssetRef hasty = world_ask("a", &request);
    request.timeout = 5;
    AssetRef patient = world_ask("a", &request);
    world_update(1.5);
    CHECK_EQ(assetcache_ref_state(world.cache, hasty), ASSET_LOADING);
    world_update(0.5);
    CHECK_EVENTS("load:a finish:a finish:a failed:a ");
    CHECK_EQ(assetcache_ref_state(world.cache, patient), ASSET_LOADING);
    world_update(1), world_update(1), world_update(10);
    CHECK_EVENTS("finish:a finish:a ready:a ");
    CHECK_EQ(assetcache_ref_state(world.cache, hasty), ASSET_FAILED);
    CHECK_EQ(assetcache_ref_state(world.cache, patient), ASSET_READY);
    world_release(hasty), world_release(patient);
    CHECK_EQ(assetcache_ref_state(world.cache, hasty), ASSET_NONE);
    world_end();
}

static void check_on_time(void *user, AssetRef ref, AssetState state)
{
    CHECK(state == ASSET_FAILED && *(int *)user == world.clock);
    *(int *)user = 0;
    world_release(ref);
}

TEST(each_of_many_timeouts_ends_in_its_own_update)
{
    static int due[600];
    static AssetRef refs[600];
    world_start(-1);
    world_put("a", "steps:1000");
    AssetRequest request = world_request();
    request.done = check_on_time;
    for (size_t i = 0; i < COUNT_OF(due); i++) {
        request.timeout = due[i] = 1 + (int)random_below(50);
        request.user = &due[i];
        refs[i] = world_ask("a", &request);
    }
    for (world.clock = 1; world.clock <= 50; world.clock++) {
        world_update(1);
        size_t any = random_below(COUNT_OF(due));
        if (due[any]) world_release(refs[any]);
        due[any] = 0;
    }
    for (size_t i = 0; i < COUNT_OF(due); i++) CHECK_EQ(due[i], 0);
    world_end();
}

TEST(find_loads_nothing_and_retain_revives_from_an_id)
{
    world_start(-1);
    world_put("a", "hello");
    CHECK(!world_id("a").bits && !world_id(NULL).bits && world_count() == 0);
    world_release(world_ready("a"));
    AssetRef ref = assetcache_retain(world.cache, world_id("./A"), NULL);
    world_update(100);
    CHECK_STR(assetcache_path(world.cache, ref.id), "a");
    CHECK_EVENTS("load:a finish:a ");
    world_release(ref);
    world_end();
}

TEST(a_steady_frame_allocates_nothing)
{
    world_start_watching();
    world_put("ui/icon.png", "hello");
    AssetRef held = world_ready("ui/icon.png");
    AssetRequest request = world_request();
    size_t calls = world.heap.calls;
    for (int frame = 0; frame < 1000; frame++) {
        AssetRef asked = world_ask("UI\\icon.png", &request);
        world_release(world_acquire("ui/icon.png"));
        world_update(1);
        world_release(asked);
    }
    CHECK_EQ(world.heap.calls, calls);
    world_release(held);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_stale_null_or_made_up_id_names_nothing);
    RUN(a_request_released_before_the_first_update_is_cancelled_and_then_gone);
    RUN(a_released_ref_cancels_only_its_own_callback);
    RUN(callbacks_run_from_update_alone_in_the_order_that_they_fell_due);
    RUN(a_callback_may_acquire_and_release_and_what_it_asks_for_waits_an_update);
    RUN(a_timeout_fails_one_ref_and_the_load_goes_on);
    RUN(each_of_many_timeouts_ends_in_its_own_update);
    RUN(find_loads_nothing_and_retain_revives_from_an_id);
    RUN(a_steady_frame_allocates_nothing);
    return check_end();
}
