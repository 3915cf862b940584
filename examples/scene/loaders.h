/* The asset system's three types. A model needs its materials, which need their textures. */
#ifndef LOADERS_H
#define LOADERS_H

#include "engine.h"
#include "formats/image.h"
#include "formats/mtl.h"
#include "formats/obj.h"

/* Each asset lives in an arena of its own, which is its first member. */
typedef struct Texture {
    Arena arena;
    Image image;
} Texture;

typedef struct Model {
    Arena arena;
    Obj obj;
    AssetId *libraries; /* one for each of obj.libraries */
    Surface *surfaces;  /* one for each of obj.parts */
} Model;

typedef struct Types {
    AssetType model, materials, texture;
} Types;

/* Registers the three. `types` must outlive the cache. */
bool loaders_register(AssetCache *cache, Types *types, Model *model_placeholder);

#endif
