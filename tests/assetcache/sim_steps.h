/* What the simulated game, its other threads and its artists do: every public call, at random. */
#ifndef SIM_STEPS_H
#define SIM_STEPS_H

#include "sim_bounds.h"

static struct {
    AssetCacheDesc desc;
    bool calm;     /* callbacks leave the refs alone */
    bool stopping; /* its threads */
    int tasks[2];  /* that schedule has asked for, by lane */
    AssetRef released;
} game;

static Hold *random_hold(void)
{
    return &model.holds[below(MAX_HOLDS)];
}

/* Held or not; sometimes stale or null. */
static AssetId random_id(void)
{
    if (one_in(20)) return game.released.id;
    if (one_in(2) || model.sighting_count == 0) return random_hold()->ref.id;
    return model.sightings[below((unsigned)model.sighting_count)].id;
}

/* ---- Refs ---- */

static void release(Hold *hold)
{
    AssetRef ref = hold->ref;
    memset(hold, 0, sizeof *hold);
    if (ref.ticket) happen("release", label_of(ref.id), 0), game.released = ref;
    EXPECT(assetcache_release(cache, ref));

    /* With no ref it may be cancelled and started again within one wait, where the model cannot
       see it. Inserted data goes with the cancel. */
    AssetState state = assetcache_state(cache, ref.id);
    bool unheld = state == ASSET_LOADING && assetcache_info(cache, ref.id).refs == 0;
    if (state == ASSET_CANCELLED || unheld) sighting_of(ref.id)->inserted = NULL;
}

static void note_done(void *user, AssetRef ref, AssetState state)
{
    Hold *hold = (Hold *)user;
    happen("done", label_of(ref.id), state);
    EXPECT(sim.current == OWNER && assets.inside == UPDATE);
    EXPECT(state == assetcache_ref_state(cache, ref));
    if (hold->ref.ticket == ref.ticket) { /* or else it is being replaced */
        EXPECT(hold->awaits_done);
        hold->awaits_done = false;
    }
    call_the_cache_from_a_callback();
}

static void step_acquire(void)
{
    Hold *hold = random_hold();
    Need need = random_need(0);
    char text[16];
    const char *path = path_of(&need, text) + one_in(2);
    if (!game.desc.case_sensitive && one_in(10)) text[1] = (char)(text[1] - 'a' + 'A');
    if (one_in(40)) path = "../outside";

    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.priority = (int)below(4) - 1;
    request.timeout = one_in(6) ? 0.2 : 0;
    request.done = one_in(2) ? note_done : NULL;
    request.user = hold;
    request.variant = need.variant;
    if (one_in(3)) request.replaces = hold->ref;
    else release(hold);

    AssetRef ref;
    if (!request.replaces.ticket && one_in(2)) {
        happen("acquire", path, need.kind);
        request.done = NULL;
        ref = one_in(4) ? assetcache_acquire_at(cache, assets.types[need.kind], path,
                                                names[below(NAMES)], 1)
                        : assetcache_acquire(cache, assets.types[need.kind], path);
    } else if (one_in(5)) {
        AssetId id = random_id();
        happen("retain", label_of(id), request.priority);
        ref = assetcache_retain(cache, id, &request);
    } else {
        happen(request.replaces.ticket ? "replace by" : "request", path, need.kind);
        ref = assetcache_request(cache, assets.types[need.kind], path, &request);
    }
    if (!ref.ticket) return;
    hold->ref = ref;
    hold->awaits_done = request.done != NULL;
    hold->bad_path = strstr(label_of(ref.id), "outside") != NULL;
    EXPECT(assetcache_state(cache, assetcache_shown(cache, ref)) != ASSET_NONE);
}

static void step_release(void)
{
    release(random_hold());
    if (game.released.ticket && one_in(10)) EXPECT(!assetcache_release(cache, game.released));
}

static void step_prefetch(void)
{
    Need need = random_need(0);
    char path[16];
    happen("prefetch", path_of(&need, path), need.kind);
    AssetId id = assetcache_prefetch(cache, assets.types[need.kind], path, need.variant);
    EXPECT(!id.bits ||
           assetcache_find(cache, assets.types[need.kind], path, need.variant).bits == id.bits);
}

static void step_insert(void)
{
    Hold *hold = random_hold();
    int name = (int)below(plan.name_count);
    release(hold);
    Node *node = node_new(0, PLAIN);
    node->inserted = node->finished = true;
    happen("insert", names[name], 0);
    hold->ref = assetcache_insert(cache, assets.types[PLAIN], names[name], node, 15);
    if (hold->ref.ticket) sighting_of(hold->ref.id)->inserted = node;
    else node_end(node);
}

static void step_set_priority(void)
{
    AssetRef ref = random_hold()->ref;
    int priority = (int)below(6) - 2;
    happen("set the priority of", label_of(ref.id), priority);
    EXPECT(assetcache_set_priority(cache, ref, priority) == (ref.ticket != 0));
}

static void step_reload(void)
{
    AssetId id = random_id();
    happen("reload", label_of(id), 0);
    assetcache_reload(cache, id);
}

/* ---- Files and mounts ---- */

static void step_save(void)
{
    int layer = one_in(3) ? (int)below(WATCHED_LAYERS) : BASE, name = (int)below(plan.name_count);
    if (!plan.watching) return;
    put_file(layer, name, one_in(layer == BASE ? 16 : 4) ? 0 : new_edition(name, layer, true));
}

static void change_mounts(const int *changed, const bool *unmount, size_t count)
{
    AssetMountDesc descs[2];
    if (assetcache_mount_state(cache) == ASSET_FAILED) { /* perhaps earlier in this very step */
        model.wanted = stack_in_effect();
        model.rolled_back = true;
    }
    Stack wanted = model.wanted;
    for (size_t i = 0; i < count; i++) {
        descs[i] = mount_desc(changed[i], unmount[i]);
        stack_change(&wanted, changed[i], unmount[i]);
    }
    model.changes++;
    if (assetcache_change_mounts(cache, descs, count)) model.wanted = wanted;
    else EXPECT(assetcache_mount_error(cache));
}

static void step_mount(void)
{
    int changed[2];
    bool unmount[2];
    for (int i = 0; i < 2; i++) {
        changed[i] = one_in(20) ? BASE : 1 + (int)below((unsigned)layer_count() - 1);
        unmount[i] = stack_has(&model.wanted, changed[i]) ? !one_in(4) : one_in(30);
    }
    change_mounts(changed, unmount, one_in(5) ? 2 : 1);
}

static void note_listed(void *user, const char *path)
{
    EXPECT(name_index(path) != NOWHERE && name_index(path) > *(int *)user);
    *(int *)user = name_index(path);
}

static void step_list(void)
{
    int last = -1;
    happen("list", "", 0);
    EXPECT(assetcache_list(cache, one_in(2) ? "d" : NULL, note_listed, &last) || plan.faults);
}

static void note_entry(void *user, const char *name, bool is_folder)
{
    EXPECT(is_folder == (strcmp(name, "d") == 0 || strcmp(name, "h") == 0) &&
           name[0] > *(char *)user);
    *(char *)user = name[0];
}

static void step_stat(void)
{
    Stack mounts = stack_in_effect();
    int name = (int)below(plan.name_count), edition = edition_through(&mounts, name);
    char last = 0;
    happen("stat", names[name], 0);
    AssetStat status = assetcache_stat(cache, names[name]);
    EXPECT(!status.error || plan.faults || plan.late);
    if (!status.error && !plan.coarse && !plan.faults)
        EXPECT(status.is_file == (edition != 0) && status.size == content_of(edition).size);
    EXPECT(assetcache_list_folder(cache, NULL, note_entry, &last) || plan.faults);
}

/* ---- Pins and lost devices ---- */

/* On any thread. */
static void unpin(AssetPin *pin)
{
    AssetPin copy = *pin;
    pin->ticket = 0;
    if (copy.ticket) happen("unpin", "edition", ((const Node *)copy.data)->edition);
    EXPECT(assetcache_unpin(cache, copy));
    if (copy.ticket && one_in(8)) EXPECT(!assetcache_unpin(cache, copy));
}

static void step_pin(void)
{
    AssetId id = random_id();
    AssetPin *pin = &model.pins[below(MAX_PINS)];
    unpin(pin);
    if (one_in(3)) return;
    happen("pin", label_of(id), 0);
    AssetPin made = assetcache_pin(cache, id);
    if (assetcache_state(cache, id) != ASSET_READY) EXPECT(!made.ticket);
    else EXPECT(made.ticket ? made.data == assetcache_get(cache, id) : plan.faults);
    HAPPENS_BEFORE(pin);
    *pin = made;
}

/* Like cost_alive, this meets nodes that are still their workers'. */
__attribute__((no_sanitize_thread, noinline)) static void check_all_have_gone(int kind, int newest)
{
    for (const Node *node = assets.newest; node; node = node->older)
        if (node->serial <= newest && (kind == KINDS || (int)node->kind == kind))
            EXPECT(node->dead || !node->finished || node->kind == UNFINISHED);
}

/* Afterwards no finished node of the kind is left from before, unless a pin has stopped it all. */
static void step_invalidate(void)
{
    int kind = (int)below(KINDS + 1), newest = assets.made;
    AssetType every = {0};
    bool calm = game.calm;
    happen("invalidate", "kind", kind);
    game.calm = true;
    assets.inside = PURGE;
    assets.last_line[0] = 0;
    size_t count = assetcache_invalidate(cache, kind < KINDS ? assets.types[kind] : every);
    game.calm = calm;
    if (count == 0 && strstr(assets.last_line, "pinned")) return;
    check_all_have_gone(kind, newest);
    for (int i = 0; i < model.sighting_count && (kind == KINDS || kind == PLAIN); i++)
        model.sightings[i].inserted = NULL;
}

/* ---- Frames ---- */

static void update(double dt)
{
    happen("update", "", (long)(dt * 1000));
    sim.now += dt;
    assets.inside = UPDATE;
    assetcache_update(cache, dt);
}

static void step_update(void)
{
    static const double times[] = {0, 0.02, 0.15, 0.15, 0.3, 2};
    update(times[below(COUNT_OF(times))]);
}

/* Long enough for the watcher to see a save. */
static void step_several_frames(void)
{
    for (unsigned count = 2 + below(5); count > 0; count--) {
        update(0.15);
        assets.inside = NOTHING;
        check_everything(UPDATE);
        let_the_others_run();
    }
}

/* A wait returns early only for a late source that nothing could answer meanwhile. */
static void check_wait(AssetState state)
{
    happen("the wait ends", "", state);
    EXPECT(state != ASSET_LOADING || (plan.late && game.desc.workers < 0));
}

/* READY, with no reload of its own, and needing nothing that could bring one. */
static bool is_at_rest(AssetId id)
{
    const Node *node = (const Node *)assetcache_get(cache, id);
    return assetcache_state(cache, id) == ASSET_READY && node->link_count == 0 && !plan.watching &&
           !assetcache_info(cache, id).pending && !assetcache_error(cache, id) &&
           model.changes == 0;
}

static void step_wait(void)
{
    AssetId id = random_id();
    happen("wait for", label_of(id), 0);
    bool stale = assetcache_state(cache, id) == ASSET_NONE;
    bool at_rest = is_at_rest(id), calm = game.calm;
    game.calm = calm || one_in(2);
    assets.inside = WAIT;
    if (one_in(4)) assetcache_wait_for(cache, id, one_in(2) ? 0 : 0.05), model.may_replace = true;
    else check_wait(assetcache_wait(cache, id));

    /* It replaces nothing for an asset that has nothing to load. */
    if (!stale && !(at_rest && game.calm)) model.may_replace = true;
    game.calm = calm;
}

static void step_wait_mounts(void)
{
    happen("wait for the mounts", "", 0);
    assets.inside = WAIT;
    model.may_replace = true;
    check_wait(assetcache_wait_mounts(cache));
}

static void step_purge(void)
{
    happen("purge", "", 0);
    assets.inside = PURGE;
    assetcache_purge(cache);
}

static void step_work(void)
{
    happen("work", "", 0);
    assetcache_work(cache, (int)below(3) - 1);
}

static void step_report(void)
{
    AssetId id = random_id(), chain[MAX_ASSETS];
    AssetHolderInfo holders[4];
    size_t count = assetcache_holders(cache, id, holders, COUNT_OF(holders));
    size_t length = assetcache_chain(cache, id, chain, COUNT_OF(chain));
    EXPECT(count >= assetcache_info(cache, id).refs);
    EXPECT(length == 0 ||
           (chain[0].bits == id.bits && assetcache_info(cache, chain[length - 1]).refs));
    if (one_in(4)) EXPECT(assetcache_report_holders(cache, id) == count);
    AssetProgress progress = assetcache_progress_of(cache, id);
    EXPECT(progress.done <= progress.total && progress.fraction >= 0 && progress.fraction <= 1);
    EXPECT_OF(id, assetcache_state(cache, id) != ASSET_LOADING || progress.fraction < 1);
}

static void step_wait_all(void)
{
    happen("wait for all", "", 0);
    assets.inside = WAIT;
    model.may_replace = true;
    AssetState state = assetcache_wait_all(cache);
    check_wait(state);
    AssetCacheIter iter = assetcache_iter(cache);
    for (AssetId id; state == ASSET_READY && (id = assetcache_next(&iter)).bits;)
        EXPECT_OF(id, assetcache_state(cache, id) != ASSET_LOADING);
}

static void step_set_budget(void)
{
    assetcache_set_budget(cache, (size_t)below(3) * 40);
}

/* On any thread. An open file gives the bytes of one edition, or an error. */
static void step_stream(void)
{
    int name = (int)below(plan.name_count);
    uint16_t words[MAX_WORDS + 16];
    size_t size = 0, got;
    happen("open", names[name], 0);
    AssetFile *file = assetcache_open(cache, names[name]);
    EXPECT(file || plan.faults);
    if (!file) return;
    do {
        yield();
        size += got = assetfile_read(file, size, (char *)words + size, 32);
    } while (got == 32);
    EXPECT(assetfile_error(file) || size == assetfile_size(file));
    if (size > 1) EXPECT(scripts[words[0]].name == name || plan.coarse);
    for (size_t i = 1; i < size / 2 && !plan.coarse; i++) EXPECT(words[i] == words[0]);
    assetfile_close(file);
}

static void *audio_main(void *user)
{
    while (!game.stopping)
        if (block_on(&game, 0) && !game.stopping) {
            AssetPin *pin = &model.pins[below(MAX_PINS)];
            HAPPENS_AFTER(pin);
            unpin(pin);
            step_stream();
        }
    return user;
}

static void step_play_music(void)
{
    wake_all(&game);
}

/* ---- The game's job system ---- */

static void schedule(void *user, int lane)
{
    (void)user;
    EXPECT(lane == 0 || lane == 1);
    if (one_in(10)) assetcache_work(cache, lane);
    else game.tasks[lane]++, wake_one(game.tasks);
}

static void *job_main(void *user)
{
    while (!game.stopping) {
        int lane = game.tasks[0] && game.tasks[1] ? (int)below(2) : game.tasks[1] > 0;
        if (game.tasks[lane] == 0) block_on(game.tasks, 0);
        else game.tasks[lane]--, assetcache_work(cache, lane);
    }
    return user;
}

/* ---- Choosing ---- */

/* Nothing new is given out, and a ref may have been taken back. */
static void call_the_cache_during_destroy(void)
{
    AssetRef ref = random_hold()->ref;
    EXPECT(!assetcache_acquire(cache, assets.types[PLAIN], names[below(NAMES)]).ticket);
    EXPECT(!assetcache_retain(cache, ref.id, NULL).ticket);
    assetcache_release(cache, ref);
}

static void call_the_cache_from_a_callback(void)
{
    if (assets.inside == DESTROY) call_the_cache_during_destroy();
    if (game.calm || assets.inside == DESTROY || !one_in(8)) return;
    EXPECT(assets.callback_depth++ == 0);
    switch (below(12)) {
    case 0:
    case 1: step_acquire(); break;
    case 2:
    case 3: step_release(); break;
    case 4: step_prefetch(); break;
    case 5: step_reload(); break;
    case 6: step_report(); break;
    case 7: step_insert(); break;
    case 8: step_set_priority(); break;
    case 9: step_mount(); break;
    case 10: step_pin(); break;
    default: assetcache_update(cache, 1), EXPECT(strstr(assets.last_line, "refused"));
    }
    assets.callback_depth--;
}

static const struct {
    void (*take)(void);
    unsigned weight;
} steps[] = {
    {step_acquire, 10},
    {step_release, 4},
    {step_prefetch, 2},
    {step_insert, 1},
    {step_set_priority, 2},
    {step_reload, 3},
    {step_save, 10},
    {step_mount, 4},
    {step_list, 1},
    {step_update, 14},
    {step_several_frames, 4},
    {step_wait, 3},
    {step_wait_mounts, 1},
    {step_purge, 2},
    {step_work, 2},
    {step_report, 2},
    {let_the_others_run, 3},
    {step_wait_all, 1},
    {step_stream, 1},
    {step_play_music, 2},
    {deliver_any, 3},
    {step_set_budget, 1},
    {step_pin, 3},
    {step_invalidate, 1},
    {step_stat, 1},
};

/* Each run leaves some kinds of step out, and so goes further with the others. */
static void take_a_step(uint32_t left_out)
{
    size_t index;
    do index = below(COUNT_OF(steps));
    while (below(14) >= steps[index].weight || (index > 0 && (left_out >> index & 1)));
    steps[index].take();
    Inside after = assets.inside;
    assets.inside = NOTHING;
    check_everything(after);
    check_cost(&game.desc, after);
    check_memory();
    model.may_replace = false;
}

#endif
