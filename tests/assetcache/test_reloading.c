/* Reloads as transactions: what swaps, what is held back, and what recovers. */
#include "rig.h"

static void edit(const char *path, const char *text)
{
    world_put(path, text);
    CHECK(assetcache_reload(world.cache, world_id(path)));
}

static void edit_and_settle(const char *path, const char *text)
{
    edit(path, text);
    world_settle();
}

TEST(a_reload_keeps_the_id_and_swaps_all_dependents_in_one_update)
{
    world_start(-1);
    world_put("model", "need:mat need:other steps:3");
    world_put("mat", "need:png");
    world_put("png", "old");
    world_put("other", "");
    AssetRef model = world_ready("model");
    AssetId png = world_id("png");
    edit("png", "new");
    CHECK(assetcache_info(world.cache, png).pending);
    for (int i = 0; i < 2; i++) {
        world_update(0);
        CHECK(world_state("png") == ASSET_READY && world_version("mat") == 1);
        CHECK_STR(world_text("png"), "old");
    }
    world_clear_events();
    world_update(0);
    CHECK_EVENTS("finish:model unload:model unload:mat unload:png ");
    CHECK_STR(world_node("model")->links[0]->links[0]->text, "new");
    CHECK(assetcache_version(world.cache, png) == 2 && world_version("model") == 2);
    CHECK(world_tally("other").loads == 1 && !assetcache_info(world.cache, png).pending);
    world_release(model);
    world_end();
}

TEST(an_edge_by_id_stops_the_cascade_but_still_holds)
{
    world_start(-1);
    world_put("level", "id:png");
    world_put("png", "old");
    AssetRef level = world_ready("level");
    edit_and_settle("png", "new");
    assetcache_purge(world.cache);
    CHECK_STR(world_text("png"), "new");
    CHECK_EQ(world_tally("level").loads, 1);
    world_release(level);
    world_end();
}

TEST(a_broken_save_keeps_the_old_data_with_one_error_until_a_good_one)
{
    static const char *const broken[] = {"bad", "reject", "need:nowhere", NULL};
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        world_start(WORKERS(2));
        world_put("wall.mat", "need:lit.shader");
        world_put("lit.shader", "one");
        AssetRef wall = world_ready("wall.mat");
        edit_and_settle("lit.shader", broken[i]);
        edit_and_settle("lit.shader", broken[i]);
        CHECK_LOGGED("\"lit.shader\" failed: ");
        CHECK_HAS(world_error("lit.shader"), "\"lit.shader\" failed: ");
        CHECK(world_state("lit.shader") == ASSET_READY && world_version("wall.mat") == 1);
        CHECK_STR(world_node("wall.mat")->links[0]->text, "one");
        CHECK_STR(world_error("wall.mat"), "");

        edit_and_settle("lit.shader", "two");
        CHECK_STR(world_node("wall.mat")->links[0]->text, "two");
        CHECK_STR(world_error("lit.shader"), "");
        world_release(wall);
        world_end();
    }
}

TEST(a_change_that_a_dependent_refuses_waits_until_that_is_repaired_or_unloaded)
{
    for (int unload = 0; unload < 2; unload++) {
        world_start(-1);
        world_put("top", "need:mid picky");
        world_put("mid", "need:png");
        world_put("png", "old");
        AssetRef top = world_ready("top"), png = world_acquire("png");
        world_put("mid", "need:png sour");
        edit_and_settle("png", "new");
        CHECK_STR(world_error("png"), "\"png\" is held back because \"top\" failed: mid is sour");
        CHECK_STR(world_text("png"), "old");
        CHECK_LOGGED("mid is sour");
        if (unload) world_release(top), assetcache_purge(world.cache);
        else edit("top", "need:mid");
        world_settle();
        CHECK_STR(world_text("png"), "new");
        CHECK_STR(world_error("png"), "");
        if (!unload) world_release(top);
        world_release(png);
        world_end();
    }
}

TEST(a_broken_file_does_not_hold_up_others_that_reload_with_it)
{
    world_start(-1);
    world_put("a", "old"), world_put("b", "old"), world_put("c", "old");
    AssetRef a = world_ready("a"), b = world_ready("b"), c = world_ready("c");
    edit("a", "reject");
    edit("b", "new");
    edit("c", "new need:a");
    edit_and_settle("a", "bad");
    CHECK_STR(world_text("b"), "new");
    CHECK_STR(world_text("c"), "new");
    CHECK_STR(world_node("c")->links[0]->text, "old");
    world_release(a), world_release(b), world_release(c);
    world_end();
}

TEST(a_reload_takes_up_new_dependencies_and_lets_go_of_old_ones)
{
    world_start(-1);
    world_put("a", "need:first");
    world_put("first", "");
    AssetRef a = world_ready("a");
    edit_and_settle("a", "need:second");
    assetcache_purge(world.cache);
    CHECK_HAS(world_error("a"), "needs \"second\": no such file");
    edit_and_settle("second", "here");
    CHECK_STR(world_node("a")->links[0]->text, "here");
    CHECK_EQ(world_count(), 3);
    world_update(3);
    CHECK(world_count() == 2 && world_state("first") == ASSET_NONE);
    world_release(a);
    world_end();
}

TEST(a_failed_load_is_tried_again_when_asked_and_never_otherwise)
{
    world_start(-1);
    world_put("music.ogg", "tune");
    disk_file(&world.disk, "music.ogg")->failures_left = 2;
    AssetRef music = world_failed("music.ogg", "the disk is sulking");
    AssetRef gone = world_failed("gone.ogg", "no such file");
    world_reload("music.ogg");
    CHECK_EQ(world_state("music.ogg"), ASSET_FAILED);
    world_reload("music.ogg");
    CHECK_STR(world_text("music.ogg"), "tune");
    for (int i = 0; i < 100; i++) world_update(1);
    CHECK_EQ(disk_file(&world.disk, "gone.ogg")->finds, 1);
    world_release(music), world_release(gone);
    world_end();
}

TEST(an_asset_may_come_to_need_itself)
{
    world_start(-1);
    world.cycles = true;
    world_put("loop.txt", "one");
    AssetRef loop = world_ready("loop.txt");
    edit_and_settle("loop.txt", "two need:loop.txt");
    edit_and_settle("loop.txt", "three need:loop.txt");
    CHECK(world_tally("loop.txt").loads == 3 && world_version("loop.txt") == 3);
    CHECK(world_node("loop.txt")->links[0] == world_node("loop.txt"));
    world_release(loop);
    world_update(3);
    CHECK_EQ(world_count(), 0);
    world_end();
}

TEST(a_first_load_that_meets_a_reload_ends_on_the_version_that_stays)
{
    for (int refused = 0; refused < 2; refused++) {
        world_start(-1);
        world_put("user", "need:png picky steps:3");
        world_put("png", "old");
        world_put("late", "need:png");
        AssetRef user = world_ready("user");
        if (refused) world_put("user", "need:png need:slow reject");
        world_put("slow", "steps:3");
        edit("png", "new");
        world_update(0);
        AssetRef late = world_ready("late");
        CHECK_STR(world_node("late")->links[0]->text, refused ? "old" : "new");
        CHECK(world_node("late")->links[0] == world_node("png"));
        world_release(user), world_release(late);
        world_end();
    }
}

TEST(an_asset_can_be_unloaded_or_the_cache_destroyed_in_the_middle_of_a_reload)
{
    for (int destroy = 0; destroy < 2; destroy++) {
        world_start(-1);
        world_put("a", "need:b steps:5");
        world_put("b", "old");
        AssetRef a = world_ready("a"), b = world_acquire("b");
        edit("b", "new");
        world_update(0);
        world_release(a);
        if (!destroy) assetcache_purge(world.cache), world_update(0);
        CHECK_STR(world_text("b"), destroy ? "old" : "new");
        world_release(b);
        world_end();
    }
}

TEST(a_failed_dependent_does_not_make_a_held_back_change_try_for_ever)
{
    world_start(-1);
    world_put("png", "old");
    world_put("user", "need:png picky");
    world_put("failed", "need:png reject");
    AssetRef user = world_ready("user"), failed = world_failed("failed", "rejected");
    edit_and_settle("png", "sour");
    CHECK_HAS(world_error("png"), "held back");
    for (int i = 0; i < 20; i++) world_update(1);
    CHECK_EQ(world_tally("png").loads, 3); /* the first, the edit, and one joint try */
    world_release(user), world_release(failed);
    world_end();
}

TEST(a_change_that_closes_a_failing_cycle_is_held_back_until_that_is_repaired)
{
    world_start(-1);
    world.cycles = true;
    world_put("a", "old");
    world_put("b", "need:a need:missing");
    world_put("c", "opt:b");
    AssetRef c = world_ready("c");
    edit_and_settle("a", "new need:c");
    CHECK_HAS(world_error("a"), "\"missing\": no such file");
    CHECK_STR(world_text("a"), "old");
    edit_and_settle("missing", "");
    CHECK_STR(world_node("c")->links[0]->links[0]->text, "new");
    world_release(c);
    world_end();
}

TEST(a_recovery_is_not_lost_when_the_reload_that_brought_it_is_rolled_back)
{
    world_start(-1);
    world_put("a", "opt:extra need:b");
    world_put("b", "");
    AssetRef a = world_ready("a");
    edit("extra", "here");
    edit_and_settle("b", "bad");
    CHECK_STR(world_node("a")->links[0]->text, "here");
    world_release(a);
    world_end();
}

TEST(a_wait_replaces_only_its_own_asset_and_what_must_swap_with_it)
{
    for (int workers = -1; workers <= WORKERS(2); workers += 3) {
        world_start(workers);
        world_put("level", "need:rock"), world_put("rock", "old"), world_put("sound", "");
        AssetRef level = world_ready("level");
        Node *drawn = world_node("level");
        CHECK(assetcache_reload(world.cache, world_id("rock")));
        if (workers > 0) world_put("rock", "gate"), world_await_gate(1), world_open_gate();
        while (test_counter_add(&world.live, 0) < 4 && workers > 0) test_pause();
        AssetRef sound = world_ready("sound");
        world_reload("sound");
        CHECK(world_node("level") == drawn && !drawn->dead && world_version("rock") == 1);
        CHECK_EQ(assetcache_wait(world.cache, world_id("rock")), ASSET_READY);
        CHECK(world_version("level") == 2 && world_version("rock") == 2);
        world_release(level), world_release(sound);
        world_end();
    }
}

static void check_old_data_is_there(void *old, AssetId id)
{
    CHECK(id.bits && !(*(Node **)old)->dead);
    *(Node **)old = NULL;
}

TEST(no_old_data_goes_before_changed_has_been_called)
{
    Node *old = NULL;
    world_describe(-1);
    world.desc.changed = check_old_data_is_there;
    world.desc.changed_user = (void *)&old;
    world_open();
    world_put("level", "");
    AssetRef level = world_ready("level");
    const Node *first = old = world_node("level");
    world_reload("level");
    CHECK_EQ(assetcache_wait_all(world.cache), ASSET_READY);
    CHECK(world_node("level") != first && !first->dead);
    world_update(0);
    CHECK(!old && first->dead);
    world_release(level);
    world_end();
}

TEST(what_nobody_holds_blocks_no_edit_but_a_call_still_reloads_it)
{
    world_start(-1);
    world_put("png", "old"), world_put("menu", "need:png picky"), world_put("idle", "old");
    AssetRef png = world_ready("png");
    world_release(world_ready("menu")), world_release(world_ready("idle"));
    world_put("png", "sour"), world_put("idle", "new");
    world_reload("png"), world_reload("idle");
    CHECK_STR(world_text("png"), "sour");
    CHECK_STR(world_text("idle"), "new");
    CHECK(world_state("menu") == ASSET_NONE && world_tally("menu").loads == 1);
    world_release(png);
    world_end();
}

TEST(a_failure_that_may_pass_is_tried_again_once_nobody_holds_it_and_no_other_is)
{
    world_start(-1);
    world_put("level", "need:png"), world_put("png", "text"), world_put("broken", "bad");
    disk_file(&world.disk, "png")->failures_left = 1;
    AssetRef level = world_failed("level", "sulking");
    world_release(world_failed("level", "sulking")), world_release(world_failed("png", "sulking"));
    CHECK_EQ(disk_file(&world.disk, "png")->reads, 1);
    world_release(level);
    world_update(1);
    world_release(world_ready("level"));
    world_release(world_failed("broken", "bad word")), world_release(world_failed("broken", "bad"));
    CHECK_EQ(world_tally("broken").loads, 1);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_reload_keeps_the_id_and_swaps_all_dependents_in_one_update);
    RUN(an_edge_by_id_stops_the_cascade_but_still_holds);
    RUN(a_broken_save_keeps_the_old_data_with_one_error_until_a_good_one);
    RUN(a_change_that_a_dependent_refuses_waits_until_that_is_repaired_or_unloaded);
    RUN(a_broken_file_does_not_hold_up_others_that_reload_with_it);
    RUN(a_reload_takes_up_new_dependencies_and_lets_go_of_old_ones);
    RUN(a_failed_load_is_tried_again_when_asked_and_never_otherwise);
    RUN(an_asset_may_come_to_need_itself);
    RUN(a_first_load_that_meets_a_reload_ends_on_the_version_that_stays);
    RUN(an_asset_can_be_unloaded_or_the_cache_destroyed_in_the_middle_of_a_reload);
    RUN(a_failed_dependent_does_not_make_a_held_back_change_try_for_ever);
    RUN(a_change_that_closes_a_failing_cycle_is_held_back_until_that_is_repaired);
    RUN(a_recovery_is_not_lost_when_the_reload_that_brought_it_is_rolled_back);
    RUN(a_wait_replaces_only_its_own_asset_and_what_must_swap_with_it);
    RUN(no_old_data_goes_before_changed_has_been_called);
    RUN(what_nobody_holds_blocks_no_edit_but_a_call_still_reloads_it);
    RUN(a_failure_that_may_pass_is_tried_again_once_nobody_holds_it_and_no_other_is);
    return check_end();
}
