/* The plain calls of a file system: what is at a path, what is in one folder, and small reads. */
#include "fake_system.h"

#include <time.h>

static Shelf shelf;

static void begin(bool case_sensitive)
{
    memset(&os, 0, sizeof os);
    shelf_begin(&shelf);
    shelf.desc.case_sensitive = case_sensitive;
    shelf_open(&shelf);
}

static void add_entry(void *listed, const char *name, bool is_folder)
{
    size_t size = strlen((char *)listed);
    snprintf((char *)listed + size, 256 - size, "%s%s ", name, is_folder ? "/" : "");
}

/* Each name in the folder, with a slash after a folder's, and then a space. */
static const char *level(const char *folder)
{
    static char listed[256];
    listed[0] = 0;
    if (assetcache_list_folder(shelf.cache, folder, add_entry, listed)) return listed;
    CHECK_STR(listed, "");
    return "(failed)";
}

/* "file SIZE in MOUNT", "folder in MOUNT", "nothing", or the error. */
static const char *what(const char *path)
{
    static char text[64];
    AssetStat status = assetcache_stat(shelf.cache, path);
    CHECK(status.is_file + status.is_folder + (status.error != NULL) <= 1);
    if (status.is_file)
        snprintf(text, sizeof text, "file %d in %d", (int)status.size, (int)status.mount);
    else if (status.is_folder) snprintf(text, sizeof text, "folder in %d", (int)status.mount);
    else return status.error ? status.error : "nothing";
    return text;
}

/* ---- Every kind of mount --------------------------------------------------------------------- */

static const char *const tree[] = {"top/art/b.png",     "top/art/Z.png",
                                   "top/art/ui/deep/c", "top/art.txt",
                                   "top/artist/d",      "outside"}; /* each is its name */

static bool find_own(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user, *size = strlen(path), *stamp = 1;
    for (size_t i = 0; i < COUNT_OF(tree); i++)
        if (strcmp(path, tree[i]) == 0) return true;
    return false;
}

static const char *read_own(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    return (void)user, memcpy(out, path + offset, size), (const char *)NULL;
}

static void list_own(void *user, AssetListFn *add, void *add_user)
{
    (void)user;
    for (size_t i = 0; i < COUNT_OF(tree); i++) add(add_user, tree[i]);
}

enum { FOLDER, BUNDLE, OWN, KINDS };

static void mount_tree(int kind, const char *inner, const char *prefix)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = test_folder();
    desc.inner = inner;
    desc.prefix = prefix;
    Zip zip = zip_begin();
    for (size_t i = 0; i < COUNT_OF(tree); i++) {
        if (kind == FOLDER) test_write_text(desc.path, tree[i], tree[i]);
        zip_add_text(&zip, tree[i], tree[i]);
    }
    zip_save(&zip, shelf.folder, "pack.zip");
    if (kind == BUNDLE) desc.path = shelf_path(&shelf, "pack.zip");
    if (kind == OWN) desc.find = find_own, desc.read = read_own, desc.list = list_own;
    CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
}

TEST(stat_tells_a_file_from_a_folder_and_from_nothing_in_every_kind_of_mount)
{
    for (int kind = 0; kind < KINDS; kind++) {
        begin(false);
        CHECK_STR(what(NULL), "folder in 0");
        CHECK_STR(what("a"), "nothing");
        mount_tree(kind, "top", "dlc/one");
        CHECK_STR(what("/dlc\\one/./art/b.png"), "file 13 in 0");
        if (kind != OWN) CHECK_STR(what("DLC/One/ART/z.png"), "file 13 in 0");
        static const char *const folders[] = {"",         "/",           "dlc",
                                              "Dlc/one/", "dlc/one/Art", "dlc/one/art/ui"};
        for (size_t i = 0; i < COUNT_OF(folders); i++) CHECK_STR(what(folders[i]), "folder in 0");
        static const char *const absent[] = {
            "dl", "top", "dlc/two", "dlc/one/ar", "dlc/one/outside", "dlc/one/art.txt/a"};
        for (size_t i = 0; i < COUNT_OF(absent); i++) CHECK_STR(what(absent[i]), "nothing");
        CHECK_STR(what("../a"), "the path leaves the mounts");
        CHECK_STR(what("a\nb"), "the path has a control character");
        CHECK_EQ(shelf.log.lines, 0);
        shelf_close(&shelf);
    }
}

TEST(one_level_has_each_file_and_folder_once_in_order_in_every_kind_of_mount)
{
    for (int form = 0; form < 2 * KINDS; form++) {
        begin(form % 2);
        CHECK_STR(level(NULL), "");
        mount_tree(form / 2, "top", "dlc/one");
        CHECK_STR(level(NULL), "dlc/ ");
        CHECK_STR(level("dlc"), "one/ ");
        CHECK_STR(level("/dlc/one/"), "art/ art.txt artist/ ");
        CHECK_STR(level("dlc/one/art"), "Z.png b.png ui/ ");
        CHECK_STR(level("DLC/one/ART"), form % 2 ? "" : "Z.png b.png ui/ ");
        CHECK_STR(level("dlc/one/art.txt"), "");
        CHECK_STR(level("dlc/two"), "");
        CHECK_EQ(shelf.log.lines, 0);
        CHECK_STR(level(".."), "(failed)");
        CHECK_HAS(shelf.log.text, "cannot list \"..\": the path leaves the mounts");
        CHECK(!assetcache_list_folder(shelf.cache, "dlc", NULL, NULL));
        shelf_close(&shelf);
    }
}

TEST(the_topmost_mount_gives_the_answer_and_the_spelling)
{
    begin(false);
    mount_tree(FOLDER, "top", NULL);
    MOUNT(&shelf, "mod.zip", "ART/B.PNG", "mod", "Art/new", "", "empty/", "", "art.txt/a", "");
    CHECK_STR(what("art/b.png"), "file 3 in 1");
    CHECK_STR(what("art/new"), "file 0 in 1");
    CHECK_STR(what("art/z.png"), "file 13 in 0");
    CHECK_STR(what("art"), "folder in 1");
    CHECK_STR(what("art/ui"), "folder in 0");
    CHECK_STR(what("empty"), "folder in 1");
    CHECK_STR(what("art.txt"), "file 11 in 0"); /* as an open would find */
    CHECK_STR(level(NULL), "ART/ art.txt/ artist/ empty/ ");
    CHECK_STR(level("art"), "B.PNG Z.png new ui/ ");
    shelf_close(&shelf);
}

TEST(twins_links_and_entries_that_cannot_be_read_are_as_an_open_finds_them)
{
    static const char *const links[][2] = {
        {"file", "Run"}, {"folder", "\x81"}, {"out", "../a"}, {"broken", "no"}};
    begin(false);
    Zip zip = zip_begin();
    zip_add_text(&zip, "Run", "1");
    zip_add_text(&zip, "run", "22");
    zip_add_text(&zip, "\x81/a", "");
    ZipItem item = zip_item("secret", "333", 3, ZIP_STORED);
    item.flags = 1;
    zip_add(&zip, item);
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        item = zip_item(links[i][0], links[i][1], strlen(links[i][1]), ZIP_STORED);
        item.unix_mode = 0120777;
        zip_add(&zip, item);
    }
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    CHECK_STR(what("Run"), "file 1 in 0");
    CHECK_STR(what("run"), "file 2 in 0");
    CHECK_HAS(what("RUN"), "differ only in case");
    CHECK_STR(what("secret"), "file 3 in 0");
    CHECK_STR(what("file"), "file 1 in 0");
    CHECK_STR(what("folder"), "folder in 0");
    CHECK_STR(what("broken"), "nothing");
    CHECK_HAS(what("out"), "leaves the bundle");
    CHECK_STR(level(NULL), "Run file folder/ out run secret \xC3\xBC/ ");
    CHECK_STR(level("folder"), "a ");
    shelf_close(&shelf);
}

static void never_fetch(void *user, const AssetFetch *fetch)
{
    (void)user, CHECK_STR(fetch->path, "(nothing)");
}

TEST(a_late_source_cannot_be_asked_but_its_prefix_is_a_folder)
{
    begin(false);
    mount_tree(FOLDER, "top", NULL);
    AssetMountDesc late;
    memset(&late, 0, sizeof late);
    late.path = "server";
    late.prefix = "art/ui";
    late.fetch = never_fetch;
    CHECK(assetcache_change_mounts(shelf.cache, &late, 1));
    CHECK_HAS(what("art/ui/deep/c"), "late source");
    CHECK_HAS(what("art/ui/other"), "late source");
    CHECK_STR(what("art/ui"), "folder in 1");
    CHECK_STR(what("art/b.png"), "file 13 in 0");
    CHECK_STR(level("art"), "Z.png b.png ui/ ");
    shelf_close(&shelf);
}

/* ---- Times and changes ----------------------------------------------------------------------- */

TEST(modified_is_in_seconds_since_1970_by_the_best_time_that_an_entry_has)
{
    static const struct {
        uint32_t dos;
        int field;
        int64_t seconds;
    } cases[] = {{0x00210000, 0, 315532800},  /* 1980-01-01 */
                 {0x585DBF7D, 0, 1709251198}, /* 2024-02-29 23:59:58 */
                 {0x58610000, 0, 1709251200}, /* 2024-03-01 */
                 {0, 0, 0},
                 {0x00210000, 0x5455, 1234567891},
                 {0x00210000, 0x000A, 1234567891}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(false);
        Zip zip = zip_begin();
        ZipItem item = zip_item("a", "", 0, ZIP_STORED);
        uint64_t seconds = (uint64_t)cases[i].seconds;
        if (cases[i].field == 0x5455) {
            zip_put_bits(&item.extra, 0x0100055455, 40);
            zip_put_bits(&item.extra, seconds, 32);
        } else if (cases[i].field == 0x000A) {
            zip_put_bits(&item.extra, 0x0020000A, 64);
            zip_put_bits(&item.extra, 0x00180001, 32);
            for (int n = 0; n < 3; n++)
                zip_put_bits(&item.extra, n ? 0 : (seconds + 11644473600) * 10000000, 64);
        }
        zip_add(&zip, item);
        for (int n = 0; n < 4; n++)
            zip.directory.data[12 + n] = (unsigned char)(cases[i].dos >> 8 * n);
        CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
        CHECK_EQ(assetcache_stat(shelf.cache, "a").modified, cases[i].seconds);
        shelf_close(&shelf);
    }
}

TEST(both_calls_see_a_folder_as_it_is_now_even_if_its_times_never_move)
{
    for (int coarse = 0; coarse < 2; coarse++) {
        begin(false);
        os.coarse = os.old = coarse;
        CHECK(assetcache_mount(shelf.cache, shelf.folder));
        CHECK_STR(what("saves/a"), "nothing");
        test_write_text(shelf.folder, "saves/a", "1");
        CHECK_STR(what("saves/a"), "file 1 in 0");
        int64_t age = (int64_t)time(NULL) - assetcache_stat(shelf.cache, "saves/a").modified;
        CHECK(coarse || (age > -5 && age < 600));
        test_write_text(shelf.folder, "saves/a", "22");
        test_write_text(shelf.folder, "saves/b/c", "");
        CHECK_STR(what("saves/a"), "file 2 in 0");
        CHECK_STR(level("saves"), "a b/ ");
        test_rename(shelf.folder, "saves", "old");
        CHECK_STR(level("saves"), "");
        CHECK_STR(what("saves/a"), "nothing");
        CHECK_STR(level("old/b"), "c ");
        shelf_close(&shelf);
    }
}

/* ---- Costs and faults ------------------------------------------------------------------------ */

TEST(one_level_reads_one_folder_and_a_stat_of_a_known_file_makes_one_call)
{
    begin(false);
    os.coarse = os.old = true;
    mount_tree(FOLDER, NULL, NULL);
    CHECK_STR(what("top/art/b.png"), "file 13 in 0");
    size_t allocations = shelf.alloc.calls;
    os.listings = os.calls[CALL_STAT] = 0;
    CHECK_STR(what("top/art/Z.png"), "file 13 in 0");
    CHECK(os.calls[CALL_STAT] == 1 && shelf.alloc.calls == allocations);
    CHECK_STR(level("top/art"), "Z.png b.png ui/ ");
    CHECK_EQ(os.listings, 1);
    shelf_close(&shelf);
}

TEST(any_allocation_or_system_call_may_fail_and_gives_no_wrong_answer)
{
    for (int form = 0; form < 2 * KINDS * 3; form++) {
        int kind = form / 6, fault = form / 2 % 3;
        for (int nth = 1, hit = 1; hit; nth++) {
            begin(false);
            mount_tree(kind, "top", NULL);
            Call call = fault == 1 ? CALL_OPEN : CALL_STAT;
            if (fault == 0) shelf.alloc.fail_at = shelf.alloc.calls + (size_t)nth;
            else os.fail_at[call] = os.calls[call] + nth;
            const char *right = form % 2 ? "deep/ " : "file 17 in 0";
            const char *got = form % 2 ? level("art/ui") : what("art/ui/deep/c");
            hit = fault == 0 ? shelf.alloc.failures > 0 : os.calls[call] >= os.fail_at[call];
            if (!hit) CHECK_STR(got, right);
            else if (strcmp(got, right) != 0)
                CHECK_HAS("(failed), out of memory, too many files are open, input or output error",
                          got);
            CHECK(got[0] != 0);
            shelf.alloc.fail_at = 0, os.fail_at[call] = 0;
            CHECK_STR(form % 2 ? level("art/ui") : what("art/ui/deep/c"), right);
            shelf_close(&shelf);
        }
    }
}

/* Reads from offset 44 in pieces of 7 bytes, and tries again after the one fault. Gives how many
   tries failed, or -1 if the CRC was wrong. */
static int read_in_pieces(const unsigned char *bytes, size_t size)
{
    AssetFile *file = assetcache_open(shelf.cache, "song");
    int failures = assetfile_error(file) != NULL;
    if (failures) assetfile_close(file), file = assetcache_open(shelf.cache, "song");
    for (size_t at = 44, got; at < size && failures >= 0; at += got) {
        unsigned char piece[7];
        got = assetfile_read(file, at, piece, sizeof piece);
        CHECK(memcmp(piece, bytes + at, got) == 0 && (got == 0) == (assetfile_error(file) != NULL));
        if (got == 0 && strstr(assetfile_error(file), "wrong CRC")) failures = -1;
        else if (got == 0) CHECK(++failures == 1);
    }
    assetfile_close(file);
    return failures;
}

TEST(a_buffered_read_that_fails_gives_no_wrong_byte_and_can_be_tried_again)
{
    enum { SIZE = 70000, FORMS = 5 }; /* a folder; then stored and deflated, sound and damaged */
    static const Call calls[] = {CALL_OPEN, CALL_READ, CALL_STAT};
    unsigned char *bytes = repetitive_bytes(SIZE);
    for (int form = 0; form < FORMS; form++) {
        int seen = 0;
        begin(false);
        if (form == 0) {
            test_write(shelf.folder, "song", bytes, SIZE);
            CHECK(assetcache_mount(shelf.cache, shelf.folder));
        } else {
            Zip zip = zip_begin();
            ZipItem item = zip_item("song", bytes, SIZE, form % 2 ? ZIP_STORED : ZIP_RAW_BLOCKS);
            item.crc += form > 2;
            zip_add(&zip, item);
            CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
        }
        for (int fault = 0; fault < 4; fault++) {
            for (int nth = 1, hit = 1; hit; nth++) {
                Call call = calls[fault % 3];
                assetcache_purge(shelf.cache);
                if (fault == 3) shelf.alloc.fail_at = shelf.alloc.calls + (size_t)nth;
                else os.fail_at[call] = os.calls[call] + nth;
                int failures = read_in_pieces(bytes, SIZE);
                hit = fault == 3 ? shelf.alloc.calls >= shelf.alloc.fail_at
                                 : os.calls[call] >= os.fail_at[call];
                CHECK(form > 2 ? failures == -1 : failures >= 0 && failures <= hit);
                seen += failures;
                shelf.alloc.fail_at = 0, os.fail_at[call] = 0;
            }
        }
        CHECK(form > 2 || seen >= 4);
        shelf_close(&shelf);
    }
    free(bytes);
}

#ifndef _WIN32
TEST(a_folder_that_cannot_be_read_gives_its_cause_and_is_still_in_its_parent)
{
    begin(false);
    mount_tree(FOLDER, "top", NULL);
    unreadable = "/ui";
    CHECK_STR(level("art"), "Z.png b.png ui/ ");
    CHECK_STR(what("art/ui"), "folder in 0");
    CHECK_STR(what("art/ui/deep"), "permission denied");
    CHECK_EQ(shelf.log.lines, 0);
    CHECK_STR(level("art/ui"), "(failed)");
    CHECK_STR(level("art/ui/deep"), "(failed)");
    CHECK_HAS(shelf.log.text, "cannot list \"art/ui\": permission denied");
    unreadable = NULL;
    shelf_close(&shelf);
}

TEST(a_link_on_disk_is_listed_as_what_it_leads_to)
{
    begin(false);
    test_write_text(shelf.folder, "dir/a", "1");
    CHECK(symlink("dir", shelf_path(&shelf, "folder")) == 0 &&
          symlink("dir/a", shelf_path(&shelf, "file")) == 0);
    CHECK(symlink("no", shelf_path(&shelf, "broken")) == 0 &&
          assetcache_mount(shelf.cache, shelf.folder));
    CHECK_STR(level(NULL), "dir/ file folder/ ");
    CHECK_STR(level("folder"), "a ");
    CHECK_STR(what("file"), "file 1 in 0");
    CHECK_STR(what("broken"), "nothing");
    shelf_close(&shelf);
}
#endif

#if TEST_THREADS
static void ask_often(void *done)
{
    for (int i = 0; i < 300; i++) {
        CHECK_EQ(assetcache_stat(shelf.cache, "art/a").size, 4);
        CHECK(assetcache_stat(shelf.cache, "art").is_folder);
    }
    test_counter_add((int *)done, 1);
}

TEST(threads_ask_while_the_owner_changes_the_mounts)
{
    int done = 0;
    begin(false);
    MOUNT(&shelf, "pack.zip", "art/a", "text");
    TestThread *threads[2] = {test_thread_start(ask_often, &done),
                              test_thread_start(ask_often, &done)};
    while (test_counter_add(&done, 0) < 2) {
        CHECK(assetcache_mount(shelf.cache, shelf.path));
        assetcache_update(shelf.cache, 0);
    }
    for (int i = 0; i < 2; i++) test_thread_join(threads[i]);
    shelf_close(&shelf);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(stat_tells_a_file_from_a_folder_and_from_nothing_in_every_kind_of_mount);
    RUN(one_level_has_each_file_and_folder_once_in_order_in_every_kind_of_mount);
    RUN(the_topmost_mount_gives_the_answer_and_the_spelling);
    RUN(twins_links_and_entries_that_cannot_be_read_are_as_an_open_finds_them);
    RUN(a_late_source_cannot_be_asked_but_its_prefix_is_a_folder);
    RUN(modified_is_in_seconds_since_1970_by_the_best_time_that_an_entry_has);
    RUN(both_calls_see_a_folder_as_it_is_now_even_if_its_times_never_move);
    RUN(one_level_reads_one_folder_and_a_stat_of_a_known_file_makes_one_call);
    RUN(any_allocation_or_system_call_may_fail_and_gives_no_wrong_answer);
    RUN(a_buffered_read_that_fails_gives_no_wrong_byte_and_can_be_tried_again);
#ifndef _WIN32
    RUN(a_folder_that_cannot_be_read_gives_its_cause_and_is_still_in_its_parent);
    RUN(a_link_on_disk_is_listed_as_what_it_leads_to);
#endif
#if TEST_THREADS
    RUN(threads_ask_while_the_owner_changes_the_mounts);
#endif
    return check_end();
}
