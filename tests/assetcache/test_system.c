/* What the cache asks of the system, and systems that are awkward without failing. */
#include "fake_system.h"

static Shelf shelf;

static void begin(void)
{
    memset(&os, 0, sizeof os);
    shelf_begin(&shelf);
    shelf.desc.root = shelf.folder;
}

TEST(short_and_interrupted_reads_and_opens_give_the_right_bytes)
{
    unsigned char *bytes = repetitive_bytes(3000);
    begin();
    shelf_open(&shelf);
    test_write(shelf.folder, "loose", bytes, 3000);
    Zip zip = zip_begin();
    zip_add(&zip, zip_item("packed", bytes, 3000, ZIP_OWN_CODES));
    os.stutter = true;
    expect_bytes(&shelf, "loose", bytes, 3000);
    CHECK(os.calls[CALL_READ] > 3000 / 7);
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    expect_bytes(&shelf, "packed", bytes, 3000);
    shelf_close(&shelf);
    free(bytes);
}

TEST(saves_and_new_files_are_noticed_even_if_no_time_changes)
{
    begin();
    shelf.desc.hot_reload = true;
    shelf_open(&shelf);
    os.coarse = true;
    test_write_text(shelf.folder, "a", "one");
    AssetRef a = shelf_hold(&shelf, "a"), b = shelf_hold(&shelf, "b");
    for (int i = 0; i < 3; i++) assetcache_update(shelf.cache, 1);
    test_write_text(shelf.folder, "a", "two");
    test_write_text(shelf.folder, "b", "new");
    for (int i = 0; i < 6; i++) assetcache_update(shelf.cache, 1);
    CHECK_STR(shelf_text(&shelf, a.id), "two");
    CHECK_STR(shelf_text(&shelf, b.id), "new");
    CHECK_EQ(shelf.loads, 3);
    shelf_drop(&shelf, a), shelf_drop(&shelf, b);
    shelf_close(&shelf);
}

TEST(a_name_that_changes_only_its_case_is_found_even_if_no_time_changes)
{
    const char *names[][2] = {{"dir", "DIR/a"}, {"DIR/a", "DIR/A"}}; /* removed, then written */
    begin();
    shelf_open(&shelf);
    os.coarse = true;
    test_write_text(shelf.folder, "dir/a", "first");
    AssetRef ref = shelf_hold(&shelf, "dir/a");
    for (int i = 0; i < 2; i++) {
        test_remove(shelf.folder, names[i][0]);
        test_write_text(shelf.folder, names[i][1], names[i][1]);
        CHECK(assetcache_reload(shelf.cache, ref.id));
        assetcache_wait(shelf.cache, ref.id);
        CHECK_STR(shelf_text(&shelf, ref.id), names[i][1]);
    }
    shelf_drop(&shelf, ref);
    shelf_close(&shelf);
}

static void ignore_task(void *user, int lane)
{
    (void)user, (void)lane;
}

/* Plays the owner, who must not touch a file, and then the workers. */
static void run_frames(int count)
{
    while (count-- > 0) {
        int before = os.calls[CALL_OPEN] + os.calls[CALL_READ] + os.calls[CALL_STAT];
        assetcache_release(shelf.cache, assetcache_acquire(shelf.cache, shelf.type, "other"));
        assetcache_update(shelf.cache, 1);
        CHECK_EQ(os.calls[CALL_OPEN] + os.calls[CALL_READ] + os.calls[CALL_STAT], before);
        while (assetcache_work(shelf.cache, -1)) continue;
    }
}

TEST(loading_watching_and_reloading_touch_no_file_on_the_owners_thread)
{
    begin();
    shelf.desc.hot_reload = true;
    shelf.desc.schedule = ignore_task;
    shelf_open(&shelf);
    test_write_text(shelf.folder, "a", "needs dir/b");
    AssetRef a = assetcache_acquire(shelf.cache, shelf.type, "a");
    run_frames(5);
    for (int save = 0; save < 2; save++) {
        test_write_text(shelf.folder, "dir/b", save ? "edited" : "made");
        run_frames(8);
        CHECK_STR(shelf_text(&shelf, shelf_blob(&shelf, a.id)->needs), save ? "edited" : "made");
    }
    shelf_drop(&shelf, a);
    shelf_close(&shelf);
}

TEST(a_batch_of_loads_lists_its_folder_once)
{
    AssetRef refs[20];
    char path[] = "a";
    begin();
    shelf_open(&shelf);
    for (int i = 0; i < 20; i++, path[0]++) {
        test_write_text(shelf.folder, path, "text");
        refs[i] = assetcache_acquire(shelf.cache, shelf.type, path);
    }
    memset(&os, 0, sizeof os);
    assetcache_update(shelf.cache, 0);
    CHECK(shelf.loads == 20 && os.calls[CALL_OPEN] <= 20 + 2 && os.calls[CALL_STAT] <= 20 + 1);
    for (int i = 0; i < 20; i++) shelf_drop(&shelf, refs[i]);
    shelf_close(&shelf);
}

#if TEST_THREADS
TEST(a_worker_that_cannot_start_fails_create_or_register_and_the_next_try_works)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.lane = 1;
    for (int nth = 1; nth <= 5; nth++) {
        begin();
        shelf.desc.workers = 3;
        shelf.desc.lane_workers[1] = 2;
        os.fail_at[CALL_THREAD] = nth;
        if (nth <= 3) CHECK(!assetcache_create(&shelf.desc) && shelf.alloc.blocks == 0);
        shelf_open(&shelf);
        if (nth > 3) CHECK(!assetcache_register(shelf.cache, &desc).bits);
        CHECK_HAS(shelf.log.text, "cannot start worker");
        CHECK_EQ(assetcache_register(shelf.cache, &desc).bits, 2);
        test_write_text(shelf.folder, "a", "text");
        expect_text(&shelf, "a", "text");
        shelf_close(&shelf);
    }
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(short_and_interrupted_reads_and_opens_give_the_right_bytes);
    RUN(saves_and_new_files_are_noticed_even_if_no_time_changes);
    RUN(a_name_that_changes_only_its_case_is_found_even_if_no_time_changes);
    RUN(loading_watching_and_reloading_touch_no_file_on_the_owners_thread);
    RUN(a_batch_of_loads_lists_its_folder_once);
#if TEST_THREADS
    RUN(a_worker_that_cannot_start_fails_create_or_register_and_the_next_try_works);
#endif
    return check_end();
}
