/* One run of the simulation: a cache with random settings, a storm of steps, a repair, and the
   end. */
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include "sim_steps.h"

enum { MAX_STEPS = 120, FRAMES_TO_CONVERGE = 2000 };

static struct {
    int threads[3], thread_count, network;
} run;

static void choose_plan(void)
{
    plan.cycles = one_in(2);
    plan.faults = one_in(4);
    plan.watching = !one_in(5);
    plan.coarse = one_in(5);
    plan.late = one_in(3);
    plan.release_whole = one_in(2);
    sim_pieces = one_in(3) ? 256 : 1 + below(4);
    plan.name_count = 2 + below(NAMES - 1);
    plan.breakage = 2 + below(6);
}

static void choose_desc(AssetCacheDesc *desc)
{
    desc->workers = one_in(3) ? -1 : 1 + (int)below(3);
    if (one_in(5)) desc->workers = -1, desc->schedule = schedule;
    desc->hot_reload = plan.watching;
    desc->case_sensitive = one_in(4);
    desc->debug = one_in(4);
    desc->verbose = one_in(16);
    desc->unload_delay = one_in(2) ? -1 : one_in(4) ? HUGE_VAL : 1;
    desc->close_delay = one_in(2) ? -1 : 0;
    desc->memory_budget = one_in(3) ? 60 : 0;
    desc->finish_time = one_in(2) ? 0 : one_in(2) ? 1e-9 : 1e-4;
    desc->max_unloads = one_in(3) ? 1 + below(2) : 0;
    desc->max_unload_bytes = one_in(6) ? 25 : 0;
    desc->keep_updates = one_in(3) ? 1 + below(2) : 0;
    desc->alloc = sim_alloc;
    desc->alloc_user = &assets.heap;
    desc->log = sim_log;
    desc->max_loading_bytes = one_in(2) ? 0 : one_in(2) ? 1 : 200;
    desc->changed = note_changed;
    desc->span = one_in(4) ? sim_span : NULL;
    if (sim.trace > 1) printf("max_loading_bytes %zu\n", desc->max_loading_bytes);
    if (sim.trace > 1)
        printf("workers %d, schedule %d, finish_time %g, unload_delay %g, budget %zu, keep_updates "
               "%u, "
               "watching %d, coarse %d, notifying %d, release_whole %d\n",
               desc->workers, desc->schedule != NULL, desc->finish_time, desc->unload_delay,
               desc->memory_budget, desc->keep_updates, plan.watching, plan.coarse, disk.notifying,
               plan.release_whole);
}

static void excuse_the_simulation(void)
{
    static bool done;
    if (done) return;
    done = true;
    NEEDS_NO_LOCK(sim), NEEDS_NO_LOCK(threads), NEEDS_NO_LOCK(errno), NEEDS_NO_LOCK(disk);
    NEEDS_NO_LOCK(scripts), NEEDS_NO_LOCK(editions), NEEDS_NO_LOCK(layers), NEEDS_NO_LOCK(assets);
    NEEDS_NO_LOCK(game), NEEDS_NO_LOCK(model.pins);
}

static bool look_for_many_files(AssetLoad *load)
{
    char path[16];
    for (int i = 0; i < 300; i++) {
        snprintf(path, sizeof path, "none%d", i);
        assetload_read(load, path, NULL);
    }
    return true;
}

/* The cache asks for the system's notifications only once it has watched many files. */
static void turn_notifications_on(void)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = look_for_many_files;
    disk_write("/sim/base/many", "", 0, true);
    AssetRef ref = assetcache_acquire(cache, assetcache_register(cache, &desc), "many");
    EXPECT(assetcache_wait(cache, ref.id) == ASSET_READY && assetcache_release(cache, ref));
    assetcache_purge(cache);
    disk_remove("/sim/base/many");
}

static void start(void)
{
    excuse_the_simulation();
    memset(&game, 0, sizeof game);
    memset(&model, 0, sizeof model);
    memset(&run, 0, sizeof run);
    choose_plan();
    disk_begin(plan.coarse ? 2 : 1e-6);
    files_begin();
    mounts_begin();
    assets_begin();
    choose_desc(&game.desc);
    game.desc.root = layer_paths[BASE];
    cache = assetcache_create(&game.desc);
    EXPECT(cache);
    model.settled = model.wanted = stack_in_effect();
    register_types();
    if (one_in(4)) turn_notifications_on();
    for (int i = 0; i < 2 && game.desc.schedule; i++)
        run.threads[run.thread_count++] = start_thread(job_main, NULL);
    run.threads[run.thread_count++] = start_thread(audio_main, NULL);
    if (plan.late) run.network = start_thread(network_main, NULL);
    if (plan.faults) {
        assets.alloc_fail_rate = one_in(4) ? 0 : one_in(3) ? 8 : 50;
        disk.fail_rate = one_in(2) ? 0 : 40;
    }
}

static void frame(void)
{
    begin_step(sim.step + 1);
    update(0.25);
    assets.inside = NOTHING;
    check_everything(UPDATE);
    check_cost(&game.desc, UPDATE);
    check_memory();
    let_the_others_run();
}

/* Saves only what is broken or missing, so that an edit that was lost stays lost. */
static void repair_files(void)
{
    for (int layer = 0; layer < WATCHED_LAYERS; layer++) {
        for (int name = 0; name < (int)plan.name_count; name++) {
            int edition = layers.files[layer][name];
            if (edition ? scripts[edition].fault == SOUND : layer != BASE) continue;
            put_file(layer, name, new_edition(name, layer, false));
            if (one_in(3)) frame();
        }
    }
}

/* Mounts the base if it is gone, and unmounts what is broken and cannot be saved again. */
static void repair_mounts(void)
{
    AssetMountDesc descs[LAYERS];
    size_t count = 0;
    Stack wanted = model.wanted;
    for (int layer = 0; layer < LAYERS; layer++) {
        bool broken = false, mounted = stack_has(&wanted, layer);
        for (int name = 0; name < NAMES; name++)
            broken = broken || scripts[layers.files[layer][name]].fault != SOUND;
        if (layer == BASE ? mounted : !(mounted && broken)) continue;
        descs[count++] = mount_desc(layer, mounted);
        stack_change(&wanted, layer, mounted);
    }
    if (count == 0) return;
    model.changes++;
    if (assetcache_change_mounts(cache, descs, count)) model.wanted = wanted;
}

/* No file tells that memory or the disk is back, so what they failed, and is held, is reloaded by
   hand. */
static void reload_what_has_an_error(void)
{
    AssetCacheIter iter = assetcache_iter(cache);
    for (AssetId id; (id = assetcache_next(&iter)).bits;) {
        if (!assetcache_error(cache, id) || assetcache_info(cache, id).pending) continue;
        if (strncmp(label_of(id), names[NOWHERE], 3) == 0) continue; /* it fails as it should */
        happen("reload", label_of(id), 0);
        assetcache_reload(cache, id);
    }
}

/* What was inserted, and lost with a device, is the game's to insert again. */
static void insert_what_was_lost(void)
{
    AssetCacheIter iter = assetcache_iter(cache);
    for (AssetId id; (id = assetcache_next(&iter)).bits;) {
        const char *error = assetcache_error(cache, id);
        if (!error || assetcache_state(cache, id) != ASSET_FAILED) continue;
        if (!assetcache__record(cache, id)->inserted || assetcache_info(cache, id).pending)
            continue;
        Node *node = node_new(0, PLAIN);
        node->inserted = node->finished = true;
        happen("insert again", label_of(id), 0);
        EXPECT(assetcache_release(
            cache, assetcache_insert(cache, assets.types[PLAIN], label_of(id), node, 15)));
        sighting_of(id)->inserted = node;
    }
}

static void trace_assets(void)
{
    AssetCacheIter iter = assetcache_iter(cache);
    for (AssetId id; sim.trace > 1 && (id = assetcache_next(&iter)).bits;) {
        AssetInfo info = assetcache_info(cache, id);
        const char *error = assetcache_error(cache, id);
        printf("%s(kind %u, variant %u): state %d, edition %d, refs %zu, pending %d, %s\n",
               label_of(id), info.type.bits - 1, (unsigned)info.variant,
               assetcache_state(cache, id), ((Node *)assetcache_get(cache, id))->edition, info.refs,
               info.pending, error ? error : "no error");
    }
}

static bool callbacks_are_done(void)
{
    for (int i = 0; i < MAX_HOLDS; i++)
        if (model.holds[i].awaits_done) return false;
    return true;
}

/* Hot reload brings all that is held up to date, and then does nothing more. It does so alone, but
   for the case above. */
static void come_to_rest(Census *census)
{
    for (int frames = 0, quiet = 0, settled = 0; quiet < 6; frames++) {
        int loads = assets.loads;
        settled = model.changes ? 0 : settled + 1; /* the watcher rests during a change */
        if (frames < 16 ? settled == 1 : settled % 16 == 15) repair_mounts();
        if (plan.faults && frames % 64 == 8 && census->how) reload_what_has_an_error();
        frame();
        take_census(census);
        bool idle =
            assets.loads == loads && model.changes == 0 && assetcache_progress(cache).fraction == 1;
        quiet = idle && !census->how && callbacks_are_done() ? quiet + 1 : 0;
        if (frames < FRAMES_TO_CONVERGE) continue;
        trace_assets();
        if (!census->how) FAIL(idle ? "a done never came" : "the cache never comes to rest", "");
        printf("\"%s\" %s\n", label_of(census->wrong), census->how);
        FAIL("an asset ", census->how);
    }
}

static void converge(Census *census)
{
    game.calm = true;
    assets.alloc_fail_rate = disk.fail_rate = 0;
    for (int i = 0; i < MAX_HOLDS; i++)
        if (model.holds[i].bad_path) release(&model.holds[i]);
    for (int i = 0; i < MAX_PINS; i++) unpin(&model.pins[i]);
    insert_what_was_lost();
    repair_files();
    come_to_rest(census);
}

static size_t misses(void)
{
    size_t sum = 0;
    for (int kind = 0; kind < KINDS; kind++)
        sum += (size_t)assetcache_type_stats(cache, assets.types[kind]).misses;
    return sum;
}

/* One sound edit of the topmost copy of a file, which needs the same, loads each asset once at
   most. A late source makes a loader run again for each answer. A part may need its whole anew. */
static void edit_once(Census *census)
{
    Stack mounts = stack_in_effect();
    int name = (int)below(plan.name_count), old = edition_through(&mounts, name);
    if (!plan.watching || scripts[old].layer >= WATCHED_LAYERS) return;
    int edition = new_edition(name, scripts[old].layer, false), loads = assets.loads;
    size_t count = assetcache_count(cache), missed = misses();
    scripts[edition] = scripts[old];
    put_file(scripts[old].layer, name, edition);
    come_to_rest(census);
    Stack after = stack_in_effect();
    if (memcmp(&mounts, &after, sizeof mounts) != 0) return; /* a broken mount has gone too */
    EXPECT((size_t)(assets.loads - loads) <= (plan.late ? 4 : 1) * (count + misses() - missed));
}

/* What nobody holds goes, and nothing else. */
static void purge_down_to(size_t count)
{
    for (int frames = 0; frames < 8; frames++) {
        step_purge();
        assets.inside = NOTHING;
        check_everything(PURGE);
        if (assetcache_count(cache) == count && assetcache_stats(cache).unloading == 0) return;
        frame();
    }
    trace_assets();
    FAIL("a purge leaves what nobody holds", "");
}

/* Such an asset may keep what its next try will need. */
static bool any_data_has_an_error(void)
{
    AssetCacheIter iter = assetcache_iter(cache);
    for (AssetId id; (id = assetcache_next(&iter)).bits;)
        if (assetcache_state(cache, id) == ASSET_READY && assetcache_error(cache, id)) return true;
    return false;
}

static void wind_down(void)
{
    Census census;
    census.how = NULL;
    converge(&census);
    if (!any_data_has_an_error()) purge_down_to(census.count), edit_once(&census);
    for (int i = 0; i < MAX_HOLDS; i++) release(&model.holds[i]);
    purge_down_to(0);
    EXPECT(assets.live == 0 && assetcache_stats(cache).refs == 0);
    EXPECT(assetcache_stats(cache).loading == 0);
}

/* The network goes on through destroy, which must wait for it. */
static void stop(void)
{
    game.stopping = true;
    wake_all(&game), wake_all(game.tasks);
    for (int i = 0; i < run.thread_count; i++) join_thread(run.threads[i]);
    happen("destroy", "", 0);
    assets.inside = DESTROY;
    assetcache_destroy(cache);
    mounts_end();
    layers.network_stops = true;
    wake_all(layers.fetches);
    if (run.network) join_thread(run.network);
    assets_end();
    disk_end();
    threads_end();
}

/* Returns a hash of all that happened. `only`, if not NULL, has a '0' for each step to leave
   out. */
static uint64_t simulate(uint64_t seed, int trace, const char *only)
{
    if (trace) printf("seed %llu\n", (unsigned long long)seed), fflush(stdout);
    threads_begin(seed, trace);
    start();
    int step_count = 10 + (int)below(MAX_STEPS - 9);
    uint32_t left_out = below(1u << 25) & below(1u << 25) & below(1u << 25);
    bool abrupt = one_in(8);
    for (int step = 1; step <= step_count; step++) {
        begin_step(step);
        if (!only || (size_t)step > strlen(only) || only[step - 1] != '0') take_a_step(left_out);
    }
    begin_step(MAX_STEPS + 1);
    if (!abrupt) wind_down();
    stop();
    return sim.history;
}

#endif
