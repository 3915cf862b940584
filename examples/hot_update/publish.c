/* hot_update_publish: turns a folder of bundles into the next numbered release.

       hot_update_publish BUNDLES SITE

   Each .zip directly in BUNDLES is a bundle, and must be one that the cache can mount. An optional
   needs.txt beside them lists their dependencies, as needs.h describes. SITE is made if need be:
   serve it as plain files. To upload it, send current.manifest last. If nothing has changed since
   the current release, none is made. Releases are never removed from SITE. */
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include "changes.h"
#include "needs.h"
#include "sha256.h"
#include "store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct Source {
    const char *folder;
    Path needs; /* "" if there is no such file */
    Manifest manifest;
} Source;

/* ---- Describing the folder ------------------------------------------------------------------- */

static void keep_line(void *error, const char *line)
{
    fail(error, "%s", line);
}

static bool can_mount(Path path, Error *error)
{
    fail(error, "cannot mount %s", path.text);
    AssetCacheDesc desc = {.workers = -1, .log = keep_line, .log_user = error};
    AssetCache *cache = assetcache_create(&desc);
    if (!cache) return false;
    bool ok = assetcache_mount(cache, path.text);
    assetcache_destroy(cache);
    return ok;
}

static bool add_file(void *user, const char *name, Error *error)
{
    Source *source = user;
    Path path = path_of("%s/%s", source->folder, name);
    if (strcasecmp(name, "needs.txt") == 0) source->needs = path;

    /* Hidden files include the ._name.zip that macOS leaves beside a copied file. */
    const char *extension = strrchr(name, '.');
    if (name[0] == '.' || !extension || strcasecmp(extension, ".zip") != 0) return true;

    Bundle *bundle = manifest_add(&source->manifest, name, error);
    if (!bundle || !sha256_of_file(path, bundle->sha256, error)) return false;
    bundle->size = (uint64_t)file_size(path);
    return can_mount(path, error);
}

static bool add_needs(Source *source, Error *error)
{
    if (!source->needs.text[0]) return true;
    Blob text = {.limit = MANIFEST_MAX_BYTES};
    bool ok = file_each_block(source->needs, blob_add, &text, error) &&
              needs_parse(&source->manifest, text.bytes, text.size, error);
    free(text.bytes);
    return ok || fail(error, "%s: %s", source->needs.text, error->text);
}

static bool describe(Source *source, Error *error)
{
    if (!folder_each_name(path_of("%s", source->folder), add_file, source, error)) return false;
    if (source->manifest.count == 0) return fail(error, "%s has no .zip file", source->folder);
    return manifest_check(&source->manifest, error) && add_needs(source, error) &&
           needs_sort(&source->manifest, error);
}

/* ---- Adding it to the site ------------------------------------------------------------------- */

static bool copy_bundle(const char *folder, const char *site, const Bundle *bundle, Error *error)
{
    if (store_verify(site, bundle, error)) return true;

    Output part;
    if (!output_open(&part, store_part_path(site, bundle), error)) return false;
    Path path = path_of("%s/%s", folder, bundle->name.text);
    bool ok = output_empty(&part, error) && file_each_block(path, output_add, &part, error);
    ok = output_close(&part, ok, error) && store_accept_part(site, bundle, error);
    if (!ok) file_remove(part.path);
    return ok || fail(error, "copying %s: %s", path.text, error->text);
}

/* A number is never used twice, even after its release was withdrawn. */
static bool add_release(const char *site, Manifest *manifest, unsigned current, Error *error)
{
    Numbers kept;
    if (!store_list(site, &kept, error)) return false;
    manifest->release = (kept.count && kept.items[0] > current ? kept.items[0] : current) + 1;
    free(kept.items);
    if (manifest->release > MANIFEST_MAX_RELEASE) return fail(error, "no release number is left");
    return store_add(site, manifest, error) && store_switch(site, manifest, error);
}

static bool publish(Source *source, const char *site, Error *error)
{
    Manifest *manifest = &source->manifest, old = {0};
    for (size_t i = 0; i < manifest->count; i++)
        if (!copy_bundle(source->folder, site, &manifest->bundles[i], error)) return false;

    store_read(site, 0, &old, error); /* a new site has none */
    bool same = manifest_same_content(&old, manifest);
    bool ok = same || add_release(site, manifest, old.release, error);
    if (same) {
        printf("nothing has changed since release %u\n", old.release);
    } else if (ok) {
        print_changes(&old, manifest);
        printf("published release %u\n", manifest->release);
    }
    manifest_free(&old);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 3 || argv[1][0] == '-' || argv[2][0] == '-') {
        fputs("usage: hot_update_publish BUNDLES SITE\n", stderr);
        return 2;
    }
    Error error;
    Source source = {.folder = argv[1]};
    int lock = describe(&source, &error) ? store_lock(argv[2], &error) : -1;
    bool ok = lock >= 0 && publish(&source, argv[2], &error);
    if (!ok) fprintf(stderr, "hot_update_publish: %s\n", error.text);

    file_unlock(lock);
    manifest_free(&source.manifest);
    return ok ? 0 : 1;
}
