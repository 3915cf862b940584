/* A small headless engine that composes the four headers. engine.h is the place to start reading.

   It plays two levels by a script, and writes the last frame as a PNG. With --assets it shows every
   .obj of a folder or a ZIP instead. The exit status is 1 if a file is broken or missing, or
   anything leaked, and 2 for a wrong command line. */
#include "formats/png.h"
#include "game.h"

#include "arena.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: scene [option value]...\n"
    "  --assets DIR|ZIP   draw every .obj in it; without this, run from the examples folder\n"
    "  --patch DIR|ZIP    mount this over the assets while the last level runs\n"
    "  --out FILE.png     default: scene.png\n"
    "  --trace FILE.json  write each load's steps as a Chrome trace, which Perfetto opens\n"
    "  --width 16..4096   of the picture; default: 1600\n"
    "  --workers 0..64    threads that load; default: by the number of processors\n";

enum { PLAY_WIDTH = 320, PLAY_HEIGHT = 180, FRAMES = 60, CLICK_FRAME = 20 };
#define FRAME_TIME (1.0F / 60)

typedef struct Options {
    const char *assets, *patch, *out, *trace;
    int width, workers;
} Options;

static bool read_number(const char *text, long least, long most, int *number)
{
    char *end;
    long value = strtol(text, &end, 10);
    *number = (int)value;
    return end != text && !*end && value >= least && value <= most;
}

static bool read_option(Options *options, const char *name, const char *value)
{
    if (!value) return false;
    if (strcmp(name, "--assets") == 0) options->assets = value;
    else if (strcmp(name, "--patch") == 0) options->patch = value;
    else if (strcmp(name, "--out") == 0) options->out = value;
    else if (strcmp(name, "--trace") == 0) options->trace = value;
    else if (strcmp(name, "--width") == 0) return read_number(value, 16, 4096, &options->width);
    else if (strcmp(name, "--workers") == 0 && read_number(value, 0, 64, &options->workers))
        options->workers = options->workers ? options->workers : -1; /* the cache's "none" */
    else return false;
    return true;
}

static bool enter(LevelName name, const char *title)
{
    printf("%s\n", title);
    if (!game_enter(name)) return false;
    asset_report_changes();
    return true;
}

/* A double click on the crates in the middle. The second click is on a picture that still shows
   them, but by the time that it is handled, they are gone. */
static void play(void)
{
    SceneCounts start = scene_counts(), end;
    for (int frame = 1; frame <= FRAMES; frame++) {
        game_frame(FRAME_TIME);
        if (frame == CLICK_FRAME || frame == CLICK_FRAME + 1) game_click(0.5F, 0.5F);
    }
    end = scene_counts();
    printf("  %d frames: %zu of %zu nodes live, %zu bullets fly, %zu draws of dead nodes skipped\n",
           FRAMES, end.nodes, start.nodes, end.bullets, end.skipped);
}

static bool patch(const char *path)
{
    printf("patch %s\n", path);
    if (!asset_patch(path)) return false;
    asset_report_changes();
    return true;
}

/* The mean of four pixels, which smooths the edges. */
static Color picture_pixel(int x, int y)
{
    int r = 0, g = 0, b = 0;
    for (int i = 0; i < 4; i++) {
        Color color = render_pixel(2 * x + i % 2, 2 * y + i / 2);
        r += color.r, g += color.g, b += color.b;
    }
    return (Color){(uint8_t)(r / 4), (uint8_t)(g / 4), (uint8_t)(b / 4), 255};
}

static bool take_picture(const char *path, int width)
{
    int height = width * PLAY_HEIGHT / PLAY_WIDTH;
    errno = ENOMEM;
    if (render_resize(2 * width, 2 * height)) {
        game_frame(0);
        if (png_write(path, width, height, picture_pixel)) return printf("wrote %s\n", path) > 0;
    }
    fprintf(stderr, "scene: cannot write %s: %s\n", path, strerror(errno));
    return false;
}

/* The recorder takes the cache's spans as they are, from any thread. */
static bool trace_loads(AssetCacheDesc *assets, ArenaRecorder *recorder)
{
    assets->span = arena_recorder_span;
    assets->span_user = recorder;
    if (arena_recorder_init(recorder, NULL)) return true;
    fputs("scene: out of memory\n", stderr);
    return false;
}

static bool write_to_file(void *file, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size;
}

static bool write_trace(ArenaRecorder *recorder, const char *path)
{
    FILE *file = fopen(path, "wb");
    bool written = file && arena_recorder_write_chrome(recorder, write_to_file, file);
    if (file && fclose(file) != 0) written = false;
    if (written) printf("wrote %s\n", path);
    else fprintf(stderr, "scene: cannot write %s: %s\n", path, strerror(errno));
    arena_recorder_destroy(recorder);
    return written;
}

static bool run(Options options)
{
    bool whole = true;
    puts("containers");
    game_report();
    if (options.assets) {
        if (!enter(LEVEL_GALLERY, "gallery")) return false;
        game_frame(FRAME_TIME);
    } else {
        if (!enter(LEVEL_DESERT, "level 1: the desert")) return false;
        play();
        whole = asset_report_failures() == 0;
        if (!enter(LEVEL_VILLAGE, "level 2: the village")) return false;
        play();
    }
    if (options.patch && !patch(options.patch)) whole = false;
    if (asset_report_failures() > 0) whole = false;
    return take_picture(options.out, options.width) && whole;
}

int main(int argc, char **argv)
{
    Options options = {.out = "scene.png", .width = 1600};
    AssetCacheDesc assets = {.root = BUILT_IN_ASSETS};
    static ArenaRecorder recorder;
    bool good;
    for (int i = 1; i < argc; i += 2) {
        if (read_option(&options, argv[i], argv[i + 1])) continue;
        if (strcmp(argv[i], "--help") == 0) return fputs(usage, stdout) < 0;
        fprintf(stderr, "scene: %s is no option, or its value is missing or wrong\n%s", argv[i],
                usage);
        return 2;
    }
    if (options.assets) assets.root = options.assets;
    assets.workers = options.workers;
    if (options.trace && !trace_loads(&assets, &recorder)) return 1;
    good = game_init(assets, PLAY_WIDTH, PLAY_HEIGHT) && run(options);
    good = game_shutdown() && good;
    if (options.trace && !write_trace(&recorder, options.trace)) good = false;
    return good ? 0 : 1;
}
