/* The asset system: an AssetCache, and the values that other systems may ask of it by id. Each call
   looks its id up again, so a reload between two frames needs no telling. */
#define _POSIX_C_SOURCE 200809L /* for isatty */
#include "engine.h"
#include "heap.h"
#include "loaders.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXPECTED_ASSETS = 256, BAR_WIDTH = 40, LONGEST_CHAIN = 3 };

static AssetCache *cache;
static Types types;
static AssetTypeStats reported[3]; /* by type, as last printed */

/* ---- Placeholders: a pink and black check, and a cube that wears it -------------------------- */

static const Color check_pixels[] = {
    {40, 0, 40, 255}, {255, 0, 255, 255}, {255, 0, 255, 255}, {40, 0, 40, 255}};
static const Image check = {check_pixels, 2, 2};

static Surface cube_surface = {{1, 1, 1}, {0}, true, {.scale = {2, 2}}};
static Model cube = {.surfaces = &cube_surface};

static bool make_cube(void)
{
    static const char source[] = "v -.5 0 .5\nv .5 0 .5\nv .5 0 -.5\nv -.5 0 -.5\n"
                                 "v -.5 1 .5\nv .5 1 .5\nv .5 1 -.5\nv -.5 1 -.5\n"
                                 "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
                                 "f 1/1 2/2 6/3 5/4\nf 2/1 3/2 7/3 6/4\nf 3/1 4/2 8/3 7/4\n"
                                 "f 4/1 1/2 5/3 8/4\nf 5/1 6/2 7/3 8/4\nf 4/1 3/2 2/3 1/4\n";
    ArenaDesc desc = {
        .name = "placeholder", .block_size = 1024, .alloc = heap_alloc, .alloc_user = "models"};
    Text text;
    return arena_init(&cube.arena, &desc) &&
           text_open(&text, &cube.arena, source, sizeof source - 1) &&
           obj_parse(&cube.obj, &cube.arena, &text);
}

/* ---- Loading and unloading ------------------------------------------------------------------- */

/* A line from the cache first wipes the progress bar, if there is one. */
static void log_line(void *user, const char *line)
{
    (void)user;
    fflush(stdout);
    fprintf(stderr, "%s%s\n", isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) ? "\r\33[K" : "",
            line);
}

bool asset_init(AssetCacheDesc desc)
{
    desc.capacity = EXPECTED_ASSETS;
    desc.alloc = heap_alloc;
    desc.alloc_user = "cache";
    if (!desc.log) desc.log = log_line;
    cache = assetcache_create(&desc);
    return cache && make_cube() && loaders_register(cache, &types, &cube);
}

void asset_shutdown(void)
{
    assetcache_destroy(cache);
    cache = NULL;
    arena_destroy(&cube.arena);
}

void asset_update(float seconds)
{
    assetcache_update(cache, seconds);
}

AssetCache *asset_cache(void)
{
    return cache;
}

bool asset_is_model(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *extension = strrchr(name, '.');
    /* macOS writes a "._" file of attributes beside each file that it copies or zips. */
    return extension && text_is(extension, ".obj") && strncmp(name, "._", 2) != 0;
}

static void offer_file(void *user, const char *path)
{
    void (**found)(const char *path) = user;
    if (asset_is_model(path)) (*found)(path);
}

bool asset_each_model(void (*found)(const char *path))
{
    return assetcache_list(cache, NULL, offer_file, &found);
}

AssetRef asset_acquire(const char *path)
{
    return assetcache_acquire(cache, types.model, path);
}

void asset_release(AssetRef model)
{
    assetcache_release(cache, model);
}

static void draw_bar(AssetProgress progress)
{
    char bar[BAR_WIDTH + 1] = "";
    double filled = progress.fraction * (double)BAR_WIDTH;
    for (int i = 0; i < BAR_WIDTH; i++) bar[i] = i < filled ? '#' : '.';
    printf("\rloading [%s] %zu of %zu", bar, progress.done, progress.total);
    fflush(stdout);
}

void asset_finish_loading(void)
{
    /* A game with a loading screen would call update once a frame instead of waiting. */
    bool terminal = isatty(STDOUT_FILENO);
    AssetCacheIter assets = assetcache_iter(cache);
    for (AssetId id; (id = assetcache_next(&assets)).bits;) {
        if (terminal) draw_bar(assetcache_progress(cache));
        assetcache_wait(cache, id);
    }
    if (terminal) fputs("\r\33[K", stdout);
    assetcache_purge(cache);
}

bool asset_patch(const char *path)
{
    return assetcache_mount(cache, path) && assetcache_wait_mounts(cache) == ASSET_READY;
}

/* ---- Values, by id --------------------------------------------------------------------------- */

static const Model *model_of(AssetId id)
{
    const Model *model = assetcache_get(cache, id);
    return model ? model : &cube;
}

bool asset_valid(AssetId model)
{
    return assetcache_state(cache, model) != ASSET_NONE;
}

bool asset_loading(AssetId model)
{
    return assetcache_state(cache, model) == ASSET_LOADING;
}

Box asset_box(AssetId model)
{
    return model_of(model)->obj.box;
}

size_t asset_part_count(AssetId model)
{
    return model_of(model)->obj.part_count;
}

Part asset_part(AssetId id, size_t index)
{
    const Model *model = model_of(id);
    ObjPart part = model->obj.parts[index];
    return (Part){part.first, part.count, model->surfaces[index]};
}

Triangle asset_triangle(AssetId model, size_t index)
{
    return model_of(model)->obj.triangles[index];
}

/* Which of `size` pixels a texture coordinate falls on, along one axis. */
static int texel(Mapping mapping, int axis, float at, int size)
{
    at = at * mapping.scale[axis] + mapping.offset[axis];
    at = (mapping.clamp ? at : at - floorf(at)) * (float)size;
    return at >= (float)size ? size - 1 : at > 0 ? (int)at : 0;
}

static uint8_t tinted(uint8_t channel, float tint)
{
    return tint >= 1 ? channel : (uint8_t)(tint > 0 ? (float)channel * tint : 0);
}

Color asset_color(Surface surface, float u, float v)
{
    Color color = {255, 255, 255, 255};
    if (surface.textured) {
        const Texture *texture = assetcache_get(cache, surface.texture);
        const Image *image = texture ? &texture->image : &check;
        int row = image->height - 1 - texel(surface.mapping, 1, v, image->height);
        color = image->pixels[row * image->width + texel(surface.mapping, 0, u, image->width)];
        if (!texture) return color;
    }
    return (Color){tinted(color.r, surface.color.x), tinted(color.g, surface.color.y),
                   tinted(color.b, surface.color.z), color.a};
}

/* ---- Reports --------------------------------------------------------------------------------- */

void asset_report(void)
{
    report_container("asset cache", assetcache_count(cache), EXPECTED_ASSETS, "assets");
}

size_t asset_report_failures(void)
{
    size_t failures = 0;
    AssetCacheIter assets = assetcache_iter(cache);
    fflush(stdout);
    for (AssetId id; (id = assetcache_next(&assets)).bits;) {
        AssetId chain[LONGEST_CHAIN];
        size_t length;
        if (assetcache_state(cache, id) != ASSET_FAILED) continue;
        length = assetcache_chain(cache, id, chain, LONGEST_CHAIN);
        fprintf(stderr, "scene: a placeholder stands for \"%s\"", assetcache_path(cache, id));
        for (size_t i = 1; i < length && i < LONGEST_CHAIN; i++)
            fprintf(stderr, ", of \"%s\"", assetcache_path(cache, chain[i]));
        fputc('\n', stderr);
        failures++;
    }
    return failures;
}

void asset_report_changes(void)
{
    const AssetType all[] = {types.model, types.materials, types.texture};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        AssetTypeStats now = assetcache_type_stats(cache, all[i]);
        printf("  %-10s %3zu loaded, %3zu unloaded, %3zu in memory\n", now.name,
               (size_t)(now.loads - reported[i].loads), (size_t)(now.unloads - reported[i].unloads),
               now.count);
        reported[i] = now;
    }
}
