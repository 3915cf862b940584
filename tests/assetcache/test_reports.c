/* Seeing what happens: stats, holders, chains, the verbose log and the trace. */
#define ASSETCACHE_DEBUG
#include "rig.h"

static AssetRef hold(const char *path, const char *holder)
{
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.holder = holder;
    return world_ask(path, &request);
}

TEST(each_type_has_its_own_counts_bytes_and_time)
{
    world_start(-1);
    AssetType other = assetcache_register(world.cache, &world.node_desc), unknown = {3};
    world_put("a", "cost:100 need:b tick"), world_put("b", "cost:20 tick");
    AssetRef a = world_ready("a"), b = world_acquire("b");
    world_release(world_failed("absent", "no such file"));
    AssetRef second = assetcache_acquire(world.cache, other, "b");
    world_put("a", "cost:5");
    world_reload("a");
    world_update(0);

    AssetTypeStats stats = assetcache_type_stats(world.cache, world.type);
    CHECK_STR(stats.name, "node");
    CHECK(stats.count == 3 && stats.bytes == 25 && stats.peak == 120 && stats.load_time == 2);
    CHECK(stats.hits == 1 && stats.misses == 3 && stats.failures == 1);
    CHECK(stats.loads == 3 && stats.unloads == 1);
    CHECK_EQ(assetcache_type_stats(world.cache, other).bytes, 20);
    CHECK(!assetcache_type_stats(world.cache, unknown).name);
    AssetCacheStats all = assetcache_stats(world.cache);
    CHECK(all.count == 4 && all.refs == 3 && all.types == 2 && all.used == 45 && all.peak >= 120);
    AssetInfo info = assetcache_info(world.cache, second.id);
    CHECK(info.type.bits == other.bits && info.cost == 20 && info.refs == 1 && !info.pending);
    world_release(a), world_release(b), world_release(second);
    assetcache_purge(world.cache);
    stats = assetcache_type_stats(world.cache, world.type);
    CHECK(stats.count == 0 && stats.bytes == 0 && stats.unloads == 3);
    world_end();
}

TEST(the_holders_are_the_refs_with_their_sites_and_then_each_dependent_once)
{
    world_start(-1);
    world_put("mat", "need:png need:png"), world_put("png", "");
    AssetRef mat = world_ready("mat"), named = hold("png", "the menu");
    int line = __LINE__ + 1;
    AssetRef sited = assetcache_acquire(world.cache, world.type, "png");
    AssetHolderInfo holders[4];
    memset(holders, 0, sizeof holders);
    CHECK(assetcache_holders(world.cache, named.id, holders, 1) == 3 && !holders[1].name);
    CHECK(assetcache_holders(world.cache, named.id, holders, 2) == 3 && !holders[2].name);
    CHECK_EQ(assetcache_holders(world.cache, named.id, holders, 4), 3);
    CHECK_STR(holders[0].name, "the menu");
    CHECK_STR(holders[1].file, __FILE__);
    CHECK(!holders[0].file && !*holders[1].name && holders[1].line == line);
    CHECK(!holders[1].dependent.bits && holders[2].dependent.bits == mat.id.bits);
    CHECK_STR(holders[2].name, "mat");

    world_release(named);
    named = world_acquire("png"); /* in the same slot */
    assetcache_holders(world.cache, named.id, holders, 4);
    CHECK_STR(holders[1].name, "");
    world_release(mat), world_release(named), world_release(sited);
    world_end();
}

TEST(a_long_holder_is_cut_between_characters)
{
    AssetHolderInfo holder;
    world_start(-1);
    AssetRef ref = hold("a", "0123456789012345678901234567890123456789012345\xC3\xA9");
    assetcache_holders(world.cache, ref.id, &holder, 1);
    CHECK_EQ(strlen(holder.name), 46);
    world_release(ref);
    world_end();
}

TEST(the_chain_is_the_shortest_way_up_to_a_ref)
{
    world_start(-1);
    world_put("level", "need:far need:mat"), world_put("far", "need:mat");
    world_put("mat", "need:png"), world_put("png", "");
    AssetRef level = hold("level", "the game");
    world_settle();
    AssetId chain[3] = {{0}, {0}, {0}}, png = world_id("png");
    CHECK_EQ(assetcache_chain(world.cache, png, chain, 2), 3);
    CHECK(chain[0].bits == png.bits && chain[1].bits == world_id("mat").bits && !chain[2].bits);
    CHECK_EQ(assetcache_report_holders(world.cache, png), 1);
    CHECK_STR(world.log.text, "assetcache: \"level\" is held by \"the game\"\n"
                              "assetcache: \"level\" needs \"mat\"\n"
                              "assetcache: \"mat\" needs \"png\"\n");
    test_log_clear(&world.log);
    world_release(level);
    CHECK_EQ(assetcache_chain(world.cache, png, chain, 3), 0);
    CHECK_EQ(assetcache_report_holders(world.cache, png), 1);
    CHECK_LOGGED("no ref keeps \"png\"");
    assetcache_purge(world.cache);
    CHECK_EQ(assetcache_report_holders(world.cache, png), 0);
    CHECK_LOGGED("stale");
    world_end();
}

TEST(iterating_visits_each_asset_once_in_any_state)
{
    int visits[ASSET_CANCELLED + 1] = {0};
    world_start(-1);
    world_put("ready", "");
    world_release(world_ready("ready"));
    world_release(world_failed("failed", ""));
    world_release(world_acquire("cancelled"));
    for (uint64_t i = 0; i < 300; i++) assetcache_prefetch(world.cache, world.type, "loading", i);
    AssetCacheIter iter = assetcache_iter(world.cache);
    for (AssetId id; (id = assetcache_next(&iter)).bits;)
        visits[assetcache_state(world.cache, id)]++;
    CHECK(visits[ASSET_NONE] == 0 && visits[ASSET_LOADING] == 300 && visits[ASSET_READY] == 1);
    CHECK(visits[ASSET_FAILED] == 1 && visits[ASSET_CANCELLED] == 1 &&
          !assetcache_next(&iter).bits);
    world_end();
}

TEST(verbose_logs_each_load_and_unload_with_its_time_and_the_total)
{
    world_describe(-1);
    world.desc.verbose = true;
    world_open();
    world_put("a", "cost:100 need:b"), world_put("b", "cost:20 tick");
    AssetRef a = world_acquire("a");
    world_update(0.5);
    world_release(a);
    world_release(world_acquire("cancelled"));
    world_update(3);
    CHECK_STR(world.log.text,
              "assetcache: loaded \"b\" at 0.500 s, in 1000.000 ms; 20 bytes in memory\n"
              "assetcache: loaded \"a\" at 0.500 s, in 0.000 ms; 120 bytes in memory\n"
              "assetcache: unloaded \"a\" at 3.500 s; 20 bytes in memory\n"
              "assetcache: unloaded \"b\" at 3.500 s; 0 bytes in memory\n");
    world_end();
}

TEST(sizeof_knows_the_public_structs_and_nothing_else)
{
    CHECK_EQ(assetcache_sizeof("AssetCacheDesc"), sizeof(AssetCacheDesc));
    CHECK_EQ(assetcache_sizeof("AssetCacheIter"), sizeof(AssetCacheIter));
    CHECK(!assetcache_sizeof("AssetCache") && !assetcache_sizeof("") && !assetcache_sizeof(NULL));
}

static size_t traced, resets;

static void add_up(void *user, int event, const char *owner, const void *ptr, size_t size,
                   size_t align, const char *file, int line)
{
    (void)align, (void)file, (void)line;
    CHECK(user == &traced && resets == 0 && !ptr == (event == 'r'));
    CHECK_STR(owner, "art");
    traced += event == 'f' ? 0 - size : size;
    resets += event == 'r';
}

TEST(the_trace_sees_each_block_come_and_go_and_then_the_end)
{
    for (int hooked = 0; hooked < 2; hooked++) {
        traced = resets = 0;
        world_describe(WORKERS(2));
        if (!hooked) world.desc.alloc = NULL;
        world.desc.name = "art";
        world.desc.trace = add_up;
        world.desc.trace_user = &traced;
        world_open();
        size_t untraced = world.heap.bytes - traced, before = traced;
        world_put("a", "need:b"), world_put("b", "");
        world_release(world_ready("a"));
        CHECK(traced > before && (!hooked || world.heap.bytes == untraced + traced));
        world_end();
        CHECK(traced == 0 && resets == 1);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(each_type_has_its_own_counts_bytes_and_time);
    RUN(the_holders_are_the_refs_with_their_sites_and_then_each_dependent_once);
    RUN(a_long_holder_is_cut_between_characters);
    RUN(the_chain_is_the_shortest_way_up_to_a_ref);
    RUN(iterating_visits_each_asset_once_in_any_state);
    RUN(verbose_logs_each_load_and_unload_with_its_time_and_the_total);
    RUN(the_trace_sees_each_block_come_and_go_and_then_the_end);
    RUN(sizeof_knows_the_public_structs_and_nothing_else);
    return check_end();
}
