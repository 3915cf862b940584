/* The input is mounted from memory as a ZIP file, and each file that it lists is loaded whole, in
   part and as an open file. No listed name may leave the mount, a part must match the whole, and a
   failure must have a cause. */
#include "assetcache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

enum { LIMIT = 128 * 1024, MOST_FILES = 8 };

static AssetCache *cache;
static AssetType type;

static bool load_file(AssetLoad *load)
{
    unsigned char part[64];
    uint64_t offset = load->file_size / 2 < LIMIT ? load->file_size / 2 : LIMIT;
    size_t size = load->file_size - offset < sizeof part ? load->file_size - offset : sizeof part;
    bool has_part = assetload_read_part(load, NULL, offset, part, size);

    char path[ASSETCACHE_MAX_PATH + 1];
    snprintf(path, sizeof path, "/%s", load->path);
    size_t whole_size;
    const unsigned char *whole = assetload_read(load, path, &whole_size);
    if (!whole) return false;
    REQUIRE(whole_size == load->file_size && whole_size <= LIMIT && whole[whole_size] == 0);
    REQUIRE(has_part && memcmp(part, whole + offset, size) == 0);

    /* An open file gives the same, backwards too. */
    AssetFile *file = assetcache_open(cache, path);
    REQUIRE(assetfile_size(file) == whole_size);
    for (int i = 0; i < 2; i++, offset /= 2) {
        REQUIRE(assetfile_read(file, offset, part, size) == size);
        REQUIRE(memcmp(part, whole + offset, size) == 0);
    }
    assetfile_close(file);
    return true;
}

static void visit(void *user, const char *path)
{
    REQUIRE(path[0] && path[0] != '/' && !strchr(path, '\\'));
    REQUIRE(strncmp(path, "../", 3) != 0 && !strstr(path, "/../") && strcmp(path, "..") != 0);
    if (++*(int *)user > MOST_FILES) return;
    AssetRef ref = assetcache_acquire(cache, type, path);
    AssetState state = assetcache_wait(cache, ref.id);
    const char *error = assetcache_error(cache, ref.id);
    REQUIRE(state == ASSET_READY || (state == ASSET_FAILED && error && error[0]));
    REQUIRE(!error || !strstr(error, ": no such file")); /* it was listed */
    assetcache_release(cache, ref);
}

static void ignore_entry(void *user, const char *name, bool is_folder)
{
    (void)user, (void)is_folder, REQUIRE(name[0] != 0);
}

/* Each name of one level is what stat finds there. A file may hide a folder of its name. */
static void check_entry(void *user, const char *name, bool is_folder)
{
    AssetStat status = assetcache_stat(cache, name);
    (void)user, REQUIRE(name[0] && !strchr(name, '/'));
    REQUIRE(status.error || status.is_file || status.is_folder);
    if (is_folder) assetcache_list_folder(cache, name, ignore_entry, NULL);
}

static void check_line(void *user, const char *line)
{
    (void)user;
    for (; *line; line++) REQUIRE((unsigned char)*line >= ' ');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!cache) {
        AssetCacheDesc desc = {.workers = -1, .max_file_size = LIMIT, .log = check_line};
        cache = assetcache_create(&desc);
        REQUIRE(cache != NULL);
        type = assetcache_register(cache, &(AssetTypeDesc){.load = load_file, .streamed = true});
    }
    AssetMountDesc mount = {.path = "input", .bytes = data, .size = size};
    if (!assetcache_change_mounts(cache, &mount, 1)) {
        REQUIRE(assetcache_mount_error(cache) != NULL);
        return 0;
    }
    int files = 0;
    REQUIRE(assetcache_list(cache, NULL, visit, &files));
    REQUIRE(assetcache_list_folder(cache, NULL, check_entry, NULL));
    assetcache_purge(cache);
    REQUIRE(assetcache_unmount(cache, "input"));
    REQUIRE(assetcache_wait_mounts(cache) == ASSET_READY && assetcache_count(cache) == 0);
    return 0;
}
