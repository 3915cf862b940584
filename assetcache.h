/* assetcache.h 1.1.0: shared, reference-counted assets: mounts, loading, reloading, unloading.
SPDX-License-Identifier: MIT-0

USE

    Copy this file into your project and include it where you need it. In one C99 or C++11 file,
    define ASSETCACHE_IMPLEMENTATION first. The examples are C: in C++, start a struct as `= {}`,
    and then set its fields. Link with -pthread where the system needs it.

    You write a loader for each type of asset. The cache finds the files, runs the loaders on worker
    threads, shares the results and unloads what nobody needs. One thread, called the owner, makes
    the cache's calls: usually the one that runs your frame. Each frame it calls assetcache_update,
    which takes in what the workers have loaded. assetcache_wait does so until one asset is done.
    Files come from mounts, such as a folder or a ZIP file; desc.root is the first.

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

CONTENTS

    IDS AND REFS                  Naming an asset, and holding it
    LOADERS                       load, finish, unload and discard
    DEPENDENCIES                  Assets that need others
    REQUESTS                      Priorities, callbacks, timeouts and a loading bar
    PARTS AND EMBEDDED ASSETS     One sprite of an atlas; the image inside a model
    RELOADING                     By a call, or when a file is saved
    BUDGETS                       Bounds on memory, and on the time of an update
    MOUNTS                        Folders, ZIP files, patches and mods
    NAMES OF FILES                Letter case and accents
    BUNDLES                       Which ZIP files work
    ASSETS INSIDE THE EXECUTABLE  Shipping one file
    OPEN FILES                    Music and video, a piece at a time
    YOUR OWN SOURCE               Another archive format
    LATE SOURCES                  Files from a network
    THREADS                       Workers, lanes, job systems and fork
    RELOADED LIBRARIES            A cache that outlives the code that made it
    SWITCHES, LIMITS, MESSAGES

    The declarations follow the manual. The implementation opens with its core.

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

    Inside load, assetload_read reads a further file, such as a shader's include, and
    assetload_scratch gives memory that lasts until finish returns. A finish with much to do can do
    some of it and `return assetload_again(load)`, to be called again in the next update. For a
    large file of which you want only a part, set `streamed` and use assetload_read_part.

DEPENDENCIES

    A loader names what it needs with assetload_depend, and links to it in finish. An asset is READY
    when its load, its dependencies and its finish are done. It keeps its dependencies loaded, and
    unloads before they do. A loader's paths start in its asset's folder, or with a / at the root.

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

    static bool finish_page(AssetLoad *load) // on the owner's thread, once the next page has loaded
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

    A dependency that fails makes the asset fail too. The error gives the chain of paths to the
    first fault, and the log names up to eight more. To load the asset anyway, name the dependency
    with assetload_depend_with(load, type, path, 0, ASSET_OPTIONAL). finish then gets the
    placeholder, and the dependency's own error is logged.

    In a cycle, all loads come before any finish, so a finish may get a member that is not finished
    yet. The members become READY together, fail together, and unload together once nothing outside
    holds them.

REQUESTS

    assetcache_request is an acquire with settings: a priority, a callback, a timeout, a variant,
    and a name for reports. assetcache_prefetch loads what you may want later, at the lowest
    priority and with no ref.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>

    static bool load_level(AssetLoad *load) { return load->size > 0; }

    static void on_level(void *user, AssetRef ref, AssetState state) // from update, once
    {
        (void)ref, *(AssetState *)user = state;
    }

    int main(void)
    {
        FILE *file = fopen("dock.level", "w");
        if (!file || fputs("crates", file) < 0 || fclose(file) != 0) return 1;

        AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = "."});
        if (!cache) return 1;
        AssetType levels = assetcache_register(cache, &(AssetTypeDesc){.load = load_level});
        AssetState outcome = ASSET_LOADING;
        AssetRequest urgent = {.priority = 10, .done = on_level, .user = &outcome};
        AssetRef dock = assetcache_request(cache, levels, "dock.level", &urgent);
        double bar = 0;
        while (outcome == ASSET_LOADING) {
            assetcache_update(cache, 1.0 / 60);
            bar = assetcache_progress_of(cache, dock.id).fraction; // of it and all that it needs
        }
        assetcache_release(cache, dock);
        assetcache_destroy(cache);
        return outcome == ASSET_READY && bar == 1 ? 0 : 1;
    }
    ```

    A load or reload has the highest priority among its asset's refs, and passes it on to its
    dependencies. At equal priority, dependencies go first, and then the oldest.

    To change an asset's level of detail without a gap, request the new variant with `replaces` set
    to the old ref, and draw assetcache_shown. The cache releases the old ref when the new is READY.

PARTS AND EMBEDDED ASSETS

    If a type has sub_assets, "atlas.png#hero" is a part of "atlas.png". The part depends on the
    whole, which is read and parsed once, and its finish picks it out. The label starts at the first
    # of the file's name, and its case counts. For other types, # is an ordinary character.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>

    static bool finish_text(AssetLoad *load) // a part is the whole's text from its label on
    {
        const char *text = load->label ? assetload_get(load, load->whole) : load->bytes;
        if (load->label) text = strstr(text, load->label);
        if (!text) return assetload_fail(load, "no such part");
        load->data = malloc(strlen(text) + 1);
        return load->data ? strcpy(load->data, text) != NULL : assetload_fail(load, "no memory");
    }

    static void unload_text(void *data, void *user) { (void)user, free(data); }

    int main(void)
    {
        FILE *file = fopen("lines.txt", "w");
        if (!file || fputs("hello=Hi bye=Farewell", file) < 0 || fclose(file) != 0) return 1;

        AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = "."});
        if (!cache) return 1;
        AssetTypeDesc texts = {.finish = finish_text, .unload = unload_text, .sub_assets = true,
                               .release_whole = true};
        AssetType type = assetcache_register(cache, &texts);
        AssetRef bye = assetcache_acquire(cache, type, "lines.txt#bye");
        if (assetcache_wait(cache, bye.id) != ASSET_READY) return 1;
        puts(assetcache_get(cache, bye.id));
        assetcache_purge(cache); // the whole goes, and the part stays
        size_t left = assetcache_count(cache);
        assetcache_release(cache, bye);
        assetcache_destroy(cache);
        return left == 1 ? 0 : 1;
    }
    ```

    With release_whole, a finished part stops holding the whole, which can then unload. Set it if a
    part copies what it needs, as here. Hot reload and mounts still reload the part when one of the
    whole's files changes. It no longer follows the whole's dependencies, or assetcache_reload of
    the whole: to reload it by a call, reload the whole if that is still loaded, and the part too.

    A file may also contain another asset's bytes, as a model contains its images. Its loader hands
    them to assetload_depend_bytes, and they load on a worker like a file of their type. Equal bytes
    are one asset, so six models share one texture. The cache keeps its copy of the bytes for as
    long as that asset is loaded, to compare others with; add load->size to its cost to count them.

RELOADING

    assetcache_reload loads an asset again, under the same id. With hot_reload the cache does that
    by itself, whenever a file that a loader read or missed is saved.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>
    #include <stdlib.h>

    static bool load_speed(AssetLoad *load)
    {
        int *speed = load->data = malloc(sizeof *speed);
        if (speed) *speed = atoi(load->bytes);
        return speed != NULL;
    }

    static void unload_speed(void *data, void *user) { (void)user, free(data); }
    static void on_changed(void *user, AssetId id) { *(AssetId *)user = id; } // from update

    static void save_speed(int speed)
    {
        FILE *file = fopen("speed.txt", "w");
        if (!file || fprintf(file, "%d", speed) < 0 || fclose(file) != 0) exit(1);
    }

    int main(void)
    {
        AssetId changed = {0};
        AssetCache *cache = assetcache_create(&(AssetCacheDesc){
            .root = ".", .hot_reload = true, .changed = on_changed, .changed_user = &changed});
        if (!cache) return 1;
        AssetTypeDesc speeds = {.load = load_speed, .unload = unload_speed};
        save_speed(5);
        AssetRef ref = assetcache_acquire(cache, assetcache_register(cache, &speeds), "speed.txt");
        if (assetcache_wait(cache, ref.id) != ASSET_READY) return 1;

        save_speed(70); // as an editor would
        while (!changed.bits) assetcache_update(cache, 0);
        int speed = *(int *)assetcache_get(cache, changed);
        assetcache_release(cache, ref);
        assetcache_destroy(cache);
        return speed == 70 ? 0 : 1;
    }
    ```

    The asset's dependents load again too, so that none keeps a pointer into freed data. They are
    one transaction: all swap in the same update, or none does. A dependent that keeps only the id
    can pass ASSET_BY_ID to assetload_depend_with, and is then left alone.

    After a failed reload they all stay READY, with their old data. The asset whose loader failed
    has an error, which is logged once; its dependents have none. If that asset is a dependent, the
    one that you edited has the error "held back" until the dependent is repaired or unloaded.

    Edits can depend on each other, so a reload that fails is tried once more, together with any
    failed reloads among the assets that it needs. Assets in a cycle that refuse each other's old
    data can still stay failed after every file is repaired. To free them, call assetcache_reload
    for each asset that has an error, all before the next update.

    A saved file reloads once it has stayed the same for watch_interval, so a save in progress is
    left alone. That covers overwriting, delete-and-create, rename-over, older timestamps, and two
    saves within one tick of the file system's clock. A bundle is not watched: mount it again.

    On Linux and Windows the system tells the cache which file was saved, so an edit shows within
    about two intervals however many files there are. That works for up to 16 mounted folders, but
    not for network folders, symbolic links or your own sources. All other files are polled, 256 in
    each update: at 60 updates a second, an edit among 15,000 of them takes up to a second longer.
    The workers do the polling, if there are any. The system does not tell of a save through a hard
    link elsewhere, or of a swap of a folder or link above the mount. Such a change is found by a
    slower pass, of about 100 files in each interval.

    On Windows a watched folder is held open, so its parents cannot be renamed. A poll has a file
    open for a moment, in which the system may refuse to replace it: a tool must then try again.

BUDGETS

    What nobody holds stays for unload_delay, in case it is wanted again. While the costs of all
    READY assets add up to more than memory_budget it goes sooner, oldest first; with an infinite
    delay, only then. What is held is never evicted: the cache logs once when that alone is over.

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

    finish_time bounds an update's calls of finish and the cache's own work. It can be overrun by
    one step: one finish, one load if there are no workers, or the swap at the end of a reload.
    Callbacks and unloads come on top; max_unloads and max_unload_bytes bound the unloads. An update
    always does one step of each kind, and a whole cycle becomes READY, or unloads, in one step.
    Growing the index, and handing an asset its dependencies, are also one step each: about 2 ms for
    100,000. keep_updates postpones unload, for a render thread or a GPU that still reads the data.

MOUNTS

    A mount is a place where files come from: a folder, a ZIP file (called a bundle), or a source of
    your own. desc.root is the first mount, and assetcache_mount puts another on top. The topmost
    one that has a file wins, so a patch or a mod needs only the files that it changes.

        assetcache_mount(cache, "base.zip");
        assetcache_mount(cache, "mods/night");   // its hero.png hides the one in base.zip

    assetcache_change_mounts takes descs, which have two more settings for any kind of mount. inner
    is the folder inside the source that serves as its root: use it for a mod that was zipped with
    its top folder. prefix is the folder in which its files appear.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>

    static void print_path(void *user, const char *path) { (void)user, puts(path); }

    int main(void)
    {
        FILE *file = fopen("volume.txt", "w");
        if (!file || fclose(file) != 0) return 1;

        AssetCache *cache = assetcache_create(NULL);
        AssetMountDesc saves = {.path = ".", .prefix = "user"};
        if (!cache || !assetcache_change_mounts(cache, &saves, 1)) return 1;
        assetcache_list(cache, "user", print_path, NULL); // user/volume.txt, among others
        bool gone = assetcache_unmount(cache, "./");      // any name of the folder will do
        assetcache_destroy(cache);
        return gone ? 0 : 1;
    }
    ```

    Mounting the same source again reads it afresh and moves it to the top. With another inner or
    prefix it is a further mount. An unmount with no inner or prefix removes every mount of that
    source. A folder or bundle that lacks its inner is refused.

    A change of mounts that touches no loaded asset takes effect at once. Otherwise it reloads what
    it hides or uncovers in one transaction, during which other loads wait. If that fails, the old
    mounts stay, assetcache_mount_error says why, and no mix of versions is ever seen. An asset
    whose file an unmount takes away becomes FAILED, with its dependents, and does not stop the
    rest. A bundle's entry with the same size and CRC as the one it replaces is no change;
    but if that one could not be read, its asset reloads just afterwards.

NAMES OF FILES

    A name finds the same file on every system, in a folder or a bundle. Unless case_sensitive is
    set, two things do not matter: ASCII letter case, and whether an accented letter, kana or Hangul
    syllable is one character or several, as macOS often stores it. If a mount has a name in both
    encodings, the one that you ask for wins. The two are still different keys, and so two assets.
    Two files of one mount that differ only in case fail, and the error names both.

    A folder is listed once, and listed again when it changes. A file that is added later is found
    even where a folder's time never moves, as on FAT. (If such a file system also tells case apart,
    ask in the file's own case, or reload.)

BUNDLES

    Any common tool's ZIP file works, with stored or deflated entries. So do ZIP64, comments, any
    data before the archive, and up to 16 MiB after it. Names are UTF-8, or else code page 437. An
    entry that is encrypted, damaged or a symbolic link fails alone, with its cause, and one whose
    name leaves the mount is ignored. A read that reaches the end of an entry checks its CRC, if the
    entry is deflated, or was read whole or in order.

    A bundle's file is open only while it is read and for close_delay after, whatever is loaded from
    it. Idle bundles also close when the process runs out of file handles. If a bundle is replaced
    while it is mounted, a read gives the entry's own bytes or says that the bundle has changed:
    mount it again to see the new contents.

    For another method of compression, set desc.decode. It decodes a whole entry, so a part of one
    costs the memory of the whole, and max_file_size applies. For Zstandard:

        static const char *decode(void *user, int method, const void *in, size_t in_size,
                                  void *out, size_t size)
        {
            if (method != 93) return "unsupported compression method";
            return ZSTD_decompress(out, size, in, in_size) == size ? NULL : "damaged data";
        }

ASSETS INSIDE THE EXECUTABLE

    There are three ways. Append a ZIP file to the program (`cat game data.zip > game2`) and mount
    the program's own path. Or turn it into an array, with `xxd -i` or #embed, and mount its bytes,
    as below. Or, if only you can read it, as inside an APK, set read_zip and size.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"

    static const unsigned char data_zip[] = { // holds data/hi.txt
        80, 75, 3, 4, 20, 0, 0, 0, 0, 0, 0, 0, 33, 0, 130, 137, 209, 247, 5, 0, 0, 0, 5, 0, 0, 0,
        11, 0, 0, 0, 100, 97, 116, 97, 47, 104, 105, 46, 116, 120, 116, 72, 101, 108, 108, 111,
        80, 75, 1, 2, 20, 3, 20, 0, 0, 0, 0, 0, 0, 0, 33, 0, 130, 137, 209, 247, 5, 0, 0, 0, 5,
        0, 0, 0, 11, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 128, 1, 0, 0, 0, 0, 100, 97, 116, 97, 47,
        104, 105, 46, 116, 120, 116, 80, 75, 5, 6, 0, 0, 0, 0, 1, 0, 1, 0, 57, 0, 0, 0, 46, 0, 0,
        0, 0, 0};

    int main(void)
    {
        AssetCache *cache = assetcache_create(NULL);
        AssetMountDesc built_in = {
            .path = "built in", .bytes = data_zip, .size = sizeof data_zip, .inner = "data"};
        if (!cache || !assetcache_change_mounts(cache, &built_in, 1)) return 1;
        AssetFile *file = assetcache_open(cache, "hi.txt");
        bool found = assetfile_size(file) == 5;
        assetfile_close(file);
        assetcache_destroy(cache);
        return found ? 0 : 1;
    }
    ```

OPEN FILES

    Music and video are read a piece at a time, and need not be assets. assetcache_open finds a file
    through the mounts. Any thread can then read it at any offset, but only one thread at a time.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <stdio.h>

    int main(void)
    {
        FILE *out = fopen("song.txt", "w");
        if (!out || fputs("do re mi fa so la ti do\n", out) < 0 || fclose(out) != 0) return 1;

        AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = "."});
        if (!cache) return 1;
        AssetFile *song = assetcache_open(cache, "song.txt");
        char piece[8];
        uint64_t offset = 0;
        for (size_t size; (size = assetfile_read(song, offset, piece, sizeof piece)) > 0;) {
            fwrite(piece, 1, size, stdout);
            offset += size;
        }
        const char *error = assetfile_error(song); // of the open, or of the last read
        if (error) puts(error);
        assetfile_close(song);
        assetcache_destroy(cache);
        return offset == 24 ? 0 : 1;
    }
    ```

    After its first read, a file allocates nothing and takes no lock, so an audio thread can read
    it. It keeps the version that it opened, even if that is replaced or unmounted. If it is
    overwritten in place, the next read fails and says so. (That goes by its size and time, so a
    copy that keeps both is not seen.) A read that fails can be tried again. The calls accept NULL,
    as a file whose error is "out of memory".

    Reading a deflated entry in order costs what reading it whole does. A seek forward inflates what
    it skips, the first time. After that, any seek inflates at most about 1 MiB, because the file
    keeps a checkpoint of 32 KiB for each MiB (but at most 1,024, further apart). A loader's
    assetload_read_part has no checkpoints. It resumes where an earlier read ended, if that was
    within 3 seconds and the entry is one of the last 16 read. Otherwise it inflates from the start.

YOUR OWN SOURCE

    For another archive format, or files that you make up, give a mount find and read. They are
    called from several threads at once.

    ```c
    #define ASSETCACHE_IMPLEMENTATION
    #include "assetcache.h"
    #include <string.h>

    static bool find_text(void *user, const char *path, uint64_t *size, uint64_t *stamp)
    {
        *size = strlen(user);
        *stamp = 1; // change it when the file changes
        return strcmp(path, "version.txt") == 0;
    }

    static const char *read_text(void *user, const char *path, uint64_t offset, void *out,
                                 size_t size)
    {
        (void)path, memcpy(out, (char *)user + offset, size);
        return NULL; // or the cause of a failure
    }

    int main(void)
    {
        char version[] = "build 42", copy[sizeof version] = "";
        AssetCache *cache = assetcache_create(&(AssetCacheDesc){.case_sensitive = true});
        AssetMountDesc own = {.path = "own", .find = find_text, .read = read_text, .user = version};
        if (!cache || !assetcache_change_mounts(cache, &own, 1)) return 1;
        AssetFile *file = assetcache_open(cache, "version.txt");
        assetfile_read(file, 0, copy, sizeof copy);
        assetfile_close(file);
        assetcache_destroy(cache);
        return strcmp(copy, version) == 0 ? 0 : 1;
    }
    ```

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
    whatever the loader makes is discarded; it runs again when the file is there. Each load fetches
    for itself, and a reload fetches again. Fetches start by priority, within max_fetches and
    max_loading_bytes.

    A late source is asked for every path before the mounts below it, so their files wait for its
    answer too, and mounting it reloads their assets. To avoid that, mount it first, or give it a
    prefix. Reloads and changes of mounts run one at a time, so one that waits for a fetch holds up
    the rest. Answer every fetch in the end, if only with an error after a timeout of your own.

    Take care with assetcache_wait. With workers or desc.schedule, it blocks until the fetches are
    answered: for ever, if the thread that waits is the one that delivers. Then call update in a
    loop instead. With neither, as above, a wait returns LOADING when only fetches are left.

THREADS

    Data is swapped or freed only inside update, wait and purge. Between those calls any thread may
    use get, state and version on a held asset, with no lock, even while the owner acquires and
    releases. Any thread may also call assetcache_work, assetcache_deliver, assetcache_open and the
    assetfile_ calls. Every other assetcache_ call is the owner's.

    The functions that you give the cache run as follows. None may call it but as is said here.

    - load runs on workers, several at once. It may use only the assetload_ calls.
    - finish, unload, discard, done and changed run on the owner. They may acquire and release, but
      not update, wait, purge or destroy.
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
    because a thread starts there only once main has yielded.

    To use your own job system, set schedule, and have each task call assetcache_work once. The
    owner then runs loads too, inside a wait. It is also the owner that schedules a dependency, so
    each level of dependencies takes an update, which it does not with the cache's own workers.

    After a fork, the child may go on using a cache that has no workers and no schedule. From any
    other it may only get what is loaded: update, wait and purge are refused, and destroy returns
    at once without freeing anything.

RELOADED LIBRARIES

    The cache copies every name and path, so it can outlive a game library that is unloaded and
    loaded again. But it keeps the functions in its descs, each type's placeholder, and the bytes of
    a mount. Keep those in the host, or have the host's functions forward to the library, and call
    assetcache_wait_all before the library goes. Workers run this file's code, so if the
    implementation itself is in the library, set workers to -1, or use the host's job system.

SWITCHES

    ASSETCACHE_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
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

    None changes a struct's layout, so files built with different switches can share a cache.

LIMITS

    assets, refs     16,777,216 each
    types, lanes     255, 8
    workers          64 in a lane
    path             1,023 bytes of UTF-8, with no control character
    file read whole  desc.max_file_size; parts can be read from a file of any size
    dependencies     any number and any depth
    memory           about 400 bytes for a loaded asset with one ref, and its path if that is long
    growth           the index of paths doubles in one step, at about 3 ns for each asset;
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
    "b.png" is held back because "a.mtl" failed: ...
        The file is fine, but a dependent could not load again.
    double release of a ref to "a.obj"
        The ref was copied. Give each holder its own, with assetcache_retain.
    "a.obj" is still held at destroy by a ref
        A release is missing. With ASSETCACHE_DEBUG, the line says where it was acquired.
    "song.ogg" is still open at destroy
        An assetfile_close is missing.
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
#include <string.h>

#define ASSETCACHE_VERSION_MAJOR 1
#define ASSETCACHE_VERSION_MINOR 1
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
    bool debug;   /* fills a finished load's bytes and scratch with 0xDEADBEEF, remembers where refs
                   were released, and fails a load that makes one of the owner's calls */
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
       and when it comes back, but not for its first data. It may call what done may. */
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
    int priority;       /* higher first */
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
    size_t unloading;          /* the cost of data that waits for its unload */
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
ASSETCACHE__INLINE void *assetcache_get(const AssetCache *cache, AssetId id);
ASSETCACHE__INLINE AssetState assetcache_state(const AssetCache *cache, AssetId id);
/* 0 at first, and one more each time that data is swapped in. */
ASSETCACHE__INLINE uint32_t assetcache_version(const AssetCache *cache, AssetId id);

/* Why the asset's last load or reload failed, or NULL. Lasts until an update, wait or purge. After
   a failed reload the error is on the asset at fault, and its dependents have none: to show every
   one, walk them with assetcache_iter. */
ASSETCACHE_API const char *assetcache_error(const AssetCache *cache, AssetId id);

/* Once per frame, with the seconds since the last: finishes loads, swaps reloads in, calls changed
   and done, and unloads. Costs what there is to do, however many assets are loaded. */
ASSETCACHE_API void assetcache_update(AssetCache *cache, double dt);

/* Puts the asset first in line, and blocks until its load or reload ends. Other loads may finish
   meanwhile. No time passes, and no done runs. Returns the state, which is LOADING only if a
   late source could not answer meanwhile: see LATE SOURCES. */
ASSETCACHE_API AssetState assetcache_wait(AssetCache *cache, AssetId id);

/* Like wait, for every load under way. READY once none is left, whatever became of each. */
ASSETCACHE_API AssetState assetcache_wait_all(AssetCache *cache);

/* Asks for a reload, which the next update or wait starts; this also retries a FAILED asset. False
   if there is nothing to read: a stale id, a bad path, a cancelled asset, or inserted data. */
ASSETCACHE_API bool assetcache_reload(AssetCache *cache, AssetId id);

/* Unloads all that nobody holds, now (keep_updates still applies), and closes idle bundles. */
ASSETCACHE_API void assetcache_purge(AssetCache *cache);

/* Replaces desc.memory_budget; 0: none. The next update evicts what is over it. */
ASSETCACHE_API void assetcache_set_budget(AssetCache *cache, size_t bytes);

/* Assets in any state but NONE. */
ASSETCACHE_API size_t assetcache_count(const AssetCache *cache);

/* ---- Calls for loaders ----------------------------------------------------------------------- */

/* Inside load. A path is relative to the asset's own folder, or to the root with a leading /.

   Makes this asset need another, and returns its id. If memory runs out or the type is bad, the id
   is null and the load fails, whatever it returns. */
ASSETCACHE_API AssetId assetload_depend(AssetLoad *load, AssetType type, const char *path);
ASSETCACHE_API AssetId assetload_depend_with(AssetLoad *load, AssetType type, const char *path,
                                             uint64_t variant, unsigned flags);

/* A dependency that is loaded from a copy of these bytes, such as a model's embedded image. Equal
   bytes of one type and variant are one asset. Its path is the first name given, for messages only,
   and its loader's own paths start at the root. flags: as for assetload_depend_with. */
ASSETCACHE_API AssetId assetload_depend_bytes(AssetLoad *load, AssetType type, const char *name,
                                              const void *bytes, size_t size, uint64_t variant,
                                              unsigned flags);

/* Another file, then a 0 byte, valid until finish returns; size may be NULL. The file is watched,
   even if missing. NULL on failure, whose cause becomes the error if load then returns false. */
ASSETCACHE_API const void *assetload_read(AssetLoad *load, const char *path, size_t *size);

/* Exactly size bytes of a file (NULL: the asset's own) from offset on; fails like assetload_read.
   Parts of a deflated entry cost least in order: see OPEN FILES. */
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
   optional one that failed. A null id gives NULL. An id that is not one of this load's
   dependencies fails the load. */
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

/* A load has the highest priority of its holders. Dependencies rise with it, but do not fall. False
   for a ref that is not held, or if memory runs out. O(log refs), plus the loads that rise. */
ASSETCACHE_API bool assetcache_set_priority(AssetCache *cache, AssetRef ref, int priority);

/* For a loading screen. Loads count as done in update and wait. O(1). */
ASSETCACHE_API AssetProgress assetcache_progress(const AssetCache *cache);

/* The same for one asset and all that it needs, loaded or not. Other loads do not affect it.
   O(those assets and their edges). */
ASSETCACHE_API AssetProgress assetcache_progress_of(AssetCache *cache, AssetId id);

/* Runs one waiting load of a lane (negative: of any) on the calling thread; false if there is
   none. No call may start once destroy has. */
ASSETCACHE_API bool assetcache_work(AssetCache *cache, int lane);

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
   of strcmp. Its cost follows that level alone, except that a source of your own lists all it has. */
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
   mount's close. It fails if a late source may have the file, since that cannot answer at once. NULL
   only if memory runs out; for any other failure, ask assetfile_error. Close each before destroy,
   which reports and frees the rest. */
ASSETCACHE_API AssetFile *assetcache_open(AssetCache *cache, const char *path);

/* Why the file could not be opened or read, or NULL. */
ASSETCACHE_API const char *assetfile_error(const AssetFile *file);
ASSETCACHE_API uint64_t assetfile_size(const AssetFile *file);

/* Returns how many bytes it read. A short read is the end of the file, unless there is an error.
   Small reads come from a buffer. */
ASSETCACHE__INLINE size_t assetfile_read(AssetFile *file, uint64_t offset, void *out, size_t size);
ASSETCACHE_API void assetfile_close(AssetFile *file);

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

/* Tests every invariant of the cache, and logs each that is broken. O(assets + edges + refs). */
ASSETCACHE_API bool assetcache_check(AssetCache *cache);

/* For other languages: the size of a public struct by its name, such as "AssetCacheDesc". 0 for
   NULL or an unknown name. */
ASSETCACHE_API size_t assetcache_sizeof(const char *type);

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

ASSETCACHE_API size_t assetfile__read(AssetFile *file, uint64_t offset, void *out, size_t size);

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

#if !defined(ASSETCACHE_MINIMAL) || !defined(ASSETCACHE_NO_INLINE)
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

/* Read the core first. Look at the diagram and the table of phases in "Records and jobs", and then
   go on to "From acquire to install", which follows one asset; the structs between are there to be
   looked up. Each later section has one job, and can be read alone.

       the core   Records and jobs, From acquire to install
       assets     Keys, Errors, Files read, Loaders, Workers, Priorities, Cycles, Watching, Late
                  sources, Jobs, Finishing, Unloading, Refs, Transactions, Changes of mounts,
                  Updating, Waiting, Reports, Checking, Set-up
       folders    Sources, Notifications, Folders
       ZIP        CRC-32, Inflate, ZIP format, Streams, A bundle's names, Bundles
       files      Readers, Mount sets, Open files, Storage, Listing files, What is at a path
       plumbing   Paths, Names, Unicode, Memory, Containers, Messages, System */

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

/* ---- What the core needs: the system --------------------------------------------------------- */

#if defined(ASSETCACHE_NO_OS) || (defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__))
#define ASSETCACHE__THREADS 0
#else
#define ASSETCACHE__THREADS 1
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

#ifdef __cplusplus
extern "C" {
#endif

/* In a build without threads, these do nothing. */
static inline void assetcache__lock(Asset__Mutex *mutex);
static inline void assetcache__unlock(Asset__Mutex *mutex);

/* ---- The core: records and jobs -------------------------------------------------------------- */

/* A record is an asset as it is now. A job is what it is about to become. A first load, a retry and
   a reload are all jobs, and installing one moves its data, edges and files to the record.

       ref <-> ref <-> record --------------------------------> job
                        |-- data                                 |-- data
                        |-- files: what was read, with stamps    |-- files
                        |-- edges -----> other records <---------+-- edges
                        '-- dependents: every edge that points here, from a record or a job

   All of it is the owner's alone, except what is marked "locked" (by the cache's one mutex) or
   "fixed". Lists and heaps are made of links inside their items, so adding to one cannot fail. */

typedef struct Asset__Record Asset__Record;
typedef struct Asset__Job Asset__Job;
typedef struct Asset__Memory Asset__Memory;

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

#define ASSETCACHE__ITEM(T, field, link) ((T *)(void *)((char *)(link)-offsetof(T, field)))
#define ASSETCACHE__JOB(field, link) ASSETCACHE__ITEM(Asset__Job, field, link)

typedef struct Asset__Type {
    AssetTypeDesc desc; /* fixed */
    AssetTypeStats stats;
    char name[64];
} Asset__Type;

/* A loader's data. `order` is when its finish began: later data may point into earlier. */
typedef struct Asset__Version {
    void *data;
    size_t cost;
    uint64_t order;
} Asset__Version;

/* Data that nobody can reach any more waits in the graveyard for its unload. */
typedef struct Asset__Grave {
    Asset__Node node;
    uint32_t frame; /* the update in which it was buried */
    bool in_record; /* or else in a result */
} Asset__Grave;

/* Data that is not a record's: on its way in, or on its way out. */
typedef struct Asset__Result {
    Asset__Version version;
    Asset__Record *asset;
    bool finished;
    Asset__Grave grave;
} Asset__Result;

typedef enum Asset__EdgeKind {
    ASSETCACHE__PENDING, /* a job's */
    ASSETCACHE__LIVE,    /* a record's, from the job that made its data */
    ASSETCACHE__SPARE    /* a record's, from a job that failed: what the next one will need */
} Asset__EdgeKind;

typedef struct Asset__Edge {
    Asset__Link link; /* among the target's dependents */
    struct Asset__Edge *next;
    Asset__Record *dependent, *target;
    Asset__EdgeKind kind;
    bool optional, by_id;
    bool lacking; /* the target had failed when the dependent was finished */
    bool started; /* the worker that made the edge also started the target's load */
} Asset__Edge;

/* A file that a loader read or missed. See "Files read". */
typedef struct Asset__File {
    struct Asset__File *next, *prev; /* in its bucket */
    uint64_t stamp;
    uint32_t hash, mount, digest;
    unsigned poll : 25, is_own : 1, late : 1, notified : 1, unreadable : 1;
} Asset__File;

typedef struct Asset__Files {
    Asset__File own; /* the one at the asset's path, if is_own is set */
    struct Asset__OtherFile *others;
} Asset__Files;

/* Where an asset's bytes come from. */
enum { ASSETCACHE__WHOLE, ASSETCACHE__PART, ASSETCACHE__EMBEDDED, ASSETCACHE__BAD_PATH };

struct Asset__Record {
    Asset__View view;
    union {
        char text[48]; /* a short one is here, so that finding it costs no further cache miss */
        const char *pointer;
    } path; /* fixed, like all from here to origin: together they are the key */
    uint64_t variant;
    uint16_t path_size;
    uint8_t type, origin;

    uint32_t refs;
    Asset__Link holders; /* the refs */
    Asset__Job *job;     /* locked while the state is NONE */
    Asset__Link idle;    /* with no ref: in the cache's idle or unwanted list */
    double expires;
    Asset__Version version; /* while the state is READY */
    struct Asset__Error *error;
    Asset__Edge *edges;
    Asset__Link dependents;
    Asset__Link dirty;      /* in the cache's list of assets to reload */
    Asset__Result *offered; /* by insert, for its next job */
    union {
        Asset__Files files;
        Asset__Grave grave; /* once it has been evicted */
    } as;

    uint32_t users; /* jobs and graves, which keep an evicted record's path alive */
    uint32_t pins;  /* locked: edges to it that the owner has not linked yet */
    bool fresh;     /* locked: a worker made it, and it is in the index of those */
    bool claimed;   /* locked: its first load has been started */
    bool prefetched, evicted;
    unsigned inserted : 1;  /* it has no file */
    unsigned asked : 1;     /* assetcache_reload made it dirty */
    unsigned held_back : 1; /* it is dirty, but a dependent cannot load with the change */
    unsigned changed : 1;   /* desc.changed is due */
    unsigned logged : 1;    /* its error has been logged */
    unsigned missed : 1;    /* some edge to it may be spare or lacking */
    unsigned recheck : 1;   /* a pin on it saved an asset from eviction: look again when it goes */

    uint64_t visit; /* the rest is for walks of the graph */
    Asset__Record *next;
    Asset__Edge *via; /* the edge that the walk came by */
    AssetId keeper;   /* a dependent, direct or not, that was found to keep it loaded */
};

/* phase       the job is                          and goes on to
   NEW         in a transaction's list, or none    SENT; WAITING, with inserted data
   SENT        in a lane, with a worker, or in     LINKING
               the outbox or the inbox
   LINKING     first in the inbox                  WAITING; FETCHING, if it lacked a late file
   FETCHING    waiting for late sources            NEW, and is sent again
   WAITING     waiting for its dependencies        FINISHING
   FINISHING   in the finish queue, or resting     DONE; WAITING, if its cycle is broken up
   DONE        being installed, or parked

   A job rests until the next update if its finish asked to be called again. One that is part of a
   reload is parked, with its new data, until all of that reload can swap together.
   From any phase a job can go back to NEW, to start again or to end. */
typedef enum Asset__Phase {
    ASSETCACHE__NEW_JOB,
    ASSETCACHE__SENT,
    ASSETCACHE__LINKING,
    ASSETCACHE__FETCHING,
    ASSETCACHE__WAITING,
    ASSETCACHE__FINISHING,
    ASSETCACHE__DONE,
    ASSETCACHE__PHASES
} Asset__Phase;

/* One run of a loader: the half of a job that is the worker's while the job is SENT. */
typedef struct Asset__Attempt {
    AssetLoad load; /* first, so that the assetload_ calls can find the job */
    struct Asset__Mounts *mounts;
    uint64_t began; /* the cache's serial at that time */
    Asset__ThreadId thread;
    Asset__Result *result;
    Asset__Edge *edges, **last_edge; /* not linked yet: each pins its target */
    Asset__Files files;
    struct Asset__FileTable *table; /* of those files, during load */
    struct Asset__Block *blocks;    /* their bytes, and scratch */
    struct Asset__Fetch *fetches;
    struct Asset__Error *error;
    size_t bytes; /* of the blocks */
    double sent, seconds;
    bool loading, ran, has_data, failed, again;
    bool thorough; /* the program asked for this reload, so no folder's times are believed */
    bool starved;  /* it lacked a file from a late source */
    bool offered;  /* its data is from insert */
    bool lets_go;  /* it is a part that will let go of its whole */
} Asset__Attempt;

/* How a job waits for its dependencies. A group is one job, or one cycle. See "Cycles". */
typedef struct Asset__Wait {
    Asset__Edge *unmet; /* the first edge whose target may not be done */
    Asset__Job *leader; /* of its group. The fields from `members` on are a leader's. */
    Asset__Link member;
    Asset__Link waiters; /* the groups that wait for this job */
    Asset__Link members; /* those with an unmet edge come first */
    size_t size;
    Asset__Job *awaits, *turn; /* what it waits for; the member to finish next */
    AssetId shortcut;          /* a job further along the chain of waits, to save walking it */
    uint64_t shortcut_serial;
} Asset__Wait;

typedef struct Asset__Meter {
    AssetProgress progress;
    double base; /* the fraction, and the loads done, when the total last changed */
    size_t base_done;
} Asset__Meter;

struct Asset__Job {
    Asset__Attempt attempt;
    AssetCache *cache; /* fixed, like the next two */
    Asset__Type *type;
    Asset__Record *asset; /* a job that is no longer its record's has been abandoned */

    /* This block is locked while the job is SENT. */
    Asset__Node node;    /* in a lane, or the finish queue */
    Asset__Link link;    /* in the list of its phase */
    int priority, depth; /* depth: how many loading dependents are above it */
    uint64_t serial;     /* of its sending */
    bool cancelled;

    Asset__Phase phase;
    Asset__Link listed; /* among all jobs */
    size_t charge;      /* its share of the bytes that are loading */
    Asset__Edge *edges, **last_edge;
    Asset__Wait wait;
    Asset__Edge *next_get; /* for assetload_get: the edge to try first, */
    uint64_t marks;        /* and the walk that last visited its targets */
    Asset__Node *ranks;    /* see "Priorities" */
    uint32_t ranked;
    int inherited;
    size_t unanswered;  /* fetches */
    Asset__Meter meter; /* for assetcache_progress_of */
    Asset__Job *next;   /* in the work list of one function */

    Asset__Link member;          /* the rest is for "Transactions" */
    uint64_t enlisted, built_on; /* the numbers of transactions */
    Asset__Result *spare;        /* for the old data. A job that has one is called essential. */
    Asset__Record *culprit;      /* the asset whose failure rolls it back */
    bool root;                   /* its asset was dirty */
    bool doomed;                 /* it is about to be rolled back */
    bool blameless;              /* it failed only because another essential job did */
    bool orphaned;  /* it failed because an unmount took a file away, which stops nothing */
    bool returning; /* its asset has had data, and lost it */
    bool swapped;   /* its data is the record's already */
};

typedef struct Asset__Lane {
    Asset__Node *queue; /* these four are locked */
    size_t length;
    size_t burst; /* how many tasks desc.schedule may be asked for next */
    bool held;    /* its first job was refused for lack of room */
    Asset__Signal has_work;
    struct Asset__Worker *workers;
    int count, started;
} Asset__Lane;

/* What the owner has yet to finish, in bytes. */
typedef struct Asset__Backlog {
    size_t bytes, blocked; /* in all; and of jobs that need another load first */
    bool busy;             /* the owner can finish some of it without waiting for a load */
} Asset__Backlog;

typedef struct Asset__Index {
    struct Asset__Cell *cells;
    size_t count, capacity;
} Asset__Index;

typedef struct Asset__Pool {
    struct Asset__Chunk *chunk;
    size_t left, taken;
} Asset__Pool;

struct AssetCache {
    Asset__Slab assets; /* first, for the inline calls; locked to take or give */
    Asset__Slab refs, requests;
    /* Workers add keys to `fresh`. Only the owner changes `index`, so it can read that unlocked. */
    Asset__Index index, fresh;
    Asset__Type *types[256];
    AssetCacheDesc desc;
    AssetCacheStats stats;
    Asset__Memory *memory;
    struct Asset__Storage *storage;
    long process;
    double now;     /* the sum of dt */
    uint32_t frame; /* counts updates */
    uint64_t ticks; /* orders the owner's events, and numbers its walks */
    bool busy;      /* inside update, wait, purge or destroy */

    Asset__Mutex mutex; /* this block is locked */
    Asset__Lane lanes[ASSETCACHE_MAX_LANES];
    Asset__Link running, outbox, delivered;
    size_t outbox_bytes;
    Asset__Backlog backlog; /* as the owner last told it */
    Asset__Pool job_pool, result_pool;
    Asset__Slab tickets;
    struct Asset__Mounts *mounts;
    uint64_t serial;
    Asset__Signal has_result;
    bool stopping;

    Asset__Link jobs, inbox, unblocked, resting;
    Asset__Node *finishing, *alarms;
    size_t inbox_bytes, charges[ASSETCACHE__PHASES];
    size_t mounts_returned;     /* by loads; not yet taken off the set's users */
    size_t unasked, fetching;   /* fetches that wait for their turn, and that are under way */
    unsigned rounds_of_resting; /* since a load last ended */
    bool has_deliveries;
    Asset__Meter meter;

    Asset__Link idle;     /* assets with no ref, soonest to expire first */
    Asset__Link unwanted; /* loading assets that may have lost their last holder */
    Asset__Node *graveyard;
    double batch;         /* counts rounds of burials; the graveyard empties in this order */
    uint64_t first_visit; /* a record's keeper counts only if a later walk found it */

    Asset__Link dirty;
    struct Asset__Transaction *transaction;
    struct Asset__FileTable *files;
    struct Asset__Watcher *watcher; /* with hot_reload */
    struct Asset__Sites *sites;
    struct Asset__Error *no_memory;
};

/* What the core needs from the sections below, which say more about each. */
static inline void assetcache__link(Asset__Link *before, Asset__Link *link);
static inline void assetcache__unlink(Asset__Link *link);
static inline bool assetcache__list_empty(const Asset__Link *list);
static void assetcache__heap_add(Asset__Node **heap, Asset__Node *node, double key, uint64_t order);
static bool assetcache__heap_remove(Asset__Node **heap, Asset__Node *node);
static inline double assetcache__clock(const AssetCache *cache);
static Asset__Record *assetcache__intern(AssetCache *cache, AssetType type, const char *path,
                                         uint64_t variant, const char *file, int line);
static AssetRef assetcache__hold(AssetCache *cache, Asset__Record *asset,
                                 const AssetRequest *request, const char *file, int line);
static Asset__Job *assetcache__job_new(AssetCache *cache, Asset__Record *asset, int priority);
static void assetcache__adopt(AssetCache *cache, Asset__Job *job);
static void assetcache__job_end(AssetCache *cache, Asset__Job *job);
static void assetcache__enqueue(AssetCache *cache, Asset__Job *job);
static void assetcache__call_worker(AssetCache *cache, int lane);
static void assetcache__pick(AssetCache *cache, Asset__Lane *lane, Asset__Job *job);
static void assetcache__run_load(Asset__Job *job);
static bool assetcache__take_back(AssetCache *cache, Asset__Job *job);
static void assetcache__link_edge(AssetCache *cache, Asset__Job *job);
static void assetcache__await_fetches(AssetCache *cache, Asset__Job *job);
static void assetcache__await(AssetCache *cache, Asset__Job *group, Asset__Job *target);
static void assetcache__pass_edge(AssetCache *cache, Asset__Job *job);
static void assetcache__run_finish(AssetCache *cache, Asset__Job *job);
static bool assetcache__spread_failure(AssetCache *cache, Asset__Job *group);
static void assetcache__leave_group(AssetCache *cache, Asset__Job *job);
static bool assetcache__must_park(const AssetCache *cache, const Asset__Job *group);
static void assetcache__park(AssetCache *cache, Asset__Job *job);
static void assetcache__install(AssetCache *cache, Asset__Job *job);
static void assetcache__swap(AssetCache *cache, Asset__Job *job);
static void assetcache__set_state(AssetCache *cache, Asset__Record *asset, AssetState state);
static void assetcache__keep_edges(AssetCache *cache, Asset__Job *job);
static void assetcache__keep_files(AssetCache *cache, Asset__Job *job);
static void assetcache__announce(AssetCache *cache, Asset__Record *asset);
static void assetcache__fail_path(AssetCache *cache, Asset__Record *asset);
static void assetcache__cancel_unwanted(AssetCache *cache);
static bool assetcache__transact(AssetCache *cache);
static bool assetcache__fetch_next(AssetCache *cache);

/* ---- The core: from acquire to install ------------------------------------------------------- */

/* The one place where the owner changes a job's phase. Its charge moves with it. */
static void assetcache__move(AssetCache *cache, Asset__Job *job, Asset__Phase phase)
{
    static const unsigned char legal[ASSETCACHE__PHASES] = {
        /* from NEW */ 1 << ASSETCACHE__SENT | 1 << ASSETCACHE__WAITING,
        /* SENT */ 1 << ASSETCACHE__LINKING,
        /* LINKING */ 1 << ASSETCACHE__WAITING | 1 << ASSETCACHE__FETCHING,
        /* FETCHING */ 0,
        /* WAITING */ 1 << ASSETCACHE__FINISHING,
        /* FINISHING; back, if its cycle is broken up */
        1 << ASSETCACHE__DONE | 1 << ASSETCACHE__WAITING,
        /* DONE */ 0};
    ASSETCACHE_ASSERT(phase == ASSETCACHE__NEW_JOB || (legal[job->phase] >> phase & 1));
    (void)legal;
    cache->charges[job->phase] -= job->charge;
    if (phase == ASSETCACHE__DONE) job->charge = 0;
    cache->charges[phase] += job->charge;
    job->phase = phase;
}

/* 1. An acquire finds or makes the record. assetcache__hold then starts it, and gives the ref. */
ASSETCACHE_API AssetRef assetcache_request_at(AssetCache *cache, AssetType type, const char *path,
                                              const AssetRequest *request, const char *file,
                                              int line)
{
    uint64_t variant = request ? request->variant : 0;
    Asset__Record *asset = assetcache__intern(cache, type, path, variant, file, line);
    return assetcache__hold(cache, asset, request, file, line);
}

/* 2. An asset that is NONE or CANCELLED gets a job, in its type's lane. A worker that named it as a
   dependency may have seen to that already. False if memory runs out. */
static bool assetcache__start(AssetCache *cache, Asset__Record *asset, int priority, int depth)
{
    assetcache__lock(&cache->mutex);
    Asset__Job *job = asset->job;
    if (!job && asset->origin != ASSETCACHE__BAD_PATH) {
        job = assetcache__job_new(cache, asset, priority);
        if (job) job->depth = depth;
        if (job) assetcache__enqueue(cache, job);
    }
    assetcache__unlock(&cache->mutex);
    if (!job && asset->origin != ASSETCACHE__BAD_PATH) return false;

    cache->types[asset->type]->stats.misses++;
    assetcache__unlink(&asset->idle);
    assetcache__set_state(cache, asset, job ? ASSET_LOADING : ASSET_FAILED);
    if (!job) {
        assetcache__fail_path(cache, asset);
        return true;
    }
    assetcache__adopt(cache, job);
    assetcache__move(cache, job, ASSETCACHE__SENT);
    assetcache__call_worker(cache, job->type->desc.lane);
    return true;
}

/* 3. A worker takes the lane's first job, reads the file, runs load, and leaves the job in the
   outbox. The cache is locked, except while it loads. */
static void assetcache__run_next(AssetCache *cache, Asset__Lane *lane)
{
    Asset__Job *job = ASSETCACHE__JOB(node, lane->queue);
    assetcache__pick(cache, lane, job);
    assetcache__link(&cache->running, &job->link);
    assetcache__unlock(&cache->mutex);

    assetcache__run_load(job);

    assetcache__lock(&cache->mutex);
    assetcache__unlink(&job->link);
    assetcache__link(&cache->outbox, &job->link);
    cache->outbox_bytes += job->attempt.bytes;
}

/* 4. The owner moves the whole outbox to its inbox, and works through that. It links a job's edges
   one at a time, which starts their targets, so that an update can stop after any of them. */
static void assetcache__receive(AssetCache *cache, Asset__Job *job)
{
    /* A job that a worker started may be back before the job that named it. */
    if (job->phase == ASSETCACHE__NEW_JOB) assetcache__start(cache, job->asset, 0, 0);
    if (job->phase == ASSETCACHE__SENT) {
        if (!assetcache__take_back(cache, job)) return; /* cancelled, or out of date */
        assetcache__move(cache, job, ASSETCACHE__LINKING);
    }
    if (job->attempt.edges) {
        assetcache__link_edge(cache, job);
        return;
    }
    assetcache__unlink(&job->link);
    if (job->attempt.starved) {
        assetcache__await_fetches(cache, job);
        return;
    }
    assetcache__move(cache, job, ASSETCACHE__WAITING);
    job->wait.unmet = job->edges;
    assetcache__link(&cache->unblocked, &job->link);
}

/* 5. A group waits for one dependency at a time, and looks at its next edge when that one is done.
   When no member has an edge left, the group joins the finish queue. A leaf does so at once. */
static void assetcache__advance(AssetCache *cache, Asset__Job *group)
{
    ASSETCACHE_ASSERT(group->phase == ASSETCACHE__WAITING && group->wait.leader == group);
    Asset__Link *members = &group->wait.members;
    Asset__Job *job = ASSETCACHE__JOB(wait.member, members->next);
    if (job->wait.unmet) {
        Asset__Job *target = job->wait.unmet->target->job;
        if (target && target->phase != ASSETCACHE__DONE && target->wait.leader != group)
            assetcache__await(cache, group, target);
        else assetcache__pass_edge(cache, job);
        return;
    }
    for (Asset__Link *link = members->next; link != members; link = link->next)
        assetcache__move(cache, ASSETCACHE__JOB(wait.member, link), ASSETCACHE__FINISHING);
    assetcache__unlink(&group->link);
    assetcache__heap_add(&cache->finishing, &group->node, -(double)group->priority, group->serial);
}

/* 6. Calls one finish, of the first group in the queue. Once all its members have finished, or one
   has failed, the group is installed; or it is parked, if a transaction has a say in it. */
static void assetcache__finish_next(AssetCache *cache)
{
    Asset__Job *group = ASSETCACHE__JOB(node, cache->finishing);
    Asset__Link *members = &group->wait.members;
    assetcache__heap_remove(&cache->finishing, &group->node);
    if (!group->wait.turn && !assetcache__spread_failure(cache, group))
        group->wait.turn = ASSETCACHE__JOB(wait.member, members->next);

    /* No member has a turn if one failed before any finish. */
    Asset__Job *job = group->wait.turn;
    if (job) assetcache__run_finish(cache, job);
    if (job && job->attempt.failed) {
        assetcache__spread_failure(cache, group);
    } else if (job && job->attempt.again) {
        assetcache__link(&cache->resting, &group->link);
        return;
    } else if (job && job->wait.member.next != members) {
        group->wait.turn = ASSETCACHE__JOB(wait.member, job->wait.member.next);
        assetcache__heap_add(&cache->finishing, &group->node, -(double)group->priority,
                             group->serial);
        return;
    }

    /* All are DONE before the first is installed, so that each sees the others as done. */
    bool park = assetcache__must_park(cache, group);
    Asset__Job *done = NULL;
    for (Asset__Link *link = members->prev; link != members; link = link->prev) {
        job = ASSETCACHE__JOB(wait.member, link);
        assetcache__move(cache, job, ASSETCACHE__DONE);
        job->next = done;
        done = job;
    }
    while ((job = done) != NULL) {
        done = job->next;
        assetcache__leave_group(cache, job); /* which unblocks the groups that waited for it */
        if (park) assetcache__park(cache, job);
        else assetcache__install(cache, job);
    }
}

/* 7. The job's result, good or bad, becomes the asset's. This needs no memory, so it cannot fail,
   and a transaction can install all of its jobs or none. */
static void assetcache__install(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    ASSETCACHE_ASSERT(job->phase == ASSETCACHE__DONE && asset->job == job);
    if (!job->swapped) assetcache__swap(cache, job); /* its data and error: all that users see */
    assetcache__keep_edges(cache, job);
    assetcache__keep_files(cache, job);
    assetcache__job_end(cache, job);
    assetcache__announce(cache, asset); /* to its refs, and to dependents that lacked it */
}

#ifndef ASSETCACHE__PIECES
#define ASSETCACHE__PIECES 256u /* between two looks at the clock; the tests set it lower */
#endif

/* Drives steps 4 and 5, and all else that needs neither a loader nor a callback, in pieces small
   enough to stop after. An update calls this and step 6 in turn, until its time is up. */
static void assetcache__settle(AssetCache *cache, double deadline)
{
    for (unsigned pieces = 1;; pieces++) {
        if (assetcache__transact(cache)) {
            /* a reload or a change of mounts has moved on, and goes first */
        } else if (!assetcache__list_empty(&cache->unwanted)) {
            assetcache__cancel_unwanted(cache);
        } else if (!assetcache__list_empty(&cache->unblocked)) {
            assetcache__advance(cache, ASSETCACHE__JOB(link, cache->unblocked.next));
        } else if (!assetcache__list_empty(&cache->inbox)) {
            assetcache__receive(cache, ASSETCACHE__JOB(link, cache->inbox.next));
        } else if (!assetcache__fetch_next(cache)) return;
        if (pieces % ASSETCACHE__PIECES == 0 && deadline < HUGE_VAL &&
            assetcache__clock(cache) >= deadline)
            return;
    }
}

/* ---- What the layers need: the system -------------------------------------------------------- */

/* macOS and FreeBSD hide these if the program asks for a POSIX that is older than C99. */
#if (defined(__APPLE__) || defined(__FreeBSD__)) && defined(_POSIX_C_SOURCE) && \
    !defined(__cplusplus)
extern int(snprintf)(char *, size_t, const char *, ...);
extern int(vsnprintf)(char *, size_t, const char *, va_list);
#endif

typedef struct Asset__Thread {
    void (*run)(struct Asset__Thread *thread);
    Asset__ThreadHandle handle;
} Asset__Thread;

/* A mutex, a condition variable and a thread. In a build without threads, they do nothing. */
static inline void assetcache__mutex_init(Asset__Mutex *mutex);
static inline void assetcache__mutex_destroy(Asset__Mutex *mutex);
static inline void assetcache__signal_init(Asset__Signal *signal);
static inline void assetcache__signal_destroy(Asset__Signal *signal);
static inline void assetcache__sleep(Asset__Signal *signal, Asset__Mutex *mutex);
static inline void assetcache__wake_one(Asset__Signal *signal);
static inline void assetcache__wake_all(Asset__Signal *signal);
static inline bool assetcache__thread_start(Asset__Thread *thread, size_t stack); /* 0: default */
static inline void assetcache__thread_join(Asset__Thread *thread);
static inline Asset__ThreadId assetcache__thread_id(void);
static inline bool assetcache__is_this_thread(Asset__ThreadId id);
static inline int assetcache__default_workers(void); /* 2 to 4; or -1, where none should start */
static inline long assetcache__process_id(void);     /* differs after a fork; a system call */
static inline double assetcache__seconds(void);

/* ---- What the layers need: paths ------------------------------------------------------------- */

/* A function that returns `const char *` gives NULL, or the cause of its failure. These causes are
   told from the rest by their addresses. */
static const char assetcache__missing[] = "no such file";
static const char assetcache__no_memory[] = "out of memory";
static const char assetcache__too_long[] = "the path is longer than 1023 bytes";

/* A normal path: names with single slashes between them, none of which is . or .. */
typedef struct Asset__Path {
    size_t size;
    char text[ASSETCACHE_MAX_PATH];
} Asset__Path;

static inline uint64_t assetcache__mix(uint64_t hash, uint64_t value); /* stirs a value in */
static inline uint64_t assetcache__hash(const void *bytes, size_t size, uint64_t seed);
static inline uint32_t assetcache__hash_path(const char *path, size_t size); /* in any ASCII case */
/* Also equal for composed and decomposed letters, and so for all paths that can find one file. */
static uint32_t assetcache__hash_name(const char *path, size_t size);
static inline bool assetcache__same_text(const char *a, const char *b, size_t size, bool exact);
static inline bool assetcache__is_separator(char c);

/* ---- What the layers need: files ------------------------------------------------------------- */

/* All that the mounts of one cache share: open bundles, buffers and notifications. It has a lock of
   its own, which it never holds while it reads. */
typedef struct Asset__Storage Asset__Storage;

typedef struct Asset__Mount {
    AssetMountDesc desc; /* its path is a copy, and its inner and prefix are normal, or "" */
    uint64_t serial;     /* from 1, and higher in each newer mount */
    size_t fetches;      /* the core's: of a late source, those under way */
    void *waiting;       /* the core's: and those that wait for their turn */
} Asset__Mount;

/* A set of mounts, bottom first. It never changes: a change makes a new one. A load keeps the set
   that it began with, so it reads with no lock, and never sees half of a change.
   A list of changes has the same form, with an unmount as a mount that has only its name. */
typedef struct Asset__Mounts {
    Asset__Mount **items;
    size_t count;
    size_t users;               /* the core's; it starts as 1 */
    struct Asset__Mounts *next; /* the core's: the list of changes that waits behind this one */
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
static Asset__Storage *assetcache__storage_create(struct Asset__Memory *memory,
                                                  const AssetCacheDesc *desc);
static void assetcache__storage_update(Asset__Storage *storage, double now, double delay);
static void assetcache__storage_purge(Asset__Storage *storage);
static void assetcache__storage_after_fork(Asset__Storage *storage); /* in the child */
static void assetcache__storage_destroy(Asset__Storage *storage);
static size_t assetcache__open_bundles(Asset__Storage *storage);

/* Opens every mount of a change, which will follow `set` and the lists that wait. On failure
   *culprit is the desc at fault, and the close of every desc has been called. */
static const char *assetcache__changes_open(Asset__Storage *storage, const Asset__Mounts *set,
                                            const Asset__Mounts *waiting,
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
   never blocks, and leaves what is over about 1,000 events for the next call. One thread at a time. */
static bool assetcache__hints(Asset__Storage *storage, const Asset__Mounts *set, AssetListFn *fn,
                              void *user);
/* Whether those events show a write to the path, given by its assetcache__hash_name, and no close
   since. Only Linux says. A change of a file's time alone looks the same, so do not wait for ever. */
static inline bool assetcache__is_being_written(const Asset__Storage *storage, uint32_t hash);

/* ---- What the layers need: plumbing ---------------------------------------------------------- */

#define ASSETCACHE__LINE (3 * ASSETCACHE_MAX_PATH) /* an error, or a line of the log */
#define ASSETCACHE__SLOTS ((uint32_t)1 << 24)      /* of a slab */

#ifdef ASSETCACHE_NO_DEBUG
#define ASSETCACHE__DEBUGGING(cache) false
#else
#define ASSETCACHE__DEBUGGING(cache) ((cache)->desc.debug)
#endif

#define ASSETCACHE__NEW(memory, T) ((T *)assetcache__calloc(memory, 1, sizeof(T)))
#define ASSETCACHE__RECORD(field, link) ASSETCACHE__ITEM(Asset__Record, field, link)
#define ASSETCACHE__EDGE(at) ASSETCACHE__ITEM(Asset__Edge, link, at)
#define ASSETCACHE__EACH_LINK(list)   \
    Asset__Link *link = (list)->next; \
    link != (list);                   \
    link = link->next

struct Asset__Memory {
    const AssetCacheDesc *desc;
    bool hooked;
    Asset__Mutex mutex; /* around the hooks; no other lock is taken inside it */
    char name[64];
};

typedef struct Asset__Cell {
    uint32_t hash, value;
} Asset__Cell;

/* Any thread may allocate. A free is given the size that was asked for. */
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

static inline void assetcache__list_init(Asset__Link *list);
static inline Asset__Link *assetcache__list_pop(Asset__Link *list);
static inline void assetcache__list_move(Asset__Link *to, Asset__Link *from);
static inline bool assetcache__node_before(const Asset__Node *a, const Asset__Node *b);

static inline uint32_t assetcache__index_next(const Asset__Index *index, uint32_t hash,
                                              uint32_t *probe);
static void assetcache__index_add(Asset__Index *index, uint32_t hash, uint32_t value);
static void assetcache__index_remove(Asset__Index *index, uint32_t hash, uint32_t value);
static bool assetcache__index_reserve(Asset__Memory *memory, Asset__Index *index, size_t count);
static void assetcache__index_free(Asset__Memory *memory, Asset__Index *index);

static void assetcache__slab_init(Asset__Slab *slab, size_t stride);
static inline bool assetcache__slab_reserve(Asset__Memory *memory, Asset__Slab *slab);
static inline void *assetcache__slab_item(const Asset__Slab *slab, uint32_t index);
static inline void *assetcache__slab_take(Asset__Slab *slab);
static inline void assetcache__slab_give(Asset__Slab *slab, Asset__Slot *slot);
static void assetcache__slab_free(Asset__Memory *memory, Asset__Slab *slab);

static size_t assetcache__copy_lines(char *out, size_t capacity, const char *text, bool one_line);
static void assetcache__copy_name(char *out, size_t capacity, const char *text);
static ASSETCACHE__PRINTF(2) void assetcache__log(const AssetCacheDesc *desc, const char *format,
                                                  ...);

/* ---- Shared by the layers -------------------------------------------------------------------- */

/* Data that is in use is replaced only by a transaction, one at a time. See "Transactions". */
typedef enum Asset__Stage {
    ASSETCACHE__NO_TRANSACTION,
    ASSETCACHE__GATHERING, /* finding its members, which may run out of memory */
    ASSETCACHE__LAUNCHING, /* sending their jobs, which cannot */
    ASSETCACHE__RUNNING,
    ASSETCACHE__INSTALLING /* the data is swapped, and the edges and files follow */
} Asset__Stage;

typedef struct Asset__Transaction {
    Asset__Stage stage;
    uint64_t number;
    int priority;
    bool has_failures;
    bool tried_together;      /* earlier failures have had their retry since the last change */
    Asset__Link gathering;    /* jobs whose dependents are still to be enlisted */
    Asset__Link *cursor;      /* among the dependents of the first of those, or NULL */
    Asset__Link launching;    /* jobs that are still to be sent */
    Asset__Link members;      /* essential jobs, and all that are parked */
    Asset__Link swapped;      /* jobs that are still to be installed */
    size_t roots, unfinished; /* the second: essential jobs that are not parked */

    Asset__Mounts *changes;    /* lists of mounts and unmounts that wait for their turn */
    Asset__Mounts *old_mounts; /* while this is a change of mounts */
    uint64_t rolled_back;      /* the cache's serial when such a change last failed */
    struct Asset__Error *mount_error;

    AssetId *changed; /* for desc.changed */
    size_t changed_count, changed_capacity;
    size_t returning; /* jobs whose assets have had data, and lost it */
} Asset__Transaction;

/* Memory that lives as long as a load. */
typedef struct Asset__Block {
    struct Asset__Block *next;
    size_t size, used;
} Asset__Block;

static inline double assetcache__clock(const AssetCache *cache)
{
    return cache->desc.clock ? cache->desc.clock(cache->desc.clock_user) : assetcache__seconds();
}

/* When a step starts, for its span. */
static double assetcache__span_start(const AssetCache *cache)
{
    return cache->desc.span ? assetcache__clock(cache) : 0;
}

static void assetcache__span(const AssetCache *cache, const char *step, const char *name,
                             double start, size_t bytes)
{
    const AssetCacheDesc *desc = &cache->desc;
    if (desc->span)
        desc->span(desc->span_user, step, name, assetcache__clock(cache) - start, bytes);
}

static bool assetcache__has_threads(const AssetCache *cache)
{
    return cache->desc.workers > 0 || cache->desc.schedule;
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

static inline bool assetcache__is_short(const Asset__Record *asset)
{
    return asset->path_size < sizeof asset->path.text && asset->origin == ASSETCACHE__WHOLE;
}

static inline const char *assetcache__path(const Asset__Record *asset)
{
    return assetcache__is_short(asset) ? asset->path.text : asset->path.pointer;
}

static inline bool assetcache__has_data(const Asset__Record *asset)
{
    return asset->view.state == ASSET_READY;
}

static bool assetcache__is_stopped(const Asset__Record *asset)
{
    return asset->view.state == ASSET_NONE || asset->view.state == ASSET_CANCELLED;
}

/* Whether the owner's data may point into the target's, or at its placeholder. */
static bool assetcache__points(const Asset__Edge *edge)
{
    return edge->kind == ASSETCACHE__LIVE && !edge->by_id;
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

/* A walk of the graph is a queue through the records themselves, so it needs no memory and no
   recursion. There is one at a time, and no callback that may call the cache runs meanwhile. */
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

/* Unless it is short, a record's path is one allocation, with what its origin needs beside it.

       WHOLE      | path 0 |
       PART       | path#label 0 | path 0 |
       BAD_PATH   | path 0 | what is wrong with it 0 |
       EMBEDDED   | Asset__Embedded | name 0 | padding | bytes 0 |                              */
typedef struct Asset__Embedded {
    uint64_t digest; /* with the size, it is the key */
    size_t size, allocated;
    const char *bytes;
} Asset__Embedded;

typedef struct Asset__Key {
    const char *path;
    size_t size, file_size; /* with and without the label */
    uint64_t variant;
    uint32_t type, hash;
    int origin;
    const char *flaw; /* of a bad path */
} Asset__Key;

static const Asset__Embedded *assetcache__embedded(const char *path)
{
    return (const Asset__Embedded *)(const void *)path - 1;
}

static const char *assetcache__after_path(const Asset__Record *asset)
{
    return assetcache__path(asset) + asset->path_size + 1;
}

static inline uint32_t assetcache__key_hash(const char *path, size_t size, int origin,
                                            uint32_t type, uint64_t variant)
{
    uint32_t text = origin == ASSETCACHE__EMBEDDED ? (uint32_t)assetcache__embedded(path)->digest
                                                   : assetcache__hash_path(path, size);
    return text ^ (uint32_t)assetcache__mix(variant, (uint64_t)type << 56);
}

static uint32_t assetcache__record_hash(const Asset__Record *asset)
{
    return assetcache__key_hash(assetcache__path(asset), asset->path_size, asset->origin,
                                asset->type, asset->variant);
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
        size_t room = key->flaw == assetcache__too_long ? 80 : sizeof normal->text;
        key->size = key->file_size = assetcache__copy_lines(normal->text, room, text, true);
    } else {
        key->file_size = normal->size;
        key->size = normal->size + label;
        memcpy(normal->text + normal->size, text + end, label + 1);
    }
    key->path = normal->text;
    key->origin = key->flaw ? ASSETCACHE__BAD_PATH : mark ? ASSETCACHE__PART : ASSETCACHE__WHOLE;
    key->hash = assetcache__key_hash(key->path, key->size, key->origin, key->type, key->variant);
}

/* A bad path is a key apart, so that the same text can become a good one after a mount. */
static bool assetcache__key_matches(const AssetCache *cache, const Asset__Record *asset,
                                    const Asset__Key *key)
{
    if (asset->type != key->type || asset->variant != key->variant || asset->origin != key->origin)
        return false;
    if (key->origin == ASSETCACHE__EMBEDDED) {
        const Asset__Embedded *a = assetcache__embedded(assetcache__path(asset));
        const Asset__Embedded *b = assetcache__embedded(key->path);
        return a->digest == b->digest && a->size == b->size;
    }
    size_t end = key->file_size; /* a label's case always counts */
    return asset->path_size == key->size &&
           assetcache__same_text(assetcache__path(asset), key->path, end,
                                 cache->desc.case_sensitive) &&
           memcmp(assetcache__path(asset) + end, key->path + end, key->size - end) == 0;
}

/* The cache is locked for this and the next four. */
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

static uint32_t assetcache__index_value(const Asset__Record *asset)
{
    return (uint32_t)(asset->view.slot.id % ASSETCACHE__SLOTS) + 1;
}

/* Finds the record, or makes one that is NONE until the owner starts it. An embedded key's own
   memory becomes the new record's. The view is left alone: a stale id may be reading it. */
static Asset__Record *assetcache__key_intern(AssetCache *cache, const Asset__Key *key, bool fresh)
{
    Asset__Record *asset = assetcache__key_find(cache, key);
    if (asset) return asset;
    Asset__Index *index = fresh ? &cache->fresh : &cache->index;
    if (!assetcache__index_reserve(cache->memory, index, index->count + 1) ||
        !assetcache__slab_reserve(cache->memory, &cache->assets))
        return NULL;

    const char *path = key->path;
    bool is_short = key->size < sizeof asset->path.text && key->origin == ASSETCACHE__WHOLE;
    if (!is_short && key->origin != ASSETCACHE__EMBEDDED) {
        size_t more = key->flaw ? strlen(key->flaw) + 1 : 0;
        if (key->origin == ASSETCACHE__PART) more = key->file_size + 1;
        char *copy = (char *)assetcache__alloc(cache->memory, key->size + 1 + more);
        if (!copy) return NULL;
        path = (const char *)memcpy(copy, key->path, key->size + 1);
        if (more) memcpy(copy + key->size + 1, key->flaw ? key->flaw : key->path, more - 1);
        copy[key->size + more] = 0;
    }

    asset = (Asset__Record *)assetcache__slab_take(&cache->assets);
    memset((char *)asset + sizeof asset->view, 0, sizeof *asset - sizeof asset->view);
    if (is_short) memcpy(asset->path.text, path, key->size);
    else asset->path.pointer = path;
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
        !assetcache__index_reserve(cache->memory, &cache->index, cache->index.count + 1))
        return;
    assetcache__key_remove(cache, asset);
    asset->fresh = false;
    assetcache__index_add(&cache->index, assetcache__record_hash(asset),
                          assetcache__index_value(asset));
}

static void assetcache__free_embedded(AssetCache *cache, const char *path)
{
    const Asset__Embedded *embedded = assetcache__embedded(path);
    assetcache__free(cache->memory, embedded, embedded->allocated);
}

/* Ends one use of a record, and frees it if it has been evicted and that was the last. */
static void assetcache__record_release(AssetCache *cache, Asset__Record *asset)
{
    if (--asset->users > 0 || !asset->evicted) return;
    size_t size = asset->path_size + (size_t)1;
    if (asset->origin == ASSETCACHE__PART || asset->origin == ASSETCACHE__BAD_PATH)
        size += strlen(assetcache__after_path(asset)) + 1;
    if (asset->origin == ASSETCACHE__EMBEDDED)
        assetcache__free_embedded(cache, assetcache__path(asset));
    else if (!assetcache__is_short(asset))
        assetcache__free(cache->memory, asset->path.pointer, size);
    assetcache__lock(&cache->mutex);
    assetcache__slab_give(&cache->assets, &asset->view.slot);
    assetcache__unlock(&cache->mutex);
}

/* Frees a record that was never started, unless a load is about to need it. */
static void assetcache__forget(AssetCache *cache, Asset__Record *asset)
{
    if (asset->view.state != ASSET_NONE) return;
    assetcache__lock(&cache->mutex);
    asset->evicted = asset->pins == 0;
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
    uint32_t hash = assetcache__key_hash(path, size, ASSETCACHE__WHOLE, type.bits, variant);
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
    Asset__Key key = {NULL, 0, 0, variant, type.bits, 0, 0, NULL};
    assetcache__key_make(&key, cache->types[type.bits], cache->mounts, "", path, &normal);
    assetcache__lock(&cache->mutex);
    asset = make ? assetcache__key_intern(cache, &key, false) : assetcache__key_find(cache, &key);
    assetcache__unlock(&cache->mutex);
    return asset;
}

/* ---- Errors ---------------------------------------------------------------------------------- */

/* An error is written once. Its text follows, and the offsets say which part a dependent quotes:

       "a" failed: needs "b", which needs "c": no such file
                   ^cause           ^last                                                       */
typedef struct Asset__Error {
    size_t size;
    size_t cause, last; /* last is 0 if the cause needs nothing */
    AssetId culprit;    /* the asset at the end of the chain */
} Asset__Error;

static const char *assetcache__text(const Asset__Error *error)
{
    return error ? (const char *)(error + 1) : NULL;
}

static void assetcache__clear_error(AssetCache *cache, Asset__Error **error)
{
    if (*error && *error != cache->no_memory)
        assetcache__free(cache->memory, *error, sizeof **error + (*error)->size);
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
    Asset__Error *made = (Asset__Error *)assetcache__calloc(cache->memory, 1, sizeof *made + size);
    *error = made ? made : cache->no_memory;
    if (!made) return false;
    made->size = size;
    memcpy(made + 1, text, size);
    return true;
}

/* Writes an asset's own fault, which may be that of another file that it read. */
static void assetcache__blame(AssetCache *cache, const Asset__Record *asset, Asset__Error **error,
                              const char *other_file, const char *cause)
{
    char name[ASSETCACHE_MAX_PATH];
    assetcache__copy_name(name, sizeof name, other_file ? other_file : "");
    if (!assetcache__set_error(cache, error, "\"%s\" failed: %s%s%s%s", assetcache__path(asset),
                               other_file ? "needs \"" : "", name, other_file ? "\": " : "", cause))
        return;
    (*error)->cause = asset->path_size + strlen("\"\" failed: ");
    (*error)->last = other_file ? (*error)->cause : 0;
    (*error)->culprit = assetcache__id(asset);
}

/* Gives the job an error to report if it fails. Once it is sure to fail, the error stays. */
static bool assetcache__explain(Asset__Job *job, const char *other_file, const char *cause)
{
    if (!job->attempt.failed)
        assetcache__blame(job->cache, job->asset, &job->attempt.error, other_file, cause);
    return false;
}

static void assetcache__fail(Asset__Job *job, const char *cause)
{
    assetcache__explain(job, NULL, cause);
    job->attempt.failed = true;
    job->attempt.starved = false;
}

/* Takes what load or finish returned. */
static void assetcache__verdict(Asset__Job *job, bool ok, const char *unexplained)
{
    Asset__Attempt *attempt = &job->attempt;
    if (!ok && !attempt->error) assetcache__explain(job, NULL, unexplained);
    if (!ok) attempt->failed = true;
    if (!attempt->failed) assetcache__clear_error(job->cache, &attempt->error);
}

static void assetcache__fail_path(AssetCache *cache, Asset__Record *asset)
{
    assetcache__blame(cache, asset, &asset->error, NULL, assetcache__after_path(asset));
    cache->types[asset->type]->stats.failures++;
}

/* Why the asset will have no data once its job, if any, is installed; or NULL. The job must have
   come back from its worker. */
static const Asset__Error *assetcache__failure(const Asset__Record *asset)
{
    if (asset->job) return asset->job->attempt.failed ? asset->job->attempt.error : NULL;
    return assetcache__has_data(asset) ? NULL : asset->error;
}

/* Fails a job for a dependency's failure. The middle of a long chain is left out. */
static void assetcache__fail_for(AssetCache *cache, Asset__Job *job, const Asset__Record *target)
{
    const Asset__Error *theirs = assetcache__failure(target);
    bool cut = theirs->last > theirs->cause && theirs->size - theirs->cause > 400;
    const char *joint = cut ? ", which in the end " : theirs->last ? ", which " : ": ";
    size_t from = cut ? theirs->last : theirs->cause;
    if (assetcache__set_error(cache, &job->attempt.error, "\"%s\" failed: needs \"%s\"%s%s",
                              assetcache__path(job->asset), assetcache__path(target), joint,
                              assetcache__text(theirs) + from)) {
        Asset__Error *error = job->attempt.error;
        error->cause = job->asset->path_size + strlen("\"\" failed: ");
        size_t quote = error->cause + strlen("needs \"\"") + target->path_size + strlen(joint);
        size_t last = quote + theirs->last - from;
        error->last = theirs->last && last < error->size ? last : error->cause;
        error->culprit = theirs->culprit;
    }
    job->attempt.failed = true;
    if (!target->job) return;
    job->orphaned = target->job->orphaned;
    job->blameless = target->job->blameless || (target->job->spare && !job->orphaned);
}

/* Logs an asset's error. That names one fault, so the others below it get a line each. */
static void assetcache__log_error(AssetCache *cache, Asset__Record *start)
{
    enum { MOST_LINES = 8, MOST_EDGES = 4096 };
    assetcache__log(&cache->desc, "%s", assetcache__text(start->error));
    start->logged = true;

    size_t faults = 0, edges = 0;
    Asset__Walk walk = assetcache__walk(cache);
    assetcache__walk_add(&walk, start);
    for (Asset__Record *asset = start; asset && edges < MOST_EDGES; asset = asset->next) {
        for (Asset__Edge *edge = asset->job ? asset->job->edges : asset->edges; edge;
             edge = edge->next) {
            Asset__Record *target = edge->target;
            edges += asset != start;
            if (edge->optional || (target->job && target->job->phase != ASSETCACHE__DONE)) continue;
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

/* Whether the asset's failure is news: no dependent's error will tell of it. */
static bool assetcache__is_noticed(const Asset__Record *asset)
{
    if (asset->refs > 0 || asset->prefetched) return true;
    for (ASSETCACHE__EACH_LINK(&asset->dependents))
        if (ASSETCACHE__EDGE(link)->optional) return true;
    return false;
}

/* Makes the job's error, if any, the asset's. It is logged if it is `loud` or noticed, unless it is
   the same as before. */
static void assetcache__keep_error(AssetCache *cache, Asset__Job *job, bool loud)
{
    Asset__Record *asset = job->asset;
    Asset__Error *error = job->attempt.error;
    bool same = error && asset->error &&
                strcmp(assetcache__text(error), assetcache__text(asset->error)) == 0;
    if (error) job->type->stats.failures++;
    assetcache__clear_error(cache, &asset->error);
    asset->error = error;
    job->attempt.error = NULL;
    if (same) return;
    asset->logged = false;
    if (error && (loud || (!assetcache__has_data(asset) && assetcache__is_noticed(asset))))
        assetcache__log_error(cache, asset);
}

/* ---- Files read ------------------------------------------------------------------------------ */

/* Each asset remembers the files that its loader read or missed, each once, with a stamp that tells
   whether it has changed. One table finds them all by name, for the watcher and for a change of
   mounts. Many assets may read one file, so a bucket is a list.

   The table grows by linear hashing: one bucket is split at a time, so it never pauses to rehash.
   With 11 buckets, a hash picks one of 16; 11 to 15 do not exist yet, and are still in 3 to 7. */
typedef struct Asset__FileTable {
    Asset__File **buckets, *only; /* a small table's one bucket is `only` */
    size_t used, capacity, mask, count;
    size_t unnotified; /* files that only polling can see change */
} Asset__FileTable;

/* Any file but the one at the asset's own path. Its path follows. */
typedef struct Asset__OtherFile {
    Asset__File file;
    struct Asset__OtherFile *next;
    Asset__Record *asset;
} Asset__OtherFile;

static Asset__OtherFile *assetcache__other(const Asset__File *file)
{
    return (Asset__OtherFile *)(uintptr_t)file;
}

/* Of a file that has been installed. */
static Asset__Record *assetcache__file_asset(Asset__File *file)
{
    return file->is_own ? ASSETCACHE__RECORD(as.files.own, file) : assetcache__other(file)->asset;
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

#define ASSETCACHE__EACH_FILE(files)                        \
    Asset__File *file = assetcache__next_file(files, NULL); \
    file;                                                   \
    file = assetcache__next_file(files, file)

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

static void assetcache__bucket_push(Asset__File **bucket, Asset__File *file)
{
    file->prev = NULL;
    file->next = *bucket;
    if (*bucket) (*bucket)->prev = file;
    *bucket = file;
}

/* Without memory for more buckets, the lists only get longer. */
static void assetcache__table_add(Asset__Memory *memory, Asset__FileTable *table, Asset__File *file)
{
    assetcache__bucket_push(assetcache__bucket(table, file->hash), file);
    table->unnotified += !file->notified;
    if (++table->count <= 2 * table->used + 16) return;

    Asset__File **buckets = table->capacity ? table->buckets : NULL;
    if (!assetcache__grow(memory, (void *)&buckets, &table->capacity, table->used + 1,
                          sizeof(Asset__File *)))
        return;
    if (table->used == 1) buckets[0] = table->only;
    table->buckets = buckets;
    size_t half = table->used & table->mask >> 1;
    Asset__File *rest = buckets[half];
    buckets[half] = buckets[table->used++] = NULL;
    if (table->used > table->mask) table->mask = table->mask * 2 + 1;
    while ((file = rest) != NULL) {
        rest = file->next;
        assetcache__bucket_push(assetcache__bucket(table, file->hash), file);
    }
}

static void assetcache__table_remove(Asset__FileTable *table, const Asset__File *file)
{
    if (file->prev) file->prev->next = file->next;
    else *assetcache__bucket(table, file->hash) = file->next;
    if (file->next) file->next->prev = file->prev;
    table->unnotified -= !file->notified;
    table->count--;
}

/* Adds a zeroed file to a job's; NULL if memory runs out. */
static Asset__File *assetcache__file_new(Asset__Job *job, const char *path)
{
    Asset__Files *files = &job->attempt.files;
    Asset__Record *asset = job->asset;
    if (asset->origin == ASSETCACHE__WHOLE &&
        (path == assetcache__path(asset) || !strcmp(path, assetcache__path(asset)))) {
        files->own.is_own = true;
        return &files->own;
    }
    size_t size = strlen(path) + 1;
    Asset__OtherFile *other =
        (Asset__OtherFile *)assetcache__calloc(job->cache->memory, 1, sizeof *other + size);
    if (!other) return NULL;
    memcpy(other + 1, path, size);
    other->asset = asset;
    other->next = files->others;
    files->others = other;
    return &other->file;
}

static void assetcache__free_files(AssetCache *cache, Asset__Files *files)
{
    for (Asset__OtherFile *other; (other = files->others) != NULL;) {
        files->others = other->next;
        assetcache__free(cache->memory, other,
                         sizeof *other + strlen((const char *)(other + 1)) + 1);
    }
    memset(files, 0, sizeof *files);
}

/* A late source has no stamps, so all of its files get the same one. */
static uint64_t assetcache__stamp(const Asset__Reader *reader)
{
    return reader->late && reader->mount ? reader->mount->serial | (uint64_t)3 << 62
                                         : assetcache__reader_stamp(reader);
}

/* The job's note of a file that it has looked at, which has the stamp of its first look. */
static Asset__File *assetcache__note_file(Asset__Job *job, const Asset__Reader *reader)
{
    Asset__FileTable *table = job->attempt.table;
    for (Asset__File *file = *assetcache__bucket(table, reader->hash); file; file = file->next) {
        const char *path = assetcache__file_path(job->asset, file);
        if (file->hash == reader->hash && strlen(path) == reader->path_size &&
            assetcache__same_text(path, reader->path, reader->path_size,
                                  job->cache->desc.case_sensitive))
            return file;
    }
    Asset__File *file = assetcache__file_new(job, reader->path);
    if (!file) return NULL;
    file->hash = reader->hash;
    file->mount = reader->mount ? (uint32_t)reader->mount->serial : 0;
    file->stamp = assetcache__stamp(reader);
    file->late = reader->late;
    file->notified = reader->notified;
    assetcache__table_add(job->cache->memory, table, file);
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

/* ---- Loaders --------------------------------------------------------------------------------- */

/* What load and finish may call. Inside load, these change only their job's attempt, except that
   naming a dependency takes the lock. */

/* One file that a job needs from a late source. Its name there follows. See "Late sources". */
typedef enum Asset__Answer {
    ASSETCACHE__UNANSWERED,
    ASSETCACHE__FOUND,
    ASSETCACHE__NOT_FOUND,
    ASSETCACHE__REFUSED /* the bytes, if there was memory for them, are the cause */
} Asset__Answer;

typedef struct Asset__Fetch {
    struct Asset__Fetch *next;
    Asset__Job *job;
    Asset__Mount *mount; /* until it is answered */
    uint64_t serial;     /* the mount's */
    Asset__Node node;    /* while it waits for its turn */
    bool counted;        /* among the job's unanswered */

    uint64_t ticket; /* the rest is locked while it is under way */
    Asset__Link link;
    Asset__Answer answer;
    Asset__Block *block;
    const char *bytes;
    size_t size;
} Asset__Fetch;

static Asset__Job *assetcache__job_of(AssetLoad *load)
{
    return (Asset__Job *)(void *)load;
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
        assetcache__free(cache->memory, block, block->size);
    }
}

/* Blocks double up to 32 KiB, so that a load that wants a few bytes holds few while it waits. */
ASSETCACHE_API void *assetload_scratch(AssetLoad *load, size_t size, size_t align)
{
    Asset__Job *job = assetcache__job_of(load);
    Asset__Block **blocks = &job->attempt.blocks;
    size_t last = *blocks ? (*blocks)->size : 64;
    if (align & (align - 1)) return NULL;
    return assetcache__block_alloc(job->cache->memory, blocks, size, align ? align : 16,
                                   last < 16384 ? 2 * last : 32768);
}

static bool assetcache__is_cancelled(void *user)
{
    Asset__Job *job = (Asset__Job *)user;
    assetcache__lock(&job->cache->mutex);
    bool cancelled = job->cancelled || job->cache->stopping;
    assetcache__unlock(&job->cache->mutex);
    return cancelled;
}

ASSETCACHE_API bool assetload_cancelled(AssetLoad *load)
{
    Asset__Job *job = assetcache__job_of(load);
    return job->attempt.starved || assetcache__is_cancelled(job);
}

/* Opens a file in the topmost mount that has it. If that may be a late source, the reader is
   `late`, and the result is the job's fetch from it, or NULL if it has made none. */
static Asset__Fetch *assetcache__open(Asset__Job *job, const char *path, bool probe,
                                      Asset__Reader *reader)
{
    for (uint64_t ceiling = 0;; ceiling = reader->mount->serial) {
        assetcache__reader_init(reader, path, probe, job->serial, job->attempt.began);
        reader->thorough = job->attempt.thorough;
        reader->ceiling = ceiling;
        reader->cancelled = assetcache__is_cancelled;
        reader->user = job;
        assetcache__mounts_open(job->attempt.mounts, 0, reader);
        if (!reader->late) return NULL;
        ASSETCACHE_ASSERT(reader->mount);

        Asset__Fetch *fetch = job->attempt.fetches;
        size_t size = strlen(reader->name);
        while (fetch && (fetch->serial != reader->mount->serial ||
                         strlen((const char *)(fetch + 1)) != size ||
                         !assetcache__same_text((const char *)(fetch + 1), reader->name, size,
                                                job->cache->desc.case_sensitive)))
            fetch = fetch->next;
        if (!fetch || fetch->answer != ASSETCACHE__NOT_FOUND) return fetch;
    }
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
                          : assetcache__block_alloc(job->cache->memory, &job->attempt.blocks,
                                                    part->size + 1, 16, 0);
        if (!part->out) return assetcache__no_memory;
        if (!bytes) ((char *)part->out)[size] = 0;
    }
    if (bytes || (part->size == 0 && size > 0)) return NULL;
    ASSETCACHE_ASSERT(reader);
    return assetcache__reader_read(reader, part->offset, part->out, part->size);
}

/* Notes that the job needs a file from a late source. Whatever the loader makes now is discarded,
   and it runs again when the answer has come. */
static bool assetcache__starve(Asset__Job *job, const Asset__Reader *reader, Asset__Fetch *fetch)
{
    if (job->attempt.failed) return false;
    if (!fetch) {
        size_t size = strlen(reader->name) + 1;
        fetch = (Asset__Fetch *)assetcache__calloc(job->cache->memory, 1, sizeof *fetch + size);
        if (!fetch) {
            assetcache__fail(job, assetcache__no_memory);
            return false;
        }
        memcpy(fetch + 1, reader->name, size);
        fetch->job = job;
        fetch->mount = reader->mount;
        fetch->serial = reader->mount->serial;
        fetch->next = job->attempt.fetches;
        job->attempt.fetches = fetch;
    }
    job->attempt.starved = true;
    return false;
}

/* path is normal; NULL is the job's own file. */
static bool assetcache__read(Asset__Job *job, const char *path, Asset__Read *part)
{
    AssetCache *cache = job->cache;
    if (!path && job->asset->origin == ASSETCACHE__EMBEDDED) {
        const Asset__Embedded *embedded = assetcache__embedded(assetcache__path(job->asset));
        const char *error = assetcache__transfer(job, NULL, embedded->bytes, embedded->size, part);
        return !error || assetcache__explain(job, NULL, error);
    }

    Asset__Reader reader;
    double start = assetcache__span_start(cache);
    Asset__Fetch *fetch =
        assetcache__open(job, path ? path : job->attempt.load.path, false, &reader);
    Asset__Answer answer = fetch ? fetch->answer : ASSETCACHE__UNANSWERED;
    const char *error = reader.error;
    if (answer == ASSETCACHE__REFUSED) error = fetch->bytes ? fetch->bytes : assetcache__no_memory;
    else if (answer == ASSETCACHE__FOUND)
        error = assetcache__transfer(job, &reader, fetch->bytes, fetch->size, part);
    else if (!error && !reader.late)
        error = reader.error = assetcache__transfer(job, &reader, NULL, reader.stat.size, part);
    assetcache__reader_close(&reader);

    Asset__File *file = assetcache__note_file(job, &reader);
    if (!file) assetcache__fail(job, assetcache__no_memory);
    else if (error && reader.mount) file->unreadable = true;
    if (file && file->stamp != assetcache__stamp(&reader)) {
        /* Whichever version the watcher finds, it has the asset load again. */
        file->stamp = ASSETCACHE__UNSURE;
        file->late = false;
        if (!error) error = "it changed between two reads";
    }
    if (!file || error) return assetcache__explain(job, path, error);
    if (reader.late && answer == ASSETCACHE__UNANSWERED)
        return assetcache__starve(job, &reader, fetch);

    if (cache->desc.hot_reload && reader.stat.young && part->size == part->file_size &&
        !file->digest)
        file->digest = (uint32_t)assetcache__digest(0, (const char *)part->out, part->size) | 1;
    assetcache__span(cache, "read", assetcache__path(job->asset), start, part->size);
    return true;
}

/* Where a loader's relative paths start. */
static const char *assetcache__base(const Asset__Job *job)
{
    return job->asset->origin == ASSETCACHE__EMBEDDED ? "" : job->attempt.load.path;
}

static bool assetcache__loader_read(AssetLoad *load, const char *text, Asset__Read *part)
{
    Asset__Job *job = assetcache__job_of(load);
    Asset__Path path;
    if (!job->attempt.loading) {
        assetcache__fail(job, "files can be read only inside load");
        return false;
    }
    if (!text) return assetcache__read(job, NULL, part);
    const char *flaw =
        assetcache__resolve(job->attempt.mounts, assetcache__base(job), text, strlen(text), &path);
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

#define ASSETCACHE__MAX_DEPTH ((1 << 20) - 1)
static int assetcache__deeper(const Asset__Job *job)
{
    return job->depth + (job->depth < ASSETCACHE__MAX_DEPTH);
}

/* The target is pinned at once, so that it stays until the owner has seen the edge. The cache's own
   workers also start a new target themselves, or else each level of a graph would wait a frame. */
static Asset__Edge *assetcache__add_edge(Asset__Job *job, const Asset__Key *key, unsigned flags)
{
    AssetCache *cache = job->cache;
    Asset__Edge *edge = ASSETCACHE__NEW(cache->memory, Asset__Edge);
    assetcache__lock(&cache->mutex);
    Asset__Record *target = edge ? assetcache__key_intern(cache, key, true) : NULL;
    if (target) target->pins++;
    if (target && !target->claimed && !key->flaw && cache->desc.workers > 0 && !job->cancelled) {
        Asset__Job *child = assetcache__job_new(cache, target, job->priority);
        if (child) child->depth = assetcache__deeper(job);
        if (child) assetcache__enqueue(cache, child);
        edge->started = child != NULL;
    }
    assetcache__unlock(&cache->mutex);
    if (!target) {
        assetcache__free(cache->memory, edge, sizeof *edge);
        assetcache__fail(job, assetcache__no_memory);
        return NULL;
    }
    if (edge->started) assetcache__call_worker(cache, cache->types[key->type]->desc.lane);
    edge->target = target;
    edge->optional = (flags & ASSET_OPTIONAL) != 0;
    edge->by_id = (flags & ASSET_BY_ID) != 0;
    *job->attempt.last_edge = edge;
    job->attempt.last_edge = &edge->next;
    return edge;
}

/* The type of a new dependency; or NULL, and the load fails. */
static const Asset__Type *assetcache__may_depend(Asset__Job *job, AssetType type)
{
    const Asset__Type *known = assetcache__type(job->cache, type);
    if (known && job->attempt.loading) return known;
    assetcache__fail(job, known ? "dependencies can be named only inside load"
                                : "a dependency's type is not registered");
    return NULL;
}

ASSETCACHE_API AssetId assetload_depend_with(AssetLoad *load, AssetType type, const char *path,
                                             uint64_t variant, unsigned flags)
{
    Asset__Job *job = assetcache__job_of(load);
    const Asset__Type *known = assetcache__may_depend(job, type);
    if (!known) return assetcache__id(NULL);
    Asset__Path normal;
    Asset__Key key = {NULL, 0, 0, variant, type.bits, 0, 0, NULL};
    assetcache__key_make(&key, known, job->attempt.mounts,
                         path && *path ? assetcache__base(job) : "", path ? path : "", &normal);
    const Asset__Edge *edge = assetcache__add_edge(job, &key, flags);
    return assetcache__id(edge ? edge->target : NULL);
}

ASSETCACHE_API AssetId assetload_depend(AssetLoad *load, AssetType type, const char *path)
{
    return assetload_depend_with(load, type, path, 0, 0);
}

ASSETCACHE_API AssetId assetload_depend_bytes(AssetLoad *load, AssetType type, const char *name,
                                              const void *bytes, size_t size, uint64_t variant,
                                              unsigned flags)
{
    Asset__Job *job = assetcache__job_of(load);
    if (!assetcache__may_depend(job, type)) return assetcache__id(NULL);
    char label[ASSETCACHE_MAX_PATH];
    assetcache__copy_name(label, sizeof label, name && *name ? name : "(embedded)");
    size_t length = strlen(label), allocated = sizeof(Asset__Embedded) + length + 17 + size;
    Asset__Embedded *embedded = NULL;
    if (size <= SIZE_MAX / 2 && (bytes || size == 0))
        embedded = (Asset__Embedded *)assetcache__alloc(job->cache->memory, allocated);
    if (!embedded) {
        assetcache__fail(job, bytes || size == 0 ? assetcache__no_memory
                                                 : "assetload_depend_bytes was given no bytes");
        return assetcache__id(NULL);
    }
    char *path = (char *)memcpy(embedded + 1, label, length + 1), *copy = path + length + 1;
    copy += (0 - (uintptr_t)copy) & 15;
    if (size > 0) memcpy(copy, bytes, size);
    copy[size] = 0;
    embedded->bytes = copy;
    embedded->size = size;
    embedded->allocated = allocated;

    /* The bytes are compared outside the lock. If they differ after all, the edge is only a pin for
       the owner to take out, and the search goes on under the next digest. */
    Asset__Key key = {path, length, 0, variant, type.bits, 0, ASSETCACHE__EMBEDDED, NULL};
    for (embedded->digest = assetcache__hash(copy, size, 0);; embedded->digest++) {
        key.hash = assetcache__key_hash(path, length, key.origin, key.type, variant);
        Asset__Edge *edge = assetcache__add_edge(job, &key, flags);
        Asset__Record *target = edge ? edge->target : NULL;
        if (target && assetcache__path(target) == path) return assetcache__id(target);
        if (!target ||
            memcmp(assetcache__embedded(assetcache__path(target))->bytes, copy, size) == 0) {
            assetcache__free_embedded(job->cache, path);
            return assetcache__id(target);
        }
        edge->kind = ASSETCACHE__SPARE;
    }
}

/* A finish mostly asks in the order that its load did. For any other order, the dependencies are
   marked, until some walk of the graph wipes the marks. */
ASSETCACHE_API void *assetload_get(AssetLoad *load, AssetId id)
{
    Asset__Job *job = assetcache__job_of(load);
    AssetCache *cache = job->cache;
    if (job->attempt.loading) assetcache__fail(job, "assetload_get works only inside finish");
    if (job->attempt.loading || id.bits == 0) return NULL;

    const Asset__Record *target = assetcache__record(cache, id);
    if (job->next_get && job->next_get->target == target) {
        job->next_get = job->next_get->next;
    } else if (!target || !job->marks || target->visit != job->marks) {
        Asset__Walk walk = assetcache__walk(cache);
        job->marks = walk.visit;
        for (Asset__Edge *edge = job->edges; edge; edge = edge->next)
            assetcache__walk_add(&walk, edge->target);
        if (!target || target->visit != job->marks) {
            assetcache__fail(job, "assetload_get was given an id that is no dependency");
            return NULL;
        }
    }
    if (assetcache__failure(target)) return cache->types[target->type]->desc.placeholder;
    return target->job ? target->job->attempt.load.data : target->view.data;
}

ASSETCACHE_API bool assetload_again(AssetLoad *load)
{
    Asset__Job *job = assetcache__job_of(load);
    if (job->attempt.loading) assetcache__fail(job, "assetload_again works only inside finish");
    job->attempt.again = true;
    return true;
}

/* Gives the job what its loader starts from: its file, or for a sub-asset the whole. */
static bool assetcache__prepare(Asset__Job *job)
{
    AssetLoad *load = &job->attempt.load;
    const AssetTypeDesc *type = &job->type->desc;
    if (job->asset->origin == ASSETCACHE__PART) {
        load->path = assetcache__after_path(job->asset);
        load->label = assetcache__path(job->asset) + strlen(load->path) + 1;
        const char *slash = strrchr(load->path, '/'), *name = slash ? slash + 1 : load->path;
        load->whole = assetload_depend_with(load, type->whole_type, name, load->variant, 0);

        /* Only a type that reads parts of it has a late source send the file once more. */
        Asset__Reader reader;
        Asset__Fetch *fetch = assetcache__open(job, load->path, true, &reader);
        assetcache__reader_close(&reader);
        if (fetch && fetch->answer == ASSETCACHE__FOUND) load->file_size = fetch->size;
        else if (!reader.error && !reader.late) load->file_size = reader.stat.size;
        if (!reader.late || fetch || !type->streamed) return !job->attempt.failed;
    }
    char nothing;
    Asset__Read part = {0, 0, type->streamed ? &nothing : NULL, 0};
    if (!assetcache__read(job, NULL, &part)) return false;
    if (!type->streamed) load->bytes = part.out;
    load->size = part.size;
    load->file_size = part.file_size;
    return true;
}

/* On a worker: reads the file and calls load. */
static void assetcache__run_load(Asset__Job *job)
{
    AssetCache *cache = job->cache;
    Asset__Attempt *attempt = &job->attempt;
    const AssetTypeDesc *type = &job->type->desc;
    assetcache__span(cache, "wait", assetcache__path(job->asset), attempt->sent, 0);
    double start = assetcache__clock(cache);
    Asset__FileTable table;
    assetcache__table_init(&table);
    attempt->table = &table;
    attempt->last_edge = &attempt->edges;
    attempt->load.path = assetcache__path(job->asset);
    attempt->load.bytes = "";
    attempt->load.user = type->user;
    attempt->load.variant = job->asset->variant;
    attempt->load.type.bits = job->asset->type;

    attempt->loading = true;
    if (!attempt->result) assetcache__fail(job, assetcache__no_memory);
    else if (!type->load && !type->finish) assetcache__fail(job, "its type has no loader");
    else if (assetcache__prepare(job)) {
        double called = assetcache__span_start(cache);
        attempt->ran = true;
        attempt->has_data = !type->load || type->load(&attempt->load);
        if (type->load)
            assetcache__span(cache, "load", assetcache__path(job->asset), called,
                             attempt->load.cost);
    }
    attempt->loading = false;
    attempt->table = NULL;
    assetcache__table_free(cache->memory, &table);
    if (!attempt->starved) assetcache__verdict(job, attempt->has_data, "its loader refused it");

    /* What the job holds from now until its finish counts against max_loading_bytes. */
    if (attempt->failed || attempt->starved || !type->finish)
        assetcache__free_blocks(cache, &attempt->blocks);
    if (attempt->has_data) attempt->bytes = attempt->load.cost;
    for (const Asset__Block *block = attempt->blocks; block; block = block->next)
        attempt->bytes += block->size;
    attempt->seconds = assetcache__clock(cache) - start;
}

/* ---- Workers --------------------------------------------------------------------------------- */

/* Each lane is a queue with its own workers. A job goes from there to a worker to the outbox. */

typedef struct Asset__Worker {
    Asset__Thread thread;
    AssetCache *cache;
    int lane, index;
} Asset__Worker;

static bool assetcache__poll_files(AssetCache *cache);
static bool assetcache__is_polling(const AssetCache *cache);

/* The cache is locked for this and all down to assetcache__collect.

   Among equal priorities the deepest dependency goes first, so that the loads that have begun end,
   and give their memory back, before more begin. */
static void assetcache__line_up(Asset__Node **queue, Asset__Node *node, const Asset__Job *job)
{
    double rank = (double)job->priority * (ASSETCACHE__MAX_DEPTH + 1) + job->depth;
    assetcache__heap_add(queue, node, -rank, job->serial);
}

static void assetcache__enqueue(AssetCache *cache, Asset__Job *job)
{
    Asset__Lane *lane = &cache->lanes[job->type->desc.lane];
    job->cancelled = false;
    job->serial = ++cache->serial;
    job->attempt.sent = assetcache__span_start(cache);
    assetcache__line_up(&lane->queue, &job->node, job);
    lane->length++;
}

/* Takes the job out of its lane, and gives it what a load needs from under the lock. */
static void assetcache__pick(AssetCache *cache, Asset__Lane *lane, Asset__Job *job)
{
    Asset__Attempt *attempt = &job->attempt;
    assetcache__heap_remove(&lane->queue, &job->node);
    lane->length--;
    attempt->mounts = cache->mounts;
    attempt->mounts->users++;
    attempt->began = cache->serial;
    attempt->thread = assetcache__thread_id();
    attempt->result = (Asset__Result *)assetcache__pool_take(cache->memory, &cache->result_pool,
                                                             sizeof(Asset__Result));
}

/* Whether something that is in memory already, or the owner itself, waits for the job. */
static bool assetcache__is_needed(const Asset__Job *job)
{
    return job->depth > 0 || job->priority == INT_MAX;
}

/* Whether max_loading_bytes lets the job start. The limit may be used up by jobs that are blocked
   until others have loaded, so there are two ways past it. `unblocked` counts as not blocked. */
static bool assetcache__has_room(const AssetCache *cache, const Asset__Job *job, size_t unblocked)
{
    size_t limit = cache->desc.max_loading_bytes;
    size_t loading = cache->backlog.bytes + cache->outbox_bytes;
    if (loading < limit || limit == SIZE_MAX) return true;

    /* A job that is needed may go, while little of what is loading can move on without it. */
    bool needed = assetcache__is_needed(job);
    if (needed && loading - cache->backlog.blocked + unblocked < limit / 8) return true;

    /* And if nothing at all would happen otherwise, one job may go. */
    for (int i = 0; i < ASSETCACHE_MAX_LANES && !needed; i++) {
        Asset__Node *first = cache->lanes[i].queue;
        if (first && assetcache__is_needed(ASSETCACHE__JOB(node, first))) return false;
    }
    return !cache->backlog.busy && unblocked == 0 && assetcache__list_empty(&cache->running) &&
           assetcache__list_empty(&cache->outbox) && assetcache__list_empty(&cache->delivered);
}

/* Whether the lane has a job that may start. If it has one that may not, it is marked as held. */
static bool assetcache__can_run(const AssetCache *cache, Asset__Lane *lane)
{
    if (!lane->queue || cache->stopping) return false;
    if (assetcache__has_room(cache, ASSETCACHE__JOB(node, lane->queue), 0)) return true;
    lane->held = true;
    lane->burst = 64;
    return false;
}

/* Runs the most urgent job that may start, of one lane or (negative) of any. */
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

static size_t assetcache__backlog_bytes(const AssetCache *cache)
{
    size_t bytes = cache->inbox_bytes;
    for (int phase = 0; phase < ASSETCACHE__PHASES; phase++) bytes += cache->charges[phase];
    return bytes;
}

/* The owner tells the workers how much it still holds, and wakes those that were held back. A
   finish that goes on resting may be waiting for a load, so in the end it does not count as
   busy. */
static void assetcache__tell(AssetCache *cache)
{
    Asset__Backlog *backlog = &cache->backlog;
    backlog->bytes = assetcache__backlog_bytes(cache);
    backlog->blocked = cache->charges[ASSETCACHE__SENT] + cache->charges[ASSETCACHE__FETCHING] +
                       cache->charges[ASSETCACHE__WAITING];
    backlog->busy = cache->finishing || cache->fetching > 0 ||
                    !assetcache__list_empty(&cache->inbox) ||
                    !assetcache__list_empty(&cache->unblocked) ||
                    (!assetcache__list_empty(&cache->resting) && cache->rounds_of_resting < 64);
    for (int i = 0; i < ASSETCACHE_MAX_LANES && cache->desc.workers > 0; i++) {
        Asset__Lane *lane = &cache->lanes[i];
        if (!lane->held || !assetcache__can_run(cache, lane)) continue;
        lane->held = false;
        assetcache__wake_all(&lane->has_work);
    }
}

/* The owner takes all that has come back, in one step. False if that is nothing. */
static bool assetcache__collect(AssetCache *cache)
{
    bool any = !assetcache__list_empty(&cache->outbox);
    assetcache__list_move(&cache->inbox, &cache->outbox);
    cache->inbox_bytes += cache->outbox_bytes;
    cache->outbox_bytes = 0;
    cache->has_deliveries = !assetcache__list_empty(&cache->delivered);
    assetcache__tell(cache);
    return any || cache->has_deliveries;
}

/* Lets loads that were held back go on. A job system has used up their tasks, so it gets new ones,
   in bursts that double for as long as none is refused. */
static void assetcache__make_room(AssetCache *cache)
{
    size_t tasks[ASSETCACHE_MAX_LANES] = {0};
    assetcache__lock(&cache->mutex);
    assetcache__tell(cache);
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

ASSETCACHE_API bool assetcache_work(AssetCache *cache, int lane)
{
    assetcache__lock(&cache->mutex);
    bool worked = (lane <= 0 && assetcache__poll_files(cache)) || assetcache__run_best(cache, lane);
    if (worked) assetcache__wake_one(&cache->has_result);
    assetcache__unlock(&cache->mutex);
    return worked;
}

/* Waking an owner that waits costs more than a small load, and takes a processor from the workers.
   So a worker with plenty to go on with lets a few quick results gather, unless one is urgent. */
static bool assetcache__may_put_off_waking(AssetCache *cache, Asset__Lane *lane, unsigned loads)
{
    const Asset__Job *last = ASSETCACHE__JOB(link, cache->outbox.prev);
    bool urgent = last->priority == INT_MAX || last->attempt.edges || last->attempt.starved;
    bool little = loads % 32 != 0 && last->attempt.seconds < 0.001 && cache->outbox_bytes < 1 << 20;
    return !urgent && little && lane->length > 16 && assetcache__can_run(cache, lane);
}

static void assetcache__worker_main(Asset__Thread *thread)
{
    const Asset__Worker *worker = (const Asset__Worker *)(void *)thread;
    AssetCache *cache = worker->cache;
    const AssetCacheDesc *desc = &cache->desc;
    Asset__Lane *lane = &cache->lanes[worker->lane];
    if (desc->worker_start) desc->worker_start(desc->worker_user, worker->lane, worker->index);
    assetcache__lock(&cache->mutex);
    for (unsigned loads = 0; !cache->stopping;) {
        if (worker->lane == 0 && assetcache__poll_files(cache)) continue;
        bool can_run = assetcache__can_run(cache, lane);
        if (can_run) assetcache__run_next(cache, lane);
        if (!assetcache__list_empty(&cache->outbox) &&
            !(can_run && assetcache__may_put_off_waking(cache, lane, ++loads)))
            assetcache__wake_one(&cache->has_result);
        if (!can_run) assetcache__sleep(&lane->has_work, &cache->mutex);
    }
    assetcache__unlock(&cache->mutex);
    if (desc->worker_stop) desc->worker_stop(desc->worker_user, worker->lane, worker->index);
}

/* Starts those of a lane's workers that are not running yet. */
static bool assetcache__start_lane(AssetCache *cache, int number)
{
    Asset__Lane *lane = &cache->lanes[number];
    if (lane->count > 0 && !lane->workers)
        lane->workers = (Asset__Worker *)assetcache__calloc(cache->memory, (size_t)lane->count,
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

/* Afterwards no job is running, nor will be. */
static void assetcache__stop_workers(AssetCache *cache)
{
    assetcache__lock(&cache->mutex);
    cache->stopping = true;
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) assetcache__wake_all(&cache->lanes[i].has_work);
    while (!assetcache__list_empty(&cache->running) || assetcache__is_polling(cache))
        assetcache__sleep(&cache->has_result, &cache->mutex);
    assetcache__collect(cache);
    assetcache__unlock(&cache->mutex);
    for (Asset__Lane *lane = cache->lanes; lane < cache->lanes + ASSETCACHE_MAX_LANES; lane++) {
        for (int i = 0; i < lane->started; i++) assetcache__thread_join(&lane->workers[i].thread);
        assetcache__free(cache->memory, lane->workers, (size_t)lane->count * sizeof(Asset__Worker));
    }
}

/* Gets a worker for a job that has been enqueued. This comes after the unlock, or else the worker
   would wake only to wait for the lock. */
static void assetcache__call_worker(AssetCache *cache, int lane)
{
    const AssetCacheDesc *desc = &cache->desc;
    if (desc->workers > 0) assetcache__wake_one(&cache->lanes[lane].has_work);
    else if (desc->schedule && !cache->stopping) desc->schedule(desc->schedule_user, lane);
}

static void assetcache__send(AssetCache *cache, Asset__Job *job)
{
    assetcache__move(cache, job, ASSETCACHE__SENT);
    assetcache__lock(&cache->mutex);
    assetcache__enqueue(cache, job);
    assetcache__unlock(&cache->mutex);
    assetcache__call_worker(cache, job->type->desc.lane);
}

/* Takes a SENT job back. If a worker has it, it is cancelled instead, and comes back later. */
static bool assetcache__recall(AssetCache *cache, Asset__Job *job)
{
    Asset__Lane *lane = &cache->lanes[job->type->desc.lane];
    assetcache__lock(&cache->mutex);
    bool queued = assetcache__heap_remove(&lane->queue, &job->node);
    lane->length -= queued;
    job->cancelled = !queued;
    assetcache__unlock(&cache->mutex);
    return queued;
}

/* A number above the serial of every job so far. */
static uint64_t assetcache__next_serial(AssetCache *cache)
{
    assetcache__lock(&cache->mutex);
    uint64_t serial = ++cache->serial;
    assetcache__unlock(&cache->mutex);
    return serial;
}

/* Gives up one use of a set of mounts. Those of the set in effect are counted up without a lock. */
static void assetcache__mounts_release(AssetCache *cache, Asset__Mounts **set)
{
    if (*set == cache->mounts) cache->mounts_returned++;
    else {
        assetcache__lock(&cache->mutex);
        bool last = --(*set)->users == 0;
        assetcache__unlock(&cache->mutex);
        if (last) assetcache__mounts_free(cache->storage, *set);
    }
    *set = NULL;
}

/* Debug: true, and the load fails, if this thread is inside one. */
static bool assetcache__called_by_load(AssetCache *cache)
{
    Asset__Job *found = NULL;
    if (!ASSETCACHE__DEBUGGING(cache)) return false;
    assetcache__lock(&cache->mutex);
    for (ASSETCACHE__EACH_LINK(&cache->running)) {
        Asset__Job *job = ASSETCACHE__JOB(link, link);
        if (assetcache__is_this_thread(job->attempt.thread)) found = job;
    }
    assetcache__unlock(&cache->mutex);
    if (found) assetcache__fail(found, "load made one of the owner's calls: use assetload_depend");
    return found != NULL;
}

/* ---- Priorities ------------------------------------------------------------------------------ */

/* A job has the highest priority of its asset's refs, or the highest that it has ever inherited
   from a job that needs it. Refs at priority 0 are only counted; the others are in a heap. */

typedef struct Asset__Site {
    uint32_t file; /* a number among the cache's file names, or 0 */
    int line;
} Asset__Site;

typedef struct Asset__Ref {
    Asset__Slot slot;
    Asset__Record *asset;
    struct Asset__Request *request; /* a plain ref has none */
    union {
        Asset__Link link;     /* among the asset's holders */
        Asset__Site released; /* once it is free */
    } as;
    Asset__Site acquired;
} Asset__Ref;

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
    char holder[48];
} Asset__Request;

#define ASSETCACHE__REF(at) ASSETCACHE__ITEM(Asset__Ref, as.link, at)

static void assetcache__add_rank(Asset__Job *job, Asset__Request *request)
{
    if (!job || !request || request->priority == 0) return;
    assetcache__heap_add(&job->ranks, &request->rank, -(double)request->priority, 0);
    job->ranked++;
}

static void assetcache__remove_rank(Asset__Job *job, Asset__Request *request)
{
    if (!job || !request || request->priority == 0) return;
    assetcache__heap_remove(&job->ranks, &request->rank);
    job->ranked--;
}

static int assetcache__wanted_priority(const Asset__Job *job)
{
    int priority = job->inherited;
    if (job->asset->refs > job->ranked && priority < 0) priority = 0;
    if (job->ranks && -job->ranks->key > priority) priority = (int)-job->ranks->key;
    return priority;
}

/* Moves the job to its new place in whichever queue it is in. */
static void assetcache__set_rank(AssetCache *cache, Asset__Job *job, int priority, int depth)
{
    Asset__Node **queue = &cache->lanes[job->type->desc.lane].queue;
    assetcache__lock(&cache->mutex);
    job->priority = priority;
    job->depth = depth;
    if (job->phase == ASSETCACHE__SENT && assetcache__heap_remove(queue, &job->node))
        assetcache__line_up(queue, &job->node, job);
    assetcache__unlock(&cache->mutex);

    if (job->phase == ASSETCACHE__FINISHING &&
        assetcache__heap_remove(&cache->finishing, &job->node))
        assetcache__heap_add(&cache->finishing, &job->node, -(double)priority, job->node.order);
    if (job->phase != ASSETCACHE__FETCHING) return;
    for (Asset__Fetch *fetch = job->attempt.fetches; fetch; fetch = fetch->next) {
        if (!fetch->node.prev) continue;
        Asset__Node *waiting = (Asset__Node *)fetch->mount->waiting;
        assetcache__heap_remove(&waiting, &fetch->node);
        assetcache__line_up(&waiting, &fetch->node, job);
        fetch->mount->waiting = waiting;
    }
}

/* Hands a priority down to a job. If it rises, it joins the stack of those to hand it further. */
static void assetcache__bequeath(AssetCache *cache, Asset__Job *job, int priority,
                                 Asset__Job **stack)
{
    if (!job) return;
    if (job->inherited < priority) job->inherited = priority;
    if (job->priority >= priority) return;
    assetcache__set_rank(cache, job, priority, job->depth);
    job->next = *stack;
    *stack = job;
}

/* Raises all that the jobs on the stack wait for. An essential job waits for its transaction. */
static void assetcache__raise_below(AssetCache *cache, Asset__Job *stack, int priority,
                                    bool transaction_too)
{
    Asset__Transaction *transaction = cache->transaction;
    for (Asset__Job *job;;) {
        if (transaction_too && transaction->priority < priority) {
            transaction->priority = priority;
            for (ASSETCACHE__EACH_LINK(&transaction->members))
                assetcache__bequeath(cache, ASSETCACHE__JOB(member, link), priority, &stack);
        }
        if ((job = stack) == NULL) return;
        stack = job->next;
        transaction_too = job->spare || job->phase == ASSETCACHE__DONE;
        for (Asset__Edge *edge = job->edges; edge; edge = edge->next)
            assetcache__bequeath(cache, edge->target->job, priority, &stack);
    }
}

/* Gives the job, if any, a priority that it will never fall below. */
static void assetcache__raise(AssetCache *cache, Asset__Job *job, int priority)
{
    Asset__Job *stack = NULL;
    assetcache__bequeath(cache, job, priority, &stack);
    assetcache__raise_below(cache, stack, priority, false);
}

/* Follows a change among the asset's refs. O(1), plus the jobs that rise. */
static void assetcache__rerank(AssetCache *cache, Asset__Job *job)
{
    int priority = job ? assetcache__wanted_priority(job) : 0;
    if (!job || priority == job->priority) return;
    bool rises = priority > job->priority;
    assetcache__set_rank(cache, job, priority, job->depth);
    if (!rises) return;
    job->next = NULL;
    assetcache__raise_below(cache, job, priority, false);
}

/* ---- Cycles ---------------------------------------------------------------------------------- */

/* Each WAITING group waits for one job, so the groups form trees, whose roots are the jobs that
   wait for nothing. A group that is about to wait is a root. If its target is in its own tree, the
   path between them is a cycle, and becomes one group.

       a --> b --> c --> d       d has just loaded, and needs b:  a --> (b c d)

   That is the path-based search for strongly connected components, paused wherever it meets a load
   that has not ended. Each edge is passed once, however the loads are ordered. */

static void assetcache__group_init(Asset__Job *job)
{
    Asset__Wait *wait = &job->wait;
    wait->leader = job;
    wait->size = 1;
    wait->awaits = wait->turn = NULL;
    assetcache__list_init(&wait->members);
    assetcache__link(&wait->members, &wait->member);
}

/* The next group towards the root. A shortcut holds until the job that it names is done. */
static Asset__Job *assetcache__towards_root(const AssetCache *cache, const Asset__Job *group)
{
    const Asset__Record *asset = assetcache__record(cache, group->wait.shortcut);
    const Asset__Job *job = asset ? asset->job : NULL;
    bool holds =
        job && job->serial == group->wait.shortcut_serial && job->phase != ASSETCACHE__DONE;
    return (holds ? job : group->wait.awaits)->wait.leader;
}

static void assetcache__set_shortcut(Asset__Job *group, const Asset__Job *root)
{
    group->wait.shortcut = assetcache__id(root->asset);
    group->wait.shortcut_serial = root->serial;
}

/* The smaller group's members join the larger, which is returned. */
static Asset__Job *assetcache__merge(Asset__Job *a, Asset__Job *b)
{
    Asset__Job *larger = a->wait.size >= b->wait.size ? a : b, *smaller = larger == a ? b : a;
    Asset__Link *members = &larger->wait.members;
    for (Asset__Link *link; (link = assetcache__list_pop(&smaller->wait.members)) != NULL;) {
        Asset__Job *job = ASSETCACHE__JOB(wait.member, link);
        job->wait.leader = larger;
        assetcache__link(job->wait.unmet ? members->next : members, link);
    }
    larger->wait.size += smaller->wait.size;
    return larger;
}

/* Makes an unblocked group wait for a job of another, unless that closes a cycle. */
static void assetcache__await(AssetCache *cache, Asset__Job *group, Asset__Job *target)
{
    Asset__Job *root = target->wait.leader;
    while (root->wait.awaits) root = assetcache__towards_root(cache, root);
    assetcache__unlink(&group->link);

    if (root != group) {
        for (Asset__Job *step = target->wait.leader, *next; step != root; step = next) {
            next = assetcache__towards_root(cache, step);
            assetcache__set_shortcut(step, root);
        }
        assetcache__set_shortcut(group, root);
        group->wait.awaits = target;
        assetcache__link(&target->wait.waiters, &group->link);
        return;
    }
    for (Asset__Job *step; (step = target->wait.leader) != group;) {
        target = step->wait.awaits;
        ASSETCACHE_ASSERT(target);
        step->wait.awaits = NULL;
        assetcache__unlink(&step->link);
        group = assetcache__merge(group, step);
    }
    assetcache__link(cache->unblocked.next, &group->link);
}

/* The target of the job's first unmet edge is done, or in its own group. A job that lacks it still
   waits for the rest, so that the log can name every fault. */
static void assetcache__pass_edge(AssetCache *cache, Asset__Job *job)
{
    Asset__Edge *edge = job->wait.unmet;
    const Asset__Job *target = edge->target->job;
    if (target && target->phase == ASSETCACHE__DONE) job->built_on = cache->transaction->number;
    edge->lacking =
        (!target || target->phase == ASSETCACHE__DONE) && assetcache__failure(edge->target);
    if (edge->lacking) edge->target->missed = true;
    if (edge->lacking && !edge->optional && !job->attempt.failed)
        assetcache__fail_for(cache, job, edge->target);

    job->wait.unmet = edge->next;
    if (job->wait.unmet) return;
    assetcache__unlink(&job->wait.member);
    assetcache__link(&job->wait.leader->wait.members, &job->wait.member);
}

/* If a member has failed, fails the rest of its cycle, each for the member that it needs. */
static bool assetcache__spread_failure(AssetCache *cache, Asset__Job *group)
{
    if (group->wait.size == 1) return group->attempt.failed;
    Asset__Walk walk = assetcache__walk(cache);
    for (ASSETCACHE__EACH_LINK(&group->wait.members)) {
        const Asset__Job *job = ASSETCACHE__JOB(wait.member, link);
        if (job->attempt.failed) assetcache__walk_add(&walk, job->asset);
    }
    for (Asset__Record *asset = walk.first; asset; asset = asset->next) {
        for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
            const Asset__Edge *edge = ASSETCACHE__EDGE(link);
            if (edge->kind == ASSETCACHE__PENDING && edge->dependent->job->wait.leader == group &&
                assetcache__walk_add(&walk, edge->dependent))
                assetcache__fail_for(cache, edge->dependent->job, asset);
        }
    }
    return walk.first != NULL;
}

/* For a job that is done, or gives up what it has made. Its group breaks up, and whatever was in it
   or waited for the job looks at its edges again. */
static void assetcache__leave_group(AssetCache *cache, Asset__Job *job)
{
    Asset__Job *group = job->wait.leader;
    if (group->phase == ASSETCACHE__WAITING || group->phase == ASSETCACHE__FINISHING) {
        assetcache__heap_remove(&cache->finishing, &group->node);
        assetcache__unlink(&group->link);
    }
    group->wait.awaits = group->wait.turn = NULL;
    if (group->wait.size > 1) {
        Asset__Link members;
        assetcache__list_init(&members);
        assetcache__list_move(&members, &group->wait.members);
        for (Asset__Link *link; (link = assetcache__list_pop(&members)) != NULL;) {
            Asset__Job *member = ASSETCACHE__JOB(wait.member, link);
            assetcache__group_init(member);
            if (member == job || member->phase == ASSETCACHE__DONE) continue;
            if (member->phase == ASSETCACHE__FINISHING)
                assetcache__move(cache, member, ASSETCACHE__WAITING);
            member->wait.unmet = member->edges;
            assetcache__link(&cache->unblocked, &member->link);
        }
    }
    for (ASSETCACHE__EACH_LINK(&job->wait.waiters)) ASSETCACHE__JOB(link, link)->wait.awaits = NULL;
    assetcache__list_move(&cache->unblocked, &job->wait.waiters);
}

/* ---- Watching -------------------------------------------------------------------------------- */

/* The watcher polls files, a batch at a time, on a worker if there is one.

       a pass over the table, or a hint --> due --> in the batch --> unchanged: forgotten
                                             ^                   '-> changed: settling, and if it
                                             '-- after the interval ---' is the same then, reloaded

   Each interval, a pass starts over the files that the system will not tell us about, and a few of
   the rest are polled as well, in case it has failed to. */

enum { ASSETCACHE__BATCH = 256 };

/* The owner's note of a file that is to be polled. */
typedef struct Asset__Poll {
    Asset__Slot slot;
    Asset__Link link;  /* due or settling; in neither, it is in the batch */
    Asset__File *file; /* NULL if that was dropped meanwhile */
    uint64_t seen;     /* the new stamp, while it settles */
    double seen_at, seen_clock;
    uint64_t offset, digest; /* how far the check of its bytes has come */
    bool settling, hinted;
} Asset__Poll;

/* The worker's copy of that, with all that it needs from the file. */
typedef struct Asset__Probe {
    Asset__Poll *poll;
    const char *path;
    uint64_t stamp, floor, offset, digest;
    uint32_t expected; /* the digest that the bytes had */
    bool notified;
} Asset__Probe;

typedef enum Asset__BatchState {
    ASSETCACHE__NO_BATCH,
    ASSETCACHE__QUEUED,
    ASSETCACHE__POLLING,
    ASSETCACHE__POLLED
} Asset__BatchState;

typedef struct Asset__Watcher {
    Asset__Slab polls;
    Asset__Link due, settling;
    double began, began_clock;
    size_t cursor;                    /* the pass's next bucket; SIZE_MAX between passes */
    size_t slow_cursor, slow_buckets; /* likewise for notified files, and how many are left */
    bool everything, everything_next; /* this pass, and the next, takes notified files too */
    bool hinting, has_hints;
    uint64_t hinted; /* the cache's serial at the latest hint */

    Asset__BatchState state; /* locked. The rest is the worker's while it is POLLING. */
    Asset__Mounts *mounts;
    uint64_t serial;
    size_t count, done, read;
    Asset__Probe probes[ASSETCACHE__BATCH];
    char paths[32 * ASSETCACHE_MAX_PATH];
} Asset__Watcher;

static void assetcache__touch(AssetCache *cache, Asset__Record *asset);

static Asset__Poll *assetcache__poll_of(const Asset__Watcher *watcher, const Asset__File *file)
{
    return file->poll ? (Asset__Poll *)assetcache__slab_item(&watcher->polls, file->poll - 1u)
                      : NULL;
}

/* Makes the file due, unless it is being polled already. Without memory, a pass will find it. */
static void assetcache__poll_soon(AssetCache *cache, Asset__File *file, bool hinted)
{
    Asset__Watcher *watcher = cache->watcher;
    Asset__Poll *poll = assetcache__poll_of(watcher, file);
    if (poll) poll->hinted = poll->hinted || hinted;
    else if (!assetcache__slab_reserve(cache->memory, &watcher->polls))
        watcher->everything_next = true;
    else {
        poll = (Asset__Poll *)assetcache__slab_take(&watcher->polls);
        memset(&poll->link, 0, sizeof *poll - offsetof(Asset__Poll, link));
        poll->file = file;
        file->poll = (unsigned)(poll->slot.id % ASSETCACHE__SLOTS + 1) & 0x1FFFFFF;
        assetcache__link(&watcher->due, &poll->link);
    }
}

static void assetcache__poll_end(Asset__Watcher *watcher, Asset__Poll *poll)
{
    if (poll->file) poll->file->poll = 0;
    assetcache__unlink(&poll->link);
    assetcache__slab_give(&watcher->polls, &poll->slot);
}

static void assetcache__take_hint(void *user, const char *path)
{
    AssetCache *cache = (AssetCache *)user;
    uint32_t hash = assetcache__hash_name(path, strlen(path));
    cache->watcher->has_hints = true;
    for (Asset__File *file = *assetcache__bucket(cache->files, hash); file; file = file->next)
        if (file->hash == hash) assetcache__poll_soon(cache, file, true);
}

/* Notifications cost something to set up, so they begin once one batch cannot hold every file. */
static void assetcache__take_hints(AssetCache *cache)
{
    Asset__Watcher *watcher = cache->watcher;
    size_t files =
        cache->files->count > cache->stats.count ? cache->files->count : cache->stats.count;
    if (!watcher->hinting && files <= ASSETCACHE__BATCH) return;
    if (!watcher->hinting && !assetcache__has_threads(cache))
        cache->process = assetcache__process_id(); /* it may have forked before */
    watcher->hinting = true;
    if (!assetcache__hints(cache->storage, cache->mounts, assetcache__take_hint, cache))
        watcher->everything_next = watcher->has_hints = true;
    if (watcher->has_hints) watcher->hinted = assetcache__next_serial(cache);
    watcher->has_hints = false;
}

/* Takes an asset's files out of the table, and frees them. */
static void assetcache__drop_files(AssetCache *cache, Asset__Record *asset)
{
    for (ASSETCACHE__EACH_FILE(&asset->as.files)) {
        Asset__Poll *poll = assetcache__poll_of(cache->watcher, file);
        if (poll && poll->link.next) assetcache__poll_end(cache->watcher, poll);
        else if (poll) poll->file = NULL;
        assetcache__table_remove(cache->files, file);
    }
    assetcache__free_files(cache, &asset->as.files);
}

/* The job's files replace its record's, and are watched from now on. */
static void assetcache__keep_files(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    Asset__Files *files = &job->attempt.files;
    if (job->attempt.failed && asset->origin == ASSETCACHE__WHOLE && !files->own.is_own) {
        files->own.is_own = true; /* it failed before it looked, so the watcher has it try again */
        files->own.hash = assetcache__hash_name(assetcache__path(asset), asset->path_size);
        files->own.stamp = ASSETCACHE__UNSURE;
    }
    assetcache__drop_files(cache, asset);
    asset->as.files = *files;
    memset(files, 0, sizeof *files);

    /* A hint that came while the job ran may have been about one of these. */
    bool unsure = cache->watcher && cache->watcher->hinted > job->attempt.began;
    for (ASSETCACHE__EACH_FILE(&asset->as.files)) {
        if (file->stamp == ASSETCACHE__UNSURE) file->notified = false;
        assetcache__table_add(cache->memory, cache->files, file);
        if (unsure && file->notified) assetcache__poll_soon(cache, file, false);
    }
    if (cache->watcher && !cache->watcher->hinting) assetcache__take_hints(cache);
}

/* Checks the next piece of a file whose stamp is too young to be trusted. If the bytes turn out to
   differ, so does the stamp. A large file is checked only once, when it is no longer young. */
static void assetcache__probe_bytes(AssetCache *cache, Asset__Probe *probe, Asset__Reader *reader)
{
    uint64_t size = reader->stat.size, offset = probe->offset;
    probe->offset = 0;
    if (offset > size || (size > ASSETCACHE__PIECE && reader->stat.young)) return;
    size_t piece = size - offset < ASSETCACHE__PIECE ? (size_t)(size - offset) : ASSETCACHE__PIECE;
    char *bytes = (char *)assetcache__alloc(cache->memory, piece + 1);
    if (bytes && !assetcache__reader_read(reader, offset, bytes, piece)) {
        probe->digest = assetcache__digest(offset ? probe->digest : 0, bytes, piece);
        uint32_t difference = probe->expected ^ ((uint32_t)probe->digest | 1);
        if (offset + piece < size) probe->offset = offset + piece;
        else if (difference) probe->stamp ^= difference;
        else if (!reader->stat.young) probe->expected = 0;
    }
    assetcache__free(cache->memory, bytes, piece + 1);
    cache->watcher->read += piece;
}

/* Finds what a file's stamp is now. Late sources are passed over: if the file came from one, only
   the mounts above that are asked. */
static void assetcache__probe(AssetCache *cache, Asset__Probe *probe)
{
    const Asset__Watcher *watcher = cache->watcher;
    Asset__Reader reader;
    for (uint64_t ceiling = 0;; ceiling = reader.mount->serial) {
        assetcache__reader_init(&reader, probe->path, !probe->expected, watcher->serial,
                                watcher->serial);
        reader.ceiling = ceiling;
        assetcache__mounts_open(watcher->mounts, probe->floor, &reader);
        if (!reader.late) break;
        ASSETCACHE_ASSERT(reader.mount);
    }
    uint64_t stamp =
        reader.mount || !probe->floor ? assetcache__reader_stamp(&reader) : probe->stamp;
    bool check = probe->expected && stamp == probe->stamp && !reader.error;
    probe->stamp = stamp;
    probe->notified = reader.notified;
    if (check) assetcache__probe_bytes(cache, probe, &reader);
    else probe->offset = 0;
    assetcache__reader_close(&reader);
}

/* Polls the batch, or as much of it as reads 1 MiB or fits before the deadline. */
static void assetcache__probe_batch(AssetCache *cache, double deadline)
{
    Asset__Watcher *watcher = cache->watcher;
    while (watcher->done < watcher->count && watcher->read < 4 * ASSETCACHE__PIECE) {
        assetcache__probe(cache, &watcher->probes[watcher->done++]);
        if (deadline < HUGE_VAL && (watcher->done % 8 == 0 || watcher->read >= ASSETCACHE__PIECE) &&
            assetcache__clock(cache) >= deadline)
            break;
    }
}

/* On a worker: polls the batch, if one is queued. The cache is locked, except meanwhile. */
static bool assetcache__poll_files(AssetCache *cache)
{
    Asset__Watcher *watcher = cache->watcher;
    if (!watcher || watcher->state != ASSETCACHE__QUEUED || cache->stopping) return false;
    watcher->state = ASSETCACHE__POLLING;
    assetcache__unlock(&cache->mutex);
    assetcache__probe_batch(cache, HUGE_VAL);
    assetcache__lock(&cache->mutex);
    watcher->state = ASSETCACHE__POLLED;
    if (cache->stopping) assetcache__wake_one(&cache->has_result);
    return true;
}

static bool assetcache__is_polling(const AssetCache *cache)
{
    return cache->watcher && cache->watcher->state == ASSETCACHE__POLLING;
}

/* Whether the interval has passed since then, in dt or by the clock. */
static bool assetcache__interval_is_up(const AssetCache *cache, double then, double then_clock,
                                       double clock_now)
{
    double interval = cache->desc.watch_interval;
    return cache->now - then >= interval || clock_now - then_clock >= interval;
}

/* Makes the files of one more bucket due. False if the passes have none left for now. */
static bool assetcache__poll_bucket(AssetCache *cache)
{
    Asset__Watcher *watcher = cache->watcher;
    const Asset__FileTable *table = cache->files;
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

/* Puts the files that are due in the batch. False if there are none. */
static bool assetcache__fill_batch(AssetCache *cache)
{
    Asset__Watcher *watcher = cache->watcher;
    const Asset__FileTable *table = cache->files;
    double clock_now = assetcache__clock(cache);
    while (!assetcache__list_empty(&watcher->settling)) {
        Asset__Poll *poll = ASSETCACHE__ITEM(Asset__Poll, link, watcher->settling.next);
        if (!assetcache__interval_is_up(cache, poll->seen_at, poll->seen_clock, clock_now)) break;
        assetcache__unlink(&poll->link);
        assetcache__link(watcher->due.next, &poll->link);
    }
    if (watcher->cursor >= table->used &&
        assetcache__interval_is_up(cache, watcher->began, watcher->began_clock, clock_now)) {
        watcher->began = cache->now;
        watcher->began_clock = clock_now;
        watcher->everything = watcher->everything_next;
        watcher->everything_next = false;
        watcher->cursor = watcher->everything || table->unnotified > 0 ? 0 : SIZE_MAX;
        size_t most = ASSETCACHE__BATCH / 4;
        watcher->slow_buckets = table->used < most ? table->used : most;
    }

    watcher->count = watcher->done = watcher->read = 0;
    char *text = watcher->paths, *end = text + sizeof watcher->paths - ASSETCACHE_MAX_PATH;
    for (int buckets = 0; watcher->count < ASSETCACHE__BATCH && text <= end;) {
        Asset__Link *link = assetcache__list_pop(&watcher->due);
        if (!link && buckets++ < 2048 && assetcache__poll_bucket(cache)) continue;
        if (!link) break;
        Asset__Poll *poll = ASSETCACHE__ITEM(Asset__Poll, link, link);
        Asset__File *file = poll->file;
        const char *path = assetcache__file_path(assetcache__file_asset(file), file);
        Asset__Probe probe = {
            poll,         text,         file->stamp,  file->late ? file->mount : 0,
            poll->offset, poll->digest, file->digest, false};
        if (poll->hinted) probe.offset = 0;
        poll->hinted = false;
        watcher->probes[watcher->count++] = probe;
        size_t size = strlen(path) + 1;
        text = (char *)memcpy(text, path, size) + size;
    }
    if (watcher->count == 0) return false;

    assetcache__lock(&cache->mutex);
    watcher->mounts = cache->mounts;
    watcher->mounts->users++;
    watcher->serial = ++cache->serial;
    if (assetcache__has_threads(cache)) watcher->state = ASSETCACHE__QUEUED;
    assetcache__unlock(&cache->mutex);
    assetcache__call_worker(cache, 0);
    return true;
}

/* A change counts once it has stayed the same for an interval: a save may be in progress. */
static void assetcache__judge(AssetCache *cache, const Asset__Probe *probe)
{
    Asset__Watcher *watcher = cache->watcher;
    Asset__Poll *poll = probe->poll;
    Asset__File *file = poll->file;
    Asset__Record *asset = assetcache__file_asset(file);
    bool unsure = probe->stamp == ASSETCACHE__UNSURE, changed = probe->stamp != file->stamp;
    cache->files->unnotified += (size_t)file->notified - probe->notified;
    file->notified = probe->notified;
    file->digest = probe->expected;
    poll->offset = probe->offset;
    poll->digest = probe->digest;

    if (poll->offset > 0 || (!changed && !unsure && poll->hinted)) {
        assetcache__link(&watcher->due, &poll->link);
    } else if (!changed && !unsure) {
        assetcache__poll_end(watcher, poll);
    } else if (poll->settling && poll->seen == probe->stamp && !unsure && !asset->job) {
        assetcache__poll_end(watcher, poll);
        assetcache__touch(cache, asset);
    } else {
        poll->settling = true;
        poll->seen = probe->stamp;
        poll->seen_at = cache->now;
        poll->seen_clock = assetcache__clock(cache);
        assetcache__link(&watcher->settling, &poll->link);
    }
}

/* What was not polled, or was polled under other mounts, is due again. */
static void assetcache__empty_batch(AssetCache *cache)
{
    Asset__Watcher *watcher = cache->watcher;
    if (watcher->mounts != cache->mounts || cache->transaction->old_mounts) watcher->done = 0;
    assetcache__mounts_release(cache, &watcher->mounts);
    Asset__Link *first_due = watcher->due.next;
    for (size_t i = 0; i < watcher->count; i++) {
        Asset__Poll *poll = watcher->probes[i].poll;
        if (!poll->file) assetcache__poll_end(watcher, poll);
        else if (i < watcher->done) assetcache__judge(cache, &watcher->probes[i]);
        else assetcache__link(first_due, &poll->link);
    }
}

/* The watcher's part of an update. With no worker, it polls by itself, until the deadline. */
static void assetcache__watch(AssetCache *cache, double deadline)
{
    Asset__Watcher *watcher = cache->watcher;
    assetcache__lock(&cache->mutex);
    Asset__BatchState state = watcher->state;
    if (state == ASSETCACHE__POLLED) watcher->state = ASSETCACHE__NO_BATCH;
    assetcache__unlock(&cache->mutex);
    if (state == ASSETCACHE__POLLED) assetcache__empty_batch(cache);
    if (cache->transaction->old_mounts) return;

    assetcache__take_hints(cache);
    if (state == ASSETCACHE__QUEUED || state == ASSETCACHE__POLLING) return;
    if (!assetcache__fill_batch(cache) || assetcache__has_threads(cache)) return;
    assetcache__probe_batch(cache, deadline);
    assetcache__empty_batch(cache);
}

/* ---- Late sources ---------------------------------------------------------------------------- */

/* A load that needs a file from a late source notes a fetch, and gives up. The owner asks the
   source when the fetch's turn comes, and sends the job again once all its fetches are answered.
   The job keeps the answers until its finish, so that run finds them.

       in line --fetch--> under way, with a ticket --deliver--> delivered --> answered */

typedef struct Asset__Ticket {
    Asset__Slot slot;
    Asset__Fetch *fetch;
} Asset__Ticket;

static void assetcache__clear_attempt(AssetCache *cache, Asset__Job *job);
static void assetcache__keep_spare_edges(Asset__Job *job);
static void assetcache__drop_edges(AssetCache *cache, Asset__Edge **edges, bool only_spare);

static void assetcache__set_charge(AssetCache *cache, Asset__Job *job, size_t charge)
{
    cache->charges[job->phase] += charge - job->charge;
    job->charge = charge;
}

/* The job has come back starved. The dependencies that it named go on loading meanwhile. */
static void assetcache__await_fetches(AssetCache *cache, Asset__Job *job)
{
    assetcache__move(cache, job, ASSETCACHE__FETCHING);
    assetcache__set_charge(cache, job, job->charge - job->attempt.bytes);
    if (!assetcache__has_data(job->asset)) assetcache__drop_edges(cache, &job->asset->edges, true);
    assetcache__keep_spare_edges(job);
    for (Asset__Fetch *fetch = job->attempt.fetches; fetch; fetch = fetch->next) {
        if (fetch->answer != ASSETCACHE__UNANSWERED) continue;
        Asset__Node *waiting = (Asset__Node *)fetch->mount->waiting;
        assetcache__line_up(&waiting, &fetch->node, job);
        fetch->mount->waiting = waiting;
        fetch->counted = true;
        job->unanswered++;
        cache->unasked++;
    }
    ASSETCACHE_ASSERT(job->unanswered > 0);
}

static void assetcache__leave_line(AssetCache *cache, Asset__Fetch *fetch)
{
    Asset__Node *waiting = (Asset__Node *)fetch->mount->waiting;
    assetcache__heap_remove(&waiting, &fetch->node);
    fetch->mount->waiting = waiting;
    cache->unasked--;
}

/* The cache is locked. */
static Asset__Ticket *assetcache__ticket(const AssetCache *cache, uint64_t number)
{
    Asset__Slot *slot = assetcache__slot_at(&cache->tickets, number);
    return slot && slot->id == number && slot->used ? (Asset__Ticket *)(void *)slot : NULL;
}

/* Frees the job's fetches, and cancels those that are under way. */
static void assetcache__drop_fetches(AssetCache *cache, Asset__Job *job)
{
    for (Asset__Fetch *fetch; (fetch = job->attempt.fetches) != NULL;) {
        job->attempt.fetches = fetch->next;
        if (fetch->node.prev) assetcache__leave_line(cache, fetch);
        else if (fetch->counted) {
            assetcache__lock(&cache->mutex);
            Asset__Ticket *ticket = assetcache__ticket(cache, fetch->ticket);
            if (ticket) assetcache__slab_give(&cache->tickets, &ticket->slot);
            assetcache__unlink(&fetch->link);
            assetcache__unlock(&cache->mutex);
            const AssetMountDesc *source = &fetch->mount->desc;
            fetch->mount->fetches--;
            cache->fetching--;
            if (ticket && source->cancel) source->cancel(source->user, fetch->ticket);
        }
        assetcache__free_blocks(cache, &fetch->block);
        assetcache__free(cache->memory, fetch, sizeof *fetch + strlen((char *)(fetch + 1)) + 1);
    }
    job->unanswered = 0;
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
        bytes ? (char *)assetcache__block_alloc(cache->memory, &block, size + 1, 16, 0) : NULL;
    if (copy) ((char *)memcpy(copy, bytes, size))[size] = 0;

    assetcache__lock(&cache->mutex);
    Asset__Ticket *found = assetcache__ticket(cache, ticket);
    if (found) {
        Asset__Fetch *fetch = found->fetch;
        fetch->answer = !bytes           ? ASSETCACHE__NOT_FOUND
                        : error || !copy ? ASSETCACHE__REFUSED
                                         : ASSETCACHE__FOUND;
        fetch->block = block;
        fetch->bytes = copy;
        fetch->size = copy ? size : 0;
        assetcache__slab_give(&cache->tickets, &found->slot);
        assetcache__link(&cache->delivered, &fetch->link);
        assetcache__wake_one(&cache->has_result);
    }
    assetcache__unlock(&cache->mutex);
    if (!found) assetcache__free_blocks(cache, &block);
    return found != NULL;
}

/* Takes one delivery. After its job's last, the job is sent again, as one that is needed. */
static void assetcache__take_delivery(AssetCache *cache)
{
    assetcache__lock(&cache->mutex);
    Asset__Link *link = assetcache__list_pop(&cache->delivered);
    cache->has_deliveries = !assetcache__list_empty(&cache->delivered);
    assetcache__unlock(&cache->mutex);
    if (!link) return;

    Asset__Fetch *fetch = ASSETCACHE__ITEM(Asset__Fetch, link, link);
    Asset__Job *job = fetch->job;
    fetch->mount->fetches--;
    fetch->mount = NULL;
    fetch->counted = false;
    cache->fetching--;
    assetcache__set_charge(cache, job, job->charge + fetch->size);
    if (--job->unanswered > 0) return;

    Asset__Fetch *answers = job->attempt.fetches;
    bool thorough = job->attempt.thorough;
    assetcache__clear_attempt(cache, job);
    job->attempt.fetches = answers;
    job->attempt.thorough = thorough;
    job->depth += job->depth == 0;
    assetcache__send(cache, job);
}

/* Takes a delivery, or else starts the most urgent fetch that may start. False for neither. */
static bool assetcache__fetch_next(AssetCache *cache)
{
    if (cache->has_deliveries) {
        assetcache__take_delivery(cache);
        return true;
    }
    Asset__Node *best = NULL;
    for (size_t i = 0; cache->unasked > 0 && i < cache->mounts->count; i++) {
        const Asset__Mount *mount = cache->mounts->items[i];
        Asset__Node *first = (Asset__Node *)mount->waiting;
        if (!first || mount->fetches >= mount->desc.max_fetches) continue;
        if (!best || assetcache__node_before(first, best)) best = first;
    }
    if (!best) return false;

    /* Answers that wait for a worker need no further fetch, so they do not count as blocked. */
    Asset__Fetch *fetch = ASSETCACHE__ITEM(Asset__Fetch, node, best);
    Asset__Ticket *ticket = NULL;
    assetcache__lock(&cache->mutex);
    assetcache__tell(cache);
    cache->has_deliveries = !assetcache__list_empty(&cache->delivered);
    bool room = !cache->has_deliveries &&
                assetcache__has_room(cache, fetch->job, cache->charges[ASSETCACHE__SENT]);
    if (room && assetcache__slab_reserve(cache->memory, &cache->tickets)) {
        ticket = (Asset__Ticket *)assetcache__slab_take(&cache->tickets);
        ticket->fetch = fetch;
        fetch->ticket = ticket->slot.id;
    } else if (room) {
        fetch->answer = ASSETCACHE__REFUSED;
        assetcache__link(&cache->delivered, &fetch->link);
    }
    assetcache__unlock(&cache->mutex);
    if (!room) return cache->has_deliveries;

    const AssetMountDesc *source = &fetch->mount->desc;
    AssetFetch question = {fetch->ticket, (const char *)(fetch + 1), fetch->job->priority};
    assetcache__leave_line(cache, fetch);
    fetch->mount->fetches++;
    cache->fetching++;
    if (ticket) source->fetch(source->user, &question);
    cache->has_deliveries = true; /* it may have answered at once */
    return true;
}

/* ---- Jobs ------------------------------------------------------------------------------------ */

/* Making, restarting and ending jobs, and giving up what a job or record has. Nothing here runs a
   loader's callback or unloads: data goes to the graveyard, and assets to the idle list. */

typedef enum Asset__Move { ASSETCACHE__STAYED, ASSETCACHE__COPIED, ASSETCACHE__MOVED } Asset__Move;
static Asset__Move assetcache__files_moved(AssetCache *cache, const Asset__Record *asset,
                                           Asset__Files *files, const Asset__Mounts *old,
                                           uint64_t serial);
static bool assetcache__is_orphan(const AssetCache *cache, Asset__Job *job);
static void assetcache__retry(AssetCache *cache, Asset__Record *asset);

/* The graveyard empties batch by batch, and within one the last finished goes first. So data is
   always unloaded before the data that it may point into. */
static void assetcache__bury(AssetCache *cache, Asset__Record *asset, Asset__Grave *grave,
                             const Asset__Version *version)
{
    grave->frame = cache->frame;
    grave->in_record = version == &asset->version;
    asset->users++;
    cache->stats.unloading += version->cost;
    assetcache__heap_add(&cache->graveyard, &grave->node, cache->batch, ~version->order);
}

static void assetcache__bury_result(AssetCache *cache, Asset__Result **result)
{
    if (*result) assetcache__bury(cache, (*result)->asset, &(*result)->grave, &(*result)->version);
    *result = NULL;
}

/* Notes that an asset may have lost its last holder. If that was evicted, it has waited already. */
static inline void assetcache__let_go(AssetCache *cache, Asset__Record *asset,
                                      const Asset__Record *evicted)
{
    if (asset->refs > 0 || asset->prefetched || asset->idle.next || asset->evicted) return;
    asset->expires = evicted ? evicted->expires : cache->now + cache->desc.unload_delay;
    if (asset->view.state == ASSET_LOADING) assetcache__link(&cache->unwanted, &asset->idle);
    else assetcache__link(evicted ? cache->idle.next : &cache->idle, &asset->idle);
}

/* Drops a list's edges, or only the spare ones. */
static void assetcache__drop_edges(AssetCache *cache, Asset__Edge **edges, bool only_spare)
{
    Asset__Transaction *transaction = cache->transaction;
    for (Asset__Edge *edge; (edge = *edges) != NULL;) {
        if (only_spare && edge->kind != ASSETCACHE__SPARE) {
            edges = &edge->next;
            continue;
        }
        *edges = edge->next;
        if (transaction->cursor == &edge->link) transaction->cursor = edge->link.next;
        assetcache__unlink(&edge->link);
        if (assetcache__points(edge) && edge->target->held_back)
            assetcache__retry(cache, edge->target);
        assetcache__let_go(cache, edge->target, edge->dependent->evicted ? edge->dependent : NULL);
        assetcache__free(cache->memory, edge, sizeof *edge);
    }
}

/* Adds the job's edges to its record's. */
static void assetcache__hand_edges(Asset__Job *job, Asset__EdgeKind kind)
{
    if (!job->edges) return;
    for (Asset__Edge *edge = job->edges; edge; edge = edge->next) {
        edge->kind = kind;
        if (kind == ASSETCACHE__SPARE) edge->target->missed = true;
    }
    *job->last_edge = job->asset->edges;
    job->asset->edges = job->edges;
    job->edges = NULL;
    job->last_edge = &job->edges;
}

/* What the job named stays loaded for its asset's next attempt. */
static void assetcache__keep_spare_edges(Asset__Job *job)
{
    assetcache__hand_edges(job, ASSETCACHE__SPARE);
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

/* Gives the record a job. The cache is locked, and this may be a worker. */
static Asset__Job *assetcache__job_new(AssetCache *cache, Asset__Record *asset, int priority)
{
    Asset__Job *job =
        (Asset__Job *)assetcache__pool_take(cache->memory, &cache->job_pool, sizeof *job);
    if (!job) return NULL;
    job->cache = cache;
    job->type = cache->types[asset->type];
    job->asset = asset;
    job->priority = priority;
    asset->job = job;
    asset->claimed = true;
    return job;
}

/* Sets up the owner's half of a new job. */
static void assetcache__adopt(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    asset->users++;
    assetcache__link(&cache->jobs, &job->listed);
    job->last_edge = &job->edges;
    assetcache__list_init(&job->wait.waiters);
    assetcache__group_init(job);
    job->inherited = job->depth > 0 ? job->priority : INT_MIN;
    for (ASSETCACHE__EACH_LINK(&asset->holders))
        assetcache__add_rank(job, ASSETCACHE__REF(link)->request);

    const AssetProgress *progress = &cache->meter.progress;
    if (progress->done == progress->total) memset(&cache->meter, 0, sizeof cache->meter);
    assetcache__measure(&cache->meter, progress->done, progress->total + 1);
    if (cache->watcher && !cache->watcher->hinting) assetcache__take_hints(cache);
}

/* Sees to it that the asset is loaded or loading. False if memory runs out. */
static bool assetcache__want(AssetCache *cache, Asset__Record *asset, int priority, int depth)
{
    if (assetcache__is_stopped(asset)) return assetcache__start(cache, asset, priority, depth);
    cache->types[asset->type]->stats.hits++;
    return true;
}

/* Takes out the pin of an edge that a load made. Unless the edge has been linked, that may have
   been all that kept its target. */
static void assetcache__unpin(AssetCache *cache, Asset__Record *target, bool linked)
{
    assetcache__lock(&cache->mutex);
    target->pins--;
    assetcache__key_adopt(cache, target);
    bool started = target->view.state == ASSET_NONE && target->job;
    assetcache__unlock(&cache->mutex);
    if (started) assetcache__start(cache, target, 0, 0);

    bool recheck = target->recheck;
    target->recheck = false;
    if (target->view.state == ASSET_NONE) assetcache__forget(cache, target);
    else if (!linked || recheck) assetcache__let_go(cache, target, NULL);
}

/* Links the first of the edges that the job's load made, and starts its target. */
static void assetcache__link_edge(AssetCache *cache, Asset__Job *job)
{
    Asset__Edge *edge = job->attempt.edges;
    Asset__Record *target = edge->target;
    int depth = assetcache__deeper(job);
    job->attempt.edges = edge->next;
    bool keep = !job->attempt.failed && edge->kind == ASSETCACHE__PENDING;
    bool counted = edge->started && !assetcache__is_stopped(target); /* as a miss */
    if (keep && !counted && !assetcache__want(cache, target, job->priority, depth)) {
        assetcache__fail(job, assetcache__no_memory);
        keep = false;
    }
    if (keep) {
        edge->dependent = job->asset;
        edge->next = NULL;
        *job->last_edge = edge;
        job->last_edge = &edge->next;
        assetcache__link(&target->dependents, &edge->link);
        if (target->job && target->job->depth == 0)
            assetcache__set_rank(cache, target->job, target->job->priority, depth);
        assetcache__raise(cache, target->job, job->priority);
        if (edge->optional && target->view.state == ASSET_FAILED && !target->job && !target->logged)
            assetcache__log_error(cache, target);
    } else assetcache__free(cache->memory, edge, sizeof *edge);
    assetcache__unpin(cache, target, keep);
}

/* Throws away what a run has made, other than linked edges and fetches. No worker may have it. */
static void assetcache__clear_attempt(AssetCache *cache, Asset__Job *job)
{
    Asset__Attempt *attempt = &job->attempt;
    for (Asset__Edge *edge; (edge = attempt->edges) != NULL;) {
        attempt->edges = edge->next;
        assetcache__unpin(cache, edge->target, false);
        assetcache__free(cache->memory, edge, sizeof *edge);
    }
    if (attempt->offered && !job->asset->offered) job->asset->offered = attempt->result;
    else if (attempt->has_data) assetcache__bury_result(cache, &attempt->result);
    else assetcache__pool_give(cache->memory, attempt->result);
    if (attempt->files.others) assetcache__free_files(cache, &attempt->files);
    assetcache__free_blocks(cache, &attempt->blocks);
    assetcache__clear_error(cache, &attempt->error);
    memset(attempt, 0, sizeof *attempt);
    assetcache__move(cache, job, ASSETCACHE__NEW_JOB);
}

/* Takes a job back to NEW. No worker may have it. */
static void assetcache__reset(AssetCache *cache, Asset__Job *job)
{
    assetcache__leave_group(cache, job);
    assetcache__unlink(&job->link);
    assetcache__drop_fetches(cache, job);
    assetcache__set_charge(cache, job, 0);
    assetcache__clear_attempt(cache, job);
    job->wait.unmet = NULL;
    job->marks = job->built_on = 0;
    job->blameless = job->orphaned = false;
}

/* Runs a job from the start. The jobs of all its dependents must be restarted with it, since they
   may have counted on its results. Its dependencies stay loaded meanwhile. */
static void assetcache__restart(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    if (!job->spare) assetcache__unlink(&job->member);
    if (job->phase == ASSETCACHE__SENT && !assetcache__recall(cache, job)) return; /* till later */
    assetcache__keep_spare_edges(job);
    assetcache__reset(cache, job);
    job->attempt.thorough = asset->asked;
    if (!asset->offered) {
        assetcache__send(cache, job);
        return;
    }

    /* Data from insert is a job that needs no worker. */
    job->attempt.result = asset->offered;
    job->attempt.load.data = asset->offered->version.data;
    job->attempt.has_data = job->attempt.offered = true;
    job->serial = assetcache__next_serial(cache);
    asset->offered = NULL;
    assetcache__move(cache, job, ASSETCACHE__WAITING);
    assetcache__link(&cache->unblocked, &job->link);
}

static void assetcache__job_free(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    assetcache__reset(cache, job);
    assetcache__pool_give(cache->memory, job);
    assetcache__record_release(cache, asset);
}

/* Parts a job from its asset, and frees it as soon as no worker has it. */
static void assetcache__job_end(AssetCache *cache, Asset__Job *job)
{
    Asset__Transaction *transaction = cache->transaction;
    const AssetProgress *progress = &cache->meter.progress;
    assetcache__measure(&cache->meter, progress->done + 1, progress->total);
    if (job->spare && job->phase != ASSETCACHE__DONE) transaction->unfinished--;
    transaction->returning -= job->returning;
    assetcache__pool_give(cache->memory, job->spare);
    job->spare = NULL;
    if (transaction->gathering.next == &job->member) transaction->cursor = NULL;
    assetcache__unlink(&job->member);
    assetcache__unlink(&job->listed);
    job->asset->job = NULL;
    assetcache__drop_edges(cache, &job->edges, false);
    if (job->phase != ASSETCACHE__SENT || assetcache__recall(cache, job))
        assetcache__job_free(cache, job);
    else assetcache__leave_group(cache, job);
}

/* Follows each load and each finish, since the data may be discarded after any of them. */
static void assetcache__note_result(Asset__Attempt *attempt)
{
    attempt->result->version.data = attempt->load.data;
    attempt->result->version.cost = attempt->load.cost;
}

/* Takes over a job that has come back from its worker. False if it was abandoned or cancelled, or
   read what the mounts no longer have: it is then freed, or sent again. */
static bool assetcache__take_back(AssetCache *cache, Asset__Job *job)
{
    Asset__Attempt *attempt = &job->attempt;
    Asset__Record *asset = job->asset;
    job->type->stats.loads += attempt->ran;
    job->type->stats.load_time += attempt->seconds;
    cache->rounds_of_resting = 0;
    cache->inbox_bytes -= attempt->bytes;
    assetcache__set_charge(cache, job, job->charge + attempt->bytes);
    if (attempt->result) {
        attempt->result->asset = asset;
        assetcache__note_result(attempt);
    }

    bool stale = job->cancelled || attempt->began < cache->transaction->rolled_back ||
                 (attempt->mounts != cache->mounts &&
                  (cache->stopping || /* its fetches may be for a mount that is about to be freed */
                   assetcache__files_moved(cache, asset, &attempt->files, attempt->mounts,
                                           assetcache__next_serial(cache)) != ASSETCACHE__STAYED));
    assetcache__mounts_release(cache, &attempt->mounts);
    if (stale && asset->job != job) assetcache__job_free(cache, job);
    else if (stale) {
        assetcache__reset(cache, job);
        assetcache__restart(cache, job);
    } else job->orphaned = attempt->failed && assetcache__is_orphan(cache, job);
    return !stale;
}

/* ---- Finishing and installing ---------------------------------------------------------------- */

static void assetcache__notify_all(AssetCache *cache, Asset__Record *asset);
static void assetcache__mark_dirty(AssetCache *cache, Asset__Record *asset);

/* A part that lets go of its whole watches the whole's files instead. */
static bool assetcache__copy_whole_files(Asset__Job *job)
{
    Asset__Record *whole = job->edges->target;
    Asset__Files *files = whole->job ? &whole->job->attempt.files : &whole->as.files;
    for (ASSETCACHE__EACH_FILE(files)) {
        Asset__File *copy = assetcache__file_new(job, assetcache__file_path(whole, file));
        if (!copy) return false;
        *copy = *file;
        copy->poll = copy->is_own = 0;
        if (file->poll) copy->notified = false; /* there may have been a hint */
    }
    return true;
}

static bool assetcache__releases_whole(const Asset__Job *job)
{
    if (job->asset->origin != ASSETCACHE__PART || !job->type->desc.release_whole || !job->edges)
        return false;

    /* After a failed reload the whole's files are newer than its data, so the part keeps it. */
    const Asset__Record *whole = job->edges->target;
    return whole->job || !(whole->error || whole->held_back);
}

static void assetcache__run_finish(AssetCache *cache, Asset__Job *job)
{
    Asset__Attempt *attempt = &job->attempt;
    Asset__Result *result = attempt->result;
    ASSETCACHE_ASSERT(attempt->has_data && !attempt->failed);
    if (attempt->offered) return;
    attempt->again = false;
    if (result->version.order == 0) {
        result->version.order = ++cache->ticks;
        job->next_get = job->edges;
        attempt->lets_go = assetcache__releases_whole(job);
        if (attempt->lets_go && !assetcache__copy_whole_files(job))
            assetcache__fail(job, assetcache__no_memory);
    }
    if (job->type->desc.finish && !attempt->failed) {
        double start = assetcache__clock(cache);
        assetcache__verdict(job, job->type->desc.finish(&attempt->load), "its finish refused it");
        double seconds = assetcache__clock(cache) - start;
        attempt->seconds += seconds;
        job->type->stats.load_time += seconds;
        assetcache__span(cache, "finish", assetcache__path(job->asset), start, attempt->load.cost);
    }
    assetcache__note_result(attempt);
    result->finished = !attempt->failed && !attempt->again;
    if (attempt->again) return;
    cache->rounds_of_resting = 0;
    assetcache__free_blocks(cache, &attempt->blocks);
    assetcache__drop_fetches(cache, job);
}

static void assetcache__set_state(AssetCache *cache, Asset__Record *asset, AssetState state)
{
    Asset__Type *type = cache->types[asset->type];
    if (asset->view.state == ASSET_NONE) type->stats.count++, cache->stats.count++;
    if (state == ASSET_NONE) type->stats.count--, cache->stats.count--;
    asset->view.state = state;
    if (state == ASSET_READY) asset->view.data = asset->version.data;
    else asset->view.data = state == ASSET_NONE ? NULL : type->desc.placeholder;
}

static void assetcache__change_cost(AssetCache *cache, Asset__Type *type, size_t from, size_t to)
{
    const AssetCacheDesc *desc = &cache->desc;
    type->stats.bytes += to - from;
    cache->stats.used += to - from;
    if (type->stats.bytes > type->stats.peak) type->stats.peak = type->stats.bytes;
    if (cache->stats.used > cache->stats.peak) cache->stats.peak = cache->stats.used;
    if (desc->span && to != from)
        desc->span(desc->span_user, "cost", type->name, 0, type->stats.bytes);
}

/* Makes the asset READY with this data. Any that it had must have been buried. */
static void assetcache__set_version(AssetCache *cache, Asset__Record *asset,
                                    const Asset__Version *version)
{
    size_t before = assetcache__has_data(asset) ? asset->version.cost : 0;
    assetcache__change_cost(cache, cache->types[asset->type], before, version->cost);
    asset->version = *version;
    asset->view.version++;
    assetcache__set_state(cache, asset, ASSET_READY);
}

/* Gives the asset the job's data or error. The old data goes to the graveyard. */
static void assetcache__swap(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    Asset__Attempt *attempt = &job->attempt;
    Asset__Transaction *transaction = cache->transaction;
    bool replaced = job->spare || (job->returning && !attempt->failed);
    ASSETCACHE_ASSERT(assetcache__has_data(asset) == (job->spare != NULL));
    if (job->spare) {
        job->spare->version = asset->version;
        job->spare->asset = asset;
        job->spare->finished = true;
        assetcache__bury_result(cache, &job->spare);
        if (attempt->failed) assetcache__change_cost(cache, job->type, asset->version.cost, 0);
    }
    if (replaced && cache->desc.changed && !asset->changed) {
        ASSETCACHE_ASSERT(transaction->changed_count < transaction->changed_capacity);
        transaction->changed[transaction->changed_count++] = assetcache__id(asset);
        asset->changed = true;
    }
    if (asset->offered) assetcache__mark_dirty(cache, asset); /* its turn may have been refused */
    asset->asked = asset->asked && asset->dirty.next;
    asset->held_back = false;
    job->swapped = true;
    if (attempt->failed) assetcache__set_state(cache, asset, ASSET_FAILED);
    else assetcache__set_version(cache, asset, &attempt->result->version);
    if (attempt->error || asset->error) assetcache__keep_error(cache, job, false);
    if (attempt->failed) return;
    attempt->has_data = attempt->offered = false;
    if (cache->desc.verbose)
        assetcache__log(&cache->desc, "loaded \"%s\" at %.3f s, in %.3f ms; %.0f bytes in memory",
                        assetcache__path(asset), cache->now, attempt->seconds * 1000,
                        (double)cache->stats.used);
}

static void assetcache__keep_edges(AssetCache *cache, Asset__Job *job)
{
    Asset__Record *asset = job->asset;
    bool ok = !job->attempt.failed, release = ok && job->attempt.lets_go;
    if (asset->edges) assetcache__drop_edges(cache, &asset->edges, false);
    assetcache__hand_edges(job, ok ? ASSETCACHE__LIVE : ASSETCACHE__SPARE);
    if (!release) return;
    ASSETCACHE_ASSERT(asset->edges);
    asset->edges->kind = ASSETCACHE__SPARE; /* the first edge is to the whole */
    assetcache__drop_edges(cache, &asset->edges, true);
}

/* The asset's load has ended. If it has new data, those that made do without it can try again.
   Usually there are none, and `missed` saves looking through all its dependents in one step. */
static void assetcache__announce(AssetCache *cache, Asset__Record *asset)
{
    assetcache__notify_all(cache, asset);
    if (asset->prefetched) {
        asset->prefetched = false;
        assetcache__let_go(cache, asset, NULL);
    }
    if (!assetcache__has_data(asset) || !asset->missed) return;
    asset->missed = false;
    for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
        const Asset__Edge *edge = ASSETCACHE__EDGE(link);
        if (edge->kind == ASSETCACHE__SPARE || edge->lacking) asset->missed = true;
        if (edge->kind == ASSETCACHE__SPARE ? edge->dependent->error != NULL
                                            : edge->lacking && assetcache__points(edge))
            assetcache__retry(cache, edge->dependent);
    }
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
        keeper = assetcache__known_keeper(cache, edge->dependent);
        if (keeper || !assetcache__walk_add(walk, edge->dependent)) continue;
        asset = edge->dependent;
        asset->via = edge;
        link = asset->dependents.next;
    }
    if (keeper->pins > 0) keeper->recheck = true; /* a pin may turn out to close a cycle */
    for (; asset; asset = asset->via ? asset->via->target : NULL)
        asset->keeper = assetcache__id(keeper);
    return false;
}

/* Leaves an asset with nothing but its key and its data. */
static void assetcache__strip(AssetCache *cache, Asset__Record *asset)
{
    if (asset->job) assetcache__job_end(cache, asset->job);
    assetcache__bury_result(cache, &asset->offered);
    assetcache__drop_edges(cache, &asset->edges, false);
    assetcache__drop_files(cache, asset);
    assetcache__unlink(&asset->dirty);
    assetcache__clear_error(cache, &asset->error);
    asset->inserted = asset->asked = false;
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

/* Evicting and unloading are limited apart, because keep_updates puts time between them. */
typedef struct Asset__Sweep {
    Asset__Allowance evictions, unloads;
} Asset__Sweep;

static Asset__Sweep assetcache__sweep_of(size_t count, size_t bytes)
{
    Asset__Sweep sweep = {{count, bytes, false}, {count, bytes, false}};
    return sweep;
}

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

static size_t assetcache__cost(const Asset__Record *asset)
{
    return assetcache__has_data(asset) ? asset->version.cost : 0;
}

/* Takes the first asset out of the idle list, and out of the cache unless something keeps it. Its
   id is stale at once, and its record serves as the grave of its data. */
static void assetcache__evict(AssetCache *cache, Asset__Allowance *allowance)
{
    Asset__Record *first = ASSETCACHE__RECORD(idle, assetcache__list_pop(&cache->idle));
    Asset__Walk walk = assetcache__walk(cache);
    assetcache__lock(&cache->mutex);
    bool garbage = assetcache__is_garbage(cache, first, &walk);
    for (Asset__Record *asset = first; garbage && asset; asset = asset->next) {
        assetcache__key_remove(cache, asset);
        asset->evicted = true;
        asset->users++;
        asset->expires = first->expires;
    }
    assetcache__unlock(&cache->mutex);
    if (!garbage) return;

    cache->batch++;
    for (Asset__Record *asset = first; asset; asset = asset->next) {
        bool had_data = assetcache__has_data(asset);
        assetcache__spend(allowance, assetcache__cost(asset));
        assetcache__strip(cache, asset);
        assetcache__change_cost(cache, cache->types[asset->type], assetcache__cost(asset), 0);
        if (had_data) assetcache__bury(cache, asset, &asset->as.grave, &asset->version);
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
}

/* Unloads the data that has been buried long enough. False if the allowance ran out first. */
static bool assetcache__empty_graveyard(AssetCache *cache, Asset__Allowance *allowance)
{
    while (cache->graveyard) {
        Asset__Grave *grave = ASSETCACHE__ITEM(Asset__Grave, node, cache->graveyard);
        Asset__Result *result =
            grave->in_record ? NULL : ASSETCACHE__ITEM(Asset__Result, grave, grave);
        Asset__Record *asset = result ? result->asset : ASSETCACHE__RECORD(as.grave, grave);
        const Asset__Version *version = result ? &result->version : &asset->version;
        if (cache->frame - grave->frame < cache->desc.keep_updates) break;
        if (!assetcache__allows(allowance, version->cost)) return false;
        assetcache__spend(allowance, version->cost);
        assetcache__heap_remove(&cache->graveyard, &grave->node);
        cache->stats.unloading -= version->cost;
        cache->types[asset->type]->stats.unloads++;

        const AssetTypeDesc *type = &cache->types[asset->type]->desc;
        double start = assetcache__span_start(cache);
        if (result && !result->finished && type->discard) type->discard(version->data, type->user);
        else if (type->unload) type->unload(version->data, type->user);
        assetcache__span(cache, "unload", assetcache__path(asset), start, version->cost);
        assetcache__pool_give(cache->memory, result);
        assetcache__record_release(cache, asset);
    }
    return true;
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
        if (!assetcache__allows(&sweep->evictions, assetcache__cost(asset))) break;
        assetcache__evict(cache, &sweep->evictions);
    }
}

/* ---- Refs ------------------------------------------------------------------------------------ */

/* The source files that refs were acquired in. The names are copied, because a library that passed
   its __FILE__ may be unloaded before the ref is reported. */
typedef struct Asset__Sites {
    char **names;
    size_t capacity;
    Asset__Index index;
} Asset__Sites;

/* Without memory for the name, the site is unknown. */
static Asset__Site assetcache__site(AssetCache *cache, const char *file, int line)
{
    Asset__Sites *sites = cache->sites;
    Asset__Site site = {0, line};
    uint32_t hash = (uint32_t)assetcache__hash(file, strlen(file), 0), probe = hash;
    while ((site.file = assetcache__index_next(&sites->index, hash, &probe)) != 0)
        if (strcmp(sites->names[site.file - 1], file) == 0) return site;

    size_t count = sites->index.count;
    if (assetcache__index_reserve(cache->memory, &sites->index, count + 1) &&
        assetcache__grow(cache->memory, (void *)&sites->names, &sites->capacity, count + 1,
                         sizeof(char *)) &&
        (sites->names[count] = assetcache__copy_text(cache->memory, file)) != NULL) {
        site.file = (uint32_t)count + 1;
        assetcache__index_add(&sites->index, hash, site.file);
    }
    return site;
}

static const char *assetcache__site_file(const AssetCache *cache, Asset__Site site)
{
    return site.file ? cache->sites->names[site.file - 1] : NULL;
}

/* " at file(line)" or the like, or nothing if that is unknown. */
typedef char Asset__Place[256];
static const char *assetcache__place(Asset__Place out, const char *words, const char *file,
                                     int line)
{
    if (file) snprintf(out, sizeof(Asset__Place), "%.32s %.200s(%d)", words, file, line);
    return file ? out : "";
}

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

/* The ref that this one replaces, if it is still held. */
static Asset__Ref *assetcache__replaced(const AssetCache *cache, const Asset__Ref *ref)
{
    return ref->request ? assetcache__ref_of(cache, ref->request->replaces) : NULL;
}

/* A plain ref. There must be a free slot. */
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

static inline void assetcache__ref_free(AssetCache *cache, Asset__Ref *ref)
{
    Asset__Record *asset = ref->asset;
    assetcache__unlink(&ref->as.link);
    assetcache__slab_give(&cache->refs, &ref->slot);
    cache->stats.refs--;
    if (--asset->refs == 0) assetcache__let_go(cache, asset, NULL);
}

/* Releases a ref, and the one that it replaces. */
static void assetcache__ref_end(AssetCache *cache, Asset__Ref *ref)
{
    for (Asset__Ref *replaced; ref; ref = replaced) {
        Asset__Request *request = ref->request;
        Asset__Job *job = ref->asset->job;
        replaced = assetcache__replaced(cache, ref);
        if (request) {
            assetcache__remove_rank(job, request);
            assetcache__heap_remove(&cache->alarms, &request->alarm);
            assetcache__slab_give(&cache->requests, &request->slot);
            ref->request = NULL;
        }
        assetcache__ref_free(cache, ref);
        ref->as.released.file = 0;
        assetcache__rerank(cache, job);
    }
}

/* Gives a ref a request that asks for nothing. There must be a free slot. */
static Asset__Request *assetcache__request_new(AssetCache *cache, Asset__Ref *ref)
{
    Asset__Request *request = (Asset__Request *)assetcache__slab_take(&cache->requests);
    memset((void *)&request->ref, 0, sizeof *request - offsetof(Asset__Request, ref));
    request->ref = ref;
    return ref->request = request;
}

/* Tells a ref that its asset's load has ended. */
static void assetcache__notify(AssetCache *cache, Asset__Ref *ref)
{
    Asset__Request *request = ref->request;
    if (!request) return;
    if (assetcache__has_data(ref->asset))
        assetcache__ref_end(cache, assetcache__replaced(cache, ref));
    if (!request->waiting) return;
    request->waiting = false;
    assetcache__heap_remove(&cache->alarms, &request->alarm);
    if (request->done)
        assetcache__heap_add(&cache->alarms, &request->alarm, cache->now, ++cache->ticks);
}

/* The refs that these replace are to other assets, so the list stays as it is. */
static void assetcache__notify_all(AssetCache *cache, Asset__Record *asset)
{
    for (ASSETCACHE__EACH_LINK(&asset->holders)) assetcache__notify(cache, ASSETCACHE__REF(link));
}

/* Runs the callbacks and timeouts that are due. Those that they cause wait for the next update. */
static void assetcache__ring_alarms(AssetCache *cache)
{
    uint64_t last = cache->ticks;
    while (cache->alarms && cache->alarms->key <= cache->now && cache->alarms->order <= last) {
        Asset__Request *request = ASSETCACHE__ITEM(Asset__Request, alarm, cache->alarms);
        assetcache__heap_remove(&cache->alarms, &request->alarm);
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
    request->priority = asked->priority;
    request->done = asked->done;
    request->user = asked->user;
    request->waiting = true;
    if (asked->holder)
        assetcache__copy_name(request->holder, sizeof request->holder, asked->holder);
    assetcache__add_rank(asset->job, request);

    /* A ref that has nothing to show yet hands on what it was showing. */
    Asset__Ref *old = assetcache__ref_of(cache, asked->replaces);
    if (old == ref) old = NULL; /* a made-up ticket */
    if (old && assetcache__has_data(old->asset)) request->replaces = asked->replaces;
    else if (old) {
        request->replaces = assetcache__handle(assetcache__replaced(cache, old));
        if (old->request) old->request->replaces = assetcache__handle(NULL);
        assetcache__ref_end(cache, old);
    }
    if (assetcache__has_data(asset) || !(asset->job || asset->dirty.next))
        assetcache__notify(cache, ref);
    else if (asked->timeout > 0)
        assetcache__heap_add(&cache->alarms, &request->alarm, cache->now + asked->timeout,
                             ++cache->ticks);
}

/* Starts the asset for one of the owner's calls. False if memory runs out. */
static bool assetcache__ask_for(AssetCache *cache, Asset__Record *asset, int priority)
{
    bool is_new = assetcache__is_stopped(asset);
    if (!assetcache__want(cache, asset, priority, 0)) return false;
    if (is_new && asset->error) assetcache__log_error(cache, asset);
    return true;
}

/* Every way to a ref but a plain hit. */
static AssetRef assetcache__hold(AssetCache *cache, Asset__Record *asset,
                                 const AssetRequest *request, const char *file, int line)
{
    if (!asset) return assetcache__handle(NULL);
    bool plain = !request || !(request->holder || request->priority || request->timeout > 0 ||
                               request->done || request->replaces.ticket);
    if (!assetcache__slab_reserve(cache->memory, &cache->refs) ||
        (!plain && !assetcache__slab_reserve(cache->memory, &cache->requests)) ||
        !assetcache__ask_for(cache, asset, plain ? 0 : request->priority)) {
        assetcache__forget(cache, asset);
        return assetcache__handle(NULL);
    }
    Asset__Ref *ref = assetcache__ref_new(cache, asset, file, line);
    if (!plain) assetcache__apply_request(cache, ref, request);
    assetcache__rerank(cache, asset->job);
    if (!cache->busy) assetcache__cancel_unwanted(cache);
    return assetcache__handle(ref);
}

/* The record for a path, made if need be; NULL for a bad type, or if memory runs out. */
static Asset__Record *assetcache__intern(AssetCache *cache, AssetType type, const char *path,
                                         uint64_t variant, const char *file, int line)
{
    Asset__Place place;
    if (!path) path = "";
    if (assetcache__called_by_load(cache) || cache->stopping) return NULL;
    if (assetcache__type(cache, type)) return assetcache__lookup(cache, type, path, variant, true);
    assetcache__log(&cache->desc, "\"%.1023s\" is asked for%s as a type that is not registered",
                    path, assetcache__place(place, " at", file, line));
    return NULL;
}

static inline AssetRef assetcache__acquire(AssetCache *cache, AssetType type, const char *path,
                                           const char *file, int line)
{
    bool quick =
        !ASSETCACHE__DEBUGGING(cache) && path && cache->refs.first_free && !cache->stopping;
    Asset__Record *asset = quick ? assetcache__hit(cache, type, path, 0) : NULL;
    if (!asset || !assetcache__has_data(asset) || asset->job)
        return assetcache_request_at(cache, type, path, NULL, file, line);
    cache->types[asset->type]->stats.hits++;
    return assetcache__handle(assetcache__ref_new(cache, asset, file, line));
}

ASSETCACHE_API AssetRef assetcache_acquire_at(AssetCache *cache, AssetType type, const char *path,
                                              const char *file, int line)
{
    return assetcache__acquire(cache, type, path, file, line);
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
    Asset__Record *asset = assetcache__intern(cache, type, path, variant, NULL, 0);
    if (!asset || !assetcache__ask_for(cache, asset, INT_MIN)) {
        if (asset) assetcache__forget(cache, asset);
        return assetcache__id(NULL);
    }
    asset->prefetched = asset->view.state == ASSET_LOADING;
    assetcache__unlink(&asset->idle);
    assetcache__let_go(cache, asset, NULL);
    return assetcache__id(asset);
}

static void assetcache__mark_dirty(AssetCache *cache, Asset__Record *asset)
{
    if (!asset->dirty.next && !asset->evicted) assetcache__link(&cache->dirty, &asset->dirty);
}

ASSETCACHE_API AssetRef assetcache_insert_at(AssetCache *cache, AssetType type, const char *path,
                                             void *data, size_t cost, const char *file, int line)
{
    Asset__Record *asset = assetcache__intern(cache, type, path, 0, file, line);
    if (!asset) return assetcache__handle(NULL);
    bool ok = asset->origin != ASSETCACHE__BAD_PATH;
    if (!ok)
        assetcache__log(&cache->desc, "cannot insert \"%s\": %s", assetcache__path(asset),
                        assetcache__after_path(asset));
    ok = ok && assetcache__slab_reserve(cache->memory, &cache->refs);

    /* A name in use needs a transaction. A worker may have started it just now. */
    Asset__Result *result = NULL;
    assetcache__lock(&cache->mutex);
    bool in_use = !assetcache__is_stopped(asset) || asset->job;
    if (ok && in_use) {
        result = (Asset__Result *)assetcache__pool_take(cache->memory, &cache->result_pool,
                                                        sizeof *result);
        ok = result != NULL;
    }
    asset->claimed = asset->claimed || ok;
    assetcache__unlock(&cache->mutex);
    if (!ok) {
        assetcache__forget(cache, asset);
        return assetcache__handle(NULL);
    }

    Asset__Version version = {data, cost, ++cache->ticks};
    asset->inserted = true;
    if (result) {
        if (asset->view.state == ASSET_NONE) assetcache__start(cache, asset, 0, 0);
        assetcache__bury_result(cache, &asset->offered);
        result->version = version;
        result->asset = asset;
        result->finished = true;
        asset->offered = result;
        cache->transaction->tried_together = false;
        assetcache__mark_dirty(cache, asset);
    } else assetcache__set_version(cache, asset, &version);
    Asset__Ref *ref = assetcache__ref_new(cache, asset, file, line);
    assetcache__rerank(cache, asset->job);
    return assetcache__handle(ref);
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
    Asset__Place here, first, last;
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

static bool assetcache__release_slowly(AssetCache *cache, AssetRef handle, const char *file,
                                       int line)
{
    if (assetcache__called_by_load(cache)) return false;
    Asset__Ref *ref = assetcache__ref_of(cache, handle);
    if (!ref) return assetcache__refuse_release(cache, handle, file, line);
    assetcache__ref_end(cache, ref);
    if (file && ASSETCACHE__DEBUGGING(cache))
        ref->as.released = assetcache__site(cache, file, line);
    if (!cache->busy) assetcache__cancel_unwanted(cache);
    return true;
}

static inline bool assetcache__release(AssetCache *cache, AssetRef handle, const char *file,
                                       int line)
{
    Asset__Ref *ref = ASSETCACHE__DEBUGGING(cache) ? NULL : assetcache__ref_of(cache, handle);
    if (!ref || ref->request || !assetcache__has_data(ref->asset))
        return assetcache__release_slowly(cache, handle, file, line);
    assetcache__ref_free(cache, ref);
    return true;
}

ASSETCACHE_API bool assetcache_release_at(AssetCache *cache, AssetRef ref, const char *file,
                                          int line)
{
    return assetcache__release(cache, ref, file, line);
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

ASSETCACHE_API bool(assetcache_release)(AssetCache *cache, AssetRef ref)
{
    return assetcache__release(cache, ref, NULL, 0);
}

ASSETCACHE_API AssetState assetcache_ref_state(const AssetCache *cache, AssetRef ref)
{
    const Asset__Ref *held = assetcache__ref_of(cache, ref);
    if (!held) return ASSET_NONE;
    return held->request && held->request->timed_out ? ASSET_FAILED : held->asset->view.state;
}

ASSETCACHE_API AssetId assetcache_shown(const AssetCache *cache, AssetRef ref)
{
    const Asset__Ref *held = assetcache__ref_of(cache, ref);
    return held && assetcache__replaced(cache, held) ? held->request->replaces.id : ref.id;
}

ASSETCACHE_API bool assetcache_set_priority(AssetCache *cache, AssetRef ref, int priority)
{
    Asset__Ref *held = assetcache__ref_of(cache, ref);
    if (!held || (!held->request && priority == 0)) return held != NULL;
    if (!held->request && !assetcache__slab_reserve(cache->memory, &cache->requests)) return false;
    Asset__Request *request = held->request ? held->request : assetcache__request_new(cache, held);
    assetcache__remove_rank(held->asset->job, request);
    request->priority = priority;
    assetcache__add_rank(held->asset->job, request);
    assetcache__rerank(cache, held->asset->job);
    return true;
}

/* ---- Transactions ---------------------------------------------------------------------------- */

/* A change makes an asset dirty, and it stays so, in one of three places, until a job that began
   after the change is installed or fails by its own fault:

       in the dirty list --> a root of the transaction --> installed
              ^  ^------------ rolled back, through no fault of its dependents
              '--------------- held back, until the dependent that failed lets go of it

   A transaction gives a job to its roots, and to all that may point into them. The jobs of assets
   that have data are essential: they park when they are DONE, as does any other that was finished
   against one of them. When the last essential one has parked, all are installed at once, except
   those that are doomed to be rolled back:

       - an essential job that failed by its own fault, which is a culprit;
       - whatever the old data of a doomed job's asset points into;
       - whatever was built on a doomed job;
       - in a change of mounts with a culprit, every job.

   Only the swap of the data is one step. What comes before and after it goes a job or an edge at a
   time, over several updates if need be. While a transaction is midway through that, nothing is
   linked or finished, so no job can be built on data that is about to be replaced. */

static void assetcache__begin_change(AssetCache *cache);
static void assetcache__abort_change(AssetCache *cache, const char *cause);
static void assetcache__end_change(AssetCache *cache);

static bool assetcache__is_midway(const AssetCache *cache)
{
    Asset__Stage stage = cache->transaction->stage;
    return stage != ASSETCACHE__NO_TRANSACTION && stage != ASSETCACHE__RUNNING;
}

/* Whether the edge's owner must load again when its target does. One whose reload failed does too:
   in a cycle, the target may be unable to load against the owner's old data. */
static bool assetcache__binds(const Asset__Edge *edge)
{
    const Asset__Record *dependent = edge->dependent;
    bool for_retry = edge->kind == ASSETCACHE__SPARE && dependent->error && !dependent->held_back &&
                     !assetcache__has_data(edge->target);
    return !assetcache__has_data(dependent) || assetcache__points(edge) || for_retry;
}

static bool assetcache__can_reload(const Asset__Record *asset)
{
    return asset->origin != ASSETCACHE__BAD_PATH && !assetcache__is_stopped(asset) &&
           (!asset->inserted || asset->offered);
}

static void assetcache__make_root(AssetCache *cache, Asset__Job *job)
{
    cache->transaction->roots += !job->root;
    job->root = true;
}

/* What stood in the asset's way has gone. If it has a job, a rollback must not lose that. */
static void assetcache__retry(AssetCache *cache, Asset__Record *asset)
{
    if (!asset->job) assetcache__mark_dirty(cache, asset);
    else if (asset->job->spare) assetcache__make_root(cache, asset->job);
}

/* The asset's file has changed. A transaction that is ahead of it gets its priority. */
static void assetcache__touch(AssetCache *cache, Asset__Record *asset)
{
    cache->transaction->tried_together = false;
    if (asset->dirty.next) return;
    assetcache__mark_dirty(cache, asset);
    if (cache->transaction->stage == ASSETCACHE__NO_TRANSACTION) return;
    int priority = INT_MIN;
    for (ASSETCACHE__EACH_LINK(&asset->holders)) {
        const Asset__Request *request = ASSETCACHE__REF(link)->request;
        if (priority < (request ? request->priority : 0))
            priority = request ? request->priority : 0;
    }
    assetcache__raise_below(cache, NULL, priority, true);
}

ASSETCACHE_API bool assetcache_reload(AssetCache *cache, AssetId id)
{
    Asset__Record *asset = assetcache__record(cache, id);
    if (!asset || !assetcache__can_reload(asset)) return false;
    asset->asked = true;
    assetcache__touch(cache, asset);
    return true;
}

static void assetcache__begin(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    transaction->stage = ASSETCACHE__GATHERING;
    transaction->number++;
    transaction->priority = INT_MIN;
    transaction->roots = 0;
    transaction->has_failures = false;
}

/* Gives the asset a job, with all the memory that its install will need. False if there is none. */
static bool assetcache__job_for_reload(AssetCache *cache, Asset__Record *asset)
{
    Asset__Transaction *transaction = cache->transaction;
    bool essential = assetcache__has_data(asset);
    size_t notes =
        transaction->changed_count + transaction->unfinished + transaction->returning + 1;
    if (cache->desc.changed &&
        !assetcache__grow(cache->memory, (void *)&transaction->changed,
                          &transaction->changed_capacity, notes, sizeof(AssetId)))
        return false;
    assetcache__lock(&cache->mutex);
    void *spare =
        essential ? assetcache__pool_take(cache->memory, &cache->result_pool, sizeof(Asset__Result))
                  : NULL;
    Asset__Job *job = spare || !essential ? assetcache__job_new(cache, asset, 0) : NULL;
    assetcache__unlock(&cache->mutex);
    if (!job) {
        assetcache__pool_give(cache->memory, spare);
        return false;
    }
    assetcache__adopt(cache, job);
    job->spare = (Asset__Result *)spare;
    job->returning = !essential && asset->view.version > 0;
    transaction->unfinished += essential;
    transaction->returning += job->returning;
    if (asset->refs == 0) job->inherited = 0;
    job->priority = assetcache__wanted_priority(job);
    if (job->priority > transaction->priority) transaction->priority = job->priority;
    return true;
}

/* Adds the asset to the transaction that is being gathered. False if memory runs out. */
static bool assetcache__enlist(AssetCache *cache, Asset__Record *asset)
{
    Asset__Transaction *transaction = cache->transaction;
    if (!asset->job && !assetcache__job_for_reload(cache, asset)) return false;
    Asset__Job *job = asset->job;
    if (job->enlisted != transaction->number) {
        job->enlisted = transaction->number;
        job->root = false;
        assetcache__unlink(&job->member);
        assetcache__link(&transaction->gathering, &job->member);
    }
    if (!asset->dirty.next) return true;
    assetcache__unlink(&asset->dirty);
    assetcache__make_root(cache, job);

    /* A change that was held back takes those below it along. */
    bool was_held_back = asset->held_back;
    asset->held_back = false;
    for (Asset__Edge *edge = asset->edges; edge && was_held_back; edge = edge->next)
        if (edge->target->held_back) assetcache__mark_dirty(cache, edge->target);
    return true;
}

static void assetcache__refuse_reload(AssetCache *cache, Asset__Record *asset)
{
    assetcache__unlink(&asset->dirty);
    assetcache__blame(cache, asset, &asset->error, NULL, assetcache__no_memory);
    assetcache__notify_all(cache, asset);
}

/* Memory has run out while gathering, at this asset. No job has been sent or restarted yet. */
static void assetcache__abort(AssetCache *cache, Asset__Record *asset)
{
    Asset__Transaction *transaction = cache->transaction;
    transaction->stage = ASSETCACHE__RUNNING; /* with nothing left to run, it ends next */
    transaction->cursor = NULL;
    if (transaction->old_mounts) {
        assetcache__abort_change(cache, assetcache__no_memory);
        return;
    }
    Asset__Link *jobs = &transaction->launching;
    assetcache__list_move(jobs, &transaction->gathering);
    bool none = assetcache__list_empty(jobs);
    assetcache__log(&cache->desc, "cannot reload \"%s\": out of memory",
                    none ? assetcache__path(asset)
                         : assetcache__path(ASSETCACHE__JOB(member, jobs->next)->asset));
    if (asset->dirty.next) assetcache__refuse_reload(cache, asset);
    for (Asset__Link *link; (link = assetcache__list_pop(jobs)) != NULL;) {
        Asset__Job *job = ASSETCACHE__JOB(member, link);
        bool root = job->root;
        asset = job->asset;
        if (job->phase != ASSETCACHE__NEW_JOB) continue;
        assetcache__job_end(cache, job);
        if (root) assetcache__refuse_reload(cache, asset);
        else assetcache__notify_all(cache, asset);
    }
}

/* One step of gathering: a dirty asset, or one dependent of an asset that has been enlisted. */
static void assetcache__gather(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    Asset__Record *next = NULL;
    if (!transaction->old_mounts && !assetcache__list_empty(&cache->dirty)) {
        next = ASSETCACHE__RECORD(dirty, cache->dirty.next);
        if (!assetcache__can_reload(next)) assetcache__unlink(&next->dirty), next = NULL;
    } else if (assetcache__list_empty(&transaction->gathering)) {
        transaction->stage = ASSETCACHE__LAUNCHING;
    } else {
        Asset__Job *job = ASSETCACHE__JOB(member, transaction->gathering.next);
        Asset__Link *dependents = &job->asset->dependents;
        Asset__Link *link = transaction->cursor ? transaction->cursor : dependents->next;
        transaction->cursor = link == dependents ? NULL : link->next;
        if (link == dependents) {
            assetcache__unlink(&job->member);
            assetcache__link(&transaction->launching, &job->member);
        } else if (assetcache__binds(ASSETCACHE__EDGE(link)))
            next = ASSETCACHE__EDGE(link)->dependent;
    }
    if (next && !assetcache__enlist(cache, next)) assetcache__abort(cache, next);
}

/* Sends one job. The essential ones end together, so they all get the highest priority. */
static void assetcache__launch(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    Asset__Link *link = assetcache__list_pop(&transaction->launching);
    if (!link) {
        transaction->stage = ASSETCACHE__RUNNING;
        return;
    }
    Asset__Job *job = ASSETCACHE__JOB(member, link);
    if (job->spare) {
        assetcache__link(&transaction->members, link);
        job->priority = job->inherited = transaction->priority;
    }
    assetcache__restart(cache, job);
}

static bool assetcache__must_park(const AssetCache *cache, const Asset__Job *group)
{
    const Asset__Transaction *transaction = cache->transaction;
    if (transaction->stage == ASSETCACHE__NO_TRANSACTION) return false;
    for (ASSETCACHE__EACH_LINK(&group->wait.members)) {
        const Asset__Job *job = ASSETCACHE__JOB(wait.member, link);
        if (job->spare || job->built_on == transaction->number) return true;
    }
    return transaction->old_mounts != NULL;
}

static void assetcache__park(AssetCache *cache, Asset__Job *job)
{
    if (job->attempt.failed) cache->transaction->has_failures = true;
    if (job->spare) cache->transaction->unfinished--;
    else assetcache__link(&cache->transaction->members, &job->member);
}

/* Ends an essential job and leaves the asset as it was, dirty if it was; any other starts again. */
static void assetcache__roll_back(AssetCache *cache, Asset__Job *job, bool still_dirty)
{
    if (job->spare && still_dirty) assetcache__mark_dirty(cache, job->asset);
    if (job->spare && !job->asset->error) assetcache__drop_edges(cache, &job->asset->edges, true);
    job->doomed = false;
    if (job->spare) assetcache__job_end(cache, job);
    else assetcache__restart(cache, job);
}

typedef struct Asset__Doomed {
    Asset__Job *first, *last;
} Asset__Doomed;

static void assetcache__doom(Asset__Doomed *doomed, Asset__Job *job, Asset__Record *culprit)
{
    if (job->doomed) return;
    job->doomed = true;
    job->culprit = culprit;
    job->next = NULL;
    if (doomed->last) doomed->last->next = job;
    else doomed->first = job;
    doomed->last = job;
}

/* Dooms what the old data of the doomed points into, for the same culprit; and, if `up`, what was
   built on their jobs, for none. But a part that read its whole's file has the whole's culprit:
   tried again alone, it would mix the new file with the old whole. */
static void assetcache__spread_doom(Asset__Doomed *doomed, bool up)
{
    for (Asset__Job *job = doomed->first; job; job = job->next) {
        for (const Asset__Edge *edge = job->asset->edges; edge; edge = edge->next)
            if (edge->target->job && assetcache__points(edge))
                assetcache__doom(doomed, edge->target->job, job->culprit);
        for (ASSETCACHE__EACH_LINK(&job->asset->dependents)) {
            const Asset__Edge *edge = ASSETCACHE__EDGE(link);
            if (!up || edge->kind != ASSETCACHE__PENDING) continue;
            Asset__Job *above = edge->dependent->job;
            bool part = edge->dependent->origin == ASSETCACHE__PART && edge == above->edges;
            bool mixes = part && above->root && job->root && above->attempt.files.others;
            assetcache__doom(doomed, above, mixes ? job->culprit : NULL);
        }
    }
}

/* Changes that each fail alone may load together. So this makes dirty every asset below the doomed
   that still has its old data because an earlier change failed. False if there is none. */
static bool assetcache__retry_below(AssetCache *cache, const Asset__Doomed *doomed)
{
    bool found = false;
    Asset__Walk walk = assetcache__walk(cache);
    for (const Asset__Job *job = doomed->first; job; job = job->next)
        assetcache__walk_add(&walk, job->asset);
    for (Asset__Record *asset = walk.first; asset; asset = asset->next) {
        for (Asset__Edge *edge = asset->edges; edge; edge = edge->next)
            assetcache__walk_add(&walk, edge->target);
        for (Asset__Edge *edge = asset->job ? asset->job->edges : NULL; edge; edge = edge->next)
            assetcache__walk_add(&walk, edge->target);
        if (asset->job || !asset->error || !assetcache__has_data(asset)) continue;
        assetcache__mark_dirty(cache, asset);
        found = true;
    }
    return found;
}

/* Rolls back the doomed, and all that must go with them. A culprit keeps its error, and a change
   below it is held back until it is repaired; both watch what they tried to use. Any other root is
   not to blame, and gets another transaction. So do all, once, if there are earlier failures to try
   them with. */
static void assetcache__roll_back_reload(AssetCache *cache, Asset__Doomed *doomed)
{
    const Asset__Job *first = doomed->first;
    if (!first) return;
    assetcache__spread_doom(doomed, false);
    assetcache__spread_doom(doomed, true);

    /* Another transaction with the same roots would end the same way. So if none of them has a
       culprit, the first stands for all. (It can be in a cycle that only a root's new data
       closes.) */
    size_t blameless = 0;
    for (const Asset__Job *job = doomed->first; job; job = job->next)
        blameless += job->root && job->spare && !job->culprit;
    Asset__Record *for_all = blameless < cache->transaction->roots ? NULL : first->culprit;
    bool again = !cache->transaction->tried_together && assetcache__retry_below(cache, doomed);
    cache->transaction->tried_together |= again;

    for (Asset__Job *job = doomed->first, *next; job; job = next) {
        Asset__Record *asset = job->asset, *culprit = job->culprit ? job->culprit : for_all;
        next = job->next;
        if (job->spare && culprit) asset->held_back = culprit != asset;
        if (job->spare && culprit && (culprit == asset || job->root)) {
            if (culprit == asset) assetcache__keep_error(cache, job, true);
            else
                assetcache__set_error(cache, &asset->error, "\"%s\" is held back because %s",
                                      assetcache__path(asset), assetcache__text(culprit->error));
            assetcache__keep_files(cache, job);
            assetcache__drop_edges(cache, &asset->edges, true);
            assetcache__keep_spare_edges(job);
        }
        assetcache__roll_back(cache, job, job->root && (again || !culprit));
    }
}

/* Installs one job whose data has been swapped. After the last, the transaction ends. */
static void assetcache__install_next(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    if (!assetcache__list_empty(&transaction->swapped)) {
        assetcache__install(cache, ASSETCACHE__JOB(member, transaction->swapped.next));
        return;
    }
    transaction->stage = ASSETCACHE__NO_TRANSACTION;
    if (transaction->changes) assetcache__begin_change(cache);
}

/* Every essential job has parked. */
static void assetcache__commit(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    Asset__Link *members = &transaction->members;
    Asset__Doomed culprits = {NULL, NULL};
    cache->batch++;
    for (Asset__Link *link = members->next; transaction->has_failures && link != members;
         link = link->next) {
        Asset__Job *job = ASSETCACHE__JOB(member, link);
        if (job->spare && job->attempt.failed && !job->blameless && !job->orphaned)
            assetcache__doom(&culprits, job, job->asset);
    }
    if (culprits.first && transaction->old_mounts) {
        const Asset__Record *first = culprits.first->asset;
        for (Asset__Job *job = culprits.first; job; job = job->next)
            assetcache__keep_error(cache, job, false);
        assetcache__abort_change(cache, assetcache__text(first->error));
    } else assetcache__roll_back_reload(cache, &culprits);

    /* A first load that failed stays parked for the next change, which may bring its file. */
    for (Asset__Link *link = members->next, *next; link != members; link = next) {
        Asset__Job *job = ASSETCACHE__JOB(member, link);
        next = link->next;
        if (job->spare && !job->attempt.failed) {
            assetcache__swap(cache, job);
            assetcache__unlink(link);
            assetcache__link(&transaction->swapped, link);
        } else if (job->spare || !job->attempt.failed || !transaction->changes)
            assetcache__install(cache, job);
    }
    if (transaction->old_mounts) assetcache__end_change(cache);
    transaction->stage = ASSETCACHE__INSTALLING;
    if (assetcache__list_empty(&transaction->swapped)) assetcache__install_next(cache);
}

/* Takes one step towards the next commit. False if there is none to take just now. */
static bool assetcache__transact(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    if (transaction->stage == ASSETCACHE__GATHERING) assetcache__gather(cache);
    else if (transaction->stage == ASSETCACHE__LAUNCHING) assetcache__launch(cache);
    else if (transaction->stage == ASSETCACHE__INSTALLING) assetcache__install_next(cache);
    else if (transaction->changes && !transaction->old_mounts) assetcache__begin_change(cache);
    else if (transaction->stage == ASSETCACHE__NO_TRANSACTION) {
        if (assetcache__list_empty(&cache->dirty)) return false;
        assetcache__begin(cache);
    } else if (transaction->unfinished == 0 && assetcache__list_empty(&cache->unwanted))
        assetcache__commit(cache);
    else return false;
    return true;
}

/* ---- Changes of mounts ----------------------------------------------------------------------- */

/* A change of mounts is a transaction whose first members are the assets whose files it moves. */

/* Whether any of the files would read differently now than it did under the old mounts. Only a new
   mount that has the file, or the loss of the one that had it, is worth a closer look. COPIED means
   that none has moved, but one that could not be read is now another mount's: a bundle's entry has
   the same stamp as a damaged copy of it. */
static Asset__Move assetcache__files_moved(AssetCache *cache, const Asset__Record *asset,
                                           Asset__Files *files, const Asset__Mounts *old,
                                           uint64_t serial)
{
    const Asset__Mounts *set = cache->mounts;
    uint64_t top = old->count > 0 ? old->items[old->count - 1]->serial : 0;
    bool added = set->count > 0 && set->items[set->count - 1]->serial > top;
    Asset__Move move = ASSETCACHE__STAYED;
    for (ASSETCACHE__EACH_FILE(files)) {
        bool lost = file->mount && !assetcache__mounts_have(set, file->mount);
        if (!lost && !added) continue;
        Asset__Reader reader;
        assetcache__reader_init(&reader, assetcache__file_path(asset, file), true, serial, serial);
        assetcache__mounts_open(set, lost ? 0 : top, &reader);
        assetcache__reader_close(&reader);
        if ((lost || reader.mount) && assetcache__stamp(&reader) != file->stamp)
            return ASSETCACHE__MOVED;
        if (file->unreadable && reader.mount) move = ASSETCACHE__COPIED;
    }
    return move;
}

/* Whether a job missed a file that its asset had from a mount that is now being taken away. */
static bool assetcache__is_orphan(const AssetCache *cache, Asset__Job *job)
{
    if (!cache->transaction->old_mounts) return false;
    for (ASSETCACHE__EACH_FILE(&job->attempt.files)) {
        if (file->stamp != ASSETCACHE__ABSENT) continue;
        Asset__Files *old = &job->asset->as.files;
        for (Asset__File *had = NULL; (had = assetcache__next_file(old, had)) != NULL;)
            if (had->hash == file->hash && had->mount &&
                !assetcache__mounts_have(cache->mounts, had->mount))
                return true;
    }
    return false;
}

/* Exchanges the mounts in effect with the old ones, and returns a new serial. */
static uint64_t assetcache__swap_mounts(AssetCache *cache)
{
    Asset__Mounts *other = cache->transaction->old_mounts;
    cache->transaction->old_mounts = cache->mounts;
    assetcache__lock(&cache->mutex);
    cache->mounts->users -= cache->mounts_returned;
    cache->mounts_returned = 0;
    cache->mounts = other;
    uint64_t serial = ++cache->serial;
    assetcache__unlock(&cache->mutex);
    return serial;
}

static void assetcache__fail_change(AssetCache *cache, const char *cause)
{
    Asset__Error **error = &cache->transaction->mount_error;
    assetcache__set_error(cache, error, "the old mounts stay: %s", cause);
    assetcache__log(&cache->desc, "%s", assetcache__text(*error));
}

/* Goes back to the old mounts. Any job may have read from the new, so all are rolled back. */
static void assetcache__abort_change(AssetCache *cache, const char *cause)
{
    Asset__Transaction *transaction = cache->transaction;
    assetcache__fail_change(cache, cause);
    transaction->rolled_back = assetcache__swap_mounts(cache);
    for (Asset__Link *link = cache->jobs.next, *next; link != &cache->jobs; link = next) {
        Asset__Job *job = ASSETCACHE__JOB(listed, link);
        next = link->next;
        assetcache__roll_back(cache, job, job->root);
    }
    assetcache__mounts_release(cache, &transaction->old_mounts);
}

static void assetcache__end_change(AssetCache *cache)
{
    assetcache__mounts_publish(cache->storage, cache->mounts);
    assetcache__mounts_release(cache, &cache->transaction->old_mounts);
    if (cache->watcher && cache->files->count > 0)
        cache->watcher->everything_next = true; /* to have new folders notified */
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
        if (file->hash == hash)
            assetcache__walk_add(&candidates->walk, assetcache__file_asset(file));
}

/* Finds the assets that read a file that a new mount has. False if that would take longer than
   asking about every asset, or a mount has gone, or cannot say what it has. */
static bool assetcache__find_candidates(AssetCache *cache, Asset__Candidates *candidates)
{
    const Asset__Mounts *old = cache->transaction->old_mounts, *set = cache->mounts;
    uint64_t top = old->count > 0 ? old->items[old->count - 1]->serial : 0;
    size_t kept = set->count;
    while (kept > 0 && set->items[kept - 1]->serial > top) kept--;
    if (cache->files->count == 0) return true;
    if (kept < old->count) return false;
    for (size_t i = kept; i < set->count; i++)
        if (!assetcache__mount_names(set->items[i], 4 * cache->files->count,
                                     assetcache__add_readers, candidates))
            return false;
    return true;
}

/* Enlists an asset if its files have moved. If they are only worth another try, that comes after
   the change, so that it cannot fail the change. False if memory runs out. */
static bool assetcache__follow_files(AssetCache *cache, Asset__Record *asset, Asset__Files *files,
                                     uint64_t serial)
{
    const Asset__Mounts *old = cache->transaction->old_mounts;
    Asset__Move move = assetcache__files_moved(cache, asset, files, old, serial);
    if (move == ASSETCACHE__COPIED) assetcache__mark_dirty(cache, asset);
    return move != ASSETCACHE__MOVED || assetcache__enlist(cache, asset);
}

/* Does that for every asset that may need it. Jobs that are SENT are checked when they come back. */
static bool assetcache__enlist_moved(AssetCache *cache, uint64_t serial)
{
    for (ASSETCACHE__EACH_LINK(&cache->jobs)) {
        Asset__Job *job = ASSETCACHE__JOB(listed, link);
        if (job->phase != ASSETCACHE__SENT)
            assetcache__follow_files(cache, job->asset, &job->attempt.files, serial);
    }

    Asset__Candidates candidates = {cache->files, assetcache__walk(cache)};
    bool listed = assetcache__find_candidates(cache, &candidates);
    uint32_t index = 0, end = assetcache_iter(cache).end;
    for (Asset__Record *asset = NULL;;) {
        if (listed) asset = asset ? asset->next : candidates.walk.first;
        else asset = assetcache__next_record(cache, &index, end);
        if (!asset) return true;
        if (!asset->job && !assetcache__follow_files(cache, asset, &asset->as.files, serial))
            return false;
    }
}

/* Starts the first change that waits. A reload that is under way gives way to it. */
static void assetcache__begin_change(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    if (transaction->stage != ASSETCACHE__NO_TRANSACTION) {
        Asset__Doomed doomed = {NULL, NULL};
        for (ASSETCACHE__EACH_LINK(&transaction->members))
            assetcache__doom(&doomed, ASSETCACHE__JOB(member, link), NULL);
        assetcache__roll_back_reload(cache, &doomed);
    }

    Asset__Mounts *changes = transaction->changes;
    transaction->changes = changes->next;
    transaction->old_mounts = assetcache__mounts_apply(cache->storage, cache->mounts, changes);
    assetcache__mounts_free(cache->storage, changes);
    assetcache__begin(cache);
    if (!transaction->old_mounts) {
        assetcache__fail_change(cache, assetcache__no_memory);
        transaction->stage = ASSETCACHE__RUNNING;
    } else if (!assetcache__enlist_moved(cache, assetcache__swap_mounts(cache)))
        assetcache__abort(cache, NULL);
}

ASSETCACHE_API AssetState assetcache_mount_state(const AssetCache *cache)
{
    const Asset__Transaction *transaction = cache->transaction;
    if (transaction->old_mounts || transaction->changes) return ASSET_LOADING;
    return transaction->mount_error ? ASSET_FAILED : ASSET_READY;
}

ASSETCACHE_API const char *assetcache_mount_error(const AssetCache *cache)
{
    return assetcache__text(cache->transaction->mount_error);
}

ASSETCACHE_API bool assetcache_change_mounts(AssetCache *cache, const AssetMountDesc *descs,
                                             size_t count)
{
    Asset__Transaction *transaction = cache->transaction;
    bool first = assetcache_mount_state(cache) != ASSET_LOADING;
    if (first) assetcache__clear_error(cache, &transaction->mount_error);
    if (count == 0) return true;

    Asset__Mounts *changes = NULL, **last = &transaction->changes;
    const AssetMountDesc *desc = descs;
    const char *error = assetcache__changes_open(
        cache->storage, cache->mounts, transaction->changes, descs, count, &changes, &desc);
    if (error) {
        char path[ASSETCACHE_MAX_PATH];
        assetcache__copy_name(path, sizeof path, desc->path ? desc->path : "");
        assetcache__set_error(cache, &transaction->mount_error, "cannot %smount \"%s\": %s",
                              desc->unmount ? "un" : "", path, error);
        if (error != assetcache__no_memory)
            assetcache__log(&cache->desc, "%s", assetcache_mount_error(cache));
        return false;
    }
    while (*last) last = &(*last)->next;
    *last = changes;
    if (!first || cache->busy || assetcache__is_midway(cache)) return true;

    /* With no essential job there is nothing to swap, so it can end outside an update. Otherwise it
       gets a start here, and updates do the rest. */
    assetcache__begin_change(cache);
    for (unsigned pieces = 0; assetcache__is_midway(cache); pieces++) {
        if (pieces >= ASSETCACHE__PIECES && transaction->unfinished > 0) return true;
        assetcache__transact(cache);
    }
    if (transaction->unfinished == 0) assetcache__commit(cache);
    return !transaction->mount_error;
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

/* ---- Updating -------------------------------------------------------------------------------- */

/* True in the child of a fork, if other threads may have left the cache half changed. */
static bool assetcache__is_forked(AssetCache *cache)
{
    bool hinting = cache->watcher && cache->watcher->hinting;
    if (assetcache__has_threads(cache)) return assetcache__process_id() != cache->process;
    if (!hinting || assetcache__process_id() == cache->process) return false;
    cache->process = assetcache__process_id();
    assetcache__storage_after_fork(cache->storage); /* the notifications are the parent's */
    cache->watcher->everything_next = true;
    return false;
}

/* Starts a call that may run callbacks, unless this is one of them. */
static bool assetcache__enter(AssetCache *cache, const char *call)
{
    bool forked = assetcache__is_forked(cache);
    if (!forked && assetcache__called_by_load(cache)) return false;
    if (forked || cache->busy) {
        assetcache__log(&cache->desc, "%s is refused %s", call,
                        forked ? "after a fork, which left the workers behind"
                               : "inside a callback");
        return false;
    }
    cache->busy = true;
    return true;
}

/* Calls one finish or, if there is none and `load` is set, one load. False if there was neither. */
static bool assetcache__step(AssetCache *cache, Asset__Sweep *sweep, bool load)
{
    if (assetcache__is_midway(cache)) return false;
    if (cache->finishing) {
        size_t cost = ASSETCACHE__JOB(node, cache->finishing)->attempt.load.cost;
        if (assetcache__over_budget(cache, cost))
            assetcache__sweep(cache, sweep, ASSETCACHE__EXCESS, cost);
        if (cache->finishing) assetcache__finish_next(cache);

        /* Workers need not wait for the end of a long update to use the room that it makes. */
        size_t told = cache->backlog.bytes, left = assetcache__backlog_bytes(cache);
        if (told > left && told - left > cache->desc.max_loading_bytes / 8)
            assetcache__make_room(cache);
        return true;
    }
    if (!load) return false;
    assetcache__lock(&cache->mutex);
    assetcache__tell(cache);
    bool any = assetcache__run_best(cache, -1);
    any = assetcache__collect(cache) || any;
    assetcache__unlock(&cache->mutex);
    return any;
}

/* Puts resting finishes at the back of the line, so that with little time each gets its turn. False
   if there were none. */
static bool assetcache__wake_resting(AssetCache *cache)
{
    bool any = !assetcache__list_empty(&cache->resting);
    cache->rounds_of_resting += any;
    for (Asset__Link *link; (link = assetcache__list_pop(&cache->resting)) != NULL;) {
        Asset__Job *job = ASSETCACHE__JOB(link, link);
        assetcache__heap_add(&cache->finishing, &job->node, -(double)job->priority,
                             assetcache__next_serial(cache));
    }
    return any;
}

static void assetcache__report_changed(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    for (size_t i = 0; i < transaction->changed_count; i++) {
        Asset__Record *asset = assetcache__record(cache, transaction->changed[i]);
        if (!asset) continue;
        asset->changed = false;
        cache->desc.changed(cache->desc.changed_user, assetcache__id(asset));
    }
    transaction->changed_count = 0;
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
    Asset__Sweep sweep = assetcache__sweep_of(desc->max_unloads, desc->max_unload_bytes);
    double deadline =
        desc->finish_time > 0 ? assetcache__clock(cache) + desc->finish_time : HUGE_VAL;
    bool threads = assetcache__has_threads(cache);
    assetcache__storage_update(cache->storage, cache->now, desc->close_delay);
    if (cache->watcher && threads) assetcache__watch(cache, deadline);

    /* Take what the workers have done, and finish it. There is one step however little time. */
    assetcache__wake_resting(cache);
    assetcache__lock(&cache->mutex);
    assetcache__collect(cache);
    assetcache__unlock(&cache->mutex);
    assetcache__settle(cache, deadline);
    while (!assetcache__list_empty(&cache->jobs) && assetcache__step(cache, &sweep, !threads)) {
        assetcache__settle(cache, deadline);
        if (deadline < HUGE_VAL && assetcache__clock(cache) >= deadline) break;
    }
    if (cache->watcher && !threads) assetcache__watch(cache, deadline); /* loads go first */

    /* Tell the program, and only then unload what it may have been using. */
    assetcache__report_changed(cache);
    assetcache__ring_alarms(cache);
    assetcache__sweep(cache, &sweep, ASSETCACHE__EXPIRED, 0);
    assetcache__check_budget(cache);
    if (cache->backlog.bytes > 0 || !assetcache__list_empty(&cache->jobs))
        assetcache__make_room(cache);
    cache->busy = false;
}

static void assetcache__purge(AssetCache *cache)
{
    Asset__Sweep sweep = assetcache__sweep_of(SIZE_MAX, SIZE_MAX);
    assetcache__sweep(cache, &sweep, ASSETCACHE__ALL, 0);
    assetcache__storage_purge(cache->storage);
}

ASSETCACHE_API void assetcache_purge(AssetCache *cache)
{
    if (!assetcache__enter(cache, "purge")) return;
    assetcache__purge(cache);
    cache->busy = false;
}

ASSETCACHE_API void assetcache_set_budget(AssetCache *cache, size_t bytes)
{
    cache->desc.memory_budget = cache->stats.budget = bytes;
}

/* ---- Waiting --------------------------------------------------------------------------------- */

enum { ASSETCACHE__ONE_ASSET, ASSETCACHE__THE_MOUNTS, ASSETCACHE__EVERYTHING };

typedef struct Asset__Goal {
    int kind;
    AssetId id;
    uint64_t due_after; /* the transaction after which the asset is known to reload */
} Asset__Goal;

/* Whether the next reload takes the asset in: it, or something that it is bound to, is dirty. */
static bool assetcache__is_due(AssetCache *cache, Asset__Record *asset)
{
    Asset__Walk walk = assetcache__walk(cache);
    for (assetcache__walk_add(&walk, asset); asset; asset = asset->next) {
        if (asset->dirty.next) return true;
        for (const Asset__Edge *edge = asset->edges; edge; edge = edge->next)
            if (assetcache__binds(edge)) assetcache__walk_add(&walk, edge->target);
    }
    return false;
}

/* Whether the goal is still to be reached. If so, what stands before it is put first in line. */
static bool assetcache__pursue(AssetCache *cache, Asset__Goal *goal)
{
    const Asset__Transaction *transaction = cache->transaction;
    bool mounting = assetcache_mount_state(cache) == ASSET_LOADING;
    if (goal->kind == ASSETCACHE__EVERYTHING)
        return mounting || !assetcache__list_empty(&cache->jobs) ||
               !assetcache__list_empty(&cache->dirty);

    Asset__Record *asset = assetcache__record(cache, goal->id);
    if (asset && asset->job) {
        assetcache__raise(cache, asset->job, INT_MAX);
        if (asset->job->phase != ASSETCACHE__DONE) return true;
    } else if (asset && !transaction->changes) { /* a change that waits may take in any asset */
        if (assetcache__list_empty(&cache->dirty)) return false;
        if (goal->due_after != transaction->number && !assetcache__is_due(cache, asset))
            return false;
        goal->due_after = transaction->number;
    } else if (!asset && !(goal->kind == ASSETCACHE__THE_MOUNTS && mounting)) return false;
    assetcache__raise_below(cache, NULL, INT_MAX, true);
    return true;
}

/* Takes what has come back, after sleeping until something has, if asked to. False if nothing ever
   can: in a cache with no threads of its own, a late source answers only between its calls. */
static bool assetcache__await_results(AssetCache *cache, bool block)
{
    assetcache__lock(&cache->mutex);
    bool any = assetcache__collect(cache);
    while (block && !any &&
           (cache->desc.workers > 0 || !assetcache__list_empty(&cache->running) ||
            (cache->desc.schedule && cache->fetching > 0))) {
        assetcache__sleep(&cache->has_result, &cache->mutex);
        any = assetcache__collect(cache);
    }
    assetcache__unlock(&cache->mutex);
    return any || !block;
}

static void assetcache__wait(AssetCache *cache, Asset__Goal goal)
{
    if (!assetcache__enter(cache, "wait")) return;
    Asset__Sweep sweep = assetcache__sweep_of(SIZE_MAX, SIZE_MAX);
    bool workers = cache->desc.workers > 0;
    for (unsigned steps = 1;; steps++) {
        assetcache__settle(cache, HUGE_VAL);
        if (!assetcache__pursue(cache, &goal)) {
            assetcache__sweep(cache, &sweep, ASSETCACHE__EXCESS, 0); /* whose unloads may acquire */
            bool restarted = assetcache_state(cache, goal.id) == ASSET_LOADING;
            if (!restarted &&
                (goal.kind == ASSETCACHE__ONE_ASSET || !assetcache__pursue(cache, &goal)))
                break;
            continue;
        }
        if (cache->unasked > 0 && assetcache__fetch_next(cache)) continue; /* it may have risen */
        bool stepped = assetcache__step(cache, &sweep, !workers);
        if (stepped && (!workers || (cache->finishing && steps % 16 != 0))) continue;
        bool block = !stepped && !assetcache__wake_resting(cache);
        if (!assetcache__await_results(cache, block)) break;
    }
    if (!assetcache__list_empty(&cache->jobs)) assetcache__make_room(cache);
    cache->busy = false;
}

ASSETCACHE_API AssetState assetcache_wait(AssetCache *cache, AssetId id)
{
    Asset__Goal goal = {ASSETCACHE__ONE_ASSET, id, UINT64_MAX};
    assetcache__wait(cache, goal);
    return assetcache_state(cache, id);
}

ASSETCACHE_API AssetState assetcache_wait_mounts(AssetCache *cache)
{
    Asset__Goal goal = {ASSETCACHE__THE_MOUNTS, {0}, 0};
    assetcache__wait(cache, goal);
    return assetcache_mount_state(cache);
}

ASSETCACHE_API AssetState assetcache_wait_all(AssetCache *cache)
{
    Asset__Goal goal = {ASSETCACHE__EVERYTHING, {0}, 0};
    assetcache__wait(cache, goal);
    return assetcache__pursue(cache, &goal) ? ASSET_LOADING : ASSET_READY;
}

/* ---- Reports --------------------------------------------------------------------------------- */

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

ASSETCACHE_API AssetId assetcache_find(const AssetCache *cache, AssetType type, const char *path,
                                       uint64_t variant)
{
    if (!path || !assetcache__type(cache, type)) return assetcache__id(NULL);
    const Asset__Record *asset =
        assetcache__lookup(assetcache__mutable(cache), type, path, variant, false);
    return assetcache__id(asset && asset->view.state != ASSET_NONE ? asset : NULL);
}

ASSETCACHE_API AssetProgress assetcache_progress(const AssetCache *cache)
{
    AssetProgress progress = cache->meter.progress;
    if (progress.total == 0) progress.fraction = 1;
    return progress;
}

/* The bar moves in halves of an asset: its load, and its finish. While the asset has a job, that
   remembers how far the bar has come. */
ASSETCACHE_API AssetProgress assetcache_progress_of(AssetCache *cache, AssetId id)
{
    Asset__Record *start = assetcache__record(cache, id);
    Asset__Walk walk = assetcache__walk(cache);
    size_t done = 0, halves = 0, total = 0;
    if (start) assetcache__walk_add(&walk, start);
    for (const Asset__Record *asset = start; asset; asset = asset->next, total++) {
        const Asset__Job *job = asset->job;
        bool ended = !job || job->swapped || (job->phase == ASSETCACHE__DONE && asset != start);
        done += ended;
        halves += ended ? 2 : job->phase >= ASSETCACHE__WAITING;
        for (const Asset__Edge *edge = job && job->edges ? job->edges : asset->edges; edge;
             edge = edge->next)
            assetcache__walk_add(&walk, edge->target);
    }
    Asset__Meter fresh = {{0, 0, 0}, 0, 0};
    Asset__Meter *meter = start && start->job ? &start->job->meter : &fresh;
    assetcache__measure(meter, halves, 2 * total);
    AssetProgress progress = {done, total, meter->progress.fraction};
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
    info.pending = asset->job || asset->dirty.next;
    return info;
}

ASSETCACHE_API AssetCacheStats assetcache_stats(const AssetCache *cache)
{
    Asset__Mutex *mutex = &assetcache__mutable(cache)->mutex;
    AssetCacheStats stats = cache->stats;
    stats.open_bundles = assetcache__open_bundles(cache->storage);
    assetcache__lock(mutex);
    stats.loading = assetcache__backlog_bytes(cache) + cache->outbox_bytes;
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
    Asset__Mutex *mutex = &assetcache__mutable(cache)->mutex;
    assetcache__lock(mutex);
    AssetCacheIter iter = {cache, 0, cache->assets.count};
    assetcache__unlock(mutex);
    return iter;
}

ASSETCACHE_API AssetId assetcache_next(AssetCacheIter *iter)
{
    return assetcache__id(assetcache__next_record(iter->cache, &iter->index, iter->end));
}

static AssetHolderInfo assetcache__holder(const AssetCache *cache, const Asset__Ref *ref)
{
    AssetHolderInfo holder = {{0},
                              ref->request ? ref->request->holder : "",
                              assetcache__site_file(cache, ref->acquired),
                              ref->acquired.line};
    return holder;
}

ASSETCACHE_API size_t assetcache_holders(AssetCache *cache, AssetId id, AssetHolderInfo *out,
                                         size_t capacity)
{
    const Asset__Record *asset = assetcache__record(cache, id);
    size_t count = 0;
    if (!asset) return 0;
    for (ASSETCACHE__EACH_LINK(&asset->holders))
        if (count++ < capacity) out[count - 1] = assetcache__holder(cache, ASSETCACHE__REF(link));
    Asset__Walk seen = assetcache__walk(cache);
    for (ASSETCACHE__EACH_LINK(&asset->dependents)) {
        Asset__Record *dependent = ASSETCACHE__EDGE(link)->dependent;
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
            if (assetcache__walk_add(&walk, edge->dependent)) edge->dependent->via = edge;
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
    Asset__Place place;
    AssetHolderInfo holder = assetcache__holder(cache, ref);
    bool named = holder.name[0] != 0;
    assetcache__log(&cache->desc, "\"%s\" is %s by %s%s%s%s", assetcache__path(ref->asset), words,
                    named ? "\"" : "a ref", holder.name, named ? "\"" : "",
                    assetcache__place(place, " from", holder.file, holder.line));
}

ASSETCACHE_API size_t assetcache_report_holders(AssetCache *cache, AssetId id)
{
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
                 ASSETCACHE__SIZE(AssetStat)};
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
    size_t count, keys, refs, used, bytes[256], edges, dependents, files, unnotified, dirty, idle;
    size_t jobs, unfinished, unanswered, charges[ASSETCACHE__PHASES];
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

static void assetcache__audit_edges(Asset__Audit *audit, const Asset__Record *asset,
                                    const Asset__Edge *edge, bool pending)
{
    for (; edge; edge = edge->next, audit->edges++) {
        const Asset__Record *target = edge->target;
        ASSETCACHE__RULE(edge->dependent == asset && edge->link.next,
                         "an edge knows its dependent, and is among its target's dependents");
        ASSETCACHE__RULE((edge->kind == ASSETCACHE__PENDING) == pending,
                         "only a job's edges are pending");
        ASSETCACHE__RULE(!assetcache__is_stopped(target),
                         "what an asset needs is loaded, loading or failed");
        ASSETCACHE__RULE(edge->kind != ASSETCACHE__LIVE || assetcache__has_data(asset),
                         "only an asset with data has live edges");
        ASSETCACHE__RULE(target->missed || (edge->kind != ASSETCACHE__SPARE && !edge->lacking),
                         "an asset knows when a dependent may be waiting for its next data");
        if (!assetcache__points(edge) || (asset->job && asset->job->swapped)) continue;
        ASSETCACHE__RULE(edge->lacking || assetcache__has_data(target),
                         "data points only into data that is there");
        bool replacing = target->job && target->job->spare;
        ASSETCACHE__RULE(!replacing || asset->job || assetcache__is_midway(audit->cache),
                         "what points into data that is being replaced reloads with it");
    }
}

static void assetcache__audit_job(Asset__Audit *audit, const Asset__Job *job)
{
    AssetCache *cache = audit->cache;
    const Asset__Record *asset = job->asset;
    const Asset__Job *group = job->wait.leader;
    Asset__Phase phase = job->phase;
    audit->jobs++;
    audit->unfinished += job->spare && phase != ASSETCACHE__DONE;
    audit->unanswered += job->unanswered;
    audit->charges[phase] += job->charge;
    assetcache__audit_edges(audit, asset, job->edges, true);
    ASSETCACHE__RULE(asset->job == job && job->listed.next && asset->users > 0,
                     "a job is listed, and keeps its record");
    ASSETCACHE__RULE((job->spare || job->swapped) == assetcache__has_data(asset),
                     "a job is essential exactly if its asset has data");
    ASSETCACHE__RULE(!job->spare || job->member.next, "an essential job is in the transaction");
    ASSETCACHE__RULE(assetcache__has_data(asset) ||
                         job->priority == assetcache__wanted_priority(job),
                     "a job has the priority that its holders ask for");
    ASSETCACHE__RULE((job->unanswered > 0) == (phase == ASSETCACHE__FETCHING),
                     "a job has unanswered fetches exactly while it is fetching");

    bool placed = job->link.next || job->node.prev;
    if (phase == ASSETCACHE__NEW_JOB) placed = job->member.next && assetcache__is_midway(cache);
    if (phase == ASSETCACHE__FETCHING) placed = !placed;
    if (phase == ASSETCACHE__WAITING) placed = group->link.next != NULL;
    if (phase == ASSETCACHE__FINISHING)
        placed = group->link.next || group->node.prev || cache->busy;
    if (phase == ASSETCACHE__DONE) placed = job->member.next && group == job;
    ASSETCACHE__RULE(placed && group->phase == phase && group->wait.leader == group,
                     "a job is where its phase says, with all its group");
    if (phase == ASSETCACHE__WAITING && job->wait.awaits)
        ASSETCACHE__RULE(job->wait.awaits->phase != ASSETCACHE__DONE && group == job,
                         "a group waits only for a job that is not done");
    if (job == group)
        ASSETCACHE__RULE(assetcache__audit_list(audit, &job->wait.members) == job->wait.size,
                         "a group knows its size");
}

static void assetcache__audit_record(Asset__Audit *audit, Asset__Record *asset)
{
    AssetCache *cache = audit->cache;
    AssetState state = asset->view.state;
    audit->count++;
    audit->refs += asset->refs;
    audit->used += assetcache__cost(asset);
    audit->bytes[asset->type] += assetcache__cost(asset);
    audit->dirty += asset->dirty.next != NULL;
    audit->idle += asset->idle.next != NULL;
    size_t dependents = assetcache__audit_list(audit, &asset->dependents);
    audit->dependents += dependents;

    const void *data =
        state == ASSET_READY ? asset->version.data : cache->types[asset->type]->desc.placeholder;
    ASSETCACHE__RULE(asset->view.data == data, "get gives the data, or the placeholder");
    ASSETCACHE__RULE(state != ASSET_LOADING || asset->job, "a loading asset has a job");
    ASSETCACHE__RULE(state != ASSET_FAILED || asset->error, "a failed asset says why");
    ASSETCACHE__RULE(state != ASSET_CANCELLED || !(asset->job || asset->refs || asset->edges),
                     "a cancelled asset has nothing");
    ASSETCACHE__RULE(assetcache__audit_list(audit, &asset->holders) == asset->refs,
                     "an asset counts its refs");
    ASSETCACHE__RULE(assetcache__is_kept(asset) || dependents > 0,
                     "an asset that nothing holds is on its way out");
    ASSETCACHE__RULE(!asset->idle.next || (!asset->refs && !asset->prefetched),
                     "an asset that is held is not idle");
    ASSETCACHE__RULE(!asset->offered || asset->dirty.next || asset->job || asset->error ||
                         asset->held_back,
                     "inserted data is on its way in, or an error says why not");
    for (ASSETCACHE__EACH_LINK(&asset->holders))
        ASSETCACHE__RULE(ASSETCACHE__REF(link)->asset == asset && ASSETCACHE__REF(link)->slot.used,
                         "a holder is a live ref to the asset");
    for (ASSETCACHE__EACH_FILE(&asset->as.files)) {
        const Asset__Poll *poll = assetcache__poll_of(cache->watcher, file);
        const Asset__File *in =
            file->prev ? file->prev->next : *assetcache__bucket(cache->files, file->hash);
        ASSETCACHE__RULE(in == file && (!poll || poll->file == file),
                         "a file that was read is in the table, and has its own poll");
        audit->files++;
        audit->unnotified += !file->notified;
    }
    assetcache__audit_edges(audit, asset, asset->edges, false);
    if (asset->job) assetcache__audit_job(audit, asset->job);
}

static void assetcache__audit_totals(Asset__Audit *audit)
{
    AssetCache *cache = audit->cache;
    const Asset__Transaction *transaction = cache->transaction;
    const AssetCacheStats *stats = &cache->stats;
    const AssetProgress *progress = &cache->meter.progress;
    bool types = true, charges = true;
    for (size_t i = 1; i <= stats->types; i++)
        types = types && cache->types[i]->stats.bytes == audit->bytes[i];
    for (int i = 0; i < ASSETCACHE__PHASES; i++) /* an abandoned job is SENT, and in no list */
        charges = charges && (i == ASSETCACHE__SENT || cache->charges[i] == audit->charges[i]);
    size_t idle = assetcache__audit_list(audit, &cache->idle);
    idle += assetcache__audit_list(audit, &cache->unwanted);

    ASSETCACHE__RULE(stats->count == audit->count && stats->refs == audit->refs,
                     "the stats count the assets and refs");
    ASSETCACHE__RULE(stats->used == audit->used && types, "the stats add up the costs");
    ASSETCACHE__RULE(charges, "the bytes that are loading are those of the jobs");
    ASSETCACHE__RULE(cache->index.count + cache->fresh.count == audit->keys,
                     "the index has no other keys");
    ASSETCACHE__RULE(audit->edges == audit->dependents, "each dependent is an edge");
    ASSETCACHE__RULE(cache->files->count == audit->files &&
                         cache->files->unnotified == audit->unnotified,
                     "the table counts its files");
    ASSETCACHE__RULE(idle == audit->idle &&
                         assetcache__audit_list(audit, &cache->dirty) == audit->dirty,
                     "the idle and dirty lists have only assets");
    ASSETCACHE__RULE(assetcache__audit_list(audit, &cache->jobs) == audit->jobs &&
                         progress->total - progress->done == audit->jobs,
                     "progress counts the jobs");
    ASSETCACHE__RULE(cache->unasked + cache->fetching == audit->unanswered,
                     "each fetch is a job's");
    ASSETCACHE__RULE(transaction->unfinished == audit->unfinished,
                     "the transaction counts its unfinished jobs");
    ASSETCACHE__RULE(
        transaction->stage != ASSETCACHE__NO_TRANSACTION ||
            (assetcache__list_empty(&transaction->members) && !transaction->old_mounts),
        "nothing is parked without a transaction");
}

ASSETCACHE_API bool assetcache_check(AssetCache *cache)
{
    Asset__Audit audit;
    memset(&audit, 0, sizeof audit);
    audit.cache = cache;
    assetcache__lock(&cache->mutex);
    for (uint32_t i = 0; i < cache->assets.count; i++) {
        Asset__Record *asset = (Asset__Record *)assetcache__slab_item(&cache->assets, i);
        if (!asset->view.slot.used) continue;
        audit.subject = assetcache__path(asset);
        if (asset->evicted) {
            assetcache__require(&audit, asset->users > 0 && asset->view.state == ASSET_NONE,
                                "an evicted record stays only for a job or a grave");
            continue;
        }
        const Asset__Index *index = asset->fresh ? &cache->fresh : &cache->index;
        uint32_t hash = assetcache__record_hash(asset), probe = hash, at;
        while ((at = assetcache__index_next(index, hash, &probe)) != 0 && at != i + 1) continue;
        assetcache__require(&audit, at != 0, "a record is in the index, under its key");
        audit.keys++;
        if (asset->view.state != ASSET_NONE) assetcache__audit_record(&audit, asset);
        else
            assetcache__require(&audit, asset->pins > 0, "a record that has not started is pinned");
    }
    audit.subject = cache->memory->name;
    assetcache__audit_totals(&audit);
    assetcache__unlock(&cache->mutex);
    return audit.broken == 0;
}

/* ---- Set-up ---------------------------------------------------------------------------------- */

/* The cache, and the state of its layers, are one allocation. */
typedef struct Asset__Whole {
    AssetCache cache;
    Asset__Memory memory;
    Asset__Transaction transaction;
    Asset__FileTable files;
    Asset__Sites sites;
    Asset__Error no_memory;
    char no_memory_text[sizeof assetcache__no_memory];
} Asset__Whole;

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
    if (desc->schedule || !ASSETCACHE__THREADS) desc->workers = -1;
    if (desc->workers == 0) {
        desc->workers = assetcache__default_workers();
        for (int i = 0; i < ASSETCACHE_MAX_LANES; i++)
            if (desc->lane_workers[i] > 0 && desc->workers < 0) desc->workers = 2;
    }
    desc->unload_delay = assetcache__delay(desc->unload_delay);
    desc->close_delay = assetcache__delay(desc->close_delay);
    if (desc->watch_interval <= 0) desc->watch_interval = 0.1;
    if (desc->max_unloads == 0) desc->max_unloads = SIZE_MAX;
    if (desc->max_unload_bytes == 0) desc->max_unload_bytes = SIZE_MAX;
    if (desc->max_file_size == 0) desc->max_file_size = (size_t)1 << 30;
    if (desc->max_file_size == SIZE_MAX) desc->max_file_size--; /* room for the 0 byte */
    if (desc->max_open_bundles == 0) desc->max_open_bundles = 32;
    if (desc->max_loading_bytes == 0) desc->max_loading_bytes = (size_t)64 << 20;
}

/* All of set-up that cannot fail. */
static void assetcache__init(Asset__Whole *whole, const AssetCacheDesc *desc)
{
    AssetCache *cache = &whole->cache;
    Asset__Transaction *transaction = &whole->transaction;
    memset(whole, 0, sizeof *whole);
    cache->desc = *desc;
    cache->memory = &whole->memory;
    cache->transaction = transaction;
    cache->files = &whole->files;
    cache->sites = &whole->sites;
    cache->no_memory = &whole->no_memory;
    cache->no_memory->size = sizeof assetcache__no_memory;
    memcpy(whole->no_memory_text, assetcache__no_memory, sizeof assetcache__no_memory);
    cache->process = assetcache__process_id();
    cache->stats.budget = desc->memory_budget;

    Asset__Link *lists[] = {&cache->running,         &cache->outbox,
                            &cache->delivered,       &cache->jobs,
                            &cache->inbox,           &cache->unblocked,
                            &cache->resting,         &cache->idle,
                            &cache->unwanted,        &cache->dirty,
                            &transaction->gathering, &transaction->launching,
                            &transaction->members,   &transaction->swapped};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) assetcache__list_init(lists[i]);
    assetcache__slab_init(&cache->assets, sizeof(Asset__Record));
    assetcache__slab_init(&cache->refs, sizeof(Asset__Ref));
    assetcache__slab_init(&cache->requests, sizeof(Asset__Request));
    assetcache__slab_init(&cache->tickets, sizeof(Asset__Ticket));
    assetcache__table_init(cache->files);

    cache->memory->desc = &cache->desc;
    cache->memory->hooked = desc->alloc || desc->trace;
    assetcache__copy_name(cache->memory->name, sizeof cache->memory->name,
                          desc->name ? desc->name : "assetcache");
    assetcache__mutex_init(&cache->mutex);
    assetcache__mutex_init(&cache->memory->mutex);
    assetcache__signal_init(&cache->has_result);
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++) {
        int count = i == 0 ? desc->workers : desc->lane_workers[i];
        cache->lanes[i].count = desc->workers < 0 ? 0 : count > 0 ? count : 1;
        assetcache__signal_init(&cache->lanes[i].has_work);
    }
}

static bool assetcache__start_watcher(AssetCache *cache)
{
    Asset__Watcher *watcher = cache->watcher = ASSETCACHE__NEW(cache->memory, Asset__Watcher);
    if (!watcher) return false;
    assetcache__slab_init(&watcher->polls, sizeof(Asset__Poll));
    assetcache__list_init(&watcher->due);
    assetcache__list_init(&watcher->settling);
    watcher->cursor = SIZE_MAX;
    return assetcache__slab_reserve(cache->memory, &watcher->polls);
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
    size_t size = sizeof(Asset__Whole);
    void *whole = given.alloc ? given.alloc(given.alloc_user, NULL, 0, size, 0) : malloc(size);
    if (!whole) return NULL;
    assetcache__init((Asset__Whole *)whole, &given);

    AssetCache *cache = (AssetCache *)whole;
    cache->storage = assetcache__storage_create(cache->memory, &cache->desc);
    if (cache->storage) cache->mounts = assetcache__mounts_new(cache->storage, 0);
    if (cache->mounts) assetcache__mounts_publish(cache->storage, cache->mounts);
    if (cache->mounts && (!given.hot_reload || assetcache__start_watcher(cache)) &&
        assetcache__slab_reserve(cache->memory, &cache->requests) &&
        assetcache__index_reserve(cache->memory, &cache->index, given.capacity) &&
        (!given.root || assetcache_mount(cache, given.root)) && assetcache__start_lane(cache, 0))
        return cache;
    assetcache_destroy(cache);
    return NULL;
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
    while (!assetcache__list_empty(&cache->inbox))
        assetcache__receive(cache, ASSETCACHE__JOB(link, cache->inbox.next));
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

/* A source's close may wait for a thread that is in deliver, so the rest is still there. */
static void assetcache__unmount_all(AssetCache *cache)
{
    Asset__Transaction *transaction = cache->transaction;
    for (Asset__Mounts *changes; (changes = transaction->changes) != NULL;) {
        transaction->changes = changes->next;
        assetcache__mounts_free(cache->storage, changes);
    }
    if (cache->watcher && cache->watcher->mounts)
        assetcache__mounts_release(cache, &cache->watcher->mounts);
    if (transaction->old_mounts) assetcache__mounts_release(cache, &transaction->old_mounts);
    assetcache__mounts_free(cache->storage, cache->mounts);
}

static void assetcache__free_parts(AssetCache *cache)
{
    Asset__Memory *memory = cache->memory;
    Asset__Sites *sites = cache->sites;
    if (cache->watcher) assetcache__slab_free(memory, &cache->watcher->polls);
    assetcache__free(memory, cache->watcher, sizeof(Asset__Watcher));
    for (int i = 0; i < 256; i++) assetcache__free(memory, cache->types[i], sizeof(Asset__Type));
    for (size_t i = 0; i < sites->index.count; i++) assetcache__free_text(memory, sites->names[i]);
    assetcache__free(memory, (void *)sites->names, sites->capacity * sizeof(char *));
    assetcache__free(memory, cache->transaction->changed,
                     cache->transaction->changed_capacity * sizeof(AssetId));
    assetcache__clear_error(cache, &cache->transaction->mount_error);
    assetcache__table_free(memory, cache->files);
    assetcache__pool_free(memory, &cache->job_pool);
    assetcache__pool_free(memory, &cache->result_pool);
    assetcache__index_free(memory, &sites->index);
    assetcache__index_free(memory, &cache->index);
    assetcache__index_free(memory, &cache->fresh);
    assetcache__slab_free(memory, &cache->assets);
    assetcache__slab_free(memory, &cache->refs);
    assetcache__slab_free(memory, &cache->requests);
    assetcache__slab_free(memory, &cache->tickets);
}

ASSETCACHE_API void assetcache_destroy(AssetCache *cache)
{
    if (!cache || assetcache__is_forked(cache) || !assetcache__enter(cache, "destroy")) return;
    if (cache->mounts) {
        assetcache__unload_all(cache);
        assetcache__unmount_all(cache);
    }
    if (cache->storage) assetcache__storage_destroy(cache->storage);
    assetcache__free_parts(cache);
    for (int i = 0; i < ASSETCACHE_MAX_LANES; i++)
        assetcache__signal_destroy(&cache->lanes[i].has_work);
    assetcache__signal_destroy(&cache->has_result);
    assetcache__mutex_destroy(&cache->memory->mutex);
    assetcache__mutex_destroy(&cache->mutex);

    const AssetCacheDesc *desc = &cache->desc;
    if (desc->trace) desc->trace(desc->trace_user, 'r', cache->memory->name, NULL, 0, 0, NULL, 0);
    if (desc->alloc) desc->alloc(desc->alloc_user, cache, sizeof(Asset__Whole), 0, 0);
    else free(cache);
}

static const char *assetcache__check_type(const AssetCache *cache, const AssetTypeDesc *desc)
{
    if (cache->stats.types == 255) return "there are 255 types already";
    if (desc->lane < 0 || desc->lane >= ASSETCACHE_MAX_LANES)
        return "desc.lane must be from 0 to 7";
    if (desc->streamed && !desc->load) return "desc.streamed is set without load";
    if (desc->whole_type.bits && !desc->sub_assets)
        return "desc.whole_type is set without sub_assets";
    if (desc->release_whole && !desc->sub_assets)
        return "desc.release_whole is set without sub_assets";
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
    Asset__Type *type = ASSETCACHE__NEW(cache->memory, Asset__Type);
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
static const char assetcache__no_handles[] = "too many files are open";
static const char assetcache__link_loop[] = "too many symbolic links";
static const char assetcache__escapes[] = "the path leaves the mounts";
static const char assetcache__changed[] = "it changed while it was read";
static const char assetcache__no_inner[] = "inner names no folder in it";
static const char assetcache__no_name[] = "the path names no file";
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
static const char *assetcache__path_set(Asset__Path *path, const char *text, size_t size);
static const char *assetcache__path_follow(Asset__Path *path, const char *text, size_t size);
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

/* Closes the notifiers that were stopped, once the last has been for `delay` seconds of the clock. */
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
    if (stale && !unusable && assetcache__may_hurry(reader) &&
        assetcache__listing_is_busy(&state)) {
        if (count == 0) stale = !assetcache__listing_learn(search, end, text, size);
        else stale = reader->exact && strncmp(search->disk + end + 1, text, size) != 0;
        if (count == 0 && !stale)
            count = assetcache__listing_match(search, end, text, size, 0, &state);
    } else if (!stale && count == 0 && state.listed < reader->since) {
        stale = assetcache__listing_suspect(search, &state, end, text, size);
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

/* Adds a name and its folders, and returns its place; 0 if memory runs out. *last is the folder that
   got the name before, and so is likely to get this one. An alias is a second name for an entry, as
   its bytes are stored. It is left out of any folder that lists the first name. */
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

/* The next folder at a path that has no links: Tex and tex may both be there. *probe starts as 0. */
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

/* Gives an entry a name, or adds a folder. What lies outside inner is kept only for links to reach. */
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

/* Reads where each link leads, so that finding a file never has to read. A damaged one fails alone. */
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

        /* The code page may not be 437, and a game that was written in it asks by the same bytes. */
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

/* The set in effect, for any thread, which must drop it. NULL for a hook that destroy has called. */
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
                                            const Asset__Mounts *waiting,
                                            const Asset__Mounts *changes, size_t *culprit)
{
    Asset__Mounts *before = NULL;
    for (; waiting && set; waiting = waiting->next) {
        Asset__Mounts *next = assetcache__mounts_apply(storage, set, waiting);
        if (before) assetcache__mounts_free(storage, before);
        set = before = next;
    }
    const char *error = set ? NULL : assetcache__no_memory;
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
    if (before) assetcache__mounts_free(storage, before);
    return error;
}

static const char *assetcache__changes_open(Asset__Storage *storage, const Asset__Mounts *set,
                                            const Asset__Mounts *waiting,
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
    if (!error && unmounts) error = assetcache__try_unmounts(storage, set, waiting, list, &last);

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
    Asset__Storage *storage = cache->storage;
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
    Asset__Storage *storage = cache->storage;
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

/* Reads through the buffer: all of it if the file is being read in order, and otherwise less. Damage
   that lies beyond what was asked for is no concern of this read, so near it nothing is read ahead. */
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
    return assetcache__list(cache->storage, folder, fn, NULL, user);
}

ASSETCACHE_API bool assetcache_list_folder(AssetCache *cache, const char *folder, AssetEntryFn *fn,
                                           void *user)
{
    return assetcache__list(cache->storage, folder, NULL, fn, user);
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
    Asset__Storage *storage = cache->storage;
    Asset__Mounts *set = assetcache__mounts_hold(storage);
    AssetStat status = {false, false, 0, 0, 0, assetcache__destroyed};
    Asset__Path normal;
    if (!set) return status;
    status.error = assetcache__resolve(set, "", path ? path : "", path ? strlen(path) : 0, &normal);
    if (!status.error) assetcache__stat_in(set, normal.text, &status);
    assetcache__mounts_drop(storage, set, false);
    return status;
}

/* ---- Paths ----------------------------------------------------------------------------------- */

static inline bool assetcache__is_separator(char c)
{
    return c == '/' || c == '\\';
}

static bool assetcache__has_drive(const char *text, size_t size)
{
    return size >= 3 && text[1] == ':' && assetcache__is_separator(text[2]);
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

static inline uint64_t assetcache__hash(const void *bytes, size_t size, uint64_t seed)
{
    uint64_t all = 0;
    return assetcache__hash_words(bytes, size, seed, false, &all);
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
                                                        the root's is itself, and outside: NULL */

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
    node->child = NULL;
    node->key = key;
    node->order = order;
    assetcache__heap_join(heap, node);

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

/* ---- System ---------------------------------------------------------------------------------- */

/* All that differs between systems: threads, the clock, files, folders and notifications. */

#ifdef __cplusplus
}
#endif
#if defined(ASSETCACHE_NO_OS)
#elif defined(_WIN32)
#include <process.h>
#else
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>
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

/* <windows.h> takes names that other libraries use, so it is not included. These declarations agree
   with it, in case it comes later. Its structs are only named here, and mirrored below. */
#define ASSETCACHE__WIN32(type) __declspec(dllimport) type __stdcall
/* clang-format off */
ASSETCACHE__WIN32(int) MultiByteToWideChar(unsigned, unsigned long, const char *, int, wchar_t *,
    int);
ASSETCACHE__WIN32(int) WideCharToMultiByte(unsigned, unsigned long, const wchar_t *, int, char *,
    int, const char *, int *);
#ifdef _WINDOWS_
#define assetcache__module GetModuleHandleW
#else
struct _BY_HANDLE_FILE_INFORMATION; struct _FILETIME; struct _OVERLAPPED; struct _RTL_SRWLOCK;
struct _RTL_CONDITION_VARIABLE; struct _SECURITY_ATTRIBUTES; struct _SYSTEM_INFO;
struct _WIN32_FIND_DATAW; union _LARGE_INTEGER;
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
ASSETCACHE__WIN32(unsigned long) GetCurrentThreadId(void);
ASSETCACHE__WIN32(unsigned long) GetLastError(void);
ASSETCACHE__WIN32(void) Sleep(unsigned long);
ASSETCACHE__WIN32(void) GetSystemInfo(struct _SYSTEM_INFO *);
ASSETCACHE__WIN32(void) GetSystemTimeAsFileTime(struct _FILETIME *);
ASSETCACHE__WIN32(int) QueryPerformanceCounter(union _LARGE_INTEGER *);
ASSETCACHE__WIN32(int) QueryPerformanceFrequency(union _LARGE_INTEGER *);
ASSETCACHE__WIN32(unsigned) GetDriveTypeW(const wchar_t *);
ASSETCACHE__WIN32(unsigned long) GetFullPathNameW(const wchar_t *, unsigned long, wchar_t *,
    wchar_t **);
ASSETCACHE__WIN32(unsigned long) GetFinalPathNameByHandleW(void *, wchar_t *, unsigned long,
    unsigned long);
ASSETCACHE__WIN32(void *) CreateFileW(const wchar_t *, unsigned long, unsigned long,
    struct _SECURITY_ATTRIBUTES *, unsigned long, unsigned long, void *);
ASSETCACHE__WIN32(void *) CreateEventW(struct _SECURITY_ATTRIBUTES *, int, int, const wchar_t *);
ASSETCACHE__WIN32(int) CloseHandle(void *);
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

/* Passes one of our structs as the one of Windows that it mirrors. */
#define ASSETCACHE__AS(type, pointer) ((type *)(void *)(pointer))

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

/* ---- System: threads ------------------------------------------------------------------------- */

#if !ASSETCACHE__THREADS
#define ASSETCACHE__THREAD_CALL(windows, posix) ((void)0)
#elif defined(_WIN32)
#define ASSETCACHE__THREAD_CALL(windows, posix) (windows)
#else
#define ASSETCACHE__THREAD_CALL(windows, posix) (posix)
#endif
#define ASSETCACHE__SRW(mutex) ASSETCACHE__AS(struct _RTL_SRWLOCK, mutex)
#define ASSETCACHE__CONDITION(signal) ASSETCACHE__AS(struct _RTL_CONDITION_VARIABLE, signal)

static inline void assetcache__mutex_init(Asset__Mutex *mutex)
{
    (void)mutex, ASSETCACHE__THREAD_CALL(*mutex = NULL, pthread_mutex_init(mutex, NULL));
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

static inline double assetcache__seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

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

static inline double assetcache__seconds(void)
{
    int64_t count, frequency;
    QueryPerformanceCounter(ASSETCACHE__AS(union _LARGE_INTEGER, &count));
    QueryPerformanceFrequency(ASSETCACHE__AS(union _LARGE_INTEGER, &frequency));
    return (double)count / (double)frequency;
}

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

#if !defined(__cplusplus) && defined(__FreeBSD__) && !defined(CLOCK_MONOTONIC)
struct timezone;
extern int gettimeofday(struct timeval *, struct timezone *);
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

static inline double assetcache__seconds(void)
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

/* A close waits until the kernel has freed the watches, which takes many milliseconds. Removing them
   does not wait. Their numbers count up from 1. */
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

#ifdef __cplusplus
}
#endif
#endif /* ASSETCACHE_IMPLEMENTATION */
