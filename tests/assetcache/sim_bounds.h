/* What must stay bounded after every step: the cost that is alive, and the cache's own memory. */
#ifndef SIM_BOUNDS_H
#define SIM_BOUNDS_H

#include "sim_model.h"

enum { MOST_COST = 30, MOST_LOADERS = 6 }; /* of one node; at work at once */

/* This counts nodes that are still their workers' too. That is no race, since those are paused. */
__attribute__((no_sanitize_thread, noinline)) static size_t cost_alive(void)
{
    size_t alive = 0;
    for (const Node *node = assets.newest; node; node = node->older)
        if (!node->dead && !node->inserted) alive += node->cost;
    return alive;
}

/* The ledger has every node but those that a loader is at work on, or that insert has offered. */
static void check_cost(const AssetCacheDesc *desc, Inside after)
{
    size_t alive = cost_alive(); /* first, since workers may run while stats takes its lock */
    AssetCacheStats stats = assetcache_stats(cache);
    size_t booked = stats.used + stats.unloading + stats.loading + cache->parked;
    EXPECT(alive <= booked + (size_t)MOST_LOADERS * MOST_COST);

    /* What nobody holds is not what takes an update's end over the budget. */
    bool unhurried = desc->max_unloads == 0 && desc->max_unload_bytes == 0;
    if (after == UPDATE && unhurried && stats.budget && stats.used > stats.budget)
        EXPECT(stats.over_budget);
}

/* A load that nobody holds starts only within the budget and the loading limit, as far as the owner
   has told the workers of them. */
static void check_room_to_prefetch(AssetLoad *load)
{
    if (sim.current != OWNER) return;
    size_t budget = cache->desc.memory_budget;
    if (assets.inside == NOTHING || cache->desc.schedule || budget == 0 ||
        cache->desc.workers > 0 || assetcache__job_of(load)->priority != ASSETCACHE__UNHELD)
        return;
    AssetCacheStats stats = cache->stats;
    EXPECT(stats.used + stats.unloading + stats.loading <= budget + cache->desc.max_loading_bytes);
}

/* Whatever has happened so far, the cache's own blocks are those of what is there now. */
static void check_memory(void)
{
    size_t mounted = 0;
    for (int i = 0; i < layers.mounting_count; i++) mounted += !layers.mountings[i].closed;
    size_t things = assetcache_count(cache) + (size_t)assets.live + mounted;
    EXPECT(assets.heap.blocks <= 70 + 16 * things);
}

#endif
