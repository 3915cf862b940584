/* A deterministic simulation of a game that uses every call, on threads, a clock and a disk that a
   seed controls. The sim_*.h files are its parts, from sim_threads.h up to sim_run.h.

       SEED=7 SEEDS=100000   the first seed, and how many
       TRACE=1               prints each seed; with 2, all that happens
       STEPS=110100...       leaves out the steps that have a 0, to make a failing run shorter

   It stands in for glibc's calls on 64-bit Linux. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#undef _FORTIFY_SOURCE /* which refuses a jump to another stack */
#include "check.h"

#include <stdlib.h>

#if defined(__linux__) && defined(__GLIBC__) && defined(__x86_64__)
#define SIMULATES
#include "sim_run.h"

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : fallback;
}

TEST(a_simulated_game_keeps_every_rule_and_converges_on_its_files)
{
    uint64_t first = setting("SEED", 1),
             count = setting("SEEDS", CHECK_ASAN || CHECK_TSAN ? 200 : 500);
    for (uint64_t seed = first; seed < first + count; seed++)
        simulate(seed, (int)setting("TRACE", 0), getenv("STEPS"));
}

TEST(a_seed_replays_exactly_and_another_differs)
{
    uint64_t first = setting("SEED", 1), histories[20];
    for (size_t i = 0; i < COUNT_OF(histories); i++) histories[i] = simulate(first + i, 0, NULL);
    for (size_t i = COUNT_OF(histories); i-- > 0;) {
        CHECK_EQ(simulate(first + i, 0, NULL), histories[i]);
        CHECK(i == 0 || histories[i] != histories[i - 1]);
    }
}

#if SIM_NEW_CALLS
/* ---- Watching, with each kind of notifications ---- */

enum { WATCHED = 2000, EDITS = 5 };

static const char *watched_path(int number)
{
    static char path[32];
    snprintf(path, sizeof path, "/sim/%d/%d", number % EDITS, number);
    return path;
}

static bool load_nothing(AssetLoad *load)
{
    return load != NULL;
}

static void run_frames(int count)
{
    while (count-- > 0) begin_step(sim.step + 1), update(1.0 / 60);
}

/* The disk's calls in an idle second; and the frames until edits in every folder have all shown. */
static long watch_with(Notifying notifying, int *frames)
{
    static AssetId ids[WATCHED];
    AssetCacheDesc desc;
    AssetTypeDesc type;
    memset(&desc, 0, sizeof desc);
    memset(&type, 0, sizeof type);
    desc.root = "/sim";
    desc.workers = -1;
    desc.hot_reload = true;
    desc.unload_delay = HUGE_VAL;
    type.load = load_nothing;
    threads_begin(1, 0);
    disk_begin(1e-6);
    disk.notifying = notifying;
    for (int i = 0; i < WATCHED; i++) disk_write(watched_path(i), "old", 3, true);
    sim.now += 10;
    cache = assetcache_create(&desc);
    AssetType plain = assetcache_register(cache, &type);
    for (int i = 0; i < WATCHED; i++)
        ids[i] = assetcache_prefetch(cache, plain, watched_path(i), 0);
    run_frames(30);

    long calls = disk.calls;
    run_frames(60);
    calls = disk.calls - calls;
    for (int i = 0; i < EDITS; i++) disk_write(watched_path(i), "new", 3, i % 2);
    *frames = 0;
    for (int i = 0; i < EDITS; i++)
        for (; assetcache_version(cache, ids[i]) < 2; run_frames(1)) CHECK(++*frames < 1000);
    CHECK_EQ(assetcache_type_stats(cache, plain).loads, WATCHED + EDITS);
    assetcache_destroy(cache);
    disk_end();
    return calls;
}

TEST(notifications_make_watching_quick_and_cheap_and_polling_makes_up_for_them)
{
    int frames[NOTIFY_KINDS];
    long calls[NOTIFY_KINDS];
    for (int kind = 0; kind < NOTIFY_KINDS; kind++)
        calls[kind] = watch_with((Notifying)kind, &frames[kind]);
    CHECK(frames[NOTIFY_WELL] <= 15 && 5 * calls[NOTIFY_WELL] < calls[NOTIFY_REFUSE]);
    CHECK(frames[NOTIFY_OVERFLOW] <= 30 && frames[NOTIFY_RUN_OUT] <= 30);
    CHECK(frames[NOTIFY_REFUSE] <= 30 && frames[NOTIFY_NEVER] <= 150);
}
#endif
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
#ifdef SIMULATES
    RUN(a_simulated_game_keeps_every_rule_and_converges_on_its_files);
    RUN(a_seed_replays_exactly_and_another_differs);
#if SIM_NEW_CALLS
    RUN(notifications_make_watching_quick_and_cheap_and_polling_makes_up_for_them);
#endif
#endif
    return check_end();
}
