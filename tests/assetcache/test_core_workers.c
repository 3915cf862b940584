/* The kernel's workers, lanes and queues. These run in the minimal build too. */
#include "queues.h"

TEST(a_job_system_is_told_of_each_load_and_update_runs_none_itself)
{
    start_with_a_job_system(count_task);
    AssetRef a = world_acquire("a"),
             other = assetcache_acquire(world.cache, register_in_lane(3), "b");
    world_update(0);
    CHECK(scheduled[0] == 1 && scheduled[3] == 1 && world.live == 0);
    CHECK(!assetcache_work(world.cache, 1) && !assetcache_work(world.cache, 99));
    CHECK(assetcache_work(world.cache, 3) && !assetcache_work(world.cache, 3));
    CHECK(assetcache_work(world.cache, 0));
    world_update(0);
    CHECK_EVENTS("load:b load:a finish:b ");
    CHECK_EQ(scheduled[0], 2);
    CHECK_EQ(assetcache_wait(world.cache, a.id), ASSET_READY); /* does not wait for the task */
    CHECK(!assetcache_work(world.cache, 0));
    world_release(a), world_release(other);
    world_end();
}

#if TEST_THREADS

static void open_the_gate_once_reached(void *user)
{
    (void)user;
    while (!test_counter_add(&world.at_gate, 0)) test_pause();
    world_open_gate();
}

TEST(wait_ends_only_after_a_slow_dependency)
{
    world_start(2);
    world_put("level.scn", "need:wall.mat");
    world_put("wall.mat", "need:wall.png");
    world_put("wall.png", "gate pixels");
    TestThread *opener = test_thread_start(open_the_gate_once_reached, NULL);
    world_release(world_ready("level.scn"));
    CHECK_STR(world_node("level.scn")->links[0]->links[0]->text, "pixels");
    test_thread_join(opener);
    world_end();
}

TEST(a_running_load_sees_that_it_was_cancelled_and_its_result_is_discarded)
{
    world_start(1);
    world_put("a", "need:b gate");
    AssetRef a = world_acquire("a");
    world_await_gate(1);
    world_release(a);
    UPDATE_UNTIL(world_tally("a").discards == 1);
    UPDATE_UNTIL(world_count() == 0);
    CHECK_EVENTS("load:a discard:a ");
    world_end();
}

TEST(a_blocked_lane_does_not_starve_another)
{
    world_start(1);
    world_put("texture", "gate");
    world_put("sound", "");
    AssetRef texture = world_acquire("texture");
    world_await_gate(1);
    AssetRef sound = assetcache_acquire(world.cache, register_in_lane(1), "sound");
    CHECK_EQ(assetcache_wait(world.cache, sound.id), ASSET_READY);
    CHECK_EQ(world_state("texture"), ASSET_LOADING);
    world_release(texture), world_release(sound);
    world_end();
}

static int alive[ASSETCACHE_MAX_LANES][4], stopped;

static void on_start(void *user, int lane, int index)
{
    CHECK(user == &stopped && index < 4 && test_counter_add(&alive[lane][index], 1) == 1);
}

static void on_stop(void *user, int lane, int index)
{
    CHECK_EQ(test_counter_add(&alive[lane][index], -1), 0);
    test_counter_add((int *)user, 1 << 4 * lane);
}

TEST(each_worker_of_each_lane_in_use_runs_its_hooks_once)
{
    world_describe(2);
    world.desc.lane_workers[1] = 3;
    world.desc.lane_workers[3] = 4;
    world.desc.worker_start = on_start;
    world.desc.worker_stop = on_stop;
    world.desc.worker_user = &stopped;
    world_open();
    register_in_lane(1), register_in_lane(1), register_in_lane(2);
    world_end();
    CHECK_EQ(stopped, 0x0132);
}

static int quit;

static void keep_working(void *user)
{
    (void)user;
    while (!test_counter_add(&quit, 0))
        if (!assetcache_work(world.cache, -1)) test_pause();
}

TEST(any_threads_can_do_the_work)
{
    start_with_a_job_system(count_task);
    TestThread *threads[3];
    for (int i = 0; i < 3; i++) threads[i] = test_thread_start(keep_working, NULL);
    AssetRef a = world_acquire("a");
    UPDATE_UNTIL(world_state("a") == ASSET_READY);
    test_counter_add(&quit, 1);
    for (int i = 0; i < 3; i++) test_thread_join(threads[i]);
    world_release(a);
    world_end();
}

#endif

/* ---- Order and time ---- */

static bool finish_once_the_other_is_ready(AssetLoad *load)
{
    return strcmp(load->path, "first") != 0 || world_state("other") == ASSET_READY ||
           assetload_again(load);
}

TEST(a_finish_that_waits_for_another_asset_does_not_hold_its_load_back_for_good)
{
    world_describe(-1);
    world.desc.max_loading_bytes = 1;
    world.node_desc.load = NULL;
    world.node_desc.unload = world.node_desc.discard = NULL;
    world.node_desc.finish = finish_once_the_other_is_ready;
    world_open();
    world_put("first", "text"), world_put("other", "text");
    AssetRef first = world_acquire("first"), other = world_acquire("other");
    CHECK_EQ(assetcache_wait(world.cache, first.id), ASSET_READY);
    world_release(first), world_release(other);
    world_end();
}

TEST(wait_puts_an_asset_and_its_dependencies_first_in_line)
{
    world_start(-1);
    world_put("a", "need:b");
    put_empty("bx");
    AssetRef urgent = ask("x", 1000), a = world_ready("a");
    CHECK_EVENTS("load:a load:b finish:b finish:a ");
    world_release(urgent), world_release(a);
    world_end();
}

TEST(an_update_stops_finishing_when_its_time_is_up_but_finishes_one)
{
    for (int tight = 0; tight < 2; tight++) {
        world_describe(-1);
        world.desc.finish_time = tight ? 0.001 : 2;
        world_open();
        world_put("a", "tick"), world_put("b", "tick"), world_put("c", "tick");
        AssetRef refs[3];
        refs[0] = world_acquire("a"), refs[1] = world_acquire("b"), refs[2] = world_acquire("c");
        work_all();
        world_clear_events();
        world_update(0);
        CHECK_EVENTS(tight ? "finish:a " : "finish:a finish:b ");
        world_update(0);
        CHECK_EVENTS(tight ? "finish:b " : "finish:c ");
        release_all(refs, 3);
        world_end();
    }
}

TEST(finishes_that_take_many_updates_take_turns)
{
    world_describe(-1);
    world.desc.finish_time = 0.5;
    world_open();
    world_put("a", "tick steps:3"), world_put("b", "tick steps:3"), world_put("c", "tick steps:3");
    AssetRef refs[3];
    refs[0] = world_acquire("a"), refs[1] = world_acquire("b"), refs[2] = world_acquire("c");
    work_all();
    world_clear_events();
    for (int i = 0; i < 7; i++) world_update(0);
    CHECK_EVENTS("finish:a finish:b finish:c finish:a finish:b finish:c finish:a ");
    release_all(refs, 3);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_job_system_is_told_of_each_load_and_update_runs_none_itself);
#if TEST_THREADS
    RUN(wait_ends_only_after_a_slow_dependency);
    RUN(a_running_load_sees_that_it_was_cancelled_and_its_result_is_discarded);
    RUN(a_blocked_lane_does_not_starve_another);
    RUN(each_worker_of_each_lane_in_use_runs_its_hooks_once);
    RUN(any_threads_can_do_the_work);
#endif
    RUN(a_finish_that_waits_for_another_asset_does_not_hold_its_load_back_for_good);
    RUN(wait_puts_an_asset_and_its_dependencies_first_in_line);
    RUN(an_update_stops_finishing_when_its_time_is_up_but_finishes_one);
    RUN(finishes_that_take_many_updates_take_turns);
    return check_end();
}
