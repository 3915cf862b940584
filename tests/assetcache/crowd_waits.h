/* Tests of waits that cannot end by themselves, on a system clock that runs fast. */
#ifndef CROWD_WAITS_H
#define CROWD_WAITS_H

#include "crowd_graphs.h"

#ifndef _WIN32

static void keep_the_ticket(void *user, const AssetFetch *fetch)
{
    *(uint64_t *)user = fetch->ticket;
}

/* Gives the seconds that it took. A negative limit is a plain wait. */
static long wait_in_vain(AssetId id, double limit)
{
    long before = seconds_skipped;
    seconds_per_look = 1;
    CHECK_EQ(limit < 0 ? assetcache_wait(crowd.cache, id)
                       : assetcache_wait_for(crowd.cache, id, limit),
             ASSET_LOADING);
    seconds_per_look = 0;
    return seconds_skipped - before;
}

TEST(a_wait_for_a_finish_that_wants_the_next_frame_gives_up_and_the_load_goes_on)
{
    crowd_describe();
    crowd.on_load = need_the_first;
    crowd.stuck = 0;
    crowd_open();
    AssetRef ref = crowd_hold(1, 0);
    long seconds = wait_in_vain(ref.id, -1);
    CHECK(seconds >= 30 && seconds < 40);
    CHECK_HAS(crowd.log.text, "a wait for \"1\" gave up after 30 s: \"0\" has a finish that keeps");
    test_log_clear(&crowd.log);
    crowd.stuck = -1;
    CHECK(assetcache_wait(crowd.cache, ref.id) == ASSET_READY && crowd.loads == 2);
    crowd_end();
}

TEST(a_wait_for_a_late_file_that_this_thread_would_deliver_gives_up)
{
    uint64_t ticket = 0;
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = "net";
    desc.fetch = keep_the_ticket;
    desc.user = &ticket;
    crowd_describe();
    crowd_open();
    CHECK(assetcache_change_mounts(crowd.cache, &desc, 1));
    AssetRef ref = crowd_hold(1, 0);
    CHECK(wait_in_vain(ref.id, -1) >= 30);
    CHECK_HAS(crowd.log.text, "\"1\" has not been delivered by its late source");
    test_log_clear(&crowd.log);
    CHECK(assetcache_deliver(crowd.cache, ticket, "", 0, NULL));
    CHECK_EQ(assetcache_wait(crowd.cache, ref.id), ASSET_READY);
    crowd_end();
}

TEST(wait_for_gives_loading_after_its_own_time_however_long_and_logs_nothing)
{
    crowd_describe();
    crowd.stuck = 0;
    crowd_open();
    AssetRef ref = crowd_hold(0, 0);
    long brief = wait_in_vain(ref.id, 5), patient = wait_in_vain(ref.id, 100);
    CHECK(brief >= 5 && brief < 8 && patient >= 100 && patient < 103);
    crowd.stuck = -1;
    for (int tries = 0; assetcache_wait_for(crowd.cache, ref.id, 0) == ASSET_LOADING;)
        CHECK(++tries < 5);
    crowd_end();
}

#endif

#endif
