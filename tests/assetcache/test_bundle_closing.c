/* A bundle's file is open only while it is needed, and closing it never disturbs an asset. */
#include "bundle_rig.h"

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
#include <sys/resource.h>
#endif

/* The first letter of the name of each open bundle, until the next call. */
static const char *open_bundles(Shelf *shelf)
{
    static char letters[9];
    AssetMountInfo mounts[8];
    size_t count = assetcache_mounts(shelf->cache, mounts, 8), open = 0;
    CHECK(count <= 8);
    for (size_t i = 0; i < count; i++) {
        CHECK(mounts[i].bundle);
        if (mounts[i].open) letters[open++] = strrchr(mounts[i].path, '/')[1];
    }
    letters[open] = 0;
    CHECK_EQ(assetcache_stats(shelf->cache).open_bundles, open);
    return letters;
}

static void mount_three(Shelf *shelf)
{
    MOUNT(shelf, "a.zip", "a1", "needs b1", "a2", "needs c1", "a3", "needs b1");
    MOUNT(shelf, "b.zip", "b1", "bee");
    MOUNT(shelf, "c.zip", "c1", "sea");
    assetcache_purge(shelf->cache);
    CHECK_STR(open_bundles(shelf), "");
}

TEST(a_bundle_opens_when_read_and_closes_a_delay_after_its_last_read)
{
    static const double settings[] = {0, 10}, delays[] = {3, 10};
    for (int i = 0; i < 2; i++) {
        Shelf shelf;
        shelf_begin(&shelf);
        shelf.desc.close_delay = settings[i];
        shelf_open(&shelf);
        mount_three(&shelf);
        AssetRef first = shelf_hold(&shelf, "a1");
        assetcache_update(shelf.cache, delays[i] - 0.5);
        CHECK_STR(open_bundles(&shelf), "ab");
        AssetRef second = shelf_hold(&shelf, "a2");
        assetcache_update(shelf.cache, 1);
        CHECK_STR(open_bundles(&shelf), "ac");
        assetcache_update(shelf.cache, delays[i]);
        CHECK_STR(open_bundles(&shelf), "");
        CHECK_STR(shelf_text(&shelf, first.id), "needs b1");
        shelf_drop(&shelf, first);
        shelf_drop(&shelf, second);
        shelf_close(&shelf);
    }
}

TEST(a_negative_delay_closes_a_bundle_in_the_next_update)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.close_delay = -1;
    shelf_open(&shelf);
    mount_three(&shelf);
    AssetRef ref = shelf_hold(&shelf, "b1");
    CHECK_STR(open_bundles(&shelf), "b");
    assetcache_update(shelf.cache, 0);
    CHECK_STR(open_bundles(&shelf), "");
    shelf_drop(&shelf, ref);
    shelf_close(&shelf);
}

TEST(past_the_limit_the_bundle_that_was_read_longest_ago_closes)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.max_open_bundles = 2;
    shelf_open(&shelf);
    mount_three(&shelf);
    AssetRef first = shelf_hold(&shelf, "a1"), second = shelf_hold(&shelf, "a2");
    CHECK_STR(open_bundles(&shelf), "ac");
    shelf_drop(&shelf, first);
    shelf_drop(&shelf, second);
    shelf_close(&shelf);
}

TEST(dependencies_are_between_assets_and_not_bundles)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    mount_three(&shelf);
    AssetRef a1 = shelf_hold(&shelf, "a1"), a2 = shelf_hold(&shelf, "a2");
    AssetId b1 = shelf_blob(&shelf, a1.id)->needs, c1 = shelf_blob(&shelf, a2.id)->needs;
    CHECK(assetcache_release(shelf.cache, a1));
    for (int second = 0; second < 10; second++) assetcache_update(shelf.cache, 1);
    CHECK_EQ(assetcache_state(shelf.cache, b1), ASSET_NONE);
    CHECK(strchr(open_bundles(&shelf), 'b') == NULL);
    CHECK_STR(shelf_text(&shelf, c1), "sea");
    CHECK_EQ(assetcache_count(shelf.cache), 2);
    shelf_drop(&shelf, a2);
    shelf_close(&shelf);
}

TEST(closing_and_opening_again_neither_duplicates_an_asset_nor_breaks_a_dependent)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    mount_three(&shelf);
    AssetRef a1 = shelf_hold(&shelf, "a1");
    AssetId b1 = shelf_blob(&shelf, a1.id)->needs;
    const Blob *before = shelf_blob(&shelf, b1);
    assetcache_update(shelf.cache, 60);
    CHECK_STR(open_bundles(&shelf), "");

    AssetRef a3 = shelf_hold(&shelf, "a3");
    CHECK_STR(open_bundles(&shelf), "a");
    CHECK_EQ(shelf_blob(&shelf, a3.id)->needs.bits, b1.bits);
    CHECK(shelf_blob(&shelf, b1) == before);
    CHECK_EQ(assetcache_version(shelf.cache, a1.id), 1);
    CHECK_EQ(shelf.loads, 3);
    shelf_drop(&shelf, a1);
    shelf_drop(&shelf, a3);
    shelf_close(&shelf);
}

TEST(two_bundles_that_need_each_other_both_unload_and_close)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    MOUNT(&shelf, "one.zip", "model.txt", "needs skin.txt", "base.txt", "base");
    MOUNT(&shelf, "two.zip", "skin.txt", "needs base.txt");
    AssetRef model = shelf_hold(&shelf, "model.txt");
    CHECK_EQ(assetcache_state(shelf.cache, model.id), ASSET_READY);
    CHECK_EQ(assetcache_count(shelf.cache), 3);
    CHECK_STR(open_bundles(&shelf), "ot");
    shelf_drop(&shelf, model);
    CHECK_EQ(assetcache_count(shelf.cache), 0);
    CHECK_STR(open_bundles(&shelf), "");
    shelf_close(&shelf);
}

TEST(a_bundle_that_went_or_changed_while_closed_fails_until_it_is_back_or_mounted_again)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    mount_three(&shelf);
    test_rename(shelf.folder, "b.zip", "away.zip");
    expect_failure(&shelf, "b1", "b.zip");
    expect_text(&shelf, "c1", "sea");
    test_rename(shelf.folder, "away.zip", "b.zip");
    expect_text(&shelf, "b1", "bee");

    PACK(&shelf, "b.zip", "b1", "BEE");
    expect_failure(&shelf, "b1", "b.zip");
    CHECK(assetcache_mount(shelf.cache, shelf_path(&shelf, "b.zip")));
    expect_text(&shelf, "b1", "BEE");
    shelf_close(&shelf);
}

TEST(two_thousand_bundles_work_under_a_limit_of_256_open_files)
{
    enum { BUNDLES = 2000 };
    static char names[BUNDLES][16];
    static AssetRef refs[BUNDLES];
#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = 256;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
#endif
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.workers = TEST_THREADS ? 8 : -1;
    shelf_open(&shelf);
    for (int i = 0; i < BUNDLES; i++) {
        char bundle[16];
        snprintf(bundle, sizeof bundle, "%d.zip", i);
        snprintf(names[i], sizeof names[i], "%d.txt", i);
        MOUNT(&shelf, bundle, names[i], names[i], "top.txt", bundle);
    }
    CHECK_EQ(assetcache_mounts(shelf.cache, NULL, 0), BUNDLES);
    for (int i = 0; i < BUNDLES; i++)
        refs[i] = assetcache_acquire(shelf.cache, shelf.type, names[i]);
    for (int i = 0; i < BUNDLES; i++) {
        assetcache_wait(shelf.cache, refs[i].id);
        CHECK_STR(shelf_text(&shelf, refs[i].id), names[i]);
        CHECK(assetcache_stats(shelf.cache).open_bundles <= 32 + 8);
    }
    for (int i = 0; i < BUNDLES; i++) CHECK(assetcache_release(shelf.cache, refs[i]));
    expect_text(&shelf, "top.txt", "1999.zip");
    CHECK_EQ(assetcache_stats(shelf.cache).open_bundles, 0);
    shelf_close(&shelf);
}

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
TEST(idle_bundles_close_when_the_process_may_open_no_more_files)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.root = shelf.folder;
    shelf_open(&shelf);
    char name[32];
    for (int i = 0; i < 40; i++) {
        snprintf(name, sizeof name, "loose/%d/file", i);
        test_write_text(shelf.folder, name, "loose");
    }
    struct rlimit before, limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &before) == 0);
    limit = before;
    limit.rlim_cur = 20;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);

    /* Listing a folder, opening a loose file and mounting must all make room too. */
    char bundles[40][16];
    for (int i = 0; i < 40; i++) {
        snprintf(bundles[i], sizeof bundles[i], "%d.zip", i);
        snprintf(name, sizeof name, "%d.txt", i);
        MOUNT(&shelf, bundles[i], name, name);
    }
    for (int step = 0; step < 4; step++) {
        for (int i = 0; i < 40; i++) {
            snprintf(name, sizeof name, "%d.txt", i);
            AssetRef ref = shelf_hold(&shelf, name), loose = {{0}, 0};
            CHECK_STR(shelf_text(&shelf, ref.id), name);
            snprintf(name, sizeof name, "loose/%d/file", i);
            if (step == 1 || step == 2) loose = shelf_hold(&shelf, name);
            if (step == 1 || step == 2) CHECK_STR(shelf_text(&shelf, loose.id), "loose");
            if (step == 3) CHECK(assetcache_mount(shelf.cache, shelf_path(&shelf, bundles[39])));
            CHECK(assetcache_release(shelf.cache, ref) && assetcache_release(shelf.cache, loose));
        }
        assetcache_purge(shelf.cache);
    }
    CHECK(setrlimit(RLIMIT_NOFILE, &before) == 0);
    shelf_close(&shelf);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_bundle_opens_when_read_and_closes_a_delay_after_its_last_read);
    RUN(a_negative_delay_closes_a_bundle_in_the_next_update);
    RUN(past_the_limit_the_bundle_that_was_read_longest_ago_closes);
    RUN(dependencies_are_between_assets_and_not_bundles);
    RUN(closing_and_opening_again_neither_duplicates_an_asset_nor_breaks_a_dependent);
    RUN(two_bundles_that_need_each_other_both_unload_and_close);
    RUN(a_bundle_that_went_or_changed_while_closed_fails_until_it_is_back_or_mounted_again);
    RUN(two_thousand_bundles_work_under_a_limit_of_256_open_files);
#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
    RUN(idle_bundles_close_when_the_process_may_open_no_more_files);
#endif
    return check_end();
}
