/* compare_bundle BUNDLE FOLDER: loads each file that the bundle lists, and prints its path, a tab,
   and "same" or "different" (from the file of that path in FOLDER), or else its error. */
#include "assetcache.h"
#include "system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static AssetType type;

static bool compare(AssetLoad *load)
{
    size_t size;
    void *original = test_read(load->user, load->path, &size);
    bool same = size == load->size && memcmp(original, load->bytes, size) == 0;
    free(original);
    load->data = same ? "same" : "different";
    return true;
}

static void report(void *user, const char *path)
{
    AssetRef ref = assetcache_acquire(user, type, path);
    bool ready = assetcache_wait(user, ref.id) == ASSET_READY;
    printf("%s\t%s\n", path,
           ready ? (const char *)assetcache_get(user, ref.id) : assetcache_error(user, ref.id));
    assetcache_release(user, ref);
}

int main(int argc, char **argv)
{
    if (argc != 3) return 2;
    AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = argv[1]});
    if (!cache) return 1;
    type = assetcache_register(cache, &(AssetTypeDesc){.load = compare, .user = argv[2]});
    bool listed = assetcache_list(cache, NULL, report, cache);
    assetcache_destroy(cache);
    return listed ? 0 : 1;
}
