/* Defaults, descs that contradict themselves, and the table of limits. */
#include "rig.h"

#include <math.h>

static void ignore_lane(void *user, int lane)
{
    (void)user, (void)lane;
}

#define REFUSED_CACHE(change, cause)                                      \
    do {                                                                  \
        world_describe(0);                                                \
        change;                                                           \
        CHECK(!assetcache_create(&world.desc) && world.heap.blocks == 0); \
        CHECK_LOGGED(cause);                                              \
    } while (0)

TEST(null_descs_give_a_working_cache_and_type)
{
    int data = 7;
    AssetCache *cache = assetcache_create(NULL);
    CHECK(cache);
    AssetType type = assetcache_register(cache, NULL);
    CHECK_STR(assetcache_type_stats(cache, type).name, "asset");
    AssetRef ref = assetcache_insert(cache, type, "seven", &data, 0);
    CHECK(type.bits == 1 && assetcache_get(cache, ref.id) == &data &&
          assetcache_release(cache, ref));
    assetcache_destroy(cache);
    assetcache_destroy(NULL);
}

TEST(a_cache_desc_that_contradicts_itself_is_refused_with_the_field_named)
{
    AssetCacheDesc *desc = &world.desc;
    REFUSED_CACHE(desc->workers = 65, "desc.workers is above 64");
    REFUSED_CACHE(desc->lane_workers[7] = 65, "lane_workers must be");
    REFUSED_CACHE(desc->lane_workers[1] = -1, "lane_workers must be");
    REFUSED_CACHE(desc->lane_workers[0] = 1, "lane_workers[0]");
    REFUSED_CACHE((desc->workers = -1, desc->lane_workers[1] = 1), "workers is negative");
    REFUSED_CACHE((desc->workers = 1, desc->schedule = ignore_lane), "with schedule");
    REFUSED_CACHE(desc->unload_delay = NAN, "unload_delay");
    REFUSED_CACHE(desc->close_delay = NAN, "close_delay");
    REFUSED_CACHE(desc->finish_time = -1, "finish_time");
    REFUSED_CACHE(desc->watch_interval = NAN, "watch_interval");
    REFUSED_CACHE(desc->capacity = (1 << 24) + 1, "capacity");
    REFUSED_CACHE(desc->root = "no-such-folder", "cannot mount \"no-such-folder\"");
}

#define REFUSED_TYPE(change, cause)                            \
    do {                                                       \
        AssetTypeDesc desc = world.node_desc;                  \
        change;                                                \
        CHECK(!assetcache_register(world.cache, &desc).bits);  \
        CHECK_LOGGED("cannot register type \"node\": " cause); \
    } while (0)

TEST(a_type_desc_that_contradicts_itself_is_refused_with_the_field_named)
{
    world_start(-1);
    REFUSED_TYPE(desc.lane = -1, "desc.lane");
    REFUSED_TYPE(desc.lane = ASSETCACHE_MAX_LANES, "desc.lane");
    REFUSED_TYPE((desc.streamed = true, desc.load = NULL), "desc.streamed");
    REFUSED_TYPE(desc.whole_type = world.type, "desc.whole_type is set without sub_assets");
    REFUSED_TYPE((desc.sub_assets = true, desc.whole_type.bits = 2), "desc.whole_type is not");
    world_end();
}

#define REFUSED_MOUNT(change, cause)                                 \
    do {                                                             \
        AssetMountDesc desc = disk_mount_desc(&world.disk, "other"); \
        int closes = world.disk.closes;                              \
        change;                                                      \
        CHECK(!assetcache_change_mounts(world.cache, &desc, 1));     \
        CHECK_EQ(world.disk.closes, closes + 1);                     \
        CHECK_LOGGED(cause);                                         \
    } while (0)

TEST(a_mount_desc_that_contradicts_itself_is_refused_and_closed)
{
    world_start(-1);
    REFUSED_MOUNT(desc.path = NULL, "path is empty");
    REFUSED_MOUNT(desc.path = "", "path is empty");
    REFUSED_MOUNT(desc.read = NULL, "find and read");
    REFUSED_MOUNT(desc.size = 1, "size is set without bytes");
    REFUSED_MOUNT(desc.bytes = "", "only one of bytes, find");
    REFUSED_MOUNT(desc.unmount = true, "unmount is set");
    world_end();
}

TEST(there_can_be_255_types_each_with_a_copy_of_its_desc)
{
    char name[16];
    world_start(-1);
    world_put("a", "");
    for (uint32_t i = 2; i <= 255; i++) {
        AssetTypeDesc desc = world.node_desc;
        snprintf(name, sizeof name, "type %u", (unsigned)i);
        desc.name = name;
        world.type = assetcache_register(world.cache, &desc);
        CHECK_EQ(world.type.bits, i);
    }
    name[0] = 0;
    CHECK_STR(assetcache_type_stats(world.cache, world.type).name, "type 255");
    REFUSED_TYPE((void)0, "there are 255 types");
    world_release(world_ready("a"));
    world_end();
}

static const char *path_of(size_t size)
{
    static char path[1 << 20];
    memset(path, 'x', size);
    path[size] = 0;
    return path;
}

TEST(a_path_may_have_1023_bytes_and_a_longer_one_is_refused_in_little_memory)
{
    static const size_t too_long[] = {ASSETCACHE_MAX_PATH, (1 << 20) - 1};
    world_describe(-1);
    world.heap.limit = 400000;
    world.desc.root = test_folder();
    world.node_desc.sub_assets = true;
    world_open();
    world_release(world_failed(path_of(ASSETCACHE_MAX_PATH - 1), "no such file"));
    for (size_t i = 0; i < COUNT_OF(too_long); i++) {
        char *path = (char *)path_of(too_long[i]);
        world_release(world_failed(path, "longer than 1023 bytes"));
        CHECK(!assetcache_mount(world.cache, path));
        CHECK_HAS(assetcache_mount_error(world.cache), "longer than 1023 bytes");
        path[5] = '#';
        world_release(world_failed(path, "longer than 1023 bytes"));
    }
    world_end();
}

static bool depend_on_a_long_name(AssetLoad *load)
{
    assetload_depend(load, load->type, path_of(ASSETCACHE_MAX_PATH - 4));
    return true;
}

TEST(a_relative_path_that_grows_too_long_is_refused)
{
    world_describe(-1);
    world.node_desc.load = depend_on_a_long_name;
    world.node_desc.unload = world.node_desc.discard = NULL;
    world_open();
    world_put("dir/a", "");
    world_release(world_failed("dir/a", "longer than 1023 bytes"));
    world_end();
}

TEST(a_file_over_the_limit_is_refused_without_being_read)
{
    world_describe(-1);
    world.desc.max_file_size = 4;
    world_open();
    world_put("fits", "1234"), world_put("big", "12345");
    world_release(world_ready("fits"));
    world_release(world_failed("big", "its 5 bytes are over the limit of 4 (max_file_size)"));
    CHECK_EQ(disk_file(&world.disk, "big")->reads, 0);
    world_end();
}

static bool find_a_giant(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user;
    *size = (uint64_t)SIZE_MAX - strtoul(path, NULL, 10);
    *stamp = 0;
    return true;
}

TEST(with_no_limit_a_size_near_the_largest_does_not_wrap)
{
    world_describe(-1);
    world.desc.max_file_size = SIZE_MAX;
    world_open();
    AssetMountDesc giants = disk_mount_desc(&world.disk, "giants");
    giants.find = find_a_giant;
    CHECK(assetcache_change_mounts(world.cache, &giants, 1));
    world_release(world_failed("0", "over the limit"));
    world_release(world_failed("1", "out of memory"));
    world_release(world_failed("40", "out of memory"));
    CHECK_EQ(world.disk.reads, 0);
    world_end();
}

TEST(capacity_saves_the_index_from_growing)
{
    size_t calls[2];
    for (int reserved = 0; reserved < 2; reserved++) {
        world_describe(-1);
        world.desc.capacity = reserved ? 1000 : 0;
        world_open();
        calls[reserved] = world.heap.calls;
        for (uint64_t i = 0; i < 1000; i++) assetcache_prefetch(world.cache, world.type, "a", i);
        calls[reserved] = world.heap.calls - calls[reserved];
        world_end();
    }
    CHECK(calls[1] + 5 < calls[0]);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(null_descs_give_a_working_cache_and_type);
    RUN(a_cache_desc_that_contradicts_itself_is_refused_with_the_field_named);
    RUN(a_type_desc_that_contradicts_itself_is_refused_with_the_field_named);
    RUN(a_mount_desc_that_contradicts_itself_is_refused_and_closed);
    RUN(there_can_be_255_types_each_with_a_copy_of_its_desc);
    RUN(a_path_may_have_1023_bytes_and_a_longer_one_is_refused_in_little_memory);
    RUN(a_relative_path_that_grows_too_long_is_refused);
    RUN(a_file_over_the_limit_is_refused_without_being_read);
    RUN(with_no_limit_a_size_near_the_largest_does_not_wrap);
    RUN(capacity_saves_the_index_from_growing);
    return check_end();
}
