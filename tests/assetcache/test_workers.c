/* Worker threads, lanes, a job system in their place, and readers on other threads. */
#include "rig.h"

static int scheduled[ASSETCACHE_MAX_LANES];

static AssetType register_in_lane(int lane)
{
    AssetTypeDesc desc = world.node_desc;
    desc.lane = lane;
    AssetType type = assetcache_register(world.cache, &desc);
    CHECK(type.bits);
    return type;
}

static void count_task(void *user, int lane)
{
    test_counter_add((int *)user + lane, 1);
}

static void run_task_now(void *user, int lane)
{
    (void)user;
    CHECK(assetcache_work(world.cache, lane));
}

static void start_with_a_job_system(void (*schedule)(void *user, int lane))
{
    memset(scheduled, 0, sizeof scheduled);
    world_describe(0);
    world.desc.schedule = schedule;
    world.desc.schedule_user = scheduled;
    world_open();
    world_put("a", "need:b");
    world_put("b", "");
}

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

TEST(a_job_system_may_run_the_load_inside_schedule)
{
    start_with_a_job_system(run_task_now);
    AssetRef a = world_acquire("a");
    CHECK_EVENTS("load:a ");
    world_settle();
    world_reload("b");
    CHECK_EQ(world_version("a"), 2);
    world_release(a);
    world_end();
}

TEST(work_on_any_lane_takes_the_most_urgent_of_all)
{
    start_with_a_job_system(count_task);
    AssetRequest request = world_request();
    request.priority = 1;
    AssetRef a = world_acquire("a");
    AssetRef b = assetcache_request(world.cache, register_in_lane(7), "b", &request);
    while (assetcache_work(world.cache, -1)) continue;
    CHECK_EVENTS("load:b load:a ");
    world_release(a), world_release(b);
    world_end();
}

#if TEST_THREADS
static const char *numbered(int number)
{
    static char path[16];
    snprintf(path, sizeof path, "%d", number);
    return path;
}

TEST(thirty_two_materials_on_eight_workers_share_one_load_of_a_slow_texture)
{
    AssetRef refs[32];
    world_start(8);
    world_put("shared.png", "gate");
    for (int i = 0; i < 32; i++) world_put(numbered(i), "need:shared.png");
    for (int i = 0; i < 32; i++) refs[i] = world_acquire(numbered(i));
    world_await_gate(1);
    UPDATE_UNTIL(assetcache_holders(world.cache, world_id("shared.png"), NULL, 0) == 32);
    CHECK_EQ(world_state("31"), ASSET_LOADING);
    world_open_gate();
    for (int i = 0; i < 32; i++) {
        CHECK_EQ(assetcache_wait(world.cache, refs[i].id), ASSET_READY);
        CHECK(world_node(numbered(i))->links[0] == world_node("shared.png"));
    }
    CHECK_EQ(world_tally("shared.png").loads, 1);
    for (int i = 0; i < 32; i++) world_release(refs[i]);
    world_end();
}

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

TEST(destroy_cancels_fifty_slow_loads_and_runs_no_callback)
{
    world_start(4);
    AssetRequest request = world_request();
    for (int i = 0; i < 50; i++) world_put(numbered(i), "need:more gate");
    for (int i = 0; i < 50; i++) world_ask(numbered(i), &request);
    world_await_gate(4);
    assetcache_destroy(world.cache);
    CHECK_HAS(world.log.text, "50 refs were held at destroy");
    CHECK(world.log.lines == 11 && world.at_gate == 4);
    CHECK(!strstr(world.events, "ready") && !strstr(world.events, "failed"));
    world.cache = NULL;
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

TEST(a_reload_during_a_running_load_ends_on_the_newer_file)
{
    world_start(2);
    world_put("a", "old gate");
    AssetRef a = world_acquire("a");
    world_await_gate(1);
    world_put("a", "new");
    world_reload("a");
    CHECK_STR(world_text("a"), "new");
    CHECK_EQ(world_version("a"), 1);
    world_release(a);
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

static int readers_started, readers_may_stop;

static void keep_reading(void *user)
{
    AssetId id = *(AssetId *)user;
    test_counter_add(&readers_started, 1);
    do {
        for (int i = 0; i < 1000; i++) {
            CHECK_EQ(assetcache_state(world.cache, id), ASSET_READY);
            CHECK_EQ(assetcache_version(world.cache, id), 1);
            CHECK_STR(((Node *)assetcache_get(world.cache, id))->text, "steady");
        }
    } while (!test_counter_add(&readers_may_stop, 0));
}

TEST(other_threads_read_a_held_asset_while_the_owner_and_the_workers_add_thousands)
{
    static AssetRef refs[3000];
    world_start(2);
    world_put("a", "steady");
    world_put("b", "need:c");
    AssetRef held = world_ready("a");
    TestThread *threads[2];
    for (int i = 0; i < 2; i++) threads[i] = test_thread_start(keep_reading, &held.id);
    while (test_counter_add(&readers_started, 0) < 2) test_pause();
    AssetRequest request = world_request();
    for (; request.variant < COUNT_OF(refs); request.variant++) {
        refs[request.variant] = world_ask("b", &request);
        world_release(world_acquire("a"));
    }
    for (size_t i = 0; i < COUNT_OF(refs); i++) world_release(refs[i]);
    test_counter_add(&readers_may_stop, 1);
    for (int i = 0; i < 2; i++) test_thread_join(threads[i]);
    world_release(held);
    world_end();
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_job_system_is_told_of_each_load_and_update_runs_none_itself);
    RUN(a_job_system_may_run_the_load_inside_schedule);
    RUN(work_on_any_lane_takes_the_most_urgent_of_all);
#if TEST_THREADS
    RUN(thirty_two_materials_on_eight_workers_share_one_load_of_a_slow_texture);
    RUN(wait_ends_only_after_a_slow_dependency);
    RUN(destroy_cancels_fifty_slow_loads_and_runs_no_callback);
    RUN(a_running_load_sees_that_it_was_cancelled_and_its_result_is_discarded);
    RUN(a_reload_during_a_running_load_ends_on_the_newer_file);
    RUN(a_blocked_lane_does_not_starve_another);
    RUN(each_worker_of_each_lane_in_use_runs_its_hooks_once);
    RUN(any_threads_can_do_the_work);
    RUN(other_threads_read_a_held_asset_while_the_owner_and_the_workers_add_thousands);
#endif
    return check_end();
}
