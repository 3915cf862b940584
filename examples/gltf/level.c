/* Levels: assets that do nothing but depend on models, so that one ref holds a whole level and one
   call gives its progress. A game would read the list from a level's file. Here it is every model
   in a folder, and a source of our own serves that list as a file. */
#include "gltf.h"

#include <SDL.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct List {
    const char *name;
    char *paths; /* each ends with a 0 */
    size_t size;
    bool out_of_memory;
} List;

static void add_model(void *user, const char *path)
{
    List *list = user;
    const char *dot = strrchr(path, '.');
    if (!dot || (SDL_strcasecmp(dot, ".gltf") != 0 && SDL_strcasecmp(dot, ".glb") != 0)) return;
    if (strstr(path, "/._")) return; /* what macOS adds to a ZIP beside each file */
    size_t size = strlen(path) + 1;
    char *paths = realloc(list->paths, list->size + size);
    list->out_of_memory |= !paths;
    if (!paths) return;
    memcpy(paths + list->size, path, size);
    list->paths = paths;
    list->size += size;
}

static bool find_list(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    const List *list = user;
    *size = list->size;
    *stamp = 0;
    return strcmp(path, list->name) == 0;
}

static const char *read_list(void *user, const char *path, uint64_t offset, void *out, size_t size)
{
    const List *list = user;
    (void)path;
    memcpy(out, list->paths + offset, size);
    return NULL;
}

static void close_list(void *user)
{
    List *list = user;
    free(list->paths);
    free(list);
}

bool level_mount(AssetCache *cache, const char *name, const char *path)
{
    /* With a prefix, two levels can have files of the same name. */
    if (!assetcache_change_mounts(cache, &(AssetMountDesc){.path = path, .prefix = name}, 1))
        return false;
    List *list = calloc(1, sizeof *list);
    if (!list) return false;
    list->name = name;
    if (!assetcache_list(cache, name, add_model, list) || list->out_of_memory || !list->paths) {
        fprintf(stderr, "gltf: cannot find a .gltf or .glb file in \"%s\"\n", path);
        close_list(list);
        return false;
    }
    AssetMountDesc source = {
        .path = name, .find = find_list, .read = read_list, .close = close_list, .user = list};
    return assetcache_change_mounts(cache, &source, 1);
}

static bool load_level(AssetLoad *load)
{
    const char *paths = load->bytes, *end = paths + load->size;
    size_t count = 0;
    for (const char *path = paths; path < end; path += strlen(path) + 1) count++;
    Level *level = load->data = calloc(1, sizeof *level + count * sizeof(AssetId));
    if (!level) return assetload_fail(load, "out of memory");
    /* OPTIONAL: the cache logs a broken model with its cause, and the level goes on without it. */
    for (const char *path = paths; path < end; path += strlen(path) + 1)
        level->models[level->count++] =
            assetload_depend_with(load, model_type, path, 0, ASSET_OPTIONAL | ASSET_BY_ID);
    return true;
}

static void unload_level(void *data, void *user)
{
    (void)user, free(data);
}

AssetType level_register(AssetCache *cache)
{
    return assetcache_register(
        cache, &(AssetTypeDesc){.name = "level", .load = load_level, .unload = unload_level});
}
