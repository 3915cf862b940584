#include "rig.h"

World world;

/* ---- Files ---- */

WorldFile *disk_file(Disk *disk, const char *path)
{
    for (int i = 0; i < disk->count; i++)
        if (strcmp(disk->files[i].path, path) == 0) return &disk->files[i];
    CHECK(disk->count < (int)COUNT_OF(disk->files));
    snprintf(disk->files[disk->count].path, sizeof disk->files[0].path, "%s", path);
    return &disk->files[disk->count++];
}

void disk_put(Disk *disk, const char *path, const char *text)
{
    static uint64_t stamp;
    test_lock();
    WorldFile *file = disk_file(disk, path);
    snprintf(file->text, sizeof file->text, "%s", text ? text : "");
    file->stamp = text ? ++stamp : 0;
    test_unlock();
}

static bool disk_find(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    test_lock();
    WorldFile *file = disk_file((Disk *)user, path);
    file->finds++;
    *size = strlen(file->text);
    *stamp = file->stamp;
    test_unlock();
    return *stamp != 0;
}

static const char *disk_read(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    Disk *disk = (Disk *)user;
    test_lock();
    WorldFile *file = disk_file(disk, path);
    bool fails = ++disk->reads == disk->fail_at || file->failures_left-- > 0;
    file->reads++;
    memcpy(out, file->text + offset, size);
    test_unlock();
    return fails ? "the disk is sulking" : NULL;
}

static void disk_list(void *user, AssetListFn *add, void *add_user)
{
    const Disk *disk = (const Disk *)user;
    for (int i = 0; i < disk->count; i++)
        if (disk->files[i].stamp) add(add_user, disk->files[i].path);
}

static void disk_close(void *user)
{
    ((Disk *)user)->closes++;
}

AssetMountDesc disk_mount_desc(Disk *disk, const char *name)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = name;
    desc.find = disk_find;
    desc.read = disk_read;
    desc.list = disk_list;
    desc.close = disk_close;
    desc.user = disk;
    return desc;
}

/* ---- Nodes ---- */

/* Under the lock. */
static Tally *tally_of(const char *path)
{
    Tally *tally = world.tallies;
    while (tally->path[0] && strcmp(tally->path, path) != 0) tally++;
    CHECK(tally < world.tallies + COUNT_OF(world.tallies) - 1);
    if (!tally->path[0]) snprintf(tally->path, sizeof tally->path, "%s", path);
    return tally;
}

static void note(const char *event, const char *path)
{
    test_lock();
    size_t size = strlen(world.events);
    Tally *tally = tally_of(path);
    if (size < sizeof world.events - 1)
        snprintf(world.events + size, sizeof world.events - size, "%s:%s ", event, path);
    tally->loads += event[0] == 'l';
    tally->unloads += event[0] == 'u';
    tally->discards += event[0] == 'd';
    test_unlock();
}

static void note_id(const char *path, AssetId id)
{
    test_lock();
    if (MINIMAL && strlen(path) < sizeof world.tallies[0].path) tally_of(path)->id = id;
    test_unlock();
}

static void add_text(Node *node, const char *text)
{
    size_t size = strlen(node->text);
    snprintf(node->text + size, sizeof node->text - size, "%s%s", size ? " " : "", text);
}

static const char *after(const char *word, const char *prefix)
{
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static bool obey(AssetLoad *load, Node *node, const char *word)
{
    const char *value = strchr(word, ':') ? strchr(word, ':') + 1 : "";
    if (after(word, "need:")) {
        note_id(value, node->ids[node->count++] = assetload_depend(load, load->type, value));
    } else if (after(word, "opt:") || after(word, "id:")) {
        node->by_id[node->count] = word[0] == 'i';
        node->ids[node->count++] = assetload_depend_with(
            load, load->type, value, 0, word[0] == 'i' ? ASSET_BY_ID : ASSET_OPTIONAL);
        note_id(value, node->ids[node->count - 1]);
#if !MINIMAL
    } else if (after(word, "read:") || after(word, "try:")) {
        const char *text = (const char *)assetload_read(load, value, NULL);
        if (text) add_text(node, text);
        return text || word[0] == 't';
#endif
    } else if (after(word, "steps:")) node->steps = (int)strtol(value, NULL, 10);
    else if (after(word, "cost:")) load->cost = strtoul(value, NULL, 10);
    else if (strcmp(word, "bad") == 0) return assetload_fail(load, "bad word in line %d", 1);
    else if (strcmp(word, "gate") == 0) {
        test_counter_add(&world.at_gate, 1);
        while (!test_counter_add(&world.gate_open, 0) && !assetload_cancelled(load)) test_pause();
    } else add_text(node, word);
    return true;
}

static bool node_load(AssetLoad *load)
{
    Node *node = (Node *)calloc(1, sizeof *node);
    CHECK(node && load->user == &world && !load->data && !load->cost &&
          ((const char *)load->bytes)[load->size] == 0);
    snprintf(node->path, sizeof node->path, "%s", load->path);
    node->variant = load->variant;
    note("load", node->path);
    char word[64];
    int used;
    for (const char *p = (const char *)load->bytes; sscanf(p, "%63s%n", word, &used) == 1;
         p += used) {
        if (obey(load, node, word)) continue;
        free(node);
        return false;
    }
    test_lock();
    node->older = world.nodes;
    load->data = world.nodes = node;
    world.live++;
    test_unlock();
    return true;
}

static bool node_finish(AssetLoad *load)
{
    Node *node = (Node *)load->data;
    CHECK(!node->finished && !node->dead && ((const char *)load->bytes)[load->size] == 0);
    note("finish", node->path);
    if (strstr(node->text, "tick")) test_counter_add(&world.clock, 1);
    for (int i = 0; i < node->count; i++) {
        Node *link = (Node *)assetload_get(load, node->ids[i]);
        CHECK(link && !link->dead && (link->finished || world.cycles));
        if (!node->by_id[i]) node->links[i] = link;
        if (strstr(node->text, "picky") && strstr(link->text, "sour"))
            return assetload_fail(load, "%s is sour", link->path);
    }
    if (strstr(node->text, "reject")) return assetload_fail(load, "rejected");
    if (--node->steps > 0) return assetload_again(load);
    node->finished = true;
    return true;
}

static void node_end(Node *node, bool finished)
{
    CHECK(!node->dead && node->finished == finished);
    for (int i = 0; i < node->count && !world.cycles; i++)
        CHECK(!node->links[i] || !node->links[i]->dead);
    note(finished ? "unload" : "discard", node->path);
    node->dead = true;
    test_counter_add(&world.live, -1);
}

static void node_unload(void *data, void *user)
{
    CHECK(user == &world);
    node_end((Node *)data, true);
}

static void node_discard(void *data, void *user)
{
    CHECK(user == &world);
    node_end((Node *)data, false);
}

/* ---- What needs a layer ---- */

#if MINIMAL

bool disk_mount(Disk *disk, const char *name)
{
    (void)disk, (void)name;
    return false;
}

AssetId world_id(const char *path)
{
    AssetId id = world_tally(path).id, none = {0};
    return assetcache_state(world.cache, id) == ASSET_NONE ? none : id;
}

static bool anything_pending(void)
{
    bool any = false;
    test_lock();
    for (const Tally *tally = world.tallies; tally->path[0]; tally++)
        any = any || assetcache_state(world.cache, tally->id) == ASSET_LOADING;
    test_unlock();
    return any;
}

#else

bool disk_mount(Disk *disk, const char *name)
{
    AssetMountDesc desc = disk_mount_desc(disk, name);
    return assetcache_change_mounts(world.cache, &desc, 1);
}

static void note_done(void *user, AssetRef ref, AssetState state)
{
    CHECK(user == &world && state == assetcache_ref_state(world.cache, ref));
    note(state == ASSET_READY ? "ready" : "failed", assetcache_path(world.cache, ref.id));
}

AssetRequest world_request(void)
{
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.done = note_done;
    request.user = &world;
    return request;
}

AssetId world_id(const char *path)
{
    return assetcache_find(world.cache, world.type, path, 0);
}

void world_reload(const char *path)
{
    CHECK(assetcache_reload(world.cache, world_id(path)));
    assetcache_wait(world.cache, world_id(path));
}

static bool anything_pending(void)
{
    AssetCacheIter iter = assetcache_iter(world.cache);
    for (AssetId id; (id = assetcache_next(&iter)).bits;)
        if (assetcache_info(world.cache, id).pending) return true;
    return assetcache_mount_state(world.cache) == ASSET_LOADING;
}

#endif

/* ---- The world ---- */

static double world_clock(void *user)
{
    return test_counter_add((int *)user, 0);
}

void world_describe(int workers)
{
    memset(&world, 0, sizeof world);
    if (MINIMAL) world.desc.root = test_folder();
    world.placeholder.finished = true;
    add_text(&world.placeholder, "placeholder");
    world.desc.workers = workers;
    world.desc.alloc = test_alloc;
    world.desc.alloc_user = &world.heap;
    world.desc.log = test_log;
    world.desc.log_user = &world.log;
    world.desc.clock = world_clock;
    world.desc.clock_user = &world.clock;
    world.node_desc.name = "node";
    world.node_desc.load = node_load;
    world.node_desc.finish = node_finish;
    world.node_desc.unload = node_unload;
    world.node_desc.discard = node_discard;
    world.node_desc.placeholder = &world.placeholder;
    world.node_desc.user = &world;
}

void world_open(void)
{
    world.cache = assetcache_create(&world.desc);
    CHECK(world.cache && (world.desc.root || disk_mount(&world.disk, "base")));
    world.type = assetcache_register(world.cache, &world.node_desc);
    CHECK(world.type.bits);
}

void world_start(int workers)
{
    world_describe(workers);
    world_open();
}

void world_start_watching(void)
{
    world_describe(-1);
    world.desc.hot_reload = true;
    world_open();
}

void world_end(void)
{
    test_log_clear(&world.log);
    assetcache_destroy(world.cache);
    CHECK_STR(world.log.text, "");
    CHECK_EQ(world.live, 0);
    CHECK_EQ(world.heap.blocks, 0);
    for (Node *node; (node = world.nodes) != NULL; free(node)) world.nodes = node->older;
}

void world_put(const char *path, const char *text)
{
    if (world.desc.root && text) test_write_text(world.desc.root, path, text);
    else if (world.desc.root) test_remove(world.desc.root, path);
    else disk_put(&world.disk, path, text);
}

AssetRef world_acquire(const char *path)
{
    AssetRef ref = assetcache_acquire(world.cache, world.type, path);
    CHECK(ref.id.bits);
    note_id(path, ref.id);
    return ref;
}

AssetRef world_ready(const char *path)
{
    AssetRef ref = world_acquire(path);
    if (assetcache_wait(world.cache, ref.id) != ASSET_READY)
        CHECK_STR(assetcache_error(world.cache, ref.id), "(ready)");
    return ref;
}

void world_load_and_release(const char *names, const char *text)
{
    for (; *names; names++) {
        char path[2] = {*names, 0};
        world_put(path, text);
        world_release(world_ready(path));
    }
    world_clear_events();
}

AssetRef world_failed(const char *path, const char *cause)
{
    AssetRef ref = world_acquire(path);
    CHECK_EQ(assetcache_wait(world.cache, ref.id), ASSET_FAILED);
    CHECK_HAS(assetcache_error(world.cache, ref.id), cause);
    CHECK(assetcache_get(world.cache, ref.id) == &world.placeholder);
    return ref;
}

AssetRef world_ask(const char *path, const AssetRequest *request)
{
    AssetRef ref = assetcache_request(world.cache, world.type, path, request);
    CHECK(ref.id.bits);
    note_id(path, ref.id);
    return ref;
}

void world_release(AssetRef ref)
{
    CHECK(assetcache_release(world.cache, ref));
}

void world_settle(void)
{
    for (int tries = 0; tries == 0 || anything_pending(); tries++) {
        CHECK(tries < 30000);
        assetcache_update(world.cache, 0);
        if (tries > 20 && world.desc.workers >= 0) test_pause();
    }
}

void world_update(double dt)
{
    assetcache_update(world.cache, dt);
}

size_t world_count(void)
{
    return assetcache_count(world.cache);
}

void world_await_gate(int loads)
{
    for (int tries = 0; test_counter_add(&world.at_gate, 0) < loads; tries++) {
        CHECK(tries < 30000);
        assetcache_update(world.cache, 0);
        test_pause();
    }
}

void world_open_gate(void)
{
    test_counter_add(&world.gate_open, 1);
}

Node *world_node(const char *path)
{
    return (Node *)assetcache_get(world.cache, world_id(path));
}

const char *world_text(const char *path)
{
    return world_node(path) ? world_node(path)->text : "(none)";
}

const char *world_error(const char *path)
{
    const char *error = assetcache_error(world.cache, world_id(path));
    return error ? error : "";
}

AssetState world_state(const char *path)
{
    return assetcache_state(world.cache, world_id(path));
}

uint32_t world_version(const char *path)
{
    return assetcache_version(world.cache, world_id(path));
}

Tally world_tally(const char *path)
{
    test_lock();
    Tally tally = *tally_of(path);
    test_unlock();
    return tally;
}

void world_clear_events(void)
{
    test_lock();
    world.events[0] = 0;
    test_unlock();
}
