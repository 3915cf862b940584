/* What the cache asks of the system, and systems that are awkward without failing. */
#include "fake_system.h"

#ifdef __linux__
#include <sys/wait.h>
#endif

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

/* ---- A folder's times are only a hint -------------------------------------------------------- */

static void fill(const char *folder, const char *format, int count)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, format, i);
        test_write_text(folder, name, name);
    }
}

static void expect_each(const char *format, int count)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, format, i);
        expect_text(&shelf, name, name);
    }
}

TEST(a_new_file_is_found_in_a_folder_whose_times_are_old_and_never_move)
{
    begin();
    os.coarse = os.old = true;
    fill(shelf.folder, "dir/%d", 40);
    shelf_open(&shelf);
    AssetRef ref = shelf_hold(&shelf, "dir/new"), other = shelf_hold(&shelf, "dir/other");
    test_write_text(shelf.folder, "dir/new", "new");
    CHECK(assetcache_reload(shelf.cache, ref.id));
    assetcache_wait(shelf.cache, ref.id);
    CHECK_STR(shelf_text(&shelf, ref.id), "new");

    test_write_text(shelf.folder, "dir/OTHER", "in another case");
    CHECK(assetcache_reload(shelf.cache, other.id));
    assetcache_wait(shelf.cache, other.id);
    CHECK_STR(shelf_text(&shelf, other.id), "in another case");

    test_write_text(shelf.folder, "deep/er/file", "never asked for before");
    expect_text(&shelf, "deep/er/file", "never asked for before");
    shelf_drop(&shelf, ref), shelf_drop(&shelf, other);
    shelf_close(&shelf);
}

TEST(a_file_in_another_case_is_found_in_a_large_folder_within_the_tick_that_it_was_made)
{
    begin();
    os.coarse = true;
    fill(shelf.folder, "%d", 40);
    shelf_open(&shelf);
    expect_text(&shelf, "0", "0");
    test_write_text(shelf.folder, "NEW", "new");
    expect_text(&shelf, "new", "new");
    shelf_close(&shelf);
}

TEST(misses_in_a_folder_that_has_just_changed_do_not_each_list_it_again)
{
    const char *mod = test_folder();
    begin();
    fill(shelf.folder, "base%d", 200);
    fill(mod, "mod%d", 200);
    shelf_open(&shelf);
    CHECK(assetcache_mount(shelf.cache, mod));
    expect_each("base%d", 200);
    CHECK(os.listings <= 4);
    shelf_close(&shelf);
}

/* ---- One version of a file ------------------------------------------------------------------- */

static char filling[20000];
static size_t next_size;

static void overwrite(void)
{
    memset(filling, 'n', sizeof filling);
    test_write(shelf.folder, "a", filling, next_size);
}

TEST(a_file_that_is_overwritten_between_its_open_and_its_read_fails)
{
    static const size_t sizes[] = {100, 10000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        begin();
        memset(filling, 'o', sizeof filling);
        test_write(shelf.folder, "a", filling, sizes[i]);
        test_write_text(shelf.folder, "b", "b");
        shelf_open(&shelf);
        expect_text(&shelf, "b", "b");
        next_size = 2 * sizes[i];
        os.before_read = overwrite;
        expect_failure(&shelf, "a", "it changed while it was read");
        expect_bytes(&shelf, "a", filling, next_size);
        shelf_close(&shelf);
    }
}

static bool load_middle(AssetLoad *load)
{
    char part[4] = "";
    if (!assetload_read_part(load, NULL, 1, part, 3)) return false;
    CHECK_STR(part, "own");
    return true;
}

static const char *read_middle(AssetType parts)
{
    static char error[1500];
    AssetRef ref = assetcache_acquire(shelf.cache, parts, "town");
    bool ready = assetcache_wait(shelf.cache, ref.id) == ASSET_READY;
    snprintf(error, sizeof error, "%s", ready ? "" : assetcache_error(shelf.cache, ref.id));
    shelf_drop(&shelf, ref);
    return error;
}

static void save_sounds(const char *first, const char *second)
{
    Zip zip = zip_begin();
    zip_add(&zip, zip_item(first, first, 4, ZIP_STORED));
    zip_add(&zip, zip_item(second, second, 4, ZIP_STORED));
    zip_save(&zip, shelf.folder, "pack.zip");
}

TEST(a_bundle_that_is_overwritten_with_no_change_of_size_or_time_is_still_noticed)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_middle;
    desc.streamed = true;
    begin();
    shelf_open(&shelf);
    AssetType parts = assetcache_register(shelf.cache, &desc);
    os.coarse = true;
    save_sounds("town", "boss");
    CHECK(assetcache_mount(shelf.cache, shelf_path(&shelf, "pack.zip")));
    CHECK_STR(read_middle(parts), "");
    save_sounds("boss", "town");
    CHECK_HAS(read_middle(parts), "has changed since it was mounted");

#ifndef _WIN32
    /* A chmod is no change, and so costs no further reads. */
    os.coarse = false;
    save_sounds("town", "boss");
    CHECK(assetcache_mount(shelf.cache, shelf.path) && chmod(shelf.path, 0400) == 0);
    int before = os.calls[CALL_READ];
    CHECK_STR(read_middle(parts), "");
    CHECK(os.calls[CALL_READ] - before <= 3);
#endif
    shelf_close(&shelf);
}

/* ---- Awkward systems ------------------------------------------------------------------------- */

#ifndef _WIN32
static void count_file(void *user, const char *path)
{
    (void)path, ++*(int *)user;
}

TEST(a_listing_logs_a_subfolder_that_cannot_be_read_and_gives_the_rest)
{
    int count = 0;
    begin();
    test_write_text(shelf.folder, "art/secret/a", "");
    test_write_text(shelf.folder, "art/secrets/b", "");
    shelf_open(&shelf);
    unreadable = "/secret";
    CHECK_STR(shelf_list(&shelf, NULL), "art/secrets/b ");
    CHECK_STR(shelf.log.text, "assetcache: cannot list \"art/secret\": permission denied\n");
    CHECK(!assetcache_list(shelf.cache, "art/secret", count_file, &count) && count == 0);
    CHECK(assetcache_list(shelf.cache, "art/secrets", count_file, &count) && count == 1);
    CHECK_EQ(shelf.log.lines, 2);
    unreadable = NULL;
    shelf_close(&shelf);
}
#endif

#if TEST_THREADS
static bool load_with_large_locals(AssetLoad *load)
{
    volatile char locals[600 * 1024];
    for (size_t i = sizeof locals; i > 0; i -= 1024) locals[i - 1] = 1;
    return locals[1023] == 1 && load->size == 0;
}

TEST(a_worker_has_a_mebibyte_of_stack_on_every_system)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_with_large_locals;
    begin();
    shelf.desc.workers = 1;
    test_write_text(shelf.folder, "a", "");
    shelf_open(&shelf);
    AssetRef ref = assetcache_acquire(shelf.cache, assetcache_register(shelf.cache, &desc), "a");
    while (assetcache_state(shelf.cache, ref.id) == ASSET_LOADING) {
        assetcache_update(shelf.cache, 0);
        test_pause();
    }
    CHECK_EQ(assetcache_state(shelf.cache, ref.id), ASSET_READY);
    shelf_drop(&shelf, ref);
    shelf_close(&shelf);
}
#endif

/* ---- Many files ------------------------------------------------------------------------------ */

enum { MANY = 1000 };
static AssetRef many[MANY];
static int many_held;

static void hold_many(int count)
{
    fill(shelf.folder, "deep/er/%d", many_held = count);
    shelf_open(&shelf);
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "deep/er/%d", i);
        many[i] = shelf_hold(&shelf, name);
    }
}

static void release_many(void)
{
    for (int i = 0; i < many_held; i++) CHECK(assetcache_release(shelf.cache, many[i]));
    shelf_close(&shelf);
}

TEST(a_new_folder_or_bundle_costs_what_it_holds_and_not_what_is_loaded)
{
    const char *mod = test_folder();
    begin();
    hold_many(MANY);
    test_write_text(mod, "Deep/Er/7", "folder");
    PACK(&shelf, "mod.zip", "deep/er/8", "bundle");
    for (int bundle = 0; bundle < 2; bundle++) {
        int before = os.calls[CALL_STAT];
        CHECK(assetcache_mount(shelf.cache, bundle ? shelf.path : mod));
        CHECK_EQ(assetcache_wait_mounts(shelf.cache), ASSET_READY);
        CHECK_STR(shelf_text(&shelf, many[7 + bundle].id), bundle ? "bundle" : "folder");
        CHECK(os.calls[CALL_STAT] - before < 50);
    }
    CHECK_EQ(shelf.loads, MANY + 2);
    release_many();
}

#if defined(__linux__) || defined(_WIN32)
static double frozen_clock(void *user)
{
    return (void)user, 0.0;
}

/* Updates until the asset has that text, and returns how many looks at a status that took. */
static int await_text(AssetId id, const char *text)
{
    int before = os.calls[CALL_STAT];
    for (int tries = 0; assetcache_state(shelf.cache, id) != ASSET_READY ||
                        strcmp(shelf_text(&shelf, id), text) != 0;
         tries++) {
        CHECK(tries < 10000);
        test_pause();
        assetcache_update(shelf.cache, 0.05);
    }
    return os.calls[CALL_STAT] - before;
}

TEST(the_system_tells_which_of_many_files_changed)
{
    begin();
    shelf.desc.hot_reload = true;
    shelf.desc.clock = frozen_clock;
    os.coarse = os.old = true; /* or each would be read again, as too young to trust */
    hold_many(MANY);
    AssetRef absent = shelf_hold(&shelf, "deep/new/file");
    for (int i = 0; i < 40; i++) assetcache_update(shelf.cache, 0.05);
    for (int i = 0; i < MANY; i += MANY / 4) {
        char name[32];
        snprintf(name, sizeof name, "deep/er/%d", i);
        test_write_text(shelf.folder, i ? name : "saved", "edited in some way");
        if (i == 0) test_rename(shelf.folder, "saved", name);
        CHECK(await_text(many[i].id, "edited in some way") < MANY / 2);
    }
    test_write_text(shelf.folder, "deep/new/file", "in a new folder");
    await_text(absent.id, "in a new folder");
    CHECK(assetcache_release(shelf.cache, absent));
    release_many();
}
#endif

#if defined(__linux__) || defined(_WIN32)
TEST(watching_goes_on_through_renamed_folders_links_and_more_mounts_than_get_notifications)
{
    const char *mods[18];
    begin();
    shelf.desc.hot_reload = true;
    os.coarse = os.old = true;
    hold_many(MANY);
    for (size_t i = 0; i < COUNT_OF(mods); i++) {
        test_write_text(mods[i] = test_folder(), "mod/unused", "");
        CHECK(assetcache_mount(shelf.cache, mods[i]));
    }
    test_write_text(mods[0], "mod/a", "first");
    AssetRef a = shelf_hold(&shelf, "mod/a");
    test_write_text(mods[0], "mod/a", "the second");
    await_text(a.id, "the second");

    /* The folder that was watched as "mod" is now "moved". */
    test_rename(mods[17], "mod", "moved");
    test_write_text(mods[17], "moved/b", "first");
    AssetRef b = shelf_hold(&shelf, "moved/b");
    test_write_text(mods[17], "moved/b", "the second");
    await_text(b.id, "the second");
#ifndef _WIN32
    char link[1024];
    snprintf(link, sizeof link, "%s/link", mods[17]);
    CHECK(symlink(mods[1], link) == 0);
    AssetRef c = shelf_hold(&shelf, "link/mod/c");
    test_write_text(mods[1], "mod/c", "behind a link");
    await_text(c.id, "behind a link");
    CHECK(assetcache_release(shelf.cache, c));
#endif
    CHECK(assetcache_release(shelf.cache, a) && assetcache_release(shelf.cache, b));
    release_many();
}
#endif

#ifndef _WIN32
TEST(each_error_of_the_system_has_its_own_words)
{
    static const struct {
        int error;
        const char *words;
    } errors[] = {{EAGAIN, "it is locked"},
                  {ENOMEM, "out of memory"},
                  {EPERM, "permission denied"},
                  {ENAMETOOLONG, "too long"},
                  {EIO, "input or output error"}};
    begin();
    shelf_open(&shelf);
    test_write_text(shelf.folder, "a", "loose");
    MOUNT(&shelf, "pack.zip", "b", "packed");
    expect_text(&shelf, "a", "loose");
    for (size_t i = 0; i < 2 * COUNT_OF(errors); i++) {
        os.error = errors[i / 2].error;
        os.fail_at[CALL_OPEN] = os.calls[CALL_OPEN] + 1;
        expect_failure(&shelf, i % 2 ? "a" : "b", errors[i / 2].words);
    }
    shelf_close(&shelf);
}
#endif

#ifdef ASSETCACHE__X86_64
TEST(a_processor_without_the_special_instructions_gets_the_same_bytes)
{
    unsigned char *bytes = repetitive_bytes(200000);
    begin();
    shelf_open(&shelf);
    for (int packing = 0; packing < ZIP_PACKINGS; packing++) {
        Zip zip = zip_begin();
        zip_add(&zip, zip_item("a", bytes, 200000, (ZipPacking)packing));
        CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
        Asset__ZipTables *tables = assetcache__storage_of(shelf.cache)->tables;
        tables->bmi2 = tables->crc.hardware = false;
        expect_bytes(&shelf, "a", bytes, 200000);
    }
    shelf_close(&shelf);
    free(bytes);
}
#endif

/* ---- Counts of calls ------------------------------------------------------------------------- */

TEST(a_tool_that_writes_each_result_beside_its_input_seldom_lists_the_folder)
{
    enum { COUNT = 400 };
    for (int round = 0; round < 3; round++) {
        bool reads_back = round > 0;
        begin();
        os.coarse = round == 2; /* so that the folder's time tells nothing */
        fill(shelf.folder, "dir/in%d", COUNT);
        shelf_open(&shelf);
        for (int i = 0; i < COUNT; i++) {
            char name[32];
            snprintf(name, sizeof name, "dir/in%d", i);
            expect_text(&shelf, name, name);
            snprintf(name, sizeof name, "dir/out%d", i);
            test_write_text(shelf.folder, name, name);
            if (reads_back) expect_text(&shelf, name, name);
        }
        CHECK(os.listings <= 20);
        test_write_text(shelf.folder, "dir/LAST", "in another case");
        expect_text(&shelf, os.coarse ? "dir/LAST" : "dir/last", "in another case");
        shelf_close(&shelf);
    }
}

TEST(a_twin_that_is_saved_in_the_same_tick_opens_by_its_exact_name)
{
    char got[8] = "";
    begin();
    os.coarse = true;
    shelf_open(&shelf);
    test_write_text(shelf.folder, "Run", "first");
    assetfile_close(assetcache_open(shelf.cache, "run"));
    test_write_text(shelf.folder, "run", "second");
    AssetFile *file = assetcache_open(shelf.cache, "run");
    size_t size = assetfile_read(file, 0, got, sizeof got - 1);
    assetfile_close(file);
    CHECK(size == 6 && strcmp(got, "second") == 0);
    shelf_close(&shelf);
}

TEST(a_known_file_costs_no_look_at_the_folders_above_its_own)
{
    begin();
    os.coarse = os.old = true;
    fill(shelf.folder, "a/b/c/%d", 2);
    shelf_open(&shelf);
    expect_text(&shelf, "a/b/c/0", "a/b/c/0");
    os.calls[CALL_STAT] = os.calls[CALL_READ] = 0;
    expect_text(&shelf, "a/b/c/1", "a/b/c/1");
    CHECK(os.calls[CALL_STAT] == 2 && os.calls[CALL_READ] == 1);
    os.coarse = os.old = false; /* where times never move, case does not count either */
    test_write_text(shelf.folder, "a/B/c/new", "in a folder of another case");
    expect_text(&shelf, "a/B/c/new", "in a folder of another case");
    shelf_close(&shelf);
}

TEST(reading_a_byte_at_a_time_makes_few_calls_and_looks_none_up)
{
    enum { SIZE = 256 * 1024 };
    unsigned char *bytes = repetitive_bytes(SIZE), byte;
    begin();
    test_write(shelf.folder, "0", bytes, SIZE);
    shelf_open(&shelf);
    Zip zip = zip_begin();
    zip_add(&zip, zip_item("1", bytes, SIZE, ZIP_STORED));
    zip_add(&zip, zip_item("2", bytes, SIZE, ZIP_RAW_BLOCKS));
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    for (char name[] = "0"; name[0] < '3'; name[0]++) {
        AssetFile *file = assetcache_open(shelf.cache, name);
        memset(&os, 0, sizeof os);
        for (size_t i = 0; i < SIZE; i++)
            CHECK(assetfile_read(file, i, &byte, 1) && byte == bytes[i]);
        CHECK(os.calls[CALL_READ] + os.calls[CALL_STAT] < 60 && os.look_ups == 0);
        assetfile_close(file);
    }
    shelf_close(&shelf);
    free(bytes);
}

/* ---- Notifications that cannot come ---------------------------------------------------------- */

#if defined(__linux__) || defined(_WIN32)
enum { WATCHED = 300 }; /* enough for notifications to be used; polling is slow under Wine */

static void watch_many(unsigned file_system, const char *inner)
{
    static char root[1024];
    begin();
    if (*inner) test_write_text(shelf.folder, "data/other", "");
    snprintf(root, sizeof root, "%s%s", shelf.folder, inner);
    shelf.folder = shelf.desc.root = root;
    test_write_text(root, "other", "");
    shelf.desc.hot_reload = true;
    shelf.desc.clock = frozen_clock;
    os.coarse = os.old = true;
    os.file_system = file_system;
    hold_many(WATCHED);
    for (int i = 0; i < 40; i++) assetcache_update(shelf.cache, 0.05);
}

/* Whether every file is looked at in about the time that polling takes. */
static bool all_are_polled(void)
{
    int before = os.calls[CALL_STAT];
    for (int i = 0; i < 20; i++) assetcache_update(shelf.cache, 0.05);
    return os.calls[CALL_STAT] - before > 6 * WATCHED; /* of ten times each, at most */
}

TEST(files_on_a_shared_folder_are_polled)
{
    watch_many(0x786F4256, ""); /* VirtualBox's; or on Windows, a mapped drive */
    CHECK(all_are_polled());
    release_many();
}

TEST(an_edit_in_a_folder_that_replaced_the_mounted_one_is_seen_as_soon_as_by_polling)
{
    char parent[1024];
    watch_many(0, "/data");
    snprintf(parent, sizeof parent, "%.*s", (int)strlen(shelf.folder) - 5, shelf.folder);
    fill(parent, "new/deep/er/%d", WATCHED);
    test_rename(parent, "data", "old");
    test_rename(parent, "new", "data");
    for (int i = 0; i < 40; i++) assetcache_update(shelf.cache, 0.05);
#ifdef _WIN32
    CHECK(all_are_polled()); /* its one watch stays on the old folder */
#endif
    for (int i = 0; i < WATCHED; i += WATCHED / 2) {
        char name[32];
        snprintf(name, sizeof name, "deep/er/%d", i);
        test_write_text(shelf.folder, name, "edited in some way");
        for (int frame = 0; frame < 14; frame++) test_pause(), assetcache_update(shelf.cache, 0.05);
        CHECK_STR(shelf_text(&shelf, many[i].id), "edited in some way");
    }
    release_many();
}
#endif

#ifdef __linux__
TEST(a_child_of_fork_polls_and_leaves_the_parents_watches_alone)
{
    int status = 0;
    watch_many(0, "");
    CHECK(!all_are_polled());
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 20; i++) assetcache_update(shelf.cache, 0.05);
        bool polled = all_are_polled();
        release_many();
        _exit(!polled);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    test_write_text(shelf.folder, "deep/er/200", "edited in some way");
    CHECK(await_text(many[200].id, "edited in some way") < WATCHED);
    release_many();
}

TEST(a_flood_of_events_is_taken_a_part_at_a_time_and_none_is_lost)
{
    watch_many(0, "");
    Asset__Storage *storage = assetcache__storage_of(shelf.cache);
    fill(shelf.folder, "deep/er/new%d", MANY); /* each is made, written and closed */
    int total = 0;
    for (int count = 1; count > 0; total += count) {
        count = 0;
        CHECK(assetcache__hints(storage, storage->published, count_file, &count));
        CHECK(count <= 1200);
    }
    CHECK(total >= 3 * MANY);
    release_many();
}

/* A close would wait for the kernel to free them. */
TEST(an_unmount_closes_no_handle_that_still_has_watches)
{
    int files = open_files();
    watch_many(0, "");
    for (int i = 0; i < 20; i++) {
        os.count_watches = true;
        CHECK(assetcache_mount(shelf.cache, shelf.folder));
        CHECK_EQ(assetcache_wait_mounts(shelf.cache), ASSET_READY);
        os.count_watches = false;
        expect_text(&shelf, "other", "");
    }
    CHECK_EQ(os.watches_closed, 0);
    release_many();
    CHECK_EQ(open_files(), files);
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
    RUN(a_new_file_is_found_in_a_folder_whose_times_are_old_and_never_move);
    RUN(a_file_in_another_case_is_found_in_a_large_folder_within_the_tick_that_it_was_made);
    RUN(misses_in_a_folder_that_has_just_changed_do_not_each_list_it_again);
    RUN(a_file_that_is_overwritten_between_its_open_and_its_read_fails);
    RUN(a_bundle_that_is_overwritten_with_no_change_of_size_or_time_is_still_noticed);
#ifndef _WIN32
    RUN(a_listing_logs_a_subfolder_that_cannot_be_read_and_gives_the_rest);
#endif
#if TEST_THREADS
    RUN(a_worker_has_a_mebibyte_of_stack_on_every_system);
#endif
    RUN(a_new_folder_or_bundle_costs_what_it_holds_and_not_what_is_loaded);
#if defined(__linux__) || defined(_WIN32)
    RUN(the_system_tells_which_of_many_files_changed);
#endif
#if defined(__linux__) || defined(_WIN32)
    RUN(watching_goes_on_through_renamed_folders_links_and_more_mounts_than_get_notifications);
#endif
#ifndef _WIN32
    RUN(each_error_of_the_system_has_its_own_words);
#endif
#ifdef ASSETCACHE__X86_64
    RUN(a_processor_without_the_special_instructions_gets_the_same_bytes);
#endif
    RUN(a_tool_that_writes_each_result_beside_its_input_seldom_lists_the_folder);
    RUN(a_twin_that_is_saved_in_the_same_tick_opens_by_its_exact_name);
    RUN(a_known_file_costs_no_look_at_the_folders_above_its_own);
    RUN(reading_a_byte_at_a_time_makes_few_calls_and_looks_none_up);
#if defined(__linux__) || defined(_WIN32)
    RUN(files_on_a_shared_folder_are_polled);
    RUN(an_edit_in_a_folder_that_replaced_the_mounted_one_is_seen_as_soon_as_by_polling);
#endif
#ifdef __linux__
    RUN(a_child_of_fork_polls_and_leaves_the_parents_watches_alone);
    RUN(a_flood_of_events_is_taken_a_part_at_a_time_and_none_is_lost);
    RUN(an_unmount_closes_no_handle_that_still_has_watches);
#endif
    return check_end();
}
