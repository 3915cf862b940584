/* What the files of this example offer each other. Start with main.c.

       level --> models --> textures            shader --> the files that it includes
                   '--> a range of the one vertex buffer

   Each load runs on a worker, and does the slow work. Each finish runs inside assetcache_update,
   on the thread that has the OpenGL context, and makes one upload. */
#ifndef GLTF_H
#define GLTF_H

#include "assetcache.h"
#include "pool.h"

#define GL_GLEXT_PROTOTYPES /* on Windows, use a loader such as glad instead */
#include <SDL_opengl.h>

/* Set before the first load, and then only read. */
extern AssetType level_type, model_type, texture_type;

/* ---- vertices.c: the buffer that holds every model's vertices and indices -------------------- */

typedef struct Vertex {
    float position[3], normal[3], uv[2];
    uint8_t color[4];
} Vertex;

bool vertices_init(void);
void vertices_destroy(void);
PoolRange vertices_upload(const void *bytes, size_t size); /* no ticket if there is no room */
void vertices_free(PoolRange range);                       /* once the GPU has done with it */
void vertices_end_frame(void);
PoolRangesStats vertices_stats(void);

/* ---- texture.c, shader.c --------------------------------------------------------------------- */

typedef struct Texture {
    GLuint name;
    int width, height;
    unsigned char *pixels; /* until they are uploaded */
} Texture;

typedef struct Shader {
    GLuint program;
    struct Source *source; /* until it is compiled */
} Shader;

void texture_upload_built_ins(void); /* once for each context; they go with it */
AssetType texture_register(AssetCache *cache);
void texture_bind(const AssetCache *cache, AssetId id); /* white for a null id; pink if broken */
AssetType shader_register(AssetCache *cache);

/* ---- model.c, import.c ----------------------------------------------------------------------- */

AssetType model_register(AssetCache *cache);
/* Fills the viewport with it, or draws nothing if it is broken. */
void model_draw(const AssetCache *cache, AssetId id, const Shader *shader);

/* Inside load: the asset as checked triangles, for aiReleaseImport; or NULL, and it has failed. */
const struct aiScene *import_scene(AssetLoad *load);
/* The path that a glTF file means by a URI, which has "%20" for a space. Lasts until finish. */
const char *import_path(AssetLoad *load, const char *uri);

/* ---- level.c --------------------------------------------------------------------------------- */

typedef struct Level {
    size_t count;
    AssetId models[];
} Level;

AssetType level_register(AssetCache *cache);
/* Mounts a folder or ZIP as the folder `name`, and makes its models the level of that name. */
bool level_mount(AssetCache *cache, const char *name, const char *path);

#endif
