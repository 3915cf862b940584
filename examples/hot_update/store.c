/* store.c: see store.h. */
#include "store.h"

#include "sha256.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

Path store_bundle_path(const char *store, const Bundle *bundle)
{
    return path_of("%s/bundles/%s.zip", store, bundle->sha256);
}

Path store_part_path(const char *store, const Bundle *bundle)
{
    return path_of("%s/bundles/%s.part", store, bundle->sha256);
}

Path store_manifest_path(const char *store, unsigned release)
{
    if (release == 0) return path_of("%s/current.manifest", store);
    return path_of("%s/releases/%u.manifest", store, release);
}

/* ---- Reading --------------------------------------------------------------------------------- */

bool store_read(const char *store, unsigned release, Manifest *manifest, Error *error)
{
    Path path = store_manifest_path(store, release);
    Blob blob = {.limit = MANIFEST_MAX_BYTES};
    bool ok = file_each_block(path, blob_add, &blob, error);
    if (ok && !manifest_parse(manifest, blob.bytes, blob.size, error))
        ok = fail(error, "%s: %s", path.text, error->text);
    if (ok && release && manifest->release != release) {
        ok = fail(error, "%s: it describes release %u", path.text, manifest->release);
        manifest_free(manifest);
    }
    free(blob.bytes);
    return ok;
}

static bool add_number(void *user, const char *name, Error *error)
{
    Numbers *numbers = user;
    unsigned number = release_number(path_of("%.*s", (int)strcspn(name, "."), name).text);
    if (number == 0 || strcmp(name, path_of("%u.manifest", number).text) != 0) return true;

    unsigned *items = realloc(numbers->items, (numbers->count + 1) * sizeof *items);
    if (!items) return fail(error, "out of memory");
    size_t at = numbers->count++;
    for (; at > 0 && items[at - 1] < number; at--) items[at] = items[at - 1];
    items[at] = number;
    numbers->items = items;
    return true;
}

bool store_list(const char *store, Numbers *numbers, Error *error)
{
    *numbers = (Numbers){0};
    if (folder_each_name(path_of("%s/releases", store), add_number, numbers, error)) return true;
    free(numbers->items);
    *numbers = (Numbers){0};
    return false;
}

static bool matches(Path path, const Bundle *bundle, Error *error)
{
    int64_t size = file_size(path);
    if (size < 0) return fail(error, "%s is missing", path.text);
    if ((uint64_t)size != bundle->size)
        return fail(error, "it has %" PRId64 " bytes, not %" PRIu64, size, bundle->size);

    char sha256[SHA256_DIGITS + 1];
    if (!sha256_of_file(path, sha256, error)) return false;
    return strcmp(sha256, bundle->sha256) == 0 ||
           fail(error, "it is corrupt: its SHA-256 is not the manifest's");
}

bool store_verify(const char *store, const Bundle *bundle, Error *error)
{
    return matches(store_bundle_path(store, bundle), bundle, error) ||
           fail(error, "\"%s\": %s", bundle->name.text, error->text);
}

/* ---- Open releases --------------------------------------------------------------------------- */

void release_close(Release *release)
{
    if (release->manifest.release) file_unlock(release->lock);
    manifest_free(&release->manifest);
}

/* Hashing costs a read of every bundle. A large game would check only their sizes at start-up, and
   leave the rest to the CRC that the cache checks on each entry. */
bool release_open(Release *release, const char *store, unsigned number, Error *error)
{
    Path path = store_manifest_path(store, number);
    if (file_size(path) < 0) return fail(error, "%s has no release %u", store, number);

    /* The lock comes first: if the release was being removed, reading it then fails. */
    *release = (Release){.lock = file_lock(path, LOCK_SHARED, error)};
    bool ok = release->lock >= 0 && store_read(store, number, &release->manifest, error);
    for (size_t i = 0; ok && i < release->manifest.count; i++)
        ok = store_verify(store, &release->manifest.bundles[i], error);
    if (ok) return true;

    file_unlock(release->lock);
    manifest_free(&release->manifest);
    return fail(error, "release %u: %s", number, error->text);
}

bool release_open_current(Release *release, const char *store, Error *error)
{
    Manifest current = {0};
    bool ok = store_read(store, 0, &current, error) &&
              release_open(release, store, current.release, error);
    if (ok) error->text[0] = 0;

    Numbers kept = {0};
    Error ignored;
    if (!ok) store_list(store, &kept, &ignored);
    for (size_t i = 0; !ok && i < kept.count; i++)
        ok = kept.items[i] != current.release &&
             release_open(release, store, kept.items[i], &ignored);
    free(kept.items);
    manifest_free(&current);
    return ok;
}

/* ---- Changing -------------------------------------------------------------------------------- */

int store_lock(const char *store, Error *error)
{
    if (!folder_make(path_of("%s", store), error) ||
        !folder_make(path_of("%s/bundles", store), error) ||
        !folder_make(path_of("%s/releases", store), error))
        return -1;
    return file_lock(path_of("%s/lock", store), LOCK_ALONE_OR_CREATE, error);
}

bool store_accept_part(const char *store, const Bundle *bundle, Error *error)
{
    Path part = store_part_path(store, bundle);
    if (matches(part, bundle, error))
        return file_rename(part, store_bundle_path(store, bundle), error);
    file_remove(part);
    return false;
}

typedef enum Stored { STORED_NOTHING, STORED_SAME, STORED_OTHER } Stored;

static Stored compare_stored(const char *store, unsigned release, const Manifest *manifest)
{
    Manifest stored = {0};
    Error ignored;
    if (!store_read(store, release, &stored, &ignored)) return STORED_NOTHING;
    bool same = stored.release == manifest->release && manifest_same_content(&stored, manifest);
    manifest_free(&stored);
    return same ? STORED_SAME : STORED_OTHER;
}

bool store_check_number(const char *store, const Manifest *manifest, Error *error)
{
    return compare_stored(store, manifest->release, manifest) != STORED_OTHER ||
           fail(error, "%s already has a different release %u: publish under a new number", store,
                manifest->release);
}

/* A file that is right already stays, and so do the locks on it. */
static bool write_manifest(const char *store, unsigned as, const Manifest *manifest, Error *error)
{
    if (compare_stored(store, as, manifest) == STORED_SAME) return true;
    char *text = manifest_format(manifest);
    if (!text) return fail(error, "out of memory");
    bool ok = file_replace(store_manifest_path(store, as), text, error);
    free(text);
    return ok;
}

bool store_add(const char *store, const Manifest *manifest, Error *error)
{
    return write_manifest(store, manifest->release, manifest, error);
}

bool store_switch(const char *store, const Manifest *manifest, Error *error)
{
    return write_manifest(store, 0, manifest, error);
}
