/* A visitor's ZIP, mounted over the site. It may hold models of their own, or replace the scene's
   files, or both. If a replacement is broken, the cache rolls the whole mount back. */
#include "page.h"

#include "../scene/heap.h"

#include <stdio.h>

static bool changing;

static void free_bytes(void *bytes)
{
    heap_alloc(NULL, bytes, 0, 0, 0);
}

static void show_file(void *user, const char *path)
{
    (void)user;
    page_file(path);
}

static void keep_line(void *user, const char *line)
{
    snprintf(user, ASSETCACHE_MAX_PATH, "%s", line);
}

/* In a cache of its own, so that the scene is not touched by a ZIP that is refused. */
const char *web_list(const char *name, void *bytes, size_t size)
{
    static char refusal[ASSETCACHE_MAX_PATH];
    AssetMountDesc zip = {.path = name, .bytes = bytes, .size = size};
    AssetCacheDesc desc = {.workers = -1,
                           .alloc = heap_alloc,
                           .alloc_user = "files",
                           .log = keep_line,
                           .log_user = refusal};
    AssetCache *lister = assetcache_create(&desc);
    bool listed;
    keep_line(refusal, "out of memory");
    listed = lister && assetcache_change_mounts(lister, &zip, 1) &&
             assetcache_list(lister, NULL, show_file, NULL);
    assetcache_destroy(lister);
    free_bytes(bytes);
    return listed ? NULL : refusal;
}

static const char *change(const AssetMountDesc *descs, size_t count)
{
    const char *error;
    changing = assetcache_change_mounts(asset_cache(), descs, count);
    error = assetcache_mount_error(asset_cache());
    return changing ? NULL : error ? error : "out of memory";
}

const char *web_mount(const char *name, const char *inner, const char *prefix, bool again,
                      void *bytes, size_t size)
{
    AssetMountDesc old_and_new[] = {{.path = name, .unmount = true},
                                    {.path = name,
                                     .inner = inner,
                                     .prefix = prefix,
                                     .bytes = bytes,
                                     .size = size,
                                     .close = free_bytes,
                                     .user = bytes}};
    return again ? change(old_and_new, 2) : change(old_and_new + 1, 1);
}

const char *web_unmount(const char *name)
{
    return change(&(AssetMountDesc){.path = name, .unmount = true}, 1);
}

bool zips_update(void)
{
    AssetState state = assetcache_mount_state(asset_cache());
    if (!changing || state == ASSET_LOADING) return false;
    changing = false;
    page_mounted(state == ASSET_FAILED ? assetcache_mount_error(asset_cache()) : NULL);
    return true;
}
