/* Folders and sources of the user's own, and listing them. test_bundle_patches.c has the ZIPs. */
#define _XOPEN_SOURCE 700
#include "rig.h"

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
#include <sys/stat.h>
#include <unistd.h>
#endif

static Disk patch, other;
static char listed[256];

static void start_with_patches(void)
{
    memset(&patch, 0, sizeof patch);
    memset(&other, 0, sizeof other);
    world_start(-1);
}

static void add_to_list(void *user, const char *path)
{
    size_t size = strlen(listed);
    CHECK(user == listed);
    snprintf(listed + size, sizeof listed - size, "%s ", path);
}

static const char *list(const char *folder)
{
    listed[0] = 0;
    return assetcache_list(world.cache, folder, add_to_list, listed) ? listed : "(failed)";
}

TEST(the_last_folder_wins_and_mounting_one_again_moves_it_to_the_top)
{
    char again[1024];
    const char *low = test_folder(), *high = test_folder();
    test_write_text(low, "a", "low need:b"), test_write_text(low, "b", "");
    test_write_text(high, "a", "high need:b");
    world_start(-1);
    CHECK(assetcache_mount(world.cache, low) && assetcache_mount(world.cache, high));
    CHECK_EQ(assetcache_mount_state(world.cache), ASSET_READY);
    AssetRef a = world_ready("a");
    CHECK_STR(world_text("a"), "high");
    snprintf(again, sizeof again, "%s/./", low);
    CHECK(assetcache_mount(world.cache, again));
    CHECK_EQ(assetcache_mount_state(world.cache), ASSET_LOADING);
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_READY);
    CHECK_STR(world_text("a"), "low");
    CHECK_EQ(world_version("b"), 1);

    AssetMountInfo mounts[4];
    CHECK_EQ(assetcache_mounts(world.cache, mounts, 4), 3);
    CHECK(strcmp(mounts[1].path, high) == 0 && !mounts[1].bundle && !mounts[1].open);
    world_release(a);
    world_end();
}

TEST(what_cannot_be_mounted_or_unmounted_is_refused_with_its_cause)
{
    world_start(-1);
    CHECK(!assetcache_mount(world.cache, "no-such-folder"));
    CHECK_LOGGED("cannot mount \"no-such-folder\": no such file");
    CHECK_EQ(assetcache_mount_state(world.cache), ASSET_FAILED);
    CHECK(!assetcache_unmount(world.cache, "other"));
    CHECK_HAS(assetcache_mount_error(world.cache), "cannot unmount \"other\": it is not mounted");
    CHECK(assetcache_unmount(world.cache, "base") && !assetcache_mount_error(world.cache));
    CHECK(world.disk.closes == 1 && !assetcache_unmount(world.cache, "base"));
    CHECK(assetcache_change_mounts(world.cache, NULL, 0));
    world_end();
}

TEST(a_source_is_closed_once_when_its_last_load_has_ended)
{
    start_with_patches();
    world_put("a", "base");
    disk_put(&patch, "a", "patched");
    CHECK(disk_mount(&patch, "patch"));
    AssetRef a = world_acquire("a");
    CHECK(assetcache_work(world.cache, 0) && assetcache_unmount(world.cache, "patch"));
    CHECK_EQ(patch.closes, 0);
    world_settle();
    CHECK_STR(world_text("a"), "base");
    CHECK(patch.closes == 1 && world_version("a") == 1);
    world_release(a);
    world_end();
    CHECK(patch.closes == 1 && world.disk.closes == 1);
}

TEST(changes_asked_for_meanwhile_follow_one_by_one_and_a_bad_one_is_rolled_back_alone)
{
    start_with_patches();
    world_put("a", "base"), world_put("b", "base");
    disk_put(&patch, "a", "bad"), disk_put(&patch, "b", "patched"), disk_put(&other, "a", "other");
    AssetRef a = world_ready("a"), b = world_ready("b");
    CHECK(disk_mount(&patch, "patch") && disk_mount(&other, "other"));
    CHECK(assetcache_unmount(world.cache, "other") && !assetcache_unmount(world.cache, "other"));
    CHECK(disk_mount(&other, "other"));
    CHECK_EQ(assetcache_mounts(world.cache, NULL, 0), 1);
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_FAILED);
    CHECK_HAS(assetcache_mount_error(world.cache), "the old mounts stay: \"a\" failed: bad word");
    CHECK_STR(world_text("a"), "other");
    CHECK(world_version("b") == 1 && patch.closes == 1 && other.closes == 1);
    world_release(a), world_release(b);
    world_end();
}

TEST(a_reload_gives_way_to_a_change_of_mounts_and_is_not_lost)
{
    start_with_patches();
    world_put("a", "old"), world_put("b", "base");
    disk_put(&patch, "b", "patched");
    AssetRef a = world_ready("a"), b = world_ready("b");
    world_put("a", "new steps:5");
    assetcache_reload(world.cache, a.id);
    world_update(0);
    CHECK(disk_mount(&patch, "patch"));
    world_update(0);
    CHECK(world_version("b") == 2 && world_version("a") == 1);
    world_settle();
    CHECK_STR(world_text("a"), "new");
    world_release(a), world_release(b);
    world_end();
}

TEST(an_unmount_fails_what_it_takes_away_and_the_dependents_but_not_the_rest)
{
    start_with_patches();
    world_put("user", "need:extra"), world_put("lenient", "opt:extra"), world_put("b", "base");
    disk_put(&patch, "extra", ""), disk_put(&patch, "b", "patched");
    CHECK(disk_mount(&patch, "patch"));
    AssetRef user = world_ready("user"), lenient = world_ready("lenient"), b = world_ready("b");
    CHECK(assetcache_unmount(world.cache, "patch"));
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_READY);
    CHECK(world_state("extra") == ASSET_FAILED && world_state("user") == ASSET_FAILED);
    CHECK(world_node("lenient")->links[0] == &world.placeholder);
    CHECK_STR(world_text("b"), "base");
    world_release(user), world_release(lenient), world_release(b);
    world_end();
}

TEST(a_listing_has_each_file_of_each_mount_once_in_order)
{
    const char *folder = test_folder();
    test_write_text(folder, "ui/B", ""), test_write_text(folder, "ui/deep/c", "");
    test_write_text(folder, "uix/d", ""), test_write_text(folder, "top", "");
    start_with_patches();
    world_put("ui/b", ""), world_put("ui\\a", ""), world_put("../out", ""), world_put("u", "");
    AssetMountDesc unlisted = disk_mount_desc(&patch, "patch");
    unlisted.list = NULL;
    CHECK(assetcache_mount(world.cache, folder) &&
          assetcache_change_mounts(world.cache, &unlisted, 1));
    CHECK_STR(list(NULL), "top u ui/B ui/a ui/deep/c uix/d ");
    CHECK_STR(list("UI/"), "ui/B ui/a ui/deep/c ");
    CHECK_STR(list("ui/deep"), "ui/deep/c ");
    CHECK_STR(list("top"), "");
    CHECK_STR(list(".."), "(failed)");
    CHECK_LOGGED("cannot list \"..\": the path leaves the mounts");
    world_end();
}

TEST(a_file_made_after_its_folder_was_first_read_is_found)
{
    world_describe(-1);
    world.desc.root = test_folder();
    world_open();
    for (char path[] = "dir/a"; path[4] <= 'j'; path[4]++) {
        world_put(path, "");
        world_release(world_ready(path));
    }
    world_end();
}

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
static const char *in_root(const char *path)
{
    static char full[1024];
    snprintf(full, sizeof full, "%s/%s", world.desc.root, path);
    return full;
}

TEST(links_are_followed_and_neither_a_loop_nor_a_pipe_hangs)
{
    world_describe(-1);
    world.desc.root = test_folder();
    world_open();
    world_put("dir/a", "");
    CHECK(symlink("..", in_root("dir/up")) == 0 && symlink("knot", in_root("knot")) == 0);
    CHECK(symlink("dir/a", in_root("link")) == 0 && mkfifo(in_root("pipe"), 0600) == 0);
    world_release(world_ready("dir/up/dir/up/link"));
    world_release(world_failed("knot", "too many symbolic links"));
    world_release(world_failed("pipe", "not a file"));
    CHECK_STR(list(NULL), "dir/a link ");
    world_end();
}
#endif

TEST(a_mount_is_not_refused_for_a_file_that_was_as_unreadable_before_it)
{
    const char *folder = test_folder();
    test_write_text(folder, "car", "old"), test_write_text(folder, "sign", "old");
    test_write_text(folder, "horn", "a horn that is over the limit");
    world_describe(-1);
    world.desc.root = folder;
    world.desc.max_file_size = 20;
    world_open();
    AssetRef car = world_ready("car"), sign = world_ready("sign");
    test_write_text(folder, "car", "new need:horn");
    world_reload("car");
    CHECK_HAS(world_error("car"), "over the limit");

    test_write_text(folder, "sign", "newer");
    CHECK(assetcache_mount(world.cache, folder));
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_READY);
    world_settle();
    CHECK_STR(world_text("sign"), "newer");
    CHECK_STR(world_text("car"), "old");
    test_log_clear(&world.log);
    world_release(car), world_release(sign);
    world_end();
}

TEST(what_nobody_holds_blocks_no_mount_and_costs_it_no_load)
{
    static Disk mod;
    world_start(-1);
    world_put("menu", "need:font"), world_put("font", "old"), world_put("level", "old");
    disk_put(&mod, "menu", "bad"), disk_put(&mod, "level", "new");
    AssetRef level = world_ready("level");
    world_release(world_ready("menu"));
    world_update(1);
    CHECK(disk_mount(&mod, "mod"));
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_READY);
    CHECK_STR(world_text("level"), "new");
    CHECK(world_state("menu") == ASSET_NONE && world_tally("menu").loads == 1);
    CHECK_STR(world.log.text, "");
    world_release(level);
    world_end();
}

TEST(a_wait_during_a_change_loads_from_the_mounts_in_effect_and_then_joins_it)
{
    static Disk mod;
    world_start(-1);
    world_put("level", "old"), world_put("sound", "old");
    disk_put(&mod, "level", "new"), disk_put(&mod, "sound", "new");
    AssetRef level = world_ready("level");
    Node *drawn = world_node("level");
    CHECK(disk_mount(&mod, "mod"));
    AssetRef sound = world_ready("sound");
    CHECK(world_node("level") == drawn && !drawn->dead);
    CHECK_STR(world_text("sound"), "old");
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_READY);
    CHECK_STR(world_text("level"), "new");
    CHECK_STR(world_text("sound"), "new");
    world_release(level), world_release(sound);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_last_folder_wins_and_mounting_one_again_moves_it_to_the_top);
    RUN(what_cannot_be_mounted_or_unmounted_is_refused_with_its_cause);
    RUN(a_source_is_closed_once_when_its_last_load_has_ended);
    RUN(changes_asked_for_meanwhile_follow_one_by_one_and_a_bad_one_is_rolled_back_alone);
    RUN(a_reload_gives_way_to_a_change_of_mounts_and_is_not_lost);
    RUN(an_unmount_fails_what_it_takes_away_and_the_dependents_but_not_the_rest);
    RUN(a_listing_has_each_file_of_each_mount_once_in_order);
    RUN(a_file_made_after_its_folder_was_first_read_is_found);
#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
    RUN(links_are_followed_and_neither_a_loop_nor_a_pipe_hangs);
#endif
    RUN(a_mount_is_not_refused_for_a_file_that_was_as_unreadable_before_it);
    RUN(what_nobody_holds_blocks_no_mount_and_costs_it_no_load);
    RUN(a_wait_during_a_change_loads_from_the_mounts_in_effect_and_then_joins_it);
    return check_end();
}
