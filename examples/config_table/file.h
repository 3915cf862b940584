/* file.h: whole files, for the command-line tools. */
#ifndef CONFIG_FILE_H
#define CONFIG_FILE_H

#include "buffer.h"

/* Both return NULL, or what went wrong. */

/* Appends the file to out, but stops soon after limit bytes. */
const char *file_read(const char *path, size_t limit, Buffer *out);

/* Replaces the file in one step: a reader, or a failure, finds the old one or the new one. */
const char *file_replace(const char *path, const void *bytes, size_t size);

#endif
