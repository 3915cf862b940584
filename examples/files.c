/* Only the files, as a game would use PhysFS: no assets, no threads and no updates. An open file is
   given to SDL, to stb_image and to code that wants a FILE *. The player's folder is mounted on
   top, so what is saved there hides what the game came with. Needs SDL2 and stb_image (libsdl2-dev,
   libstb-dev).

       make && mkdir player                                     from the examples folder
       build/files assets player / orc_cry.txt                  folders, images, .wav and .txt */
#define _GNU_SOURCE /* for fopencookie */
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include <SDL.h>
#include <stb/stb_image.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <io.h>
#include <windows.h>
#define fsync _commit
#define rename(from, to) (MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING) ? 0 : -1)
#else
#include <unistd.h>
#endif

static AssetCache *cache;

static bool fail(const char *path, const char *cause)
{
    fprintf(stderr, "files: \"%s\": %s\n", path, cause);
    return false;
}

/* ---- A file with a position, which is what other libraries expect ---------------------------- */

typedef struct Stream {
    AssetFile *file;
    uint64_t offset;
} Stream;

/* After a failure it reads no more, so that the error stays for stream_close to find. */
static size_t stream_read(Stream *stream, void *out, size_t size)
{
    if (assetfile_error(stream->file)) return 0;
    size = assetfile_read(stream->file, stream->offset, out, size);
    stream->offset += size;
    return size;
}

static int64_t stream_seek(Stream *stream, int64_t distance, int whence)
{
    uint64_t end = assetfile_size(stream->file);
    int64_t from = (int64_t)(whence == SEEK_SET ? 0 : whence == SEEK_CUR ? stream->offset : end);
    if (distance < -from || distance > INT64_MAX - from) return -1;
    stream->offset = (uint64_t)(from + distance);
    return from + distance;
}

/* False if the open or a read failed. In a ZIP, it is the read of the last byte that checks the
   CRC, and a decoder may not have got that far. */
static bool stream_close(Stream *stream)
{
    char last;
    if (stream_seek(stream, -1, SEEK_END) >= 0) stream_read(stream, &last, 1);
    const char *error = assetfile_error(stream->file);
    if (error) fprintf(stderr, "files: %s\n", error);
    assetfile_close(stream->file);
    return !error;
}

/* ---- As an SDL_RWops ------------------------------------------------------------------------- */

static Sint64 rw_size(SDL_RWops *rw)
{
    return (Sint64)assetfile_size(((Stream *)rw->hidden.unknown.data1)->file);
}

static Sint64 rw_seek(SDL_RWops *rw, Sint64 distance, int whence)
{
    whence = whence == RW_SEEK_SET ? SEEK_SET : whence == RW_SEEK_CUR ? SEEK_CUR : SEEK_END;
    return stream_seek(rw->hidden.unknown.data1, distance, whence);
}

static size_t rw_read(SDL_RWops *rw, void *out, size_t size, size_t count)
{
    return size ? stream_read(rw->hidden.unknown.data1, out, size * count) / size : 0;
}

static size_t rw_write(SDL_RWops *rw, const void *bytes, size_t size, size_t count)
{
    return (void)rw, (void)bytes, (void)size, (void)count, 0;
}

static int rw_close(SDL_RWops *rw)
{
    bool sound = stream_close(rw->hidden.unknown.data1);
    free(rw->hidden.unknown.data1);
    SDL_FreeRW(rw);
    return sound ? 0 : -1;
}

/* In place of SDL_RWFromFile(path, "rb"). NULL, with the cause in SDL_GetError, if it fails. */
static SDL_RWops *open_rw(const char *path)
{
    AssetFile *file = assetcache_open(cache, path);
    const char *error = assetfile_error(file);
    Stream *stream = error ? NULL : malloc(sizeof *stream);
    SDL_RWops *rw = stream ? SDL_AllocRW() : NULL;
    if (!rw) {
        SDL_SetError("%s", error ? error : "out of memory");
        assetfile_close(file);
        free(stream);
        return NULL;
    }
    *stream = (Stream){file, 0};
    *rw = (SDL_RWops){.size = rw_size,
                      .seek = rw_seek,
                      .read = rw_read,
                      .write = rw_write,
                      .close = rw_close,
                      .hidden.unknown.data1 = stream};
    return rw;
}

static bool show_sound(const char *path)
{
    SDL_AudioSpec spec;
    Uint8 *samples = NULL;
    Uint32 size = 0;
    SDL_RWops *rw = open_rw(path);
    bool decoded = rw && SDL_LoadWAV_RW(rw, 0, &spec, &samples, &size);
    bool sound = !rw || SDL_RWclose(rw) == 0;
    if (decoded && sound) printf("%s: %u bytes at %d Hz\n", path, size, spec.freq);
    SDL_FreeWAV(samples);
    return sound && (decoded || fail(path, SDL_GetError()));
}

/* ---- As stb_image's callbacks ---------------------------------------------------------------- */

static int image_read(void *stream, char *out, int size)
{
    return (int)stream_read(stream, out, (size_t)size);
}

static void image_skip(void *stream, int distance)
{
    stream_seek(stream, distance, SEEK_CUR);
}

static int image_ended(void *user)
{
    const Stream *stream = user;
    return assetfile_error(stream->file) || stream->offset >= assetfile_size(stream->file);
}

static bool show_image(const char *path)
{
    const stbi_io_callbacks callbacks = {image_read, image_skip, image_ended};
    Stream stream = {assetcache_open(cache, path), 0};
    int width, height;
    unsigned char *rgb = stbi_load_from_callbacks(&callbacks, &stream, &width, &height, NULL, 3);
    bool sound = stream_close(&stream) && (rgb || fail(path, stbi_failure_reason()));
    if (sound && rgb)
        printf("%s: %d by %d, from #%02x%02x%02x\n", path, width, height, rgb[0], rgb[1], rgb[2]);
    stbi_image_free(rgb);
    return sound;
}

/* ---- As a FILE *. macOS and the BSDs have funopen for this, and Windows has nothing ---------- */

#ifdef __linux__
static ssize_t cookie_read(void *user, char *out, size_t size)
{
    Stream *stream = user;
    size = stream_read(stream, out, size);
    return assetfile_error(stream->file) ? -1 : (ssize_t)size;
}

static int cookie_seek(void *stream, off64_t *offset, int whence)
{
    return (*offset = stream_seek(stream, *offset, whence)) < 0 ? -1 : 0;
}

static bool show_text(const char *path)
{
    Stream stream = {assetcache_open(cache, path), 0};
    cookie_io_functions_t calls = {.read = cookie_read, .seek = cookie_seek};
    FILE *file = fopencookie(&stream, "r", calls);
    bool opened = file || fail(path, strerror(errno));
    for (int letter; file && (letter = getc(file)) != EOF;) putchar(letter);
    if (file) fclose(file);
    return stream_close(&stream) && opened;
}
#else
#define show_text(path) fail(path, "this example makes a FILE * only on Linux")
#endif

/* ---- The player's folder --------------------------------------------------------------------- */

/* The cache only reads. A save goes under another name until all of it is on the disk, so a crash
   or a full disk leaves the old one, and a file that is open goes on reading that. */
static bool save(const char *folder, const char *name, const void *bytes, size_t size)
{
    char path[2 * ASSETCACHE_MAX_PATH], draft[sizeof path + 4];
    snprintf(path, sizeof path, "%.1023s/%.1023s", folder, name);
    snprintf(draft, sizeof draft, "%s.new", path);
    FILE *file = fopen(draft, "wb");
    if (!file) return fail(draft, strerror(errno));
    bool whole = fwrite(bytes, 1, size, file) == size && !fflush(file) && !fsync(fileno(file));
    if (fclose(file) == 0 && whole && rename(draft, path) == 0) return true;
    fail(path, strerror(errno));
    remove(draft);
    return false;
}

/* Each run adds a star to visits.txt. One that cannot be read is not saved over. */
static bool count_visit(const char *player)
{
    char stars[80];
    size_t count = 0;
    AssetStat status = assetcache_stat(cache, "visits.txt");
    if (status.error) return fail("visits.txt", status.error);
    if (status.is_file) {
        Stream stream = {assetcache_open(cache, "visits.txt"), 0};
        count = stream_read(&stream, stars, sizeof stars - 1);
        if (!stream_close(&stream)) return false;
    }
    stars[count++] = '*';
    printf("visits: %.*s\n", (int)count, stars);
    return save(player, "visits.txt", stars, count);
}

static void show_entry(void *user, const char *name, bool is_folder)
{
    (void)user, printf("  %s%s\n", name, is_folder ? "/" : "");
}

static bool show(const char *path)
{
    AssetStat status = assetcache_stat(cache, path);
    if (status.is_folder) return assetcache_list_folder(cache, path, show_entry, NULL);
    if (!status.is_file) return fail(path, status.error ? status.error : "no such file");

    AssetMountInfo mounts[2];
    assetcache_mounts(cache, mounts, 2);
    printf("%s is in %s\n", path, mounts[status.mount].path);
    const char *dot = strrchr(path, '.');
    if (dot && SDL_strcasecmp(dot, ".wav") == 0) return show_sound(path);
    if (dot && SDL_strcasecmp(dot, ".txt") == 0) return show_text(path);
    return show_image(path);
}

int main(int argc, char **argv)
{
    if (argc < 3) return fputs("usage: files DIR|ZIP PLAYER_DIR [PATH...]\n", stderr), 2;
    cache = assetcache_create(&(AssetCacheDesc){.root = argv[1], .workers = -1});
    bool mounted = cache && assetcache_mount(cache, argv[2]); /* the cache says why not */
    bool good = mounted && count_visit(argv[2]);
    for (int i = 3; mounted && i < argc; i++) good = show(argv[i]) && good;
    assetcache_destroy(cache);
    return good ? 0 : 1;
}
