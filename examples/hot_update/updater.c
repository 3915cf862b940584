/* updater.c: see updater.h. */
#include "updater.h"

#include "fetch.h"
#include "prune.h"

#include <stdlib.h>
#include <string.h>

/* ---- Mounting -------------------------------------------------------------------------------- */

static bool is_among(const Bundle *bundle, const Bundle *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(others[i].sha256, bundle->sha256) == 0) return true;
    return false;
}

static bool mount_failure(const Updater *updater, unsigned release, Error *error)
{
    const char *cause = assetcache_mount_error(updater->cache);
    return fail(error, "release %u: %s", release, cause ? cause : "out of memory");
}

/* Asks for all the old bundles to go and all the new ones to come, as one change. That is also
   right when only their order differs, and the cache reloads only the entries that did change. */
static bool change_mounts(Updater *updater, const Manifest *from, const Manifest *to, Error *error)
{
    size_t total = from->count + to->count, count = 0;
    AssetMountDesc *descs = calloc(total, sizeof *descs);
    Path *paths = calloc(total, sizeof *paths);
    bool ok = descs && paths;
    for (size_t i = 0; ok && i < total; i++) {
        bool old = i < from->count;
        const Bundle *bundle = old ? &from->bundles[i] : &to->bundles[i - from->count];
        if (old && is_among(bundle, from->bundles, i)) continue; /* two names, but one file */
        paths[i] = store_bundle_path(updater->store, bundle);
        descs[count++] = (AssetMountDesc){.path = paths[i].text, .unmount = old};
    }
    if (!ok) fail(error, "out of memory");
    else if (!assetcache_change_mounts(updater->cache, descs, count))
        ok = mount_failure(updater, to->release, error);
    free(descs);
    free(paths);
    return ok;
}

/* ---- Preparing, on a thread of its own ------------------------------------------------------- */

static bool share_progress(void *user, uint64_t done, uint64_t total)
{
    Updater *updater = user;
    pthread_mutex_lock(&updater->mutex);
    updater->progress.done = done;
    updater->progress.total = total;
    bool go_on = !updater->progress.cancelled;
    pthread_mutex_unlock(&updater->mutex);
    return go_on;
}

static bool download(Updater *updater)
{
    FetchDesc desc = {updater->url, updater->store, updater->number, share_progress, updater};
    Manifest manifest = {0};
    bool ok = fetch_release(&desc, &manifest, &updater->error);
    updater->number = manifest.release;
    manifest_free(&manifest);
    return ok;
}

/* Leaves updater->next open, or else sets updater->error. */
static void *prepare(void *user)
{
    Updater *updater = user;
    updater->lock = store_lock(updater->store, &updater->error);
    if (updater->lock >= 0 && (!updater->url || download(updater)))
        release_open(&updater->next, updater->store, updater->number, &updater->error);

    pthread_mutex_lock(&updater->mutex);
    updater->progress.finished = true;
    pthread_mutex_unlock(&updater->mutex);
    return NULL;
}

UpdaterProgress updater_progress(Updater *updater)
{
    pthread_mutex_lock(&updater->mutex);
    UpdaterProgress progress = updater->progress;
    pthread_mutex_unlock(&updater->mutex);
    return progress;
}

void updater_cancel(Updater *updater)
{
    pthread_mutex_lock(&updater->mutex);
    updater->progress.cancelled = true;
    pthread_mutex_unlock(&updater->mutex);
}

/* ---- The steps of a change ------------------------------------------------------------------- */

bool updater_begin(Updater *updater, const char *url, unsigned number, Error *error)
{
    if (updater->state != UPDATER_IDLE) return fail(error, "a change is under way already");
    updater->url = url;
    updater->number = number;
    updater->progress = (UpdaterProgress){0};
    int code = pthread_create(&updater->thread, NULL, prepare, updater);
    if (code != 0) return fail(error, "cannot start a thread: %s", strerror(code));
    updater->state = UPDATER_PREPARING;
    return true;
}

static void become_idle(Updater *updater)
{
    release_close(&updater->next);
    file_unlock(updater->lock);
    updater->lock = -1;
    updater->state = UPDATER_IDLE;
}

static bool start_swap(Updater *updater, Error *error)
{
    pthread_join(updater->thread, NULL);
    updater->state = UPDATER_SWAPPING;
    if (!updater->next.manifest.release) return fail(error, "%s", updater->error.text);
    return change_mounts(updater, &updater->mounted.manifest, &updater->next.manifest, error);
}

/* The cache is on the new release by now, whatever happens on the disk. */
static void commit(Updater *updater, Error *error)
{
    unsigned previous = updater->mounted.manifest.release;
    release_close(&updater->mounted);
    updater->mounted = updater->next;
    updater->next = (Release){0};

    error->text[0] = 0;
    if (!store_switch(updater->store, &updater->mounted.manifest, error))
        fail(error, "the next start will be on the old release: %s", error->text);
    else if (updater->url)
        prune_releases(updater->store, &updater->mounted.manifest, previous, STORE_KEEP);
}

UpdaterNews updater_poll(Updater *updater, Error *error)
{
    if (updater->state == UPDATER_PREPARING && updater_progress(updater).finished &&
        !start_swap(updater, error)) {
        become_idle(updater);
        return UPDATER_FAILED;
    }
    AssetState swap = assetcache_mount_state(updater->cache);
    if (updater->state != UPDATER_SWAPPING || swap == ASSET_LOADING) return UPDATER_NO_NEWS;

    if (swap == ASSET_READY) commit(updater, error);
    else mount_failure(updater, updater->next.manifest.release, error);
    become_idle(updater);
    return swap == ASSET_READY ? UPDATER_SWITCHED : UPDATER_FAILED;
}

/* ---- Starting and ending --------------------------------------------------------------------- */

bool updater_init(Updater *updater, AssetCache *cache, const char *store, unsigned number,
                  Error *error)
{
    *updater = (Updater){.cache = cache, .store = store, .lock = -1};
    error->text[0] = 0;
    bool ok = number ? release_open(&updater->mounted, store, number, error)
                     : release_open_current(&updater->mounted, store, error);
    ok = ok && change_mounts(updater, &(Manifest){0}, &updater->mounted.manifest, error);
    if (ok && pthread_mutex_init(&updater->mutex, NULL) != 0) ok = fail(error, "out of memory");
    if (!ok) release_close(&updater->mounted);
    return ok;
}

void updater_destroy(Updater *updater)
{
    updater_cancel(updater);
    if (updater->state == UPDATER_PREPARING) pthread_join(updater->thread, NULL);
    become_idle(updater);
    release_close(&updater->mounted);
    pthread_mutex_destroy(&updater->mutex);
}
