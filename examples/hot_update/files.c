/* files.c: see files.h. */
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64
#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot(Error *error, const char *verb, const Path *path)
{
    if (!path->text[0]) return fail(error, "cannot %s a path that is empty or too long", verb);
    return fail(error, "cannot %s %s: %s", verb, path->text, strerror(errno));
}

Path path_of(const char *format, ...)
{
    Path path;
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    if (size < 0 || (size_t)size >= sizeof path.text) path.text[0] = 0;
    return path;
}

/* ---- Reading --------------------------------------------------------------------------------- */

int64_t file_size(Path path)
{
    struct stat status;
    return stat(path.text, &status) == 0 ? status.st_size : -1;
}

bool file_each_block(Path path, BlockFn *fn, void *user, Error *error)
{
    FILE *file = fopen(path.text, "rb");
    if (!file) return cannot(error, "open", &path);

    char block[65536];
    bool ok = true;
    while (ok && !feof(file)) {
        size_t size = fread(block, 1, sizeof block, file);
        ok = ferror(file) ? cannot(error, "read", &path) : fn(user, block, size, error);
    }
    fclose(file);
    return ok;
}

bool folder_each_name(Path path, NameFn *fn, void *user, Error *error)
{
    DIR *folder = opendir(path.text);
    if (!folder) return cannot(error, "list", &path);

    bool ok = true;
    while (ok) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry && !errno) break;
        ok = entry ? fn(user, entry->d_name, error) : cannot(error, "list", &path);
    }
    closedir(folder);
    return ok;
}

bool blob_add(void *user, const void *bytes, size_t size, Error *error)
{
    Blob *blob = user;
    if (size > blob->limit - blob->size)
        return fail(error, "the file is over the limit of %zu bytes", blob->limit);
    char *grown = realloc(blob->bytes, blob->size + size + 1);
    if (!grown) return fail(error, "out of memory");

    memcpy(grown + blob->size, bytes, size);
    blob->bytes = grown;
    blob->size += size;
    return true;
}

/* ---- Writing --------------------------------------------------------------------------------- */

bool output_open(Output *output, Path path, Error *error)
{
    output->path = path;
    output->descriptor = open(path.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (output->descriptor < 0) return cannot(error, "create", &path);

    off_t size = lseek(output->descriptor, 0, SEEK_END);
    output->size = (uint64_t)size;
    return size >= 0 || output_close(output, cannot(error, "seek in", &path), error);
}

bool output_empty(Output *output, Error *error)
{
    if (ftruncate(output->descriptor, 0) != 0) return cannot(error, "write", &output->path);
    output->size = 0;
    return true;
}

bool output_add(void *user, const void *bytes, size_t size, Error *error)
{
    Output *output = user;
    for (size_t done = 0; done < size;) {
        ssize_t written = write(output->descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return cannot(error, "write", &output->path);
        done += (size_t)written;
        output->size += (uint64_t)written;
    }
    return true;
}

bool output_close(Output *output, bool ok, Error *error)
{
    if (ok && fsync(output->descriptor) != 0) ok = cannot(error, "write", &output->path);
    if (close(output->descriptor) != 0 && ok) ok = cannot(error, "write", &output->path);
    return ok;
}

/* A new name is part of its folder, which goes to the disk separately. The change is visible by
   now, so a failure cannot be taken back, and some file systems refuse the call anyway. */
static void sync_folder_of(Path path)
{
    char *slash = strrchr(path.text, '/');
    if (slash) slash[1] = 0;
    int folder = open(slash ? path.text : ".", O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

bool file_rename(Path from, Path to, Error *error)
{
    if (rename(from.text, to.text) != 0) return cannot(error, "replace", &to);
    sync_folder_of(to);
    return true;
}

void file_remove(Path path)
{
    unlink(path.text);
}

bool file_replace(Path path, const char *text, Error *error)
{
    Output output;
    if (!output_open(&output, path.text[0] ? path_of("%s.new", path.text) : path, error))
        return false;
    bool ok = output_empty(&output, error) && output_add(&output, text, strlen(text), error);
    ok = output_close(&output, ok, error) && file_rename(output.path, path, error);
    if (!ok) file_remove(output.path);
    return ok;
}

bool folder_make(Path path, Error *error)
{
    size_t size = 0;
    do {
        size += strspn(path.text + size, "/");
        size += strcspn(path.text + size, "/");
        Path part = path_of("%.*s", (int)size, path.text);
        if (file_size(part) >= 0) continue;
        if (mkdir(part.text, 0777) != 0 && errno != EEXIST) return cannot(error, "create", &part);
        sync_folder_of(part);
    } while (path.text[size]);
    return true;
}

/* ---- Locks ----------------------------------------------------------------------------------- */

int file_lock(Path path, LockKind kind, Error *error)
{
    int access = kind == LOCK_ALONE_OR_CREATE ? O_RDWR | O_CREAT : O_RDONLY;
    int lock = open(path.text, access | O_CLOEXEC, 0666);
    if (lock < 0) {
        cannot(error, "open", &path);
        return -1;
    }
    if (flock(lock, (kind == LOCK_SHARED ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) return lock;

    if (errno == EWOULDBLOCK) fail(error, "another update is running: it holds %s", path.text);
    else cannot(error, "lock", &path);
    close(lock);
    return -1;
}

void file_unlock(int lock)
{
    if (lock >= 0) close(lock);
}
