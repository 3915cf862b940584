/* Tells the page what is alive now, through the headers' public calls for seeing what happens. */
#include "page.h"

#include "../scene/heap.h"

enum { MAX_HOLDERS = 64, MAX_MOUNTS = 64 };

static void show_asset(AssetCache *cache, AssetId id)
{
    AssetInfo info = assetcache_info(cache, id);
    AssetHolderInfo holders[MAX_HOLDERS];
    size_t count = assetcache_holders(cache, id, holders, MAX_HOLDERS);
    bool needed = assetcache_chain(cache, id, NULL, 0) > 0; /* some ref leads to it */

    page_asset(assetcache_path(cache, id), assetcache_type_stats(cache, info.type).name,
               assetcache_state(cache, id), info.cost, info.refs, needed,
               assetcache_error(cache, id));
    for (size_t i = 0; i < count && i < MAX_HOLDERS; i++)
        if (holders[i].dependent.bits) page_holder(holders[i].name);
}

static void show_block(void *user, const PoolBlock *block)
{
    (void)user;
    page_block(block->ptr, block->size, block->file);
}

void web_inspect(void)
{
    AssetCache *cache = asset_cache();
    AssetCacheIter assets = assetcache_iter(cache);
    AssetMountInfo mounts[MAX_MOUNTS];
    size_t count = assetcache_mounts(cache, mounts, MAX_MOUNTS);
    HeapUse heap = heap_use();

    for (AssetId id; (id = assetcache_next(&assets)).bits;) show_asset(cache, id);
    for (size_t i = 0; i < count && i < MAX_MOUNTS; i++)
        if (mounts[i].bundle) page_zip(mounts[i].path);
    heap_walk(show_block);
    page_totals(heap.bytes, heap.capacity);
}
