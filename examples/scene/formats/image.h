/* Reads a texture: plain PPM by itself, and PNG, JPEG, BMP, TGA and the like through the system's
   stb_image, if it was built with HAVE_STB_IMAGE. Limit: 16,384 pixels a side. */
#ifndef IMAGE_H
#define IMAGE_H

#include "../geometry.h"
#include "text.h"

typedef struct Image {
    const Color *pixels; /* the top row first */
    int width, height;
} Image;

/* The result lives in `arena`. Returns NULL, or the cause of failure, which lives in `scratch`. */
const char *image_decode(Image *image, Arena *arena, Arena *scratch, const void *bytes,
                         size_t size);

#endif
