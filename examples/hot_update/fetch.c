/* fetch.c: see fetch.h. */
#define _POSIX_C_SOURCE 200809L
#include "fetch.h"

#include "http.h"
#include "prune.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum { TRIES = 3, LONGEST_WAIT = 60 /* seconds */ };

typedef struct Fetch {
    const FetchDesc *desc;
    Http http;
    uint64_t done, total; /* done leaves out the part */
    Blob manifest;
    const Bundle *bundle; /* the one that part belongs to */
    Output part;
} Fetch;

static bool tick(void *user, Error *error)
{
    const Fetch *fetch = user;
    return fetch->desc->progress(fetch->desc->user, fetch->done + fetch->part.size, fetch->total) ||
           fail(error, "cancelled");
}

/* After a try that got nowhere, gives the network a moment, or the server the time it asked for. */
static HttpResult try_get(Fetch *fetch, const HttpRequest *request, int failures, Error *error)
{
    int64_t asked = failures > 0 ? fetch->http.retry_after : 0;
    if (asked > LONGEST_WAIT) {
        fail(error, "the server is busy, and asks for a wait of %" PRId64 " seconds", asked);
        return HTTP_FAILED;
    }
    for (int64_t tenths = asked > 0 ? 10 * asked : 3 * failures; tenths > 0; tenths--) {
        if (!tick(fetch, error)) return HTTP_FAILED;
        nanosleep(&(struct timespec){.tv_nsec = 100000000L}, NULL);
    }
    return http_get(&fetch->http, request, error);
}

/* ---- The manifest ---------------------------------------------------------------------------- */

static bool write_manifest(void *user, const void *bytes, size_t size, Error *error)
{
    return blob_add(&((Fetch *)user)->manifest, bytes, size, error);
}

static bool fetch_manifest(Fetch *fetch, Manifest *manifest, Error *error)
{
    unsigned wanted = fetch->desc->release;
    HttpRequest request = {.fresh = true, .write = write_manifest, .tick = tick, .user = fetch};
    request.path = wanted ? path_of("releases/%u.manifest", wanted) : path_of("current.manifest");

    HttpResult result = HTTP_INTERRUPTED;
    for (int failures = 0; failures < TRIES && result == HTTP_INTERRUPTED; failures++) {
        fetch->manifest.size = 0;
        result = try_get(fetch, &request, failures, error);
    }
    bool ok = result == HTTP_DONE &&
              manifest_parse(manifest, fetch->manifest.bytes, fetch->manifest.size, error);
    if (ok && wanted && manifest->release != wanted)
        ok = fail(error, "it describes release %u", manifest->release);
    return ok || fail(error, "fetching %s: %s", request.path.text, error->text);
}

/* ---- One bundle ------------------------------------------------------------------------------ */

static bool write_part(void *user, const void *bytes, size_t size, Error *error)
{
    Fetch *fetch = user;
    if (fetch->part.size + size <= fetch->bundle->size)
        return output_add(&fetch->part, bytes, size, error);
    /* What came before is then not the start of this bundle either. */
    return output_empty(&fetch->part, error) &&
           fail(error, "the server sent more than its %" PRIu64 " bytes", fetch->bundle->size);
}

static bool restart_part(void *user, Error *error)
{
    return output_empty(&((Fetch *)user)->part, error);
}

/* Downloads until the part has the bundle's size. *resumed says if it came in pieces. */
static bool fill_part(Fetch *fetch, bool *resumed, Error *error)
{
    HttpRequest request = {
        .write = write_part, .restart = restart_part, .tick = tick, .user = fetch};
    request.path = path_of("bundles/%s.zip", fetch->bundle->sha256);

    uint64_t furthest = fetch->part.size;
    *resumed = furthest > 0;
    for (int failures = 0; fetch->part.size < fetch->bundle->size;) {
        if (failures == TRIES) return false;
        request.from = fetch->part.size;
        *resumed = request.from > 0;

        HttpResult result = try_get(fetch, &request, failures, error);
        if (result == HTTP_FAILED) return false;
        if (result == HTTP_BAD_RANGE && !output_empty(&fetch->part, error)) return false;
        if (result == HTTP_DONE) /* a server may end a cut file as if it were whole */
            fail(error, "the server sent only %" PRIu64 " of its %" PRIu64 " bytes",
                 fetch->part.size, fetch->bundle->size);
        failures = fetch->part.size > furthest ? 0 : failures + 1;
        if (failures == 0) furthest = fetch->part.size;
    }
    return true;
}

static bool fetch_bundle(Fetch *fetch, const Bundle *bundle, Error *error)
{
    const char *store = fetch->desc->store;
    fetch->bundle = bundle;

    /* A resumed download that had to be thrown away may only have been joined wrongly, so it gets
       one fresh try. */
    bool resumed = true;
    for (int i = 0; i < 2 && resumed; i++) {
        if (!output_open(&fetch->part, store_part_path(store, bundle), error)) break;
        bool filled = output_close(&fetch->part, fill_part(fetch, &resumed, error), error);
        if (!filled && fetch->part.size > 0) break;
        if (!filled || !store_accept_part(store, bundle, error)) continue;

        fetch->done += bundle->size;
        fetch->part.size = 0;
        return tick(fetch, error);
    }
    return fail(error, "fetching \"%s\": %s", bundle->name.text, error->text);
}

/* ---- The release ----------------------------------------------------------------------------- */

static bool fetch_bundles(Fetch *fetch, const Manifest *manifest, Error *error)
{
    bool lacking[MANIFEST_MAX_BUNDLES];
    for (size_t i = 0; i < manifest->count; i++) {
        lacking[i] = !store_verify(fetch->desc->store, &manifest->bundles[i], error);
        if (lacking[i]) fetch->total += manifest->bundles[i].size;
    }
    for (size_t i = 0; i < manifest->count; i++) {
        const Bundle *bundle = &manifest->bundles[i];
        if (!lacking[i]) continue;
        /* It may have arrived meanwhile, under another name. */
        if (store_verify(fetch->desc->store, bundle, error)) fetch->done += bundle->size;
        else if (!fetch_bundle(fetch, bundle, error)) return false;
    }
    return tick(fetch, error);
}

bool fetch_release(const FetchDesc *desc, Manifest *manifest, Error *error)
{
    Fetch fetch = {.desc = desc, .manifest = {.limit = MANIFEST_MAX_BYTES}};
    if (!http_open(&fetch.http, desc->url, error)) return false;

    bool ok =
        fetch_manifest(&fetch, manifest, error) && store_check_number(desc->store, manifest, error);
    if (ok) prune_bundles(desc->store, manifest); /* what an abandoned update left */
    ok = ok && fetch_bundles(&fetch, manifest, error) && store_add(desc->store, manifest, error);

    if (!ok) manifest_free(manifest);
    free(fetch.manifest.bytes);
    http_close(&fetch.http);
    return ok;
}
