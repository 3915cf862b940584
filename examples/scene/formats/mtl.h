/* Wavefront MTL: each material's diffuse colour and texture. The rest is passed over. */
#ifndef MTL_H
#define MTL_H

#include "../geometry.h"
#include "text.h"

typedef struct MtlMaterial {
    const char *name;
    const char *texture; /* as written, or NULL */
    Vec3 color;
    Mapping mapping;
} MtlMaterial;

typedef struct Mtl {
    const MtlMaterial *materials;
    size_t count;
} Mtl;

/* The result lives in `arena`. On failure, text->error says why. */
bool mtl_parse(Mtl *mtl, Arena *arena, Text *text);

#endif
