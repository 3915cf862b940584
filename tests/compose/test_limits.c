/* Input past each manual's limits, with the default allocator. On Linux the program may use only
   1 GiB of addresses and 20 s of processor time, so a refusal that is not cheap ends it. */
#define _XOPEN_SOURCE 700
#include "arena.h"
#include "assetcache.h"
#include "check.h"
#include "handle.h"
#include "hooks.h"
#include "pool.h"

#include <stdlib.h>

#ifdef __linux__
#include <sys/resource.h>
#endif

#define GIB ((size_t)1 << 30)

static TestLog lines;

#define LOGGING(desc) \
    (memset(&(desc), 0, sizeof(desc)), (desc).log = test_log, (desc).log_user = &lines)
#define CHECK_LOGGED(part) (CHECK_HAS(lines.text, part), test_log_clear(&lines))

static void set_caps(void)
{
#ifdef __linux__
    struct rlimit seconds = {20, 20};
    CHECK(setrlimit(RLIMIT_CPU, &seconds) == 0);
#if !CHECK_ASAN && !CHECK_TSAN
    struct rlimit bytes = {GIB, GIB}; /* a sanitizer maps terabytes for itself */
    CHECK(setrlimit(RLIMIT_AS, &bytes) == 0);
#endif
#endif
}

TEST(an_arena_and_a_recorder_refuse_what_is_past_their_limits)
{
    Arena arena;
    ArenaDesc desc;
    ArenaRecorder recorder;
    ArenaRecorderDesc recording;
    LOGGING(desc), LOGGING(recording);
    CHECK(arena_init(&arena, &desc) && !arena_alloc(&arena, SIZE_MAX / 2 + 1, 1));
    CHECK(!arena_calloc(&arena, SIZE_MAX / 4, 8, 1) && arena_alloc(&arena, 1, 1));
    arena_destroy(&arena);
    desc.reserve = SIZE_MAX;
    CHECK(!arena_init(&arena, &desc));
    CHECK_LOGGED("desc.reserve");
    recording.capacity = GIB + 1;
    CHECK(!arena_recorder_init(&recorder, &recording));
    CHECK_LOGGED("desc.capacity");
}

TEST(a_pool_and_a_heap_refuse_what_is_past_their_limits)
{
    static PoolHeap heap;
    Pool pool;
    PoolDesc desc;
    LOGGING(desc), desc.item_size = SIZE_MAX / 2;
    CHECK(!pool_init(&pool, &desc));
    CHECK_LOGGED("desc.item_size is too large");
    desc.item_size = 16, desc.capacity = SIZE_MAX / 32;
    CHECK(!pool_init(&pool, &desc));
    CHECK_LOGGED("desc.capacity");
    CHECK(!pool_heap_alloc(&heap, SIZE_MAX / 2, 0) && pool_heap_alloc(&heap, 1, 0));
    pool_heap_destroy(&heap);
}

TEST(a_table_refuses_what_is_past_its_limits)
{
    HandleTable table;
    HandleTableDesc desc;
    LOGGING(desc), desc.item_size = GIB + 1;
    CHECK(!handle_table_init(&table, &desc));
    CHECK_LOGGED("desc.item_size is above 1 GiB");
    LOGGING(desc), desc.capacity = SIZE_MAX;
    CHECK(!handle_table_init(&table, &desc));
    CHECK_LOGGED("desc.capacity");
}

static bool find_a_terabyte(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user, (void)path;
    *size = (uint64_t)1 << 40, *stamp = 0;
    return true;
}

static const char *never_read(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    (void)user, (void)path, (void)offset, (void)out, (void)size;
    return "it was read";
}

static bool never_load(AssetLoad *load)
{
    return assetload_fail(load, "it was loaded");
}

static void check_fails(AssetCache *cache, AssetType type, const char *path, const char *cause)
{
    AssetRef ref = assetcache_acquire(cache, type, path);
    CHECK_EQ(assetcache_wait(cache, ref.id), ASSET_FAILED);
    CHECK_LOGGED(cause);
    CHECK(assetcache_release(cache, ref));
}

TEST(a_cache_refuses_what_is_past_its_limits)
{
    static AssetMountDesc source;
    static AssetTypeDesc type_desc;
    static char path[1 << 22];
    AssetCacheDesc desc;
    LOGGING(desc), desc.workers = -1, desc.capacity = SIZE_MAX;
    CHECK(!assetcache_create(&desc));
    CHECK_LOGGED("desc.capacity is above");

    desc.capacity = 0;
    source.path = "huge", source.find = find_a_terabyte, source.read = never_read;
    type_desc.load = never_load;
    AssetCache *cache = assetcache_create(&desc);
    CHECK(cache && assetcache_change_mounts(cache, &source, 1));
    AssetType type = assetcache_register(cache, &type_desc);
    check_fails(cache, type, "a", "its 1099511627776 bytes are over the limit of 1073741824");
    for (size_t i = 0; i + 1 < sizeof path; i++) path[i] = "a/../"[i % 5];
    check_fails(cache, type, path, "the path is longer than 1023 bytes");
    assetcache_destroy(cache);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    set_caps();
    RUN(an_arena_and_a_recorder_refuse_what_is_past_their_limits);
    RUN(a_pool_and_a_heap_refuse_what_is_past_their_limits);
    RUN(a_table_refuses_what_is_past_its_limits);
    RUN(a_cache_refuses_what_is_past_its_limits);
    return check_end();
}
