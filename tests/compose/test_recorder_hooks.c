/* One recorder takes the trace hook of every kind of object in the four headers. */
#include "arena.h"
#include "assetcache.h"
#include "check.h"
#include "handle.h"
#include "pool.h"

#include <stdio.h>
#include <stdlib.h>

static ArenaRecorder recorder;
static char json[1 << 20];
static size_t length;

#define TRACED(desc, title) \
    ((desc).name = (title), (desc).trace = arena_recorder_trace, (desc).trace_user = &recorder)

static bool collect(void *user, const void *bytes, size_t size)
{
    (void)user;
    CHECK(length + size < sizeof json);
    memcpy(json + length, bytes, size);
    json[length += size] = 0;
    return true;
}

static size_t figure(const char *owner, const char *key)
{
    char start[64];
    length = 0;
    CHECK(arena_recorder_write_json(&recorder, collect, NULL));
    snprintf(start, sizeof start, "{\"owner\":\"%s\"", owner);
    CHECK_HAS(json, start);
    return (size_t)strtoull(strchr(strstr(strstr(json, start), key), ':') + 1, NULL, 10);
}

static bool load_nothing(AssetLoad *load)
{
    return load->size > 0;
}

TEST(every_kind_of_object_has_its_total_while_it_lives_and_none_after)
{
    static const char *const owners[] = {"level", "bullets", "app", "nodes", "health", "assets"};
    static ArenaDesc arena_desc;
    static PoolDesc pool_desc;
    static PoolHeapDesc heap_desc;
    static HandleTableDesc table_desc;
    static HandleMapDesc map_desc;
    static AssetCacheDesc cache_desc;
    static AssetTypeDesc type_desc;
    Arena arena;
    Pool pool;
    PoolHeap heap;
    HandleTable table;
    HandleMap map;
    AssetCache *cache;
    AssetRef ref;
    HandleId id;
    TRACED(arena_desc, "level"), TRACED(pool_desc, "bullets"), TRACED(heap_desc, "app");
    TRACED(table_desc, "nodes"), TRACED(map_desc, "health"), TRACED(cache_desc, "assets");
    pool_desc.item_size = 48, table_desc.item_size = 32, map_desc.item_size = 4,
    map_desc.table = &table;
    cache_desc.workers = -1;
    type_desc.name = "text", type_desc.load = load_nothing;
    CHECK(arena_recorder_init(&recorder, NULL) && arena_init(&arena, &arena_desc));
    CHECK(pool_init(&pool, &pool_desc) && pool_heap_init(&heap, &heap_desc));
    CHECK(handle_table_init(&table, &table_desc) && handle_map_init(&map, &map_desc));
    CHECK((cache = assetcache_create(&cache_desc)) != NULL);

    CHECK(arena_realloc(&arena, arena_alloc(&arena, 10, 0), 10, 100, 0));
    CHECK(pool_alloc(&pool) && pool_alloc(&pool) && pool_free(&pool, pool_alloc(&pool)));
    CHECK(pool_heap_realloc(&heap, pool_heap_alloc(&heap, 64, 0), 1024, 0));
    CHECK(pool_heap_free(&heap, pool_heap_alloc(&heap, 21, 0)));
    CHECK(handle_table_remove(&table, handle_table_add(&table, NULL)));
    id = handle_table_add(&table, NULL);
    CHECK(handle_map_add(&map, id, NULL));
    ref = assetcache_acquire(cache, assetcache_register(cache, &type_desc), "a.txt");

    CHECK_EQ(figure("level", "total"), 100);
    CHECK(figure("bullets", "total") == 96 && figure("bullets", "peak") == 144);
    CHECK(figure("app", "total") >= 1024 && figure("app", "total") < 1024 + 16);
    CHECK_EQ(figure("nodes", "total"), 32);
    CHECK(figure("health", "total") > 0 && figure("assets", "total") > 0);

    CHECK(assetcache_release(cache, ref));
    assetcache_destroy(cache);
    handle_map_destroy(&map);
    handle_table_destroy(&table);
    pool_heap_destroy(&heap);
    pool_destroy(&pool);
    arena_destroy(&arena);
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        CHECK(figure(owners[i], "total") == 0 && figure(owners[i], "peak") > 0);
    arena_recorder_destroy(&recorder);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(every_kind_of_object_has_its_total_while_it_lives_and_none_after);
    return check_end();
}
