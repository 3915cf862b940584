/* What the fuzz targets share. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

typedef struct Input {
    const uint8_t *bytes;
    size_t left;
} Input;

/* The next byte, or 0 after the last. */
static inline unsigned take(Input *input)
{
    if (input->left == 0) return 0;
    input->left--;
    return *input->bytes++;
}

#endif
