/* The simulation's mounts, one or two of every kind, and the network behind the late ones. */
#ifndef SIM_MOUNTS_H
#define SIM_MOUNTS_H

#include "sim_files.h"
#include "zip_writer.h"

/* Those that are watched come first. The rest keep their files for the whole run. */
enum {
    BASE,
    MOD,
    SOURCE,
    WATCHED_LAYERS,
    ZIP_FILE = WATCHED_LAYERS,
    ZIP_BYTES,
    LATE,
    LAYERS = LATE + 2
};

static const char *const layer_paths[LAYERS] = {"/sim/base", "/sim/mod", "source", "/sim/pack.zip",
                                                "bytes",     "late",     "later"};

/* One mounting of a layer, until its close. */
typedef struct Mounting {
    int layer, fetches, max_fetches, deliveries; /* fetches and deliveries: under way */
    bool closed;
} Mounting;

typedef struct Fetch {
    Mounting *mounting;
    uint64_t ticket;
    int name;
    bool cancelled;
} Fetch;

static AssetCache *cache;

static struct {
    int files[LAYERS][NAMES + 1]; /* editions; 0: no such file */
    Zip zip;                      /* of ZIP_BYTES */
    Mounting mountings[512];
    Fetch fetches[512];
    int mounting_count, fetch_count;
    bool network_stops;
} layers;

static int layer_count(void)
{
    return plan.late ? LAYERS : LATE;
}

/* Saves an edition, or with 0 removes the file. */
static void put_file(int layer, int name, int edition)
{
    char path[40];
    Content content = content_of(edition);
    layers.files[layer][name] = edition;
    happen(layer_paths[layer], names[name], edition);
    trace_edition(edition);
    snprintf(path, sizeof path, "%s/%s%s", layer_paths[layer], layer == MOD ? "top/" : "",
             names[name]);
    if (layer > MOD) return;
    if (edition) disk_write(path, content.words, content.size, one_in(2));
    else disk_remove(path);
}

static Zip pack(int layer)
{
    Zip zip = zip_begin();
    for (int name = 0; name < NAMES; name++) {
        Content content = content_of(layers.files[layer][name]);
        ZipPacking packing = one_in(2) ? ZIP_STORED : ZIP_FIXED_CODES;
        if (content.size)
            zip_add(&zip, zip_item(names[name], content.words, content.size, packing));
    }
    zip_end(&zip);
    return zip;
}

/* ---- Sources that answer at once ---- */

static Mounting *in_use(void *user)
{
    yield();
    EXPECT(!((Mounting *)user)->closed);
    return (Mounting *)user;
}

static bool source_find(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    int edition = layers.files[in_use(user)->layer][name_index(path)];
    *size = content_of(edition).size;
    *stamp = (uint64_t)edition;
    return edition != 0;
}

static const char *source_read(void *user, const char *path, uint64_t offset, void *out,
                               size_t size)
{
    if (disk_fails()) return "the source fails";
    Content content = content_of(layers.files[in_use(user)->layer][name_index(path)]);
    if (offset + size > content.size) return "it has changed";
    memcpy(out, (const char *)content.words + offset, size);
    return NULL;
}

static void source_list(void *user, AssetListFn *add, void *add_user)
{
    for (int name = 0, layer = in_use(user)->layer; name < NAMES; name++)
        if (layers.files[layer][name]) add(add_user, names[name]);
}

/* As the manual asks, it returns only once no thread will deliver for this source. */
static void source_close(void *user)
{
    Mounting *mounting = in_use(user);
    happen("close", layer_paths[mounting->layer], 0);
    mounting->closed = true;
    while (mounting->deliveries > 0) block_on(mounting, 0);
    HAPPENS_AFTER(mounting);
}

/* ---- Sources that answer later ---- */

static const char *read_zip(void *user, uint64_t offset, void *out, size_t size)
{
    if (disk_fails()) return "the archive fails";
    in_use(user);
    EXPECT(offset + size <= layers.zip.file.size);
    memcpy(out, layers.zip.file.data + offset, size);
    return NULL;
}

/* Answers one fetch, even if it was cancelled. */
static void deliver(int index)
{
    Fetch fetch = layers.fetches[index];
    Mounting *mounting = fetch.mounting;
    layers.fetches[index] = layers.fetches[--layers.fetch_count];
    if (mounting->closed) return;
    int edition = layers.files[mounting->layer][fetch.name];
    Content content = content_of(edition);
    bool fails = disk.fail_rate && one_in(10);
    mounting->fetches -= !fetch.cancelled;
    mounting->deliveries++;
    happen(fails ? "fail to deliver" : "deliver", names[fetch.name], edition);
    bool taken = assetcache_deliver(cache, fetch.ticket, edition && !fails ? content.words : NULL,
                                    fails ? 0 : content.size, fails ? "the network fails" : NULL);
    EXPECT(!taken || !fetch.cancelled);
    if (one_in(8)) EXPECT(!assetcache_deliver(cache, fetch.ticket, "again", 5, NULL));
    HAPPENS_BEFORE(mounting);
    mounting->deliveries--;
    wake_all(mounting);
}

static void late_fetch(void *user, const AssetFetch *wanted)
{
    Fetch fetch = {in_use(user), wanted->ticket, name_index(wanted->path), false};
    happen("fetch", wanted->path, wanted->priority);
    EXPECT(sim.current == OWNER && layers.fetch_count < (int)COUNT_OF(layers.fetches));
    EXPECT(++fetch.mounting->fetches <= fetch.mounting->max_fetches);
    layers.fetches[layers.fetch_count++] = fetch;
    if (one_in(6)) deliver(layers.fetch_count - 1);
    else wake_all(layers.fetches);
}

static void late_cancel(void *user, uint64_t ticket)
{
    Mounting *mounting = in_use(user);
    EXPECT(sim.current == OWNER);
    for (Fetch *fetch = layers.fetches; fetch < layers.fetches + layers.fetch_count; fetch++) {
        if (fetch->ticket != ticket) continue;
        happen("cancel", names[fetch->name], 0);
        EXPECT(fetch->mounting == mounting && !fetch->cancelled);
        fetch->cancelled = true;
        mounting->fetches--;
    }
}

static void deliver_any(void)
{
    if (layers.fetch_count > 0) deliver((int)below((unsigned)layers.fetch_count));
}

static void *network_main(void *user)
{
    while (!layers.network_stops) {
        if (layers.fetch_count == 0) block_on(layers.fetches, 0);
        if (one_in(2)) threads[sim.current].naps_until = sim.yields + below(200);
        reschedule();
        deliver_any();
    }
    return user;
}

/* ---- Mounting ---- */

static AssetMountDesc mount_desc(int layer, bool unmount)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = layer_paths[layer];
    desc.unmount = unmount;
    happen(unmount ? "unmount" : "mount", desc.path, 0);
    if (unmount) return desc;

    EXPECT(layers.mounting_count < (int)COUNT_OF(layers.mountings));
    Mounting *mounting = &layers.mountings[layers.mounting_count++];
    memset(mounting, 0, sizeof *mounting);
    mounting->layer = layer;
    desc.user = mounting;
    desc.close = source_close;
    if (layer == SOURCE) desc.find = source_find, desc.read = source_read, desc.list = source_list;
    if (layer == ZIP_BYTES) desc.bytes = layers.zip.file.data, desc.size = layers.zip.file.size;
    if (layer == MOD) desc.inner = "top";
    if (layer == ZIP_BYTES && one_in(2)) desc.bytes = NULL, desc.read_zip = read_zip;
    if (layer >= LATE) {
        desc.fetch = late_fetch;
        desc.cancel = late_cancel;
        desc.max_fetches = below(3);
        mounting->max_fetches = desc.max_fetches ? (int)desc.max_fetches : 32;
    }
    return desc;
}

/* Layers, bottom first. */
typedef struct Stack {
    int count, layers[LAYERS];
} Stack;

static bool stack_has(const Stack *stack, int layer)
{
    for (int i = 0; i < stack->count; i++)
        if (stack->layers[i] == layer) return true;
    return false;
}

static void stack_change(Stack *stack, int layer, bool unmount)
{
    Stack old = *stack;
    memset(stack, 0, sizeof *stack);
    for (int i = 0; i < old.count; i++)
        if (old.layers[i] != layer) stack->layers[stack->count++] = old.layers[i];
    if (!unmount) stack->layers[stack->count++] = layer;
}

static Stack stack_in_effect(void)
{
    AssetMountInfo infos[LAYERS];
    Stack stack = {(int)assetcache_mounts(cache, infos, LAYERS), {0}};
    EXPECT(stack.count <= LAYERS);
    for (int i = 0; i < stack.count; i++)
        while (strcmp(layer_paths[stack.layers[i]], infos[i].path) != 0)
            EXPECT(++stack.layers[i] < LAYERS);
    return stack;
}

/* The edition that a name has through a stack; 0: none. */
static int edition_through(const Stack *stack, int name)
{
    for (int i = stack->count; i-- > 0;)
        if (layers.files[stack->layers[i]][name]) return layers.files[stack->layers[i]][name];
    return 0;
}

static bool may_start_broken(int layer)
{
    return layer >= WATCHED_LAYERS || (plan.watching && (layer != BASE || one_in(2)));
}

static void mounts_begin(void)
{
    memset(layers.files, 0, sizeof layers.files);
    layers.mounting_count = layers.fetch_count = 0;
    layers.network_stops = false;
    inode_new(layer_paths[BASE], true, 0);
    inode_new("/sim/mod/top", true, 0);
    for (int layer = 0; layer < layer_count(); layer++)
        for (int name = 0; name < (int)plan.name_count; name++)
            if (layer == BASE ? !plan.watching || !one_in(12) : one_in(3))
                put_file(layer, name, new_edition(name, layer, may_start_broken(layer)));
    Zip zip = pack(ZIP_FILE);
    disk_write(layer_paths[ZIP_FILE], zip.file.data, zip.file.size, false);
    zip_free(&zip);
    layers.zip = pack(ZIP_BYTES);
    if (one_in(2)) sim.now += 10; /* the files are no longer fresh */
}

static void mounts_end(void)
{
    for (int i = 0; i < layers.mounting_count; i++) EXPECT(layers.mountings[i].closed);
    zip_free(&layers.zip);
}

#endif
