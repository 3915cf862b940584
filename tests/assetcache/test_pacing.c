/* What holds loads back, and what does not: max_loading_bytes, wait_all, and progress_of. */
#include "rig.h"

static int tasks;

static void count_task(void *user, int lane)
{
    (void)user, (void)lane, tasks++;
}

static void run_tasks(void)
{
    while (tasks > 0) tasks--, assetcache_work(world.cache, 0);
}

static void start_scheduled(size_t max_loading_bytes)
{
    tasks = 0;
    world_describe(-1);
    world.desc.schedule = count_task;
    world.desc.max_loading_bytes = max_loading_bytes;
    world_open();
}

static const char *numbered(int number)
{
    static char path[16];
    snprintf(path, sizeof path, "%d", number);
    return path;
}

static void prefetch_some(int count, const char *text)
{
    for (int i = 0; i < count; i++) {
        world_put(numbered(i), text);
        CHECK(assetcache_prefetch(world.cache, world.type, numbered(i), 0).bits);
    }
}

/* ---- max_loading_bytes ---- */

TEST(loads_stop_at_max_loading_bytes_and_are_scheduled_again_as_others_finish)
{
    start_scheduled(2500);
    prefetch_some(9, "cost:1000");
    for (int loaded = 3; loaded <= 9; loaded += 3) {
        run_tasks();
        CHECK_EQ(world.live, loaded);
        size_t loading = assetcache_stats(world.cache).loading;
        CHECK(loading >= 3000 && loading < 3500);
        world_update(0);
        CHECK_EQ(assetcache_stats(world.cache).loading, 0);
    }
    CHECK_EQ(assetcache_stats(world.cache).used, 9000);
    world_end();
}

TEST(size_max_holds_no_load_back)
{
    start_scheduled(SIZE_MAX);
    prefetch_some(9, "cost:100000000");
    run_tasks();
    CHECK_EQ(world.live, 9);
    world_end();
}

TEST(cancelled_and_failed_loads_give_their_bytes_back)
{
    start_scheduled(100);
    world_put("a", "cost:1000"), world_put("b", "cost:1000 reject"), world_put("c", "cost:1000");
    AssetRef a = world_acquire("a"), b = world_acquire("b"), c = world_acquire("c");
    run_tasks();
    world_release(a);
    for (int i = 0; i < 4; i++) world_update(0), run_tasks();
    CHECK(world_state("b") == ASSET_FAILED && world_state("c") == ASSET_READY);
    CHECK_EQ(assetcache_stats(world.cache).loading, 0);
    world_release(b), world_release(c);
    world_end();
}

TEST(larger_files_waiting_parents_cycles_and_reloads_all_get_past_max_loading_bytes)
{
    for (int workers = -1; workers <= WORKERS(2); workers += 3) {
        world_describe(workers);
        world.desc.max_loading_bytes = 1;
        world.cycles = true;
        world_open();
        world_put("a", "cost:50 need:b need:c"), world_put("b", "cost:50 need:d");
        world_put("c", "cost:50 need:d need:a"), world_put("d", "cost:50 steps:3");
        AssetRef ref = world_acquire("a");
        UPDATE_UNTIL(world_state("a") == ASSET_READY);
        CHECK(assetcache_reload(world.cache, world_id("d")));
        UPDATE_UNTIL(world_version("a") == 2);
        CHECK_EQ(assetcache_stats(world.cache).loading, 0);
        world_release(ref);
        world_end();
    }
}

#if TEST_THREADS
TEST(workers_follow_a_chain_of_dependencies_without_waiting_for_updates)
{
    char text[32];
    world_describe(2);
    world.desc.root = test_folder();
    world_open();
    for (int i = 0; i < 100; i++) {
        snprintf(text, sizeof text, "need:%d", i + 1);
        world_put(numbered(i), i < 99 ? text : "end");
    }
    AssetRef ref = world_acquire("0");
    world_update(0);
    for (int tries = 0; test_counter_add(&world.live, 0) < 100; tries++, test_pause())
        CHECK(tries < 20000);
    CHECK_EQ(assetcache_wait(world.cache, ref.id), ASSET_READY);
    world_release(ref);
    world_end();
}
#endif

/* ---- wait_all ---- */

TEST(wait_all_ends_every_load_reload_and_change_of_mounts_and_runs_no_done)
{
    static Disk patch;
    for (int workers = -1; workers <= WORKERS(2); workers += 3) {
        world_start(workers);
        CHECK_EQ(assetcache_wait_all(world.cache), ASSET_READY);
        world_put("old", "one"), world_put("patched", "one"), world_put("a", "need:0 steps:3");
        AssetRequest request = world_request();
        AssetRef old = world_ready("old"), patched = world_ready("patched");
        prefetch_some(5, "text");
        AssetRef a = world_ask("a", &request), absent = world_acquire("absent");
        world_put("old", "two"), disk_put(&patch, "patched", "two");
        CHECK(assetcache_reload(world.cache, old.id) && disk_mount(&patch, "patch"));
        CHECK_EQ(assetcache_wait_all(world.cache), ASSET_READY);
        CHECK(world_state("a") == ASSET_READY && world_state("absent") == ASSET_FAILED);
        CHECK(world_state("4") == ASSET_READY && !strstr(world.events, "ready:"));
        CHECK_STR(world_text("old"), "two");
        CHECK_STR(world_text("patched"), "two");
        world_release(old), world_release(patched), world_release(a), world_release(absent);
        world_end();
    }
}

static void wait_all_inside(void *user, AssetRef ref, AssetState state)
{
    (void)user, (void)ref, (void)state;
    assetcache_wait_all(world.cache);
}

TEST(wait_all_is_refused_inside_a_callback)
{
    world_start(-1);
    world_put("a", "text");
    AssetRequest request = world_request();
    request.done = wait_all_inside;
    AssetRef ref = world_ask("a", &request);
    world_settle();
    CHECK_LOGGED("is refused inside a callback");
    world_release(ref);
    world_end();
}

/* ---- progress_of ---- */

TEST(the_progress_of_an_asset_counts_what_it_needs_once_and_nothing_else)
{
    start_scheduled(0);
    world.cycles = true;
    world_put("level", "need:mesh need:sky opt:absent"), world_put("mesh", "need:skin need:sky");
    world_put("sky", "need:level"), world_put("skin", "text");
    AssetRef ref = world_acquire("level");
    AssetProgress progress = assetcache_progress_of(world.cache, ref.id);
    CHECK(progress.done == 0 && progress.total == 1 && progress.fraction == 0);
    prefetch_some(20, "text");
    while (world_state("level") == ASSET_LOADING) {
        double before = progress.fraction;
        CHECK(assetcache_work(world.cache, 0));
        world_update(0);
        progress = assetcache_progress_of(world.cache, ref.id);
        CHECK(progress.fraction >= before && progress.total <= 5);
        CHECK_EQ(progress.fraction == 1, world_state("level") == ASSET_READY);
    }
    CHECK(progress.done == 5 && progress.total == 5);
    CHECK(assetcache_progress(world.cache).fraction < 1);
    CHECK_EQ(assetcache_progress_of(world.cache, world_id("skin")).total, 1);
    world_release(ref);
    world_end();
}

TEST(the_progress_of_an_asset_moves_with_each_dependency)
{
    start_scheduled(0);
    world_put("level", "need:0 need:1 need:2 need:3");
    for (int i = 0; i < 4; i++) world_put(numbered(i), "text");
    AssetRef ref = world_acquire("level");
    assetcache_work(world.cache, 0), world_update(0);
    for (int i = 0; i < 4; i++) {
        double before = assetcache_progress_of(world.cache, ref.id).fraction;
        assetcache_work(world.cache, 0), world_update(0);
        CHECK(assetcache_progress_of(world.cache, ref.id).fraction > before);
    }
    world_release(ref);
    assetcache_purge(world.cache);
    CHECK_EQ(assetcache_progress_of(world.cache, ref.id).total, 0);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(loads_stop_at_max_loading_bytes_and_are_scheduled_again_as_others_finish);
    RUN(size_max_holds_no_load_back);
    RUN(cancelled_and_failed_loads_give_their_bytes_back);
    RUN(larger_files_waiting_parents_cycles_and_reloads_all_get_past_max_loading_bytes);
#if TEST_THREADS
    RUN(workers_follow_a_chain_of_dependencies_without_waiting_for_updates);
#endif
    RUN(wait_all_ends_every_load_reload_and_change_of_mounts_and_runs_no_done);
    RUN(wait_all_is_refused_inside_a_callback);
    RUN(the_progress_of_an_asset_counts_what_it_needs_once_and_nothing_else);
    RUN(the_progress_of_an_asset_moves_with_each_dependency);
    return check_end();
}
