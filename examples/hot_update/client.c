/* hot_update: keeps a player's folder of releases up to date, as a launcher would.

       hot_update update STORE URL [--release N] [--keep N]
       hot_update use STORE N
       hot_update list STORE

   update   fetches the server's current release, or release N, and switches to it. It repairs
            damaged bundles, and keeps 3 releases unless told otherwise. There is no default URL.
   use      switches to a kept release, with no network. On the publisher's folder it withdraws a
            release: players follow at their next update.
   list     shows the kept releases, and verifies each.

   The exit status is 1 after a failure, and the current release is then the old one. A manifest is
   only as trustworthy as its transport, so use HTTPS: see manifest.h. store.h has the layout. */
#include "changes.h"
#include "fetch.h"
#include "http.h"
#include "progress.h"
#include "prune.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool show_progress(void *bar, uint64_t done, uint64_t total)
{
    progress_draw(bar, done, total);
    return true;
}

/* Sets *previous to the release that was current, or to 0. */
static bool switch_to(const char *store, const Manifest *manifest, unsigned *previous, Error *error)
{
    Manifest old = {0};
    store_read(store, 0, &old, error); /* a first install has none */
    *previous = old.release;

    bool ok = store_switch(store, manifest, error);
    if (ok) {
        print_changes(&old, manifest);
        printf("%s on release %u\n", *previous == manifest->release ? "already" : "now",
               manifest->release);
    }
    manifest_free(&old);
    return ok;
}

static bool update(FetchDesc desc, unsigned keep, Error *error)
{
    if (!http_check_url(desc.url, error)) return false; /* before any folder is made */
    if (!http_start(error)) return false;

    ProgressBar bar = {""};
    desc.progress = show_progress;
    desc.user = &bar;
    Manifest manifest = {0};
    int lock = store_lock(desc.store, error);
    bool ok = lock >= 0 && fetch_release(&desc, &manifest, error);
    progress_end(&bar);

    unsigned previous = 0;
    ok = ok && switch_to(desc.store, &manifest, &previous, error);
    if (ok) prune_releases(desc.store, &manifest, previous, keep);

    manifest_free(&manifest);
    file_unlock(lock);
    curl_global_cleanup();
    return ok;
}

static bool use(const char *store, unsigned number, Error *error)
{
    Release release;
    if (!release_open(&release, store, number, error)) return false;

    unsigned previous;
    int lock = store_lock(store, error);
    bool ok = lock >= 0 && switch_to(store, &release.manifest, &previous, error);
    file_unlock(lock);
    release_close(&release);
    return ok;
}

static bool list(const char *store, Error *error)
{
    Numbers kept;
    if (!store_list(store, &kept, error)) return false;

    Manifest current = {0};
    bool ok = store_read(store, 0, &current, error);
    for (size_t i = 0; i < kept.count; i++) {
        const char *note = kept.items[i] == current.release ? " (current)" : "";
        Release release;
        Error damage;
        if (release_open(&release, store, kept.items[i], &damage)) {
            printf("release %u: %zu bundles%s\n", kept.items[i], release.manifest.count, note);
            release_close(&release);
        } else {
            printf("%s%s\n", damage.text, note);
            ok = fail(error, "release %u is damaged", kept.items[i]);
        }
    }
    manifest_free(&current);
    free(kept.items);
    return ok;
}

static int usage(void)
{
    fputs("usage: hot_update update STORE URL [--release N] [--keep N]\n"
          "       hot_update use STORE N\n"
          "       hot_update list STORE\n",
          stderr);
    return 2;
}

/* argv ends with NULL. */
static bool parse_options(char **argv, unsigned *release, unsigned *keep)
{
    for (; *argv; argv += 2) {
        unsigned number = argv[1] ? release_number(argv[1]) : 0;
        if (number && strcmp(*argv, "--release") == 0) *release = number;
        else if (number && strcmp(*argv, "--keep") == 0) *keep = number;
        else return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    Error error;
    bool ok;
    if (argc >= 4 && strcmp(argv[1], "update") == 0) {
        FetchDesc desc = {.store = argv[2], .url = argv[3]};
        unsigned keep = STORE_KEEP;
        if (!parse_options(argv + 4, &desc.release, &keep)) return usage();
        ok = update(desc, keep, &error);
    } else if (argc == 4 && strcmp(argv[1], "use") == 0 && release_number(argv[3])) {
        ok = use(argv[2], release_number(argv[3]), &error);
    } else if (argc == 3 && strcmp(argv[1], "list") == 0) {
        ok = list(argv[2], &error);
    } else {
        return usage();
    }
    if (!ok) fprintf(stderr, "hot_update: %s\n", error.text);
    return ok ? 0 : 1;
}
