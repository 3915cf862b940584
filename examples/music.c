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

enum { PIECE = 16 * 1024, MAX_PACKET = 1024 * 1024 }; /* the largest packet holds the cover art */

/* Like the AssetFile in it, a song belongs to one thread at a time: to the audio thread from when
   the device starts until it is closed, and otherwise to main. */
typedef struct Song {
    AssetFile *file;
    uint64_t offset;                 /* of the next piece */
    unsigned char bytes[MAX_PACKET]; /* from start to end: read, but not yet decoded */
    int start, end;

    stb_vorbis *decoder;
    float **samples; /* a row for each channel; from played to decoded: not yet played */
    int channels, played, decoded;

    const char *error;
    SDL_atomic_t ended;
} Song;

/* False at the end of the file, and after an error. This suits an audio thread: only the first
   read allocates, and none waits for a load. */
static bool read_piece(Song *song)
{
    int kept = song->end - song->start;
    if (kept > MAX_PACKET - PIECE) {
        song->error = "it has a header or packet of more than 1 MiB";
        return false;
    }
    memmove(song->bytes, song->bytes + song->start, (size_t)kept);
    size_t size = assetfile_read(song->file, song->offset, song->bytes + kept, PIECE);
    song->offset += size;
    song->start = 0;
    song->end = kept + (int)size;

    song->error = assetfile_error(song->file); /* no such file, a wrong CRC, a changed file... */
    if (!song->error && size == 0 && kept > 0) song->error = "it is cut short";
    return !song->error && size > 0;
}

static bool read_headers(Song *song)
{
    int status = VORBIS_need_more_data;
    while (status == VORBIS_need_more_data && read_piece(song))
        song->decoder =
            stb_vorbis_open_pushdata(song->bytes, song->end, &song->start, &status, NULL);
    if (!song->decoder && !song->error) song->error = "it is not Ogg Vorbis";
    return song->decoder != NULL;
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
            song->error = "its sound is damaged";
        else if (used == 0 && !read_piece(song)) return false;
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
    stb_vorbis_info info = stb_vorbis_get_info(song->decoder);
    song->channels = info.channels;
    if (info.channels > 2) {
        song->error = "it is neither mono nor stereo";
        return;
    }
    SDL_AudioSpec format = {.freq = (int)info.sample_rate,
                            .format = AUDIO_F32SYS,
                            .channels = (Uint8)info.channels,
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
    if (!song.file) song.error = "out of memory";
    else if (read_headers(&song)) play(&song, cache);
    if (song.error) fprintf(stderr, "music: cannot play the song: %s\n", song.error);
    int status = song.error ? 1 : 0;

    stb_vorbis_close(song.decoder);
    if (song.file) assetfile_close(song.file);
    assetcache_destroy(cache);
    SDL_Quit();
    return status;
}
