/* A small engine made of the four headers: what its four systems offer each other.

       game.c --> input --> render --> asset
          '-----> scene ------^----------^

   Each system keeps its state to itself, and they pass each other only ids and values. Nobody can
   keep a pointer to what another system frees, since nobody is ever given one. */
#ifndef ENGINE_H
#define ENGINE_H

#include "assetcache.h"
#include "handle.h"

#include "geometry.h"

HANDLE_ID_TYPE(NodeId, uint32_t); /* 0 is no node */

/* ---- asset.c: models, their materials and their textures ------------------------------------- */

typedef struct Surface {
    Vec3 color;
    AssetId texture;
    bool textured;
    Mapping mapping;
} Surface;

/* A run of a model's triangles that share a surface. */
typedef struct Part {
    size_t first, count;
    Surface surface;
} Part;

/* The desc says where the assets are and how to load them. The memory is the engine's. */
bool asset_init(AssetCacheDesc desc);
void asset_shutdown(void);
void asset_report(void);
void asset_update(float seconds);

/* For a tool that looks inside, such as ../web. The other systems never ask for it. */
AssetCache *asset_cache(void);

/* Whether a file is an OBJ, by its name. */
bool asset_is_model(const char *path);

/* Calls `found` with each OBJ file, in the order of their names. */
bool asset_each_model(void (*found)(const char *path));

AssetRef asset_acquire(const char *path);
void asset_release(AssetRef model);

/* Waits for every load, behind a progress bar, and then unloads all that nobody holds. */
void asset_finish_loading(void);

/* Mounts a folder or a ZIP over the others, and swaps in all that it replaces, or nothing. */
bool asset_patch(const char *path);

/* Names each file that is broken or missing now, and what uses it, and returns how many. The cause
   was logged when it failed. */
size_t asset_report_failures(void);

/* Prints how many of each type were loaded and unloaded since the last call. */
void asset_report_changes(void);

/* A model or texture that is loading or broken answers as its placeholder does. */
bool asset_valid(AssetId model);
bool asset_loading(AssetId model);
Box asset_box(AssetId model);
size_t asset_part_count(AssetId model);
Part asset_part(AssetId id, size_t index);
Triangle asset_triangle(AssetId model, size_t index);
Color asset_color(Surface surface, float u, float v);

/* ---- render.c: draw calls, and the picture that they make ------------------------------------ */

typedef struct DrawCall {
    AssetId model;
    Transform transform;
    NodeId node; /* what a click on it hits */
} DrawCall;

typedef struct Hit {
    NodeId node;
    Vec3 position;
} Hit;

bool render_init(int width, int height);
void render_shutdown(void);
void render_report(void);
bool render_resize(int width, int height); /* on failure, the size stays */
float render_aspect(void);

/* A frame is begin, any number of draws, and submit, which returns how many were refused. */
void render_begin(Camera camera);
void render_draw(DrawCall call);
size_t render_submit(void);

/* What the last submitted frame shows. For a pick, x and y run from 0 to 1. */
Color render_pixel(int x, int y);
Hit render_pick(float x, float y);

/* ---- scene.c: one level's nodes and bullets -------------------------------------------------- */

typedef struct SceneCounts {
    size_t nodes, bullets;
    size_t skipped; /* dead nodes met in the visible list, in this level */
} SceneCounts;

bool scene_init(void);
void scene_shutdown(void);
void scene_report(void);
SceneCounts scene_counts(void);

/* Leaves the level that there is, and starts an empty one. */
bool scene_new_level(void);

/* Starts loading a model, and holds it until the level is left. Null if memory runs out. */
AssetId scene_use_model(const char *path);

/* With no parent, a node stands in the world. No node if memory runs out or the parent is dead. */
NodeId scene_add(NodeId parent, AssetId model, Transform local);

/* Dooms a node and all below it. They live until scene_end_frame. False if it is dead already. */
bool scene_destroy(NodeId id);

/* Both do nothing for a dead node. Nor does firing while all bullets are in the air, or while the
   gun or its bullet is loading. */
void scene_turn(NodeId id, float angle);
void scene_fire(NodeId id, AssetId bullet_model);

void scene_update(float seconds);
void scene_look(Camera camera); /* finds the visible nodes again */
void scene_draw(void);          /* all that is visible and has loaded */
void scene_end_frame(void);

/* ---- input.c: clicks, as events -------------------------------------------------------------- */

typedef struct Click {
    NodeId target; /* it may have died since */
    Vec3 position;
    uint32_t frame; /* 0: there was no click */
} Click;

void input_report(void);
void input_click(float x, float y, uint32_t frame);
Click input_next(void);

#endif
