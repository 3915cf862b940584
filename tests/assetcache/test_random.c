/* Random work on random graphs. After every step no pointer may dangle; after the storm, with all
   files repaired, the cache must hold exactly what the files and the refs say that it should. */
#include "rig.h"

enum { FILES = 10, REFS = 6 };

static Disk patch;
static bool patched;
static AssetRef refs[REFS];
static int edition;

static const char *name_of(size_t number)
{
    static const char *const names[FILES] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"};
    return names[number];
}

static void write_file(Disk *disk, size_t number, bool may_break)
{
    static const char *const edges[] = {"need", "need", "need", "opt", "id"};
    static const char *const faults[] = {"bad", "reject", "need:nowhere", "picky", "sour"};
    char text[160];
    int size = snprintf(text, sizeof text, "v%d cost:10 steps:%d", ++edition, (int)random_below(3));
    for (size_t count = random_below(4); count > 0 && (world.cycles || number < FILES - 1);
         count--) {
        size_t first = world.cycles ? 0 : number + 1;
        size += snprintf(text + size, sizeof text - (size_t)size, " %s:%s", edges[random_below(5)],
                         name_of(first + random_below(FILES - first)));
    }
    if (may_break && random_below(3) == 0)
        snprintf(text + size, sizeof text - (size_t)size, " %s", faults[random_below(5)]);
    disk_put(disk, name_of(number), may_break && random_below(12) == 0 ? NULL : text);
}

static void check_pointers(void)
{
    AssetCacheIter iter = assetcache_iter(world.cache);
    size_t used = 0;
    for (AssetId id; (id = assetcache_next(&iter)).bits;) {
        const Node *node = (const Node *)assetcache_get(world.cache, id);
        CHECK_EQ(node != &world.placeholder, assetcache_state(world.cache, id) == ASSET_READY);
        CHECK(node->finished && !node->dead);
        used += assetcache_info(world.cache, id).cost;
        for (int i = 0; i < node->count; i++) {
            CHECK(assetcache_state(world.cache, node->ids[i]) != ASSET_NONE);
            if (node->links[i] && node->links[i] != &world.placeholder)
                CHECK(node->links[i] == assetcache_get(world.cache, node->ids[i]));
        }
    }
    CHECK_EQ(assetcache_stats(world.cache).used, used);
    test_log_clear(&world.log);
    if (!assetcache_check(world.cache)) CHECK_STR(world.log.text, "");
}

static void change_mounts(void)
{
    if (assetcache_mount_state(world.cache) != ASSET_LOADING)
        patched = assetcache_mounts(world.cache, NULL, 0) == 2;
    if (patched) assetcache_unmount(world.cache, "patch");
    else disk_mount(&patch, "patch");
    patched = !patched;
}

static void take_a_step(void)
{
    size_t number = random_below(FILES);
    AssetRef *ref = &refs[random_below(REFS)];
    AssetRequest request;
    memset(&request, 0, sizeof request);
    switch (random_below(14)) {
    case 0:
    case 1:
        request.priority = (int)random_below(3);
        request.replaces = *ref;
        *ref = assetcache_request(world.cache, world.type, name_of(number), &request);
        if (!ref->id.bits) *ref = request.replaces;
        break;
    case 2:
        world_release(*ref);
        memset(ref, 0, sizeof *ref);
        break;
    case 3:
    case 4:
        write_file(random_below(4) ? &world.disk : &patch, number, true);
        assetcache_reload(world.cache, world_id(name_of(number)));
        break;
    case 5: assetcache_reload(world.cache, ref->id); break;
    case 6: assetcache_purge(world.cache); break;
    case 7: CHECK(assetcache_wait(world.cache, ref->id) != ASSET_LOADING); break;
    case 8: assetcache_prefetch(world.cache, world.type, name_of(number), 0); break;
    case 9:
        if (random_below(2)) change_mounts();
        break;
    case 10: assetcache_work(world.cache, -1); break;
    default: assetcache_update(world.cache, (double)random_below(3));
    }
    check_pointers();
}

static void repair_everything(void)
{
    world_settle();
    for (size_t i = 0; i < FILES; i++) {
        disk_put(&patch, name_of(i), NULL);
        write_file(&world.disk, i, false);
    }
    for (size_t i = 0; i < FILES; i++) {
        assetcache_reload(world.cache, world_id(name_of(i)));
        if (random_below(2)) world_settle();
    }
    world_settle();
}

/* An abandoned load that is still running keeps what it has named so far. */
static void purge_down_to(size_t count)
{
    assetcache_purge(world.cache);
    if (world.desc.workers > 0)
        UPDATE_UNTIL((assetcache_purge(world.cache), assetcache_count(world.cache) <= count));
    CHECK_EQ(assetcache_count(world.cache), count);
}

static void check_against_the_files(void)
{
    AssetId queue[REFS + FILES * 8];
    size_t count = 0, distinct = 0;
    bool seen[FILES] = {false};
    for (int i = 0; i < REFS; i++)
        if (refs[i].id.bits) queue[count++] = refs[i].id;
    for (size_t i = 0; i < count; i++) {
        const char *path = assetcache_path(world.cache, queue[i]);
        const Node *node = world_node(path);
        if (seen[path[0] - 'a']) continue;
        seen[path[0] - 'a'] = true;
        distinct++;
        CHECK_STR(world_error(path), "");
        CHECK(strncmp(node->text, disk_file(&world.disk, path)->text, strlen(node->text)) == 0);
        for (int k = 0; k < node->count; k++) {
            CHECK(node->links[k] != &world.placeholder);
            queue[count++] = node->ids[k];
        }
    }
    purge_down_to(distinct);
}

/* If memory is `scarce`, allocations fail at random until the repair. */
static void weather_a_storm(int workers, bool cycles, bool scarce)
{
    world_describe(workers);
    world.cycles = cycles;
    world.desc.unload_delay = random_below(2) ? -1 : 3;
    world.desc.keep_updates = (unsigned)random_below(3);
    world.desc.max_unloads = random_below(3);
    world.desc.memory_budget = random_below(2) * 60;
    world.desc.finish_time = random_below(2) ? 1e-300 : 0;
    world.desc.hot_reload = random_below(3) == 0;
    world.clock = 1; /* at which so short a finish_time is always up */
    world_open();
    memset(&patch, 0, sizeof patch);
    memset(refs, 0, sizeof refs);
    for (size_t i = 0; i < FILES; i++) write_file(&world.disk, i, true);

    for (int step = 0; step < 200; step++) {
        if (scarce && step % 4 == 0) world.heap.fail_at = world.heap.calls + 1 + random_below(20);
        take_a_step();
    }
    if (scarce) world.heap.fail_at = 0;
    repair_everything();
    check_pointers();
    check_against_the_files();
    for (int i = 0; i < REFS; i++) world_release(refs[i]);
    purge_down_to(0);
    CHECK(assetcache_progress(world.cache).fraction == 1);
    world_end();
}

TEST(random_work_with_no_workers_leaves_nothing_dangling_or_stale)
{
    for (int i = 0; i < (LONG_RUNS_ON_ONE_THREAD ? 300 : 30); i++)
        weather_a_storm(-1, i % 2, false);
}

TEST(random_work_survives_failing_allocations)
{
    for (int i = 0; i < (LONG_RUNS_ON_ONE_THREAD ? 200 : 20); i++) weather_a_storm(-1, i % 2, true);
}

#if TEST_THREADS
TEST(random_work_with_several_workers_leaves_nothing_dangling_or_stale)
{
    for (int i = 0; i < 60; i++) weather_a_storm(1 + i % 3, i % 2, false);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(random_work_with_no_workers_leaves_nothing_dangling_or_stale);
    RUN(random_work_survives_failing_allocations);
#if TEST_THREADS
    RUN(random_work_with_several_workers_leaves_nothing_dangling_or_stale);
#endif
    return check_end();
}
