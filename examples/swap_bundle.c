/* Swapping a bundle while a game runs. The game shows two files of assets/. Each half second it
   takes the last mod off and puts the next one on, as one change. No frame waits for that, and none
   sees half of it. If the new mod is broken, the old one stays.

       echo 'Boo!' >orc_cry.txt && zip boo.zip orc_cry.txt      from the examples folder
       make && build/swap_bundle boo.zip [MORE...]              ZIP files, or folders */
#define _POSIX_C_SOURCE 200809L
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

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

static AssetCache *cache;
static AssetRef picture, cry;
static bool redraw = true;

/* A loader that refuses one file of a mod refuses the whole mod. */
static bool load_text(AssetLoad *load)
{
    if (strlen(load->bytes) != load->size) return assetload_fail(load, "it is not UTF-8 text");
    load->data = strdup(load->bytes);
    return load->data || assetload_fail(load, "out of memory");
}

static void unload_text(void *data, void *user)
{
    (void)user, free(data);
}

static void on_changed(void *user, AssetId id)
{
    (void)user, (void)id, redraw = true;
}

static void run_frame(void)
{
    assetcache_update(cache, 0.016); /* all that a mod replaces changes within one update */
    const char *face = assetcache_get(cache, picture.id), *words = assetcache_get(cache, cry.id);
    if (redraw && face && words) printf("%s%s\n", face, words), redraw = false;
    wait_for_next_frame();
}

/* The refs and their ids stay as they are. Only the files that differ load again. */
static bool swap(const char *old_mod, const char *new_mod)
{
    AssetMountDesc steps[] = {{.path = old_mod, .unmount = true}, {.path = new_mod}};
    if (old_mod) assetcache_change_mounts(cache, steps, 2);
    else assetcache_mount(cache, new_mod);
    while (assetcache_mount_state(cache) == ASSET_LOADING) run_frame();
    return assetcache_mount_state(cache) == ASSET_READY;
}

int main(int argc, char **argv)
{
    if (argc < 2) return fputs("usage: swap_bundle MOD...\n", stderr), 2;
    cache = assetcache_create(&(AssetCacheDesc){.root = "assets", .changed = on_changed});
    if (!cache) return 1; /* the cache says why on stderr, as it does when a mod is refused */
    AssetTypeDesc texts = {.load = load_text, .unload = unload_text};
    AssetType text = assetcache_register(cache, &texts);
    picture = assetcache_acquire(cache, text, "orc_picture.txt");
    cry = assetcache_acquire(cache, text, "orc_cry.txt");
    bool failed = assetcache_wait(cache, picture.id) != ASSET_READY ||
                  assetcache_wait(cache, cry.id) != ASSET_READY;

    const char *mod = NULL;
    for (int next = 1; next < argc; next++) {
        for (int frame = 0; frame < 30; frame++) run_frame();
        if (swap(mod, argv[next])) mod = argv[next];
        else failed = true;
        printf("playing with %s\n", mod ? mod : "no mod");
    }

    assetcache_release(cache, picture);
    assetcache_release(cache, cry);
    assetcache_destroy(cache);
    return failed;
}
