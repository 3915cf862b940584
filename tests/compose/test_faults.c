/* A level made of all four headers, with each of its allocations failing in turn.

       the test's allocator <- heap <- cache and its loader, pool, map, arena <- table */
#include "arena.h"
#include "assetcache.h"
#include "check.h"
#include "handle.h"
#include "hooks.h"
#include "pool.h"

#include <stdio.h>
#include <stdlib.h>

enum { NODES = 300, KINDS = 8 };

typedef struct Node {
    char *name;
    int *bullet;
} Node;

static struct {
    TestAlloc memory;
    TestLog log;
    PoolHeap heap;
    Arena arena;
    Pool bullets;
    HandleTable nodes;
    HandleMap models; /* an AssetRef for each node */
    AssetCache *cache;
    AssetType text;
    HandleId ids[NODES];
    size_t retries;
} level;

/* A step may fail once in a run, and only for the injected failure. Then it must work. */
#define TWICE_IF_NEED_BE(step) \
    while (!(step)) CHECK(++level.retries <= level.memory.failures)

#define ON_HEAP(desc)                                                                            \
    ((desc).alloc = pool_heap_allocator, (desc).alloc_user = &level.heap, (desc).log = test_log, \
     (desc).log_user = &level.log)

/* Every file is there, and holds its own name. */
static bool find_file(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user;
    *size = strlen(path), *stamp = 0;
    return true;
}

static const char *read_file(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    (void)user;
    memcpy(out, path + offset, size);
    return NULL;
}

static bool load_text(AssetLoad *load)
{
    if (strcmp(load->path, "shared") != 0) assetload_depend(load, load->type, "shared");
    load->data = pool_heap_alloc(&level.heap, load->size + 1, 1);
    if (!load->data) return assetload_fail(load, "out of memory");
    memcpy(load->data, load->bytes, load->size + 1);
    return true;
}

static void unload_text(void *data, void *user)
{
    (void)user;
    CHECK(pool_heap_free(&level.heap, data));
}

static void open_cache(bool debug)
{
    static AssetCacheDesc desc;
    static AssetMountDesc source;
    static AssetTypeDesc text;
    ON_HEAP(desc), desc.workers = -1, desc.debug = debug;
    source.path = "names", source.find = find_file, source.read = read_file;
    text.load = load_text, text.unload = unload_text;
    TWICE_IF_NEED_BE(level.cache = assetcache_create(&desc));
    TWICE_IF_NEED_BE(assetcache_change_mounts(level.cache, &source, 1));
    TWICE_IF_NEED_BE((level.text = assetcache_register(level.cache, &text)).bits);
}

static void open_level(bool passthrough, bool debug)
{
    static PoolHeapDesc heap;
    static ArenaDesc arena;
    static PoolDesc pool;
    static HandleTableDesc table;
    static HandleMapDesc map;
    heap.alloc = test_alloc, heap.alloc_user = &level.memory, heap.passthrough = passthrough;
    heap.log = test_log, heap.log_user = &level.log;
    ON_HEAP(arena), arena.block_size = 1024;
    ON_HEAP(pool), pool.item_size = 1000;
    ON_HEAP(table), table.item_size = sizeof(Node);
    table.alloc = arena_allocator, table.alloc_user = &level.arena;
    ON_HEAP(map), map.item_size = sizeof(AssetRef), map.table = &level.nodes;
    heap.debug = arena.debug = pool.debug = table.debug = debug;

    CHECK(pool_heap_init(&level.heap, &heap) && arena_init(&level.arena, &arena));
    TWICE_IF_NEED_BE(pool_init(&level.bullets, &pool));
    TWICE_IF_NEED_BE(handle_table_init(&level.nodes, &table));
    TWICE_IF_NEED_BE(handle_map_init(&level.models, &map));
    open_cache(debug);
}

/* Asks again for all that has failed, the shared dependency first. */
static bool becomes_ready(AssetId id)
{
    AssetId shared = assetcache_find(level.cache, level.text, "shared", 0);
    if (assetcache_state(level.cache, shared) == ASSET_FAILED)
        assetcache_reload(level.cache, shared);
    if (assetcache_state(level.cache, id) == ASSET_FAILED) assetcache_reload(level.cache, id);
    if (assetcache_wait(level.cache, id) == ASSET_READY) return true;
    CHECK_HAS(assetcache_error(level.cache, id), "out of memory");
    return false;
}

static void add_node(int number)
{
    Node node;
    AssetRef ref;
    TWICE_IF_NEED_BE(node.name = arena_printf(&level.arena, "model%d", number % KINDS));
    TWICE_IF_NEED_BE(node.bullet = (int *)pool_alloc(&level.bullets));
    *node.bullet = number;
    TWICE_IF_NEED_BE((level.ids[number] = handle_table_add(&level.nodes, &node)).bits);
    TWICE_IF_NEED_BE((ref = assetcache_acquire(level.cache, level.text, node.name)).ticket);
    TWICE_IF_NEED_BE(handle_map_add(&level.models, level.ids[number], &ref));
    TWICE_IF_NEED_BE(becomes_ready(ref.id));
}

static void check_and_close_level(void)
{
    CHECK(pool_heap_check(&level.heap) && arena_check(&level.arena));
    CHECK(pool_check(&level.bullets) && handle_table_check(&level.nodes));
    CHECK_EQ(assetcache_count(level.cache), KINDS + 1);
    for (int number = 0; number < NODES; number++) {
        const Node *node = (const Node *)handle_table_get(&level.nodes, level.ids[number]);
        const AssetRef *ref = (const AssetRef *)handle_map_get(&level.models, level.ids[number]);
        CHECK(node && ref && *node->bullet == number && node->name[5] == '0' + number % KINDS);
        CHECK_STR((const char *)assetcache_get(level.cache, ref->id), node->name);
        CHECK(assetcache_release(level.cache, *ref) && pool_free(&level.bullets, node->bullet));
    }
    test_log_clear(&level.log);
    assetcache_destroy(level.cache);
    handle_map_destroy(&level.models);
    handle_table_destroy(&level.nodes);
    pool_destroy(&level.bullets);
    arena_destroy(&level.arena);
    CHECK_EQ(pool_heap_stats(&level.heap).count, 0);
    pool_heap_destroy(&level.heap);
    CHECK(level.memory.blocks == 0 && level.log.lines == 0);
}

TEST(a_level_of_all_four_loses_and_leaks_nothing_whichever_allocation_fails)
{
    size_t failed = 0;
    for (int setting = 0; setting < 4; setting++) {
        for (size_t nth = 1;; nth++, failed++) {
            memset(&level, 0, sizeof level);
            level.memory.fail_at = nth;
            open_level(setting & 1, setting & 2);
            for (int number = 0; number < NODES; number++) add_node(number);
            check_and_close_level();
            if (!level.memory.failures) break;
        }
    }
    CHECK(failed > 100);
    printf("all four: failed %d allocations in turn\n", (int)failed);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_level_of_all_four_loses_and_leaks_nothing_whichever_allocation_fails);
    return check_end();
}
