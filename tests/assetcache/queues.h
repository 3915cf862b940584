/* For tests of the order of loads, and of who runs them, in the world of rig.h. */
#ifndef QUEUES_H
#define QUEUES_H

#include "rig.h"

static int scheduled[ASSETCACHE_MAX_LANES];

static inline AssetType register_in_lane(int lane)
{
    AssetTypeDesc desc = world.node_desc;
    desc.lane = lane;
    AssetType type = assetcache_register(world.cache, &desc);
    CHECK(type.bits);
    return type;
}

static inline void count_task(void *user, int lane)
{
    test_counter_add((int *)user + lane, 1);
}

static inline void start_with_a_job_system(void (*schedule)(void *user, int lane))
{
    memset(scheduled, 0, sizeof scheduled);
    world_describe(0);
    world.desc.schedule = schedule;
    world.desc.schedule_user = scheduled;
    world_open();
    world_put("a", "need:b");
    world_put("b", "");
}

static inline AssetRef ask(const char *path, int priority)
{
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.priority = priority;
    return world_ask(path, &request);
}

static inline void put_empty(const char *names)
{
    for (; *names; names++) {
        char path[2] = {*names, 0};
        world_put(path, "");
    }
}

/* Runs the loads that are waiting, and finishes none. */
static inline void work_all(void)
{
    while (assetcache_work(world.cache, -1)) continue;
}

static inline void release_all(AssetRef *refs, size_t count)
{
    while (count-- > 0) world_release(refs[count]);
}

#endif
