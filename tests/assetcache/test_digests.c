/* What no public call can bring about: equal digests of unequal bytes, and a large file that
   changes without a trace. A private copy of the implementation gives the layouts. */
#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "rig.h"

static AssetId embedded[3];

static bool embed_the_same_bytes(AssetLoad *load)
{
    if (strcmp(load->path, "(embedded)") != 0)
        embedded[load->variant] = assetload_depend_bytes(load, load->type, "", "same", 4, 0, 0);
    return true;
}

TEST(bytes_whose_digests_are_equal_are_still_told_apart)
{
    for (int threads = 0; threads <= TEST_THREADS; threads++) {
        world_describe(threads ? 2 : -1);
        world.node_desc.load = embed_the_same_bytes;
        world.node_desc.finish = NULL;
        world.node_desc.unload = world.node_desc.discard = NULL;
        world_open();
        world_put("model", "");
        for (uint64_t i = 0; i < 3; i++) {
            AssetId model = assetcache_prefetch(world.cache, world.type, "model", i);
            CHECK_EQ(assetcache_wait(world.cache, model), ASSET_READY);
            size_t size;
            const Asset__Record *first = assetcache__record(world.cache, embedded[0]);
            *(char *)(uintptr_t)assetcache__embedded(first, &size) = 'l';
        }
        CHECK(embedded[0].bits != embedded[1].bits && embedded[1].bits == embedded[2].bits);
        CHECK_EQ(assetcache_holders(world.cache, embedded[0], NULL, 0), 1);
        CHECK(assetcache_check(world.cache));
        world_end();
    }
}

static char large[10 * ASSETCACHE__PIECE + 5];
static size_t bytes_read;

static bool find_large(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user, (void)path;
    *size = sizeof large;
    *stamp = 1;
    return true;
}

static const char *read_large(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    (void)user, (void)path;
    memcpy(out, large + offset, size);
    bytes_read += size;
    return NULL;
}

/* The assets get the digest that a load gives a file which is too young for its stamp to tell. */
TEST(a_large_file_that_was_young_is_compared_once_and_a_little_in_each_update)
{
    for (int edited = 0; edited < 2; edited++) {
        world_describe(-1);
        world.desc.hot_reload = true;
        world.desc.unload_delay = 1e9;
        world_open();
        AssetMountDesc source = disk_mount_desc(&world.disk, "base");
        source.find = find_large;
        source.read = read_large;
        CHECK(assetcache_change_mounts(world.cache, &source, 1));
        AssetRef refs[6];
        AssetRequest request;
        memset(&request, 0, sizeof request);
        for (size_t i = 0; i < COUNT_OF(refs); i++) {
            request.variant = i;
            refs[i] = world_ask("large", &request);
            CHECK_EQ(assetcache_wait(world.cache, refs[i].id), ASSET_READY);
            assetcache__files(assetcache__record(world.cache, refs[i].id))->own.digest =
                (uint32_t)assetcache__digest(0, large, sizeof large) | 1;
        }
        large[sizeof large / 2] = (char)edited;
        size_t start = bytes_read;
        for (int frame = 0; frame < 80; frame++) {
            size_t before = bytes_read;
            world_update(1);
            CHECK(edited || bytes_read - before <= 5 * ASSETCACHE__PIECE);
        }
        CHECK(edited || bytes_read - start == sizeof large); /* once for all its readers */
        for (size_t i = 0; i < COUNT_OF(refs); i++) {
            CHECK_EQ(assetcache_version(world.cache, refs[i].id), 1 + edited);
            world_release(refs[i]);
        }
        world_end();
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(bytes_whose_digests_are_equal_are_still_told_apart);
    RUN(a_large_file_that_was_young_is_compared_once_and_a_little_in_each_update);
    return check_end();
}
