/* Writes a PNG with no library, so that the scene needs nothing but a C compiler. */
#ifndef PNG_H
#define PNG_H

#include "../geometry.h"

#include <stdbool.h>

/* Asks for each pixel, from the top left. Returns false, with errno set, if it cannot write. */
bool png_write(const char *path, int width, int height, Color (*pixel)(int x, int y));

#endif
