/* print_files MOUNT: for each path on a line of its input, prints that file or else its error. */
#include "assetcache.h"

#include <stdio.h>
#include <string.h>

static bool print(AssetLoad *load)
{
    return puts(load->bytes) >= 0;
}

int main(int argc, char **argv)
{
    if (argc != 2) return 2;
    AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = argv[1], .workers = -1});
    if (!cache) return 1;
    AssetType type = assetcache_register(cache, &(AssetTypeDesc){.load = print});
    for (char path[ASSETCACHE_MAX_PATH]; fgets(path, sizeof path, stdin);) {
        path[strcspn(path, "\n")] = 0;
        AssetRef ref = assetcache_acquire(cache, type, path);
        if (assetcache_wait(cache, ref.id) != ASSET_READY) puts(assetcache_error(cache, ref.id));
        assetcache_release(cache, ref);
        assetcache_purge(cache);
    }
    assetcache_destroy(cache);
    return 0;
}
