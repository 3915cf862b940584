/* Assets that are made at run time. */
#include "rig.h"

static Node made[3];

static AssetRef insert(const char *path, int number, const char *text)
{
    Node *node = &made[number];
    memset(node, 0, sizeof *node);
    snprintf(node->path, sizeof node->path, "made%d", number);
    snprintf(node->text, sizeof node->text, "%s", text);
    node->finished = true;
    AssetRef ref = assetcache_insert(world.cache, world.type, path, node, 10);
    if (ref.id.bits) test_counter_add(&world.live, 1);
    return ref;
}

TEST(an_inserted_asset_is_ready_at_once_and_is_shared_and_unloaded_like_any_other)
{
    world_start(-1);
    world_put("user", "need:gen/noise");
    world_release(insert("gen\\noise", 0, "static"));
    CHECK(world_node("GEN/noise") == &made[0] && world_version("gen/noise") == 1);
    CHECK(!assetcache_reload(world.cache, world_id("gen/noise")));
    CHECK_EQ(assetcache_stats(world.cache).used, 10);
    world_release(world_ready("user"));
    CHECK(world_node("user")->links[0] == &made[0]);
    world_update(3);
    CHECK_EVENTS("load:user finish:user unload:user unload:made0 ");
    world_end();
}

TEST(inserting_over_a_name_in_use_replaces_it_as_a_reload_does)
{
    world_start_watching();
    world_put("user", "need:png");
    world_put("png", "file");
    AssetRef user = world_ready("user");
    world_release(insert("png", 0, "skipped"));
    world_release(insert("png", 1, "painted"));
    CHECK_STR(world_text("png"), "file");
    world_update(0);
    CHECK(world_node("user")->links[0] == &made[1] && made[0].dead && world_version("png") == 2);
    world_put("png", "edited");
    for (int i = 0; i < 5; i++) world_update(1);
    CHECK_STR(world_text("png"), "painted");
    world_release(user);
    world_end();
}

TEST(inserting_mends_a_failed_name_and_overtakes_a_load)
{
    world_start(-1);
    world_put("user", "need:png");
    world_put("slow", "");
    AssetRef user = world_failed("user", "no such file"), slow = world_acquire("slow");
    CHECK(assetcache_work(world.cache, 0));
    world_release(insert("png", 0, ""));
    world_release(insert("slow", 1, ""));
    world_settle();
    CHECK(world_node("user")->links[0] == &made[0] && world_node("slow") == &made[1]);
    CHECK_EQ(world_tally("slow").discards, 1);
    world_release(user), world_release(slow);
    world_end();
}

TEST(inserted_data_that_a_dependent_refuses_waits_and_is_never_lost)
{
    for (int repair = 0; repair < 2; repair++) {
        world_start(-1);
        world_put("user", "need:png picky");
        world_release(insert("png", 0, "sweet"));
        AssetRef user = world_ready("user");
        world_release(insert("png", 1, "sour"));
        world_settle();
        CHECK(world_node("png") == &made[0] && !made[1].dead);
        world_put("user", "need:png");
        if (repair) world_reload("user");
        CHECK(world_node("png") == &made[repair]);
        world_release(user);
        world_end();
    }
}

TEST(an_insert_is_tried_with_a_held_back_edit_even_after_a_joint_try_has_failed)
{
    world_start(-1);
    world_put("user", "need:png need:bump"), world_put("png", "sour"), world_put("bump", "sour");
    AssetRef user = world_ready("user");
    world_put("user", "need:png need:bump picky"), world_reload("user");
    world_reload("bump");
    world_put("png", "sweet"), world_reload("png");
    CHECK_HAS(world_error("png"), "held back");
    world_release(insert("bump", 0, "smooth"));
    world_settle();
    CHECK(world_node("bump") == &made[0]);
    CHECK_STR(world_text("png"), "sweet");
    world_release(user);
    world_end();
}

TEST(a_name_whose_insert_was_cancelled_loads_and_reloads_from_its_file)
{
    world_start(-1);
    world_put("a", "file");
    AssetRef loading = world_acquire("a");
    world_release(insert("a", 0, ""));
    world_release(loading);
    AssetRef again = world_ready("a");
    world_reload("a");
    CHECK_STR(world_text("a"), "file");
    world_release(again);
    world_end();
}

TEST(a_change_of_mounts_does_not_bring_back_the_file_that_an_insert_replaced)
{
    static Disk patch;
    world_start(-1);
    world_put("a", "file");
    disk_put(&patch, "a", "patched");
    AssetRef a = world_ready("a");
    world_release(insert("a", 0, "painted"));
    CHECK(disk_mount(&patch, "patch"));
    world_settle();
    CHECK_STR(world_text("a"), "painted");
    world_release(a);
    world_end();
}

TEST(a_bad_name_is_refused_and_the_data_stays_the_callers)
{
    world_start(-1);
    CHECK(!insert("../a", 0, "").ticket && world_count() == 0);
    CHECK_LOGGED("cannot insert \"../a\": the path leaves the mounts");
    world_end();
    CHECK(!made[0].dead);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_inserted_asset_is_ready_at_once_and_is_shared_and_unloaded_like_any_other);
    RUN(inserting_over_a_name_in_use_replaces_it_as_a_reload_does);
    RUN(inserting_mends_a_failed_name_and_overtakes_a_load);
    RUN(inserted_data_that_a_dependent_refuses_waits_and_is_never_lost);
    RUN(an_insert_is_tried_with_a_held_back_edit_even_after_a_joint_try_has_failed);
    RUN(a_name_whose_insert_was_cancelled_loads_and_reloads_from_its_file);
    RUN(a_change_of_mounts_does_not_bring_back_the_file_that_an_insert_replaced);
    RUN(a_bad_name_is_refused_and_the_data_stays_the_callers);
    return check_end();
}
