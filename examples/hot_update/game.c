/* hot_update_game: a game that patches itself while it runs, and can go back.

       hot_update_game [--url URL] [--release N] STORE ASSET...

   It starts on the store's current release, or on kept release N, holds the text assets that it is
   given, and prints them in each frame in which one has changed. There is no default URL. Type:

       update       download the server's current release, and swap it in
       cancel       stop that download
       use N        swap in kept release N
       read ASSET   load one more asset, and print it
       quit         now; the end of the input quits once a change under way is over

   To try it, from examples/ after make:

       cd build && mkdir bundles
       echo one > motd.txt && zip bundles/base.zip motd.txt && ./hot_update_publish bundles site
       cp -r site install
       echo two > motd.txt && zip bundles/base.zip motd.txt && ./hot_update_publish bundles site
       python3 -m http.server --bind 127.0.0.1 --directory site 8000 &
       ./hot_update_game --url http://127.0.0.1:8000 install motd.txt

   A manifest is only as trustworthy as its transport: see manifest.h, and use HTTPS.

       manifest.h  what a release is made of       publish.c   the publishing command
       store.h     releases on the disk            client.c    the updater as a command
       fetch.h     downloading one                 updater.h   swapping one into a running cache */
#define _POSIX_C_SOURCE 200809L
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include "http.h"
#include "progress.h"
#include "updater.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ASSETS = 64, FRAME_MILLISECONDS = 16 };

typedef struct Game {
    AssetCache *cache;
    AssetType text;
    Updater updater;
    const char *url;
    ProgressBar bar;

    int count;
    char **paths;
    AssetRef refs[MAX_ASSETS];
    uint64_t shown; /* what fingerprint gave when they were last printed */

    char line[1024]; /* the command being typed */
    size_t line_size;
    bool line_ended, input_ended;
} Game;

/* ---- Assets ---------------------------------------------------------------------------------- */

static bool load_text(AssetLoad *load)
{
    if (strlen(load->bytes) != load->size) return assetload_fail(load, "it is not text");
    load->data = strdup(load->bytes);
    load->cost = load->size + 1;
    return load->data || assetload_fail(load, "out of memory");
}

static void unload_text(void *data, void *user)
{
    (void)user;
    free(data);
}

static void print_asset(const Game *game, const char *path, AssetId id)
{
    const char *text = assetcache_get(game->cache, id);
    if (text) printf("%s=\"%.*s\"", path, (int)strcspn(text, "\r\n"), text);
    else printf("%s=(failed)", path);
}

/* Changes whenever an asset does: versions only go up. */
static uint64_t fingerprint(const Game *game)
{
    uint64_t sum = 1;
    for (int i = 0; i < game->count; i++) {
        AssetId id = game->refs[i].id;
        sum += 2 * (uint64_t)assetcache_version(game->cache, id) + !assetcache_get(game->cache, id);
    }
    return sum;
}

static void draw(Game *game)
{
    if (fingerprint(game) == game->shown) return;
    game->shown = fingerprint(game);
    printf("release %u:", game->updater.mounted.manifest.release);
    for (int i = 0; i < game->count; i++) {
        putchar(' ');
        print_asset(game, game->paths[i], game->refs[i].id);
    }
    putchar('\n');
}

/* ---- Commands -------------------------------------------------------------------------------- */

static void report_failure(const Game *game, const Error *error)
{
    fprintf(stderr, "%s; staying on release %u\n", error->text,
            game->updater.mounted.manifest.release);
}

static void read_asset(Game *game, const char *path)
{
    AssetRef ref = assetcache_acquire(game->cache, game->text, path);
    assetcache_wait(game->cache, ref.id);
    print_asset(game, path, ref.id);
    putchar('\n');
    assetcache_release(game->cache, ref);
}

/* Returns false if the command has to wait until the change under way is over. */
static bool obey(Game *game, const char *line)
{
    Error error;
    bool update = strcmp(line, "update") == 0;
    unsigned number = strncmp(line, "use ", 4) == 0 ? release_number(line + 4) : 0;
    if (strncmp(line, "read ", 5) == 0) {
        read_asset(game, line + 5);
    } else if (strcmp(line, "cancel") == 0) {
        updater_cancel(&game->updater);
    } else if (strcmp(line, "quit") == 0) {
        updater_cancel(&game->updater);
        game->input_ended = true;
    } else if (update && !game->url) {
        fputs("there is no URL to update from: start with --url\n", stderr);
    } else if (update || number) {
        if (game->updater.state != UPDATER_IDLE) return false;
        if (!updater_begin(&game->updater, update ? game->url : NULL, number, &error))
            report_failure(game, &error);
    } else if (*line) {
        fputs("commands: update, cancel, use N, read ASSET, quit\n", stderr);
    }
    return true;
}

/* Spends the rest of the frame waiting for keys. It takes one byte at a time, so that whatever
   follows a command that has to wait stays in the input. */
static void read_keys(Game *game)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (!game->line_ended) {
        char key = '\n';
        if (poll(&input, game->input_ended ? 0 : 1, FRAME_MILLISECONDS) <= 0) return;
        game->input_ended = read(STDIN_FILENO, &key, 1) != 1;
        game->line_ended = key == '\n' || key == '\r';
        if (!game->line_ended && game->line_size + 1 < sizeof game->line)
            game->line[game->line_size++] = key;
    }
    game->line[game->line_size] = 0;
    if (obey(game, game->line)) game->line_size = 0, game->line_ended = false;
    else poll(NULL, 0, FRAME_MILLISECONDS);
}

/* ---- The game -------------------------------------------------------------------------------- */

static void frame(Game *game)
{
    assetcache_update(game->cache, FRAME_MILLISECONDS / 1000.0);

    Error error;
    UpdaterProgress progress = updater_progress(&game->updater);
    if (game->updater.state == UPDATER_PREPARING)
        progress_draw(&game->bar, progress.done, progress.total);
    UpdaterNews news = updater_poll(&game->updater, &error);
    if (game->updater.state != UPDATER_PREPARING) progress_end(&game->bar);

    draw(game);
    if (news == UPDATER_FAILED) report_failure(game, &error);
    if (news == UPDATER_SWITCHED) {
        printf("now on release %u\n", game->updater.mounted.manifest.release);
        if (error.text[0]) fprintf(stderr, "%s\n", error.text);
    }
    fflush(stdout);
}

static void play(Game *game)
{
    AssetTypeDesc text = {.name = "text", .load = load_text, .unload = unload_text};
    game->text = assetcache_register(game->cache, &text);
    for (int i = 0; i < game->count; i++)
        game->refs[i] = assetcache_acquire(game->cache, game->text, game->paths[i]);
    for (int i = 0; i < game->count; i++) assetcache_wait(game->cache, game->refs[i].id);

    frame(game);
    while (!game->input_ended || game->updater.state != UPDATER_IDLE) {
        read_keys(game);
        frame(game);
    }
    for (int i = 0; i < game->count; i++) assetcache_release(game->cache, game->refs[i]);
}

int main(int argc, char **argv)
{
    Game game = {0};
    unsigned number = 0;
    for (argv++, argc--; argc >= 2; argv += 2, argc -= 2) {
        if (strcmp(argv[0], "--url") == 0) game.url = argv[1];
        else if (strcmp(argv[0], "--release") == 0 && release_number(argv[1]))
            number = release_number(argv[1]);
        else break;
    }
    if (argc < 2 || argc > MAX_ASSETS + 1 || argv[0][0] == '-') {
        fputs("usage: hot_update_game [--url URL] [--release N] STORE ASSET... (up to 64)\n",
              stderr);
        return 2;
    }
    game.paths = argv + 1;
    game.count = argc - 1;

    Error error = {"out of memory"};
    game.cache = http_start(&error) ? assetcache_create(NULL) : NULL;
    bool ok = game.cache && updater_init(&game.updater, game.cache, argv[0], number, &error);
    if (error.text[0]) fprintf(stderr, "hot_update_game: %s\n", error.text);
    if (ok) play(&game);

    assetcache_destroy(game.cache);
    if (ok) updater_destroy(&game.updater);
    curl_global_cleanup();
    return ok ? 0 : 1;
}
