/* Wavefront OBJ: faces become triangles, grouped by material. Points, lines and curves are passed
   over. Limits: 4,096 corners in a face, and coordinates within a thousand million. */
#ifndef OBJ_H
#define OBJ_H

#include "../geometry.h"
#include "text.h"

typedef struct ObjPart {
    const char *material; /* "" before any usemtl */
    size_t first, count;  /* triangles */
} ObjPart;

typedef struct Obj {
    const Triangle *triangles;
    const ObjPart *parts;
    const char **libraries; /* the MTL files, as written */
    size_t triangle_count, part_count, library_count;
    Box box;
} Obj;

/* The result lives in `arena`. On failure, text->error says why. */
bool obj_parse(Obj *obj, Arena *arena, Text *text);

#endif
