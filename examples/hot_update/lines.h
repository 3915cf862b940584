/* lines.h: reads a text file line by line, as any editor or checkout may have left it.

   A byte order mark, any line ends, spaces around a line, empty lines and lines that start with #
   are all passed over. */
#ifndef UPDATE_LINES_H
#define UPDATE_LINES_H

#include "error.h"

#include <stddef.h>

enum { LINE_MAX_BYTES = 4095 };

typedef struct Lines {
    const char *at, *end;
    unsigned number; /* of the line, from 1 */
    char line[LINE_MAX_BYTES + 1];
} Lines;

Lines lines_start(const char *text, size_t size);

/* Reads the next line, which is "" at the end. Fails on one that is too long or is not text. */
bool lines_next(Lines *lines, Error *error);

/* Cuts *rest at the first of the separators, and returns what came before it, without spaces. */
char *lines_cut(char **rest, const char *separators);

#endif
