/* Assets that need others: recovery, and cycles. test_core.c has the plain cases. */
#include "rig.h"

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
    RUN(an_optional_dependency_that_fails_gives_its_placeholder_until_it_recovers);
    RUN(a_dependency_released_together_with_its_dependent_is_cancelled_too);
    RUN(a_cycle_becomes_ready_together_and_unloads_after_the_release);
    RUN(a_cycle_fails_together_and_recovers_together);
    RUN(a_cycle_that_is_still_loading_is_cancelled_whole);
    RUN(a_finish_may_get_its_dependencies_in_any_order);
    return check_end();
}
