/* A visitor's ZIP, mounted over the site. It may hold models of their own, or replace the scene's
   files, or both. If a replacement is broken, the cache rolls the whole mount back. */
#include "page.h"

#include "../scene/formats/text.h"
#include "../scene/heap.h"
#include "../scene/levels.h"

#include <stdio.h>
#include <string.h>

typedef struct Contents {
    size_t files, new_models, replacements;
    char top[ASSETCACHE_MAX_PATH]; /* the folder that holds every file, or "" */
} Contents;

static bool changing;
static Contents contents; /* of the ZIP that is being mounted */
static char refusal[2 * ASSETCACHE_MAX_PATH];

static bool is_scene_folder(const char *path)
{
    char folder[sizeof "textures"] = "";
    size_t length = strcspn(path, "/");
    if (length < sizeof folder) memcpy(folder, path, length);
    return text_is(folder, "models") || text_is(folder, "textures");
}

static void count_file(void *user, const char *path)
{
    const char *slash = strchr(path, '/');
    size_t top = slash ? (size_t)(slash - path) : 0;
    (void)user;
    if (path[0] == '.' || strstr(path, "/.")) return; /* such as what Finder adds */

    if (contents.files++ == 0) memcpy(contents.top, path, top);
    else if (strlen(contents.top) != top || memcmp(contents.top, path, top) != 0)
        contents.top[0] = 0;
    if (asset_is_model(path) && !level_has_model(path)) contents.new_models++;
    else if (is_scene_folder(path)) contents.replacements++;
}

static void keep_refusal(void *user, const char *line)
{
    (void)user;
    snprintf(refusal, sizeof refusal, "%s", line);
}

/* Lists the ZIP in a cache of its own, so that the scene is not touched by one that is refused. */
static bool look_inside(const AssetMountDesc *zip)
{
    AssetCacheDesc desc = {
        .workers = -1, .alloc = heap_alloc, .alloc_user = "files", .log = keep_refusal};
    AssetCache *lister = assetcache_create(&desc);
    bool listed;
    contents = (Contents){.files = 0};
    keep_refusal(NULL, "out of memory");
    listed = lister && assetcache_change_mounts(lister, zip, 1) &&
             assetcache_list(lister, NULL, count_file, NULL);
    if (lister && assetcache_mount_error(lister))
        keep_refusal(NULL, assetcache_mount_error(lister));
    assetcache_destroy(lister);
    return listed;
}

static void free_bytes(void *bytes)
{
    heap_alloc(NULL, bytes, 0, 0, 0);
}

const char *web_mount(const char *name, void *bytes, size_t size)
{
    AssetMountDesc zip = {.path = name, .bytes = bytes, .size = size};
    char top[sizeof contents.top];
    bool readable = look_inside(&zip);

    /* Zipping a folder puts that folder around its files. */
    if (readable && contents.top[0] && !is_scene_folder(contents.top)) {
        zip.inner = memcpy(top, contents.top, sizeof top);
        readable = look_inside(&zip);
    }
    if (!readable || contents.new_models + contents.replacements == 0) {
        free_bytes(bytes);
        return readable ? "it has no .obj file, and nothing under models/ or textures/" : refusal;
    }

    zip.close = free_bytes;
    zip.user = bytes;
    changing = assetcache_change_mounts(asset_cache(), &zip, 1);
    return changing ? NULL : assetcache_mount_error(asset_cache());
}

const char *web_unmount(const char *name)
{
    assetcache_purge(asset_cache()); /* or what nobody holds would fail for the loss of its file */
    contents = (Contents){.files = 0};
    changing = assetcache_unmount(asset_cache(), name);
    return changing ? NULL : assetcache_mount_error(asset_cache());
}

void zips_update(void)
{
    AssetState state = assetcache_mount_state(asset_cache());
    if (!changing || state == ASSET_LOADING) return;
    changing = false;
    page_mounted(state == ASSET_FAILED ? assetcache_mount_error(asset_cache()) : NULL,
                 contents.new_models);
}
