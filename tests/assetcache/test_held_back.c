/* An edit that a broken dependent holds back is never lost, whatever happens meanwhile. */
#include "rig.h"

static Disk patch;
static AssetRef mat;

static void watch_a_while(void)
{
    for (int i = 0; i < 10; i++) world_update(1);
}

/* mat needs tex, and is broken; so the edit of tex is held back. */
static void hold_an_edit_back(void)
{
    memset(&patch, 0, sizeof patch);
    world_describe(-1);
    world.desc.hot_reload = true;
    world_open();
    world_put("mat", "need:tex"), world_put("tex", "old");
    mat = world_ready("mat");
    world_put("mat", "need:tex bad");
    watch_a_while();
    world_put("tex", "new");
    watch_a_while();
    CHECK_STR(world_text("tex"), "old");
    CHECK_HAS(world_error("tex"), "held back");
}

static void repair_and_find(const char *text)
{
    world_put("mat", "need:tex repaired");
    watch_a_while();
    CHECK_STR(world_text("mat"), "repaired");
    CHECK_STR(world_text("tex"), text);
    CHECK_STR(world_error("tex"), "");
    world_release(mat);
    world_end();
}

TEST(a_held_back_edit_outlasts_a_patch_that_is_rolled_back)
{
    static const char *const patched[] = {"tex", "mat"};
    for (size_t i = 0; i < COUNT_OF(patched); i++) {
        hold_an_edit_back();
        disk_put(&patch, patched[i], "bad");
        CHECK(disk_mount(&patch, "patch"));
        CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_FAILED);
        repair_and_find("new");
    }
}

TEST(a_held_back_edit_outlasts_a_reload_that_a_mount_interrupts)
{
    hold_an_edit_back();
    world_put("mat", "need:tex steps:5 reject");
    CHECK(assetcache_reload(world.cache, mat.id));
    world_update(0);
    disk_put(&patch, "tex", "bad");
    CHECK(disk_mount(&patch, "patch"));
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_FAILED);
    repair_and_find("new");
}

TEST(a_held_back_edit_arrives_when_a_patch_repairs_the_dependent)
{
    hold_an_edit_back();
    disk_put(&patch, "mat", "need:tex repaired");
    CHECK(disk_mount(&patch, "patch"));
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_READY);
    repair_and_find("new");
}

TEST(a_repair_that_needs_the_very_edit_that_it_held_back_is_tried_with_it)
{
    world_describe(-1);
    world.desc.hot_reload = true;
    world_open();
    world_put("mat", "need:tex"), world_put("tex", "sour");
    mat = world_ready("mat");
    world_put("mat", "need:tex bad"), watch_a_while();
    world_put("tex", "sweet"), watch_a_while();
    world_put("mat", "need:tex picky"), watch_a_while();
    CHECK_STR(world_text("mat"), "picky");
    repair_and_find("sweet");
}

TEST(a_failed_reload_is_tried_again_with_the_repair_of_a_cycle_that_it_would_close)
{
    world_describe(-1);
    world.desc.hot_reload = world.cycles = true;
    world_open();
    world_put("a", "sour"), world_put("b", "picky need:a need:c"), world_put("c", "bad");
    AssetRef a = world_ready("a");
    world_put("a", "sweet need:b"), watch_a_while();
    CHECK_STR(world_text("a"), "sour");
    world_put("c", "repaired"), watch_a_while();
    CHECK_STR(world_text("a"), "sweet");
    world_release(a);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_held_back_edit_outlasts_a_patch_that_is_rolled_back);
    RUN(a_held_back_edit_outlasts_a_reload_that_a_mount_interrupts);
    RUN(a_held_back_edit_arrives_when_a_patch_repairs_the_dependent);
    RUN(a_repair_that_needs_the_very_edit_that_it_held_back_is_tried_with_it);
    RUN(a_failed_reload_is_tried_again_with_the_repair_of_a_cycle_that_it_would_close);
    return check_end();
}
