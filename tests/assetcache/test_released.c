/* The whole public API of assetcache.h, as released. Add to this file; never change or remove a
   line. */
#include "assetcache.h"

#include "check.h"
#include "hooks.h"
#include "system.h"
#include "zip_writer.h"

#include <string.h>

static TestAlloc backing;
static TestLog logged;
static int events, tasks, workers, listed, closes, dones, unloads, discards, finishes;
static char text[] = "text", stand_in[] = "stand-in";

static void on_trace(void *user, int event, const char *owner, const void *ptr, size_t size,
                     size_t align, const char *file, int line)
{
    (void)event, (void)owner, (void)ptr, (void)size, (void)align, (void)file, (void)line;
    ++*(int *)user;
}

static void on_path(void *user, const char *path)
{
    *(int *)user += strcmp(path, "a") == 0;
}

static void on_worker(void *user, int lane, int index)
{
    test_counter_add((int *)user, lane == 1 && index == 0);
}

static void on_schedule(void *user, int lane)
{
    *(int *)user += lane;
}

static double on_clock(void *user)
{
    return user == text;
}

static void on_done(void *user, AssetRef ref, AssetState state)
{
    *(int *)user += ref.ticket && state == ASSET_READY;
}

static AssetAllocFn *const alloc_hook = test_alloc;
static AssetLogFn *const log_hook = test_log;
static AssetTraceFn *const trace_hook = on_trace;
static AssetListFn *const list_hook = on_path;

static bool source_find(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user;
    *size = 4;
    *stamp = 1;
    return strcmp(path, "missing") != 0;
}

static const char *source_read(void *user, const char *path, uint64_t offset, void *out,
                               size_t size)
{
    (void)user, (void)path;
    memcpy(out, text + offset, size);
    return NULL;
}

static void source_list(void *user, AssetListFn *add, void *add_user)
{
    (void)user, add(add_user, "a");
}

static void source_close(void *user)
{
    ++*(int *)user;
}

static bool on_load(AssetLoad *load)
{
    size_t size;
    CHECK(load->user == &unloads && !assetload_cancelled(load) && load->variant < 2);
    if (strcmp(load->path, "bad") == 0) return assetload_fail(load, "%s", "no good");
    load->data = text;
    load->cost = 10;
    if (load->label || strcmp(load->path, "a") != 0) return true;
    char *part = (char *)assetload_scratch(load, 1, 1);
    CHECK(load->size == 0 && load->file_size == 4 && *(const char *)load->bytes == 0);
    CHECK(assetload_read_part(load, NULL, 2, part, 1) && *part == 'x');
    CHECK(assetload_read(load, "b", &size) && size == 4);
    assetload_depend_with(load, load->type, "missing", 0, ASSET_OPTIONAL | ASSET_BY_ID);
    return assetload_depend(load, load->type, "b").bits != 0;
}

static bool on_finish(AssetLoad *load)
{
    if (load->label) CHECK(assetload_get(load, load->whole) == text);
    if (finishes++ == 0) return assetload_again(load);
    return strcmp(load->path, "unfinished") != 0;
}

static void on_unload(void *data, void *user)
{
    *(int *)user += data == text;
}

static void on_discard(void *data, void *user)
{
    discards += data == text && user == &unloads;
}

static AssetCache *cache;
static AssetType type;

static void start(void)
{
    AssetCacheDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.root = test_folder();
    desc.unload_delay = desc.close_delay = desc.watch_interval = desc.finish_time = 1;
    desc.memory_budget = desc.max_unload_bytes = desc.max_file_size = 1000;
    desc.hot_reload = desc.case_sensitive = desc.debug = desc.verbose = true;
    desc.name = "released";
    desc.capacity = desc.max_unloads = desc.max_open_bundles = 10;
    desc.keep_updates = 1;
    desc.schedule = on_schedule;
    desc.schedule_user = &tasks;
    desc.clock = on_clock;
    desc.clock_user = text;
    desc.alloc = alloc_hook;
    desc.alloc_user = &backing;
    desc.log = log_hook;
    desc.log_user = &logged;
    desc.trace = trace_hook;
    desc.trace_user = &events;
    cache = assetcache_create(&desc);

    AssetMountDesc source;
    memset(&source, 0, sizeof source);
    source.path = "source";
    source.find = source_find;
    source.read = source_read;
    source.list = source_list;
    source.close = source_close;
    source.user = &closes;
    CHECK(cache && assetcache_change_mounts(cache, &source, 1));

    AssetTypeDesc texts;
    memset(&texts, 0, sizeof texts);
    texts.name = "text";
    texts.load = on_load;
    texts.finish = on_finish;
    texts.unload = on_unload;
    texts.discard = on_discard;
    texts.placeholder = stand_in;
    texts.user = &unloads;
    texts.lane = 1;
    texts.streamed = texts.sub_assets = true;
    texts.whole_type.bits = 0;
    type = assetcache_register(cache, &texts);
    tasks = closes = unloads = 0;
}

static void end(void)
{
    assetcache_destroy(cache);
    CHECK(backing.blocks == 0 && events > 0 && closes == 1);
}

TEST(the_version_is_at_least_1_0_0)
{
    CHECK_EQ(ASSETCACHE_VERSION_MAJOR, 1);
    CHECK(ASSETCACHE_VERSION_MINOR + ASSETCACHE_VERSION_PATCH >= 0);
    CHECK(ASSETCACHE_MAX_PATH >= 1024 && ASSETCACHE_MAX_LANES >= 8);
}

TEST(the_everyday_calls_work_as_released)
{
    start();
    AssetRef ref = assetcache_acquire(cache, type, "a#part");
    AssetId id = ref.id;
    CHECK(assetcache_state(cache, id) == ASSET_LOADING && assetcache_get(cache, id) == stand_in);
    CHECK(assetcache_wait(cache, id) == ASSET_READY && assetcache_reload(cache, id));
    CHECK(assetcache_wait(cache, id) == ASSET_READY && assetcache_version(cache, id) == 2);
    AssetRef bad = assetcache_acquire_at(cache, type, "bad", __FILE__, __LINE__);
    CHECK_EQ(assetcache_wait(cache, bad.id), ASSET_FAILED);
    CHECK_HAS(assetcache_error(cache, bad.id), "no good");
    CHECK(assetcache_release(cache, ref) && assetcache_release_at(cache, bad, __FILE__, __LINE__));
    assetcache_purge(cache);
    assetcache_update(cache, 1);
    CHECK(assetcache_count(cache) == 0 && assetcache_state(cache, id) == ASSET_NONE &&
          unloads == 4);
    end();
}

TEST(the_calls_for_streaming_work_as_released)
{
    start();
    AssetRequest request;
    request.holder = "me";
    request.priority = 1;
    request.timeout = 10;
    request.done = on_done;
    request.user = &dones;
    request.variant = 1;
    request.replaces = assetcache_insert(cache, type, "b", text, 1);
    AssetRef ref = assetcache_request(cache, type, "b", &request);
    CHECK(assetcache_shown(cache, ref).bits == request.replaces.id.bits && tasks == 1);
    CHECK(assetcache_set_priority(cache, ref, 2) && assetcache_work(cache, 1));
    AssetProgress progress = assetcache_progress(cache);
    CHECK(progress.done == 0 && progress.total == 1 && progress.fraction == 0);
    assetcache_update(cache, 0), assetcache_update(cache, 0);
    CHECK(assetcache_ref_state(cache, ref) == ASSET_READY && dones == 1);
    CHECK_EQ(assetcache_find(cache, type, "b", 1).bits, ref.id.bits);
    CHECK(assetcache_release(cache, assetcache_retain(cache, ref.id, NULL)));
    CHECK(assetcache_release(cache, assetcache_retain_at(cache, ref.id, NULL, NULL, 0)));
    CHECK(assetcache_release(cache, assetcache_insert_at(cache, type, "c", text, 1, NULL, 0)));
    CHECK(assetcache_release(cache, ref));
    ref = assetcache_request_at(cache, type, "d", NULL, NULL, 0);
    CHECK(assetcache_release(cache, ref) && assetcache_state(cache, ref.id) == ASSET_CANCELLED);
    assetcache_wait(cache, assetcache_prefetch(cache, type, "unfinished", 0));
    end();
    CHECK_EQ(discards, 1);
}

TEST(the_calls_for_mounts_work_as_released)
{
    const char *folder = test_folder();
    Zip zip = zip_begin();
    zip_end(&zip);
    start();
    AssetMountDesc descs[2];
    memset(descs, 0, sizeof descs);
    descs[0].path = "memory";
    descs[0].bytes = zip.file.data;
    descs[0].size = zip.file.size;
    descs[1].path = folder;
    descs[1].unmount = true;
    CHECK(assetcache_mount(cache, folder) && assetcache_change_mounts(cache, descs, 2));
    CHECK(assetcache_wait_mounts(cache) == ASSET_READY && !assetcache_mount_error(cache));
    AssetMountInfo mounts[3];
    CHECK(assetcache_mounts(cache, mounts, 3) == 3 && mounts[2].bundle && !mounts[2].open);
    CHECK_STR(mounts[2].path, "memory");
    CHECK(assetcache_list(cache, NULL, list_hook, &listed) && listed == 1);
    CHECK(assetcache_unmount(cache, "memory") && assetcache_mount_state(cache) == ASSET_READY);
    end();
    zip_free(&zip);
}

TEST(the_calls_for_seeing_what_happens_work_as_released)
{
    start();
    AssetRef ref = assetcache_acquire_at(cache, type, "b", "game.c", 7);
    assetcache_wait(cache, ref.id);
    AssetCacheIter iter = assetcache_iter(cache);
    AssetId id = assetcache_next(&iter), chain;
    CHECK_STR(assetcache_path(cache, id), "b");
    AssetInfo info = assetcache_info(cache, id);
    CHECK(info.type.bits == 1 && !info.variant && info.cost == 10 && info.refs == 1 &&
          !info.pending);
    AssetCacheStats all = assetcache_stats(cache);
    CHECK(all.count == 1 && all.refs == 1 && all.types == 1 && all.open_bundles == 0);
    CHECK(all.used == 10 && all.peak == 10 && all.budget == 1000 && !all.unloading &&
          !all.over_budget);
    AssetTypeStats stats = assetcache_type_stats(cache, type);
    CHECK(stats.name && stats.count == 1 && stats.bytes == 10 && stats.peak == 10 && !stats.hits);
    CHECK(stats.misses == 1 && stats.loads == 1 && !stats.unloads && !stats.failures);
    CHECK(stats.load_time == 0);
    AssetHolderInfo holder;
    CHECK(assetcache_holders(cache, id, &holder, 1) == 1 && !holder.dependent.bits);
    CHECK(holder.name && holder.file && holder.line == 7);
    CHECK(assetcache_chain(cache, id, &chain, 1) == 1 && chain.bits == id.bits);
    assetcache_report_holders(cache, id);
    CHECK_HAS(logged.text, "game.c(7)");
    CHECK(assetcache_release(cache, ref));
    end();
}

TEST(the_fields_for_workers_work_as_released)
{
    AssetCacheDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.workers = desc.lane_workers[1] = TEST_THREADS;
    desc.worker_start = desc.worker_stop = on_worker;
    desc.worker_user = &workers;
    AssetTypeDesc sounds;
    memset(&sounds, 0, sizeof sounds);
    sounds.lane = 1;
    cache = assetcache_create(&desc);
    CHECK(cache && assetcache_register(cache, &sounds).bits);
    assetcache_destroy(cache);
    CHECK_EQ(workers, 2 * TEST_THREADS);
}

/* ---- Since 1.1 ---- */

static int changes, spans, cancels, decodes;
static AssetFetch asked;

static void on_changed(void *user, AssetId id)
{
    *(int *)user += id.bits != 0;
}

static void on_span(void *user, const char *step, const char *name, double seconds, size_t bytes)
{
    (void)name, (void)seconds, (void)bytes;
    *(int *)user += strcmp(step, "load") == 0;
}

static AssetSpanFn *const span_hook = on_span;

static const char *on_decode(void *user, int method, const void *in, size_t in_size, void *out,
                             size_t size)
{
    *(int *)user += method == 93 && in_size == size;
    memcpy(out, in, size);
    return NULL;
}

static const char *on_read_zip(void *user, uint64_t offset, void *out, size_t size)
{
    memcpy(out, (const char *)user + offset, size);
    return NULL;
}

static void on_fetch(void *user, const AssetFetch *fetch)
{
    (void)user;
    CHECK(strcmp(fetch->path, "far") == 0 && fetch->priority >= 0);
    asked.ticket = fetch->ticket;
}

static void on_cancel(void *user, uint64_t ticket)
{
    *(int *)user += ticket == asked.ticket;
}

static bool load_with_an_embedded_asset(AssetLoad *load)
{
    load->cost = 1;
    if (load->label || strcmp(load->path, "image") == 0) return true;
    return assetload_depend_bytes(load, load->type, "image", "abc", 3, 0, ASSET_BY_ID).bits != 0;
}

static void start_with_the_fields_of_1_1(void)
{
    AssetCacheDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.workers = -1;
    desc.max_loading_bytes = 1000;
    desc.worker_stack = (size_t)1 << 20;
    desc.changed = on_changed;
    desc.changed_user = &changes;
    desc.decode = on_decode;
    desc.decode_user = &decodes;
    desc.span = span_hook;
    desc.span_user = &spans;
    cache = assetcache_create(&desc);
    CHECK(cache);
    AssetTypeDesc models;
    memset(&models, 0, sizeof models);
    models.load = load_with_an_embedded_asset;
    models.sub_assets = models.release_whole = true;
    type = assetcache_register(cache, &models);
}

TEST(late_sources_and_embedded_assets_work_as_released)
{
    start_with_the_fields_of_1_1();
    AssetMountDesc server;
    memset(&server, 0, sizeof server);
    server.path = "server";
    server.fetch = on_fetch;
    server.cancel = on_cancel;
    server.max_fetches = 1;
    server.user = &cancels;
    CHECK(assetcache_change_mounts(cache, &server, 1));
    AssetRef part = assetcache_acquire(cache, type, "far#part");
    CHECK(assetcache_wait_all(cache) == ASSET_LOADING && assetcache_stats(cache).loading == 1);
    CHECK(assetcache_deliver(cache, asked.ticket, "text", 4, NULL));
    CHECK(assetcache_wait_all(cache) == ASSET_READY && spans == 3 && assetcache_count(cache) == 3);
    CHECK(assetcache_progress_of(cache, part.id).fraction == 1);

    assetcache_reload(cache, part.id);
    assetcache_update(cache, 0);
    assetcache_set_budget(cache, 1);
    assetcache_update(cache, 0);
    CHECK(changes == 1 && assetcache_count(cache) == 1 && assetcache_check(cache));
    AssetRef whole = assetcache_acquire(cache, type, "far");
    assetcache_update(cache, 0);
    CHECK(assetcache_release(cache, whole) && assetcache_release(cache, part) && cancels == 1);
    assetcache_destroy(cache);
    CHECK_EQ(assetcache_sizeof("AssetFetch"), sizeof(AssetFetch));
}

TEST(open_files_and_the_new_kinds_of_mount_work_as_released)
{
    Zip zip = zip_begin();
    ZipItem item = zip_item("top/song", "tune", 4, ZIP_STORED);
    item.method = 93;
    zip_add(&zip, item);
    zip_end(&zip);
    start_with_the_fields_of_1_1();
    AssetMountDesc package;
    memset(&package, 0, sizeof package);
    package.path = "package";
    package.read_zip = on_read_zip;
    package.size = zip.file.size;
    package.user = zip.file.data;
    package.inner = "top";
    package.prefix = "music";
    CHECK(assetcache_change_mounts(cache, &package, 1));
    char out[8] = "";
    AssetFile *file = assetcache_open(cache, "music/song");
    CHECK(file && !assetfile_error(file) && assetfile_size(file) == 4);
    CHECK(assetfile_read(file, 1, out, sizeof out) == 3 && decodes == 1);
    CHECK_STR(out, "une");
    assetfile_close(file);
    assetcache_destroy(cache);
    zip_free(&zip);
}

static void on_entry(void *user, const char *name, bool is_folder)
{
    *(int *)user += strcmp(name, "a") == 0 && !is_folder;
}

static AssetEntryFn *const entry_hook = on_entry;

static bool load_by_pulling(AssetLoad *load)
{
    load->data = text;
    return !assetload_exists(load, "missing") && assetfile_size(assetload_open(load, NULL)) == 4;
}

TEST(pins_lost_devices_and_the_plain_calls_for_files_work_as_released)
{
    start();
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_by_pulling;
    AssetType pulled = assetcache_register(cache, &desc);
    AssetRef ref = assetcache_acquire(cache, pulled, "a");
    CHECK_EQ(assetcache_wait_for(cache, ref.id, 60.0), ASSET_READY);
    AssetPin pin = assetcache_pin(cache, ref.id);
    CHECK(pin.data == text && pin.ticket && assetcache_unpin(cache, pin));
    CHECK_EQ(assetcache_invalidate(cache, pulled), 1);

    int entries = 0;
    AssetStat found = assetcache_stat(cache, "a");
    CHECK(found.is_file && !found.is_folder && found.size == 4 && found.modified == 0);
    CHECK(found.mount == assetcache_mounts(cache, NULL, 0) - 1 && !found.error);
    CHECK(assetcache_list_folder(cache, NULL, entry_hook, &entries) && entries == 1);
    CHECK(assetcache_sizeof("AssetPin") == sizeof pin);
    CHECK(assetcache_sizeof("AssetStat") == sizeof found);
    CHECK(assetcache_release(cache, ref));
    assetcache_destroy(cache);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_version_is_at_least_1_0_0);
    RUN(the_everyday_calls_work_as_released);
    RUN(the_calls_for_streaming_work_as_released);
    RUN(the_calls_for_mounts_work_as_released);
    RUN(the_calls_for_seeing_what_happens_work_as_released);
    RUN(the_fields_for_workers_work_as_released);
    RUN(late_sources_and_embedded_assets_work_as_released);
    RUN(open_files_and_the_new_kinds_of_mount_work_as_released);
    RUN(pins_lost_devices_and_the_plain_calls_for_files_work_as_released);
    return check_end();
}
