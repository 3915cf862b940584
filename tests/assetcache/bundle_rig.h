/* What the bundle tests share: a cache with one type, whose asset is a copy of its file. A file
   that starts with the line "needs PATH" depends on that, and one that starts "broken" fails. */
#ifndef BUNDLE_RIG_H
#define BUNDLE_RIG_H

#include "assetcache.h"
#include "check.h"
#include "hooks.h"
#include "system.h"
#include "zip_writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Blob {
    size_t size;
    char *bytes; /* then a 0 byte */
    AssetId needs;
} Blob;

typedef struct Shelf {
    AssetCacheDesc desc; /* change it between shelf_begin and shelf_open */
    AssetCache *cache;
    AssetType type;
    const char *folder;
    TestAlloc alloc;
    TestLog log;
    int loads, unloads;
    char path[1024];
} Shelf;

static inline Blob *blob_new(const void *bytes, size_t size)
{
    Blob *blob = (Blob *)calloc(1, sizeof *blob + size + 1);
    CHECK(blob != NULL);
    blob->size = size;
    blob->bytes = (char *)memcpy(blob + 1, bytes, size);
    return blob;
}

static inline bool blob_load(AssetLoad *load)
{
    Shelf *shelf = (Shelf *)load->user;
    const char *text = (const char *)load->bytes;
    CHECK_EQ(text[load->size], 0);
    if (strncmp(text, "broken", 6) == 0) return assetload_fail(load, "the loader says no");
    Blob *blob = blob_new(text, load->size);
    char path[64];
    if (strncmp(text, "needs ", 6) == 0 && sscanf(text + 6, "%63s", path) == 1)
        blob->needs = assetload_depend(load, shelf->type, path);
    load->data = blob;
    load->cost = load->size;
    test_counter_add(&shelf->loads, 1);
    return true;
}

static inline void blob_unload(void *data, void *user)
{
    test_counter_add(&((Shelf *)user)->unloads, 1);
    free(data);
}

static inline void shelf_begin(Shelf *shelf)
{
    memset(shelf, 0, sizeof *shelf);
    shelf->folder = test_folder();
    shelf->desc.workers = -1;
    shelf->desc.alloc = test_alloc;
    shelf->desc.alloc_user = &shelf->alloc;
    shelf->desc.log = test_log;
    shelf->desc.log_user = &shelf->log;
}

static inline void shelf_open(Shelf *shelf)
{
    AssetTypeDesc type;
    memset(&type, 0, sizeof type);
    type.name = "blob";
    type.load = blob_load;
    type.unload = blob_unload;
    type.user = shelf;
    shelf->cache = assetcache_create(&shelf->desc);
    CHECK(shelf->cache != NULL);
    shelf->type = assetcache_register(shelf->cache, &type);
}

static inline void shelf_close(Shelf *shelf)
{
    assetcache_destroy(shelf->cache);
    CHECK_EQ(shelf->unloads, shelf->loads);
    CHECK_EQ(shelf->alloc.blocks, 0);
}

/* The full path of a file in the shelf's folder, until the next call. */
static inline const char *shelf_path(Shelf *shelf, const char *name)
{
    snprintf(shelf->path, sizeof shelf->path, "%s/%s", shelf->folder, name);
    return shelf->path;
}

/* Saves the archive under that name, frees it, and mounts the file. */
static inline bool shelf_mount(Shelf *shelf, Zip *zip, const char *name)
{
    zip_save(zip, shelf->folder, name);
    return assetcache_mount(shelf->cache, shelf_path(shelf, name));
}

enum { SHELF_FILE, SHELF_MEMORY, SHELF_WAYS };

/* Mounts the archive as "pack.zip" in one of those ways, and leaves it to the caller. In memory it
   is a block of exactly its size, so that a sanitizer sees any read past its end. */
static inline bool shelf_mount_as(Shelf *shelf, Zip *zip, int way)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = shelf_path(shelf, "pack.zip");
    zip_end(zip);
    if (way == SHELF_FILE) {
        test_write(shelf->folder, "pack.zip", zip->file.data, zip->file.size);
    } else {
        desc.size = zip->file.size;
        desc.user = malloc(desc.size ? desc.size : 1);
        CHECK(desc.user != NULL);
        desc.bytes = memcpy(desc.user, zip->file.data, desc.size);
        desc.close = free;
    }
    return assetcache_change_mounts(shelf->cache, &desc, 1);
}

static inline void shelf_unmount(Shelf *shelf)
{
    CHECK(assetcache_unmount(shelf->cache, shelf_path(shelf, "pack.zip")));
    CHECK_EQ(assetcache_wait_mounts(shelf->cache), ASSET_READY);
}

/* Saves an archive of text files. The arguments are pairs of a path and a text, then NULL. */
static inline const char *shelf_pack(Shelf *shelf, const char *name, ...)
{
    Zip zip = zip_begin();
    va_list pairs;
    va_start(pairs, name);
    for (const char *path; (path = va_arg(pairs, const char *)) != NULL;)
        zip_add_text(&zip, path, va_arg(pairs, const char *));
    va_end(pairs);
    zip_save(&zip, shelf->folder, name);
    return shelf_path(shelf, name);
}
#define PACK(shelf, ...) shelf_pack(shelf, __VA_ARGS__, (const char *)NULL)
#define MOUNT(shelf, ...) CHECK(assetcache_mount((shelf)->cache, PACK(shelf, __VA_ARGS__)))

static inline AssetRef shelf_hold(Shelf *shelf, const char *path)
{
    AssetRef ref = assetcache_acquire(shelf->cache, shelf->type, path);
    AssetState state = assetcache_wait(shelf->cache, ref.id);
    CHECK(state == ASSET_READY || state == ASSET_FAILED);
    return ref;
}

static inline void shelf_drop(Shelf *shelf, AssetRef ref)
{
    CHECK(assetcache_release(shelf->cache, ref));
    assetcache_purge(shelf->cache);
}

static inline const Blob *shelf_blob(Shelf *shelf, AssetId id)
{
    const Blob *blob = (const Blob *)assetcache_get(shelf->cache, id);
    if (!blob) check_fail(__FILE__, __LINE__, "no data: %s", assetcache_error(shelf->cache, id));
    return blob;
}

static inline const char *shelf_text(Shelf *shelf, AssetId id)
{
    return shelf_blob(shelf, id)->bytes;
}

static inline void shelf_add_to_list(void *listed, const char *path)
{
    size_t size = strlen((char *)listed);
    snprintf((char *)listed + size, 256 - size, "%s ", path);
}

/* The paths in or below a folder, each followed by a space, until the next call. */
static inline const char *shelf_list(Shelf *shelf, const char *folder)
{
    static char listed[256];
    listed[0] = 0;
    return assetcache_list(shelf->cache, folder, shelf_add_to_list, listed) ? listed : "(failed)";
}

/* Each of these three loads an asset, checks the outcome, and unloads it. */
static inline void expect_bytes(Shelf *shelf, const char *path, const void *bytes, size_t size)
{
    AssetRef ref = shelf_hold(shelf, path);
    const Blob *blob = shelf_blob(shelf, ref.id);
    CHECK_EQ(blob->size, size);
    CHECK(memcmp(blob->bytes, bytes, size) == 0);
    shelf_drop(shelf, ref);
}

static inline void expect_text(Shelf *shelf, const char *path, const char *text)
{
    expect_bytes(shelf, path, text, strlen(text));
}

static inline void expect_failure(Shelf *shelf, const char *path, const char *cause)
{
    AssetRef ref = shelf_hold(shelf, path);
    CHECK_EQ(assetcache_state(shelf->cache, ref.id), ASSET_FAILED);
    CHECK_HAS(assetcache_error(shelf->cache, ref.id), cause);
    shelf_drop(shelf, ref);
}

/* Random bytes that repeat earlier ones at every distance and length. Free them. */
static inline unsigned char *repetitive_bytes(size_t size)
{
    unsigned char *bytes = (unsigned char *)malloc(size + 1);
    CHECK(bytes != NULL);
    for (size_t i = 0; i < size;) {
        size_t distance = 1 + random_below((size_t)1 << random_below(16));
        size_t length = random_below((size_t)1 << random_below(10));
        for (size_t n = 1 + random_below(12); n > 0 && i < size; n--)
            bytes[i++] = (unsigned char)random_bits();
        for (; length > 0 && distance <= i && i < size; length--, i++)
            bytes[i] = bytes[i - distance];
    }
    return bytes;
}

#endif
