#include "game.h"

#include "heap.h"
#include "levels.h"

#include <stdio.h>

#define RELOAD_TIME 0.12F /* seconds between two bullets */

static Level level;
static float until_shot;
static uint32_t frame;

bool game_init(AssetCacheDesc assets, int width, int height)
{
    heap_init();
    if (!asset_init(assets)) return false;
    if (render_init(width, height) && scene_init()) return true;
    fputs("scene: out of memory\n", stderr);
    return false;
}

bool game_shutdown(void)
{
    size_t leaks;
    level_drop_plan();
    scene_shutdown();
    render_shutdown();
    asset_shutdown();
    leaks = heap_shutdown();
    if (leaks == 0) puts("nothing leaked");
    else printf("blocks leaked: %zu\n", leaks);
    return leaks == 0;
}

void game_report(void)
{
    scene_report();
    render_report();
    input_report();
    asset_report();
    heap_report();
}

bool game_start(LevelName name)
{
    until_shot = 0;
    return level_start(&level, name);
}

bool game_arrange(void)
{
    if (!level_arrange(&level)) return false;
    scene_look(level.camera);
    return true;
}

bool game_enter(LevelName name)
{
    if (!game_start(name)) return false;
    asset_finish_loading();
    return game_arrange();
}

Camera game_camera(void)
{
    return level.camera;
}

void game_look(Camera camera)
{
    level.camera = camera;
    scene_look(camera);
}

void game_click(float x, float y)
{
    input_click(x, y, frame);
}

static void handle_click(Click click)
{
    const char *outcome = "it is destroyed at the end of this frame";
    if (click.target.bits == level.ground.bits) return;
    if (!scene_destroy(click.target)) outcome = "it has died since, so nothing happens";
    printf("  frame %u: click of frame %u on node 0x%x at (%.1f, %.1f, %.1f): %s\n", frame,
           click.frame, click.target.bits, click.position.x, click.position.y, click.position.z,
           outcome);
}

void game_frame(float seconds)
{
    size_t refused;
    frame++;
    asset_update(seconds);
    for (Click click; (click = input_next()).frame;) handle_click(click);

    scene_turn(level.gun, 0.9F * seconds);
    until_shot -= seconds;
    if (until_shot < 0) {
        scene_fire(level.gun, level.bullet);
        until_shot = RELOAD_TIME;
    }
    scene_update(seconds);

    render_begin(level.camera);
    scene_draw();
    refused = render_submit();
    if (refused) fprintf(stderr, "scene: frame %u: %zu draw calls were refused\n", frame, refused);
    scene_end_frame();
}
