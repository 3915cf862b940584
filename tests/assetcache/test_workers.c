/* Worker threads, lanes, a job system in their place, and readers on other threads. */
#include "queues.h"

static void run_task_now(void *user, int lane)
{
    (void)user;
    CHECK(assetcache_work(world.cache, lane));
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
    RUN(a_job_system_may_run_the_load_inside_schedule);
    RUN(work_on_any_lane_takes_the_most_urgent_of_all);
#if TEST_THREADS
    RUN(thirty_two_materials_on_eight_workers_share_one_load_of_a_slow_texture);
    RUN(destroy_cancels_fifty_slow_loads_and_runs_no_callback);
    RUN(a_reload_during_a_running_load_ends_on_the_newer_file);
    RUN(other_threads_read_a_held_asset_while_the_owner_and_the_workers_add_thousands);
#endif
    return check_end();
}
