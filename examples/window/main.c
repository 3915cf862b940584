/* The scene in a window, with hot reload: save a texture, material or model, and see it change.
   Save a broken one, and the last good one stays. Needs SDL2 (libsdl2-dev).

       make && build/window             the built-in levels, from the examples folder
       build/window DIR|ZIP             every .obj in it */
#include "../scene/game.h"
#include "../scene/heap.h"
#include "overlay.h"

#include <stdio.h>

#define HELP                                                                           \
    "arrows or WASD: move   Q, E or right drag: turn   wheel: zoom   click: destroy\n" \
    "Tab: next level   P: save window.bmp   Esc: quit"

enum { WIDTH = 960, HEIGHT = 540, FRAME_MILLISECONDS = 16 };

static SDL_Window *window;
static SDL_Renderer *renderer;
static SDL_Texture *picture;

static LevelName level;
static bool held[SDL_NUM_SCANCODES], screenshot_wanted, quit, failed;

static bool sdl_failed(const char *what)
{
    fprintf(stderr, "window: cannot %s: %s\n", what, SDL_GetError());
    return false;
}

static bool open_window(void)
{
    if (SDL_Init(SDL_INIT_VIDEO) != 0 ||
        SDL_CreateWindowAndRenderer(WIDTH, HEIGHT, SDL_WINDOW_RESIZABLE, &window, &renderer) != 0)
        return sdl_failed("open a window");
    SDL_SetWindowTitle(window, "scene");
    SDL_RenderSetLogicalSize(renderer, WIDTH, HEIGHT); /* scales the mouse's position too */
    picture = SDL_CreateTexture(renderer, SDL_PIXELFORMAT_RGBA32, SDL_TEXTUREACCESS_STREAMING,
                                WIDTH, HEIGHT);
    return picture || sdl_failed("make a texture");
}

static void close_window(void)
{
    if (renderer) SDL_DestroyRenderer(renderer);
    if (window) SDL_DestroyWindow(window);
    SDL_Quit();
}

/* ---- Input ----------------------------------------------------------------------------------- */

static void press(SDL_Scancode key)
{
    if (key == SDL_SCANCODE_ESCAPE) quit = true;
    if (key == SDL_SCANCODE_P) screenshot_wanted = true;
    if (key != SDL_SCANCODE_TAB) return;
    if (level != LEVEL_GALLERY) level = level == LEVEL_DESERT ? LEVEL_VILLAGE : LEVEL_DESERT;
    failed = failed || !game_enter(level);
}

static void orbit(float yaw, float pitch, float zoom)
{
    Camera camera = game_camera();
    camera.yaw += yaw;
    camera.pitch = fminf(fmaxf(camera.pitch + pitch, 0.05F), 1.55F);
    camera.reach = fminf(fmaxf(camera.reach * zoom, 0.1F), 1000);
    game_look(camera);
}

static void handle(const SDL_Event *event)
{
    switch (event->type) {
    case SDL_QUIT: quit = true; break;
    case SDL_KEYUP: held[event->key.keysym.scancode] = false; break;
    case SDL_KEYDOWN:
        held[event->key.keysym.scancode] = true;
        if (!event->key.repeat) press(event->key.keysym.scancode);
        break;
    case SDL_MOUSEWHEEL: orbit(0, 0, powf(0.9F, (float)event->wheel.y)); break;
    case SDL_MOUSEMOTION:
        if (event->motion.state & SDL_BUTTON_RMASK)
            orbit((float)event->motion.xrel / -200, (float)event->motion.yrel / 200, 1);
        break;
    case SDL_MOUSEBUTTONDOWN:
        if (event->button.button == SDL_BUTTON_LEFT)
            game_click((float)event->button.x / WIDTH, (float)event->button.y / HEIGHT);
        break;
    default: break;
    }
}

static float axis(SDL_Scancode less, SDL_Scancode more)
{
    return (float)(held[more] - held[less]);
}

static void move_camera(float seconds)
{
    Camera camera = game_camera();
    Vec3 step = {axis(SDL_SCANCODE_A, SDL_SCANCODE_D) + axis(SDL_SCANCODE_LEFT, SDL_SCANCODE_RIGHT),
                 0,
                 axis(SDL_SCANCODE_W, SDL_SCANCODE_S) + axis(SDL_SCANCODE_UP, SDL_SCANCODE_DOWN)};
    step = vec_scale(vec_turn(step, camera.yaw), 1.5F * camera.reach * seconds);
    camera.target = vec_add(camera.target, step);
    camera.yaw += axis(SDL_SCANCODE_Q, SDL_SCANCODE_E) * 1.5F * seconds;
    game_look(camera);
}

/* ---- Output ---------------------------------------------------------------------------------- */

static bool save_screenshot(void)
{
    SDL_Surface *shot = NULL;
    int width, height;
    bool saved;
    if (SDL_GetRendererOutputSize(renderer, &width, &height) == 0)
        shot = SDL_CreateRGBSurfaceWithFormat(0, width, height, 24, SDL_PIXELFORMAT_BGR24);
    saved = shot &&
            SDL_RenderReadPixels(renderer, NULL, shot->format->format, shot->pixels, shot->pitch) ==
                0 &&
            SDL_SaveBMP(shot, "window.bmp") == 0;
    SDL_FreeSurface(shot);
    return saved ? puts("wrote window.bmp") >= 0 : sdl_failed("save window.bmp");
}

static void present(void)
{
    static Color pixels[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) pixels[y][x] = render_pixel(x, y);
    SDL_UpdateTexture(picture, NULL, pixels, (int)sizeof *pixels);
    SDL_SetRenderDrawColor(renderer, 0, 0, 0, 255);
    SDL_RenderClear(renderer);
    SDL_RenderCopy(renderer, picture, NULL, NULL);
    overlay_draw(renderer);
    if (screenshot_wanted) save_screenshot();
    screenshot_wanted = false;
    SDL_RenderPresent(renderer);
    fflush(stdout);
}

static float seconds_since(Uint64 start)
{
    return (float)(SDL_GetPerformanceCounter() - start) / (float)SDL_GetPerformanceFrequency();
}

static bool play(void)
{
    float seconds = 0;
    puts(HELP);
    while (!quit && !failed) {
        Uint64 start = SDL_GetPerformanceCounter();
        float milliseconds;
        for (SDL_Event event; SDL_PollEvent(&event);) handle(&event);
        move_camera(seconds);
        game_frame(seconds);
        present();

        milliseconds = 1000 * seconds_since(start);
        overlay_add(milliseconds, (float)heap_use().bytes / 1e6F);
        if (milliseconds < FRAME_MILLISECONDS) SDL_Delay(FRAME_MILLISECONDS - (Uint32)milliseconds);
        seconds = fminf(seconds_since(start), 0.1F);
    }
    return !failed;
}

int main(int argc, char **argv)
{
    AssetCacheDesc assets = {.root = argc > 1 ? argv[1] : BUILT_IN_ASSETS, .hot_reload = true};
    bool good;
    if (argc > 2 || assets.root[0] == '-') {
        fputs("usage: window [DIR|ZIP]\n" HELP "\n", stderr);
        return 2;
    }
    level = argc > 1 ? LEVEL_GALLERY : LEVEL_VILLAGE;
    good = game_init(assets, WIDTH, HEIGHT) && open_window() && game_enter(level) && play();
    close_window();
    return game_shutdown() && good ? 0 : 1;
}
