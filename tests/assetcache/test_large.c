/* Graphs that would overflow the stack of a recursive walk, or take hours in a quadratic one.
   The files are made up from their names, which are numbers. */
#include "rig.h"

typedef enum Shape { CHAIN, RING, FAN } Shape;

static struct {
    Shape shape;
    long count, loads, unloads, last_unloaded;
    bool broken; /* the last file is missing */
} graph;

typedef struct Link {
    long number;
    AssetId next_id;
    struct Link *next;
} Link;

static bool find(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user;
    *size = *stamp = 0;
    return !graph.broken || strtol(path, NULL, 10) != graph.count - 1;
}

static const char *read_nothing(void *user, const char *path, uint64_t at, void *out, size_t size)
{
    (void)user, (void)path, (void)at, (void)out, (void)size;
    return NULL;
}

static const char *name_of(char out[24], long number)
{
    snprintf(out, 24, "%ld", number);
    return out;
}

static bool link_load(AssetLoad *load)
{
    char name[24];
    Link *link = (Link *)calloc(1, sizeof *link);
    CHECK(link);
    link->number = strtol(load->path, NULL, 10);
    long next = link->number + 1, last = graph.count - 1;
    if (graph.shape == FAN && link->number > 0 && link->number < last) next = last;
    for (; graph.shape == FAN && link->number == 0 && next < last; next++)
        assetload_depend(load, load->type, name_of(name, next));
    if (next <= last || graph.shape == RING)
        link->next_id = assetload_depend(load, load->type, name_of(name, next % graph.count));
    load->data = link;
    test_lock();
    graph.loads++;
    test_unlock();
    return true;
}

static bool link_finish(AssetLoad *load)
{
    Link *link = (Link *)load->data;
    link->next = (Link *)assetload_get(load, link->next_id);
    return true;
}

static void link_unload(void *data, void *user)
{
    (void)user;
    long number = ((Link *)data)->number;
    if (graph.shape == CHAIN && number > 0) CHECK_EQ(number, graph.last_unloaded + 1);
    graph.last_unloaded = number;
    graph.unloads++;
    free(data);
}

static AssetRef start(Shape shape, long count, int workers, bool broken)
{
    memset(&graph, 0, sizeof graph);
    graph.shape = shape;
    graph.count = count;
    graph.broken = broken;
    world_describe(workers);
    world.node_desc.load = link_load;
    world.node_desc.finish = link_finish;
    world.node_desc.unload = link_unload;
    world.node_desc.discard = NULL;
    world_open();
    AssetMountDesc source = disk_mount_desc(&world.disk, "base");
    source.find = find;
    source.read = read_nothing;
    CHECK(assetcache_change_mounts(world.cache, &source, 1));
    AssetRef first = world_acquire("0");
    CHECK_EQ(assetcache_wait(world.cache, first.id), broken ? ASSET_FAILED : ASSET_READY);
    CHECK_EQ(world_count(), count);
    return first;
}

static void reload_the_last_and_unload(AssetRef first)
{
    char name[24];
    uint32_t version = world_version("0");
    graph.broken = false;
    world_reload(name_of(name, graph.count - 1));
    CHECK(assetcache_wait(world.cache, first.id) == ASSET_READY &&
          world_version("0") == version + 1);
    const Link *link = (const Link *)assetcache_get(world.cache, first.id);
    for (; link->number < graph.count - 1; link = link->next)
        CHECK(link->next == assetcache_get(world.cache, link->next_id));
    CHECK_EQ(assetcache_chain(world.cache, world_id(name), NULL, 0),
             graph.shape == FAN ? 2 : graph.count);
    world_release(first);
    world_update(3);
    CHECK(world_count() == 0 && graph.loads == graph.unloads);
    world_end();
}

#if LONG_RUNS_ON_ONE_THREAD
TEST(a_chain_100000_deep_loads_reloads_and_unloads)
{
    reload_the_last_and_unload(start(CHAIN, 100000, -1, false));
    CHECK_EQ(graph.loads, 200000);
}

TEST(a_ring_of_20000_loads_reloads_and_unloads)
{
    reload_the_last_and_unload(start(RING, 20000, -1, false));
}
#endif

TEST(a_deep_chain_does_the_same_on_workers)
{
    reload_the_last_and_unload(start(CHAIN, 1000, WORKERS(2), false));
}

TEST(a_deep_chain_fails_with_a_short_error_that_names_both_ends_and_recovers)
{
    AssetRef first = start(CHAIN, 2000, -1, true);
    CHECK_HAS(world_error("0"), "\"0\" failed: needs \"1\"");
    CHECK_HAS(world_error("0"), "which in the end needs \"1999\": no such file");
    CHECK(strlen(world_error("0")) < 500);
    reload_the_last_and_unload(first);
}

TEST(an_asset_with_5000_dependencies_that_share_one_loads_reloads_and_unloads)
{
    reload_the_last_and_unload(start(FAN, 5000, WORKERS(2), false));
}

/* Each update stops partway through gathering, launching or installing. The purges take away the
   very dependents that it has stopped at, and a change of mounts comes in each of its stages. */
TEST(dependents_may_go_and_mounts_may_change_while_a_large_reload_is_paced)
{
    static AssetRef refs[1500];
    static Disk patch;
    for (int mount_at = 0; mount_at < 12; mount_at += 1 + mount_at / 4) {
        world_describe(-1);
        world.desc.finish_time = 1e-300;
        world.clock = 1;
        world_open();
        world_put("user", "need:png"), world_put("png", "old");
        disk_put(&patch, "png", "patched");
        AssetRequest request;
        memset(&request, 0, sizeof request);
        for (; request.variant < COUNT_OF(refs); request.variant++)
            refs[request.variant] = world_ask("user", &request);
        CHECK_EQ(assetcache_wait_all(world.cache), ASSET_READY);

        assetcache_reload(world.cache, world_id("png"));
        size_t gone = 0;
        for (int frame = 0; frame < 12; frame++) {
            if (frame == mount_at) CHECK(disk_mount(&patch, "patch"));
            world_update(0);
            for (size_t most = gone + (frame ? 20 : 300); gone < most; gone++)
                world_release(refs[gone]);
            assetcache_purge(world.cache);
            CHECK(assetcache_check(world.cache));
        }
        for (int frame = 0; strcmp(world_text("png"), "patched") != 0; frame++) {
            CHECK(frame < 30000);
            world_update(1);
        }
        CHECK(assetcache_check(world.cache) && assetcache_unmount(world.cache, "patch"));
        for (size_t i = gone; i < COUNT_OF(refs); i++) {
            CHECK(((Node *)assetcache_get(world.cache, refs[i].id))->links[0] == world_node("png"));
            world_release(refs[i]);
        }
        world_end();
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
#if LONG_RUNS_ON_ONE_THREAD
    RUN(a_chain_100000_deep_loads_reloads_and_unloads);
    RUN(a_ring_of_20000_loads_reloads_and_unloads);
#endif
    RUN(a_deep_chain_does_the_same_on_workers);
    RUN(a_deep_chain_fails_with_a_short_error_that_names_both_ends_and_recovers);
    RUN(an_asset_with_5000_dependencies_that_share_one_loads_reloads_and_unloads);
    RUN(dependents_may_go_and_mounts_may_change_while_a_large_reload_is_paced);
    return check_end();
}
