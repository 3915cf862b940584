/* config_game: a designer's spreadsheet as an asset, which reloads while the game runs.

   From examples/, after make:

       build/config_convert config_table/enemies.csv build/enemies.table
       build/config_game build enemies.table goblin dragon

   It prints those enemies, and again after each change, until Ctrl-C. Edit the sheet and convert it
   again in another terminal. Or let the game watch the sheet itself:

       build/config_game config_table enemies.csv goblin dragon

   Remove a column, add one, or save a mistake: the game goes on with the last good table. With
   --once as the first argument it ends after the first load, with status 1 if that failed.

       table.h    the file format and the reader: with table.c, all that a shipped game needs
       asset.h    the asset type
       sheet.h    what the CSV looks like; it uses heading, cell, number, csv, text and writer
       convert.c  the converter, and dump.c prints a table */
#define _POSIX_C_SOURCE 200809L
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include "asset.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define sleep_one_frame() Sleep(16)
#else
#include <time.h>
#define sleep_one_frame() nanosleep(&(struct timespec){.tv_nsec = 16000000}, NULL)
#endif

enum { NAME, HEALTH, SPEED, FLIES, DIMENSIONS, DROPS, FIELD_COUNT };

static const ConfigField fields[FIELD_COUNT + 1] = {
    [NAME] = {"name", {CONFIG_STRING, 1}},       [HEALTH] = {"health", {CONFIG_INT, 1}},
    [SPEED] = {"move_speed", {CONFIG_FLOAT, 1}}, [FLIES] = {"flies", {CONFIG_BOOL, 1}},
    [DIMENSIONS] = {"size", {CONFIG_FLOAT, 3}},  [DROPS] = {"drops", {CONFIG_STRING, 0}},
};

static void print_enemy(const ConfigColumn *columns, uint32_t row)
{
    ConfigCell cells[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++) cells[i] = config_cell(&columns[i], row);

    printf("\"%s\", %" PRId64 " health, %s at %g m/s, %g m tall, drops [",
           config_string(cells[NAME], 0), config_int(cells[HEALTH], 0),
           config_bool(cells[FLIES], 0) ? "flies" : "walks", config_float(cells[SPEED], 0),
           config_float(cells[DIMENSIONS], 1));
    for (uint32_t i = 0; i < cells[DROPS].count; i++)
        printf("%s%s", i ? ", " : "", config_string(cells[DROPS], i));
    puts("]");
}

/* Columns and rows belong to one version of a table, so they are looked up again for each. */
static void print_enemies(const ConfigTable *table, char **keys)
{
    ConfigColumn columns[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++) columns[i] = config_column(table, fields[i].name);

    for (; *keys; keys++) {
        uint32_t row = config_find(table, *keys);
        printf("%s: ", *keys);
        if (row == CONFIG_NO_ROW) puts("no such enemy");
        else print_enemy(columns, row);
    }
    fflush(stdout);
}

static volatile sig_atomic_t quitting;

static void quit(int number)
{
    (void)number;
    quitting = 1;
}

int main(int argc, char **argv)
{
    bool once = argc > 1 && strcmp(argv[1], "--once") == 0;
    argv += once;
    if (argc - once < 4) {
        fputs("usage: config_game [--once] FOLDER TABLE KEY...\n", stderr);
        return 2;
    }
    AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = argv[1], .hot_reload = true});
    if (!cache) return 1;
    AssetRef enemies =
        assetcache_acquire(cache, config_register(cache, "enemies", fields), argv[2]);
    assetcache_wait(cache, enemies.id);

    signal(SIGINT, quit);
    for (uint32_t shown = 0; !quitting; sleep_one_frame()) {
        assetcache_update(cache, 1.0 / 60); /* logs a failed load or reload */
        if (assetcache_version(cache, enemies.id) != shown) {
            shown = assetcache_version(cache, enemies.id);
            print_enemies(assetcache_get(cache, enemies.id), argv + 3);
        }
        if (once) break;
    }

    bool ready = assetcache_state(cache, enemies.id) == ASSET_READY;
    assetcache_release(cache, enemies);
    assetcache_destroy(cache);
    return ready ? 0 : 1;
}
