/* Two levels of glTF and GLB models on OpenGL 3.3. Each loads behind a bar while the other is still
   drawn. Save a model, a texture or gltf/shaders/light.glsl, and see it change. Press N for a new
   context, as after a lost device. Needs SDL2, Assimp and stb_image (libsdl2-dev, libgl-dev,
   libassimp-dev, libstb-dev).

       make && build/gltf DIR|ZIP DIR|ZIP      from the examples folder; each is a level

   For models to try, Debian's assimp-testmodels has good and broken ones in the folders under
   /usr/share/assimp/models/glTF2. */
#include "gltf.h"

#include <SDL.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define UPLOAD_BUDGET 0.002 /* seconds in each frame; the upload that crosses it is the last */

AssetType level_type, model_type, texture_type;

static const char *const level_names[] = {"first", "second"};
static SDL_Window *window;
static SDL_GLContext context;
static double longest_update, longest_finish;

static double now(void)
{
    return (double)SDL_GetPerformanceCounter() / (double)SDL_GetPerformanceFrequency();
}

static void close_context(void)
{
    if (!context) return;
    vertices_destroy();
    SDL_GL_DeleteContext(context);
    context = NULL;
}

static bool open_context(void)
{
    context = SDL_GL_CreateContext(window);
    if (!context) {
        fprintf(stderr, "gltf: cannot make an OpenGL context: %s\n", SDL_GetError());
        return false;
    }
    SDL_GL_SetSwapInterval(1);
    glEnable(GL_DEPTH_TEST);
    glEnable(GL_SCISSOR_TEST);
    texture_upload_built_ins();
    if (vertices_init()) return true;
    fputs("gltf: out of memory for the vertex buffer\n", stderr);
    SDL_GL_DeleteContext(context);
    context = NULL;
    return false;
}

/* A reload would not do here. It unloads the old data after it has uploaded the new, and so would
   delete the new context's objects, which get the same names. This unloads everything first. The
   refs and ids stay as they are, and what is held loads again. */
static void renew_context(AssetCache *cache)
{
    assetcache_invalidate(cache, (AssetType){0});
    close_context();
    open_context();
}

/* Workers call this too, but every finish is on the main thread. */
static void on_span(void *user, const char *step, const char *name, double seconds, size_t bytes)
{
    (void)user, (void)name, (void)bytes;
    if (strcmp(step, "finish") == 0) longest_finish = fmax(longest_finish, seconds);
}

static void report(const AssetCache *cache, AssetId id)
{
    const Level *level = assetcache_get(cache, id);
    size_t count = level ? level->count : 0, ready = 0;
    for (size_t i = 0; i < count; i++)
        ready += assetcache_state(cache, level->models[i]) == ASSET_READY;
    AssetTypeStats textures = assetcache_type_stats(cache, texture_type);
    printf("%s level: %zu of %zu models; %zu textures in %zu KiB; vertices in %zu KiB; "
           "longest update %.1f ms, upload %.1f ms\n",
           assetcache_path(cache, id), ready, count, textures.count, textures.bytes / 1024,
           (size_t)(vertices_stats().used / 1024), longest_update * 1000, longest_finish * 1000);
    fflush(stdout);
    longest_update = longest_finish = 0;
}

static void fill(int x, int y, int width, int height, float grey)
{
    glScissor(x, y, width, height);
    glClearColor(grey, grey, grey, 1);
    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
}

static void draw(AssetCache *cache, AssetRef level_ref, AssetRef shader_ref, double seconds)
{
    int width, height;
    SDL_GL_GetDrawableSize(window, &width, &height);
    fill(0, 0, width, height, 0.2f);

    /* Until the level is ready, what is shown is the one that it replaces. */
    const Level *level = assetcache_get(cache, assetcache_shown(cache, level_ref));
    const Shader *shader = assetcache_get(cache, shader_ref.id);
    if (level && shader) {
        int count = (int)level->count, side = SDL_max(SDL_min(width, height), 1);
        while (side > 1 && (width / side) * (height / side) < count) side--;
        int columns = SDL_max(width / side, 1);
        glUseProgram(shader->program);
        glUniform1f(glGetUniformLocation(shader->program, "turn"), (float)(0.6 + seconds / 4));
        for (int i = 0; i < count; i++) {
            glViewport(i % columns * side, height - (i / columns + 1) * side, side, side);
            model_draw(cache, level->models[i], shader);
        }
    }
    if (assetcache_state(cache, level_ref.id) == ASSET_LOADING) {
        fill(0, 0, width, 16, 0);
        fill(0, 0, (int)(width * assetcache_progress_of(cache, level_ref.id).fraction), 16, 1);
    }
}

static void play(AssetCache *cache, AssetType shader_type)
{
    AssetRef shader = assetcache_acquire(cache, shader_type, "shaders/model.glsl");
    AssetRef level = assetcache_acquire(cache, level_type, level_names[0]);
    bool quit = false, reported = false;
    int number = 0;
    for (double start = now(), last = start; !quit;) {
        for (SDL_Event event; SDL_PollEvent(&event);) {
            SDL_Scancode key = event.type == SDL_KEYDOWN ? event.key.keysym.scancode : 0;
            quit |= event.type == SDL_QUIT || key == SDL_SCANCODE_ESCAPE;
            if (key == SDL_SCANCODE_N && context) renew_context(cache), reported = false;
            if (key != SDL_SCANCODE_TAB) continue;
            /* The old level is held until the new one is ready, so what they share stays loaded. */
            AssetRef next = assetcache_request(cache, level_type, level_names[!number],
                                               &(AssetRequest){.replaces = level});
            if (next.ticket) level = next, number = !number, reported = false;
        }
        if (!context) break; /* there was no new one to be had */

        double time = now();
        assetcache_update(cache, time - last);
        longest_update = fmax(longest_update, now() - time);
        last = time;
        if (!reported && assetcache_state(cache, level.id) != ASSET_LOADING) {
            report(cache, level.id);
            reported = true;
        }

        draw(cache, level, shader, time - start);
        vertices_end_frame();
        SDL_GL_SwapWindow(window);
    }
    assetcache_release(cache, level);
    assetcache_release(cache, shader);
}

static bool run(char **level_paths)
{
    AssetCache *cache = assetcache_create(&(AssetCacheDesc){.hot_reload = true,
                                                            .finish_time = UPLOAD_BUDGET,
                                                            .max_unloads = 32,
                                                            .unload_delay = -1,
                                                            .span = on_span});
    if (!cache) return false;
    level_type = level_register(cache);
    model_type = model_register(cache);
    texture_type = texture_register(cache);
    AssetType shader_type = shader_register(cache);

    AssetMountDesc shaders = {.path = "gltf/shaders", .prefix = "shaders"};
    bool ready = level_type.bits && model_type.bits && texture_type.bits && shader_type.bits &&
                 assetcache_change_mounts(cache, &shaders, 1) &&
                 level_mount(cache, level_names[0], level_paths[0]) &&
                 level_mount(cache, level_names[1], level_paths[1]);
    if (ready) play(cache, shader_type);
    assetcache_destroy(cache); /* its unloads need the OpenGL context and the vertex buffer */
    return ready && context;
}

static bool open_window(void)
{
    if (SDL_Init(SDL_INIT_VIDEO) != 0) return false;
    SDL_GL_SetAttribute(SDL_GL_CONTEXT_PROFILE_MASK, SDL_GL_CONTEXT_PROFILE_CORE);
    SDL_GL_SetAttribute(SDL_GL_CONTEXT_MAJOR_VERSION, 3);
    SDL_GL_SetAttribute(SDL_GL_CONTEXT_MINOR_VERSION, 3);
    SDL_GL_SetAttribute(SDL_GL_DEPTH_SIZE, 24);
    window = SDL_CreateWindow("Tab: the other level   N: a new context   Esc: quit",
                              SDL_WINDOWPOS_UNDEFINED, SDL_WINDOWPOS_UNDEFINED, 960, 540,
                              SDL_WINDOW_OPENGL | SDL_WINDOW_RESIZABLE);
    return window != NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: gltf DIR|ZIP DIR|ZIP\n", stderr);
        return 2;
    }
    bool played = false;
    if (open_window()) played = open_context() && run(argv + 1);
    else fprintf(stderr, "gltf: cannot open a window: %s\n", SDL_GetError());
    close_context();
    SDL_Quit();
    return played ? 0 : 1;
}
