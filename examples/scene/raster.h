/* The software rasteriser that stands in for a GPU: triangles with depth, a texture and a light. */
#ifndef RASTER_H
#define RASTER_H

#include "geometry.h"

typedef struct Pixel {
    float nearness; /* toward the viewer, in the world's units */
    uint32_t owner; /* what was drawn here; 0 for the sky */
    Color color;
} Pixel;

typedef struct Canvas {
    Pixel *pixels;
    int width, height;
    Camera camera;
    Axes axes;
} Canvas;

/* What a triangle is drawn with. `color` gives the unlit colour; a transparent one is a hole. */
typedef struct Brush {
    Color (*color)(const void *user, float u, float v);
    const void *user;
    uint32_t owner;
} Brush;

/* Fills the canvas with sky, and aims it. */
void raster_begin(Canvas *canvas, Camera camera);

/* Draws both sides of a triangle that is given in the world's coordinates. */
void raster_triangle(Canvas *canvas, Triangle triangle, Brush brush);

/* From the world to (x, y, nearness) on the canvas, and back. */
Vec3 raster_project(const Canvas *canvas, Vec3 point);
Vec3 raster_unproject(const Canvas *canvas, Vec3 point);

#endif
