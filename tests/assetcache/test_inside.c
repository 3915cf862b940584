/* What no public call can bring about: broken invariants, equal digests of unequal bytes, and a
   large file that changes without a trace. A private copy of the header gives the layouts. */
#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "world.h"

static Asset__Record *record(const char *path)
{
    Asset__Record *asset = assetcache__record(world.cache, world_id(path));
    CHECK(asset);
    return asset;
}

static void expect_broken(const char *rule, int line)
{
    test_log_clear(&world.log);
    if (assetcache_check(world.cache) || !strstr(world.log.text, rule))
        check_fail(__FILE__, line, "check does not say \"%s\", but: %s", rule, world.log.text);
}

/* Sets a field to a wrong value, and back. */
#define BREAK(field, value, rule)                                          \
    do {                                                                   \
        unsigned char saved[sizeof(uint64_t)];                             \
        size_t size = (size_t)((char *)(&(field) + 1) - (char *)&(field)); \
        memcpy(saved, (void *)&(field), size);                             \
        (field) = (value);                                                 \
        expect_broken(rule, __LINE__);                                     \
        memcpy((void *)&(field), saved, size);                             \
        CHECK(assetcache_check(world.cache));                              \
    } while (0)

TEST(check_notices_each_broken_rule_of_assets_at_rest)
{
    world_describe(-1);
    world.desc.keep_updates = 9;
    world_open();
    world_put("mat", "need:png cost:3"), world_put("png", ""), world_put("gone", "");
    AssetRef ref = world_ready("mat"), failed = world_failed("absent", "no such file");
    world_release(world_ready("gone"));
    Asset__Record *mat = record("mat"), *png = record("png"), *gone = record("gone");
    assetcache_purge(world.cache);
    world_release(world_acquire("cancelled"));
    Asset__Record *cancelled = record("cancelled"), *absent = record("absent");
    Asset__Ref *holder = ASSETCACHE__REF(mat->holders.next);
    Asset__Result offer;
    AssetCache *cache = world.cache;

    BREAK(mat->view.data, NULL, "get gives the data");
    BREAK(mat->view.state, ASSET_LOADING, "a loading asset has a job");
    BREAK(mat->view.state, ASSET_FAILED, "only an asset with data has live edges");
    BREAK(mat->view.state, ASSET_CANCELLED, "a cancelled asset has nothing");
    BREAK(mat->view.state, ASSET_NONE, "a record that has not started is pinned");
    BREAK(png->view.state, ASSET_FAILED, "data points only into data that is there");
    BREAK(absent->error, NULL, "a failed asset says why");
    BREAK(mat->refs, 0, "an asset that nothing holds is on its way out");
    BREAK(mat->refs, 2, "an asset counts its refs");
    BREAK(mat->holders.next->prev, NULL, "a list is a ring");
    BREAK(mat->variant, 7, "a record is in the index");
    BREAK(mat->offered, &offer, "inserted data is on its way in");
    BREAK(mat->version.cost, 4, "the stats add up the costs");
    BREAK(mat->edges->owner, png, "an edge knows its owner");
    BREAK(mat->edges->kind, ASSETCACHE__PENDING, "only a job's edges are pending");
    BREAK(mat->edges, NULL, "each dependent is an edge");
    BREAK(cancelled->edges, mat->edges, "a cancelled asset has nothing");
    BREAK(cancelled->prefetched, true, "an asset that is held is not idle");
    BREAK(cancelled->refs, 1, "an asset that is held is not idle");
    BREAK(gone->users, 0, "an evicted record stays only for a job or a grave");
    BREAK(gone->view.state, ASSET_READY, "an evicted record stays only");
    BREAK(holder->asset, png, "a holder is a live ref");
    BREAK(holder->slot.used, false, "a holder is a live ref");
    BREAK(mat->as.files.own.prev, &mat->as.files.own, "a file that was read is in the table");
    BREAK(mat->dirty.next, &mat->dirty, "the idle and dirty lists");
    BREAK(png->idle.next, &png->idle, "the idle and dirty lists");
    BREAK(cache->stats.count, 99, "the stats count the assets and refs");
    BREAK(cache->stats.refs, 99, "the stats count the assets and refs");
    BREAK(cache->types[1]->stats.bytes, 99, "the stats add up the costs");
    BREAK(cache->charges[ASSETCACHE__WAITING], 1, "the bytes that are loading");
    BREAK(cache->fresh.count, 1, "the index has no other keys");
    BREAK(cache->files->count, 99, "the table counts its files");
    BREAK(cache->files->unnotified, 99, "the table counts its files");
    BREAK(cache->meter.progress.total, 99, "progress counts the jobs");
    BREAK(cache->fetching, 1, "each fetch is a job's");
    BREAK(cache->transaction->unfinished, 1, "the transaction counts");
    BREAK(cache->transaction->old_mounts, cache->mounts, "nothing is parked without");
    world_release(ref), world_release(failed);
    world_end();
}

TEST(check_notices_each_broken_rule_of_jobs)
{
    world_start(-1);
    world_put("top", "need:mid"), world_put("mid", "need:png"), world_put("png", "");
    world_put("first", "steps:9");
    AssetRef ref = world_ready("top"), loading = world_acquire("first");
    world_put("mid", "need:png steps:9");
    assetcache_reload(world.cache, world_id("png"));
    world_update(0);
    Asset__Job *parked = record("png")->job, *resting = record("mid")->job;
    Asset__Job *waiting = record("top")->job, *first = record("first")->job;
    Asset__Transaction *transaction = world.cache->transaction;

    BREAK(waiting->asset->job, NULL, "what points into data that is being replaced");
    BREAK(waiting->asset->users, 0, "a job is listed, and keeps its record");
    BREAK(waiting->listed.next, NULL, "a job is listed, and keeps its record");
    BREAK(waiting->asset, first->asset, "a job is listed, and keeps its record");
    BREAK(waiting->spare, NULL, "a job is essential exactly if its asset has data");
    BREAK(waiting->member.next, NULL, "an essential job is in the transaction");
    BREAK(waiting->link.next, NULL, "a job is where its phase says");
    BREAK(waiting->wait.awaits, parked, "a group waits only for a job that is not done");
    BREAK(waiting->wait.leader, resting, "a job is where its phase says");
    BREAK(waiting->wait.size, 2, "a group knows its size");
    BREAK(waiting->edges->link.next, NULL, "an edge knows its owner");
    BREAK(resting->link.next, NULL, "a job is where its phase says");
    BREAK(parked->member.next, NULL, "a job is where its phase says");
    BREAK(parked->wait.leader, resting, "a job is where its phase says");
    BREAK(parked->phase, ASSETCACHE__NEW_JOB, "a job is where its phase says");
    BREAK(first->phase, ASSETCACHE__NEW_JOB, "a job is where its phase says");
    BREAK(first->priority, 5, "a job has the priority that its holders ask for");
    BREAK(first->unanswered, 1, "a job has unanswered fetches exactly");
    BREAK(first->asset->view.state, ASSET_CANCELLED, "a cancelled asset has nothing");
    BREAK(transaction->stage, ASSETCACHE__NO_TRANSACTION, "nothing is parked without");
    world_release(ref), world_release(loading);
    world_end();
}

TEST(check_logs_no_more_than_32_lines)
{
    world_start(-1);
    world_put("a", "");
    for (uint64_t i = 0; i < 40; i++) assetcache_prefetch(world.cache, world.type, "a", i);
    world_settle();
    world.cache->types[1]->desc.placeholder = NULL;
    for (uint64_t i = 0; i < 40; i++) assetcache_prefetch(world.cache, world.type, "absent", i);
    BREAK(world.cache->types[1]->desc.placeholder, &world, "get gives the data");
    CHECK_EQ(world.log.lines, 32);
    world_end();
}

static AssetId embedded[3];

static bool embed_the_same_bytes(AssetLoad *load)
{
    if (strcmp(load->path, "(embedded)") != 0)
        embedded[load->variant] = assetload_depend_bytes(load, load->type, "", "same", 4, 0, 0);
    return true;
}

TEST(bytes_whose_digests_are_equal_are_still_told_apart)
{
    for (int threads = 0; threads <= TEST_THREADS; threads++) {
        world_describe(threads ? 2 : -1);
        world.node_desc.load = embed_the_same_bytes;
        world.node_desc.finish = NULL;
        world.node_desc.unload = world.node_desc.discard = NULL;
        world_open();
        world_put("model", "");
        for (uint64_t i = 0; i < 3; i++) {
            AssetId model = assetcache_prefetch(world.cache, world.type, "model", i);
            CHECK_EQ(assetcache_wait(world.cache, model), ASSET_READY);
            const char *path = assetcache_path(world.cache, embedded[0]);
            *(char *)(uintptr_t)assetcache__embedded(path)->bytes = 'l';
        }
        CHECK(embedded[0].bits != embedded[1].bits && embedded[1].bits == embedded[2].bits);
        CHECK_EQ(assetcache_holders(world.cache, embedded[0], NULL, 0), 1);
        CHECK(assetcache_check(world.cache));
        world_end();
    }
}

static char large[10 * ASSETCACHE__PIECE + 5];
static size_t bytes_read;

static bool find_large(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user, (void)path;
    *size = sizeof large;
    *stamp = 1;
    return true;
}

static const char *read_large(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    (void)user, (void)path;
    memcpy(out, large + offset, size);
    bytes_read += size;
    return NULL;
}

/* The assets get the digest that a load gives a file which is too young for its stamp to tell. */
TEST(a_large_file_that_was_young_is_compared_once_and_a_little_in_each_update)
{
    for (int edited = 0; edited < 2; edited++) {
        world_describe(-1);
        world.desc.hot_reload = true;
        world.desc.unload_delay = 1e9;
        world_open();
        AssetMountDesc source = disk_mount_desc(&world.disk, "base");
        source.find = find_large;
        source.read = read_large;
        CHECK(assetcache_change_mounts(world.cache, &source, 1));
        AssetId ids[6];
        for (size_t i = 0; i < COUNT_OF(ids); i++) {
            ids[i] = assetcache_prefetch(world.cache, world.type, "large", i);
            CHECK_EQ(assetcache_wait(world.cache, ids[i]), ASSET_READY);
            assetcache__record(world.cache, ids[i])->as.files.own.digest =
                (uint32_t)assetcache__digest(0, large, sizeof large) | 1;
        }
        large[sizeof large / 2] = (char)edited;
        size_t start = bytes_read;
        for (int frame = 0; frame < 80; frame++) {
            size_t before = bytes_read;
            world_update(1);
            CHECK(edited || bytes_read - before <= 5 * ASSETCACHE__PIECE);
        }
        CHECK(edited || bytes_read - start == COUNT_OF(ids) * sizeof large);
        for (size_t i = 0; i < COUNT_OF(ids); i++)
            CHECK_EQ(assetcache_version(world.cache, ids[i]), 1 + edited);
        world_end();
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(check_notices_each_broken_rule_of_assets_at_rest);
    RUN(check_notices_each_broken_rule_of_jobs);
    RUN(check_logs_no_more_than_32_lines);
    RUN(bytes_whose_digests_are_equal_are_still_told_apart);
    RUN(a_large_file_that_was_young_is_compared_once_and_a_little_in_each_update);
    return check_end();
}
