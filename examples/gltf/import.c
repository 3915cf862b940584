/* Lets Assimp read through the cache. A model's .bin files then come from the mounts, ZIPs
   included, and an edit of one reloads the model. Any library with file callbacks fits this way. */
#include "gltf.h"

#include <assimp/cfileio.h>
#include <assimp/cimport.h>
#include <assimp/postprocess.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct File {
    struct aiFile calls;
    const char *bytes;
    size_t size, at;
} File;

static size_t file_read(struct aiFile *calls, char *out, size_t size, size_t count)
{
    File *file = (File *)calls;
    if (size > 0 && count > (file->size - file->at) / size) count = (file->size - file->at) / size;
    memcpy(out, file->bytes + file->at, size * count);
    file->at += size * count;
    return count;
}

static aiReturn file_seek(struct aiFile *calls, size_t offset, enum aiOrigin origin)
{
    File *file = (File *)calls;
    offset += origin == aiOrigin_CUR ? file->at : origin == aiOrigin_END ? file->size : 0;
    if (offset > file->size) return aiReturn_FAILURE;
    file->at = offset;
    return aiReturn_SUCCESS;
}

static size_t file_tell(struct aiFile *calls)
{
    return ((File *)calls)->at;
}

static size_t file_size(struct aiFile *calls)
{
    return ((File *)calls)->size;
}

static const char *own_name(const AssetLoad *load)
{
    const char *slash = strrchr(load->path, '/');
    return slash ? slash + 1 : load->path;
}

static struct aiFile *file_open(struct aiFileIO *io, const char *uri, const char *mode)
{
    AssetLoad *load = (AssetLoad *)(void *)io->UserData;
    File *file = assetload_scratch(load, sizeof *file, 0);
    (void)mode;
    if (!file) return NULL;
    *file = (File){.calls = {file_read, NULL, file_tell, file_size, file_seek, NULL, NULL},
                   .bytes = load->bytes,
                   .size = load->size};
    if (strcmp(uri, own_name(load)) != 0)
        file->bytes = assetload_read(load, import_path(load, uri), &file->size);
    return file->bytes ? &file->calls : NULL;
}

static void file_close(struct aiFileIO *io, struct aiFile *calls)
{
    (void)io, (void)calls; /* the cache frees a load's files and scratch */
}

const char *import_path(AssetLoad *load, const char *uri)
{
    char *path = assetload_scratch(load, strlen(uri) + 1, 1), *out = path;
    if (!path) return uri;
    while ((*out = *uri++)) {
        if (*out == '%' && isxdigit((unsigned char)uri[0]) && isxdigit((unsigned char)uri[1])) {
            *out = (char)strtol((char[]){uri[0], uri[1], 0}, NULL, 16);
            uri += 2;
        }
        out++;
    }
    return path;
}

const struct aiScene *import_scene(AssetLoad *load)
{
    struct aiFileIO io = {file_open, file_close, (aiUserData)load};
    unsigned steps = aiProcess_ValidateDataStructure | aiProcess_PreTransformVertices |
                     aiProcess_Triangulate | aiProcess_GenSmoothNormals | aiProcess_FlipUVs;
    const struct aiScene *scene = aiImportFileEx(own_name(load), steps, &io);
    if (!scene) assetload_fail(load, "%s", aiGetErrorString());
    return scene;
}
