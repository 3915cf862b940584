/* A lost device: all data of a type goes at once, and what is held comes back. */
#include "rig.h"

static AssetType others;

/* Loads as a node of the other type, and depends on nodes of the first. */
static bool load_other(AssetLoad *load)
{
    load->type = world.type;
    return world.node_desc.load(load);
}

static void start(int workers, unsigned keep_updates)
{
    world_describe(workers);
    world.desc.keep_updates = keep_updates;
    world_open();
    AssetTypeDesc desc = world.node_desc;
    desc.load = load_other;
    others = assetcache_register(world.cache, &desc);
}

static AssetRef hold_other(const char *path, const char *text)
{
    world_put(path, text);
    AssetRef ref = assetcache_acquire(world.cache, others, path);
    CHECK_EQ(assetcache_wait(world.cache, ref.id), ASSET_READY);
    return ref;
}

TEST(every_old_unload_comes_before_any_new_finish_and_ids_stay)
{
    start(-1, 2);
    world_put("png", "text"), world_put("idle", "");
    AssetRef material = hold_other("material", "need:png"), menu = hold_other("menu", "id:png");
    AssetRef sound = hold_other("sound", "");
    AssetId png = world_id("png");
    world_release(world_ready("idle"));
    world_reload("png"); /* whose old data now waits for keep_updates */
    world_clear_events();

    CHECK_EQ(assetcache_invalidate(world.cache, world.type), 3);
    CHECK(world.live == 2 && world_tally("png").unloads == 2 && world_state("idle") == ASSET_NONE);
    CHECK(assetcache_state(world.cache, material.id) == ASSET_LOADING &&
          assetcache_get(world.cache, png) == &world.placeholder);
    world_clear_events();
    for (int i = 0; i < 5; i++) world_update(0);
    CHECK(!strstr(world.events, "unload") && assetcache_check(world.cache));
    CHECK(((Node *)assetcache_get(world.cache, material.id))->links[0] == world_node("png"));
    CHECK(world_id("png").bits == png.bits && assetcache_version(world.cache, menu.id) == 1);
    world_release(material), world_release(menu), world_release(sound);
    world_end();
}

TEST(a_null_type_means_all_and_one_that_is_not_registered_is_named)
{
    const AssetType all = {0}, unknown = {99};
    start(-1, 0);
    world_put("png", "");
    AssetRef png = world_ready("png"), sound = hold_other("sound", "");
    CHECK_EQ(assetcache_invalidate(world.cache, unknown), 0);
    CHECK_LOGGED("not registered");
    CHECK(assetcache_invalidate(world.cache, all) == 2 && world.live == 0);
    CHECK(assetcache_wait_all(world.cache) == ASSET_READY && world.live == 2);
    world_release(png), world_release(sound);
    world_end();
}

TEST(a_finish_that_is_half_done_is_discarded_at_once_and_starts_again)
{
    start(-1, 2);
    world_put("big", "steps:5");
    AssetRef big = world_acquire("big");
    world_update(0), world_update(0);
    world_clear_events();
    CHECK_EQ(assetcache_invalidate(world.cache, world.type), 0);
    CHECK_EVENTS("discard:big ");
    CHECK(assetcache_wait(world.cache, big.id) == ASSET_READY && world_tally("big").loads == 2);
    world_release(big);
    world_end();
}

#if TEST_THREADS
TEST(a_load_that_is_running_starts_again_and_its_discard_comes_before_the_new_finish)
{
    start(1, 2);
    world_put("png", "gate");
    AssetRef png = world_acquire("png");
    world_await_gate(1);
    assetcache_invalidate(world.cache, world.type);
    world_open_gate();
    CHECK_EQ(assetcache_wait(world.cache, png.id), ASSET_READY);
    CHECK_HAS(world.events, "discard:png");
    CHECK(strstr(world.events, "discard:png") < strstr(world.events, "finish:png"));
    CHECK_EQ(world_tally("png").loads, 2);
    world_release(png);
    world_end();
}
#endif

TEST(inserted_data_is_failed_until_it_is_inserted_again)
{
    static Node made[2];
    made[0].finished = made[1].finished = true;
    start(-1, 0);
    world.live = 2;
    AssetRef first = assetcache_insert(world.cache, world.type, "noise", &made[0], 0);
    AssetRef material = hold_other("material", "need:noise");
    CHECK_EQ(assetcache_invalidate(world.cache, world.type), 2);
    CHECK_EQ(assetcache_wait(world.cache, material.id), ASSET_FAILED);
    CHECK_HAS(world_error("noise"), "must be inserted again");
    AssetRef second = assetcache_insert(world.cache, world.type, "noise", &made[1], 0);
    world_settle();
    CHECK(second.id.bits == first.id.bits && made[0].dead);
    CHECK(((Node *)assetcache_get(world.cache, material.id))->links[0] == &made[1]);
    world_release(first), world_release(second), world_release(material);
    world_end();
}

TEST(a_pin_on_any_of_the_data_is_named_and_nothing_is_done)
{
    start(-1, 0);
    world_put("png", "");
    AssetRef material = hold_other("material", "need:png"), sound = hold_other("sound", "");
    AssetPin old = assetcache_pin(world.cache, material.id);
    AssetPin unrelated = assetcache_pin(world.cache, sound.id);
    world_reload("png");
    world_clear_events();
    CHECK_EQ(assetcache_invalidate(world.cache, world.type), 0);
    CHECK_LOGGED("\"material\" is pinned, so nothing is invalidated");
    CHECK_EVENTS("");
    assetcache_unpin(world.cache, old);
    CHECK(assetcache_invalidate(world.cache, world.type) == 2 && world.live == 1);
    assetcache_unpin(world.cache, unrelated);
    world_release(material), world_release(sound);
    world_end();
}

static bool finish_by_invalidating(AssetLoad *load)
{
    return assetcache_invalidate(world.cache, load->type) == 0;
}

TEST(it_is_refused_inside_a_callback)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.finish = finish_by_invalidating;
    start(-1, 0);
    others = assetcache_register(world.cache, &desc);
    world_release(hold_other("a", ""));
    CHECK_LOGGED("invalidate is refused inside a callback");
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(every_old_unload_comes_before_any_new_finish_and_ids_stay);
    RUN(a_null_type_means_all_and_one_that_is_not_registered_is_named);
    RUN(a_finish_that_is_half_done_is_discarded_at_once_and_starts_again);
#if TEST_THREADS
    RUN(a_load_that_is_running_starts_again_and_its_discard_comes_before_the_new_finish);
#endif
    RUN(inserted_data_is_failed_until_it_is_inserted_again);
    RUN(a_pin_on_any_of_the_data_is_named_and_nothing_is_done);
    RUN(it_is_refused_inside_a_callback);
    return check_end();
}
