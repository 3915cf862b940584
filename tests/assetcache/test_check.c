/* The simulation trusts assetcache_check, so here it is made to fail. Each test spoils one field of
   a private copy's state at a time, and expects the rule that this breaks in the log. */
#include "crowd.h"

/* What each asset is in the middle of. */
enum { PARENT, CHILD, WAITING, RESTING, PARKED, RELOADING, CANCELLED, EVICTED, QUEUED, ASSETS };

static AssetCache *cache;
static Asset__Record *records[ASSETS];

static void expect_rule(const char *rule, int line)
{
    test_log_clear(&crowd.log);
    if (assetcache_check(cache) || !strstr(crowd.log.text, rule))
        check_fail(__FILE__, line, "the log lacks \"%s\":\n%s", rule, crowd.log.text);
    test_log_clear(&crowd.log);
}

#define SPOIL(field, value, rule)                            \
    do {                                                     \
        char saved[8], *at = (char *)&(field);               \
        size_t size = (size_t)((char *)(&(field) + 1) - at); \
        memcpy(saved, at, size);                             \
        (field) = (value);                                   \
        expect_rule(rule, __LINE__);                         \
        memcpy(at, saved, size);                             \
        CHECK(assetcache_check(cache));                      \
    } while (0)

static void depend_on_the_next(AssetLoad *load, int number)
{
    if (number == PARENT || number == WAITING) crowd_depend(load, number + 1);
}

static AssetRef hold(int number)
{
    AssetRef ref = crowd_hold(number, 0);
    records[number] = assetcache__record(cache, ref.id);
    return ref;
}

static void hold_and_release(int number, bool load)
{
    AssetRef ref = hold(number);
    if (load) assetcache_wait(cache, ref.id);
    crowd.ref_count--;
    assetcache_release(cache, ref);
}

static void set_the_scene(void)
{
    crowd_describe();
    crowd.on_load = depend_on_the_next;
    crowd.stuck = RESTING;
    crowd.cost = 10;
    crowd.desc.keep_updates = 100;
    crowd_open();
    cache = crowd.cache;
    hold(PARENT), hold(WAITING);
    AssetRef parked = hold(PARKED), reloading = hold(RELOADING);
    hold_and_release(EVICTED, true);
    assetcache_purge(cache);
    for (int i = 0; i < 4; i++) crowd_frame();
    records[CHILD] = records[PARENT]->edges->target;
    records[RESTING] = records[WAITING]->job->edges->target;

    assetcache_reload(cache, parked.id), assetcache_reload(cache, reloading.id);
    assetcache_update(cache, 0);
    assetcache_work(cache, 0);
    assetcache_update(cache, 0);
    hold_and_release(CANCELLED, false);
    hold(QUEUED);
    CHECK(records[PARKED]->job->phase == ASSETCACHE__DONE && assetcache_check(cache));
}

TEST(check_names_each_broken_rule_of_a_record)
{
    set_the_scene();
    Asset__Record *parent = records[PARENT], *child = records[CHILD], *idle = records[CANCELLED];
    Asset__Ref *ref = ASSETCACHE__REF(parent->holders.next);
    Asset__Result offer;
    SPOIL(parent->view.data, NULL, "\"0\" breaks a rule: get gives the data");
    SPOIL(parent->view.state, ASSET_LOADING, "a loading asset has a job");
    SPOIL(parent->view.state, ASSET_FAILED, "a failed asset says why");
    SPOIL(parent->view.state, ASSET_CANCELLED, "a cancelled asset has nothing");
    SPOIL(records[QUEUED]->view.state, ASSET_CANCELLED, "a cancelled asset has nothing");
    SPOIL(idle->edges, parent->edges, "a cancelled asset has nothing");
    SPOIL(parent->view.state, ASSET_NONE, "a record that has not started is pinned");
    SPOIL(parent->refs, 2, "an asset counts its refs");
    SPOIL(parent->refs, 0, "an asset that nothing holds is on its way out");
    SPOIL(idle->refs, 1, "an asset that is held is not idle");
    SPOIL(idle->prefetched, true, "an asset that is held is not idle");
    SPOIL(parent->offered, &offer, "inserted data is on its way in");
    SPOIL(ref->asset, child, "a holder is a live ref");
    SPOIL(ref->slot.used, false, "a holder is a live ref");
    SPOIL(parent->as.files.own.prev, &child->as.files.own, "a file that was read is in the table");
    SPOIL(parent->variant, 7, "a record is in the index");
    SPOIL(parent->evicted, true, "an evicted record stays only");
    SPOIL(records[EVICTED]->view.state, ASSET_FAILED, "an evicted record stays only");
    SPOIL(child->dependents.prev, NULL, "a list is a ring");
    crowd_end();
}

TEST(check_names_each_broken_rule_of_an_edge)
{
    set_the_scene();
    Asset__Edge *live = records[PARENT]->edges, *pending = records[WAITING]->job->edges;
    SPOIL(live->dependent, records[CHILD], "an edge knows its dependent");
    SPOIL(live->link.next, NULL, "is among its target's dependents");
    SPOIL(live->kind, ASSETCACHE__PENDING, "only a job's edges are pending");
    SPOIL(pending->kind, ASSETCACHE__LIVE, "only an asset with data has live edges");
    SPOIL(live->kind, ASSETCACHE__SPARE, "an asset knows when a dependent may be waiting");
    SPOIL(live->lacking, true, "an asset knows when a dependent may be waiting");
    SPOIL(live->target, records[CANCELLED], "what an asset needs is loaded");
    SPOIL(live->target, records[QUEUED], "data points only into data that is there");
    SPOIL(live->target, records[RELOADING], "that is being replaced reloads with it");
    SPOIL(records[PARENT]->edges, NULL, "each dependent is an edge");
    crowd_end();
}

TEST(check_names_each_broken_rule_of_a_job)
{
    set_the_scene();
    Asset__Job *queued = records[QUEUED]->job, *waiting = records[WAITING]->job;
    Asset__Job *parked = records[PARKED]->job, *resting = records[RESTING]->job;
    SPOIL(queued->asset, records[WAITING], "a job is listed, and keeps its record");
    SPOIL(queued->listed.next, NULL, "a job is listed, and keeps its record");
    SPOIL(records[QUEUED]->users, 0, "a job is listed, and keeps its record");
    SPOIL(queued->spare, parked->spare, "a job is essential exactly if");
    SPOIL(parked->member.next, NULL, "an essential job is in the transaction");
    SPOIL(queued->priority, 5, "the priority that its holders ask for");
    SPOIL(queued->unanswered, 1, "unanswered fetches exactly while");
    SPOIL(queued->phase, ASSETCACHE__NEW_JOB, "a job is where its phase says");
    SPOIL(parked->phase, ASSETCACHE__NEW_JOB, "a job is where its phase says");
    SPOIL(resting->link.next, NULL, "a job is where its phase says");
    SPOIL(parked->wait.leader, queued, "a job is where its phase says");
    SPOIL(queued->wait.leader, waiting, "a job is where its phase says");
    SPOIL(waiting->wait.awaits, parked, "waits only for a job that is not done");
    SPOIL(waiting->wait.leader, resting, "waits only for a job that is not done");
    SPOIL(waiting->wait.size, 2, "a group knows its size");
    SPOIL(waiting->charge, 0, "the bytes that are loading");
    crowd_end();
}

TEST(check_names_each_total_that_is_wrong)
{
    set_the_scene();
    SPOIL(cache->stats.count, 0, "\"assetcache\" breaks a rule: the stats count");
    SPOIL(cache->stats.refs, 0, "the stats count the assets and refs");
    SPOIL(cache->stats.used, 0, "the stats add up the costs");
    SPOIL(cache->types[1]->stats.bytes, 0, "the stats add up the costs");
    SPOIL(cache->fresh.count, 1, "the index has no other keys");
    SPOIL(cache->files->count, 0, "the table counts its files");
    SPOIL(cache->files->unnotified, 99, "the table counts its files");
    SPOIL(records[CHILD]->idle.next, &cache->idle, "the idle and dirty lists");
    SPOIL(records[CHILD]->dirty.next, &cache->dirty, "the idle and dirty lists");
    SPOIL(cache->meter.progress.total, 99, "progress counts the jobs");
    SPOIL(cache->fetching, 1, "each fetch is a job's");
    SPOIL(cache->transaction->unfinished, 0, "the transaction counts its unfinished jobs");
    SPOIL(cache->transaction->stage, ASSETCACHE__NO_TRANSACTION, "nothing is parked");
    crowd_end();
}

TEST(check_logs_a_bounded_number_of_lines)
{
    crowd_describe();
    crowd_open();
    crowd_hold_ready(100);
    for (int i = 0; i < 100; i++) assetcache__record(crowd.cache, crowd.refs[i].id)->refs++;
    CHECK(!assetcache_check(crowd.cache));
    CHECK_AT_MOST(crowd.log.lines, 40);
    for (int i = 0; i < 100; i++) assetcache__record(crowd.cache, crowd.refs[i].id)->refs--;
    test_log_clear(&crowd.log);
    crowd_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(check_names_each_broken_rule_of_a_record);
    RUN(check_names_each_broken_rule_of_an_edge);
    RUN(check_names_each_broken_rule_of_a_job);
    RUN(check_names_each_total_that_is_wrong);
    RUN(check_logs_a_bounded_number_of_lines);
    return check_end();
}
