/* The cache under a game that was written without it. The game calls load_texture and play_sound as
   it always did, and they still block. But each file is now loaded once, may come from a ZIP, and
   reloads when it is saved, even while it plays. Needs SDL2 and stb_image (libsdl2-dev,
   libstb-dev).

       make && build/retrofit DIR|ZIP FILE...      images, and .wav files to play */
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include <SDL.h>
#include <stb/stb_image.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static AssetCache *cache;
static AssetType images, sounds;

/* Blocks, as the old code expects, but keeps the window alive. The cache logs a failure. */
static AssetRef load_now(AssetType type, const char *path, const char *holder)
{
    AssetRef ref = assetcache_request(cache, type, path, &(AssetRequest){.holder = holder});
    while (assetcache_wait_for(cache, ref.id, 0.05) == ASSET_LOADING) SDL_PumpEvents();
    return ref;
}

/* ---- Textures: the game keeps a pointer of its own, with a ref inside ------------------------ */

typedef struct Image {
    int width, height;
    unsigned char *pixels;
} Image;

typedef struct Texture {
    AssetRef ref;
} Texture;

static bool load_image(AssetLoad *load)
{
    Image image, *copy;
    image.pixels =
        stbi_load_from_memory(load->bytes, (int)load->size, &image.width, &image.height, NULL, 4);
    if (!image.pixels) return assetload_fail(load, "cannot decode it: %s", stbi_failure_reason());
    load->cost = (size_t)image.width * (size_t)image.height * 4;
    load->data = copy = malloc(sizeof image);
    if (copy) *copy = image;
    else stbi_image_free(image.pixels);
    return copy || assetload_fail(load, "out of memory");
}

static void unload_image(void *image, void *user)
{
    (void)user, stbi_image_free(((Image *)image)->pixels), free(image);
}

/* NULL if it fails. The macro names the caller, for the dump. */
#define load_texture(path) load_texture_for(path, __func__)
static Texture *load_texture_for(const char *path, const char *holder)
{
    AssetRef ref = load_now(images, path, holder);
    Texture *texture = assetcache_get(cache, ref.id) ? malloc(sizeof *texture) : NULL;
    if (texture) texture->ref = ref;
    else assetcache_release(cache, ref);
    return texture;
}

static void free_texture(Texture *texture)
{
    if (texture) assetcache_release(cache, texture->ref);
    free(texture);
}

/* Asks for the image at each use, and so follows a reload. */
static void draw_texture(const Texture *texture)
{
    const Image *image = assetcache_get(cache, texture->ref.id);
    printf("drew %s, %d by %d\n", assetcache_path(cache, texture->ref.id), image->width,
           image->height);
}

/* ---- Sounds: the mixer keeps a raw pointer on its own thread, so it is given a pin ----------- */

enum { RATE = 44100, VOICES = 16 };

typedef struct Sound {
    size_t size;
    Uint8 samples[]; /* in the device's format */
} Sound;

static SDL_AudioDeviceID device;
static struct {
    AssetPin pin; /* null if the voice is free */
    size_t played;
} voices[VOICES];

static bool load_sound(AssetLoad *load)
{
    SDL_AudioSpec spec;
    Uint8 *samples;
    Uint32 size;
    if (!SDL_LoadWAV_RW(SDL_RWFromConstMem(load->bytes, (int)load->size), 1, &spec, &samples,
                        &size))
        return assetload_fail(load, "cannot decode it: %s", SDL_GetError());
    SDL_AudioStream *converter =
        SDL_NewAudioStream(spec.format, spec.channels, spec.freq, AUDIO_S16SYS, 2, RATE);
    bool converted = converter && SDL_AudioStreamPut(converter, samples, (int)size) == 0 &&
                     SDL_AudioStreamFlush(converter) == 0;
    load->cost = converted ? (size_t)SDL_AudioStreamAvailable(converter) : 0;
    Sound *sound = load->data = converted ? malloc(sizeof *sound + load->cost) : NULL;
    if (sound) sound->size = (size_t)SDL_AudioStreamGet(converter, sound->samples, (int)load->cost);
    SDL_FreeAudioStream(converter);
    SDL_FreeWAV(samples);
    return sound || assetload_fail(load, "%s", converted ? "out of memory" : SDL_GetError());
}

static void unload_sound(void *sound, void *user)
{
    (void)user, free(sound);
}

/* SDL keeps an error text for each thread, and frees it by itself only for threads that it made. */
static void on_worker_stop(void *user, int lane, int index)
{
    (void)user, (void)lane, (void)index, SDL_TLSCleanup();
}

static void mix(void *user, Uint8 *out, int size)
{
    (void)user, memset(out, 0, (size_t)size);
    for (int i = 0; i < VOICES; i++) {
        const Sound *sound = voices[i].pin.data;
        if (!sound) continue;
        size_t count = SDL_min((size_t)size, sound->size - voices[i].played);
        SDL_MixAudioFormat(out, sound->samples + voices[i].played, AUDIO_S16SYS, (Uint32)count,
                           SDL_MIX_MAXVOLUME);
        if ((voices[i].played += count) < sound->size) continue;
        assetcache_unpin(cache, voices[i].pin); /* it neither waits nor allocates */
        voices[i].pin = (AssetPin){0};
    }
}

/* Nobody has to free it. It stays for unload_delay after its end, in case it is played again. */
static bool play_sound(const char *path)
{
    AssetRef ref = load_now(sounds, path, NULL);
    AssetPin pin = assetcache_pin(cache, ref.id);
    assetcache_release(cache, ref);
    int i = 0;
    SDL_LockAudioDevice(device);
    while (i < VOICES && voices[i].pin.data) i++;
    if (i < VOICES) voices[i].pin = pin, voices[i].played = 0;
    else assetcache_unpin(cache, pin); /* too much is playing for it to be missed */
    SDL_UnlockAudioDevice(device);
    return pin.data != NULL;
}

static bool is_playing(void)
{
    bool any = false;
    SDL_LockAudioDevice(device);
    for (int i = 0; i < VOICES; i++) any = any || voices[i].pin.data;
    SDL_UnlockAudioDevice(device);
    return any;
}

/* ---- What is loaded, and who holds it -------------------------------------------------------- */

static int by_cost(const void *a, const void *b)
{
    size_t first = assetcache_info(cache, *(const AssetId *)a).cost;
    size_t second = assetcache_info(cache, *(const AssetId *)b).cost;
    return (first < second) - (first > second);
}

static void dump_assets(void)
{
    size_t count = 0;
    AssetId *ids = malloc((assetcache_count(cache) + 1) * sizeof *ids);
    if (!ids) return;
    for (AssetCacheIter iter = assetcache_iter(cache); (ids[count] = assetcache_next(&iter)).bits;)
        count += assetcache_state(cache, ids[count]) == ASSET_READY;
    qsort(ids, count, sizeof *ids, by_cost);
    for (size_t i = 0; i < count; i++) {
        AssetHolderInfo holders[4];
        size_t held = assetcache_holders(cache, ids[i], holders, 4);
        printf("%9zu %s:", assetcache_info(cache, ids[i]).cost, assetcache_path(cache, ids[i]));
        for (size_t j = 0; j < held && j < 4; j++) printf(" %s", holders[j].name);
        puts(held > 4 ? " and more" : held ? "" : " nobody");
    }
    free(ids);
}

/* ---- The game, which has gained only its update and the dump --------------------------------- */

static void on_changed(void *user, AssetId id)
{
    (void)user, printf("reloaded %s\n", assetcache_path(cache, id));
}

static bool run_level(char **paths, int count)
{
    Texture **textures = calloc((size_t)count, sizeof(Texture *));
    bool good = textures != NULL;
    for (int i = 0; textures && i < count; i++) {
        const char *dot = strrchr(paths[i], '.');
        if (dot && SDL_strcasecmp(dot, ".wav") == 0) good = play_sound(paths[i]) && good;
        else good = (textures[i] = load_texture(paths[i])) && good;
    }
    dump_assets();
    SDL_PauseAudioDevice(device, 0);
    for (; is_playing() && !SDL_QuitRequested(); SDL_Delay(16)) {
        assetcache_update(cache, 0.016);
        fflush(stdout);
    }
    for (int i = 0; textures && i < count; i++) {
        if (textures[i]) draw_texture(textures[i]);
        free_texture(textures[i]);
    }
    free(textures);
    return good;
}

int main(int argc, char **argv)
{
    if (argc < 3) return fputs("usage: retrofit DIR|ZIP FILE...\n", stderr), 2;
    SDL_AudioSpec spec = {RATE, AUDIO_S16SYS, 2, .samples = 1024, .callback = mix};
    if (SDL_Init(SDL_INIT_AUDIO) != 0 || !(device = SDL_OpenAudioDevice(NULL, 0, &spec, NULL, 0))) {
        fprintf(stderr, "retrofit: cannot open the audio device: %s\n", SDL_GetError());
        SDL_Quit();
        return 1;
    }
    cache = assetcache_create(&(AssetCacheDesc){
        .root = argv[1], .hot_reload = true, .changed = on_changed, .worker_stop = on_worker_stop});
    if (cache) {
        images = assetcache_register(
            cache, &(AssetTypeDesc){.name = "image", .load = load_image, .unload = unload_image});
        sounds = assetcache_register(
            cache, &(AssetTypeDesc){.name = "sound", .load = load_sound, .unload = unload_sound});
    }
    bool good = images.bits && sounds.bits && run_level(argv + 2, argc - 2);

    SDL_CloseAudioDevice(device); /* first, so that the mixer has stopped */
    for (int i = 0; i < VOICES; i++)
        if (voices[i].pin.data) assetcache_unpin(cache, voices[i].pin);
    assetcache_destroy(cache);
    SDL_Quit();
    return good ? 0 : 1;
}
