/* prune.c: see prune.h. */
#include "prune.h"

#include <stdlib.h>
#include <string.h>

/* The hashes of the bundles that stay, one after another, and sorted before the sweep. */
typedef struct Marks {
    const char *store;
    Blob hashes;
} Marks;

static int compare_hashes(const void *a, const void *b)
{
    return memcmp(a, b, SHA256_DIGITS);
}

static bool mark(Marks *marks, const Manifest *manifest, Error *error)
{
    for (size_t i = 0; i < manifest->count; i++)
        if (!blob_add(&marks->hashes, manifest->bundles[i].sha256, SHA256_DIGITS, error))
            return false;
    return true;
}

static bool sweep(void *user, const char *name, Error *error)
{
    (void)error;
    const Marks *marks = user;
    bool ours = strspn(name, "0123456789abcdef") == SHA256_DIGITS &&
                (!strcmp(name + SHA256_DIGITS, ".zip") || !strcmp(name + SHA256_DIGITS, ".part"));
    size_t count = marks->hashes.size / SHA256_DIGITS;
    if (ours && !bsearch(name, marks->hashes.bytes, count, SHA256_DIGITS, compare_hashes))
        file_remove(path_of("%s/bundles/%s", marks->store, name));
    return true;
}

void prune_bundles(const char *store, const Manifest *wanted)
{
    Error error;
    Numbers kept;
    Marks marks = {store, {.limit = SIZE_MAX - 1}};
    bool ok = store_list(store, &kept, &error) && mark(&marks, wanted, &error);
    for (size_t i = 0; ok && i < kept.count; i++) {
        Manifest manifest = {0};
        ok = store_read(store, kept.items[i], &manifest, &error) && mark(&marks, &manifest, &error);
        manifest_free(&manifest);
    }
    /* A release that cannot be read might need any bundle. */
    if (ok && marks.hashes.bytes) {
        qsort(marks.hashes.bytes, marks.hashes.size / SHA256_DIGITS, SHA256_DIGITS, compare_hashes);
        folder_each_name(path_of("%s/bundles", store), sweep, &marks, &error);
    }
    free(marks.hashes.bytes);
    free(kept.items);
}

static void remove_unless_open(const char *store, unsigned release)
{
    Error ignored;
    Path path = store_manifest_path(store, release);
    int lock = file_lock(path, LOCK_ALONE, &ignored);
    if (lock >= 0) file_remove(path);
    file_unlock(lock);
}

void prune_releases(const char *store, const Manifest *current, unsigned previous, unsigned keep)
{
    Error ignored;
    Numbers kept;
    if (!store_list(store, &kept, &ignored)) return;

    if (keep < 2 || previous == current->release) previous = 0;
    unsigned staying = previous ? 2 : 1;
    for (size_t i = 0; i < kept.count; i++) {
        if (kept.items[i] == current->release || kept.items[i] == previous) continue;
        if (++staying > keep) remove_unless_open(store, kept.items[i]);
    }
    free(kept.items);
    prune_bundles(store, current);
}
