/* Two arenas for two lifetimes: one holds a level, and one holds what a single frame draws.

   Nothing here is freed one by one. The list of what is on screen and its labels go when the
   frame's arena is reset, and the sprites when the level's is. Each arena keeps its memory for the
   next time, so the game soon stops asking for any.

       make -C examples build/draw_list && examples/build/draw_list */
#define ARENA_IMPLEMENTATION
#include "arena.h"

#include <stdio.h>

enum { SPACING = 10, SCREEN_WIDTH = 640, FRAMES = 600 };

typedef struct Sprite {
    const char *name;
    int x;
} Sprite;

typedef struct Draw {
    const char *label;
    int screen_x;
} Draw;

static Sprite *load_level(Arena *level, int count)
{
    Sprite *sprites = ARENA_NEW_ARRAY(level, Sprite, count);
    for (int i = 0; sprites && i < count; i++) {
        sprites[i].x = i * SPACING;
        sprites[i].name = arena_printf(level, "tree %d", i);
        if (!sprites[i].name) return NULL; /* what it did allocate goes with the level */
    }
    return sprites;
}

/* Returns what the camera sees, as an array that lasts until the end of the frame. */
static Draw *cull(Arena *frame, const Sprite *sprites, int count, int camera, size_t *visible)
{
    /* The array is the latest allocation, so it grows in place. That is why the labels wait. */
    Draw *list = ARENA_NEW_ARRAY(frame, Draw, 0);
    *visible = 0;
    for (int i = 0; list && i < count; i++) {
        Draw draw = {sprites[i].name, sprites[i].x - camera};
        if (draw.screen_x < 0 || draw.screen_x >= SCREEN_WIDTH) continue;
        list = arena_realloc(frame, list, *visible * sizeof draw, (*visible + 1) * sizeof draw, 0);
        if (list) list[(*visible)++] = draw;
    }
    for (size_t i = 0; list && i < *visible; i++) {
        list[i].label = arena_printf(frame, "%s at %d", list[i].label, list[i].screen_x);
        if (!list[i].label) return NULL;
    }
    return list;
}

static bool play(Arena *level, Arena *frame, int stage)
{
    int count = stage == 1 ? 5000 : 2000;
    const Sprite *sprites = load_level(level, count);
    if (!sprites) return false;

    for (int tick = 0; tick < FRAMES; tick++) {
        arena_reset(frame); /* frees all of the last frame */
        size_t visible;
        const Draw *list = cull(frame, sprites, count, tick * stage, &visible);
        if (!list) return false;
        if (tick < FRAMES - 1 || !visible) continue;

        ArenaMark mark = arena_mark(frame);
        const char *title = arena_printf(frame, "stage %d draws %zu sprites", stage, visible);
        if (title) printf("%s, from %s\n", title, list[0].label);
        arena_rewind(frame, mark); /* frees the title, and keeps the list */
    }
    printf("  the level uses %zu of %zu bytes, and a frame at most %zu of %zu\n",
           arena_stats(level).used, arena_stats(level).capacity, arena_stats(frame).peak,
           arena_stats(frame).capacity);
    return true;
}

int main(void)
{
    Arena level = {0}, frame = {0}; /* zeroed arenas are ready, and grow as needed */
    bool played = true;
    for (int stage = 1; played && stage <= 3; stage++) {
        played = play(&level, &frame, stage);
        arena_reset(&level);
    }
    if (!played) fputs("draw_list: out of memory\n", stderr);
    arena_destroy(&frame);
    arena_destroy(&level);
    return played ? 0 : 1;
}
