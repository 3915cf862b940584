/* Music that is never in memory as a whole: the audio thread reads an Ogg Vorbis file through the
   cache's mounts, a piece at a time, even from a deflated ZIP. Needs SDL2 and stb_vorbis
   (libsdl2-dev, libstb-dev).

       make && zip game.zip theme.ogg && build/music game.zip theme.ogg */
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include <SDL.h>
#define STB_VORBIS_HEADER_ONLY
#include <stb/stb_vorbis.h>

#include <stdio.h>
#include <string.h>

/* An Ogg file is pages. Each has a header, which ends with a count of lengths; then those lengths,
   a byte each; then that much data. */
enum { HEADER = 27, FLAGS_AT = 5, FIRST_PAGE = 2, LAST_PAGE = 4, MAX_PAGE = HEADER + 255 * 256 };
enum { MAX_PACKET = 1024 * 1024 }; /* the largest packet holds the cover art */

/* Like the AssetFile in it, a song belongs to one thread at a time: to the audio thread from when
   the device starts until it is closed, and otherwise to main. */
typedef struct Song {
    AssetFile *file;
    uint64_t offset;                            /* of the next page */
    unsigned char bytes[MAX_PACKET + MAX_PAGE]; /* from start to end: read, but not yet decoded */
    int start, end;
    int page, flags; /* where in bytes the newest page starts, and its flags */

    stb_vorbis *decoder;
    uint64_t memory[4 * MAX_PACKET / sizeof(uint64_t)]; /* the decoder's, so it calls no malloc */
    float **samples; /* a row for each channel; from played to decoded: not yet played */
    int channels, rate, played, decoded;

    const char *error;
    SDL_atomic_t ended;
} Song;

/* Keeps the first cause, and returns false. */
static bool fail(Song *song, const char *cause)
{
    if (!song->error) song->error = cause;
    return false;
}

/* This suits an audio thread: only the first read allocates, and none waits for a load. */
static bool read_more(Song *song, int wanted)
{
    size_t size = assetfile_read(song->file, song->offset, song->bytes + song->end, (size_t)wanted);
    const char *error = assetfile_error(song->file); /* a wrong CRC, a changed file... */
    song->offset += size;
    song->end += (int)size;
    if (error) return fail(song, error);
    return size == (size_t)wanted || fail(song, "it is cut short");
}

/* False at the end of the file, and after an error. */
static bool read_page(Song *song)
{
    int kept = song->end - song->start, size = 0;
    const unsigned char *page = song->bytes + kept;
    if (song->flags & LAST_PAGE && song->offset == assetfile_size(song->file)) return false;
    if (kept > MAX_PACKET) return fail(song, "it has a header or packet of more than 1 MiB");
    memmove(song->bytes, song->bytes + song->start, (size_t)kept);
    song->start = 0;
    song->page = song->end = kept;

    if (!read_more(song, HEADER)) return false;
    if (memcmp(page, "OggS", 4) != 0)
        return fail(song,
                    song->rate ? "it goes on with data that is not Ogg" : "it is not Ogg Vorbis");
    song->flags = page[FLAGS_AT];
    if (!read_more(song, page[HEADER - 1])) return false;
    for (int i = 0; i < page[HEADER - 1]; i++) size += page[HEADER + i];
    return read_more(song, size);
}

/* A file may be a chain of parts, as `cat a.ogg b.ogg` makes. Each starts with headers of its own,
   on the newest page, and needs a new decoder. */
static bool start_part(Song *song)
{
    stb_vorbis_alloc memory = {(char *)song->memory, sizeof song->memory};
    int status = 0, used = 0;
    song->start = song->page;
    do {
        song->decoder = stb_vorbis_open_pushdata(song->bytes + song->start, song->end - song->start,
                                                 &used, &status, &memory);
    } while (!song->decoder && status == VORBIS_need_more_data && read_page(song));
    if (!song->decoder)
        return fail(song, song->rate ? "its next part is not Ogg Vorbis" : "it is not Ogg Vorbis");
    song->start += used;

    stb_vorbis_info info = stb_vorbis_get_info(song->decoder);
    if (song->rate && (song->rate != (int)info.sample_rate || song->channels != info.channels))
        return fail(song, "its next part has another sample rate or number of channels");
    song->rate = (int)info.sample_rate;
    song->channels = info.channels;
    return info.channels <= 2 || fail(song, "it is neither mono nor stereo");
}

/* Leaves at least one sample to play; false once there are no more. */
static bool decode(Song *song)
{
    while (song->played == song->decoded && !song->error) {
        int used = stb_vorbis_decode_frame_pushdata(song->decoder, song->bytes + song->start,
                                                    song->end - song->start, NULL, &song->samples,
                                                    &song->decoded);
        song->played = 0;
        song->start += used;
        if (stb_vorbis_get_error(song->decoder) > VORBIS_need_more_data)
            return fail(song, "its sound is damaged");
        if (used > 0) continue;
        if (!read_page(song) || (song->flags & FIRST_PAGE && !start_part(song))) return false;
    }
    return !song->error;
}

static void SDLCALL on_audio(void *user, Uint8 *stream, int size) /* on the audio thread */
{
    Song *song = user;
    float *out = memset(stream, 0, (size_t)size), *full = out + (size_t)size / sizeof *out;
    if (!decode(song)) SDL_AtomicSet(&song->ended, 1);
    for (; out < full && decode(song); song->played++)
        for (int channel = 0; channel < song->channels; channel++)
            *out++ = song->samples[channel][song->played];
}

static void play(Song *song, AssetCache *cache)
{
    SDL_AudioSpec format = {.freq = song->rate,
                            .format = AUDIO_F32SYS,
                            .channels = (Uint8)song->channels,
                            .samples = 2048,
                            .callback = on_audio,
                            .userdata = song};
    SDL_AudioDeviceID device = 0;
    if (SDL_Init(SDL_INIT_AUDIO) == 0) device = SDL_OpenAudioDevice(NULL, 0, &format, NULL, 0);
    if (!device) {
        song->error = SDL_GetError();
        return;
    }
    SDL_PauseAudioDevice(device, 0);
    while (!SDL_AtomicGet(&song->ended) && !SDL_QuitRequested()) {
        assetcache_update(cache, 0.016); /* a game would go on loading and drawing here */
        SDL_Delay(16);
    }
    SDL_CloseAudioDevice(device);
}

int main(int argc, char **argv)
{
    static Song song;
    if (argc != 3) {
        fputs("usage: music ZIP|DIR SONG.ogg\n", stderr);
        return 2;
    }
    AssetCache *cache = assetcache_create(&(AssetCacheDesc){.root = argv[1]});
    if (!cache) return 1;

    song.file = assetcache_open(cache, argv[2]);
    song.error = assetfile_error(song.file);
    if (!song.error && assetfile_size(song.file) < HEADER) song.error = "it is not Ogg Vorbis";
    if (!song.error && read_page(&song) && start_part(&song)) play(&song, cache);
    if (song.error) fprintf(stderr, "music: cannot play the song: %s\n", song.error);
    int status = song.error ? 1 : 0;

    assetfile_close(song.file);
    assetcache_destroy(cache);
    SDL_Quit();
    return status;
}
