/* A small program on the core of assetcache.h. test_cores.py runs it and weighs its code. */
#include "assetcache.h"

static bool load_text(AssetLoad *load)
{
    return load->size > 0;
}

int main(void)
{
    AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = "."});
    if (!cache) return 1;
    AssetType text = assetcache_register(cache, &(AssetTypeDesc){.load = load_text});
    AssetRef ref = assetcache_acquire(cache, text, "assetcache.h");
    while (assetcache_state(cache, ref.id) == ASSET_LOADING) assetcache_update(cache, 0);
    bool loaded = assetcache_state(cache, ref.id) == ASSET_READY;
    assetcache_release(cache, ref);
    assetcache_destroy(cache);
    return loaded ? 0 : 1;
}
