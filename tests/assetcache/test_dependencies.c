/* Assets that need others: order, sharing, failure and cycles. */
#include "rig.h"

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

TEST(an_optional_dependency_that_fails_gives_its_placeholder_until_it_recovers)
{
    world_start(-1);
    world_put("a", "opt:b");
    AssetRef ref = world_ready("a");
    CHECK(world_node("a")->links[0] == &world.placeholder);
    CHECK_LOGGED("\"b\" failed: no such file");
    world_put("b", "here");
    world_reload("b");
    world_settle();
    CHECK_STR(world_node("a")->links[0]->text, "here");
    CHECK_EQ(world_version("a"), 2);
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

static bool link_backwards(AssetLoad *load)
{
    Node *node = (Node *)load->data;
    for (int i = node->count; i-- > 0;) {
        node->links[i] = (Node *)assetload_get(load, node->ids[i]);
        assetcache_holders(world.cache, node->ids[0], NULL, 0); /* any walk of the graph */
    }
    return node->finished = true;
}

TEST(a_finish_may_get_its_dependencies_in_any_order)
{
    world_describe(-1);
    world.node_desc.finish = link_backwards;
    world_open();
    world_put("a", "need:b need:c need:d need:e");
    world_put("b", "b"), world_put("c", "c"), world_put("d", "d"), world_put("e", "e");
    world_release(world_ready("a"));
    for (int i = 0; i < 4; i++) CHECK_EQ(world_node("a")->links[i]->text[0], 'b' + i);
    world_end();
}

static void release_both(void *user, AssetRef ref, AssetState state)
{
    (void)state;
    world_release(((AssetRef *)user)[0]);
    world_release(((AssetRef *)user)[1]);
    world_release(ref);
}

TEST(a_dependency_released_together_with_its_dependent_is_cancelled_too)
{
    world_start(-1);
    world_put("a", "need:b");
    world_put("b", "steps:9");
    AssetRef refs[2] = {world_acquire("b"), world_acquire("a")};
    AssetRequest request = world_request();
    request.done = release_both;
    request.user = refs;
    world_ask("missing", &request);
    world_update(0);
    CHECK_EQ(world_state("b"), ASSET_CANCELLED);
    assetcache_purge(world.cache);
    CHECK_EQ(world_count(), 0);
    world_end();
}

static void start_ring(const char *last)
{
    world_start(-1);
    world.cycles = true;
    world_put("a.txt", "need:b.txt");
    world_put("b.txt", "need:c.txt");
    world_put("c.txt", last);
}

TEST(a_cycle_becomes_ready_together_and_unloads_after_the_release)
{
    start_ring("need:a.txt steps:2");
    AssetRef a = world_acquire("a.txt");
    world_update(0);
    CHECK_HAS(world.events, "load:a.txt load:b.txt load:c.txt finish:");
    CHECK(world_state("a.txt") == ASSET_LOADING && world_state("b.txt") == ASSET_LOADING);
    world_update(0);
    CHECK(world_node("a.txt")->links[0]->links[0]->links[0] == world_node("a.txt"));
    CHECK(world_state("b.txt") == ASSET_READY && world_state("c.txt") == ASSET_READY);
    AssetRef b = world_acquire("b.txt");
    world_release(a);
    world_update(10);
    CHECK_EQ(world_count(), 3);
    world_release(b);
    world_update(3);
    CHECK(world_count() == 0 && world.live == 0);
    world_end();
}

TEST(a_cycle_fails_together_and_recovers_together)
{
    static const char *const faults[][2] = {{"need:a.txt reject", "\"c.txt\": rejected"},
                                            {"need:a.txt need:x", "\"x\": no such file"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        start_ring(faults[i][0]);
        AssetRef a = world_failed("a.txt", faults[i][1]);
        CHECK(world_state("b.txt") == ASSET_FAILED && world_state("c.txt") == ASSET_FAILED);
        CHECK_EQ(world.live, 0);
        world_put("c.txt", "need:a.txt");
        world_reload("c.txt");
        CHECK(world_state("a.txt") == ASSET_READY && world_state("b.txt") == ASSET_READY);
        world_release(a);
        world_end();
    }
}

TEST(a_cycle_that_is_still_loading_is_cancelled_whole)
{
    start_ring("need:a.txt need:slow");
    world_put("slow", "steps:9");
    AssetRef a = world_acquire("a.txt");
    world_update(0);
    world_release(a);
    CHECK(world_state("b.txt") == ASSET_CANCELLED && world_state("slow") == ASSET_CANCELLED);
    world_update(3);
    CHECK(world_count() == 0 && world.live == 0);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_asset_finishes_after_its_dependencies_and_unloads_before_them);
    RUN(a_shared_dependency_outlives_its_first_user_while_the_second_is_loading);
    RUN(a_child_reached_by_two_routes_loads_once);
    RUN(a_missing_dependency_fails_the_chain_with_one_line_that_names_it);
    RUN(an_optional_dependency_that_fails_gives_its_placeholder_until_it_recovers);
    RUN(a_dependency_with_a_bad_path_says_what_is_wrong_with_it);
    RUN(cancelling_a_load_cancels_the_dependencies_that_nobody_else_wants);
    RUN(a_dependency_released_together_with_its_dependent_is_cancelled_too);
    RUN(a_cycle_becomes_ready_together_and_unloads_after_the_release);
    RUN(a_cycle_fails_together_and_recovers_together);
    RUN(a_cycle_that_is_still_loading_is_cancelled_whole);
    RUN(a_finish_may_get_its_dependencies_in_any_order);
    return check_end();
}
