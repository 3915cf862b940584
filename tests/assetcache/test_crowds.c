/* The cache under a large game's load: memory stays bounded, updates stay short, and no work grows
   faster than what it is given. Work is counted in turns of the cache's loops: see crowd.h. */
#include "crowd_graphs.h"
#include "crowd_bounds.h"
#include "crowd_steps.h"
#include "crowd_waits.h"
#include "zip_writer.h"

/* ---- Memory ---- */

TEST(prefetches_stay_within_the_budget_plus_max_loading_bytes)
{
    crowd_describe();
    crowd.file_size = crowd.cost = MIB;
    crowd.finish_turns = (uint64_t)(0.001 * TURNS_PER_SECOND);
    crowd.desc.memory_budget = 64 * MIB;
    crowd.desc.finish_time = 0.002;
    crowd_open();
    for (int i = 0; i < 600; i++) assetcache_prefetch(crowd.cache, crowd.type, crowd_name(i), 0);
    crowd_settle();
    CHECK_EQ(crowd.loads, 600);
    CHECK_AT_MOST(crowd.resident_peak, (64 + 64 + 6) * MIB);
    crowd_end();
}

static void take_scratch_and_wait(AssetLoad *load, int number)
{
    CHECK(assetload_scratch(load, 16, 0));
    if (number > 0) crowd_depend(load, 0);
}

TEST(a_waiting_load_keeps_little_more_scratch_than_it_took)
{
    crowd_describe();
    crowd.on_load = take_scratch_and_wait;
    crowd.stuck = 0;
    crowd_open();
    for (int i = 0; i < 5000; i++) crowd_hold(i, 0);
    for (int i = 0; i < 3; i++) crowd_frame();
    CHECK_EQ(crowd.loads, 5000);
    CHECK_AT_MOST(crowd.heap.peak, 5000 * 2000);
    crowd_end();
}

/* ---- Order ---- */

TEST(without_workers_loads_go_before_watching)
{
    crowd_describe();
    crowd.desc.schedule = NULL;
    crowd.desc.hot_reload = true;
    crowd.desc.finish_time = 0.00025;
    crowd_open();
    crowd_hold_ready(2000);
    crowd.find_turns = (uint64_t)(5e-6 * TURNS_PER_SECOND);
    for (int i = 0; i < 20; i++) crowd_frame();
    for (int i = 0; i < 20; i++) {
        AssetRef ref = crowd_hold(2000 + i, 0);
        crowd_frame(), crowd_frame();
        CHECK_EQ(assetcache_state(crowd.cache, ref.id), ASSET_READY);
    }
    crowd_end();
}

TEST(a_reload_has_the_priority_of_its_holders)
{
    crowd_describe();
    crowd_open();
    AssetRef urgent = crowd_hold(0, 1000);
    crowd_settle();
    for (int i = 1; i <= 5000; i++) crowd_hold(i, 0);
    CHECK(assetcache_reload(crowd.cache, urgent.id));
    assetcache_update(crowd.cache, 0);
    CHECK(assetcache_work(crowd.cache, 0));
    CHECK_EQ(crowd.last_loaded, 0);
    assetcache_update(crowd.cache, 0);
    CHECK_EQ(assetcache_version(crowd.cache, urgent.id), 2);
    crowd_end();
}

TEST(a_wait_for_a_ready_asset_does_not_wait_for_the_reloads_of_others)
{
    crowd_describe();
    crowd_open();
    crowd_hold_ready(3);
    CHECK(assetcache_reload(crowd.cache, crowd.refs[0].id));
    assetcache_update(crowd.cache, 0);
    CHECK(assetcache_reload(crowd.cache, crowd.refs[1].id));
    CHECK_EQ(assetcache_wait(crowd.cache, crowd.refs[2].id), ASSET_READY);
    CHECK_EQ(crowd.loads, 3);
    crowd_end();
}

/* ---- Growth ---- */

static void need_both_neighbours(AssetLoad *load, int number)
{
    if (number > 0) crowd_depend(load, number - 1);
    need_the_next(load, number);
}

static void need_four_neighbours(AssetLoad *load, int number)
{
    int width = (int)sqrt(size);
    if (number % width > 0) crowd_depend(load, number - 1);
    if (number % width < width - 1) crowd_depend(load, number + 1);
    if (number >= width) crowd_depend(load, number - width);
    if (number + width < size) crowd_depend(load, number + width);
}

static void (*graph)(AssetLoad *load, int number);
static bool hold_all;

/* Loads, reloads and unloads the graph. */
static uint64_t live_a_life(void)
{
    crowd_describe();
    crowd.on_load = graph;
    crowd.desc.schedule = NULL;
    crowd_open();
    uint64_t before = turns;
    crowd_hold_ready(hold_all ? size : 1);
    CHECK_EQ(assetcache_count(crowd.cache), size);
    CHECK(assetcache_reload(crowd.cache, crowd.refs[0].id));
    crowd_settle();
    CHECK_EQ(crowd.loads, 2 * size);
    crowd_end();
    return turns - before;
}

TEST(a_grid_of_cells_that_need_their_neighbours_takes_linear_work)
{
    graph = need_four_neighbours;
    hold_all = false, check_linear(live_a_life, 30 * 30);
    hold_all = true, check_linear(live_a_life, 30 * 30);
}

TEST(a_two_way_chain_takes_linear_work)
{
    graph = need_both_neighbours;
    hold_all = false, check_linear(live_a_life, 1000);
    hold_all = true, check_linear(live_a_life, 1000);
}

static uint64_t change_and_release_refs(void)
{
    crowd_describe();
    crowd_open();
    for (int i = 0; i < size; i++) crowd_hold(0, i);
    uint64_t before = turns;
    for (int i = size; i-- > 0;)
        CHECK(assetcache_set_priority(crowd.cache, crowd.refs[i], i - size));
    for (int i = 0; i < size; i++) CHECK(assetcache_set_priority(crowd.cache, crowd.refs[i], i));
    crowd_end(); /* which releases the highest first */
    return turns - before + (uint64_t)size;
}

TEST(changing_and_releasing_many_refs_to_a_loading_asset_takes_linear_work)
{
    check_linear(change_and_release_refs, 2000);
}

/* The work of one change of mounts over `assets` loaded ones, which it leaves alone. */
static uint64_t turns_to_mount(int assets, const AssetMountDesc *descs, size_t count)
{
    crowd_describe();
    crowd_open();
    crowd_hold_ready(assets);
    uint64_t before = turns;
    CHECK(assetcache_change_mounts(crowd.cache, descs, count));
    CHECK_EQ(assetcache_wait_mounts(crowd.cache), ASSET_READY);
    uint64_t taken = turns - before;
    CHECK_EQ(crowd.loads, assets);
    crowd_end();
    return taken;
}

TEST(mounting_an_empty_folder_costs_the_same_however_much_is_loaded)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = test_folder();
    uint64_t few = turns_to_mount(100, &desc, 1), many = turns_to_mount(5000, &desc, 1);
    CHECK_AT_MOST(many, 2 * few);
}

TEST(mounting_many_bundles_costs_what_they_hold)
{
    enum { COUNT = 400 };
    static AssetMountDesc descs[COUNT];
    static char paths[COUNT][16];
    static Zip zips[COUNT];
    for (int i = 0; i < COUNT; i++) {
        snprintf(paths[i], sizeof paths[i], "mod%d", i);
        zips[i] = zip_begin();
        zip_add_text(&zips[i], paths[i], "text");
        zip_end(&zips[i]);
        descs[i].path = paths[i];
        descs[i].bytes = zips[i].file.data;
        descs[i].size = zips[i].file.size;
    }
    uint64_t few = turns_to_mount(1000, descs, COUNT / 4);
    uint64_t more_assets = turns_to_mount(4000, descs, COUNT / 4);
    uint64_t more_bundles = turns_to_mount(1000, descs, COUNT);
    CHECK_AT_MOST(more_assets, 2 * few);
    CHECK_AT_MOST(more_bundles, 6 * few);
    for (int i = 0; i < COUNT; i++) zip_free(&zips[i]);
}

/* ---- Short updates ---- */

static void open_with_a_budget(void (*on_load)(AssetLoad *load, int number))
{
    size = 20000;
    crowd_describe();
    crowd.on_load = on_load;
    crowd.desc.finish_time = BUDGET / TURNS_PER_SECOND;
    crowd.desc.capacity = (size_t)size; /* or the index would double in one step */
    crowd_open();
}

TEST(finish_time_bounds_the_updates_for_an_asset_with_very_many_dependencies)
{
    open_with_a_budget(first_needs_the_rest);
    AssetRef ref = crowd_hold(0, 0);
    Longest longest = crowd_settle();
    CHECK_EQ(assetcache_state(crowd.cache, ref.id), ASSET_READY);
    CHECK_AT_MOST(longest.second, 3 * BUDGET);
    CHECK_AT_MOST(longest.first, 4 * size); /* its finish and its install are one step */
    crowd_end();
}

TEST(finish_time_bounds_all_but_the_swap_of_a_reload_with_very_many_dependents)
{
    open_with_a_budget(need_the_first);
    crowd.desc.max_unloads = 100;
    crowd_hold_ready(size);
    CHECK(assetcache_reload(crowd.cache, crowd.refs[0].id));
    Longest longest = crowd_settle();
    for (int i = 0; i < size; i++) CHECK_EQ(assetcache_version(crowd.cache, crowd.refs[i].id), 2);
    CHECK_AT_MOST(longest.second, 3 * BUDGET);
    crowd_end();
}

/* ---- Watching ---- */

static void open_a_watched_folder(void)
{
    crowd_describe();
    crowd.desc.root = test_folder();
    crowd.desc.hot_reload = true;
}

#if defined(__linux__)
TEST(an_edit_among_thousands_of_watched_files_shows_within_a_third_of_a_second)
{
    enum { COUNT = 4000 };
    open_a_watched_folder();
    for (int i = 0; i < COUNT; i++) test_write_text(crowd.desc.root, crowd_name(i), "old");
    crowd_open();
    crowd_hold_ready(COUNT);
    for (int edited = 0; edited < COUNT; edited += COUNT / 4) {
        test_write_text(crowd.desc.root, crowd_name(edited), "edited");
        for (int frame = 0; frame < 18; frame++) crowd_frame();
        CHECK_EQ(assetcache_version(crowd.cache, crowd.refs[edited].id), 2);
    }
    CHECK_EQ(crowd.loads, COUNT + 4);
    crowd_end();
}

TEST(finish_time_bounds_the_updates_after_the_system_tells_of_thousands_of_saves)
{
    enum { COUNT = 4000, TIME = 100000 };
    Longest longest = {0, 0};
    open_a_watched_folder();
    crowd.desc.finish_time = TIME / TURNS_PER_SECOND;
    for (int i = 0; i < COUNT; i++) test_write_text(crowd.desc.root, crowd_name(i), "old");
    crowd_open();
    crowd_hold_ready(COUNT);
    for (int i = 0; i < COUNT; i++) test_write_text(crowd.desc.root, crowd_name(i), "newer");
    for (int frame = 0; frame < 120; frame++) note_turns(&longest, crowd_frame());
    CHECK_EQ(crowd.loads, 2 * COUNT);
    CHECK_AT_MOST(longest.first, 1.25 * TIME);
    crowd_end();
}
#endif

TEST(watching_a_large_fresh_file_makes_no_update_long)
{
    enum { SIZE = 8 * MIB };
    void *zeros = calloc(1, SIZE);
    open_a_watched_folder();
    test_write(crowd.desc.root, "0", zeros, SIZE);
    crowd.desc.schedule = NULL;
    crowd_open();
    crowd_hold_ready(1);
    crowd.heap.peak = 0;
    for (int frame = 0; frame < 60; frame++) {
        uint64_t taken = crowd_frame();
        CHECK_AT_MOST(taken, SIZE / 100.0);
    }
    CHECK_AT_MOST(crowd.heap.peak, SIZE / 4.0);
    CHECK_EQ(crowd.loads, 1);
    crowd_end();
    free(zeros);
}

/* ---- Progress ---- */

static void fifth_needs_fifty(AssetLoad *load, int number)
{
    for (int i = 5; i < 55 && number == 4; i++) crowd_depend(load, i);
}

TEST(progress_moves_with_each_load_after_many_more_are_found)
{
    crowd_describe();
    crowd.on_load = fifth_needs_fifty;
    crowd_open();
    for (int i = 0; i < 5; i++) crowd_hold(i, 0);
    AssetProgress last = assetcache_progress(crowd.cache);
    while (assetcache_work(crowd.cache, 0)) {
        assetcache_update(crowd.cache, 0);
        AssetProgress now = assetcache_progress(crowd.cache);
        CHECK(now.done > last.done ? now.fraction > last.fraction : now.fraction >= last.fraction);
        CHECK_EQ(now.fraction == 1, crowd.loads == 55);
        last = now;
    }
    CHECK(last.done == 55 && last.total == 55);
    crowd_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(prefetches_stay_within_the_budget_plus_max_loading_bytes);
    RUN(a_waiting_load_keeps_little_more_scratch_than_it_took);
    RUN(without_workers_loads_go_before_watching);
    RUN(a_reload_has_the_priority_of_its_holders);
    RUN(a_wait_for_a_ready_asset_does_not_wait_for_the_reloads_of_others);
    RUN(a_grid_of_cells_that_need_their_neighbours_takes_linear_work);
    RUN(a_two_way_chain_takes_linear_work);
    RUN(changing_and_releasing_many_refs_to_a_loading_asset_takes_linear_work);
    RUN(mounting_an_empty_folder_costs_the_same_however_much_is_loaded);
    RUN(mounting_many_bundles_costs_what_they_hold);
    RUN(finish_time_bounds_the_updates_for_an_asset_with_very_many_dependencies);
    RUN(finish_time_bounds_all_but_the_swap_of_a_reload_with_very_many_dependents);
#if defined(__linux__)
    RUN(an_edit_among_thousands_of_watched_files_shows_within_a_third_of_a_second);
    RUN(finish_time_bounds_the_updates_after_the_system_tells_of_thousands_of_saves);
#endif
    RUN(watching_a_large_fresh_file_makes_no_update_long);
    RUN(progress_moves_with_each_load_after_many_more_are_found);
    RUN(prefetches_wait_for_unloads_in_updates_and_are_dropped_in_a_wait);
    RUN(what_is_held_is_never_delayed_by_the_budget_and_leaves_prefetches_no_room);
    RUN(meshes_that_wait_for_one_slow_shader_stay_within_the_loading_limit);
    RUN(a_long_run_of_misses_and_reloads_grows_nothing_with_updates_or_with_only_waits);
    RUN(a_checkout_of_all_that_a_level_needs_reloads_it_a_few_times_at_most);
    RUN(the_readers_of_one_file_never_show_two_versions_of_it);
    RUN(finish_time_bounds_the_updates_after_many_saves_or_one_with_many_readers);
    RUN(a_call_on_one_asset_takes_no_more_steps_among_ten_times_as_many);
    RUN(a_call_on_all_assets_takes_about_ten_times_the_steps_for_ten_times_as_many);
    RUN(releasing_refs_along_a_chain_that_is_loading_takes_linear_work);
    RUN(each_run_of_a_loader_that_reads_many_late_files_takes_linear_work);
#ifndef _WIN32
    RUN(a_wait_for_a_finish_that_wants_the_next_frame_gives_up_and_the_load_goes_on);
    RUN(a_wait_for_a_late_file_that_this_thread_would_deliver_gives_up);
    RUN(wait_for_gives_loading_after_its_own_time_however_long_and_logs_nothing);
#endif
    return check_end();
}
