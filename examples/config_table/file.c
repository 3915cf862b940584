/* file.c: see file.h. All that differs between systems is here. */
#define _POSIX_C_SOURCE 200809L
#include "file.h"

#include <errno.h>
#include <stdio.h>

#ifdef _WIN32
#include <io.h>
#include <process.h>
#include <windows.h>
#define fsync _commit

/* Windows' rename refuses to replace a file. */
static int rename_over(const char *from, const char *to)
{
    if (MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING)) return 0;
    errno = EACCES;
    return -1;
}
#else
#include <unistd.h>
#define rename_over rename
#endif

const char *file_read(const char *path, size_t limit, Buffer *out)
{
    FILE *file = fopen(path, "rb");
    if (!file) return strerror(errno);

    char block[16384];
    while (out->size <= limit && !out->failed && !feof(file) && !ferror(file))
        buffer_add(out, block, fread(block, 1, sizeof block, file));
    const char *problem = out->failed ? "out of memory" : ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    return problem;
}

const char *file_replace(const char *path, const void *bytes, size_t size)
{
    char temporary[4096];
    int length = snprintf(temporary, sizeof temporary, "%s.%ld.tmp", path, (long)getpid());
    if (length < 0 || (size_t)length >= sizeof temporary) return "the path is too long";
    FILE *file = fopen(temporary, "wb");
    if (!file) return strerror(errno);

    int error = 0;
    if (fwrite(bytes, 1, size, file) != size || fflush(file) != 0 || fsync(fileno(file)) != 0)
        error = errno;
    if (fclose(file) != 0 && !error) error = errno;
    if (!error && rename_over(temporary, path) != 0) error = errno;
    if (error) remove(temporary);
    return error ? strerror(error) : NULL;
}
