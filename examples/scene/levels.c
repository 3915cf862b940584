#include "levels.h"

#include "heap.h"

#include "arena.h"

#include <stdio.h>

/* ---- The desert and the village -------------------------------------------------------------- */

typedef struct Prop {
    const char *model;
    Transform transform;
} Prop;

/* The ground comes first, and a prop with no model last. */
static const Prop desert[] = {
    {"models/dunes.obj", {{0, 0, 0}, 0, 1}},      {"models/pyramid.obj", {{-3, 0, -3}, 0, 1.6F}},
    {"models/pyramid.obj", {{3, 0, -4}, 0, 1}},   {"models/cactus.obj", {{4, 0, 1}, 1, 1}},
    {"models/cactus.obj", {{-4.5F, 0, 1}, 3, 1}}, {NULL, {{0, 0, 0}, 0, 0}},
};

static const Prop village[] = {
    {"models/meadow.obj", {{0, 0, 0}, 0, 1}},
    {"models/house.obj", {{-3.2F, 0, -3.8F}, 0, 1.2F}},
    {"models/house.obj", {{1, 0, -4.2F}, 0, 1}},
    {"models/house.obj", {{-4.2F, 0, 0.4F}, 1.5708F, 1}},
    {"models/tree.obj", {{4.6F, 0, -4.6F}, 0, 1.3F}},
    {"models/tree.obj", {{3.4F, 0, -3}, 1, 0.9F}},
    {"models/tree.obj", {{5, 0, -1.8F}, 2, 1.1F}},
    {"models/tree.obj", {{-5, 0, 4.8F}, 3, 1.1F}},
    {"models/crate.obj", {{-1, 0, -3.6F}, 0.3F, 0.9F}},
    {"models/crate.obj", {{4.4F, 0, 3.2F}, 0.2F, 1}},
    {"models/crate.obj", {{3.5F, 0, 4}, 0.8F, 0.8F}},
    {NULL, {{0, 0, 0}, 0, 0}},
};

/* What both levels have. */
static const char crate_model[] = "models/crate.obj", turret_model[] = "models/turret.obj",
                  gun_model[] = "models/gun.obj", bullet_model[] = "models/bullet.obj";

static NodeId place(NodeId parent, const char *model, Transform transform, bool *complete)
{
    AssetId id = scene_use_model(model);
    NodeId node = id.bits ? scene_add(parent, id, transform) : (NodeId){0};
    *complete = *complete && node.bits;
    return node;
}

/* Both have a turret, and a stack of crates in the middle of the picture. */
static bool build_outdoors(Level *level, const Prop *props)
{
    const NodeId world = {0};
    bool complete = true;
    NodeId crate = place(world, crate_model, (Transform){{0, 0, 0}, 0, 1}, &complete);
    NodeId base = place(world, turret_model, (Transform){{-1.5F, 0, 3.5F}, 0, 1}, &complete);
    place(crate, crate_model, (Transform){{0, 0.8F, 0}, 0.5F, 0.7F}, &complete);
    level->gun = place(base, gun_model, (Transform){{0, 0.4F, 0}, 1.6F, 1}, &complete);
    level->bullet = scene_use_model(bullet_model);

    level->ground = place(world, props->model, props->transform, &complete);
    while ((++props)->model) place(world, props->model, props->transform, &complete);
    level->camera = (Camera){{0, 0.4F, 0}, 0.6F, 0.55F, 5.7F};
    return complete && level->bullet.bits;
}

/* ---- The gallery ----------------------------------------------------------------------------- */

#define GALLERY_PITCH 0.55F
#define GALLERY_YAW (-0.6F)

static struct Gallery {
    Arena arena; /* holds the list alone, so it grows in place */
    AssetId *models;
    size_t count;
    bool complete;
} gallery; /* from level_start to level_arrange */

static void add_to_gallery(const char *path)
{
    size_t size = gallery.count * sizeof(AssetId);
    AssetId model = scene_use_model(path);
    AssetId *models = arena_realloc(&gallery.arena, gallery.models, size, size + sizeof model, 0);
    if (models) (gallery.models = models)[gallery.count++] = model;
    if (!models || !model.bits) gallery.complete = false;
}

/* Each model is scaled to fill a cell, which the camera sees as a square of side 1. */
static Transform fit_in_cell(AssetId model, size_t column, size_t row)
{
    Box box = asset_box(model);
    Transform transform = {{0, 0, 0}, GALLERY_YAW, 0.52F / fmaxf(box_radius(box), 1e-12F)};
    Vec3 cell = {(float)column, 0, (float)row / sinf(GALLERY_PITCH)};
    transform.position = vec_sub(cell, transform_point(transform, box_centre(box)));
    return transform;
}

static bool lay_out_gallery(Level *level)
{
    size_t wanted = (size_t)ceilf(sqrtf((float)gallery.count * render_aspect()));
    size_t rows = (gallery.count + wanted - 1) / wanted,
           columns = (gallery.count + rows - 1) / rows;
    level->camera = (Camera){
        .target = {(float)(columns - 1) / 2, 0, (float)(rows - 1) / 2 / sinf(GALLERY_PITCH)},
        .pitch = GALLERY_PITCH,
        .reach = 0.52F * fmaxf((float)rows, (float)columns / render_aspect()),
    };
    for (size_t i = 0; i < gallery.count; i++) {
        AssetId model = gallery.models[i];
        if (!scene_add((NodeId){0}, model, fit_in_cell(model, i % columns, i / columns)).bits)
            return false;
    }
    return true;
}

static const char *start_gallery(void)
{
    ArenaDesc desc = {.name = "gallery", .alloc = heap_alloc, .alloc_user = "level"};
    gallery.complete = arena_init(&gallery.arena, &desc);
    if (!asset_each_model(add_to_gallery)) return "the assets cannot be listed";
    if (!gallery.complete) return "out of memory";
    return gallery.count == 0 ? "the assets hold no .obj file" : NULL;
}

/* ---- Any level ------------------------------------------------------------------------------- */

void level_drop_plan(void)
{
    arena_destroy(&gallery.arena);
    gallery = (struct Gallery){.models = NULL};
}

static bool succeeded(const char *error)
{
    if (error) fprintf(stderr, "scene: %s\n", error);
    return !error;
}

bool level_start(Level *level, LevelName name)
{
    *level = (Level){.camera = {.reach = 1}};
    level_drop_plan();
    if (!scene_new_level()) return succeeded("out of memory");
    if (name == LEVEL_GALLERY) return succeeded(start_gallery());
    return build_outdoors(level, name == LEVEL_DESERT ? desert : village) ||
           succeeded("out of memory");
}

bool level_arrange(Level *level)
{
    bool arranged = gallery.count == 0 || lay_out_gallery(level);
    level_drop_plan();
    return arranged || succeeded("out of memory");
}
