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

#define SPOIL_BITS(field, value, rule)  \
    do {                                \
        (field) = (value);              \
        expect_rule(rule, __LINE__);    \
        (field) = !(value);             \
        CHECK(assetcache_check(cache)); \
    } while (0)

static void depend_on_the_next(AssetLoad *load, int number)
{
    if (number == PARENT || number == WAITING || number == RELOADING)
        crowd_depend(load, number == RELOADING ? PARKED : number + 1);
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
    AssetRef parked = hold(PARKED);
    hold(RELOADING);
    hold_and_release(EVICTED, true);
    assetcache_purge(cache);
    for (int i = 0; i < 4; i++) crowd_frame();
    records[CHILD] = records[PARENT]->current->edges->target;
    records[RESTING] = records[WAITING]->job->run.version->edges->target;

    assetcache_reload(cache, parked.id); /* and with it the one that needs it */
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
    Asset__Version offer;
    Asset__RecordPlus *more = assetcache__more(parent);
    SPOIL(parent->view.data, NULL, "\"0\" breaks a rule: get gives the data");
    SPOIL(parent->view.state, ASSET_LOADING, "a loading asset has a job");
    SPOIL(parent->view.state, ASSET_FAILED, "a failed asset says why");
    SPOIL(parent->view.state, ASSET_CANCELLED, "a cancelled asset has nothing");
    SPOIL(records[QUEUED]->view.state, ASSET_CANCELLED, "a cancelled asset has nothing");
    SPOIL(idle->tried, parent->current, "a cancelled asset has nothing");
    SPOIL(parent->view.state, ASSET_NONE, "a record that has not started is promised");
    SPOIL(parent->refs, 2, "an asset counts its refs");
    SPOIL(parent->refs, 0, "an asset that nothing holds is on its way out");
    SPOIL(idle->refs, 1, "an asset that is held is not idle");
    SPOIL(idle->kept, true, "an asset that is held is not idle");
    SPOIL(more->offered, &offer, "inserted data is on its way in");
    SPOIL(ref->asset, child, "a holder is a live ref");
    SPOIL(ref->slot.used, false, "a holder is a live ref");
    SPOIL(more->as.files.own.readers.prev, NULL, "a file's first reader is in the table");
    SPOIL_BITS(more->as.files.own.first, 0, "a file's first reader is in the table");
    SPOIL_BITS(more->marked, 1, "a marked asset is listed");
    SPOIL(parent->current->asset, child, "a version knows its record");
    SPOIL_BITS(parent->current->detached, 1, "a version knows its record");
    SPOIL(parent->variant, 7, "a record is in the index");
    SPOIL(parent->evicted, true, "an evicted record stays only");
    SPOIL(records[EVICTED]->view.state, ASSET_FAILED, "an evicted record stays only");
    SPOIL(child->dependents.prev, NULL, "a list is a ring");
    crowd_end();
}

TEST(check_names_each_broken_rule_of_an_edge)
{
    set_the_scene();
    Asset__Edge *live = records[PARENT]->current->edges;
    SPOIL(live->owner, records[CHILD]->current, "an edge knows its version");
    SPOIL(live->link.next, NULL, "each dependent is an edge");
    SPOIL(live->target, records[CANCELLED], "what an asset needs is loaded");
    SPOIL(live->bound, records[PARENT]->current, "an edge is bound to data of its target");
    SPOIL(live->target, records[QUEUED], "present data points only into present data");
    SPOIL(live->target, records[RELOADING], "that is being replaced reloads with it");
    SPOIL(records[PARENT]->current->edges, NULL, "each dependent is an edge");
    crowd_end();
}

TEST(check_names_each_broken_rule_of_a_job)
{
    set_the_scene();
    Asset__Job *queued = records[QUEUED]->job, *waiting = records[WAITING]->job;
    Asset__Job *parked = records[PARKED]->job, *resting = records[RESTING]->job;
    SPOIL(queued->asset, records[WAITING], "a job is listed, and keeps its record");
    SPOIL(assetcache__plus(queued)->listed.next, NULL, "a job is listed, and keeps its record");
    SPOIL(records[QUEUED]->users, 0, "a job is listed, and keeps its record");
    SPOIL_BITS(assetcache__plus(queued)->essential, 1, "a job is essential exactly if");
    SPOIL(assetcache__plus(parked)->set, NULL, "a job is in a set exactly if");
    SPOIL(assetcache__plus(parked)->set->size, 9, "a set counts its members");
    SPOIL(assetcache__plus(parked)->set->unfinished, 0, "a set counts its members");
    SPOIL(queued->priority, 5, "the priority that its holders ask for");
    SPOIL(queued->phase, ASSETCACHE__NEW_JOB, "a job is where its phase says");
    SPOIL(parked->phase, ASSETCACHE__NEW_JOB, "a job is where its phase says");
    SPOIL(resting->link.next, NULL, "a job is where its phase says");
    SPOIL(assetcache__group(parked)->leader, queued, "a job is where its phase says");
    SPOIL(assetcache__group(queued)->leader, waiting, "a job is where its phase says");
    SPOIL(waiting->awaits, parked, "waits only for one that is not done");
    SPOIL(assetcache__group(waiting)->leader, resting, "waits only for one that is not done");
    SPOIL(assetcache__group(waiting)->size, 2, "a group knows its size");
    SPOIL(parked->run.charge, 0, "the ledger has what is retired, and what is parked");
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
    Asset__Layers *layers = assetcache__layers(cache);
    SPOIL(cache->stats.unloading, 0, "the ledger has what is retired");
    SPOIL(layers->files.count, 0, "the table counts its files");
    SPOIL(layers->files.unnotified, 99, "the table counts its files");
    SPOIL(records[CHILD]->idle.next, &cache->idle, "the idle lists have only assets");
    SPOIL(layers->meter.progress.total, 99, "progress counts the jobs");
    SPOIL(layers->fetching, 1, "each fetch is a job's");
    SPOIL(layers->change.size, 1, "nothing waits for a change of mounts");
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
