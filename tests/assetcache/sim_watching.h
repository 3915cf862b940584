/* Tests of the watcher on the simulation's disk, whose notifications and times can be made poor. */
#ifndef SIM_WATCHING_H
#define SIM_WATCHING_H

#include "sim_run.h"

enum { WATCHED = 2000, EDITS = 5 };

static const char *watched_path(int number)
{
    static char path[32];
    snprintf(path, sizeof path, "/sim/%d/%d", number % EDITS, number);
    return path;
}

static bool load_nothing(AssetLoad *load)
{
    return load != NULL;
}

static void run_frames(int count)
{
    while (count-- > 0) begin_step(sim.step + 1), update(1.0 / 60);
}

/* A cache with no workers, over files that the disk has already. */
static AssetType start_watching(double finish_time)
{
    AssetCacheDesc desc;
    AssetTypeDesc type;
    memset(&desc, 0, sizeof desc);
    memset(&type, 0, sizeof type);
    desc.root = "/sim";
    desc.workers = -1;
    desc.hot_reload = true;
    desc.unload_delay = HUGE_VAL;
    desc.finish_time = finish_time;
    desc.log = sim_log; /* destroy takes the refs back */
    type.load = load_nothing;
    cache = assetcache_create(&desc);
    CHECK(cache);
    return assetcache_register(cache, &type);
}

/* The disk's calls in an idle second; and the frames until edits in every folder have all shown. */
static long watch_with(Notifying notifying, int *frames)
{
    static AssetId ids[WATCHED];
    threads_begin(1, 0);
    disk_begin(1e-6);
    disk.notifying = notifying;
    for (int i = 0; i < WATCHED; i++) disk_write(watched_path(i), "old", 3, true);
    sim.now += 10;
    AssetType plain = start_watching(0);
    for (int i = 0; i < WATCHED; i++) ids[i] = assetcache_acquire(cache, plain, watched_path(i)).id;
    run_frames(30);

    long calls = disk.calls;
    run_frames(60);
    calls = disk.calls - calls;
    for (int i = 0; i < EDITS; i++) disk_write(watched_path(i), "new", 3, i % 2);
    *frames = 0;
    for (int i = 0; i < EDITS; i++)
        for (; assetcache_version(cache, ids[i]) < 2; run_frames(1)) CHECK(++*frames < 1000);
    CHECK_EQ(assetcache_type_stats(cache, plain).loads, WATCHED + EDITS);
    assetcache_destroy(cache);
    disk_end();
    return calls;
}

TEST(notifications_make_watching_quick_and_cheap_and_polling_makes_up_for_them)
{
    int frames[NOTIFY_KINDS];
    long calls[NOTIFY_KINDS];
    for (int kind = 0; kind < NOTIFY_KINDS; kind++)
        calls[kind] = watch_with((Notifying)kind, &frames[kind]);
    CHECK(frames[NOTIFY_WELL] <= 15 && 5 * calls[NOTIFY_WELL] < calls[NOTIFY_REFUSE]);
    CHECK(frames[NOTIFY_OVERFLOW] <= 30 && frames[NOTIFY_RUN_OUT] <= 30);
    CHECK(frames[NOTIFY_REFUSE] <= 30 && frames[NOTIFY_REMOTE] <= 30);
    CHECK(frames[NOTIFY_NEVER] <= 150);
}

TEST(a_large_file_saved_twice_in_one_tick_is_noticed_by_reading_a_little_each_update)
{
    enum { SIZE = 1900000 };
    char *bytes = (char *)calloc(1, SIZE);
    CHECK(bytes);
    for (int edited = 0; edited < 2; edited++) {
        threads_begin(1, 0);
        disk_begin(2);
        disk_write("/sim/large", bytes, SIZE, true);
        AssetType plain = start_watching(edited ? 1e-9 : 0);
        AssetId id = assetcache_acquire(cache, plain, "large").id;
        CHECK_EQ(assetcache_wait(cache, id), ASSET_READY);
        bytes[SIZE - 1] = (char)edited;
        disk_write("/sim/large", bytes, SIZE, true);
        size_t before = disk.bytes_read;
        for (int frame = 0; frame < 600; frame++) {
            size_t so_far = disk.bytes_read;
            run_frames(1);
            if (assetcache_type_stats(cache, plain).loads == 1)
                CHECK(disk.bytes_read - so_far <= 1 << 20);
        }
        CHECK_EQ(assetcache_version(cache, id), 1 + edited);
        CHECK(disk.bytes_read - before <= (edited ? 4u : 1u) * SIZE);
        assetcache_destroy(cache);
        disk_end();
    }
    free(bytes);
}

#endif
