/* A loader, a dependency and hot reload. A monster's file gives its health and names its picture.
   While this runs, edit either file in assets/. Break one, and the last good version stays.

       make && build/assets             from the examples folder; Ctrl+C ends it */
#define _POSIX_C_SOURCE 200809L
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#define wait_for_next_frame() Sleep(16)
#else
#include <time.h>
#define wait_for_next_frame() nanosleep(&(struct timespec){.tv_nsec = 16000000}, NULL)
#endif

typedef struct Monster {
    long health;
    AssetId picture_id;
    const char *picture;
} Monster;

static AssetType pictures, monsters;
static volatile sig_atomic_t quit;

/* A load runs on a worker. It is given the file's bytes, with a 0 after them. */
static bool load_picture(AssetLoad *load)
{
    load->data = strdup(load->bytes);
    return load->data || assetload_fail(load, "out of memory");
}

static bool load_monster(AssetLoad *load)
{
    char health[10], path[ASSETCACHE_MAX_PATH], extra;
    if (sscanf(load->bytes, " %9[0-9]%*[ \t]%1023s %c", health, path, &extra) != 2)
        return assetload_fail(load, "expected two words such as \"30 picture.txt\", with no BOM");
    Monster *monster = load->data = malloc(sizeof *monster);
    if (!monster) return assetload_fail(load, "out of memory");
    monster->health = strtol(health, NULL, 10);
    monster->picture_id = assetload_depend(load, pictures, path);
    return true;
}

/* A finish runs inside update, once the dependencies are ready. The pointer is safe to keep,
   because a monster loads again whenever its picture does. */
static bool finish_monster(AssetLoad *load)
{
    Monster *monster = load->data;
    monster->picture = assetload_get(load, monster->picture_id);
    return true;
}

static void unload(void *data, void *user)
{
    (void)user, free(data);
}

static void on_interrupt(int number)
{
    quit = number;
}

int main(void)
{
    signal(SIGINT, on_interrupt);
    AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = "assets", .hot_reload = true});
    if (!cache) return 1; /* the cache says why on stderr, as it does when a load fails */
    pictures = assetcache_register(cache, &(AssetTypeDesc){.load = load_picture, .unload = unload});
    monsters = assetcache_register(
        cache, &(AssetTypeDesc){.load = load_monster, .finish = finish_monster, .unload = unload});

    AssetRef orc = assetcache_acquire(cache, monsters, "orc.txt"); /* returns at once */
    for (uint32_t shown = 0; !quit; wait_for_next_frame()) {
        assetcache_update(cache, 0.016);
        /* Keep the id, and get the pointer in each frame: a reload changes it. */
        const Monster *monster = assetcache_get(cache, orc.id);
        if (!monster || assetcache_version(cache, orc.id) == shown) continue;
        shown = assetcache_version(cache, orc.id);
        printf("%s\nhealth: %ld\n", monster->picture, monster->health);
        fflush(stdout);
    }
    assetcache_release(cache, orc);
    assetcache_destroy(cache);
    return 0;
}
