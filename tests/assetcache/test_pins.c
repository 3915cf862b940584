/* Pins, which keep one version of an asset for as long as a raw pointer needs it. */
#include "rig.h"

static AssetPin pin(const char *path)
{
    AssetPin made = assetcache_pin(world.cache, world_id(path));
    CHECK(made.ticket && made.data == world_node(path));
    return made;
}

static void unpin(AssetPin held)
{
    CHECK(assetcache_unpin(world.cache, held));
}

TEST(a_pin_keeps_its_data_and_all_that_it_points_into_through_reloads)
{
    world_start(-1);
    world_put("song", "need:bank id:cover cost:1"), world_put("bank", "need:wave cost:10");
    world_put("wave", "old cost:100"), world_put("cover", "old cost:1000");
    AssetRef song = world_ready("song");
    AssetPin held = pin("song");
    const Node *cover = world_node("cover");
    world_put("wave", "new cost:100");
    world_reload("wave"), world_reload("wave"), world_reload("cover");
    world_update(100);
    const Node *wave = ((Node *)held.data)->links[0]->links[0];
    CHECK(!wave->dead && cover->dead && world_version("song") == 3);
    CHECK_STR(wave->text, "old");
    CHECK_EQ(assetcache_stats(world.cache).unloading, 111);

    unpin(held);
    world_clear_events();
    CHECK(!wave->dead);
    world_update(0);
    CHECK_EVENTS("unload:song unload:bank unload:wave ");
    CHECK_EQ(assetcache_stats(world.cache).unloading, 0);
    world_release(song);
    world_end();
}

TEST(a_pin_holds_its_asset_as_a_ref_does_and_shows_among_its_holders)
{
    AssetHolderInfo holder;
    world_start(-1);
    world_put("a", "");
    world_release(world_ready("a"));
    AssetPin held = pin("a");
    assetcache_purge(world.cache);
    CHECK_EQ(assetcache_holders(world.cache, world_id("a"), &holder, 1), 1);
    CHECK_STR(holder.name, "a pin");
    unpin(held);
    assetcache_purge(world.cache);
    CHECK(world_count() == 0 && world.live == 0);
    world_end();
}

TEST(a_pin_keeps_a_whole_cycle_through_an_unmount)
{
    world_start(-1);
    world.cycles = true;
    world_put("a", "need:b"), world_put("b", "need:a need:c"), world_put("c", "");
    AssetRef a = world_ready("a");
    AssetPin held = pin("b");
    CHECK(assetcache_unmount(world.cache, "base"));
    world_settle();
    CHECK(world_state("b") == ASSET_FAILED && world.live == 3);
    unpin(held);
    world_update(0);
    CHECK_EQ(world.live, 0);
    world_release(a);
    world_end();
}

TEST(only_what_is_ready_can_be_pinned_and_a_null_pin_is_harmless)
{
    world_start(-1);
    world_put("slow", "");
    AssetRef failed = world_failed("missing", "no such file"), slow = world_acquire("slow");
    const AssetId ids[] = {failed.id, slow.id, {0}, {slow.id.bits + 1}};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        AssetPin none = assetcache_pin(world.cache, ids[i]);
        CHECK(!none.ticket && !none.data && assetcache_unpin(world.cache, none));
    }
    world_release(failed), world_release(slow);
    world_end();
}

TEST(a_second_unpin_ends_no_other_pin_and_the_next_update_logs_it)
{
    world_start(-1);
    world_put("a", "");
    world_release(world_ready("a"));
    AssetPin first = pin("a");
    unpin(first);
    CHECK(!assetcache_unpin(world.cache, first));
    world_update(0);
    CHECK_LOGGED("double unpin");
    AssetPin second = pin("a"); /* in the same slot */
    CHECK(!assetcache_unpin(world.cache, first));
    world_update(100), world_update(100);
    CHECK_LOGGED("double unpin");
    CHECK(!((Node *)second.data)->dead);
    unpin(second);
    world_end();
}

TEST(a_made_up_pin_is_logged_even_by_a_cache_that_never_gave_one)
{
    AssetPin made_up = {NULL, 12345};
    world_start(-1);
    CHECK(!assetcache_unpin(world.cache, made_up));
    world_update(0);
    CHECK_LOGGED("a pin that this cache never gave");
    world_end();
}

TEST(destroy_reports_and_frees_the_pins_that_are_left)
{
    world_start(-1);
    world_put("a", "need:b"), world_put("b", "");
    world_release(world_ready("a"));
    pin("a");
    world_reload("b");
    assetcache_destroy(world.cache);
    CHECK_LOGGED("\"a\" is still pinned at destroy");
    world.cache = NULL;
    world_end();
}

#if TEST_THREADS
enum { VOICES = 3, PLAYS = 300 };
static AssetPin voices[VOICES][PLAYS];
static int handed_over;

static void mix(void *user)
{
    const AssetPin *pins = (const AssetPin *)user;
    for (int i = 0; i < PLAYS; i++) {
        while (test_counter_add(&handed_over, 0) <= i) test_pause();
        CHECK(!((Node *)pins[i].data)->dead && !((Node *)pins[i].data)->links[0]->dead);
        unpin(pins[i]);
    }
}

TEST(other_threads_use_and_give_back_pins_while_the_owner_pins_and_reloads)
{
    TestThread *threads[VOICES];
    world_start(1);
    world_put("sound", "need:bank"), world_put("bank", "");
    world_release(world_ready("sound"));
    for (int k = 0; k < VOICES; k++) threads[k] = test_thread_start(mix, voices[k]);
    for (int i = 0; i < PLAYS; i++) {
        for (int k = 0; k < VOICES; k++) voices[k][i] = pin("sound");
        world_reload("bank");
        test_counter_add(&handed_over, 1);
        world_update(0);
    }
    for (int k = 0; k < VOICES; k++) test_thread_join(threads[k]);
    world_update(0);
    CHECK_EQ(world.live, 2);
    world_end();
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_pin_keeps_its_data_and_all_that_it_points_into_through_reloads);
    RUN(a_pin_holds_its_asset_as_a_ref_does_and_shows_among_its_holders);
    RUN(a_pin_keeps_a_whole_cycle_through_an_unmount);
    RUN(only_what_is_ready_can_be_pinned_and_a_null_pin_is_harmless);
    RUN(a_second_unpin_ends_no_other_pin_and_the_next_update_logs_it);
    RUN(a_made_up_pin_is_logged_even_by_a_cache_that_never_gave_one);
    RUN(destroy_reports_and_frees_the_pins_that_are_left);
#if TEST_THREADS
    RUN(other_threads_use_and_give_back_pins_while_the_owner_pins_and_reloads);
#endif
    return check_end();
}
