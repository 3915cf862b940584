/* Fails each allocation in turn under late sources, embedded assets, parts that let go of their
   whole, open files and the hooks. Whatever fails must say so, and work when it is tried again. */
#include "server.h"

static Server server;
static AssetType models, parts;
static int changes;

/* Memory that has run out for good comes back once a step has failed. */
#define RETRY(step)                               \
    for (int tries = 0; !(step); tries++) {       \
        CHECK(tries<3 && world.heap.failures> 0); \
        world.heap.keep_failing = false;          \
    }

static bool load_model(AssetLoad *load)
{
    char first;
    if (!assetload_exists(load, "sky") || !assetfile_read(assetload_open(load, NULL), 0, &first, 1))
        return false;
    return assetload_depend_bytes(load, world.type, "paint", load->bytes, load->size, 0, 0).bits;
}

static bool finish_part(AssetLoad *load)
{
    CHECK_STR(((Node *)assetload_get(load, load->whole))->text, "sheet");
    return true;
}

static void count_change(void *user, AssetId id)
{
    (void)user, (void)id, changes++;
}

static void check_span(void *user, const char *step, const char *name, double seconds, size_t bytes)
{
    (void)user, (void)seconds, (void)bytes;
    CHECK(strlen(step) >= 4 && strlen(name) < 16);
}

/* Answers until all has ended, reloads all that has an error, and tells whether that was
   nothing. */
static bool all_are_sound(void)
{
    bool sound = true;
    for (int rounds = 0; assetcache_wait_all(world.cache) == ASSET_LOADING; rounds++) {
        CHECK(rounds < 20);
        for (Asked *asked = server.asked; asked < server.asked + server.count; asked++)
            if (asked->open) server_answer(&server, asked);
    }
    world_update(1);
    CHECK(assetcache_check(world.cache));
    AssetCacheIter iter = assetcache_iter(world.cache);
    for (AssetId id; (id = assetcache_next(&iter)).bits;) {
        CHECK(assetcache_progress_of(world.cache, id).total > 0);
        if (!assetcache_error(world.cache, id)) continue;
        CHECK_HAS(assetcache_error(world.cache, id), "out of memory");
        assetcache_reload(world.cache, id);
        sound = false;
    }
    return sound;
}

static AssetRef hold(AssetType type, const char *path)
{
    AssetRef ref;
    RETRY((ref = assetcache_acquire(world.cache, type, path)).ticket);
    RETRY(all_are_sound());
    CHECK_EQ(assetcache_state(world.cache, ref.id), ASSET_READY);
    return ref;
}

static bool stream(void)
{
    char text[8] = "";
    AssetFile *file = assetcache_open(world.cache, "song");
    if (!file) return false;
    bool whole = assetfile_read(file, 0, text, sizeof text) == 4;
    if (whole) CHECK_STR(text, "tune");
    else CHECK_HAS(assetfile_error(file), "out of memory");
    assetfile_close(file);
    return whole;
}

static bool mount_server(void)
{
    AssetMountDesc desc = server_describe(&server, "net");
    desc.max_fetches = 1;
    disk_put(&server.disk, "level", "need:mesh need:sky read:notes");
    disk_put(&server.disk, "mesh", "old"), disk_put(&server.disk, "notes", "remote");
    disk_put(&server.disk, "car", "red need:sky");
    return assetcache_change_mounts(world.cache, &desc, 1);
}

static void set_up(void)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    RETRY((world.cache = assetcache_create(&world.desc)) != NULL);
    RETRY((world.type = assetcache_register(world.cache, &world.node_desc)).bits);
    desc.load = load_model;
    RETRY((models = assetcache_register(world.cache, &desc)).bits);
    desc.load = NULL;
    desc.finish = finish_part;
    desc.sub_assets = desc.release_whole = true;
    desc.whole_type = world.type;
    RETRY((parts = assetcache_register(world.cache, &desc)).bits);
    world_put("sky", "blue"), world_put("song", "tune"), world_put("atlas", "sheet");
    world_put("van", "red need:sky");
    RETRY(disk_mount(&world.disk, "base"));
    RETRY(stream()); /* before a late source covers it */
    RETRY(mount_server());
}

static void work(void)
{
    set_up();
    AssetRef level = hold(world.type, "level"), part = hold(parts, "atlas#hero");
    AssetRef car = hold(models, "car"), van = hold(models, "van");
    CHECK_STR(world_text("level"), "remote");

    changes = 0;
    disk_put(&server.disk, "mesh", "new");
    CHECK(assetcache_reload(world.cache, world_id("mesh")));
    RETRY(all_are_sound());
    CHECK_STR(world_node("level")->links[0]->text, "new");
    CHECK(changes >= 2);

    AssetPin pin;
    RETRY((pin = assetcache_pin(world.cache, level.id)).ticket);
    CHECK(assetcache_reload(world.cache, world_id("mesh")));
    assetcache_wait_for(world.cache, level.id, 0);
    RETRY(all_are_sound());
    CHECK(!((Node *)pin.data)->links[0]->dead && assetcache_unpin(world.cache, pin));
    const Node *old = world_node("level");
    CHECK(assetcache_invalidate(world.cache, world.type) >= 3 && old->dead);
    RETRY(all_are_sound());
    CHECK_STR(world_text("level"), "remote");

    world_release(level), world_release(part), world_release(car), world_release(van);
    assetcache_purge(world.cache);
    CHECK(world_count() == 0 && assetcache_stats(world.cache).loading == 0);
    assetcache_prefetch(world.cache, world.type, "unanswered", 0);
    world_update(0);
    world_end();
}

static void fail_each(bool lasting, const char *what)
{
    size_t count = 0;
    do {
        world_describe(-1);
        world.desc.hot_reload = true;
        world.desc.max_loading_bytes = 20;
        world.desc.changed = count_change;
        world.desc.span = check_span;
        world.heap.fail_at = ++count;
        world.heap.keep_failing = lasting;
        work();
    } while (world.heap.failures > 0);
    printf("failed %d %s in turn\n", (int)count - 1, what);
    CHECK(count > 40);
}

TEST(each_allocation_of_the_newer_calls_may_fail)
{
    fail_each(false, "allocations");
}

TEST(memory_may_run_out_at_any_allocation_of_the_newer_calls_and_stay_out)
{
    fail_each(true, "allocations and all after them");
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(each_allocation_of_the_newer_calls_may_fail);
    RUN(memory_may_run_out_at_any_allocation_of_the_newer_calls_and_stay_out);
    return check_end();
}
