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
    world_start_watching();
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
    world_start_watching();
    world_put("mat", "need:tex"), world_put("tex", "sour");
    mat = world_ready("mat");
    world_put("mat", "need:tex bad"), watch_a_while();
    world_put("tex", "sweet"), watch_a_while();
    world_put("mat", "need:tex picky"), watch_a_while();
    CHECK_STR(world_text("mat"), "picky");
    repair_and_find("sweet");
}

TEST(two_edits_that_are_refused_one_at_a_time_are_tried_together)
{
    world_start_watching();
    world_put("mat", "need:tex need:bump"), world_put("tex", "sour"), world_put("bump", "sour");
    mat = world_ready("mat");
    world_put("mat", "need:tex need:bump picky"), watch_a_while();
    world_put("tex", "sweet"), watch_a_while();
    CHECK_HAS(world_error("tex"), "held back");
    world_put("bump", "smooth"), watch_a_while();
    CHECK_STR(world_text("mat"), "picky");
    CHECK_STR(world_text("bump"), "smooth");
    repair_and_find("sweet");
}

TEST(an_edit_is_tried_with_a_failed_reload_that_its_dependent_needs_indirectly)
{
    world_start_watching();
    world_put("mat", "need:tex"), world_put("tex", "sour");
    world_put("cover", "need:layer picky"), world_put("layer", "sour");
    mat = world_ready("mat");
    AssetRef layer = world_ready("layer");
    world_put("layer", "need:tex picky"), watch_a_while();
    world_put("mat", "need:tex need:cover covered"), watch_a_while();
    CHECK_HAS(world_error("mat"), "layer is sour");
    world_put("tex", "sweet"), watch_a_while();
    CHECK_STR(world_text("mat"), "covered");
    CHECK_STR(world_error("layer"), "");
    world_release(layer);
    repair_and_find("sweet");
}

TEST(edits_that_fail_together_too_come_to_rest_and_hold_no_sound_edit_back)
{
    world_start_watching();
    world_put("mat", "need:tex need:bump picky"), world_put("tex", "old"), world_put("bump", "old");
    mat = world_ready("mat");
    world_put("tex", "sour"), watch_a_while();
    world_put("bump", "sour"), watch_a_while();
    CHECK_EQ(world_tally("tex").loads, 3);  /* at first, alone, and together */
    CHECK_EQ(world_tally("bump").loads, 2); /* its one try was joined by the other */
    world_put("bump", "smooth"), watch_a_while();
    CHECK_STR(world_text("bump"), "smooth");
    CHECK_HAS(world_error("tex"), "held back");
    world_put("tex", "sweet"), watch_a_while();
    repair_and_find("sweet");
}

TEST(a_broken_edit_above_another_is_tried_with_it_only_once)
{
    world_start_watching();
    world_put("mat", "need:tex"), world_put("tex", "old");
    mat = world_ready("mat");
    world_put("tex", "bad"), watch_a_while();
    world_put("mat", "need:tex reject"), watch_a_while();
    CHECK_EQ(world_tally("tex").loads, 3); /* at first, alone, and together */
    CHECK_HAS(world_error("mat"), "rejected");
    world_put("tex", "new"), watch_a_while();
    repair_and_find("new");
}

TEST(a_failed_reload_is_tried_again_with_the_repair_of_a_cycle_that_it_would_close)
{
    world_start_watching();
    world.cycles = true;
    world_put("a", "sour"), world_put("b", "picky need:a need:c"), world_put("c", "bad");
    AssetRef a = world_ready("a");
    world_put("a", "sweet need:b"), watch_a_while();
    CHECK_STR(world_text("a"), "sour");
    world_put("c", "repaired"), watch_a_while();
    CHECK_STR(world_text("a"), "sweet");
    world_release(a);
    world_end();
}

TEST(assets_in_a_cycle_that_refuse_each_others_old_data_recover_by_themselves)
{
    static const char *const stories[][6][2] = {{{"a", "picky"},
                                                 {"b", "need:a need:c picky sour"},
                                                 {"c", "sour"},
                                                 {"a", "need:b opt:c picky"},
                                                 {"c", "need:b"},
                                                 {"a", "plain"}},
                                                {{"a", "picky sour"},
                                                 {"b", "need:a need:c picky sour"},
                                                 {"c", "picky"},
                                                 {"c", "need:b picky"},
                                                 {"a", "need:b"},
                                                 {"c", "plain"}}};
    for (size_t story = 0; story < COUNT_OF(stories); story++) {
        const char *const(*files)[2] = stories[story]; /* three files, and then three edits */
        AssetRef refs[3];
        world_start_watching();
        world.cycles = true;
        for (int i = 0; i < 3; i++) world_put(files[i][0], files[i][1]);
        for (int i = 0; i < 3; i++)
            assetcache_wait(world.cache, (refs[i] = world_acquire(files[i][0])).id);
        for (int i = 3; i < 6; i++) world_put(files[i][0], files[i][1]), watch_a_while();
        for (int i = 0; i < 3; i++) CHECK_STR(world_error(files[i][0]), "");
        for (int i = 0; i < 3; i++) world_release(refs[i]);
        world_end();
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_held_back_edit_outlasts_a_patch_that_is_rolled_back);
    RUN(a_held_back_edit_outlasts_a_reload_that_a_mount_interrupts);
    RUN(a_held_back_edit_arrives_when_a_patch_repairs_the_dependent);
    RUN(a_repair_that_needs_the_very_edit_that_it_held_back_is_tried_with_it);
    RUN(two_edits_that_are_refused_one_at_a_time_are_tried_together);
    RUN(an_edit_is_tried_with_a_failed_reload_that_its_dependent_needs_indirectly);
    RUN(edits_that_fail_together_too_come_to_rest_and_hold_no_sound_edit_back);
    RUN(a_broken_edit_above_another_is_tried_with_it_only_once);
    RUN(a_failed_reload_is_tried_again_with_the_repair_of_a_cycle_that_it_would_close);
    RUN(assets_in_a_cycle_that_refuse_each_others_old_data_recover_by_themselves);
    return check_end();
}
