/* An asset's life in the kernel, from acquire to unload. These run in the minimal build too. */
#include "rig.h"

#include <math.h>

/* ---- Refs ---- */

TEST(an_asset_is_loading_then_ready_and_is_shared)
{
    world_start(-1);
    world_put("a", "hello");
    AssetRef first = world_acquire("a"), second = world_acquire("a");
    CHECK(first.id.bits == second.id.bits && first.ticket != second.ticket);
    CHECK(world_state("a") == ASSET_LOADING && world_version("a") == 0);
    CHECK_STR(world_text("a"), "placeholder");
    world_update(0);
    CHECK(world_state("a") == ASSET_READY && world_version("a") == 1);
    CHECK_STR(world_text("a"), "hello");
    CHECK(!assetcache_error(world.cache, first.id));
    CHECK_EVENTS("load:a finish:a ");
    world_release(first);
    assetcache_purge(world.cache);
    CHECK_STR(world_text("a"), "hello");
    world_release(second);
    world_end();
}

TEST(a_failed_asset_says_why_once_and_is_not_read_again_by_an_acquire)
{
    world_start(-1);
    world_put("a", "bad");
    AssetRef first = world_failed("a", "\"a\" failed: bad word in line 1");
    AssetRef second = world_failed("a", "bad word");
    CHECK_LOGGED("assetcache: \"a\" failed: bad word in line 1");
    CHECK_EVENTS("load:a ");
    CHECK_EQ(world_version("a"), 0);
    world_release(first);
    world_release(second);
    world_end();
}

TEST(what_finish_refuses_is_discarded_and_not_unloaded)
{
    world_start(-1);
    world_put("a", "reject");
    world_release(world_failed("a", "rejected"));
    CHECK_EVENTS("load:a finish:a discard:a ");
    world_end();
}

TEST(a_new_acquire_restarts_a_cancelled_asset_under_the_same_id)
{
    world_start(-1);
    world_put("a", "hello");
    AssetRef first = world_acquire("a");
    CHECK(assetcache_work(world.cache, 0));
    world_release(first);
    AssetRef second = world_ready("a");
    CHECK_EQ(second.id.bits, first.id.bits);
    world_update(10);
    CHECK_EVENTS("load:a load:a finish:a discard:a ");
    world_release(second);
    world_end();
}

/* ---- Dependencies ---- */

TEST(an_asset_finishes_after_its_dependencies_and_unloads_before_them)
{
    world_start(-1);
    world_put("level", "need:wall");
    world_put("wall", "need:png");
    world_put("png", "");
    world_release(world_ready("level"));
    CHECK(world_node("level")->links[0] == world_node("wall"));
    CHECK_EVENTS("load:level load:wall load:png finish:png finish:wall finish:level ");
    assetcache_purge(world.cache);
    CHECK_EVENTS("unload:level unload:wall unload:png ");
    world_end();
}

TEST(a_shared_dependency_outlives_its_first_user_while_the_second_is_loading)
{
    for (int loaded = 0; loaded < 2; loaded++) {
        world_start(-1);
        world_put("a.mat", "need:c.png");
        world_put("b.mat", "need:c.png steps:2");
        world_put("c.png", "pixels");
        AssetRef a = world_ready("a.mat"), b = world_acquire("b.mat");
        if (loaded) world_update(0);
        else CHECK(assetcache_work(world.cache, 0)); /* the owner has not seen the edge yet */
        world_release(a);
        assetcache_purge(world.cache);
        CHECK_EQ(assetcache_wait(world.cache, b.id), ASSET_READY);
        CHECK_STR(world_node("b.mat")->links[0]->text, "pixels");
        CHECK(world_tally("c.png").loads == 1 && world_tally("c.png").unloads == 0);
        world_release(b);
        assetcache_purge(world.cache);
        CHECK_EQ(world_count(), 0);
        world_end();
    }
}

TEST(a_child_reached_by_two_routes_loads_once)
{
    static const int workers[] = {-1, WORKERS(1), WORKERS(2), WORKERS(8)};
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        world_start(workers[i]);
        world_put("level.scn", "need:door.scn need:logic.txt need:door.scn");
        world_put("logic.txt", "need:door.scn");
        world_put("door.scn", "");
        world_release(world_ready("level.scn"));
        CHECK_EQ(world_tally("door.scn").loads, 1);
        world_end();
    }
}

TEST(a_missing_dependency_fails_the_chain_with_one_line_that_names_it)
{
    world_start(WORKERS(2));
    world_put("level.scn", "need:wall.mat");
    world_put("wall.mat", "need:wall.png");
    AssetRef ref = world_failed("level.scn", "wall.png");
    CHECK_LOGGED(
        "\"level.scn\" failed: needs \"wall.mat\", which needs \"wall.png\": no such file");
    CHECK_EVENTS("load:level.scn load:wall.mat discard:level.scn discard:wall.mat ");
    world_release(ref);
    world_end();
}

TEST(a_dependency_with_a_bad_path_says_what_is_wrong_with_it)
{
    world_start(-1);
    world_put("a", "need:../up");
    world_put("b", "opt:../out");
    world_release(world_failed("a", "needs \"../up\": the path leaves the mounts"));
    test_log_clear(&world.log);
    world_release(world_ready("b"));
    CHECK_LOGGED("\"../out\" failed: the path leaves the mounts");
    world_end();
}

TEST(cancelling_a_load_cancels_the_dependencies_that_nobody_else_wants)
{
    world_start(-1);
    world_put("a", "need:own need:shared");
    world_put("own", "steps:9");
    world_put("shared", "steps:2");
    AssetRef a = world_acquire("a"), shared = world_acquire("shared");
    world_update(0);
    world_release(a);
    CHECK(world_state("a") == ASSET_CANCELLED && world_state("own") == ASSET_CANCELLED);
    world_update(0);
    CHECK(world_state("shared") == ASSET_READY && world.live == 1);
    world_release(shared);
    world_end();
}

/* ---- Unloading ---- */

TEST(an_asset_unloads_when_the_delay_after_its_last_release_is_up)
{
    static const double delays[][2] = {{0, 3}, {10, 10}};
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        world_describe(-1);
        world.desc.unload_delay = delays[i][0];
        world_open();
        world_update(50);
        world_load_and_release("a", "");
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
    world_load_and_release("ab", "");
    CHECK_EQ(world_count(), 2);
    world_update(0);
    CHECK_EVENTS("unload:a unload:b ");
    world_end();
}

TEST(an_acquire_revives_an_asset_and_its_delay_starts_again)
{
    world_start(-1);
    world_load_and_release("ab", "");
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
    world_load_and_release("a", "");
    world_update(-100), world_update(NAN), world_update(2);
    CHECK_EVENTS("");
    world_update(1);
    CHECK_EVENTS("unload:a ");
    world_update(INFINITY);
    world_load_and_release("a", "");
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
    world_load_and_release("a", "need:b");
    world_update(1);
    world_load_and_release("z", "");
    world_update(2);
    CHECK_EVENTS("unload:a unload:b unload:c ");
    world_end();
}

TEST(an_update_unloads_no_more_than_its_count)
{
    world_describe(-1);
    world.desc.max_unloads = 2;
    world_open();
    world_load_and_release("abcde", "");
    world_update(3);
    CHECK_EVENTS("unload:a unload:b ");
    CHECK_EQ(world_count(), 3);
    world_update(0);
    CHECK_EVENTS("unload:c unload:d ");
    world_load_and_release("fg", "");
    assetcache_purge(world.cache);
    CHECK_EVENTS("unload:e unload:f unload:g ");
    world_end();
}

TEST(an_update_unloads_no_more_than_its_bytes_but_always_one_asset)
{
    world_describe(-1);
    world.desc.max_unload_bytes = 20;
    world_open();
    world_load_and_release("abc", "cost:10");
    world_load_and_release("d", "cost:99");
    world_load_and_release("e", "cost:1");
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

TEST(the_budget_evicts_the_oldest_idle_asset_and_never_a_held_one)
{
    world_describe(-1);
    world.desc.memory_budget = 250;
    world_open();
    world_put("a", "cost:100"), world_put("b", "cost:100"), world_put("c", "cost:100");
    world_release(world_ready("a")), world_release(world_ready("b"));
    AssetRef c = world_ready("c");
    world_update(0);
    CHECK(world_state("a") == ASSET_NONE && world_state("b") == ASSET_READY);
    AssetRef a = world_ready("a"), b = world_ready("b");
    world_update(0), world_update(0);
    CHECK_LOGGED("held assets cost 300 bytes, over the budget of 250");
    world_release(a), world_release(b), world_release(c);
    world_end();
}

TEST(under_a_budget_a_cost_of_zero_is_logged_once_for_its_type)
{
    world_describe(-1);
    world.desc.memory_budget = 1000;
    world_open();
    world_put("a", "cost:1"), world_put("b", ""), world_put("c", "");
    world_release(world_ready("a"));
    CHECK_STR(world.log.text, "");
    world_release(world_ready("b")), world_release(world_ready("c"));
    CHECK_LOGGED("\"b\" has a cost of 0: the budget sees type \"node\"");
    world_end();
}

TEST(keep_updates_postpones_each_unload_and_keeps_their_order)
{
    world_describe(-1);
    world.desc.keep_updates = 2;
    world_open();
    world_put("a", "need:b"), world_put("b", "");
    world_release(world_ready("a"));
    world_clear_events();
    assetcache_purge(world.cache);
    world_update(0);
    CHECK_EQ(world_count(), 0);
    CHECK_EVENTS("");
    world_update(0);
    CHECK_EVENTS("unload:a unload:b ");
    world_end();
}

/* ---- Misuse and failure ---- */

TEST(a_second_release_and_a_ref_that_is_left_are_named)
{
    world_start(-1);
    world_put("a", "");
    AssetRef first = world_ready("a"), second = assetcache_retain(world.cache, first.id, NULL);
    world_release(first);
    CHECK(!assetcache_release(world.cache, first));
    CHECK_LOGGED("double release of a ref to \"a\"");
    world_update(100);
    CHECK_EQ(assetcache_state(world.cache, second.id), ASSET_READY);
    assetcache_destroy(world.cache);
    CHECK_LOGGED("\"a\" is still held at destroy");
    world.cache = NULL;
    world_end();
}

static int owners_call;

static bool load_as_old_code_does(AssetLoad *load)
{
    AssetCache *cache = world.cache;
    AssetRef none = {{0}, 0};
    if (owners_call == 0) CHECK(!assetcache_acquire(cache, world.type, "texture").ticket);
    if (owners_call == 1) CHECK_EQ(assetcache_wait(cache, none.id), ASSET_FAILED);
    if (owners_call == 2) CHECK_EQ(assetcache_wait_all(cache), ASSET_FAILED);
    if (owners_call == 3) assetcache_update(cache, 0);
    if (owners_call == 4) assetcache_purge(cache);
    if (owners_call == 5) assetcache_destroy(cache);
    if (owners_call == 6) CHECK(!assetcache_release(cache, none));
    if (owners_call == 7) CHECK(!assetcache_insert(cache, world.type, "made", load, 0).ticket);
    if (owners_call == 8) CHECK(!assetcache_register(cache, NULL).bits);
    return true;
}

TEST(the_owners_calls_are_refused_inside_a_load_and_named_without_debug)
{
    for (int round = 0; round < 18; round++) {
        AssetTypeDesc old_code;
        memset(&old_code, 0, sizeof old_code);
        old_code.load = load_as_old_code_does;
        owners_call = round / 2;
        world_start(round % 2 ? WORKERS(1) : -1);
        world_put("model", ""), world_put("texture", "");
        world_release(world_ready("texture"));
        AssetRef model =
            assetcache_acquire(world.cache, assetcache_register(world.cache, &old_code), "model");
        CHECK_EQ(assetcache_wait(world.cache, model.id), ASSET_FAILED);
        CHECK_LOGGED("\"model\" failed: load made one of the owner's calls");
        CHECK_EQ(world_state("texture"), ASSET_READY);
        world_release(model);
        world_end();
    }
}

TEST(a_load_that_ran_out_of_memory_anywhere_is_tried_again_by_the_next_acquire)
{
    size_t nth = 0;
    do {
        world_start(-1);
        world_put("a", "need:b opt:c"), world_put("b", "need:c"), world_put("c", "text");
        world.heap.fail_at = world.heap.calls + ++nth;
        AssetRef ref = assetcache_acquire(world.cache, world.type, "a");
        if (assetcache_wait(world.cache, ref.id) == ASSET_FAILED)
            CHECK_HAS(assetcache_error(world.cache, ref.id), "out of memory");
        world_release(ref);
        world.heap.fail_at = 0;
        world_release(world_ready("a"));
        CHECK_STR(world_node("a")->links[0]->links[0]->text, "text");
        world_end();
    } while (world.heap.failures > 0);
    CHECK(nth > 10);
}

#if MINIMAL

/* ---- What a minimal build leaves out ---- */

#define LEFT_OUT " needs a layer, and this build has ASSETCACHE_MINIMAL"

TEST(a_desc_or_a_request_that_asks_for_a_layer_is_refused_with_the_field_and_the_switch)
{
    world_describe(-1);
    world.desc.hot_reload = true;
    CHECK(!assetcache_create(&world.desc));
    CHECK_LOGGED("desc.hot_reload" LEFT_OUT);
    world.desc.hot_reload = false;
    world_open();
    world.node_desc.sub_assets = true;
    CHECK(!assetcache_register(world.cache, &world.node_desc).bits);
    CHECK_LOGGED("desc.sub_assets" LEFT_OUT);
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.timeout = 1;
    CHECK(!assetcache_request(world.cache, world.type, "a", &request).ticket);
    CHECK_LOGGED("request.timeout" LEFT_OUT);
    CHECK_EQ(world_count(), 0);

    char zip[1100];
    world_put("game.zip", "PK");
    snprintf(zip, sizeof zip, "%s/game.zip", world.desc.root);
    world.desc.root = zip;
    CHECK(!assetcache_create(&world.desc));
    CHECK_LOGGED("a bundle" LEFT_OUT);
    world_end();
}

TEST(a_cycle_and_an_insert_under_a_name_in_use_are_named_failures)
{
    world_start(WORKERS(2));
    world_put("a", "need:b"), world_put("b", "need:c"), world_put("c", "need:a");
    AssetRef a = world_failed("a", "a cycle" LEFT_OUT);
    test_log_clear(&world.log);
    CHECK(!assetcache_insert(world.cache, world.type, "a", &a, 0).ticket);
    CHECK_LOGGED("the name is in use, and replacing it" LEFT_OUT);
    world_release(a);
    assetcache_purge(world.cache);
    CHECK_EQ(world_count(), 0);
    world_end();
}

#endif

TEST(a_load_that_fails_evicts_nothing_for_its_cost)
{
    world_describe(-1);
    world.desc.memory_budget = 1000;
    world_open();
    world_put("idle", "cost:10"), world_put("huge", "cost:5000 need:missing");
    world_release(world_ready("idle"));
    world_release(world_failed("huge", "no such file"));
    world_update(0);
    CHECK_EQ(world_state("idle"), ASSET_READY);
    world_end();
}

TEST(a_root_that_does_not_exist_is_refused)
{
    world_describe(-1);
    world.desc.root = "no such folder";
    CHECK(!assetcache_create(&world.desc) && world.log.lines == 1 && world.heap.blocks == 0);
}

TEST(a_failure_names_a_variant_that_is_not_zero)
{
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.variant = 12;
    world_start(-1);
    AssetRef ref = world_ask("wad", &request);
    CHECK_EQ(assetcache_wait(world.cache, ref.id), ASSET_FAILED);
    CHECK_LOGGED("\"wad\" failed: no such file (variant 12)");
    world_release(ref);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_asset_is_loading_then_ready_and_is_shared);
    RUN(a_failed_asset_says_why_once_and_is_not_read_again_by_an_acquire);
    RUN(what_finish_refuses_is_discarded_and_not_unloaded);
    RUN(a_new_acquire_restarts_a_cancelled_asset_under_the_same_id);
    RUN(an_asset_finishes_after_its_dependencies_and_unloads_before_them);
    RUN(a_shared_dependency_outlives_its_first_user_while_the_second_is_loading);
    RUN(a_child_reached_by_two_routes_loads_once);
    RUN(a_missing_dependency_fails_the_chain_with_one_line_that_names_it);
    RUN(a_dependency_with_a_bad_path_says_what_is_wrong_with_it);
    RUN(cancelling_a_load_cancels_the_dependencies_that_nobody_else_wants);
    RUN(an_asset_unloads_when_the_delay_after_its_last_release_is_up);
    RUN(a_negative_delay_unloads_in_the_next_update);
    RUN(an_acquire_revives_an_asset_and_its_delay_starts_again);
    RUN(a_dt_that_is_negative_endless_or_no_number_does_not_break_time);
    RUN(dependencies_go_right_after_their_dependent_with_no_second_delay);
    RUN(an_update_unloads_no_more_than_its_count);
    RUN(an_update_unloads_no_more_than_its_bytes_but_always_one_asset);
    RUN(an_unload_may_release_refs_and_the_same_purge_or_destroy_takes_those_too);
    RUN(the_budget_evicts_the_oldest_idle_asset_and_never_a_held_one);
    RUN(under_a_budget_a_cost_of_zero_is_logged_once_for_its_type);
    RUN(keep_updates_postpones_each_unload_and_keeps_their_order);
    RUN(a_second_release_and_a_ref_that_is_left_are_named);
    RUN(the_owners_calls_are_refused_inside_a_load_and_named_without_debug);
    RUN(a_load_that_ran_out_of_memory_anywhere_is_tried_again_by_the_next_acquire);
#if MINIMAL
    RUN(a_desc_or_a_request_that_asks_for_a_layer_is_refused_with_the_field_and_the_switch);
    RUN(a_cycle_and_an_insert_under_a_name_in_use_are_named_failures);
#endif
    RUN(a_load_that_fails_evicts_nothing_for_its_cost);
    RUN(a_root_that_does_not_exist_is_refused);
    RUN(a_failure_names_a_variant_that_is_not_zero);
    return check_end();
}
