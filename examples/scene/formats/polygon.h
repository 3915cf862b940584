/* Cuts a flat polygon, convex or not, into triangles, by taking off one "ear" at a time. */
#ifndef POLYGON_H
#define POLYGON_H

#include "../geometry.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct Polygon {
    Corner *corners; /* changed as it is cut */
    size_t count, tip;
    Vec3 normal;
    bool tangled; /* it crosses itself, so no cut is better than another */
} Polygon;

Polygon polygon_from(Corner *corners, size_t count);

/* Takes off one triangle, and so one corner. Call it while count is 3 or more. */
Triangle polygon_cut(Polygon *polygon);

#endif
