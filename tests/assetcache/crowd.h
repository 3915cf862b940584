/* Thousands of assets named "0", "1", ... in a private copy of the implementation that counts every
   turn of its loops. The count is the cache's clock as well, so tests of its speed are exact.
   It has no workers: a test runs what was scheduled with crowd_work. */
#ifndef CROWD_H
#define CROWD_H

#define _XOPEN_SOURCE 700
#include "check.h"
#include "hooks.h"
#include "system.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef _WIN32
#include <pthread.h>
#include <sys/time.h>
#include <time.h>
#endif

static uint64_t turns;
#define TURNS_PER_SECOND 1e8

/* The system's clock jumps ahead by this many seconds at each look. */
#ifndef _WIN32
static long seconds_per_look, seconds_skipped;

static int crowd_gettime(clockid_t id, struct timespec *now)
{
    int result = clock_gettime(id, now);
    now->tv_sec += seconds_skipped += seconds_per_look;
    return result;
}
#define clock_gettime crowd_gettime
#endif

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wdangling-else"
#pragma GCC diagnostic ignored "-Wmisleading-indentation"
#endif
/* clang-format off */
#define for(...) for (__VA_ARGS__) if (turns++, 0) {} else
#define while(...) while (turns++, (__VA_ARGS__))
#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"
#undef for
#undef while
/* clang-format on */

static struct {
    AssetCacheDesc desc;
    AssetCache *cache;
    AssetType type;
    TestAlloc heap;
    TestLog log;

    /* For the test to set. */
    void (*on_load)(AssetLoad *load, int number);
    size_t file_size, cost;
    uint64_t find_turns, finish_turns; /* the time that each takes */
    int stuck;                         /* this one's finish asks to be called again */
    int edited;                        /* the files below this number have been saved, */
    uint64_t edits;                    /* this many times */

    int tasks, loads, finds, last_loaded;
    size_t held, held_peak,
        resident_peak; /* the cost of all data that exists; with the cache's memory */
    AssetRef *refs;
    int ref_count;
} crowd;

static inline bool crowd_find(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user;
    turns += crowd.find_turns;
    crowd.finds++;
    *size = crowd.file_size;
    *stamp = 1 + (strtol(path, NULL, 10) < crowd.edited ? crowd.edits : 0);
    return true;
}

static inline const char *crowd_read(void *user, const char *path, uint64_t offset, void *out,
                                     size_t size)
{
    (void)user, (void)path, (void)offset, (void)out, (void)size;
    return NULL;
}

static inline const char *crowd_name(int number)
{
    static char name[16];
    snprintf(name, sizeof name, "%d", number);
    return name;
}

static inline void crowd_depend(AssetLoad *load, int number)
{
    CHECK(assetload_depend(load, load->type, crowd_name(number)).bits);
}

static inline bool crowd_load(AssetLoad *load)
{
    crowd.loads++;
    crowd.last_loaded = (int)strtol(load->path, NULL, 10);
    if (crowd.on_load) crowd.on_load(load, crowd.last_loaded);
    load->data = &crowd;
    crowd.held += load->cost = crowd.cost;
    if (crowd.held > crowd.held_peak) crowd.held_peak = crowd.held;
    if (crowd.held + crowd.heap.bytes > crowd.resident_peak)
        crowd.resident_peak = crowd.held + crowd.heap.bytes;
    return true;
}

static inline bool crowd_finish(AssetLoad *load)
{
    turns += crowd.finish_turns;
    return strtol(load->path, NULL, 10) != crowd.stuck || assetload_again(load);
}

static inline void crowd_unload(void *data, void *user)
{
    (void)data, (void)user;
    crowd.held -= crowd.cost;
}

static inline double crowd_clock(void *user)
{
    (void)user;
    return (double)turns / TURNS_PER_SECOND;
}

static inline void crowd_schedule(void *user, int lane)
{
    (void)user, (void)lane;
    crowd.tasks++;
}

static inline void crowd_describe(void)
{
    memset(&crowd, 0, sizeof crowd);
    crowd.stuck = -1;
    crowd.desc.workers = -1;
    crowd.desc.schedule = crowd_schedule;
    crowd.desc.clock = crowd_clock;
    crowd.desc.alloc = test_alloc;
    crowd.desc.alloc_user = &crowd.heap;
    crowd.desc.log = test_log;
    crowd.desc.log_user = &crowd.log;
}

/* Unless desc.root is set, every path has a file. */
static inline void crowd_open(void)
{
    AssetMountDesc source;
    memset(&source, 0, sizeof source);
    source.path = "everything";
    source.find = crowd_find;
    source.read = crowd_read;
    crowd.cache = assetcache_create(&crowd.desc);
    CHECK(crowd.cache && (crowd.desc.root || assetcache_change_mounts(crowd.cache, &source, 1)));

    AssetTypeDesc type;
    memset(&type, 0, sizeof type);
    type.load = crowd_load;
    type.finish = crowd_finish;
    type.unload = crowd_unload;
    crowd.type = assetcache_register(crowd.cache, &type);
    crowd.refs = (AssetRef *)malloc(50000 * sizeof(AssetRef));
    CHECK(crowd.type.bits && crowd.refs);
}

static inline void crowd_end(void)
{
    while (crowd.ref_count > 0) assetcache_release(crowd.cache, crowd.refs[--crowd.ref_count]);
    assetcache_destroy(crowd.cache);
    CHECK_STR(crowd.log.text, "");
    CHECK(crowd.held == 0 && crowd.heap.blocks == 0);
    free(crowd.refs);
}

/* crowd_end releases the ref. */
static inline AssetRef crowd_hold(int number, int priority)
{
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.priority = priority;
    AssetRef ref = assetcache_request(crowd.cache, crowd.type, crowd_name(number), &request);
    CHECK(ref.ticket);
    return crowd.refs[crowd.ref_count++] = ref;
}

/* Plays workers that are never short of time. */
static inline void crowd_work(void)
{
    while (crowd.tasks > 0) crowd.tasks--, assetcache_work(crowd.cache, 0);
}

/* The turns that the update took. */
static inline uint64_t crowd_frame(void)
{
    uint64_t before = turns;
    assetcache_update(crowd.cache, 1.0 / 60);
    uint64_t taken = turns - before;
    crowd_work();
    return taken;
}

/* The turns of the longest update, and of the next longest. */
typedef struct Longest {
    uint64_t first, second;
} Longest;

static inline void note_turns(Longest *longest, uint64_t taken)
{
    if (taken > longest->second) longest->second = taken;
    if (taken > longest->first) longest->second = longest->first, longest->first = taken;
}

static inline Longest crowd_settle(void)
{
    Longest longest = {0, 0};
    for (int frames = 0; frames < 2 || assetcache_progress(crowd.cache).fraction < 1; frames++) {
        note_turns(&longest, crowd_frame());
        CHECK(frames < 100000);
    }
    return longest;
}

static inline void crowd_hold_ready(int count)
{
    for (int i = 0; i < count; i++) crowd_hold(i, 0);
    crowd_settle();
    CHECK_EQ(assetcache_state(crowd.cache, crowd.refs[count - 1].id), ASSET_READY);
}

#define CHECK_AT_MOST(got, limit)                                                               \
    ((double)(got) <= (double)(limit) ? (void)0                                                 \
                                      : check_fail(__FILE__, __LINE__, "%s is %.0f, over %.0f", \
                                                   #got, (double)(got), (double)(limit)))

#endif
