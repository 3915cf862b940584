/* assetload_exists and assetload_open, on which an old loader is built. */
#include "server.h"

static Server server;
static AssetType skins;
static int loads;

static void pull_bytes(AssetFile *file, char *out)
{
    for (uint64_t at = 0; at < 31 && assetfile_read(file, at, out + at, 1) == 1;) at++;
}

/* Its data is the first of the files that its own names, read a byte at a time. It closes none. */
static bool load_skin(AssetLoad *load)
{
    char names[32] = "", text[32] = "", first[32], second[32];
    test_counter_add(&loads, 1);
    pull_bytes(assetload_open(load, NULL), names);
    if (sscanf(names, "%31s %31s", first, second) != 2) return assetload_fail(load, "no names");
    AssetFile *file = assetload_open(load, assetload_exists(load, first) ? first : second);
    pull_bytes(file, text);
    if (assetfile_error(file)) return false;
    load->data = malloc(sizeof text);
    return load->data && memcpy(load->data, text, sizeof text);
}

static void free_skin(void *data, void *user)
{
    (void)user, free(data);
}

static void start(const char *root)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_skin;
    desc.unload = free_skin;
    desc.streamed = true;
    world_describe(-1);
    world.desc.root = root;
    world.desc.hot_reload = true;
    world_open();
    skins = assetcache_register(world.cache, &desc);
    loads = 0;
}

static AssetRef acquire(const char *names)
{
    world_put("orc/skin", names);
    AssetRef ref = assetcache_acquire(world.cache, skins, "orc/skin");
    assetcache_wait(world.cache, ref.id);
    return ref;
}

static const char *watched_text(AssetRef ref)
{
    for (int i = 0; i < 5; i++) world_update(1);
    const char *error = assetcache_error(world.cache, ref.id);
    return error ? error : (const char *)assetcache_get(world.cache, ref.id);
}

TEST(the_first_of_two_files_follows_their_edits_and_their_coming_and_going)
{
    for (int folder = 0; folder < 2; folder++) {
        start(folder ? test_folder() : NULL);
        world_put("orc/a.jpg", "jpg");
        AssetRef skin = acquire("a.png a.jpg");
        CHECK_STR(watched_text(skin), "jpg");
        world_put("orc/a.jpg", "JPG");
        CHECK_STR(watched_text(skin), "JPG");
        world_put("orc/a.png", "png");
        CHECK_STR(watched_text(skin), "png");
        world_put("orc/a.jpg", "unread");
        CHECK(strcmp(watched_text(skin), "png") == 0 && loads == 3);
        world_put("orc/a.png", NULL);
        CHECK_STR(watched_text(skin), "unread");
        world_release(skin);
        world_end();
    }
}

static bool load_if_there_is_a_flag(AssetLoad *load)
{
    load->data = assetload_exists(load, "/flag") ? &loads : NULL;
    return ++loads > 0;
}

TEST(a_file_that_was_only_asked_about_causes_no_load_by_an_edit_or_a_patch)
{
    static Disk patch;
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_if_there_is_a_flag;
    start(NULL);
    skins = assetcache_register(world.cache, &desc);
    world_put("flag", "one");
    AssetRef ref = acquire("");
    world_put("flag", "another");
    disk_put(&patch, "flag", "a third");
    CHECK(watched_text(ref) && disk_mount(&patch, "patch") && watched_text(ref) && loads == 1);
    world_release(ref);
    world_end();
}

TEST(a_mount_with_inner_and_prefix_brings_the_preferred_file_and_takes_it_away)
{
    static Disk mod;
    start(NULL);
    world_put("orc/a.jpg", "jpg"), disk_put(&mod, "hd/a.png", "png");
    AssetRef skin = acquire("a.png a.jpg");
    AssetMountDesc desc = disk_mount_desc(&mod, "mod");
    desc.inner = "hd", desc.prefix = "orc";
    CHECK(assetcache_change_mounts(world.cache, &desc, 1));
    CHECK_STR(watched_text(skin), "png");
    CHECK(assetcache_unmount(world.cache, "mod"));
    CHECK_STR(watched_text(skin), "jpg");
    world_release(skin);
    world_end();
}

TEST(a_missing_file_a_bad_path_and_a_failed_read_each_become_the_error)
{
    start(NULL);
    AssetRef skin = acquire("a.png a.jpg");
    CHECK_HAS(watched_text(skin), "needs \"orc/a.jpg\": no such file");
    world_put("orc/skin", "a.png ../../a.jpg");
    CHECK_HAS(watched_text(skin), "the path leaves the mounts");
    world_put("orc/a.png", "png");
    disk_file(&world.disk, "orc/a.png")->failures_left = 1000;
    CHECK_HAS(watched_text(skin), "needs \"orc/a.png\": the disk is sulking");
    world_release(skin);
    world_end();
}

TEST(the_loader_runs_again_when_a_late_source_has_answered)
{
    start(NULL);
    AssetMountDesc desc = server_describe(&server, "net");
    desc.prefix = "net";
    CHECK(assetcache_change_mounts(world.cache, &desc, 1));
    disk_put(&server.disk, "a.jpg", "remote");
    AssetRef skin = acquire("/net/a.png /net/a.jpg");
    CHECK_STR(server_open(&server), "a.png a.jpg ");
    server_answer(&server, server_find(&server, "a.png"));
    CHECK_EQ(assetcache_wait(world.cache, skin.id), ASSET_LOADING);
    server_answer(&server, server_find(&server, "a.jpg"));
    CHECK_STR(watched_text(skin), "remote");
    CHECK(loads == 2 && server.count == 2);
    world_release(skin);
    world_end();
}

static bool load_pack(AssetLoad *load)
{
    return assetload_depend_bytes(load, skins, "inner", "a.png a.jpg", 11, 0, 0).bits != 0;
}

TEST(an_embedded_asset_opens_its_own_bytes)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_pack;
    start(NULL);
    world_put("pack", ""), world_put("a.png", "png");
    AssetRef pack =
        assetcache_acquire(world.cache, assetcache_register(world.cache, &desc), "pack");
    CHECK(assetcache_wait(world.cache, pack.id) == ASSET_READY && loads == 1);
    world_release(pack);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_first_of_two_files_follows_their_edits_and_their_coming_and_going);
    RUN(a_file_that_was_only_asked_about_causes_no_load_by_an_edit_or_a_patch);
    RUN(a_mount_with_inner_and_prefix_brings_the_preferred_file_and_takes_it_away);
    RUN(a_missing_file_a_bad_path_and_a_failed_read_each_become_the_error);
    RUN(the_loader_runs_again_when_a_late_source_has_answered);
    RUN(an_embedded_asset_opens_its_own_bytes);
    return check_end();
}
