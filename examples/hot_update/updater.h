/* updater.h: keeps a running cache on one whole release of a store, and changes it to another.

       idle -> PREPARING ------------> SWAPPING ----------------------> idle
               a thread downloads      the cache reloads what changed   current.manifest is
               and verifies; frames    and swaps all of it in one       switched only after the
               go on                   frame, or none of it             swap has succeeded

   So if a loader rejects the new version of a live asset, the game stays on the old release, now
   and at its next start. An asset that the new release no longer has just becomes FAILED, and a
   FAILED one that it brings loads like any new asset. All calls are for the cache's own thread,
   which also reads each bundle's directory when the swap begins. */
#ifndef UPDATE_UPDATER_H
#define UPDATE_UPDATER_H

#include "assetcache.h"
#include "store.h"

#include <pthread.h>

typedef enum UpdaterState { UPDATER_IDLE, UPDATER_PREPARING, UPDATER_SWAPPING } UpdaterState;
typedef enum UpdaterNews { UPDATER_NO_NEWS, UPDATER_SWITCHED, UPDATER_FAILED } UpdaterNews;

typedef struct UpdaterProgress {
    uint64_t done, total; /* bytes of the download */
    bool cancelled, finished;
} UpdaterProgress;

typedef struct Updater {
    AssetCache *cache;
    const char *store;
    UpdaterState state;
    Release mounted;

    /* While PREPARING, these belong to the thread. */
    const char *url;
    unsigned number;
    int lock;
    Release next;
    Error error;

    pthread_t thread;
    pthread_mutex_t mutex; /* guards progress */
    UpdaterProgress progress;
} Updater;

/* Mounts a kept release (0: the current one) in a cache that has no assets yet. Like
   release_open_current, it leaves a note in the error if it had to fall back. */
bool updater_init(Updater *updater, AssetCache *cache, const char *store, unsigned number,
                  Error *error);

/* Call it after assetcache_destroy. It cancels a download. */
void updater_destroy(Updater *updater);

/* While idle, starts a change to a release: at the URL, where 0 is the server's current one, or
   with no URL to a kept one. The URL must last until the change is over. */
bool updater_begin(Updater *updater, const char *url, unsigned number, Error *error);

/* Call it once per frame, after assetcache_update. Each change gives one piece of news. After
   SWITCHED the error is "", unless the new release could not be recorded as the current one. */
UpdaterNews updater_poll(Updater *updater, Error *error);

UpdaterProgress updater_progress(Updater *updater);

/* Stops a download within about a second. It fails as "cancelled", and can be resumed later. */
void updater_cancel(Updater *updater);

#endif
