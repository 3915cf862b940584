/* Open files, and the further settings of mounts: inner, prefix, read_zip and decode. */
#include "bundle_rig.h"

enum { MIB = 1 << 20, SIZE = 3 * MIB + 12345 };

static Shelf shelf;

static void begin(void)
{
    shelf_begin(&shelf);
    shelf_open(&shelf);
}

/* The same bytes for every test, since they are slow to make. */
static const unsigned char *song(void)
{
    static unsigned char *bytes;
    if (!bytes) bytes = repetitive_bytes(SIZE);
    return bytes;
}

static void expect_read(AssetFile *file, size_t offset, size_t size)
{
    static unsigned char out[SIZE];
    size_t total = (size_t)assetfile_size(file);
    size_t wanted = size < total - offset ? size : total - offset;
    size_t got = assetfile_read(file, offset, out, size);
    if (assetfile_error(file)) CHECK_STR(assetfile_error(file), "");
    CHECK_EQ(got, wanted);
    CHECK(memcmp(out, song() + offset, got) == 0);
}

static void expect_read_error(AssetFile *file, size_t offset, size_t size, const char *cause)
{
    static unsigned char out[SIZE];
    CHECK_EQ(assetfile_read(file, offset, out, size), 0);
    CHECK_HAS(assetfile_error(file), cause);
}

/* A ZIP behind read_zip. */
static struct {
    Zip zip;
    size_t bytes_read;
    const char *fault;
    int closes;
    void (*on_read)(void);
} hidden;

static const char *read_hidden(void *user, uint64_t offset, void *out, size_t size)
{
    CHECK(user == &hidden && offset + size <= hidden.zip.file.size);
    memcpy(out, hidden.zip.file.data + offset, size);
    test_lock();
    hidden.bytes_read += size;
    test_unlock();
    if (hidden.on_read) hidden.on_read();
    return hidden.fault;
}

static void close_hidden(void *user)
{
    (void)user, hidden.closes++;
    zip_free(&hidden.zip);
}

static bool mount_hidden(ZipItem item)
{
    hidden.closes = 0;
    zip_add(&hidden.zip, item);
    zip_end(&hidden.zip);
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = "hidden";
    desc.size = hidden.zip.file.size;
    desc.read_zip = read_hidden;
    desc.close = close_hidden;
    desc.user = &hidden;
    return assetcache_change_mounts(shelf.cache, &desc, 1);
}

/* ---- Reading --------------------------------------------------------------------------------- */

TEST(any_part_can_be_read_in_any_order_with_no_allocation_after_the_first)
{
    for (int form = 0; form <= ZIP_PACKINGS; form++) {
        begin();
        Zip zip = zip_begin();
        if (form == ZIP_PACKINGS) {
            test_write(shelf.folder, "song", song(), SIZE);
            CHECK(assetcache_mount(shelf.cache, shelf.folder));
        } else {
            zip_add(&zip, zip_item("song", song(), SIZE, (ZipPacking)form));
            CHECK(
                shelf_mount_as(&shelf, &zip, form == ZIP_FIXED_CODES ? SHELF_MEMORY : SHELF_FILE));
        }
        AssetFile *file = assetcache_open(shelf.cache, "./Song");
        CHECK(!assetfile_error(file) && assetfile_size(file) == SIZE);
        expect_read(file, 0, 1);
        size_t calls = shelf.alloc.calls;
        for (size_t offset = 1; offset < SIZE; offset += 50000) expect_read(file, offset, 50000);
        for (int i = 0; i < 12; i++) expect_read(file, random_below(SIZE), random_below(100000));
        for (size_t at = 2 * MIB - 1; at < 2 * MIB + 100000; at += 33333) {
            expect_read(file, 0, 1);
            expect_read(file, at, 10); /* on both sides of a checkpoint */
        }
        expect_read(file, 0, SIZE);
        expect_read(file, SIZE, 10);
        CHECK_EQ(assetfile_read(file, UINT64_MAX, &calls, 1), 0);
        CHECK_EQ(shelf.alloc.calls, calls);
        assetfile_close(file);
        shelf_close(&shelf);
        zip_free(&zip);
    }
}

TEST(reading_in_order_takes_the_input_once_and_a_seek_back_about_a_mebibyte)
{
    begin();
    CHECK(mount_hidden(zip_item("song", song(), SIZE, ZIP_RAW_BLOCKS)));
    AssetFile *file = assetcache_open(shelf.cache, "song");
    hidden.bytes_read = 0;
    for (size_t offset = 0; offset < SIZE; offset += 4096) expect_read(file, offset, 4096);
    CHECK(hidden.bytes_read <= hidden.zip.file.size);
    for (size_t offset = SIZE - 200000; offset > 400000; offset -= 400000) {
        hidden.bytes_read = 0;
        expect_read(file, offset, 100);
        CHECK(hidden.bytes_read < MIB + 200000);
    }
    assetfile_close(file);
    shelf_close(&shelf);
}

TEST(the_read_that_reaches_the_end_checks_the_crc)
{
    for (int packing = 0; packing < ZIP_PACKINGS; packing++) {
        begin();
        ZipItem item = zip_item("song", song(), 200000, (ZipPacking)packing);
        item.crc++;
        CHECK(mount_hidden(item));
        AssetFile *file = assetcache_open(shelf.cache, "song");
        expect_read(file, 0, 100000);
        expect_read(file, 100000, 99990);
        for (int again = 0; again < 2; again++)
            expect_read_error(file, 199990, 100,
                              "\"song\" failed: damaged data: wrong CRC (in \"hidden\")");
        expect_read(file, 5, 10);
        assetfile_close(file);
        shelf_close(&shelf);
    }
}

TEST(a_read_that_fails_names_the_cause_and_can_be_tried_again)
{
    for (int packing = ZIP_STORED; packing <= ZIP_RAW_BLOCKS; packing++) {
        begin();
        hidden.fault = "the disc is out";
        CHECK(!mount_hidden(zip_item("song", "", 0, ZIP_STORED)) && hidden.closes == 1);
        CHECK_HAS(shelf.log.text,
                  "cannot mount \"hidden\": the bundle cannot be read: the disc is out");
        hidden.fault = NULL;
        CHECK(mount_hidden(zip_item("song", song(), SIZE, (ZipPacking)packing)));
        AssetFile *file = assetcache_open(shelf.cache, "song");
        for (size_t offset = 0; offset < SIZE; offset += MIB + 100000) {
            hidden.fault = "the disc is out";
            expect_read_error(file, offset, 100000, "the disc is out");
            hidden.fault = NULL;
            expect_read(file, offset, 100000);
        }
        CHECK_EQ(assetfile_read(file, 0, NULL, 1), 0);
        CHECK_HAS(assetfile_error(file), "nowhere to write");
        assetfile_close(file);
        shelf_close(&shelf);
    }
}

TEST(a_file_that_cannot_be_opened_says_why_and_reads_nothing)
{
    static const char *const cases[][2] = {{"gone", "\"gone\" failed: no such file"},
                                           {"../up", "the path leaves the mounts"},
                                           {"a\nb", "\"a?b\" failed: the path has a control"},
                                           {"dir", "not a file"},
                                           {NULL, "the path names no file"}};
    begin();
    test_write_text(shelf.folder, "dir/a", "");
    CHECK(assetcache_mount(shelf.cache, shelf.folder));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AssetFile *file = assetcache_open(shelf.cache, cases[i][0]);
        CHECK_EQ(assetfile_size(file), 0);
        expect_read_error(file, 0, 1, cases[i][1]);
        assetfile_close(file);
    }
    expect_read_error(NULL, 0, 1, "out of memory");
    assetfile_close(NULL);
    CHECK_EQ(shelf.log.lines, 0);
    shelf_close(&shelf);
}

TEST(each_allocation_of_an_open_file_may_fail)
{
    int failed = 0;
    begin();
    CHECK(mount_hidden(zip_item("song", song(), MIB + 10, ZIP_RAW_BLOCKS)));
    for (size_t nth = 3; nth > 0; nth--) {
        char out[8];
        shelf.alloc.fail_at = shelf.alloc.calls + (nth == 3 ? 2 : nth);
        AssetFile *file = assetcache_open(shelf.cache, "song");
        if (nth == 2) shelf.alloc.fail_at = shelf.alloc.calls + 1; /* the stream is kept by now */
        if (assetfile_read(file, 0, out, sizeof out) == 0) {
            CHECK_HAS(assetfile_error(file), "out of memory");
            failed++;
        }
        if (file) expect_read(file, MIB, 10);
        assetfile_close(file);
    }
    CHECK_EQ(failed, 3);
    shelf_close(&shelf);
}

/* ---- Versions and lifetimes ------------------------------------------------------------------ */

static void save_song(bool bundle, const char *name, size_t from, size_t size)
{
    Zip zip = zip_begin();
    if (bundle) zip_add(&zip, zip_item("song", song() + from, size, ZIP_STORED));
    if (bundle) zip_save(&zip, shelf.folder, name);
    else test_write(shelf.folder, name, song() + from, size);
}

TEST(a_file_keeps_its_version_or_says_that_it_changed)
{
    for (int bundle = 0; bundle < 2; bundle++) {
        const char *name = bundle ? "pack.zip" : "song";
        begin();
        save_song(bundle, name, 0, 100000);
        CHECK(assetcache_mount(shelf.cache, bundle ? shelf_path(&shelf, name) : shelf.folder));
        AssetFile *file = assetcache_open(shelf.cache, "song");
        expect_read(file, 0, 100);
        save_song(bundle, name, 1, 100001);
        expect_read_error(file, 50000, 100, "changed");
        assetfile_close(file);
#ifndef _WIN32
        save_song(bundle, name, 0, 100000);
        file = assetcache_open(shelf.cache, "song");
        save_song(bundle, "new", 1, 100000);
        test_rename(shelf.folder, "new", name);
        assetcache_purge(shelf.cache);
        expect_read(file, 50000, 100);
        assetfile_close(file);
#endif
        shelf_close(&shelf);
    }
}

static uint64_t stamp_of_own; /* 0: it is gone */

static bool find_own(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    *size = 100;
    *stamp = stamp_of_own;
    return stamp_of_own && strcmp(path, (const char *)user) == 0;
}

static const char *read_own(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    CHECK_STR(path, (const char *)user);
    memcpy(out, song() + offset, size);
    return NULL;
}

static void list_own(void *user, AssetListFn *add, void *add_user)
{
    add(add_user, (const char *)user);
    add(add_user, "outside");
}

static void never_fetch(void *user, const AssetFetch *fetch)
{
    (void)user, CHECK_STR(fetch->path, "(nothing)");
}

static AssetMountDesc desc_of(const char *path, const char *inner, const char *prefix)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = path;
    desc.inner = inner;
    desc.prefix = prefix;
    return desc;
}

static AssetMountDesc own_source(const char *file, const char *inner, const char *prefix)
{
    AssetMountDesc desc = desc_of("own", inner, prefix);
    desc.find = find_own;
    desc.read = read_own;
    desc.list = list_own;
    desc.user = (void *)(uintptr_t)file;
    stamp_of_own = 1;
    return desc;
}

TEST(a_change_in_your_own_source_is_seen_by_the_next_read_that_goes_to_it)
{
    begin();
    AssetMountDesc desc = own_source("song", NULL, NULL);
    CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
    AssetFile *file = assetcache_open(shelf.cache, "song");
    expect_read(file, 10, 200);
    stamp_of_own = 2;
    expect_read(file, 20, 20); /* of the version that was opened */
    expect_read_error(file, 0, 20, "changed");
    stamp_of_own = 0;
    expect_read_error(file, 0, 20, "changed");
    assetfile_close(file);
    shelf_close(&shelf);
}

TEST(an_open_fails_and_names_a_late_mount_that_could_hide_the_file)
{
    static const struct {
        const char *prefix;
        bool on_top, hides;
    } cases[] = {
        {NULL, true, true}, {"Music", true, true}, {"news", true, false}, {NULL, false, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin();
        AssetMountDesc descs[2], late = desc_of("server", NULL, cases[i].prefix);
        late.fetch = never_fetch;
        descs[cases[i].on_top] = late;
        descs[!cases[i].on_top] = own_source("music/song", NULL, NULL);
        CHECK(assetcache_change_mounts(shelf.cache, descs, 2));
        AssetFile *file = assetcache_open(shelf.cache, "music/song");
        if (cases[i].hides) expect_read_error(file, 0, 1, "the late source \"server\" may have it");
        else expect_read(file, 0, 100);
        assetfile_close(file);
        shelf_close(&shelf);
    }
}

TEST(a_file_delays_the_close_of_its_own_mount_only)
{
    begin();
    CHECK(mount_hidden(zip_item("song", song(), 1000, ZIP_FIXED_CODES)));
    MOUNT(&shelf, "other.zip", "other", "text");
    AssetFile *file = assetcache_open(shelf.cache, "song"),
              *other = assetcache_open(shelf.cache, "other");
    CHECK(assetcache_unmount(shelf.cache, "hidden"));
    assetcache_purge(shelf.cache);
    CHECK(hidden.closes == 0 && assetcache_mounts(shelf.cache, NULL, 0) == 1);
    expect_read(file, 0, 1000);
    assetfile_close(file);
    CHECK_EQ(hidden.closes, 1);
    assetfile_close(other);
    shelf_close(&shelf);
}

TEST(destroy_reports_and_frees_files_that_are_still_open)
{
    begin();
    CHECK(mount_hidden(zip_item("song", song(), 1000, ZIP_FIXED_CODES)));
    for (int i = 0; i < 12; i++) expect_read(assetcache_open(shelf.cache, "song"), 1, 10);
    shelf_close(&shelf);
    CHECK_HAS(shelf.log.text, "\"song\" is still open at destroy");
    CHECK_HAS(shelf.log.text, "12 files were open at destroy");
    CHECK(shelf.log.lines == 11 && hidden.closes == 1);
}

#if TEST_THREADS
static void close_file(void *file)
{
    assetfile_close((AssetFile *)file);
}

TEST(a_mount_that_another_thread_lets_go_of_is_closed_by_the_owner)
{
    begin();
    CHECK(mount_hidden(zip_item("song", song(), 1000, ZIP_STORED)));
    AssetFile *file = assetcache_open(shelf.cache, "song");
    CHECK(assetcache_unmount(shelf.cache, "hidden"));
    test_thread_join(test_thread_start(close_file, file));
    CHECK_EQ(hidden.closes, 0);
    assetcache_update(shelf.cache, 0);
    CHECK_EQ(hidden.closes, 1);
    shelf_close(&shelf);
}

static void play(void *plays)
{
    unsigned char out[7000];
    for (int i = 0; i < 30; i++, test_counter_add((int *)plays, 1)) {
        AssetFile *file = assetcache_open(shelf.cache, "song");
        for (size_t offset = 0; offset < 70000; offset += sizeof out) {
            CHECK_EQ(assetfile_read(file, offset, out, sizeof out), sizeof out);
            CHECK(memcmp(out, song() + offset, sizeof out) == 0);
        }
        assetfile_close(file);
    }
}

TEST(threads_open_and_read_while_the_owner_changes_the_mounts)
{
    int plays = 0;
    begin();
    Zip zip = zip_begin();
    zip_add(&zip, zip_item("song", song(), 70000, ZIP_OWN_CODES));
    test_write(shelf.folder, "song", song(), 70000);
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    TestThread *threads[3];
    for (int i = 0; i < 3; i++) threads[i] = test_thread_start(play, &plays);
    for (int i = 0; test_counter_add(&plays, 0) < 90; i++) {
        CHECK(assetcache_mount(shelf.cache, i % 2 ? shelf_path(&shelf, "pack.zip") : shelf.folder));
        assetcache_purge(shelf.cache);
    }
    for (int i = 0; i < 3; i++) test_thread_join(threads[i]);
    shelf_close(&shelf);
}
#endif

/* ---- Inner and prefix ------------------------------------------------------------------------ */

TEST(inner_and_prefix_move_the_files_of_every_kind_of_mount)
{
    for (int kind = 0; kind < 3; kind++) {
        begin();
        test_write(shelf.folder, "Mod/data/ui/a", song(), 100);
        Zip zip = zip_begin();
        zip_add(&zip, zip_item("Mod/data/ui/a", song(), 100, ZIP_STORED));
        zip_add_text(&zip, "outside", "");
        zip_save(&zip, shelf.folder, "outside");
        AssetMountDesc desc = own_source("mod/data/ui/a", "/mod\\data/", "dlc//one");
        if (kind < 2)
            desc = desc_of(kind ? shelf_path(&shelf, "outside") : shelf.folder, desc.inner,
                           desc.prefix);
        CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
        expect_bytes(&shelf, "DLC/one/ui/a", song(), 100);
        if (kind == 0) expect_bytes(&shelf, shelf_path(&shelf, "Mod/data/ui/a"), song(), 100);
        static const char *const absent[] = {"ui/a",          "dlc/one",         "dlc/oneui/a",
                                             "Mod/data/ui/a", "dlc/one/outside", "dlc/outside"};
        for (size_t i = 0; i < COUNT_OF(absent); i++)
            expect_failure(&shelf, absent[i], "no such file");
        static const char *const above[] = {"", "dlc", "dlc/one", "dlc/one/UI"};
        for (size_t i = 0; i < COUNT_OF(above); i++)
            CHECK_STR(shelf_list(&shelf, above[i]), "dlc/one/ui/a ");
        CHECK_STR(shelf_list(&shelf, "dlc/two"), "");
        shelf_close(&shelf);
    }
}

TEST(an_inner_or_prefix_in_another_case_names_the_same_mount)
{
    begin();
    test_write_text(shelf.folder, "mod/a", "a");
    static const struct {
        const char *inner, *prefix;
        bool unmount;
        size_t mounts_after;
    } steps[] = {{"mod", "dlc", false, 1},
                 {"MOD", "Dlc", false, 1},
                 {"mod", "dlc/two", false, 2},
                 {"Mod", "DLC", true, 1}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        AssetMountDesc desc = desc_of(shelf.folder, steps[i].inner, steps[i].prefix);
        desc.unmount = steps[i].unmount;
        CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
        CHECK_EQ(assetcache_mounts(shelf.cache, NULL, 0), steps[i].mounts_after);
    }
    CHECK_STR(shelf_list(&shelf, NULL), "dlc/two/a ");
    shelf_close(&shelf);
}

TEST(a_mod_that_was_zipped_with_its_top_folder_overrides_the_base)
{
    begin();
    MOUNT(&shelf, "base.zip", "hero", "base", "map", "base");
    AssetRef hero = shelf_hold(&shelf, "hero"), map = shelf_hold(&shelf, "map");
    AssetMountDesc mod = desc_of(PACK(&shelf, "mod.zip", "My Mod/", "", "My Mod/hero", "mod",
                                      "__MACOSX/My Mod/._hero", "", "map", "no"),
                                 "My Mod", NULL);
    CHECK(assetcache_change_mounts(shelf.cache, &mod, 1));
    CHECK_EQ(assetcache_wait_mounts(shelf.cache), ASSET_READY);
    CHECK_STR(shelf_text(&shelf, hero.id), "mod");
    CHECK_EQ(assetcache_version(shelf.cache, map.id), 1);
    CHECK_STR(shelf_list(&shelf, NULL), "hero map ");
    shelf_drop(&shelf, hero), shelf_drop(&shelf, map);
    shelf_close(&shelf);
}

TEST(one_source_can_be_mounted_in_several_places_and_unmounted_from_one_or_all)
{
    begin();
    const char *path = PACK(&shelf, "pack.zip", "a", "text");
    AssetMountDesc descs[4] = {desc_of(path, NULL, "x"), desc_of(path, NULL, "y"),
                               desc_of(path, NULL, "z"), desc_of(path, "", "x/")};
    CHECK(assetcache_change_mounts(shelf.cache, descs, 4));
    CHECK_EQ(assetcache_mounts(shelf.cache, NULL, 0), 3);
    descs[1].unmount = true;
    CHECK(assetcache_change_mounts(shelf.cache, &descs[1], 1));
    CHECK_STR(shelf_list(&shelf, NULL), "x/a z/a ");
    descs[1] = desc_of(path, "other", NULL);
    descs[1].unmount = true;
    CHECK(!assetcache_change_mounts(shelf.cache, &descs[1], 1));
    CHECK(assetcache_unmount(shelf.cache, path));
    CHECK_STR(shelf_list(&shelf, NULL), "");
    shelf_close(&shelf);
}

static void expect_refusal(AssetMountDesc desc, const char *cause)
{
    CHECK(!assetcache_change_mounts(shelf.cache, &desc, 1));
    CHECK_HAS(assetcache_mount_error(shelf.cache), cause);
}

static void never_cancel(void *user, uint64_t ticket)
{
    (void)user, CHECK_EQ(ticket, 0);
}

TEST(a_mount_that_contradicts_itself_is_refused_by_the_name_of_the_field)
{
    begin();
    const char *path = PACK(&shelf, "pack.zip", "data/a", "text");
    expect_refusal(desc_of(path, "date", NULL), "inner names no folder");
    expect_refusal(desc_of(path, "data/a", NULL), "inner names no folder");
    expect_refusal(desc_of(shelf.folder, "date", NULL), "inner names no folder");
    expect_refusal(desc_of(shelf.folder, "pack.zip", NULL), "inner names no folder");
    expect_refusal(desc_of(path, "..", NULL), "inner is no path");
    expect_refusal(desc_of(path, NULL, "a/../.."), "prefix is no path");
    AssetMountDesc desc = desc_of("odd", NULL, NULL);
    desc.max_fetches = 1;
    expect_refusal(desc, "max_fetches is set without fetch");
    desc.cancel = never_cancel;
    expect_refusal(desc, "cancel is set without fetch");
    desc.read_zip = read_hidden;
    expect_refusal(desc, "read_zip is set without size");
    desc.fetch = never_fetch;
    expect_refusal(desc, "only one of");
    shelf_close(&shelf);
}

/* ---- Other methods --------------------------------------------------------------------------- */

/* Method 200 has the bytes in reverse. */
static const char *reverse(void *user, int method, const void *in, size_t in_size, void *out,
                           size_t size)
{
    ++*(int *)user;
    if (method != 200 || in_size != size) return "not reversed";
    for (size_t i = 0; i < size; i++) ((char *)out)[i] = ((const char *)in)[size - 1 - i];
    return NULL;
}

static void add_reversed(Zip *zip, const char *name, size_t size, uint32_t method, uint32_t damage)
{
    int calls = 0;
    ZipItem item = zip_item(name, song(), size, ZIP_STORED);
    reverse(&calls, 200, song(), size, item.packed.data, size);
    item.method = method;
    item.crc += damage;
    zip_add(zip, item);
}

TEST(decode_reads_other_methods_whole_or_in_parts_within_the_limit)
{
    for (int way = 0; way < SHELF_WAYS; way++) {
        int calls = 0;
        shelf_begin(&shelf);
        shelf.desc.decode = reverse;
        shelf.desc.decode_user = &calls;
        shelf.desc.max_file_size = 50000;
        shelf_open(&shelf);
        Zip zip = zip_begin();
        add_reversed(&zip, "song", 50000, 200, 0);
        add_reversed(&zip, "long", 50001, 200, 0);
        add_reversed(&zip, "damaged", 100, 200, 1);
        add_reversed(&zip, "unknown", 100, 201, 0);
        CHECK(shelf_mount_as(&shelf, &zip, way));
        expect_bytes(&shelf, "song", song(), 50000);
        expect_failure(&shelf, "damaged", "wrong CRC");
        expect_failure(&shelf, "unknown", "not reversed");

        AssetFile *file = assetcache_open(shelf.cache, "song");
        for (size_t nth = 1; nth <= (way == SHELF_FILE ? 2u : 1u); nth++) {
            shelf.alloc.fail_at = shelf.alloc.calls + nth;
            expect_read_error(file, 0, 10, "out of memory");
        }
        for (int i = 0; i < 10; i++) expect_read(file, random_below(50000), 1000);
        CHECK_EQ(calls, 4);
        assetfile_close(file);
        file = assetcache_open(shelf.cache, "long");
        expect_read_error(file, 0, 10, "max_file_size");
        assetfile_close(file);
        shelf_close(&shelf);
        zip_free(&zip);
    }
}

/* ---- Workers --------------------------------------------------------------------------------- */

#if TEST_THREADS
static int arrivals, released;

static void wait_for_release(void)
{
    test_counter_add(&arrivals, 1);
    while (!test_counter_add(&released, 0)) test_pause();
}

/* The variant is the offset from which it reads to the end. */
static bool load_rest(AssetLoad *load)
{
    static unsigned char out[SIZE];
    bool ok = assetload_read_part(load, NULL, load->variant, out, SIZE - (size_t)load->variant);
    test_counter_add(&released, 1);
    return ok;
}

TEST(a_cancelled_load_stops_inflating)
{
    for (int whole = 0; whole < 2; whole++) {
        AssetTypeDesc desc;
        memset(&desc, 0, sizeof desc);
        desc.load = load_rest;
        desc.streamed = true;
        AssetRequest request;
        memset(&request, 0, sizeof request);
        request.variant = whole ? 0 : SIZE - 10;
        shelf_begin(&shelf);
        shelf.desc.workers = 1;
        shelf_open(&shelf);
        CHECK(mount_hidden(zip_item("song", song(), SIZE, ZIP_RAW_BLOCKS)));
        hidden.bytes_read = 0;
        hidden.on_read = wait_for_release;
        arrivals = released = 0;
        AssetRef ref = assetcache_request(shelf.cache, assetcache_register(shelf.cache, &desc),
                                          "song", &request);
        while (!test_counter_add(&arrivals, 0)) assetcache_update(shelf.cache, 0), test_pause();
        CHECK(assetcache_release(shelf.cache, ref));
        test_counter_add(&released, 1);
        while (test_counter_add(&released, 0) < 2) test_pause();
        CHECK(hidden.bytes_read < 3 * MIB / 2);
        shelf_close(&shelf);
        hidden.on_read = NULL;
    }
}
#endif

static bool load_byte(AssetLoad *load)
{
    unsigned char byte = 0;
    if (!assetload_read_part(load, NULL, load->variant, &byte, 1)) return false;
    CHECK(assetload_read_part(load, NULL, 1, NULL, 0));
    return byte == song()[load->variant];
}

TEST(places_are_kept_in_only_a_few_entries_and_only_for_a_while)
{
    enum { ENTRIES = 40, EACH = 150000 };
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_byte;
    desc.streamed = true;
    begin();
    AssetType type = assetcache_register(shelf.cache, &desc);
    char names[ENTRIES][16];
    Zip zip = zip_begin();
    for (int i = 0; i < ENTRIES; i++) {
        snprintf(names[i], sizeof names[i], "%d", i);
        zip_add(&zip, zip_item(names[i], song(), i % 8 ? 1000 : EACH, ZIP_RAW_BLOCKS));
    }
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    size_t before = shelf.alloc.bytes;
    for (int i = 0; i < 2 * ENTRIES; i++) {
        AssetRequest request;
        memset(&request, 0, sizeof request);
        request.variant = i % 8 || i >= ENTRIES ? 500 : EACH - 500;
        AssetRef ref = assetcache_request(shelf.cache, type, names[i % ENTRIES], &request);
        CHECK_EQ(assetcache_wait(shelf.cache, ref.id), ASSET_READY);
        shelf_drop(&shelf, ref);
    }
    AssetFile *files[20];
    for (int i = 0; i < 20; i++) expect_read(files[i] = assetcache_open(shelf.cache, "1"), 1, 1);
    for (int i = 0; i < 20; i++) assetfile_close(files[i]);
    CHECK(shelf.alloc.bytes - before < 3 * MIB);
    for (int i = 0; i < ENTRIES; i++) {
        AssetRef ref = assetcache_acquire(shelf.cache, type, names[i]);
        CHECK_EQ(assetcache_wait(shelf.cache, ref.id), ASSET_READY);
        shelf_drop(&shelf, ref);
    }
    assetcache_update(shelf.cache, 10);
    CHECK(shelf.alloc.bytes - before < MIB / 2);
    shelf_close(&shelf);
}

TEST(a_path_that_inner_or_prefix_makes_too_long_is_no_file)
{
    char folder[1000], path[1100];
    memset(folder, 'f', sizeof folder);
    folder[sizeof folder - 1] = 0;
    const char *name = "a name that is too long to follow that folder";
    snprintf(path, sizeof path, "%s/a", folder);
    begin();
    const char *pack = PACK(&shelf, "pack.zip", name, "text", path, "deep");
    AssetMountDesc descs[2] = {desc_of(pack, NULL, folder), desc_of(pack, folder, NULL)};
    CHECK(assetcache_change_mounts(shelf.cache, descs, 2));
    CHECK_STR(shelf_list(&shelf, NULL), "a ");
    CHECK_STR(shelf_list(&shelf, name), "");
    expect_text(&shelf, "a", "deep");
    expect_failure(&shelf, name, "no such file");
    shelf_close(&shelf);
}

TEST(a_large_file_that_is_no_zip_is_refused_after_its_last_16_mib)
{
    begin();
    hidden.zip.file.data = (unsigned char *)calloc(hidden.zip.file.size = 24 * MIB, 1);
    CHECK(hidden.zip.file.data != NULL);
    AssetMountDesc desc = desc_of("zeros", NULL, NULL);
    desc.size = hidden.zip.file.size;
    desc.read_zip = read_hidden;
    desc.close = close_hidden;
    desc.user = &hidden;
    hidden.bytes_read = 0;
    expect_refusal(desc, "not a ZIP file");
    CHECK(hidden.bytes_read < 17 * MIB);
    shelf_close(&shelf);
}

TEST(a_small_or_empty_loose_file_can_be_read_whole_and_past_its_end)
{
    begin();
    CHECK(assetcache_mount(shelf.cache, shelf.folder));
    for (size_t size = 0; size <= 100; size += 100) {
        test_write(shelf.folder, "song", song(), size);
        AssetFile *file = assetcache_open(shelf.cache, "song");
        expect_read(file, 0, 0);
        expect_read(file, 0, 1000);
        assetfile_close(file);
    }
    shelf_close(&shelf);
}

#if TEST_THREADS
TEST(a_worker_stack_of_any_size_is_rounded_up_unless_it_is_impossible)
{
    shelf_begin(&shelf);
    shelf.desc.workers = 1;
    shelf.desc.worker_stack = SIZE_MAX;
    CHECK(!assetcache_create(&shelf.desc));
    CHECK_HAS(shelf.log.text, "cannot start worker");
    shelf.desc.worker_stack = MIB + 1;
    shelf_open(&shelf);
    MOUNT(&shelf, "pack.zip", "a", "text");
    expect_text(&shelf, "a", "text");
    shelf_close(&shelf);
}
#endif

/* ---- Small reads, and skipped bytes ---------------------------------------------------------- */

static int own_reads;

static bool find_song(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    return (void)user, (void)path, *size = 100000, *stamp = 1, true;
}

static const char *read_song(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    (void)user, (void)path, own_reads++;
    memcpy(out, song() + offset, size);
    return NULL;
}

static void count_read(void)
{
    own_reads++;
}

TEST(small_reads_of_every_size_seldom_go_to_the_source)
{
    for (int bundle = 0; bundle < 2; bundle++) {
        begin();
        AssetMountDesc desc = desc_of("own", NULL, NULL);
        desc.find = find_song;
        desc.read = read_song;
        if (bundle) CHECK(mount_hidden(zip_item("song", song(), 100000, ZIP_STORED)));
        else CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
        hidden.on_read = count_read;
        AssetFile *file = assetcache_open(shelf.cache, "song");
        for (size_t size = 1; size <= 80; size++) {
            own_reads = 0;
            for (size_t at = 0; at < 100000; at += size) expect_read(file, at, size);
            CHECK(own_reads <= 10);
        }
        for (int i = 0; i < 2000; i++) expect_read(file, random_below(20000), random_below(5000));
        assetfile_close(file);
        hidden.on_read = NULL;
        shelf_close(&shelf);
    }
}

TEST(a_read_that_reaches_the_end_checks_the_crc_of_what_was_skipped_too)
{
    static const struct {
        size_t size, from, piece, gap;
        bool checked;
    } cases[] = {{50000, 44, 50000, 0, true},    {50000, 44, 1, 0, true},
                 {50000, 49999, 1, 0, true},     {SIZE, 44, 8192, 0, true},
                 {SIZE, MIB, 700000, 0, true},   {SIZE, 0, 65536, 8, true},
                 {SIZE, 2 * MIB, 8192, 0, false}};
    static unsigned char out[MIB];
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        size_t size = cases[i / 2].size, piece = cases[i / 2].piece, at = cases[i / 2].from;
        begin();
        ZipItem item = zip_item("song", song(), size, ZIP_STORED);
        item.packed.data[size - 1000] ^= (unsigned char)(i % 2);
        CHECK(mount_hidden(item));
        AssetFile *file = assetcache_open(shelf.cache, "song");
        hidden.bytes_read = 0;
        for (; at + piece < size; at += piece + cases[i / 2].gap)
            CHECK_EQ(assetfile_read(file, at, out, piece), piece);
        if (i % 2 && cases[i / 2].checked) expect_read_error(file, at, piece, "wrong CRC");
        else CHECK_EQ(assetfile_read(file, at, out, piece), size - at);
        CHECK(hidden.bytes_read <= size - cases[i / 2].from + MIB + piece + 100);
        assetfile_close(file);
        shelf_close(&shelf);
    }
}

/* ---- A bundle inside a bundle ---------------------------------------------------------------- */

static const char *read_outer(void *file, uint64_t offset, void *out, size_t size)
{
    size_t got = assetfile_read(*(AssetFile **)file, offset, out, size);
    return got == size ? NULL : "the outer file cannot be read";
}

static void close_outer(void *file)
{
    assetfile_close(*(AssetFile **)file);
    *(AssetFile **)file = NULL;
    AssetFile *late = assetcache_open(shelf.cache, "inner.zip");
    CHECK_HAS(assetfile_error(late), "being destroyed");
    assetfile_close(late);
}

TEST(destroy_frees_an_open_file_of_a_bundle_that_is_read_through_another_open_file)
{
    for (int reopened = 0; reopened < 2; reopened++) {
        begin();
        Zip zip = zip_begin();
        zip_add(&zip, zip_item("song", song(), 1000, ZIP_FIXED_CODES));
        zip_end(&zip);
        CHECK(mount_hidden(zip_item("inner.zip", zip.file.data, zip.file.size, ZIP_STORED)));
        zip_free(&zip);
        AssetFile *outer = assetcache_open(shelf.cache, "inner.zip");
        AssetMountDesc desc = desc_of("inner", NULL, NULL);
        desc.size = (size_t)assetfile_size(outer);
        desc.read_zip = read_outer;
        desc.close = close_outer;
        desc.user = (void *)&outer;
        CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
        expect_read(assetcache_open(shelf.cache, "song"), 0, 10);
        if (reopened) assetfile_close(outer), outer = assetcache_open(shelf.cache, "inner.zip");
        shelf_close(&shelf);
        CHECK_HAS(shelf.log.text, "\"song\" is still open at destroy");
        CHECK(shelf.log.lines == 1 && !outer && hidden.closes == 1);
    }
}

/* ---- What is kept in case -------------------------------------------------------------------- */

static const char *decode_zeros(void *user, int method, const void *in, size_t in_size, void *out,
                                size_t size)
{
    (void)user, (void)method, (void)in, (void)in_size;
    memset(out, 0, size);
    return NULL;
}

static bool load_first_byte(AssetLoad *load)
{
    char byte;
    return assetload_read_part(load, NULL, 0, &byte, 1);
}

TEST(decoded_entries_are_kept_only_within_a_bound_and_a_purge_frees_them)
{
    enum { EACH = 6 * MIB };
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_first_byte;
    desc.streamed = true;
    shelf_begin(&shelf);
    shelf.desc.decode = decode_zeros;
    shelf_open(&shelf);
    AssetType type = assetcache_register(shelf.cache, &desc);
    void *zeros = calloc(EACH, 1);
    CHECK(zeros != NULL);
    uint32_t crc = zip_crc(zeros, EACH);
    free(zeros);
    char names[10][2] = {{0}};
    Zip zip = zip_begin();
    for (int i = 0; i < 10; i++) {
        names[i][0] = (char)('0' + i);
        ZipItem item = zip_item(names[i], "x", 1, ZIP_STORED);
        item.method = 200, item.size = EACH, item.crc = crc;
        zip_add(&zip, item);
    }
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    size_t before = shelf.alloc.bytes;
    for (int i = 0; i < 10; i++) {
        AssetRef ref = assetcache_acquire(shelf.cache, type, names[i]);
        CHECK_EQ(assetcache_wait(shelf.cache, ref.id), ASSET_READY);
        CHECK(assetcache_release(shelf.cache, ref));
    }
    CHECK(shelf.alloc.bytes - before < 40 * MIB);
    assetcache_purge(shelf.cache);
    CHECK(shelf.alloc.bytes - before < MIB / 4);
    shelf_close(&shelf);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(any_part_can_be_read_in_any_order_with_no_allocation_after_the_first);
    RUN(reading_in_order_takes_the_input_once_and_a_seek_back_about_a_mebibyte);
    RUN(the_read_that_reaches_the_end_checks_the_crc);
    RUN(a_read_that_fails_names_the_cause_and_can_be_tried_again);
    RUN(a_file_that_cannot_be_opened_says_why_and_reads_nothing);
    RUN(each_allocation_of_an_open_file_may_fail);
    RUN(a_file_keeps_its_version_or_says_that_it_changed);
    RUN(a_change_in_your_own_source_is_seen_by_the_next_read_that_goes_to_it);
    RUN(an_open_fails_and_names_a_late_mount_that_could_hide_the_file);
    RUN(a_file_delays_the_close_of_its_own_mount_only);
    RUN(destroy_reports_and_frees_files_that_are_still_open);
#if TEST_THREADS
    RUN(a_mount_that_another_thread_lets_go_of_is_closed_by_the_owner);
    RUN(threads_open_and_read_while_the_owner_changes_the_mounts);
#endif
    RUN(inner_and_prefix_move_the_files_of_every_kind_of_mount);
    RUN(an_inner_or_prefix_in_another_case_names_the_same_mount);
    RUN(a_mod_that_was_zipped_with_its_top_folder_overrides_the_base);
    RUN(one_source_can_be_mounted_in_several_places_and_unmounted_from_one_or_all);
    RUN(a_mount_that_contradicts_itself_is_refused_by_the_name_of_the_field);
    RUN(decode_reads_other_methods_whole_or_in_parts_within_the_limit);
#if TEST_THREADS
    RUN(a_cancelled_load_stops_inflating);
#endif
    RUN(places_are_kept_in_only_a_few_entries_and_only_for_a_while);
    RUN(a_path_that_inner_or_prefix_makes_too_long_is_no_file);
    RUN(a_large_file_that_is_no_zip_is_refused_after_its_last_16_mib);
    RUN(a_small_or_empty_loose_file_can_be_read_whole_and_past_its_end);
#if TEST_THREADS
    RUN(a_worker_stack_of_any_size_is_rounded_up_unless_it_is_impossible);
#endif
    RUN(small_reads_of_every_size_seldom_go_to_the_source);
    RUN(a_read_that_reaches_the_end_checks_the_crc_of_what_was_skipped_too);
    RUN(destroy_frees_an_open_file_of_a_bundle_that_is_read_through_another_open_file);
    RUN(decoded_entries_are_kept_only_within_a_bound_and_a_purge_frees_them);
    return check_end();
}
