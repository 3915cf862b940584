/* Every edge here is optional, so that a broken texture or material costs a model only its looks.
   Materials keep their textures by id, so a changed texture reloads alone. */
#include "loaders.h"

#include "heap.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

typedef struct Materials {
    Arena arena;
    Mtl mtl;
    AssetId *textures; /* one for each of mtl.materials */
} Materials;

/* ---- What the three share -------------------------------------------------------------------- */

/* Returns NULL, or the cause of failure. `text` is not open yet, and has a scratch arena. */
typedef const char *ParseFn(AssetLoad *load, void *asset, Text *text);

static void unload(void *data, void *user)
{
    (void)user;
    arena_destroy(data);
    heap_alloc(NULL, data, 0, 0, 0); /* the heap knows the size */
}

static bool load_with(ParseFn *parse, size_t size, char *label, AssetLoad *load)
{
    Arena scratch, *asset = heap_alloc(label, NULL, 0, size, 0);
    Text text = {.scratch = &scratch};
    const char *error;
    if (!asset) return assetload_fail(load, "out of memory");
    memset(asset, 0, size);
    arena_init(asset, &(ArenaDesc){.name = load->path,
                                   .block_size = 1024,
                                   .alloc = heap_alloc,
                                   .alloc_user = label});
    arena_init(&scratch, &(ArenaDesc){.name = "parser", .alloc = heap_alloc, .alloc_user = label});

    error = load->size > 0 ? parse(load, asset, &text) : "the file is empty";
    if (error) {
        assetload_fail(load, "%s", error);
        unload(asset, NULL);
    } else {
        load->data = asset;
        load->cost = size + arena_stats(asset).capacity;
    }
    arena_destroy(&scratch);
    return !error;
}

static bool is_separator(char c)
{
    return c == '/' || c == '\\';
}

/* Whether a path, as written in the file `from`, is absolute or climbs out of the assets. */
static bool leads_outside(const char *from, const char *path)
{
    if (is_separator(path[0]) || (path[0] && path[1] == ':')) return true;
    for (; strncmp(path, "..", 2) == 0 && is_separator(path[2]); path += 3) {
        from = strchr(from, '/');
        if (!from++) return true;
    }
    return false;
}

/* Exporters write where a file was on the artist's disk. For C:\art\maps\wall.png, this finds
   art\maps\wall.png, maps\wall.png or wall.png beside the file that names it. */
static const char *locate(AssetLoad *load, const char *path)
{
    char nothing;
    if (!leads_outside(load->path, path)) return path;
    for (const char *at = path; *at; at++)
        if (is_separator(*at) && assetload_read_part(load, at + 1, 0, &nothing, 0)) return at + 1;
    return path;
}

/* ---- Textures and materials ------------------------------------------------------------------ */

static const char *parse_texture(AssetLoad *load, void *asset, Text *text)
{
    Texture *texture = asset;
    return image_decode(&texture->image, &texture->arena, text->scratch, load->bytes, load->size);
}

static bool load_texture(AssetLoad *load)
{
    return load_with(parse_texture, sizeof(Texture), "textures", load);
}

static const char *parse_materials(AssetLoad *load, void *asset, Text *text)
{
    const Types *types = load->user;
    Materials *library = asset;
    if (!text_open(text, text->scratch, load->bytes, load->size) ||
        !mtl_parse(&library->mtl, &library->arena, text))
        return text->error;
    library->textures = ARENA_NEW_ARRAY(&library->arena, AssetId, library->mtl.count);
    if (!library->textures) return "out of memory";
    for (size_t i = 0; i < library->mtl.count; i++) {
        const char *path = library->mtl.materials[i].texture;
        if (!path) continue;
        library->textures[i] = assetload_depend_with(load, types->texture, locate(load, path), 0,
                                                     ASSET_OPTIONAL | ASSET_BY_ID);
    }
    return NULL;
}

static bool load_materials(AssetLoad *load)
{
    return load_with(parse_materials, sizeof(Materials), "materials", load);
}

/* ---- Models ---------------------------------------------------------------------------------- */

static const char *parse_model(AssetLoad *load, void *asset, Text *text)
{
    const Types *types = load->user;
    Model *model = asset;
    if (!text_open(text, text->scratch, load->bytes, load->size) ||
        !obj_parse(&model->obj, &model->arena, text))
        return text->error;
    model->libraries = ARENA_NEW_ARRAY(&model->arena, AssetId, model->obj.library_count);
    model->surfaces = ARENA_NEW_ARRAY(&model->arena, Surface, model->obj.part_count);
    if (!model->libraries || !model->surfaces) return "out of memory";
    for (size_t i = 0; i < model->obj.library_count; i++) {
        const char *path = locate(load, model->obj.libraries[i]);
        model->libraries[i] =
            assetload_depend_with(load, types->materials, path, 0, ASSET_OPTIONAL);
    }
    return NULL;
}

static bool load_model(AssetLoad *load)
{
    return load_with(parse_model, sizeof(Model), "models", load);
}

/* A name in the right letter case wins over one in another. A name that no library has is grey, as
   in other viewers, unless a library failed: then it gets the placeholder texture. */
static bool find_surface(AssetLoad *load, const Model *model, const char *name, Surface *surface)
{
    bool found = !*name || model->obj.library_count == 0;
    *surface = (Surface){.color = {0.8F, 0.8F, 0.8F}};
    for (size_t i = 0; i < model->obj.library_count; i++) {
        const Materials *library = assetload_get(load, model->libraries[i]);
        if (!library) *surface = (Surface){{1, 1, 1}, {0}, true, {.scale = {1, 1}}};
        found = found || !library;
        for (size_t k = 0; library && k < library->mtl.count; k++) {
            const MtlMaterial *m = &library->mtl.materials[k];
            if (!text_is(m->name, name)) continue;
            *surface = (Surface){m->color, library->textures[k], m->texture != NULL, m->mapping};
            if (strcmp(m->name, name) == 0) return true;
            found = true;
        }
    }
    return found;
}

static void warn_of_material(const char *path, const char *name)
{
    fprintf(stderr, "scene: \"%s\" is partly grey: its MTL files have no material \"", path);
    for (; *name; name++) fputc(iscntrl((unsigned char)*name) ? '?' : *name, stderr);
    fputs("\"\n", stderr);
}

/* On the main thread, once the materials and their textures are there. */
static bool finish_model(AssetLoad *load)
{
    Model *model = load->data;
    const char *missing = NULL;
    for (size_t i = 0; i < model->obj.part_count; i++) {
        const char *name = model->obj.parts[i].material;
        if (!find_surface(load, model, name, &model->surfaces[i])) missing = name;
    }
    if (missing) warn_of_material(load->path, missing);
    return true;
}

bool loaders_register(AssetCache *cache, Types *types, Model *model_placeholder)
{
    AssetTypeDesc texture = {.name = "textures", .load = load_texture, .unload = unload};
    AssetTypeDesc materials = {
        .name = "materials", .load = load_materials, .unload = unload, .user = types};
    AssetTypeDesc model = {.name = "models",
                           .load = load_model,
                           .finish = finish_model,
                           .unload = unload,
                           .placeholder = model_placeholder,
                           .user = types};
    types->model = assetcache_register(cache, &model);
    types->materials = assetcache_register(cache, &materials);
    types->texture = assetcache_register(cache, &texture);
    return types->model.bits && types->materials.bits && types->texture.bits;
}
