/* Tells the page what is alive now, through the headers' public calls for seeing what happens. */
#include "page.h"

#include "../scene/heap.h"

static void show_asset(AssetCache *cache, AssetId id)
{
    AssetInfo info = assetcache_info(cache, id);
    bool needed = assetcache_chain(cache, id, NULL, 0) > 0; /* some ref leads to it */
    size_t count = assetcache_holders(cache, id, NULL, 0);
    AssetHolderInfo *holders = heap_alloc("cache", NULL, 0, count * sizeof *holders, 0);

    page_asset(assetcache_path(cache, id), assetcache_type_stats(cache, info.type).name,
               assetcache_state(cache, id), info.cost, info.refs, needed,
               assetcache_error(cache, id));
    if (!holders) return;
    assetcache_holders(cache, id, holders, count);
    for (size_t i = 0; i < count; i++)
        if (holders[i].dependent.bits) page_holder(holders[i].name);
    heap_alloc(NULL, holders, 0, 0, 0);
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
    HeapUse heap = heap_use();

    for (AssetId id; (id = assetcache_next(&assets)).bits;) show_asset(cache, id);
    heap_walk(show_block);
    page_totals(heap.bytes, heap.capacity);
}
