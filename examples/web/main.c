/* The frame, the camera, and the source that fetches. page.h is the place to start reading. */
#include "page.h"

#include "../scene/heap.h"

#define OUTDOORS_ASPECT 1.6F /* a narrower picture must zoom out to show all of a level */

static Color *pixels;
static int picture_width, picture_height;

static bool loading;
static Camera home;       /* as the level set it */
static float home_aspect; /* of the picture that it was set for */
static Camera turned;     /* what the visitor has added to its angles; reach is a factor */

/* ---- The source: the cache asks here, and web_deliver answers some frames later -------------- */

static void fetch(void *user, const AssetFetch *request)
{
    (void)user;
    page_fetch(request->ticket, request->path);
}

static void cancel(void *user, uint64_t ticket)
{
    (void)user;
    page_cancel(ticket);
}

void *web_buffer(size_t size)
{
    return heap_alloc("files", NULL, 0, size + 1, 0); /* an empty file's bytes are not NULL */
}

void web_deliver(uint64_t ticket, void *bytes, size_t size, const char *error)
{
    assetcache_deliver(asset_cache(), ticket, bytes, size, error);
    heap_alloc(NULL, bytes, 0, 0, 0);
}

static void log_line(void *user, const char *line)
{
    (void)user;
    page_log(line);
}

bool web_start(void)
{
    /* With an infinite delay, what nobody holds stays until the budget needs its room. */
    AssetCacheDesc desc = {
        .workers = -1, .unload_delay = INFINITY, .finish_time = 0.004, .log = log_line};
    AssetMountDesc site = {.path = "the site", .fetch = fetch, .cancel = cancel, .max_fetches = 6};
    return game_init(desc, 16, 9) && assetcache_change_mounts(asset_cache(), &site, 1);
}

/* ---- What the visitor does ------------------------------------------------------------------- */

bool web_enter(LevelName level)
{
    loading = game_start(level);
    home = game_camera();
    home_aspect = level == LEVEL_GALLERY ? 0 : OUTDOORS_ASPECT;
    turned = (Camera){.reach = 1};
    return loading;
}

void web_turn(float yaw, float pitch, float zoom)
{
    turned.yaw += yaw;
    turned.pitch = fminf(fmaxf(turned.pitch + pitch, -0.45F), 0.9F);
    turned.reach = fminf(fmaxf(turned.reach * zoom, 0.1F), 3);
}

void web_click(float x, float y)
{
    game_click(x, y);
}

void web_set_budget(size_t bytes)
{
    assetcache_set_budget(asset_cache(), bytes);
}

void web_retry(void)
{
    AssetCacheIter assets = assetcache_iter(asset_cache());
    for (AssetId id; (id = assetcache_next(&assets)).bits;)
        if (assetcache_error(asset_cache(), id)) assetcache_reload(asset_cache(), id);
}

/* ---- A frame --------------------------------------------------------------------------------- */

static bool resize(int width, int height)
{
    Color *resized;
    if (width == picture_width && height == picture_height) return true;
    resized = heap_alloc("picture", pixels, 0, (size_t)width * (size_t)height * sizeof(Color), 0);
    if (!resized) return false;
    pixels = resized;
    picture_width = picture_height = 0;
    if (!render_resize(width, height)) return false;
    picture_width = width, picture_height = height;
    return true;
}

const Color *web_frame(float seconds, int width, int height)
{
    AssetProgress progress = assetcache_progress(asset_cache());
    Camera camera = home;
    bool same_size = width == picture_width && height == picture_height;
    if (!resize(width, height)) return NULL;

    page_progress(progress.done, progress.total, progress.fraction);
    if (loading && progress.done == progress.total) {
        loading = false;
        game_look(home);
        if (!game_arrange()) return NULL;
        camera = home = game_camera();
        if (home_aspect == 0) { /* a gallery fills the picture, so leave a margin */
            home_aspect = render_aspect();
            turned.reach *= 1.1F;
        }
    }

    camera.yaw += turned.yaw;
    camera.pitch += turned.pitch;
    camera.reach *= turned.reach * fmaxf(1, home_aspect / render_aspect());
    game_look(camera);
    game_frame(seconds);

    /* A ZIP that has just gone leaves placeholders, until the page has entered the level again. */
    if (zips_update() && same_size) return pixels;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) pixels[y * width + x] = render_pixel(x, y);
    return pixels;
}
