/* A name finds what it names, however it is encoded; and no set of names is refused. */
#define _XOPEN_SOURCE 700
#include "bundle_rig.h"

#if !defined(_WIN32)
#include <sys/stat.h>
#include <unistd.h>
#endif

static Shelf shelf;

static void begin(bool case_sensitive)
{
    shelf_begin(&shelf);
    shelf.desc.case_sensitive = case_sensitive;
    shelf_open(&shelf);
}

/* Mounts one or two files, each of which holds its own name, as a bundle or a folder. */
static void mount_names(bool bundle, const char *first, const char *second)
{
    const char *folder =
        bundle ? PACK(&shelf, "pack.zip", first, first, second, second) : test_folder();
    if (!bundle) test_write_text(folder, first, first);
    if (!bundle && second) test_write_text(folder, second, second);
    CHECK(assetcache_mount(shelf.cache, folder));
}

/* ---- Families -------------------------------------------------------------------------------- */

static void family_name(char out[96], int family, int i)
{
    static const char *const formats[] = {
        "frame%04d", "chunk_%d",      "%d.png",
        "%08x",      "tile_%d_0.png", "a_rather_long_prefix_that_all_of_them_share_%07d"};
    char a = (char)('a' + i / 26 % 26), b = (char)('a' + i % 26);
    if (family < 6) snprintf(out, 96, formats[family], i);
    if (family == 6) snprintf(out, 96, "piece_%c%c", a, b);
    if (family == 7) snprintf(out, 96, "x%03d_y%03d", i / 128, i % 128);
    if (family == 8)
        snprintf(out, 96, "glyph%c%c%c", 0xE5 + i / 4096, 0x80 + i / 64 % 64, 0x80 + i % 64);
}

static void count_path(void *user, const char *path)
{
    (void)path, ++*(int *)user;
}

TEST(no_family_of_names_is_refused)
{
    for (int family = 0; family < 9; family++) {
        int count = family == 6 ? 26 * 26 : 16000, found = 0;
        char name[96];
        begin(false);
        Zip zip = zip_begin();
        for (int i = 0; i < count; i++) {
            family_name(name, family, i);
            zip_add(&zip, zip_item(name, &i, sizeof i, ZIP_STORED));
        }
        CHECK(shelf_mount_as(&shelf, &zip, SHELF_MEMORY));
        CHECK(assetcache_list(shelf.cache, NULL, count_path, &found) && found == count);
        for (int i = 0; i < count; i += 331) {
            family_name(name, family, i);
            expect_bytes(&shelf, name, &i, sizeof i);
        }
        shelf_close(&shelf);
        zip_free(&zip);
    }
}

TEST(a_folder_of_pieces_as_split_names_them_loads)
{
    char name[96];
    begin(false);
    for (int i = 0; i < 26 * 26; i++) {
        family_name(name, 6, i);
        test_write_text(shelf.folder, name, name);
    }
    CHECK(assetcache_mount(shelf.cache, shelf.folder));
    expect_text(&shelf, "piece_aa", "piece_aa");
    expect_text(&shelf, "PIECE_ZZ", "piece_zz");
    shelf_close(&shelf);
}

/* ---- Encodings ------------------------------------------------------------------------------- */

#define CAFE "caf\xC3\xA9"
#define CAFE_APART "cafe\xCC\x81"

TEST(a_name_in_code_page_437_loads_and_is_listed_as_utf8)
{
    begin(false);
    Zip zip = zip_begin();
    zip_add_text(&zip, "t\x81r.png", "door");
    zip_add_text(&zip, "\xC9\xFF", "box");
    zip_add_text(&zip, CAFE, "no flag");
    char too_long[600];
    memset(too_long, 0xC9, sizeof too_long);
    too_long[sizeof too_long - 1] = 0;
    zip_add_text(&zip, too_long, "over 1,023 bytes in UTF-8");
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    expect_text(&shelf, "t\xC3\xBCr.png", "door");
    expect_text(&shelf, "tu\xCC\x88r.png", "door");
    CHECK_STR(shelf_list(&shelf, NULL), CAFE " t\xC3\xBCr.png \xE2\x95\x94\xC2\xA0 ");
    shelf_close(&shelf);
}

TEST(composed_and_decomposed_names_find_each_other_unless_case_matters)
{
    static const char *const pairs[][2] = {
        {CAFE ".png", CAFE_APART ".png"},
        {"\xE3\x81\x8C\xE3\x81\x91", "\xE3\x81\x8B\xE3\x82\x99\xE3\x81\x91"}, /* kana */
        {"\xED\x95\x9C", "\xE1\x84\x92\xE1\x85\xA1\xE1\x86\xAB"},             /* Hangul */
        {"vi\xE1\xBB\x87t", "vi\xC3\xAA\xCC\xA3t"},       /* two marks, in the other order */
        {"\xEA\xB0\x80", "\xE1\x84\x80\xE1\x85\xA1"},     /* with no final consonant */
        {"300\xE2\x84\xAA.txt", "300K.txt"},              /* the sign for kelvins */
        {"\xD8\xA3\xD9\x8E", "\xD8\xA7\xD9\x8E\xD9\x94"}, /* Arabic: a vowel before the hamza */
        {"\xD8\xA8\xD9\x91\xD9\x8E", "\xD8\xA8\xD9\x8E\xD9\x91"}, /* and before the shadda */
        {"\xD7\x91\xD6\xBC\xD6\xB0", "\xD7\x91\xD6\xB0\xD6\xBC"}, /* Hebrew points */
        {CAFE "/" CAFE_APART, CAFE_APART "/" CAFE}};
    for (size_t form = 0; form < COUNT_OF(pairs) * 8; form++) {
        const char *stored = pairs[form / 8][form & 1], *asked = pairs[form / 8][!(form & 1)];
        begin(form & 4);
        mount_names(form & 2, stored, NULL);
        expect_text(&shelf, stored, stored);
        if (form & 4) expect_failure(&shelf, asked, "no such file");
        else expect_text(&shelf, asked, stored);
        shelf_close(&shelf);
    }
}

/* macOS cannot hold both in one folder. */
#ifndef __APPLE__
TEST(in_each_mount_the_exact_spelling_wins_but_a_higher_mount_wins_first)
{
    for (int bundle = 0; bundle < 2; bundle++) {
        begin(false);
        mount_names(bundle, CAFE "/a", CAFE_APART "/a");
        expect_text(&shelf, CAFE "/A", CAFE "/a");
        expect_text(&shelf, CAFE_APART "/A", CAFE_APART "/a");
        expect_failure(&shelf, "cafe/a", "no such file");
        CHECK_STR(shelf_list(&shelf, CAFE), CAFE_APART "/a " CAFE "/a ");
        mount_names(!bundle, CAFE_APART "/a", NULL);
        expect_text(&shelf, CAFE "/a", CAFE_APART "/a");
        CHECK_STR(shelf_list(&shelf, CAFE), CAFE_APART "/a ");
        shelf_close(&shelf);
    }
}
#endif

TEST(bytes_that_are_no_utf8_match_only_themselves)
{
    static const char *const names[] = {"a\xC3",     "a\xC1\x81",         "a\xED\xA0\x80",
                                        "a\xF8\x80", "a\xF7\xBF\xBF\xBF", "a\x80",
                                        "a\xE3\x81"};
    begin(false);
    Zip zip = zip_begin();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ZipItem item = zip_item(names[i], names[i], strlen(names[i]), ZIP_STORED);
        item.flags = 1 << 11;
        zip_add(&zip, item);
    }
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    for (size_t i = 0; i < COUNT_OF(names); i++) expect_text(&shelf, names[i], names[i]);
    expect_failure(&shelf, "aA", "no such file"); /* which C1 81 is an overlong form of */
    shelf_close(&shelf);
}

/* ---- Messages -------------------------------------------------------------------------------- */

TEST(a_miss_says_so_if_a_mount_has_the_file_a_folder_further_down)
{
    for (int bundle = 0; bundle < 2; bundle++) {
        begin(false);
        mount_names(bundle, "README", "data/art/hero.png");
        expect_failure(&shelf, "art/hero.png", "no such file, but \"");
        expect_failure(&shelf, "art/hero.png", "\" has \"data/art/hero.png\"");
        if (bundle) expect_failure(&shelf, "hero.png", "pack.zip\" has \"data/art/hero.png\"");
        AssetRef ref = shelf_hold(&shelf, "villain.png");
        CHECK_STR(assetcache_error(shelf.cache, ref.id), "\"villain.png\" failed: no such file");
        shelf_drop(&shelf, ref);
        shelf_close(&shelf);
    }
}

/* ---- Names of mounts ------------------------------------------------------------------------- */

#ifdef _WIN32
TEST(a_mount_is_named_in_any_case_and_with_either_separator)
{
    char other[1024];
    begin(false);
    snprintf(other, sizeof other, "%s", shelf.folder);
    for (char *p = other; *p; p++) {
        if (*p == '/' || *p == '\\') *p = *p == '/' ? '\\' : '/';
        else if ((*p | 32) >= 'a' && (*p | 32) <= 'z') *p ^= 32;
    }
    CHECK(assetcache_mount(shelf.cache, shelf.folder) && assetcache_mount(shelf.cache, other));
    CHECK_EQ(assetcache_mounts(shelf.cache, NULL, 0), 1);
    CHECK(assetcache_unmount(shelf.cache, shelf.folder));
    shelf_close(&shelf);
}
#endif

#if !defined(_WIN32)
TEST(a_mount_is_named_through_a_link_and_from_another_working_folder)
{
    char before[1024];
    begin(false);
    test_write_text(shelf.folder, "one/data/a", "one");
    test_write_text(shelf.folder, "two/data/a", "two");
    CHECK(getcwd(before, sizeof before) && chdir(shelf.folder) == 0);
    CHECK(symlink("one/data", "link") == 0 && assetcache_mount(shelf.cache, "link"));
    expect_text(&shelf, shelf_path(&shelf, "one/data/a"), "one");
    CHECK(assetcache_unmount(shelf.cache, "one/data"));

    /* One name for two folders: an unmount means the one here, or else the one that was. */
    CHECK(chdir("one") == 0 && assetcache_mount(shelf.cache, "data"));
    CHECK(chdir("../two") == 0 && assetcache_mount(shelf.cache, "data"));
    expect_text(&shelf, "a", "two");
    CHECK(assetcache_unmount(shelf.cache, "data"));
    expect_text(&shelf, "a", "one");
    CHECK(assetcache_unmount(shelf.cache, "data") && !assetcache_unmount(shelf.cache, "data"));
    CHECK(chdir(before) == 0);
    shelf_close(&shelf);
}
#endif

/* ---- Dates ----------------------------------------------------------------------------------- */

/* The C library of a 32-bit program cannot set such a date itself. */
#ifdef __linux__
TEST(files_and_folders_may_be_dated_after_2038)
{
    char command[1200];
    begin(false);
    test_write_text(shelf.folder, "dir/a", "text");
    PACK(&shelf, "pack.zip", "b", "packed");
    snprintf(command, sizeof command, "cd '%s' && touch -t 204001010000 . dir dir/a pack.zip",
             shelf.folder);
    if (system(command) == 0) {
        CHECK(assetcache_mount(shelf.cache, shelf.folder) &&
              assetcache_mount(shelf.cache, shelf.path));
        expect_text(&shelf, "dir/a", "text");
        expect_text(&shelf, "b", "packed");
    } else {
        check_skip("needs touch");
    }
    shelf_close(&shelf);
}
#endif

/* ---- Twins ----------------------------------------------------------------------------------- */

TEST(twins_in_case_fail_only_in_the_encoding_that_would_be_used)
{
    static const char *const names[] = {CAFE_APART "s", CAFE_APART "S", CAFE "s"};
    for (size_t first = 0; first < COUNT_OF(names); first++) {
        begin(false);
        Zip zip = zip_begin();
        for (size_t i = first; i < first + 3; i++) zip_add_text(&zip, names[i % 3], names[i % 3]);
        CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
        expect_text(&shelf, CAFE "S", CAFE "s");
        expect_failure(&shelf, CAFE_APART "s", "differ only in case");
        shelf_close(&shelf);
    }
}

TEST(a_third_spelling_finds_the_same_one_of_two_files_whichever_comes_first)
{
    static const char *const names[] = {CAFE CAFE, CAFE_APART CAFE_APART};
    for (int first = 0; first < 2; first++) {
        begin(false);
        mount_names(true, names[first], names[!first]);
        expect_text(&shelf, CAFE CAFE_APART, names[1]);
        shelf_close(&shelf);
    }
}

#if !defined(_WIN32)
TEST(a_link_that_leads_nowhere_is_missing_and_a_name_with_a_backslash_is_left_out)
{
    begin(false);
    test_write_text(shelf.folder, "a", "");
    FILE *odd = fopen(shelf_path(&shelf, "b\\c"), "w");
    CHECK(odd && fclose(odd) == 0 && symlink("nowhere", shelf_path(&shelf, "link")) == 0);
    CHECK(assetcache_mount(shelf.cache, shelf.folder));
    expect_failure(&shelf, "link", "no such file");
    expect_failure(&shelf, "link/a", "no such file");
    CHECK_STR(shelf_list(&shelf, NULL), "a ");
    shelf_close(&shelf);
}
#endif

/* ---- Extremes -------------------------------------------------------------------------------- */

TEST(signs_that_differ_as_letters_do_in_case_are_not_twins)
{
    begin(false);
    MOUNT(&shelf, "pack.zip", "[a", "square", "{a", "curly", "@", "at", "`", "tick");
    expect_text(&shelf, "[A", "square");
    expect_text(&shelf, "{A", "curly");
    expect_text(&shelf, "`", "tick");
    shelf_close(&shelf);
}

TEST(a_name_may_have_any_number_of_marks_and_grow_past_the_limit_when_decomposed)
{
    char composed[1024] = "\xC3\xA9", apart[1024] = "e\xCC\x81";
    for (size_t i = 0; i < 100; i++) {
        memcpy(composed + 2 + 2 * i, "\xCC\x81", 3);
        memcpy(apart + 3 + 2 * i, "\xCC\x81", 3);
    }
    char long_name[1024] = "";
    for (size_t i = 0; i < 511; i++) memcpy(long_name + 2 * i, "\xCE\x90", 3); /* three apiece */
    begin(false);
    mount_names(true, composed, long_name);
    expect_text(&shelf, apart, composed);
    expect_text(&shelf, long_name, long_name);
    shelf_close(&shelf);
}

TEST(a_miss_among_many_folders_suggests_from_the_topmost_mount)
{
    char name[32];
    begin(false);
    Zip zip = zip_begin();
    for (int i = 0; i < 20; i++) {
        snprintf(name, sizeof name, "level%d/map", i);
        zip_add_text(&zip, name, "");
        test_write_text(shelf.folder, name, "");
    }
    CHECK(assetcache_mount(shelf.cache, shelf.folder));
    expect_failure(&shelf, "map", "has \"level");
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    expect_failure(&shelf, "map", "pack.zip\" has \"level0/map\"");
    shelf_close(&shelf);
}

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
TEST(a_folder_too_large_or_too_tangled_to_list_still_hides_what_is_loaded)
{
    for (int tangled = 0; tangled < 2; tangled++) {
        begin(false);
        mount_names(true, "loop/a", NULL);
        AssetRef ref = shelf_hold(&shelf, "loop/a");
        const char *mod = test_folder();
        char path[1024];
        test_write_text(mod, tangled ? "a" : "loop/a", "mod");
        for (int i = 0; i < 50 && !tangled; i++) {
            snprintf(path, sizeof path, "%d", i);
            test_write_text(mod, path, "");
        }
        snprintf(path, sizeof path, "%s/loop", mod);
        CHECK(!tangled || symlink(".", path) == 0);
        CHECK(assetcache_mount(shelf.cache, mod));
        CHECK_EQ(assetcache_wait_mounts(shelf.cache), ASSET_READY);
        CHECK_STR(shelf_text(&shelf, ref.id), "mod");
        shelf_drop(&shelf, ref);
        shelf_close(&shelf);
    }
}

TEST(the_root_of_the_disk_can_be_mounted_but_not_a_path_that_has_no_absolute_form)
{
    char before[1024], path[1024];
    begin(true);
    test_write_text(shelf.folder, "gone/a", "text");
    CHECK(assetcache_mount(shelf.cache, "/"));
    expect_text(&shelf, shelf_path(&shelf, "gone/a"), "text");

    CHECK(getcwd(before, sizeof before) && chdir(shelf_path(&shelf, "gone")) == 0);
    memset(path, 'a', sizeof path);
    path[sizeof path - 1] = 0;
    CHECK(!assetcache_mount(shelf.cache, path));
    CHECK_HAS(assetcache_mount_error(shelf.cache), "the path is too long");
    test_remove(shelf.folder, "gone");
    CHECK(!assetcache_mount(shelf.cache, "here"));
    CHECK_HAS(assetcache_mount_error(shelf.cache), "no such file");
    CHECK(chdir(before) == 0);
    shelf_close(&shelf);
}
#endif

/* ---- Code pages, and exact names ------------------------------------------------------------- */

static void expect_open(const char *path, const char *text)
{
    char got[96] = "";
    AssetFile *file = assetcache_open(shelf.cache, path);
    assetfile_read(file, 0, got, sizeof got - 1);
    CHECK_STR(assetfile_error(file) ? assetfile_error(file) : got, text);
    assetfile_close(file);
}

TEST(a_name_in_any_code_page_is_found_by_its_stored_bytes_and_listed_once)
{
    /* Shift-JIS, whose second bytes may be letters or a backslash; GBK; CP866; CP437. */
    static const char *const names[] = {"art/\x83\x65\x83\x58.png", "\x95\x5C\x8E\xA6.txt",
                                        "\xB5\xD8\xCD\xBC/a", "\x8A\xA0\xE0\xE2\xA0", "t\x81r"};
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        const char *name = names[i / 2];
        int count = 0;
        begin(i % 2);
        mount_names(true, name, NULL);
        expect_text(&shelf, name, name);
        expect_open(name, name);
        CHECK(assetcache_list(shelf.cache, NULL, count_path, &count) && count == 1);
        shelf_close(&shelf);
    }
}

TEST(stored_bytes_serve_as_inner_as_a_folder_to_list_and_to_hide_what_is_loaded)
{
    begin(false);
    MOUNT(&shelf, "base.zip", "\x81/a", "base");
    CHECK_STR(shelf_list(&shelf, "\x81"), "\x81/a ");
    CHECK_STR(shelf_list(&shelf, NULL), "\xC3\xBC/a ");
    AssetRef ref = shelf_hold(&shelf, "\x81/a");
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = PACK(&shelf, "mod.zip", "\x82/\x81/a", "mod");
    desc.inner = "\x82";
    CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
    CHECK_EQ(assetcache_wait_mounts(shelf.cache), ASSET_READY);
    CHECK_STR(shelf_text(&shelf, ref.id), "mod");
    shelf_drop(&shelf, ref);
    shelf_close(&shelf);
}

TEST(twins_in_case_are_both_listed_and_each_opens_by_its_exact_name)
{
    for (int bundle = 0; bundle < 2; bundle++) {
        begin(false);
        if (bundle) mount_names(true, "Run.nbr", "run.nbr");
        else {
            CHECK(assetcache_mount(shelf.cache, shelf.folder));
            test_write_text(shelf.folder, "Run.nbr", "Run.nbr");
            expect_open("run.nbr", "Run.nbr");
            test_write_text(shelf.folder, "run.nbr", "run.nbr");
            size_t size;
            char *first = (char *)test_read(shelf.folder, "Run.nbr", &size);
            bool one_file = first[0] == 'r'; /* this disk ignores case */
            free(first);
            if (one_file) {
                shelf_close(&shelf);
                continue;
            }
        }
        expect_open("run.nbr", "run.nbr");
        expect_open("Run.nbr", "Run.nbr");
        expect_open("RUN.nbr",
                    "\"RUN.nbr\" failed: \"Run.nbr\" and \"run.nbr\" differ only in case");
        CHECK_STR(shelf_list(&shelf, NULL), "Run.nbr run.nbr ");
        expect_failure(&shelf, "run.nbr", "\"Run.nbr\" and \"run.nbr\" differ only in case");
        shelf_close(&shelf);
    }
}

/* ---- Links in a bundle ----------------------------------------------------------------------- */

static void add_link(Zip *zip, const char *name, const char *target)
{
    ZipItem item =
        zip_item(name, target, strlen(target), zip->count % 2 ? ZIP_STORED : ZIP_FIXED_CODES);
    item.unix_mode = 0120777;
    zip_add(zip, item);
}

TEST(a_link_in_a_bundle_leads_to_its_file_or_folder)
{
    for (int way = 0; way < SHELF_WAYS; way++) {
        begin(false);
        Zip zip = zip_begin();
        add_link(&zip, "art/a.png", "../b.png");
        add_link(&zip, "art/again.png", "A.png");
        add_link(&zip, "art/up", "..");
        add_link(&zip, "pictures", "./art/");
        zip_add_text(&zip, "b.png", "picture");
        CHECK(shelf_mount_as(&shelf, &zip, way));
        expect_text(&shelf, "art/a.png", "picture");
        expect_text(&shelf, "Pictures/again.png", "picture");
        expect_open("art/up/pictures/up/b.png", "picture");
        CHECK_STR(shelf_list(&shelf, NULL),
                  "art/a.png art/again.png b.png pictures/a.png pictures/again.png ");
        CHECK_STR(shelf_list(&shelf, "pictures"), "pictures/a.png pictures/again.png ");
        shelf_close(&shelf);
        zip_free(&zip);
    }
}

TEST(a_link_may_leave_inner_and_a_folder_link_hides_what_is_loaded)
{
    begin(false);
    MOUNT(&shelf, "base.zip", "art/a", "base");
    AssetRef ref = shelf_hold(&shelf, "art/a");
    Zip zip = zip_begin();
    zip_add_text(&zip, "shared/a", "mod");
    add_link(&zip, "v2/art", "../shared");
    add_link(&zip, "latest", "v2");
    zip_save(&zip, shelf.folder, "mod.zip");
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = shelf_path(&shelf, "mod.zip");
    desc.inner = "latest";
    CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
    CHECK_EQ(assetcache_wait_mounts(shelf.cache), ASSET_READY);
    CHECK_STR(shelf_text(&shelf, ref.id), "mod");
    CHECK_STR(shelf_list(&shelf, NULL), "art/a ");
    shelf_drop(&shelf, ref);
    shelf_close(&shelf);
}

TEST(a_link_that_leaves_the_bundle_or_loops_fails_with_its_cause)
{
    static const char *const cases[][3] = {{"up", "../base.zip", "link leaves the bundle"},
                                           {"absolute", "/below", "link leaves the bundle"},
                                           {"drive", "C:\\below", "link leaves the bundle"},
                                           {"ping", "pong", "too many symbolic links"},
                                           {"pong", "ping/x", "too many symbolic links"},
                                           {"odd", "a\nb", "no valid path"},
                                           {"empty", "", "link is damaged"},
                                           {"broken", "nothing", "link leads nowhere"}};
    begin(false);
    MOUNT(&shelf, "base.zip", "below", "base");
    Zip zip = zip_begin();
    for (size_t i = 0; i < COUNT_OF(cases); i++) add_link(&zip, cases[i][0], cases[i][1]);
    add_link(&zip, "below", "nothing");
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) expect_failure(&shelf, cases[i][0], cases[i][2]);
    expect_text(&shelf, "below", "base");
    CHECK_STR(shelf_list(&shelf, NULL), "absolute below drive empty odd ping pong up ");
    shelf_close(&shelf);
}

TEST(links_that_branch_at_every_level_end_a_listing_soon)
{
    begin(false);
    Zip zip = zip_begin();
    for (int i = 0; i < 60; i++) {
        char name[32], target[32];
        snprintf(name, sizeof name, "%d/%d", i / 2, i % 2);
        snprintf(target, sizeof target, "../%d", i / 2 + 1);
        add_link(&zip, name, target);
    }
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    CHECK_STR(shelf_list(&shelf, NULL), "(failed)");
    CHECK_HAS(shelf.log.text, "too many symbolic links");
    shelf_close(&shelf);
}

TEST(each_allocation_for_links_and_code_pages_may_fail)
{
    begin(false);
    Zip zip = zip_begin();
    add_link(&zip, "deep/er/link", "../../\x81/a");
    zip_add_text(&zip, "\x81/a", "text");
    zip_save(&zip, shelf.folder, "pack.zip");
    for (size_t nth = 1;; nth++) {
        shelf.alloc.fail_at = shelf.alloc.calls + nth;
        if (assetcache_mount(shelf.cache, shelf_path(&shelf, "pack.zip"))) break;
        CHECK_EQ(shelf.alloc.failures, nth);
    }
    shelf.alloc.fail_at = 0;
    CHECK_EQ(assetcache_wait_mounts(shelf.cache), ASSET_READY);
    expect_text(&shelf, "deep/er/link", "text");
    shelf_close(&shelf);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(no_family_of_names_is_refused);
    RUN(a_folder_of_pieces_as_split_names_them_loads);
    RUN(a_name_in_code_page_437_loads_and_is_listed_as_utf8);
    RUN(composed_and_decomposed_names_find_each_other_unless_case_matters);
#ifndef __APPLE__
    RUN(in_each_mount_the_exact_spelling_wins_but_a_higher_mount_wins_first);
#endif
    RUN(bytes_that_are_no_utf8_match_only_themselves);
    RUN(a_miss_says_so_if_a_mount_has_the_file_a_folder_further_down);
#ifdef _WIN32
    RUN(a_mount_is_named_in_any_case_and_with_either_separator);
#endif
#if !defined(_WIN32)
    RUN(a_mount_is_named_through_a_link_and_from_another_working_folder);
#endif
#ifdef __linux__
    RUN(files_and_folders_may_be_dated_after_2038);
#endif
    RUN(twins_in_case_fail_only_in_the_encoding_that_would_be_used);
    RUN(a_third_spelling_finds_the_same_one_of_two_files_whichever_comes_first);
#if !defined(_WIN32)
    RUN(a_link_that_leads_nowhere_is_missing_and_a_name_with_a_backslash_is_left_out);
#endif
    RUN(signs_that_differ_as_letters_do_in_case_are_not_twins);
    RUN(a_name_may_have_any_number_of_marks_and_grow_past_the_limit_when_decomposed);
    RUN(a_miss_among_many_folders_suggests_from_the_topmost_mount);
#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
    RUN(a_folder_too_large_or_too_tangled_to_list_still_hides_what_is_loaded);
    RUN(the_root_of_the_disk_can_be_mounted_but_not_a_path_that_has_no_absolute_form);
#endif
    RUN(a_name_in_any_code_page_is_found_by_its_stored_bytes_and_listed_once);
    RUN(stored_bytes_serve_as_inner_as_a_folder_to_list_and_to_hide_what_is_loaded);
    RUN(twins_in_case_are_both_listed_and_each_opens_by_its_exact_name);
    RUN(a_link_in_a_bundle_leads_to_its_file_or_folder);
    RUN(a_link_may_leave_inner_and_a_folder_link_hides_what_is_loaded);
    RUN(a_link_that_leaves_the_bundle_or_loops_fails_with_its_cause);
    RUN(links_that_branch_at_every_level_end_a_listing_soon);
    RUN(each_allocation_for_links_and_code_pages_may_fail);
    return check_end();
}
