/* assetcache.h 1.2.0: shared, reference-counted assets: mounts, loading, reloading, unloading.
SPDX-License-Identifier: MIT-0

You write a loader for each type of asset. The cache finds the files, runs the loaders on worker
threads, shares the results and unloads what nobody needs. One thread, called the owner, makes the
cache's calls. Each frame it calls assetcache_update, which takes in what the workers have loaded.

Copy this file into your project and include it where you need it. In one C99 or C++11 file, define
ASSETCACHE_IMPLEMENTATION first. Link with -pthread where the system needs it. The examples are C:
in C++, start a struct as `= {}`, and then set its fields. In a desc, zero means the default.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>
    #include <stdlib.h>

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
        AssetTypeDesc texts = {.name = "text", .load = load_text, .unload = unload_text};
        AssetRef hello = assetcache_acquire(cache, assetcache_register(cache, &texts), "hello.txt");
        while (assetcache_state(cache, hello.id) == ASSET_LOADING)
            assetcache_update(cache, 1.0 / 60); // once per frame

        const char *words = assetcache_get(cache, hello.id);
        puts(words ? words : assetcache_error(cache, hello.id));
        assetcache_release(cache, hello);
        assetcache_destroy(cache);
        return words ? 0 : 1;
    }
    ```

HOW IT WORKS

    The cache has a record for each path that is asked for, and keeps it while anyone holds it. What
    one load makes is a version, and the record points to its current one. A version may point into
    the versions of the assets that it needs, so versions are counted too. A reload makes new ones
    beside the old, and then changes the records' pointers. Each old one goes with its last hold.

                           record "dock"        record "rust"        unloaded
        loaded             dock 1 ------------> rust 1
        "rust" reloads     dock 1 ------------> rust 1
                          (dock 2) ----------> (rust 2)
        both swap          dock 2 ------------> rust 2               dock 1, and then rust 1

    This is the whole idea, on one thread, with no checks:

    ```c
    #include <stdlib.h>
    #include <string.h>

    typedef struct Version { const char *data; struct Version *bound; int holds; } Version;
    typedef struct Record {
        const char *path;
        int refs, due; // due: it is to be loaded
        struct Record *needs;
        Version *current;
    } Record;
    static Record records[100];
    static int count, alive;
    static const char *rust_file = "red"; // the file "dock" says that it needs "rust"

    static Record *acquire(const char *path)
    {
        Record *asset = records;
        while (asset < records + count && strcmp(asset->path, path) != 0) asset++;
        if (asset == records + count) records[count++].path = path;
        if (!asset->current) asset->due = 1;
        asset->refs++;
        return asset;
    }

    static void release(Record *asset) { asset->refs--; }

    static void unhold(Version *version) // the last hold unloads it, before what it points into
    {
        if (!version || --version->holds > 0) return;
        Version *bound = version->bound;
        free(version), alive--;
        unhold(bound);
    }

    static void load(Record *asset)
    {
        int is_dock = strcmp(asset->path, "dock") == 0;
        if (is_dock && !asset->needs) asset->needs = acquire("rust");
        if (asset->needs && asset->needs->due) load(asset->needs);
        Version *old = asset->current, *made = malloc(sizeof *made);
        *made = (Version){is_dock ? "crates" : rust_file, NULL, 1}, alive++;
        if (asset->needs) made->bound = asset->needs->current, made->bound->holds++;
        asset->current = made, asset->due = 0; // installing is a change of one pointer
        unhold(old);
    }

    static void reload(Record *asset) // and all that points into it
    {
        asset->due = 1;
        for (int i = 0; i < count; i++)
            if (records[i].needs == asset) reload(&records[i]);
    }

    static void update(void)
    {
        for (Record *asset = records; asset < records + count; asset++) {
            if (asset->refs > 0 && asset->due) load(asset);
            if (asset->refs > 0) continue;
            unhold(asset->current); // nobody holds it, so it is evicted
            if (asset->needs) release(asset->needs);
            asset->current = NULL, asset->needs = NULL;
        }
    }

    int main(void)
    {
        Record *dock = acquire("dock");
        update();
        rust_file = "brown", reload(dock->needs), update();
        const char *colour = dock->current->bound->data;
        release(dock), update();
        return strcmp(colour, "brown") == 0 && alive == 0 ? 0 : 1;
    }
    ```

        the real one adds                so that                              in
        an id, and a ref per holder      stale use and double release show    assetcache__ref_new
        a job for each load              workers parse, and no frame waits    assetcache__run_load
        a finish, on the owner           it can link, and upload to a GPU     assetcache__finish
        errors as results                a failure names its whole chain      assetcache__fail_for
        a search in place of a count     a cycle is unloaded too              assetcache__is_garbage
        a delay, and a budget            what is wanted again is still there  assetcache__sweep
        a ledger of all that is alive    workers cannot outrun the budget     assetcache__may_start

    That is the kernel, which ASSETCACHE_MINIMAL builds alone. To read it, start at "The kernel's
    types". Reloading is a layer on it. A change marks assets, and the next update gives jobs to
    them and their dependents. assetcache__gate then holds those back until they can swap together.
    Mounts, late files, pins and all the rest are layers too.

CONTENTS

    The kernel         IDS AND REFS, LOADERS, DEPENDENCIES, WAITING, BUDGETS, THREADS
    More for assets    REQUESTS, PARTS AND EMBEDDED ASSETS, RELOADING, PINS AND LOST DEVICES
    Files              MOUNTS, NAMES OF FILES, BUNDLES, OPEN FILES, YOUR OWN SOURCE, LATE SOURCES
    In your program    USING ONLY THE FILES, AN EXISTING GAME, RELOADED LIBRARIES
    Reference          SWITCHES, LIMITS, MESSAGES, and then each call with its contract and cost

IDS AND REFS

    An id names an asset and holds nothing: it is the weak reference. Keep the id, and call get each
    frame, because a reload changes the pointer. Once the asset is unloaded its id is stale for
    good: the state is NONE and get gives NULL. Ids are for one cache and one run; never save one.

    A ref is one holder's claim, and keeps the asset loaded. Each acquire gives a ref of its own. So
    a double release is refused instead of taking someone else's count, a release cancels only that
    holder's callback, and the cache can say who holds what.

        acquire -> LOADING -> READY -> last release -> (delay, or an acquire revives it) -> NONE
                      |-> FAILED     loads again on a reload, or with hot_reload once it is repaired
                      '-> CANCELLED  last ref released while loading; a new acquire restarts it

    Some causes of failure pass: a lack of memory or of file handles, or an error in a read or a
    fetch. After one of those, an acquire tries again once nobody holds the failed asset.

    Two acquires give the same asset if they have the same type, variant and path. A variant is any
    number, such as a level of detail; the loader sees it. A path may be spelled in many ways: \ or
    /, . and .., doubled separators, any ASCII letter case (unless case_sensitive is set), a leading
    /, or an absolute path under a mounted folder. A bad path, such as one whose .. climbs out of
    the mounts, gives a ref to a FAILED asset that says why. But a symbolic link in a mounted folder
    is followed wherever it leads, so a folder is no sandbox.

    Delays and timeouts count the dt that you give to update, so tests and replays are exact.
    finish_time is real time, and watch_interval passes by whichever of the two is faster.

LOADERS

    A type has up to four functions:

        load      on a worker    Parses load->bytes, and sets load->data to the result.
        finish    on the owner   Optional. Links to dependencies, or uploads to the GPU.
        unload    on the owner   Frees data that was finished.
        discard   on the owner   Frees data that was loaded but not finished. Default: unload.

    load->bytes is the file's load->size bytes, and then a 0. They last until finish returns, so
    copy what you keep. Set load->cost to the memory that your data takes, for the budget.

    To fail, `return assetload_fail(load, "line %d: no such colour", line)`. A load that fails frees
    what it made itself. After a finish that fails, the cache calls discard. While an asset is
    loading or failed, get returns its type's placeholder, such as a pink texture.

    assetload_scratch gives memory that lasts until finish returns. A finish with much to do can do
    some of it and `return assetload_again(load)`, to be called again in the next update.

    Inside load, assetload_read reads a further file, such as a shader's include. assetload_exists
    asks whether there is one, and assetload_open suits a parser that pulls its bytes. The asset
    reloads when the answer to any of these changes. For a large file of which you want only a part,
    set `streamed` and use assetload_read_part. In a ZIP, store such a file: parts of a deflated one
    are slow to read out of order.

DEPENDENCIES

    A loader names what it needs with assetload_depend, and links to it in finish. An asset is READY
    when its load, its dependencies and its finish are done. It keeps its dependencies loaded, and
    unloads before they do. A loader's paths start in its asset's folder, or with a / at the root.

        static bool load_mesh(AssetLoad *load) // on a worker
        {
            Mesh *mesh = load->data = parse_mesh(load->bytes, load->size);
            if (!mesh) return assetload_fail(load, "it is no mesh");
            mesh->texture_id = assetload_depend(load, textures, mesh->texture_name);
            return true;
        }

        static bool finish_mesh(AssetLoad *load) // on the owner, once the texture has loaded
        {
            Mesh *mesh = load->data;
            mesh->texture = assetload_get(load, mesh->texture_id);
            return true;
        }

    A dependency that fails makes the asset fail too. The error gives the chain of paths to the
    first fault, and the log names up to eight more. To load the asset anyway, name the dependency
    with assetload_depend_with(load, type, path, 0, ASSET_OPTIONAL). finish then gets the
    placeholder, and the dependency's own error is logged.

    In a cycle, all loads come before any finish, so a finish may get a member that is not finished
    yet. The members become READY together, fail together, and unload together once nothing outside
    holds them.

WAITING

    assetcache_wait puts one asset first in line, and blocks until it has loaded. Other loads may
    finish meanwhile. But it replaces no data that you hold, except its own asset's, what that
    needs, and what must swap with those. assetcache_wait_all and assetcache_wait_mounts may replace
    anything, as an update does. For a loading screen, assetcache_wait_for returns after a time.

    A wait may lack what only your next frame can give, such as a late file. After 30 seconds in
    which no loader has run and nothing has ended, it logs what it lacks and returns LOADING. The
    load goes on, and you may wait again.

BUDGETS

    What nobody holds stays for unload_delay, in case it is wanted again. While the costs of all
    READY assets add up to more than memory_budget it goes sooner, oldest first; with an infinite
    delay, only then. What is held is never evicted: the cache logs when that alone goes over.

    Workers can read faster than updates can finish. So no load starts while max_loading_bytes is
    taken up by loads that wait for their finish: their files, their scratch, and the cost that
    load has set. The limit is soft in three ways. A load that has begun is completed. Loads that
    others wait for may exceed the limit by about an eighth of it. And a larger file still loads.

        AssetCacheDesc desc = {
            .memory_budget = 512 << 20,    // all in all, about 512 + 32 MiB
            .max_loading_bytes = 32 << 20,
            .unload_delay = INFINITY,      // keep whatever fits
            .finish_time = 0.002,          // 2 ms of each frame
            .max_unloads = 50,
            .keep_updates = 2};            // the GPU is two frames behind

    keep_updates postpones unload, for a render thread or a GPU that still reads the data. (In that
    unload, pointers to dependencies are still good, but their ids may be stale.) What waits for its
    unload takes up room too. So a prefetch evicts older idle assets, and waits until they have
    gone; if no room can come, it is CANCELLED. The budget never delays what is held.

    finish_time bounds an update's calls of finish and the cache's own work. It can be overrun by
    one step: one finish, one load if there are no workers, or the swap at the end of a reload.
    Callbacks and unloads come on top; max_unloads and max_unload_bytes bound the unloads. An update
    always does one step of each kind, and a whole cycle becomes READY, or unloads, in one step.
    Growing the index, and handing an asset its dependencies, are also one step each: about 2 ms for
    100,000.

THREADS

    Data is swapped or freed only inside update, wait, purge and invalidate. Between those calls any
    thread may use get, state and version on a held asset, with no lock, even while the owner
    acquires and releases. Any thread may also call work, deliver, unpin, open, stat and the
    assetfile_ calls. Every other assetcache_ call is the owner's.

    The functions that you give the cache run as follows. None may call it but as is said here.

    - load runs on workers, several at once. It may use only the assetload_ calls. One of the
      owner's calls is refused there, and fails the load.
    - finish, unload, discard, done and changed run on the owner. They may acquire and release, but
      not update, wait, purge, invalidate or destroy.
    - log, schedule, fetch and cancel run on the owner. schedule may call assetcache_work, and fetch
      and cancel may call assetcache_deliver.
    - find, read, read_zip, decode, span and clock run on any thread, several at once. (The owner
      calls find during a change of mounts.)
    - alloc and trace run on any thread, one at a time. An allocator that other code shares must
      have its own lock.

    A lane is a queue of loads with workers of its own, and a type's `lane` picks one. So slow loads
    in one lane do not hold up another. The owner never runs a load while there are workers, not
    even in a wait, so a lane with one worker suits a library that is not thread-safe. With
    `workers` negative, loads run inside update and wait. Under Emscripten that is the default,
    because a thread starts there only once main has yielded. worker_start and worker_stop run on
    each worker, for a library that keeps state for each thread.

    To use your own job system, set schedule, and have each task call assetcache_work once. The
    owner then runs loads too, inside a wait. It is also the owner that schedules a dependency, so
    each level of dependencies takes an update, which it does not with the cache's own workers.

    After a fork, the child may go on using a cache that has no workers and no schedule. From any
    other it may only get what is loaded: update, wait and purge are refused, and destroy returns
    at once without freeing anything.

REQUESTS

    assetcache_request is an acquire with settings: a priority, a callback, a timeout, a variant,
    and a name for reports. assetcache_prefetch loads what you may want later, at the lowest
    priority and with no ref.

        static void on_level(void *user, AssetRef ref, AssetState state); // from update, once

        AssetRequest urgent = {.priority = 10, .done = on_level, .user = game};
        AssetRef dock = assetcache_request(cache, levels, "dock.level", &urgent);
        ...
        draw_bar(assetcache_progress_of(cache, dock.id).fraction); // of it and all that it needs

    A load or reload has the highest priority among its asset's refs, and passes it on to its
    dependencies. At equal priority, dependencies go first, and then the oldest.

    To change an asset's level of detail without a gap, request the new variant with `replaces` set
    to the old ref, and draw assetcache_shown. The cache releases the old ref when the new is READY.

PARTS AND EMBEDDED ASSETS

    If a type has sub_assets, "atlas.png#hero" is a part of "atlas.png". The part depends on the
    whole, which is read and parsed once, and its finish picks it out. The label starts at the first
    # of the file's name, and its case counts. For other types, # is an ordinary character.

        static bool finish_sprite(AssetLoad *load) // its type has sub_assets, and a whole_type
        {
            load->data = find_sprite(assetload_get(load, load->whole), load->label);
            return load->data || assetload_fail(load, "no such sprite");
        }

    With release_whole, a finished part stops holding the whole, which can then unload. Set it if a
    part copies what it needs. Hot reload and mounts still reload the part when one of the whole's
    files changes. It no longer follows the whole's dependencies, or assetcache_reload of the whole:
    to reload it by a call, reload the whole if that is still loaded, and the part too.

    A file may also contain another asset's bytes, as a model contains its images. Its loader hands
    them to assetload_depend_bytes, and they load on a worker like a file of their type. Equal bytes
    are one asset, so six models share one texture. The cache keeps a copy of the bytes to compare
    others with, and adds its size to that asset's cost.

RELOADING

    assetcache_reload loads an asset again, under the same id. With desc.hot_reload the cache does
    that by itself, whenever a file that a loader read or missed is saved. desc.changed tells you of
    each asset whose data was replaced, before the old data goes.

    The asset's dependents load again too, so that none keeps a pointer into freed data, and so do
    the other readers of a saved file. They are one transaction: all swap in the same update, or
    none does. A dependent that keeps only the id can pass ASSET_BY_ID to assetload_depend_with, and
    is then left alone. What nobody holds is evicted instead of reloaded, unless you ask by a call.

    After a failed reload they all stay READY, with their old data. The asset whose loader failed
    has an error, which is logged once; its dependents have none. If that asset is a dependent, the
    one that you edited has the error "held back" until the dependent is repaired or released. Edits
    can depend on each other, so reloads that have each failed alone are tried once more together.

    A saved file reloads once it has stayed the same for watch_interval, and other files have
    stopped changing. So a save in progress is left alone, and a checkout is one reload. A file that
    has become empty, or is known to be open for writing, is left alone for up to 5 seconds. That
    covers overwriting, delete-and-create, rename-over, older timestamps, and two saves within one
    tick of the file system's clock. A bundle is not watched: mount it again.

    Files are polled, about 256 in each update, by the workers if there are any. With more files
    than that, Linux and Windows tell the cache which was saved, so an edit still shows within about
    two intervals. That works for up to 16 mounted folders, but not for network folders, symbolic
    links or your own sources. Among 15,000 of those, an edit takes up to a second longer. A save
    through a hard link elsewhere, or a swap of a folder above the mount, is found by a slower pass.

    On Windows a watched folder is held open, so its parents cannot be renamed. A poll has a file
    open for a moment, in which the system may refuse to replace it: a tool must then try again.

PINS AND LOST DEVICES

    A pin is for code that keeps a raw pointer, and for other threads. It holds the asset as a ref
    does. It also keeps that very data through any reload or unmount, with all that it points into.

        voice->pin = assetcache_pin(cache, sound.id);   // on the owner
        mix(voice->pin.data);                           // on the audio thread, at its leisure
        assetcache_unpin(cache, voice->pin);            // there too: it neither waits nor allocates

    When a GPU's context is lost, a reload is the wrong tool. It unloads the old textures after it
    has made the new ones, which may have the same names by then. assetcache_invalidate unloads all
    data of a type at once, and then loads again what is held, under the same ids.

        assetcache_invalidate(cache, textures);   // and the materials that point to them
        make_new_context();
        assetcache_wait_all(cache);

MOUNTS

    A mount is a place where files come from: a folder, a ZIP file (called a bundle), or a source of
    your own. desc.root is the first mount, and assetcache_mount puts another on top. The topmost
    one that has a file wins, so a patch or a mod needs only the files that it changes.

        assetcache_mount(cache, "base.zip");
        assetcache_mount(cache, "mods/night");   // its hero.png hides the one in base.zip

    assetcache_change_mounts takes descs, which have two more settings for any kind of mount. inner
    is the folder inside the source that serves as its root: use it for a mod that was zipped with
    its top folder. prefix is the folder in which its files appear.

        AssetMountDesc saves = {.path = "saves", .prefix = "user"};
        assetcache_change_mounts(cache, &saves, 1);   // saves/volume.txt is now user/volume.txt

    Mounting the same source again reads it afresh and moves it to the top. With another inner or
    prefix it is a further mount. An unmount with no inner or prefix removes every mount of that
    source, by any name of it. A folder or bundle that lacks its inner is refused.

    A change of mounts that touches no held asset takes effect at once. Otherwise it reloads what it
    hides or uncovers in one transaction. If that fails, the old mounts stay, assetcache_mount_error
    says why, and no mix of versions is ever seen. Meanwhile a new load of a file that it moves ends
    with it. But one that you wait for loads from the old mounts, and then joins the change; only if
    it fails there does the wait go on until the change has ended.

    An asset whose file an unmount takes away becomes FAILED, with its dependents, and does not stop
    the rest. A bundle's entry with the same size and CRC as the one it replaces is no change; but
    if that one could not be read, its asset reloads just afterwards.

NAMES OF FILES

    A name finds the same file on every system, in a folder or a bundle. Unless case_sensitive is
    set, two things do not matter: ASCII letter case, and how a letter and its marks are encoded. An
    accented letter, kana or Hangul syllable may be one character or several, as macOS often stores
    it. If a mount has a name in both encodings, the one that you ask for wins. The two are still
    different keys, and so two assets.

    Two files of one mount may differ only in case. Both are listed, and each opens by its exact
    name. A load, whose key ignores case, fails and names both.

    A folder is listed once, and listed again when it changes. A file that is added later is found
    even where a folder's time never moves, as on FAT. (If such a file system also tells case apart,
    ask in the file's own case, or reload.)

BUNDLES

    Any common tool's ZIP file works, with stored or deflated entries. So do ZIP64, comments, any
    data before the archive, and up to 16 MiB after it. A name that is not UTF-8 is found by its
    stored bytes, and as code page 437. A symbolic link is followed inside its archive. An entry
    that is encrypted or damaged fails alone, with its cause, and one whose name leaves the mount is
    ignored. A read that reaches the end of an entry checks its CRC, unless the entry is stored and
    more than 1 MiB of it was skipped.

    A bundle's file is open only while it is read and for close_delay after, whatever is loaded from
    it. Idle bundles also close when the process runs out of file handles. If a bundle is replaced
    while it is mounted, a read gives the entry's own bytes or says that the bundle has changed:
    mount it again to see the new contents.

    To ship one file, append a ZIP to the program (`cat game data.zip > game2`) and mount the
    program's own path. Or turn it into an array, with `xxd -i` or #embed, and mount its bytes. Or,
    if only you can read it, as inside an APK, set read_zip and size.

        AssetMountDesc built_in = {.path = "built in", .bytes = data_zip, .size = sizeof data_zip};

    For another method of compression, set desc.decode. It decodes a whole entry, so a part of one
    costs the memory of the whole, and max_file_size applies. For Zstandard:

        static const char *decode(void *user, int method, const void *in, size_t in_size,
                                  void *out, size_t size)
        {
            if (method != 93) return "unsupported compression method";
            return ZSTD_decompress(out, size, in, in_size) == size ? NULL : "damaged data";
        }

OPEN FILES

    Music and video are read a piece at a time, and need not be assets. assetcache_open finds a file
    through the mounts. Any thread can then read it at any offset, but only one thread at a time.

        AssetFile *song = assetcache_open(cache, "song.ogg");
        for (uint64_t at = 0; (n = assetfile_read(song, at, piece, sizeof piece)) > 0; at += n)
            play(piece, n);
        if (assetfile_error(song)) puts(assetfile_error(song)); // of the open, or of the last read
        assetfile_close(song);

    After its first read, a file allocates nothing and takes no lock, so an audio thread can read
    it. Small reads come from a buffer. It keeps the version that it opened, even if that is
    replaced or unmounted. If it is overwritten in place, the next read that goes to the source
    fails and says so. (That goes by its size and time, so a copy that keeps both is not seen.) A
    read that fails can be tried again. The calls accept NULL, as a file whose error is "out of
    memory".

    Reading a deflated entry in order costs what reading it whole does. A seek forward inflates what
    it skips, the first time. After that, any seek inflates at most about 1 MiB, because the file
    keeps a checkpoint of 32 KiB for each MiB (but at most 1,024, further apart). A loader's
    assetload_read_part has no checkpoints. It resumes where a recent read of that entry ended, and
    otherwise inflates from the start.

YOUR OWN SOURCE

    For another archive format, or files that you make up, give a mount find and read. They are
    called from several threads at once.

        static bool find(void *pak, const char *path, uint64_t *size, uint64_t *stamp)
        {
            *stamp = 1; // change it when the file changes
            return pak_lookup(pak, path, size);
        }

        static const char *read(void *pak, const char *path, uint64_t at, void *out, size_t size)
        {
            return pak_read(pak, path, at, out, size) ? NULL : "the pak is damaged";
        }

        AssetMountDesc own = {.path = "base.pak", .find = find, .read = read, .user = pak};

LATE SOURCES

    A server cannot answer at once. Give its mount a fetch, which only starts a download, and call
    assetcache_deliver when the bytes have come, in any order and from any thread. Until then the
    asset is LOADING. No threads are needed, so this works in a browser. Answer each fetch in one of
    three ways: with bytes, which are copied; with an error; or with both NULL, which means that you
    have no such file, so that the next mount is asked.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>

    static void start_download(void *user, const AssetFetch *fetch)
    {
        printf("GET /%s\n", fetch->path);
        *(uint64_t *)user = fetch->ticket;
    }

    static bool load_news(AssetLoad *load) { return puts(load->bytes) >= 0; }

    int main(void)
    {
        uint64_t ticket = 0;
        AssetCache *cache = assetcache_create(&(AssetCacheDesc){.workers = -1});
        AssetMountDesc server = {.path = "server", .fetch = start_download, .user = &ticket};
        if (!cache || !assetcache_change_mounts(cache, &server, 1)) return 1;
        AssetType type = assetcache_register(cache, &(AssetTypeDesc){.load = load_news});
        AssetRef news = assetcache_acquire(cache, type, "news.txt");
        for (int frame = 0; frame < 20; frame++) {
            if (frame == 10) assetcache_deliver(cache, ticket, "All quiet", 9, NULL);
            assetcache_update(cache, 1.0 / 60);
        }
        AssetState state = assetcache_state(cache, news.id);
        assetcache_release(cache, news);
        assetcache_destroy(cache);
        return state == ASSET_READY ? 0 : 1;
    }
    ```

    Loaders need not change. If one reads a further file that has not come, the read fails, and
    whatever the loader makes is discarded; it runs again when all that it asked for is there. Loads
    that need one file share its fetch, and a reload fetches again. Fetches start by priority,
    within max_fetches and max_loading_bytes. One that is never answered holds up only what needs
    it, until that is released or the source is unmounted.

    A late source is asked for every path before the mounts below it, so their files wait for its
    answer too, and mounting it reloads their assets. An open or a stat cannot wait, and so fails
    there. To avoid all that, mount it first, or give it a prefix.

    With no workers and no desc.schedule, a wait returns LOADING as soon as only fetches are left.

USING ONLY THE FILES

    The mounts work alone, with no types and no updates. So they can take the place of PhysFS:

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>

    static void show(void *cache, const char *name, bool is_folder)
    {
        if (!is_folder) printf("%s: %.0f bytes\n", name, (double)assetcache_stat(cache, name).size);
    }

    int main(void)
    {
        AssetCache *cache = assetcache_create(&(AssetCacheDesc){.workers = -1});
        bool good = cache && assetcache_mount(cache, ".") &&
                    assetcache_list_folder(cache, NULL, show, cache);
        assetcache_destroy(cache);
        return good ? 0 : 1;
    }
    ```

        PHYSFS_init, deinit            assetcache_create with workers -1, assetcache_destroy
        mount(path, point, 0)          assetcache_mount; or change_mounts, with the point as prefix
        mount(path, point, 1)          the last mount is on top, so mount in the reverse order
        mountMemory, mountIo, setRoot  change_mounts, with bytes, read_zip or inner
        unmount, getSearchPath         assetcache_unmount, assetcache_mounts
        exists, stat                   assetcache_stat
        getRealDir                     its `mount`, as an index into assetcache_mounts
        enumerate, enumerateFiles      assetcache_list_folder
        openRead, close, fileLength    assetcache_open, assetfile_close, assetfile_size
        readBytes, seek, tell, eof     assetfile_read, at an offset that you keep
        setBuffer                      nothing: small reads are buffered
        getLastErrorCode               assetfile_error, assetcache_mount_error, AssetStat.error
        setWriteDir, openWrite, ...    write with stdio, in a folder that you have mounted on top

    A file that you write is found at once. Without updates, call assetcache_purge to close idle
    bundles. examples/files.c has an open file as a FILE *, as an SDL_RWops and for stb_image.

AN EXISTING GAME

    Move over in steps, each of which leaves the game working. examples/retrofit.c shows the result.

    1. Read the files through the mounts, as above.
    2. Split each load_texture(path) in two. Its parsing becomes load, and its use of the GPU
       becomes finish. If the old code is not thread-safe, set workers to -1.
    3. Keep the old function, as an acquire and then a wait. Its caller keeps the ref. If callers
       never give anything back, keep their refs in a list, and release it when the frame ends.
    4. A loader cannot call that function for another asset. Use assetload_depend instead.
    5. Where the game keeps a raw pointer to the data, give it a pin.
    6. Call update once a frame. Now hot_reload works, and you can take out the waits one by one.

RELOADED LIBRARIES

    The cache copies every name and path, so it can outlive a game library that is unloaded and
    loaded again. But it keeps the functions in its descs, each type's placeholder, and the bytes of
    a mount. Keep those in the host, or have the host's functions forward to the library, and call
    assetcache_wait_all before the library goes. Workers run this file's code, so if the
    implementation itself is in the library, set workers to -1, or use the host's job system.

SWITCHES

    ASSETCACHE_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    ASSETCACHE_MINIMAL         Builds only the calls under "The kernel". Each asset loads once, from
                               the folder desc.root, by the name as given. A cycle fails, a desc
                               that asks for a layer is refused, and debug is ignored.
    ASSETCACHE_STATIC          Makes every function static.
    ASSETCACHE_API             Replaces extern, for example with __declspec(dllexport).
    ASSETCACHE_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    ASSETCACHE_DEBUG           Define it in your own source files, so that reports give the file and
                               line where each ref was acquired. It works without desc.debug.
    ASSETCACHE_NO_DEBUG        Compiles the debug layer out; desc.debug is then ignored.
    ASSETCACHE_NO_INLINE       Makes every call a symbol, for a shared library or another language.
                               If any file has it, the implementation's file must have it too.
    ASSETCACHE_NO_OS           Uses only the C library: no threads or files. Mount ZIPs in memory,
                               or sources of your own.
    ASSETCACHE_NO_ZIP          Compiles bundles out; mounting one then fails.

    None changes a public struct's layout, so files built with different switches can share a cache.

LIMITS

    assets, refs, pins  16,777,216 each
    types, lanes        255, 8
    workers             64 in a lane
    path                1,023 bytes of UTF-8, with no control character
    file read whole     desc.max_file_size; parts can be read from a file of any size
    dependencies        any number and any depth
    memory              about 490 bytes for a loaded asset with one ref, and its path if long
    growth              the index of paths doubles in one step, at about 3 ns for each asset;
                        desc.capacity does that beforehand

MESSAGES

    A failure or a misuse is logged as one line, in which any line end becomes a ?.
    assetcache_error gives a failure with its line ends. Running out of memory in a call is silent.

    "a.obj" failed: needs "a.mtl", which needs "b.png": no such file
        No mount has b.png. Paths start inside a mount: under the root "data", ask for "a.obj", not
        "data/a.obj". A loader's paths start in its asset's folder.
    "a.obj" also needs "c.png": no such file
        The same load has a second fault.
    "b.png" failed: no such file, but "game.zip" has "data/b.png"
        The folder was zipped along with its files. Mount the ZIP with inner set to "data".
    "b.png" failed: "B.png" and "b.png" differ only in case
        Rename one of the two files, or set case_sensitive.
    "a.obj" failed: load made one of the owner's calls (acquire): use assetload_depend
        Name the other asset as a dependency, and get it in finish.
    "b.png" is held back because "a.mtl" failed: ...
        The file is fine, but a dependent could not load again.
    a wait for "a.obj" gave up after 30 s: "b.png" has not been delivered by its late source
        This thread is the one that delivers. Call update or wait_for in a loop instead.
    double release of a ref to "a.obj"
        The ref was copied. Give each holder its own, with assetcache_retain.
    "a.obj" is still held at destroy by a ref
        A release is missing. With ASSETCACHE_DEBUG, the line says where it was acquired.
    "song.ogg" is still open at destroy; "a.wav" is still pinned at destroy
        An assetfile_close or an assetcache_unpin is missing.
    update is refused inside a callback
        Acquire instead, and go on from a dependency's finish or a request's done.
    held assets cost 900 bytes, over the budget of 800
        Release more, or raise the budget.
    "a.obj" has a cost of 0: the budget sees type "mesh" only by load->cost
        Set load->cost in that type's load or finish.
    a crash after a reload
        A pointer from get was kept across an update, or one from assetload_get across an
        ASSET_BY_ID edge. Keep the id, or a pin.
*/

#ifndef ASSETCACHE__DECLARED
#define ASSETCACHE__DECLARED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ASSETCACHE_VERSION_MAJOR 1
#define ASSETCACHE_VERSION_MINOR 2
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

#ifdef ASSETCACHE_NO_INLINE
#define ASSETCACHE__INLINE ASSETCACHE_API
#else
#define ASSETCACHE__INLINE static inline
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
typedef struct AssetFile AssetFile;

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

/* Null if its ticket is 0. */
typedef struct AssetPin {
    void *data;
    uint64_t ticket;
} AssetPin;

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
typedef void AssetEntryFn(void *user, const char *name, bool is_folder);
/* A step has just ended on this thread. step is "wait" (in line for a worker), "read", "load",
   "finish" or "unload", and name is the asset's path. Or step is "cost", with a type's name, 0
   seconds, and that type's bytes in all. Workers call it too, several at once. */
typedef void AssetSpanFn(void *user, const char *step, const char *name, double seconds,
                         size_t bytes);

/* What load and finish are given. Use it only through the pointer, and only during the call. */
typedef struct AssetLoad {
    const char *path;   /* normalised, in the case first asked for, without a label */
    const void *bytes;  /* the file, then a 0 byte; 16-aligned; valid until finish returns */
    size_t size;        /* 0 for a sub-asset or a streamed type */
    void *user;         /* the type's */
    void *data;         /* set by load or finish: the asset */
    size_t cost;        /* set by load or finish: its bytes, which are all that the budget sees */
    uint64_t file_size; /* of a streamed file too, and of a sub-asset's unless it is late */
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
    bool release_whole;   /* a sub-asset lets go of its whole once it has finished */
} AssetTypeDesc;

typedef struct AssetCacheDesc {
    const char *root;     /* a folder or ZIP to mount; NULL: nothing is mounted */
    int workers;          /* for lane 0; 0: the default of 2 to 4, by the number of processors;
                         negative: none in any lane, and loads run inside update and wait */
    double unload_delay;  /* seconds; 0: the default of 3; negative: the next update */
    size_t memory_budget; /* 0: none; evicts only what nobody holds, oldest first */
    bool hot_reload, case_sensitive;
    bool debug;   /* fills a finished load's bytes and scratch with 0xDEADBEEF, and remembers where
                     refs were released */
    bool verbose; /* logs each load and unload, with its time and the total in memory */
    const char *name; /* for the trace hook */
    size_t capacity;  /* assets that the index has room for from the start */

    double finish_time;      /* seconds that an update may spend on loads; 0: no limit */
    size_t max_unloads;      /* in one update; 0: no limit */
    size_t max_unload_bytes; /* likewise */
    unsigned keep_updates;   /* replaced and unloaded data lives this many updates longer */
    double watch_interval;   /* seconds between polls, of dt or of the clock; default: 0.1 */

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

    /* No load starts while this much is read or decoded, but not yet finished: see
       AssetCacheStats.loading. Default: 64 MiB; SIZE_MAX: no limit. schedule is called again for a
       load that was held back. */
    size_t max_loading_bytes;
    size_t worker_stack; /* bytes; default: the system's, but at least 1 MiB */
    /* From update, once for each asset whose data was replaced: also when an unmount takes it away,
       and when it comes back, but not for its first data. Unless a purge comes first, the old data
       stays until then. It may call what done may. */
    void (*changed)(void *user, AssetId id);
    void *changed_user;
    /* For ZIP methods other than 0 and 8, such as 93, Zstandard. Decodes a whole entry, on any
       thread, several at once. Returns NULL, or else the cause. */
    const char *(*decode)(void *user, int method, const void *in, size_t in_size, void *out,
                          size_t size);
    void *decode_user;
    AssetSpanFn *span;
    void *span_user;
} AssetCacheDesc;

typedef struct AssetRequest {
    const char *holder; /* a name for the who-holds-what report; 47 bytes are copied */
    int priority;       /* higher first; INT_MIN and INT_MAX count as their neighbours */
    double timeout;     /* seconds of dt, after which this ref alone is FAILED; 0: none */
    void (*done)(void *user, AssetRef ref, AssetState state); /* once, from update, if still held */
    void *user;
    uint64_t variant;
    AssetRef replaces; /* the cache releases this one when the new one is ready or released */
} AssetRequest;

/* What a late source is asked for. The path lasts only during the call. */
typedef struct AssetFetch {
    uint64_t ticket; /* for assetcache_deliver */
    const char *path;
    int priority;
} AssetFetch;

/* One mount: a folder or ZIP file at path. Or else path only names it, and it is a ZIP in bytes, a
   ZIP behind read_zip, a source made of find and read, or a late source with fetch. The paths that
   a source is given are normalised, and it should ignore their ASCII case unless the cache is
   case_sensitive. */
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

    const char *inner;  /* the folder inside the source that serves as its root */
    const char *prefix; /* the folder in which its files appear */
    /* Reads a ZIP of `size` bytes that only you can read, such as one inside an APK. It runs on any
       thread, several at once. Returns NULL, or else the cause. */
    const char *(*read_zip)(void *user, uint64_t offset, void *out, size_t size);
    /* A source that answers later, through assetcache_deliver, with whole files: a part is cut from
       the whole. It is not watched. Both run on the owner's thread, and must not block. */
    void (*fetch)(void *user, const AssetFetch *fetch);
    void (*cancel)(void *user, uint64_t ticket); /* optional: the answer is no longer wanted */
    size_t max_fetches;                          /* under way at once; default: 32 */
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
    size_t unloading;          /* the cost of old data that is pinned, or waits for its unload */
    bool over_budget;          /* with nothing left to evict */
    size_t loading;            /* the bytes and cost of loads that are read, but not finished */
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

typedef struct AssetStat {
    bool is_file, is_folder; /* neither, and no error: there is no such path */
    uint64_t size;
    int64_t modified; /* seconds since 1970; 0: unknown */
    size_t mount;     /* the one that has it, as assetcache_mounts numbers them until they change */
    const char *error; /* why it cannot tell, as for open: a bad path, a late source. A constant */
} AssetStat;

typedef struct AssetCacheIter {
    const AssetCache *cache;
    uint32_t index, end;
} AssetCacheIter;

/* ---- The kernel: everyday calls -------------------------------------------------------------- */

/* NULL, and a log line unless memory ran out, if the desc contradicts itself, the root cannot be
   mounted or a worker cannot start. */
ASSETCACHE_API AssetCache *assetcache_create(const AssetCacheDesc *desc);

/* Cancels the loads and waits for those that are running, stops the workers, unloads everything,
   and reports refs and pins that are still held. No done runs. NULL is harmless. */
ASSETCACHE_API void assetcache_destroy(AssetCache *cache);

/* Copies the desc. Types are numbered from 1 in order. Null if it contradicts itself, its lane's
   workers cannot start or memory runs out. A type that is only ever inserted needs no load. */
ASSETCACHE_API AssetType assetcache_register(AssetCache *cache, const AssetTypeDesc *desc);

/* A new ref to the asset, whose load starts if need be. A null ref means out of memory or a bad
   type; every other fault makes a FAILED asset. O(length of path). A hit allocates only for more
   refs than ever before, and takes no lock if the path is spelled as it is stored. */
ASSETCACHE_API AssetRef assetcache_acquire(AssetCache *cache, AssetType type, const char *path);

/* Acquire with a request, which may be NULL. After a null result, `replaces` is still yours. */
ASSETCACHE_API AssetRef assetcache_request(AssetCache *cache, AssetType type, const char *path,
                                           const AssetRequest *request);

/* A further ref from an id; null if that is stale. The request's variant is ignored. O(1). */
ASSETCACHE_API AssetRef assetcache_retain(AssetCache *cache, AssetId id,
                                          const AssetRequest *request);

/* Puts data made at run time under a name; it is unloaded like any other. A new name is READY at
   once; one in use is replaced as by a reload. After a null result, the data is still yours. */
ASSETCACHE_API AssetRef assetcache_insert(AssetCache *cache, AssetType type, const char *path,
                                          void *data, size_t cost);

/* Gives up a ref, and with it its callback. A null ref does nothing, and is true. One that was
   released before is reported, and false. O(1), plus the loads that it cancels. */
ASSETCACHE_API bool assetcache_release(AssetCache *cache, AssetRef ref);

/* The data if READY, NULL for a stale or null id, and otherwise the type's placeholder. O(1). */
ASSETCACHE__INLINE void *assetcache_get(const AssetCache *cache, AssetId id);
ASSETCACHE__INLINE AssetState assetcache_state(const AssetCache *cache, AssetId id);
/* 0 at first, and one more each time that data is swapped in. */
ASSETCACHE__INLINE uint32_t assetcache_version(const AssetCache *cache, AssetId id);

/* Why the asset's last load or reload failed, or NULL. Lasts until an update, wait or purge, or an
   acquire that tries again. After a failed reload the error is on the asset at fault, and its
   dependents have none: to show every one, walk them with assetcache_iter. */
ASSETCACHE_API const char *assetcache_error(const AssetCache *cache, AssetId id);

/* NULL for a stale or null id. It lasts as long as its asset. */
ASSETCACHE_API const char *assetcache_path(const AssetCache *cache, AssetId id);

/* Assets in any state but NONE. */
ASSETCACHE_API size_t assetcache_count(const AssetCache *cache);

/* Once per frame, with the seconds since the last: finishes loads, swaps reloads in, calls changed
   and done, and unloads. Costs what there is to do, however many assets are loaded. */
ASSETCACHE_API void assetcache_update(AssetCache *cache, double dt);

/* Puts the asset first in line, and blocks until its load or reload ends. No time passes, and no
   done runs. Returns the state, which is LOADING only if it has given up: see WAITING. */
ASSETCACHE_API AssetState assetcache_wait(AssetCache *cache, AssetId id);

/* Like wait, for every load under way. READY once none is left, whatever became of each. */
ASSETCACHE_API AssetState assetcache_wait_all(AssetCache *cache);

/* Unloads all that nobody holds, now (keep_updates still applies). Also closes idle bundles, and
   frees all that is only kept in case. */
ASSETCACHE_API void assetcache_purge(AssetCache *cache);

/* Runs one waiting load of a lane (negative: of any) on the calling thread; false if there is
   none. No call may start once destroy has. */
ASSETCACHE_API bool assetcache_work(AssetCache *cache, int lane);

/* The calls that ASSETCACHE_DEBUG maps to. file is copied, and may be NULL. */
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

/* ---- The kernel: calls for loaders ----------------------------------------------------------- */

/* Inside load. A path is relative to the asset's own folder, or to the root with a leading /.

   Makes this asset need another, and returns its id. If memory runs out or the type is bad, the id
   is null and the load fails, whatever it returns. */
ASSETCACHE_API AssetId assetload_depend(AssetLoad *load, AssetType type, const char *path);
ASSETCACHE_API AssetId assetload_depend_with(AssetLoad *load, AssetType type, const char *path,
                                             uint64_t variant, unsigned flags);

/* Inside load or finish. Gives the cause of a failure, and returns false. */
ASSETCACHE_API bool assetload_fail(AssetLoad *load, const char *format, ...) ASSETCACHE__PRINTF(2);

/* Memory that lasts until finish returns. align 0 is 16. NULL if memory runs out, or align is no
   power of two. */
ASSETCACHE_API void *assetload_scratch(AssetLoad *load, size_t size, size_t align);

/* True once the result would be thrown away, so that a long load can give up. */
ASSETCACHE_API bool assetload_cancelled(AssetLoad *load);

/* Inside finish. A dependency's data, the new one during a reload; or the placeholder of an
   optional one that failed. A null id gives NULL. An id that is not one of this load's
   dependencies fails the load. */
ASSETCACHE_API void *assetload_get(AssetLoad *load, AssetId id);

/* `return assetload_again(load);` has finish called again in the next update. */
ASSETCACHE_API bool assetload_again(AssetLoad *load);

/* The rest are the layers' calls. A static one that is never defined would draw a warning. */
#if !defined(ASSETCACHE_MINIMAL) || !defined(ASSETCACHE_STATIC)

/* ---- More calls for loaders ------------------------------------------------------------------ */

/* These are for use inside load, with paths as for assetload_depend. If a late file has not come,
   the loader runs again when it has.

   Another file, then a 0 byte, valid until finish returns; size may be NULL. The file is watched,
   even if missing. NULL on failure, whose cause becomes the error if load then returns false. */
ASSETCACHE_API const void *assetload_read(AssetLoad *load, const char *path, size_t *size);

/* Exactly size bytes of a file (NULL: the asset's own) from offset on; fails like assetload_read.
   Parts of a deflated entry cost least in order: see OPEN FILES. */
ASSETCACHE_API bool assetload_read_part(AssetLoad *load, const char *path, uint64_t offset,
                                        void *out, size_t size);

/* Whether there is such a file. It is watched only for its coming and going. If the cache cannot
   tell, as when the system has no file handle left, the load fails. */
ASSETCACHE_API bool assetload_exists(AssetLoad *load, const char *path);

/* Opens a file (NULL: the asset's own, or its embedded bytes). It is watched like a read, and fails
   like assetcache_open. The cache closes it when load returns; closing it sooner is allowed. */
ASSETCACHE_API AssetFile *assetload_open(AssetLoad *load, const char *path);

/* A dependency that is loaded from a copy of these bytes, such as a model's embedded image. Equal
   bytes of one type and variant are one asset. Its path is the first name given, for messages only,
   and its loader's own paths start at the root. flags: as for assetload_depend_with. */
ASSETCACHE_API AssetId assetload_depend_bytes(AssetLoad *load, AssetType type, const char *name,
                                              const void *bytes, size_t size, uint64_t variant,
                                              unsigned flags);

/* ---- Calls for reloading --------------------------------------------------------------------- */

/* Asks for a reload, which the next update or wait starts; this also retries a FAILED asset. False
   if there is nothing to read: a stale id, a bad path, a cancelled asset, or inserted data. */
ASSETCACHE_API bool assetcache_reload(AssetCache *cache, AssetId id);

/* Holds the asset as a ref does, and keeps its present data through any reload or unmount, with all
   that it points into: its cycle and its dependencies, but for those of ASSET_BY_ID. Null unless
   the asset is READY, or if memory runs out. O(1). */
ASSETCACHE_API AssetPin assetcache_pin(AssetCache *cache, AssetId id);

/* From any thread until destroy starts, with no allocation and no wait. It takes effect in the next
   update, wait or purge. A null pin does nothing, and is true. A second unpin is false, and the
   next update logs it. (Under a compiler with no atomics, such as tcc, it takes a lock.) */
ASSETCACHE_API bool assetcache_unpin(AssetCache *cache, AssetPin pin);

/* For a lost device. Unloads now all data of the type (null: of every type) and of what depends on
   it, also what waits for its unload, whatever keep_updates says. Loads of those that are under way
   start again. So no old unload comes after a new finish. What is held keeps its id, is LOADING,
   and loads again; inserted data is FAILED until it is inserted again. Returns how many assets it
   unloaded. If any of that data is pinned, it logs which, does nothing, and returns 0.
   O(assets). */
ASSETCACHE_API size_t assetcache_invalidate(AssetCache *cache, AssetType type);

/* ---- Calls for streaming --------------------------------------------------------------------- */

/* Like wait, but gives LOADING after this many seconds of the system's clock, with no other limit.
   It may be late by one finish, or with no workers by one load. */
ASSETCACHE_API AssetState assetcache_wait_for(AssetCache *cache, AssetId id, double seconds);

/* Loads to the end at the lowest priority, with no ref; the asset then counts as just released.
   Under a budget it waits for room, and is CANCELLED if none can come. Null as for acquire. */
ASSETCACHE_API AssetId assetcache_prefetch(AssetCache *cache, AssetType type, const char *path,
                                           uint64_t variant);

/* The id of an asset that is in the cache, or null. Loads nothing. */
ASSETCACHE_API AssetId assetcache_find(const AssetCache *cache, AssetType type, const char *path,
                                       uint64_t variant);

/* The asset's state, except FAILED after this ref's timeout, and NONE after its release. */
ASSETCACHE_API AssetState assetcache_ref_state(const AssetCache *cache, AssetRef ref);

/* What to draw: the asset that the ref replaces until its own is ready, and then its own. */
ASSETCACHE_API AssetId assetcache_shown(const AssetCache *cache, AssetRef ref);

/* A load has the highest priority of its holders. Dependencies rise with it, but do not fall. False
   for a ref that is not held, or if memory runs out. O(log refs), plus the loads that rise. */
ASSETCACHE_API bool assetcache_set_priority(AssetCache *cache, AssetRef ref, int priority);

/* Replaces desc.memory_budget; 0: none. The next update evicts what is over it. */
ASSETCACHE_API void assetcache_set_budget(AssetCache *cache, size_t bytes);

/* For a loading screen. Loads count as done in update and wait. O(1). */
ASSETCACHE_API AssetProgress assetcache_progress(const AssetCache *cache);

/* The same for one asset and all that it needs, loaded or not. Other loads do not affect it.
   O(those assets and their edges). */
ASSETCACHE_API AssetProgress assetcache_progress_of(AssetCache *cache, AssetId id);

/* ---- Calls for mounts ------------------------------------------------------------------------ */

/* Mounts a folder or ZIP file on top; one that is mounted already is read afresh and moved there.
   False, with a log line and a mount error, if it cannot be opened, or for unmount is not mounted.
   True means accepted: assetcache_mount_state tells how it ends. O(files in the mount); but an
   unmount, a second mount of a source, or a mount of your own, looks at each loaded file. */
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
   a bad path, lack of memory, or if that folder cannot be read. A folder below it that cannot be
   read is logged and left out. A folder that no mount has is just empty. Reads the folders on this
   thread. */
ASSETCACHE_API bool assetcache_list(AssetCache *cache, const char *folder, AssetListFn *fn,
                                    void *user);

/* Like assetcache_list, but one level of a folder, with its folders: each name once, in the order
   of strcmp. Its cost follows that level alone, except that a source of your own lists all it
   has. */
ASSETCACHE_API bool assetcache_list_folder(AssetCache *cache, const char *folder, AssetEntryFn *fn,
                                           void *user);

/* What is at a path (NULL: the root). From any thread, like open; it logs nothing. A folder that a
   prefix or an entry's path implies exists. A source of your own is asked with find, and then for a
   folder with list, on this thread. */
ASSETCACHE_API AssetStat assetcache_stat(AssetCache *cache, const char *path);

/* Answers a fetch, from any thread or inside fetch. Copies bytes and error; lack of memory fails
   the load. With both NULL there is no such file, and the next mount is asked; an empty file has
   bytes that are not NULL. False, harmlessly, for a ticket that is no longer wanted. It may be
   called until the mount's close has returned, so join your download threads inside close. */
ASSETCACHE_API bool assetcache_deliver(AssetCache *cache, uint64_t ticket, const void *bytes,
                                       size_t size, const char *error);

/* ---- Calls for open files -------------------------------------------------------------------- */

/* Opens a file through the mounts, from any thread. Only one thread at a time may use it. It goes
   on reading the version that it opened, or fails and says that the file changed. It delays its
   mount's close. It fails if a late source may have the file, since that cannot answer at once.
   NULL only if memory runs out; for any other failure, ask assetfile_error. Close each before
   destroy, which reports and frees the rest. */
ASSETCACHE_API AssetFile *assetcache_open(AssetCache *cache, const char *path);

/* Why the file could not be opened or read, or NULL. */
ASSETCACHE_API const char *assetfile_error(const AssetFile *file);
ASSETCACHE_API uint64_t assetfile_size(const AssetFile *file);

/* Returns how many bytes it read. A short read is the end of the file, unless there is an error.
   Small reads come from a buffer. */
ASSETCACHE__INLINE size_t assetfile_read(AssetFile *file, uint64_t offset, void *out, size_t size);
ASSETCACHE_API void assetfile_close(AssetFile *file);

/* ---- Calls for seeing what happens ----------------------------------------------------------- */

/* Each is O(1), and gives zeros for a bad id or type. */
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

/* Tests every invariant of the cache, and logs each that is broken. O(assets + edges + refs). */
ASSETCACHE_API bool assetcache_check(AssetCache *cache);

/* For other languages: the size of a public struct by its name, such as "AssetCacheDesc". 0 for
   NULL or an unknown name. */
ASSETCACHE_API size_t assetcache_sizeof(const char *type);

ASSETCACHE_API size_t assetfile__read(AssetFile *file, uint64_t offset, void *out, size_t size);

#endif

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

/* The start of an open file: it has `held` bytes in hand, from the offset `start` on. */
typedef struct Asset__InHand {
    const unsigned char *bytes;
    uint64_t start;
    size_t held;
    bool failed; /* the open or the last read did */
} Asset__InHand;

#ifdef __cplusplus
}
#endif
#endif /* ASSETCACHE__DECLARED */

/* With ASSETCACHE_NO_INLINE, only the implementation defines these. */
#if !defined(ASSETCACHE__INLINED) && \
    (!defined(ASSETCACHE_NO_INLINE) || defined(ASSETCACHE_IMPLEMENTATION))
#define ASSETCACHE__INLINED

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

ASSETCACHE__INLINE void *assetcache_get(const AssetCache *cache, AssetId id)
{
    const Asset__View *view = assetcache__view_of(cache, id);
    return view ? view->data : NULL;
}

ASSETCACHE__INLINE AssetState assetcache_state(const AssetCache *cache, AssetId id)
{
    const Asset__View *view = assetcache__view_of(cache, id);
    return view ? view->state : ASSET_NONE;
}

ASSETCACHE__INLINE uint32_t assetcache_version(const AssetCache *cache, AssetId id)
{
    const Asset__View *view = assetcache__view_of(cache, id);
    return view ? view->version : 0;
}

#if !defined(ASSETCACHE_MINIMAL) || !(defined(ASSETCACHE_NO_INLINE) || defined(ASSETCACHE_STATIC))
ASSETCACHE__INLINE size_t assetfile_read(AssetFile *file, uint64_t offset, void *out, size_t size)
{
    const Asset__InHand *hand = (const Asset__InHand *)(const void *)file;
    uint64_t at = file ? offset - hand->start : 0;
    if (!file || !out || hand->failed || at >= hand->held || size > hand->held - at)
        return assetfile__read(file, offset, out, size);
    memcpy(out, hand->bytes + (size_t)at, size);
    return size;
}
#endif

#endif /* ASSETCACHE__INLINED */

#if defined(ASSETCACHE_DEBUG) && !defined(assetcache_acquire)
#define assetcache_acquire(...) assetcache_acquire_at(__VA_ARGS__, __FILE__, __LINE__)
#define assetcache_request(...) assetcache_request_at(__VA_ARGS__, __FILE__, __LINE__)
#define assetcache_retain(...) assetcache_retain_at(__VA_ARGS__, __FILE__, __LINE__)
#define assetcache_insert(...) assetcache_insert_at(__VA_ARGS__, __FILE__, __LINE__)
#define assetcache_release(...) assetcache_release_at(__VA_ARGS__, __FILE__, __LINE__)
#endif

#if defined(ASSETCACHE_IMPLEMENTATION) && !defined(ASSETCACHE__IMPLEMENTED)
#define ASSETCACHE__IMPLEMENTED

/* The kernel comes first, and is all of a minimal build. Read "The kernel's types", and then follow
   one asset from "Acquiring" to "Unloading". The sections after those are there to be looked up.

       the kernel   The kernel's types, Where the layers come in, Creating, Acquiring, Loading,
                    Finishing, Releasing, Unloading, The ledger, Updating and waiting, Destroying
       its tools    Jobs, Priorities, Keys, Errors, Sites, Paths, Memory, Containers, Messages,
                    Threads
       the layers   listed where they start, at "What the layers share" */

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef ASSETCACHE_ASSERT
#include <assert.h>
#define ASSETCACHE_ASSERT(x) assert(x)
#endif

#if defined(ASSETCACHE_NO_OS) || (defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__))
#define ASSETCACHE__THREADS 0
#else
#define ASSETCACHE__THREADS 1
#endif

#if defined(_WIN32) && !defined(ASSETCACHE_NO_OS)
#include <process.h>
#elif !defined(ASSETCACHE_NO_OS)
#include <sys/time.h>
#include <unistd.h>
#endif

#if ASSETCACHE__THREADS && !defined(_WIN32)
#include <pthread.h>
typedef pthread_mutex_t Asset__Mutex;
typedef pthread_cond_t Asset__Signal;
typedef pthread_t Asset__ThreadId, Asset__ThreadHandle;
#else
typedef void *Asset__Mutex, *Asset__Signal, *Asset__ThreadHandle; /* on Windows, each is a word */
typedef unsigned long Asset__ThreadId;
#endif

#ifdef ASSETCACHE_NO_DEBUG
#define ASSETCACHE__DEBUGGING(cache) false
#else
#define ASSETCACHE__DEBUGGING(cache) ((cache)->desc.debug)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The C library may have hidden these, if the program has asked for a strict or an old standard. */
#if (defined(__APPLE__) || defined(__FreeBSD__)) && defined(_POSIX_C_SOURCE) && \
    !defined(__cplusplus)
extern int(snprintf)(char *, size_t, const char *, ...);
extern int(vsnprintf)(char *, size_t, const char *, va_list);
#endif
#if ASSETCACHE__THREADS && defined(__GLIBC__) && !defined(__cplusplus)
extern int pthread_mutexattr_settype(pthread_mutexattr_t *, int);
#endif
#if defined(__FreeBSD__) && !defined(__cplusplus) && !defined(ASSETCACHE_NO_OS)
struct timezone;
extern int gettimeofday(struct timeval *, struct timezone *);
#endif

/* ---- The kernel's types ---------------------------------------------------------------------- */

/* A record is an asset as it is now. A version is what one load made. A job is a load under way.

       ref <-> ref <-> record --current--> version --edge--> another record (its target)
                         |                 data, cost  '---> a version of that (it is bound to it)
                         '--job--> job --> version, still a draft

   Two things are kept alive, each by its own rule. A record stays while it has a ref, or an edge
   leads to it from one that stays. A version stays while it is counted: by its job or record, and
   by each edge that is bound to it. So data always outlives the data that points into it.

   All of it is the owner's alone, except what is marked "locked" (by the cache's one mutex) or
   "fixed". Lists and heaps are made of links inside their items, so adding to one cannot fail. */

typedef struct Asset__Record Asset__Record;
typedef struct Asset__Version Asset__Version;
typedef struct Asset__Job Asset__Job;

/* A list is a ring through its own link. An item that is in no list has a NULL next. */
typedef struct Asset__Link {
    struct Asset__Link *next, *prev;
} Asset__Link;

/* In a heap, the lowest key comes first, and then the lowest order. */
typedef struct Asset__Node {
    struct Asset__Node *child, *sibling, *prev;
    double key;
    uint64_t order;
} Asset__Node;

/* Beside ASSET_OPTIONAL and ASSET_BY_ID: the edge is needed only until its load ends. */
#define ASSETCACHE__LOOSE 4

/* One dependency of one version. */
typedef struct Asset__Edge {
    Asset__Link link; /* among the target's dependents, from being linked to being detached */
    struct Asset__Edge *next;
    Asset__Version *owner;
    Asset__Record *target;
    Asset__Version *bound; /* what finish gets */
    uint32_t round;        /* for a walk that takes several updates */
    unsigned flags : 3;
    unsigned started : 1; /* the worker that made the edge also started the target's load */
    unsigned passed : 1;  /* its job has waited for the target, which then was bound or lacking */
    unsigned lacking : 1; /* the target had failed */
    unsigned holds : 1;   /* it counts in the bound version; within a cycle it does not */
} Asset__Edge;

/* draft --install--> current --replaced or evicted--> retired --last hold ends--> unloaded
       '---------------- failed or cancelled -----------^                                    */
struct Asset__Version {
    Asset__Record *asset;
    void *data;
    size_t cost;
    Asset__Edge *edges;
    Asset__Version *knot; /* where its `holds` is kept: itself, or one for its whole cycle */
    Asset__Link link;     /* once it is retired */
    uint32_t holds;
    unsigned frame : 26;    /* the update in which it was retired */
    unsigned has_data : 1;  /* that is still to be unloaded */
    unsigned finished : 1;  /* or else it is discarded */
    unsigned installed : 1; /* it is current, or has been */
    unsigned retired : 1;
    unsigned detached : 1; /* its edges no longer keep their targets' records */
    unsigned marked : 1;   /* by a walk, which clears it again */
};

/* Where an asset's bytes come from. The kernel makes only the first and the last. */
enum { ASSETCACHE__WHOLE, ASSETCACHE__PART, ASSETCACHE__EMBEDDED, ASSETCACHE__BAD_PATH };

struct Asset__Record {
    Asset__View view; /* its id, state and data, as any thread sees them */
    union {
        char text[40]; /* a short one is here, so that finding it costs no further cache miss */
        struct {
            const char *text;
            size_t allocated;
            uint64_t digest; /* if not 0, this is compared in place of the text */
        } apart;
    } path; /* fixed, like all from here to origin: together they are the key */
    uint64_t variant;
    uint16_t path_size;
    uint8_t type, origin; /* type 0 is for the layers' own assets, which the program never sees */

    uint32_t refs;
    Asset__Link holders;     /* the refs */
    Asset__Link dependents;  /* every edge that leads here */
    Asset__Job *job;         /* locked while the state is NONE */
    Asset__Version *current; /* while the state is READY */
    Asset__Version *tried;   /* retired, but its edges keep what the next try will need */
    struct Asset__Error *error;
    Asset__Link idle; /* with no ref: in one of the cache's lists of those that may go */
    double expires;

    uint32_t users;       /* jobs and versions, which keep an evicted record's path alive */
    uint32_t promised;    /* locked: edges to it that the owner has not linked yet */
    bool fresh;           /* locked: a worker made it, and it is in the index of those */
    bool claimed;         /* locked: its first load has been started */
    bool kept;            /* with no ref, as by a prefetch */
    bool evicted, logged; /* logged: its error */
    bool recheck;         /* a promise to it saved an asset from eviction: look again afterwards */
    bool inserted, asked; /* it has no file; the program has asked for a reload */

    uint64_t visit; /* the rest is for walks of the graph */
    Asset__Record *next;
    Asset__Edge *via; /* the edge that the walk came by */
    AssetId keeper;   /* a dependent, direct or not, that was found to keep it loaded */
};

/* phase       the job is
   NEW         not sent yet
   SENT        in a lane, with a worker, or on its way back through the outbox and the inbox
   LINKING     first in the inbox, while its edges are linked and their targets started
   WAITING     waiting for its dependencies, one at a time
   FINISHING   in the finish queue; or resting, if its finish asked to be called again
   DONE        being installed. A reload stops here, until all of its set can swap together.

   From any phase a job can be stopped, which takes it back to NEW, to start again or to end. */
typedef enum Asset__Phase {
    ASSETCACHE__NEW_JOB,
    ASSETCACHE__SENT,
    ASSETCACHE__LINKING,
    ASSETCACHE__WAITING,
    ASSETCACHE__FINISHING,
    ASSETCACHE__DONE
} Asset__Phase;

/* One run of a loader. It is the worker's while the job is SENT, and zeroed when the job stops. */
typedef struct Asset__Run {
    AssetLoad load; /* first, so that the assetload_ calls can find the job */
    Asset__Version *version;
    Asset__Edge **edge;          /* the next one to make, to link, to wait for, or to get */
    struct Asset__Block *blocks; /* the file's bytes, and scratch */
    struct Asset__Error *error;
    size_t charge; /* its share of the ledger */
    double seconds;
    unsigned loading : 1, ran : 1, failed : 1;
    unsigned again : 1;     /* finish is to be called again; or load, as a layer has found */
    unsigned transient : 1; /* it met a fault that another try might not */
} Asset__Run;

struct Asset__Job {
    Asset__Run run;
    AssetCache *cache;    /* fixed, like the next */
    Asset__Record *asset; /* a job that is no longer its record's has been abandoned */

    Asset__Node node;    /* in a lane, or the finish queue. This block is locked while SENT. */
    Asset__Link link;    /* in the list of its phase */
    int priority, depth; /* depth: how many loading dependents are above it */
    bool cancelled;

    Asset__Phase phase;
    int inherited; /* a priority that it never falls below */
    Asset__Job *awaits;
    Asset__Link waiters;
    Asset__Job *next; /* in the work list of one function */
};

typedef struct Asset__Site {
    uint32_t file; /* a number among the cache's file names, or 0 */
    int line;
} Asset__Site;

typedef struct Asset__Ref {
    Asset__Slot slot;
    Asset__Record *asset;
    const char *holder; /* a name, which only a ref with a request has */
    union {
        Asset__Link link;     /* among the asset's holders */
        Asset__Site released; /* once it is free */
    } as;
    Asset__Site acquired;
} Asset__Ref;

typedef struct Asset__Type {
    AssetTypeDesc desc; /* fixed */
    AssetTypeStats stats;
    char name[64];
    bool costless; /* a cost of 0 has been logged */
} Asset__Type;

typedef struct Asset__Thread {
    void (*run)(struct Asset__Thread *thread);
    Asset__ThreadHandle handle;
} Asset__Thread;

typedef struct Asset__Worker {
    Asset__Thread thread;
    AssetCache *cache;
    int lane, index;
} Asset__Worker;

/* A queue of jobs, with its own workers. */
typedef struct Asset__Lane {
    Asset__Node *queue; /* these four are locked */
    size_t length;
    size_t burst;                  /* how many tasks desc.schedule may be asked for next */
    bool held;                     /* its first job was refused for lack of room */
    Asset__Signal has_work, hurry; /* for a worker that sleeps, and one that naps */
    Asset__Worker *workers;
    int count, started;
} Asset__Lane;

/* A thread that is running a job. It lives on that thread's stack. */
typedef struct Asset__Runner {
    Asset__Link link;
    Asset__ThreadId thread;
    Asset__Job *job;
} Asset__Runner;

/* All the cost that is alive, as the workers see it. See "The ledger". */
typedef struct Asset__Ledger {
    size_t loading, outbox; /* read but not finished: in the owner's hands, and on its way there */
    size_t room;            /* how much of that the budget leaves to loads that nobody holds */
    size_t ceiling;         /* after a stall, loads of this depth or more may go up to here */
    int depth;
    size_t stalled_at; /* what was loading at that stall, and the rank of the job that went on */
    double rank;
    uint64_t rounds, patience;
} Asset__Ledger;

/* What one update may still evict, or unload. */
typedef struct Asset__Allowance {
    size_t count, bytes;
    bool used;
} Asset__Allowance;

/* What a call waits for: one asset, the mounts, or everything. An update's is everything. */
typedef struct Asset__Goal {
    AssetId id;
    bool mounts, everything;
    bool first; /* the asset was LOADING, so any data of it will do */
} Asset__Goal;

typedef struct Asset__Cell {
    uint32_t hash, value;
} Asset__Cell;

typedef struct Asset__Index {
    Asset__Cell *cells;
    size_t count, capacity;
} Asset__Index;

typedef struct Asset__Pool {
    struct Asset__Chunk *chunk;
    size_t left, taken;
} Asset__Pool;

typedef struct Asset__Memory {
    const AssetCacheDesc *desc;
    bool hooked;
    Asset__Mutex mutex; /* around the hooks; no other lock is taken inside it */
    char name[64];
} Asset__Memory;

/* An error is written once. Its text follows, and the offsets say which part a dependent quotes:

       "a" failed: needs "b", which needs "c": no such file
                   ^cause           ^last                                                       */
typedef struct Asset__Error {
    size_t size;
    size_t cause, last;      /* last is 0 if the cause needs nothing */
    AssetId needed, culprit; /* the dependency that it failed for; the one at the chain's end */
    size_t transient;        /* not 0 if another try might succeed */
} Asset__Error;

struct AssetCache {
    Asset__Slab assets; /* first, for the inline calls; locked to take or give */
    Asset__Slab refs;
    /* Workers add keys to `fresh`. Only the owner changes `index`, so it can read that unlocked. */
    Asset__Index index, fresh;
    Asset__Type *types[256];
    AssetCacheDesc desc;
    AssetCacheStats stats; /* its `loading` leaves out the outbox */
    Asset__ThreadId owner; /* locked to change */
    bool owner_loads;      /* that thread is inside a load */
    long process;
    double now;      /* the sum of dt */
    uint32_t frame;  /* counts updates */
    uint64_t ticks;  /* orders the owner's events, and numbers its walks */
    uint64_t cut;    /* the last tick at which an asset that stays lost an edge; a `keeper`
                        that was found before then is not believed */
    uint64_t events; /* counts the loads that have come back or ended */

    bool busy; /* inside update, wait, purge or destroy, which sets the rest of this block */
    Asset__Goal goal;
    double deadline;
    Asset__Allowance evictions, unloads;

    size_t jobs, parked; /* parked: the cost of those that are DONE */
    size_t awaited;      /* jobs that something outside the cache must end */
    Asset__Link inbox, unblocked, resting;
    Asset__Node *finishing;
    uint64_t marks; /* the walk with which this call of finish has marked its dependencies */

    Asset__Link unwanted;    /* loading assets that may have lost their last holder */
    Asset__Link idle, empty; /* assets with no ref, with data and without. Each is in the order of
                                `expires`, so that only its first need be looked at. */
    Asset__Link cooling, lingering, graveyard; /* retired versions: see "Unloading" */

    Asset__Mutex mutex;                          /* this block is locked */
    Asset__Lane lanes[ASSETCACHE_MAX_LANES + 1]; /* the last has no workers, and is type 0's */
    Asset__Link running, outbox;
    Asset__Ledger ledger;
    Asset__Pool job_pool;
    uint64_t serial; /* orders the jobs that are sent */
    Asset__Signal has_result;
    bool has_chore, stopping;

    Asset__Memory memory;
    char **sites; /* the names of source files, and an index of them */
    size_t site_capacity;
    Asset__Index site_index;
    Asset__Error no_memory; /* the error for when there is no memory to write one */
    char no_memory_text[16];

    void *layers; /* their state. They also add their own fields after a record's and a job's. */
    size_t job_size;
};

/* Memory that lives as long as a run. */
typedef struct Asset__Block {
    struct Asset__Block *next;
    size_t size, used;
} Asset__Block;

/* A normal path: names with single slashes between them, none of which is . or .. */
typedef struct Asset__Path {
    size_t size;
    char text[ASSETCACHE_MAX_PATH];
} Asset__Path;

/* What makes two assets the same. */
typedef struct Asset__Key {
    const char *path;
    size_t size, file_size; /* with and without a label, whose case always counts */
    uint64_t variant, digest;
    size_t allocated; /* if not 0, the path is an allocation that a new record takes over */
    uint32_t type, hash;
    int origin;
    const char *flaw; /* of a bad path */
} Asset__Key;

/* A walk of the graph is a queue through the records themselves, so it needs no memory and no
   recursion. There is one at a time, and no callback that may call the cache runs meanwhile. */
typedef struct Asset__Walk {
    Asset__Record *first, *last;
    uint64_t visit;
} Asset__Walk;

#define ASSETCACHE__ITEM(T, field, link) ((T *)(void *)((char *)(link)-offsetof(T, field)))
#define ASSETCACHE__RECORD(field, link) ASSETCACHE__ITEM(Asset__Record, field, link)
#define ASSETCACHE__JOB(field, link) ASSETCACHE__ITEM(Asset__Job, field, link)
#define ASSETCACHE__VERSION(at) ASSETCACHE__ITEM(Asset__Version, link, at)
#define ASSETCACHE__EDGE(at) ASSETCACHE__ITEM(Asset__Edge, link, at)
#define ASSETCACHE__REF(at) ASSETCACHE__ITEM(Asset__Ref, as.link, at)
#define ASSETCACHE__NEW(memory, T) ((T *)assetcache__calloc(memory, 1, sizeof(T)))
#define ASSETCACHE__EACH_LINK(list)   \
    Asset__Link *link = (list)->next; \
    link != (list);                   \
    link = link->next
/* The edges of a version, which may be NULL, as far as they are linked. */
#define ASSETCACHE__EACH_EDGE(version)                 \
    Asset__Edge *edge = assetcache__edges_of(version); \
    edge && edge->link.next;                           \
    edge = edge->next

#define ASSETCACHE__LINE (3 * ASSETCACHE_MAX_PATH) /* an error, or a line of the log */
#define ASSETCACHE__SLOTS ((uint32_t)1 << 24)      /* of a slab */
#define ASSETCACHE__PLACE 256                      /* a file and a line, in a message */
#define ASSETCACHE__MAX_DEPTH ((1 << 20) - 1)
#define ASSETCACHE__FRAMES ((1u << 26) - 1)
#define ASSETCACHE__UNHELD INT_MIN /* the priority of a load that nobody holds */
#define ASSETCACHE__WAITED INT_MAX /* and of one that the owner waits for */

/* A function that returns `const char *` gives NULL, or the cause of its failure. These causes are
   told from the rest by their addresses. */
static const char assetcache__missing[] = "no such file";
static const char assetcache__no_memory[] = "out of memory";
static const char assetcache__no_handles[] = "too many files are open";
static const char assetcache__too_long[] = "the path is longer than 1023 bytes";
static const char assetcache__escapes[] = "the path leaves the mounts";
static const char assetcache__no_name[] = "the path names no file";

/* ---- Where the layers come in ---------------------------------------------------------------- */

/* The kernel calls the layers at these eight points, and nowhere else. To read the kernel, take
   them as a minimal build has them: gate and turn give false, and hear does nothing. */

/* The field of one of these that asks for a layer which this build lacks, or NULL. */
static const char *assetcache__lacks(const AssetCacheDesc *desc, const AssetTypeDesc *type,
                                     const AssetRequest *request);

/* Gives a key its path: the normal form of text, as the owner (job is NULL) or a loader means
   it. */
static void assetcache__name(AssetCache *cache, Asset__Job *job, const char *text, Asset__Key *key,
                             Asset__Path *normal);

/* On a worker: puts the job's file in its AssetLoad, or explains why not. */
static bool assetcache__supply(Asset__Job *job);

/* Gives a new ref what its request asks for. The request may be NULL. */
static void assetcache__grant(AssetCache *cache, Asset__Ref *ref, const AssetRequest *request);

/* Takes inserted data for a name that is in use; or gives the cause of its refusal. */
static const char *assetcache__offer(AssetCache *cache, Asset__Version *version);

/* Asked before the job's next step: when it is back from its worker, before each edge that it waits
   for, before each finish, and when it is DONE. True if a layer has taken that step in its place.
   This is where a reload comes in: it keeps its DONE jobs, and installs them all together. */
static bool assetcache__gate(AssetCache *cache, Asset__Job *job);

/* The layers' turn at a moment in the cache's life. */
typedef enum Asset__Moment {
    ASSETCACHE__OPENING,       /* in create. True: it has failed. */
    ASSETCACHE__ENTERING,      /* an update, wait, purge or destroy begins */
    ASSETCACHE__UPDATING,      /* an update begins */
    ASSETCACHE__WORKING,       /* before each small step. True: a layer took one of its own. */
    ASSETCACHE__IDLING,        /* likewise, when the kernel has no small step to take */
    ASSETCACHE__PURSUING,      /* in a wait whose goal has no job. True: it is still to come. */
    ASSETCACHE__TELLING,       /* an update has done its loads, and is about to unload */
    ASSETCACHE__PURGING,       /* in purge, and in destroy */
    ASSETCACHE__DOING_A_CHORE, /* on a worker, locked, since a layer has set has_chore */
    ASSETCACHE__RESERVING,     /* a ref with a request is about to be made. True: no memory. */
    ASSETCACHE__CLOSING        /* in destroy, once every asset has gone */
} Asset__Moment;
static bool assetcache__turn(AssetCache *cache, Asset__Moment moment);

/* News for the layers, about a job unless it says otherwise. */
typedef enum Asset__News {
    ASSETCACHE__ADOPTED,   /* the owner has met it */
    ASSETCACHE__PICKED,    /* on its worker, locked */
    ASSETCACHE__LOADED,    /* on its worker */
    ASSETCACHE__RANKED,    /* its priority or depth has changed */
    ASSETCACHE__INSTALLED, /* it is about to end, with its result in place */
    ASSETCACHE__STOPPING,  /* it gives up its run */
    ASSETCACHE__ENDING,
    ASSETCACHE__RELEASING, /* a ref that has a request, or whose asset has a job */
    ASSETCACHE__LOGGED,    /* a record's error */
    ASSETCACHE__STRIPPED   /* a record, which is cancelled or evicted */
} Asset__News;
static void assetcache__hear(AssetCache *cache, Asset__News news, void *subject);

/* ---- Forward declarations -------------------------------------------------------------------- */

/* Skip these, to "Creating". Each is defined in the section that is named above it. */

/* Loading */
static void assetcache__worker_main(Asset__Thread *thread);

/* Finishing */
static void assetcache__make_current(AssetCache *cache, Asset__Version *version);
static void assetcache__install(AssetCache *cache, Asset__Job *job);

/* Releasing */
static void assetcache__cancel_unwanted(AssetCache *cache);

/* Unloading */
static bool assetcache__evict(AssetCache *cache, Asset__Record *first, bool strict);
static Asset__Version *assetcache__version_new(AssetCache *cache, Asset__Record *asset);
static void assetcache__drop_edge(AssetCache *cache, Asset__Edge **at);
static void assetcache__unlink_edge(AssetCache *cache, Asset__Edge *edge);
static void assetcache__trim(AssetCache *cache, Asset__Version *version);
static void assetcache__set_aside(AssetCache *cache, Asset__Record *asset, Asset__Version *version);

/* The ledger */
static void assetcache__charge(AssetCache *cache, Asset__Job *job, size_t charge);
static void assetcache__count_cost(AssetCache *cache, const Asset__Record *asset, size_t change);
static bool assetcache__can_run(const AssetCache *cache, Asset__Lane *lane);
static void assetcache__publish_ledger(AssetCache *cache);
static Asset__Job *assetcache__next_finish(const AssetCache *cache);

/* Updating and waiting */
static inline bool assetcache__is_surely_owner(const AssetCache *cache);
static bool assetcache__is_owner(AssetCache *cache, const char *call);

/* Jobs */
static Asset__Job *assetcache__job_new(AssetCache *cache, Asset__Record *asset, int priority,
                                       int depth);
static void assetcache__adopt(AssetCache *cache, Asset__Job *job);
static void assetcache__enqueue(AssetCache *cache, Asset__Job *job);
static void assetcache__call_worker(AssetCache *cache, int lane);
static void assetcache__wake_waiters(AssetCache *cache, Asset__Job *job);
static void assetcache__job_free(AssetCache *cache, Asset__Job *job);
static void assetcache__job_end(AssetCache *cache, Asset__Job *job);
static void assetcache__end_promise(AssetCache *cache, Asset__Record *target, bool linked);
static void *assetcache__block_alloc(Asset__Memory *memory, Asset__Block **blocks, size_t size,
                                     size_t align, size_t least);
static void assetcache__free_blocks(AssetCache *cache, Asset__Block **blocks);
static inline double assetcache__clock(const AssetCache *cache);
static inline double assetcache__span_start(const AssetCache *cache);
static inline void assetcache__span(const AssetCache *cache, const char *step, const char *name,
                                    double start, size_t bytes);

/* Priorities */
static inline double assetcache__rank(int priority, int depth);
static inline int assetcache__deeper(const Asset__Job *job);
static void assetcache__set_rank(AssetCache *cache, Asset__Job *job, int priority, int depth);
static void assetcache__raise(AssetCache *cache, Asset__Job *job, int priority);

/* Keys */
static inline const char *assetcache__path(const Asset__Record *asset);
static const char *assetcache__after_path(const Asset__Record *asset);
static void assetcache__key_make(AssetCache *cache, Asset__Job *job, AssetType type,
                                 const char *text, uint64_t variant, Asset__Key *key,
                                 Asset__Path *normal);
static Asset__Record *assetcache__key_intern(AssetCache *cache, const Asset__Key *key, bool fresh);
static void assetcache__key_remove(AssetCache *cache, Asset__Record *asset);
static void assetcache__key_adopt(AssetCache *cache, Asset__Record *asset);
static void assetcache__record_release(AssetCache *cache, Asset__Record *asset);
static void assetcache__forget(AssetCache *cache, Asset__Record *asset);
static inline Asset__Record *assetcache__hit(const AssetCache *cache, AssetType type,
                                             const char *path, uint64_t variant);
static Asset__Record *assetcache__lookup(AssetCache *cache, AssetType type, const char *path,
                                         uint64_t variant, bool make);
static uint32_t assetcache__record_count(AssetCache *cache);
static Asset__Record *assetcache__next_record(const AssetCache *cache, uint32_t *index,
                                              uint32_t end);
static Asset__Walk assetcache__walk(AssetCache *cache);
static bool assetcache__walk_add(Asset__Walk *walk, Asset__Record *asset);

/* Errors */
static const char *assetcache__text(const Asset__Error *error);
static void assetcache__clear_error(AssetCache *cache, Asset__Error **error);
static void assetcache__blame(AssetCache *cache, const Asset__Record *asset, Asset__Error **error,
                              const char *other_file, const char *cause);
static bool assetcache__explain(Asset__Job *job, const char *other_file, const char *cause);
static void assetcache__fail(Asset__Job *job, const char *cause);
static void assetcache__take_result(Asset__Job *job, bool ok, const char *unexplained);
static void assetcache__fail_for(AssetCache *cache, Asset__Job *job, const Asset__Record *target);
static void assetcache__log_error(AssetCache *cache, Asset__Record *asset);
static void assetcache__keep_error(AssetCache *cache, Asset__Job *job, bool loud);

/* Sites */
static Asset__Site assetcache__site(AssetCache *cache, const char *file, int line);
static const char *assetcache__place(char *out, const char *words, const char *file, int line);
static void assetcache__log_ref(AssetCache *cache, const Asset__Ref *ref, const char *words);
static bool assetcache__refuse_release(AssetCache *cache, AssetRef handle, const char *file,
                                       int line);

/* Paths */
static inline uint32_t assetcache__hash_path(const char *path, size_t size);
static inline bool assetcache__same_text(const char *a, const char *b, size_t size, bool exact);

/* Memory */
static inline void *assetcache__alloc(Asset__Memory *memory, size_t size);
static inline void assetcache__free(Asset__Memory *memory, const void *ptr, size_t size);
static void *assetcache__calloc(Asset__Memory *memory, size_t count, size_t size);
static bool assetcache__grow(Asset__Memory *memory, void *array, size_t *capacity, size_t count,
                             size_t size);
static char *assetcache__copy_text(Asset__Memory *memory, const char *text);
static void assetcache__free_text(Asset__Memory *memory, const char *text);
static void *assetcache__pool_take(Asset__Memory *memory, Asset__Pool *pool, size_t size);
static void assetcache__pool_give(Asset__Memory *memory, void *item);
static void assetcache__pool_free(Asset__Memory *memory, Asset__Pool *pool);

/* Containers */
static inline uint64_t assetcache__mix(uint64_t hash, uint64_t value);
static inline void assetcache__list_init(Asset__Link *list);
static inline bool assetcache__list_empty(const Asset__Link *list);
static inline void assetcache__link(Asset__Link *before, Asset__Link *link);
static inline void assetcache__unlink(Asset__Link *link);
static inline Asset__Link *assetcache__list_pop(Asset__Link *list);
static inline void assetcache__list_move(Asset__Link *to, Asset__Link *from);
static inline bool assetcache__node_before(const Asset__Node *a, const Asset__Node *b);
static void assetcache__heap_add(Asset__Node **heap, Asset__Node *node, double key, uint64_t order);
static bool assetcache__heap_remove(Asset__Node **heap, Asset__Node *node);
static inline uint32_t assetcache__index_next(const Asset__Index *index, uint32_t hash,
                                              uint32_t *probe);
static void assetcache__index_add(Asset__Index *index, uint32_t hash, uint32_t value);
static void assetcache__index_free(Asset__Memory *memory, Asset__Index *index);
static bool assetcache__index_reserve(Asset__Memory *memory, Asset__Index *index, size_t count);
static void assetcache__index_remove(Asset__Index *index, uint32_t hash, uint32_t value);
static void assetcache__slab_init(Asset__Slab *slab, size_t stride);
static inline bool assetcache__slab_reserve(Asset__Memory *memory, Asset__Slab *slab);
static inline void *assetcache__slab_item(const Asset__Slab *slab, uint32_t index);
static inline void *assetcache__slab_take(Asset__Slab *slab);
static inline void assetcache__slab_give(Asset__Slab *slab, Asset__Slot *slot);
static void assetcache__slab_free(Asset__Memory *memory, Asset__Slab *slab);

/* Messages */
static size_t assetcache__copy_lines(char *out, size_t capacity, const char *text, bool one_line);
static void assetcache__copy_name(char *out, size_t capacity, const char *text);
static ASSETCACHE__PRINTF(2) void assetcache__log(const AssetCacheDesc *desc, const char *format,
                                                  ...);

/* Threads */
static inline double assetcache__seconds(void);
static inline void assetcache__mutex_init(Asset__Mutex *mutex);
static inline void assetcache__mutex_destroy(Asset__Mutex *mutex);
static inline void assetcache__lock(Asset__Mutex *mutex);
static inline void assetcache__unlock(Asset__Mutex *mutex);
static inline void assetcache__signal_init(Asset__Signal *signal);
static inline void assetcache__signal_destroy(Asset__Signal *signal);
static inline void assetcache__sleep(Asset__Signal *signal, Asset__Mutex *mutex);
static inline void assetcache__doze(Asset__Signal *signal, Asset__Mutex *mutex, double seconds);
static inline void assetcache__wake_one(Asset__Signal *signal);
static inline void assetcache__wake_all(Asset__Signal *signal);
static inline void assetcache__thread_join(Asset__Thread *thread);
static inline Asset__ThreadId assetcache__thread_id(void);
static inline bool assetcache__is_this_thread(Asset__ThreadId id);
static inline int assetcache__default_workers(void);
static inline long assetcache__process_id(void);
static inline bool assetcache__thread_start(Asset__Thread *thread, size_t stack);

static inline AssetId assetcache__id(const Asset__Record *asset)
{
    AssetId id = {asset ? asset->view.slot.id : 0};
    return id;
}

static inline Asset__Record *assetcache__record(const AssetCache *cache, AssetId id)
{
    const Asset__View *view = assetcache__view_of(cache, id);
    return view && view->state != ASSET_NONE ? (Asset__Record *)(uintptr_t)view : NULL;
}

static inline Asset__Type *assetcache__type(const AssetCache *cache, AssetType type)
{
    return type.bits - 1 < 255 ? cache->types[type.bits] : NULL;
}

static inline Asset__Type *assetcache__type_of(const Asset__Job *job)
{
    return job->cache->types[job->asset->type];
}

static inline bool assetcache__is_stopped(const Asset__Record *asset)
{
    return asset->view.state == ASSET_NONE || asset->view.state == ASSET_CANCELLED;
}

static inline bool assetcache__has_threads(const AssetCache *cache)
{
    return cache->desc.workers > 0 || cache->desc.schedule;
}

/* The version that a job is making, once that is back from its worker. The job may be NULL. */
static inline Asset__Version *assetcache__draft(const Asset__Job *job)
{
    return job && job->phase >= ASSETCACHE__LINKING ? job->run.version : NULL;
}

static inline Asset__Edge *assetcache__edges_of(const Asset__Version *version)
{
    return version ? version->edges : NULL;
}

static inline bool assetcache__is_draft(const Asset__Version *version)
{
    return !version->installed && !version->retired;
}

/* ---- Creating -------------------------------------------------------------------------------- */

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
    if (desc->keep_updates > ASSETCACHE__FRAMES / 2) return "keep_updates is above 33,554,431";
    return assetcache__lacks(desc, NULL, NULL);
}

static double assetcache__delay(double seconds)
{
    return seconds > 0 ? seconds : seconds < 0 ? 0 : 3;
}

static void assetcache__apply_defaults(AssetCacheDesc *desc)
{
    if (desc->schedule || !ASSETCACHE__THREADS) desc->workers = -1;
    if (desc->workers == 0) {
        desc->workers = assetcache__default_workers();
        for (int i = 0; i < ASSETCACHE_MAX_LANES; i++)
            if (desc->lane_workers[i] > 0 && desc->workers < 0) desc->workers = 2;
    }
    desc->unload_delay = assetcache__delay(desc->unload_delay);
    if (desc->max_unloads == 0) desc->max_unloads = SIZE_MAX;
    if (desc->max_unload_bytes == 0) desc->max_unload_bytes = SIZE_MAX;
    if (desc->max_file_size == 0) desc->max_file_size = (size_t)1 << 30;
    if (desc->max_file_size == SIZE_MAX) desc->max_file_size--; /* room for the 0 byte */
    if (desc->max_loading_bytes == 0) desc->max_loading_bytes = (size_t)64 << 20;
}

/* All of set-up that cannot fail. */
static void assetcache__init(AssetCache *cache, const AssetCacheDesc *desc)
{
    memset(cache, 0, sizeof *cache);
    cache->desc = *desc;
    cache->stats.budget = desc->memory_budget;
    cache->ledger.room = SIZE_MAX;
    cache->owner = assetcache__thread_id();
    cache->process = assetcache__process_id();
    cache->job_size = sizeof(Asset__Job);
    cache->no_memory.size = cache->no_memory.transient = sizeof assetcache__no_memory;
    memcpy(cache->no_memory_text, assetcache__no_memory, sizeof assetcache__no_memory);

    Asset__Link *lists[] = {&cache->inbox,    &cache->unblocked, &cache->resting,
                            &cache->unwanted, &cache->idle,      &cache->empty,
                            &cache->cooling,  &cache->lingering, &cache->graveyard,
                            &cache->running,  &cache->outbox};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) assetcache__list_init(lists[i]);
    assetcache__slab_init(&cache->assets, sizeof(Asset__Record));
    assetcache__slab_init(&cache->refs, sizeof(Asset__Ref));

    cache->memory.desc = &cache->desc;
    cache->memory.hooked = desc->alloc || desc->trace;
    assetcache__copy_name(cache->memory.name, sizeof cache->memory.name,
                          desc->name ? desc->name : "assetcache");
    assetcache__mutex_init(&cache->mutex);
    assetcache__mutex_init(&cache->memory.mutex);
    assetcache__signal_init(&cache->has_result);
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) {
        int count = i == 0 ? desc->workers : desc->lane_workers[i];
        cache->lanes[i].count = desc->workers < 0 ? 0 : count > 0 ? count : 1;
        assetcache__signal_init(&cache->lanes[i].has_work);
        assetcache__signal_init(&cache->lanes[i].hurry);
    }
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
        if (!assetcache__thread_start(&worker->thread, cache->desc.worker_stack)) {
            assetcache__log(&cache->desc, "cannot start worker %d of lane %d", worker->index,
                            number);
            break;
        }
    }
    return lane->started == lane->count;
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
    size_t size = sizeof(AssetCache);
    AssetCache *cache = (AssetCache *)(given.alloc ? given.alloc(given.alloc_user, NULL, 0, size, 0)
                                                   : malloc(size));
    if (!cache) return NULL;
    assetcache__init(cache, &given);
    if (!assetcache__turn(cache, ASSETCACHE__OPENING) &&
        assetcache__index_reserve(&cache->memory, &cache->index, given.capacity) &&
        assetcache__start_lane(cache, 0))
        return cache;
    assetcache_destroy(cache);
    return NULL;
}

static const char *assetcache__check_type(const AssetCache *cache, const AssetTypeDesc *desc)
{
    if (desc->lane < 0 || desc->lane >= ASSETCACHE_MAX_LANES) return "lane must be from 0 to 7";
    if (desc->streamed && !desc->load) return "streamed is set without load";
    if (desc->whole_type.bits && !desc->sub_assets) return "whole_type is set without sub_assets";
    if (desc->release_whole && !desc->sub_assets) return "release_whole is set without sub_assets";
    if (desc->whole_type.bits && !assetcache__type(cache, desc->whole_type))
        return "whole_type is not registered";
    return assetcache__lacks(NULL, desc, NULL);
}

ASSETCACHE_API AssetType assetcache_register(AssetCache *cache, const AssetTypeDesc *desc)
{
    AssetType handle = {0};
    AssetTypeDesc given;
    if (!assetcache__is_owner(cache, "register")) return handle;
    memset(&given, 0, sizeof given);
    if (desc) given = *desc;
    const char *name = given.name ? given.name : "asset";
    const char *error = assetcache__check_type(cache, &given);
    if (error || cache->stats.types == 255) {
        assetcache__log(&cache->desc, "cannot register type \"%.63s\": %s%s", name,
                        error ? "desc." : "", error ? error : "there are 255 types already");
        return handle;
    }
    if (!assetcache__start_lane(cache, given.lane)) return handle;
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

/* ---- Acquiring ------------------------------------------------------------------------------- */

/* 1. An acquire finds the record, or makes one that is NONE. NULL for a bad type, or if memory runs
   out. */
static Asset__Record *assetcache__intern(AssetCache *cache, AssetType type, const char *path,
                                         uint64_t variant, const char *file, int line)
{
    char place[ASSETCACHE__PLACE];
    if (!path) path = "";
    if (cache->stopping) return NULL;
    if (assetcache__type(cache, type)) return assetcache__lookup(cache, type, path, variant, true);
    assetcache__log(&cache->desc, "\"%.1023s\" is asked for%s as a type that is not registered",
                    path, assetcache__place(place, " at", file, line));
    return NULL;
}

static void assetcache__set_state(AssetCache *cache, Asset__Record *asset, AssetState state)
{
    Asset__Type *type = cache->types[asset->type];
    size_t seen = asset->type != 0;
    if (asset->view.state == ASSET_NONE) type->stats.count++, cache->stats.count += seen;
    if (state == ASSET_NONE) type->stats.count--, cache->stats.count -= seen;
    if (asset->view.state == ASSET_CANCELLED && state != ASSET_NONE) cache->cut = cache->ticks;
    asset->view.state = state;
    if (asset->current) asset->view.data = asset->current->data;
    else asset->view.data = state == ASSET_NONE ? NULL : type->desc.placeholder;
}

/* 2. An asset with no data gets a job, in its type's lane. A worker that named it as a dependency
   may have seen to that already. False if memory runs out. */
static bool assetcache__start(AssetCache *cache, Asset__Record *asset, int priority, int depth)
{
    Asset__Job *job = NULL;
    if (asset->origin != ASSETCACHE__BAD_PATH) {
        assetcache__lock(&cache->mutex);
        job = asset->job;
        if (!job && (job = assetcache__job_new(cache, asset, priority, depth)) != NULL)
            assetcache__enqueue(cache, job);
        assetcache__unlock(&cache->mutex);
        if (!job) return false;
    }
    cache->types[asset->type]->stats.misses++;
    assetcache__unlink(&asset->idle);
    assetcache__set_state(cache, asset, job ? ASSET_LOADING : ASSET_FAILED);
    if (job) {
        assetcache__adopt(cache, job);
        job->phase = ASSETCACHE__SENT;
        assetcache__call_worker(cache, assetcache__type_of(job)->desc.lane);
    } else {
        assetcache__blame(cache, asset, &asset->error, NULL, assetcache__after_path(asset));
        cache->types[asset->type]->stats.failures++;
    }
    return true;
}

/* A failure whose cause may pass is tried again, unless someone still counts on it: a holder of the
   asset or of a dependent that failed with it, or a load that has been told of it. */
static bool assetcache__may_retry(AssetCache *cache, Asset__Record *asset)
{
    if (asset->view.state != ASSET_FAILED || asset->job || !asset->error->transient ||
        asset->inserted)
        return false;
    Asset__Walk walk = assetcache__walk(cache);
    for (assetcache__walk_add(&walk, asset); asset; asset = asset->next) {
        if (asset->refs > 0) return false;
        for (Asset__Link *link = &asset->dependents; (link = link->prev) != &asset->dependents;) {
            const Asset__Edge *edge = ASSETCACHE__EDGE(link);
            Asset__Record *dependent = edge->owner->asset;
            if (edge->passed && assetcache__is_draft(edge->owner)) return false;
            if (!dependent->job && !dependent->current) assetcache__walk_add(&walk, dependent);
        }
    }
    return true;
}

/* Sees to it that the asset is loaded, loading or failed. False if memory runs out. */
static bool assetcache__want(AssetCache *cache, Asset__Record *asset, int priority, int depth)
{
    if (assetcache__is_stopped(asset) || assetcache__may_retry(cache, asset))
        return assetcache__start(cache, asset, priority, depth);
    cache->types[asset->type]->stats.hits++;
    return true;
}

/* The same for one of the owner's calls. If it fails, a new record is forgotten again. */
static bool assetcache__ask_for(AssetCache *cache, Asset__Record *asset, int priority)
{
    bool is_new = assetcache__is_stopped(asset), ok = assetcache__want(cache, asset, priority, 0);
    if (!ok) assetcache__forget(cache, asset);
    else if (is_new && asset->error) assetcache__log_error(cache, asset);
    return ok;
}

/* 3. The caller gets a ref of its own. There must be a free slot. */
static inline Asset__Ref *assetcache__ref_new(AssetCache *cache, Asset__Record *asset,
                                              const char *file, int line)
{
    Asset__Ref *ref = (Asset__Ref *)assetcache__slab_take(&cache->refs);
    Asset__Site unknown = {0, line};
    ref->asset = asset;
    ref->acquired = file ? assetcache__site(cache, file, line) : unknown;
    assetcache__link(&asset->holders, &ref->as.link);
    if (asset->refs++ == 0) assetcache__unlink(&asset->idle);
    cache->stats.refs++;
    return ref;
}

static inline AssetRef assetcache__handle(const Asset__Ref *ref)
{
    AssetRef handle = {assetcache__id(ref ? ref->asset : NULL), ref ? ref->slot.id : 0};
    return handle;
}

/* The lowest and the highest priority have meanings of their own. */
static int assetcache__clamp(int priority)
{
    return priority + (priority == ASSETCACHE__UNHELD) - (priority == ASSETCACHE__WAITED);
}

/* Steps 2 and 3 together. The asset may be NULL. */
static AssetRef assetcache__hold(AssetCache *cache, Asset__Record *asset,
                                 const AssetRequest *request, const char *file, int line)
{
    if (!asset) return assetcache__handle(NULL);
    if (request && !request->holder && !request->priority && !(request->timeout > 0) &&
        !request->done && !request->replaces.ticket)
        request = NULL;
    const char *refusal = request ? assetcache__lacks(NULL, NULL, request) : NULL;
    if (refusal)
        assetcache__log(&cache->desc, "cannot request \"%s\": request.%s", assetcache__path(asset),
                        refusal);
    if (refusal || !assetcache__slab_reserve(&cache->memory, &cache->refs) ||
        (request && assetcache__turn(cache, ASSETCACHE__RESERVING))) {
        assetcache__forget(cache, asset);
        return assetcache__handle(NULL);
    }
    if (!assetcache__ask_for(cache, asset, request ? assetcache__clamp(request->priority) : 0))
        return assetcache__handle(NULL);
    Asset__Ref *ref = assetcache__ref_new(cache, asset, file, line);
    assetcache__grant(cache, ref, request);
    if (!cache->busy) assetcache__cancel_unwanted(cache); /* the request may have replaced a ref */
    return assetcache__handle(ref);
}

ASSETCACHE_API AssetRef assetcache_request_at(AssetCache *cache, AssetType type, const char *path,
                                              const AssetRequest *request, const char *file,
                                              int line)
{
    if (!assetcache__is_owner(cache, "acquire")) return assetcache__handle(NULL);
    uint64_t variant = request ? request->variant : 0;
    Asset__Record *asset = assetcache__intern(cache, type, path, variant, file, line);
    return assetcache__hold(cache, asset, request, file, line);
}

ASSETCACHE_API AssetRef assetcache_retain_at(AssetCache *cache, AssetId id,
                                             const AssetRequest *request, const char *file,
                                             int line)
{
    if (!assetcache__is_owner(cache, "retain") || cache->stopping) return assetcache__handle(NULL);
    return assetcache__hold(cache, assetcache__record(cache, id), request, file, line);
}

/* The short cut, for an asset that is READY and is asked for exactly as it is stored. */
static inline AssetRef assetcache__acquire(AssetCache *cache, AssetType type, const char *path,
                                           const char *file, int line)
{
    bool quick =
        assetcache__is_surely_owner(cache) && path && cache->refs.first_free && !cache->stopping;
    Asset__Record *asset = quick ? assetcache__hit(cache, type, path, 0) : NULL;
    if (!asset || !asset->current || asset->job)
        return assetcache_request_at(cache, type, path, NULL, file, line);
    cache->types[asset->type]->stats.hits++;
    return assetcache__handle(assetcache__ref_new(cache, asset, file, line));
}

ASSETCACHE_API AssetRef assetcache_acquire_at(AssetCache *cache, AssetType type, const char *path,
                                              const char *file, int line)
{
    return assetcache__acquire(cache, type, path, file, line);
}

/* Inserted data is a version that no job has made. */
ASSETCACHE_API AssetRef assetcache_insert_at(AssetCache *cache, AssetType type, const char *path,
                                             void *data, size_t cost, const char *file, int line)
{
    if (!assetcache__is_owner(cache, "insert")) return assetcache__handle(NULL);
    Asset__Record *asset = assetcache__intern(cache, type, path, 0, file, line);
    if (!asset) return assetcache__handle(NULL);
    Asset__Version *version = NULL;
    const char *error = assetcache__no_memory;
    if (asset->origin == ASSETCACHE__BAD_PATH) error = assetcache__after_path(asset);
    else if (assetcache__slab_reserve(&cache->memory, &cache->refs))
        version = assetcache__version_new(cache, asset);

    if (version) {
        version->data = data;
        version->cost = cost;
        version->has_data = version->finished = true;
        assetcache__lock(&cache->mutex); /* a worker may have started the name just now */
        bool in_use = !assetcache__is_stopped(asset) || asset->job || asset->view.version > 0;
        asset->claimed = true;
        assetcache__unlock(&cache->mutex);
        error = in_use ? assetcache__offer(cache, version) : NULL;
        if (!in_use) assetcache__make_current(cache, version);
    }
    if (error) {
        if (error != assetcache__no_memory)
            assetcache__log(&cache->desc, "cannot insert \"%s\": %s", assetcache__path(asset),
                            error);
        assetcache__free(&cache->memory, version, sizeof *version);
        assetcache__forget(cache, asset);
        return assetcache__handle(NULL);
    }
    asset->users++;
    asset->inserted = true;
    Asset__Ref *ref = assetcache__ref_new(cache, asset, file, line);
    assetcache__grant(cache, ref, NULL);
    return assetcache__handle(ref);
}

/* The brackets keep ASSETCACHE_DEBUG's macros out. */
ASSETCACHE_API AssetRef(assetcache_acquire)(AssetCache *cache, AssetType type, const char *path)
{
    return assetcache__acquire(cache, type, path, NULL, 0);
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

ASSETCACHE_API const char *assetcache_error(const AssetCache *cache, AssetId id)
{
    const Asset__Record *asset = assetcache__record(cache, id);
    return asset ? assetcache__text(asset->error) : NULL;
}

ASSETCACHE_API const char *assetcache_path(const AssetCache *cache, AssetId id)
{
    const Asset__Record *asset = assetcache__record(cache, id);
    return asset ? assetcache__path(asset) : NULL;
}

ASSETCACHE_API size_t assetcache_count(const AssetCache *cache)
{
    return cache->stats.count;
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* 4. On a worker: gets the file, and calls load. What the run holds from then until its finish is
   its charge in the ledger. */
static void assetcache__run_load(AssetCache *cache, Asset__Job *job)
{
    Asset__Run *run = &job->run;
    const AssetTypeDesc *type = &assetcache__type_of(job)->desc;
    const char *path = assetcache__path(job->asset);
    assetcache__span(cache, "wait", path, run->seconds, 0);
    double start = assetcache__clock(cache);
    run->load.path = path;
    run->load.bytes = "";
    run->load.user = type->user;
    run->load.variant = job->asset->variant;
    run->load.type.bits = job->asset->type;
    run->version = assetcache__version_new(cache, job->asset);
    if (run->version) run->edge = &run->version->edges;

    bool ok = false;
    run->loading = true;
    if (!run->version) assetcache__fail(job, assetcache__no_memory);
    else if (!type->load && !type->finish) assetcache__fail(job, "its type has no loader");
    else if (assetcache__supply(job)) {
        double called = assetcache__span_start(cache);
        run->ran = true;
        run->version->has_data = ok = !type->load || type->load(&run->load);
        if (type->load) assetcache__span(cache, "load", path, called, run->load.cost);
    }
    run->loading = false;
    assetcache__hear(cache, ASSETCACHE__LOADED, job);
    if (!run->again) assetcache__take_result(job, ok, "its loader refused it");

    if (run->failed || !type->finish) assetcache__free_blocks(cache, &run->blocks);
    if (ok) run->charge = run->load.cost;
    for (const Asset__Block *block = run->blocks; block; block = block->next)
        run->charge += block->size;
    run->seconds = assetcache__clock(cache) - start;
}

/* Takes the lane's first job, runs it, and leaves it in the outbox. The cache is locked, except
   while it loads. */
static void assetcache__run_next(AssetCache *cache, Asset__Lane *lane)
{
    Asset__Job *job = ASSETCACHE__JOB(node, lane->queue);
    Asset__Runner runner = {{NULL, NULL}, assetcache__thread_id(), job};
    bool is_owner = assetcache__is_this_thread(cache->owner);
    assetcache__heap_remove(&lane->queue, &job->node);
    lane->length--;
    assetcache__link(&cache->running, &runner.link);
    if (is_owner) cache->owner_loads = true;
    assetcache__hear(cache, ASSETCACHE__PICKED, job);
    assetcache__unlock(&cache->mutex);

    assetcache__run_load(cache, job);

    assetcache__lock(&cache->mutex);
    if (is_owner) cache->owner_loads = false;
    assetcache__unlink(&runner.link);
    assetcache__link(&cache->outbox, &job->link);
    cache->ledger.outbox += job->run.charge;
}

/* Runs the most urgent job that may start, of one lane or (negative) of any. The cache is
   locked. */
static bool assetcache__run_best(AssetCache *cache, int number)
{
    Asset__Lane *best = NULL;
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) {
        Asset__Lane *lane = &cache->lanes[i];
        if ((number >= 0 && number != i) || !assetcache__can_run(cache, lane)) continue;
        if (!best || assetcache__node_before(lane->queue, best->queue)) best = lane;
    }
    if (best) assetcache__run_next(cache, best);
    return best != NULL;
}

ASSETCACHE_API bool assetcache_work(AssetCache *cache, int lane)
{
    assetcache__lock(&cache->mutex);
    bool worked = lane <= 0 && cache->has_chore && !cache->stopping;
    if (worked) assetcache__turn(cache, ASSETCACHE__DOING_A_CHORE);
    else worked = assetcache__run_best(cache, lane);
    if (worked) assetcache__wake_one(&cache->has_result);
    assetcache__unlock(&cache->mutex);
    return worked;
}

/* Waking an owner that waits costs more than a small load, and takes a processor from the workers.
   So a worker with plenty to go on with lets a few quick results gather, unless one is urgent. */
static bool assetcache__may_put_off_waking(AssetCache *cache, Asset__Lane *lane, unsigned loads)
{
    const Asset__Job *last = ASSETCACHE__JOB(link, cache->outbox.prev);
    bool urgent = last->priority == ASSETCACHE__WAITED || assetcache__edges_of(last->run.version);
    bool little = loads % 64 != 0 && last->run.seconds < 0.001 && cache->ledger.outbox < 1 << 20;
    return !urgent && little && lane->length > 16 && assetcache__can_run(cache, lane);
}

/* Being woken costs more than a small load, too. So a worker that has run out of loads first
   takes a nap, which a new job does not end, and finds a batch of them afterwards. */
static void assetcache__worker_main(Asset__Thread *thread)
{
    const Asset__Worker *worker = (const Asset__Worker *)(void *)thread;
    AssetCache *cache = worker->cache;
    const AssetCacheDesc *desc = &cache->desc;
    Asset__Lane *lane = &cache->lanes[worker->lane];
    if (desc->worker_start) desc->worker_start(desc->worker_user, worker->lane, worker->index);
    assetcache__lock(&cache->mutex);
    for (unsigned loads = 0, napped_at = 0; !cache->stopping;) {
        if (worker->lane == 0 && cache->has_chore) {
            assetcache__turn(cache, ASSETCACHE__DOING_A_CHORE);
            continue;
        }
        bool can_run = assetcache__can_run(cache, lane);
        if (can_run) assetcache__run_next(cache, lane);
        if (!assetcache__list_empty(&cache->outbox) &&
            !(can_run && assetcache__may_put_off_waking(cache, lane, ++loads)))
            assetcache__wake_one(&cache->has_result);
        if (can_run) continue;
        if (loads != napped_at) assetcache__doze(&lane->hurry, &cache->mutex, 0.0001);
        else assetcache__sleep(&lane->has_work, &cache->mutex);
        napped_at = loads;
    }
    assetcache__wake_one(&cache->has_result);
    assetcache__unlock(&cache->mutex);
    if (desc->worker_stop) desc->worker_stop(desc->worker_user, worker->lane, worker->index);
}

static inline Asset__Job *assetcache__job_of(AssetLoad *load)
{
    return (Asset__Job *)(void *)load;
}

/* Inside load: adds an edge to the job's version. It is promised to its target at once, so that the
   target stays until the owner has linked it. The cache's own workers also start a new target
   themselves, or else each level of a graph would wait a frame. */
static Asset__Record *assetcache__add_edge(Asset__Job *job, const Asset__Key *key, unsigned flags)
{
    AssetCache *cache = job->cache;
    Asset__Edge *edge = ASSETCACHE__NEW(&cache->memory, Asset__Edge);
    int lane = cache->types[key->type]->desc.lane;
    assetcache__lock(&cache->mutex);
    Asset__Record *target = edge ? assetcache__key_intern(cache, key, true) : NULL;
    if (target) target->promised++;
    if (target && !target->claimed && !key->flaw && cache->lanes[lane].count && !job->cancelled) {
        Asset__Job *child =
            assetcache__job_new(cache, target, job->priority, assetcache__deeper(job));
        if (child) assetcache__enqueue(cache, child);
        edge->started = child != NULL;
    }
    assetcache__unlock(&cache->mutex);
    if (!target) {
        assetcache__free(&cache->memory, edge, sizeof *edge);
        assetcache__fail(job, assetcache__no_memory);
        return NULL;
    }
    if (edge->started) assetcache__call_worker(cache, lane);
    edge->owner = job->run.version;
    edge->target = target;
    edge->flags = flags & 7;
    *job->run.edge = edge;
    job->run.edge = &edge->next;
    return target;
}

/* False, and the load fails, if it may not name a dependency of this type now. */
static bool assetcache__may_depend(Asset__Job *job, AssetType type)
{
    bool known = assetcache__type(job->cache, type) != NULL;
    if (known && job->run.loading) return true;
    assetcache__fail(job, known ? "dependencies can be named only inside load"
                                : "a dependency's type is not registered");
    return false;
}

ASSETCACHE_API AssetId assetload_depend_with(AssetLoad *load, AssetType type, const char *path,
                                             uint64_t variant, unsigned flags)
{
    Asset__Job *job = assetcache__job_of(load);
    Asset__Path normal;
    Asset__Key key;
    if (!assetcache__may_depend(job, type)) return assetcache__id(NULL);
    assetcache__key_make(job->cache, job, type, path ? path : "", variant, &key, &normal);
    return assetcache__id(assetcache__add_edge(job, &key, flags & (ASSET_OPTIONAL | ASSET_BY_ID)));
}

ASSETCACHE_API AssetId assetload_depend(AssetLoad *load, AssetType type, const char *path)
{
    return assetload_depend_with(load, type, path, 0, 0);
}

ASSETCACHE_API bool assetload_fail(AssetLoad *load, const char *format, ...)
{
    char text[ASSETCACHE_MAX_PATH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assetcache__copy_lines(text, sizeof text - 1, text, false);
    return assetcache__explain(assetcache__job_of(load), NULL, text);
}

/* Blocks double up to 32 KiB, so that a load that wants a few bytes holds few while it waits. */
ASSETCACHE_API void *assetload_scratch(AssetLoad *load, size_t size, size_t align)
{
    Asset__Job *job = assetcache__job_of(load);
    Asset__Block **blocks = &job->run.blocks;
    size_t last = *blocks ? (*blocks)->size : 64;
    if (align & (align - 1)) return NULL;
    void *bytes = assetcache__block_alloc(&job->cache->memory, blocks, size, align ? align : 16,
                                          last < 16384 ? 2 * last : 32768);
    if (!bytes) job->run.transient = true;
    return bytes;
}

ASSETCACHE_API bool assetload_cancelled(AssetLoad *load)
{
    Asset__Job *job = assetcache__job_of(load);
    assetcache__lock(&job->cache->mutex);
    bool cancelled = job->cancelled || job->cache->stopping;
    assetcache__unlock(&job->cache->mutex);
    return cancelled || (job->run.loading && job->run.again);
}

/* ---- Finishing ------------------------------------------------------------------------------- */

/* The owner takes all that is in the outbox, in one step. False if that is nothing. The cache is
   locked. */
static bool assetcache__collect(AssetCache *cache)
{
    bool any = !assetcache__list_empty(&cache->outbox);
    assetcache__list_move(&cache->inbox, &cache->outbox);
    cache->stats.loading += cache->ledger.outbox;
    cache->ledger.outbox = 0;
    assetcache__publish_ledger(cache);
    return any;
}

/* Follows each load and each finish, since the data may be discarded after any of them. */
static void assetcache__note_result(Asset__Run *run)
{
    run->version->data = run->load.data;
    run->version->cost = run->load.cost;
}

/* Links the job's next edge, and starts its target. A job that has failed needs none. */
static void assetcache__link_edge(AssetCache *cache, Asset__Job *job)
{
    Asset__Edge *edge = *job->run.edge;
    Asset__Record *target = edge->target;
    int depth = assetcache__deeper(job);
    bool counted = edge->started && !assetcache__is_stopped(target); /* as a miss */
    if (!job->run.failed && !counted && !assetcache__want(cache, target, job->priority, depth))
        assetcache__fail(job, assetcache__no_memory);
    if (job->run.failed) {
        assetcache__drop_edge(cache, job->run.edge);
        return;
    }
    job->run.edge = &edge->next;
    assetcache__link(&target->dependents, &edge->link);
    assetcache__end_promise(cache, target, true);
    if (target->job && target->job->depth == 0)
        assetcache__set_rank(cache, target->job, target->job->priority, depth);
    assetcache__raise(cache, target->job, job->priority);
    if ((edge->flags & ASSET_OPTIONAL) && target->view.state == ASSET_FAILED && !target->job &&
        !target->logged)
        assetcache__log_error(cache, target);
}

/* 5. The owner takes the job back, and links its edges. It links one in each call, so that an
   update can stop after any of them. */
static void assetcache__receive(AssetCache *cache, Asset__Job *job)
{
    Asset__Run *run = &job->run;
    /* A job that a worker started may be back before the job that named it. */
    if (job->phase == ASSETCACHE__NEW_JOB) assetcache__start(cache, job->asset, 0, 0);
    if (job->phase == ASSETCACHE__SENT) {
        assetcache__type_of(job)->stats.loads += run->ran;
        assetcache__type_of(job)->stats.load_time += run->seconds;
        cache->events++;
        if (run->version) {
            job->asset->users++;
            run->edge = &run->version->edges;
            assetcache__note_result(run);
        }
        job->phase = ASSETCACHE__LINKING;
        if (job->asset->job != job) assetcache__job_free(cache, job);
        else assetcache__gate(cache, job);
    } else if (run->version && *run->edge) {
        assetcache__link_edge(cache, job);
    } else {
        if (run->version) run->edge = &run->version->edges;
        job->phase = ASSETCACHE__WAITING;
        assetcache__unlink(&job->link);
        assetcache__link(&cache->unblocked, &job->link);
    }
}

/* The job's next edge, or NULL. */
static inline Asset__Edge *assetcache__next_edge(const Asset__Job *job)
{
    return job->run.edge ? *job->run.edge : NULL;
}

/* The job that an edge must wait for, or NULL. */
static inline Asset__Job *assetcache__obstacle(const Asset__Edge *edge)
{
    Asset__Job *job = edge && !edge->passed ? edge->target->job : NULL;
    return job && job->phase != ASSETCACHE__DONE ? job : NULL;
}

static void assetcache__await(Asset__Job *job, Asset__Job *obstacle)
{
    job->awaits = obstacle;
    assetcache__unlink(&job->link);
    assetcache__link(&obstacle->waiters, &job->link);
}

/* Binds the job's next edge to a version of its target, or to none if that has failed. A job that
   fails for this still waits for the rest, so that the log can name every fault. */
static void assetcache__bind(AssetCache *cache, Asset__Job *job, Asset__Version *version,
                             bool holds)
{
    Asset__Edge *edge = *job->run.edge;
    job->run.edge = &edge->next;
    if (edge->passed) return;
    edge->passed = true;
    edge->bound = version;
    edge->lacking = !version;
    edge->holds = version && holds;
    if (edge->holds) version->knot->holds++;
    if (!version && !(edge->flags & ASSET_OPTIONAL) && !job->run.failed)
        assetcache__fail_for(cache, job, edge->target);
}

/* The version that the asset will have once its job, if any, is installed. That job is DONE. */
static Asset__Version *assetcache__newest(const Asset__Record *asset)
{
    if (!asset->job) return asset->current;
    return asset->job->run.failed ? NULL : assetcache__draft(asset->job);
}

static void assetcache__queue_finish(AssetCache *cache, Asset__Job *job, uint64_t order)
{
    job->phase = ASSETCACHE__FINISHING;
    assetcache__unlink(&job->link);
    assetcache__heap_add(&cache->finishing, &job->node, -(double)job->priority, order);
}

/* 6. A job waits for one dependency at a time, and binds each when it is done. When no edge is
   left, it joins the finish queue. A leaf does so at once. */
static void assetcache__advance(AssetCache *cache, Asset__Job *job)
{
    if (assetcache__gate(cache, job)) return;
    Asset__Edge *edge = assetcache__next_edge(job);
    if (assetcache__obstacle(edge)) assetcache__await(job, edge->target->job);
    else if (edge) assetcache__bind(cache, job, assetcache__newest(edge->target), true);
    else assetcache__queue_finish(cache, job, job->node.order);
}

/* A finish mostly asks in the order that its load did. For any other order, the dependencies are
   marked, until some walk of the graph wipes the marks. */
ASSETCACHE_API void *assetload_get(AssetLoad *load, AssetId id)
{
    Asset__Job *job = assetcache__job_of(load);
    AssetCache *cache = job->cache;
    if (job->run.loading) assetcache__fail(job, "assetload_get works only inside finish");
    if (job->run.loading || id.bits == 0) return NULL;

    const Asset__Record *target = assetcache__record(cache, id);
    if (!*job->run.edge) job->run.edge = &job->run.version->edges;
    Asset__Edge *found = *job->run.edge;
    if (!found || !target || found->target != target) {
        if (!target || !cache->marks || target->visit != cache->marks) {
            Asset__Walk walk = assetcache__walk(cache);
            cache->marks = walk.visit;
            for (ASSETCACHE__EACH_EDGE(job->run.version))
                if (assetcache__walk_add(&walk, edge->target)) edge->target->via = edge;
        }
        found = target && target->visit == cache->marks ? target->via : NULL;
    }
    if (!found) {
        assetcache__fail(job, "assetload_get was given an id that is no dependency");
        return NULL;
    }
    job->run.edge = &found->next;
    return found->bound ? found->bound->data : cache->types[found->target->type]->desc.placeholder;
}

ASSETCACHE_API bool assetload_again(AssetLoad *load)
{
    Asset__Job *job = assetcache__job_of(load);
    if (job->run.loading) assetcache__fail(job, "assetload_again works only inside finish");
    else job->run.again = true;
    return true;
}

/* Calls finish once, unless there is nothing left to finish. False if it asks to be called
   again. */
static bool assetcache__run_finish(AssetCache *cache, Asset__Job *job)
{
    Asset__Run *run = &job->run;
    Asset__Type *type = assetcache__type_of(job);
    if (run->failed || run->version->finished) return true;
    run->again = false;
    if (type->desc.finish) {
        double start = assetcache__clock(cache);
        cache->marks = 0;
        assetcache__take_result(job, type->desc.finish(&run->load), "its finish refused it");
        double seconds = assetcache__clock(cache) - start;
        run->seconds += seconds;
        type->stats.load_time += seconds;
        assetcache__span(cache, "finish", assetcache__path(job->asset), start, run->load.cost);
    }
    assetcache__note_result(run);
    if (run->again && !run->failed) return false;
    run->version->finished = !run->failed;
    assetcache__free_blocks(cache, &run->blocks);
    cache->events++;
    if (cache->desc.memory_budget && !run->load.cost && !run->failed && !run->load.label &&
        !type->costless) {
        type->costless = true;
        assetcache__log(&cache->desc,
                        "\"%s\" has a cost of 0: the budget sees type \"%s\" only by load->cost",
                        assetcache__path(job->asset), type->name);
    }
    return true;
}

/* The job has its result, good or bad, and the jobs that wait for it can go on. */
static void assetcache__conclude(AssetCache *cache, Asset__Job *job)
{
    assetcache__charge(cache, job, 0);
    job->phase = ASSETCACHE__DONE;
    assetcache__wake_waiters(cache, job);
}

/* 7. Calls the finish that is first in the queue. */
static void assetcache__finish(AssetCache *cache, Asset__Job *job)
{
    assetcache__heap_remove(&cache->finishing, &job->node);
    if (assetcache__gate(cache, job)) return;
    if (!assetcache__run_finish(cache, job)) {
        assetcache__link(&cache->resting, &job->link);
        return;
    }
    assetcache__conclude(cache, job);
    if (!assetcache__gate(cache, job)) assetcache__install(cache, job);
}

/* Makes the asset READY with this version. Any that it had must have been retired. */
static void assetcache__make_current(AssetCache *cache, Asset__Version *version)
{
    Asset__Record *asset = version->asset;
    version->installed = true;
    asset->current = version;
    asset->view.version++;
    assetcache__set_state(cache, asset, ASSET_READY);
    assetcache__count_cost(cache, asset, version->cost);
}

/* 8. Installing is a change of one pointer: the job's version, or its error, becomes the asset's.
   That needs no memory, so it cannot fail, and a reload can swap all of its jobs or none. */
static void assetcache__swap(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    Asset__Version *version = job->run.version;
    ASSETCACHE_ASSERT(job->phase == ASSETCACHE__DONE && (version || job->run.failed));
    assetcache__charge(cache, job, 0);
    job->run.version = NULL;
    if (asset->current) assetcache__set_aside(cache, asset, asset->current);
    if (job->run.failed) {
        assetcache__set_aside(cache, asset, version);
        assetcache__set_state(cache, asset, ASSET_FAILED);
    } else assetcache__make_current(cache, version);
    if (job->run.error || asset->error) assetcache__keep_error(cache, job, false);
    if (cache->desc.verbose && !job->run.failed)
        assetcache__log(&cache->desc, "loaded \"%s\" at %.3f s, in %.3f ms; %.0f bytes in memory",
                        assetcache__path(asset), cache->now, job->run.seconds * 1000,
                        (double)cache->stats.used);
}

/* The rest of installing, which nobody sees: it lets go of what only the load needed. */
static void assetcache__tidy(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    if (asset->current) assetcache__set_aside(cache, asset, NULL);
    assetcache__trim(cache, asset->current ? asset->current : asset->tried);
    assetcache__hear(cache, ASSETCACHE__INSTALLED, job);
    assetcache__job_end(cache, job);
}

static void assetcache__install(AssetCache *cache, Asset__Job *job)
{
    assetcache__swap(cache, job);
    assetcache__tidy(cache, job);
}

/* ---- Releasing ------------------------------------------------------------------------------- */

/* Lists an asset that may have lost its last holder. If that was a dependent which has just been
   `evicted`, the asset takes over its expiry, and so does not wait a second time. One that has no
   data, and keeps none loaded, saves nothing by staying, so it never stays for long. */
static inline void assetcache__let_go(AssetCache *cache, Asset__Record *asset,
                                      const Asset__Record *evicted)
{
    if (asset->refs > 0 || asset->kept || asset->idle.next || asset->evicted) return;
    double delay = cache->desc.unload_delay;
    bool useful =
        asset->current || (asset->view.state == ASSET_FAILED && assetcache__edges_of(asset->tried));
    Asset__Link *list = useful ? &cache->idle : &cache->empty;
    if (!useful && delay > 60) delay = 60;
    if (asset->view.state == ASSET_LOADING || asset->type == 0) list = &cache->unwanted;
    asset->expires = evicted ? -HUGE_VAL : cache->now + delay;
    if (evicted && evicted->expires > cache->now) asset->expires = evicted->expires;
    assetcache__link(evicted ? list->next : list, &asset->idle);
}

/* 9. A release gives back the ref. After the last, the asset is listed as one that may go. */
static inline void assetcache__ref_free(AssetCache *cache, Asset__Ref *ref)
{
    Asset__Record *asset = ref->asset;
    assetcache__unlink(&ref->as.link);
    assetcache__slab_give(&cache->refs, &ref->slot);
    cache->stats.refs--;
    if (--asset->refs == 0) assetcache__let_go(cache, asset, NULL);
}

static void assetcache__ref_end(AssetCache *cache, Asset__Ref *ref)
{
    assetcache__ref_free(cache, ref);
    ref->as.released.file = 0;
    if (ref->holder || ref->asset->job) assetcache__hear(cache, ASSETCACHE__RELEASING, ref);
}

static inline Asset__Ref *assetcache__ref_of(const AssetCache *cache, AssetRef handle)
{
    Asset__Ref *ref = (Asset__Ref *)(void *)assetcache__slot_at(&cache->refs, handle.ticket);
    bool held = ref && ref->slot.id == handle.ticket && ref->slot.used;
    return held && ref->asset->view.slot.id == handle.id.bits ? ref : NULL;
}

static bool assetcache__release_slowly(AssetCache *cache, AssetRef handle, const char *file,
                                       int line)
{
    if (!assetcache__is_owner(cache, "release")) return false;
    Asset__Ref *ref = assetcache__ref_of(cache, handle);
    if (!ref) return assetcache__refuse_release(cache, handle, file, line);
    assetcache__ref_end(cache, ref);
    if (file && ASSETCACHE__DEBUGGING(cache))
        ref->as.released = assetcache__site(cache, file, line);
    if (!cache->busy) assetcache__cancel_unwanted(cache);
    return true;
}

/* The short cut, for a plain ref to an asset that is READY. */
static inline bool assetcache__release(AssetCache *cache, AssetRef handle, const char *file,
                                       int line)
{
    bool quick = assetcache__is_surely_owner(cache) && !ASSETCACHE__DEBUGGING(cache);
    Asset__Ref *ref = quick ? assetcache__ref_of(cache, handle) : NULL;
    if (!ref || ref->holder || !ref->asset->current)
        return assetcache__release_slowly(cache, handle, file, line);
    assetcache__ref_free(cache, ref);
    return true;
}

ASSETCACHE_API bool assetcache_release_at(AssetCache *cache, AssetRef ref, const char *file,
                                          int line)
{
    return assetcache__release(cache, ref, file, line);
}

ASSETCACHE_API bool(assetcache_release)(AssetCache *cache, AssetRef ref)
{
    return assetcache__release(cache, ref, NULL, 0);
}

/* Counting edges cannot free a cycle. So when a listed asset's turn comes, a search goes up through
   its dependents for one that stays for its own sake. Being listed counts: that one's turn will
   come, and if it goes, it lists its dependencies in turn. So a search that finds nothing has seen
   exactly one asset or one cycle. In a `strict` search, being listed or prefetched does not
   count: only a ref does, or a reload that the program asked for, or a promised edge. */
static bool assetcache__stays(const Asset__Record *asset, bool strict)
{
    if (asset->refs > 0 || asset->promised > 0) return true;
    return strict ? asset->asked : asset->kept || asset->idle.next;
}

/* The asset if it stays; or what an earlier search found to keep it, which saves climbing a long
   chain once for each of its links; or NULL. */
static Asset__Record *assetcache__known_keeper(AssetCache *cache, Asset__Record *asset, bool strict)
{
    for (int hops = 0; asset && hops < 8 && asset->view.state != ASSET_CANCELLED; hops++) {
        if (assetcache__stays(asset, strict)) return asset;
        asset = asset->visit > cache->cut ? assetcache__record(cache, asset->keeper) : NULL;
    }
    return NULL;
}

/* True if nothing keeps the asset; the walk then has all that goes with it. Depth first: `via`
   leads back down, and says where to go on from. The cache is locked. */
static bool assetcache__is_garbage(AssetCache *cache, Asset__Record *asset, bool strict,
                                   Asset__Walk *walk)
{
    Asset__Record *keeper =
        assetcache__stays(asset, strict) ? asset : assetcache__known_keeper(cache, asset, strict);
    Asset__Link *link = asset->dependents.next;
    *walk = assetcache__walk(cache);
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
        keeper = assetcache__known_keeper(cache, edge->owner->asset, strict);
        if (keeper || !assetcache__walk_add(walk, edge->owner->asset)) continue;
        asset = edge->owner->asset;
        asset->via = edge;
        link = asset->dependents.next;
    }
    if (keeper->promised > 0) keeper->recheck = true; /* that edge may turn out to close a cycle */
    for (; asset; asset = asset->via ? asset->via->target : NULL)
        asset->keeper = assetcache__id(keeper);
    return false;
}

/* Leaves an asset with nothing but its key. */
static void assetcache__strip(AssetCache *cache, Asset__Record *asset)
{
    if (asset->job) assetcache__job_end(cache, asset->job);
    if (asset->current) assetcache__set_aside(cache, asset, asset->current);
    assetcache__set_aside(cache, asset, NULL);
    assetcache__hear(cache, ASSETCACHE__STRIPPED, asset);
    assetcache__clear_error(cache, &asset->error);
    asset->inserted = asset->asked = asset->kept = false;
}

/* A load that nobody wants any more is cancelled at once, and so on down through its
   dependencies. */
static void assetcache__cancel_unwanted(AssetCache *cache)
{
    for (Asset__Link *link; (link = assetcache__list_pop(&cache->unwanted)) != NULL;) {
        Asset__Record *first = ASSETCACHE__RECORD(idle, link);
        if (first->type == 0) {
            assetcache__evict(cache, first, false);
            continue;
        }
        Asset__Walk walk = {NULL, NULL, 0};
        bool cancel = first->view.state == ASSET_LOADING;
        assetcache__lock(&cache->mutex);
        bool stays = cancel && !assetcache__is_garbage(cache, first, false, &walk);
        assetcache__unlock(&cache->mutex);
        if (stays) continue;

        for (Asset__Record *asset = walk.first; asset; asset = asset->next)
            cancel = cancel && asset->view.state == ASSET_LOADING;
        if (!cancel) { /* some of it has loaded, so it waits for the delay */
            first->expires = cache->now + cache->desc.unload_delay;
            assetcache__link(&cache->idle, &first->idle);
            continue;
        }
        for (Asset__Record *asset = first; asset; asset = asset->next) {
            assetcache__set_state(cache, asset, ASSET_CANCELLED);
            assetcache__let_go(cache, asset, NULL);
        }
        for (Asset__Record *asset = first; asset; asset = asset->next)
            assetcache__strip(cache, asset);
    }
}

/* ---- Unloading ------------------------------------------------------------------------------- */

/* The first is always allowed, so that every update gets somewhere. */
static bool assetcache__allows(const Asset__Allowance *allowance, size_t cost)
{
    return !allowance->used || (allowance->count > 0 && cost <= allowance->bytes);
}

static void assetcache__spend(Asset__Allowance *allowance, size_t cost)
{
    allowance->count -= allowance->count > 0;
    allowance->bytes -= cost < allowance->bytes ? cost : allowance->bytes;
    allowance->used = true;
}

static inline size_t assetcache__cost(const Asset__Record *asset)
{
    return asset->current ? asset->current->cost : 0;
}

/* 10. When its delay is over, or the budget needs its room, the asset leaves the cache with all
   that goes with it. Its id is stale at once, and its version is retired. False if it stays. */
static bool assetcache__evict(AssetCache *cache, Asset__Record *first, bool strict)
{
    Asset__Walk walk;
    assetcache__lock(&cache->mutex);
    bool garbage = assetcache__is_garbage(cache, first, strict, &walk);
    for (Asset__Record *asset = first; garbage && asset; asset = asset->next) {
        assetcache__key_remove(cache, asset);
        assetcache__unlink(&asset->idle);
        asset->evicted = true;
        asset->users++;
        asset->expires = strict ? cache->now + cache->desc.unload_delay : first->expires;
    }
    assetcache__unlock(&cache->mutex);
    if (!garbage) return false;

    for (Asset__Record *asset = first; asset; asset = asset->next) {
        bool had_data = asset->current != NULL;
        if (asset->type != 0) assetcache__spend(&cache->evictions, assetcache__cost(asset));
        assetcache__strip(cache, asset);
        assetcache__set_state(cache, asset, ASSET_NONE);
        asset->view.version = 0;
        if (cache->desc.verbose && had_data)
            assetcache__log(&cache->desc, "unloaded \"%s\" at %.3f s; %.0f bytes in memory",
                            assetcache__path(asset), cache->now, (double)cache->stats.used);
    }
    for (Asset__Record *asset = first, *next; asset; asset = next) {
        next = asset->next;
        assetcache__record_release(cache, asset);
    }
    return true;
}

/* A retired version goes through three lists, and no callback runs until the last:

       cooling     it keeps its own hold for keep_updates, in case a renderer still reads it
       lingering   others still hold it: retired versions that point into it, or pins
       graveyard   nothing holds it, and it waits for its turn to be unloaded                     */

/* On any thread. Its one hold is its maker's. The owner counts it among its record's users. */
static Asset__Version *assetcache__version_new(AssetCache *cache, Asset__Record *asset)
{
    Asset__Version *version = ASSETCACHE__NEW(&cache->memory, Asset__Version);
    if (!version) return NULL;
    version->asset = asset;
    version->knot = version;
    version->holds = 1;
    return version;
}

/* Ends one hold. After the last, the version goes to the graveyard, with the rest of its cycle. One
   that was never finished goes to the front, so a load is discarded before the one it failed
   for. */
static void assetcache__unhold(AssetCache *cache, Asset__Version *version)
{
    Asset__Version *knot = version->knot;
    if (--knot->holds > 0) return;
    assetcache__unlink(&knot->link);
    Asset__Link *end = knot->finished ? &cache->graveyard : cache->graveyard.next;
    assetcache__link(end, &knot->link);
    knot->knot = NULL;
    for (Asset__Link *link = &knot->link; link != end; link = link->next) {
        for (Asset__Edge *edge = ASSETCACHE__VERSION(link)->edges; edge; edge = edge->next) {
            if (edge->holds || !edge->bound) continue;
            if (edge->bound->knot == knot) {
                edge->bound->knot = NULL;
                assetcache__unlink(&edge->bound->link);
                assetcache__link(end, &edge->bound->link);
            }
            edge->bound = NULL;
        }
    }
}

static void assetcache__unbind(AssetCache *cache, Asset__Edge *edge)
{
    if (edge->holds) assetcache__unhold(cache, edge->bound);
    edge->holds = false;
    edge->bound = NULL;
}

/* Frees the edge that *at points to. It has been linked, or else it is still promised. */
static void assetcache__drop_edge(AssetCache *cache, Asset__Edge **at)
{
    Asset__Edge *edge = *at;
    *at = edge->next;
    assetcache__unbind(cache, edge);
    if (edge->link.next) assetcache__unlink_edge(cache, edge);
    else if (!edge->owner->detached) assetcache__end_promise(cache, edge->target, false);
    assetcache__free(&cache->memory, edge, sizeof *edge);
}

static void assetcache__unlink_edge(AssetCache *cache, Asset__Edge *edge)
{
    const Asset__Record *owner = edge->owner->asset;
    if (!owner->evicted && owner->view.state != ASSET_CANCELLED) cache->cut = cache->ticks;
    assetcache__unlink(&edge->link);
    assetcache__let_go(cache, edge->target, owner->evicted ? owner : NULL);
}

/* For a version whose load has ended, or NULL: it goes on holding only what it may point into. */
static void assetcache__trim(AssetCache *cache, Asset__Version *version)
{
    for (Asset__Edge **at = version ? &version->edges : NULL; at && *at;) {
        if ((*at)->flags & ASSET_BY_ID) assetcache__unbind(cache, *at);
        if ((*at)->flags & ASSETCACHE__LOOSE) assetcache__drop_edge(cache, at);
        else at = &(*at)->next;
    }
}

/* Once a version is unloaded, this ends its holds on others. Once it is detached too, it is
   freed. */
static void assetcache__free_if_unused(AssetCache *cache, Asset__Version *version)
{
    if (version->has_data) return;
    for (Asset__Edge *edge = version->edges; edge; edge = edge->next)
        assetcache__unbind(cache, edge);
    if (!version->detached) return;
    Asset__Record *asset = version->asset;
    while (version->edges) assetcache__drop_edge(cache, &version->edges);
    assetcache__free(&cache->memory, version, sizeof *version);
    assetcache__record_release(cache, asset);
}

static void assetcache__retire(AssetCache *cache, Asset__Version *version)
{
    Asset__Record *asset = version->asset;
    if (version == asset->current) {
        asset->current = NULL;
        assetcache__count_cost(cache, asset, 0 - version->cost);
    }
    version->retired = true;
    version->frame = cache->frame & ASSETCACHE__FRAMES;
    if (version->has_data) {
        cache->stats.unloading += version->cost;
        assetcache__link(&cache->cooling, &version->link);
    }
    assetcache__free_if_unused(cache, version);
}

/* Retires it too, if it is a draft. */
static void assetcache__detach(AssetCache *cache, Asset__Version *version)
{
    for (Asset__Edge *edge = version->edges; edge; edge = edge->next)
        assetcache__unlink_edge(cache, edge);
    version->detached = true;
    if (version->retired) assetcache__free_if_unused(cache, version);
    else assetcache__retire(cache, version);
}

/* Retires a version that has failed or been replaced, but leaves its dependencies loaded for now,
   as the asset's `tried`. Whatever was there before lets go of its own. NULL only does that. */
static void assetcache__set_aside(AssetCache *cache, Asset__Record *asset, Asset__Version *version)
{
    if (asset->tried) assetcache__detach(cache, asset->tried);
    asset->tried = version;
    if (version) assetcache__retire(cache, version);
}

static void assetcache__stop_cooling(AssetCache *cache, Asset__Version *version)
{
    assetcache__unlink(&version->link);
    assetcache__link(&cache->lingering, &version->link);
    assetcache__unhold(cache, version);
}

static void assetcache__unload(AssetCache *cache, Asset__Version *version)
{
    Asset__Type *type = cache->types[version->asset->type];
    const AssetTypeDesc *desc = &type->desc;
    double start = assetcache__span_start(cache);
    type->stats.unloads++;
    if (!version->finished && desc->discard) desc->discard(version->data, desc->user);
    else if (desc->unload) desc->unload(version->data, desc->user);
    assetcache__span(cache, "unload", assetcache__path(version->asset), start, version->cost);
    version->has_data = false;
}

/* 11. Unloads the versions that nothing holds. Each lets go of what it pointed into, which may then
   follow. False if the allowance ran out first. */
static bool assetcache__empty_graveyard(AssetCache *cache)
{
    for (;;) {
        while (!assetcache__list_empty(&cache->cooling)) {
            Asset__Version *oldest = ASSETCACHE__VERSION(cache->cooling.next);
            if (((cache->frame - oldest->frame) & ASSETCACHE__FRAMES) < cache->desc.keep_updates)
                break;
            assetcache__stop_cooling(cache, oldest);
        }
        if (assetcache__list_empty(&cache->graveyard)) return true;
        Asset__Version *version = ASSETCACHE__VERSION(cache->graveyard.next);
        if (!assetcache__allows(&cache->unloads, version->cost)) return false;
        assetcache__spend(&cache->unloads, version->cost);
        assetcache__unlink(&version->link);
        cache->stats.unloading -= version->cost;
        assetcache__unload(cache, version);
        assetcache__free_if_unused(cache, version);
    }
}

static bool assetcache__over_budget(const AssetCache *cache, size_t incoming)
{
    size_t budget = cache->desc.memory_budget;
    return budget > 0 && (incoming > budget || cache->stats.used > budget - incoming);
}

/* The first asset of a list, if it expires by then. */
static Asset__Record *assetcache__expired(const Asset__Link *list, double then)
{
    Asset__Record *first = ASSETCACHE__RECORD(idle, list->next);
    return !assetcache__list_empty(list) && first->expires <= then ? first : NULL;
}

/* Evicts what expires by `then`, and what is over the budget, with room for `incoming` more. Unless
   keep_updates is set, each asset is unloaded before the next is evicted, so in unload the ids of
   its dependencies still work. */
static void assetcache__sweep(AssetCache *cache, double then, size_t incoming)
{
    while (assetcache__empty_graveyard(cache)) {
        if (!assetcache__list_empty(&cache->unwanted)) {
            assetcache__cancel_unwanted(cache);
            continue;
        }
        double limit = assetcache__over_budget(cache, incoming) ? HUGE_VAL : then;
        Asset__Record *asset = assetcache__expired(&cache->idle, limit);
        if (!asset) asset = assetcache__expired(&cache->empty, then);
        if (!asset || !assetcache__allows(&cache->evictions, assetcache__cost(asset))) break;
        assetcache__unlink(&asset->idle);
        assetcache__evict(cache, asset, false);
    }
}

/* ---- The ledger ------------------------------------------------------------------------------ */

/* Every byte that is alive is in one of four sums, and moves from left to right:

       loading --finish--> parked --install--> used --retire--> unloading --unload--> gone

   The owner keeps them, and now and then tells the workers. One rule, assetcache__may_start, reads
   what it told and decides whether a load may start. */

/* A job's charge is loading until it is DONE, and then parked. */
static void assetcache__charge(AssetCache *cache, Asset__Job *job, size_t charge)
{
    *(job->phase == ASSETCACHE__DONE ? &cache->parked : &cache->stats.loading) +=
        charge - job->run.charge;
    job->run.charge = charge;
}

/* Adds to what is used; to subtract, the change wraps around. */
static void assetcache__count_cost(AssetCache *cache, const Asset__Record *asset, size_t change)
{
    const AssetCacheDesc *desc = &cache->desc;
    Asset__Type *type = cache->types[asset->type];
    type->stats.bytes += change;
    cache->stats.used += change;
    if (type->stats.bytes > type->stats.peak) type->stats.peak = type->stats.bytes;
    if (cache->stats.used > cache->stats.peak) cache->stats.peak = cache->stats.used;
    if (desc->span && change) desc->span(desc->span_user, "cost", type->name, 0, type->stats.bytes);
}

static size_t assetcache__add(size_t a, size_t b)
{
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

/* What the budget leaves to loads that nobody holds. They may overdraw it by half of the loading
   limit, so that the workers can go on while older assets make way. */
static size_t assetcache__room(const AssetCache *cache)
{
    size_t budget = cache->desc.memory_budget, limit = cache->desc.max_loading_bytes;
    size_t most = assetcache__add(budget, (limit == SIZE_MAX ? (size_t)64 << 20 : limit) / 2 + 1);
    size_t settled = cache->stats.used + cache->stats.unloading + cache->parked;
    if (budget == 0) return SIZE_MAX;
    return settled > most || (cache->stats.over_budget && cache->stats.used > budget)
               ? 0
               : most - settled;
}

/* The rule. A load that others wait for may exceed the limit by an eighth, so that those can end
   and give their bytes back. The cache is locked, for this and the next three. */
static bool assetcache__may_start(const AssetCache *cache, int priority, int depth)
{
    const Asset__Ledger *ledger = &cache->ledger;
    size_t loading = ledger->loading + ledger->outbox, limit = cache->desc.max_loading_bytes;
    if (priority == ASSETCACHE__UNHELD && loading >= ledger->room) return false;
    if (priority == ASSETCACHE__WAITED && depth == 0) return true;
    if (depth > 0) limit = assetcache__add(limit, limit / 8);
    return loading < limit || (depth >= ledger->depth && loading < ledger->ceiling);
}

/* Whether the lane has a job that may start. If it has one that may not, it is marked as held. */
static bool assetcache__can_run(const AssetCache *cache, Asset__Lane *lane)
{
    if (!lane->queue || cache->stopping) return false;
    const Asset__Job *job = ASSETCACHE__JOB(node, lane->queue);
    if (assetcache__may_start(cache, job->priority, job->depth)) return true;
    lane->held = true;
    lane->burst = 64;
    return false;
}

/* Whether no load is running, on its way back, or about to be finished or started. */
static bool assetcache__is_stalled(AssetCache *cache)
{
    if (assetcache__next_finish(cache) || !assetcache__list_empty(&cache->running) ||
        !assetcache__list_empty(&cache->outbox) || !assetcache__list_empty(&cache->inbox) ||
        !assetcache__list_empty(&cache->unblocked))
        return false;
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++)
        if (assetcache__can_run(cache, &cache->lanes[i])) return false;
    return true;
}

/* The limit may be used up by jobs that wait for one that has not started. So in a stall this
   raises the ceiling for the job that is next. But if a finish is resting, or a file is on its way
   (`hopeful`), the stall may end by itself, and what is let past would only pile up. Then a job
   goes only if one of these holds:

       - it is the first in this stall, and another job waits for it;
       - it is more urgent than the last that went, or that one's bytes have come back;
       - the stall has lasted 64 rounds; and the next time 256, and so on.                       */
static void assetcache__relieve(AssetCache *cache, int priority, int depth, bool hopeful)
{
    Asset__Ledger *ledger = &cache->ledger;
    double rank = assetcache__rank(priority, depth);
    if (priority == ASSETCACHE__UNHELD && ledger->loading >= ledger->room) return;
    bool no_better =
        ledger->ceiling ? rank <= ledger->rank && ledger->loading > ledger->stalled_at : depth == 0;
    if (hopeful && no_better) {
        if (++ledger->rounds < (uint64_t)64 << ledger->patience) return;
        ledger->patience += 2;
    }
    size_t slack = hopeful || depth == 0 ? 0 : cache->desc.max_loading_bytes / 8;
    ledger->ceiling = assetcache__add(ledger->loading, slack + 1);
    ledger->depth = depth;
    ledger->stalled_at = ledger->loading;
    ledger->rank = rank;
    ledger->rounds = 0;
}

/* The owner tells the workers how things stand, and wakes those that can go on. The cache is
   locked. */
static void assetcache__publish_ledger(AssetCache *cache)
{
    Asset__Ledger *ledger = &cache->ledger;
    size_t limit = cache->desc.max_loading_bytes;
    ledger->loading = cache->stats.loading;
    ledger->room = assetcache__room(cache);
    if (ledger->loading < limit) {
        ledger->ceiling = 0;
        ledger->rounds = ledger->patience = 0;
    } else if (assetcache__is_stalled(cache)) {
        const Asset__Job *next = NULL; /* of the lanes' first jobs, the deepest */
        for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) {
            if (!cache->lanes[i].queue) continue;
            const Asset__Job *first = ASSETCACHE__JOB(node, cache->lanes[i].queue);
            if (!next || next->priority == ASSETCACHE__UNHELD ||
                (first->priority != ASSETCACHE__UNHELD && first->depth > next->depth))
                next = first;
        }
        bool hopeful = cache->awaited > 0 || !assetcache__list_empty(&cache->resting);
        if (next) assetcache__relieve(cache, next->priority, next->depth, hopeful);
    } else if (ledger->ceiling > assetcache__add(ledger->loading, limit / 8 + 1)) {
        ledger->ceiling = ledger->loading + limit / 8 + 1;
    }
    for (int i = 0; i < ASSETCACHE_MAX_LANES && cache->desc.workers > 0; i++) {
        Asset__Lane *lane = &cache->lanes[i];
        if (!assetcache__can_run(cache, lane)) continue;
        assetcache__wake_all(&lane->hurry);
        if (lane->held) assetcache__wake_all(&lane->has_work);
        lane->held = false;
    }
}

/* Lets loads that were held back go on. A job system has used up their tasks, so it gets new ones,
   in bursts that double for as long as none is refused. */
static void assetcache__make_room(AssetCache *cache)
{
    size_t tasks[ASSETCACHE_MAX_LANES] = {0};
    assetcache__lock(&cache->mutex);
    assetcache__publish_ledger(cache);
    for (int i = 0; i < ASSETCACHE_MAX_LANES && cache->desc.schedule; i++) {
        Asset__Lane *lane = &cache->lanes[i];
        if (!lane->queue) lane->held = false;
        if (!lane->held || !assetcache__can_run(cache, lane)) continue;
        lane->held = lane->length > lane->burst;
        tasks[i] = lane->held ? lane->burst : lane->length;
        lane->burst *= 2;
    }
    assetcache__unlock(&cache->mutex);
    for (int i = 0; i < ASSETCACHE_MAX_LANES && cache->desc.schedule; i++)
        for (; tasks[i] > 0; tasks[i]--) cache->desc.schedule(cache->desc.schedule_user, i);
}

/* The job to finish next, or NULL. A finish may add to the cost, so it too may need room. */
static Asset__Job *assetcache__next_finish(const AssetCache *cache)
{
    Asset__Job *job = cache->finishing ? ASSETCACHE__JOB(node, cache->finishing) : NULL;
    return job && (job->priority != ASSETCACHE__UNHELD || assetcache__room(cache) > 0) ? job : NULL;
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

/* ---- Updating and waiting -------------------------------------------------------------------- */

/* Whether this thread made the owner's last call, and is in no load now. */
static inline bool assetcache__is_surely_owner(const AssetCache *cache)
{
    return assetcache__is_this_thread(cache->owner) && !cache->owner_loads;
}

/* False, and the load fails, if this thread is inside one. Any other thread may become the
   owner. */
static bool assetcache__is_owner(AssetCache *cache, const char *call)
{
    Asset__Job *job = NULL;
    char cause[128];
    if (assetcache__is_surely_owner(cache)) return true;
    assetcache__lock(&cache->mutex);
    for (ASSETCACHE__EACH_LINK(&cache->running)) {
        const Asset__Runner *runner = ASSETCACHE__ITEM(Asset__Runner, link, link);
        if (assetcache__is_this_thread(runner->thread)) job = runner->job;
    }
    if (!job) cache->owner = assetcache__thread_id();
    assetcache__unlock(&cache->mutex);
    if (!job) return true;
    snprintf(cause, sizeof cause, "load made one of the owner's calls (%s): use assetload_depend",
             call);
    assetcache__fail(job, cause);
    return false;
}

/* True in the child of a fork, if other threads may have left the cache half changed. */
static bool assetcache__is_forked(const AssetCache *cache)
{
    return assetcache__has_threads(cache) && assetcache__process_id() != cache->process;
}

/* Starts a call that may run callbacks, unless this is one of them. It has no limits yet. */
static bool assetcache__enter(AssetCache *cache, const char *call)
{
    const Asset__Goal nothing = {{0}, false, false, false};
    const Asset__Allowance all = {SIZE_MAX, SIZE_MAX, false};
    bool forked = assetcache__is_forked(cache);
    if (!forked && !assetcache__is_owner(cache, call)) return false;
    if (forked || cache->busy) {
        assetcache__log(&cache->desc, "%s is refused %s", call,
                        forked ? "after a fork, which left the workers behind"
                               : "inside a callback");
        return false;
    }
    cache->busy = true;
    cache->goal = nothing;
    cache->deadline = HUGE_VAL;
    cache->evictions = cache->unloads = all;
    assetcache__turn(cache, ASSETCACHE__ENTERING);
    return true;
}

static inline bool assetcache__time_is_up(const AssetCache *cache)
{
    return cache->deadline < HUGE_VAL && assetcache__clock(cache) >= cache->deadline;
}

#ifndef ASSETCACHE__PIECES
#define ASSETCACHE__PIECES 128u /* between two looks at the clock; the tests set it lower */
#endif

/* Drives steps 5 and 6, and all else that needs neither a loader nor a callback, in pieces small
   enough to stop after. */
static void assetcache__settle(AssetCache *cache)
{
    for (unsigned pieces = 1;; pieces++) {
        if (assetcache__turn(cache, ASSETCACHE__WORKING)) {
            /* a reload has moved on, and goes first */
        } else if (!assetcache__list_empty(&cache->unwanted)) {
            assetcache__cancel_unwanted(cache);
        } else if (!assetcache__list_empty(&cache->unblocked)) {
            assetcache__advance(cache, ASSETCACHE__JOB(link, cache->unblocked.next));
        } else if (!assetcache__list_empty(&cache->inbox)) {
            assetcache__receive(cache, ASSETCACHE__JOB(link, cache->inbox.next));
        } else if (!assetcache__turn(cache, ASSETCACHE__IDLING)) return;
        if (pieces % ASSETCACHE__PIECES == 0 && assetcache__time_is_up(cache)) return;
    }
}

/* One large step: a finish or, if there is none and `load` is set, a load. False for neither. */
static bool assetcache__step(AssetCache *cache, bool load)
{
    const Asset__Job *next = cache->finishing ? ASSETCACHE__JOB(node, cache->finishing) : NULL;
    size_t cost = next && !next->run.failed ? next->run.load.cost : 0;
    size_t old = next && cache->desc.memory_budget ? assetcache__cost(next->asset) : 0;
    size_t growth = cost > old ? cost - old : 0;
    if (next && assetcache__over_budget(cache, growth)) assetcache__sweep(cache, -HUGE_VAL, growth);
    if (assetcache__turn(cache, ASSETCACHE__WORKING)) return true;
    Asset__Job *job = assetcache__next_finish(cache);
    if (job) {
        assetcache__finish(cache, job);
        /* Workers need not wait for the end of a long update to use the room that it makes. */
        size_t told = cache->ledger.loading, left = cache->stats.loading;
        if (told > left && told - left > cache->desc.max_loading_bytes / 8)
            assetcache__make_room(cache);
        return true;
    }
    if (!load || cache->jobs == 0) return false;
    assetcache__lock(&cache->mutex);
    assetcache__publish_ledger(cache);
    bool any = assetcache__run_best(cache, -1) || !assetcache__list_empty(&cache->outbox);
    if (any) assetcache__collect(cache);
    assetcache__unlock(&cache->mutex);
    return any;
}

/* Puts resting finishes at the back of the line, so that with little time each gets its turn. False
   if there were none. */
static bool assetcache__wake_resting(AssetCache *cache)
{
    if (assetcache__list_empty(&cache->resting)) return false;
    assetcache__lock(&cache->mutex);
    while (!assetcache__list_empty(&cache->resting))
        assetcache__queue_finish(cache, ASSETCACHE__JOB(link, cache->resting.next),
                                 ++cache->serial);
    assetcache__unlock(&cache->mutex);
    return true;
}

static void assetcache__take_in(AssetCache *cache)
{
    assetcache__wake_resting(cache);
    assetcache__lock(&cache->mutex);
    assetcache__collect(cache);
    assetcache__unlock(&cache->mutex);
}

ASSETCACHE_API void assetcache_update(AssetCache *cache, double dt)
{
    const AssetCacheDesc *desc = &cache->desc;
    const Asset__Allowance allowance = {desc->max_unloads, desc->max_unload_bytes, false};
    if (!assetcache__enter(cache, "update")) return;
    if (dt > 0) cache->now += dt < 1e12 ? dt : 1e12; /* time stays finite, and never runs back */
    cache->frame++;
    cache->goal.everything = true;
    cache->evictions = cache->unloads = allowance;
    if (desc->finish_time > 0) cache->deadline = assetcache__clock(cache) + desc->finish_time;
    assetcache__turn(cache, ASSETCACHE__UPDATING);

    /* Take what the workers have done, and finish it. There is one step however little time. */
    assetcache__take_in(cache);
    assetcache__settle(cache);
    while (cache->jobs > 0 && assetcache__step(cache, !assetcache__has_threads(cache))) {
        assetcache__settle(cache);
        if (assetcache__time_is_up(cache)) break;
    }

    /* Tell the program, and only then unload what it may have been using. */
    assetcache__turn(cache, ASSETCACHE__TELLING);
    assetcache__sweep(cache, cache->now, 0);
    assetcache__check_budget(cache);
    if (cache->jobs > 0 || cache->ledger.loading > 0 || desc->memory_budget > 0)
        assetcache__make_room(cache);
    cache->busy = false;
}

/* The asset that the wait is for, or NULL once that has got its first data. */
static const Asset__Record *assetcache__goal(const AssetCache *cache)
{
    const Asset__Record *asset = assetcache__record(cache, cache->goal.id);
    return asset && !(cache->goal.first && asset->current) ? asset : NULL;
}

/* Whether the wait's goal is still to be reached. If so, it is put first in line. */
static bool assetcache__pursue(AssetCache *cache)
{
    const Asset__Record *asset = assetcache__goal(cache);
    if (asset && asset->job) assetcache__raise(cache, asset->job, ASSETCACHE__WAITED);
    return (asset && asset->job) || (cache->goal.everything && cache->jobs > 0) ||
           assetcache__turn(cache, ASSETCACHE__PURSUING);
}

/* Takes what has come back, after sleeping for a moment if there is nothing else to do. False if
   nothing can come: in a cache with no threads, a late source answers only between its calls. */
static bool assetcache__await_results(AssetCache *cache, double seconds)
{
    assetcache__lock(&cache->mutex);
    bool any = assetcache__collect(cache), running = !assetcache__list_empty(&cache->running);
    bool may_come = cache->desc.workers > 0 || running || (cache->desc.schedule && cache->awaited);
    if (!any && may_come && seconds > 0) {
        assetcache__doze(&cache->has_result, &cache->mutex, seconds < 0.01 ? seconds : 0.01);
        assetcache__collect(cache);
    }
    for (ASSETCACHE__EACH_LINK(&cache->running)) /* a loader at work is no stall */
        cache->events += ASSETCACHE__ITEM(Asset__Runner, link, link)->job != NULL;
    assetcache__unlock(&cache->mutex);
    return any || may_come || seconds <= 0;
}

/* Names what a wait lacks: the job at the end of its goal's chain of waits, or else any such
   job. */
static void assetcache__give_up(AssetCache *cache)
{
    const Asset__Record *goal = assetcache__goal(cache);
    const Asset__Job *job = goal ? goal->job : NULL;
    for (uint32_t index = 0, end = assetcache__record_count(cache);;) {
        while (job && job->awaits) job = job->awaits;
        if (job && job->phase != ASSETCACHE__DONE && job->phase != ASSETCACHE__WAITING) break;
        const Asset__Record *asset = assetcache__next_record(cache, &index, end);
        if (!asset) return;
        job = asset->job;
    }
    assetcache__log(
        &cache->desc, "a wait%s%s%s gave up after 30 s: \"%s\" %s", goal ? " for \"" : "",
        goal ? assetcache__path(goal) : "", goal ? "\"" : "", assetcache__path(job->asset),
        job->phase == ASSETCACHE__FINISHING ? "has a finish that keeps asking to go again"
        : job->asset->type == 0             ? "has not been delivered by its late source"
                                            : "has not been taken by a worker");
}

/* A wait is an update in which no time passes, and which goes on until its goal is reached. It also
   ends after `seconds`; or, if that is negative, once nothing has happened for a long time. */
static void assetcache__wait(AssetCache *cache, Asset__Goal goal, double seconds)
{
    if (!assetcache__enter(cache, "wait")) return;
    cache->goal = goal;
    bool workers = cache->desc.workers > 0, timed = seconds >= 0;
    double end = timed ? assetcache__seconds() + seconds : HUGE_VAL;
    uint64_t events = cache->events - 1;
    if (timed) assetcache__take_in(cache); /* so that even the shortest gets somewhere */
    for (unsigned steps = 1, dry = 0;; steps++) {
        assetcache__settle(cache);
        if (!assetcache__pursue(cache)) {
            assetcache__sweep(cache, -HUGE_VAL, 0); /* whose unloads may acquire */
            assetcache__settle(cache);
            if (!assetcache__pursue(cache)) break;
        }
        bool stepped = assetcache__step(cache, !workers);
        if (!stepped || steps % 64 == 0) {
            size_t before = cache->evictions.count + cache->unloads.count;
            if (cache->desc.memory_budget ||
                cache->stats.unloading > cache->desc.max_loading_bytes / 8)
                assetcache__sweep(cache, -HUGE_VAL, 0);
            stepped = stepped || cache->evictions.count + cache->unloads.count != before ||
                      assetcache__turn(cache, ASSETCACHE__WORKING) ||
                      assetcache__turn(cache, ASSETCACHE__IDLING);
        }
        if (stepped) dry = 0;
        if (stepped && !timed && (!workers || (cache->finishing && steps % 16 != 0))) continue;

        double now = stepped && !timed ? 0 : assetcache__seconds();
        if (!stepped && !timed && events != cache->events) events = cache->events, end = now + 30;
        if (now >= end && (timed || !stepped)) {
            assetcache__settle(cache);
            if (!timed) assetcache__give_up(cache);
            break;
        }
        bool idle = !stepped && assetcache__list_empty(&cache->resting);
        dry = assetcache__await_results(cache, idle ? end - now : 0) ? 0 : dry + 1;
        if (dry == 2) break; /* once may be because a task has only just ended */
        if (!stepped) assetcache__wake_resting(cache);
    }
    assetcache__check_budget(cache);
    if (cache->jobs > 0) assetcache__make_room(cache);
    cache->busy = false;
}

ASSETCACHE_API AssetState assetcache_wait(AssetCache *cache, AssetId id)
{
    if (!assetcache__is_owner(cache, "wait")) return ASSET_FAILED;
    Asset__Goal goal = {id, false, false, assetcache_state(cache, id) == ASSET_LOADING};
    assetcache__wait(cache, goal, -1);
    return assetcache_state(cache, id);
}

ASSETCACHE_API AssetState assetcache_wait_all(AssetCache *cache)
{
    if (!assetcache__is_owner(cache, "wait")) return ASSET_FAILED;
    Asset__Goal goal = {{0}, true, true, false}, outer = cache->goal;
    assetcache__wait(cache, goal, -1);
    cache->goal = goal;
    bool left = assetcache__pursue(cache);
    cache->goal = outer;
    return left ? ASSET_LOADING : ASSET_READY;
}

static void assetcache__purge(AssetCache *cache)
{
    do assetcache__sweep(cache, HUGE_VAL, 0);
    while (assetcache__turn(cache, ASSETCACHE__PURGING));
}

ASSETCACHE_API void assetcache_purge(AssetCache *cache)
{
    if (!assetcache__enter(cache, "purge")) return;
    assetcache__purge(cache);
    cache->busy = false;
}

/* ---- Destroying ------------------------------------------------------------------------------ */

/* Afterwards no job is running, nor will be. */
static void assetcache__stop_workers(AssetCache *cache)
{
    assetcache__lock(&cache->mutex);
    cache->stopping = true;
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) {
        assetcache__wake_all(&cache->lanes[i].has_work);
        assetcache__wake_all(&cache->lanes[i].hurry);
    }
    while (!assetcache__list_empty(&cache->running))
        assetcache__sleep(&cache->has_result, &cache->mutex);
    assetcache__unlock(&cache->mutex);
    for (Asset__Lane *lane = cache->lanes; lane < cache->lanes + ASSETCACHE_MAX_LANES; lane++) {
        for (int i = 0; i < lane->started; i++) assetcache__thread_join(&lane->workers[i].thread);
        assetcache__free(&cache->memory, lane->workers,
                         (size_t)lane->count * sizeof(Asset__Worker));
    }
}

/* Takes back the jobs that have been run, and purges. */
static void assetcache__drain(AssetCache *cache)
{
    for (bool any = true; any;) {
        assetcache__lock(&cache->mutex);
        assetcache__collect(cache);
        assetcache__unlock(&cache->mutex);
        while (!assetcache__list_empty(&cache->inbox))
            assetcache__receive(cache, ASSETCACHE__JOB(link, cache->inbox.next));
        assetcache__purge(cache);
        assetcache__lock(&cache->mutex);
        any = !assetcache__list_empty(&cache->outbox) || !assetcache__list_empty(&cache->inbox);
        assetcache__unlock(&cache->mutex);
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
ASSETCACHE_API void assetcache_destroy(AssetCache *cache)
{
    if (!cache || assetcache__is_forked(cache) || !assetcache__enter(cache, "destroy")) return;
    Asset__Memory *memory = &cache->memory;
    assetcache__stop_workers(cache);
    cache->desc.keep_updates = 0;
    assetcache__drain(cache);
    assetcache__reclaim_refs(cache);
    assetcache__drain(cache);
    ASSETCACHE_ASSERT(cache->index.count == 0 && cache->fresh.count == 0);
    ASSETCACHE_ASSERT(assetcache__list_empty(&cache->lingering));
    assetcache__turn(cache, ASSETCACHE__CLOSING);

    for (int i = 1; i < 256; i++) assetcache__free(memory, cache->types[i], sizeof(Asset__Type));
    for (size_t i = 0; i < cache->site_index.count; i++)
        assetcache__free_text(memory, cache->sites[i]);
    assetcache__free(memory, (void *)cache->sites, cache->site_capacity * sizeof(char *));
    assetcache__pool_free(memory, &cache->job_pool);
    assetcache__index_free(memory, &cache->site_index);
    assetcache__index_free(memory, &cache->index);
    assetcache__index_free(memory, &cache->fresh);
    assetcache__slab_free(memory, &cache->assets);
    assetcache__slab_free(memory, &cache->refs);
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) {
        assetcache__signal_destroy(&cache->lanes[i].has_work);
        assetcache__signal_destroy(&cache->lanes[i].hurry);
    }
    assetcache__signal_destroy(&cache->has_result);
    assetcache__mutex_destroy(&memory->mutex);
    assetcache__mutex_destroy(&cache->mutex);

    const AssetCacheDesc *desc = &cache->desc;
    if (desc->trace) desc->trace(desc->trace_user, 'r', memory->name, NULL, 0, 0, NULL, 0);
    if (desc->alloc) desc->alloc(desc->alloc_user, cache, sizeof *cache, 0, 0);
    else free(cache);
}

/* ---- Jobs ------------------------------------------------------------------------------------ */

/* Making, sending, stopping and ending jobs. Nothing here runs a loader or a callback. */

/* Gives the record a job. The cache is locked, and this may be a worker. */
static Asset__Job *assetcache__job_new(AssetCache *cache, Asset__Record *asset, int priority,
                                       int depth)
{
    Asset__Job *job =
        (Asset__Job *)assetcache__pool_take(&cache->memory, &cache->job_pool, cache->job_size);
    if (!job) return NULL;
    job->cache = cache;
    job->asset = asset;
    job->priority = priority;
    job->depth = depth;
    asset->job = job;
    asset->claimed = true;
    return job;
}

/* Sets up the owner's half of a new job. */
static void assetcache__adopt(AssetCache *cache, Asset__Job *job)
{
    job->asset->users++;
    job->inherited = job->depth > 0 ? job->priority : ASSETCACHE__UNHELD;
    cache->jobs++;
    assetcache__list_init(&job->waiters);
    assetcache__hear(cache, ASSETCACHE__ADOPTED, job);
}

/* The cache is locked. Until it is picked, the run's `seconds` says when it was sent. */
static void assetcache__enqueue(AssetCache *cache, Asset__Job *job)
{
    Asset__Lane *lane = &cache->lanes[assetcache__type_of(job)->desc.lane];
    job->cancelled = false;
    job->run.seconds = assetcache__span_start(cache);
    assetcache__heap_add(&lane->queue, &job->node, -assetcache__rank(job->priority, job->depth),
                         ++cache->serial);
    lane->length++;
}

/* Gets a worker for a job that has been enqueued. This comes after the unlock, or else the worker
   would wake only to wait for the lock. */
static void assetcache__call_worker(AssetCache *cache, int lane)
{
    const AssetCacheDesc *desc = &cache->desc;
    if (cache->lanes[lane].count > 0) assetcache__wake_one(&cache->lanes[lane].has_work);
    else if (desc->schedule && lane < ASSETCACHE_MAX_LANES && !cache->stopping)
        desc->schedule(desc->schedule_user, lane);
}

/* False if a worker has the job. It is then cancelled, and comes back later. */
static bool assetcache__recall(AssetCache *cache, Asset__Job *job)
{
    if (job->phase != ASSETCACHE__SENT) return true;
    Asset__Lane *lane = &cache->lanes[assetcache__type_of(job)->desc.lane];
    assetcache__lock(&cache->mutex);
    bool queued = assetcache__heap_remove(&lane->queue, &job->node);
    lane->length -= queued;
    job->cancelled = !queued;
    assetcache__unlock(&cache->mutex);
    return queued;
}

static void assetcache__wake_waiters(AssetCache *cache, Asset__Job *job)
{
    for (ASSETCACHE__EACH_LINK(&job->waiters)) ASSETCACHE__JOB(link, link)->awaits = NULL;
    assetcache__list_move(&cache->unblocked, &job->waiters);
}

/* Retires the version that the job was making. If the job is to `go_on`, what that named stays
   loaded for its next run. */
static void assetcache__drop_draft(AssetCache *cache, Asset__Job *job, bool go_on)
{
    Asset__Version *version = job->run.version;
    job->run.version = NULL;
    assetcache__charge(cache, job, 0);
    assetcache__free_blocks(cache, &job->run.blocks);
    if (!version) return;
    Asset__Edge **at = &version->edges;
    while (*at && (*at)->link.next) at = &(*at)->next;
    while (*at) assetcache__drop_edge(cache, at);
    if (go_on && version->edges) assetcache__set_aside(cache, job->asset, version);
    else assetcache__detach(cache, version);
}

/* Takes a job back to NEW. No worker may have it. */
static void assetcache__stop(AssetCache *cache, Asset__Job *job, bool go_on)
{
    assetcache__hear(cache, ASSETCACHE__STOPPING, job);
    assetcache__heap_remove(&cache->finishing, &job->node);
    assetcache__unlink(&job->link);
    assetcache__drop_draft(cache, job, go_on);
    assetcache__clear_error(cache, &job->run.error);
    memset(&job->run, 0, sizeof job->run);
    job->awaits = NULL;
    job->phase = ASSETCACHE__NEW_JOB;
}

static void assetcache__job_free(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    assetcache__stop(cache, job, false);
    assetcache__pool_give(&cache->memory, job);
    assetcache__record_release(cache, asset);
}

/* Parts a job from its asset, and frees it as soon as no worker has it. */
static void assetcache__job_end(AssetCache *cache, Asset__Job *job)
{
    bool is_back = assetcache__recall(cache, job);
    cache->jobs--;
    cache->events++;
    job->asset->job = NULL;
    assetcache__hear(cache, ASSETCACHE__ENDING, job);
    assetcache__wake_waiters(cache, job);
    if (is_back) assetcache__job_free(cache, job);
}

/* Ends the promise of an edge that a load made. Unless the edge has been linked, that may have been
   all that kept its target. */
static void assetcache__end_promise(AssetCache *cache, Asset__Record *target, bool linked)
{
    assetcache__lock(&cache->mutex);
    target->promised--;
    assetcache__key_adopt(cache, target);
    bool started = target->view.state == ASSET_NONE && target->job;
    assetcache__unlock(&cache->mutex);
    if (started) assetcache__start(cache, target, 0, 0);

    bool recheck = target->recheck;
    target->recheck = false;
    if (target->view.state == ASSET_NONE) assetcache__forget(cache, target);
    else if (!linked || recheck) assetcache__let_go(cache, target, NULL);
}

/* Takes memory from the first block of a list, or from a new one with room for at least `least`. */
static void *assetcache__block_alloc(Asset__Memory *memory, Asset__Block **blocks, size_t size,
                                     size_t align, size_t least)
{
    if (size > SIZE_MAX / 4 || align > SIZE_MAX / 4) return NULL;
    Asset__Block *block = *blocks;
    if (!block || size + align > block->size - block->used) {
        size_t bytes = sizeof *block + align + (size > least ? size : least);
        block = (Asset__Block *)assetcache__alloc(memory, bytes);
        if (!block) return NULL;
        block->next = *blocks;
        block->size = bytes;
        block->used = sizeof *block;
        *blocks = block;
    }
    block->used += (0 - ((uintptr_t)block + block->used)) & (align - 1);
    void *start = (char *)block + block->used;
    block->used += size;
    return start;
}

static void assetcache__free_blocks(AssetCache *cache, Asset__Block **blocks)
{
    for (Asset__Block *block; (block = *blocks) != NULL;) {
        *blocks = block->next;
        size_t words = ASSETCACHE__DEBUGGING(cache) ? (block->size - sizeof *block) / 4 : 0;
        for (size_t i = 0; i < words; i++)
            ((volatile uint32_t *)(void *)(block + 1))[i] = 0xDEADBEEF;
        assetcache__free(&cache->memory, block, block->size);
    }
}

static inline double assetcache__clock(const AssetCache *cache)
{
    return cache->desc.clock ? cache->desc.clock(cache->desc.clock_user) : assetcache__seconds();
}

/* When a step starts, for its span. */
static inline double assetcache__span_start(const AssetCache *cache)
{
    return cache->desc.span ? assetcache__clock(cache) : 0;
}

static inline void assetcache__span(const AssetCache *cache, const char *step, const char *name,
                                    double start, size_t bytes)
{
    const AssetCacheDesc *desc = &cache->desc;
    if (desc->span)
        desc->span(desc->span_user, step, name, assetcache__clock(cache) - start, bytes);
}

/* ---- Priorities ------------------------------------------------------------------------------ */

/* Among equal priorities the deepest dependency goes first, so that the loads that have begun end,
   and give their memory back, before more begin. */
static inline double assetcache__rank(int priority, int depth)
{
    return (double)priority * (ASSETCACHE__MAX_DEPTH + 1) + depth;
}

static inline int assetcache__deeper(const Asset__Job *job)
{
    return job->depth + (job->depth < ASSETCACHE__MAX_DEPTH);
}

/* Moves the job to its new place in whichever queue it is in. */
static void assetcache__set_rank(AssetCache *cache, Asset__Job *job, int priority, int depth)
{
    Asset__Node **queue = &cache->lanes[assetcache__type_of(job)->desc.lane].queue;
    assetcache__lock(&cache->mutex);
    job->priority = priority;
    job->depth = depth;
    if (job->phase == ASSETCACHE__SENT && assetcache__heap_remove(queue, &job->node))
        assetcache__heap_add(queue, &job->node, -assetcache__rank(priority, depth),
                             job->node.order);
    assetcache__unlock(&cache->mutex);
    if (job->phase == ASSETCACHE__FINISHING &&
        assetcache__heap_remove(&cache->finishing, &job->node))
        assetcache__queue_finish(cache, job, job->node.order);
    assetcache__hear(cache, ASSETCACHE__RANKED, job);
}

/* Hands the job's priority down to all that it waits for. O(the jobs that rise). */
static void assetcache__hand_down(AssetCache *cache, Asset__Job *job)
{
    int priority = job->priority;
    for (job->next = NULL; job;) {
        const Asset__Version *draft = assetcache__draft(job);
        Asset__Job *stack = job->next;
        for (ASSETCACHE__EACH_EDGE(draft ? draft : job->asset->tried)) {
            Asset__Job *below = edge->target->job;
            if (below && below->inherited < priority) below->inherited = priority;
            if (!below || below->priority >= priority) continue;
            assetcache__set_rank(cache, below, priority, below->depth);
            below->next = stack;
            stack = below;
        }
        job = stack;
    }
}

/* Gives the job, if any, a priority that it will never fall below. */
static void assetcache__raise(AssetCache *cache, Asset__Job *job, int priority)
{
    if (job && job->inherited < priority) job->inherited = priority;
    if (!job || job->priority >= priority) return;
    assetcache__set_rank(cache, job, priority, job->depth);
    assetcache__hand_down(cache, job);
}

/* ---- Keys ------------------------------------------------------------------------------------ */

/* Unless it is short, a record's path is one allocation, with what its origin needs after it.

       WHOLE      | path 0 |
       BAD_PATH   | path 0 | what is wrong with it 0 |
       PART       | path#label 0 | path 0 |
       EMBEDDED   | name 0 | padding | bytes 0 |                                                  */

static inline bool assetcache__is_short(const Asset__Record *asset)
{
    return asset->path_size < sizeof asset->path.text && asset->origin == ASSETCACHE__WHOLE;
}

static inline const char *assetcache__path(const Asset__Record *asset)
{
    return assetcache__is_short(asset) ? asset->path.text : asset->path.apart.text;
}

static const char *assetcache__after_path(const Asset__Record *asset)
{
    return assetcache__path(asset) + asset->path_size + 1;
}

static inline uint32_t assetcache__key_hash(const char *path, size_t size, uint64_t digest,
                                            uint32_t type, uint64_t variant)
{
    uint32_t text = digest ? (uint32_t)digest : assetcache__hash_path(path, size);
    return text ^ (uint32_t)assetcache__mix(variant, (uint64_t)type << 56);
}

static inline uint64_t assetcache__digest_of(const Asset__Record *asset)
{
    return assetcache__is_short(asset) ? 0 : asset->path.apart.digest;
}

static uint32_t assetcache__record_hash(const Asset__Record *asset)
{
    return assetcache__key_hash(assetcache__path(asset), asset->path_size,
                                assetcache__digest_of(asset), asset->type, asset->variant);
}

/* The key's path will be in `normal`. A bad path is a key apart, with its text as it came, so that
   the same text can become a good one after a mount. */
static void assetcache__key_make(AssetCache *cache, Asset__Job *job, AssetType type,
                                 const char *text, uint64_t variant, Asset__Key *key,
                                 Asset__Path *normal)
{
    memset(key, 0, sizeof *key);
    key->type = type.bits;
    key->variant = variant;
    key->path = normal->text;
    assetcache__name(cache, *text ? job : NULL, text, key, normal);
    if (!key->flaw && key->file_size == 0) key->flaw = assetcache__no_name;
    if (key->flaw) {
        size_t room = key->flaw == assetcache__too_long ? 80 : sizeof normal->text;
        key->size = key->file_size = assetcache__copy_lines(normal->text, room, text, true);
        key->origin = ASSETCACHE__BAD_PATH;
    }
    key->hash = assetcache__key_hash(key->path, key->size, 0, key->type, key->variant);
}

static bool assetcache__key_matches(const AssetCache *cache, const Asset__Record *asset,
                                    const Asset__Key *key)
{
    if (asset->type != key->type || asset->variant != key->variant || asset->origin != key->origin)
        return false;
    if (key->digest) return assetcache__digest_of(asset) == key->digest;
    size_t end = key->file_size;
    return asset->path_size == key->size &&
           assetcache__same_text(assetcache__path(asset), key->path, end,
                                 cache->desc.case_sensitive) &&
           memcmp(assetcache__path(asset) + end, key->path + end, key->size - end) == 0;
}

static uint32_t assetcache__index_value(const Asset__Record *asset)
{
    return (uint32_t)(asset->view.slot.id % ASSETCACHE__SLOTS) + 1;
}

/* The cache is locked for this and the next three. */
static Asset__Record *assetcache__key_find(const AssetCache *cache, const Asset__Key *key)
{
    for (int fresh = 0; fresh <= (cache->fresh.count > 0); fresh++) {
        const Asset__Index *index = fresh ? &cache->fresh : &cache->index;
        uint32_t probe = key->hash;
        for (uint32_t at; (at = assetcache__index_next(index, key->hash, &probe)) != 0;) {
            Asset__Record *asset = (Asset__Record *)assetcache__slab_item(&cache->assets, at - 1);
            if (assetcache__key_matches(cache, asset, key)) return asset;
        }
    }
    return NULL;
}

/* Finds the record, or makes one that is NONE until the owner starts it. The view is left alone: a
   stale id may be reading it. */
static Asset__Record *assetcache__key_intern(AssetCache *cache, const Asset__Key *key, bool fresh)
{
    Asset__Record *asset = assetcache__key_find(cache, key);
    if (asset) return asset;
    Asset__Index *index = fresh ? &cache->fresh : &cache->index;
    if (!assetcache__index_reserve(&cache->memory, index, index->count + 1) ||
        !assetcache__slab_reserve(&cache->memory, &cache->assets))
        return NULL;

    const char *path = key->path;
    size_t allocated = key->allocated;
    bool is_short = key->size < sizeof asset->path.text && key->origin == ASSETCACHE__WHOLE;
    if (!is_short && !allocated) {
        size_t more = key->flaw ? strlen(key->flaw) + 1 : 0;
        if (key->origin == ASSETCACHE__PART) more = key->file_size + 1;
        allocated = key->size + 1 + more;
        char *copy = (char *)assetcache__calloc(&cache->memory, 1, allocated);
        if (!copy) return NULL;
        path = (const char *)memcpy(copy, key->path, key->size);
        if (more) memcpy(copy + key->size + 1, key->flaw ? key->flaw : key->path, more - 1);
    }

    asset = (Asset__Record *)assetcache__slab_take(&cache->assets);
    memset((char *)asset + sizeof asset->view, 0, cache->assets.stride - sizeof asset->view);
    if (is_short) memcpy(asset->path.text, path, key->size);
    else {
        asset->path.apart.text = path;
        asset->path.apart.allocated = allocated;
        asset->path.apart.digest = key->digest;
    }
    asset->path_size = (uint16_t)key->size;
    asset->type = (uint8_t)key->type;
    asset->origin = (uint8_t)key->origin;
    asset->variant = key->variant;
    asset->fresh = fresh;
    assetcache__list_init(&asset->holders);
    assetcache__list_init(&asset->dependents);
    assetcache__index_add(index, key->hash, assetcache__index_value(asset));
    return asset;
}

static void assetcache__key_remove(AssetCache *cache, Asset__Record *asset)
{
    assetcache__index_remove(asset->fresh ? &cache->fresh : &cache->index,
                             assetcache__record_hash(asset), assetcache__index_value(asset));
}

/* Moves a key that a worker made to the owner's index. Without room it is only slower to find. */
static void assetcache__key_adopt(AssetCache *cache, Asset__Record *asset)
{
    if (!asset->fresh ||
        !assetcache__index_reserve(&cache->memory, &cache->index, cache->index.count + 1))
        return;
    assetcache__key_remove(cache, asset);
    asset->fresh = false;
    assetcache__index_add(&cache->index, assetcache__record_hash(asset),
                          assetcache__index_value(asset));
}

/* Ends one use of a record, and frees it if it has been evicted and that was the last. */
static void assetcache__record_release(AssetCache *cache, Asset__Record *asset)
{
    if (--asset->users > 0 || !asset->evicted) return;
    if (!assetcache__is_short(asset))
        assetcache__free(&cache->memory, asset->path.apart.text, asset->path.apart.allocated);
    assetcache__lock(&cache->mutex);
    assetcache__slab_give(&cache->assets, &asset->view.slot);
    assetcache__unlock(&cache->mutex);
}

/* Frees a record that was never started, unless a load is about to need it. */
static void assetcache__forget(AssetCache *cache, Asset__Record *asset)
{
    if (asset->view.state != ASSET_NONE) return;
    assetcache__lock(&cache->mutex);
    asset->evicted = asset->promised == 0;
    if (asset->evicted) assetcache__key_remove(cache, asset);
    assetcache__unlock(&cache->mutex);
    asset->users++;
    assetcache__record_release(cache, asset);
}

/* Most paths come exactly as they are stored, and so are found without being normalised. */
static inline Asset__Record *assetcache__hit(const AssetCache *cache, AssetType type,
                                             const char *path, uint64_t variant)
{
    size_t size = strlen(path);
    uint32_t hash = assetcache__key_hash(path, size, 0, type.bits, variant);
    for (uint32_t at, probe = hash; (at = assetcache__index_next(&cache->index, hash, &probe));) {
        Asset__Record *asset = (Asset__Record *)assetcache__slab_item(&cache->assets, at - 1);
        if (asset->path_size != size || asset->type != type.bits || asset->variant != variant)
            continue;
        if (assetcache__is_short(asset) && memcmp(asset->path.text, path, size) == 0) return asset;
        if (asset->origin <= ASSETCACHE__PART && memcmp(assetcache__path(asset), path, size) == 0)
            return asset;
    }
    return NULL;
}

/* The owner's search by a path in any spelling. The type must be good. */
static Asset__Record *assetcache__lookup(AssetCache *cache, AssetType type, const char *path,
                                         uint64_t variant, bool make)
{
    Asset__Record *asset = assetcache__hit(cache, type, path, variant);
    if (asset) return asset;
    Asset__Path normal;
    Asset__Key key;
    assetcache__key_make(cache, NULL, type, path, variant, &key, &normal);
    assetcache__lock(&cache->mutex);
    asset = make ? assetcache__key_intern(cache, &key, false) : assetcache__key_find(cache, &key);
    assetcache__unlock(&cache->mutex);
    return asset;
}

static uint32_t assetcache__record_count(AssetCache *cache)
{
    assetcache__lock(&cache->mutex);
    uint32_t count = cache->assets.count;
    assetcache__unlock(&cache->mutex);
    return count;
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

/* ---- Errors ---------------------------------------------------------------------------------- */

static const char *assetcache__text(const Asset__Error *error)
{
    return error ? (const char *)(error + 1) : NULL;
}

static void assetcache__clear_error(AssetCache *cache, Asset__Error **error)
{
    if (*error && *error != &cache->no_memory)
        assetcache__free(&cache->memory, *error, sizeof **error + (*error)->size);
    *error = NULL;
}

/* Replaces an error with a new one, which the arguments may quote. If memory runs out it returns
   false, and the error is the cache's shared one, which says so. */
static ASSETCACHE__PRINTF(3) bool assetcache__set_error(AssetCache *cache, Asset__Error **error,
                                                        const char *format, ...)
{
    char text[ASSETCACHE__LINE + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assetcache__copy_lines(text, ASSETCACHE__LINE, text, false);
    assetcache__clear_error(cache, error);

    size_t size = strlen(text) + 1;
    Asset__Error *made = (Asset__Error *)assetcache__calloc(&cache->memory, 1, sizeof *made + size);
    *error = made ? made : &cache->no_memory;
    if (!made) return false;
    made->size = size;
    memcpy(made + 1, text, size);
    return true;
}

/* Writes an asset's own fault, which may be that of another file that it read. */
static void assetcache__blame(AssetCache *cache, const Asset__Record *asset, Asset__Error **error,
                              const char *other_file, const char *cause)
{
    char name[ASSETCACHE_MAX_PATH], variant[32] = "";
    assetcache__copy_name(name, sizeof name, other_file ? other_file : "");
    if (asset->variant)
        snprintf(variant, sizeof variant, " (variant %llu)", (unsigned long long)asset->variant);
    if (!assetcache__set_error(cache, error, "\"%s\" failed: %s%s%s%s%s", assetcache__path(asset),
                               other_file ? "needs \"" : "", name, other_file ? "\": " : "", cause,
                               variant))
        return;
    (*error)->cause = asset->path_size + strlen("\"\" failed: ");
    (*error)->last = other_file ? (*error)->cause : 0;
    (*error)->culprit = assetcache__id(asset);
    (*error)->transient = cause == assetcache__no_memory;
}

/* Gives the job an error to report if it fails. Once it is sure to fail, the error stays. */
static bool assetcache__explain(Asset__Job *job, const char *other_file, const char *cause)
{
    if (cause == assetcache__no_memory) job->run.transient = true;
    if (!job->run.failed)
        assetcache__blame(job->cache, job->asset, &job->run.error, other_file, cause);
    return false;
}

static void assetcache__fail(Asset__Job *job, const char *cause)
{
    assetcache__explain(job, NULL, cause);
    job->run.failed = true;
}

/* Takes what load or finish returned. */
static void assetcache__take_result(Asset__Job *job, bool ok, const char *unexplained)
{
    Asset__Run *run = &job->run;
    if (!ok && !run->error) assetcache__explain(job, NULL, unexplained);
    if (!ok) run->failed = true;
    if (!run->failed) assetcache__clear_error(job->cache, &run->error);
    if (run->error && run->transient && !run->error->transient) run->error->transient = true;
}

/* Why the asset will have no data once its job, if any, is installed; or NULL. The job must have
   come back from its worker. */
static const Asset__Error *assetcache__failure(const Asset__Record *asset)
{
    if (asset->job && asset->job->run.error) return asset->job->run.error;
    if (asset->job && asset->job->run.version) return NULL;
    return asset->current ? NULL : asset->error;
}

/* Fails a job for a dependency's failure. The middle of a long chain is left out. */
static void assetcache__fail_for(AssetCache *cache, Asset__Job *job, const Asset__Record *target)
{
    const Asset__Error *theirs = assetcache__failure(target);
    bool cut = theirs->last > theirs->cause && theirs->size - theirs->cause > 400;
    const char *joint = cut ? ", which in the end " : theirs->last ? ", which " : ": ";
    size_t from = cut ? theirs->last : theirs->cause;
    job->run.failed = true;
    if (!assetcache__set_error(cache, &job->run.error, "\"%s\" failed: needs \"%s\"%s%s",
                               assetcache__path(job->asset), assetcache__path(target), joint,
                               assetcache__text(theirs) + from))
        return;
    Asset__Error *error = job->run.error;
    error->cause = job->asset->path_size + strlen("\"\" failed: ");
    size_t quote = error->cause + strlen("needs \"\"") + target->path_size + strlen(joint);
    size_t last = quote + theirs->last - from;
    error->last = theirs->last && last < error->size ? last : error->cause;
    error->needed = assetcache__id(target);
    error->culprit = theirs->culprit;
    error->transient = theirs->transient;
}

static void assetcache__log_error(AssetCache *cache, Asset__Record *asset)
{
    assetcache__log(&cache->desc, "%s", assetcache__text(asset->error));
    asset->logged = true;
    assetcache__hear(cache, ASSETCACHE__LOGGED, asset);
}

/* Whether the asset's failure is news: no dependent's error will tell of it. */
static bool assetcache__is_noticed(const Asset__Record *asset)
{
    if (asset->refs > 0 || asset->kept) return true;
    for (ASSETCACHE__EACH_LINK(&asset->dependents))
        if (ASSETCACHE__EDGE(link)->flags & ASSET_OPTIONAL) return true;
    return false;
}

/* Makes the job's error, if any, the asset's. It is logged if it is `loud` or noticed, unless it is
   the same as before. */
static void assetcache__keep_error(AssetCache *cache, Asset__Job *job, bool loud)
{
    Asset__Record *asset = job->asset;
    Asset__Error *error = job->run.error;
    bool same = error && asset->error &&
                strcmp(assetcache__text(error), assetcache__text(asset->error)) == 0;
    if (error) assetcache__type_of(job)->stats.failures++;
    assetcache__clear_error(cache, &asset->error);
    asset->error = error;
    job->run.error = NULL;
    if (same) return;
    asset->logged = false;
    if (error && (loud || (!asset->current && assetcache__is_noticed(asset))))
        assetcache__log_error(cache, asset);
}

/* ---- Sites ----------------------------------------------------------------------------------- */

/* Where refs were acquired and released, for the messages about them. The names of the source files
   are copied, because a library that passed its __FILE__ may be unloaded before the ref is
   reported. Without memory for the name, the site is unknown. */
static Asset__Site assetcache__site(AssetCache *cache, const char *file, int line)
{
    Asset__Index *index = &cache->site_index;
    Asset__Site site = {0, line};
    uint32_t hash = assetcache__hash_path(file, strlen(file)), probe = hash;
    while ((site.file = assetcache__index_next(index, hash, &probe)) != 0)
        if (strcmp(cache->sites[site.file - 1], file) == 0) return site;

    size_t count = index->count;
    if (assetcache__index_reserve(&cache->memory, index, count + 1) &&
        assetcache__grow(&cache->memory, (void *)&cache->sites, &cache->site_capacity, count + 1,
                         sizeof(char *)) &&
        (cache->sites[count] = assetcache__copy_text(&cache->memory, file)) != NULL) {
        site.file = (uint32_t)count + 1;
        assetcache__index_add(index, hash, site.file);
    }
    return site;
}

static const char *assetcache__site_file(const AssetCache *cache, Asset__Site site)
{
    return site.file ? cache->sites[site.file - 1] : NULL;
}

/* " at file(line)" or the like, or nothing if that is unknown. */
static const char *assetcache__place(char *out, const char *words, const char *file, int line)
{
    if (file) snprintf(out, ASSETCACHE__PLACE, "%.32s %.200s(%d)", words, file, line);
    return file ? out : "";
}

static void assetcache__log_ref(AssetCache *cache, const Asset__Ref *ref, const char *words)
{
    char place[ASSETCACHE__PLACE];
    bool named = ref->holder && ref->holder[0];
    assetcache__log(&cache->desc, "\"%s\" is %s by %s%s%s%s", assetcache__path(ref->asset), words,
                    named ? "\"" : "a ref", named ? ref->holder : "", named ? "\"" : "",
                    assetcache__place(place, " from", assetcache__site_file(cache, ref->acquired),
                                      ref->acquired.line));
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
    Asset__Site acquired = {0, 0}, released = {0, 0};
    if (recent) acquired = ref->acquired;
    if (recent && ASSETCACHE__DEBUGGING(cache)) released = ref->as.released;
    char here[ASSETCACHE__PLACE], first[ASSETCACHE__PLACE], last[ASSETCACHE__PLACE];
    assetcache__log(&cache->desc, "%s%s%s%s%s%s%s",
                    issued ? "double release of a ref"
                           : "release of a ref that this cache never gave",
                    asset ? " to \"" : "", asset ? assetcache__path(asset) : "", asset ? "\"" : "",
                    assetcache__place(here, " at", file, line),
                    assetcache__place(first, ", acquired at",
                                      assetcache__site_file(cache, acquired), acquired.line),
                    assetcache__place(last, ", released at", assetcache__site_file(cache, released),
                                      released.line));
    return false;
}

/* ---- Paths ----------------------------------------------------------------------------------- */

static inline bool assetcache__is_separator(char c)
{
    return c == '/' || c == '\\';
}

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

/* Eight bytes at once. A letter has bit 6 set, and bit 5 too in lower case. This also merges a few
   signs, which does no harm to a hash. */
static inline uint64_t assetcache__fold_case(uint64_t word)
{
    return word | (word & 0x4040404040404040u) >> 1;
}

/* Each word is stirred by itself first. Otherwise a difference in one word can cancel a difference
   in the next, as it does in numbered names. *all gets every bit that any word has. */
static inline uint64_t assetcache__hash_words(const void *bytes, size_t size, uint64_t hash,
                                              bool any_case, uint64_t *all)
{
    const unsigned char *p = (const unsigned char *)bytes;
    uint64_t word = 0;
    for (size_t i = 0; i + 8 < size; i += 8) {
        memcpy(&word, p + i, 8);
        *all |= word;
        hash = assetcache__mix(hash,
                               assetcache__mix(0, any_case ? assetcache__fold_case(word) : word));
    }
    if (size >= 8) memcpy(&word, p + size - 8, 8);
    for (size_t i = 0; size < 8 && i < size; i++) word = word << 8 | p[i];
    *all |= word;
    return assetcache__mix(hash + size,
                           assetcache__mix(0, any_case ? assetcache__fold_case(word) : word));
}

static inline uint32_t assetcache__hash_path(const char *path, size_t size)
{
    uint64_t all = 0;
    return (uint32_t)assetcache__hash_words(path, size, 0, true, &all);
}

static inline bool assetcache__same_text(const char *a, const char *b, size_t size, bool exact)
{
    if (memcmp(a, b, size) == 0) return true;
    for (size_t i = 0; i < size && !exact; i++) {
        int lower = a[i] | 0x20;
        if (a[i] != b[i] && (lower != (b[i] | 0x20) || lower < 'a' || lower > 'z')) return false;
    }
    return !exact;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* Allocates if ptr is NULL, and otherwise frees. */
static void *assetcache__call_hooks(Asset__Memory *memory, void *ptr, size_t size)
{
    const AssetCacheDesc *desc = memory->desc;
    void *block = NULL;
    assetcache__lock(&memory->mutex);
    if (ptr && desc->trace) desc->trace(desc->trace_user, 'f', memory->name, ptr, size, 0, NULL, 0);
    if (desc->alloc) block = desc->alloc(desc->alloc_user, ptr, ptr ? size : 0, ptr ? 0 : size, 0);
    else if (ptr) free(ptr);
    else block = malloc(size);
    if (block && desc->trace)
        desc->trace(desc->trace_user, 'a', memory->name, block, size, 0, NULL, 0);
    assetcache__unlock(&memory->mutex);
    return block;
}

static inline void *assetcache__alloc(Asset__Memory *memory, size_t size)
{
    ASSETCACHE_ASSERT(size > 0);
    return memory->hooked ? assetcache__call_hooks(memory, NULL, size) : malloc(size);
}

static inline void assetcache__free(Asset__Memory *memory, const void *ptr, size_t size)
{
    void *block = (void *)(uintptr_t)ptr;
    if (block && memory->hooked) assetcache__call_hooks(memory, block, size);
    else free(block);
}

static void *assetcache__calloc(Asset__Memory *memory, size_t count, size_t size)
{
    void *block = count <= SIZE_MAX / size ? assetcache__alloc(memory, count * size) : NULL;
    return block ? memset(block, 0, count * size) : NULL;
}

/* Makes room for count items in an array, given the address of its pointer. */
static bool assetcache__grow(Asset__Memory *memory, void *array, size_t *capacity, size_t count,
                             size_t size)
{
    if (count <= *capacity) return true;
    size_t grown = count > 2 * *capacity ? count + 7 : 2 * *capacity;
    void *items, *larger = assetcache__alloc(memory, grown * size);
    if (!larger) return false;
    memcpy((void *)&items, array, sizeof items);
    if (items) memcpy(larger, items, *capacity * size);
    assetcache__free(memory, items, *capacity * size);
    memcpy(array, (void *)&larger, sizeof larger);
    *capacity = grown;
    return true;
}

static char *assetcache__copy_text(Asset__Memory *memory, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = (char *)assetcache__alloc(memory, size);
    return copy ? (char *)memcpy(copy, text, size) : NULL;
}

static void assetcache__free_text(Asset__Memory *memory, const char *text)
{
    if (text) assetcache__free(memory, text, strlen(text) + 1);
}

/* A pool hands out items that live for about one load. They are cut from chunks, each of which is
   freed when all of its items have come back, so a burst of loads leaves nothing behind. Taking
   needs the cache's lock, and giving back is the owner's alone. A cache's first chunks are small.

       | Asset__Chunk | chunk, item | chunk, item | ...                                         */
typedef struct Asset__Chunk {
    uint64_t out; /* items that have not come back, taken or not */
    uint64_t size;
} Asset__Chunk;

typedef union Asset__ItemHead {
    Asset__Chunk *chunk;
    uint64_t alignment;
} Asset__ItemHead;

/* The item is zeroed. */
static void *assetcache__pool_take(Asset__Memory *memory, Asset__Pool *pool, size_t size)
{
    size_t stride = sizeof(Asset__ItemHead) + (size + 7) / 8 * 8;
    if (pool->left == 0) {
        size_t count = 1 + pool->taken / 32, bytes = sizeof(Asset__Chunk) + count * stride;
        pool->chunk = (Asset__Chunk *)assetcache__alloc(memory, bytes);
        if (!pool->chunk) return NULL;
        pool->chunk->out = pool->left = count;
        pool->chunk->size = bytes;
    }
    pool->taken += pool->taken < 1000;
    Asset__ItemHead *head =
        (Asset__ItemHead *)(void *)((char *)(pool->chunk + 1) + --pool->left * stride);
    head->chunk = pool->chunk;
    return memset(head + 1, 0, size);
}

static void assetcache__pool_give(Asset__Memory *memory, void *item)
{
    Asset__Chunk *chunk = item ? ((Asset__ItemHead *)item)[-1].chunk : NULL;
    if (chunk && --chunk->out == 0) assetcache__free(memory, chunk, (size_t)chunk->size);
}

/* Every item that was taken has come back. */
static void assetcache__pool_free(Asset__Memory *memory, Asset__Pool *pool)
{
    if (pool->left > 0) assetcache__free(memory, pool->chunk, (size_t)pool->chunk->size);
}

/* ---- Containers ------------------------------------------------------------------------------ */

static inline uint64_t assetcache__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

static inline void assetcache__list_init(Asset__Link *list)
{
    list->next = list->prev = list;
}

static inline bool assetcache__list_empty(const Asset__Link *list)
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
static inline Asset__Link *assetcache__list_pop(Asset__Link *list)
{
    Asset__Link *link = list->next;
    if (link == list) return NULL;
    list->next = link->next;
    list->next->prev = list;
    link->next = NULL;
    return link;
}

/* Moves all of one list to the end of another. */
static inline void assetcache__list_move(Asset__Link *to, Asset__Link *from)
{
    if (from->next == from) return;
    from->next->prev = to->prev;
    from->prev->next = to;
    to->prev->next = from->next;
    to->prev = from->prev;
    assetcache__list_init(from);
}

/* A pairing heap: a tree in which no child comes before its parent, by key and then by order.
   Adding is O(1), and removing any node O(log n) on average.

       parent --child--> first --sibling--> second      prev leads back along either arrow;
                                                        the root's is itself, and outside: NULL

   Most nodes come in order. So the root's sibling is the node that was added last, and one that
   belongs after that becomes its child. Such a heap is a plain queue. */

static inline bool assetcache__node_before(const Asset__Node *a, const Asset__Node *b)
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
    Asset__Node *last = *heap ? (*heap)->sibling : NULL;
    node->child = NULL;
    node->key = key;
    node->order = order;
    if (last && assetcache__node_before(last, node)) assetcache__meld(last, node);
    else assetcache__heap_join(heap, node);
    (*heap)->sibling = node;

    /* A burst of nodes would all be the root's children, for one removal to pair up in a long
       pause. So each addition pairs some now: as many as a tossed coin shows heads in a row. */
    Asset__Node *root = *heap;
    for (uint64_t coins = assetcache__mix(0, order); coins & 1; coins >>= 1) {
        if (!root->child || !root->child->sibling) break;
        Asset__Node *rest = root->child->sibling->sibling;
        root->child = assetcache__meld(root->child, root->child->sibling);
        root->child->prev = root;
        root->child->sibling = rest;
        if (rest) rest->prev = root->child;
    }
}

/* False if the node was in no heap. */
static bool assetcache__heap_remove(Asset__Node **heap, Asset__Node *node)
{
    if (!node->prev) return false;
    Asset__Node *last = (*heap)->sibling;
    (*heap)->sibling = NULL;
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
    if (*heap && last != node) (*heap)->sibling = last;
    return true;
}

/* An index maps hashes to numbers; the caller compares the keys. It is an open table with linear
   probing, at most half full, so a run of cells always ends. A value of 0 marks an empty cell. */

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

/* ---- Messages -------------------------------------------------------------------------------- */

/* Copies what fits, cut between UTF-8 characters, with ? for control characters. Line ends and tabs
   are kept, unless it must be one line. Returns the length. */
static size_t assetcache__copy_lines(char *out, size_t capacity, const char *text, bool one_line)
{
    size_t size = 0;
    while (text[size] && size < capacity - 1) size++;
    while (size > 0 && (text[size] & 0xC0) == 0x80) size--;
    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        bool layout = !one_line && (c == '\n' || c == '\r' || c == '\t');
        out[i] = (char)(((unsigned char)c < 0x20 && !layout) || c == 0x7F ? '?' : c);
    }
    out[size] = 0;
    return size;
}

static void assetcache__copy_name(char *out, size_t capacity, const char *text)
{
    assetcache__copy_lines(out, capacity, text, true);
}

static ASSETCACHE__PRINTF(2) void assetcache__log(const AssetCacheDesc *desc, const char *format,
                                                  ...)
{
    char line[ASSETCACHE__LINE + 1] = "assetcache: ";
    size_t start = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + start, sizeof line - start, format, arguments);
    va_end(arguments);
    for (size_t size = strlen(line); line[--size] == '\n' || line[size] == '\r';) line[size] = 0;
    assetcache__copy_name(line, ASSETCACHE__LINE, line);
    if (desc->log) desc->log(desc->log_user, line);
    else fprintf(stderr, "%s\n", line);
}

/* ---- Threads --------------------------------------------------------------------------------- */

/* A mutex, a condition variable, a thread and a clock. In a build without threads, the first three
   do nothing. */

#if defined(_WIN32) && !defined(ASSETCACHE_NO_OS)

/* <windows.h> takes names that other libraries use, so it is not included. These declarations agree
   with it, in case it comes later. Its structs are only named here. */
#define ASSETCACHE__WIN32(type) __declspec(dllimport) type __stdcall
/* clang-format off */
#ifdef _WINDOWS_
#define assetcache__module GetModuleHandleW
#else
struct _RTL_SRWLOCK; struct _RTL_CONDITION_VARIABLE; struct _SYSTEM_INFO; union _LARGE_INTEGER;
#ifdef _WIN64
typedef long long (__stdcall *Asset__Procedure)();
#define ASSETCACHE__SYMBOL(name, bytes) __asm__(name)
#else
typedef int (__stdcall *Asset__Procedure)();
#define ASSETCACHE__SYMBOL(name, bytes) __asm__("_" name "@" #bytes)
#endif
/* A module's type depends on NO_STRICT, which may yet be defined. So where a function can be given
   another name, these two are. */
#if defined(__GNUC__) && (defined(_WIN64) || defined(__i386__))
void *__stdcall assetcache__module(const wchar_t *) ASSETCACHE__SYMBOL("GetModuleHandleW", 4);
Asset__Procedure __stdcall assetcache__procedure(void *, const char *)
    ASSETCACHE__SYMBOL("GetProcAddress", 8);
#else
#if defined(NO_STRICT) && !defined(STRICT)
typedef void *Asset__Module;
#else
typedef struct HINSTANCE__ *Asset__Module;
#endif
ASSETCACHE__WIN32(Asset__Module) GetModuleHandleW(const wchar_t *);
ASSETCACHE__WIN32(Asset__Procedure) GetProcAddress(Asset__Module, const char *);
#define assetcache__module GetModuleHandleW
#define assetcache__procedure GetProcAddress
#endif
ASSETCACHE__WIN32(void) AcquireSRWLockExclusive(struct _RTL_SRWLOCK *);
ASSETCACHE__WIN32(void) ReleaseSRWLockExclusive(struct _RTL_SRWLOCK *);
ASSETCACHE__WIN32(int) SleepConditionVariableSRW(struct _RTL_CONDITION_VARIABLE *,
    struct _RTL_SRWLOCK *, unsigned long, unsigned long);
ASSETCACHE__WIN32(void) WakeConditionVariable(struct _RTL_CONDITION_VARIABLE *);
ASSETCACHE__WIN32(void) WakeAllConditionVariable(struct _RTL_CONDITION_VARIABLE *);
ASSETCACHE__WIN32(unsigned long) WaitForSingleObject(void *, unsigned long);
ASSETCACHE__WIN32(int) CloseHandle(void *);
ASSETCACHE__WIN32(unsigned long) GetCurrentThreadId(void);
ASSETCACHE__WIN32(void) GetSystemInfo(struct _SYSTEM_INFO *);
ASSETCACHE__WIN32(int) QueryPerformanceCounter(union _LARGE_INTEGER *);
ASSETCACHE__WIN32(int) QueryPerformanceFrequency(union _LARGE_INTEGER *);
#endif
/* clang-format on */

/* Passes one of our structs as the one of Windows that it mirrors. */
#define ASSETCACHE__AS(type, pointer) ((type *)(void *)(pointer))

#endif

static inline double assetcache__seconds(void)
{
#if defined(ASSETCACHE_NO_OS)
    return (double)clock() / CLOCKS_PER_SEC;
#elif defined(_WIN32)
    int64_t count, frequency;
    QueryPerformanceCounter(ASSETCACHE__AS(union _LARGE_INTEGER, &count));
    QueryPerformanceFrequency(ASSETCACHE__AS(union _LARGE_INTEGER, &frequency));
    return (double)count / (double)frequency;
#elif defined(CLOCK_MONOTONIC)
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
#else
    struct timeval now;
    gettimeofday(&now, NULL);
    return (double)now.tv_sec + (double)now.tv_usec * 1e-6;
#endif
}

#if !ASSETCACHE__THREADS
#define ASSETCACHE__THREAD_CALL(windows, posix) ((void)0)
#elif defined(_WIN32)
#define ASSETCACHE__THREAD_CALL(windows, posix) (windows)
#else
#define ASSETCACHE__THREAD_CALL(windows, posix) (posix)
#endif
#define ASSETCACHE__SRW(mutex) ASSETCACHE__AS(struct _RTL_SRWLOCK, mutex)
#define ASSETCACHE__CONDITION(signal) ASSETCACHE__AS(struct _RTL_CONDITION_VARIABLE, signal)

/* Every lock is held briefly, so it pays to spin before sleeping. glibc does that only if asked. */
static inline void assetcache__mutex_init(Asset__Mutex *mutex)
{
#if ASSETCACHE__THREADS && defined(__GLIBC__)
    pthread_mutexattr_t spins;
    pthread_mutexattr_init(&spins);
    pthread_mutexattr_settype(&spins, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(mutex, &spins);
    pthread_mutexattr_destroy(&spins);
#else
    (void)mutex, ASSETCACHE__THREAD_CALL(*mutex = NULL, pthread_mutex_init(mutex, NULL));
#endif
}

static inline void assetcache__mutex_destroy(Asset__Mutex *mutex)
{
    (void)mutex, ASSETCACHE__THREAD_CALL((void)0, pthread_mutex_destroy(mutex));
}

static inline void assetcache__lock(Asset__Mutex *mutex)
{
    (void)mutex;
    ASSETCACHE__THREAD_CALL(AcquireSRWLockExclusive(ASSETCACHE__SRW(mutex)),
                            pthread_mutex_lock(mutex));
}

static inline void assetcache__unlock(Asset__Mutex *mutex)
{
    (void)mutex;
    ASSETCACHE__THREAD_CALL(ReleaseSRWLockExclusive(ASSETCACHE__SRW(mutex)),
                            pthread_mutex_unlock(mutex));
}

static inline void assetcache__signal_init(Asset__Signal *signal)
{
    (void)signal, ASSETCACHE__THREAD_CALL(*signal = NULL, pthread_cond_init(signal, NULL));
}

static inline void assetcache__signal_destroy(Asset__Signal *signal)
{
    (void)signal, ASSETCACHE__THREAD_CALL((void)0, pthread_cond_destroy(signal));
}

static inline void assetcache__sleep(Asset__Signal *signal, Asset__Mutex *mutex)
{
    (void)signal, (void)mutex;
    ASSETCACHE__THREAD_CALL(SleepConditionVariableSRW(ASSETCACHE__CONDITION(signal),
                                                      ASSETCACHE__SRW(mutex), ULONG_MAX, 0),
                            pthread_cond_wait(signal, mutex));
}

/* Like sleep, for at most so many seconds, which is less than one. */
static inline void assetcache__doze(Asset__Signal *signal, Asset__Mutex *mutex, double seconds)
{
    (void)signal, (void)mutex, (void)seconds;
#if ASSETCACHE__THREADS && defined(_WIN32)
    SleepConditionVariableSRW(ASSETCACHE__CONDITION(signal), ASSETCACHE__SRW(mutex),
                              (unsigned long)(seconds * 1000) + 1, 0);
#elif ASSETCACHE__THREADS
    struct timeval now;
    struct timespec until;
    gettimeofday(&now, NULL);
    long micros = (long)now.tv_usec + (long)(seconds * 1e6) + 1;
    until.tv_sec = now.tv_sec + micros / 1000000;
    until.tv_nsec = micros % 1000000 * 1000;
    pthread_cond_timedwait(signal, mutex, &until);
#endif
}

static inline void assetcache__wake_one(Asset__Signal *signal)
{
    (void)signal;
    ASSETCACHE__THREAD_CALL(WakeConditionVariable(ASSETCACHE__CONDITION(signal)),
                            pthread_cond_signal(signal));
}

static inline void assetcache__wake_all(Asset__Signal *signal)
{
    (void)signal;
    ASSETCACHE__THREAD_CALL(WakeAllConditionVariable(ASSETCACHE__CONDITION(signal)),
                            pthread_cond_broadcast(signal));
}

static inline void assetcache__thread_join(Asset__Thread *thread)
{
    (void)thread;
    ASSETCACHE__THREAD_CALL(
        (WaitForSingleObject(thread->handle, ULONG_MAX), CloseHandle(thread->handle)),
        pthread_join(thread->handle, NULL));
}

static inline Asset__ThreadId assetcache__thread_id(void)
{
    Asset__ThreadId id = 0;
    ASSETCACHE__THREAD_CALL(id = GetCurrentThreadId(), id = pthread_self());
    return id;
}

static inline bool assetcache__is_this_thread(Asset__ThreadId id)
{
    bool same = true;
    (void)id;
    ASSETCACHE__THREAD_CALL(same = id == GetCurrentThreadId(),
                            same = pthread_equal(id, pthread_self()) != 0);
    return same;
}

/* Under Emscripten a thread starts only once the main one yields, so waiting for it could hang. */
static inline int assetcache__default_workers(void)
{
#if !ASSETCACHE__THREADS || defined(__EMSCRIPTEN__)
    return -1;
#else
    long processors = 1;
#if defined(_WIN32)
    struct {
        unsigned long kind, page_size;
        void *lowest, *highest, *mask;
        unsigned long processors, rest[3];
    } info;
    GetSystemInfo(ASSETCACHE__AS(struct _SYSTEM_INFO, &info));
    processors = (long)info.processors;
#elif defined(_SC_NPROCESSORS_ONLN)
    processors = sysconf(_SC_NPROCESSORS_ONLN);
#endif
    return processors < 3 ? 2 : processors > 5 ? 4 : (int)processors - 1;
#endif
}

static inline long assetcache__process_id(void)
{
#if ASSETCACHE__THREADS && !defined(_WIN32)
    return (long)getpid();
#else
    return 0;
#endif
}

#if !ASSETCACHE__THREADS

static inline bool assetcache__thread_start(Asset__Thread *thread, size_t stack)
{
    (void)thread, (void)stack;
    return false;
}

#elif defined(_WIN32)

static unsigned __stdcall assetcache__thread_main(void *thread)
{
    ((Asset__Thread *)thread)->run((Asset__Thread *)thread);
    return 0;
}

static inline bool assetcache__thread_start(Asset__Thread *thread, size_t stack)
{
    /* The default is the program's SizeOfStackReserve, which is in the header of its image. */
    const char *image = (const char *)assetcache__module(NULL);
    uint32_t header;
    size_t usual;
    memcpy(&header, image + 60, sizeof header);
    memcpy(&usual, image + header + 96, sizeof usual);
    if (stack == 0) stack = usual > 1 << 20 ? usual : 1 << 20;
    if (stack > UINT_MAX) return false;
    const unsigned reserve_only = 0x10000; /* STACK_SIZE_PARAM_IS_A_RESERVATION */
    thread->handle = (void *)_beginthreadex(NULL, (unsigned)stack, assetcache__thread_main, thread,
                                            reserve_only, NULL);
    return thread->handle != NULL;
}

#else

static void *assetcache__thread_main(void *thread)
{
    ((Asset__Thread *)thread)->run((Asset__Thread *)thread);
    return NULL;
}

/* musl's default stack is 128 KiB, and macOS's 512. A size must be whole pages, and not tiny. */
static inline bool assetcache__thread_start(Asset__Thread *thread, size_t stack)
{
    const size_t unit = 128 * 1024;
    pthread_attr_t attributes;
    if (stack > SIZE_MAX - unit || pthread_attr_init(&attributes) != 0) return false;
    if (stack == 0 && (pthread_attr_getstacksize(&attributes, &stack) != 0 || stack < 1 << 20))
        stack = 1 << 20;
    bool started =
        pthread_attr_setstacksize(&attributes, (stack + unit - 1) / unit * unit) == 0 &&
        pthread_create(&thread->handle, &attributes, assetcache__thread_main, thread) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

#endif

#ifdef ASSETCACHE_MINIMAL

/* ---- Stand-ins for the layers ---------------------------------------------------------------- */

#define ASSETCACHE__LEFT_OUT " needs a layer, and this build has ASSETCACHE_MINIMAL"

static const char *assetcache__lacks(const AssetCacheDesc *desc, const AssetTypeDesc *type,
                                     const AssetRequest *request)
{
    if (desc && desc->hot_reload) return "hot_reload" ASSETCACHE__LEFT_OUT;
    if (desc && desc->changed) return "changed" ASSETCACHE__LEFT_OUT;
    if (desc && desc->decode) return "decode" ASSETCACHE__LEFT_OUT;
    if (type && type->streamed) return "streamed" ASSETCACHE__LEFT_OUT;
    if (type && type->sub_assets) return "sub_assets" ASSETCACHE__LEFT_OUT;
    if (request && request->holder) return "holder" ASSETCACHE__LEFT_OUT;
    if (request && request->timeout > 0) return "timeout" ASSETCACHE__LEFT_OUT;
    if (request && request->done) return "done" ASSETCACHE__LEFT_OUT;
    if (request && request->replaces.ticket) return "replaces" ASSETCACHE__LEFT_OUT;
    return NULL;
}

static void assetcache__name(AssetCache *cache, Asset__Job *job, const char *text, Asset__Key *key,
                             Asset__Path *normal)
{
    const char *base = job && !assetcache__is_separator(*text) ? job->run.load.path : "";
    const char *slash = strrchr(base, '/');
    (void)cache, assetcache__path_set(normal, base, slash ? (size_t)(slash - base) : 0);
    key->flaw = assetcache__path_follow(normal, text, strlen(text));
    key->size = key->file_size = normal->size;
}

/* Reads root/path with the C library. In place of the layers' state, the cache has the root. */
static bool assetcache__supply(Asset__Job *job)
{
    AssetCache *cache = job->cache;
    AssetLoad *load = &job->run.load;
    char name[2 * ASSETCACHE_MAX_PATH], *bytes = NULL;
    if (!cache->layers) return assetcache__explain(job, NULL, "no such file, as there is no root");
    snprintf(name, sizeof name, "%.1023s/%.1023s", (const char *)cache->layers, load->path);
    double start = assetcache__span_start(cache);
    FILE *file = fopen(name, "rb");
    if (!file) {
        job->run.transient = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
        return assetcache__explain(job, NULL,
                                   errno == ENOENT || errno == ENOTDIR ? assetcache__missing
                                   : job->run.transient                ? assetcache__no_handles
                                                                       : "it cannot be opened");
    }
    const char *error = "it cannot be read";
    bool readable = fgetc(file) != EOF || !ferror(file); /* a folder is not */
    long size = readable && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (size >= 0 && (unsigned long)size > cache->desc.max_file_size)
        error = "it is over the limit (max_file_size)";
    else if (size >= 0 && fseek(file, 0, SEEK_SET) == 0) {
        load->file_size = load->size = (size_t)size;
        bytes = (char *)assetcache__block_alloc(&cache->memory, &job->run.blocks, load->size + 1,
                                                16, 0);
        if (!bytes) error = assetcache__no_memory;
        else if (fread(bytes, 1, load->size + 1, file) == load->size) error = NULL;
        else job->run.transient = true;
    }
    fclose(file);
    if (error) return assetcache__explain(job, NULL, error);
    bytes[load->size] = 0;
    load->bytes = bytes;
    assetcache__span(cache, "read", load->path, start, load->size);
    return true;
}

/* Here a load's priority only rises. */
static void assetcache__grant(AssetCache *cache, Asset__Ref *ref, const AssetRequest *request)
{
    assetcache__raise(cache, ref->asset->job, request ? assetcache__clamp(request->priority) : 0);
}

static const char *assetcache__offer(AssetCache *cache, Asset__Version *version)
{
    (void)cache, (void)version;
    return "the name is in use, and replacing it" ASSETCACHE__LEFT_OUT;
}

/* A job that is about to wait for itself fails, and the rest of its cycle fails for it. */
static bool assetcache__gate(AssetCache *cache, Asset__Job *job)
{
    Asset__Edge *edge = job->phase == ASSETCACHE__WAITING ? assetcache__next_edge(job) : NULL;
    const Asset__Job *last = assetcache__obstacle(edge);
    while (last && last->awaits) last = last->awaits;
    if (last != job) return false;
    assetcache__explain(job, assetcache__path(edge->target), "a cycle" ASSETCACHE__LEFT_OUT);
    job->run.failed = true;
    assetcache__bind(cache, job, NULL, false);
    return true;
}

static bool assetcache__turn(AssetCache *cache, Asset__Moment moment)
{
    const char *root = cache->desc.root;
    if (moment == ASSETCACHE__CLOSING) assetcache__free_text(&cache->memory, (char *)cache->layers);
    if (moment != ASSETCACHE__OPENING) return false;
    cache->desc.debug = false;
    if (!root) return false;
    FILE *file = fopen(root, "rb"); /* a folder either does not open, or gives no byte */
    const char *error = !file && errno == ENOENT ? "does not exist" : NULL;
    if (strlen(root) >= ASSETCACHE_MAX_PATH) error = "is longer than 1023 bytes";
    if (file && fgetc(file) != EOF) error = "is no folder, and a bundle" ASSETCACHE__LEFT_OUT;
    if (file) fclose(file);
    if (error) assetcache__log(&cache->desc, "cannot create a cache: desc.root %s", error);
    if (error) return true;
    cache->layers = assetcache__copy_text(&cache->memory, root);
    return !cache->layers;
}

static void assetcache__hear(AssetCache *cache, Asset__News news, void *subject)
{
    (void)cache, (void)news, (void)subject;
}

#else /* ASSETCACHE_MINIMAL */

/* ---- What the layers need: files ------------------------------------------------------------- */

/* All that the mounts of one cache share: open bundles, buffers and notifications. It has a lock of
   its own, which it never holds while it reads. */
typedef struct Asset__Storage Asset__Storage;

/* The layers' state starts with a pointer to it. */
static inline Asset__Storage *assetcache__storage_of(const AssetCache *cache)
{
    return *(Asset__Storage **)cache->layers;
}

typedef struct Asset__Mount {
    AssetMountDesc desc;  /* its path is a copy, and its inner and prefix are normal, or "" */
    uint64_t serial;      /* from 1, and higher in each newer mount */
    size_t fetches;       /* for "Late files": those under way, */
    Asset__Node *waiting; /* and those that wait for their turn */
} Asset__Mount;

/* A set of mounts, bottom first. It never changes: a change makes a new one. A load keeps the set
   that it began with, so it reads with no lock, and never sees half of a change.
   A list of changes has the same form, with an unmount as a mount that has only its name. */
typedef struct Asset__Mounts {
    Asset__Mount **items;
    size_t count;
    size_t users, returned;     /* these two are for the layers above; users starts as 1 */
    struct Asset__Mounts *next; /* the list of changes that waits behind this one */
    size_t capacity, holds;
} Asset__Mounts;

typedef struct Asset__Stat {
    uint64_t size;
    uint64_t stamp;    /* differs once anything about the file has changed, unless it is young */
    uint64_t written;  /* likewise, but only by its size and the time of its last write */
    uint64_t identity; /* the same by whichever link it is reached */
    int64_t modified;  /* seconds since 1970; 0: unknown */
    bool young;        /* changed so lately that a further change might get the same time */
    bool coarse;       /* its times are whole seconds */
    bool folder, file;
} Asset__Stat;

/* Stamps that no file has: there is no such file; which version it has is not known; there is
   one, and its version does not matter. */
enum { ASSETCACHE__ABSENT, ASSETCACHE__UNSURE, ASSETCACHE__PRESENT };

/* One file, from being looked up to being closed. Any thread may have one. */
typedef struct Asset__Reader {
    /* The question. Those from `thorough` on start as zero. */
    const char *path;
    size_t path_size;
    uint32_t hash;       /* assetcache__hash_name of the path */
    bool probe;          /* only the stat is wanted */
    uint64_t since, now; /* on a count that only rises: when the file was asked for, and now. What
                            was learnt of a folder at `since` or later is not checked again. */
    bool thorough;       /* for a reload that the program asked for: believe no folder's times */
    bool lasting;     /* it will become an AssetFile, and so keeps to the version that it finds */
    bool exact;       /* of two files that differ only in case, the one spelled as asked wins */
    uint64_t ceiling; /* if not 0, only mounts with a lower serial are asked */
    bool (*cancelled)(void *user); /* asked about once for each MiB that is inflated */
    void *user;

    /* The answer. */
    Asset__Mount *mount; /* the one that has the file, or NULL */
    bool late;           /* that mount is a late source, which may have it: fetch it */
    bool notified;       /* assetcache__hints is expected to tell of any change to this answer */
    Asset__Stat stat;
    const char *error; /* may point into text */
    bool may_pass;     /* the open or the last read failed, but another try might not */

    const char *name; /* the path inside the mount's source */
    bool opened, unsure, last_resort, dangling;
    intptr_t handle;
    struct Asset__Entry *entry;
    struct Asset__Stream *stream;
    char text[2 * ASSETCACHE_MAX_PATH + 256];
    Asset__Path mapped;
} Asset__Reader;

/* The owner's calls. desc has its defaults filled in, and outlives the storage. Update sets the
   time, closes what has been idle for `delay`, and frees mounts that a file on another thread was
   the last to use. Purge does that with no delay, and frees every buffer that is kept in case.
   Destroy comes after every set is freed, and reports files that are open. */
static Asset__Storage *assetcache__storage_create(Asset__Memory *memory,
                                                  const AssetCacheDesc *desc);
static void assetcache__storage_update(Asset__Storage *storage, double now, double delay);
static void assetcache__storage_purge(Asset__Storage *storage);
static void assetcache__storage_after_fork(Asset__Storage *storage); /* in the child */
static void assetcache__storage_destroy(Asset__Storage *storage);
static size_t assetcache__open_bundles(Asset__Storage *storage);

/* Opens every mount of a change, which will follow `set`. On failure
   *culprit is the desc at fault, and the close of every desc has been called. */
static const char *assetcache__changes_open(Asset__Storage *storage, const Asset__Mounts *set,
                                            const AssetMountDesc *descs, size_t count,
                                            Asset__Mounts **changes,
                                            const AssetMountDesc **culprit);
/* An empty set, and a set with changes made; NULL if memory runs out. O(mounts + changes). */
static Asset__Mounts *assetcache__mounts_new(Asset__Storage *storage, size_t capacity);
static Asset__Mounts *assetcache__mounts_apply(Asset__Storage *storage, const Asset__Mounts *set,
                                               const Asset__Mounts *changes);
static void assetcache__mounts_free(Asset__Storage *storage, Asset__Mounts *set);
/* Makes it the set that assetcache_open, assetcache_list and assetcache_mounts see. */
static void assetcache__mounts_publish(Asset__Storage *storage, Asset__Mounts *set);
static bool assetcache__mounts_have(const Asset__Mounts *set, uint64_t serial); /* O(log n) */

static inline uint64_t assetcache__hash(const void *bytes, size_t size, uint64_t seed);
/* Also equal for composed and decomposed letters, and so for all paths that can find one file. */
static uint32_t assetcache__hash_name(const char *path, size_t size);

/* Makes text a normal path from the root. If it is relative, it starts in the folder of `base`. */
static const char *assetcache__resolve(const Asset__Mounts *set, const char *base, const char *text,
                                       size_t size, Asset__Path *path);

/* Reading is init, open, any number of reads, and close. Open asks the mounts whose serial is above
   `floor`, from the top. A read must lie inside the file, and gives bytes of the version that was
   opened, or an error. Parts of a deflated entry that are read in order cost what the whole does,
   even through different readers. The stamp tells later whether it is worth reading again. */
static void assetcache__reader_init(Asset__Reader *reader, const char *path, bool probe,
                                    uint64_t since, uint64_t now);
static void assetcache__mounts_open(const Asset__Mounts *set, uint64_t floor,
                                    Asset__Reader *reader);
static const char *assetcache__reader_read(Asset__Reader *reader, uint64_t offset, void *out,
                                           size_t size);
static void assetcache__reader_close(Asset__Reader *reader);
static uint64_t assetcache__reader_stamp(const Asset__Reader *reader);
/* A stamp that changes only when the file comes or goes: ABSENT, PRESENT or UNSURE. */
static inline uint64_t assetcache__reader_presence(const Asset__Reader *reader);
/* Whether a cause is one of the constants that say nothing against the file, such as a lack of
   handles. For a cause that was composed, or is the user's, see the reader's may_pass. */
static bool assetcache__may_pass(const char *error);

/* Open files that end together: the program's, or one loader's. */
typedef struct Asset__FileGroup {
    Asset__Link files; /* under the storage's lock */
    /* Optional: told of each read that fails, on the thread that made it. */
    void (*failed)(void *user, const char *path, const char *cause, bool may_pass);
    void *user;
} Asset__FileGroup;

/* Both are NULL if memory runs out. The first takes over a lasting reader that has been opened,
   or its error. The second is over bytes that outlive it, or else has failed with that error. */
static AssetFile *assetcache__file_of_reader(Asset__Storage *storage, Asset__FileGroup *group,
                                             Asset__Reader *reader);
static AssetFile *assetcache__file_of_bytes(Asset__Storage *storage, Asset__FileGroup *group,
                                            const char *path, const void *bytes, size_t size,
                                            const char *error);
static void assetcache__files_close(Asset__FileGroup *group); /* those that are still open */

/* Calls fn with every path that the mount answers for, and perhaps more. False if that takes more
   than `limit` paths, or only its source can say: then ask it for each file instead. */
static bool assetcache__mount_names(Asset__Mount *mount, size_t limit, AssetListFn *fn, void *user);

/* Calls fn with each path in the set's folders that the system says may have changed since the
   last call. False if any file may have: events were lost, or a whole folder came or went. The
   first call turns notifications on, for the folders that readers pass through from then on. It
   never blocks, and leaves what is over about 1,000 events for the next call. One thread at a
   time. */
static bool assetcache__hints(Asset__Storage *storage, const Asset__Mounts *set, AssetListFn *fn,
                              void *user);
/* Whether those events show a write to the path, given by its assetcache__hash_name, and no close
   since. Only Linux says. A change of a file's time alone looks the same, so do not wait for
   ever. */
static inline bool assetcache__is_being_written(const Asset__Storage *storage, uint32_t hash);

/* ---- What the layers share ------------------------------------------------------------------- */

/* Each layer calls the kernel freely, and of the others only those that come before it here:

       loads      Files read, Late files, Reading, Parts and embedded assets, Requests, Cycles
       reloads    Marks, Sets, Gathering, Verdicts, Changes of mounts, Watching
       calls      Prefetching, Pins, Lost devices, Reports, Checking
       the top    The kernel's calls, which hands each of the eight to the layers that it concerns

   Below all of those are the file layers, which start at "Sources" and know nothing of assets.
   This section has the types of the first three groups, and no code but to reach them. */

/* A file that one loader read or missed. The readers of one file are a ring, in which the first
   stands for all: it alone is in the table, and is polled. */
typedef struct Asset__File {
    Asset__Link readers;
    struct Asset__File *next; /* in its bucket */
    uint64_t stamp;
    uint32_t hash, mount, digest;
    unsigned is_own : 1, late : 1, unreadable : 1;
    unsigned bare : 1;  /* only its coming and going matter */
    unsigned newer : 1; /* it has changed since its asset's data was made */
    unsigned taken : 1; /* a walk of the ring has seen to that already */
    unsigned first : 1; /* the rest is the first's */
    unsigned notified : 1, mixed : 1, poll : 23; /* mixed: the readers' stamps may differ */
} Asset__File;

typedef struct Asset__Files {
    Asset__File own; /* the one at the asset's path, if is_own is set */
    struct Asset__OtherFile *others;
} Asset__Files;

/* Any other. Its path follows. */
typedef struct Asset__OtherFile {
    Asset__File file;
    struct Asset__OtherFile *next;
    Asset__Record *asset;
} Asset__OtherFile;

typedef struct Asset__FileTable {
    Asset__File **buckets, *only; /* a small table's one bucket is `only` */
    size_t used, capacity, mask, count;
    size_t unnotified; /* files that only polling can see change */
} Asset__FileTable;

typedef enum Asset__Reply {
    ASSETCACHE__UNANSWERED,
    ASSETCACHE__FOUND,
    ASSETCACHE__NOT_FOUND,
    ASSETCACHE__REFUSED /* the bytes, if there was memory for them, are the cause */
} Asset__Reply;

/* What a late source has said of a file. It is locked until it is given, and then fixed. */
typedef struct Asset__Answer {
    Asset__Reply kind;
    bool shared, charged;
    Asset__Block *block;
    const char *bytes;
    size_t size;
} Asset__Answer;

typedef struct Asset__RecordPlus {
    Asset__Record record;
    union {
        Asset__Files files;
        Asset__Answer answer; /* of type 0 */
    } as;
    Asset__Link mark;        /* in one of the lists of "Marks" */
    Asset__Version *offered; /* by insert, for its next job */
    AssetId blocker;         /* it has changed, but that asset cannot load with the change */
    Asset__Record *next_changed;
    uint32_t tried_jointly; /* see "Verdicts" */
    unsigned marked : 1;    /* something has changed that it must load again for */
    unsigned urgent : 1;    /* even if it is doing so already */
    unsigned joins : 1;     /* the change of mounts moves it */
    unsigned blocks : 1;    /* it holds another's change back */
    unsigned missed : 1;    /* some dependent may be waiting for its next data */
    unsigned changed : 1;   /* desc.changed is due */
    unsigned lost : 1;      /* with a device */
} Asset__RecordPlus;

/* Jobs that replace data together, or not at all. */
typedef struct Asset__Set {
    Asset__Link link, members; /* link: among those that are ripe */
    size_t size, unfinished;   /* unfinished: essential members that are not parked */
    int priority;
    unsigned flips;
    bool collided; /* with the change of mounts */
} Asset__Set;

typedef struct Asset__Meter {
    AssetProgress progress;
    double base; /* the fraction, and the loads done, when the total last changed */
    size_t base_done;
} Asset__Meter;

/* Which mounts a job reads from while a change is being tried. */
typedef enum Asset__Side {
    ASSETCACHE__EITHER,
    ASSETCACHE__OUTSIDE,
    ASSETCACHE__INSIDE
} Asset__Side;

/* What a job has read. It is the worker's while the job is SENT. */
typedef struct Asset__Reading {
    Asset__Mounts *mounts;
    uint64_t sent, began; /* the cache's serial at those times */
    Asset__Files files;
    Asset__FileTable table; /* of those files, during load */
    Asset__FileGroup opened;
    Asset__Record *last_late;
    uint32_t epoch; /* of the late files that it may share */
    Asset__Side side;
    bool thorough; /* the program asked for this reload, so no folder's times are believed */
} Asset__Reading;

/* What a job of type 0 has asked for. */
typedef struct Asset__Fetch {
    Asset__Mount *mount;
    Asset__Node node; /* while it waits for its turn */
    uint64_t ticket;
} Asset__Fetch;

/* One job, or one cycle. The fields from `members` on are a leader's. */
typedef struct Asset__Group {
    Asset__Job *leader;
    Asset__Link member, members; /* those with an edge to wait for come first */
    size_t size;
    Asset__Job *turn; /* the member to finish next */
    AssetId shortcut; /* a job further along the chain of waits, to save walking it */
    uint64_t shortcut_number, shortcut_made;
} Asset__Group;

typedef struct Asset__JobPlus {
    Asset__Job job;
    Asset__Link listed; /* among all jobs */
    uint64_t number;    /* of its present run */

    Asset__Reading reading;
    Asset__Fetch fetch;
    Asset__Group group;

    Asset__Node *ranks; /* see "Requests" */
    uint32_t ranked;
    Asset__Meter meter; /* for assetcache_progress_of */

    Asset__Set *set;
    Asset__Link member, queue; /* queue: in a list of jobs that are to be seen to */
    Asset__Record *culprit;    /* the asset whose failure rolls it back */
    uint32_t round;            /* from being gathered to being sent: its stamp on edges */
    unsigned essential : 1;    /* its asset has data, which it would replace */
    unsigned root : 1;         /* its asset was marked */
    unsigned again : 1;        /* and has been marked again since */
    unsigned caught : 1;       /* the change of mounts cannot end without it */
    unsigned parked : 1, doomed : 1, swapped : 1;
    unsigned keeps_needs : 1; /* it is rolled back, and its asset has an error to show for it */

    unsigned starved : 1;    /* these are about its present run. It lacked a late file. */
    unsigned offered : 1;    /* its data is from insert */
    unsigned through : 1;    /* it has no edge left to wait for */
    unsigned prepared : 1;   /* for its finish */
    unsigned moved : 1;      /* the change of mounts would give it another result */
    unsigned from_trial : 1; /* and it has the new one */
    unsigned pulled : 1;     /* the owner waits for it, so it is to leave that change */
    unsigned hopeful : 1;    /* it failed, but a later change may bring its file */
    unsigned lost : 1;       /* it began before an invalidate */
    unsigned orphaned : 1;   /* it failed because an unmount took a file away */
} Asset__JobPlus;

/* The owner's note of a file that is to be polled. */
typedef struct Asset__Poll {
    Asset__Slot slot;
    Asset__Link link;                    /* due, settling or ripe; in none, it is in the batch */
    Asset__File *file;                   /* NULL if its last reader has gone */
    uint64_t seen;                       /* the new stamp, while it settles */
    double seen_at[2], first_seen_at[2]; /* in dt, and by the clock */
    uint64_t offset, digest;             /* how far the check of its bytes has come */
    uint32_t expected;
    bool settling, fresh, hinted, rewritten;
} Asset__Poll;

typedef struct Asset__Layers {
    Asset__Storage *storage;        /* first, for the file layers */
    Asset__Mounts *present, *trial; /* locked to change; trial: those of a change being tried */
    bool trial_is_late;             /* likewise: it adds a late source */
    Asset__Link jobs;
    Asset__Meter meter;
    Asset__Type late_type;

    Asset__FileTable files;
    struct Asset__Watcher *watcher; /* with hot_reload */
    Asset__Slab polls;
    Asset__Link due, released; /* polls: to be made, and whose readers are to be marked */
    uint64_t hinted;           /* the cache's serial at the latest notification */
    bool poll_all;             /* the watcher's next pass takes notified files too */

    Asset__Slab tickets; /* locked, like the next */
    uint32_t epoch;
    size_t unasked, fetching, spare_bytes; /* fetches that wait for their turn, and under way */
    Asset__Link spare_answers;

    Asset__Slab requests;
    Asset__Node *alarms;
    uint64_t broken;   /* the tick at which a chain of waits was last cut */
    bool loose_cycles; /* some cycle has had an edge that points into nothing */

    Asset__Link marks, taken, postponed, held_back;    /* of records */
    Asset__Link gathering, launching, rising, swapped; /* of jobs */
    Asset__Link ripe, collided;                        /* of sets */
    Asset__Set *building;
    size_t sets;
    uint32_t round, edits; /* count gathered jobs, and changes from outside */
    bool unblocked;        /* a change that is held back may be free now */
    bool has_rolled_back;  /* so some asset may have an error beside its data */
    bool launched;         /* this gathering has begun to send its jobs */
    Asset__Record *changed, **last_changed;
    Asset__Link untold; /* old versions that stay until desc.changed has been called */

    Asset__Set change;
    Asset__Mounts *changes, **last_change; /* lists of mounts and unmounts that wait their turn */
    Asset__Mounts *planned;                /* the mounts after all of those */
    Asset__Error *mount_error;

    Asset__Slab pins;
    volatile uint32_t unpinned, bad_unpins; /* atomic: the top of a stack of pins, and a count */
} Asset__Layers;

#define ASSETCACHE__PLUS(field, link) ASSETCACHE__ITEM(Asset__JobPlus, field, link)
#define ASSETCACHE__MARKED(link) (&ASSETCACHE__ITEM(Asset__RecordPlus, mark, link)->record)

static inline Asset__Layers *assetcache__layers(const AssetCache *cache)
{
    return (Asset__Layers *)cache->layers;
}

static inline Asset__RecordPlus *assetcache__more(const Asset__Record *asset)
{
    return (Asset__RecordPlus *)(uintptr_t)asset;
}

static inline Asset__JobPlus *assetcache__plus(const Asset__Job *job)
{
    return (Asset__JobPlus *)(uintptr_t)job;
}

/* For calls that change nothing, but must lock. */
static AssetCache *assetcache__mutable(const AssetCache *cache)
{
    return (AssetCache *)(uintptr_t)cache;
}

static inline void assetcache__relink(Asset__Link *before, Asset__Link *link)
{
    assetcache__unlink(link);
    assetcache__link(before, link);
}

/* A number above the serial of every job so far. */
static uint64_t assetcache__next_serial(AssetCache *cache)
{
    assetcache__lock(&cache->mutex);
    uint64_t serial = ++cache->serial;
    assetcache__unlock(&cache->mutex);
    return serial;
}

/* Whether an asset's present data may point into the edge's target, or at its placeholder. */
static bool assetcache__points(const Asset__Edge *edge)
{
    return edge->owner == edge->owner->asset->current && !(edge->flags & ASSET_BY_ID);
}

/* The job that has bound this edge, or NULL. */
static Asset__Job *assetcache__binder(const Asset__Edge *edge)
{
    return edge->passed && assetcache__is_draft(edge->owner) ? edge->owner->asset->job : NULL;
}

/* The version whose edges say what the asset needs now. */
static const Asset__Version *assetcache__needs(const Asset__Record *asset)
{
    const Asset__Version *draft = assetcache__draft(asset->job);
    if (draft && draft->edges) return draft;
    return asset->tried && !(asset->tried->installed && asset->current) ? asset->tried
                                                                        : asset->current;
}

/* Gives up one use of a set of mounts. Workers count their uses under the lock, and the owner
   counts them back without it. */
static void assetcache__mounts_release(AssetCache *cache, Asset__Mounts *set)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    if (!set) return;
    set->returned++;
    if (set == layers->present || set == layers->trial) return;
    assetcache__lock(&cache->mutex);
    bool last = set->returned == set->users;
    assetcache__unlock(&cache->mutex);
    if (last) assetcache__mounts_free(layers->storage, set);
}

/* ---- Files read ------------------------------------------------------------------------------ */

/* Each asset remembers the files that its loader read or missed, each once, with a stamp that tells
   whether it has changed. One table finds them all by name, for the watcher and for a change of
   mounts.

   The table grows by linear hashing: one bucket is split at a time, so it never pauses to rehash.
   With 11 buckets, a hash picks one of 16; 11 to 15 do not exist yet, and are still in 3 to 7. */

#define ASSETCACHE__EACH_FILE(files)                        \
    Asset__File *file = assetcache__next_file(files, NULL); \
    file;                                                   \
    file = assetcache__next_file(files, file)
#define ASSETCACHE__EACH_READER(start) \
    Asset__File *reader = (start);     \
    reader;                            \
    reader = assetcache__next_reader(reader) == (start) ? NULL : assetcache__next_reader(reader)

static Asset__OtherFile *assetcache__other(const Asset__File *file)
{
    return (Asset__OtherFile *)(uintptr_t)file;
}

static Asset__File *assetcache__next_reader(const Asset__File *file)
{
    return ASSETCACHE__ITEM(Asset__File, readers, file->readers.next);
}

static Asset__Files *assetcache__files(const Asset__Record *asset)
{
    return &assetcache__more(asset)->as.files;
}

/* Of a file that has been installed. */
static Asset__Record *assetcache__file_asset(Asset__File *file)
{
    return file->is_own ? &ASSETCACHE__ITEM(Asset__RecordPlus, as.files.own, file)->record
                        : assetcache__other(file)->asset;
}

static const char *assetcache__file_path(const Asset__Record *asset, const Asset__File *file)
{
    return file->is_own ? assetcache__path(asset) : (const char *)(assetcache__other(file) + 1);
}

/* The file after this one (NULL: the first); NULL at the end. */
static Asset__File *assetcache__next_file(Asset__Files *files, const Asset__File *file)
{
    if (!file && files->own.is_own) return &files->own;
    Asset__OtherFile *other = !file || file->is_own ? files->others : assetcache__other(file)->next;
    return other ? &other->file : NULL;
}

static void assetcache__table_init(Asset__FileTable *table)
{
    memset(table, 0, sizeof *table);
    table->buckets = &table->only;
    table->used = 1;
    table->mask = 1;
}

static void assetcache__table_free(Asset__Memory *memory, Asset__FileTable *table)
{
    if (table->capacity)
        assetcache__free(memory, (void *)table->buckets, table->capacity * sizeof(Asset__File *));
}

static Asset__File **assetcache__bucket(const Asset__FileTable *table, uint32_t hash)
{
    size_t at = hash & table->mask;
    return &table->buckets[at < table->used ? at : at & table->mask >> 1];
}

/* Without memory for more buckets, the lists only get longer. */
static void assetcache__table_add(Asset__Memory *memory, Asset__FileTable *table, Asset__File *file)
{
    file->next = NULL;
    table->unnotified += !file->notified;
    Asset__File **buckets = table->capacity ? table->buckets : NULL, *rest = file;
    if (++table->count > table->used + 16 &&
        assetcache__grow(memory, (void *)&buckets, &table->capacity, table->used + 1,
                         sizeof(Asset__File *))) {
        if (table->used == 1) buckets[0] = table->only;
        table->buckets = buckets;
        size_t half = table->used & table->mask >> 1;
        file->next = buckets[half];
        buckets[half] = buckets[table->used++] = NULL;
        if (table->used > table->mask) table->mask = table->mask * 2 + 1;
    }
    while ((file = rest) != NULL) {
        Asset__File **bucket = assetcache__bucket(table, file->hash);
        rest = file->next;
        file->next = *bucket;
        *bucket = file;
    }
}

/* The first reader of the file that `like` and path describe, or NULL. `asset` is that of a job's
   own table, in which it does not matter where a file came from. */
static Asset__File *assetcache__table_find(const AssetCache *cache, const Asset__FileTable *table,
                                           const Asset__Record *asset, const Asset__File *like,
                                           const char *path)
{
    for (Asset__File *file = *assetcache__bucket(table, like->hash); file; file = file->next) {
        if (file->hash != like->hash || file->bare != like->bare) continue;
        if (!asset && (file->late != like->late || (file->late && file->mount != like->mount)))
            continue;
        const char *other =
            assetcache__file_path(asset ? asset : assetcache__file_asset(file), file);
        size_t size = strlen(path);
        if (strlen(other) == size &&
            assetcache__same_text(other, path, size, cache->desc.case_sensitive))
            return file;
    }
    return NULL;
}

/* Adds a copy of `like` to a job's files; NULL if memory runs out. */
static Asset__File *assetcache__file_new(Asset__Job *job, const Asset__File *like, const char *path)
{
    Asset__Files *files = &assetcache__plus(job)->reading.files;
    Asset__Record *asset = job->asset;
    Asset__File *file = &files->own;
    if (asset->origin != ASSETCACHE__WHOLE || like->bare ||
        (path != assetcache__path(asset) && strcmp(path, assetcache__path(asset)) != 0)) {
        size_t size = strlen(path) + 1;
        Asset__OtherFile *other =
            (Asset__OtherFile *)assetcache__alloc(&job->cache->memory, sizeof *other + size);
        if (!other) return NULL;
        memcpy(other + 1, path, size);
        other->asset = asset;
        other->next = files->others;
        files->others = other;
        file = &other->file;
    }
    *file = *like;
    file->is_own = file == &files->own;
    file->newer = file->taken = file->first = file->mixed = false;
    file->poll = 0;
    return file;
}

static void assetcache__free_files(AssetCache *cache, Asset__Files *files)
{
    for (Asset__OtherFile *other; (other = files->others) != NULL;) {
        files->others = other->next;
        assetcache__free(&cache->memory, other,
                         sizeof *other + strlen((const char *)(other + 1)) + 1);
    }
    files->own.is_own = false;
}

/* A late source has no stamps, so all of its files get the same one. */
static uint64_t assetcache__stamp(const Asset__Reader *reader, bool bare)
{
    if (reader->late && reader->mount) return reader->mount->serial | (uint64_t)3 << 62;
    return bare ? assetcache__reader_presence(reader) : assetcache__reader_stamp(reader);
}

/* The job's note of a file that it has looked at, which has the stamp of its first look. */
static Asset__File *assetcache__note_file(Asset__Job *job, const Asset__Reader *reader, bool bare)
{
    Asset__FileTable *table = &assetcache__plus(job)->reading.table;
    Asset__File like;
    memset(&like, 0, sizeof like);
    like.hash = reader->hash;
    like.mount = reader->mount ? (uint32_t)reader->mount->serial : 0;
    like.stamp = assetcache__stamp(reader, bare);
    like.late = reader->late;
    like.notified = reader->notified;
    like.bare = bare;
    Asset__File *file = assetcache__table_find(job->cache, table, job->asset, &like, reader->path);
    if (file) return file;
    file = assetcache__file_new(job, &like, reader->path);
    if (file) assetcache__table_add(&job->cache->memory, table, file);
    return file;
}

/* A file that was saved twice in one tick of the file system's clock has the same stamp, so a young
   file's bytes are remembered too. The digest goes piece by piece, so it can be checked that
   way. */
#define ASSETCACHE__PIECE ((size_t)256 * 1024)
static uint64_t assetcache__digest(uint64_t digest, const char *bytes, size_t size)
{
    for (size_t piece; size > 0; bytes += piece, size -= piece) {
        piece = size < ASSETCACHE__PIECE ? size : ASSETCACHE__PIECE;
        digest = assetcache__mix(digest, assetcache__hash(bytes, piece, 0));
    }
    return digest;
}

static Asset__Poll *assetcache__poll_of(const Asset__Layers *layers, const Asset__File *file)
{
    return file->poll ? (Asset__Poll *)assetcache__slab_item(&layers->polls, file->poll - 1u)
                      : NULL;
}

/* Makes a file due, unless it is being polled already. Without memory, a pass will find it. */
static void assetcache__poll_soon(AssetCache *cache, Asset__File *file, bool hinted)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Poll *poll = assetcache__poll_of(layers, file);
    if (poll) poll->hinted = poll->hinted || hinted;
    else if (!assetcache__slab_reserve(&cache->memory, &layers->polls) ||
             layers->polls.first_free >> 23)
        layers->poll_all = true;
    else {
        file->poll = layers->polls.first_free & 0x7FFFFF;
        poll = (Asset__Poll *)assetcache__slab_take(&layers->polls);
        memset(&poll->link, 0, sizeof *poll - offsetof(Asset__Poll, link));
        poll->file = file;
        assetcache__link(&layers->due, &poll->link);
    }
}

static void assetcache__set_notified(Asset__FileTable *table, Asset__File *first, bool notified)
{
    table->unnotified += (size_t)first->notified - notified;
    first->notified = notified;
}

/* Takes an asset's files out of the table, and frees them. */
static void assetcache__drop_files(AssetCache *cache, Asset__Record *asset)
{
    Asset__Layers *layers = assetcache__layers(cache);
    for (ASSETCACHE__EACH_FILE(assetcache__files(asset))) {
        Asset__File *heir = assetcache__next_reader(file), **at;
        assetcache__unlink(&file->readers);
        if (!file->first) continue;
        for (at = assetcache__bucket(&layers->files, file->hash); *at != file;) at = &(*at)->next;
        if (file->poll) assetcache__poll_of(layers, file)->file = heir == file ? NULL : heir;
        if (heir == file) {
            *at = file->next;
            layers->files.unnotified -= !file->notified;
            layers->files.count--;
            continue;
        }
        *at = heir;
        heir->next = file->next;
        heir->first = true;
        heir->notified = file->notified;
        heir->mixed = file->mixed;
        heir->poll = file->poll;
        if (!heir->digest && heir->stamp == file->stamp) heir->digest = file->digest;
    }
    assetcache__free_files(cache, assetcache__files(asset));
}

/* Adds a reader to its file's ring, and returns the first. */
static Asset__File *assetcache__add_reader(AssetCache *cache, const Asset__Record *asset,
                                           Asset__File *file)
{
    Asset__FileTable *table = &assetcache__layers(cache)->files;
    Asset__File *first =
        assetcache__table_find(cache, table, NULL, file, assetcache__file_path(asset, file));
    if (file->stamp == ASSETCACHE__UNSURE) file->notified = false;
    if (!first) {
        file->first = true;
        assetcache__list_init(&file->readers);
        assetcache__table_add(&cache->memory, table, file);
        return file;
    }
    assetcache__link(&first->readers, &file->readers);
    if (!first->digest && first->stamp == file->stamp) first->digest = file->digest;
    if (file->digest && file->digest != first->digest && first->stamp == file->stamp)
        file->stamp = ASSETCACHE__UNSURE;
    if (file->stamp != first->stamp) first->mixed = true;
    if (!file->notified) assetcache__set_notified(table, first, false);
    return first;
}

/* The job's files replace its record's, and are watched from now on. If it is its data that does
   not, what was newer than the old data still is. */
static void assetcache__keep_files(AssetCache *cache, Asset__Job *job, bool keeps_old_data)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    Asset__Record *asset = job->asset;
    Asset__Files *files = &assetcache__plus(job)->reading.files, *old = assetcache__files(asset);
    if (job->run.failed && asset->origin == ASSETCACHE__WHOLE && !files->own.is_own) {
        memset(&files->own, 0, sizeof files->own); /* it failed before it looked */
        files->own.is_own = true;
        files->own.hash = assetcache__hash_name(assetcache__path(asset), asset->path_size);
        files->own.stamp = ASSETCACHE__UNSURE;
    }
    for (Asset__File *had = NULL; keeps_old_data && (had = assetcache__next_file(old, had));) {
        if (!had->newer || assetcache__next_reader(had) == had) continue;
        for (ASSETCACHE__EACH_FILE(files))
            if (file->hash == had->hash && file->bare == had->bare) file->newer = true;
    }
    assetcache__drop_files(cache, asset);
    *old = *files;
    files->own.is_own = false;
    files->others = NULL;

    /* A notification that came while the job ran may have been about one of these. */
    bool unsure = layers->hinted > assetcache__plus(job)->reading.began;
    for (ASSETCACHE__EACH_FILE(old)) {
        Asset__File *first = assetcache__add_reader(cache, asset, file);
        if (layers->watcher && first->notified && (unsure || first->mixed))
            assetcache__poll_soon(cache, first, true);
    }
}

/* Whether any of the files would read differently from `to` than it did from `from`. Only a new
   mount that has the file, or the loss of the one that had it, is worth a closer look. COPIED means
   that none has moved, but one that could not be read is now another mount's: a bundle's entry has
   the same stamp as a damaged copy of it. */
typedef enum Asset__Move { ASSETCACHE__STAYED, ASSETCACHE__COPIED, ASSETCACHE__MOVED } Asset__Move;

/* The mounts of `to` above this serial may be new; UINT64_MAX if none is. */
static uint64_t assetcache__floor(const Asset__Mounts *from, const Asset__Mounts *to)
{
    size_t at = 0;
    for (size_t i = 0; i < to->count; i++) {
        while (at < from->count && from->items[at]->serial < to->items[i]->serial) at++;
        if (at == from->count || from->items[at] != to->items[i]) return to->items[i]->serial - 1;
    }
    return UINT64_MAX;
}

static Asset__Move assetcache__files_moved(const Asset__Record *asset, Asset__Files *files,
                                           const Asset__Mounts *to, uint64_t floor, uint64_t serial)
{
    Asset__Move move = ASSETCACHE__STAYED;
    for (ASSETCACHE__EACH_FILE(files)) {
        bool lost = file->mount && !assetcache__mounts_have(to, file->mount);
        if (!lost && floor == UINT64_MAX) continue;
        Asset__Reader reader;
        assetcache__reader_init(&reader, assetcache__file_path(asset, file), true, serial, serial);
        assetcache__mounts_open(to, lost ? 0 : floor, &reader);
        assetcache__reader_close(&reader);
        if ((lost || reader.mount) && assetcache__stamp(&reader, file->bare) != file->stamp)
            return ASSETCACHE__MOVED;
        if (file->unreadable && reader.mount) move = ASSETCACHE__COPIED;
    }
    return move;
}

/* ---- Late files ------------------------------------------------------------------------------ */

/* A file from a late source is an asset of type 0, on which its readers depend. So it is shared,
   takes their priority, and is cancelled when they go, all by the kernel. Its variant names the
   mount. Its job has this layer for a worker, and assetcache_deliver is what ends the run.

       in the last lane --> in its mount's line --fetch--> under way --deliver--> in the outbox

   A load that finds no answer yet is starved: whatever it makes is discarded, and it runs again
   when all that it asked for has come. */

typedef struct Asset__Ticket {
    Asset__Slot slot;
    Asset__Job *job;
} Asset__Ticket;

static Asset__Answer *assetcache__answer(const Asset__Record *file)
{
    return &assetcache__more(file)->as.answer;
}

/* Inside load: depends on the file that the reader has found may be late, and copies its answer. */
static void assetcache__need_late(Asset__Job *job, const Asset__Reader *reader, bool shared,
                                  Asset__Answer *answer)
{
    AssetCache *cache = job->cache;
    Asset__Record **file = &assetcache__plus(job)->reading.last_late;
    Asset__Key key;
    memset(&key, 0, sizeof key);
    key.path = reader->name;
    key.size = key.file_size = strlen(reader->name);
    key.variant = reader->mount->serial << 32 | assetcache__plus(job)->reading.epoch;
    key.hash = assetcache__key_hash(key.path, key.size, 0, 0, key.variant);
    if (!*file || !assetcache__key_matches(cache, *file, &key))
        *file = assetcache__add_edge(job, &key, ASSET_OPTIONAL | ASSET_BY_ID | ASSETCACHE__LOOSE);

    memset(answer, 0, sizeof *answer);
    if (!*file) return;
    assetcache__lock(&cache->mutex);
    if (shared) assetcache__answer(*file)->shared = true;
    *answer = *assetcache__answer(*file);
    assetcache__unlock(&cache->mutex);
    if (answer->kind == ASSETCACHE__UNANSWERED) job->run.again = true;
}

/* The cache is locked. */
static Asset__Ticket *assetcache__ticket(const AssetCache *cache, uint64_t number)
{
    Asset__Slot *slot = assetcache__slot_at(&assetcache__layers(cache)->tickets, number);
    return slot && slot->id == number && slot->used ? (Asset__Ticket *)(void *)slot : NULL;
}

static void assetcache__line_up(Asset__JobPlus *plus)
{
    Asset__Node **line = &plus->fetch.mount->waiting;
    assetcache__heap_remove(line, &plus->fetch.node);
    assetcache__heap_add(line, &plus->fetch.node,
                         -assetcache__rank(plus->job.priority, plus->job.depth), plus->number);
}

/* Hands a job back with no answer, which its readers take for a lack of memory. */
static void assetcache__refuse_fetch(AssetCache *cache, Asset__Job *job)
{
    assetcache__lock(&cache->mutex);
    assetcache__answer(job->asset)->kind = ASSETCACHE__REFUSED;
    assetcache__unlock(&cache->mutex);
    assetcache__link(&cache->inbox, &job->link);
}

/* Takes a job away from its mount, and cancels its fetch if that is under way. */
static void assetcache__drop_fetch(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Mount *mount = plus->fetch.mount;
    plus->fetch.mount = NULL;
    if (!mount) return;
    if (assetcache__heap_remove(&mount->waiting, &plus->fetch.node)) {
        layers->unasked--;
        assetcache__refuse_fetch(cache, &plus->job);
        return;
    }
    assetcache__lock(&cache->mutex);
    Asset__Ticket *ticket = assetcache__ticket(cache, plus->fetch.ticket);
    if (ticket) assetcache__slab_give(&layers->tickets, &ticket->slot);
    assetcache__unlock(&cache->mutex);
    mount->fetches--;
    layers->fetching--;
    if (ticket) assetcache__refuse_fetch(cache, &plus->job);
    if (ticket && mount->desc.cancel) mount->desc.cancel(mount->desc.user, plus->fetch.ticket);
}

/* A mount that is in effect or being tried, or NULL. */
static Asset__Mount *assetcache__mount_of(const Asset__Layers *layers, uint64_t serial)
{
    for (int i = 0; i < 2; i++) {
        const Asset__Mounts *set = i ? layers->trial : layers->present;
        for (size_t k = 0; set && k < set->count; k++)
            if (set->items[k]->serial == serial) return set->items[k];
    }
    return NULL;
}

/* Ends the fetches from mounts that have gone. */
static void assetcache__drop_fetches(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    for (Asset__Link *link = layers->jobs.next; cache->awaited && link != &layers->jobs;
         link = link->next) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(listed, link);
        if (plus->fetch.mount && !assetcache__mount_of(layers, plus->fetch.mount->serial))
            assetcache__drop_fetch(cache, plus);
    }
}

/* Starts the most urgent fetch that may start. False if there is none. */
static bool assetcache__start_fetch(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Node *best = NULL;
    for (int i = 0; i < 2; i++) {
        const Asset__Mounts *set = i ? layers->trial : layers->present;
        for (size_t k = 0; set && k < set->count; k++) {
            const Asset__Mount *mount = set->items[k];
            if (!mount->waiting || mount->fetches >= mount->desc.max_fetches) continue;
            if (!best || assetcache__node_before(mount->waiting, best)) best = mount->waiting;
        }
    }
    if (!best) return false;

    /* The ledger takes a fetch for the start of its reader's load. */
    Asset__JobPlus *plus = ASSETCACHE__PLUS(fetch.node, best);
    Asset__Mount *mount = plus->fetch.mount;
    Asset__Ticket *ticket = NULL;
    int priority = plus->job.priority, depth = plus->job.depth - (plus->job.depth > 0);
    assetcache__lock(&cache->mutex);
    assetcache__publish_ledger(cache);
    if (!assetcache__may_start(cache, priority, depth) && assetcache__is_stalled(cache))
        assetcache__relieve(cache, priority, depth,
                            layers->fetching > 0 || !assetcache__list_empty(&cache->resting));
    bool room = assetcache__may_start(cache, priority, depth);
    if (room && assetcache__slab_reserve(&cache->memory, &layers->tickets)) {
        ticket = (Asset__Ticket *)assetcache__slab_take(&layers->tickets);
        ticket->job = &plus->job;
        plus->fetch.ticket = ticket->slot.id;
    }
    assetcache__unlock(&cache->mutex);
    if (!ticket) {
        if (room) assetcache__drop_fetch(cache, plus);
        return room;
    }
    AssetFetch question = {plus->fetch.ticket, assetcache__path(plus->job.asset), priority};
    assetcache__heap_remove(&mount->waiting, best);
    mount->fetches++;
    layers->unasked--;
    layers->fetching++;
    mount->desc.fetch(mount->desc.user, &question);

    assetcache__lock(&cache->mutex);
    if (!assetcache__ticket(cache, question.ticket)) assetcache__collect(cache); /* at once */
    assetcache__unlock(&cache->mutex);
    return true;
}

/* One step of this layer's work as the last lane's worker. False if there is none. */
static bool assetcache__fetch_next(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Lane *lane = &cache->lanes[ASSETCACHE_MAX_LANES]; /* which no other thread touches */
    if (!lane->queue) return layers->unasked > 0 && assetcache__start_fetch(cache);
    Asset__JobPlus *plus = assetcache__plus(ASSETCACHE__JOB(node, lane->queue));
    assetcache__heap_remove(&lane->queue, lane->queue);
    lane->length--;
    plus->fetch.mount = assetcache__mount_of(layers, plus->job.asset->variant >> 32);
    layers->unasked += plus->fetch.mount != NULL;
    if (plus->fetch.mount) assetcache__line_up(plus);
    else assetcache__refuse_fetch(cache, &plus->job);
    return true;
}

ASSETCACHE_API bool assetcache_deliver(AssetCache *cache, uint64_t ticket, const void *bytes,
                                       size_t size, const char *error)
{
    assetcache__lock(&cache->mutex);
    bool wanted = assetcache__ticket(cache, ticket) != NULL;
    assetcache__unlock(&cache->mutex);
    if (!wanted) return false;

    /* The copy is made outside the lock, so the ticket has to be looked up again. */
    char excess[96];
    if (!error && bytes && size > cache->desc.max_file_size) {
        snprintf(excess, sizeof excess, "its %.0f bytes are over the limit of %.0f (max_file_size)",
                 (double)size, (double)cache->desc.max_file_size);
        error = excess;
    }
    if (error) bytes = error, size = strlen(error);
    Asset__Block *block = NULL;
    char *copy =
        bytes ? (char *)assetcache__block_alloc(&cache->memory, &block, size + 1, 16, 0) : NULL;
    if (copy) ((char *)memcpy(copy, bytes, size))[size] = 0;

    assetcache__lock(&cache->mutex);
    Asset__Ticket *found = assetcache__ticket(cache, ticket);
    if (found) {
        Asset__Answer *answer = assetcache__answer(found->job->asset);
        answer->kind = !bytes           ? ASSETCACHE__NOT_FOUND
                       : error || !copy ? ASSETCACHE__REFUSED
                                        : ASSETCACHE__FOUND;
        answer->block = block;
        answer->bytes = copy;
        answer->size = found->job->run.charge = copy ? size : 0;
        cache->ledger.outbox += answer->size;
        assetcache__link(&cache->outbox, &found->job->link);
        assetcache__slab_give(&assetcache__layers(cache)->tickets, &found->slot);
        assetcache__wake_one(&cache->has_result);
    }
    assetcache__unlock(&cache->mutex);
    if (!found) assetcache__free_blocks(cache, &block);
    return found != NULL;
}

/* A file that other loads may read too is kept while there are any, since those may not have run
   yet. This lets go of the oldest, down to so many bytes. False if it let go of none. */
static bool assetcache__drop_spare_answers(AssetCache *cache, size_t bytes,
                                           const Asset__Record *but)
{
    Asset__Layers *layers = assetcache__layers(cache);
    bool any = false;
    while (!assetcache__list_empty(&layers->spare_answers) && layers->spare_bytes >= bytes) {
        Asset__Record *file = ASSETCACHE__MARKED(layers->spare_answers.next);
        if (file == but) break;
        assetcache__list_pop(&layers->spare_answers);
        layers->spare_bytes -= assetcache__answer(file)->size;
        file->kept = false;
        assetcache__let_go(cache, file, NULL);
        any = true;
    }
    return any;
}

/* The job is back with its answer, whose bytes count as loading for as long as they stay. */
static void assetcache__take_answer(AssetCache *cache, Asset__Job *job)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Record *file = job->asset;
    Asset__Answer *answer = assetcache__answer(file);
    assetcache__lock(&cache->mutex);
    answer->charged = true;
    file->kept = answer->shared && answer->kind == ASSETCACHE__FOUND;
    assetcache__unlock(&cache->mutex);
    job->run.charge = 0;
    assetcache__set_state(cache, file, ASSET_READY);
    assetcache__job_end(cache, job);
    if (!file->kept) return;
    assetcache__unlink(&file->idle);
    assetcache__link(&layers->spare_answers, &assetcache__more(file)->mark);
    layers->spare_bytes += answer->size;
    assetcache__drop_spare_answers(cache, cache->desc.max_loading_bytes / 4, file);
}

static void assetcache__free_answer(AssetCache *cache, Asset__Record *file)
{
    Asset__Answer *answer = assetcache__answer(file);
    if (answer->charged) cache->stats.loading -= answer->size;
    assetcache__free_blocks(cache, &answer->block);
}

/* One step of a starved job's wait. Its other dependencies go on loading meanwhile. True when there
   is nothing left to wait for. */
static bool assetcache__await_answers(AssetCache *cache, Asset__Job *job)
{
    assetcache__drop_draft(cache, job, true); /* its edges stay where they are */
    Asset__Edge *edge = assetcache__next_edge(job);
    if (!edge) return true;
    if (edge->target->type == 0 && edge->target->job) assetcache__await(job, edge->target->job);
    else job->run.edge = &edge->next;
    return false;
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* What a loader may ask about files. These run on its worker, and change only its own job. */

static bool assetcache__is_cancelled(void *job)
{
    return assetload_cancelled((AssetLoad *)job);
}

typedef enum Asset__Purpose {
    ASSETCACHE__TO_READ,
    ASSETCACHE__TO_OPEN,
    ASSETCACHE__TO_FIND,
    ASSETCACHE__TO_MEASURE /* like the last, but no late source is asked */
} Asset__Purpose;

/* Finds a file in the topmost mount that has it. If that may be a late source, the reader is
   `late`, and the answer says what that has said. */
static void assetcache__open(Asset__Job *job, const char *path, Asset__Purpose purpose,
                             Asset__Reader *reader, Asset__Answer *answer)
{
    const Asset__JobPlus *plus = assetcache__plus(job);
    bool shared = path != assetcache__path(job->asset) || job->asset->variant;
    for (uint64_t ceiling = 0;; ceiling = reader->mount->serial) {
        assetcache__reader_init(reader, path, purpose >= ASSETCACHE__TO_FIND, plus->reading.sent,
                                plus->reading.began);
        reader->thorough = plus->reading.thorough;
        reader->lasting = purpose == ASSETCACHE__TO_OPEN;
        reader->ceiling = ceiling;
        reader->cancelled = assetcache__is_cancelled;
        reader->user = job;
        assetcache__mounts_open(plus->reading.mounts, 0, reader);
        answer->kind = ASSETCACHE__UNANSWERED;
        if (!reader->late || purpose == ASSETCACHE__TO_MEASURE) return;
        ASSETCACHE_ASSERT(reader->mount);
        assetcache__need_late(job, reader, shared, answer);
        if (answer->kind != ASSETCACHE__NOT_FOUND) break;
    }
    if (answer->kind != ASSETCACHE__REFUSED) return;
    reader->error = answer->bytes ? answer->bytes : assetcache__no_memory;
    reader->may_pass = true;
}

/* Notes that the job has looked at a file, and explains the reader's error if it has one. `path` is
   NULL for the job's own file. NULL unless the job can go on with the file. */
static Asset__File *assetcache__note_look(Asset__Job *job, const char *path, Asset__Reader *reader,
                                          const Asset__Answer *answer, bool bare)
{
    Asset__File *file = assetcache__note_file(job, reader, bare);
    if (!file) assetcache__fail(job, assetcache__no_memory);
    else if (reader->error && reader->mount) file->unreadable = true;
    if (file && file->stamp != assetcache__stamp(reader, bare)) {
        /* Whichever version the watcher finds, it has the asset load again. */
        file->stamp = ASSETCACHE__UNSURE;
        file->late = false;
        if (!reader->error) reader->error = "it changed between two reads";
        reader->may_pass = true;
    }
    if (reader->error) {
        if (reader->may_pass) job->run.transient = true;
        assetcache__explain(job, path, reader->error);
    }
    return reader->error || (reader->late && answer->kind != ASSETCACHE__FOUND) ? NULL : file;
}

/* A read of `size` bytes into `out`; or, with no `out`, of the whole file into the job's memory. */
typedef struct Asset__Read {
    uint64_t offset, file_size;
    void *out;
    size_t size;
} Asset__Read;

/* Reads from the bytes, if the file is in memory already, and otherwise through the reader. */
static const char *assetcache__transfer(Asset__Job *job, Asset__Reader *reader, const char *bytes,
                                        uint64_t size, Asset__Read *part)
{
    size_t limit = job->cache->desc.max_file_size;
    part->file_size = size;
    if (part->out) {
        if (part->offset > size || part->size > size - part->offset)
            return "a read passes the end of the file";
        if (bytes) memcpy(part->out, bytes + part->offset, part->size);
    } else if (size > limit && reader) {
        snprintf(reader->text, sizeof reader->text,
                 "its %.0f bytes are over the limit of %.0f (max_file_size)", (double)size,
                 (double)limit);
        return reader->text;
    } else {
        part->size = (size_t)size;
        part->out = bytes ? (void *)(uintptr_t)bytes
                          : assetcache__block_alloc(&job->cache->memory, &job->run.blocks,
                                                    part->size + 1, 16, 0);
        if (!part->out) return assetcache__no_memory;
        if (!bytes) ((char *)part->out)[size] = 0;
    }
    if (bytes || (part->size == 0 && size > 0)) return NULL;
    ASSETCACHE_ASSERT(reader);
    return assetcache__reader_read(reader, part->offset, part->out, part->size);
}

/* An embedded asset's bytes are in its key, which ends with their number. */
static const char *assetcache__embedded(const Asset__Record *asset, size_t *size)
{
    const char *end = asset->path.apart.text + asset->path.apart.allocated;
    const char *bytes = assetcache__after_path(asset);
    memcpy(size, end - sizeof *size, sizeof *size);
    return bytes + ((0 - (uintptr_t)bytes) & 15);
}

/* path is normal; NULL is the job's own file. */
static bool assetcache__read(Asset__Job *job, const char *path, Asset__Read *part)
{
    AssetCache *cache = job->cache;
    if (!path && job->asset->origin == ASSETCACHE__EMBEDDED) {
        size_t size;
        const char *bytes = assetcache__embedded(job->asset, &size);
        const char *error = assetcache__transfer(job, NULL, bytes, size, part);
        return !error || assetcache__explain(job, NULL, error);
    }

    Asset__Reader reader;
    Asset__Answer answer;
    double start = assetcache__span_start(cache);
    assetcache__open(job, path ? path : job->run.load.path, ASSETCACHE__TO_READ, &reader, &answer);
    if (answer.kind == ASSETCACHE__FOUND)
        reader.error = assetcache__transfer(job, &reader, answer.bytes, answer.size, part);
    else if (!reader.error && !reader.late)
        reader.error = assetcache__transfer(job, &reader, NULL, reader.stat.size, part);
    assetcache__reader_close(&reader);
    Asset__File *file = assetcache__note_look(job, path, &reader, &answer, false);
    if (!file) return false;
    if (cache->desc.hot_reload && reader.stat.young && part->size == part->file_size &&
        !file->digest)
        file->digest = (uint32_t)assetcache__digest(0, (const char *)part->out, part->size) | 1;
    assetcache__span(cache, "read", assetcache__path(job->asset), start, part->size);
    return true;
}

/* Where a loader's relative paths start. */
static const char *assetcache__base(const Asset__Job *job)
{
    return job->asset->origin == ASSETCACHE__EMBEDDED ? "" : job->run.load.path;
}

/* Makes a loader's path normal, unless it is NULL. Gives the cause of a failure, and explains
   it. */
static const char *assetcache__loader_path(Asset__Job *job, const char *text, Asset__Path *path)
{
    const char *flaw = job->run.loading ? NULL : "files can be read only inside load";
    if (flaw) assetcache__fail(job, flaw);
    if (flaw || !text) return flaw;
    flaw = assetcache__resolve(assetcache__plus(job)->reading.mounts, assetcache__base(job), text,
                               strlen(text), path);
    if (!flaw && path->size == 0) flaw = assetcache__no_name;
    if (flaw) assetcache__explain(job, text, flaw);
    return flaw;
}

static bool assetcache__loader_read(AssetLoad *load, const char *text, Asset__Read *part)
{
    Asset__Path path;
    return !assetcache__loader_path(assetcache__job_of(load), text, &path) &&
           assetcache__read(assetcache__job_of(load), text ? path.text : NULL, part);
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

/* If it cannot tell, the load fails: it would otherwise go on with the wrong file. */
ASSETCACHE_API bool assetload_exists(AssetLoad *load, const char *path)
{
    Asset__Job *job = assetcache__job_of(load);
    Asset__Path normal;
    Asset__Reader reader;
    Asset__Answer answer;
    if (assetcache__loader_path(job, path, &normal)) return false;
    if (!path && job->asset->origin == ASSETCACHE__EMBEDDED) return true;
    assetcache__open(job, path ? normal.text : load->path, ASSETCACHE__TO_FIND, &reader, &answer);
    assetcache__reader_close(&reader);
    bool present = assetcache__reader_presence(&reader) == ASSETCACHE__PRESENT;
    bool unsure = reader.may_pass;
    if (present) reader.error = NULL; /* a read will say what is wrong with it */
    bool found = assetcache__note_look(job, path ? normal.text : NULL, &reader, &answer, true);
    if (unsure) job->run.failed = true;
    return found && present;
}

static void assetcache__read_failed(void *user, const char *path, const char *cause, bool may_pass)
{
    Asset__Job *job = (Asset__Job *)user;
    if (may_pass) job->run.transient = true;
    assetcache__explain(job, strcmp(path, job->run.load.path) != 0 ? path : NULL, cause);
}

/* The digest of a young file that a loader reads by itself; 0 if it is large, or cannot be read. */
static uint32_t assetcache__digest_file(Asset__Job *job, Asset__Reader *reader)
{
    size_t size = (size_t)reader->stat.size;
    if (reader->stat.size > 4 * ASSETCACHE__PIECE) return 0;
    char *bytes = (char *)assetcache__alloc(&job->cache->memory, size + 1);
    bool ok = bytes && !assetcache__reader_read(reader, 0, bytes, size);
    uint32_t digest = ok ? (uint32_t)assetcache__digest(0, bytes, size) | 1 : 0;
    assetcache__free(&job->cache->memory, bytes, size + 1);
    return digest;
}

ASSETCACHE_API AssetFile *assetload_open(AssetLoad *load, const char *path)
{
    Asset__Job *job = assetcache__job_of(load);
    Asset__Storage *storage = assetcache__layers(job->cache)->storage;
    Asset__FileGroup *group = &assetcache__plus(job)->reading.opened;
    Asset__Path normal;
    Asset__Reader reader;
    Asset__Answer answer = {ASSETCACHE__FOUND, false, false, NULL, NULL, 0};
    AssetFile *file = NULL;
    const char *error = assetcache__loader_path(job, path, &normal);
    const char *name = !path ? load->path : error ? path : normal.text;
    if (!job->run.loading) return NULL;
    if (!group->user) {
        assetcache__list_init(&group->files);
        group->failed = assetcache__read_failed;
        group->user = job;
    }

    if (!path && job->asset->origin == ASSETCACHE__EMBEDDED) {
        answer.bytes = assetcache__embedded(job->asset, &answer.size);
    } else if (!error) {
        assetcache__open(job, name, ASSETCACHE__TO_OPEN, &reader, &answer);
        Asset__File *note = assetcache__note_look(job, path ? name : NULL, &reader, &answer, false);
        if (note && job->cache->desc.hot_reload && reader.stat.young && !note->digest)
            note->digest = assetcache__digest_file(job, &reader);
        if (!note) error = reader.error ? reader.error : "it has not come from its late source yet";
        if (note && !reader.late) {
            file = assetcache__file_of_reader(storage, group, &reader);
            if (!file) assetcache__explain(job, path, assetcache__no_memory);
            return file;
        }
        assetcache__reader_close(&reader);
    }
    file = assetcache__file_of_bytes(storage, group, name, error ? NULL : answer.bytes,
                                     error ? 0 : answer.size, error);
    if (!file) assetcache__explain(job, path, assetcache__no_memory);
    return file;
}

/* The job is about to be run. The cache is locked. */
static void assetcache__begin_reading(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Side side = plus->reading.side;
    if (side == ASSETCACHE__EITHER && !layers->trial_is_late &&
        plus->job.priority != ASSETCACHE__WAITED)
        side = ASSETCACHE__INSIDE;
    plus->reading.mounts =
        layers->trial && side == ASSETCACHE__INSIDE ? layers->trial : layers->present;
    plus->reading.mounts->users++;
    plus->reading.sent = plus->job.node.order;
    plus->reading.began = cache->serial;
    if (!plus->reading.epoch) plus->reading.epoch = layers->epoch | 1;
    plus->reading.last_late = NULL;
    assetcache__table_init(&plus->reading.table);
}

static void assetcache__end_reading(AssetCache *cache, Asset__JobPlus *plus)
{
    if (plus->reading.opened.user) assetcache__files_close(&plus->reading.opened);
    assetcache__table_free(&cache->memory, &plus->reading.table);
    if (plus->job.run.failed) plus->job.run.again = false;
}

/* ---- Parts and embedded assets --------------------------------------------------------------- */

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

static void assetcache__name(AssetCache *cache, Asset__Job *job, const char *text, Asset__Key *key,
                             Asset__Path *normal)
{
    const Asset__Type *type = cache->types[key->type];
    const char *mark = assetcache__label(type, text);
    size_t size = strlen(text), end = mark ? (size_t)(mark - text) : size, label = size - end;
    key->flaw = assetcache__resolve(job ? assetcache__plus(job)->reading.mounts
                                        : assetcache__layers(cache)->present,
                                    job ? assetcache__base(job) : "", text, end, normal);
    if (!key->flaw && assetcache__label(type, normal->text))
        key->flaw = assetcache__no_name; /* "a#b/" would pass for a part of "a" */
    if (!key->flaw && label >= ASSETCACHE_MAX_PATH - normal->size) key->flaw = assetcache__too_long;
    if (key->flaw) return;
    key->file_size = normal->size;
    key->size = normal->size + label;
    key->origin = mark ? ASSETCACHE__PART : ASSETCACHE__WHOLE;
    memcpy(normal->text + normal->size, text + end, label + 1);
}

/* A part starts from its whole, and any other asset from its file. */
static bool assetcache__supply(Asset__Job *job)
{
    AssetLoad *load = &job->run.load;
    const AssetTypeDesc *type = &assetcache__type_of(job)->desc;
    if (job->asset->origin == ASSETCACHE__PART) {
        load->path = assetcache__after_path(job->asset);
        load->label = assetcache__path(job->asset) + strlen(load->path) + 1;
        const char *slash = strrchr(load->path, '/'), *name = slash ? slash + 1 : load->path;
        load->whole = assetload_depend_with(load, type->whole_type, name, load->variant, 0);

        /* Only a type that reads parts of it needs the file itself from a late source. */
        Asset__Reader reader;
        Asset__Answer answer;
        assetcache__open(job, load->path, ASSETCACHE__TO_MEASURE, &reader, &answer);
        assetcache__reader_close(&reader);
        if (!reader.error && !reader.late) load->file_size = reader.stat.size;
        if (!reader.late || !type->streamed || job->run.failed) return !job->run.failed;
    }
    char nothing;
    Asset__Read part = {0, 0, type->streamed ? &nothing : NULL, 0};
    if (!assetcache__read(job, NULL, &part)) return false;
    if (!type->streamed) load->bytes = part.out;
    load->size = part.size;
    load->file_size = part.file_size;
    return true;
}

ASSETCACHE_API AssetId assetload_depend_bytes(AssetLoad *load, AssetType type, const char *name,
                                              const void *bytes, size_t size, uint64_t variant,
                                              unsigned flags)
{
    Asset__Job *job = assetcache__job_of(load);
    Asset__Memory *memory = &job->cache->memory;
    if (!assetcache__may_depend(job, type)) return assetcache__id(NULL);
    char label[ASSETCACHE_MAX_PATH];
    assetcache__copy_name(label, sizeof label, name && *name ? name : "(embedded)");
    size_t length = strlen(label), allocated = length + 17 + size + sizeof size;
    char *path = NULL;
    if (size <= SIZE_MAX / 2 && (bytes || size == 0))
        path = (char *)assetcache__alloc(memory, allocated);
    if (!path) {
        assetcache__fail(job, bytes || size == 0 ? assetcache__no_memory
                                                 : "assetload_depend_bytes was given no bytes");
        return assetcache__id(NULL);
    }
    char *copy = (char *)memcpy(path, label, length + 1) + length + 1;
    copy += (0 - (uintptr_t)copy) & 15;
    if (size > 0) memcpy(copy, bytes, size);
    copy[size] = 0;
    memcpy(path + allocated - sizeof size, &size, sizeof size);

    /* The bytes are compared outside the lock. If they differ after all, that edge is let go when
       the load ends, and the search goes on under the next digest. */
    Asset__Key key = {path, length, 0, variant, 0, allocated, type.bits, 0, ASSETCACHE__EMBEDDED,
                      NULL};
    for (key.digest = assetcache__hash(copy, size, 0) | 1;; key.digest += 2) {
        Asset__Edge **edge = job->run.edge;
        size_t their_size;
        key.hash = assetcache__key_hash(path, length, key.digest, key.type, variant);
        Asset__Record *target =
            assetcache__add_edge(job, &key, flags & (ASSET_OPTIONAL | ASSET_BY_ID));
        const char *theirs = target ? assetcache__embedded(target, &their_size) : NULL;
        if (theirs == copy) return assetcache__id(target);
        if (!theirs || (their_size == size && memcmp(theirs, copy, size) == 0)) {
            assetcache__free(memory, path, allocated);
            return assetcache__id(target);
        }
        (*edge)->flags = ASSET_OPTIONAL | ASSET_BY_ID | ASSETCACHE__LOOSE;
    }
}

/* Before its finish, a part that will let go of its whole takes to watching the whole's files. But
   after a failed reload those are newer than the whole's data, so the part keeps the whole. */
static void assetcache__prepare_finish(Asset__Job *job)
{
    Asset__Edge *edge = assetcache__edges_of(job->run.version);
    if (job->asset->origin != ASSETCACHE__PART || !assetcache__type_of(job)->desc.release_whole ||
        assetcache__plus(job)->prepared || job->run.failed || !edge)
        return;
    const Asset__Record *whole = edge->target;
    assetcache__plus(job)->prepared = true;
    bool is_new = edge->bound != whole->current;
    if (!is_new && whole->error) return;
    Asset__Files *files =
        is_new ? &assetcache__plus(whole->job)->reading.files : assetcache__files(whole);
    for (ASSETCACHE__EACH_FILE(files)) {
        Asset__File *copy = assetcache__file_new(job, file, assetcache__file_path(whole, file));
        if (!copy) assetcache__fail(job, assetcache__no_memory);
        else if (!is_new) copy->notified = false; /* there may have been a notification */
        if (copy && file->newer) copy->stamp = ASSETCACHE__UNSURE;
    }
    edge->flags |= ASSETCACHE__LOOSE;
    if (!edge->holds) assetcache__layers(job->cache)->loose_cycles = true;
    if (!is_new || !assetcache__plus(whole->job)->moved) return;
    assetcache__plus(job)->moved = true;
    assetcache__plus(job)->from_trial = assetcache__plus(whole->job)->from_trial;
}

/* After its finish, an embedded asset's cost takes in the cache's copy of its bytes. */
static void assetcache__complete(Asset__Job *job)
{
    size_t size = 0;
    Asset__Version *version = job->run.version;
    if (job->asset->origin == ASSETCACHE__EMBEDDED) assetcache__embedded(job->asset, &size);
    if (!job->run.failed) version->cost += size;
    else if (assetcache__plus(job)->prepared) version->edges->flags &= ASSET_OPTIONAL | ASSET_BY_ID;
}

/* ---- Requests -------------------------------------------------------------------------------- */

/* A job has the highest priority of its asset's refs, or the highest that it has ever inherited
   from a job that needs it. Refs at priority 0 are only counted; the others are in a heap. */

typedef struct Asset__Request {
    Asset__Slot slot;
    Asset__Ref *ref;
    int priority;
    bool waiting, timed_out;
    Asset__Node rank;  /* in the job's heap, if the asset has a job and the priority is not 0 */
    Asset__Node alarm; /* keyed by when it times out, or by when its callback fell due */
    void (*done)(void *user, AssetRef ref, AssetState state);
    void *user;
    AssetRef replaces;
    char holder[48]; /* which is what its ref points to */
} Asset__Request;

static Asset__Request *assetcache__request_of(const Asset__Ref *ref)
{
    return ref->holder ? ASSETCACHE__ITEM(Asset__Request, holder, (uintptr_t)ref->holder) : NULL;
}

static void assetcache__add_rank(Asset__Job *job, Asset__Request *request)
{
    if (!job || !request || request->priority == 0) return;
    assetcache__heap_add(&assetcache__plus(job)->ranks, &request->rank, -(double)request->priority,
                         0);
    assetcache__plus(job)->ranked++;
}

static void assetcache__remove_rank(Asset__Job *job, Asset__Request *request)
{
    if (!job || !request || request->priority == 0) return;
    assetcache__heap_remove(&assetcache__plus(job)->ranks, &request->rank);
    assetcache__plus(job)->ranked--;
}

static int assetcache__wanted_priority(const Asset__Job *job)
{
    const Asset__JobPlus *plus = assetcache__plus(job);
    int priority = job->inherited;
    if (job->asset->refs > plus->ranked && priority < 0) priority = 0;
    if (plus->ranks && -plus->ranks->key > priority) priority = (int)-plus->ranks->key;
    return priority;
}

/* Follows a change among the asset's refs. O(1), plus the jobs that rise. */
static void assetcache__rerank(AssetCache *cache, Asset__Job *job)
{
    int priority = job ? assetcache__wanted_priority(job) : 0;
    if (!job || priority == job->priority) return;
    bool rises = priority > job->priority;
    assetcache__set_rank(cache, job, priority, job->depth);
    if (rises) assetcache__hand_down(cache, job);
}

/* Gives a ref a request that asks for nothing. There must be a free slot. */
static Asset__Request *assetcache__request_new(AssetCache *cache, Asset__Ref *ref)
{
    Asset__Request *request =
        (Asset__Request *)assetcache__slab_take(&assetcache__layers(cache)->requests);
    memset((void *)&request->ref, 0, sizeof *request - offsetof(Asset__Request, ref));
    request->ref = ref;
    ref->holder = request->holder;
    return request;
}

/* The ref that this one replaces, if it is still held. */
static Asset__Ref *assetcache__replaced(const AssetCache *cache, const Asset__Ref *ref)
{
    return ref->holder ? assetcache__ref_of(cache, assetcache__request_of(ref)->replaces) : NULL;
}

/* A ref has been released, and so is the one that it replaces. */
static void assetcache__end_request(AssetCache *cache, Asset__Ref *ref)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Request *request = assetcache__request_of(ref);
    Asset__Ref *replaced = assetcache__replaced(cache, ref);
    if (request) {
        assetcache__remove_rank(ref->asset->job, request);
        assetcache__heap_remove(&layers->alarms, &request->alarm);
        assetcache__slab_give(&layers->requests, &request->slot);
        ref->holder = NULL;
    }
    assetcache__rerank(cache, ref->asset->job);
    if (replaced) assetcache__ref_end(cache, replaced);
}

/* Tells a ref that its asset's load has ended. */
static void assetcache__notify(AssetCache *cache, Asset__Ref *ref)
{
    Asset__Node **alarms = &assetcache__layers(cache)->alarms;
    Asset__Request *request = assetcache__request_of(ref);
    Asset__Ref *replaced = ref->asset->current ? assetcache__replaced(cache, ref) : NULL;
    if (replaced) assetcache__ref_end(cache, replaced);
    if (!request || !request->waiting) return;
    request->waiting = false;
    assetcache__heap_remove(alarms, &request->alarm);
    if (request->done) assetcache__heap_add(alarms, &request->alarm, cache->now, ++cache->ticks);
}

static void assetcache__notify_all(AssetCache *cache, Asset__Record *asset)
{
    for (ASSETCACHE__EACH_LINK(&asset->holders)) assetcache__notify(cache, ASSETCACHE__REF(link));
}

/* Runs the callbacks and timeouts that are due. Those that they cause wait for the next update. */
static void assetcache__ring_alarms(AssetCache *cache)
{
    Asset__Node **alarms = &assetcache__layers(cache)->alarms;
    uint64_t last = cache->ticks;
    while (*alarms && (*alarms)->key <= cache->now && (*alarms)->order <= last) {
        Asset__Request *request = ASSETCACHE__ITEM(Asset__Request, alarm, *alarms);
        assetcache__heap_remove(alarms, &request->alarm);
        request->timed_out = request->waiting;
        request->waiting = false;
        if (request->done)
            request->done(request->user, assetcache__handle(request->ref),
                          request->timed_out ? ASSET_FAILED : request->ref->asset->view.state);
    }
}

static void assetcache__apply_request(AssetCache *cache, Asset__Ref *ref, const AssetRequest *asked)
{
    const Asset__Record *asset = ref->asset;
    Asset__Request *request = assetcache__request_new(cache, ref);
    request->priority = assetcache__clamp(asked->priority);
    request->done = asked->done;
    request->user = asked->user;
    request->waiting = true;
    if (asked->holder)
        assetcache__copy_name(request->holder, sizeof request->holder, asked->holder);
    assetcache__add_rank(asset->job, request);

    /* A ref that has nothing to show yet hands on what it was showing. */
    Asset__Ref *old = assetcache__ref_of(cache, asked->replaces);
    if (old == ref) old = NULL; /* a made-up ticket */
    if (old && old->asset->current) request->replaces = asked->replaces;
    else if (old) {
        request->replaces = assetcache__handle(assetcache__replaced(cache, old));
        if (old->holder) assetcache__request_of(old)->replaces = assetcache__handle(NULL);
        assetcache__ref_end(cache, old);
    }
    if (asset->current || !(asset->job || assetcache__more(asset)->marked))
        assetcache__notify(cache, ref);
    else if (asked->timeout > 0)
        assetcache__heap_add(&assetcache__layers(cache)->alarms, &request->alarm,
                             cache->now + asked->timeout, ++cache->ticks);
}

static void assetcache__grant(AssetCache *cache, Asset__Ref *ref, const AssetRequest *request)
{
    if (request) assetcache__apply_request(cache, ref, request);
    assetcache__rerank(cache, ref->asset->job);
}

ASSETCACHE_API AssetState assetcache_ref_state(const AssetCache *cache, AssetRef ref)
{
    const Asset__Ref *held = assetcache__ref_of(cache, ref);
    if (!held) return ASSET_NONE;
    bool timed_out = held->holder && assetcache__request_of(held)->timed_out;
    return timed_out ? ASSET_FAILED : held->asset->view.state;
}

ASSETCACHE_API AssetId assetcache_shown(const AssetCache *cache, AssetRef ref)
{
    const Asset__Ref *held = assetcache__ref_of(cache, ref);
    const Asset__Ref *replaced = held ? assetcache__replaced(cache, held) : NULL;
    return replaced ? assetcache__id(replaced->asset) : ref.id;
}

ASSETCACHE_API bool assetcache_set_priority(AssetCache *cache, AssetRef ref, int priority)
{
    if (!assetcache__is_owner(cache, "set_priority")) return false;
    Asset__Ref *held = assetcache__ref_of(cache, ref);
    if (!held || (!held->holder && priority == 0)) return held != NULL;
    Asset__Request *request = assetcache__request_of(held);
    if (!request && !assetcache__slab_reserve(&cache->memory, &assetcache__layers(cache)->requests))
        return false;
    if (!request) request = assetcache__request_new(cache, held);
    assetcache__remove_rank(held->asset->job, request);
    request->priority = assetcache__clamp(priority);
    assetcache__add_rank(held->asset->job, request);
    assetcache__rerank(cache, held->asset->job);
    return true;
}

/* ---- Cycles ---------------------------------------------------------------------------------- */

/* Each WAITING job waits for one other, so they form trees, whose roots wait for nothing. A job
   that is about to wait is a root. If its obstacle is in its own tree, the path between them is a
   cycle, and becomes one group, for which one leader stands in the kernel's lists from then on.

       a --> b --> c --> d       d has just loaded, and needs b:  a --> (b c d)

   That is the path-based search for strongly connected components, paused wherever it meets a load
   that has not ended. Each edge is passed once, however the loads are ordered. */

static inline Asset__Group *assetcache__group(const Asset__Job *job)
{
    return &assetcache__plus(job)->group;
}

#define ASSETCACHE__MEMBER(link) (&ASSETCACHE__PLUS(group.member, link)->job)

static void assetcache__group_init(Asset__Job *job)
{
    Asset__Group *group = assetcache__group(job);
    group->leader = job;
    group->size = 1;
    group->turn = NULL;
    assetcache__list_init(&group->members);
    assetcache__link(&group->members, &group->member);
}

/* The next leader towards the root. A shortcut holds until the job that it names is done. */
static Asset__Job *assetcache__towards_root(const AssetCache *cache, const Asset__Job *leader)
{
    const Asset__Group *group = assetcache__group(leader);
    const Asset__Record *asset = assetcache__record(cache, group->shortcut);
    const Asset__Job *job = asset ? asset->job : NULL;
    bool holds = job && assetcache__plus(job)->number == group->shortcut_number &&
                 job->phase != ASSETCACHE__DONE &&
                 group->shortcut_made > assetcache__layers(cache)->broken;
    return assetcache__group(holds ? job : leader->awaits)->leader;
}

static void assetcache__set_shortcut(AssetCache *cache, Asset__Job *leader, const Asset__Job *root)
{
    Asset__Group *group = assetcache__group(leader);
    group->shortcut = assetcache__id(root->asset);
    group->shortcut_number = assetcache__plus(root)->number;
    group->shortcut_made = ++cache->ticks;
}

/* The smaller group's members join the larger, whose leader is returned. */
static Asset__Job *assetcache__merge_groups(Asset__Job *a, Asset__Job *b)
{
    Asset__Job *leader = assetcache__group(a)->size >= assetcache__group(b)->size ? a : b;
    Asset__Group *larger = assetcache__group(leader);
    Asset__Group *smaller = assetcache__group(leader == a ? b : a);
    for (Asset__Link *link; (link = assetcache__list_pop(&smaller->members)) != NULL;) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(group.member, link);
        plus->group.leader = leader;
        assetcache__link(plus->through ? &larger->members : larger->members.next, link);
    }
    larger->size += smaller->size;
    return leader;
}

/* Makes an unblocked group wait for a job of another, unless that closes a cycle. */
static void assetcache__await_or_merge(AssetCache *cache, Asset__Job *leader, Asset__Job *obstacle)
{
    Asset__Job *root = assetcache__group(obstacle)->leader;
    while (root->awaits) root = assetcache__towards_root(cache, root);
    if (root != leader) {
        for (Asset__Job *step = assetcache__group(obstacle)->leader, *next; step != root;
             step = next) {
            next = assetcache__towards_root(cache, step);
            assetcache__set_shortcut(cache, step, root);
        }
        assetcache__set_shortcut(cache, leader, root);
        assetcache__await(leader, obstacle);
        return;
    }
    assetcache__unlink(&leader->link);
    for (Asset__Job *step; (step = assetcache__group(obstacle)->leader) != leader;) {
        obstacle = step->awaits;
        ASSETCACHE_ASSERT(obstacle);
        step->awaits = NULL;
        assetcache__unlink(&step->link);
        leader = assetcache__merge_groups(leader, step);
    }
    assetcache__link(cache->unblocked.next, &leader->link);
}

/* The member whose edge the group looks at next. */
static inline Asset__Job *assetcache__acting(const Asset__Job *leader)
{
    return ASSETCACHE__MEMBER(assetcache__group(leader)->members.next);
}

/* The kernel's step 6, for a group or for a job that is about to wait. False for any other. */
static bool assetcache__advance_group(AssetCache *cache, Asset__Job *leader)
{
    Asset__Group *group = assetcache__group(leader);
    Asset__Job *job = assetcache__acting(leader);
    Asset__Edge *edge = assetcache__next_edge(job);
    Asset__Job *obstacle = assetcache__obstacle(edge);
    if (obstacle && assetcache__group(obstacle)->leader != leader) {
        assetcache__await_or_merge(cache, leader, obstacle);
    } else if (obstacle) {
        if (edge->flags & (ASSET_BY_ID | ASSETCACHE__LOOSE))
            assetcache__layers(cache)->loose_cycles = true;
        assetcache__bind(cache, job, obstacle->run.version, false);
    } else if (group->size == 1) {
        return false;
    } else if (edge) {
        assetcache__bind(cache, job, edge->passed ? NULL : assetcache__newest(edge->target), true);
    } else if (!assetcache__plus(job)->through) {
        assetcache__plus(job)->through = true;
        assetcache__relink(&group->members, &assetcache__group(job)->member);
    } else {
        for (ASSETCACHE__EACH_LINK(&group->members))
            ASSETCACHE__MEMBER(link)->phase = ASSETCACHE__FINISHING;
        assetcache__queue_finish(cache, leader, leader->node.order);
    }
    return true;
}

/* If a member has failed, fails the rest of its cycle, each for the member that it needs. */
static bool assetcache__spread_failure(AssetCache *cache, Asset__Job *leader)
{
    Asset__Walk walk = assetcache__walk(cache);
    for (ASSETCACHE__EACH_LINK(&assetcache__group(leader)->members))
        if (ASSETCACHE__MEMBER(link)->run.failed)
            assetcache__walk_add(&walk, ASSETCACHE__MEMBER(link)->asset);
    for (Asset__Record *asset = walk.first; asset; asset = asset->next) {
        for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
            Asset__Job *job = assetcache__binder(ASSETCACHE__EDGE(link));
            if (job && assetcache__group(job)->leader == leader &&
                assetcache__walk_add(&walk, job->asset))
                assetcache__fail_for(cache, job, asset);
        }
    }
    return walk.first != NULL;
}

/* Whether an edge of a draft leads to another of its group, and finish may have kept the
   pointer. */
static bool assetcache__ties(const Asset__Edge *edge)
{
    return edge->bound && !edge->holds && !(edge->flags & (ASSET_BY_ID | ASSETCACHE__LOOSE));
}

/* Lists the group's records, latest first, as a search up the edges that tie them is done with
   each. `via` leads back down. */
static Asset__Record *assetcache__order_group(AssetCache *cache, Asset__Job *leader)
{
    Asset__Record *order = NULL;
    uint64_t visit = ++cache->ticks;
    for (ASSETCACHE__EACH_LINK(&assetcache__group(leader)->members)) {
        Asset__Record *asset = ASSETCACHE__MEMBER(link)->asset;
        if (asset->visit == visit) continue;
        asset->via = NULL;
        for (Asset__Link *up = asset->dependents.next; asset;) {
            asset->visit = visit;
            asset->keeper.bits = 0;
            if (up == &asset->dependents) {
                asset->next = order;
                order = asset;
                up = asset->via ? asset->via->link.next : NULL;
                asset = asset->via ? asset->via->target : NULL;
                continue;
            }
            Asset__Edge *edge = ASSETCACHE__EDGE(up);
            up = up->next;
            if (!assetcache__binder(edge) || !assetcache__ties(edge) ||
                edge->owner->asset->visit == visit)
                continue;
            asset = edge->owner->asset;
            asset->via = edge;
            up = asset->dependents.next;
        }
    }
    return order;
}

/* The group has finished. Versions that point into each other become a knot, with one count for
   all. A cycle that closes only by id is no knot, and there the edges count like any other. This is
   Kosaraju's search: in that order, all that a version reaches and is still untied is its knot. */
static void assetcache__tie(AssetCache *cache, Asset__Job *leader)
{
    for (Asset__Record *asset = assetcache__order_group(cache, leader); asset;
         asset = asset->next) {
        Asset__Version *knot = asset->job->run.version;
        if (knot->marked) continue;
        knot->marked = true;
        asset->job->next = NULL;
        for (Asset__Job *job = asset->job, *stack; job; job = stack) {
            stack = job->next;
            for (ASSETCACHE__EACH_EDGE(job->run.version)) {
                if (!assetcache__ties(edge)) {
                    if (!edge->holds) edge->bound = NULL;
                } else if (!edge->bound->marked) {
                    edge->bound->marked = true;
                    edge->bound->knot = knot;
                    knot->holds++;
                    edge->target->job->next = stack;
                    stack = edge->target->job;
                } else if (edge->bound->knot != knot) {
                    edge->holds = true;
                    edge->bound->knot->holds++;
                }
            }
        }
    }
}

/* The short cut, for a group in which every edge ties. */
static void assetcache__tie_all(Asset__Job *leader)
{
    for (ASSETCACHE__EACH_LINK(&assetcache__group(leader)->members))
        ASSETCACHE__MEMBER(link)->run.version->knot = leader->run.version;
    leader->run.version->holds += (uint32_t)assetcache__group(leader)->size - 1;
}

/* Breaks a group up, and returns its jobs as a list. Unless they are tied, they forget each
   other. */
static Asset__Job *assetcache__disband(AssetCache *cache, Asset__Job *leader, bool tied)
{
    Asset__Link members;
    Asset__Job *jobs = NULL;
    assetcache__list_init(&members);
    assetcache__list_move(&members, &assetcache__group(leader)->members);
    assetcache__heap_remove(&cache->finishing, &leader->node);
    assetcache__unlink(&leader->link);
    leader->awaits = NULL;
    while (!assetcache__list_empty(&members)) {
        Asset__Job *job = ASSETCACHE__MEMBER(members.prev);
        assetcache__unlink(members.prev);
        assetcache__group_init(job);
        job->run.version->marked = false;
        for (Asset__Edge *edge = job->run.version->edges; edge && !tied; edge = edge->next)
            if (edge->bound && !edge->holds) edge->bound = NULL;
        job->next = jobs;
        jobs = job;
    }
    return jobs;
}

/* The kernel's step 7, for a group: calls one member's finish. Once all have finished, or one has
   failed, they are all DONE, and it returns them as a list. */
static Asset__Job *assetcache__finish_group(AssetCache *cache, Asset__Job *leader)
{
    Asset__Group *group = assetcache__group(leader);
    if (!group->turn) {
        for (ASSETCACHE__EACH_LINK(&group->members))
            assetcache__prepare_finish(ASSETCACHE__MEMBER(link));
        if (!assetcache__spread_failure(cache, leader)) group->turn = assetcache__acting(leader);
    }
    Asset__Job *job = group->turn;
    if (job && !assetcache__run_finish(cache, job)) {
        assetcache__link(&cache->resting, &leader->link);
        return NULL;
    }
    bool failed = !job || job->run.failed;
    if (!failed && assetcache__group(job)->member.next != &group->members) {
        group->turn = ASSETCACHE__MEMBER(assetcache__group(job)->member.next);
        assetcache__queue_finish(cache, leader, leader->node.order);
        return NULL;
    }
    if (failed) assetcache__spread_failure(cache, leader);
    else if (assetcache__layers(cache)->loose_cycles) assetcache__tie(cache, leader);
    else assetcache__tie_all(leader);
    Asset__Job *done = assetcache__disband(cache, leader, !failed);
    for (job = done; job; job = job->next) assetcache__conclude(cache, job);
    return done;
}

/* A job gives up its run. The rest of its group, if any, look at their edges again. */
static void assetcache__leave_group(AssetCache *cache, Asset__Job *job)
{
    Asset__Job *leader = assetcache__group(job)->leader;
    bool alone = assetcache__group(leader)->size == 1;
    if (job->awaits || !alone) assetcache__layers(cache)->broken = ++cache->ticks;
    for (job = alone ? NULL : assetcache__disband(cache, leader, false); job; job = job->next) {
        for (ASSETCACHE__EACH_EDGE(job->run.version))
            if (!edge->bound && !edge->lacking) edge->passed = false;
        assetcache__plus(job)->through = false;
        job->run.edge = &job->run.version->edges;
        job->phase = ASSETCACHE__WAITING;
        assetcache__link(&cache->unblocked, &job->link);
    }
}

/* ---- Marks ----------------------------------------------------------------------------------- */

/* Whatever changes an asset only marks it: a call, the watcher, a change of mounts. The mark stays,
   in one of these places, until a job that began after it is installed or fails by its own fault.

       marks --gathered--> on a job, as a root of its set --> installed
        ^ ^ ^--------------- rolled back, through no fault of its dependents
        | '----------------- held back, until the asset that failed with it has loaded or gone
        '------------------- postponed, until the change of mounts that it met has ended          */

static void assetcache__mark_in(Asset__Record *asset, Asset__Link *list)
{
    Asset__RecordPlus *more = assetcache__more(asset);
    if (asset->evicted) return;
    if (!more->joins && !more->marked) assetcache__relink(list, &more->mark);
    more->marked = true;
    for (ASSETCACHE__EACH_FILE(assetcache__files(asset))) file->taken = false;
}

static void assetcache__mark(AssetCache *cache, Asset__Record *asset)
{
    assetcache__mark_in(asset, &assetcache__layers(cache)->marks);
}

static void assetcache__unmark(Asset__Record *asset)
{
    Asset__RecordPlus *more = assetcache__more(asset);
    assetcache__unlink(&more->mark);
    more->marked = more->urgent = more->joins = false;
}

/* Marks an asset as one that the change of mounts must take in. */
static void assetcache__mark_moved(AssetCache *cache, Asset__Record *asset)
{
    Asset__Link *marks = &assetcache__layers(cache)->marks;
    assetcache__unlink(&assetcache__more(asset)->mark);
    assetcache__link(marks->next, &assetcache__more(asset)->mark);
    assetcache__more(asset)->joins = true;
}

/* A file has this stamp now. Marks the readers that saw another, or all if it was `rewritten`. */
static void assetcache__mark_readers(AssetCache *cache, Asset__File *first, uint64_t stamp,
                                     bool rewritten)
{
    first->mixed = false;
    for (ASSETCACHE__EACH_READER(first)) {
        if (reader->stamp == stamp && !rewritten) continue;
        reader->stamp = stamp;
        reader->digest = 0;
        reader->newer = true;
        reader->taken = false;
        Asset__RecordPlus *more = assetcache__more(assetcache__file_asset(reader));
        if (!more->marked) assetcache__mark(cache, &more->record);
        more->urgent = true;
        assetcache__layers(cache)->edits++;
    }
}

/* What stood in the asset's way has gone. If it has a job, a rollback must not lose that. */
static void assetcache__retry(AssetCache *cache, Asset__Record *asset)
{
    if (!asset->job) assetcache__mark(cache, asset);
    else if (assetcache__plus(asset->job)->essential) assetcache__plus(asset->job)->root = true;
}

static bool assetcache__can_reload(const Asset__Record *asset)
{
    return asset->origin != ASSETCACHE__BAD_PATH && !assetcache__is_stopped(asset) &&
           (!asset->inserted || assetcache__more(asset)->offered);
}

ASSETCACHE_API bool assetcache_reload(AssetCache *cache, AssetId id)
{
    if (!assetcache__is_owner(cache, "reload") || cache->stopping) return false;
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Record *asset = assetcache__record(cache, id);
    if (!asset || !assetcache__can_reload(asset)) return false;
    assetcache__lock(&cache->mutex);
    layers->epoch += 2; /* so that it shares no fetch that began before now */
    assetcache__unlock(&cache->mutex);
    layers->edits++;
    asset->asked = true;
    assetcache__mark(cache, asset);
    return true;
}

static void assetcache__drop_offer(AssetCache *cache, Asset__Record *asset)
{
    Asset__Version *offered = assetcache__more(asset)->offered;
    assetcache__more(asset)->offered = NULL;
    if (offered) assetcache__detach(cache, offered);
}

static const char *assetcache__offer(AssetCache *cache, Asset__Version *version)
{
    Asset__Record *asset = version->asset;
    if (assetcache__is_stopped(asset) && !assetcache__start(cache, asset, 0, 0))
        return assetcache__no_memory;
    assetcache__drop_offer(cache, asset);
    assetcache__more(asset)->offered = version;
    assetcache__layers(cache)->edits++;
    assetcache__mark(cache, asset);
    return NULL;
}

/* The asset has failed with this version, or has made do without some of its dependencies. */
static void assetcache__note_missed(const Asset__Version *version)
{
    for (ASSETCACHE__EACH_EDGE(version))
        if (version->retired || edge->lacking) assetcache__more(edge->target)->missed = true;
}

/* The asset has new data, so those that made do without it can try again. Usually there are none,
   and `missed` saves looking through all its dependents in one step. */
static void assetcache__announce(AssetCache *cache, Asset__Record *asset)
{
    if (!assetcache__more(asset)->missed) return;
    assetcache__more(asset)->missed = false;
    for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
        const Asset__Edge *edge = ASSETCACHE__EDGE(link);
        Asset__Record *dependent = edge->owner->asset;
        if (edge->owner->retired ? !dependent->error : !edge->lacking || !assetcache__points(edge))
            continue;
        assetcache__more(asset)->missed = true;
        assetcache__retry(cache, dependent);
    }
}

/* The asset has new data or none, so it holds nothing back, nor is it held back. */
static void assetcache__unblock(AssetCache *cache, Asset__Record *asset)
{
    Asset__RecordPlus *more = assetcache__more(asset);
    if (more->blocks) assetcache__layers(cache)->unblocked = true;
    if (!more->marked && !more->joins) assetcache__unlink(&more->mark);
    more->blocks = false;
    more->blocker.bits = 0;
}

/* Marks again the changes that nothing holds back any more. */
static void assetcache__release_held_back(AssetCache *cache)
{
    Asset__Link *held = &assetcache__layers(cache)->held_back;
    assetcache__layers(cache)->unblocked = false;
    for (Asset__Link *link = held->next, *next; link != held; link = next) {
        Asset__Record *asset = ASSETCACHE__MARKED(link);
        const Asset__Record *blocker = assetcache__record(cache, assetcache__more(asset)->blocker);
        next = link->next;
        if (!blocker || !assetcache__more(blocker)->blocks) assetcache__mark(cache, asset);
    }
}

/* What nobody holds may hold no change back. A few blockers are looked at in each update. */
static void assetcache__check_blockers(AssetCache *cache)
{
    Asset__Link *held = &assetcache__layers(cache)->held_back;
    for (int i = 0; i < 8 && !assetcache__list_empty(held); i++) {
        AssetId id = assetcache__more(ASSETCACHE__MARKED(held->next))->blocker;
        assetcache__relink(held, held->next);
        if (assetcache__record(cache, id))
            assetcache__evict(cache, assetcache__record(cache, id), true);
    }
}

/* ---- Sets ------------------------------------------------------------------------------------ */

/* Data that is in use is replaced by a set of jobs. The job of an asset that has data is essential.
   It parks when it is DONE, and so does any job that was bound to one that has parked, which joins
   its set. When no essential member is left to park, the set is ripe for its verdict. Sets that
   never touch are independent. The change of mounts is one more set, which is never freed. */

static bool assetcache__is_change(const AssetCache *cache, const Asset__Set *set)
{
    return set == &assetcache__layers(cache)->change;
}

/* Puts a set on the list that it belongs in, or frees it if it is empty. */
static void assetcache__review(AssetCache *cache, Asset__Set *set)
{
    Asset__Layers *layers = assetcache__layers(cache);
    if (assetcache__is_change(cache, set)) return;
    assetcache__unlink(&set->link);
    if (set->size == 0) {
        if (layers->building == set) layers->building = NULL;
        assetcache__free(&cache->memory, set, sizeof *set);
        layers->sets--;
    } else if (set->collided) assetcache__link(&layers->collided, &set->link);
    else if (set->unfinished == 0) assetcache__link(&layers->ripe, &set->link);
}

static void assetcache__leave_set(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Set *set = plus->set;
    if (!set) return;
    set->size--;
    set->unfinished -= plus->essential && !plus->parked;
    plus->set = NULL;
    plus->essential = plus->parked = false;
    assetcache__unlink(&plus->member);
    assetcache__review(cache, set);
}

/* The members end together, so they all get the highest priority, each in a step of its own. */
static void assetcache__rise_with(AssetCache *cache, Asset__JobPlus *plus)
{
    if (!plus->queue.next && !plus->parked && plus->job.priority < plus->set->priority)
        assetcache__link(&assetcache__layers(cache)->rising, &plus->queue);
}

static void assetcache__raise_set(AssetCache *cache, Asset__Set *set, int priority)
{
    if (priority == ASSETCACHE__WAITED) priority--;
    if (priority <= set->priority) return;
    set->priority = priority;
    for (ASSETCACHE__EACH_LINK(&set->members))
        assetcache__rise_with(cache, ASSETCACHE__PLUS(member, link));
}

static void assetcache__join(AssetCache *cache, Asset__Set *set, Asset__JobPlus *plus)
{
    plus->set = set;
    set->size++;
    set->unfinished += plus->essential && !plus->parked;
    assetcache__link(&set->members, &plus->member);
    assetcache__raise_set(cache, set, plus->job.priority);
    assetcache__rise_with(cache, plus);
}

/* The smaller set's members join the larger, which is returned. Either may be NULL. */
static Asset__Set *assetcache__merge_sets(AssetCache *cache, Asset__Set *a, Asset__Set *b)
{
    if (!a || !b || a == b) return a ? a : b;
    Asset__Set *larger = a->size >= b->size ? a : b, *smaller = larger == a ? b : a;
    for (Asset__Link *link; (link = assetcache__list_pop(&smaller->members)) != NULL;)
        assetcache__join(cache, larger, ASSETCACHE__PLUS(member, link));
    if (assetcache__layers(cache)->building == smaller)
        assetcache__layers(cache)->building = larger;
    larger->collided = larger->collided || smaller->collided;
    smaller->size = 0;
    assetcache__review(cache, smaller);
    assetcache__review(cache, larger);
    return larger;
}

/* The job's draft is about to take the place of what its asset had tried. If that was a failed
   reload, nothing would tell of its repair any more, so a rollback must mark the asset again. */
static void assetcache__guard_tried(Asset__JobPlus *plus)
{
    const Asset__Record *asset = plus->job.asset;
    if (plus->essential && asset->error && asset->tried &&
        assetcache__edges_of(assetcache__draft(&plus->job)))
        plus->root = true;
}

/* Runs a job from the start. Any that has bound an edge to it must be restarted with it. A `rerun`
   is a starved job's, which goes on with the same late files. */
static void assetcache__restart(AssetCache *cache, Asset__Job *job, bool rerun)
{
    Asset__JobPlus *plus = assetcache__plus(job);
    Asset__Version **offered = &assetcache__more(job->asset)->offered;
    if (!plus->essential) assetcache__leave_set(cache, plus);
    else if (plus->parked) {
        plus->parked = false;
        plus->set->unfinished++;
        assetcache__review(cache, plus->set);
    }
    if (!assetcache__recall(cache, job)) return; /* till it is back */
    assetcache__guard_tried(plus);
    assetcache__stop(cache, job, true);
    if (!rerun) plus->reading.epoch = 0;
    plus->reading.thorough = job->asset->asked;
    if (plus->essential)
        plus->reading.side =
            assetcache__is_change(cache, plus->set) ? ASSETCACHE__INSIDE : ASSETCACHE__OUTSIDE;
    else if (job->asset->view.state != ASSET_LOADING) plus->reading.side = ASSETCACHE__INSIDE;

    if (*offered) { /* data from insert needs no worker */
        job->run.version = *offered;
        job->run.edge = &(*offered)->edges;
        job->phase = ASSETCACHE__WAITING;
        plus->offered = true;
        *offered = NULL;
        assetcache__link(&cache->unblocked, &job->link);
        return;
    }
    job->phase = ASSETCACHE__SENT;
    assetcache__lock(&cache->mutex);
    if (rerun && job->depth == 0) job->depth = 1; /* its files are in memory, waiting for it */
    assetcache__enqueue(cache, job);
    assetcache__unlock(&cache->mutex);
    assetcache__call_worker(cache, assetcache__type_of(job)->desc.lane);
}

/* Adds to a list of jobs, through their `queue`, those that have bound an edge to the asset. */
static void assetcache__add_binders(Asset__Link *jobs, const Asset__Record *asset, uint64_t visit)
{
    for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
        Asset__Job *job = assetcache__binder(ASSETCACHE__EDGE(link));
        if (!job || job->asset->visit == visit) continue;
        job->asset->visit = visit;
        job->asset->keeper.bits = 0;
        assetcache__relink(jobs, &assetcache__plus(job)->queue);
    }
}

/* Takes back what a list of jobs have made, and what others have built on that. An essential job
   that is doomed ends, and leaves its asset as it was, marked in `list` if it is a root. Any other
   starts again. */
static void assetcache__withdraw(AssetCache *cache, Asset__Link *jobs, Asset__Link *list)
{
    Asset__Walk walk = assetcache__walk(cache);
    for (ASSETCACHE__EACH_LINK(jobs))
        assetcache__walk_add(&walk, ASSETCACHE__PLUS(queue, link)->job.asset);
    for (ASSETCACHE__EACH_LINK(jobs))
        assetcache__add_binders(jobs, ASSETCACHE__PLUS(queue, link)->job.asset, walk.visit);

    for (Asset__Link *link; (link = assetcache__list_pop(jobs)) != NULL;) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(queue, link);
        Asset__Record *asset = plus->job.asset;
        Asset__RecordPlus *more = assetcache__more(asset);
        bool ends = plus->doomed && plus->essential;
        plus->doomed = false;
        plus->round = 0;
        if (!ends) {
            assetcache__restart(cache, &plus->job, false);
            continue;
        }
        if (plus->root) assetcache__mark_in(asset, list);
        assetcache__job_end(cache, &plus->job);
        if (!asset->error) assetcache__set_aside(cache, asset, NULL);
        assetcache__note_missed(asset->tried);
        asset->asked = asset->asked && more->marked;
        if (!more->blocker.bits || more->mark.next) continue;
        assetcache__link(&assetcache__layers(cache)->held_back, &more->mark);
        assetcache__layers(cache)->unblocked = true; /* as it may have been, meanwhile */
    }
}

/* The same for one job, which starts again. */
static void assetcache__redo(AssetCache *cache, Asset__Job *job)
{
    Asset__Link jobs;
    assetcache__list_init(&jobs);
    assetcache__relink(&jobs, &assetcache__plus(job)->queue);
    assetcache__withdraw(cache, &jobs, NULL);
}

static void assetcache__doom(Asset__Link *doomed, Asset__Job *job, Asset__Record *culprit)
{
    Asset__JobPlus *plus = assetcache__plus(job);
    if (plus->doomed) return;
    plus->doomed = true;
    plus->culprit = culprit;
    assetcache__relink(doomed, &plus->queue);
}

/* Gives a whole set up, through no fault of its own. Its roots are marked again, in `list`. */
static void assetcache__abandon(AssetCache *cache, Asset__Set *set, Asset__Link *list)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Link doomed;
    assetcache__list_init(&doomed);
    if (set == layers->building) assetcache__list_move(list, &layers->taken);
    for (ASSETCACHE__EACH_LINK(&set->members))
        assetcache__doom(&doomed, &ASSETCACHE__PLUS(member, link)->job, NULL);
    assetcache__withdraw(cache, &doomed, list);
}

/* A reload has read a file. If its other readers have another version of it, they must come too. A
   file that never holds still is given up on after a few such flips. */
static void assetcache__check_readers(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Record *asset = plus->job.asset;
    for (ASSETCACHE__EACH_FILE(&plus->reading.files)) {
        Asset__File *first = assetcache__table_find(cache, &assetcache__layers(cache)->files, NULL,
                                                    file, assetcache__file_path(asset, file));
        if (!first || first->stamp == file->stamp || file->stamp == ASSETCACHE__UNSURE) continue;
        bool alone =
            assetcache__next_reader(first) == first && assetcache__file_asset(first) == asset;
        if (!alone && plus->set->flips++ < 8)
            assetcache__mark_readers(cache, first, file->stamp, false);
    }
}

/* The set that a job must end with, given one that it is known to: its own, and that of every job
   that it is bound to. A reload cannot end with a change of mounts, and gives way. */
static Asset__Set *assetcache__touch_set(AssetCache *cache, Asset__Set *set, Asset__Set *other)
{
    if (!set || !other || assetcache__is_change(cache, set) == assetcache__is_change(cache, other))
        return assetcache__merge_sets(cache, set, other);
    Asset__Set *reload = assetcache__is_change(cache, set) ? other : set;
    ASSETCACHE_ASSERT(reload->size > 0);
    reload->collided = true;
    assetcache__review(cache, reload);
    return reload;
}

/* Parks a list of jobs that are DONE, all or none. `set` is one that they must join, or NULL. */
static bool assetcache__park(AssetCache *cache, Asset__Job *jobs, Asset__Set *set)
{
    for (const Asset__Job *job = jobs; job; job = job->next) {
        set = assetcache__touch_set(cache, set, assetcache__plus(job)->set);
        for (ASSETCACHE__EACH_EDGE(job->run.version)) {
            const Asset__Job *below = edge->target->job;
            if (below && below->phase == ASSETCACHE__DONE &&
                (!edge->bound || edge->bound != edge->target->current))
                set = assetcache__touch_set(cache, set, assetcache__plus(below)->set);
        }
    }
    if (!set) return false;
    for (Asset__Job *job = jobs; job; job = job->next) {
        Asset__JobPlus *plus = assetcache__plus(job);
        plus->parked = true;
        if (plus->set) plus->set->unfinished--;
        else assetcache__join(cache, set, plus);
        assetcache__charge(cache, job, job->run.version ? job->run.version->cost : 0);
        assetcache__review(cache, plus->set);
        if (cache->desc.hot_reload && plus->essential && !job->asset->asked &&
            !assetcache__is_change(cache, plus->set))
            assetcache__check_readers(cache, plus);
    }
    return true;
}

/* ---- Gathering ------------------------------------------------------------------------------- */

/* Gives a job to each marked asset, and to all that may point into it, and only then sends them.
   That goes a job or an edge at a time, over several updates if need be. Meanwhile the kernel links
   and finishes nothing, so no job can be built on data that is about to be replaced. */

/* Whether the edge's owner must load again when its target does. One whose reload failed does too:
   in a cycle, the target may be unable to load against the owner's old data. */
static bool assetcache__must_follow(const Asset__Edge *edge)
{
    const Asset__Record *dependent = edge->owner->asset;
    if (assetcache__is_draft(edge->owner)) return edge->passed;
    if (!dependent->current) return !dependent->job && assetcache__can_reload(dependent);
    if (!edge->owner->retired) return assetcache__points(edge);
    return dependent->error && !assetcache__more(dependent)->blocker.bits &&
           !edge->target->current && assetcache__can_reload(dependent);
}

/* Gives the asset a job that is not sent yet. NULL if memory runs out. */
static Asset__Job *assetcache__job_for(AssetCache *cache, Asset__Record *asset)
{
    assetcache__lock(&cache->mutex);
    Asset__Job *job = assetcache__job_new(cache, asset, 0, 0);
    assetcache__unlock(&cache->mutex);
    if (!job) return NULL;
    assetcache__adopt(cache, job);
    if (asset->refs == 0) job->inherited = 0;
    job->priority = assetcache__wanted_priority(job);
    return job;
}

static void assetcache__refuse_reload(AssetCache *cache, Asset__Record *asset)
{
    assetcache__log(&cache->desc, "cannot reload \"%s\": out of memory", assetcache__path(asset));
    assetcache__unmark(asset);
    asset->asked = false;
    assetcache__blame(cache, asset, &asset->error, NULL, assetcache__no_memory);
    assetcache__notify_all(cache, asset);
}

/* Memory has run out at this asset, so the set that needs it cannot go on. */
static void assetcache__abort(AssetCache *cache, Asset__Set *set, Asset__Record *asset)
{
    Asset__Link refused;
    assetcache__list_init(&refused);
    if (assetcache__is_change(cache, set)) {
        set->collided = true; /* "Changes of mounts" takes it from here */
        assetcache__more(asset)->joins = false;
        if (!assetcache__more(asset)->marked) assetcache__unmark(asset);
        return;
    }
    if (assetcache__more(asset)->marked || !asset->current) assetcache__refuse_reload(cache, asset);
    if (set) assetcache__abandon(cache, set, &refused);
    while (!assetcache__list_empty(&refused))
        assetcache__refuse_reload(cache, ASSETCACHE__MARKED(refused.next));
}

/* Has an asset gathered next, into the set that is being built. */
static void assetcache__take_along(AssetCache *cache, Asset__Record *asset)
{
    if (assetcache__more(asset)->joins) return;
    assetcache__more(asset)->marked = true;
    assetcache__relink(&assetcache__layers(cache)->taken, &assetcache__more(asset)->mark);
}

/* A reload takes along the other readers of the files that have changed. */
static void assetcache__take_others(AssetCache *cache, Asset__Record *asset)
{
    for (ASSETCACHE__EACH_FILE(assetcache__files(asset))) {
        if (!file->newer || file->taken) continue;
        for (ASSETCACHE__EACH_READER(file)) {
            reader->taken = true;
            if (reader->newer && reader != file)
                assetcache__take_along(cache, assetcache__file_asset(reader));
        }
    }
}

/* Adds an asset to those that load again; if it has data, in one set with `set`, which may be NULL.
   What nobody holds has no vote, and is evicted instead. */
static void assetcache__enlist(AssetCache *cache, Asset__Record *asset, Asset__Set *set)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__RecordPlus *more = assetcache__more(asset);
    if (!asset->job && assetcache__evict(cache, asset, true)) return;
    if (more->joins && layers->trial && !assetcache__is_change(cache, set)) {
        if (set) assetcache__abandon(cache, set, &layers->postponed);
        set = &layers->change;
    }
    Asset__JobPlus *plus = assetcache__plus(asset->job);
    Asset__Set *own = plus && plus->essential ? plus->set : NULL;
    if (set && own && assetcache__is_change(cache, set) != assetcache__is_change(cache, own)) {
        assetcache__abandon(cache, assetcache__is_change(cache, set) ? own : set,
                            &layers->postponed);
        if (!assetcache__is_change(cache, set)) return;
        own = NULL;
    }

    bool is_new = !set && !own && asset->current;
    if (is_new && (set = ASSETCACHE__NEW(&cache->memory, Asset__Set)) != NULL) {
        assetcache__list_init(&set->members);
        set->priority = ASSETCACHE__UNHELD;
        layers->sets++;
    }
    if ((is_new && !set) || (!asset->job && !assetcache__job_for(cache, asset))) {
        if (is_new && set) assetcache__review(cache, set);
        assetcache__abort(cache, is_new ? NULL : set, asset);
        return;
    }
    plus = assetcache__plus(asset->job);
    if (!plus->round || !plus->queue.next) {
        plus->round = layers->round += 2;
        assetcache__relink(&layers->gathering, &plus->queue);
    }
    if (own) set = assetcache__merge_sets(cache, set, own);
    else if (asset->current) {
        plus->essential = true;
        assetcache__join(cache, set, plus);
        assetcache__review(cache, set);
    }

    plus->root = plus->root || more->marked;
    if (more->marked) more->blocker.bits = 0;
    assetcache__unmark(asset);
    if (assetcache__is_change(cache, set)) return;
    layers->building = set;
    assetcache__take_others(cache, asset);
}

/* Takes the next mark. An asset that is reloading already finishes that first, or else a call in
   each frame would never let it. */
static void assetcache__gather_mark(AssetCache *cache, Asset__Record *asset, Asset__Set *set)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__RecordPlus *more = assetcache__more(asset);
    Asset__JobPlus *plus = assetcache__plus(asset->job);
    bool running = plus && plus->essential && plus->job.phase != ASSETCACHE__NEW_JOB;
    bool can_load = assetcache__can_reload(asset) || (plus && plus->offered);
    if (more->joins && layers->trial && can_load) {
        assetcache__enlist(cache, asset, &layers->change);
    } else if (!more->marked || !can_load) {
        assetcache__unmark(asset);
    } else if (running && !set && (!more->urgent || assetcache__is_change(cache, plus->set))) {
        assetcache__unmark(asset);
        plus->again = true;
    } else assetcache__enlist(cache, asset, set);
}

/* Takes one dependent of a job's asset. The list is turned as it goes, so that the place is kept
   whatever leaves it meanwhile. */
static void assetcache__gather_dependent(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Link *dependents = &plus->job.asset->dependents;
    Asset__Edge *edge = ASSETCACHE__EDGE(dependents->next);
    if (assetcache__list_empty(dependents) || edge->round == plus->round) {
        assetcache__relink(&layers->launching, &plus->queue);
        return;
    }
    edge->round = plus->round;
    assetcache__relink(dependents, &edge->link);
    if (assetcache__must_follow(edge))
        assetcache__enlist(cache, edge->owner->asset, plus->essential ? plus->set : NULL);
}

static void assetcache__launch(AssetCache *cache, Asset__JobPlus *plus)
{
    for (ASSETCACHE__EACH_FILE(assetcache__files(plus->job.asset))) file->taken = false;
    plus->round = 0;
    assetcache__restart(cache, &plus->job, false);
    if (plus->set) assetcache__raise(cache, &plus->job, plus->set->priority);
}

/* One step. False if there is none to take. */
static bool assetcache__gather(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    if (!assetcache__list_empty(&layers->taken))
        assetcache__gather_mark(cache, ASSETCACHE__MARKED(layers->taken.next), layers->building);
    else if (!assetcache__list_empty(&layers->gathering))
        assetcache__gather_dependent(cache, ASSETCACHE__PLUS(queue, layers->gathering.next));
    else if (!assetcache__list_empty(&layers->marks) && !layers->launched)
        assetcache__gather_mark(cache, ASSETCACHE__MARKED(layers->marks.next), NULL);
    else if (!assetcache__list_empty(&layers->launching)) {
        layers->launched = true;
        assetcache__launch(cache,
                           ASSETCACHE__PLUS(queue, assetcache__list_pop(&layers->launching)));
    } else if (layers->launched) layers->launched = false;
    else return false;
    return true;
}

/* ---- Verdicts -------------------------------------------------------------------------------- */

/* All of a ripe set is installed at once, except the jobs that are doomed to be rolled back:

       - an essential job that failed by its own fault, which is a culprit;
       - whatever the old data of a doomed job's asset points into;
       - the other readers of a changed file that it reads;
       - whatever was built on a doomed job.

   Only the swap of the data is one step. The rest of installing goes a job at a time. */

/* Whether the job failed because an unmount took a file away, which stops nothing. */
static bool assetcache__is_orphaned(const AssetCache *cache, const Asset__Job *job)
{
    const Asset__Record *last = assetcache__record(cache, job->run.error->culprit);
    return last && last->job && assetcache__plus(last->job)->orphaned;
}

static bool assetcache__is_culprit(const AssetCache *cache, const Asset__JobPlus *plus)
{
    if (!plus->essential || !plus->job.run.failed || assetcache__is_orphaned(cache, &plus->job))
        return false;
    for (const Asset__Job *job = &plus->job;;) { /* unless it only failed with another */
        const Asset__Record *needed = assetcache__record(cache, job->run.error->needed);
        job = needed ? needed->job : NULL;
        if (!job || assetcache__plus(job)->set != plus->set || !job->run.error) return true;
        if (assetcache__plus(job)->essential) return false;
    }
}

static void assetcache__find_culprits(AssetCache *cache, Asset__Set *set, Asset__Link *culprits)
{
    assetcache__list_init(culprits);
    for (ASSETCACHE__EACH_LINK(&set->members)) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(member, link);
        if (assetcache__is_culprit(cache, plus)) assetcache__relink(culprits, &plus->queue);
    }
}

/* Changes that each fail alone may load together. So this finds every asset below those of a walk
   that still has its old data because an earlier change failed, each once after any edit. It adds
   them to the set; or, with none, marks them. False if there is no such asset. */
static bool assetcache__try_jointly(AssetCache *cache, Asset__Set *set, Asset__Walk *walk)
{
    Asset__Layers *layers = assetcache__layers(cache);
    bool found = false;
    size_t most = set ? SIZE_MAX : 4096;
    for (Asset__Record *asset = walk->first; asset && most-- > 0; asset = asset->next) {
        Asset__RecordPlus *more = assetcache__more(asset);
        const Asset__Version *versions[] = {assetcache__draft(asset->job), asset->tried,
                                            asset->current};
        for (int i = 0; i < 3; i++)
            for (ASSETCACHE__EACH_EDGE(versions[i])) assetcache__walk_add(walk, edge->target);
        if (asset->job || !asset->current || !(asset->error || (set && more->marked))) continue;
        if (more->tried_jointly == layers->edits) continue;
        more->tried_jointly = layers->edits;
        if (set) assetcache__take_along(cache, asset);
        else assetcache__mark(cache, asset);
        if (assetcache__is_change(cache, set)) more->joins = true;
        found = true;
    }
    if (set) layers->building = set;
    return found;
}

/* An asset with no data has been refused by its finish, perhaps for such old data. */
static void assetcache__try_below(AssetCache *cache, Asset__Record *asset)
{
    if (!assetcache__layers(cache)->has_rolled_back ||
        asset->error->culprit.bits != assetcache__id(asset).bits)
        return;
    Asset__Walk walk = assetcache__walk(cache);
    assetcache__walk_add(&walk, asset);
    assetcache__try_jointly(cache, NULL, &walk);
}

/* Whether a set has culprits, once those that nobody holds have gone. If it `may_go_on`, that or a
   joint try has changed it, and there is no verdict yet. */
static bool assetcache__has_culprits(AssetCache *cache, Asset__Set *set, Asset__Link *culprits,
                                     bool *may_go_on)
{
    Asset__Link unseen;
    assetcache__find_culprits(cache, set, &unseen);
    assetcache__list_init(culprits);
    *may_go_on = false;
    while (!assetcache__list_empty(&unseen)) {
        Asset__Link *link = unseen.next;
        assetcache__relink(culprits, link);
        if (assetcache__evict(cache, ASSETCACHE__PLUS(queue, link)->job.asset, true))
            *may_go_on = true;
    }
    if (!*may_go_on && assetcache__list_empty(culprits)) return false;
    Asset__Walk walk = assetcache__walk(cache);
    for (ASSETCACHE__EACH_LINK(culprits))
        assetcache__walk_add(&walk, ASSETCACHE__PLUS(queue, link)->job.asset);
    assetcache__layers(cache)->has_rolled_back = true;
    *may_go_on = *may_go_on || assetcache__try_jointly(cache, set, &walk);
    while (*may_go_on && assetcache__list_pop(culprits)) continue;
    return true;
}

static bool assetcache__is_member(const Asset__Job *job, const Asset__Set *set)
{
    return job && assetcache__plus(job)->set == set;
}

/* Dooms what must stay as it is with the doomed, for the same culprit; and, if `up`, what was built
   on their jobs, for none. But a part that read its whole's file has the whole's culprit: tried
   again alone, it would mix the new file with the old whole. */
static void assetcache__spread_doom(Asset__Link *doomed, Asset__Set *set, bool up)
{
    for (Asset__Link *at = doomed->next; at != doomed; at = at->next) {
        const Asset__JobPlus *plus = ASSETCACHE__PLUS(queue, at);
        const Asset__Record *asset = plus->job.asset;
        for (ASSETCACHE__EACH_EDGE(asset->current))
            if (assetcache__points(edge) && edge->bound &&
                assetcache__is_member(edge->target->job, set))
                assetcache__doom(doomed, edge->target->job, plus->culprit);
        for (ASSETCACHE__EACH_FILE(assetcache__files(asset))) {
            if (!file->newer || file->taken || !plus->essential) continue;
            for (ASSETCACHE__EACH_READER(file)) {
                const Asset__Record *other = assetcache__file_asset(reader);
                reader->taken = true;
                if (reader->newer && other->current && assetcache__is_member(other->job, set))
                    assetcache__doom(doomed, other->job, plus->culprit);
            }
        }
        for (Asset__Link *link = asset->dependents.next; up && link != &asset->dependents;
             link = link->next) {
            const Asset__Edge *edge = ASSETCACHE__EDGE(link);
            Asset__JobPlus *above = assetcache__plus(assetcache__binder(edge));
            if (!above || above->set != set) continue;
            bool part = above->job.asset->origin == ASSETCACHE__PART && edge == edge->owner->edges;
            bool mixes = part && above->root && plus->root && above->reading.files.others;
            assetcache__doom(doomed, &above->job, mixes ? plus->culprit : NULL);
        }
    }
}

/* Rolls back the culprits of a reload, and all that must go with them. A culprit keeps its error,
   and a change below it is held back until it is repaired; both watch what they tried to use. Any
   other root is not to blame, and is marked again. */
static void assetcache__roll_back(AssetCache *cache, Asset__Set *set, Asset__Link *doomed)
{
    for (ASSETCACHE__EACH_LINK(doomed)) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(queue, link);
        plus->doomed = true;
        plus->culprit = plus->job.asset;
    }
    assetcache__spread_doom(doomed, set, false);
    assetcache__spread_doom(doomed, set, true);

    /* If no root has a culprit, all are blamed on the first, or else the same set would be tried
       for ever. (That culprit can be in a cycle that only a root's new data closes.) */
    Asset__Record *for_all = ASSETCACHE__PLUS(queue, doomed->next)->culprit;
    for (ASSETCACHE__EACH_LINK(&set->members)) {
        const Asset__JobPlus *plus = ASSETCACHE__PLUS(member, link);
        if (plus->root && plus->essential && (!plus->doomed || plus->culprit)) for_all = NULL;
    }
    for (ASSETCACHE__EACH_LINK(doomed)) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(queue, link);
        Asset__Record *asset = plus->job.asset, *culprit = plus->culprit ? plus->culprit : for_all;
        if (!plus->essential || !culprit) continue;
        if (culprit != asset && !plus->root) continue;
        assetcache__more(asset)->blocker = assetcache__id(culprit == asset ? NULL : culprit);
        if (culprit == asset) assetcache__keep_error(cache, &plus->job, true);
        else {
            assetcache__more(culprit)->blocks = true;
            assetcache__set_error(cache, &asset->error, "\"%s\" is held back because %s",
                                  assetcache__path(asset), assetcache__text(culprit->error));
        }
        plus->root = false;
        plus->keeps_needs = true;
        assetcache__keep_files(cache, &plus->job, true);
    }
    assetcache__withdraw(cache, doomed, &assetcache__layers(cache)->marks);
}

/* Has the next update call desc.changed for the asset. */
static void assetcache__note_changed(AssetCache *cache, Asset__Record *asset)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__RecordPlus *more = assetcache__more(asset);
    if (!cache->desc.changed || more->changed) return;
    asset->users++;
    more->changed = true;
    more->next_changed = NULL;
    *layers->last_changed = asset;
    layers->last_changed = &more->next_changed;
}

/* Calls desc.changed; or, if not `tell`, only forgets the assets that have gone. Either way the old
   data may go now. False if there was none. */
static bool assetcache__report_changed(AssetCache *cache, bool tell)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Record *next = layers->changed;
    layers->changed = NULL;
    layers->last_changed = &layers->changed;
    for (Asset__Record *asset; (asset = next) != NULL; assetcache__record_release(cache, asset)) {
        next = assetcache__more(asset)->next_changed;
        assetcache__more(asset)->changed = false;
        if (asset->evicted) continue;
        if (tell) cache->desc.changed(cache->desc.changed_user, assetcache__id(asset));
        else assetcache__note_changed(cache, asset);
    }
    bool any = !assetcache__list_empty(&layers->untold);
    for (ASSETCACHE__EACH_LINK(&layers->untold))
        ASSETCACHE__VERSION(link)->frame = cache->frame & ASSETCACHE__FRAMES;
    assetcache__list_move(&cache->cooling, &layers->untold);
    return any;
}

/* Swaps all of a set, which is freed with its last member. */
static void assetcache__commit(AssetCache *cache, Asset__Set *set)
{
    Asset__Layers *layers = assetcache__layers(cache);
    for (size_t left = set->size; left > 0; left--) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(member, set->members.next);
        Asset__Record *asset = plus->job.asset;
        Asset__Version *old = asset->current;
        assetcache__leave_set(cache, plus);
        assetcache__unblock(cache, asset);
        assetcache__swap(cache, &plus->job);
        if (old || (asset->current && asset->view.version > 1))
            assetcache__note_changed(cache, asset);
        if (old && cache->desc.changed) assetcache__relink(&layers->untold, &old->link);
        plus->swapped = true;
        assetcache__relink(&layers->swapped, &plus->queue);
    }
}

static void assetcache__judge_reload(AssetCache *cache, Asset__Set *set)
{
    Asset__Link culprits;
    bool may_go_on;
    assetcache__layers(cache)->building = set; /* which is cleared if the set is freed */
    if (assetcache__has_culprits(cache, set, &culprits, &may_go_on)) {
        if (may_go_on) return;
        assetcache__roll_back(cache, set, &culprits);
    }
    if (assetcache__layers(cache)->building) assetcache__commit(cache, set);
}

/* ---- Changes of mounts ----------------------------------------------------------------------- */

/* A change is tried on a second set of mounts, while the present ones stay in effect. It marks the
   assets whose files it moves, and is a set like any other, except that one culprit rolls back all.

   A load that comes back meanwhile is compared with the other mounts. If its files are the same in
   both, the change is nothing to it. If not, it ends with the change. But a first load that must
   not wait for that, because the owner waits for it or the change waits for a late source, is an
   outsider: it loads from the present mounts, is installed, and then joins the change. */

ASSETCACHE_API AssetState assetcache_mount_state(const AssetCache *cache)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    if (layers->trial || layers->changes) return ASSET_LOADING;
    return layers->mount_error ? ASSET_FAILED : ASSET_READY;
}

ASSETCACHE_API const char *assetcache_mount_error(const AssetCache *cache)
{
    return assetcache__text(assetcache__layers(cache)->mount_error);
}

static bool assetcache__job_moved(AssetCache *cache, Asset__Job *job, const Asset__Mounts *from,
                                  const Asset__Mounts *to)
{
    return assetcache__files_moved(job->asset, &assetcache__plus(job)->reading.files, to,
                                   assetcache__floor(from, to),
                                   assetcache__next_serial(cache)) != ASSETCACHE__STAYED;
}

/* Whether a job missed a file that its asset had from a mount that is now being taken away. */
static bool assetcache__is_orphan(const AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Files *old = assetcache__files(plus->job.asset);
    for (ASSETCACHE__EACH_FILE(&plus->reading.files)) {
        if (file->stamp != ASSETCACHE__ABSENT) continue;
        for (Asset__File *had = NULL; (had = assetcache__next_file(old, had)) != NULL;)
            if (had->hash == file->hash && had->mount &&
                !assetcache__mounts_have(assetcache__layers(cache)->trial, had->mount))
                return true;
    }
    return false;
}

static bool assetcache__is_outsider(const AssetCache *cache, const Asset__Job *job)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    if (!layers->trial || job->asset->view.state != ASSET_LOADING || assetcache__plus(job)->caught)
        return false;
    return job->priority == ASSETCACHE__WAITED ||
           (layers->trial_is_late && assetcache__plus(job)->reading.side != ASSETCACHE__INSIDE);
}

/* A job is back from its worker. False if it read from the wrong mounts, and must start again. */
static bool assetcache__check_mounts(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Job *job = &plus->job;
    const Asset__Mounts *used = plus->reading.mounts;
    plus->from_trial = used == layers->trial;
    if (used != layers->present && !plus->from_trial &&
        assetcache__job_moved(cache, job, used, layers->present))
        return false;
    if (!layers->trial) return true;
    plus->moved =
        assetcache__job_moved(cache, job, used, plus->from_trial ? layers->present : layers->trial);
    plus->orphaned = job->run.failed && plus->from_trial && assetcache__is_orphan(cache, plus);
    if (!plus->moved) return true;
    if (plus->essential && !assetcache__is_change(cache, plus->set)) {
        assetcache__touch_set(cache, plus->set, &layers->change);
        return true;
    }
    /* What the present mounts lack is worth waiting for, unless the owner is waiting too. */
    bool lacking = job->run.failed && !plus->from_trial && job->priority != ASSETCACHE__WAITED;
    bool outside = assetcache__is_outsider(cache, job) && !lacking;
    plus->reading.side = outside ? ASSETCACHE__OUTSIDE : ASSETCACHE__INSIDE;
    return outside != plus->from_trial;
}

/* An outsider does not wait for a member of the change, but takes its present data. */
static bool assetcache__bind_outside(AssetCache *cache, Asset__Job *job)
{
    Asset__Edge *edge = assetcache__next_edge(job);
    if (!edge || edge->passed || !edge->target->current || !assetcache__is_outsider(cache, job) ||
        !assetcache__is_member(edge->target->job, &assetcache__layers(cache)->change) ||
        (assetcache__plus(job)->moved && assetcache__plus(job)->from_trial))
        return false;
    assetcache__plus(job)->moved = true;
    assetcache__plus(job)->from_trial = false;
    assetcache__bind(cache, job, edge->target->current, true);
    return true;
}

/* Whether a job that is DONE must end with the change. So must a first load that has failed, if a
   change that waits behind this one may bring its file. */
static bool assetcache__must_join(AssetCache *cache, Asset__Job *job)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    Asset__JobPlus *plus = assetcache__plus(job);
    plus->hopeful = layers->planned && !layers->change.flips && job->run.failed &&
                    job->asset->view.state == ASSET_LOADING &&
                    job->priority != ASSETCACHE__WAITED &&
                    assetcache__job_moved(cache, job, layers->trial, layers->planned);
    return plus->hopeful || (plus->moved && plus->from_trial);
}

typedef struct Asset__Candidates {
    const Asset__FileTable *table;
    Asset__Walk walk;
} Asset__Candidates;

static void assetcache__add_readers(void *user, const char *path)
{
    Asset__Candidates *candidates = (Asset__Candidates *)user;
    uint32_t hash = assetcache__hash_name(path, strlen(path));
    for (Asset__File *file = *assetcache__bucket(candidates->table, hash); file; file = file->next)
        for (ASSETCACHE__EACH_READER(file->hash == hash ? file : NULL))
            assetcache__walk_add(&candidates->walk, assetcache__file_asset(reader));
}

/* Finds the assets that read a file that a new mount has. False if that would take longer than
   asking about every asset, or a mount has gone, or cannot say what it has. */
static bool assetcache__find_candidates(const Asset__Layers *layers, uint64_t floor,
                                        Asset__Candidates *candidates)
{
    const Asset__Mounts *set = layers->trial;
    size_t kept = set->count;
    while (kept > 0 && set->items[kept - 1]->serial > floor) kept--;
    if (layers->files.count == 0) return true;
    if (kept < layers->present->count) return false;
    for (size_t i = kept; i < set->count; i++)
        if (!assetcache__mount_names(set->items[i], 4 * layers->files.count,
                                     assetcache__add_readers, candidates))
            return false;
    return true;
}

/* Starts to try a set of mounts. Jobs that are SENT are checked when they come back. An asset whose
   file is only worth another try has that after the change, so that it cannot fail the change. */
static void assetcache__begin_trial(AssetCache *cache, Asset__Mounts *trial)
{
    Asset__Layers *layers = assetcache__layers(cache);
    uint64_t floor = assetcache__floor(layers->present, trial);
    assetcache__lock(&cache->mutex);
    layers->trial = trial;
    for (size_t i = trial->count; i-- > 0 && trial->items[i]->serial > floor;)
        if (trial->items[i]->desc.fetch) layers->trial_is_late = true;
    uint64_t serial = ++cache->serial;
    assetcache__unlock(&cache->mutex);
    layers->change.priority = ASSETCACHE__UNHELD;
    layers->change.flips = 0;
    layers->edits++;

    for (ASSETCACHE__EACH_LINK(&layers->jobs)) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(listed, link);
        if (plus->job.phase >= ASSETCACHE__LINKING &&
            assetcache__files_moved(plus->job.asset, &plus->reading.files, trial, floor, serial))
            assetcache__mark_moved(cache, plus->job.asset);
    }
    Asset__Candidates candidates = {&layers->files, assetcache__walk(cache)};
    bool listed = assetcache__find_candidates(layers, floor, &candidates);
    uint32_t index = 0, end = assetcache__record_count(cache);
    for (Asset__Record *asset = NULL;;) {
        if (listed) asset = asset ? asset->next : candidates.walk.first;
        else asset = assetcache__next_record(cache, &index, end);
        if (!asset) return;
        if (asset->type == 0 || (asset->job && !asset->current)) continue;
        Asset__Move move =
            assetcache__files_moved(asset, assetcache__files(asset), trial, floor, serial);
        if (move == ASSETCACHE__MOVED) assetcache__mark_moved(cache, asset);
        if (move == ASSETCACHE__COPIED) assetcache__mark_in(asset, &layers->postponed);
    }
}

/* Starts again the jobs whose results are from the side that has lost, and those that hope for the
   next change. False if there is none. */
static bool assetcache__redo_losers(AssetCache *cache, bool trial_wins)
{
    Asset__Link jobs;
    assetcache__list_init(&jobs);
    for (ASSETCACHE__EACH_LINK(&assetcache__layers(cache)->jobs)) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(listed, link);
        if (!plus->moved || plus->from_trial == trial_wins) continue;
        plus->reading.side = trial_wins ? ASSETCACHE__INSIDE : ASSETCACHE__EITHER;
        plus->caught = trial_wins;
        assetcache__relink(&jobs, &plus->queue);
    }
    bool any = !assetcache__list_empty(&jobs);
    assetcache__withdraw(cache, &jobs, NULL);
    return any;
}

/* Puts the trial in effect, or drops it. `next`, if not NULL, is tried in its place. */
static void assetcache__end_trial(AssetCache *cache, bool trial_wins, Asset__Mounts *next)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Mounts *loser = trial_wins ? layers->present : layers->trial;
    assetcache__lock(&cache->mutex);
    if (trial_wins) layers->present = layers->trial;
    layers->trial = NULL;
    layers->trial_is_late = false;
    for (ASSETCACHE__EACH_LINK(&layers->jobs))
        if (!ASSETCACHE__PLUS(listed, link)->essential)
            ASSETCACHE__PLUS(listed, link)->reading.side = ASSETCACHE__EITHER;
    assetcache__unlock(&cache->mutex);
    if (trial_wins) {
        assetcache__mounts_publish(layers->storage, layers->present);
        if (layers->files.count > 0) layers->poll_all = true; /* to have new folders notified */
    } else {
        assetcache__abandon(cache, &layers->change, &layers->marks);
        assetcache__redo_losers(cache, false);
    }
    for (ASSETCACHE__EACH_LINK(&layers->jobs))
        ASSETCACHE__PLUS(listed, link)->moved = ASSETCACHE__PLUS(listed, link)->caught = false;
    layers->change.collided = false;
    assetcache__list_move(&layers->marks, &layers->postponed);
    if (next) assetcache__begin_trial(cache, next);
    assetcache__drop_fetches(cache);
    assetcache__mounts_release(cache, loser);
}

static void assetcache__fail_change(AssetCache *cache, const char *cause)
{
    Asset__Error **error = &assetcache__layers(cache)->mount_error;
    assetcache__set_error(cache, error, "the old mounts stay: %s", cause);
    assetcache__log(&cache->desc, "%s", assetcache__text(*error));
}

static void assetcache__judge_change(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Link jobs;
    bool may_go_on;
    /* First, since a failure that rests on a result from the old mounts is no verdict. */
    if (assetcache__redo_losers(cache, true) && layers->change.unfinished > 0) return;
    if (assetcache__has_culprits(cache, &layers->change, &jobs, &may_go_on)) {
        if (may_go_on) return;
        const Asset__Record *first = ASSETCACHE__PLUS(queue, jobs.next)->job.asset;
        for (ASSETCACHE__EACH_LINK(&jobs))
            assetcache__keep_error(cache, &ASSETCACHE__PLUS(queue, link)->job, false);
        while (assetcache__list_pop(&jobs)) continue;
        assetcache__fail_change(cache, assetcache__text(first->error));
        assetcache__end_trial(cache, false, NULL);
        return;
    }
    for (ASSETCACHE__EACH_LINK(&layers->change.members)) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(member, link);
        if (plus->hopeful && layers->changes) assetcache__relink(&jobs, &plus->queue);
        plus->hopeful = false;
    }
    assetcache__withdraw(cache, &jobs, NULL);
    layers->change.flips = 1; /* if that has restarted a member, nothing is hopeful again */
    if (layers->change.unfinished > 0) return;
    assetcache__end_trial(cache, true, NULL);
    assetcache__commit(cache, &layers->change);
}

/* The mounts that the first change that waits makes of these; NULL, and it fails, without
   memory. */
static Asset__Mounts *assetcache__next_change(AssetCache *cache, const Asset__Mounts *from)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Mounts *changes = layers->changes;
    Asset__Mounts *set = assetcache__mounts_apply(layers->storage, from, changes);
    layers->changes = changes->next;
    assetcache__mounts_free(layers->storage, changes);
    if (!layers->changes) {
        if (layers->planned) assetcache__mounts_free(layers->storage, layers->planned);
        layers->planned = NULL;
        layers->last_change = &layers->changes;
    }
    if (!set) assetcache__fail_change(cache, assetcache__no_memory);
    return set;
}

/* Whether the trial waits for a late source that the changes behind it would take away again. */
static bool assetcache__is_in_vain(const Asset__Layers *layers)
{
    for (size_t i = 0; layers->planned && layers->fetching && i < layers->trial->count; i++) {
        const Asset__Mount *mount = layers->trial->items[i];
        if (mount->fetches > 0 && !assetcache__mounts_have(layers->planned, mount->serial))
            return true;
    }
    return false;
}

/* Starts the next change; or, if the trial is in vain, makes one change of the two. */
static bool assetcache__start_change(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    if (!layers->changes || (layers->trial && !assetcache__is_in_vain(layers))) return false;
    Asset__Mounts *next =
        assetcache__next_change(cache, layers->trial ? layers->trial : layers->present);
    if (next && layers->trial) assetcache__end_trial(cache, false, next);
    else if (next) assetcache__begin_trial(cache, next);
    return true;
}

/* One step of all that replaces data. A verdict needs the leave of the call that is under way: an
   update may replace anything, and a wait only what its asset must swap with. */
static bool assetcache__tend(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Set *change = &layers->change;
    Asset__Link *link;
    if (!assetcache__list_empty(&layers->swapped)) {
        assetcache__tidy(cache, &ASSETCACHE__PLUS(queue, layers->swapped.next)->job);
    } else if (!assetcache__list_empty(&layers->collided)) {
        assetcache__abandon(cache, ASSETCACHE__ITEM(Asset__Set, link, layers->collided.next),
                            layers->trial ? &layers->postponed : &layers->marks);
    } else if (layers->unblocked) {
        assetcache__release_held_back(cache);
    } else if (assetcache__gather(cache)) {
    } else if ((link = assetcache__list_pop(&layers->rising)) != NULL) {
        Asset__JobPlus *plus = ASSETCACHE__PLUS(queue, link);
        if (plus->pulled) assetcache__redo(cache, &plus->job);
        else if (plus->set) assetcache__raise(cache, &plus->job, plus->set->priority);
    } else if (layers->trial && change->collided) {
        assetcache__fail_change(cache, assetcache__no_memory);
        assetcache__end_trial(cache, false, NULL);
    } else if (!assetcache__start_change(cache)) {
        if (!layers->trial && assetcache__list_empty(&layers->ripe)) return false;
        if (!assetcache__list_empty(&cache->unwanted)) return false;
        const Asset__Record *goal = cache->busy ? assetcache__goal(cache) : NULL;
        Asset__Set *own = goal && goal->job ? assetcache__plus(goal->job)->set : NULL;
        bool any = cache->busy && (cache->goal.everything || cache->goal.mounts);
        if (goal && !goal->job && assetcache__more(goal)->marked) own = change; /* postponed */
        if (layers->trial && change->unfinished == 0 && (any || own == change || change->size == 0))
            assetcache__judge_change(cache);
        else if (any && !assetcache__list_empty(&layers->ripe))
            assetcache__judge_reload(cache, ASSETCACHE__ITEM(Asset__Set, link, layers->ripe.next));
        else if (own && own != change && own->unfinished == 0) assetcache__judge_reload(cache, own);
        else return false;
    }
    return true;
}

/* Opens a list of mounts and unmounts, and puts it in line. */
static const char *assetcache__queue_change(AssetCache *cache, const AssetMountDesc *descs,
                                            size_t count, const AssetMountDesc **culprit)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Mounts *changes = NULL, *planned = NULL;
    const Asset__Mounts *before = layers->planned ? layers->planned
                                  : layers->trial ? layers->trial
                                                  : layers->present;
    const char *error =
        assetcache__changes_open(layers->storage, before, descs, count, &changes, culprit);
    if (error) return error;
    if ((planned = assetcache__mounts_apply(layers->storage, before, changes)) == NULL) {
        assetcache__mounts_free(layers->storage, changes);
        return assetcache__no_memory;
    }
    if (layers->planned) assetcache__mounts_free(layers->storage, layers->planned);
    layers->planned = planned;
    *layers->last_change = changes;
    layers->last_change = &changes->next;
    return NULL;
}

ASSETCACHE_API bool assetcache_change_mounts(AssetCache *cache, const AssetMountDesc *descs,
                                             size_t count)
{
    Asset__Layers *layers = assetcache__layers(cache);
    if (!assetcache__is_owner(cache, "mount")) {
        for (size_t i = 0; i < count; i++)
            if (descs[i].close) descs[i].close(descs[i].user);
        return false;
    }
    bool first = assetcache_mount_state(cache) != ASSET_LOADING;
    if (first) assetcache__clear_error(cache, &layers->mount_error);
    const AssetMountDesc *desc = descs;
    const char *error = count > 0 ? assetcache__queue_change(cache, descs, count, &desc) : NULL;
    if (error) {
        char path[ASSETCACHE_MAX_PATH];
        assetcache__copy_name(path, sizeof path, desc->path ? desc->path : "");
        assetcache__set_error(cache, &layers->mount_error, "cannot %smount \"%s\": %s",
                              desc->unmount ? "un" : "", path, error);
        if (error != assetcache__no_memory)
            assetcache__log(&cache->desc, "%s", assetcache_mount_error(cache));
        return false;
    }

    /* With no essential job there is nothing to swap, so it can end outside an update. Otherwise it
       gets a start here, and updates do the rest. */
    for (unsigned pieces = 0; !cache->busy && assetcache_mount_state(cache) == ASSET_LOADING;
         pieces++)
        if ((pieces >= ASSETCACHE__PIECES && layers->sets + layers->change.size > 0) ||
            !assetcache__tend(cache))
            break;
    return !first || !layers->mount_error;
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

ASSETCACHE_API AssetState assetcache_wait_mounts(AssetCache *cache)
{
    Asset__Goal goal = {{0}, true, false, false};
    if (!assetcache__is_owner(cache, "wait")) return ASSET_FAILED;
    assetcache__wait(cache, goal, -1);
    return assetcache_mount_state(cache);
}

/* ---- Watching -------------------------------------------------------------------------------- */

/* The watcher polls files, a batch at a time, on a worker if there is one.

       a pass over the table, or a hint --> due --> in the batch --> unchanged: forgotten
                                             ^                   '-> changed: settling, and if it
                                             '-- after the interval ---' is the same then, ripe

   The readers of the ripe files are marked when changes have stopped coming, so that a checkout is
   one reload. Each interval, a pass starts over the files that the system will not tell us about,
   and a few of the rest are polled as well, in case it has failed to. */

enum { ASSETCACHE__BATCH = 256, ASSETCACHE__PATIENCE = 5 /* seconds */ };

/* The worker's copy of a poll, with all that it needs from the file. */
typedef struct Asset__Probe {
    Asset__Poll *poll;
    const char *path;
    uint64_t before, stamp, floor, offset, digest;
    uint32_t expected; /* the digest that the bytes had */
    bool bare, notified, empty, rewritten;
} Asset__Probe;

typedef struct Asset__Watcher {
    Asset__Link settling, ripe;
    double began[2], ripe_since[2];   /* in dt, and by the clock */
    size_t fresh;                     /* polls that have seen a change, and not looked again yet */
    size_t cursor;                    /* the pass's next bucket; SIZE_MAX between passes */
    size_t slow_cursor, slow_buckets; /* likewise for notified files, and how many are left */
    bool everything;                  /* this pass takes notified files too */
    bool hinting, has_hints, quiet;   /* quiet: the last batch had no change */
    long process;

    bool polled;           /* locked */
    Asset__Mounts *mounts; /* while there is a batch, which until it is polled is the worker's */
    uint64_t serial;
    size_t count, done, read;
    Asset__Probe probes[ASSETCACHE__BATCH];
    char paths[32 * ASSETCACHE_MAX_PATH];
} Asset__Watcher;

static void assetcache__poll_end(Asset__Layers *layers, Asset__Poll *poll)
{
    if (poll->file) poll->file->poll = 0;
    layers->watcher->fresh -= poll->fresh;
    assetcache__unlink(&poll->link);
    assetcache__slab_give(&layers->polls, &poll->slot);
}

static void assetcache__take_hint(void *user, const char *path)
{
    AssetCache *cache = (AssetCache *)user;
    const Asset__Layers *layers = assetcache__layers(cache);
    uint32_t hash = assetcache__hash_name(path, strlen(path));
    layers->watcher->has_hints = true;
    for (Asset__File *file = *assetcache__bucket(&layers->files, hash); file; file = file->next)
        if (file->hash == hash) assetcache__poll_soon(cache, file, true);
}

/* Notifications cost something to set up, so they begin once one batch cannot hold every file. */
static void assetcache__take_hints(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Watcher *watcher = layers->watcher;
    if (!watcher->hinting) {
        if (layers->files.count <= ASSETCACHE__BATCH && cache->stats.count <= ASSETCACHE__BATCH)
            return;
        watcher->hinting = true;
        watcher->process = assetcache__process_id();
    }
    if (!assetcache__hints(layers->storage, layers->present, assetcache__take_hint, cache))
        layers->poll_all = watcher->has_hints = true;
    if (watcher->has_hints) layers->hinted = assetcache__next_serial(cache);
    watcher->has_hints = false;
}

/* In the child of a fork, the notifications are the parent's. */
static void assetcache__check_fork(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Watcher *watcher = layers->watcher;
    if (!watcher->hinting || assetcache__has_threads(cache) ||
        watcher->process == assetcache__process_id())
        return;
    watcher->process = assetcache__process_id();
    assetcache__storage_after_fork(layers->storage);
    layers->poll_all = true;
}

/* Checks the next piece of a file whose stamp is too young to be trusted. A large file is checked
   only once, when it is no longer young. */
static void assetcache__probe_bytes(AssetCache *cache, Asset__Probe *probe, Asset__Reader *reader)
{
    uint64_t size = reader->stat.size, offset = probe->offset;
    probe->offset = 0;
    if (offset > size || (size > ASSETCACHE__PIECE && reader->stat.young)) return;
    size_t piece = size - offset < ASSETCACHE__PIECE ? (size_t)(size - offset) : ASSETCACHE__PIECE;
    char *bytes = (char *)assetcache__alloc(&cache->memory, piece + 1);
    if (bytes && !assetcache__reader_read(reader, offset, bytes, piece)) {
        probe->digest = assetcache__digest(offset ? probe->digest : 0, bytes, piece);
        if (offset + piece < size) probe->offset = offset + piece;
        else if (probe->expected != ((uint32_t)probe->digest | 1)) probe->rewritten = true;
        else if (!reader->stat.young) probe->expected = 0;
    }
    assetcache__free(&cache->memory, bytes, piece + 1);
    assetcache__layers(cache)->watcher->read += piece;
}

/* Finds what a file's stamp is now. Late sources are passed over: if the file came from one, only
   the mounts above that are asked. */
static void assetcache__probe(AssetCache *cache, Asset__Probe *probe)
{
    const Asset__Watcher *watcher = assetcache__layers(cache)->watcher;
    Asset__Reader reader;
    for (uint64_t ceiling = 0;; ceiling = reader.mount->serial) {
        assetcache__reader_init(&reader, probe->path, !probe->expected, watcher->serial,
                                watcher->serial);
        reader.ceiling = ceiling;
        assetcache__mounts_open(watcher->mounts, probe->floor, &reader);
        if (!reader.late) break;
        ASSETCACHE_ASSERT(reader.mount);
    }
    probe->stamp = reader.mount || !probe->floor ? assetcache__stamp(&reader, probe->bare)
                                                 : probe->floor | (uint64_t)3 << 62;
    probe->notified = reader.notified;
    probe->empty = reader.mount && !reader.error && reader.stat.size == 0 && !probe->bare;
    if (probe->expected && probe->stamp == probe->before && !reader.error)
        assetcache__probe_bytes(cache, probe, &reader);
    else probe->offset = 0;
    assetcache__reader_close(&reader);
}

/* Polls the batch, or as much of it as reads 1 MiB or, if it is `timed`, fits in the update. */
static void assetcache__probe_batch(AssetCache *cache, bool timed)
{
    Asset__Watcher *watcher = assetcache__layers(cache)->watcher;
    while (watcher->done < watcher->count && watcher->read < 4 * ASSETCACHE__PIECE) {
        assetcache__probe(cache, &watcher->probes[watcher->done++]);
        if (timed && (watcher->done % 8 == 0 || watcher->read >= ASSETCACHE__PIECE) &&
            assetcache__time_is_up(cache))
            break;
    }
}

/* A worker's chore. The cache is locked, except meanwhile. */
static void assetcache__poll_files(AssetCache *cache)
{
    Asset__Runner runner = {{NULL, NULL}, assetcache__thread_id(), NULL};
    cache->has_chore = false;
    assetcache__link(&cache->running, &runner.link);
    assetcache__unlock(&cache->mutex);
    assetcache__probe_batch(cache, false);
    assetcache__lock(&cache->mutex);
    assetcache__unlink(&runner.link);
    assetcache__layers(cache)->watcher->polled = true;
}

static void assetcache__note_time(const AssetCache *cache, double time[2])
{
    time[0] = cache->now;
    time[1] = assetcache__clock(cache);
}

/* Whether so many seconds lie between two times, in dt or by the clock. */
static bool assetcache__has_passed(const double then[2], const double now[2], double seconds)
{
    return now[0] - then[0] >= seconds || now[1] - then[1] >= seconds;
}

/* Makes the files of one more bucket due. False if the passes have none left for now. */
static bool assetcache__poll_bucket(AssetCache *cache)
{
    Asset__Watcher *watcher = assetcache__layers(cache)->watcher;
    const Asset__FileTable *table = &assetcache__layers(cache)->files;
    if (watcher->cursor >= table->used) watcher->cursor = SIZE_MAX;
    bool slow = watcher->slow_buckets > 0;
    if (!slow && watcher->cursor == SIZE_MAX) return false;
    watcher->slow_buckets -= slow;
    size_t at = slow ? watcher->slow_cursor++ % table->used : watcher->cursor++;
    for (Asset__File *file = table->buckets[at]; file; file = file->next)
        if (file->notified == slow || (!slow && watcher->everything))
            assetcache__poll_soon(cache, file, false);
    return true;
}

/* Makes due what has waited for the interval: files that are settling, and the next pass. */
static void assetcache__fall_due(AssetCache *cache, const double now[2])
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Watcher *watcher = layers->watcher;
    const Asset__FileTable *table = &layers->files;
    double interval = cache->desc.watch_interval;
    for (int i = 0; i < ASSETCACHE__BATCH && !assetcache__list_empty(&watcher->settling); i++) {
        Asset__Poll *poll = ASSETCACHE__ITEM(Asset__Poll, link, watcher->settling.next);
        if (!assetcache__has_passed(poll->seen_at, now, interval)) break;
        assetcache__unlink(&poll->link);
        assetcache__link(layers->due.next, &poll->link);
    }
    if (watcher->cursor < table->used || !assetcache__has_passed(watcher->began, now, interval))
        return;
    memcpy(watcher->began, now, sizeof watcher->began);
    watcher->everything = layers->poll_all;
    layers->poll_all = false;
    watcher->cursor = watcher->everything || table->unnotified > 0 ? 0 : SIZE_MAX;
    size_t most = ASSETCACHE__BATCH / 2 - ASSETCACHE__BATCH / 16;
    watcher->slow_buckets = table->used < most ? table->used : most;
}

/* Puts the files that are due in the batch. False if there are none. */
static bool assetcache__fill_batch(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Watcher *watcher = layers->watcher;
    watcher->count = watcher->done = watcher->read = 0;
    char *text = watcher->paths, *end = text + sizeof watcher->paths - ASSETCACHE_MAX_PATH;
    for (int looks = 0; watcher->count < ASSETCACHE__BATCH && text <= end && looks < 4096;
         looks++) {
        Asset__Link *link = assetcache__list_pop(&layers->due);
        if (!link && assetcache__poll_bucket(cache)) continue;
        if (!link) break;
        Asset__Poll *poll = ASSETCACHE__ITEM(Asset__Poll, link, link);
        Asset__File *file = poll->file;
        if (!file) {
            assetcache__poll_end(layers, poll);
            continue;
        }
        const char *path = assetcache__file_path(assetcache__file_asset(file), file);
        Asset__Probe *probe = &watcher->probes[watcher->count++];
        memset(probe, 0, sizeof *probe);
        probe->poll = poll;
        probe->path = text;
        probe->before = file->stamp;
        probe->floor = file->late ? file->mount : 0;
        probe->offset = poll->hinted ? 0 : poll->offset;
        probe->digest = poll->digest;
        probe->expected = poll->expected = file->digest;
        probe->bare = file->bare;
        poll->hinted = false;
        size_t size = strlen(path) + 1;
        text = (char *)memcpy(text, path, size) + size;
    }
    if (watcher->count == 0) watcher->quiet = true;
    if (watcher->count == 0) return false;

    assetcache__lock(&cache->mutex);
    watcher->mounts = layers->present;
    watcher->mounts->users++;
    watcher->serial = ++cache->serial;
    cache->has_chore = assetcache__has_threads(cache);
    assetcache__unlock(&cache->mutex);
    assetcache__call_worker(cache, 0);
    return true;
}

/* Whether a file that has stayed the same should be left alone a little longer: its writer may not
   be done, or its readers are still busy with its last change. */
static bool assetcache__is_unripe(const AssetCache *cache, const Asset__Probe *probe,
                                  const double now[2])
{
    Asset__File *file = probe->poll->file;
    if (assetcache__has_passed(probe->poll->first_seen_at, now, ASSETCACHE__PATIENCE)) return false;
    return probe->empty || (file->newer && assetcache__file_asset(file)->job) ||
           assetcache__is_being_written(assetcache__layers(cache)->storage, file->hash);
}

/* A change counts once it has stayed the same for an interval: a save may be in progress. */
static void assetcache__judge_probe(AssetCache *cache, const Asset__Probe *probe,
                                    const double now[2])
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Watcher *watcher = layers->watcher;
    Asset__Poll *poll = probe->poll;
    Asset__File *file = poll->file;
    uint64_t seen = probe->rewritten ? probe->stamp ^ probe->digest : probe->stamp;
    bool unsure = probe->stamp == ASSETCACHE__UNSURE;
    bool changed = unsure || seen != file->stamp || file->mixed;
    assetcache__set_notified(&layers->files, file, probe->notified);
    file->digest = probe->expected;
    poll->offset = probe->offset;
    poll->digest = probe->digest;

    if (poll->offset > 0 || (!changed && poll->hinted)) {
        assetcache__link(&layers->due, &poll->link);
        return;
    }
    if (!changed) {
        assetcache__poll_end(layers, poll);
        return;
    }
    watcher->fresh += (size_t)!poll->settling - poll->fresh;
    poll->fresh = !poll->settling;
    if (poll->fresh) {
        memcpy(poll->first_seen_at, now, sizeof poll->first_seen_at);
    } else if (poll->seen == seen && !unsure && !assetcache__is_unripe(cache, probe, now)) {
        if (assetcache__list_empty(&watcher->ripe))
            memcpy(watcher->ripe_since, now, sizeof watcher->ripe_since);
        poll->seen = probe->stamp;
        poll->rewritten = probe->rewritten;
        watcher->quiet = false;
        assetcache__link(&watcher->ripe, &poll->link);
        return;
    }
    poll->settling = true;
    poll->seen = seen;
    memcpy(poll->seen_at, now, sizeof poll->seen_at);
    assetcache__link(&watcher->settling, &poll->link);
}

/* What was not polled, or was polled under other mounts or for another reader, is due again. */
static void assetcache__empty_batch(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Watcher *watcher = layers->watcher;
    Asset__Link *first_due = layers->due.next;
    double now[2];
    assetcache__note_time(cache, now);
    if (watcher->mounts != layers->present) watcher->done = 0;
    assetcache__mounts_release(cache, watcher->mounts);
    watcher->mounts = NULL;
    watcher->quiet = true;
    for (size_t i = 0; i < watcher->count; i++) {
        const Asset__Probe *probe = &watcher->probes[i];
        Asset__Poll *poll = probe->poll;
        if (!poll->file) assetcache__poll_end(layers, poll);
        else if (i < watcher->done && poll->file->stamp == probe->before &&
                 poll->file->digest == poll->expected)
            assetcache__judge_probe(cache, probe, now);
        else
            poll->offset = i < watcher->done ? 0 : poll->offset,
            assetcache__link(first_due, &poll->link);
    }
}

/* Once changes have stopped coming, marks the readers of the ripe files, one file in each step. */
static bool assetcache__mark_ripe(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Link *link = assetcache__list_pop(&layers->released);
    if (!link) return false;
    Asset__Poll *poll = ASSETCACHE__ITEM(Asset__Poll, link, link);
    Asset__File *file = poll->file;
    bool hinted = poll->hinted;
    if (file) assetcache__mark_readers(cache, file, poll->seen, poll->rewritten);
    assetcache__poll_end(layers, poll);
    if (file && hinted) assetcache__poll_soon(cache, file, false);
    return true;
}

/* The watcher's part of an update. With no worker, it polls by itself, until the deadline. */
static void assetcache__watch(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Watcher *watcher = layers->watcher;
    bool threads = assetcache__has_threads(cache);
    double now[2];
    assetcache__lock(&cache->mutex);
    bool polled = watcher->polled;
    watcher->polled = false;
    assetcache__unlock(&cache->mutex);
    if (polled) assetcache__empty_batch(cache);

    assetcache__take_hints(cache);
    assetcache__note_time(cache, now);
    if (!watcher->mounts && !threads) {
        assetcache__fall_due(cache, now);
        if (assetcache__fill_batch(cache)) {
            assetcache__probe_batch(cache, true);
            assetcache__empty_batch(cache);
        }
    }
    bool all_seen = !watcher->mounts && assetcache__list_empty(&layers->due) &&
                    watcher->cursor >= layers->files.used;
    if ((watcher->fresh == 0 && (watcher->quiet || all_seen)) ||
        assetcache__has_passed(watcher->ripe_since, now, ASSETCACHE__PATIENCE))
        assetcache__list_move(&layers->released, &watcher->ripe);
    if (!watcher->mounts && threads) {
        assetcache__fall_due(cache, now);
        assetcache__fill_batch(cache);
    }
}

static bool assetcache__start_watcher(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Watcher *watcher = layers->watcher = ASSETCACHE__NEW(&cache->memory, Asset__Watcher);
    if (!watcher) return false;
    assetcache__list_init(&watcher->settling);
    assetcache__list_init(&watcher->ripe);
    watcher->cursor = SIZE_MAX;
    return assetcache__slab_reserve(&cache->memory, &layers->polls);
}

/* ---- Prefetching ----------------------------------------------------------------------------- */

ASSETCACHE_API AssetId assetcache_prefetch(AssetCache *cache, AssetType type, const char *path,
                                           uint64_t variant)
{
    if (!assetcache__is_owner(cache, "prefetch")) return assetcache__id(NULL);
    Asset__Record *asset = assetcache__intern(cache, type, path, variant, NULL, 0);
    if (!asset || !assetcache__ask_for(cache, asset, ASSETCACHE__UNHELD))
        return assetcache__id(NULL);
    asset->kept = asset->view.state == ASSET_LOADING;
    assetcache__unlink(&asset->idle);
    assetcache__let_go(cache, asset, NULL);
    return assetcache__id(asset);
}

static void assetcache__end_prefetch(AssetCache *cache, Asset__Record *asset)
{
    asset->kept = false;
    assetcache__let_go(cache, asset, NULL);
}

/* Drops the prefetches that need this job. If something that is held needs it too, it rises. */
static void assetcache__drop_prefetch(AssetCache *cache, Asset__Job *job)
{
    bool any = false;
    Asset__Walk walk = assetcache__walk(cache);
    assetcache__walk_add(&walk, job->asset);
    for (Asset__Record *asset = walk.first; asset && !any; asset = asset->next) {
        if (asset->kept && asset->type != 0) assetcache__end_prefetch(cache, asset), any = true;
        for (ASSETCACHE__EACH_LINK(&asset->dependents))
            assetcache__walk_add(&walk, ASSETCACHE__EDGE(link)->owner->asset);
    }
    if (!any && job->phase != ASSETCACHE__NEW_JOB)
        assetcache__raise(cache, job, ASSETCACHE__UNHELD + 1);
}

/* A load that nobody holds, and that the budget holds up; or NULL. The cache is locked. */
static Asset__Job *assetcache__held_up(AssetCache *cache)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    const Asset__Mounts *set = layers->present;
    for (size_t i = 0; i <= ASSETCACHE_MAX_LANES + (layers->unasked ? set->count : 0); i++) {
        Asset__Node *first = i < ASSETCACHE_MAX_LANES ? cache->lanes[i].queue
                             : i == ASSETCACHE_MAX_LANES
                                 ? cache->finishing
                                 : set->items[i - ASSETCACHE_MAX_LANES - 1]->waiting;
        if (!first) continue;
        Asset__Job *job = i <= ASSETCACHE_MAX_LANES ? ASSETCACHE__JOB(node, first)
                                                    : &ASSETCACHE__PLUS(fetch.node, first)->job;
        if (job->priority == ASSETCACHE__UNHELD && job->phase != ASSETCACHE__NEW_JOB) return job;
    }
    return NULL;
}

/* When the budget has no room for a prefetch, and nothing that is under way will make any, this
   evicts an idle asset; or, with none, drops the prefetch. False if it did neither. */
static bool assetcache__make_way(AssetCache *cache)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    bool updating = !cache->goal.mounts, over = cache->stats.over_budget;
    if (!cache->goal.everything || cache->jobs == 0 ||
        cache->stats.loading < assetcache__room(cache))
        return false;
    bool unloading = !assetcache__list_empty(&cache->graveyard) ||
                     (updating && !(assetcache__list_empty(&cache->cooling) &&
                                    assetcache__list_empty(&layers->untold)));
    if (unloading || (!over && (layers->fetching > 0 || !assetcache__list_empty(&cache->resting))))
        return false;
    assetcache__lock(&cache->mutex);
    assetcache__publish_ledger(cache);
    Asset__Job *job = assetcache__is_stalled(cache) ? assetcache__held_up(cache) : NULL;
    assetcache__unlock(&cache->mutex);
    if (!job) return false;
    if (assetcache__drop_spare_answers(cache, 0, NULL)) return true;

    /* In a wait, no update passes: what is evicted could only pile up behind keep_updates. */
    Asset__Link *idle =
        updating || cache->desc.keep_updates == 0 ? assetcache__list_pop(&cache->idle) : NULL;
    if (idle) assetcache__evict(cache, ASSETCACHE__RECORD(idle, idle), false);
    else assetcache__drop_prefetch(cache, job);
    return true;
}

ASSETCACHE_API void assetcache_set_budget(AssetCache *cache, size_t bytes)
{
    if (!assetcache__is_owner(cache, "set_budget")) return;
    cache->desc.memory_budget = cache->stats.budget = bytes;
}

ASSETCACHE_API AssetState assetcache_wait_for(AssetCache *cache, AssetId id, double seconds)
{
    if (!assetcache__is_owner(cache, "wait")) return ASSET_FAILED;
    Asset__Goal goal = {id, false, false, assetcache_state(cache, id) == ASSET_LOADING};
    assetcache__wait(cache, goal, seconds > 0 ? seconds : 0);
    return assetcache_state(cache, id);
}

/* ---- Pins ------------------------------------------------------------------------------------ */

#ifdef _MSC_VER
long _InterlockedCompareExchange(long volatile *, long, long);
#pragma intrinsic(_InterlockedCompareExchange)
#endif

/* A pin is a ref, and a hold on a version. Any thread ends it by disarming it and pushing it on a
   stack, which the owner takes whole. */
typedef struct Asset__Pin {
    Asset__Slot slot;
    AssetRef ref;
    Asset__Version *version;
    volatile uint32_t armed; /* made from its ticket, and never 0 */
    uint32_t below;          /* on the stack: an index plus 1 */
} Asset__Pin;

/* Sets a word if it is as expected, in one step, and returns what it was. */
static uint32_t assetcache__exchange(AssetCache *cache, volatile uint32_t *word, uint32_t expected,
                                     uint32_t desired)
{
    (void)cache;
#if defined(__GCC_ATOMIC_INT_LOCK_FREE) && __GCC_ATOMIC_INT_LOCK_FREE == 2
    __atomic_compare_exchange_n(word, &expected, desired, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return expected;
#elif defined(_MSC_VER)
    return (uint32_t)_InterlockedCompareExchange((volatile long *)word, (long)desired,
                                                 (long)expected);
#else /* a compiler with no atomics */
    assetcache__lock(&cache->mutex);
    uint32_t old = *word;
    if (old == expected) *word = desired;
    assetcache__unlock(&cache->mutex);
    return old;
#endif
}

/* Takes a word's value, and leaves 0. */
static uint32_t assetcache__take_word(AssetCache *cache, volatile uint32_t *word)
{
    uint32_t value = 0;
    for (uint32_t seen; (seen = assetcache__exchange(cache, word, value, 0)) != value;)
        value = seen;
    return value;
}

static uint32_t assetcache__armed(uint64_t ticket)
{
    return (uint32_t)(ticket / ASSETCACHE__SLOTS) << 1 | 1;
}

ASSETCACHE_API AssetPin assetcache_pin(AssetCache *cache, AssetId id)
{
    AssetPin handle = {NULL, 0};
    if (!assetcache__is_owner(cache, "pin") || cache->stopping) return handle;
    Asset__Slab *pins = &assetcache__layers(cache)->pins;
    Asset__Record *asset = assetcache__record(cache, id);
    if (!asset || !asset->current || !assetcache__slab_reserve(&cache->memory, pins)) return handle;
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.holder = "a pin";
    AssetRef ref = assetcache__hold(cache, asset, &request, NULL, 0);
    if (!ref.ticket) return handle;

    Asset__Pin *pin = (Asset__Pin *)assetcache__slab_take(pins);
    pin->ref = ref;
    pin->version = asset->current;
    pin->version->knot->holds++;
    assetcache__exchange(cache, &pin->armed, 0, assetcache__armed(pin->slot.id));
    handle.data = pin->version->data;
    handle.ticket = pin->slot.id;
    return handle;
}

ASSETCACHE_API bool assetcache_unpin(AssetCache *cache, AssetPin pin)
{
    if (pin.ticket == 0) return true;
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Pin *own = (Asset__Pin *)(void *)assetcache__slot_at(&layers->pins, pin.ticket);
    uint32_t armed = assetcache__armed(pin.ticket), seen = 0, was;
    bool held = own && assetcache__exchange(cache, &own->armed, armed, 0) == armed;
    do {
        was = seen;
        if (held) own->below = was;
        seen = held ? assetcache__exchange(cache, &layers->unpinned, was,
                                           (uint32_t)(pin.ticket % ASSETCACHE__SLOTS) + 1)
                    : assetcache__exchange(cache, &layers->bad_unpins, was, was + 1);
    } while (seen != was);
    return held;
}

static void assetcache__pin_end(AssetCache *cache, Asset__Pin *pin)
{
    assetcache__unhold(cache, pin->version);
    assetcache__ref_end(cache, assetcache__ref_of(cache, pin->ref));
    assetcache__slab_give(&assetcache__layers(cache)->pins, &pin->slot);
}

/* Takes the pins that have been given back. */
static void assetcache__take_unpinned(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    for (uint32_t top = assetcache__take_word(cache, &layers->unpinned); top;) {
        Asset__Pin *pin = (Asset__Pin *)assetcache__slab_item(&layers->pins, top - 1);
        top = pin->below;
        assetcache__pin_end(cache, pin);
    }
}

static void assetcache__report_unpins(AssetCache *cache)
{
    uint32_t count = assetcache__take_word(cache, &assetcache__layers(cache)->bad_unpins);
    if (count > 0)
        assetcache__log(&cache->desc, "double unpin, or of a pin that this cache never gave (%lu)",
                        (unsigned long)count);
}

/* Logs the pins, or only those of versions that are marked, and returns how many there are. At
   destroy it ends them too. */
static size_t assetcache__report_pins(AssetCache *cache, const char *words)
{
    const Asset__Slab *pins = &assetcache__layers(cache)->pins;
    size_t count = 0;
    for (uint32_t i = 0; i < pins->count; i++) {
        Asset__Pin *pin = (Asset__Pin *)assetcache__slab_item(pins, i);
        if (!pin->slot.used || !(cache->stopping || pin->version->marked)) continue;
        if (count++ < 10)
            assetcache__log(&cache->desc, "\"%s\" is %s", assetcache__path(pin->version->asset),
                            words);
        if (cache->stopping)
            assetcache__take_word(cache, &pin->armed), assetcache__pin_end(cache, pin);
    }
    if (count > 10) assetcache__log(&cache->desc, "%.0f assets are %s", (double)count, words);
    return count;
}

/* ---- Lost devices ---------------------------------------------------------------------------- */

/* Sets `marked` in the retired versions that are of the type (0: any) or point into one that is
   marked, or else clears it in all. */
static void assetcache__mark_retired(AssetCache *cache, uint32_t type, bool marked)
{
    Asset__Link *lists[] = {&cache->cooling, &assetcache__layers(cache)->untold, &cache->lingering};
    for (bool more = true, back = false; more; back = !back) {
        more = false;
        for (int i = 0; i < 3; i++) {
            for (Asset__Link *link = lists[i];
                 (link = back ? link->prev : link->next) != lists[i];) {
                Asset__Version *version = ASSETCACHE__VERSION(link);
                bool lost = !marked || !type || version->asset->type == type;
                if (version->marked == marked) continue;
                for (const Asset__Edge *edge = version->edges; edge && !lost; edge = edge->next)
                    lost = edge->bound && edge->bound->marked;
                if (lost) version->marked = marked, more = true;
            }
        }
    }
}

/* Sets `lost` in the assets of the type and in all that point into them, and marks their versions.
   Or else clears both again. Returns how many of them have data. */
static size_t assetcache__mark_lost(AssetCache *cache, uint32_t type, bool lost)
{
    size_t count = 0;
    Asset__Walk walk = assetcache__walk(cache);
    uint32_t index = 0, end = assetcache__record_count(cache);
    for (Asset__Record *asset; (asset = assetcache__next_record(cache, &index, end)) != NULL;)
        if (type ? asset->type == type : asset->type != 0) assetcache__walk_add(&walk, asset);
    for (Asset__Record *asset = walk.first; asset; asset = asset->next) {
        assetcache__more(asset)->lost = lost;
        if (!asset->current) continue;
        asset->current->marked = lost;
        count++;
        for (ASSETCACHE__EACH_LINK(&asset->dependents))
            if (assetcache__points(ASSETCACHE__EDGE(link)) && ASSETCACHE__EDGE(link)->bound)
                assetcache__walk_add(&walk, ASSETCACHE__EDGE(link)->owner->asset);
    }
    assetcache__mark_retired(cache, type, lost);
    return count;
}

/* Takes an asset's data away, and adds its job, and those that were bound to it, to a list. */
static void assetcache__lose(AssetCache *cache, Asset__Record *asset, Asset__Link *jobs)
{
    bool had_data = asset->current != NULL;
    if (asset->job) assetcache__leave_set(cache, assetcache__plus(asset->job));
    assetcache__add_binders(jobs, asset, assetcache__walk(cache).visit);
    if (had_data) assetcache__set_aside(cache, asset, asset->current);
    if (asset->inserted) {
        if (asset->job) assetcache__job_end(cache, asset->job);
        assetcache__drop_offer(cache, asset);
        assetcache__set_aside(cache, asset, NULL);
        assetcache__drop_files(cache, asset);
    } else if (!had_data && !asset->job) return;
    assetcache__unmark(asset);
    assetcache__unblock(cache, asset);

    bool loads = !asset->inserted && (asset->job || assetcache__job_for(cache, asset));
    if (had_data || !loads)
        assetcache__set_state(cache, asset, loads ? ASSET_LOADING : ASSET_FAILED);
    if (loads) {
        if (had_data) assetcache__clear_error(cache, &asset->error);
        assetcache__plus(asset->job)->lost = true;
        assetcache__rerank(cache, asset->job);
        assetcache__relink(jobs, &assetcache__plus(asset->job)->queue);
        return;
    }
    assetcache__blame(cache, asset, &asset->error, NULL,
                      asset->inserted ? "its data was invalidated, and must be inserted again"
                                      : assetcache__no_memory);
    asset->logged = asset->asked = false;
    assetcache__end_prefetch(cache, asset);
    assetcache__notify_all(cache, asset);
}

ASSETCACHE_API size_t assetcache_invalidate(AssetCache *cache, AssetType type)
{
    if (!assetcache__enter(cache, "invalidate")) return 0;
    Asset__Layers *layers = assetcache__layers(cache);
    bool known = !type.bits || assetcache__type(cache, type);
    if (!known) assetcache__log(&cache->desc, "cannot invalidate a type that is not registered");
    while (known && assetcache__tend(cache)) continue; /* so that no set is half gathered */
    size_t count = known ? assetcache__mark_lost(cache, type.bits, true) : 0;
    if (!known || assetcache__report_pins(cache, "pinned, so nothing is invalidated") > 0) {
        if (known) assetcache__mark_lost(cache, type.bits, false);
        cache->busy = false;
        return 0;
    }

    Asset__Link jobs;
    assetcache__list_init(&jobs);
    for (int pass = 0; pass < 2; pass++) { /* what nobody holds goes first */
        uint32_t index = 0, end = assetcache__record_count(cache);
        for (Asset__Record *asset; (asset = assetcache__next_record(cache, &index, end)) != NULL;) {
            if (!assetcache__more(asset)->lost) continue;
            if (pass == 0 && asset->current) assetcache__evict(cache, asset, true);
            if (pass == 0) continue;
            assetcache__more(asset)->lost = false;
            assetcache__lose(cache, asset, &jobs);
        }
    }
    assetcache__withdraw(cache, &jobs, NULL);

    assetcache__mark_retired(cache, type.bits, true);
    for (int i = 0; i < 2; i++) {
        Asset__Link *list = i ? &layers->untold : &cache->cooling;
        for (Asset__Link *link = list->next, *next; link != list; link = next) {
            next = link->next;
            if (ASSETCACHE__VERSION(link)->marked)
                assetcache__stop_cooling(cache, ASSETCACHE__VERSION(link));
        }
    }
    assetcache__empty_graveyard(cache);
    cache->busy = false;
    return count;
}

/* ---- Reports --------------------------------------------------------------------------------- */

/* An asset's error names one fault, so the others below it get a line each. */
static void assetcache__log_other_faults(AssetCache *cache, Asset__Record *start)
{
    enum { MOST_LINES = 8, MOST_EDGES = 4096 };
    size_t faults = 0, edges = 0;
    Asset__Walk walk = assetcache__walk(cache);
    assetcache__walk_add(&walk, start);
    for (Asset__Record *asset = start; asset && edges < MOST_EDGES; asset = asset->next) {
        for (ASSETCACHE__EACH_EDGE(assetcache__needs(asset))) {
            Asset__Record *target = edge->target;
            edges += asset != start;
            if ((edge->flags & ASSET_OPTIONAL) ||
                (target->job && target->job->phase != ASSETCACHE__DONE))
                continue;
            const Asset__Error *error = assetcache__failure(target);
            if (!error || !assetcache__walk_add(&walk, target)) continue;
            bool own = error->culprit.bits == assetcache__id(target).bits;
            if (own && error->culprit.bits != start->error->culprit.bits && faults++ < MOST_LINES)
                assetcache__log(&cache->desc, "\"%s\" also needs \"%s\"%s%s",
                                assetcache__path(start), assetcache__path(target),
                                error->last ? ", which " : ": ",
                                assetcache__text(error) + error->cause);
        }
    }
    if (faults > MOST_LINES)
        assetcache__log(&cache->desc, "\"%s\" has at least %.0f more faults",
                        assetcache__path(start), (double)(faults - MOST_LINES));
}

ASSETCACHE_API AssetId assetcache_find(const AssetCache *cache, AssetType type, const char *path,
                                       uint64_t variant)
{
    AssetCache *own = assetcache__mutable(cache);
    if (!assetcache__is_owner(own, "find") || !path || !assetcache__type(cache, type))
        return assetcache__id(NULL);
    const Asset__Record *asset = assetcache__lookup(own, type, path, variant, false);
    return assetcache__id(asset && asset->view.state != ASSET_NONE ? asset : NULL);
}

/* Progress that never falls, and moves with each load: when more loads are found, what is left of
   the bar is shared out among all that are left. */
static void assetcache__measure(Asset__Meter *meter, size_t done, size_t total)
{
    AssetProgress *progress = &meter->progress;
    if (total != progress->total || done < progress->done) {
        meter->base = progress->fraction;
        meter->base_done = done < progress->done ? done : progress->done;
    }
    progress->done = done;
    progress->total = total;
    if (done == total) progress->fraction = 1;
    else if (done > meter->base_done) {
        double share = (double)(done - meter->base_done) / (double)(total - meter->base_done);
        double fraction = meter->base + (1 - meter->base) * share;
        if (fraction > progress->fraction && fraction < 1) progress->fraction = fraction;
    }
}

/* One load has begun, or else has ended. */
static void assetcache__count_progress(Asset__Meter *meter, bool begun)
{
    const AssetProgress *progress = &meter->progress;
    if (begun && progress->done == progress->total) memset(meter, 0, sizeof *meter);
    assetcache__measure(meter, progress->done + !begun, progress->total + begun);
}

ASSETCACHE_API AssetProgress assetcache_progress(const AssetCache *cache)
{
    AssetProgress progress = assetcache__layers(cache)->meter.progress;
    if (progress.total == 0) progress.fraction = 1;
    return progress;
}

/* The record for one of the owner's calls that walks the graph; NULL if that is refused. */
static Asset__Record *assetcache__start_of(AssetCache *cache, AssetId id, const char *call)
{
    return assetcache__is_owner(cache, call) ? assetcache__record(cache, id) : NULL;
}

/* The bar moves in halves of an asset: its load, and its finish. While the asset has a job, that
   remembers how far the bar has come. */
ASSETCACHE_API AssetProgress assetcache_progress_of(AssetCache *cache, AssetId id)
{
    AssetProgress progress = {0, 0, 1};
    Asset__Record *start = assetcache__start_of(cache, id, "progress_of");
    if (!start) return progress;
    Asset__Walk walk = assetcache__walk(cache);
    size_t halves = 0;
    assetcache__walk_add(&walk, start);
    for (const Asset__Record *asset = start; asset; asset = asset->next, progress.total++) {
        const Asset__JobPlus *plus = assetcache__plus(asset->job);
        bool ended = !plus || plus->swapped || (plus->parked && asset != start);
        progress.done += ended;
        halves += ended ? 2 : plus->job.phase >= ASSETCACHE__WAITING && !plus->starved;
        for (ASSETCACHE__EACH_EDGE(plus || !asset->current ? assetcache__needs(asset)
                                                           : asset->current))
            if (edge->target->type != 0) assetcache__walk_add(&walk, edge->target);
    }
    Asset__Meter fresh = {{0, 0, 0}, 0, 0};
    Asset__Meter *meter = start->job ? &assetcache__plus(start->job)->meter : &fresh;
    assetcache__measure(meter, halves, 2 * progress.total);
    progress.fraction = meter->progress.fraction;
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
    info.cost = assetcache__cost(asset);
    info.refs = asset->refs;
    info.pending = asset->job || assetcache__more(asset)->marked || assetcache__more(asset)->joins;
    return info;
}

ASSETCACHE_API AssetCacheStats assetcache_stats(const AssetCache *cache)
{
    Asset__Mutex *mutex = &assetcache__mutable(cache)->mutex;
    AssetCacheStats stats = cache->stats;
    stats.open_bundles = assetcache__open_bundles(assetcache__layers(cache)->storage);
    assetcache__lock(mutex);
    stats.loading += cache->ledger.outbox;
    assetcache__unlock(mutex);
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
    AssetCache *own = assetcache__mutable(cache);
    AssetCacheIter iter = {cache, 0,
                           assetcache__is_owner(own, "iter") ? assetcache__record_count(own) : 0};
    return iter;
}

ASSETCACHE_API AssetId assetcache_next(AssetCacheIter *iter)
{
    const Asset__Record *asset;
    do asset = assetcache__next_record(iter->cache, &iter->index, iter->end);
    while (asset && asset->type == 0);
    return assetcache__id(asset);
}

ASSETCACHE_API size_t assetcache_holders(AssetCache *cache, AssetId id, AssetHolderInfo *out,
                                         size_t capacity)
{
    const Asset__Record *asset = assetcache__start_of(cache, id, "holders");
    size_t count = 0;
    if (!asset) return 0;
    for (ASSETCACHE__EACH_LINK(&asset->holders)) {
        const Asset__Ref *ref = ASSETCACHE__REF(link);
        AssetHolderInfo holder = {{0},
                                  ref->holder ? ref->holder : "",
                                  assetcache__site_file(cache, ref->acquired),
                                  ref->acquired.line};
        if (count++ < capacity) out[count - 1] = holder;
    }
    Asset__Walk seen = assetcache__walk(cache);
    for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
        Asset__Record *dependent = ASSETCACHE__EDGE(link)->owner->asset;
        AssetHolderInfo holder = {assetcache__id(dependent), assetcache__path(dependent), NULL, 0};
        if (assetcache__walk_add(&seen, dependent) && count++ < capacity) out[count - 1] = holder;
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
            if (assetcache__walk_add(&walk, edge->owner->asset)) edge->owner->asset->via = edge;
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
    Asset__Record *start = assetcache__start_of(cache, id, "chain");
    const Asset__Record *top = start ? assetcache__nearest_ref(cache, start) : NULL;
    size_t count = 0;
    for (const Asset__Record *asset = top; asset; asset = assetcache__step_down(asset)) count++;
    for (size_t i = count; i-- > 0; top = assetcache__step_down(top))
        if (i < capacity) out[i] = assetcache__id(top);
    return count;
}

ASSETCACHE_API size_t assetcache_report_holders(AssetCache *cache, AssetId id)
{
    if (!assetcache__is_owner(cache, "report_holders")) return 0;
    Asset__Record *start = assetcache__record(cache, id);
    const Asset__Record *top = start ? assetcache__nearest_ref(cache, start) : NULL;
    if (top) {
        for (ASSETCACHE__EACH_LINK(&top->holders))
            assetcache__log_ref(cache, ASSETCACHE__REF(link), "held");
        for (; top->via; top = top->via->target)
            assetcache__log(&cache->desc, "\"%s\" needs \"%s\"", assetcache__path(top),
                            assetcache__path(top->via->target));
    } else if (start) assetcache__log(&cache->desc, "no ref keeps \"%s\"", assetcache__path(start));
    else assetcache__log(&cache->desc, "the id is stale or null");
    return assetcache_holders(cache, id, NULL, 0);
}

ASSETCACHE_API size_t assetcache_sizeof(const char *type)
{
#define ASSETCACHE__SIZE(T) \
    {                       \
#T, sizeof(T)       \
    }
    static const struct {
        const char *name;
        size_t size;
    } sizes[] = {ASSETCACHE__SIZE(AssetId),         ASSETCACHE__SIZE(AssetRef),
                 ASSETCACHE__SIZE(AssetType),       ASSETCACHE__SIZE(AssetLoad),
                 ASSETCACHE__SIZE(AssetTypeDesc),   ASSETCACHE__SIZE(AssetCacheDesc),
                 ASSETCACHE__SIZE(AssetRequest),    ASSETCACHE__SIZE(AssetFetch),
                 ASSETCACHE__SIZE(AssetMountDesc),  ASSETCACHE__SIZE(AssetProgress),
                 ASSETCACHE__SIZE(AssetCacheStats), ASSETCACHE__SIZE(AssetTypeStats),
                 ASSETCACHE__SIZE(AssetInfo),       ASSETCACHE__SIZE(AssetHolderInfo),
                 ASSETCACHE__SIZE(AssetMountInfo),  ASSETCACHE__SIZE(AssetCacheIter),
                 ASSETCACHE__SIZE(AssetStat),       ASSETCACHE__SIZE(AssetPin)};
    for (size_t i = 0; type && i < sizeof sizes / sizeof sizes[0]; i++)
        if (strcmp(type, sizes[i].name) == 0) return sizes[i].size;
    return 0;
}

/* ---- Checking -------------------------------------------------------------------------------- */

/* The rules that the sections above keep, in one place. All of this runs with the cache locked. */

typedef struct Asset__Audit {
    AssetCache *cache;
    const char *subject;
    size_t broken;
    size_t count, keys, refs, used, bytes[256], edges, dependents, files, unnotified, idle;
    size_t jobs, awaited, parked;
} Asset__Audit;

static void assetcache__require(Asset__Audit *audit, bool holds, const char *rule)
{
    if (!holds && audit->broken++ < 32)
        assetcache__log(&audit->cache->desc, "check: \"%s\" breaks a rule: %s", audit->subject,
                        rule);
}

#define ASSETCACHE__RULE(holds, rule) assetcache__require(audit, holds, rule)

static size_t assetcache__audit_list(Asset__Audit *audit, const Asset__Link *list)
{
    size_t length = 0;
    for (const Asset__Link *link = list; link->next && link->next->prev == link; length++)
        if ((link = link->next) == list) return length;
    ASSETCACHE__RULE(false, "a list is a ring, linked both ways");
    return length;
}

static void assetcache__audit_version(Asset__Audit *audit, const Asset__Record *asset,
                                      const Asset__Version *version)
{
    const Asset__Layers *layers = assetcache__layers(audit->cache);
    bool midway = !assetcache__list_empty(&layers->gathering) || layers->change.collided ||
                  assetcache__more(asset)->joins;
    if (!version) return;
    ASSETCACHE__RULE(version->asset == asset && !version->detached &&
                         version->retired == (version == asset->tried),
                     "a version knows its record, and what it is to that");
    for (ASSETCACHE__EACH_EDGE(version)) {
        const Asset__Record *target = edge->target;
        audit->edges++;
        ASSETCACHE__RULE(edge->owner == version, "an edge knows its version");
        ASSETCACHE__RULE(!assetcache__is_stopped(target),
                         "what an asset needs is loaded, loading or failed");
        ASSETCACHE__RULE(!edge->holds || (edge->bound->has_data && edge->bound->asset == target),
                         "an edge is bound to data of its target");
        if (!assetcache__points(edge) || (edge->flags & ASSETCACHE__LOOSE)) continue;
        ASSETCACHE__RULE(edge->lacking || (edge->bound && edge->bound == target->current),
                         "present data points only into present data");
        bool replacing = edge->bound && target->job && assetcache__plus(target->job)->essential;
        ASSETCACHE__RULE(!replacing || asset->job || midway,
                         "what points into data that is being replaced reloads with it");
    }
}

static void assetcache__audit_job(Asset__Audit *audit, const Asset__Job *job)
{
    const Asset__Record *asset = job->asset;
    const Asset__JobPlus *plus = assetcache__plus(job);
    const Asset__Job *leader = plus->group.leader;
    Asset__Phase phase = job->phase;
    audit->jobs++;
    audit->awaited += asset->type == 0;
    if (phase == ASSETCACHE__DONE) audit->parked += job->run.charge;
    assetcache__audit_version(audit, asset, assetcache__draft(job));
    ASSETCACHE__RULE(asset->job == job && plus->listed.next && asset->users > 0,
                     "a job is listed, and keeps its record");
    ASSETCACHE__RULE(plus->swapped || plus->essential == (asset->current != NULL),
                     "a job is essential exactly if its asset has data");
    ASSETCACHE__RULE((plus->essential || plus->parked) == (plus->set != NULL),
                     "a job is in a set exactly if it is essential or parked");
    ASSETCACHE__RULE(asset->current || job->priority == assetcache__wanted_priority(job),
                     "a job has the priority that its holders ask for");

    bool placed = phase == ASSETCACHE__SENT || job->link.next;
    if (phase == ASSETCACHE__NEW_JOB) placed = plus->queue.next != NULL;
    if (phase == ASSETCACHE__WAITING) placed = leader->link.next != NULL;
    if (phase == ASSETCACHE__FINISHING)
        placed = leader->link.next || leader->node.prev || audit->cache->busy;
    if (phase == ASSETCACHE__DONE) placed = (plus->parked || plus->swapped) && leader == job;
    ASSETCACHE__RULE(placed && leader->phase == phase &&
                         assetcache__group(leader)->leader == leader,
                     "a job is where its phase says, with all its group");
    ASSETCACHE__RULE(!job->awaits || (job->awaits->phase != ASSETCACHE__DONE && leader == job),
                     "a job waits only for one that is not done");
    if (job == leader)
        ASSETCACHE__RULE(assetcache__audit_list(audit, &plus->group.members) == plus->group.size,
                         "a group knows its size");
    if (!plus->set || plus->set->members.next != &plus->member) return;
    size_t unfinished = 0;
    for (ASSETCACHE__EACH_LINK(&plus->set->members))
        unfinished += !ASSETCACHE__PLUS(member, link)->parked;
    ASSETCACHE__RULE(assetcache__audit_list(audit, &plus->set->members) == plus->set->size &&
                         unfinished == plus->set->unfinished,
                     "a set counts its members, and those that have not parked");
}

static void assetcache__audit_files(Asset__Audit *audit, const Asset__Record *asset)
{
    const Asset__Layers *layers = assetcache__layers(audit->cache);
    for (ASSETCACHE__EACH_FILE(assetcache__files(asset))) {
        const Asset__Poll *poll = file->first ? assetcache__poll_of(layers, file) : NULL;
        const Asset__File *in = *assetcache__bucket(&layers->files, file->hash);
        while (in && in != file) in = in->next;
        ASSETCACHE__RULE((in != NULL) == file->first && (!poll || poll->file == file) &&
                             file->readers.next && file->readers.next->prev == &file->readers,
                         "a file's first reader is in the table, and has its poll");
        audit->files += file->first;
        audit->unnotified += file->first && !file->notified;
    }
}

static void assetcache__audit_record(Asset__Audit *audit, Asset__Record *asset)
{
    const Asset__RecordPlus *more = assetcache__more(asset);
    AssetState state = asset->view.state;
    size_t dependents = assetcache__audit_list(audit, &asset->dependents);
    audit->dependents += dependents;
    audit->idle += asset->idle.next != NULL;
    ASSETCACHE__RULE(state != ASSET_LOADING || asset->job, "a loading asset has a job");
    ASSETCACHE__RULE(assetcache__stays(asset, false) || dependents > 0,
                     "an asset that nothing holds is on its way out");
    ASSETCACHE__RULE(!asset->idle.next || (!asset->refs && !asset->kept),
                     "an asset that is held is not idle");
    if (asset->job) assetcache__audit_job(audit, asset->job);
    if (asset->type == 0) return;

    audit->count++;
    audit->refs += asset->refs;
    audit->used += assetcache__cost(asset);
    audit->bytes[asset->type] += assetcache__cost(asset);
    const void *data =
        asset->current ? asset->current->data : audit->cache->types[asset->type]->desc.placeholder;
    ASSETCACHE__RULE(asset->view.data == data && (state == ASSET_READY) == (asset->current != NULL),
                     "get gives the data, or the placeholder");
    ASSETCACHE__RULE(state != ASSET_FAILED || asset->error, "a failed asset says why");
    ASSETCACHE__RULE(state != ASSET_CANCELLED || !(asset->job || asset->refs || asset->tried),
                     "a cancelled asset has nothing");
    ASSETCACHE__RULE(assetcache__audit_list(audit, &asset->holders) == asset->refs,
                     "an asset counts its refs");
    ASSETCACHE__RULE(!more->offered || more->marked || asset->job || asset->error,
                     "inserted data is on its way in, or an error says why not");
    ASSETCACHE__RULE(!(more->marked || more->joins) || more->mark.next, "a marked asset is listed");
    for (ASSETCACHE__EACH_LINK(&asset->holders))
        ASSETCACHE__RULE(ASSETCACHE__REF(link)->asset == asset && ASSETCACHE__REF(link)->slot.used,
                         "a holder is a live ref to the asset");
    assetcache__audit_files(audit, asset);
    assetcache__audit_version(audit, asset, asset->current);
    assetcache__audit_version(audit, asset, asset->tried);
}

static void assetcache__audit_totals(Asset__Audit *audit)
{
    AssetCache *cache = audit->cache;
    Asset__Layers *layers = assetcache__layers(cache);
    const AssetCacheStats *stats = &cache->stats;
    const AssetProgress *progress = &layers->meter.progress;
    const Asset__Link *retired[] = {&cache->cooling, &layers->untold, &cache->lingering,
                                    &cache->graveyard};
    size_t unloading = 0;
    bool types = true;
    for (size_t i = 1; i <= stats->types; i++)
        types = types && cache->types[i]->stats.bytes == audit->bytes[i];
    for (int i = 0; i < 4; i++)
        for (ASSETCACHE__EACH_LINK(retired[i])) unloading += ASSETCACHE__VERSION(link)->cost;
    size_t idle = assetcache__audit_list(audit, &cache->idle) +
                  assetcache__audit_list(audit, &cache->empty) +
                  assetcache__audit_list(audit, &cache->unwanted);

    ASSETCACHE__RULE(stats->count == audit->count && stats->refs == audit->refs,
                     "the stats count the assets and refs");
    ASSETCACHE__RULE(stats->used == audit->used && types, "the stats add up the costs");
    ASSETCACHE__RULE(stats->unloading == unloading && cache->parked == audit->parked,
                     "the ledger has what is retired, and what is parked");
    ASSETCACHE__RULE(cache->index.count + cache->fresh.count == audit->keys,
                     "the index has no other keys");
    ASSETCACHE__RULE(audit->edges == audit->dependents, "each dependent is an edge");
    ASSETCACHE__RULE(layers->files.count == audit->files &&
                         layers->files.unnotified == audit->unnotified,
                     "the table counts its files");
    ASSETCACHE__RULE(idle == audit->idle, "the idle lists have only assets");
    ASSETCACHE__RULE(cache->jobs == audit->jobs && cache->awaited == audit->awaited &&
                         progress->total - progress->done == audit->jobs - audit->awaited,
                     "progress counts the jobs");
    ASSETCACHE__RULE(layers->unasked + layers->fetching <= audit->awaited, "each fetch is a job's");
    ASSETCACHE__RULE(layers->trial ||
                         (layers->change.size == 0 && assetcache__list_empty(&layers->postponed)),
                     "nothing waits for a change of mounts that has ended");
}

ASSETCACHE_API bool assetcache_check(AssetCache *cache)
{
    Asset__Audit audit;
    if (!assetcache__is_owner(cache, "check")) return false;
    memset(&audit, 0, sizeof audit);
    audit.cache = cache;
    assetcache__lock(&cache->mutex);
    for (uint32_t i = 0; i < cache->assets.count; i++) {
        Asset__Record *asset = (Asset__Record *)assetcache__slab_item(&cache->assets, i);
        if (!asset->view.slot.used) continue;
        audit.subject = assetcache__path(asset);
        if (asset->evicted) {
            assetcache__require(&audit, asset->users > 0 && asset->view.state == ASSET_NONE,
                                "an evicted record stays only for a job or a version");
            continue;
        }
        const Asset__Index *index = asset->fresh ? &cache->fresh : &cache->index;
        uint32_t hash = assetcache__record_hash(asset), probe = hash, at;
        while ((at = assetcache__index_next(index, hash, &probe)) != 0 && at != i + 1) continue;
        assetcache__require(&audit, at != 0, "a record is in the index, under its key");
        audit.keys++;
        if (asset->view.state != ASSET_NONE) assetcache__audit_record(&audit, asset);
        else
            assetcache__require(&audit, asset->promised > 0,
                                "a record that has not started is promised");
    }
    audit.subject = cache->memory.name;
    assetcache__audit_totals(&audit);
    assetcache__unlock(&cache->mutex);
    return audit.broken == 0;
}

/* ---- The kernel's calls ---------------------------------------------------------------------- */

/* name, supply, grant and offer each belong to one layer, and are defined there. */

static const char *assetcache__lacks(const AssetCacheDesc *desc, const AssetTypeDesc *type,
                                     const AssetRequest *request)
{
    (void)desc, (void)type, (void)request;
    return NULL;
}

/* A job is back from its worker. */
static void assetcache__take_back(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Job *job = &plus->job;
    if (job->asset->type == 0) {
        assetcache__take_answer(cache, job);
    } else if (job->cancelled || cache->stopping || !assetcache__check_mounts(cache, plus)) {
        if (plus->lost && job->run.version && job->run.version->has_data)
            assetcache__unload(cache, job->run.version); /* now, so before the new finish */
        assetcache__restart(cache, job, false);
    } else {
        plus->starved = job->run.again;
        assetcache__mounts_release(cache, plus->reading.mounts);
        plus->reading.mounts = NULL;
    }
}

/* A list of jobs is DONE. False if they are for the kernel to install. */
static bool assetcache__keep_done(AssetCache *cache, Asset__Job *jobs)
{
    Asset__Layers *layers = assetcache__layers(cache);
    bool joins = false;
    for (Asset__Job *job = jobs; job; job = job->next) {
        assetcache__complete(job);
        if (layers->trial && assetcache__must_join(cache, job)) joins = true;
    }
    return (layers->trial || layers->sets > 0) &&
           assetcache__park(cache, jobs, joins ? &layers->change : NULL);
}

static bool assetcache__gate(AssetCache *cache, Asset__Job *job)
{
    Asset__JobPlus *plus = assetcache__plus(job);
    switch (job->phase) {
    case ASSETCACHE__LINKING: assetcache__take_back(cache, plus); return true;
    case ASSETCACHE__WAITING:
        if (plus->starved && !job->run.failed) {
            plus->group.shortcut.bits = 0;
            assetcache__guard_tried(plus);
            if (assetcache__await_answers(cache, job)) assetcache__restart(cache, job, true);
            return true;
        }
        return (assetcache__layers(cache)->trial &&
                assetcache__bind_outside(cache, assetcache__acting(job))) ||
               assetcache__advance_group(cache, job);
    case ASSETCACHE__FINISHING:
        if (plus->group.size == 1) {
            assetcache__prepare_finish(job);
            return false;
        }
        job = assetcache__finish_group(cache, job);
        if (job && assetcache__keep_done(cache, job)) return true;
        for (Asset__Job *next; job; job = next) {
            next = job->next;
            assetcache__install(cache, job);
        }
        return true;
    default: job->next = NULL; return assetcache__keep_done(cache, job);
    }
}

static void assetcache__on_adopted(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Layers *layers = assetcache__layers(cache);
    const Asset__Record *asset = plus->job.asset;
    plus->number = ++cache->ticks;
    assetcache__link(&layers->jobs, &plus->listed);
    assetcache__group_init(&plus->job);
    for (ASSETCACHE__EACH_LINK(&asset->holders))
        assetcache__add_rank(&plus->job, assetcache__request_of(ASSETCACHE__REF(link)));
    if (asset->type == 0) cache->awaited++;
    else assetcache__count_progress(&layers->meter, true);
    if (layers->watcher && !layers->watcher->hinting) assetcache__take_hints(cache);
}

/* A first load that the owner now waits for leaves the change of mounts, by starting again. */
static void assetcache__on_ranked(AssetCache *cache, Asset__JobPlus *plus)
{
    const Asset__Job *job = &plus->job;
    if (plus->fetch.node.prev) assetcache__line_up(plus);
    if (job->priority == ASSETCACHE__WAITED && job->phase >= ASSETCACHE__LINKING &&
        assetcache__is_outsider(cache, job) && job->asset->type != 0 &&
        ((plus->moved && plus->from_trial) || plus->parked ||
         assetcache__edges_of(job->run.version))) {
        plus->pulled = true;
        plus->reading.side = ASSETCACHE__OUTSIDE;
        if (!plus->queue.next) assetcache__link(&assetcache__layers(cache)->rising, &plus->queue);
    } else if (plus->set) assetcache__raise_set(cache, plus->set, job->priority);
}

static void assetcache__on_installed(AssetCache *cache, Asset__JobPlus *plus)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    Asset__Record *asset = plus->job.asset;
    Asset__RecordPlus *more = assetcache__more(asset);
    assetcache__keep_files(cache, &plus->job, false);
    assetcache__note_missed(asset->current ? asset->current : asset->tried);
    if (asset->current) assetcache__announce(cache, asset);
    else assetcache__try_below(cache, asset);
    if (!plus->swapped && asset->current && asset->view.version > 1)
        assetcache__note_changed(cache, asset);
    if (more->offered) assetcache__mark(cache, asset); /* its turn may have been refused */
    if (plus->moved && layers->trial) assetcache__mark_moved(cache, asset);
    asset->asked = asset->asked && (more->marked || plus->again);
    assetcache__notify_all(cache, asset);
    if (asset->kept) assetcache__end_prefetch(cache, asset);
    if (layers->watcher && !layers->watcher->hinting) assetcache__take_hints(cache);
}

static void assetcache__on_stopping(AssetCache *cache, Asset__JobPlus *plus)
{
    Asset__Job *job = &plus->job;
    Asset__RecordPlus *more = assetcache__more(job->asset);
    assetcache__leave_group(cache, job);
    plus->number = ++cache->ticks;
    if (plus->offered && job->run.version && !more->offered) { /* it is kept for the next try */
        more->offered = job->run.version;
        job->run.version = NULL;
    }
    if (plus->keeps_needs) { /* rolled back: what it named stays loaded for the next try */
        assetcache__set_aside(cache, job->asset, NULL);
        assetcache__drop_draft(cache, job, true);
        assetcache__trim(cache, job->asset->tried);
    }
    assetcache__free_files(cache, &plus->reading.files);
    assetcache__mounts_release(cache, plus->reading.mounts);
    plus->reading.mounts = NULL;
    plus->starved = plus->offered = plus->through = plus->prepared = plus->pulled = false;
    plus->moved = plus->from_trial = plus->orphaned = plus->hopeful = plus->lost = false;
}

static void assetcache__on_ending(AssetCache *cache, Asset__JobPlus *plus)
{
    assetcache__unlink(&plus->listed);
    assetcache__unlink(&plus->queue);
    assetcache__leave_set(cache, plus);
    if (plus->again) assetcache__mark(cache, plus->job.asset);
    if (plus->job.asset->type != 0) {
        assetcache__count_progress(&assetcache__layers(cache)->meter, false);
        return;
    }
    cache->awaited--;
    assetcache__drop_fetch(cache, plus);
}

static void assetcache__on_stripped(AssetCache *cache, Asset__Record *asset)
{
    if (asset->type == 0) {
        assetcache__free_answer(cache, asset);
        return;
    }
    assetcache__drop_offer(cache, asset);
    assetcache__drop_files(cache, asset);
    assetcache__unmark(asset);
    assetcache__unblock(cache, asset);
}

static void assetcache__hear(AssetCache *cache, Asset__News news, void *subject)
{
    Asset__JobPlus *plus = (Asset__JobPlus *)subject;
    switch (news) {
    case ASSETCACHE__ADOPTED: assetcache__on_adopted(cache, plus); break;
    case ASSETCACHE__PICKED: assetcache__begin_reading(cache, plus); break;
    case ASSETCACHE__LOADED: assetcache__end_reading(cache, plus); break;
    case ASSETCACHE__RANKED: assetcache__on_ranked(cache, plus); break;
    case ASSETCACHE__INSTALLED: assetcache__on_installed(cache, plus); break;
    case ASSETCACHE__STOPPING: assetcache__on_stopping(cache, plus); break;
    case ASSETCACHE__ENDING: assetcache__on_ending(cache, plus); break;
    case ASSETCACHE__RELEASING: assetcache__end_request(cache, (Asset__Ref *)subject); break;
    case ASSETCACHE__LOGGED: assetcache__log_other_faults(cache, (Asset__Record *)subject); break;
    case ASSETCACHE__STRIPPED: assetcache__on_stripped(cache, (Asset__Record *)subject); break;
    }
}

static bool assetcache__open_layers(AssetCache *cache)
{
    AssetCacheDesc *desc = &cache->desc;
    Asset__Layers *layers = ASSETCACHE__NEW(&cache->memory, Asset__Layers);
    if (!layers) return false;
    cache->layers = layers;
    cache->assets.stride = sizeof(Asset__RecordPlus);
    cache->job_size = sizeof(Asset__JobPlus);
    cache->types[0] = &layers->late_type;
    layers->late_type.desc.lane = ASSETCACHE_MAX_LANES;
    desc->close_delay = assetcache__delay(desc->close_delay);
    if (desc->watch_interval <= 0) desc->watch_interval = 0.1;
    if (desc->max_open_bundles == 0) desc->max_open_bundles = 32;

    Asset__Link *lists[] = {
        &layers->jobs,      &layers->due,       &layers->released,      &layers->marks,
        &layers->taken,     &layers->postponed, &layers->held_back,     &layers->gathering,
        &layers->launching, &layers->rising,    &layers->swapped,       &layers->ripe,
        &layers->collided,  &layers->untold,    &layers->spare_answers, &layers->change.members};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) assetcache__list_init(lists[i]);
    assetcache__slab_init(&layers->polls, sizeof(Asset__Poll));
    assetcache__slab_init(&layers->tickets, sizeof(Asset__Ticket));
    assetcache__slab_init(&layers->requests, sizeof(Asset__Request));
    assetcache__slab_init(&layers->pins, sizeof(Asset__Pin));
    assetcache__table_init(&layers->files);
    layers->last_changed = &layers->changed;
    layers->last_change = &layers->changes;
    layers->round = layers->edits = 1;

    layers->storage = assetcache__storage_create(&cache->memory, desc);
    if (layers->storage) layers->present = assetcache__mounts_new(layers->storage, 0);
    if (!layers->present) return false;
    assetcache__mounts_publish(layers->storage, layers->present);
    return (!desc->hot_reload || assetcache__start_watcher(cache)) &&
           assetcache__slab_reserve(&cache->memory, &layers->requests) &&
           (!desc->root || assetcache_mount(cache, desc->root));
}

/* Lets go of all that is only kept in case; at destroy, of all that the layers keep. False if the
   kernel has nothing more to sweep for that. */
static bool assetcache__purge_layers(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    bool any = assetcache__drop_spare_answers(cache, 0, NULL);
    if (assetcache__report_changed(cache, false)) any = true;
    if (cache->stopping) {
        assetcache__report_unpins(cache);
        if (assetcache__report_pins(cache, "still pinned at destroy") > 0) any = true;
        for (ASSETCACHE__EACH_LINK(&layers->jobs)) {
            Asset__Record *asset = ASSETCACHE__PLUS(listed, link)->job.asset;
            if (asset->kept) assetcache__end_prefetch(cache, asset), any = true;
        }
    }
    if (!any && layers->storage) assetcache__storage_purge(layers->storage);
    return any || !assetcache__list_empty(&cache->unwanted);
}

/* A source's close may wait for a thread that is in deliver, so the rest is still there. */
static void assetcache__close_layers(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    Asset__Memory *memory = &cache->memory;
    if (layers->watcher) assetcache__mounts_release(cache, layers->watcher->mounts);
    for (Asset__Mounts *changes; (changes = layers->changes) != NULL;) {
        layers->changes = changes->next;
        assetcache__mounts_free(layers->storage, changes);
    }
    Asset__Mounts *sets[] = {layers->planned, layers->trial, layers->present};
    for (int i = 0; i < 3; i++)
        if (sets[i]) assetcache__mounts_free(layers->storage, sets[i]);
    if (layers->storage) assetcache__storage_destroy(layers->storage);
    assetcache__clear_error(cache, &layers->mount_error);
    assetcache__table_free(memory, &layers->files);
    assetcache__slab_free(memory, &layers->polls);
    assetcache__slab_free(memory, &layers->tickets);
    assetcache__slab_free(memory, &layers->requests);
    assetcache__slab_free(memory, &layers->pins);
    assetcache__free(memory, layers->watcher, sizeof(Asset__Watcher));
    assetcache__free(memory, layers, sizeof *layers);
}

static void assetcache__begin_update(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    assetcache__storage_update(layers->storage, cache->now, cache->desc.close_delay);
    assetcache__report_unpins(cache);
    assetcache__check_blockers(cache);
    if (layers->watcher && assetcache__has_threads(cache)) assetcache__watch(cache);
}

static void assetcache__end_update(AssetCache *cache)
{
    Asset__Layers *layers = assetcache__layers(cache);
    if (layers->watcher && !assetcache__has_threads(cache))
        assetcache__watch(cache); /* loads go first */
    if (layers->changed) assetcache__report_changed(cache, true);
    assetcache__ring_alarms(cache);
}

/* Whether a wait has more to wait for than jobs. */
static bool assetcache__is_pending(const AssetCache *cache)
{
    const Asset__Layers *layers = assetcache__layers(cache);
    const Asset__Record *goal = assetcache__goal(cache);
    if (goal && assetcache__more(goal)->marked) return true;
    if (cache->goal.everything && !assetcache__list_empty(&layers->marks)) return true;
    return cache->goal.mounts && assetcache_mount_state(cache) == ASSET_LOADING;
}

static bool assetcache__turn(AssetCache *cache, Asset__Moment moment)
{
    Asset__Layers *layers = assetcache__layers(cache);
    if (!layers) return moment == ASSETCACHE__OPENING && !assetcache__open_layers(cache);
    switch (moment) {
    case ASSETCACHE__WORKING: return assetcache__mark_ripe(cache) || assetcache__tend(cache);
    case ASSETCACHE__IDLING:
        return (cache->awaited > 0 && assetcache__fetch_next(cache)) ||
               (cache->jobs == 0 && assetcache__drop_spare_answers(cache, 0, NULL)) ||
               (cache->desc.memory_budget > 0 && assetcache__make_way(cache));
    case ASSETCACHE__PURSUING:
        if (layers->trial &&
            (cache->goal.mounts != cache->goal.everything || cache->goal.id.bits) &&
            assetcache__is_pending(cache))
            assetcache__raise_set(cache, &layers->change, ASSETCACHE__WAITED);
        return assetcache__is_pending(cache);
    case ASSETCACHE__RESERVING: return !assetcache__slab_reserve(&cache->memory, &layers->requests);
    case ASSETCACHE__PURGING: return assetcache__purge_layers(cache);
    case ASSETCACHE__ENTERING:
        if (layers->watcher) assetcache__check_fork(cache);
        if (layers->pins.count > 0) assetcache__take_unpinned(cache);
        break;
    case ASSETCACHE__UPDATING: assetcache__begin_update(cache); break;
    case ASSETCACHE__TELLING: assetcache__end_update(cache); break;
    case ASSETCACHE__DOING_A_CHORE: assetcache__poll_files(cache); break;
    case ASSETCACHE__CLOSING: assetcache__close_layers(cache); break;
    case ASSETCACHE__OPENING: break;
    }
    return false;
}

/* ---- Sources --------------------------------------------------------------------------------- */

/* This layer and those below it know nothing of assets: they turn a path into bytes.

       reader --> set of mounts --> source --+-- folder: listings --> the system's files
                                             |-- bundle: directory --> stream --> inflate, CRC-32
                                             '-- the user's find and read, or fetch

   They are built up from the right: first what every source shares, then folders, then bundles, and
   then the readers, sets and public calls. A source is told by its kind, and not by pointers to
   functions, so that a cache can outlive the library that made it. */

#define ASSETCACHE__DISK_PATH (2 * ASSETCACHE_MAX_PATH) /* a mounted folder, and a path in it */

static const char assetcache__locked[] = "it is locked";
static const char assetcache__link_loop[] = "too many symbolic links";
static const char assetcache__changed[] = "it changed while it was read";
static const char assetcache__no_inner[] = "inner names no folder in it";
static const char assetcache__io_error[] = "input or output error";
static const char assetcache__destroyed[] = "the cache is being destroyed";

static bool assetcache__may_pass(const char *error)
{
    return error == assetcache__no_memory || error == assetcache__no_handles ||
           error == assetcache__locked || error == assetcache__io_error ||
           error == assetcache__changed;
}

/* A table of names, each with an item. The records lie end to end, and the index holds their
   places, counted in headers, plus 1.

       | header | t e x t 0 . . . | header | t e x t 0 . . . |                                   */
typedef struct Asset__Name {
    void *item;
    uint32_t size;
    uint32_t sibling; /* in a bundle: the place of the next name in the same folder, or 0 */
} Asset__Name;

typedef struct Asset__Names {
    Asset__Name *records;
    size_t used, capacity;
    Asset__Index index;
} Asset__Names;

typedef enum Asset__SourceKind {
    ASSETCACHE__USER_SOURCE,
    ASSETCACHE__LATE_SOURCE,
    ASSETCACHE__FOLDER_SOURCE,
    ASSETCACHE__BUNDLE_SOURCE
} Asset__SourceKind;

typedef struct Asset__Bundle {
    struct Asset__Entry *entries; /* the items of the source's names */
    size_t count;
    Asset__Names tops;    /* the first few folders, down to the second level */
    Asset__Names targets; /* where its symbolic links lead */
    bool has_links;
    uint64_t size, directory;
    uint64_t written; /* the stamp of the file that the directory came from */

    intptr_t handle; /* this and the rest are locked */
    bool is_open;
    size_t readers;
    Asset__Link idle;
    double idle_since;
} Asset__Bundle;

/* The names in one folder on disk. "Folders" tells how it is kept up to date. */
typedef struct Asset__Listing {
    Asset__Names names;       /* each item is an Asset__NameKind */
    uint64_t stamp;           /* the folder's, just before it was listed; 0: list it again */
    uint64_t listed, checked; /* a reader's `now` when it was made, and when its stamp last held */
    double settles;           /* by the clock, when the tick of that stamp is surely over */
    bool settled;             /* it was made after that, so any later change has another stamp */
    uint64_t begun;           /* of two that are made at once, the later is kept */
    size_t misses;
    size_t debt; /* names that were listed, less one for each look at the listing */
    int watch;   /* the notifier's number for it; 0: none was asked for; negative: none was given */
} Asset__Listing;

/* A mount, with all that the core does not see. */
typedef struct Asset__Source {
    Asset__Mount mount;
    Asset__Storage *storage;
    Asset__SourceKind kind;
    const char *disk;    /* the absolute path, if it is on disk */
    const char *keys[2]; /* the normal form of that, and of the same with its links followed */
    uint32_t hashes[3];  /* of those, and of the path as it was given */
    bool matched;        /* an unmount that has removed something */
    bool by_name;        /* an unmount that goes by the path as it was given, and not by keys */

    size_t users;               /* locked: sets, and open files */
    struct Asset__Source *next; /* locked: among the retired */

    Asset__Names names; /* a bundle's entries and folders; or, locked, a folder's listings */
    Asset__Bundle *bundle;
    struct Asset__Notifier *notifier; /* locked to set */
    Asset__Index watches;             /* locked: from the notifier's numbers to places in names */
    int last_watch;                   /* locked: the highest of those numbers */
    uint64_t identity;                /* locked: of the mounted folder, when it was last listed */
    bool deaf;                        /* locked: the notifier watches a folder that was replaced */
} Asset__Source;

enum { ASSETCACHE__NOTIFIERS = 16 }; /* Linux gives a user only 128, for all programs together */

/* What the notifications of all mounts share. */
typedef struct Asset__Hints {
    bool wanted; /* locked: the core has asked for them */
    bool missed; /* locked: some that were expected cannot come, and the core has yet to hear */
    int left;    /* locked: notifiers that may still be made; negative after a fork */
    struct Asset__Notifier *stopped[ASSETCACHE__NOTIFIERS]; /* the owner's: yet to be closed */
    size_t stopped_count;
    double stopped_at;    /* by the clock, when the last of those was */
    uint32_t writing[64]; /* paths that were written and not closed: each hash | 1, or 0 */
} Asset__Hints;

struct Asset__Storage {
    Asset__Memory *memory;
    const AssetCacheDesc *desc;
    uint64_t serial; /* of the latest mount */
    struct Asset__ZipTables *tables;
    char text[512]; /* why a mount failed, if that has to be composed */

    Asset__Mutex mutex; /* guards the rest, and all that is marked "locked" */
    Asset__ThreadId owner;
    double now;
    Asset__Mounts *published;
    Asset__Source *retired; /* no longer used, and waiting for the owner to free them */
    Asset__FileGroup files; /* those of assetcache_open */
    Asset__Link idle;       /* bundles that are open but not being read, longest first */
    Asset__Link streams;    /* likewise */
    size_t open_count, idle_count, stream_count;
    uint64_t listings_begun;
    Asset__Hints hints;
};

/* A walk over the files of one source. */
typedef struct Asset__Visit {
    Asset__Source *source;
    Asset__Path folder; /* inside the source: what is not in or below it is passed over */
    bool every_path; /* that the source answers for: folders too, and it fails if it cannot tell */
    size_t limit;    /* how many more names it may look at */
    AssetListFn *fn;
    AssetEntryFn *entry_fn; /* for a visit to one level: gets bare names, where they are at hand */
    void *user;
    const char *error;
    Asset__Path culprit; /* the folder that the error is about */
} Asset__Visit;

/* The folders above the one being walked. A link to one of them is not followed. */
typedef struct Asset__Ancestor {
    const struct Asset__Ancestor *above;
    uint64_t identity;
} Asset__Ancestor;

/* From the sections on paths, names and the system, which come last. */
static bool assetcache__path_join(Asset__Path *path, const char *folder, const char *rest);
static bool assetcache__has_drive(const char *text, size_t size);
static bool assetcache__same_name(const char *a, size_t a_size, const char *b, size_t b_size,
                                  bool exact);
static const char *assetcache__below(const char *path, const char *folder, bool exact);

static char *assetcache__name_text(Asset__Name *name);
static Asset__Name *assetcache__names_after(const Asset__Names *names, Asset__Name *name);
static Asset__Name *assetcache__names_find(const Asset__Names *names, const char *text, size_t size,
                                           bool exact, uint32_t hash, uint32_t *probe);
static Asset__Name *assetcache__names_add(Asset__Memory *memory, Asset__Names *names,
                                          const char *text, size_t size, uint32_t hash);
static Asset__Name *assetcache__names_put(Asset__Memory *memory, Asset__Names *names,
                                          const char *text, size_t size);
static bool assetcache__names_reserve(Asset__Memory *memory, Asset__Names *names, size_t count,
                                      size_t span);
static void assetcache__names_free(Asset__Memory *memory, Asset__Names *names);

/* What a folder's listing says of a name, which saves asking the system again. */
typedef enum Asset__NameKind {
    ASSETCACHE__OTHER_NAME,
    ASSETCACHE__FILE_NAME,
    ASSETCACHE__FOLDER_NAME,
    ASSETCACHE__LINK_NAME
} Asset__NameKind;
typedef const char *Asset__NameFn(void *user, const char *name, Asset__NameKind kind);

typedef enum Asset__Event {
    ASSETCACHE__TOUCHED, /* in some way that the rest do not cover */
    ASSETCACHE__WRITTEN, /* by a program that has it open */
    ASSETCACHE__CLOSED,  /* after writing */
    ASSETCACHE__CAME_OR_WENT
} Asset__Event;
typedef void Asset__EventFn(void *user, int watch, const char *name, Asset__Event event);

static const char *assetcache__os_absolute(const char *path, char out[ASSETCACHE_MAX_PATH]);
static bool assetcache__os_real_path(const char *path, char out[ASSETCACHE_MAX_PATH]);
static const char *assetcache__os_stat(const char *path, Asset__Stat *out);
static const char *assetcache__os_open(const char *path, intptr_t *file);
static const char *assetcache__os_fstat(intptr_t file, Asset__Stat *out);
/* Sets at least size, written and identity, and takes none of the process's locks. */
static const char *assetcache__os_recheck(intptr_t file, Asset__Stat *out);
/* It asks for `room` bytes, which is size or more, and fails if it gets other than size. */
static const char *assetcache__os_read(intptr_t file, uint64_t offset, void *out, size_t size,
                                       size_t room);
static void assetcache__os_close(intptr_t file);
static const char *assetcache__os_list(const char *path, Asset__NameFn *fn, void *user);
static struct Asset__Notifier *assetcache__notifier_open(Asset__Memory *memory, const char *root);
static int assetcache__notifier_watch(struct Asset__Notifier *notifier, const char *folder);
static bool assetcache__notifier_read(struct Asset__Notifier *notifier, int *left,
                                      Asset__EventFn *fn, void *user);
/* Ends the watches up to that number. True if a close would pause now, and will not in a moment. */
static bool assetcache__notifier_stop(struct Asset__Notifier *notifier, int last_watch);
static void assetcache__notifier_close(Asset__Memory *memory, struct Asset__Notifier *notifier);

static Asset__Source *assetcache__source(Asset__Mount *mount)
{
    return (Asset__Source *)(void *)mount;
}

/* Closes the file of an idle bundle. The storage is locked. */
static void assetcache__bundle_shut(Asset__Storage *storage, Asset__Bundle *bundle)
{
    assetcache__unlink(&bundle->idle);
    assetcache__os_close(bundle->handle);
    bundle->is_open = false;
    storage->open_count--;
    storage->idle_count--;
}

/* Closes those that have been idle for `delay`, and is false if there were none. */
static bool assetcache__close_idle(Asset__Storage *storage, double delay)
{
    assetcache__lock(&storage->mutex);
    size_t before = storage->idle_count;
    while (storage->idle_count > 0) {
        Asset__Bundle *bundle = ASSETCACHE__ITEM(Asset__Bundle, idle, storage->idle.next);
        if (bundle->idle_since + delay > storage->now) break;
        assetcache__bundle_shut(storage, bundle);
    }
    bool any = storage->idle_count < before;
    assetcache__unlock(&storage->mutex);
    return any;
}

/* Opens a file. If the process may open no more, the idle bundles make room. */
static const char *assetcache__open_file(Asset__Storage *storage, const char *path, intptr_t *file,
                                         Asset__Stat *status)
{
    const char *error = assetcache__os_open(path, file);
    for (bool again = true; again && error == assetcache__no_handles;) {
        again = assetcache__close_idle(storage, 0); /* or else another thread may just have */
        error = assetcache__os_open(path, file);
    }
    if (error) return error;
    error = assetcache__os_fstat(*file, status);
    if (error) assetcache__os_close(*file);
    return error;
}

/* From a name inside a source to the path that it appears under; false if it has none. */
static bool assetcache__outer_path(const Asset__Source *source, const char *name, Asset__Path *out)
{
    const AssetMountDesc *desc = &source->mount.desc;
    const char *rest = assetcache__below(name, desc->inner, source->storage->desc->case_sensitive);
    return rest && *rest && assetcache__path_join(out, desc->prefix, rest);
}

static void assetcache__reader_init(Asset__Reader *reader, const char *path, bool probe,
                                    uint64_t since, uint64_t now)
{
    memset(reader, 0, offsetof(Asset__Reader, text));
    reader->path = path;
    reader->path_size = strlen(path);
    reader->hash = assetcache__hash_name(path, reader->path_size);
    reader->probe = probe;
    reader->since = since;
    reader->now = now;
}

/* Whether a name that matches is better than the best so far. The spelling that was asked for wins
   over another encoding of its letters. Two that differ only in case are an error, unless the
   reader is exact and asked for one of them. */
static bool assetcache__reader_prefers(Asset__Reader *reader, const char *name, const char *best)
{
    size_t size = strlen(name), best_size = strlen(best), asked = strlen(reader->name);
    bool first = strcmp(name, best) < 0;
    if (reader->exact && strcmp(best, reader->name) == 0) return false;
    if (reader->exact && strcmp(name, reader->name) == 0) return reader->error = NULL, true;
    if (size == best_size && assetcache__same_text(name, best, size, false)) {
        snprintf(reader->text, sizeof reader->text,
                 "\"%.1023s\" and \"%.1023s\" differ only in case", first ? name : best,
                 first ? best : name);
        reader->error = reader->text;
    }
    if (best_size == asked && assetcache__same_text(best, reader->name, asked, false)) return false;
    if (size != asked || !assetcache__same_text(name, reader->name, asked, false)) return first;
    reader->error = NULL; /* twins in another encoding no longer matter */
    return true;
}

/* Takes a name from inside the source, in any spelling. */
static void assetcache__visit_name(void *user, const char *text)
{
    Asset__Visit *visit = (Asset__Visit *)user;
    bool exact = visit->source->storage->desc->case_sensitive;
    Asset__Path name, path;
    if (visit->error || assetcache__path_set(&name, text, strlen(text))) return;
    const char *rest = assetcache__below(name.text, visit->folder.text, exact);
    if (rest && *rest && assetcache__outer_path(visit->source, name.text, &path))
        visit->fn(visit->user, path.text);
}

/* ---- Notifications --------------------------------------------------------------------------- */

/* A mounted folder gets a notifier, which is asked to watch each folder that is listed. Its events
   are only hints: they say which files are worth a look now, and polling finds what they miss. */

/* Returns the number for a folder, as Asset__Listing keeps it. One behind a link gets no watch. */
static int assetcache__watch_folder(Asset__Source *source, const char *disk, bool linked)
{
    Asset__Storage *storage = source->storage;
    assetcache__lock(&storage->mutex);
    struct Asset__Notifier *notifier = storage->hints.left < 0 ? NULL : source->notifier;
    bool wanted = storage->hints.wanted, make = wanted && !notifier && storage->hints.left > 0;
    assetcache__unlock(&storage->mutex);

    struct Asset__Notifier *made =
        make ? assetcache__notifier_open(storage->memory, source->disk) : NULL;
    if (made) {
        assetcache__lock(&storage->mutex);
        if (!source->notifier && storage->hints.left > 0) {
            source->notifier = made;
            storage->hints.left--;
        }
        notifier = source->notifier;
        assetcache__unlock(&storage->mutex);
        if (notifier != made) assetcache__notifier_close(storage->memory, made);
    }
    if (!notifier || linked) return wanted ? -1 : 0;
    return assetcache__notifier_watch(notifier, disk);
}

/* The folder that has a watch, or NULL. The storage is locked for this and the next. */
static Asset__Name *assetcache__watched_folder(Asset__Source *source, int watch)
{
    uint32_t hash = (uint32_t)assetcache__mix(0, (uint64_t)watch), probe = hash;
    for (uint32_t at; (at = assetcache__index_next(&source->watches, hash, &probe)) != 0;) {
        Asset__Name *folder = source->names.records + at - 1;
        if (((Asset__Listing *)folder->item)->watch == watch) return folder;
    }
    return NULL;
}

static void assetcache__note_watch(Asset__Source *source, Asset__Name *folder, int watch)
{
    Asset__Listing *listing = (Asset__Listing *)folder->item;
    if (watch > 0 && watch != listing->watch && watch != INT_MAX) {
        if (watch > source->last_watch) source->last_watch = watch;
        Asset__Name *renamed = assetcache__watched_folder(source, watch);
        if (renamed) ((Asset__Listing *)renamed->item)->watch = -1;
        if (assetcache__index_reserve(source->storage->memory, &source->watches,
                                      source->watches.count + 1))
            assetcache__index_add(&source->watches, (uint32_t)assetcache__mix(0, (uint64_t)watch),
                                  (uint32_t)(folder - source->names.records) + 1);
        else watch = -1;
    }
    listing->watch = watch;
}

/* If another folder has taken the mounted one's place, the watches are on the old. Each folder gets
   a new one as it is listed again; but a watch on the whole tree stays where it is. */
static void assetcache__note_root(Asset__Source *source, const Asset__Listing *root,
                                  uint64_t identity)
{
    if (source->notifier && source->identity && source->identity != identity) {
        source->storage->hints.missed = true;
        source->deaf = source->deaf || root->watch == INT_MAX;
    }
    source->identity = identity;
}

/* Closes the notifiers that were stopped, once the last has been for `delay` seconds of the
   clock. */
static void assetcache__close_stopped(Asset__Storage *storage, double delay)
{
    Asset__Hints *hints = &storage->hints;
    if (hints->stopped_count == 0 || assetcache__seconds() - hints->stopped_at < delay) return;
    while (hints->stopped_count > 0)
        assetcache__notifier_close(storage->memory, hints->stopped[--hints->stopped_count]);
}

static void assetcache__stop_watching(Asset__Source *source)
{
    Asset__Storage *storage = source->storage;
    Asset__Hints *hints = &storage->hints;
    if (hints->stopped_count == ASSETCACHE__NOTIFIERS)
        assetcache__close_stopped(storage, -HUGE_VAL);
    if (assetcache__notifier_stop(source->notifier, source->last_watch)) {
        hints->stopped[hints->stopped_count++] = source->notifier;
        hints->stopped_at = assetcache__seconds();
    } else {
        assetcache__notifier_close(storage->memory, source->notifier);
    }
    assetcache__lock(&storage->mutex);
    if (hints->left >= 0) hints->left++;
    assetcache__unlock(&storage->mutex);
}

static inline bool assetcache__is_being_written(const Asset__Storage *storage, uint32_t hash)
{
    const Asset__Hints *hints = &storage->hints;
    for (size_t i = 0; i < sizeof hints->writing / sizeof hints->writing[0]; i++)
        if (hints->writing[i] == (hash | 1)) return true;
    return false;
}

static void assetcache__note_writing(Asset__Hints *hints, const char *path, bool writing)
{
    const size_t count = sizeof hints->writing / sizeof hints->writing[0];
    uint32_t hash = assetcache__hash_name(path, strlen(path)) | 1;
    size_t place = hash / 2 % count; /* whose path is forgotten, if no place is free */
    for (size_t i = 0; i < count; i++) {
        if (hints->writing[i] == hash) hints->writing[i] = 0;
        if (hints->writing[i] == 0) place = i;
    }
    if (writing) hints->writing[place] = hash;
}

/* An event names a file in a watched folder; or, where one watch covers the tree, from the root. */
static void assetcache__take_event(void *user, int watch, const char *name, Asset__Event event)
{
    Asset__Visit *visit = (Asset__Visit *)user;
    Asset__Storage *storage = visit->source->storage;
    char path[ASSETCACHE__DISK_PATH];
    assetcache__lock(&storage->mutex);
    Asset__Name *folder = assetcache__watched_folder(visit->source, watch);
    if (folder && event == ASSETCACHE__CAME_OR_WENT) ((Asset__Listing *)folder->item)->stamp = 0;
    int size =
        snprintf(path, sizeof path, "%s/%s", folder ? assetcache__name_text(folder) : "", name);
    assetcache__unlock(&storage->mutex);

    Asset__Path inner, outer;
    if ((!folder && watch != INT_MAX) || size >= (int)sizeof path ||
        assetcache__path_set(&inner, path, (size_t)size) ||
        !assetcache__outer_path(visit->source, inner.text, &outer))
        return;
    if (event != ASSETCACHE__TOUCHED)
        assetcache__note_writing(&storage->hints, outer.text, event == ASSETCACHE__WRITTEN);
    visit->fn(visit->user, outer.text);
}

static bool assetcache__hints(Asset__Storage *storage, const Asset__Mounts *set, AssetListFn *fn,
                              void *user)
{
    int left = 1000; /* events, so that a flood of them cannot hold the caller */
    Asset__Visit visit;
    visit.fn = fn;
    visit.user = user;
    assetcache__lock(&storage->mutex);
    bool complete = !storage->hints.missed;
    storage->hints.missed = false;
    storage->hints.wanted = true;
    for (size_t i = 0; i < set->count && storage->hints.left >= 0; i++) {
        visit.source = assetcache__source(set->items[i]);
        struct Asset__Notifier *notifier = visit.source->notifier;
        if (!notifier || visit.source->deaf) continue;
        assetcache__unlock(&storage->mutex);
        if (!assetcache__notifier_read(notifier, &left, assetcache__take_event, &visit))
            complete = false;
        assetcache__lock(&storage->mutex);
    }
    assetcache__unlock(&storage->mutex);
    if (!complete)
        memset(storage->hints.writing, 0, sizeof storage->hints.writing); /* closes too */
    return complete;
}

/* ---- Folders --------------------------------------------------------------------------------- */

/* A name is looked up in a listing of its folder, and the system is given the spelling found there.
   So case and accents work the same everywhere, and names that mean something else to Windows (NUL,
   a:stream) are just missing. A listing is made on first use, and kept under its folder's path.

   The hard part is knowing when a listing is out of date without making it again. A folder's stamp
   is only a hint: it may not move for two changes within one tick, and on FAT it never moves. */

/* A search for one path. */
typedef struct Asset__Search {
    Asset__Source *source;
    Asset__Reader *reader;
    Asset__Visit *visit; /* if set, the path is a folder, and this gets what is in it */
    size_t root_size, steps;
    bool gone;                         /* something that a listing has is not there */
    bool relist;                       /* so this time no listing is believed */
    bool linked;                       /* a symbolic link is on the way */
    char disk[ASSETCACHE__DISK_PATH];  /* the path being tried */
    char found[ASSETCACHE__DISK_PATH]; /* the best that matched */
} Asset__Search;

typedef struct Asset__Lister {
    Asset__Memory *memory;
    Asset__Names *names;
    size_t limit;
} Asset__Lister;

/* Whether a normal path can hold that name. */
static bool assetcache__is_reachable(const char *name)
{
    for (const char *p = name; *p; p++)
        if ((unsigned char)*p < 0x20 || *p == 0x7F || *p == '\\') return false;
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static const char *assetcache__lister_add(void *user, const char *text, Asset__NameKind kind)
{
    Asset__Lister *lister = (Asset__Lister *)user;
    if (!assetcache__is_reachable(text)) return NULL;
    if (lister->limit-- == 0) return "it has too many files";
    Asset__Name *name = assetcache__names_put(lister->memory, lister->names, text, strlen(text));
    if (name) name->item = (void *)(uintptr_t)kind;
    return name ? NULL : assetcache__no_memory;
}

/* Fills an empty table with a folder's names, if there are no more than `limit`. */
static const char *assetcache__read_folder(Asset__Storage *storage, const char *disk, size_t limit,
                                           Asset__Names *names)
{
    Asset__Lister lister = {storage->memory, names, limit};
    const char *error = assetcache__os_list(disk, assetcache__lister_add, &lister);
    for (bool again = true; again && error == assetcache__no_handles;) {
        again = assetcache__close_idle(storage, 0);
        error = assetcache__os_list(disk, assetcache__lister_add, &lister);
    }
    return error;
}

/* The listing that is kept under a path, or NULL. The storage is locked. */
static Asset__Listing *assetcache__listing(const Asset__Source *source, const char *path,
                                           size_t size)
{
    uint32_t hash = assetcache__hash_name(path, size), probe = hash;
    Asset__Name *name = assetcache__names_find(&source->names, path, size, true, hash, &probe);
    return name ? (Asset__Listing *)name->item : NULL;
}

/* Lists the folder at search->disk, with no lock held, and then swaps the result in. */
static const char *assetcache__listing_make(Asset__Search *search)
{
    Asset__Source *source = search->source;
    Asset__Storage *storage = source->storage;
    const char *path = search->disk + search->root_size;
    Asset__Stat status;
    Asset__Names names;
    memset(&names, 0, sizeof names);
    assetcache__lock(&storage->mutex);
    uint64_t begun = ++storage->listings_begun;
    assetcache__unlock(&storage->mutex);
    const char *error = assetcache__os_stat(search->disk, &status);
    if (error || !status.folder) return error ? error : assetcache__missing;
    /* The watch comes first, so that no change falls between it and the listing. */
    int watch = assetcache__watch_folder(source, search->disk, search->linked);
    double time_now = assetcache__seconds();
    error = assetcache__read_folder(storage, search->disk, SIZE_MAX, &names);

    assetcache__lock(&storage->mutex);
    Asset__Name *folder =
        error ? NULL : assetcache__names_put(storage->memory, &source->names, path, strlen(path));
    if (folder && !folder->item) folder->item = ASSETCACHE__NEW(storage->memory, Asset__Listing);
    Asset__Listing *listing = folder ? (Asset__Listing *)folder->item : NULL;
    if (listing && listing->begun < begun) {
        Asset__Names old = listing->names;
        listing->begun = begun;
        listing->names = names;
        names = old;
        if (listing->stamp != (status.stamp | 1))
            listing->settles = time_now + (status.coarse ? 3 : 0.02);
        listing->stamp = status.stamp | 1;
        listing->settled = !status.young || time_now > listing->settles;
        listing->listed = listing->checked = search->reader->now;
        listing->misses = 0;
        listing->debt += listing->names.index.count;
        if (!*path) assetcache__note_root(source, listing, status.identity);
        assetcache__note_watch(source, folder, watch);
    }
    assetcache__unlock(&storage->mutex);
    assetcache__names_free(storage->memory, &names);
    return error || listing ? error : assetcache__no_memory;
}

/* Asks the system for one name in the folder, which costs the same however large that is. */
static const char *assetcache__stat_name(Asset__Search *search, size_t end, const char *text,
                                         size_t size)
{
    Asset__Stat status;
    if (size + 2 > sizeof search->disk - end) return assetcache__missing;
    search->disk[end] = '/';
    memcpy(search->disk + end + 1, text, size);
    search->disk[end + 1 + size] = 0;
    const char *error = assetcache__os_stat(search->disk, &status);
    search->disk[end] = 0;
    return error;
}

/* Whether a listing that lacks a name, and whose stamp holds, should still be made again. */
static bool assetcache__listing_suspect(Asset__Search *search, const Asset__Listing *listing,
                                        size_t end, const char *text, size_t size)
{
    Asset__Reader *reader = search->reader;
    size_t count = listing->names.index.count;

    /* Yes if that costs little: the folder is small, the misses so far have paid for it, it is the
       last time, or the load would otherwise fail. */
    if (listing->misses > count + 64) return true;
    if (!listing->settled && (count <= 32 || assetcache__seconds() > listing->settles)) return true;
    if (!listing->settled || reader->thorough) {
        if (reader->last_resort) return true;
        reader->unsure = true;
    }
    return assetcache__stat_name(search, end, text, size) != assetcache__missing;
}

/* Whether a listing is being made again faster than it is of use, as when a tool writes each result
   beside its input. Then a change of the folder is no reason by itself to list it once more. */
static bool assetcache__listing_is_busy(const Asset__Listing *listing)
{
    size_t count = listing->names.index.count;
    return count > 64 && listing->debt > 4 * count;
}

/* Settles a name that a busy listing lacks, if asking for that name alone can. Windows would also
   find a stream by a colon, and a short name by a tilde. */
static bool assetcache__listing_learn(Asset__Search *search, size_t end, const char *text,
                                      size_t size)
{
    Asset__Storage *storage = search->source->storage;
    const char *error = assetcache__stat_name(search, end, text, size);
    if (storage->desc->case_sensitive) return error == assetcache__missing;
    if (error || strcspn(text, ":~") < size) return false;
    assetcache__lock(&storage->mutex);
    Asset__Listing *listing = assetcache__listing(search->source, search->disk + search->root_size,
                                                  end - search->root_size);
    Asset__Name *name = assetcache__names_put(storage->memory, &listing->names, text, size);
    if (name) name->item = (void *)(uintptr_t)ASSETCACHE__LINK_NAME; /* it may be one */
    assetcache__unlock(&storage->mutex);
    return name != NULL;
}

/* The state of a listing, as a reader should see it. begun is 0 if it must be made now. The storage
   is locked. */
static void assetcache__listing_state(const Asset__Source *source, Asset__Listing *listing,
                                      Asset__Listing *state)
{
    const Asset__Hints *hints = &source->storage->hints;
    if (!listing) {
        memset(state, 0, sizeof *state);
        return;
    }
    listing->debt -= listing->debt > 0;
    *state = *listing;
    if (hints->wanted && listing->watch == 0) state->begun = 0;
    if (hints->left < 0 || source->deaf) state->watch = -1;
}

/* The folder is the first `end` bytes of search->disk. Adds to them the nth name in its listing
   that matches the text, and returns how many match. Also copies the listing's state. */
static size_t assetcache__listing_match(Asset__Search *search, size_t end, const char *text,
                                        size_t size, size_t nth, Asset__Listing *state)
{
    Asset__Storage *storage = search->source->storage;
    uint32_t hash = assetcache__hash_name(text, size), probe = hash;
    size_t count = 0;
    assetcache__lock(&storage->mutex);
    Asset__Listing *listing = assetcache__listing(search->source, search->disk + search->root_size,
                                                  end - search->root_size);
    for (Asset__Name *name; listing;) {
        name = assetcache__names_find(&listing->names, text, size, storage->desc->case_sensitive,
                                      hash, &probe);
        if (!name) break;
        if (name->size + 2 > sizeof search->disk - end || count++ != nth) continue;
        memcpy(search->disk + end + 1, assetcache__name_text(name), name->size + 1);
        if ((uintptr_t)name->item == ASSETCACHE__LINK_NAME) search->linked = true;
    }
    if (listing && count == 0 && listing->listed < search->reader->since) listing->misses++;
    assetcache__listing_state(search->source, listing, state);
    assetcache__unlock(&storage->mutex);
    return count;
}

/* A reader that only wants its file may believe a listing that has it. One that looks for changes
   may not, for the change could be a twin in another case. */
static bool assetcache__may_hurry(const Asset__Reader *reader)
{
    return !reader->thorough && (reader->exact || !reader->probe);
}

/* The same for the first match, after bringing the listing up to date. What was learnt since the
   file was asked for is believed, so a batch of loads checks each folder once. */
static size_t assetcache__listing_first(Asset__Search *search, size_t end, const char *text,
                                        size_t size)
{
    Asset__Reader *reader = search->reader;
    Asset__Storage *storage = search->source->storage;
    Asset__Listing state;
    Asset__Stat status;
    search->disk[end] = 0;
    size_t count = assetcache__listing_match(search, end, text, size, 0, &state);
    bool unusable = state.begun == 0 || search->relist, stale = unusable || state.stamp == 0;
    if (!stale && state.checked < reader->since) {
        stale = assetcache__os_stat(search->disk, &status) || (status.stamp | 1) != state.stamp;
        assetcache__lock(&storage->mutex);
        Asset__Listing *listing = assetcache__listing(
            search->source, search->disk + search->root_size, end - search->root_size);
        if (stale) listing->stamp = 0;
        else if (listing->checked < reader->now) listing->checked = reader->now;
        assetcache__unlock(&storage->mutex);
    }
    /* An exact reader that finds only another spelling may want a twin from the same tick. */
    bool twin = count > 0 && reader->exact && strncmp(search->disk + end + 1, text, size) != 0;
    if (twin && !state.settled) stale = true;
    if (!stale && count == 0 && state.listed < reader->since)
        stale = assetcache__listing_suspect(search, &state, end, text, size);
    if (stale && !unusable && assetcache__may_hurry(reader) &&
        assetcache__listing_is_busy(&state)) {
        stale = count == 0 ? !assetcache__listing_learn(search, end, text, size) : twin;
        if (count == 0 && !stale)
            count = assetcache__listing_match(search, end, text, size, 0, &state);
    }

    const char *error = stale ? assetcache__listing_make(search) : NULL;
    if (error == assetcache__missing) search->gone = true;
    else if (error) reader->error = error;
    if (stale && !error) count = assetcache__listing_match(search, end, text, size, 0, &state);
    if (error || state.watch <= 0 || search->linked) reader->notified = false;
    return error ? 0 : count;
}

/* Passes on what is in one folder now. disk has room for a further name. */
static void assetcache__folder_entries(Asset__Visit *visit, char *disk)
{
    Asset__Storage *storage = visit->source->storage;
    Asset__Names names;
    memset(&names, 0, sizeof names);
    size_t size = strlen(disk);
    const char *error = assetcache__read_folder(storage, disk, SIZE_MAX, &names);
    if (error && error != assetcache__missing) visit->error = error;
    for (Asset__Name *name = NULL;
         !visit->error && (name = assetcache__names_after(&names, name)) != NULL;) {
        Asset__Stat status;
        status.file = (uintptr_t)name->item == ASSETCACHE__FILE_NAME;
        status.folder = (uintptr_t)name->item == ASSETCACHE__FOLDER_NAME;
        if (!status.file && !status.folder && size + 2 + name->size <= ASSETCACHE__DISK_PATH) {
            disk[size] = '/';
            memcpy(disk + size + 1, assetcache__name_text(name), name->size + 1);
            error = assetcache__os_stat(disk, &status);
            if (assetcache__may_pass(error)) visit->error = error;
            disk[size] = 0;
        }
        if (status.file || status.folder)
            visit->entry_fn(visit->user, assetcache__name_text(name), status.folder);
    }
    assetcache__names_free(storage->memory, &names);
}

/* Follows every spelling of the rest of a path: Tex and tex may both be there. */
static void assetcache__folder_search(Asset__Search *search, size_t end, const char *text)
{
    Asset__Reader *reader = search->reader;
    Asset__Listing state;
    size_t size = strcspn(text, "/"), start = search->root_size + 1;
    if (++search->steps > ASSETCACHE_MAX_PATH) reader->error = assetcache__link_loop;
    size_t count = assetcache__listing_first(search, end, text, size);
    for (size_t nth = 0; nth < count && (!reader->error || reader->error == reader->text); nth++) {
        if (nth > 0 && assetcache__listing_match(search, end, text, size, nth, &state) <= nth)
            break;
        search->disk[end] = '/';
        size_t longer = end + strlen(search->disk + end);
        if (text[size]) assetcache__folder_search(search, longer, text + size + 1);
        else if (search->visit) assetcache__folder_entries(search->visit, search->disk);
        else if (!search->found[0] ||
                 assetcache__reader_prefers(reader, search->disk + start, search->found + start))
            memcpy(search->found, search->disk, longer + 1);
    }
}

/* The short cut for a path that the listings already have, spelled as asked and in no other way. No
   folder on the way need be checked, since opening the file shows that they are there. Only a
   load checks the last, for a twin. False if the whole search is needed. */
static bool assetcache__folder_recall(Asset__Search *search)
{
    Asset__Source *source = search->source;
    Asset__Reader *reader = search->reader;
    bool exact = source->storage->desc->case_sensitive, known = true, watched = true;
    const char *text = reader->name, *path = search->disk + search->root_size;
    size_t end = 0;
    Asset__Listing state;
    search->disk[search->root_size] = '/';
    memcpy(search->disk + search->root_size + 1, text, strlen(text) + 1);

    assetcache__lock(&source->storage->mutex);
    for (;;) {
        size_t size = strcspn(text, "/");
        uint32_t hash = assetcache__hash_name(text, size), probe = hash;
        Asset__Listing *listing = assetcache__listing(source, path, end);
        assetcache__listing_state(source, listing, &state);
        Asset__Name *name = assetcache__names_find(&state.names, text, size, exact, hash, &probe);
        known = name && state.begun && name->size == size &&
                memcmp(assetcache__name_text(name), text, size) == 0 &&
                !assetcache__names_find(&state.names, text, size, exact, hash, &probe);
        if (known && (uintptr_t)name->item == ASSETCACHE__LINK_NAME) search->linked = true;
        watched = watched && state.watch > 0;
        if (!known || !text[size]) break;
        end += 1 + size;
        text += size + 1;
    }
    assetcache__unlock(&source->storage->mutex);
    if (!known) return false;

    if (!watched || search->linked) reader->notified = false;
    if (reader->exact || (state.stamp != 0 && state.checked >= reader->since))
        memcpy(search->found, search->disk, strlen(search->disk) + 1);
    else assetcache__folder_search(search, search->root_size + end, text);
    return search->found[0] || reader->error;
}

static void assetcache__search_init(Asset__Search *search, Asset__Source *source,
                                    Asset__Reader *reader, bool relist)
{
    memset(search, 0, offsetof(Asset__Search, disk));
    search->source = source;
    search->reader = reader;
    search->relist = relist;
    search->root_size = strlen(source->disk);
    memcpy(search->disk, source->disk, search->root_size + 1);
    search->found[0] = 0;
}

enum { ASSETCACHE__RECALL, ASSETCACHE__SEARCH, ASSETCACHE__RELIST };

static bool assetcache__folder_open(Asset__Source *source, Asset__Reader *reader)
{
    /* A name that is gone may be back in another case, so then the search is made once more, with
       new listings. Behind a link, it is more likely that the link leads nowhere. */
    Asset__Search search;
    for (int pass = assetcache__may_hurry(reader) ? ASSETCACHE__RECALL : ASSETCACHE__SEARCH;
         pass <= ASSETCACHE__RELIST; pass++) {
        if (pass == ASSETCACHE__RELIST && search.linked) break;
        assetcache__search_init(&search, source, reader, pass == ASSETCACHE__RELIST);
        if (pass != ASSETCACHE__RECALL)
            assetcache__folder_search(&search, search.root_size, reader->name);
        else if (!assetcache__folder_recall(&search)) continue;
        if (reader->error) return true;
        if (!search.found[0] && !search.gone) return false;
        if (!search.found[0]) continue;

        const char *error = NULL;
        if (!reader->probe)
            error = assetcache__open_file(source->storage, search.found, &reader->handle,
                                          &reader->stat);
        reader->opened = !reader->probe && !error;
        if (!reader->opened) { /* a file that cannot be opened still has a stamp to watch */
            const char *unseen = assetcache__os_stat(search.found, &reader->stat);
            if (!error) error = unseen;
        }
        if (error == assetcache__missing) continue;
        reader->error =
            error || reader->stat.file ? error : "it is a folder or a device, not a file";
        return true;
    }
    return false;
}

/* The first few subfolders of the root, as far as they are known. */
static void assetcache__folder_tops(Asset__Source *source, Asset__Names *out)
{
    Asset__Storage *storage = source->storage;
    assetcache__lock(&storage->mutex);
    const Asset__Listing *root = assetcache__listing(source, "", 0);
    Asset__Name *name = NULL;
    for (int i = 0; i < 8 && root && (name = assetcache__names_after(&root->names, name)); i++)
        if ((uintptr_t)name->item != ASSETCACHE__FILE_NAME)
            assetcache__names_put(storage->memory, out, assetcache__name_text(name), name->size);
    assetcache__unlock(&storage->mutex);
}

/* Visits what is at disk, whose name inside the source begins at `start`. */
static void assetcache__folder_walk(Asset__Visit *visit, char *disk, size_t start,
                                    const Asset__Ancestor *above)
{
    Asset__Storage *storage = visit->source->storage;
    Asset__Stat status;
    Asset__Names names;
    memset(&names, 0, sizeof names);
    size_t size = strlen(disk);
    const char *error = assetcache__os_stat(disk, &status);
    if (above && (visit->every_path || (!error && status.file)))
        assetcache__visit_name(visit, disk + start);
    for (const Asset__Ancestor *step = above; step && !error; step = step->above)
        if (step->identity == status.identity) error = assetcache__link_loop;
    if (!error && status.folder)
        error = assetcache__read_folder(storage, disk, visit->limit, &names);

    /* What lies behind a loop has names without end, so then a visit to them all must fail. */
    if (error == assetcache__link_loop && !visit->every_path) error = NULL;
    if (error && error != assetcache__missing && !visit->error) {
        visit->error = error;
        if (!above || !assetcache__outer_path(visit->source, disk + start, &visit->culprit))
            visit->culprit.size = 0;
    }

    /* A folder such as lost+found should not cost a listing all the rest. */
    const char *inside = above ? assetcache__below(disk + start, visit->folder.text, false) : NULL;
    if (error && error == visit->error && inside && *inside && !visit->every_path &&
        !assetcache__may_pass(error)) {
        assetcache__log(storage->desc, "cannot list \"%.1023s\": %s", visit->culprit.text, error);
        visit->error = NULL;
        visit->culprit.size = 0;
    }
    visit->limit -= names.index.count;
    Asset__Name *name = NULL;
    while (!visit->error && (name = assetcache__names_after(&names, name)) != NULL) {
        Asset__Ancestor here = {above, status.identity};
        if (size + 1 - start + name->size >= ASSETCACHE_MAX_PATH) continue;
        disk[size] = '/';
        memcpy(disk + size + 1, assetcache__name_text(name), name->size + 1);
        if ((uintptr_t)name->item == ASSETCACHE__FILE_NAME)
            assetcache__visit_name(visit, disk + start);
        else if (assetcache__below(disk + start, visit->folder.text, false) ||
                 assetcache__below(visit->folder.text, disk + start, false))
            assetcache__folder_walk(visit, disk, start, &here);
    }
    assetcache__names_free(storage->memory, &names);
}

static void assetcache__folder_visit(Asset__Visit *visit)
{
    char disk[ASSETCACHE__DISK_PATH];
    size_t size = strlen(visit->source->disk) + 1;
    memcpy(disk, visit->source->disk, size);
    assetcache__folder_walk(visit, disk, size, NULL);
}

/* The folders above are not read again, but searched, as for a file. */
static void assetcache__folder_level(Asset__Visit *visit)
{
    Asset__Reader reader;
    Asset__Search search;
    assetcache__reader_init(&reader, visit->folder.text, true, UINT64_MAX, 0);
    reader.last_resort = true;
    assetcache__search_init(&search, visit->source, &reader, false);
    search.visit = visit;
    if (reader.path_size == 0) assetcache__folder_entries(visit, search.disk);
    else assetcache__folder_search(&search, search.root_size, reader.path);
    if (reader.error) visit->error = reader.error;
}

static void assetcache__folder_destroy(Asset__Source *source)
{
    Asset__Storage *storage = source->storage;
    for (Asset__Name *name = NULL;
         (name = assetcache__names_after(&source->names, name)) != NULL;) {
        Asset__Listing *listing = (Asset__Listing *)name->item;
        if (listing) assetcache__names_free(storage->memory, &listing->names);
        assetcache__free(storage->memory, listing, sizeof *listing);
    }
    assetcache__index_free(storage->memory, &source->watches);
    if (source->notifier) assetcache__stop_watching(source);
}

#ifndef ASSETCACHE_NO_ZIP

/* ---- CRC-32 ---------------------------------------------------------------------------------- */

/* With GCC and Clang on x86-64 and ARM64, the fastest code is chosen at run time. */
#if defined(__TINYC__) || !defined(__GNUC__)
#elif defined(__x86_64__) && defined(__SSE2__)
#define ASSETCACHE__X86_64
#elif defined(__aarch64__) && (defined(__ARM_FEATURE_CRC32) || defined(__linux__))
#define ASSETCACHE__ARM64
#endif

#ifdef __GNUC__
#define ASSETCACHE__ALWAYS_INLINE inline __attribute__((always_inline))
#define ASSETCACHE__RARELY(condition) __builtin_expect(condition, 0)
#else
#define ASSETCACHE__ALWAYS_INLINE inline
#define ASSETCACHE__RARELY(condition) (condition)
#endif

/* ZIP and DEFLATE are little-endian. Compilers turn each of these into one load. */
static inline uint32_t assetcache__le16(const unsigned char *p)
{
    return (uint32_t)p[0] | (uint32_t)p[1] << 8;
}

static inline uint32_t assetcache__le32(const unsigned char *p)
{
    return assetcache__le16(p) | assetcache__le16(p + 2) << 16;
}

static ASSETCACHE__ALWAYS_INLINE uint64_t assetcache__le64(const unsigned char *p)
{
#ifdef ASSETCACHE__X86_64
    uint64_t word;
    memcpy(&word, p, 8);
    return word;
#else
    return assetcache__le32(p) | (uint64_t)assetcache__le32(p + 4) << 32;
#endif
}

/* A CRC is the remainder of a division, and the remainder of a sum is the sum (XOR) of the
   remainders. So 16 bytes can be looked up independently: after[n][b] is the remainder of the
   byte b followed by n zero bytes. */
typedef struct Asset__CrcTable {
    uint32_t after[16][256];
    bool hardware; /* the processor has the instructions for assetcache__crc_hardware */
} Asset__CrcTable;

static void assetcache__crc_init(Asset__CrcTable *table)
{
    for (uint32_t b = 0; b < 256; b++) {
        uint32_t crc = b; /* the definition, a bit at a time */
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320u : 0);
        table->after[0][b] = crc;
    }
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

static uint32_t assetcache__crc_portable(const Asset__CrcTable *table, uint32_t crc,
                                         const unsigned char *p, size_t size)
{
    /* The remainder is kept in two halves, so that only a quarter of each step's lookups has to
       wait for the step before. */
    uint32_t rest = 0;
    for (; size >= 16; p += 16, size -= 16) {
        crc = assetcache__crc_word(table, assetcache__le32(p) ^ rest ^ crc, 12);
        rest = assetcache__crc_word(table, assetcache__le32(p + 4), 8) ^
               assetcache__crc_word(table, assetcache__le32(p + 8), 4) ^
               assetcache__crc_word(table, assetcache__le32(p + 12), 0);
    }
    crc ^= rest;
    for (; size >= 4; p += 4, size -= 4)
        crc = assetcache__crc_word(table, assetcache__le32(p) ^ crc, 0);
    for (; size > 0; p++, size--) crc = (crc >> 8) ^ table->after[0][(crc ^ *p) & 255];
    return crc;
}

#if defined(ASSETCACHE__X86_64)

typedef long long Asset__Vector __attribute__((vector_size(16)));

/* One bit of what the processor says it can do. word: 1 for EBX, 2 for ECX. A compiler may keep its
   frame in RBX, so that is swapped out, as <cpuid.h> does. That header is not included because its
   macros break MinGW's <intrin.h>, and __builtin_cpu_supports does not link everywhere. */
static bool assetcache__cpu_has(uint32_t leaf, int word, int bit)
{
    uint32_t r[4] = {0, 0, 0, 0};
    for (int ask = 0; ask < 2; ask++) { /* first, for the highest leaf that there is */
        uint64_t b = 0;
        if (ask == 1 && r[0] < leaf) return false;
        __asm__("xchg {%%rbx, %%rsi|rsi, rbx}\n\tcpuid\n\txchg {%%rbx, %%rsi|rsi, rbx}"
                : "=a"(r[0]), "+S"(b), "=c"(r[2]), "=d"(r[3])
                : "a"(ask ? leaf : 0), "c"(0));
        r[1] = (uint32_t)b;
    }
    return r[word] >> bit & 1;
}

/* Moves 16 bytes forward onto the 16 at p, without changing the remainder of the whole. `by` holds
   the remainders of the two powers of x that carry its halves that far. */
static inline __attribute__((target("pclmul"))) Asset__Vector
assetcache__fold(Asset__Vector bytes, Asset__Vector by, const void *p)
{
    Asset__Vector there;
    memcpy(&there, p, 16);
    return there ^ __builtin_ia32_pclmulqdq128(bytes, by, 0x00) ^
           __builtin_ia32_pclmulqdq128(bytes, by, 0x11);
}

/* Carry-less multiplication folds the data into 16 bytes, in four lanes so that none waits. */
static __attribute__((target("pclmul"))) uint32_t
assetcache__crc_hardware(const Asset__CrcTable *table, uint32_t crc, const unsigned char *p,
                         size_t size)
{
    const Asset__Vector by_64 = {0x8F352D95, 0x1D9513D7}, by_16 = {0xAE689191, 0xCCAA009E};
    Asset__Vector lanes[4], first = {crc, 0};
    memcpy(lanes, p, 64);
    Asset__Vector a = lanes[0] ^ first, b = lanes[1], c = lanes[2], d = lanes[3];
    for (p += 64, size -= 64; size >= 64; p += 64, size -= 64) {
        a = assetcache__fold(a, by_64, p);
        b = assetcache__fold(b, by_64, p + 16);
        c = assetcache__fold(c, by_64, p + 32);
        d = assetcache__fold(d, by_64, p + 48);
    }
    a = assetcache__fold(assetcache__fold(assetcache__fold(a, by_16, &b), by_16, &c), by_16, &d);
    for (; size >= 16; p += 16, size -= 16) a = assetcache__fold(a, by_16, p);
    unsigned char folded[16];
    memcpy(folded, &a, 16);
    return assetcache__crc_portable(table, assetcache__crc_portable(table, 0, folded, 16), p, size);
}

#elif defined(ASSETCACHE__ARM64)

#ifndef __ARM_FEATURE_CRC32
extern unsigned long assetcache__getauxval(unsigned long) __asm__("getauxval");
#endif

static uint32_t assetcache__crc_hardware(const Asset__CrcTable *table, uint32_t crc,
                                         const unsigned char *p, size_t size)
{
    for (; size >= 8; p += 8, size -= 8)
        __asm__(".arch_extension crc\n\tcrc32x %w0, %w0, %x1"
                : "+r"(crc)
                : "r"(assetcache__le64(p)));
    return assetcache__crc_portable(table, crc, p, size);
}

#else
#define assetcache__crc_hardware assetcache__crc_portable
#endif

/* Continues a CRC, which starts as 0, over more bytes. */
static uint32_t assetcache__crc32(const Asset__CrcTable *table, uint32_t crc,
                                  const unsigned char *p, size_t size)
{
    if (table->hardware && size >= 64) return ~assetcache__crc_hardware(table, ~crc, p, size);
    return ~assetcache__crc_portable(table, ~crc, p, size);
}

/* ---- Inflate --------------------------------------------------------------------------------- */

/* DEFLATE (RFC 1951) is a series of blocks. A block is either stored bytes, or Huffman codes for
   literal bytes and for matches, which say "repeat length bytes from distance bytes back". */

/* Bytes that can be read at any offset. memory, if set, is used in place of read. */
typedef struct Asset__Input {
    const char *(*read)(void *user, uint64_t offset, void *out, size_t size);
    void *user;
    const unsigned char *memory;
    uint64_t size;
    bool used;         /* read has been called */
    const char *cause; /* why it failed */
} Asset__Input;

static const char assetcache__unreadable[] = "the bundle cannot be read";

/* Where those bytes are: in the input's own memory, or else read into buffer. NULL: unreadable. */
static const unsigned char *assetcache__view(Asset__Input *input, uint64_t offset, size_t size,
                                             unsigned char *buffer)
{
    ASSETCACHE_ASSERT(offset <= input->size && size <= input->size - offset);
    if (input->memory) return input->memory + (size_t)offset;
    const char *cause = size > 0 ? input->read(input->user, offset, buffer, size) : NULL;
    input->used = true;
    if (cause) input->cause = cause;
    return cause ? NULL : buffer;
}

/* A symbol is one word that says all there is to do about a code. Its value is base plus the
   number in the extra bits that follow the code.

       31           16 15    14 13          8 7                       0
      |      base     |  kind  | code's bits | code's bits + extra bits |                       */
enum {
    ASSETCACHE__LITERAL = 0x8000,
    ASSETCACHE__MATCH = 0x4000,         /* a length or a distance */
    ASSETCACHE__END_OF_BLOCK = 1 << 16, /* of neither kind, with a base of 1 */
    ASSETCACHE__LITERALS = 288, /* one alphabet: 256 bytes, the end of the block, and lengths */
    ASSETCACHE__DISTANCES = 32,
    ASSETCACHE__LITERAL_BITS = 11, /* codes up to these lengths are decoded by one lookup */
    ASSETCACHE__DISTANCE_BITS = 10,
    ASSETCACHE__LONGEST_MATCH = 258,
    ASSETCACHE__HISTORY = 32 * 1024, /* the greatest distance */
    ASSETCACHE__CHUNK = 32 * 1024    /* input is read this much at a time */
};

/* The codes of one length are consecutive numbers from first[length], and their symbols are
   consecutive in sorted, from start[length]. That is enough to decode; fast is a short cut. */
typedef struct Asset__Huffman {
    uint32_t fast[1 << ASSETCACHE__LITERAL_BITS]; /* by the next bits of input; 0: a longer code */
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
    uint16_t reversed[1 << ASSETCACHE__LITERAL_BITS]; /* each number with its bits in reverse */
    Asset__Codes fixed;
    bool bmi2; /* the processor shifts by any register in one step */
} Asset__ZipTables;

/* Input in hand: the low `count` bits of word, which came from just before next, then up to end. */
typedef struct Asset__Bits {
    uint64_t word;
    uint32_t count;
    const unsigned char *next, *end;
} Asset__Bits;

typedef enum Asset__BlockKind {
    ASSETCACHE__STORED_BLOCK, /* the first four as DEFLATE numbers them */
    ASSETCACHE__FIXED_BLOCK,
    ASSETCACHE__CODED_BLOCK,
    ASSETCACHE__BAD_BLOCK,
    ASSETCACHE__BETWEEN_BLOCKS
} Asset__BlockKind;

/* Where inflating has got to. With the last 32 KiB of output, it is enough to go on from. */
typedef struct Asset__Cursor {
    Asset__Bits in;
    uint64_t offset, left; /* input that is not yet in hand */
    uint32_t padding;      /* zero bits that were made up after its end */
    Asset__BlockKind block;
    bool last_block;
    uint32_t stored;              /* bytes left of a stored block */
    uint32_t literals, distances; /* a coded block's own codes: how many, and their lengths */
    unsigned char lengths[ASSETCACHE__LITERALS + ASSETCACHE__DISTANCES];
} Asset__Cursor;

typedef struct Asset__Inflater {
    const Asset__ZipTables *tables;
    Asset__Input *input; /* set anew for each call */
    Asset__Cursor at;
    Asset__Codes codes;
    unsigned char buffer[ASSETCACHE__CHUNK];
} Asset__Inflater;

/* Gives each symbol a code of the stated length (0: none), and fills in `bits` bits of the fast
   table. False if no such code exists. */
static bool assetcache__huffman_init(Asset__Huffman *h, const Asset__ZipTables *tables,
                                     const uint32_t *alphabet, const unsigned char *lengths,
                                     uint32_t symbols, uint32_t bits)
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

    /* Shorter codes hold whatever the next bit is, so the table doubles by copying itself. Input
       comes lowest bit first, but a code is written highest bit first. */
    h->fast[0] = 0;
    for (uint32_t length = 1, size = 1; length <= bits; length++, size *= 2) {
        const uint32_t *symbol = h->sorted + h->start[length];
        uint32_t first = h->first[length], shift = ASSETCACHE__LITERAL_BITS - length;
        memcpy(h->fast + size, h->fast, size * sizeof h->fast[0]);
        for (uint32_t i = 0, count = h->count[length]; i < count; i++)
            h->fast[tables->reversed[(first + i) << shift]] = symbol[i];
    }
    return true;
}

/* The symbol of a code that is longer than `bits`; or 0, which is of no kind. */
static inline uint32_t assetcache__long_symbol(const Asset__Huffman *h,
                                               const Asset__ZipTables *tables, uint64_t word,
                                               uint32_t bits)
{
    uint32_t code = (uint32_t)tables->reversed[word & ((1u << bits) - 1)];
    code >>= ASSETCACHE__LITERAL_BITS - bits;
    for (uint32_t length = bits + 1; length < 16; length++) {
        code = code * 2 + (uint32_t)(word >> (length - 1) & 1);
        uint32_t i = code - h->first[length];
        if (i < h->count[length]) return h->sorted[h->start[length] + i];
    }
    return 0;
}

static bool assetcache__codes_init(Asset__Codes *codes, const Asset__ZipTables *tables,
                                   const Asset__Cursor *at)
{
    return assetcache__huffman_init(&codes->literals, tables, tables->alphabet, at->lengths,
                                    at->literals, ASSETCACHE__LITERAL_BITS) &&
           assetcache__huffman_init(
               &codes->distances, tables, tables->alphabet + ASSETCACHE__LITERALS,
               at->lengths + at->literals, at->distances, ASSETCACHE__DISTANCE_BITS);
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
    memset(tables, 0, sizeof *tables);
    assetcache__crc_init(&tables->crc);
#if defined(ASSETCACHE__X86_64)
    tables->crc.hardware = assetcache__cpu_has(1, 2, 1);
    /* Some Celerons claim BMI2 falsely, but none of those claims AVX. */
    tables->bmi2 = assetcache__cpu_has(7, 1, 8) && assetcache__cpu_has(1, 2, 28);
#elif defined(ASSETCACHE__ARM64) && defined(__ARM_FEATURE_CRC32)
    tables->crc.hardware = true;
#elif defined(ASSETCACHE__ARM64)
    tables->crc.hardware = assetcache__getauxval(16) >> 7 & 1; /* AT_HWCAP, HWCAP_CRC32 */
#endif
    for (uint32_t i = 1; i < 1 << ASSETCACHE__LITERAL_BITS; i++)
        tables->reversed[i] = (uint16_t)((uint32_t)tables->reversed[i / 2] >> 1 |
                                         (i & 1) << (ASSETCACHE__LITERAL_BITS - 1));

    uint32_t *alphabet = tables->alphabet; /* the last two of each alphabet mean nothing */
    for (uint32_t i = 0; i < 256; i++) alphabet[i] = i << 16 | ASSETCACHE__LITERAL;
    alphabet[256] = ASSETCACHE__END_OF_BLOCK;
    assetcache__ranges_init(alphabet + 257, 28, 3, 4);
    assetcache__ranges_init(alphabet + 285, 1, ASSETCACHE__LONGEST_MATCH, 1);
    assetcache__ranges_init(alphabet + ASSETCACHE__LITERALS, 30, 1, 2);

    Asset__Cursor fixed;
    fixed.literals = ASSETCACHE__LITERALS;
    fixed.distances = ASSETCACHE__DISTANCES;
    memset(fixed.lengths, 8, ASSETCACHE__LITERALS);
    memset(fixed.lengths + 144, 9, 256 - 144);
    memset(fixed.lengths + 256, 7, 280 - 256);
    memset(fixed.lengths + ASSETCACHE__LITERALS, 5, ASSETCACHE__DISTANCES);
    assetcache__codes_init(&tables->fixed, tables, &fixed);
}

/* Brings more input in hand, once all that was there is used. False if there is none. */
static bool assetcache__fetch_input(Asset__Inflater *z)
{
    Asset__Cursor *at = &z->at;
    bool all = z->input->memory || at->left < ASSETCACHE__CHUNK;
    size_t size = all ? (size_t)at->left : (size_t)ASSETCACHE__CHUNK;
    const unsigned char *bytes =
        size > 0 ? assetcache__view(z->input, at->offset, size, z->buffer) : NULL;
    at->offset += size;
    at->left = bytes ? at->left - size : 0;
    if (!bytes) return false;
    at->in.next = bytes;
    at->in.end = bytes + size;
    return true;
}

/* Tops word up to 56 bits or more, which is enough for a whole match, with no branch. There must be
   8 bytes in hand. Those that do not fit whole are left for the next time, which sets the same
   bits again. Only the low six bits of count matter. */
static ASSETCACHE__ALWAYS_INLINE void assetcache__refill_fast(Asset__Bits *in)
{
    in->word |= assetcache__le64(in->next) << (in->count & 63);
    in->next += 7 - (in->count >> 3 & 7);
    in->count |= 56;
}

/* The same near the end of what is in hand. After the end of the input it supplies zeros, so that
   decoding need only ask afterwards whether it used any. */
static void assetcache__refill_slowly(Asset__Inflater *z)
{
    Asset__Bits *in = &z->at.in;
    for (; in->count < 56; in->count += 8) {
        if (in->next < in->end || assetcache__fetch_input(z))
            in->word |= (uint64_t)*in->next++ << in->count;
        else z->at.padding += 8;
    }
}

static inline void assetcache__refill(Asset__Inflater *z)
{
    if (z->at.in.end - z->at.in.next >= 8) assetcache__refill_fast(&z->at.in);
    else assetcache__refill_slowly(z);
}

static inline uint32_t assetcache__take(Asset__Bits *in, uint32_t count)
{
    uint32_t bits = (uint32_t)in->word & ((1u << count) - 1);
    in->word >>= count;
    in->count -= count;
    return bits;
}

/* Takes a symbol's code and extra bits, and returns its value. To save a step it subtracts all of
   the symbol from count, which is right in the low six bits. */
static ASSETCACHE__ALWAYS_INLINE size_t assetcache__take_value(Asset__Bits *in, uint32_t symbol)
{
    uint64_t word = in->word;
    in->word >>= symbol & 63;
    in->count -= symbol;
    word &= ((uint64_t)1 << (symbol & 255)) - 1;
    return (symbol >> 16) + (size_t)(word >> (symbol >> 8 & 63));
}

static ASSETCACHE__ALWAYS_INLINE uint32_t assetcache__peek(const Asset__Bits *in,
                                                           const Asset__Huffman *h, uint32_t bits)
{
    return h->fast[in->word & ((1u << bits) - 1)];
}

/* A match may overlap its own output: "ab" and then (length 6, distance 2) is "abababab". This
   copies many bytes at a time, and so may write up to 32 too many. */
static ASSETCACHE__ALWAYS_INLINE void assetcache__copy_match(unsigned char *out, size_t length,
                                                             size_t distance)
{
    const unsigned char *from = out - distance, *end = out + length;
    if (distance >= 16) {
        do {
            memcpy(out, from, 16);
            memcpy(out + 16, from + 16, 16);
            out += 32, from += 32;
        } while (out < end);
    } else if (distance >= 8) {
        do {
            memcpy(out, from, 8);
            memcpy(out + 8, from + 8, 8);
            out += 16, from += 16;
        } while (out < end);
    } else {
        /* Fill a word with the pattern, and step by the whole repeats that it holds. */
        static const unsigned char steps[8] = {0, 8, 8, 6, 8, 5, 6, 7};
        size_t step = steps[distance];
        uint64_t pattern = *from * (uint64_t)0x0101010101010101u;
        if (distance > 1) {
            for (int i = 0; i < 8; i++) out[i] = from[i];
            memcpy(&pattern, out, 8);
        }
        do {
            memcpy(out, &pattern, 8);
            memcpy(out + step, &pattern, 8);
            memcpy(out + 2 * step, &pattern, 8);
            memcpy(out + 3 * step, &pattern, 8);
            out += 4 * step;
        } while (out < end);
    }
}

/* Nearly all the time goes here. It runs while input and output have room for the most that one
   turn can need, so it tests neither, and it looks each symbol up before that is needed. It returns
   where out has got to, and leaves whatever is unusual in place for assetcache__inflate_coded. */
static ASSETCACHE__ALWAYS_INLINE unsigned char *
assetcache__inflate_loop(Asset__Inflater *z, const Asset__Codes *codes, const unsigned char *start,
                         unsigned char *out, const unsigned char *limit)
{
    const Asset__Huffman *literals = &codes->literals, *distances = &codes->distances;
    const uint32_t bits = ASSETCACHE__LITERAL_BITS;
    Asset__Bits in = z->at.in; /* a copy can stay in registers: out might point into *z */
    const unsigned char *last_in = in.end - 24, *last_out = limit - ASSETCACHE__LONGEST_MATCH - 40;
    assetcache__refill_fast(&in);
    uint32_t symbol = assetcache__peek(&in, literals, bits);
    do {
        /* The bits last for three literals, or for two and a length. */
        for (int i = 0; i < 2 && (symbol & ASSETCACHE__LITERAL); i++) {
            *out++ = (unsigned char)(symbol >> 16);
            assetcache__take_value(&in, symbol);
            symbol = assetcache__peek(&in, literals, bits);
        }
        if (ASSETCACHE__RARELY(!symbol))
            symbol = assetcache__long_symbol(literals, z->tables, in.word, bits);
        if (symbol & ASSETCACHE__LITERAL) {
            *out++ = (unsigned char)(symbol >> 16);
            assetcache__take_value(&in, symbol);
            symbol = assetcache__peek(&in, literals, bits);
            assetcache__refill_fast(&in);
            continue;
        }
        if (ASSETCACHE__RARELY(!(symbol & ASSETCACHE__MATCH))) break;

        size_t length = assetcache__take_value(&in, symbol);
        symbol = assetcache__peek(&in, distances, ASSETCACHE__DISTANCE_BITS);
        assetcache__refill_fast(&in);
        if (ASSETCACHE__RARELY(!symbol))
            symbol =
                assetcache__long_symbol(distances, z->tables, in.word, ASSETCACHE__DISTANCE_BITS);
        size_t distance = assetcache__take_value(&in, symbol);
        if (ASSETCACHE__RARELY(distance - 1 >= (size_t)(out - start))) {
            z->at.block = ASSETCACHE__BAD_BLOCK;
            break;
        }
        symbol = assetcache__peek(&in, literals, bits);
        assetcache__refill_fast(&in);
        assetcache__copy_match(out, length, distance);
        out += length;
    } while (in.next < last_in && out < last_out);
    in.count &= 63;
    z->at.in = in;
    return out;
}

#ifdef ASSETCACHE__X86_64
static __attribute__((target("bmi2"))) unsigned char *
assetcache__inflate_bmi2(Asset__Inflater *z, const Asset__Codes *codes, const unsigned char *start,
                         unsigned char *out, const unsigned char *limit)
{
    return assetcache__inflate_loop(z, codes, start, out, limit);
}
#endif

static unsigned char *assetcache__inflate_fast(Asset__Inflater *z, const Asset__Codes *codes,
                                               const unsigned char *start, unsigned char *out,
                                               const unsigned char *limit)
{
#ifdef ASSETCACHE__X86_64
    if (z->tables->bmi2) return assetcache__inflate_bmi2(z, codes, start, out, limit);
#endif
    return assetcache__inflate_loop(z, codes, start, out, limit);
}

/* Takes the next symbol, however long its code, and sets its value. */
static inline uint32_t assetcache__take_symbol(const Asset__Inflater *z, Asset__Bits *in,
                                               const Asset__Huffman *h, uint32_t bits,
                                               size_t *value)
{
    uint32_t symbol = assetcache__peek(in, h, bits);
    if (!symbol) symbol = assetcache__long_symbol(h, z->tables, in->word, bits);
    *value = assetcache__take_value(in, symbol);
    in->count &= 63;
    return symbol;
}

/* Decodes a block's symbols, until it ends or is bad, or the next does not fit. */
static unsigned char *assetcache__inflate_coded(Asset__Inflater *z, const unsigned char *start,
                                                unsigned char *out, const unsigned char *limit)
{
    Asset__Cursor *at = &z->at;
    const Asset__Codes *codes =
        at->block == ASSETCACHE__FIXED_BLOCK ? &z->tables->fixed : &z->codes;
    for (;;) {
        if (at->in.end - at->in.next > 32 && limit - out > ASSETCACHE__LONGEST_MATCH + 40)
            out = assetcache__inflate_fast(z, codes, start, out, limit);
        if (at->block == ASSETCACHE__BAD_BLOCK) return out;

        /* One symbol, with every test. It is taken from a copy, in case it does not fit. */
        assetcache__refill(z);
        Asset__Bits in = at->in;
        size_t value, length = 1, distance = 0;
        uint32_t symbol =
            assetcache__take_symbol(z, &in, &codes->literals, ASSETCACHE__LITERAL_BITS, &value);
        if (symbol & ASSETCACHE__MATCH) {
            length = value;
            assetcache__take_symbol(z, &in, &codes->distances, ASSETCACHE__DISTANCE_BITS,
                                    &distance);
        }
        bool sound = symbol & ASSETCACHE__MATCH ? distance - 1 < (size_t)(out - start)
                                                : (symbol & ASSETCACHE__LITERAL) != 0;
        if (!sound || in.count < at->padding) {
            bool end = !(symbol & ASSETCACHE__MATCH) && value == 1 && in.count >= at->padding;
            at->block = end ? ASSETCACHE__BETWEEN_BLOCKS : ASSETCACHE__BAD_BLOCK;
            at->in = in;
            return out;
        }
        if (length > (size_t)(limit - out)) return out;
        at->in = in;
        if (distance == 0) *out++ = (unsigned char)value;
        for (; distance > 0 && length > 0; length--, out++) *out = *(out - distance);
    }
}

/* Copies a stored block: first the bytes that word holds, and then straight from the input. */
static unsigned char *assetcache__inflate_stored(Asset__Inflater *z, unsigned char *out,
                                                 const unsigned char *limit)
{
    Asset__Cursor *at = &z->at;
    for (; at->stored > 0 && out < limit && at->in.count > at->padding; at->stored--)
        *out++ = (unsigned char)assetcache__take(&at->in, 8);
    while (at->stored > 0 && out < limit) {
        if (at->in.next == at->in.end && !assetcache__fetch_input(z)) {
            at->padding = at->in.count + 8;
            return out;
        }
        size_t size = at->stored;
        if (size > (size_t)(at->in.end - at->in.next)) size = (size_t)(at->in.end - at->in.next);
        if (size > (size_t)(limit - out)) size = (size_t)(limit - out);
        memcpy(out, at->in.next, size);
        out += size;
        at->in.next += size;
        at->in.word = 0;
        at->stored -= (uint32_t)size;
    }
    if (at->stored == 0) at->block = ASSETCACHE__BETWEEN_BLOCKS;
    return out;
}

/* A block's own codes are given by their lengths, which are themselves in a Huffman code: 0 to 15
   is a length, 16 repeats the last one, and 17 and 18 are runs of zeros. */
static bool assetcache__read_codes(Asset__Inflater *z)
{
    static const unsigned char order[19] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                            11, 4,  12, 3, 13, 2, 14, 1, 15};
    unsigned char *lengths = z->at.lengths;
    Asset__Bits *in = &z->at.in;
    Asset__Huffman *code = &z->codes.literals;
    z->at.literals = 257 + assetcache__take(in, 5);
    z->at.distances = 1 + assetcache__take(in, 5);
    uint32_t given = 4 + assetcache__take(in, 4), total = z->at.literals + z->at.distances;
    if (z->at.literals > 286 || z->at.distances > 30) return false;
    memset(lengths, 0, 19);
    for (uint32_t i = 0; i < given; i++) {
        if (in->count < 3) assetcache__refill(z);
        lengths[order[i]] = (unsigned char)assetcache__take(in, 3);
    }
    if (!assetcache__huffman_init(code, z->tables, z->tables->alphabet, lengths, 19, 7))
        return false;

    Asset__Bits bits = *in; /* a copy can stay in registers */
    uint32_t i = 0;
    while (i < total) {
        if (bits.count < 14) *in = bits, assetcache__refill(z), bits = *in;
        uint32_t symbol = assetcache__peek(&bits, code, 7), value = symbol >> 16;
        assetcache__take(&bits, symbol & 63);
        if (!symbol || (value == 16 && i == 0)) break;
        if (value < 16) {
            lengths[i++] = (unsigned char)value;
            continue;
        }
        uint32_t run = value == 18 ? 11 + assetcache__take(&bits, 7)
                                   : 3 + assetcache__take(&bits, value == 17 ? 3 : 2);
        if (run > total - i) break;
        memset(lengths + i, value == 16 ? lengths[i - 1] : 0, run);
        i += run;
    }
    *in = bits;
    return i == total && lengths[256] && assetcache__codes_init(&z->codes, z->tables, &z->at);
}

static const char *assetcache__block_header(Asset__Inflater *z)
{
    Asset__Cursor *at = &z->at;
    assetcache__refill(z);
    at->last_block = assetcache__take(&at->in, 1) != 0;
    at->block = (Asset__BlockKind)assetcache__take(&at->in, 2);
    if (at->block == ASSETCACHE__BAD_BLOCK) return "damaged data: an unknown kind of block";
    if (at->block == ASSETCACHE__CODED_BLOCK && !assetcache__read_codes(z))
        return "damaged data: a bad table of codes";
    if (at->block != ASSETCACHE__STORED_BLOCK) return NULL;
    assetcache__take(&at->in, at->in.count % 8);
    at->stored = assetcache__take(&at->in, 16);
    return at->stored == (assetcache__take(&at->in, 16) ^ 0xFFFF)
               ? NULL
               : "damaged data: a bad block length";
}

/* Starts on `size` bytes of the input from offset on. The first `held` are in hand, at p. */
static void assetcache__inflate_begin(Asset__Inflater *z, uint64_t offset, uint64_t size,
                                      const unsigned char *p, size_t held)
{
    memset(&z->at, 0, offsetof(Asset__Cursor, lengths));
    z->at.in.next = p;
    z->at.in.end = p + held;
    z->at.offset = offset + held;
    z->at.left = size - held;
    z->at.block = ASSETCACHE__BETWEEN_BLOCKS;
}

static bool assetcache__inflate_ended(const Asset__Inflater *z)
{
    return z->at.block == ASSETCACHE__BETWEEN_BLOCKS && z->at.last_block;
}

/* Writes from *out on, until the data ends or its next symbol would pass limit; it can then be
   called again. Earlier output lies from start to *out. What it wrote before an error is sound. */
static const char *assetcache__inflate(Asset__Inflater *z, const unsigned char *start,
                                       unsigned char **out, const unsigned char *limit)
{
    Asset__Cursor *at = &z->at;
    const char *error = NULL;
    while (!assetcache__inflate_ended(z)) {
        if (at->block == ASSETCACHE__BETWEEN_BLOCKS) error = assetcache__block_header(z);
        if (error || at->in.count < at->padding) break;
        *out = at->block == ASSETCACHE__STORED_BLOCK
                   ? assetcache__inflate_stored(z, *out, limit)
                   : assetcache__inflate_coded(z, start, *out, limit);
        if (at->block == ASSETCACHE__BAD_BLOCK) error = "damaged data: a bad code or distance";
        if (at->block != ASSETCACHE__BETWEEN_BLOCKS) break;
    }
    if (z->input->cause) return assetcache__unreadable;
    return at->in.count < at->padding ? "truncated data" : error;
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
    ASSETCACHE__ZIP_TAIL = 66 * 1024,    /* more than the end record with the longest comment */
    ASSETCACHE__ZIP_APPENDED = 16 << 20, /* how far from the end of the file that is looked for */
    ASSETCACHE__ZIP_STORED = 0,          /* methods */
    ASSETCACHE__ZIP_DEFLATED = 8
};

#define ASSETCACHE__ZIP_DAMAGED "the ZIP directory is damaged"
#define ASSETCACHE__ZIP_OUTSIDE "truncated data: it lies past the end of the bundle"

/* It lies inside the input, and has room for count records. */
typedef struct Asset__ZipDirectory {
    uint64_t offset, size, count;
    uint64_t prefix; /* bytes before the archive that its own offsets leave out */
} Asset__ZipDirectory;

typedef struct Asset__Entry {
    uint64_t size, packed_size;
    uint64_t offset; /* of its header in the input */
    uint32_t crc;
    uint32_t record, record_hash; /* where its record is in the directory, and what that held */
    uint32_t modified;            /* seconds since 1970; 0: unknown */
    uint32_t target; /* of a link: its place among the bundle's targets; 0: unreadable */
    uint16_t method;
    bool encrypted, link;
} Asset__Entry;

/* The directory ends at position, so any difference from its stated offset is the prefix. */
static const char *assetcache__zip_place(Asset__Input *input, Asset__ZipDirectory *directory,
                                         uint32_t disk, uint64_t position)
{
    if (disk != 0) return "the ZIP file is split into parts, which is not supported";
    if (directory->size > position || directory->offset > position - directory->size)
        return "the ZIP file is truncated: bytes are missing before its directory";
    if (directory->count > directory->size / ASSETCACHE__ZIP_RECORD) return ASSETCACHE__ZIP_DAMAGED;
    directory->prefix = position - directory->size - directory->offset;
    directory->offset += directory->prefix;
    if (directory->size == 0) return NULL;
    unsigned char buffer[4];
    const unsigned char *p = assetcache__view(input, directory->offset, 4, buffer);
    return p && memcmp(p, "PK\1\2", 4) == 0 ? NULL : ASSETCACHE__ZIP_DAMAGED;
}

/* The ZIP64 end record is just before its locator, unless it was extended. Only then is the
   locator's offset used, because a prefix makes that wrong. */
static const char *assetcache__zip_end64(Asset__Input *input, uint64_t locator, uint64_t stated,
                                         Asset__ZipDirectory *out)
{
    if (locator < ASSETCACHE__ZIP_END64) return ASSETCACHE__ZIP_DAMAGED;
    uint64_t places[2] = {locator - ASSETCACHE__ZIP_END64, stated};
    for (int i = 0; i < 2 && places[i] <= places[0]; i++) {
        unsigned char buffer[ASSETCACHE__ZIP_END64];
        const unsigned char *end = assetcache__view(input, places[i], sizeof buffer, buffer);
        if (!end || memcmp(end, "PK\6\6", 4) != 0) continue;
        out->count = assetcache__le64(end + 32);
        out->size = assetcache__le64(end + 40);
        out->offset = assetcache__le64(end + 48);
        return assetcache__zip_place(input, out, assetcache__le32(end + 16), places[i]);
    }
    return ASSETCACHE__ZIP_DAMAGED;
}

/* Follows an end record to its directory. What looks like a locator may be the last entry's name or
   comment, so if it leads nowhere, the plain record is tried too. */
static const char *assetcache__zip_end(Asset__Input *input, const unsigned char *end,
                                       uint64_t position, Asset__ZipDirectory *out)
{
    const char *error64 = NULL;
    if (position >= ASSETCACHE__ZIP_LOCATOR &&
        memcmp(end - ASSETCACHE__ZIP_LOCATOR, "PK\6\7", 4) == 0) {
        error64 = assetcache__zip_end64(input, position - ASSETCACHE__ZIP_LOCATOR,
                                        assetcache__le64(end - 12), out);
        if (!error64) return NULL;
    }
    out->count = assetcache__le16(end + 10);
    out->size = assetcache__le32(end + 12);
    out->offset = assetcache__le32(end + 16);
    const char *error = assetcache__zip_place(input, out, assetcache__le16(end + 4), position);
    return error && error64 ? error64 : error;
}

/* Whether another record of a ZIP file starts at position, even if the input ends inside it. */
static bool assetcache__zip_goes_on(Asset__Input *input, uint64_t position)
{
    unsigned char buffer[4];
    size_t size = input->size - position < 4 ? (size_t)(input->size - position) : 4;
    const unsigned char *p = size > 0 ? assetcache__view(input, position, size, buffer) : NULL;
    return p && (memcmp(p, "PK\1\2", size) == 0 || memcmp(p, "PK\3\4", size) == 0 ||
                 memcmp(p, "PK\7\10", size) == 0);
}

/* Finds the directory. The bytes that start an end record can turn up anywhere, so each such place
   is tried. One that more records follow belongs to a ZIP file stored in this one. Of those that
   lead to a directory, the last counts, unless it is empty or in the comment of the one before. */
static const char *assetcache__zip_locate(Asset__Input *input, unsigned char *buffer,
                                          Asset__ZipDirectory *out)
{
    const char *error = "not a ZIP file, or a truncated one: it has no end record";
    const size_t overlap = ASSETCACHE__ZIP_LOCATOR + ASSETCACHE__ZIP_END;
    uint64_t top = input->size;
    do {
        size_t size = top < ASSETCACHE__ZIP_TAIL ? (size_t)top : (size_t)ASSETCACHE__ZIP_TAIL;
        uint64_t bottom = top - size, passed = 0;
        const unsigned char *tail = assetcache__view(input, bottom, size, buffer);
        size_t at = bottom > 0 ? ASSETCACHE__ZIP_LOCATOR : 0;
        for (; tail && at + ASSETCACHE__ZIP_END <= size; at++) {
            const unsigned char *end = (const unsigned char *)memchr(tail + at, 'P', size - at);
            at = end ? (size_t)(end - tail) : size;
            if (size - at < ASSETCACHE__ZIP_END || memcmp(end, "PK\5\6", 4) != 0) continue;
            uint64_t after = bottom + at + ASSETCACHE__ZIP_END + assetcache__le16(end + 20);
            if (bottom + at < passed || after > input->size ||
                assetcache__zip_goes_on(input, after))
                continue;
            Asset__ZipDirectory directory;
            const char *fault = assetcache__zip_end(input, end, bottom + at, &directory);
            if (error && (!fault || after == input->size)) error = fault;
            if (fault || (directory.size == 0 && passed > 0)) continue;
            *out = directory;
            passed = after;
        }
        if (input->cause) return assetcache__unreadable;
        top = bottom > 0 ? bottom + overlap : 0;
    } while (error && top > 0 && input->size - top < ASSETCACHE__ZIP_APPENDED);
    return error;
}

/* The length of the record at p, or 0 if none fits in what is left. */
static size_t assetcache__zip_record_size(const unsigned char *p, size_t left)
{
    if (left < ASSETCACHE__ZIP_RECORD || memcmp(p, "PK\1\2", 4) != 0) return 0;
    size_t size = ASSETCACHE__ZIP_RECORD + (size_t)assetcache__le16(p + 28) +
                  assetcache__le16(p + 30) + assetcache__le16(p + 32);
    return size <= left ? size : 0;
}

static uint32_t assetcache__take_utf8(const char **text, const char *end);

static bool assetcache__is_utf8(const char *text, size_t size)
{
    uint32_t letter = 0;
    for (const char *end = text + size; text < end && letter <= 0x10FFFF;)
        letter = *text & 0x80 ? assetcache__take_utf8(&text, end) : (uint32_t)*text++;
    return letter <= 0x10FFFF;
}

/* A name without the flag for UTF-8 is by the format in code page 437, though many tools write
   UTF-8 all the same. Returns its size, after converting it into `out` if that is needed. */
static size_t assetcache__zip_old_name(const char **name, size_t size,
                                       char out[ASSETCACHE_MAX_PATH + 3])
{
    static const uint16_t page_437[128] = {
        0x00C7, 0x00FC, 0x00E9, 0x00E2, 0x00E4, 0x00E0, 0x00E5, 0x00E7, 0x00EA, 0x00EB, 0x00E8,
        0x00EF, 0x00EE, 0x00EC, 0x00C4, 0x00C5, 0x00C9, 0x00E6, 0x00C6, 0x00F4, 0x00F6, 0x00F2,
        0x00FB, 0x00F9, 0x00FF, 0x00D6, 0x00DC, 0x00A2, 0x00A3, 0x00A5, 0x20A7, 0x0192, 0x00E1,
        0x00ED, 0x00F3, 0x00FA, 0x00F1, 0x00D1, 0x00AA, 0x00BA, 0x00BF, 0x2310, 0x00AC, 0x00BD,
        0x00BC, 0x00A1, 0x00AB, 0x00BB, 0x2591, 0x2592, 0x2593, 0x2502, 0x2524, 0x2561, 0x2562,
        0x2556, 0x2555, 0x2563, 0x2551, 0x2557, 0x255D, 0x255C, 0x255B, 0x2510, 0x2514, 0x2534,
        0x252C, 0x251C, 0x2500, 0x253C, 0x255E, 0x255F, 0x255A, 0x2554, 0x2569, 0x2566, 0x2560,
        0x2550, 0x256C, 0x2567, 0x2568, 0x2564, 0x2565, 0x2559, 0x2558, 0x2552, 0x2553, 0x256B,
        0x256A, 0x2518, 0x250C, 0x2588, 0x2584, 0x258C, 0x2590, 0x2580, 0x03B1, 0x00DF, 0x0393,
        0x03C0, 0x03A3, 0x03C3, 0x00B5, 0x03C4, 0x03A6, 0x0398, 0x03A9, 0x03B4, 0x221E, 0x03C6,
        0x03B5, 0x2229, 0x2261, 0x00B1, 0x2265, 0x2264, 0x2320, 0x2321, 0x00F7, 0x2248, 0x00B0,
        0x2219, 0x00B7, 0x221A, 0x207F, 0x00B2, 0x25A0, 0x00A0};
    const char *p = *name, *end = p + size;
    if (assetcache__is_utf8(p, size)) return size;

    size = 0;
    for (; p < end && size < ASSETCACHE_MAX_PATH; p++) {
        uint32_t letter = *p & 0x80 ? page_437[*p & 0x7F] : (uint32_t)*p;
        if (letter >= 0x800) out[size++] = (char)(0xE0 | letter >> 12);
        if (letter >= 0x80)
            out[size++] = (char)((letter >= 0x800 ? 0x80 : 0xC0) | (letter >> 6 & 63));
        out[size++] = (char)(letter >= 0x80 ? 0x80 | (letter & 63) : letter);
    }
    *name = out;
    return p < end ? 0 : size;
}

/* By the record's mode, on Unix and Darwin. The entry's data is where the link leads. */
static bool assetcache__zip_is_link(const unsigned char *record)
{
    return (record[5] == 3 || record[5] == 19) && record[41] >> 4 == 0xA;
}

/* A date and time as MS-DOS packs them. They name no zone, so they are taken as UTC. */
static uint32_t assetcache__zip_time(uint32_t packed)
{
    static const uint16_t before[12] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    uint32_t year = 1980 + (packed >> 25), month = packed >> 21 & 15, day = packed >> 16 & 31;
    if (month < 1 || month > 12 || day < 1 || year >= 2100) return 0;
    uint32_t leap_days = (year + (month > 2) - 1969) / 4;
    uint32_t days = (year - 1970) * 365 + leap_days + before[month - 1] + day - 1;
    return ((days * 24 + (packed >> 11 & 31)) * 60 + (packed >> 5 & 63)) * 60 + (packed & 31) * 2;
}

/* The path of a name, or "" if no path could reach it. Returns whether it is a file. */
static bool assetcache__zip_path(const char *name, size_t size, Asset__Path *path)
{
    if (assetcache__path_set(path, name, size)) path->text[path->size = 0] = 0;
    return path->size > 0 && !assetcache__is_separator(name[size - 1]);
}

/* Parses a record, and gives its path. Returns whether it is a file. What is wrong with this entry
   alone is left for assetcache__zip_check, so that the others stay usable. *recoded says that the
   stored name is in some code page, and the path is not those bytes. */
static bool assetcache__zip_entry(const Asset__ZipTables *tables, const unsigned char *p,
                                  Asset__Entry *out, Asset__Path *path, bool *recoded)
{
    out->record_hash = (uint32_t)assetcache__hash(p, ASSETCACHE__ZIP_RECORD, 0);
    out->link = assetcache__zip_is_link(p);
    out->target = 0;
    out->modified = assetcache__zip_time(assetcache__le32(p + 12));
    out->encrypted = (p[8] & 1) != 0;
    out->method = (uint16_t)assetcache__le16(p + 10);
    out->crc = assetcache__le32(p + 16);
    out->packed_size = assetcache__le32(p + 20);
    out->size = assetcache__le32(p + 24);
    out->offset = assetcache__le32(p + 42);
    const unsigned char *stored_name = p + ASSETCACHE__ZIP_RECORD;
    const char *name = (const char *)stored_name;
    size_t stored_size = assetcache__le16(p + 28), name_size = stored_size;
    bool utf8 = (p[9] & 8) != 0;

    /* Extra fields are each an id, a size and that many bytes. */
    const unsigned char *field = stored_name + stored_size, *end = field + assetcache__le16(p + 30);
    while (end - field >= 4 && assetcache__le16(field + 2) <= (size_t)(end - field) - 4) {
        size_t id = assetcache__le16(field), size = assetcache__le16(field + 2);
        const unsigned char *value = field + 4;
        field = value + size;

        /* ZIP64 has the true value of each 32-bit field that is all ones, in a fixed order. */
        uint64_t *numbers[3] = {&out->size, &out->packed_size, &out->offset};
        for (int i = 0; id == 0x0001 && i < 3 && field - value >= 8; i++)
            if (*numbers[i] == 0xFFFFFFFFu) *numbers[i] = assetcache__le64(value), value += 8;

        /* The time in UTC: in seconds from Unix, and in 100 ns since 1601 from Windows. */
        if (id == 0x5455 && size >= 5 && (value[0] & 1))
            out->modified = assetcache__le32(value + 1);
        if (id == 0x000A && size >= 32 && assetcache__le16(value + 4) == 1) {
            uint64_t seconds = assetcache__le64(value + 8) / 10000000 - 11644473600u;
            if (seconds <= UINT32_MAX) out->modified = (uint32_t)seconds;
        }

        /* This one has a version, the CRC of the stored name, and that name in UTF-8. The CRC is
           wrong if a tool that knows nothing of the field has renamed the entry since. */
        if (id == 0x7075 && size > 5 && value[0] == 1 &&
            assetcache__le32(value + 1) ==
                assetcache__crc32(&tables->crc, 0, stored_name, stored_size)) {
            name = (const char *)value + 5;
            name_size = size - 5;
            utf8 = true;
        }
    }

    char converted[ASSETCACHE_MAX_PATH + 3];
    if (!utf8) name_size = assetcache__zip_old_name(&name, name_size, converted);
    *recoded = name != (const char *)stored_name &&
               !assetcache__is_utf8((const char *)stored_name, stored_size);
    return assetcache__zip_path(name, name_size, path);
}

/* All that can be held against an entry without reading it, or allocating room for it. */
static const char *assetcache__zip_check(const Asset__Entry *entry, uint64_t size, bool can_decode)
{
    if (entry->encrypted) return "it is encrypted, which is not supported";
    if (entry->offset > size || size - entry->offset < ASSETCACHE__ZIP_HEADER ||
        size - entry->offset - ASSETCACHE__ZIP_HEADER < entry->packed_size)
        return ASSETCACHE__ZIP_OUTSIDE;
    const char *impossible = "damaged data: its declared size is impossible";
    if (entry->method == ASSETCACHE__ZIP_STORED)
        return entry->size == entry->packed_size ? NULL : impossible;
    if (entry->method == ASSETCACHE__ZIP_DEFLATED) /* at best, two bits stand for 258 bytes */
        return entry->size / 1032 <= entry->packed_size ? NULL : impossible;
    if (can_decode) return NULL;
    switch (entry->method) {
    case 9: return "unsupported compression method: Deflate64";
    case 12: return "unsupported compression method: bzip2";
    case 14: return "unsupported compression method: LZMA";
    case 93: return "unsupported compression method: Zstandard";
    case 95: return "unsupported compression method: XZ";
    case 98: return "unsupported compression method: PPMd";
    default: return "unsupported compression method: neither stored nor deflated";
    }
}

/* ---- Streams --------------------------------------------------------------------------------- */

/* A stream reads one entry. A whole entry is inflated straight into the caller's memory. For a part
   it is inflated into a window, from which the wanted bytes are copied as they go by:

       entry:   |  passed  |  held, in the window  |  to come  |
                                                   ^ position

   The stream then stays where it is, so the next part goes on from there. An open file's stream
   also leaves checkpoints, from which it can go on again after a seek. */
enum { ASSETCACHE__WINDOW = 96 * 1024, ASSETCACHE__MIB = 1 << 20 };

typedef struct Asset__Checkpoint {
    Asset__Cursor at;
    uint64_t position;
    uint32_t crc;
    unsigned char history[ASSETCACHE__HISTORY];
} Asset__Checkpoint;

typedef struct Asset__Stream {
    Asset__Link link; /* while it is idle */
    double idle_since;
    uint64_t serial; /* of the entry's mount */
    const Asset__Entry *entry;
    uint64_t verified; /* a version of the bundle's file in which the entry had the right CRC */

    bool started;  /* the rest holds */
    bool broken;   /* nothing can follow position: to learn why, inflate again */
    uint64_t data; /* the offset in the input of the entry's packed bytes */
    uint64_t position;
    uint32_t crc; /* of all before position */
    size_t held;
    uint64_t run_start, run_end; /* of a stored entry: the last reads that followed one another */
    uint64_t caught_up;          /* and how much that was skipped has been read for the CRC */
    unsigned char *decoded;      /* the whole entry, if the user's decode made it */
    size_t decoded_size;
    Asset__Checkpoint *checkpoints; /* the nth is the first place at or past (n + 1) * spacing */
    size_t checkpoint_count, checkpoint_capacity;
    uint64_t spacing;

    Asset__Inflater z;
    unsigned char window[ASSETCACHE__WINDOW];
} Asset__Stream;

#define ASSETCACHE__WRONG_CRC "damaged data: wrong CRC"

/* Steps over the entry's header to its data. One read brings in the header and all of a small
   entry; an input in memory is all in hand from the start. */
static const char *assetcache__stream_start(Asset__Stream *stream, bool with_data)
{
    const Asset__Entry *entry = stream->entry;
    Asset__Input *input = stream->z.input;
    uint64_t rest = input->size - entry->offset, size = entry->packed_size + 256;
    if (size > ASSETCACHE__CHUNK) size = ASSETCACHE__CHUNK;
    if (!with_data) size = ASSETCACHE__ZIP_HEADER;
    if (size > rest || input->memory) size = rest;
    stream->started = false;
    const unsigned char *p = assetcache__view(input, entry->offset, (size_t)size, stream->z.buffer);
    if (!p) return assetcache__unreadable;
    if (memcmp(p, "PK\3\4", 4) != 0) return "damaged data: its header is missing";
    uint64_t begin = ASSETCACHE__ZIP_HEADER + assetcache__le16(p + 26) + assetcache__le16(p + 28);
    uint64_t end = begin + entry->packed_size;
    if (end > rest) return ASSETCACHE__ZIP_OUTSIDE;

    stream->data = entry->offset + begin;
    if (begin > size) begin = size;
    assetcache__inflate_begin(&stream->z, stream->data, entry->packed_size, p + (size_t)begin,
                              (size_t)((end < size ? end : size) - begin));
    stream->run_end = stream->caught_up = stream->position = stream->held = stream->crc = 0;
    stream->run_start = 0;
    stream->started = true;
    stream->broken = false;
    return NULL;
}

/* Copies packed bytes: from those in hand, if they are all there, or else from the input. */
static bool assetcache__stream_copy(Asset__Stream *stream, uint64_t offset, unsigned char *out,
                                    size_t size)
{
    const Asset__Bits *in = &stream->z.at.in;
    const unsigned char *p =
        offset + size <= (uint64_t)(in->end - in->next)
            ? in->next + (size_t)offset
            : assetcache__view(stream->z.input, stream->data + offset, size, out);
    if (p && p != out) memcpy(out, p, size);
    return p != NULL;
}

/* Inflates from *out up to limit, or to the entry's end if that is nearer, and checks the end. */
static const char *assetcache__stream_inflate(Asset__Stream *stream, const unsigned char *start,
                                              unsigned char **out, size_t room)
{
    Asset__Inflater *z = &stream->z;
    unsigned char *from = *out;
    uint64_t left = stream->entry->size - stream->position;
    const char *error =
        assetcache__inflate(z, start, out, from + (left < room ? (size_t)left : room));
    size_t size = (size_t)(*out - from);
    stream->crc = assetcache__crc32(&z->tables->crc, stream->crc, from, size);
    stream->position += size;
    if (error) return error;
    if (!assetcache__inflate_ended(z))
        return left > room ? NULL : "damaged data: it inflates past its declared size";
    if (size < left) return "damaged data: it ends before its declared size";
    return stream->crc == stream->entry->crc ? NULL : ASSETCACHE__WRONG_CRC;
}

/* Copies a part of a stored entry, and takes whatever of it comes next into the CRC. */
static bool assetcache__stored_step(Asset__Stream *stream, uint64_t offset, unsigned char *out,
                                    size_t size)
{
    if (!assetcache__stream_copy(stream, offset, out, size)) return false;
    if (offset > stream->position || offset + size <= stream->position) return true;
    size_t seen = (size_t)(stream->position - offset);
    stream->crc = assetcache__crc32(&stream->z.tables->crc, stream->crc, out + seen, size - seen);
    stream->position = offset + size;
    return true;
}

/* The CRC needs every byte, and a decoder may skip some, such as a header. Up to 1 MiB of those are
   read as well, once it is worth it: the reads go on in order, or reach the end, or skip little. */
static bool assetcache__stored_catch_up(Asset__Stream *stream, uint64_t offset, size_t size)
{
    bool follows = offset > stream->run_start && offset <= stream->run_end;
    if (!follows) stream->run_start = offset;
    stream->run_end = offset + size;
    if (offset <= stream->position) return true;
    uint64_t skipped =
        stream->run_start > stream->position ? stream->run_start - stream->position : 0;
    bool worth = follows || offset + size == stream->entry->size || skipped <= size;
    if (!worth || skipped > ASSETCACHE__MIB - stream->caught_up) return true;
    while (stream->position < offset) {
        uint64_t left = offset - stream->position;
        size_t step = left < ASSETCACHE__WINDOW ? (size_t)left : (size_t)ASSETCACHE__WINDOW;
        if (!assetcache__stored_step(stream, stream->position, stream->window, step)) return false;
    }
    stream->caught_up += skipped;
    return true;
}

static const char *assetcache__read_stored(Asset__Stream *stream, uint64_t offset,
                                           unsigned char *out, size_t size)
{
    const Asset__Entry *entry = stream->entry;
    if (offset == 0 && (size == entry->size || stream->position == entry->size))
        stream->caught_up = stream->position = stream->crc = 0;
    if (!assetcache__stored_catch_up(stream, offset, size)) return assetcache__unreadable;
    /* In steps, so that each is still in the processor's cache for its CRC. */
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done < ASSETCACHE__MIB / 4 ? size - done : ASSETCACHE__MIB / 4;
        if (!assetcache__stored_step(stream, offset + done, out + done, step))
            return assetcache__unreadable;
    }
    bool ended = stream->position == entry->size && offset + size == entry->size;
    return ended && stream->crc != entry->crc ? ASSETCACHE__WRONG_CRC : NULL;
}

/* A checkpoint keeps no input in hand, and no tables: both are made again from the cursor. */
static void assetcache__checkpoint_save(Asset__Stream *stream)
{
    Asset__Checkpoint *point = &stream->checkpoints[stream->checkpoint_count++];
    size_t unused = (size_t)(stream->z.at.in.end - stream->z.at.in.next);
    point->at = stream->z.at;
    point->at.offset -= unused;
    point->at.left += unused;
    point->at.in.next = point->at.in.end = stream->z.buffer;
    point->position = stream->position;
    point->crc = stream->crc;
    memcpy(point->history, stream->window + stream->held - ASSETCACHE__HISTORY,
           ASSETCACHE__HISTORY);
}

/* Puts the stream at the best place from which to reach offset: where it is, at a checkpoint, or at
   the start. */
static const char *assetcache__stream_seek(Asset__Stream *stream, uint64_t offset, size_t size)
{
    const Asset__Checkpoint *point = NULL;
    size_t count = stream->checkpoint_count;
    if (count > 0 && count > offset / stream->spacing) count = (size_t)(offset / stream->spacing);
    if (count > 0 && stream->checkpoints[count - 1].position > offset) count--;
    if (count > 0) point = &stream->checkpoints[count - 1];

    bool usable = stream->started && stream->position - stream->held <= offset &&
                  (!stream->broken ||
                   (offset + size <= stream->position && offset + size < stream->entry->size));
    if (usable && (!point || point->position <= stream->position)) return NULL;
    if (!point) return assetcache__stream_start(stream, true);
    stream->z.at = point->at;
    if (point->at.block == ASSETCACHE__CODED_BLOCK)
        assetcache__codes_init(&stream->z.codes, stream->z.tables, &point->at);
    memcpy(stream->window, point->history, stream->held = ASSETCACHE__HISTORY);
    stream->position = point->position;
    stream->crc = point->crc;
    stream->started = true;
    stream->broken = false;
    return NULL;
}

static const char assetcache__cancelled_read[] = "the read was cancelled";

static bool assetcache__stream_cancelled(const Asset__Reader *reader, uint64_t before,
                                         uint64_t after)
{
    return before / ASSETCACHE__MIB != after / ASSETCACHE__MIB && reader->cancelled &&
           reader->cancelled(reader->user);
}

static const char *assetcache__read_deflated(Asset__Stream *stream, const Asset__Reader *reader,
                                             uint64_t offset, unsigned char *out, size_t size)
{
    const char *error = assetcache__stream_seek(stream, offset, size);
    if (error) return error;
    for (uint64_t end = offset + size;;) {
        /* Copy what the window has. An error that lies beyond the part does not matter. */
        if (offset < stream->position) {
            size_t count = (size_t)((end < stream->position ? end : stream->position) - offset);
            memcpy(out, stream->window + stream->held - (size_t)(stream->position - offset), count);
            out += count;
            offset += count;
        }
        if (offset == end) return end == stream->entry->size ? error : NULL;
        if (error) return error;

        /* Slide the window if it is nearly full, and inflate a little more than is wanted. */
        if (stream->held > ASSETCACHE__WINDOW - 8192) {
            memcpy(stream->window, stream->window + stream->held - ASSETCACHE__HISTORY,
                   ASSETCACHE__HISTORY);
            stream->held = ASSETCACHE__HISTORY;
        }
        uint64_t before = stream->position, wanted = end - before + 4096;
        size_t room = ASSETCACHE__WINDOW - stream->held;
        unsigned char *next = stream->window + stream->held;
        error = assetcache__stream_inflate(stream, stream->window, &next,
                                           wanted < room ? (size_t)wanted : room);
        stream->held = (size_t)(next - stream->window);
        stream->broken = error != NULL;
        if (!error && stream->checkpoint_count < stream->checkpoint_capacity &&
            stream->position / stream->spacing > stream->checkpoint_count)
            assetcache__checkpoint_save(stream);
        if (assetcache__stream_cancelled(reader, before, stream->position))
            return assetcache__cancelled_read;
    }
}

static const char *assetcache__read_whole(Asset__Stream *stream, const Asset__Reader *reader,
                                          unsigned char *out)
{
    const char *error = assetcache__stream_start(stream, true);
    unsigned char *next = out;
    while (!error && !assetcache__inflate_ended(&stream->z)) {
        uint64_t before = stream->position;
        error = assetcache__stream_inflate(stream, out, &next, ASSETCACHE__MIB / 4);
        if (assetcache__stream_cancelled(reader, before, stream->position))
            error = assetcache__cancelled_read;
    }
    stream->started = false; /* the window has none of it */
    return error;
}

/* The user's decode works only on a whole entry, so a part is cut from a copy of that. */
static const char *assetcache__read_decoded(Asset__Stream *stream, const Asset__Reader *reader,
                                            uint64_t offset, unsigned char *out, size_t size)
{
    Asset__Storage *storage = assetcache__source(reader->mount)->storage;
    const AssetCacheDesc *desc = storage->desc;
    const Asset__Entry *entry = stream->entry;
    if (!stream->decoded) {
        if (entry->size > desc->max_file_size || entry->packed_size > desc->max_file_size)
            return "it must be decoded whole, and is over the limit (max_file_size)";
        size_t whole = (size_t)entry->size, packed = (size_t)entry->packed_size;
        bool in_place = size == whole && !reader->lasting,
             in_memory = stream->z.input->memory != NULL;
        unsigned char *to =
            in_place ? out : (unsigned char *)assetcache__alloc(storage->memory, whole);
        unsigned char *buffer =
            in_memory ? NULL : (unsigned char *)assetcache__alloc(storage->memory, packed + 1);
        const unsigned char *from = NULL;
        const char *error = to && (in_memory || buffer) ? NULL : assetcache__no_memory;
        if (!error) from = assetcache__view(stream->z.input, stream->data, packed, buffer);
        if (!error && !from) error = assetcache__unreadable;
        if (!error) error = desc->decode(desc->decode_user, entry->method, from, packed, to, whole);
        if (!error && assetcache__crc32(&storage->tables->crc, 0, to, whole) != entry->crc)
            error = ASSETCACHE__WRONG_CRC;
        assetcache__free(storage->memory, buffer, packed + 1);
        if (error && !in_place) assetcache__free(storage->memory, to, whole);
        if (error || in_place) return error;
        stream->decoded = to;
        stream->decoded_size = whole;
    }
    memcpy(out, stream->decoded + (size_t)offset, size);
    return NULL;
}

/* Fills out with a part of the entry. The CRC is of the whole, so it is checked by the read that
   reaches the end. */
static const char *assetcache__stream_read(Asset__Stream *stream, const Asset__Reader *reader,
                                           uint64_t offset, unsigned char *out, size_t size)
{
    const Asset__Entry *entry = stream->entry;
    /* Some writers call an empty file deflated, and give it no data at all. */
    bool stored = entry->method == ASSETCACHE__ZIP_STORED || entry->size + entry->packed_size == 0;
    bool whole = size == entry->size;
    if (!stored && entry->method == ASSETCACHE__ZIP_DEFLATED)
        return whole && !stream->checkpoints
                   ? assetcache__read_whole(stream, reader, out)
                   : assetcache__read_deflated(stream, reader, offset, out, size);

    const char *error = NULL;
    if (!stream->started)
        error = assetcache__stream_start(stream, stored && entry->size < ASSETCACHE__CHUNK / 2);
    if (error) return error;
    return stored ? assetcache__read_stored(stream, offset, out, size)
                  : assetcache__read_decoded(stream, reader, offset, out, size);
}

/* Makes it forget its entry. */
static void assetcache__stream_clear(Asset__Memory *memory, Asset__Stream *stream)
{
    assetcache__free(memory, stream->decoded, stream->decoded_size);
    assetcache__free(memory, stream->checkpoints,
                     stream->checkpoint_capacity * sizeof(Asset__Checkpoint));
    memset(&stream->serial, 0, offsetof(Asset__Stream, z) - offsetof(Asset__Stream, serial));
}

/* ---- A bundle's names ------------------------------------------------------------------------ */

/* The names make a tree. A folder's name ends in a slash, but for the root's, which is empty and
   comes first. A folder's item is the place of one name in it, and each name's sibling is the next:

       ""  --item-->  "art/"  --sibling-->  "a.txt"
                        '--item-->  "art/b.png"

   A place is counted in headers, so 0, which is the root's, can mean none. */
static bool assetcache__is_folder_name(Asset__Name *name)
{
    return name->size == 0 || assetcache__name_text(name)[name->size - 1] == '/';
}

/* The size of the name of the folder that a name is in. */
static size_t assetcache__parent_size(const char *text, size_t size)
{
    while (--size > 0 && text[size - 1] != '/') continue;
    return size;
}

/* Adds a name and its folders, and returns its place; 0 if memory runs out. *last is the folder
   that got the name before, and so is likely to get this one. An alias is a second name for an
   entry, as its bytes are stored. It is left out of any folder that lists the first name. */
static uint32_t assetcache__tree_add(Asset__Source *source, const char *text, size_t size,
                                     bool alias, uint32_t *last)
{
    Asset__Names *names = &source->names;
    uint32_t first = 0;
    for (uint32_t child = 0;; size = assetcache__parent_size(text, size)) {
        size_t used = names->used;
        Asset__Name *name = names->records + *last;
        if (!child || name->size != size || memcmp(assetcache__name_text(name), text, size) != 0)
            name = assetcache__names_put(source->storage->memory, names, text, size);
        if (!name) return 0;
        uint32_t place = (uint32_t)(name - names->records);
        if (child && child == first) *last = place;
        if (!child) first = place;
        else if (!alias || !assetcache__is_utf8(text, size)) {
            names->records[child].sibling = (uint32_t)(uintptr_t)name->item;
            name->item = (void *)(uintptr_t)child;
        }
        if (names->used == used) return first;
        child = place;
    }
}

/* The best entry for reader->name, or NULL. */
static Asset__Entry *assetcache__bundle_find(Asset__Source *source, Asset__Reader *reader,
                                             size_t size, uint32_t hash)
{
    bool exact = source->storage->desc->case_sensitive;
    Asset__Name *best = NULL, *name;
    for (uint32_t probe = hash; (name = assetcache__names_find(&source->names, reader->name, size,
                                                               exact, hash, &probe)) != NULL;)
        if (!best || assetcache__reader_prefers(reader, assetcache__name_text(name),
                                                assetcache__name_text(best)))
            best = name;
    return best && size > 0 ? (Asset__Entry *)best->item : NULL;
}

enum { ASSETCACHE__MOST_LINKS = 40 }; /* on one path, as on Linux */

/* Rewrites a path, from the left, until none of its names is a symbolic link. */
static const char *assetcache__follow_links(Asset__Source *source, Asset__Path *path)
{
    const Asset__Bundle *bundle = source->bundle;
    bool exact = source->storage->desc->case_sensitive;
    int followed = 0;
    for (size_t start = 0, end; bundle->has_links && start < path->size; start = end) {
        end = start + 1 + strcspn(path->text + start + 1, "/");
        uint32_t hash = assetcache__hash_name(path->text, end), probe = hash;
        const Asset__Entry *link = NULL;
        Asset__Name *name;
        while ((name = assetcache__names_find(&source->names, path->text, end, exact, hash,
                                              &probe)) != NULL)
            if (!link || strncmp(assetcache__name_text(name), path->text, end) == 0)
                link = (const Asset__Entry *)name->item;
        if (!link || !link->link) continue;
        if (!link->target) return "its symbolic link is damaged, encrypted or too long";
        if (++followed > ASSETCACHE__MOST_LINKS) return assetcache__link_loop;

        Asset__Name *target = bundle->targets.records + link->target - 1;
        const char *text = assetcache__name_text(target);
        Asset__Path before = *path;
        path->size = start;
        const char *error =
            assetcache__is_separator(*text) || assetcache__has_drive(text, target->size)
                ? assetcache__escapes
                : assetcache__path_follow(path, text, target->size);
        if (!error) error = assetcache__path_follow(path, before.text + end, before.size - end);
        if (error == assetcache__escapes) return "its symbolic link leaves the bundle";
        if (error) return "its symbolic link leads to no valid path";
        end = 0;
    }
    return NULL;
}

/* The next folder at a path that has no links: Tex and tex may both be there. *probe starts as
   0. */
static Asset__Name *assetcache__tree_folder(Asset__Source *source, const char *path,
                                            uint32_t *probe)
{
    char text[ASSETCACHE_MAX_PATH];
    size_t size = strlen(path);
    memcpy(text, path, size + 1);
    if (size > 0) text[size++] = '/';
    uint32_t hash = assetcache__hash_name(text, size), next = hash + *probe;
    Asset__Name *name = assetcache__names_find(&source->names, text, size,
                                               source->storage->desc->case_sensitive, hash, &next);
    *probe = next - hash;
    return name;
}

static bool assetcache__bundle_has_folder(Asset__Source *source, const char *folder)
{
    Asset__Path path;
    uint32_t probe = 0;
    path.size = strlen(folder);
    memcpy(path.text, folder, path.size + 1);
    return !assetcache__follow_links(source, &path) &&
           assetcache__tree_folder(source, path.text, &probe);
}

/* As in a folder, a link that leads nowhere is no file, and so a lower mount may have one. */
static Asset__Entry *assetcache__find_through_links(Asset__Source *source, Asset__Reader *reader,
                                                    bool is_link)
{
    const char *asked = reader->name;
    Asset__Path path;
    assetcache__path_set(&path, asked, strlen(asked));
    reader->error = assetcache__follow_links(source, &path);
    if (reader->error) return NULL;
    reader->name = path.text;
    Asset__Entry *entry = assetcache__bundle_find(source, reader, path.size,
                                                  assetcache__hash_name(path.text, path.size));
    reader->name = asked;
    if (!entry && is_link && !assetcache__bundle_has_folder(source, path.text))
        reader->dangling = true;
    return entry;
}

/* A walk down the tree. Through a link, a folder is shown under another path than its own. */
typedef struct Asset__TreeWalk {
    Asset__Visit *visit;
    char shown[ASSETCACHE_MAX_PATH + 1];
    size_t links; /* to folders, so far: a few that branch could make a listing without end */
} Asset__TreeWalk;

/* What a link leads to: a file, a folder or NULL. One that cannot be followed is listed as a file,
   like any entry that fails with its cause. */
static Asset__Name *assetcache__link_end(Asset__Source *source, Asset__Name *link)
{
    Asset__Path path;
    assetcache__path_set(&path, assetcache__name_text(link), link->size);
    if (assetcache__follow_links(source, &path)) return link;
    uint32_t hash = assetcache__hash_name(path.text, path.size), probe = hash, first = 0;
    Asset__Name *file = assetcache__names_find(&source->names, path.text, path.size,
                                               source->storage->desc->case_sensitive, hash, &probe);
    return file ? file : assetcache__tree_folder(source, path.text, &first);
}

/* Visits what is in a folder, which is shown as the first `size` bytes of walk->shown. */
static void assetcache__tree_walk(Asset__TreeWalk *walk, Asset__Name *folder, size_t size,
                                  const Asset__Ancestor *above)
{
    Asset__Visit *visit = walk->visit;
    Asset__Name *records = visit->source->names.records;
    Asset__Ancestor here = {above, (uint64_t)(folder - records)};
    for (size_t at = (uintptr_t)folder->item; at && !visit->error; at = records[at].sibling) {
        Asset__Name *name = records + at, *end = name;
        bool plain_folder = assetcache__is_folder_name(name);
        size_t length = name->size - folder->size - plain_folder;
        if (!plain_folder && ((Asset__Entry *)name->item)->link)
            end = assetcache__link_end(visit->source, name);
        if (!end || size + length >= ASSETCACHE_MAX_PATH) continue;
        memcpy(walk->shown + size, assetcache__name_text(name) + folder->size, length);
        walk->shown[size + length] = 0;

        bool is_folder = assetcache__is_folder_name(end), loops = false;
        if (visit->entry_fn) visit->entry_fn(visit->user, walk->shown + size, is_folder);
        else if (!is_folder) assetcache__visit_name(visit, walk->shown);
        if (visit->entry_fn || !is_folder) continue;
        if (end != name) {
            loops =
                strncmp(assetcache__name_text(name), assetcache__name_text(end), end->size) == 0;
            for (const Asset__Ancestor *step = &here; step; step = step->above)
                loops = loops || step->identity == (uint64_t)(end - records);
            if (++walk->links > 4096) visit->error = assetcache__link_loop;
        }
        walk->shown[size + length] = '/';
        if (!loops) assetcache__tree_walk(walk, end, size + length + 1, &here);
    }
}

static void assetcache__bundle_visit(Asset__Visit *visit)
{
    Asset__Source *source = visit->source;
    if (visit->every_path) { /* aliases too. A link gives paths that are not among the names. */
        if (source->bundle->has_links) visit->error = assetcache__link_loop;
        for (Asset__Name *at = NULL; (at = assetcache__names_after(&source->names, at)) != NULL;)
            if (!assetcache__is_folder_name(at))
                assetcache__visit_name(visit, assetcache__name_text(at));
        return;
    }
    Asset__Path path = visit->folder;
    visit->error = assetcache__follow_links(source, &path);
    bool linked = strcmp(path.text, visit->folder.text) != 0;
    Asset__TreeWalk walk;
    walk.visit = visit;
    walk.links = 0;
    Asset__Name *folder;
    for (uint32_t probe = 0;
         !visit->error && (folder = assetcache__tree_folder(source, path.text, &probe)) != NULL;) {
        size_t size = linked ? visit->folder.size + 1 : folder->size;
        memcpy(walk.shown, linked ? visit->folder.text : assetcache__name_text(folder), size);
        if (linked) walk.shown[size - 1] = '/';
        assetcache__tree_walk(&walk, folder, size, NULL);
    }
}

/* ---- Bundles --------------------------------------------------------------------------------- */

/* A bundle's directory is read once and stays in memory, so its file is needed only while an entry
   is read. Readers share one handle, which is in the storage's idle list while there are none.
   Streams are too large for the stack of a job system's fibre, so readers borrow those too. */
enum { ASSETCACHE__IDLE_STREAMS = 16, ASSETCACHE__IDLE_DECODED = 32 * ASSETCACHE__MIB };

static const char *assetcache__bundle_input(void *user, uint64_t offset, void *out, size_t size)
{
    const Asset__Source *source = (const Asset__Source *)user;
    const AssetMountDesc *desc = &source->mount.desc;
    if (desc->read_zip) return desc->read_zip(desc->user, offset, out, size);
    return assetcache__os_read(source->bundle->handle, offset, out, size, size);
}

static Asset__Input assetcache__input_of(Asset__Source *source)
{
    const unsigned char *memory = (const unsigned char *)source->mount.desc.bytes;
    Asset__Input input = {assetcache__bundle_input, source, memory,
                          source->bundle->size,     false,  NULL};
    return input;
}

static void assetcache__stream_free(Asset__Storage *storage, Asset__Stream *stream)
{
    assetcache__stream_clear(storage->memory, stream);
    assetcache__free(storage->memory, stream, sizeof *stream);
}

static void assetcache__free_stream_list(Asset__Storage *storage, Asset__Link *list)
{
    for (Asset__Link *link; (link = assetcache__list_pop(list)) != NULL;)
        assetcache__stream_free(storage, ASSETCACHE__ITEM(Asset__Stream, link, link));
}

/* Frees all idle streams; or else those that have kept a place for a few seconds, which is long
   enough for a loader that is between two parts. */
static void assetcache__free_streams(Asset__Storage *storage, bool all)
{
    Asset__Link dropped;
    assetcache__list_init(&dropped);
    assetcache__lock(&storage->mutex);
    for (Asset__Link *link = storage->streams.next, *next; link != &storage->streams; link = next) {
        Asset__Stream *stream = ASSETCACHE__ITEM(Asset__Stream, link, link);
        next = link->next;
        if (!all && (!stream->entry || stream->idle_since + 3 > storage->now)) continue;
        assetcache__unlink(link);
        assetcache__link(&dropped, link);
        storage->stream_count--;
    }
    assetcache__unlock(&storage->mutex);
    assetcache__free_stream_list(storage, &dropped);
}

/* Takes the idle stream that has least to do to reach offset in the entry; or else one that has no
   entry; or, if there are many, the oldest. The storage is locked. */
static Asset__Stream *assetcache__stream_take(Asset__Storage *storage, const Asset__Reader *reader,
                                              uint64_t offset)
{
    Asset__Stream *best = NULL, *blank = NULL;
    for (Asset__Link *link = storage->streams.next; link != &storage->streams; link = link->next) {
        Asset__Stream *stream = ASSETCACHE__ITEM(Asset__Stream, link, link);
        if (!stream->entry) blank = stream;
        if (stream == blank || stream->serial != reader->mount->serial ||
            stream->entry != reader->entry)
            continue;
        bool past = stream->position - stream->held > offset &&
                    stream->entry->method == ASSETCACHE__ZIP_DEFLATED;
        if (!past && (!best || stream->position > best->position)) best = stream;
    }
    if (!best) best = blank;
    if (!best && storage->stream_count == ASSETCACHE__IDLE_STREAMS)
        best = ASSETCACHE__ITEM(Asset__Stream, link, storage->streams.next);
    if (best) assetcache__unlink(&best->link), storage->stream_count--;
    return best;
}

static const char assetcache__bundle_gone[] = "its bundle is no longer there";

/* Becomes one of the bundle's readers, with a stream if it is about to read. The file is opened
   outside the lock, so two may race; the loser closes its own. */
static const char *assetcache__bundle_enter(Asset__Reader *reader, bool to_read, uint64_t offset)
{
    Asset__Source *source = assetcache__source(reader->mount);
    Asset__Storage *storage = source->storage;
    Asset__Bundle *bundle = source->bundle;
    assetcache__lock(&storage->mutex);
    if (source->disk && !bundle->is_open) {
        intptr_t handle;
        Asset__Stat status;
        assetcache__unlock(&storage->mutex);
        const char *error = assetcache__open_file(storage, source->disk, &handle, &status);
        if (error) return error == assetcache__missing ? assetcache__bundle_gone : error;
        assetcache__lock(&storage->mutex);
        if (bundle->is_open) assetcache__os_close(handle);
        else bundle->handle = handle, bundle->is_open = true, storage->open_count++;
    }
    if (bundle->idle.next) storage->idle_count--;
    assetcache__unlink(&bundle->idle);
    bundle->readers += !reader->opened;
    reader->opened = true;
    if (to_read) reader->stream = assetcache__stream_take(storage, reader, offset);
    assetcache__unlock(&storage->mutex);
    return NULL;
}

/* Adds a stream to the idle ones. The oldest move to `dropped` while there are too many, or while
   the others hold too much that was decoded. The storage is locked. */
static void assetcache__stream_rest(Asset__Storage *storage, Asset__Stream *stream,
                                    Asset__Link *dropped)
{
    size_t decoded = 0;
    for (Asset__Link *link = storage->streams.prev, *older;
         stream->decoded && link != &storage->streams; link = older) {
        size_t size = ASSETCACHE__ITEM(Asset__Stream, link, link)->decoded_size;
        older = link->prev;
        if (size <= ASSETCACHE__IDLE_DECODED - decoded) {
            decoded += size;
            continue;
        }
        assetcache__unlink(link);
        assetcache__link(dropped, link);
        storage->stream_count--;
    }
    stream->idle_since = storage->now;
    assetcache__link(&storage->streams, &stream->link);
    if (storage->stream_count < ASSETCACHE__IDLE_STREAMS) storage->stream_count++;
    else assetcache__link(dropped, assetcache__list_pop(&storage->streams));
}

/* Leaves the bundle, and hands the stream back. One that stopped partway keeps its place. */
static void assetcache__bundle_close(Asset__Reader *reader)
{
    Asset__Source *source = assetcache__source(reader->mount);
    Asset__Storage *storage = source->storage;
    Asset__Bundle *bundle = source->bundle;
    Asset__Stream *stream = reader->stream;
    if (stream && (reader->lasting || !stream->started))
        assetcache__stream_clear(storage->memory, stream);
    reader->stream = NULL;
    reader->opened = false;

    Asset__Link dropped;
    assetcache__list_init(&dropped);
    assetcache__lock(&storage->mutex);
    if (stream) assetcache__stream_rest(storage, stream, &dropped);
    if (--bundle->readers == 0 && bundle->is_open) {
        bundle->idle_since = storage->now;
        assetcache__link(&storage->idle, &bundle->idle);
        if (++storage->idle_count > storage->desc->max_open_bundles)
            assetcache__bundle_shut(storage,
                                    ASSETCACHE__ITEM(Asset__Bundle, idle, storage->idle.next));
    }
    assetcache__unlock(&storage->mutex);
    assetcache__free_stream_list(storage, &dropped);
}

/* Names the bundle in an error, unless that is about the program and may pass. */
static const char *assetcache__bundle_error(Asset__Reader *reader, const char *error,
                                            const char *cause, bool changed)
{
    reader->may_pass = assetcache__may_pass(error) || error == assetcache__bundle_gone ||
                       (error == assetcache__unreadable && !changed);
    if (!error || error == assetcache__no_memory || error == assetcache__locked ||
        error == assetcache__no_handles)
        return error;
    snprintf(reader->text, sizeof reader->text, "%.500s%s%.500s (in \"%.1023s\"%s)", error,
             cause ? ": " : "", cause ? cause : "", reader->mount->desc.path,
             changed ? ", which has changed since it was mounted" : "");
    return reader->text;
}

static bool assetcache__bundle_open(Asset__Source *source, Asset__Reader *reader)
{
    const AssetCacheDesc *desc = source->storage->desc;
    bool same = reader->name == reader->path;
    size_t size = same ? reader->path_size : strlen(reader->name);
    uint32_t hash = same ? reader->hash : assetcache__hash_name(reader->name, size);
    Asset__Entry *entry = assetcache__bundle_find(source, reader, size, hash);
    if (source->bundle->has_links && (!entry || entry->link) && !reader->error)
        entry = assetcache__find_through_links(source, reader, entry != NULL);
    if (!entry) return reader->error != NULL;

    reader->entry = entry;
    reader->stat.size = entry->size;
    reader->stat.modified = entry->modified;
    reader->stat.file = !reader->error;
    if (!reader->error)
        reader->error = assetcache__zip_check(entry, source->bundle->size, desc->decode != NULL);
    if (!reader->error) reader->stat.stamp = assetcache__mix(entry->size << 32, entry->crc) + 1;
    if (!reader->error && reader->lasting) /* so it keeps its version if the bundle is replaced */
        reader->error = assetcache__bundle_error(reader, assetcache__bundle_enter(reader, false, 0),
                                                 NULL, false);
    return true;
}

/* 0 if the bundle's file is as it was mounted: it has the same size and time, and the entry has the
   same record, which shows a change that the time is too coarse for. Otherwise its version. */
static uint64_t assetcache__bundle_version(Asset__Source *source, const Asset__Entry *entry)
{
    const Asset__Bundle *bundle = source->bundle;
    unsigned char record[ASSETCACHE__ZIP_RECORD];
    Asset__Stat status;
    if (!source->disk) return 0;
    if (assetcache__os_recheck(bundle->handle, &status)) return 1;
    if (status.written == bundle->written &&
        !assetcache__os_read(bundle->handle, bundle->directory + entry->record, record,
                             sizeof record, sizeof record) &&
        (uint32_t)assetcache__hash(record, sizeof record, 0) == entry->record_hash)
        return 0;
    return assetcache__mix(status.written, status.identity) | 2;
}

/* Reads the whole entry from its start, only to check its CRC. */
static const char *assetcache__stream_verify(Asset__Stream *stream, const Asset__Reader *reader)
{
    uint64_t size = stream->entry->size;
    unsigned char last;
    stream->started = false;
    stream->checkpoint_count = 0;
    if (stream->entry->method == ASSETCACHE__ZIP_DEFLATED)
        return assetcache__read_deflated(stream, reader, size - 1, &last, 1);
    const char *error = NULL;
    for (uint64_t at = 0; at < size && !error; at += ASSETCACHE__WINDOW) {
        size_t step =
            size - at < ASSETCACHE__WINDOW ? (size_t)(size - at) : (size_t)ASSETCACHE__WINDOW;
        error = assetcache__stream_read(stream, reader, at, stream->window, step);
        if (assetcache__stream_cancelled(reader, at, at + step)) error = assetcache__cancelled_read;
    }
    return error;
}

/* Gives the reader a stream for its entry. An open file's gets room for its checkpoints now, so
   that later reads need no memory. */
static const char *assetcache__stream_borrow(Asset__Reader *reader, uint64_t offset)
{
    Asset__Storage *storage = assetcache__source(reader->mount)->storage;
    const Asset__Entry *entry = reader->entry;
    const char *error = reader->stream ? NULL : assetcache__bundle_enter(reader, true, offset);
    if (error) return error;
    Asset__Stream *stream = reader->stream;
    if (!stream) {
        stream = reader->stream =
            (Asset__Stream *)assetcache__alloc(storage->memory, sizeof *stream);
        if (!stream) return assetcache__no_memory;
        memset(stream, 0, offsetof(Asset__Stream, z));
    }
    if (stream->serial == reader->mount->serial && stream->entry == entry && !reader->lasting)
        return NULL;

    assetcache__stream_clear(storage->memory, stream);
    stream->z.tables = storage->tables;
    if (reader->lasting && entry->method == ASSETCACHE__ZIP_DEFLATED &&
        entry->size > ASSETCACHE__MIB) {
        stream->spacing =
            entry->size / 1024 > ASSETCACHE__MIB ? entry->size / 1024 : (uint64_t)ASSETCACHE__MIB;
        stream->checkpoint_capacity = (size_t)((entry->size - 1) / stream->spacing);
        stream->checkpoints = (Asset__Checkpoint *)assetcache__alloc(
            storage->memory, stream->checkpoint_capacity * sizeof(Asset__Checkpoint));
        if (!stream->checkpoints) return assetcache__no_memory;
    }
    stream->serial = reader->mount->serial;
    stream->entry = entry;
    return NULL;
}

static const char *assetcache__bundle_read(Asset__Reader *reader, uint64_t offset, void *out,
                                           size_t size)
{
    Asset__Source *source = assetcache__source(reader->mount);
    const Asset__Entry *entry = reader->entry;
    Asset__Input input = assetcache__input_of(source);
    bool ready = reader->stream && reader->stream->entry, whole = size == entry->size;
    const char *error = ready ? NULL : assetcache__stream_borrow(reader, offset);
    uint64_t version = 0;
    if (!error) {
        Asset__Stream *stream = reader->stream;
        stream->z.input = &input;
        error = assetcache__stream_read(stream, reader, offset, (unsigned char *)out, size);

        /* A part has no CRC to vouch for it. So if the file is not as it was mounted, the whole
           entry is checked, once for that version, and the part is read again. */
        bool checked = whole || stream->decoded || !input.used;
        if (error || !checked) version = assetcache__bundle_version(source, entry);
        if (!checked && version != stream->verified && error != assetcache__cancelled_read) {
            input.cause = NULL;
            error = assetcache__stream_verify(stream, reader);
            if (!error)
                error = assetcache__stream_read(stream, reader, offset, (unsigned char *)out, size);
            if (!error && assetcache__bundle_version(source, entry) != version)
                error = assetcache__changed;
            if (!error) stream->verified = version;
        }
        if (error && version) stream->checkpoint_count = 0, stream->started = false;
        if (!reader->lasting && offset + size == entry->size) stream->started = false;
        stream->z.input = NULL;
    }
    if (reader->opened && !reader->lasting) assetcache__bundle_close(reader);
    return assetcache__bundle_error(reader, error, input.cause, version > 1);
}

/* Gives an entry a name, or adds a folder. What lies outside inner is kept only for links to
   reach. */
static bool assetcache__bundle_name(Asset__Source *source, Asset__Path *path, Asset__Entry *file,
                                    bool alias, uint32_t *last)
{
    Asset__Storage *storage = source->storage;
    Asset__Bundle *bundle = source->bundle;
    const char *rest =
        assetcache__below(path->text, source->mount.desc.inner, storage->desc->case_sensitive);
    if (path->size == 0 || (!rest && !bundle->has_links)) return true;
    if (!file) path->text[path->size++] = '/';
    uint32_t place = assetcache__tree_add(source, path->text, path->size, alias, last);
    if (!place || !file) return place != 0;
    source->names.records[place].item = file;
    for (int level = 0; level < 2 && bundle->tops.index.count < 16 && rest && *rest && !alias;
         level++) {
        if ((rest = strchr(rest + 1, '/')) == NULL) break;
        if (!assetcache__names_put(storage->memory, &bundle->tops, path->text,
                                   (size_t)(rest - path->text)))
            return false;
    }
    return true;
}

/* Reads where each link leads, so that finding a file never has to read. A damaged one fails
   alone. */
static const char *assetcache__read_links(Asset__Source *source, Asset__Input *input)
{
    Asset__Storage *storage = source->storage;
    Asset__Bundle *bundle = source->bundle;
    Asset__Stream *stream = ASSETCACHE__NEW(storage->memory, Asset__Stream);
    if (!stream) return assetcache__no_memory;
    stream->z.tables = storage->tables;
    stream->z.input = input;
    Asset__Reader reader;
    assetcache__reader_init(&reader, "", false, 0, 0);
    reader.mount = &source->mount;

    const char *error = NULL;
    for (size_t i = 0; i < bundle->count && !error; i++) {
        Asset__Entry *entry = &bundle->entries[i];
        unsigned char text[ASSETCACHE_MAX_PATH];
        if (!entry->link || entry->size == 0 || entry->size >= sizeof text ||
            assetcache__zip_check(entry, bundle->size, storage->desc->decode != NULL))
            continue;
        assetcache__stream_clear(storage->memory, stream);
        stream->entry = entry;
        const char *fault = assetcache__stream_read(stream, &reader, 0, text, (size_t)entry->size);
        if (fault == assetcache__no_memory || fault == assetcache__unreadable) error = fault;
        if (fault) continue;
        Asset__Name *target = assetcache__names_put(storage->memory, &bundle->targets,
                                                    (const char *)text, (size_t)entry->size);
        if (target) entry->target = (uint32_t)(target - bundle->targets.records) + 1;
        else error = assetcache__no_memory;
    }
    assetcache__stream_free(storage, stream);
    return error;
}

/* Indexes the records. Of equal names the last one counts. */
static const char *assetcache__bundle_index(Asset__Source *source,
                                            const Asset__ZipDirectory *directory,
                                            const unsigned char *bytes)
{
    Asset__Storage *storage = source->storage;
    Asset__Bundle *bundle = source->bundle;
    size_t size = (size_t)directory->size, count = 0, span = 0;

    /* A tool without ZIP64 lets the stated count wrap around at 16 bits, or stop at the top. */
    for (size_t at = 0, length; at < size; at += length, count++) {
        length = assetcache__zip_record_size(bytes + at, size - at);
        if (length == 0) return ASSETCACHE__ZIP_DAMAGED;
        span += 2 + assetcache__le16(bytes + at + 28) / sizeof(Asset__Name);
        bundle->has_links = bundle->has_links || assetcache__zip_is_link(bytes + at);
    }
    if (count != directory->count && count % 65536 != directory->count && directory->count != 65535)
        return ASSETCACHE__ZIP_DAMAGED;
    bundle->count = count;
    if (count > 0)
        bundle->entries =
            (Asset__Entry *)assetcache__alloc(storage->memory, count * sizeof(Asset__Entry));
    if ((count > 0 && !bundle->entries) ||
        !assetcache__names_reserve(storage->memory, &source->names, count,
                                   span + span / 8) || /* and folders */
        !assetcache__names_put(storage->memory, &source->names, "", 0))
        return assetcache__no_memory;

    uint32_t last = 0;
    Asset__Entry *entry = bundle->entries;
    for (size_t at = 0; at < size;
         at += assetcache__zip_record_size(bytes + at, size - at), entry++) {
        Asset__Path path;
        bool recoded,
            file = assetcache__zip_entry(storage->tables, bytes + at, entry, &path, &recoded);
        entry->record = (uint32_t)at;
        if (entry->offset < directory->offset) entry->offset += directory->prefix;
        if (!assetcache__bundle_name(source, &path, file ? entry : NULL, false, &last))
            return assetcache__no_memory;
        if (!recoded) continue;

        /* The code page may not be 437, and a game that was written in it asks by the same
           bytes. */
        file = assetcache__zip_path((const char *)bytes + at + ASSETCACHE__ZIP_RECORD,
                                    assetcache__le16(bytes + at + 28), &path);
        if (!assetcache__bundle_name(source, &path, file ? entry : NULL, true, &last))
            return assetcache__no_memory;
    }
    return NULL;
}

static const char *assetcache__bundle_parse(Asset__Source *source)
{
    Asset__Storage *storage = source->storage;
    Asset__Input input = assetcache__input_of(source);
    Asset__ZipDirectory directory = {0, 0, 0, 0};
    size_t size =
        input.size < ASSETCACHE__ZIP_TAIL ? (size_t)input.size + 1 : (size_t)ASSETCACHE__ZIP_TAIL;
    unsigned char *buffer = (unsigned char *)assetcache__alloc(storage->memory, size);
    const char *error =
        buffer ? assetcache__zip_locate(&input, buffer, &directory) : assetcache__no_memory;
    assetcache__free(storage->memory, buffer, size);
    if (!error && directory.size > 1u << 30) error = "its directory is larger than 1 GiB";

    if (!error) {
        size = (size_t)directory.size;
        buffer =
            input.memory ? NULL : (unsigned char *)assetcache__alloc(storage->memory, size + 1);
        if (!input.memory && !buffer) return assetcache__no_memory;
        const unsigned char *bytes = assetcache__view(&input, directory.offset, size, buffer);
        source->bundle->directory = directory.offset;
        error =
            bytes ? assetcache__bundle_index(source, &directory, bytes) : assetcache__unreadable;
        assetcache__free(storage->memory, buffer, size + 1);
    }
    if (!error && source->bundle->has_links) error = assetcache__read_links(source, &input);
    if (!error && !assetcache__bundle_has_folder(source, source->mount.desc.inner))
        error = assetcache__no_inner;
    if (!input.cause) return error;
    snprintf(storage->text, sizeof storage->text, "%s: %.400s", assetcache__unreadable,
             input.cause);
    return storage->text;
}

static const char *assetcache__bundle_init(Asset__Source *source)
{
    Asset__Storage *storage = source->storage;
    if (!storage->tables) {
        storage->tables =
            (Asset__ZipTables *)assetcache__alloc(storage->memory, sizeof(Asset__ZipTables));
        if (!storage->tables) return assetcache__no_memory;
        assetcache__zip_tables_init(storage->tables);
    }
    Asset__Bundle *bundle = source->bundle = ASSETCACHE__NEW(storage->memory, Asset__Bundle);
    if (!bundle) return assetcache__no_memory;
    bundle->size = source->mount.desc.size;
    if (!source->disk) return assetcache__bundle_parse(source);

    Asset__Stat status;
    const char *error = assetcache__open_file(storage, source->disk, &bundle->handle, &status);
    if (error) return error;
    bundle->size = status.size;
    bundle->written = status.written;
    error = assetcache__bundle_parse(source);
    assetcache__os_close(bundle->handle);
    return error;
}

static void assetcache__bundle_destroy(Asset__Source *source)
{
    Asset__Storage *storage = source->storage;
    Asset__Bundle *bundle = source->bundle;
    assetcache__lock(&storage->mutex);
    if (bundle->is_open) assetcache__bundle_shut(storage, bundle);
    for (Asset__Link *link = storage->streams.next; link != &storage->streams; link = link->next) {
        Asset__Stream *stream = ASSETCACHE__ITEM(Asset__Stream, link, link);
        if (stream->serial == source->mount.serial)
            assetcache__stream_clear(storage->memory, stream);
    }
    assetcache__unlock(&storage->mutex);
    assetcache__names_free(storage->memory, &bundle->tops);
    assetcache__names_free(storage->memory, &bundle->targets);
    assetcache__free(storage->memory, bundle->entries, bundle->count * sizeof(Asset__Entry));
    assetcache__free(storage->memory, bundle, sizeof *bundle);
}

static void assetcache__free_tables(Asset__Storage *storage)
{
    assetcache__free(storage->memory, storage->tables, sizeof(Asset__ZipTables));
}

#else /* then no mount is ever a bundle */
#define assetcache__bundle_init(source) "it is no folder, and this build has ASSETCACHE_NO_ZIP"
#define assetcache__bundle_open(source, reader) false
#define assetcache__bundle_read(reader, offset, out, size) NULL
#define assetcache__bundle_close(reader) ((void)0)
#define assetcache__bundle_has_folder(source, folder) false
#define assetcache__bundle_visit(visit) ((void)0)
#define assetcache__bundle_destroy(source) ((void)0)
#define assetcache__free_streams(storage, all) ((void)0)
#define assetcache__free_tables(storage) ((void)0)
#endif /* ASSETCACHE_NO_ZIP */

/* ---- Readers --------------------------------------------------------------------------------- */

/* Asks one source for reader->name. False if it has no such file. */
static bool assetcache__source_open(Asset__Source *source, Asset__Reader *reader)
{
    const AssetMountDesc *desc = &source->mount.desc;
    reader->mount = &source->mount;
    if (source->kind == ASSETCACHE__FOLDER_SOURCE) return assetcache__folder_open(source, reader);
    if (source->kind == ASSETCACHE__BUNDLE_SOURCE) return assetcache__bundle_open(source, reader);
    if (source->kind == ASSETCACHE__LATE_SOURCE) return reader->late = true;

    uint64_t size = 0, stamp = 0;
    reader->notified = false;
    if (!desc->find(desc->user, reader->name, &size, &stamp)) return false;
    reader->stat.size = size;
    reader->stat.written = stamp;
    reader->stat.stamp = assetcache__mix(assetcache__mix(source->mount.serial << 40, size), stamp);
    return true;
}

/* The same for reader->path, which first loses the mount's prefix and gains its inner. */
static bool assetcache__mount_open(Asset__Mount *mount, Asset__Reader *reader)
{
    Asset__Source *source = assetcache__source(mount);
    reader->name = reader->path;
    if (mount->desc.prefix[0] || mount->desc.inner[0]) {
        bool exact = source->storage->desc->case_sensitive;
        const char *rest = assetcache__below(reader->path, mount->desc.prefix, exact);
        if (!rest || !*rest || !assetcache__path_join(&reader->mapped, mount->desc.inner, rest))
            return false;
        reader->name = reader->mapped.text;
    }
    return assetcache__source_open(source, reader);
}

/* The usual cause of a miss is a mount made one folder too high, as by `zip -r game.zip data`. */
static void assetcache__suggest(Asset__Source *source, Asset__Reader *reader)
{
    Asset__Names subfolders;
    memset(&subfolders, 0, sizeof subfolders);
    const Asset__Names *tops = &subfolders;
    if (source->kind == ASSETCACHE__BUNDLE_SOURCE) tops = &source->bundle->tops;
    if (source->kind == ASSETCACHE__FOLDER_SOURCE) assetcache__folder_tops(source, &subfolders);

    const char *rest = assetcache__below(reader->path, source->mount.desc.prefix, false);
    for (Asset__Name *top = NULL; rest && (top = assetcache__names_after(tops, top)) != NULL;) {
        Asset__Reader other;
        if (!assetcache__path_join(&reader->mapped, assetcache__name_text(top), rest)) continue;
        assetcache__reader_init(&other, reader->mapped.text, true, 0, reader->now);
        other.name = other.path;
        if (!assetcache__source_open(source, &other) || other.error) continue;
        snprintf(reader->text, sizeof reader->text, "%s, but \"%.1023s\" has \"%.1023s\"",
                 assetcache__missing, source->mount.desc.path, reader->mapped.text);
        reader->error = reader->text;
        break;
    }
    assetcache__names_free(source->storage->memory, &subfolders);
}

static void assetcache__mounts_open(const Asset__Mounts *set, uint64_t floor, Asset__Reader *reader)
{
    /* If no mount has the file, the folders that were unsure of that look again, and harder. */
    reader->notified = true;
    for (int pass = 0; pass < 1 + reader->unsure; pass++) {
        reader->last_resort = pass > 0;
        for (size_t i = set->count; i-- > 0 && set->items[i]->serial > floor;) {
            Asset__Mount *mount = set->items[i];
            if (reader->ceiling && mount->serial >= reader->ceiling) continue;
            if (pass > 0 && assetcache__source(mount)->kind != ASSETCACHE__FOLDER_SOURCE) continue;
            if (!assetcache__mount_open(mount, reader)) continue;
            reader->may_pass = reader->may_pass || assetcache__may_pass(reader->error);
            return;
        }
    }
    ASSETCACHE_ASSERT(!reader->opened);
    reader->mount = NULL;
    reader->error = set->count > 0 ? assetcache__missing : "no such file, as nothing is mounted";
    if (reader->dangling) reader->error = "no such file: its symbolic link leads nowhere";
    for (size_t i = 1; !reader->probe && i <= set->count && i <= 16; i++)
        if (reader->error == assetcache__missing)
            assetcache__suggest(assetcache__source(set->items[set->count - i]), reader);
}

/* A file can change while it is read, so the last step is to ask whether it has. */
static const char *assetcache__reader_read(Asset__Reader *reader, uint64_t offset, void *out,
                                           size_t size)
{
    ASSETCACHE_ASSERT(reader->mount && !reader->late && !reader->probe);
    ASSETCACHE_ASSERT(offset <= reader->stat.size && size <= reader->stat.size - offset);
    const AssetMountDesc *desc = &reader->mount->desc;
    Asset__SourceKind kind = assetcache__source(reader->mount)->kind;
    Asset__Stat after = reader->stat;
    const char *error;
    if (size == 0 && reader->stat.size > 0) return NULL;
    if (kind == ASSETCACHE__BUNDLE_SOURCE)
        return assetcache__bundle_read(reader, offset, out, size);
    if (kind == ASSETCACHE__FOLDER_SOURCE && size == after.size && size <= 4096 &&
        !reader->lasting) {
        /* One page comes in one step, so it is of one version if the file has not grown. */
        char page[4096 + 1];
        error = assetcache__os_read(reader->handle, 0, page, size, size + 1);
        if (!error) memcpy(out, page, size);
    } else if (kind == ASSETCACHE__FOLDER_SOURCE) {
        error = assetcache__os_read(reader->handle, offset, out, size, size);
        const char *unseen = assetcache__os_recheck(reader->handle, &after);
        if (unseen) error = unseen;
        else if (after.written != reader->stat.written) error = assetcache__changed;
    } else { /* a load's reads need no second find, as they are compared by their stamps */
        error = desc->read(desc->user, reader->name, offset, out, size);
        after.size = after.written = 0;
        if (reader->lasting &&
            (!desc->find(desc->user, reader->name, &after.size, &after.written) ||
             after.size != reader->stat.size || after.written != reader->stat.written))
            error = assetcache__changed;
    }
    reader->may_pass = error != NULL;
    return error;
}

static void assetcache__reader_close(Asset__Reader *reader)
{
    if (reader->opened && reader->entry) assetcache__bundle_close(reader);
    else if (reader->opened) assetcache__os_close(reader->handle);
    reader->opened = false;
}

static uint64_t assetcache__reader_stamp(const Asset__Reader *reader)
{
    const char *error = reader->error;
    if (!reader->mount) return ASSETCACHE__ABSENT;
    if (error == assetcache__locked || error == assetcache__no_handles ||
        error == assetcache__no_memory)
        return ASSETCACHE__UNSURE;
    return reader->stat.stamp | (uint64_t)1 << 63;
}

/* A file that cannot be read is there all the same, and a read will say what is wrong. */
static inline uint64_t assetcache__reader_presence(const Asset__Reader *reader)
{
    if (!reader->mount || reader->stat.folder) return ASSETCACHE__ABSENT;
    return reader->may_pass ? ASSETCACHE__UNSURE : ASSETCACHE__PRESENT;
}

/* ---- Mount sets ------------------------------------------------------------------------------ */

static void assetcache__source_free(Asset__Source *source)
{
    Asset__Memory *memory = source->storage->memory;
    const AssetMountDesc *desc = &source->mount.desc;
    if (source->kind == ASSETCACHE__FOLDER_SOURCE) assetcache__folder_destroy(source);
    if (source->bundle) assetcache__bundle_destroy(source);
    if (desc->close) desc->close(desc->user);
    const char *texts[] = {desc->path,   desc->inner,     desc->prefix,
                           source->disk, source->keys[0], source->keys[1]};
    for (int i = 0; i < 6; i++) assetcache__free_text(memory, texts[i]);
    assetcache__names_free(memory, &source->names);
    assetcache__free(memory, source, sizeof *source);
}

/* The user's close runs on the owner's thread, so another thread leaves the freeing to that. */
static void assetcache__source_release(Asset__Source *source)
{
    Asset__Storage *storage = source->storage;
    assetcache__lock(&storage->mutex);
    bool last = --source->users == 0, owner = assetcache__is_this_thread(storage->owner);
    if (last && !owner) {
        source->next = storage->retired;
        storage->retired = source;
    }
    assetcache__unlock(&storage->mutex);
    if (last && owner) assetcache__source_free(source);
}

static const char *assetcache__mount_check(const AssetMountDesc *desc)
{
    int kinds = !!desc->bytes + !!desc->find + !!desc->read_zip + !!desc->fetch;
    if (!desc->path || !desc->path[0]) return "path is empty";
    if (strlen(desc->path) >= ASSETCACHE_MAX_PATH) return assetcache__too_long;
    if (!desc->find != !desc->read) return "find and read must be set together";
    if (desc->size > 0 && !desc->bytes && !desc->read_zip)
        return "size is set without bytes or read_zip";
    if (kinds > 1) return "only one of bytes, find, read_zip and fetch may be set";
    if (desc->unmount && kinds) return "unmount is set with bytes, find, read_zip or fetch";
    if (desc->read_zip && desc->size == 0) return "read_zip is set without size";
    if (desc->cancel && !desc->fetch) return "cancel is set without fetch";
    if (desc->max_fetches && !desc->fetch) return "max_fetches is set without fetch";
    return NULL;
}

/* Keeps the normal form of a path; NULL counts as the root. */
static const char *assetcache__keep_normal(Asset__Memory *memory, const char *text,
                                           const char **out)
{
    Asset__Path path;
    const char *error = assetcache__path_set(&path, text ? text : "", text ? strlen(text) : 0);
    if (error) return error;
    *out = assetcache__copy_text(memory, path.text);
    return *out ? NULL : assetcache__no_memory;
}

/* Gives a source its names. An unmount can do without those on disk. */
static const char *assetcache__source_name(Asset__Source *source, const AssetMountDesc *desc)
{
    Asset__Memory *memory = source->storage->memory;
    AssetMountDesc *own = &source->mount.desc;
    own->path = assetcache__copy_text(memory, desc->path);
    if (!own->path) return assetcache__no_memory;
    const char *error = assetcache__keep_normal(memory, desc->inner, &own->inner);
    if (error) return error == assetcache__no_memory ? error : "inner is no path inside the source";
    error = assetcache__keep_normal(memory, desc->prefix, &own->prefix);
    if (error) return error == assetcache__no_memory ? error : "prefix is no path below the root";
    if (desc->bytes || desc->find || desc->read_zip || desc->fetch) return NULL;

    char disk[ASSETCACHE_MAX_PATH], real[ASSETCACHE_MAX_PATH];
    error = assetcache__os_absolute(desc->path, disk);
    if (!error) error = assetcache__keep_normal(memory, disk, &source->keys[0]);
    if (error) return desc->unmount && error != assetcache__no_memory ? NULL : error;
    if (assetcache__os_real_path(disk, real) &&
        assetcache__keep_normal(memory, real, &source->keys[1]) == assetcache__no_memory)
        return assetcache__no_memory;
    source->disk = assetcache__copy_text(memory, disk);
    return source->disk ? NULL : assetcache__no_memory;
}

/* Adds a source to a list of changes, even if it then fails to open. Its close is not set yet. */
static const char *assetcache__source_new(Asset__Storage *storage, const AssetMountDesc *desc,
                                          Asset__Mounts *changes)
{
    const char *error = assetcache__mount_check(desc);
    if (error) return error;
    Asset__Source *source = ASSETCACHE__NEW(storage->memory, Asset__Source);
    if (!source) return assetcache__no_memory;
    AssetMountDesc *own = &source->mount.desc;
    changes->items[changes->count++] = &source->mount;
    *own = *desc;
    own->close = NULL;
    own->inner = own->prefix = NULL;
    if (own->max_fetches == 0) own->max_fetches = 32;
    source->mount.serial = ++storage->serial;
    source->storage = storage;
    source->users = 1;
    source->kind = desc->fetch ? ASSETCACHE__LATE_SOURCE : ASSETCACHE__USER_SOURCE;
    error = assetcache__source_name(source, desc);
    for (int i = 0; i < 3; i++) {
        const char *name = i < 2 && source->keys[i] ? source->keys[i] : desc->path;
        source->hashes[i] = assetcache__hash_path(name, strlen(name));
    }
    if (error || desc->unmount || desc->find || desc->fetch) return error;

    Asset__Stat status;
    if (source->disk && (error = assetcache__os_stat(source->disk, &status)) != NULL) return error;
    if (!source->disk || !status.folder) {
        source->kind = ASSETCACHE__BUNDLE_SOURCE;
        return assetcache__bundle_init(source);
    }
    source->kind = ASSETCACHE__FOLDER_SOURCE;
    if (!own->inner[0]) return NULL;
    Asset__Reader reader;
    assetcache__reader_init(&reader, own->inner, true, 0, 0);
    reader.name = reader.path;
    bool found = assetcache__folder_open(source, &reader) && !reader.stat.file;
    return found ? NULL : assetcache__no_inner;
}

static Asset__Mounts *assetcache__mounts_new(Asset__Storage *storage, size_t capacity)
{
    size_t size = sizeof(Asset__Mounts) + capacity * sizeof(Asset__Mount *);
    Asset__Mounts *set = (Asset__Mounts *)assetcache__calloc(storage->memory, 1, size);
    if (!set) return NULL;
    set->items = (Asset__Mount **)(void *)(set + 1);
    set->capacity = capacity;
    set->users = set->holds = 1;
    return set;
}

/* The core has one hold on a set, and an open or a stat has one while it searches. */
static void assetcache__mounts_drop(Asset__Storage *storage, Asset__Mounts *set, bool owner)
{
    assetcache__lock(&storage->mutex);
    if (owner) storage->owner = assetcache__thread_id();
    if (owner && storage->published == set) storage->published = NULL;
    bool last = --set->holds == 0;
    assetcache__unlock(&storage->mutex);
    if (!last) return;
    while (set->count > 0) assetcache__source_release(assetcache__source(set->items[--set->count]));
    assetcache__free(storage->memory, set, sizeof *set + set->capacity * sizeof(Asset__Mount *));
}

static void assetcache__mounts_free(Asset__Storage *storage, Asset__Mounts *set)
{
    assetcache__mounts_drop(storage, set, true);
}

/* The set in effect, for any thread, which must drop it. NULL for a hook that destroy has
   called. */
static Asset__Mounts *assetcache__mounts_hold(Asset__Storage *storage)
{
    assetcache__lock(&storage->mutex);
    Asset__Mounts *set = storage->published;
    if (set) set->holds++;
    assetcache__unlock(&storage->mutex);
    return set;
}

static void assetcache__mounts_publish(Asset__Storage *storage, Asset__Mounts *set)
{
    assetcache__lock(&storage->mutex);
    storage->published = set;
    assetcache__unlock(&storage->mutex);
}

static bool assetcache__same_folder(const char *a, const char *b, bool exact)
{
    const char *rest = assetcache__below(a, b, exact);
    return rest && !*rest;
}

/* Whether a change replaces or removes a mount. One source can be mounted several times, with other
   inners or prefixes, and an unmount that gives neither removes them all. */
static bool assetcache__replaces(const Asset__Source *change, const Asset__Source *old)
{
    const AssetMountDesc *a = &change->mount.desc, *b = &old->mount.desc;
    bool all = a->unmount && !a->inner[0] && !a->prefix[0];
    bool exact = old->storage->desc->case_sensitive;
    if (!all && !(assetcache__same_folder(a->inner, b->inner, exact) &&
                  assetcache__same_folder(a->prefix, b->prefix, exact)))
        return false;
    if (!change->disk || !old->disk || change->by_name) return strcmp(a->path, b->path) == 0;
    for (int i = 0; i < 4; i++) {
        const char *key = change->keys[i / 2], *old_key = old->keys[i % 2];
#ifdef _WIN32
        if (key && old_key && strlen(key) == strlen(old_key) &&
            assetcache__same_text(key, old_key, strlen(key), false))
            return true;
#else
        if (key && old_key && strcmp(key, old_key) == 0) return true;
#endif
    }
    return false;
}

static Asset__Mounts *assetcache__mounts_apply(Asset__Storage *storage, const Asset__Mounts *set,
                                               const Asset__Mounts *changes)
{
    /* Index the changes by their names. */
    Asset__Index index;
    memset(&index, 0, sizeof index);
    if (!assetcache__index_reserve(storage->memory, &index, 3 * changes->count)) return NULL;
    for (size_t i = 0; i < 3 * changes->count; i++) {
        const Asset__Source *change = assetcache__source(changes->items[i / 3]);
        assetcache__index_add(&index, change->hashes[i % 3], (uint32_t)(i / 3 + 1));
    }

    /* Keep each mount, old or new, that no later change names. */
    Asset__Mounts *result = assetcache__mounts_new(storage, set->count + changes->count);
    for (size_t i = 0; result && i < result->capacity; i++) {
        Asset__Mount *mount = i < set->count ? set->items[i] : changes->items[i - set->count];
        Asset__Source *source = assetcache__source(mount), *first = NULL;
        if (mount->desc.unmount) continue;
        for (int which = 0; which < 3; which++) {
            uint32_t hash = source->hashes[which], probe = hash;
            for (uint32_t at; (at = assetcache__index_next(&index, hash, &probe)) != 0;) {
                Asset__Source *change = assetcache__source(changes->items[at - 1]);
                if (change->mount.serial > mount->serial && assetcache__replaces(change, source) &&
                    (!first || change->mount.serial < first->mount.serial))
                    first = change;
            }
        }
        if (first) first->matched = true;
        else result->items[result->count++] = mount;
    }
    assetcache__index_free(storage->memory, &index);

    assetcache__lock(&storage->mutex);
    for (size_t i = 0; result && i < result->count; i++)
        assetcache__source(result->items[i])->users++;
    assetcache__unlock(&storage->mutex);
    return result;
}

/* Makes the changes in a trial, to see that each unmount names what will be mounted by then. One
   that does not may have been mounted from another working folder, so it is tried by name too. */
static const char *assetcache__try_unmounts(Asset__Storage *storage, const Asset__Mounts *set,
                                            const Asset__Mounts *changes, size_t *culprit)
{
    const char *error = NULL;
    for (bool again = true; again && !error;) {
        Asset__Mounts *after = assetcache__mounts_apply(storage, set, changes);
        if (after) assetcache__mounts_free(storage, after);
        else error = assetcache__no_memory;
        again = false;
        for (size_t i = 0; i < changes->count && !error; i++) {
            Asset__Source *change = assetcache__source(changes->items[i]);
            if (!change->mount.desc.unmount || change->matched) continue;
            if (change->by_name) error = "it is not mounted";
            again = change->by_name = true;
            *culprit = i;
        }
    }
    return error;
}

static const char *assetcache__changes_open(Asset__Storage *storage, const Asset__Mounts *set,
                                            const AssetMountDesc *descs, size_t count,
                                            Asset__Mounts **changes, const AssetMountDesc **culprit)
{
    Asset__Mounts *list = assetcache__mounts_new(storage, count);
    const char *error = list ? NULL : assetcache__no_memory;
    size_t last = 0;
    bool unmounts = false;
    for (size_t i = 0; i < count && !error; i++) {
        error = assetcache__source_new(storage, &descs[last = i], list);
        unmounts = unmounts || descs[i].unmount;
    }
    if (!error && unmounts) error = assetcache__try_unmounts(storage, set, list, &last);

    for (size_t i = 0; i < count; i++) {
        if (!error) list->items[i]->desc.close = descs[i].close;
        else if (descs[i].close) descs[i].close(descs[i].user);
    }
    if (error && list) assetcache__mounts_free(storage, list);
    *changes = error ? NULL : list;
    *culprit = &descs[last];
    return error;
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

    /* An absolute path under a mounted folder names what is there. Any other starts at the root. */
    for (size_t i = 2 * set->count; absolute && i-- > 0;) {
        const Asset__Source *source = assetcache__source(set->items[i / 2]);
        const char *key = source->kind == ASSETCACHE__FOLDER_SOURCE ? source->keys[i % 2] : NULL;
        const char *name = key && *key ? assetcache__below(path->text, key, false) : NULL;
        Asset__Path outer;
        if (!name || !assetcache__outer_path(source, name, &outer)) continue;
        *path = outer;
        break;
    }
    return assetcache__has_drive(path->text, path->size) ? assetcache__escapes : NULL;
}

ASSETCACHE_API size_t assetcache_mounts(const AssetCache *cache, AssetMountInfo *out,
                                        size_t capacity)
{
    Asset__Storage *storage = assetcache__storage_of(cache);
    assetcache__lock(&storage->mutex);
    const Asset__Mounts *set = storage->published;
    size_t count = set ? set->count : 0;
    for (size_t i = 0; i < count && i < capacity; i++) {
        const Asset__Source *source = assetcache__source(set->items[i]);
        out[i].path = source->mount.desc.path;
        out[i].bundle = source->bundle != NULL;
        out[i].open = source->bundle && source->bundle->is_open;
    }
    assetcache__unlock(&storage->mutex);
    return count;
}

/* ---- Open files ------------------------------------------------------------------------------ */

/* An open file is a reader that lasts. It holds its mount, and its own handle or stream, so a read
   shares nothing with other threads and takes no lock. Old decoders ask for a byte at a time, so a
   small read fills a buffer, and the next ones are copied from that. */
enum { ASSETCACHE__SMALL_READ = 4096, ASSETCACHE__FILE_BUFFER = 16384 };

struct AssetFile {
    Asset__InHand hand;
    uint64_t size;
    uint64_t trouble; /* where the last reading ahead that failed would have ended */
    bool has_mount;

    Asset__Link link; /* locked */
    Asset__Storage *storage;
    Asset__FileGroup *group;
    char path[ASSETCACHE_MAX_PATH];
    Asset__Reader reader;
    char error[ASSETCACHE_MAX_PATH + sizeof(((Asset__Reader *)0)->text) + 16];
    unsigned char buffer[ASSETCACHE__FILE_BUFFER];
};

static void assetcache__file_fail(AssetFile *file, const char *cause)
{
    snprintf(file->error, sizeof file->error, "\"%s\" failed: %.2303s", file->path, cause);
    assetcache__copy_name(file->error, sizeof file->error, file->error);
    file->hand.failed = true;
}

static AssetFile *assetcache__file_of_bytes(Asset__Storage *storage, Asset__FileGroup *group,
                                            const char *path, const void *bytes, size_t size,
                                            const char *error)
{
    AssetFile *file = (AssetFile *)assetcache__alloc(storage->memory, sizeof *file);
    if (!file) return NULL;
    memset(file, 0, offsetof(AssetFile, path));
    file->hand.bytes = (const unsigned char *)bytes;
    file->size = file->hand.held = error ? 0 : size;
    file->storage = storage;
    file->group = group;
    assetcache__copy_name(file->path, sizeof file->path, path);
    if (error) assetcache__file_fail(file, error);
    assetcache__lock(&storage->mutex);
    assetcache__link(&group->files, &file->link);
    assetcache__unlock(&storage->mutex);
    return file;
}

static AssetFile *assetcache__file_of_reader(Asset__Storage *storage, Asset__FileGroup *group,
                                             Asset__Reader *reader)
{
    ASSETCACHE_ASSERT(reader->lasting && (reader->error || !reader->late));
    AssetFile *file =
        assetcache__file_of_bytes(storage, group, reader->path, NULL, 0, reader->error);
    if (!file || reader->error) {
        assetcache__reader_close(reader);
        return file;
    }
    memcpy(&file->reader, reader, offsetof(Asset__Reader, text));
    memcpy(file->reader.mapped.text, reader->name, strlen(reader->name) + 1);
    file->reader.name = file->reader.mapped.text;
    file->reader.path = file->path;
    reader->opened = false;

    file->hand.bytes = file->buffer;
    file->size = reader->stat.size;
    file->has_mount = true;
    assetcache__lock(&storage->mutex);
    assetcache__source(reader->mount)->users++;
    assetcache__unlock(&storage->mutex);
    return file;
}

/* How the program's own calls ask for a file: as it is now, and by its exact name if that helps. */
static void assetcache__reader_ask(Asset__Reader *reader, const Asset__Mounts *set,
                                   const char *path, bool probe)
{
    assetcache__reader_init(reader, path, probe, UINT64_MAX, 0);
    reader->lasting = !probe;
    reader->exact = true;
    assetcache__mounts_open(set, 0, reader);
}

ASSETCACHE_API AssetFile *assetcache_open(AssetCache *cache, const char *path)
{
    Asset__Storage *storage = assetcache__storage_of(cache);
    Asset__Mounts *set = assetcache__mounts_hold(storage);
    Asset__Path normal;
    Asset__Reader reader;
    AssetFile *file;
    if (!path) path = "";
    const char *error =
        set ? assetcache__resolve(set, "", path, strlen(path), &normal) : assetcache__destroyed;
    if (error || normal.size == 0) {
        assetcache__copy_name(normal.text, 80, path);
        file = assetcache__file_of_bytes(storage, &storage->files, normal.text, NULL, 0,
                                         error ? error : assetcache__no_name);
    } else {
        assetcache__reader_ask(&reader, set, normal.text, false);
        if (reader.mount && reader.late) {
            snprintf(reader.text, sizeof reader.text,
                     "the late source \"%.1023s\" may have it, and only a load can wait for that",
                     reader.mount->desc.path);
            reader.error = reader.text;
        }
        file = assetcache__file_of_reader(storage, &storage->files, &reader);
    }
    if (set) assetcache__mounts_drop(storage, set, false);
    return file;
}

ASSETCACHE_API const char *assetfile_error(const AssetFile *file)
{
    if (!file) return assetcache__no_memory;
    return file->hand.failed ? file->error : NULL;
}

ASSETCACHE_API uint64_t assetfile_size(const AssetFile *file)
{
    return file ? file->size : 0;
}

/* Reads through the buffer: all of it if the file is being read in order, and otherwise less.
   Damage that lies beyond what was asked for is no concern of this read, so near it nothing is read
   ahead. */
static const char *assetcache__file_read_ahead(AssetFile *file, uint64_t offset, void *out,
                                               size_t size)
{
    bool in_order = file->hand.held > 0 && offset - file->hand.start <= file->hand.held;
    size_t ahead = in_order ? ASSETCACHE__FILE_BUFFER : ASSETCACHE__SMALL_READ;
    if (ahead > file->size - offset) ahead = (size_t)(file->size - offset);
    if (offset < file->trouble && file->trouble - offset <= ASSETCACHE__FILE_BUFFER) ahead = size;

    const char *error = assetcache__reader_read(&file->reader, offset, file->buffer, ahead);
    file->hand.start = offset;
    file->hand.held = error ? 0 : ahead;
    if (!error) memcpy(out, file->buffer, size);
    if (!error || ahead == size) return error;
    file->trouble = offset + ahead;
    return file->reader.may_pass ? error
                                 : assetcache__reader_read(&file->reader, offset, out, size);
}

/* All of a read, of which assetfile_read is the short cut. */
ASSETCACHE_API size_t assetfile__read(AssetFile *file, uint64_t offset, void *out, size_t size)
{
    if (!file || offset >= file->size || size == 0) return 0;
    if (size > file->size - offset) size = (size_t)(file->size - offset);
    const char *error = NULL;
    if (!out) error = "assetfile_read has nowhere to write";
    else if (offset >= file->hand.start && offset + size <= file->hand.start + file->hand.held)
        memcpy(out, file->hand.bytes + (size_t)(offset - file->hand.start), size);
    else if (size < ASSETCACHE__SMALL_READ)
        error = assetcache__file_read_ahead(file, offset, out, size);
    else error = assetcache__reader_read(&file->reader, offset, out, size);

    file->hand.failed = false;
    if (!error) return size;
    assetcache__file_fail(file, error);
    if (file->group->failed)
        file->group->failed(file->group->user, file->path, error, out && file->reader.may_pass);
    return 0;
}

/* Lets go of the mount. That may run its close, which may close any file, even this one. */
static void assetcache__file_detach(AssetFile *file)
{
    if (!file->has_mount) return;
    file->has_mount = false;
    file->size = file->hand.held = 0;
    assetcache__reader_close(&file->reader);
    assetcache__source_release(assetcache__source(file->reader.mount));
}

ASSETCACHE_API void assetfile_close(AssetFile *file)
{
    if (!file) return;
    Asset__Storage *storage = file->storage;
    assetcache__lock(&storage->mutex);
    assetcache__unlink(&file->link);
    assetcache__unlock(&storage->mutex);
    assetcache__file_detach(file);
    assetcache__free(storage->memory, file, sizeof *file);
}

static void assetcache__files_close(Asset__FileGroup *group)
{
    for (Asset__Link *link; (link = assetcache__list_pop(&group->files)) != NULL;)
        assetfile_close(ASSETCACHE__ITEM(AssetFile, link, link));
}

/* At destroy. A mount may be made of an open file, which its close then closes. So every file lets
   go of its mount, the newest first, before any is freed; and only those still left are leaks. */
static void assetcache__close_leaked_files(Asset__Storage *storage)
{
    Asset__Link *files = &storage->files.files, left;
    assetcache__list_init(&left);
    while (!assetcache__list_empty(files)) {
        AssetFile *file = ASSETCACHE__ITEM(AssetFile, link, files->prev);
        assetcache__unlink(&file->link);
        assetcache__link(left.next, &file->link);
        assetcache__file_fail(file, assetcache__destroyed);
        assetcache__file_detach(file);
    }
    assetcache__list_move(files, &left);

    size_t count = 0;
    for (Asset__Link *link = files->next; link != files; link = link->next)
        if (count++ < 10)
            assetcache__log(storage->desc, "\"%s\" is still open at destroy",
                            ASSETCACHE__ITEM(AssetFile, link, link)->path);
    if (count > 10)
        assetcache__log(storage->desc, "%.0f files were open at destroy", (double)count);
    assetcache__files_close(&storage->files);
}

/* ---- Storage --------------------------------------------------------------------------------- */

static Asset__Storage *assetcache__storage_create(Asset__Memory *memory, const AssetCacheDesc *desc)
{
    Asset__Storage *storage = ASSETCACHE__NEW(memory, Asset__Storage);
    if (!storage) return NULL;
    storage->memory = memory;
    storage->desc = desc;
    storage->owner = assetcache__thread_id();
    storage->hints.left = ASSETCACHE__NOTIFIERS;
    assetcache__mutex_init(&storage->mutex);
    assetcache__list_init(&storage->files.files);
    assetcache__list_init(&storage->idle);
    assetcache__list_init(&storage->streams);
    return storage;
}

static void assetcache__storage_update(Asset__Storage *storage, double now, double delay)
{
    assetcache__lock(&storage->mutex);
    Asset__Source *retired = storage->retired;
    bool any_idle = storage->idle_count + storage->stream_count > 0;
    storage->retired = NULL;
    storage->owner = assetcache__thread_id();
    storage->now = now;
    assetcache__unlock(&storage->mutex);
    for (Asset__Source *source; (source = retired) != NULL;) {
        retired = source->next;
        assetcache__source_free(source);
    }
    if (any_idle) assetcache__close_idle(storage, delay);
    if (any_idle) assetcache__free_streams(storage, false);
    assetcache__close_stopped(storage, 0.5);
}

/* Listings of folders stay: they are how a file is found, and what its notifications hang on. */
static void assetcache__storage_purge(Asset__Storage *storage)
{
    assetcache__storage_update(storage, storage->now, 0);
    assetcache__free_streams(storage, true);
}

/* The lock may have been held by a thread that the child lacks. The notifiers are shared with the
   parent, whose events the child must not take. */
static void assetcache__storage_after_fork(Asset__Storage *storage)
{
    assetcache__mutex_init(&storage->mutex);
    storage->hints.left = -1;
    storage->hints.missed = true;
    memset(storage->hints.writing, 0, sizeof storage->hints.writing);
}

static void assetcache__storage_destroy(Asset__Storage *storage)
{
    assetcache__storage_update(storage, 0, 0);
    assetcache__close_leaked_files(storage);
    assetcache__close_stopped(storage, -HUGE_VAL);
    assetcache__free_streams(storage, true);
    assetcache__free_tables(storage);
    assetcache__mutex_destroy(&storage->mutex);
    assetcache__free(storage->memory, storage, sizeof *storage);
}

static size_t assetcache__open_bundles(Asset__Storage *storage)
{
    assetcache__lock(&storage->mutex);
    size_t count = storage->open_count;
    assetcache__unlock(&storage->mutex);
    return count;
}

/* ---- Listing files --------------------------------------------------------------------------- */

/* A prefix is a folder even if its mount has nothing, so it is passed on like a path inside it. */
static void assetcache__visit_prefix(Asset__Visit *visit, const char *prefix)
{
    char path[ASSETCACHE_MAX_PATH + 1];
    snprintf(path, sizeof path, "%s/", prefix);
    visit->fn(visit->user, path);
}

/* Visits the files of a mount that appear in or below a folder. */
static void assetcache__visit(Asset__Visit *visit, Asset__Mount *mount, const char *folder)
{
    Asset__Source *source = visit->source = assetcache__source(mount);
    bool exact = source->storage->desc->case_sensitive;
    const char *rest = assetcache__below(folder, mount->desc.prefix, exact);
    if (!rest && assetcache__below(mount->desc.prefix, folder, exact)) {
        if (!visit->entry_fn) rest = "";
        else assetcache__visit_prefix(visit, mount->desc.prefix);
    }
    if (!rest || !assetcache__path_join(&visit->folder, mount->desc.inner, rest)) return;

    if (source->kind == ASSETCACHE__FOLDER_SOURCE) {
        if (visit->entry_fn) assetcache__folder_level(visit);
        else assetcache__folder_visit(visit);
    } else if (source->kind == ASSETCACHE__BUNDLE_SOURCE) {
        assetcache__bundle_visit(visit);
    } else if (mount->desc.list) {
        mount->desc.list(mount->desc.user, assetcache__visit_name, visit);
    }
}

static bool assetcache__mount_names(Asset__Mount *mount, size_t limit, AssetListFn *fn, void *user)
{
    const Asset__Source *source = assetcache__source(mount);
    if (source->bundle ? source->names.index.count > limit
                       : source->kind != ASSETCACHE__FOLDER_SOURCE)
        return false;
    Asset__Visit visit;
    memset(&visit, 0, sizeof visit);
    visit.every_path = true; /* a folder hides a file of its name */
    visit.limit = limit;
    visit.fn = fn;
    visit.user = user;
    assetcache__visit(&visit, mount, "");
    return !visit.error;
}

/* The names that a listing has found so far. Each item is the source that has the name, and each
   sibling is 1 for a folder. */
typedef struct Asset__Found {
    Asset__Visit visit;
    Asset__Path folder;
    Asset__Names names;
} Asset__Found;

/* Leaves out what a higher mount hides. One mount's files are all kept, however alike their names.
   Its folders of one name are one folder, which is spelled in the way that sorts first. */
static void assetcache__found_add(Asset__Found *found, const char *text, size_t size,
                                  bool is_folder)
{
    Asset__Source *source = found->visit.source;
    bool exact = source->storage->desc->case_sensitive;
    uint32_t hash = assetcache__hash_name(text, size), probe = hash;
    Asset__Name *name;
    while ((name = assetcache__names_find(&found->names, text, size, exact, hash, &probe)) !=
           NULL) {
        if (name->item != source) return;
        int order = name->size == size ? memcmp(text, assetcache__name_text(name), size) : 1;
        if (order != 0 && !(is_folder && name->sibling)) continue;
        if (order < 0) memcpy(assetcache__name_text(name), text, size);
        if (!is_folder) name->sibling = 0;
        return;
    }
    name = assetcache__names_add(source->storage->memory, &found->names, text, size, hash);
    if (name) name->item = source, name->sibling = is_folder;
    else found->visit.error = assetcache__no_memory;
}

static void assetcache__found_entry(void *user, const char *name, bool is_folder)
{
    Asset__Found *found = (Asset__Found *)user;
    size_t size = strlen(name);
    if (found->folder.size + (found->folder.size > 0) + size < ASSETCACHE_MAX_PATH)
        assetcache__found_add(found, name, size, is_folder);
}

/* For one level, a path stands for its first name below the folder. */
static void assetcache__found_path(void *user, const char *path)
{
    Asset__Found *found = (Asset__Found *)user;
    bool one_level = found->visit.entry_fn != NULL;
    if (one_level) path = assetcache__below(path, found->folder.text, false);
    size_t size = one_level ? strcspn(path, "/") : strlen(path);
    assetcache__found_add(found, path, size, path[size] != 0);
}

static int assetcache__compare_names(const void *a, const void *b)
{
    return strcmp(assetcache__name_text(*(Asset__Name *const *)a),
                  assetcache__name_text(*(Asset__Name *const *)b));
}

/* Lists all below the folder for path_fn, or else one level for entry_fn. */
static bool assetcache__list(Asset__Storage *storage, const char *folder, AssetListFn *path_fn,
                             AssetEntryFn *entry_fn, void *user)
{
    const Asset__Mounts *set = storage->published;
    Asset__Found found;
    Asset__Visit *visit = &found.visit;
    memset(&found, 0, sizeof found);
    visit->limit = SIZE_MAX;
    visit->fn = assetcache__found_path;
    visit->entry_fn = entry_fn ? assetcache__found_entry : NULL;
    visit->user = &found;
    if (!folder) folder = "";
    visit->error = set ? assetcache__resolve(set, "", folder, strlen(folder), &found.folder)
                       : assetcache__destroyed;
    if (!path_fn && !entry_fn) visit->error = "fn is NULL";
    for (size_t i = set ? set->count : 0; i-- > 0 && !visit->error;)
        assetcache__visit(visit, set->items[i], found.folder.text);
    if (visit->error && visit->error != assetcache__no_memory)
        assetcache__log(storage->desc, "cannot list \"%.1023s\": %s",
                        visit->culprit.size ? visit->culprit.text : folder, visit->error);

    size_t count = visit->error ? 0 : found.names.index.count;
    Asset__Name **sorted =
        count ? (Asset__Name **)assetcache__calloc(storage->memory, count, sizeof(Asset__Name *))
              : NULL;
    if (sorted) {
        Asset__Name *name = NULL;
        for (size_t i = 0; i < count; i++)
            sorted[i] = name = assetcache__names_after(&found.names, name);
        qsort((void *)sorted, count, sizeof(Asset__Name *), assetcache__compare_names);
        for (size_t i = 0; i < count; i++) {
            if (entry_fn) entry_fn(user, assetcache__name_text(sorted[i]), sorted[i]->sibling != 0);
            else path_fn(user, assetcache__name_text(sorted[i]));
        }
    }
    bool ok = !visit->error && (sorted || count == 0);
    assetcache__free(storage->memory, (void *)sorted, count * sizeof(Asset__Name *));
    assetcache__names_free(storage->memory, &found.names);
    return ok;
}

ASSETCACHE_API bool assetcache_list(AssetCache *cache, const char *folder, AssetListFn *fn,
                                    void *user)
{
    return assetcache__list(assetcache__storage_of(cache), folder, fn, NULL, user);
}

ASSETCACHE_API bool assetcache_list_folder(AssetCache *cache, const char *folder, AssetEntryFn *fn,
                                           void *user)
{
    return assetcache__list(assetcache__storage_of(cache), folder, NULL, fn, user);
}

/* ---- What is at a path ----------------------------------------------------------------------- */

static void assetcache__note_any(void *user, const char *path)
{
    (void)path, *(bool *)user = true;
}

/* Whether a mount's prefix, or the names in it, imply a folder. One on disk has already been seen
   by the search for a file. */
static bool assetcache__implies_folder(Asset__Mount *mount, const char *path)
{
    Asset__Source *source = assetcache__source(mount);
    bool exact = source->storage->desc->case_sensitive, any = false;
    Asset__Visit visit;
    if (!*path || (mount->desc.prefix[0] && assetcache__below(mount->desc.prefix, path, exact)))
        return true;
    const char *rest = assetcache__below(path, mount->desc.prefix, exact);
    if (rest && source->kind == ASSETCACHE__BUNDLE_SOURCE) {
        if (!mount->desc.inner[0]) return assetcache__bundle_has_folder(source, rest);
        return assetcache__path_join(&visit.folder, mount->desc.inner, rest) &&
               assetcache__bundle_has_folder(source, visit.folder.text);
    }
    if (!rest || source->kind != ASSETCACHE__USER_SOURCE) return false;
    memset(&visit, 0, sizeof visit);
    visit.fn = assetcache__note_any;
    visit.user = &any;
    assetcache__visit(&visit, mount, path);
    return any;
}

/* It is a file if an open would find one. Otherwise the topmost mount that has a folder counts. */
static void assetcache__stat_in(const Asset__Mounts *set, const char *path, AssetStat *out)
{
    Asset__Reader reader;
    if (*path) assetcache__reader_ask(&reader, set, path, true);
    else memset(&reader, 0, sizeof reader);
    bool file = reader.mount && !reader.late &&
                (reader.stat.file || (!reader.error && !reader.stat.folder));
    out->is_folder = !*path;
    for (size_t i = set->count; i-- > 0;) {
        bool answered = set->items[i] == reader.mount;
        bool implied = !file && assetcache__implies_folder(set->items[i], path);
        if (!implied && !answered) continue;
        out->mount = i;
        out->is_file = file;
        out->is_folder = implied || reader.stat.folder;
        out->size = file ? reader.stat.size : 0;
        out->modified = answered ? reader.stat.modified : 0;
        if (out->is_file || out->is_folder) return;
        out->error = reader.error == reader.text ? "two files of that name differ only in case"
                                                 : reader.error;
        if (reader.late)
            out->error = "a late source may have it, and only a load can wait for that";
        return;
    }
}

ASSETCACHE_API AssetStat assetcache_stat(AssetCache *cache, const char *path)
{
    Asset__Storage *storage = assetcache__storage_of(cache);
    Asset__Mounts *set = assetcache__mounts_hold(storage);
    AssetStat status = {false, false, 0, 0, 0, assetcache__destroyed};
    Asset__Path normal;
    if (!set) return status;
    status.error = assetcache__resolve(set, "", path ? path : "", path ? strlen(path) : 0, &normal);
    if (!status.error) assetcache__stat_in(set, normal.text, &status);
    assetcache__mounts_drop(storage, set, false);
    return status;
}

/* ---- Paths in mounts ------------------------------------------------------------------------- */

static bool assetcache__has_drive(const char *text, size_t size)
{
    return size >= 3 && text[1] == ':' && assetcache__is_separator(text[2]);
}

/* Of two normal paths, either of which may be "". False if the result is too long. */
static bool assetcache__path_join(Asset__Path *path, const char *folder, const char *rest)
{
    return !assetcache__path_set(path, folder, strlen(folder)) &&
           !assetcache__path_follow(path, rest, strlen(rest));
}

/* What follows a normal folder in a normal path: "" for the folder itself, NULL if outside it. */
static const char *assetcache__below(const char *path, const char *folder, bool exact)
{
    if (!*folder) return path;
    size_t size = strcspn(path, "/"); /* of as many names as the folder has */
    for (const char *p = folder; (p = strchr(p, '/')) != NULL && path[size]; p++)
        size += 1 + strcspn(path + size + 1, "/");
    if (!assetcache__same_name(path, size, folder, strlen(folder), exact)) return NULL;
    return path + size + (path[size] != 0);
}

/* ---- Names ----------------------------------------------------------------------------------- */

/* Unless the cache is case_sensitive, two names match if they differ only in ASCII case, or in how
   their letters are encoded. Names that match have one hash. */

static inline uint64_t assetcache__hash(const void *bytes, size_t size, uint64_t seed)
{
    uint64_t all = 0;
    return assetcache__hash_words(bytes, size, seed, false, &all);
}

/* A name that is being read in Unicode's decomposed form (NFD), one character at a time. */
typedef struct Asset__Letters {
    const char *text, *end;
    uint32_t ahead[32];
    size_t next, count;
} Asset__Letters;

static uint32_t assetcache__next_letter(Asset__Letters *letters);

static void assetcache__letters_init(Asset__Letters *letters, const char *text, size_t size)
{
    letters->text = text;
    letters->end = text + size;
    letters->next = letters->count = 0;
}

static uint32_t assetcache__hash_name(const char *path, size_t size)
{
    uint64_t all = 0, hash = assetcache__hash_words(path, size, 0, true, &all);
    if (!(all & 0x8080808080808080u)) return (uint32_t)hash;

    /* A few characters, such as the sign for kelvins, decompose to plain ASCII. */
    Asset__Letters letters;
    char ascii[ASSETCACHE_MAX_PATH];
    assetcache__letters_init(&letters, path, size);
    hash = all = size = 0;
    for (uint32_t letter; (letter = assetcache__next_letter(&letters)) != 0; all |= letter) {
        hash = assetcache__mix(hash, letter);
        if (size < sizeof ascii) ascii[size++] = (char)letter;
    }
    return all < 0x80 ? assetcache__hash_path(ascii, size) : (uint32_t)assetcache__mix(hash, 0);
}

static bool assetcache__same_name(const char *a, size_t a_size, const char *b, size_t b_size,
                                  bool exact)
{
    if (a_size == b_size && assetcache__same_text(a, b, a_size, exact)) return true;
    if (exact) return false;
    Asset__Letters left, right;
    assetcache__letters_init(&left, a, a_size);
    assetcache__letters_init(&right, b, b_size);
    for (uint32_t letter = 1; letter != 0;) {
        letter = assetcache__next_letter(&left);
        if (letter != assetcache__next_letter(&right)) return false;
    }
    return true;
}

/* The table of names is pictured above, at Asset__Name. */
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
        if (assetcache__same_name(assetcache__name_text(name), name->size, text, size, exact))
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
    size_t capacity = names->capacity * 2 + span + 16;
    if (capacity > 1u << 28) return false;
    Asset__Name *records = (Asset__Name *)assetcache__alloc(memory, capacity * sizeof *records);
    if (!records) return false;
    if (names->records) memcpy(records, names->records, names->used * sizeof *records);
    assetcache__free(memory, names->records, names->capacity * sizeof *records);
    names->records = records;
    names->capacity = capacity;
    return true;
}

/* Adds a name that is not there, with no item. NULL if memory runs out. */
static Asset__Name *assetcache__names_add(Asset__Memory *memory, Asset__Names *names,
                                          const char *text, size_t size, uint32_t hash)
{
    size_t span = assetcache__name_span(size);
    if (!assetcache__names_reserve(memory, names, 1, span)) return NULL;
    assetcache__index_add(&names->index, hash, (uint32_t)names->used + 1);
    Asset__Name *name = names->records + names->used;
    names->used += span;
    name->item = NULL;
    name->size = (uint32_t)size;
    name->sibling = 0;
    memcpy(assetcache__name_text(name), text, size);
    assetcache__name_text(name)[size] = 0;
    return name;
}

/* Finds exactly that name, or adds it. */
static Asset__Name *assetcache__names_put(Asset__Memory *memory, Asset__Names *names,
                                          const char *text, size_t size)
{
    uint32_t hash = assetcache__hash_name(text, size), probe = hash;
    Asset__Name *name = assetcache__names_find(names, text, size, true, hash, &probe);
    return name ? name : assetcache__names_add(memory, names, text, size, hash);
}

static void assetcache__names_free(Asset__Memory *memory, Asset__Names *names)
{
    assetcache__free(memory, names->records, names->capacity * sizeof(Asset__Name));
    assetcache__index_free(memory, &names->index);
}

/* ---- Unicode --------------------------------------------------------------------------------- */

/* An accented letter can be one character, or a letter and then a combining mark. Most systems
   write the first, and macOS often the second. These are the canonical decompositions of Unicode
   14, but for Hangul, which follows a rule, and the CJK compatibility ideographs, which macOS
   leaves alone. Each is 12 hex digits: a character, its base, and its mark or 0. */
/* clang-format off */
static const char assetcache__decompositions[][97] = {
"00C00041030000C10041030100C20041030200C30041030300C40041030800C50041030A00C70043032700C800450300",
"00C90045030100CA0045030200CB0045030800CC0049030000CD0049030100CE0049030200CF0049030800D1004E0303",
"00D2004F030000D3004F030100D4004F030200D5004F030300D6004F030800D90055030000DA0055030100DB00550302",
"00DC0055030800DD0059030100E00061030000E10061030100E20061030200E30061030300E40061030800E50061030A",
"00E70063032700E80065030000E90065030100EA0065030200EB0065030800EC0069030000ED0069030100EE00690302",
"00EF0069030800F1006E030300F2006F030000F3006F030100F4006F030200F5006F030300F6006F030800F900750300",
"00FA0075030100FB0075030200FC0075030800FD0079030100FF00790308010000410304010100610304010200410306",
"010300610306010400410328010500610328010600430301010700630301010800430302010900630302010A00430307",
"010B00630307010C0043030C010D0063030C010E0044030C010F0064030C011200450304011300650304011400450306",
"011500650306011600450307011700650307011800450328011900650328011A0045030C011B0065030C011C00470302",
"011D00670302011E00470306011F00670306012000470307012100670307012200470327012300670327012400480302",
"012500680302012800490303012900690303012A00490304012B00690304012C00490306012D00690306012E00490328",
"012F006903280130004903070134004A03020135006A03020136004B03270137006B03270139004C0301013A006C0301",
"013B004C0327013C006C0327013D004C030C013E006C030C0143004E03010144006E03010145004E03270146006E0327",
"0147004E030C0148006E030C014C004F0304014D006F0304014E004F0306014F006F03060150004F030B0151006F030B",
"01540052030101550072030101560052032701570072032701580052030C01590072030C015A00530301015B00730301",
"015C00530302015D00730302015E00530327015F0073032701600053030C01610073030C016200540327016300740327",
"01640054030C01650074030C016800550303016900750303016A00550304016B00750304016C00550306016D00750306",
"016E0055030A016F0075030A01700055030B01710075030B017200550328017300750328017400570302017500770302",
"0176005903020177007903020178005903080179005A0301017A007A0301017B005A0307017C007A0307017D005A030C",
"017E007A030C01A0004F031B01A1006F031B01AF0055031B01B00075031B01CD0041030C01CE0061030C01CF0049030C",
"01D00069030C01D1004F030C01D2006F030C01D30055030C01D40075030C01D500DC030401D600FC030401D700DC0301",
"01D800FC030101D900DC030C01DA00FC030C01DB00DC030001DC00FC030001DE00C4030401DF00E4030401E002260304",
"01E10227030401E200C6030401E300E6030401E60047030C01E70067030C01E8004B030C01E9006B030C01EA004F0328",
"01EB006F032801EC01EA030401ED01EB030401EE01B7030C01EF0292030C01F0006A030C01F40047030101F500670301",
"01F8004E030001F9006E030001FA00C5030101FB00E5030101FC00C6030101FD00E6030101FE00D8030101FF00F80301",
"02000041030F02010061030F02020041031102030061031102040045030F02050065030F020600450311020700650311",
"02080049030F02090069030F020A00490311020B00690311020C004F030F020D006F030F020E004F0311020F006F0311",
"02100052030F02110072030F02120052031102130072031102140055030F02150075030F021600550311021700750311",
"021800530326021900730326021A00540326021B00740326021E0048030C021F0068030C022600410307022700610307",
"022800450327022900650327022A00D60304022B00F60304022C00D50304022D00F50304022E004F0307022F006F0307",
"0230022E03040231022F0304023200590304023300790304034003000000034103010000034303130000034403080301",
"037402B90000037E003B0000038500A80301038603910301038700B70000038803950301038903970301038A03990301",
"038C039F0301038E03A50301038F03A90301039003CA030103AA0399030803AB03A5030803AC03B1030103AD03B50301",
"03AE03B7030103AF03B9030103B003CB030103CA03B9030803CB03C5030803CC03BF030103CD03C5030103CE03C90301",
"03D303D2030103D403D20308040004150300040104150308040304130301040704060308040C041A0301040D04180300",
"040E04230306041904180306043904380306045004350300045104350308045304330301045704560308045C043A0301",
"045D04380300045E0443030604760474030F04770475030F04C10416030604C20436030604D00410030604D104300306",
"04D20410030804D30430030804D60415030604D70435030604DA04D8030804DB04D9030804DC0416030804DD04360308",
"04DE0417030804DF0437030804E20418030404E30438030404E40418030804E50438030804E6041E030804E7043E0308",
"04EA04E8030804EB04E9030804EC042D030804ED044D030804EE0423030404EF0443030404F00423030804F104430308",
"04F20423030B04F30443030B04F40427030804F50447030804F8042B030804F9044B0308062206270653062306270654",
"0624064806540625062706550626064A065406C006D5065406C206C1065406D306D2065409290928093C09310930093C",
"09340933093C09580915093C09590916093C095A0917093C095B091C093C095C0921093C095D0922093C095E092B093C",
"095F092F093C09CB09C709BE09CC09C709D709DC09A109BC09DD09A209BC09DF09AF09BC0A330A320A3C0A360A380A3C",
"0A590A160A3C0A5A0A170A3C0A5B0A1C0A3C0A5E0A2B0A3C0B480B470B560B4B0B470B3E0B4C0B470B570B5C0B210B3C",
"0B5D0B220B3C0B940B920BD70BCA0BC60BBE0BCB0BC70BBE0BCC0BC60BD70C480C460C560CC00CBF0CD50CC70CC60CD5",
"0CC80CC60CD60CCA0CC60CC20CCB0CCA0CD50D4A0D460D3E0D4B0D470D3E0D4C0D460D570DDA0DD90DCA0DDC0DD90DCF",
"0DDD0DDC0DCA0DDE0DD90DDF0F430F420FB70F4D0F4C0FB70F520F510FB70F570F560FB70F5C0F5B0FB70F690F400FB5",
"0F730F710F720F750F710F740F760FB20F800F780FB30F800F810F710F800F930F920FB70F9D0F9C0FB70FA20FA10FB7",
"0FA70FA60FB70FAC0FAB0FB70FB90F900FB510261025102E1B061B051B351B081B071B351B0A1B091B351B0C1B0B1B35",
"1B0E1B0D1B351B121B111B351B3B1B3A1B351B3D1B3C1B351B401B3E1B351B411B3F1B351B431B421B351E0000410325",
"1E01006103251E02004203071E03006203071E04004203231E05006203231E06004203311E07006203311E0800C70301",
"1E0900E703011E0A004403071E0B006403071E0C004403231E0D006403231E0E004403311E0F006403311E1000440327",
"1E11006403271E120044032D1E130064032D1E14011203001E15011303001E16011203011E17011303011E180045032D",
"1E190065032D1E1A004503301E1B006503301E1C022803061E1D022903061E1E004603071E1F006603071E2000470304",
"1E21006703041E22004803071E23006803071E24004803231E25006803231E26004803081E27006803081E2800480327",
"1E29006803271E2A0048032E1E2B0068032E1E2C004903301E2D006903301E2E00CF03011E2F00EF03011E30004B0301",
"1E31006B03011E32004B03231E33006B03231E34004B03311E35006B03311E36004C03231E37006C03231E381E360304",
"1E391E3703041E3A004C03311E3B006C03311E3C004C032D1E3D006C032D1E3E004D03011E3F006D03011E40004D0307",
"1E41006D03071E42004D03231E43006D03231E44004E03071E45006E03071E46004E03231E47006E03231E48004E0331",
"1E49006E03311E4A004E032D1E4B006E032D1E4C00D503011E4D00F503011E4E00D503081E4F00F503081E50014C0300",
"1E51014D03001E52014C03011E53014D03011E54005003011E55007003011E56005003071E57007003071E5800520307",
"1E59007203071E5A005203231E5B007203231E5C1E5A03041E5D1E5B03041E5E005203311E5F007203311E6000530307",
"1E61007303071E62005303231E63007303231E64015A03071E65015B03071E66016003071E67016103071E681E620307",
"1E691E6303071E6A005403071E6B007403071E6C005403231E6D007403231E6E005403311E6F007403311E700054032D",
"1E710074032D1E72005503241E73007503241E74005503301E75007503301E760055032D1E770075032D1E7801680301",
"1E79016903011E7A016A03081E7B016B03081E7C005603031E7D007603031E7E005603231E7F007603231E8000570300",
"1E81007703001E82005703011E83007703011E84005703081E85007703081E86005703071E87007703071E8800570323",
"1E89007703231E8A005803071E8B007803071E8C005803081E8D007803081E8E005903071E8F007903071E90005A0302",
"1E91007A03021E92005A03231E93007A03231E94005A03311E95007A03311E96006803311E97007403081E980077030A",
"1E990079030A1E9B017F03071EA0004103231EA1006103231EA2004103091EA3006103091EA400C203011EA500E20301",
"1EA600C203001EA700E203001EA800C203091EA900E203091EAA00C203031EAB00E203031EAC1EA003021EAD1EA10302",
"1EAE010203011EAF010303011EB0010203001EB1010303001EB2010203091EB3010303091EB4010203031EB501030303",
"1EB61EA003061EB71EA103061EB8004503231EB9006503231EBA004503091EBB006503091EBC004503031EBD00650303",
"1EBE00CA03011EBF00EA03011EC000CA03001EC100EA03001EC200CA03091EC300EA03091EC400CA03031EC500EA0303",
"1EC61EB803021EC71EB903021EC8004903091EC9006903091ECA004903231ECB006903231ECC004F03231ECD006F0323",
"1ECE004F03091ECF006F03091ED000D403011ED100F403011ED200D403001ED300F403001ED400D403091ED500F40309",
"1ED600D403031ED700F403031ED81ECC03021ED91ECD03021EDA01A003011EDB01A103011EDC01A003001EDD01A10300",
"1EDE01A003091EDF01A103091EE001A003031EE101A103031EE201A003231EE301A103231EE4005503231EE500750323",
"1EE6005503091EE7007503091EE801AF03011EE901B003011EEA01AF03001EEB01B003001EEC01AF03091EED01B00309",
"1EEE01AF03031EEF01B003031EF001AF03231EF101B003231EF2005903001EF3007903001EF4005903231EF500790323",
"1EF6005903091EF7007903091EF8005903031EF9007903031F0003B103131F0103B103141F021F0003001F031F010300",
"1F041F0003011F051F0103011F061F0003421F071F0103421F08039103131F09039103141F0A1F0803001F0B1F090300",
"1F0C1F0803011F0D1F0903011F0E1F0803421F0F1F0903421F1003B503131F1103B503141F121F1003001F131F110300",
"1F141F1003011F151F1103011F18039503131F19039503141F1A1F1803001F1B1F1903001F1C1F1803011F1D1F190301",
"1F2003B703131F2103B703141F221F2003001F231F2103001F241F2003011F251F2103011F261F2003421F271F210342",
"1F28039703131F29039703141F2A1F2803001F2B1F2903001F2C1F2803011F2D1F2903011F2E1F2803421F2F1F290342",
"1F3003B903131F3103B903141F321F3003001F331F3103001F341F3003011F351F3103011F361F3003421F371F310342",
"1F38039903131F39039903141F3A1F3803001F3B1F3903001F3C1F3803011F3D1F3903011F3E1F3803421F3F1F390342",
"1F4003BF03131F4103BF03141F421F4003001F431F4103001F441F4003011F451F4103011F48039F03131F49039F0314",
"1F4A1F4803001F4B1F4903001F4C1F4803011F4D1F4903011F5003C503131F5103C503141F521F5003001F531F510300",
"1F541F5003011F551F5103011F561F5003421F571F5103421F5903A503141F5B1F5903001F5D1F5903011F5F1F590342",
"1F6003C903131F6103C903141F621F6003001F631F6103001F641F6003011F651F6103011F661F6003421F671F610342",
"1F6803A903131F6903A903141F6A1F6803001F6B1F6903001F6C1F6803011F6D1F6903011F6E1F6803421F6F1F690342",
"1F7003B103001F7103AC00001F7203B503001F7303AD00001F7403B703001F7503AE00001F7603B903001F7703AF0000",
"1F7803BF03001F7903CC00001F7A03C503001F7B03CD00001F7C03C903001F7D03CE00001F801F0003451F811F010345",
"1F821F0203451F831F0303451F841F0403451F851F0503451F861F0603451F871F0703451F881F0803451F891F090345",
"1F8A1F0A03451F8B1F0B03451F8C1F0C03451F8D1F0D03451F8E1F0E03451F8F1F0F03451F901F2003451F911F210345",
"1F921F2203451F931F2303451F941F2403451F951F2503451F961F2603451F971F2703451F981F2803451F991F290345",
"1F9A1F2A03451F9B1F2B03451F9C1F2C03451F9D1F2D03451F9E1F2E03451F9F1F2F03451FA01F6003451FA11F610345",
"1FA21F6203451FA31F6303451FA41F6403451FA51F6503451FA61F6603451FA71F6703451FA81F6803451FA91F690345",
"1FAA1F6A03451FAB1F6B03451FAC1F6C03451FAD1F6D03451FAE1F6E03451FAF1F6F03451FB003B103061FB103B10304",
"1FB21F7003451FB303B103451FB403AC03451FB603B103421FB71FB603451FB8039103061FB9039103041FBA03910300",
"1FBB038600001FBC039103451FBE03B900001FC100A803421FC21F7403451FC303B703451FC403AE03451FC603B70342",
"1FC71FC603451FC8039503001FC9038800001FCA039703001FCB038900001FCC039703451FCD1FBF03001FCE1FBF0301",
"1FCF1FBF03421FD003B903061FD103B903041FD203CA03001FD3039000001FD603B903421FD703CA03421FD803990306",
"1FD9039903041FDA039903001FDB038A00001FDD1FFE03001FDE1FFE03011FDF1FFE03421FE003C503061FE103C50304",
"1FE203CB03001FE303B000001FE403C103131FE503C103141FE603C503421FE703CB03421FE803A503061FE903A50304",
"1FEA03A503001FEB038E00001FEC03A103141FED00A803001FEE038500001FEF006000001FF21F7C03451FF303C90345",
"1FF403CE03451FF603C903421FF71FF603451FF8039F03001FF9038C00001FFA03A903001FFB038F00001FFC03A90345",
"1FFD00B40000200020020000200120030000212603A90000212A004B0000212B00C50000219A21900338219B21920338",
"21AE2194033821CD21D0033821CE21D4033821CF21D20338220422030338220922080338220C220B0338222422230338",
"2226222503382241223C03382244224303382247224503382249224803382260003D0338226222610338226D224D0338",
"226E003C0338226F003E0338227022640338227122650338227422720338227522730338227822760338227922770338",
"2280227A03382281227B033822842282033822852283033822882286033822892287033822AC22A2033822AD22A80338",
"22AE22A9033822AF22AB033822E0227C033822E1227D033822E22291033822E32292033822EA22B2033822EB22B30338",
"22EC22B4033822ED22B50338232930080000232A300900002ADC2ADD0338304C304B3099304E304D30993050304F3099",
"305230513099305430533099305630553099305830573099305A30593099305C305B3099305E305D30993060305F3099",
"3062306130993065306430993067306630993069306830993070306F30993071306F309A30733072309930743072309A",
"30763075309930773075309A307930783099307A3078309A307C307B3099307D307B309A309430463099309E309D3099",
"30AC30AB309930AE30AD309930B030AF309930B230B1309930B430B3309930B630B5309930B830B7309930BA30B93099",
"30BC30BB309930BE30BD309930C030BF309930C230C1309930C530C4309930C730C6309930C930C8309930D030CF3099",
"30D130CF309A30D330D2309930D430D2309A30D630D5309930D730D5309A30D930D8309930DA30D8309A30DC30DB3099",
"30DD30DB309A30F430A6309930F730EF309930F830F0309930F930F1309930FA30F2309930FE30FD3099FB1D05D905B4",
"FB1F05F205B7FB2A05E905C1FB2B05E905C2FB2CFB4905C1FB2DFB4905C2FB2E05D005B7FB2F05D005B8FB3005D005BC",
"FB3105D105BCFB3205D205BCFB3305D305BCFB3405D405BCFB3505D505BCFB3605D605BCFB3805D805BCFB3905D905BC",
"FB3A05DA05BCFB3B05DB05BCFB3C05DC05BCFB3E05DE05BCFB4005E005BCFB4105E105BCFB4305E305BCFB4405E405BC",
"FB4605E605BCFB4705E705BCFB4805E805BCFB4905E905BCFB4A05EA05BCFB4B05D505B9FB4C05D105BFFB4D05DB05BF",
"FB4E05E405BF109A109910BA109C109B10BA10AB10A510BA112E11311127112F11321127134B1347133E134C13471357",
"14BB14B914BA14BC14B914B014BE14B914BD15BA15B815AF15BB15B915AF193819351930D15ED157D165D15FD158D165",
"D160D15FD16ED161D15FD16FD162D15FD170D163D15FD171D164D15FD172D1BBD1B9D165D1BCD1BAD165D1BDD1BBD16E",
"D1BED1BCD16ED1BFD1BBD16FD1C0D1BCD16F",
};

/* Marks on one letter may come in any order, so they are sorted by where they sit: their combining
   class. These are the runs of marks below U+10000. Each is 8 hex digits: the first mark, how many
   there are, and their class. Three Tibetan signs that decompose into marks count as marks. */
static const char assetcache__mark_runs[][97] = {
"030015E6031501E8031604DC031A01E8031B01D8031C05DC032102CA032304DC032702CA03290BDC03340501033904DC",
"033D08E6034501F0034601E6034703DC034A03E6034D02DC035003E6035304DC035701E6035801E8035902DC035B01E6",
"035C01E9035D02EA035F01E9036002EA036201E903630DE6048305E6059101DC059204E6059601DC059703E6059A01DE",
"059B01DC059C06E605A206DC05A802E605AA01DC05AB02E605AD01DE05AE01E405AF01E605B0010A05B1010B05B2010C",
"05B3010D05B4010E05B5010F05B6011005B7011105B8011205B9021305BB011405BC011505BD011605BF011705C10118",
"05C2011905C401E605C501DC05C70112061008E60618011E0619011F061A0120064B011B064C011C064D011D064E011E",
"064F011F065001200651012106520122065302E6065502DC065705E6065C01DC065D02E6065F01DC0670012306D607E6",
"06DF04E606E301DC06E401E606E702E606EA01DC06EB02E606ED01DC07110124073001E6073101DC073202E6073401DC",
"073502E6073703DC073A01E6073B02DC073D01E6073E01DC073F03E6074201DC074301E6074401DC074501E6074601DC",
"074701E6074801DC074902E607EB07E607F201DC07F301E607FD01DC081604E6081B09E6082503E6082905E6085903DC",
"089801E6089903DC089C04E608CA05E608CF05DC08D40EE608E301DC08E402E608E601DC08E702E608E901DC08EA03E6",
"08ED03DC08F0011B08F1011C08F2011D08F303E608F601DC08F702E608F902DC08FB05E6093C0107094D0109095101E6",
"095201DC095302E609BC010709CD010909FE01E60A3C01070A4D01090ABC01070ACD01090B3C01070B4D01090BCD0109",
"0C3C01070C4D01090C5501540C56015B0CBC01070CCD01090D3B02090D4D01090DCA01090E3802670E3A01090E48046B",
"0EB802760EBA01090EC8047A0F1802DC0F3501DC0F3701DC0F3901D80F7101810F7201820F7301810F7401840F750181",
"0F7A04820F8001820F8101810F8202E60F8401090F8602E60FC601DC1037010710390209108D01DC135D03E617140209",
"1734010917D2010917DD01E618A901E4193901DE193A01E6193B01DC1A1701E61A1801DC1A6001091A7508E61A7F01DC",
"1AB005E61AB506DC1ABB02E61ABD01DC1ABF02DC1AC102E61AC302DC1AC505E61ACA01DC1ACB04E61B3401071B440109",
"1B6B01E61B6C01DC1B6D07E61BAA02091BE601071BF202091C3701071CD003E61CD401011CD505DC1CDA02E61CDC04DC",
"1CE001E61CE207011CED01DC1CF401E61CF802E61DC002E61DC201DC1DC307E61DCA01DC1DCB02E61DCD01EA1DCE01D6",
"1DCF01DC1DD001CA1DD125E61DF601E81DF702E41DF901DC1DFA01DA1DFB01E61DFC01E91DFD01DC1DFE01E61DFF01DC",
"20D002E620D2020120D404E620D8030120DB02E620E101E620E5020120E701E620E801DC20E901E620EA020120EC04DC",
"20F001E62CEF03E62D7F01092DE020E6302A01DA302B01E4302C01E8302D01DE302E02E030990208A66F01E6A6740AE6",
"A69E02E6A6F002E6A8060109A82C0109A8C40109A8E012E6A92B03DCA9530109A9B30107A9C00109AAB001E6AAB202E6",
"AAB401DCAAB702E6AABE02E6AAC101E6AAF60109ABED0109FB1E011AFE2007E6FE2707DCFE2E02E6",
};
/* clang-format on */

enum { ASSETCACHE__PLANE_0 = 1033, ASSETCACHE__PLANE_1 = 26 }; /* how many are in each, in order */
enum { ASSETCACHE__MARK_RUNS = 298 };

static uint32_t assetcache__hex(const char *digits, int count)
{
    uint32_t value = 0;
    for (int i = 0; i < count; i++)
        value = value * 16 + (uint32_t)(digits[i] <= '9' ? digits[i] - '0' : digits[i] - 'A' + 10);
    return value;
}

static uint32_t assetcache__decomposition(size_t index, size_t field)
{
    const char *digits = assetcache__decompositions[index / 8] + index % 8 * 12 + field * 4;
    uint32_t value = assetcache__hex(digits, 4);
    return index < ASSETCACHE__PLANE_0 ? value : value + 0x10000;
}

/* Writes up to four characters, with ASCII in lower case, and returns how many. */
static size_t assetcache__decompose(uint32_t letter, uint32_t *out)
{
    if (letter >= 0xAC00 && letter <= 0xD7A3) { /* Hangul: a consonant, a vowel, perhaps another */
        letter -= 0xAC00;
        out[0] = 0x1100 + letter / (21 * 28);
        out[1] = 0x1161 + letter / 28 % 21;
        out[2] = 0x11A7 + letter % 28;
        return letter % 28 ? 3 : 2;
    }
    bool plain = letter < 0xC0 || (letter > 0x30FF && letter < 0xFB00);
    for (size_t low = 0, high = plain ? 0 : ASSETCACHE__PLANE_0 + ASSETCACHE__PLANE_1;
         low < high;) {
        size_t middle = (low + high) / 2;
        uint32_t composed = assetcache__decomposition(middle, 0);
        if (composed < letter) low = middle + 1;
        else high = middle;
        if (composed != letter) continue;
        size_t count = assetcache__decompose(assetcache__decomposition(middle, 1), out);
        out[count] = assetcache__decomposition(middle, 2);
        return count + (out[count] != 0);
    }
    out[0] = letter >= 'A' && letter <= 'Z' ? letter + 32 : letter;
    return 1;
}

/* 0 for what is no mark, and so stays where it is. */
static uint32_t assetcache__mark_order(uint32_t letter)
{
    bool plain = letter < 0x300 || (letter > 0x309A && letter < 0xA66F);
    for (size_t low = 0, high = plain ? 0 : ASSETCACHE__MARK_RUNS; low < high;) {
        size_t middle = (low + high) / 2;
        const char *run = assetcache__mark_runs[middle / 12] + middle % 12 * 8;
        uint32_t first = assetcache__hex(run, 4);
        if (letter < first) high = middle;
        else if (letter >= first + assetcache__hex(run + 4, 2)) low = middle + 1;
        else return assetcache__hex(run + 6, 2);
    }
    return 0;
}

/* Takes one character of UTF-8. A byte that starts none comes out above 0x10FFFF. */
static uint32_t assetcache__take_utf8(const char **text, const char *end)
{
    static const uint32_t least[4] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *p = (const unsigned char *)(*text)++;
    if (*p < 0x80) return *p;
    int more = *p >= 0xF0 ? 3 : *p >= 0xE0 ? 2 : 1;
    uint32_t letter = *p & (0x3Fu >> more);
    bool sound = *p >= 0xC0 && *p < 0xF8 && end - *text >= more;
    for (int i = 1; sound && i <= more; i++) {
        sound = (p[i] & 0xC0) == 0x80;
        letter = letter << 6 | (p[i] & 0x3Fu);
    }
    if (!sound || letter < least[more] || letter > 0x10FFFF || letter >> 11 == 0xD800 >> 11)
        return 0x110000u + *p;
    *text += more;
    return letter;
}

/* 0 at the end. */
static uint32_t assetcache__next_letter(Asset__Letters *letters)
{
    if (letters->next < letters->count) return letters->ahead[letters->next++];
    if (letters->text == letters->end) return 0;

    /* Decompose a character and the marks after it. */
    uint32_t *ahead = letters->ahead;
    size_t count =
        assetcache__decompose(assetcache__take_utf8(&letters->text, letters->end), ahead);
    for (const char *next = letters->text; next < letters->end && count < 27;
         letters->text = next) {
        uint32_t letter = assetcache__take_utf8(&next, letters->end);
        if (!assetcache__mark_order(letter)) break;
        count += assetcache__decompose(letter, ahead + count);
    }

    for (size_t i = 1; i < count; i++) {
        uint32_t mark = ahead[i];
        size_t at = i;
        uint32_t order = assetcache__mark_order(mark);
        for (; order && at > 0 && assetcache__mark_order(ahead[at - 1]) > order; at--)
            ahead[at] = ahead[at - 1];
        ahead[at] = mark;
    }
    letters->count = count;
    letters->next = 1;
    return ahead[0];
}

/* ---- System ---------------------------------------------------------------------------------- */

/* All that differs between systems in files, folders and notifications. */

#ifdef __cplusplus
}
#endif
#if !defined(ASSETCACHE_NO_OS) && !defined(_WIN32)
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#ifdef __linux__
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#endif
#endif
#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && !defined(ASSETCACHE_NO_OS)

/* As in "Threads", these agree with <windows.h>. Its structs are mirrored below. */
/* clang-format off */
ASSETCACHE__WIN32(int) MultiByteToWideChar(unsigned, unsigned long, const char *, int, wchar_t *,
    int);
ASSETCACHE__WIN32(int) WideCharToMultiByte(unsigned, unsigned long, const wchar_t *, int, char *,
    int, const char *, int *);
#ifndef _WINDOWS_
struct _BY_HANDLE_FILE_INFORMATION; struct _FILETIME; struct _OVERLAPPED;
struct _SECURITY_ATTRIBUTES; struct _WIN32_FIND_DATAW;
ASSETCACHE__WIN32(unsigned long) GetLastError(void);
ASSETCACHE__WIN32(void) Sleep(unsigned long);
ASSETCACHE__WIN32(void) GetSystemTimeAsFileTime(struct _FILETIME *);
ASSETCACHE__WIN32(unsigned) GetDriveTypeW(const wchar_t *);
ASSETCACHE__WIN32(unsigned long) GetFullPathNameW(const wchar_t *, unsigned long, wchar_t *,
    wchar_t **);
ASSETCACHE__WIN32(unsigned long) GetFinalPathNameByHandleW(void *, wchar_t *, unsigned long,
    unsigned long);
ASSETCACHE__WIN32(void *) CreateFileW(const wchar_t *, unsigned long, unsigned long,
    struct _SECURITY_ATTRIBUTES *, unsigned long, unsigned long, void *);
ASSETCACHE__WIN32(void *) CreateEventW(struct _SECURITY_ATTRIBUTES *, int, int, const wchar_t *);
ASSETCACHE__WIN32(int) GetFileInformationByHandle(void *, struct _BY_HANDLE_FILE_INFORMATION *);
ASSETCACHE__WIN32(int) ReadFile(void *, void *, unsigned long, unsigned long *,
    struct _OVERLAPPED *);
ASSETCACHE__WIN32(int) GetOverlappedResult(void *, struct _OVERLAPPED *, unsigned long *, int);
ASSETCACHE__WIN32(int) CancelIoEx(void *, struct _OVERLAPPED *);
ASSETCACHE__WIN32(void *) FindFirstFileW(const wchar_t *, struct _WIN32_FIND_DATAW *);
ASSETCACHE__WIN32(int) FindNextFileW(void *, struct _WIN32_FIND_DATAW *);
ASSETCACHE__WIN32(int) FindClose(void *);
ASSETCACHE__WIN32(int) ReadDirectoryChangesW(void *, void *, unsigned long, int, unsigned long,
    unsigned long *, struct _OVERLAPPED *,
    void (__stdcall *)(unsigned long, unsigned long, struct _OVERLAPPED *));
#endif
/* clang-format on */

typedef struct Asset__Overlapped {
    uintptr_t status, count;
    unsigned long offset, offset_high;
    void *event;
} Asset__Overlapped;

typedef struct Asset__FileInformation {
    unsigned long attributes, times[6], volume, size_high, size, links, index_high, index;
} Asset__FileInformation;

typedef struct Asset__FileTimes { /* FILE_BASIC_INFO, in units of 100 ns */
    uint64_t created, read, written, changed, attributes;
} Asset__FileTimes;

typedef struct Asset__FindData {
    unsigned long attributes, times[6], sizes[2], reserved[2];
    wchar_t name[260], short_name[14];
} Asset__FindData;

#endif

/* ---- System: files --------------------------------------------------------------------------- */

#ifndef ASSETCACHE_NO_OS
/* Sets the stamps, once the size and identity are set. The time of the last change of status is
   there because no program can set it back. */
static void assetcache__stat_times(Asset__Stat *out, uint64_t written, uint64_t changed)
{
    out->written = assetcache__mix(assetcache__mix(0, out->size), written);
    out->stamp = assetcache__mix(assetcache__mix(out->written, out->identity), changed);
}
#endif

#if defined(ASSETCACHE_NO_OS)

#define ASSETCACHE__NO_FILES "there are no files with ASSETCACHE_NO_OS"

static const char *assetcache__os_absolute(const char *path, char out[ASSETCACHE_MAX_PATH])
{
    return (void)path, out[0] = 0, ASSETCACHE__NO_FILES;
}

static bool assetcache__os_real_path(const char *path, char out[ASSETCACHE_MAX_PATH])
{
    return !assetcache__os_absolute(path, out);
}

static const char *assetcache__os_stat(const char *path, Asset__Stat *out)
{
    return (void)path, memset(out, 0, sizeof *out), ASSETCACHE__NO_FILES;
}

static const char *assetcache__os_open(const char *path, intptr_t *file)
{
    return (void)path, *file = 0, ASSETCACHE__NO_FILES;
}

static const char *assetcache__os_fstat(intptr_t file, Asset__Stat *out)
{
    return (void)file, assetcache__os_stat("", out);
}

static const char *assetcache__os_read(intptr_t file, uint64_t offset, void *out, size_t size,
                                       size_t room)
{
    return (void)file, (void)offset, (void)out, (void)size, (void)room, ASSETCACHE__NO_FILES;
}

static void assetcache__os_close(intptr_t file)
{
    (void)file;
}

static const char *assetcache__os_list(const char *path, Asset__NameFn *fn, void *user)
{
    return (void)path, (void)fn, (void)user, ASSETCACHE__NO_FILES;
}

#elif defined(_WIN32)

enum { ASSETCACHE__WIDE_PATH = ASSETCACHE__DISK_PATH + 16, ASSETCACHE__UTF8 = 65001 };

static const char *assetcache__os_error(void)
{
    switch (GetLastError()) {
    case 2:   /* ERROR_FILE_NOT_FOUND */
    case 3:   /* ERROR_PATH_NOT_FOUND */
    case 123: /* ERROR_INVALID_NAME */
    case 267: /* ERROR_DIRECTORY */
    case 303: /* ERROR_DELETE_PENDING */ return assetcache__missing;
    case 32: /* ERROR_SHARING_VIOLATION */
    case 33: /* ERROR_LOCK_VIOLATION */ return assetcache__locked;
    case 4: return assetcache__no_handles;
    case 5: return "permission denied";
    case 8: return assetcache__no_memory;
    case 38: return assetcache__changed;
    case 1113: return "its name is not UTF-8";
    default: return assetcache__io_error;
    }
}

static bool assetcache__to_wide(const char *text, wchar_t *out, int capacity)
{
    const unsigned long strict = 8; /* MB_ERR_INVALID_CHARS */
    return MultiByteToWideChar(ASSETCACHE__UTF8, strict, text, -1, out, capacity) != 0;
}

/* size may be -1, for all up to a 0. */
static bool assetcache__from_wide(const wchar_t *text, int size, char *out, int capacity)
{
    size = WideCharToMultiByte(ASSETCACHE__UTF8, 0, text, size, out, capacity - 1, NULL, NULL);
    out[size] = 0;
    return size > 0;
}

static const char *assetcache__os_absolute(const char *path, char out[ASSETCACHE_MAX_PATH])
{
    wchar_t given[ASSETCACHE_MAX_PATH], full[ASSETCACHE_MAX_PATH];
    if (!assetcache__to_wide(path, given, ASSETCACHE_MAX_PATH)) return assetcache__os_error();
    unsigned long size = GetFullPathNameW(given, ASSETCACHE_MAX_PATH, full, NULL);
    if (size == 0) return assetcache__os_error();
    bool fits = size < ASSETCACHE_MAX_PATH &&
                assetcache__from_wide(full, (int)size, out, ASSETCACHE_MAX_PATH);
    return fits ? NULL : "the path is too long";
}

/* The prefix \\?\ lifts the limit of 260 characters, but wants single backslashes. A name that
   cannot be converted comes out empty, and so is not found. */
static void assetcache__widen(const char *path, const char *suffix, wchar_t *out)
{
    char text[ASSETCACHE__WIDE_PATH];
    bool network = path[0] == '\\' && path[1] == '\\';
    if (network && (path[2] == '?' || path[2] == '.')) path += 4, network = false;
    snprintf(text, sizeof text, "\\\\?\\%s%s%s", network ? "UNC" : "", path, suffix);
    char *end = text + 4;
    for (const char *p = end; *p; p++) {
        if (*p != '/' && *p != '\\') *end++ = *p;
        else if (end[-1] != '\\') *end++ = '\\';
    }
    *end = 0;
    if (!assetcache__to_wide(text, out, ASSETCACHE__WIDE_PATH)) out[0] = 0;
}

/* Shares everything, to be in an editor's way as little as it can. One that shares nothing while it
   saves is given a moment to finish. */
static const char *assetcache__os_open_for(const char *path, bool reading, intptr_t *file)
{
    const unsigned long access = reading ? 0x80000000 : 0x80; /* GENERIC_READ; only attributes */
    const unsigned long share_all = 7, existing = 3, folders_too = 1 << 25, overlapped = 1 << 30;
    wchar_t wide[ASSETCACHE__WIDE_PATH];
    assetcache__widen(path, "", wide);
    for (int tries = 1;; tries++) {
        *file = (intptr_t)CreateFileW(wide, access, share_all, NULL, existing,
                                      folders_too | overlapped, NULL);
        if (*file != -1) return NULL;
        const char *error = assetcache__os_error();
        if (error != assetcache__locked || tries == 20) return error;
        Sleep(10);
    }
}

static const char *assetcache__os_open(const char *path, intptr_t *file)
{
    return assetcache__os_open_for(path, true, file);
}

static void assetcache__os_close(intptr_t file)
{
    CloseHandle((void *)file);
}

/* This call takes an enum, which cannot be declared twice. Without <windows.h> it is looked up. */
static bool assetcache__file_times(void *file, Asset__FileTimes *out)
{
#ifdef _WINDOWS_
    return GetFileInformationByHandleEx(file, FileBasicInfo, ASSETCACHE__AS(FILE_BASIC_INFO, out),
                                        sizeof *out) != 0;
#else
    typedef int(__stdcall * Call)(void *, int, void *, unsigned long);
    Call call = (Call)(void (*)(void))assetcache__procedure(assetcache__module(L"kernel32.dll"),
                                                            "GetFileInformationByHandleEx");
    return call && call(file, 0, out, sizeof *out);
#endif
}

/* Only the stamp needs the time of the last change, and looking up its call may wait for the lock
   that a thread holds while it loads a DLL. */
static const char *assetcache__os_status(intptr_t file, bool stamped, Asset__Stat *out)
{
    Asset__FileInformation info;
    Asset__FileTimes times = {0, 0, 0, 0, 0};
    uint64_t now;
    if (!GetFileInformationByHandle((void *)file,
                                    ASSETCACHE__AS(struct _BY_HANDLE_FILE_INFORMATION, &info)) ||
        (stamped && !assetcache__file_times((void *)file, &times)))
        return assetcache__os_error();
    times.written = (uint64_t)info.times[5] << 32 | info.times[4];
    out->modified = times.written ? (int64_t)(times.written / 10000000) - 11644473600 : 0;
    GetSystemTimeAsFileTime(ASSETCACHE__AS(struct _FILETIME, &now));
    out->size = (uint64_t)info.size_high << 32 | info.size;
    out->identity =
        assetcache__mix((uint64_t)info.index_high << 32 | info.index, (uint64_t)info.volume << 32);
    assetcache__stat_times(out, times.written, times.changed);
    out->young = now - times.written + 30000000 <= 60000000; /* within 3 s, either way */
    out->coarse = times.written % 10000000 == 0;
    out->folder = (info.attributes & 0x10) != 0;
    out->file = !out->folder;
    return NULL;
}

static const char *assetcache__os_fstat(intptr_t file, Asset__Stat *out)
{
    return assetcache__os_status(file, true, out);
}

static const char *assetcache__os_recheck(intptr_t file, Asset__Stat *out)
{
    return assetcache__os_status(file, false, out);
}

static const char *assetcache__os_stat(const char *path, Asset__Stat *out)
{
    intptr_t file;
    memset(out, 0, sizeof *out);
    const char *error = assetcache__os_open_for(path, false, &file);
    if (error) return error;
    error = assetcache__os_fstat(file, out);
    assetcache__os_close(file);
    return error;
}

/* It comes with the prefix \\?\, or \\?\UNC\ for a network path. */
static bool assetcache__os_real_path(const char *path, char out[ASSETCACHE_MAX_PATH])
{
    wchar_t wide[ASSETCACHE_MAX_PATH];
    intptr_t file;
    if (assetcache__os_open_for(path, false, &file)) return false;
    unsigned long size = GetFinalPathNameByHandleW((void *)file, wide, ASSETCACHE_MAX_PATH, 0);
    assetcache__os_close(file);
    if (size < 7 || size >= ASSETCACHE_MAX_PATH) return false;
    return assetcache__from_wide(wide + (wide[5] == ':' ? 4 : 7), -1, out, ASSETCACHE_MAX_PATH);
}

/* Overlapped, because Windows makes the plain reads of one handle take turns. */
static const char *assetcache__os_read(intptr_t file, uint64_t offset, void *out, size_t size,
                                       size_t room)
{
    void *event = CreateEventW(NULL, 1, 0, NULL);
    if (!event) return assetcache__no_memory;
    const char *error = NULL;
    for (size_t done = 0; done < size && !error;) {
        unsigned long count = (unsigned long)(room - done < 1u << 24 ? room - done : 1u << 24);
        Asset__Overlapped place = {0, 0, (unsigned long)(offset + done),
                                   (unsigned long)((offset + done) >> 32), event};
        struct _OVERLAPPED *at = ASSETCACHE__AS(struct _OVERLAPPED, &place);
        bool started = ReadFile((void *)file, (char *)out + done, count, NULL, at) ||
                       GetLastError() == 997; /* ERROR_IO_PENDING */
        if (!started || !GetOverlappedResult((void *)file, at, &count, 1))
            error = assetcache__os_error();
        else if (count == 0) error = assetcache__changed;
        done += count;
        if (!error && done > size) error = assetcache__changed;
    }
    CloseHandle(event);
    return error;
}

static const char *assetcache__os_list(const char *path, Asset__NameFn *fn, void *user)
{
    wchar_t wide[ASSETCACHE__WIDE_PATH];
    Asset__FindData entry;
    struct _WIN32_FIND_DATAW *data = ASSETCACHE__AS(struct _WIN32_FIND_DATAW, &entry);
    assetcache__widen(path, "\\*", wide);
    void *search = FindFirstFileW(wide, data);
    if ((intptr_t)search == -1) return GetLastError() == 2 ? NULL : assetcache__os_error();
    const char *error = NULL;
    do {
        char name[3 * 260];
        Asset__NameKind kind =
            entry.attributes & 0x10 ? ASSETCACHE__FOLDER_NAME : ASSETCACHE__FILE_NAME;
        if (entry.attributes & 0x400) kind = ASSETCACHE__LINK_NAME; /* a reparse point */
        if (assetcache__from_wide(entry.name, -1, name, (int)sizeof name))
            error = fn(user, name, kind);
    } while (!error && FindNextFileW(search, data));
    if (!error && GetLastError() != 18) error = assetcache__os_error(); /* ERROR_NO_MORE_FILES */
    FindClose(search);
    return error;
}

#else

/* What the C library declares depends on macros that were fixed by the first #include, long before
   this one: calls may be hidden, and offsets may have 32 bits. So some are declared here. */
#if defined(__GLIBC__) || defined(__ANDROID__)
typedef int64_t Asset__Offset;
extern ssize_t assetcache__pread(int, void *, size_t, Asset__Offset) __asm__("pread64");
#else
typedef off_t Asset__Offset;
#define assetcache__pread pread
#if !defined(__cplusplus) && !defined(__linux__) && !defined(pread)
extern ssize_t(pread)(int, void *, size_t, off_t);
#endif
#endif

#ifndef __cplusplus
extern char *(realpath)(const char *, char *);
#endif

#ifdef __GLIBC__
typedef struct Asset__Dirent {
    uint64_t d_ino, d_off;
    unsigned char d_reclen[2], d_type;
    char d_name[256];
} Asset__Dirent;
extern Asset__Dirent *assetcache__readdir(DIR *) __asm__("readdir64");
#define ASSETCACHE__OPEN_FLAGS (__O_CLOEXEC | __O_LARGEFILE)
#else
typedef struct dirent Asset__Dirent;
#define assetcache__readdir readdir
#ifdef O_CLOEXEC
#define ASSETCACHE__OPEN_FLAGS O_CLOEXEC
#else
#define ASSETCACHE__OPEN_FLAGS 0
#endif
#endif

#if defined(__APPLE__) && defined(st_mtime)
#define ASSETCACHE__NANOSECONDS(info, field) (info)->field##espec.tv_nsec
#elif defined(st_mtime)
#define ASSETCACHE__NANOSECONDS(info, field) (info)->field.tv_nsec
#else
#define ASSETCACHE__NANOSECONDS(info, field) (info)->field##ensec
#endif

static const char *assetcache__os_error(void)
{
    switch (errno) {
    case ENOENT:
    case ENOTDIR: return assetcache__missing;
    case EAGAIN: return assetcache__locked;
    case EMFILE:
    case ENFILE: return assetcache__no_handles;
    case ENOMEM: return assetcache__no_memory;
    case EACCES:
    case EPERM: return "permission denied";
    case ELOOP: return assetcache__link_loop;
    case ENAMETOOLONG:
    case ERANGE: return "the path is too long";
    default: return assetcache__io_error;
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

static bool assetcache__os_real_path(const char *path, char out[ASSETCACHE_MAX_PATH])
{
    char real[4096]; /* no system's PATH_MAX is larger */
    if (!realpath(path, real) || strlen(real) >= ASSETCACHE_MAX_PATH) return false;
    memcpy(out, real, strlen(real) + 1);
    return true;
}

/* Each time is seconds and nanoseconds. */
static void assetcache__os_describe(Asset__Stat *out, unsigned mode, const int64_t written[2],
                                    const int64_t changed[2])
{
    double age = (double)time(NULL) - (double)changed[0];
    assetcache__stat_times(out, ((uint64_t)written[0] << 30) + (uint64_t)written[1],
                           ((uint64_t)changed[0] << 30) + (uint64_t)changed[1]);
    out->modified = written[0];
    out->young = age >= -3 && age <= 3;
    out->coarse = written[1] == 0;
    out->folder = S_ISDIR(mode);
    out->file = S_ISREG(mode);
}

/* Of a path, or else of an open file. A 32-bit struct stat cannot hold a size over 2 GiB or a time
   after 2038, but Linux's statx can. */
static const char *assetcache__os_status(const char *path, int file, Asset__Stat *out)
{
    struct stat info;
    if ((path ? stat(path, &info) : fstat(file, &info)) == 0) {
        int64_t written[2] = {info.st_mtime, (int64_t)ASSETCACHE__NANOSECONDS(&info, st_mtim)};
        int64_t changed[2] = {info.st_ctime, (int64_t)ASSETCACHE__NANOSECONDS(&info, st_ctim)};
        out->size = (uint64_t)info.st_size;
        out->identity = assetcache__mix((uint64_t)info.st_ino, (uint64_t)info.st_dev << 32);
        assetcache__os_describe(out, info.st_mode, written, changed);
        return NULL;
    }
#if defined(__GLIBC__) && defined(SYS_statx) && LONG_MAX < INT64_MAX
    extern long assetcache__syscall(long, ...) __asm__("syscall");
    struct {
        uint32_t before[7];
        uint16_t mode, padding;
        uint64_t inode, size, blocks, attributes;
        struct {
            int64_t seconds;
            uint32_t nanoseconds, padding;
        } read, made, changed, written;
        uint32_t special[2], device[2], after[28];
    } large;
    const int here = -100, empty_path = 0x1000, basic = 0x7FF; /* AT_FDCWD, AT_EMPTY_PATH, ... */
    if (errno == EOVERFLOW && assetcache__syscall(SYS_statx, path ? here : file, path ? path : "",
                                                  path ? 0 : empty_path, basic, &large) == 0) {
        int64_t written[2] = {large.written.seconds, large.written.nanoseconds};
        int64_t changed[2] = {large.changed.seconds, large.changed.nanoseconds};
        out->size = large.size;
        out->identity =
            assetcache__mix(large.inode, (uint64_t)(large.device[0] << 8 ^ large.device[1]) << 32);
        assetcache__os_describe(out, large.mode, written, changed);
        return NULL;
    }
#endif
    memset(out, 0, sizeof *out);
    return assetcache__os_error();
}

static const char *assetcache__os_stat(const char *path, Asset__Stat *out)
{
    return assetcache__os_status(path, -1, out);
}

static const char *assetcache__os_fstat(intptr_t file, Asset__Stat *out)
{
    return assetcache__os_status(NULL, (int)file, out);
}

/* O_NONBLOCK, so that a pipe with an asset's name cannot hang a worker. */
static const char *assetcache__os_open(const char *path, intptr_t *file)
{
    int flags = O_RDONLY | O_NONBLOCK, on_exec = ASSETCACHE__OPEN_FLAGS;
    do *file = open(path, flags | on_exec);
    while (*file < 0 && errno == EINTR);
    if (*file < 0) return assetcache__os_error();
    if (!on_exec) fcntl((int)*file, F_SETFD, FD_CLOEXEC);
    return NULL;
}

static void assetcache__os_close(intptr_t file)
{
    close((int)file);
}

static const char *assetcache__os_read(intptr_t file, uint64_t offset, void *out, size_t size,
                                       size_t room)
{
    for (size_t done = 0; done < size;) {
        size_t most = room - done < 1u << 30 ? room - done : 1u << 30; /* macOS refuses 2 GiB */
        ssize_t count =
            assetcache__pread((int)file, (char *)out + done, most, (Asset__Offset)(offset + done));
        if (count == 0) return assetcache__changed;
        if (count > 0) done += (size_t)count;
        else if (errno != EINTR) return assetcache__os_error();
        if (done > size) return assetcache__changed;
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
        Asset__NameKind kind = ASSETCACHE__OTHER_NAME;
#if defined(__linux__) || defined(DT_REG)
        if (entry && entry->d_type == 4) kind = ASSETCACHE__FOLDER_NAME; /* DT_DIR */
        if (entry && entry->d_type == 8) kind = ASSETCACHE__FILE_NAME;   /* DT_REG */
        if (entry && entry->d_type == 10) kind = ASSETCACHE__LINK_NAME;  /* DT_LNK */
#endif
        error = entry ? fn(user, entry->d_name, kind) : assetcache__os_error();
    }
    closedir(folder);
    return error;
}

#endif

#if !defined(_WIN32) || defined(ASSETCACHE_NO_OS)
static const char *assetcache__os_recheck(intptr_t file, Asset__Stat *out)
{
    return assetcache__os_fstat(file, out);
}
#endif

/* ---- System: notifications ------------------------------------------------------------------- */

/* Watching a folder gives a number above 0, which its events carry; or INT_MAX, where one watch
   covers the whole tree; or -1. Reading passes on one buffer of events, and more while *left, which
   counts them down, is above 0. It is false if some were lost, or if a folder came or went, for
   then its files have none. */

#if defined(_WIN32) && !defined(ASSETCACHE_NO_OS)

/* An event does not say whether it is about a folder, so there is a request for each kind. */
typedef struct Asset__WatchRequest {
    intptr_t folder;
    bool pending;
    Asset__Overlapped place;
    unsigned long events[8192];
} Asset__WatchRequest;

typedef struct Asset__Notifier {
    Asset__WatchRequest requests[2];
    bool network;
} Asset__Notifier;

static bool assetcache__notifier_ask(Asset__Notifier *notifier, int which)
{
    Asset__WatchRequest *request = &notifier->requests[which];
    const unsigned long files = 1 | 4 | 8 | 16, folders = 2; /* name, attributes, size, time */
    memset(&request->place, 0, sizeof request->place);
    request->pending =
        ReadDirectoryChangesW((void *)request->folder, request->events, sizeof request->events, 1,
                              which ? folders : files, NULL,
                              ASSETCACHE__AS(struct _OVERLAPPED, &request->place), NULL) != 0;
    return request->pending;
}

static void assetcache__notifier_close(Asset__Memory *memory, Asset__Notifier *notifier)
{
    for (int i = 0; i < 2; i++) {
        Asset__WatchRequest *request = &notifier->requests[i];
        struct _OVERLAPPED *at = ASSETCACHE__AS(struct _OVERLAPPED, &request->place);
        unsigned long size;
        if (request->pending) CancelIoEx((void *)request->folder, at);
        if (request->pending) GetOverlappedResult((void *)request->folder, at, &size, 1);
        if (request->folder > 0) assetcache__os_close(request->folder);
    }
    assetcache__free(memory, notifier, sizeof *notifier);
}

static Asset__Notifier *assetcache__notifier_open(Asset__Memory *memory, const char *root)
{
    Asset__Notifier *notifier = ASSETCACHE__NEW(memory, Asset__Notifier);
    const wchar_t drive[4] = {(wchar_t)root[0], L':', L'\\', 0};
    if (notifier)
        notifier->network = root[0] == '\\' || GetDriveTypeW(drive) == 4; /* DRIVE_REMOTE */
    for (int i = 0; notifier && i < 2; i++) {
        if (!assetcache__os_open(root, &notifier->requests[i].folder) &&
            assetcache__notifier_ask(notifier, i))
            continue;
        assetcache__notifier_close(memory, notifier);
        return NULL;
    }
    return notifier;
}

static bool assetcache__notifier_stop(Asset__Notifier *notifier, int last_watch)
{
    return (void)notifier, (void)last_watch, false;
}

static int assetcache__notifier_watch(Asset__Notifier *notifier, const char *folder)
{
    (void)folder;
    return notifier->network ? -1 : INT_MAX;
}

static bool assetcache__notifier_read(Asset__Notifier *notifier, int *left, Asset__EventFn *fn,
                                      void *user)
{
    bool complete = true;
    for (int i = 0; i < 2; i++) {
        Asset__WatchRequest *request = &notifier->requests[i];
        struct _OVERLAPPED *at = ASSETCACHE__AS(struct _OVERLAPPED, &request->place);
        unsigned long size = 0;
        if (request->pending && !GetOverlappedResult((void *)request->folder, at, &size, 0)) {
            if (GetLastError() == 996) continue; /* ERROR_IO_INCOMPLETE */
            size = 0;
        }
        if (size == 0 || i == 1) complete = false;

        /* An event is the distance to the next, an action, the size of its name, and that name.
           Wine does not align them. */
        unsigned long event[3];
        for (size_t next = 0; i == 0 && next + sizeof event <= size;
             next += event[0] ? event[0] : size, --*left) {
            char name[ASSETCACHE_MAX_PATH], *bytes = (char *)request->events + next;
            memcpy(event, bytes, sizeof event);
            if (assetcache__from_wide(ASSETCACHE__AS(wchar_t, bytes + sizeof event),
                                      (int)event[2] / 2, name, (int)sizeof name))
                fn(user, INT_MAX, name, ASSETCACHE__TOUCHED);
        }
        assetcache__notifier_ask(notifier, i);
    }
    return complete;
}

#elif defined(__linux__) && !defined(ASSETCACHE_NO_OS)

typedef struct Asset__Notifier {
    int file;
    pid_t process; /* that made it: a child of fork shares its watches */
} Asset__Notifier;

/* Another machine's changes have no events, and there are many ways to share a folder. So only the
   kinds of file system that are known to be local are watched. */
static bool assetcache__is_local(const char *folder)
{
    static const uint32_t local[] = {
        0xEF53,     0x9123683E, 0x58465342, 0xF2F52010, /* ext2 to 4, Btrfs, XFS, F2FS */
        0x2FC12FC1, 0xCA451A4E, 0x01021994, 0x794C7630, /* ZFS, bcachefs, tmpfs, overlay */
        0x4D44,     0x2011BAB0, 0x7366746E, 0xF15F};    /* FAT, exFAT, NTFS, eCryptfs */
    struct statfs info;
    if (statfs(folder, &info) != 0) return errno == EOVERFLOW; /* a large disk, with 32 bits */
    for (size_t i = 0; i < sizeof local / sizeof local[0]; i++)
        if ((uint32_t)info.f_type == local[i]) return true;
    return false;
}

static Asset__Notifier *assetcache__notifier_open(Asset__Memory *memory, const char *root)
{
    if (!assetcache__is_local(root)) return NULL;
    Asset__Notifier *notifier = ASSETCACHE__NEW(memory, Asset__Notifier);
    if (notifier) notifier->process = getpid();
    if (notifier) notifier->file = inotify_init1(O_NONBLOCK | 02000000); /* O_CLOEXEC */
    if (!notifier || notifier->file >= 0) return notifier;
    assetcache__free(memory, notifier, sizeof *notifier);
    return NULL;
}

/* A close waits until the kernel has freed the watches, which takes many milliseconds. Removing
   them does not wait. Their numbers count up from 1. */
static bool assetcache__notifier_stop(Asset__Notifier *notifier, int last_watch)
{
    if (notifier->process != getpid()) return false;
    for (int watch = last_watch; watch > 0; watch--) inotify_rm_watch(notifier->file, watch);
    return true;
}

static void assetcache__notifier_close(Asset__Memory *memory, Asset__Notifier *notifier)
{
    close(notifier->file);
    assetcache__free(memory, notifier, sizeof *notifier);
}

static int assetcache__notifier_watch(Asset__Notifier *notifier, const char *folder)
{
    if (!assetcache__is_local(folder)) return -1;
    return inotify_add_watch(notifier->file, folder,
                             IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE |
                                 IN_DELETE | IN_MOVE_SELF | IN_ONLYDIR);
}

static bool assetcache__notifier_read(Asset__Notifier *notifier, int *left, Asset__EventFn *fn,
                                      void *user)
{
    bool complete = true;
    char events[4096];
    for (ssize_t size; (size = read(notifier->file, events, sizeof events)) > 0;) {
        struct inotify_event event;
        for (size_t at = 0; at < (size_t)size; at += sizeof event + event.len, --*left) {
            memcpy(&event, events + at, sizeof event);
            Asset__Event kind = event.mask & IN_MODIFY ? ASSETCACHE__WRITTEN : ASSETCACHE__TOUCHED;
            if (event.mask & IN_CLOSE_WRITE) kind = ASSETCACHE__CLOSED;
            if (event.mask & (IN_MOVE | IN_CREATE | IN_DELETE)) kind = ASSETCACHE__CAME_OR_WENT;
            if (event.mask & (IN_Q_OVERFLOW | IN_ISDIR | IN_MOVE_SELF | IN_IGNORED))
                complete = false;
            if (event.len > 0) fn(user, event.wd, events + at + sizeof event, kind);
        }
        if (*left <= 0) break;
    }
    return complete;
}

#else

static struct Asset__Notifier *assetcache__notifier_open(Asset__Memory *memory, const char *root)
{
    return (void)memory, (void)root, (struct Asset__Notifier *)NULL;
}

static void assetcache__notifier_close(Asset__Memory *memory, struct Asset__Notifier *notifier)
{
    (void)memory, (void)notifier;
}

static bool assetcache__notifier_stop(struct Asset__Notifier *notifier, int last_watch)
{
    return (void)notifier, (void)last_watch, false;
}

static int assetcache__notifier_watch(struct Asset__Notifier *notifier, const char *folder)
{
    return (void)notifier, (void)folder, -1;
}

static bool assetcache__notifier_read(struct Asset__Notifier *notifier, int *left,
                                      Asset__EventFn *fn, void *user)
{
    return (void)notifier, (void)left, (void)fn, (void)user, true;
}

#endif

#endif /* ASSETCACHE_MINIMAL */

#ifdef __cplusplus
}
#endif
#endif /* ASSETCACHE_IMPLEMENTATION */
