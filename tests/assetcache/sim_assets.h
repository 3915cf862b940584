/* The simulation's loaders, which do what a file's script says, and the cache's other hooks. Each
   checks that it is called when and where the manual says. */
#ifndef SIM_ASSETS_H
#define SIM_ASSETS_H

#include "hooks.h"
#include "sim_mounts.h"

enum { MAX_LINKS = MAX_NEEDS + 2 };

typedef struct Link {
    AssetId id;
    unsigned flags;
    struct Node *node; /* from finish on; NULL for a dependency by id */
} Link;

/* An asset's data. The dead stay until the run ends, to catch pointers to them. */
typedef struct Node {
    int serial, edition, included; /* a part has the edition of its whole */
    Kind kind;
    unsigned steps, link_count;
    Link links[MAX_LINKS];
    unsigned char *scratch;
    size_t cost;
    bool inserted, finished, dead;
    struct Node *older;
} Node;

/* The call that the owner is in. */
typedef enum Inside { NOTHING, UPDATE, WAIT, PURGE, DESTROY } Inside;

static struct {
    AssetType types[KINDS];
    Node placeholder, *newest;
    int made, live, loads, callback_depth;
    Inside inside;
    TestAlloc heap;
    unsigned alloc_fail_rate; /* one in this many fails; 0: none */
    bool in_alloc;
    char last_line[256];
} assets;

static void call_the_cache_from_a_callback(void);
static void check_room_to_prefetch(AssetLoad *load);

static Node *node_new(int edition, Kind kind)
{
    Node *node = (Node *)calloc(1, sizeof *node);
    CHECK(node);
    node->serial = ++assets.made;
    node->edition = edition;
    node->kind = kind;
    node->older = assets.newest;
    assets.live++;
    return assets.newest = node;
}

static void node_end(Node *node)
{
    EXPECT(!node->dead);
    node->dead = true;
    assets.live--;
}

static const char *path_of(const Need *need, char path[16])
{
    snprintf(path, 16, "/%s%s", names[need->name], need->kind == PART ? "#part" : "");
    return path;
}

/* ---- Loading ---- */

static void add_link(Node *node, AssetId id, unsigned flags)
{
    Link link = {id, flags, NULL};
    node->links[node->link_count++] = link;
}

/* 0, with the load's error set, unless the file is whole. */
static int read_edition(AssetLoad *load, Kind kind)
{
    unsigned char bytes[sizeof(Content)];
    size_t size = (size_t)load->file_size, half = size / 2;
    if (kind == STREAMED && !(assetload_read_part(load, NULL, 0, bytes, half) &&
                              assetload_read_part(load, NULL, half, bytes + half, size - half)))
        return 0;
    int edition = kind == STREAMED ? edition_in(bytes, size) : edition_in(load->bytes, load->size);
    if (!edition) assetload_fail(load, "torn");
    return edition;
}

/* In one of three ways, by the edition: whole; after asking whether it is there; or piece by
   piece. */
static const void *read_include(AssetLoad *load, int edition, const char *path, size_t *size)
{
    if (edition % 3 == 1 && !assetload_exists(load, path)) return NULL;
    if (edition % 3 != 2) return assetload_read(load, path, size);
    char *bytes = (char *)assetload_scratch(load, sizeof(Content), 0);
    AssetFile *file = bytes ? assetload_open(load, path) : NULL;
    *size = 0;
    for (size_t got; (got = assetfile_read(file, *size, bytes + *size, 7)) > 0;) *size += got;
    bool failed = assetfile_error(file) != NULL;
    if (edition % 2) assetfile_close(file);
    return failed ? NULL : bytes;
}

static bool obey(AssetLoad *load, Node *node)
{
    const Script *script = &scripts[node->edition];
    char path[16];
    for (const Need *need = script->needs; need < script->needs + script->need_count; need++) {
        AssetId id = assetload_depend_with(load, assets.types[need->kind], path_of(need, path),
                                           need->variant, need->flags);
        add_link(node, id, need->flags);
    }
    if (script->embedded) {
        Content content = content_of(script->embedded);
        AssetId id = assetload_depend_bytes(load, assets.types[script->embedded_kind], "embedded",
                                            content.words, content.size, 0, script->embedded_flags);
        add_link(node, id, script->embedded_flags);
    }
    if (script->fault == NEEDY) add_link(node, assetload_depend(load, load->type, "/x/y"), 0);
    if (script->include >= 0) {
        size_t size;
        snprintf(path, sizeof path, "/%s", names[script->include]);
        const void *bytes = read_include(load, node->edition, path, &size);
        if (bytes) node->included = edition_in(bytes, size);
        if (!node->included && !script->include_optional)
            return bytes && assetload_fail(load, "its include is torn");
    }
    if (script->scratch) {
        node->scratch = (unsigned char *)assetload_scratch(load, script->scratch, 0);
        if (!node->scratch) return assetload_fail(load, "out of memory");
        memset(node->scratch, node->serial, script->scratch);
    }
    if (one_in(4) && assetload_cancelled(load)) return assetload_fail(load, "gave up");
    return script->fault != BAD || assetload_fail(load, "bad");
}

static bool node_load(AssetLoad *load)
{
    Kind kind = (Kind)((AssetType *)load->user - assets.types);
    EXPECT(!load->data && !load->cost && ((const char *)load->bytes)[load->size] == 0);
    assets.loads++;
    check_room_to_prefetch(load);
    yield();
    int edition = kind == PART ? 0 : read_edition(load, kind);
    happen(kind == PART ? "load a part of" : "load", load->path, edition);
    if (kind != PART && !edition) return false;
    EXPECT(kind == PART || scripts[edition].name < 0 ||
           scripts[edition].name == name_index(load->path));

    Node *node = node_new(edition, kind);
    if (kind != PART && !obey(load, node)) {
        node_end(node);
        return false;
    }
    node->steps = scripts[edition].steps;
    node->finished = kind == UNFINISHED;
    load->data = node;
    load->cost = node->cost = 10 + (size_t)edition % 20;
    yield();
    return true;
}

/* ---- Finishing and unloading ---- */

static bool finish_part(AssetLoad *load, Node *node)
{
    Node *whole = (Node *)assetload_get(load, load->whole);
    EXPECT(whole && whole != &assets.placeholder && !whole->dead);
    node->edition = whole->edition;
    node->inserted = whole->inserted;
    if (!plan.release_whole) {
        add_link(node, load->whole, 0);
        node->links[0].node = whole;
    }
    return node->finished = true;
}

static bool node_finish(AssetLoad *load)
{
    Node *node = (Node *)load->data;
    const Script *script = &scripts[node->edition];
    happen("finish", load->path, node->edition);
    EXPECT(sim.current == OWNER && assets.inside != NOTHING && assets.inside != DESTROY);
    EXPECT(!node->finished && !node->dead);
    EXPECT(node->kind != PLAIN || edition_in(load->bytes, load->size) == node->edition);
    EXPECT(!node->scratch || node->scratch[script->scratch - 1] == (unsigned char)node->serial);
    call_the_cache_from_a_callback();
    if (node->kind == PART) return finish_part(load, node);

    for (Link *link = node->links; link < node->links + node->link_count; link++) {
        Node *target = (Node *)assetload_get(load, link->id);
        EXPECT(target && !target->dead && (target->finished || plan.cycles));
        EXPECT(target != &assets.placeholder || (link->flags & ASSET_OPTIONAL));
        if (link->flags & ASSET_BY_ID) continue;
        link->node = target;
        if (script->picky && scripts[target->edition].fault == SOUR && target->kind != PART)
            return assetload_fail(load, "sour");
    }
    if (script->fault == REJECTED) return assetload_fail(load, "rejected");
    if (node->steps > 0) return node->steps--, assetload_again(load);
    return node->finished = true;
}

static void node_leave(Node *node, bool finished)
{
    happen(finished ? "unload" : "discard", "edition", node->edition);
    EXPECT(sim.current == OWNER && assets.inside != NOTHING);
    EXPECT(node->finished == finished || node->kind == UNFINISHED);
    for (unsigned i = 0; i < node->link_count && !plan.cycles; i++)
        EXPECT(!node->links[i].node || !node->links[i].node->dead);
    node_end(node);
    call_the_cache_from_a_callback();
}

static void node_unload(void *data, void *user)
{
    (void)user, node_leave((Node *)data, true);
}

static void node_discard(void *data, void *user)
{
    (void)user, node_leave((Node *)data, false);
}

/* ---- The other hooks ---- */

static void *sim_alloc(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    EXPECT(!assets.in_alloc);
    assets.in_alloc = true;
    if (one_in(4)) yield();
    assets.in_alloc = false;
    if (new_size > 0 && assets.alloc_fail_rate && one_in(assets.alloc_fail_rate)) {
        happen("an allocation fails", "", (long)new_size);
        return NULL;
    }
    if (ptr) memset(ptr, 0xDD, old_size); /* so that a use after free shows in any build */
    return test_alloc(user, ptr, old_size, new_size, align);
}

static void sim_log(void *user, const char *line)
{
    (void)user;
    EXPECT(sim.current == OWNER && !strpbrk(line, "\r\n"));
    snprintf(assets.last_line, sizeof assets.last_line, "%s", line);
    happen("log", line, 0);
}

static void sim_span(void *user, const char *step, const char *name, double seconds, size_t bytes)
{
    (void)user;
    EXPECT(seconds >= 0 && bytes < 1 << 20 && name[0]);
    EXPECT(strstr("wait read load finish unload cost", step));
    yield();
}

static void register_types(void)
{
    static const char *const kind_names[KINDS] = {"plain", "unfinished", "streamed", "part"};
    for (int kind = 0; kind < KINDS; kind++) {
        AssetTypeDesc desc;
        memset(&desc, 0, sizeof desc);
        desc.name = kind_names[kind];
        desc.load = node_load;
        desc.finish = kind == UNFINISHED ? NULL : node_finish;
        desc.unload = node_unload;
        desc.discard = node_discard;
        desc.placeholder = &assets.placeholder;
        desc.user = &assets.types[kind];
        desc.lane = kind == UNFINISHED;
        desc.streamed = kind == STREAMED || (kind == PART && one_in(4));
        desc.sub_assets = kind == PART;
        if (kind == PART) desc.whole_type = assets.types[PLAIN];
        desc.release_whole = kind == PART && plan.release_whole;
        assets.types[kind] = assetcache_register(cache, &desc);
        EXPECT(assets.types[kind].bits);
    }
}

static void assets_begin(void)
{
    memset(&assets, 0, sizeof assets);
    assets.placeholder.finished = true;
}

static void assets_end(void)
{
    EXPECT(assets.live == 0 && assets.heap.blocks == 0);
    for (Node *node; (node = assets.newest) != NULL; free(node)) assets.newest = node->older;
}

#endif
