/* Which spellings name one asset, and which paths name none, on a real folder. */
#include "rig.h"

static void start_on_a_folder(bool case_sensitive)
{
    world_describe(-1);
    world.desc.root = test_folder();
    world.desc.case_sensitive = case_sensitive;
    world_open();
}

static void expect_text(const char *path, const char *text)
{
    world_release(world_ready(path));
    CHECK_STR(world_text(path), text);
}

static void expect_flaw(const char *path, const char *cause)
{
    AssetRef ref = world_acquire(path);
    CHECK_EQ(assetcache_state(world.cache, ref.id), ASSET_FAILED);
    CHECK_HAS(assetcache_error(world.cache, ref.id), cause);
    CHECK_LOGGED(cause);
    CHECK(!assetcache_reload(world.cache, ref.id));
    world_release(ref);
    assetcache_purge(world.cache);
}

TEST(every_spelling_of_a_path_is_one_asset)
{
    char absolute[1024];
    const char *spellings[] = {"./ui/icon.png", "ui/../ui/icon.png", "ui\\icon.png",
                               absolute,        "ui//./icon.png",    "/ui/icon.png",
                               "UI/Icon.PNG",   "ui/icon.png/",      "x/y/../../ui/icon.png"};
    start_on_a_folder(false);
    snprintf(absolute, sizeof absolute, "%s/ui/icon.png", world.desc.root);
    world_put("ui/icon.png", "pixels");
    AssetRef first = world_ready("./ui\\icon.png");
    CHECK_STR(assetcache_path(world.cache, first.id), "ui/icon.png");
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        AssetRef ref = world_ready(spellings[i]);
        CHECK(ref.id.bits == first.id.bits && world_id(spellings[i]).bits == first.id.bits);
        world_release(ref);
    }
    CHECK_EVENTS("load:ui/icon.png finish:ui/icon.png ");
    world_release(first);
    world_end();
}

TEST(a_name_in_the_wrong_case_loads_unless_case_matters)
{
    for (int exact = 0; exact < 2; exact++) {
        start_on_a_folder(exact);
        world_put("Maps/map.txt", "land");
        if (exact) world_release(world_failed("Maps/Map.txt", "no such file"));
        if (exact) world_release(world_failed("maps/map.txt", "no such file"));
        expect_text(exact ? "Maps/map.txt" : "maps/Map.txt", "land");
        CHECK_EQ(world_count(), exact ? 3 : 1);
        world_end();
    }
}

#if !defined(_WIN32) && !defined(__APPLE__)
TEST(two_files_that_differ_only_in_case_fail_with_both_named_unless_case_matters)
{
    for (int exact = 0; exact < 2; exact++) {
        start_on_a_folder(exact);
        world_put("tex/a", "lower"), world_put("Tex/A", "upper"), world_put("Tex/b", "alone");
        if (exact) expect_text("tex/a", "lower"), expect_text("Tex/A", "upper");
        else world_release(world_failed("tex/a", "\"Tex/A\" and \"tex/a\" differ only in case"));
        expect_text(exact ? "Tex/b" : "tex/b", "alone");
        world_end();
    }
}
#endif

TEST(only_ascii_letters_have_a_case)
{
    static const char *const pairs[][2] = {{"@", "`"}, {"[", "{"}, {"\xC3\x89", "\xC3\xA9"}};
    world_start(-1);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        world_put(pairs[i][0], "first"), world_put(pairs[i][1], "second");
        expect_text(pairs[i][0], "first"), expect_text(pairs[i][1], "second");
    }
    world_put("az", "letters");
    expect_text("az", "letters"), expect_text("AZ", "letters");
    world_end();
}

TEST(names_may_have_spaces_a_hash_and_any_script)
{
    char root[1024];
    const char *top = test_folder(),
               *name = "\xE5\x9C\xB0\xE5\x9B\xB3/caf\xC3\xA9 #1 \xF0\x9F\x8C\x8D";
    test_write_text(top, "\xD0\xB8\xD0\xB3\xD1\x80\xD0\xB0 2/readme", "");
    snprintf(root, sizeof root, "%s/\xD0\xB8\xD0\xB3\xD1\x80\xD0\xB0 2", top);
    world_describe(-1);
    world.desc.root = root;
    world_open();
    world_put(name, "world");
    expect_text(name, "world");
    expect_text("\xE5\x9C\xB0\xE5\x9B\xB3\\CAF\xC3\xA9 #1 \xF0\x9F\x8C\x8D", "world");
    CHECK_EQ(world_count(), 1);
    world_release(world_failed("\xFF\xFE", "no such file"));
    world_end();
}

TEST(a_dependency_is_relative_to_its_dependent_or_with_a_slash_to_the_root)
{
    start_on_a_folder(false);
    world_put("maps/one/a", "need:b need:../b need:/b read:..\\note");
    world_put("maps/one/b", "near"), world_put("maps/b", "above"), world_put("b", "top");
    world_put("maps/note", "noted");
    expect_text("maps/one/a", "noted");
    Node *const *links = world_node("maps/one/a")->links;
    CHECK_STR(links[0]->text, "near"), CHECK_STR(links[1]->text, "above");
    CHECK_STR(links[2]->text, "top");
    world_end();
}

TEST(a_bad_path_gives_a_failed_asset_that_says_why)
{
    start_on_a_folder(false);
    expect_flaw(NULL, "names no file");
    expect_flaw("", "names no file");
    expect_flaw("a/..", "names no file");
    expect_flaw("../0/a", "leaves the mounts");
    expect_flaw("a/../../a", "leaves the mounts");
    expect_flaw("/../a", "leaves the mounts");
    expect_flaw("Q:\\games\\a", "leaves the mounts");
    expect_flaw("./Q:/games/a", "leaves the mounts");
    expect_flaw("a\nb", "\"a?b\" failed: the path has a control character");
    expect_flaw("a\x7F", "control character");
    world_end();
}

TEST(a_file_beside_the_mount_a_folder_and_a_device_name_do_not_load)
{
    char path[1024];
    const char *outside = test_folder();
    start_on_a_folder(false);
    test_write_text(outside, "secret", "");
    world_put("dir/a", "");
    snprintf(path, sizeof path, "%s/secret", outside);
    AssetRef ref = world_acquire(path);
    CHECK_EQ(assetcache_wait(world.cache, ref.id), ASSET_FAILED);
    world_release(ref);
    world_release(world_failed("dir", "it is a folder"));
    world_release(world_failed("dir/a/b", "no such file"));
    world_release(world_failed("NUL", "no such file"));
    CHECK_EQ(world.live, 0);
    world_end();
}

TEST(each_variant_and_each_type_of_a_path_is_an_asset_of_its_own)
{
    world_start(-1);
    world_put("tile.png", "");
    AssetRef refs[3];
    AssetRequest request = world_request();
    static const uint64_t variants[] = {1, (uint64_t)1 << 40 | 1, 1};
    for (int i = 0; i < 3; i++) {
        if (i == 2) world.type = assetcache_register(world.cache, &world.node_desc);
        request.variant = variants[i];
        refs[i] = world_ask("tile.png", &request);
        assetcache_wait(world.cache, refs[i].id);
        CHECK_EQ(((Node *)assetcache_get(world.cache, refs[i].id))->variant, variants[i]);
        CHECK_EQ(assetcache_find(world.cache, world.type, "TILE.png", variants[i]).bits,
                 refs[i].id.bits);
    }
    CHECK(world_count() == 3 && world_tally("tile.png").loads == 3 && !world_id("tile.png").bits);
    for (int i = 0; i < 3; i++) world_release(refs[i]);
    world_end();
}

/* Case is one bit of each byte, and so these names all hash alike. */
TEST(names_that_differ_in_one_byte_anywhere_are_told_apart)
{
    world_start(-1);
    for (size_t size = 1; size <= 40; size++) {
        AssetRef refs[41];
        for (size_t at = 0; at <= size; at++) {
            char path[41] = {0};
            memset(path, '@', size);
            if (at < size) path[at] = '`';
            refs[at] = world_acquire(path);
            CHECK_STR(assetcache_path(world.cache, refs[at].id), path);
        }
        for (size_t at = 0; at <= size; at++) world_release(refs[at]);
    }
    world_end();
}

TEST(each_key_is_found_while_thousands_come_and_go)
{
    static AssetRef refs[2000];
    world_start(-1);
    for (int step = 0; step < 20000; step++) {
        char path[32];
        size_t i = random_below(COUNT_OF(refs));
        snprintf(path, sizeof path, "dir/%u", (unsigned)i);
        CHECK_EQ(world_id(path).bits, refs[i].id.bits);
        if (refs[i].id.bits) {
            world_release(refs[i]);
            assetcache_purge(world.cache);
            memset(&refs[i], 0, sizeof refs[i]);
        } else refs[i] = world_acquire(path);
    }
    for (size_t i = 0; i < COUNT_OF(refs); i++) world_release(refs[i]);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(every_spelling_of_a_path_is_one_asset);
    RUN(a_name_in_the_wrong_case_loads_unless_case_matters);
#if !defined(_WIN32) && !defined(__APPLE__)
    RUN(two_files_that_differ_only_in_case_fail_with_both_named_unless_case_matters);
#endif
    RUN(only_ascii_letters_have_a_case);
    RUN(names_may_have_spaces_a_hash_and_any_script);
    RUN(a_dependency_is_relative_to_its_dependent_or_with_a_slash_to_the_root);
    RUN(a_bad_path_gives_a_failed_asset_that_says_why);
    RUN(a_file_beside_the_mount_a_folder_and_a_device_name_do_not_load);
    RUN(each_variant_and_each_type_of_a_path_is_an_asset_of_its_own);
    RUN(names_that_differ_in_one_byte_anywhere_are_told_apart);
    RUN(each_key_is_found_while_thousands_come_and_go);
    return check_end();
}
