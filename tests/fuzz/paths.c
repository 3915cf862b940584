/* Any text as a path. It must name a normal path that names itself, in either case and with either
   separator, or else a FAILED asset; and no source may ever be asked for a path that leaves it. */
#include "assetcache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

static void require_normal(const char *path)
{
    char padded[ASSETCACHE_MAX_PATH + 2];
    REQUIRE(strlen(path) < ASSETCACHE_MAX_PATH);
    snprintf(padded, sizeof padded, "/%s/", path);
    REQUIRE(!strstr(padded, "//") && !strstr(padded, "/./") && !strstr(padded, "/../"));
    for (const char *p = path; *p; p++) REQUIRE((unsigned char)*p >= 0x20 && *p != '\\');
}

static bool find(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    (void)user;
    require_normal(path);
    *size = *stamp = 0;
    return true;
}

static const char *read_nothing(void *user, const char *path, uint64_t offset, void *out,
                                size_t size)
{
    (void)user, (void)path, (void)offset, (void)out, (void)size;
    return NULL;
}

/* The first load follows the input's second path, from wherever the first one led. */
static bool load(AssetLoad *load)
{
    const char **relative = load->user;
    if (*relative) assetload_depend(load, load->type, *relative);
    if (*relative) assetload_read(load, *relative, NULL);
    *relative = NULL;
    return true;
}

static void check_line(void *user, const char *line)
{
    (void)user;
    for (; *line; line++) REQUIRE((unsigned char)*line >= 0x20);
}

static void check_spellings(AssetCache *cache, AssetType type, AssetId id, bool labels)
{
    const char *path = assetcache_path(cache, id), *slash = strrchr(path, '/');
    const char *label = labels ? strchr(slash ? slash : path, '#') : NULL;
    char other[ASSETCACHE_MAX_PATH];
    REQUIRE(assetcache_find(cache, type, path, 0).bits == id.bits);
    snprintf(other, sizeof other, "%s", path);
    for (size_t i = 0; other[i] && path + i != label; i++) {
        if (other[i] == '/') other[i] = '\\';
        else if ((other[i] | 0x20) >= 'a' && (other[i] | 0x20) <= 'z') other[i] ^= 0x20;
    }
    REQUIRE(assetcache_find(cache, type, other, 0).bits == id.bits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static AssetCache *cache;
    static const char *relative;
    if (!cache) {
        cache = assetcache_create(&(AssetCacheDesc){.workers = -1, .log = check_line});
        AssetMountDesc source = {.path = "all", .find = find, .read = read_nothing};
        REQUIRE(cache && assetcache_change_mounts(cache, &source, 1));
        for (int i = 0; i < 2; i++)
            assetcache_register(
                cache, &(AssetTypeDesc){.load = load, .user = (void *)&relative, .sub_assets = i});
    }
    char *text = calloc(size + 2, 1);
    REQUIRE(text);
    memcpy(text, data, size);
    for (AssetType type = {1}; type.bits <= 2; type.bits++) {
        relative = text + strlen(text) + 1;
        AssetRef ref = assetcache_acquire(cache, type, text);
        if (assetcache_state(cache, ref.id) != ASSET_FAILED)
            check_spellings(cache, type, ref.id, type.bits == 2);
        AssetState state = assetcache_wait(cache, ref.id);
        REQUIRE(state == (assetcache_error(cache, ref.id) ? ASSET_FAILED : ASSET_READY));
        REQUIRE(assetcache_release(cache, ref));
        assetcache_purge(cache);
        REQUIRE(assetcache_count(cache) == 0);
    }
    free(text);
    return 0;
}
