/* error.h: how everything in this folder fails: it returns false, and an Error says why. */
#ifndef UPDATE_ERROR_H
#define UPDATE_ERROR_H

#include <stdbool.h>

typedef struct Error {
    char text[1024]; /* one line, with no control character in it, whatever a server sent */
} Error;

/* Sets the text and returns false. The old text may be one of the arguments. */
bool fail(Error *error, const char *format, ...);

#endif
