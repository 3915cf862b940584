/* assetcache.h 1.0.0: shared, reference-counted assets: mounts, loading, reloading, unloading.
SPDX-License-Identifier: MIT-0

USE

    Copy this file into your project and include it where you need it. In one C99 or C++11 file,
    define ASSETCACHE_IMPLEMENTATION first. The examples are C: in C++, start a struct as `= {}`,
    and then set its fields. Link with -pthread where the system needs it.

    You write a loader for each type of asset. The cache finds the files, runs the loaders on worker
    threads, shares the results and unloads what nobody needs.

EXAMPLE

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>

    static bool load_text(AssetLoad *load) // runs on a worker
    {
        load->cost = load->size + 1;
        load->data = malloc(load->cost);
        if (!load->data) return assetload_fail(load, "out of memory");
        memcpy(load->data, load->bytes, load->cost);
        return true;
    }

    static void unload_text(void *data, void *user) { (void)user, free(data); }

    int main(void)
    {
        FILE *file = fopen("hello.txt", "w");
        if (!file || fputs("Hello", file) < 0 || fclose(file) != 0) return 1;

        AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = "."});
        if (!cache) return 1;
        AssetType text = assetcache_register(
            cache, &(AssetTypeDesc){.name = "text", .load = load_text, .unload = unload_text});
        AssetRef hello = assetcache_acquire(cache, text, "hello.txt");
        while (assetcache_state(cache, hello.id) == ASSET_LOADING)
            assetcache_update(cache, 1.0 / 60); // once per frame

        const char *words = assetcache_get(cache, hello.id);
        puts(words ? words : assetcache_error(cache, hello.id));
        assetcache_release(cache, hello);
        assetcache_destroy(cache);
        return words ? 0 : 1;
    }
    ```

IDS AND REFS

    An id names an asset and holds nothing: it is the weak reference. Once the asset is unloaded its
    id is stale for good: the state is NONE and get gives NULL. Ids are for one cache and one run,
    and are never saved. A ref is one holder's claim. Each acquire gives a ref of its own, so a
    double release is refused instead of taking someone else's count, a release cancels only that
    holder's callback, and the cache can say who holds what.

        ref --.                              .--> data (yours)
        ref --+--> asset: type, variant, path --> files that it was read from
        id - -'      ^                       '--> assets that it depends on
                     '-- assets that depend on it

        acquire -> LOADING -> READY -> last release -> (delay, or an acquire revives it) -> NONE
                      |-> FAILED     loads again on a reload, or with hot_reload once it is repaired
                      '-> CANCELLED  last ref released while loading; a new acquire restarts it

    Keep the id, and call get each frame: a reload changes the pointer. Time is the sum of the dt
    given to update, so tests and replays are exact.

KEYS

    The key is type, variant and path. \ and /, . and .., doubled separators, ASCII letter case, a
    leading / and an absolute path under a mounted folder all name one asset, on every system. Two
    files of one mount that differ only in case fail, both named, unless case_sensitive is set; then
    names must match exactly, on every system. No path leaves the mounts (judged on its text; links
    are followed). A bad path gives a ref to a FAILED asset that says why.

    A variant is any number, such as a level of detail or packed settings; the loader sees it.

    Where the type has sub_assets, "atlas.png#hero" is a part of "atlas.png". The label starts at
    the first # of the file's name, and its case counts. The part depends on the whole, which is
    read and parsed once; finish picks the part out of assetload_get(load, load->whole). For other
    types, # is an ordinary character.

DEPENDENCIES

    A loader names what it needs with assetload_depend, and links to it in finish. An asset is ready
    when its load, its dependencies and its finish are done. A failed dependency fails it, with the
    chain of paths in the error, unless the edge is ASSET_OPTIONAL. Dependents unload before their
    dependencies. In a cycle all loads come before any finish, and the members become ready
    together, fail together, and unload together once nothing outside holds them. No walk of the
    graph recurses, and none visits the whole cache for a local change.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>
    #include <stdlib.h>

    typedef struct Page { AssetId next_id; struct Page *next; } Page; // its file names the next

    static bool load_page(AssetLoad *load)
    {
        Page *page = load->data = calloc(1, sizeof *page);
        if (!page) return assetload_fail(load, "out of memory");
        if (load->size > 0) page->next_id = assetload_depend(load, load->type, load->bytes);
        return true;
    }

    static bool finish_page(AssetLoad *load) // on the owner's thread, once the next page is ready
    {
        Page *page = load->data;
        page->next = assetload_get(load, page->next_id);
        return true;
    }

    static void unload_page(void *data, void *user) { (void)user, free(data); }

    int main(void)
    {
        FILE *file = fopen("ring.txt", "w"); // a cycle of one
        if (!file || fputs("ring.txt", file) < 0 || fclose(file) != 0) return 1;

        AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = "."});
        if (!cache) return 1;
        AssetTypeDesc pages = {.load = load_page, .finish = finish_page, .unload = unload_page};
        AssetRef ring = assetcache_acquire(cache, assetcache_register(cache, &pages), "ring.txt");
        if (assetcache_wait(cache, ring.id) != ASSET_READY) return 1;
        Page *page = assetcache_get(cache, ring.id);
        bool closed = page->next == page;
        assetcache_release(cache, ring);
        assetcache_destroy(cache);
        return closed ? 0 : 1;
    }
    ```

RELOADING

    A reload keeps the id. It is one transaction with the dependents, which load again so that none
    keeps a pointer into freed data: all swap in one update, or none does. An ASSET_BY_ID edge stops
    that cascade. After a failed reload the asset is still READY, with its old data and an error,
    which is logged once. A change that a broken dependent held back is tried again when that is
    repaired or unloaded.

    With hot_reload, the workers look at every file that a loader read or missed, and reload once a
    change has stayed the same for two looks. That covers overwriting, delete-and-create,
    rename-over, older timestamps and saves within one tick of the file system's clock. Watching
    does no I/O on the owner's thread, unless that is the only one. A bundle is not watched: mount
    it again. On Windows a look has the file open for a moment, in which the system may refuse to
    replace it, or put off deleting it: a tool that saves must try again.

MOUNTS

    A mount is a folder, a ZIP file (a bundle), a ZIP in memory, or a source of your own. The last
    one that has a file wins. A change of mounts that touches no loaded asset takes effect at once.
    Otherwise it reloads what it shadows or uncovers in one transaction, during which other loads
    wait. If that fails, the old mounts stay, assetcache_mount_error says why, and no mix of
    versions is ever seen. An asset whose file an unmount takes away becomes FAILED, with its
    dependents, and does not stop the rest. A bundle's entry with the same size and CRC as the one
    it replaces is no change.

    Bundles hold stored or deflated entries; ZIP64, comments and data before the archive are fine.
    Every whole read checks its CRC. An entry that is encrypted, damaged or compressed otherwise
    fails alone, with its cause, and one whose name leaves the mount is ignored. Workers read a
    bundle at the same time. Its file is open only while it is read and for close_delay after,
    whatever is loaded from it.

STREAMING

    What nobody holds stays for unload_delay, in case it is wanted again. While the costs add up to
    more than memory_budget it goes sooner, oldest first; with an infinite delay, only then. What is
    held is never evicted: the cache logs once when that alone is over the budget. finish_time,
    max_unloads and max_unload_bytes bound an update, which still does one step of each; a cycle
    unloads in one step. keep_updates postpones unload, for a render thread or a GPU that still
    reads the data.

SWITCHES

    ASSETCACHE_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    ASSETCACHE_STATIC          Makes every function static.
    ASSETCACHE_API             Replaces extern, for example with __declspec(dllexport).
    ASSETCACHE_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    ASSETCACHE_DEBUG           Makes this file's calls pass __FILE__ and __LINE__, and nothing else.
    ASSETCACHE_NO_DEBUG        Compiles the debug layer out; desc.debug is then ignored.
    ASSETCACHE_NO_OS           Uses only the C library: no threads or files. Mount ZIPs in memory,
                               or sources of your own.

    None changes a struct's layout, so files built with different switches can share a cache.

THREADS

    The cache has one owner thread, and workers hand results to it one way. Data is swapped or freed
    only inside update, wait and purge. Between those calls any thread may use get, state and
    version on a held asset, with no lock, even while the owner acquires and releases. Any thread
    may call assetcache_work. Every other assetcache_ call is the owner's.

    load and a source's find and read run on workers, several at once, and use only assetload_
    calls, which may lock briefly. The cache serialises its own calls to alloc and trace, from
    whichever thread (an allocator that other code shares must lock itself), and calls log on the
    owner's. Inside finish, unload, discard and done, acquiring and releasing work; update, wait,
    purge and destroy are refused. No other hook may call the cache, except that schedule may call
    assetcache_work.

LIMITS

    assets, refs     16,777,216 each
    types, lanes     255, 8
    workers          64 in a lane
    path             1,023 bytes of UTF-8, with no control character
    file read whole  desc.max_file_size; parts can be read from a file of any size
    dependencies     any number and any depth
    growth           the index of paths doubles in one step, at about 3 ns for each asset;
                     desc.capacity does that beforehand

MESSAGES

    A failure or a misuse is logged as one line. Running out of memory in a call is silent.

    "a.obj" failed: needs "a.mtl", which needs "b.png": no such file
        No mount has b.png. Paths start inside a mount: under the root "data", ask for "a.obj", not
        "data/a.obj". A loader's paths start in its asset's folder.
    "b.png" failed: "B.png" and "b.png" differ only in case
        Rename one of the two files, or set case_sensitive.
    "b.png" is held back because "a.mtl" failed: ...
        The file is fine, but a dependent could not load again.
    double release of a ref to "a.obj"
        The ref was copied. Give each holder its own, with assetcache_retain.
    "a.obj" is still held at destroy by a ref
        A release is missing. With ASSETCACHE_DEBUG, the line says where it was acquired.
    update is refused inside a callback
        Acquire instead, and go on from a dependency's finish or a request's done.
    held assets cost 900 bytes, over the budget of 800
        Release more, or raise the budget.
    a crash after a reload
        A pointer from get was kept across an update, or one from assetload_get across an
        ASSET_BY_ID edge.
*/

#ifndef ASSETCACHE__DECLARED
#define ASSETCACHE__DECLARED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ASSETCACHE_VERSION_MAJOR 1
#define ASSETCACHE_VERSION_MINOR 0
#define ASSETCACHE_VERSION_PATCH 0

#define ASSETCACHE_MAX_PATH 1024 /* with the closing 0 */
#define ASSETCACHE_MAX_LANES 8

#ifndef ASSETCACHE_API
#if defined(ASSETCACHE_STATIC) && defined(__GNUC__)
#define ASSETCACHE_API static __attribute__((unused))
#elif defined(ASSETCACHE_STATIC)
#define ASSETCACHE_API static
#else
#define ASSETCACHE_API extern
#endif
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define ASSETCACHE__PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define ASSETCACHE__PRINTF(at)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ----------------------------------------------------------------------------------- */

typedef struct AssetCache AssetCache;

/* All three are null when zeroed. */
typedef struct AssetId {
    uint64_t bits;
} AssetId;
typedef struct AssetRef {
    AssetId id;
    uint64_t ticket;
} AssetRef;
typedef struct AssetType {
    uint32_t bits;
} AssetType;

typedef enum AssetState {
    ASSET_NONE,
    ASSET_LOADING,
    ASSET_READY,
    ASSET_FAILED,
    ASSET_CANCELLED
} AssetState;

/* ptr NULL allocates, and new_size 0 frees; the cache never resizes. align is 0: any type. */
typedef void *AssetAllocFn(void *user, void *ptr, size_t old_size, size_t new_size, size_t align);
typedef void AssetLogFn(void *user, const char *line);
/* Sees the cache's own memory, not the loaders': 'a' allocate, 'f' free, and 'r' at destroy. */
typedef void AssetTraceFn(void *user, int event, const char *owner, const void *ptr, size_t size,
                          size_t align, const char *file, int line);
typedef void AssetListFn(void *user, const char *path);

/* What load and finish are given. Use it only through the pointer, and only during the call. */
typedef struct AssetLoad {
    const char *path;   /* normalised, in the case first asked for, without a label */
    const void *bytes;  /* the file, then a 0 byte; 16-aligned; valid until finish returns */
    size_t size;        /* 0 for a sub-asset or a streamed type */
    void *user;         /* the type's */
    void *data;         /* set by load or finish: the asset */
    size_t cost;        /* set by load or finish: its bytes, which are all that the budget sees */
    uint64_t file_size; /* of a streamed file too */
    uint64_t variant;
    AssetType type;
    const char *label; /* of a sub-asset; otherwise NULL */
    AssetId whole;     /* what a sub-asset is part of */
} AssetLoad;

/* unload and discard get load->data as it was left, even if that is NULL. */
typedef struct AssetTypeDesc {
    const char *name;
    bool (*load)(AssetLoad *load);   /* worker: parse; on failure it frees what it made */
    bool (*finish)(AssetLoad *load); /* optional; owner, after the dependencies: link, upload */
    void (*unload)(void *data, void *user);  /* owner; once for what was loaded and finished */
    void (*discard)(void *data, void *user); /* instead, if not finished; default: unload */
    void *placeholder;                       /* what get returns while loading or failed */
    void *user;
    int lane;             /* each lane has its own queue and workers, so none starves another */
    bool streamed;        /* the cache reads nothing: load uses assetload_read_part */
    bool sub_assets;      /* path#label names a part of path */
    AssetType whole_type; /* the type that path is then loaded as; default: this one */
} AssetTypeDesc;

typedef struct AssetCacheDesc {
    const char *root;     /* a folder or ZIP to mount; NULL: nothing is mounted */
    int workers;          /* for lane 0; 0: the default of 2 to 4, by the number of processors;
                         negative: none in any lane, and loads run inside update and wait */
    double unload_delay;  /* seconds; 0: the default of 3; negative: the next update */
    size_t memory_budget; /* 0: none; evicts only what nobody holds, oldest first */
    bool hot_reload, case_sensitive;
    bool debug;   /* fills a finished load's bytes and scratch with 0xDEADBEEF, remembers where refs
                   were released, and fails a load that makes one of the owner's calls */
    bool verbose; /* logs each load and unload, with its time and the total in memory */
    const char *name; /* for the trace hook */
    size_t capacity;  /* assets that the index has room for from the start */

    double finish_time;      /* seconds that an update may spend on finishing; 0: no limit */
    size_t max_unloads;      /* in one update; 0: no limit */
    size_t max_unload_bytes; /* likewise */
    unsigned keep_updates;   /* replaced and unloaded data lives this many updates longer */
    double watch_interval;   /* seconds between looks, of dt or of the clock; default: 0.1 */

    size_t max_file_size;    /* a larger file is refused before any allocation; default: 1 GiB */
    double close_delay;      /* for a bundle's file; 0: the default of 3; negative: next update */
    size_t max_open_bundles; /* that nobody is reading; default: 32 */

    int lane_workers[ASSETCACHE_MAX_LANES]; /* for lanes 1 and up, once in use; default: 1 */
    void (*worker_start)(void *user, int lane, int index); /* on the worker: name it, pin it */
    void (*worker_stop)(void *user, int lane, int index);
    void *worker_user;
    /* In place of workers: have your job system call assetcache_work(cache, lane) once. */
    void (*schedule)(void *user, int lane);
    void *schedule_user;
    double (*clock)(void *user); /* seconds, from any thread; default: the system's */
    void *clock_user;

    AssetAllocFn *alloc; /* workers call it too: one that other code uses must have a lock */
    void *alloc_user;
    AssetLogFn *log; /* default: stderr */
    void *log_user;
    AssetTraceFn *trace;
    void *trace_user;
} AssetCacheDesc;

typedef struct AssetRequest {
    const char *holder; /* a name for the who-holds-what report; 47 bytes are copied */
    int priority;       /* higher first */
    double timeout;     /* seconds of dt, after which this ref alone is FAILED; 0: none */
    void (*done)(void *user, AssetRef ref, AssetState state); /* once, from update, if still held */
    void *user;
    uint64_t variant;
    AssetRef replaces; /* the cache releases this one when the new one is ready or released */
} AssetRequest;

/* One mount: a folder or ZIP file at path; or else a ZIP in bytes, or a source made of find and
   read, which path only names. The paths that a source is given are normalised, and it should
   ignore their ASCII case unless the cache is case_sensitive. */
typedef struct AssetMountDesc {
    const char *path;
    bool unmount;      /* removes the mount of that path instead */
    const void *bytes; /* not copied: keep them until close */
    size_t size;
    /* False: no such file. Any change of stamp or size tells hot_reload that the file changed. */
    bool (*find)(void *user, const char *path, uint64_t *size, uint64_t *stamp);
    /* Fills all of out, and returns NULL; or else the cause, in a string that stays valid. */
    const char *(*read)(void *user, const char *path, uint64_t offset, void *out, size_t size);
    void (*list)(void *user, AssetListFn *add, void *add_user); /* optional: adds every file */
    void (*close)(void *user); /* optional; once, when no longer used, even if mounting fails */
    void *user;
} AssetMountDesc;

/* Flags for assetload_depend_with. */
enum {
    ASSET_OPTIONAL = 1, /* if it fails, finish gets its placeholder, and runs again on recovery */
    ASSET_BY_ID = 2     /* the dependent keeps only the id, and so need not reload with it */
};

typedef struct AssetProgress {
    size_t done, total; /* loads since the cache last had none; total grows with dependencies */
    double fraction;    /* never falls meanwhile, and is 1 only when all have ended */
} AssetProgress;

typedef struct AssetCacheStats {
    size_t count, refs, types, open_bundles;
    size_t used, peak, budget; /* the cost of all READY assets, its peak, and its limit */
    size_t unloading;          /* the cost of data that waits for its unload */
    bool over_budget;          /* with nothing left to evict */
} AssetCacheStats;

typedef struct AssetTypeStats {
    const char *name;
    size_t count, bytes, peak; /* assets, their cost, and its peak */
    uint64_t hits, misses;     /* acquires that found the asset, and that had to start it */
    uint64_t loads, unloads;   /* calls of load; calls of unload or discard */
    uint64_t failures;         /* loads and reloads that ended in an error */
    double load_time;          /* seconds in reading, load and finish, summed over threads */
} AssetTypeStats;

typedef struct AssetInfo {
    AssetType type;
    uint64_t variant;
    size_t cost, refs;
    bool pending; /* a load or reload is under way, or about to be */
} AssetInfo;

/* The strings in these two last until the next update, wait, purge, release or mount. */
typedef struct AssetHolderInfo {
    AssetId dependent;       /* the asset that holds it; null for a ref */
    const char *name, *file; /* the request's holder or the dependent's path; file may be NULL */
    int line;
} AssetHolderInfo;

typedef struct AssetMountInfo {
    const char *path;
    bool bundle, open; /* it is a ZIP; its file is open */
} AssetMountInfo;

typedef struct AssetCacheIter {
    const AssetCache *cache;
    uint32_t index, end;
} AssetCacheIter;

/* ---- Everyday calls -------------------------------------------------------------------------- */

/* NULL, and a log line unless memory ran out, if the desc contradicts itself, the root cannot be
   mounted or a worker cannot start. */
ASSETCACHE_API AssetCache *assetcache_create(const AssetCacheDesc *desc);

/* Cancels the loads and waits for those that are running, stops the workers, unloads everything
   and reports refs that are still held. No done runs. NULL is harmless. */
ASSETCACHE_API void assetcache_destroy(AssetCache *cache);

/* Copies the desc. Types are numbered from 1 in order. Null if it contradicts itself, its lane's
   workers cannot start or memory runs out. A type that is only ever inserted needs no load. */
ASSETCACHE_API AssetType assetcache_register(AssetCache *cache, const AssetTypeDesc *desc);

/* A new ref to the asset, whose load starts if need be. A null ref means out of memory or a bad
   type; every other fault makes a FAILED asset, which a further acquire does not retry.
   O(length of path); a hit takes no lock, and allocates only for more refs than ever before. */
ASSETCACHE_API AssetRef assetcache_acquire(AssetCache *cache, AssetType type, const char *path);

/* Gives up a ref, and with it its callback. A null ref does nothing, and is true. One that was
   released before is reported, and false. O(1), plus the loads that it cancels. */
ASSETCACHE_API bool assetcache_release(AssetCache *cache, AssetRef ref);

/* The data if READY, NULL for a stale or null id, and otherwise the type's placeholder. O(1). */
static inline void *assetcache_get(const AssetCache *cache, AssetId id);
static inline AssetState assetcache_state(const AssetCache *cache, AssetId id);
/* 0 at first, and one more each time that data is swapped in. */
static inline uint32_t assetcache_version(const AssetCache *cache, AssetId id);

/* Why the asset's last load or reload failed, or NULL. Lasts until an update, wait or purge. After
   a failed reload the error is on the asset at fault, and its dependents have none: to show every
   one, walk them with assetcache_iter. */
ASSETCACHE_API const char *assetcache_error(const AssetCache *cache, AssetId id);

/* Once per frame, with the seconds since the last: finishes loads, swaps reloads in, calls done
   and unloads. Costs what there is to do, however many assets are loaded. */
ASSETCACHE_API void assetcache_update(AssetCache *cache, double dt);

/* Puts the asset first in line, and blocks until its load or reload ends. Other loads may finish
   meanwhile. No time passes, and no done runs. Returns the state. */
ASSETCACHE_API AssetState assetcache_wait(AssetCache *cache, AssetId id);

/* Asks for a reload, which the next update or wait starts; this also retries a FAILED asset. False
   if there is nothing to read: a stale id, a bad path, a cancelled asset, or inserted data. */
ASSETCACHE_API bool assetcache_reload(AssetCache *cache, AssetId id);

/* Unloads all that nobody holds, now (keep_updates still applies), and closes idle bundles. */
ASSETCACHE_API void assetcache_purge(AssetCache *cache);

/* Assets in any state but NONE. */
ASSETCACHE_API size_t assetcache_count(const AssetCache *cache);

/* ---- Calls for loaders ----------------------------------------------------------------------- */

/* Inside load. A path is relative to the asset's own folder, or to the root with a leading /.

   Makes this asset need another, and returns its id. If memory runs out or the type is bad, the id
   is null and the load fails, whatever it returns. */
ASSETCACHE_API AssetId assetload_depend(AssetLoad *load, AssetType type, const char *path);
ASSETCACHE_API AssetId assetload_depend_with(AssetLoad *load, AssetType type, const char *path,
                                             uint64_t variant, unsigned flags);

/* Another file, then a 0 byte, valid until finish returns; size may be NULL. The file is watched,
   even if missing. NULL on failure, whose cause becomes the error if load then returns false. */
ASSETCACHE_API const void *assetload_read(AssetLoad *load, const char *path, size_t *size);

/* Exactly size bytes of a file (NULL: the asset's own) from offset on; fails like assetload_read.
   In a bundle only a whole entry has a CRC to check, and a part of a deflated one costs
   O(offset + size): store what you stream. */
ASSETCACHE_API bool assetload_read_part(AssetLoad *load, const char *path, uint64_t offset,
                                        void *out, size_t size);

/* Inside load or finish. Gives the cause of a failure, and returns false. */
ASSETCACHE_API bool assetload_fail(AssetLoad *load, const char *format, ...) ASSETCACHE__PRINTF(2);

/* Memory that lasts until finish returns. align 0 is 16. NULL if memory runs out, or align is no
   power of two. */
ASSETCACHE_API void *assetload_scratch(AssetLoad *load, size_t size, size_t align);

/* True once the result would be thrown away, so that a long load can give up. */
ASSETCACHE_API bool assetload_cancelled(AssetLoad *load);

/* Inside finish. A dependency's data, the new one during a reload; or the placeholder of an
   optional one that failed. A null id gives NULL. Any other id fails the load. */
ASSETCACHE_API void *assetload_get(AssetLoad *load, AssetId id);

/* `return assetload_again(load);` has finish called again in the next update. */
ASSETCACHE_API bool assetload_again(AssetLoad *load);

/* ---- Calls for streaming --------------------------------------------------------------------- */

/* Acquire with a request, which may be NULL. After a null result, `replaces` is still yours. */
ASSETCACHE_API AssetRef assetcache_request(AssetCache *cache, AssetType type, const char *path,
                                           const AssetRequest *request);

/* A further ref from an id; null if that is stale. The request's variant is ignored. O(1). */
ASSETCACHE_API AssetRef assetcache_retain(AssetCache *cache, AssetId id,
                                          const AssetRequest *request);

/* Loads to the end at the lowest priority, with no ref; the asset then counts as just released.
   Null as for acquire. */
ASSETCACHE_API AssetId assetcache_prefetch(AssetCache *cache, AssetType type, const char *path,
                                           uint64_t variant);

/* The id of an asset that is in the cache, or null. Loads nothing. */
ASSETCACHE_API AssetId assetcache_find(const AssetCache *cache, AssetType type, const char *path,
                                       uint64_t variant);

/* Puts data made at run time under a name; it is unloaded like any other. A new name is READY at
   once; one in use is replaced as by a reload. After a null result, the data is still yours. */
ASSETCACHE_API AssetRef assetcache_insert(AssetCache *cache, AssetType type, const char *path,
                                          void *data, size_t cost);

/* The asset's state, except FAILED after this ref's timeout, and NONE after its release. */
ASSETCACHE_API AssetState assetcache_ref_state(const AssetCache *cache, AssetRef ref);

/* What to draw: the asset that the ref replaces until its own is ready, and then its own. */
ASSETCACHE_API AssetId assetcache_shown(const AssetCache *cache, AssetRef ref);

/* A load has the highest priority of its holders. Dependencies rise with it, but do not fall.
   False for a ref that is not held. */
ASSETCACHE_API bool assetcache_set_priority(AssetCache *cache, AssetRef ref, int priority);

/* For a loading screen. Loads count as done in update and wait. O(1). */
ASSETCACHE_API AssetProgress assetcache_progress(const AssetCache *cache);

/* Runs one waiting load of a lane (negative: of any) on the calling thread; false if there is
   none. No call may start once destroy has. */
ASSETCACHE_API bool assetcache_work(AssetCache *cache, int lane);

/* ---- Calls for mounts ------------------------------------------------------------------------ */

/* Mounts a folder or ZIP file on top; one that is mounted already is read afresh and moved there.
   False, with a log line and a mount error, if it cannot be opened, or for unmount is not mounted.
   True means accepted: assetcache_mount_state tells how it ends. O(entries + files loaded). */
ASSETCACHE_API bool assetcache_mount(AssetCache *cache, const char *path);
ASSETCACHE_API bool assetcache_unmount(AssetCache *cache, const char *path);

/* Mounts and unmounts, in order, as one change: all take effect or none does. Changes that are
   asked for while one is under way follow it, each by itself. */
ASSETCACHE_API bool assetcache_change_mounts(AssetCache *cache, const AssetMountDesc *descs,
                                             size_t count);

/* LOADING while changes are under way. Then READY; or FAILED, with an error, if the last change or
   one that it overlapped was refused or rolled back. wait_mounts blocks like wait until then. */
ASSETCACHE_API AssetState assetcache_mount_state(const AssetCache *cache);
ASSETCACHE_API const char *assetcache_mount_error(const AssetCache *cache);
ASSETCACHE_API AssetState assetcache_wait_mounts(AssetCache *cache);

/* Calls fn with the path of each file in or below a folder (NULL: the root) of any mount: once
   each, spelled as stored, in the order of strcmp. fn may acquire. False, with no call of fn, for
   a bad path, an unreadable folder or lack of memory; a folder that no mount has is just empty.
   Reads the folders on this thread. */
ASSETCACHE_API bool assetcache_list(AssetCache *cache, const char *folder, AssetListFn *fn,
                                    void *user);

/* ---- Calls for seeing what happens ----------------------------------------------------------- */

/* Each is O(1), and gives NULL or zeros for a bad id or type. A path lasts as long as its asset. */
ASSETCACHE_API const char *assetcache_path(const AssetCache *cache, AssetId id);
ASSETCACHE_API AssetInfo assetcache_info(const AssetCache *cache, AssetId id);
ASSETCACHE_API AssetCacheStats assetcache_stats(const AssetCache *cache);
ASSETCACHE_API AssetTypeStats assetcache_type_stats(const AssetCache *cache, AssetType type);

/* Each asset once, then a null id. One that is added meanwhile may or may not be visited. */
ASSETCACHE_API AssetCacheIter assetcache_iter(const AssetCache *cache);
ASSETCACHE_API AssetId assetcache_next(AssetCacheIter *iter);

/* Each of these three returns how many there are, and fills in the first `capacity`.
   holders: the asset's refs, then its dependents. chain: the asset, a dependent of it, and so on up
   to one that has a ref; none if no ref keeps it. mounts: those in effect, bottom first. */
ASSETCACHE_API size_t assetcache_holders(AssetCache *cache, AssetId id, AssetHolderInfo *out,
                                         size_t capacity);
ASSETCACHE_API size_t assetcache_chain(AssetCache *cache, AssetId id, AssetId *out,
                                       size_t capacity);
ASSETCACHE_API size_t assetcache_mounts(const AssetCache *cache, AssetMountInfo *out,
                                        size_t capacity);

/* Logs why the asset is loaded: its chain, and the refs at the end of that. Returns how many
   holders it has. */
ASSETCACHE_API size_t assetcache_report_holders(AssetCache *cache, AssetId id);

/* The calls that ASSETCACHE_DEBUG maps to. file is not copied. */
ASSETCACHE_API AssetRef assetcache_acquire_at(AssetCache *cache, AssetType type, const char *path,
                                              const char *file, int line);
ASSETCACHE_API AssetRef assetcache_request_at(AssetCache *cache, AssetType type, const char *path,
                                              const AssetRequest *request, const char *file,
                                              int line);
ASSETCACHE_API AssetRef assetcache_retain_at(AssetCache *cache, AssetId id,
                                             const AssetRequest *request, const char *file,
                                             int line);
ASSETCACHE_API AssetRef assetcache_insert_at(AssetCache *cache, AssetType type, const char *path,
                                             void *data, size_t cost, const char *file, int line);
ASSETCACHE_API bool assetcache_release_at(AssetCache *cache, AssetRef ref, const char *file,
                                          int line);

/* ---- Private: the inline paths --------------------------------------------------------------- */

/* Assets and refs live in slabs. Nothing in a slab ever moves, not even its directory, which is
   what lets other threads look up an id while it grows.

       id:  | generation: 40 | page: 8 | chunk: 8 | slot: 8 |
       pages[page] --> 256 chunks --> 256 slots of `stride` bytes

   Freeing a slot steps its generation, so a free slot holds an id that has not been issued. */
typedef struct Asset__Slot {
    uint64_t id;
    uint32_t next_free; /* an index plus 1 */
    bool used;
} Asset__Slot;

typedef struct Asset__Slab {
    char **pages[256];
    size_t stride;
    uint64_t first_id; /* of slot 0; differs between caches, so each refuses the other's ids */
    uint32_t count, first_free;
} Asset__Slab;

/* The start of an asset's slot: all that other threads read. A free one is NONE, with no data. */
typedef struct Asset__View {
    Asset__Slot slot;
    void *data;
    uint32_t version;
    AssetState state;
} Asset__View;

static inline Asset__Slot *assetcache__slot_at(const Asset__Slab *slab, uint64_t index)
{
    char *const *page = slab->pages[index >> 16 & 255];
    char *chunk = page ? page[index >> 8 & 255] : NULL;
    return chunk ? (Asset__Slot *)(void *)(chunk + (size_t)(index & 255) * slab->stride) : NULL;
}

/* A cache starts with its slab of assets. */
static inline const Asset__View *assetcache__view_of(const AssetCache *cache, AssetId id)
{
    const Asset__Slot *slot =
        assetcache__slot_at((const Asset__Slab *)(const void *)cache, id.bits);
    return slot && slot->id == id.bits ? (const Asset__View *)(const void *)slot : NULL;
}

static inline void *assetcache_get(const AssetCache *cache, AssetId id)
{
    const Asset__View *view = assetcache__view_of(cache, id);
    return view ? view->data : NULL;
}

static inline AssetState assetcache_state(const AssetCache *cache, AssetId id)
{
    const Asset__View *view = assetcache__view_of(cache, id);
    return view ? view->state : ASSET_NONE;
}

static inline uint32_t assetcache_version(const AssetCache *cache, AssetId id)
{
    const Asset__View *view = assetcache__view_of(cache, id);
    return view ? view->version : 0;
}

#ifdef __cplusplus
}
#endif
#endif /* ASSETCACHE__DECLARED */

#if defined(ASSETCACHE_DEBUG) && !defined(assetcache_acquire)
#define assetcache_acquire(...) assetcache_acquire_at(__VA_ARGS__, __FILE__, __LINE__)
#define assetcache_request(...) assetcache_request_at(__VA_ARGS__, __FILE__, __LINE__)
#define assetcache_retain(...) assetcache_retain_at(__VA_ARGS__, __FILE__, __LINE__)
#define assetcache_insert(...) assetcache_insert_at(__VA_ARGS__, __FILE__, __LINE__)
#define assetcache_release(...) assetcache_release_at(__VA_ARGS__, __FILE__, __LINE__)
#endif

#if defined(ASSETCACHE_IMPLEMENTATION) && !defined(ASSETCACHE__IMPLEMENTED)
#define ASSETCACHE__IMPLEMENTED

/* The implementation has three layers, and each section uses only those above it.

       bytes    System, CRC-32, Inflate, ZIP format, Memory, Containers, Paths
       files    Sources, Folders, Bundles, User sources, Mount sets
       assets   The cache, Keys, Loaders, Workers, Jobs, Unloading, Refs, Finishing, Transactions,
                Watching, Updating, Reports, Set-up

   A first load, a retry, a reload and a change of mounts all run as jobs, through the same steps.
   They differ only in when the result is installed: see Transactions. */

#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef ASSETCACHE_ASSERT
#include <assert.h>
#define ASSETCACHE_ASSERT(x) assert(x)
#endif

#ifdef ASSETCACHE_NO_DEBUG
#define ASSETCACHE__DEBUGGING(cache) false
#else
#define ASSETCACHE__DEBUGGING(cache) ((cache)->desc.debug)
#endif

#define ASSETCACHE__DISK_PATH (2 * ASSETCACHE_MAX_PATH) /* a mounted folder, and a path in it */
#define ASSETCACHE__LINE (3 * ASSETCACHE_MAX_PATH)      /* an error, or a line of the log */

/* A function that returns `const char *` gives NULL or the cause of its failure. These causes are
   told from the rest by their addresses. */
static const char assetcache__missing[] = "no such file";
static const char assetcache__no_memory[] = "out of memory";
static const char assetcache__link_loop[] = "too many symbolic links";
static const char assetcache__in_use[] = "it is locked, or too many files are open";

/* Stirs a value into a hash. */
static inline uint64_t assetcache__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

/* ---- System ---------------------------------------------------------------------------------- */

/* All that differs between systems: threads, the clock, and reading files and folders. */

#if defined(ASSETCACHE_NO_OS) || (defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__))
#define ASSETCACHE__THREADS 0
#else
#define ASSETCACHE__THREADS 1
#endif

#if defined(ASSETCACHE_NO_OS)
#elif defined(_WIN32)
#include <process.h>
#include <windows.h>
#else
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Asset__Stat {
    uint64_t size;
    uint64_t stamp;    /* differs once the file has changed, unless it is young */
    uint64_t identity; /* the same by whichever link it is reached */
    bool young;        /* changed so lately that a further change might get the same time */
    bool folder, file;
} Asset__Stat;

typedef const char *Asset__NameFn(void *user, const char *name);

#if !ASSETCACHE__THREADS

typedef char Asset__Mutex, Asset__Signal, Asset__ThreadId;
typedef struct Asset__Thread {
    void (*run)(struct Asset__Thread *thread);
} Asset__Thread;

#define assetcache__mutex_init(mutex) ((void)(mutex))
#define assetcache__mutex_destroy(mutex) ((void)(mutex))
#define assetcache__lock(mutex) ((void)(mutex))
#define assetcache__unlock(mutex) ((void)(mutex))
#define assetcache__signal_init(signal) ((void)(signal))
#define assetcache__signal_destroy(signal) ((void)(signal))
#define assetcache__sleep(signal, mutex) ((void)(signal))
#define assetcache__wake_one(signal) ((void)(signal))
#define assetcache__wake_all(signal) ((void)(signal))
#define assetcache__thread_start(thread) false
#define assetcache__thread_join(thread) ((void)(thread))
#define assetcache__thread_id() 0
#define assetcache__is_this_thread(id) true
#define assetcache__processors() 1

#elif defined(_WIN32)

typedef SRWLOCK Asset__Mutex;
typedef CONDITION_VARIABLE Asset__Signal;
typedef DWORD Asset__ThreadId;
typedef struct Asset__Thread {
    void (*run)(struct Asset__Thread *thread);
    HANDLE handle;
} Asset__Thread;

#define assetcache__mutex_init(mutex) InitializeSRWLock(mutex)
#define assetcache__mutex_destroy(mutex) ((void)(mutex))
#define assetcache__lock(mutex) AcquireSRWLockExclusive(mutex)
#define assetcache__unlock(mutex) ReleaseSRWLockExclusive(mutex)
#define assetcache__signal_init(signal) InitializeConditionVariable(signal)
#define assetcache__signal_destroy(signal) ((void)(signal))
#define assetcache__sleep(signal, mutex) SleepConditionVariableSRW(signal, mutex, INFINITE, 0)
#define assetcache__wake_one(signal) WakeConditionVariable(signal)
#define assetcache__wake_all(signal) WakeAllConditionVariable(signal)
#define assetcache__thread_id() GetCurrentThreadId()
#define assetcache__is_this_thread(id) ((id) == GetCurrentThreadId())

static unsigned __stdcall assetcache__thread_main(void *thread)
{
    ((Asset__Thread *)thread)->run((Asset__Thread *)thread);
    return 0;
}

static bool assetcache__thread_start(Asset__Thread *thread)
{
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, assetcache__thread_main, thread, 0, NULL);
    return thread->handle != NULL;
}

static void assetcache__thread_join(Asset__Thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

static long assetcache__processors(void)
{
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return (long)info.dwNumberOfProcessors;
}

#else

typedef pthread_mutex_t Asset__Mutex;
typedef pthread_cond_t Asset__Signal;
typedef pthread_t Asset__ThreadId;
typedef struct Asset__Thread {
    void (*run)(struct Asset__Thread *thread);
    pthread_t handle;
} Asset__Thread;

#define assetcache__mutex_init(mutex) pthread_mutex_init(mutex, NULL)
#define assetcache__mutex_destroy(mutex) pthread_mutex_destroy(mutex)
#define assetcache__lock(mutex) pthread_mutex_lock(mutex)
#define assetcache__unlock(mutex) pthread_mutex_unlock(mutex)
#define assetcache__signal_init(signal) pthread_cond_init(signal, NULL)
#define assetcache__signal_destroy(signal) pthread_cond_destroy(signal)
#define assetcache__sleep(signal, mutex) pthread_cond_wait(signal, mutex)
#define assetcache__wake_one(signal) pthread_cond_signal(signal)
#define assetcache__wake_all(signal) pthread_cond_broadcast(signal)
#define assetcache__thread_join(thread) pthread_join((thread)->handle, NULL)
#define assetcache__thread_id() pthread_self()
#define assetcache__is_this_thread(id) (pthread_equal(id, pthread_self()) != 0)
#ifdef _SC_NPROCESSORS_ONLN
#define assetcache__processors() sysconf(_SC_NPROCESSORS_ONLN)
#else
#define assetcache__processors() 1
#endif

static void *assetcache__thread_main(void *thread)
{
    ((Asset__Thread *)thread)->run((Asset__Thread *)thread);
    return NULL;
}

static bool assetcache__thread_start(Asset__Thread *thread)
{
    return pthread_create(&thread->handle, NULL, assetcache__thread_main, thread) == 0;
}

#endif

#if defined(ASSETCACHE_NO_OS)

typedef int Asset__Handle;

#define ASSETCACHE__NO_FILES "there are no files with ASSETCACHE_NO_OS"
#define assetcache__seconds() ((double)clock() / CLOCKS_PER_SEC)
#define assetcache__os_absolute(path, out) ((void)(path), *(out) = 0, ASSETCACHE__NO_FILES)
#define assetcache__os_stat(path, out) (memset(out, 0, sizeof(Asset__Stat)), ASSETCACHE__NO_FILES)
#define assetcache__os_open(path, file, out) (*(file) = 0, assetcache__os_stat(path, out))
#define assetcache__os_read(file, offset, out, size) \
    ((void)(file), (void)(offset), (void)(out), (void)(size), ASSETCACHE__NO_FILES)
#define assetcache__os_close(file) ((void)(file))
#define assetcache__os_list(path, fn, user) ((void)(path), (void)(fn), ASSETCACHE__NO_FILES)

#elif defined(_WIN32)

typedef HANDLE Asset__Handle;
typedef WCHAR Asset__WidePath[ASSETCACHE__DISK_PATH + 16];

static double assetcache__seconds(void)
{
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}

static const char *assetcache__os_error(void)
{
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
    case ERROR_DIRECTORY:
    case ERROR_DELETE_PENDING: return assetcache__missing;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_TOO_MANY_OPEN_FILES: return assetcache__in_use;
    case ERROR_NOT_ENOUGH_MEMORY: return assetcache__no_memory;
    case ERROR_ACCESS_DENIED: return "permission denied";
    case ERROR_HANDLE_EOF: return "it became shorter while it was read";
    case ERROR_NO_UNICODE_TRANSLATION: return "its name is not UTF-8";
    default: return "input or output error";
    }
}

static const char *assetcache__os_absolute(const char *path, char out[ASSETCACHE_MAX_PATH])
{
    WCHAR given[ASSETCACHE_MAX_PATH], full[ASSETCACHE_MAX_PATH];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, ASSETCACHE_MAX_PATH))
        return assetcache__os_error();
    DWORD size = GetFullPathNameW(given, ASSETCACHE_MAX_PATH, full, NULL);
    if (size == 0) return assetcache__os_error();
    bool fits = size < ASSETCACHE_MAX_PATH &&
                WideCharToMultiByte(CP_UTF8, 0, full, -1, out, ASSETCACHE_MAX_PATH, NULL, NULL);
    return fits ? NULL : "the path is too long";
}

/* The prefix \\?\ lifts the limit of 260 characters, but wants single backslashes. A name that
   cannot be converted comes out empty, and so is not found. */
static void assetcache__widen(const char *path, const char *suffix, Asset__WidePath out)
{
    char text[sizeof(Asset__WidePath) / sizeof(WCHAR)];
    bool network = path[0] == '\\' && path[1] == '\\';
    if (network && (path[2] == '?' || path[2] == '.')) path += 4, network = false;
    snprintf(text, sizeof text, "\\\\?\\%s%s%s", network ? "UNC" : "", path, suffix);
    char *end = text + 4;
    for (const char *p = end; *p; p++) {
        if (*p != '/' && *p != '\\') *end++ = *p;
        else if (end[-1] != '\\') *end++ = '\\';
    }
    *end = 0;
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, out, (int)sizeof text))
        out[0] = 0;
}

/* Shares everything, to be in an editor's way as little as it can. One that shares nothing while it
   saves is given a moment to finish. */
static const char *assetcache__os_open_for(const char *path, DWORD access, Asset__Handle *file,
                                           Asset__Stat *out)
{
    Asset__WidePath wide;
    assetcache__widen(path, "", wide);
    for (int tries = 1;; tries++) {
        *file =
            CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                        OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OVERLAPPED, NULL);
        if (*file != INVALID_HANDLE_VALUE) break;
        if (GetLastError() != ERROR_SHARING_VIOLATION || tries == 20) return assetcache__os_error();
        Sleep(10);
    }

    BY_HANDLE_FILE_INFORMATION info;
    FILE_BASIC_INFO times;
    if (!GetFileInformationByHandle(*file, &info) ||
        !GetFileInformationByHandleEx(*file, FileBasicInfo, &times, sizeof times)) {
        const char *error = assetcache__os_error();
        CloseHandle(*file);
        return error;
    }
    FILETIME now; /* in units of 100 ns */
    GetSystemTimeAsFileTime(&now);
    uint64_t written = (uint64_t)times.LastWriteTime.QuadPart;
    uint64_t age = ((uint64_t)now.dwHighDateTime << 32 | now.dwLowDateTime) - written;
    out->size = (uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow;
    out->identity = assetcache__mix((uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow,
                                    (uint64_t)info.dwVolumeSerialNumber << 32);
    out->stamp = assetcache__mix(assetcache__mix(out->identity, out->size), written);
    out->stamp = assetcache__mix(out->stamp, (uint64_t)times.ChangeTime.QuadPart);
    out->young = age + 30000000 <= 60000000; /* within 3 s, either way */
    out->folder = (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    out->file = !out->folder;
    return NULL;
}

#define assetcache__os_open(path, file, out) assetcache__os_open_for(path, GENERIC_READ, file, out)
#define assetcache__os_close(file) CloseHandle(file)

static const char *assetcache__os_stat(const char *path, Asset__Stat *out)
{
    Asset__Handle file;
    const char *error = assetcache__os_open_for(path, FILE_READ_ATTRIBUTES, &file, out);
    if (!error) CloseHandle(file);
    return error;
}

/* Overlapped, because Windows makes the plain reads of one handle take turns. */
static const char *assetcache__os_read(Asset__Handle file, uint64_t offset, void *out, size_t size)
{
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    if (!event) return assetcache__no_memory;
    const char *error = NULL;
    for (size_t done = 0; done < size && !error;) {
        DWORD count = (DWORD)(size - done < 1u << 24 ? size - done : 1u << 24);
        OVERLAPPED at;
        memset(&at, 0, sizeof at);
        at.Offset = (DWORD)(offset + done);
        at.OffsetHigh = (DWORD)((offset + done) >> 32);
        at.hEvent = event;
        bool started = ReadFile(file, (char *)out + done, count, NULL, &at) ||
                       GetLastError() == ERROR_IO_PENDING;
        if (!started || !GetOverlappedResult(file, &at, &count, TRUE))
            error = assetcache__os_error();
        else if (count == 0) error = "it became shorter while it was read";
        done += count;
    }
    CloseHandle(event);
    return error;
}

static const char *assetcache__os_list(const char *path, Asset__NameFn *fn, void *user)
{
    Asset__WidePath wide;
    WIN32_FIND_DATAW entry;
    assetcache__widen(path, "\\*", wide);
    HANDLE search = FindFirstFileW(wide, &entry);
    if (search == INVALID_HANDLE_VALUE) return assetcache__os_error();
    const char *error = NULL;
    do {
        char name[3 * MAX_PATH];
        if (WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name, sizeof name, NULL, NULL))
            error = fn(user, name);
    } while (!error && FindNextFileW(search, &entry));
    if (!error && GetLastError() != ERROR_NO_MORE_FILES) error = assetcache__os_error();
    FindClose(search);
    return error;
}

#else

typedef int Asset__Handle;

/* What glibc declares depends on macros that were fixed by the first #include, long before this
   one: pread may be hidden, and offsets may have 32 bits. Its 64-bit calls are always there. */
#ifdef __GLIBC__
typedef int64_t Asset__Offset;
typedef struct Asset__Dirent {
    uint64_t d_ino, d_off;
    unsigned char d_reclen_and_type[3];
    char d_name[256];
} Asset__Dirent;
extern ssize_t assetcache__pread(int, void *, size_t, Asset__Offset) __asm__("pread64");
extern Asset__Offset assetcache__lseek(int, Asset__Offset, int) __asm__("lseek64");
extern Asset__Dirent *assetcache__readdir(DIR *) __asm__("readdir64");
#define ASSETCACHE__OPEN_FLAGS (__O_CLOEXEC | __O_LARGEFILE)
#else
typedef off_t Asset__Offset;
typedef struct dirent Asset__Dirent;
#define assetcache__pread pread
#define assetcache__lseek lseek
#define assetcache__readdir readdir
#define ASSETCACHE__OPEN_FLAGS O_CLOEXEC
#endif

#if defined(__APPLE__) && defined(st_mtime)
#define ASSETCACHE__NANOSECONDS(info, field) (info)->field##espec.tv_nsec
#elif defined(st_mtime)
#define ASSETCACHE__NANOSECONDS(info, field) (info)->field.tv_nsec
#else
#define ASSETCACHE__NANOSECONDS(info, field) (info)->field##ensec
#endif

static double assetcache__seconds(void)
{
#ifdef CLOCK_MONOTONIC
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
#else
    struct timeval now;
    gettimeofday(&now, NULL);
    return (double)now.tv_sec + (double)now.tv_usec * 1e-6;
#endif
}

static const char *assetcache__os_error(void)
{
    switch (errno) {
    case ENOENT:
    case ENOTDIR: return assetcache__missing;
    case EAGAIN:
    case EMFILE:
    case ENFILE: return assetcache__in_use;
    case ENOMEM: return assetcache__no_memory;
    case EACCES:
    case EPERM: return "permission denied";
    case ELOOP: return assetcache__link_loop;
    case ENAMETOOLONG:
    case ERANGE: return "the path is too long";
    default: return "input or output error";
    }
}

static const char *assetcache__os_absolute(const char *path, char out[ASSETCACHE_MAX_PATH])
{
    size_t start = 0, size = strlen(path) + 1;
    if (path[0] != '/') {
        if (!getcwd(out, ASSETCACHE_MAX_PATH)) return assetcache__os_error();
        start = strlen(out);
        out[start++] = '/';
    }
    if (size > ASSETCACHE_MAX_PATH - start) return "the path is too long";
    memcpy(out + start, path, size);
    return NULL;
}

/* The time of the last change of status is there because no program can set it back. */
static void assetcache__os_describe(const struct stat *info, Asset__Stat *out)
{
    double age = (double)time(NULL) - (double)info->st_ctime;
    uint64_t written = (uint64_t)info->st_mtime << 30, changed = (uint64_t)info->st_ctime << 30;
    written += (uint64_t)ASSETCACHE__NANOSECONDS(info, st_mtim);
    changed += (uint64_t)ASSETCACHE__NANOSECONDS(info, st_ctim);
    out->size = (uint64_t)info->st_size;
    out->identity = assetcache__mix((uint64_t)info->st_ino, (uint64_t)info->st_dev << 32);
    out->stamp = assetcache__mix(assetcache__mix(out->identity, out->size), written);
    out->stamp = assetcache__mix(out->stamp, changed);
    out->young = age >= -3 && age <= 3;
    out->folder = S_ISDIR(info->st_mode);
    out->file = S_ISREG(info->st_mode);
}

#define assetcache__os_close(file) close(file)

/* O_NONBLOCK, so that a pipe with an asset's name cannot hang a worker. */
static const char *assetcache__os_open(const char *path, Asset__Handle *file, Asset__Stat *out)
{
    int flags = O_RDONLY | O_NONBLOCK;
    do *file = open(path, flags | ASSETCACHE__OPEN_FLAGS);
    while (*file < 0 && errno == EINTR);
    if (*file < 0) return assetcache__os_error();

    struct stat info;
    if (fstat(*file, &info) == 0) {
        assetcache__os_describe(&info, out);
    } else if (errno == EOVERFLOW) { /* too large for a 32-bit struct stat */
        memset(out, 0, sizeof *out);
        out->stamp = out->size = (uint64_t)assetcache__lseek(*file, 0, SEEK_END);
        out->file = true;
    } else {
        const char *error = assetcache__os_error();
        close(*file);
        return error;
    }
    return NULL;
}

static const char *assetcache__os_stat(const char *path, Asset__Stat *out)
{
    struct stat info;
    memset(out, 0, sizeof *out);
    if (stat(path, &info) == 0) {
        assetcache__os_describe(&info, out);
        return NULL;
    }
    if (errno != EOVERFLOW) return assetcache__os_error();
    Asset__Handle file;
    const char *error = assetcache__os_open(path, &file, out);
    if (!error) close(file);
    return error;
}

static const char *assetcache__os_read(Asset__Handle file, uint64_t offset, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t most = size - done < 1u << 30 ? size - done : 1u << 30; /* macOS refuses 2 GiB */
        ssize_t count =
            assetcache__pread(file, (char *)out + done, most, (Asset__Offset)(offset + done));
        if (count == 0) return "it became shorter while it was read";
        if (count > 0) done += (size_t)count;
        else if (errno != EINTR) return assetcache__os_error();
    }
    return NULL;
}

static const char *assetcache__os_list(const char *path, Asset__NameFn *fn, void *user)
{
    DIR *folder = opendir(path);
    if (!folder) return assetcache__os_error();
    const char *error = NULL;
    while (!error) {
        errno = 0;
        const Asset__Dirent *entry = assetcache__readdir(folder);
        if (!entry && errno == 0) break;
        error = entry ? fn(user, entry->d_name) : assetcache__os_error();
    }
    closedir(folder);
    return error;
}

#endif

/* ---- CRC-32 ---------------------------------------------------------------------------------- */

/* ZIP and DEFLATE are little-endian. Compilers turn each of these into one load. */
static inline uint32_t assetcache__le16(const unsigned char *p)
{
    return (uint32_t)p[0] | (uint32_t)p[1] << 8;
}

static inline uint32_t assetcache__le32(const unsigned char *p)
{
    return assetcache__le16(p) | assetcache__le16(p + 2) << 16;
}

static inline uint64_t assetcache__le64(const unsigned char *p)
{
    return assetcache__le32(p) | (uint64_t)assetcache__le32(p + 4) << 32;
}

/* A CRC is the remainder of a division, and the remainder of a sum is the sum (XOR) of the
   remainders. So 16 bytes can be looked up independently: after[n][b] is the remainder of the
   byte b followed by n zero bytes. */
typedef struct Asset__CrcTable {
    uint32_t after[16][256];
} Asset__CrcTable;

/* The definition, a bit at a time. */
static uint32_t assetcache__crc_step(uint32_t crc, uint32_t next)
{
    crc ^= next;
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320u : 0);
    return crc;
}

static void assetcache__crc_init(Asset__CrcTable *table)
{
    for (uint32_t b = 0; b < 256; b++) table->after[0][b] = assetcache__crc_step(0, b);
    for (int n = 1; n < 16; n++) {
        for (int b = 0; b < 256; b++) {
            uint32_t crc = table->after[n - 1][b];
            table->after[n][b] = (crc >> 8) ^ table->after[0][crc & 255];
        }
    }
}

/* The remainder of four bytes followed by n zero bytes. */
static inline uint32_t assetcache__crc_word(const Asset__CrcTable *table, uint32_t word, int n)
{
    return table->after[n + 3][word & 255] ^ table->after[n + 2][(word >> 8) & 255] ^
           table->after[n + 1][(word >> 16) & 255] ^ table->after[n][word >> 24];
}

static uint32_t assetcache__crc32(const Asset__CrcTable *table, const unsigned char *p, size_t size)
{
    /* The remainder is kept in two halves, so that only a quarter of each step's lookups has to
       wait for the step before. */
    uint32_t crc = 0xFFFFFFFFu, rest = 0;
    for (; size >= 16; p += 16, size -= 16) {
        crc = assetcache__crc_word(table, assetcache__le32(p) ^ rest ^ crc, 12);
        rest = assetcache__crc_word(table, assetcache__le32(p + 4), 8) ^
               assetcache__crc_word(table, assetcache__le32(p + 8), 4) ^
               assetcache__crc_word(table, assetcache__le32(p + 12), 0);
    }
    crc ^= rest;
    for (; size > 0; p++, size--) crc = (crc >> 8) ^ table->after[0][(crc ^ *p) & 255];
    return ~crc;
}

/* ---- Inflate --------------------------------------------------------------------------------- */

/* DEFLATE (RFC 1951) is a series of blocks. A block is either stored bytes, or Huffman codes for
   literal bytes and for matches, which say "repeat length bytes from distance bytes back".
   Functions here and in the next section return NULL, or the cause of their failure. */

/* Bytes that any thread can read at any offset. memory, if set, is used in place of read. */
typedef struct Asset__Input {
    bool (*read)(void *user, uint64_t offset, void *out, size_t size);
    void *user;
    const unsigned char *memory;
    uint64_t size;
} Asset__Input;

#define ASSETCACHE__UNREADABLE "the bundle cannot be read"

/* Where those bytes are: in the input's own memory, or else read into buffer. NULL: unreadable. */
static const unsigned char *assetcache__view(const Asset__Input *input, uint64_t offset,
                                             size_t size, unsigned char *buffer)
{
    ASSETCACHE_ASSERT(offset <= input->size && size <= input->size - offset);
    if (input->memory) return input->memory + (size_t)offset;
    return size == 0 || input->read(input->user, offset, buffer, size) ? buffer : NULL;
}

/* A symbol is one word that says all there is to do about a code. Its value is base plus the
   number in the extra bits that follow the code.

       31           16 15    12 11          8 7                       0
      |      base     |  kind  | code's bits | code's bits + extra bits |                       */
enum {
    ASSETCACHE__LITERAL = 0x1000,
    ASSETCACHE__MATCH = 0x2000, /* a length or a distance */
    ASSETCACHE__END_OF_BLOCK = 0x4000,
    ASSETCACHE__LITERALS = 288, /* one alphabet: 256 bytes, the end of the block, and lengths */
    ASSETCACHE__DISTANCES = 32,
    ASSETCACHE__FAST_BITS = 11,
    ASSETCACHE__HISTORY = 32 * 1024, /* the greatest distance */
    ASSETCACHE__CHUNK = 16 * 1024    /* input is read this much at a time */
};

/* The codes of one length are consecutive numbers from first[length], and their symbols are
   consecutive in sorted, from start[length]. That is enough to decode; fast is a short cut. */
typedef struct Asset__Huffman {
    uint32_t fast[1 << ASSETCACHE__FAST_BITS]; /* by the next bits of input; 0: a longer code */
    uint32_t mask;                             /* how much of fast is in use */
    uint32_t first[16], count[16], start[16];
    uint32_t sorted[ASSETCACHE__LITERALS];
} Asset__Huffman;

typedef struct Asset__Codes {
    Asset__Huffman literals, distances;
} Asset__Codes;

/* Made once for each cache, then only read. */
typedef struct Asset__ZipTables {
    Asset__CrcTable crc;
    uint32_t alphabet[ASSETCACHE__LITERALS + ASSETCACHE__DISTANCES]; /* symbols without codes */
    Asset__Codes fixed;
} Asset__ZipTables;

/* One thread's working memory. It needs no setting up, and keeps nothing between calls. */
typedef struct Asset__ZipScratch {
    Asset__Codes codes;
    unsigned char buffer[66 * 1024]; /* a chunk of input and a window; or the end of a ZIP file */
} Asset__ZipScratch;

/* Input comes lowest bit first, but a code is written highest bit first. */
static inline uint32_t assetcache__reverse(uint32_t code, uint32_t length)
{
    code = (code & 0x5555) << 1 | (code >> 1 & 0x5555);
    code = (code & 0x3333) << 2 | (code >> 2 & 0x3333);
    code = (code & 0x0F0F) << 4 | (code >> 4 & 0x0F0F);
    code = (code & 0x00FF) << 8 | (code >> 8 & 0x00FF);
    return code >> (16 - length);
}

/* Gives each symbol a code of the stated length (0: none). False if no such code exists. */
static bool assetcache__huffman_init(Asset__Huffman *h, const uint32_t *alphabet,
                                     const unsigned char *lengths, uint32_t symbols)
{
    uint32_t next[16], code = 0, used = 0, longest = 0;
    memset(h->count, 0, sizeof h->count);
    for (uint32_t i = 0; i < symbols; i++)
        if (lengths[i]) h->count[lengths[i]]++;
    for (uint32_t length = 1; length < 16; length++) {
        h->first[length] = code * 2;
        h->start[length] = next[length] = used;
        code = code * 2 + h->count[length];
        used += h->count[length];
        if (h->count[length]) longest = length;
    }
    /* The codes must use up every pattern of bits, unless there is one code or none. */
    if (code > 1u << 15 || (code < 1u << 15 && longest > 1)) return false;
    for (uint32_t i = 0; i < symbols; i++)
        if (lengths[i]) h->sorted[next[lengths[i]]++] = alphabet[i] + lengths[i] * 0x101u;

    /* Shorter codes hold whatever the next bit is, so the table doubles by copying itself. */
    size_t size = 1;
    h->fast[0] = 0;
    for (uint32_t length = 1; length <= longest && length <= ASSETCACHE__FAST_BITS; length++) {
        memcpy(h->fast + size, h->fast, size * sizeof h->fast[0]);
        size *= 2;
        for (uint32_t i = 0; i < h->count[length]; i++)
            h->fast[assetcache__reverse(h->first[length] + i, length)] =
                h->sorted[h->start[length] + i];
    }
    h->mask = (uint32_t)size - 1;
    return true;
}

/* The symbol of a code too long for the fast table; or 0, which is of no kind. */
static uint32_t assetcache__huffman_search(const Asset__Huffman *h, uint32_t bits)
{
    uint32_t code = assetcache__reverse(bits, 16);
    for (uint32_t length = ASSETCACHE__FAST_BITS + 1; length < 16; length++) {
        uint32_t i = (code >> (16 - length)) - h->first[length];
        if (i < h->count[length]) return h->sorted[h->start[length] + i];
    }
    return 0;
}

static bool assetcache__codes_init(Asset__Codes *codes, const uint32_t *alphabet,
                                   const unsigned char *lengths, uint32_t literals,
                                   uint32_t distances)
{
    return assetcache__huffman_init(&codes->literals, alphabet, lengths, literals) &&
           assetcache__huffman_init(&codes->distances, alphabet + ASSETCACHE__LITERALS,
                                    lengths + literals, distances);
}

/* Lengths and distances are ranges laid end to end, which double in width every few symbols. */
static void assetcache__ranges_init(uint32_t *symbols, uint32_t count, uint32_t base, uint32_t few)
{
    ASSETCACHE_ASSERT(few > 0);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t extra = i < few ? 0 : i / few - 1;
        symbols[i] = base << 16 | ASSETCACHE__MATCH | extra;
        base += 1u << extra;
    }
}

static void assetcache__zip_tables_init(Asset__ZipTables *tables)
{
    uint32_t *alphabet = tables->alphabet;
    assetcache__crc_init(&tables->crc);
    memset(alphabet, 0, sizeof tables->alphabet); /* the last two of each alphabet mean nothing */
    for (uint32_t i = 0; i < 256; i++) alphabet[i] = i << 16 | ASSETCACHE__LITERAL;
    alphabet[256] = ASSETCACHE__END_OF_BLOCK;
    assetcache__ranges_init(alphabet + 257, 28, 3, 4);
    assetcache__ranges_init(alphabet + 285, 1, 258, 1);
    assetcache__ranges_init(alphabet + ASSETCACHE__LITERALS, 30, 1, 2);

    unsigned char lengths[ASSETCACHE__LITERALS + ASSETCACHE__DISTANCES];
    memset(lengths, 8, ASSETCACHE__LITERALS);
    memset(lengths + 144, 9, 256 - 144);
    memset(lengths + 256, 7, 280 - 256);
    memset(lengths + ASSETCACHE__LITERALS, 5, ASSETCACHE__DISTANCES);
    assetcache__codes_init(&tables->fixed, alphabet, lengths, ASSETCACHE__LITERALS,
                           ASSETCACHE__DISTANCES);
}

/* Input in hand: the low count bits of word, which came from just before next, then up to end. */
typedef struct Asset__Bits {
    uint64_t word;
    uint32_t count;
    const unsigned char *next, *end;
} Asset__Bits;

/* All of a stream is inflated straight into the caller's memory. For a part of one, start..limit
   is a window in the scratch instead, from which the wanted bytes are copied as they go by. */
typedef struct Asset__Inflater {
    const Asset__ZipTables *tables;
    Asset__ZipScratch *scratch;
    const Asset__Input *input;
    uint64_t offset, left; /* input that is not yet in hand */
    uint64_t padding;      /* zero bytes made up after its end */
    bool unreadable;
    Asset__Bits in;
    unsigned char *start, *out, *limit;
    unsigned char *part; /* NULL, or where wanted bytes go, which lie skip bytes after start */
    uint64_t skip;
    size_t wanted;
} Asset__Inflater;

/* Hands the whole bytes of word back, so that next is the first byte with no bit taken. */
static void assetcache__unread(Asset__Bits *in)
{
    in->next -= in->count / 8;
    in->count %= 8;
    in->word &= (1u << in->count) - 1;
}

/* Puts at least 8 more bytes in hand. After the end it supplies zeros, so that decoding never has
   to test for the end: assetcache__inflate finds out afterwards whether any was used. */
static void assetcache__fetch(Asset__Inflater *z)
{
    unsigned char *buffer = z->scratch->buffer;
    assetcache__unread(&z->in);
    size_t kept = (size_t)(z->in.end - z->in.next), size = ASSETCACHE__CHUNK - 8 - kept;
    memmove(buffer, z->in.next, kept);
    if (size > z->left) size = (size_t)z->left;
    if (size > 0 && !z->input->read(z->input->user, z->offset, buffer + kept, size)) {
        z->unreadable = true;
        z->left = size = 0;
    }
    z->offset += size;
    z->left -= size;
    if (z->left == 0) {
        memset(buffer + kept + size, 0, 8);
        z->padding += 8;
        size += 8;
    }
    z->in.next = buffer;
    z->in.end = buffer + kept + size;
}

/* Tops word up to 56 bits or more, which is enough for a whole match. in is z->in or a copy. */
static inline void assetcache__refill(Asset__Inflater *z, Asset__Bits *in)
{
    if (in->end - in->next < 8) {
        z->in = *in;
        assetcache__fetch(z);
        *in = z->in;
    }
    in->word |= assetcache__le64(in->next) << in->count;
    in->next += (63 - in->count) / 8;
    in->count |= 56;
}

static inline uint32_t assetcache__take(Asset__Bits *in, uint32_t count)
{
    uint32_t bits = (uint32_t)in->word & ((1u << count) - 1);
    in->word >>= count;
    in->count -= count;
    return bits;
}

static inline uint32_t assetcache__peek_symbol(const Asset__Bits *in, const Asset__Huffman *h)
{
    uint32_t symbol = h->fast[in->word & h->mask];
    return symbol ? symbol : assetcache__huffman_search(h, (uint32_t)in->word);
}

static inline unsigned char assetcache__take_literal(Asset__Bits *in, uint32_t symbol)
{
    assetcache__take(in, symbol & 63);
    return (unsigned char)(symbol >> 16);
}

static inline uint32_t assetcache__take_value(Asset__Bits *in, uint32_t symbol)
{
    return (symbol >> 16) + (assetcache__take(in, symbol & 63) >> (symbol >> 8 & 15));
}

/* Copies out the wanted bytes that the window holds. */
static void assetcache__deliver(Asset__Inflater *z)
{
    size_t held = (size_t)(z->out - z->start);
    if (held <= z->skip) return;
    size_t size = held - (size_t)z->skip < z->wanted ? held - (size_t)z->skip : z->wanted;
    memcpy(z->part, z->start + z->skip, size);
    z->part += size;
    z->skip += size;
    z->wanted -= size;
}

#define ASSETCACHE__TOO_LONG "damaged data: it inflates past its declared size"

/* For when the output is full at out. Slides the window, and returns where out is then; or NULL, if
   there is no window or nothing more is wanted. */
static unsigned char *assetcache__make_room(Asset__Inflater *z, unsigned char *out)
{
    if (!z->part) return NULL;
    z->out = out;
    assetcache__deliver(z);
    if (z->wanted == 0) return NULL;
    memmove(z->start, out - ASSETCACHE__HISTORY, ASSETCACHE__HISTORY);
    z->out = z->start + ASSETCACHE__HISTORY;
    z->skip -= (size_t)(out - z->out);
    return z->out;
}

/* A match may overlap its own output: "ab" and then (length 6, distance 2) is "abababab". Where
   there is room to write a little too much, it is copied a word at a time. */
static inline void assetcache__copy_match(unsigned char *out, size_t room, size_t length,
                                          size_t distance)
{
    const unsigned char *from = out - distance, *end = out + length;
    if (room < length + 16) {
        while (out < end) *out++ = *from++;
    } else if (distance >= 8) {
        do {
            memcpy(out, from, 8);
            memcpy(out + 8, from + 8, 8);
            out += 16;
            from += 16;
        } while (out < end);
    } else {
        /* Fill a word with the pattern, and step by the whole repeats that it holds. */
        static const unsigned char steps[8] = {0, 8, 8, 6, 8, 5, 6, 7};
        unsigned char pattern[8];
        for (int i = 0; i < 8; i++) out[i] = from[i];
        memcpy(pattern, out, 8);
        for (out += steps[distance]; out < end; out += steps[distance]) memcpy(out, pattern, 8);
    }
}

/* Nearly all the time goes here. */
static const char *assetcache__inflate_coded(Asset__Inflater *z, const Asset__Codes *codes)
{
    /* Copies, which can stay in registers: for all the compiler knows, out points into *z. */
    Asset__Bits in = z->in;
    unsigned char *out = z->out, *const start = z->start, *const limit = z->limit;
    uint32_t symbol;
    for (;;) {
        assetcache__refill(z, &in);
        symbol = assetcache__peek_symbol(&in, &codes->literals);
        if (symbol & ASSETCACHE__LITERAL) {
            unsigned char literal = assetcache__take_literal(&in, symbol);
            if (out == limit) out = assetcache__make_room(z, out);
            if (!out) break;
            *out++ = literal;
            symbol = assetcache__peek_symbol(&in, &codes->literals); /* the bits last for two */
            if ((symbol & ASSETCACHE__LITERAL) && out < limit)
                *out++ = assetcache__take_literal(&in, symbol);
            continue;
        }
        size_t length = assetcache__take_value(&in, symbol);
        if (!(symbol & ASSETCACHE__MATCH)) break;
        symbol = assetcache__peek_symbol(&in, &codes->distances);
        size_t distance = assetcache__take_value(&in, symbol);
        if (distance == 0 || distance > (size_t)(out - start)) break;
        if (length > (size_t)(limit - out)) out = assetcache__make_room(z, out);
        if (!out) break;
        assetcache__copy_match(out, (size_t)(limit - out), length, distance);
        out += length;
    }
    z->in = in;
    if (!out) return ASSETCACHE__TOO_LONG;
    z->out = out;
    return symbol & ASSETCACHE__END_OF_BLOCK ? NULL : "damaged data: a bad code or distance";
}

static const char *assetcache__inflate_stored(Asset__Inflater *z)
{
    Asset__Bits *in = &z->in;
    assetcache__take(in, in->count % 8);
    size_t left = assetcache__take(in, 16);
    if (left != (assetcache__take(in, 16) ^ 0xFFFF)) return "damaged data: a bad block length";
    assetcache__unread(in);
    while (left > 0) {
        if (in->next == in->end) assetcache__fetch(z);
        if (z->out == z->limit && !assetcache__make_room(z, z->out)) return ASSETCACHE__TOO_LONG;
        size_t size = left;
        if (size > (size_t)(in->end - in->next)) size = (size_t)(in->end - in->next);
        if (size > (size_t)(z->limit - z->out)) size = (size_t)(z->limit - z->out);
        memcpy(z->out, in->next, size);
        z->out += size;
        in->next += size;
        left -= size;
    }
    return NULL;
}

/* A block's own codes are given by their lengths, which are themselves in a Huffman code: 0 to 15
   is a length, 16 repeats the last one, and 17 and 18 are runs of zeros. */
static bool assetcache__read_codes(Asset__Inflater *z, Asset__Codes *codes)
{
    static const unsigned char order[19] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                            11, 4,  12, 3, 13, 2, 14, 1, 15};
    unsigned char lengths[ASSETCACHE__LITERALS + ASSETCACHE__DISTANCES] = {0};
    const uint32_t *alphabet = z->tables->alphabet;
    Asset__Bits *in = &z->in;
    uint32_t literals = 257 + assetcache__take(in, 5), distances = 1 + assetcache__take(in, 5);
    uint32_t given = 4 + assetcache__take(in, 4), total = literals + distances;
    if (literals > 286 || distances > 30) return false;
    for (uint32_t i = 0; i < given; i++) {
        assetcache__refill(z, in);
        lengths[order[i]] = (unsigned char)assetcache__take(in, 3);
    }
    if (!assetcache__huffman_init(&codes->literals, alphabet, lengths, 19)) return false;

    for (uint32_t i = 0; i < total;) {
        assetcache__refill(z, in);
        uint32_t symbol = assetcache__peek_symbol(in, &codes->literals);
        uint32_t value = assetcache__take_value(in, symbol);
        if (!symbol || (value == 16 && i == 0)) return false;
        if (value < 16) {
            lengths[i++] = (unsigned char)value;
            continue;
        }
        uint32_t run = value == 18 ? 11 + assetcache__take(in, 7)
                                   : 3 + assetcache__take(in, value == 17 ? 3 : 2);
        if (run > total - i) return false;
        memset(lengths + i, value == 16 ? lengths[i - 1] : 0, run);
        i += run;
    }
    return lengths[256] && assetcache__codes_init(codes, alphabet, lengths, literals, distances);
}

static const char *assetcache__inflate_block(Asset__Inflater *z, uint32_t type)
{
    Asset__Codes *own = &z->scratch->codes;
    if (type == 0) return assetcache__inflate_stored(z);
    if (type == 1) return assetcache__inflate_coded(z, &z->tables->fixed);
    if (type == 3) return "damaged data: an unknown kind of block";
    if (!assetcache__read_codes(z, own)) return "damaged data: a bad table of codes";
    return assetcache__inflate_coded(z, own);
}

/* Fills out with the whole stream, which must be size bytes; or with size bytes from skip on. */
static const char *assetcache__inflate(Asset__Inflater *z, bool whole, uint64_t skip,
                                       unsigned char *out, size_t size)
{
    unsigned char *buffer = z->scratch->buffer;
    z->start = z->out = whole ? out : buffer + ASSETCACHE__CHUNK;
    z->limit = whole ? out + size : buffer + sizeof z->scratch->buffer;
    z->part = whole ? NULL : out;
    z->skip = skip;
    z->wanted = size;

    const char *error = NULL;
    for (bool last = false; !last && !error;) {
        assetcache__refill(z, &z->in);
        last = assetcache__take(&z->in, 1) != 0;
        error = assetcache__inflate_block(z, assetcache__take(&z->in, 2));
    }
    assetcache__unread(&z->in);
    if (z->unreadable) return ASSETCACHE__UNREADABLE;
    if (z->padding > (uint64_t)(z->in.end - z->in.next)) return "truncated data";
    if (z->part) assetcache__deliver(z);
    if (z->part && z->wanted == 0) return NULL; /* what follows the part does not matter */
    if (!error && (z->part || z->out < z->limit))
        return "damaged data: it ends before its declared size";
    return error;
}

/* ---- ZIP format ------------------------------------------------------------------------------ */

/* A ZIP file (PKWARE's APPNOTE) is read from its end:

     | prefix | header data | header data | ... | directory | ZIP64 end, locator | end | comment |
              ^             ^                     |     |     (optional)           |
              '-------------'---------------------'     '<-------------------------'

   The directory has a record for each entry, and is believed over the entry's own header, whose
   sizes and CRC a streaming writer leaves blank. So data descriptors never need to be read. */
enum {
    ASSETCACHE__ZIP_HEADER = 30, /* the sizes of the records, without names and comments */
    ASSETCACHE__ZIP_RECORD = 46,
    ASSETCACHE__ZIP_END64 = 56,
    ASSETCACHE__ZIP_LOCATOR = 20,
    ASSETCACHE__ZIP_END = 22,
    ASSETCACHE__ZIP_STORED = 0, /* methods */
    ASSETCACHE__ZIP_DEFLATED = 8,
    ASSETCACHE__ZIP_ENCRYPTED = 1, /* flags */
    ASSETCACHE__ZIP_LINK = 2
};

#define ASSETCACHE__ZIP_DAMAGED "the ZIP directory is damaged"
#define ASSETCACHE__ZIP_OUTSIDE "truncated data: it lies past the end of the bundle"

/* It lies inside the input, and has room for count records. */
typedef struct Asset__ZipDirectory {
    uint64_t offset, size, count;
    uint64_t prefix; /* bytes before the archive that its own offsets leave out */
} Asset__ZipDirectory;

typedef struct Asset__ZipEntry {
    const char *name; /* in the directory's bytes: not terminated, and not to be trusted */
    size_t name_size;
    uint64_t size, packed_size;
    uint64_t offset; /* of its header in the input */
    uint32_t crc;
    uint16_t method, flags;
} Asset__ZipEntry;

/* The end record is the first whose comment reaches the end of the file: a later one is part of
   that comment. Failing that, something was appended, and it is the last one that no other record
   follows. (One that is followed belongs to a ZIP file stored inside a truncated one.) */
static const unsigned char *assetcache__zip_find_end(const unsigned char *tail, size_t size)
{
    const unsigned char *found = NULL, *end = tail + size;
    for (const unsigned char *p = tail; end - p >= ASSETCACHE__ZIP_END; p++) {
        p = (const unsigned char *)memchr(p, 'P', (size_t)(end - p));
        if (!p || end - p < ASSETCACHE__ZIP_END) break;
        if (memcmp(p, "PK\5\6", 4) != 0) continue;
        size_t length = ASSETCACHE__ZIP_END + assetcache__le16(p + 20);
        if (length == (size_t)(end - p)) return p;
        if (length < (size_t)(end - p) && p[length] != 'P') found = p;
    }
    return found;
}

/* The directory ends at position, so any difference from its stated offset is the prefix. */
static const char *assetcache__zip_place(Asset__ZipDirectory *directory, uint32_t disk,
                                         uint64_t position)
{
    if (disk != 0) return "the ZIP file is split into parts, which is not supported";
    if (directory->size > position || directory->offset > position - directory->size)
        return "the ZIP file is truncated: bytes are missing before its directory";
    if (directory->count > directory->size / ASSETCACHE__ZIP_RECORD) return ASSETCACHE__ZIP_DAMAGED;
    directory->prefix = position - directory->size - directory->offset;
    directory->offset += directory->prefix;
    return NULL;
}

/* The ZIP64 end record is just before its locator, unless it was extended. Only then is the
   locator's offset used, because a prefix makes that wrong. */
static const char *assetcache__zip_locate64(const Asset__Input *input, uint64_t locator,
                                            uint64_t stated, Asset__ZipDirectory *out)
{
    if (locator < ASSETCACHE__ZIP_END64) return ASSETCACHE__ZIP_DAMAGED;
    uint64_t places[2] = {locator - ASSETCACHE__ZIP_END64, stated};
    for (int i = 0; i < 2 && places[i] <= places[0]; i++) {
        unsigned char buffer[ASSETCACHE__ZIP_END64];
        const unsigned char *end = assetcache__view(input, places[i], sizeof buffer, buffer);
        if (!end) return ASSETCACHE__UNREADABLE;
        if (memcmp(end, "PK\6\6", 4) != 0) continue;
        out->count = assetcache__le64(end + 32);
        out->size = assetcache__le64(end + 40);
        out->offset = assetcache__le64(end + 48);
        return assetcache__zip_place(out, assetcache__le32(end + 16), places[i]);
    }
    return ASSETCACHE__ZIP_DAMAGED;
}

static const char *assetcache__zip_locate(const Asset__Input *input, Asset__ZipScratch *scratch,
                                          Asset__ZipDirectory *out)
{
    size_t size = sizeof scratch->buffer; /* more than locator, end and the longest comment */
    if (size > input->size) size = (size_t)input->size;
    const unsigned char *tail = assetcache__view(input, input->size - size, size, scratch->buffer);
    if (!tail) return ASSETCACHE__UNREADABLE;
    const unsigned char *end = assetcache__zip_find_end(tail, size);
    if (!end) return "not a ZIP file, or a truncated one: it has no end record";

    uint64_t position = input->size - size + (size_t)(end - tail);
    if (end - tail >= ASSETCACHE__ZIP_LOCATOR) {
        const unsigned char *locator = end - ASSETCACHE__ZIP_LOCATOR;
        if (memcmp(locator, "PK\6\7", 4) == 0)
            return assetcache__zip_locate64(input, position - ASSETCACHE__ZIP_LOCATOR,
                                            assetcache__le64(locator + 8), out);
    }
    out->count = assetcache__le16(end + 10);
    out->size = assetcache__le32(end + 12);
    out->offset = assetcache__le32(end + 16);
    return assetcache__zip_place(out, assetcache__le16(end + 4), position);
}

/* Holds the true value of each 32-bit field that is all ones, in a fixed order. */
static void assetcache__zip_extra64(Asset__ZipEntry *entry, const unsigned char *p, size_t size)
{
    uint64_t *fields[3] = {&entry->size, &entry->packed_size, &entry->offset};
    for (int i = 0; i < 3 && size >= 8; i++) {
        if (*fields[i] != 0xFFFFFFFFu) continue;
        *fields[i] = assetcache__le64(p);
        p += 8;
        size -= 8;
    }
}

/* Holds a version, the CRC of a name in some old code page, and that name in UTF-8. The CRC is
   wrong if a tool that knows nothing of this field has renamed the entry since. */
static void assetcache__zip_extra_name(Asset__ZipEntry *entry, const unsigned char *p, size_t size)
{
    uint32_t crc = 0xFFFFFFFFu;
    for (size_t i = 0; i < entry->name_size; i++)
        crc = assetcache__crc_step(crc, (unsigned char)entry->name[i]);
    if (size <= 5 || p[0] != 1 || assetcache__le32(p + 1) != ~crc) return;
    entry->name = (const char *)p + 5;
    entry->name_size = size - 5;
}

/* Extra fields are each an id, a size and that many bytes. */
static void assetcache__zip_extras(Asset__ZipEntry *entry, const unsigned char *p, size_t left)
{
    while (left >= 4 && assetcache__le16(p + 2) <= left - 4) {
        size_t id = assetcache__le16(p), size = assetcache__le16(p + 2);
        if (id == 0x0001) assetcache__zip_extra64(entry, p + 4, size);
        if (id == 0x7075) assetcache__zip_extra_name(entry, p + 4, size);
        p += 4 + size;
        left -= 4 + size;
    }
}

/* Parses the record at *cursor in the directory's bytes, and steps past it. What is wrong with
   this entry alone is left for assetcache__zip_check, so that the others stay usable. */
static const char *assetcache__zip_entry(const Asset__ZipDirectory *directory,
                                         const unsigned char *bytes, size_t *cursor,
                                         Asset__ZipEntry *out)
{
    const unsigned char *p = bytes + *cursor;
    uint64_t left = directory->size - *cursor;
    if (left < ASSETCACHE__ZIP_RECORD || memcmp(p, "PK\1\2", 4) != 0)
        return ASSETCACHE__ZIP_DAMAGED;
    size_t name_size = assetcache__le16(p + 28), extras_size = assetcache__le16(p + 30);
    size_t length = ASSETCACHE__ZIP_RECORD + name_size + extras_size + assetcache__le16(p + 32);
    if (length > left) return ASSETCACHE__ZIP_DAMAGED;
    *cursor += length;

    bool link = p[5] == 3 && p[41] >> 4 == 0xA; /* made on Unix, with the mode of a link */
    out->flags = (uint16_t)((p[8] & ASSETCACHE__ZIP_ENCRYPTED) | (link ? ASSETCACHE__ZIP_LINK : 0));
    out->method = (uint16_t)assetcache__le16(p + 10);
    out->crc = assetcache__le32(p + 16);
    out->packed_size = assetcache__le32(p + 20);
    out->size = assetcache__le32(p + 24);
    out->offset = assetcache__le32(p + 42);
    out->name = (const char *)p + ASSETCACHE__ZIP_RECORD;
    out->name_size = name_size;
    assetcache__zip_extras(out, p + ASSETCACHE__ZIP_RECORD + name_size, extras_size);
    if (out->offset < directory->offset) out->offset += directory->prefix;
    return NULL;
}

/* All that can be held against an entry without reading it, or allocating room for it. */
static const char *assetcache__zip_check(const Asset__Input *input, const Asset__ZipEntry *entry)
{
    if (entry->flags & ASSETCACHE__ZIP_ENCRYPTED) return "it is encrypted, which is not supported";
    if (entry->flags & ASSETCACHE__ZIP_LINK) return "it is a symbolic link, not a file";
    if (entry->offset > input->size || input->size - entry->offset < ASSETCACHE__ZIP_HEADER ||
        input->size - entry->offset - ASSETCACHE__ZIP_HEADER < entry->packed_size)
        return ASSETCACHE__ZIP_OUTSIDE;
    const char *impossible = "damaged data: its declared size is impossible";
    switch (entry->method) {
    case ASSETCACHE__ZIP_STORED: return entry->size == entry->packed_size ? NULL : impossible;
    /* At best, two bits stand for 258 bytes. */
    case ASSETCACHE__ZIP_DEFLATED:
        return entry->size / 1032 <= entry->packed_size ? NULL : impossible;
    case 9: return "unsupported compression method: Deflate64";
    case 12: return "unsupported compression method: bzip2";
    case 14: return "unsupported compression method: LZMA";
    case 93: return "unsupported compression method: Zstandard";
    case 95: return "unsupported compression method: XZ";
    case 98: return "unsupported compression method: PPMd";
    default: return "unsupported compression method: neither stored nor deflated";
    }
}

/* Steps over the entry's header to its data. One read usually brings in the header and all of a
   small entry; an input in memory is all in hand from the start. */
static const char *assetcache__zip_open(Asset__Inflater *z, const Asset__ZipEntry *entry)
{
    uint64_t rest = z->input->size - entry->offset, size = entry->packed_size + 256;
    if (size > ASSETCACHE__CHUNK) size = ASSETCACHE__CHUNK;
    if (size > rest || z->input->memory) size = rest;
    ASSETCACHE_ASSERT((size_t)size >= ASSETCACHE__ZIP_HEADER);
    const unsigned char *p =
        assetcache__view(z->input, entry->offset, (size_t)size, z->scratch->buffer);
    if (!p) return ASSETCACHE__UNREADABLE;
    if (memcmp(p, "PK\3\4", 4) != 0) return "damaged data: its header is missing";
    uint64_t begin = ASSETCACHE__ZIP_HEADER + assetcache__le16(p + 26) + assetcache__le16(p + 28);
    uint64_t end = begin + entry->packed_size;
    if (end > rest) return ASSETCACHE__ZIP_OUTSIDE;

    z->in.next = p + (size_t)(begin < size ? begin : size);
    z->in.end = p + (size_t)(end < size ? end : size);
    z->left = entry->packed_size - (size_t)(z->in.end - z->in.next);
    z->offset = entry->offset + end - z->left;
    return NULL;
}

/* Takes what it can from the bytes in hand, and reads the rest straight into place. */
static const char *assetcache__zip_copy(Asset__Inflater *z, uint64_t skip, unsigned char *out,
                                        size_t size)
{
    size_t held = (size_t)(z->in.end - z->in.next), done = 0;
    if (skip < held) {
        done = held - (size_t)skip < size ? held - (size_t)skip : size;
        memcpy(out, z->in.next + skip, done);
    }
    if (done == size) return NULL;
    bool ok =
        z->input->read(z->input->user, z->offset - held + skip + done, out + done, size - done);
    return ok ? NULL : ASSETCACHE__UNREADABLE;
}

/* Fills out (never NULL) with size bytes of the entry from offset on, which must lie inside it.
   The CRC is of the whole, so only a read of the whole can be checked. A part of a stored entry
   costs O(size), and of a deflated one O(offset + size). */
static const char *assetcache__zip_extract(const Asset__ZipTables *tables,
                                           Asset__ZipScratch *scratch, const Asset__Input *input,
                                           const Asset__ZipEntry *entry, uint64_t offset, void *out,
                                           size_t size)
{
    ASSETCACHE_ASSERT(offset <= entry->size && size <= entry->size - offset);
    unsigned char *bytes = (unsigned char *)out;
    bool whole = size == entry->size;
    Asset__Inflater z;
    memset(&z, 0, sizeof z);
    z.tables = tables;
    z.scratch = scratch;
    z.input = input;

    const char *error = assetcache__zip_check(input, entry);
    if (!error) error = assetcache__zip_open(&z, entry);
    if (error) return error;
    /* Some writers call an empty file deflated, and give it no data at all. */
    if (entry->method == ASSETCACHE__ZIP_STORED || entry->size + entry->packed_size == 0)
        error = assetcache__zip_copy(&z, offset, bytes, size);
    else error = assetcache__inflate(&z, whole, offset, bytes, size);
    if (error || !whole) return error;
    return assetcache__crc32(&tables->crc, bytes, size) == entry->crc ? NULL
                                                                      : "damaged data: wrong CRC";
}

/* ---- Memory ---------------------------------------------------------------------------------- */

typedef struct Asset__Memory {
    AssetAllocFn *alloc;
    void *alloc_user;
    AssetTraceFn *trace;
    void *trace_user;
    Asset__Mutex mutex; /* around the hooks; no other lock is taken inside it */
    char name[64];
} Asset__Memory;

/* Allocates if ptr is NULL, and otherwise frees. */
static void *assetcache__call_hooks(Asset__Memory *memory, void *ptr, size_t size)
{
    void *block = NULL;
    assetcache__lock(&memory->mutex);
    if (ptr && memory->trace)
        memory->trace(memory->trace_user, 'f', memory->name, ptr, size, 0, NULL, 0);
    if (memory->alloc)
        block = memory->alloc(memory->alloc_user, ptr, ptr ? size : 0, ptr ? 0 : size, 0);
    else if (ptr) free(ptr);
    else block = malloc(size);
    if (block && memory->trace)
        memory->trace(memory->trace_user, 'a', memory->name, block, size, 0, NULL, 0);
    assetcache__unlock(&memory->mutex);
    return block;
}

static void *assetcache__alloc(Asset__Memory *memory, size_t size)
{
    ASSETCACHE_ASSERT(size > 0);
    return memory->alloc || memory->trace ? assetcache__call_hooks(memory, NULL, size)
                                          : malloc(size);
}

static void assetcache__free(Asset__Memory *memory, const void *ptr, size_t size)
{
    void *block = (void *)(uintptr_t)ptr;
    if (block && (memory->alloc || memory->trace)) assetcache__call_hooks(memory, block, size);
    else free(block);
}

static void *assetcache__calloc(Asset__Memory *memory, size_t count, size_t size)
{
    void *block = count <= SIZE_MAX / size ? assetcache__alloc(memory, count * size) : NULL;
    return block ? memset(block, 0, count * size) : NULL;
}

#define ASSETCACHE__NEW(memory, T) ((T *)assetcache__calloc(memory, 1, sizeof(T)))

static char *assetcache__copy_text(Asset__Memory *memory, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = (char *)assetcache__alloc(memory, size);
    return copy ? (char *)memcpy(copy, text, size) : NULL;
}

static void assetcache__free_text(Asset__Memory *memory, const char *text)
{
    if (text && text != assetcache__no_memory) assetcache__free(memory, text, strlen(text) + 1);
}

/* Copies what fits, cut between UTF-8 characters, with ? for control characters. */
static void assetcache__copy_name(char *out, size_t capacity, const char *text)
{
    size_t size = 0;
    while (text[size] && size < capacity - 1) size++;
    while (size > 0 && (text[size] & 0xC0) == 0x80) size--;
    for (size_t i = 0; i < size; i++)
        out[i] = (char)((unsigned char)text[i] < 0x20 || text[i] == 0x7F ? '?' : text[i]);
    out[size] = 0;
}

/* Replaces an error with a new one, which the arguments may quote. Never leaves it NULL. */
static ASSETCACHE__PRINTF(3) void assetcache__set_error(Asset__Memory *memory, const char **error,
                                                        const char *format, ...)
{
    char text[ASSETCACHE__LINE + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assetcache__copy_name(text, ASSETCACHE__LINE, text);
    assetcache__free_text(memory, *error);
    *error = assetcache__copy_text(memory, text);
    if (!*error) *error = assetcache__no_memory;
}

/* ---- Containers ------------------------------------------------------------------------------ */

/* Lists and heaps are made of links inside their items, so adding to one cannot fail. That is what
   lets a transaction commit, or roll back, with no memory left. */
#define ASSETCACHE__ITEM(T, field, link) ((T *)(void *)((char *)(link)-offsetof(T, field)))

/* A list is a ring through its own link. An item that is in no list has a NULL next. */
typedef struct Asset__Link {
    struct Asset__Link *next, *prev;
} Asset__Link;

#define ASSETCACHE__EACH_LINK(list)   \
    Asset__Link *link = (list)->next; \
    link != (list);                   \
    link = link->next

static void assetcache__list_init(Asset__Link *list)
{
    list->next = list->prev = list;
}

static bool assetcache__list_empty(const Asset__Link *list)
{
    return list->next == list;
}

/* Before an item; or, given the list itself, at its end. */
static inline void assetcache__link(Asset__Link *before, Asset__Link *link)
{
    link->next = before;
    link->prev = before->prev;
    before->prev->next = link;
    before->prev = link;
}

static inline void assetcache__unlink(Asset__Link *link)
{
    if (!link->next) return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->next = NULL;
}

/* Takes out the first item; NULL if there is none. */
static Asset__Link *assetcache__list_pop(Asset__Link *list)
{
    Asset__Link *link = list->next;
    if (link == list) return NULL;
    list->next = link->next;
    list->next->prev = list;
    link->next = NULL;
    return link;
}

/* A pairing heap: a tree in which no child comes before its parent, by key and then by order.
   Adding is O(1), and removing any node O(log n) on average.

       parent --child--> first --sibling--> second      prev leads back along either arrow;
                                                        the root's is itself, and outside: NULL */
typedef struct Asset__Node {
    struct Asset__Node *child, *sibling, *prev;
    double key;
    uint64_t order;
} Asset__Node;

static bool assetcache__node_before(const Asset__Node *a, const Asset__Node *b)
{
    return a->key < b->key || (a->key <= b->key && a->order < b->order);
}

/* Joins two trees, of which b may be NULL. */
static Asset__Node *assetcache__meld(Asset__Node *a, Asset__Node *b)
{
    if (!b) return a;
    bool swap = assetcache__node_before(b, a);
    Asset__Node *parent = swap ? b : a, *child = swap ? a : b;
    child->prev = parent;
    child->sibling = parent->child;
    if (parent->child) parent->child->prev = child;
    parent->child = child;
    return parent;
}

static void assetcache__heap_join(Asset__Node **heap, Asset__Node *tree)
{
    *heap = assetcache__meld(tree, *heap);
    (*heap)->prev = *heap;
    (*heap)->sibling = NULL;
}

static void assetcache__heap_add(Asset__Node **heap, Asset__Node *node, double key, uint64_t order)
{
    node->child = NULL;
    node->key = key;
    node->order = order;
    assetcache__heap_join(heap, node);
}

/* False if the node was in no heap. */
static bool assetcache__heap_remove(Asset__Node **heap, Asset__Node *node)
{
    if (!node->prev) return false;
    if (node == *heap) *heap = NULL;
    else if (node->prev->child == node) node->prev->child = node->sibling;
    else node->prev->sibling = node->sibling;
    if (node->sibling) node->sibling->prev = node->prev;
    node->prev = NULL;

    /* Joining the children in pairs first is what keeps the tree shallow. */
    Asset__Node *pairs = NULL, *next;
    for (Asset__Node *a = node->child; a; a = next) {
        next = a->sibling ? a->sibling->sibling : NULL;
        a = assetcache__meld(a, a->sibling);
        a->sibling = pairs;
        pairs = a;
    }
    for (; pairs; pairs = next) {
        next = pairs->sibling;
        assetcache__heap_join(heap, pairs);
    }
    return true;
}

/* An index maps hashes to numbers; the caller compares the keys. It is an open table with linear
   probing, at most half full, so a run of cells always ends. A value of 0 marks an empty cell. */
typedef struct Asset__Cell {
    uint32_t hash, value;
} Asset__Cell;

typedef struct Asset__Index {
    Asset__Cell *cells;
    size_t count, capacity; /* 0 or a power of two */
} Asset__Index;

/* The next value that has this hash, or 0. *probe starts as the hash. */
static inline uint32_t assetcache__index_next(const Asset__Index *index, uint32_t hash,
                                              uint32_t *probe)
{
    while (index->cells) {
        Asset__Cell cell = index->cells[(*probe)++ & (index->capacity - 1)];
        if (cell.hash == hash || cell.value == 0) return cell.value;
    }
    return 0;
}

/* There must be room. */
static void assetcache__index_add(Asset__Index *index, uint32_t hash, uint32_t value)
{
    size_t mask = index->capacity - 1, at = hash & mask;
    while (index->cells[at].value) at = (at + 1) & mask;
    index->cells[at].hash = hash;
    index->cells[at].value = value;
    index->count++;
}

static void assetcache__index_free(Asset__Memory *memory, Asset__Index *index)
{
    assetcache__free(memory, index->cells, index->capacity * sizeof(Asset__Cell));
}

static bool assetcache__index_reserve(Asset__Memory *memory, Asset__Index *index, size_t count)
{
    if (count <= index->capacity / 2) return true;
    if (count > 1u << 28) return false;
    Asset__Index grown = {NULL, 0, 16};
    while (count > grown.capacity / 2) grown.capacity *= 2;
    grown.cells = (Asset__Cell *)assetcache__calloc(memory, grown.capacity, sizeof(Asset__Cell));
    if (!grown.cells) return false;
    for (size_t i = 0; i < index->capacity; i++)
        if (index->cells[i].value)
            assetcache__index_add(&grown, index->cells[i].hash, index->cells[i].value);
    assetcache__index_free(memory, index);
    *index = grown;
    return true;
}

/* Later cells of the run move back into the hole, unless that would put them before their home. */
static void assetcache__index_remove(Asset__Index *index, uint32_t hash, uint32_t value)
{
    size_t mask = index->capacity - 1, hole = hash & mask;
    while (index->cells[hole].value != value) hole = (hole + 1) & mask;
    for (size_t at = (hole + 1) & mask; index->cells[at].value; at = (at + 1) & mask) {
        if (((at - index->cells[at].hash) & mask) < ((at - hole) & mask)) continue;
        index->cells[hole] = index->cells[at];
        hole = at;
    }
    index->cells[hole].value = 0;
    index->count--;
}

/* The slab is pictured above, at Asset__Slot. */
#define ASSETCACHE__SLOTS ((uint32_t)1 << 24)

/* The first generation is one of 2^28, picked by the slab's address. */
static void assetcache__slab_init(Asset__Slab *slab, size_t stride)
{
    slab->stride = stride;
    slab->first_id = (1 + (assetcache__mix(0, (uintptr_t)slab) >> 36)) * ASSETCACHE__SLOTS;
}

static bool assetcache__slab_grow(Asset__Memory *memory, Asset__Slab *slab)
{
    if (slab->count == ASSETCACHE__SLOTS) return false;
    char ***page = &slab->pages[slab->count >> 16];
    if (!*page) *page = (char **)assetcache__calloc(memory, 256, sizeof(char *));
    char *chunk = *page ? (char *)assetcache__calloc(memory, 256, slab->stride) : NULL;
    if (!chunk) return false;
    for (uint32_t i = 0; i < 256; i++) {
        Asset__Slot *slot = (Asset__Slot *)(void *)(chunk + i * slab->stride);
        slot->id = slab->first_id + slab->count + i;
        slot->next_free = i < 255 ? slab->count + i + 2 : 0;
    }
    (*page)[slab->count >> 8 & 255] = chunk;
    slab->first_free = slab->count + 1;
    slab->count += 256;
    return true;
}

/* Makes sure that the next take succeeds. */
static inline bool assetcache__slab_reserve(Asset__Memory *memory, Asset__Slab *slab)
{
    return slab->first_free || assetcache__slab_grow(memory, slab);
}

/* For an index that is known to be below the count. */
static inline void *assetcache__slab_item(const Asset__Slab *slab, uint32_t index)
{
    return slab->pages[index >> 16][index >> 8 & 255] + (index & 255) * slab->stride;
}

static inline void *assetcache__slab_take(Asset__Slab *slab)
{
    Asset__Slot *slot = (Asset__Slot *)assetcache__slab_item(slab, slab->first_free - 1);
    slab->first_free = slot->next_free;
    slot->used = true;
    return slot;
}

/* A slot that has used up its generations is retired, so no id is ever issued twice. */
static inline void assetcache__slab_give(Asset__Slab *slab, Asset__Slot *slot)
{
    slot->used = false;
    slot->id += ASSETCACHE__SLOTS;
    if (slot->id < ASSETCACHE__SLOTS) return;
    slot->next_free = slab->first_free;
    slab->first_free = (uint32_t)(slot->id % ASSETCACHE__SLOTS) + 1;
}

static void assetcache__slab_free(Asset__Memory *memory, Asset__Slab *slab)
{
    for (uint32_t index = 0; index < slab->count; index += 256)
        assetcache__free(memory, assetcache__slab_item(slab, index), 256 * slab->stride);
    for (int page = 0; page < 256; page++)
        assetcache__free(memory, (void *)slab->pages[page], 256 * sizeof(char *));
}

/* ---- Paths ----------------------------------------------------------------------------------- */

/* Eight bytes at a time. `blur` is set in every byte first. */
static inline uint64_t assetcache__hash(const void *bytes, size_t size, uint64_t blur)
{
    const unsigned char *p = (const unsigned char *)bytes;
    uint64_t hash = size, last = 0;
    for (size_t i = 0; i + 8 < size; i += 8)
        hash = assetcache__mix(hash, assetcache__le64(p + i) | blur);
    if (size >= 8) last = assetcache__le64(p + size - 8);
    else
        for (size_t i = 0; i < size; i++) last = last << 8 | p[i];
    return assetcache__mix(hash, last | blur);
}

/* Upper and lower case differ in one bit, so with that set they hash alike. */
static inline uint32_t assetcache__hash_path(const char *path, size_t size)
{
    return (uint32_t)assetcache__hash(path, size, 0x2020202020202020u);
}

static bool assetcache__same_text(const char *a, const char *b, size_t size, bool exact)
{
    if (memcmp(a, b, size) == 0) return true;
    for (size_t i = 0; i < size && !exact; i++) {
        int lower = a[i] | 0x20;
        if (a[i] != b[i] && (lower != (b[i] | 0x20) || lower < 'a' || lower > 'z')) return false;
    }
    return !exact;
}

static inline bool assetcache__is_separator(char c)
{
    return c == '/' || c == '\\';
}

static bool assetcache__has_drive(const char *text, size_t size)
{
    return size >= 3 && text[1] == ':' && assetcache__is_separator(text[2]);
}

/* A normal path: names with single slashes between them, none of which is . or .. */
typedef struct Asset__Path {
    size_t size;
    char text[ASSETCACHE_MAX_PATH];
} Asset__Path;

static const char assetcache__too_long[] = "the path is longer than 1023 bytes";
static const char assetcache__escapes[] = "the path leaves the mounts";

/* Follows text from where the path is. */
static const char *assetcache__path_follow(Asset__Path *path, const char *text, size_t size)
{
    for (const char *end = text + size; text < end; text += text < end) {
        const char *name = text;
        for (; text < end && !assetcache__is_separator(*text); text++)
            if ((unsigned char)*text < 0x20 || *text == 0x7F)
                return "the path has a control character";
        size_t length = (size_t)(text - name);
        if (length == 2 && name[0] == '.' && name[1] == '.') {
            if (path->size == 0) return assetcache__escapes;
            while (path->size > 0 && path->text[--path->size] != '/') continue;
        } else if (length > 1 || (length == 1 && name[0] != '.')) {
            if (length + (path->size > 0) >= ASSETCACHE_MAX_PATH - path->size)
                return assetcache__too_long;
            if (path->size > 0) path->text[path->size++] = '/';
            memcpy(path->text + path->size, name, length);
            path->size += length;
        }
    }
    path->text[path->size] = 0;
    return NULL;
}

static const char *assetcache__path_set(Asset__Path *path, const char *text, size_t size)
{
    path->size = 0;
    return assetcache__path_follow(path, text, size);
}

/* Whether a normal path is in or below a normal folder. */
static bool assetcache__is_below(const char *path, size_t size, const char *folder, bool exact)
{
    size_t length = strlen(folder);
    if (length == 0) return true;
    return size > length && path[length] == '/' &&
           assetcache__same_text(path, folder, length, exact);
}

/* A set of names, each with an item: a folder's or a bundle's contents. The records lie end to end,
   and the index holds their places, counted in headers, plus 1.

       | item, size | t e x t 0 . . . | item, size | t e x t 0 . . . |                           */
typedef struct Asset__Name {
    void *item;
    size_t size;
} Asset__Name;

typedef struct Asset__Names {
    Asset__Name *records;
    size_t used, capacity;
    Asset__Index index;
} Asset__Names;

static char *assetcache__name_text(Asset__Name *name)
{
    return (char *)(name + 1);
}

static size_t assetcache__name_span(size_t size)
{
    return 2 + size / sizeof(Asset__Name);
}

/* The name after this one (NULL: the first), in the order of adding; NULL at the end. */
static Asset__Name *assetcache__names_after(const Asset__Names *names, Asset__Name *name)
{
    size_t at = name ? (size_t)(name - names->records) + assetcache__name_span(name->size) : 0;
    return at < names->used ? names->records + at : NULL;
}

/* The next name that matches, or NULL. *probe starts as the hash. */
static Asset__Name *assetcache__names_find(const Asset__Names *names, const char *text, size_t size,
                                           bool exact, uint32_t hash, uint32_t *probe)
{
    for (uint32_t at; (at = assetcache__index_next(&names->index, hash, probe)) != 0;) {
        Asset__Name *name = names->records + at - 1;
        if (name->size == size &&
            assetcache__same_text(assetcache__name_text(name), text, size, exact))
            return name;
    }
    return NULL;
}

/* Makes room for `count` more names that take `span` headers in all. */
static bool assetcache__names_reserve(Asset__Memory *memory, Asset__Names *names, size_t count,
                                      size_t span)
{
    if (!assetcache__index_reserve(memory, &names->index, names->index.count + count)) return false;
    if (span <= names->capacity - names->used) return true;
    size_t capacity = names->capacity * 2 + span;
    if (capacity > 1u << 28) return false;
    Asset__Name *records = (Asset__Name *)assetcache__alloc(memory, capacity * sizeof *records);
    if (!records) return false;
    if (names->records) memcpy(records, names->records, names->used * sizeof *records);
    assetcache__free(memory, names->records, names->capacity * sizeof *records);
    names->records = records;
    names->capacity = capacity;
    return true;
}

/* A name that is there already just gets the new item. */
static const char *assetcache__names_add(Asset__Memory *memory, Asset__Names *names,
                                         const char *text, size_t size, bool exact, void *item)
{
    uint32_t hash = assetcache__hash_path(text, size), probe = hash;
    Asset__Name *name = assetcache__names_find(names, text, size, exact, hash, &probe);
    /* Only names that were made to collide have such a run. They would take quadratic time. */
    if (probe - hash > 512) return "too many of its names are alike";
    if (!name) {
        size_t span = assetcache__name_span(size);
        if (!assetcache__names_reserve(memory, names, 1, span)) return assetcache__no_memory;
        assetcache__index_add(&names->index, hash, (uint32_t)names->used + 1);
        name = names->records + names->used;
        names->used += span;
        name->size = size;
        memcpy(assetcache__name_text(name), text, size);
        assetcache__name_text(name)[size] = 0;
    }
    name->item = item;
    return NULL;
}

static void assetcache__names_free(Asset__Memory *memory, Asset__Names *names)
{
    assetcache__free(memory, names->records, names->capacity * sizeof(Asset__Name));
    assetcache__index_free(memory, &names->index);
}

/* ---- Sources --------------------------------------------------------------------------------- */

/* Every kind of mount is one kind of thing, with five operations. This layer knows nothing of
   assets, and any thread may read through it. */

/* What the mounts of one cache share. */
typedef struct Asset__Storage {
    Asset__Memory *memory;
    bool case_sensitive;
    uint64_t serial; /* of the latest mount */
    Asset__ZipTables *tables;

    Asset__Mutex mutex; /* guards the rest, and each bundle's handle */
    Asset__Link idle;   /* bundles that are open but not being read, longest first */
    size_t open_count, idle_count, max_idle;
    double now;
    struct Asset__Workspace *spare;
} Asset__Storage;

/* Stamps that no file has. */
enum { ASSETCACHE__ABSENT, ASSETCACHE__UNSURE };

/* One look at one file. */
typedef struct Asset__Reader {
    const char *path;
    size_t path_size;
    uint32_t hash;
    bool probe;          /* only the stat is wanted */
    uint64_t since, now; /* serials: what was learnt before `since` may be out of date */

    struct Asset__Mount *mount; /* the one that has the file */
    Asset__Stat stat;
    const char *error;
    bool opened; /* close must be called */
    Asset__Handle handle;
    const Asset__ZipEntry *entry;
    char text[2 * ASSETCACHE_MAX_PATH + 64]; /* for an error that has to be composed */
} Asset__Reader;

/* The files found so far by assetcache_list. */
typedef struct Asset__Census {
    Asset__Storage *storage;
    Asset__Path folder;
    Asset__Names names;
    const char *error;
} Asset__Census;

/* The start of each kind's own struct. */
typedef struct Asset__Mount {
    /* False if it has no such file. Otherwise it sets the reader's stat or its error. */
    bool (*open)(struct Asset__Mount *mount, Asset__Reader *reader);
    const char *(*read)(Asset__Reader *reader, uint64_t offset, void *out, size_t size);
    void (*close)(Asset__Reader *reader);
    void (*list)(struct Asset__Mount *mount, Asset__Census *census);
    void (*destroy)(struct Asset__Mount *mount); /* all three of these may be NULL */

    Asset__Storage *storage;
    AssetMountDesc desc;
    const char *disk; /* the absolute path, if it is on disk */
    const char *key;  /* and the normal form of that */
    uint64_t serial;
    size_t bytes, users;
    bool is_folder, is_bundle;
} Asset__Mount;

static void assetcache__reader_init(Asset__Reader *reader, const char *path, bool probe,
                                    uint64_t since, uint64_t now)
{
    memset(reader, 0, offsetof(Asset__Reader, text));
    reader->path = path;
    reader->path_size = strlen(path);
    reader->hash = assetcache__hash_path(path, reader->path_size);
    reader->probe = probe;
    reader->since = since;
    reader->now = now;
}

static void assetcache__reader_twins(Asset__Reader *reader, const char *a, const char *b)
{
    bool swap = strcmp(a, b) > 0;
    snprintf(reader->text, sizeof reader->text, "\"%.1023s\" and \"%.1023s\" differ only in case",
             swap ? b : a, swap ? a : b);
    reader->error = reader->text;
}

/* What to remember of the file, to tell later whether it is worth reading again. */
static uint64_t assetcache__reader_stamp(const Asset__Reader *reader)
{
    if (!reader->mount) return ASSETCACHE__ABSENT;
    if (reader->error == assetcache__in_use || reader->error == assetcache__no_memory)
        return ASSETCACHE__UNSURE;
    return reader->stat.stamp | (uint64_t)1 << 63;
}

static void assetcache__reader_close(Asset__Reader *reader)
{
    if (reader->opened) reader->mount->close(reader);
}

static void assetcache__census_add(void *user, const char *text)
{
    Asset__Census *census = (Asset__Census *)user;
    bool exact = census->storage->case_sensitive;
    Asset__Path path;
    if (census->error || assetcache__path_set(&path, text, strlen(text)) || path.size == 0) return;
    if (assetcache__is_below(path.text, path.size, census->folder.text, exact))
        census->error = assetcache__names_add(census->storage->memory, &census->names, path.text,
                                              path.size, exact, NULL);
}

/* ---- Folders --------------------------------------------------------------------------------- */

/* A name is looked up in listings, never handed to the system as it came. So case works the same
   everywhere, and names that mean something else to Windows (NUL, a:stream) are just missing.
   Listings are made on first use and form a tree: a name's item is its own listing, or NULL. */
typedef struct Asset__Listing {
    Asset__Names names;
    Asset__Memory *memory;
    Asset__Stat stat; /* of the folder, just before it was listed */
    uint64_t checked; /* a reader's `now` */
} Asset__Listing;

typedef struct Asset__Folder {
    Asset__Mount mount;
    Asset__Mutex mutex; /* guards the listings */
    Asset__Name root;
} Asset__Folder;

typedef struct Asset__Lookup {
    Asset__Reader *reader;
    Asset__Storage *storage;
    size_t root_size, steps;
    bool misled;                       /* a name that was listed is gone */
    bool thorough;                     /* a young listing is made again, even if it has the name */
    char disk[ASSETCACHE__DISK_PATH];  /* the path being tried */
    char found[ASSETCACHE__DISK_PATH]; /* the first that matched */
} Asset__Lookup;

static void assetcache__listing_free(Asset__Listing *listing)
{
    if (!listing) return;
    for (Asset__Name *name = NULL; (name = assetcache__names_after(&listing->names, name)) != NULL;)
        assetcache__listing_free((Asset__Listing *)name->item);
    assetcache__names_free(listing->memory, &listing->names);
    assetcache__free(listing->memory, listing, sizeof *listing);
}

static const char *assetcache__listing_add(void *user, const char *name)
{
    Asset__Listing *listing = (Asset__Listing *)user;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strchr(name, '\\')) return NULL;
    return assetcache__names_add(listing->memory, &listing->names, name, strlen(name), true, NULL);
}

/* Brings a folder's listing up to date, or else leaves it with none. */
static const char *assetcache__listing_refresh(Asset__Memory *memory, Asset__Name *folder,
                                               const char *disk, bool thorough)
{
    Asset__Listing *listing = (Asset__Listing *)folder->item;
    Asset__Stat status;
    const char *error = assetcache__os_stat(disk, &status);
    if (!error && !status.folder) error = assetcache__missing;
    if (!error && listing && listing->stat.stamp == status.stamp &&
        !(thorough && listing->stat.young))
        return NULL;
    assetcache__listing_free(listing);
    folder->item = NULL;
    if (error) return error;

    listing = ASSETCACHE__NEW(memory, Asset__Listing);
    if (!listing) return assetcache__no_memory;
    listing->memory = memory;
    listing->stat = status;
    error = assetcache__os_list(disk, assetcache__listing_add, listing);
    if (error) assetcache__listing_free(listing);
    else folder->item = listing;
    return error;
}

/* The first match in the folder at lookup->disk. A listing made since the file was asked for is
   believed when it has the name, so a batch of loads checks each folder once. */
static Asset__Name *assetcache__folder_find(Asset__Lookup *lookup, Asset__Name *folder,
                                            const char *text, size_t size, uint32_t *probe)
{
    Asset__Listing *listing = (Asset__Listing *)folder->item;
    bool exact = lookup->storage->case_sensitive;
    uint32_t hash = *probe;
    Asset__Name *name =
        listing ? assetcache__names_find(&listing->names, text, size, exact, hash, probe) : NULL;
    bool thorough = lookup->thorough || !name;
    if (!thorough && listing->checked >= lookup->reader->since) return name;

    const char *error =
        assetcache__listing_refresh(lookup->storage->memory, folder, lookup->disk, thorough);
    if (error == assetcache__missing) lookup->misled = true;
    else if (error) lookup->reader->error = error;
    if (error) return NULL;
    listing = (Asset__Listing *)folder->item;
    listing->checked = lookup->reader->now;
    *probe = hash;
    return assetcache__names_find(&listing->names, text, size, exact, hash, probe);
}

/* Follows every spelling of the path from `at` on: Tex and tex may both be there. */
static void assetcache__folder_search(Asset__Lookup *lookup, Asset__Name *folder, size_t at)
{
    Asset__Reader *reader = lookup->reader;
    const char *text = reader->path + at;
    size_t size = strcspn(text, "/"), start = lookup->root_size + 1;
    uint32_t hash = assetcache__hash_path(text, size), probe = hash;
    if (++lookup->steps > ASSETCACHE_MAX_PATH) reader->error = assetcache__link_loop;

    Asset__Name *name = assetcache__folder_find(lookup, folder, text, size, &probe);
    while (name && !reader->error) {
        lookup->disk[start + at - 1] = '/';
        memcpy(lookup->disk + start + at, assetcache__name_text(name), size + 1);
        if (text[size]) assetcache__folder_search(lookup, name, at + size + 1);
        else if (!lookup->found[0]) memcpy(lookup->found, lookup->disk, start + at + size + 1);
        else assetcache__reader_twins(reader, lookup->found + start, lookup->disk + start);
        name = assetcache__names_find(&((Asset__Listing *)folder->item)->names, text, size,
                                      lookup->storage->case_sensitive, hash, &probe);
    }
}

static bool assetcache__folder_try(Asset__Folder *folder, Asset__Lookup *lookup)
{
    Asset__Reader *reader = lookup->reader;
    lookup->steps = 0;
    lookup->found[0] = 0;
    memcpy(lookup->disk, folder->mount.disk, lookup->root_size + 1);
    assetcache__lock(&folder->mutex);
    assetcache__folder_search(lookup, &folder->root, 0);
    assetcache__unlock(&folder->mutex);
    if (reader->error || !lookup->found[0]) return reader->error != NULL;

    const char *error = NULL;
    if (!reader->probe) error = assetcache__os_open(lookup->found, &reader->handle, &reader->stat);
    reader->opened = !reader->probe && !error;
    if (!reader->opened) { /* a file that cannot be opened still has a stamp to watch */
        const char *unseen = assetcache__os_stat(lookup->found, &reader->stat);
        if (!error) error = unseen;
    }
    if (error == assetcache__missing) {
        lookup->misled = true;
        return false;
    }
    reader->error = error || reader->stat.file ? error : "it is a folder or a device, not a file";
    return true;
}

/* A name that is gone may be back in another case, too soon for its folder's stamp to show it. */
static bool assetcache__folder_open(Asset__Mount *mount, Asset__Reader *reader)
{
    Asset__Folder *folder = (Asset__Folder *)(void *)mount;
    Asset__Lookup lookup;
    lookup.reader = reader;
    lookup.storage = mount->storage;
    lookup.root_size = strlen(mount->disk);
    lookup.misled = lookup.thorough = false;
    if (assetcache__folder_try(folder, &lookup)) return true;
    lookup.thorough = true;
    return lookup.misled && assetcache__folder_try(folder, &lookup);
}

static const char *assetcache__folder_read(Asset__Reader *reader, uint64_t offset, void *out,
                                           size_t size)
{
    return assetcache__os_read(reader->handle, offset, out, size);
}

static void assetcache__folder_close(Asset__Reader *reader)
{
    assetcache__os_close(reader->handle);
}

/* The folders above the one being walked. A link to one of them is not followed. */
typedef struct Asset__Trail {
    const struct Asset__Trail *above;
    uint64_t identity;
} Asset__Trail;

/* Adds what is at disk, whose path in the mount begins at `start`. */
static void assetcache__folder_walk(Asset__Census *census, char *disk, size_t start,
                                    const Asset__Trail *above)
{
    Asset__Stat status;
    const char *error = assetcache__os_stat(disk, &status);
    if (error && error != assetcache__missing && error != assetcache__link_loop)
        census->error = error;
    if (error) return;
    if (status.file && above) assetcache__census_add(census, disk + start);
    for (const Asset__Trail *step = above; step; step = step->above)
        if (step->identity == status.identity) return;

    size_t size = strlen(disk), common = above ? size - start : 0;
    if (common > census->folder.size) common = census->folder.size;
    if (!status.folder || !assetcache__same_text(disk + start, census->folder.text, common, false))
        return;
    Asset__Trail trail = {above, status.identity};
    Asset__Name folder = {NULL, 0}, *name = NULL;
    error = assetcache__listing_refresh(census->storage->memory, &folder, disk, true);
    if (error && error != assetcache__missing) census->error = error;
    Asset__Listing *listing = (Asset__Listing *)folder.item;
    while (listing && (name = assetcache__names_after(&listing->names, name)) != NULL) {
        if (size + 1 - start + name->size >= ASSETCACHE_MAX_PATH) continue;
        disk[size] = '/';
        memcpy(disk + size + 1, assetcache__name_text(name), name->size + 1);
        assetcache__folder_walk(census, disk, start, &trail);
    }
    assetcache__listing_free(listing);
}

static void assetcache__folder_list(Asset__Mount *mount, Asset__Census *census)
{
    char disk[ASSETCACHE__DISK_PATH];
    size_t size = strlen(mount->disk) + 1;
    memcpy(disk, mount->disk, size);
    assetcache__folder_walk(census, disk, size, NULL);
}

static void assetcache__folder_destroy(Asset__Mount *mount)
{
    Asset__Folder *folder = (Asset__Folder *)(void *)mount;
    assetcache__listing_free((Asset__Listing *)folder->root.item);
    assetcache__mutex_destroy(&folder->mutex);
}

static void assetcache__folder_init(Asset__Mount *mount)
{
    assetcache__mutex_init(&((Asset__Folder *)(void *)mount)->mutex);
    mount->is_folder = true;
    mount->open = assetcache__folder_open;
    mount->read = assetcache__folder_read;
    mount->close = assetcache__folder_close;
    mount->list = assetcache__folder_list;
    mount->destroy = assetcache__folder_destroy;
}

/* ---- Bundles --------------------------------------------------------------------------------- */

/* A bundle's directory is read once and stays in memory, so its file is needed only while an entry
   is read. Readers share one handle, which is in the storage's idle list while there are none. */
typedef struct Asset__Bundle {
    Asset__Mount mount;
    Asset__Input input;
    Asset__Names names; /* each item is one of the entries */
    Asset__ZipEntry *entries;
    size_t count;
    uint64_t stamp; /* of the file that the directory came from */

    Asset__Handle handle;
    bool is_open;
    size_t readers;
    Asset__Link idle;
    double idle_since;
} Asset__Bundle;

/* Too large for the stack of a job system's fibre, so readers borrow one. */
typedef struct Asset__Workspace {
    struct Asset__Workspace *next;
    Asset__ZipScratch scratch;
} Asset__Workspace;

static Asset__Workspace *assetcache__workspace_take(Asset__Storage *storage)
{
    assetcache__lock(&storage->mutex);
    Asset__Workspace *space = storage->spare;
    if (space) storage->spare = space->next;
    assetcache__unlock(&storage->mutex);
    return space ? space : (Asset__Workspace *)assetcache__alloc(storage->memory, sizeof *space);
}

static void assetcache__workspace_give(Asset__Storage *storage, Asset__Workspace *space)
{
    assetcache__lock(&storage->mutex);
    space->next = storage->spare;
    storage->spare = space;
    assetcache__unlock(&storage->mutex);
}

/* Closes the file of an idle bundle. The storage is locked. */
static void assetcache__bundle_shut(Asset__Bundle *bundle)
{
    assetcache__unlink(&bundle->idle);
    assetcache__os_close(bundle->handle);
    bundle->is_open = false;
    bundle->mount.storage->open_count--;
    bundle->mount.storage->idle_count--;
}

/* Sets the time, and closes the bundles that have been idle for `delay`. */
static void assetcache__close_idle(Asset__Storage *storage, double now, double delay)
{
    assetcache__lock(&storage->mutex);
    storage->now = now;
    while (storage->idle_count > 0) {
        Asset__Bundle *bundle = ASSETCACHE__ITEM(Asset__Bundle, idle, storage->idle.next);
        if (bundle->idle_since + delay > now) break;
        assetcache__bundle_shut(bundle);
    }
    assetcache__unlock(&storage->mutex);
}

/* Becomes a reader. The file is opened outside the lock, so two may race; the loser closes its. */
static const char *assetcache__bundle_enter(Asset__Bundle *bundle)
{
    Asset__Storage *storage = bundle->mount.storage;
    assetcache__lock(&storage->mutex);
    if (!bundle->is_open) {
        Asset__Handle handle;
        Asset__Stat status;
        assetcache__unlock(&storage->mutex);
        const char *error = assetcache__os_open(bundle->mount.disk, &handle, &status);
        if (error) return error == assetcache__missing ? "its bundle is no longer there" : error;
        assetcache__lock(&storage->mutex);
        if (bundle->is_open) assetcache__os_close(handle);
        else bundle->handle = handle, bundle->is_open = true, storage->open_count++;
    }
    if (bundle->idle.next) storage->idle_count--;
    assetcache__unlink(&bundle->idle);
    bundle->readers++;
    assetcache__unlock(&storage->mutex);
    return NULL;
}

static void assetcache__bundle_leave(Asset__Bundle *bundle)
{
    Asset__Storage *storage = bundle->mount.storage;
    assetcache__lock(&storage->mutex);
    if (--bundle->readers == 0) {
        bundle->idle_since = storage->now;
        assetcache__link(&storage->idle, &bundle->idle);
        if (++storage->idle_count > storage->max_idle)
            assetcache__bundle_shut(ASSETCACHE__ITEM(Asset__Bundle, idle, storage->idle.next));
    }
    assetcache__unlock(&storage->mutex);
}

static bool assetcache__bundle_input(void *user, uint64_t offset, void *out, size_t size)
{
    return !assetcache__os_read(((Asset__Bundle *)user)->handle, offset, out, size);
}

static bool assetcache__bundle_open(Asset__Mount *mount, Asset__Reader *reader)
{
    Asset__Bundle *bundle = (Asset__Bundle *)(void *)mount;
    Asset__Name *names[2];
    uint32_t probe = reader->hash;
    for (int i = 0; i < 2; i++) {
        names[i] = assetcache__names_find(&bundle->names, reader->path, reader->path_size,
                                          mount->storage->case_sensitive, reader->hash, &probe);
        if (!names[0]) return false;
    }
    const Asset__ZipEntry *entry = reader->entry = (const Asset__ZipEntry *)names[0]->item;
    reader->error = assetcache__zip_check(&bundle->input, entry);
    if (names[1])
        assetcache__reader_twins(reader, assetcache__name_text(names[0]),
                                 assetcache__name_text(names[1]));
    reader->stat.size = entry->size;
    if (!reader->error) reader->stat.stamp = assetcache__mix(entry->size << 32, entry->crc) + 1;
    return true;
}

static const char *assetcache__bundle_extract(Asset__Bundle *bundle, const Asset__ZipEntry *entry,
                                              uint64_t offset, void *out, size_t size)
{
    Asset__Storage *storage = bundle->mount.storage;
    Asset__Workspace *space = assetcache__workspace_take(storage);
    if (!space) return assetcache__no_memory;
    const char *error = assetcache__zip_extract(storage->tables, &space->scratch, &bundle->input,
                                                entry, offset, out, size);
    assetcache__workspace_give(storage, space);
    return error;
}

static const char *assetcache__bundle_read(Asset__Reader *reader, uint64_t offset, void *out,
                                           size_t size)
{
    Asset__Bundle *bundle = (Asset__Bundle *)(void *)reader->mount;
    const char *disk = bundle->mount.disk, *error = disk ? assetcache__bundle_enter(bundle) : NULL;
    if (!error) {
        error = assetcache__bundle_extract(bundle, reader->entry, offset, out, size);
        if (disk) assetcache__bundle_leave(bundle);
    }
    if (!error || error == assetcache__no_memory || error == assetcache__in_use) return error;

    Asset__Stat status;
    bool changed = disk && !assetcache__os_stat(disk, &status) && status.stamp != bundle->stamp;
    snprintf(reader->text, sizeof reader->text, "%s (in \"%.1023s\"%s)", error,
             bundle->mount.desc.path, changed ? ", which has changed since it was mounted" : "");
    return reader->text;
}

static void assetcache__bundle_list(Asset__Mount *mount, Asset__Census *census)
{
    Asset__Names *names = &((Asset__Bundle *)(void *)mount)->names;
    for (Asset__Name *name = NULL; (name = assetcache__names_after(names, name)) != NULL;)
        assetcache__census_add(census, assetcache__name_text(name));
}

static void assetcache__bundle_destroy(Asset__Mount *mount)
{
    Asset__Bundle *bundle = (Asset__Bundle *)(void *)mount;
    Asset__Storage *storage = mount->storage;
    assetcache__lock(&storage->mutex);
    if (bundle->is_open) assetcache__bundle_shut(bundle);
    assetcache__unlock(&storage->mutex);
    assetcache__names_free(storage->memory, &bundle->names);
    assetcache__free(storage->memory, bundle->entries, bundle->count * sizeof(Asset__ZipEntry));
}

/* Folders, and names that no path could reach, are left out. Of equal names the last one counts. */
static const char *assetcache__bundle_index(Asset__Bundle *bundle,
                                            const Asset__ZipDirectory *directory,
                                            const unsigned char *bytes)
{
    Asset__Memory *memory = bundle->mount.storage->memory;
    size_t cursor = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        Asset__ZipEntry *entry = &bundle->entries[i];
        const char *error = assetcache__zip_entry(directory, bytes, &cursor, entry);
        if (error) return error;
        const char *name = entry->name;
        size_t size = entry->name_size;
        Asset__Path path;
        entry->name = NULL;
        if (assetcache__path_set(&path, name, size) || path.size == 0 ||
            assetcache__is_separator(name[size - 1]))
            continue;
        error = assetcache__names_add(memory, &bundle->names, path.text, path.size, true, entry);
        if (error) return error;
    }
    return cursor == directory->size ? NULL : ASSETCACHE__ZIP_DAMAGED;
}

static const char *assetcache__bundle_parse(Asset__Bundle *bundle)
{
    Asset__Storage *storage = bundle->mount.storage;
    Asset__Memory *memory = storage->memory;
    Asset__ZipDirectory directory;
    Asset__Workspace *space = assetcache__workspace_take(storage);
    if (!space) return assetcache__no_memory;
    const char *error = assetcache__zip_locate(&bundle->input, &space->scratch, &directory);
    assetcache__workspace_give(storage, space);
    if (error) return error;
    if (directory.count == 0) return directory.size == 0 ? NULL : ASSETCACHE__ZIP_DAMAGED;
    if (directory.size > 1u << 30) return "its directory is larger than 1 GiB";

    size_t size = (size_t)directory.size;
    bundle->count = (size_t)directory.count;
    bundle->entries =
        (Asset__ZipEntry *)assetcache__alloc(memory, bundle->count * sizeof(Asset__ZipEntry));
    if (!bundle->entries || !assetcache__names_reserve(memory, &bundle->names, bundle->count,
                                                       size / sizeof(Asset__Name)))
        return assetcache__no_memory;
    unsigned char *buffer = NULL;
    if (!bundle->input.memory) buffer = (unsigned char *)assetcache__alloc(memory, size);
    if (!bundle->input.memory && !buffer) return assetcache__no_memory;
    const unsigned char *bytes = assetcache__view(&bundle->input, directory.offset, size, buffer);
    error = bytes ? assetcache__bundle_index(bundle, &directory, bytes) : ASSETCACHE__UNREADABLE;
    assetcache__free(memory, buffer, size);
    return error;
}

static const char *assetcache__bundle_init(Asset__Mount *mount)
{
    Asset__Bundle *bundle = (Asset__Bundle *)(void *)mount;
    Asset__Storage *storage = mount->storage;
    mount->is_bundle = true;
    mount->open = assetcache__bundle_open;
    mount->read = assetcache__bundle_read;
    mount->list = assetcache__bundle_list;
    mount->destroy = assetcache__bundle_destroy;
    if (!storage->tables) {
        storage->tables = ASSETCACHE__NEW(storage->memory, Asset__ZipTables);
        if (!storage->tables) return assetcache__no_memory;
        assetcache__zip_tables_init(storage->tables);
    }
    bundle->input.memory = (const unsigned char *)mount->desc.bytes;
    bundle->input.size = mount->desc.size;
    if (bundle->input.memory) return assetcache__bundle_parse(bundle);

    Asset__Stat status;
    const char *error = assetcache__os_open(mount->disk, &bundle->handle, &status);
    if (error) return error;
    bundle->stamp = status.stamp;
    bundle->input.read = assetcache__bundle_input;
    bundle->input.user = bundle;
    bundle->input.size = status.size;
    error = assetcache__bundle_parse(bundle);
    assetcache__os_close(bundle->handle);
    return error;
}

/* ---- User sources ---------------------------------------------------------------------------- */

static bool assetcache__user_open(Asset__Mount *mount, Asset__Reader *reader)
{
    uint64_t size = 0, stamp = 0;
    if (!mount->desc.find(mount->desc.user, reader->path, &size, &stamp)) return false;
    reader->stat.size = size;
    reader->stat.stamp = assetcache__mix(assetcache__mix(mount->serial << 40, size), stamp);
    return true;
}

static const char *assetcache__user_read(Asset__Reader *reader, uint64_t offset, void *out,
                                         size_t size)
{
    const AssetMountDesc *desc = &reader->mount->desc;
    return desc->read(desc->user, reader->path, offset, out, size);
}

static void assetcache__user_list(Asset__Mount *mount, Asset__Census *census)
{
    if (mount->desc.list) mount->desc.list(mount->desc.user, assetcache__census_add, census);
}

static void assetcache__user_init(Asset__Mount *mount)
{
    mount->open = assetcache__user_open;
    mount->read = assetcache__user_read;
    mount->list = assetcache__user_list;
}

/* ---- Mount sets ------------------------------------------------------------------------------ */

/* A set never changes: a change of mounts makes a new one. A load keeps the set that it began with,
   so it needs no lock to read, and never sees half of a change. Serials rise towards the top.
   A list of changes has the same form, with an unmount as a mount that has only its name. */
typedef struct Asset__Mounts {
    Asset__Mount **items;
    size_t count, capacity, users;
    Asset__Link link; /* for a list of changes, while it waits */
} Asset__Mounts;

static void assetcache__mount_release(Asset__Mount *mount)
{
    Asset__Memory *memory = mount->storage->memory;
    if (--mount->users > 0) return;
    if (mount->destroy) mount->destroy(mount);
    if (mount->desc.close) mount->desc.close(mount->desc.user);
    assetcache__free_text(memory, mount->desc.path);
    assetcache__free_text(memory, mount->disk);
    assetcache__free_text(memory, mount->key);
    assetcache__free(memory, mount, mount->bytes);
}

static const char *assetcache__mount_check(const AssetMountDesc *desc)
{
    if (!desc->path || !desc->path[0]) return "path is empty";
    if (strlen(desc->path) >= ASSETCACHE_MAX_PATH) return assetcache__too_long;
    if (!desc->find != !desc->read) return "find and read must be set together";
    if (desc->size > 0 && !desc->bytes) return "size is set without bytes";
    if (desc->bytes && desc->find) return "bytes and find are both set";
    if (desc->unmount && (desc->bytes || desc->find)) return "unmount is set with bytes or find";
    return NULL;
}

/* Gives a mount its names. An unmount can do without those on disk. */
static const char *assetcache__mount_name(Asset__Mount *mount, const AssetMountDesc *desc)
{
    Asset__Memory *memory = mount->storage->memory;
    char disk[ASSETCACHE_MAX_PATH];
    Asset__Path key;
    mount->desc.path = assetcache__copy_text(memory, desc->path);
    if (!mount->desc.path) return assetcache__no_memory;
    if (desc->bytes || desc->find) return NULL;
    const char *error = assetcache__os_absolute(desc->path, disk);
    if (!error) error = assetcache__path_set(&key, disk, strlen(disk));
    if (error) return desc->unmount ? NULL : error;
    mount->disk = assetcache__copy_text(memory, disk);
    mount->key = assetcache__copy_text(memory, key.text);
    return mount->disk && mount->key ? NULL : assetcache__no_memory;
}

/* Adds a mount to a list of changes, even if it then fails to open. Its close is not set yet. */
static const char *assetcache__mount_new(Asset__Storage *storage, const AssetMountDesc *desc,
                                         Asset__Mounts *changes)
{
    const char *error = assetcache__mount_check(desc);
    if (error) return error;
    size_t bytes = sizeof(Asset__Folder) > sizeof(Asset__Bundle) ? sizeof(Asset__Folder)
                                                                 : sizeof(Asset__Bundle);
    Asset__Mount *mount = (Asset__Mount *)assetcache__calloc(storage->memory, 1, bytes);
    if (!mount) return assetcache__no_memory;
    changes->items[changes->count++] = mount;
    mount->storage = storage;
    mount->desc = *desc;
    mount->desc.close = NULL;
    mount->serial = ++storage->serial;
    mount->bytes = bytes;
    mount->users = 1;
    error = assetcache__mount_name(mount, desc);
    if (error || desc->unmount) return error;

    Asset__Stat status;
    if (desc->bytes) return assetcache__bundle_init(mount);
    if (desc->find) assetcache__user_init(mount);
    else if ((error = assetcache__os_stat(mount->disk, &status)) != NULL) return error;
    else if (status.folder) assetcache__folder_init(mount);
    else return assetcache__bundle_init(mount);
    return NULL;
}

static bool assetcache__same_mount(const Asset__Mount *a, const Asset__Mount *b)
{
    if (a->key && b->key) return strcmp(a->key, b->key) == 0;
    return strcmp(a->desc.path, b->desc.path) == 0;
}

static Asset__Mounts *assetcache__mounts_new(Asset__Memory *memory, size_t capacity)
{
    size_t size = sizeof(Asset__Mounts) + capacity * sizeof(Asset__Mount *);
    Asset__Mounts *set = (Asset__Mounts *)assetcache__calloc(memory, 1, size);
    if (!set) return NULL;
    set->items = (Asset__Mount **)(void *)(set + 1);
    set->capacity = capacity;
    set->users = 1;
    return set;
}

static void assetcache__mounts_free(Asset__Memory *memory, Asset__Mounts *set)
{
    while (set->count > 0) assetcache__mount_release(set->items[--set->count]);
    assetcache__free(memory, set, sizeof *set + set->capacity * sizeof(Asset__Mount *));
}

/* The set with the changes made: whatever a later change names is gone. */
static Asset__Mounts *assetcache__mounts_apply(Asset__Memory *memory, const Asset__Mounts *old,
                                               const Asset__Mounts *changes)
{
    Asset__Mounts *set = assetcache__mounts_new(memory, old->count + changes->count);
    for (size_t i = 0; set && i < set->capacity; i++) {
        bool is_old = i < old->count;
        Asset__Mount *mount = is_old ? old->items[i] : changes->items[i - old->count];
        size_t later = is_old ? 0 : i - old->count + 1;
        while (later < changes->count && !assetcache__same_mount(mount, changes->items[later]))
            later++;
        if (later < changes->count || mount->desc.unmount) continue;
        mount->users++;
        set->items[set->count++] = mount;
    }
    return set;
}

static bool assetcache__mounts_have(const Asset__Mounts *set, uint64_t serial)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->items[middle]->serial < serial) low = middle + 1;
        else high = middle;
    }
    return low < set->count && set->items[low]->serial == serial;
}

/* Opens the file in the topmost mount that has it, among those whose serial is above `floor`. */
static void assetcache__mounts_open(const Asset__Mounts *set, uint64_t floor, Asset__Reader *reader)
{
    for (size_t i = set->count; i-- > 0 && set->items[i]->serial > floor;) {
        reader->mount = set->items[i];
        if (reader->mount->open(reader->mount, reader)) return;
    }
    ASSETCACHE_ASSERT(!reader->opened);
    reader->mount = NULL;
    reader->error = set->count > 0 ? assetcache__missing : "no such file, as nothing is mounted";
}

/* Makes text a normal path from the root. If it is relative, it starts in the folder of `base`. */
static const char *assetcache__resolve(const Asset__Mounts *set, const char *base, const char *text,
                                       size_t size, Asset__Path *path)
{
    if (size >= ASSETCACHE_MAX_PATH) return assetcache__too_long;
    bool absolute =
        assetcache__has_drive(text, size) || (size > 0 && assetcache__is_separator(text[0]));
    const char *slash = absolute ? NULL : strrchr(base, '/');
    path->size = slash ? (size_t)(slash - base) : 0;
    memcpy(path->text, base, path->size);
    const char *error = assetcache__path_follow(path, text, size);
    if (error) return error;

    for (size_t i = set->count; absolute && i-- > 0;) {
        const Asset__Mount *mount = set->items[i];
        if (!mount->is_folder || !mount->key[0]) continue;
        if (!assetcache__is_below(path->text, path->size, mount->key, false)) continue;
        size_t cut = strlen(mount->key) + 1;
        path->size -= cut;
        memmove(path->text, path->text + cut, path->size + 1);
        break;
    }
    return assetcache__has_drive(path->text, path->size) ? assetcache__escapes : NULL;
}

/* ---- The cache ------------------------------------------------------------------------------- */

/* A record is an asset as it is now. A job is what it is about to become. Both have a version,
   edges and files, and installing a job moves its three to the record.

       ref <-> ref <-> record --------------------------------> job
                        |-- version: the data                    |-- version
                        |-- files: what was read, with stamps    |-- files
                        |-- edges -----> other records <---------+-- edges
                        '-- dependents: every edge that points here, from a record or a job

   All of it is the owner's alone, except where a field says "locked". */

typedef struct Asset__Type {
    AssetTypeDesc desc;
    AssetTypeStats stats;
    char name[64];
} Asset__Type;

/* Data from a loader. It outlives its record or job, in the graveyard, until it is unloaded. */
typedef struct Asset__Version {
    Asset__Node node; /* until then, node.order is when its finish began */
    Asset__Type *type;
    void *data;
    size_t cost;
    uint32_t buried; /* in which update */
    bool finished;
} Asset__Version;

typedef enum Asset__EdgeKind {
    ASSETCACHE__PENDING, /* a job's */
    ASSETCACHE__LIVE,    /* a record's, from the job that made its data */
    ASSETCACHE__SPARE    /* a record's, from a job that failed: what the next attempt will need */
} Asset__EdgeKind;

typedef struct Asset__Edge {
    Asset__Link link; /* among the target's dependents */
    struct Asset__Edge *next;
    struct Asset__Record *owner, *target;
    Asset__EdgeKind kind;
    bool optional, by_id;
    bool lacking; /* the owner was finished with the target's placeholder */
} Asset__Edge;

/* A file that a loader read or missed. Its path follows. */
typedef struct Asset__File {
    Asset__Link link; /* among the watched */
    struct Asset__File *next;
    struct Asset__Record *asset; /* NULL once dropped */
    uint64_t mount;              /* its serial, or 0 */
    uint64_t stamp, last_seen;
    uint32_t digest; /* of its bytes, while its stamp is too young to be trusted; or 0 */
    bool patrolled;  /* a worker may be reading the path */
} Asset__File;

typedef struct Asset__Record {
    Asset__View view;
    const char *path; /* the key, fixed for the record's life */
    uint64_t variant;
    uint32_t hash;
    uint16_t path_size;
    uint8_t type;
    bool prefetched;

    Asset__Link holders; /* refs */
    Asset__Link idle;    /* in the cache's idle or unwanted list */
    double expires;
    struct Asset__Job *job;
    uint32_t refs;
    uint32_t pins;  /* locked: edges to it from loads that have not been collected */
    bool fresh;     /* locked: which index it is in */
    bool doubted;   /* something was kept only for the sake of its pins */
    bool inserted;  /* it has no file */
    bool held_back; /* its change was rolled back for a dependent's sake */
    bool dying;

    const char *flaw; /* what is wrong with its path */
    const char *error;
    Asset__Version *version, *offered; /* offered: by insert, for its next job */
    Asset__Edge *edges;
    Asset__File *files;
    Asset__Link dependents;
    Asset__Link request; /* in the list for the next reload */

    uint64_t visit; /* the rest is for walks of the graph */
    struct Asset__Record *next;
    Asset__Edge *via;
    AssetId keeper;
} Asset__Record;

/* A free ref has nothing in the fields from `waiting` on, so a plain acquire need not set them. */
typedef struct Asset__Ref {
    Asset__Slot slot;
    Asset__Link link; /* among the asset's holders */
    Asset__Record *asset;
    const char *file;
    int line, priority;
    bool plain;

    bool waiting, timed_out;
    Asset__Node alarm; /* keyed by when it times out, or by when its callback fell due */
    void (*done)(void *user, AssetRef ref, AssetState state);
    void *user;
    AssetRef replaces;
    char holder[48];
    const char *released_file; /* debug */
    int released_line;
} Asset__Ref;

/* Memory that lives as long as a load. */
typedef struct Asset__Block {
    struct Asset__Block *next;
    size_t size, used;
} Asset__Block;

/* SENT ------------> WAITING -----------> FINISHING --------> DONE ----------> installed
   in a lane, with    for dependencies     in the finish       parked, if a
   a worker, or                            queue               transaction
   in the outbox                                               needs it */
typedef enum Asset__Phase {
    ASSETCACHE__NEW_JOB,
    ASSETCACHE__SENT,
    ASSETCACHE__WAITING,
    ASSETCACHE__FINISHING,
    ASSETCACHE__DONE
} Asset__Phase;

typedef enum Asset__Fault {
    ASSETCACHE__OWN,
    ASSETCACHE__BORROWED, /* from another member of the transaction, which will be rolled back */
    ASSETCACHE__ORPHANED  /* by an unmount, which does not stop the transaction */
} Asset__Fault;

/* The asset's path follows, and for a sub-asset the path again without its label. */
typedef struct Asset__Job {
    AssetLoad load; /* first, so that the assetload_ calls can find the job */
    AssetCache *cache;
    Asset__Type *type;    /* NULL: this is the patrol */
    Asset__Record *asset; /* NULL: abandoned. No worker reads it. */
    const char *flaw;
    size_t bytes;
    int lane, priority;
    Asset__Phase phase;
    bool essential; /* a transaction is replacing its asset's data */
    bool root;      /* and this is one of the assets that changed */
    Asset__Link member;

    Asset__Node node; /* in a lane (locked), or in the finish queue */
    Asset__Link link; /* running or in the outbox (locked); unblocked; or resting */
    bool cancelled;   /* locked */
    uint64_t since, now;
    Asset__ThreadId thread;

    /* The results, which are the worker's while it runs. */
    Asset__Mounts *mounts;
    Asset__Version *version;
    Asset__Edge *edges, **last_edge;
    Asset__File *files;
    Asset__Block *blocks;
    const char *error;
    double seconds;
    bool loading, ran, failed, offered, again;
    Asset__Fault fault;

    /* For finding cycles. */
    Asset__Edge *unmet, *edge; /* the first that may be unfinished; the search's next */
    struct Asset__Job *parent, *next, *turn;
    uint64_t visit, low;
    Asset__Record *blocker;
    uint64_t blocker_since;
} Asset__Job;

typedef struct Asset__Worker {
    Asset__Thread thread;
    AssetCache *cache;
    int lane, index;
} Asset__Worker;

typedef struct Asset__Lane {
    Asset__Node *queue; /* locked */
    Asset__Signal has_work;
    Asset__Worker *workers;
    int count, started;
} Asset__Lane;

typedef struct Asset__Look {
    Asset__File *file;
    uint64_t stamp;
    uint32_t digest;
} Asset__Look;

/* The watched files that a worker is looking at. */
#define ASSETCACHE__PATROL 256
typedef struct Asset__Patrol {
    Asset__Job job;
    size_t count;
    size_t left; /* of this pass over all files */
    double began, began_clock;
    Asset__Look looks[ASSETCACHE__PATROL];
} Asset__Patrol;

struct AssetCache {
    Asset__Slab assets; /* first, for the inline calls; locked to take or give */
    Asset__Slab refs;
    /* Workers add keys to `fresh`. Only the owner changes `index`, so it can read that unlocked. */
    Asset__Index index, fresh;
    Asset__Type *types[256]; /* locked to add */
    AssetCacheDesc desc;
    AssetCacheStats stats;
    Asset__Memory memory;
    Asset__Storage storage;
    double now;
    uint32_t frame;
    bool busy; /* inside update, wait, purge or destroy */

    Asset__Mutex mutex;
    Asset__Lane lanes[ASSETCACHE_MAX_LANES];
    Asset__Link running, outbox;
    Asset__Signal has_result;
    Asset__Mounts *mounts; /* locked to change, as are its users */
    uint64_t serial;       /* locked */
    bool stopping;         /* locked to change */

    Asset__Link unblocked; /* WAITING jobs that may be able to finish */
    Asset__Node *finishing;
    Asset__Link resting; /* jobs whose finish goes on in the next update */
    Asset__Node *alarms;
    AssetProgress progress;
    uint64_t ticks, first_visit; /* ticks orders events, and numbers walks */

    Asset__Link idle;     /* assets with no ref, soonest to expire first */
    Asset__Link unwanted; /* loading assets that may have lost their last holder */
    Asset__Node *graveyard;
    double batch;

    Asset__Link requests; /* assets to reload */
    Asset__Link changes;  /* lists of mounts and unmounts */
    bool in_transaction;
    Asset__Link members;
    size_t roots, unfinished;  /* the second: essential members that are not DONE */
    Asset__Mounts *old_mounts; /* while the transaction is a change of mounts */
    const char *mount_error;

    Asset__Link watched;
    size_t watched_count;
    Asset__Patrol *patrol;
};

#define ASSETCACHE__RECORD(field, link) ASSETCACHE__ITEM(Asset__Record, field, link)
#define ASSETCACHE__JOB(field, link) ASSETCACHE__ITEM(Asset__Job, field, link)
#define ASSETCACHE__EDGE(at) ASSETCACHE__ITEM(Asset__Edge, link, at)
#define ASSETCACHE__REF(field, link) ASSETCACHE__ITEM(Asset__Ref, field, link)

static ASSETCACHE__PRINTF(2) void assetcache__log(const AssetCacheDesc *desc, const char *format,
                                                  ...)
{
    char line[ASSETCACHE__LINE + 1] = "assetcache: ";
    size_t start = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + start, sizeof line - start, format, arguments);
    va_end(arguments);
    assetcache__copy_name(line, ASSETCACHE__LINE, line);
    if (desc->log) desc->log(desc->log_user, line);
    else fprintf(stderr, "%s\n", line);
}

/* " at file(line)" or the like, or nothing if that is unknown. */
typedef char Asset__Site[256];
static const char *assetcache__site(Asset__Site out, const char *words, const char *file, int line)
{
    if (file) snprintf(out, sizeof(Asset__Site), "%.32s %.200s(%d)", words, file, line);
    return file ? out : "";
}

static double assetcache__clock(const AssetCache *cache)
{
    return cache->desc.clock ? cache->desc.clock(cache->desc.clock_user) : assetcache__seconds();
}

/* For calls that change nothing, but must lock. */
static AssetCache *assetcache__mutable(const AssetCache *cache)
{
    return (AssetCache *)(uintptr_t)cache;
}

static inline Asset__Type *assetcache__type(const AssetCache *cache, AssetType type)
{
    return type.bits < 256 ? cache->types[type.bits] : NULL;
}

static Asset__Record *assetcache__record(const AssetCache *cache, AssetId id)
{
    const Asset__View *view = assetcache__view_of(cache, id);
    return view && view->state != ASSET_NONE ? (Asset__Record *)(uintptr_t)view : NULL;
}

static inline AssetId assetcache__id(const Asset__Record *asset)
{
    AssetId id = {asset ? asset->view.slot.id : 0};
    return id;
}

static const char *assetcache__file_path(const Asset__File *file)
{
    return (const char *)(file + 1);
}

static const char *assetcache__job_key(const Asset__Job *job)
{
    return (const char *)(job + 1);
}

/* A walk of the graph is a queue through the records themselves, so it needs no memory and no
   recursion. There is one at a time, and no callback runs meanwhile. */
typedef struct Asset__Walk {
    Asset__Record *first, *last;
    uint64_t visit;
} Asset__Walk;

static Asset__Walk assetcache__walk(AssetCache *cache)
{
    Asset__Walk walk = {NULL, NULL, ++cache->ticks};
    return walk;
}

/* False if it was added before. */
static bool assetcache__walk_add(Asset__Walk *walk, Asset__Record *asset)
{
    ASSETCACHE_ASSERT(asset);
    if (asset->visit == walk->visit) return false;
    asset->visit = walk->visit;
    asset->keeper.bits = 0;
    asset->next = NULL;
    if (walk->last) walk->last->next = asset;
    else walk->first = asset;
    walk->last = asset;
    return true;
}

/* ---- Keys ------------------------------------------------------------------------------------ */

typedef struct Asset__Key {
    const char *path;
    size_t size, file_size; /* with and without the label */
    uint64_t variant;
    uint32_t type, hash;
    const char *flaw;
} Asset__Key;

/* A bad path hashes apart, so that the same text can become a good one after a mount. */
static inline void assetcache__key_hash(Asset__Key *key)
{
    uint64_t rest = assetcache__mix(key->variant, (uint64_t)key->type << 1 | (key->flaw != NULL));
    key->hash = assetcache__hash_path(key->path, key->size) ^ (uint32_t)rest;
}

/* The # that starts the path's label, or NULL. */
static const char *assetcache__label(const Asset__Type *type, const char *path)
{
    const char *mark = NULL;
    for (; type->desc.sub_assets && *path; path++) {
        if (assetcache__is_separator(*path)) mark = NULL;
        else if (*path == '#' && !mark) mark = path;
    }
    return mark;
}

/* Completes a key that has its type and variant. Its path will be in `normal`. */
static void assetcache__key_make(Asset__Key *key, const Asset__Type *type, const Asset__Mounts *set,
                                 const char *base, const char *text, Asset__Path *normal)
{
    const char *mark = assetcache__label(type, text);
    size_t size = strlen(text), end = mark ? (size_t)(mark - text) : size, label = size - end;
    key->flaw = assetcache__resolve(set, base, text, end, normal);
    if (!key->flaw && (normal->size == 0 || assetcache__label(type, normal->text)))
        key->flaw = "the path names no file"; /* "a#b/" would pass for a part of "a" */
    if (!key->flaw && label >= ASSETCACHE_MAX_PATH - normal->size) key->flaw = assetcache__too_long;
    if (key->flaw) {
        assetcache__copy_name(normal->text, key->flaw == assetcache__too_long ? 80 : 1024, text);
        key->size = key->file_size = strlen(normal->text);
    } else {
        key->file_size = normal->size;
        key->size = normal->size + label;
        memcpy(normal->text + normal->size, text + end, label + 1);
    }
    key->path = normal->text;
    assetcache__key_hash(key);
}

/* Case is ignored in the first `loose` bytes. */
static inline Asset__Record *assetcache__key_find(const AssetCache *cache,
                                                  const Asset__Index *index, const Asset__Key *key,
                                                  size_t loose)
{
    uint32_t probe = key->hash;
    for (uint32_t at; (at = assetcache__index_next(index, key->hash, &probe)) != 0;) {
        Asset__Record *asset = (Asset__Record *)assetcache__slab_item(&cache->assets, at - 1);
        if (asset->path_size == key->size && asset->type == key->type &&
            asset->variant == key->variant &&
            memcmp(asset->path + loose, key->path + loose, key->size - loose) == 0 &&
            (loose == 0 || assetcache__same_text(asset->path, key->path, loose, false)))
            return asset;
    }
    return NULL;
}

/* The cache is locked for this and the next three. */
static Asset__Record *assetcache__key_lookup(const AssetCache *cache, const Asset__Key *key)
{
    size_t loose = cache->desc.case_sensitive ? 0 : key->file_size;
    Asset__Record *asset = assetcache__key_find(cache, &cache->index, key, loose);
    return asset ? asset : assetcache__key_find(cache, &cache->fresh, key, loose);
}

static uint32_t assetcache__index_value(const Asset__Record *asset)
{
    return (uint32_t)(asset->view.slot.id % ASSETCACHE__SLOTS) + 1;
}

/* Finds the record, or makes one that is NONE until the owner starts it. The view is left alone:
   the owner may be reading it through a stale id. */
static Asset__Record *assetcache__key_intern(AssetCache *cache, const Asset__Key *key, bool fresh)
{
    Asset__Record *asset = assetcache__key_lookup(cache, key);
    if (asset) return asset;
    Asset__Index *index = fresh ? &cache->fresh : &cache->index;
    if (!assetcache__index_reserve(&cache->memory, index, index->count + 1) ||
        !assetcache__slab_reserve(&cache->memory, &cache->assets))
        return NULL;
    char *path = assetcache__copy_text(&cache->memory, key->path);
    if (!path) return NULL;

    asset = (Asset__Record *)assetcache__slab_take(&cache->assets);
    memset((char *)asset + sizeof asset->view, 0, sizeof *asset - sizeof asset->view);
    asset->path = path;
    asset->path_size = (uint16_t)key->size;
    asset->type = (uint8_t)key->type;
    asset->variant = key->variant;
    asset->hash = key->hash;
    asset->flaw = key->flaw;
    asset->fresh = fresh;
    assetcache__list_init(&asset->holders);
    assetcache__list_init(&asset->dependents);
    assetcache__index_add(index, key->hash, assetcache__index_value(asset));
    return asset;
}

static void assetcache__key_remove(AssetCache *cache, Asset__Record *asset)
{
    assetcache__index_remove(asset->fresh ? &cache->fresh : &cache->index, asset->hash,
                             assetcache__index_value(asset));
}

/* Moves a key that a worker made to the owner's index. Without room it is only slower to find. */
static void assetcache__key_adopt(AssetCache *cache, Asset__Record *asset)
{
    if (!asset->fresh ||
        !assetcache__index_reserve(&cache->memory, &cache->index, cache->index.count + 1))
        return;
    assetcache__key_remove(cache, asset);
    asset->fresh = false;
    assetcache__index_add(&cache->index, asset->hash, assetcache__index_value(asset));
}

/* Of a record that is in no index. The cache is locked. */
static void assetcache__record_free(AssetCache *cache, Asset__Record *asset)
{
    assetcache__free_text(&cache->memory, asset->path);
    assetcache__slab_give(&cache->assets, &asset->view.slot);
}

/* Frees a record that was never started, unless a load is about to need it. */
static void assetcache__forget(AssetCache *cache, Asset__Record *asset)
{
    if (asset->view.state != ASSET_NONE) return;
    assetcache__lock(&cache->mutex);
    if (asset->pins == 0) {
        assetcache__key_remove(cache, asset);
        assetcache__record_free(cache, asset);
    }
    assetcache__unlock(&cache->mutex);
}

/* Most paths come exactly as they are stored, and so are found without being normalised. */
static inline Asset__Record *assetcache__hit(const AssetCache *cache, AssetType type,
                                             const char *path, uint64_t variant)
{
    Asset__Key key = {path, strlen(path), 0, variant, type.bits, 0, NULL};
    assetcache__key_hash(&key);
    return assetcache__key_find(cache, &cache->index, &key, 0);
}

/* The owner's search by a path in any spelling. The type must be good. */
static Asset__Record *assetcache__lookup(AssetCache *cache, AssetType type, const char *path,
                                         uint64_t variant, bool make)
{
    Asset__Path normal;
    Asset__Key key = {NULL, 0, 0, variant, type.bits, 0, NULL};
    assetcache__key_make(&key, cache->types[type.bits], cache->mounts, "", path, &normal);
    assetcache__lock(&cache->mutex);
    Asset__Record *asset =
        make ? assetcache__key_intern(cache, &key, false) : assetcache__key_lookup(cache, &key);
    assetcache__unlock(&cache->mutex);
    return asset;
}

/* ---- Loaders --------------------------------------------------------------------------------- */

/* What load and finish may call. These touch only their own job, except to find a key. */

static Asset__Job *assetcache__job_of(AssetLoad *load)
{
    return (Asset__Job *)(void *)load;
}

/* Gives the job an error to report if it fails. Once it is sure to fail, the error stays. */
static bool assetcache__explain(Asset__Job *job, const char *other_file, const char *cause)
{
    Asset__Memory *memory = &job->cache->memory;
    const char *key = assetcache__job_key(job);
    if (job->failed) return false;
    if (other_file)
        assetcache__set_error(memory, &job->error, "\"%s\" failed: needs \"%.1023s\": %s", key,
                              other_file, cause);
    else assetcache__set_error(memory, &job->error, "\"%s\" failed: %s", key, cause);
    return false;
}

static void assetcache__fail(Asset__Job *job, const char *cause)
{
    assetcache__explain(job, NULL, cause);
    job->failed = true;
}

/* Takes what load or finish returned. */
static void assetcache__verdict(Asset__Job *job, bool ok, const char *unexplained)
{
    if (!ok && !job->error) assetcache__fail(job, unexplained);
    if (!ok) job->failed = true;
    if (job->failed) return;
    assetcache__free_text(&job->cache->memory, job->error);
    job->error = NULL;
}

ASSETCACHE_API bool assetload_fail(AssetLoad *load, const char *format, ...)
{
    char text[ASSETCACHE_MAX_PATH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assetcache__copy_name(text, sizeof text - 1, text);
    return assetcache__explain(assetcache__job_of(load), NULL, text);
}

/* A new block has room for at least `least` bytes. */
static void *assetcache__job_alloc(Asset__Job *job, size_t size, size_t align, size_t least)
{
    if (size > SIZE_MAX / 4 || align > SIZE_MAX / 4) return NULL;
    Asset__Block *block = job->blocks;
    if (!block || size + align > block->size - block->used) {
        size_t bytes = sizeof *block + align + (size > least ? size : least);
        block = (Asset__Block *)assetcache__alloc(&job->cache->memory, bytes);
        if (!block) return NULL;
        block->next = job->blocks;
        block->size = bytes;
        block->used = sizeof *block;
        job->blocks = block;
    }
    block->used += (0 - ((uintptr_t)block + block->used)) & (align - 1);
    void *start = (char *)block + block->used;
    block->used += size;
    return start;
}

static void assetcache__job_free_blocks(Asset__Job *job)
{
    for (Asset__Block *block; (block = job->blocks) != NULL;) {
        job->blocks = block->next;
        size_t words = ASSETCACHE__DEBUGGING(job->cache) ? (block->size - sizeof *block) / 4 : 0;
        for (size_t i = 0; i < words; i++)
            ((volatile uint32_t *)(void *)(block + 1))[i] = 0xDEADBEEF;
        assetcache__free(&job->cache->memory, block, block->size);
    }
}

ASSETCACHE_API void *assetload_scratch(AssetLoad *load, size_t size, size_t align)
{
    if (align & (align - 1)) return NULL;
    return assetcache__job_alloc(assetcache__job_of(load), size, align ? align : 16, 32 * 1024);
}

ASSETCACHE_API bool assetload_cancelled(AssetLoad *load)
{
    Asset__Job *job = assetcache__job_of(load);
    assetcache__lock(&job->cache->mutex);
    bool cancelled = job->cancelled || job->cache->stopping;
    assetcache__unlock(&job->cache->mutex);
    return cancelled;
}

static uint32_t assetcache__digest(const void *bytes, size_t size)
{
    return (uint32_t)assetcache__hash(bytes, size, 0) | 1;
}

/* Notes that the job looked at a file. Reading one in parts notes it once, with its first stamp. */
static Asset__File *assetcache__note_file(Asset__Job *job, const Asset__Reader *reader)
{
    Asset__File *file = job->files;
    for (int recent = 0; file && recent < 8; recent++, file = file->next)
        if (strcmp(assetcache__file_path(file), reader->path) == 0) return file;
    file = (Asset__File *)assetcache__calloc(&job->cache->memory, 1,
                                             sizeof *file + reader->path_size + 1);
    if (!file) return NULL;
    memcpy(file + 1, reader->path, reader->path_size);
    file->mount = reader->mount ? reader->mount->serial : 0;
    file->stamp = assetcache__reader_stamp(reader);
    file->next = job->files;
    job->files = file;
    return file;
}

/* A read of `size` bytes into `out`; or, with no `out`, of the whole file into the job's memory. */
typedef struct Asset__Read {
    uint64_t offset, file_size;
    void *out;
    size_t size;
} Asset__Read;

static const char *assetcache__transfer(Asset__Job *job, Asset__Reader *reader, Asset__Read *part)
{
    size_t limit = job->cache->desc.max_file_size;
    uint64_t size = part->file_size = reader->stat.size;
    if (part->out) {
        if (part->offset > size || part->size > size - part->offset)
            return "a read passes the end of the file";
    } else if (size > limit) {
        snprintf(reader->text, sizeof reader->text,
                 "its %.0f bytes are over the limit of %.0f (max_file_size)", (double)size,
                 (double)limit);
        return reader->text;
    } else {
        part->size = (size_t)size;
        part->out = assetcache__job_alloc(job, part->size + 1, 16, 0);
        if (!part->out) return assetcache__no_memory;
        ((char *)part->out)[size] = 0;
    }
    if (part->size == 0 && size > 0) return NULL;
    return reader->mount->read(reader, part->offset, part->out, part->size);
}

/* path is normal; NULL is the job's own file. */
static bool assetcache__read(Asset__Job *job, const char *path, Asset__Read *part)
{
    Asset__Reader reader;
    assetcache__reader_init(&reader, path ? path : job->load.path, false, job->since, job->now);
    assetcache__mounts_open(job->mounts, 0, &reader);
    if (!reader.error) reader.error = assetcache__transfer(job, &reader, part);
    assetcache__reader_close(&reader);

    Asset__File *file = assetcache__note_file(job, &reader);
    if (!file) assetcache__fail(job, assetcache__no_memory);
    else if (reader.error) assetcache__explain(job, path, reader.error);
    else if (file->stamp != assetcache__reader_stamp(&reader))
        assetcache__explain(job, path, "it changed between two reads");
    else {
        if (job->cache->desc.hot_reload && reader.stat.young && part->size == part->file_size &&
            !file->digest)
            file->digest = assetcache__digest(part->out, part->size);
        return true;
    }
    return false;
}

static bool assetcache__loader_read(AssetLoad *load, const char *text, Asset__Read *part)
{
    Asset__Job *job = assetcache__job_of(load);
    Asset__Path path;
    if (!job->loading) {
        assetcache__fail(job, "files can be read only inside load");
        return false;
    }
    if (!text) return assetcache__read(job, NULL, part);
    const char *flaw = assetcache__resolve(job->mounts, load->path, text, strlen(text), &path);
    if (!flaw && path.size == 0) flaw = "the path names no file";
    return flaw ? assetcache__explain(job, text, flaw) : assetcache__read(job, path.text, part);
}

ASSETCACHE_API const void *assetload_read(AssetLoad *load, const char *path, size_t *size)
{
    Asset__Read whole = {0, 0, NULL, 0};
    bool ok = assetcache__loader_read(load, path, &whole);
    if (size) *size = ok ? whole.size : 0;
    return ok ? whole.out : NULL;
}

ASSETCACHE_API bool assetload_read_part(AssetLoad *load, const char *path, uint64_t offset,
                                        void *out, size_t size)
{
    char nothing;
    Asset__Read part = {offset, 0, out ? out : &nothing, size};
    if (!out && size > 0) return assetload_fail(load, "assetload_read_part has nowhere to write");
    return assetcache__loader_read(load, path, &part);
}

/* The target is pinned at once, so that it stays until the owner has seen the edge. */
static AssetId assetcache__add_edge(Asset__Job *job, const Asset__Key *key, unsigned flags)
{
    AssetCache *cache = job->cache;
    Asset__Edge *edge = ASSETCACHE__NEW(&cache->memory, Asset__Edge);
    assetcache__lock(&cache->mutex);
    Asset__Record *target = edge ? assetcache__key_intern(cache, key, true) : NULL;
    if (target) target->pins++;
    assetcache__unlock(&cache->mutex);
    if (target) {
        edge->target = target;
        edge->optional = (flags & ASSET_OPTIONAL) != 0;
        edge->by_id = (flags & ASSET_BY_ID) != 0;
        *job->last_edge = edge;
        job->last_edge = &edge->next;
    } else {
        assetcache__free(&cache->memory, edge, sizeof *edge);
        assetcache__fail(job, assetcache__no_memory);
    }
    return assetcache__id(target);
}

ASSETCACHE_API AssetId assetload_depend_with(AssetLoad *load, AssetType type, const char *path,
                                             uint64_t variant, unsigned flags)
{
    Asset__Job *job = assetcache__job_of(load);
    assetcache__lock(&job->cache->mutex);
    const Asset__Type *known = assetcache__type(job->cache, type);
    assetcache__unlock(&job->cache->mutex);
    if (!job->loading || !known) {
        assetcache__fail(job, known ? "dependencies can be named only inside load"
                                    : "a dependency's type is not registered");
        return assetcache__id(NULL);
    }
    Asset__Path normal;
    Asset__Key key = {NULL, 0, 0, variant, type.bits, 0, NULL};
    assetcache__key_make(&key, known, job->mounts, path && *path ? load->path : "",
                         path ? path : "", &normal);
    return assetcache__add_edge(job, &key, flags);
}

ASSETCACHE_API AssetId assetload_depend(AssetLoad *load, AssetType type, const char *path)
{
    return assetload_depend_with(load, type, path, 0, 0);
}

/* Why the asset will have no data once its job, if any, is installed; or NULL. */
static const char *assetcache__failure(const Asset__Record *asset)
{
    if (asset->job) return asset->job->failed ? asset->job->error : NULL;
    return asset->version ? NULL : asset->error;
}

ASSETCACHE_API void *assetload_get(AssetLoad *load, AssetId id)
{
    Asset__Job *job = assetcache__job_of(load);
    if (job->loading) assetcache__fail(job, "assetload_get works only inside finish");
    if (job->loading || id.bits == 0) return NULL;

    /* Dependencies were marked before the call, but a walk since then may have wiped that. */
    const Asset__Record *target = assetcache__record(job->cache, id);
    if (!target || target->visit != job->visit) {
        const Asset__Edge *edge = job->edges;
        while (edge && edge->target != target) edge = edge->next;
        if (!edge) assetcache__fail(job, "assetload_get was given an id that is no dependency");
        if (!edge || !target) return NULL;
    }
    if (assetcache__failure(target)) return job->cache->types[target->type]->desc.placeholder;
    return target->job ? target->job->load.data : target->view.data;
}

ASSETCACHE_API bool assetload_again(AssetLoad *load)
{
    Asset__Job *job = assetcache__job_of(load);
    if (job->loading) assetcache__fail(job, "assetload_again works only inside finish");
    job->again = true;
    return true;
}

/* ---- Workers --------------------------------------------------------------------------------- */

/* A job goes from a lane to a worker to the outbox, and the owner takes it from there. */

/* Gives the job what its loader starts from: its file, or for a sub-asset the whole. */
static bool assetcache__prepare(Asset__Job *job)
{
    AssetLoad *load = &job->load;
    const AssetTypeDesc *type = &job->type->desc;
    load->bytes = "";
    if (load->label) {
        const char *slash = strrchr(load->path, '/'), *name = slash ? slash + 1 : load->path;
        load->whole = assetload_depend_with(load, type->whole_type, name, load->variant, 0);
        return !job->failed;
    }
    char nothing;
    Asset__Read part = {0, 0, type->streamed ? &nothing : NULL, 0};
    if (!assetcache__read(job, NULL, &part)) return false;
    if (!type->streamed) load->bytes = part.out;
    load->size = part.size;
    load->file_size = part.file_size;
    return true;
}

static void assetcache__run_load(Asset__Job *job)
{
    const AssetTypeDesc *type = &job->type->desc;
    Asset__Memory *memory = &job->cache->memory;
    double start = assetcache__clock(job->cache);
    Asset__Version *version = ASSETCACHE__NEW(memory, Asset__Version);
    bool ok = false;
    job->loading = true;
    if (!version) assetcache__fail(job, assetcache__no_memory);
    else if (job->flaw) assetcache__fail(job, job->flaw);
    else if (!type->load && !type->finish) assetcache__fail(job, "its type has no loader");
    else if (assetcache__prepare(job)) {
        job->ran = true;
        ok = !type->load || type->load(&job->load);
    }
    job->loading = false;
    assetcache__verdict(job, ok, "its loader refused it");

    if (ok) { /* then there is data to discard, even if the job has failed */
        version->type = job->type;
        version->data = job->load.data;
        job->version = version;
    } else assetcache__free(memory, version, sizeof *version);
    if (job->failed || !type->finish) assetcache__job_free_blocks(job);
    job->seconds = assetcache__clock(job->cache) - start;
}

/* What a watched file's stamp is now. One that may be too young to show a change is checked against
   the file's bytes, and comes out different if they are. */
static void assetcache__look(Asset__Job *job, Asset__Look *look)
{
    Asset__Reader reader;
    assetcache__reader_init(&reader, assetcache__file_path(look->file), !look->digest, job->since,
                            job->now);
    assetcache__mounts_open(job->mounts, 0, &reader);
    uint64_t stamp = assetcache__reader_stamp(&reader);
    Asset__Read whole = {0, 0, NULL, 0};
    if (look->digest && stamp == look->stamp && !reader.error &&
        !assetcache__transfer(job, &reader, &whole)) {
        uint32_t difference = look->digest ^ assetcache__digest(whole.out, whole.size);
        stamp ^= difference;
        if (!difference && !reader.stat.young) look->digest = 0;
    }
    assetcache__reader_close(&reader);
    assetcache__job_free_blocks(job);
    look->stamp = stamp;
}

/* Runs a lane's first job. The cache is locked, except meanwhile. */
static void assetcache__run_next(AssetCache *cache, Asset__Lane *lane)
{
    Asset__Job *job = ASSETCACHE__JOB(node, lane->queue);
    assetcache__heap_remove(&lane->queue, &job->node);
    assetcache__link(&cache->running, &job->link);
    job->mounts = cache->mounts;
    job->mounts->users++;
    job->now = cache->serial;
    job->thread = assetcache__thread_id();
    assetcache__unlock(&cache->mutex);

    if (job->type) assetcache__run_load(job);
    else
        for (size_t i = 0; i < cache->patrol->count; i++)
            assetcache__look(job, &cache->patrol->looks[i]);

    assetcache__lock(&cache->mutex);
    assetcache__unlink(&job->link);
    assetcache__link(&cache->outbox, &job->link);
    assetcache__wake_one(&cache->has_result);
}

ASSETCACHE_API bool assetcache_work(AssetCache *cache, int lane)
{
    Asset__Lane *best = NULL;
    assetcache__lock(&cache->mutex);
    for (int i = 0; i < ASSETCACHE_MAX_LANES && !cache->stopping; i++) {
        const Asset__Node *first = cache->lanes[i].queue;
        if (!first || (lane >= 0 && lane != i)) continue;
        if (!best || assetcache__node_before(first, best->queue)) best = &cache->lanes[i];
    }
    if (best) assetcache__run_next(cache, best);
    assetcache__unlock(&cache->mutex);
    return best != NULL;
}

static void assetcache__worker_main(Asset__Thread *thread)
{
    const Asset__Worker *worker = (const Asset__Worker *)(void *)thread;
    AssetCache *cache = worker->cache;
    const AssetCacheDesc *desc = &cache->desc;
    Asset__Lane *lane = &cache->lanes[worker->lane];
    if (desc->worker_start) desc->worker_start(desc->worker_user, worker->lane, worker->index);
    assetcache__lock(&cache->mutex);
    while (!cache->stopping) {
        if (lane->queue) assetcache__run_next(cache, lane);
        else assetcache__sleep(&lane->has_work, &cache->mutex);
    }
    assetcache__unlock(&cache->mutex);
    if (desc->worker_stop) desc->worker_stop(desc->worker_user, worker->lane, worker->index);
}

/* Starts those of a lane's workers that are not running yet. */
static bool assetcache__start_lane(AssetCache *cache, int number)
{
    Asset__Lane *lane = &cache->lanes[number];
    if (lane->count > 0 && !lane->workers)
        lane->workers = (Asset__Worker *)assetcache__calloc(&cache->memory, (size_t)lane->count,
                                                            sizeof(Asset__Worker));
    for (; lane->workers && lane->started < lane->count; lane->started++) {
        Asset__Worker *worker = &lane->workers[lane->started];
        worker->thread.run = assetcache__worker_main;
        worker->cache = cache;
        worker->lane = number;
        worker->index = lane->started;
        if (!assetcache__thread_start(&worker->thread)) {
            assetcache__log(&cache->desc, "cannot start worker %d of lane %d", worker->index,
                            number);
            break;
        }
    }
    return lane->started == lane->count;
}

/* Afterwards no job is running, nor will be. */
static void assetcache__stop_workers(AssetCache *cache)
{
    assetcache__lock(&cache->mutex);
    cache->stopping = true;
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) assetcache__wake_all(&cache->lanes[i].has_work);
    while (!assetcache__list_empty(&cache->running))
        assetcache__sleep(&cache->has_result, &cache->mutex);
    assetcache__unlock(&cache->mutex);
    for (Asset__Lane *lane = cache->lanes; lane < cache->lanes + ASSETCACHE_MAX_LANES; lane++) {
        for (int i = 0; i < lane->started; i++) assetcache__thread_join(&lane->workers[i].thread);
        assetcache__free(&cache->memory, lane->workers,
                         (size_t)lane->count * sizeof(Asset__Worker));
    }
}

static void assetcache__send(AssetCache *cache, Asset__Job *job)
{
    Asset__Lane *lane = &cache->lanes[job->lane];
    int number = job->lane;
    job->phase = ASSETCACHE__SENT;
    assetcache__lock(&cache->mutex);
    job->cancelled = false;
    job->since = ++cache->serial;
    assetcache__heap_add(&lane->queue, &job->node, -(double)job->priority, job->since);
    assetcache__unlock(&cache->mutex);
    if (lane->started > 0) assetcache__wake_one(&lane->has_work);
    if (cache->desc.schedule && !cache->stopping)
        cache->desc.schedule(cache->desc.schedule_user, number);
}

/* Takes a SENT job back. If a worker has it, it is cancelled instead, and comes back later. */
static bool assetcache__recall(AssetCache *cache, Asset__Job *job)
{
    assetcache__lock(&cache->mutex);
    bool queued = assetcache__heap_remove(&cache->lanes[job->lane].queue, &job->node);
    job->cancelled = !queued;
    assetcache__unlock(&cache->mutex);
    return queued;
}

/* Debug: true, and the load fails, if this thread is inside one. */
static bool assetcache__called_by_load(AssetCache *cache)
{
    Asset__Job *found = NULL;
    if (!ASSETCACHE__DEBUGGING(cache)) return false;
    assetcache__lock(&cache->mutex);
    for (ASSETCACHE__EACH_LINK(&cache->running)) {
        Asset__Job *job = ASSETCACHE__JOB(link, link);
        if (job->type && assetcache__is_this_thread(job->thread)) found = job;
    }
    assetcache__unlock(&cache->mutex);
    if (found) assetcache__fail(found, "load made one of the owner's calls: use assetload_depend");
    return found != NULL;
}

/* ---- Jobs ------------------------------------------------------------------------------------ */

/* Making, restarting and abandoning jobs, and giving up what a job or record has. Nothing here
   runs a callback or unloads: data goes to the graveyard, and assets to the idle list. */

/* The graveyard empties batch by batch, and within one the last finished goes first. So data is
   always unloaded before the data that it may point into. */
static void assetcache__bury(AssetCache *cache, Asset__Version **version)
{
    if (!*version) return;
    (*version)->buried = cache->frame;
    cache->stats.unloading += (*version)->cost;
    assetcache__heap_add(&cache->graveyard, &(*version)->node, cache->batch,
                         ~(*version)->node.order);
    *version = NULL;
}

/* Notes that an asset may have lost its last holder. If that was evicted, it has waited already. */
static inline void assetcache__let_go(AssetCache *cache, Asset__Record *asset,
                                      const Asset__Record *evicted)
{
    if (asset->refs > 0 || asset->prefetched || asset->idle.next || asset->dying) return;
    asset->expires = evicted ? evicted->expires : cache->now + cache->desc.unload_delay;
    if (asset->view.state == ASSET_LOADING) assetcache__link(&cache->unwanted, &asset->idle);
    else assetcache__link(evicted ? cache->idle.next : &cache->idle, &asset->idle);
}

static void assetcache__request_reload(AssetCache *cache, Asset__Record *asset)
{
    if (!asset->request.next && !asset->dying) assetcache__link(&cache->requests, &asset->request);
}

/* Whether the owner's data may point into the target's, or at its placeholder. */
static bool assetcache__points(const Asset__Edge *edge)
{
    return edge->kind == ASSETCACHE__LIVE && !edge->by_id;
}

/* Drops a list's edges, or only the spare ones. */
static void assetcache__drop_edges(AssetCache *cache, Asset__Edge **edges, bool only_spare)
{
    for (Asset__Edge *edge; (edge = *edges) != NULL;) {
        if (only_spare && edge->kind != ASSETCACHE__SPARE) {
            edges = &edge->next;
            continue;
        }
        *edges = edge->next;
        assetcache__unlink(&edge->link);
        if (assetcache__points(edge) && edge->target->held_back)
            assetcache__request_reload(cache, edge->target);
        assetcache__let_go(cache, edge->target, edge->owner->dying ? edge->owner : NULL);
        assetcache__free(&cache->memory, edge, sizeof *edge);
    }
}

/* Adds the job's edges to its record's. */
static void assetcache__keep_edges(Asset__Job *job, Asset__EdgeKind kind)
{
    if (!job->edges) return;
    for (Asset__Edge *edge = job->edges; edge; edge = edge->next) edge->kind = kind;
    *job->last_edge = job->asset->edges;
    job->asset->edges = job->edges;
    job->edges = NULL;
}

static void assetcache__file_free(AssetCache *cache, Asset__File *file)
{
    assetcache__free(&cache->memory, file, sizeof *file + strlen(assetcache__file_path(file)) + 1);
}

static void assetcache__drop_files(AssetCache *cache, Asset__File **files)
{
    for (Asset__File *file; (file = *files) != NULL;) {
        *files = file->next;
        if (file->link.next) cache->watched_count--;
        assetcache__unlink(&file->link);
        file->asset = NULL;
        if (!file->patrolled) assetcache__file_free(cache, file);
    }
}

/* The job's files replace its record's, and are watched from now on. */
static void assetcache__keep_files(AssetCache *cache, Asset__Job *job)
{
    assetcache__drop_files(cache, &job->asset->files);
    job->asset->files = job->files;
    for (; job->files; job->files = job->files->next) {
        job->files->asset = job->asset;
        job->files->last_seen = job->files->stamp;
        if (!cache->patrol) continue;
        assetcache__link(&cache->watched, &job->files->link);
        cache->watched_count++;
    }
}

/* Gives the asset a job that is not launched yet. */
static Asset__Job *assetcache__job_new(AssetCache *cache, Asset__Record *asset, int priority)
{
    Asset__Type *type = cache->types[asset->type];
    const char *label = assetcache__label(type, asset->path);
    size_t size = asset->path_size + (size_t)1, bytes = sizeof(Asset__Job) + (label ? 2 : 1) * size;
    Asset__Job *job = (Asset__Job *)assetcache__calloc(&cache->memory, 1, bytes);
    if (!job) return NULL;
    char *path = (char *)memcpy(job + 1, asset->path, size);
    if (label) {
        path = (char *)memcpy(path + size, asset->path, (size_t)(label - asset->path));
        job->load.label = assetcache__job_key(job) + (label - asset->path) + 1;
    }
    job->load.path = path;
    job->load.user = type->desc.user;
    job->load.variant = asset->variant;
    job->load.type.bits = asset->type;
    job->cache = cache;
    job->type = type;
    job->asset = asset;
    job->flaw = asset->flaw;
    job->bytes = bytes;
    job->lane = type->desc.lane;
    job->priority = priority;
    asset->job = job;
    if (cache->progress.done == cache->progress.total)
        memset(&cache->progress, 0, sizeof cache->progress);
    cache->progress.total++;
    return job;
}

static void assetcache__unblock(AssetCache *cache, Asset__Job *job)
{
    if (job->phase == ASSETCACHE__WAITING && !job->link.next)
        assetcache__link(&cache->unblocked, &job->link);
}

/* Data from insert is a job that needs no worker. */
static void assetcache__launch(AssetCache *cache, Asset__Job *job)
{
    job->last_edge = &job->edges;
    job->version = job->asset->offered;
    job->asset->offered = NULL;
    job->offered = job->version != NULL;
    if (!job->version) {
        assetcache__send(cache, job);
        return;
    }
    job->load.data = job->version->data;
    job->load.cost = job->version->cost;
    job->phase = ASSETCACHE__WAITING;
    assetcache__unblock(cache, job);
}

/* Throws away what a job has made so far, other than its edges. No worker may have it. */
static void assetcache__job_reset(AssetCache *cache, Asset__Job *job)
{
    if (job->offered && job->asset && !job->asset->offered) job->asset->offered = job->version;
    else assetcache__bury(cache, &job->version);
    assetcache__drop_files(cache, &job->files);
    assetcache__job_free_blocks(job);
    assetcache__free_text(&cache->memory, job->error);
    assetcache__heap_remove(&cache->finishing, &job->node);
    assetcache__unlink(&job->link);
    memset(&job->version, 0, sizeof *job - offsetof(Asset__Job, version));
    job->load.data = NULL;
    job->load.cost = job->load.size = 0;
}

/* Runs a job again from the start. The jobs of all its dependents must be restarted with it, since
   they may have counted on its results. Its dependencies stay loaded meanwhile. */
static void assetcache__restart(AssetCache *cache, Asset__Job *job)
{
    if (job->phase == ASSETCACHE__SENT && !assetcache__recall(cache, job)) return;
    if (!job->essential) assetcache__unlink(&job->member);
    assetcache__keep_edges(job, ASSETCACHE__SPARE);
    assetcache__job_reset(cache, job);
    assetcache__launch(cache, job);
}

/* Parts a job from its asset, and frees it as soon as no worker has it. */
static void assetcache__job_end(AssetCache *cache, Asset__Job *job)
{
    AssetProgress *progress = &cache->progress;
    double fraction = (double)++progress->done / (double)progress->total;
    if (fraction > progress->fraction) progress->fraction = fraction;
    if (job->essential && job->phase != ASSETCACHE__DONE) cache->unfinished--;
    assetcache__unlink(&job->member);
    job->asset->job = NULL;
    if (job->phase != ASSETCACHE__SENT || assetcache__recall(cache, job)) {
        assetcache__drop_edges(cache, &job->edges, false);
        assetcache__job_reset(cache, job);
        assetcache__free(&cache->memory, job, job->bytes);
    } else job->asset = NULL;
}

static void assetcache__set_state(AssetCache *cache, Asset__Record *asset, AssetState state)
{
    Asset__Type *type = cache->types[asset->type];
    if (asset->view.state == ASSET_NONE) type->stats.count++, cache->stats.count++;
    if (state == ASSET_NONE) type->stats.count--, cache->stats.count--;
    asset->view.state = state;
    if (state == ASSET_READY) asset->view.data = asset->version->data;
    else asset->view.data = state == ASSET_NONE ? NULL : type->desc.placeholder;
}

/* Replaces the asset's data, if any, with *version, if any. */
static void assetcache__set_version(AssetCache *cache, Asset__Record *asset,
                                    Asset__Version *version)
{
    AssetTypeStats *stats = &cache->types[asset->type]->stats;
    size_t change = (version ? version->cost : 0) - (asset->version ? asset->version->cost : 0);
    stats->bytes += change;
    cache->stats.used += change;
    if (stats->bytes > stats->peak) stats->peak = stats->bytes;
    if (cache->stats.used > cache->stats.peak) cache->stats.peak = cache->stats.used;
    assetcache__bury(cache, &asset->version);
    asset->version = version;
    if (version) asset->view.version++;
}

static void assetcache__set_job_priority(AssetCache *cache, Asset__Job *job, int priority)
{
    bool sent = job->phase == ASSETCACHE__SENT;
    Asset__Node **heap = sent ? &cache->lanes[job->lane].queue : &cache->finishing;
    job->priority = priority;
    assetcache__lock(&cache->mutex);
    if (assetcache__heap_remove(heap, &job->node))
        assetcache__heap_add(heap, &job->node, -(double)priority, job->node.order);
    assetcache__unlock(&cache->mutex);
}

/* Raises a load, and all that it is waiting for. */
static void assetcache__raise(AssetCache *cache, Asset__Record *start, int priority)
{
    Asset__Walk walk = assetcache__walk(cache);
    assetcache__walk_add(&walk, start);
    for (Asset__Record *asset = start; asset; asset = asset->next) {
        Asset__Job *job = asset->job;
        if (!job || job->priority >= priority) continue;
        assetcache__set_job_priority(cache, job, priority);
        if (job->phase == ASSETCACHE__SENT) continue;
        for (Asset__Edge *edge = job->edges; edge; edge = edge->next)
            assetcache__walk_add(&walk, edge->target);
    }
}

/* Lowers a load to the highest priority that a holder still asks for. */
static void assetcache__lower(AssetCache *cache, Asset__Record *asset)
{
    int priority = INT_MIN;
    for (ASSETCACHE__EACH_LINK(&asset->holders)) {
        const Asset__Ref *ref = ASSETCACHE__REF(link, link);
        if (ref->priority > priority) priority = ref->priority;
        if (priority >= asset->job->priority) return;
    }
    for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
        const Asset__Job *job = ASSETCACHE__EDGE(link)->owner->job;
        if (job && job->priority > priority) priority = job->priority;
        if (priority >= asset->job->priority) return;
    }
    assetcache__set_job_priority(cache, asset->job, priority);
}

static bool assetcache__is_stopped(const Asset__Record *asset)
{
    return asset->view.state == ASSET_NONE || asset->view.state == ASSET_CANCELLED;
}

/* Sees to it that the asset is loaded or loading. False if memory runs out. */
static bool assetcache__want(AssetCache *cache, Asset__Record *asset, int priority)
{
    AssetTypeStats *stats = &cache->types[asset->type]->stats;
    if (!assetcache__is_stopped(asset)) {
        stats->hits++;
        if (asset->job) assetcache__raise(cache, asset, priority);
        return true;
    }
    if (asset->flaw) {
        assetcache__set_error(&cache->memory, &asset->error, "\"%s\" failed: %s", asset->path,
                              asset->flaw);
        stats->failures++;
    } else if (!assetcache__job_new(cache, asset, priority)) return false;
    stats->misses++;
    assetcache__unlink(&asset->idle);
    assetcache__set_state(cache, asset, asset->job ? ASSET_LOADING : ASSET_FAILED);
    if (asset->job) assetcache__launch(cache, asset->job);
    return true;
}

/* ---- Unloading ------------------------------------------------------------------------------- */

/* Counting holders cannot free a cycle, so an asset that loses one is listed, and when its turn
   comes a search goes up through its dependents for one that is kept for its own sake. Being listed
   counts: that one's turn will come, and if it goes, it lists its dependencies in turn. So a search
   that finds nothing has seen exactly one asset or one cycle, with no dependent outside. */

static bool assetcache__is_kept(const Asset__Record *asset)
{
    return asset->refs > 0 || asset->prefetched || asset->idle.next || asset->pins > 0;
}

/* The asset itself if it is kept; or what was found to keep it earlier in this pass, which saves
   climbing a long chain once for each of its links; or NULL. */
static Asset__Record *assetcache__known_keeper(AssetCache *cache, Asset__Record *asset)
{
    if (assetcache__is_kept(asset)) return asset;
    Asset__Record *keeper =
        asset->visit > cache->first_visit ? assetcache__record(cache, asset->keeper) : NULL;
    return keeper && assetcache__is_kept(keeper) ? keeper : NULL;
}

/* True if nothing keeps the asset; the walk then has all that goes with it. Depth first: `via`
   leads back down, and says where to go on from. The cache is locked. */
static bool assetcache__is_garbage(AssetCache *cache, Asset__Record *asset, Asset__Walk *walk)
{
    Asset__Record *keeper = assetcache__known_keeper(cache, asset);
    Asset__Link *link = asset->dependents.next;
    assetcache__walk_add(walk, asset);
    asset->via = NULL;
    while (!keeper) {
        if (link == &asset->dependents) {
            if (!asset->via) return true;
            link = asset->via->link.next;
            asset = asset->via->target;
            continue;
        }
        Asset__Edge *edge = ASSETCACHE__EDGE(link);
        link = link->next;
        keeper = assetcache__known_keeper(cache, edge->owner);
        if (keeper || !assetcache__walk_add(walk, edge->owner)) continue;
        asset = edge->owner;
        asset->via = edge;
        link = asset->dependents.next;
    }
    if (keeper->pins > 0) keeper->doubted = true; /* a pin may turn out to close a cycle */
    for (; asset; asset = asset->via ? asset->via->target : NULL)
        asset->keeper = assetcache__id(keeper);
    return false;
}

/* Leaves an asset with nothing but its key. */
static void assetcache__strip(AssetCache *cache, Asset__Record *asset)
{
    if (asset->job) assetcache__job_end(cache, asset->job);
    assetcache__set_version(cache, asset, NULL);
    assetcache__bury(cache, &asset->offered);
    assetcache__drop_edges(cache, &asset->edges, false);
    assetcache__drop_files(cache, &asset->files);
    assetcache__unlink(&asset->request);
    assetcache__free_text(&cache->memory, asset->error);
    asset->error = NULL;
    asset->inserted = false;
}

/* Cancels the loads that nobody wants any more, and so on down through their dependencies. */
static void assetcache__cancel_unwanted(AssetCache *cache)
{
    cache->first_visit = cache->ticks;
    for (Asset__Link *link; (link = assetcache__list_pop(&cache->unwanted)) != NULL;) {
        Asset__Record *first = ASSETCACHE__RECORD(idle, link);
        Asset__Walk walk = assetcache__walk(cache);
        bool cancel = first->view.state == ASSET_LOADING;
        assetcache__lock(&cache->mutex);
        bool kept = cancel && !assetcache__is_garbage(cache, first, &walk);
        assetcache__unlock(&cache->mutex);
        if (kept) continue;

        for (Asset__Record *asset = walk.first; asset; asset = asset->next)
            cancel = cancel && asset->view.state == ASSET_LOADING;
        first->expires = cache->now + cache->desc.unload_delay;
        assetcache__link(&cache->idle, &first->idle);
        if (!cancel) continue;
        for (Asset__Record *asset = first; asset; asset = asset->next) {
            assetcache__set_state(cache, asset, ASSET_CANCELLED);
            assetcache__let_go(cache, asset, NULL);
        }
        for (Asset__Record *asset = first; asset; asset = asset->next)
            assetcache__strip(cache, asset);
        cache->first_visit = cache->ticks; /* they are still listed, but keep nothing now */
    }
}

/* What one update may still unload. */
typedef struct Asset__Allowance {
    size_t count, bytes;
    bool used;
} Asset__Allowance;

static Asset__Allowance assetcache__unlimited(void)
{
    Asset__Allowance allowance = {SIZE_MAX, SIZE_MAX, false};
    return allowance;
}

/* The first is always allowed, so that every update gets somewhere. */
static bool assetcache__allows(const Asset__Allowance *allowance, const Asset__Version *version)
{
    return !allowance->used ||
           (allowance->count > 0 && (!version || version->cost <= allowance->bytes));
}

static void assetcache__spend(Asset__Allowance *allowance, const Asset__Version *version)
{
    size_t cost = version ? version->cost : 0;
    allowance->count -= allowance->count > 0;
    allowance->bytes -= cost < allowance->bytes ? cost : allowance->bytes;
    allowance->used = true;
}

/* Takes the first asset out of the idle list, and out of the cache unless something keeps it. */
static void assetcache__evict(AssetCache *cache, Asset__Allowance *allowance)
{
    Asset__Record *first = ASSETCACHE__RECORD(idle, assetcache__list_pop(&cache->idle));
    Asset__Walk walk = assetcache__walk(cache);
    assetcache__lock(&cache->mutex);
    bool garbage = assetcache__is_garbage(cache, first, &walk);
    for (Asset__Record *asset = first; garbage && asset; asset = asset->next) {
        assetcache__key_remove(cache, asset);
        asset->dying = true;
        asset->expires = first->expires;
    }
    assetcache__unlock(&cache->mutex);
    if (!garbage) return;

    cache->batch++;
    for (Asset__Record *asset = first; asset; asset = asset->next) {
        bool had_data = asset->version != NULL;
        assetcache__spend(allowance, asset->version);
        assetcache__strip(cache, asset);
        assetcache__set_state(cache, asset, ASSET_NONE);
        asset->view.version = 0;
        if (cache->desc.verbose && had_data)
            assetcache__log(&cache->desc, "unloaded \"%s\" at %.3f s; %.0f bytes in memory",
                            asset->path, cache->now, (double)cache->stats.used);
    }
    assetcache__lock(&cache->mutex);
    for (Asset__Record *asset = first; asset; asset = asset->next)
        assetcache__record_free(cache, asset);
    assetcache__unlock(&cache->mutex);
}

/* Unloads the data that has been buried long enough. False if the allowance ran out first. */
static bool assetcache__empty_graveyard(AssetCache *cache, Asset__Allowance *allowance)
{
    while (cache->graveyard) {
        Asset__Version *version = ASSETCACHE__ITEM(Asset__Version, node, cache->graveyard);
        if (cache->frame - version->buried < cache->desc.keep_updates) break;
        if (!assetcache__allows(allowance, version)) return false;
        assetcache__spend(allowance, version);
        assetcache__heap_remove(&cache->graveyard, &version->node);
        cache->stats.unloading -= version->cost;
        version->type->stats.unloads++;

        const AssetTypeDesc *type = &version->type->desc;
        if (!version->finished && type->discard) type->discard(version->data, type->user);
        else if (type->unload) type->unload(version->data, type->user);
        assetcache__free(&cache->memory, version, sizeof *version);
    }
    return true;
}

/* Evicting and unloading are limited apart, because keep_updates puts time between them. */
typedef struct Asset__Sweep {
    Asset__Allowance evictions, unloads;
} Asset__Sweep;

static Asset__Sweep assetcache__full_sweep(void)
{
    Asset__Sweep sweep = {assetcache__unlimited(), assetcache__unlimited()};
    return sweep;
}

static bool assetcache__over_budget(const AssetCache *cache, size_t incoming)
{
    size_t budget = cache->desc.memory_budget;
    return budget > 0 && (incoming > budget || cache->stats.used > budget - incoming);
}

typedef enum Asset__Reach { ASSETCACHE__EXCESS, ASSETCACHE__EXPIRED, ASSETCACHE__ALL } Asset__Reach;

/* Evicts what is over the budget, with room for `incoming` more, and whatever else is in reach.
   Each asset is unloaded before the next is evicted, so unload still finds its dependencies. */
static void assetcache__sweep(AssetCache *cache, Asset__Sweep *sweep, Asset__Reach reach,
                              size_t incoming)
{
    cache->first_visit = cache->ticks;
    while (assetcache__empty_graveyard(cache, &sweep->unloads)) {
        if (!assetcache__list_empty(&cache->unwanted)) {
            assetcache__cancel_unwanted(cache);
            continue;
        }
        if (assetcache__list_empty(&cache->idle)) break;
        const Asset__Record *asset = ASSETCACHE__RECORD(idle, cache->idle.next);
        bool expired = reach == ASSETCACHE__EXPIRED && asset->expires <= cache->now;
        if (!expired && reach != ASSETCACHE__ALL && !assetcache__over_budget(cache, incoming))
            break;
        if (!assetcache__allows(&sweep->evictions, asset->version)) break;
        assetcache__evict(cache, &sweep->evictions);
    }
}

/* ---- Refs ------------------------------------------------------------------------------------ */

static inline Asset__Ref *assetcache__ref_of(const AssetCache *cache, AssetRef handle)
{
    Asset__Ref *ref = (Asset__Ref *)(void *)assetcache__slot_at(&cache->refs, handle.ticket);
    bool held = ref && ref->slot.id == handle.ticket && ref->slot.used;
    return held && ref->asset->view.slot.id == handle.id.bits ? ref : NULL;
}

static inline AssetRef assetcache__handle(const Asset__Ref *ref)
{
    AssetRef handle = {assetcache__id(ref ? ref->asset : NULL), ref ? ref->slot.id : 0};
    return handle;
}

/* There must be a free slot. */
static inline Asset__Ref *assetcache__ref_new(AssetCache *cache, Asset__Record *asset,
                                              const char *file, int line)
{
    Asset__Ref *ref = (Asset__Ref *)assetcache__slab_take(&cache->refs);
    ref->asset = asset;
    ref->file = file;
    ref->line = line;
    ref->priority = 0;
    ref->plain = true;
    assetcache__link(&asset->holders, &ref->link);
    assetcache__unlink(&asset->idle);
    asset->refs++;
    cache->stats.refs++;
    return ref;
}

/* Of a ref that is plain, or has been made so. */
static inline void assetcache__ref_free(AssetCache *cache, Asset__Ref *ref)
{
    Asset__Record *asset = ref->asset;
    assetcache__unlink(&ref->link);
    assetcache__slab_give(&cache->refs, &ref->slot);
    cache->stats.refs--;
    asset->refs--;
    assetcache__let_go(cache, asset, NULL);
}

/* Releases a ref, and the one that it replaces. */
static void assetcache__ref_end(AssetCache *cache, Asset__Ref *ref)
{
    while (ref) {
        Asset__Record *asset = ref->asset;
        Asset__Ref *replaced = assetcache__ref_of(cache, ref->replaces);
        assetcache__heap_remove(&cache->alarms, &ref->alarm);
        memset(&ref->waiting, 0, sizeof *ref - offsetof(Asset__Ref, waiting));
        assetcache__ref_free(cache, ref);
        if (asset->job && ref->priority >= asset->job->priority && !asset->job->essential)
            assetcache__lower(cache, asset);
        ref = replaced;
    }
}

/* Tells a ref that its asset's load has ended. */
static void assetcache__notify(AssetCache *cache, Asset__Ref *ref)
{
    if (ref->asset->version) assetcache__ref_end(cache, assetcache__ref_of(cache, ref->replaces));
    if (!ref->waiting) return;
    ref->waiting = false;
    assetcache__heap_remove(&cache->alarms, &ref->alarm);
    if (ref->done) assetcache__heap_add(&cache->alarms, &ref->alarm, cache->now, ++cache->ticks);
}

/* Runs the callbacks and timeouts that are due. Those that they cause wait for the next update. */
static void assetcache__ring_alarms(AssetCache *cache)
{
    uint64_t last = cache->ticks;
    while (cache->alarms && cache->alarms->key <= cache->now && cache->alarms->order <= last) {
        Asset__Ref *ref = ASSETCACHE__REF(alarm, cache->alarms);
        assetcache__heap_remove(&cache->alarms, &ref->alarm);
        ref->timed_out = ref->waiting;
        ref->waiting = false;
        if (ref->done)
            ref->done(ref->user, assetcache__handle(ref),
                      ref->timed_out ? ASSET_FAILED : ref->asset->view.state);
    }
}

static void assetcache__apply_request(AssetCache *cache, Asset__Ref *ref,
                                      const AssetRequest *request)
{
    const Asset__Record *asset = ref->asset;
    ref->plain = false;
    ref->priority = request->priority;
    ref->done = request->done;
    ref->user = request->user;
    ref->waiting = true;
    if (request->holder) assetcache__copy_name(ref->holder, sizeof ref->holder, request->holder);

    /* A ref that has nothing to show yet hands on what it was showing. */
    Asset__Ref *old = assetcache__ref_of(cache, request->replaces);
    ref->replaces = request->replaces;
    if (old && !old->asset->version) {
        ref->replaces = old->replaces;
        old->replaces = assetcache__handle(NULL);
        assetcache__ref_end(cache, old);
    }
    if (asset->version || !(asset->job || asset->request.next)) assetcache__notify(cache, ref);
    else if (request->timeout > 0)
        assetcache__heap_add(&cache->alarms, &ref->alarm, cache->now + request->timeout,
                             ++cache->ticks);
}

/* Every way to a ref but a plain hit. */
static AssetRef assetcache__hold(AssetCache *cache, Asset__Record *asset,
                                 const AssetRequest *request, const char *file, int line)
{
    if (!asset) return assetcache__handle(NULL);
    bool is_new = assetcache__is_stopped(asset);
    if (!assetcache__slab_reserve(&cache->memory, &cache->refs) ||
        !assetcache__want(cache, asset, request ? request->priority : 0)) {
        assetcache__forget(cache, asset);
        return assetcache__handle(NULL);
    }
    if (is_new && asset->error) assetcache__log(&cache->desc, "%s", asset->error);
    Asset__Ref *ref = assetcache__ref_new(cache, asset, file, line);
    if (request) assetcache__apply_request(cache, ref, request);
    if (!cache->busy) assetcache__cancel_unwanted(cache);
    return assetcache__handle(ref);
}

/* The record for a path, made if need be; NULL for a bad type, or if memory runs out. */
static Asset__Record *assetcache__intern(AssetCache *cache, AssetType type, const char *path,
                                         uint64_t variant, const char *file, int line)
{
    Asset__Site site;
    if (!path) path = "";
    if (assetcache__called_by_load(cache) || cache->stopping) return NULL;
    if (!assetcache__type(cache, type)) {
        assetcache__log(&cache->desc, "\"%.1023s\" is asked for%s as a type that is not registered",
                        path, assetcache__site(site, " at", file, line));
        return NULL;
    }
    Asset__Record *asset = assetcache__hit(cache, type, path, variant);
    return asset ? asset : assetcache__lookup(cache, type, path, variant, true);
}

ASSETCACHE_API AssetRef assetcache_request_at(AssetCache *cache, AssetType type, const char *path,
                                              const AssetRequest *request, const char *file,
                                              int line)
{
    uint64_t variant = request ? request->variant : 0;
    Asset__Record *asset = assetcache__intern(cache, type, path, variant, file, line);
    return assetcache__hold(cache, asset, request, file, line);
}

ASSETCACHE_API AssetRef assetcache_acquire_at(AssetCache *cache, AssetType type, const char *path,
                                              const char *file, int line)
{
    bool quick =
        !ASSETCACHE__DEBUGGING(cache) && path && cache->refs.first_free && !cache->stopping;
    Asset__Record *asset = quick ? assetcache__hit(cache, type, path, 0) : NULL;
    if (!asset || asset->view.state != ASSET_READY)
        return assetcache_request_at(cache, type, path, NULL, file, line);
    cache->types[asset->type]->stats.hits++;
    return assetcache__handle(assetcache__ref_new(cache, asset, file, line));
}

ASSETCACHE_API AssetRef assetcache_retain_at(AssetCache *cache, AssetId id,
                                             const AssetRequest *request, const char *file,
                                             int line)
{
    if (assetcache__called_by_load(cache) || cache->stopping) return assetcache__handle(NULL);
    return assetcache__hold(cache, assetcache__record(cache, id), request, file, line);
}

ASSETCACHE_API AssetId assetcache_prefetch(AssetCache *cache, AssetType type, const char *path,
                                           uint64_t variant)
{
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.priority = INT_MIN;
    request.variant = variant;
    AssetRef handle = assetcache_request_at(cache, type, path, &request, NULL, 0);
    Asset__Ref *ref = assetcache__ref_of(cache, handle);
    if (ref) ref->asset->prefetched = ref->asset->view.state == ASSET_LOADING;
    assetcache__ref_end(cache, ref);
    return handle.id;
}

ASSETCACHE_API AssetRef assetcache_insert_at(AssetCache *cache, AssetType type, const char *path,
                                             void *data, size_t cost, const char *file, int line)
{
    Asset__Record *asset = assetcache__intern(cache, type, path, 0, file, line);
    if (!asset) return assetcache__handle(NULL);
    Asset__Version *version = NULL;
    if (asset->flaw)
        assetcache__log(&cache->desc, "cannot insert \"%s\": %s", asset->path, asset->flaw);
    else if (assetcache__slab_reserve(&cache->memory, &cache->refs))
        version = ASSETCACHE__NEW(&cache->memory, Asset__Version);
    if (!version) {
        assetcache__forget(cache, asset);
        return assetcache__handle(NULL);
    }
    version->type = cache->types[type.bits];
    version->data = data;
    version->cost = cost;
    version->finished = true;
    version->node.order = ++cache->ticks;
    asset->inserted = true;
    if (assetcache__is_stopped(asset)) {
        assetcache__set_version(cache, asset, version);
        assetcache__set_state(cache, asset, ASSET_READY);
    } else {
        assetcache__bury(cache, &asset->offered);
        asset->offered = version;
        assetcache__request_reload(cache, asset);
    }
    return assetcache__handle(assetcache__ref_new(cache, asset, file, line));
}

static bool assetcache__refuse_release(AssetCache *cache, AssetRef handle, const char *file,
                                       int line)
{
    if (handle.ticket == 0 && handle.id.bits == 0) return true;
    if (cache->stopping) return false; /* destroy has taken back the refs that were left */
    const Asset__Ref *ref = (Asset__Ref *)(void *)assetcache__slot_at(&cache->refs, handle.ticket);
    const Asset__Record *asset = assetcache__record(cache, handle.id);
    bool issued = ref && handle.ticket >= cache->refs.first_id && handle.ticket < ref->slot.id;
    bool recent = issued && !ref->slot.used && ref->slot.id - handle.ticket == ASSETCACHE__SLOTS;
    Asset__Site here, acquired, released;
    assetcache__log(
        &cache->desc, "%s%s%s%s%s%s%s",
        issued ? "double release of a ref" : "release of a ref that this cache never gave",
        asset ? " to \"" : "", asset ? asset->path : "", asset ? "\"" : "",
        assetcache__site(here, " at", file, line),
        recent ? assetcache__site(acquired, ", acquired at", ref->file, ref->line) : "",
        recent && ASSETCACHE__DEBUGGING(cache)
            ? assetcache__site(released, ", released at", ref->released_file, ref->released_line)
            : "");
    return false;
}

static bool assetcache__release_slowly(AssetCache *cache, AssetRef handle, const char *file,
                                       int line)
{
    if (assetcache__called_by_load(cache)) return false;
    Asset__Ref *ref = assetcache__ref_of(cache, handle);
    if (!ref) return assetcache__refuse_release(cache, handle, file, line);
    assetcache__ref_end(cache, ref);
    ref->released_file = file;
    ref->released_line = line;
    if (!cache->busy) assetcache__cancel_unwanted(cache);
    return true;
}

ASSETCACHE_API bool assetcache_release_at(AssetCache *cache, AssetRef handle, const char *file,
                                          int line)
{
    Asset__Ref *ref = ASSETCACHE__DEBUGGING(cache) ? NULL : assetcache__ref_of(cache, handle);
    if (!ref || !ref->plain || ref->asset->view.state != ASSET_READY)
        return assetcache__release_slowly(cache, handle, file, line);
    assetcache__ref_free(cache, ref);
    return true;
}

/* The brackets keep ASSETCACHE_DEBUG's macros out. */
ASSETCACHE_API AssetRef(assetcache_acquire)(AssetCache *cache, AssetType type, const char *path)
{
    return assetcache_acquire_at(cache, type, path, NULL, 0);
}

ASSETCACHE_API AssetRef(assetcache_request)(AssetCache *cache, AssetType type, const char *path,
                                            const AssetRequest *request)
{
    return assetcache_request_at(cache, type, path, request, NULL, 0);
}

ASSETCACHE_API AssetRef(assetcache_retain)(AssetCache *cache, AssetId id,
                                           const AssetRequest *request)
{
    return assetcache_retain_at(cache, id, request, NULL, 0);
}

ASSETCACHE_API AssetRef(assetcache_insert)(AssetCache *cache, AssetType type, const char *path,
                                           void *data, size_t cost)
{
    return assetcache_insert_at(cache, type, path, data, cost, NULL, 0);
}

ASSETCACHE_API bool(assetcache_release)(AssetCache *cache, AssetRef ref)
{
    return assetcache_release_at(cache, ref, NULL, 0);
}

ASSETCACHE_API AssetState assetcache_ref_state(const AssetCache *cache, AssetRef ref)
{
    const Asset__Ref *held = assetcache__ref_of(cache, ref);
    if (!held) return ASSET_NONE;
    return held->timed_out ? ASSET_FAILED : held->asset->view.state;
}

ASSETCACHE_API AssetId assetcache_shown(const AssetCache *cache, AssetRef ref)
{
    const Asset__Ref *held = assetcache__ref_of(cache, ref);
    return held && assetcache__ref_of(cache, held->replaces) ? held->replaces.id : ref.id;
}

ASSETCACHE_API bool assetcache_set_priority(AssetCache *cache, AssetRef ref, int priority)
{
    Asset__Ref *held = assetcache__ref_of(cache, ref);
    if (!held) return false;
    held->priority = priority;
    const Asset__Job *job = held->asset->job;
    if (job && priority > job->priority) assetcache__raise(cache, held->asset, priority);
    else if (job) assetcache__lower(cache, held->asset);
    return true;
}

/* ---- Finishing ------------------------------------------------------------------------------- */

/* From the outbox to the record: link the edges, wait for the dependencies, finish, install. */

static void assetcache__mounts_release(AssetCache *cache, Asset__Mounts **set)
{
    assetcache__lock(&cache->mutex);
    bool last = --(*set)->users == 0;
    assetcache__unlock(&cache->mutex);
    if (last) assetcache__mounts_free(&cache->memory, *set);
    *set = NULL;
}

/* Whether any of the files would read differently now than it did under the old mounts. Only a new
   mount that has the file, or the loss of the one that had it, is worth a closer look. */
static bool assetcache__files_moved(AssetCache *cache, const Asset__File *file,
                                    const Asset__Mounts *old)
{
    uint64_t top = old->count > 0 ? old->items[old->count - 1]->serial : 0, now = cache->serial;
    for (; file; file = file->next) {
        bool lost = file->mount && !assetcache__mounts_have(cache->mounts, file->mount);
        Asset__Reader reader;
        assetcache__reader_init(&reader, assetcache__file_path(file), true, now, now);
        assetcache__mounts_open(cache->mounts, lost ? 0 : top, &reader);
        if ((lost || reader.mount) && assetcache__reader_stamp(&reader) != file->stamp) return true;
    }
    return false;
}

/* Turns the pins of a load that has ended into edges, or else just takes them out. */
static void assetcache__link_edges(AssetCache *cache, Asset__Job *job, bool keep)
{
    for (Asset__Edge *edge = job->edges; edge && keep; edge = edge->next) {
        keep = assetcache__want(cache, edge->target, job->priority);
        if (!keep) assetcache__fail(job, assetcache__no_memory);
        else if (edge->optional && edge->target->flaw && !edge->target->doubted)
            assetcache__log(&cache->desc, "%s", edge->target->error);
    }
    for (Asset__Edge *edge = job->edges, *next; edge; edge = next) {
        Asset__Record *target = edge->target;
        next = edge->next;
        assetcache__lock(&cache->mutex);
        target->pins--;
        assetcache__key_adopt(cache, target);
        assetcache__unlock(&cache->mutex);
        if (keep) {
            edge->owner = job->asset;
            assetcache__link(&target->dependents, &edge->link);
        } else assetcache__free(&cache->memory, edge, sizeof *edge);
        bool doubted = target->doubted;
        target->doubted = false;
        if (target->view.state == ASSET_NONE) assetcache__forget(cache, target);
        else if (!keep || doubted) assetcache__let_go(cache, target, NULL);
    }
    if (!keep) job->edges = NULL;
}

static void assetcache__receive(AssetCache *cache, Asset__Job *job)
{
    job->type->stats.loads += job->ran;
    job->type->stats.load_time += job->seconds;
    bool stale = job->cancelled || (job->mounts != cache->mounts &&
                                    assetcache__files_moved(cache, job->files, job->mounts));
    assetcache__mounts_release(cache, &job->mounts);
    assetcache__link_edges(cache, job, !stale && !job->failed);
    if (stale) {
        assetcache__job_reset(cache, job);
        if (job->asset) assetcache__launch(cache, job);
        else assetcache__free(&cache->memory, job, job->bytes);
        return;
    }
    job->phase = ASSETCACHE__WAITING;
    job->unmet = job->edges;
    assetcache__unblock(cache, job);
}

/* The job at the end of an edge, unless there is none left to wait for. */
static Asset__Job *assetcache__awaited(const Asset__Edge *edge)
{
    Asset__Job *job = edge->target->job;
    return job && job->phase != ASSETCACHE__DONE ? job : NULL;
}

/* The job that is loading or finishing, and that this one is known to wait for; or NULL. */
static Asset__Job *assetcache__blocker(Asset__Job *job)
{
    if (job->phase != ASSETCACHE__WAITING) return job;
    Asset__Job *known = job->blocker ? job->blocker->job : NULL;
    if (!known || known->since != job->blocker_since) return NULL;
    return known->phase == ASSETCACHE__SENT || known->phase == ASSETCACHE__FINISHING ? known : NULL;
}

static void assetcache__queue_group(AssetCache *cache, Asset__Job *first)
{
    assetcache__heap_add(&cache->finishing, &first->node, -(double)first->priority, first->since);
}

/* Looks below a WAITING job for a group that can finish: one job, or one cycle, that waits for
   nothing else. This is Tarjan's search for strongly connected components, with its stacks in the
   jobs, and it stops at the first that it finds or at a job that is still busy. Either way, all
   that it passed wait for that one, and note it so that the next search stops sooner. */
static void assetcache__find_group(AssetCache *cache, Asset__Job *start)
{
    uint64_t first_visit = cache->ticks + 1;
    Asset__Job *job = NULL, *stack = NULL, *below = start, *blocker = NULL;
    ASSETCACHE_ASSERT(start && start->visit < first_visit);
    while (!blocker) {
        if (below && below->visit >= first_visit) {
            if (below->visit < job->low) job->low = below->visit;
        } else if (below) {
            if ((blocker = assetcache__blocker(below)) != NULL) break;
            below->parent = job;
            below->next = stack;
            job = stack = below;
            job->visit = job->low = ++cache->ticks;
            while (job->unmet && !assetcache__awaited(job->unmet)) job->unmet = job->unmet->next;
            job->edge = job->unmet;
        }
        below = job->edge ? assetcache__awaited(job->edge) : NULL;
        if (job->edge) job->edge = job->edge->next;
        else if (job->low < job->visit) {
            if (job->low < job->parent->low) job->parent->low = job->low;
            job = job->parent;
        } else { /* the group is the stack down to this job */
            blocker = stack;
            stack = job->next;
            job->next = NULL;
            for (job = blocker; job; job = job->next) {
                job->phase = ASSETCACHE__FINISHING;
                assetcache__unlink(&job->link);
            }
            assetcache__queue_group(cache, blocker);
        }
    }
    for (; stack; stack = stack->next) {
        stack->blocker = blocker->asset;
        stack->blocker_since = blocker->since;
    }
}

/* Fails a job for a dependency's failure. The middle of a long chain is left out. */
static void assetcache__fail_for(AssetCache *cache, Asset__Job *job, const Asset__Record *target)
{
    const char *cause = assetcache__failure(target), *joint = ": ";
    if (cause != assetcache__no_memory) cause += target->path_size + strlen("\"\" failed: ");
    if (strncmp(cause, "needs \"", 7) == 0) joint = ", which ";
    if (*joint == ',' && strlen(cause) > 400) {
        for (const char *p = cause; (p = strstr(p + 1, "needs \"")) != NULL;) {
            cause = p;
            joint = ", which in the end ";
        }
    }
    assetcache__set_error(&cache->memory, &job->error, "\"%s\" failed: needs \"%s\"%s%s",
                          assetcache__job_key(job), target->path, joint, cause);
    job->failed = true;
    if (target->job) job->fault = target->job->fault;
    if (target->job && target->job->essential && job->fault == ASSETCACHE__OWN)
        job->fault = ASSETCACHE__BORROWED;
}

/* Whether a job missed a file that its asset had from a mount that is now being taken away. */
static bool assetcache__is_orphan(const AssetCache *cache, const Asset__Job *job)
{
    for (const Asset__File *file = job->files; file && cache->old_mounts; file = file->next) {
        if (file->stamp != ASSETCACHE__ABSENT) continue;
        for (const Asset__File *had = job->asset->files; had; had = had->next)
            if (had->mount && !assetcache__mounts_have(cache->mounts, had->mount) &&
                strcmp(assetcache__file_path(had), assetcache__file_path(file)) == 0)
                return true;
    }
    return false;
}

/* False if a member has failed, or needs something that has. */
static bool assetcache__check_group(AssetCache *cache, Asset__Job *group)
{
    for (Asset__Job *job = group; job; job = job->next) {
        if (job->failed && assetcache__is_orphan(cache, job)) job->fault = ASSETCACHE__ORPHANED;
        for (Asset__Edge *edge = job->edges; edge && !job->failed; edge = edge->next) {
            edge->lacking = assetcache__failure(edge->target) != NULL;
            if (edge->lacking && !edge->optional) assetcache__fail_for(cache, job, edge->target);
        }
        if (job->failed) return false;
    }
    return true;
}

/* Fails the rest of a cycle, each member for the one that it needs. */
static void assetcache__fail_group(AssetCache *cache, Asset__Job *group)
{
    Asset__Walk walk = assetcache__walk(cache);
    for (Asset__Job *job = group; job; job = job->next)
        if (job->failed) assetcache__walk_add(&walk, job->asset);
    for (Asset__Record *asset = walk.first; asset; asset = asset->next) {
        for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
            const Asset__Edge *edge = ASSETCACHE__EDGE(link);
            Asset__Job *job = edge->owner->job;
            if (edge->kind == ASSETCACHE__PENDING && job->phase == ASSETCACHE__FINISHING &&
                assetcache__walk_add(&walk, edge->owner))
                assetcache__fail_for(cache, job, asset);
        }
    }
}

static void assetcache__run_finish(AssetCache *cache, Asset__Job *job)
{
    Asset__Version *version = job->version;
    ASSETCACHE_ASSERT(version);
    job->again = false;
    if (version->node.order == 0) version->node.order = ++cache->ticks;
    if (!version->finished && job->type->desc.finish) {
        double start = assetcache__clock(cache);
        job->visit = ++cache->ticks; /* for assetload_get */
        for (Asset__Edge *edge = job->edges; edge; edge = edge->next) {
            edge->target->visit = job->visit;
            edge->target->keeper.bits = 0;
        }
        assetcache__verdict(job, job->type->desc.finish(&job->load), "its finish refused it");
        double seconds = assetcache__clock(cache) - start;
        job->seconds += seconds;
        job->type->stats.load_time += seconds;
    }
    version->data = job->load.data;
    version->cost = job->load.cost;
    version->finished = !job->failed && !job->again;
    if (!job->again) assetcache__job_free_blocks(job);
}

/* Makes the job's error the asset's. It is logged if `loud`, unless it is the same as before. */
static void assetcache__keep_error(AssetCache *cache, Asset__Job *job, bool loud)
{
    Asset__Record *asset = job->asset;
    if (job->error) job->type->stats.failures++;
    if (loud && job->error && !(asset->error && strcmp(asset->error, job->error) == 0))
        assetcache__log(&cache->desc, "%s", job->error);
    assetcache__free_text(&cache->memory, asset->error);
    asset->error = job->error;
    job->error = NULL;
}

/* Whether the asset's failure is news: no dependent's error will tell of it. */
static bool assetcache__is_noticed(const Asset__Record *asset)
{
    for (ASSETCACHE__EACH_LINK(&asset->dependents))
        if (ASSETCACHE__EDGE(link)->optional) return true;
    return asset->refs > 0 || asset->prefetched;
}

/* Tells the asset's refs that its load has ended. Those that they replace are to other assets. */
static void assetcache__notify_all(AssetCache *cache, Asset__Record *asset)
{
    for (ASSETCACHE__EACH_LINK(&asset->holders))
        assetcache__notify(cache, ASSETCACHE__REF(link, link));
}

/* An edge's target has new data, so an owner that made do without it can try again. One that is
   trying already now has a change of its own, which a rollback must not lose. */
static void assetcache__retry(AssetCache *cache, const Asset__Edge *edge)
{
    Asset__Job *job = edge->owner->job;
    bool lacked = edge->lacking && assetcache__points(edge);
    if (!job && (lacked || edge->kind == ASSETCACHE__SPARE))
        assetcache__request_reload(cache, edge->owner);
    if (job && lacked && !job->root) job->root = true, cache->roots++;
}

/* Makes the job's result, good or bad, the asset's, and ends the job. */
static void assetcache__install(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    bool ok = !job->failed;
    assetcache__set_version(cache, asset, ok ? job->version : NULL);
    if (ok) job->version = NULL;
    assetcache__set_state(cache, asset, ok ? ASSET_READY : ASSET_FAILED);
    assetcache__keep_error(cache, job, !ok && assetcache__is_noticed(asset));
    assetcache__drop_edges(cache, &asset->edges, false);
    assetcache__keep_edges(job, ok ? ASSETCACHE__LIVE : ASSETCACHE__SPARE);
    assetcache__keep_files(cache, job);
    if (cache->desc.verbose && ok)
        assetcache__log(&cache->desc, "loaded \"%s\" at %.3f s, in %.3f ms; %.0f bytes in memory",
                        asset->path, cache->now, job->seconds * 1000, (double)cache->stats.used);
    assetcache__job_end(cache, job);
    assetcache__notify_all(cache, asset);
    if (asset->prefetched) {
        asset->prefetched = false;
        assetcache__let_go(cache, asset, NULL);
    }

    if (!ok) return;
    for (ASSETCACHE__EACH_LINK(&asset->dependents))
        assetcache__retry(cache, ASSETCACHE__EDGE(link));
}

/* Installs a group that has finished or failed, or parks it if the transaction has a say. */
static void assetcache__conclude(AssetCache *cache, Asset__Job *group)
{
    bool park = cache->old_mounts != NULL;
    for (Asset__Job *job = group; job; job = job->next) {
        park = park || job->essential;
        for (Asset__Edge *edge = job->edges; edge && !park; edge = edge->next)
            park = edge->target->job && edge->target->job->phase == ASSETCACHE__DONE;
    }
    for (Asset__Job *job = group, *next; job; job = next) {
        next = job->next;
        job->phase = ASSETCACHE__DONE;
        for (ASSETCACHE__EACH_LINK(&job->asset->dependents)) {
            const Asset__Edge *edge = ASSETCACHE__EDGE(link);
            if (edge->kind == ASSETCACHE__PENDING) assetcache__unblock(cache, edge->owner->job);
        }
        if (!park) assetcache__install(cache, job);
        else if (job->essential) cache->unfinished--;
        else assetcache__link(&cache->members, &job->member);
    }
}

/* Calls one finish, of the first group in the queue. A group goes by its first job, whose `turn` is
   the member to finish next. */
static void assetcache__finish_next(AssetCache *cache)
{
    Asset__Job *group = ASSETCACHE__JOB(node, cache->finishing);
    assetcache__heap_remove(&cache->finishing, &group->node);
    bool ok = group->turn || assetcache__check_group(cache, group);
    if (ok) {
        Asset__Job *job = group->turn = group->turn ? group->turn : group;
        assetcache__run_finish(cache, job);
        ok = !job->failed;
        if (ok && job->again) {
            assetcache__link(&cache->resting, &group->link);
            return;
        }
        group->turn = job->next;
    }
    if (!ok) assetcache__fail_group(cache, group);
    if (ok && group->turn) assetcache__queue_group(cache, group);
    else assetcache__conclude(cache, group);
}

/* ---- Transactions ---------------------------------------------------------------------------- */

/* Data that is in use is replaced only by a transaction, one at a time. It starts from its roots,
   the assets that were asked to reload or whose files a change of mounts moves, and gives a job to
   them and to all that may point into them. The jobs of assets that have data are essential: they
   park when DONE, as does any other that was finished against one of them. When the last essential
   one has parked, all are installed at once, except those that must be rolled back:

       - an essential job that failed, which is a culprit;
       - whatever the old data of a rolled-back asset points into;
       - whatever was built on a rolled-back job;
       - in a change of mounts with a culprit, every job. */

/* Whether the edge's owner must load again when its target does. */
static bool assetcache__binds(const Asset__Edge *edge)
{
    return !edge->owner->version || assetcache__points(edge);
}

/* Gives a new or restarted job to the walk's assets and all that are bound to them. False, with
   nothing changed, if memory runs out. */
static bool assetcache__enlist(AssetCache *cache, Asset__Walk *walk)
{
    const Asset__Record *last_root = walk->last;
    bool ok = true, root = true;
    cache->roots = 0;
    for (Asset__Record *asset = walk->first; asset && ok; asset = asset->next) {
        ok = asset->job || assetcache__job_new(cache, asset, 0);
        for (ASSETCACHE__EACH_LINK(&asset->dependents))
            if (assetcache__binds(ASSETCACHE__EDGE(link)))
                assetcache__walk_add(walk, ASSETCACHE__EDGE(link)->owner);
    }
    for (Asset__Record *asset = walk->first; asset && asset->job; asset = asset->next) {
        Asset__Job *job = asset->job;
        if (!ok && job->phase == ASSETCACHE__NEW_JOB) assetcache__job_end(cache, job);
        if (!ok) continue;
        asset->held_back = false;
        job->root = root;
        cache->roots += root;
        root = root && asset != last_root;
        job->essential = asset->version != NULL;
        if (job->essential) {
            assetcache__link(&cache->members, &job->member);
            cache->unfinished++;
        }
        assetcache__restart(cache, job);
    }
    return ok;
}

static bool assetcache__can_reload(const Asset__Record *asset)
{
    return !asset->flaw && !assetcache__is_stopped(asset) && (!asset->inserted || asset->offered);
}

static void assetcache__begin_reload(AssetCache *cache)
{
    /* A change that was held back takes those below it along. */
    for (ASSETCACHE__EACH_LINK(&cache->requests)) {
        const Asset__Record *asset = ASSETCACHE__RECORD(request, link);
        for (Asset__Edge *edge = asset->edges; edge && asset->held_back; edge = edge->next)
            if (edge->target->held_back) assetcache__request_reload(cache, edge->target);
    }
    Asset__Walk walk = assetcache__walk(cache);
    for (Asset__Link *link; (link = assetcache__list_pop(&cache->requests)) != NULL;)
        if (assetcache__can_reload(ASSETCACHE__RECORD(request, link)))
            assetcache__walk_add(&walk, ASSETCACHE__RECORD(request, link));
    const Asset__Record *last_root = walk.last;
    cache->in_transaction = assetcache__enlist(cache, &walk);
    if (cache->in_transaction) return;

    ASSETCACHE_ASSERT(last_root);
    assetcache__log(&cache->desc, "cannot reload \"%s\": out of memory", walk.first->path);
    for (Asset__Record *asset = walk.first; asset != last_root->next; asset = asset->next) {
        if (asset->job) continue;
        assetcache__set_error(&cache->memory, &asset->error, "\"%s\" failed: out of memory",
                              asset->path);
        assetcache__notify_all(cache, asset);
    }
}

/* Every asset that has been started, from *index on. */
static Asset__Record *assetcache__next_record(const AssetCache *cache, uint32_t *index,
                                              uint32_t end)
{
    while (*index < end) {
        Asset__Record *asset = (Asset__Record *)assetcache__slab_item(&cache->assets, (*index)++);
        if (asset->view.state != ASSET_NONE) return asset;
    }
    return NULL;
}

static uint32_t assetcache__slot_count(AssetCache *cache)
{
    assetcache__lock(&cache->mutex);
    uint32_t count = cache->assets.count;
    assetcache__unlock(&cache->mutex);
    return count;
}

/* Exchanges the mounts in effect with the old ones. */
static void assetcache__swap_mounts(AssetCache *cache)
{
    Asset__Mounts *other = cache->old_mounts;
    cache->old_mounts = cache->mounts;
    assetcache__lock(&cache->mutex);
    cache->mounts = other;
    cache->serial++;
    assetcache__unlock(&cache->mutex);
}

static void assetcache__fail_change(AssetCache *cache, const char *cause)
{
    assetcache__set_error(&cache->memory, &cache->mount_error, "the old mounts stay: %s", cause);
    assetcache__log(&cache->desc, "%s", cache->mount_error);
}

/* Ends an essential job and leaves the asset as it was; any other job starts again. */
static void assetcache__roll_back(AssetCache *cache, Asset__Job *job)
{
    if (job->essential) assetcache__job_end(cache, job);
    else assetcache__restart(cache, job);
}

static void assetcache__roll_back_mounts(AssetCache *cache)
{
    assetcache__swap_mounts(cache);
    uint32_t index = 0, end = assetcache__slot_count(cache);
    for (Asset__Record *asset; (asset = assetcache__next_record(cache, &index, end)) != NULL;)
        if (asset->job) assetcache__roll_back(cache, asset->job);
}

static void assetcache__begin_change(AssetCache *cache)
{
    Asset__Mounts *changes =
        ASSETCACHE__ITEM(Asset__Mounts, link, assetcache__list_pop(&cache->changes));
    cache->old_mounts = assetcache__mounts_apply(&cache->memory, cache->mounts, changes);
    assetcache__mounts_free(&cache->memory, changes);
    cache->in_transaction = true;
    if (!cache->old_mounts) {
        assetcache__fail_change(cache, assetcache__no_memory);
        return;
    }
    assetcache__swap_mounts(cache);

    /* Jobs that are with a worker are checked when they come back. */
    Asset__Walk walk = assetcache__walk(cache);
    uint32_t index = 0, end = assetcache__slot_count(cache);
    for (Asset__Record *asset; (asset = assetcache__next_record(cache, &index, end)) != NULL;) {
        const Asset__Job *job = asset->job;
        const Asset__File *read = job && job->phase != ASSETCACHE__SENT ? job->files : NULL;
        if (assetcache__files_moved(cache, job ? read : asset->files, cache->old_mounts))
            assetcache__walk_add(&walk, asset);
    }
    if (assetcache__enlist(cache, &walk)) return;
    assetcache__fail_change(cache, assetcache__no_memory);
    assetcache__roll_back_mounts(cache);
    assetcache__mounts_release(cache, &cache->old_mounts);
}

/* Adds to the walk what its assets' old data points into and, if `up`, what was built on their
   jobs. Each takes over its culprit, in `keeper`, from the asset that led to it. */
static void assetcache__spread(Asset__Walk *walk, bool up)
{
    for (Asset__Record *asset = walk->first; asset; asset = asset->next) {
        for (Asset__Edge *edge = asset->edges; edge; edge = edge->next)
            if (edge->target->job && assetcache__points(edge) &&
                assetcache__walk_add(walk, edge->target))
                edge->target->keeper = asset->keeper;
        for (ASSETCACHE__EACH_LINK(&asset->dependents))
            if (up && ASSETCACHE__EDGE(link)->kind == ASSETCACHE__PENDING)
                assetcache__walk_add(walk, ASSETCACHE__EDGE(link)->owner);
    }
}

/* Another transaction with the same roots would end the same way, so if none of them has a culprit,
   the first culprit stands for all. (It can be in a cycle that only a root's new data closes.) */
static void assetcache__share_blame(const AssetCache *cache, const Asset__Walk *walk)
{
    size_t blameless = 0;
    for (const Asset__Record *asset = walk->first; asset; asset = asset->next)
        blameless += asset->job->root && asset->job->essential && !asset->keeper.bits;
    if (blameless < cache->roots) return;
    for (Asset__Record *asset = walk->first; asset; asset = asset->next)
        if (!asset->keeper.bits) asset->keeper = walk->first->keeper;
}

/* Rolls back the walk's assets, which are the culprits, and all that must go with them. A culprit
   keeps its error, and a change below it is held back until it is repaired; both watch what they
   tried to use. Any other change is not to blame, and gets another transaction. */
static void assetcache__roll_back_reload(AssetCache *cache, Asset__Walk *walk)
{
    assetcache__spread(walk, false);
    assetcache__spread(walk, true);
    assetcache__share_blame(cache, walk);
    for (Asset__Record *asset = walk->first; asset; asset = asset->next) {
        Asset__Job *job = asset->job;
        const Asset__Record *culprit = assetcache__record(cache, asset->keeper);
        if (job->essential && culprit) asset->held_back = culprit != asset;
        if (job->essential && culprit && (culprit == asset || job->root)) {
            if (culprit == asset) assetcache__keep_error(cache, job, true);
            else
                assetcache__set_error(&cache->memory, &asset->error,
                                      "\"%s\" is held back because %s", asset->path,
                                      culprit->error);
            assetcache__keep_files(cache, job);
            assetcache__drop_edges(cache, &asset->edges, true);
            assetcache__keep_edges(job, ASSETCACHE__SPARE);
        } else if (job->essential && job->root) assetcache__request_reload(cache, asset);
        assetcache__roll_back(cache, job);
    }
}

static void assetcache__end_transaction(AssetCache *cache)
{
    Asset__Walk culprits = assetcache__walk(cache);
    for (ASSETCACHE__EACH_LINK(&cache->members)) {
        const Asset__Job *job = ASSETCACHE__JOB(member, link);
        if (!job->essential || !job->failed || job->fault != ASSETCACHE__OWN) continue;
        assetcache__walk_add(&culprits, job->asset);
        job->asset->keeper = assetcache__id(job->asset);
    }
    if (culprits.first && cache->old_mounts) {
        assetcache__fail_change(cache, culprits.first->job->error);
        for (Asset__Record *asset = culprits.first; asset; asset = asset->next)
            assetcache__keep_error(cache, asset->job, false);
        assetcache__roll_back_mounts(cache);
    } else assetcache__roll_back_reload(cache, &culprits);

    /* A first load that failed stays parked for the next change, which may bring its file. */
    bool more = !assetcache__list_empty(&cache->changes);
    for (Asset__Link *link = cache->members.next, *next; link != &cache->members; link = next) {
        Asset__Job *job = ASSETCACHE__JOB(member, link);
        next = link->next;
        if (!(more && job->failed && !job->essential)) assetcache__install(cache, job);
    }
    if (cache->old_mounts) assetcache__mounts_release(cache, &cache->old_mounts);
    cache->in_transaction = false;
}

/* Starts the next transaction, if it can. A reload gives way to a change of mounts. */
static void assetcache__begin_transaction(AssetCache *cache)
{
    bool change = !assetcache__list_empty(&cache->changes) && !cache->old_mounts;
    if (change && cache->in_transaction) {
        Asset__Walk walk = assetcache__walk(cache);
        for (ASSETCACHE__EACH_LINK(&cache->members))
            assetcache__walk_add(&walk, ASSETCACHE__JOB(member, link)->asset);
        assetcache__roll_back_reload(cache, &walk);
    }
    if (change) assetcache__begin_change(cache);
    else if (!cache->in_transaction && !assetcache__list_empty(&cache->requests))
        assetcache__begin_reload(cache);
}

ASSETCACHE_API bool assetcache_reload(AssetCache *cache, AssetId id)
{
    Asset__Record *asset = assetcache__record(cache, id);
    if (!asset || !assetcache__can_reload(asset)) return false;
    assetcache__request_reload(cache, asset);
    return true;
}

ASSETCACHE_API AssetState assetcache_mount_state(const AssetCache *cache)
{
    if (cache->old_mounts || !assetcache__list_empty(&cache->changes)) return ASSET_LOADING;
    return cache->mount_error ? ASSET_FAILED : ASSET_READY;
}

ASSETCACHE_API const char *assetcache_mount_error(const AssetCache *cache)
{
    return cache->mount_error;
}

/* Steps *mounted through those of a set or a list of changes that have the mount's name. */
static void assetcache__follow_mount(const Asset__Mounts *set, const Asset__Mount *mount,
                                     bool *mounted)
{
    for (size_t i = 0; i < set->count && set->items[i] != mount; i++)
        if (assetcache__same_mount(set->items[i], mount)) *mounted = !set->items[i]->desc.unmount;
}

/* Adds a change to a list. An unmount must name what will be mounted by then. */
static const char *assetcache__add_change(AssetCache *cache, Asset__Mounts *changes,
                                          const AssetMountDesc *desc)
{
    const char *error = assetcache__mount_new(&cache->storage, desc, changes);
    if (error || !desc->unmount) return error;
    const Asset__Mount *mount = changes->items[changes->count - 1];
    bool mounted = false;
    assetcache__follow_mount(cache->mounts, mount, &mounted);
    for (ASSETCACHE__EACH_LINK(&cache->changes))
        assetcache__follow_mount(ASSETCACHE__ITEM(Asset__Mounts, link, link), mount, &mounted);
    assetcache__follow_mount(changes, mount, &mounted);
    return mounted ? NULL : "it is not mounted";
}

/* Opens all the mounts of a change; NULL, with the mount error set, if one cannot be. */
static Asset__Mounts *assetcache__open_changes(AssetCache *cache, const AssetMountDesc *descs,
                                               size_t count)
{
    Asset__Mounts *changes = assetcache__mounts_new(&cache->memory, count);
    const char *error = changes ? NULL : assetcache__no_memory;
    const AssetMountDesc *desc = descs;
    for (size_t i = 0; i < count && !error; i++)
        error = assetcache__add_change(cache, changes, desc = &descs[i]);
    for (size_t i = 0; i < count; i++) {
        if (!error) changes->items[i]->desc.close = descs[i].close;
        else if (descs[i].close) descs[i].close(descs[i].user);
    }
    if (!error) return changes;

    assetcache__set_error(&cache->memory, &cache->mount_error, "cannot %smount \"%.1023s\": %s",
                          desc->unmount ? "un" : "", desc->path ? desc->path : "", error);
    if (error != assetcache__no_memory) assetcache__log(&cache->desc, "%s", cache->mount_error);
    if (changes) assetcache__mounts_free(&cache->memory, changes);
    return NULL;
}

ASSETCACHE_API bool assetcache_change_mounts(AssetCache *cache, const AssetMountDesc *descs,
                                             size_t count)
{
    bool first = assetcache_mount_state(cache) != ASSET_LOADING;
    if (first) {
        assetcache__free_text(&cache->memory, cache->mount_error);
        cache->mount_error = NULL;
    }
    if (count == 0) return true;
    Asset__Mounts *changes = assetcache__open_changes(cache, descs, count);
    if (!changes) return false;
    assetcache__link(&cache->changes, &changes->link);
    if (!first || cache->busy) return true;

    /* With no essential job there is nothing to swap, so it can end outside an update. */
    assetcache__begin_transaction(cache);
    if (cache->unfinished == 0) assetcache__end_transaction(cache);
    return !cache->mount_error;
}

static bool assetcache__change_mount(AssetCache *cache, const char *path, bool unmount)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = path;
    desc.unmount = unmount;
    return assetcache_change_mounts(cache, &desc, 1);
}

ASSETCACHE_API bool assetcache_mount(AssetCache *cache, const char *path)
{
    return assetcache__change_mount(cache, path, false);
}

ASSETCACHE_API bool assetcache_unmount(AssetCache *cache, const char *path)
{
    return assetcache__change_mount(cache, path, true);
}

/* ---- Watching -------------------------------------------------------------------------------- */

/* The watched files form a ring. Each patrol takes some from its front to a worker, and puts them
   at its back; a pass over them all starts once the last has ended and the interval is up. */

static void assetcache__send_patrol(AssetCache *cache)
{
    Asset__Patrol *patrol = cache->patrol;
    if (!patrol || patrol->count > 0 || cache->old_mounts) return;
    if (patrol->left == 0) {
        double clock_now = assetcache__clock(cache), interval = cache->desc.watch_interval;
        if (cache->now - patrol->began < interval && clock_now - patrol->began_clock < interval)
            return;
        patrol->began = cache->now;
        patrol->began_clock = clock_now;
        patrol->left = cache->watched_count;
    }
    if (patrol->left > cache->watched_count) patrol->left = cache->watched_count;
    for (; patrol->left > 0 && patrol->count < ASSETCACHE__PATROL; patrol->left--) {
        Asset__Link *link = assetcache__list_pop(&cache->watched);
        assetcache__link(&cache->watched, link);
        Asset__Look *look = &patrol->looks[patrol->count++];
        look->file = ASSETCACHE__ITEM(Asset__File, link, link);
        look->file->patrolled = true;
        look->stamp = look->file->stamp;
        look->digest = look->file->digest;
    }
    if (patrol->count > 0) assetcache__send(cache, &patrol->job);
}

/* A change counts once it looks the same twice running, so a save in progress is left alone. */
static void assetcache__judge(AssetCache *cache, const Asset__Look *look)
{
    Asset__File *file = look->file;
    if (look->stamp == ASSETCACHE__UNSURE || file->asset->job) return;
    file->digest = look->digest;
    if (look->stamp != file->stamp && look->stamp == file->last_seen)
        assetcache__request_reload(cache, file->asset);
    else if (look->stamp != file->stamp) { /* the next patrol looks again */
        assetcache__unlink(&file->link);
        assetcache__link(cache->watched.next, &file->link);
    }
    file->last_seen = look->stamp;
}

static void assetcache__receive_patrol(AssetCache *cache)
{
    Asset__Patrol *patrol = cache->patrol;
    bool current = patrol->job.mounts == cache->mounts && !cache->old_mounts;
    if (patrol->job.mounts) assetcache__mounts_release(cache, &patrol->job.mounts);
    for (size_t i = 0; i < patrol->count; i++) {
        Asset__File *file = patrol->looks[i].file;
        file->patrolled = false;
        if (!file->asset) assetcache__file_free(cache, file);
        else if (current) assetcache__judge(cache, &patrol->looks[i]);
    }
    patrol->count = 0;
}

/* ---- Updating -------------------------------------------------------------------------------- */

/* Takes the results that are in the outbox now, after sleeping for one if asked to. */
static void assetcache__collect(AssetCache *cache, bool block)
{
    Asset__Link results;
    assetcache__list_init(&results);
    assetcache__lock(&cache->mutex);
    while (block && assetcache__list_empty(&cache->outbox))
        assetcache__sleep(&cache->has_result, &cache->mutex);
    assetcache__link(&cache->outbox, &results); /* takes the outbox's place in its ring */
    assetcache__unlink(&cache->outbox);
    assetcache__list_init(&cache->outbox);
    assetcache__unlock(&cache->mutex);
    for (Asset__Link *link; (link = assetcache__list_pop(&results)) != NULL;) {
        Asset__Job *job = ASSETCACHE__JOB(link, link);
        if (job->type) assetcache__receive(cache, job);
        else assetcache__receive_patrol(cache);
    }
}

/* Does all that needs neither a loader nor a callback. */
static void assetcache__settle(AssetCache *cache)
{
    for (;;) {
        assetcache__begin_transaction(cache);
        assetcache__cancel_unwanted(cache);
        if (!cache->in_transaction || cache->unfinished > 0) break;
        cache->batch++;
        assetcache__end_transaction(cache);
    }
    for (Asset__Link *link; (link = assetcache__list_pop(&cache->unblocked)) != NULL;)
        assetcache__find_group(cache, ASSETCACHE__JOB(link, link));
}

/* Calls one finish or, if there is none and `load` is set, one load. False if there was neither. */
static bool assetcache__step(AssetCache *cache, Asset__Sweep *sweep, bool load)
{
    if (cache->finishing) {
        size_t cost = ASSETCACHE__JOB(node, cache->finishing)->load.cost;
        if (assetcache__over_budget(cache, cost))
            assetcache__sweep(cache, sweep, ASSETCACHE__EXCESS, cost);
        if (cache->finishing) assetcache__finish_next(cache);
    } else if (load && assetcache_work(cache, -1)) assetcache__collect(cache, false);
    else return false;
    assetcache__settle(cache);
    return true;
}

/* False if no finish was resting. */
static bool assetcache__wake_resting(AssetCache *cache)
{
    bool any = !assetcache__list_empty(&cache->resting);
    for (Asset__Link *link; (link = assetcache__list_pop(&cache->resting)) != NULL;) {
        Asset__Job *job = ASSETCACHE__JOB(link, link);
        /* At the back of the line, so that with little time each gets its turn. */
        assetcache__lock(&cache->mutex);
        assetcache__heap_add(&cache->finishing, &job->node, -(double)job->priority,
                             ++cache->serial);
        assetcache__unlock(&cache->mutex);
    }
    return any;
}

/* Starts a call that may run callbacks, unless this is one of them. */
static bool assetcache__enter(AssetCache *cache, const char *call)
{
    if (assetcache__called_by_load(cache)) return false;
    if (cache->busy) {
        assetcache__log(&cache->desc, "%s is refused inside a callback", call);
        return false;
    }
    cache->busy = true;
    return true;
}

static void assetcache__check_budget(AssetCache *cache)
{
    bool over = assetcache__over_budget(cache, 0);
    if (over && !cache->stats.over_budget && assetcache__list_empty(&cache->idle)) {
        cache->stats.over_budget = true;
        assetcache__log(&cache->desc, "held assets cost %.0f bytes, over the budget of %.0f",
                        (double)cache->stats.used, (double)cache->desc.memory_budget);
    }
    if (!over) cache->stats.over_budget = false;
}

ASSETCACHE_API void assetcache_update(AssetCache *cache, double dt)
{
    const AssetCacheDesc *desc = &cache->desc;
    if (!assetcache__enter(cache, "update")) return;
    if (dt > 0) cache->now += dt < 1e12 ? dt : 1e12; /* time stays finite, and never runs back */
    cache->frame++;
    cache->batch++;
    Asset__Allowance allowance = {desc->max_unloads, desc->max_unload_bytes, false};
    Asset__Sweep sweep = {allowance, allowance};
    double deadline = desc->finish_time > 0 ? assetcache__clock(cache) + desc->finish_time : 0;

    assetcache__close_idle(&cache->storage, cache->now, desc->close_delay);
    assetcache__send_patrol(cache);
    assetcache__wake_resting(cache);
    assetcache__settle(cache);
    assetcache__collect(cache, false);
    assetcache__settle(cache);
    while (assetcache__step(cache, &sweep, desc->workers < 0 && !desc->schedule))
        if (desc->finish_time > 0 && assetcache__clock(cache) >= deadline) break;
    assetcache__ring_alarms(cache);
    assetcache__sweep(cache, &sweep, ASSETCACHE__EXPIRED, 0);
    assetcache__check_budget(cache);
    cache->busy = false;
}

/* A waiting transaction may turn out to include any asset. */
static bool assetcache__is_awaited(const AssetCache *cache, const AssetId *id)
{
    if (!id) return assetcache_mount_state(cache) == ASSET_LOADING;
    const Asset__Record *asset = assetcache__record(cache, *id);
    return asset && (asset->job || !assetcache__list_empty(&cache->requests) ||
                     !assetcache__list_empty(&cache->changes));
}

/* For an asset, or with no id for the mounts. */
static void assetcache__wait(AssetCache *cache, const AssetId *id)
{
    if (!assetcache__enter(cache, "wait")) return;
    Asset__Sweep sweep = assetcache__full_sweep();
    assetcache__settle(cache);
    while (assetcache__is_awaited(cache, id)) {
        Asset__Record *asset = id ? assetcache__record(cache, *id) : NULL;
        if (asset && asset->job && asset->job->priority < INT_MAX)
            assetcache__raise(cache, asset, INT_MAX);
        if (assetcache__step(cache, &sweep, cache->desc.workers < 0)) continue;
        assetcache__collect(cache, !assetcache__wake_resting(cache));
        assetcache__settle(cache);
    }
    assetcache__sweep(cache, &sweep, ASSETCACHE__EXCESS, 0);
    cache->busy = false;
}

ASSETCACHE_API AssetState assetcache_wait(AssetCache *cache, AssetId id)
{
    assetcache__wait(cache, &id);
    return assetcache_state(cache, id);
}

ASSETCACHE_API AssetState assetcache_wait_mounts(AssetCache *cache)
{
    assetcache__wait(cache, NULL);
    return assetcache_mount_state(cache);
}

static void assetcache__purge(AssetCache *cache)
{
    Asset__Sweep sweep = assetcache__full_sweep();
    assetcache__sweep(cache, &sweep, ASSETCACHE__ALL, 0);
    assetcache__close_idle(&cache->storage, cache->now, 0);
}

ASSETCACHE_API void assetcache_purge(AssetCache *cache)
{
    if (!assetcache__enter(cache, "purge")) return;
    assetcache__purge(cache);
    cache->busy = false;
}

/* ---- Reports --------------------------------------------------------------------------------- */

ASSETCACHE_API const char *assetcache_error(const AssetCache *cache, AssetId id)
{
    const Asset__Record *asset = assetcache__record(cache, id);
    return asset ? asset->error : NULL;
}

ASSETCACHE_API const char *assetcache_path(const AssetCache *cache, AssetId id)
{
    const Asset__Record *asset = assetcache__record(cache, id);
    return asset ? asset->path : NULL;
}

ASSETCACHE_API size_t assetcache_count(const AssetCache *cache)
{
    return cache->stats.count;
}

ASSETCACHE_API AssetId assetcache_find(const AssetCache *cache, AssetType type, const char *path,
                                       uint64_t variant)
{
    if (!path || !assetcache__type(cache, type)) return assetcache__id(NULL);
    const Asset__Record *asset = assetcache__hit(cache, type, path, variant);
    if (!asset) asset = assetcache__lookup(assetcache__mutable(cache), type, path, variant, false);
    return assetcache__id(asset && asset->view.state != ASSET_NONE ? asset : NULL);
}

ASSETCACHE_API AssetProgress assetcache_progress(const AssetCache *cache)
{
    AssetProgress progress = cache->progress;
    if (progress.total == 0) progress.fraction = 1;
    return progress;
}

ASSETCACHE_API AssetInfo assetcache_info(const AssetCache *cache, AssetId id)
{
    const Asset__Record *asset = assetcache__record(cache, id);
    AssetInfo info;
    memset(&info, 0, sizeof info);
    if (!asset) return info;
    info.type.bits = asset->type;
    info.variant = asset->variant;
    info.cost = asset->version ? asset->version->cost : 0;
    info.refs = asset->refs;
    info.pending = asset->job || asset->request.next;
    return info;
}

ASSETCACHE_API AssetCacheStats assetcache_stats(const AssetCache *cache)
{
    Asset__Storage *storage = &assetcache__mutable(cache)->storage;
    AssetCacheStats stats = cache->stats;
    assetcache__lock(&storage->mutex);
    stats.open_bundles = storage->open_count;
    assetcache__unlock(&storage->mutex);
    return stats;
}

ASSETCACHE_API AssetTypeStats assetcache_type_stats(const AssetCache *cache, AssetType type)
{
    AssetTypeStats none;
    memset(&none, 0, sizeof none);
    return assetcache__type(cache, type) ? cache->types[type.bits]->stats : none;
}

ASSETCACHE_API AssetCacheIter assetcache_iter(const AssetCache *cache)
{
    AssetCacheIter iter = {cache, 0, assetcache__slot_count(assetcache__mutable(cache))};
    return iter;
}

ASSETCACHE_API AssetId assetcache_next(AssetCacheIter *iter)
{
    return assetcache__id(assetcache__next_record(iter->cache, &iter->index, iter->end));
}

ASSETCACHE_API size_t assetcache_holders(AssetCache *cache, AssetId id, AssetHolderInfo *out,
                                         size_t capacity)
{
    const Asset__Record *asset = assetcache__record(cache, id);
    size_t count = 0;
    if (!asset) return 0;
    for (ASSETCACHE__EACH_LINK(&asset->holders)) {
        const Asset__Ref *ref = ASSETCACHE__REF(link, link);
        AssetHolderInfo holder = {{0}, ref->holder, ref->file, ref->line};
        if (count++ < capacity) out[count - 1] = holder;
    }
    Asset__Walk seen = assetcache__walk(cache);
    for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
        Asset__Record *owner = ASSETCACHE__EDGE(link)->owner;
        AssetHolderInfo holder = {assetcache__id(owner), owner->path, NULL, 0};
        if (assetcache__walk_add(&seen, owner) && count++ < capacity) out[count - 1] = holder;
    }
    return count;
}

/* The nearest asset with a ref, up through the dependents, or NULL. `via` leads back down. */
static Asset__Record *assetcache__nearest_ref(AssetCache *cache, Asset__Record *asset)
{
    Asset__Walk walk = assetcache__walk(cache);
    assetcache__walk_add(&walk, asset);
    for (asset->via = NULL; asset && asset->refs == 0; asset = asset->next) {
        for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
            Asset__Edge *edge = ASSETCACHE__EDGE(link);
            if (assetcache__walk_add(&walk, edge->owner)) edge->owner->via = edge;
        }
    }
    return asset;
}

static const Asset__Record *assetcache__step_down(const Asset__Record *asset)
{
    return asset->via ? asset->via->target : NULL;
}

ASSETCACHE_API size_t assetcache_chain(AssetCache *cache, AssetId id, AssetId *out, size_t capacity)
{
    Asset__Record *start = assetcache__record(cache, id);
    const Asset__Record *top = start ? assetcache__nearest_ref(cache, start) : NULL;
    size_t count = 0;
    for (const Asset__Record *asset = top; asset; asset = assetcache__step_down(asset)) count++;
    for (size_t i = count; i-- > 0; top = assetcache__step_down(top))
        if (i < capacity) out[i] = assetcache__id(top);
    return count;
}

static void assetcache__log_ref(AssetCache *cache, const Asset__Ref *ref, const char *words)
{
    Asset__Site site;
    bool named = ref->holder[0] != 0;
    assetcache__log(&cache->desc, "\"%s\" is %s by %s%s%s%s", ref->asset->path, words,
                    named ? "\"" : "a ref", ref->holder, named ? "\"" : "",
                    assetcache__site(site, " from", ref->file, ref->line));
}

static void assetcache__log_chain(AssetCache *cache, const Asset__Record *top)
{
    for (ASSETCACHE__EACH_LINK(&top->holders))
        assetcache__log_ref(cache, ASSETCACHE__REF(link, link), "held");
    for (; top->via; top = top->via->target)
        assetcache__log(&cache->desc, "\"%s\" needs \"%s\"", top->path, top->via->target->path);
}

ASSETCACHE_API size_t assetcache_report_holders(AssetCache *cache, AssetId id)
{
    Asset__Record *start = assetcache__record(cache, id);
    const Asset__Record *top = start ? assetcache__nearest_ref(cache, start) : NULL;
    if (top) assetcache__log_chain(cache, top);
    else if (start) assetcache__log(&cache->desc, "no ref keeps \"%s\"", start->path);
    else assetcache__log(&cache->desc, "the id is stale or null");
    return assetcache_holders(cache, id, NULL, 0);
}

/* Those that a failed change would return to. */
static const Asset__Mounts *assetcache__settled_mounts(const AssetCache *cache)
{
    return cache->old_mounts ? cache->old_mounts : cache->mounts;
}

ASSETCACHE_API size_t assetcache_mounts(const AssetCache *cache, AssetMountInfo *out,
                                        size_t capacity)
{
    const Asset__Mounts *set = assetcache__settled_mounts(cache);
    Asset__Storage *storage = &assetcache__mutable(cache)->storage;
    assetcache__lock(&storage->mutex);
    for (size_t i = 0; i < set->count && i < capacity; i++) {
        Asset__Mount *mount = set->items[i];
        out[i].path = mount->desc.path;
        out[i].bundle = mount->is_bundle;
        out[i].open = mount->is_bundle && ((Asset__Bundle *)(void *)mount)->is_open;
    }
    assetcache__unlock(&storage->mutex);
    return set->count;
}

static int assetcache__compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

ASSETCACHE_API bool assetcache_list(AssetCache *cache, const char *folder, AssetListFn *fn,
                                    void *user)
{
    const Asset__Mounts *set = assetcache__settled_mounts(cache);
    Asset__Census census;
    memset(&census, 0, sizeof census);
    census.storage = &cache->storage;
    if (folder) census.error = assetcache__resolve(set, "", folder, strlen(folder), &census.folder);
    for (size_t i = set->count; i-- > 0 && !census.error;)
        set->items[i]->list(set->items[i], &census);

    size_t count = census.error ? 0 : census.names.index.count;
    char **paths =
        count ? (char **)assetcache__calloc(&cache->memory, count, sizeof(char *)) : NULL;
    if (paths) {
        Asset__Name *name = NULL;
        for (size_t i = 0; i < count; i++)
            paths[i] = assetcache__name_text(name = assetcache__names_after(&census.names, name));
        qsort((void *)paths, count, sizeof(char *), assetcache__compare_paths);
        for (size_t i = 0; i < count; i++) fn(user, paths[i]);
    }
    if (census.error && census.error != assetcache__no_memory)
        assetcache__log(&cache->desc, "cannot list \"%.1023s\": %s", folder ? folder : "",
                        census.error);
    bool ok = !census.error && (paths || count == 0);
    assetcache__free(&cache->memory, (void *)paths, count * sizeof(char *));
    assetcache__names_free(&cache->memory, &census.names);
    return ok;
}

/* ---- Set-up ---------------------------------------------------------------------------------- */

static const char *assetcache__check_desc(const AssetCacheDesc *desc)
{
    bool threads = desc->workers > 0;
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) {
        if (desc->lane_workers[i] < 0 || desc->lane_workers[i] > 64)
            return "lane_workers must be from 0 to 64";
        threads = threads || desc->lane_workers[i] > 0;
    }
    if (desc->lane_workers[0]) return "lane_workers[0] must be 0: that lane's number is workers";
    if (desc->workers > 64) return "workers is above 64";
    if (threads && desc->workers < 0) return "lane_workers is set, but workers is negative";
    if (threads && desc->schedule) return "workers or lane_workers is set with schedule";
    if (threads && !ASSETCACHE__THREADS) return "workers needs threads, which this build lacks";
    if (!(desc->unload_delay >= -HUGE_VAL)) return "unload_delay is not a number";
    if (!(desc->close_delay >= -HUGE_VAL)) return "close_delay is not a number";
    if (!(desc->finish_time >= 0)) return "finish_time is negative or not a number";
    if (!(desc->watch_interval >= 0)) return "watch_interval is negative or not a number";
    if (desc->capacity > ASSETCACHE__SLOTS) return "capacity is above 16,777,216";
    return NULL;
}

static double assetcache__delay(double seconds)
{
    return seconds > 0 ? seconds : seconds < 0 ? 0 : 3;
}

static void assetcache__apply_defaults(AssetCacheDesc *desc)
{
    long spare = assetcache__processors() - 1;
    if (desc->schedule || !ASSETCACHE__THREADS) desc->workers = -1;
    if (desc->workers == 0) desc->workers = spare < 2 ? 2 : spare > 4 ? 4 : (int)spare;
    desc->unload_delay = assetcache__delay(desc->unload_delay);
    desc->close_delay = assetcache__delay(desc->close_delay);
    if (desc->watch_interval <= 0) desc->watch_interval = 0.1;
    if (desc->max_unloads == 0) desc->max_unloads = SIZE_MAX;
    if (desc->max_unload_bytes == 0) desc->max_unload_bytes = SIZE_MAX;
    if (desc->max_file_size == 0) desc->max_file_size = (size_t)1 << 30;
    if (desc->max_file_size == SIZE_MAX) desc->max_file_size--; /* room for the 0 byte */
    if (desc->max_open_bundles == 0) desc->max_open_bundles = 32;
}

/* All of set-up that cannot fail. The cache is zeroed but for its desc. */
static void assetcache__init(AssetCache *cache)
{
    const AssetCacheDesc *desc = &cache->desc;
    Asset__Link *lists[] = {&cache->running, &cache->outbox,   &cache->unblocked,   &cache->resting,
                            &cache->idle,    &cache->unwanted, &cache->requests,    &cache->changes,
                            &cache->members, &cache->watched,  &cache->storage.idle};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) assetcache__list_init(lists[i]);
    assetcache__slab_init(&cache->assets, sizeof(Asset__Record));
    assetcache__slab_init(&cache->refs, sizeof(Asset__Ref));
    cache->stats.budget = desc->memory_budget;

    cache->memory.alloc = desc->alloc;
    cache->memory.alloc_user = desc->alloc_user;
    cache->memory.trace = desc->trace;
    cache->memory.trace_user = desc->trace_user;
    assetcache__copy_name(cache->memory.name, sizeof cache->memory.name,
                          desc->name ? desc->name : "assetcache");
    cache->storage.memory = &cache->memory;
    cache->storage.case_sensitive = desc->case_sensitive;
    cache->storage.max_idle = desc->max_open_bundles;

    assetcache__mutex_init(&cache->mutex);
    assetcache__mutex_init(&cache->memory.mutex);
    assetcache__mutex_init(&cache->storage.mutex);
    assetcache__signal_init(&cache->has_result);
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) {
        int count = i == 0 ? desc->workers : desc->lane_workers[i];
        cache->lanes[i].count = desc->workers < 0 ? 0 : count > 0 ? count : 1;
        assetcache__signal_init(&cache->lanes[i].has_work);
    }
}

/* Reports the refs that are still held, and takes them back. */
static void assetcache__reclaim_refs(AssetCache *cache)
{
    size_t count = 0;
    for (uint32_t i = 0; i < cache->refs.count; i++) {
        Asset__Ref *ref = (Asset__Ref *)assetcache__slab_item(&cache->refs, i);
        if (!ref->slot.used) continue;
        if (count++ < 10) assetcache__log_ref(cache, ref, "still held at destroy");
        assetcache__ref_end(cache, ref);
    }
    if (count > 10) assetcache__log(&cache->desc, "%.0f refs were held at destroy", (double)count);
}

/* Purges before it reports, because an asset's own refs are released by its unload. */
static void assetcache__unload_all(AssetCache *cache)
{
    assetcache__stop_workers(cache);
    assetcache__collect(cache, false);
    if (cache->patrol) {
        assetcache__recall(cache, &cache->patrol->job);
        assetcache__receive_patrol(cache);
    }
    uint32_t index = 0, end = cache->assets.count;
    for (Asset__Record *asset; (asset = assetcache__next_record(cache, &index, end)) != NULL;) {
        asset->prefetched = false;
        assetcache__let_go(cache, asset, NULL);
    }
    cache->desc.keep_updates = 0;
    assetcache__purge(cache);
    assetcache__reclaim_refs(cache);
    assetcache__purge(cache);
    ASSETCACHE_ASSERT(cache->stats.count == 0 && cache->fresh.count == 0);
}

static void assetcache__free_parts(AssetCache *cache)
{
    Asset__Memory *memory = &cache->memory;
    for (Asset__Link *link; (link = assetcache__list_pop(&cache->changes)) != NULL;)
        assetcache__mounts_free(memory, ASSETCACHE__ITEM(Asset__Mounts, link, link));
    if (cache->old_mounts) assetcache__mounts_release(cache, &cache->old_mounts);
    if (cache->mounts) assetcache__mounts_release(cache, &cache->mounts);
    for (Asset__Workspace *space; (space = cache->storage.spare) != NULL;) {
        cache->storage.spare = space->next;
        assetcache__free(memory, space, sizeof *space);
    }
    for (int i = 0; i < 256; i++) assetcache__free(memory, cache->types[i], sizeof(Asset__Type));
    assetcache__free(memory, cache->storage.tables, sizeof(Asset__ZipTables));
    assetcache__free(memory, cache->patrol, sizeof(Asset__Patrol));
    assetcache__free_text(memory, cache->mount_error);
    assetcache__index_free(memory, &cache->index);
    assetcache__index_free(memory, &cache->fresh);
    assetcache__slab_free(memory, &cache->assets);
    assetcache__slab_free(memory, &cache->refs);
}

ASSETCACHE_API void assetcache_destroy(AssetCache *cache)
{
    if (!cache || !assetcache__enter(cache, "destroy")) return;
    assetcache__unload_all(cache);
    assetcache__free_parts(cache);
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++)
        assetcache__signal_destroy(&cache->lanes[i].has_work);
    assetcache__signal_destroy(&cache->has_result);
    assetcache__mutex_destroy(&cache->storage.mutex);
    assetcache__mutex_destroy(&cache->memory.mutex);
    assetcache__mutex_destroy(&cache->mutex);

    const AssetCacheDesc *desc = &cache->desc;
    if (desc->trace) desc->trace(desc->trace_user, 'r', cache->memory.name, NULL, 0, 0, NULL, 0);
    if (desc->alloc) desc->alloc(desc->alloc_user, cache, sizeof *cache, 0, 0);
    else free(cache);
}

ASSETCACHE_API AssetCache *assetcache_create(const AssetCacheDesc *desc)
{
    AssetCacheDesc given;
    memset(&given, 0, sizeof given);
    if (desc) given = *desc;
    const char *error = assetcache__check_desc(&given);
    if (error) {
        assetcache__log(&given, "cannot create a cache: desc.%s", error);
        return NULL;
    }
    assetcache__apply_defaults(&given);
    AssetCache *cache =
        (AssetCache *)(given.alloc ? given.alloc(given.alloc_user, NULL, 0, sizeof *cache, 0)
                                   : malloc(sizeof *cache));
    if (!cache) return NULL;
    memset(cache, 0, sizeof *cache);
    cache->desc = given;
    assetcache__init(cache);

    cache->mounts = assetcache__mounts_new(&cache->memory, 0);
    if (given.hot_reload) cache->patrol = ASSETCACHE__NEW(&cache->memory, Asset__Patrol);
    if (cache->patrol) {
        cache->patrol->job.cache = cache;
        cache->patrol->job.priority = INT_MAX;
    }
    if (cache->mounts && (cache->patrol || !given.hot_reload) &&
        assetcache__index_reserve(&cache->memory, &cache->index, given.capacity) &&
        (!given.root || assetcache_mount(cache, given.root)) && assetcache__start_lane(cache, 0))
        return cache;
    assetcache_destroy(cache);
    return NULL;
}

static const char *assetcache__check_type(const AssetCache *cache, const AssetTypeDesc *desc)
{
    if (cache->stats.types == 255) return "there are 255 types already";
    if (desc->lane < 0 || desc->lane >= ASSETCACHE_MAX_LANES)
        return "desc.lane must be from 0 to 7";
    if (desc->streamed && !desc->load) return "desc.streamed is set without load";
    if (desc->whole_type.bits && !desc->sub_assets)
        return "desc.whole_type is set without sub_assets";
    if (desc->whole_type.bits && !assetcache__type(cache, desc->whole_type))
        return "desc.whole_type is not registered";
    return NULL;
}

ASSETCACHE_API AssetType assetcache_register(AssetCache *cache, const AssetTypeDesc *desc)
{
    AssetType handle = {0};
    AssetTypeDesc given;
    memset(&given, 0, sizeof given);
    if (desc) given = *desc;
    const char *name = given.name ? given.name : "asset";
    const char *error = assetcache__check_type(cache, &given);
    if (error) assetcache__log(&cache->desc, "cannot register type \"%.63s\": %s", name, error);
    if (error || !assetcache__start_lane(cache, given.lane)) return handle;
    Asset__Type *type = ASSETCACHE__NEW(&cache->memory, Asset__Type);
    if (!type) return handle;

    handle.bits = (uint32_t)++cache->stats.types;
    assetcache__copy_name(type->name, sizeof type->name, name);
    type->desc = given;
    type->desc.name = type->stats.name = type->name;
    if (!given.whole_type.bits) type->desc.whole_type = handle;
    assetcache__lock(&cache->mutex);
    cache->types[handle.bits] = type;
    assetcache__unlock(&cache->mutex);
    return handle;
}

#ifdef __cplusplus
}
#endif
#endif /* ASSETCACHE_IMPLEMENTATION */
