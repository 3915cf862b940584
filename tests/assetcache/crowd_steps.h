/* Tests that count the steps of each public call, at one size and at ten times it. */
#ifndef CROWD_STEPS_H
#define CROWD_STEPS_H

#include "crowd_graphs.h"

typedef enum Weather { FINE, FAILING, CHANGES_QUEUED, WEATHERS } Weather;

static Weather weather;

/* Each of a few shared assets has a tenth of the rest as its dependents. */
static void need_a_shared_one(AssetLoad *load, int number)
{
    if (number >= 10) crowd_depend(load, number % 10);
    if (weather == FAILING && number % 10 >= 5)
        assetload_depend(load, load->type, "../no such place");
}

static void never_answer(void *user, const AssetFetch *fetch)
{
    (void)user, (void)fetch;
}

static void open_in_this_weather(int count)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    crowd_describe();
    crowd.on_load = need_a_shared_one;
    crowd.desc.schedule = NULL;
    crowd.desc.capacity = (size_t)count + 1000;
    crowd_open();
    for (int i = 0; i < count; i++) crowd_hold(i, 0);
    crowd_settle();
    for (int i = 0; i < 3 && weather == CHANGES_QUEUED; i++) {
        desc.path = crowd_name(i);
        desc.fetch = never_answer;
        CHECK(assetcache_change_mounts(crowd.cache, &desc, 1));
        crowd_frame();
    }
    CHECK_EQ(assetcache_mount_state(crowd.cache) == ASSET_LOADING, weather == CHANGES_QUEUED);
}

static void ignore_entry(void *user, const char *name, bool is_folder)
{
    (void)user, (void)name, (void)is_folder;
}

/* Makes one of the calls that must cost the same however much is loaded. Gives its name, or NULL
   after the last. */
static const char *call_on_one(int call, int round)
{
    AssetCache *cache = crowd.cache;
    AssetRef ref = crowd.refs[10 + round];
    const char *old = crowd_name(10 + round);
    char fresh[32];
    snprintf(fresh, sizeof fresh, "%d", 1000000 + call * 100 + round);
    switch (call) {
    case 0: assetcache_release(cache, assetcache_acquire(cache, crowd.type, old)); return "a hit";
    case 1: assetcache_release(cache, assetcache_retain(cache, ref.id, NULL)); return "retain";
    case 2: assetcache_find(cache, crowd.type, fresh, 0); return "find";
    case 3: assetcache_set_priority(cache, ref, -1); return "set_priority";
    case 4: assetcache_unpin(cache, assetcache_pin(cache, ref.id)); return "pin and unpin";
    case 5: assetcache_update(cache, 0); return "update";
    case 6: assetcache_stats(cache), assetcache_info(cache, ref.id); return "stats and info";
    case 7: assetcache_progress(cache), assetcache_progress_of(cache, ref.id); return "progress";
    case 8: assetcache_holders(cache, ref.id, NULL, 0); return "holders";
    case 9: assetcache_chain(cache, ref.id, NULL, 0); return "chain";
    case 10: assetfile_close(assetcache_open(cache, old)); return "open";
    case 11: assetcache_stat(cache, old); return "stat";
    case 12: assetcache_list_folder(cache, NULL, ignore_entry, NULL); return "list_folder";
    case 13: assetcache_wait_for(cache, ref.id, 0); return "wait_for";
    case 14:
        assetcache_release(cache, assetcache_acquire(cache, crowd.type, fresh));
        return "cancel";
    case 15:
        ref = assetcache_acquire(cache, crowd.type, fresh);
        assetcache_wait(cache, ref.id), assetcache_release(cache, ref);
        return "a miss, and a wait";
    case 16:
        assetcache_prefetch(cache, crowd.type, fresh, 0), assetcache_update(cache, 0);
        return "prefetch";
    case 17:
        assetcache_release(cache, assetcache_insert(cache, crowd.type, fresh, &crowd, 0));
        return "insert";
    case 18: assetcache_reload(cache, ref.id), assetcache_update(cache, 0); return "reload";
    case 19: assetcache_set_budget(cache, 0), assetcache_purge(cache); return "purge";
    case 20: assetcache_mounts(cache, NULL, 0), assetcache_work(cache, -1); return "mounts, work";
    case 21: assetcache_deliver(cache, 1, "", 0, NULL); return "deliver";
    default: return NULL;
    }
}

/* Likewise for those that may look at everything once. */
static const char *call_on_all(int call, int round)
{
    AssetCache *cache = crowd.cache;
    AssetCacheIter iter = assetcache_iter(cache);
    AssetId shared = crowd.refs[round].id;
    switch (call) {
    case 0: CHECK(assetcache_check(cache)); return "check";
    case 1:
        while (assetcache_next(&iter).bits) continue;
        return "iter";
    case 2: assetcache_report_holders(cache, shared); return "report_holders";
    case 3: assetcache_reload(cache, shared), assetcache_wait_all(cache); return "a wide reload";
    case 4:
        assetcache_invalidate(cache, crowd.type), assetcache_wait_all(cache);
        return "invalidate";
    case 5:
        assetcache_unmount(cache, "everything"), assetcache_wait_mounts(cache);
        return "unmount";
    case 6:
        while (crowd.ref_count > 0) assetcache_release(cache, crowd.refs[--crowd.ref_count]);
        assetcache_purge(cache);
        return "releasing all";
    default: return NULL;
    }
}

static void compare_sizes(const char *(*make_call)(int call, int round), int rounds, double growth)
{
    for (int kind = 0; kind < WEATHERS; kind++) {
        uint64_t few[32];
        weather = (Weather)kind;
        for (int count = 300; count <= 3000; count *= 10) {
            open_in_this_weather(count);
            const char *name = "";
            for (int call = 0; name; call++) {
                if (rounds > 1) make_call(call, rounds); /* the first wait makes a change urgent */
                uint64_t before = turns;
                for (int round = 0; round < rounds; round++) name = make_call(call, round);
                uint64_t taken = turns - before;
                if (count == 300) few[call] = taken + 4 * (uint64_t)rounds;
                else if ((double)taken > growth * (double)few[call])
                    check_fail(__FILE__, __LINE__,
                               "in weather %d, %s takes %.0f steps and then %.0f", kind, name,
                               (double)few[call], (double)taken);
            }
            test_log_clear(&crowd.log);
            crowd_end();
        }
    }
}

TEST(a_call_on_one_asset_takes_no_more_steps_among_ten_times_as_many)
{
    compare_sizes(call_on_one, 20, 1.6);
}

TEST(a_call_on_all_assets_takes_about_ten_times_the_steps_for_ten_times_as_many)
{
    compare_sizes(call_on_all, 1, 14);
}

static uint64_t release_along_a_loading_chain(void)
{
    crowd_describe();
    crowd.on_load = need_the_next;
    crowd.stuck = size - 1;
    crowd_open();
    for (int i = 0; i < size; i++) crowd_hold(i, 0);
    for (int i = 0; i < 3; i++) crowd_frame();
    uint64_t before = turns;
    for (int i = 1; i < size; i++) assetcache_release(crowd.cache, crowd.refs[i]);
    crowd.ref_count = 1;
    crowd_end();
    return turns - before;
}

TEST(releasing_refs_along_a_chain_that_is_loading_takes_linear_work)
{
    check_linear(release_along_a_loading_chain, 1000);
}

static bool asks_for_all_at_once;

static void read_late_files(AssetLoad *load, int number)
{
    char path[32];
    for (int i = 0; i < size; i++) {
        snprintf(path, sizeof path, "net/%d", number + i);
        if (!assetload_read(load, path, NULL) && !asks_for_all_at_once) return;
    }
}

static void answer_at_once(void *user, const AssetFetch *fetch)
{
    (void)user, assetcache_deliver(crowd.cache, fetch->ticket, "", 0, NULL);
}

/* The turns, for each time that the loader ran. */
static uint64_t load_from_late_files(void)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = desc.prefix = "net";
    desc.fetch = answer_at_once;
    crowd_describe();
    crowd.on_load = read_late_files;
    crowd.desc.schedule = NULL;
    crowd_open();
    CHECK(assetcache_change_mounts(crowd.cache, &desc, 1));
    uint64_t before = turns;
    CHECK_EQ(assetcache_wait(crowd.cache, crowd_hold(0, 0).id), ASSET_READY);
    CHECK_EQ(crowd.loads, asks_for_all_at_once ? 2 : size + 1);
    uint64_t taken = (turns - before) / (uint64_t)crowd.loads;
    crowd_end();
    return taken;
}

TEST(each_run_of_a_loader_that_reads_many_late_files_takes_linear_work)
{
    asks_for_all_at_once = true, check_linear(load_from_late_files, 1000);
    asks_for_all_at_once = false, check_linear(load_from_late_files, 100);
}

#endif
