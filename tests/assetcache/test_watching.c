/* hot_reload on a real folder. test_system.c has the cases that need a stand-in for the system. */
#define _XOPEN_SOURCE 700
#include "rig.h"

#ifdef _WIN32
#include <sys/utime.h>
#else
#include <utime.h>
#endif

#define AWAIT_TEXT(path, text) UPDATE_UNTIL(strcmp(world_text(path), text) == 0)

static void start_watching(int workers)
{
    world_describe(workers);
    world.desc.root = test_folder();
    world.desc.hot_reload = true;
    world_open();
}

static void idle(int updates)
{
    while (updates-- > 0) world_update(1);
    world_settle();
}

static void backdate(const char *path)
{
    char full[1024];
    struct utimbuf times = {1000000000, 1000000000};
    snprintf(full, sizeof full, "%s/%s", world.desc.root, path);
    CHECK(utime(full, &times) == 0);
}

TEST(every_way_of_saving_causes_one_reload)
{
    for (int threads = 0; threads <= TEST_THREADS; threads++) {
        start_watching(threads ? 2 : -1);
        world_put("dir/a.txt", "first");
        AssetRef ref = world_ready("dir/a.txt");
        world_put("dir/a.txt", "wrote"); /* the same size, and in the same second */
        AWAIT_TEXT("dir/a.txt", "wrote");
        world_put("dir/a.txt", "again");
        AWAIT_TEXT("dir/a.txt", "again");

        world_put("dir/a.txt", NULL);
        world_put("dir/a.txt", "fresh");
        AWAIT_TEXT("dir/a.txt", "fresh");

        world_put("dir/a.tmp", "moved");
        test_rename(world.desc.root, "dir/a.tmp", "dir/a.txt");
        AWAIT_TEXT("dir/a.txt", "moved");

        world_put("dir/a.txt", "older");
        backdate("dir/a.txt");
        AWAIT_TEXT("dir/a.txt", "older");
        idle(20);
        if (!threads) CHECK(world_version("dir/a.txt") == 6 && world.log.lines == 0);
        world_release(ref);
        world_end();
    }
}

TEST(a_deleted_file_or_folder_keeps_its_data_until_it_is_back)
{
    start_watching(WORKERS(1));
    world_put("dir/a.txt", "old");
    AssetRef ref = world_ready("dir/a.txt");
    world_put("dir", NULL);
    UPDATE_UNTIL(*world_error("dir/a.txt"));
    idle(20);
    CHECK_LOGGED("no such file");
    CHECK_STR(world_text("dir/a.txt"), "old");
    world_put("DIR/A.txt", "new");
    AWAIT_TEXT("dir/a.txt", "new");
    world_release(ref);
    world_end();
}

TEST(a_save_in_progress_is_left_alone)
{
    start_watching(-1);
    world_put("a", "old");
    AssetRef ref = world_ready("a");
    for (const char *text = "........new"; strlen(text) >= 3; text++) {
        world_put("a", text);
        world_update(1);
    }
    idle(5);
    CHECK_STR(world_text("a"), "new");
    CHECK_EQ(world_tally("a").loads, 2);
    world_release(ref);
    world_end();
}

/* The writer adds a piece every 50 ms, which is every third update. */
TEST(a_slow_save_among_many_files_never_goes_live_half_written)
{
    world_describe(-1);
    world.desc.hot_reload = true;
    world.desc.watch_interval = 0.25;
    world_open();
    world_put("a", "old"), world_put("crowd", "");
    AssetRef ref = world_ready("a");
    for (uint64_t i = 0; i < 1000; i++) assetcache_prefetch(world.cache, world.type, "crowd", i);
    world_settle();
    char text[32] = "";
    for (int piece = 0; piece < 20; piece++) {
        text[piece] = 'x';
        world_put("a", text);
        for (int frame = 0; frame < 3; frame++) world_update(0.05 / 3);
    }
    for (int frame = 0; frame < 60; frame++) world_update(0.05 / 3);
    CHECK_STR(world_text("a"), text);
    CHECK_EQ(world_version("a"), 2);
    world_release(ref);
    world_end();
}

TEST(a_burst_of_saves_during_a_slow_load_settles_on_the_last_and_later_saves_still_count)
{
    char text[32];
    start_watching(WORKERS(2));
    world_put("data.txt", "v0");
    AssetRef ref = world_ready("data.txt");
    for (int save = 1; save <= 20; save++) {
        snprintf(text, sizeof text, "v%d steps:5", save);
        world_put("data.txt", text);
        if (save % 4 == 1) UPDATE_UNTIL(assetcache_info(world.cache, ref.id).pending);
        world_update(1);
    }
    AWAIT_TEXT("data.txt", "v20");
    world_put("data.txt", "v21");
    AWAIT_TEXT("data.txt", "v21");
    world_release(ref);
    world_end();
}

TEST(a_malformed_file_is_read_once_and_again_when_it_is_repaired)
{
    start_watching(-1);
    world_put("config.txt", "bad");
    AssetRef ref = world_failed("config.txt", "bad word");
    idle(100);
    CHECK_EQ(world_tally("config.txt").loads, 1);
    world_put("config.txt", "good");
    idle(100);
    CHECK_EQ(assetcache_state(world.cache, ref.id), ASSET_READY);
    CHECK_EQ(world_tally("config.txt").loads, 2);
    world_release(ref);
    world_end();
}

TEST(an_asset_recovers_when_its_missing_dependency_appears)
{
    start_watching(WORKERS(2));
    world_put("a", "whole need:new/b");
    AssetRef ref = world_failed("a", "no such file");
    world_put("new/b", "");
    AWAIT_TEXT("a", "whole");
    world_release(ref);
    world_end();
}

TEST(other_files_that_a_loader_read_or_missed_are_watched)
{
    start_watching(-1);
    world_put("main.shader", "read:common.inc try:local.inc");
    world_put("common.inc", "one");
    AssetRef ref = world_ready("main.shader");
    world_put("common.inc", "two");
    idle(10);
    CHECK_STR(world_text("main.shader"), "two");
    CHECK_EQ(world_tally("main.shader").loads, 2);
    world_put("local.inc", "three");
    AWAIT_TEXT("main.shader", "two three");
    world_release(ref);
    world_end();
}

TEST(a_file_that_appears_in_a_higher_mount_takes_over)
{
    const char *mods = test_folder();
    start_watching(-1);
    CHECK(assetcache_mount(world.cache, mods));
    world_put("a", "base");
    AssetRef ref = world_ready("a");
    test_write_text(mods, "a", "modded");
    AWAIT_TEXT("a", "modded");
    test_remove(mods, "a");
    AWAIT_TEXT("a", "base");
    world_release(ref);
    world_end();
}

TEST(files_are_looked_at_once_an_interval_of_dt_or_of_the_clock)
{
    world_describe(-1);
    world.desc.hot_reload = true;
    world.desc.watch_interval = 4;
    world_open();
    world_put("a", "");
    AssetRef ref = world_ready("a");
    const WorldFile *file = disk_file(&world.disk, "a");
    idle(12);
    CHECK_EQ(file->finds, 1 + 3);
    for (world.clock = 0; world.clock <= 8; world.clock++) world_update(0);
    CHECK(file->finds == 1 + 3 + 2 && file->reads == 1);
    world_release(ref);
    assetcache_purge(world.cache);
    idle(12);
    CHECK_EQ(file->finds, 1 + 3 + 2);
    world_end();
}

TEST(more_files_than_one_patrol_takes_are_all_watched_even_as_some_unload)
{
    static AssetRef refs[600];
    world_start_watching();
    world_put("a", "old");
    AssetRequest request;
    memset(&request, 0, sizeof request);
    for (; request.variant < COUNT_OF(refs); request.variant++)
        refs[request.variant] = world_ask("a", &request);
    world_settle();
    world_put("a", "new");
    world_update(1);
    for (size_t i = 0; i < 100; i++) world_release(refs[i]);
    idle(12);
    for (size_t i = 100; i < COUNT_OF(refs); i++) {
        CHECK_EQ(assetcache_version(world.cache, refs[i].id), 2);
        world_release(refs[i]);
    }
    world_end();
}

TEST(without_hot_reload_nothing_is_looked_at)
{
    world_start(-1);
    world_put("a", "old");
    AssetRef ref = world_ready("a");
    world_put("a", "new");
    idle(10);
    CHECK(disk_file(&world.disk, "a")->finds == 1 && world_version("a") == 1);
    world_release(ref);
    world_end();
}

TEST(a_file_that_has_become_empty_is_left_alone_for_five_seconds)
{
    start_watching(-1);
    world_put("a", "first");
    AssetRef a = world_ready("a");
    world_put("a", "");
    for (int i = 0; i < 30; i++) world_update(0.1);
    world_put("a", "second");
    AWAIT_TEXT("a", "second");
    CHECK_EQ(world_version("a"), 2);
    world_put("a", "");
    AWAIT_TEXT("a", "");
    world_release(a);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(every_way_of_saving_causes_one_reload);
    RUN(a_deleted_file_or_folder_keeps_its_data_until_it_is_back);
    RUN(a_save_in_progress_is_left_alone);
    RUN(a_slow_save_among_many_files_never_goes_live_half_written);
    RUN(a_burst_of_saves_during_a_slow_load_settles_on_the_last_and_later_saves_still_count);
    RUN(a_malformed_file_is_read_once_and_again_when_it_is_repaired);
    RUN(an_asset_recovers_when_its_missing_dependency_appears);
    RUN(other_files_that_a_loader_read_or_missed_are_watched);
    RUN(a_file_that_appears_in_a_higher_mount_takes_over);
    RUN(files_are_looked_at_once_an_interval_of_dt_or_of_the_clock);
    RUN(more_files_than_one_patrol_takes_are_all_watched_even_as_some_unload);
    RUN(without_hot_reload_nothing_is_looked_at);
    RUN(a_file_that_has_become_empty_is_left_alone_for_five_seconds);
    return check_end();
}
