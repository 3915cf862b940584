/* files.h: file operations that survive a crash at any point. They are POSIX, with flock; a port
   to Windows replaces files.c and, elsewhere, a thread, a pause, isatty and the keyboard. */
#ifndef UPDATE_FILES_H
#define UPDATE_FILES_H

#include "error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct Path {
    char text[1024];
} Path;

/* A path that does not fit comes out as "", which no call accepts. */
Path path_of(const char *format, ...);

typedef bool BlockFn(void *user, const void *bytes, size_t size, Error *error);
typedef bool NameFn(void *user, const char *name, Error *error);

/* -1 if there is no such file. */
int64_t file_size(Path path);

/* Calls fn for each block of a file, or each name in a folder, until it fails. */
bool file_each_block(Path path, BlockFn *fn, void *user, Error *error);
bool folder_each_name(Path path, NameFn *fn, void *user, Error *error);

/* Bytes in memory, up to a limit. The owner frees them. */
typedef struct Blob {
    char *bytes;
    size_t size, limit;
} Blob;

BlockFn blob_add; /* user is the Blob */

/* A file that is written at its end, and made if it is missing. */
typedef struct Output {
    Path path;
    int descriptor;
    uint64_t size;
} Output;

bool output_open(Output *output, Path path, Error *error);
bool output_empty(Output *output, Error *error);
BlockFn output_add; /* user is the Output */
/* Waits until it is on the disk. Returns ok unless that fails, and keeps an earlier error. */
bool output_close(Output *output, bool ok, Error *error);

/* These happen wholly or not at all, and are on the disk when they return. */
bool file_rename(Path from, Path to, Error *error);
bool file_replace(Path path, const char *text, Error *error);
bool folder_make(Path path, Error *error); /* and its parents; it may exist already */

void file_remove(Path path);

/* Locks a file until file_unlock or the end of the process. Never waits: it gives -1 at once. */
typedef enum LockKind { LOCK_SHARED, LOCK_ALONE, LOCK_ALONE_OR_CREATE } LockKind;
int file_lock(Path path, LockKind kind, Error *error);
void file_unlock(int lock);

#endif
